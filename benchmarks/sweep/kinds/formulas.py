"""Lazy expressions. A timed call builds the expression too."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

import gpured as gr

from ..data import ELEMENTS, Data
from ..rows import Job, Kind, formula

kind = Kind("formula")
CHECKED_POINTS = 256


def vectors(data: Data, count: int) -> list[Tensor]:
    length = data.size(ELEMENTS // 2)
    return [data.normal(length) for _ in range(count)]


@kind.row("mean squared error")
def squared_error(data: Data) -> Job:
    return formula(
        lambda a, b: gr.mean((a - b) ** 2), lambda a, b: ((a - b) ** 2).mean(), *vectors(data, 2)
    )


@kind.row("a * b + 1 stored")
def stored(data: Data) -> Job:
    return formula(lambda a, b: gr.to_device(a * b + 1), lambda a, b: a * b + 1, *vectors(data, 2))


@kind.row("sum of sin * tanh")
def sin_tanh(data: Data) -> Job:
    return formula(
        lambda a, b: gr.sum(np.sin(a) * np.tanh(b)),
        lambda a, b: (a.sin() * b.tanh()).sum(),
        *vectors(data, 2),
    )


@kind.row("sum of abs(a) ** 1.5")
def power(data: Data) -> Job:
    return formula(
        lambda a: gr.sum(abs(a) ** 1.5), lambda a: (a.abs() ** 1.5).sum(), *vectors(data, 1)
    )


@kind.row("layer norm of {width}", width=[768, 4096])
def layer_norm(data: Data, width: int) -> Job:
    def ours(x: Any) -> gr.DeviceArray:
        centred = x - x.mean(1, keepdims=True)
        return gr.to_device(centred / np.sqrt(x.var(1, keepdims=True) + 1e-5))

    x = data.matrix(width, ELEMENTS // 2)
    return formula(ours, lambda x: functional.layer_norm(x, x.shape[1:]), x)


@kind.row("rows of 32 less their means")
def centred_rows(data: Data) -> Job:
    return formula(
        lambda x: gr.to_device(x - x.mean(1, keepdims=True)),
        lambda x: x - x.mean(1, keepdim=True),
        data.matrix(32),
    )


@kind.row("rows of 32 times a vector")
def rows_times_vector(data: Data) -> Job:
    x = data.matrix(32)
    return formula(lambda x, w: gr.to_device(x @ w), lambda x, w: x @ w, x, data.normal(x.shape[1]))


@kind.row("cross entropy")
def cross_entropy(data: Data) -> Job:
    def ours(logits: Any, targets: Any) -> Any:
        chosen = np.take_along_axis(logits, targets, 1)[:, 0]
        return gr.mean(gr.logsumexp(logits, axis=1, lazy=True) - chosen)

    logits = data.matrix(4096, ELEMENTS // 2)
    targets = data.integers(logits.shape[1], len(logits), 1)
    return formula(ours, lambda x, t: functional.cross_entropy(x, t[:, 0]), logits, targets)


@kind.row("logistic loss and gradient")
def logistic(data: Data) -> Job:
    def ours(x: Any, weights: Any, signs: Any) -> Any:
        margins = signs * (x @ weights)
        return gr.evaluate(np.logaddexp(0, -margins).sum(), (-signs / (1 + np.exp(margins))) @ x)

    def theirs(x: Tensor, weights: Tensor, signs: Tensor) -> tuple[Tensor, Tensor]:
        margins = signs * (x @ weights)
        return functional.softplus(-margins).sum(), (-signs / (1 + margins.exp())) @ x

    x = data.matrix(100, 10**8)
    return formula(ours, theirs, x, data.normal(x.shape[1]) / 10, data.normal(len(x)).sign())


@kind.row("Gram matrix 10^6 x 100")
def gram(data: Data) -> Job:
    return formula(lambda x: gr.evaluate(x.T @ x), lambda x: x.T @ x, data.matrix(100, 10**8))


@kind.row("k-means assignment, D={width}, K=256", width=[16, 128])
def k_means(data: Data, width: int) -> Job:
    points = data.normal(data.size(10**6), data.about(width))
    centres = data.normal(data.about(256), points.shape[1])
    return Job(
        lambda: gr.to_device(((gr.lazy(points)[:, None] - centres) ** 2).sum(-1).argmin(1)),
        lambda: ((centres * centres).sum(1) - 2 * points @ centres.T).argmin(1),
        tolerance=1e-3,  # rounding settles near ties
    )


def of_pairs(job: Job, first_points: Callable[[], Tensor]) -> Job:
    """Eager PyTorch stores every pair, so it is not timed, and checks only the first points."""
    return replace(job, torch=None, expected=first_points, answer=lambda x: x[:CHECKED_POINTS])


@kind.row("Gaussian kernel product")
def gaussian(data: Data) -> Job:
    def terms(p: Any, q: Any, masses: Any, exp: Any) -> Any:
        return exp(-((p[:, None] - q) ** 2).sum(-1)) * masses

    def theirs(p: Tensor, q: Tensor, masses: Tensor) -> Tensor:
        return terms(p, q, masses, torch.exp).sum(1)

    count = data.size(50_000, 2)
    p, q, masses = data.normal(count, 3), data.normal(count, 3), data.uniform(count)
    job = formula(lambda *given: gr.sum(terms(*given, np.exp), axis=1), theirs, p, q, masses)
    return of_pairs(job, lambda: theirs(p[:CHECKED_POINTS], q, masses))


@kind.row("n-body forces")
def n_body(data: Data) -> Job:
    def pulls(on: Any, bodies: Any, masses: Any, sqrt: Any) -> Any:
        offsets = bodies[None] - on[:, None]
        squares = (offsets * offsets).sum(-1) + 1e-3
        return offsets * (masses / (squares * sqrt(squares)))[..., None]

    count = data.size(50_000, 2)
    bodies, masses = data.normal(count, 3), data.uniform(count)
    job = formula(
        lambda p, masses: gr.sum(pulls(p, p, masses, np.sqrt), axis=1),
        lambda p, masses: pulls(p, p, masses, torch.sqrt).sum(1),
        bodies,
        masses,
    )
    return of_pairs(job, lambda: pulls(bodies[:CHECKED_POINTS], bodies, masses, torch.sqrt).sum(1))


@kind.row("total variation")
def total_variation(data: Data) -> Job:
    def squares(u: Any) -> Any:
        return (u[1:, 1:] - u[:-1, 1:]) ** 2 + (u[1:, 1:] - u[1:, :-1]) ** 2

    image = data.normal(data.size(8192, 2), data.size(8192, 2))
    return formula(lambda u: gr.sum(np.sqrt(squares(u))), lambda u: squares(u).sqrt().sum(), image)
