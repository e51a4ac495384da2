/* The sequence of kernels for each mode, band by band. */
#include "cuda/run.h"

#include "cuda/pace.h"
#include "cuda/turn.h"
#include "settings.h"

/* Takes the current pass's outputs of a band to their results, and completes. */
typedef bool band_runner(gr_turn *turn, i64 band);

static bool launch(gr_turn *turn, gr_kernel_kind kind, bool starts, bool ends)
{
    return gr_pass_launch(&turn->pass, kind, starts, ends, turn->error);
}

static bool open_step(gr_turn *turn, i64 band, i64 step, gr_kernel_kind kind)
{
    return gr_pass_open(&turn->pass, band * turn->stager.tiling.steps + step, kind, turn->error);
}

/* Whether one team has all of each output, and can finish it. */
static bool is_undivided(const gr_turn *turn)
{
    return turn->stager.tiling.steps == 1 && turn->pass.geometry.splits == 1 &&
           !turn->plan->joined_count;
}

/* Queues the kernel that stores the state of each split of a step. */
static bool store_splits(gr_turn *turn)
{
    return gr_pass_reserve_states(&turn->pass, turn->error) &&
           launch(turn, GR_REDUCE_KERNEL, true, false);
}

/* Accumulates and merges a band's steps: to its results if `finishes`, otherwise into row 0. */
static bool accumulate(gr_turn *turn, i64 band, bool finishes)
{
    const i64 steps = turn->stager.tiling.steps;
    for (i64 step = 0; step < steps; step++) {
        if (!open_step(turn, band, step, GR_REDUCE_KERNEL)) return false;
        if (finishes && is_undivided(turn)) return launch(turn, GR_REDUCE_KERNEL, true, true);
        if (!store_splits(turn) ||
            !launch(turn, GR_MERGE_KERNEL, step == 0, finishes && step == steps - 1))
            return false;
    }
    return true;
}

static bool reduce(gr_turn *turn, i64 band)
{
    return accumulate(turn, band, true) && gr_complete(turn);
}

/* Ends a step that wrote a result for each element. */
static bool deliver_step(gr_turn *turn)
{
    if (!gr_complete(turn)) return false;
    gr_unstage(&turn->stager, &turn->pass.box);
    return true;
}

/* The last row of prefixes is the step's total, which the next step expects in row 0. */
static bool carry_total(gr_turn *turn)
{
    const gr_pass *pass = &turn->pass;
    char *states = turn->gpu->states.data;
    const size_t row = pass->launch.outputs.extent * gr_state_size(pass->state);
    return GR_CUDA(turn->gpu->driver, turn->error, cuMemcpyDtoDAsync_v2, states,
                   states + pass->geometry.splits * row, row, GR_STREAM);
}

/* Stops at the first step with an uncertain result. */
static bool scan(gr_turn *turn, i64 band)
{
    const i64 steps = turn->stager.tiling.steps;
    for (i64 step = 0; step < steps && !(turn->report.events & GR_UNCERTAIN); step++) {
        if (!open_step(turn, band, step, GR_SCAN_KERNEL)) return false;
        const bool alone = is_undivided(turn);
        if (!alone && !(store_splits(turn) && launch(turn, GR_PREFIX_KERNEL, step == 0, false)))
            return false;
        if (!launch(turn, GR_SCAN_KERNEL, alone, true) ||
            (step < steps - 1 && !carry_total(turn)) || !deliver_step(turn))
            return false;
    }
    return true;
}

static bool emit(gr_turn *turn, i64 band, gr_kernel_kind kind)
{
    for (i64 step = 0; step < turn->stager.tiling.steps; step++) {
        if (!open_step(turn, band, step, kind) || !launch(turn, kind, false, true) ||
            !deliver_step(turn))
            return false;
    }
    return true;
}

static bool map(gr_turn *turn, i64 band) { return emit(turn, band, GR_MAP_KERNEL); }

static bool normalise(gr_turn *turn, i64 band)
{
    if (!open_step(turn, band, 0, GR_NORMALISE_KERNEL)) return false;
    if (is_undivided(turn))
        return launch(turn, GR_NORMALISE_KERNEL, true, true) && deliver_step(turn);
    return accumulate(turn, band, false) && emit(turn, band, GR_NORMALISE_KERNEL);
}

/* Runs outputs under one kind of state. Segments far longer than the mean are deferred to further
 * rounds, each with a geometry that suits the mean of those left. */
