/* Products: of integers modulo 2^64, and of real numbers with an exponent that cannot overflow.
 *
 * A long or a wide product keeps its leading words, and counts the multiplications that cut
 * anything off. With b bits, a cut loses under 2^(1 - b) of the value. For c < 2^62 cuts, (1 + 2^(1
 * - b))^c is below 1 + c 2^(2 - b), so the true product is less than 4 c units of the last word
 * above the one that is kept. A tie has at most 54 bits, as has every product of some of its
 * factors, and so is never cut. */
#ifndef GR_PRODUCT_H
#define GR_PRODUCT_H

#include "states/special.h"

typedef struct {
    u64 total;
} gr_wrap_product;

GR_INLINE void gr_wrap_product_init(gr_wrap_product *state) { state->total = 1; }

GR_INLINE void gr_wrap_product_add(gr_wrap_product *state, const gr_batch *batch,
                                   const gr_rule *rule)
{
    GR_EACH_ELEMENT(j, batch) state->total *= batch->visible[j] ? batch->x[j] : 1;
}

GR_INLINE void gr_wrap_product_merge(gr_wrap_product *state, const gr_wrap_product *other,
                                     const gr_rule *rule)
{
    state->total *= other->total;
}

GR_INLINE gr_outcome gr_wrap_product_finish(const gr_wrap_product *state, const gr_rule *rule)
{
    return gr_outcome_of(state->total * (rule->has_initial ? rule->initial : 1), 0);
}

enum { GR_SAW_ZERO = GR_SAW_MINUS_INF, GR_WIDE_WORDS = 64 };

/* All of a product but its digits, which are a fraction in [1/2, 1). */
typedef struct {
    i64 exponent;
    u64 cuts;
    u32 flags; /* either infinity counts as GR_SAW_PLUS_INF */
    u32 negative;
} gr_scale_of_product;

GR_INLINE void gr_product_scale_init(gr_scale_of_product *scale)
{
    scale->exponent = 1;
    scale->cuts = scale->flags = scale->negative = 0;
}

GR_INLINE void gr_product_scale_merge(gr_scale_of_product *scale, const gr_scale_of_product *other)
{
    scale->exponent += other->exponent;
    scale->cuts += other->cuts;
    scale->flags |= other->flags;
    scale->negative ^= other->negative;
}

/* Takes in all of a factor but its digits, which it returns with the leading bit set. */
GR_INLINE u64 gr_take_factor(gr_scale_of_product *scale, gr_word word, gr_dtype working)
{
    const gr_parts parts = gr_parts_of(word, working);
    const bool is_special = gr_is_float(working) && parts.exponent > 971;
    scale->negative ^= parts.negative;
    if (!parts.integer) scale->flags |= GR_SAW_ZERO;
    if (is_special) scale->flags |= parts.integer << 12 ? GR_SAW_NAN : GR_SAW_PLUS_INF;
    const u64 integer = parts.integer ? parts.integer : 1;
    const int shift = gr_leading_zeros(integer);
    scale->exponent += parts.exponent + 64 - shift;
    return integer << shift;
}

/* A batch's flags, as far as a product needs them: NaN may hide an infinity. */
GR_INLINE u32 gr_classify_factors(const gr_batch *batch)
{
    const u64 mask = gr_sign_bit(batch->x_type) - 1, infinity = gr_infinity_bits(batch->x_type);
    i64 least = 1, most = 0;
    GR_EACH_ELEMENT(j, batch) {
        const i64 magnitude = batch->visible[j] ? (i64)(batch->x[j] & mask) : 1;
        least = gr_min(least, magnitude);
        most = gr_max(most, magnitude);
    }
    if ((u64)most > infinity) return GR_SAW_NAN;
    return (least ? 0 : GR_SAW_ZERO) | ((u64)most == infinity ? GR_SAW_PLUS_INF : 0);
}

GR_INLINE double gr_factor_at(const gr_batch *batch, int j)
{
    const bool exists = j < GR_BATCH && j < batch->count && batch->visible[j];
    return exists ? gr_to_double(batch->x[j], batch->x_type) : 1;
}

/* The product of two float32 values is a double, exactly, and never a subnormal one. */
GR_INLINE double gr_pair_at(const gr_batch *batch, int j)
{
    return gr_factor_at(batch, j) * gr_factor_at(batch, j + 1);
}

/* a b + c + *carry. Returns the low word, and leaves the high one in *carry. */
GR_INLINE u64 gr_multiply_add(u64 a, u64 b, u64 c, u64 *carry)
{
    u64 low = a * b, high = gr_high_product(a, b);
    low += c;
    high += low < c;
    low += *carry;
    *carry = high + (low < *carry);
    return low;
}

