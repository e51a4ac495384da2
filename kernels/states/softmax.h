/* The map that follows a sum of exponentials. */
#ifndef GR_SOFTMAX_H
#define GR_SOFTMAX_H

#include "halves.h"
#include "states/expsum.h"
#include "states/narrow_expsum.h"

/* What one slice's elements need of its state. */
typedef struct {
    double largest;
    /* softmax: the sum of exponentials is 2^exponent / (high + low).
     * log_softmax: its logarithm is largest + high. */
    double high, low;
    i64 exponent;
} gr_normaliser;

/* A float32 slice's sum counts to 28 bits, so that gr_narrow_expsum can nearly always give it. */
GR_INLINE double gr_coarse(double x) { return gr_f64((gr_f64_bits(x) + (1 << 24)) >> 25 << 25); }

GR_INLINE bool gr_coarse_is_certain(double sum)
{
    return gr_coarse(sum * (1 - GR_NARROW_SLACK)) == gr_coarse(sum * (1 + GR_NARROW_SLACK));
}

GR_INLINE void gr_normaliser_divide_by(gr_normaliser *n, gr_tracked total)
{
    const gr_tracked inverse = gr_pair_divide(gr_tracked_of(1, 0, 0), total);
    n->high = inverse.high;
    n->low = inverse.low;
}

/* Each state's `normaliser` returns whether it vouches for it. */
GR_INLINE bool gr_expsum_normaliser(const gr_expsum *state, const gr_rule *rule, gr_normaliser *n)
{
    const bool precise = rule->x_type != GR_F32;
    const gr_normaliser none = {state->largest, 0, 0, 0};
    *n = none;
    if (!gr_is_finite(n->largest)) return true;
    if (rule->finish == GR_LOG_SOFTMAX) {
        const gr_tracked excess = gr_expsum_excess(state, rule);
        n->high = precise ? excess.high + excess.low : gr_coarse(excess.high);
        /* Other elements, however small, leave the largest's result below zero. */
        n->low = state->rest.unit == GR_NO_UNIT || gr_is_beyond_exp(n->largest) ? 0.0 : -0.0;
        return true;
    }
    gr_tracked total = gr_tracked_of((double)(state->ties + 1), 0, 0);
    if (!gr_is_beyond_exp(n->largest)) {
        const gr_exponential top = gr_exp(n->largest, precise);
        const gr_exponential one = {1, 0, top.exponent};
        total = gr_add(gr_expsum_ratio(state, one, precise), top.head + top.tail);
        n->exponent = top.exponent;
    }
    gr_normaliser_divide_by(n, precise ? total : gr_tracked_of(gr_coarse(total.high), 0, 0));
    return true;
}

GR_INLINE bool gr_narrow_expsum_normaliser(const gr_narrow_expsum *state, const gr_rule *rule,
                                           gr_normaliser *n)
{
    const gr_normaliser none = {state->largest, 0, 0, 0};
    *n = none;
    if (!gr_is_finite(n->largest)) return true;
    bool certain = gr_narrow_expsum_is_in_range(state, rule);
    double sum = 0;
    if (rule->finish == GR_LOG_SOFTMAX) {
        /* A smaller excess may be mostly the terms that GR_NARROW_REACH made up. */
        certain &= gr_narrow_expsum_excess(state, &sum) && sum > 0x1p-160;
        n->high = gr_coarse(sum);
    } else {
        sum = state->high + state->low + gr_narrow_expsum_term(state->largest, state->largest);
        gr_normaliser_divide_by(n, gr_tracked_of(gr_coarse(sum), 0, 0));
        n->exponent = (i32)gr_narrow_expsum_unit(state->largest);
    }
    return certain && gr_coarse_is_certain(sum);
}

GR_INLINE bool gr_normaliser_is_near(gr_normaliser n) { return fabs(n.largest) < GR_EXP_NEAR / 2; }

/* Below this distance from the largest element, a softmax is zero in the result's format. */
GR_INLINE double gr_softmax_reach(bool precise) { return precise ? 800 : 110; }

