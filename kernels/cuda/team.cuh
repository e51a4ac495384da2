/* Which output and which positions a thread works on, and where its events go. */
#ifndef GR_TEAM_CUH
#define GR_TEAM_CUH

#include "cuda/intrinsics.cuh"
#include "cuda/launch.h"

/* Teams past the last output get no positions, but still take part in every barrier. */
typedef struct {
    u32 lane, lanes;
    u32 lane_step; /* threads between neighbouring lanes */
    u32 entry;     /* the column in launch->states */
    u32 output, split;
    u32 begin, end;
    bool live, within_warp;
} gr_team;

GR_INLINE u32 gr_quotient(u32 n, gr_divisor divisor)
{
    return ((u32)((u64)n * divisor.multiplier >> 32) + n) >> divisor.shift;
}

/* The byte offset of a flat index. */
GR_INLINE i64 gr_offset(const gr_axes *axes, const i64 *strides, u32 index)
{
    i64 offset = 0;
    int d = 0;
    GR_NO_UNROLL
    for (; d < axes->dims - 1; d++) {
        const u32 outer = gr_quotient(index, axes->axes[d]);
        offset += (index - outer * axes->axes[d].extent) * strides[d];
        index = outer;
    }
    return offset + index * strides[d];
}

GR_INLINE gr_team gr_team_of(const gr_launch *launch)
{
    const u32 teams = gr_block_threads() >> launch->lane_bits;
    gr_team team;
    team.lanes = 1U << launch->lane_bits;
    team.lane_step = launch->columns ? teams : 1;
    team.within_warp = !launch->columns && team.lanes <= 32;
    team.lane = launch->columns ? gr_thread() >> (63 - gr_leading_zeros(teams))
                                : gr_thread() & (team.lanes - 1);
    const u32 place =
        launch->columns ? gr_thread() & (teams - 1) : gr_thread() >> launch->lane_bits;
    const u32 number = gr_block() * teams + place;
    team.split = gr_quotient(number, launch->outputs);
    team.entry = number - team.split * launch->outputs.extent;
    team.live = team.split < launch->splits;
    team.output = launch->selection ? launch->selection[team.entry] : team.entry;
    team.begin = team.live ? team.split * launch->chunk : launch->length;
    team.end =
        launch->length - team.begin < launch->chunk ? launch->length : team.begin + launch->chunk;
    return team;
}

GR_INLINE void gr_team_sync(const gr_team *team)
{
    if (team->within_warp) {
        gr_sync_warp();
    } else {
        gr_sync_block();
    }
}

/* The first element of the team's output in an operand. */
GR_INLINE char *gr_team_base(const gr_launch *launch, const gr_team *team, int operand)
{
    const gr_view *view = &launch->views[operand];
    return view->data + gr_offset(&launch->kept, view->kept, team->output);
}

GR_INLINE void gr_report_events(const gr_launch *launch, u32 events)
{
    if (!events || !(events & ~gr_relaxed_load(&launch->report->events))) return;
    gr_atomic_or(&launch->report->events, events);
    gr_relaxed_store(launch->alarm, 1);
}

#endif