/* `sticky` says that something follows the leading word. */
GR_INLINE gr_outcome gr_round_product(const gr_scale_of_product *scale, u64 leading, bool sticky,
                                      const gr_rule *rule)
{
    const gr_dtype type = rule->result_type;
    const u64 sign = scale->negative ? gr_sign_bit(type) : 0;
    if (scale->flags & GR_SAW_NAN) return gr_nan_outcome(rule, 0);
    if (scale->flags == GR_SAW_ZERO) return gr_outcome_of(sign, 0);
    if (scale->flags == GR_SAW_PLUS_INF) return gr_outcome_of(sign | gr_infinity_bits(type), 0);
    if (scale->flags) return gr_nan_outcome(rule, GR_INVALID);
    const int exponent = (int)gr_max(-4096, gr_min(scale->exponent, 4096)) - 64;
    return gr_rounded(gr_round(scale->negative, leading, exponent, sticky || scale->cuts, type),
                      rule);
}

typedef struct {
    u64 high, low;
    gr_scale_of_product scale;
} gr_long_product;

GR_INLINE void gr_long_product_init(gr_long_product *state)
{
    state->high = 1ULL << 63;
    state->low = 0;
    gr_product_scale_init(&state->scale);
}

/* Keeps the leading two of three words, of which the first has one of its two top bits set. */
GR_INLINE void gr_long_product_keep(gr_long_product *state, u64 high, u64 middle, u64 low)
{
    const bool shifts = !(high >> 63);
    state->high = shifts ? high << 1 | middle >> 63 : high;
    state->low = shifts ? middle << 1 | low >> 63 : middle;
    state->scale.exponent -= shifts;
    state->scale.cuts += (shifts ? low << 1 : low) != 0;
}

GR_INLINE void gr_long_product_times(gr_long_product *state, gr_word word, gr_dtype working)
{
    const u64 factor = gr_take_factor(&state->scale, word, working);
    u64 carry = 0;
    const u64 low = gr_multiply_add(state->low, factor, 0, &carry);
    const u64 middle = gr_multiply_add(state->high, factor, 0, &carry);
    gr_long_product_keep(state, carry, middle, low);
}

GR_INLINE void gr_long_product_add(gr_long_product *state, const gr_batch *batch,
                                   const gr_rule *rule)
{
    const bool pairs = batch->x_type == GR_F32 && batch->count > 1;
    gr_long_product own = *state;
    GR_EACH_ELEMENT(j, batch) {
        if (!pairs && batch->visible[j]) gr_long_product_times(&own, batch->x[j], batch->x_type);
        if (pairs && j % 2 == 0)
            gr_long_product_times(&own, gr_f64_bits(gr_pair_at(batch, j)), GR_F64);
    }
    /* A pair's NaN may come from a zero and an infinity. */
    if (pairs && own.scale.flags) own.scale.flags = state->scale.flags | gr_classify_factors(batch);
    *state = own;
}

GR_INLINE void gr_long_product_merge(gr_long_product *state, const gr_long_product *other,
                                     const gr_rule *rule)
{
    u64 lower_carry = 0, carry = 0;
    const u64 last = gr_multiply_add(state->low, other->low, 0, &lower_carry);
    const u64 partial = gr_multiply_add(state->high, other->low, 0, &lower_carry);
    const u64 low = gr_multiply_add(state->low, other->high, partial, &carry);
    const u64 middle = gr_multiply_add(state->high, other->high, lower_carry, &carry);
    gr_product_scale_merge(&state->scale, &other->scale);
    gr_long_product_keep(state, carry, middle, low | (last != 0));
}

/* Every rounding boundary has zeros in the leading word's last ten bits, and in all that follows.
 * So the result is certain unless the cuts could carry that far. */
GR_INLINE gr_outcome gr_long_product_finish(const gr_long_product *state, const gr_rule *rule)
{
    gr_long_product whole = *state;
    if (rule->has_initial) gr_long_product_times(&whole, rule->initial, GR_F64);
    const bool may_carry =
        (whole.high & 1023) == 1023 && whole.low + 4 * whole.scale.cuts < whole.low;
    if (!whole.scale.flags && (may_carry || rule->distrustful)) return gr_uncertain();
    return gr_round_product(&whole.scale, whole.high, whole.low != 0, rule);
}

/* A reduction's product, as a double-double in [1, 2) with its sign. That is several times faster,
 * but too short for the many results of a long scan. Only a multiplication that meets a low part
 * can round, and it loses under 2^-101 of the value. */
typedef struct {
    double high, low;
    i64 exponent;
    u64 roundings, flags;
} gr_product;

#define GR_EXPONENT_BITS 0x7ff0000000000000ULL

GR_INLINE int gr_exponent_field(double x) { return (int)(gr_f64_bits(x) >> 52) & 2047; }

