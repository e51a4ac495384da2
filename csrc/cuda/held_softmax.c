#include "cuda/held_softmax.h"

#include <string.h>

#include "cuda/reading.h"
#include "settings.h"

enum {
    WARP = 32,
    FOLDS = 3, /* each of which takes a word of shared memory for every warp */
    SMALL_TEAMS_THREADS = 128,
    LEAST_BATCH = 4,
    MOST_SLOTS = 32, /* on which the certificate rests */
    /* With more, a thread needs over 64 registers. */
    LEAN_SLOTS = 16,
    MOST_CODE = 48
};

static bool suits(const gr_launcher *launcher)
{
    const gr_tiling *tiling = &launcher->stager->tiling;
    if (launcher->state != GR_STATE_narrow_expsum || tiling->steps > 1 ||
        gr_has_group_axis(tiling->plan))
        return false;
    const gr_footprint one = gr_footprint_of(tiling->plan);
    return !one.loops && !one.totals && one.code <= MOST_CODE;
}

/* Whether the slices lie end to end, and nothing hides any element. */
static bool is_dense(const gr_variant *variant, const gr_launch *launch)
{
    const gr_view *x = &launch->views[GR_X], *out = &launch->views[GR_OUT];
    return gr_contiguous_operands(variant, launch) == (1 << GR_X | 1 << GR_OUT) &&
           variant->program.results.visible == GR_NO_VALUE && launch->kept.dims == 1 &&
           x->kept[0] == x->reduced[0] * launch->length &&
           out->kept[0] == out->reduced[0] * launch->length;
}

/* Whole warps, or a power of two within one. Two lanes' packets make a whole sector. */
static i64 lanes_of(i64 length, i64 packet)
{
    const i64 lanes = gr_divide_up(length, gr_min(gr_settings.held_elements, MOST_SLOTS));
    /* One warp needs no barrier. But with so many packets of two, each read waits for the last. */
    if (lanes > WARP && lanes <= WARP + WARP / 2 && packet != 2) return WARP;
    if (lanes > WARP) return gr_divide_up(lanes, WARP) * WARP;
    return gr_max(gr_power_above(lanes), packet > 1 && length > packet ? 2 : 1);
}

bool gr_choose_holding(gr_launcher *launcher)
{
    if (!suits(launcher)) return false;
    gr_variant *variant = &launcher->variant;
    const gr_launch *launch = &launcher->launch;
    const bool columns = gr_plan_has_columns(launcher->stager->tiling.plan);
    const i64 length = launch->length;
    gr_variant even;
    memcpy(&even, variant, gr_variant_bytes(variant));
    gr_read_evenly(&even);
    /* Shorter slices do better by way of a tile. */
    if (!even.packed && lanes_of(length, 1) >= WARP) gr_take_short_packets(&even, launch);
    const i64 packet = even.packet;
    const i64 lanes = columns ? 1 : lanes_of(length, packet), batch = gr_max(packet, LEAST_BATCH);
    const i64 slots = gr_divide_up(length, lanes * batch) * batch;
    const i64 blocks_each = gr_settings.resident_blocks ? gr_settings.resident_blocks
                            : slots > LEAN_SLOTS        ? 3
                                                        : 4;
    if (slots > MOST_SLOTS || lanes > gr_min(blocks_each * GR_MAX_THREADS, (i64)WARP * WARP))
        return false;

    const bool is_scattered = packet == 1 && lanes < WARP && is_dense(variant, launch);
    const gr_holding holding = lanes > WARP   ? GR_HELD_BY_BLOCK
                               : is_scattered ? GR_HELD_VIA_TILE
                                              : GR_HELD_BY_LANES;
    const i64 threads = lanes > WARP ? lanes : SMALL_TEAMS_THREADS;
    const i64 shared_bytes = holding == GR_HELD_VIA_TILE ? threads * slots * (i64)sizeof(u32)
                                                         : (i64)sizeof(u64) * FOLDS * WARP;
    if (shared_bytes > gr_capped_limits(launcher->stager->gpu->limits).shared_per_block)
        return false;
    gr_read_evenly(variant);
    variant->packet = even.packet;
    variant->packed = packet == 1 ? gr_contiguous_operands(variant, launch) : even.packed;
    variant->kind = GR_HELD_SOFTMAX_KERNEL;
    variant->holding = (int)holding;
    variant->lanes = (int)gr_min(lanes, WARP);
    variant->batch = (int)batch;
    variant->depth = (int)(slots / batch);
    variant->min_blocks = (int)gr_min(blocks_each, 4);
    variant->kept_axes = launch->kept.dims;
    launcher->geometry =
        (gr_geometry){.blocks = (u32)gr_divide_up(launch->outputs.extent, threads / lanes),
                      .threads = (u32)threads,
                      .shared_bytes = (u32)shared_bytes,
                      .splits = 1};
    return true;
}
