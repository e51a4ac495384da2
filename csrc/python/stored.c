#include "python/stored.h"

#include "float_mode.h"
#include "threads.h"

/* The interpreter looks for signals between rounds, which last some tens of milliseconds. */
enum { PAGES_PER_THREAD = 4, MOST_ROUND_PAGES = 256 };

typedef struct {
    const gr_page_work *work;
    gr_page *pages;
    gr_page_status statuses[MOST_ROUND_PAGES];
} page_round;

static void page_task(void *context, i64 index)
{
    page_round *round = context;
    const gr_page_work *work = round->work;
    gr_page page = round->pages[index]; /* Neighbours would share cache lines. */
    const gr_float_mode mode = gr_float_mode_enter();
    round->statuses[index] = work->job(&page, work->layout, work->context);
    gr_float_mode_restore(mode);
    round->pages[index] = page;
}

static bool check_status(gr_page_status status)
{
    if (status == GR_PAGE_CORRUPT) return gr_raise(PyExc_ValueError, "a record is malformed");
    if (status == GR_PAGE_NO_MEMORY)
        return gr_raise(PyExc_MemoryError, "no host memory for states");
    return status == GR_PAGE_DONE ||
           gr_raise(PyExc_OverflowError, "a state holds fewer than 2**63 elements an output");
}

/* Threads write straight into the page's bytes, which are then cut to size. */
static bool open_page(gr_page *page, i64 number, const gr_page_work *work, PyObject *written)
{
    page->first = number * GR_PAGE_RECORDS;
    page->records = gr_min(GR_PAGE_RECORDS, work->outputs - page->first);
    i64 room = page->records * work->record_bytes;
    for (int k = 0; k < 2 && work->sources[k]; k++) {
        PyObject *item = PyTuple_GetItem(work->sources[k], number);
        char *bytes = NULL;
        Py_ssize_t size = 0;
        if (!item || PyBytes_AsStringAndSize(item, &bytes, &size) < 0) return false;
        page->sources[k] = (gr_page_source){(const u8 *)bytes, (const u8 *)bytes + size};
        if (work->sources[1]) room = gr_max(room, size + size / 4);
    }
    page->capacity = room ? (size_t)room + GR_RECORD_BYTES : 0;
    PyObject *bytes = PyBytes_FromStringAndSize(NULL, (Py_ssize_t)page->capacity);
    PyTuple_SET_ITEM(written, number, bytes);
    page->written = bytes ? (u8 *)PyBytes_AS_STRING(bytes) : NULL;
    return bytes != NULL;
}

static bool close_page(const gr_page *page, gr_page_work *work, PyObject *written)
{
    const i64 number = page->first / GR_PAGE_RECORDS;
    PyObject *bytes = PyTuple_GET_ITEM(written, number);
    if (page->grown) {
        Py_SETREF(bytes, PyBytes_FromStringAndSize((const char *)page->grown, (i64)page->size));
    } else {
        (void)_PyBytes_Resize(&bytes, (Py_ssize_t)page->size);
    }
    PyTuple_SET_ITEM(written, number, bytes);
    work->events |= page->events;
    return bytes != NULL;
}

static i64 page_count(i64 outputs)
{
    return outputs / GR_PAGE_RECORDS + (outputs % GR_PAGE_RECORDS > 0);
}

