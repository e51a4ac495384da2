/* Sorting a plan's positions by label. */
#ifndef GR_SORTING_H
#define GR_SORTING_H

#include "cuda/tallying.h"

/* Sorts all the groups, or those of `only` if that is not null. A stable sort keeps the order
 * within each group, and takes them all. If a reduction has a visible stray, GR_FAULTED is the only
 * outcome. Whatever happens, any memory in `sorted` is the caller's. */
bool gr_cuda_sort(const gr_plan *grouped, const gr_uncertain_groups *only, bool is_stable,
                  gr_sorted *sorted, gr_gpu *gpu, u32 *events, gr_error *error);

/* Sorts all the positions stably into buckets of `width` groups, unless the buckets prove too
 * uneven for a tally. Whatever happens, any memory in `sorted` is the caller's. */
bool gr_cuda_partition(const gr_plan *grouped, i64 width, gr_sorted *sorted, gr_gpu *gpu,
                       gr_error *error);

#endif
