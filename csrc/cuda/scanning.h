/* Running totals on a GPU. */
#ifndef GR_SCANNING_H
#define GR_SCANNING_H

#include "cuda/gpu_scope.h"

/* Takes a band to its results, and completes. Stops at the first step with an uncertain one. */
bool gr_cuda_scan(gr_gpu_scope *scope, i64 band);

#endif
