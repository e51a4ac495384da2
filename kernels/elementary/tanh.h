/* tanh. */
#ifndef GR_ELEMENTARY_TANH_H
#define GR_ELEMENTARY_TANH_H

#include "elementary/exp.h"

/* e / (e + 2), where e = expm1(2 |x|). From 20 on, that rounds to 1. */
GR_INLINE double gr_tanh_f64(double x)
{
    const gr_tracked e = gr_expm1_pair(gr_is_within(x, 20) ? 2 * fabs(x) : 40);
    const double size = gr_pair_divide(e, gr_add(e, 2)).high;
    return fabs(x) >= 0x1p-27 ? copysign(size, x) : x;
}

GR_INLINE float gr_tanh_f32(float x)
{
    const float size = fabsf(x), square = x * x;
    const float near =
        fmaf(GR_POLYNOMIAL_F32(gr_tanh_near_series_f32, square) * square, size, size);
    const float u = gr_exp_f32_usual(-2 * gr_min_f32(size, 10));
    const float far = fmaf(GR_POLYNOMIAL_F32(gr_tanh_far_series_f32, u), u, 1.0F);
    return copysignf(size >= 1 ? far : near, x);
}

#endif
