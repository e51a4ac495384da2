/* What the files of the binding share. Only they touch Python, and each includes this first.
 * Their functions return false or null with a Python exception set.
 *
 * Python may have no GIL. So a static is set once, while the package loads, or else is atomic or a
 * dict, and nothing is borrowed from a container that another thread can change. */
#ifndef GR_BINDING_H
#define GR_BINDING_H

#define PY_SSIZE_T_CLEAN
#include <Python.h>

#define NPY_NO_DEPRECATED_API NPY_2_0_API_VERSION
#define NPY_TARGET_VERSION NPY_2_0_API_VERSION
#define PY_ARRAY_UNIQUE_SYMBOL gr_array_api
#define PY_UFUNC_UNIQUE_SYMBOL gr_ufunc_api
#ifndef GR_IMPORTS_NUMPY
#define NO_IMPORT_ARRAY
#define NO_IMPORT_UFUNC
#endif
#include <numpy/arrayobject.h>
#include <numpy/ufuncobject.h>

#include "error.h"
#include "plan.h"

/* The table of gpured/_runtime/hooks.py, and those of its entries that every call may need. */
typedef struct {
    PyObject *table;
    PyObject *no_value, *default_device, *cuda_error, *cuda_driver, *dispatch;
    PyTypeObject *device_array, *lazy, *call;
} gr_hook_table;

extern gr_hook_table gr_hooks;

/* _core.DeviceMemoryError */
extern PyObject *gr_device_memory_error;

/* Both always return false. */
bool gr_raise_error(const gr_error *error);
bool gr_raise(PyObject *type, const char *format, ...);

/* A new reference to a dict's value, which another thread may be replacing. Null, perhaps with no
 * exception, if there is none. */
PyObject *gr_lookup(PyObject *dict, PyObject *key);

/* Applies GPURED_NUM_THREADS as it now stands. Call it before releasing the GIL. */
bool gr_read_thread_count(gr_error *error);

/* Calls an entry of the table. The rest is a format of Py_BuildValue's, and its values. */
#define GR_CALL_HOOK(name, ...) PyObject_CallMethod(gr_hooks.table, #name, __VA_ARGS__)

/* _core.set_hooks */
PyObject *gr_set_hooks(PyObject *module, PyObject *table);

#endif
