/* Hands a state to the host instead of finishing it, for csrc/stored/ to put in the stored format.
 *
 * The state's occupied words go to rule->pool, and the output's result says where: zero if there
 * was nothing to write. A state that has lost anything is uncertain, so the back end redoes
 * it with the exact state. The includer first defines
 *
 *     u64 *gr_pool_take(const gr_rule *, u32 words, u64 *address)
 *
 * which gives null when the pool is full. */
#ifndef GR_EXPORT_H
#define GR_EXPORT_H

#include "monomials.h"
#include "states/dot.h"
#include "states/exact.h"
#include "states/expanded.h"
#include "states/exported.h"
#include "states/moments.h"

GR_INLINE gr_outcome gr_export_words(const void *state, u32 count, const gr_rule *rule)
{
    u64 address = 0, *words = gr_pool_take(rule, count, &address);
    for (u32 i = 0; words && i < count; i++) words[i] = ((const u64 *)state)[i];
    return gr_outcome_of(address, 0);
}

/* These states are exact as they are. They have no padding, and go whole. */
#define GR_EXPORT_WHOLE(state, rule) gr_export_words(state, sizeof *(state) / 8, rule)
#define gr_extremum_export GR_EXPORT_WHOLE
#define gr_counted_extremum_export GR_EXPORT_WHOLE
#define gr_expsum_export GR_EXPORT_WHOLE
#define gr_range_export GR_EXPORT_WHOLE
#define gr_wrap_product_export GR_EXPORT_WHOLE
#define gr_wide_product_export GR_EXPORT_WHOLE

#define gr_exact_expsum_export(state, rule)                                                        \
    gr_export_words(state, gr_exact_expsum_words(state), rule)

/* A total on its way out: limbs, or else the sum of some doubles. */
typedef struct {
    gr_exported_total head;
    const i64 *limbs;
    const double *doubles;
    int double_count;
    bool inexact;
} gr_leaving_total;

GR_INLINE gr_leaving_total gr_leaving_doubles(const double *doubles, int count, u64 flags)
{
    enum { CARRY_AND_SIGN_BITS = 5 };
    int lowest = GR_I32_MAX, highest = GR_I32_MIN;
    GR_UNROLL
    for (int i = 0; i < count; i++) {
        if (doubles[i] == 0) continue;
        const gr_parts parts = gr_parts_of_f64(doubles[i]);
        const int last =
            parts.exponent + 63 - gr_leading_zeros(parts.integer & (0 - parts.integer));
        lowest = last < lowest ? last : lowest;
        highest = parts.exponent + 53 > highest ? parts.exponent + 53 : highest;
    }
    const bool is_empty = flags || lowest > highest;
    const int place = is_empty ? 0 : lowest >> 3;
    const int words = is_empty ? 0 : (highest + CARRY_AND_SIGN_BITS - 8 * place + 63) >> 6;
    const gr_leaving_total leaving = {{(u16)flags, 0, (short)place, (u16)words},
                                      0,
                                      doubles,
                                      count,
                                      (flags & GR_DROPPED_BITS) != 0};
    return leaving;
}

#define GR_LEAVING(total, flags)                                                                   \
    gr_leaving_doubles((total).terms, (int)(sizeof(total).terms / sizeof(double)), flags)

/* A certified total, as an expansion. */
typedef struct {
    double terms[2];
    u64 flags;
} gr_expanded_pair;

GR_INLINE gr_expanded_pair gr_pair_of(gr_tracked total, u64 flags)
{
    const bool exact = total.lost == 0 && gr_is_finite(fabs(total.high) + fabs(total.low));
    const gr_expanded_pair pair = {{total.high, total.low},
                                   flags || exact ? flags : (u64)GR_DROPPED_BITS};
    return pair;
}

GR_INLINE gr_leaving_total gr_leaving_limbs(const i64 *limbs, int count, u64 flags)
{
    int first = 0, end = flags ? 0 : count;
    while (end && !limbs[end - 1]) end--;
    while (first < end && !limbs[first]) first++;
    const gr_leaving_total leaving = {
        {(u16)flags, 1, (short)first, (u16)(end - first)}, limbs + first, 0, 0, false};
    return leaving;
}

