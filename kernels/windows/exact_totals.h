/* What a moving total does when it is uncertain. It starts afresh from the window's own elements,
 * which forgets a spike that has left. If it has done so lately, or is still uncertain, an exact
 * state catches up with it. Either way, the work is bounded by the steps taken meanwhile. */
#ifndef GR_EXACT_TOTALS_H
#define GR_EXACT_TOTALS_H

#include "states/exact.h"
#include "windows/joined_totals.h"

typedef struct {
    gr_exact_moments state; /* of the finite elements */
    i64 rising, falling;    /* the others: +inf and -inf */
} gr_exact_node;

typedef struct {
    gr_exact_node window; /* the one before `end` */
    i64 end, restarted;   /* positions, or -1 */
    gr_moving_totals totals;
    gr_tree tree, exact_tree;
    gr_exact_moments spent; /* room for a finish, as are these */
    gr_bignum dividend, divisor;
} gr_exact_totals;

GR_INLINE void gr_exact_totals_init(gr_exact_totals *exact, gr_tree tree, gr_tree exact_tree)
{
    exact->end = exact->restarted = -1;
    exact->tree = tree;
    exact->exact_tree = exact_tree;
}

GR_INLINE void gr_exact_node_init(gr_exact_node *node)
{
    gr_exact_moments_init(&node->state);
    node->rising = node->falling = 0;
}

GR_INLINE void gr_join_exactly(gr_exact_node *node, const char *stored, const gr_rule *rule)
{
    const gr_exact_node *other = (const gr_exact_node *)stored;
    gr_exact_sum_merge(&node->state.sum, &other->state.sum, rule);
    if (gr_is_spread(rule)) gr_exact_dot_merge(&node->state.products, &other->state.products, rule);
    node->rising += other->rising;
    node->falling += other->falling;
}

GR_COLD void gr_add_exactly(gr_exact_node *exact, gr_element element, int sign, const gr_rule *rule)
{
    gr_exact_moments *state = &exact->state;
    const u32 flags = gr_classify(gr_to_double(element.word, rule->x_type));
    if (element.shown && flags)
        *(flags == GR_SAW_PLUS_INF ? &exact->rising : &exact->falling) += sign;
    if (!element.shown || flags) return;
    const gr_parts x = gr_parts_of(element.word, rule->x_type);
    const gr_parts term = {x.integer, x.exponent, x.negative != (sign < 0)};
    gr_limbs_add_value(state->sum.limbs, term);
    if (gr_is_spread(rule)) gr_limbs_add_product(state->products.limbs, term, x);
    state->sum.count += sign;
    if (++state->products.count % (1 << GR_CARRY_PERIOD_BITS)) return;
    gr_limbs_carry(state->sum.limbs, GR_SUM_LIMBS);
    gr_limbs_carry(state->products.limbs, GR_PRODUCT_LIMBS);
}

GR_INLINE void gr_enter_exactly(gr_exact_node *node, const gr_line *line, i64 first, i64 end,
                                const gr_rule *rule)
{
    GR_NO_UNROLL
    for (i64 i = first; i < end; i++) gr_add_exactly(node, gr_element_at(line, i, true), 1, rule);
}

/* Brings exact->window to the one that ends before a position. */
GR_INLINE void gr_catch_up(gr_exact_totals *exact, const gr_line *line, i64 end,
                           const gr_rule *rule)
{
    gr_exact_node *window = &exact->window;
    const i64 length = rule->options.count, first = gr_max(end - length, 0);
    if (exact->end <= first) {
        gr_exact_node_init(window);
        GR_NO_UNROLL
        for (exact->end = first; exact->end < end;) {
            const gr_span_of_line span = gr_leading_span(&exact->exact_tree, exact->end, end);
            if (span.node) gr_join_exactly(window, span.node, rule);
            if (!span.node) gr_enter_exactly(window, line, exact->end, span.end, rule);
            exact->end = span.end;
        }
    }
    GR_NO_UNROLL
    for (; exact->end < end; exact->end++) {
        const i64 gone = exact->end - length;
        gr_add_exactly(window, gr_element_at(line, exact->end, true), 1, rule);
        gr_add_exactly(window, gr_element_at(line, gone, gone >= 0), -1, rule);
    }
}

