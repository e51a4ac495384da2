"""python -m benchmarks.streaming: reduces a host array far larger than the limit on GPU memory.

It compares the throughput with a smaller array's and the bits with the CPU's, and then times how
soon Ctrl-C stops calls that would take hours. Keep the GPU otherwise idle.
"""

import argparse
import os
import signal
import statistics
import sys
import threading
import time
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

import gpured as gr

from .data import MIB, Array, normal
from .memory import Context

GIB = 1024 * MIB
LEAST_THROUGHPUT = 0.8
MOST_DELAY = 0.5
REPEATS = 3
WIDTH = 4096
CASES: dict[str, Callable[..., Any]] = {
    "sum": gr.sum,
    "var": gr.var,
    "mean of columns": partial(gr.mean, axis=0),
    "mean of columns by 12 labels": lambda x, device: gr.mean(
        x, axis=0, by=np.arange(len(x)) % 12, device=device
    ),
    "the same of a formula": lambda x, device: gr.mean(
        gr.lazy(x) ** 2, axis=0, by=np.arange(len(x)) % 12, device=device
    ),
}


def timed(call: Callable[[], Any]) -> tuple[float, Any]:
    start = time.perf_counter()
    result = call()
    return time.perf_counter() - start, result


def compare_throughput(label: str, large: Array, small_rows: int) -> bool:
    reduce = partial(CASES[label], device="cuda")
    reduce(large[:small_rows])
    small_rates, large_rates = [], []
    # The two alternate, and the small array moves, since the host's memory is not all alike.
    for start in np.linspace(0, len(large) - small_rows, REPEATS, dtype=int):
        small = large[start : start + small_rows]
        small_rates.append(small.nbytes / timed(partial(reduce, small))[0] / 1e9)
        seconds, result = timed(partial(reduce, large))
        large_rates.append(large.nbytes / seconds / 1e9)
    small_rate, large_rate = map(statistics.median, (small_rates, large_rates))
    same = result.tobytes() == reduce(large, device="cpu").tobytes()
    print(
        f"{label}: {large_rate:.1f} GB/s, against {small_rate:.1f} ({large_rate / small_rate:.0%});"
        f" {'the same bits as' if same else 'OTHER BITS THAN'} the CPU"
    )
    return same and large_rate >= LEAST_THROUGHPUT * small_rate


def delay_after_ctrl_c(call: Callable[[], object], after: float) -> float:
    pressed = []

    def press() -> None:
        pressed.append(time.perf_counter())
        os.kill(os.getpid(), signal.SIGINT)

    timer = threading.Timer(after, press)
    timer.start()
    try:
        call()
    except KeyboardInterrupt:
        return time.perf_counter() - pressed[0]
    timer.cancel()
    raise RuntimeError("the call ended too soon")


def time_interrupts() -> bool:
    signal.signal(signal.SIGINT, signal.default_int_handler)
    points = np.random.default_rng(0).standard_normal(10**7)
    x = gr.lazy(gr.to_device(points, "cuda"))
    repeated = np.broadcast_to(points, (10**7, points.size))
    calls: dict[str, Callable[[], object]] = {
        "on the CPU": lambda: gr.sum(repeated, device="cpu"),
        "streaming": lambda: gr.sum(repeated, device="cuda"),
        "a cheap pairwise formula": lambda: gr.min(abs(x[:, None] - x), axis=1),
        "a costly pairwise formula": lambda: gr.sum(np.exp(np.sin(x[:, None] - x)), axis=1),
    }
    delays = []
    for label, call in calls.items():
        delays.append(max(delay_after_ctrl_c(call, after) for after in (0.05, 1.5, 0.33)))
        print(f"Ctrl-C, {label}: {1000 * delays[-1]:.0f} ms at most")
    return max(delays) <= MOST_DELAY


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--large", type=float, default=20, metavar="GIB")
    parser.add_argument("--small", type=float, default=2, metavar="GIB")
    parser.add_argument("--limit", type=float, default=1, metavar="GIB")
    options = parser.parse_args()
    os.environ["GPURED_MEMORY_LIMIT"] = f"{options.limit}GiB"
    large_rows, small_rows = (
        int(size * GIB) // (8 * WIDTH) for size in (options.large, options.small)
    )
    large = normal("float64", large_rows * WIDTH * 8).reshape(-1, WIDTH)
    print(f"{options.large:g} GiB against {options.small:g}, under a limit of {options.limit:g}")

    context = Context()
    free = context.free_bytes()
    passed = [compare_throughput(label, large, small_rows) for label in CASES]
    # Buffers are kept between calls, so they are still at their largest.
    taken = free - context.free_bytes()
    print(f"device memory, by the driver's count: {taken / MIB:.0f} MiB")
    passed += [taken <= options.limit * GIB, time_interrupts()]
    print("passed" if all(passed) else "FAILED")
    return not all(passed)


if __name__ == "__main__":
    sys.exit(main())
