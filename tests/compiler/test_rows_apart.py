"""Short reductions that get a pass of their own keep their bits, and their silence."""

import numpy as np
import pytest
from checks import INF, NAN, assert_same_bits, wide_range
from lazy_checks import normal, on_cpu_and_gpu

import gpured as gr
from gpured import _core, oracle
from gpured._compiler import hoisting, short_rows

APART = "pass of their own"


@pytest.fixture(autouse=True)
def all_are_large(monkeypatch):
    monkeypatch.setattr(short_rows, "_FEWEST_TERMS", 1)
    monkeypatch.setattr(hoisting, "_DEAREST", 1 << 34)
    _core.forget_executables()
    yield
    _core.forget_executables()


def awkward(width, dtype):
    x = wide_range(np.random.default_rng(width), (50, width), dtype)
    x[0], x[1], x[2, 3], x[3, :2], x[4, ::2] = np.finfo(dtype).max, -0.0, NAN, (INF, -INF), 0
    return x


def explained(formula, x):
    """The report, after a check of the result."""
    __tracebackhide__ = True
    value = eval(formula, {"np": np, "x": gr.to_device(x), "w": gr.to_device(x[-1])})
    with np.errstate(all="ignore"):
        expected = oracle.evaluate(value)
    with np.errstate(all="raise"):
        assert_same_bits(gr.evaluate(value), expected)
    return str(gr.explain(value))


@pytest.mark.parametrize(
    ("formula", "width", "dtype"),
    [
        ("x.sum(1)", 16, "f4"),
        ("x @ w + 1", 32, "f4"),
        ("(x * 2).mean(1)", 20, "f8"),
        ("x - x.min(1, keepdims=True)", 32, "f2"),
        ("(x > 0).sum(1)", 16, "f8"),
        ("(x > 0).any(1)", 16, "f4"),
        ("(x > 0) @ (w > 0)", 16, "f4"),
        ("x.sum(1, where=x > 0)", 16, "f4"),
    ],
)
def test_clashing_rows_are_reduced_apart(gpu, formula, width, dtype):
    assert APART in explained(formula, awkward(width, dtype))


@on_cpu_and_gpu
@pytest.mark.parametrize(
    ("formula", "width"),
    [("x.sum(1)", 21), ("x[:16].sum(0)", 16), ("x @ x.T", 16), ("x.sum(1, initial=1)", 16)],
)
def test_other_rows_stay_in_the_formula(device, formula, width):
    assert APART not in explained(formula, awkward(width, "f4"))


def test_a_hidden_bad_index_still_does_not_raise(gpu):
    x, index = normal(50, 16), np.arange(50)[:, None].repeat(16, 1)
    index[7] = 99
    totals = (gr.to_device(x) * gr.to_device(x[:, 0])[index]).sum(1)
    shown = np.arange(50) != 7
    assert_same_bits(gr.sum(totals, where=shown), oracle.sum(totals, where=shown))


@on_cpu_and_gpu
def test_a_total_that_its_row_shares_is_computed_once(device):
    assert "in common" in explained("x - x.mean(1, keepdims=True)", awkward(10, "f4"))
