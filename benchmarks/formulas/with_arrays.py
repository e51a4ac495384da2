"""The formulas for `xp`, which is numpy, jax.numpy or torch, in the form that compilers fuse."""

from typing import Any

from .terms import registration_term, trajectory_terms


def ragged_log_exp(xp: Any, values: Any, lengths: Any) -> Any:
    # JAX's traced arrays have no device, and need none.
    columns = xp.arange(values.shape[1], device=getattr(values, "device", None))
    inside = columns < lengths[:, None]
    exponentials = xp.exp(values)
    totals = xp.where(inside, exponentials, 0).sum(1)[:, None]
    return xp.where(inside, xp.log(exponentials) * totals / totals, 0).sum()


def registration_cost(
    xp: Any, source: Any, target: Any, matches: Any, metrics: Any, pose: Any
) -> Any:
    matched = (matches >= 0) & (matches < target.shape[1])
    partners = xp.where(matched, matches, 0)
    terms = registration_term(pose, source, [target[k][partners] for k in range(3)], metrics)
    return xp.where(matched, terms, 0).sum() / matched.sum()


def quaternion_matrix(xp: Any, frames: Any) -> Any:
    return xp.stack([term.sum(1) for term in trajectory_terms(frames)], -1)


def _squared_distances(queries: Any, points: Any) -> Any:
    # A sum over the last axis would be a second reduction, whose result may be stored whole.
    x, y, z = (queries[:, k, None] - points[:, k] for k in range(3))
    return x * x + y * y + z * z


def nearest_neighbour(xp: Any, queries: Any, points: Any) -> Any:
    return _squared_distances(queries, points).argmin(1)


def log_density(xp: Any, queries: Any, points: Any) -> Any:
    exponents = -0.5 * _squared_distances(queries, points)
    largest = xp.amax(exponents, 1)
    return largest + xp.log(xp.exp(exponents - largest[:, None]).sum(1))
