/* Constant tables, and polynomials whose coefficients are in one. */
#ifndef GR_ELEMENTARY_TABLES_H
#define GR_ELEMENTARY_TABLES_H

#include "portable.h"

/* Each thread reads its own entry of a GR_TABLE: 16 aligned doubles are one line of a GPU's cache,
 * which serves a warp without conflicts. All threads read the same GR_UNIFORM value. NVRTC must not
 * see that it is constant, for a literal double costs two more instructions at every use. */
#ifdef __CUDACC_RTC__
#define GR_TABLE static const __device__ __align__(128)
#define GR_UNIFORM __constant__ __align__(16)
#else
#define GR_TABLE static const __attribute__((unused))
#define GR_UNIFORM GR_TABLE
#endif

#define GR_LENGTH(table) ((int)(sizeof(table) / sizeof((table)[0])))
#define GR_POLYNOMIAL(table, x) gr_horner(table, GR_LENGTH(table), x)
#define GR_POLYNOMIAL_F32(table, x) gr_horner_f32(table, GR_LENGTH(table), x)

/* GCC vectorises a look-up through a pointer, but not one in a member of a structure. */
GR_INLINE double gr_look_up(const double *column, i32 index) { return column[index]; }

GR_INLINE double gr_horner(const double *coefficients, int count, double x)
{
    double sum = coefficients[count - 1];
    GR_UNROLL
    for (int n = count - 2; n >= 0; n--) sum = fma(sum, x, coefficients[n]);
    return sum;
}

GR_INLINE float gr_horner_f32(const float *coefficients, int count, float x)
{
    float sum = coefficients[count - 1];
    GR_UNROLL
    for (int n = count - 2; n >= 0; n--) sum = fmaf(sum, x, coefficients[n]);
    return sum;
}

#endif
