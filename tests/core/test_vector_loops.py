"""The short cuts of csrc/cpu/folds.c, which only long rows and tall columns reach."""

import numpy as np
import pytest
from checks import INF, NAN, VECTOR_BITS, assert_matches_oracle, odd_nan

import gpured as gr

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")

LENGTH = 3 * 1024 + 300


@pytest.fixture(autouse=True, params=VECTOR_BITS)
def loops(request, schedule):
    schedule(vector_bits=request.param)
    with gr.use_device("cpu"):
        yield


def cancelling(rng, exponent, binades):
    """Values below 2**exponent that cancel but for the last, so that any lost bit shows."""
    scales = exponent - rng.integers(0, binades + 1, LENGTH // 2)
    half = np.ldexp(rng.uniform(0.5, 1, LENGTH // 2), scales)
    values = rng.permutation(np.r_[half, -half])
    return np.r_[values, half.min()]


def check_sums(row, **options):
    assert_matches_oracle("sum", row, **options)
    assert_matches_oracle("mean", row, **options)
    columns = {name: mask[:1700].reshape(-1, 17) for name, mask in options.items()}
    assert_matches_oracle("sum", row[:1700].reshape(-1, 17), axis=0, **columns)


@pytest.mark.parametrize("exponent", [-1060, -1022, -980, -900, -899, 0, 1014, 1015, 1016, 1024])
def test_float64_sums_at_every_scale(exponent):
    rng = np.random.default_rng(exponent + 2000)
    for binades in 0, 34, 35, 36, 60:  # The two bases hold 35 beyond a double's own bits.
        check_sums(cancelling(rng, exponent, binades))
    largest = np.ldexp(1 - 2.0**-53, exponent)
    check_sums(np.full(LENGTH, largest))
    check_sums(np.full(LENGTH, -largest))


@pytest.mark.parametrize("late", [0.0, -0.0, 5e-324, 2.0**-200, 1e308, INF, -INF, NAN])
@pytest.mark.parametrize("rest", [0.0, -0.0, 1.0])
def test_a_float64_sum_with_one_odd_element(rest, late):
    for place in 1690, 3071:
        row = np.full(LENGTH, rest)
        row[1::2] *= -1 if rest else 1
        row[place - 1 : place + 1] = rest * 0, late
        check_sums(row)
        check_sums(row, where=np.arange(LENGTH) != place)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("name", ["max", "min", "argmax", "argmin", "nanmax", "nanargmin"])
def test_an_extreme_that_is_challenged_late(name, dtype):
    tiny, largest = np.finfo(dtype).smallest_subnormal, np.finfo(dtype).max
    # For a maximum: all the rest, the best in every lane, and the challenger.
    cases = [
        (-1, -0.0, 0.0),
        (-1, 0.0, -0.0),
        (-1, 0.0, tiny),
        (-1, -tiny, -0.0),
        (0, tiny, 2 * tiny),
        (0, 1, 1),
        (0, 1, np.nextafter(dtype(1), dtype(2))),
        (0, largest, INF),
        (-INF, -INF, -largest),
        (0, 1, NAN),
        (0, INF, odd_nan(dtype)),
        (0, NAN, INF),
        (0, NAN, NAN),
    ]
    for rest, best, challenger in cases:
        rows = np.full((3, LENGTH), rest, dtype)
        rows[:, 16:32] = best
        rows[range(3), [1024, 3071, LENGTH - 1]] = challenger
        assert_matches_oracle(name, -rows if "min" in name else rows, axis=1)
