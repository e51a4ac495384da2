#include "python/devices.h"

#include "cuda/gpu.h"
#include "cuda/launch.h"
#include "python/drivers.h"
#include "python/environment.h"
#include "threads.h"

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
    const gr_variable_value name = gr_read_variable(GPURED_DEVICE);
    return parse_choice(*name.text ? name.text : "auto", "GPURED_DEVICE", choice);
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
    if (!absent) *gpu = gr_gpu_numbered(capsule, choice.ordinal < 0 ? 0 : choice.ordinal);
    Py_DECREF(capsule);
    return absent || *gpu;
}

/* What groups add to an element's time on one core: each is a call or a state of its own, and
 * labels make the loops scalar. Tables of many groups miss the cache. */
static double group_nanoseconds(const gr_plan *plan)
{
    enum { EACH_GROUP = 60, SCALAR = 4, MISS = 8, CACHE_BYTES = 1 << 20, FOLDED_COLUMNS = 16 };
    if (!gr_has_group_axis(plan)) return 0;
    const double calls = EACH_GROUP * (double)plan->groups / (double)gr_max(plan->length, 1);
    if (plan->grouping != GR_LABELS || plan->outputs >= FOLDED_COLUMNS) return calls;
    const bool misses = plan->groups * (i64)gr_state_size(plan->state) > CACHE_BYTES;
    return calls + SCALAR + gr_states[plan->state].cpu_nanoseconds + (misses ? MISS : 0);
}

/* The costs are nanoseconds an element on one core, from benchmarks/crossover.py. Each CPU thread
 * can either reduce its share or copy it towards the GPU, so the trip only pays for costly states,
 * and only while the threads together are slower than the link. */
bool gr_repays_transfer(const gr_plan *plan)
{
    enum { FEWEST_ELEMENTS = 1 << 24, LINK_GB_PER_SECOND = 35, COPY_GB_PER_SECOND = 5 };
    if (plan->mode != GR_REDUCE || (gr_has_group_axis(plan) && plan->dims > GR_PIECE_DIMS))
        return false;
    if (plan->outputs * plan->length < FEWEST_ELEMENTS) return false;
    const double nanoseconds = gr_states[plan->state].cpu_nanoseconds + group_nanoseconds(plan);
    double bytes = 0;
    for (int i = GR_FIRST_INPUT; i < plan->operand_count; i++)
        bytes += plan->operands[i].type ? gr_size(plan->operands[i].type) : 0;
    gr_error ignored;
    ignored.kind = GR_NO_ERROR;
    if (nanoseconds < 1 || !gr_read_thread_count(&ignored)) return false;
    const int threads = gr_thread_count();
    return bytes / gr_min_f64(LINK_GB_PER_SECOND, threads * COPY_GB_PER_SECOND) <
           nanoseconds / threads;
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
    {"check_device", check_device, METH_O, NULL},
    {"choose_gpu", choose_gpu, METH_VARARGS, NULL},
    {NULL},
};
