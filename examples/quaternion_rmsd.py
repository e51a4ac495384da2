"""The RMSD of each frame of a trajectory from the first, after the best rotation. Needs SciPy.

The least sum of squared distances is the smallest eigenvalue of a symmetric 4 x 4 matrix, whose
ten entries are sums over the atoms. Stacked, all ten take one pass.
"""

from typing import Any

import numpy as np
from scipy.spatial.transform import Rotation

import gpured as gr
from gpured import oracle


def upper_triangles(trajectory: Any) -> Any:
    """From (frames, atoms, 3) coordinates, the (frames - 1, 10) entries."""
    # The entries nearly cancel, so widen float32 first. That makes no copy.
    points: Any = gr.lazy(trajectory).astype(np.float64)
    points = points - points.mean(axis=1, keepdims=True)
    x, y, z = np.moveaxis(points[1:], -1, 0)
    u, v, w = points[0].T
    squares = x * x + y * y + z * z + u * u + v * v + w * w
    xu, yv, zw = 2 * x * u, 2 * y * v, 2 * z * w
    rows = [
        [squares - xu - yv - zw, 2 * (y * w - z * v), 2 * (z * u - x * w), 2 * (x * v - y * u)],
        [squares - xu + yv + zw, -2 * (x * v + y * u), -2 * (x * w + z * u)],
        [squares + xu - yv + zw, -2 * (y * w + z * v)],
        [squares + xu + yv - zw],
    ]
    return gr.sum(np.stack([entry for row in rows for entry in row], axis=-1), axis=1, lazy=True)


def rmsd(triangles: Any, atoms: int) -> Any:
    matrices = np.zeros((len(triangles), 4, 4))
    rows, columns = np.triu_indices(4)
    matrices[:, rows, columns] = triangles
    return np.sqrt(np.linalg.eigvalsh(matrices, UPLO="U")[:, 0] / atoms)


if __name__ == "__main__":
    rng, atoms = np.random.default_rng(0), 2000
    turns = Rotation.from_rotvec(rng.normal(size=(5, 3))).as_matrix()
    jitter = rng.normal(size=(5, atoms, 3)) * np.linspace(0, 0.4, 5)[:, None, None]
    trajectory = (rng.normal(30, 10, (atoms, 3)) @ turns + jitter).astype(np.float32)

    value = upper_triangles(trajectory)
    triangles = gr.evaluate(value)
    result = rmsd(triangles, atoms)
    print(f"RMSD: {result}")

    first, *others = (frame - frame.mean(axis=0) for frame in trajectory.astype(np.float64))
    distances = [Rotation.align_vectors(first, frame)[1] for frame in others]
    np.testing.assert_allclose(result, distances / np.sqrt(atoms), rtol=1e-9)
    np.testing.assert_array_equal(triangles, oracle.evaluate(value), strict=True)
    print("gpured agrees with the oracle, and with SciPy")
