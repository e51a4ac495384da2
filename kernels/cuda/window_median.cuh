/* The medians of narrow windows: see window.cu. */
#include "cuda/window_tile.cuh"
#include "windows/median.h"

typedef gr_moving_median gr_window;

GR_INLINE gr_window gr_window_before(const gr_tile *tile, const gr_tree *tree, gr_room room,
                                     const gr_rule *rule)
{
    gr_window window;
    gr_moving_median_init(&window, room, rule);
    return window;
}

GR_INLINE u32 gr_move_through(gr_window *window, const gr_tile *tile, const gr_tree *tree,
                              const gr_rule *rule)
{
    const int stop = gr_steps_before(tile, tile->run.end);
    GR_NO_UNROLL
    for (int j = gr_steps_before(tile, tile->run.start); j < stop; j++) {
        gr_moving_median_step(window, gr_entering(tile, j, true), gr_leaving(tile, j), rule);
        if (tile->done >= 0) gr_set_own_cell(j, gr_moving_median_result(window, rule).bits);
    }
    return 0;
}
