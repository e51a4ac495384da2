/* Merging across a team, for kernels that have several kinds of state. */
#ifndef GR_LANES_CUH
#define GR_LANES_CUH

#include "cuda/team.cuh"

/* A thread's cell of shared memory is as large as the largest of the states. */
GR_INLINE void *gr_lane_cell(const gr_team *team, u32 ahead)
{
    return gr_shared() + (gr_thread() + ahead * team->lane_step) * gr_cell_words(GR_LARGEST_STATE);
}

/* As gr_team_merge. The last barrier frees the cells for the next state. */
#define GR_MERGE_LANES(name, state, team, rule)                                                    \
    GR_NO_UNROLL                                                                                   \
    for (u32 half = (team).lanes / 2; half; half /= 2) {                                           \
        if ((team).lane >= half && (team).lane < 2 * half)                                         \
            *(gr_##name *)gr_lane_cell(&(team), 0) = state;                                        \
        gr_team_sync(&(team));                                                                     \
        if ((team).lane < half)                                                                    \
            gr_##name##_merge(&(state), (gr_##name *)gr_lane_cell(&(team), half), &(rule));        \
    }                                                                                              \
    gr_team_sync(&(team));

#endif
