/* Short cuts past the interpreter, for plain programs and for results that are known early. */
#ifndef GR_DIRECT_H
#define GR_DIRECT_H

#include "cpu/walk.h"

/* As gr_cpu_accumulate, which it calls for whatever no short cut serves. */
u32 gr_cpu_add(const gr_plan *plan, gr_state_kind kind, gr_piece piece, char *const *tables);

/* Writes the result of a one-output plan if its first elements decide it. Returns whether they do.
 */
bool gr_cpu_finish_early(const gr_plan *plan);

typedef void gr_redo(void *context, i64 output);

/* Writes the results of consecutive outputs of few elements each, but calls `redo` for any that is
 * unusual. If this returns false, it has called nothing, and any results that it wrote are void. */
bool gr_cpu_finish_short_slices(const gr_plan *plan, i64 first, i64 count, u32 *events,
                                gr_redo *redo, void *context);

#endif
