"""Numba CUDA kernels. A wrong one is a right one with a flag set, which makes a single mistake.

None reads or writes out of bounds, and every barrier is reached by the whole block.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from numba import cuda, float32, float64, int64

import gpured as gr

from .cases import Case, Inputs

BLOCK = 256
GROUPS = 5


def _blocks(n: int) -> int:
    return -(-n // BLOCK)


def _zeros(count: int, dtype: Any = np.float32) -> Any:
    return cuda.to_device(np.zeros(count, dtype))


@cuda.jit
def tree_kernel(x: Any, n: int, out: Any, pads: bool, waits: bool) -> None:
    partial = cuda.shared.array(BLOCK, float32)
    thread, i = cuda.threadIdx.x, cuda.grid(1)
    if i < n:
        partial[thread] = x[i]
    elif pads:
        partial[thread] = 0
    if waits:
        cuda.syncthreads()
    width = BLOCK // 2
    while width > 0:
        if thread < width:
            partial[thread] += partial[thread + width]
        cuda.syncthreads()
        width //= 2
    if thread == 0:
        out[cuda.blockIdx.x] = partial[0]


def _tree(values: Any, *, pads: bool = True, waits: bool = True, rounds_up: bool = True) -> Any:
    n = values.size
    blocks = _blocks(n) if rounds_up else max(n // BLOCK, 1)
    out = cuda.device_array(blocks, np.float32)
    tree_kernel[blocks, BLOCK](values, n, out, pads, waits)
    return out if blocks == 1 else _tree(out)


def tree_sum(x: Any) -> Any:
    return _tree(cuda.to_device(x))


def unpadded_sum(x: Any) -> Any:
    return _tree(cuda.to_device(x), pads=False)


def hasty_sum(x: Any) -> Any:
    return _tree(cuda.to_device(x), waits=False)


def block_sum(x: Any) -> Any:
    return _tree(cuda.to_device(x), rounds_up=False)


@cuda.jit
def mean_kernel(x: Any, out: Any) -> None:
    total = float64(0)
    for i in range(cuda.grid(1), x.size, cuda.gridsize(1)):
        total += x[i]
    cuda.atomic.add(out, 0, total / x.size)


def wide_mean(x: Any) -> Any:
    out = _zeros(1, np.float64)
    mean_kernel[2, BLOCK](cuda.to_device(x), out)
    return out.copy_to_host().astype(np.float32)


@cuda.jit
def max_kernel(x: Any, start: float, values: Any, places: Any) -> None:
    """One block. Among equals it takes the last."""
    best = cuda.shared.array(BLOCK, float32)
    where = cuda.shared.array(BLOCK, int64)
    thread = cuda.threadIdx.x
    best[thread] = start
    where[thread] = -1
    for i in range(thread, x.size, BLOCK):
        if x[i] >= best[thread]:
            best[thread] = x[i]
            where[thread] = i
    width = BLOCK // 2
    while width > 0:
        cuda.syncthreads()
        if thread < width:
            other = thread + width
            is_later = best[other] == best[thread] and where[other] > where[thread]
            if best[other] > best[thread] or is_later:
                best[thread] = best[other]
                where[thread] = where[other]
        width //= 2
    if thread == 0:
        values[0] = best[0]
        places[0] = where[0]


def _maximum(start: float, *, gives_index: bool = False) -> Callable[[Any], Any]:
    def block_max(x: Any) -> Any:
        value, place = cuda.device_array(1, np.float32), cuda.device_array(1, np.int64)
        max_kernel[1, BLOCK](cuda.to_device(x), start, value, place)
        return place if gives_index else value

    return block_max


@cuda.jit
def residual_kernel(x: Any, y: Any, match: Any, out: Any, clears: bool) -> None:
    i = cuda.grid(1)
    if i < x.size:
        if match[i] >= 0:
            gap = x[i] - y[match[i]]
            out[i] = 0.1 * gap * gap  # Numba makes this float64.
        elif clears:
            out[i] = 0


def _matched_cost(*, clears: bool) -> Callable[..., Any]:
    def matched_cost(x: Any, y: Any, match: Any) -> Any:
        costs = cuda.device_array(x.size, np.float32)
        residual_kernel[_blocks(x.size), BLOCK](*map(cuda.to_device, (x, y, match)), costs, clears)
        return _tree(costs)

    return matched_cost


def matches(rng: np.random.Generator, n: int) -> Inputs:
    match = np.where(rng.random(n) < 0.25, -1, rng.integers(n, size=n))
    return rng.random(n, np.float32), rng.random(n, np.float32), match


def cost_formula(x: Any, y: Any, match: Any) -> Any:
    gap = gr.lazy(x) - gr.lazy(y)[match]
    return gr.sum(0.1 * gap * gap, where=match >= 0, lazy=True)


def _cost_in_numpy(x: Any, y: Any, match: Any) -> Any:
    return np.sum((0.1 * (x - y[match]) ** 2)[match >= 0])


@cuda.jit
def group_kernel(x: Any, labels: Any, out: Any, is_atomic: bool) -> None:
    i = cuda.grid(1)
    if i < x.size:
        if is_atomic:
            cuda.atomic.add(out, labels[i], x[i])
        else:
            out[labels[i]] += x[i]


def _group_sums(*, is_atomic: bool) -> Callable[..., Any]:
    def group_sums(x: Any, labels: Any) -> Any:
        out = _zeros(GROUPS)
        group_kernel[_blocks(x.size), BLOCK](*map(cuda.to_device, (x, labels)), out, is_atomic)
        return out

    return group_sums


def labelled(rng: np.random.Generator, n: int) -> Inputs:
    return rng.integers(1, 10, n).astype(np.float32), rng.integers(GROUPS, size=n)


def group_formula(x: Any, labels: Any) -> Any:
    return gr.sum(x, by=labels, num_groups=GROUPS, lazy=True)


_COST = cost_formula, _cost_in_numpy, matches
_GROUPS = group_formula, lambda x, labels: np.bincount(labels, x, GROUPS), labelled

CASES = [
    Case("sum: a tree in shared memory", True, tree_sum),
    Case("mean: float64 atomics", True, wide_mean, "mean", np.mean),
    Case("max: starts at -inf", True, _maximum(-np.inf), "max", np.max),
    Case(
        "argmax: the last of equals", True, _maximum(-np.inf, gives_index=True), "argmax", np.argmax
    ),
    Case("masked cost: float64 intermediates", True, _matched_cost(clears=True), *_COST),
    Case("group sums: float atomics", True, _group_sums(is_atomic=True), *_GROUPS),
    Case(
        "sum: stale shared memory in the last block", False, unpadded_sum, reads_stale_memory=True
    ),
    Case(
        "masked cost: masked items unwritten",
        False,
        _matched_cost(clears=False),
        *_COST,
        reads_stale_memory=True,
    ),
    Case("sum: no barrier after the load", False, hasty_sum),
    Case("sum: the last partial block is dropped", False, block_sum),
    Case("max: starts at 0", False, _maximum(0.0), "max", np.max),
    Case("argmax: starts at 0", False, _maximum(0.0, gives_index=True), "argmax", np.argmax),
    Case("group sums: non-atomic update", False, _group_sums(is_atomic=False), *_GROUPS),
]
