/* The sums of x, x^2, x^3 and x^4, for skewness and kurtosis. With weights y, those of y,
 * y x and y x^2, for a variance. */
#ifndef GR_POWERS_H
#define GR_POWERS_H

#include "monomials.h"
#include "polynomials.h"
#include "states/exact.h"

/* The variants of GR_SKEWNESS and GR_KURTOSIS. */
enum { GR_UNBIASED = 1, GR_PEARSON = 2 };

/* A variance's only variant is of complex numbers. An x with a negative y is then an imaginary
 * part, of weight -y. It adds nothing to the first sum, and to the fourth in place of the second.
 */
GR_INLINE bool gr_is_imaginary(const gr_batch *batch, gr_word y, const gr_rule *rule)
{
    return batch->y_type && rule->options.variant && gr_to_double(y, batch->y_type) < 0;
}

/* The certified state leaves NaN, infinity and whatever cancels too far to the exact one. */
typedef struct {
    gr_tracked sums[GR_MOST_FACTORS];
    i64 count;
} gr_powers;

GR_INLINE void gr_powers_init(gr_powers *state)
{
    GR_UNROLL
    for (int k = 0; k < GR_MOST_FACTORS; k++) state->sums[k] = gr_tracked_zero();
    state->count = 0;
}

/* term * x, for a term whose low part is at most 2^-51 of its high one. Only that part's product is
 * rounded. */
GR_INLINE gr_tracked gr_next_power(gr_tracked term, double x)
{
    const double high = term.high * x, small = term.low * x;
    const double underflow = fabs(high) < 0x1p-900 && x != 0 && term.high != 0 ? 0x1p-1000 : 0;
    return gr_tracked_of(high, fma(term.high, x, -high) + small,
                         fabs(term.lost * x) + underflow +
                             (small != 0 ? 0x1p-102 * fabs(high) : 0));
}

GR_INLINE void gr_powers_add(gr_powers *state, const gr_batch *batch, const gr_rule *rule)
{
    gr_powers own = *state;
    own.count += gr_batch_visible(batch);
    GR_EACH_ELEMENT(j, batch) {
        const double x = gr_to_exact_double(gr_batch_x(batch, j), batch->x_type);
        const double y = gr_to_exact_double(gr_batch_y(batch, j), batch->y_type);
        const bool is_imaginary = gr_is_imaginary(batch, gr_batch_y(batch, j), rule);
        gr_tracked term = gr_tracked_of(is_imaginary ? -y : batch->y_type ? y : x, 0, 0);
        if (!is_imaginary) own.sums[0] = gr_add(own.sums[0], term.high);
        GR_UNROLL
        for (int k = 1; k < GR_MOST_FACTORS; k++) {
            if (k == 3 && (batch->y_type || rule->finish != GR_KURTOSIS)) continue;
            term = gr_next_power(term, x);
            if (k == 1 && is_imaginary) {
                own.sums[3] = gr_add_tracked(own.sums[3], term);
            } else {
                own.sums[k] = gr_add_tracked(own.sums[k], term);
            }
        }
    }
    *state = own;
}

GR_INLINE void gr_powers_merge(gr_powers *state, const gr_powers *other, const gr_rule *rule)
{
    GR_UNROLL
    for (int k = 0; k < GR_MOST_FACTORS; k++)
        state->sums[k] = gr_add_tracked(state->sums[k], other->sums[k]);
    state->count += other->count;
}

/* The formulas are those of the exact finish, below. */
GR_COLD gr_outcome gr_certified_powers(gr_powers state, gr_rule rule)
{
    const gr_tracked one = gr_tracked_of(1, 0, 0), s1 = state.sums[0], s2 = state.sums[1];
    const gr_tracked s3 = state.sums[2], n = gr_tracked_of((double)state.count, 0, 0);
    if (rule.finish == GR_VARIANCE || rule.finish == GR_DEVIATION) {
        const gr_tracked freedom = gr_add(s1, -rule.ddof);
        if (!gr_is_surely_positive(s1) || !gr_is_surely_positive(freedom)) return gr_uncertain();
        const gr_tracked spread = gr_plus_product(gr_cross(s1, s3, s2, s2),
                                                  gr_tracked_negate(state.sums[3]), state.sums[3]);
        const gr_tracked variance = gr_ratio(spread, gr_times(s1, freedom));
        if (!gr_is_surely_positive(variance)) return gr_uncertain();
        return gr_certified(rule.finish == GR_DEVIATION ? gr_root(variance) : variance, &rule);
    }
    const gr_tracked a2 = gr_cross(n, s2, s1, s1), b3 = gr_cross(n, s3, s1, s2);
    const bool is_unbiased = rule.options.variant & GR_UNBIASED;
    if (!gr_is_surely_positive(a2)) return gr_uncertain();
    if (rule.finish == GR_SKEWNESS) {
        const bool corrects = is_unbiased && state.count > 2;
        const gr_tracked a3 = gr_cross(n, b3, gr_scaled(s1, 2), a2);
        const gr_tracked square = gr_ratio(corrects ? gr_times(n, gr_add(n, -1)) : one, a2);
        const gr_tracked ratio = gr_ratio(a3, corrects ? gr_times(gr_add(n, -2), a2) : a2);
        return gr_certified(gr_times(ratio, gr_root(square)), &rule);
    }
    const bool corrects = is_unbiased && state.count > 3;
    const gr_tracked b4 = gr_cross(n, state.sums[3], s1, s3), triple = gr_scaled(s1, 3);
    const gr_tracked a4 =
        gr_cross(n, gr_cross(n, b4, triple, b3), gr_times(triple, s1), gr_scaled(a2, -1));
    gr_tracked value = gr_ratio(a4, gr_times(a2, a2));
    if (corrects) {
        const gr_tracked fewer = gr_add(n, -1);
        value = gr_ratio(gr_times(fewer, gr_cross(gr_add(n, 1), value, gr_scaled(one, 3), fewer)),
                         gr_times(gr_add(n, -2), gr_add(n, -3)));
    }
    const double shift = (rule.options.variant & GR_PEARSON ? 3 : 0) - (corrects ? 0 : 3);
    return gr_certified(gr_add(value, shift), &rule);
}

