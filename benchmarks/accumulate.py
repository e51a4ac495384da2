"""What Accumulator.add costs beside the single call: python -m benchmarks.accumulate [DEVICE]."""

import pickle
import sys
import timeit
from collections.abc import Callable
from typing import Any

import numpy as np

import gpured as gr

# A reduction, a dtype, and the number of outputs along a second axis.
CASES = [
    ("sum", "float32", 1),
    ("sum", "float64", 1),
    ("var", "float32", 1),
    ("var", "float64", 1),
    ("norm", "float64", 1),
    ("kurtosis", "float32", 1),
    ("argmax", "float32", 1),
    ("nanmax", "float32", 1),
    ("logsumexp", "float32", 1),
    ("var", "float64", 64),
    ("nanmean", "float32", 1 << 18),
    ("var", "float32", 1 << 18),
    ("var", "float64", 1 << 18),
]


def milliseconds(action: Callable[[], Any]) -> float:
    return 1e3 * min(timeit.repeat(action, number=1, repeat=7))


def row(op: str, x: Any, device: str) -> str:
    total = gr.Accumulator(op, axis=0, device=device)
    single = milliseconds(lambda: getattr(gr, op)(x, axis=0, device=device))
    adding = milliseconds(lambda: total.add(x))
    size = len(pickle.dumps(total))
    return f"| `{op}` | {x.dtype} | {x.shape[1]:,} | {single:.2f} | {adding:.2f} | {size:,} |"


def main(device: str = "cpu") -> None:
    values = np.random.default_rng(0).normal(size=1 << (24 if device == "cpu" else 27))
    print(f"{values.size:,} elements on {device}")
    print("| Reduction | dtype | Outputs | Single call, ms | `add`, ms | Pickle, bytes |")
    print("|---|---|---|---|---|---|")
    for op, dtype, outputs in CASES:
        print(row(op, gr.to_device(values.astype(dtype).reshape(-1, outputs), device), device))


if __name__ == "__main__":
    main(*sys.argv[1:])
