/* The certified sum of products, alone and divided by the sum of the weights y. */
#ifndef GR_DOT_H
#define GR_DOT_H

#include "states/sum.h"

typedef struct {
    gr_tracked total;
    u64 flags;
} gr_dot;

/* Both factors have the same working type, or else neither is float32. */
GR_INLINE gr_tracked gr_add_factors(gr_tracked total, double x, double y, gr_dtype working)
{
    return working == GR_F32 ? gr_add(total, x * y) : gr_add_product(total, x, y);
}

/* Adds a batch of float32 products in four operations each, if their spans are narrow enough for
 * that to be exact. Returns whether they were. */
GR_INLINE bool gr_add_narrow_products(gr_tracked *total, const gr_batch *batch)
{
    const gr_span x = gr_batch_span(batch);
    gr_span y = gr_span_empty();
    GR_EACH_ELEMENT(j, batch) y = gr_span_add(y, (u32)gr_batch_y(batch, j));
    if (!gr_spans_multiply(x, y)) return false;
    const double base = gr_span_product_base(x, y);
    gr_tracked run = gr_tracked_of(base, -0.0, 0);
    GR_EACH_ELEMENT(j, batch) {
        run = gr_span_add_product(run, (double)gr_f32(gr_batch_x(batch, j)),
                                  (double)gr_f32(gr_batch_y(batch, j)));
    }
    *total = gr_add_low(gr_add(*total, run.high - base), run.low);
    return true;
}

GR_INLINE gr_tracked gr_add_batch_products(gr_tracked total, const gr_batch *batch)
{
    /* Terms over pairs, such as a Gaussian's, seldom have narrow spans. */
    const bool tries_spans = batch->x_type == GR_F32 && batch->count >= 8 && !GR_PAIRWISE;
    if (tries_spans && gr_add_narrow_products(&total, batch)) return total;
    GR_EACH_ELEMENT(j, batch) {
        const double x = gr_to_exact_double(gr_batch_x(batch, j), batch->x_type);
        const double y = gr_to_exact_double(gr_batch_y(batch, j), batch->y_type);
        total = gr_add_factors(total, x, y, batch->x_type);
    }
    return total;
}

GR_INLINE u32 gr_classify_batch_products(const gr_batch *batch, bool weighted)
{
    u32 flags = 0;
    GR_NO_UNROLL
    for (int j = 0; j < batch->count; j++) {
        const double x = gr_pick_x(batch, j), y = gr_pick_y(batch, j);
        flags |= weighted ? gr_classify_weighted(x, y) : gr_classify_product(x, y);
    }
    return flags;
}

GR_INLINE void gr_dot_init(gr_dot *state)
{
    state->total = gr_tracked_zero();
    state->flags = 0;
}

GR_INLINE void gr_dot_add(gr_dot *state, const gr_batch *batch, const gr_rule *rule)
{
    state->total = gr_add_batch_products(state->total, batch);
    if (gr_is_finite(state->total.high) || state->flags & GR_SAW_NAN) return;
    state->flags |= gr_classify_batch_products(batch, false);
}

GR_INLINE void gr_dot_merge(gr_dot *state, const gr_dot *other, const gr_rule *rule)
{
    state->total = gr_add_tracked(state->total, other->total);
    state->flags |= other->flags;
}

GR_INLINE gr_outcome gr_dot_finish(const gr_dot *state, const gr_rule *rule)
{
    if (state->flags) return gr_special_total(state->flags, false, rule);
    return gr_certified(rule->finish == GR_ROOT ? gr_root(state->total) : state->total, rule);
}

typedef struct {
    gr_dot products;
    gr_tracked weight;
} gr_weighted;

GR_INLINE void gr_weighted_init(gr_weighted *state)
{
    gr_dot_init(&state->products);
    state->weight = gr_tracked_zero();
}

GR_INLINE void gr_weighted_add(gr_weighted *state, const gr_batch *batch, const gr_rule *rule)
{
    gr_dot *products = &state->products;
    products->total = gr_add_batch_products(products->total, batch);
    GR_EACH_ELEMENT(j, batch) {
        state->weight =
            gr_add(state->weight, gr_to_exact_double(gr_batch_y(batch, j), batch->y_type));
    }
    if (!gr_is_finite(products->total.high)) {
        products->flags |= gr_classify_batch_products(batch, true);
    }
}

GR_INLINE void gr_weighted_merge(gr_weighted *state, const gr_weighted *other, const gr_rule *rule)
{
    gr_dot_merge(&state->products, &other->products, rule);
    state->weight = gr_add_tracked(state->weight, other->weight);
}

GR_INLINE gr_outcome gr_weighted_finish(const gr_weighted *state, const gr_rule *rule)
{
    const u64 flags = state->products.flags;
    if (flags & GR_SAW_BAD_WEIGHT) return gr_special_total(flags, false, rule);
    if (gr_is_exact_zero(state->weight)) return gr_nan_outcome(rule, GR_ZERO_WEIGHT);
    const double weight = state->weight.high + state->weight.low;
    if (!(fabs(weight) > 4 * state->weight.lost)) return gr_uncertain();
    if (flags) return gr_special_total(flags, weight < 0, rule);
    return gr_certified(gr_divide(state->products.total, state->weight), rule);
}

#endif
