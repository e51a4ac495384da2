/* Walking a piece of a plan tile by tile, on one thread. */
#ifndef GR_WALK_H
#define GR_WALK_H

#include "cpu/isa.h"

/* Consecutive outputs over consecutive positions. */
typedef struct {
    i64 first_output, outputs;
    i64 first, length;
} gr_piece;

/* Adds the piece's elements to `tables`. Each of the plan's reductions has one, with a state for
 * each of the piece's outputs or, if the program reads labels, for each group. Returns the events.
 */
u32 gr_cpu_accumulate(const gr_plan *plan, gr_state_kind kind, gr_piece piece, char *const *tables);

/* Takes the labels of so many consecutive positions. */
typedef void gr_label_visitor(void *context, const u64 *labels, i64 first, int count);

/* Shows a visitor all the labels of a one-output plan, in order. Returns the events. */
u32 gr_cpu_visit_labels(const gr_plan *plan, gr_label_visitor *visit, void *context);

/* Writes a result for each element of the piece. Returns the events. */
u32 gr_cpu_emit(const gr_plan *plan, gr_state_kind kind, gr_piece piece, char *states);

#endif
