/* Launching kernels over a box: choosing the kernel variants and the geometry. */
#ifndef GR_LAUNCHER_H
#define GR_LAUNCHER_H

#include "cuda/geometry.h"
#include "cuda/staging.h"

/* Outputs of one band under one kind of state, from step to step. */
typedef struct {
    gr_stager *stager;
    gr_state_kind state;
    const u32 *selection; /* on the device; null for all of the band's outputs */
    i64 selected;
    i64 length;        /* of an output, on average */
    i64 round;         /* of deferring long segments */
    i64 listed;        /* uncertain outputs so far */
    i64 most_splits;   /* zero until the first step has sized the stored states */
    bool trusts_loops; /* an uncertain inner loop is not redone, and reports GR_UNSETTLED */

    /* The current step. */
    gr_box box;
    gr_launch launch;
    gr_variant variant;
    gr_geometry geometry;
} gr_launcher;

/* Stages a box, and divides it as suits one kind of kernel. */
bool gr_launcher_open(gr_launcher *launcher, i64 number, gr_kernel_kind kind, gr_error *error);

/* Makes room for the states of this step's splits. Later steps then have no more splits. */
bool gr_launcher_reserve_states(gr_launcher *launcher, gr_error *error);

/* Queues a kernel exactly as given. */
bool gr_queue_kernel(gr_gpu *gpu, const gr_variant *variant, gr_geometry geometry,
                     const gr_launch *given, gr_error *error);

/* Starts to compile the kernel that gr_launcher_queue would take for the box's elements. */
bool gr_launcher_foresee(const gr_launcher *launcher, gr_kernel_kind kind, gr_error *error);

/* Queues a kernel. `starts` and `ends` are those of gr_launch. */
bool gr_launcher_queue(gr_launcher *launcher, gr_kernel_kind kind, bool starts, bool ends,
                       gr_error *error);

#endif
