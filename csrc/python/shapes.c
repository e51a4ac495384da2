/* NumPy's rules for axes and broadcasting. */
#include "python/call.h"

static bool raise_axis_error(npy_intp axis, int ndim)
{
    PyObject *module = PyImport_ImportModule("numpy.exceptions");
    PyObject *error = module ? PyObject_CallMethod(module, "AxisError", "ni", axis, ndim) : NULL;
    if (error) PyErr_SetObject((PyObject *)Py_TYPE(error), error);
    Py_XDECREF(error);
    Py_XDECREF(module);
    return false;
}

static bool read_axis(PyObject *object, int ndim, int *axis)
{
    if (PyBool_Check(object))
        return gr_raise(PyExc_TypeError, "axis must be an integer, not a bool");
    const npy_intp value = PyNumber_AsSsize_t(object, PyExc_OverflowError);
    if (value == -1 && PyErr_Occurred()) return false;
    if (value < -ndim || value >= ndim) return raise_axis_error(value, ndim);
    *axis = (int)(value < 0 ? value + ndim : value);
    return true;
}

/* The reduced axes in the order given. */
typedef struct {
    int count, axes[NPY_MAXDIMS];
} axis_list;

static bool read_axes(gr_call *call, axis_list *list)
{
    const int ndim = call->plan.dims;
    const unsigned flags = call->reduction->flags;
    const bool all = call->axis == Py_None;
    const bool several = PyTuple_Check(call->axis) && !(flags & GR_ONE_AXIS);
    for (int d = 0; d < GR_MAX_DIMS; d++) call->reduced[d] = all;
    list->count = 0;
    if (all) return true;
    /* Most reductions take axis 0 or -1 of a 0-d array to mean its one element. */
    const bool is_nan_moment = flags & GR_SKIPS_NAN && call->reduction->mode != GR_SELECT &&
                               gr_is_float(call->arrays[GR_X].type);
    const bool lenient = !(flags & GR_STRICT_AXIS) || is_nan_moment;
    if (!ndim && !several && lenient) return read_axis(call->axis, 1, list->axes);
    for (Py_ssize_t k = 0; k < (several ? PyTuple_GET_SIZE(call->axis) : 1); k++) {
        int axis = 0;
        if (!read_axis(several ? PyTuple_GET_ITEM(call->axis, k) : call->axis, ndim, &axis))
            return false;
        if (call->reduced[axis]) return gr_raise(PyExc_ValueError, "duplicate value in 'axis'");
        call->reduced[axis] = true;
        list->axes[list->count++] = axis;
    }
    return true;
}

static int ndim_of(const gr_call *call, int input)
{
    return call->arrays[input].ndim -
           (call->pairs && (input == GR_X || input == GR_Y || input == GR_X_SIGN));
}

static bool raise_shapes(const char *format, const gr_call *call, int input)
{
    npy_intp extents[GR_MAX_DIMS];
    for (int d = 0; d < call->plan.dims; d++) extents[d] = call->plan.extents[d];
    PyObject *own = gr_shape_tuple(ndim_of(call, input), call->arrays[input].shape);
    PyObject *wanted = own ? gr_shape_tuple(call->plan.dims, extents) : NULL;
    if (wanted) gr_raise(PyExc_ValueError, format, own, wanted);
    Py_XDECREF(own);
    Py_XDECREF(wanted);
    return false;
}

static void align_right(gr_call *call, int input)
{
    const int ndim = ndim_of(call, input);
    for (int d = 0; d < ndim; d++) call->axes[input][d] = (signed char)(call->plan.dims - ndim + d);
}

/* Widens the plan's extents to take in an aligned operand. */
static bool broadcast(gr_call *call, int input)
{
    for (int d = 0; d < ndim_of(call, input); d++) {
        i64 *extent = &call->plan.extents[(int)call->axes[input][d]];
        const npy_intp own = call->arrays[input].shape[d];
        if (own != 1 && *extent != 1 && own != *extent) {
            return raise_shapes("operands of shapes %S and %S cannot be broadcast together", call,
                                input);
        }
        if (own != 1) *extent = own;
    }
    return true;
}

static bool align_broadcast(gr_call *call, axis_list *list, int operands)
{
    for (int i = GR_X; i < GR_X + operands; i++) {
        align_right(call, i);
        if (!broadcast(call, i)) return false;
    }
    return read_axes(call, list);
}

/* Weights have the shape of x, or that of its reduced axes. */
static bool align_weights(gr_call *call, axis_list *list)
{
    const gr_array *x = &call->arrays[GR_X], *weights = &call->arrays[GR_Y];
    if (!align_broadcast(call, list, 1)) return false;
    if (weights->ndim == x->ndim && PyArray_CompareLists(weights->shape, x->shape, x->ndim)) {
        align_right(call, GR_Y);
        return true;
    }
    if (call->axis == Py_None) {
        return gr_raise(PyExc_TypeError,
                        "Axis must be specified when shapes of a and weights differ.");
    }
    bool fits = weights->ndim == list->count;
    for (int d = 0; fits && d < list->count; d++) {
        fits = weights->shape[d] == x->shape[list->axes[d]];
        call->axes[GR_Y][d] = (signed char)list->axes[d];
    }
    return fits ||
           raise_shapes(
               "Shape of weights %S must be consistent with shape of a %S along specified axis.",
               call, GR_Y);
}

