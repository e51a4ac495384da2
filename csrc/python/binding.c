#include "python/binding.h"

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

PyObject *gr_call_helper(const char *module, const char *function, const char *format, ...)
{
    va_list values;
    va_start(values, format);
    PyObject *built = Py_VaBuildValue(format, values);
    va_end(values);
    PyObject *imported = built ? PyImport_ImportModule(module) : NULL;
    /* A tuple is taken as the arguments, and anything else as the only one. */
    PyObject *result = imported ? PyObject_CallMethod(imported, function, "O", built) : NULL;
    Py_XDECREF(imported);
    Py_XDECREF(built);
    return result;
}
