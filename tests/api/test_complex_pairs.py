"""Sums, means and norms of resident complex arrays, which take both parts in one pass."""

import numpy as np
import pytest
from checks import assert_same_bits, resident_view, wide_range

import gpured as gr
from gpured import oracle


def numbers(dtype=np.complex64):
    parts = wide_range(np.random.default_rng(0), (5, 3, 14), np.finfo(dtype).dtype, binades=40)
    return parts.view(dtype).copy()


def by_parts(name, z, **options):
    real, imaginary = (getattr(oracle, name)(part, **options) for part in (z.real, z.imag))
    return np.stack([real, imaginary], -1).view(z.dtype)[..., 0][()]


@pytest.mark.parametrize("name", ["sum", "mean"])
@pytest.mark.parametrize("axis", [None, -1, (0, 1)])
@pytest.mark.parametrize("keepdims", [False, True])
def test_each_part_is_exact(gpu, name, axis, keepdims):
    z, shown = numbers(np.complex128)[::-1], np.ones((5, 3, 7), bool)
    shown[0, 0, 0] = False
    options = {"axis": axis, "keepdims": keepdims}
    expected = by_parts(name, z, where=shown, **options)
    for where in shown, shown.tolist():  # A list takes the call through Python.
        actual = getattr(gr, name)(resident_view(z), where=where, **options)
        assert type(actual) is type(expected)
        assert_same_bits(actual, expected)


def test_resident_numbers_and_results(gpu):
    z = numbers()
    resident, expected = resident_view(z), by_parts("sum", z, axis=1)
    for out in gr.to_device(np.zeros_like(expected)), np.zeros_like(expected):
        assert gr.sum(resident, axis=1, out=out) is out
        assert_same_bits(np.asarray(out), expected)
    assert_same_bits(gr.sum(resident, axis=1, device="cpu"), expected)
    assert_same_bits(gr.norm(resident), oracle.norm(z.view(np.float32)))
    with pytest.raises(ValueError, match=r"shape \(5,\), but the result has shape \(5, 7\)"):
        gr.sum(resident, axis=1, out=gr.to_device(np.zeros(5, np.complex64)))


def test_a_result_may_overwrite_its_numbers(gpu):
    z = numbers()[0]
    resident = gr.to_device(z)
    gr.sum(resident, axis=(), out=resident)
    assert_same_bits(np.asarray(resident), z)
