#include "cuda/tallying.h"

#include "cuda/gpu_scope.h"
#include "cuda/pairs.h"
#include "cuda/run.h"
#include "cuda/throttle.h"
#include "cuda/weak_fp64.h"
#include "gather.h"
#include "labels.h"
#include "settings.h"

enum {
    /* With a copy of the table for each lane, a warp's atomics never collide. */
    MOST_COPIES = 32,
    /* A block takes this many elements for each entry that it must clear and empty. */
    ENTRY_ELEMENTS = 4,
    /* Groups that one table cannot hold take further passes. A sort costs about this many. */
    MOST_PASSES = 4,
    /* The driver keeps this much of a multiprocessor's shared memory for each block. */
    RESERVED_SHARED_BYTES = 1024,
    BATCH_BYTES = 64,
    /* Each wave of buckets fetches most of the input's sectors. Only large tallies, which otherwise
     * take several atomics an element, repay more than one. */
    MOST_LARGE_WAVES = 3,
    /* Labels repay a partition from so many times gr_settings.task_elements on. */
    PARTITIONED_TASKS = 64,
    /* Likewise, a further step. */
    ODD_END_TASKS = 512
};

static const gr_tally_kind kinds[GR_STATE_KINDS] = {
    [GR_STATE_wrap] = gr_wrap_tally,         [GR_STATE_extremum] = gr_extremum_tally,
    [GR_STATE_sum] = gr_sum_tally,           [GR_STATE_dot] = gr_dot_tally,
    [GR_STATE_weighted] = gr_weighted_tally, [GR_STATE_moments] = gr_moments_tally};

/* A plan that reads labels as it goes, on its way through a GPU. */
typedef struct {
    gr_plan plan;
    gr_gpu_scope scope;
    gr_tally_shape shape;
    gr_labels labels;
    const gr_sorted *buckets; /* null unless each block takes one */
    i64 groups;
    bool is_progress; /* its elements are the call's own, read for the first time */
} tally;

static gr_tally_shape shape_of(const gr_plan *plan)
{
    return gr_tally_shape_of(kinds[plan->state], plan->rule.x_type);
}

/* The entries that a table may have. Outer digits come on top, as most calls never cache them. */
static i64 most_entries(gr_tally_shape shape)
{
    return gr_settings.state_bytes / (8LL * (shape.words + shape.spill_words));
}

static bool needs_counts(const gr_plan *plan)
{
    return kinds[plan->state] == gr_moments_tally ||
           (kinds[plan->state] == gr_sum_tally &&
            (plan->rule.finish == GR_MEAN || plan->rule.pool));
}

static i64 shared_cap(void)
{
    return gr_settings.shared_bytes ? gr_settings.shared_bytes : GR_I32_MAX;
}

/* The entries that a block's table may have, if it has a multiprocessor to itself. */
static i64 most_shared_entries(const gr_gpu *gpu, gr_tally_shape shape, bool counts)
{
    const i64 halves = gr_min(gpu->limits.shared_per_block, shared_cap()) / 4;
    return (halves - gr_leading_halves(shape) - GR_BUCKET_HALVES) / gr_entry_halves(shape, counts);
}

i64 gr_tally_multiprocessors(const gr_gpu *gpu)
{
    return gr_settings.multiprocessors ? gr_settings.multiprocessors : gpu->limits.multiprocessors;
}

bool gr_can_tally(const gr_plan *grouped, const gr_gpu *gpu)
{
    if (!kinds[grouped->state] || !gr_walks_slices(grouped)) return false;
    const gr_tally_shape shape = shape_of(grouped);
    const u32 slot_halves = GR_LABEL_SLOTS * (gr_entry_halves(shape, true) + 1);
    if (4LL * (gr_leading_halves(shape) + slot_halves) > gpu->limits.shared_per_block) return false;
    /* A pair of doubles seldom holds such a total exactly, as a stored state must. */
    if (grouped->rule.pool && shape.product_digits > 2) return false;
    const i64 together =
        gr_plan_has_columns(grouped) ? grouped->extents[grouped->kept_dims - 1] : 1;
    return together * grouped->groups / MOST_PASSES <= most_entries(shape) ||
           gr_own_labels(&grouped->program) || grouped->length > GR_MOST_GROUPED_POSITIONS;
}

