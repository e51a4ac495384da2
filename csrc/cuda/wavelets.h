/* The medians of wide windows on a GPU: see kernels/cuda/wavelet.cu. */
#ifndef GR_WAVELETS_H
#define GR_WAVELETS_H

#include "cuda/gpu_scope.h"

/* The variant and the launch describe the scope's lines, which have at most 2^30 elements. */
bool gr_find_wide_medians(gr_gpu_scope *scope, gr_variant *variant, gr_launch *launch);

#endif
