"""Reductions of lazy values: short and long, nested, masked and grouped, and where results go."""

import numpy as np
import pytest
from checks import INF, NAN, assert_same_bits, assert_within_ulps, wide_range
from lazy_checks import (
    assert_gives,
    assert_like_numpy,
    in_numpy,
    lazily,
    normal,
    on_cpu,
    on_cpu_and_gpu,
)
from random_programs import DTYPES, EXPONENTIALS, EXTREMES, HOLDERS, REDUCTIONS, SCANS, sample

import gpured as gr
from gpured import oracle

rng = np.random.default_rng


def cancelling(length):
    """Its exact sum is length - 2. Added from left to right, it gives 0."""
    return np.array([2.0**60, *[1.0] * (length - 2), -(2.0**60)])


@on_cpu
@pytest.mark.parametrize(
    "formula",
    [
        *("x.sum()", "np.sum(x)", "x.mean() * len(x)", "x @ one", "np.dot(x, one)"),
        *("np.vecdot(one, x)", "np.einsum('i->', x)", "np.einsum('i,i', x, one)"),
    ],
)
def test_numpys_spelling_is_exact_at_every_length(device, formula):
    for length in 3, 32, 33, 64:
        assert_gives(lazily(formula, x=cancelling(length), one=np.ones(length)), length - 2.0)


@on_cpu
def test_gpureds_spelling_is_always_exact(device):
    x = gr.lazy(cancelling(4))
    assert_gives(gr.sum(x, lazy=True), 2.0)
    assert_gives(gr.vecdot(x, np.ones(4), lazy=True), 2.0)
    assert_same_bits(gr.mean(x * 2), 1.0)


@on_cpu
def test_a_short_sum_takes_all_its_axes_and_its_initial_value(device):
    assert_gives(gr.lazy(cancelling(32).reshape(4, 8)).sum((1, 0)), 30.0)
    assert_gives(gr.lazy(cancelling(36).reshape(4, 9)).sum(), 34.0)
    assert_gives(gr.lazy([-0.0, -0.0]).sum(), 0.0)
    assert_gives(gr.lazy([1.0, -(2.0**60)]).sum(initial=2.0**60), 1.0)


@on_cpu
@pytest.mark.parametrize("dtype", DTYPES)
def test_short_and_long_reductions_of_every_dtype(device, dtype):
    x = sample(rng(0), (40, 5), dtype)
    for name in ["sum", "mean", "min", "max", "any", "all"]:
        for axis in (0, 1):
            assert_like_numpy(f"np.{name}(x, {axis})", x=x)
    assert_like_numpy("np.mean(x, 1, keepdims=True, where=x[:, :1] == x)", x=x)
    assert_like_numpy("np.matmul(x, x[0])", x=x)
    assert_like_numpy("np.matmul(x.T, x)", x=x)


@on_cpu
@pytest.mark.parametrize("name", ["var", "std", "argmin", "argmax", "cumsum", "min", "any"])
def test_methods_stay_lazy(device, name):
    x = normal(3, 50)
    assert_gives(getattr(gr.lazy(x) * 3, name)(axis=1), getattr(oracle, name)(x * 3, axis=1))


@on_cpu
@pytest.mark.parametrize("name", [name for name in REDUCTIONS if hasattr(np, name)])
def test_numpys_functions_stay_lazy(device, name):
    x = normal(3, 50)
    lazy, plain = ([v * 3] * (1 + (name == "vecdot")) for v in (gr.lazy(x), x))
    assert_gives(getattr(np, name)(*lazy, axis=1), getattr(oracle, name)(*plain, axis=1))


@on_cpu
@pytest.mark.parametrize("order", [None, 1, 2, INF, -INF, "fro"])
def test_norms(device, order):
    x, axis = normal(3, 50), None if order == "fro" else 1
    assert_gives(np.linalg.norm(gr.lazy(x) - 1, order, axis), oracle.norm(x - 1, order, axis))


