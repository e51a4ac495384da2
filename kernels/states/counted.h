/* An extremum that counts its elements, as a stored one must. With it a GPU exports from a masked
 * chunk in one reading. It has no finish. */
#ifndef GR_COUNTED_H
#define GR_COUNTED_H

#include "states/extremum.h"

typedef struct {
    i64 count;
    gr_extremum best;
} gr_counted_extremum;

GR_INLINE void gr_counted_extremum_init(gr_counted_extremum *state)
{
    state->count = 0;
    gr_extremum_init(&state->best);
}

GR_INLINE void gr_counted_extremum_add(gr_counted_extremum *state, const gr_batch *batch,
                                       const gr_rule *rule)
{
    state->count += gr_batch_visible(batch);
    gr_extremum_add(&state->best, batch, rule);
}

GR_INLINE void gr_counted_extremum_merge(gr_counted_extremum *state,
                                         const gr_counted_extremum *other, const gr_rule *rule)
{
    state->count += other->count;
    gr_extremum_merge(&state->best, &other->best, rule);
}

#endif
