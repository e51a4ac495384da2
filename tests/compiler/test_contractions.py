"""Contractions that need two doubles, or that are symmetric."""

import numpy as np
import pytest
from checks import assert_same_bits, wide_range
from lazy_checks import lazily, on_simulator

import gpured as gr

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")
on_real_gpu = pytest.mark.parametrize("device", ["cuda"], indirect=True)


def variables(length, count, dtype="f8", seed=0):
    """Some are constant, offset, tiny, huge, growing, cancelling or not numbers."""
    rng = np.random.default_rng([length, count, seed])
    x, limits = rng.normal(size=(length, count)).astype(dtype), np.finfo(dtype)
    x[:, :8] *= [0, 0, 1, limits.tiny, limits.tiny**0.5, limits.max**0.5, 1, 1]
    x[:, :3] += [0, 0.1, 1e6]
    x[:, 6] *= np.logspace(-15, 15, length)
    x[:, 7] = wide_range(rng, length, binades=60)
    x[length // 2 :, 7] = -x[: length - length // 2, 7]
    x[9, 8] = np.nan if seed else np.inf
    return x


@pytest.mark.parametrize("splits", [1, 3])
def test_a_covariance_matrix_is_exact(gpu, schedule, splits):
    schedule(multiprocessors=splits)
    x = variables(70, 19)
    for name in "cov", "corrcoef":
        actual = getattr(gr, name)(gr.to_device(x), rowvar=False)
        assert_same_bits(actual, getattr(gr, name)(x, rowvar=False, device="cpu"))


@on_simulator
def test_ordinary_variables_are_certified_by_one_kernel(gpu, schedule, simulator):
    schedule(multiprocessors=1, resident_blocks=1)
    x = np.random.default_rng(0).normal(3, size=(70, 115))
    resident, launches = gr.to_device(x), simulator.variable("launches")
    before = launches.value
    assert_same_bits(gr.cov(resident, rowvar=False), gr.cov(x, rowvar=False, device="cpu"))
    assert launches.value == before + 1


def test_only_the_same_factors_are_mirrored(gpu):
    x = gr.to_device(np.random.default_rng(0).normal(size=(40, 21)).astype("f4"))
    for shift, scale in (0, 2), (1, 2), (0, 3):
        value = (x[:, :20].T * 2) @ (x[:, shift : shift + 20] * scale)
        assert_same_bits(gr.evaluate(value), gr.evaluate(value, device="cpu"))


@on_real_gpu
@pytest.mark.parametrize("dtype", ["f4", "f8"])
@pytest.mark.parametrize("shape", [(20_000, 64, 100), (50, 300, 90), (4096, 9, 130)])
@pytest.mark.parametrize(
    "formula", ["x.T @ y", "y.T @ y", "a @ a.T", "gr.cov(a)", "gr.corrcoef(x, y, rowvar=False)"]
)
def test_many_shapes(gpu, formula, shape, dtype):
    x, y = variables(*shape[:2], dtype), variables(shape[0], shape[2], dtype, 1)
    arrays = {"x": gr.to_device(x), "y": gr.to_device(y), "a": gr.to_device(x.T.copy())}
    actual = gr.evaluate(gr.lazy(lazily(formula, **arrays)))
    with gr.use_device("cpu"):
        expected = gr.evaluate(gr.lazy(lazily(formula, x=x, y=y, a=x.T)))
    assert_same_bits(actual, expected)
