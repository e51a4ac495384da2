/* Moving sums, means and variances. What leaves is subtracted, under a certificate, and whatever
 * that cannot vouch for goes to exact_totals.h. docs/certificates.md derives the bounds.
 *
 * Nothing here branches on the data, so a CPU can move several windows in its vectors. */
#ifndef GR_MOVING_TOTALS_H
#define GR_MOVING_TOTALS_H

#include "windows/line.h"

/* A variance sums deviations from the pivot, and counts their `lost` in units of 2^-53. */
typedef struct {
    gr_tracked sum, squares;
    double count;
    double pivot;           /* NaN until an element comes */
    double latest, repeats; /* the last element, and how often it has come in a row */
} gr_moving_totals;

/* A double that rounds to the result, if that is certain. */
typedef struct {
    double value;
    bool certain;
    gr_tracked estimate; /* for a closer look, if it is not */
} gr_verdict;

GR_INLINE bool gr_is_spread(const gr_rule *rule)
{
    return rule->finish == GR_VARIANCE || rule->finish == GR_DEVIATION;
}

#ifndef GR_SUMS_NARROWLY
#define GR_SUMS_NARROWLY 1
#endif

/* Whether one double nearly always holds the sum, and always enough of it. */
GR_INLINE bool gr_sums_narrowly(const gr_rule *rule)
{
    return GR_SUMS_NARROWLY && rule->x_type == GR_F32 && rule->result_type != GR_F64;
}

GR_INLINE gr_moving_totals gr_no_totals(void)
{
    const gr_moving_totals none = {gr_tracked_zero(), gr_tracked_zero(), 0, GR_NAN, GR_NAN, 0};
    return none;
}

GR_INLINE void gr_moving_totals_init(gr_moving_totals *window, gr_room room, const gr_rule *rule)
{
    *window = gr_no_totals();
}

/* NaN if it is not shown. An integer that a double might round is an infinity, which like any other
 * leaves the window uncertain. */
GR_INLINE double gr_term_of_element(gr_element element, gr_dtype working)
{
    const double x = gr_to_exact_double(element.word, working);
    return !element.shown ? GR_NAN : gr_is_float(working) || x == x ? x : GR_INFINITY;
}

/* t + in - out, for pairs whose low parts are under 2^-51 of their high ones. */
GR_INLINE gr_tracked gr_slide(gr_tracked t, gr_tracked in, gr_tracked out)
{
    const gr_tracked change = gr_two_sum(in.high, -out.high), sum = gr_two_sum(t.high, change.high);
    const double low = t.low + ((sum.low + change.low) + (in.low - out.low));
    const double size = fabs(sum.high) + fabs(in.high) + fabs(out.high);
    return gr_tracked_of(sum.high, low, t.lost + fma(size, 0x1p-48, fabs(low) + 0x1p-940));
}

GR_INLINE gr_tracked gr_square_of(gr_tracked d)
{
    const double high = d.high * d.high;
    return gr_tracked_of(high, fma(d.high + d.high, d.low, fma(d.high, d.high, -high)), 0);
}

/* Moves only the sums. */
GR_INLINE gr_moving_totals gr_moved_sums(gr_moving_totals window, double in, bool enters,
                                         double out, bool leaves, const gr_rule *rule)
{
    if (gr_is_spread(rule)) {
        const gr_tracked coming = gr_two_sum(enters ? in : 0, enters ? -window.pivot : 0);
        const gr_tracked going = gr_two_sum(leaves ? out : 0, leaves ? -window.pivot : 0);
        window.sum = gr_slide(window.sum, coming, going);
        window.squares = gr_slide(window.squares, gr_square_of(coming), gr_square_of(going));
        return window;
    }
    const gr_tracked change = gr_two_sum(enters ? in : 0, leaves ? -out : 0);
    const gr_tracked sum = gr_two_sum(window.sum.high, change.high);
    window.sum.high = sum.high;
    if (gr_sums_narrowly(rule)) {
        window.sum.lost += fabs(sum.low) + fabs(change.low);
    } else {
        const gr_tracked small = gr_two_sum(sum.low, change.low);
        window.sum = gr_add_low(window.sum, small.high);
        window.sum.lost += fabs(small.low);
    }
    return window;
}

