"""The calls that NumPy users make most, each with every way that a peer has to do the same."""

import importlib
from collections.abc import Callable, Iterator
from functools import cache, partial
from typing import Any

import numpy as np

import gpured as gr

from .failures import survived
from .timing import Call

# A name, gpured's call, and each peer's.
Contest = tuple[str, Call, dict[str, Call]]

_LIBRARIES = {
    "numpy": "NumPy",
    "numpy.linalg": "NumPy",
    "scipy.special": "SciPy",
    "bottleneck": "Bottleneck",
    "pandas": "pandas",
}


@cache
def _library(name: str) -> Any:
    with survived(name, is_fault=False):
        return importlib.import_module(name)
    return None


def _alike(function: str, what: str, *arguments: Any, **options: Any) -> Contest:
    """Against each library's function of the same name."""
    peers: dict[str, Call] = {
        title: partial(theirs, *arguments, **options)
        for name, title in _LIBRARIES.items()
        if (theirs := getattr(_library(name), function, None))
    }
    return f"{function} {what}", partial(getattr(gr, function), *arguments, **options), peers


def _versus_numpy(name: str, ours: Call, theirs: Call) -> Contest:
    return name, ours, {"NumPy": theirs}


def _whole_arrays(rng: np.random.Generator, x: Any, y: Any) -> Iterator[Contest]:
    integers = rng.integers(-100, 100, x.size)
    arrays = {name: x.astype(name) for name in ("float16", "float32")}
    arrays |= {name: integers.astype(name) for name in ("int8", "uint8", "int32", "int64")}
    arrays |= {"float64": x, "complex128": x.view(complex), "bool": x > 0}
    arrays |= {"all false": np.zeros(x.size, bool), "with NaN": np.where(y > 1.3, np.nan, x)}
    arrays |= {"every other": x[::2], "reversed": arrays["float32"][::-1]}
    for function, kinds in {
        "sum": "float64,float32,float16,int64,int32,int8,uint8,bool,complex128,every other",
        "mean": "uint8,int32,int64,complex128",
        "var": "float64,float32,uint8",
        "std": "int32",
        "max": "float64,float16,uint8,reversed",
        "min": "int32",
        "ptp": "uint8,float64",
        "argmax": "float32,int8,bool",
        "count_nonzero": "bool,int32",
        "any": "bool,all false",
        "all": "bool,float64",
        "norm": "float64",
        "cumsum": "float64,int32",
        "logsumexp": "float64",
        **dict.fromkeys(("nansum", "nanmean", "nanstd", "nanmax"), "with NaN"),
    }.items():
        yield from (_alike(function, kind, arrays[kind]) for kind in kinds.split(","))
    yield _alike("dot", "float64", x, y)
    for kind in "float32", "int32", "complex128":
        yield _alike("dot", f"{kind}, with itself", arrays[kind], arrays[kind])
    yield _alike("vecdot", "complex128, with itself", arrays["complex128"], arrays["complex128"])
    for order in 1, np.inf:
        yield _alike("norm", f"complex128, order {order}", arrays["complex128"], order)
    yield _alike("average", "weighted", x, weights=np.abs(y))
    yield _alike("sum", "where", x, where=arrays["bool"])
    masked = np.ma.array(x, mask=y > 1.3)
    yield _versus_numpy("mean masked", partial(gr.mean, masked), masked.mean)


