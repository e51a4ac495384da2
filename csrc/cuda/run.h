/* The CUDA back end. */
#ifndef GR_CUDA_RUN_H
#define GR_CUDA_RUN_H

#include "error.h"
#include "plan.h"

/* Changes to the float32 states that only a GPU has, where they serve. */
void gr_cuda_choose_states(gr_plan *plan);

/* Runs a plan whose operands are on this GPU or on the host, and adds to `events`. No work is in
 * flight when it returns, even after a failure. */
bool gr_cuda_run(const gr_plan *plan, gr_gpu *gpu, u32 *events, gr_error *error);

/* labels.c: the same, for a plan over labels, whose operands must all be on the GPU. */
bool gr_cuda_run_labels(const gr_plan *plan, gr_gpu *gpu, u32 *events, gr_error *error);

/* two_sweeps.c: the same, for a map that is joined last to reductions, each of whose results it
 * reads through just one operand. Where one kernel cannot serve, an event voids the pass. */
bool gr_cuda_sweep_twice(const gr_plan *plan, gr_gpu *gpu, u32 *events, gr_error *error);

/* Starts to compile the first kernel of a reduction or a map over resident inputs. It runs none. */
bool gr_cuda_foresee(const gr_plan *plan, gr_gpu *gpu, gr_error *error);

#endif
