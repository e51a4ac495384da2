#include "cuda/gpu_scope.h"

static bool clear_report(gr_gpu *gpu, gr_error *error)
{
    if (!GR_CUDA(gpu->driver, error, cuMemsetD8Async, gpu->report.data, 0, sizeof(gr_report),
                 GR_STREAM)) {
        return false;
    }
    *(u32 *)gpu->alarm.data = 0;
    return true;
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

bool gr_gpu_scope_begin(gr_gpu_scope *scope, const gr_plan *plan, gr_gpu *gpu, gr_error *error)
{
    scope->plan = plan;
    scope->gpu = gpu;
    scope->error = error;
    scope->report = (gr_report){0};
    scope->launcher.trusts_loops = false;
    for (int i = 0; i < plan->operand_count; i++) {
        gr_gpu *home = plan->operands[i].type ? plan->operands[i].gpu : NULL;
        if (home && home != gpu && !gr_gpu_check_context(home, error)) return false;
    }
    if (!gr_gpu_enter(gpu, error)) return false;
    gr_stager_init(&scope->stager, gpu, plan);
    return prepare_report(gpu, error) || gr_gpu_scope_end(scope, false);
}

bool gr_gpu_scope_end(gr_gpu_scope *scope, bool ok)
{
    if (!ok) (void)scope->gpu->driver->cuStreamSynchronize(GR_STREAM);
    if (!ok && gr_is_out_of_memory(scope->error)) gr_gpu_free_buffers(scope->gpu);
    gr_gpu_leave(scope->gpu);
    return ok;
}

gr_launcher *gr_begin_launcher(gr_gpu_scope *scope, gr_state_kind state, const u32 *selection,
                               i64 selected)
{
    gr_launcher *launcher = &scope->launcher;
    launcher->stager = &scope->stager;
    launcher->state = state;
    launcher->selection = selection;
    launcher->selected = selected;
    launcher->length = gr_typical_length(scope->plan);
    launcher->round = launcher->listed = launcher->most_splits = 0;
    return launcher;
}

bool gr_complete(gr_gpu_scope *scope)
{
    gr_gpu *gpu = scope->gpu;
    const gr_driver *driver = gpu->driver;
    const i64 next = scope->launcher.box.number + 1;
    if (scope->stager.has_host_inputs &&
        next < scope->stager.tiling.bands * scope->stager.tiling.steps) {
        if (!gr_gpu_create_event(gpu, &gpu->finished, scope->error) ||
            !GR_CUDA(driver, scope->error, cuEventRecord, gpu->finished, GR_STREAM) ||
            !gr_stage_ahead(&scope->stager, next, scope->error) ||
            !GR_CUDA(driver, scope->error, cuEventSynchronize, gpu->finished)) {
            return false;
        }
    } else if (!GR_CUDA(driver, scope->error, cuStreamSynchronize, GR_STREAM)) {
        return false;
    }
    if (!*(const u32 *)gpu->alarm.data) return true;
    gr_report report;
    if (!GR_CUDA(driver, scope->error, cuMemcpyDtoH_v2, &report, gpu->report.data, sizeof report))
        return false;
    scope->report.events |= report.events;
    for (int k = 0; k < GR_MOST_JOINED; k++) scope->report.uncertain[k] += report.uncertain[k];
    scope->report.deferred += report.deferred;
    scope->report.deferred_length += report.deferred_length;
    return clear_report(gpu, scope->error);
}
