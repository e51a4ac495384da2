/* Moves a window along runs of `chunk` positions, one for each thread, and lists those with an
 * uncertain result. Each kind of window has
 *
 *     gr_window_before   which starts a run from the tree, or else empty
 *     gr_move_through    which takes the tile's steps, leaves results there, and returns events */
#if GR_WINDOW_KIND == 2
#include "cuda/window_median.cuh"
#elif GR_WINDOW_KIND == 1
#include "cuda/window_extreme.cuh"
#else
#include "cuda/window_totals.cuh"
#endif

GR_KERNEL gr_move_window(GR_ARGUMENT gr_launch launch)
{
    const gr_rule rule = gr_window_rule(&launch);
    const u32 thread = gr_grid_thread();
    const gr_worker worker = gr_worker_of(&launch, thread, thread < launch.length);
    gr_tile tile = gr_tile_of(&launch, &worker, rule.options.skipped + worker.split * launch.chunk,
                              (i32)launch.chunk, rule.options.count);
    const gr_room room = {(u64 *)launch.states + thread, launch.length};
    gr_window window = gr_window_before(&tile, &worker.job.tree, room, &rule);
    u32 events = 0;
    GR_NO_UNROLL
    for (tile.done = -worker.job.early; tile.done < (i32)launch.chunk; tile.done += GR_TILE_STEPS) {
        gr_fill_tile(&tile, true);
        if (tile.done < tile.run.end)
            events |= gr_move_through(&window, &tile, &worker.job.tree, &rule);
        if (tile.done >= 0) gr_empty_tile(&tile);
    }
    if (!(events & GR_UNCERTAIN)) return;
    launch.uncertain[gr_atomic_add(&launch.report->uncertain[0], 1)] = thread;
    gr_report_events(&launch, GR_UNCERTAIN);
}
