#include "cpu/walk.h"

#include <string.h>

#include "settings.h"

enum {
    /* Shorter rows do not repay merging sixteen lanes. */
    LONG_ROW = 256,
    /* A few interleaved outputs take turns over blocks that stay in the cache. */
    INTERLEAVED_BLOCK = 8192,
    /* A hardware prefetcher follows about this many rows at once. */
    ACROSS_ROWS = 16,
    FOLDED_STATE_WORDS = 16
};

typedef struct {
    const gr_plan *plan;
    const gr_loops *isa;
    const gr_state_loops *loops;
    size_t state_size;
    bool emits;
    u32 events;
    gr_registers registers;
} walker;

const gr_loops *gr_cpu_loops(void)
{
#ifdef __x86_64__
    if (!gr_settings.portable_loops && __builtin_cpu_supports("avx2") &&
        __builtin_cpu_supports("fma")) {
        return &gr_loops_avx2;
    }
#endif
    return &gr_loops_portable;
}

bool gr_walks_across(const gr_plan *plan)
{
    const bool is_short = plan->length < LONG_ROW;
    return plan->extents[plan->kept_dims - 1] >= (is_short ? 2 : GR_LANES) &&
           (is_short || gr_plan_has_columns(plan));
}

static void locate(const gr_plan *plan, i64 output, i64 position, gr_window *window)
{
    for (int i = 0; i < GR_OPERANDS; i++) window->data[i] = plan->operands[i].data;
    gr_plan_advance(plan, 0, plan->kept_dims, output, window->data);
    window->first = position;
    window->order = plan->order ? plan->order + position : NULL;
    if (!plan->order) gr_plan_advance(plan, plan->kept_dims, plan->dims, position, window->data);
}

/* Steps from an index to the end of its axis. */
static i64 room(i64 index, i64 extent)
{
    return extent - (index < extent ? index : index % extent);
}

/* Views a dense tile as rows of `width` consecutive positions. */
static gr_strip refolded(const gr_strip *tile, int width, int rows)
{
    gr_strip strip = *tile;
    strip.x.pitch = strip.y.pitch = strip.visible.pitch = strip.hop = width;
    strip.lane_hop = 1;
    strip.rows = rows;
    return strip;
}

/* The next tile of one output: a stretch of the innermost axis, or several whole ones. */
static gr_window window_along(const gr_plan *plan, i64 output, i64 position, i64 remaining)
{
    const int inner = plan->dims - 1;
    const i64 extent = plan->extents[inner], most = gr_min(remaining, GR_TILE);
    gr_window window = {.row_axis = inner - 1, .column_axis = inner, .rows = 1, .dense = true};
    window.columns = (int)gr_min(room(position, extent), most);
    if (plan->order) {
        window.rows = (int)most;
        window.columns = 1;
    } else if (window.columns == extent && inner > plan->kept_dims) {
        window.rows = (int)gr_min(most / extent, room(position / extent, plan->extents[inner - 1]));
    }
    locate(plan, output, position, &window);
    return window;
}

/* Writes a result for each row of one of the window's columns. */
static void emit_column(walker *w, void *state, const gr_window *window, const gr_strip *strip,
                        int column)
{
    const gr_operand *operand = &w->plan->operands[GR_OUT];
    char *out = window->data[GR_OUT] + column * operand->strides[window->column_axis];
    if (!window->order) {
        w->events |=
            w->loops->emit(state, strip, &w->plan->rule, out, operand->strides[window->row_axis]);
        return;
    }
    u64 results[GR_TILE];
    const int size = gr_size(operand->type);
    w->events |= w->loops->emit(state, strip, &w->plan->rule, (char *)results, size);
    for (int row = 0; row < window->rows; row++) {
        gr_store_bits(out + gr_row_offset(w->plan, window, operand, row), 0, size,
                      gr_load_bits(results, row, size));
    }
}

static void emit_rows(walker *w, void *state, const gr_window *window, const gr_strip *flat)
{
    if (window->order) {
        emit_column(w, state, window, flat, 0);
        return;
    }
    const i64 *strides = w->plan->operands[GR_OUT].strides;
    for (int row = 0; row < window->rows; row++) {
        const gr_strip part = gr_strip_from(flat, row * window->columns, 0, window->columns);
        char *out = window->data[GR_OUT] + row * strides[window->row_axis];
        w->events |=
            w->loops->emit(state, &part, &w->plan->rule, out, strides[window->column_axis]);
    }
}