/* The 64 bits of x in two's complement, from that of 2^lowest. */
GR_INLINE u64 gr_word_of_double(double x, int lowest)
{
    const gr_parts parts = gr_parts_of_f64(x);
    const i64 integer = parts.negative ? -(i64)parts.integer : (i64)parts.integer;
    const int shift = parts.exponent - lowest;
    if (shift < 0) return (u64)(integer >> (shift < -63 ? 63 : -shift));
    return shift < 64 ? (u64)integer << shift : 0;
}

GR_INLINE u64 *gr_put_total(u64 *words, gr_leaving_total total)
{
    i64 carry = 0;
    *words++ = gr_exported_word(total.head);
    GR_NO_UNROLL
    for (int i = 0; i < total.head.terms; i++) {
        const int lowest = 8 * total.head.place + 64 * i;
        u64 word = total.head.has_limbs ? (u64)total.limbs[i] : (u64)carry;
        carry = 0;
        GR_UNROLL
        for (int k = 0; k < total.double_count; k++) {
            if (total.doubles[k] != 0)
                gr_add_128(&word, &carry, gr_word_of_double(total.doubles[k], lowest), 0);
        }
        *words++ = word;
    }
    return words;
}

/* Writes the count, and then some totals. */
GR_INLINE gr_outcome gr_export_totals(i64 count, const gr_leaving_total *totals, int total_count,
                                      const gr_rule *rule)
{
    u32 needed = 1;
    bool inexact = rule->distrustful && !totals->head.has_limbs;
    GR_UNROLL
    for (int k = 0; k < total_count; k++) {
        inexact |= totals[k].inexact;
        needed += 1U + totals[k].head.terms;
    }
    if (inexact) return gr_uncertain();
    u64 address = 0, *words = gr_pool_take(rule, needed, &address);
    if (!words) return gr_outcome_of(address, 0);
    *words++ = (u64)count;
    GR_UNROLL
    for (int k = 0; k < total_count; k++) words = gr_put_total(words, totals[k]);
    return gr_outcome_of(address, 0);
}

GR_INLINE gr_outcome gr_export_pair(i64 count, gr_expanded_pair pair, const gr_rule *rule)
{
    const gr_leaving_total total = GR_LEAVING(pair, pair.flags);
    return gr_export_totals(count, &total, 1, rule);
}

GR_INLINE gr_outcome gr_export_pairs(i64 count, gr_expanded_pair first, gr_expanded_pair second,
                                     const gr_rule *rule)
{
    const gr_leaving_total totals[] = {GR_LEAVING(first, first.flags),
                                       GR_LEAVING(second, second.flags)};
    return gr_export_totals(count, totals, 2, rule);
}

GR_INLINE gr_outcome gr_sum_export(const gr_sum *state, const gr_rule *rule)
{
    if (!state->count) return gr_outcome_of(0, 0);
    return gr_export_pair(state->count, gr_pair_of(state->total, state->flags), rule);
}

GR_INLINE gr_outcome gr_dot_export(const gr_dot *state, const gr_rule *rule)
{
    return gr_export_pair(0, gr_pair_of(state->total, state->flags), rule);
}

/* Only the exact state tells which infinity a bad weight was. */
GR_INLINE gr_outcome gr_weighted_export(const gr_weighted *state, const gr_rule *rule)
{
    const gr_dot *products = &state->products;
    if (products->flags & GR_SAW_BAD_WEIGHT) return gr_uncertain();
    return gr_export_pairs(0, gr_pair_of(state->weight, 0),
                           gr_pair_of(products->total, products->flags), rule);
}

GR_INLINE gr_outcome gr_moments_export(const gr_moments *state, const gr_rule *rule)
{
    const gr_sum *sum = &state->sum;
    if (!sum->count) return gr_outcome_of(0, 0);
    if (state->pivot != 0) return gr_uncertain();
    return gr_export_pairs(sum->count, gr_pair_of(sum->total, sum->flags),
                           gr_pair_of(state->squares, sum->flags), rule);
}

GR_INLINE gr_outcome gr_exact_sum_export(const gr_exact_sum *state, const gr_rule *rule)
{
    if (!state->count) return gr_outcome_of(0, 0);
    const gr_leaving_total total = gr_leaving_limbs(state->limbs, GR_SUM_LIMBS, state->flags);
    return gr_export_totals(state->count, &total, 1, rule);
}

