"""Axes, widths, masks and weights, in float32."""

from dataclasses import replace
from functools import partial

import torch
from torch import Tensor

import gpured as gr

from ..data import Data
from ..rows import Job, Kind, along

kind = Kind("shape")


def activations(data: Data) -> Tensor:
    side = data.about(64)
    return data.normal(data.size(256, 2), data.size(128, 2), side, side)


kind.add("NCHW var over (0,2,3)", lambda data: along("var", activations(data), (0, 2, 3)))
kind.add("NCHW mean over (2,3)", lambda data: along("mean", activations(data), (2, 3)))


@kind.row("sum where")
def masked_sum(data: Data) -> Job:
    x = data.normal(data.size())
    mask = x > 0
    peer = partial(lambda x, mask: torch.where(mask, x, 0).sum(), x, mask)
    return Job(lambda: gr.sum(x, where=mask), peer, to_compile=peer)


@kind.row("weighted average")
def weighted_average(data: Data) -> Job:
    x = data.normal(data.size())
    weights = data.uniform(len(x))
    peer = partial(lambda x, weights: (x * weights).sum() / weights.sum(), x, weights)
    return Job(lambda: gr.average(x, weights=weights), peer, to_compile=peer)


@kind.row("weighted logsumexp")
def weighted_logsumexp(data: Data) -> Job:
    x = data.normal(data.size())
    weights = data.uniform(len(x))
    return Job(lambda: gr.logsumexp(x, b=weights), lambda: (x + weights.log()).logsumexp(0))


@kind.row("min and max together")
def min_and_max(data: Data) -> Job:
    x = data.normal(data.size())
    return Job(lambda: gr.evaluate(gr.lazy(x).min(), gr.lazy(x).max()), x.aminmax)


@kind.row("mean and std together")
def mean_and_std(data: Data) -> Job:
    x = data.normal(data.size())
    return Job(
        lambda: gr.evaluate(gr.lazy(x).mean(), gr.lazy(x).std()),
        lambda: torch.std_mean(x, correction=0)[::-1],
    )


def of_rows(data: Data, name: str, width: int) -> Job:
    return along(name, data.matrix(width), 1)


for name, widths in {
    "softmax": [10, 128, 711, 1000, 131072],
    "log_softmax": [1024],
    "cumsum": [1024],
    "norm": [3, 768],
    "std": [3, 768],
}.items():
    kind.row(name + " rows {width}", width=widths)(partial(of_rows, name=name))


@kind.row("{name} columns", name=["softmax", "cumsum"])
def of_columns(data: Data, name: str) -> Job:
    return along(name, data.matrix(1024), 0)


kind.add("cumsum whole", lambda data: along("cumsum", data.normal(data.size()), 0))


@kind.row("logsumexp of log-probabilities rows 1024")
def log_of_one(data: Data) -> Job:
    job = along("logsumexp", data.matrix(1024).log_softmax(1), 1)
    return replace(job, magnitude=1, tolerance=1e-5)  # the results are all but 0


@kind.row("argmax of a transpose")
def transposed_argmax(data: Data) -> Job:
    side = data.size(10**4, 2)
    x = data.normal(side, side)
    return Job(lambda: gr.argmax(x.T), lambda: x.T.argmax())


kind.add("nanmean over time", lambda data: along("nanmean", data.maps(), 0))


@kind.row("nanstd over time")
def nanstd(data: Data) -> Job:
    maps = data.maps()
    peer = partial(lambda x: ((x - x.nanmean(0)) ** 2).nanmean(0).sqrt(), maps)
    return replace(along("nanstd", maps, 0, peer), to_compile=peer)
