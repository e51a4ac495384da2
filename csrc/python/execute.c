#include "python/execute.h"

#include "cpu/run.h"
#include "cuda/memory.h"
#include "cuda/run.h"
#include "float_mode.h"
#include "order.h"
#include "python/nogil.h"
#include "reductions.h"
#include "settings.h"
#include "subplans.h"
#include "threads.h"

/* A smaller call is over before another thread could make use of the interpreter. */
enum { RELEASING_ELEMENTS = 2048 };

/* A turn that runs out of memory frees its buffers, and the next takes smaller pieces. */
static bool run_twice(const gr_plan *plan, gr_gpu *gpu, u32 *events, gr_error *error)
{
    if (gr_cuda_run(plan, gpu, events, error)) return true;
    if (!gr_is_out_of_memory(error)) return false;
    error->kind = GR_NO_ERROR;
    return gr_cuda_run(plan, gpu, events, error);
}

/* Kernels read a covariance's weights by position, so those cannot be staged. */
static bool run_with_weights(const gr_plan *given, gr_gpu *gpu, u32 *events, gr_error *error)
{
    gr_plan plan = *given;
    const gr_plan line = {.dims = 1, .kept_dims = 1, .extents = {2 * plan.length}};
    const gr_operand host = {
        (char *)plan.rule.options.weights, NULL, GR_F64, false, {sizeof(double)}};
    gr_operand resident;
    bool ok = gr_new_operand(&resident, &line, 1, GR_F64, gpu, error);
    plan.rule.options.weights = (const double *)resident.data;
    ok = ok && gr_copy_operand(&line, 1, &resident, &host, error) &&
         run_twice(&plan, gpu, events, error);
    gr_free_operand(&resident);
    return ok;
}

/* Nor can several results for each output. They go to the host by way of the GPU, a part at a time.
 */
/* NOLINTNEXTLINE(misc-no-recursion): one level for each kept axis */
static bool select_for_host(const gr_plan *given, gr_gpu *gpu, u32 *events, gr_error *error)
{
    gr_plan plan = *given;
    gr_operand host = given->operands[GR_OUT], *resident = &plan.operands[GR_OUT];
    const i64 each = gr_results_each(&plan.rule), bytes = plan.outputs * each * gr_size(host.type);
    const i64 room = gr_min(gr_settings.staging_bytes, gr_memory_limit / 8);
    const int axis = gr_outermost_kept_axis(given), last = given->kept_dims;
    if (bytes > room && axis >= 0 && !gr_has_group_axis(given)) {
        const i64 extent = given->extents[axis], step = gr_max(1, room / (bytes / extent));
        for (i64 start = 0; start < extent; start += step) {
            plan = *given;
            gr_narrow_plan(&plan, axis, start, gr_min(step, extent - start));
            if (!select_for_host(&plan, gpu, events, error)) return false;
        }
        return true;
    }
    gr_plan shape = {.dims = last + 1, .kept_dims = last + 1};
    for (int d = 0; d <= last; d++) shape.extents[d] = d < last ? given->extents[d] : each;
    host.strides[last] = plan.rule.options.stride;
    if (!gr_new_operand(resident, &shape, shape.dims, host.type, gpu, error)) return false;
    gr_operand whole = *resident;
    plan.rule.options.stride = whole.strides[last];
    resident->strides[last] = 0;
    const bool ok = run_twice(&plan, gpu, events, error) &&
                    gr_copy_operand(&shape, shape.dims, &host, &whole, error);
    gr_free_operand(&whole);
    return ok;
}

static bool run_on_gpu(const gr_plan *plan, gr_gpu *gpu, u32 *events, gr_error *error)
{
    if (plan->rule.options.weights) return run_with_weights(plan, gpu, events, error);
    const bool is_for_host =
        plan->mode == GR_SELECT && !plan->operands[GR_OUT].gpu && gr_results_each(&plan->rule) > 1;
    return (is_for_host ? select_for_host : run_twice)(plan, gpu, events, error);
}