GR_INLINE gr_moving_totals gr_moved_totals(gr_moving_totals window, double in, double out,
                                           const gr_rule *rule)
{
    const bool enters = in == in, leaves = out == out;
    window.count += (enters ? 1.0 : 0.0) - (leaves ? 1.0 : 0.0);
    if (gr_is_spread(rule)) {
        window.pivot = window.pivot == window.pivot ? window.pivot : in;
        window.repeats = in == window.latest ? window.repeats + 1 : enters ? 1 : window.repeats;
        window.latest = enters ? in : window.latest;
    }
    return gr_moved_sums(window, in, enters, out, leaves, rule);
}

GR_INLINE void gr_moving_totals_step(gr_moving_totals *window, gr_element entering,
                                     gr_element leaving, const gr_rule *rule)
{
    *window = gr_moved_totals(*window, gr_term_of_element(entering, rule->x_type),
                              gr_term_of_element(leaving, rule->x_type), rule);
}

typedef struct {
    double below, above;
} gr_ends;

/* Doubles that round as all within `lost` of an estimate does, if they round alike. That must cover
 * a rounding of `low`. */
GR_INLINE gr_ends gr_ends_of(gr_tracked t, gr_dtype type)
{
    const double bound = type == GR_F64 ? t.lost : t.lost + 0x1p-51 * fabs(t.high + t.low);
    const gr_ends ends = {t.high + (t.low - bound), t.high + (t.low + bound)};
    return ends;
}

GR_INLINE gr_verdict gr_judge(double high, double low, double bound, gr_dtype type)
{
    const gr_tracked estimate = gr_tracked_of(high, low, bound);
    const double above = gr_ends_of(estimate, type).above, below = gr_ends_of(estimate, type).below;
    const bool agree = type == GR_F64   ? above == below
                       : type == GR_F32 ? (float)above == (float)below
                                        : gr_narrow(above, type) == gr_narrow(below, type);
    const bool keeps_sign = type == GR_F64 || (above < 0) == (below < 0);
    const gr_verdict verdict = {above, agree & keeps_sign & gr_is_finite(above - below), estimate};
    return verdict;
}

GR_INLINE gr_verdict gr_unless_exact(gr_verdict verdict, bool is_exact, double value)
{
    verdict.value = is_exact ? value : verdict.value;
    verdict.certain |= is_exact;
    return verdict;
}

/* x / count, within 2^-103 of itself before the last rounding, given the rounded inverse. That
 * leaves it as safe as a true quotient to round to a narrow type. */
GR_INLINE double gr_near_quotient(double x, double count, double inverse)
{
    const double quotient = x * inverse;
    return fma(fma(-quotient, count, x), inverse, quotient);
}

/* A quotient of a pair and its correction. `lost` is only a flag: zero if their rounded sum is safe
 * to round to the type, as it is for an exact dividend. That is a rounding boundary only if the
 * true quotient is. */
GR_INLINE gr_tracked gr_moving_quotient(gr_tracked sum, double count, const gr_rule *rule)
{
    if (gr_sums_narrowly(rule)) return gr_tracked_of(sum.high / count, 0, sum.lost);
    const bool is_wide = rule->result_type == GR_F64;
    sum = gr_normalised(sum);
    const double inverse = 1 / count, quotient = sum.high * inverse, size = fabs(sum.high);
    const gr_tracked rest = gr_two_sum(fma(-quotient, count, sum.high), sum.low);
    const double dropped = fabs(is_wide ? rest.low : sum.low) + (size > 0x1p-800 ? 0 : size);
    return gr_tracked_of(quotient, is_wide ? rest.high / count : rest.high * inverse,
                         sum.lost + dropped);
}

GR_INLINE gr_verdict gr_moving_mean(gr_tracked sum, double count, const gr_rule *rule)
{
    const gr_tracked mean = gr_moving_quotient(sum, count, rule);
    const double bound = gr_sums_narrowly(rule) ? 2 * sum.lost + 0x1p-52 * fabs(mean.high)
                                                : 2 * sum.lost * (1 / count) +
                                                      fma(fabs(mean.high), 0x1p-98, 0x1p-1000);
    return gr_unless_exact(gr_judge(mean.high, mean.low, bound, rule->result_type),
                           (mean.lost == 0) & (count < 0x1p28), mean.high + mean.low);
}

