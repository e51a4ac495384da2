/* Arrays of labels that never change, and so need sorting only once. The back ends know them by
 * their memory, however they reach a plan. Any thread may call these. */
#ifndef GR_KEPT_SORTS_H
#define GR_KEPT_SORTS_H

#include "plan.h"

/* Positions are sorted by group, or by buckets of as many groups as a GPU's shared memory holds of
 * small tallies, or of large ones. */
typedef enum { GR_BY_GROUP, GR_BY_WIDE_BUCKET, GR_BY_NARROW_BUCKET, GR_SORT_KINDS } gr_sort_kind;

/* Group or bucket g has the positions from order[offsets[g]] up to order[offsets[g + 1]]. */
typedef struct {
    void *memory; /* on a GPU, the one allocation that has all; on the host, each is its own */
    i64 *offsets;
    u32 *order;
    gr_sort_kind kind;
    i64 earlier_uses; /* calls that have asked to borrow it */

    /* Only for buckets. */
    i64 width;   /* in groups */
    i64 filed;   /* the positions that are in any */
    u16 *places; /* each one's group within its bucket */
} gr_sorted;

typedef struct gr_kept_sort gr_kept_sort;

/* For dense int32 labels with no strays, which must outlive the entry. Null if memory is short. */
gr_kept_sort *gr_keep_sort(const void *labels, i64 length, i64 groups, gr_gpu *gpu);
void gr_forget_sort(gr_kept_sort *kept);

/* The entry for a plan that walks its labels in the order of memory, or else null. Sets `sorted`,
 * which has no `order` unless the entry has a sort of that kind. */
gr_kept_sort *gr_borrow_sort(const gr_plan *grouped, gr_sort_kind kind, gr_sorted *sorted);

/* Ends the use of `sorted`, borrowed or made anew. An entry, if there is one and it has no sort,
 * takes a new one that `is_whole`. That must be stable. Otherwise a new one is freed. */
void gr_return_sort(gr_kept_sort *kept, const gr_sorted *sorted, bool is_whole, gr_gpu *gpu);

#endif