/* Each operand finds its vector axis by its own dimensions. Its other axes broadcast. */
static bool align_vectors(gr_call *call)
{
    const bool is_dot = call->reduction->alignment == GR_VECTORS;
    const int dims = call->plan.dims;
    int core = 0, own_cores[GR_Y + 1] = {0};
    for (int i = GR_X; i <= GR_Y; i++) {
        const int ndim = ndim_of(call, i);
        if (is_dot && ndim != 1) {
            return gr_raise(PyExc_ValueError,
                            "dot takes two 1-D arrays, not a %d-D one; use vecdot or numpy.dot",
                            ndim);
        }
        if (!ndim)
            return gr_raise(PyExc_ValueError, "vecdot needs arrays of at least one dimension");
    }
    for (int i = GR_X; !is_dot && i <= GR_Y; i++) {
        if (!read_axis(call->axis, ndim_of(call, i), &own_cores[i])) return false;
    }
    if (!is_dot && !read_axis(call->axis, dims, &core)) return false;
    const npy_intp length = call->arrays[GR_X].shape[own_cores[GR_X]],
                   other = call->arrays[GR_Y].shape[own_cores[GR_Y]];
    if (length != other) {
        return gr_raise(PyExc_ValueError, "%s: the vectors have lengths %zd and %zd",
                        call->reduction->name, length, other);
    }
    for (int i = GR_X; i <= GR_Y; i++) {
        const int ndim = ndim_of(call, i);
        for (int d = 0; d < ndim; d++) {
            const int loop = dims - ndim + d - (d > own_cores[i]);
            call->axes[i][d] = (signed char)(d == own_cores[i] ? core : loop + (loop >= core));
        }
        if (!broadcast(call, i)) return false;
    }
    for (int d = 0; d < dims; d++) call->reduced[d] = d == core;
    return true;
}

static bool align_where(gr_call *call)
{
    const gr_array *where = &call->arrays[GR_WHERE];
    const int skipped = call->plan.dims - where->ndim;
    bool fits = skipped >= 0;
    for (int d = 0; fits && d < where->ndim; d++) {
        fits = where->shape[d] == 1 || where->shape[d] == call->plan.extents[skipped + d];
    }
    if (fits) align_right(call, GR_WHERE);
    return fits ||
           raise_shapes("where has shape %S, which cannot be broadcast to %S", call, GR_WHERE);
}

static bool check_norm_axes(const gr_call *call, const axis_list *list)
{
    const unsigned allowed = call->reduction->flags & (GR_VECTOR_NORM | GR_MATRIX_NORM);
    const bool all = call->axis == Py_None;
    const int count = all ? call->plan.dims : list->count;
    if (!allowed || (all && allowed == (GR_VECTOR_NORM | GR_MATRIX_NORM))) return true;
    if (allowed & (count == 1 ? GR_VECTOR_NORM : count == 2 ? GR_MATRIX_NORM : 0)) return true;
    return gr_raise(
        PyExc_ValueError,
        "norm cannot take this order over %d axes: it has vector norms over one axis and the "
        "Frobenius norm over two; use numpy.linalg.norm for other matrix norms",
        count);
}

/* A square array of labels would not tell which way round it goes. */
static bool check_labelled_axes(const gr_call *call, const axis_list *list)
{
    for (int k = 1; call->plan.grouping == GR_LABELS && k < list->count; k++) {
        if (list->axes[k] < list->axes[k - 1]) {
            return gr_raise(PyExc_ValueError,
                            "by needs its axes in the order that the input has them, not axis=%R",
                            call->axis);
        }
    }
    return true;
}

/* Groups take the place of the first reduced axis. */
static bool is_first_reduced(const gr_call *call, int axis)
{
    return call->reduced[axis] && !memchr(call->reduced, true, (size_t)axis);
}

static void set_result_shape(gr_call *call)
{
    const gr_plan *plan = &call->plan;
    call->result_ndim = 0;
    if (call->reduction->mode == GR_SCAN && (call->axis == Py_None || !plan->dims)) {
        call->result_shape[call->result_ndim++] = gr_call_size(call, true);
        return;
    }
    const bool grouped = gr_has_group_axis(plan) && gr_collapses(call->reduction->mode);
    if (grouped && call->axis == Py_None) {
        call->result_shape[call->result_ndim++] = plan->groups;
        return;
    }
    for (int d = 0; d < plan->dims; d++) {
        const bool collapses = call->reduced[d] && gr_collapses(call->reduction->mode);
        if (collapses && !call->keepdims && !(grouped && is_first_reduced(call, d))) continue;
        call->result_shape[call->result_ndim++] = !collapses ? plan->extents[d]
                                                  : grouped  ? plan->groups
                                                             : 1;
    }
}

