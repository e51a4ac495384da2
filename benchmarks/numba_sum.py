"""The sum a Numba user would write: a strided loop in each thread, then a tree in each block."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numba import cuda

THREADS = 256
BLOCKS = 2048


@cuda.jit
def _block_sums(values: Any, zero: Any, totals: Any) -> None:
    total = zero
    for i in range(cuda.grid(1), values.size, cuda.gridsize(1)):
        total += values[i]
    partial = cuda.shared.array(THREADS, np.float64)
    thread = cuda.threadIdx.x
    partial[thread] = total
    width = THREADS // 2
    while width > 0:
        cuda.syncthreads()
        if thread < width:
            partial[thread] += partial[thread + width]
        width //= 2
    if thread == 0:
        totals[cuda.blockIdx.x] = partial[0]


def make_sum(dtype: str) -> Callable[[Any], Any]:
    """A function that sums a 1-D device array to a NumPy scalar."""
    zero = np.dtype(dtype).type(0)
    totals, total = cuda.device_array(BLOCKS, zero.dtype), cuda.device_array(1, zero.dtype)

    def run(values: Any) -> Any:
        _block_sums[BLOCKS, THREADS](values, zero, totals)
        _block_sums[1, THREADS](totals, zero, total)
        return total.copy_to_host()[0]

    return run
