/* Running lowered formulas: one reduction, or several in one pass. gpured/_core.pyi documents the
 * arguments. */
#include "python/call.h"

#include "cuda/run.h"
#include "inner.h"
#include "python/execute.h"

static bool refuse(const char *part)
{
    return gr_raise(PyExc_ValueError, "the formula's %s are not valid", part);
}

static bool read_integers(PyObject *tuple, int count, i64 *integers)
{
    if (!PyTuple_Check(tuple) || PyTuple_GET_SIZE(tuple) != count || count > NPY_MAXDIMS)
        return refuse("axes");
    for (int i = 0; i < count; i++) {
        integers[i] = PyLong_AsLongLong(PyTuple_GET_ITEM(tuple, i));
        if (integers[i] == -1 && PyErr_Occurred()) return false;
    }
    return true;
}

/* Copies whole items, and counts them. */
static bool read_items(PyObject *bytes, size_t size, int most, void *items, int *count)
{
    const size_t given = (size_t)PyBytes_GET_SIZE(bytes);
    if (given % size || given / size > (size_t)most) return refuse("instructions or scalars");
    memcpy(items, PyBytes_AS_STRING(bytes), given);
    *count = (int)(given / size);
    return true;
}

static bool read_stream(const gr_formula *formula, PyObject *tuple, gr_stream *stream)
{
    PyObject *object = NULL, *strides = NULL;
    long long offset = 0;
    gr_array array = {NULL};
    if (!PyTuple_Check(tuple)) return refuse("streams");
    if (!PyArg_ParseTuple(tuple, "OLO", &object, &offset, &strides)) return false;
    if (object != Py_None && !(gr_array_view(object, &array) && array.type))
        return refuse("streams");
    gr_operand_of(&stream->operand, &array);
    stream->span = array.object ? gr_array_span(&array) : (gr_span_of_bytes){0, 0};
    const u64 start = array.object ? (uintptr_t)array.data + (u64)offset : GR_COORDINATE_ORIGIN;
    stream->operand.data = (char *)start; /* NOLINT(performance-no-int-to-ptr) */
    return read_integers(strides, formula->dims, stream->operand.strides);
}

static bool read_table(PyObject *object, gr_table *table)
{
    gr_array array;
    if (!gr_array_view(object, &array) || !array.type || array.swapped || !array.aligned)
        return refuse("tables");
    *table = (gr_table){gr_array_span(&array), array.gpu, array.type};
    return true;
}

static bool read_formula(PyObject *tuple, gr_formula *formula)
{
    PyObject *code = NULL, *scalars = NULL, *extents = NULL, *streams = NULL, *tables = NULL;
    if (!PyArg_ParseTuple(tuple, "SSO!O!O!", &code, &scalars, &PyTuple_Type, &extents,
                          &PyTuple_Type, &streams, &PyTuple_Type, &tables)) {
        return false;
    }
    if (PyTuple_GET_SIZE(streams) > GR_MOST_STREAMS || PyTuple_GET_SIZE(tables) > GR_MOST_TABLES)
        return refuse("arrays");
    gr_program *program = &formula->program;
    gr_program_init(program, NULL);
    formula->dims = (int)gr_min(PyTuple_GET_SIZE(extents), GR_MAX_DIMS);
    formula->stream_count = (int)PyTuple_GET_SIZE(streams);
    formula->table_count = (int)PyTuple_GET_SIZE(tables);
    bool ok = read_integers(extents, formula->dims, formula->extents) &&
              read_items(code, sizeof(gr_instruction), GR_MOST_FORMULA_INSTRUCTIONS,
                         program->instructions, &program->count) &&
              read_items(scalars, sizeof(u64), GR_MOST_FORMULA_SCALARS, formula->scalars,
                         &formula->scalar_count);
    for (int d = 0; ok && d < formula->dims; d++) ok = formula->extents[d] >= 0 || refuse("axes");
    for (int i = 0; ok && i < formula->stream_count; i++)
        ok = read_stream(formula, PyTuple_GET_ITEM(streams, i), &formula->streams[i]);
    for (int i = 0; ok && i < formula->table_count; i++)
        ok = read_table(PyTuple_GET_ITEM(tables, i), &formula->tables[i]);
    gr_error error;
    error.kind = GR_NO_ERROR;
    return ok && (gr_formula_link(formula, &error) || gr_raise_error(&error));
}

/* Only a reduction has weights, and a map writes every element. */
static bool fits_mode(const gr_call *call)
{
    const gr_plan *plan = &call->plan;
    if (gr_collapses(plan->mode)) return true;
    return !call->arrays[GR_Y].object && !(plan->mode == GR_MAP && plan->rule.has_mask);
}

static bool is_in_loop(const gr_formula *formula, int value)
{
    return value >= 0 && value < formula->program.count && formula->is_in_loop[value];
}

