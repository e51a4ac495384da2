"""Reductions for NumPy users: exact, rounded once, with the same bits on every GPU and CPU.

The functions have NumPy's and SciPy's names and arguments, and read CuPy, PyTorch, JAX and Numba
arrays in place. `lengths`, `offsets` and `by` reduce groups, `lazy` starts a formula that runs
inside a reduction, and `testing` checks a kernel of your own. Importing touches no GPU.

Every example assumes these imports:

>>> import numpy as np
>>> import gpured as gr
>>> gr.sum(np.array([1e16, 1.0, -1e16]))
np.float64(1.0)

PYTEST_DONT_REWRITE: this word stops pytest from warning if gpured was imported before it.
"""

import importlib as _importlib
import types as _types
import typing as _typing

try:
    _importlib.import_module("._core", __name__)
except ModuleNotFoundError as _error:
    if _error.name != f"{__name__}._core":
        raise
    raise ImportError(
        "this gpured is an unbuilt checkout; leave its folder, or run: pip install --editable ."
    ) from None

from ._api.arguments import describe_arguments as _describe_arguments
from ._api.exponentials import log_softmax, logsumexp, softmax
from ._api.extrema import argmax, argmin, max, min, nanargmax, nanargmin, nanmax, nanmin
from ._api.products import dot, norm, vecdot
from ._api.statistics import average, mean, nanmean, nanstd, nanvar, std, var
from ._api.sums import all, any, count, count_nonzero, cumsum, nancumsum, nansum, sum
from ._api.transfer import to_device
from ._api.wiring import fill_hooks as _fill_hooks
from ._arrays.device_array import DeviceArray
from ._compiler.evaluation import evaluate
from ._graph.node import lazy
from ._runtime.config import show_config, use_device
from ._runtime.cuda import CudaError, free_memory
from ._version import __version__

if _typing.TYPE_CHECKING:
    from . import oracle, testing
    from ._api.accumulator import Accumulator
    from ._api.covariance import corrcoef, cov
    from ._api.factors import cumprod, nancumprod, nanprod, prod
    from ._api.formulas import arange, random, sliding_window_view
    from ._api.groups import Groups
    from ._api.histograms import bincount, histogram, histogram2d
    from ._api.order import (
        median,
        nanmedian,
        nanpercentile,
        nanquantile,
        percentile,
        quantile,
        top_k,
    )
    from ._api.shape import kurtosis, ptp, skew
    from ._api.windows import (
        move_max,
        move_mean,
        move_median,
        move_min,
        move_std,
        move_sum,
        move_var,
    )
    from ._compiler.explaining import explain

__all__ = [
    "Accumulator",
    "CudaError",
    "DeviceArray",
    "Groups",
    "__version__",
    "all",
    "amax",
    "amin",
    "any",
    "arange",
    "argmax",
    "argmin",
    "average",
    "bincount",
    "corrcoef",
    "count",
    "count_nonzero",
    "cov",
    "cumprod",
    "cumsum",
    "dot",
    "evaluate",
    "explain",
    "free_memory",
    "histogram",
    "histogram2d",
    "kurtosis",
    "lazy",
    "log_softmax",
    "logsumexp",
    "max",
    "mean",
    "median",
    "min",
    "move_max",
    "move_mean",
    "move_median",
    "move_min",
    "move_std",
    "move_sum",
    "move_var",
    "nanargmax",
    "nanargmin",
    "nancumprod",
    "nancumsum",
    "nanmax",
    "nanmean",
    "nanmedian",
    "nanmin",
    "nanpercentile",
    "nanprod",
    "nanquantile",
    "nanstd",
    "nansum",
    "nanvar",
    "norm",
    "oracle",
    "percentile",
    "prod",
    "ptp",
    "quantile",
    "random",
    "show_config",
    "skew",
    "sliding_window_view",
    "softmax",
    "std",
    "sum",
    "testing",
    "to_device",
    "top_k",
    "use_device",
    "var",
    "vecdot",
]

amax, amin = max, min

# The modules that load on first use, which keeps the import short, and what each offers.
_LATER = {
    "._api.accumulator": "Accumulator",
    "._api.groups": "Groups",
    "._api.formulas": "arange random sliding_window_view",
    "._api.order": "median nanmedian nanpercentile nanquantile percentile quantile top_k",
    "._api.factors": "cumprod nancumprod nanprod prod",
    "._api.shape": "kurtosis ptp skew",
    "._api.windows": "move_max move_mean move_median move_min move_std move_sum move_var",
    "._api.covariance": "corrcoef cov",
    "._api.histograms": "bincount histogram histogram2d",
    "._compiler.explaining": "explain",
}


def _published(value: object) -> object:
    if isinstance(value, _types.FunctionType):
        value.__module__ = __name__  # Pickles name a function by this.
        _describe_arguments(value)
    return value


_fill_hooks()
for _name in __all__:
    _published(globals().get(_name))


def __getattr__(name: str) -> object:
    if name in ("oracle", "testing"):
        return _importlib.import_module(f".{name}", __name__)
    for module, names in _LATER.items():
        if name in names.split():
            value = _published(getattr(_importlib.import_module(module, __name__), name))
            return globals().setdefault(name, value)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
