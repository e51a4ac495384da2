/* Reduces each split of each output, to a result or to a stored state. */
#include "cuda/accumulate.cuh"

GR_KERNEL gr_reduce(GR_ARGUMENT gr_launch launch)
{
    const gr_team team = gr_team_of(&launch);
    const gr_source source = gr_source_of(&launch, &team);
    const gr_rule rule = gr_rule_of(&launch);
    gr_state registers;
    gr_state *state = gr_new_state(&registers, &team);
    gr_accumulate(state, &launch, &team, &source, &rule);
    char *out = gr_team_base(&launch, &team, GR_OUT);
#if GR_ROUGH
    gr_outcome outcome;
    if (launch.ends && team.live && !team.lane &&
        GR_STATE(finish_roughly)(state, &rule, &outcome)) {
        gr_deliver(&launch, outcome, out, &rule);
        return;
    }
#endif
    gr_conclude(&launch, &team, state, team.split + 1, out, &rule);
}
