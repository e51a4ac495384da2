"""The jobs that gpured is tuned on, by name."""

from collections.abc import Iterator
from functools import partial

import numpy as np

import gpured as gr

from .cases import DTYPES
from .data import KINDS, MIB, normal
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
_TALLIES = ["100 labels", "10000 labels", "1000000 labels"]
_AWKWARD_TALLIES = [
    "3 labels, 200 binades",
    *(f"1000000 labels, {kind}" for kind in ("1% NaN", "200 binades", "cancelling")),
    "1000 labels, 3 wide",
    "256 labels, 64 wide",
]
_WORK = {
    "sum": [*LAYOUTS, *_EXTRA_LAYOUTS, *_GROUPED, *_TALLIES[:2], *_AWKWARD_TALLIES],
    "count": _TALLIES,
    "max": _TALLIES,
    "argmax": [*LAYOUTS, *_GROUPED],
    "var": [*LAYOUTS, *_TALLIES],
    "logsumexp": [*LAYOUTS, _GROUPED[0]],
    "nanmean": ["whole"],
    "dot": ["whole"],
    "softmax": ["rows of 4096", *_TALLIES[::2]],
    "cumsum": ["whole", "rows of 4096", "4096 columns", *_TALLIES[::2]],
    "exact sum": ["whole", "rows of 4096", "rows of 64"],
    "host sum": ["whole"],
}


def _values(variant: str, dtype: str, setup: Setup) -> gr.DeviceArray:
    if variant in KINDS:
        block = KINDS[variant](
            normal(dtype, min(setup.nbytes, 8 * MIB)), np.random.default_rng(2), 0
        )
        return filled(block, setup.size(dtype), setup.device)
    data = vector(setup, dtype, defeats_certificate=variant == "cancelling")
    if not variant.endswith("wide"):
        return data
    width = int(variant.split()[0])
    return view(data, (data.size // width, width))


def _prepare_grouped(name: str, layout: str, dtype: str, setup: Setup) -> Call:
    data, rng = _values(layout.partition(", ")[2], dtype, setup), np.random.default_rng(1)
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
        groups = {"by": filled(labels, data.shape[0], setup.device), "num_groups": count}
    if name in ("max", "argmax"):
        groups["fill_value"] = -1
    shape = data.shape if name in ("softmax", "cumsum") else (count, *data.shape[1:])
    out = empty(shape, np.intp if name in ("argmax", "count") else dtype, data)
    return partial(getattr(gr, name), data, axis=0, out=out, device=setup.device, **groups)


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
            is_grouped = "labels" in layout or "segments" in layout
            prepare = _prepare_grouped if is_grouped else _prepare_plain
            for dtype in DTYPES:
                yield Job(
                    f"{name} {layout} {dtype}", partial(prepare, name, layout, dtype), settings
                )
    for name, formula in FORMULAS.items():
        yield Job(f"formula {name}", partial(_prepare_formula, formula))


JOBS = {job.name: job for job in _jobs()}
