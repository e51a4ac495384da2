"""Building graphs: what is refused, how large they may be, and how they print."""

import pickle

import numpy as np
import pytest
from checks import assert_same_bits
from lazy_checks import assert_gives, lazily, normal, on_cpu

import gpured as gr
from gpured import oracle

ARRAYS = {"x": normal(4, 3), "n": np.arange(3)}


@pytest.mark.parametrize(
    ("formula", "fix"),
    [
        ("np.sort(x)", "numpy.sort; use gpured.top_k.*evaluate"),
        ("np.kron(x[0], x[1])", "kron; use numpy.einsum"),
        ("np.linalg.svd(x)", "numpy.linalg.svd; call gpured.evaluate"),
        ("np.i0(x)", "i0.*evaluate"),
        ("np.nextafter(x, 1)", "nextafter; use numpy.finfo"),
        ("np.fmax.reduce(x)", r"fmax.reduce; use numpy.nanmax"),
        ("np.hypot.accumulate(x)", "hypot.accumulate.*reductions"),
        ("np.add(x, 1, out=np.empty((4, 3)))", "out.*evaluate"),
        ("np.add(x, 1, where=x > 0)", "numpy.where"),
        ("np.where(x > 0)", "evaluate"),
        ("x[x > 0]", "where="),
        ("x[np.ones(4, bool)]", "where="),
        ("x * 1j < 0", "z.real"),
        ("np.tanh(x * 1j)", "z.real"),
        ("np.clip(x * 1j, 0, 1)", "z.real"),
        ("(x * 1j).max()", "z.real"),
        ("x + np.ma.masked_less(np.ones(3), 0)", "mask.*where="),
        ("gr.lazy(np.ma.masked_less(np.ones(3), 0))", "mask.*where="),
        ("gr.norm(np.ma.masked_equal([1j, 0], 0), lazy=True) + 1", "mask.*where="),
        ("x.astype(np.longdouble)", "float64"),
        ("gr.lazy(['a'])", "astype"),
        ("gr.sum(x, where=x)", "boolean"),
        ("gr.sum(x, 0, out=np.empty(3), lazy=True)", "out"),
        ("gr.sum(x, 1, lengths=x[:, 0], lazy=True)", "integers"),
    ],
)
def test_what_cannot_be_lazy_is_refused_with_its_fix(formula, fix):
    with pytest.raises(TypeError, match=fix):
        lazily(formula, **ARRAYS)


@pytest.mark.parametrize(
    ("formula", "cause"),
    [
        ("x + x.T", r"\(4, 3\).*\(3, 4\)"),
        ("x @ x", "3 and 4"),
        ("x.reshape(5, -1)", "size 12"),
        ("x.sum(2)", "axis 2"),
        ("x[:0].max()", "zero-size"),
        ("np.stack([x, n])", "same shape"),
        ("np.broadcast_to(x, (3, 3))", r"\(4, 3\)"),
        ("np.einsum('ij,i', x, n)", "'i'"),
        ("np.einsum('ij->k', x)", "'k'"),
        ("np.cross(x.T, x.T)", "length 3"),
        ("n ** -1", "negative"),
        ("gr.sum(x, 1, by=n % 2, lazy=True)", "num_groups"),
    ],
)
def test_bad_shapes_are_refused_at_once(formula, cause):
    with pytest.raises(ValueError, match=cause):
        lazily(formula, **ARRAYS)


def test_a_lazy_value_cannot_be_assigned_to():
    with pytest.raises(TypeError):
        gr.lazy(np.zeros(3))[0] = 1


def chain(x, steps):
    """Three nodes a step, each of which needs the one before."""
    total = x
    for step in range(steps):
        total = total * (1 - step % 7 / 16) + x
    return total


@on_cpu
def test_a_deep_graph_of_ten_thousand_nodes(device):
    x = normal(100)
    value = chain(gr.lazy(x), 3400)
    assert_gives(value, chain(x, 3400))
    assert len(repr(value)) < 300