PRODUCTS = [
    *("a @ b.mT", "a[0] @ v", "v @ a.mT", "v @ v", "a[:, None] @ b.mT", "np.dot(a, b.mT)"),
    *("np.dot(a, v)", "np.dot(a, 2)", "np.vecdot(a, v)", "np.vecdot(a.T, b.T, axis=0)"),
    *("np.vecdot(a, b, keepdims=True)", "np.einsum('ijk,ilk->lji', a, b)", "np.einsum('ijk', a)"),
    *("np.einsum('kji', a)", "np.einsum('...k,k', a, v)", "np.einsum('i...,i...->...', a, b)"),
    *("np.einsum('ii', a[:, :2, 0])", "np.einsum('iik->ki', a[:, :2])", "np.einsum('ijk->', a)"),
    *("np.einsum('i,j', v, v)", "np.einsum('ijk, k, ijk -> j', a, v, b)"),
    *("np.einsum('ijk,ijk->i', a[:, :1], b)", "np.einsum(',k->k', a[0, 0, 0], v)"),
    *("np.cross(a.mT, b.mT)", "np.cross(a, b[0], axisa=1, axisb=0, axisc=0)"),
    *("np.cross(a, b, axis=1)", "np.cross([1, 2, 3], a.mT)"),
]


@on_cpu
@pytest.mark.parametrize("length", [0, 1, 4, 50])
@pytest.mark.parametrize("formula", PRODUCTS)
@pytest.mark.filterwarnings("ignore:numpy.dot received:DeprecationWarning")  # from NumPy 2.6
def test_products_of_integers_are_numpys_own(device, formula, length):
    a, b = rng(length).integers(-99, 99, (2, 2, 3, length))
    if not length and ", 0]" in formula:
        a = b = np.ones((2, 3, 2), int)
    arrays = {"a": a, "b": b, "v": a[0, 0] + 1}
    assert_gives(lazily(formula, **arrays), eval(formula, {"np": np, **arrays}))


@on_cpu_and_gpu
@pytest.mark.parametrize("length", [3, 200])
def test_products_of_floats(device, length):
    a, b = wide_range(rng(1), (7, length), binades=40), normal(length, 5, dtype=np.float32)
    assert_like_numpy("np.matmul(a + 1, b)", a=a, b=b)
    assert_like_numpy("np.cross(a[:5, :3], b[:3].T)", a=a, b=b)


@on_cpu
def test_a_plain_matrix_on_the_left(device):
    a, b = normal(4, 3), normal(3, 2)
    assert_gives(a @ gr.lazy(b), in_numpy("np.matmul(a, b)", a=a, b=b))


X = normal(6, 70)
KEYWORDS = {
    "none": lambda wrap: {},
    "where": lambda wrap: {"where": wrap(X) > -1},
    "lengths": lambda wrap: {"lengths": wrap(np.arange(6)) * 12 + 5},
    "offsets": lambda wrap: {"offsets": wrap(np.array([1, 5, 35])) * 2},
    "by": lambda wrap: {"by": wrap(np.arange(70)) % 4 - 1, "num_groups": 3},
}
ON_A_GPU = [("sum", "where"), ("argmax", "lengths"), ("var", "offsets"), ("mean", "by")]
ON_A_GPU += [("average", "by"), ("cumsum", "lengths"), ("softmax", "where"), ("logsumexp", "none")]
EVERYWHERE = [(n, k) for n in REDUCTIONS for k in KEYWORDS if not (n in SCANS and k == "by")]


