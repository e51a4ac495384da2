/* Reading and checking the arguments of _core.reduce. */
#include "python/call.h"

#include "python/evaluation.h"
#include "python/fields.h"
#include "python/options.h"
#include "python/traits.h"

/* Returns false, with no exception, if an argument is not a plain array of a real dtype, or one
 * that gr_take_pairs takes. */
static bool view_arrays(gr_call *call, PyObject *const *args, bool dispatched)
{
    const bool ungrouped =
        args[LENGTHS] == Py_None && args[OFFSETS] == Py_None && args[BY] == Py_None;
    const int groupings =
        gr_is_given(args, LENGTHS) + gr_is_given(args, OFFSETS) + gr_is_given(args, BY);
    const bool conflict = groupings > 1 || (gr_is_given(args, NUM_GROUPS) && args[BY] == Py_None);
    if (!dispatched && conflict) return false;
    const int indices = args[LENGTHS] != Py_None   ? LENGTHS
                        : args[OFFSETS] != Py_None ? OFFSETS
                                                   : BY;
    call->plan.grouping = ungrouped ? GR_UNGROUPED : (gr_grouping)(GR_LENGTHS + indices - LENGTHS);
    const int positions[] = {OUT, OFFSETS, indices, X, Y, WHERE, X_MASK, Y_MASK, X_SIGN};
    const bool needs_y =
        call->reduction->alignment != GR_BROADCAST || call->reduction->flags & GR_NEEDS_Y;
    for (int i = 0; i < GR_CALL_OPERANDS; i++) {
        gr_array *array = &call->arrays[i];
        PyObject *object = args[positions[i]];
        const bool needed = i == GR_X || (i == GR_Y && needs_y);
        array->object = NULL;
        /* Offsets start out as the indices, and move once they are checked. */
        if (i == GR_OFFSETS || (!needed && object == (i == GR_WHERE ? Py_True : Py_None))) continue;
        if (!gr_array_view(object, array) || (!array->type && i != GR_X && i != GR_OUT))
            return false;
        if (i >= GR_WHERE && array->type != GR_BOOL) return false;
        if (i == GR_INDICES && (array->type == GR_BOOL || gr_is_float(array->type))) return false;
    }
    call->pairs = args[PAIRS] == Py_True;
    return (call->arrays[GR_X].type || gr_take_pairs(call, args)) &&
           (!call->arrays[GR_OUT].object || call->arrays[GR_OUT].type);
}

/* Leaves `type` at GR_NO_TYPE for None, and clears `familiar` for a dtype that is not ours. */
static bool read_dtype(PyObject *object, gr_dtype *type, bool *familiar)
{
    PyArray_Descr *descr = NULL;
    if (object != Py_None && !PyArray_DescrConverter(object, &descr)) return false;
    *type = descr ? gr_dtype_of(descr) : GR_NO_TYPE;
    if (descr && !*type) *familiar = false;
    Py_XDECREF(descr);
    return true;
}

static bool promote(gr_call *call)
{
    const gr_array *x = &call->arrays[GR_X], *y = &call->arrays[GR_Y], *out = &call->arrays[GR_OUT];
    call->types.out = out->object ? out->type : GR_NO_TYPE;
    call->types.common = x->type;
    if (!y->object || y->type == x->type) return true;
    PyArray_Descr *common = PyArray_PromoteTypes(x->descr, y->descr);
    if (!common) return false;
    call->types.common = gr_dtype_of(common);
    Py_DECREF(common);
    return true;
}

static bool casts_within_kind(const gr_call *call)
{
    PyArray_Descr *requested = gr_descr_of(call->types.requested);
    bool ok = true;
    for (int i = GR_X; ok && i <= GR_Y; i++) {
        PyArray_Descr *descr = call->arrays[i].descr;
        ok = PyArray_CanCastTypeTo(descr, requested, NPY_SAME_KIND_CASTING) ||
             gr_raise(PyExc_TypeError,
                      "vecdot cannot cast %S to dtype=%S under the rule 'same_kind'", descr,
                      requested);
    }
    Py_DECREF(requested);
    return ok;
}

