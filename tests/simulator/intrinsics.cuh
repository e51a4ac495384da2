/* Stands in for kernels/cuda/intrinsics.cuh, so that a C compiler builds the kernels. */
#ifndef GR_INTRINSICS_CUH
#define GR_INTRINSICS_CUH

#include <stdint.h>
#include <string.h>

#include "machine.h"
#include "portable.h"

#define GR_ARGUMENT const
/* The driver holds each launch to its kernel's bound. */
#define SIM_KERNEL(threads)                                                                        \
    const unsigned sim_most_threads = threads;                                                     \
    static void
#define GR_KERNEL SIM_KERNEL(GR_MAX_THREADS)
#define GR_WIDE_KERNEL SIM_KERNEL(GR_MAX_THREADS *GR_MIN_BLOCKS)

/* The scheduler changes these between turns, which is no race. */
#define SIM_REGISTER static __attribute__((no_sanitize("thread"), noinline, unused))

sim_machine *sim; /* set when the module is loaded */

SIM_REGISTER u64 *gr_shared(void) { return sim->shared; }
SIM_REGISTER u32 gr_thread(void) { return sim->thread; }
SIM_REGISTER u32 gr_block(void) { return sim->block; }
SIM_REGISTER u32 gr_block_threads(void) { return sim->block_threads; }
GR_INLINE void gr_sync_block(void) { sim->wait(true); }
GR_INLINE void gr_sync_warp(void) { sim->wait(false); }
SIM_REGISTER u64 sim_trade(u64 value, u32 distance)
{
    static u64 offers[1024];
    offers[gr_thread()] = value;
    gr_sync_warp();
    value = offers[gr_thread() ^ distance];
    gr_sync_warp();
    return value;
}
GR_INLINE u64 gr_trade(u64 value) { return sim_trade(value, 1); }
GR_INLINE u32 gr_trade_across(u32 value, u32 distance) { return (u32)sim_trade(value, distance); }
SIM_REGISTER bool gr_any_in_warp(bool holds)
{
    static bool votes[1024];
    votes[gr_thread()] = holds;
    gr_sync_warp();
    for (u32 lane = 0; lane < 32; lane++) holds |= votes[gr_thread() / 32 * 32 + lane];
    gr_sync_warp();
    return holds;
}
GR_INLINE u32 gr_atomic_add(u32 *word, u32 n)
{
    return __atomic_fetch_add(word, n, __ATOMIC_RELAXED);
}
GR_INLINE u64 gr_atomic_add_64(u64 *word, u64 n)
{
    return __atomic_fetch_add(word, n, __ATOMIC_RELAXED);
}
GR_INLINE u32 gr_atomic_claim(u32 *word, u32 value)
{
    u32 before = 0;
    __atomic_compare_exchange_n(word, &before, value, false, __ATOMIC_RELAXED, __ATOMIC_RELAXED);
    return before;
}
GR_INLINE void gr_atomic_or(u32 *word, u32 bits)
{
    __atomic_fetch_or(word, bits, __ATOMIC_RELAXED);
}
GR_INLINE u32 gr_relaxed_load(const u32 *word) { return __atomic_load_n(word, __ATOMIC_RELAXED); }
GR_INLINE void gr_relaxed_store(u32 *word, u32 value)
{
    __atomic_store_n(word, value, __ATOMIC_RELAXED);
}
GR_INLINE void gr_atomic_set(u32 *word, u32 value) { gr_relaxed_store(word, value); }
GR_INLINE void gr_atomic_or_64(u64 *word, u64 bits)
{
    __atomic_fetch_or(word, bits, __ATOMIC_RELAXED);
}
GR_INLINE u64 gr_relaxed_load_64(const u64 *word)
{
    return __atomic_load_n(word, __ATOMIC_RELAXED);
}
GR_INLINE void gr_relaxed_store_64(u64 *word, u64 value)
{
    __atomic_store_n(word, value, __ATOMIC_RELAXED);
}
GR_INLINE u32 gr_count_ones(u32 bits) { return (u32)__builtin_popcount(bits); }

/* No other fiber runs between the load and the store of these. */
GR_INLINE void gr_atomic_max_64(u64 *word, u64 value)
{
    if (value > gr_relaxed_load_64(word)) __atomic_store_n(word, value, __ATOMIC_RELAXED);
}
GR_INLINE double gr_atomic_add_f64(double *sum, double x)
{
    double before = 0;
    __atomic_load(sum, &before, __ATOMIC_RELAXED);
    x += before;
    __atomic_store(sum, &x, __ATOMIC_RELAXED);
    return before;
}

GR_INLINE double gr_add_up(double a, double b)
{
    const double sum = a + b, share = sum - a;
    return (a - (sum - share)) + (b - share) > 0 ? nextafter(sum, INFINITY) : sum;
}
GR_INLINE double gr_add_down(double a, double b) { return -gr_add_up(-a, -b); }
GR_INLINE char *gr_stride(char *address, i32 steps, i32 stride)
{
    return address + (i64)steps * stride;
}

GR_INLINE char *gr_computed_once(char *address) { return address; }

/* On a GPU, these accesses fault unless they are aligned, and in global memory. */
SIM_REGISTER void sim_check_access(const char *address, int bytes)
{
    const bool is_shared = (uintptr_t)address - (uintptr_t)sim->shared < sim->shared_bytes;
    if (is_shared || (uintptr_t)address & (uintptr_t)(bytes - 1)) __builtin_trap();
}

GR_INLINE void gr_read(const char *address, int bytes, u64 *words)
{
    sim_check_access(address, bytes);
    words[0] = 0;
    memcpy(words, address, (size_t)bytes);
}

GR_INLINE void gr_read_once(const char *address, u64 *words) { gr_read(address, 16, words); }

GR_INLINE void gr_prefetch(const char *address) { sim_check_access(address, 1); }

GR_INLINE void gr_write_16(char *address, const u64 *words)
{
    sim_check_access(address, 16);
    memcpy(address, words, 16);
}

#endif
