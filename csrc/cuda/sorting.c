#include "cuda/sorting.h"

#include "cuda/gpu_scope.h"
#include "cuda/run.h"
#include "labels.h"
#include "settings.h"

enum {
    WARP = 32,
    /* A pass of the stable sort. Each warp has two words of shared memory for each digit. */
    MOST_DIGIT_BITS = 10,
    SORTING_THREADS = 128,
    SORTING_WARPS = 24, /* on a multiprocessor */
    /* A warp takes at least this many positions for each digit that it counts. */
    DIGIT_POSITIONS = 4
};

_Static_assert(GR_MOST_BUCKETS < 1 << MOST_DIGIT_BITS, "one pass makes a partition");

/* A scan or a copy of every `step`th number. The results are on the host if they have no GPU. */
static bool run_over_counts(gr_mode mode, i64 *results, gr_gpu *home, i64 *counts, i64 step,
                            i64 length, gr_gpu *gpu, gr_error *error)
{
    const i64 size = sizeof(i64);
    gr_plan plan = {.dims = 2,
                    .kept_dims = 1,
                    .extents = {1, length},
                    .outputs = 1,
                    .length = length,
                    .state = mode == GR_SCAN ? GR_STATE_wrap : GR_NO_STATE,
                    .rule = {.x_type = GR_I64, .result_type = GR_I64}};
    plan.operands[GR_X] = (gr_operand){(char *)counts, gpu, GR_I64, false, {0, step * size}};
    plan.operands[GR_OUT] = (gr_operand){(char *)results, home, GR_I64, false, {0, size}};
    gr_plan_init(&plan, mode, GR_X + 1);
    plan.program.results.x =
        gr_program_append(&plan.program, GR_OP_load, GR_I64, GR_X, GR_NO_VALUE, 0);
    u32 events = 0;
    return gr_cuda_run(&plan, gpu, &events, error);
}

static bool add_up(i64 *totals, i64 *counts, i64 length, gr_gpu *gpu, gr_error *error)
{
    return run_over_counts(GR_SCAN, totals, gpu, counts, 1, length, gpu, error);
}

/* One launch of the scatter kernel over all the positions. */
typedef struct {
    gr_labels labels;
    i64 *cursors;
    u32 *order;        /* if not null, the order in which to read the positions */
    i64 splits, chunk; /* for a pass of the stable sort, and otherwise zero */
    bool only_counts;
} scatter;

static void shape_stable_pass(gr_launcher *launcher, const scatter *s)
{
    launcher->variant.shared_table = launcher->variant.packet = 1;
    launcher->variant.packed = 0;
    launcher->geometry = (gr_geometry){
        .blocks = (u32)gr_divide_up(s->splits, SORTING_THREADS / WARP),
        .threads = SORTING_THREADS,
        .shared_bytes = SORTING_THREADS / WARP * 2 * s->labels.digits * (u32)sizeof(u32),
        .splits = (u32)s->splits,
        .chunk = (u32)s->chunk,
        .lane_bits = 63 - gr_leading_zeros(WARP)};
}

static bool run_scatter(const gr_plan *grouped, const scatter *s, gr_gpu *gpu, gr_error *error)
{
    gr_plan plan;
    gr_plan_over_labels(&plan, grouped, GR_OP_position);
    plan.program.results.fault = GR_NO_VALUE;
    plan.order = s->order;
    if (s->splits) plan.grouping = GR_LABELS; /* which keeps the positions in one box */
    gr_gpu_scope scope;
    if (!gr_gpu_scope_begin(&scope, &plan, gpu, error)) return false;
    gr_launcher *launcher = gr_begin_launcher(&scope, GR_NO_STATE, NULL, 0);
    gr_launch *launch = &launcher->launch;
    bool ok = true;
    for (i64 step = 0; ok && step < scope.stager.tiling.steps; step++) {
        ok = gr_launcher_open(launcher, step, GR_SCATTER_KERNEL, error);
        launch->labels = s->labels;
        launch->ranges = (gr_ranges){.positions = (u32)plan.length, .order = s->order};
        launch->states = s->cursors;
        launch->starts = s->only_counts;
        launcher->geometry.shared_bytes = sizeof(u32) * 2 * GR_LABEL_SLOTS;
        if (s->splits) shape_stable_pass(launcher, s);
        ok = ok && gr_queue_kernel(gpu, &launcher->variant, launcher->geometry, launch, error);
    }
    return gr_gpu_scope_end(&scope, ok && gr_complete(&scope));
}

/* Readies a pass of the stable sort, but for its `cursors`, which take so many words. */
static i64 split_stable_pass(scatter *s, const gr_plan *grouped, const gr_gpu *gpu)
{
    const i64 share = gr_divide_up(grouped->length, gr_tally_multiprocessors(gpu) * SORTING_WARPS);
    s->chunk = gr_divide_up(gr_max(share, (i64)s->labels.digits * DIGIT_POSITIONS), 512) * 512;
    s->splits = gr_divide_up(grouped->length, s->chunk);
    return 2 * s->splits * s->labels.digits + 1;
}

/* Sets where each split starts to file each digit. The first of the cursors must be zero. */
static bool place_digits(const gr_plan *grouped, const scatter *s, gr_gpu *gpu, gr_error *error)
{
    const i64 entries = s->splits * s->labels.digits;
    scatter counting = *s;
    counting.cursors += entries + 1;
    counting.only_counts = true;
    return run_scatter(grouped, &counting, gpu, error) &&
           add_up(s->cursors + 1, counting.cursors, entries, gpu, error);
}

