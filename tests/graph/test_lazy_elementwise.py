"""Operators and ufuncs on lazy values: NumPy's dtypes and NumPy's bits."""

import itertools

import numpy as np
import pytest
from checks import FLOATS, INF, NAN, assert_same_bits, assert_within_ulps, finfo, odd_nan
from lazy_checks import (
    assert_gives,
    assert_like_numpy,
    in_numpy,
    lazily,
    normal,
    on_cpu,
    on_cpu_and_gpu,
)
from numpy_model import SHORT
from random_programs import BINARY, DTYPES, OPERATORS, UNARY, sample

import gpured as gr
from gpured import oracle

FORMULAS = [
    *(f"x {operator} y" for operator in OPERATORS),
    *(f"np.{name}(x, y)" for name in BINARY),
    *(f"np.{name}(x)" for name in UNARY),
    *("-x", "+x", "~x", "abs(x)", "divmod(x, y)[0]", "divmod(x, y)[1]", "np.where(x, x, y)"),
]
TRANSCENDENTALS = ["exp", "expm1", "log", "log1p", "sin", "cos", "tanh"]


def edges(dtype):
    if dtype == np.bool_:
        return np.array([False, True])
    if dtype in FLOATS:
        info = finfo(dtype)
        sizes = [0, 0.1, 0.5, 1, 1.5, 2.5, 3, 7.3, 1000, INF, info.max, info.smallest_subnormal]
        sizes = np.array([*sizes, info.smallest_normal], dtype)
        return np.concatenate([sizes, -sizes, np.array([NAN], dtype)])
    limits, bits = np.iinfo(dtype), 8 * np.dtype(dtype).itemsize
    values = [0, 1, 2, 7, bits - 1, bits, 100, limits.max - 1, limits.max, -1, -3, limits.min]
    return np.array([value for value in values if value >= limits.min], dtype)


def accepted(formulas, **arrays):
    """The formulas that NumPy accepts for these arrays. gpured must refuse the others."""
    for formula in formulas:
        try:
            in_numpy(formula, **arrays)
        except (TypeError, OverflowError) as error:
            with pytest.raises(TypeError if isinstance(error, TypeError) else OverflowError):
                lazily(formula, **arrays)
        else:
            yield formula


def check_in_few_kernels(formulas, **arrays):
    by_dtype = {}
    for formula in accepted(formulas, **arrays):
        dtype = in_numpy(formula, **arrays).dtype
        by_dtype.setdefault(arrays["x"].dtype if dtype.kind == "b" else dtype, []).append(formula)
    shape = np.broadcast_shapes(*(array.shape for array in arrays.values()))
    for group in by_dtype.values():
        for start in range(0, len(group), SHORT):  # A longer stack takes a kernel for each part.
            parts = ", ".join(f"np.broadcast_to({f}, {shape})" for f in group[start:][:SHORT])
            assert_like_numpy(f"np.stack([{parts}], -1)", **arrays)


@on_cpu
@pytest.mark.parametrize("first", DTYPES)
def test_every_operation_on_every_pair_of_dtypes(device, first):
    for second in DTYPES:
        arrays = {"x": edges(first)[:, None], "y": edges(second)}
        formulas = [formula for formula in FORMULAS if "y" in formula or first is second]
        for formula in accepted(formulas, **arrays):
            assert_like_numpy(formula, **arrays)


@pytest.mark.parametrize(
    ("device", "dtype"),
    [*(("cuda", dtype) for dtype in DTYPES), ("sim", np.float32)],
    indirect=["device"],
)
def test_every_operation_in_a_kernel(device, dtype):
    check_in_few_kernels(FORMULAS, x=edges(dtype)[:, None], y=edges(dtype))


@on_cpu
@pytest.mark.parametrize("dtype", DTYPES)
def test_scalars_on_either_side(device, dtype):
    scalars = ["3", "(-1)", "300", "(2**63)", "(2**70)", "0.1", "1e300", "True"]
    scalars += ["np.float32(0.1)", "np.float64(0.1)", "np.int8(3)", "np.uint64(3)", "np.array(3)"]
    formulas = [
        f"{a} {operator} {b}"
        for scalar, operator in itertools.product(scalars, ["-", "/", "//", "<", "==", "&"])
        for a, b in [("x", scalar), (scalar, "x")]
        if dtype != np.bool_ or "2**" not in scalar  # NumPy's releases disagree on these.
    ]
    with np.errstate(over="ignore"):
        for formula in accepted(formulas, x=edges(dtype)):
            assert_like_numpy(formula, x=edges(dtype))


