/* All that the kernels ask of CUDA. The tests' simulated driver replaces this one file. */
#ifndef GR_INTRINSICS_CUH
#define GR_INTRINSICS_CUH

#include "portable.h"

#if __CUDA_ARCH__ >= 700
#define GR_ARGUMENT const __grid_constant__
#else
#define GR_ARGUMENT const
#endif

#define GR_KERNEL extern "C" __global__ void __launch_bounds__(GR_MAX_THREADS, GR_MIN_BLOCKS)
/* One block may have the threads of all those. */
#define GR_WIDE_KERNEL                                                                             \
    extern "C" __global__ void __launch_bounds__(GR_MAX_THREADS *GR_MIN_BLOCKS, 1)

/* Tiles are read in packets: see tiles.h. */
extern __shared__ __align__(16) u64 gr_shared_words[];

GR_INLINE u64 *gr_shared(void) { return gr_shared_words; }
GR_INLINE u32 gr_thread(void) { return threadIdx.x; }
GR_INLINE u32 gr_block(void) { return blockIdx.x; }
GR_INLINE u32 gr_block_threads(void) { return blockDim.x; }
GR_INLINE void gr_sync_block(void) { __syncthreads(); }
GR_INLINE void gr_sync_warp(void) { __syncwarp(); }
/* Threads 2n and 2n + 1 get each other's value. The whole warp must take part. */
GR_INLINE u64 gr_trade(u64 value) { return __shfl_xor_sync(~0U, value, 1); }
/* Likewise for the threads whose numbers differ by the bits of `distance`. */
GR_INLINE u32 gr_trade_across(u32 value, u32 distance)
{
    return __shfl_xor_sync(~0U, value, (int)distance);
}
/* The whole warp must take part here too. */
GR_INLINE bool gr_any_in_warp(bool holds) { return __any_sync(~0U, holds); }
GR_INLINE u32 gr_atomic_add(u32 *word, u32 n) { return atomicAdd(word, n); }
GR_INLINE u64 gr_atomic_add_64(u64 *word, u64 n) { return atomicAdd(word, n); }
GR_INLINE u32 gr_atomic_claim(u32 *word, u32 value) { return atomicCAS(word, 0, value); }
GR_INLINE void gr_atomic_or(u32 *word, u32 bits) { atomicOr(word, bits); }
GR_INLINE void gr_atomic_set(u32 *word, u32 value) { atomicExch(word, value); }
GR_INLINE u32 gr_relaxed_load(const u32 *word) { return *(const volatile u32 *)word; }
GR_INLINE void gr_relaxed_store(u32 *word, u32 value) { *(volatile u32 *)word = value; }
GR_INLINE void gr_atomic_or_64(u64 *word, u64 bits) { atomicOr(word, bits); }
GR_INLINE void gr_atomic_max_64(u64 *word, u64 value) { atomicMax(word, value); }
GR_INLINE u64 gr_relaxed_load_64(const u64 *word) { return *(const volatile u64 *)word; }
GR_INLINE void gr_relaxed_store_64(u64 *word, u64 value) { *(volatile u64 *)word = value; }
GR_INLINE u32 gr_count_ones(u32 bits) { return (u32)__popc(bits); }

/* Rounds to nearest, keeps subnormal numbers, and returns the sum as it was before. */
GR_INLINE double gr_atomic_add_f64(double *sum, double x)
{
#if __CUDA_ARCH__ >= 600
    return atomicAdd(sum, x);
#else
    for (u64 seen = 0;;) {
        const u64 before = atomicCAS((u64 *)sum, seen, gr_f64_bits(gr_f64(seen) + x));
        if (before == seen) return gr_f64(seen);
        seen = before;
    }
#endif
}

GR_INLINE double gr_add_down(double a, double b) { return __dadd_rd(a, b); }
GR_INLINE double gr_add_up(double a, double b) { return __dadd_ru(a, b); }

/* address + steps * stride. Left to itself, the compiler spends four instructions on this. */
GR_INLINE char *gr_stride(char *address, i32 steps, i32 stride)
{
    asm("mad.wide.s32 %0, %1, %2, %0;" : "+l"(address) : "r"(steps), "r"(stride));
    return address;
}

/* Left to itself, the compiler works a global address out again under each condition. */
GR_INLINE char *gr_computed_once(char *address)
{
    asm volatile("" : "+l"(address));
    __builtin_assume(__isGlobal(address));
    return address;
}

GR_INLINE void gr_prefetch(const char *address)
{
    asm volatile("prefetch.global.L2 [%0];" : : "l"(address));
}

/* One aligned access of 1 to 16 bytes, as two words. Nothing may write what is read this way. */
GR_INLINE void gr_read(const char *address, int bytes, u64 *words)
{
    if (bytes == 16) {
        const ulonglong2 pair = __ldg((const ulonglong2 *)address);
        words[0] = pair.x;
        words[1] = pair.y;
    } else {
        words[0] = bytes == 8   ? __ldg((const u64 *)address)
                   : bytes == 4 ? __ldg((const u32 *)address)
                   : bytes == 2 ? __ldg((const u16 *)address)
                                : __ldg((const u8 *)address);
    }
}

/* The same for 16 bytes that nothing reads again, which are the first to leave the cache. */
GR_INLINE void gr_read_once(const char *address, u64 *words)
{
    const ulonglong2 pair = __ldcs((const ulonglong2 *)address);
    words[0] = pair.x;
    words[1] = pair.y;
}

/* Results are the first to leave the cache, which a softmax needs for its second read. */
GR_INLINE void gr_write_16(char *address, const u64 *words)
{
    __stcs((ulonglong2 *)address, make_ulonglong2(words[0], words[1]));
}

#endif
