#include "python/devices.h"

#include "cuda/gpu.h"
#include "python/released.h"
#include "threads.h"

#define DRIVER_CAPSULE "gpured.driver"
#define GPU_CAPSULE "gpured.gpu"

static bool parse_choice(const char *text, const char *source, gr_device_choice *choice)
{
    choice->ordinal = -1;
    choice->kind = !strcmp(text, "auto") ? GR_AUTO : !strcmp(text, "cpu") ? GR_CPU : GR_CUDA;
    if (choice->kind != GR_CUDA || !strcmp(text, "cuda")) return true;
    const size_t digits = strncmp(text, "cuda:", 5) ? 0 : strspn(text + 5, "0123456789");
    if (!digits || digits > 6 || text[5 + digits]) {
        return gr_raise(PyExc_ValueError,
                        "%s must be 'auto', 'cpu', 'cuda' or 'cuda:N', not '%.60s'", source, text);
    }
    choice->ordinal = (int)strtol(text + 5, NULL, 10);
    return true;
}

static bool parse_object(PyObject *name, gr_device_choice *choice)
{
    if (!PyUnicode_Check(name)) {
        return gr_raise(PyExc_TypeError, "device must be a string such as 'cpu' or 'cuda', not %s",
                        Py_TYPE(name)->tp_name);
    }
    const char *text = PyUnicode_AsUTF8(name);
    return text && parse_choice(text, "device", choice);
}

bool gr_device_choice_of(PyObject *argument, gr_device_choice *choice)
{
    if (argument != Py_None) return parse_object(argument, choice);
    PyObject *chosen = NULL;
    if (PyContextVar_Get(gr_hooks.default_device, NULL, &chosen) < 0) return false;
    if (chosen) {
        const bool ok = parse_object(chosen, choice);
        Py_DECREF(chosen);
        return ok;
    }
    const char *text = getenv("GPURED_DEVICE");
    return parse_choice(text && *text ? text : "auto", "GPURED_DEVICE", choice);
}

static gr_gpu *gpu_numbered(gr_driver *driver, int ordinal)
{
    if (ordinal >= 0 && ordinal < driver->gpu_count) return &driver->gpus[ordinal];
    gr_raise(gr_hooks.cuda_error, "there is no cuda:%d; the GPUs are cuda:0 to cuda:%d", ordinal,
             driver->gpu_count - 1);
    return NULL;
}

bool gr_choose_gpu(gr_device_choice choice, gr_gpu *resident, bool worth_the_trip, gr_gpu **gpu)
{
    *gpu = choice.kind == GR_CPU ? NULL : resident;
    if (*gpu && choice.ordinal >= 0 && choice.ordinal != resident->ordinal) {
        return gr_raise(
            PyExc_ValueError,
            "the arrays are on cuda:%d, but device is cuda:%d; move them with to_device",
            resident->ordinal, choice.ordinal);
    }
    if (*gpu || choice.kind == GR_CPU || (choice.kind == GR_AUTO && !worth_the_trip)) return true;
    PyObject *capsule =
        PyObject_CallOneArg(gr_hooks.cuda_driver, choice.kind == GR_CUDA ? Py_True : Py_False);
    if (!capsule) return false;
    const bool absent = capsule == Py_None;
    gr_driver *driver = absent ? NULL : PyCapsule_GetPointer(capsule, DRIVER_CAPSULE);
    Py_DECREF(capsule);
    if (driver) *gpu = gpu_numbered(driver, choice.ordinal < 0 ? 0 : choice.ordinal);
    return absent || *gpu;
}

/* The costs are nanoseconds an element on one core, from benchmarks/crossover.py. Each CPU thread
 * can either reduce its share or copy it towards the GPU, so the trip only pays for costly states,
 * and only while the threads together are slower than the link. */
bool gr_repays_transfer(const gr_plan *plan)
{
    enum { FEWEST_ELEMENTS = 1 << 24, LINK_GB_PER_SECOND = 35, COPY_GB_PER_SECOND = 5 };
    if (plan->mode != GR_REDUCE || gr_has_group_axis(plan)) return false;
    if (plan->outputs * plan->length < FEWEST_ELEMENTS) return false;
    double nanoseconds = 0.5, bytes = 0;
    if (plan->state == GR_STATE_moments || plan->state == GR_STATE_weighted) nanoseconds = 4;
    if (plan->state == GR_STATE_expsum) nanoseconds = 4.4;
    if (plan->state == GR_STATE_weighted_expsum || plan->state == GR_STATE_moduli) nanoseconds = 24;
    for (int i = GR_FIRST_INPUT; i < plan->operand_count; i++)
        bytes += plan->operands[i].type ? gr_size(plan->operands[i].type) : 0;
    gr_error ignored;
    ignored.kind = GR_NO_ERROR;
    if (nanoseconds < 1 || !gr_read_thread_count(&ignored)) return false;
    const int threads = gr_thread_count();
    return bytes / gr_min_f64(LINK_GB_PER_SECOND, threads * COPY_GB_PER_SECOND) <
           nanoseconds / threads;
}

PyObject *gr_gpu_capsule(gr_gpu *gpu)
{
    return gpu ? PyCapsule_New(gpu, GPU_CAPSULE, NULL) : Py_NewRef(Py_None);
}

int gr_gpu_converter(PyObject *object, void *gpu)
{
    *(gr_gpu **)gpu = object == Py_None ? NULL : PyCapsule_GetPointer(object, GPU_CAPSULE);
    return object == Py_None || *(gr_gpu **)gpu;
}

