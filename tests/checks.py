"""Assertions and array builders that the tests share."""

import tracemalloc

import ml_dtypes
import numpy as np

import gpured as gr
from gpured import _core, oracle
from gpured._arrays.views import strided_view
from gpured._runtime.settings import overridden

INF = np.inf
NAN = np.nan
bfloat16 = ml_dtypes.bfloat16
FLOATS = [np.float16, bfloat16, np.float32, np.float64]

# The packaged finfo knows NumPy's own floats as well as bfloat16.
finfo = ml_dtypes.finfo


def _loops_at(bits):
    with overridden(vector_bits=bits):
        return _core.describe_cpu()[0]


# A value of the setting for each set of loops that this processor runs.
VECTOR_BITS = sorted({_loops_at(bits): bits for bits in (512, 256, 128)}.values())


def assert_same_bits(actual, expected):
    """Require equal dtype, shape and bits, so the sign of zero and NaN payloads count.

    Tuples are compared item by item. Masked arrays need equal masks; what lies under is ignored.
    """
    __tracebackhide__ = True
    if isinstance(expected, tuple):
        assert isinstance(actual, tuple), f"got {type(actual).__name__}, expected a tuple"
        for got, want in zip(actual, expected, strict=True):
            assert_same_bits(got, want)
        return
    actual, expected = _comparable(actual, expected)
    differs = (_bytes(actual) != _bytes(expected)).any(axis=-1)
    if differs.any():
        raise AssertionError(_describe(differs.reshape(actual.shape), actual, expected))


def assert_within_ulps(actual, expected, ulps, scale=0.0):
    """Require equal dtype and shape, and an error of at most `ulps` of max(|expected|, |scale|).

    Infinities and NaNs must match bit for bit.
    """
    __tracebackhide__ = True
    actual, expected = _comparable(actual, expected)
    with np.errstate(all="ignore"):
        got, want = actual.astype(np.float64), expected.astype(np.float64)
        size = np.maximum(np.abs(want), np.abs(np.asarray(scale).astype(np.float64)))
        error = np.abs(got - want) / ulp(size, expected.dtype)
    finite = np.isfinite(got) & np.isfinite(want)
    assert_same_bits(np.where(finite, 0, actual), np.where(finite, 0, expected))
    too_far = finite & (error > ulps)
    if too_far.any():
        worst = np.max(error, where=finite, initial=0)
        raise AssertionError(
            f"up to {worst:.3g} ulp off, {ulps} allowed; {_describe(too_far, actual, expected)}"
        )


def assert_matches_oracle(name, *args, **kwargs):
    """Require `gr.<name>` to give the oracle's bits, whatever either would warn of."""
    __tracebackhide__ = True
    with np.errstate(all="ignore"):
        actual = getattr(gr, name)(*args, **kwargs)
        assert_same_bits(actual, getattr(oracle, name)(*args, **kwargs))
    return actual


def traced_peak(function, *args, **kwargs):
    """The call's result, and the most bytes that Python and NumPy held for it at once."""
    tracemalloc.start()
    try:
        return function(*args, **kwargs), tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def ulp(size, dtype):
    """The gap between floats of `dtype` just above `size`, as float64."""
    info = finfo(dtype)
    exponent = np.frexp(np.maximum(size, float(info.smallest_normal)))[1]
    return np.ldexp(1.0, exponent - 1 - info.nmant)


def pack(rows, dtype=np.float64, fill=0):
    """Stack lists of any lengths, padded with `fill`, so that one call covers many cases."""
    width = max(map(len, rows))
    return np.array([[*row, *[fill] * (width - len(row))] for row in rows], dtype)


def split_cases(cases, dtype=np.float64, fill=0, result_dtype=None):
    """Turn (values, answer) pairs into packed rows and the array of their answers."""
    rows, answers = zip(*cases, strict=True)
    return pack(rows, dtype, fill), np.array(answers, result_dtype or dtype)


