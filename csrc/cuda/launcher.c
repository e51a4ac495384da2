#include "cuda/launcher.h"

#include <stdint.h>
#include <string.h>

#include "cuda/held_softmax.h"
#include "cuda/kernel.h"
#include "cuda/reading.h"
#include "cuda/throttle.h"
#include "cuda/tiled.h"
#include "settings.h"

_Static_assert(sizeof(gr_launch) <= 4096, "a kernel's arguments may take 4 KiB");

/* A finish for one type compiles faster, and no other call shares a formula's kernel. */
static bool knows_output(const gr_variant *variant)
{
    return variant->kind >= GR_ROWS_KERNEL ||
           (variant->formula && variant->kind == GR_REDUCE_KERNEL);
}

static bool has_wide_strides(const gr_launch *launch, int operands)
{
    bool wide = false;
    for (int i = 0; i < operands; i++) {
        for (int d = 0; d < launch->reduced.dims; d++)
            wide |= launch->views[i].reduced[d] != (i32)launch->views[i].reduced[d];
    }
    return wide;
}

static void find_invariant_operands(gr_variant *variant, const gr_plan *plan)
{
    for (int i = GR_FIRST_INPUT; i < plan->operand_count; i++) {
        const gr_operand *operand = &plan->operands[i];
        bool moves_beyond = false;
        for (int d = plan->kept_dims; operand->type && d < plan->dims - 1; d++)
            moves_beyond |= operand->strides[d] != 0;
        if (!operand->type || !operand->strides[plan->dims - 1]) variant->invariant |= 1 << i;
        if (!moves_beyond) variant->invariant_beyond |= 1 << i;
    }
}

static void describe_reductions(gr_variant *variant, const gr_plan *plan)
{
    variant->reduction_count = gr_reduction_count(plan);
    for (int k = 0; k < variant->reduction_count; k++) {
        const gr_plan *one = gr_reduction_at(plan, k);
        gr_variant_reduction *now = &variant->reductions[k];
        now->results = one->program.results;
        now->state = (int)gr_state_at(plan, (gr_state_kind)variant->state, k);
        now->finish = variant->fixes_rule ? (int)one->rule.finish : 0;
        now->smallest = variant->fixes_rule && one->rule.smallest;
    }
    memcpy(&variant->program, &plan->program, gr_program_bytes(&plan->program));
}

static void choose_variant(gr_launcher *launcher, gr_kernel_kind kind, gr_tuning *tuning)
{
    const gr_plan *plan = launcher->stager->tiling.plan;
    gr_variant *variant = &launcher->variant;
    gr_variant_init(variant, kind, launcher->state);
    variant->fixes_rule = plan->scalars || kind == GR_ROWS_KERNEL || kind == GR_NORMALISE_KERNEL;
    variant->kept_axes = kind == GR_ROWS_KERNEL ? launcher->launch.kept.dims : 0;
    describe_reductions(variant, plan);
    variant->operand_count = plan->operand_count;
    variant->scalar_count = plan->scalar_count;
    variant->formula = plan->scalars != NULL;
    variant->trusts_loops = launcher->trusts_loops;
    for (int i = GR_FIRST_INPUT; i < plan->operand_count; i++)
        variant->types[i] = (int)plan->operands[i].type;
    if (variant->formula) find_invariant_operands(variant, plan);
    if (knows_output(variant)) variant->types[GR_OUT] = (int)plan->operands[GR_OUT].type;
    variant->rows = tuning->rows;
    variant->pairwise = tuning->pairwise;
    variant->axes = launcher->launch.reduced.dims;
    variant->permuted = plan->order != NULL;
    variant->padded = plan->grouping == GR_LENGTHS;
    gr_choose_reading(plan, &launcher->launch, variant, tuning);
    variant->wide = has_wide_strides(&launcher->launch, plan->operand_count);
}

/* Lists have room for the whole band, so that no later pass moves them. */
static bool attach_lists(gr_launcher *launcher, gr_error *error)
{
    const gr_plan *plan = launcher->stager->tiling.plan;
    gr_gpu *gpu = launcher->stager->gpu;
    const size_t bytes = (size_t)launcher->box.outputs * sizeof(u32);
    if (plan->mode != GR_SCAN && (plan->fallback || plan->joined_count)) {
        const size_t lists = (size_t)gr_reduction_count(plan);
        if (!gr_gpu_reserve(gpu, &gpu->uncertain, lists * bytes, false, error)) return false;
        launcher->launch.uncertain = (u32 *)gpu->uncertain.data + launcher->listed;
    }
    if (plan->grouping != GR_SEGMENTS) return true;
    gr_buffer *deferred = &gpu->deferred[launcher->round % 2];
    if (!gr_gpu_reserve(gpu, deferred, bytes, false, error)) return false;
    launcher->launch.ranges = (gr_ranges){(u32)plan->length, 0, (u32 *)deferred->data, plan->order};
    return true;
}

static size_t states_size(const gr_launcher *launcher)
{
    const gr_plan *plan = launcher->stager->tiling.plan;
    return gr_states_size(plan, launcher->state, gr_reduction_count(plan));
}

