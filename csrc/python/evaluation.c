#include "python/evaluation.h"

#include "float_mode.h"
#include "python/array.h"
#include "python/devices.h"
#include "python/drivers.h"
#include "python/executable.h"
#include "python/fields.h"
#include "python/graphs.h"
#include "python/node.h"
#include "python/strided.h"

/* Each starts afresh when it is full. */
enum { MOST_REMEMBERED = 256 };
static PyObject *executables, *reduce_nodes;

bool gr_prepare_evaluations(void)
{
    executables = PyDict_New();
    reduce_nodes = PyDict_New();
    return executables && reduce_nodes;
}

static bool remember(PyObject *cache, PyObject *key, PyObject *value)
{
    if (PyDict_Size(cache) >= MOST_REMEMBERED) PyDict_Clear(cache);
    return !PyDict_SetItem(cache, key, value);
}

/* The arrays and scalars beneath some roots, as they are now. */
typedef struct {
    PyObject *walk;             /* from gr_walk_graph */
    PyObject *arrays, *scalars; /* lists, with no array twice */
    PyObject *sources;          /* by each user's array's address, its number in `arrays` */
    PyObject *numbers;          /* by node, its number in `arrays` or `scalars` */
    PyObject *layouts;          /* a bytearray of all that a plan takes from the arrays */
    gr_gpu *resident;
} binding;

static void release_binding(binding *b)
{
    PyObject *const held[] = {b->walk, b->arrays, b->scalars, b->sources, b->numbers, b->layouts};
    for (size_t i = 0; i < sizeof held / sizeof(PyObject *); i++) Py_XDECREF(held[i]);
}

static bool note(binding *b, const void *data, size_t size)
{
    const Py_ssize_t before = PyByteArray_GET_SIZE(b->layouts);
    if (!size || PyByteArray_Resize(b->layouts, before + (Py_ssize_t)size)) return !size;
    memcpy(PyByteArray_AS_STRING(b->layouts) + before, data, size);
    return true;
}

/* A masked array has no layout: steps only ever take it whole. */
static bool add_array(binding *b, PyObject *object)
{
    gr_array array = {NULL};
    const bool is_plain = gr_array_view(object, &array);
    const size_t bytes = (size_t)array.ndim * sizeof(npy_intp);
    const uintptr_t facts[] = {(uintptr_t)array.gpu, is_plain,      array.type,
                               array.swapped,        array.aligned, bytes};
    if (!b->resident) b->resident = array.gpu;
    return !PyList_Append(b->arrays, object) && note(b, facts, sizeof facts) &&
           note(b, array.shape, bytes) && note(b, array.strides, bytes);
}

static bool fits(PyObject *object, const gr_node *node)
{
    gr_array array;
    if (!gr_array_view(object, &array) || array.descr != (PyArray_Descr *)node->dtype ||
        array.ndim != PyTuple_GET_SIZE(node->shape))
        return false;
    for (int d = 0; d < array.ndim; d++) {
        if (array.shape[d] != PyLong_AsSsize_t(PyTuple_GET_ITEM(node->shape, d))) return false;
    }
    return true;
}

static PyObject *current_array(gr_node *node)
{
    PyObject *array = gr_adopt(node->detail, false);
    if (array ? fits(array, node) : PyErr_Occurred() != NULL) return array;
    Py_XDECREF(array);
    return GR_CALL_HOOK(current_array, "(O)", node);
}

/* Gives -1 on failure. */
static Py_ssize_t bind_array(binding *b, gr_node *node)
{
    PyObject *address = PyLong_FromVoidPtr(node->detail);
    PyObject *known = address ? PyDict_GetItemWithError(b->sources, address) : NULL;
    Py_ssize_t number = known ? PyLong_AsSsize_t(known) : -1;
    if (address && !(known && fits(PyList_GET_ITEM(b->arrays, number), node))) {
        PyObject *array = current_array(node);
        PyObject *next = array ? PyLong_FromSsize_t(PyList_GET_SIZE(b->arrays)) : NULL;
        const bool ok = next && !PyDict_SetItem(b->sources, address, next) && add_array(b, array);
        number = ok ? PyList_GET_SIZE(b->arrays) - 1 : -1;
        Py_XDECREF(next);
        Py_XDECREF(array);
    }
    Py_XDECREF(address);
    return number >= 0 && note(b, &number, sizeof number) ? number : -1;
}