/* Buckets */

/* A bucket's positions may lie anywhere. */
static bool takes_one_step(const gr_plan *grouped, const gr_gpu *gpu)
{
    gr_plan plan;
    gr_tiling tiling;
    (void)gr_plan_over_slices(&plan, grouped);
    for (int i = GR_FIRST_INPUT; i < plan.operand_count; i++) {
        if (gr_is_staged(&plan, i)) return false;
    }
    gr_tiling_init(&tiling, &plan, gr_brief_elements(gpu, &plan, plan.state), 0);
    return tiling.steps == 1;
}

i64 gr_bucket_width(const gr_plan *grouped, const gr_gpu *gpu, gr_sort_kind *kind)
{
    const gr_tally_shape shape = shape_of(grouped);
    const i64 groups = grouped->groups, length = grouped->length;
    if (length / PARTITIONED_TASKS < gr_settings.task_elements || grouped->outputs != groups ||
        length < groups * ENTRY_ELEMENTS || grouped->rule.finish == GR_POSITION ||
        groups <= most_shared_entries(gpu, shape, needs_counts(grouped)))
        return 0;
    /* The largest tally of each kind sets the width, so that one partition serves them all. */
    const bool is_large = shape.product_digits != 0;
    const gr_tally_shape largest =
        gr_tally_shape_of(is_large ? gr_moments_tally : gr_sum_tally, GR_F64);
    const i64 most = gr_min(most_shared_entries(gpu, largest, true), 1 << 16);
    const i64 blocks = gr_tally_multiprocessors(gpu);
    const i64 waves = gr_divide_up(groups, blocks * gr_max(most, 1));
    if (most < 1 || waves > (is_large ? MOST_LARGE_WAVES : 1) || waves * blocks > GR_MOST_BUCKETS ||
        !takes_one_step(grouped, gpu))
        return 0;
    *kind = is_large ? GR_BY_NARROW_BUCKET : GR_BY_WIDE_BUCKET;
    return gr_divide_up(groups, waves * blocks);
}

bool gr_are_buckets_even(const i64 *offsets, i64 buckets)
{
    i64 fullest = 0;
    for (i64 b = 0; b < buckets; b++) fullest = gr_max(fullest, offsets[b + 1] - offsets[b]);
    return fullest && 4 * fullest * buckets <= 5 * offsets[buckets] &&
           fullest <= gr_tally_capacity(gr_tally_shape_of(gr_moments_tally, GR_F64));
}

/* Launch geometry */

/* Tells the kernel if it only counts truths, by leaving out their cast to integers. */
static bool count_truths(gr_variant *variant)
{
    const gr_instruction *x = &variant->program.instructions[variant->reductions[0].results.x];
    if (variant->state != GR_STATE_wrap || variant->reduction_count > 1 ||
        x->opcode != GR_OP_cast || gr_value_type(&variant->program, x->a) != GR_BOOL)
        return false;
    variant->reductions[0].results.x = variant->program.results.x = x->a;
    return true;
}

/* The kernel takes the label as its first reduction's y, and any true y from a second. */
static void choose_variant(const tally *t, gr_variant *variant)
{
    const gr_results results = t->plan.program.results;
    const bool is_light = !t->shape.product_digits;
    variant->state = variant->reductions[0].state = (int)t->plan.state;
    variant->reductions[0].results.y = results.label;
    variant->rows = variant->pairwise = 0;
    variant->own_labels = gr_own_labels(&t->plan.program) != NULL;
    if (results.y != GR_NO_VALUE && kinds[t->plan.state] != gr_extremum_tally &&
        (results.y != results.x || !t->shape.digits)) {
        variant->reductions[1] = variant->reductions[0];
        variant->reductions[1].results.x = results.y;
        variant->reduction_count = 2;
    }
    /* A block has one or all of these blocks' threads, so they must be a power of two. */
    const i64 blocks = is_light && variant->min_blocks > 2 ? 4 : 2;
    variant->min_blocks = (int)gr_min(
        gr_power_below(gr_settings.resident_blocks ? gr_settings.resident_blocks : blocks), 4);
    const bool is_count = count_truths(variant);
    if (t->buckets) {
        variant->permuted = variant->packet = 1;
        variant->packed = 0;
    }
    if (gr_settings.batch_bytes) return;
    if (variant->formula || t->buckets) {
        /* Only a count has the registers, and the short code, for a larger batch. */
        const bool is_brief = is_count && !t->buckets &&
                              t->labels.count <= most_shared_entries(t->scope.gpu, t->shape, false);
        if (!is_brief) variant->batch = (int)gr_min(variant->batch, 4);
        variant->packet = (int)gr_min(variant->packet, variant->batch);
        return;
    }
    i64 bytes = 0;
    for (int i = GR_FIRST_INPUT; i < t->plan.operand_count; i++)
        bytes += variant->types[i] ? gr_max(gr_size((gr_dtype)variant->types[i]), 4) : 0;
    const i64 batch = gr_power_below(gr_min(BATCH_BYTES / gr_max(bytes, 1), GR_BATCH / 2));
    variant->batch = (int)gr_max(gr_max(batch, 4), variant->packet);
}

