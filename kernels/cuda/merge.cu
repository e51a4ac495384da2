/* Merges each output's stored states, rows 0 to `length`, to a result or into row 0.
 *
 * The launch's splits stand for joined reductions of one state and rule. Their tables and their
 * lists of uncertain outputs follow one another, and their results lie a reduced stride apart. */
#define GR_SIBLING(team) ((team)->split)
#include "cuda/cells.cuh"

GR_KERNEL gr_merge(GR_ARGUMENT gr_launch launch)
{
    gr_team team = gr_team_of(&launch);
    team.entry += team.split * (u32)launch.table_states;
    gr_state registers;
    gr_state *state = gr_new_state(&registers, &team);
    GR_NO_UNROLL
    for (u32 row = team.lane + launch.starts; team.live && row <= launch.length;
         row += team.lanes) {
        GR_STATE(merge)(state, gr_stored_state(&launch, &team, row), &launch.rule);
    }
    gr_team_merge(state, &team, &launch.rule);
    char *out = gr_team_base(&launch, &team, GR_OUT) + team.split * launch.views[GR_OUT].reduced[0];
    gr_conclude(&launch, &team, state, 0, out, &launch.rule);
}
