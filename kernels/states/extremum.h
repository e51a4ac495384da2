/* The first of the largest elements, under integer keys that put NaN above everything. */
#ifndef GR_EXTREMUM_H
#define GR_EXTREMUM_H

#include "operations.h"
#include "states/state.h"

#define GR_NOWHERE (~0ULL)

typedef struct {
    i64 key;
    u64 position;
} gr_extremum;

/* Adding +0 makes the zeros equal, as positions need; adding -0 changes nothing. */
GR_INLINE double gr_key_zero(const gr_rule *rule)
{
    return rule->finish == GR_POSITION ? 0.0 : -0.0;
}
GR_INLINE i32 gr_key_flip(const gr_rule *rule) { return rule->smallest ? -1 : 0; }

GR_INLINE i32 gr_key_f32(float x, float zero, i32 flip)
{
    const i32 bits = (i32)gr_f32_bits(x + zero);
    return x != x ? GR_I32_MAX : bits ^ (bits >> 31 & GR_I32_MAX) ^ flip;
}

GR_INLINE i64 gr_key(gr_word word, gr_dtype working, double zero, i32 flip)
{
    if (working == GR_F32) return gr_key_f32(gr_f32(word), (float)zero, flip);
    if (working != GR_F64) return (i64)word ^ (working == GR_I64 ? 0 : GR_I64_MIN) ^ flip;
    const i64 bits = (i64)gr_f64_bits(gr_f64(word) + zero);
    return gr_is_nan(gr_f64(word)) ? GR_I64_MAX : bits ^ (bits < 0 ? GR_I64_MAX : 0) ^ flip;
}

GR_INLINE gr_word gr_key_value(i64 key, gr_dtype working, i32 flip)
{
    key ^= flip;
    if (working == GR_F32) return (u32)(key ^ (key < 0 ? GR_I32_MAX : 0));
    if (working == GR_F64) return (u64)(key ^ (key < 0 ? GR_I64_MAX : 0));
    return (u64)(key ^ (working == GR_I64 ? 0 : GR_I64_MIN));
}

GR_INLINE void gr_extremum_init(gr_extremum *state)
{
    state->key = GR_I64_MIN;
    state->position = GR_NOWHERE;
}

GR_INLINE void gr_extremum_offer(gr_extremum *state, i64 key, u64 position)
{
    if (key > state->key || (key == state->key && position < state->position)) {
        state->key = key;
        state->position = position;
    }
}

GR_INLINE void gr_extremum_offer_element(gr_extremum *state, i64 key, const gr_batch *batch, int j)
{
    const u32 packet = (u32)batch->packet;
    gr_extremum_offer(state, key,
                      (u64)(batch->first + (u32)j / packet * batch->hop + (u32)j % packet));
}

/* Whether every float is worse than the best so far. Far along a row, that is nearly always so. */
GR_INLINE bool gr_extremum_is_unchallenged(const gr_extremum *state, const gr_batch *batch,
                                           const gr_rule *rule)
{
    const gr_dtype type = batch->x_type;
    const gr_word best = gr_key_value(state->key, type, gr_key_flip(rule));
    bool unchallenged = gr_is_float(type) && state->position != GR_NOWHERE;
    GR_EACH_ELEMENT(j, batch) {
        const gr_word x = batch->x[j];
        unchallenged &= rule->smallest ? gr_op_less(type, best, x) : gr_op_less(type, x, best);
    }
    return unchallenged;
}

/* Where only the value of a float32 is wanted, three integer extrema of the bits give both ends
 * and any NaN, with no key for each element. A joined minimum and maximum share them. The batch's
 * first position stands for the winner's. */
GR_INLINE void gr_extremum_add_values(gr_extremum *state, const gr_batch *batch, i32 flip)
{
    i32 most_positive = GR_I32_MIN;
    u32 most_negative = 0, least = ~0U;
    GR_EACH_ELEMENT(j, batch) {
        const u32 bits = (u32)batch->x[j];
        if (!batch->visible[j]) continue;
        most_positive = (i32)bits > most_positive ? (i32)bits : most_positive;
        most_negative = bits > most_negative ? bits : most_negative;
        least = bits < least ? bits : least;
    }
    if (least > most_negative) return; /* None is visible. */
    const u32 high = most_positive >= 0 ? (u32)most_positive : least;
    const u32 low = (i32)most_negative < 0 ? most_negative : least;
    const float wanted = gr_f32(flip ? low : high), other = gr_f32(flip ? high : low);
    const i32 key = gr_key_f32(other != other ? other : wanted, -0.0F, flip);
    gr_extremum_offer(state, key, (u64)batch->first);
}

