/* The sum of exponentials, in one pass and in any order.
 *
 * One copy of the largest element is held aside. Every other element gives a term that depends
 * on that element alone, so the digits do not depend on when the largest arrived. */
#ifndef GR_EXPSUM_H
#define GR_EXPSUM_H

#include "digits.h"
#include "states/state.h"

typedef struct {
    double largest; /* NaN once any element is */
    i64 ties;       /* its other copies, counted only beyond GR_EXP_RANGE, where they are all */
    gr_digits rest;
} gr_expsum;

GR_INLINE void gr_expsum_init(gr_expsum *state)
{
    state->largest = -GR_INFINITY;
    state->ties = 0;
    gr_digits_init(&state->rest);
}

GR_INLINE bool gr_is_beyond_exp(double x) { return !(fabs(x) <= GR_EXP_RANGE); }

GR_INLINE void gr_expsum_add_term(gr_digits *digits, double x, bool precise)
{
    if (gr_is_beyond_exp(x)) return;
    const gr_exponential term = gr_exp(x, precise);
    gr_digits_add(digits, term.head + term.tail, term.exponent);
}

/* Makes room for terms of elements up to `top`. Returns whether gr_add_near_term serves them. */
GR_INLINE bool gr_expsum_admit_near(gr_digits *digits, double top, bool precise)
{
    if (top > GR_EXP_NEAR) return false;
    if (top >= -GR_EXP_NEAR) gr_digits_admit(digits, gr_exp_near(top, precise).exponent);
    return digits->unit > -(i64)GR_EXP_NEAR && digits->unit < (i64)GR_EXP_NEAR;
}

/* An element whose digits are all zero, to stand for any that is smaller. */
GR_INLINE double gr_expsum_floor(const gr_digits *digits)
{
    const i32 exponent = (i32)digits->unit - 150;
    return (float)exponent * GR_LN2_HIGH_F32;
}

GR_INLINE gr_digit_sums gr_add_near_term(gr_digit_sums sums, double x, i64 unit, bool precise)
{
    const gr_exponential term = gr_exp_near(x, precise);
    const i32 shift = (i32)term.exponent - (i32)unit;
    const double scale = gr_power_of_two(shift);
    /* Scaling is exact, so both round as head + tail does. */
    return gr_digit_sums_add(sums, precise ? gr_shifted(term.head + term.tail, shift)
                                           : fma(term.tail, scale, scale));
}

/* Comparisons in the elements' own type, since float32 ones are far cheaper on a GPU. */
GR_INLINE gr_word gr_larger(gr_word a, gr_word b, bool precise)
{
    if (precise) return gr_f64_bits(gr_max_f64(gr_f64(a), gr_f64(b)));
    return gr_f32_bits(gr_max_f32(gr_f32(a), gr_f32(b)));
}

GR_INLINE gr_word gr_smaller(gr_word a, gr_word b, bool precise)
{
    if (precise) return gr_f64_bits(gr_f64(a) > gr_f64(b) ? gr_f64(b) : gr_f64(a));
    return gr_f32_bits(gr_min_f32(gr_f32(a), gr_f32(b)));
}

GR_INLINE gr_word gr_float_word(double x, bool precise)
{
    return precise ? gr_f64_bits(x) : gr_f32_bits((float)x);
}

GR_INLINE bool gr_either_is_nan(gr_word a, gr_word b, bool precise)
{
    if (precise) return gr_is_nan(gr_f64(a)) | gr_is_nan(gr_f64(b));
    return (gr_f32(a) != gr_f32(a)) | (gr_f32(b) != gr_f32(b));
}

