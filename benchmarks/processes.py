"""Measuring in fresh processes, which share no caches, buffers or faults."""

import contextlib
import multiprocessing
from collections.abc import Callable, Iterator
from multiprocessing.connection import Connection
from typing import Any

from .failures import WorkerError, describe

SPAWN = multiprocessing.get_context("spawn")


def empty_cache_environment(folder: str) -> dict[str, str]:
    """Makes gpured compile its kernels anew. NVRTC keeps a cache of its own, in the driver's."""
    return {"GPURED_CACHE_DIR": folder, "CUDA_CACHE_DISABLE": "1"}


def _serve(pipe: Connection, steps: Callable[..., Iterator[Any]], *arguments: Any) -> None:
    try:
        for value in steps(*arguments):
            pipe.send(value)
            pipe.recv()
    except Exception as problem:
        with contextlib.suppress(OSError):  # the parent has gone
            pipe.send(WorkerError(describe(problem)))


class Worker:
    """Runs a generator in a new process. It starts at once, and pauses at each `yield`."""

    def __init__(self, steps: Callable[..., Iterator[Any]], *arguments: Any) -> None:
        self._pipe, far_end = SPAWN.Pipe()
        self._process = SPAWN.Process(target=_serve, args=(far_end, steps, *arguments))
        self._process.start()
        far_end.close()

    def receive(self, seconds: float | None = None) -> Any:
        """The next value that the generator yields."""
        if not self._pipe.poll(seconds):
            self.close()
            raise WorkerError("out of time")
        try:
            value = self._pipe.recv()
        except (EOFError, ConnectionError):
            self._process.join()
            raise WorkerError(f"exit status {self._process.exitcode}") from None
        if isinstance(value, WorkerError):
            raise value
        return value

    def resume(self) -> None:
        self._pipe.send(None)

    def kill(self) -> None:
        self._process.kill()

    def close(self) -> None:
        """Returns once the process has let go of the GPU."""
        self.kill()
        self._process.join()
