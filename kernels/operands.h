/* The arrays that a reduction may touch. */
#ifndef GR_OPERANDS_H
#define GR_OPERANDS_H

enum {
    GR_OUT,
    GR_OFFSETS, /* int64: an output takes the positions from its entry up to the next */
    GR_INDICES, /* lengths or labels */
    GR_X,       /* a formula has its own operands from here on */
    GR_Y,
    GR_WHERE,  /* true shows an element */
    GR_X_MASK, /* true hides it */
    GR_Y_MASK,
    GR_X_SIGN, /* true negates x */
    GR_CALL_OPERANDS,

    GR_FIRST_INPUT = GR_INDICES,
    /* These two fill the 4 KiB that a kernel's arguments may take. */
    GR_MOST_OPERANDS = GR_X + 22,
    GR_MOST_SCALARS = 160
};

/* Reductions that share a pass. */
enum { GR_MOST_JOINED = 12 };

#endif
