"""The reference for every gpured reduction, in NumPy and the standard library alone.

It shares no code with the extension. Sums and their relatives are computed in Python integers and
rounded once, so gpured must return the same bits. logsumexp, softmax and log_softmax are computed
in long double and rounded once, which leaves them about half an ulp from the true value.

Inputs are read in small tiles: apart from the result, memory use does not grow with their size.
The exceptions are `lengths`, which builds a mask, and `offsets` and `by`, which copy the groups.

Any array argument may be a lazy value. `evaluate` computes those with NumPy, in whole arrays.

>>> x = np.random.default_rng(0).normal(size=1000)
>>> gr.oracle.var(x) == gr.var(x)
np.True_
"""

from . import _functions
from ._graphs import evaluate
from ._graphs import taking_lazy as _taking_lazy

all = _taking_lazy(_functions.all)
any = _taking_lazy(_functions.any)
argmax = _taking_lazy(_functions.argmax)
argmin = _taking_lazy(_functions.argmin)
average = _taking_lazy(_functions.average)
count = _taking_lazy(_functions.count)
count_nonzero = _taking_lazy(_functions.count_nonzero)
cumsum = _taking_lazy(_functions.cumsum)
dot = _taking_lazy(_functions.dot)
log_softmax = _taking_lazy(_functions.log_softmax)
logsumexp = _taking_lazy(_functions.logsumexp)
max = _taking_lazy(_functions.max)
mean = _taking_lazy(_functions.mean)
min = _taking_lazy(_functions.min)
nanargmax = _taking_lazy(_functions.nanargmax)
nanargmin = _taking_lazy(_functions.nanargmin)
nancumsum = _taking_lazy(_functions.nancumsum)
nanmax = _taking_lazy(_functions.nanmax)
nanmean = _taking_lazy(_functions.nanmean)
nanmin = _taking_lazy(_functions.nanmin)
nanstd = _taking_lazy(_functions.nanstd)
nansum = _taking_lazy(_functions.nansum)
nanvar = _taking_lazy(_functions.nanvar)
norm = _taking_lazy(_functions.norm)
softmax = _taking_lazy(_functions.softmax)
std = _taking_lazy(_functions.std)
sum = _taking_lazy(_functions.sum)
var = _taking_lazy(_functions.var)
vecdot = _taking_lazy(_functions.vecdot)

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
    "evaluate",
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