GR_INLINE double gr_without_exponent(double x)
{
    return gr_f64((gr_f64_bits(x) & ~GR_EXPONENT_BITS) | gr_f64_bits(1));
}

/* At most GR_BATCH of these may come between two calls of gr_product_keep. */
GR_INLINE gr_tracked gr_times_digits(gr_tracked digits, double x)
{
    const double factor = gr_without_exponent(x), high = digits.high * factor;
    return gr_tracked_of(high, fma(digits.low, factor, fma(digits.high, factor, -high)), 0);
}

GR_INLINE void gr_product_init(gr_product *state)
{
    state->high = 1;
    state->low = 0;
    state->exponent = 0;
    state->roundings = state->flags = 0;
}

/* Takes new digits, with the exponents and the roundings of the factors that went into them. */
GR_INLINE void gr_product_keep(gr_product *state, double high, double low, i64 exponents,
                               u64 roundings)
{
    const double sum = high + low;
    const int exponent = gr_exponent_field(sum) - 1023;
    state->high = gr_without_exponent(sum);
    state->low = (low - (sum - high)) * gr_power_of_two(-exponent);
    state->exponent += exponents + exponent;
    state->roundings += roundings;
}

/* Of a factor that sets a flag, only the sign matters. */
GR_INLINE void gr_product_add(gr_product *state, const gr_batch *batch, const gr_rule *rule)
{
    const bool pairs = batch->x_type == GR_F32;
    double x[GR_BATCH];
    gr_tracked digits = gr_tracked_of(state->high, state->low, 0);
    int exponent = 0, roundings = 0;
    bool are_normal = true;
    GR_EACH_ELEMENT(j, batch) {
        if (pairs && j % 2) continue;
        x[j] = pairs ? gr_pair_at(batch, j) : gr_factor_at(batch, j);
        are_normal &= (u32)(gr_exponent_field(x[j]) - 1) < 2046;
    }
    if (!are_normal) {
        state->flags |= gr_classify_factors(batch);
        GR_EACH_ELEMENT(j, batch) {
            const bool is_subnormal = !pairs && !gr_exponent_field(x[j]);
            if (is_subnormal) x[j] *= 0x1p64;
            exponent -= is_subnormal ? 64 : 0;
        }
    }
    GR_EACH_ELEMENT(j, batch) {
        if (pairs && j % 2) continue;
        exponent += gr_exponent_field(x[j]) - 1023;
        roundings += digits.low != 0;
        digits = gr_times_digits(digits, x[j]);
    }
    gr_product_keep(state, digits.high, digits.low, exponent, (u64)roundings);
}

GR_INLINE void gr_product_merge(gr_product *state, const gr_product *other, const gr_rule *rule)
{
    const double high = state->high * other->high, rest = fma(state->high, other->high, -high);
    const u64 roundings = other->roundings + (state->low != 0 || other->low != 0);
    state->flags |= other->flags;
    gr_product_keep(state, high, fma(state->high, other->low, fma(state->low, other->high, rest)),
                    other->exponent, roundings);
}

/* Rounds as if `excess` were added to the low part. The side of high that the value lies on is all
 * that a narrower or subnormal result needs. */
GR_INLINE gr_outcome gr_round_paired(const gr_product *state, double excess, const gr_rule *rule)
{
    const gr_tracked sum = gr_two_sum(state->high, state->low + excess);
    const gr_parts parts = gr_parts_of_f64(sum.high);
    const gr_scale_of_product scale = {state->exponent + parts.exponent + 53, 0, (u32)state->flags,
                                       parts.negative};
    const bool is_below = sum.low != 0 && (sum.low < 0) != parts.negative;
    return gr_round_product(&scale, (parts.integer << 11) - is_below, sum.low != 0, rule);
}

GR_INLINE gr_outcome gr_product_finish(const gr_product *state, const gr_rule *rule)
{
    gr_product whole = *state;
    if (rule->has_initial) {
        gr_batch initial;
        gr_batch_single(&initial, rule->initial, GR_F64, true);
        gr_product_add(&whole, &initial, rule);
    }
    /* The value is under 2, and the rest covers the rounding of low + bound. */
    const double bound = (double)whole.roundings * 0x1.2p-100;
    const gr_outcome outcome = gr_round_paired(&whole, bound, rule);
    if (whole.flags) return outcome;
    const bool is_certain =
        bound == 0 || outcome.bits == gr_round_paired(&whole, -bound, rule).bits;
    return is_certain && !rule->distrustful ? outcome : gr_uncertain();
}

/* The last resort of a GPU, and what is stored. It decides every product that is not within 2^-4000
 * of a tie, and otherwise reports GR_UNSETTLED. The CPU gives it ever more words, in the rule. */
