from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import Any, NewType, TypeAlias, TypeVar

import numpy as np
from typing_extensions import Self

Driver = NewType("Driver", object)
Gpu = NewType("Gpu", object)
_T = TypeVar("_T")
_Node = TypeVar("_Node", bound=Node)

MOST_NODES: int

# A node's origins: what is among the arrays beneath it.
BARE: int  # one that its owner may change, and that has no snapshot
RESIDENT: int  # a DeviceArray
REFERS: int  # one given to `lazy`, so that none needs a snapshot
LABELLED: int  # one with coordinates

class DeviceMemoryError(MemoryError):
    """The GPU, or GPURED_MEMORY_LIMIT, has no room. Smaller calls may fit."""

class Strided:
    """Memory on a GPU, or on the host if `_gpu` is None. Strides are in bytes."""

    @property
    def shape(self) -> tuple[int, ...]: ...
    @property
    def dtype(self) -> np.dtype[Any]: ...
    @property
    def _strides(self) -> tuple[int, ...]: ...
    @property
    def _address(self) -> int: ...
    @property
    def _gpu(self) -> Gpu | None: ...
    @property
    def _owner(self) -> Any: ...
    @property
    def _writable(self) -> bool: ...
    def _share(self) -> None:
        """Before another library is given the address: its memory then never joins the pool."""

    @classmethod
    def _empty(cls, shape: Sequence[int], dtype: np.dtype[Any], gpu: Gpu, /) -> Self: ...
    @classmethod
    def _over(
        cls,
        address: int,
        shape: Sequence[int],
        strides: Sequence[int],
        dtype: np.dtype[Any],
        gpu: Gpu | None,
        writable: bool,
        owner: object,
        /,
    ) -> Self: ...

class Node:
    """See `_graph.node`. Over a graph that may exceed MOST_NODES, it calls `self._count_nodes()`.

    Where it is LABELLED, or just BARE and RESIDENT, it calls `self._inherit()`.
    """

    _detail: Any
    _layout: Any
    _coordinates: Any
    _origins: int

    def __new__(
        cls,
        op: str,
        operands: tuple[Node, ...],
        detail: Any,
        shape: tuple[int, ...],
        dtype: np.dtype[Any],
        /,
    ) -> Self: ...
    @property
    def shape(self) -> tuple[int, ...]: ...
    @property
    def dtype(self) -> np.dtype[Any]: ...
    @property
    def _op(self) -> str: ...
    @property
    def _operands(self) -> tuple[Self, ...]: ...
    @classmethod
    def _of_array(cls, array: object, /) -> Self | None:
        """The node of a real array, or None if the extension cannot read it as it stands."""

    @classmethod
    def _of_like_floats(cls, ufunc: np.ufunc, a: object, b: object, /) -> Self | None:
        """The node of a ufunc that keeps a float32 or float64 dtype, for nodes or numbers.

        None if they need promotion, rounding, or the stretching of an axis of length 1.
        """

def reduce(name: str, /, *fields: Any, **keywords: Any) -> Any:
    """Runs a row of csrc/reductions.c. The arguments are the fields of `Call`.

    Unless all are given by position, anything but plain real arrays goes to the dispatch hook.
    """

def describe(call: tuple[Any, ...], /) -> tuple[Any, ...]:
    """Checks a `Call` without running it. Gives the fields of a `Layout`."""

def reduce_formula(formula: tuple[Any, ...], calls: tuple[Any, ...], /) -> tuple[Any, ...]:
    """Runs reductions over one formula, in one pass if it can, and gives their results.

    The formula is (code, scalars, extents, streams, tables): see csrc/formula.h. A stream is
    (array or None, offset, strides). A call is (`Call`, values of x, y, where and the fault).
    Its x, y and where only give a shape and a dtype, and its `out` must overlap nothing, except
    that a last call that is a map may read the others' results.
    """

def foresee_formula(formula: tuple[Any, ...], calls: tuple[Any, ...], /) -> tuple[()]:
    """Starts to compile the kernels that `reduce_formula` will need. It reads only lengths."""

def describe_loop(call: tuple[Any, ...], /) -> tuple[Any, ...] | None:
    """The fields of a `LoopForm`, if a formula's loop can stand for the `Call`."""

def replay(executable: tuple[Any, ...], arrays: list[Any], scalars: list[Any], /) -> Any:
    """Takes the steps of an `Executable`, and gives its results."""

def describe_programs() -> tuple[tuple[Any, ...], int, int, int, int, int, int]:
    """The opcodes, and a formula's most instructions, scalars, streams, tables, calls and turns.

    An opcode is its name, whether it gives a bool, its cost, its error in ulps, and how many of
    its arguments are values.
    """

def describe_reductions() -> list[dict[str, Any]]:
    """The rows of csrc/reductions.c, each as the fields of a `Traits`."""

def quantile_place(count: int, fraction: float, variant: int, /) -> tuple[int, float]:
    """The rank below a quantile of so many elements, and how far it lies towards the next."""

