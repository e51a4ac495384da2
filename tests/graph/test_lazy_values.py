"""Asking for a lazy value's elements computes them, from what its arrays held at the right time."""

import operator

import numpy as np
import pytest
from checks import assert_same_bits, traced_peak
from lazy_checks import by_default, on_cpu
from placements import ByDLPack

import gpured as gr

VALUES = np.array([[1.5, 2.25], [4.0, -3.0]])


@on_cpu
@pytest.mark.parametrize(
    "ask",
    [
        lambda x: round(x.sum(), 1),
        lambda x: "ab"[x.argmax() - 1],
        lambda x: list(range(x.argmin())),
        lambda x: (x * 2).item(2),
        lambda x: (x * 2).item(0, 1),
        lambda x: VALUES[x > 2].tolist(),
        lambda x: np.array([x[0], x[1] * 2]).tolist(),
        lambda x: (np.ma.masked_less(VALUES, 0) * x).tolist(),
        lambda x: gr.sum(VALUES, initial=x.max()),
    ],
)
def test_a_value_serves_where_an_array_would(device, ask):
    assert ask(gr.lazy(VALUES)) == ask(gr.to_device(VALUES)) == ask(VALUES)


@on_cpu
def test_pairs_are_not_stored_by_accident(device):
    x = gr.lazy(np.ones(100_000))
    pairs = x[:, None] - x
    for ask, error in (np.asarray, "gpured.evaluate"), (float, "one number"), (bool, "one number"):
        with pytest.raises((TypeError, ValueError), match=error):
            ask(pairs)
    with pytest.raises(TypeError, match="index"):
        operator.index(x.sum())
    with pytest.raises(TypeError, match="mask"):
        np.asarray(gr.cumsum(np.ma.masked_less(VALUES, 0), lazy=True))


@by_default
@pytest.mark.parametrize(
    "build",
    [
        lambda d, b: np.stack([d, b]),
        lambda d, b: d * np.broadcast_to(b[0], (3, 2, 2)),
        lambda d, b: d - b.T[::-1],
        lambda d, b: np.clip(d, b, 9),
        lambda d, b: np.einsum("ij,jk,kl", b, b, d),
        lambda d, b: np.sum(d, 0, where=np.ones(2, bool)) * b[0, 0, ...],
        lambda d, b: np.average(d, weights=b),
    ],
)
def test_a_formula_on_a_device_array_keeps_its_other_operands(device, build):
    buffer = np.array([[1.0, 8.0], [2.0, 0.5]])
    expected, formula = build(VALUES, buffer), build(gr.to_device(VALUES), buffer)
    buffer[:] = 100
    np.testing.assert_allclose(np.asarray(formula), expected, rtol=1e-15)


@by_default
def test_indexes_and_other_libraries_arrays_are_kept_too(device):
    resident, indexes, foreign = gr.to_device(VALUES), np.array([1, 0]), ByDLPack(VALUES)
    formula = resident[indexes] + foreign
    indexes[:] = 0
    gr.sum(np.zeros((1, 2, 2)), axis=0, out=foreign._array)
    assert_same_bits(np.asarray(formula), VALUES[::-1] + VALUES)
    gr.sum(np.ones((1, 2, 2)), axis=0, out=resident)
    assert_same_bits(np.asarray(formula), 1 + VALUES)


@on_cpu
def test_lazy_makes_a_whole_formula_refer(device):
    buffer, doubled = np.zeros(2), gr.to_device(VALUES) * 2
    formulas = gr.lazy(doubled) + buffer, gr.sum(buffer, lazy=True) + doubled, doubled + buffer
    buffer[:] = 1
    for formula, added in zip(formulas, [1, 2, 0], strict=True):
        assert_same_bits(np.asarray(formula), VALUES * 2 + added)


@on_cpu
def test_a_snapshot_takes_no_more_memory_than_it_must(device, tmp_path):
    values = np.ones(1 << 17)
    np.save(tmp_path / "ones.npy", values)
    mapped = np.load(tmp_path / "ones.npy", mmap_mode="r")
    one = gr.to_device(1.0)
    windows = np.lib.stride_tricks.sliding_window_view(values, 1000)[:, ::-1]
    for build, most in (
        (lambda: one * mapped[1:], 0.1),
        (lambda: one * windows, 1.1),
        (lambda: gr.dot(gr.to_device(1.0) * gr.lazy(values), values), 0.1),
    ):
        assert traced_peak(build)[1] < most * values.nbytes
    assert gr.sum(one * windows[:50]) == 50_000


@on_cpu
def test_options_are_fixed_when_a_lazy_call_is_made(device):
    option = np.array(1)
    calls = (
        gr.sum(VALUES, (option,), initial=option, lazy=True),
        gr.var(VALUES, ddof=option, lazy=True),
    )
    option -= 1
    assert_same_bits(gr.evaluate(*calls), (VALUES.sum(1) + 1, gr.var(VALUES, ddof=1)))