/* Each call's program starts as the one before it ended, so the last has all their instructions. */
static bool prepare(gr_call *calls, PyObject *tuples, const gr_formula *formula)
{
    const Py_ssize_t count = PyTuple_GET_SIZE(tuples);
    for (Py_ssize_t k = 0; k < count; k++) {
        gr_call *call = &calls[k];
        gr_given given = {k ? &calls[k - 1].plan.program : &formula->program};
        PyObject *tuple = PyTuple_GET_ITEM(tuples, k), *arguments = NULL;

        if (!PyTuple_Check(tuple)) return refuse("calls");
        if (!PyArg_ParseTuple(tuple, "O(iiii)", &arguments, &given.x, &given.y, &given.where,
                              &given.fault)) {
            return false;
        }
        if (is_in_loop(formula, given.x) || is_in_loop(formula, given.y) ||
            is_in_loop(formula, given.where) || is_in_loop(formula, given.fault))
            return refuse("calls");
        call->formula = formula;
        call->types.given = &given;
        const bool ok = gr_read_call(call, arguments) && (fits_mode(call) || refuse("calls")) &&
                        gr_prepare_call(call);
        call->types.given = NULL;
        if (!ok) return false;
    }
    return true;
}

static bool can_join(const gr_plan *plan)
{
    return plan->mode == GR_REDUCE && !gr_has_group_axis(plan);
}

/* Whether a formula reads a call's result through just one stream, and only where that leads. */
static bool reads_simply(const gr_formula *formula, const gr_call *call)
{
    const gr_span_of_bytes result = gr_array_span(&call->result);
    int readers = 0;
    for (int i = 0; i < formula->stream_count; i++) {
        const gr_stream *stream = &formula->streams[i];
        if (gr_spans_overlap(stream->span, result)) readers += 1 + stream->is_displaced;
    }
    for (int i = 0; i < formula->table_count; i++)
        readers += 2 * gr_spans_overlap(formula->tables[i].span, result);
    return readers == 1;
}

/* Runs calls in one pass, if they can share one. It vouches for nothing once it has an event. */
static bool run_joined(gr_call *calls, int count, bool foresees, bool *is_done)
{
    gr_call *last = &calls[count - 1];
    const bool ends_in_map = last->gpu && last->plan.mode == GR_MAP;
    const gr_plan *plans[GR_MOST_JOINED];
    bool joins = count > 1;
    for (int k = 0; joins && k < count; k++) {
        plans[k] = &calls[k].plan;
        const bool is_map = ends_in_map && k == count - 1;
        joins = (is_map || (can_join(plans[k]) &&
                            (!ends_in_map || reads_simply(last->formula, &calls[k])))) &&
                calls[k].gpu == last->gpu && gr_plans_walk_alike(plans[k], &last->plan);
    }
    *is_done = false;
    if (!joins) return true;
    u32 events = 0;
    last->plan.joined = plans;
    last->plan.joined_count = count;
    const bool ok =
        foresees ? gr_foresee(&last->plan, last->gpu) : gr_execute(&last->plan, last->gpu, &events);
    last->plan.joined = NULL;
    last->plan.joined_count = 0;
    *is_done = !events;
    return ok;
}

/* Failing a shared pass, each call runs by itself, in order. That settles what was left uncertain,
 * and warns or raises in that call's own name. The reductions before a map may still share one. */
static bool compute(gr_call *calls, int count, bool foresees)
{
    bool is_done = false;
    if (!run_joined(calls, count, foresees, &is_done)) return false;
    if (is_done) return true;
    const bool ends_in_map = count > 1 && calls[count - 1].plan.mode == GR_MAP;
    if (ends_in_map && !run_joined(calls, count - 1, foresees, &is_done)) return false;
    for (int k = is_done ? count - 1 : 0; k < count; k++) {
        if (!(foresees ? gr_foresee(&calls[k].plan, calls[k].gpu) : gr_compute_call(&calls[k])))
            return false;
    }
    return true;
}

static PyObject *deliver(gr_call *calls, int count)
{
    PyObject *answers = PyTuple_New(count);
    for (int k = 0; answers && k < count; k++) {
        PyObject *answer = gr_deliver_call(&calls[k]);
        if (answer) {
            PyTuple_SET_ITEM(answers, k, answer);
        } else {
            Py_CLEAR(answers);
        }
    }
    return answers;
}

static PyObject *take_formula(PyObject *args, bool foresees)
{
    PyObject *tuple = NULL, *tuples = NULL;
    gr_formula formula;
    if (!PyArg_ParseTuple(args, "O!O!", &PyTuple_Type, &tuple, &PyTuple_Type, &tuples) ||
        !read_formula(tuple, &formula)) {
        return NULL;
    }
    const int count = (int)gr_min(PyTuple_GET_SIZE(tuples), GR_MOST_JOINED + 1);
    if ((count < 1 || count > GR_MOST_JOINED) && !refuse("calls")) return NULL;
    gr_call *calls = PyMem_Malloc((size_t)count * sizeof *calls);
    if (!calls) return PyErr_NoMemory();
    for (int k = 0; k < count; k++) gr_call_init(&calls[k]);
    const bool computed = prepare(calls, tuples, &formula) && compute(calls, count, foresees);
    PyObject *answers = computed ? deliver(calls, foresees ? 0 : count) : NULL;
    for (int k = 0; k < count; k++) gr_call_release(&calls[k]);
    PyMem_Free(calls);
    return answers;
}

