#include "python/options.h"

#include "order.h"
#include "python/fields.h"

/* Beside a quantile's method: the elements are ticks of time, and so is the result. */
enum { IN_TICKS = 64 };

static bool read_integer(PyObject *object, i64 *integer)
{
    *integer = PyNumber_AsSsize_t(object, NULL);
    return *integer != -1 || !PyErr_Occurred();
}

static bool read_table(gr_call *call, PyObject *table, int ndim)
{
    call->table = PyArray_FROMANY(table, NPY_DOUBLE, 0, ndim, NPY_ARRAY_IN_ARRAY);
    return call->table != NULL;
}

static bool add_result_axis(gr_call *call, int axis, i64 extent)
{
    if (call->result_ndim == NPY_MAXDIMS)
        return gr_raise(PyExc_ValueError, "the result would have too many axes");
    for (int d = call->result_ndim++; d > axis; d--)
        call->result_shape[d] = call->result_shape[d - 1];
    call->result_shape[axis] = extent;
    call->rank_axis = axis;
    return true;
}

/* As in NumPy, the dtype of fractions counts unless they are one Python number. */
static bool choose_ranked_type(gr_call *call, PyObject *table, bool keeps_type)
{
    const gr_array *x = &call->arrays[GR_X];
    gr_array fractions;
    const bool is_typed = gr_array_view(table, &fractions) && gr_is_float(fractions.type);
    call->plan.share_type = is_typed ? fractions.type : GR_F64;
    call->types.ranked = keeps_type ? x->type : GR_NO_TYPE;
    if (keeps_type || !is_typed) return true;
    PyArray_Descr *common = PyArray_PromoteTypes(x->descr, fractions.descr);
    if (!common) return false;
    call->types.ranked = gr_dtype_of(common);
    Py_DECREF(common);
    return true;
}

static bool read_fractions(gr_call *call, PyObject *table)
{
    gr_options *options = &call->options;
    const bool in_ticks = options->variant & IN_TICKS;
    options->variant &= ~IN_TICKS;
    if (options->variant < 0 || options->variant >= GR_METHODS)
        return gr_raise(PyExc_ValueError, "there is no such method");
    if (!read_table(call, table, 1)) return false;
    PyArrayObject *array = (PyArrayObject *)call->table;
    const double *fractions = call->plan.fractions = PyArray_DATA(array);
    options->count = PyArray_SIZE(array);
    for (i64 i = 0; i < options->count; i++) {
        if (!(fractions[i] >= 0 && fractions[i] <= 1))
            return gr_raise(PyExc_ValueError, "Quantiles must be in the range [0, 1]");
    }
    return choose_ranked_type(call, table, in_ticks || options->variant < GR_LINEAR) &&
           (!PyArray_NDIM(array) || add_result_axis(call, 0, options->count));
}

/* The entries take the place of the reduced axis, after any groups. */
static bool read_top_count(gr_call *call)
{
    const i64 count = call->options.count, length = gr_call_size(call, true);
    const bool grouped = gr_has_group_axis(&call->plan);
    if (count < 0 || count > length)
        return gr_raise(PyExc_ValueError, "k is %lld, but must lie in [0, %lld]", count, length);
    int axis = 0;
    while (axis < call->plan.dims && !call->reduced[axis]) axis++;
    return add_result_axis(call, (int)gr_min(axis + grouped, call->result_ndim),
                           call->reduction->flags & GR_PRIVATE ? 2 * count : count);
}

static bool read_pair_weights(gr_call *call, PyObject *table)
{
    if (!read_table(call, table, 2)) return false;
    PyArrayObject *array = (PyArrayObject *)call->table;
    call->options.weights = PyArray_DATA(array);
    return (PyArray_SIZE(array) == 2 * gr_call_size(call, true) && !call->plan.grouping) ||
           gr_raise(PyExc_ValueError, "there must be two weights for each observation");
}

static bool read_window(gr_call *call, PyObject *min_count)
{
    gr_options *options = &call->options;
    if (call->axis == Py_None || call->plan.grouping)
        return gr_raise(PyExc_ValueError, "a window moves along one axis, and takes no groups");
    if (options->count < 1 || options->count > options->positions) {
        return gr_raise(PyExc_ValueError,
                        "Moving window (=%lld) must between 1 and %lld, inclusive", options->count,
                        options->positions);
    }
    return read_integer(min_count, &options->least) &&
           (options->least > 0 ||
            gr_raise(PyExc_ValueError, "`min_count` must be greater than zero."));
}

bool gr_read_options(gr_call *call, PyObject *const *fields)
{
    const gr_finish finish = call->reduction->finish;
    i64 variant = 0;
    call->options = (gr_options){0};
    call->types.has_table = false;
    const bool weighs = call->reduction->alignment == GR_WEIGHTS;
    if (finish < GR_QUANTILE && call->reduction->mode != GR_MOVE && !weighs) return true;
    if (!read_integer(fields[VARIANT], &variant) ||
        !read_integer(fields[SIZE], &call->options.count))
        return false;
    call->options.variant = (int)variant;
    call->options.positions = gr_call_size(call, true);
    if (call->reduction->mode == GR_MOVE) return read_window(call, fields[MIN_COUNT]);
    if (finish == GR_TOP) return read_top_count(call);
    if (call->reduction->mode == GR_SELECT) return read_fractions(call, fields[TABLE]);
    call->types.has_table = finish == GR_COVARIANCE && fields[TABLE] != Py_None;
    return !call->types.has_table || read_pair_weights(call, fields[TABLE]);
}

void gr_apply_options(gr_call *call)
{
    gr_rule *rule = &call->plan.rule;
    const int own_variant = rule->options.variant;
    rule->options = call->options;
    if (rule->finish != GR_TOP) return;
    rule->smallest = call->options.variant;
    rule->options.variant = own_variant;
}

PyObject *gr_place_of_quantile(PyObject *module, PyObject *args)
{
    long long count = 0;
    double fraction = 0;
    int method = 0;
    if (!PyArg_ParseTuple(args, "Ldi", &count, &fraction, &method)) return NULL;
    const gr_place place = gr_quantile_place(gr_max(count, 1), fraction, method & ~IN_TICKS);
    return Py_BuildValue("Ld", place.rank, place.fraction);
}
