/* The loop that reads memory. */
#ifndef GR_ACCUMULATE_CUH
#define GR_ACCUMULATE_CUH

#include "cuda/cells.cuh"
#include "cuda/source.cuh"

/* Leaves the state of the team's positions in lane 0. */
GR_INLINE void gr_accumulate(gr_state *state, const gr_launch *launch, const gr_team *team,
                             const gr_source *source, const gr_rule *rule)
{
    gr_batch batch;
    gr_place place = gr_visible_part(launch, team, source);
    GR_NO_UNROLL
    while (gr_is_whole(place)) {
        gr_fetch(&batch, launch, source, place, true);
        GR_STATE(add)(state, &batch, rule);
        place.first += GR_PACKETS * place.hop;
    }
    GR_NO_UNROLL
    while (place.first < place.end) {
        gr_fetch(&batch, launch, source, place, false);
        GR_STATE(add)(state, &batch, rule);
        if (!GR_ONE_LOOP) break;
        place.first += GR_PACKETS * place.hop;
    }
    gr_team_merge(state, team, rule);
}

#endif