static bool check_types(const gr_call *call)
{
    const gr_reduction *reduction = call->reduction;
    const gr_types *types = &call->types;
    if (reduction->finish == GR_POSITION && types->out &&
        (gr_is_float(types->out) || types->out == GR_BOOL)) {
        return gr_raise(PyExc_TypeError, "%s needs an integer out, not %S", reduction->name,
                        call->arrays[GR_OUT].descr);
    }
    if (reduction->finish == GR_RANGE && types->common == GR_BOOL && !call->describes)
        return gr_raise(PyExc_TypeError, "ptp cannot subtract booleans; convert them to integers");
    if (reduction->alignment == GR_WEIGHTS && reduction->emptiness == GR_EMPTY_WARNS &&
        reduction->flags & GR_TAKES_DTYPE && types->requested && !gr_is_float(types->requested))
        return gr_raise(PyExc_TypeError, "with weights, dtype must be a floating-point type");
    const bool exact_target = (types->requested && !gr_is_float(types->requested)) ||
                              (types->out && !gr_is_float(types->out));
    if (reduction->emptiness == GR_EMPTY_WARNS && reduction->flags & GR_SKIPS_NAN &&
        reduction->mode == GR_REDUCE && gr_is_float(types->common) && exact_target) {
        return gr_raise(PyExc_TypeError, "If a is inexact, then dtype and out must be inexact");
    }
    return reduction->alignment != GR_CORE_AXIS || !types->requested || casts_within_kind(call);
}

static bool check_out(const gr_call *call)
{
    const gr_array *out = &call->arrays[GR_OUT];
    if (!out->object) return true;
    if (!out->writable) return gr_raise(PyExc_ValueError, "out is read-only");
    if (out->ndim == call->result_ndim &&
        PyArray_CompareLists(out->shape, call->result_shape, out->ndim))
        return true;
    PyObject *given = gr_shape_tuple(out->ndim, out->shape);
    PyObject *wanted = given ? gr_shape_tuple(call->result_ndim, call->result_shape) : NULL;
    if (wanted)
        gr_raise(PyExc_ValueError, "out has shape %S, but the result has shape %S", given, wanted);
    Py_XDECREF(given);
    Py_XDECREF(wanted);
    return false;
}

/* Converts to stored bits, as assignment to an element would. */
static bool read_scalar(PyObject *object, gr_dtype type, u64 *bits)
{
    PyArray_Descr *descr = gr_descr_of(type);
    const int status = PyArray_Pack(descr, bits, object);
    Py_DECREF(descr);
    return status >= 0;
}

static bool read_fill_value(gr_call *call)
{
    gr_rule *rule = &call->plan.rule;
    rule->has_fill = call->fill_value != gr_hooks.no_value && call->fill_value != Py_None;
    return !rule->has_fill || read_scalar(call->fill_value, rule->result_type, &rule->fill);
}

static bool read_initial(gr_call *call)
{
    gr_rule *rule = &call->plan.rule;
    if (call->initial == gr_hooks.no_value || call->initial == Py_None) return true;
    const gr_dtype type = call->types.requested ? call->types.requested : rule->result_type;
    u64 storage = 0;
    if (!read_scalar(call->initial, type, &storage)) return false;
    const gr_dtype working = gr_working_type(type);
    const gr_word word = gr_decode(storage, type);
    const bool is_extreme = rule->finish == GR_EXTREME;
    if (is_extreme && call->reduction->flags & GR_SKIPS_NAN &&
        gr_is_nan(gr_to_double(word, working)))
        return true;
    const gr_state_traits *state = &gr_states[call->plan.state];
    rule->initial = gr_cast(word, working,
                            state->adds_doubles || state->multiplies ? GR_F64
                            : is_extreme                             ? rule->x_type
                                                                     : working);
    rule->has_initial = true;
    return true;
}

