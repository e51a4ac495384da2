"""The public checks."""

from __future__ import annotations

import math
import numbers
import operator
import warnings
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any, Literal, TypeAlias

import numpy as np

from .._api.names import home_of
from .._arrays.dtypes import check_dtype
from .._graph.node import post_order
from .._runtime.types import Input
from ._causes import likely_cause
from ._judge import Criteria, Expectations, quietly
from ._outputs import formulas_in
from ._probes import SIZES, Maker, Probes, Shapes, nonfinite_makers
from ._reductions import EXPONENTIALS
from ._reference import Reference, reference_of
from ._repeats import Repeats, scratch_places
from ._report import KernelMismatch, Report
from ._spans import DType
from ._stale_memory import StaleMemory
from ._sweep import Retries, Sweep
from ._wording import report_of

if TYPE_CHECKING:
    from numpy.typing import DTypeLike

Ties: TypeAlias = Literal["any", "first"]


def _criteria(ties: Ties, rtol: float, atol: float) -> Criteria:
    if ties not in ("any", "first"):
        raise ValueError(f'ties must be "any" or "first", not {ties!r}')
    for name, value in ("rtol", rtol), ("atol", atol):
        if not isinstance(value, numbers.Real):
            raise TypeError(f"{name} must be a number, not {type(value).__name__}")
        if not 0 <= float(value) < math.inf:
            raise ValueError(f"{name} must be finite and at least 0, not {value}")
    return Criteria(ties, float(rtol), float(atol))


def _at_least(name: str, value: Any, least: int) -> int:
    if (number := operator.index(value)) < least:
        raise ValueError(f"{name} must be at least {least}, not {number}")
    return number


def _compared(actual: Input, expected: Input, criteria: Criteria) -> Report:
    if formulas_in(actual):
        raise TypeError("actual is lazy; pass the kernel's result first, and the formula second")
    expectations = Expectations(expected, criteria)
    findings = expectations.judge(expectations.read(actual, "actual"))
    finding = max(findings, key=lambda each: each.severity)
    return report_of(finding, likely_cause([finding]), expectations.inputs)


def _delivered(report: Report, *, raises: bool) -> Report:
    __tracebackhide__ = True
    if raises and not report.ok:
        raise KernelMismatch(report)
    if report.verdict == "inconclusive":
        warnings.warn(str(report), RuntimeWarning, stacklevel=3)
    return report


def compare(
    actual: Input, expected: Input, *, ties: Ties = "any", rtol: float = 0, atol: float = 0
) -> Report:
    """Judges a kernel's `actual` result, which may be on any device.

    `expected` is a lazy value, whose formula and inputs give the exact result and a bound on
    rounding. An array instead must match exactly, or to a few ulp if its dtype is wider. A tuple is
    judged output by output. `atol + rtol * abs(expected)` is added to the bound. `ties="first"`
    demands NumPy's index from `argmax` and `argmin`. The verdict "inconclusive" comes with a
    RuntimeWarning.

    >>> x = np.array([1.0, 2.0, 3.0])
    >>> gr.testing.compare(x[:-1].sum(), gr.sum(x, lazy=True)).verdict
    'bug'
    """
    return _delivered(_compared(actual, expected, _criteria(ties, rtol, atol)), raises=False)


def assert_matches(
    actual: Input, expected: Input, *, ties: Ties = "any", rtol: float = 0, atol: float = 0
) -> Report:
    """As `compare`, but raises KernelMismatch if the verdict on `actual` is "bug".

    `expected`, `ties`, `rtol` and `atol` mean what they do there.

    >>> gr.testing.assert_matches(2, gr.argmax([1.0, 7.0, 7.0], lazy=True)).verdict
    'tie'
    """
    __tracebackhide__ = True
    return _delivered(_compared(actual, expected, _criteria(ties, rtol, atol)), raises=True)


def _standard_makers(
    reference: Reference, shapes: Shapes | None, dtype: DType, size: int
) -> dict[str, Maker]:
    check_dtype(dtype)
    if dtype.kind == "b":
        raise TypeError(f"there are no probes of dtype {dtype}; give make_inputs")
    if shapes is None:
        shapes = lambda n: [n] * reference.input_count  # noqa: E731
    elif not callable(shapes):
        raise TypeError("shapes must be a function of the size, such as lambda n: [(n, 3), (3,)]")
    inputs = Probes(shapes, dtype).makers()["small integers"](np.random.default_rng(0), size)
    if len(inputs) < (count := reference.input_count) or (
        len(inputs) > count and not reference.takes_more
    ):
        raise ValueError(f"shapes lists {len(inputs)} inputs, but the reference takes {count}")
    with quietly():
        sample = reference.expected(*inputs).value
    nodes = post_order(formulas_in(sample))
    exponential = any(n._op == "reduce" and n._detail.name in EXPONENTIALS for n in nodes)
    return Probes(shapes, dtype, exponential=exponential and dtype.kind not in "iu").makers()


def _giving_tuples(make_inputs: Maker) -> Maker:
    def make(rng: np.random.Generator, n: int) -> tuple[Any, ...]:
        inputs = make_inputs(rng, n)
        return tuple(inputs) if isinstance(inputs, tuple | list) else (inputs,)

    return make


def _spelled(value: Any, otherwise: str) -> str:
    """How a line of code would refer to a function, or to a reduction by its name."""
    if isinstance(value, str):
        return f'"{value}"'
    name = getattr(value, "__name__", None)
    if home := home_of(value):
        return f"{home}.{name}"
    return name if isinstance(name, str) and name.isidentifier() else otherwise


