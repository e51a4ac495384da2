"""The default device, and a report of what gpured runs on."""

import contextlib
import os
from collections.abc import Iterator
from contextvars import ContextVar

import numpy as np

from .. import _core
from .._version import __version__
from . import cuda

default_device: ContextVar[str] = ContextVar("gpured.device")


@contextlib.contextmanager
def use_device(device: str) -> Iterator[None]:
    """Makes `device` the default within a `with` block: "auto", "cpu", "cuda" or "cuda:N".

    It overrides GPURED_DEVICE, for the current thread or asyncio task only.

    >>> with gr.use_device("cpu"):
    ...     gr.to_device([1.0, 2.0]).device
    'cpu'
    """
    _core.check_device(device)
    token = default_device.set(device)
    try:
        yield
    finally:
        default_device.reset(token)


def _gpu_lines() -> Iterator[str]:
    driver = cuda.runtime.driver()
    if driver is None:
        yield f"GPU: none ({cuda.runtime.problem})"
        return
    version, nvrtc, count = _core.describe_driver(driver)
    for ordinal in range(count):
        _, name, architecture = _core.describe_gpu(_core.gpu_at(driver, ordinal))
        yield f"cuda:{ordinal}: {name} (sm_{architecture})"
    yield f"CUDA driver {version[0]}.{version[1]}, NVRTC {nvrtc[0]}.{nvrtc[1]}"
    yield f"kernel cache: {cuda.cache_folder() or 'off (no private, writable folder)'}"


def show_config() -> None:
    """Prints versions, the default device, the CPU's set-up, and the GPUs or why none is usable.

    >>> gr.show_config()  # doctest: +ELLIPSIS
    gpured ..., NumPy ...
    default device: ...
    """
    loops, threads = _core.describe_cpu()
    print(
        f"gpured {__version__}, NumPy {np.__version__}",
        f"default device: {default_device.get(os.environ.get('GPURED_DEVICE') or 'auto')}",
        f"CPU: {threads} threads, {loops} loops",
        *_gpu_lines(),
        sep="\n",
    )