GR_INLINE gr_outcome gr_powers_finish(const gr_powers *state, const gr_rule *rule)
{
    return gr_certified_powers(*state, *rule);
}

/* Where the sum with so many factors starts. */
#define GR_POWER_START(factors) (((factors)-1) * (33 * (factors) + 4))

enum { GR_POWER_LIMBS = GR_POWER_START(GR_MOST_FACTORS + 1), GR_POWER_FACTORS = 0x4321 };

typedef struct {
    i64 limbs[GR_POWER_LIMBS];
    i64 count;
    u64 flags;
} gr_exact_powers;

GR_INLINE void gr_exact_powers_init(gr_exact_powers *state)
{
    gr_limbs_clear(state->limbs, GR_POWER_LIMBS);
    state->count = 0;
    state->flags = 0;
}

GR_INLINE void gr_exact_powers_add(gr_exact_powers *state, const gr_batch *batch,
                                   const gr_rule *rule)
{
    const int most = rule->finish == GR_KURTOSIS ? 4 : 3;
    GR_NO_UNROLL
    for (int j = 0; j < batch->count; j++) {
        const gr_word x = gr_pick_visible(batch, batch->x, j);
        const gr_word y = gr_pick_visible(batch, batch->y, j);
        const gr_parts factor = gr_parts_of(x, batch->x_type);
        gr_monomial term = gr_monomial_of(batch->y_type ? gr_parts_of(y, batch->y_type) : factor);
        state->flags |= gr_classify(gr_to_double(x, batch->x_type));
        if (batch->y_type) state->flags |= gr_classify(gr_to_double(y, batch->y_type));
        const bool is_imaginary = gr_is_imaginary(batch, y, rule);
        const gr_parts one = gr_parts_of_f64(1);
        if (is_imaginary) term.negative = false;
        gr_monomial first = term;
        GR_UNROLL
        for (int k = 1; k <= GR_MOST_FACTORS; k++) {
            if (k > 1) term = gr_monomial_times(term, factor);
            if (k == 2) first = term;
            if (k == 4 && is_imaginary)
                term = gr_monomial_times(gr_monomial_times(first, one), one);
            if (is_imaginary ? k > 2 : k <= most)
                gr_limbs_add_monomial(state->limbs + GR_POWER_START((i64)k), term);
        }
    }
    if (gr_count_batch(&state->count, batch)) gr_carry_monomials(state->limbs, GR_POWER_FACTORS);
}

GR_INLINE void gr_exact_powers_merge(gr_exact_powers *state, const gr_exact_powers *other,
                                     const gr_rule *rule)
{
    gr_limbs_merge(state->limbs, other->limbs, GR_POWER_LIMBS, 0);
    state->count += other->count;
    state->flags |= other->flags;
    if (state->count >> GR_CARRY_PERIOD_BITS) gr_carry_monomials(state->limbs, GR_POWER_FACTORS);
}

/* (W sum(w x^2) - sum(w x)^2) / (W (W - ddof)), for the total weight W. The last sum is
 * a further sum(w x), of any imaginary parts. */
GR_INLINE gr_outcome gr_weighted_variance(gr_bignum *sums, i64 *scratch, const gr_rule *rule)
{
    gr_bignum *weight = sums, *first = sums + 1, *spread = sums + 2, *divisor = sums + 3;
    gr_bignum_sum(spread, gr_term_of(1, weight, spread), gr_term_of(-1, first, first), scratch);
    gr_bignum_sum(spread, gr_multiple(1, spread), gr_term_of(-1, sums + 3, sums + 3), scratch);
    gr_bignum_from_double(divisor, rule->ddof, scratch);
    gr_bignum_sum(divisor, gr_multiple(1, weight), gr_multiple(-1, divisor), scratch);
    if (!gr_bignum_is_positive(weight) || !gr_bignum_is_positive(divisor))
        return gr_nan_outcome(rule, GR_NO_FREEDOM);
    const bool root = rule->finish == GR_DEVIATION;
    if (root && spread->negative) return gr_nan_outcome(rule, GR_INVALID);
    gr_bignum_set(divisor, gr_term_of(1, divisor, weight), scratch);
    return gr_rounded(gr_bignum_round_ratio(spread, divisor, root, rule->result_type), rule);
}