/* A radix sort from the lowest digit up, whose last pass writes `order`. */
static bool sort_stably(const gr_plan *grouped, u32 *order, gr_gpu *gpu, gr_error *error)
{
    const int bits = 64 - gr_leading_zeros((u64)grouped->groups);
    const int passes = (int)gr_divide_up(bits, MOST_DIGIT_BITS);
    scatter s = {.labels = {.count = (u32)grouped->groups,
                            .width = 1,
                            .digits = 1U << gr_divide_up(bits, passes)}};
    const i64 words = split_stable_pass(&s, grouped, gpu);
    const i64 spare_positions = passes > 1 ? grouped->length : 0;
    void *memory = NULL;
    bool ok = gr_gpu_allocate_zeros(
        gpu, (size_t)words * sizeof(i64) + (size_t)spare_positions * sizeof(u32), &memory, error);
    s.cursors = memory;
    for (int pass = 0; ok && pass < passes; pass++) {
        s.labels.filed = (passes - pass) % 2 ? order : (u32 *)(s.cursors + words);
        ok = place_digits(grouped, &s, gpu, error) && run_scatter(grouped, &s, gpu, error);
        s.order = s.labels.filed;
        s.labels.width *= s.labels.digits;
    }
    if (memory) gr_gpu_free(gpu, memory);
    return ok;
}

static bool fill_buckets(const gr_plan *grouped, scatter *s, i64 buckets, gr_sorted *sorted,
                         gr_gpu *gpu, gr_error *error)
{
    i64 offsets[GR_MOST_BUCKETS + 1];
    if (!place_digits(grouped, s, gpu, error) ||
        !run_over_counts(GR_MAP, offsets, NULL, s->cursors, s->splits, buckets + 1, gpu, error))
        return false;
    if (!gr_are_buckets_even(offsets, buckets)) return true;
    const size_t bytes =
        (size_t)(buckets + 1) * sizeof(i64) + (size_t)grouped->length * (sizeof(u32) + sizeof(u16));
    if (!gr_gpu_allocate(gpu, bytes, &sorted->memory, error)) return false;
    sorted->offsets = sorted->memory;
    sorted->order = s->labels.filed = (u32 *)(sorted->offsets + buckets + 1);
    sorted->places = s->labels.places = (u16 *)(sorted->order + grouped->length);
    sorted->width = s->labels.width;
    sorted->filed = offsets[buckets];
    return run_over_counts(GR_MAP, sorted->offsets, gpu, s->cursors, s->splits, buckets + 1, gpu,
                           error) &&
           run_scatter(grouped, s, gpu, error);
}

bool gr_cuda_partition(const gr_plan *grouped, i64 width, gr_sorted *sorted, gr_gpu *gpu,
                       gr_error *error)
{
    /* Positions in no group take a digit of their own. */
    const i64 buckets = gr_divide_up(grouped->groups, width);
    scatter s = {.labels = {.count = (u32)(buckets * width),
                            .width = (u32)width,
                            .digits = (u32)gr_power_above(buckets + 1)}};
    const i64 words = split_stable_pass(&s, grouped, gpu);
    void *memory = NULL;
    bool ok = gr_gpu_allocate_zeros(gpu, (size_t)words * sizeof(i64), &memory, error);
    s.cursors = memory;
    ok = ok && fill_buckets(grouped, &s, buckets, sorted, gpu, error);
    if (memory) gr_gpu_free(gpu, memory);
    return ok;
}

bool gr_cuda_sort(const gr_plan *grouped, const gr_uncertain_groups *only, bool is_stable,
                  gr_sorted *sorted, gr_gpu *gpu, u32 *events, gr_error *error)
{
    const i64 groups = only ? only->count : grouped->groups;
    const size_t bytes =
        (size_t)(2 * groups + 2) * sizeof(i64) + (size_t)grouped->length * sizeof(u32);
    sorted->memory = NULL;
    /* Clearing `order` too keeps it in bounds even if the labels change under the sort. */
    if (!gr_check_positions(grouped->length, error) ||
        !gr_gpu_allocate_zeros(gpu, bytes, &sorted->memory, error))
        return false;
    i64 *counts = sorted->memory, *offsets = sorted->offsets = counts + groups;
    sorted->order = (u32 *)(offsets + groups + 2);
    u32 met = 0;
    if (!gr_cuda_count_labels(grouped, only, counts, gpu, &met, error)) return false;
    if (gr_own_labels(&grouped->program)) {
        *events |= met;
    } else if (met && !only && !gr_find_strays(grouped, gr_cuda_run, gpu, events, error)) {
        return false;
    }
    if (*events & GR_FAULTED || !grouped->length) return true;
    if (is_stable) {
        return add_up(offsets + 1, counts, groups, gpu, error) &&
               sort_stably(grouped, sorted->order, gpu, error);
    }
    /* Summed from two entries on, the counts make entry g + 1 the start of group g, and filing the
     * group moves that to its end. */
    const scatter filing = {.labels = {.count = (u32)groups,
                                       .numbers = only ? only->numbers : NULL,
                                       .numbered = (u32)grouped->groups,
                                       .filed = sorted->order},
                            .cursors = offsets + 1};
    return add_up(offsets + 2, counts, groups, gpu, error) &&
           run_scatter(grouped, &filing, gpu, error);
}
