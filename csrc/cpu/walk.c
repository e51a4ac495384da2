#include "cpu/walk.h"

#include <string.h>

#include "interrupt.h"
#include "labels.h"

enum {
    /* Shorter rows do not repay merging sixteen lanes. */
    LONG_ROW = 256,
    /* A few interleaved outputs take turns over blocks that stay in the cache. */
    INTERLEAVED_BLOCK = 8192,
    /* A hardware prefetcher follows about this many rows at once. */
    ACROSS_ROWS = 16,
    /* Fewer rows do not repay cutting them for an exact state. */
    EXACT_ROWS = 3,
    FOLDED_STATE_WORDS = 16,
    CACHED_TABLE_BYTES = 1 << 20,
    /* The interrupt hears of elements in batches, and of a plan that has fewer, not at all. */
    POLLED_ELEMENTS = 4096
};

/* One of the reductions that a walk serves. */
typedef struct {
    const gr_plan *plan;
    const gr_state_loops *loops;
    gr_fold *fold;
    gr_state_kind kind;
    char *states;
    size_t state_size;
    u64 lanes[GR_LANES * FOLDED_STATE_WORDS];
} target;

typedef struct {
    const gr_plan *plan;
    const gr_isa *isa;
    bool emits;
    bool counts; /* as progress, which takes each element once */
    i64 unpolled;
    u32 events;
    int target_count;
    target targets[GR_MOST_JOINED];
    gr_machine machine;
} walker;

/* Whether tiles span many outputs, one a lane, rather than many positions of one output. */
static bool walks_across(const gr_plan *plan)
{
    const bool is_short = plan->length < LONG_ROW;
    return plan->extents[plan->kept_dims - 1] >= (is_short ? 2 : GR_LANES) &&
           (is_short || gr_plan_has_columns(plan));
}

static void locate(const gr_plan *plan, i64 output, i64 position, gr_window *window)
{
    gr_plan_locate(plan, 0, plan->kept_dims, output, window->data);
    window->first = position;
    window->order = plan->order ? plan->order + position : NULL;
    if (!plan->order) gr_plan_advance(plan, plan->kept_dims, plan->dims, position, window->data);
}

/* Steps from an index to the end of its axis. */
static i64 room(i64 index, i64 extent)
{
    return extent - (index < extent ? index : index % extent);
}

/* A reduction's part of the tile that was last evaluated. */
static gr_strip tile_of(walker *w, const target *t, const gr_window *window)
{
    const gr_results *results = &t->plan->program.results;
    const gr_plane *values = w->machine.values, absent = {NULL, 0, GR_NO_TYPE};
    /* Booleans are never read in place, so their rows follow each other. */
    if (results->fault != GR_NO_VALUE &&
        memchr(values[results->fault].data, 1, (size_t)window->rows * (size_t)window->columns)) {
        w->events |= GR_FAULTED;
    }
    return (gr_strip){.x = values[results->x],
                      .y = results->y == GR_NO_VALUE ? absent : values[results->y],
                      .visible =
                          results->visible == GR_NO_VALUE ? absent : values[results->visible],
                      .labels = results->label == GR_NO_VALUE ? NULL : values[results->label].data,
                      .rows = window->rows,
                      .first = window->first,
                      .hop = 1};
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
static gr_window window_along(const gr_plan *plan, i64 output, i64 position, i64 most)
{
    const int inner = plan->dims - 1;
    const i64 extent = plan->extents[inner];
    gr_window window;
    window.row_axis = inner - 1;
    window.column_axis = inner;
    window.rows = 1;
    window.dense = true;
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
        w->events |= w->targets->loops->emit(state, strip, &w->plan->rule, out,
                                             operand->strides[window->row_axis]);
        return;
    }
    u64 results[GR_TILE];
    const int size = gr_size(operand->type);
    w->events |= w->targets->loops->emit(state, strip, &w->plan->rule, (char *)results, size);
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
        w->events |= w->targets->loops->emit(state, &part, &w->plan->rule, out,
                                             strides[window->column_axis]);
    }
}

static bool proceeds(walker *w, i64 elements)
{
    w->unpolled += elements;
    if (w->unpolled < POLLED_ELEMENTS) return true;
    const i64 batch = w->unpolled;
    w->unpolled = 0;
    return gr_proceed(batch, w->counts);
}

static bool folds_along(const walker *w, const target *t, i64 length)
{
    const bool scatters = w->plan->program.results.label != GR_NO_VALUE;
    return !w->emits && !scatters && t->fold && length >= LONG_ROW;
}

