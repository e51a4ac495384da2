/* A point's distance and angle: hypot, arctan2, and the inverse functions that are such angles. */
#ifndef GR_ELEMENTARY_POLAR_H
#define GR_ELEMENTARY_POLAR_H

#include "elementary/coefficients.h"
#include "elementary/pairs.h"

/* A power of two that takes a size to where its square is far from overflow and underflow. */
GR_INLINE int gr_taming_exponent(double size)
{
    return size > 0x1p400 ? -700 : size < 0x1p-400 ? 700 : 0;
}

GR_COLD double gr_hypot_f64(double x, double y)
{
    if (fabs(x) == GR_INFINITY || fabs(y) == GR_INFINITY) return GR_INFINITY;
    const int exponent = gr_taming_exponent(gr_max_f64(fabs(x), fabs(y)));
    x *= gr_power_of_two(exponent);
    y *= gr_power_of_two(exponent);
    const gr_tracked square = gr_add_tracked(gr_two_product(x, x), gr_two_product(y, y));
    return gr_pair_value(gr_pair_root(square)) * gr_power_of_two(-exponent);
}

GR_INLINE float gr_hypot_f32(float x, float y)
{
    const bool is_infinite = fabsf(x) == (float)GR_INFINITY || fabsf(y) == (float)GR_INFINITY;
    return (float)(is_infinite ? GR_INFINITY : sqrt(fma((double)x, (double)x, (double)y * y)));
}

/* The angle of (x, y), or if `leftward` of (-x, y), to 58 bits. Neither is negative, and the larger
 * is tame. Turning the point back by arctan(j / 8) leaves a slope of at most 1/16. */
GR_COLD double gr_angle_of(gr_tracked y, gr_tracked x, bool leftward)
{
    const bool steep = y.high > x.high;
    const gr_tracked rise = steep ? x : y, run = steep ? y : x;
    const double rounded = fma(rise.high / run.high, 8.0, GR_ROUNDER);
    const gr_tracked slope = gr_pair((rounded - GR_ROUNDER) / 8, 0);
    const gr_tracked r =
        gr_pair_divide(gr_add_tracked(rise, gr_tracked_negate(gr_pair_times(run, slope))),
                       gr_add_tracked(run, gr_pair_times(rise, slope)));
    const i32 j = gr_rounded_integer(rounded);
    const double square = r.high * r.high;
    gr_tracked angle = gr_ordered_sum(gr_look_up(gr_arctan_table.high, j), r.high);
    angle.low += fma(r.high * square, GR_POLYNOMIAL(gr_arctan_series, square),
                     fma(-r.low, square, r.low) + gr_look_up(gr_arctan_table.low, j));
    const gr_tracked start =
        gr_pair_scaled(gr_pair(GR_HALF_PI_HIGH, GR_HALF_PI_LOW), steep      ? 1
                                                                 : leftward ? 2
                                                                            : 0);
    return gr_pair_value(gr_add_tracked(start, gr_pair_scaled(angle, steep == leftward ? 1 : -1)));
}

GR_INLINE double gr_arctan2_f64(double y, double x)
{
    if (gr_is_nan(x) || gr_is_nan(y)) return GR_NAN;
    const bool leftward = gr_high_word(x) >> 31;
    double rise = fabs(y), run = y == 0 ? 1 : fabs(x);
    if (rise == GR_INFINITY || run == GR_INFINITY) {
        rise = rise == GR_INFINITY;
        run = run == GR_INFINITY;
    }
    if (!leftward && rise * 0x1p60 < run) return copysign(rise / run, y);
    const double scale = gr_power_of_two(gr_taming_exponent(gr_max_f64(rise, run)));
    return copysign(gr_angle_of(gr_pair(rise * scale, 0), gr_pair(run * scale, 0), leftward), y);
}

GR_INLINE double gr_arctan_f64(double x) { return gr_arctan2_f64(x, 1); }

/* sqrt(1 - x^2) */
GR_INLINE gr_tracked gr_other_leg(double x)
{
    return gr_pair_root(gr_add(gr_two_product(x, -x), 1));
}

GR_INLINE double gr_arcsin_f64(double x)
{
    if (!(fabs(x) <= 1)) return GR_NAN;
    if (gr_is_within(x, 0x1p-27)) return x;
    return copysign(gr_angle_of(gr_pair(fabs(x), 0), gr_other_leg(x), false), x);
}

GR_INLINE double gr_arccos_f64(double x)
{
    return fabs(x) <= 1 ? gr_angle_of(gr_other_leg(x), gr_pair(fabs(x), 0), x < 0) : GR_NAN;
}

GR_INLINE float gr_arctan2_f32(float y, float x) { return (float)gr_arctan2_f64(y, x); }
GR_BY_WAY_OF_F64(arctan)
GR_BY_WAY_OF_F64(arcsin)
GR_BY_WAY_OF_F64(arccos)

#endif