PyObject *gr_run_pages(gr_page_work *work)
{
    const i64 count = page_count(work->outputs);
    gr_error error;
    error.kind = GR_NO_ERROR;
    if (!gr_read_thread_count(&error) && !gr_raise_error(&error)) return NULL;
    const int threads = count > 1 ? gr_thread_count() : 1;
    const i64 most = gr_min(count, gr_min((i64)threads * PAGES_PER_THREAD, MOST_ROUND_PAGES));
    PyObject *written = PyTuple_New(count);
    if (!written || !count) return written;
    page_round round = {work, malloc((size_t)most * sizeof(gr_page))};
    bool ok = round.pages || check_status(GR_PAGE_NO_MEMORY);
    for (i64 done = 0; round.pages && ok && done < count; done += most) {
        const i64 pages = gr_min(most, count - done);
        memset(round.pages, 0, (size_t)pages * sizeof(gr_page));
        for (i64 i = 0; ok && i < pages; i++)
            ok = open_page(&round.pages[i], done + i, work, written);
        if (!ok) break;
        PyThreadState *thread = count > 1 ? PyEval_SaveThread() : NULL;
        gr_parallel_for(page_task, &round, pages, threads);
        if (thread) PyEval_RestoreThread(thread);
        for (i64 i = 0; i < pages; i++) {
            ok =
                ok && check_status(round.statuses[i]) && close_page(&round.pages[i], work, written);
            free(round.pages[i].grown);
        }
        ok = ok && PyErr_CheckSignals() == 0;
    }
    free(round.pages);
    if (!ok) Py_CLEAR(written);
    return written;
}

PyObject *gr_with_call(PyObject *arguments, gr_call_runner *runner, void *context)
{
    gr_call call;
    gr_call_init(&call);
    const gr_float_mode mode = gr_float_mode_enter(); /* `initial` and `fill_value` are rounded */
    PyObject *answer = gr_read_call(&call, arguments) ? runner(&call, context) : NULL;
    gr_float_mode_restore(mode);
    gr_call_release(&call);
    return answer;
}

bool gr_call_layout(const gr_call *call, gr_layout *layout)
{
    return gr_layout_of(&call->plan, layout) ||
           gr_raise(PyExc_TypeError, "%s has no stored state", call->reduction->name);
}

static int layout_converter(PyObject *object, void *layout)
{
    int kind = 0, type = 0, smallest = 0;
    if (!PyArg_Parse(object, "(iip)", &kind, &type, &smallest)) return 0;
    *(gr_layout *)layout = (gr_layout){(gr_record_kind)kind, (gr_dtype)type, smallest};
    return (kind >= 0 && kind < GR_RECORD_KINDS && type >= GR_BOOL && type <= GR_F64) ||
           gr_raise(PyExc_ValueError, "there is no such layout");
}

static PyObject *describe_layout(gr_call *call, void *context)
{
    gr_layout layout;
    if (!gr_call_layout(call, &layout)) return NULL;
    return Py_BuildValue("iii", layout.kind, layout.type, layout.smallest);
}

static PyObject *state_layout(PyObject *module, PyObject *call)
{
    return gr_with_call(call, describe_layout, NULL);
}

static bool read_position_map(gr_position_map *map, PyObject *axes)
{
    bool ok = map->start >= 0 && PyTuple_GET_SIZE(axes) <= GR_MAX_DIMS;
    map->dims = (int)PyTuple_GET_SIZE(axes);
    for (int d = 0; ok && d < map->dims; d++) {
        i64 *extent = &map->extents[d], *stride = &map->strides[d];
        if (!PyArg_Parse(PyTuple_GET_ITEM(axes, d), "(LL)", extent, stride)) return false;
        ok = *extent > 0 && *stride >= 0;
    }
    return ok || gr_raise(PyExc_ValueError, "there is no such map");
}

static PyObject *merge_states(PyObject *module, PyObject *args)
{
    gr_layout layout;
    gr_position_map map;
    i64 outputs = 0;
    PyObject *sources[2] = {NULL}, *axes = NULL;
    if (!PyArg_ParseTuple(args, "O&LO!O!LO!", layout_converter, &layout, &outputs, &PyTuple_Type,
                          &sources[0], &PyTuple_Type, &sources[1], &map.start, &PyTuple_Type,
                          &axes) ||
        !read_position_map(&map, axes))
        return NULL;
    return gr_run_pages(
        &(gr_page_work){gr_page_merge, &map, layout, outputs, {sources[0], sources[1]}});
}

