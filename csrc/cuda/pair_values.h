/* Where a formula over pairs gets each of its values: see kernels/cuda/pair_tiles.cuh. */
#ifndef GR_PAIR_VALUES_H
#define GR_PAIR_VALUES_H

#include "cuda/variant.h"

typedef enum {
    GR_NEEDLESS,
    GR_COMPUTED, /* for each pair */
    GR_HELD,     /* a load that belongs to the output */
    GR_STAGED,   /* a load or a costly term that belongs to the position */
    GR_WINDOWED  /* a load that moves along both */
} gr_pair_role;

/* A bit for each operand that moves from output to output, and from position to position. */
typedef struct {
    int per_output, per_position;
} gr_motion;

static inline bool gr_takes_pairs(const gr_variant *variant)
{
    return variant->kind == GR_PAIRS_KERNEL ||
           (variant->kind == GR_TALLY_KERNEL && variant->pairwise);
}

/* For a program without inner loops. */
void gr_find_pair_roles(const gr_variant *variant, gr_motion motion, gr_pair_role *roles);

/* Defines what pair_tiles.cuh asks for, and turns each value that is held, staged or windowed into
 * a load that only gr_render_pair_load understands. */
void gr_render_pair_values(gr_variant *variant, FILE *source);

/* For an instruction of the program that that leaves. */
static inline bool gr_reads_memory(const gr_instruction *now)
{
    return now->opcode == GR_OP_gather || (now->opcode == GR_OP_load && now->b != GR_NO_VALUE);
}

void gr_render_pair_load(const gr_variant *variant, int value, FILE *source);

#endif
