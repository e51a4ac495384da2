"""Lazy values that NumPy's own names cannot start."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any, SupportsIndex

import numpy as np

from .._arrays.device_array import DeviceArray
from .._graph import index_arithmetic
from .._graph.arranging import as_shape
from .._graph.complex_steps import by_parts
from .._graph.counting import counting, uniform
from .._graph.node import Lazy, lazy, referring
from .._runtime.types import MOST_AXES, Input

if TYPE_CHECKING:
    from numpy.typing import DTypeLike

_MOST_ELEMENTS = 2**59  # as far as csrc/formula.c lets a coordinate go


def _check_size(size: int) -> None:
    if size > _MOST_ELEMENTS:
        raise ValueError(f"a lazy value may have at most 2**59 elements, not {size}")


def arange(*bounds: SupportsIndex) -> Lazy:
    """The int64 values of `range` with these `bounds`, as a lazy value: a kernel's thread index.

    For floats, write `start + step * gr.arange(n)`.

    >>> i = gr.arange(4)
    >>> gr.count_nonzero(i[:, None] < i)
    np.int64(6)
    """
    steps = range(*bounds)
    length = max(-((steps.start - steps.stop) // steps.step), 0)
    _check_size(length)
    index = referring(counting(length))
    return index if (steps.start, steps.step) == (0, 1) else steps.start + steps.step * index


def random(shape: Any, seed: Any, dtype: DTypeLike = np.float64) -> Lazy:
    """Uniform values in [0, 1), as a lazy value. Each depends on the seed and its position alone.

    They have the bits of `np.random.Generator(np.random.Philox(seed)).random(shape, dtype)`.
    Independent values need another seed, or a further axis.

    Arguments:
        shape            The result's shape.
        seed             As for NumPy's Philox. None draws one at once.
        dtype            float32 or float64.

    >>> x, y = gr.random((2, 100_000), seed=1)
    >>> f"{4 * (x * x + y * y < 1).mean():.1f}"
    '3.1'
    """
    extents, kind = as_shape(() if shape is None else shape), np.dtype(dtype)
    if kind not in (np.float32, np.float64):
        raise TypeError(f"random gives float32 or float64, not {kind}; convert with astype")
    if min(extents, default=0) < 0 or len(extents) > MOST_AXES:
        raise ValueError(f"a shape has at most {MOST_AXES} lengths, none negative, not {extents}")
    _check_size(math.prod(filter(None, extents)))
    return referring(uniform(extents, np.random.Philox(seed).state["state"]["key"], kind))


def sliding_window_view(x: Input, window_shape: Any, axis: Any = None) -> Lazy:
    """As `numpy.lib.stride_tricks.sliding_window_view`, but lazy, and of any formula.

    >>> gr.max(gr.sliding_window_view([3, 1, 4, 1, 5], 2), axis=-1)
    array([3, 4, 4, 5])
    """
    node = x if isinstance(x, Lazy | DeviceArray) else lazy(x)
    build = index_arithmetic.sliding_window_view
    if node.dtype.kind == "c":
        return by_parts(build, "x")(node, window_shape, axis)
    return build(node, window_shape, axis)
