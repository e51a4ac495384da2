"""The cost of aligning two point clouds (generalised ICP), where some points have no match.

It is the mean of r·Wr over the matched points, where r runs from a point's match to the moved
point. The move, the look-up, the products and the mean are one pass, with no temporary arrays.
"""

from typing import Any

import numpy as np

import gpured as gr
from gpured import oracle


def cost(rotation: Any, shift: Any, source: Any, target: Any, match: Any, weights: Any) -> Any:
    """The last four are lazy values or device arrays. A match of -1 means none."""
    residuals = source @ rotation.T + shift - target[match]
    weighted = np.vecdot(weights, residuals[:, None, :])
    # As in NumPy, -1 reads the last point. Only where= keeps that term out.
    return gr.mean(np.vecdot(residuals, weighted), where=match >= 0, lazy=True)


if __name__ == "__main__":
    rng, count = np.random.default_rng(0), 20_000
    target, match = rng.normal(size=(count, 3)), rng.permutation(count)
    source = target[match] + rng.normal(0, 0.01, (count, 3))
    match[rng.random(count) < 0.25] = -1
    roots = rng.normal(size=(count, 3, 3))
    resident = [gr.to_device(array) for array in (source, target, match, roots @ roots.mT)]

    for angle in (0.2, 0.1, 0.0):  # A new pose reuses the compiled kernel.
        cos, sin = np.cos(angle), np.sin(angle)
        value = cost(np.array([[cos, -sin, 0], [sin, cos, 0], [0, 0, 1]]), np.zeros(3), *resident)
        result = gr.evaluate(value)
        print(f"cost at {angle} radians: {result}")
        np.testing.assert_equal(result, oracle.evaluate(value))
    print("gpured agrees with the oracle")
