"""Each row's largest score, where it first occurs, and how many elements share it.

A hand-written tree reduction returns whichever of two equal maxima its threads favour, and so
seems to disagree with NumPy. gpured returns the first, and counting shows the tie.
"""

from typing import Any

import numpy as np

import gpured as gr
from gpured import oracle


def winners(scores: Any) -> tuple[Any, Any, Any]:
    x = gr.lazy(scores)
    best = x.max(axis=1, keepdims=True)
    return best[:, 0], x.argmax(axis=1), (x == best).sum(axis=1)


if __name__ == "__main__":
    scores = np.random.default_rng(0).random((64, 1000), np.float32)
    scores[7, [255, 256]] = 1
    values = winners(scores)
    best, first, ties = results = gr.evaluate(*values)
    for row in np.flatnonzero(ties > 1):
        print(f"row {row}: {ties[row]} elements equal {best[row]}, the first at {first[row]}")

    np.testing.assert_array_equal(first, scores.argmax(axis=1))
    np.testing.assert_equal(results, oracle.evaluate(*values))
    print("gpured agrees with the oracle")
