/* The covariance and the correlation of x and y, and the variance of x + iy. */
#ifndef GR_COMOMENTS_H
#define GR_COMOMENTS_H

#include "monomials.h"
#include "polynomials.h"
#include "states/dot.h"
#include "states/exact.h"

/* The certified state leaves weights, NaN and infinity to the exact one. */
typedef struct {
    gr_tracked x, y, xy;
    gr_tracked xx, yy; /* not for a covariance */
    i64 count;
} gr_comoments;

GR_INLINE void gr_comoments_init(gr_comoments *state)
{
    state->x = state->y = state->xy = state->xx = state->yy = gr_tracked_zero();
    state->count = 0;
}

GR_INLINE void gr_comoments_add(gr_comoments *state, const gr_batch *batch, const gr_rule *rule)
{
    gr_comoments own = *state;
    own.count += gr_batch_visible(batch);
    GR_EACH_ELEMENT(j, batch) {
        const double x = gr_to_exact_double(gr_batch_x(batch, j), batch->x_type);
        const double y = gr_to_exact_double(gr_batch_y(batch, j), batch->y_type);
        own.x = gr_add(own.x, x);
        own.y = gr_add(own.y, y);
        own.xy = gr_add_factors(own.xy, x, y, batch->x_type);
        if (rule->finish == GR_COVARIANCE) continue;
        own.xx = gr_add_factors(own.xx, x, x, batch->x_type);
        own.yy = gr_add_factors(own.yy, y, y, batch->x_type);
    }
    *state = own;
}

GR_INLINE void gr_comoments_merge(gr_comoments *state, const gr_comoments *other,
                                  const gr_rule *rule)
{
    state->x = gr_add_tracked(state->x, other->x);
    state->y = gr_add_tracked(state->y, other->y);
    state->xy = gr_add_tracked(state->xy, other->xy);
    state->xx = gr_add_tracked(state->xx, other->xx);
    state->yy = gr_add_tracked(state->yy, other->yy);
    state->count += other->count;
}

/* The formulas are those of the exact finish, below. */
GR_INLINE gr_outcome gr_comoments_finish(const gr_comoments *state, const gr_rule *rule)
{
    const gr_tracked n = gr_tracked_of((double)state->count, 0, 0), x = state->x, y = state->y;
    const gr_tracked xy = gr_cross(n, state->xy, x, y);
    const gr_tracked divisor = gr_times(n, gr_add(n, -rule->ddof));
    if (rule->finish == GR_COVARIANCE) return gr_certified(gr_ratio(xy, divisor), rule);
    const gr_tracked xx = gr_cross(n, state->xx, x, x), yy = gr_cross(n, state->yy, y, y);
    if (rule->finish == GR_CORRELATION)
        return gr_certified(gr_ratio(xy, gr_root(gr_times(xx, yy))), rule);
    const gr_tracked variance = gr_ratio(gr_add_tracked(xx, yy), divisor);
    return gr_certified(rule->finish == GR_DEVIATION ? gr_root(variance) : variance, rule);
}

/* An observation's weight w is the product of its frequency f and its importance a, which
 * rule->options.weights holds side by side. Without those, w is 1, and only x and y are factors. */
typedef struct {
    i64 w[GR_MONOMIAL_LIMBS(2)]; /* y^2, outside a covariance */
    i64 wx[GR_MONOMIAL_LIMBS(3)], wy[GR_MONOMIAL_LIMBS(3)], wxy[GR_MONOMIAL_LIMBS(4)];
    i64 wa[GR_MONOMIAL_LIMBS(3)]; /* x^2, outside a covariance */
    i64 count;
    u64 flags;
} gr_exact_comoments;

enum {
    GR_COMOMENT_LIMBS = sizeof(gr_exact_comoments) / sizeof(i64) - 2,
    GR_COMOMENT_FACTORS = 0x34332
};

