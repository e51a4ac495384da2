/* A kernel variant: everything that is fixed when a kernel compiles, and its source. Shapes,
 * strides and scalars are not part of it. */
#ifndef GR_VARIANT_H
#define GR_VARIANT_H

#include <stdio.h>

#include "plan.h"

typedef enum {
    GR_REDUCE_KERNEL,
    GR_JOINT_KERNEL,

    GR_MERGE_KERNEL,
    GR_PREFIX_KERNEL,
    GR_TALLY_KERNEL,
    GR_SETTLE_KERNEL,
    GR_SCATTER_KERNEL,
    /* These are always compiled for their output's type. */
    GR_ROWS_KERNEL,
    GR_PAIRS_KERNEL,
    GR_NEAREST_KERNEL,
    GR_CONTRACT_KERNEL,
    GR_TWO_SWEEPS_KERNEL,
    GR_SCAN_KERNEL,
    GR_TILE_SCAN_KERNEL,
    GR_NORMALISE_KERNEL,
    GR_HELD_SOFTMAX_KERNEL,
    GR_SHARES_KERNEL,
    GR_SELECT_KERNEL,
    GR_SIEVE_KERNEL,
    GR_WINDOW_KERNEL,
    GR_WINDOW_TREE_KERNEL,
    GR_EXACT_WINDOW_KERNEL,
    GR_WAVELET_KERNEL,
    GR_MAP_KERNEL
} gr_kernel_kind;

/* One of the reductions in a kernel. The finish and the direction count only with fixes_rule.
 */
typedef struct {
    gr_results results;
    int state, finish, smallest;
    int operand; /* see kernels/cuda/two_sweeps.cu */
} gr_variant_reduction;

/* Compared as bytes, so it has no padding. The merge, prefix and settle kernels read no operands,
 * and have only a kind, a state and their blocks. */
typedef struct {
    int kind, state, min_blocks;
    int exports;                  /* see kernels/states/export.h */
    int shared_table, own_labels; /* see kernels/cuda/tally.cu */
    int packed, packet, batch, axes, wide, invariant, invariant_beyond, permuted, padded, formula,
        pairwise;                               /* see kernels/cuda/source.cuh */
    int depth, small, ragged, rough, reordered; /* see kernels/cuda/accumulate.cuh */
    int holding, lanes;                         /* see kernels/cuda/held_softmax.cu */
    int rows;                                   /* see kernels/cuda/rows.cu */
    int columns, y_is_inner;                    /* see kernels/cuda/contract.cu */
    int symmetric, precise;                     /* likewise */
    int per_output, merges_rows;           /* see cuda/pair_values.h and kernels/cuda/pairs.cu */
    int trusts_loops;                      /* see cuda/launcher.h */
    int ahead;                             /* see kernels/cuda/ahead.cuh */
    int fixes_rule, kept_axes, reads_once; /* see kernels/cuda/source.cuh */
    int operand_count, scalar_count, reduction_count;
    int types[GR_MOST_OPERANDS]; /* the output's only where the kernel is compiled for it */
    gr_variant_reduction reductions[GR_MOST_JOINED];
    gr_program program;
} gr_variant;

/* Whether a kernel stands in for the reduce kernel, or for the joint one. */
static inline bool gr_replaces_reduce(int kind)
{
    return kind >= GR_ROWS_KERNEL && kind <= GR_CONTRACT_KERNEL;
}

/* Starts a variant that reads no operands. */
void gr_variant_init(gr_variant *variant, gr_kernel_kind kind, gr_state_kind state);

/* Variants are copied and compared as this many bytes. */
static inline size_t gr_variant_bytes(const gr_variant *variant)
{
    return offsetof(gr_variant, program) + gr_program_bytes(&variant->program);
}

/* Only numbers and names from our own tables enter the source. */
void gr_variant_render(const gr_variant *variant, FILE *source);

/* rendering.c: the part of the source that defines gr_run_program. */
void gr_render_program(const gr_variant *variant, FILE *source);

#define GR_WRITE(...) ((void)fprintf(source, __VA_ARGS__))

const char *gr_variant_entry(const gr_variant *variant);

#endif