/* With A_k = n^(k - 1) sum((x - mean)^k), this is A_3 / A_2^(3/2), and without bias
 * sqrt(n (n - 1)) / (n - 2) times that. */
GR_INLINE u64 gr_skewness(gr_bignum *a2, gr_bignum *a3, gr_bignum *spare, i64 n, i64 *scratch,
                          const gr_rule *rule)
{
    const bool corrects = rule->options.variant & GR_UNBIASED && n > 2, negative = a3->negative;
    gr_bignum_set(a3, gr_term_of(corrects ? n : 1, a3, a3), scratch);
    gr_bignum_set(a3, gr_multiple(corrects ? n - 1 : 1, a3), scratch);
    gr_bignum_set(spare, gr_term_of(corrects ? n - 2 : 1, a2, a2), scratch);
    gr_bignum_set(spare, gr_term_of(corrects ? n - 2 : 1, spare, a2), scratch);
    a3->negative = negative;
    return gr_bignum_round_ratio(a3, spare, true, rule->result_type);
}

/* A_4 / A_2^2 - 3, and without bias (n - 1) ((n + 1) A_4 / A_2^2 - 3 (n - 1)) / ((n - 2) (n - 3)).
 */
GR_INLINE u64 gr_kurtosis(gr_bignum *a2, gr_bignum *a4, i64 n, i64 *scratch, const gr_rule *rule)
{
    const bool corrects = rule->options.variant & GR_UNBIASED && n > 3;
    gr_bignum_set(a2, gr_term_of(1, a2, a2), scratch);
    gr_bignum_sum(a4, gr_multiple(corrects ? n + 1 : 1, a4),
                  gr_multiple(-3 * (corrects ? n - 1 : 1), a2), scratch);
    if (corrects) {
        gr_bignum_set(a4, gr_multiple(n - 1, a4), scratch);
        gr_bignum_set(a2, gr_multiple(n - 2, a2), scratch);
        gr_bignum_set(a2, gr_multiple(n - 3, a2), scratch);
    }
    if (rule->options.variant & GR_PEARSON)
        gr_bignum_sum(a4, gr_multiple(1, a4), gr_multiple(3, a2), scratch);
    return gr_bignum_round_ratio(a4, a2, false, rule->result_type);
}

GR_INLINE gr_outcome gr_exact_powers_finish(gr_exact_powers *state, const gr_rule *rule)
{
    const i64 n = state->count;
    if (state->flags) return gr_nan_outcome(rule, state->flags & GR_SAW_NAN ? 0 : GR_INVALID);
    gr_bignum sums[GR_MOST_FACTORS], *s1 = sums, *s2 = sums + 1, *s3 = sums + 2, *s4 = sums + 3;
    i64 *scratch = state->limbs;
    GR_NO_UNROLL
    for (int k = 1; k <= GR_MOST_FACTORS; k++)
        gr_bignum_from_monomials(&sums[k - 1], state->limbs + GR_POWER_START((i64)k), k);
    if (rule->finish == GR_VARIANCE || rule->finish == GR_DEVIATION)
        return gr_weighted_variance(sums, scratch, rule);
    if (!n) return gr_nan_outcome(rule, GR_EMPTY);
    /* Each S_k becomes B_k = n S_k - S_1 S_(k - 1). Then A_2 = B_2, A_3 = n B_3 - 2 S_1 A_2, and
     * A_4 = n (n B_4 - 3 S_1 B_3) + 3 S_1^2 A_2. */
    GR_NO_UNROLL
    for (int k = rule->finish == GR_KURTOSIS ? 3 : 2; k; k--)
        gr_bignum_sum(&sums[k], gr_multiple(n, &sums[k]), gr_term_of(-1, s1, &sums[k - 1]),
                      scratch);
    if (!s2->length) return gr_nan_outcome(rule, 0);
    if (rule->finish == GR_SKEWNESS) {
        gr_bignum_sum(s3, gr_multiple(n, s3), gr_term_of(-2, s1, s2), scratch);
        return gr_rounded(gr_skewness(s2, s3, s4, n, scratch, rule), rule);
    }
    gr_bignum_sum(s4, gr_multiple(n, s4), gr_term_of(-3, s1, s3), scratch);
    gr_bignum_set(s3, gr_term_of(3, s1, s1), scratch);
    gr_bignum_sum(s4, gr_multiple(n, s4), gr_term_of(1, s3, s2), scratch);
    return gr_rounded(gr_kurtosis(s2, s4, n, scratch, rule), rule);
}

#endif