bool gr_execute(const gr_plan *plan, gr_gpu *gpu, u32 *events)
{
    if (!plan->outputs || (!plan->length && !gr_collapses(plan->mode))) return true;
    if (plan->mode == GR_SELECT && !plan->rule.options.count) return true;
    const i64 elements = plan->outputs * gr_max(gr_typical_length(plan), 1);
    const bool releases = gpu || elements >= RELEASING_ELEMENTS;
    gr_nogil work;
    work.error.kind = GR_NO_ERROR;
    const bool may_use_threads = !gpu || elements >= RELEASING_ELEMENTS;
    if (may_use_threads && !gr_read_thread_count(&work.error)) return gr_raise_error(&work.error);
    if (releases && !gr_release_gil(&work, elements, gpu != NULL)) return false;
    const gr_float_mode mode = gr_float_mode_enter();
    const bool ok =
        gpu ? run_on_gpu(plan, gpu, events, &work.error) : gr_cpu_run(plan, events, &work.error);
    gr_float_mode_restore(mode);
    return releases ? gr_retake_gil(&work, ok) : ok || gr_raise_error(&work.error);
}

bool gr_foresee(const gr_plan *plan, gr_gpu *gpu)
{
    if (!gpu || !plan->outputs || !plan->length) return true;
    gr_nogil work;
    work.error.kind = GR_NO_ERROR;
    if (!gr_read_thread_count(&work.error)) return gr_raise_error(&work.error);
    return gr_release_gil(&work, 0, true) &&
           gr_retake_gil(&work, gr_cuda_foresee(plan, gpu, &work.error));
}

bool gr_copy(const gr_array *to, const gr_array *from, gr_dtype via)
{
    /* A last axis runs over the two parts of a complex number. */
    const int parts = PyDataType_ISCOMPLEX(from->descr) ? 2 : 1, last = from->ndim;
    const npy_intp size = PyDataType_ELSIZE(from->descr) / parts;
    const gr_array absent = {NULL};
    gr_plan plan;
    bool reduced[GR_MAX_DIMS];
    for (int i = 0; i <= GR_X; i++) {
        gr_operand_of(&plan.operands[i], i == GR_X ? from : i == GR_OUT ? to : &absent);
    }
    gr_operand *source = &plan.operands[GR_X], *target = &plan.operands[GR_OUT];
    plan.dims = last + 1;
    for (int d = 0; d <= last; d++) {
        reduced[d] = true;
        plan.extents[d] = d < last ? from->shape[d] : parts;
        source->strides[d] = d < last ? from->strides[d] : size;
        target->strides[d] = d < last ? to->strides[d] : size;
    }
    if (!via) via = source->type = target->type = gr_unsigned_type(size);
    gr_copy_plan(&plan, via, target->type);
    gr_plan_arrange(&plan, reduced, false);
    u32 events = 0;
    return gr_execute(&plan, to->gpu ? to->gpu : from->gpu, &events);
}

PyObject *gr_moved(const gr_array *array, gr_gpu *gpu)
{
    PyArray_Descr *native = PyArray_DescrNewByteorder(array->descr, NPY_NATIVE);
    PyObject *result = native ? gr_array_empty(array->ndim, array->shape, native, gpu) : NULL;
    Py_XDECREF(native);
    gr_array copy;
    if (result && !(gr_array_view(result, &copy) && gr_copy(&copy, array, GR_NO_TYPE)))
        Py_CLEAR(result);
    return result;
}

bool gr_fill(const gr_array *array, u64 bits)
{
    static const npy_intp broadcast[NPY_MAXDIMS];
    gr_array value = *array;
    value.data = (char *)&bits;
    value.gpu = NULL;
    value.strides = broadcast;
    return gr_copy(array, &value, GR_NO_TYPE);
}
