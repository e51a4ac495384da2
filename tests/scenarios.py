"""Small calls that between them take every path of both back ends, given SCHEDULE."""

import functools
import threading
from unittest import mock

import numpy as np

import gpured as gr
from gpured import oracle
from gpured._compiler import budget
from gpured._runtime.settings import overridden

SCHEDULE = {"staging_bytes": 1 << 15, "task_elements": 1 << 10, "copy_bytes": 1 << 13}
_rng = np.random.default_rng(0)
VALUES = _rng.standard_normal((2, 10_000), np.float32)
LABELS = _rng.integers(-1, 40, 10_000)
# A CPU walk of fewer than 4,096 elements cannot be stopped.
SHORT, KEYS = VALUES[:, :2100].copy(), LABELS[:2100] % 4 * 7 + 100
POINTS = VALUES[0, : 46 * 33].reshape(46, 33)
_planning = threading.RLock()


def _resident_if(library, values):
    return gr.to_device(values) if library is gr else values


def _softmax(library):
    equal = np.full((2, 1 << 14), 2.0**-14, np.float32)
    return gr.softmax(equal, axis=1) if library is gr else equal


def _formula(library):
    """A reduction within a formula, and then two that share a pass."""
    x = gr.lazy(VALUES) if library is gr else VALUES
    stays_lazy = {"lazy": True} if library is gr else {}
    centred = x - library.sum(x, axis=1, keepdims=True, **stays_lazy)
    results = [f(centred, axis=1, **stays_lazy) for f in (library.sum, library.max)]
    return np.array(gr.evaluate(*results) if library is gr else results)


def _accumulated(op, chunk, axis, library):
    """An add that fails must leave what was there."""
    if library is not gr:
        return getattr(library, op)(np.concatenate([chunk, chunk], axis), axis=axis)
    total = gr.Accumulator(op, axis=axis)
    for _ in range(2):
        before = total.__getstate__()
        try:
            total.add(chunk)
        except BaseException:
            assert total.__getstate__() == before
            raise
    return total.result()


def _groups(library):
    """The second call takes the sort that the first has kept."""
    by = gr.Groups(KEYS) if library is gr else np.unique(KEYS, return_inverse=True)[1]
    return np.array([library.median(row, by=by) for row in SHORT])


OVER_PAIRS = {
    "inner loop": lambda gaps: abs(gaps).sum(-1).max(1),
    "batches": lambda gaps: gaps[:6, :36].cumsum(-1).sum(),
}


def over_pairs(formula, evaluate):
    """With no room to store what the formula makes of each pair."""
    x = gr.lazy(POINTS)
    with _planning, mock.patch.multiple(budget, _SHARE=0, _SPARE_BYTES=200, _ROW_BYTES=12000):
        return evaluate(formula(x[:, None] - x))


SCENARIOS = {
    "streamed": lambda library: library.sum(VALUES, axis=1),
    "resident": lambda library: library.sum(_resident_if(library, VALUES), axis=1),
    "fallback": lambda library: library.sum(VALUES, axis=1),
    "scan": lambda library: library.cumsum(VALUES, axis=1),
    "normalise": _softmax,
    "segments": lambda library: library.sum(VALUES, axis=1, offsets=[0, 7, 20, 10_000]),
    "tallied labels": lambda library: library.sum(VALUES[0], by=LABELS),
    "formula": _formula,
    "accumulated": functools.partial(_accumulated, "sum", SHORT, 1),
    "sorted labels": lambda library: library.argmax(VALUES, axis=1, by=LABELS),
    "many states": functools.partial(_accumulated, "sum", SHORT.reshape(-1, 1), 1),
    "many labels": lambda library: library.sum(SHORT[0], by=KEYS, num_groups=3000),
    "uncertain labels": lambda library: library.sum(SHORT[0], by=KEYS % 3),
    "groups": _groups,
    "histogram": lambda library: library.histogram(SHORT[0], 7)[0],
    "quantiles": lambda library: library.quantile(SHORT, [0.1, 0.5], axis=1),
    "bracketed median": lambda library: library.median(_resident_if(library, SHORT)),
    "top_k": lambda library: library.top_k(SHORT, 3).indices,
    "product": lambda library: library.prod(1 + SHORT / 64),
    "covariance": lambda library: library.cov(SHORT[:, :1400], aweights=KEYS[:1400]),
    "window totals": lambda library: library.move_sum(SHORT[0], 9),
    "window medians": lambda library: library.move_median(SHORT[0], 5),
    "inner loop": lambda library: over_pairs(OVER_PAIRS["inner loop"], library.evaluate),
    "batches": lambda library: over_pairs(OVER_PAIRS["batches"], library.evaluate),
}
# What steers a small call onto the path of a large or an unlucky one.
SETTINGS = {
    "fallback": {"force_fallback": 1},
    "uncertain labels": {"force_fallback": 1},
    "bracketed median": {"bracketed_length": 1, "sampled_keys": 200},
}


@functools.cache
def expected(name):
    return SCENARIOS[name](oracle)


def is_right(name):
    """Makes the call, and compares its bits with the oracle's."""
    with overridden(**SETTINGS.get(name, {})):
        return SCENARIOS[name](gr).tobytes() == expected(name).tobytes()
