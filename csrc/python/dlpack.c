#include "python/dlpack.h"

#include "cuda/gpu.h"
#include "python/array.h"
#include "python/drivers.h"
#include "python/nogil.h"
#include "python/strided.h"

/* The layouts of dlpack.h, version 1. */
enum { DL_CPU = 1, DL_CUDA = 2, DL_COMPLEX = 5, DL_READ_ONLY = 1, DL_COPIED = 2 };

typedef struct {
    void *data;
    int32_t device_type, device_id, ndim;
    uint8_t code, bits;
    uint16_t lanes;
    int64_t *shape, *strides;
    uint64_t byte_offset;
} tensor;

typedef struct legacy_tensor {
    tensor tensor;
    void *context;
    void (*deleter)(struct legacy_tensor *);
} legacy_tensor;

typedef struct versioned_tensor {
    uint32_t major, minor;
    void *context;
    void (*deleter)(struct versioned_tensor *);
    uint64_t flags;
    tensor tensor;
} versioned_tensor;

typedef struct exchange_table {
    uint32_t major, minor;
    const struct exchange_table *older;
    void *allocate;
    int (*export)(void *object, versioned_tensor **managed);
    void *import, *describe;
    int (*current_stream)(int32_t device_type, int32_t device_id, void **stream);
} exchange_table;

#define EXCHANGE "dlpack_exchange_api"
#define LEGACY "dltensor"
#define VERSIONED "dltensor_versioned"

/* Calls the deleter of a capsule that no consumer has claimed. */
static void release(PyObject *capsule)
{
    PyObject *type = NULL, *value = NULL, *traceback = NULL;
    PyErr_Fetch(&type, &value, &traceback);
    if (PyCapsule_IsValid(capsule, VERSIONED)) {
        versioned_tensor *managed = PyCapsule_GetPointer(capsule, VERSIONED);
        if (managed->deleter) managed->deleter(managed);
    } else if (PyCapsule_IsValid(capsule, LEGACY)) {
        legacy_tensor *managed = PyCapsule_GetPointer(capsule, LEGACY);
        if (managed->deleter) managed->deleter(managed);
    }
    PyErr_Restore(type, value, traceback);
}

static PyArray_Descr *descr_of(const tensor *t)
{
    enum { DL_INT, DL_UINT, DL_FLOAT, DL_BOOL = 6 };
    const int width = t->bits == 8 ? 0 : t->bits == 16 ? 1 : t->bits == 32 ? 2 : 3;
    if (t->bits == 8 << width) {
        if (t->code <= DL_UINT) return gr_descr_of((gr_dtype)((t->code ? GR_U8 : GR_I8) + width));
        if (t->code == DL_FLOAT && width > 1) return gr_descr_of(width == 2 ? GR_F32 : GR_F64);
        if (t->code == DL_FLOAT && width) return gr_descr_of(GR_F16);
        if (t->code == DL_BOOL && !width) return gr_descr_of(GR_BOOL);
    }
    return (PyArray_Descr *)GR_CALL_HOOK(dtype_from_dlpack, "ii", t->code, t->bits);
}

static PyObject *view_of(const tensor *t, PyObject *owner, bool writable)
{
    if (t->ndim < 0 || t->ndim > NPY_MAXDIMS || t->lanes != 1) {
        return PyErr_Format(PyExc_BufferError,
                            "cannot use a DLPack tensor of %d dimensions and %d lanes", t->ndim,
                            t->lanes);
    }
    npy_intp shape[NPY_MAXDIMS], strides[NPY_MAXDIMS], dense = 1;
    for (int d = t->ndim - 1; d >= 0; d--) {
        shape[d] = t->shape[d];
        strides[d] = (t->strides ? t->strides[d] : dense) * (t->bits / 8);
        dense *= shape[d];
    }
    PyObject *driver = PyObject_CallOneArg(gr_hooks.cuda_driver, Py_True);
    gr_array layout = {.data = t->data ? (char *)t->data + t->byte_offset : NULL,
                       .gpu = driver ? gr_gpu_numbered(driver, t->device_id) : NULL,
                       .writable = writable,
                       .ndim = t->ndim,
                       .shape = shape,
                       .strides = strides};
    Py_XDECREF(driver);
    layout.descr = layout.gpu ? descr_of(t) : NULL;
    PyObject *view = layout.descr ? gr_strided_over(gr_hooks.device_array, &layout, owner) : NULL;
    Py_XDECREF(layout.descr);
    return view;
}

/* `owner` is a capsule of ours. */
static PyObject *view_of_versioned(PyObject *owner, bool writable)
{
    const versioned_tensor *managed = PyCapsule_GetPointer(owner, VERSIONED);
    if (managed->major != 1)
        return PyErr_Format(PyExc_BufferError, "cannot read DLPack version %u", managed->major);
    return view_of(&managed->tensor, owner,
                   writable && !(managed->flags & (DL_READ_ONLY | DL_COPIED)));
}

static PyObject *claim(PyObject *capsule, bool writable)
{
    const bool versioned = PyCapsule_IsValid(capsule, VERSIONED);
    void *managed = PyCapsule_GetPointer(capsule, versioned ? VERSIONED : LEGACY);
    PyObject *owner =
        managed ? PyCapsule_New(managed, versioned ? VERSIONED : LEGACY, release) : NULL;
    if (!owner) return NULL;
    (void)PyCapsule_SetName(capsule, versioned ? "used_" VERSIONED : "used_" LEGACY);
    PyObject *view = versioned ? view_of_versioned(owner, writable)
                               : view_of(&((legacy_tensor *)managed)->tensor, owner, writable);
    Py_DECREF(owner);
    return view;
}

