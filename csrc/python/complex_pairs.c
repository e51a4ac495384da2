/* Plain sums, means and norms of a complex array, as one pass over the pairs of its parts. A norm
 * reduces the axis of the parts, and the others keep it. */
#include "python/call.h"
#include "python/fields.h"

static gr_dtype part_type(const gr_array *array)
{
    const int number = array->ndim < NPY_MAXDIMS ? array->descr->type_num : NPY_NOTYPE;
    return number == NPY_CFLOAT ? GR_F32 : number == NPY_CDOUBLE ? GR_F64 : GR_NO_TYPE;
}

static void view_as_pairs(gr_array *array, gr_pairs_layout *layout)
{
    const int last = array->ndim;
    array->type = part_type(array);
    array->descr = gr_descr_of(array->type);
    Py_DECREF(array->descr); /* NumPy keeps its own dtypes for good. */
    for (int d = 0; d <= last; d++) {
        layout->shape[d] = d < last ? array->shape[d] : 2;
        layout->strides[d] = d < last ? array->strides[d] : gr_size(array->type);
    }
    array->ndim++;
    array->shape = layout->shape;
    array->strides = layout->strides;
}

bool gr_take_pairs(gr_call *call, PyObject *const *fields)
{
    const unsigned flags = call->reduction->flags;
    gr_array *x = &call->arrays[GR_X], *out = &call->arrays[GR_OUT];
    if (!call->takes_complex || !part_type(x) || !(flags & (GR_BY_PARTS | GR_AS_PAIRS)) ||
        call->arrays[GR_Y].object || call->plan.grouping || gr_is_given(fields, DTYPE) ||
        gr_is_given(fields, INITIAL))
        return false;
    /* The CPU is as fast part by part, and on short rows far faster. */
    if (flags & GR_BY_PARTS && !x->gpu) return false;
    call->keeps_pairs = flags & GR_BY_PARTS;
    if (out->object && call->keeps_pairs) out->type = out->gpu ? part_type(out) : GR_NO_TYPE;
    view_as_pairs(x, &call->layouts[0]);
    return call->pairs = true;
}

void gr_pair_results(gr_call *call)
{
    call->result_shape[call->result_ndim++] = 2;
    if (call->arrays[GR_OUT].object) view_as_pairs(&call->arrays[GR_OUT], &call->layouts[1]);
}

PyObject *gr_join_pairs(PyObject *parts)
{
    PyArrayObject *array = (PyArrayObject *)parts;
    PyArray_Descr *descr =
        PyArray_DescrFromType(PyArray_TYPE(array) == NPY_FLOAT ? NPY_CFLOAT : NPY_CDOUBLE);
    PyObject *numbers =
        PyArray_SimpleNewFromDescr(PyArray_NDIM(array) - 1, PyArray_DIMS(array), descr);
    if (!numbers) return NULL;
    memcpy(PyArray_DATA((PyArrayObject *)numbers), PyArray_DATA(array),
           (size_t)PyArray_NBYTES(array));
    return PyArray_Return((PyArrayObject *)numbers);
}
