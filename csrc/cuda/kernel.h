/* Kernels, compiled on first use. */
#ifndef GR_KERNEL_H
#define GR_KERNEL_H

#include "cuda/gpu.h"
#include "cuda/variant.h"

/* Finds a variant's function in memory or on disk, or else compiles it. The GPU must be entered. */
bool gr_kernel_get(gr_gpu *gpu, const gr_variant *variant, void **function, gr_error *error);

/* Starts to compile a variant that gr_kernel_get will soon be asked for, unless it is at hand. */
bool gr_kernel_foresee(gr_gpu *gpu, const gr_variant *variant, gr_error *error);

#endif
