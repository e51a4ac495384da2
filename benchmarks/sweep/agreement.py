"""Whether gpured's answer is the peer's. Large answers are compared where they lie."""

import math
from typing import Any

import numpy as np
import torch
from torch import Tensor

import gpured as gr

from .rows import Job

# Above the peers' rounding, and far below a mistake's. Integers must be equal.
_TOLERANCES = {
    torch.float64: 1e-8,
    torch.float32: 1e-3,
    torch.complex64: 1e-3,
    torch.float16: 4e-3,
    torch.bfloat16: 3e-2,
}


def disagreement(job: Job, ours: Any, theirs: Any) -> str | None:
    """Says how the answers differ, if they do."""
    parts = [answer if isinstance(answer, tuple) else (answer,) for answer in (ours, theirs)]
    for our_part, their_part in zip(*parts, strict=True):
        expected = _as_tensor(their_part)
        found = _as_tensor(our_part).to(expected.device)
        if found.shape != expected.shape:
            return f"the shape is {tuple(found.shape)}, not {tuple(expected.shape)}"
        allowed = job.tolerance or max(_TOLERANCES.get(x.dtype, 0) for x in (found, expected))
        if not (gap := _difference(found, expected, job.magnitude)) <= allowed:
            return f"the answers differ by {gap:.1e}, and {allowed:g} is allowed"
    return None


def _as_tensor(value: Any) -> Tensor:
    if isinstance(value, Tensor):
        return value
    if isinstance(value, gr.DeviceArray) and value.device != "cpu":
        return torch.from_dlpack(value)
    array = np.asarray(value)
    if array.dtype.name == "bfloat16":
        return torch.from_numpy(array.astype(np.float32)).bfloat16()
    return torch.from_numpy(array.astype(np.int64) if array.dtype.kind == "u" else array)


def _difference(found: Tensor, expected: Tensor, magnitude: float) -> float:
    """The largest difference over the largest magnitude; for integers, the share that differ."""
    if not (expected.is_floating_point() or expected.is_complex()):
        return (found != expected).sum().item() / found.numel()
    if not torch.equal(found.isnan(), expected.isnan()):
        return math.inf
    is_moot = expected.isnan() | expected.isinf() & (found == expected)
    wide = torch.complex128 if expected.is_complex() else torch.float64
    found, expected = (x.to(wide).masked_fill(is_moot, 0) for x in (found, expected))
    gap = (found - expected).abs().max().item()
    return gap and gap / max(expected.abs().max().item(), magnitude, math.ulp(0))
