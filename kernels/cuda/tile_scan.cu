/* Scans rows in one read. A team keeps one split, its tile, in shared memory, where each lane has
 * consecutive elements.
 *
 * The tiles of a long row have a block each, and post notices on a board of zeros: every tile its
 * own total, the last of a group the group's, and the last of a chapter all up to there. So a tile
 * needs at most 63 of them, and only a chapter waits for one like itself.
 *
 * Blocks take their tiles by ticket, so whichever one waits for is already running. Each word of a
 * notice has 32 bits of the state and a flag, so no order among words matters. */
#include "cuda/running.cuh"
#include "cuda/tile_scan.h"

#define GR_SCANNED_BYTES gr_scanned_bytes(GR_X_TYPE, gr_operand_type(GR_OUT))
/* NOLINTNEXTLINE(bugprone-macro-parentheses): b is a declarator. */
#define GR_EACH_BATCH(b) GR_UNROLL for (int b = 0; b < GR_LANE_BATCHES; b++)

enum {
    GR_LANE_ELEMENTS = GR_LANE_BATCHES * GR_BATCH,
    GR_WARP_LANES = 1 << GR_GROUP_BITS,
    GR_NOTICE_WORDS = sizeof(gr_state) / sizeof(u32)
};

typedef union {
    gr_state state;
    u32 halves[GR_NOTICE_WORDS];
} gr_notice;

/* The board is the launch's last scalar. Its first word counts the tickets. */
GR_INLINE u64 *gr_board(const gr_launch *launch)
{
    return ((u64 *const *)launch->scalars)[GR_SCALARS - 1];
}

/* The first word of the notice that some tile of the team's row posts. */
GR_INLINE u64 *gr_notice_at(const gr_launch *launch, const gr_team *team, int level, u32 split)
{
    const u32 poster = team->entry * launch->splits + split;
    const u32 notice = gr_first_notice(launch->outputs.extent * launch->splits, level) +
                       (poster >> GR_GROUP_BITS * level);
    const u32 place = notice % GR_WOVEN_NOTICES;
    return gr_board(launch) + GR_WOVEN_NOTICES + (u64)(notice - place) * GR_NOTICE_WORDS + place;
}

GR_INLINE void gr_post(const gr_launch *launch, const gr_team *team, int level, gr_state state)
{
    const gr_notice notice = {state};
    u64 *words = gr_notice_at(launch, team, level, team->split);
    GR_UNROLL
    for (int i = 0; i < GR_NOTICE_WORDS; i++)
        gr_relaxed_store_64(words + i * GR_WOVEN_NOTICES, 1ULL << 32 | notice.halves[i]);
}

GR_INLINE gr_state gr_await(const gr_launch *launch, const gr_team *team, int level, u32 split)
{
    const u64 *words = gr_notice_at(launch, team, level, split);
    gr_notice notice;
    for (u32 is_whole = 0; !is_whole;) {
        is_whole = 1;
        GR_UNROLL
        for (int i = 0; i < GR_NOTICE_WORDS; i++) {
            const u64 word = gr_relaxed_load_64(words + i * GR_WOVEN_NOTICES);
            notice.halves[i] = (u32)word;
            is_whole &= (u32)(word >> 32);
        }
    }
    return notice.state;
}

GR_INLINE bool gr_ends_level(const gr_team *team, int level)
{
    return (team->split + 1) % (1U << GR_GROUP_BITS * level) == 0;
}

/* What earlier pieces leave to this one. */
GR_INLINE gr_state gr_carried(const gr_launch *launch, const gr_team *team)
{
    gr_state state;
    GR_STATE(init)(&state);
    return launch->starts || !team->live ? state : *gr_stored_state(launch, team, 0);
}

