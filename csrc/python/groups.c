/* How lengths, offsets and labels line up with a call's axes. gpured/_calls/groupings.py checks
 * their values. */
#include "python/call.h"

#include "kept_sorts.h"
#include "labels.h"
#include "python/execute.h"

static const char *const keywords[] = {
    [GR_LENGTHS] = "lengths", [GR_SEGMENTS] = "offsets", [GR_LABELS] = "by"};

/* Maps the index array's axes onto the kept or the reduced axes, from the right. */
static bool fit_indices(gr_call *call, bool reduced)
{
    const gr_array *indices = &call->arrays[GR_INDICES];
    npy_intp wanted[NPY_MAXDIMS] = {0};
    int axes[NPY_MAXDIMS] = {0}, count = 0;
    for (int d = 0; d < call->plan.dims; d++) {
        if (call->reduced[d] != reduced) continue;
        wanted[count] = call->plan.extents[d];
        axes[count++] = d;
    }
    const bool broadcasts =
        !reduced || (call->axis == Py_None && call->reduction->alignment != GR_VECTORS);
    const int skipped = count - indices->ndim;
    bool fits = broadcasts ? skipped >= 0 : skipped == 0;
    for (int d = 0; fits && d < indices->ndim; d++) {
        fits = indices->shape[d] == wanted[skipped + d] || (broadcasts && indices->shape[d] == 1);
        call->axes[GR_INDICES][d] = (signed char)axes[skipped + d];
    }
    if (fits) return true;
    PyObject *own = gr_shape_tuple(indices->ndim, indices->shape);
    PyObject *other = own ? gr_shape_tuple(count, wanted) : NULL;
    if (other) {
        gr_raise(PyExc_ValueError, "%s has shape %S, but must %s shape %S",
                 keywords[call->plan.grouping], own, broadcasts ? "broadcast to" : "have", other);
    }
    Py_XDECREF(own);
    Py_XDECREF(other);
    return false;
}

static bool check_arguments(const gr_call *call)
{
    const gr_plan *plan = &call->plan;
    const char *keyword = keywords[plan->grouping];
    const bool has_axis = call->axis != Py_None || call->reduction->alignment == GR_VECTORS;
    const bool takes_tuple =
        plan->grouping == GR_LABELS && PyTuple_Check(call->axis) && PyTuple_GET_SIZE(call->axis);
    if ((PyTuple_Check(call->axis) && !takes_tuple) ||
        (plan->grouping == GR_LENGTHS && !has_axis) || (has_axis && !plan->dims)) {
        return gr_raise(PyExc_ValueError, "%s needs a single axis, not axis=%R", keyword,
                        call->axis);
    }
    if (!gr_has_group_axis(plan)) return true;
    if (call->keepdims)
        return gr_raise(PyExc_ValueError,
                        "%s puts the groups where the axis was, so keepdims cannot apply", keyword);
    return true;
}

/* The caller has counted the groups. */
static bool describe_groups(gr_call *call)
{
    call->plan.groups = gr_has_group_axis(&call->plan) ? PyLong_AsLongLong(call->num_groups) : 0;
    return !PyErr_Occurred();
}

/* The array of labels is then only a stand-in, which gives a shape to refuse_own_strays. */
static bool take_own_labels(gr_call *call)
{
    gr_plan *plan = &call->plan;
    if (!describe_groups(call)) return false;
    if (plan->grouping != GR_LABELS || call->reduction->mode != GR_REDUCE || plan->groups < 1 ||
        plan->groups > GR_I32_MAX || gr_call_size(call, false) != 1)
        return gr_raise(PyExc_ValueError, "the formula's labels do not fit the call");
    call->indices = Py_NewRef(call->arrays[GR_INDICES].object);
    call->arrays[GR_INDICES].object = NULL;
    return true;
}

static bool check_outputs(const gr_call *call)
{
    i64 outputs = 0;
    return !__builtin_mul_overflow(gr_call_size(call, false), call->plan.groups, &outputs) ||
           gr_raise(PyExc_ValueError, "the result would have more than 2**63 elements");
}

