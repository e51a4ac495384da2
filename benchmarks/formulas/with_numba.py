"""The formulas as hand-written Numba kernels: one launch and one copy back each.

Loads are coalesced, sums go through warp shuffles, and pairs are tiled in shared memory. Nothing
uses fastmath. Each public function sets up its buffers and returns the call to time.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numba import cuda, float32, float64, int32

from . import terms
from .inputs import PADDED_WIDTH

THREADS = 256
WARPS = THREADS // 32
BLOCKS = 2048
TILE = 128

_registration_term = cuda.jit(device=True)(terms.registration_term)
_quaternion_terms = cuda.jit(device=True)(terms.quaternion_terms)


@cuda.jit(device=True)
def _warp_sum(value: Any) -> Any:
    for step in range(5):
        value += cuda.shfl_xor_sync(0xFFFFFFFF, value, 1 << step)
    return value


@cuda.jit(device=True)
def _store_block_sum(value: Any, totals: Any, column: Any) -> None:
    partial = cuda.shared.array(WARPS, float64)
    value = _warp_sum(value)
    if cuda.threadIdx.x % 32 == 0:
        partial[cuda.threadIdx.x // 32] = value
    cuda.syncthreads()
    if cuda.threadIdx.x == 0:
        total = 0.0
        for warp in range(WARPS):
            total += partial[warp]
        totals[cuda.blockIdx.x, column] = total
    cuda.syncthreads()


@cuda.jit
def _ragged_log_exp(values: Any, lengths: Any, totals: Any) -> None:
    exponentials = cuda.shared.array((WARPS, PADDED_WIDTH), float64)
    warp, lane = cuda.threadIdx.x // 32, cuda.threadIdx.x % 32
    total = 0.0
    for row in range(cuda.grid(1) // 32, len(values), cuda.gridsize(1) // 32):
        row_total = 0.0
        for j in range(lane, lengths[row], 32):
            exponentials[warp, j] = math.exp(values[row, j])
            row_total += exponentials[warp, j]
        row_total = _warp_sum(row_total)
        for j in range(lane, lengths[row], 32):
            total += math.log(exponentials[warp, j]) * row_total / row_total
    _store_block_sum(total, totals, 0)


@cuda.jit
def _registration_cost(
    source: Any, target: Any, matches: Any, metrics: Any, pose: Any, totals: Any
) -> None:
    total = count = 0.0
    for i in range(cuda.grid(1), len(matches), cuda.gridsize(1)):
        j = matches[i]
        if 0 <= j < target.shape[1]:
            total += _registration_term(pose, source[:, i], target[:, j], metrics[:, i])
            count += 1
    _store_block_sum(total, totals, 0)
    _store_block_sum(count, totals, 1)


@cuda.jit(device=True)
def _point(points: Any, i: Any) -> Any:
    return points[i, 0], points[i, 1], points[i, 2]


@cuda.jit
def _quaternion_matrix(frames: Any, totals: Any) -> None:
    frame, first = frames[cuda.blockIdx.x + 1], frames[0]
    sums = cuda.local.array(10, float32)
    for k in range(10):
        sums[k] = 0
    for atom in range(cuda.threadIdx.x, len(frame), THREADS):
        shares = _quaternion_terms(_point(frame, atom), _point(first, atom), float32(2))
        for k in range(10):
            sums[k] += shares[k]
    for k in range(10):
        _store_block_sum(sums[k], totals, k)


@cuda.jit(device=True)
def _load_tile(tile: Any, points: Any, start: Any) -> None:
    """Places beyond the last point are infinitely far away."""
    i = start + cuda.threadIdx.x
    cuda.syncthreads()
    for k in range(3):
        tile[cuda.threadIdx.x, k] = points[i, k] if i < len(points) else float32(math.inf)
    cuda.syncthreads()


@cuda.jit(device=True)
def _squared_distance(query: Any, tile: Any, j: Any) -> Any:
    x, y, z = query[0] - tile[j, 0], query[1] - tile[j, 1], query[2] - tile[j, 2]
    return x * x + y * y + z * z


@cuda.jit
def _nearest_neighbour(queries: Any, points: Any, nearest: Any) -> None:
    tile = cuda.shared.array((TILE, 3), float32)
    i = cuda.grid(1)
    query = _point(queries, min(i, len(queries) - 1))
    least, best = float32(math.inf), int32(0)
    for start in range(0, len(points), TILE):
        _load_tile(tile, points, start)
        for j in range(TILE):
            distance = _squared_distance(query, tile, j)
            if distance < least:
                least, best = distance, int32(start + j)
    if i < len(queries):
        nearest[i] = best


@cuda.jit
def _log_density(queries: Any, points: Any, densities: Any) -> None:
    tile = cuda.shared.array((TILE, 3), float32)
    i = cuda.grid(1)
    query = _point(queries, min(i, len(queries) - 1))
    largest, total = float32(-math.inf), float32(0)
    for start in range(0, len(points), TILE):
        _load_tile(tile, points, start)
        for j in range(TILE):
            exponent = float32(-0.5) * _squared_distance(query, tile, j)
            if exponent > largest:
                total *= math.exp(largest - exponent)
                largest = exponent
            total += math.exp(exponent - largest)
    if i < len(queries):
        densities[i] = largest + math.log(total)


def _launch(kernel: Any, *arguments: Any) -> Any:
    kernel(*arguments)
    return arguments[-1].copy_to_host()


def ragged_log_exp(values: Any, lengths: Any) -> Callable[[], Any]:
    kernel, totals = _ragged_log_exp[BLOCKS, THREADS], cuda.device_array((BLOCKS, 1))
    return lambda: _launch(kernel, values, lengths, totals).sum()


def registration_cost(
    source: Any, target: Any, matches: Any, metrics: Any, pose: Any
) -> Callable[[], Any]:
    kernel, totals = _registration_cost[BLOCKS, THREADS], cuda.device_array((BLOCKS, 2))

    def call() -> Any:
        sums = _launch(kernel, source, target, matches, metrics, tuple(pose.tolist()), totals)
        return sums[:, 0].sum() / sums[:, 1].sum()

    return call


def quaternion_matrix(frames: Any) -> Callable[[], Any]:
    totals = cuda.device_array((len(frames) - 1, 10), np.float32)
    kernel = _quaternion_matrix[len(totals), THREADS]
    return lambda: _launch(kernel, frames, totals)


def _pairwise(kernel: Any, queries: Any, points: Any, dtype: Any) -> Callable[[], Any]:
    kernel, results = kernel[-(-len(queries) // TILE), TILE], cuda.device_array(len(queries), dtype)
    return lambda: _launch(kernel, queries, points, results)


def nearest_neighbour(queries: Any, points: Any) -> Callable[[], Any]:
    return _pairwise(_nearest_neighbour, queries, points, np.intp)


def log_density(queries: Any, points: Any) -> Callable[[], Any]:
    return _pairwise(_log_density, queries, points, np.float32)
