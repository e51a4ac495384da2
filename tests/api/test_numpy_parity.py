"""gpured against NumPy and SciPy on form, and against the oracle on values, for random calls.

Form is the result's shape, dtype and kind (scalar or array), the warnings, and the type of any
exception. EXEMPTIONS holds the cases in which gpured departs from NumPy on purpose.
"""

import random
import warnings
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest
import scipy.special
import scipy.stats
from checks import assert_same_bits, bfloat16, finfo, ulp
from strategies import (
    EXPONENTIALS,
    FACTORS,
    MEDIANS,
    MOMENTS,
    OPERATIONS,
    PREFIXES,
    PRODUCTS,
    SHAPES,
    SOFTMAXES,
    Operand,
    bad_calls,
    calls,
    laid_out,
    parameters,
    plain,
)

import gpured as gr
from gpured import oracle

EXAMPLES = {"cpu": 150, "sim": 5, "cuda": 25}
ORACLE_ULPS = 0.55  # the oracle's own distance from the true value
FAULTS = {"overflow", "invalid", "divide"}
ERRORS = [np.exceptions.AxisError, ValueError, TypeError, ZeroDivisionError, OverflowError]


@dataclass
class Outcome:
    results: tuple = ()
    error: type | None = None
    warned: frozenset = frozenset()
    returned_out: bool = False

    def form(self):
        return [(type(x), x.shape) if isinstance(x, np.ndarray) else "scalar" for x in self.results]

    def dtypes(self):
        return [np.asarray(x).dtype for x in self.results]


def run(function, call, *, on_device=False):
    def prepared(x):
        is_device = on_device and isinstance(x, Operand) and x.layout == "device"
        return gr.to_device(x.array) if is_device else plain(x)

    if isinstance(out := call.kwargs.get("out"), Operand):
        call = call.changed(out=Operand(laid_out(out.array, out.layout), out.layout))
    kwargs = {key: prepared(x) for key, x in call.kwargs.items()}
    with warnings.catch_warnings(record=True) as caught, np.errstate(all="warn", under="ignore"):
        warnings.simplefilter("always")
        try:
            result = function(*map(prepared, call.args), **kwargs)
        except Exception as error:
            return Outcome(error=next((e for e in ERRORS if isinstance(error, e)), type(error)))
    first, *rest = result if isinstance(result, tuple) else [result]
    returned_out = first is kwargs.get("out")
    results = (np.asarray(first) if returned_out else first, *rest)
    return Outcome(results, None, frozenset(map(gist, caught)), returned_out)


def gist(warning):
    """A fault's first word, since the rest names a ufunc; any other warning's whole text."""
    assert issubclass(warning.category, RuntimeWarning), warning
    text = str(warning.message).rstrip(".")
    return text.split()[0] if text.split()[0] in FAULTS else text


def arrays(call):
    """The operands that hold numbers."""
    given = [*call.args, call.kwargs.get("weights"), call.kwargs.get("b")]
    return [x.array for x in given if isinstance(x, Operand)]


def kind(call, key):
    """The dtype kind asked for by "dtype" or "out", or None."""
    x = call.kwargs.get(key)
    if isinstance(x, Operand):
        return x.array.dtype.kind
    return np.dtype(x).kind if isinstance(x, type) else None


def to_integer(call):
    return "i" in (kind(call, "dtype"), kind(call, "out"))


def casts_unsafely(call):
    return to_integer(call) or (
        call.flavour != "tame" and bool({"dtype", "out"} & set(call.kwargs))
    )


def uses_float16(call):
    given = [*call.args, *call.kwargs.values()]
    return any((x.array.dtype.type if isinstance(x, Operand) else x) is np.float16 for x in given)


def logsumexp_slack(call, dtype):
    """Each slice's largest element, and the epsilons that cancellation adds to its bound."""
    a, b = plain(call.args[0]), plain(call.kwargs.get("b", 1))
    where = plain(call.kwargs.get("where", True))
    a, b = (np.asarray(x).astype(dtype).astype(np.float64) for x in (a, b))
    a, b = np.broadcast_arrays(np.atleast_1d(a), b)
    a = np.where((b != 0) & where, a, -np.inf).astype(np.longdouble)
    axis = call.kwargs["axis"]
    top = a.max(axis, keepdims=True, initial=-np.inf)
    terms = np.where(a > -np.inf, b * np.exp(a - top), 0)
    cancellation = np.abs(terms).sum(axis) / np.abs(terms.sum(axis))
    slack = 2 * cancellation * ("b" in call.kwargs)
    return top.astype(np.float64), np.where(np.isnan(slack), 0, slack).astype(np.float64)


