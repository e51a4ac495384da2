/* Launch geometry: a pure function of the work, the GPU's limits and gr_settings. */
#ifndef GR_GEOMETRY_H
#define GR_GEOMETRY_H

#include "cuda/gpu.h"
#include "cuda/variant.h"

typedef struct {
    gr_kernel_kind kind;
    i64 outputs, length;
    i64 adjacent_outputs; /* how many lie side by side in memory; 1 if positions do instead */
    i64 batch, packet, state_bytes, most_splits;
} gr_work;

typedef struct {
    u32 blocks, threads, shared_bytes;
    u32 splits, chunk;
    int lane_bits;
    bool columns;
} gr_geometry;

/* Elements that a thread reads at once, given the bytes in one and the positions in an output. */
int gr_batch_size(i64 element_bytes, i64 length, i64 state_bytes);

/* The blocks that must fit on a multiprocessor, which bounds a kernel's registers. */
int gr_min_blocks(i64 state_bytes);

gr_geometry gr_geometry_of(gr_work work, gr_limits limits);

#endif
