/* The interpreter's registers. Values share them once their last reader has run, and the more a
 * program needs at once, the smaller its tiles. */
#ifndef GR_MACHINE_H
#define GR_MACHINE_H

#include "plan.h"

/* setup.py compiles some files again, with wider vectors than every processor has. */
#ifndef GR_VECTOR_BITS
#define GR_VECTOR_BITS 128
#endif

enum {
    GR_LANES = 16,
    GR_TILE = 1024, /* the most elements in a tile */
    GR_REGISTER_WORDS = 2 * GR_LANES * GR_MOST_INSTRUCTIONS
};

/* Aligned, native values of a working type, in rows `pitch` elements apart. */
typedef struct {
    const void *data; /* null if absent */
    i64 pitch;
    gr_dtype type;
    bool in_place; /* in its operand, rather than in a register */
} gr_plane;

/* The bytes to so many rows on, for a prefetch. Beyond a register lies stack that may never have
 * been touched, where each prefetch would walk the page tables. */
static inline i64 gr_bytes_ahead(gr_plane plane, i64 rows)
{
    return plane.in_place ? rows * plane.pitch * gr_size(plane.type) : 0;
}

/* A value is computed only along the axes of a window that it varies on. It is repeated along the
 * others, in its own register, when something needs that. */
typedef struct {
    bool varies_by_row, varies_by_column;
    int rows, columns; /* that its plane holds. With one row, the pitch is zero. */
} gr_extent;

typedef struct {
    int tile;                              /* a multiple of GR_LANES */
    short registers[GR_MOST_INSTRUCTIONS]; /* GR_NO_VALUE for a value that nothing needs */
    gr_plane values[GR_MOST_INSTRUCTIONS]; /* of the latest tile */
    gr_extent extents[GR_MOST_INSTRUCTIONS];
    _Alignas(64) u64 words[GR_REGISTER_WORDS];
} gr_machine;

void gr_machine_init(gr_machine *machine, const gr_plan *plan);

#endif
