/* The exact sum of float32 values, which is small enough for a GPU's registers. */
#ifndef GR_NARROW_LIMBS_H
#define GR_NARROW_LIMBS_H

#include "states/exact.h"

enum {
    /* An element's last bit falls in one of so many limbs. The others take only carries. */
    GR_NARROW_PLACES = 8,
    GR_NARROW_KEPT_LIMBS = 10,
    GR_NARROW_LIMB_UNIT = -149,
    /* An element adds under 2^55, so two states with 80 each can merge. */
    GR_NARROW_LIMB_PERIOD_BITS = 6
};

/* Limbs as in limbs.h. Any flag makes them irrelevant. */
typedef struct {
    i64 limbs[GR_NARROW_KEPT_LIMBS];
    i64 count;
    u64 flags;
} gr_narrow_limbs;

GR_INLINE void gr_narrow_limbs_init(gr_narrow_limbs *state)
{
    GR_UNROLL
    for (int i = 0; i < GR_NARROW_KEPT_LIMBS; i++) state->limbs[i] = 0;
    state->count = 0;
    state->flags = 0;
}

GR_INLINE void gr_narrow_limbs_carry(gr_narrow_limbs *state)
{
    GR_UNROLL
    for (int i = 0; i < GR_NARROW_KEPT_LIMBS - 1; i++) {
        state->limbs[i + 1] += state->limbs[i] >> 32;
        state->limbs[i] = (u32)state->limbs[i];
    }
}

/* limb - x * 2^bits if 0 <= bits < 32, and otherwise the limb. A GPU needs no test for that, since
 * its shift gives zero. It subtracts because an i32 holds -2^31, but not 2^31. */
GR_INLINE i64 gr_limb_less(i64 limb, i32 x, int bits)
{
#ifdef __CUDACC_RTC__
    asm("{ .reg .b32 factor; shl.b32 factor, -1, %2; mad.wide.s32 %0, %1, factor, %0; }"
        : "+l"(limb)
        : "r"(x), "r"(bits));
    return limb;
#else
    return (u32)bits < 32 ? limb - x * (1LL << bits) : limb;
#endif
}

/* Registers cannot be indexed, so each element is offered to every limb. */
GR_INLINE void gr_narrow_limbs_add(gr_narrow_limbs *state, const gr_batch *batch,
                                   const gr_rule *rule)
{
    int highest = 0;
    GR_EACH_ELEMENT(j, batch) {
        const u32 bits = (u32)gr_batch_x(batch, j), magnitude = bits & 0x7fffffff;
        const int below = (int)(magnitude >> 23) - 1, position = below > 0 ? below : 0;
        const i32 significand = (i32)magnitude - (position << 23);
        const i32 negated = bits >> 31 ? significand : -significand;
        highest = position > highest ? position : highest;
        GR_UNROLL
        for (int i = 0; i < GR_NARROW_PLACES; i++)
            state->limbs[i] = gr_limb_less(state->limbs[i], negated, position - 32 * i);
    }
    if (highest == 254 && !(state->flags & GR_SAW_NAN)) state->flags |= gr_classify_batch(batch);
    const i64 before = state->count;
    state->count += gr_batch_visible(batch);
    if ((before ^ state->count) >> GR_NARROW_LIMB_PERIOD_BITS) gr_narrow_limbs_carry(state);
}

GR_INLINE void gr_narrow_limbs_merge(gr_narrow_limbs *state, const gr_narrow_limbs *other,
                                     const gr_rule *rule)
{
    GR_UNROLL
    for (int i = 0; i < GR_NARROW_KEPT_LIMBS; i++) state->limbs[i] += other->limbs[i];
    state->count += other->count;
    state->flags |= other->flags;
    gr_narrow_limbs_carry(state);
}

/* The rule must have no initial value. */
GR_INLINE gr_outcome gr_narrow_limbs_finish(const gr_narrow_limbs *state, const gr_rule *rule)
{
    if (state->flags) return gr_special_total(state->flags, false, rule);
    i64 limbs[GR_NARROW_KEPT_LIMBS + 1] = {0};
    GR_UNROLL
    for (int i = 0; i < GR_NARROW_KEPT_LIMBS; i++) limbs[i] = state->limbs[i];
    gr_limbs_carry(limbs, GR_NARROW_KEPT_LIMBS + 1);
    return gr_exact_total(limbs, GR_NARROW_KEPT_LIMBS + 1, GR_NARROW_LIMB_UNIT, state->count, rule);
}

#endif