static PyObject *from_dlpack(PyObject *module, PyObject *args)
{
    PyObject *capsule = NULL;
    int writable = 0;
    return PyArg_ParseTuple(args, "Op", &capsule, &writable) ? claim(capsule, writable) : NULL;
}

static PyObject *table_name;

bool gr_prepare_dlpack(void)
{
    table_name = PyUnicode_InternFromString("__dlpack_c_exchange_api__");
    return table_name != NULL;
}

/* A subclass inherits the table, but may not keep its elements where the table says. */
static const exchange_table *table_of(PyTypeObject *type)
{
    PyObject *capsule = type->tp_dict ? gr_lookup(type->tp_dict, table_name) : NULL;
    const exchange_table *table =
        PyCapsule_IsValid(capsule, EXCHANGE) ? PyCapsule_GetPointer(capsule, EXCHANGE) : NULL;
    Py_XDECREF(capsule); /* A table lasts as long as the process. */
    while (table && table->major != 1) table = table->older;
    return table;
}

/* Whether an attribute, or what a method gives, is true. False if there is none. */
static bool has_flag(PyObject *object, const char *name)
{
    PyObject *value = PyObject_GetAttrString(object, name);
    if (value && PyCallable_Check(value)) Py_SETREF(value, PyObject_CallNoArgs(value));
    const bool is_set = value == Py_True;
    Py_XDECREF(value);
    PyErr_Clear();
    return is_set;
}

/* The table does not synchronise. Our kernels already follow the legacy default stream. */
static bool await_producer(const exchange_table *table, gr_gpu *gpu)
{
    void *stream = NULL;
    if (table->current_stream(DL_CUDA, gpu->ordinal, &stream)) return false;
    gr_nogil work;
    return !stream || stream == GR_STREAM ||
           (gr_release_gil(&work, 0, false) &&
            gr_retake_gil(&work, gr_gpu_wait(gpu, stream, &work.error)));
}

PyObject *gr_exchanged(PyObject *object, bool for_writing)
{
    const exchange_table *table = table_of(Py_TYPE(object));
    /* PyTorch keeps these as flags, which no export carries. */
    if (!table || has_flag(object, "is_neg") || (for_writing && has_flag(object, "requires_grad")))
        return NULL;
    versioned_tensor *managed = NULL;
    if (table->export(object, &managed)) {
        PyErr_Clear(); /* `__dlpack__` explains itself better. */
        return NULL;
    }
    PyObject *owner = PyCapsule_New(managed, VERSIONED, release);
    if (!owner && managed->deleter) managed->deleter(managed);
    const bool serves = owner && managed->major == 1 && managed->tensor.device_type == DL_CUDA &&
                        (managed->tensor.code != DL_COMPLEX || !has_flag(object, "is_conj"));
    PyObject *view = serves ? view_of_versioned(owner, for_writing) : NULL;
    Py_XDECREF(owner);
    if (view && !await_producer(table, ((gr_strided *)view)->gpu)) Py_CLEAR(view);
    return view;
}

/* One allocation holds either kind of tensor, and what it points to. */
typedef struct {
    legacy_tensor legacy;
    versioned_tensor versioned;
    PyObject *array;
    int64_t shape[NPY_MAXDIMS], strides[NPY_MAXDIMS];
} export;

/* A consumer may call this on any thread, and after the interpreter has gone. */
static void delete_export(export *exported)
{
    if (Py_IsInitialized()) {
        const PyGILState_STATE state = PyGILState_Ensure();
        Py_DECREF(exported->array);
        PyGILState_Release(state);
    }
    free(exported);
}

static void delete_legacy(legacy_tensor *managed) { delete_export(managed->context); }
static void delete_versioned(versioned_tensor *managed) { delete_export(managed->context); }

static PyObject *to_dlpack(PyObject *module, PyObject *args)
{
    gr_strided *array = NULL;
    int code = 0, versioned = 0, copied = 0;
    if (!PyArg_ParseTuple(args, "O!ipp", &gr_strided_type, &array, &code, &versioned, &copied))
        return NULL;
    if (!gr_require_context(array->gpu)) return NULL;
    gr_strided_share(array);
    export *exported = malloc(sizeof *exported);
    if (!exported) return PyErr_NoMemory();
    const npy_intp size = PyDataType_ELSIZE(array->descr);
    for (int d = 0; d < array->ndim; d++) {
        exported->shape[d] = array->shape[d];
        exported->strides[d] = array->strides[d] / size;
    }
    const bool is_empty = !PyArray_MultiplyList(array->shape, array->ndim);
    const tensor t = {.data = is_empty ? NULL : array->data,
                      .device_type = array->gpu ? DL_CUDA : DL_CPU,
                      .device_id = array->gpu ? array->gpu->ordinal : 0,
                      .ndim = array->ndim,
                      .code = (uint8_t)code,
                      .bits = (uint8_t)(8 * size),
                      .lanes = 1,
                      .shape = exported->shape,
                      .strides = exported->strides};
    exported->array = Py_NewRef(array);
    exported->legacy = (legacy_tensor){t, exported, delete_legacy};
    exported->versioned =
        (versioned_tensor){1, 0, exported, delete_versioned, copied ? DL_COPIED : 0, t};
    PyObject *capsule = versioned ? PyCapsule_New(&exported->versioned, VERSIONED, release)
                                  : PyCapsule_New(&exported->legacy, LEGACY, release);
    if (!capsule) delete_export(exported);
    return capsule;
}

/* gpured/_core.pyi documents these. */
PyMethodDef gr_dlpack_methods[] = {
    {"from_dlpack", from_dlpack, METH_VARARGS, NULL},
    {"to_dlpack", to_dlpack, METH_VARARGS, NULL},
    {NULL},
};
