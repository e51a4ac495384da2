/* Writes every running total of each split, starting from its stored prefix. */
#include "cuda/running.cuh"

/* Adds the batch one element at a time, finishing after each. Returns the events. */
GR_INLINE u32 gr_scan_batch(gr_state *state, const gr_batch *batch, const gr_rule *rule,
                            u64 *results)
{
    if (gr_run_quickly(state, batch, rule, results)) return 0;
    u32 events = 0;
    GR_EACH_OF_BATCH(j)
    {
        const gr_outcome outcome = gr_run_on(state, batch->x[j], batch->visible[j], rule);
        results[j] = outcome.bits;
        events |= outcome.events;
    }
    return events;
}

/* Each lane has the batch after the previous lane's. Sets `before` to all that precedes this
 * lane's batch, and moves `running` past the whole team's. */
GR_INLINE void gr_share_out(gr_state *before, gr_state *running, const gr_batch *batch,
                            const gr_team *team, const gr_rule *rule)
{
    GR_STATE(init)(before);
    GR_STATE(add)(before, batch, rule);
    gr_team_scan(before, team, rule);
    *before = *running;
    if (team->lane) GR_STATE(merge)(before, gr_cell(team, -1), rule);
    GR_STATE(merge)(running, gr_cell(team, (int)(team->lanes - 1 - team->lane)), rule);
    gr_team_sync(team);
}

GR_KERNEL gr_scan(GR_ARGUMENT gr_launch launch)
{
    const gr_team team = gr_team_of(&launch);
    const gr_source source = gr_source_of(&launch, &team);
    const gr_rule rule = gr_running_rule(&launch);
    gr_state registers;
    gr_state *running = gr_new_state(&registers, &team);
    if (team.live && !launch.starts) {
        gr_copy_state(running, gr_stored_state(&launch, &team, team.split));
    }
    u32 events = 0;
    /* Teams that share a warp's barriers must make the same number of turns. */
    const u32 length = team.lanes == 1 || team.lanes == 32 ? team.end - team.begin : launch.chunk;
    GR_NO_UNROLL
    for (u32 done = 0; done < length; done += team.lanes * GR_BATCH) {
        const gr_cursor cursor = {team.begin + done + team.lane * GR_BATCH, GR_PACKET, team.end};
        gr_batch batch;
        u64 results[GR_BATCH];
        gr_fetch(&batch, &launch, &source, cursor, false);
        if (GR_STATE_IS_LARGE) {
            events |= gr_scan_batch(running, &batch, &rule, results);
        } else {
            gr_state state = *running;
            if (team.lanes > 1) gr_share_out(&state, running, &batch, &team, &rule);
            events |= gr_scan_batch(&state, &batch, &rule, results);
            if (team.lanes == 1) *running = state;
        }
        gr_emit(results, &launch, &source, cursor);
    }
    if (team.live) gr_report_events(&launch, events);
}