@pytest.mark.parametrize(
    ("device", "name", "keyword"),
    [
        *(("cpu", *case) for case in EVERYWHERE),
        *(("cuda", *case) for case in ON_A_GPU),
        *(("sim", *case) for case in [ON_A_GPU[1], ON_A_GPU[5]]),
    ],
    indirect=["device"],
)
def test_every_reduction_with_lazy_arguments(device, name, keyword):
    def call(library, wrap, **options):
        x = wrap(X) * wrap(X[0]) - 1
        options |= KEYWORDS[keyword](wrap) | ({"fill_value": 0} if name in EXTREMES else {})
        if name in ("average", "logsumexp"):
            options["weights" if name == "average" else "b"] = abs(wrap(X[1]))
        return getattr(library, name)(*[x, x + 1][: 1 + (name == "vecdot")], axis=1, **options)

    expected = call(oracle, np.asarray)
    value = call(gr, gr.lazy, lazy=True)
    assert (value.shape, value.dtype) == (expected.shape, expected.dtype)
    assert_same_bits(call(oracle, gr.lazy), expected)
    assert_same_bits(oracle.evaluate(value), expected)
    if name in EXPONENTIALS:
        close, expected = expected, call(gr, np.asarray, device="cpu")
        assert_within_ulps(expected, close, 8, scale=np.abs(X).max() ** 2 * (name == "logsumexp"))
    assert_same_bits(call(gr, gr.lazy), expected)
    assert_same_bits(gr.evaluate(value), expected)


@on_cpu
def test_lazy_true_defers_a_call_on_plain_arrays(device):
    x, w = normal(50), np.arange(50.0) - 20
    assert_gives(gr.dot(x, w, lazy=True), oracle.dot(x, w))
    assert_gives(gr.sum(x, dtype="f4", initial=2, lazy=True), oracle.sum(x, dtype="f4", initial=2))
    assert_gives(gr.std(x, ddof=1, lazy=True), oracle.std(x, ddof=1))
    assert_gives(gr.sum(x[:3], by=[0, 2, 0], lazy=True), oracle.sum(x[:3], by=[0, 2, 0]))
    for weights in (w, None):
        expected = oracle.average(x, weights=weights, returned=True)
        both = gr.average(x, weights=weights, returned=True, lazy=True)
        assert_same_bits(gr.evaluate(*both), expected)
        assert_same_bits(oracle.evaluate(*both), expected)
    both = gr.logsumexp(x, b=-w, return_sign=True, lazy=True)
    assert_same_bits(gr.evaluate(*both), gr.logsumexp(x, b=-w, return_sign=True))
    assert_same_bits(oracle.evaluate(*both), oracle.logsumexp(x, b=-w, return_sign=True))


@on_cpu
def test_masked_and_complex_arrays_work_directly_under_a_reduction(device):
    x = normal(3, 50)
    masked, waves = np.ma.masked_less(x, [[0], [-1], [9]]), x + 1j * x[::-1]
    assert_gives(gr.mean(masked, 1, lazy=True), oracle.mean(masked, 1))
    assert_gives(gr.sum(waves, 1, lazy=True), oracle.sum(waves, 1))
    assert_gives(gr.norm(waves, axis=1, lazy=True) * 2, oracle.norm(waves, axis=1) * 2)
    assert_same_bits(gr.sum(masked, 1, where=gr.lazy(x) < 1), oracle.sum(masked, 1, where=x < 1))
    assert_same_bits(gr.vecdot(waves, gr.lazy(x) + 1), oracle.vecdot(waves, x + 1))


@on_cpu
def test_reductions_warn_and_raise_when_they_are_computed(device):
    x = gr.lazy(normal(50))
    nothing = gr.mean(x, where=x > 9, lazy=True) + 1
    with np.errstate(invalid="ignore"), pytest.warns(RuntimeWarning, match="Mean of empty slice"):
        assert_same_bits(gr.evaluate(nothing), NAN)
    position = gr.argmax(x, where=x > 9, lazy=True)
    with pytest.raises(ValueError, match=r"visible|empty"):
        gr.evaluate(position)
    with pytest.raises(ValueError, match=r"by\[3\] is 3"):
        gr.sum(x, by=gr.lazy(np.arange(50)) % 5, num_groups=3)


def test_nested_reductions(device):
    plain = normal(40, 90)
    x = gr.lazy(plain)
    centred = plain - oracle.mean(plain, 1, keepdims=True)
    assert_gives(abs(x - x.mean(1, keepdims=True)).max(0), abs(centred).max(0))


