/* Runs a program over a window, one instruction at a time. An inner loop's body runs over windows
 * of its own, whose rows are turns and whose columns are some neighbouring elements. */
#include <stdint.h>

#include "cpu/instructions.h"
#include "inner.h"
#include "interrupt.h"
#include "operations.h"
#include "settings.h"

enum {
    /* Shorter rows are best run as one long one, so their values are written out in full. */
    WIDE_ROW = 64,
    /* A constant is written out only this many times for a longer row. */
    CONSTANT_COLUMNS = 128,
    /* The most elements that run a loop together, and room for the states of those. */
    LOOP_COLUMNS = 256,
    LOOP_STATE_WORDS = 16 * LOOP_COLUMNS,
    EXACT_STATE_WORDS = 256
};

typedef struct {
    const gr_instruction_set *set;
    const gr_plan *plan;
    const gr_window *window;
    gr_machine *machine;
    gr_plane *values;
    gr_extent *extents;
    int rows, columns;

    /* In a loop's body: */
    int borrowed;    /* the values before this one are parts of the outer window's */
    int row, column; /* of the first element, in that window */
    i64 first_turn;
} frame;

static void *register_of(const frame *f, int value)
{
    return f->machine->words + (i64)f->machine->registers[value] * f->machine->tile;
}

static gr_extent extent_in(const frame *f, bool by_row, bool by_column)
{
    return (gr_extent){by_row, by_column, by_row ? f->rows : 1, by_column ? f->columns : 1};
}

/* Notes what is about to be written to a value's register, and gives that. */
static void *define(const frame *f, int value, gr_extent extent)
{
    void *to = register_of(f, value);
    const gr_dtype type = gr_value_type(&f->plan->program, value);
    f->extents[value] = extent;
    f->values[value] = (gr_plane){to, extent.rows > 1 ? extent.columns : 0, type};
    return to;
}

/* Makes a value, or each term of a list, hold at least so many rows and columns. */
static void spread(const frame *f, int list, int rows, int columns)
{
    const gr_instruction *all = f->plan->program.instructions;
    for (bool has_more = true; has_more; list = all[list].a) {
        has_more = all[list].opcode == GR_OP_link;
        const int value = has_more ? all[list].b : list;
        gr_extent extent = f->extents[value];
        if (value >= f->borrowed && (extent.rows < rows || extent.columns < columns)) {
            const gr_plane from = f->values[value];
            const bool has_columns = extent.columns > 1 && extent.columns >= columns;
            extent.rows = (int)gr_max(extent.rows, rows);
            extent.columns = (int)gr_max(extent.columns, columns);
            f->set->spread(define(f, value, extent), from, has_columns, extent.rows,
                           extent.columns);
        }
        f->values[list] = f->values[value];
    }
}

static void load(const frame *f, int value, gr_rectangle from, bool may_have_gaps)
{
    const gr_operand *operand = from.operand;
    const gr_extent extent = extent_in(f, from.row_stride != 0, from.column_stride != 0);
    void *to = define(f, value, extent);
    const i64 size = gr_size(operand->type);
    /* Booleans are copied, because any nonzero byte is true. */
    const bool in_place = operand->type == f->values[value].type && operand->type != GR_BOOL &&
                          !operand->swapped && from.column_stride == size &&
                          !(((uintptr_t)from.data | (u64)from.row_stride) & (u64)(size - 1)) &&
                          (extent.rows == 1 || may_have_gaps);
    if (in_place) {
        f->values[value].data = from.data;
        f->values[value].in_place = true;
        f->values[value].pitch = extent.rows > 1 ? from.row_stride >> (size == 8 ? 3 : 2) : 0;
        return;
    }
    from.rows = extent.rows;
    from.columns = extent.columns;
    if (from.columns == 1)
        from = (gr_rectangle){operand, from.data, 0, from.row_stride, 1, from.rows};
    f->set->load(to, &from);
}

static void load_in_order(const frame *f, int value, gr_rectangle from)
{
    char *to = define(f, value, extent_in(f, true, true));
    const char *start = from.data;
    from.rows = 1;
    from.columns = f->columns;
    for (int row = 0; row < f->rows; row++) {
        from.data = start + gr_row_offset(f->plan, f->window, from.operand, row);
        f->set->load(to + (i64)row * f->columns * gr_size(f->values[value].type), &from);
    }
}

