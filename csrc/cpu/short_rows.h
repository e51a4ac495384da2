/* Outputs of a few elements each, which cost more to finish than to read. Sixteen at a time go from
 * elements to results, one a lane, with no states. */
#ifndef GR_SHORT_ROWS_H
#define GR_SHORT_ROWS_H

#include "cpu/loops.h"
#include "cpu/plain.h"

enum { GR_MOST_SHORT_ROWS = 512 };

/* Consecutive outputs. */
typedef struct {
    const gr_plan *plan;
    gr_plain plain;
    i64 first;
    int count;

    /* Set for the caller: */
    i64 elements; /* that were read */
    int unusual_count;
    short unusual[GR_MOST_SHORT_ROWS]; /* the outputs that still need results, counted from first */
} gr_short_rows;

/* False if there is no loop for the plan, or so many outputs are unusual that all are best redone.
 */
typedef bool gr_row_finisher(gr_short_rows *rows);
gr_row_finisher GR_ISA(gr_finish_short_rows);

#endif