@on_cpu
def test_plain_arrays_on_either_side(device):
    x, y = normal(4, 1), normal(3, dtype=np.float32)
    assert_gives(gr.lazy(x) - y, x - y)
    assert_gives(y - gr.lazy(x), y - x)
    assert_gives(y.tolist() / gr.lazy(x), y.tolist() / x)
    assert_gives(y < gr.lazy(x), y < x)


@on_cpu
def test_augmented_assignment_rebinds_the_name(device):
    x = normal(5)
    first = total = gr.lazy(x)
    total += 1
    total *= first
    assert_gives(total, (x + 1) * x)
    assert_gives(first, normal(5))


@on_cpu
@pytest.mark.parametrize("source", DTYPES)
def test_casts(device, source):
    for target in DTYPES:
        x = edges(source)
        if source in FLOATS and np.dtype(target).kind in "iu":  # Out of range is unspecified.
            with np.errstate(invalid="ignore"):
                x = x[(x > (-100 if np.dtype(target).kind == "i" else -1)) & (x < 100)]
        with np.errstate(all="ignore"):
            expected = in_numpy("y", y=x.astype(target))
        assert_gives(gr.lazy(x).astype(target), expected)


@on_cpu_and_gpu
def test_narrowing_casts_round_once(device):
    x = np.array([1 + 2.0**-11 + 2.0**-40, 1 + 2.0**-11, 65519.99, 65520, 2.0**-25 + 2.0**-60])
    assert_like_numpy("x.astype(np.float16)", x=x)
    assert_like_numpy("x.astype(np.float32)", x=np.array([2**60 + 2**36 + 1, -(2**63)]))


@on_cpu_and_gpu
@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64])
def test_each_step_is_rounded_in_the_written_order(device, dtype):
    x, y, z = (normal(2000, dtype=dtype, seed=seed) for seed in range(3))
    formulas = ["x * y + z", "x * y - z * x", "(x + y) + z", "x + (y + z)", "x / 3", "x * 0.1 * 10"]
    check_in_few_kernels([*formulas, "x / y / z", "x + y - x"], x=x, y=y, z=z)


@on_cpu_and_gpu
def test_simple_powers_are_exact(device):
    x = np.concatenate([edges(np.float64), normal(500)])
    check_in_few_kernels(["x ** 2", "x ** 0.5", "x ** -1", "np.reciprocal(x)"], x=x)
    n = sample(np.random.default_rng(0), 300, np.int32, awkward=True)
    check_in_few_kernels(["x ** 0", "x ** 2", "x ** 5", "3 ** (x & 63)"], x=n)


@on_cpu
def test_an_integer_to_a_negative_power_raises_only_if_it_is_visible(device):
    n = gr.lazy([3, -1, 4])
    assert_gives(gr.sum(2**n, where=n >= 0, lazy=True), np.int64(24))
    for evaluate in (gr.evaluate, oracle.evaluate):
        with pytest.raises(ValueError, match="negative integer powers"):
            evaluate(2**n)


@on_cpu
@pytest.mark.parametrize(
    "formula",
    [
        "np.where(x > 0, x, 0)",
        "np.where(x > 0, 1, 0.5)",
        "np.where(n, x, n)",
        "np.where(x[:, None] > 0, x, -1.0)",
        "np.where(True, n, 2)",
        "np.clip(x, -0.5, 0.5)",
        "np.clip(x, 0.5, -0.5)",
        "np.clip(n, -1.5, 2)",
        "np.clip(x, -n, n)",
        "x.clip(None, 0.25)",
        "x.clip(min=0.25)",
        "np.astype(n, np.float32)",
    ],
)
def test_where_and_clip(device, formula):
    x, n = np.append(normal(20), NAN).astype(np.float32), np.arange(-10, 11, dtype=np.int16)
    assert_like_numpy(formula, x=x, n=n)


@on_cpu_and_gpu
def test_the_zeros_are_ordered_and_nan_is_numpys(device):
    x, y = gr.lazy([0.0, -0.0, odd_nan(np.float64), 1]), gr.lazy([-0.0, 0.0, 1, -NAN])
    expected = [[-0.0, -0.0, NAN, NAN], [0.0, 0.0, NAN, NAN], [-0.0, 0.0, NAN, -1]]
    assert_gives(np.stack([np.minimum(x, y), np.maximum(x, y), -x]), np.array(expected))


