"""Builds cub_sum.cu with the nvcc on the path. NVCC_PREPEND_FLAGS=-I... picks another CCCL."""

import ctypes
import functools
import shutil
import subprocess
import tempfile
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path

import numpy as np

import gpured as gr

from .failures import UnavailableError

_SOURCE = Path(__file__).with_name("cub_sum.cu")


def build(reproducible: bool) -> ctypes.CDLL:
    nvcc = shutil.which("nvcc")
    if nvcc is None:
        raise UnavailableError("nvcc is not on the path")
    with tempfile.TemporaryDirectory() as folder:
        library = Path(folder, "cub_sum.so")
        command = [
            nvcc,
            "-std=c++17",
            "-O3",
            "-arch=native",
            "-shared",
            "-Xcompiler=-fPIC",
        ]
        # NVIDIA's wheels keep the runtime in lib, where their nvcc does not look.
        command += [f"-L{Path(nvcc).resolve().parents[1] / 'lib'}"]
        command += [f"-DREPRODUCIBLE={reproducible:d}", str(_SOURCE), "-o", str(library)]
        built = subprocess.run(command, capture_output=True, text=True)
        if built.returncode:
            errors = [line for line in built.stderr.splitlines() if "error" in line]
            reason = errors[0].split("error")[-1] if errors else built.stderr[-200:]
            raise UnavailableError(f"not built: {' '.join(reason.strip(': ').split())}")
        return ctypes.CDLL(str(library))


@functools.cache
def start_builds() -> dict[bool, Future[ctypes.CDLL]]:
    """Both modes at once, in the background: each takes nvcc over ten seconds."""
    pool = ThreadPoolExecutor()
    return {reproducible: pool.submit(build, reproducible) for reproducible in (False, True)}


def load(reproducible: bool) -> ctypes.CDLL:
    return start_builds()[reproducible].result()


def version(library: ctypes.CDLL) -> str:
    number = library.cccl_version()
    return f"{number // 10**6}.{number // 1000 % 1000}.{number % 1000}"


def make_sum(library: ctypes.CDLL, values: gr.DeviceArray) -> Callable[[], gr.DeviceArray]:
    """A call that sums a vector, and leaves the total on the GPU."""
    function = getattr(library, f"sum_{values.dtype}")
    function.argtypes = ctypes.c_void_p, ctypes.c_int64, ctypes.c_void_p
    function.restype = ctypes.c_char_p
    total, count = gr.to_device(np.full(1, np.nan, values.dtype), "cuda"), values.size

    def call() -> gr.DeviceArray:
        if failure := function(values._address, count, total._address):
            raise RuntimeError(failure.decode())
        return total

    return call
