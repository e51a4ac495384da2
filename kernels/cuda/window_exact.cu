/* Repeats the selected runs of a moving total, or makes one level of the exact tree that wide
 * windows need for that. Exact states stay in global memory: the driver would reserve a stack that
 * held them for every thread that the GPU can run. */
#include "cuda/window.cuh"
#include "windows/exact_totals.h"

GR_INLINE void gr_make_exact_node(const gr_worker *worker, const gr_rule *rule)
{
    const gr_tree *tree = &worker->job.exact_tree;
    const int level = worker->job.level;
    const i64 index = worker->split, first = index << tree->leaf_bits;
    gr_exact_node *node = (gr_exact_node *)gr_tree_node(tree, level, index);
    gr_exact_node_init(node);
    if (!level) gr_enter_exactly(node, &worker->line, first, first + (1 << tree->leaf_bits), rule);
    GR_NO_UNROLL
    for (int i = 0; level && i < GR_BRANCHES; i++)
        gr_join_exactly(node, gr_tree_node(tree, level - 1, index * GR_BRANCHES + i), rule);
}

GR_INLINE void gr_redo_run(const gr_worker *worker, i64 chunk, gr_exact_totals *exact,
                           const gr_rule *rule)
{
    const gr_line *line = &worker->line;
    const i64 first = rule->options.skipped + worker->split * chunk;
    const i64 end = gr_min(first + chunk, rule->options.positions);
    gr_exact_totals_init(exact, worker->job.tree, worker->job.exact_tree);
    gr_moving_totals window = gr_totals_before(gr_no_totals(), line, &exact->tree, first, rule);
    GR_NO_UNROLL
    for (i64 position = first; position < end; position++) {
        const i64 gone = position - rule->options.count;
        gr_moving_totals_step(&window, gr_element_at(line, position, true),
                              gr_element_at(line, gone, gone >= 0), rule);
        gr_store_bits(line->out + position * line->out_stride, 0, gr_size(rule->result_type),
                      gr_sure_total(&window, exact, line, position, rule));
    }
}

GR_KERNEL gr_move_exactly(GR_ARGUMENT gr_launch launch)
{
    const gr_rule rule = gr_window_rule(&launch);
    const u32 thread = gr_grid_thread();
    if (thread >= launch.length) return;
    const gr_worker worker =
        gr_worker_of(&launch, launch.selection ? launch.selection[thread] : thread, true);
    if (launch.selection) {
        gr_redo_run(&worker, launch.chunk, (gr_exact_totals *)launch.states + thread, &rule);
    } else {
        gr_make_exact_node(&worker, &rule);
    }
}
