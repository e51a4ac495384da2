/* Logarithms. NAME_usual has no branches, and equals NAME wherever NAME_is_usual. */
#ifndef GR_ELEMENTARY_LOG_H
#define GR_ELEMENTARY_LOG_H

#include "elementary/coefficients.h"
#include "elementary/pairs.h"

/* The high word of 45/64. The table's 16 intervals start there, so 1 is in the middle of one. */
#define GR_LOG_START 0x3fe68000U
/* The bits of 2/3. */
#define GR_LOG_START_F32 0x3f2aaaabU

/* A number as 2^exponent (1 + r) / gr_look_up(gr_log_table.inverse, index), exactly. */
typedef struct {
    double r;
    i32 exponent;
    i32 index;
} gr_log_parts;

/* x must be positive and normal. */
GR_INLINE gr_log_parts gr_log_in_parts(double x)
{
    const u32 offset = gr_high_word(x) - GR_LOG_START;
    const i32 index = (i32)(offset >> 16 & 15);
    const double z = gr_shift_exponent(x, 0U - (offset >> 20));
    const gr_log_parts parts = {fma(z, gr_look_up(gr_log_table.inverse, index), -1.0),
                                (i32)offset >> 20, index};
    return parts;
}

/* The logarithm, but for log(1 + r) - r. Both terms of `coarse` are multiples of 2^-42, so it is
 * exact. */
GR_INLINE gr_tracked gr_log_linear(gr_log_parts parts)
{
    const double k = parts.exponent;
    const double coarse = fma(k, gr_ln2_coarse, gr_look_up(gr_log_table.high, parts.index));
    const gr_tracked sum = gr_ordered_sum(coarse, parts.r);
    return gr_pair(sum.high,
                   sum.low + fma(k, gr_ln2_fine, gr_look_up(gr_log_table.low, parts.index)));
}

/* The logarithm plus `small`. */
GR_INLINE double gr_log_rounded(gr_log_parts parts, double small)
{
    const gr_tracked linear = gr_log_linear(parts);
    const double r = parts.r;
    return linear.high + fma(r * r, GR_POLYNOMIAL(gr_log_series, r), linear.low + small);
}

/* The logarithm plus `small`, to 67 bits, normalised. */
GR_INLINE gr_tracked gr_log_pair(gr_log_parts parts, double small)
{
    const double r = parts.r;
    const gr_tracked linear = gr_log_linear(parts), square = gr_two_product(r, r);
    const gr_tracked third = gr_two_product(r, GR_THIRD_HIGH);
    gr_tracked factor = gr_ordered_sum(-0.5, third.high);
    factor.low = fma(square.high, GR_POLYNOMIAL(gr_log_pair_series, r),
                     factor.low + fma(r, GR_THIRD_LOW, third.low));
    const gr_tracked curve = gr_pair_times(square, factor);
    const gr_tracked sum = gr_ordered_sum(linear.high, curve.high);
    return gr_ordered_sum(sum.high, (linear.low + small + sum.low) + curve.low);
}

/* x must be positive and finite. */
GR_INLINE gr_log_parts gr_log_in_parts_any(double x)
{
    const bool subnormal = gr_high_word(x) < 0x00100000U;
    gr_log_parts parts = gr_log_in_parts(subnormal ? x * 0x1p52 : x);
    parts.exponent -= subnormal ? 52 : 0;
    return parts;
}

GR_INLINE bool gr_log_f64_is_usual(double x) { return gr_high_word(x) - 0x00100000U < 0x7fe00000U; }

GR_INLINE double gr_log_f64_usual(double x) { return gr_log_rounded(gr_log_in_parts(x), -0.0); }

GR_COLD double gr_log_f64_rare(double x)
{
    if (x == 0) return -GR_INFINITY;
    if (x < 0) return GR_NAN;
    return gr_is_finite(x) ? gr_log_rounded(gr_log_in_parts_any(x), -0.0) : x;
}

GR_INLINE double gr_log_f64(double x)
{
    const double usual = gr_log_f64_usual(x);
    return gr_log_f64_is_usual(x) ? usual : gr_log_f64_rare(x);
}

/* log(x * 2^exponent), for a positive, normal x. */
GR_INLINE float gr_log_scaled_f32(float x, int exponent)
{
    const u32 shift = (gr_f32_bits(x) - GR_LOG_START_F32) & 0xff800000U;
    const float r = gr_f32(gr_f32_bits(x) - shift) - 1;
    const float near = fmaf(GR_POLYNOMIAL_F32(gr_log_series_f32, r) * r, r, r);
    return fmaf((float)(((i32)shift >> 23) + exponent), GR_LN2_HIGH_F32, near);
}

