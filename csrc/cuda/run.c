/* The sequence of kernels for each mode, band by band. */
#include "cuda/run.h"

#include "cuda/brackets.h"
#include "cuda/gpu_scope.h"
#include "cuda/scanning.h"
#include "cuda/selection.h"
#include "cuda/throttle.h"
#include "settings.h"
#include "weighted_ranks.h"
#include "windows.h"

typedef bool plan_runner(const gr_plan *plan, gr_gpu *gpu, u32 *events, gr_error *error);

/* Takes the current pass's outputs of a band to their results, and completes. */
typedef bool band_runner(gr_gpu_scope *scope, i64 band);

static bool launch(gr_gpu_scope *scope, gr_kernel_kind kind, bool starts, bool ends)
{
    return gr_launcher_queue(&scope->launcher, kind, starts, ends, scope->error);
}

static bool open_step(gr_gpu_scope *scope, i64 band, i64 step, gr_kernel_kind kind)
{
    return gr_launcher_open(&scope->launcher, band * scope->stager.tiling.steps + step, kind,
                            scope->error);
}

/* Whether one team has all of each output, and can finish it. */
static bool is_undivided(const gr_gpu_scope *scope)
{
    return scope->stager.tiling.steps == 1 && scope->launcher.geometry.splits == 1 &&
           !scope->plan->joined_count;
}

/* Queues the kernel that stores the state of each split of a step. */
static bool store_splits(gr_gpu_scope *scope)
{
    return gr_launcher_reserve_states(&scope->launcher, scope->error) &&
           launch(scope, GR_REDUCE_KERNEL, true, false);
}

/* Accumulates and merges a band's steps: to its results if `finishes`, otherwise into row 0. */
static bool accumulate(gr_gpu_scope *scope, i64 band, bool finishes)
{
    const i64 steps = scope->stager.tiling.steps;
    for (i64 step = 0; step < steps; step++) {
        if (!open_step(scope, band, step, GR_REDUCE_KERNEL)) return false;
        if (finishes && is_undivided(scope)) return launch(scope, GR_REDUCE_KERNEL, true, true);
        if (!store_splits(scope) ||
            !launch(scope, GR_MERGE_KERNEL, step == 0, finishes && step == steps - 1))
            return false;
    }
    return true;
}

static bool reduce(gr_gpu_scope *scope, i64 band)
{
    return accumulate(scope, band, true) && gr_complete(scope);
}

/* Ends a step that wrote a result for each element. */
static bool deliver_step(gr_gpu_scope *scope)
{
    if (!gr_complete(scope)) return false;
    gr_unstage(&scope->stager, &scope->launcher.box);
    return true;
}

static bool emit(gr_gpu_scope *scope, i64 band, gr_kernel_kind kind)
{
    for (i64 step = 0; step < scope->stager.tiling.steps; step++) {
        if (!open_step(scope, band, step, kind) || !launch(scope, kind, false, true) ||
            !deliver_step(scope))
            return false;
    }
    return true;
}

static bool map(gr_gpu_scope *scope, i64 band) { return emit(scope, band, GR_MAP_KERNEL); }

static bool normalise(gr_gpu_scope *scope, i64 band)
{
    if (!open_step(scope, band, 0, GR_NORMALISE_KERNEL)) return false;
    if (is_undivided(scope))
        return launch(scope, GR_NORMALISE_KERNEL, true, true) && deliver_step(scope);
    return accumulate(scope, band, false) && emit(scope, band, GR_NORMALISE_KERNEL);
}

/* Runs outputs under one kind of state. Segments far longer than the mean are deferred to further
 * rounds, each with a geometry that suits the mean of those left. */
static bool run_rounds(gr_gpu_scope *scope, i64 band, gr_state_kind state, const u32 *selection,
                       i64 selected)
{
    static band_runner *const runners[] = {[GR_REDUCE] = reduce,
                                           [GR_SCAN] = gr_cuda_scan,
                                           [GR_NORMALISE] = normalise,
                                           [GR_MAP] = map,
                                           [GR_SELECT] = gr_cuda_select};
    gr_report *report = &scope->report;
    gr_launcher *launcher = gr_begin_launcher(scope, state, selection, selected);
    for (i64 round = 1;; round++) {
        report->deferred = 0;
        report->deferred_length = 0;
        if (!runners[scope->plan->mode](scope, band)) return false;
        if (!report->deferred) return true;
        gr_begin_launcher(scope, state, launcher->launch.ranges.deferred, report->deferred);
        launcher->length = gr_divide_up((i64)report->deferred_length, report->deferred);
        launcher->round = round;
        launcher->listed = report->uncertain[0];
    }
}

