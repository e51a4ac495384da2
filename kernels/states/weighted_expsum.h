/* The sum of y exp(x), whose terms may have either sign. A zero weight hides its element. */
#ifndef GR_WEIGHTED_EXPSUM_H
#define GR_WEIGHTED_EXPSUM_H

#include "states/expsum.h"
#include "states/special.h"

typedef struct {
    double largest;
    u64 flags;
    gr_digits total; /* with `largest` beyond GR_EXP_RANGE, only the weights of its copies */
} gr_weighted_expsum;

GR_INLINE void gr_weighted_expsum_init(gr_weighted_expsum *state)
{
    state->largest = -GR_INFINITY;
    state->flags = 0;
    gr_digits_init(&state->total);
}

/* Takes note of an element, or of another state's largest. Returns whether its terms count. */
GR_INLINE bool gr_weighted_expsum_meet(gr_weighted_expsum *state, double x)
{
    const bool apart =
        x != state->largest && (gr_is_beyond_exp(x) || gr_is_beyond_exp(state->largest));
    if (x <= state->largest) return !apart;
    if (apart) gr_digits_init(&state->total);
    state->largest = x;
    return true;
}

GR_INLINE void gr_weighted_expsum_add_one(gr_weighted_expsum *state, double x, double weight,
                                          bool precise)
{
    if (weight == 0) return;
    /* This stands in for exp(x) as far as NaN, zero and infinity go. */
    const double size = gr_is_finite(x) ? 1 : x < 0 ? 0 : x;
    const u32 flags = gr_classify_product(size, weight);
    state->flags |= flags;
    if (flags || size == 0 || !gr_weighted_expsum_meet(state, x)) return;

    const gr_exponential term = gr_exp(gr_is_beyond_exp(x) ? 0 : x, precise);
    const gr_parts parts = gr_parts_of_f64(weight);
    const int bits = 64 - gr_leading_zeros(parts.integer);
    const double fraction = (double)(i64)parts.integer * gr_power_of_two(-bits);
    const double mantissa = fma(term.head, fraction, term.tail * fraction);
    gr_digits_add(&state->total, parts.negative ? -mantissa : mantissa,
                  term.exponent + parts.exponent + bits);
}

GR_INLINE void gr_weighted_expsum_add(gr_weighted_expsum *state, const gr_batch *batch,
                                      const gr_rule *rule)
{
    GR_NO_UNROLL
    for (int j = 0; j < batch->count; j++) {
        gr_weighted_expsum_add_one(state, gr_pick_x(batch, j), gr_pick_y(batch, j),
                                   batch->x_type != GR_F32);
    }
}

GR_INLINE void gr_weighted_expsum_merge(gr_weighted_expsum *state, const gr_weighted_expsum *other,
                                        const gr_rule *rule)
{
    state->flags |= other->flags;
    if (gr_weighted_expsum_meet(state, other->largest))
        gr_digits_merge(&state->total, other->total);
}

GR_INLINE gr_outcome gr_weighted_expsum_finish(const gr_weighted_expsum *state, const gr_rule *rule)
{
    double sign = 0, magnitude = -GR_INFINITY;
    gr_tracked total = gr_digits_total(&state->total);
    if (state->flags == GR_SAW_PLUS_INF || state->flags == GR_SAW_MINUS_INF) {
        sign = state->flags == GR_SAW_PLUS_INF ? 1 : -1;
        magnitude = GR_INFINITY;
    } else if (state->flags) {
        sign = magnitude = GR_NAN;
    } else if (total.high != 0) {
        sign = total.high > 0 ? 1 : -1;
        total = gr_log(sign > 0 ? total : gr_tracked_negate(total), state->total.unit);
        if (gr_is_beyond_exp(state->largest)) total = gr_add(total, state->largest);
        magnitude = total.high + total.low + 0.0;
    }
    if (rule->finish == GR_LOG_TOTAL && sign < 0) magnitude = GR_NAN;
    return gr_outcome_of(gr_narrow(rule->finish == GR_SIGN ? sign : magnitude, rule->result_type),
                         0);
}

#endif
