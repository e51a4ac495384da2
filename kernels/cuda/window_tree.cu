/* Makes one level of each line's tree, with a thread for each node. */
#if GR_WINDOW_KIND
#include "cuda/window_extreme.cuh"
#else
#include "cuda/window_totals.cuh"
#endif

GR_INLINE void gr_make_leaf(const gr_launch *launch, const gr_worker *worker, const gr_rule *rule)
{
    const gr_tree *tree = &worker->job.tree;
    const i32 size = 1 << tree->leaf_bits, front = (i32)tree->front;
    gr_tile tile = gr_tile_of(launch, worker, worker->split * size - tree->shift, size, 0);
    gr_summary summary = gr_no_summary(rule);
    GR_NO_UNROLL
    for (; tile.done < size; tile.done += GR_TILE_STEPS) {
        gr_fill_tile(&tile, false);
        const int stop = gr_steps_before(&tile, tile.run.end);
        const int cut = gr_steps_before(&tile, front < tile.run.end ? front : tile.run.end);
        int j = gr_steps_before(&tile, tile.run.start);
        for (; j < cut; j++) summary = gr_summary_with(summary, gr_entering(&tile, j, true), rule);
        if (worker->live && front && (u32)(front - tile.done) < GR_TILE_STEPS)
            gr_store_summary(gr_front_node(tree, worker->split), summary, rule);
        for (; j < stop; j++) summary = gr_summary_with(summary, gr_entering(&tile, j, true), rule);
    }
    if (worker->live) gr_store_summary(gr_tree_node(tree, 0, worker->split), summary, rule);
}

GR_INLINE void gr_make_branch(const gr_tree *tree, int level, i64 index, const gr_rule *rule)
{
    const char *below = gr_tree_node(tree, level - 1, index * GR_BRANCHES);
    gr_summary summary = gr_summary_in_node(below, rule);
    GR_NO_UNROLL
    for (int i = 1; i < GR_BRANCHES; i++) {
        summary = gr_joined_summary(summary,
                                    gr_summary_in_node(below + i * tree->node_stride, rule), rule);
    }
    gr_store_summary(gr_tree_node(tree, level, index), summary, rule);
}

GR_KERNEL gr_summarise(GR_ARGUMENT gr_launch launch)
{
    const gr_rule rule = gr_window_rule(&launch);
    const u32 thread = gr_grid_thread();
    const gr_worker worker = gr_worker_of(&launch, thread, thread < launch.length);
    if (!worker.job.level) {
        gr_make_leaf(&launch, &worker, &rule);
    } else if (worker.live) {
        gr_make_branch(&worker.job.tree, worker.job.level, worker.split, &rule);
    }
}
