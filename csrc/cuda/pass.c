#include "cuda/pass.h"

#include <stdint.h>
#include <string.h>

#include "cuda/kernel.h"
#include "settings.h"

static bool writes_every_element(gr_kernel_kind kind) { return kind >= GR_SCAN_KERNEL; }

/* Whether every packet of an operand is contiguous and aligned. */
static bool packs(const gr_launch *launch, int operand, i64 size, i64 packet)
{
    const gr_view *view = &launch->views[operand];
    u64 offsets = (uintptr_t)view->data;
    for (int d = 0; d < launch->kept.dims; d++) {
        if (launch->kept.axes[d].extent > 1) offsets |= (u64)view->kept[d];
    }
    for (int d = 1; d < launch->reduced.dims; d++) offsets |= (u64)view->reduced[d];
    return view->reduced[0] == size && offsets % (u64)(size * packet) == 0;
}

static void choose_packets(gr_variant *variant, const gr_launch *launch)
{
    int widest = 1;
    for (int i = 0; i < GR_OPERANDS; i++) {
        if (variant->types[i] && launch->views[i].reduced[0])
            widest = (int)gr_max(widest, gr_size((gr_dtype)variant->types[i]));
    }
    const int packet = (int)gr_min(GR_PACKET_BYTES / widest, variant->batch);
    const bool divides = launch->reduced.axes[0].extent % (u32)packet == 0;
    for (int i = 0; divides && i < GR_OPERANDS; i++) {
        const gr_dtype type = (gr_dtype)variant->types[i];
        if (type && packs(launch, i, gr_size(type), packet)) variant->packed |= 1 << i;
    }
    /* Packets of an unpacked input would only scatter a warp's reads. */
    if (!(variant->packed & (variant->types[GR_X] ? 1 << GR_X : 1 << GR_INDICES)))
        variant->packed = 0;
    variant->packet = variant->packed ? packet : 1;
}

static void choose_variant(gr_pass *pass, gr_kernel_kind kind, gr_tuning tuning)
{
    const gr_plan *plan = pass->stager->tiling.plan;
    gr_variant *variant = &pass->variant;
    memset(variant, 0, sizeof *variant);
    for (int i = 0; i < GR_INPUTS; i++) variant->types[i] = (int)plan->operands[i].type;
    if (writes_every_element(kind)) variant->types[GR_OUT] = (int)plan->operands[GR_OUT].type;
    variant->kind = (int)kind;
    variant->state = (int)pass->state;
    variant->min_blocks = tuning.resident_blocks;
    variant->batch = tuning.batch;
    variant->nested = pass->launch.reduced.dims > 1;
    variant->program = plan->program;
    variant->permuted = plan->order != NULL;
    variant->packet = 1;
    if (plan->grouping != GR_SEGMENTS) choose_packets(variant, &pass->launch);
}

/* Lists have room for the whole band, so that no later pass moves them. */
static bool attach_lists(gr_pass *pass, gr_error *error)
{
    const gr_plan *plan = pass->stager->tiling.plan;
    gr_gpu *gpu = pass->stager->gpu;
    const size_t bytes = (size_t)pass->box.outputs * sizeof(u32);
    if (plan->mode == GR_REDUCE && plan->fallback) {
        if (!gr_gpu_reserve(gpu, &gpu->uncertain, bytes, false, error)) return false;
        pass->launch.uncertain = (u32 *)gpu->uncertain.data + pass->listed;
    }
    if (plan->grouping != GR_SEGMENTS) return true;
    gr_buffer *deferred = &gpu->deferred[pass->round % 2];
    if (!gr_gpu_reserve(gpu, deferred, bytes, false, error)) return false;
    pass->launch.ranges = (gr_ranges){(u32)plan->length, 0, (u32 *)deferred->data, plan->order};
    return true;
}

