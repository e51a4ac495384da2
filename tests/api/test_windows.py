"""Moving windows."""

import dask.array as da
import numpy as np
import pytest
from checks import INF, NAN, assert_matches_oracle, assert_same_bits, unaligned, wide_range
from lazy_checks import on_cpu, on_cpu_and_gpu

import gpured as gr
from gpured import oracle

NAMES = [f"move_{name}" for name in ("sum", "mean", "var", "std", "min", "max", "median")]
names = pytest.mark.parametrize("name", NAMES)


def awkward_rows(dtype, length=150):
    """Spikes, gaps, infinities, offsets, ties, constants, and every magnitude."""
    rng = np.random.default_rng(0)
    x = rng.normal(size=(9, length))
    x[1, ::37], x[1, 50:70] = 1e17, 0
    x[2][rng.random(length) < 0.4] = NAN
    x[3, [5, 9, 60]] = INF, -INF, INF
    x[4] += 1e6
    x[5] = np.round(x[5]) / 10
    x[6] = np.sort(x[6])
    x[7] = wide_range(rng, length, dtype)
    x[8] *= np.finfo(dtype).tiny
    return x.astype(dtype)


@on_cpu_and_gpu
@names
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(("window", "min_count"), [(1, None), (2, 1), (6, 3), (33, None), (150, 1)])
def test_each_window_has_the_bits_of_its_own_reduction(device, name, dtype, window, min_count):
    length = 150 if window < 150 or name != "move_median" else 40
    x = awkward_rows(dtype)[:, :length]
    assert_matches_oracle(name, x, min(window, length), min_count)


@on_cpu_and_gpu
@pytest.mark.parametrize("ddof", [1, 0.3, -1])
def test_variances_take_any_ddof(device, ddof):
    for name in "move_var", "move_std":
        assert_matches_oracle(name, awkward_rows(np.float64), 3, 1, ddof=ddof)


@on_cpu_and_gpu
@names
def test_every_dtype_and_layout(device, name):
    x = np.random.default_rng(0).integers(0, 90, (2, 20, 3))
    for values in (
        x + 2**62,
        x.astype("u1"),
        x > 40,
        x.astype("f2"),
        x.astype(">f8"),
        unaligned(x / 7),
    ):
        assert_matches_oracle(name, values[:, ::-1], 4, 2, axis=1)
    assert_matches_oracle(name, x + 2**62, 4, 2, axis=1, where=x % 3 > 0)
    assert_matches_oracle(name, np.ma.masked_less(x / 7, 3), 2, 1)


@pytest.mark.parametrize("name", ["move_std", "move_max", "move_median"])
def test_runs_and_parts_overlap_by_a_window(device, schedule, name):
    schedule(task_elements=16, window_bytes=4000, state_bytes=4000)
    x = awkward_rows(np.float32, 500)[1:3]
    assert_matches_oracle(name, x, 7, 2, where=x < 1)
    assert_matches_oracle(name, x.T.copy(), 20, 2, axis=0, where=x.T < 1)


@on_cpu_and_gpu
def test_the_exact_state_agrees_with_the_certificate(device, schedule):
    schedule(force_fallback=1)
    for name in NAMES[:4]:
        assert_matches_oracle(name, awkward_rows(np.float64), 20, 2)


def assert_some_windows_are_exact(name, x, window, axis=1):
    """The oracle is too slow for every wide window, so the CPU stands in for it at the rest."""
    move = getattr(gr, name)
    moved = move(x, window, 2, axis)
    lines, results = np.moveaxis(x, axis, 1), np.moveaxis(moved, axis, 1)
    for end in range(x.shape[axis], 20, -x.shape[axis] // 5):
        with np.errstate(all="ignore"):
            expected = getattr(oracle, "nan" + name[5:])(lines[:, max(end - window, 0) : end], 1)
        assert_same_bits(results[:, end - 1], expected)
    assert_same_bits(moved, move(x, window, 2, axis, device="cpu"))


@pytest.mark.parametrize("name", ["move_std", "move_max", "move_median"])
def test_wide_windows_are_not_filled_step_by_step(device, schedule, name):
    schedule(window_leaf=16)
    x = awkward_rows(np.float32, 600)
    assert_some_windows_are_exact(name, x, 277)
    schedule(window_bytes=20_000)  # in parts, and with larger leaves
    assert_some_windows_are_exact(name, x[2:5].T.copy(), 288, axis=0)


@on_cpu_and_gpu
@names
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("window", [16, 128, 1001])
def test_long_lines(device, name, dtype, window):
    x = awkward_rows(dtype, 1500)
    x[1, 50:70], x[2, ::3] = 3, 1
    assert_some_windows_are_exact(name, x, window)
    assert_some_windows_are_exact(name, x[:3].T.copy(), window, axis=0)


@pytest.mark.parametrize("window", [4, 2500])
def test_means_of_a_long_line_with_ties_and_mishaps(device, window):
    x = np.random.default_rng(0).normal(size=(1, 6000)).astype(np.float32)
    x[0, [100, 700, 701, 1500, 3000]] = INF, 1e30, 1e-30, NAN, 1e-12
    assert_some_windows_are_exact("move_mean", x, window)


@on_cpu
def test_out_may_be_the_input(device):
    x = np.arange(6.0)
    assert gr.move_sum(x, 2, 1, out=x).tolist() == [0, 1, 3, 5, 7, 9]


@on_cpu
@pytest.mark.parametrize("window", [1, 4, 30])
def test_dask_blocks_borrow_only_their_overlap(device, window):
    x = awkward_rows(np.float64, 70)
    result = gr.move_mean(da.from_array(x, (5, (9, 0, 1, 30, 30))), window, 1, where=x < 1)
    assert result.numblocks[1] > 1
    assert_same_bits(result.compute(scheduler="sync"), oracle.move_mean(x, window, 1, where=x < 1))


@on_cpu
@pytest.mark.parametrize(
    ("window", "min_count"), [(0, None), (4, None), (2, 0), (2, 3), (10**30, 1)]
)
def test_bad_windows_are_refused(device, window, min_count):
    with pytest.raises(ValueError, match=r"window|min_count"):
        gr.move_mean(np.ones(3), window, min_count)
