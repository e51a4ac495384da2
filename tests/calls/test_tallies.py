"""Reductions by labels that need no sort: every kind of table, and the groups that they redo."""

import numpy as np
import pytest
from checks import INF, NAN, assert_matches_oracle, assert_same_bits, wide_range

import gpured as gr
from gpured import oracle

pytestmark = pytest.mark.usefixtures("device")

# With these, a few thousand elements count as a large call.
LARGE = {"task_elements": 16}
SCHEDULES = {
    "one table": {},
    "steps": {"piece_length": 512, **LARGE},
    "passes": {"state_bytes": 1200, **LARGE},
    "redone": {"force_fallback": 1, **LARGE},
}


def awkward_groups(dtype, count=40, size=3000):
    """Ordinary groups, beside some that the digits cannot hold or a pair of doubles certify."""
    rng = np.random.default_rng(count)
    x, by = rng.normal(size=size).astype(dtype), rng.integers(-1, count, size)
    big = np.finfo(dtype).max
    x[by == 1] = wide_range(rng, np.sum(by == 1), dtype, binades=100)
    x[by == 2], x[by == 3], x[by == 4] = 0.1, 1e-30, np.finfo(dtype).smallest_subnormal
    x[by == 5] += 1e6
    special = {6: [NAN], 7: [INF], 8: [INF, -INF], 9: [big, 1e20, -big, -1e20], 10: [big, big]}
    for group, values in special.items():
        x, by = np.r_[x, np.array(values, dtype)], np.r_[by, [group] * len(values)]
    return x, by


@pytest.mark.parametrize("settings", SCHEDULES)
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_each_group_keeps_its_own_trouble(dtype, settings, schedule):
    x, by = awkward_groups(dtype)
    schedule(**SCHEDULES[settings])
    for name in ["sum", "std", "mean", "max", "argmin"][: 2 if dtype == np.float32 else 5]:
        assert_matches_oracle(name, x, by=by, num_groups=40)
    assert_matches_oracle("average", x, weights=x[::-1].copy(), by=by, num_groups=40)


def test_products_that_underflow_or_are_not_finite():
    x, by = awkward_groups(np.float64)
    y = np.where(by == 11, 1e-200, np.where(by == 7, 0, x))
    assert_matches_oracle("vecdot", np.where(by == 11, 1e-123, x), y, by=by)


@pytest.mark.parametrize("name", ["sum", "var", "argmax"])
def test_more_groups_than_shared_memory_holds(name, schedule):
    x, by = awkward_groups(np.float64, 5000, 20_000)
    by[::3], by[:5000] = 4999, np.arange(5000)
    schedule(**LARGE)

    assert_matches_oracle(name, x, by=by)


@pytest.mark.parametrize("settings", ["passes", "redone"])
@pytest.mark.parametrize("axis", [0, 1])
def test_slices_have_tables_and_scales_of_their_own(axis, settings, schedule):
    x, by = awkward_groups(np.float64, 12, 600)
    rows = np.stack([x, x[::-1] * 1e-90, np.ones_like(x)], 1 - axis)
    schedule(**SCHEDULES[settings])
    for values in rows, np.stack([rows, -rows], 1 - axis):
        own = values.shape.index(len(x))
        assert_matches_oracle("sum", values, axis=own, by=by)
    assert_matches_oracle("argmax", rows, axis=axis, by=by)


@pytest.mark.parametrize("name", ["sum", "argmax"])
def test_an_odd_number_of_sorted_labels(name, schedule):
    x, by = awkward_groups(np.float64, 5000, 20_001)
    by[:5000] = np.arange(5000)
    order = np.argsort(by)[1 - len(by) % 2 :]
    schedule(**LARGE)
    assert_matches_oracle(name, x[order], by=by[order])


def test_few_results_of_several_slices_reach_a_strided_out():
    rng = np.random.default_rng(0)
    x, by = rng.normal(size=(2, 5000)), rng.integers(0, 3, 5000)
    out = np.zeros((3, 4)).T[::2]
    gr.sum(x, 1, by=by, num_groups=3, out=out)
    assert_same_bits(out, oracle.sum(x, 1, by=by))


def test_the_least_integer_is_an_element():
    least = np.iinfo(np.int64).min
    x, by = np.array([least, least, 4, least]), np.array([0, 2, 2, 0])
    assert_same_bits(gr.max(x, by=by, fill_value=1), np.array([least, 1, 4]))
    assert_same_bits(gr.argmax(x, by=by, fill_value=-1), np.array([0, -1, 2]))
    assert_same_bits(gr.vecdot(x + 3, x + 3, by=by), np.array([18, 0, 58]))
    assert_matches_oracle("mean", np.array([2**60 + 1, 3, -(2**60), 5]), by=[0, 1, 0, 1])


