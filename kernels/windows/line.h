/* What every moving window shares. A worker takes a run of one line: it starts with an empty window
 * early enough to fill it, or on a GPU from a tree, and at each position lets one element in and
 * one out. A window `w` has
 *
 *     void       gr_w_init(gr_w *, gr_room, const gr_rule *)
 *     void       gr_w_step(gr_w *, gr_element entering, gr_element leaving, const gr_rule *)
 *     gr_outcome gr_w_result(const gr_w *, const gr_rule *)
 *
 * rule->options.count is its length. */
#ifndef GR_LINE_H
#define GR_LINE_H

#include "states/special.h"

/* Strides are in bytes. */
typedef struct {
    const char *x, *visible; /* the second may be null */
    char *out;
    i64 x_stride, visible_stride, out_stride;
    gr_dtype type; /* of x, as it is stored */
} gr_line;

typedef struct {
    gr_word word;
    bool shown; /* it exists, and is neither hidden nor NaN */
} gr_element;

/* A worker's own words, which lie `step` apart so that neighbouring workers can interleave. */
typedef struct {
    u64 *words;
    i64 step;
} gr_room;

GR_INLINE u64 *gr_room_word(gr_room room, i64 i) { return room.words + i * room.step; }

/* `bits` are those stored at the position, if it `exists`. */
GR_INLINE gr_element gr_element_of(const gr_line *line, i64 position, u64 bits, bool exists)
{
    const gr_dtype working = gr_working_type(line->type);
    const gr_word word = gr_decode(bits, line->type);
    const bool is_nan = working == GR_F32 ? gr_f32(word) != gr_f32(word)
                                          : working == GR_F64 && gr_is_nan(gr_f64(word));
    const gr_element element = {
        word,
        exists && !is_nan && (!line->visible || line->visible[position * line->visible_stride])};
    return element;
}

GR_INLINE gr_element gr_element_at(const gr_line *line, i64 position, bool exists)
{
    const u64 bits =
        exists ? gr_load_bits(line->x + position * line->x_stride, 0, gr_size(line->type)) : 0;
    return gr_element_of(line, position, bits, exists);
}

/* The words of room that a worker needs. */
GR_INLINE i64 gr_room_words(gr_finish finish, i64 window)
{
    return finish == GR_QUANTILE ? 3 * window + 8 : finish == GR_EXTREME ? window + 1 : 0;
}

#endif