/* Of a tile of one column. A first loop, which vectorises, finds that there is usually none. */
static bool has_visible_stray(const gr_plan *plan, const gr_strip *flat)
{
    const u64 last = gr_last_label(plan);
    const u64 below = gr_value_type(&plan->program, plan->program.results.label) == GR_I64;
    u64 signs = 0;
    for (int i = 0; i < flat->rows; i++)
        signs |= (flat->labels[i] + below) | (last - (flat->labels[i] + below));
    for (int i = 0; signs >> 63 && last != ~0ULL && i < flat->rows; i++) {
        const u8 *visible = gr_plane_at(flat->visible, i, 0);
        if (flat->labels[i] + below > last && (!visible || *visible)) return true;
    }
    return false;
}

/* Starts a tile's reads of a large table all at once, where adding would wait for each in turn. */
static void fetch_states(const char *states, size_t size, u64 groups, const gr_strip *flat)
{
    for (int i = 0; groups * size > CACHED_TABLE_BYTES && i < flat->rows; i++) {
        const char *state = states + (flat->labels[i] < groups ? flat->labels[i] * size : 0);
        __builtin_prefetch(state, 1, 2);
        __builtin_prefetch(state + size - 1, 1, 2);
    }
}

static void visit_stretch(walker *w, target *t, void *state, const gr_window *window, bool folds)
{
    const gr_rule *rule = &t->plan->rule;
    const int count = window->rows * window->columns;
    const gr_strip tile = tile_of(w, t, window);
    const bool exactly =
        gr_states[t->kind].folds_exactly && !tile.labels && count >= EXACT_ROWS * GR_LANES;
    const int folded = folds || exactly ? count / GR_LANES : 0;
    const gr_strip wide = refolded(&tile, GR_LANES, folded), flat = refolded(&tile, 1, count);
    if (folded && folds) t->fold(t->lanes, &wide, rule);
    if (exactly) w->isa->fold_exact(t->kind, state, 0, &wide, rule);
    if (w->emits) {
        emit_rows(w, state, window, &flat);
    } else if (tile.labels) {
        if (has_visible_stray(w->plan, &flat)) w->events |= GR_FAULTED;
        fetch_states(state, t->state_size, (u64)w->plan->groups, &flat);
        t->loops->scatter(state, (u64)w->plan->groups, &flat, rule);
    } else if (count > folded * GR_LANES) {
        const gr_strip rest = gr_strip_from(&flat, folded * GR_LANES, 0, count - folded * GR_LANES);
        t->loops->add(state, &rest, rule);
    }
}

/* `entry` is the output's place in the tables of states. Returns whether to go on. */
static bool walk_along(walker *w, i64 entry, i64 output, i64 first, i64 length)
{
    target *const end = w->targets + w->target_count;
    for (target *t = w->targets; t < end; t++) {
        if (folds_along(w, t, length)) t->loops->init(t->lanes, GR_LANES);
    }
    for (i64 position = first; position < first + length;) {
        const i64 most = gr_min(first + length - position, w->machine.tile);
        const gr_window window = window_along(w->plan, output, position, most);
        w->isa->evaluate(w->plan, &window, &w->machine);
        for (target *t = w->targets; t < end; t++)
            visit_stretch(w, t, t->states + entry * t->state_size, &window,
                          folds_along(w, t, length));
        position += (i64)window.rows * window.columns;
        if (!proceeds(w, (i64)window.rows * window.columns)) return false;
    }
    for (target *t = w->targets; t < end; t++) {
        for (int k = 0; folds_along(w, t, length) && k < GR_LANES; k++) {
            t->loops->merge(t->states + entry * t->state_size, (char *)t->lanes + k * t->state_size,
                            &t->plan->rule);
        }
    }
    return true;
}

static void visit_columns(walker *w, const target *t, i64 entry, const gr_window *window)
{
    const gr_rule *rule = &t->plan->rule;
    const gr_strip tile = tile_of(w, t, window);
    for (int column = 0; column < window->columns;) {
        const gr_strip part = gr_strip_from(&tile, 0, column, window->rows);
        char *state = t->states + (entry + column) * t->state_size;
        const bool exactly = gr_states[t->kind].folds_exactly && window->rows >= EXACT_ROWS;
        const bool folds =
            !w->emits && (t->fold || exactly) && column + GR_LANES <= window->columns;
        if (folds && exactly) {
            w->isa->fold_exact(t->kind, state, t->state_size, &part, rule);
        } else if (folds) {
            t->fold(state, &part, rule);
        } else if (w->emits) {
            emit_column(w, state, window, &part, column);
        } else {
            t->loops->add(state, &part, rule);
        }
        column += folds ? GR_LANES : 1;
    }
}