@on_cpu
def test_formulas_give_no_warnings(device):
    x = gr.lazy([0.0, -1.0, 1e308])
    with np.errstate(all="raise"):
        assert_gives(np.sqrt(x) / x * (x * 10), np.array([NAN, NAN, INF]))
        assert_gives(gr.lazy([1, -(2**63)]) // [0, -1], np.array([0, -(2**63)]))


@pytest.mark.parametrize(
    ("device", "dtype"),
    [
        *itertools.product(["cpu", "cuda"], [np.float16, np.float32, np.float64]),
        ("sim", np.float64),
    ],
    indirect=["device"],
)
def test_transcendentals_are_close_to_numpys_and_the_same_on_every_device(device, dtype):
    x = np.concatenate([edges(dtype), normal(300, dtype=dtype), 30 * normal(100, dtype=dtype)])
    y = np.random.default_rng(1).permutation(x)
    parts = [*(f"np.{name}(x)" for name in TRANSCENDENTALS), "np.logaddexp(-abs(x), -2 - abs(y))"]
    formula = f"np.stack([{', '.join(parts)}, x ** y, 2 ** x, x ** 3, abs(x) ** -1.5], -1)"
    value = lazily(formula, x=x, y=y)
    actual = gr.evaluate(value)
    assert_same_bits(actual, gr.evaluate(value, device="cpu"))
    with np.errstate(over="ignore"):
        expected = in_numpy(formula, x=x.astype(float), y=y.astype(float)).astype(dtype)
    # NumPy's logaddexp loses accuracy where it cancels.
    scale = np.arange(actual.shape[-1]) == len(TRANSCENDENTALS)
    assert_within_ulps(actual, expected, 2, scale)
    assert_same_bits(oracle.evaluate(value), in_numpy(formula, x=x, y=y))


@on_cpu
@pytest.mark.parametrize("dtype", DTYPES)
def test_transcendentals_have_numpys_dtypes(device, dtype):
    x = np.array([1, 1], dtype)
    for formula in [*(f"np.{name}(x)" for name in TRANSCENDENTALS), "np.logaddexp(x, x)"]:
        assert_within_ulps(gr.evaluate(lazily(formula, x=x)), in_numpy(formula, x=x), 2)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("device", ["cpu"], indirect=True)
def test_numbers_beside_floats_round_as_in_numpy(device, dtype):
    """The extension builds these nodes itself, when the number needs no rounding."""
    x = np.array([[1.0, -3.0], [0.1, 7e-3]], dtype)
    numbers = [0, -0.0, 3, 2**24, 2**24 + 1, -(2**53) - 1, 2**70, 0.5, 0.1, 1e-40, 2.0**-149, True]
    numbers += [np.inf, np.float32(0.1), np.float64(0.1), np.int8(3), x[0], x[:, :1]]
    for number in numbers:
        for ufunc in np.add, np.subtract, np.multiply:
            assert_same_bits(gr.evaluate(ufunc(gr.lazy(x), number)), ufunc(x, number))
            assert_same_bits(gr.evaluate(ufunc(number, gr.lazy(x))), ufunc(number, x))


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_a_rare_argument_does_not_change_its_neighbours(device, dtype):
    """Batches of usual arguments take a path of their own through exp and log."""
    usual = np.random.default_rng(0).uniform(0.01, 80, 3000).astype(dtype)
    mixed = usual.copy()
    mixed[::5] = np.resize([0, -1e4, np.inf, np.nan, 1e4], 600)
    for ufunc in np.exp, np.log:
        expected = gr.evaluate(ufunc(gr.lazy(usual)), device="cpu")
        assert_same_bits(gr.evaluate(ufunc(gr.lazy(usual))), expected)
        with np.errstate(all="ignore"):
            rare = ufunc(mixed[::5])
        actual = gr.evaluate(ufunc(gr.lazy(mixed)))
        np.testing.assert_array_max_ulp(actual[::5], np.where(np.isnan(rare), np.nan, rare), 1)
        actual[::5] = expected[::5]
        assert_same_bits(actual, expected)


@pytest.mark.parametrize("device", ["cpu"], indirect=True)
@pytest.mark.parametrize(
    "formula", ["x ** 2", "x ** 3", "x ** 2.0", "x ** np.int64(2)", "np.power(x, 2)", "2 ** x"]
)
@pytest.mark.skipif(np.lib.NumpyVersion(np.__version__) < "2.3.0", reason="NumPy's rule changed")
def test_a_power_of_booleans_has_numpys_dtype(device, formula):
    assert_like_numpy(formula, x=np.array([True, False]))
