"""NumPy's functions that stand for a few others. Written with those, they take complex values."""

from __future__ import annotations

import itertools
import math
import string
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index, normalize_axis_tuple

from .._runtime.types import Input
from .arranging import as_shape
from .counting import counting
from .node import as_node, as_operand

if TYPE_CHECKING:
    from numpy.typing import DTypeLike


def outer(a: Input, b: Input) -> Any:
    return as_operand(a).ravel()[:, None] * as_operand(b).ravel()


def inner(a: Input, b: Input, /) -> Any:
    other = as_operand(b)
    return np.dot(as_operand(a), other.mT if other.ndim > 1 else other)


def vdot(a: Input, b: Input, /) -> Any:
    return np.vecdot(as_operand(a).ravel(), as_operand(b).ravel())


def tensordot(a: Input, b: Input, axes: Any = 2) -> Any:
    nodes = as_operand(a), as_operand(b)
    given = axes if np.iterable(axes) else (range(-axes, 0), range(axes))
    summed = [normalize_axis_tuple(own, x.ndim) for own, x in zip(given, nodes, strict=True)]
    lengths = [[x.shape[axis] for axis in own] for own, x in zip(summed, nodes, strict=True)]
    if lengths[0] != lengths[1]:
        raise ValueError(f"tensordot: the summed axes have lengths {lengths[0]} and {lengths[1]}")
    letters = iter(string.ascii_letters)
    if sum(x.ndim for x in nodes) - len(lengths[0]) > len(string.ascii_letters):
        raise ValueError(f"a lazy tensordot takes at most {len(string.ascii_letters)} axes in all")
    shared = [next(letters) for _ in lengths[0]]
    terms = [
        "".join(shared[own.index(k)] if k in own else next(letters) for k in range(x.ndim))
        for own, x in zip(summed, nodes, strict=True)
    ]
    kept = "".join(letter for letter in "".join(terms) if letter not in shared)
    return np.einsum(f"{terms[0]},{terms[1]}->{kept}", *nodes)


def _vectors(name: str, *values: Input) -> list[Any]:
    vectors = [_with_axes(value, 1) for value in values]
    if any(vector.ndim > 1 or not vector.size for vector in vectors):
        raise ValueError(f"{name} takes two vectors that are not empty")
    return vectors


