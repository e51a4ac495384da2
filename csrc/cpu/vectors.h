/* The instruction set's vectors, for the loops whose sums must stay in registers. */
#ifndef GR_VECTORS_H
#define GR_VECTORS_H

#include "cpu/machine.h"

#if GR_VECTOR_BITS > 128
#include <immintrin.h>
#endif

/* An x86 intrinsic of this width, such as GR_X86(fmadd_pd). */
#if GR_VECTOR_BITS == 512
#define GR_X86(name) _mm512_##name
#elif GR_VECTOR_BITS == 256
#define GR_X86(name) _mm256_##name
#endif

enum { GR_WIDTH = GR_VECTOR_BITS / 64 };

typedef double gr_doubles __attribute__((vector_size(8 * GR_WIDTH), aligned(8)));
typedef float gr_floats __attribute__((vector_size(4 * GR_WIDTH), aligned(4)));
typedef i64 gr_masks __attribute__((vector_size(8 * GR_WIDTH), aligned(8)));

/* Elements i and on of an array of float32 or float64. */
GR_INLINE gr_doubles gr_load_doubles(const void *array, i64 i, gr_dtype type)
{
    if (type == GR_F64) return *(const gr_doubles *)((const double *)array + i);
    const float *narrow = (const float *)array + i;
#ifdef GR_X86
    return GR_X86(cvtps_pd)(*(const gr_floats *)narrow);
#else
    return (gr_doubles){narrow[0], narrow[1]};
#endif
}

GR_INLINE gr_doubles gr_fma_doubles(gr_doubles a, gr_doubles b, gr_doubles c)
{
#ifdef GR_X86
    return GR_X86(fmadd_pd)(a, b, c);
#else
    return (gr_doubles){fma(a[0], b[0], c[0]), fma(a[1], b[1], c[1])};
#endif
}

/* a - b, on the multipliers where there are any, to leave the adders to other work. */
GR_INLINE gr_doubles gr_difference(gr_doubles a, gr_doubles b)
{
#ifdef GR_X86
    return GR_X86(fnmadd_pd)(b, GR_X86(set1_pd)(1), a);
#else
    return a - b;
#endif
}

GR_INLINE gr_doubles gr_swap_pairs(gr_doubles v)
{
#ifdef GR_X86
    return GR_X86(permute_pd)(v, 0x55 >> (8 - GR_WIDTH));
#else
    return (gr_doubles){v[1], v[0]};
#endif
}

/* Keeps the compiler from putting off a vector's updates, which would hold on to their operands. */
#ifdef GR_X86
#define GR_SETTLE(vector) __asm__("" : "+v"(vector))
#else
#define GR_SETTLE(vector) (void)0
#endif

#if GR_VECTOR_BITS == 512
GR_INLINE double gr_sum_across(gr_doubles v) { return _mm512_reduce_add_pd(v); }
GR_INLINE i64 gr_count_across(gr_masks v) { return _mm512_reduce_add_epi64(v); }
GR_INLINE u64 gr_or_across(gr_masks v) { return (u64)_mm512_reduce_or_epi64(v); }
#else
GR_INLINE double gr_sum_across(gr_doubles v)
{
    double total = v[0];
    for (int k = 1; k < GR_WIDTH; k++) total += v[k];
    return total;
}

GR_INLINE i64 gr_count_across(gr_masks v)
{
    i64 total = 0;
    for (int k = 0; k < GR_WIDTH; k++) total += v[k];
    return total;
}

GR_INLINE u64 gr_or_across(gr_masks v)
{
    i64 bits = 0;
    for (int k = 0; k < GR_WIDTH; k++) bits |= v[k];
    return (u64)bits;
}
#endif

#endif
