/* When a formula runs over pairs of a held output and a staged position, and how that is launched.
 * Where a launch has one output, these may turn one of its reduced axes into the kept one. */
#ifndef GR_PAIRS_H
#define GR_PAIRS_H

#include "cuda/geometry.h"

/* Turns a reducing launch into one of pairs.cu, if that suits it. */
void gr_choose_pairs(const gr_plan *plan, gr_launch *launch, gr_work work, gr_limits limits,
                     gr_variant *variant, gr_geometry *geometry);

/* Likewise for a tally, whose blocks keep their threads and their table. */
void gr_tally_by_pairs(const gr_plan *plan, gr_launch *launch, gr_limits limits,
                       gr_variant *variant, gr_geometry *geometry);

/* What a thread adds to in place of a reduction's state: see kernels/cuda/bracket.cuh. */
typedef struct {
    const char *name, *whole; /* the latter turns it into the state */
    i64 bytes;
    bool is_narrow; /* it is too wide to vouch for a float64 */
} gr_partial;

gr_partial gr_partial_of(const gr_variant *variant, int k, gr_kernel_kind kind);

#endif