/* For the position of a float32, one key serves the batch: that of its best value. */
GR_INLINE void gr_extremum_add_positions(gr_extremum *state, const gr_batch *batch, i32 flip)
{
    const float sign = flip ? -1.0F : 1.0F;
    float best = (float)-GR_INFINITY;
    GR_EACH_ELEMENT(j, batch) {
        if (batch->visible[j]) best = gr_max_or_nan_f32(best, gr_f32(batch->x[j]) * sign);
    }
    best *= sign;
    const i32 key = gr_key_f32(best, 0.0F, flip);
    if (key < state->key) return;
    int winner = -1;
    GR_EACH_ELEMENT_BACKWARDS(j, batch) {
        if (batch->visible[j] && gr_f32(batch->x[j]) == best) winner = j;
    }
    if (best != best) {
        GR_EACH_ELEMENT_BACKWARDS(j, batch) {
            if (batch->visible[j] && gr_f32(batch->x[j]) != gr_f32(batch->x[j])) winner = j;
        }
    }
    if (winner >= 0) gr_extremum_offer_element(state, key, batch, winner);
}

GR_INLINE void gr_extremum_add(gr_extremum *state, const gr_batch *batch, const gr_rule *rule)
{
    const double zero = gr_key_zero(rule);
    const i32 flip = gr_key_flip(rule);
    if (batch->y_type) { /* The elements were gathered in no order, and y has their positions. */
        GR_EACH_ELEMENT(j, batch) {
            if (!batch->visible[j]) continue;
            gr_extremum_offer(state, gr_key(batch->x[j], batch->x_type, zero, flip), batch->y[j]);
        }
        return;
    }
    if (GR_PAIRWISE && gr_extremum_is_unchallenged(state, batch, rule)) return;
    if (batch->x_type == GR_F32) {
        if (rule->finish == GR_POSITION) {
            gr_extremum_add_positions(state, batch, flip);
        } else {
            gr_extremum_add_values(state, batch, flip);
        }
        return;
    }
    i64 best = GR_I64_MIN;
    int winner = -1;
    /* Going backwards lets `>=` find both the first of equals and a key that is the least. */
    GR_EACH_ELEMENT_BACKWARDS(j, batch) {
        const i64 key = gr_key(batch->x[j], batch->x_type, zero, flip);
        if (batch->visible[j] && key >= best) {
            best = key;
            winner = j;
        }
    }
    if (winner >= 0) gr_extremum_offer_element(state, best, batch, winner);
}

GR_INLINE void gr_extremum_merge(gr_extremum *state, const gr_extremum *other, const gr_rule *rule)
{
    gr_extremum_offer(state, other->key, other->position);
}

GR_INLINE gr_outcome gr_extremum_finish(const gr_extremum *state, const gr_rule *rule)
{
    const i32 flip = gr_key_flip(rule);
    const bool is_float = gr_is_float(rule->x_type);
    gr_extremum best = *state;
    if (rule->has_initial)
        gr_extremum_offer(&best, gr_key(rule->initial, rule->x_type, -0.0, flip), 0);
    if (best.position == GR_NOWHERE) {
        if (rule->has_fill) return gr_outcome_of(rule->fill, 0);
        const bool nan = rule->finish == GR_EXTREME && is_float;
        return gr_outcome_of(nan ? gr_nan_bits(rule->result_type) : 0, GR_EMPTY);
    }
    if (rule->finish == GR_POSITION) return gr_outcome_of(best.position, 0);
    const gr_word word = gr_key_value(best.key, rule->x_type, flip);
    if (!is_float) return gr_outcome_of(word, 0);
    return gr_outcome_of(gr_narrow(gr_to_double(word, rule->x_type), rule->result_type), 0);
}

#endif