def walk_graph(
    roots: Iterable[_Node], known: dict[_Node, Any], /
) -> tuple[dict[_Node, int], list[_Node], Hashable]:
    """Numbers each node after its operands, which it leaves out for a `known` one.

    Also gives the sources (arrays, reductions and known nodes), and all that lowering sees of the
    graph: everything but the values of scalars and the arrays.
    """

def evaluate(
    roots: tuple[Node, ...], device: str | None, out: object, stays: bool, /
) -> tuple[Any, ...]:
    """Replays the executable for the roots' form, which the `plan` hook makes if need be.

    The arguments are those of a `Request`. If the GPU runs out of memory, the result is that of the
    `evaluate_frugally` hook.
    """

def bind_graph(roots: Iterable[_Node], /) -> tuple[list[Any], dict[_Node, int]]:
    """The arrays beneath the roots, each once, and each array's or scalar's node's number."""

def forget_executables() -> None: ...
def type_code(dtype: np.dtype[Any], /) -> int: ...
def in_default_float_mode(function: Callable[..., _T], /, *args: Any, **kwargs: Any) -> _T:
    """Calls a function with rounding to nearest, and with subnormals. `reduce` does so itself."""

def copy(target: object, source: object, /) -> None:
    """Copies between arrays of one shape and dtype, of which at least one is on a GPU."""

RecordLayout = NewType("RecordLayout", object)
Pages: TypeAlias = tuple[bytes, ...]

def state_layout(call: tuple[Any, ...], /) -> RecordLayout:
    """The kind of record that a `Call` stores for each output."""

def export_states(
    call: tuple[Any, ...], count: Callable[[tuple[int, ...], int, bool], tuple[Any, Any]], /
) -> tuple[tuple[int, ...], int, Pages]:
    """Runs a call without finishing. Gives the result's shape, the positions, and the records.

    `count` takes the first two, and whether the state counts its own elements. It gives int64
    arrays or None: the elements that entered each output, and those that were visible.
    """

def merge_states(
    layout: RecordLayout,
    outputs: int,
    first: Pages,
    second: Pages,
    start: int,
    axes: tuple[tuple[int, int], ...],
    /,
) -> Pages:
    """The second's positions are unravelled over each (extent, stride), and `start` added."""

def finish_states(
    layout: RecordLayout, outputs: int, pages: Pages, call: tuple[Any, ...] | None, /
) -> np.ndarray[Any, Any]:
    """Flat results under a call's rules. With no call, the counts, or -1 for nothing visible."""

def parse_states(layout: RecordLayout, outputs: int, data: memoryview, /) -> Pages:
    """Checks so many records at the start of `data`, and copies them."""

def set_hooks(hooks: object, /) -> None:
    """Takes the table of `_runtime.hooks`, once that is full."""

def change_setting(name: str, value: int, /) -> int:
    """Overrides an entry of csrc/settings.h, and returns its previous value."""

def describe_cpu() -> tuple[str, int]:
    """The instruction set and the number of threads."""

def open_driver(path: str, /) -> Driver | None:
    """None if there is no such library or no GPU."""

def add_compiler(driver: Driver, nvrtc_path: bytes, cache_folder: bytes, /) -> int:
    """Replaces any earlier NVRTC, and counts the GPUs that this one suits. Raises if none.

    An empty folder name turns the disk cache off.
    """

def describe_driver(driver: Driver, /) -> tuple[tuple[int, int], tuple[int, int], int]:
    """The driver's CUDA version, NVRTC's version, and the number of GPUs."""

def describe_gpu(gpu: Gpu, /) -> tuple[int, str, int]:
    """The ordinal, the name and the architecture."""

def gpu_at(driver: Driver, ordinal: int, /) -> Gpu: ...
def ordinal_of_address(driver: Driver, address: int, /) -> int: ...
def wait_for_stream(gpu: Gpu, stream: int, /) -> None:
    """Stream 0 stands for all of them."""

def available_memory(gpu: Gpu, /) -> int:
    """The bytes that GPURED_MEMORY_LIMIT and the GPU leave for new arrays and for the buffers.

    Pooled memory counts as available. It asks the driver, which takes some microseconds.
    """

def free_memory(gpu: Gpu, /) -> int:
    """Frees the buffers and the pool, and returns their device bytes."""

def check_device(name: str, /) -> None: ...
def choose_gpu(device: str | None, resident: Gpu | None, worth_the_trip: bool, /) -> Gpu | None:
    """Where work goes whose arrays are now on `resident`. None is the host."""

def keep_sort(labels: Any, groups: int, /) -> object:
    """While the result lives, the first sort of these dense int32 labels serves every later call.
    They must have no strays, and must not change."""

def exchanged(tensor: object, /) -> Any:
    """A DeviceArray to read, by DLPack's C exchange table, or None if that does not serve."""

def from_dlpack(capsule: object, writable: bool, /) -> Any:
    """Claims a capsule of GPU memory, and gives a DeviceArray over it."""

def to_dlpack(array: Strided, code: int, versioned: bool, copied: bool, /) -> object: ...
