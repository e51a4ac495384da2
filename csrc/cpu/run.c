/* Divides a plan among threads. With many outputs, each task takes a bundle of them from start to
 * finish. With few, the positions are split as well, and the splits' states are merged. */
#include "cpu/run.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include "cpu/direct.h"
#include "cpu/pool.h"
#include "cpu/selection.h"
#include "cpu/walk.h"
#include "cpu/widening.h"
#include "interrupt.h"
#include "settings.h"
#include "threads.h"
#include "weighted_ranks.h"
#include "windows.h"

enum {
    BUNDLE_OUTPUTS = 512,
    TASKS_PER_THREAD = 4,
    /* Holds a bundle's certified states, or one exact state. */
    STACK_STATE_WORDS = BUNDLE_OUTPUTS * 10
};

typedef struct {
    const gr_plan *plan;
    int threads;
    i64 bundle; /* outputs in a task */
    atomic_uint events;
    i64 long_segment;
    atomic_bool has_long_segments, out_of_memory;
} call;

/* Consecutive outputs under one kind of state. Each of the plan's reductions has a table in
 * `states`, whose row s belongs to split s. */
typedef struct {
    call *call;
    gr_state_kind kind;
    i64 first_output, outputs, bundles, splits;
    i64 first, length; /* the positions that they all take */
    char *states;
    atomic_uint events;
} batch;

static void run_outputs(call *c, gr_state_kind kind, i64 first_output, i64 outputs, int threads);

/* One reduction's table in a batch. */
typedef struct {
    const gr_plan *plan;
    const gr_state_loops *loops;
    char *states;
    size_t state_size;
} table;

static table table_of(const batch *b, int k)
{
    const gr_plan *plan = b->call->plan;
    const gr_state_kind kind = gr_state_at(plan, b->kind, k);
    const size_t skipped = (size_t)(b->splits * b->outputs) * gr_states_size(plan, b->kind, k);
    return (table){gr_reduction_at(plan, k), &gr_cpu_isa()->states[kind], b->states + skipped,
                   gr_state_size(kind)};
}

static char *state_at(const batch *b, table t, i64 row, i64 output)
{
    return t.states + (size_t)(row * b->outputs + output - b->first_output) * t.state_size;
}

/* The least work that repays waking a thread. A formula's elements cost more than an array's. */
static i64 task_elements(const gr_plan *plan)
{
    return gr_max(1, gr_settings.task_elements / (1 + plan->program.count / 8));
}

static gr_piece piece_of(const batch *b, i64 split, i64 bundle)
{
    const i64 length = b->length, skipped = bundle * b->call->bundle;
    const i64 chunk = b->splits == 1 ? length : gr_divide_up(length, b->splits);
    const i64 first = gr_min(split * chunk, length);
    return (gr_piece){b->first_output + skipped, gr_min(b->call->bundle, b->outputs - skipped),
                      b->first + first, gr_min(chunk, length - first)};
}

/* A scan's split needs the states before its own, so those are stored one row down. */
static void accumulate_task(void *context, i64 index)
{
    const batch *b = context;
    const i64 split = index / b->bundles, row = split + (b->call->plan->mode == GR_SCAN);
    const gr_piece piece = piece_of(b, split, index % b->bundles);
    char *tables[GR_MOST_JOINED];
    for (int k = 0; k < gr_reduction_count(b->call->plan); k++)
        tables[k] = state_at(b, table_of(b, k), row, piece.first_output);
    const u32 events = gr_cpu_add(b->call->plan, b->kind, piece, tables);
    if (events) b->call->events |= events;
}

static void emit_task(void *context, i64 index)
{
    batch *b = context;
    const i64 split = index / b->bundles, row = b->call->plan->mode == GR_SCAN ? split : 0;
    const gr_piece piece = piece_of(b, split, index % b->bundles);
    const u32 events = gr_cpu_emit(b->call->plan, b->kind, piece,
                                   state_at(b, table_of(b, 0), row, piece.first_output));
    if (events) b->events |= events;
}

/* Leaves running totals in every row for a scan, and otherwise the total in row 0. */
static void merge_splits(const batch *b, table t)
{
    const gr_plan *plan = t.plan;
    for (i64 row = 1; row < b->splits; row++) {
        const i64 to = plan->mode == GR_SCAN ? row : 0,
                  from = plan->mode == GR_SCAN ? row - 1 : row;
        for (i64 output = b->first_output; output < b->first_output + b->outputs; output++) {
            t.loops->merge(state_at(b, t, to, output), state_at(b, t, from, output), &plan->rule);
        }
    }
}

/* NOLINTBEGIN(misc-no-recursion): one level deep, since an exact state is never uncertain. */
static void fall_back(call *c, i64 output, int threads)
{
    const gr_plan *plan = c->plan;
    if (!gr_states[plan->fallback].multiplies) {
        run_outputs(c, plan->fallback, output, 1, threads);
        return;
    }
    gr_piece piece = {output, 1, 0, 0};
    u32 events = 0;
    gr_cpu_find_positions(plan, output, &piece.first, &piece.length);
    if (!gr_cpu_widen_product(plan, piece, &events)) c->out_of_memory = true;
    if (events) c->events |= events;
}

