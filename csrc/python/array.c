#include "python/array.h"

#include <stdatomic.h>

#include "python/dlpack.h"
#include "python/strided.h"

/* ml_dtypes registers bfloat16 with NumPy. A result can only have it once an argument has. */
static atomic_int bfloat16_number;

gr_dtype gr_dtype_of(PyArray_Descr *descr)
{
    const npy_intp size = PyDataType_ELSIZE(descr);
    const int width = size == 1 ? 0 : size == 2 ? 1 : size == 4 ? 2 : 3;
    const int number = descr->type_num;
    if (number == NPY_DOUBLE) return GR_F64;
    if (number == NPY_FLOAT) return GR_F32;
    if (number == NPY_HALF) return GR_F16;
    if (number == NPY_BOOL) return GR_BOOL;
    if (PyTypeNum_ISSIGNED(number)) return (gr_dtype)(GR_I8 + width);
    if (PyTypeNum_ISUNSIGNED(number)) return (gr_dtype)(GR_U8 + width);
    if (number < NPY_USERDEF || strcmp(descr->typeobj->tp_name, "ml_dtypes.bfloat16") != 0)
        return GR_NO_TYPE;
    if (!bfloat16_number) bfloat16_number = number;
    return GR_BF16;
}

PyArray_Descr *gr_descr_of(gr_dtype type)
{
    static const int numbers[] = {
        [GR_BOOL] = NPY_BOOL,  [GR_I8] = NPY_INT8,  [GR_I16] = NPY_INT16,  [GR_I32] = NPY_INT32,
        [GR_I64] = NPY_INT64,  [GR_U8] = NPY_UINT8, [GR_U16] = NPY_UINT16, [GR_U32] = NPY_UINT32,
        [GR_U64] = NPY_UINT64, [GR_F16] = NPY_HALF, [GR_F32] = NPY_FLOAT,  [GR_F64] = NPY_DOUBLE};
    return PyArray_DescrFromType(type == GR_BF16 ? bfloat16_number : numbers[type]);
}

bool gr_array_view(PyObject *object, gr_array *array)
{
    if (PyArray_CheckExact(object)) {
        PyArrayObject *host = (PyArrayObject *)object;
        *array = (gr_array){.descr = PyArray_DESCR(host),
                            .data = PyArray_BYTES(host),
                            .swapped = PyArray_ISBYTESWAPPED(host),
                            .writable = PyArray_ISWRITEABLE(host),
                            .aligned = PyArray_ISALIGNED(host),
                            .ndim = PyArray_NDIM(host),
                            .shape = PyArray_DIMS(host),
                            .strides = PyArray_STRIDES(host)};
    } else if (PyObject_TypeCheck(object, &gr_strided_type)) {
        const gr_strided *strided = (gr_strided *)object;
        *array = (gr_array){.descr = strided->descr,
                            .data = strided->data,
                            .gpu = strided->gpu,
                            .writable = strided->writable,
                            .aligned = true,
                            .ndim = strided->ndim,
                            .shape = strided->shape,
                            .strides = strided->strides};
    } else {
        return false;
    }
    array->object = object;
    array->type = gr_dtype_of(array->descr);
    return true;
}

PyObject *gr_adopt(PyObject *object, bool for_writing)
{
    const bool is_ours = PyArray_CheckExact(object) || PyObject_TypeCheck(object, &gr_strided_type);
    return is_ours ? Py_NewRef(object) : gr_exchanged(object, for_writing);
}

PyObject *gr_array_empty(int ndim, const npy_intp *shape, PyArray_Descr *descr, gr_gpu *gpu)
{
    if (gpu) return gr_strided_allocate(gr_hooks.device_array, ndim, shape, descr, gpu);
    Py_INCREF(descr);
    return PyArray_NewFromDescr(&PyArray_Type, descr, ndim, shape, NULL, NULL, 0, NULL);
}

gr_span_of_bytes gr_array_span(const gr_array *array)
{
    gr_span_of_bytes span = {(uintptr_t)array->data, (uintptr_t)array->data};
    span.high += (uintptr_t)PyDataType_ELSIZE(array->descr);
    for (int d = 0; d < array->ndim; d++) {
        const npy_intp reach = (array->shape[d] - 1) * array->strides[d];
        *(reach < 0 ? &span.low : &span.high) += (uintptr_t)reach;
        if (!array->shape[d]) return (gr_span_of_bytes){0, 0};
    }
    return span;
}

void gr_operand_of(gr_operand *operand, const gr_array *array)
{
    const bool present = array->object != NULL;
    operand->data = present ? array->data : NULL;
    operand->gpu = present ? array->gpu : NULL;
    operand->type = present ? array->type : GR_NO_TYPE;
    operand->swapped = present && array->swapped;
}

PyObject *gr_shape_tuple(int ndim, const npy_intp *shape)
{
    return PyArray_IntTupleFromIntp(ndim, shape);
}
