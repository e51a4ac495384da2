/* The exact sum of float32 values, which is small enough for a GPU's registers. */
#ifndef GR_NARROW_EXACT_H
#define GR_NARROW_EXACT_H

#include "digits.h"
#include "states/exact.h"

enum {
    /* Seven digits span float32's range. The eighth takes only carries. */
    GR_NARROW_DIGITS = 8,
    GR_NARROW_BITS = 40,
    GR_NARROW_UNIT = -149,
    GR_NARROW_LIMBS = 13,
    GR_NARROW_CARRY_PERIOD_BITS = 20
};

/* The digits are signed, in two's complement. Any flag makes them irrelevant. */
typedef struct {
    u64 digits[GR_NARROW_DIGITS];
    i64 count;
    u64 flags;
} gr_narrow_exact;

GR_INLINE void gr_narrow_exact_init(gr_narrow_exact *state)
{
    GR_UNROLL
    for (int i = 0; i < GR_NARROW_DIGITS; i++) state->digits[i] = 0;
    state->count = 0;
    state->flags = 0;
}

GR_INLINE void gr_narrow_exact_carry(gr_narrow_exact *state)
{
    GR_UNROLL
    for (int i = 0; i < GR_NARROW_DIGITS - 1; i++) {
        state->digits[i + 1] += (u64)((i64)state->digits[i] >> GR_NARROW_BITS);
        state->digits[i] &= (1ULL << GR_NARROW_BITS) - 1;
    }
}

/* Each element runs down a cascade of doubles, of which each stays in one binade. */
GR_INLINE void gr_narrow_exact_add(gr_narrow_exact *state, const gr_batch *batch,
                                   const gr_rule *rule)
{
    double bases[GR_NARROW_DIGITS - 1], sums[GR_NARROW_DIGITS - 1];
    GR_UNROLL
    for (int i = 0; i < GR_NARROW_DIGITS - 1; i++)
        sums[i] = bases[i] = GR_ROUNDER * gr_power_of_two(GR_NARROW_UNIT + i * GR_NARROW_BITS);
    GR_EACH_ELEMENT(j, batch) {
        double rest = (double)gr_f32(gr_batch_x(batch, j));
        GR_UNROLL
        for (int i = GR_NARROW_DIGITS - 2; i >= 0; i--) rest = gr_deposit(&sums[i], rest);
    }
    GR_UNROLL
    for (int i = 0; i < GR_NARROW_DIGITS - 1; i++)
        state->digits[i] += gr_f64_bits(sums[i]) - gr_f64_bits(bases[i]);
    if (!gr_is_finite(sums[GR_NARROW_DIGITS - 2])) state->flags |= gr_classify_batch(batch);
    const i64 before = state->count;
    state->count += gr_batch_visible(batch);
    if ((before ^ state->count) >> GR_NARROW_CARRY_PERIOD_BITS) gr_narrow_exact_carry(state);
}

GR_INLINE void gr_narrow_exact_merge(gr_narrow_exact *state, const gr_narrow_exact *other,
                                     const gr_rule *rule)
{
    GR_UNROLL
    for (int i = 0; i < GR_NARROW_DIGITS; i++) state->digits[i] += other->digits[i];
    state->count += other->count;
    state->flags |= other->flags;
    gr_narrow_exact_carry(state);
}

/* The rule must have no initial value. */
GR_INLINE gr_outcome gr_narrow_exact_finish(const gr_narrow_exact *state, const gr_rule *rule)
{
    if (state->flags) return gr_special_total(state->flags, false, rule);
    i64 limbs[GR_NARROW_LIMBS] = {0};
    GR_UNROLL
    for (int i = 0; i < GR_NARROW_DIGITS; i++) {
        const i64 digit = (i64)state->digits[i];
        gr_limbs_add(limbs, i * GR_NARROW_BITS, gr_magnitude(digit), digit < 0);
    }
    return gr_exact_total(limbs, GR_NARROW_LIMBS, GR_NARROW_UNIT, state->count, rule);
}

#endif