bool gr_pass_open(gr_pass *pass, i64 number, gr_kernel_kind kind, gr_error *error)
{
    const gr_plan *plan = pass->stager->tiling.plan;
    gr_gpu *gpu = pass->stager->gpu;
    gr_launch *launch = &pass->launch;
    gr_tiling_box(&pass->stager->tiling, number, &pass->box);
    memset(launch, 0, sizeof *launch);
    if (!gr_stage(pass->stager, &pass->box, launch, error)) return false;
    const i64 outputs = pass->selection ? pass->selected : pass->box.outputs;
    if (!attach_lists(pass, error)) return false;
    launch->outputs = gr_divisor_of(outputs);
    launch->selection = pass->selection;
    launch->report = (gr_report *)gpu->report.data;
    launch->alarm = (u32 *)gpu->alarm.data;
    launch->rule = plan->rule;
    const bool ranged = plan->grouping == GR_SEGMENTS;
    const gr_tuning tuning = gr_tuning_of(plan, pass->state, ranged ? GR_I64_MAX : plan->length);
    choose_variant(pass, kind, tuning);

    const i64 state_bytes = (i64)gr_state_size(pass->state);
    const i64 affordable = gr_settings.state_bytes / gr_max(outputs * state_bytes, 1) - 1;
    const i64 adjacent =
        gr_plan_has_columns(plan) ? gr_min(launch->kept.axes[0].extent, outputs) : 1;
    const gr_work work = {kind,        tuning,
                          outputs,     ranged ? pass->length : pass->box.length,
                          adjacent,    pass->variant.packet,
                          state_bytes, pass->most_splits ? pass->most_splits : affordable,
                          ranged};
    pass->geometry = gr_geometry_of(work, gpu->limits);
    if (ranged) launch->ranges.longest = pass->geometry.splits * pass->geometry.chunk;
    return true;
}

bool gr_pass_reserve_states(gr_pass *pass, gr_error *error)
{
    if (pass->most_splits) return true;
    gr_gpu *gpu = pass->stager->gpu;
    pass->most_splits = pass->geometry.splits;
    const size_t states = (size_t)(pass->most_splits + 1) * pass->launch.outputs.extent;
    return gr_gpu_reserve(gpu, &gpu->states, states * gr_state_size(pass->state), false, error);
}

bool gr_queue_kernel(gr_gpu *gpu, const gr_variant *variant, gr_geometry geometry, gr_launch launch,
                     gr_error *error)
{
    launch.splits = geometry.splits;
    launch.chunk = geometry.chunk;
    launch.lane_bits = geometry.lane_bits;
    launch.columns = geometry.columns;
    void *function = NULL, *arguments[] = {&launch};
    return gr_kernel_get(gpu, variant, &function, error) &&
           GR_CUDA(gpu->driver, error, cuLaunchKernel, function, geometry.blocks, 1, 1,
                   geometry.threads, 1, 1, geometry.shared_bytes, GR_STREAM, arguments, NULL);
}

bool gr_pass_launch(gr_pass *pass, gr_kernel_kind kind, bool starts, bool ends, gr_error *error)
{
    gr_gpu *gpu = pass->stager->gpu;
    gr_launch launch = pass->launch;
    gr_variant variant = pass->variant;
    gr_geometry geometry = pass->geometry;
    if (kind == GR_MERGE_KERNEL || kind == GR_PREFIX_KERNEL) {
        /* The stored states are a table of columns, with a row for each split. */
        const i64 outputs = launch.outputs.extent;
        const gr_work work = {kind,
                              {1, 4, 1, false},
                              outputs,
                              geometry.splits,
                              outputs,
                              1,
                              (i64)gr_state_size(pass->state),
                              1};
        launch.length = geometry.splits;
        geometry = gr_geometry_of(work, gpu->limits);
        variant = (gr_variant){.state = variant.state, .min_blocks = 1};
    } else if (!writes_every_element(kind)) {
        variant.types[GR_OUT] = GR_NO_TYPE;
        variant.packed &= ~(1 << GR_OUT);
    }
    variant.kind = (int)kind;
    launch.starts = starts;
    launch.ends = ends;
    launch.states = gpu->states.data;
    return gr_queue_kernel(gpu, &variant, geometry, launch, error);
}