GR_INLINE void gr_exact_comoments_init(gr_exact_comoments *state)
{
    gr_limbs_clear((i64 *)state, GR_COMOMENT_LIMBS + 2);
}

GR_INLINE void gr_add_weighted_pair(gr_exact_comoments *state, gr_parts x, gr_parts y,
                                    const double *weights)
{
    const gr_parts importance = gr_parts_of_f64(weights[1]);
    const gr_monomial w =
        gr_monomial_times(gr_monomial_of(gr_parts_of_f64(weights[0])), importance);
    const gr_monomial wx = gr_monomial_times(w, x);
    state->flags |= gr_classify(weights[0]) | gr_classify(weights[1]);
    gr_limbs_add_monomial(state->w, w);
    gr_limbs_add_monomial(state->wx, wx);
    gr_limbs_add_monomial(state->wy, gr_monomial_times(w, y));
    gr_limbs_add_monomial(state->wxy, gr_monomial_times(wx, y));
    gr_limbs_add_monomial(state->wa, gr_monomial_times(w, importance));
}

GR_INLINE void gr_exact_comoments_add(gr_exact_comoments *state, const gr_batch *batch,
                                      const gr_rule *rule)
{
    GR_EACH_ELEMENT(j, batch) {
        if (!batch->visible[j]) continue;
        const gr_parts x = gr_parts_of(batch->x[j], batch->x_type);
        const gr_parts y = gr_parts_of(batch->y[j], batch->y_type);
        state->flags |= gr_classify(gr_to_double(batch->x[j], batch->x_type)) |
                        gr_classify(gr_to_double(batch->y[j], batch->y_type));
        if (rule->options.weights) {
            const i64 position = batch->first + j / batch->packet * batch->hop + j % batch->packet;
            gr_add_weighted_pair(state, x, y, rule->options.weights + 2 * position);
            continue;
        }
        gr_limbs_add_value(state->wx, x);
        gr_limbs_add_value(state->wy, y);
        gr_limbs_add_product(state->wxy, x, y);
        if (rule->finish == GR_COVARIANCE) continue;
        gr_limbs_add_product(state->wa, x, x);
        gr_limbs_add_product(state->w, y, y);
    }
    if (gr_count_batch(&state->count, batch)) gr_carry_monomials((i64 *)state, GR_COMOMENT_FACTORS);
}

GR_INLINE void gr_exact_comoments_merge(gr_exact_comoments *state, const gr_exact_comoments *other,
                                        const gr_rule *rule)
{
    state->count += other->count;
    state->flags |= other->flags;
    gr_limbs_merge((i64 *)state, (const i64 *)other, GR_COMOMENT_LIMBS, 0);
    if (state->count >> GR_CARRY_PERIOD_BITS) gr_carry_monomials((i64 *)state, GR_COMOMENT_FACTORS);
}

/* From the sums of x and y to C_xx and C_yy, where C_xy = n sum(x y) - sum(x) sum(y). */
GR_INLINE void gr_centre_squares(gr_exact_comoments *state, gr_bignum *x, gr_bignum *y,
                                 gr_bignum *spare)
{
    gr_bignum_from_monomials(spare, state->wa, 2);
    gr_bignum_sum(x, gr_multiple(state->count, spare), gr_term_of(-1, x, x), state->wxy);
    gr_bignum_from_monomials(spare, state->w, 2);
    gr_bignum_sum(y, gr_multiple(state->count, spare), gr_term_of(-1, y, y), state->wxy);
}

