"""Filling an array on the device: each of 128 x 32 threads writes its number to 26 slots.

There is no reduction here, and no launch geometry or index arithmetic to get wrong.
"""

from typing import Any

import numpy as np

import gpured as gr
from gpured import oracle


def fill(threads: int, slots: int) -> Any:
    numbers = gr.lazy(np.arange(threads)).astype(np.float64)
    return np.broadcast_to(numbers[:, None], (threads, slots))


if __name__ == "__main__":
    value = fill(128 * 32, 26)
    first, second = gr.to_device(value), gr.to_device(value)
    difference = first - second
    low, high = gr.evaluate(difference.min(), difference.max())
    print(f"two fills on {first.device} differ by {low} to {high}")

    np.testing.assert_array_equal([low, high], 0)
    np.testing.assert_array_equal(np.asarray(first), oracle.evaluate(value), strict=True)
    print("gpured agrees with the oracle")
