"""Prints a digest of what each function gives for the same inputs, to compare machines by.

The inputs are made by exact steps alone, so they too are the same everywhere.
"""

import hashlib
import itertools
import warnings

import numpy as np
from checks import FLOATS, INF, NAN
from scipy import special

import gpured as gr
from gpured._calls.traits import TRAITS
from gpured._compiler.assembler import OPCODES
from gpured._compiler.ufuncs import UFUNCS

SHAPE = 18, 300
DTYPES = [np.bool_, np.int8, np.uint8, np.int32, np.int64, np.uint64, *FLOATS, np.complex128]
EDGES = [0.0, -0.0, INF, -INF, NAN, -NAN, 1, -1, 0.5, 1e-7, 1e-40, 5e-324, 1e19, -1e30, 1e308]
# What follows the array.
ARGUMENTS = {"quantile": [0.3], "nanquantile": [0.3], "top_k": [4]}
ARGUMENTS |= {row.function: [5, 2] for row in TRAITS.values() if row.is_window}


def floats(rng, awkward):
    values = np.ldexp(rng.integers(-(2**53), 2**53, SHAPE), rng.integers(-58, -48, SHAPE))
    if awkward:
        values[:6] = np.ldexp(values[:6], rng.integers(-1000, 1000, values[:6].shape))
        values[3:9, :225] = np.repeat(EDGES, 15) if rng.integers(2) else np.tile(EDGES, 15)
        values[9, :225], values[10, :225] = np.repeat(EDGES, 15), np.tile(EDGES, 15)
    return values


def sample(rng, dtype, awkward):
    kind = np.dtype(dtype).kind
    if kind in "iu" and awkward:
        return rng.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, SHAPE, dtype, endpoint=True)
    if kind in "biu":
        return rng.integers(0, 9, SHAPE).astype(dtype)
    if kind == "c":
        return np.stack([floats(rng, awkward), floats(rng, awkward)], -1).view(dtype)[..., 0]
    return floats(rng, awkward).astype(dtype)


def reductions(x, y, labels):
    for name in sorted({row.function for row in TRAITS.values() if row.function}):
        rows = [row for row in TRAITS.values() if row.function == name]
        arguments = [y] if all(row.needs_y for row in rows) else ARGUMENTS.get(name, [])
        ways = {"whole": {}, "columns": {"axis": 0}, "rows": {"axis": 1}}
        ways["groups"] = {"axis": 1, "by": labels}
        if any(row.y_is_weights for row in rows):
            ways["weighted"] = {"axis": 1, "weights": labels + 0.5}
        for way, options in ways.items():
            yield f"{name} {way}", getattr(gr, name), [x, *arguments], options
    yield "dot", gr.dot, [x[0], y[0]], {}
    weighted = {"weights": labels, "method": "inverted_cdf"}
    yield "weighted quantile", gr.quantile, [x, 0.3, 1], weighted
    yield "cov", gr.cov, [x], {}
    yield "corrcoef", gr.corrcoef, [x], {}
    yield "weighted logsumexp", gr.logsumexp, [x], {"axis": 1, "b": y}
    for name in "sum", "var", "logsumexp", "argmax":
        yield f"stored {name}", stored, [name, x], {}


def stored(name, x):
    total = gr.Accumulator(name, axis=1)
    total.add(x)
    return np.frombuffer(total.__getstate__(), np.uint8)


def formulas(x, y):
    scipys = {each for name in OPCODES if isinstance(each := vars(special).get(name), np.ufunc)}
    for ufunc in sorted(UFUNCS | scipys, key=lambda each: (each.__name__, each in UFUNCS)):
        yield ufunc.__name__, formula, [ufunc, *[x, y.T.reshape(SHAPE)][: ufunc.nin]], {}
    for dtype in DTYPES:
        yield f"to {np.dtype(dtype)}", formula, [lambda a, to=dtype: a.astype(to), x], {}
    yield "a * b + a", formula, [lambda a, b: a * b + a, x, y], {}
    yield "totals", formula, [lambda a: a.reshape(-1, 6).sum(1) * 2, x], {}


def formula(function, *arrays):
    return gr.evaluate(function(*map(gr.lazy, arrays)))


def digest(function, arguments, options):
    try:
        results = function(*arguments, **options)
    except (TypeError, ValueError) as refusal:
        return type(refusal).__name__
    parts = results if isinstance(results, tuple) else [results]
    return hashlib.sha256(b"".join(np.asarray(part).tobytes() for part in parts)).hexdigest()[:16]


def main():
    rng = np.random.default_rng(0)
    for dtype, awkward in itertools.product(DTYPES, [False, True]):
        x, y = sample(rng, dtype, awkward), sample(rng, dtype, awkward)
        labels = rng.integers(0, 7, SHAPE[1])
        for name, *call in itertools.chain(reductions(x, y, labels), formulas(x, y)):
            print(np.dtype(dtype), "awkward" if awkward else "modest", name, digest(*call))


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    with gr.use_device("cpu"):
        main()