/* (C_xx + C_yy) / (n^2 - n ddof) */
GR_INLINE gr_outcome gr_exact_complex_variance(gr_exact_comoments *state, gr_bignum *x,
                                               gr_bignum *y, gr_bignum *n, const gr_rule *rule)
{
    i64 *scratch = state->wxy;
    gr_centre_squares(state, x, y, n);
    gr_bignum_sum(x, gr_multiple(1, x), gr_multiple(1, y), scratch);
    if (!gr_variance_is_ordinary(0, state->count, rule))
        return gr_special_variance(0, state->count, x->length != 0, rule);
    gr_bignum_from_double(n, (double)state->count, scratch);
    gr_bignum_from_double(y, rule->ddof, scratch);
    gr_bignum_sum(y, gr_term_of(1, n, n), gr_term_of(-1, y, n), scratch);
    const bool root = rule->finish == GR_DEVIATION;
    return gr_rounded(gr_bignum_round_ratio(x, y, root, rule->result_type), rule);
}

/* C_xy / sqrt(C_xx C_yy) */
GR_INLINE gr_outcome gr_exact_correlation(gr_exact_comoments *state, gr_bignum *x, gr_bignum *y,
                                          gr_bignum *xy, gr_bignum *spare, const gr_rule *rule)
{
    const i64 n = state->count;
    i64 *scratch = state->wxy;
    gr_bignum_sum(xy, gr_multiple(n, xy), gr_term_of(-1, x, y), scratch);
    gr_centre_squares(state, x, y, spare);
    if (!x->length || !y->length)
        return gr_nan_outcome(rule, GR_INVALID | ((double)n > rule->ddof ? 0 : GR_NO_FREEDOM));
    const bool negative = xy->negative;
    gr_bignum_set(x, gr_term_of(1, x, y), scratch);
    gr_bignum_set(xy, gr_term_of(1, xy, xy), scratch);
    xy->negative = negative;
    return gr_rounded(gr_bignum_round_ratio(xy, x, true, rule->result_type), rule);
}

/* The covariance is (W sum(w x y) - sum(w x) sum(w y)) / (W^2 - ddof sum(w a)), for W = sum(w). */
GR_INLINE gr_outcome gr_exact_comoments_finish(gr_exact_comoments *state, const gr_rule *rule)
{
    const bool is_variance = rule->finish != GR_COVARIANCE && rule->finish != GR_CORRELATION;
    if (state->flags && is_variance)
        return gr_special_variance(state->flags, state->count, false, rule);
    if (state->flags) return gr_nan_outcome(rule, state->flags & GR_SAW_NAN ? 0 : GR_INVALID);
    const int weights = rule->options.weights ? 2 : 0;
    i64 *scratch = state->wxy;
    gr_bignum x, y, xy, total;
    gr_bignum_from_monomials(&x, state->wx, weights + 1);
    gr_bignum_from_monomials(&y, state->wy, weights + 1);
    gr_bignum_from_monomials(&xy, state->wxy, weights + 2);
    if (is_variance) return gr_exact_complex_variance(state, &x, &y, &total, rule);
    if (rule->finish == GR_CORRELATION)
        return gr_exact_correlation(state, &x, &y, &xy, &total, rule);
    gr_bignum_from_double(&total, (double)state->count, scratch);
    if (weights) gr_bignum_from_monomials(&total, state->w, 2);
    gr_bignum_sum(&xy, gr_term_of(1, &total, &xy), gr_term_of(-1, &x, &y), scratch);
    if (weights) gr_bignum_from_monomials(&x, state->wa, 3);
    gr_bignum_from_double(&y, rule->ddof, scratch);
    gr_bignum_sum(&x, gr_term_of(1, &total, &total), gr_term_of(-1, &y, weights ? &x : &total),
                  scratch);
    if (gr_bignum_is_positive(&x))
        return gr_rounded(gr_bignum_round_ratio(&xy, &x, false, rule->result_type), rule);
    const u32 flags = !xy.length    ? GR_SAW_INVALID
                      : xy.negative ? GR_SAW_MINUS_INF
                                    : GR_SAW_PLUS_INF;
    const gr_outcome outcome = gr_special_total(flags, false, rule);
    return gr_outcome_of(outcome.bits, outcome.events | GR_NO_FREEDOM);
}

#endif
