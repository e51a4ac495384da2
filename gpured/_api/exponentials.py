"""Sums of exponentials."""

from __future__ import annotations

import functools
from typing import SupportsIndex

from .._core import reduce
from .._runtime.types import Axes, Input, Result


def logsumexp(
    a: Input,
    axis: Axes = None,
    b: Input = None,
    keepdims: bool = False,
    return_sign: bool = False,
    *,
    where: Input = True,
    out: Input = None,
    lengths: Input = None,
    offsets: Input = None,
    by: Input = None,
    num_groups: SupportsIndex | None = None,
    device: str | None = None,
    lazy: bool = False,
) -> Result:
    """log(sum(b * exp(a))), as `scipy.special.logsumexp`.

    The error is within 3 ulp of the larger of the result and the largest element, plus what
    cancellation among unequal elements costs: the weights of equal ones cancel exactly.

    Arguments:
        b                Factors of the exponentials, which broadcast with `a`.

    >>> gr.logsumexp([1000.0, 1000.0])
    np.float64(1000.6931471805599)
    >>> gr.logsumexp([100.0, 100.0, 0.0], b=[1.0, -1.0, 1.0])
    np.float64(0.0)
    >>> gr.logsumexp([0.0, 0.0], b=[1.0, -2.0], return_sign=True)
    (np.float64(0.0), np.float64(-1.0))
    """
    call = functools.partial(
        reduce,
        y=b,
        axis=axis,
        keepdims=keepdims,
        where=where,
        device=device,
        lengths=lengths,
        offsets=offsets,
        by=by,
        num_groups=num_groups,
        lazy=lazy,
    )
    if not return_sign:
        return call("logsumexp", a, out=out)
    sign = call("signsumexp", a)  # This comes first, because `out` may overlap the inputs.
    return call("logabssumexp", a, out=out), sign


def softmax(
    x: Input,
    axis: Axes = None,
    *,
    where: Input = True,
    out: Input = None,
    lengths: Input = None,
    offsets: Input = None,
    by: Input = None,
    num_groups: SupportsIndex | None = None,
    device: str | None = None,
    lazy: bool = False,
) -> Result:
    """exp(x) / sum(exp(x)), within 4 ulp, as `scipy.special.softmax`. Hidden elements give 0.

    >>> gr.softmax([[1000.0, 1000.0], [5.0, 7.0]], axis=1, lengths=[2, 1])
    array([[0.5, 0.5],
           [1. , 0. ]])
    """
    return reduce(
        "softmax",
        x,
        axis=axis,
        out=out,
        where=where,
        device=device,
        lengths=lengths,
        offsets=offsets,
        by=by,
        num_groups=num_groups,
        lazy=lazy,
    )


def log_softmax(
    x: Input,
    axis: Axes = None,
    *,
    where: Input = True,
    out: Input = None,
    lengths: Input = None,
    offsets: Input = None,
    by: Input = None,
    num_groups: SupportsIndex | None = None,
    device: str | None = None,
    lazy: bool = False,
) -> Result:
    """x - logsumexp(x), within 4 ulp, as `scipy.special.log_softmax`. Hidden elements give -inf.

    >>> gr.log_softmax([1000.0, 1000.0, 3.0], where=[True, True, False])
    array([-0.69314718, -0.69314718,        -inf])
    """
    return reduce(
        "log_softmax",
        x,
        axis=axis,
        out=out,
        where=where,
        device=device,
        lengths=lengths,
        offsets=offsets,
        by=by,
        num_groups=num_groups,
        lazy=lazy,
    )