static bool check_size(const gr_plan *plan)
{
    i64 size = 1;
    for (int d = 0; d < plan->dims; d++) {
        if (__builtin_mul_overflow(size, gr_max(plan->extents[d], 1), &size)) {
            return gr_raise(PyExc_ValueError, "the operands broadcast to more than 2**63 elements");
        }
    }
    return true;
}

bool gr_align(gr_call *call)
{
    gr_plan *plan = &call->plan;
    const gr_alignment alignment = call->reduction->alignment;
    const bool has_y = call->arrays[GR_Y].object != NULL;
    plan->dims = (int)gr_max(ndim_of(call, GR_X), call->reduction->flags & GR_AT_LEAST_1D ? 1 : 0);
    if (has_y && alignment != GR_WEIGHTS) plan->dims = (int)gr_max(plan->dims, ndim_of(call, GR_Y));
    for (int d = 0; d < plan->dims; d++) plan->extents[d] = 1;

    axis_list list;
    list.count = 0;
    const bool aligned = alignment == GR_BROADCAST ? align_broadcast(call, &list, 1 + has_y)
                         : alignment == GR_WEIGHTS ? align_weights(call, &list)
                                                   : align_vectors(call);
    if (!aligned || !check_size(plan) || !check_norm_axes(call, &list)) return false;
    if (call->arrays[GR_WHERE].object && !align_where(call)) return false;
    if (plan->grouping && !(check_labelled_axes(call, &list) && gr_align_groups(call)))
        return false;
    set_result_shape(call);
    return true;
}

static void bind_input(gr_call *call, int input)
{
    const gr_array *array = &call->arrays[input];
    gr_operand *operand = &call->plan.operands[input];
    const int dims = call->plan.dims, ndim = ndim_of(call, input);
    /* A mask has the shape of its operand. */
    const signed char *axes = call->axes[input == GR_X_MASK   ? GR_X
                                         : input == GR_Y_MASK ? GR_Y
                                                              : input];
    gr_operand_of(operand, array);
    for (int d = 0; d < dims; d++) operand->strides[d] = 0;
    for (int d = 0; d < ndim; d++)
        operand->strides[(int)axes[d]] = array->shape[d] == 1 ? 0 : array->strides[d];
    operand->strides[dims] = ndim < array->ndim ? array->strides[ndim] : 0;
}

/* Returns the result's stride from group to group. */
static i64 bind_result(gr_call *call, const gr_array *result)
{
    gr_plan *plan = &call->plan;
    gr_operand *out = &plan->operands[GR_OUT];
    const bool flattened = plan->mode == GR_SCAN && call->axis == Py_None;
    const bool grouped = gr_has_group_axis(plan) && gr_collapses(plan->mode);
    i64 flat_stride = flattened ? result->strides[0] : 0, group_stride = 0;
    gr_operand_of(out, result);
    out->strides[plan->dims] = call->keeps_pairs ? result->strides[result->ndim - 1] : 0;
    for (int d = plan->dims - 1, own = result->ndim - 1 - call->keeps_pairs; d >= 0; d--) {
        const bool collapses = call->reduced[d] && gr_collapses(plan->mode);
        if (grouped && is_first_reduced(call, d)) group_stride = result->strides[own--];
        out->strides[d] = flattened ? flat_stride : collapses ? 0 : result->strides[own];
        flat_stride *= plan->extents[d];
        own -= !collapses || call->keepdims;
    }
    return grouped && !plan->dims ? result->strides[0] : group_stride;
}

static void add_group_axis(gr_call *call, i64 out_stride)
{
    gr_plan *plan = &call->plan;
    gr_operand *offsets = &plan->operands[GR_OFFSETS];
    const int axis = plan->dims++;
    call->reduced[axis] = false;
    plan->extents[axis] = plan->groups;
    for (int i = GR_FIRST_INPUT; i < plan->operand_count; i++) plan->operands[i].strides[axis] = 0;
    plan->operands[GR_OUT].strides[axis] = out_stride;
    offsets->type = GR_I64;
    for (int d = 0; d <= axis; d++) offsets->strides[d] = d == axis ? (i64)sizeof(i64) : 0;
}

bool gr_bind_operands(gr_call *call)
{
    gr_plan *plan = &call->plan;
    for (int i = GR_FIRST_INPUT; i < plan->operand_count; i++) {
        if (plan->operands[i].type) bind_input(call, i);
    }
    gr_error error;
    error.kind = GR_NO_ERROR;
    if (call->formula && !gr_formula_bind(call->formula, plan, call->gpu, &error))
        return gr_raise_error(&error);
    const i64 group_stride = bind_result(call, &call->result);
    gr_operand_of(&plan->operands[GR_OFFSETS], &call->arrays[GR_OFFSETS]);
    if (call->pairs) {
        call->reduced[plan->dims] = !call->keeps_pairs;
        plan->extents[plan->dims++] = 2;
    }
    if (gr_has_group_axis(plan)) add_group_axis(call, group_stride);
    return true;
}
