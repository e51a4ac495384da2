"""Large arrays made on the device from small blocks, and views of them."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import DTypeLike

import gpured as gr
from gpured import _core

from .data import Array


def empty(shape: Sequence[int], dtype: DTypeLike, beside: gr.DeviceArray) -> gr.DeviceArray:
    if beside._gpu is None:
        return gr.to_device(np.empty(shape, dtype), "cpu")
    return gr.DeviceArray._empty(tuple(shape), np.dtype(dtype), beside._gpu)


def view(
    array: gr.DeviceArray,
    shape: Sequence[int],
    *,
    skip: int = 0,
    steps: Sequence[int] | None = None,
    dtype: DTypeLike | None = None,
) -> gr.DeviceArray:
    """Part of a C-ordered array's memory. `skip` and `steps` count elements."""
    dtype = np.dtype(dtype or array.dtype)
    steps = steps or [math.prod(shape[axis + 1 :]) for axis in range(len(shape))]
    offset, strides = skip * dtype.itemsize, tuple(step * dtype.itemsize for step in steps)
    owner = array
    if array._gpu is None:
        owner = np.ndarray(shape, dtype, array._owner, offset, strides)
    address = array._address + offset
    return gr.DeviceArray._over(address, tuple(shape), strides, dtype, array._gpu, True, owner)


def tiled(block: Array, copies: int, device: str, axis: int = 0) -> gr.DeviceArray:
    """Copies of a block, joined along an axis. Only one of them crosses to the GPU."""
    if device == "cpu" or copies == 1:
        return gr.to_device(np.concatenate([block] * copies, axis), device)
    source = gr.to_device(block, device)
    shape = list(block.shape)
    shape[axis] *= copies
    result = empty(shape, block.dtype, source)
    run = math.prod(block.shape[axis:])
    runs = block.size // run, copies, run
    _core.copy(view(result, runs), view(source, runs, steps=(run, 0, 1)))
    return result


def filled(block: Array, size: int, device: str) -> gr.DeviceArray:
    """A vector of `size` elements that repeats another."""
    return view(tiled(block[:size], -(-size // len(block)), device), (size,))