static PyObject *reduce_formula(PyObject *module, PyObject *args)
{
    return take_formula(args, false);
}

static PyObject *foresee_formula(PyObject *module, PyObject *args)
{
    return take_formula(args, true);
}

static PyObject *axes_of(const gr_call *call, int input)
{
    const int ndim = call->arrays[input].object ? call->arrays[input].ndim : 0;
    npy_intp axes[NPY_MAXDIMS];
    for (int d = 0; d < ndim; d++) axes[d] = (u8)call->axes[input][d];
    return gr_shape_tuple(ndim, axes);
}

static PyObject *description_of(gr_call *call)
{
    gr_cuda_choose_states(&call->plan); /* A state's size matters only to a GPU's registers. */
    npy_intp extents[GR_MAX_DIMS], reduced[GR_MAX_DIMS];
    for (int d = 0; d < call->plan.dims; d++) {
        extents[d] = call->plan.extents[d];
        reduced[d] = call->reduced[d];
    }
    return Py_BuildValue("NNNN(NNN)nN", gr_shape_tuple(call->result_ndim, call->result_shape),
                         gr_descr_of(call->types.result), gr_shape_tuple(call->plan.dims, extents),
                         gr_shape_tuple(call->plan.dims, reduced), axes_of(call, GR_X),
                         axes_of(call, GR_Y), axes_of(call, GR_WHERE),
                         (Py_ssize_t)gr_state_size(call->plan.state),
                         PyBool_FromLong(can_join(&call->plan)));
}

static PyObject *describe(PyObject *module, PyObject *arguments)
{
    gr_call call;
    gr_call_init(&call);
    call.describes = true;
    PyObject *description = gr_read_call(&call, arguments) ? description_of(&call) : NULL;
    gr_call_release(&call);
    return description;
}

static PyObject *loop_of(gr_call *call)
{
    const gr_program *program = &call->plan.program;
    const int kind = gr_inner_kind_for(&call->plan);
    if (kind == GR_NO_VALUE || call->plan.rule.result_type != call->types.result) Py_RETURN_NONE;
    PyObject *code = PyTuple_New(program->count);
    for (int i = 0; code && i < program->count; i++) {
        const gr_instruction *now = &program->instructions[i];
        const int a = now->opcode == GR_OP_load ? now->a - GR_X : now->a;
        PyObject *row = Py_BuildValue("sN(iii)", gr_opcodes[now->opcode].name,
                                      gr_descr_of((gr_dtype)now->type), a, now->b, now->c);
        if (row) {
            PyTuple_SET_ITEM(code, i, row);
        } else {
            Py_CLEAR(code);
        }
    }
    const gr_results *results = &program->results;
    return Py_BuildValue("iNii", kind, code, results->x,
                         results->y == GR_NO_VALUE ? results->x : results->y);
}

static PyObject *describe_loop(PyObject *module, PyObject *arguments)
{
    gr_call call;
    gr_call_init(&call);
    call.describes = true;
    PyObject *description = gr_read_call(&call, arguments) ? loop_of(&call) : NULL;
    gr_call_release(&call);
    return description;
}

static PyObject *type_code(PyObject *module, PyObject *descr)
{
    if (!PyArray_DescrCheck(descr)) return PyErr_Format(PyExc_TypeError, "a dtype is required");
    return PyLong_FromLong(gr_dtype_of((PyArray_Descr *)descr));
}

static PyObject *describe_programs(PyObject *module, PyObject *unused)
{
    PyObject *rows = PyTuple_New(GR_OPCODES);
    for (int i = 0; rows && i < GR_OPCODES; i++) {
        const gr_opcode_info *info = &gr_opcodes[i];
        PyObject *row = Py_BuildValue("sNiii", info->name, PyBool_FromLong(info->gives_bool),
                                      info->cost, info->ulps, info->values);
        if (row) {
            PyTuple_SET_ITEM(rows, i, row);
        } else {
            Py_CLEAR(rows);
        }
    }
    return Py_BuildValue("Niiiiii", rows, GR_MOST_FORMULA_INSTRUCTIONS, GR_MOST_FORMULA_SCALARS,
                         GR_MOST_STREAMS, GR_MOST_TABLES, GR_MOST_JOINED, GR_MOST_TURNS);
}

PyMethodDef gr_formula_methods[] = {
    {"reduce_formula", reduce_formula, METH_VARARGS, NULL},
    {"foresee_formula", foresee_formula, METH_VARARGS, NULL},
    {"describe", describe, METH_O, NULL},
    {"describe_loop", describe_loop, METH_O, NULL},
    {"type_code", type_code, METH_O, NULL},
    {"describe_programs", describe_programs, METH_NOARGS, NULL},
    {NULL},
};
