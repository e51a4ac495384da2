"""Covariances and correlations between variables."""

from __future__ import annotations

import contextlib
from typing import TYPE_CHECKING, Any, SupportsIndex

import numpy as np

from .._adapters.numbers import check_observations, check_pairing, numbers_of
from .._arrays.dtypes import is_float
from .._arrays.inputs import is_dask_backed
from .._arrays.views import is_on_gpu
from .._calls.call import Call
from .._compiler.evaluation import evaluate, keep_on_device
from .._core import DeviceMemoryError, bind_graph, reduce
from .._graph.node import Lazy, lazy
from .._runtime.types import Input, Result
from . import sums
from .complex_covariance import complex_matrix

if TYPE_CHECKING:
    from numpy.typing import DTypeLike

# A matrix is symmetric, so a large one is computed in bands that start at the diagonal.
_BANDS, _BANDED_ELEMENTS = 8, 1 << 22


def _variables(value: Input, name: str, correlates: bool, device: str | None) -> Any:
    held = numbers_of(value, "cov", drops_unit=correlates)
    x, shown = held.values, held.shown()
    if x.ndim > 2:
        raise ValueError(f"{name} has more than 2 dimensions")
    if shown is not True and (is_dask_backed(shown) or not sums.all(shown, device=device)):
        raise ValueError(
            f"{name} has missing values; use a DataFrame's .gr.cov() or .gr.corr(), which take "
            "the complete pairs, or hide whole observations with where="
        )
    if isinstance(x, Lazy) and x._op != "array":  # Every pair would compute it again.
        with contextlib.suppress(DeviceMemoryError):
            return lazy(keep_on_device(x, device))
    return x


def _rows(m: Input, y: Input, rowvar: bool, correlates: bool, device: str | None) -> list[Any]:
    """Arrays with a row for each variable."""
    x = _variables(m, "m", correlates, device)
    parts = [x.reshape(1, x.size) if x.ndim < 2 else x if rowvar else x.T]
    if y is not None:
        y = _variables(y, "y", correlates, device)
        parts.append(
            y.reshape(1, y.size) if y.ndim < 2 else y if rowvar or y.shape[0] == 1 else y.T
        )
        if parts[0].shape[1] != parts[1].shape[1]:
            lengths = " and ".join(str(part.shape[1]) for part in parts)
            raise ValueError(f"the variables must have as many observations, not {lengths}")
    return parts


def _weights(name: str, given: Input, length: int) -> Any:
    if given is None:
        return np.ones(length)
    held = numbers_of(given, name)
    weights = np.asarray(
        evaluate(held.values) if isinstance(held.values, Lazy) else held.values, float
    )
    if held.mask is not None and held.mask.any():
        raise ValueError(f"{name} has missing values; fill them with zeros")
    if name == "fweights" and np.any(weights != np.round(weights)):
        raise TypeError("fweights must be integer")
    if weights.ndim != 1:
        raise RuntimeError(f"cannot handle multidimensional {name}")
    if len(weights) != length:
        raise RuntimeError(f"incompatible numbers of samples and {name}")
    if np.any(weights < 0):
        raise ValueError(f"{name} cannot be negative")
    return weights


def _repays_bands(x: Any, where: Any, by: Any, table: Any = None, **_: Any) -> bool:
    """A GPU finds the symmetry in its own arrays, unless the observations differ in some way."""
    count, length = x.shape
    if count < _BANDS or count**2 * length < _BANDED_ELEMENTS or is_dask_backed(x):
        return False
    arrays = bind_graph([x])[0] if isinstance(x, Lazy) else [x]
    return not (where is True and by is None and table is None and any(map(is_on_gpu, arrays)))


def _shown(where: Input, m: Input, parts: list[Any], rowvar: bool) -> Any:
    """A condition for each element has a row for each variable, as the parts do."""
    if len(getattr(where, "shape", ()) or np.shape(where)) < 2:
        return where
    check_pairing([m, where])
    held = numbers_of(where, "where")
    shown = (held.values if is_dask_backed(held.values) else lazy(held.values)) & held.shown()
    shown = shown if rowvar else shown.T
    if len(parts) > 1 or shown.shape != parts[0].shape or parts[0].dtype.kind == "c":
        raise ValueError(
            "where must have an entry for each observation, or else the shape of a lone real matrix"
        )
    return shown