/* `k` says which list has the outputs of the scope's plan. */
static bool redo_uncertain_outputs(gr_gpu_scope *scope, i64 band, int k)
{
    const gr_state_kind exact = scope->plan->fallback;
    const i64 uncertain = scope->report.uncertain[k], start = k * scope->launcher.box.outputs;
    i64 most = gr_min(uncertain, gr_brief_outputs(&scope->stager, exact));
    if (scope->stager.tiling.steps > 1) {
        const i64 states = gr_settings.state_bytes / (2 * (i64)gr_state_size(exact));
        most = gr_min(most, gr_allowance(&scope->stager.tiling, states));
    }
    for (i64 done = 0; done < uncertain; done += most) {
        const u32 *selection = (const u32 *)scope->gpu->uncertain.data + start + done;
        if (!run_rounds(scope, band, exact, selection, gr_min(most, uncertain - done)))
            return false;
    }
    return true;
}

/* Joined plans walk alike, so any of them can take over the scope and its boxes. */
static __attribute__((noinline)) bool redo_joined_outputs(gr_gpu_scope *scope, i64 band, int k)
{
    const gr_plan *joined = scope->plan;
    gr_plan alone = *joined->joined[k];
    alone.joined_count = 0;
    scope->plan = scope->stager.tiling.plan = &alone;
    scope->stager.reduction = k;
    const bool ok = redo_uncertain_outputs(scope, band, k);
    scope->stager.reduction = joined->joined_count - 1;
    scope->plan = scope->stager.tiling.plan = joined;
    return ok;
}

/* A contraction's bound fails for sums that cancel, or tie. The plan's own state settles most of
 * those, and lists the others anew. */
static bool redo_contracted_outputs(gr_gpu_scope *scope, i64 band)
{
    gr_gpu *gpu = scope->gpu;
    gr_buffer *list = &gpu->deferred[0];
    const u32 count = scope->report.uncertain[0];
    scope->report.uncertain[0] = 0;
    return gr_gpu_reserve(gpu, list, count * sizeof(u32), false, scope->error) &&
           GR_CUDA(gpu->driver, scope->error, cuMemcpyDtoDAsync_v2, list->data, gpu->uncertain.data,
                   count * sizeof(u32), GR_STREAM) &&
           run_rounds(scope, band, scope->plan->state, (const u32 *)list->data, count);
}

static bool run_band(gr_gpu_scope *scope, i64 band)
{
    const gr_plan *plan = scope->plan;
    scope->report = (gr_report){0};
    if (!run_rounds(scope, band, plan->state, NULL, 0)) return false;
    if (scope->report.uncertain[0] && scope->launcher.variant.kind == GR_CONTRACT_KERNEL &&
        !redo_contracted_outputs(scope, band))
        return false;
    if (plan->mode == GR_SCAN && scope->report.events & GR_UNCERTAIN) {
        scope->report.events = 0;
        return run_rounds(scope, band, plan->fallback, NULL, 0);
    }
    for (int k = 0; k < gr_reduction_count(plan); k++) {
        if (!scope->report.uncertain[k]) continue;
        if (!(plan->joined_count ? redo_joined_outputs : redo_uncertain_outputs)(scope, band, k))
            return false;
    }
    if (gr_collapses(plan->mode)) gr_unstage(&scope->stager, &scope->launcher.box);
    return true;
}

