/* The tile in shared memory through which a window's elements pass, with a row for each thread.
 * Where a thread's elements are neighbours, a crew of sixteen fills and empties that row together.
 */
#ifndef GR_WINDOW_TILE_CUH
#define GR_WINDOW_TILE_CUH

#include "cuda/window.cuh"

#define GR_CELL_BYTES gr_tile_cell_bytes(gr_operand_type(GR_X), gr_operand_type(GR_OUT))

/* NOLINTNEXTLINE(bugprone-macro-parentheses): j is a declarator. */
#define GR_EACH_STEP(j) GR_UNROLL for (int j = 0; j < GR_TILE_STEPS; j++)

/* A thread's view of the tile, which has the steps of its run from `done` on. */
typedef struct {
    gr_run run;
    const gr_line *line;
    i64 first, length; /* the position of step 0, and the window's length */
    i32 done;
    bool is_alone; /* it moves its own row, and not one place of each of its crew's rows */
    i32 hop;       /* the positions between its turns, or zero if the crew's lines differ */
} gr_tile;

GR_INLINE gr_run *gr_tile_runs(void) { return (gr_run *)gr_shared(); }

GR_INLINE char *gr_tile_cell(u32 row, u32 place)
{
    return (char *)(gr_tile_runs() + gr_block_threads()) +
           (u64)((row * GR_TILE_PITCH + place) * GR_CELL_BYTES);
}

GR_INLINE u64 gr_own_cell(int place)
{
    return gr_load_bits(gr_tile_cell(gr_thread(), 0), place, GR_CELL_BYTES);
}

GR_INLINE void gr_set_own_cell(int place, u64 bits)
{
    gr_store_bits(gr_tile_cell(gr_thread(), 0), place, GR_CELL_BYTES, bits);
}

/* The run has up to `chunk` steps, and reads up to `reach` positions before them. */
GR_INLINE gr_tile gr_tile_of(const gr_launch *launch, const gr_worker *worker, i64 first, i32 chunk,
                             i64 reach)
{
    const gr_line *line = &worker->line;
    const gr_options *options = &launch->rule.options;
    const gr_run run = {line->x + first * line->x_stride, line->out + first * line->out_stride,
                        worker->live ? (i32)gr_max(-first, -reach) : GR_I32_MAX / 2,
                        worker->live ? (i32)gr_min(chunk, options->positions - first) : 0};
    gr_tile_runs()[gr_thread()] = run;
    const i64 leader = worker->split - gr_thread() % GR_TILE_STEPS;
    const bool is_in_line = leader >= 0 && leader + GR_TILE_STEPS <= launch->splits;
    const gr_tile tile = {run,
                          line,
                          first,
                          options->count,
                          0,
                          launch->columns,
                          launch->columns ? 1 : is_in_line ? chunk : 0};
    return tile;
}

/* How many of the tile's steps come before one. */
GR_INLINE int gr_steps_before(const gr_tile *tile, i32 step)
{
    const i32 steps = step - tile->done;
    return steps < 0 ? 0 : steps < GR_TILE_STEPS ? steps : GR_TILE_STEPS;
}

GR_INLINE gr_element gr_entering(const gr_tile *tile, int j, bool exists)
{
    return gr_element_of(tile->line, tile->first + tile->done + j, gr_own_cell(j), exists);
}

GR_INLINE gr_element gr_leaving(const gr_tile *tile, int j)
{
    return gr_element_of(tile->line, tile->first + tile->done + j - tile->length,
                         gr_own_cell(GR_TILE_STEPS + j),
                         tile->done + j - (i32)tile->length >= tile->run.start);
}

/* Which thread's row, and which place in it, this thread moves at one of its turns. */
GR_INLINE u32 gr_tile_row(bool is_alone, int turn)
{
    return is_alone ? gr_thread() : (gr_thread() & ~(GR_TILE_STEPS - 1U)) + (u32)turn;
}

GR_INLINE u32 gr_tile_place(bool is_alone, int turn)
{
    return is_alone ? (u32)turn : gr_thread() % GR_TILE_STEPS;
}

GR_INLINE char *gr_cell_of_turn(bool is_alone, int turn)
{
    return gr_tile_cell(gr_tile_row(is_alone, turn), gr_tile_place(is_alone, turn));
}