static bool read_ddof(gr_call *call, PyObject *object)
{
    const double ddof = call->plan.rule.ddof = PyFloat_AsDouble(object);
    if (ddof == -1 && PyErr_Occurred()) return false;
    return gr_is_finite(ddof) || gr_raise(PyExc_ValueError, "ddof must be finite, not %S", object);
}

/* Whether a formula has a value for just those operands that the call has. */
static bool check_given(const gr_call *call)
{
    const gr_given *given = call->types.given;
    const int values[] = {given->x, given->y, given->where}, count = call->formula->program.count;
    bool ok = !call->pairs && given->fault >= GR_NO_VALUE && given->fault < count &&
              gr_value_type(given->program, given->fault) <= GR_BOOL;
    for (int i = GR_X; i < GR_CALL_OPERANDS; i++) {
        const int value = i <= GR_WHERE ? values[i - GR_X] : GR_NO_VALUE;
        ok &= call->arrays[i].object ? value >= 0 && value < count : value == GR_NO_VALUE;
    }
    return ok || gr_raise(PyExc_ValueError, "the formula's values do not fit the call");
}

static bool make_plan(gr_call *call, PyObject *const *fields)
{
    gr_plan *plan = &call->plan;
    if (!promote(call) || !check_types(call) || !gr_align(call) || !gr_read_options(call, fields) ||
        !check_out(call))
        return false;
    if (call->keeps_pairs) gr_pair_results(call);
    if (call->formula && !check_given(call)) return false;
    for (int i = GR_FIRST_INPUT; i < GR_CALL_OPERANDS; i++)
        gr_operand_of(&plan->operands[i], &call->arrays[i]);
    gr_reduction_plan(call->reduction, &call->types, plan);
    gr_apply_options(call);
    /* Masked slices are as quiet as those of the nan* forms. */
    if (call->masked) plan->rule.skips_nan = plan->rule.has_mask = true;
    if (call->gaps && gr_is_float(call->arrays[GR_X].type)) plan->rule.skips_nan = true;
    plan->outputs = gr_call_size(call, false);
    plan->length = gr_call_size(call, true);
    return read_ddof(call, fields[DDOF]) && read_initial(call) && read_fill_value(call) &&
           gr_check_emptiness(call);
}

void gr_call_init(gr_call *call)
{
    call->describes = call->has_strays = call->takes_complex = call->keeps_pairs = false;
    call->formula = NULL;
    call->types.given = NULL;
    call->indices = call->temporary = call->table = NULL;
    call->rank_axis = -1;
    for (int i = 0; i < GR_CALL_OPERANDS; i++) call->copies[i] = NULL;
    gr_plan_init(&call->plan, GR_REDUCE, GR_CALL_OPERANDS);
}

void gr_call_release(gr_call *call)
{
    Py_XDECREF(call->indices);
    Py_XDECREF(call->temporary);
    Py_XDECREF(call->table);
    for (int i = 0; i < GR_CALL_OPERANDS; i++) Py_XDECREF(call->copies[i]);
}

/* Clears `familiar`, and makes no plan, if the arguments are for the dispatch hook. */
static bool read_arguments(gr_call *call, PyObject *const *args, bool dispatched, bool *familiar)
{
    call->reduction = gr_reduction_named(args[NAME]);
    if (!call->reduction) return false;
    if (call->formula && call->reduction->flags & GR_ARRAYS_ONLY)
        return gr_raise(PyExc_ValueError, "%s takes no formula", call->reduction->name);
    *familiar = view_arrays(call, args, dispatched);
    if (!read_dtype(args[DTYPE], &call->types.requested, familiar)) return false;
    if (!*familiar) {
        return !dispatched ||
               gr_raise(PyExc_TypeError, "%s cannot take these arguments", call->reduction->name);
    }
    const int keepdims = PyObject_IsTrue(args[KEEPDIMS]);
    call->keepdims = keepdims > 0;
    call->axis = args[AXIS];
    call->initial = args[INITIAL];
    call->masked = args[MASKED] == Py_True;
    call->quiet = args[QUIET] == Py_True;
    call->gaps = args[GAPS] == Py_True;
    call->types.skips_nan[0] = args[X_NAN] == Py_True;
    call->types.skips_nan[1] = args[Y_NAN] == Py_True;
    call->fill_value = args[FILL_VALUE];
    call->num_groups = args[NUM_GROUPS];
    call->device = args[DEVICE];
    return keepdims >= 0 && make_plan(call, args);
}

