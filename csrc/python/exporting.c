/* Running a call for its outputs' states rather than their results. */
#include "python/stored.h"

#include "cpu/pool.h"
#include "cuda/exports.h"
#include "python/nogil.h"
#include "settings.h"

/* From about this many terms on, a pair of doubles seldom holds a sum of float32 products. */
enum { LONG_SUM = 4096 };
enum { MOST_STATE_WORDS = sizeof(gr_exact_comoments) / sizeof(u64) };

typedef struct {
    PyObject *count;     /* count(shape, length, counts_itself) gives gr_exported's two gr_counts */
    npy_intp pool_words; /* on a GPU: zero for an estimate, then what the last attempt needed */
    gr_layout layout;
    i64 outputs;
} exporting;

/* Whether a certified state would most likely lose something. */
static bool outgrows_a_pair(const gr_plan *plan)
{
    const bool is_long = gr_typical_length(plan) >= LONG_SUM;
    const gr_state_traits *state = &gr_states[plan->state];
    if (state->adds_doubles) return false;
    if (state->exports_fallback) return true;
    if (state->squares) return is_long || plan->rule.x_type != GR_F32;
    const gr_dtype x = plan->operands[GR_X].type, y = plan->operands[GR_Y].type;
    return plan->fallback && (is_long || x == GR_F64 || y == GR_F64);
}

/* The state of states/expanded.h that stands in for the plan's exact one, if any. */
static gr_state_kind expanded_state(const gr_plan *plan)
{
    static const gr_state_kind kinds[GR_STATE_KINDS] = {
        [GR_STATE_exact_sum] = GR_STATE_expanded_sum,
        [GR_STATE_exact_dot] = GR_STATE_expanded_dot,
        [GR_STATE_exact_moments] = GR_STATE_expanded_moments,
        [GR_STATE_exact_powers] = GR_STATE_expanded_powers};
    const bool weighs_powers =
        plan->fallback == GR_STATE_exact_powers && plan->program.results.y != GR_NO_VALUE;
    return weighs_powers ? GR_NO_STATE : kinds[plan->fallback];
}

/* On a GPU, only a tally of labels is worth the risk that a certified state must be redone. */
static void choose_states(gr_plan *plan, const gr_gpu *gpu)
{
    const bool outgrows = outgrows_a_pair(plan), tallies = plan->grouping == GR_LABELS;
    const bool hides = plan->program.results.visible != GR_NO_VALUE;
    if (gpu && expanded_state(plan) && (outgrows || !tallies)) {
        plan->state = expanded_state(plan);
    } else if (gpu && plan->state == GR_STATE_extremum && hides && !tallies) {
        plan->state = GR_STATE_counted_extremum;
    } else if (outgrows) {
        plan->state = plan->fallback;
        plan->fallback = GR_NO_STATE;
    }
}

static i64 words_each(const gr_plan *plan)
{
    const gr_state_traits *state = &gr_states[plan->state];
    return state->exported_words ? state->exported_words : (i64)state->size / 8;
}

/* Returns each output's address, in a C-ordered array. */
static PyObject *run_for_addresses(gr_call *call, const gr_gpu *gpu, void *pool)
{
    gr_rule *rule = &call->plan.rule;
    rule->pool = pool;
    rule->result_type = GR_U64;
    call->types.requested = GR_NO_TYPE;
    PyObject *device =
        gpu ? PyUnicode_FromFormat("cuda:%d", gpu->ordinal) : Py_BuildValue("s", "cpu");
    call->device = device; /* The pool is there, so "auto" may not choose again. */
    const bool computed = device && gr_prepare_call(call) && gr_compute_call(call);
    PyObject *result = computed ? gr_deliver_call(call) : NULL;
    PyObject *addresses = result ? PyArray_FROM_OTF(result, NPY_UINT64, NPY_ARRAY_IN_ARRAY) : NULL;
    Py_XDECREF(result);
    Py_XDECREF(device);
    return addresses;
}

static bool read_counts(PyObject *object, i64 outputs, gr_counts *counts)
{
    *counts = (gr_counts){NULL, 0};
    if (object == Py_None) return true;
    PyArrayObject *array = (PyArrayObject *)object;
    if (!PyArray_Check(object) || gr_dtype_of(PyArray_DESCR(array)) != GR_I64 ||
        !PyArray_ISCARRAY_RO(array) || (PyArray_SIZE(array) != 1 && PyArray_SIZE(array) != outputs))
        return gr_raise(PyExc_ValueError, "counts must be int64, one for all or for each output");
    *counts = (gr_counts){PyArray_DATA(array), PyArray_SIZE(array) != 1};
    return true;
}