static i64 largest_state(const gr_launcher *launcher)
{
    const gr_plan *plan = launcher->stager->tiling.plan;
    i64 bytes = 0;
    for (int k = 0; k < gr_reduction_count(plan); k++)
        bytes = gr_max(bytes, (i64)gr_state_size(gr_state_at(plan, launcher->state, k)));
    return bytes;
}

bool gr_launcher_open(gr_launcher *launcher, i64 number, gr_kernel_kind kind, gr_error *error)
{
    const gr_plan *plan = launcher->stager->tiling.plan;
    gr_gpu *gpu = launcher->stager->gpu;
    gr_launch *launch = &launcher->launch;
    gr_tiling_box(&launcher->stager->tiling, number, &launcher->box);
    memset(launch, 0, offsetof(gr_launch, views) + (size_t)plan->operand_count * sizeof(gr_view));
    if (plan->scalars)
        memcpy(launch->scalars, plan->scalars, (size_t)plan->scalar_count * sizeof(u64));
    if (!gr_throttle(launcher, kind, error) ||
        !gr_stage(launcher->stager, &launcher->box, launch, error))
        return false;
    const i64 outputs = launcher->selection ? launcher->selected : launcher->box.outputs;
    if (!attach_lists(launcher, error)) return false;
    launch->outputs = gr_divisor_of(outputs);
    launch->selection = launcher->selection;
    launch->report = (gr_report *)gpu->report.data;
    launch->alarm = (u32 *)gpu->alarm.data;
    launch->rule = plan->rule;
    const bool ranged = plan->grouping == GR_SEGMENTS;
    gr_tuning tuning = gr_tuning_of(plan, launcher->state, ranged ? GR_I64_MAX : plan->length);
    if (kind == GR_REDUCE_KERNEL && tuning.rows && !launcher->selection) kind = GR_ROWS_KERNEL;
    choose_variant(launcher, kind, &tuning);
    if (kind == GR_NORMALISE_KERNEL && gr_choose_holding(launcher)) return true;

    const i64 affordable = gr_allowance(&launcher->stager->tiling, gr_settings.state_bytes) /
                               gr_max(outputs * (i64)states_size(launcher), 1) -
                           1;
    const i64 adjacent = gr_plan_has_columns(plan) || tuning.pairwise
                             ? gr_min(launch->kept.axes[0].extent, outputs)
                             : 1;
    const gr_work work = {kind,
                          tuning,
                          outputs,
                          ranged ? launcher->length : launcher->box.length,
                          adjacent,
                          launcher->variant.packet,
                          largest_state(launcher),
                          launcher->most_splits ? launcher->most_splits : affordable,
                          ranged,
                          launcher->variant.formula};
    launcher->geometry = gr_geometry_of(work, gpu->limits);
    gr_choose_tiles(plan, launch, work, gpu->limits, &launcher->variant, &launcher->geometry);
    if (gr_replaces_reduce(launcher->variant.kind)) gr_read_evenly(&launcher->variant);
    if (ranged) launch->ranges.longest = launcher->geometry.splits * launcher->geometry.chunk;
    return true;
}

bool gr_launcher_reserve_states(gr_launcher *launcher, gr_error *error)
{
    if (launcher->most_splits) return true;
    gr_gpu *gpu = launcher->stager->gpu;
    launcher->most_splits = launcher->geometry.splits;
    const size_t states = (size_t)(launcher->most_splits + 1) * launcher->launch.outputs.extent;
    return gr_gpu_reserve(gpu, &gpu->states, states * states_size(launcher), false, error);
}

bool gr_queue_kernel(gr_gpu *gpu, const gr_variant *variant, gr_geometry geometry,
                     const gr_launch *given, gr_error *error)
{
    /* In the kernel's own gr_launch, the scalars follow the views that it declares. */
    gr_launch launch;
    const size_t bytes =
        offsetof(gr_launch, views) + (size_t)variant->operand_count * sizeof(gr_view);
    memcpy(&launch, given, bytes);
    memcpy((char *)&launch + bytes, given->scalars, (size_t)variant->scalar_count * sizeof(u64));
    launch.splits = geometry.splits;
    launch.chunk = geometry.chunk;
    launch.lane_bits = geometry.lane_bits;
    launch.columns = geometry.columns;
    void *function = NULL, *arguments[] = {&launch};
    return gr_kernel_get(gpu, variant, &function, error) &&
           GR_CUDA(gpu->driver, error, cuLaunchKernel, function, geometry.blocks, 1, 1,
                   geometry.threads, 1, 1, geometry.shared_bytes, GR_STREAM, arguments, NULL);
}

static bool finish_alike(const gr_launcher *launcher, int k, int other)
{
    const gr_plan *plan = launcher->stager->tiling.plan;
    /* NOLINTNEXTLINE(*-memory-comparison,cert-*): unequal padding only costs a launch */
    return !memcmp(&plan->joined[k]->rule, &plan->joined[other]->rule, sizeof(gr_rule)) &&
           gr_state_at(plan, launcher->state, k) == gr_state_at(plan, launcher->state, other);
}

