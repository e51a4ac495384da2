/* Two doubles that enclose a value. Running sums of float32 keep them with directed additions, and
 * a result is certain if both round to it. They stay equal for as long as the sums are exact, so
 * ties need no care. */
#ifndef GR_BOUNDS_CUH
#define GR_BOUNDS_CUH

#include "cuda/intrinsics.cuh"
#include "tracked.h"

typedef struct {
    double below, above;
} gr_bounds;

GR_INLINE gr_bounds gr_bounds_plus(gr_bounds bounds, double x)
{
    const gr_bounds sum = {gr_add_down(bounds.below, x), gr_add_up(bounds.above, x)};
    return sum;
}

GR_INLINE gr_bounds gr_bounds_of(gr_tracked t)
{
    const gr_bounds error = {-2 * t.lost, 2 * t.lost};
    return gr_bounds_plus(gr_bounds_plus(error, t.low), t.high);
}

/* The bits of a sum of float32 values, with some set in `doubts` unless those are certain. Only a
 * sum that is zero rounds to zero, and so never has a sign. */
GR_INLINE u32 gr_bounded_sum(gr_bounds sum, u32 *doubts)
{
    const u32 bits = gr_f32_bits((float)sum.above);
    *doubts |= gr_f32_bits((float)sum.above - (float)sum.below);
    return bits;
}

#endif
