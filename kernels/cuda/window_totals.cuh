/* Moving sums, means and variances: see window.cu and window_tree.cu. */
#include "cuda/bounds.cuh"
#include "cuda/window_tile.cuh"
#include "windows/joined_totals.h"

typedef gr_moving_totals gr_summary, gr_window;

#define gr_no_summary(rule) gr_no_totals()
#define gr_summary_with gr_totals_with
#define gr_joined_summary gr_joined_totals
#define gr_summary_in_node gr_totals_in_node
#define gr_store_summary gr_store_totals

GR_INLINE gr_window gr_window_before(const gr_tile *tile, const gr_tree *tree, gr_room room,
                                     const gr_rule *rule)
{
    if (!tree->levels) return gr_no_totals();
    return gr_totals_before(gr_no_totals(), tile->line, tree, tile->first, rule);
}

GR_INLINE u32 gr_bounded_mean(gr_bounds sum, double count, double inverse, u32 *doubts)
{
    const u32 bits = gr_f32_bits((float)gr_near_quotient(sum.above, count, inverse));
    *doubts |= bits ^ gr_f32_bits((float)gr_near_quotient(sum.below, count, inverse));
    return bits;
}

/* The usual tile of float32: no NaN enters or leaves, and one double holds each change since its
 * start. Returns false, having changed nothing, for any other. */
GR_INLINE bool gr_move_quickly(gr_window *window, const gr_tile *tile, const gr_rule *rule)
{
    const bool fills = tile->done < 0;
    const bool is_steady = tile->done - (i32)tile->length >= tile->run.start &&
                           window->count >= (double)rule->options.least && window->count < 0x1p28;
    if (rule->distrustful || !(fills || is_steady)) return false;
    const gr_bounds before = gr_bounds_of(window->sum);
    const double inverse = 1 / (fills ? 1 : window->count);
    gr_bounds change = {0, 0};
    u32 results[GR_TILE_STEPS], doubts = 0;
    if (fills) {
        GR_EACH_STEP(j) change = gr_bounds_plus(change, (double)gr_f32(gr_own_cell(j)));
    } else {
        GR_EACH_STEP(j)
        {
            change = gr_bounds_plus(change, (double)gr_f32(gr_own_cell(j)));
            change = gr_bounds_plus(change, -(double)gr_f32(gr_own_cell(GR_TILE_STEPS + j)));
            const gr_bounds sum = gr_bounds_plus(before, change.above);
            results[j] = rule->finish == GR_TOTAL
                             ? gr_bounded_sum(sum, &doubts)
                             : gr_bounded_mean(sum, window->count, inverse, &doubts);
        }
    }
    if (doubts || change.above - change.below != 0 || !gr_is_finite(before.above - before.below))
        return false;
    window->sum = gr_normalised(gr_add(window->sum, change.above));
    if (fills) {
        window->count += GR_TILE_STEPS - gr_steps_before(tile, tile->run.start);
    } else {
        GR_EACH_STEP(j) gr_set_own_cell(j, results[j]);
    }
    return true;
}

GR_INLINE u32 gr_move_through(gr_window *window, const gr_tile *tile, const gr_tree *tree,
                              const gr_rule *rule)
{
    const bool is_usual = !gr_is_spread(rule) && !gr_operand_type(GR_Y) &&
                          gr_operand_type(GR_X) == GR_F32 && rule->result_type == GR_F32;
    if (is_usual && gr_move_quickly(window, tile, rule)) return 0;
    const int stop = gr_steps_before(tile, tile->run.end);
    u32 events = 0;
    GR_NO_UNROLL
    for (int j = gr_steps_before(tile, tile->run.start); j < stop; j++) {
        gr_moving_totals_step(window, gr_entering(tile, j, true), gr_leaving(tile, j), rule);
        if (tile->done < 0) continue;
        const gr_outcome outcome = gr_moving_totals_result(window, rule);
        gr_set_own_cell(j, outcome.bits);
        events |= outcome.events;
    }
    return events;
}
