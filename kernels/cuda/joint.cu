/* Reduces each split of each output for several reductions at once, and stores their states. Each
 * has its own variables, so that all of them stay in registers. */
#include "cuda/ahead.cuh"
#include "cuda/bracket.cuh"
#include "cuda/lanes.cuh"
#include "cuda/source.cuh"

GR_INLINE gr_rule gr_joint_rule(gr_dtype x_type, gr_finish finish, bool smallest)
{
    gr_rule rule = {finish, x_type};
    rule.smallest = smallest;
    return rule;
}

#define GR_START(k, name, x_type, y_type, finish, smallest, part, whole)                           \
    const gr_rule rule_##k = gr_joint_rule(x_type, finish, smallest);                              \
    gr_batch batch_##k;                                                                            \
    gr_##part part_##k;                                                                            \
    gr_##part##_init(&part_##k);

#define GR_BATCH_ARGUMENT(k, ...) , &batch_##k
#define GR_ADD(k, name, x_type, y_type, finish, smallest, part, whole)                             \
    gr_##part##_add(&part_##k, &batch_##k, &rule_##k);

#define GR_STORE(k, name, x_type, y_type, finish, smallest, part, whole)                           \
    GR_MERGE_LANES(part, part_##k, team, rule_##k)                                                 \
    if (team.live && !team.lane) ((gr_##name *)table)[entry] = whole(part_##k);                    \
    table += launch.table_states * sizeof(gr_##name);

GR_KERNEL gr_reduce_jointly(GR_ARGUMENT gr_launch launch)
{
    const gr_team team = gr_team_of(&launch);
    const gr_source source = gr_source_of(&launch, &team);
    gr_cursor cursor = gr_visible_part(&launch, &team, &source);
    bool faulted = false;
    GR_REDUCTIONS(GR_START)
    GR_NO_UNROLL
    for (; cursor.first < cursor.end; cursor.first += GR_PACKETS * cursor.hop) {
        gr_reader reader = {&launch, &source, cursor};
        gr_look_ahead(&launch, &team, &source, cursor);
        gr_reader_open(&reader, false);
        faulted |= gr_run_program(&reader GR_REDUCTIONS(GR_BATCH_ARGUMENT));
        GR_REDUCTIONS(GR_ADD)
    }
    if (faulted) gr_report_events(&launch, GR_FAULTED);

    char *table = (char *)launch.states;
    const u64 entry = (u64)(team.split + 1) * launch.outputs.extent + team.entry;
    GR_REDUCTIONS(GR_STORE)
}
