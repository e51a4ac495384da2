/* The sequence of kernels for each mode, band by band. */
#include "cuda/run.h"

#include "cuda/pass.h"
#include "settings.h"

typedef struct {
    const gr_plan *plan;
    gr_gpu *gpu;
    gr_stager stager;
    gr_pass pass;
    gr_report report; /* of the current band */
    gr_error *error;
} call;

static gr_pass *begin_pass(call *c, gr_state_kind state, const u32 *selection, i64 selected)
{
    c->pass.stager = &c->stager;
    c->pass.state = state;
    c->pass.selection = selection;
    c->pass.selected = selected;
    c->pass.most_splits = 0;
    return &c->pass;
}

static bool clear_report(gr_gpu *gpu, gr_error *error)
{
    if (!GR_CUDA(gpu->driver, error, cuMemsetD8Async, gpu->report.data, 0, sizeof(gr_report),
                 GR_STREAM)) {
        return false;
    }
    *(u32 *)gpu->alarm.data = 0;
    return true;
}

/* Waits for the queued kernels, staging the next box meanwhile, and collects their report. */
static bool complete(call *c)
{
    gr_gpu *gpu = c->gpu;
    const gr_driver *driver = gpu->driver;
    const i64 next = c->pass.box.number + 1;
    if (c->stager.has_host_inputs && next < c->stager.tiling.bands * c->stager.tiling.steps) {
        if (!gr_gpu_create_event(gpu, &gpu->finished, c->error) ||
            !GR_CUDA(driver, c->error, cuEventRecord, gpu->finished, GR_STREAM) ||
            !gr_stage_ahead(&c->stager, next, c->error) ||
            !GR_CUDA(driver, c->error, cuEventSynchronize, gpu->finished)) {
            return false;
        }
    } else if (!GR_CUDA(driver, c->error, cuStreamSynchronize, GR_STREAM)) {
        return false;
    }
    if (!*(const u32 *)gpu->alarm.data) return true;
    gr_report report;
    if (!GR_CUDA(driver, c->error, cuMemcpyDtoH_v2, &report, gpu->report.data, sizeof report))
        return false;
    c->report.events |= report.events;
    c->report.uncertain += report.uncertain;
    return clear_report(gpu, c->error);
}

/* Accumulates and merges a band's steps: to its results if `finishes`, otherwise into row 0. */
static bool accumulate_band(call *c, gr_pass *pass, i64 band, bool finishes)
{
    const i64 steps = c->stager.tiling.steps;
    for (i64 step = 0; step < steps; step++) {
        if (!gr_pass_open(pass, band * steps + step, GR_REDUCE_KERNEL, c->error)) return false;
        if (finishes && steps == 1 && pass->geometry.splits == 1) {
            return gr_pass_launch(pass, GR_REDUCE_KERNEL, true, true, c->error);
        }
        if (!gr_pass_reserve_states(pass, c->error) ||
            !gr_pass_launch(pass, GR_REDUCE_KERNEL, true, false, c->error) ||
            !gr_pass_launch(pass, GR_MERGE_KERNEL, step == 0, finishes && step == steps - 1,
                            c->error)) {
            return false;
        }
    }
    return true;
}

static bool reduce_band(call *c, i64 band)
{
    const gr_plan *plan = c->plan;
    if (!accumulate_band(c, begin_pass(c, plan->state, NULL, 0), band, true) || !complete(c))
        return false;

    const i64 uncertain = c->report.uncertain;
    i64 most = uncertain;
    if (uncertain && c->stager.tiling.steps > 1) {
        most = gr_max(1, gr_settings.state_bytes / (2 * (i64)gr_state_size(plan->fallback)));
    }
    for (i64 done = 0; done < uncertain; done += most) {
        const u32 *selection = (const u32 *)c->gpu->uncertain.data + done;
        gr_pass *pass = begin_pass(c, plan->fallback, selection, gr_min(most, uncertain - done));
        if (!accumulate_band(c, pass, band, true) || !complete(c)) return false;
    }
    gr_unstage(&c->stager, &c->pass.box);
    return true;
}

/* Ends a step that wrote a result for each element. */
static bool deliver_step(call *c)
{
    if (!complete(c)) return false;
    gr_unstage(&c->stager, &c->pass.box);
    return true;
}

/* Queues the kernels that give each split of a step the total of all that precedes it. */
static bool seed_splits(call *c, gr_pass *pass, bool starts)
{
    return gr_pass_reserve_states(pass, c->error) &&
           gr_pass_launch(pass, GR_REDUCE_KERNEL, true, false, c->error) &&
           gr_pass_launch(pass, GR_PREFIX_KERNEL, starts, false, c->error);
}