/* Aims a merge at joined reduction k, and counts those from there on that it can take together: see
 * kernels/cuda/merge.cu. */
static bool aim_merge(const gr_launcher *launcher, int k, gr_launch *launch, int *count,
                      gr_error *error)
{
    const gr_plan *plan = launcher->stager->tiling.plan;
    gr_view *out = &launch->views[GR_OUT];
    launch->rule = plan->joined[k]->rule;
    launch->reduction = (u8)k;
    launch->uncertain += k * launcher->box.outputs;
    if (!gr_aim_output(launcher->stager, launcher->box.number, k, launch, error)) return false;
    gr_view first = *out;
    for (; k + *count < plan->joined_count && finish_alike(launcher, k, k + *count); ++*count) {
        if (!gr_aim_output(launcher->stager, launcher->box.number, k + *count, launch, error))
            return false;
        const i64 distance = (i64)((uintptr_t)out->data - (uintptr_t)first.data);
        if (*count == 1) first.reduced[0] = distance;
        if (distance != *count * first.reduced[0] ||
            memcmp(out->kept, first.kept, sizeof first.kept) != 0)
            break;
    }
    *out = first;
    return true;
}

/* Merges or prefixes the stored states of reduction k, and of `count` in all. Each has a table of
 * columns, with a row for each split. */
static bool queue_over_states(const gr_launcher *launcher, gr_kernel_kind kind, int k, int *count,
                              gr_error *error)
{
    const gr_plan *plan = launcher->stager->tiling.plan;
    const gr_state_kind state = gr_state_at(plan, launcher->state, k);
    gr_gpu *gpu = launcher->stager->gpu;
    gr_launch launch;
    memcpy(&launch, &launcher->launch,
           offsetof(gr_launch, views) + GR_FIRST_INPUT * sizeof(gr_view));
    launch.length = launcher->geometry.splits;
    launch.states =
        gpu->states.data + launch.table_states * gr_states_size(plan, launcher->state, k);
    *count = 1;
    if (plan->joined_count && !aim_merge(launcher, k, &launch, count, error)) return false;
    const i64 outputs = (i64)launch.outputs.extent * *count;
    const gr_work work = {
        .kind = kind,
        .tuning = {.batch = 1, .resident_blocks = 4, .waves = 1, .merge_cost = GR_MERGES_FAIRLY},
        .outputs = outputs,
        .length = launch.length,
        /* Few outputs are spread over all the multiprocessors, so that each gets many lanes. */
        .adjacent_outputs =
            kind == GR_MERGE_KERNEL ? gr_divide_up(outputs, gpu->limits.multiprocessors) : outputs,
        .packet = 1,
        .state_bytes = (i64)gr_state_size(state),
        .most_splits = 1};
    gr_variant variant;
    gr_variant_init(&variant, kind, state);
    variant.exports = launch.rule.pool != NULL;
    gr_geometry geometry = gr_geometry_of(work, gpu->limits);
    geometry.splits = (u32)*count;
    return gr_queue_kernel(gpu, &variant, geometry, &launch, error);
}

static void settle_variant(const gr_launcher *launcher, gr_kernel_kind kind, gr_variant *variant)
{
    memcpy(variant, &launcher->variant, gr_variant_bytes(&launcher->variant));
    if (!gr_replaces_reduce(variant->kind) && variant->kind != GR_HELD_SOFTMAX_KERNEL)
        variant->kind = launcher->stager->tiling.plan->joined_count ? GR_JOINT_KERNEL : (int)kind;
    variant->exports = launcher->launch.rule.pool != NULL;
    if (!knows_output(variant)) {
        variant->types[GR_OUT] = GR_NO_TYPE;
        variant->packed &= ~(1 << GR_OUT);
    }
}

bool gr_launcher_foresee(const gr_launcher *launcher, gr_kernel_kind kind, gr_error *error)
{
    gr_variant variant;
    settle_variant(launcher, kind, &variant);
    return gr_kernel_foresee(launcher->stager->gpu, &variant, error);
}

bool gr_launcher_queue(gr_launcher *launcher, gr_kernel_kind kind, bool starts, bool ends,
                       gr_error *error)
{
    const gr_plan *plan = launcher->stager->tiling.plan;
    gr_gpu *gpu = launcher->stager->gpu;
    gr_launch *launch = &launcher->launch;
    launch->starts = starts;
    launch->ends = ends;
    launch->states = gpu->states.data;
    launch->table_states = (u64)(launcher->most_splits + 1) * launch->outputs.extent;
    if (kind == GR_MERGE_KERNEL || kind == GR_PREFIX_KERNEL) {
        for (int k = 0, count = 0; k < gr_reduction_count(plan); k += count) {
            if (!queue_over_states(launcher, kind, k, &count, error)) return false;
        }
        return true;
    }
    gr_variant variant;
    settle_variant(launcher, kind, &variant);
    return gr_queue_kernel(gpu, &variant, launcher->geometry, launch, error);
}