@on_cpu_and_gpu
def test_a_reduction_may_give_indexes_labels_and_lengths(device):
    plain = normal(60, 40)
    x, best = gr.lazy(plain), plain.argmax(1)
    assert_gives(x[np.arange(60), x.argmax(1)], plain.max(1))
    by_best = gr.sum(x, 0, by=x.argmax(1), num_groups=40, lazy=True)
    assert_gives(by_best, oracle.sum(plain, 0, by=best, num_groups=40))
    assert_gives(gr.sum(x, 1, lengths=x.argmax(1), lazy=True), oracle.sum(plain, 1, lengths=best))


@on_cpu_and_gpu
def test_several_values_in_one_evaluation(device):
    plain = normal(50, 40) * 2
    x = gr.lazy(normal(50, 40)) * 2
    total = x.sum()
    actual = gr.evaluate(total, (x * x).sum(), x.min(0), x.argmax(1), x[0], total, total + 1)
    exact = oracle.sum(plain)
    squares = oracle.sum(plain * plain)
    expected = exact, squares, plain.min(0), plain.argmax(1), plain[0], exact, exact + 1
    assert_same_bits(actual, expected)


@on_cpu
def test_evaluate_gives_new_arrays_and_scalars(device):
    x = normal(4)
    for evaluate in (gr.evaluate, oracle.evaluate):
        assert type(evaluate(gr.lazy(x)[0])) is np.float64
        for value in (gr.lazy(x), gr.lazy(x)[::2], np.broadcast_to(gr.lazy(x), (2, 4))):
            result = evaluate(value)
            assert type(result) is np.ndarray
            assert result.flags.writeable
            assert not np.shares_memory(result, x)
        assert_same_bits(evaluate(x, gr.to_device(x)), (x, x))


@on_cpu
def test_arrays_are_read_when_a_value_is_computed(device):
    x, i = np.zeros(50), np.zeros(2, int)
    value = gr.lazy(x).sum() + gr.lazy(x)[i]
    assert_gives(value, np.zeros(2))
    x[:], i[1] = np.arange(50), 7
    assert_gives(value, np.array([1225.0, 1232.0]))


@on_cpu_and_gpu
@pytest.mark.parametrize("holder", HOLDERS)
def test_any_array_can_be_a_leaf(device, holder):
    x, i = normal(37, 3), rng(0).integers(-37, 37, 50)
    held_x, held_i = (gr.lazy(HOLDERS[holder](array)) for array in (x, i))
    assert_gives((held_x[held_i] * held_x[0]).sum(0), oracle.sum(x[i] * x[0], 0))


@on_cpu
@pytest.mark.parametrize("shape", [(), (0,), (3, 0), (0, 3), (1,) * 20])
def test_leaves_with_one_element_or_none(device, shape):
    for formula in ["x + 1", "np.sum(x * x)", "np.stack([x, -x], -1)", "np.roll(x, 1)"]:
        assert_like_numpy(formula, x=normal(*shape))


@on_cpu_and_gpu
def test_device_arrays_are_lazy_and_hold_snapshots(device):
    x = normal(50, 3)
    resident = gr.to_device(x)
    kept = gr.to_device(resident * gr.lazy(x)[::-1])
    expected, x[:] = x * x[::-1], 0
    assert isinstance(kept, gr.DeviceArray)
    assert kept.device.startswith(device)
    assert_same_bits(np.asarray(kept), expected)
    assert_same_bits(np.asarray(gr.to_device(kept.sum(0))), oracle.sum(expected, 0))
    assert_gives(1 - np.abs(kept[3]), 1 - np.abs(expected[3]))
    assert_same_bits(gr.evaluate(kept + 1, device="cpu"), expected + 1)


@on_cpu_and_gpu
def test_out_may_overlap_a_leaf(device):
    x = normal(3000)
    expected = oracle.cumsum(x[::-1] * 2)
    for out in (x.copy(), gr.to_device(x)):
        assert gr.cumsum(gr.lazy(out)[::-1] * 2, out=out) is out
        assert_same_bits(np.asarray(out), expected)