void gr_cuda_choose_states(gr_plan *plan)
{
    const gr_rule *rule = &plan->rule;
    /* Only results that stay on the GPU can be mended slice by slice. */
    const bool can_redo =
        plan->mode == GR_REDUCE || (plan->mode == GR_NORMALISE && plan->operands[GR_OUT].gpu);
    if (!can_redo || rule->x_type != GR_F32 || rule->pool) return;
    const gr_state_kind own = gr_states[plan->state].narrow;
    if (gr_states[plan->state].adds_doubles && gr_states[plan->fallback].narrow &&
        !rule->has_initial)
        plan->fallback = gr_states[plan->fallback].narrow;
    if (own && rule->finish != GR_SIGN && rule->result_type != GR_F64) {
        plan->fallback = plan->state;
        plan->state = own;
    }
}

/* An inner loop's exact state takes kilobytes of stack, which the driver then keeps for every
 * thread that the GPU can hold. So a band that can be run again is first tried without. */
static bool can_trust_loops(const gr_plan *plan)
{
    return plan->scalars && (plan->mode == GR_REDUCE || plan->mode == GR_MAP) && !plan->rule.pool &&
           !plan->rule.distrustful && gr_footprint_of(plan).loops;
}

static bool run_bands(const gr_plan *plan, gr_gpu *gpu, u32 *events, gr_error *error)
{
    gr_gpu_scope scope;
    if (!gr_gpu_scope_begin(&scope, plan, gpu, error)) return false;
    bool ok = true, *trusts = &scope.launcher.trusts_loops;
    *trusts = can_trust_loops(plan);
    for (i64 band = 0; ok && band < scope.stager.tiling.bands; band++) {
        ok = run_band(&scope, band);
        if (ok && *trusts && scope.report.events & GR_UNSETTLED) {
            *trusts = false;
            ok = run_band(&scope, band);
        }
        *events |= scope.report.events & ~(u32)GR_UNCERTAIN;
    }
    return gr_gpu_scope_end(&scope, ok);
}

bool gr_cuda_foresee(const gr_plan *plan, gr_gpu *gpu, gr_error *error)
{
    const bool maps = plan->mode == GR_MAP && !plan->joined_count;
    if (!(maps || plan->mode == GR_REDUCE) || gr_has_group_axis(plan)) return true;
    const gr_kernel_kind kind = maps ? GR_MAP_KERNEL : GR_REDUCE_KERNEL;
    gr_gpu_scope scope;
    if (!gr_gpu_scope_begin(&scope, plan, gpu, error)) return false;
    gr_launcher *launcher = gr_begin_launcher(&scope, plan->state, NULL, 0);
    launcher->trusts_loops = can_trust_loops(plan);
    return gr_gpu_scope_end(
        &scope, scope.stager.has_host_inputs ||
                    (open_step(&scope, 0, 0, kind) && gr_launcher_foresee(launcher, kind, error)));
}

static bool run_selection(const gr_plan *plan, gr_gpu *gpu, u32 *events, gr_error *error)
{
    if (gr_weighs_ranks(plan)) return gr_find_weighted_ranks(plan, gpu, events, error);
    bool is_done = false;
    return gr_cuda_bracket(plan, gpu, &is_done, events, error) &&
           (is_done || run_bands(plan, gpu, events, error));
}

static bool run_map(const gr_plan *plan, gr_gpu *gpu, u32 *events, gr_error *error)
{
    return (plan->joined_count ? gr_cuda_sweep_twice : run_bands)(plan, gpu, events, error);
}

/* Labels come back here as segments, unless a tally serves. */
bool gr_cuda_run(const gr_plan *plan, gr_gpu *gpu, u32 *events, gr_error *error)
{
    static plan_runner *const runners[] = {
        [GR_REDUCE] = run_bands, [GR_SCAN] = run_bands,       [GR_NORMALISE] = run_bands,
        [GR_MAP] = run_map,      [GR_SELECT] = run_selection, [GR_MOVE] = gr_run_windows};
    if (gr_has_group_axis(plan) && plan->dims - plan->kept_dims > GR_PIECE_DIMS) {
        return gr_fail(
            error, GR_BAD_VALUE,
            "on a GPU, groups can span at most %d axes that do not fuse; make the array contiguous",
            GR_PIECE_DIMS);
    }
    plan_runner *run = plan->grouping == GR_LABELS ? gr_cuda_run_labels : runners[plan->mode];
    return run(plan, gpu, events, error);
}
