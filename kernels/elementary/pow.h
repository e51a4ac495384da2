/* pow and cbrt, as exp(y log |x|). Before the last rounding they have 57 bits, or 27 for float32,
 * so exact powers are exact. */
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

/* Potentials and distances take small whole powers and their halves, which a few products give. */
enum { GR_MOST_WHOLE_POWER = 16 };

/* The number of factors in x^y, or 0 if they are too many or not whole. */
GR_INLINE int gr_factors_in(double y)
{
    return fabs(y) <= GR_MOST_WHOLE_POWER && rint(y) == y ? (int)fabs(y) : 0;
}

/* base^n to 100 bits, or if `inverts` its reciprocal. The product must be far from underflow. */
GR_INLINE double gr_pair_power(gr_tracked base, int n, bool inverts)
{
    gr_tracked product = base;
    const gr_tracked square = gr_pair_times(base, base);
    if (!(n & 1)) product = square;
    GR_NO_UNROLL
    for (n -= 2; n > 0; n -= 2) product = gr_pair_times(product, square);
    if (inverts) return gr_pair_divide(gr_pair(1, 0), product).high;
    return copysign(gr_pair_value(product), product.high);
}

GR_INLINE bool gr_is_tame_base(double x)
{
    return gr_is_within(x, 0x1p56) && !gr_is_within(x, 0x1p-56);
}

GR_COLD double gr_pow_any(double x, double y)
{
    if (x > 0 && gr_is_tame_base(x) && gr_factors_in(2 * y))
        return gr_pair_power(gr_pair_root(gr_pair(x, 0)), gr_factors_in(2 * y), y < 0);
    if (!gr_pow_is_usual(x, y)) return gr_pow_rare(x, y);
    const gr_tracked logarithm = gr_log_pair(gr_log_in_parts_any(fabs(x)), -0.0);
    gr_tracked power = gr_two_product(logarithm.high, y);
    power.low = fma(logarithm.low, y, power.low);
    return gr_pow_signed(gr_exp_of_pair(power, 0), x, y);
}

GR_INLINE double gr_pow_f64(double x, double y)
{
    if (gr_factors_in(y) && (gr_is_tame_base(x) || (x == 0 && y > 0)))
        return gr_pair_power(gr_pair(x, 0), gr_factors_in(y), y < 0);
    return gr_pow_any(x, y);
}

/* x^1.5, or if `inverts` x^-1.5. With s = sqrt(x), rounded, and e = x - s^2, the former is
 * x s + s e / 2 to 46 bits. */
GR_INLINE float gr_three_halves_f32(float x, bool inverts)
{
    const float root = sqrtf(x), rest = 0.5F * root * fmaf(-root, root, x);
    if (!inverts) return fmaf(x, root, rest);
    const float high = x * root, low = fmaf(x, root, -high) + rest, inverse = 1 / high;
    return fmaf(inverse, fmaf(-low, inverse, fmaf(-high, inverse, 1.0F)), inverse);
}

/* A double overflows or underflows here only where the float must. */
GR_INLINE float gr_whole_power_f32(double x, int n)
{
    double product = n & 1 ? x : x * x;
    GR_NO_UNROLL
    for (n -= 2; n > 0; n -= 2) product *= x * x;
    return (float)product;
}

GR_INLINE float gr_pow_f32(float x, float y)
{
    const bool is_tame = x < 0x1p60F && (x > 0x1p-60F || (x == 0 && y > 0));
    if (is_tame && fabsf(y) == 1.5F) return gr_three_halves_f32(x, y < 0);
    if (y > 0 && gr_factors_in(y)) return gr_whole_power_f32(x, gr_factors_in(y));
    const double power = y * gr_log2_roughly(fabsf(x));
    const bool is_real = x > 0 || (x < 0 && rintf(y) == y);
    if (!(is_real && fabsf(x) < (float)GR_INFINITY && gr_is_within(power, 1000)))
        return (float)gr_pow_any(x, y);
    const float size = (float)gr_exp2_roughly(power);
    return x < 0 && rintf(y / 2) != y / 2 ? -size : size;
}

GR_COLD double gr_cbrt_f64(double x)
{
    if (!gr_has_finite_log(fabs(x))) return x;
    const gr_tracked logarithm = gr_log_pair(gr_log_in_parts_any(fabs(x)), -0.0);
    const gr_tracked third = gr_pair_times(logarithm, gr_pair(GR_THIRD_HIGH, GR_THIRD_LOW));
    return copysign(gr_exp_of_pair(third, 0), x);
}

GR_INLINE float gr_cbrt_f32(float x)
{
    const float size = (float)gr_exp2_roughly(gr_log2_roughly(fabsf(x)) * GR_THIRD_HIGH);
    return gr_has_finite_log(fabsf(x)) ? copysignf(size, x) : x;
}

#endif
