/* Constant tables, and polynomials whose coefficients are in one. */
#ifndef GR_ELEMENTARY_TABLES_H
#define GR_ELEMENTARY_TABLES_H

#include "portable.h"

/* 16 aligned doubles are one line of a GPU's cache, which serves a warp without conflicts. */
#ifdef __CUDACC_RTC__
#define GR_TABLE static const __device__ __align__(128)
#else
#define GR_TABLE static const __attribute__((unused))
#endif

#define GR_LENGTH(table) ((int)(sizeof(table) / sizeof((table)[0])))
#define GR_POLYNOMIAL(table, x) gr_horner(table, GR_LENGTH(table), x)
#define GR_POLYNOMIAL_F32(table, x) gr_horner_f32(table, GR_LENGTH(table), x)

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