/* Sets labels.copies, given the bytes of one copy, and returns the bytes of all. */
static i64 copy_table(tally *t, i64 groups, i64 table, i64 room, i64 elements)
{
    const i64 most_copies = kinds[t->plan.state] == gr_extremum_tally ? 1 : MOST_COPIES;
    i64 copies = 1;
    while (copies < most_copies && 2 * copies * table <= room &&
           2 * copies * groups * ENTRY_ELEMENTS <= elements)
        copies *= 2;
    t->labels.copies = (u32)copies;
    return copies * table;
}

/* A block for each bucket of the groups in t->labels, which it sets up for them. */
static gr_geometry give_buckets(tally *t, gr_launcher *launcher)
{
    const gr_sorted *buckets = t->buckets;
    const i64 width = buckets->width, blocks = gr_divide_up(t->labels.count, width);
    const i64 entry = 4LL * gr_entry_halves(t->shape, t->labels.counts);
    const i64 room = most_shared_entries(t->scope.gpu, t->shape, t->labels.counts) * entry;
    /* The gathers in flight need the cache that shared memory would take. */
    const i64 table = copy_table(t, width, width * entry, room / 2, buckets->filed / blocks);
    const i64 threads = (i64)GR_MAX_THREADS * launcher->variant.min_blocks;
    t->labels.width = (u32)width;
    t->labels.places = buckets->places;
    t->labels.bounds = buckets->offsets + t->labels.first / (u64)width;
    t->labels.lead = (u32)gr_min(
        gr_divide_up(gr_settings.bucket_lead * GR_BUCKET_STEPS, t->plan.length), GR_BUCKET_STEPS);
    launcher->launch.ranges.order = buckets->order;
    launcher->launch.length = (u32)buckets->filed;
    return (gr_geometry){.blocks = (u32)blocks,
                         .threads = (u32)threads,
                         .shared_bytes =
                             (u32)(4LL * (gr_leading_halves(t->shape) + GR_BUCKET_HALVES) + table),
                         .splits = (u32)blocks,
                         .lane_bits = 63 - gr_leading_zeros((u64)threads)};
}

/* Sets labels.copies too. Small tables go with several small blocks to a multiprocessor, and a
 * large one with a single block of all their threads. */
