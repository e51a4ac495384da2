"""The jobs that gpured is tuned on, by name."""

from collections.abc import Iterator
from functools import partial

import numpy as np

import gpured as gr

from .cases import DTYPES
from .data import normal
from .formulas.workloads import DEFAULT_SCALE, FORMULAS, Formula
from .jobs import Job, Setup, vector
from .resident import empty, filled, view
from .timing import Call

# The length of the last axis, and the axis to reduce.
LAYOUTS = {
    "whole": (4096, None),
    "rows of 4096": (4096, 1),
    "rows of 16": (16, 1),
    "4096 columns": (4096, 0),
    "4 columns": (4, 0),
}
_EXTRA_LAYOUTS = {f"rows of {width}": (width, 1) for width in (2, 3, 17, 64, 100, 256, 4095)}
_GROUPED = [
    "segments of 100",
    "segments of 10",
    "2 labels",
    "1000 labels",
    "1000000 labels",
    "1000000 labels, 90% one",
]
_WORK = {
    "sum": [*LAYOUTS, *_EXTRA_LAYOUTS, *_GROUPED],
    "argmax": [*LAYOUTS, *_GROUPED],
    "var": [*LAYOUTS],
    "logsumexp": [*LAYOUTS, _GROUPED[0]],
    "nanmean": ["whole"],
    "dot": ["whole"],
    "softmax": ["rows of 4096"],
    "cumsum": ["whole", "rows of 4096", "4096 columns"],
    "exact sum": ["whole", "rows of 4096", "rows of 64"],
    "host sum": ["whole"],
}


def _prepare_grouped(name: str, layout: str, dtype: str, setup: Setup) -> Call:
    data, rng = vector(setup, dtype), np.random.default_rng(1)
    if layout.startswith("segments"):
        mean = int(layout.split()[-1])
        ends = np.cumsum(rng.integers(mean // 5, 2 * mean - mean // 5 + 1, data.size // mean))
        offsets = np.r_[0, ends[ends <= data.size]]
        count, groups = len(offsets) - 1, {"offsets": gr.to_device(offsets, setup.device)}
    else:
        count = int(layout.split()[0])
        labels = rng.integers(0, count, min(1 << 24, data.size), np.int32)
        if "90%" in layout:
            labels[rng.random(len(labels)) < 0.9] = 7
        groups = {"by": filled(labels, data.size, setup.device), "num_groups": count}
    if name == "argmax":
        groups["fill_value"] = -1
    out = empty((count,), np.intp if name == "argmax" else dtype, data)
    return partial(getattr(gr, name), data, out=out, device=setup.device, **groups)


def _prepare_plain(name: str, layout: str, dtype: str, setup: Setup) -> Call:
    if name == "host sum":
        return partial(gr.sum, normal(dtype, setup.nbytes), device=setup.device)
    data = vector(setup, dtype)
    if name == "dot":
        half = data.size // 2
        halves = view(data, (half,)), view(data, (half,), skip=half)
        return partial(gr.dot, *halves, device=setup.device)
    width, axis = {**LAYOUTS, **_EXTRA_LAYOUTS}[layout]
    x = view(data, (data.size // width, width))
    shape = () if axis is None else (x.shape[1 - axis],)
    if name in ("softmax", "cumsum"):
        shape = (x.size,) if axis is None else x.shape
    out = empty(shape, np.intp if name == "argmax" else dtype, x) if shape else None
    function = getattr(gr, name.removeprefix("exact "))
    return partial(function, x, axis=axis, out=out, device=setup.device)


def _prepare_formula(formula: Formula, setup: Setup) -> Call:
    inputs = formula.inputs(DEFAULT_SCALE[setup.device], setup.device)
    return partial(formula.with_gpured, *inputs, device=setup.device)


def _jobs() -> Iterator[Job]:
    for name, layouts in _WORK.items():
        settings = "force_fallback=1" if name == "exact sum" else ""
        for layout in layouts:
            prepare = _prepare_grouped if layout in _GROUPED else _prepare_plain
            for dtype in DTYPES:
                yield Job(
                    f"{name} {layout} {dtype}", partial(prepare, name, layout, dtype), settings
                )
    for name, formula in FORMULAS.items():
        yield Job(f"formula {name}", partial(_prepare_formula, formula))


JOBS = {job.name: job for job in _jobs()}
