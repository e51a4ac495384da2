/* A certified gr_expsum for float32 elements and a narrow result, in half the instructions.
 *
 * It adds the same terms, but in floating point. They are all positive, so no order of additions
 * can move their sum far. `finish` vouches for a result only if gr_expsum must give the same. */
#ifndef GR_NARROW_EXPSUM_H
#define GR_NARROW_EXPSUM_H

#include "elementary/pairs.h"
#include "states/special.h"

typedef struct {
    double high, low; /* the other elements' terms, over 2^gr_narrow_expsum_unit(largest) */
    float largest;    /* NaN once any element is */
    u32 unused[3];    /* so that its cell of shared memory can take a gr_normaliser */
} gr_narrow_expsum;

/* Terms are right only for a largest element in this range. Those from before it are nothing. */
#define GR_NARROW_RANGE 0x1p19F
/* Elements further below the largest count as this far below. Even 2^63 of those add under 2^-224,
 * and an excess needs 2^-150 to reach a tie between two float32 values. */
#define GR_NARROW_REACH 200.0F
/* How far apart the two states' excesses can be: see docs/certificates.md. */
#define GR_NARROW_SLACK 0x1p-47

GR_INLINE void gr_narrow_expsum_init(gr_narrow_expsum *state)
{
    state->high = state->low = 0;
    state->largest = (float)-GR_INFINITY;
    state->unused[0] = state->unused[1] = state->unused[2] = 0;
}

GR_INLINE float gr_narrow_expsum_top(float largest)
{
    return gr_min_f32(gr_max_f32(largest, -GR_NARROW_RANGE), GR_NARROW_RANGE);
}

/* An even number near the largest element's exponent, by rounding where floats are 2 apart. */
GR_INLINE float gr_narrow_expsum_unit(float largest)
{
    const float rounder = 2 * GR_ROUNDER_F32;
    return fmaf(gr_narrow_expsum_top(largest), GR_LOG2_E_F32, rounder) - rounder;
}

GR_INLINE float gr_narrow_expsum_floor(float largest)
{
    return gr_narrow_expsum_top(largest) - GR_NARROW_REACH;
}

/* Garbage for an x above the range. */
GR_INLINE double gr_narrow_expsum_term(float x, float largest)
{
    const float floor = gr_narrow_expsum_floor(largest);
    const gr_exponential_f32 term =
        gr_exp_over_f32(gr_max_f32(x, floor), gr_narrow_expsum_unit(largest));
    return gr_shift_exponent(1.0 + term.excess, (u64)term.exponent);
}

GR_INLINE void gr_narrow_expsum_raise(gr_narrow_expsum *state, float largest)
{
    const float fall = gr_narrow_expsum_unit(state->largest) - gr_narrow_expsum_unit(largest);
    /* The integer is in the sum's low bits. */
    const double scale = gr_shift_exponent(1, gr_f32_bits(gr_max_f32(fall, -900) + GR_ROUNDER_F32));
    state->high *= scale;
    state->low *= scale;
    state->largest = largest;
}

GR_INLINE void gr_narrow_expsum_deposit(gr_narrow_expsum *state, double terms)
{
    const gr_tracked sum = gr_two_sum(state->high, terms);
    state->high = sum.high;
    state->low += sum.low;
}

/* Makes the largest so far the state's, and returns it. The others are a batch's worth of terms. */
GR_INLINE float gr_narrow_expsum_set_aside(gr_narrow_expsum *state, const gr_batch *batch,
                                           float *others)
{
    float held = state->largest;
    GR_EACH_ELEMENT(j, batch) {
        const float x = batch->visible[j] ? gr_f32(batch->x[j]) : (float)-GR_INFINITY;
        others[j] = gr_min_f32(x, held);
        held = gr_max_or_nan_f32(x, held);
    }
    gr_narrow_expsum_raise(state, held);
    return held;
}

GR_INLINE void gr_narrow_expsum_add(gr_narrow_expsum *state, const gr_batch *batch,
                                    const gr_rule *rule)
{
    float others[GR_BATCH] = {0};
    const float held = gr_narrow_expsum_set_aside(state, batch, others);
    double terms = -0.0;
    GR_EACH_ELEMENT(j, batch) terms += gr_narrow_expsum_term(others[j], held);
    gr_narrow_expsum_deposit(state, terms);
}

GR_INLINE void gr_narrow_expsum_merge(gr_narrow_expsum *state, const gr_narrow_expsum *other,
                                      const gr_rule *rule)
{
    gr_narrow_expsum raised = *other;
    const float largest = gr_max_or_nan_f32(state->largest, other->largest);
    const double term = gr_narrow_expsum_term(gr_min_f32(state->largest, other->largest), largest);
    gr_narrow_expsum_raise(state, largest);
    gr_narrow_expsum_raise(&raised, largest);
    gr_narrow_expsum_deposit(state, raised.high);
    gr_narrow_expsum_deposit(state, term);
    state->low += raised.low;
}

GR_INLINE bool gr_narrow_expsum_is_in_range(const gr_narrow_expsum *state, const gr_rule *rule)
{
    return fabsf(state->largest) <= GR_NARROW_RANGE && !rule->distrustful;
}

/* As gr_expsum_excess. Returns false near where the logarithm changes its power of two. */
GR_INLINE bool gr_narrow_expsum_excess(const gr_narrow_expsum *state, double *excess)
{
    const double top = gr_narrow_expsum_term(state->largest, state->largest);
    const double ratio = (state->high + state->low) / top;
    *excess = gr_log1p_roughly(ratio);
    return gr_log1p_power(ratio * (1 - GR_NARROW_SLACK)) ==
           gr_log1p_power(ratio * (1 + GR_NARROW_SLACK));
}

GR_INLINE gr_outcome gr_narrow_expsum_finish(const gr_narrow_expsum *state, const gr_rule *rule)
{
    const double largest = state->largest;
    const gr_dtype type = rule->result_type;
    if (!gr_is_finite(largest)) return gr_outcome_of(gr_narrow(largest, type), 0);
    double excess = 0;
    if (!gr_narrow_expsum_is_in_range(state, rule) || !gr_narrow_expsum_excess(state, &excess))
        return gr_uncertain();
    const u64 least = gr_narrow(largest + excess * (1 - GR_NARROW_SLACK), type);
    const u64 most = gr_narrow(largest + excess * (1 + GR_NARROW_SLACK), type);
    return least == most ? gr_outcome_of(least, 0) : gr_uncertain();
}

#endif
