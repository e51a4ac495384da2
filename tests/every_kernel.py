"""Calls that between them launch every kernel and every state, as test_nvrtc.py checks."""

import contextlib

import numpy as np

import gpured as gr
from gpured._runtime.settings import overridden


def call_every_state():
    single, double = np.ones(1 << 16, np.float32), np.arange(1.0, 10.0)
    gr.sum(np.ones((6, 7, 10, 12), np.int8), axis=(0, 2))
    gr.cumsum(single)
    gr.cumsum(single.reshape(-1, 2), axis=0)
    gr.move_mean(single, 200)
    gr.move_max(double, 2)
    gr.move_median(single, 300)
    gr.softmax(single)
    gr.argmax(single[:64].astype(np.float16))
    gr.average(single[:9], weights=single[:9])
    gr.logsumexp(double, b=double)
    gr.logsumexp(single[:64])
    gr.norm(double.astype(np.complex64), 1)
    gr.to_device(gr.to_device(single))
    gr.argmax(double, by=np.arange(9) % 2, num_groups=2)
    gr.average(double, weights=double + 1, by=np.arange(9), num_groups=2000)
    gr.cumsum(single[:9], by=np.arange(9) % 2)
    gr.sum(double, by=np.arange(9), num_groups=2000)
    with overridden(task_elements=1):
        gr.softmax(single[:99], by=np.arange(99) % 2, num_groups=2)
    with overridden(bracketed_length=1):
        gr.median(single)
    gr.top_k(single[:9], 2)
    with overridden(weak_fp64=1):
        gr.sum(single[:64])
        with overridden(force_fallback=1):
            gr.sum(single[:64])
        gr.std(double)
        gr.dot(double, double)
        gr.logsumexp(single[:64])
    gr.ptp(double)
    gr.prod(np.arange(9))
    gr.cumprod(double)
    gr.cov(gr.to_device(np.ones((20, 40))))
    with overridden(force_fallback=1):
        gr.prod(double)
        gr.kurtosis(double)
        gr.cov(double)
        gr.move_std(double, 2)
        gr.sum(double)
        gr.sum(single)
        gr.dot(double, double)
        gr.logsumexp(double, b=double)
        gr.nanvar(double, where=double > 2)
        gr.cumsum(double)


def call_the_other_traversals():
    x, index = gr.lazy(np.ones((40, 40), np.float32)), np.arange(40)
    gr.evaluate(x.sum(1), (x * x).sum(1), x.argmin(1))
    gr.argmin(x[0, :, None] - x[1], axis=1)
    gr.sum(x[0][index], where=x[1] > 0, offsets=[0, 9])
    points = gr.lazy(np.ones((130, 40), np.float32))
    gr.argmin(((points[:, None] - points) ** 2).sum(-1), axis=1)
    gr.sum(points[:, :1] * points[:, 1], axis=1)
    gr.evaluate(x.T @ x)
    with overridden(many_rows=1):
        rows = gr.to_device(np.ones((64, 256), np.float32))
        gr.to_device(rows / rows.max(1, keepdims=True))
        gaps = gr.lazy(np.ones((600, 1))) - np.ones(40)
        gr.count(gaps, by=gaps.astype(int), num_groups=2)
        gr.sum(gaps)
        gr.std(np.ones((40, 3), np.float32), axis=1)
        gr.softmax(rows, axis=1, out=gr.to_device(np.ones((64, 256), np.float16)))
    with overridden(ragged_elements=1):
        gr.norm(np.ones(301, np.float16))
    gr.argmax(gr.to_device(np.ones((9, 9), np.int8)).T)
    for op in "sum", "norm", "var", "kurtosis", "nanmax":
        with contextlib.suppress(ValueError):  # The skipped kernel leaves its addresses unwritten.
            gr.Accumulator(op).add(np.ones(40))
