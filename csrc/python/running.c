/* Running a planned call: the device, where the operands and the result live, and `out`. */
#include "python/call.h"

#include "python/devices.h"
#include "python/execute.h"

static bool choose_device(const gr_call *call, PyObject *device, gr_gpu **gpu)
{
    gr_gpu *resident = NULL;
    for (int i = 0; i < GR_OPERANDS; i++) {
        gr_gpu *home = call->arrays[i].object ? call->arrays[i].gpu : NULL;
        if (home && resident && home != resident) {
            return gr_raise(PyExc_ValueError,
                            "the arrays are on different GPUs; gather them with to_device");
        }
        if (home) resident = home;
    }
    gr_device_choice choice;
    return gr_device_choice_of(device, &choice) &&
           gr_choose_gpu(choice, resident, !resident && gr_repays_transfer(&call->plan), gpu);
}

/* The CPU needs every input on the host. A GPU streams host inputs, except that a group may lie
 * anywhere in them. `copies` takes the references. */
static bool move_inputs(gr_call *call, gr_gpu *gpu, PyObject **copies)
{
    if (gpu && !gr_has_group_axis(&call->plan)) return true;
    for (int i = 0; i < GR_OPERANDS; i++) {
        const bool read = i < GR_INPUTS ? call->plan.operands[i].type != GR_NO_TYPE
                                        : i == GR_OFFSETS && call->arrays[i].object;
        if (!read || call->arrays[i].gpu == gpu) continue;
        copies[i] = gr_moved(&call->arrays[i], gpu);
        if (!copies[i] || !gr_array_view(copies[i], &call->arrays[i])) return false;
    }
    return true;
}

static bool may_raise_late(const gr_call *call)
{
    const gr_rule *rule = &call->plan.rule;
    if (!(call->reduction->flags & GR_MAY_RAISE_LATE) || rule->has_fill || rule->has_initial)
        return false;
    return call->reduction->emptiness == GR_EMPTY_IS_FINE || rule->has_mask || rule->skips_nan;
}

static bool writes_out_directly(const gr_call *call, const gr_gpu *gpu)
{
    const gr_array *out = &call->arrays[GR_OUT];
    const gr_dtype written = call->plan.rule.result_type;
    if (!out->object || out->type != written || out->swapped || !out->aligned || (out->gpu && !gpu))
        return false;
    if (call->types.requested && !gr_is_float(call->types.requested) &&
        written != call->types.requested)
        return false;
    if (may_raise_late(call) || (gr_has_group_axis(&call->plan) && out->gpu != gpu)) return false;
    if (call->arrays[GR_OFFSETS].object && gr_arrays_overlap(out, &call->arrays[GR_OFFSETS]))
        return false;
    for (int i = 0; i < GR_INPUTS; i++) {
        if (call->plan.operands[i].type && gr_arrays_overlap(out, &call->arrays[i])) return false;
    }
    return true;
}

static PyObject *new_result(const gr_call *call, gr_dtype type, gr_gpu *gpu)
{
    PyArray_Descr *descr = gr_descr_of(type);
    PyObject *result = gr_array_empty(call->result_ndim, call->result_shape, descr, gpu);
    Py_DECREF(descr);
    return result;
}

/* An ndarray over the same memory, for a `gr_strided` that is held on the host. */
static PyObject *as_ndarray(const gr_array *array)
{
    Py_INCREF(array->descr);
    return PyArray_NewFromDescr(&PyArray_Type, array->descr, array->ndim, array->shape,
                                array->strides, array->data, NPY_ARRAY_WRITEABLE, NULL);
}

/* Casts a temporary result as need be, and returns it or `out`. */
static PyObject *deliver(const gr_call *call, const gr_array *result)
{
    const gr_array *out = &call->arrays[GR_OUT];
    const bool truncates = call->types.requested && !gr_is_float(call->types.requested);
    const gr_dtype via = truncates ? call->types.requested : result->type;
    if (out->object && out->gpu) return gr_copy(out, result, via) ? Py_NewRef(out->object) : NULL;

    PyObject *cast = via == result->type
                         ? Py_NewRef(result->object)
                         : PyArray_CastToType((PyArrayObject *)result->object, gr_descr_of(via), 0);
    if (!cast || !out->object) return cast ? PyArray_Return((PyArrayObject *)cast) : NULL;
    PyObject *target = as_ndarray(out);
    const bool ok = target && PyArray_CopyInto((PyArrayObject *)target, (PyArrayObject *)cast) == 0;
    Py_XDECREF(target);
    Py_DECREF(cast);
    return ok ? Py_NewRef(out->object) : NULL;
}

static bool compute(gr_call *call, const gr_array *result, gr_gpu *gpu)
{
    gr_plan *plan = &call->plan;
    /* Elements in no group are never visited. */
    const double hidden = plan->rule.finish == GR_LOG_SOFTMAX ? -GR_INFINITY : 0;
    if (gr_has_group_axis(plan) && plan->mode != GR_REDUCE &&
        !gr_fill(result, gr_narrow(hidden, gr_is_float(result->type) ? result->type : GR_F64)))
        return false;
    const bool ordered = plan->mode == GR_SCAN || plan->rule.finish == GR_POSITION ||
                         plan->grouping == GR_LENGTHS || plan->grouping == GR_SEGMENTS;
    gr_bind_operands(call, result);
    gr_plan_arrange(plan, call->reduced, ordered);
    u32 events = 0;
    return gr_execute(plan, gpu, &events) && gr_announce(call, events);
}

PyObject *gr_run_call(gr_call *call, PyObject *device)
{
    PyObject *copies[GR_OPERANDS] = {NULL}, *temporary = NULL, *answer = NULL;
    gr_array result = call->arrays[GR_OUT];
    const bool out_on_gpu = result.object && result.gpu;
    gr_gpu *gpu = NULL;
    if (!choose_device(call, device, &gpu) || !move_inputs(call, gpu, copies)) goto done;
    if (!writes_out_directly(call, gpu)) {
        temporary = new_result(call, call->plan.rule.result_type,
                               out_on_gpu || gr_has_group_axis(&call->plan) ? gpu : NULL);
        if (!temporary || !gr_array_view(temporary, &result)) goto done;
    }
    if (!compute(call, &result, gpu)) goto done;
    if (temporary && result.gpu && !out_on_gpu) {
        copies[GR_OUT] = gr_moved(&result, NULL);
        if (!copies[GR_OUT] || !gr_array_view(copies[GR_OUT], &result)) goto done;
    }
    answer = temporary ? deliver(call, &result) : Py_NewRef(result.object);
done:
    Py_XDECREF(temporary);
    for (int i = 0; i < GR_OPERANDS; i++) Py_XDECREF(copies[i]);
    return answer;
}