static gr_geometry choose_geometry(tally *t, const gr_launcher *launcher)
{
    const gr_limits limits = t->scope.gpu->limits;
    const i64 cap = shared_cap();
    const i64 small_blocks = launcher->variant.min_blocks, groups = t->labels.count;
    const i64 length = launcher->box.length, outputs = launcher->box.outputs;
    const i64 leading = 4LL * gr_leading_halves(t->shape);
    const i64 entry = 4LL * gr_entry_halves(t->shape, t->labels.counts);
    const i64 small_room = limits.shared_per_multiprocessor / small_blocks - RESERVED_SHARED_BYTES;
    const bool is_whole = leading + groups * entry <= gr_min(limits.shared_per_block, cap) &&
                          groups <= gr_max(length / ENTRY_ELEMENTS, GR_LABEL_SLOTS);
    i64 table = is_whole ? groups * entry : GR_LABEL_SLOTS * (entry + 4);
    const bool is_wide = leading + table > small_room;
    const i64 threads = GR_MAX_THREADS * (is_wide ? small_blocks : 1);
    const i64 turn = threads * launcher->variant.batch;

    const i64 waves = gr_settings.waves ? gr_settings.waves : outputs > 1 ? 2 : 1;
    const i64 blocks =
        waves * gr_tally_multiprocessors(t->scope.gpu) * (is_wide ? 1 : small_blocks);
    const i64 fewest = gr_max(turn, is_whole ? groups * ENTRY_ELEMENTS : 0);
    const i64 splits = gr_max(1, gr_min(blocks / outputs, gr_divide_up(length, fewest)));
    const i64 chunk = gr_max(1, gr_divide_up(length, splits * turn)) * turn;

    const i64 room = gr_min(is_wide ? limits.shared_per_block : small_room, cap) - leading;
    t->labels.copies = 0;
    if (is_whole) table = copy_table(t, groups, table, room, chunk);
    const i64 used_splits = gr_max(1, gr_divide_up(length, chunk));
    return (gr_geometry){.blocks = (u32)(outputs * used_splits),
                         .threads = (u32)threads,
                         .shared_bytes = (u32)(leading + table),
                         .splits = (u32)used_splits,
                         .chunk = (u32)chunk,
                         .lane_bits = 63 - gr_leading_zeros((u64)threads)};
}

/* Kernels */

static bool open_step(tally *t, i64 band, i64 step, bool is_progress)
{
    gr_launcher *launcher =
        gr_begin_launcher(&t->scope, is_progress ? t->plan.state : GR_NO_STATE, NULL, 0);
    return gr_launcher_open(launcher, band * t->scope.stager.tiling.steps + step, GR_TALLY_KERNEL,
                            t->scope.error);
}

static bool queue(tally *t, const gr_variant *variant, gr_geometry geometry)
{
    gr_launch *launch = &t->scope.launcher.launch;
    launch->labels = t->labels;
    launch->states = t->scope.gpu->states.data;
    return gr_queue_kernel(t->scope.gpu, variant, geometry, launch, t->scope.error);
}

/* With its outer digits. Where float64 is slow, repeating the arithmetic would cost more. */
static bool overfills_cache(const tally *t)
{
    const i64 words = t->shape.digits + t->shape.outer_digits;
    return 8 * words * t->labels.count > gr_settings.cached_table_bytes &&
           !gr_has_weak_fp64(t->scope.gpu);
}

static bool add_step(tally *t, i64 band, i64 step, bool is_first_round)
{
    gr_launcher *launcher = &t->scope.launcher;
    if (!open_step(t, band, step, t->is_progress && is_first_round && !t->labels.first))
        return false;
    choose_variant(t, &launcher->variant);
    gr_geometry geometry = t->buckets ? give_buckets(t, launcher) : choose_geometry(t, launcher);
    if (!t->buckets)
        gr_tally_by_pairs(&t->plan, &launcher->launch, t->scope.gpu->limits, &launcher->variant,
                          &geometry);
    launcher->variant.shared_table = t->labels.copies != 0;
    /* A table in global memory needs the cache, unless outputs share their labels through it. */
    launcher->variant.reads_once = !t->labels.copies && launcher->box.outputs == 1;
    t->labels.may_sweep_twice = launcher->variant.reads_once && overfills_cache(t);
    launcher->launch.starts = is_first_round;
    return queue(t, &launcher->variant, geometry);
}

/* For the outputs of the step that is open. */
static bool settle(tally *t, bool ends)
{
    gr_launcher *launcher = &t->scope.launcher;
    gr_variant variant;
    gr_variant_init(&variant, GR_SETTLE_KERNEL, t->plan.state);
    variant.exports = t->plan.rule.pool != NULL;
    const i64 blocks = gr_divide_up(launcher->box.outputs * t->labels.count, GR_MAX_THREADS);
    launcher->launch.ends = ends;
    return queue(t, &variant,
                 (gr_geometry){(u32)blocks, GR_MAX_THREADS, .shared_bytes = sizeof(u64)});
}

