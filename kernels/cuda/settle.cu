/* Finishes each entry of a table of tallies. Between steps, it moves the digits to the spills. */
#include "cuda/pool.cuh"
#include "cuda/tally.h"
#include "states/extremum.h"
#include "states/wrap.h"

#ifdef GR_EXPORTS
#define GR_CONCLUDE(name, state, rule) gr_##name##_export(state, rule)
#else
#define GR_CONCLUDE(name, state, rule) gr_##name##_finish(state, rule)
#endif

/* One of an entry's totals. */
typedef struct {
    const gr_launch *launch;
    gr_tally_shape shape;
    u64 entry;
    int first, digits;
    double last_unit;
    gr_spill spill;
} gr_tallied;

GR_INLINE gr_tallied gr_tallied_of(const gr_launch *launch, u64 entry, u32 output, bool products)
{
    const gr_tally_shape shape = gr_tally_shape_of(GR_TALLY, launch->rule.x_type);
    const gr_units units = *gr_output_units(launch, shape, output);
    const gr_tallied total = {launch,
                              shape,
                              entry,
                              products ? shape.sum_digits : 0,
                              products ? shape.product_digits : shape.sum_digits,
                              products ? units.products : units.sum,
                              gr_table_spill(launch, shape, entry, products)};
    return total;
}

GR_INLINE u64 *gr_digit_word(const gr_tallied *total, int i)
{
    return gr_tally_word(total->launch, total->shape, total->entry, total->first + i);
}

/* Normalising makes room below as soon as leading bits cancel. */
GR_INLINE gr_tracked gr_add_word(gr_tracked t, u64 word, double unit)
{
    t = gr_add(t, (double)(i32)(word >> 32) * 0x1p32 * unit);
    return gr_normalised(gr_add(t, (double)(u32)word * unit));
}

GR_INLINE gr_tracked gr_add_digits(gr_tracked t, const gr_tallied *total, int first, int end)
{
    GR_NO_UNROLL
    for (int i = first; i < end; i++) {
        t = gr_add_word(t, *gr_digit_word(total, i),
                        gr_digit_unit(total->last_unit, total->digits, i));
    }
    return t;
}

GR_INLINE u64 *gr_outer_word(const gr_tallied *total, bool is_above)
{
    return gr_outer_digit(total->launch, total->shape, total->entry, is_above);
}

GR_INLINE gr_tracked gr_value_of(const gr_tallied *total)
{
    if (!total->digits) return gr_tracked_zero();
    const u64 above = total->shape.outer_digits ? *gr_outer_word(total, true) : 0;
    const u64 below = total->shape.outer_digits ? *gr_outer_word(total, false) : 0;
    gr_tracked t = gr_read_spill(total->spill);
    if (above) t = gr_add_word(t, above, gr_outer_unit(total->last_unit, true));
    t = gr_add_digits(t, total, 0, total->digits);
    return below ? gr_add_word(t, below, gr_outer_unit(total->last_unit, false)) : t;
}

GR_INLINE void gr_fold_digits(const gr_tallied *total)
{
    if (!total->digits) return;
    const gr_tracked value = gr_value_of(total);
    total->spill.first[0] = value.high;
    total->spill.first[total->spill.step] = value.low;
    total->spill.first[2 * total->spill.step] = value.lost;
    for (int i = 0; i < total->digits; i++) *gr_digit_word(total, i) = 0;
    for (int i = 0; i < total->shape.outer_digits; i++) *gr_outer_word(total, i) = 0;
}

/* The sum of (x - p)^2 is that of x^2, less p times those of x and of x - p. With p near the mean
 * and the largest terms first, the cancellation costs the digits none of their precision. */
GR_INLINE gr_moments gr_moments_about_mean(gr_sum sum, const gr_tallied *squares)
{
    const gr_tracked spilt = gr_normalised(gr_read_spill(squares->spill));
    const double pivot = sum.total.high / (double)gr_max(sum.count, 1);
    gr_tracked t = gr_add(gr_add_product(gr_tracked_zero(), -pivot, sum.total.high), spilt.high);
    t = gr_add_digits(gr_normalised(t), squares, 0, 2);
    t = gr_normalised(gr_add_product(gr_add(t, spilt.low), -pivot, sum.total.low));
    t = gr_add_digits(t, squares, 2, squares->digits);
    t = gr_add_multiple(t, gr_normalised(gr_deviations(&sum, pivot)), -pivot);
    t.lost += spilt.lost + gr_product_bound(sum.total.lost, pivot);
    const gr_moments state = {sum, t, pivot};
    return state;
}

