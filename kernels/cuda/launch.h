/* The one argument of every kernel: a piece of a plan, and how the grid divides it. */
#ifndef GR_LAUNCH_H
#define GR_LAUNCH_H

#include "operands.h"
#include "states/state.h"

enum {
    GR_PIECE_DIMS = 5, /* kept axes in a piece, and reduced ones */
    GR_MAX_THREADS = 256,
    GR_PACKET_BYTES = 16,
    GR_REGISTER_STATE_BYTES = 128 /* larger states work in shared memory */
};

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
    u32 uncertain; /* entries in the list of uncertain outputs */
} gr_report;

/* A team of 2^lane_bits threads takes one output over one split: `chunk` consecutive positions.
 * Row 0 of `states` carries each output from piece to piece; split s has row s + 1. */
typedef struct {
    gr_view views[GR_OPERANDS];
    gr_axes kept, reduced;
    gr_divisor outputs;
    u32 length, splits, chunk;
    int lane_bits;
    bool columns; /* neighbouring threads take neighbouring outputs, not neighbouring positions */
    bool starts;  /* nothing has gone before: the states to read are empty */
    bool ends;    /* nothing comes after: finish rather than store */
    i64 origin;   /* the position of the piece's first element */
    const u32 *selection; /* if not null, the outputs to take */
    void *states;
    u32 *uncertain;
    gr_report *report;
    u32 *alarm; /* host memory, set whenever the report changes, so that most calls skip it */
    gr_rule rule;
} gr_launch;

/* An odd number of words between states keeps them in different banks of shared memory. */
GR_INLINE u32 gr_cell_words(u64 state_bytes) { return (u32)(state_bytes / 8) | 1; }

#endif
