/* Cutting a plan into boxes that a kernel can index and a staging buffer can hold. Every box is
 * consecutive outputs over consecutive positions. */
#ifndef GR_PIECES_H
#define GR_PIECES_H

#include "plan.h"

/* Boxes form a grid: bands of outputs, each cut into steps along the positions. */
typedef struct {
    const gr_plan *plan;
    int order[GR_MAX_DIMS]; /* the axes as memory has them, innermost first */
    i64 extents[GR_MAX_DIMS];
    i64 bands, steps;
    int halvings; /* of every buffer, where memory is short */
} gr_tiling;

typedef struct {
    i64 number; /* band * steps + step */
    i64 extents[GR_MAX_DIMS];
    char *data[GR_MOST_OPERANDS]; /* each operand's first element */
    i64 outputs, length;
    i64 origin; /* the first position */
} gr_box;

/* No box has much over `brief` elements. */
void gr_tiling_init(gr_tiling *tiling, const gr_plan *plan, i64 brief, int halvings);
void gr_tiling_box(const gr_tiling *tiling, i64 number, gr_box *box);

/* What is left of a setting that sizes a buffer. */
static inline i64 gr_allowance(const gr_tiling *tiling, i64 setting)
{
    return gr_max(1, setting >> tiling->halvings);
}

static inline bool gr_is_staged(const gr_plan *plan, int operand)
{
    return plan->operands[operand].type && !plan->operands[operand].gpu;
}

#endif