/* All of the row before the block's tile. Each of three warps gathers one level of notices. */
GR_INLINE gr_state gr_look_back(const gr_launch *launch, const gr_team *team, const gr_rule *rule)
{
    const gr_state total = *gr_cell(team, (int)(team->lanes - 1 - team->lane));
    const gr_team warp = {team->lane % GR_WARP_LANES, GR_WARP_LANES, 1, 0, 0, 0, 0, 0, true, true};
    const int level = (int)(team->lane / GR_WARP_LANES), bits = GR_GROUP_BITS * level;
    if (team->lane == team->lanes - 1) gr_post(launch, team, 0, total);
    gr_sync_block();
    gr_state state;
    GR_STATE(init)(&state);
    if (level <= 2) {
        const u32 own = team->split >> bits;
        const u32 wanted = level == 2 ? own > 0 : own % GR_WARP_LANES;
        if (warp.lane < wanted)
            state = gr_await(launch, team, level, ((own - warp.lane) << bits) - 1);
        if (level == 2 && !own) state = gr_carried(launch, team);
        if (level < 2) gr_team_merge(&state, &warp, rule);
        if (!warp.lane) gr_publish(&state, team);
    }
    if (!team->lane && gr_ends_level(team, 1)) {
        GR_STATE(merge)(&state, &total, rule);
        gr_post(launch, team, 1, state);
    }
    gr_sync_block();
    state = *gr_cell(team, -(int)team->lane);
    GR_NO_UNROLL
    for (int k = 1; k <= 2; k++)
        GR_STATE(merge)(&state, gr_cell(team, k * GR_WARP_LANES - (int)team->lane), rule);
    if (!team->lane && gr_ends_level(team, 2)) {
        gr_state through = state;
        GR_STATE(merge)(&through, &total, rule);
        gr_post(launch, team, 2, through);
    }
    return state;
}

/* After the threads' cells come the ticket and the tiles. */
GR_INLINE u64 *gr_ticket(void)
{
    return gr_shared() + (u64)gr_block_threads() * gr_cell_words(sizeof(gr_state));
}

/* One of the elements from a thread's first on. A spare cell for each keeps the banks apart. */
GR_INLINE char *gr_element_cell(u32 thread, u32 element)
{
    const u32 cell = thread * (GR_LANE_ELEMENTS + 1) + element + element / GR_LANE_ELEMENTS;
    return (char *)(gr_ticket() + 1) + (u64)(cell * GR_SCANNED_BYTES);
}

/* The lanes of a team that share a warp read and write their elements together, in turns. */
typedef struct {
    u32 thread;      /* their first */
    u32 offset, hop; /* of this one's packets among their elements */
    u32 begin, end;
} gr_crew;

GR_INLINE gr_crew gr_crew_of(const gr_team *team)
{
    const u32 lanes = team->lanes < GR_WARP_LANES ? team->lanes : (u32)GR_WARP_LANES;
    const u32 lane = team->lane & (lanes - 1);
    const gr_crew crew = {gr_thread() - lane, lane * GR_PACKET, lanes * GR_PACKET,
                          team->begin + (team->lane - lane) * GR_LANE_ELEMENTS, team->end};
    return crew;
}

GR_INLINE gr_cursor gr_crew_cursor(gr_crew crew, int b)
{
    const gr_cursor cursor = {crew.begin + crew.offset + b * GR_PACKETS * crew.hop, crew.hop,
                              crew.end};
    return cursor;
}

/* The cell of the packet that has element j of batch b. */
GR_INLINE char *gr_crew_cell(gr_crew crew, int b, int j)
{
    return gr_element_cell(crew.thread, crew.offset + (b * GR_PACKETS + j / GR_PACKET) * crew.hop);
}

/* What stands in for a hidden element: the total of none, which is zero or one. */
GR_INLINE gr_word gr_neutral_element(gr_rule rule)
{
    gr_state empty;
    GR_STATE(init)(&empty);
    rule.result_type = GR_F64;
    rule.distrustful = false;
    return gr_cast(GR_STATE(finish)(&empty, &rule).bits != 0, GR_I64, GR_X_TYPE);
}

GR_INLINE void gr_hold_batch(const gr_batch *batch, gr_crew crew, int b, gr_word neutral)
{
    GR_EACH_OF_BATCH(j)
    {
        gr_store_bits(gr_crew_cell(crew, b, j), j % GR_PACKET, GR_SCANNED_BYTES,
                      batch->visible[j] ? batch->x[j] : neutral);
    }
}