def convolve(a: Input, v: Input, mode: str = "full") -> Any:
    short, long = sorted(_vectors("convolve", v, a), key=len)
    overhang = len(short) - 1
    padding = {"valid": (0, 0), "same": (len(short) // 2, overhang // 2), "full": (overhang,) * 2}
    if mode not in padding:
        raise ValueError(f"mode must be 'valid', 'same' or 'full', not {mode!r}")
    length = len(short)
    windows = np.lib.stride_tricks.sliding_window_view(np.pad(long, padding[mode]), length)
    if mode == "valid" or short.dtype.kind not in "fc":
        return windows @ short[::-1]
    # The padding must not meet a weight that is not finite.
    places = counting(len(windows))[:, None] + counting(length) - padding[mode][0]
    weights = np.where((places >= 0) & (places < len(long)), short[::-1], 0)
    return np.einsum("ij,ij->i", windows, weights)


def correlate(a: Input, v: Input, mode: str = "valid") -> Any:
    first, second = _vectors("correlate", a, v)
    second = second.conj() if second.dtype.kind == "c" else second
    if len(first) < len(second):  # NumPy then centres "same" from the other end.
        return convolve(second, first[::-1], mode)[::-1]
    return convolve(first, second[::-1], mode)


def _slope(values: Any, step: Any, axis: int) -> Any:
    along = np.moveaxis(values, axis, 0)
    if len(along) < 2:
        raise ValueError("gradient needs at least two elements along each axis")
    first, last = (along[1:2] - along[:1]) / step, (along[-1:] - along[-2:-1]) / step
    inside = (along[2:] - along[:-2]) / (2.0 * step)
    return np.moveaxis(np.concatenate([first, inside, last]).astype(values.dtype), 0, axis)


def gradient(f: Input, *varargs: Any, axis: Any = None, edge_order: int = 1) -> Any:
    values: Any = as_operand(f)
    values = values.astype(np.float64) if values.dtype.kind in "iu" else values
    axes = range(values.ndim) if axis is None else normalize_axis_tuple(axis, values.ndim)
    steps = varargs * len(axes) if len(varargs) == 1 else varargs or (1.0,) * len(axes)
    if edge_order != 1 or len(steps) != len(axes) or any(map(np.ndim, steps)):
        raise TypeError(
            "a lazy gradient takes edge_order=1, and one scalar spacing for all axes or for each; "
            "otherwise use numpy.diff"
        )
    slopes = tuple(_slope(values, step, k) for step, k in zip(steps, axes, strict=True))
    return slopes[0] if len(slopes) == 1 else slopes


def trace(
    a: Input, offset: int = 0, axis1: int = 0, axis2: int = 1, dtype: DTypeLike | None = None
) -> Any:
    return as_operand(a).diagonal(offset, axis1, axis2).sum(-1, dtype)


def trapezoid(y: Input, x: Input = None, dx: Input = 1.0, axis: int = -1) -> Any:
    heights = as_operand(y)
    after = (slice(None),) * (heights.ndim - 1 - normalize_axis_index(axis, heights.ndim))
    if x is not None:
        places = as_operand(x)
        places = places.reshape(-1, *[1] * len(after)) if places.ndim == 1 else places
        dx = np.diff(places, axis=-1 - len(after))
    ends = heights[(..., slice(1, None), *after)] + heights[(..., slice(-1), *after)]
    return (ends * dx / 2.0).sum(-1 - len(after))


def polyval(p: Input, x: Input) -> Any:
    points = as_operand(x)
    value = np.zeros_like(points)
    for coefficient in np.asarray(p) if isinstance(p, list | tuple) else as_operand(p):
        value = value * points + coefficient
    return value


def meshgrid(*xi: Input, copy: bool = True, sparse: bool = False, indexing: str = "xy") -> Any:
    if indexing not in ("xy", "ij"):
        raise ValueError(f"indexing must be 'xy' or 'ij', not {indexing!r}")
    axes = list(range(len(xi)))
    axes[:2] = axes[:2] if indexing == "ij" else axes[:2][::-1]
    grids = [
        as_operand(x).reshape([-1 if k == axis else 1 for k in range(len(xi))])
        for x, axis in zip(xi, axes, strict=True)
    ]
    shape = np.broadcast_shapes(*[grid.shape for grid in grids])
    return tuple(grid if sparse else np.broadcast_to(grid, shape) for grid in grids)


def unravel_index(indices: Input, shape: Any, order: str = "C") -> tuple[Any, ...]:
    if order not in ("C", "F"):
        raise ValueError(f"order must be 'C' or 'F', not {order!r}")
    extents, given = as_shape(shape), as_node(indices)
    if given.dtype.kind not in "iu":
        raise TypeError(f"unravel_index takes integers, not {given.dtype}")
    flat = counting(math.prod(extents))[given.astype(np.uint64)]  # This checks their range.
    faster = [extents[k + 1 :] if order == "C" else extents[:k] for k in range(len(extents))]
    return tuple(flat // math.prod(rest) % n for rest, n in zip(faster, extents, strict=True))


def _with_axes(array: Input, least: int) -> Any:
    node = as_operand(array)
    return node.reshape((1,) * (least - node.ndim) + node.shape)


def atleast_1d(*arys: Input) -> Any:
    return _with_axes(arys[0], 1) if len(arys) == 1 else tuple(map(atleast_1d, arys))


def atleast_2d(*arys: Input) -> Any:
    return _with_axes(arys[0], 2) if len(arys) == 1 else tuple(map(atleast_2d, arys))


def append(arr: Input, values: Input, axis: int | None = None) -> Any:
    return np.concatenate([as_operand(arr), as_operand(values)], axis)


def hstack(tup: Sequence[Input], *, dtype: DTypeLike | None = None) -> Any:
    parts = list(map(atleast_1d, tup))
    return np.concatenate(parts, min(parts[0].ndim - 1, 1), dtype=dtype)


def vstack(tup: Sequence[Input], *, dtype: DTypeLike | None = None) -> Any:
    return np.concatenate(list(map(atleast_2d, tup)), dtype=dtype)


def column_stack(tup: Sequence[Input]) -> Any:
    parts: list[Any] = list(map(atleast_1d, tup))
    if all(part.ndim == 1 for part in parts):
        return np.stack(parts, 1)
    return np.concatenate([part[:, None] if part.ndim == 1 else part for part in parts], 1)


def array_split(ary: Input, indices_or_sections: Any, axis: int = 0) -> list[Any]:
    node = as_operand(ary)
    before = (slice(None),) * normalize_axis_index(axis, node.ndim)
    if np.ndim(indices_or_sections):
        cuts = [0, *indices_or_sections, None]
    elif indices_or_sections > 0:
        each, longer = divmod(node.shape[axis], int(indices_or_sections))
        cuts = [k * each + min(k, longer) for k in range(int(indices_or_sections) + 1)]
    else:
        raise ValueError("the number of sections must be positive")
    return [node[(*before, slice(*ends))] for ends in itertools.pairwise(cuts)]


def split(ary: Input, indices_or_sections: Any, axis: int = 0) -> list[Any]:
    parts = array_split(ary, indices_or_sections, axis)
    if not np.ndim(indices_or_sections) and parts[0].shape != parts[-1].shape:
        raise ValueError("the sections do not divide the axis; use numpy.array_split")
    return parts


def broadcast_arrays(*args: Input, subok: bool = False) -> tuple[Any, ...]:
    nodes = list(map(as_operand, args))
    shape = np.broadcast_shapes(*[node.shape for node in nodes])
    return tuple(np.broadcast_to(node, shape) for node in nodes)


def fliplr(m: Input) -> Any:
    return np.flip(m, 1)


def flipud(m: Input) -> Any:
    return np.flip(m, 0)