bool gr_read_call(gr_call *call, PyObject *arguments)
{
    if (!PyTuple_Check(arguments) || PyTuple_GET_SIZE(arguments) != FIELD_COUNT)
        return gr_raise(PyExc_TypeError, "a call must be a tuple of all its arguments");
    bool familiar = true;
    return read_arguments(call, PySequence_Fast_ITEMS(arguments), true, &familiar);
}

/* Null, with no exception, if the call is for the dispatch hook. */
static PyObject *reduce_arrays(PyObject *const *fields, bool dispatched)
{
    gr_call call;
    gr_call_init(&call);
    call.takes_complex = true;
    bool familiar = true;
    const bool computed = read_arguments(&call, fields, dispatched, &familiar) && familiar &&
                          gr_prepare_call(&call) && gr_compute_call(&call);
    PyObject *answer = computed ? gr_deliver_call(&call) : NULL;
    if (answer && call.keeps_pairs && !call.arrays[GR_OUT].object)
        Py_SETREF(answer, gr_join_pairs(answer));
    gr_call_release(&call);
    /* Python can cut up a grouped call. */
    if (!answer && !dispatched && gr_has_group_axis(&call.plan) &&
        PyErr_ExceptionMatches(gr_device_memory_error))
        PyErr_Clear();
    return answer;
}

/* As reduce_arrays, with views in place of other libraries' arrays. */
static PyObject *reduce_adopted(PyObject *const *given)
{
    PyObject *fields[FIELD_COUNT], *views[GR_ARRAY_FIELDS + 1] = {NULL};
    for (int i = 0; i < FIELD_COUNT; i++) fields[i] = given[i];
    bool ok = true;
    for (int k = 0; ok && k <= GR_ARRAY_FIELDS; k++) {
        const int i = k < GR_ARRAY_FIELDS ? gr_array_fields[k] : OUT;
        if (gr_is_given(given, i)) ok = (fields[i] = views[k] = gr_adopt(given[i], i == OUT));
    }
    PyObject *answer = ok ? reduce_arrays(fields, false) : NULL;
    if (answer && gr_is_given(given, OUT)) Py_SETREF(answer, Py_NewRef(given[OUT]));
    for (int k = 0; k <= GR_ARRAY_FIELDS; k++) Py_XDECREF(views[k]);
    return answer;
}

PyObject *gr_reduce(PyObject *module, PyObject *const *args, Py_ssize_t count, PyObject *keywords)
{
    PyObject *fields[FIELD_COUNT];
    if (!gr_read_fields(args, count, keywords, fields)) return NULL;
    if (count == FIELD_COUNT) return reduce_arrays(fields, true);
    bool is_lazy = gr_is_given(fields, LAZY);
    for (int k = 0; k < GR_ARRAY_FIELDS; k++)
        is_lazy |= Py_TYPE(fields[gr_array_fields[k]]) == gr_hooks.lazy;
    PyObject *answer = (is_lazy ? gr_reduce_nodes : reduce_adopted)(fields);
    return answer || PyErr_Occurred()
               ? answer
               : PyObject_Vectorcall(gr_hooks.dispatch, fields, FIELD_COUNT, NULL);
}
