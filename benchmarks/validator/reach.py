"""How much of each kind of unset GPU memory holds poison when a kernel starts."""

from collections.abc import Callable
from typing import Any

import numpy as np

from gpured.testing._stale_memory import StaleMemory

from .with_cupy import BLOCK, compiled

BYTES = (0x5A, 0x6B, 0x7C)  # Each differs from the last, so earlier poison does not count.


def _shared(size: int) -> Any:
    import cupy

    blocks, words = 512, size // 4
    out = cupy.empty(blocks * words, np.uint32)
    compiled("peek_shared")((blocks,), (BLOCK,), (np.int32(words), out), shared_mem=size)
    return out.get().view(np.uint8)


def _from_cupy(size: int) -> Any:
    import cupy

    return cupy.empty(size, np.uint8).get()


def _from_numba(size: int) -> Any:
    from numba import cuda

    return cuda.device_array(size, np.uint8).copy_to_host()


def _from_torch(size: int) -> Any:
    import torch

    return torch.empty(size, dtype=torch.uint8, device="cuda").cpu().numpy()


def _from_driver(size: int) -> Any:
    import cupy

    memory = cupy.cuda.MemoryPointer(cupy.cuda.Memory(size), 0)
    return cupy.ndarray((size,), np.uint8, memory).get()


# For each kind: how to read some, and a small and a large size.
KINDS: dict[str, tuple[Callable[[int], Any], int, int]] = {
    "Shared memory": (_shared, 1 << 10, 32 << 10),
    "CuPy": (_from_cupy, 4 << 10, 16 << 20),
    "Numba": (_from_numba, 4 << 10, 16 << 20),
    "cudaMalloc": (_from_driver, 4 << 10, 16 << 20),
    "PyTorch": (_from_torch, 4 << 10, 16 << 20),
}


def poisoned_share(read: Callable[[int], Any], size: int) -> float:
    read(size)  # This starts the library, and leaves it something to reuse.
    shares = []
    with StaleMemory() as memory:
        for byte in BYTES:
            with memory.filled(byte):
                shares.append(np.mean(read(size) == byte))
    return float(np.mean(shares))