GR_INLINE void gr_read_tile(const gr_launch *launch, const gr_source *source, gr_crew crew,
                            const gr_rule *rule)
{
    const gr_word neutral = gr_neutral_element(*rule);
    gr_batch batches[GR_LANE_BATCHES];
    if (gr_is_whole(gr_crew_cursor(crew, GR_LANE_BATCHES - 1))) {
        GR_EACH_BATCH(b) gr_fetch(&batches[b], launch, source, gr_crew_cursor(crew, b), true);
        GR_EACH_BATCH(b) gr_hold_batch(&batches[b], crew, b, neutral);
    } else {
        GR_NO_UNROLL
        for (int b = 0; b < GR_LANE_BATCHES; b++) {
            gr_fetch(batches, launch, source, gr_crew_cursor(crew, b), false);
            gr_hold_batch(batches, crew, b, neutral);
        }
    }
    gr_sync_warp();
}

GR_INLINE void gr_write_tile(const gr_launch *launch, const gr_source *source, gr_crew crew)
{
    gr_sync_warp();
    GR_EACH_BATCH(b)
    {
        u64 results[GR_BATCH];
        GR_EACH_OF_BATCH(j)
        {
            results[j] = gr_load_bits(gr_crew_cell(crew, b, j), j % GR_PACKET, GR_SCANNED_BYTES);
        }
        gr_emit(results, launch, source, gr_crew_cursor(crew, b));
    }
}

GR_INLINE void gr_batch_of_cells(gr_batch *batch, const char *cells)
{
    gr_batch_single(batch, 0, GR_X_TYPE, true);
    batch->count = GR_BATCH;
    GR_EACH_OF_BATCH(j)
    {
        batch->x[j] = batch->y[j] = gr_load_bits(cells, j, GR_SCANNED_BYTES);
        batch->visible[j] = true;
    }
}

/* Replaces a batch of elements with their results. Returns the events. */
GR_INLINE u32 gr_scan_cells(gr_state *state, char *cells, const gr_rule *rule)
{
    gr_batch batch;
    u64 results[GR_BATCH];
    gr_batch_of_cells(&batch, cells);
    if (gr_run_quickly(state, &batch, rule, results)) {
        GR_EACH_OF_BATCH(j) gr_store_bits(cells, j, GR_SCANNED_BYTES, results[j]);
        return 0;
    }
    u32 events = 0;
    for (int j = 0; j < GR_BATCH; j++) {
        const gr_outcome outcome =
            gr_run_on(state, gr_load_bits(cells, j, GR_SCANNED_BYTES), true, rule);
        gr_store_bits(cells, j, GR_SCANNED_BYTES, outcome.bits);
        events |= outcome.events;
    }
    return events;
}

/* Unless the launch `ends`, each row's total goes to row 1 of the states. */
GR_KERNEL gr_scan_tiles(GR_ARGUMENT gr_launch launch)
{
    if (launch.splits > 1) {
        if (!gr_thread()) *gr_ticket() = gr_atomic_add_64(gr_board(&launch), 1);
        gr_sync_block();
    }
    const gr_team team = gr_team_in(&launch, launch.splits > 1 ? (u32)*gr_ticket() : gr_block());
    const gr_source source = gr_source_of(&launch, &team);
    const gr_rule rule = gr_running_rule(&launch);
    gr_read_tile(&launch, &source, gr_crew_of(&team), &rule);

    gr_state state;
    GR_STATE(init)(&state);
    GR_NO_UNROLL
    for (u32 first = 0; first < GR_LANE_ELEMENTS; first += GR_BATCH) {
        gr_batch batch;
        gr_batch_of_cells(&batch, gr_element_cell(gr_thread(), first));
        GR_STATE(add)(&state, &batch, &rule);
    }
    gr_team_scan(&state, &team, &rule);
    GR_STATE(init)(&state);
    if (team.lane) state = *gr_cell(&team, -1);
    if (launch.splits > 1 || !launch.starts) {
        const gr_state earlier =
            launch.splits > 1 ? gr_look_back(&launch, &team, &rule) : gr_carried(&launch, &team);
        GR_STATE(merge)(&state, &earlier, &rule);
    }

    u32 events = 0;
    GR_NO_UNROLL
    for (u32 first = 0; first < GR_LANE_ELEMENTS; first += GR_BATCH)
        events |= gr_scan_cells(&state, gr_element_cell(gr_thread(), first), &rule);
    gr_write_tile(&launch, &source, gr_crew_of(&team));
    if (!launch.ends && team.split == launch.splits - 1 && team.lane == team.lanes - 1)
        *gr_stored_state(&launch, &team, 1) = state;
    if (team.live) gr_report_events(&launch, events);
}
