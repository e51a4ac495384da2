"""What a lazy expression must give, in plain NumPy on plain arrays. No graph is involved.

It is NumPy itself, except where gpured settles what NumPy leaves open: the order of a short sum,
the exactness of a long one, the order of the two zeros, and the bits of NaN.
"""

import functools
import math

import numpy as np
from checks import FLOATS, NAN
from numpy.lib.array_utils import normalize_axis_tuple

from gpured import oracle

SHORT = 32


def __getattr__(name):
    return getattr(np, name)


def canonical(values):
    values = np.array(values)
    if values.dtype in FLOATS:
        with np.errstate(invalid="ignore"):
            values[np.isnan(values)] = NAN
    return values


def sign(a):
    return np.where(a == 0, np.zeros_like(a), np.sign(a))  # ml_dtypes alone keeps the sign of -0.


def _cast(a, dtype):
    return a.astype(dtype) if hasattr(a, "astype") else dtype.type(a)


def minimum(a, b):
    result = np.minimum(a, b)
    if result.dtype not in FLOATS:
        return result
    either_negative = np.signbit(_cast(a, result.dtype)) | np.signbit(_cast(b, result.dtype))
    return np.where(result == 0, np.where(either_negative, -abs(result), abs(result)), result)


def maximum(a, b):
    dtype = np.maximum(a, b).dtype
    return -minimum(-_cast(a, dtype), -_cast(b, dtype)) if dtype in FLOATS else np.maximum(a, b)


def clip(a, low, high):
    return minimum(maximum(a.astype(np.clip(a, low, high).dtype), low), high)


def _terms(a, axis):
    """The reduced axes, flattened and put first."""
    axes = sorted(normalize_axis_tuple(range(a.ndim) if axis is None else axis, a.ndim))
    moved = np.moveaxis(a, axes, range(len(axes)))
    return moved.reshape(math.prod(moved.shape[: len(axes)]), *moved.shape[len(axes) :])


def _in_order(terms):
    return functools.reduce(np.add, terms, terms.dtype.type(0))


def sum(a, axis=None, keepdims=False, where=True):
    exact = oracle.sum(a, axis, keepdims=keepdims, where=where)
    terms = _terms(np.where(where, a, a.dtype.type(0)), axis)
    if not 1 <= len(terms) <= SHORT:
        return exact
    return _in_order(terms.astype(exact.dtype)).reshape(exact.shape)


def mean(a, axis=None, keepdims=False, where=True):
    exact = oracle.mean(a, axis, keepdims=keepdims, where=where)
    if not 1 <= len(_terms(a, axis)) <= SHORT:
        return exact
    working = np.float32 if exact.dtype == np.float16 else exact.dtype
    total = sum(a.astype(working), axis, keepdims, where)
    count = oracle.count(a, axis, keepdims=keepdims, where=where)
    return (total / count.astype(working)).astype(exact.dtype)


min, max = oracle.min, oracle.max


def vecdot(a, b):
    dtype = (np.empty(0, a.dtype) * np.empty(0, b.dtype)).dtype
    a, b = a.astype(dtype), b.astype(dtype)
    return _in_order(_terms(a * b, -1)) if 1 <= a.shape[-1] <= SHORT else oracle.vecdot(a, b)


def matmul(a, b):
    if b.ndim == 1:
        return vecdot(a, b)
    return vecdot(a, b.mT) if a.ndim == 1 else vecdot(a[..., None, :], b.mT[..., None, :, :])


def einsum(subscripts, a, b):
    """For two operands, whose subscripts are letters and have an explicit output."""
    inputs, kept = subscripts.split("->")
    summed = [letter for letter in dict.fromkeys(inputs) if letter not in kept + ","]
    order = [*kept, *summed]

    def laid_out(term, x):
        view = np.einsum(f"{term}->{''.join(letter for letter in order if letter in term)}", x)
        return np.expand_dims(view, [i for i, letter in enumerate(order) if letter not in term])

    a, b = np.broadcast_arrays(*map(laid_out, inputs.split(","), (a, b)))
    shape = (*a.shape[: len(kept)], math.prod(a.shape[len(kept) :]))
    return vecdot(a.reshape(shape), b.reshape(shape)) if summed else a * b
