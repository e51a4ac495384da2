/* A reduction call, from Python's arguments to its result. */
#ifndef GR_CALL_H
#define GR_CALL_H

#include "python/array.h"
#include "reductions.h"

typedef struct {
    npy_intp shape[NPY_MAXDIMS], strides[NPY_MAXDIMS];
} gr_pairs_layout;

typedef struct {
    const gr_reduction *reduction;
    gr_array arrays[GR_CALL_OPERANDS];
    PyObject *axis, *initial, *fill_value, *num_groups, *device;
    PyObject *indices; /* owned: the checked lengths, offsets or labels */
    bool keepdims;
    bool pairs;       /* x and y have a further last axis, of length 2, which is reduced */
    bool keeps_pairs; /* unless this is set, and the result has it too */
    bool takes_complex;
    gr_pairs_layout layouts[2]; /* of a complex x and out */
    bool masked;                /* the caller masks empty outputs, so they neither warn nor raise */
    bool quiet;                 /* overflow and invalid values give no warning */
    bool gaps;       /* missing values are hidden, so empty outputs are those of the nan forms */
    bool has_strays; /* some label is out of range, which is wrong unless it is hidden */
    bool describes;  /* nothing will run, and the indices only have a shape */
    const gr_formula *formula; /* if not null, x, y and where only have a shape and a dtype */

    gr_options options; /* as given */
    PyObject *table;    /* owned: that field, as float64 */
    int rank_axis;      /* of the result, along which a selection's results lie; or else -1 */

    gr_types types;
    gr_plan plan;

    /* Set by gr_align. Axis d of input i lies along axis axes[i][d] of the plan. */
    signed char axes[GR_CALL_OPERANDS][NPY_MAXDIMS];
    bool reduced[GR_MAX_DIMS];
    int loop_dims; /* of a grouped call's plan, before it is bound */
    i64 loop_extents[GR_MAX_DIMS];
    int result_ndim;
    npy_intp result_shape[NPY_MAXDIMS];

    /* Set by gr_prepare_call. */
    gr_gpu *gpu;
    gr_array result;
    PyObject *temporary, *copies[GR_CALL_OPERANDS]; /* owned */
} gr_call;

/* complex_pairs.c: if it can, turns a complex x into pairs, and gives `out` its parts' type. */
bool gr_take_pairs(gr_call *call, PyObject *const *fields);

/* complex_pairs.c: gives the result and the checked `out` of a call that keeps pairs their axis. */
void gr_pair_results(gr_call *call);

/* complex_pairs.c: the complex numbers, or number, of such a result in a new ndarray. */
PyObject *gr_join_pairs(PyObject *parts);

/* shapes.c: broadcasts the inputs, reads `axis`, and sets the plan's extents. */
bool gr_align(gr_call *call);

/* groups.c: lines up and checks the index array in arrays[GR_INDICES], and counts the groups. */
bool gr_align_groups(gr_call *call);

/* groups.c: raises if a visible element has a stray label. The plan is bound, and not arranged. */
bool gr_check_strays(const gr_call *call);

/* groups.c: the same, once the arranged plan has met a fault. It can then run no more. */
bool gr_refuse_strays(gr_call *call);

/* shapes.c: sets the strides of the plan's operands. */
bool gr_bind_operands(gr_call *call);

/* events.c: raises what NumPy raises before it computes anything. */
bool gr_check_emptiness(const gr_call *call);

/* events.c: raises or warns of what the kernels met. */
bool gr_announce(gr_call *call, u32 events);

/* running.c: sets `gpu`, as gr_prepare_call will. */
bool gr_choose_device(gr_call *call);

/* running.c: chooses the device, finds a place for the result, and arranges the plan. */
bool gr_prepare_call(gr_call *call);

/* running.c: runs a prepared call by itself. */
bool gr_compute_call(gr_call *call);

/* running.c: the computed result, or `out` once that holds it. */
PyObject *gr_deliver_call(gr_call *call);

/* call.c: starts a call, which must later be released. */
void gr_call_init(gr_call *call);
void gr_call_release(gr_call *call);

/* call.c: plans a call from a tuple with all the fields of gpured._calls.call.Call. */
bool gr_read_call(gr_call *call, PyObject *arguments);

/* groups.c: _core.keep_sort */
extern PyMethodDef gr_group_methods[];

/* formulas.c: _core.reduce_formula, and what lowering needs. */
extern PyMethodDef gr_formula_methods[];

/* call.c: _core.reduce */
PyObject *gr_reduce(PyObject *module, PyObject *const *args, Py_ssize_t count, PyObject *keywords);

/* The number of positions or of outputs, before the plan is arranged. */
static inline i64 gr_call_size(const gr_call *call, bool reduced)
{
    i64 size = 1;
    for (int d = 0; d < call->plan.dims; d++)
        size *= call->reduced[d] == reduced ? call->plan.extents[d] : 1;
    return size;
}

#endif
