/* Running a planned call: the device, where the operands and the result live, and `out`. */
#include "python/call.h"

#include "cuda/run.h"
#include "cuda/weak_fp64.h"
#include "labels.h"
#include "python/devices.h"
#include "python/drivers.h"
#include "python/execute.h"

bool gr_choose_device(gr_call *call)
{
    gr_gpu *resident = NULL;
    for (int i = 0; i < GR_CALL_OPERANDS; i++) {
        gr_gpu *home = call->arrays[i].object ? call->arrays[i].gpu : NULL;
        if (home && resident && home != resident) {
            return gr_require_context(home) && gr_require_context(resident) &&
                   gr_raise(PyExc_ValueError,
                            "the arrays are on different GPUs; gather them with to_device");
        }
        if (home) resident = home;
    }
    gr_device_choice choice;
    return gr_device_choice_of(call->device, &choice) &&
           gr_choose_gpu(choice, resident, !resident && gr_repays_transfer(&call->plan),
                         &call->gpu);
}

/* Whether the plan reads this one of the call's arrays. */
static bool is_read(const gr_call *call, int i)
{
    if (i == GR_OFFSETS) return call->arrays[i].object != NULL;
    return i < call->plan.operand_count && call->plan.operands[i].type;
}

/* Copies only one element along each axis where an input repeats itself. Binding repeats it again.
 */
static PyObject *moved_once(const gr_call *call, int i)
{
    gr_array array = call->arrays[i];
    npy_intp shape[NPY_MAXDIMS];
    for (int d = 0; d < array.ndim; d++) {
        const bool repeats = !array.strides[d] && i != GR_OFFSETS && !call->pairs;
        shape[d] = repeats ? gr_min(array.shape[d], 1) : array.shape[d];
    }
    array.shape = shape;
    return gr_moved(&array, call->gpu);
}

/* The CPU needs every input on the host. A GPU streams host inputs, except that a group may lie
 * anywhere in them. */
static bool move_inputs(gr_call *call)
{
    if (call->gpu && !gr_has_group_axis(&call->plan)) return true;
    for (int i = GR_OFFSETS; i < GR_CALL_OPERANDS; i++) {
        if (!is_read(call, i) || call->arrays[i].gpu == call->gpu) continue;
        call->copies[i] = moved_once(call, i);
        if (!call->copies[i] || !gr_array_view(call->copies[i], &call->arrays[i])) return false;
    }
    return true;
}

static bool may_raise_late(const gr_call *call)
{
    const gr_rule *rule = &call->plan.rule;
    if (call->has_strays) return true;
    if (!(call->reduction->flags & GR_MAY_RAISE_LATE) || rule->has_fill || rule->has_initial)
        return false;
    return call->reduction->emptiness == GR_EMPTY_IS_FINE || call->reduction->mode == GR_SELECT ||
           rule->has_mask || rule->skips_nan;
}

static bool out_overlaps_inputs(const gr_call *call)
{
    const gr_span_of_bytes out = gr_array_span(&call->arrays[GR_OUT]);
    for (int i = GR_OFFSETS; i < GR_CALL_OPERANDS; i++) {
        if (is_read(call, i) && gr_spans_overlap(out, gr_array_span(&call->arrays[i]))) return true;
    }
    return false;
}

/* The type that the written result passes through: an integer `dtype` truncates a mean. */
static gr_dtype truncated_type(const gr_call *call)
{
    const gr_dtype requested = call->types.requested;
    return requested && !gr_is_float(requested) ? requested : call->plan.rule.result_type;
}

static bool writes_out_directly(const gr_call *call, bool stays_on_device)
{
    const gr_array *out = &call->arrays[GR_OUT];
    const gr_dtype written = call->plan.rule.result_type;
    if (!out->object || out->type != written || truncated_type(call) != written || out->swapped ||
        !out->aligned)
        return false;
    if (out->gpu != call->gpu && (out->gpu || stays_on_device)) return false;
    /* A formula's `out` is a new array, which no user has yet seen. */
    return call->formula || !(may_raise_late(call) || out_overlaps_inputs(call));
}

static PyObject *new_result(const gr_call *call, gr_dtype type, gr_gpu *gpu)
{
    PyArray_Descr *descr = gr_descr_of(type);
    PyObject *result = gr_array_empty(call->result_ndim, call->result_shape, descr, gpu);
    Py_DECREF(descr);
    return result;
}

