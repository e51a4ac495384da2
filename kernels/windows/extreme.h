/* The moving minimum or maximum. The line is cut into blocks of the window's length, so a window is
 * the end of one block and the start of the next. */
#ifndef GR_MOVING_EXTREME_H
#define GR_MOVING_EXTREME_H

#include "order.h"
#include "windows/line.h"

/* Before `phase`, the room has this block's keys. From there on, it has the best of the last
 * block's from each place to its end. The least key is the best. */
typedef struct {
    gr_room room;
    i64 phase, count;
    u64 best; /* of this block */
} gr_moving_extreme;

GR_INLINE void gr_moving_extreme_init(gr_moving_extreme *window, gr_room room, const gr_rule *rule)
{
    window->room = room;
    window->phase = window->count = 0;
    window->best = ~0ULL;
    GR_NO_UNROLL
    for (i64 i = 0; i <= rule->options.count; i++) *gr_room_word(room, i) = ~0ULL;
}

GR_INLINE u64 gr_earlier_key(u64 a, u64 b) { return a < b ? a : b; }

GR_INLINE u64 gr_key_of_element(gr_element element, const gr_rule *rule)
{
    return element.shown ? gr_order_key(element.word, rule->x_type, !rule->smallest) : ~0ULL;
}

GR_INLINE u64 gr_extreme_bits(u64 key, i64 count, const gr_rule *rule)
{
    if (count < rule->options.least) return gr_nan_bits(rule->result_type);
    return gr_element_bits(gr_order_value(key, rule->x_type, !rule->smallest), rule);
}

GR_INLINE void gr_moving_extreme_step(gr_moving_extreme *window, gr_element entering,
                                      gr_element leaving, const gr_rule *rule)
{
    if (window->phase == rule->options.count) {
        u64 best = ~0ULL;
        for (i64 i = window->phase - 1; i > 0; i--) {
            best = gr_earlier_key(best, *gr_room_word(window->room, i));
            *gr_room_word(window->room, i) = best;
        }
        window->phase = 0;
        window->best = ~0ULL;
    }
    const u64 key = gr_key_of_element(entering, rule);
    *gr_room_word(window->room, window->phase++) = key;
    window->best = gr_earlier_key(window->best, key);
    window->count += (int)entering.shown - (int)leaving.shown;
}

GR_INLINE gr_outcome gr_moving_extreme_result(const gr_moving_extreme *window, const gr_rule *rule)
{
    const u64 key = gr_earlier_key(window->best, *gr_room_word(window->room, window->phase));
    return gr_outcome_of(gr_extreme_bits(key, window->count, rule), 0);
}

#endif