def assert_within_bounds(call, actual, expected):
    """The promised bounds, in the coarser of the result's own dtype and that of `out`."""
    dtypes = [expected[0].dtype, call.without("out").evaluate().dtype]
    got, want = (np.asarray(x[0]).astype(np.float64) for x in (actual, expected))
    ulps, scale, slack = 4, np.abs(want), np.zeros(want.shape)
    if call.name == "logsumexp":
        top, epsilons = (x.reshape(want.shape) for x in logsumexp_slack(call, dtypes[1]))
        ulps, scale = 3, np.maximum(scale, np.abs(top))
        slack = epsilons * max(float(finfo(dtype).eps) for dtype in dtypes)
    allowed = (ulps + ORACLE_ULPS) * np.maximum(*(ulp(scale, dtype) for dtype in dtypes)) + slack
    judged = slack < 0.5  # beyond that, not even the sign of the sum is promised
    finite = np.isfinite(got) & np.isfinite(want)
    assert (np.abs(got - want) <= allowed)[judged & finite].all(), (got, want)
    assert_same_bits(*(np.asarray(x[0])[judged & ~finite] for x in (actual, expected)))
    for signs in zip(actual[1:], expected[1:], strict=True):
        assert_same_bits(*(np.asarray(sign)[judged] for sign in signs))


def assert_agrees_with_oracle(call, ours):
    exact = run(getattr(oracle, call.name), call)
    assert ours.error == exact.error
    assert (ours.form(), ours.dtypes()) == (exact.form(), exact.dtypes())
    if ours.error:
        return
    assert ours.returned_out == ("out" in call.kwargs)
    # Whether a cast warns is unspecified, and so is the integer that NaN or infinity becomes.
    assert ours.warned ^ exact.warned <= (FAULTS if casts_unsafely(call) else set())
    with np.errstate(all="ignore"):
        if call.name in EXPONENTIALS:
            assert_within_bounds(call, ours.results, exact.results)
        elif to_integer(call) and call.flavour == "tame" and exact.results[0].dtype.kind in "if":
            specified = np.abs(np.asarray(exact.results[0], np.float64)) < 2**62
            assert_same_bits(*(np.asarray(x.results[0])[specified] for x in (ours, exact)))
        else:
            assert_same_bits(ours.results, exact.results)


def numpy_count(a, axis=None, *, keepdims=False, where=True, out=None):
    return np.sum(np.ones(np.shape(a), np.intp), axis, out=out, keepdims=keepdims, where=where)


def counterpart(name):
    """NumPy's or SciPy's function, and the keywords of ours that it lacks."""
    if name in PRODUCTS:
        return getattr(np, name), {"where"}
    special = {"count": numpy_count, "norm": np.linalg.norm}
    special |= {name: getattr(scipy.stats, name) for name in SHAPES}
    function = special.get(name) or getattr(scipy.special if name in EXPONENTIALS else np, name)
    return function, {"where", "out", "weights"} - set(parameters(function))


EXEMPTIONS = {}


def exemption(title, excuses="everything"):
    """Register a predicate. `title` names its row in docs/differences.md."""

    def register(applies):
        EXEMPTIONS[title] = excuses, applies
        return applies

    return register


@exemption("Overflow and invalid warnings", "faults")
def _intermediates_can_fault(call, ours, theirs):
    if call.flavour == "tame":
        return "overflow" in theirs.warned and uses_float16(call)
    if call.flavour != "infinite" or ("overflow" in theirs.warned and uses_float16(call)):
        return True
    return any(x.dtype.kind == "c" for x in arrays(call)) or "weights" in call.kwargs


@exemption("Casts", "faults")
def _casts_may_warn(call, ours, theirs):
    return casts_unsafely(call)


@exemption("Rounding", "values")
def _numpy_is_too_rough(call, ours, theirs):
    """NumPy rounds or truncates at every step, in the dtype of the inputs, `dtype` or `out`."""
    if "b" in call.kwargs and not ours.error:
        with np.errstate(all="ignore"):
            _, cancellation = logsumexp_slack(call, np.float64)
        if (cancellation > 1000).any():
            return True
    return uses_float16(call) or to_integer(call)


@exemption("bfloat16")
def _has_bfloat16(call, ours, theirs):
    return any(x.dtype == bfloat16 for x in arrays(call))


@exemption("Lists")
def _nan_extreme_of_a_list(call, ours, theirs):
    return call.name in ("nanmin", "nanmax") and call.args[0].layout == "list"


@exemption("Axis of a 0-d array")
def _scalar_with_where_or_keepdims(call, ours, theirs):
    keyword = "where" if call.name in MOMENTS else "keepdims" if call.name in MEDIANS else None
    return keyword in call.kwargs and call.args[0].array.ndim == 0


@exemption("Shape and type of `out`")
def _out_is_malformed(call, ours, theirs):
    if "out" not in call.kwargs:
        return False
    numpy_is_lax = call.name in {"vecdot", *PREFIXES} and theirs.error is None
    numpy_is_lax |= call.name == "nanmedian" and theirs.error in (None, TypeError)
    return (numpy_is_lax and ours.error is ValueError) or theirs.error is AttributeError


