/* The CPU's fallback for products, which decides every one. */
#ifndef GR_WIDENING_H
#define GR_WIDENING_H

#include "cpu/walk.h"

/* Writes the results of a piece that is one whole output, and adds to the events. Returns false if
 * memory runs out. */
bool gr_cpu_widen_product(const gr_plan *plan, gr_piece piece, u32 *events);

#endif
