"""Times gpured on 1 GiB of GPU memory under other values of csrc/settings.h.

    python -m benchmarks.tune waves=1 waves=4 resident_blocks=3,batch_bytes=128

Each argument is a column of the table, beside the defaults. Results are not checked here.
"""

import argparse
import contextlib
import multiprocessing
import statistics
import time
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

import gpured as gr
from gpured import _core

BYTES = 1 << 30
# The length of the last axis, and the axis to reduce.
LAYOUTS = {
    "whole": (4096, None),
    "rows of 4096": (4096, 1),
    "rows of 16": (16, 1),
    "4096 columns": (4096, 0),
    "4 columns": (4, 0),
}
EXTRA_LAYOUTS = {f"rows of {width}": (width, 1) for width in (2, 3, 17, 64, 100, 256, 4095)}
GROUPED = [
    "segments of 100",
    "segments of 10",
    "2 labels",
    "1000 labels",
    "1000000 labels",
    "1000000 labels, 90% one",
]
Work = tuple[str, str, str]
WORK: list[Work] = [
    (name, layout, dtype)
    for name, layouts in {
        "sum": [*LAYOUTS, *EXTRA_LAYOUTS, *GROUPED],
        "argmax": [*LAYOUTS, *GROUPED],
        "var": LAYOUTS,
        "logsumexp": [*LAYOUTS, GROUPED[0]],
        "nanmean": ["whole"],
        "dot": ["whole"],
        "softmax": ["rows of 4096"],
        "cumsum": ["whole", "rows of 4096", "4096 columns"],
        "exact sum": ["whole", "rows of 4096", "rows of 64"],
        "host sum": ["whole"],
    }.items()
    for layout in layouts
    for dtype in ("float32", "float64")
]


@contextlib.contextmanager
def overridden(settings: str) -> Iterator[None]:
    pairs = [pair.split("=") for pair in settings.split(",") if pair]
    saved = [(name, _core.change_setting(name, int(value))) for name, value in pairs]
    yield
    for name, value in saved:
        _core.change_setting(name, value)


def view(array: gr.DeviceArray, shape: tuple[int, ...], skip: int = 0) -> gr.DeviceArray:
    size = array.dtype.itemsize
    strides = (shape[1] * size, size) if len(shape) == 2 else (size,)
    address = array._address + skip * size
    return gr.DeviceArray._over(address, shape, strides, array.dtype, array._gpu, True, array)


def prepare_grouped(name: str, layout: str, data: gr.DeviceArray) -> Callable[[], object]:
    rng = np.random.default_rng(1)
    if layout.startswith("segments"):
        mean = int(layout.split()[-1])
        ends = np.cumsum(rng.integers(mean // 5, 2 * mean - mean // 5 + 1, data.size // mean))
        offsets = np.r_[0, ends[ends <= data.size]]
        count, groups = len(offsets) - 1, {"offsets": gr.to_device(offsets, "cuda")}
    else:
        count = int(layout.split()[0])
        labels = rng.integers(0, count, 1 << 24, np.int32)
        if "90%" in layout:
            labels[rng.random(len(labels)) < 0.9] = 7
        labels = np.resize(labels, data.size)
        groups = {"by": gr.to_device(labels, "cuda"), "num_groups": count}
    dtype = np.dtype(np.intp) if name == "argmax" else data.dtype
    if name == "argmax":
        groups["fill_value"] = -1
    out = gr.DeviceArray._empty((count,), dtype, data._gpu)
    return partial(getattr(gr, name), data, out=out, **groups)


def prepare(work: Work, host: np.ndarray, data: gr.DeviceArray) -> Callable[[], object]:
    name, layout, _ = work
    if layout in GROUPED:
        return prepare_grouped(name, layout, data)
    width, axis = {**LAYOUTS, **EXTRA_LAYOUTS}[layout]
    if name == "host sum":
        return partial(gr.sum, host, device="cuda")
    if name == "dot":
        half = data.size // 2
        return partial(gr.dot, view(data, (half,)), view(data, (half,), half))
    x = view(data, (data.size // width, width))
    shape = () if axis is None else (x.shape[1 - axis],)
    if name in ("softmax", "cumsum"):
        shape = (x.size,) if axis is None else x.shape
    dtype = np.dtype(np.intp) if name == "argmax" else x.dtype
    out = gr.DeviceArray._empty(shape, dtype, x._gpu) if shape else None
    return partial(getattr(gr, name.removeprefix("exact ")), x, axis=axis, out=out)


def milliseconds(work: Work, settings: str, call: Callable[[], object]) -> float:
    times = []
    with overridden(settings), overridden("force_fallback=1" if "exact" in work[0] else ""):
        for _ in range(9):
            start = time.perf_counter()
            call()
            times.append(time.perf_counter() - start)
    return 1e3 * statistics.median(times[2:])


def compile_ahead(work: Work, columns: list[str]) -> None:
    host = np.ones(1 << 21, work[2])
    call = prepare(work, host, gr.to_device(host, "cuda"))
    for settings in columns:
        milliseconds(work, settings, call)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("settings", nargs="*")
    parser.add_argument("--only", nargs="+", default=[""], help="substrings of the rows to run")
    options = parser.parse_args()
    columns = ["", *options.settings]
    chosen = [work for work in WORK if any(text in " ".join(work) for text in options.only)]
    with multiprocessing.get_context("spawn").Pool(min(len(chosen), 12)) as pool:
        pool.map(partial(compile_ahead, columns=columns), chosen, chunksize=1)

    block = np.random.default_rng(0).standard_normal(BYTES // 64 + 1)
    hosts = {t: np.resize(block.astype(t), BYTES // np.dtype(t).itemsize) for *_, t in WORK[:2]}
    arrays = {dtype: gr.to_device(host, "cuda") for dtype, host in hosts.items()}
    print("ms under: defaults |", " | ".join(options.settings))
    for work in chosen:
        call = prepare(work, hosts[work[2]], arrays[work[2]])
        times = (f"{milliseconds(work, settings, call):6.3f}" for settings in columns)
        print(f"{' '.join(work):31}", *times, flush=True)


if __name__ == "__main__":
    main()
