/* The loops of each instruction set, and the choice among those. */
#ifndef GR_ISA_H
#define GR_ISA_H

#include "cpu/moving.h"
#include "cpu/short_rows.h"
#include "cpu/stretches.h"

typedef struct {
    const char *name;
    const gr_state_loops *states;   /* one for each kind */
    gr_fold *folds[GR_STATE_KINDS]; /* null unless the state has vector loops */
    gr_exact_fold *fold_exact;
    gr_evaluator *evaluate;
    gr_stretch_chooser *choose_stretch_loop;
    gr_row_finisher *finish_short_rows;
    gr_mover *move_runs;
} gr_isa;

extern const gr_isa gr_isa_portable, gr_isa_avx2, gr_isa_avx512;

/* The fastest that this processor runs. */
const gr_isa *gr_cpu_isa(void);

#endif
