/* The pool that a GPU exports states to (see kernels/cuda/pool.cuh), and its way to the host. Each
 * function takes the GPU's turn by itself. */
#ifndef GR_EXPORTS_H
#define GR_EXPORTS_H

#include "cuda/gpu.h"

typedef struct {
    gr_gpu *gpu;
    i64 words;   /* that there is room for, the header included */
    i64 wanted;  /* by the kernels, likewise */
    u64 *device; /* null until it is opened */
    u64 *host;   /* null until it is fetched, and if it was too small */
    bool is_pinned;
} gr_gpu_pool;

/* For a pool with only `gpu` and `words` set. It may grow. */
bool gr_gpu_pool_open(gr_gpu_pool *pool, gr_error *error);

/* Sets `wanted`, and `host` if they all fitted. */
bool gr_gpu_pool_fetch(gr_gpu_pool *pool, gr_error *error);

/* Follows whatever became of the others. Never waits. */
void gr_gpu_pool_close(gr_gpu_pool *pool);

#endif
