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

/* Takes from a flat index its place along axis d, the innermost that is left of `dims`. */
GR_INLINE u32 gr_take_step(u32 *index, const gr_axes *axes, int d, int dims)
{
    const u32 outer = d < dims - 1 ? gr_quotient(*index, axes->axes[d]) : 0;
    const u32 step = *index - outer * axes->axes[d].extent;
    *index = outer;
    return step;
}

/* The first element of the team's output in an operand. */
GR_INLINE char *gr_team_base(const gr_launch *launch, const gr_team *team, int operand)
{
    const gr_view *view = &launch->views[operand];
    char *base = view->data;
    u32 index = team->output;
    GR_NO_UNROLL
    for (int d = 0; d < launch->kept.dims; d++)
        base += gr_take_step(&index, &launch->kept, d, launch->kept.dims) * view->kept[d];
    return base;
}

/* Sets [begin, end) to the range of the team's output, or else defers that output. Clamping keeps
 * reads in bounds even if the offsets change after they were checked. */
GR_INLINE void gr_team_take_range(const gr_launch *launch, gr_team *team)
{
    const gr_ranges *ranges = &launch->ranges;
    const i64 *offsets = (const i64 *)gr_team_base(launch, team, GR_OFFSETS);
    team->begin = (u32)gr_max(0, gr_min(offsets[0], ranges->positions));
    team->end = (u32)gr_max(team->begin, gr_min(offsets[1], ranges->positions));
    if (team->end - team->begin <= ranges->longest) return;
    /* Of the launches that meet an output, exactly one ends it. */
    if (launch->ends && team->live && !team->split && !team->lane) {
        ranges->deferred[gr_atomic_add(&launch->report->deferred, 1)] = team->output;
        gr_atomic_add_64(&launch->report->deferred_length, team->end - team->begin);
        gr_relaxed_store(launch->alarm, 1);
    }
    team->live = false;
}

GR_INLINE gr_team gr_team_in(const gr_launch *launch, u32 block)
{
    const u32 teams = gr_block_threads() >> launch->lane_bits;
    gr_team team;
    team.lanes = 1U << launch->lane_bits;
    team.lane_step = launch->columns ? teams : 1;
    team.within_warp = !launch->columns && team.lanes <= 32;
    team.lane = launch->columns ? gr_thread() >> (63 - gr_leading_zeros(teams))
                                : gr_thread() & (team.lanes - 1);
    const u32 cursor =
        launch->columns ? gr_thread() & (teams - 1) : gr_thread() >> launch->lane_bits;
    const u32 number = block * teams + cursor;
    team.split = gr_quotient(number, launch->outputs);
    team.entry = number - team.split * launch->outputs.extent;
    team.live = team.split < launch->splits;
    team.output = launch->selection ? launch->selection[team.entry] : team.entry;
    team.begin = 0;
    team.end = launch->length;
    if (launch->ranges.longest) gr_team_take_range(launch, &team);
    team.begin =
        team.live ? (u32)gr_min(team.begin + (i64)team.split * launch->chunk, team.end) : team.end;
    if (team.end - team.begin > launch->chunk) team.end = team.begin + launch->chunk;
    return team;
}

GR_INLINE gr_team gr_team_of(const gr_launch *launch) { return gr_team_in(launch, gr_block()); }

GR_INLINE void gr_team_sync(const gr_team *team)
{
    if (team->within_warp) {
        gr_sync_warp();
    } else {
        gr_sync_block();
    }
}

GR_INLINE void gr_report_events(const gr_launch *launch, u32 events)
{
    if (!events || !(events & ~gr_relaxed_load(&launch->report->events))) return;
    gr_atomic_or(&launch->report->events, events);
    gr_relaxed_store(launch->alarm, 1);
}

#endif
