/* Finding the keys of some ranks among keys in memory. */
#ifndef GR_RANKS_H
#define GR_RANKS_H

#include "portable.h"

typedef struct {
    i64 rank;
    u64 key; /* to be found */
} gr_ranked;

/* `wanted` is in order of rank. `keys` and `spare` have room for `count`, and are both spoiled. */
void gr_find_ranks(u64 *keys, u64 *spare, i64 count, gr_ranked *wanted, i64 wanted_count);

/* Two keys of a sample, which nearly always enclose some neighbouring ranks, and few keys with
 * them. Every key goes through gr_encloses, and those that it accepts are kept. */
typedef struct {
    u64 low, high;
    i64 below, up_to_low, up_to_high;
} gr_enclosure;

/* For the ranks at this share of the keys. `sample` and `spare` are as for gr_find_ranks. */
gr_enclosure gr_enclose(u64 *sample, u64 *spare, i64 samples, double share);

GR_INLINE bool gr_encloses(gr_enclosure *e, u64 key)
{
    e->below += key < e->low;
    e->up_to_low += key <= e->low;
    e->up_to_high += key <= e->high;
    return (key > e->low) & (key < e->high);
}

/* As gr_find_ranks. Returns false, having spoiled nothing, if the enclosure has missed. */
bool gr_find_enclosed(const gr_enclosure *e, u64 *kept, u64 *spare, i64 count, gr_ranked *wanted,
                      i64 wanted_count);

#endif
