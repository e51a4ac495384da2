/* The certified sum in fixed point, for GPUs whose float64 arithmetic is slow.
 *
 * The unit rises with the largest element so far. An element keeps all its bits unless it is some
 * 2^40 times smaller than that, so most totals are exact. See docs/certificates.md. */
#ifndef GR_FIXED_H
#define GR_FIXED_H

#include "int256.h"
#include "states/special.h"

/* The sum is within `lost` units of `total`, and a unit is 2^unit. Any flag voids the total. */
typedef struct {
    gr_int256 total;
    u64 lost;
    i64 count;
    i32 unit;
    u32 flags;
} gr_fixed_sum;

enum {
    GR_FIXED_NO_UNIT = -4096,
    /* Exponent fields are rounded up by these bits, so that a unit seldom rises. */
    GR_FIXED_HEADROOM = 3,
    /* An element is a count of units below 2^96, or for float32, three signed digits. */
    GR_FIXED_BITS = 96,
    GR_FIXED_DIGITS = 3,
    GR_FIXED_DIGIT_BITS = 23,
    /* A float32 with a greater exponent field would overflow its digits, and sets this flag. */
    GR_FIXED_TOP_FIELD = 251,
    GR_SAW_HUGE = 32
};

GR_INLINE void gr_fixed_sum_init(gr_fixed_sum *state)
{
    state->total = gr_int256_of(0);
    state->lost = 0;
    state->count = 0;
    state->unit = GR_FIXED_NO_UNIT;
    state->flags = 0;
}

/* Returns whether that dropped anything. */
GR_INLINE bool gr_fixed_shrink(gr_int256 *total, int bits)
{
    const gr_int256 before = *total;
    bits = bits < GR_INT256_BITS ? bits : GR_INT256_BITS - 1;
    *total = gr_int256_right(before, bits);
    return !gr_int256_equals(gr_int256_left(*total, bits), before);
}

/* Here and below, `squares` is null or else a total of squares, in the square of the unit. */
GR_INLINE void gr_fixed_raise(gr_fixed_sum *state, gr_int256 *squares, int unit)
{
    if (unit <= state->unit) return;
    if (state->unit != GR_FIXED_NO_UNIT) {
        const int rise = unit - state->unit;
        bool drops = gr_fixed_shrink(&state->total, rise);
        if (squares) drops |= gr_fixed_shrink(squares, 2 * rise);
        state->lost = gr_shift_right(state->lost, rise) + (state->lost != 0) + drops;
    }
    state->unit = unit;
}

GR_INLINE void gr_fixed_classify(gr_fixed_sum *state, const gr_batch *batch)
{
    if (!(state->flags & GR_SAW_NAN)) state->flags |= gr_classify_batch(batch);
}

/* Adds column * 2^position. */
GR_INLINE void gr_fixed_fold(gr_int256 *total, i64 column, int position)
{
    *total = gr_int256_add(*total, gr_int256_left(gr_int256_of(column), position));
}

/* The bits of the float32 whose sum with a small x has x / 2^unit, rounded, in its low bits. */
GR_INLINE u32 gr_digit_rounder(int unit) { return (u32)(unit + 23 + 127) << 23 | 1U << 22; }

/* Takes from `rest` its nearest count of the rounder's units, which is at most 2^22. */
GR_INLINE u32 gr_take_digit_f32(float *rest, u32 rounder)
{
    const float sum = *rest + gr_f32(rounder);
    *rest -= sum - gr_f32(rounder);
    return gr_f32_bits(sum) - rounder;
}

GR_INLINE void gr_fixed_admit_f32(gr_fixed_sum *state, gr_int256 *squares, const gr_batch *batch)
{
    float largest = 0;
    GR_EACH_ELEMENT(j, batch) largest = gr_max_f32(fabsf(gr_f32(gr_batch_x(batch, j))), largest);
    int field = (int)(gr_f32_bits(largest) >> 23) | GR_FIXED_HEADROOM;
    if (field > GR_FIXED_TOP_FIELD) {
        field = GR_FIXED_TOP_FIELD;
        state->flags |= GR_SAW_HUGE;
    }
    const int unit = field - 126 - (GR_FIXED_DIGITS * GR_FIXED_DIGIT_BITS - 1);
    gr_fixed_raise(state, squares, unit > -149 ? unit : -149);
}