static void run_load(const frame *f, int value, const gr_instruction *now)
{
    const gr_window *window = f->window;
    const gr_operand *operand = &f->plan->operands[now->a];
    const i64 displacement = now->b == GR_NO_VALUE ? 0 : (i64)f->plan->scalars[now->b];
    gr_rectangle from = {operand, window->data[now->a] + displacement,
                         operand->strides[window->row_axis], operand->strides[window->column_axis]};
    if (now->opcode == GR_OP_load_turn) {
        from.row_stride = (i64)f->plan->scalars[now->c];
        from.data += gr_row_offset(f->plan, window, operand, f->row) +
                     f->column * from.column_stride + f->first_turn * from.row_stride;
        load(f, value, from, true);
    } else if (window->order) {
        load_in_order(f, value, from);
    } else {
        load(f, value, from, !window->dense);
    }
}

static void write_coordinates(const frame *f, int value, int operand)
{
    const gr_window *window = f->window;
    const gr_operand *walk = &f->plan->operands[operand];
    const i64 start = (i64)((uintptr_t)window->data[operand] - GR_COORDINATE_ORIGIN);
    const i64 stride = walk->strides[window->column_axis];
    const gr_extent extent =
        extent_in(f, window->order || walk->strides[window->row_axis], stride != 0);
    i64 *to = define(f, value, extent);
    for (int row = 0; row < extent.rows; row++) {
        const i64 first = start + gr_row_offset(f->plan, window, walk, row);
        for (int i = 0; i < extent.columns; i++) *to++ = first + i * stride;
    }
}

static void write_positions(const frame *f, int value)
{
    const gr_window *window = f->window;
    const gr_extent extent = extent_in(f, true, window->dense);
    i64 *to = define(f, value, extent);
    for (int row = 0; row < extent.rows; row++) {
        const i64 first =
            window->order ? window->order[row] : window->first + (i64)row * extent.columns;
        for (int i = 0; i < extent.columns; i++) *to++ = first + i;
    }
}

static void write_constant(const frame *f, int value, gr_word word)
{
    void *to = define(f, value, extent_in(f, false, false));
    gr_store_bits(to, 0, gr_size(f->values[value].type), word);
}

/* Runs one long row as several, which all read the same few copies of a constant. That saves
 * writing the rest, and their room in the cache. */
static void compute_with_constant(const frame *f, int value, const gr_instruction *now,
                                  gr_extent extent)
{
    const int count = gr_opcodes[now->opcode].values;
    i64 pitches[3];
    for (int k = 0; k < count; k++) {
        spread(f, gr_argument(now, k), 1, CONSTANT_COLUMNS);
        pitches[k] = f->values[gr_argument(now, k)].pitch;
    }
    for (int k = 0; k < count; k++) {
        const int argument = gr_argument(now, k);
        f->values[argument].pitch = f->extents[argument].varies_by_column ? CONSTANT_COLUMNS : 0;
    }
    f->set->compute(define(f, value, extent), f->plan, now, f->values,
                    extent.columns / CONSTANT_COLUMNS, CONSTANT_COLUMNS);
    for (int k = 0; k < count; k++) f->values[gr_argument(now, k)].pitch = pitches[k];
}

static void compute(const frame *f, int value, const gr_instruction *now)
{
    const int count = gr_opcodes[now->opcode].values;
    bool by_row = false, by_column = false, has_constant = false;
    for (int k = 0; k < count; k++) {
        has_constant |= !f->extents[gr_argument(now, k)].varies_by_column;
        by_row |= f->extents[gr_argument(now, k)].varies_by_row;
        by_column |= f->extents[gr_argument(now, k)].varies_by_column;
    }
    const gr_extent extent = extent_in(f, by_row, by_column);
    if (now->opcode == GR_OP_link) { /* Whatever reads it gives it a plane, by spreading. */
        f->extents[value] = extent;
        return;
    }
    if (has_constant && extent.rows == 1 && extent.columns % CONSTANT_COLUMNS == 0 &&
        !gr_is_total(now->opcode)) {
        compute_with_constant(f, value, now, extent);
        return;
    }
    for (int k = 0; k < count; k++)
        spread(f, gr_argument(now, k), extent.columns < WIDE_ROW ? extent.rows : 1, extent.columns);
    f->set->compute(define(f, value, extent), f->plan, now, f->values, extent.rows, extent.columns);
}

