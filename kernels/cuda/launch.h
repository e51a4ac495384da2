/* The one argument of every kernel: a piece of a plan, and how the grid divides it. */
#ifndef GR_LAUNCH_H
#define GR_LAUNCH_H

#include "cuda/labels.h"
#include "operands.h"
#include "states/state.h"

/* A kernel declares only as many views and scalars as it reads. */
#ifndef GR_OPERANDS
#define GR_OPERANDS GR_MOST_OPERANDS
#define GR_SCALARS GR_MOST_SCALARS
#endif

enum {
    GR_PIECE_DIMS = 5, /* kept axes in a piece, and reduced ones */
    GR_MAX_THREADS = 256,
    GR_PACKET_BYTES = 16,
    GR_REGISTER_STATE_BYTES = 128 /* larger states work in shared memory */
};

/* Who holds a slice in held_softmax.cu: some lanes of a warp, which may get it by way of shared
 * memory, or a block of two or more warps. */
typedef enum { GR_HELD_BY_LANES, GR_HELD_VIA_TILE, GR_HELD_BY_BLOCK } gr_holding;

/* Divides numbers below 2^31 by `extent` with a multiplication and a shift. */
typedef struct {
    u32 extent, multiplier, shift;
} gr_divisor;

/* Axes, innermost first. */
typedef struct {
    gr_divisor axes[GR_PIECE_DIMS];
    int dims;
} gr_axes;

/* Strides are in bytes. */
typedef struct {
    char *data;
    i64 kept[GR_PIECE_DIMS], reduced[GR_PIECE_DIMS];
} gr_view;

typedef struct {
    u32 events;
    u32 uncertain[GR_MOST_JOINED]; /* entries in each reduction's list of uncertain outputs */
    u32 deferred;                  /* entries in the list of deferred outputs */
    u64 deferred_length;           /* their positions, in all */
} gr_report;

/* Outputs that take a range of positions each, from views[GR_OFFSETS]. */
typedef struct {
    u32 positions; /* in all, which no range may pass */
    u32 longest;   /* a longer range is deferred to a later launch; zero if there are no ranges */
    u32 *deferred;
    u32 *order; /* if not null, the true position of each position in the ranges */
} gr_ranges;

/* A team of 2^lane_bits threads takes one output over one split: `chunk` consecutive positions.
 * Row 0 of `states` carries each output from piece to piece; split s has row s + 1. */
typedef struct {
    gr_axes kept, reduced;
    gr_divisor outputs;
    u32 length, splits, chunk;
    int lane_bits;
    bool columns; /* neighbouring threads take neighbouring outputs, not neighbouring positions */
    bool starts;  /* nothing has gone before: the states to read are empty */
    bool ends;    /* nothing comes after: finish rather than store */
    u8 reduction; /* the first of the joined ones being merged */
    i64 origin;   /* the position of the piece's first element */
    const u32 *selection; /* if not null, the outputs to take */
    void *states;
    u64 table_states; /* joined reductions have a table each, of this many */
    u32 *uncertain;   /* null if they are not to be listed */
    gr_report *report;
    u32 *alarm; /* host memory, set whenever the report changes, so that most calls skip it */
    gr_ranges ranges;
    gr_labels labels;
    gr_rule rule;
    gr_view views[GR_OPERANDS];
    u64 scalars[GR_SCALARS];
} gr_launch;

/* An odd number of words between states keeps them in different banks of shared memory. */
GR_INLINE u32 gr_cell_words(u64 state_bytes) { return (u32)(state_bytes / 8) | 1; }

#endif