/* Columns are unsigned, because those of a void total may overflow. */
GR_INLINE void gr_fixed_add_f32(gr_fixed_sum *state, gr_int256 *squares, const gr_batch *batch)
{
    gr_fixed_admit_f32(state, squares, batch);
    u32 columns[GR_FIXED_DIGITS] = {0}, left_over = 0;
    u64 products[GR_FIXED_DIGITS][GR_FIXED_DIGITS] = {{0}};
    GR_EACH_ELEMENT(j, batch) {
        float rest = gr_f32(gr_batch_x(batch, j));
        i32 digits[GR_FIXED_DIGITS];
        GR_UNROLL
        for (int i = GR_FIXED_DIGITS - 1; i >= 0; i--) {
            const u32 rounder = gr_digit_rounder(state->unit + i * GR_FIXED_DIGIT_BITS);
            digits[i] = (i32)gr_take_digit_f32(&rest, rounder);
            columns[i] += (u32)digits[i];
            GR_UNROLL
            for (int k = GR_FIXED_DIGITS - 1; k >= i; k--)
                products[i][k] += (u64)((i64)digits[i] * digits[k]);
        }
        left_over |= gr_f32_bits(rest);
    }
    if (left_over << 1) {
        state->lost += GR_BATCH;
        /* NaN and infinity leave a NaN. */
        if ((left_over >> 23 & 255) == 255) gr_fixed_classify(state, batch);
    }
    const i64 lower = (i32)columns[0] + (i64)(i32)columns[1] * (1 << GR_FIXED_DIGIT_BITS);
    gr_fixed_fold(&state->total, lower, 0);
    gr_fixed_fold(&state->total, (i32)columns[2], 2 * GR_FIXED_DIGIT_BITS);
    if (!squares) return;
    const u64 places[] = {products[0][0], 2 * products[0][1], 2 * products[0][2] + products[1][1],
                          2 * products[1][2], products[2][2]};
    GR_UNROLL
    for (int i = 0; i < 2 * GR_FIXED_DIGITS - 1; i++)
        gr_fixed_fold(squares, (i64)places[i], i * GR_FIXED_DIGIT_BITS);
}

/* A count of units: upper * 2^32 + lower, negated if `sign` is all ones. */
typedef struct {
    u64 upper;
    u32 lower, sign;
} gr_unit_count;

/* floor(significand * 2^(32 - shift)), for a shift that is not negative. */
GR_INLINE gr_unit_count gr_unit_count_of(u64 significand, int shift, u32 sign)
{
    const u64 lower =
        gr_shift_left(significand, 32 - shift) | gr_shift_right(significand, shift - 32);
    const gr_unit_count term = {gr_shift_right(significand, shift), (u32)lower, sign};
    return term;
}

/* A batch's terms, with each negative one short by a unit, and `negatives` less by one. */
typedef struct {
    u64 low;
    i64 high;
    u32 negatives;
} gr_unit_sum;

GR_INLINE void gr_unit_sum_add(gr_unit_sum *terms, gr_unit_count term)
{
    const u64 mask = (u64)term.sign << 32 | term.sign;
    gr_add_128(&terms->low, &terms->high, (term.upper << 32 | term.lower) ^ mask,
               (i64)(term.upper >> 32 ^ mask));
    terms->negatives += term.sign;
}

GR_INLINE void gr_unit_sum_deposit(gr_unit_sum terms, gr_int256 *total)
{
    gr_add_128(&terms.low, &terms.high, 0 - terms.negatives, 0);
    *total = gr_int256_add(*total, gr_int256_of_pair(terms.low, terms.high));
}

GR_INLINE int gr_field_f64(u64 bits) { return (int)((u32)(bits >> 32) << 1 >> 21); }

/* The exponent field of the largest float64 that a unit has room for. */
GR_INLINE int gr_fixed_top_field(int unit) { return unit + 1023 + GR_FIXED_BITS - 1; }

/* Zeros and subnormal numbers lie wholly below any unit, so they need no care. */
GR_INLINE void gr_fixed_admit_f64(gr_fixed_sum *state, gr_int256 *squares, const gr_batch *batch)
{
    int top = GR_FIXED_BITS;
    GR_EACH_ELEMENT(j, batch) {
        const int field = gr_field_f64(gr_batch_x(batch, j));
        top = field > top ? field : top;
    }
    if (top == 2047) gr_fixed_classify(state, batch);
    gr_fixed_raise(state, squares, (top | GR_FIXED_HEADROOM) - gr_fixed_top_field(0));
}