/* For a window that is not empty. */
GR_INLINE u64 gr_exact_result(gr_exact_totals *exact, const gr_rule *rule)
{
    gr_exact_node *window = &exact->window;
    gr_exact_sum *sum = &window->state.sum;
    if (window->rising || window->falling) {
        const u32 flags =
            (window->rising ? GR_SAW_PLUS_INF : 0) | (window->falling ? GR_SAW_MINUS_INF : 0);
        return gr_special_total(gr_is_spread(rule) ? (u32)GR_SAW_NAN : flags, false, rule).bits;
    }
    if (rule->finish == GR_TOTAL)
        return gr_limbs_round(sum->limbs, GR_SUM_LIMBS, GR_SUM_UNIT, rule->result_type);
    if (rule->finish == GR_MEAN) {
        gr_bignum_from_limbs(&exact->dividend, sum->limbs, GR_SUM_LIMBS, GR_SUM_UNIT);
        gr_bignum_from_count(&exact->divisor, sum->count);
        return gr_bignum_round_ratio(&exact->dividend, &exact->divisor, false, rule->result_type);
    }
    exact->spent = window->state;
    return gr_exact_variance(&exact->spent, &exact->dividend, &exact->divisor, rule).bits;
}

/* The deviation of two elements is half their difference, which is so often a tie. */
GR_COLD gr_outcome gr_deviation_of_pair(const gr_line *line, i64 position, const gr_rule *rule)
{
    const double a = gr_term_of_element(gr_element_at(line, position, true), rule->x_type);
    const double b =
        gr_term_of_element(gr_element_at(line, position - 1, position > 0), rule->x_type);
    return gr_certified(gr_add_multiple(gr_tracked_zero(), gr_two_sum(a, -b), a < b ? -0.5 : 0.5),
                        rule);
}

/* The result at a position where exact->totals is uncertain. This may replace that. */
GR_COLD u64 gr_rescue_window(gr_exact_totals *exact, gr_line line, i64 position, gr_rule rule)
{
    const i64 reads = exact->tree.levels ? 2LL << exact->tree.leaf_bits : rule.options.count;
    if (rule.finish == GR_DEVIATION && exact->totals.count == 2 && rule.ddof == 0) {
        const gr_outcome outcome = gr_deviation_of_pair(&line, position, &rule);
        if (!(outcome.events & GR_UNCERTAIN)) return outcome.bits;
    }
    if (exact->restarted < 0 || 8 * (position - exact->restarted) >= reads) {
        gr_moving_totals fresh = gr_no_totals();
        if (gr_is_finite(exact->totals.latest)) fresh.pivot = exact->totals.latest;
        exact->restarted = position;
        exact->totals = gr_totals_before(fresh, &line, &exact->tree, position + 1, &rule);
        const gr_outcome outcome = gr_moving_totals_result(&exact->totals, &rule);
        if (!(outcome.events & GR_UNCERTAIN)) return outcome.bits;
    }
    gr_catch_up(exact, &line, position + 1, &rule);
    return gr_exact_result(exact, &rule);
}

/* The result, whether or not the window can vouch for it. */
GR_INLINE u64 gr_sure_total(gr_moving_totals *window, gr_exact_totals *exact, const gr_line *line,
                            i64 position, const gr_rule *rule)
{
    const gr_outcome outcome = gr_moving_totals_result(window, rule);
    if (!(outcome.events & GR_UNCERTAIN)) return outcome.bits;
    exact->totals = *window;
    const u64 bits = gr_rescue_window(exact, *line, position, *rule);
    *window = exact->totals;
    return bits;
}

#endif
