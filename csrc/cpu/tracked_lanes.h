/* A tracked sum in each lane, with its fields in separate arrays so that loops vectorise. */
#ifndef GR_TRACKED_LANES_H
#define GR_TRACKED_LANES_H

#include "cpu/machine.h"
#include "tracked.h"

typedef struct {
    double high[GR_LANES], low[GR_LANES], lost[GR_LANES];
} tracked_lanes;

GR_INLINE gr_tracked get(const tracked_lanes *from, int k)
{
    return gr_tracked_of(from->high[k], from->low[k], from->lost[k]);
}

GR_INLINE void put(tracked_lanes *to, int k, gr_tracked t)
{
    to->high[k] = t.high;
    to->low[k] = t.low;
    to->lost[k] = t.lost;
}

#endif