@exemption("Dtype of `out`")
def _out_has_another_dtype(call, ours, theirs):
    """NumPy computes in the dtype of `out`, `initial` included, and some functions cast safely."""
    if kind(call, "out") is None:
        return False
    if call.name in ("vecdot", "ptp"):
        return theirs.error is TypeError and ours.error is None
    integers = kind(call, "out") in "iu" or call.args[0].array.dtype.kind in "biu"
    return "initial" in call.kwargs and (integers or "dtype" in call.kwargs)


@exemption("`dot` with `out`")
def _dot_with_out(call, ours, theirs):
    return call.name == "dot" and "out" in call.kwargs


@exemption("`std` in integers")
def _integer_std(call, ours, theirs):
    return call.name in ("std", "nanstd") and to_integer(call) and theirs.error is TypeError


@exemption("Variance of nothing", "faults")
def _negative_ddof(call, ours, theirs):
    return call.kwargs.get("ddof", call.kwargs.get("correction", 0)) < 0


@exemption("Weights that sum to zero")
def _weights_cancel_inexactly(call, ours, theirs):
    rounds = call.flavour in ("normal", "wide")
    return rounds and ZeroDivisionError in (ours.error, theirs.error)


@exemption("`average` with no slices")
def _average_has_no_slices(call, ours, theirs):
    return call.name == "average" and not ours.error and ours.results[0].size == 0


@exemption("Orders of `norm`")
def _unsupported_norm(call, ours, theirs):
    axis, order = call.kwargs.get("axis"), call.kwargs.get("ord")
    two_axes = len(axis) == 2 if isinstance(axis, tuple) else axis is None
    return two_axes and order not in (None, "fro") and ours.error is ValueError


@exemption("`softmax` of integers")
def _integer_softmax(call, ours, theirs):
    return call.name in SOFTMAXES and call.args[0].array.dtype.kind in "biu"


@exemption("`logsumexp` of nothing")
def _empty_logsumexp(call, ours, theirs):
    return call.name == "logsumexp" and call.args[0].array.size == 0


@exemption("Quantiles of nothing")
def _median_of_nothing(call, ours, theirs):
    return call.name in MEDIANS and call.args[0].array.size == 0


@exemption("Products", "values")
def _products_round_at_each_step(call, ours, theirs):
    return call.name in FACTORS and call.args[0].array.size > 16


@exemption("`skew`, `kurtosis`")
def _scipy_has_rules_of_its_own(call, ours, theirs):
    x = call.args[0].array
    return call.name in SHAPES and (
        x.ndim == 0
        or x.size == 0
        or call.kwargs.get("axis") == ()
        or bool(theirs.warned)
        or bool(ours.error and theirs.error)
        or x.dtype.kind == "b"
        or uses_float16(call)
    )


def has_since_changed(name):
    """Whether the installed library predates the behaviour that gpured follows."""
    if name in ("dot", "norm"):
        return np.lib.NumpyVersion(np.__version__) < "2.4.0"
    return name == "logsumexp" and np.lib.NumpyVersion(scipy.__version__) < "1.17.0"


def assert_agrees_with_numpy(call, ours):
    function, lacks = counterpart(call.name)
    if lacks & set(call.kwargs):
        # NumPy can only speak for the call without them, which the oracle then stands in for.
        call = call.without(*lacks)
        ours = run(getattr(oracle, call.name), call)
    theirs = run(function, call)
    excused = {what for what, applies in EXEMPTIONS.values() if applies(call, ours, theirs)}
    if "everything" in excused:
        return
    assert ours.error == theirs.error
    assert (ours.form(), ours.dtypes()) == (theirs.form(), theirs.dtypes())
    assert ours.warned ^ theirs.warned <= (FAULTS if "faults" in excused else set())
    if call.flavour == "tame" and "values" not in excused:
        # Rough, but enough to show that gpured and the oracle reduce what NumPy reduces.
        for got, want in zip(ours.results, theirs.results, strict=True):
            np.testing.assert_allclose(got, want, rtol=0.05, atol=0.05)


def check(strategy, name, examples):
    draw = random.Random(name)
    for _ in range(examples):
        call = strategy(draw, name)
        try:
            before = [x.tobytes() for x in arrays(call)]
            ours = run(getattr(gr, name), call, on_device=True)
            assert [x.tobytes() for x in arrays(call)] == before, "an input was changed"
            assert_agrees_with_oracle(call, ours)
            if not has_since_changed(name):
                assert_agrees_with_numpy(call, ours)
        except Exception as error:
            raise AssertionError(call) from error


@pytest.mark.parametrize("name", OPERATIONS)
def test_random_calls(device, name):
    check(calls, name, EXAMPLES[device])


@pytest.mark.parametrize("name", OPERATIONS)
@pytest.mark.parametrize("device", ["cpu"], indirect=True)
def test_one_bad_argument(device, name):
    check(bad_calls, name, 40)


def test_every_exemption_is_documented():
    page = (Path(__file__).parents[2] / "docs" / "differences.md").read_text(encoding="utf-8")
    assert [title for title in EXEMPTIONS if f"| {title} |" not in page] == []
