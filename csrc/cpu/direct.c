#include "cpu/direct.h"

#include "cpu/isa.h"
#include "interrupt.h"
#include "settings.h"
#include "states/extremum.h"
#include "states/wrap.h"

enum {
    /* Fewer elements in a line, or fewer rows or columns, do not repay a stretch. */
    SHORTEST_STRETCH = 48,
    FEWEST_ROWS = 16,
    /* As in a walk, the interrupt never hears of a plan that has fewer. */
    POLLED_ELEMENTS = 4096,
    /* Each stretch in a row that is declined doubles what is walked, up to this many of them. */
    MOST_BACKOFF = 64,
    FIRST_LOOK = 4096
};

static bool proceeds(const gr_plan *plan, i64 elements)
{
    return plan->outputs * gr_min(plan->length, POLLED_ELEMENTS) < POLLED_ELEMENTS ||
           gr_proceed(elements, true);
}

/* The type whose range holds a value in every case. */
static gr_dtype range_of(const gr_program *program, int value)
{
    const gr_instruction *x = &program->instructions[value];
    if (x->opcode == GR_OP_cast && program->instructions[x->a].type == GR_BOOL) return GR_BOOL;
    return x->opcode == GR_OP_load ? (gr_dtype)x->type : gr_working_type((gr_dtype)x->type);
}

/* Whether a state can come to where no later element matters. A later fault always would. */
static bool may_settle(const gr_plan *plan)
{
    const gr_results *results = &plan->program.results;
    if (plan->joined_count || plan->mode != GR_REDUCE || results->label != GR_NO_VALUE ||
        results->fault != GR_NO_VALUE)
        return false;
    if (plan->state == GR_STATE_extremum) return results->y == GR_NO_VALUE;
    return plan->state == GR_STATE_wrap && plan->rule.result_type == GR_BOOL &&
           range_of(&plan->program, results->x) == GR_BOOL &&
           (results->y == GR_NO_VALUE || range_of(&plan->program, results->y) == GR_BOOL);
}

static i64 unbeatable_key(const gr_plan *plan)
{
    const gr_rule *rule = &plan->rule;
    const gr_dtype type = range_of(&plan->program, plan->program.results.x);
    if (gr_is_float(rule->x_type)) return rule->x_type == GR_F32 ? GR_I32_MAX : GR_I64_MAX;
    const u64 least = gr_is_signed(type) ? gr_sign_bit(type) : 0;
    return gr_key(gr_decode(rule->smallest ? least : ~least, type), rule->x_type, 0,
                  gr_key_flip(rule));
}

/* Only for a plan that may settle. */
static bool is_settled(const gr_plan *plan, const void *state)
{
    if (plan->state == GR_STATE_wrap) return ((const gr_wrap *)state)->total != 0;
    return ((const gr_extremum *)state)->key == unbeatable_key(plan);
}

/* A piece on its way through a loop over stretches. */
typedef struct {
    const gr_plan *plan;
    gr_plain plain;
    gr_stretch stretch;
    gr_stretch_loop *loop;
    int axis;   /* along which a stretch runs */
    i64 most;   /* positions in a stretch */
    i64 walked; /* stretches' worth, when the next is declined */
    u32 events;
} reader;

static gr_run run_of(const reader *r, char *const *pointers, int operand)
{
    if (operand == GR_NO_VALUE) return (gr_run){NULL};
    const i64 *strides = r->plan->operands[operand].strides;
    return (gr_run){pointers[operand], strides[r->axis], strides[r->plan->dims - 1]};
}

/* Aims at as many positions as lie in one line. Half a pair gives none. */
static void aim(reader *r, i64 output, i64 position, i64 end)
{
    const gr_plan *plan = r->plan;
    gr_stretch *s = &r->stretch;
    char *pointers[GR_MOST_OPERANDS];
    gr_plan_locate(plan, 0, plan->kept_dims, output, pointers);
    gr_plan_advance(plan, plan->kept_dims, plan->dims, position, pointers);
    const i64 line = plan->extents[r->axis] << s->pairs;
    const i64 left = line - (position < line ? position : position % line);
    s->count = (int)gr_min(gr_min(end - position, left), r->most);
    if (s->pairs) s->count = position % 2 ? 0 : s->count & ~1;
    s->first = position;
    s->x = run_of(r, pointers, r->plain.x);
    s->y = run_of(r, pointers, r->plain.y);
    s->labels = run_of(r, pointers, r->plain.labels);
    const gr_run sign = run_of(r, pointers, r->plain.sign);
    for (int k = 0; sign.data && s->count && k < 2; k++)
        s->negates[k] = sign.data[k * sign.partner] != 0;
}