GR_INLINE const gr_run *gr_run_of_turn(const gr_tile *tile, int turn)
{
    return &gr_tile_runs()[gr_tile_row(tile->is_alone, turn)];
}

GR_INLINE i32 gr_step_of_turn(const gr_tile *tile, int turn)
{
    return tile->done + (i32)gr_tile_place(tile->is_alone, turn);
}

/* Whether this thread's turns are evenly spaced, and none is past the end of its run. */
GR_INLINE bool gr_turns_evenly(const gr_tile *tile)
{
    const i32 end = gr_run_of_turn(tile, GR_TILE_STEPS - 1)->end;
    return tile->hop && end && gr_step_of_turn(tile, GR_TILE_STEPS - 1) < end;
}

/* Reads what lies `back` positions before each of this thread's turns, or else zeros. */
GR_INLINE void gr_read_turns(u64 *bits, const gr_tile *tile, i32 back)
{
    const i64 stride = tile->line->x_stride;
    const int size = gr_size(gr_operand_type(GR_X));
    const i32 first = gr_step_of_turn(tile, 0) - back;
    if (gr_turns_evenly(tile) && first >= gr_run_of_turn(tile, 0)->start) {
        const char *address = gr_run_of_turn(tile, 0)->x + first * stride;
        GR_EACH_STEP(turn)
        {
            gr_read(address, size, &bits[turn]);
            address += tile->hop * stride;
        }
        return;
    }
    GR_EACH_STEP(turn)
    {
        const gr_run *run = gr_run_of_turn(tile, turn);
        const i32 step = gr_step_of_turn(tile, turn);
        bits[turn] = 0;
        if ((step - back >= run->start) & (step < run->end))
            gr_read(run->x + (step - back) * stride, size, &bits[turn]);
    }
}

GR_INLINE void gr_hold_turns(const u64 *bits, const gr_tile *tile, int first_place)
{
    if (tile->is_alone) {
        GR_EACH_STEP(j)
        gr_store_bits(gr_cell_of_turn(true, j), first_place, GR_CELL_BYTES, bits[j]);
    } else {
        GR_EACH_STEP(j)
        gr_store_bits(gr_cell_of_turn(false, j), first_place, GR_CELL_BYTES, bits[j]);
    }
}

/* Until step 0, nothing leaves. */
GR_INLINE void gr_fill_tile(const gr_tile *tile, bool has_leaving)
{
    u64 entering[GR_TILE_STEPS], leaving[GR_TILE_STEPS];
    gr_sync_warp();
    gr_read_turns(entering, tile, 0);
    if (has_leaving && tile->done >= 0) {
        gr_read_turns(leaving, tile, (i32)tile->length);
    } else {
        GR_EACH_STEP(turn) leaving[turn] = 0;
    }
    gr_hold_turns(entering, tile, 0);
    if (has_leaving) gr_hold_turns(leaving, tile, GR_TILE_STEPS);
    gr_sync_warp();
}

GR_INLINE void gr_empty_evenly(const gr_tile *tile, bool is_alone)
{
    const i64 stride = tile->line->out_stride;
    char *address = gr_run_of_turn(tile, 0)->out + gr_step_of_turn(tile, 0) * stride;
    u64 bits[GR_TILE_STEPS];
    GR_EACH_STEP(turn) bits[turn] = gr_load_bits(gr_cell_of_turn(is_alone, turn), 0, GR_CELL_BYTES);
    GR_EACH_STEP(turn)
    {
        gr_store_bits(address, 0, gr_size(gr_operand_type(GR_OUT)), bits[turn]);
        address += tile->hop * stride;
    }
}

GR_INLINE void gr_empty_tile(const gr_tile *tile)
{
    gr_sync_warp();
    if (!gr_turns_evenly(tile)) {
        GR_NO_UNROLL
        for (int turn = 0; turn < GR_TILE_STEPS; turn++) {
            const gr_run *run = gr_run_of_turn(tile, turn);
            const i32 step = gr_step_of_turn(tile, turn);
            if (step >= run->end) continue;
            gr_store_bits(run->out + step * tile->line->out_stride, 0,
                          gr_size(gr_operand_type(GR_OUT)),
                          gr_load_bits(gr_cell_of_turn(tile->is_alone, turn), 0, GR_CELL_BYTES));
        }
    } else if (tile->is_alone) {
        gr_empty_evenly(tile, true);
    } else {
        gr_empty_evenly(tile, false);
    }
}

#endif