static void walk_across(walker *w, gr_piece piece)
{
    const gr_plan *plan = w->plan;
    gr_window window = {.row_axis = plan->dims - 1, .column_axis = plan->kept_dims - 1};
    const i64 end = piece.first + piece.length, tile_rows = w->machine.tile / GR_LANES;
    const i64 most_rows = gr_plan_has_columns(plan) ? gr_min(ACROSS_ROWS, tile_rows) : tile_rows;
    for (i64 position = piece.first; position < end; position += window.rows) {
        const i64 rows = gr_min(end - position, room(position, plan->extents[window.row_axis]));
        window.rows = (int)gr_min(rows, most_rows);
        const i64 most_columns = tile_rows / window.rows * GR_LANES;
        for (i64 done = 0; done < piece.outputs; done += window.columns) {
            const i64 output = piece.first_output + done;
            const i64 columns =
                gr_min(piece.outputs - done, room(output, plan->extents[window.column_axis]));
            window.columns = (int)gr_min(columns, most_columns);
            locate(plan, output, position, &window);
            w->isa->evaluate(plan, &window, &w->machine);
            for (int k = 0; k < w->target_count; k++)
                visit_columns(w, &w->targets[k], done, &window);
        }
        if (!proceeds(w, window.rows * piece.outputs)) return;
    }
}

static void walk_each(walker *w, gr_piece piece)
{
    const bool interleaved = piece.outputs > 1 && gr_plan_has_columns(w->plan);
    const i64 block = interleaved ? INTERLEAVED_BLOCK : piece.length;
    for (i64 done = 0; done < piece.length; done += block) {
        const i64 length = gr_min(block, piece.length - done);
        for (i64 i = 0; i < piece.outputs; i++) {
            if (!walk_along(w, i, piece.first_output + i, piece.first + done, length)) return;
        }
    }
}

static u32 walk(const gr_plan *plan, gr_state_kind kind, gr_piece piece, char *const *tables,
                bool emits)
{
    walker w;
    w.plan = plan;
    w.isa = gr_cpu_isa();
    w.emits = emits;
    w.counts = kind == plan->state && (emits || plan->mode == GR_REDUCE);
    w.unpolled = 0;
    w.events = 0;
    w.target_count = gr_reduction_count(plan);
    for (int k = 0; k < w.target_count; k++) {
        target *t = &w.targets[k];
        t->plan = gr_reduction_at(plan, k);
        t->kind = gr_state_at(plan, kind, k);
        t->loops = &w.isa->states[t->kind];
        t->fold = w.isa->folds[t->kind];
        t->states = tables[k];
        t->state_size = gr_state_size(t->kind);
    }
    gr_machine_init(&w.machine, plan);
    if (piece.outputs > 1 && walks_across(plan)) {
        walk_across(&w, piece);
    } else {
        walk_each(&w, piece);
    }
    if (plan->outputs * gr_min(plan->length, POLLED_ELEMENTS) >= POLLED_ELEMENTS)
        (void)gr_proceed(w.unpolled, w.counts);
    return w.events;
}

u32 gr_cpu_accumulate(const gr_plan *plan, gr_state_kind kind, gr_piece piece, char *const *tables)
{
    return walk(plan, kind, piece, tables, false);
}

u32 gr_cpu_visit_labels(const gr_plan *plan, gr_label_visitor *visit, void *context)
{
    walker w;
    w.events = 0;
    w.targets->plan = plan;
    gr_machine_init(&w.machine, plan);
    for (i64 position = 0, count = 0; position < plan->length && gr_proceed(count, false);
         position += count) {
        const i64 most = gr_min(plan->length - position, w.machine.tile);
        const gr_window window = window_along(plan, 0, position, most);
        count = (i64)window.rows * window.columns;
        gr_cpu_isa()->evaluate(plan, &window, &w.machine);
        visit(context, tile_of(&w, w.targets, &window).labels, position, (int)count);
    }
    return w.events;
}

u32 gr_cpu_emit(const gr_plan *plan, gr_state_kind kind, gr_piece piece, char *states)
{
    return walk(plan, kind, piece, &states, true);
}
