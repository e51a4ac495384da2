"""Adding a chunk to an Accumulator, beside PyTorch's single call on that chunk."""

from collections.abc import Callable

import torch
from torch import Tensor

import gpured as gr

from ..data import ELEMENTS, Data
from ..rows import Job, Kind

kind = Kind("accumulator")

PEERS: dict[str, Callable[[Tensor, int | None], Tensor]] = {
    "var": lambda x, axis: x.var(axis, correction=0),
    "sum": lambda x, axis: x.sum(axis),
    "norm": lambda x, axis: torch.linalg.vector_norm(x, dim=axis),
    "nanmax": lambda x, axis: x.max() if axis is None else x.amax(axis),
}


def first_chunk(op: str, x: Tensor, axis: int | None) -> Job:
    def added() -> gr.Accumulator:
        accumulator = gr.Accumulator(op, axis=axis)
        accumulator.add(x)
        return accumulator

    return Job(added, lambda: PEERS[op](x, axis), answer=gr.Accumulator.result)


def table(data: Data) -> Tensor:
    return data.normal(data.about(512), data.size(ELEMENTS // 512))


@kind.row("{op}", op=PEERS)
def whole(data: Data, op: str) -> Job:
    return first_chunk(op, data.normal(data.size()), None)


@kind.row("var of float64")
def doubles(data: Data) -> Job:
    return first_chunk("var", data.normal(data.size(ELEMENTS // 2), dtype=torch.float64), None)


@kind.row("var of 262,144 columns")
def columns(data: Data) -> Job:
    return first_chunk("var", table(data), 0)


@kind.row("var of 262,144 columns, a later chunk")
def later_columns(data: Data) -> Job:
    """Repeating a chunk leaves the variance as it was."""
    x, accumulator = table(data), gr.Accumulator("var", axis=0)

    def added() -> gr.Accumulator:
        accumulator.add(x)
        return accumulator

    return Job(added, lambda: PEERS["var"](x, 0), answer=gr.Accumulator.result)