static void run_instruction(const frame *f, int value)
{
    const gr_instruction *now = &f->plan->program.instructions[value];
    if (f->machine->registers[value] == GR_NO_VALUE) return;
    if (now->opcode == GR_OP_load || now->opcode == GR_OP_load_turn) {
        run_load(f, value, now);
    } else if (now->opcode == GR_OP_coordinate) {
        write_coordinates(f, value, now->a);
    } else if (now->opcode == GR_OP_position) {
        write_positions(f, value);
    } else if (now->opcode == GR_OP_scalar) {
        write_constant(f, value, gr_decode(f->plan->scalars[now->a], (gr_dtype)now->type));
    } else if (now->opcode == GR_OP_literal) {
        write_constant(f, value, gr_literal(now->a, (gr_dtype)now->type));
    } else {
        compute(f, value, now);
    }
}

/* An inner loop at work. */
typedef struct {
    gr_inner_loop loop;
    const frame *outer;
    frame body;
    gr_rule rule;
    i64 turns;
    int input_count;
    short inputs[GR_MOST_FORMULA_INSTRUCTIONS]; /* the outer values that it reads */
} looping;

/* Also tells which axes of the outer window the loop's results vary on. */
static gr_extent find_inputs(looping *l)
{
    const frame *outer = l->outer;
    const gr_program *program = &outer->plan->program;
    bool is_read[GR_MOST_FORMULA_INSTRUCTIONS] = {false};
    bool by_row = outer->window->order != NULL, by_column = false;
    l->input_count = 0;
    for (int i = l->loop.last; i >= 0; i--) {
        const gr_instruction *now = &program->instructions[i];
        const bool is_inside = i >= l->loop.first && outer->machine->registers[i] != GR_NO_VALUE;
        if (!is_inside && !is_read[i]) continue;
        if (now->opcode == GR_OP_load_turn) {
            const i64 *strides = outer->plan->operands[now->a].strides;
            by_row |= strides[outer->window->row_axis] != 0;
            by_column |= strides[outer->window->column_axis] != 0;
        }
        for (int k = 0;
             (is_inside || now->opcode == GR_OP_link) && k < gr_opcodes[now->opcode].values; k++)
            is_read[gr_argument(now, k)] = true;
        if (is_inside) continue;
        by_row |= outer->extents[i].varies_by_row;
        by_column |= outer->extents[i].varies_by_column;
        l->inputs[l->input_count++] = (short)i;
    }
    return extent_in(outer, by_row, by_column);
}

/* Points the body at some neighbouring elements of one row of the outer window. */
static void aim_body(looping *l, int row, int column, int columns)
{
    frame *body = &l->body;
    body->row = row;
    body->column = column;
    body->columns = columns;
    for (int k = 0; k < l->input_count; k++) {
        const gr_plane plane = l->outer->values[l->inputs[k]];
        body->values[l->inputs[k]] = (gr_plane){gr_plane_at(plane, row, column), 0, plane.type};
        body->extents[l->inputs[k]] = extent_in(body, false, true);
    }
}

/* Runs the body for as many turns as a tile holds, and gives their terms. */
static gr_strip run_turns(looping *l, i64 first_turn)
{
    frame *body = &l->body;
    const gr_instruction *close = &body->plan->program.instructions[l->loop.last];
    body->first_turn = first_turn;
    body->rows =
        (int)gr_min(l->turns - first_turn, body->machine->tile / gr_max(body->columns, GR_LANES));
    i64 *turns = define(body, l->loop.first, extent_in(body, true, false));
    for (int row = 0; row < body->rows; row++) turns[row] = first_turn + row;
    for (int i = l->loop.first + 1; i < l->loop.last; i++) run_instruction(body, i);
    spread(body, close->a, 1, body->columns);
    spread(body, close->b, 1, body->columns);
    return (gr_strip){.x = body->values[close->a],
                      .y = l->loop.y_type ? body->values[close->b] : (gr_plane){NULL},
                      .rows = body->rows,
                      .first = first_turn,
                      .hop = 1};
}

