/* The differences between host C and NVRTC, which compiles C++ and has no standard headers. */
#ifndef GR_PORTABLE_H
#define GR_PORTABLE_H

typedef unsigned char u8;
typedef unsigned short u16;
typedef unsigned int u32;
typedef unsigned long long u64;
typedef int i32;
typedef long long i64;

#define GR_I64_MAX 0x7fffffffffffffffLL
#define GR_I64_MIN (-GR_I64_MAX - 1)
#define GR_I32_MAX 0x7fffffff
#define GR_I32_MIN (-GR_I32_MAX - 1)

#ifdef __CUDACC_RTC__

#define GR_INLINE static __device__ __forceinline__
#define GR_COLD static __device__ __noinline__
#define GR_UNROLL _Pragma("unroll")
#define GR_NO_UNROLL _Pragma("unroll 1")

GR_INLINE u64 gr_f64_bits(double x) { return (u64)__double_as_longlong(x); }
GR_INLINE double gr_f64(u64 bits) { return __longlong_as_double((i64)bits); }
GR_INLINE u32 gr_f32_bits(float x) { return __float_as_uint(x); }
GR_INLINE float gr_f32(u64 bits) { return __uint_as_float((u32)bits); }
GR_INLINE int gr_leading_zeros(u64 x) { return __clzll((i64)x); }
GR_INLINE u64 gr_high_product(u64 a, u64 b) { return __umul64hi(a, b); }
GR_INLINE void gr_add_128(u64 *low, i64 *high, u64 more_low, i64 more_high)
{
    asm("{ .reg .u64 sum; add.cc.u64 sum, %0, %2; addc.s64 %1, %1, %3; mov.u64 %0, sum; }"
        : "+l"(*low), "+l"(*high)
        : "l"(more_low), "l"(more_high));
}
GR_INLINE float gr_max_f32(float a, float b) { return fmaxf(a, b); }
GR_INLINE float gr_min_f32(float a, float b) { return fminf(a, b); }

#else

#include <math.h>
#include <stdbool.h>

#define GR_INLINE static inline __attribute__((always_inline, unused))
#define GR_COLD static __attribute__((noinline, unused))
#define GR_UNROLL
#define GR_NO_UNROLL

typedef union {
    double value;
    u64 bits;
} gr_pun64;

typedef union {
    float value;
    u32 bits;
} gr_pun32;

GR_INLINE u64 gr_f64_bits(double x) { return ((gr_pun64){.value = x}).bits; }
GR_INLINE double gr_f64(u64 bits) { return ((gr_pun64){.bits = bits}).value; }
GR_INLINE u32 gr_f32_bits(float x) { return ((gr_pun32){.value = x}).bits; }
GR_INLINE float gr_f32(u64 bits) { return ((gr_pun32){.bits = (u32)bits}).value; }
GR_INLINE int gr_leading_zeros(u64 x) { return __builtin_clzll(x); }
GR_INLINE u64 gr_high_product(u64 a, u64 b) { return (u64)((__uint128_t)a * b >> 64); }
GR_INLINE void gr_add_128(u64 *low, i64 *high, u64 more_low, i64 more_high)
{
    *low += more_low;
    *high += more_high + (*low < more_low);
}
GR_INLINE float gr_max_f32(float a, float b) { return a > b ? a : b; }
GR_INLINE float gr_min_f32(float a, float b) { return a < b ? a : b; }

#endif

#define GR_INFINITY gr_f64(0x7ff0000000000000ULL)
#define GR_NAN gr_f64(0x7ff8000000000000ULL)

/* Each gr_max and gr_min of floats gives b when a alone is NaN. */
GR_INLINE double gr_max_f64(double a, double b) { return a > b ? a : b; }
GR_INLINE double gr_min_f64(double a, double b) { return a < b ? a : b; }
GR_INLINE i64 gr_max(i64 a, i64 b) { return a > b ? a : b; }
GR_INLINE i64 gr_min(i64 a, i64 b) { return a < b ? a : b; }
GR_INLINE i64 gr_divide_up(i64 a, i64 b) { return (a + b - 1) / b; }
GR_INLINE bool gr_is_finite(double x) { return fabs(x) < GR_INFINITY; }
GR_INLINE bool gr_is_nan(double x) { return x != x; }

/* Gives NaN if either is. */
GR_INLINE float gr_max_or_nan_f32(float a, float b)
{
#if defined(__CUDACC_RTC__) && __CUDA_ARCH__ >= 800
    asm("max.NaN.f32 %0, %0, %1;" : "+f"(a) : "f"(b));
    return a;
#else
    return a > b || a != a ? a : b;
#endif
}

/* The exponent must lie in [-1022, 1023]. */
GR_INLINE double gr_power_of_two(int exponent) { return gr_f64((u64)(exponent + 1023) << 52); }

/* x * 2^exponent with one rounding, for 2^-200 < |x| < 2^200 or zero. */
GR_INLINE double gr_scale(double x, i64 exponent)
{
    const int clamped = (int)gr_max(-2000, gr_min(exponent, 2000));
    return x * gr_power_of_two(clamped / 2) * gr_power_of_two(clamped - clamped / 2);
}

#endif