@pytest.mark.parametrize("settings", ["one table", "passes"])
@pytest.mark.parametrize("name", ["sum", "logsumexp"])
def test_a_stray_in_the_last_slice_leaves_out_alone(name, settings, schedule):
    x, by, where = np.ones((4, 5000)), np.arange(5000) % 20, np.ones((4, 5000), bool)
    by[4321], where[:3, 4321] = 20, False
    schedule(**SCHEDULES[settings])
    options = {"axis": 1, "by": by, "num_groups": 20, "where": where}
    for place in np.array, gr.to_device:
        out = place(np.full((4, 20), 7.0))
        with pytest.raises(ValueError, match=r"^by\[4321\] is 20,"):
            getattr(gr, name)(x, out=out, **options)
        assert_same_bits(out, np.full((4, 20), 7.0))
    where[3, 4321] = False
    expected = getattr(gr, name)(x, **{**options, "by": np.where(by == 20, -1, by)})
    assert_same_bits(getattr(gr, name)(x, **options), expected)


def test_a_stray_beside_a_formula_is_named_in_c_order():
    x, by = gr.lazy(np.ones((30, 20), order="F")) * 2, np.zeros((30, 20), np.uint8, order="F")
    by[2, 15] = by[3, 0] = 255
    with pytest.raises(ValueError, match=r"^by\[2, 15\] is 255,"):
        gr.sum(x, by=by, num_groups=255)
    with pytest.raises(ValueError, match=r"^by\[0, 15\] is 255,"):
        gr.sum(np.ones((30, 20)), by=by[2], num_groups=1)


@pytest.mark.parametrize("device", ["sim"], indirect=True)
@pytest.mark.parametrize("name", ["sum", "mean", "std", "max"])
@pytest.mark.parametrize("kind", ["log-normal", "offset", "constant"])
def test_a_small_call_is_a_tally_and_its_settling(kind, name, simulator):
    rng = np.random.default_rng(0)
    z, by = rng.normal(size=4000), rng.integers(0, 40, 4000)
    x = {"log-normal": np.exp(8 * z) * 1e-9 ** (by % 5), "offset": 1e12 + z, "constant": 0.1 * by}
    x = np.r_[NAN, INF, x[kind][2:]]
    launches, resident = simulator.variable("launches"), (gr.to_device(x), gr.to_device(by))
    before = launches.value
    with np.errstate(invalid="ignore"):
        result = getattr(gr, name)(resident[0], by=resident[1], num_groups=40)
        assert launches.value - before == 2
        assert_same_bits(result, getattr(oracle, name)(x, by=by))


def test_most_elements_of_many_groups_may_be_spilt(schedule):
    rng = np.random.default_rng(0)
    z, by = rng.normal(size=20_000), rng.integers(0, 5000, 20_000)
    x = np.exp(20 * z) * rng.choice([-1, 1], len(z))
    big = np.finfo(float).max
    special = [[NAN], [INF, 1e30], [big, big, -big], [1e90, 1e50, 1e20, -1e90, -1e50]]
    for group, values in enumerate(special, 4000):
        x, by = np.r_[x, values], np.r_[by, [group] * len(values)]
    for cached in 1 << 20, 1:  # in one sweep, and in two
        schedule(**LARGE, cached_table_bytes=cached)
        assert_matches_oracle("sum", x, by=by)
    assert_matches_oracle("mean", x, by=np.unique(by, return_inverse=True)[1])


@pytest.mark.parametrize(
    ("name", "dtype", "settings"),
    [
        ("softmax", np.float64, "steps"),
        ("softmax", np.float32, "redone"),
        ("log_softmax", np.float64, "passes"),
    ],
)
def test_a_large_softmax_has_the_bits_of_each_groups_own(name, dtype, settings, schedule):
    x, by = awkward_groups(dtype, 100, 6000)
    by[:4000:2], x[by == 12] = 13, -INF
    where, function = np.arange(len(x)) % 7 != 3, getattr(gr, name)
    expected = np.full_like(x, 0 if name == "softmax" else -INF)
    with np.errstate(all="ignore"):
        for group in range(100):
            own = by == group
            expected[own] = function(x[own], where=where[own], device="cpu")
    schedule(**SCHEDULES[settings])
    with np.errstate(all="ignore"):
        assert_same_bits(function(x, by=by, where=where, num_groups=102), expected)
    with np.errstate(invalid="raise", over="ignore"), pytest.raises(FloatingPointError):
        function(np.where(by == 20, INF, x), by=by, where=where)


