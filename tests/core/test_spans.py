"""Batches of float32 values are added without tracking if their exponents lie close enough."""

import numpy as np
from checks import assert_same_bits

import gpured as gr


def test_products_are_exact_on_both_sides_of_the_widest_span(device):
    """Large products cancel in another order, and leave the last bits of the least."""
    rng = np.random.default_rng(0)
    x, y = rng.uniform(1.5, 2, (2, 600, 16)).astype(np.float32)
    x[:, 0] *= 2.0 ** -rng.integers(20, 30, 600)
    y[:, 0] *= 2.0 ** -rng.integers(20, 30, 600)
    x[:, 1:4] *= 2.0 ** -rng.integers(0, 20, (600, 3))
    y[:, 1:4] *= 2.0 ** -rng.integers(0, 20, (600, 3))
    least = x[:, 0].astype(float) * y[:, 0]
    undo_x, undo_y = -x[:, ::-1], y[:, ::-1].copy()
    undo_y[:, -1] = 0
    products = gr.vecdot(np.hstack([x, undo_x]), np.hstack([y, undo_y]), out=np.empty(600))
    assert_same_bits(products, least)
