/* The position of an extremum, where the reduced axes go by memory and not by position, as they do
 * in a transpose. The strides of views[GR_OFFSETS] give the true positions. */
#ifndef GR_REORDERED_CUH
#define GR_REORDERED_CUH

#include "cuda/source.cuh"
#include "states/extremum.h"

GR_INLINE u64 gr_position_in_order(const gr_launch *launch, u32 walked)
{
    const i64 *weights = launch->views[GR_OFFSETS].reduced;
    u32 position = 0;
    GR_UNROLL
    for (int d = 0; d < GR_AXES; d++)
        position += gr_take_step(&walked, &launch->reduced, d, GR_AXES) * (u32)weights[d];
    return (u64)launch->origin + position;
}

/* Any of a batch's best elements may be the first, and only those need their positions. */
GR_INLINE void gr_extremum_add_reordered(gr_extremum *state, const gr_batch *batch,
                                         const gr_launch *launch, const gr_rule *rule)
{
    const bool is_narrow = batch->x_type == GR_F32;
    i64 keys[GR_BATCH], best = GR_I64_MIN;
    i32 narrow_best = GR_I32_MIN;
    GR_EACH_OF_BATCH(j)
    {
        keys[j] = gr_key(batch->x[j], batch->x_type, 0.0, gr_key_flip(rule));
        if (batch->visible[j] && keys[j] > best) best = keys[j];
        if (batch->visible[j] && (i32)keys[j] > narrow_best) narrow_best = (i32)keys[j];
    }
    if (is_narrow) best = narrow_best;
    if (best < state->key) return;
    u32 winners = 0;
    GR_EACH_OF_BATCH(j) winners |= (u32)(batch->visible[j] && keys[j] == best) << j;
    GR_NO_UNROLL
    for (; winners; winners &= winners - 1) {
        const u32 j = gr_count_ones(~winners & (winners - 1));
        const u32 walked =
            (u32)(batch->first - launch->origin) + j / GR_PACKET * (u32)batch->hop + j % GR_PACKET;
        gr_extremum_offer(state, best, gr_position_in_order(launch, walked));
    }
}

#endif
