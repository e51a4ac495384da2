/* Plans over labels. In a reduction, each thread adds its share of a slice to a table of states.
 * Anything else, many columns, a table that would be nearly empty, and the groups that a table
 * cannot certify, have their positions sorted by label, and are reduced as segments. */
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/mman.h>

#include "cpu/direct.h"
#include "cpu/pool.h"
#include "cpu/run.h"
#include "cpu/walk.h"
#include "interrupt.h"
#include "kept_sorts.h"
#include "labels.h"
#include "settings.h"
#include "threads.h"

enum {
    POLLED_LABELS = 1024,
    /* A table pays for every group, and a sort about this much more for each that has elements. */
    SORTED_GROUP_COST = 16,
    FINISHED_GROUPS = 4096,
    SEVERAL_ELEMENTS = 4,
    SLICES_PER_THREAD = 8
};

static bool run_on_cpu(const gr_plan *plan, gr_gpu *gpu, u32 *events, gr_error *error)
{
    return gr_cpu_run(plan, events, error);
}

/* As NumPy does for results, asks for huge pages: faulting in small ones costs more than all else
 * that an empty group needs, and scattered writes would miss the address cache. */
static void *in_huge_pages(void *memory, size_t bytes)
{
#ifdef MADV_HUGEPAGE
    const size_t page = 2 << 20, skipped = -(size_t)memory % page;
    if (memory && bytes >= 2 * page)
        (void)madvise((char *)memory + skipped, (bytes - skipped) / page * page, MADV_HUGEPAGE);
#endif
    return memory;
}

static void *zeros(i64 count, size_t size)
{
    return in_huge_pages(calloc((size_t)count, size), (size_t)count * size);
}

/* Tables */

/* A batch of slices, each with a table for each split of its positions. */
typedef struct {
    gr_plan plan;
    i64 stride; /* of the results, from group to group */
    char *states;
    size_t table_bytes;
    i64 first_slice, splits, chunk;
    i64 parts;          /* of a slice's groups, which tasks finish */
    atomic_uint *marks; /* not zero for a group that is uncertain in any slice */
    atomic_uint events;
} tables;

static void fill_table(void *context, i64 index)
{
    tables *t = context;
    char *table = t->states + (size_t)index * t->table_bytes;
    const i64 first = gr_min(index % t->splits * t->chunk, t->plan.length);
    const gr_piece piece = {t->first_slice + index / t->splits, 1, first,
                            gr_min(t->chunk, t->plan.length - first)};
    gr_cpu_isa()->states[t->plan.state].init(table, t->plan.groups);
    t->events |= gr_cpu_add(&t->plan, t->plan.state, piece, &table);
}

static char *slice_results(const gr_plan *plan, i64 slice)
{
    char *pointers[GR_MOST_OPERANDS];
    gr_plan_locate(plan, 0, plan->kept_dims, slice, pointers);
    return pointers[GR_OUT];
}

static void finish_part(void *context, i64 index)
{
    tables *t = context;
    const gr_plan *plan = &t->plan;
    const gr_state_loops *loops = &gr_cpu_isa()->states[plan->state];
    const i64 slice = index / t->parts, first = index % t->parts * FINISHED_GROUPS;
    char *table = t->states + (size_t)(slice * t->splits) * t->table_bytes;
    char *out = slice_results(plan, t->first_slice + slice);
    const i64 end = gr_min(first + FINISHED_GROUPS, plan->groups);
    const size_t state_size = gr_state_size(plan->state);
    const int size = gr_size(plan->rule.result_type);
    u32 events = 0;
    for (i64 group = first; group < end; group++) {
        char *state = table + (size_t)group * state_size;
        for (i64 i = 1; i < t->splits; i++)
            loops->merge(state, state + (size_t)i * t->table_bytes, &plan->rule);
        const gr_outcome outcome = plan->rule.pool ? gr_cpu_export(plan->state, state, &plan->rule)
                                                   : loops->finish(state, &plan->rule);
        gr_store_bits(out + group * t->stride, 0, size, outcome.bits);
        if (outcome.events & GR_UNCERTAIN) t->marks[group] = 1;
        events |= outcome.events;
    }
    t->events |= events;
    (void)gr_proceed(FINISHED_GROUPS * t->splits, false);
}