GR_INLINE double gr_softmax_of(gr_exponential term, gr_normaliser n, bool precise)
{
    const double mantissa = term.head + term.tail;
    const i64 shift = term.exponent - n.exponent;
    if (!precise) return gr_shifted(mantissa * n.high, shift);
    /* The first scaling stays normal, so only the second can round. */
    const double share = fma(mantissa, n.high, mantissa * n.low);
    return gr_shifted(share, shift + 600) * 0x1p-600;
}

/* Here too, only the second scaling can round. */
GR_INLINE float gr_softmax_of_f32(gr_exponential_f32 term, gr_normaliser n)
{
    const float high = (float)n.high, low = (float)(n.high - high);
    const float scale = gr_f32((u32)(term.exponent - (i32)n.exponent + 64 + 127) << 23);
    return (high + fmaf(term.excess, high, low)) * scale * 0x1p-64F;
}

/* The result is never NaN, so it needs none of gr_narrow's care. */
GR_INLINE u64 gr_softmax_near(gr_word x, gr_normaliser n, bool precise, gr_dtype type)
{
    const gr_word floor = gr_float_word(n.largest - gr_softmax_reach(precise), precise);
    const gr_word clamped = gr_larger(x, floor, precise);
    if (precise)
        return gr_narrow_number(gr_softmax_of(gr_exp_near(gr_f64(clamped), true), n, true), type);
    return gr_narrow_number_f32(gr_softmax_of_f32(gr_exp_near_f32(gr_f32(clamped)), n), type);
}

GR_COLD double gr_softmax_far(double x, gr_normaliser n, bool precise)
{
    if (!gr_is_finite(n.largest)) return GR_NAN;
    if (gr_is_beyond_exp(n.largest)) return x == n.largest ? n.high : 0;
    if (!(n.largest - x <= gr_softmax_reach(precise))) return 0;
    return gr_softmax_of(gr_exp(x, precise), n, precise);
}

GR_INLINE double gr_log_softmax(double x, gr_normaliser n)
{
    const double result = (x - n.largest) - n.high;
    return result == 0 ? n.low : result;
}

GR_INLINE bool gr_log_softmax_overflowed(const gr_batch *batch, const u64 *results,
                                         const gr_rule *rule)
{
    const u64 minus_infinity = gr_narrow(-GR_INFINITY, rule->result_type);
    bool overflowed = false;
    GR_EACH_ELEMENT(j, batch) {
        if (batch->visible[j] && results[j] == minus_infinity) {
            overflowed |= gr_is_finite(gr_to_double(batch->x[j], batch->x_type));
        }
    }
    return overflowed;
}

/* The results for a batch. Returns the events. */
GR_INLINE u32 gr_normalise(const gr_batch *batch, gr_normaliser n, const gr_rule *rule,
                           u64 *results)
{
    const bool precise = batch->x_type != GR_F32, is_log = rule->finish == GR_LOG_SOFTMAX;
    const gr_dtype type = rule->result_type;
    if (is_log) {
        GR_EACH_ELEMENT(j, batch) {
            const double value = gr_log_softmax(gr_to_double(batch->x[j], batch->x_type), n);
            const double shown = batch->visible[j] ? value : -GR_INFINITY;
            results[j] = gr_is_nan(shown) ? gr_nan_bits(type) : gr_narrow_number(shown, type);
        }
    } else if (gr_normaliser_is_near(n)) {
        const gr_word nothing = gr_float_word(-GR_INFINITY, precise);
        GR_EACH_ELEMENT(j, batch) {
            results[j] =
                gr_softmax_near(batch->visible[j] ? batch->x[j] : nothing, n, precise, type);
        }
    } else {
        GR_EACH_ELEMENT(j, batch) {
            const double x = gr_to_double(batch->x[j], batch->x_type);
            results[j] = batch->visible[j] ? gr_narrow(gr_softmax_far(x, n, precise), type) : 0;
        }
    }
    if (fabs(n.largest) == GR_INFINITY) return gr_batch_visible(batch) ? GR_INVALID : 0;
    return is_log && gr_log_softmax_overflowed(batch, results, rule) ? GR_OVERFLOWED : 0;
}

#endif
