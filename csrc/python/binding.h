/* What the files of the binding share. Only they touch Python, and each includes this first.
 * Their functions return false or null with a Python exception set. */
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

/* Objects of the Python package, which hands them over when it is imported. */
typedef struct {
    PyObject *no_value;       /* the default of `initial` */
    PyObject *dispatch;       /* takes calls whose arguments are not plain real arrays */
    PyObject *check_indices;  /* checks the values of lengths, offsets or labels */
    PyObject *cuda_driver;    /* cuda_driver(required): the driver's capsule, or None */
    PyObject *default_device; /* the context variable of use_device */
    PyObject *cuda_error;
} gr_hook_table;

extern gr_hook_table gr_hooks;

/* _core.DeviceMemoryError */
extern PyObject *gr_device_memory_error;

/* Both always return false. */
bool gr_raise_error(const gr_error *error);
bool gr_raise(PyObject *type, const char *format, ...);

/* Imports one of the package's modules, and calls a function of it. `format` is Py_BuildValue's. */
PyObject *gr_call_helper(const char *module, const char *function, const char *format, ...);

#endif