/* Of one output, or of neighbouring columns. Returns whether to go on. */
static bool read_piece(reader *r, gr_piece piece, char *states)
{
    const gr_plan *plan = r->plan;
    const bool settles = piece.outputs == 1 && may_settle(plan);
    const i64 end = piece.first + piece.length;
    gr_stretch *s = &r->stretch;
    s->columns = (int)piece.outputs;
    s->base = s->weight_base = 0;
    for (; piece.first < end && !(settles && is_settled(plan, states));
         piece.first += piece.length) {
        aim(r, piece.first_output, piece.first, end);
        const bool is_taken = s->count && r->loop(states, s);
        piece.length =
            is_taken ? s->count : gr_min(end - piece.first, gr_max(r->walked * s->count, 1));
        r->walked = is_taken ? 1 : gr_min(2 * r->walked, MOST_BACKOFF);
        if (!is_taken) r->events |= gr_cpu_accumulate(plan, plan->state, piece, &states);
        if (!proceeds(plan, is_taken ? piece.length * piece.outputs : 0)) return false;
    }
    return true;
}

/* Whether the last axis holds the parts of complex factors, and any signs vary only along it. */
static bool multiplies_pairs(const gr_plan *plan, const gr_plain *plain)
{
    const int last = plan->dims - 1;
    return plan->state == GR_STATE_dot && plan->extents[last] == 2 && last > plan->kept_dims &&
           (plain->sign == GR_NO_VALUE || !plan->operands[plain->sign].strides[last - 1]);
}

static bool has_dense_columns(const gr_plan *plan, const gr_plain *plain)
{
    const int kept = plan->kept_dims - 1;
    return plain->x != GR_NO_VALUE && plan->extents[kept] >= GR_LANES &&
           plan->operands[plain->x].strides[kept] == gr_size(plain->type);
}

static bool open_reader(reader *r, const gr_plan *plan, gr_piece piece, gr_direction *direction)
{
    const gr_plain *plain = &r->plain;
    if (piece.length < FEWEST_ROWS || !gr_find_plain(plan, &r->plain)) return false;
    const bool pairs = multiplies_pairs(plan, plain), scatters = plain->labels != GR_NO_VALUE;
    const int size = gr_size(plain->type);
    r->plan = plan;
    r->axis = plan->dims - 1 - pairs;
    r->walked = 1;
    r->events = 0;
    r->stretch = (gr_stretch){.plain = plain, .rule = &plan->rule, .pairs = pairs};
    const bool sums_floats = gr_is_float(plain->type) && plan->state != GR_STATE_wrap &&
                             plan->state != GR_STATE_extremum && plan->state != GR_STATE_range;
    r->most = sums_floats || scatters ? GR_TILE : GR_STRETCH_BYTES / size;
    *direction = scatters ? GR_SCATTERED : GR_ALONG;
    if (scatters) {
        r->stretch.label_type = plan->operands[plain->labels].type;
        r->stretch.groups = plan->groups;
    } else if (piece.outputs > 1 && gr_plan_has_columns(plan)) {
        if (!has_dense_columns(plan, plain) || plan->extents[r->axis] < FEWEST_ROWS) return false;
        *direction = GR_ACROSS;
        r->most = GR_STRETCH_ROWS;
    }
    const i64 line = gr_min(plan->extents[r->axis] << pairs, piece.length);
    if ((*direction != GR_ACROSS && line < SHORTEST_STRETCH) ||
        (plain->sign != GR_NO_VALUE && !pairs) || (scatters && piece.outputs > 1))
        return false;
    r->loop = gr_cpu_isa()->choose_stretch_loop(plain, plan->state, &plan->rule, *direction);
    return r->loop != NULL;
}

/* Walks ever longer parts of one output, until it settles. */
static u32 walk_until_settled(const gr_plan *plan, gr_piece piece, char *state)
{
    const i64 end = piece.first + piece.length;
    u32 events = 0;
    for (i64 most = FIRST_LOOK; piece.first < end && !is_settled(plan, state) && proceeds(plan, 0);
         most = gr_min(2 * most, GR_I32_MAX)) {
        piece.length = gr_min(most, end - piece.first);
        events |= gr_cpu_accumulate(plan, plan->state, piece, &state);
        piece.first += piece.length;
    }
    return events;
}