/* A reduction into a given number of groups leaves its labels to the back end, and sets that. */
static bool checks_in_pass(gr_call *call)
{
    if (call->plan.grouping != GR_LABELS || call->reduction->mode != GR_REDUCE ||
        !PyLong_CheckExact(call->num_groups))
        return false;
    int overflows = 0;
    call->plan.groups = PyLong_AsLongLongAndOverflow(call->num_groups, &overflows);
    return call->plan.groups >= 1 && call->plan.groups <= GR_I32_MAX;
}

/* As unsigned numbers, labels below -1 are huge. */
static inline u64 groups_needed(const gr_array *labels, gr_dtype type)
{
    u64 needed = 0;
    for (npy_intp i = 0; i < labels->shape[0]; i++) {
        const char *label = labels->data + i * labels->strides[0];
        const u64 own = gr_decode(gr_load_bits(label, 0, gr_size(type)), type) + 1;
        needed = own > needed ? own : needed;
    }
    return needed;
}

/* Sets the number of groups, if the labels are so few that a call to Python would take longer than
 * reading them, and none is a stray. */
static bool counts_at_once(gr_call *call)
{
    enum { FEW_LABELS = 1 << 13 };
    const gr_array *labels = &call->arrays[GR_INDICES];
    if (call->plan.grouping != GR_LABELS || call->num_groups != Py_None || labels->gpu ||
        labels->ndim != 1 || labels->shape[0] > FEW_LABELS || labels->swapped || !labels->aligned)
        return false;
    const u64 needed = labels->type == GR_I64   ? groups_needed(labels, GR_I64)
                       : labels->type == GR_I32 ? groups_needed(labels, GR_I32)
                                                : 0;
    call->plan.groups = (i64)needed;
    return needed >= 1 && needed <= GR_I32_MAX;
}

bool gr_align_groups(gr_call *call)
{
    gr_plan *plan = &call->plan;
    if (!check_arguments(call)) return false;
    if (plan->grouping != GR_SEGMENTS && !fit_indices(call, plan->grouping == GR_LABELS))
        return false;
    if (call->describes) return describe_groups(call);
    if (call->formula && gr_own_labels(&call->formula->program)) return take_own_labels(call);
    call->loop_dims = plan->dims;
    memcpy(call->loop_extents, plan->extents, (size_t)plan->dims * sizeof(i64));
    if (checks_in_pass(call) || counts_at_once(call)) return check_outputs(call);
    gr_error error;
    error.kind = GR_NO_ERROR;
    const i64 positions = gr_min(gr_call_size(call, true), GR_I64_MAX / 2);
    if (plan->grouping == GR_SEGMENTS && !gr_check_positions(positions << call->pairs, &error))
        return gr_raise_error(&error);
    call->indices = GR_CALL_HOOK(check_indices, "sOOLi", keywords[plan->grouping],
                                 call->arrays[GR_INDICES].object, call->num_groups,
                                 gr_call_size(call, true), call->pairs ? 2 : 1);
    PyObject *checked = NULL;
    int has_strays = 0;
    if (!call->indices ||
        !PyArg_ParseTuple(call->indices, "OLp", &checked, &plan->groups, &has_strays))
        return false;
    call->has_strays = has_strays;
    if (!check_outputs(call)) return false;
    call->arrays[GR_INDICES].object = NULL;
    return gr_array_view(checked,
                         &call->arrays[plan->grouping == GR_SEGMENTS ? GR_OFFSETS : GR_INDICES]);
}

/* Of a bound plan, without the parts of complex numbers. */
static PyObject *reduced_shape(const gr_call *call)
{
    npy_intp shape[GR_MAX_DIMS];
    int count = 0;
    for (int d = 0; d < call->plan.dims; d++) {
        if (call->reduced[d]) shape[count++] = call->plan.extents[d];
    }
    return gr_shape_tuple(count - call->pairs, shape);
}

