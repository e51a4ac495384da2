#include "python/fields.h"

static PyObject *names[FIELD_COUNT], *defaults[FIELD_COUNT];

bool gr_prepare_fields(void)
{
    enum { AS_NONE, AS_FALSE, AS_TRUE, AS_ZERO, AS_NO_VALUE };
#define ROW(constant, keyword, value) {keyword, AS_##value},
    static const struct {
        const char *keyword;
        int value;
    } rows[] = {GR_FIELDS(ROW)};
    PyObject *const values[] = {Py_None, Py_False, Py_True, PyLong_FromLong(0), gr_hooks.no_value};
    for (int i = 0; i < FIELD_COUNT; i++) {
        defaults[i] = values[rows[i].value];
        names[i] = PyUnicode_InternFromString(rows[i].keyword);
        if (!names[i] || !defaults[i]) return false;
    }
    return true;
}

bool gr_read_fields(PyObject *const *args, Py_ssize_t count, PyObject *keywords, PyObject **fields)
{
    if (count <= X || count > FIELD_COUNT)
        return gr_raise(PyExc_TypeError, "reduce() needs a reduction's name and its arguments");
    for (int i = 0; i < FIELD_COUNT; i++) fields[i] = i < count ? args[i] : defaults[i];
    /* Keywords in source code are interned, and the signatures give theirs in this order. */
    int field = (int)count - 1;
    for (Py_ssize_t k = 0; keywords && k < PyTuple_GET_SIZE(keywords); k++) {
        PyObject *keyword = PyTuple_GET_ITEM(keywords, k);
        for (int tried = 0; names[field] != keyword; tried++) {
            if (tried == FIELD_COUNT)
                return gr_raise(PyExc_TypeError, "reduce() takes no keyword %R", keyword);
            field = field + 1 < FIELD_COUNT ? field + 1 : 0;
        }
        fields[field] = args[count + k];
    }
    return true;
}

const int gr_array_fields[GR_ARRAY_FIELDS] = {X, Y, WHERE, LENGTHS, OFFSETS, BY};

bool gr_is_given(PyObject *const *fields, int field) { return fields[field] != defaults[field]; }

/* Python's own equality would confuse 1 with True and 1.0, and 0.0 with -0.0. */
/* NOLINTNEXTLINE(misc-no-recursion): one level deep */
static PyObject *form_of_option(PyObject *value, int depth)
{
    if (value == Py_None || PyLong_CheckExact(value) || PyUnicode_CheckExact(value) ||
        PyType_Check(value) || PyArray_DescrCheck(value))
        return Py_NewRef(value);
    if (PyBool_Check(value) || PyFloat_CheckExact(value))
        return Py_BuildValue("ON", Py_TYPE(value), PyObject_Repr(value));
    if (PyArray_IsScalar(value, Generic) || PyArray_CheckExact(value)) {
        PyArrayObject *array = (PyArrayObject *)PyArray_FROM_O(value);
        PyObject *form = array ? Py_BuildValue("OONN", Py_TYPE(value), PyArray_DESCR(array),
                                               PyObject_GetAttrString((PyObject *)array, "shape"),
                                               PyArray_ToString(array, NPY_CORDER))
                               : NULL;
        Py_XDECREF(array);
        return form;
    }
    /* Anything else might change, and equals nothing. */
    if (!PyTuple_CheckExact(value) || depth)
        return PyObject_CallNoArgs((PyObject *)&PyBaseObject_Type);
    PyObject *form = PyTuple_New(PyTuple_GET_SIZE(value));
    for (Py_ssize_t k = 0; form && k < PyTuple_GET_SIZE(value); k++) {
        PyObject *item = form_of_option(PyTuple_GET_ITEM(value, k), 1);
        if (item) {
            PyTuple_SET_ITEM(form, k, item);
        } else {
            Py_CLEAR(form);
        }
    }
    return form;
}

PyObject *gr_form_of_fields(PyObject *const *fields)
{
    _Static_assert(FIELD_COUNT < 63, "each field has a bit");
    long long given = 0, arrays = 0;
    for (int k = 0; k < GR_ARRAY_FIELDS; k++) arrays |= 1LL << gr_array_fields[k];
    for (int i = 0; i < FIELD_COUNT; i++)
        given |= (long long)(i != OUT && i != LAZY && gr_is_given(fields, i)) << i;
    const unsigned long long options = (unsigned long long)(given & ~arrays);
    PyObject *form = PyTuple_New(1 + __builtin_popcountll(options));
    for (int i = -1, k = 0; form && i < FIELD_COUNT; i++) {
        if (i >= 0 && !(options >> i & 1)) continue;
        PyObject *item = i < 0 ? PyLong_FromLongLong(given) : form_of_option(fields[i], 0);
        if (item) {
            PyTuple_SET_ITEM(form, k++, item);
        } else {
            Py_CLEAR(form);
        }
    }
    return form;
}

PyObject *gr_call_of_fields(PyObject *const *fields)
{
    PyObject *call = gr_hooks.call->tp_alloc(gr_hooks.call, FIELD_COUNT);
    for (int i = 0; call && i < FIELD_COUNT; i++) PyTuple_SET_ITEM(call, i, Py_NewRef(fields[i]));
    return call;
}