static void finish_outputs(const batch *b, table t, int threads)
{
    const gr_plan *plan = t.plan;
    const int inner = plan->kept_dims - 1, size = gr_size(plan->rule.result_type);
    char *pointers[GR_MOST_OPERANDS];
    pointers[GR_OUT] = NULL;
    u32 events = 0;
    for (i64 i = 0, left = 0; i < b->outputs; i++, left--) {
        const i64 output = b->first_output + i;
        if (left) {
            pointers[GR_OUT] += plan->operands[GR_OUT].strides[inner];
        } else {
            gr_plan_locate(plan, 0, plan->kept_dims, output, pointers);
            left = plan->extents[inner] - output % plan->extents[inner];
        }
        char *state = state_at(b, t, 0, output);
        const gr_outcome outcome = plan->rule.pool ? gr_cpu_export(b->kind, state, &plan->rule)
                                                   : t.loops->finish(state, &plan->rule);
        if (outcome.events & GR_UNCERTAIN && !b->call->plan->joined_count) {
            if (!gr_proceed(0, false)) return;
            fall_back(b->call, output, threads);
        } else {
            gr_store_bits(pointers[GR_OUT], 0, size, outcome.bits);
            events |= outcome.events;
        }
    }
    if (events) b->call->events |= events;
}

static void run_batch(batch *b, int threads)
{
    const gr_plan *plan = b->call->plan;
    const int count = gr_reduction_count(plan);
    if (plan->mode != GR_MAP) {
        const i64 needed = b->splits - (plan->mode == GR_SCAN);
        for (int k = 0; k < count; k++) {
            const table t = table_of(b, k);
            t.loops->init(t.states, b->splits * b->outputs);
        }
        gr_parallel_for(accumulate_task, b, needed * b->bundles, threads);
        for (int k = 0; b->splits > 1 && k < count; k++) merge_splits(b, table_of(b, k));
    }
    if (plan->mode == GR_REDUCE) {
        for (int k = 0; k < count; k++) finish_outputs(b, table_of(b, k), threads);
        return;
    }
    gr_parallel_for(emit_task, b, b->splits * b->bundles, threads);
    const u32 events = b->events;
    if (events && !(events & GR_UNCERTAIN)) b->call->events |= events;
    for (i64 i = 0; events & GR_UNCERTAIN && i < b->outputs && gr_proceed(0, false); i++) {
        fall_back(b->call, b->first_output + i, threads);
    }
}

/* The length of a segment, and its start, clamped in case the offsets have since changed. */
static i64 segment_at(const gr_plan *plan, const char *offset, i64 *first)
{
    const i64 *offsets = (const i64 *)offset;
    *first = gr_max(0, gr_min(offsets[0], plan->length));
    return gr_max(*first, gr_min(offsets[1], plan->length)) - *first;
}

void gr_cpu_find_positions(const gr_plan *plan, i64 output, i64 *first, i64 *length)
{
    *first = 0;
    *length = plan->length;
    if (plan->grouping != GR_SEGMENTS) return;
    char *pointers[GR_MOST_OPERANDS];
    gr_plan_locate(plan, 0, plan->kept_dims, output, pointers);
    *length = segment_at(plan, pointers[GR_OFFSETS], first);
}

static void run_outputs(call *c, gr_state_kind kind, i64 first_output, i64 outputs, int threads)
{
    batch b = {.call = c,
               .kind = kind,

               .first_output = first_output,
               .outputs = outputs,
               .bundles = gr_divide_up(outputs, c->bundle),
               .splits = 1};
    gr_cpu_find_positions(c->plan, first_output, &b.first, &b.length);
    if (threads > 1) {
        const i64 worthwhile = outputs * b.length / task_elements(c->plan);
        b.splits = gr_max(1, gr_min(worthwhile, (i64)threads * TASKS_PER_THREAD) / b.bundles);
    }
    u64 stack[STACK_STATE_WORDS];
    const size_t bytes =
        (size_t)(b.splits * outputs) * gr_states_size(c->plan, kind, gr_reduction_count(c->plan));
    char *heap = bytes > sizeof stack ? malloc(bytes) : NULL;
    b.states = bytes > sizeof stack ? heap : (char *)stack;
    if (b.states) {
        run_batch(&b, threads);
    } else {
        c->out_of_memory = true;
    }
    free(heap);
}
/* NOLINTEND(misc-no-recursion) */

static void redo_output(void *context, i64 output)
{
    call *c = context;
    run_outputs(c, c->plan->state, output, 1, 1);
}

static bool finishes_short_slices(call *c, i64 task)
{
    const i64 first = task * c->bundle, count = gr_min(c->bundle, c->plan->outputs - first);
    u32 events = 0;
    const bool finished =
        gr_cpu_finish_short_slices(c->plan, first, count, &events, redo_output, c);
    if (events) c->events |= events;
    return finished;
}

