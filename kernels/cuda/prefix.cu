/* Replaces each output's stored states, rows 0 to `length`, with their running totals. Row s is
 * then all that comes before split s. */
#include "cuda/cells.cuh"

GR_KERNEL gr_prefix(GR_ARGUMENT gr_launch launch)
{
    const gr_team team = gr_team_of(&launch);
    const u32 rows = team.live ? launch.length + 1 : 0,
              share = (rows + team.lanes - 1) / team.lanes;
    const u32 begin = team.lane * share, end = begin + share < rows ? begin + share : rows;
    gr_state registers;
    gr_state *state = gr_new_state(&registers, &team);
    GR_NO_UNROLL
    for (u32 row = begin; row < end; row++) {
        gr_state *stored = gr_stored_state(&launch, &team, row);
        if (row || !launch.starts) GR_STATE(merge)(state, stored, &launch.rule);
        gr_copy_state(stored, state);
    }
    gr_team_scan(state, &team, &launch.rule);
    GR_NO_UNROLL
    for (u32 row = begin; team.lane && row < end; row++) {
        GR_STATE(merge)(gr_stored_state(&launch, &team, row), gr_cell(&team, -1), &launch.rule);
    }
}
