"""Whether two libraries did the same job."""

import numpy as np
from numpy.typing import ArrayLike

# Far above the peers' rounding, and far below a mistake's. Rounding also settles near ties.
_TOLERANCES = {"float64": 1e-8, "float32": 1e-3, "int64": 1e-3}


def difference(ours: ArrayLike, theirs: ArrayLike) -> float:
    """The largest difference over the largest magnitude; for indices, the share that differ."""
    ours, theirs = np.asarray(ours), np.asarray(theirs)
    if ours.shape != theirs.shape:
        return np.inf
    if ours.dtype.kind == "i":
        return float(np.mean(ours != theirs))
    return float(np.abs(ours - theirs).max() / np.abs(ours).max())


def agrees(ours: ArrayLike, theirs: ArrayLike) -> bool:
    return difference(ours, theirs) <= _TOLERANCES[np.asarray(ours).dtype.name]
