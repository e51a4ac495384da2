/* Walking a lazy value's graph, which Python does too slowly beside a short kernel. */
#include "python/graphs.h"

typedef struct {
    PyObject *node, *operands; /* owned */
    Py_ssize_t next;
} frame;

/* A growing array. */
typedef struct {
    void *items;
    size_t count, room;
} list;

typedef struct {
    PyObject *positions, *known;
    list frames, wiring;
} walk;

static void *append(list *to, size_t size)
{
    if (to->count == to->room) {
        const size_t room = 2 * to->room + 256;
        void *items = PyMem_Realloc(to->items, room * size);
        if (!items) return PyErr_NoMemory();
        *to = (list){items, to->count, room};
    }
    return (char *)to->items + size * to->count++;
}

static bool wire(walk *w, long number)
{
    i32 *entry = append(&w->wiring, sizeof *entry);
    if (entry) *entry = (i32)number;
    return entry != NULL;
}

/* Takes over the reference to `operands`. */
static bool enter(walk *w, PyObject *node, PyObject *operands)
{
    const bool is_tuple = operands && (PyTuple_Check(operands) ||
                                       gr_raise(PyExc_TypeError, "operands must be a tuple"));
    frame *top = is_tuple ? append(&w->frames, sizeof *top) : NULL;
    if (top) {
        *top = (frame){Py_NewRef(node), operands, 0};
    } else {
        Py_XDECREF(operands);
    }
    return top != NULL;
}

static void leave(walk *w)
{
    const frame *top = (frame *)w->frames.items + --w->frames.count;
    Py_DECREF(top->node);
    Py_DECREF(top->operands);
}

/* The wiring has the position of each node that is met again, and as each is finished, the
 * complement of its number of operands. That is the graph in postfix notation. */
static bool step(walk *w, PyObject *operands_name)
{
    frame *top = (frame *)w->frames.items + w->frames.count - 1;
    if (top->next == PyTuple_GET_SIZE(top->operands)) {
        PyObject *position = PyLong_FromSsize_t(PyDict_GET_SIZE(w->positions));
        const bool ok =
            position && wire(w, -1 - top->next) &&
            (w->frames.count == 1 || !PyDict_SetItem(w->positions, top->node, position));
        Py_XDECREF(position);
        leave(w);
        return ok;
    }
    PyObject *node = PyTuple_GET_ITEM(top->operands, top->next++);
    PyObject *position = PyDict_GetItemWithError(w->positions, node);
    if (position) return wire(w, PyLong_AsLong(position));
    const int is_known = PyErr_Occurred() ? -1 : PyDict_Contains(w->known, node);
    return is_known >= 0 &&
           enter(w, node, is_known ? PyTuple_New(0) : PyObject_GetAttr(node, operands_name));
}

static PyObject *walk_graph(PyObject *module, PyObject *args)
{
    static PyObject *operands_name;
    PyObject *roots = NULL, *result = NULL;
    walk w = {NULL};
    if (!operands_name) operands_name = PyUnicode_InternFromString("_operands");
    if (!operands_name || !PyArg_ParseTuple(args, "OO!", &roots, &PyDict_Type, &w.known))
        return NULL;
    w.positions = PyDict_New();
    bool ok = w.positions && enter(&w, Py_None, PySequence_Tuple(roots));
    while (ok && w.frames.count) ok = step(&w, operands_name);
    if (ok)
        result = Py_BuildValue("Oy#", w.positions, w.wiring.items,
                               (Py_ssize_t)(w.wiring.count * sizeof(i32)));
    while (w.frames.count) leave(&w);
    PyMem_Free(w.frames.items);
    PyMem_Free(w.wiring.items);
    Py_XDECREF(w.positions);
    return result;
}

/* gpured/_core.pyi documents it. */
PyMethodDef gr_graph_methods[] = {{"walk_graph", walk_graph, METH_VARARGS, NULL}, {NULL}};