static bool bind(binding *b, PyObject *roots)
{
    *b = (binding){gr_walk_graph(roots, NULL),
                   PyList_New(0),
                   PyList_New(0),
                   PyDict_New(),
                   PyDict_New(),
                   PyByteArray_FromStringAndSize("", 0)};
    if (!b->walk || !b->arrays || !b->scalars || !b->sources || !b->numbers || !b->layouts)
        return false;
    PyObject *object = NULL;
    for (Py_ssize_t at = 0; PyDict_Next(PyTuple_GET_ITEM(b->walk, 0), &at, &object, NULL);) {
        gr_node *node = (gr_node *)object;
        const gr_node_kind kind = gr_kind_of(node);
        if (kind == GR_OTHER_NODE) continue;
        const Py_ssize_t k = kind == GR_ARRAY_NODE ? bind_array(b, node)
                             : PyList_Append(b->scalars, node->detail)
                                 ? -1
                                 : PyList_GET_SIZE(b->scalars) - 1;
        PyObject *number = k < 0 ? NULL : PyLong_FromSsize_t(k);
        const bool ok = number && !PyDict_SetItem(b->numbers, object, number);
        Py_XDECREF(number);
        if (!ok) return false;
    }
    return true;
}

/* Whether `out`, the last of the arrays, may share memory with another. */
static bool out_overlaps(const binding *b)
{
    const Py_ssize_t last = PyList_GET_SIZE(b->arrays) - 1;
    gr_array out, input;
    bool overlaps = !gr_array_view(PyList_GET_ITEM(b->arrays, last), &out);
    for (Py_ssize_t k = 0; !overlaps && k < last; k++) {
        overlaps = !gr_array_view(PyList_GET_ITEM(b->arrays, k), &input) ||
                   gr_spans_overlap(gr_array_span(&out), gr_array_span(&input));
    }
    return overlaps;
}

/* Whether the device that an executable was planned for is still the one to use. */
static bool is_current(PyObject *executable, gr_gpu *resident)
{
    gr_device_choice choice;
    gr_gpu *gpu = NULL, *chosen = NULL;
    return gr_device_choice_of(PyTuple_GET_ITEM(executable, GR_DEVICE), &choice) &&
           gr_choose_gpu(choice, resident, PyTuple_GET_ITEM(executable, GR_WANTS_GPU) == Py_True,
                         &gpu) &&
           gr_gpu_converter(PyTuple_GET_ITEM(executable, GR_CHOSEN_GPU), &chosen) && gpu == chosen;
}

/* The fields of gpured._compiler.evaluation.Request. */
typedef struct {
    PyObject *roots; /* a tuple of nodes */
    PyObject *call;  /* None, or the one call to make on them */
    PyObject *device, *out, *stays;
} request;

static PyObject *run_bound(binding *b, const request *r, PyObject *form)
{
    const bool has_out = r->out != Py_None;
    if (has_out && !add_array(b, r->out)) return NULL;
    PyObject *overlaps = has_out && out_overlaps(b) ? Py_True : Py_False;
    gr_device_choice choice;
    if (!gr_device_choice_of(r->device, &choice) || !note(b, &choice, sizeof choice)) return NULL;
    PyObject *key =
        Py_BuildValue("OOy#OOOO", PyTuple_GET_ITEM(b->walk, 2), form,
                      PyByteArray_AS_STRING(b->layouts), PyByteArray_GET_SIZE(b->layouts),
                      r->device, r->stays, overlaps, has_out ? Py_True : Py_False);
    if (!key) return NULL;
#define ASK(hook)                                                                                  \
    GR_CALL_HOOK(hook, "OOOOOOOO", r->roots, r->call, r->device, r->out, r->stays, overlaps,       \
                 b->arrays, b->numbers)
    PyObject *executable = gr_lookup(executables, key);
    if (executable && !is_current(executable, b->resident)) Py_CLEAR(executable);
    if (!executable && !PyErr_Occurred()) {
        executable = ASK(plan);
        const bool is_reusable =
            executable && PyTuple_GET_ITEM(executable, GR_IS_REUSABLE) == Py_True;
        if (is_reusable && !remember(executables, key, executable)) Py_CLEAR(executable);
    }
    PyObject *results = executable ? gr_replay(executable, b->arrays, b->scalars) : NULL;
    Py_XDECREF(executable);
    Py_DECREF(key);
    if (results || !PyErr_ExceptionMatches(gr_device_memory_error)) return results;
    PyErr_Clear();
    return ASK(evaluate_frugally);
}