u32 gr_cpu_add(const gr_plan *plan, gr_state_kind kind, gr_piece piece, char *const *tables)
{
    reader r;
    gr_direction direction = GR_ALONG;
    if (kind != plan->state || !open_reader(&r, plan, piece, &direction)) {
        if (piece.outputs == 1 && piece.length > FIRST_LOOK && may_settle(plan))
            return walk_until_settled(plan, piece, tables[0]);
        return gr_cpu_accumulate(plan, kind, piece, tables);
    }
    const i64 extent = plan->extents[plan->kept_dims - 1];
    gr_piece part = piece;
    for (i64 done = 0; done < piece.outputs; done += part.outputs) {
        part.first_output = piece.first_output + done;
        part.outputs = direction != GR_ACROSS
                           ? 1
                           : gr_min(gr_min(piece.outputs - done, GR_STRETCH_COLUMNS),
                                    extent - part.first_output % extent);
        if (!read_piece(&r, part, tables[0] + (size_t)done * gr_state_size(kind))) break;
    }
    return r.events;
}

bool gr_cpu_finish_early(const gr_plan *plan)
{
    if (plan->outputs != 1 || gr_has_group_axis(plan) || plan->rule.pool || !may_settle(plan))
        return false;
    const gr_state_loops *loops = &gr_cpu_isa()->states[plan->state];
    gr_extremum room;
    char *state = (char *)&room;
    loops->init(state, 1);
    const gr_piece look = {0, 1, 0, gr_min(plan->length, FIRST_LOOK)};
    if (gr_cpu_add(plan, plan->state, look, &state) || !is_settled(plan, state)) return false;
    gr_store_bits(plan->operands[GR_OUT].data, 0, gr_size(plan->rule.result_type),
                  loops->finish(state, &plan->rule).bits);
    return true;
}

/* Returns the events. */
static u32 finish_columns(const gr_plan *plan, const gr_plain *plain, gr_stretch_loop *loop,
                          i64 first, i64 end)
{
    const i64 extent = plan->extents[plan->kept_dims - 1];
    gr_stretch s = {.plain = plain, .rule = &plan->rule, .count = (int)plan->length};
    (void)proceeds(plan, (end - first) * plan->length);
    for (; first < end; first += s.columns) {
        char *pointers[GR_MOST_OPERANDS];
        gr_plan_locate(plan, 0, plan->kept_dims, first, pointers);
        s.x = (gr_run){pointers[plain->x], plan->operands[plain->x].strides[plan->kept_dims]};
        s.columns = (int)gr_min(gr_min(end - first, GR_STRETCH_COLUMNS), extent - first % extent);
        (void)loop(pointers[GR_OUT], &s);
    }
    return s.events;
}

static gr_stretch_loop *loop_for_whole_columns(const gr_plan *plan, const gr_plain *plain)
{
    const i64 stride = plan->operands[GR_OUT].strides[plan->kept_dims - 1];
    if (plan->grouping || plan->dims != plan->kept_dims + 1 || !plan->length ||
        plan->length > GR_STRETCH_ROWS || !has_dense_columns(plan, plain) ||
        stride != gr_size(plan->rule.result_type))
        return NULL;
    return gr_cpu_isa()->choose_stretch_loop(plain, plan->state, &plan->rule, GR_TO_RESULTS);
}

bool gr_cpu_finish_short_slices(const gr_plan *plan, i64 first, i64 count, u32 *events,
                                gr_redo *redo, void *context)
{
    gr_short_rows rows;
    if (count < GR_LANES / 2 || count > GR_MOST_SHORT_ROWS || !gr_find_plain(plan, &rows.plain))
        return false;
    gr_stretch_loop *loop = loop_for_whole_columns(plan, &rows.plain);
    if (loop) {
        *events = finish_columns(plan, &rows.plain, loop, first, first + count);
        return true;
    }
    rows.plan = plan;
    rows.first = first;
    rows.count = (int)count;
    if (!gr_cpu_isa()->finish_short_rows(&rows)) return false;
    for (int i = 0; i < rows.unusual_count; i++) redo(context, first + rows.unusual[i]);
    (void)proceeds(plan, rows.elements);
    return true;
}
