/* Integer sums and dot products modulo 2^64. Storing fewer bits wraps them as NumPy does. */
#ifndef GR_WRAP_H
#define GR_WRAP_H

#include "states/state.h"

typedef struct {
    u64 total;
} gr_wrap;

GR_INLINE void gr_wrap_init(gr_wrap *state) { state->total = 0; }

GR_INLINE void gr_wrap_add(gr_wrap *state, const gr_batch *batch, const gr_rule *rule)
{
    GR_EACH_ELEMENT(j, batch) {
        state->total += gr_batch_x(batch, j) * (batch->y_type ? batch->y[j] : 1);
    }
}

GR_INLINE void gr_wrap_merge(gr_wrap *state, const gr_wrap *other, const gr_rule *rule)
{
    state->total += other->total;
}

GR_INLINE gr_outcome gr_wrap_finish(const gr_wrap *state, const gr_rule *rule)
{
    const u64 total = state->total + rule->initial;
    if (rule->finish == GR_NONE) return gr_outcome_of(total == 0, 0);
    return gr_outcome_of(rule->result_type == GR_BOOL ? total != 0 : total, 0);
}

#endif
