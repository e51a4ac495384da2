"""A total over padded rows, of terms that each need their row's total.

With e = exp(a) and s a row's sum of e, each element adds log(e) * s / s. A kernel that adds these
with float atomics gives different last digits on every run. This gives the same on every device.
"""

from typing import Any

import numpy as np

import gpured as gr
from gpured import oracle


def total(table: Any, lengths: Any) -> Any:
    powers = np.exp(gr.lazy(table))
    row_totals = gr.sum(powers, axis=1, lengths=lengths, keepdims=True, lazy=True)
    # lengths= would give a rounded sum for each row. One sum of everything needs where=.
    unpadded = np.arange(table.shape[1]) < gr.lazy(lengths)[:, None]
    return gr.sum(np.log(powers) * row_totals / row_totals, where=unpadded, lazy=True)


if __name__ == "__main__":
    random = np.random.RandomState(1112)
    value = total(random.uniform(-100, 100, (1000, 200)), random.randint(1, 200, 1000))
    result = gr.evaluate(value)
    print(f"total: {result:.10f}")

    # The oracle uses NumPy's exp and log, whose last bits differ from gpured's.
    np.testing.assert_allclose(result, oracle.evaluate(value), rtol=0, atol=5e-11)
    print("gpured agrees with the oracle")
