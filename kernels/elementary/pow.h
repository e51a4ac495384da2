/* pow, as exp(y log |x|). Before the last rounding it has 57 bits, so exact powers are exact. */
#ifndef GR_ELEMENTARY_POW_H
#define GR_ELEMENTARY_POW_H

#include "elementary/exp.h"
#include "elementary/log.h"

GR_INLINE bool gr_pow_is_usual(double x, double y)
{
    return x != 0 && gr_is_finite(x) && gr_is_finite(y) && (x > 0 || rint(y) == y);
}

/* x^y from |x|^y. */
GR_INLINE double gr_pow_signed(double size, double x, double y)
{
    const bool negative = gr_high_word(x) >> 31 && fabs(y - 2 * rint(y / 2)) == 1;
    return negative ? -size : size;
}

GR_COLD double gr_pow_rare(double x, double y)
{
    if (y == 0 || x == 1) return 1;
    if (gr_is_nan(x) || gr_is_nan(y)) return GR_NAN;
    if (x != 0 && gr_is_finite(x) && gr_is_finite(y)) return GR_NAN;
    if (x == -1) return 1;
    return gr_pow_signed((fabs(x) > 1) == (y > 0) ? GR_INFINITY : 0, x, y);
}

GR_INLINE double gr_pow_f64(double x, double y)
{
    if (!gr_pow_is_usual(x, y)) return gr_pow_rare(x, y);
    const gr_tracked logarithm = gr_log_pair(gr_log_in_parts_any(fabs(x)), -0.0);
    gr_tracked power = gr_two_product(logarithm.high, y);
    power.low = fma(logarithm.low, y, power.low);
    if (!gr_is_within(power.high, 750)) power = gr_pair(copysign(750.0, power.high), 0);
    const gr_exp_parts parts = gr_exp_in_parts(power);
    return gr_pow_signed(gr_scale(gr_exp_joined(parts).high, parts.exponent), x, y);
}

GR_INLINE float gr_pow_f32(float x, float y)
{
    if (!gr_pow_is_usual(x, y)) return (float)gr_pow_rare(x, y);
    const double power = y * gr_log_f64_usual(fabsf(x));
    const double size = gr_exp_f64_usual(gr_is_within(power, 128) ? power : copysign(128.0, power));
    return (float)gr_pow_signed(size, x, y);
}

#endif
