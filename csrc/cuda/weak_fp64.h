/* Most GPUs outside data centres run float64 32 or 64 times slower than float32. There the usual
 * states would take longer than reading memory, so reductions use those in fixed point. */
#ifndef GR_WEAK_FP64_H
#define GR_WEAK_FP64_H

#include "plan.h"

bool gr_has_weak_fp64(const gr_gpu *gpu);

/* Gives a plan the state in fixed point, if the GPU needs that and it serves. */
void gr_suit_weak_fp64(gr_plan *plan, const gr_gpu *gpu);

#endif
