"""`python -m gpured`: a short tour that sets gpured beside NumPy and the exact answers."""

import statistics
import time
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

import gpured as gr
from gpured import oracle

SIZE = 4_000_000
LOGSUMEXP_ULPS = 3  # the promised bound; the other operations here are exact
ROW = "{:<38}{:>14}{:>14}{:>12}{:>12}"


def numpy_logsumexp(x: NDArray[Any]) -> Any:
    """The usual formula, as NumPy has no logsumexp."""
    largest = x.max()
    return largest + np.log(np.exp(x - largest).sum())


def problems() -> list[tuple[str, str, NDArray[Any], int | None]]:
    """A description, an operation, its input and the axis to reduce."""
    rng = np.random.default_rng(0)
    noise = rng.standard_normal(SIZE)
    pixels = rng.random((SIZE // 4, 4), np.float32)
    return [
        ("sum of noise", "sum", noise, None),
        ("sum of the noise less its mean", "sum", noise - noise.mean(), None),
        ("mean of 4 float32 columns", "mean", pixels, 0),
        ("variance of the noise plus 1e12", "var", noise + 1e12, None),
        ("logsumexp of the noise", "logsumexp", noise, None),
        ("argmax of the noise", "argmax", noise, None),
    ]


def timed(call: Callable[[], Any]) -> tuple[Any, str]:
    """A call's result and its median time, leaving out the first call, which may compile."""
    result = call()
    times = []
    for _ in range(5):
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return result, f"{1e3 * statistics.median(times):.2f} ms"


def ulps(result: Any, exact: Any) -> float:
    """The largest error, in steps between neighbouring values of the result's type."""
    step = np.spacing(np.abs(exact)) if exact.dtype.kind == "f" else 1
    return float(np.max(np.abs(np.asarray(result, np.float64) - exact) / step))


def show_order_dependence() -> None:
    print("A float sum normally depends on the order of its terms. gpured's is the exact sum,")
    print("rounded once, so it is the same in any order and on any device.\n")
    for terms in [1e16, 1.0, -1e16], [1e16, -1e16, 1.0]:
        on_device = gr.to_device(np.array(terms))
        print(f"  sum({terms}):  NumPy {np.sum(terms)},  gpured {gr.sum(on_device)}")


def show_comparison() -> bool:
    """Print the table, and return whether gpured kept its promises."""
    print(f"\nOn {SIZE:,} values each, against the answers of gpured.oracle:\n")
    print(ROW.format("", "gpured error", "NumPy error", "gpured", "NumPy"))
    all_right = True
    for description, name, values, axis in problems():
        on_device = gr.to_device(values)  # pay for the transfer once
        ours, our_time = timed(partial(getattr(gr, name), on_device, axis))
        if name == "logsumexp":
            theirs, their_time = timed(partial(numpy_logsumexp, values))
        else:
            theirs, their_time = timed(partial(getattr(np, name), values, axis))
        exact = getattr(oracle, name)(values, axis)
        errors = ulps(ours, exact), ulps(theirs, exact)
        all_right &= errors[0] <= (LOGSUMEXP_ULPS if name == "logsumexp" else 0)
        print(ROW.format(description, *(f"{e:.3g} ulp" for e in errors), our_time, their_time))
    print("\nAn ulp is the gap between neighbouring floats, so 0 ulp is the best possible answer.")
    print(f"logsumexp is promised to within {LOGSUMEXP_ULPS} ulp, and the others to the last bit.")
    return all_right


def main() -> int:
    gr.show_config()
    device = gr.to_device(np.zeros(1)).device
    note = " (a GPU would give the same bits)" if device == "cpu" else ""
    print(f"\nRunning on {device}{note}.\n")
    show_order_dependence()
    if not show_comparison():
        print("gpured disagrees with the oracle. That is a bug: please report this output.")
        return 1
    print("gpured agrees with the oracle.")
    return 0


if __name__ == "__main__":
    raise SystemExit(main())
