/* The least of some distances, or its position, by way of a filter: see docs/filters.md. Register
 * tiles add each pair's terms in plain floats, and the program itself runs only for the positions
 * that could still win.
 *
 * The generated source defines GR_OUTPUT_LOAD and GR_POSITION_LOAD as the operand, displacement
 * and step of the two loads that the loop subtracts, GR_TURNS as its scalar, GR_SQUARES as whether
 * its terms are squares rather than magnitudes, and GR_NARROW_TERMS as whether they are float32. */
#include "cuda/cells.cuh"
#include "cuda/filter.cuh"
#include "cuda/source.cuh"
#include "cuda/tiles.h"

#if GR_NARROW_TERMS
typedef float gr_real;
#define GR_BITS_OF gr_f32_bits
#define GR_REAL_OF gr_f32
#define GR_LEAST gr_min_f32
#define GR_GREATEST gr_max_f32
#else
typedef double gr_real;
#define GR_BITS_OF gr_f64_bits
#define GR_REAL_OF gr_f64
#define GR_LEAST gr_min_f64
#define GR_GREATEST gr_max_f64
#endif

enum {
    GR_EACH = GR_NEAREST_ROW_BYTES / sizeof(gr_real),
    GR_OUTPUTS = GR_SIDE_THREADS * GR_EACH,
    GR_PADDING = sizeof(gr_shared_packet) / sizeof(gr_real)
};

/* Among some positions: the two least sums, and where the least is. NaN if any sum was. */
typedef struct {
    gr_real least, second;
    u32 position;
} gr_leader;

/* The block's shared memory. Once the leaders have been read, the team's cells replace them. */
typedef struct {
    union {
        struct {
            gr_real outputs[GR_TILE_DEPTH][GR_OUTPUTS + GR_PADDING];
            gr_real positions[GR_TILE_DEPTH][GR_NEAREST_POSITIONS + GR_PADDING];
        } staged;
        gr_leader leaders[GR_OUTPUTS][GR_SIDE_THREADS + 1];
    } work;
    u32 crowded[GR_OUTPUTS], crowded_count;
} gr_block_room;

typedef char gr_room_must_fit[sizeof(gr_block_room) <= GR_NEAREST_SHARED_BYTES ? 1 : -1];

GR_INLINE gr_block_room *gr_room_of_block(void) { return (gr_block_room *)gr_shared(); }

/* Copies some turns of neighbouring elements, with zeros for turns beyond the last. Elements beyond
 * the last repeat it. */
GR_INLINE void gr_stage_side(gr_real *to, int width, const gr_launch *launch, bool is_output,
                             u32 first, u32 end, u32 first_turn, int operand, int scalar, int step)
{
    const gr_view *view = &launch->views[operand];
    const u32 depth = gr_thread() % GR_TILE_DEPTH, turn = first_turn + depth;
    const bool exists = turn < (u32)launch->scalars[GR_TURNS];
    const char *base = view->data + (scalar < 0 ? 0 : (i64)launch->scalars[scalar]) +
                       (exists ? turn : 0) * (i64)launch->scalars[step];
    const i64 stride = is_output ? view->kept[0] : view->reduced[0];
    GR_UNROLL
    for (int done = 0; done < width; done += GR_SIDE_THREADS) {
        const u32 k = done + gr_thread() / GR_TILE_DEPTH;
        const u32 element = first + k < end ? first + k : end - 1;
        to[depth * (width + GR_PADDING) + k] =
            GR_REAL_OF(gr_read_value(base + element * stride, gr_operand_type(operand), exists));
    }
}

GR_INLINE void gr_add_turn(gr_real sums[GR_EACH][GR_NEAREST_COLUMNS], int depth)
{
    const gr_block_room *room = gr_room_of_block();
    gr_word rows[GR_EACH], columns[GR_NEAREST_COLUMNS];
    gr_read_staged(&room->work.staged.outputs[depth][gr_thread() / GR_SIDE_THREADS * GR_EACH],
                   GR_EACH, sizeof(gr_real), rows);
    gr_read_staged(
        &room->work.staged.positions[depth][gr_thread() % GR_SIDE_THREADS * GR_NEAREST_COLUMNS],
        GR_NEAREST_COLUMNS, sizeof(gr_real), columns);
    GR_UNROLL
    for (int r = 0; r < GR_EACH; r++) {
        GR_UNROLL
        for (int c = 0; c < GR_NEAREST_COLUMNS; c++) {
            const gr_word gap = gr_op_subtract(GR_X_TYPE, rows[r], columns[c]);
            sums[r][c] =
                GR_REAL_OF(gr_filter_add(GR_X_TYPE, GR_BITS_OF(sums[r][c]), gap, GR_SQUARES));
        }
    }
}

