/* Norms and variances of float32 elements with a narrow result, for which plain doubles nearly
 * always settle the rounding: see docs/certificates.md. Each function that finishes returns whether
 * it did, and otherwise leaves that to the state's own finish. */
#ifndef GR_ROUGH_CUH
#define GR_ROUGH_CUH

#include "halves.h"
#include "states/dot.h"
#include "states/moments.h"

/* Bounds the roundings that lead to a result, but for those that cancellation magnifies. */
#define GR_ROUGH_SLACK 0x1p-47

/* `slack` bounds the value's relative error. */
GR_INLINE bool gr_round_roughly(double value, double slack, const gr_rule *rule,
                                gr_outcome *outcome)
{
    if (rule->finish != GR_VARIANCE) value = sqrt(value);
    const u64 least = gr_narrow_number(fma(value, -slack, value), rule->result_type);
    *outcome = gr_rounded(least, rule);
    return least == gr_narrow_number(fma(value, slack, value), rule->result_type) &&
           !rule->distrustful;
}

GR_INLINE bool gr_rough_norm(double squares, double lost, const gr_rule *rule, gr_outcome *outcome)
{
    return gr_is_finite(squares) && lost <= squares * (GR_ROUGH_SLACK / 2) &&
           gr_round_roughly(squares, GR_ROUGH_SLACK, rule, outcome);
}

/* From the sums of a batch's deviations from any one value, and of their squares, or from sums that
 * are as precise. */
GR_INLINE bool gr_rough_variance(double count, double total, double squares, const gr_rule *rule,
                                 gr_outcome *outcome)
{
    const double scale = count * squares, spread = fma(-total, total, scale);
    const double weight = 1 / (count * (count - rule->ddof)); /* which a thread's rows share */
    if (!(spread > scale * 0x1p-30 && count > rule->ddof)) return false;
    /* Between scale / spread and twice that. */
    const double magnified = scale * gr_f64((2046 - (gr_f64_bits(spread) >> 52)) << 52);
    return gr_round_roughly(spread * weight, magnified * GR_ROUGH_SLACK, rule, outcome);
}

GR_INLINE double gr_rough_squares(const gr_batch *batch)
{
    double squares = 0;
    GR_EACH_ELEMENT(j, batch) {
        const double x = (double)gr_f32(gr_batch_x(batch, j));
        squares = fma(x, x, squares);
    }
    return squares;
}

/* For an output whose elements are all in one batch. */
GR_INLINE bool gr_finish_batch_roughly(const gr_batch *batch, const gr_rule *rule,
                                       gr_outcome *outcome)
{
    if (rule->finish == GR_ROOT) return gr_rough_norm(gr_rough_squares(batch), 0, rule, outcome);
    const gr_word first = gr_batch_x(batch, 0);
    double total = 0, squares = 0;
    GR_EACH_ELEMENT(j, batch) {
        if (!j) continue;
        const gr_word x = batch->visible[j] ? batch->x[j] : first;
        const double deviation = (double)gr_f32(x) - (double)gr_f32(first);
        total += deviation;
        squares = fma(deviation, deviation, squares);
    }
    return gr_rough_variance(gr_batch_visible(batch), total, squares, rule, outcome);
}

/* Squares cannot cancel, so a batch's need no tracking. */
GR_INLINE void gr_dot_add_roughly(gr_dot *state, const gr_batch *batch, const gr_rule *rule)
{
    const double squares = gr_rough_squares(batch);
    state->total = gr_add(state->total, squares);
    state->total.lost = fma(squares, 0x1p-49, state->total.lost);
    if (!gr_is_finite(squares)) state->flags |= gr_classify(squares);
}

GR_INLINE bool gr_dot_finish_roughly(const gr_dot *state, const gr_rule *rule, gr_outcome *outcome)
{
    return gr_rough_norm(state->total.high + state->total.low, state->total.lost, rule, outcome);
}

#define gr_moments_add_roughly gr_moments_add

GR_INLINE bool gr_moments_finish_roughly(const gr_moments *state, const gr_rule *rule,
                                         gr_outcome *outcome)
{
    const gr_tracked total = state->sum.total, squares = state->squares;
    const double rough_squares = squares.high + squares.low;
    return fma(total.lost * 0x1p53, total.lost * 0x1p53, squares.lost * 0x1p53) <= rough_squares &&
           gr_rough_variance((double)state->sum.count, total.high + total.low, rough_squares, rule,
                             outcome);
}

#endif