GR_INLINE bool gr_log_f32_is_usual(float x) { return gr_f32_bits(x) - 0x00800000U < 0x7f000000U; }

GR_INLINE float gr_log_f32_usual(float x) { return gr_log_scaled_f32(x, 0); }

GR_COLD float gr_log_f32_rare(float x)
{
    if (x == 0) return (float)-GR_INFINITY;
    if (x < 0) return (float)GR_NAN;
    return x < 1 ? gr_log_scaled_f32(x * 0x1p23F, -23) : x;
}

GR_INLINE float gr_log_f32(float x)
{
    const float usual = gr_log_f32_usual(x);
    return gr_log_f32_is_usual(x) ? usual : gr_log_f32_rare(x);
}

/* The parts of 1 + x, for a normalised x in (-1, 2^1000). *small is what they leave out of the
 * logarithm. */
GR_INLINE gr_log_parts gr_log1p_in_parts(gr_tracked x, double *small)
{
    const gr_tracked sum = gr_two_sum(1, x.high);
    gr_log_parts parts = gr_log_in_parts(sum.high);
    const double scale =
        gr_shift_exponent(gr_look_up(gr_log_table.inverse, parts.index), (u64)-parts.exponent);
    const gr_tracked r = gr_two_sum(parts.r, sum.low * scale);
    const double rest = fma(x.low, scale, r.low);
    *small = fma(rest, fma(r.high, r.high, -r.high), rest);
    parts.r = r.high;
    return parts;
}

GR_INLINE double gr_log1p_f64(double x)
{
    if (!(x > -1 && gr_is_within(x, 0x1p999))) return gr_log_f64_rare(1 + x);
    double small;
    const gr_log_parts parts = gr_log1p_in_parts(gr_pair(x, -0.0), &small);
    return gr_is_within(x, 0x1p-54) ? x : gr_log_rounded(parts, small);
}

GR_INLINE float gr_log1p_f32(float x)
{
    return fabsf(x) < 0x1p-25F ? x : (float)gr_log_f64(1.0 + x);
}

GR_INLINE bool gr_has_finite_log(double x) { return x > 0 && gr_is_finite(x); }

/* log(x) to 67 bits or to within 2^-104, for a positive, finite and normalised x. */
GR_INLINE gr_tracked gr_log_of_pair(gr_tracked x)
{
    return gr_log_pair(gr_log_in_parts_any(x.high), x.low / x.high);
}

/* log(x) * factor. With 67 bits before the last rounding, whole results are exact. */
GR_COLD double gr_log_times(double x, gr_tracked factor)
{
    if (!gr_has_finite_log(x)) return gr_log_f64_rare(x);
    return gr_pair_value(gr_pair_times(gr_log_pair(gr_log_in_parts_any(x), -0.0), factor));
}

GR_INLINE double gr_log2_f64(double x)
{
    return gr_log_times(x, gr_pair(GR_LOG2_E, GR_LOG2_E_LOW));
}

GR_INLINE double gr_log10_f64(double x)
{
    return gr_log_times(x, gr_pair(GR_LOG10_E_HIGH, GR_LOG10_E_LOW));
}

/* log2(x) to 36 bits, for a positive, normal x. */
GR_INLINE double gr_log2_roughly(double x)
{
    const gr_log_parts parts = gr_log_in_parts(x);
    const double coarse = parts.exponent + gr_look_up(gr_log2_table, parts.index);
    return fma(GR_POLYNOMIAL(gr_log2_short_series, parts.r), parts.r, coarse);
}

GR_INLINE float gr_log2_times_f32(float x, double factor)
{
    return (float)(gr_log_f64_is_usual(x) ? gr_log2_roughly(x) * factor : gr_log_f64_rare(x));
}

GR_INLINE float gr_log2_f32(float x) { return gr_log2_times_f32(x, 1); }
GR_INLINE float gr_log10_f32(float x) { return gr_log2_times_f32(x, GR_LOG10_E_HIGH / GR_LOG2_E); }

/* x * logarithm, which is 0 wherever x is, unless the logarithm's argument y is NaN. */
GR_INLINE double gr_weigh_log(double x, double y, double logarithm)
{
    return x == 0 && !gr_is_nan(y) ? 0 : x * logarithm;
}

GR_INLINE double gr_xlogy_f64(double x, double y) { return gr_weigh_log(x, y, gr_log_f64(y)); }
GR_INLINE double gr_xlog1py_f64(double x, double y) { return gr_weigh_log(x, y, gr_log1p_f64(y)); }
GR_INLINE float gr_xlogy_f32(float x, float y) { return (float)gr_xlogy_f64(x, y); }
GR_INLINE float gr_xlog1py_f32(float x, float y) { return (float)gr_xlog1py_f64(x, y); }

#endif
