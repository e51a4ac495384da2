/* Reductions by label with atomics, which need no sort: see kernels/cuda/tally.h. */
#ifndef GR_TALLYING_H
#define GR_TALLYING_H

#include "error.h"
#include "kept_sorts.h"
#include "plan.h"

enum { GR_MOST_BUCKETS = 1023 };

/* The groups that a tally could not certify. */
typedef struct {
    u32 *numbers; /* on the GPU: for each group, zero or its number among these, from 1 on */
    i64 count;
} gr_uncertain_groups;

/* Whether a plan over labels can be tallied, and gains by it. */
bool gr_can_tally(const gr_plan *grouped, const gr_gpu *gpu);

/* The multiprocessors that tallies and sorts plan for. */
i64 gr_tally_multiprocessors(const gr_gpu *gpu);

/* The groups in each bucket of the partition that would speed a tally up, or else zero. Also sets
 * that partition's kind. */
i64 gr_bucket_width(const gr_plan *grouped, const gr_gpu *gpu, gr_sort_kind *kind);

/* Whether buckets with these offsets suit a tally, which takes as long as the fullest. */
bool gr_are_buckets_even(const i64 *offsets, i64 buckets);

/* With GR_UNCERTAIN among the events, some results are void. Their groups are then numbered in
 * `uncertain`, if that has `numbers`, which start as zeros. Only a small call's results may be on
 * the host. `buckets` may be null. */
bool gr_cuda_tally(const gr_plan *grouped, const gr_sorted *buckets, gr_uncertain_groups *uncertain,
                   gr_gpu *gpu, u32 *events, gr_error *error);

/* Puts the results of gr_plan_redo_groups in their places. */
bool gr_cuda_mend_tally(const gr_plan *grouped, const gr_uncertain_groups *uncertain,
                        const char *redone, gr_gpu *gpu, gr_error *error);

/* Counts the positions of each group, or of each of `only` if that is not null. For a reduction,
 * GR_FAULTED tells of strays: visible ones among a formula's own labels, and any in an array. */
bool gr_cuda_count_labels(const gr_plan *grouped, const gr_uncertain_groups *only, i64 *counts,
                          gr_gpu *gpu, u32 *events, gr_error *error);

#endif