typedef struct {
    u64 words[GR_WIDE_WORDS]; /* the leading one first */
    i64 length;               /* of those in use; unless it was cut, the last is not zero */
    gr_scale_of_product scale;
} gr_wide_product;

GR_INLINE void gr_wide_product_init(gr_wide_product *state)
{
    state->words[0] = 1ULL << 63;
    state->length = 1;
    gr_product_scale_init(&state->scale);
}

/* Keeps a product of `length` words, whose leading bit may be zero. The last is given apart, so
 * that `whole` can be the words themselves. */
GR_INLINE void gr_wide_product_keep(gr_wide_product *state, u64 *words, i64 room, const u64 *whole,
                                    i64 length, u64 last)
{
    const bool shifts = !(whole[0] >> 63);
    state->scale.exponent -= shifts;
    state->length = 1;
    GR_NO_UNROLL
    for (i64 i = 0; i < length; i++) {
        const u64 word = i < length - 1 ? whole[i] : last;
        const u64 next = i < length - 2 ? whole[i + 1] : i < length - 1 ? last : 0;
        const u64 shifted = shifts ? word << 1 | next >> 63 : word;
        if (i < room) words[i] = shifted;
        if (shifted) state->length = i + 1;
    }
    state->scale.cuts += state->length > room;
    state->length = gr_min(state->length, room);
}

GR_INLINE u64 *gr_words_of(gr_wide_product *state, const gr_rule *rule)
{
    return rule->options.words ? rule->options.words : state->words;
}

GR_INLINE i64 gr_word_room(const gr_rule *rule)
{
    return rule->options.words ? rule->options.count : GR_WIDE_WORDS;
}

GR_COLD void gr_wide_product_times(gr_wide_product *state, u64 *words, i64 room, gr_word word,
                                   gr_dtype working)
{
    const u64 factor = gr_take_factor(&state->scale, word, working);
    u64 carry = 0;
    const u64 last = gr_multiply_add(words[state->length - 1], factor, 0, &carry);
    GR_NO_UNROLL
    for (i64 i = state->length - 1; i; i--)
        words[i] = gr_multiply_add(words[i - 1], factor, 0, &carry);
    words[0] = carry;
    gr_wide_product_keep(state, words, room, words, state->length + 1, last);
}

GR_INLINE void gr_wide_product_add(gr_wide_product *state, const gr_batch *batch,
                                   const gr_rule *rule)
{
    GR_EACH_ELEMENT(j, batch) {
        if (!batch->visible[j]) continue;
        gr_wide_product_times(state, gr_words_of(state, rule), gr_word_room(rule), batch->x[j],
                              batch->x_type);
    }
}

GR_COLD void gr_wide_product_join(gr_wide_product *state, const gr_wide_product *other)
{
    u64 whole[2 * GR_WIDE_WORDS];
    whole[0] = 0;
    const i64 length = state->length + other->length;
    GR_NO_UNROLL
    for (i64 i = 1; i < length; i++) whole[i] = 0;
    GR_NO_UNROLL
    for (i64 j = other->length - 1; j >= 0; j--) {
        u64 carry = 0;
        GR_NO_UNROLL
        for (i64 i = state->length - 1; i >= 0; i--)
            whole[i + j + 1] =
                gr_multiply_add(state->words[i], other->words[j], whole[i + j + 1], &carry);
        whole[j] = carry;
    }
    gr_wide_product_keep(state, state->words, GR_WIDE_WORDS, whole, length, whole[length - 1]);
}

/* Not for words in the rule. */
GR_INLINE void gr_wide_product_merge(gr_wide_product *state, const gr_wide_product *other,
                                     const gr_rule *rule)
{
    gr_product_scale_merge(&state->scale, &other->scale);
    gr_wide_product_join(state, other);
}

/* Unless the cuts could carry into the leading word, that decides the rounding. */
GR_INLINE gr_outcome gr_wide_product_finish(gr_wide_product *state, const gr_rule *rule)
{
    u64 *words = gr_words_of(state, rule);
    const i64 room = gr_word_room(rule);
    if (rule->has_initial) gr_wide_product_times(state, words, room, rule->initial, GR_F64);
    const gr_outcome outcome = gr_round_product(&state->scale, words[0], state->length > 1, rule);
    bool may_carry =
        state->length == room && words[room - 1] + 4 * state->scale.cuts < words[room - 1];
    GR_NO_UNROLL
    for (i64 i = 1; may_carry && i < room - 1; i++) may_carry = !~words[i];
    if (!may_carry) return outcome;
    gr_scale_of_product above = state->scale;
    above.exponent += !~words[0];
    const u64 leading = (words[0] + 1) | 1ULL << 63;
    return gr_round_product(&above, leading, true, rule).bits == outcome.bits
               ? outcome
               : gr_outcome_of(0, GR_UNSETTLED);
}

#endif
