/* Moving windows on a GPU. */
#ifndef GR_CUDA_MOVING_H
#define GR_CUDA_MOVING_H

#include "error.h"
#include "plan.h"

/* The room that each element of a plan needs, unless gr_cuda_move keeps within its own bounds. */
i64 gr_cuda_window_bytes(const gr_plan *plan);

/* For a plan of lines (see windows.h) with at most GR_PIECE_DIMS kept axes that are not trivial. */
bool gr_cuda_move(const gr_plan *plan, gr_gpu *gpu, gr_error *error);

#endif