/* For float64, and for 64-bit integers, whose unit is always 2^-32. */
GR_INLINE void gr_fixed_add_words(gr_fixed_sum *state, gr_int256 *squares, const gr_batch *batch)
{
    const bool is_float = batch->x_type == GR_F64;
    if (is_float) gr_fixed_admit_f64(state, squares, batch);
    if (!is_float) state->unit = -32;
    gr_unit_sum terms = {0, 0, 0}, cross = {0, 0, 0};
    bool drops = false;
    GR_EACH_ELEMENT(j, batch) {
        const u64 x = gr_batch_x(batch, j);
        const u32 sign = batch->x_type == GR_U64 ? 0 : (u32)((i32)(x >> 32) >> 31);
        gr_unit_count term = {sign ? 0 - x : x, 0, sign};
        if (is_float) {
            const int shift = gr_fixed_top_field(state->unit) - gr_field_f64(x);
            term = gr_unit_count_of(x << 11 | 1ULL << 63, shift, sign);
            drops |= (shift > GR_FIXED_BITS - 53) & (((u32)(x >> 32) << 1 | (u32)x) != 0);
        }
        gr_unit_sum_add(&terms, term);
        if (!squares) continue;
        const u64 upper = term.upper, lower = term.lower;
        *squares = gr_int256_add(*squares, gr_int256_of_words(lower * lower, upper * upper,
                                                              gr_high_product(upper, upper), 0));
        gr_add_128(&cross.low, &cross.high, upper * lower, (i64)gr_high_product(upper, lower));
    }
    if (drops) state->lost += GR_BATCH;
    gr_unit_sum_deposit(terms, &state->total);
    if (squares)
        *squares =
            gr_int256_add(*squares, gr_int256_left(gr_int256_of_pair(cross.low, cross.high), 33));
}

GR_INLINE void gr_fixed_add(gr_fixed_sum *state, gr_int256 *squares, const gr_batch *batch)
{
    state->count += gr_batch_visible(batch);
    if (batch->x_type == GR_F32) {
        gr_fixed_add_f32(state, squares, batch);
    } else {
        gr_fixed_add_words(state, squares, batch);
    }
}

GR_INLINE void gr_fixed_sum_add(gr_fixed_sum *state, const gr_batch *batch, const gr_rule *rule)
{
    gr_fixed_add(state, (gr_int256 *)0, batch);
}

/* For states with the same unit. */
GR_INLINE void gr_fixed_join(gr_fixed_sum *state, const gr_fixed_sum *other)
{
    state->total = gr_int256_add(state->total, other->total);
    state->lost += other->lost;
    state->count += other->count;
    state->flags |= other->flags;
}

GR_INLINE void gr_fixed_sum_merge(gr_fixed_sum *state, const gr_fixed_sum *other,
                                  const gr_rule *rule)
{
    const bool is_lower = state->unit < other->unit;
    gr_fixed_sum lower = is_lower ? *state : *other;
    if (is_lower) *state = *other;
    gr_fixed_raise(&lower, (gr_int256 *)0, state->unit);
    gr_fixed_join(state, &lower);
}

/* Rounds what becomes of a value in [least, most] * 2^exponent, if all of them agree. */
GR_INLINE gr_outcome gr_fixed_certified(gr_int256 least, gr_int256 most, int exponent,
                                        gr_ending ending, const gr_rule *rule)
{
    u64 bits = 0;
    GR_NO_UNROLL
    for (bool is_first = true;; is_first = false) {
        const u64 end = gr_int256_round(least, exponent, ending, rule->result_type);
        if (rule->distrustful || (!is_first && end != bits)) return gr_uncertain();
        bits = end;
        if (gr_int256_equals(least, most)) return gr_rounded(bits, rule);
        least = most;
    }
}

/* The sum or the mean. */
GR_INLINE gr_outcome gr_fixed_total(const gr_fixed_sum *state, const gr_rule *rule)
{
    const u32 specials = state->flags & ~(u32)GR_SAW_HUGE;
    if (specials) return gr_special_total(specials, false, rule);
    if (state->flags) return gr_uncertain();
    if (rule->finish == GR_MEAN && !state->count) return gr_empty_mean(rule);
    const gr_ending ending = {rule->finish == GR_MEAN ? (u64)state->count : 1, 1, false};
    return gr_fixed_certified(gr_int256_add(state->total, gr_int256_of(-(i64)state->lost)),
                              gr_int256_add(state->total, gr_int256_of((i64)state->lost)),
                              state->unit, ending, rule);
}

GR_INLINE gr_outcome gr_fixed_sum_finish(gr_fixed_sum *state, const gr_rule *rule)
{
    if (rule->has_initial) {
        gr_batch initial;
        gr_batch_single(&initial, rule->initial, GR_F64, true);
        gr_fixed_add_words(state, (gr_int256 *)0, &initial);
    }
    return gr_fixed_total(state, rule);
}

#endif
