/* gr_narrow_expsum, but that a batch's terms are added in fixed point, and so reach float64 only
 * as their total. */
#ifndef GR_FIXED_EXPSUM_H
#define GR_FIXED_EXPSUM_H

#include "states/fixed.h"
#include "states/narrow_expsum.h"

typedef gr_narrow_expsum gr_fixed_expsum;

#define gr_fixed_expsum_init gr_narrow_expsum_init
#define gr_fixed_expsum_merge gr_narrow_expsum_merge
#define gr_fixed_expsum_finish gr_narrow_expsum_finish

/* A batch's terms are kept to so many bits below the power of two of its largest. */
enum { GR_FIXED_TERM_BITS = 58 };
/* An element further below that one counts as this far below, which adds nothing. */
#define GR_FIXED_REACH 60.0F

GR_INLINE void gr_fixed_expsum_add(gr_fixed_expsum *state, const gr_batch *batch,
                                   const gr_rule *rule)
{
    float others[GR_BATCH] = {0};
    const float held = gr_narrow_expsum_set_aside(state, batch, others);
    const float unit = gr_narrow_expsum_unit(held);
    float top = gr_narrow_expsum_floor(held);
    GR_EACH_ELEMENT(j, batch) top = gr_max_f32(others[j], top);
    const float floor = gr_max_f32(top - GR_FIXED_REACH, gr_narrow_expsum_floor(held));
    const u32 power = (u32)gr_exp_over_f32(top, unit).exponent;

    /* A term is 2^-fall, and an excess of under half that, which makes three digits. */
    const int units[GR_FIXED_DIGITS] = {-23, -46, -GR_FIXED_TERM_BITS};
    u32 columns[GR_FIXED_DIGITS] = {0};
    u64 total = 0;
    GR_EACH_ELEMENT(j, batch) {
        const gr_exponential_f32 term = gr_exp_over_f32(gr_max_f32(others[j], floor), unit);
        const u32 fall = power - (u32)term.exponent;
        total += gr_shift_right(1ULL << GR_FIXED_TERM_BITS, (int)fall);
        float rest = term.excess * gr_f32((127 - fall) << 23);
        GR_UNROLL
        for (int i = 0; i < GR_FIXED_DIGITS; i++)
            columns[i] += gr_take_digit_f32(&rest, gr_digit_rounder(units[i]));
    }
    GR_UNROLL
    for (int i = 0; i < GR_FIXED_DIGITS; i++)
        total += (u64)(i64)(i32)columns[i] << (GR_FIXED_TERM_BITS + units[i]);
    /* The total is not zero, since it has the term of `top`. */
    gr_narrow_expsum_deposit(state, gr_shift_exponent((double)total, power - GR_FIXED_TERM_BITS));
}

#endif
