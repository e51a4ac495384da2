"""What to write in place of a function that formulas lack."""

from __future__ import annotations

EVALUATE = "call gpured.evaluate first, and use NumPy on the result"

_INSTEAD = {
    "sort argsort partition argpartition": "gpured.top_k, or numpy.quantile",
    "nonzero argwhere flatnonzero compress extract": "where=mask in the reduction",
    "unique unique_counts unique_values": "gpured.count(x, by=labels)",
    "dstack insert block": "numpy.concatenate or numpy.stack",
    "hsplit vsplit delete unstack": "numpy.split, or slices, as in x[:k] and x[k:]",
    "rot90": "numpy.flip and numpy.transpose",
    "atleast_3d resize": "numpy.reshape, or None as an index",
    "ravel_multi_index": "row * width + column",
    "vector_norm matrix_norm": "numpy.linalg.norm",
    "cumulative_sum": "numpy.cumsum",
    "cumulative_prod": "numpy.cumprod",
    "kron matvec vecmat": "numpy.einsum",
    "diag diagflat": "numpy.diagonal, or numpy.where(i[:, None] == i, x, 0)",
    "ediff1d": "numpy.diff",
    "linspace arange": "start + step * gpured.arange(n)",
    "choose piecewise putmask place put copyto": "numpy.where or numpy.select",
    "isin": "(x[..., None] == values).any(-1)",
    "array_equal": "(a == b).all()",
    "apply_along_axis": "a formula of whole arrays, reduced with axis=",
    "copy": "the value itself, which never changes, or gpured.to_device(x)",
    "sort_complex lexsort": "gpured.top_k of a real key",
    "fft rfft ifft irfft": "(x * numpy.exp(-1j * frequencies[:, None] * times)).sum(-1)",
    "histogramdd": "gpured.count(x, by=labels), with labels from numpy.digitize",
    "det inv solve": "numpy.cross and numpy.vecdot, for 3 x 3 matrices",
    "gcd lcm bitwise_count": "the operators %, >> and &",
    "nextafter spacing": "numpy.finfo(dtype).eps * abs(x)",
    "isreal iscomplex": "z.imag == 0",
    "softplus": "numpy.logaddexp(0, x)",
    "modf fix": "numpy.trunc",
    "ldexp frexp": "numpy.exp2 and numpy.log2",
    "logaddexp2": "numpy.logaddexp(a * log(2), b * log(2)) / log(2)",
    "gamma": "numpy.exp(scipy.special.gammaln(x))",
    "loggamma beta betaln binom poch": "scipy.special.gammaln",
    "erfinv erfcinv": "scipy.special.ndtri: erfinv(x) is ndtri((1 + x) / 2) / sqrt(2)",
    "log_ndtr erfcx": "scipy.special.ndtr or scipy.special.erfc",
    "entr rel_entr kl_div": "scipy.special.xlogy",
    "exp10": "10.0 ** x",
    "add.reduceat": "gpured.sum(x, offsets=offsets)",
    "add.at": "gpured.sum(terms, by=labels)",
    "fmax.reduce fmin.reduce": "numpy.nanmax or numpy.nanmin",
    "maximum.accumulate minimum.accumulate": "gpured.move_max or move_min, with min_count=1",
    "logaddexp.reduce": "gpured.logsumexp",
    ".at": "one of gpured's reductions, with by=labels",
    ".reduce .reduceat .accumulate": "one of gpured's reductions",
}


def unsupported(name: str, prefix: str = "", *, is_elementwise: bool = False) -> TypeError:
    """The error for a function's name, or for a ufunc's and its method's."""
    known = {each: text for names, text in _INSTEAD.items() for each in names.split()}
    instead = known.get(name) or known.get("." + name.partition(".")[2])
    instead = instead or ("numpy.interp in a table of its values" if is_elementwise else None)
    fix = f"use {instead}, or {EVALUATE}" if instead else EVALUATE
    return TypeError(f"lazy values and device arrays do not support {prefix}{name}; {fix}")