GR_INLINE gr_outcome gr_exact_dot_export(const gr_exact_dot *state, const gr_rule *rule)
{
    if (!state->count) return gr_outcome_of(0, 0);
    const gr_leaving_total total = gr_leaving_limbs(state->limbs, GR_PRODUCT_LIMBS, state->flags);
    return gr_export_totals(state->count, &total, 1, rule);
}

GR_INLINE gr_outcome gr_exact_moments_export(const gr_exact_moments *state, const gr_rule *rule)
{
    const gr_exact_sum *sum = &state->sum;
    const gr_exact_dot *products = &state->products;
    if (!sum->count) return gr_outcome_of(0, 0);
    const gr_leaving_total totals[] = {
        gr_leaving_limbs(sum->limbs, GR_SUM_LIMBS, sum->flags),
        gr_leaving_limbs(products->limbs, GR_PRODUCT_LIMBS, products->flags)};
    return gr_export_totals(sum->count, totals, 2, rule);
}

GR_INLINE gr_outcome gr_expanded_sum_export(const gr_expanded_sum *state, const gr_rule *rule)
{
    if (!state->count) return gr_outcome_of(0, 0);
    const gr_leaving_total total = GR_LEAVING(state->total, state->total.flags);
    return gr_export_totals(state->count, &total, 1, rule);
}

GR_INLINE gr_outcome gr_expanded_dot_export(const gr_expanded_dot *state, const gr_rule *rule)
{
    const gr_leaving_total total = GR_LEAVING(*state, state->flags);
    return gr_export_totals(0, &total, 1, rule);
}

GR_INLINE gr_outcome gr_expanded_moments_export(const gr_expanded_moments *state,
                                                const gr_rule *rule)
{
    const gr_expanded_sum *sum = &state->sum;
    if (!sum->count) return gr_outcome_of(0, 0);
    const gr_leaving_total totals[] = {GR_LEAVING(sum->total, sum->total.flags),
                                       GR_LEAVING(state->products, state->products.flags)};
    return gr_export_totals(sum->count, totals, 2, rule);
}

GR_INLINE gr_outcome gr_expanded_powers_export(const gr_expanded_powers *state, const gr_rule *rule)
{
    const gr_expanded_sum *sum = &state->lower.sum;
    if (!sum->count) return gr_outcome_of(0, 0);
    /* The first sum has the flags of NaN and infinity, which make the others irrelevant. */
    const u64 higher = state->lower.products.flags | state->cubes.flags | state->fourths.flags;
    const u64 flags = sum->total.flags ? sum->total.flags : higher;
    const gr_leaving_total totals[] = {
        GR_LEAVING(sum->total, flags), GR_LEAVING(state->lower.products, flags),
        GR_LEAVING(state->cubes, flags), GR_LEAVING(state->fourths, flags)};
    return gr_export_totals(sum->count, totals, 4, rule);
}

/* For a state of monomials.h. Every total has the flags. */
GR_COLD gr_outcome gr_export_monomials(const i64 *state, u32 factors, i64 count, u64 flags,
                                       gr_rule rule)
{
    u64 address = 0, *words = 0;
    u32 needed = 1;
    for (int writes = 0; count && writes <= 1; writes++) {
        const i64 *limbs = state;
        if (writes) words = gr_pool_take(&rule, needed, &address);
        if (words) *words++ = (u64)count;
        for (u32 left = factors; left; limbs += GR_MONOMIAL_LIMBS(left & 15), left >>= 4) {
            const gr_leaving_total total =
                gr_leaving_limbs(limbs, (int)GR_MONOMIAL_LIMBS(left & 15), flags);
            needed += 1U + total.head.terms;
            if (words) words = gr_put_total(words, total);
        }
    }
    return gr_outcome_of(address, 0);
}

#define GR_EXPORT_MONOMIALS(state, factors, rule)                                                  \
    gr_export_monomials((const i64 *)(state), factors, (state)->count, (state)->flags, *(rule))
#define gr_exact_powers_export(state, rule) GR_EXPORT_MONOMIALS(state, GR_POWER_FACTORS, rule)
#define gr_exact_comoments_export(state, rule) GR_EXPORT_MONOMIALS(state, GR_COMOMENT_FACTORS, rule)

#endif
