/* Reduces outputs that have at most one batch each. A thread takes GR_ROWS of them, since one alone
 * would keep too few bytes in flight. */
#include "cuda/accumulate.cuh"

GR_INLINE gr_team gr_row_team(const gr_launch *launch, int r)
{
    const u32 number = (gr_block() * GR_ROWS + (u32)r) * gr_block_threads() + gr_thread();
    const bool live = number < launch->outputs.extent;
    return gr_lone_team(live ? number : 0, live);
}

GR_INLINE void gr_fetch_row(gr_batch *batch, const gr_launch *launch, const gr_source *source)
{
    gr_cursor cursor = {0, GR_PACKET, launch->length};
    gr_source anchored = *source;
    gr_anchor(&anchored, &cursor, launch);
    gr_fetch(batch, launch, &anchored, cursor, false);
}

GR_INLINE void gr_conclude_row(const gr_launch *launch, const gr_team *team,
                               const gr_source *source, const gr_batch *batch, const gr_rule *rule)
{
    gr_state state;
    GR_STATE(init)(&state);
    GR_ADD_BATCH(&state, batch, launch, rule);
    gr_conclude(launch, team, &state, 1, source->base[GR_OUT], rule);
}

GR_KERNEL gr_reduce_rows(GR_ARGUMENT gr_launch launch)
{
    const gr_rule rule = gr_rule_of(&launch);
    gr_team teams[GR_ROWS];
    gr_source sources[GR_ROWS];
    gr_batch batches[GR_ROWS];
    GR_UNROLL
    for (int r = 0; r < GR_ROWS; r++) {
        teams[r] = gr_row_team(&launch, r);
        sources[r] = gr_source_of(&launch, &teams[r]);
    }
    GR_UNROLL
    for (int r = 0; r < GR_ROWS; r++) gr_fetch_row(&batches[r], &launch, &sources[r]);
#if GR_ROUGH
    u32 unsettled = 0;
    GR_UNROLL
    for (int r = 0; r < GR_ROWS; r++) {
        gr_outcome outcome;
        if (!gr_finish_batch_roughly(&batches[r], &rule, &outcome) || !launch.ends) {
            unsettled |= 1U << r;
        } else if (teams[r].live) {
            gr_deliver(&launch, outcome, sources[r].base[GR_OUT], &rule);
        }
    }
    /* One copy of the long way serves all the rows, by reading them again. */
    GR_NO_UNROLL
    for (int r = 0; unsettled; r++, unsettled >>= 1) {
        if (!(unsettled & 1)) continue;
        const gr_team team = gr_row_team(&launch, r);
        const gr_source source = gr_source_of(&launch, &team);
        gr_fetch_row(&batches[0], &launch, &source);
        gr_conclude_row(&launch, &team, &source, &batches[0], &rule);
    }
#else
    GR_UNROLL
    for (int r = 0; r < GR_ROWS; r++)
        gr_conclude_row(&launch, &teams[r], &sources[r], &batches[r], &rule);
#endif
}
