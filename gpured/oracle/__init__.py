"""The reference for every gpured reduction, in NumPy and the standard library alone.

It shares no code with the extension. Sums and their relatives are computed in Python integers and
rounded once, so gpured must return the same bits. logsumexp, softmax and log_softmax are computed
in long double and rounded once, which leaves them about half an ulp from the true value.

Inputs are read in small tiles: apart from the result, memory use does not grow with their size.
The exceptions are `lengths`, which builds a mask, and `offsets` and `by`, which copy the groups.
"""

from ._functions import (
    all,
    any,
    argmax,
    argmin,
    average,
    count,
    count_nonzero,
    cumsum,
    dot,
    log_softmax,
    logsumexp,
    max,
    mean,
    min,
    nanargmax,
    nanargmin,
    nancumsum,
    nanmax,
    nanmean,
    nanmin,
    nanstd,
    nansum,
    nanvar,
    norm,
    softmax,
    std,
    sum,
    var,
    vecdot,
)

__all__ = [
    "all",
    "any",
    "argmax",
    "argmin",
    "average",
    "count",
    "count_nonzero",
    "cumsum",
    "dot",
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
    "softmax",
    "std",
    "sum",
    "var",
    "vecdot",
]