/* Takes the groups of t->labels, for one band of outputs, from an empty table to their results. */
static bool fill_table(tally *t, i64 band, i64 outputs)
{
    gr_gpu *gpu = t->scope.gpu;
    const i64 steps = t->scope.stager.tiling.steps;
    const i64 words = t->shape.words + t->shape.spill_words + t->shape.outer_digits;
    const size_t bytes = (size_t)(outputs * (t->labels.count * words + 2) + 1) * sizeof(u64);
    bool ok = gr_gpu_reserve(gpu, &gpu->states, bytes, false, t->scope.error) &&
              GR_CUDA(gpu->driver, t->scope.error, cuMemsetD8Async, gpu->states.data, 0, bytes,
                      GR_STREAM);
    for (i64 step = 0; ok && step < steps; step++) {
        const bool folds = t->shape.digits && step < steps - 1;
        ok = add_step(t, band, step, true) && (!folds || settle(t, false));
    }
    for (i64 step = 0; ok && t->plan.rule.finish == GR_POSITION && step < steps; step++)
        ok = add_step(t, band, step, false);
    return ok && settle(t, true);
}

static bool run_bands(tally *t)
{
    const gr_tiling *tiling = &t->scope.stager.tiling;
    const i64 entries = gr_allowance(tiling, most_entries(t->shape));
    const i64 row_bytes = (i64)t->labels.redone_groups * gr_size(t->plan.rule.result_type);
    for (i64 band = 0; band < tiling->bands; band++) {
        gr_box box;
        gr_tiling_box(tiling, band * tiling->steps, &box);
        const i64 most = gr_max(1, entries / box.outputs);
        /* Equal passes make the least of the cache. */
        const i64 each = t->buckets ? t->buckets->width * gr_tally_multiprocessors(t->scope.gpu)
                                    : gr_divide_up(t->groups, gr_divide_up(t->groups, most));
        for (i64 first = 0; first < t->groups; first += each) {
            t->labels.first = (u64)first;
            t->labels.count = (u32)gr_min(each, t->groups - first);
            const bool ok = t->labels.redone ? open_step(t, band, 0, false) && settle(t, true)
                                             : fill_table(t, band, box.outputs);
            if (!ok) return false;
        }
        if (t->labels.redone) t->labels.redone += box.outputs * row_bytes;
    }
    return gr_complete(&t->scope);
}

/* Packets join the runs of sorted labels, which halves the atomics on a table in global memory. So
 * the last few of an odd number of elements are worth a step of their own. */
static bool has_odd_end(const tally *t, const gr_gpu *gpu)
{
    const gr_plan *plan = &t->plan;
    return plan->length % 2 && plan->length / ODD_END_TASKS >= gr_settings.task_elements &&
           plan->outputs == 1 && !plan->scalars && !t->buckets &&
           t->groups > most_shared_entries(gpu, t->shape, t->labels.counts);
}

/* Boxes are cut so that no digit overflows, and so that one table holds all their groups if that
 * cuts no row of columns. If this succeeds, the scope must be ended. */
static bool begin(tally *t, gr_gpu *gpu, gr_error *error)
{
    gr_plan *plan = &t->plan;
    plan->fallback = GR_NO_STATE;
    t->shape = shape_of(plan);
    t->labels.counts = needs_counts(plan);
    if (!gr_gpu_scope_begin(&t->scope, plan, gpu, error)) return false;
    gr_tiling *tiling = &t->scope.stager.tiling;
    const i64 tables = gr_allowance(tiling, most_entries(t->shape) / t->groups);
    const i64 together = gr_plan_has_columns(plan) ? plan->extents[plan->kept_dims - 1] : 1;
    const i64 slices = gr_min(gr_max(tables, together), plan->outputs);
    const i64 capacity = t->buckets ? GR_I64_MAX : gr_tally_capacity(t->shape);
    const i64 most = plan->length > capacity ? capacity
                     : has_odd_end(t, gpu)   ? plan->length - 1
                                             : gr_max(plan->length, 1) * slices;
    gr_tiling_init(tiling, plan, gr_min(most, gr_brief_elements(gpu, plan, plan->state)),
                   tiling->halvings);
    return true;
}

