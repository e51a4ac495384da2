/* Two more brackets, for loops over pairs, whose time goes on arithmetic. As in bracket.cuh, NaN
 * and infinity are left to the exact state. */
#ifndef GR_PAIR_BRACKETS_CUH
#define GR_PAIR_BRACKETS_CUH

#include "cuda/bracket.cuh"
#include "states/dot.h"

/* A sum of doubles: `high`, and a bracket around all that it dropped. That takes 8 additions an
 * element, where gr_sum takes 13. */
typedef struct {
    double high;
    gr_bracket low;
} gr_low_bracket;

GR_INLINE void gr_widen_bracket(gr_bracket *bracket, double x)
{
    bracket->below = gr_add_down(bracket->below, x);
    bracket->above = gr_add_up(bracket->above, x);
}

GR_INLINE void gr_low_bracket_init(gr_low_bracket *sum)
{
    sum->high = 0;
    gr_bracket_init(&sum->low);
}

GR_INLINE void gr_low_bracket_add(gr_low_bracket *sum, const gr_batch *batch, const gr_rule *rule)
{
    sum->low.count += (u32)gr_batch_visible(batch);
    GR_EACH_ELEMENT(j, batch) {
        if (!batch->visible[j]) continue;
        const gr_tracked next = gr_two_sum(sum->high, gr_f64(batch->x[j]));
        sum->high = next.high;
        gr_widen_bracket(&sum->low, next.low);
    }
}

GR_INLINE gr_sum gr_low_bracket_sum(gr_low_bracket sum)
{
    gr_sum whole = gr_bracket_sum(sum.low);
    whole.total = gr_tracked_of(sum.high, whole.total.high, whole.total.lost);
    return whole;
}

/* A sum of products of float32 values, each of which is exact as a double. */
typedef gr_bracket gr_dot_bracket;

GR_INLINE void gr_dot_bracket_init(gr_dot_bracket *bracket) { gr_bracket_init(bracket); }

GR_INLINE void gr_dot_bracket_add(gr_dot_bracket *bracket, const gr_batch *batch,
                                  const gr_rule *rule)
{
    GR_EACH_ELEMENT(j, batch) {
        const double product = (double)gr_f32(batch->x[j]) * (double)gr_f32(batch->y[j]);
        if (batch->visible[j]) gr_widen_bracket(bracket, product);
    }
}

GR_INLINE gr_dot gr_dot_bracket_total(gr_dot_bracket bracket)
{
    const gr_dot dot = {gr_bracket_sum(bracket).total, 0};
    return dot;
}

#endif