@pytest.mark.parametrize("dtype", [np.int32, np.int64])
def test_few_labels_give_the_number_of_groups(dtype):
    x, by = np.arange(1.0, 5.0), np.array([2, 9, -1, 9, 0, 9, 2, 9], dtype)[::2]
    assert_same_bits(gr.sum(x, by=by), np.array([3.0, 0.0, 5.0]))
    assert gr.sum(x, by=np.full(4, -1, dtype)).shape == (0,)
    for stray in -2, 2**31 - 1:
        by[1] = stray
        assert_same_bits(gr.sum(x, by=by, where=x != 2), np.array([3.0, 0.0, 5.0]))
        with pytest.raises(ValueError, match=rf"^by\[1\] is {stray},"):
            gr.sum(x, by=by)


def test_a_lazy_call_by_groups_reads_its_array_when_computed():
    x, groups = np.ones(100), gr.Groups(np.arange(100) % 2)
    sums = gr.sum(x, by=groups, lazy=True)
    x[0] = 2
    assert_same_bits(gr.evaluate(sums), np.array([51.0, 50.0]))


@pytest.mark.parametrize("settings", ["steps", "passes"])
@pytest.mark.parametrize("count", [3, 300, 5000])
def test_a_sum_loses_nothing_at_the_edges_of_its_digits(count, settings, schedule):
    """Each group holds a power of two, or its neighbour, among typical values that cancel."""
    rng = np.random.default_rng(count)
    powers = np.ldexp(1.0, np.arange(-130, 70))
    edges = np.r_[powers, np.nextafter(powers, 0), -np.nextafter(powers, INF), 1.5 * powers]
    typical, labels = rng.normal(size=3000), rng.integers(0, count, 3000)
    x, by = np.r_[typical, edges, -typical], np.r_[labels, np.arange(len(edges)) % count, labels]
    schedule(**SCHEDULES[settings] | {"state_bytes": 100_000})
    assert_matches_oracle("sum", x, by=by, num_groups=count)


# With these, a thousand groups outgrow shared memory, and go into three or more buckets.
BUCKETS = {"shared_bytes": 16_000, "multiprocessors": 3, **LARGE}


@pytest.mark.parametrize("name", ["sum", "mean", "std", "max"])
def test_groups_that_are_used_again_give_the_same_bits(name, schedule):
    x, by = awkward_groups(np.float64, 1000, 6000)
    groups = gr.Groups(np.ma.masked_less(by, 0))
    schedule(**BUCKETS)
    resident = gr.to_device(x)
    with np.errstate(all="ignore"):
        expected = getattr(oracle, name)(x, by=groups.labels)
        for _ in range(3):
            assert_same_bits(getattr(gr, name)(resident, by=groups), expected)


def test_a_formula_by_groups_that_are_used_again(schedule):
    rng = np.random.default_rng(0)
    x, groups = rng.normal(size=(90, 100)), gr.Groups(rng.integers(0, 1000, (100, 90)))
    expected = oracle.sum(x.T * 3, by=groups.labels, where=x.T > -1)
    schedule(**BUCKETS)
    values = gr.to_device(x).T
    for _ in range(3):
        assert_same_bits(gr.sum(values * 3, by=groups, where=values > -1), expected)


@pytest.mark.parametrize("device", ["sim"], indirect=True)
@pytest.mark.parametrize("case", ["even", "sorted", "crowded", "no room"])
def test_a_partition_is_kept_only_if_it_suits_and_fits(case, schedule, simulator):
    rng = np.random.default_rng(0)
    x, keys = rng.normal(size=40_000), rng.integers(0, 1000, 40_000)
    keys = {"sorted": np.sort(keys), "crowded": np.where(x > 0, 5, keys)}.get(case, keys)
    schedule(**BUCKETS)
    resident, groups = gr.to_device(x), gr.Groups(keys)
    expected = oracle.sum(x, by=groups.labels)
    assert_same_bits(gr.sum(resident, by=groups), expected)
    held, launches = simulator.variable("device_bytes"), simulator.variable("launches")
    gr.free_memory()
    before = held.value
    with simulator.changed(memory_limit=before + (200_000 if case == "no room" else 1 << 30)):
        assert_same_bits(gr.sum(resident, by=groups), expected)
    earlier = launches.value
    assert_same_bits(gr.sum(resident, by=groups), expected)
    assert launches.value - earlier == 3  # the tally, its settling, and the copy of the results
    gr.free_memory()
    assert (held.value - before >= 6 * len(x)) == (case in ("even", "sorted"))
    del groups
    gr.free_memory()
    assert held.value < before