/* The last row of prefixes is the step's total, which the next step expects in row 0. */
static bool carry_total(call *c, const gr_pass *pass)
{
    char *states = c->gpu->states.data;
    const size_t row = pass->launch.outputs.extent * gr_state_size(pass->state);
    return GR_CUDA(c->gpu->driver, c->error, cuMemcpyDtoDAsync_v2, states,
                   states + pass->geometry.splits * row, row, GR_STREAM);
}

/* Stops at the first step with an uncertain result. */
static bool scan_steps(call *c, i64 band, gr_state_kind state)
{
    const i64 steps = c->stager.tiling.steps;
    gr_pass *pass = begin_pass(c, state, NULL, 0);
    c->report.events = 0;
    for (i64 step = 0; step < steps && !(c->report.events & GR_UNCERTAIN); step++) {
        if (!gr_pass_open(pass, band * steps + step, GR_SCAN_KERNEL, c->error)) return false;
        const bool alone = steps == 1 && pass->geometry.splits == 1;
        if ((!alone && !seed_splits(c, pass, step == 0)) ||
            !gr_pass_launch(pass, GR_SCAN_KERNEL, alone, true, c->error) ||
            (step < steps - 1 && !carry_total(c, pass)) || !deliver_step(c)) {
            return false;
        }
    }
    return true;
}

static bool scan_band(call *c, i64 band)
{
    return scan_steps(c, band, c->plan->state) &&
           (!(c->report.events & GR_UNCERTAIN) || scan_steps(c, band, c->plan->fallback));
}

static bool emit_steps(call *c, i64 band, gr_kernel_kind kind)
{
    const i64 steps = c->stager.tiling.steps;
    gr_pass *pass = begin_pass(c, c->plan->state, NULL, 0);
    for (i64 step = 0; step < steps; step++) {
        if (!gr_pass_open(pass, band * steps + step, kind, c->error) ||
            !gr_pass_launch(pass, kind, false, true, c->error) || !deliver_step(c)) {
            return false;
        }
    }
    return true;
}

static bool normalise_band(call *c, i64 band)
{
    gr_pass *pass = begin_pass(c, c->plan->state, NULL, 0);
    if (c->stager.tiling.steps == 1) {
        if (!gr_pass_open(pass, band, GR_NORMALISE_KERNEL, c->error)) return false;
        if (pass->geometry.splits == 1) {
            return gr_pass_launch(pass, GR_NORMALISE_KERNEL, true, true, c->error) &&
                   deliver_step(c);
        }
    }
    return accumulate_band(c, pass, band, false) && emit_steps(c, band, GR_NORMALISE_KERNEL);
}

static bool run_band(call *c, i64 band)
{
    switch (c->plan->mode) {
    case GR_REDUCE:
        return reduce_band(c, band);
    case GR_SCAN:
        return scan_band(c, band);
    case GR_NORMALISE:
        return normalise_band(c, band);
    default:
        return emit_steps(c, band, GR_MAP_KERNEL);
    }
}

/* A call starts with a clear report. The alarm stays set until the report has been cleared, so
 * a failed call leaves nothing behind for the next. */
static bool prepare_report(gr_gpu *gpu, gr_error *error)
{
    if (!gpu->alarm.data) {
        if (!gr_gpu_reserve(gpu, &gpu->report, sizeof(gr_report), false, error) ||
            !gr_gpu_reserve(gpu, &gpu->alarm, sizeof(u32), true, error)) {
            return false;
        }
        *(u32 *)gpu->alarm.data = 1;
    }
    return !*(const u32 *)gpu->alarm.data || clear_report(gpu, error);
}

bool gr_cuda_run(const gr_plan *plan, gr_gpu *gpu, u32 *events, gr_error *error)
{
    call c;
    c.plan = plan;
    c.gpu = gpu;
    c.error = error;
    if (!gr_stager_init(&c.stager, gpu, plan, error) || !gr_gpu_enter(gpu, error)) return false;
    bool ok = prepare_report(gpu, error);
    for (i64 band = 0; ok && band < c.stager.tiling.bands; band++) {
        c.report = (gr_report){0, 0};
        ok = run_band(&c, band);
        *events |= c.report.events & ~(u32)GR_UNCERTAIN;
    }
    if (!ok) (void)gpu->driver->cuStreamSynchronize(GR_STREAM);
    gr_gpu_leave(gpu);
    return ok;
}