static void walk_along(walker *w, void *state, i64 output, i64 first, i64 length)
{
    const gr_rule *rule = &w->plan->rule;
    const bool scatters = w->plan->program.label != GR_NO_VALUE;
    const bool folds = !w->emits && !scatters && w->loops->fold && length >= LONG_ROW;
    u64 lanes[GR_LANES * FOLDED_STATE_WORDS];
    if (folds) w->loops->init(lanes, GR_LANES);
    for (i64 position = first; position < first + length;) {
        const gr_window window = window_along(w->plan, output, position, first + length - position);
        const int count = window.rows * window.columns, folded = folds ? count / GR_LANES : 0;
        gr_strip tile = {.first = position};
        w->isa->evaluate(w->plan, &window, &w->registers, &tile);
        const gr_strip wide = refolded(&tile, GR_LANES, folded), flat = refolded(&tile, 1, count);
        if (folded) w->loops->fold(lanes, &wide, rule);
        if (w->emits) {
            emit_rows(w, state, &window, &flat);
        } else if (scatters) {
            w->loops->scatter(state, (u64)w->plan->groups, &flat, rule);
        } else if (count > folded * GR_LANES) {
            const gr_strip rest =
                gr_strip_from(&flat, folded * GR_LANES, 0, count - folded * GR_LANES);
            w->loops->add(state, &rest, rule);
        }
        position += count;
    }
    for (int k = 0; folds && k < GR_LANES; k++) {
        w->loops->merge(state, (char *)lanes + k * w->state_size, rule);
    }
}

static void visit_columns(walker *w, char *states, const gr_window *window, const gr_strip *tile)
{
    const gr_rule *rule = &w->plan->rule;
    for (int column = 0; column < window->columns;) {
        const gr_strip part = gr_strip_from(tile, 0, column, window->rows);
        char *state = states + column * w->state_size;
        const bool folds = !w->emits && w->loops->fold && column + GR_LANES <= window->columns;
        if (folds) {
            w->loops->fold(state, &part, rule);
        } else if (w->emits) {
            emit_column(w, state, window, &part, column);
        } else {
            w->loops->add(state, &part, rule);
        }
        column += folds ? GR_LANES : 1;
    }
}

static void walk_across(walker *w, char *states, gr_piece piece)
{
    const gr_plan *plan = w->plan;
    gr_window window = {.row_axis = plan->dims - 1, .column_axis = plan->kept_dims - 1};
    const i64 end = piece.first + piece.length;
    const i64 most_rows = gr_plan_has_columns(plan) ? ACROSS_ROWS : GR_TILE / GR_LANES;
    for (i64 position = piece.first; position < end; position += window.rows) {
        const i64 rows = gr_min(end - position, room(position, plan->extents[window.row_axis]));
        window.rows = (int)gr_min(rows, most_rows);
        const i64 most_columns = (i64)(GR_TILE / GR_LANES / window.rows) * GR_LANES;
        for (i64 done = 0; done < piece.outputs; done += window.columns) {
            const i64 output = piece.first_output + done;
            const i64 columns =
                gr_min(piece.outputs - done, room(output, plan->extents[window.column_axis]));
            window.columns = (int)gr_min(columns, most_columns);
            locate(plan, output, position, &window);
            gr_strip tile = {.rows = window.rows, .first = position, .hop = 1};
            w->isa->evaluate(plan, &window, &w->registers, &tile);
            visit_columns(w, states + done * w->state_size, &window, &tile);
        }
    }
}

static u32 walk(const gr_plan *plan, gr_state_kind kind, gr_piece piece, char *states, bool emits)
{
    walker w;
    w.plan = plan;
    w.isa = gr_cpu_loops();
    w.loops = &w.isa->states[kind];
    w.state_size = gr_state_size(kind);
    w.emits = emits;
    w.events = 0;
    if (piece.outputs > 1 && gr_walks_across(plan)) {
        walk_across(&w, states, piece);
        return w.events;
    }
    const bool interleaved = piece.outputs > 1 && gr_plan_has_columns(plan);
    const i64 block = interleaved ? INTERLEAVED_BLOCK : piece.length;
    for (i64 done = 0; done < piece.length; done += block) {
        for (i64 i = 0; i < piece.outputs; i++) {
            walk_along(&w, states + i * w.state_size, piece.first_output + i, piece.first + done,
                       gr_min(block, piece.length - done));
        }
    }
    return w.events;
}

void gr_cpu_accumulate(const gr_plan *plan, gr_state_kind kind, gr_piece piece, void *states)
{
    (void)walk(plan, kind, piece, states, false);
}

u32 gr_cpu_emit(const gr_plan *plan, gr_state_kind kind, gr_piece piece, void *states)
{
    return walk(plan, kind, piece, states, true);
}
