/* NumPy's warnings and exceptions about empty slices and floating-point trouble. */
#include "python/call.h"

static bool warn(const char *message)
{
    PyObject *result = GR_CALL_HOOK(warn, "s", message);
    Py_XDECREF(result);
    return result != NULL;
}

/* NumPy's own warning would point into gpured, so NumPy only handles np.errstate's other modes. */
static bool report_float_error(const char *name, const char *kind, int flag)
{
    PyObject *warned = GR_CALL_HOOK(warn_of_float_error, "ss", kind, name);
    const bool ok = warned == Py_True || (warned && !PyUFunc_GiveFloatingpointErrors(name, flag));
    Py_XDECREF(warned);
    return ok;
}

static bool warn_of_empty_slice(const gr_call *call)
{
    const gr_finish finish = call->reduction->finish;
    if (finish == GR_SKEWNESS || finish == GR_KURTOSIS) return warn("Moments of an empty slice");
    if (finish == GR_MEAN) return warn("Mean of empty slice");
    const bool is_nan_form = (call->reduction->flags & GR_SKIPS_NAN || call->gaps) &&
                             gr_is_float(call->arrays[GR_X].type);
    if (call->reduction->mode != GR_SELECT) /* To the letter as NumPy, for people's filters. */
        return warn(is_nan_form ? "Degrees of freedom <= 0 for slice."
                                : "Degrees of freedom <= 0 for slice");
    const bool has_only_nan = call->plan.rule.skips_nan && call->options.positions;
    return warn(has_only_nan ? "All-NaN slice encountered" : "Mean of empty slice");
}

/* An integer cannot be NaN. */
static bool announce_missing_quantile(const gr_call *call, u32 events)
{
    if (events & GR_ZERO_WEIGHT && !call->plan.grouping && !call->plan.rule.skips_nan)
        return gr_raise(PyExc_ValueError, "Weights included NaN, inf or were all zero.");
    if (gr_is_float(call->plan.rule.result_type)) return warn_of_empty_slice(call);
    return gr_raise(PyExc_ValueError,
                    "a slice or group with no visible elements has no quantile; give fill_value");
}

bool gr_check_emptiness(const gr_call *call)
{
    const gr_reduction *reduction = call->reduction;
    const gr_rule *rule = &call->plan.rule;
    const bool has_where = call->arrays[GR_WHERE].object != NULL;
    const i64 length = gr_call_size(call, true);
    if (rule->has_fill) return true;
    const bool given = call->initial != gr_hooks.no_value;
    const bool lacks_identity =
        given ? call->initial == Py_None : reduction->emptiness == GR_EMPTY_NEEDS_INITIAL;
    if (lacks_identity && has_where && reduction->finish != GR_RANGE) {
        return gr_raise(PyExc_ValueError,
                        "reduction operation '%s' does not have an identity, so to use a where "
                        "mask one has to specify 'initial'",
                        reduction->name);
    }
    /* Whether a group is empty shows only when it is computed. */
    if (gr_has_group_axis(&call->plan)) return true;
    if (lacks_identity && !length) {
        return gr_raise(PyExc_ValueError,
                        "zero-size array to reduction operation %s which has no identity",
                        reduction->name);
    }
    if (reduction->emptiness == GR_EMPTY_RAISES && !length &&
        !(call->plan.grouping && reduction->mode == GR_NORMALISE)) {
        return gr_raise(PyExc_ValueError, "attempt to get %s of an empty sequence",
                        reduction->name);
    }
    /* NumPy judges these by the axis's length, even when there is no slice to compute. */
    const bool by_length =
        reduction->emptiness == GR_EMPTY_WARNS && !rule->has_mask && !rule->skips_nan;
    if (by_length && !call->describes && (double)length <= rule->ddof && !gr_call_size(call, false))
        return warn_of_empty_slice(call);
    return true;
}

static bool announce_emptiness(const gr_call *call, u32 events)
{
    const gr_reduction *reduction = call->reduction;
    const bool skips_nan = call->plan.rule.skips_nan;
    if (reduction->mode == GR_SELECT && events & (GR_ZERO_WEIGHT | GR_EMPTY))
        return announce_missing_quantile(call, events);
    if (events & GR_ZERO_WEIGHT) {
        return call->plan.grouping || call->gaps || reduction->flags & GR_SKIPS_NAN
                   ? warn("Weights sum to zero in a slice or group")
                   : gr_raise(PyExc_ZeroDivisionError, "Weights sum to zero, can't be normalized");
    }
    if (!(events & (GR_EMPTY | GR_NO_FREEDOM))) return true;
    if (reduction->emptiness == GR_EMPTY_IS_FINE) return true;
    if (reduction->emptiness == GR_EMPTY_WARNS) return warn_of_empty_slice(call);
    if (skips_nan && reduction->emptiness == GR_EMPTY_NEEDS_INITIAL)
        return warn("All-NaN slice encountered");
    if (skips_nan && !call->plan.grouping)
        return gr_raise(PyExc_ValueError, "All-NaN slice encountered");
    return gr_raise(PyExc_ValueError,
                    "attempt to get %s of a slice or group with no visible elements%s",
                    reduction->name, reduction->flags & GR_VECTOR_NORM ? "" : "; give fill_value");
}

bool gr_announce(gr_call *call, u32 events)
{
    if (!events) return true;
    if (events & GR_FAULTED) {
        return gr_refuse_strays(call) && gr_raise(PyExc_IndexError, "an index is out of bounds");
    }
    if (events & GR_UNSETTLED && gr_multiplies(call->reduction)) {
        return gr_raise(PyExc_ArithmeticError,
                        "a product lies too near a tie for the 4,096 bits of a GPU or an "
                        "Accumulator; compute it in one call with device='cpu'");
    }
    if (!call->masked && !announce_emptiness(call, events)) return false;
    if (call->quiet) return true;
    const char *name = call->reduction->name;
    return (!(events & GR_DIVIDED_BY_ZERO) ||
            report_float_error(name, "divide by zero", NPY_FPE_DIVIDEBYZERO)) &&
           (!(events & GR_OVERFLOWED) || report_float_error(name, "overflow", NPY_FPE_OVERFLOW)) &&
           (!(events & GR_INVALID) || report_float_error(name, "invalid value", NPY_FPE_INVALID));
}
