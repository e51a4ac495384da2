/* log(exp(x) + exp(y)), as larger + log1p(exp(smaller - larger)). The two terms cancel where the
 * exponentials add up to nearly 1, and then that sum is worked out in fractions. */
#ifndef GR_ELEMENTARY_LOGADDEXP_H
#define GR_ELEMENTARY_LOGADDEXP_H

#include "elementary/exp.h"
#include "elementary/fraction.h"
#include "elementary/log.h"

/* factor * (1 - exp(-t)) / t, for t < 0.71. */
GR_COLD gr_fraction gr_fraction_decay(gr_fraction factor, gr_fraction t)
{
    gr_fraction series = gr_fraction_of(0, 0, 0);
    GR_NO_UNROLL
    for (int i = GR_LENGTH(gr_factorial_words) - 3; i >= 0; i -= 3) {
        const gr_fraction term = gr_fraction_at(gr_factorial_words + i);
        series = gr_fraction_times(gr_fraction_subtract(term, series), t);
    }
    return gr_fraction_subtract(factor, gr_fraction_times(series, factor));
}

/* log1p(exp(smaller) - (1 - exp(larger))), where those two terms are within 1% of each other.
 * Their difference is right to 2^-178 of either. */
GR_COLD double gr_logaddexp_cancelling(double larger, double smaller)
{
    /* Both terms are scaled by 2^shift, which puts |larger| in [1/8, 1/4). */
    const int shift = 145 - gr_last_place(larger * 0x1p200);
    const double scaled = gr_shift_exponent(larger * 0x1p200, (u64)(shift - 200));
    const gr_fraction deficit =
        gr_fraction_decay(gr_fraction_from(scaled), gr_fraction_from(larger));

    /* exp(smaller) = exp(-t) / 2^k, with t safely above zero. */
    const int k = (int)fma(smaller, -GR_LOG2_E, -0.01);
    const gr_fraction t = gr_fraction_subtract(
        gr_fraction_from(smaller), gr_fraction_multiple(gr_fraction_at(gr_ln2_words), (u64)k));
    const gr_fraction mantissa =
        gr_fraction_subtract(gr_fraction_of(0, 0, 0), gr_fraction_decay(t, t));
    const gr_fraction supply = gr_fraction_times_word(mantissa, 1ULL << (64 + shift - k));

    const gr_tracked excess = gr_fraction_signed(gr_fraction_subtract(supply, deficit));
    const double r = gr_scale(excess.high, -shift);
    const double low = fma(excess.high * r, GR_POLYNOMIAL(gr_log_series, r), excess.low);
    return gr_scale(excess.high + low, -shift);
}

GR_INLINE double gr_logaddexp_f64(double x, double y)
{
    const double larger = x > y ? x : y, smaller = x > y ? y : x;
    const gr_tracked gap = gr_two_sum(smaller, -larger);
    if (!gr_is_within(gap.high, gr_is_within(larger, 1) ? 800 : 600))
        return gr_is_nan(smaller) ? smaller : larger + 0.0;

    /* log1p leaves a term this small alone, so both terms can be lifted clear of underflow. */
    const int lift = gr_is_within(gap.high, 600) ? 0 : 400;
    const gr_exp_parts parts = gr_exp_in_parts(gap);
    const gr_tracked mantissa = gr_exp_joined(parts);
    const double scale = gr_power_of_two(parts.exponent + lift);
    double small;
    const gr_log_parts sum =
        gr_log1p_in_parts(gr_pair(mantissa.high * scale, mantissa.low * scale), &small);
    const gr_tracked term = gr_log_pair(sum, small);
    const gr_tracked total = gr_add(term, larger * gr_power_of_two(lift));
    if (fabs(total.high) < term.high * 0x1p-10) return gr_logaddexp_cancelling(larger, smaller);
    return (total.high + total.low) * gr_power_of_two(-lift);
}

GR_INLINE float gr_logaddexp_f32(float x, float y)
{
    const double larger = x > y ? x : y, smaller = x > y ? y : x, gap = smaller - larger;
    if (!gr_is_within(gap, 200)) return (float)(gr_is_nan(smaller) ? smaller : larger + 0.0);
    double small;
    const gr_log_parts sum = gr_log1p_in_parts(gr_pair(gr_exp_f64_usual(gap), -0.0), &small);
    const double term = gr_log_rounded(sum, small), total = larger + term;
    return (float)(fabs(total) < term * 0x1p-18 ? gr_logaddexp_cancelling(larger, smaller) : total);
}

#endif
