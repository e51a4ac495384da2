"""The formulas for `xp`, which is numpy, jax.numpy or torch, in the form that compilers fuse."""

from typing import Any

from .inputs import BOX, CUTOFF, SHELLS
from .terms import registration_term, trajectory_terms


def _counting(xp: Any, length: int, beside: Any) -> Any:
    # JAX's traced arrays have no device, and need none.
    return xp.arange(length, device=getattr(beside, "device", None))


def ragged_log_exp(xp: Any, values: Any, lengths: Any) -> Any:
    columns = _counting(xp, values.shape[1], values)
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


def _nearest_images(xp: Any, positions: Any, box: Any) -> list[Any]:
    offsets = [positions[:, k, None] - positions[:, k] for k in range(3)]
    return [offset - box * xp.round(offset * (1 / box)) for offset in offsets]


def lennard_jones(xp: Any, positions: Any, box: Any) -> Any:
    x, y, z = _nearest_images(xp, positions, box[0])
    squares = x * x + y * y + z * z
    is_near = (squares < CUTOFF**2) & (squares > 0)
    inverse = xp.where(is_near, 1 / xp.where(is_near, squares, 1), 0)
    sixth = inverse * inverse * inverse
    strength = 24 * (2 * sixth * sixth - sixth) * inverse
    return xp.stack([(strength * offset).sum(1) for offset in (x, y, z)], -1)


def pair_histogram(xp: Any, positions: Any) -> Any:
    x, y, z = _nearest_images(xp, positions, BOX)
    scaled = xp.sqrt(x * x + y * y + z * z) * (2 * SHELLS / BOX)
    shells = xp.clip(scaled, 0, SHELLS)
    if xp.__name__ == "torch":
        # Its bincount does not fuse, nor does an addition of int64. A row each spreads the atomics.
        counts = positions.new_zeros((len(positions), SHELLS + 1), dtype=xp.int32)
        ones = xp.ones_like(shells, dtype=xp.int32)
        return counts.scatter_add(1, shells.long(), ones).sum(0)[:SHELLS]
    length = {"length" if xp.__name__.startswith("jax") else "minlength": SHELLS + 1}
    return xp.bincount(shells.astype(xp.int32).ravel(), **length)[:SHELLS]


def structure_factor(xp: Any, waves: Any, positions: Any, lengths: Any) -> Any:
    x, y, z = (waves[:, k, None] * positions[:, k] for k in range(3))
    phases = x + y + z
    return (lengths * xp.cos(phases)).sum(1) ** 2 + (lengths * xp.sin(phases)).sum(1) ** 2


def _patches(xp: Any, image: Any, shape: tuple[int, int]) -> Any:
    if xp.__name__ == "torch":
        return image.unfold(0, shape[0], 1).unfold(1, shape[1], 1)
    rows, columns = (
        _counting(xp, whole - part + 1, image)[:, None] + _counting(xp, part, image)
        for whole, part in zip(image.shape, shape, strict=True)
    )
    return image[rows[:, None, :, None], columns[:, None]]


def template_match(xp: Any, image: Any, template: Any) -> Any:
    patches = _patches(xp, image, template.shape)
    centred, wanted = patches - patches.mean((2, 3))[..., None, None], template - template.mean()
    spreads = (centred * centred).sum((2, 3)) * (wanted * wanted).sum()
    return (centred * wanted).sum((2, 3)) / xp.sqrt(spreads)
