/* Copying strided host memory on several threads. */
#ifndef GR_GATHER_H
#define GR_GATHER_H

#include "plan.h"

/* Axes are innermost first, and strides in bytes. */
typedef struct {
    char *to;
    const char *from;
    int size; /* of an element */
    bool swaps_bytes;
    int dims;
    i64 extents[GR_MAX_DIMS], to_strides[GR_MAX_DIMS], from_strides[GR_MAX_DIMS];
} gr_gather;

/* Adds the next axis outwards, fusing it with the last where both sides allow. */
void gr_gather_add_axis(gr_gather *gather, i64 extent, i64 to_stride, i64 from_stride);

void gr_gather_run(gr_gather *gather);

#endif
