/* Recognises a matrix times its own transpose. */
#ifndef GR_SYMMETRY_H
#define GR_SYMMETRY_H

#include "cuda/launch.h"
#include "plan.h"

/* For a launch with two kept axes: whether y is x with those exchanged. */
bool gr_is_symmetric(const gr_plan *plan, const gr_launch *launch);

#endif
