"""An evaluation that the extension cannot replay: its steps, and where its results go."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any, NamedTuple

from .. import _core
from .._arrays.device_array import DeviceArray
from .._arrays.views import Array, is_aligned, is_on_gpu
from .._calls.call import Call
from .._graph.node import Lazy, Terminal, walk
from .._graph.reductions import layout_of, reduction, stand_in
from .budget import Budget
from .evaluation import on_host
from .executable import Executable, Recorder, Runner
from .foresight import foresee
from .nearest import only_searched
from .placement import Place, stored_bytes
from .scheduling import compute
from .workspace import Workspace


class Request(NamedTuple):
    """An evaluation, as csrc/python/evaluation.c hands it over."""

    roots: tuple[Lazy, ...]
    call: Call | None  # the one call to make on the roots, if they are not the results themselves
    device: str | None
    out: Array | None  # for the only result, and then the last of `arrays`
    stays: bool  # the result is to be on the device
    overlaps: bool  # `out` may share memory with another array
    arrays: list[Array]
    numbers: dict[Lazy, int]  # of each array's node in `arrays`, and each scalar's among scalars


def _can_write_directly(space: Workspace, request: Request) -> bool:
    """`out` must survive a call that fails, and must not be read once it is written."""
    (root,), out = space.roots, request.out
    if request.overlaps or not is_aligned(out) or is_on_gpu(out) != (space.place.gpu is not None):
        return False
    call = root._detail
    may_raise = call.traits.needs_elements or call.traits.weight_row or call.by is not None
    return not may_raise and not space.may_fault(root)


def _into_out(space: Workspace, order: Iterable[Lazy], request: Request, out: Array) -> Any:
    (root,) = space.roots
    if type(root) is Terminal or out.dtype.kind == "c":  # These go through a plain call.
        return compute(space, order, out)[0]
    layout_of(root._detail.changed(out=stand_in(out.shape, out.dtype.newbyteorder("="))))
    if _can_write_directly(space, request):
        return compute(space, order, out)[0]
    gpu = space.place.gpu if is_on_gpu(out) else None
    reason = "the result, until it is certain that it can go to out"
    result = space.place.runner.empty(out.shape, out.dtype.newbyteorder("="), gpu, reason)
    compute(space, order, result)
    space.place.copy(out, result)
    return out


def _run(request: Request, runner: Runner, arrays: list[Array]) -> tuple[list[Any], Place]:
    """`arrays` are the request's, or slots for them."""
    roots = list(request.roots) if request.call is None else [reduction(request.call)]
    order, sources, _ = walk(roots, {})
    device = request.device
    for node in sources:
        device = node._detail.device if device is None and node._op == "reduce" else device
    place = Place(device, order, request.arrays, request.stays, runner)
    values = {node: arrays[k] for node, k in request.numbers.items() if node._op == "array"}
    is_short = not isinstance(runner, Recorder)
    room = _core.available_memory(place.gpu) if is_short and place.gpu is not None else None
    held = sum({id(array): stored_bytes(array) for array in values.values()}.values())
    space = Workspace(roots, place, values, Budget(order, roots, held, room))
    if place.gpu is not None:
        space.budget.defer(only_searched(order, roots))
    if request.out is not None:
        return [_into_out(space, order, request, arrays[-1])], place
    if request.stays:
        (root,) = roots
        return compute(space, order, place.empty(root.shape, root.dtype)), place
    results = compute(space, order, None)
    return [
        runner.run(on_host, (result,), (root.shape, root.dtype))
        if not root.shape or is_on_gpu(result) or len(roots) > 1
        else result
        for root, result in zip(roots, results, strict=True)
    ], place


def recorded(request: Request) -> tuple[Recorder, Executable]:
    recorder = Recorder(request.arrays, request.numbers)
    results, place = _run(request, recorder, recorder.slots[:])
    return recorder, recorder.executable(results, place.choice)


def plan(*fields: Any) -> Executable:
    """The extension's hook, for a form that it has not seen."""
    request = Request(*fields)
    recorder, executable = recorded(request)
    if executable.gpu is not None:
        scalars = [node._detail for node in request.numbers if node._op == "scalar"]
        foresee(recorder, executable, request.arrays, scalars)
    return executable


def evaluate_frugally(*fields: Any) -> tuple[Any, ...]:
    """The extension's hook, for an executable that ran out of device memory."""
    request = Request(*fields)
    arrays = [a._owner if type(a) is DeviceArray and a._gpu is None else a for a in request.arrays]
    return tuple(_run(request, Runner(), arrays)[0])
