"""Covariances of complex variables, finished from the exact sums over their parts."""

from __future__ import annotations

import io
import math
from fractions import Fraction
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from .._adapters.containers import reduce_containers
from .._arrays.inputs import is_dask_backed
from .._calls.call import Call
from .._calls.preparing import prepared
from .._compiler.evaluation import evaluate
from .._graph.node import Lazy
from .._runtime.config import default_device
from .._runtime.warnings import warn
from .._streaming.out_of_core import state_of_chunk
from .._streaming.state import State, merged

_LAST_SPECIAL = 4  # See "Totals" in docs/state-format.md.
_UNIT_OF_WEIGHTS = Fraction(1, 2**2148)  # A sum without its two weights counts each as 2^-1074.


class _Pair(NamedTuple):
    """The covariance of two real variables is `spread / freedom`."""

    spread: Fraction | None  # None if an element is not finite
    freedom: Fraction


def _unsigned(stream: io.BytesIO) -> int:
    byte = stream.read(1)[0]
    return byte if byte < 128 else byte - 128 + (_unsigned(stream) << 7)


def _read_pair(stream: io.BytesIO, ddof: int, is_weighted: bool) -> _Pair:
    """From one record of kernels/states/comoments.h."""
    count, totals = max(_unsigned(stream) - 1, 0), [Fraction()] * 5
    for i in range(len(totals) if count else 0):
        if 0 < (code := _unsigned(stream)) <= _LAST_SPECIAL:
            return _Pair(None, Fraction(1))
        if code:
            exponent = _unsigned(stream)
            digits = int.from_bytes(stream.read(code - _LAST_SPECIAL), "little", signed=True)
            totals[i] = digits * Fraction(256) ** ((exponent >> 1) ^ -(exponent & 1))
    weight, x, y, xy, importance = totals
    if not is_weighted:
        weight = importance = Fraction(count)
        x, y, xy = (total / _UNIT_OF_WEIGHTS for total in (x, y, xy))
    return _Pair(weight * xy - x * y, weight * weight - ddof * importance)


def _rounded(value: Fraction, dtype: Any, root: bool = False) -> Any:
    """The value, or its signed root. It is first rounded to odd, with bits to spare."""
    size, power = abs(value), 1 + root
    magnitude = (size.numerator.bit_length() - size.denominator.bit_length()) // power
    shift = (64 if dtype == np.float64 else 40) - magnitude
    scaled = size * Fraction(2) ** (power * shift)
    digits = math.isqrt(int(scaled)) if root else int(scaled)
    try:
        nearest = float((digits | (digits**power != scaled)) / Fraction(2) ** shift)
    except OverflowError:
        nearest = math.inf
    return dtype.type(-nearest if value < 0 else nearest)


def _covariance(spread: Fraction, freedom: Fraction, dtype: Any) -> Any:
    if freedom > 0:
        return _rounded(spread / freedom, dtype)
    return math.inf if spread > 0 else -math.inf if spread else math.nan


def _finished(pairs: list[_Pair], count: int, correlates: bool, dtype: Any) -> Any:
    """`pairs` is the flat matrix of the real parts followed by the imaginary ones."""

    def spreads(i: int, j: int) -> tuple[Fraction, Fraction] | None:
        ac, ad, bc, bd = (
            pairs[row * 2 * count + column].spread
            for row in (i, count + i)
            for column in (j, count + j)
        )
        if ac is None or ad is None or bc is None or bd is None:
            return None
        return ac + bd, bc - ad

    parts = np.full((count, count, 2), np.nan, dtype)
    own = [(spreads(i, i) or (Fraction(),))[0] for i in range(count)]
    for i, j in np.ndindex(count, count):
        both, freedom = spreads(i, j), pairs[i * 2 * count + j].freedom
        if both and not correlates:
            parts[i, j] = [_covariance(part, freedom, dtype) for part in both]
        elif both and own[i] and own[j]:
            squares = (part * abs(part) / (own[i] * own[j]) for part in both)
            parts[i, j] = [_rounded(square, dtype, root=True) for square in squares]
    return parts


