/* Reduces a formula over pairs: see pair_tiles.cuh. A thread takes GR_ROWS outputs, and has a state
 * for each of them and each reduction.
 *
 * With GR_MERGES_ROWS, the launch has one output, and its kept axis is really one of the reduced
 * ones. Each block then merges all its states, and counts as a split. */
#include "cuda/cells.cuh"
#include "cuda/lanes.cuh"
#include "cuda/pair_brackets.cuh"
#include "cuda/pair_tiles.cuh"

/* NOLINTNEXTLINE(bugprone-macro-parentheses): r is a declarator. */
#define GR_EACH_ROW(r) GR_UNROLL for (int r = 0; r < GR_ROWS; r++)

GR_INLINE bool gr_shows_any(const gr_batch *batch)
{
    bool shows = false;
    GR_EACH_OF_BATCH(j) shows |= batch->visible[j];
    return shows;
}

#define GR_START(k, name, x_type, y_type, fixed_finish, is_smallest, part, whole)                  \
    gr_rule rule_##k = {fixed_finish, x_type};                                                     \
    rule_##k.smallest = is_smallest;                                                               \
    gr_batch batch_##k;                                                                            \
    gr_##part parts_##k[GR_ROWS];                                                                  \
    GR_EACH_ROW(r) gr_##part##_init(&parts_##k[r]);

#define GR_BATCH_ARGUMENT(k, ...) , &batch_##k

/* Whole batches have their own copy of an addition that is short, or the only one. */
#define GR_ADD(k, name, x_type, y_type, finish, smallest, part, whole)                             \
    if (!GR_HIDES && left >= GR_BATCH &&                                                           \
        (sizeof(gr_##part) < sizeof(gr_##name) || GR_ROWS * GR_REDUCTION_COUNT == 1)) {            \
        gr_##part##_add(&parts_##k[r], &batch_##k, &rule_##k);                                     \
    } else if (gr_shows_any(&batch_##k)) {                                                         \
        gr_keep_first(&batch_##k, left);                                                           \
        gr_##part##_add(&parts_##k[r], &batch_##k, &rule_##k);                                     \
    }

#if GR_REDUCTION_COUNT == 1
/* A thread's outputs share one copy of the finish. */
GR_COLD void gr_conclude_output(const gr_launch *launch, u32 output, u32 split, gr_state state)
{
    const gr_team team = gr_lone_team(output, true);
    const gr_rule rule = gr_rule_of(launch);
    gr_conclude(launch, &team, &state, split + 1, gr_team_base(launch, &team, GR_OUT), &rule);
}

#define GR_STORE(name, output, split, state) gr_conclude_output(&launch, output, split, state)
#else
/* As in joint.cu, each reduction has a table, which follows that of the one before it. */
#define GR_STORE(name, output, split, state)                                                       \
    ((gr_##name *)table)[((u64)(split) + 1) * launch.outputs.extent + (output)] = state
#endif

#define GR_STORE_ROWS(k, name, x_type, y_type, finish, smallest, part, whole)                      \
    GR_EACH_ROW(r)                                                                                 \
    {                                                                                              \
        const u32 output = share.first_output + r * gr_block_threads();                            \
        if (output < outputs) GR_STORE(name, output, share.split, whole(parts_##k[r]));            \
    }                                                                                              \
    table += launch.table_states * sizeof(gr_##name);

#define GR_MERGE_ROWS(k, name, x_type, y_type, finish, smallest, part, whole)                      \
    gr_##name total_##k;                                                                           \
    gr_##name##_init(&total_##k);                                                                  \
    GR_EACH_ROW(r)                                                                                 \
    {                                                                                              \
        const gr_##name own = whole(parts_##k[r]);                                                 \
        if (share.first_output + r * gr_block_threads() < outputs)                                 \
            gr_##name##_merge(&total_##k, &own, &rule_##k);                                        \
    }                                                                                              \
    GR_MERGE_LANES(name, total_##k, block, rule_##k)                                               \
    if (!block.lane) GR_STORE(name, 0, gr_block(), total_##k);                                     \
    table += launch.table_states * sizeof(gr_##name);

GR_KERNEL gr_reduce_pairs(GR_ARGUMENT gr_launch launch)
{
    const u32 outputs = GR_MERGES_ROWS ? launch.kept.axes[0].extent : launch.outputs.extent;
    const gr_share share = gr_share_of(&launch, outputs, GR_ROWS);
    gr_row rows[GR_ROWS];
    GR_EACH_ROW(r)
    {
        const u32 output = share.first_output + r * gr_block_threads();
        gr_hold_row(&rows[r], &launch, output < outputs ? output : outputs - 1);
    }

    bool faulted = false;
    GR_REDUCTIONS(GR_START)
    GR_NO_UNROLL
    for (u32 first = share.begin; first < share.end; first += GR_PAIRS_TILE) {
        const u32 count = gr_stage_tile(gr_shared(), &launch, first, share.end);
        if (share.first_output >= outputs) continue;
        GR_NO_UNROLL
        for (u32 at = 0; at < count; at += GR_BATCH) {
            const gr_cursor cursor = {first + at, 1, share.end};
            const u32 left = gr_positions_left(count, at);
            gr_staged_batch staged;
            gr_unstage_batch(&staged, gr_shared(), at);
            GR_EACH_ROW(r)
            {
                gr_reader reader = {&launch, &rows[r].source, cursor};
                gr_open_pairs(&reader, &rows[r], &staged);
                if (!gr_may_show(&reader)) continue;
                faulted |= gr_run_program(&reader GR_REDUCTIONS(GR_BATCH_ARGUMENT));
                GR_REDUCTIONS(GR_ADD)
            }
        }
    }
    if (faulted) gr_report_events(&launch, GR_FAULTED);

    char *table = (char *)launch.states;
#if GR_MERGES_ROWS
    const gr_team block = {gr_thread(), gr_block_threads(), 1};
    gr_sync_block(); /* The cells take the tile's place. */
    GR_REDUCTIONS(GR_MERGE_ROWS)
#else
    GR_REDUCTIONS(GR_STORE_ROWS)
#endif
    (void)table;
}
