/* sin, cos, tan and sinc. NAME_usual has no branches, and equals NAME wherever NAME_is_usual. */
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
    /* The first term is a multiple of the second's last place, which serves as well as its size. */
    const gr_tracked rest = gr_ordered_sum(fma(k, -GR_HALF_PI_HIGH, x), second.high);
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

/* The sine of an angle plus some quadrants. */
GR_INLINE double gr_sin_turned(gr_angle angle, u32 quadrants)
{
    const double r = angle.high, square = r * r;
    const double head = fma(r, -0.5 * r, 1.0), tail = fma(r, -0.5 * r, 1 - head);
    const double sine = r + fma(r * square, GR_POLYNOMIAL(gr_sin_series, square), angle.low * head);
    const double cosine =
        head + fma(square * square, GR_POLYNOMIAL(gr_cos_series, square), fma(-r, angle.low, tail));
    const u32 quadrant = angle.quadrant + quadrants;
    return gr_f64(gr_f64_bits(quadrant & 1 ? cosine : sine) ^ (u64)(quadrant >> 1) << 63);
}

GR_COLD double gr_sin_turned_rare(double x, u32 quadrants)
{
    return gr_sin_turned(gr_is_within(x, 0x1p30) ? gr_angle_near(x) : gr_angle_far(x), quadrants);
}

GR_INLINE bool gr_sin_f64_is_usual(double x) { return gr_is_within(x, 0x1p30); }
GR_INLINE bool gr_cos_f64_is_usual(double x) { return gr_sin_f64_is_usual(x); }

GR_INLINE double gr_sin_f64_usual(double x)
{
    const double size = gr_sin_turned(gr_angle_near(fabs(x)), 0);
    return gr_f64(gr_f64_bits(size) ^ (gr_f64_bits(x) & 1ULL << 63));
}

GR_INLINE double gr_cos_f64_usual(double x) { return gr_sin_turned(gr_angle_near(x), 1); }

GR_INLINE double gr_sin_f64(double x)
{
    return gr_sin_f64_is_usual(x) ? gr_sin_f64_usual(x) : gr_sin_turned_rare(x, 0);
}

GR_INLINE double gr_cos_f64(double x)
{
    return gr_cos_f64_is_usual(x) ? gr_cos_f64_usual(x) : gr_sin_turned_rare(x, 1);
}

/* The same steps in floats, for x in [0, 2^17), so that a GPU's float64 units play no part. What is
 * left after the first part of pi / 2 is exact, and a multiple of the second part's last place. */
GR_INLINE float gr_sin_turned_f32(float x, u32 quadrants)
{
    const float rounded = fmaf(x, GR_TWO_OVER_PI_F32, GR_ROUNDER_F32), k = rounded - GR_ROUNDER_F32;
    const float first = fmaf(k, -GR_HALF_PI_HIGH_F32, x), second = k * GR_HALF_PI_LOW_F32;
    const float r = first - second, square = r * r;
    const float lost = (first - r) - second - fmaf(k, GR_HALF_PI_LOW_F32, -second);
    const float low = fmaf(k, -GR_HALF_PI_LOWEST_F32, lost);
    const float head = fmaf(r, -0.5F * r, 1.0F), tail = fmaf(r, -0.5F * r, 1 - head);
    const float sine =
        r + fmaf(r * square, GR_POLYNOMIAL_F32(gr_sin_series_f32, square), low * head);
    const float cosine = head + fmaf(square * square, GR_POLYNOMIAL_F32(gr_cos_series_f32, square),
                                     fmaf(-r, low, tail));
    const u32 quadrant = (u32)gr_f32_bits(rounded) + quadrants;
    return gr_f32(gr_f32_bits(quadrant & 1 ? cosine : sine) ^ (quadrant >> 1) << 31);
}

GR_INLINE bool gr_sin_f32_is_usual(float x) { return fabsf(x) < 0x1p17F; }
GR_INLINE bool gr_cos_f32_is_usual(float x) { return gr_sin_f32_is_usual(x); }

GR_INLINE float gr_sin_f32_usual(float x)
{
    return gr_f32(gr_f32_bits(gr_sin_turned_f32(fabsf(x), 0)) ^ (gr_f32_bits(x) & 1U << 31));
}

GR_INLINE float gr_cos_f32_usual(float x) { return gr_sin_turned_f32(fabsf(x), 1); }

GR_INLINE float gr_sin_f32(float x)
{
    const float usual = gr_sin_f32_usual(x);
    return gr_sin_f32_is_usual(x) ? usual : (float)gr_sin_turned_rare(x, 0);
}

GR_INLINE float gr_cos_f32(float x)
{
    const float usual = gr_cos_f32_usual(x);
    return gr_cos_f32_is_usual(x) ? usual : (float)gr_sin_turned_rare(x, 1);
}

/* The sine and the cosine of an angle, without its quadrant, to 55 bits. */
GR_INLINE gr_tracked gr_sine_pair(gr_angle angle)
{
    const double r = angle.high;
    const gr_tracked square = gr_two_product(r, r), cube = gr_pair_times(square, gr_pair(r, 0));
    const double series = GR_POLYNOMIAL(gr_sin_series, square.high);
    const double small = fma(cube.low, series, angle.low * fma(square.high, -0.5, 1.0));
    return gr_ordered_sum(r, fma(cube.high, series, small));
}

GR_INLINE gr_tracked gr_cosine_pair(gr_angle angle)
{
    const double r = angle.high, square = r * r;
    const double head = fma(r, -0.5 * r, 1.0), tail = fma(r, -0.5 * r, 1 - head);
    const double series = GR_POLYNOMIAL(gr_cos_series, square);
    return gr_ordered_sum(head, fma(square * square, series, fma(-r, angle.low, tail)));
}

GR_COLD double gr_tan_f64(double x)
{
    if (gr_is_within(x, 0x1p-27)) return x;
    const gr_angle angle = gr_is_within(x, 0x1p30) ? gr_angle_near(x) : gr_angle_far(x);
    const gr_tracked sine = gr_sine_pair(angle), cosine = gr_cosine_pair(angle);
    const bool turned = angle.quadrant & 1;
    return gr_pair_divide(turned ? gr_tracked_negate(cosine) : sine, turned ? sine : cosine).high;
}

/* sin(pi x) / (pi x). Whole quarter turns come off x exactly, so the zeros are exact. */
GR_COLD double gr_sinc_f64(double x)
{
    if (gr_is_within(x, 0x1p-30)) return 1;
    if (!gr_is_within(x, 0x1p52)) return x - x;
    const gr_tracked pi = gr_pair(2 * GR_HALF_PI_HIGH, 2 * GR_HALF_PI_LOW);
    const double size = fabs(x), quarters = rint(2 * size);
    const gr_tracked rest = gr_pair_times(gr_pair(size - quarters / 2, 0), pi);
    const gr_angle angle = {rest.high, rest.low, (u32)(u64)quarters};
    const gr_tracked sine = angle.quadrant & 1 ? gr_cosine_pair(angle) : gr_sine_pair(angle);
    const double ratio = gr_pair_divide(sine, gr_pair_times(gr_pair(size, 0), pi)).high;
    return angle.quadrant & 2 ? 0 - ratio : ratio;
}

GR_BY_WAY_OF_F64(tan)
GR_BY_WAY_OF_F64(sinc)

#endif