typedef struct {
    gr_layout layout;
    npy_intp outputs;
    PyObject *pages;
} stored_states;

/* With no call, gives the counts. */
static PyObject *finish_pages(gr_call *call, void *context)
{
    const stored_states *states = context;
    PyArray_Descr *descr = gr_descr_of(call ? call->plan.rule.result_type : GR_I64);
    PyObject *results = gr_array_empty(1, &states->outputs, descr, NULL);
    Py_DECREF(descr);
    if (!results) return NULL;
    const gr_finishing to = {call ? &call->plan : NULL, PyArray_DATA((PyArrayObject *)results)};
    gr_page_work work = {gr_page_finish, &to, states->layout, states->outputs, {states->pages}};
    PyObject *written = gr_run_pages(&work);
    if (!written || (call && !gr_announce(call, work.events))) Py_CLEAR(results);
    Py_XDECREF(written);
    return results;
}

static PyObject *finish_if_fitting(gr_call *call, void *context)
{
    const gr_layout stored = ((const stored_states *)context)->layout;
    gr_layout own;
    if (!gr_call_layout(call, &own)) return NULL;
    if (own.kind != stored.kind && (own.kind != GR_SUM_RECORD || stored.kind != GR_WEIGHTED_RECORD))
        return PyErr_Format(PyExc_TypeError, "%s cannot finish these states",
                            call->reduction->name);
    return finish_pages(call, context);
}

static PyObject *finish_states(PyObject *module, PyObject *args)
{
    stored_states states;
    PyObject *call = NULL;
    if (!PyArg_ParseTuple(args, "O&nO!O", layout_converter, &states.layout, &states.outputs,
                          &PyTuple_Type, &states.pages, &call))
        return NULL;
    return call == Py_None ? finish_pages(NULL, &states)
                           : gr_with_call(call, finish_if_fitting, &states);
}

static PyObject *split_into_pages(gr_layout layout, i64 outputs, gr_page_source source)
{
    /* Every record takes a byte at least, so a claim of more allocates nothing. */
    if (outputs > source.end - source.next && !check_status(GR_PAGE_CORRUPT)) return NULL;
    PyObject *pages = PyTuple_New(page_count(outputs));
    gr_page page = {.sources = {source}};
    for (i64 number = 0; pages && number < PyTuple_GET_SIZE(pages); number++) {
        const u8 *start = page.sources[0].next;
        page.records = gr_min(GR_PAGE_RECORDS, outputs - number * GR_PAGE_RECORDS);
        page_round round = {&(gr_page_work){gr_page_check, NULL, layout}, &page};
        page_task(&round, 0);
        PyObject *bytes = NULL;
        if (check_status(round.statuses[0]) && PyErr_CheckSignals() == 0)
            bytes = PyBytes_FromStringAndSize((const char *)start, page.sources[0].next - start);
        PyTuple_SET_ITEM(pages, number, bytes);
        if (!bytes) Py_CLEAR(pages);
    }
    return pages;
}

static PyObject *parse_states(PyObject *module, PyObject *args)
{
    gr_layout layout;
    i64 outputs = 0;
    Py_buffer buffer;
    if (!PyArg_ParseTuple(args, "O&Ly*", layout_converter, &layout, &outputs, &buffer)) return NULL;
    const u8 *bytes = buffer.buf;
    PyObject *pages =
        split_into_pages(layout, outputs, (gr_page_source){bytes, bytes + buffer.len});
    PyBuffer_Release(&buffer);
    return pages;
}

PyMethodDef gr_stored_methods[] = {
    {"state_layout", state_layout, METH_O, NULL},
    {"export_states", gr_export_states, METH_VARARGS, NULL},
    {"merge_states", merge_states, METH_VARARGS, NULL},
    {"finish_states", finish_states, METH_VARARGS, NULL},
    {"parse_states", parse_states, METH_VARARGS, NULL},
    {NULL},
};