/* Gives each of the body's columns a state of all its terms. */
static void add_turns(looping *l, gr_state_kind kind, char *states)
{
    const gr_state_loops *loops = &l->body.set->isa->states[kind];
    const int columns = l->body.columns;
    gr_fold *const fold = l->body.set->isa->folds[kind];
    loops->init(states, columns);
    for (i64 turn = 0; turn < l->turns; turn += l->body.rows) {
        const gr_strip strip = run_turns(l, turn);
        for (int column = 0; column < columns;) {
            const bool folds = fold && column + GR_LANES <= columns;
            const gr_strip part = gr_strip_from(&strip, 0, column, strip.rows);
            (folds ? fold : loops->add)(states + column * gr_state_size(kind), &part, &l->rule);
            column += folds ? GR_LANES : 1;
        }
    }
}

static void reduce_columns(looping *l, char *to, int row, int column, int columns)
{
    const gr_inner_kind *kind = l->loop.kind;
    const gr_state_loops *loops = l->body.set->isa->states;
    const gr_dtype type = l->loop.result_type;
    u64 states[LOOP_STATE_WORDS], exact[EXACT_STATE_WORDS];
    aim_body(l, row, column, columns);
    add_turns(l, kind->state, (char *)states);
    for (int k = 0; k < columns; k++) {
        gr_outcome outcome =
            loops[kind->state].finish((char *)states + k * gr_state_size(kind->state), &l->rule);
        if (outcome.events & GR_UNCERTAIN) {
            aim_body(l, row, column + k, 1);
            add_turns(l, kind->fallback, (char *)exact);
            outcome = loops[kind->fallback].finish(exact, &l->rule);
        }
        gr_store_bits(to, k, gr_size(gr_working_type(type)), gr_decode(outcome.bits, type));
    }
}

static __attribute__((noinline)) void run_loop(const frame *outer, gr_inner_loop loop)
{
    const gr_instruction *opening = &outer->plan->program.instructions[loop.first];
    gr_plane values[GR_MOST_FORMULA_INSTRUCTIONS];
    gr_extent extents[GR_MOST_FORMULA_INSTRUCTIONS];
    looping l = {loop,
                 outer,
                 *outer,
                 {.finish = loop.kind->finish,
                  .x_type = loop.x_type,
                  .result_type = loop.result_type,
                  .smallest = loop.kind->smallest,
                  .distrustful = gr_settings.force_fallback,
                  .ddof = gr_f64(outer->plan->scalars[opening->b])},
                 (i64)outer->plan->scalars[opening->a]};
    l.body.values = values;
    l.body.extents = extents;
    l.body.borrowed = loop.first;
    const gr_extent extent = find_inputs(&l);
    for (int k = 0; k < l.input_count; k++) spread(outer, l.inputs[k], 1, extent.columns);
    char *to = define(outer, loop.last, extent);
    const i64 fitting = outer->machine->tile / l.turns / GR_LANES * GR_LANES;
    const int most = (int)gr_min(gr_max(fitting, GR_LANES), LOOP_COLUMNS);
    for (int row = 0; row < extent.rows; row++) {
        for (int column = 0; column < extent.columns; column += most) {
            const int columns = (int)gr_min(most, extent.columns - column);
            reduce_columns(&l, to, row, column, columns);
            to += (i64)columns * gr_size(gr_working_type(loop.result_type));
        }
    }
    /* The walk stops as soon as it next asks. */
    (void)gr_proceed(l.turns * extent.rows * extent.columns, false);
}

void gr_evaluate_with(const gr_instruction_set *set, const gr_plan *plan, const gr_window *window,
                      gr_machine *machine)
{
    const gr_program *program = &plan->program;
    const frame f = {
        set,          plan,           window, machine, machine->values, machine->extents,
        window->rows, window->columns};
    for (int i = 0; i < program->count; i++) {
        if (program->instructions[i].opcode == GR_OP_loop && machine->registers[i] != GR_NO_VALUE) {
            const gr_inner_loop loop = gr_inner_opened_at(program, i);
            run_loop(&f, loop);
            i = loop.last;
        } else {
            run_instruction(&f, i);
        }
    }
    for (int k = 0; k < gr_reduction_count(plan); k++) {
        const int *results = gr_reduction_at(plan, k)->program.results.all;
        for (int i = 0; i < GR_RESULT_COUNT; i++) {
            if (results[i] != GR_NO_VALUE) spread(&f, results[i], f.rows, f.columns);
        }
    }
}
