/* The arrays that a reduction may touch. */
#ifndef GR_OPERANDS_H
#define GR_OPERANDS_H

enum {
    GR_X,
    GR_Y,
    GR_WHERE,  /* true shows an element */
    GR_X_MASK, /* true hides it */
    GR_Y_MASK,
    GR_X_SIGN,  /* true negates x */
    GR_INDICES, /* lengths or labels */
    GR_INPUTS,
    GR_OUT = GR_INPUTS,
    GR_OFFSETS, /* int64: an output takes the positions from its entry up to the next */
    GR_OPERANDS
};

#endif