def _rows_of(values: Any, length: int) -> Any:
    return values[: values.size // length * length].reshape(-1, length)


def _axes(rng: np.random.Generator, x: Any) -> Iterator[Contest]:
    narrow, side = x.astype(np.float32), int(x.size**0.5)
    for function, values, length in [
        *((function, x, 4) for function in ("sum", "var", "max")),
        *((function, narrow, 16) for function in ("mean", "softmax")),
        ("argmax", x, 16),
        ("norm", x, 3),
        ("any", x > 1, 8),
    ]:
        what = f"{values.dtype} rows of {length}"
        yield _alike(function, what, _rows_of(values, length), axis=1)
    points, square = _rows_of(x, 3), _rows_of(x, side)
    image = rng.integers(0, 256, (side // 2, side // 2, 3), np.uint8)
    yield _alike("vecdot", "rows of 3", points, points)
    yield from (_alike(function, "3 columns", points, axis=0) for function in ("sum", "std"))
    yield _alike("mean", "of an image's channels", image, axis=(0, 1))
    yield _alike("sum", "over an image's channels", image, axis=2)
    yield _alike("sum", "float32 columns", _rows_of(narrow, side), axis=0)
    yield _alike("sum", "bool columns", square > 0, axis=0)
    frames = rng.integers(0, 256, (4, side // 2, side // 2), np.uint8)
    yield from (_alike(function, "of 4 frames", frames, axis=0) for function in ("max", "sum"))
    yield _alike("sum", "transposed rows", square.T, axis=1)
    yield from (_alike(function, "columns", square, axis=0) for function in ("max", "cumsum"))
    yield _alike("sum", "of 5 columns of many", square[:, :5])


def _with_pandas(function: str, x: Any, labels: Any, **options: Any) -> Any:
    return getattr(_library("pandas").Series(x, copy=False).groupby(labels), function)(**options)


def _peaks(x: Any, labels: Any, groups: int) -> Any:
    peaks = np.full(groups, -np.inf)
    np.maximum.at(peaks, labels, x)
    return peaks


def _groups(rng: np.random.Generator, x: Any) -> Iterator[Contest]:
    rows = _rows_of(x, 16)
    lengths = rng.integers(1, 17, len(rows))
    yield (
        "sum with lengths",
        partial(gr.sum, rows, axis=1, lengths=lengths),
        {
            "NumPy": lambda: rows.sum(1, where=np.arange(16) < lengths[:, None]),
            "NumPy, zeroed": lambda: np.where(np.arange(16) < lengths[:, None], rows, 0).sum(1),
        },
    )
    sizes = rng.integers(1, 8, x.size // 5)
    offsets = np.r_[0, sizes.cumsum()]
    ragged, starts = x[: offsets[-1]], offsets[:-1]
    for function, theirs in {
        "sum": lambda: np.add.reduceat(ragged, starts),
        "max": lambda: np.maximum.reduceat(ragged, starts),
        "mean": lambda: np.add.reduceat(ragged, starts) / sizes,
    }.items():
        ours = partial(getattr(gr, function), ragged, offsets=offsets)
        yield _versus_numpy(f"{function} of short segments", ours, theirs)
    for what, groups in ("10", 10), ("many", x.size // 4):
        labels = rng.integers(0, groups, x.size)
        ours = partial(gr.sum, x, by=labels)
        yield _versus_numpy(f"sum by {what} labels", ours, partial(np.bincount, labels, x))
    labels = rng.permutation(x.size) % 1000
    ours = partial(gr.count, labels, by=labels)
    yield _versus_numpy("count by labels", ours, partial(np.bincount, labels))
    peers: dict[str, Call] = {"NumPy": partial(_peaks, x, labels, 1000)}
    if _library("pandas"):
        peers["pandas"] = partial(_with_pandas, "max", x, labels)
        spreads = partial(_with_pandas, "var", x, labels, ddof=0)
        yield "var by labels", partial(gr.var, x, by=labels), {"pandas": spreads}
    yield "max by labels", partial(gr.max, x, by=labels), peers


def _formulas(x: Any, y: Any) -> Iterator[Contest]:
    narrow, points = x.astype(np.float32), _rows_of(x, 3)
    near, centres = points[: x.size // 200, None], points[-50:]
    formulas: dict[str, Callable[[Any, Any], Any]] = {
        "squared distance": lambda xp, lazy: xp.sum((lazy(x) - y) ** 2),
        "mean of a bell": lambda xp, lazy: xp.mean(np.exp(-(lazy(narrow) ** 2))),
        "count of two tests": lambda xp, lazy: xp.count_nonzero((lazy(x) > 0) & (lazy(y) < 1)),
        "nearest centre": lambda xp, lazy: xp.argmin(((lazy(near) - centres) ** 2).sum(-1), axis=1),
        "scaled sum of 1,000": lambda xp, lazy: xp.sum(lazy(x[:1000]) * 2),
    }
    for name, formula in formulas.items():
        ours, theirs = partial(formula, gr, gr.lazy), partial(formula, np, np.asarray)
        yield _versus_numpy(f"formula: {name}", ours, theirs)
    yield _versus_numpy("formula: map", lambda: gr.evaluate(gr.lazy(x) * 2 + y), lambda: x * 2 + y)


def _small_calls(rng: np.random.Generator, x: Any) -> Iterator[Contest]:
    few, labels = x[:1000], rng.integers(0, 10, 1000)
    yield _alike("sum", "of 16", x[:16])
    yield from (_alike(function, "of 1,000", few) for function in ("std", "nanmean"))
    yield _alike("mean", "of 8 by 8", x[:64].reshape(8, 8), axis=0)
    ours = partial(gr.sum, few, by=labels)
    yield _versus_numpy("sum of 1,000 by labels", ours, partial(np.bincount, labels, few))


def contests(elements: int) -> Iterator[Contest]:
    rng = np.random.default_rng(0)
    x, y = rng.standard_normal((2, elements))
    yield from _whole_arrays(rng, x, y)
    yield from _axes(rng, x)
    yield from _groups(rng, x)
    yield from _formulas(x, y)
    yield from _small_calls(rng, x)


def small_chunks(chunks: int) -> Contest:
    """An Accumulator with 100 groups for each chunk of 1,000 elements, so the work is linear."""
    rng = np.random.default_rng(0)
    x, labels = rng.standard_normal((chunks, 1000)), rng.integers(0, 100 * chunks, (chunks, 1000))

    def accumulate() -> Any:
        total = gr.Accumulator("sum", num_groups=100 * chunks)
        for values, by in zip(x, labels, strict=True):
            total.add(values, by=by)
        return total.result()

    theirs = partial(np.bincount, labels.ravel(), x.ravel(), 100 * chunks)
    return _versus_numpy(f"Accumulator, {chunks} chunks", accumulate, theirs)
