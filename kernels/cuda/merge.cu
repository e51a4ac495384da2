/* Merges each output's stored states, rows 0 to `length`, to a result or into row 0. */
#include "cuda/cells.cuh"

GR_KERNEL gr_merge(GR_ARGUMENT gr_launch launch)
{
    const gr_team team = gr_team_of(&launch);
    gr_state registers;
    gr_state *state = gr_new_state(&registers, &team);
    GR_NO_UNROLL
    for (u32 row = team.lane + launch.starts; team.live && row <= launch.length;
         row += team.lanes) {
        GR_STATE(merge)(state, gr_stored_state(&launch, &team, row), &launch.rule);
    }
    gr_team_merge(state, &team, &launch.rule);
    gr_conclude(&launch, &team, state, 0, gr_team_base(&launch, &team, GR_OUT), &launch.rule);
}
