/* Moving totals as the summaries of a tree. */
#ifndef GR_JOINED_TOTALS_H
#define GR_JOINED_TOTALS_H

#include "windows/totals.h"
#include "windows/tree.h"

/* All that a sum or a mean keeps in a node. A variance keeps its whole gr_moving_totals. */
typedef struct {
    gr_tracked sum;
    double count;
} gr_sum_node;

GR_INLINE gr_moving_totals gr_totals_in_node(const char *node, const gr_rule *rule)
{
    if (gr_is_spread(rule)) return *(const gr_moving_totals *)node;
    gr_moving_totals totals = gr_no_totals();
    totals.sum = ((const gr_sum_node *)node)->sum;
    totals.count = ((const gr_sum_node *)node)->count;
    return totals;
}

GR_INLINE void gr_store_totals(char *node, gr_moving_totals totals, const gr_rule *rule)
{
    const gr_sum_node sum = {totals.sum, totals.count};
    if (gr_is_spread(rule)) {
        *(gr_moving_totals *)node = totals;
    } else {
        *(gr_sum_node *)node = sum;
    }
}

GR_INLINE gr_moving_totals gr_totals_with(gr_moving_totals totals, gr_element element,
                                          const gr_rule *rule)
{
    const double x = gr_term_of_element(element, rule->x_type);
    if (gr_is_spread(rule) || gr_sums_narrowly(rule))
        return gr_moved_totals(totals, x, GR_NAN, rule);
    totals.sum = gr_add(totals.sum, element.shown ? x : 0);
    totals.count += element.shown ? 1 : 0;
    return totals;
}

/* Between a variance's units of `lost`, in which it also exceeds |low|, and the usual ones. */
GR_INLINE gr_tracked gr_in_usual_units(gr_tracked t)
{
    return gr_tracked_of(t.high, t.low, 0x1p-53 * t.lost);
}

GR_INLINE gr_tracked gr_in_variance_units(gr_tracked t)
{
    t = gr_normalised(t);
    return gr_tracked_of(t.high, t.low, fma(0x1p53, t.lost, fabs(t.low) + 0x1p-940));
}

/* The totals of both, about the earlier's pivot if it has one. Moving the pivot by s turns the sums
 * of n deviations, S1 and S2, into T1 = S1 + n s and S2 + s (S1 + T1). */
GR_INLINE gr_moving_totals gr_joined_totals(gr_moving_totals earlier, gr_moving_totals later,
                                            const gr_rule *rule)
{
    if (!gr_is_spread(rule)) {
        earlier.sum = gr_add_tracked(earlier.sum, later.sum);
        earlier.count += later.count;
        return earlier;
    }
    if (later.count == 0) return earlier;
    if (gr_is_nan(earlier.pivot)) return later;
    const gr_tracked shift = gr_two_sum(later.pivot, -earlier.pivot);
    const gr_tracked sum = gr_in_usual_units(later.sum);
    const gr_tracked moved = gr_add_multiple(sum, shift, later.count);
    const gr_tracked squares =
        gr_add_tracked_product(gr_in_usual_units(later.squares), gr_add_tracked(sum, moved), shift);
    earlier.sum = gr_in_variance_units(gr_add_tracked(gr_in_usual_units(earlier.sum), moved));
    earlier.squares =
        gr_in_variance_units(gr_add_tracked(gr_in_usual_units(earlier.squares), squares));
    const bool goes_on = later.repeats == later.count && later.latest == earlier.latest;
    earlier.repeats = later.repeats + (goes_on ? earlier.repeats : 0);
    earlier.latest = later.latest;
    earlier.count += later.count;
    return earlier;
}

/* Adds the window that ends before a position. */
GR_INLINE gr_moving_totals gr_totals_before(gr_moving_totals totals, const gr_line *line,
                                            const gr_tree *tree, i64 end, const gr_rule *rule)
{
    GR_NO_UNROLL
    for (i64 position = gr_max(end - rule->options.count, 0); position < end;) {
        const gr_span_of_line span = gr_leading_span(tree, position, end);
        if (span.node) totals = gr_joined_totals(totals, gr_totals_in_node(span.node, rule), rule);
        GR_NO_UNROLL
        for (; !span.node && position < span.end; position++)
            totals = gr_totals_with(totals, gr_element_at(line, position, true), rule);
        position = span.end;
    }
    return totals;
}

#endif