/* Searches each slice for its first stray. */
bool gr_check_strays(const gr_call *call)
{
    gr_plan plan = call->plan;
    u64 scalars[GR_MOST_SCALARS];
    gr_seek_strays(&plan, scalars);
    plan.dims--; /* the axis of the groups */
    gr_operand *out = &plan.operands[GR_OUT];
    *out = (gr_operand){.type = GR_I64};
    i64 slices = 1;
    for (int d = plan.dims - 1; d >= 0; d--) {
        out->strides[d] = call->reduced[d] ? 0 : slices * (i64)sizeof(i64);
        slices *= call->reduced[d] ? 1 : plan.extents[d];
    }
    i64 *positions = PyMem_New(i64, slices), first = GR_I64_MAX;
    if (!positions) return PyErr_NoMemory() != NULL;
    out->data = (char *)positions;
    gr_plan_arrange(&plan, call->reduced, true);
    u32 events = 0;
    const bool ok = gr_execute(&plan, call->gpu, &events);
    for (i64 i = 0; ok && i < slices; i++) first = gr_min(first, positions[i]);
    PyMem_Free(positions);
    if (!ok || first == GR_I64_MAX) return ok;
    Py_XDECREF(GR_CALL_HOOK(refuse_label, "OOLON", call->arrays[GR_INDICES].object,
                            call->num_groups, first / (call->pairs ? 2 : 1), Py_None,
                            reduced_shape(call)));
    return false;
}

static bool find_least(gr_plan *plan, gr_gpu *gpu, int x, u64 *least)
{
    const gr_dtype type = gr_value_type(&plan->program, x);
    gr_seek_least(plan, GR_EXTREME, x, type);
    plan->operands[GR_OUT] = (gr_operand){.data = (char *)least, .type = type};
    u32 events = 0;
    return gr_execute(plan, gpu, &events);
}

/* One search gives the first stray's position, and another its label. */
static bool refuse_own_strays(const gr_call *call, const gr_instruction *own)
{
    gr_plan plan;
    gr_program *program = &plan.program;
    u64 scalars[GR_MOST_SCALARS], first = 0, label = 0;
    gr_plan_over_positions(&plan, &call->plan);
    gr_program_require(program, own->b);
    if (!find_least(&plan, call->gpu, own->c, &first)) return false;
    if (first == GR_I64_MAX) return true;
    const int wanted = gr_add_scalar(&plan, scalars, first, GR_I64);
    gr_program_require(program, gr_program_apply(program, GR_OP_equal, own->c, wanted));
    if (!find_least(&plan, call->gpu, own->a, &label)) return false;
    Py_XDECREF(GR_CALL_HOOK(refuse_label, own->type == GR_I64 ? "OOLL" : "OOLK", call->indices,
                            call->num_groups, first, label));
    return false;
}

bool gr_refuse_strays(gr_call *call)
{
    if (call->plan.grouping != GR_LABELS) return true;
    const gr_instruction *own = gr_own_labels(&call->plan.program);
    if (own) return refuse_own_strays(call, own);
    /* Arranging the plan lost the order of its positions. */
    call->plan.dims = call->loop_dims;
    if (call->formula) call->plan.operand_count = GR_X;
    memcpy(call->plan.extents, call->loop_extents, (size_t)call->loop_dims * sizeof(i64));
    return gr_bind_operands(call) && gr_check_strays(call);
}

static void forget_sort(PyObject *capsule)
{
    gr_forget_sort(PyCapsule_GetPointer(capsule, NULL));
    Py_XDECREF((PyObject *)PyCapsule_GetContext(capsule));
}

static PyObject *keep_sort(PyObject *module, PyObject *args)
{
    PyObject *object = NULL;
    long long groups = 0;
    gr_array labels;
    if (!PyArg_ParseTuple(args, "OL", &object, &groups)) return NULL;
    if (!gr_array_view(object, &labels))
        return PyErr_Format(PyExc_TypeError, "an array of labels is required");
    const i64 length = PyArray_MultiplyList(labels.shape, labels.ndim);
    gr_kept_sort *kept = gr_keep_sort(labels.data, length, groups, labels.gpu);
    if (!kept) return PyErr_Format(PyExc_MemoryError, "no host memory for a sort");
    PyObject *capsule = PyCapsule_New(kept, NULL, forget_sort);
    if (capsule) {
        (void)PyCapsule_SetContext(capsule, Py_NewRef(object));
    } else {
        gr_forget_sort(kept);
    }
    return capsule;
}

/* gpured/_core.pyi documents these. */
PyMethodDef gr_group_methods[] = {
    {"keep_sort", keep_sort, METH_VARARGS, NULL},
    {NULL},
};