/* Casts a temporary result as need be, and returns it or `out`. */
static PyObject *deliver(const gr_call *call, const gr_array *result)
{
    const gr_array *out = &call->arrays[GR_OUT];
    const gr_dtype via = truncated_type(call);
    if (out->object && !PyArray_Check(out->object))
        return gr_copy(out, result, via) ? Py_NewRef(out->object) : NULL;

    /* Only floats can fail to cast, and NumPy's warning of that would point into gpured. */
    if (gr_is_float(result->type) &&
        !(gr_is_float(via) && (!out->object || gr_is_float(out->type)))) {
        return GR_CALL_HOOK(cast_result, "ONO", result->object, gr_descr_of(via),
                            out->object ? out->object : Py_None);
    }
    PyObject *cast = via == result->type
                         ? Py_NewRef(result->object)
                         : PyArray_CastToType((PyArrayObject *)result->object, gr_descr_of(via), 0);
    if (!cast || !out->object) return cast ? PyArray_Return((PyArrayObject *)cast) : NULL;
    const bool ok = PyArray_CopyInto((PyArrayObject *)out->object, (PyArrayObject *)cast) == 0;
    Py_DECREF(cast);
    return ok ? Py_NewRef(out->object) : NULL;
}

static bool allocate_result(gr_call *call, bool stays_on_device)
{
    const gr_array *out = &call->arrays[GR_OUT];
    if (writes_out_directly(call, stays_on_device)) {
        call->result = *out;
        return true;
    }
    gr_gpu *gpu = stays_on_device || (out->object && out->gpu) ? call->gpu : NULL;
    call->temporary = new_result(call, call->plan.rule.result_type, gpu);
    return call->temporary && gr_array_view(call->temporary, &call->result);
}

/* Elements in no group are never visited. */
static bool fill_hidden(const gr_call *call)
{
    const gr_array *result = &call->result;
    if (!gr_has_group_axis(&call->plan) || gr_collapses(call->plan.mode)) return true;
    const double hidden =
        call->plan.rule.finish == GR_LOG_SOFTMAX ? -GR_INFINITY : gr_multiplies(call->reduction);
    return gr_fill(result,
                   gr_encode(gr_cast(gr_f64_bits(hidden), GR_F64, result->type), result->type));
}

/* The plan sees each output's first result, and reaches the others by the rule's stride. */
static bool bind_operands(gr_call *call)
{
    if (call->rank_axis < 0) return gr_bind_operands(call);
    const gr_array whole = call->result;
    npy_intp strides[NPY_MAXDIMS];
    for (int d = 0; d < whole.ndim - 1; d++) strides[d] = whole.strides[d + (d >= call->rank_axis)];
    call->plan.rule.options.stride = whole.strides[call->rank_axis];
    call->result.ndim--;
    call->result.strides = strides;
    const bool ok = gr_bind_operands(call);
    call->result = whole;
    return ok;
}

/* A GPU writes a grouped call's results to its own memory, unless they are too few to copy.
 * Groups that may be redone stay there too, unless redoing them all costs little. */
static bool stays_with_groups(const gr_call *call)
{
    const gr_plan *plan = &call->plan;
    return gr_has_group_axis(plan) &&
           !(plan->grouping == GR_LABELS && plan->mode == GR_REDUCE &&
             gr_is_small_by_labels(plan->outputs, plan->fallback ? plan->length : 0, plan->groups));
}

bool gr_prepare_call(gr_call *call)
{
    gr_plan *plan = &call->plan;
    if (!gr_choose_device(call)) return false;
    if (!move_inputs(call) || !allocate_result(call, stays_with_groups(call)) ||
        !fill_hidden(call) || !bind_operands(call) ||
        (call->has_strays && !gr_check_strays(call))) {
        return false;
    }
    const bool ordered = plan->mode == GR_SCAN || plan->mode == GR_MOVE ||
                         plan->rule.finish == GR_POSITION || plan->rule.finish == GR_TOP ||
                         plan->rule.options.weights || plan->grouping == GR_LENGTHS ||
                         plan->grouping == GR_SEGMENTS;
    gr_plan_arrange(plan, call->reduced, ordered);
    if (!call->gpu) return true;
    gr_cuda_choose_states(plan);
    gr_suit_weak_fp64(plan, call->gpu);
    return true;
}

bool gr_compute_call(gr_call *call)
{
    u32 events = 0;
    return gr_execute(&call->plan, call->gpu, &events) && gr_announce(call, events);
}

PyObject *gr_deliver_call(gr_call *call)
{
    const gr_array *out = &call->arrays[GR_OUT];
    gr_array *result = &call->result;
    if (!call->temporary) return Py_NewRef(result->object);
    if (result->gpu && !(out->object && out->gpu)) {
        call->copies[GR_OUT] = gr_moved(result, NULL);
        if (!call->copies[GR_OUT] || !gr_array_view(call->copies[GR_OUT], result)) return NULL;
    }
    return deliver(call, result);
}