GR_INLINE void gr_expsum_add(gr_expsum *state, const gr_batch *batch, const gr_rule *rule)
{
    const bool precise = batch->x_type != GR_F32;
    const gr_dtype type = precise ? GR_F64 : GR_F32;
    const gr_word nothing = gr_float_word(-GR_INFINITY, precise);
    gr_word others[GR_BATCH] = {0}, held = gr_float_word(state->largest, precise), top = nothing;
    bool nan = gr_is_nan(state->largest);
    gr_word before = nothing;
    GR_EACH_ELEMENT(j, batch) {
        const gr_word x = batch->visible[j] ? batch->x[j] : nothing;
        /* One comparison tests two elements. */
        if (j % 2 || j == batch->count - 1) nan |= gr_either_is_nan(x, before, precise);
        before = x;
        others[j] = gr_smaller(x, held, precise);
        held = gr_larger(x, held, precise);
        top = gr_larger(others[j], top, precise);
    }
    const double largest = nan ? GR_NAN : gr_to_double(held, type);
    const bool rises = largest != state->largest;
    state->largest = largest;
    if (gr_is_beyond_exp(largest)) {
        if (rises) state->ties = 0;
        GR_EACH_ELEMENT(j, batch) state->ties += !nan && held != nothing && others[j] == held;
        return;
    }
    state->ties = 0;
    if (top == nothing) return;
    if (gr_expsum_admit_near(&state->rest, gr_to_double(top, type), precise)) {
        const gr_word floor = gr_float_word(gr_expsum_floor(&state->rest), precise);
        gr_digit_sums sums = {0, 0, 0};
        GR_EACH_ELEMENT(j, batch) {
            const double x = gr_to_double(gr_larger(others[j], floor, precise), type);
            sums = gr_add_near_term(sums, x, state->rest.unit, precise);
        }
        gr_digits_deposit(&state->rest, sums);
    } else {
        GR_NO_UNROLL
        for (int j = 0; j < batch->count; j++) {
            gr_expsum_add_term(&state->rest, gr_to_double(gr_pick(others, j), type), precise);
        }
    }
}

GR_INLINE void gr_expsum_merge(gr_expsum *state, const gr_expsum *other, const gr_rule *rule)
{
    const double a = state->largest, b = other->largest;
    state->largest = gr_is_nan(a) ? a : gr_max_f64(a, b);
    state->ties = a == b ? state->ties + other->ties + 1 : a > b ? state->ties : other->ties;
    if (!gr_is_beyond_exp(state->largest)) state->ties = 0;
    gr_digits_merge(&state->rest, other->rest);
    gr_expsum_add_term(&state->rest, gr_min_f64(a, b), rule->x_type != GR_F32);
}

/* The other elements' exponentials over the largest's, which is `top`. */
GR_INLINE gr_tracked gr_expsum_ratio(const gr_expsum *state, gr_exponential top, bool precise)
{
    if (state->rest.unit < top.exponent - 2000) return gr_tracked_zero();
    const i64 shift = state->rest.unit - top.exponent;
    if (!precise) {
        const double ratio = gr_digits_total_roughly(&state->rest) / (top.head + top.tail);
        return gr_tracked_of(gr_scale(ratio, shift), 0, 0);
    }
    const gr_tracked ratio =
        gr_pair_divide(gr_digits_total(&state->rest), gr_tracked_of(top.head, top.tail, 0));
    return gr_tracked_of(gr_scale(ratio.high, shift), gr_scale(ratio.low, shift), 0);
}

/* log(sum(exp(x - largest))), for a finite largest element. */
GR_INLINE gr_tracked gr_expsum_excess(const gr_expsum *state, const gr_rule *rule)
{
    const bool precise = rule->x_type != GR_F32;
    gr_tracked ratio = gr_tracked_of((double)state->ties, 0, 0);
    if (!gr_is_beyond_exp(state->largest)) {
        ratio = gr_expsum_ratio(state, gr_exp(state->largest, precise), precise);
    }
    return precise ? gr_log1p(ratio) : gr_tracked_of(gr_log1p_roughly(ratio.high), 0, 0);
}

GR_INLINE gr_outcome gr_expsum_finish(const gr_expsum *state, const gr_rule *rule)
{
    double result = state->largest;
    if (rule->finish == GR_SIGN) {
        result = gr_is_nan(result) ? result : result == -GR_INFINITY ? 0 : 1;
    } else if (gr_is_finite(result)) {
        const gr_tracked total = gr_add(gr_expsum_excess(state, rule), result);
        result = total.high + total.low + 0.0;
    }
    return gr_outcome_of(gr_narrow(result, rule->result_type), 0);
}

#endif