static int driver_converter(PyObject *object, void *driver)
{
    *(gr_driver **)driver = PyCapsule_GetPointer(object, DRIVER_CAPSULE);
    return *(gr_driver **)driver != NULL;
}

static PyObject *none_or_error(bool ok, const gr_error *error)
{
    return ok || gr_raise_error(error) ? Py_NewRef(Py_None) : NULL;
}

static PyObject *open_driver(PyObject *module, PyObject *args)
{
    const char *path = NULL;
    if (!PyArg_ParseTuple(args, "s", &path)) return NULL;
    gr_error error = {GR_NO_ERROR};
    gr_driver *driver = NULL;
    PyThreadState *thread = PyEval_SaveThread();
    const bool ok = gr_driver_open(path, &driver, &error);
    PyEval_RestoreThread(thread);
    return driver ? PyCapsule_New(driver, DRIVER_CAPSULE, NULL) : none_or_error(ok, &error);
}

static PyObject *add_compiler(PyObject *module, PyObject *args)
{
    gr_driver *driver = NULL;
    const char *path = NULL, *cache = NULL;
    if (!PyArg_ParseTuple(args, "O&yy", driver_converter, &driver, &path, &cache)) return NULL;
    gr_error error = {GR_NO_ERROR};
    return none_or_error(gr_driver_add_compiler(driver, path, *cache ? cache : NULL, &error),
                         &error);
}

static PyObject *describe_driver(PyObject *module, PyObject *capsule)
{
    gr_driver *driver = NULL;
    if (!driver_converter(capsule, &driver)) return NULL;
    return Py_BuildValue("(ii)(ii)i", driver->version / 1000, driver->version % 1000 / 10,
                         driver->nvrtc_major, driver->nvrtc_minor, driver->gpu_count);
}

static PyObject *describe_gpu(PyObject *module, PyObject *capsule)
{
    const gr_gpu *gpu = PyCapsule_GetPointer(capsule, GPU_CAPSULE);
    return gpu ? Py_BuildValue("isi", gpu->ordinal, gpu->name, gpu->architecture) : NULL;
}

static PyObject *gpu_at(PyObject *module, PyObject *args)
{
    gr_driver *driver = NULL;
    int ordinal = 0;
    if (!PyArg_ParseTuple(args, "O&i", driver_converter, &driver, &ordinal)) return NULL;
    gr_gpu *gpu = gpu_numbered(driver, ordinal);
    return gpu ? gr_gpu_capsule(gpu) : NULL;
}

static PyObject *ordinal_of_address(PyObject *module, PyObject *args)
{
    gr_driver *driver = NULL;
    PyObject *number = NULL;
    if (!PyArg_ParseTuple(args, "O&O", driver_converter, &driver, &number)) return NULL;
    const void *address = PyLong_AsVoidPtr(number);
    if (PyErr_Occurred()) return NULL;
    int ordinal = 0;
    if (address && driver->cuPointerGetAttribute(&ordinal, CU_POINTER_DEVICE_ORDINAL, address)) {
        return PyErr_Format(PyExc_ValueError, "the array's address %p is not CUDA memory", address);
    }
    return PyLong_FromLong(ordinal);
}

static PyObject *wait_for_stream(PyObject *module, PyObject *args)
{
    PyObject *capsule = NULL, *number = NULL;
    if (!PyArg_ParseTuple(args, "OO", &capsule, &number)) return NULL;
    gr_gpu *gpu = PyCapsule_GetPointer(capsule, GPU_CAPSULE);
    void *stream = gpu ? PyLong_AsVoidPtr(number) : NULL;
    if (PyErr_Occurred()) return NULL;
    gr_released work;
    const bool ok = gr_release_gil(&work, 0, false) &&
                    gr_retake_gil(&work, gr_gpu_wait(gpu, stream, &work.error));
    return ok ? Py_NewRef(Py_None) : NULL;
}

static PyObject *check_device(PyObject *module, PyObject *name)
{
    gr_device_choice choice;
    return parse_object(name, &choice) ? Py_NewRef(Py_None) : NULL;
}

static PyObject *choose_gpu(PyObject *module, PyObject *args)
{
    PyObject *name = NULL;
    gr_gpu *resident = NULL, *gpu = NULL;
    gr_device_choice choice = {GR_AUTO, -1};
    int worth_the_trip = 0;
    if (!PyArg_ParseTuple(args, "OO&p", &name, gr_gpu_converter, &resident, &worth_the_trip) ||
        !gr_device_choice_of(name, &choice)) {
        return NULL;
    }
    return gr_choose_gpu(choice, choice.ordinal < 0 ? resident : NULL, worth_the_trip, &gpu)
               ? gr_gpu_capsule(gpu)
               : NULL;
}

/* gpured/_core.pyi documents these. */
PyMethodDef gr_device_methods[] = {
    {"open_driver", open_driver, METH_VARARGS, NULL},
    {"add_compiler", add_compiler, METH_VARARGS, NULL},
    {"describe_driver", describe_driver, METH_O, NULL},
    {"describe_gpu", describe_gpu, METH_O, NULL},
    {"gpu_at", gpu_at, METH_VARARGS, NULL},
    {"ordinal_of_address", ordinal_of_address, METH_VARARGS, NULL},
    {"wait_for_stream", wait_for_stream, METH_VARARGS, NULL},
    {"check_device", check_device, METH_O, NULL},
    {"choose_gpu", choose_gpu, METH_VARARGS, NULL},
    {NULL},
};
