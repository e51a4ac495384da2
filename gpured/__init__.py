"""Reductions for NumPy users: exact, rounded once, with the same bits on every GPU and CPU.

The functions have NumPy's and SciPy's names and arguments, and read CuPy, PyTorch, JAX and Numba
arrays in place. Importing touches no GPU. They share these keywords:

    where           Booleans. An element where they are false is hidden: it has no effect.
    lengths         Padded rows: each keeps its first `length` elements along the axis.
    offsets         Segments: group g runs from offsets[g] up to offsets[g + 1].
    by, num_groups  A group's label for each position along the axis, or -1 for none.
    out             An array for the result, on the host or a GPU.
    device          "auto", "cpu", "cuda" or "cuda:N".
    lazy            If true, the result is a lazy value, for `evaluate` or a larger formula.

Every example assumes these imports:

>>> import numpy as np
>>> import gpured as gr
>>> gr.sum(np.array([1e16, 1.0, -1e16]))
np.float64(1.0)

PYTEST_DONT_REWRITE: this word stops pytest from warning if gpured was imported before it.
"""

import importlib as _importlib
import typing as _typing

try:
    _importlib.import_module("._core", __name__)
except ModuleNotFoundError as _error:
    if _error.name != f"{__name__}._core":
        raise
    raise ImportError(
        "this gpured is an unbuilt checkout; leave its folder, or run: pip install --editable ."
    ) from None

from . import _config, _core, _cuda, _dispatch, _groups, _types
from . import _lazy as _lazy
from ._config import show_config, use_device
from ._cuda import CudaError, free_memory
from ._device_array import DeviceArray
from ._exponentials import log_softmax, logsumexp, softmax
from ._extrema import argmax, argmin, max, min, nanargmax, nanargmin, nanmax, nanmin
from ._lazy import evaluate, lazy
from ._products import dot, norm, vecdot
from ._statistics import average, mean, nanmean, nanstd, nanvar, std, var
from ._sums import all, any, count, count_nonzero, cumsum, nancumsum, nansum, sum
from ._transfer import to_device
from ._version import __version__

if _typing.TYPE_CHECKING:
    from . import oracle, testing
    from ._accumulator import Accumulator

__all__ = [
    "Accumulator",
    "CudaError",
    "DeviceArray",
    "__version__",
    "all",
    "any",
    "argmax",
    "argmin",
    "average",
    "count",
    "count_nonzero",
    "cumsum",
    "dot",
    "evaluate",
    "free_memory",
    "lazy",
    "log_softmax",
    "logsumexp",
    "max",
    "mean",
    "min",
    "nanargmax",
    "nanargmin",
    "nancumsum",
    "nanmax",
    "nanmean",
    "nanmin",
    "nanstd",
    "nansum",
    "nanvar",
    "norm",
    "oracle",
    "show_config",
    "softmax",
    "std",
    "sum",
    "testing",
    "to_device",
    "use_device",
    "var",
    "vecdot",
]

_core.set_hooks(
    _types.NO_VALUE,
    _dispatch.dispatch,
    _groups.check_indices,
    _cuda.cuda_driver,
    _config.default_device,
    CudaError,
)


def __getattr__(name: str) -> object:
    # These load on first use, which keeps the import short.
    if name in ("oracle", "testing"):
        return _importlib.import_module(f".{name}", __name__)
    if name == "Accumulator":
        return _importlib.import_module("._accumulator", __name__).Accumulator
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