GR_INLINE gr_outcome gr_conclude_reals(const gr_tallied *sums, const gr_tallied *products,
                                       const gr_rule *rule)
{
    const u64 word = *gr_tally_word(sums->launch, sums->shape, sums->entry, sums->shape.digits);
    const u64 flags = word >> GR_TALLY_FLAG_SHIFT;
    const gr_sum sum = {gr_value_of(sums), (i64)(word ^ flags << GR_TALLY_FLAG_SHIFT), flags};
    if (GR_TALLY == gr_sum_tally) return GR_CONCLUDE(sum, &sum, rule);
    if (GR_TALLY == gr_moments_tally) {
        /* The stored form has no pivot. */
        gr_moments moments = {sum, gr_value_of(products), 0};
        if (!rule->pool) moments = gr_moments_about_mean(sum, products);
        return GR_CONCLUDE(moments, &moments, rule);
    }
    const gr_weighted weighted = {{gr_value_of(products), flags}, sum.total};
    return GR_TALLY == gr_dot_tally ? GR_CONCLUDE(dot, &weighted.products, rule)
                                    : GR_CONCLUDE(weighted, &weighted, rule);
}

GR_INLINE gr_outcome gr_conclude_integers(const gr_launch *launch, u64 entry, const gr_rule *rule)
{
    const gr_tally_shape shape = gr_tally_shape_of(GR_TALLY, rule->x_type);
    const gr_wrap first = {*gr_tally_word(launch, shape, entry, 0)};
    if (GR_TALLY == gr_wrap_tally) return gr_wrap_finish(&first, rule);
    const u64 second = *gr_tally_word(launch, shape, entry, 1);
    const u64 somewhere = first.total || second ? 0 : GR_NOWHERE;
    const gr_extremum best = {(i64)first.total ^ GR_I64_MIN,
                              rule->finish == GR_POSITION ? ~second : somewhere};
    return GR_CONCLUDE(extremum, &best, rule);
}

/* The first of a group's outputs to be uncertain numbers it. */
GR_INLINE void gr_mark_group(const gr_launch *launch, u32 *mark)
{
    if (!gr_atomic_claim(mark, ~0U))
        gr_relaxed_store(mark, gr_atomic_add(launch->report->uncertain, 1) + 1);
}

GR_KERNEL gr_settle(GR_ARGUMENT gr_launch launch)
{
    const gr_labels *labels = &launch.labels;
    const u32 entry = gr_block() * gr_block_threads() + gr_thread();
    /* One read serves the block, since all blocks' reads take turns at one address. */
    u32 *events = (u32 *)gr_shared();
    if (!gr_thread())
        *events = labels->despite_faults ? 0 : gr_relaxed_load(&launch.report->events);
    gr_sync_block();
    if (*events & GR_FAULTED || entry >= gr_tally_entries(&launch)) return;
    gr_team team;
    team.output = entry / labels->count;
    const u64 group = labels->first + entry % labels->count;
    char *out = gr_team_base(&launch, &team, GR_OUT) + (i64)group * labels->stride;
    const int size = gr_size(launch.rule.result_type);
    gr_outcome outcome;
    if (labels->redone) {
        if (!labels->numbers[group]) return;
        const i64 place = (i64)team.output * labels->redone_groups + labels->numbers[group] - 1;
        outcome = gr_outcome_of(gr_load_bits(labels->redone, place, size), 0);
    } else if (GR_TALLY < gr_sum_tally) {
        outcome = gr_conclude_integers(&launch, entry, &launch.rule);
    } else {
        const gr_tallied sums = gr_tallied_of(&launch, entry, team.output, false);
        const gr_tallied products = gr_tallied_of(&launch, entry, team.output, true);
        if (!launch.ends) {
            gr_fold_digits(&sums);
            gr_fold_digits(&products);
            return;
        }
        outcome = gr_conclude_reals(&sums, &products, &launch.rule);
    }
    gr_store_bits(out, 0, size, outcome.bits);
    if (outcome.events & GR_UNCERTAIN && labels->marks)
        gr_mark_group(&launch, labels->marks + group);
    gr_report_events(&launch, outcome.events);
}
