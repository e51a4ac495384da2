#include "python/nogil.h"

#include <pthread.h>
#include <stdatomic.h>

#include "cuda/gpu.h"
#include "float_mode.h"
#include "python/memory.h"
#include "settings.h"

/* Only this thread runs handlers. Nor is it safe for others to take the GIL in the middle of a
 * call: once the interpreter is exiting, that ends them on the spot. */
static atomic_ulong main_thread;
static unsigned forks;

static int note_main_thread(void *unused)
{
    main_thread = PyThread_get_thread_ident();
    return 0;
}

static void note_fork(void)
{
    forks++;
    (void)note_main_thread(NULL);
}

bool gr_find_main_thread(void)
{
    /* Pending calls run on the main thread, whichever imports us. */
    if (Py_AddPendingCall(note_main_thread, NULL) < 0) (void)note_main_thread(NULL);
    return !pthread_atfork(NULL, NULL, note_fork) || PyErr_NoMemory();
}

static bool show_progress(gr_nogil *work)
{
    const i64 elapsed = gr_nanoseconds() - work->interrupt.began;
    if (!work->elements || elapsed < gr_settings.progress_milliseconds * 1000000) return true;
    const i64 done = gr_min(work->interrupt.done, work->elements);
    if (!work->bar) {
        work->bar = GR_CALL_HOOK(open_bar, "LL", done, work->elements);
        return work->bar != NULL;
    }
    if (work->bar == Py_None) return true;
    PyObject *result = GR_CALL_HOOK(advance_bar, "OL", work->bar, done);
    Py_XDECREF(result);
    return result != NULL;
}

static bool attend(gr_interrupt *interrupt)
{
    gr_nogil *work = (gr_nogil *)interrupt;
    gr_pause pause;
    gr_gpu_pause(&pause);
    PyEval_RestoreThread(work->thread);
    const unsigned forks_before = forks;
    bool ok = PyErr_CheckSignals() == 0 && show_progress(work);
    (void)gr_float_mode_enter(); /* A handler may have changed it. */
    if (ok && forks != forks_before)
        ok = gr_raise(PyExc_RuntimeError, "a call cannot go on in a process forked during it");
    work->thread = PyEval_SaveThread();
    gr_gpu_resume(&pause);
    return ok;
}

bool gr_release_gil(gr_nogil *work, i64 elements, bool uses_gpu)
{
    const bool is_main = PyThread_get_thread_ident() == main_thread;
    /* One call may be several stretches of work, each too short to attend. */
    if ((is_main && PyErr_CheckSignals() < 0) || (uses_gpu && !gr_read_memory_limit()))
        return false;
    work->interrupt = (gr_interrupt){.attend = is_main ? attend : NULL};
    work->elements = elements;
    work->bar = NULL;
    work->error.kind = GR_NO_ERROR;
    work->thread = PyEval_SaveThread();
    gr_interrupt_set(&work->interrupt, true);
    return true;
}

/* An exception that is already set takes precedence. */
static bool close_bar(PyObject *bar)
{
    PyObject *type = NULL, *value = NULL, *traceback = NULL;
    PyErr_Fetch(&type, &value, &traceback);
    PyObject *result = bar == Py_None ? Py_NewRef(bar) : PyObject_CallMethod(bar, "close", NULL);
    Py_XDECREF(result);
    Py_DECREF(bar);
    if (type) PyErr_Restore(type, value, traceback);
    return result != NULL;
}

bool gr_retake_gil(gr_nogil *work, bool ok)
{
    gr_interrupt_set(NULL, false);
    PyEval_RestoreThread(work->thread);
    if (work->interrupt.stopped) {
        ok = false;
        if (!PyErr_Occurred()) gr_raise(PyExc_RuntimeError, "the interpreter is exiting");
    } else if (!ok) {
        gr_raise_error(&work->error);
    }
    return (!work->bar || close_bar(work->bar)) && ok;
}
