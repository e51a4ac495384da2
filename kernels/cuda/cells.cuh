/* States across threads. Each thread has a cell of shared memory, through which a team merges.
 * The generated source defines gr_state and GR_STATE(function). */
#ifndef GR_CELLS_CUH
#define GR_CELLS_CUH

#include "cuda/team.cuh"

#ifdef GR_EXPORTS
#include "cuda/pool.cuh"
#define GR_LAST_STEP GR_STATE(export)
#else
#define GR_LAST_STEP GR_STATE(finish)
#endif

#define GR_STATE_IS_LARGE (sizeof(gr_state) > GR_REGISTER_STATE_BYTES)

/* The cell of the lane `ahead` lanes after this one. */
GR_INLINE gr_state *gr_cell(const gr_team *team, int ahead)
{
    const int thread = (int)gr_thread() + ahead * (int)team->lane_step;
    return (gr_state *)(gr_shared() + thread * (int)gr_cell_words(sizeof(gr_state)));
}

/* An empty state: in `registers` if it is small enough, otherwise in the thread's cell. */
GR_INLINE gr_state *gr_new_state(gr_state *registers, const gr_team *team)
{
    gr_state *state = GR_STATE_IS_LARGE ? gr_cell(team, 0) : registers;
    GR_STATE(init)(state);
    return state;
}

GR_INLINE void gr_copy_state(gr_state *to, const gr_state *from)
{
    if (GR_STATE_IS_LARGE) {
        GR_NO_UNROLL
        for (u32 i = 0; i < sizeof(gr_state) / 8; i++) ((u64 *)to)[i] = ((const u64 *)from)[i];
    } else {
        *to = *from;
    }
}

GR_INLINE void gr_publish(const gr_state *state, const gr_team *team)
{
    if (!GR_STATE_IS_LARGE) *gr_cell(team, 0) = *state;
}

GR_INLINE gr_state *gr_stored_state(const gr_launch *launch, const gr_team *team, u32 row)
{
    return (gr_state *)launch->states + ((u64)row * launch->outputs.extent + team->entry);
}

/* Leaves the team's total in lane 0. */
GR_INLINE void gr_team_merge(gr_state *state, const gr_team *team, const gr_rule *rule)
{
    GR_NO_UNROLL
    for (u32 half = team->lanes / 2; half; half /= 2) {
        if (team->lane >= half && team->lane < 2 * half) gr_publish(state, team);
        gr_team_sync(team);
        if (team->lane < half) GR_STATE(merge)(state, gr_cell(team, (int)half), rule);
    }
}

/* Leaves in each cell the total of the lanes up to its own. In each step of Sklansky's scan, the
 * cells that are read are not written. */
GR_INLINE void gr_team_scan(gr_state *state, const gr_team *team, const gr_rule *rule)
{
    gr_publish(state, team);
    GR_NO_UNROLL
    for (u32 half = 1; half < team->lanes; half *= 2) {
        gr_team_sync(team);
        if (team->lane & half) {
            GR_STATE(merge)(state, gr_cell(team, -1 - (int)(team->lane & (half - 1))), rule);
            gr_publish(state, team);
        }
    }
    gr_team_sync(team);
}

/* See merge.cu. Elsewhere it is a constant, so that a warp's atomics are plainly on one address,
 * and the compiler makes one of them. */
#ifndef GR_SIBLING
#define GR_SIBLING(team) 0U
#endif

/* Returns whether it is the first. */
GR_INLINE bool gr_list_as_uncertain(const gr_launch *launch, const gr_team *team)
{
    const u32 sibling = GR_SIBLING(team);
    const u32 place = gr_atomic_add(&launch->report->uncertain[launch->reduction + sibling], 1);
    launch->uncertain[sibling * launch->outputs.extent + place] = team->output;
    return !place;
}

/* A team of this thread alone, for a kernel that maps threads to outputs in its own way. */
GR_INLINE gr_team gr_lone_team(u32 output, bool live)
{
    const gr_team team = {0, 1, 1, output, output, 0, 0, 0, live, false};
    return team;
}

/* Lane 0 finishes the team's output into `out`, or else stores its state in `row`. */
GR_INLINE void gr_conclude(const gr_launch *launch, const gr_team *team, gr_state *state, u32 row,
                           char *out, const gr_rule *rule)
{
    if (team->lane || !team->live) return;
    if (!launch->ends) {
        gr_copy_state(gr_stored_state(launch, team, row), state);
        return;
    }
    const gr_outcome outcome = GR_LAST_STEP(state, rule);
    gr_store_bits(out, 0, gr_size(rule->result_type), outcome.bits);
    if (outcome.events & GR_UNCERTAIN && launch->uncertain) gr_list_as_uncertain(launch, team);
    gr_report_events(launch, outcome.events);
}

#endif