/* Tables may take as much memory as a sort would. One is always allowed for groups of several
 * elements, and for a formula's labels, whose positions may be far more than its arrays. */
static i64 affordable_tables(const gr_plan *plan, size_t table_bytes)
{
    const bool is_formula = gr_own_labels(&plan->program);
    const i64 sort_bytes = is_formula ? 0 : gr_min(plan->length, GR_I32_MAX) * (i64)sizeof(u32);
    return gr_max(gr_max(gr_settings.state_bytes, sort_bytes) / (i64)table_bytes,
                  plan->length / (is_formula ? 1 : SEVERAL_ELEMENTS) > plan->groups);
}

/* Returns false, having done nothing, if there is no room for the tables. */
static bool run_with_tables(tables *t)
{
    const gr_plan *plan = &t->plan;
    t->table_bytes = (size_t)plan->groups * gr_state_size(plan->state);
    const i64 affordable = affordable_tables(plan, t->table_bytes);
    const i64 worthwhile =
        plan->outputs * plan->length / gr_max(gr_settings.task_elements, plan->groups);
    const i64 threads = worthwhile > 1 ? gr_min(worthwhile, gr_thread_count()) : 1;
    const i64 slices = gr_min(plan->outputs, gr_min(threads * SLICES_PER_THREAD, affordable));
    if (!slices) return false;
    t->splits = gr_max(1, gr_min(gr_divide_up(threads, slices), affordable / slices));
    t->chunk = gr_divide_up(plan->length, t->splits);
    t->parts = gr_divide_up(plan->groups, FINISHED_GROUPS);
    const size_t bytes = (size_t)(slices * t->splits) * t->table_bytes;
    t->states = in_huge_pages(malloc(bytes), bytes);
    if (!t->states) return false;
    for (t->first_slice = 0; t->first_slice < plan->outputs; t->first_slice += slices) {
        const i64 count = gr_min(slices, plan->outputs - t->first_slice);
        gr_parallel_for(fill_table, t, count * t->splits, (int)threads);
        /* A stopped call may have left tables unset. */
        if (!gr_proceed_now(0) || t->events & GR_FAULTED) break;
        gr_parallel_for(finish_part, t, count * t->parts, (int)threads);
    }
    free(t->states);
    return true;
}

/* Sorting */

typedef struct {
    const gr_plan *plan;
    const u32
        *numbers; /* if not null: for each group, zero to skip it, or else its new one from 1 */
    i64 *cursors; /* if null, the labels are only checked */
    u32 *order;
    bool has_strays;
} filing;

/* Advances the cursor of each position's group, first filing the position there if `order` is
 * given. */
static void file_labels(void *context, const u64 *labels, i64 first, int count)
{
    filing *shared = context;
    const filing f = *shared;
    const u64 groups = (u64)f.plan->groups, last = gr_last_label(f.plan);
    const u64 below = gr_is_signed(f.plan->operands[GR_INDICES].type);
    const i64 length = f.plan->length;
    for (int i = 0; i < count; i++) {
        if (labels[i] >= groups) {
            if (labels[i] + below > last) shared->has_strays = true;
            continue;
        }
        if (!f.cursors || (f.numbers && !f.numbers[labels[i]])) continue;
        const i64 target = f.cursors[f.numbers ? f.numbers[labels[i]] - 1 : labels[i]]++;
        if (f.order && target < length) f.order[target] = (u32)(first + i);
    }
}

/* Adds GR_FAULTED to the events, unless they are null, if a reduction has a visible stray. */
static bool visit_labels(const gr_plan *grouped, filing f, u32 *events, gr_error *error)
{
    gr_plan plan;
    gr_plan_over_labels(&plan, grouped, GR_OP_literal);
    f.plan = &plan;
    const u32 met = gr_cpu_visit_labels(&plan, file_labels, &f);
    if (!events || grouped->mode != GR_REDUCE) return true;
    *events |= met;
    return !f.has_strays || gr_find_strays(grouped, run_on_cpu, NULL, events, error);
}

/* Sorts all of a plan's groups, or so many that have `numbers`. Whatever happens, any memory in
 * `sorted` is the caller's. */
