/* The certified variance and 2-norm in fixed point. Each element's count of units is squared
 * exactly, so an offset costs nothing and needs no pivot. */
#ifndef GR_FIXED_MOMENTS_H
#define GR_FIXED_MOMENTS_H

#include "states/fixed.h"

/* Only an element below 2^53 units loses any, so each lost unit moves `squares` by under 2^55. */
enum { GR_FIXED_SQUARE_LOSS_BITS = 55 };

typedef struct {
    gr_fixed_sum sum;
    gr_int256 squares;
} gr_fixed_moments;

GR_INLINE void gr_fixed_moments_init(gr_fixed_moments *state)
{
    gr_fixed_sum_init(&state->sum);
    state->squares = gr_int256_of(0);
}

GR_INLINE void gr_fixed_moments_add(gr_fixed_moments *state, const gr_batch *batch,
                                    const gr_rule *rule)
{
    gr_fixed_add(&state->sum, &state->squares, batch);
}

GR_INLINE void gr_fixed_moments_merge(gr_fixed_moments *state, const gr_fixed_moments *other,
                                      const gr_rule *rule)
{
    const bool is_lower = state->sum.unit < other->sum.unit;
    gr_fixed_moments lower = is_lower ? *state : *other;
    if (is_lower) *state = *other;
    gr_fixed_raise(&lower.sum, &lower.squares, state->sum.unit);
    gr_fixed_join(&state->sum, &lower.sum);
    state->squares = gr_int256_add(state->squares, lower.squares);
}

/* The sum of squares or else n times that less the square of the sum, at its most for a positive
 * `loss` and at its least for a negative one. */
GR_INLINE gr_int256 gr_fixed_spread(const gr_fixed_moments *state, bool centres, i64 loss)
{
    gr_int256 spread = state->squares;
    gr_fixed_fold(&spread, loss, GR_FIXED_SQUARE_LOSS_BITS);
    if (centres) {
        const gr_int256 sum =
            gr_int256_add(gr_int256_magnitude(state->sum.total), gr_int256_of(-loss));
        spread = gr_int256_add(gr_int256_times(spread, (u64)state->sum.count),
                               gr_int256_negate_if(gr_int256_square(sum), true));
    }
    return gr_int256_is_negative(spread) ? gr_int256_of(0) : spread;
}

/* ddof must be a whole number. */
GR_INLINE gr_outcome gr_fixed_moments_finish(gr_fixed_moments *state, const gr_rule *rule)
{
    gr_fixed_sum *sum = &state->sum;
    const u32 specials = sum->flags & ~(u32)GR_SAW_HUGE;
    const bool centres = rule->finish != GR_ROOT;
    gr_ending ending = {1, 1, rule->finish != GR_VARIANCE};
    if (centres) {
        const i64 freedom = sum->count - (i64)rule->ddof;
        if (specials || !sum->count || freedom <= 0) {
            const bool needs_spread = !specials && sum->count > 1 && !rule->skips_nan;
            if (needs_spread) return gr_uncertain();
            return gr_special_variance(specials, sum->count, false, rule);
        }
        ending.divisor = (u64)sum->count;
        ending.second_divisor = (u64)freedom;
        /* The spread has room for 2^31 elements, and more in a coarser unit. */
        gr_fixed_raise(sum, &state->squares, sum->unit + 33 - gr_leading_zeros((u64)sum->count));
    } else if (specials) {
        return gr_special_total((specials & GR_SAW_NAN) | GR_SAW_PLUS_INF, false, rule);
    }
    if (sum->flags) return gr_uncertain();
    const gr_int256 least = gr_fixed_spread(state, centres, -(i64)sum->lost);
    const gr_int256 most = sum->lost ? gr_fixed_spread(state, centres, (i64)sum->lost) : least;
    return gr_fixed_certified(least, most, 2 * sum->unit, ending, rule);
}

#endif
