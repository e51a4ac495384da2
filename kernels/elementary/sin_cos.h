/* sin and cos. */
#ifndef GR_ELEMENTARY_SIN_COS_H
#define GR_ELEMENTARY_SIN_COS_H

#include "elementary/coefficients.h"
#include "elementary/fraction.h"

/* quadrant * pi / 2 + high + low, modulo 2 pi, with |high| at most about pi / 4. */
typedef struct {
    double high, low;
    u32 quadrant;
} gr_angle;

/* For |x| < 2^30. The error is below 2^-128 where the rest is small, and no double is within
 * 2^-62 of a multiple of pi / 2. */
GR_INLINE gr_angle gr_angle_near(double x)
{
    const double rounded = fma(x, GR_TWO_OVER_PI, GR_ROUNDER), k = rounded - GR_ROUNDER;
    const gr_tracked second = gr_two_product(k, -GR_HALF_PI_LOW);
    const gr_tracked rest = gr_two_sum(fma(k, -GR_HALF_PI_HIGH, x), second.high);
    const gr_angle angle = {rest.high, rest.low + fma(k, -GR_HALF_PI_LOWEST, second.low),
                            (u32)gr_f64_bits(rounded)};
    return angle;
}

/* 64 bits of gr_two_over_pi_words, from this bit on. */
GR_INLINE u64 gr_two_over_pi_from(int bit)
{
    const u64 *words = gr_two_over_pi_words + (bit >> 6);
    return words[0] << (bit & 63) | words[1] >> 1 >> (63 - (bit & 63));
}

/* Payne and Hanek's reduction: the bits of 2 / pi before the window only add whole turns. */
GR_COLD gr_angle gr_angle_far(double x)
{
    gr_angle angle = {GR_NAN, 0, 0};
    if (!gr_is_finite(x)) return angle;
    const int bit = gr_last_place(x) + 62;
    const gr_fraction window = gr_fraction_of(
        gr_two_over_pi_from(bit), gr_two_over_pi_from(bit + 64), gr_two_over_pi_from(bit + 128));
    gr_fraction turns = gr_fraction_multiple(window, gr_integer_mantissa(x));
    if (x < 0) turns = gr_fraction_subtract(gr_fraction_of(0, 0, 0), turns);
    const gr_tracked rest = gr_pair_times(gr_fraction_signed(gr_fraction_multiple(turns, 4)),
                                          gr_pair(GR_HALF_PI_HIGH, GR_HALF_PI_LOW));
    angle.high = rest.high;
    angle.low = rest.low;
    angle.quadrant = (u32)((turns.high >> 61) + 1) >> 1;
    return angle;
}

/* sin(x + quadrants * pi / 2). */
GR_INLINE double gr_sin_turned(double x, u32 quadrants)
{
    const gr_angle angle = gr_is_within(x, 0x1p30) ? gr_angle_near(x) : gr_angle_far(x);
    const double r = angle.high, square = r * r;
    const double head = fma(r, -0.5 * r, 1.0), tail = fma(r, -0.5 * r, 1 - head);
    const double sine = r + fma(r * square, GR_POLYNOMIAL(gr_sin_series, square), angle.low * head);
    const double cosine =
        head + fma(square * square, GR_POLYNOMIAL(gr_cos_series, square), fma(-r, angle.low, tail));
    const u32 quadrant = angle.quadrant + quadrants;
    return gr_f64(gr_f64_bits(quadrant & 1 ? cosine : sine) ^ (u64)(quadrant >> 1) << 63);
}

GR_INLINE double gr_sin_f64(double x) { return gr_is_within(x, 0x1p-27) ? x : gr_sin_turned(x, 0); }
GR_INLINE double gr_cos_f64(double x) { return gr_sin_turned(x, 1); }
GR_INLINE float gr_sin_f32(float x) { return (float)gr_sin_f64(x); }
GR_INLINE float gr_cos_f32(float x) { return (float)gr_cos_f64(x); }

#endif
