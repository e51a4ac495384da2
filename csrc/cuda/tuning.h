/* How a kernel trades registers against reads in flight. The numbers were measured on an H100, with
 * benchmarks/tune.py. */
#ifndef GR_TUNING_H
#define GR_TUNING_H

#include "cuda/launch.h"
#include "plan.h"

/* Merging lanes costs about so many batches. */
enum { GR_MERGES_CHEAPLY = 0, GR_MERGES_FAIRLY = 1, GR_MERGES_DEARLY = 4 };

typedef struct {
    int batch;           /* elements that a thread reads at once */
    int resident_blocks; /* that must fit on a multiprocessor, which bounds a kernel's registers */
    int waves;           /* of blocks, when outputs are split */
    int rows;            /* if not zero, a thread can take this many whole outputs */
    int merge_cost;
    bool pairwise; /* no input moves along both the outputs and the positions */
} gr_tuning;

/* What one element of a program takes: bytes in flight, and code, in cheap instructions. */
typedef struct {
    i64 bytes, code;
    bool gathers, totals, loops;
} gr_footprint;

gr_footprint gr_footprint_of(const gr_plan *plan);

gr_tuning gr_tuning_of(const gr_plan *plan, gr_state_kind state, i64 length);

/* Whether kernels/cuda/rough.cuh serves. */
bool gr_is_rough(const gr_plan *plan, gr_state_kind state);

static inline bool gr_is_large_state(i64 bytes) { return bytes > GR_REGISTER_STATE_BYTES; }
static inline i64 gr_power_below(i64 n)
{
    return 1LL << (63 - gr_leading_zeros((u64)gr_max(n, 1)));
}
static inline i64 gr_power_above(i64 n) { return gr_power_below(2 * n - 1); }

#endif
