#include "python/environment.h"

static const char *const names[GR_VARIABLES] = {[GPURED_DEVICE] = "GPURED_DEVICE",
                                                [GPURED_MEMORY_LIMIT] = "GPURED_MEMORY_LIMIT",
                                                [GPURED_NUM_THREADS] = "GPURED_NUM_THREADS"};

static gr_variable_value copy_of(const char *text)
{
    gr_variable_value value = {""};
    if (text) memcpy(value.text, text, strnlen(text, sizeof value.text - 1));
    return value;
}

#ifdef Py_GIL_DISABLED

/* getenv may crash while another thread assigns to os.environ, and only a GIL keeps the two apart.
 * The dict behind os.environ is safe to read at any time. */
static PyObject *variables, *keys[GR_VARIABLES];

bool gr_prepare_environment(void)
{
    PyObject *os = PyImport_ImportModule("os");
    PyObject *mapping = os ? PyObject_GetAttrString(os, "environb") : NULL;
    variables = mapping ? PyObject_GetAttrString(mapping, "_data") : NULL;
    Py_XDECREF(mapping);
    Py_XDECREF(os);
    bool ok = variables != NULL;
    for (int i = 0; ok && i < GR_VARIABLES; i++) {
        keys[i] = PyBytes_FromString(names[i]);
        ok = keys[i] != NULL;
    }
    return ok;
}

gr_variable_value gr_read_variable(gr_variable variable)
{
    PyObject *bytes = gr_lookup(variables, keys[variable]);
    const gr_variable_value value = copy_of(bytes ? PyBytes_AsString(bytes) : NULL);
    Py_XDECREF(bytes);
    return value;
}

#else

bool gr_prepare_environment(void) { return true; }

gr_variable_value gr_read_variable(gr_variable variable)
{
    return copy_of(getenv(names[variable]));
}

#endif
