/* The certified sum. */
#ifndef GR_SUM_H
#define GR_SUM_H

#include "states/span.h"
#include "states/special.h"

typedef struct {
    gr_tracked total;
    i64 count;
    u64 flags;
} gr_sum;

GR_INLINE void gr_sum_init(gr_sum *state)
{
    state->total = gr_tracked_zero();
    state->count = 0;
    state->flags = 0;
}

GR_INLINE gr_span gr_batch_span(const gr_batch *batch)
{
    gr_span span = gr_span_empty();
    GR_EACH_ELEMENT(j, batch) span = gr_span_add(span, (u32)gr_batch_x(batch, j));
    return span;
}

GR_INLINE void gr_sum_add(gr_sum *state, const gr_batch *batch, const gr_rule *rule)
{
    state->count += gr_batch_visible(batch);
    if (batch->x_type == GR_F32 && batch->count > 1 && gr_span_is_narrow(gr_batch_span(batch))) {
        double total = -0.0;
        GR_EACH_ELEMENT(j, batch) total += (double)gr_f32(gr_batch_x(batch, j));
        state->total = gr_add(state->total, total);
        return;
    }
    GR_EACH_ELEMENT(j, batch) {
        state->total =
            gr_add(state->total, gr_to_exact_double(gr_batch_x(batch, j), batch->x_type));
    }
    if (gr_is_finite(state->total.high) || state->flags & GR_SAW_NAN) return;
    state->flags |= gr_classify_batch(batch);
}

/* For an element that comes alone, as one scattered by its label does. */
GR_INLINE void gr_sum_add_one(gr_sum *state, double x, bool skips_nan)
{
    if (__builtin_expect(!gr_is_finite(x), 0)) {
        if (skips_nan && gr_is_nan(x)) return;
        state->flags |= gr_classify(x);
    }
    state->total = gr_add(state->total, x);
    state->count++;
}

GR_INLINE void gr_sum_merge(gr_sum *state, const gr_sum *other, const gr_rule *rule)
{
    state->total = gr_add_tracked(state->total, other->total);
    state->count += other->count;
    state->flags |= other->flags;
}

GR_INLINE gr_outcome gr_sum_finish(const gr_sum *state, const gr_rule *rule)
{
    gr_tracked value = state->total;
    u64 flags = state->flags;
    if (rule->has_initial) {
        value = gr_add(value, gr_f64(rule->initial));
        flags |= gr_classify(gr_f64(rule->initial));
    }
    /* A total that is not finite, and has no flag, may hide a NaN: see cuda/bracket.cuh. */
    if (state->flags || (flags && gr_is_finite(state->total.high)))
        return gr_special_total(flags, false, rule);
    if (rule->finish == GR_MEAN) {
        if (!state->count) return gr_empty_mean(rule);
        value = gr_divide(value, gr_tracked_of((double)state->count, 0, 0));
    }
    return gr_certified(value, rule);
}

#endif
