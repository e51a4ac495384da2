/* Running totals within one thread, for both kernels that scan. */
#ifndef GR_RUNNING_CUH
#define GR_RUNNING_CUH

#include "cuda/bounds.cuh"
#include "cuda/cells.cuh"
#include "cuda/source.cuh"

GR_INLINE gr_rule gr_running_rule(const gr_launch *launch)
{
    gr_rule rule = gr_rule_of(launch);
    rule.finish = GR_TOTAL;
    rule.has_initial = false;
    rule.initial = 0;
    return rule;
}

GR_INLINE gr_outcome gr_run_on(gr_state *state, gr_word x, bool visible, const gr_rule *rule)
{
    gr_batch single;
    gr_batch_single(&single, x, GR_X_TYPE, visible);
    GR_STATE(add)(state, &single, rule);
    return GR_STATE(finish)(state, rule);
}

#define gr_sum_has_bounds 1

/* The usual batch of a float32 sum: one double holds each of its own running sums, and every result
 * is finite. Returns false for any other, and leaves the state as it was. */
GR_INLINE bool gr_run_quickly(gr_state *state, const gr_batch *batch, const gr_rule *rule,
                              u64 *results)
{
#if GR_STATE(has_bounds)
    if (GR_X_TYPE != GR_F32 || rule->result_type != GR_F32 || rule->distrustful) return false;
    const gr_bounds before = gr_bounds_of(state->total);
    gr_bounds change = {0, 0};
    u32 doubts = 0;
    GR_EACH_OF_BATCH(j)
    {
        change = gr_bounds_plus(change, (double)gr_f32(gr_batch_x(batch, j)));
        results[j] = gr_bounded_sum(gr_bounds_plus(before, change.above), &doubts);
    }
    if (doubts || change.below != change.above) return false;
    state->total = gr_add(state->total, change.above);
    return true;
#else
    return false;
#endif
}

#endif