def _matrix(name: str, parts: list[Any], **fields: Any) -> Any:
    """Any groups come first."""

    def block(a: Any, b: Any, start: int = 0) -> Any:
        where = fields["where"]
        if getattr(where, "ndim", 0) == 2:
            where = where[start : start + a.shape[0], None] & where[None, start:]
        result = reduce(name, a[:, None], y=b[None], axis=-1, **fields | {"where": where})
        return result if fields["by"] is None else result.transpose(2, 0, 1)

    if len(parts) == 1 and _repays_bands(parts[0], **fields):
        x, count = parts[0], parts[0].shape[0]
        step = -(-count // _BANDS)
        starts = range(0, count, step)
        bands = [block(x[start : start + step], x[start:], start) for start in starts]
        result = np.empty((*bands[0].shape[:-2], count, count), bands[0].dtype)
        for start, band in zip(starts, bands, strict=True):
            result[..., start : start + step, start:] = band
            result[..., start:, start : start + step] = band.swapaxes(-1, -2)
        return result
    upper = {
        (i, j): block(a, b) for i, a in enumerate(parts) for j, b in enumerate(parts) if i <= j
    }
    numbers = range(len(parts))
    rows = [
        [upper[i, j] if i <= j else upper[j, i].swapaxes(-1, -2) for j in numbers] for i in numbers
    ]
    return np.concatenate([np.concatenate(row, -1) for row in rows], -2)


def _any_matrix(name: str, parts: list[Any], dtype: Any, **fields: Any) -> Any:
    if dtype is not None and np.dtype(dtype).kind != "c" and not is_float(np.dtype(dtype)):
        raise TypeError(f"dtype must be a floating-point or complex type, not {np.dtype(dtype)}")
    if any(part.dtype.kind == "c" for part in parts):
        return complex_matrix(Call("cov", None, axis=-1, **fields), parts, name != "cov", dtype)
    if dtype is not None and np.dtype(dtype).kind == "c":
        return _matrix(name, parts, dtype=np.finfo(dtype).dtype, **fields).astype(dtype)
    return _matrix(name, parts, dtype=dtype, **fields)


def _squeezed(matrix: Any) -> Any:
    return matrix.reshape(matrix.shape[:-2]) if matrix.shape[-1] == 1 else matrix


def cov(
    m: Input,
    y: Input = None,
    rowvar: bool = True,
    bias: bool = False,
    ddof: int | None = None,
    fweights: Input = None,
    aweights: Input = None,
    *,
    dtype: DTypeLike | None = None,
    where: Input = True,
    by: Input = None,
    num_groups: SupportsIndex | None = None,
    device: str | None = None,
) -> Result:
    """The exact covariance matrix, rounded once. Arguments are as for `numpy.cov`.

    `where` and `by` have an entry for each observation, and the groups come first. `where` may
    instead have the shape of `m`. Each pair of variables then takes the entries that both show.

    Arguments:
        y                More variables, laid out alike.
        bias             If true, divides by the count, and otherwise by one less.
        ddof             What is taken from the count, in place of `bias`.
        dtype            The result's type.

    >>> gr.cov([1e15 + 1, 1e15 + 2, 1e15 + 3], [0.1, 0.1, 0.1])
    array([[1., 0.],
           [0., 0.]])
    """
    if ddof is not None and ddof != int(ddof):
        raise ValueError("ddof must be integer")
    check_observations([m, y], rowvar, [fweights, aweights, where, by])
    parts, table = _rows(m, y, rowvar, False, device), None
    where = _shown(where, m, parts, rowvar)
    if fweights is not None or aweights is not None:
        if by is not None:
            raise TypeError("cov takes weights or by, but not both")
        given = {"fweights": fweights, "aweights": aweights}
        table = np.stack([_weights(*each, parts[0].shape[1]) for each in given.items()], 1)
        if len(table) and not table.all(1).any():
            raise ZeroDivisionError("Weights sum to zero, can't be normalized")
    fields = {"ddof": int(not bias) if ddof is None else ddof, "table": table, "where": where}
    return _squeezed(
        _any_matrix("cov", parts, dtype, by=by, num_groups=num_groups, device=device, **fields)
    )


def corrcoef(
    x: Input,
    y: Input = None,
    rowvar: bool = True,
    *,
    dtype: DTypeLike | None = None,
    where: Input = True,
    by: Input = None,
    num_groups: SupportsIndex | None = None,
    device: str | None = None,
) -> Result:
    """The exact correlation matrix, rounded once. Arguments are as for `numpy.corrcoef` and `cov`.

    A constant variable gives NaN.

    Arguments:
        y                More variables, laid out alike.
        dtype            The result's type.

    >>> gr.corrcoef([1e-300, 2e-300, 3e-300], [6, 4, 2])
    array([[ 1., -1.],
           [-1.,  1.]])
    """
    check_observations([x, y], rowvar, [where, by])
    parts = _rows(x, y, rowvar, True, device)
    where = _shown(where, x, parts, rowvar)
    fields = {"where": where, "by": by, "num_groups": num_groups, "device": device}
    return _squeezed(_any_matrix("corrcoef", parts, dtype, ddof=1, **fields))[()]