def spread(rows, fill=0, width=20_011):
    """Move each row's elements far apart, in order, so that different threads meet them."""
    wide = np.full((len(rows), width), fill, rows.dtype)
    wide[:, np.linspace(0, width - 1, rows.shape[1]).astype(np.intp)] = rows
    return wide


LAYOUTS = ["short rows", "long rows", "columns"]
# Every layout in the two common dtypes, and the rest in one.
DTYPES_AND_LAYOUTS = [
    (dtype, layout)
    for dtype in FLOATS
    for layout in (LAYOUTS if np.dtype(dtype).itemsize > 2 else LAYOUTS[:1])
]


def arrange(rows, layout, fill=0):
    """The same cases in one of LAYOUTS, with the axis to reduce. `fill` must not affect them."""
    if layout == "short rows":
        return rows, 1
    if layout == "long rows":
        return spread(rows, fill), 1
    return np.ascontiguousarray(spread(rows, fill, width=1031).T), 0


def unaligned(values):
    buffer = np.empty(values.nbytes + 1, np.uint8)
    moved = np.ndarray(values.shape, values.dtype, buffer, offset=int(values.size > 0))
    moved[...] = values
    return moved


def read_only(values):
    copy = values.copy()
    copy.flags.writeable = False
    return copy


def resident_view(view):
    """A view's elements on the default device, with the same strides."""
    whole = view.base if isinstance(view.base, np.ndarray) else view
    offset = view.ctypes.data - whole.ctypes.data
    return strided_view(gr.to_device(whole.ravel("K")), offset, view.shape, view.strides)


def wide_range(rng, shape, dtype=np.float64, binades=None):
    """Finite floats of both signs, their exponents uniform over `binades` (default: all)."""
    info = finfo(dtype)
    low, high = info.minexp - info.nmant, info.maxexp - 1
    if binades is not None:
        low, high = max(low, -binades // 2), min(high, binades // 2)
    magnitudes = np.ldexp(rng.uniform(1, 2, shape), rng.integers(low, high, shape))
    return (magnitudes * rng.choice([-1, 1], shape)).astype(dtype)


def odd_nan(dtype):
    """A quiet NaN with its sign bit and a payload bit set, unlike np.nan."""
    size = np.dtype(dtype).itemsize
    bits = np.array(NAN, dtype).view(f"u{size}")
    return (bits | bits.dtype.type(1 << (8 * size - 1) | 1)).view(dtype)


def _comparable(actual, expected):
    """Both as plain arrays of one shape and dtype, with masked elements zeroed."""
    __tracebackhide__ = True
    got, want = np.asarray(actual), np.asarray(expected)
    assert got.shape == want.shape, f"shape is {got.shape}, expected {want.shape}"
    assert got.dtype == want.dtype, f"dtype is {got.dtype}, expected {want.dtype}"
    masked = np.ma.isMaskedArray(expected)
    assert np.ma.isMaskedArray(actual) == masked, "only one of the two is a masked array"
    if masked:
        hidden = np.ma.getmaskarray(expected)
        np.testing.assert_array_equal(np.ma.getmaskarray(actual), hidden, "the masks differ")
        got, want = got.copy(), want.copy()
        got[hidden] = want[hidden] = 0
    return got, want


def _bytes(array):
    return np.ascontiguousarray(array).reshape(-1).view(np.uint8).reshape(-1, array.itemsize)


def _describe(wrong, actual, expected):
    lines = [f"{np.count_nonzero(wrong)} of {wrong.size} elements differ"]
    for index in map(tuple, np.argwhere(wrong)[:5].tolist()):
        lines.append(f"  at {index}: got {_show(actual, index)}, expected {_show(expected, index)}")
    return "\n".join(lines)


def _show(array, index):
    element = np.asarray(array[index])
    return f"{element.item()!r} (0x{element.tobytes()[::-1].hex()})"
