/* A plan's turn on a GPU: entering, waiting for kernels, and reading their report. */
#ifndef GR_TURN_H
#define GR_TURN_H

#include "cuda/pass.h"

typedef struct {
    const gr_plan *plan;
    gr_gpu *gpu;
    gr_stager stager;
    gr_pass pass;
    gr_report report; /* all that has been collected since the caller last cleared it */
    gr_error *error;
} gr_turn;

/* If this succeeds, gr_turn_end must follow. */
bool gr_turn_begin(gr_turn *turn, const gr_plan *plan, gr_gpu *gpu, gr_error *error);

/* Leaves no work in flight, and returns `ok`. */
bool gr_turn_end(gr_turn *turn, bool ok);

/* Starts a pass over a selection of a band's outputs, or over all of them if that is null. */
gr_pass *gr_begin_pass(gr_turn *turn, gr_state_kind state, const u32 *selection, i64 selected);

/* Waits for the queued kernels, staging the next box meanwhile, and collects their report. */
bool gr_complete(gr_turn *turn);

#endif