static PyObject *run(const request *r, PyObject *form)
{
    binding b;
    PyObject *results = bind(&b, r->roots) ? run_bound(&b, r, form) : NULL;
    release_binding(&b);
    return results;
}

static PyObject *evaluate(PyObject *module, PyObject *args)
{
    request r = {.call = Py_None};
    if (!PyArg_ParseTuple(args, "O!OOO!", &PyTuple_Type, &r.roots, &r.device, &r.out, &PyBool_Type,
                          &r.stays))
        return NULL;
    const gr_float_mode mode = gr_float_mode_enter();
    PyObject *results = run(&r, Py_None);
    gr_float_mode_restore(mode);
    return results;
}

/* Puts nodes in place of the arrays among the fields, and gives the tuple of them all. */
static PyObject *nodes_among(PyObject **fields, int origins)
{
    int count = 0;
    for (int k = 0; k < GR_ARRAY_FIELDS; k++) count += gr_is_given(fields, gr_array_fields[k]);
    PyObject *nodes = PyTuple_New(count);
    for (int k = 0, next = 0; nodes && k < GR_ARRAY_FIELDS; k++) {
        PyObject **field = &fields[gr_array_fields[k]];
        if (!gr_is_given(fields, gr_array_fields[k])) continue;
        const bool is_node = Py_TYPE(*field) == gr_hooks.lazy;
        gr_node *node = (gr_node *)(is_node ? Py_NewRef(*field) : gr_array_node(*field));
        if (node) PyTuple_SET_ITEM(nodes, next++, *field = (PyObject *)node);
        if (node && !is_node) node->origins |= origins;
        /* Coordinates and complex numbers have rules of their own. */
        if (!node || node->origins & LABELLED || !gr_dtype_of((PyArray_Descr *)node->dtype))
            Py_CLEAR(nodes);
    }
    return nodes;
}

static PyObject *computed(PyObject **fields, PyObject *nodes, PyObject *form)
{
    PyObject *given = fields[OUT];
    PyObject *out = given == Py_None ? Py_NewRef(given) : gr_adopt(given, true);
    gr_array array = {NULL};
    const bool serves =
        out == Py_None || (out && gr_array_view(out, &array) && array.type && array.writable);
    fields[OUT] = Py_None;
    const request r = {nodes, serves ? gr_call_of_fields(fields) : NULL, fields[DEVICE], out,
                       array.gpu ? Py_True : Py_False};
    PyObject *results = r.call ? run(&r, form) : NULL;
    PyObject *result =
        !results ? NULL : Py_NewRef(given == Py_None ? PyTuple_GET_ITEM(results, 0) : given);
    Py_XDECREF(results);
    Py_XDECREF(r.call);
    Py_XDECREF(out);
    return result;
}

/* What a reduction's node takes from its call and its operands' shapes and dtypes. */
enum { CALL, SHAPE, DTYPE_OF_NODE, LAYOUT };

static PyObject *node_like(PyObject *model, PyObject *const *given, PyObject *nodes)
{
    PyObject *fields[FIELD_COUNT];
    for (int i = 0; i < FIELD_COUNT; i++)
        fields[i] = PyTuple_GET_ITEM(PyTuple_GET_ITEM(model, CALL), i);
    for (int k = 0; k < GR_ARRAY_FIELDS; k++)
        fields[gr_array_fields[k]] = given[gr_array_fields[k]];
    PyObject *call = gr_call_of_fields(fields);
    gr_node *node = call ? (gr_node *)gr_reduce_node(nodes, call, PyTuple_GET_ITEM(model, SHAPE),
                                                     PyTuple_GET_ITEM(model, DTYPE_OF_NODE))
                         : NULL;
    Py_XDECREF(call);
    if (!node) return NULL;
    node->layout = Py_NewRef(PyTuple_GET_ITEM(model, LAYOUT));
    if (!(node->origins & RESIDENT)) node->origins |= REFERS;
    return (PyObject *)node;
}