/* The sums of this thread's part of a tile. Those of positions beyond the end are infinite. */
GR_INLINE void gr_sum_tile(gr_real sums[GR_EACH][GR_NEAREST_COLUMNS], const gr_launch *launch,
                           u32 first_output, u32 tile, u32 end)
{
    gr_block_room *room = gr_room_of_block();
    const u32 turns = (u32)launch->scalars[GR_TURNS];
    const u32 own = tile + gr_thread() % GR_SIDE_THREADS * GR_NEAREST_COLUMNS;
    GR_UNROLL
    for (int r = 0; r < GR_EACH; r++) {
        GR_UNROLL
        for (int c = 0; c < GR_NEAREST_COLUMNS; c++)
            sums[r][c] = own + c < end ? 0 : (gr_real)GR_INFINITY;
    }
    GR_NO_UNROLL
    for (u32 turn = 0; turn < turns; turn += GR_TILE_DEPTH) {
        gr_sync_block();
        gr_stage_side(room->work.staged.outputs[0], GR_OUTPUTS, launch, true, first_output,
                      launch->outputs.extent, turn, GR_OUTPUT_LOAD);
        gr_stage_side(room->work.staged.positions[0], GR_NEAREST_POSITIONS, launch, false, tile,
                      end, turn, GR_POSITION_LOAD);
        gr_sync_block();
        const int depths = turns - turn < GR_TILE_DEPTH ? (int)(turns - turn) : GR_TILE_DEPTH;
        GR_NO_UNROLL
        for (int depth = 0; depth < depths; depth += 4) {
            GR_UNROLL
            for (int k = 0; k < 4; k++) gr_add_turn(sums, depth + k);
        }
    }
}

/* Leaves in shared memory each thread's leader for each of its outputs. */
GR_INLINE void gr_find_leaders(const gr_launch *launch, u32 first_output, u32 begin, u32 end)
{
    const u32 column = gr_thread() % GR_SIDE_THREADS;
    gr_leader leaders[GR_EACH];
    gr_real all = 0; /* No sum is negative, so this is NaN only if one of them is. */
    GR_UNROLL
    for (int r = 0; r < GR_EACH; r++) {
        leaders[r].least = leaders[r].second = (gr_real)GR_INFINITY;
        leaders[r].position = begin;
    }
    GR_NO_UNROLL
    for (u32 tile = begin; tile < end; tile += GR_NEAREST_POSITIONS) {
        gr_real sums[GR_EACH][GR_NEAREST_COLUMNS];
        gr_sum_tile(sums, launch, first_output, tile, end);
        GR_UNROLL
        for (int r = 0; r < GR_EACH; r++) {
            GR_UNROLL
            for (int c = 0; c < GR_NEAREST_COLUMNS; c++) {
                gr_leader *leader = &leaders[r];
                if (sums[r][c] < leader->least)
                    leader->position = tile + column * GR_NEAREST_COLUMNS + c;
                leader->second = GR_LEAST(GR_GREATEST(sums[r][c], leader->least), leader->second);
                leader->least = GR_LEAST(sums[r][c], leader->least);
                all += sums[r][c];
            }
        }
    }
    gr_sync_block();
    gr_block_room *room = gr_room_of_block();
    GR_UNROLL
    for (int r = 0; r < GR_EACH; r++) {
        if (all != all) leaders[r].second = all;
        room->work.leaders[gr_thread() / GR_SIDE_THREADS * GR_EACH + r][column] = leaders[r];
    }
    if (!gr_thread()) room->crowded_count = 0;
    gr_sync_block();
}

