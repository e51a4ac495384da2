#include "cuda/tallying.h"

#include "cuda/run.h"
#include "cuda/turn.h"
#include "settings.h"

enum {
    TALLY_BYTES = GR_TALLY_WORDS * 8,
    /* Three blocks of this size fit a recent multiprocessor, and one a T4's. */
    MOST_SHARED_BYTES = 64 << 10,
    /* With a copy of the table for each lane, a warp's atomics never collide. */
    MOST_COPIES = 32,
    WIDEST_DIGIT = 50
};

static bool find_largest(const gr_plan *plan, gr_gpu *gpu, double *largest, gr_error *error)
{
    gr_plan search = *plan;
    gr_program *program = &search.program;
    const gr_dtype type = gr_value_type(program, program->results.x);
    program->results.x = gr_program_apply(program, GR_OP_absolute, program->results.x, 0);
    program->results.fault = GR_NO_VALUE;
    search.state = GR_STATE_extremum;
    search.fallback = GR_NO_STATE;
    search.rule =
        (gr_rule){.finish = GR_EXTREME, .x_type = type, .result_type = GR_F64, .has_initial = true};
    search.operands[GR_INDICES].type = GR_NO_TYPE;
    search.operands[GR_OUT] = (gr_operand){.data = (char *)largest, .type = GR_F64};
    u32 events = 0;
    return gr_cuda_run(&search, gpu, &events, error);
}

/* Returns false for NaN, infinity, and magnitudes whose digits would leave a double's range. */
static bool choose_scale(double largest, i64 elements, gr_tally_scale *scale)
{
    if (largest != 0 && !(largest > 0x1p-800 && largest < 0x1p800)) return false;
    const int width = (int)gr_min(WIDEST_DIGIT, gr_leading_zeros((u64)elements | 1) - 1);
    const int top = largest == 0 ? 0 : ilogb(largest) + 1;
    for (int i = 0; i < GR_TALLY_DIGITS; i++)
        scale->units[i] = gr_power_of_two(top - (i + 1) * width);
    return true;
}

static u32 shared_copies(const gr_gpu *gpu, i64 groups)
{
    i64 bytes = gr_min(MOST_SHARED_BYTES, gpu->limits.shared_per_block);
    if (gr_settings.shared_bytes) bytes = gr_min(bytes, gr_settings.shared_bytes);
    if (groups * TALLY_BYTES > bytes) return 0;
    u32 copies = 1;
    while (copies < MOST_COPIES && 4 * groups * copies * TALLY_BYTES <= bytes) copies *= 2;
    return copies;
}

/* One pass over the elements, for the groups that one table holds. */
static bool tally_groups(gr_turn *turn, gr_labels labels, gr_tally_out out)
{
    gr_gpu *gpu = turn->gpu;
    const size_t bytes = (size_t)labels.count * TALLY_BYTES;
    if (!gr_gpu_reserve(gpu, &gpu->states, bytes, false, turn->error) ||
        !GR_CUDA(gpu->driver, turn->error, cuMemsetD8Async, gpu->states.data, 0, bytes,
                 GR_STREAM)) {
        return false;
    }
    gr_pass *pass = gr_begin_pass(turn, GR_NO_STATE, NULL, 0);
    for (i64 step = 0; step < turn->stager.tiling.steps; step++) {
        if (!gr_pass_open(pass, step, GR_TALLY_KERNEL, turn->error)) return false;
        pass->launch.labels = labels;
        pass->variant.shared_table = labels.copies != 0;
        const size_t slot_bytes = GR_LABEL_SLOTS * (TALLY_BYTES + sizeof(u32));
        pass->geometry.shared_bytes = (u32)(labels.copies ? bytes * labels.copies : slot_bytes);
        if (!gr_pass_launch(pass, GR_TALLY_KERNEL, true, false, turn->error)) return false;
    }
    gr_variant settle;
    gr_variant_init(&settle, GR_SETTLE_KERNEL, GR_NO_STATE);
    const gr_geometry geometry = {.blocks = (u32)gr_divide_up(labels.count, GR_MAX_THREADS),
                                  .threads = GR_MAX_THREADS};
    pass->launch.states = gpu->states.data;
    pass->launch.views[GR_OUT] =
        (gr_view){.data = out.data + (i64)labels.first * out.stride, .kept = {out.stride}};
    return gr_queue_kernel(gpu, &settle, geometry, &pass->launch, turn->error);
}

bool gr_cuda_tally(const gr_plan *plan, gr_tally_out out, gr_gpu *gpu, u32 *events, gr_error *error)
{
    gr_labels labels = {0};
    double largest = 0;
    if (plan->state == GR_STATE_sum && !find_largest(plan, gpu, &largest, error)) return false;
    if (!choose_scale(largest, plan->length, &labels.scale)) {
        *events |= GR_UNCERTAIN;
        return true;
    }
    gr_plan labelled = *plan;
    labelled.fallback = GR_NO_STATE;
    gr_plan_read_labels(&labelled);

    gr_turn turn;
    if (!gr_turn_begin(&turn, &labelled, gpu, error)) return false;
    const i64 most = gr_allowance(&turn.stager.tiling, gr_settings.state_bytes / TALLY_BYTES);
    bool ok = true;
    for (i64 first = 0; ok && first < plan->groups; first += most) {
        labels.first = (u64)first;
        labels.count = (u32)gr_min(most, plan->groups - first);
        labels.copies = shared_copies(gpu, labels.count);
        ok = tally_groups(&turn, labels, out);
    }
    ok = ok && gr_complete(&turn);
    *events |= turn.report.events;
    return gr_turn_end(&turn, ok);
}
