#include "python/memory.h"

#include <strings.h>

#include "cuda/gpu.h"
#include "python/drivers.h"
#include "python/environment.h"
#include "python/nogil.h"

/* Digits with an optional point, whatever the locale, and then a unit. Negative if malformed. */
static double parse_size(const char *text)
{
    static const struct {
        const char *name;
        double bytes;
    } units[] = {{"", 1},      {"B", 1},        {"kB", 1e3},     {"MB", 1e6},     {"GB", 1e9},
                 {"TB", 1e12}, {"KiB", 0x1p10}, {"MiB", 0x1p20}, {"GiB", 0x1p30}, {"TiB", 0x1p40}};
    if (*text < '0' || *text > '9') return -1;
    char *unit = NULL;
    const double number = PyOS_string_to_double(text, &unit, NULL);
    unit += strspn(unit, " ");
    for (size_t i = 0; i < sizeof units / sizeof *units; i++) {
        if (!strcasecmp(unit, units[i].name)) return number * units[i].bytes;
    }
    return -1;
}

bool gr_read_memory_limit(void)
{
    const gr_variable_value size = gr_read_variable(GPURED_MEMORY_LIMIT);
    const double bytes = *size.text ? parse_size(size.text) : GR_INFINITY;
    if (bytes < 1) {
        return !PyErr_Occurred() &&
               gr_raise(PyExc_ValueError,
                        "GPURED_MEMORY_LIMIT must be a positive size such as 512MiB or 1.5GB, "
                        "not '%.40s'",
                        size.text);
    }
    const i64 limit = bytes < 0x1p62 ? (i64)bytes : GR_I64_MAX;
    if (gr_memory_limit != limit) gr_memory_limit = limit;
    return true;
}

static PyObject *measure(PyObject *capsule, bool (*function)(gr_gpu *, i64 *, gr_error *))
{
    gr_gpu *gpu = NULL;
    if (!gr_gpu_converter(capsule, &gpu)) return NULL;
    if (!gpu) return PyErr_Format(PyExc_ValueError, "a GPU is required");
    i64 bytes = 0;
    gr_nogil work;
    const bool ok =
        gr_release_gil(&work, 0, true) && gr_retake_gil(&work, function(gpu, &bytes, &work.error));
    return ok ? PyLong_FromLongLong(bytes) : NULL;
}

static PyObject *available_memory(PyObject *module, PyObject *capsule)
{
    return measure(capsule, gr_gpu_available);
}

static PyObject *free_memory(PyObject *module, PyObject *capsule)
{
    return measure(capsule, gr_gpu_trim);
}

/* gpured/_core.pyi documents these. */
PyMethodDef gr_memory_methods[] = {
    {"available_memory", available_memory, METH_O, NULL},
    {"free_memory", free_memory, METH_O, NULL},
    {NULL},
};
