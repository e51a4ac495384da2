/* The module gpured._core. gpured/_core.pyi documents its functions. */
#define GR_IMPORTS_NUMPY
#include "python/binding.h"

#include "cpu/walk.h"
#include "cuda/driver.h"
#include "float_mode.h"
#include "python/call.h"
#include "python/devices.h"
#include "python/dlpack.h"
#include "python/drivers.h"
#include "python/evaluation.h"
#include "python/execute.h"
#include "python/graphs.h"
#include "python/memory.h"
#include "python/node.h"
#include "python/nogil.h"
#include "python/options.h"
#include "python/stored.h"
#include "python/strided.h"
#include "python/traits.h"
#include "settings.h"
#include "threads.h"

/* Conversions and casts round too, in the binding, in NumPy and in the dispatch hook. */
static PyObject *reduce(PyObject *module, PyObject *const *args, Py_ssize_t count,
                        PyObject *keywords)
{
    const gr_float_mode mode = gr_float_mode_enter();
    PyObject *result = gr_reduce(module, args, count, keywords);
    gr_float_mode_restore(mode);
    return result;
}

static PyObject *in_default_float_mode(PyObject *module, PyObject *const *args, Py_ssize_t count,
                                       PyObject *keywords)
{
    if (!count) return PyErr_Format(PyExc_TypeError, "in_default_float_mode() needs a function");
    const gr_float_mode mode = gr_float_mode_enter();
    PyObject *result = PyObject_Vectorcall(args[0], args + 1, (size_t)count - 1, keywords);
    gr_float_mode_restore(mode);
    return result;
}

static PyObject *copy(PyObject *module, PyObject *args)
{
    PyObject *target = NULL, *source = NULL;
    gr_array to, from;
    if (!PyArg_ParseTuple(args, "OO", &target, &source)) return NULL;
    const bool fits = gr_array_view(target, &to) && gr_array_view(source, &from) &&
                      (to.gpu || from.gpu) && to.ndim == from.ndim &&
                      PyArray_CompareLists(to.shape, from.shape, to.ndim) &&
                      PyDataType_ELSIZE(to.descr) == PyDataType_ELSIZE(from.descr);
    if (!fits)
        return PyErr_Format(PyExc_ValueError, "copy() needs like arrays, one of them on a GPU");
    if (!to.writable) return PyErr_Format(PyExc_ValueError, "out is read-only");
    return gr_copy(&to, &from, GR_NO_TYPE) ? Py_NewRef(Py_None) : NULL;
}

static PyObject *exchanged(PyObject *module, PyObject *tensor)
{
    PyObject *view = gr_exchanged(tensor, false);
    return view || PyErr_Occurred() ? view : Py_NewRef(Py_None);
}

static PyObject *describe_cpu(PyObject *module, PyObject *unused)
{
    gr_error error = {GR_NO_ERROR};
    if (!gr_read_thread_count(&error) && !gr_raise_error(&error)) return NULL;
    return Py_BuildValue("si", gr_cpu_isa()->name, gr_thread_count());
}

static PyObject *change_setting(PyObject *module, PyObject *args)
{
    const char *name = NULL;
    long long value = 0;
    if (!PyArg_ParseTuple(args, "sL", &name, &value)) return NULL;
    i64 *setting = gr_setting_named(name);
    if (!setting) return PyErr_Format(PyExc_KeyError, "no setting is named %s", name);
    const i64 previous = *setting;
    *setting = value;
    return PyLong_FromLongLong(previous);
}

static PyMethodDef methods[] = {
    {"reduce", (PyCFunction)(void (*)(void))reduce, METH_FASTCALL | METH_KEYWORDS, NULL},
    {"describe_reductions", gr_describe_reductions, METH_NOARGS, NULL},
    {"in_default_float_mode", (PyCFunction)(void (*)(void))in_default_float_mode,
     METH_FASTCALL | METH_KEYWORDS, NULL},
    {"quantile_place", gr_place_of_quantile, METH_VARARGS, NULL},
    {"set_hooks", gr_set_hooks, METH_O, NULL},
    {"copy", copy, METH_VARARGS, NULL},
    {"exchanged", exchanged, METH_O, NULL},
    {"describe_cpu", describe_cpu, METH_NOARGS, NULL},
    {"change_setting", change_setting, METH_VARARGS, NULL},
    {NULL},
};

static PyModuleDef definition = {PyModuleDef_HEAD_INIT, "gpured._core", NULL, -1, methods};

PyMODINIT_FUNC PyInit__core(void)
{
    if (PyArray_ImportNumPyAPI() < 0 || PyUFunc_ImportUFuncAPI() < 0 || !gr_index_reductions() ||
        !gr_find_main_thread())
        return NULL;
    (void)Py_AtExit(gr_driver_close_all);
    gr_device_memory_error =
        PyErr_NewException("gpured._core.DeviceMemoryError", PyExc_MemoryError, NULL);
    PyObject *module = gr_device_memory_error ? PyModule_Create(&definition) : NULL;
    if (module && (PyModule_AddFunctions(module, gr_device_methods) < 0 ||
                   PyModule_AddFunctions(module, gr_dlpack_methods) < 0 ||
                   PyModule_AddFunctions(module, gr_driver_methods) < 0 ||
                   PyModule_AddFunctions(module, gr_evaluation_methods) < 0 ||
                   PyModule_AddFunctions(module, gr_formula_methods) < 0 ||
                   PyModule_AddFunctions(module, gr_graph_methods) < 0 ||
                   PyModule_AddFunctions(module, gr_group_methods) < 0 ||
                   PyModule_AddFunctions(module, gr_stored_methods) < 0 ||
                   PyModule_AddFunctions(module, gr_memory_methods) < 0 ||
                   PyModule_AddObjectRef(module, "DeviceMemoryError", gr_device_memory_error) < 0 ||
                   PyModule_AddType(module, &gr_strided_type) < 0 || !gr_add_nodes(module))) {
        Py_CLEAR(module);
    }
#ifdef Py_GIL_DISABLED
    if (module && PyUnstable_Module_SetGIL(module, Py_MOD_GIL_NOT_USED) < 0) Py_CLEAR(module);
#endif
    return module;
}
