/* Stored states, as tuples of pages. gpured/_core.pyi documents the functions. */
#ifndef GR_STORED_H
#define GR_STORED_H

#include "python/call.h"
#include "stored/pages.h"

typedef struct {
    gr_page_job *job;
    const void *context;
    gr_layout layout;
    i64 outputs;
    PyObject *sources[2]; /* tuples of pages, or null */
    i64 record_bytes;     /* with no source: about the most that the job writes for an output */
    u32 events;           /* that the job met */
} gr_page_work;

/* Runs the job on every page. Returns the tuple of what it wrote. */
PyObject *gr_run_pages(gr_page_work *work);

/* Plans a gpured._calls.call.Call, and hands it to a runner. */
typedef PyObject *gr_call_runner(gr_call *call, void *context);
PyObject *gr_with_call(PyObject *arguments, gr_call_runner *runner, void *context);

/* Raises if the call's reduction has no stored state. */
bool gr_call_layout(const gr_call *call, gr_layout *layout);

/* exporting.c: _core.export_states */
PyObject *gr_export_states(PyObject *module, PyObject *args);

extern PyMethodDef gr_stored_methods[];

#endif
