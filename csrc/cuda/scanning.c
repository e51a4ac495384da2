/* Rows are read once, in tiles. Columns, segments, short rows and large states have a team for each
 * split, which needs the totals of the splits before it. */
#include "cuda/scanning.h"

#include <stdint.h>

#include "cuda/tile_scan.h"
#include "settings.h"

/* Gives way to gr_settings. */
enum { RESIDENT_BLOCKS = 4 };

/* Returns whether tiles suit the open step. */
static bool cut_tiles(const gr_gpu_scope *scope, gr_geometry *tiles)
{
    const gr_launcher *launcher = &scope->launcher;
    const gr_plan *plan = scope->plan;
    const i64 state_bytes = (i64)gr_state_size(launcher->state), length = launcher->box.length;
    if (launcher->geometry.columns || gr_has_group_axis(plan) || gr_is_large_state(state_bytes) ||
        length < gr_settings.tiled_row || plan->scalar_count == GR_MOST_SCALARS)
        return false;
    const i64 each = (i64)GR_LANE_BATCHES * launcher->variant.batch,
              threads = gr_settings.scan_threads;
    const i64 lanes = gr_min(gr_power_above(gr_divide_up(length, each)), threads);
    const i64 splits = gr_divide_up(length, lanes * each);
    const i64 cell = gr_scanned_bytes(gr_value_type(&plan->program, plan->program.results.x),
                                      plan->operands[GR_OUT].type);
    const i64 words = threads * gr_cell_words((u64)state_bytes) + 1;
    *tiles =
        (gr_geometry){.blocks = (u32)gr_divide_up(launcher->box.outputs * splits * lanes, threads),
                      .threads = (u32)threads,
                      .shared_bytes = (u32)(words * (i64)sizeof(u64) + threads * (each + 1) * cell),
                      .splits = (u32)splits,
                      .chunk = (u32)(lanes * each),
                      .lane_bits = 63 - gr_leading_zeros((u64)lanes)};
    return tiles->shared_bytes <= (u32)gr_capped_limits(scope->gpu->limits).shared_per_block;
}

static bool queue_tiles(gr_gpu_scope *scope, gr_geometry tiles, bool starts, bool ends)
{
    gr_launcher *launcher = &scope->launcher;
    gr_variant *variant = &launcher->variant;
    gr_launch *launch = &launcher->launch;
    gr_gpu *gpu = scope->gpu;
    gr_buffer *board = &gpu->deferred[0];
    const size_t weaves = gr_first_notice(tiles.blocks, 3) / GR_WOVEN_NOTICES + 1;
    const size_t bytes =
        GR_WOVEN_NOTICES * (sizeof(u64) + weaves * 2 * gr_state_size(launcher->state));
    if (tiles.splits > 1 &&
        !(gr_gpu_reserve(gpu, board, bytes, false, scope->error) &&
          GR_CUDA(gpu->driver, scope->error, cuMemsetD8Async, board->data, 0, bytes, GR_STREAM)))
        return false;
    variant->kind = GR_TILE_SCAN_KERNEL;
    variant->min_blocks =
        gr_settings.resident_blocks ? (int)gr_settings.resident_blocks : RESIDENT_BLOCKS;
    launch->scalars[variant->scalar_count++] = (uintptr_t)board->data;
    launch->states = gpu->states.data;
    launch->starts = starts;
    launch->ends = ends;
    return gr_queue_kernel(gpu, variant, tiles, launch, scope->error);
}

static bool queue_splits(gr_gpu_scope *scope, bool starts, bool ends)
{
    gr_launcher *launcher = &scope->launcher;
    gr_error *error = scope->error;
    const bool alone = starts && ends && launcher->geometry.splits == 1;
    return (alone || (gr_launcher_reserve_states(launcher, error) &&
                      gr_launcher_queue(launcher, GR_REDUCE_KERNEL, true, false, error) &&
                      gr_launcher_queue(launcher, GR_PREFIX_KERNEL, starts, false, error))) &&
           gr_launcher_queue(launcher, GR_SCAN_KERNEL, alone, true, error);
}

/* The next step expects this one's totals in row 0 of the states. */
static bool carry_totals(gr_gpu_scope *scope, u32 row)
{
    const gr_launcher *launcher = &scope->launcher;
    char *states = scope->gpu->states.data;
    const size_t bytes = launcher->launch.outputs.extent * gr_state_size(launcher->state);
    return GR_CUDA(scope->gpu->driver, scope->error, cuMemcpyDtoDAsync_v2, states,
                   states + row * bytes, bytes, GR_STREAM);
}

bool gr_cuda_scan(gr_gpu_scope *scope, i64 band)
{
    gr_launcher *launcher = &scope->launcher;
    const i64 steps = scope->stager.tiling.steps;
    for (i64 step = 0; step < steps && !(scope->report.events & GR_UNCERTAIN); step++) {
        const bool starts = step == 0, ends = step == steps - 1;
        if (!gr_launcher_open(launcher, band * steps + step, GR_SCAN_KERNEL, scope->error) ||
            (!ends && !gr_launcher_reserve_states(launcher, scope->error)))
            return false;
        gr_geometry tiles;
        const bool is_tiled = cut_tiles(scope, &tiles);
        if (!(is_tiled ? queue_tiles(scope, tiles, starts, ends)
                       : queue_splits(scope, starts, ends)) ||
            (!ends && !carry_totals(scope, is_tiled ? 1 : launcher->geometry.splits)) ||
            !gr_complete(scope))
            return false;
        gr_unstage(&scope->stager, &launcher->box);
    }
    return true;
}