/* A bit for each leader that could win. None if any other position could as well. */
GR_INLINE u32 gr_contenders(const gr_leader *leaders, const gr_launch *launch)
{
    gr_real least = (gr_real)GR_INFINITY;
    GR_UNROLL
    for (int k = 0; k < GR_SIDE_THREADS; k++) least = GR_LEAST(leaders[k].least, least);
    const gr_real bar =
        GR_REAL_OF(gr_filter_bar(GR_X_TYPE, GR_BITS_OF(least), (u32)launch->scalars[GR_TURNS]));
    bool is_clear = !launch->rule.distrustful;
    u32 contenders = 0;
    GR_UNROLL
    for (int k = 0; k < GR_SIDE_THREADS; k++) {
        is_clear &= leaders[k].second > bar;
        contenders |= (u32)(leaders[k].least <= bar) << k;
    }
    return is_clear ? contenders : 0;
}

/* Positions may come in any order, since each batch has only one. */
GR_INLINE void gr_add_position(gr_state *state, const gr_launch *launch, const gr_source *source,
                               u32 position, const gr_rule *rule)
{
    const gr_cursor cursor = {position, 1, position + 1};
    gr_batch batch;
    gr_fetch(&batch, launch, source, cursor, true);
    GR_STATE(add)(state, &batch, rule);
}

/* One thread takes an output's contenders, or else leaves it to the block. */
GR_INLINE void gr_settle_output(const gr_launch *launch, u32 output, u32 split, const gr_rule *rule)
{
    gr_block_room *room = gr_room_of_block();
    const gr_leader *leaders = room->work.leaders[gr_thread()];
    u32 contenders = gr_contenders(leaders, launch);
    if (!contenders) {
        room->crowded[gr_atomic_add(&room->crowded_count, 1)] = output;
        return;
    }
    const gr_team team = gr_lone_team(output, true);
    const gr_source source = gr_source_at(launch, output);
    const bool needs_no_distance =
        rule->finish == GR_POSITION && launch->ends && !(contenders & (contenders - 1));
    gr_state state;
    GR_STATE(init)(&state);
    GR_NO_UNROLL
    while (contenders) {
        const int k = 63 - gr_leading_zeros(contenders);
        contenders ^= 1U << k;
        if (needs_no_distance) {
            gr_batch any;
            gr_batch_single(&any, 0, GR_X_TYPE, true);
            any.first = launch->origin + leaders[k].position;
            GR_STATE(add)(&state, &any, rule);
        } else {
            gr_add_position(&state, launch, &source, leaders[k].position, rule);
        }
    }
    gr_conclude(launch, &team, &state, split + 1, source.base[GR_OUT], rule);
}

GR_KERNEL gr_find_nearest(GR_ARGUMENT gr_launch launch)
{
    const u32 outputs = launch.outputs.extent, bands = (outputs + GR_OUTPUTS - 1) / GR_OUTPUTS;
    const u32 split = gr_block() / bands, first_output = gr_block() % bands * GR_OUTPUTS;
    const u32 begin = split * launch.chunk;
    const u32 end = launch.length - begin > launch.chunk ? begin + launch.chunk : launch.length;
    const gr_rule rule = gr_rule_of(&launch);
    gr_find_leaders(&launch, first_output, begin, end);
    if (gr_thread() < GR_OUTPUTS && first_output + gr_thread() < outputs)
        gr_settle_output(&launch, first_output + gr_thread(), split, &rule);

    const gr_block_room *room = gr_room_of_block();
    gr_sync_block();
    GR_NO_UNROLL
    for (u32 k = 0; k < room->crowded_count; k++) {
        gr_team team = gr_lone_team(room->crowded[k], true);
        team.lane = gr_thread();
        team.lanes = GR_SQUARE_THREADS;
        const gr_source source = gr_source_of(&launch, &team);
        gr_state state;
        GR_STATE(init)(&state);
        GR_NO_UNROLL
        for (u32 position = begin + team.lane; position < end; position += team.lanes)
            gr_add_position(&state, &launch, &source, position, &rule);
        gr_team_merge(&state, &team, &rule);
        gr_conclude(&launch, &team, &state, split + 1, source.base[GR_OUT], &rule);
        gr_sync_block();
    }
}
