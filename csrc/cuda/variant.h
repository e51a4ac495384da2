/* A kernel variant: everything that is fixed when a kernel compiles, and its source. Shapes,
 * strides and scalars are not part of it. */
#ifndef GR_VARIANT_H
#define GR_VARIANT_H

#include "plan.h"

typedef enum {
    GR_REDUCE_KERNEL,
    GR_MERGE_KERNEL,
    GR_PREFIX_KERNEL,
    GR_TALLY_KERNEL,
    GR_SETTLE_KERNEL,
    GR_PLACE_KERNEL,
    /* These write a result for every element. */
    GR_SCAN_KERNEL,
    GR_NORMALISE_KERNEL,
    GR_MAP_KERNEL
} gr_kernel_kind;

/* Compared as bytes, so it has no padding. The merge, prefix and settle kernels read no operands,
 * and leave everything from `packed` on at zero. */
typedef struct {
    int kind, state, min_blocks;
    int shared_table;                            /* see kernels/cuda/tally.cu */
    int packed, packet, batch, nested, permuted; /* see kernels/cuda/source.cuh */
    int types[GR_OPERANDS]; /* the output's only if the kernel writes every element */
    gr_program program;
} gr_variant;

enum { GR_SOURCE_BYTES = 8192 };

/* Appends the variant's source to a string in a buffer of GR_SOURCE_BYTES. Only numbers and names
 * from our own tables enter it. */
void gr_variant_render(const gr_variant *variant, char *source);

const char *gr_variant_entry(const gr_variant *variant);

#endif