static void bundle_task(void *context, i64 index)
{
    call *c = context;
    if (finishes_short_slices(c, index)) return;
    const i64 first = index * c->bundle;
    run_outputs(c, c->plan->state, first, gr_min(c->bundle, c->plan->outputs - first), 1);
}

/* Copies a result to outputs along the innermost kept axis, while their segments are empty. Returns
 * how many those were. */
static i64 fill_empty_outputs(const gr_plan *plan, char *const *pointers, i64 most,
                              const char *result)
{
    const int inner = plan->kept_dims - 1, size = gr_size(plan->rule.result_type);
    const i64 step = plan->operands[GR_OFFSETS].strides[inner];
    const i64 stride = plan->operands[GR_OUT].strides[inner];
    i64 count = 0, first = 0;
    while (count < most && !segment_at(plan, pointers[GR_OFFSETS] + count * step, &first)) count++;
    if (plan->mode != GR_REDUCE) return count;
    const u64 bits = gr_load_bits(result, 0, size);
    char *out = pointers[GR_OUT];
    for (i64 i = 0; i < count; i++) gr_store_bits(out + i * stride, 0, size, bits);
    return count;
}

/* Runs those of a task's segments that are long enough to share among the threads, or else the
 * others. Neighbouring outputs with the same segment go together. All empty segments have the same
 * result and events, so only the first is run. */
static void run_segments(call *c, i64 task, bool long_ones)
{
    const gr_plan *plan = c->plan;
    const int inner = plan->kept_dims - 1;
    const i64 end = gr_min((task + 1) * c->bundle, plan->outputs), extent = plan->extents[inner];
    const char *empty_result = NULL;
    for (i64 output = task * c->bundle, count = 0; output < end; output += count) {
        char *pointers[GR_MOST_OPERANDS];
        gr_plan_locate(plan, 0, plan->kept_dims, output, pointers);
        i64 first = 0;
        const i64 length = segment_at(plan, pointers[GR_OFFSETS], &first);
        const i64 in_line = gr_min(end - output, extent - output % extent);
        if (!length && empty_result) {
            count = fill_empty_outputs(plan, pointers, in_line, empty_result);
            continue;
        }
        count = !length || plan->operands[GR_OFFSETS].strides[inner] ? 1 : in_line;
        const bool is_long = count * length > c->long_segment;
        if (is_long == long_ones)
            run_outputs(c, plan->state, output, count, is_long ? c->threads : 1);
        if (is_long) c->has_long_segments = true;
        if (!length) empty_result = pointers[GR_OUT];
    }
}

static void segment_task(void *context, i64 index)
{
    if (!finishes_short_slices(context, index)) run_segments(context, index, false);
}

static void run_tasks(call *c, i64 elements)
{
    const gr_plan *plan = c->plan;
    const i64 tasks = gr_divide_up(plan->outputs, c->bundle),
              enough = (i64)c->threads * TASKS_PER_THREAD;
    if (plan->grouping == GR_SEGMENTS) {
        c->long_segment =
            c->threads == 1 ? GR_I64_MAX : gr_max(elements / enough, gr_settings.task_elements);
        gr_parallel_for(segment_task, c, tasks, c->threads);
        for (i64 task = 0; c->has_long_segments && task < tasks && gr_proceed(c->bundle, false);
             task++)
            run_segments(c, task, true);
    } else if (c->threads == 1 || tasks >= enough) {
        gr_parallel_for(bundle_task, c, tasks, c->threads);
    } else {
        run_outputs(c, plan->state, 0, plan->outputs, c->threads);
    }
}

bool gr_cpu_run(const gr_plan *plan, u32 *events, gr_error *error)
{
    if (plan->grouping == GR_LABELS) return gr_cpu_run_labels(plan, events, error);
    if (plan->mode == GR_MOVE) return gr_run_windows(plan, NULL, events, error);
    if (gr_weighs_ranks(plan)) return gr_find_weighted_ranks(plan, NULL, events, error);
    if (plan->mode == GR_SELECT) return gr_cpu_select(plan, events, error);
    call c = {.plan = plan, .threads = 1, .bundle = BUNDLE_OUTPUTS};
    const i64 length = gr_max(gr_typical_length(plan), 1), task = task_elements(plan);
    if (plan->outputs * length >= 2 * task) {
        c.threads = (int)gr_min(gr_thread_count(), plan->outputs * length / task);
        if (!gr_plan_has_columns(plan)) c.bundle = gr_max(1, gr_min(task / length, BUNDLE_OUTPUTS));
    }
    if (c.threads > 1 && gr_cpu_finish_early(plan)) return true;
    run_tasks(&c, plan->outputs * length);
    *events |= c.events;
    return !c.out_of_memory ||
           gr_fail(error, GR_OUT_OF_MEMORY, "no host memory for partial results");
}
