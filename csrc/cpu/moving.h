/* Moving windows on the CPU. */
#ifndef GR_CPU_MOVING_H
#define GR_CPU_MOVING_H

#include "cpu/loops.h"
#include "error.h"
#include "windows/line.h"

enum { GR_RUN_LANES = 8 };

/* The positions [first, end) of a line. */
typedef struct {
    gr_line line;
    i64 first, end;
} gr_line_run;

/* Writes the results of up to GR_RUN_LANES runs. `room` has gr_room_words. */
typedef void gr_mover(const gr_line_run *runs, int count, u64 *room, const gr_rule *rule);
gr_mover GR_ISA(gr_move_runs);

/* runs.c: for a plan of lines (see windows.h). */
bool gr_cpu_move(const gr_plan *plan, gr_error *error);

#endif