def check_kernel(
    kernel: Callable[..., Any],
    reference: str | Callable[..., Any],
    *,
    make_inputs: Maker | None = None,
    shapes: Shapes | None = None,
    sizes: Iterable[int] | None = None,
    dtype: DTypeLike = np.float32,
    ties: Ties = "any",
    rtol: float = 0,
    atol: float = 0,
    nonfinite: bool = False,
    repeats: int = 3,
    seed: int = 0,
) -> Report:
    """Tests `kernel(*inputs)` over many sizes. Raises KernelMismatch at the smallest that fails.

    `reference` is a reduction, such as "sum" or `np.sum`, or a function of the inputs, which it
    gets as lazy values if it can take them. The inputs are ndarrays of `dtype` that expose common
    mistakes: vectors, or of the shapes that `shapes(n)` lists. `make_inputs(rng, n)` gives a tuple
    of your own instead. `nonfinite` adds inputs with NaN and infinities. Each input runs `repeats`
    times, with poison in a GPU's shared and unallocated memory. `sizes` replaces the usual values
    of n, and `seed` varies the data. `ties`, `rtol` and `atol` are as in `compare`.

    >>> gr.testing.check_kernel(lambda x: x[::-1].sum(), "sum", sizes=[1, 33, 1000]).verdict
    'rounding'
    """
    __tracebackhide__ = True
    criteria = _criteria(ties, rtol, atol)
    if not callable(kernel):
        raise TypeError("kernel must be a function that takes the inputs and returns the result")
    repeats, seed = _at_least("repeats", repeats, 1), _at_least("seed", seed, 0)
    ordered = sorted({_at_least("each size", n, 0) for n in (SIZES if sizes is None else sizes)})
    if not ordered:
        raise ValueError("sizes is empty")
    formula = reference_of(reference)
    if make_inputs is None:
        makers = _standard_makers(formula, shapes, np.dtype(dtype), ordered[0])
    elif shapes is not None:
        raise ValueError("give shapes, for the standard inputs, or make_inputs, but not both")
    else:
        makers = {"make_inputs": _giving_tuples(make_inputs)}
    if nonfinite:
        makers |= nonfinite_makers(makers.get("random values") or makers["make_inputs"])

    with StaleMemory() as memory:
        sweep = Sweep(
            kernel, formula, makers, memory, criteria=criteria, repeats=repeats, seed=seed
        )
        trials = sweep.run(ordered)
        first_seen, is_bug = trials[0].size, trials[0].finding.verdict == "bug"
        if is_bug:
            trials = sweep.shrunk(trials)
        retries = Retries(sweep, trials[0], ordered)
        cause = likely_cause([trial.finding for trial in trials], retries)

    size, probe, inputs, finding = trials[0]
    call = [_spelled(kernel, "kernel"), _spelled(reference, "reference"), f"sizes=[{size}]"]
    if make_inputs is not None:
        call.append(f"make_inputs={_spelled(make_inputs, 'make_inputs')}")
    elif np.dtype(dtype) != np.float32:
        call.append(f'dtype="{np.dtype(dtype)}"')
    call += [f"shapes={_spelled(shapes, 'shapes')}"] * (shapes is not None)
    options = [
        ("ties", ties, "any"),
        ("rtol", criteria.rtol, 0),
        ("atol", criteria.atol, 0),
        ("nonfinite", bool(nonfinite), False),
        ("repeats", repeats, 3),
        ("seed", seed, 0),
    ]
    call += [f"{name}={value!r}" for name, value, usual in options if value != usual]
    if is_bug:
        summary = f"the smallest size found to fail is {size}"
        summary += f" (first seen at {first_seen})" if first_seen != size else ""
        before = [("input", probe)]
    else:
        summary = None
        checked = f"{len(ordered)} sizes from {ordered[0]} to {ordered[-1]}"
        before = [("checked", checked if len(ordered) > 1 else f"size {size}")]
        before += [("worst case", f"size {size}, with {probe}")] * (finding.verdict != "exact")
    after = [("reproduce", f"gpured.testing.check_kernel({', '.join(call)})")]
    after *= finding.verdict != "exact"
    report = report_of(finding, cause, inputs, before, after, summary)
    return _delivered(report, raises=True)


def assert_repeatable(
    kernel: Callable[..., Any],
    *args: Any,
    repeats: int = 10,
    scratch: int | str | Iterable[int | str] = (),
) -> None:
    """Raises KernelMismatch unless every run of `kernel(*args)` gives the same bits, and no poison.

    That covers the result and every array among `args`, but for those that `scratch` names by
    position or by parameter. It runs `repeats` times. The arrays are put back as they were before
    each run, so poison in an output is fresh. They keep what the last run wrote.

    >>> def kernel(x, out):
    ...     out[:] = x.sum(axis=1)
    >>> gr.testing.assert_repeatable(kernel, np.ones((3, 5)), gr.testing.poisoned(3))
    """
    __tracebackhide__ = True
    if not callable(kernel):
        raise TypeError("kernel must be a function that takes the arguments")
    repeats, exempt = _at_least("repeats", repeats, 2), scratch_places(kernel, scratch, len(args))
    with StaleMemory() as memory:
        report = Repeats(kernel, args, exempt, memory).fault(repeats)
    if report is not None:
        raise KernelMismatch(report)
