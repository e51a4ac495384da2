/* The kernels that stage tiles in shared memory: when each serves a plan, and how it is launched.
 */
#ifndef GR_TILED_H
#define GR_TILED_H

#include "cuda/geometry.h"

/* A distance between an output's point and a position's: the program's loop, and its two loads. */
typedef struct {
    int loop, output_load, position_load;
    bool squares; /* its terms are squares of differences, rather than magnitudes */
} gr_distance;

/* Whether x is such a distance, or its square root. */
bool gr_find_distance(const gr_variant *variant, gr_distance *distance);

/* Whether a load of a distance belongs to the output, rather than to the position. */
static inline bool gr_is_held(const gr_variant *variant, const gr_instruction *load)
{
    return variant->invariant >> load->a & 1;
}

/* Turns the variant and the geometry of a reducing launch into those of a tiled kernel, if one
 * suits it better. */
void gr_choose_tiles(const gr_plan *plan, gr_launch *launch, gr_work work, gr_limits limits,
                     gr_variant *variant, gr_geometry *geometry);

#endif
