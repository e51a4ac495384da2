/* Adding a batch of booleans, or of integers that have GR_SMALL bytes, in integer arithmetic that
 * is only as wide as they need. A thread's state must take nothing else before it is merged. Four
 * bytes serve only sums. */
#ifndef GR_SMALL_INTEGERS_CUH
#define GR_SMALL_INTEGERS_CUH

#include "states/dot.h"
#include "states/extremum.h"
#include "states/moments.h"
#include "states/wrap.h"

GR_INLINE i64 gr_small_total(const gr_batch *batch)
{
    i64 wide = 0;
    i32 total = 0;
    GR_EACH_ELEMENT(j, batch) {
        wide += (i64)gr_batch_x(batch, j);
        if (GR_SMALL < 4) total += (i32)gr_batch_x(batch, j);
    }
    return GR_SMALL < 4 ? total : wide;
}

GR_INLINE double gr_small_squares(const gr_batch *batch)
{
    u64 wide = 0;
    u32 total = 0;
    GR_EACH_ELEMENT(j, batch) {
        const u32 x = (u32)gr_batch_x(batch, j), square = x * x;
        wide += square;
        total += square;
    }
    return GR_SMALL == 1 ? (double)total : (double)wide;
}

/* A piece has under 2^31 positions, so terms of up to 16 bits stay exact in one double. */
GR_INLINE void gr_add_small(gr_tracked *total, double terms, int term_bytes)
{
    if (term_bytes <= 2) {
        total->high += terms;
    } else {
        *total = gr_add(*total, terms);
    }
}

GR_INLINE void gr_wrap_add_small(gr_wrap *state, const gr_batch *batch, const gr_rule *rule)
{
    state->total += (u64)gr_small_total(batch);
}

GR_INLINE void gr_sum_add_small(gr_sum *state, const gr_batch *batch, const gr_rule *rule)
{
    state->count += gr_batch_visible(batch);
    gr_add_small(&state->total, (double)gr_small_total(batch), GR_SMALL);
}

/* For a sum of squares. */
GR_INLINE void gr_dot_add_small(gr_dot *state, const gr_batch *batch, const gr_rule *rule)
{
    gr_add_small(&state->total, gr_small_squares(batch), 2 * GR_SMALL);
}

/* Exact sums need no pivot. */
GR_INLINE void gr_moments_add_small(gr_moments *state, const gr_batch *batch, const gr_rule *rule)
{
    gr_sum_add_small(&state->sum, batch, rule);
    gr_add_small(&state->squares, gr_small_squares(batch), 2 * GR_SMALL);
}

/* Each element has room below it for its place in the batch, counted from the end. */
GR_INLINE void gr_extremum_add_small(gr_extremum *state, const gr_batch *batch, const gr_rule *rule)
{
    const i32 sign = rule->smallest ? -1 : 1;
    i32 best = GR_I32_MIN;
    GR_EACH_ELEMENT(j, batch) {
        const i32 entry = (i32)batch->x[j] * (16 * sign) + (15 - j);
        if (batch->visible[j] && entry > best) best = entry;
    }
    if (best == GR_I32_MIN) return;
    const i32 value = (best >> 4) * sign;
    const i64 key = gr_key((u64)(i64)value, rule->x_type, 0, gr_key_flip(rule));
    if (key >= state->key) gr_extremum_offer_element(state, key, batch, 15 - (best & 15));
}

#endif