/* Results for the host go to pinned memory, a row for each slice, and from there to `grouped`'s. */
static bool run_for_host(tally *t, const gr_plan *grouped)
{
    gr_gpu *gpu = t->scope.gpu;
    const gr_operand *wanted = &grouped->operands[GR_OUT];
    const int size = gr_size(wanted->type);
    if (!gr_gpu_reserve(gpu, &gpu->results, (size_t)(grouped->outputs * size), true,
                        t->scope.error))
        return false;
    gr_gather gather;
    gather.to = wanted->data;
    gather.from = gpu->results.data;
    gather.size = size;
    gather.swaps_bytes = false;
    gather.dims = 0;
    gr_gather_add_axis(&gather, t->groups, t->labels.stride, size);
    gr_operand *out = &t->plan.operands[GR_OUT];
    i64 stride = t->groups * size;
    for (int d = t->plan.kept_dims - 1; d >= 0; d--) {
        gr_gather_add_axis(&gather, t->plan.extents[d], wanted->strides[d], stride);
        out->strides[d] = stride;
        stride *= t->plan.extents[d];
    }
    out->data = gpu->results.data;
    t->labels.stride = size;
    if (!run_bands(t)) return false;
    if (!(t->scope.report.events & GR_FAULTED)) gr_gather_run(&gather);
    return true;
}

static void prepare(tally *t, const gr_plan *grouped, gr_gpu *gpu)
{
    t->labels = (gr_labels){.last = gr_last_label(grouped)};
    t->labels.stride = gr_plan_over_slices(&t->plan, grouped);
    t->plan.operands[GR_OUT].gpu = gpu;
    t->groups = grouped->groups;
    t->buckets = NULL;
    t->is_progress = true;
}

bool gr_cuda_tally(const gr_plan *grouped, const gr_sorted *buckets, gr_uncertain_groups *uncertain,
                   gr_gpu *gpu, u32 *events, gr_error *error)
{
    tally t;
    prepare(&t, grouped, gpu);
    t.labels.marks = uncertain->numbers;
    t.buckets = buckets;
    if (!begin(&t, gpu, error)) return false;
    /* Otherwise one band's results would be written before another's stray was met. */
    if (t.scope.stager.tiling.bands > 1 && grouped->operands[GR_OUT].gpu) {
        (void)gr_gpu_scope_end(&t.scope, true);
        if (!gr_find_strays(grouped, gr_cuda_run, gpu, events, error)) return false;
        if (*events & GR_FAULTED) return true;
        if (!begin(&t, gpu, error)) return false;
    }
    const bool ok = grouped->operands[GR_OUT].gpu ? run_bands(&t) : run_for_host(&t, grouped);
    *events |= t.scope.report.events;
    uncertain->count = t.scope.report.uncertain[0];
    return gr_gpu_scope_end(&t.scope, ok);
}

bool gr_cuda_mend_tally(const gr_plan *grouped, const gr_uncertain_groups *uncertain,
                        const char *redone, gr_gpu *gpu, gr_error *error)
{
    tally t;
    prepare(&t, grouped, gpu);
    t.labels.numbers = uncertain->numbers;
    t.labels.redone = redone;
    t.labels.redone_groups = (u32)uncertain->count;
    return begin(&t, gpu, error) && gr_gpu_scope_end(&t.scope, run_bands(&t));
}

bool gr_cuda_count_labels(const gr_plan *grouped, const gr_uncertain_groups *only, i64 *counts,
                          gr_gpu *gpu, u32 *events, gr_error *error)
{
    tally t;
    gr_plan_over_labels(&t.plan, grouped, GR_OP_literal);
    t.plan.operands[GR_OUT] = (gr_operand){.data = (char *)counts, .gpu = gpu, .type = GR_I64};
    t.labels = (gr_labels){.last = grouped->mode == GR_REDUCE ? gr_last_label(grouped) : ~0ULL,
                           .stride = sizeof(i64),
                           .numbers = only ? only->numbers : NULL,
                           .numbered = (u32)grouped->groups};
    t.groups = only ? only->count : grouped->groups;
    t.buckets = NULL;
    t.is_progress = false;
    t.labels.despite_faults = true;
    if (!begin(&t, gpu, error)) return false;
    const bool ok = run_bands(&t);
    *events |= t.scope.report.events;
    return gr_gpu_scope_end(&t.scope, ok);
}