@on_cpu
def test_a_wide_graph_of_ten_thousand_nodes(device):
    x = normal(3400, 10)
    assert_gives(sum(row * row for row in gr.lazy(x)), sum(row * row for row in x))


@on_cpu
def test_a_graph_of_many_arrays(device):
    rows = [normal(50, seed=seed) for seed in range(300)]
    assert_gives(sum(map(gr.lazy, rows)).sum(), oracle.sum(sum(rows)))


@on_cpu
def test_a_deep_chain_of_reductions(device):
    x = np.arange(40)
    value = gr.lazy(x)
    for _ in range(1100):
        value = (value + x).max()
    assert_same_bits(gr.evaluate(value), np.int64(39 * 1101))


@on_cpu
def test_shared_terms_count_once(device):
    plain = normal(10)
    value = gr.lazy(plain)
    for _ in range(200):
        value, plain = (value + value) / 2.5, (plain + plain) / 2.5
    assert_gives(value, plain)


@on_cpu
def test_a_stencil_applied_many_times_stays_small(device):
    def smoothed(x):
        for _ in range(30):
            x = (x[1:] + x[:-1]) / 2
        return x

    assert_gives(smoothed(gr.lazy(normal(100))), smoothed(normal(100)))


def test_a_graph_past_the_limit_is_refused_while_it_is_built():
    with pytest.raises(ValueError, match=r"50,000 nodes.*to_device"):
        chain(gr.lazy(normal(3)), 20_000)


def test_repr_shows_the_formula_without_computing_it():
    x = gr.lazy(np.broadcast_to(np.float32(1), (10**6, 10**6)))
    text = repr(np.exp(x[[10**7]] * 2.5 + x).sum(1))
    for part in ["(1000000,)", "float32", "sum(exp(", "* 2.5", "+"]:
        assert part in text


def test_the_oracles_functions_can_be_pickled():
    assert pickle.loads(pickle.dumps(oracle.sum)) is oracle.sum


@on_cpu
def test_a_remembered_plan_fits_the_shapes_of_its_temporaries(device):
    def long_chain(a):
        for _ in range(150):
            a = np.minimum(a + a, a)
        return a

    y = np.ones((3, 4))
    for rows in 1, 3:  # The two shapes have the same strides.
        x = np.arange(rows * 4.0).reshape(rows, 4)
        got = gr.evaluate(long_chain(gr.lazy(x)) + long_chain(gr.lazy(y)))
        np.testing.assert_array_equal(got, long_chain(x) + long_chain(y))


@on_cpu
@pytest.mark.parametrize("dtype", [float, complex])
def test_to_device_keeps_no_masked_result(device, dtype):
    masked = np.ma.MaskedArray(np.ones((2, 2), dtype), [[1, 0], [1, 0]])
    with pytest.raises(TypeError, match="lose the mask"):
        gr.to_device(gr.sum(masked, axis=0, lazy=True))


@on_cpu
@pytest.mark.parametrize(
    "formula",
    [
        *("x.T", "x[..., ::-1]", "x.T + x", "x.max(axis=())", "x.sum(axis=())", "x.mean(-1)"),
        *("x.sum(0, keepdims=True)", "x.mean(-1, where=x > 3)", "x @ x.mT", "x.mT @ x[0, 0]"),
    ],
)
def test_a_formula_may_have_64_dimensions(device, formula):
    x = np.array([3.0, 4.0]).reshape((1,) * 63 + (2,))
    assert_same_bits(gr.evaluate(lazily(formula, x=x)), eval(formula, {"x": x}))


@pytest.mark.parametrize("axis", [(0,), [0], True, np.True_, 0.0, None])
def test_vecdot_refuses_the_axes_that_numpy_refuses(axis):
    for x in ARRAYS["x"], gr.lazy(ARRAYS["x"]):
        with pytest.raises(TypeError):
            np.vecdot(x, x, axis=axis)