static bool sort_labels(const gr_plan *plan, const u32 *numbers, i64 groups, gr_sorted *sorted,
                        u32 *events, gr_error *error)
{
    if (!gr_check_positions(plan->length, error)) return false;
    i64 *offsets = sorted->offsets = zeros(groups + 2, sizeof *offsets);
    sorted->order = zeros(plan->length + 1, sizeof *sorted->order);
    if (!offsets || !sorted->order) {
        return gr_fail(error, GR_OUT_OF_MEMORY,
                       "no host memory to sort %lld elements into %lld groups", plan->length,
                       groups);
    }
    /* Counted two entries on and summed, entry g + 1 is where group g starts. Filing the group
     * moves it to the group's end. */
    if (!visit_labels(plan, (filing){NULL, numbers, offsets + 2}, numbers ? NULL : events, error))
        return false;
    if (*events) return true;
    for (i64 g = 0, total = 0; g < groups && gr_proceed(POLLED_LABELS, false);) {
        const i64 end = gr_min(g + POLLED_LABELS, groups);
        for (; g < end; g++) {
            total += offsets[g + 2];
            offsets[g + 2] = total;
        }
    }
    return visit_labels(plan, (filing){NULL, numbers, offsets + 1, sorted->order}, NULL, error) &&
           gr_proceed_or_fail(0, error);
}

/* Runs `target`, which is `plan` itself, or has only its groups that have `numbers`. */
static bool run_sorted(const gr_plan *plan, const gr_plan *target, const u32 *numbers, u32 *events,
                       gr_error *error)
{
    gr_sorted sorted = {NULL};
    gr_kept_sort *kept = numbers ? NULL : gr_borrow_sort(plan, GR_BY_GROUP, &sorted);
    u32 met = 0;
    bool ok = sorted.order || sort_labels(plan, numbers, target->groups, &sorted, &met, error);
    const bool is_whole = ok && !met;
    if (is_whole) {
        gr_plan segments = *target;
        gr_plan_use_sorted(&segments, sorted.offsets, sorted.order, NULL);
        ok = gr_cpu_run(&segments, &met, error);
    }
    gr_return_sort(kept, &sorted, is_whole, NULL);
    *events |= met;
    return ok;
}

static bool redo_marked_groups(const gr_plan *plan, const tables *t, u32 *events, gr_error *error)
{
    u32 *numbers = (u32 *)t->marks, count = 0;
    for (i64 g = 0; g < plan->groups; g++) numbers[g] = numbers[g] ? ++count : 0;
    const int size = gr_size(plan->rule.result_type);
    char *redone = malloc((size_t)gr_max(t->plan.outputs * count, 1) * (size_t)size);
    if (!redone) return gr_fail(error, GR_OUT_OF_MEMORY, "no host memory for partial results");
    gr_plan target = *plan;
    gr_plan_redo_groups(&target, count, redone, NULL);
    const bool ok =
        run_sorted(plan, &target, numbers, events, error) && gr_proceed_or_fail(0, error);
    for (i64 slice = 0; ok && slice < t->plan.outputs; slice++) {
        char *out = slice_results(&t->plan, slice);
        for (i64 g = 0; g < plan->groups; g++) {
            if (!numbers[g]) continue;
            gr_store_bits(out + g * t->stride, 0, size,
                          gr_load_bits(redone, slice * count + numbers[g] - 1, size));
        }
    }
    free(redone);
    return ok;
}

bool gr_cpu_run_labels(const gr_plan *plan, u32 *events, gr_error *error)
{
    const bool is_sparse = plan->groups / SORTED_GROUP_COST > plan->length;
    if (is_sparse || !gr_walks_slices(plan)) return run_sorted(plan, plan, NULL, events, error);
    /* Otherwise one batch's results could be written before another's stray was met. */
    u32 met = 0;
    if (plan->outputs > plan->groups && !visit_labels(plan, (filing){NULL}, &met, error))
        return false;
    tables t;
    t.stride = gr_plan_over_slices(&t.plan, plan);
    t.marks = calloc((size_t)plan->groups, sizeof *t.marks);
    t.events = met;
    bool ok = true;
    if (!met && !(t.marks && run_with_tables(&t))) {
        ok = run_sorted(plan, plan, NULL, events, error);
    } else if (t.events & GR_UNCERTAIN && !(t.events & GR_FAULTED)) {
        ok = redo_marked_groups(plan, &t, events, error);
    }
    free(t.marks);
    *events |= t.events & ~(u32)GR_UNCERTAIN;
    return ok;
}