/* Only if Python made a plain reduction of just these nodes. */
static bool remember_node(PyObject *key, PyObject *object, PyObject *nodes)
{
    const gr_node *node = (gr_node *)object;
    if (Py_TYPE(object) != gr_hooks.lazy || !node->layout ||
        PyTuple_GET_SIZE(node->operands) != PyTuple_GET_SIZE(nodes))
        return true;
    PyObject *fields[FIELD_COUNT];
    for (int i = 0; i < FIELD_COUNT; i++) fields[i] = PyTuple_GET_ITEM(node->detail, i);
    for (int k = 0, next = 0; k < GR_ARRAY_FIELDS; k++) {
        if (!gr_is_given(fields, gr_array_fields[k])) continue;
        if (fields[gr_array_fields[k]] != PyTuple_GET_ITEM(nodes, next++)) return true;
        fields[gr_array_fields[k]] = Py_None;
    }
    PyObject *model =
        Py_BuildValue("NOOO", gr_call_of_fields(fields), node->shape, node->dtype, node->layout);
    const bool ok = model && remember(reduce_nodes, key, model);
    Py_XDECREF(model);
    return ok;
}

static PyObject *deferred(PyObject **fields, PyObject *nodes, PyObject *form)
{
    const Py_ssize_t count = PyTuple_GET_SIZE(nodes);
    PyObject *key = PyTuple_New(1 + 2 * count);
    if (!key) return NULL;
    PyTuple_SET_ITEM(key, 2 * count, Py_NewRef(form));
    for (Py_ssize_t k = 0; k < count; k++) {
        const gr_node *operand = (gr_node *)PyTuple_GET_ITEM(nodes, k);
        PyTuple_SET_ITEM(key, 2 * k, Py_NewRef(operand->shape));
        PyTuple_SET_ITEM(key, 2 * k + 1, Py_NewRef(operand->dtype));
    }
    PyObject *model = gr_lookup(reduce_nodes, key), *node = NULL;
    if (model) {
        node = node_like(model, fields, nodes);
    } else if (!PyErr_Occurred()) {
        node = PyObject_Vectorcall(gr_hooks.dispatch, fields, FIELD_COUNT, NULL);
        if (node && !remember_node(key, node, nodes)) Py_CLEAR(node);
    }
    Py_XDECREF(model);
    Py_DECREF(key);
    return node;
}

/* Also true of what is no dtype at all, which the general route explains. */
static bool asks_for_complex(PyObject *const *fields)
{
    if (!gr_is_given(fields, DTYPE)) return false;
    PyArray_Descr *descr = NULL;
    if (!PyArray_DescrConverter(fields[DTYPE], &descr)) PyErr_Clear();
    const bool asks = !descr || descr->kind == 'c';
    Py_XDECREF(descr);
    return asks;
}

PyObject *gr_reduce_nodes(PyObject *const *given)
{
    const bool is_lazy = given[LAZY] == Py_True;
    /* Without num_groups, the result's shape depends on the labels' values. */
    if ((gr_is_given(given, BY) && !gr_is_given(given, NUM_GROUPS)) || !gr_is_given(given, X) ||
        (is_lazy ? gr_is_given(given, OUT) : gr_is_given(given, LAZY)) || asks_for_complex(given))
        return NULL;
    PyObject *fields[FIELD_COUNT];
    for (int i = 0; i < FIELD_COUNT; i++) fields[i] = given[i];
    PyObject *nodes = nodes_among(fields, is_lazy ? 0 : REFERS);
    PyObject *form = nodes ? gr_form_of_fields(fields) : NULL;
    PyObject *result = form ? (is_lazy ? deferred : computed)(fields, nodes, form) : NULL;
    Py_XDECREF(form);
    Py_XDECREF(nodes);
    return result;
}

static PyObject *bind_graph(PyObject *module, PyObject *roots)
{
    binding b;
    PyObject *result = bind(&b, roots) ? PyTuple_Pack(2, b.arrays, b.numbers) : NULL;
    release_binding(&b);
    return result;
}

static PyObject *replay(PyObject *module, PyObject *args)
{
    PyObject *executable = NULL, *arrays = NULL, *scalars = NULL;
    if (!PyArg_ParseTuple(args, "O!O!O!", &PyTuple_Type, &executable, &PyList_Type, &arrays,
                          &PyList_Type, &scalars))
        return NULL;
    return gr_replay(executable, arrays, scalars);
}

static PyObject *forget_executables(PyObject *module, PyObject *unused)
{
    PyDict_Clear(executables);
    PyDict_Clear(reduce_nodes);
    Py_RETURN_NONE;
}

/* gpured/_core.pyi documents these. */
PyMethodDef gr_evaluation_methods[] = {
    {"evaluate", evaluate, METH_VARARGS, NULL},
    {"bind_graph", bind_graph, METH_O, NULL},
    {"replay", replay, METH_VARARGS, NULL},
    {"forget_executables", forget_executables, METH_NOARGS, NULL},
    {NULL},
};
