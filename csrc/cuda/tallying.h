/* Sums by label with integer atomics, which need no sort. */
#ifndef GR_TALLYING_H
#define GR_TALLYING_H

#include "error.h"
#include "plan.h"

/* Results on the GPU, one for each group. */
typedef struct {
    char *data;
    i64 stride;
} gr_tally_out;

/* Sums the x of a one-output plan under the wrapping or the certified sum's rule, by its
 * GR_INDICES. If GR_UNCERTAIN is among the events, the results are void. */
bool gr_cuda_tally(const gr_plan *plan, gr_tally_out out, gr_gpu *gpu, u32 *events,
                   gr_error *error);

#endif
