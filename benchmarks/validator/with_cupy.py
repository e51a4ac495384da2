"""Launchers for kernels.cu, through CuPy's RawKernel."""

import functools
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from .cases import Case

SOURCE = Path(__file__).with_name("kernels.cu").read_text()
BLOCK = 256


@functools.cache
def compiled(name: str) -> Any:
    import cupy

    return cupy.RawKernel(SOURCE, name)


def _launcher(
    name: str, *, one_block: bool = False, outputs: str = "one", zeroed: bool = True
) -> Callable[..., Any]:
    def run(*inputs: Any) -> Any:
        import cupy

        n, dtype = inputs[0].size, inputs[0].dtype
        blocks = 1 if one_block else -(-n // BLOCK)
        count = {"one": 1, "a block": blocks, "an element": n}[outputs]
        out = cupy.empty(count, dtype)
        if zeroed:
            out.set(np.zeros(count, dtype))
        compiled(name)((blocks,), (BLOCK,), (*map(cupy.asarray, inputs), np.int32(n), out))
        return out.get().max() if outputs == "a block" else out

    run.__name__ = name
    return run


def _logsumexp(x: Any) -> Any:
    return x.max() + np.log(np.exp(x - x.max()).sum())


def _softmax(x: Any) -> Any:
    return np.exp(x - x.max()) / np.exp(x - x.max()).sum()


_in_one_block = functools.partial(_launcher, one_block=True)

CASES = [
    Case("sum: a float atomic for each element", True, _launcher("atomic_sum")),
    Case("sum: warp shuffles, then atomics", True, _launcher("shuffle_sum")),
    Case("sum: Kahan, then a tree", True, _in_one_block("kahan_sum")),
    Case("dot: FMA", True, _in_one_block("fma_dot"), "dot", np.dot),
    Case("var: Welford", True, _in_one_block("welford_variance"), "var", np.var),
    Case(
        "logsumexp: online, with __expf",
        True,
        _in_one_block("online_logsumexp"),
        "logsumexp",
        _logsumexp,
    ),
    Case(
        "softmax: three passes",
        True,
        _in_one_block("softmax", outputs="an element"),
        "softmax",
        _softmax,
    ),
    Case(
        "max: stale shared memory in the last block",
        False,
        _launcher("stale_max", outputs="a block"),
        "max",
        np.max,
        reads_stale_memory=True,
    ),
    Case(
        "sum: accumulator never zeroed",
        False,
        _launcher("shuffle_sum", zeroed=False),
        reads_stale_memory=True,
    ),
    Case("sum: a tree without barriers", False, _launcher("tree_without_barriers")),
    Case("sum: non-atomic update by each block", False, _launcher("plain_update")),
    Case("sum: a clamped index counts one twice", False, _launcher("clamped_pairs")),
    Case("sum: loads of four drop the tail", False, _launcher("whole_fours")),
    Case(
        "logsumexp: no shift", False, _in_one_block("unshifted_logsumexp"), "logsumexp", _logsumexp
    ),
    Case(
        "sum: float64 in a float32 accumulator", False, _in_one_block("narrow_sum"), dtype="float64"
    ),
]