/* (n sum(d^2) - sum(d)^2) / (n (n - ddof)), for the deviations d. */
GR_INLINE gr_verdict gr_moving_variance(gr_moving_totals window, const gr_rule *rule)
{
    const double n = window.count;
    const gr_tracked sum = gr_normalised(window.sum), squares = window.squares;
    const gr_tracked square = gr_square_of(sum), freedom = gr_two_sum(n, -rule->ddof);
    const double scaled = n * squares.high, divisor = n * freedom.high, inverse = 1 / divisor;
    const double scaled_low = fma(n, squares.low, fma(n, squares.high, -scaled));
    const gr_tracked rough = gr_two_sum(scaled, -square.high);
    const gr_tracked spread = gr_two_sum(rough.high, rough.low + (scaled_low - square.low));
    const double sum_lost = 0x1p-53 * sum.lost;
    const double lost = 0x1p-50 * n * squares.lost + (2 * fabs(sum.high) + sum_lost) * sum_lost +
                        0x1p-99 * (fabs(scaled) + square.high);
    const double divisor_low = fma(n, freedom.low, fma(n, freedom.high, -divisor));
    const double high = spread.high * inverse;
    const double low =
        fma(-high, divisor_low, fma(-high, divisor, spread.high) + spread.low) * inverse;
    const double bound = 2 * lost * inverse + fma(fabs(high), 0x1p-98, 0x1p-1000);
    if (rule->finish == GR_VARIANCE) return gr_judge(high, low, bound, rule->result_type);
    const double root = sqrt(high), half = 0.5 / root;
    return gr_judge(root, (fma(-root, root, high) + low) * half, 4 * bound * half,
                    rule->result_type);
}

GR_INLINE gr_verdict gr_moving_verdict(gr_moving_totals window, const gr_rule *rule)
{
    const gr_tracked sum = window.sum;
    bool is_nan = window.count < (double)rule->options.least;
    gr_verdict verdict;
    if (rule->finish == GR_TOTAL) {
        const bool is_exact = (sum.lost == 0) & ((rule->result_type == GR_F64) | (sum.low == 0));
        const double bound = 2 * sum.lost + 0x1p-51 * fabs(sum.low);
        verdict = gr_unless_exact(gr_judge(sum.high, sum.low, bound, rule->result_type), is_exact,
                                  sum.high + sum.low);
        verdict.estimate = sum;
    } else if (rule->finish == GR_MEAN) {
        verdict = gr_moving_mean(sum, window.count, rule);
    } else { /* No bound could show that a variance is zero. */
        const bool is_constant = (window.repeats >= window.count) & gr_is_finite(window.latest);
        verdict = gr_unless_exact(gr_moving_variance(window, rule), is_constant, 0);
        is_nan |= window.count <= rule->ddof;
    }
    verdict.certain &= !rule->distrustful;
    return gr_unless_exact(verdict, is_nan, GR_NAN);
}

/* A quicker verdict, for a window with enough elements, and under 2^28. It vouches only for exact
 * sums, and for variances by their bound: `doubt` grows for any other. */
GR_INLINE double gr_usual_window_result(gr_moving_totals window, double *doubt, const gr_rule *rule)
{
    if (!gr_is_spread(rule)) {
        const gr_tracked result = rule->finish == GR_TOTAL
                                      ? window.sum
                                      : gr_moving_quotient(window.sum, window.count, rule);
        *doubt += result.lost;
        return gr_sums_narrowly(rule) ? result.high : result.high + result.low;
    }
    const gr_ends ends = gr_ends_of(gr_moving_variance(window, rule).estimate, rule->result_type);
    *doubt += rule->result_type == GR_F64 ? fabs(ends.above - ends.below)
                                          : fabs((double)((float)ends.above - (float)ends.below));
    return ends.above;
}

GR_INLINE gr_outcome gr_moving_totals_result(const gr_moving_totals *window, const gr_rule *rule)
{
    const gr_verdict verdict = gr_moving_verdict(*window, rule);
    if (!verdict.certain) return gr_certified(verdict.estimate, rule);
    return gr_outcome_of(gr_narrow(verdict.value, rule->result_type), 0);
}

#endif