/* Returns the result's shape, the number of positions, and the pages. Consumes `addresses`. */
static PyObject *import_pages(const gr_call *call, const exporting *e, i64 length,
                              PyObject *addresses, const gr_gpu_pool *pool)
{
    const gr_record_kind kind = e->layout.kind;
    const bool count_leads = call->plan.state == GR_STATE_counted_extremum;
    const bool counts_itself =
        count_leads || kind == GR_SUM_RECORD || kind == GR_MOMENTS_RECORD || gr_factors_of(kind);
    gr_exported from = {PyArray_DATA((PyArrayObject *)addresses), pool ? (uintptr_t)pool->host : 0,
                        pool ? (u64)pool->wanted * sizeof(u64) : ~0ULL, count_leads};
    PyObject *shape = gr_shape_tuple(call->result_ndim, call->result_shape);
    PyObject *counts =
        shape ? PyObject_CallFunction(e->count, "OLi", shape, length, counts_itself) : NULL;
    PyObject *counted = NULL, *visible = NULL, *pages = NULL;
    if (counts && PyArg_ParseTuple(counts, "OO", &counted, &visible) &&
        read_counts(counted, e->outputs, &from.counted) &&
        read_counts(visible, e->outputs, &from.visible)) {
        /* A record leaves out about half of its words' bytes, and has a count. */
        const i64 bytes = 4 * words_each(&call->plan) + 8;
        pages = gr_run_pages(
            &(gr_page_work){gr_page_import, &from, e->layout, e->outputs, {NULL}, bytes});
    }
    PyObject *answer = pages ? Py_BuildValue("OLO", shape, length, pages) : NULL;
    Py_XDECREF(pages);
    Py_XDECREF(counts);
    Py_XDECREF(shape);
    Py_DECREF(addresses);
    return answer;
}

static PyObject *export_on_cpu(gr_call *call, const exporting *e, i64 length)
{
    gr_cpu_pool pool;
    gr_cpu_pool_init(&pool);
    PyObject *addresses = run_for_addresses(call, NULL, &pool);
    if (addresses && pool.out_of_memory &&
        !gr_raise(PyExc_MemoryError, "no host memory for states"))
        Py_CLEAR(addresses);
    PyObject *answer = addresses ? import_pages(call, e, length, addresses, NULL) : NULL;
    gr_cpu_pool_free(&pool);
    return answer;
}

static bool without_gil(bool (*step)(gr_gpu_pool *, gr_error *), gr_gpu_pool *pool)
{
    gr_nogil work;
    return gr_release_gil(&work, 0, true) && gr_retake_gil(&work, step(pool, &work.error));
}

/* Returns None if the pool proved too small. */
static PyObject *export_on_gpu(gr_call *call, exporting *e, i64 length, gr_gpu *gpu)
{
    const i64 spare = gr_min(gr_settings.spare_pool_words, e->outputs * MOST_STATE_WORDS);
    const i64 estimate = e->outputs * words_each(&call->plan) + spare;
    gr_gpu_pool pool = {gpu, e->pool_words ? e->pool_words : GR_POOL_HEADER + estimate};
    PyObject *addresses = NULL, *answer = NULL;
    if (without_gil(gr_gpu_pool_open, &pool)) {
        call->plan.rule.pool_words = (u64)pool.words;
        addresses = run_for_addresses(call, gpu, pool.device);
    }
    if (addresses && without_gil(gr_gpu_pool_fetch, &pool)) {
        e->pool_words = (npy_intp)pool.wanted;
        answer = pool.host ? import_pages(call, e, length, Py_NewRef(addresses), &pool)
                           : Py_NewRef(Py_None);
    }
    Py_XDECREF(addresses);
    gr_gpu_pool_close(&pool);
    return answer;
}

static PyObject *export(gr_call *call, void *context)
{
    exporting *e = context;
    gr_plan *plan = &call->plan;
    if (!gr_call_layout(call, &e->layout) || !gr_choose_device(call)) return NULL;
    gr_gpu *gpu = call->gpu;
    const i64 length = gr_call_size(call, true);
    e->outputs = gr_call_size(call, false) * (gr_has_group_axis(plan) ? plan->groups : 1);
    if (e->layout.kind == GR_WRAPPED_RECORD) {
        plan->rule.finish = GR_TOTAL;
        PyObject *totals = run_for_addresses(call, gpu, NULL);
        return totals ? import_pages(call, e, length, totals, NULL) : NULL;
    }
    choose_states(plan, gpu);
    return gpu ? export_on_gpu(call, e, length, gpu) : export_on_cpu(call, e, length);
}

PyObject *gr_export_states(PyObject *module, PyObject *args)
{
    exporting e = {NULL};
    PyObject *call = NULL;
    if (!PyArg_ParseTuple(args, "OO", &call, &e.count)) return NULL;
    for (;;) {
        PyObject *answer = gr_with_call(call, export, &e);
        if (answer != Py_None) return answer;
        Py_DECREF(answer);
        /* Which outputs are redone can vary a little, with the order of a sort's atomics. */
        e.pool_words += e.pool_words / 8;
    }
}