def _matrices(call: Call, correlates: bool, dtype: Any, state: State) -> Any:
    count, ddof = state.shape[0] // 2, int(call.ddof)
    stream, is_weighted = io.BytesIO(b"".join(state.parts[0])), call.table is not None
    pairs = [_read_pair(stream, ddof, is_weighted) for _ in range(state.outputs)]
    if any(pair.freedom <= 0 for pair in pairs):
        warn("Degrees of freedom <= 0 for slice")
    groups, part = math.prod(state.shape[2:]), np.finfo(dtype).dtype
    matrices = [_finished(pairs[g::groups], count, correlates, part) for g in range(groups)]
    parts = np.array(matrices, part).reshape(*state.shape[2:], count, count, 2)
    return parts.view(dtype)[..., 0]


def _state_of(call: Call, z: Any, where: Any, by: Any, table: Any) -> State:
    rows = np.concatenate([z.real, z.imag])
    call = call._replace(x=rows[:, None], y=rows[None], where=where, by=by, table=table)
    return state_of_chunk(prepared(call))


def _on_host(value: Any) -> Any:
    return np.asarray(evaluate(value)) if isinstance(value, Lazy) else value


def _in_dask(call: Call, variables: list[Any], correlates: bool, dtype: Any) -> Any:
    """A state for each stretch of observations, a tree of merges, and a finish."""
    import dask.array as da
    from dask.delayed import delayed

    from .._adapters.dask_graphs import reduce_dask

    z = da.concatenate([da.asarray(each) for each in variables]).rechunk({0: -1})
    if any(map(math.isnan, z.shape)):
        raise ValueError("the chunk sizes must be known for this; call compute_chunk_sizes()")
    # The real call checks the arguments, and counts the groups.
    groups = reduce_dask(call._replace(x=z.real[:1, None], y=z.real[None, :1])).shape[2:]
    task = call._replace(where=True, by=None, num_groups=groups[0] if groups else None)
    task = task._replace(device=call.device or default_device.get(None))
    columns = [
        [each] * z.numblocks[1]
        if each is True or each is None
        else da.broadcast_to(da.asarray(each), shape).rechunk(chunks).to_delayed().ravel()
        for each, shape, chunks in (
            (z, z.shape, z.chunks),
            (call.where, z.shape[1:], z.chunks[1:]),
            (call.by, z.shape[1:], z.chunks[1:]),
            (call.table, (z.shape[1], 2), (z.chunks[1], 2)),
        )
    ]
    task = task._replace(table=None if call.table is None else call.table[:0])
    state_of, merge = delayed(partial(_state_of, task)), delayed(partial(merged, task))
    states = [state_of(*blocks) for blocks in zip(*columns, strict=True)]
    while len(states) > 1:
        states = [*map(merge, states[::2], states[1::2]), *states[len(states) // 2 * 2 :]]
    result = delayed(partial(_matrices, task, correlates, dtype))(*states)
    return da.from_delayed(result, (*groups, len(z), len(z)), dtype)


def complex_matrix(call: Call, variables: list[Any], correlates: bool, dtype: Any) -> Any:
    """`call` is a covariance that lacks only its operands. Any groups come first."""
    result, variables = np.dtype(dtype or complex), list(map(_on_host, variables))
    if result.kind != "c":
        raise TypeError(f"complex variables need a complex dtype, not {result}")

    def run(plain: Call) -> Any:
        call = plain._replace(x=None, y=None, where=_on_host(plain.where), by=_on_host(plain.by))
        if any(map(is_dask_backed, [*variables, call.where, call.by])):
            return _in_dask(call, variables, correlates, result)
        state = _state_of(call, np.concatenate(variables), call.where, call.by, call.table)
        return _matrices(call, correlates, result, state)

    length = variables[0].shape[1]
    stand_in = np.broadcast_to(0.0, (1, 1, 1 if math.isnan(length) else length))
    return reduce_containers(call._replace(x=stand_in, y=stand_in), run)
