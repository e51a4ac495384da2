/* The certified variance, from the sums of x and of (x - pivot)^2.
 *
 * The pivot is the state's first element, so an offset costs no precision and constant data
 * gives an exact zero. Float32 squares are summed exactly, so there the pivot stays zero. */
#ifndef GR_MOMENTS_H
#define GR_MOMENTS_H

#include "states/sum.h"

typedef struct {
    gr_sum sum;
    gr_tracked squares;
    double pivot;
} gr_moments;

GR_INLINE void gr_moments_init(gr_moments *state)
{
    gr_sum_init(&state->sum);
    state->squares = gr_tracked_zero();
    state->pivot = 0;
}

/* Adds (x - pivot)^2 to a run of at most 16 squares. Positive terms need no tracking, so `lost`
 * only notes whether any was nonzero, until gr_close_squares bounds the run. */
GR_INLINE gr_tracked gr_add_deviation(gr_tracked run, double x, double pivot)
{
    const gr_tracked deviation = gr_two_sum(x, -pivot);
    const double square = deviation.high * deviation.high;
    const double error = fma(deviation.high, deviation.high, -square);
    const gr_tracked sum = gr_two_sum(run.high, square);
    const double small = fma(deviation.high + deviation.high, deviation.low, error);
    return gr_tracked_of(sum.high, run.low + (sum.low + small), run.lost + fabs(deviation.high));
}

/* `low` stays below 19 * 2^-53 of `high`, and takes some 16 roundings of that size. An fma
 * with a subnormal term would cost an Intel CPU over 100 cycles. */
GR_INLINE gr_tracked gr_close_squares(gr_tracked squares, gr_tracked run)
{
    run.lost = run.lost != 0 ? run.high * 0x1p-97 + GR_UNDERFLOW_LOSS : 0;
    return gr_add_tracked(squares, run);
}

GR_INLINE void gr_moments_add_f32(gr_moments *state, const gr_batch *batch)
{
    gr_sum *sum = &state->sum;
    const gr_span span = gr_batch_span(batch);
    sum->count += gr_batch_visible(batch);
    if (gr_span_is_narrow(span)) {
        const double base = gr_span_square_base(span);
        gr_tracked run = gr_tracked_of(base, 0, 0);
        double total = -0.0;
        GR_EACH_ELEMENT(j, batch) {
            const double x = (double)gr_f32(gr_batch_x(batch, j));
            total += x;
            run = gr_span_add_square(run, x);
        }
        sum->total = gr_add(sum->total, total);
        state->squares = gr_add_low(gr_add(state->squares, run.high - base), run.low);
        return;
    }
    GR_NO_UNROLL
    for (int j = 0; j < batch->count; j++) {
        const double x = gr_pick_x(batch, j);
        sum->flags |= gr_classify(x);
        sum->total = gr_add(sum->total, x);
        state->squares = gr_add(state->squares, x * x);
    }
}

GR_INLINE void gr_moments_add(gr_moments *state, const gr_batch *batch, const gr_rule *rule)
{
    if (batch->x_type == GR_F32) {
        gr_moments_add_f32(state, batch);
        return;
    }
    if (!state->sum.count) {
        GR_EACH_ELEMENT_BACKWARDS(j, batch) {
            if (batch->visible[j]) state->pivot = gr_to_double(batch->x[j], batch->x_type);
        }
    }
    gr_tracked run = gr_tracked_zero();
    GR_EACH_ELEMENT(j, batch) {
        const double x = gr_to_exact_double(batch->x[j], batch->x_type);
        run = gr_add_deviation(run, batch->visible[j] ? x : state->pivot, state->pivot);
    }
    state->squares = gr_close_squares(state->squares, run);
    gr_sum_add(&state->sum, batch, rule);
}

GR_INLINE void gr_moments_add_one(gr_moments *state, double x, bool skips_nan, gr_dtype type)
{
    if (skips_nan && gr_is_nan(x)) return;
    if (type == GR_F32) {
        state->squares = gr_add(state->squares, x * x);
    } else {
        if (!state->sum.count) state->pivot = x;
        state->squares =
            gr_close_squares(state->squares, gr_add_deviation(gr_tracked_zero(), x, state->pivot));
    }
    gr_sum_add_one(&state->sum, x, false);
}

/* The sum of x - pivot. */
GR_INLINE gr_tracked gr_deviations(const gr_sum *sum, double pivot)
{
    return pivot == 0 ? sum->total : gr_add_product(sum->total, -(double)sum->count, pivot);
}

GR_INLINE void gr_moments_merge(gr_moments *state, const gr_moments *other, const gr_rule *rule)
{
    if (!state->sum.count) state->pivot = other->pivot;
    state->squares = gr_add_tracked(state->squares, other->squares);
    if (other->sum.count && other->pivot != state->pivot) {
        /* (x - p)^2 - (x - q)^2 = (q - p) ((x - p) + (x - q)) */
        const gr_tracked both = gr_add_tracked(gr_deviations(&other->sum, state->pivot),
                                               gr_deviations(&other->sum, other->pivot));
        const gr_tracked move = gr_two_sum(other->pivot, -state->pivot);
        state->squares = gr_add_tracked_product(state->squares, both, move);
    }
    gr_sum_merge(&state->sum, &other->sum, rule);
}

GR_INLINE gr_outcome gr_moments_finish(const gr_moments *state, const gr_rule *rule)
{
    const gr_sum *sum = &state->sum;
    if (!gr_variance_is_ordinary(sum->flags, sum->count, rule)) {
        const bool needs_spread = !sum->flags && sum->count > 1 && !rule->skips_nan;
        if (needs_spread) return gr_uncertain();
        return gr_special_variance(sum->flags, sum->count, false, rule);
    }
    const double count = (double)sum->count;
    const gr_tracked deviations = gr_deviations(sum, state->pivot);
    gr_tracked spread = gr_add_multiple(gr_tracked_zero(), gr_normalised(state->squares), count);
    spread = gr_add_tracked_product(spread, gr_tracked_negate(deviations), deviations);
    const gr_tracked freedom = gr_two_sum(count, -rule->ddof);
    const gr_tracked variance =
        gr_divide(spread, gr_add_multiple(gr_tracked_zero(), freedom, count));
    return gr_certified(rule->finish == GR_DEVIATION ? gr_root(variance) : variance, rule);
}

#endif
