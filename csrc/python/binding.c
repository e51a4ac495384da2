#include "python/binding.h"

#include "python/dlpack.h"
#include "python/environment.h"
#include "python/evaluation.h"
#include "python/fields.h"
#include "threads.h"

gr_hook_table gr_hooks;
PyObject *gr_device_memory_error;

bool gr_raise(PyObject *type, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    (void)PyErr_FormatV(type, format, arguments);
    va_end(arguments);
    return false;
}

bool gr_raise_error(const gr_error *error)
{
    PyObject *type = error->kind == GR_OUT_OF_MEMORY          ? PyExc_MemoryError
                     : error->kind == GR_OUT_OF_DEVICE_MEMORY ? gr_device_memory_error
                     : error->kind == GR_BAD_VALUE            ? PyExc_ValueError
                                                              : gr_hooks.cuda_error;
    return gr_raise(type, "%s", error->message);
}

PyObject *gr_lookup(PyObject *dict, PyObject *key)
{
#if PY_VERSION_HEX >= 0x030D0000
    PyObject *value = NULL;
    (void)PyDict_GetItemRef(dict, key, &value);
    return value;
#else
    return Py_XNewRef(PyDict_GetItemWithError(dict, key));
#endif
}

bool gr_read_thread_count(gr_error *error)
{
    const gr_variable_value wanted = gr_read_variable(GPURED_NUM_THREADS);
    return gr_set_thread_count(wanted.text, error);
}

PyObject *gr_set_hooks(PyObject *module, PyObject *table)
{
#define FETCH(name) (gr_hooks.name = PyObject_GetAttrString(table, #name))
#define FETCH_TYPE(name) (gr_hooks.name = (PyTypeObject *)PyObject_GetAttrString(table, #name))
    gr_hooks.table = Py_NewRef(table);
    const bool ok = FETCH(no_value) && FETCH(default_device) && FETCH(cuda_error) &&
                    FETCH(cuda_driver) && FETCH(dispatch) && FETCH_TYPE(device_array) &&
                    FETCH_TYPE(lazy) && FETCH_TYPE(call) && gr_prepare_fields() &&
                    gr_prepare_environment() && gr_prepare_evaluations() && gr_prepare_dlpack();
    return ok ? Py_NewRef(Py_None) : NULL;
}
