/* Moving minima and maxima: see window.cu and window_tree.cu.
 *
 * Over a few steps, a window is what has yet to leave, a middle that stays, and what has entered.
 * So nothing is kept from tile to tile. */
#include "cuda/window_tile.cuh"
#include "windows/extreme.h"

typedef gr_best gr_summary;
typedef bool gr_window;

GR_INLINE gr_best gr_no_summary(const gr_rule *rule)
{
    const gr_best none = {gr_last_key(rule->x_type), 0};
    return none;
}

GR_INLINE gr_best gr_joined_summary(gr_best a, gr_best b, const gr_rule *rule)
{
    const u32 narrow = (u32)a.key < (u32)b.key ? (u32)a.key : (u32)b.key;
    const gr_best both = {rule->x_type == GR_F32 ? narrow : gr_earlier_key(a.key, b.key),
                          (i32)a.count + (i32)b.count};
    return both;
}

GR_INLINE gr_best gr_summary_with(gr_best best, gr_element element, const gr_rule *rule)
{
    const gr_best one = {gr_key_of_element(element, rule), element.shown};
    return gr_joined_summary(best, one, rule);
}

GR_INLINE gr_best gr_summary_in_node(const char *node, const gr_rule *rule)
{
    return *(const gr_best *)node;
}

GR_INLINE void gr_store_summary(char *node, gr_best best, const gr_rule *rule)
{
    *(gr_best *)node = best;
}

GR_INLINE gr_best gr_best_between(const gr_line *line, const gr_tree *tree, i64 position, i64 end,
                                  const gr_rule *rule)
{
    gr_best best = gr_no_summary(rule);
    GR_NO_UNROLL
    while (position < end) {
        const gr_span_of_line span = gr_leading_span(tree, position, end);
        if (span.node) best = gr_joined_summary(best, gr_summary_in_node(span.node, rule), rule);
        const int count = span.node ? 0 : (int)(span.end - position);
        for (int i = 0; i < count; i++)
            best = gr_summary_with(best, gr_element_at(line, position + i, true), rule);
        position = span.end;
    }
    return best;
}

GR_INLINE gr_window gr_window_before(const gr_tile *tile, const gr_tree *tree, gr_room room,
                                     const gr_rule *rule)
{
    return false;
}

/* For at most a window's length of steps. Each leaving cell gets the best key that outlasts it. */
GR_INLINE void gr_move_between(const gr_tile *tile, int first, int stop, const gr_tree *tree,
                               const gr_rule *rule)
{
    const i64 position = tile->first + tile->done;
    gr_best old = gr_best_between(tile->line, tree, gr_max(position + stop - tile->length, 0),
                                  position + first, rule);
    u32 leaves = 0;
    for (int j = stop - 1; j >= first; j--) {
        const gr_element leaving = gr_leaving(tile, j);
        gr_set_own_cell(GR_TILE_STEPS + j, old.key);
        old = gr_summary_with(old, leaving, rule);
        leaves = 2 * leaves + leaving.shown;
    }
    gr_best entered = gr_no_summary(rule);
    for (int j = first; j < stop; j++, leaves /= 2) {
        entered = gr_summary_with(entered, gr_entering(tile, j, true), rule);
        old.key = gr_own_cell(GR_TILE_STEPS + j);
        old.count -= leaves & 1;
        const gr_best best = gr_joined_summary(old, entered, rule);
        gr_set_own_cell(j, gr_extreme_bits(best.key, best.count, rule));
    }
}

GR_INLINE u32 gr_move_through(gr_window *window, const gr_tile *tile, const gr_tree *tree,
                              const gr_rule *rule)
{
    const int stop = gr_steps_before(tile, tile->run.end), length = (int)tile->length;
    GR_NO_UNROLL
    for (int first = 0; first < stop; first += length)
        gr_move_between(tile, first, stop - first < length ? stop : first + length, tree, rule);
    return 0;
}