static bool run_rounds(gr_turn *turn, i64 band, gr_state_kind state, const u32 *selection,
                       i64 selected)
{
    static band_runner *const runners[] = {
        [GR_REDUCE] = reduce, [GR_SCAN] = scan, [GR_NORMALISE] = normalise, [GR_MAP] = map};
    gr_report *report = &turn->report;
    gr_pass *pass = gr_begin_pass(turn, state, selection, selected);
    for (i64 round = 1;; round++) {
        report->deferred = 0;
        report->deferred_length = 0;
        if (!runners[turn->plan->mode](turn, band)) return false;
        if (!report->deferred) return true;
        gr_begin_pass(turn, state, pass->launch.ranges.deferred, report->deferred);
        pass->length = gr_divide_up((i64)report->deferred_length, report->deferred);
        pass->round = round;
        pass->listed = report->uncertain[0];
    }
}

/* `k` says which list has the outputs of the turn's plan. */
static bool redo_uncertain_outputs(gr_turn *turn, i64 band, int k)
{
    const gr_state_kind exact = turn->plan->fallback;
    const i64 uncertain = turn->report.uncertain[k], start = k * turn->pass.box.outputs;
    i64 most = gr_min(uncertain, gr_brief_outputs(&turn->stager, exact));
    if (turn->stager.tiling.steps > 1) {
        const i64 states = gr_settings.state_bytes / (2 * (i64)gr_state_size(exact));
        most = gr_min(most, gr_allowance(&turn->stager.tiling, states));
    }
    for (i64 done = 0; done < uncertain; done += most) {
        const u32 *selection = (const u32 *)turn->gpu->uncertain.data + start + done;
        if (!run_rounds(turn, band, exact, selection, gr_min(most, uncertain - done))) return false;
    }
    return true;
}

/* Joined plans walk alike, so any of them can take over the turn and its boxes. */
static __attribute__((noinline)) bool redo_joined_outputs(gr_turn *turn, i64 band, int k)
{
    const gr_plan *joined = turn->plan;
    gr_plan alone = *joined->joined[k];
    alone.joined_count = 0;
    turn->plan = turn->stager.tiling.plan = &alone;
    const bool ok = redo_uncertain_outputs(turn, band, k);
    turn->plan = turn->stager.tiling.plan = joined;
    return ok;
}

static bool run_band(gr_turn *turn, i64 band)
{
    const gr_plan *plan = turn->plan;
    turn->report = (gr_report){0};
    if (!run_rounds(turn, band, plan->state, NULL, 0)) return false;
    if (plan->mode == GR_SCAN && turn->report.events & GR_UNCERTAIN) {
        turn->report.events = 0;
        return run_rounds(turn, band, plan->fallback, NULL, 0);
    }
    for (int k = 0; k < gr_reduction_count(plan); k++) {
        if (!turn->report.uncertain[k]) continue;
        if (!(plan->joined_count ? redo_joined_outputs : redo_uncertain_outputs)(turn, band, k))
            return false;
    }
    if (plan->mode == GR_REDUCE) gr_unstage(&turn->stager, &turn->pass.box);
    return true;
}

void gr_cuda_choose_states(gr_plan *plan)
{
    const gr_rule *rule = &plan->rule;
    /* Only results that stay on the GPU can be mended slice by slice. */
    const bool can_redo =
        plan->mode == GR_REDUCE || (plan->mode == GR_NORMALISE && plan->operands[GR_OUT].gpu);
    if (!can_redo || rule->x_type != GR_F32 || rule->pool) return;
    if (plan->fallback == GR_STATE_exact_sum && !rule->has_initial)
        plan->fallback = GR_STATE_narrow_exact;
    if (plan->state == GR_STATE_expsum && rule->finish != GR_SIGN && rule->result_type != GR_F64) {
        plan->state = GR_STATE_narrow_expsum;
        plan->fallback = GR_STATE_expsum;
    }
}

bool gr_cuda_run(const gr_plan *plan, gr_gpu *gpu, u32 *events, gr_error *error)
{
    if (gr_has_group_axis(plan) && plan->dims - plan->kept_dims > GR_PIECE_DIMS) {
        return gr_fail(
            error, GR_BAD_VALUE,
            "on a GPU, groups can span at most %d axes that do not fuse; make the array contiguous",
            GR_PIECE_DIMS);
    }
    if (plan->grouping == GR_LABELS) return gr_cuda_run_labels(plan, gpu, events, error);
    gr_turn turn;
    if (!gr_turn_begin(&turn, plan, gpu, error)) return false;
    bool ok = true;
    for (i64 band = 0; ok && band < turn.stager.tiling.bands; band++) {
        ok = run_band(&turn, band);
        *events |= turn.report.events & ~(u32)GR_UNCERTAIN;
    }
    return gr_turn_end(&turn, ok);
}
