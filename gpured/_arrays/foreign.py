"""Views of other libraries' arrays, ordered after the GPU work that produces them."""

from __future__ import annotations

import sys
from typing import TYPE_CHECKING, Any

import numpy as np

from .. import _core
from .._runtime import cuda
from .device_array import DeviceArray, dense_strides
from .dtypes import check_dtype, dtype_named

if TYPE_CHECKING:
    from numpy.typing import NDArray

_DLPACK_GPU_MEMORY = (2, 13)  # plain and managed
_LEGACY_STREAM = 1  # where our kernels run
_EVERY_STREAM = 0


def foreign_view(array: Any, *, for_writing: bool = False) -> NDArray[Any] | DeviceArray | None:
    """None for what is best left to `np.asarray`. The view keeps the array's memory alive."""
    view: DeviceArray | None = None if for_writing else _core.exchanged(array)
    if view is not None:
        return view
    if getattr(array, "requires_grad", False) and not for_writing:
        array = array.detach()
    torch = sys.modules.get("torch")
    if isinstance(array, getattr(torch, "Tensor", ())):
        return _from_tensor(torch, array, for_writing)
    return _on_gpu(array, for_writing)


def shared_interface(array: object) -> dict[str, Any] | None:
    """The CUDA array interface of an ndarray that a GPU can write, such as Numba's mapped ones.

    Their slices have no interface of their own, but keep the whole array as their base.
    """
    while isinstance(array, np.ndarray) and type(array) is not np.ndarray:
        interface: dict[str, Any] | None = getattr(array, "__cuda_array_interface__", None)
        if interface is not None:
            return interface
        array = array.base
    return None


def settled(array: NDArray[Any]) -> NDArray[Any]:
    """A plain view of an ndarray subclass, once no GPU is at work on it."""
    interface = shared_interface(array)
    if interface is not None:
        # The host does not queue behind the default stream, as our kernels do.
        _core.wait_for_stream(_await_producer(interface), _EVERY_STREAM)
    return np.asarray(array)


def _from_tensor(torch: Any, tensor: Any, for_writing: bool) -> NDArray[Any] | DeviceArray | None:
    # PyTorch keeps negation and conjugation as flags on a view, which no export carries.
    if not for_writing:
        tensor = tensor.resolve_conj().resolve_neg()
    elif tensor.is_neg() or tensor.is_conj():
        bit, fix = ("negative", "neg") if tensor.is_neg() else ("conjugate", "conj")
        raise ValueError(
            f"out is a PyTorch view with its {bit} bit set, so it would read back with the wrong "
            f"sign; pass a plain tensor, such as the copy that out.resolve_{fix}() gives"
        )
    if tensor.is_cuda:
        with torch.cuda.device(tensor.device):  # It exports only from the current device.
            return _on_gpu(tensor, for_writing)
    if for_writing:
        return None
    if tensor.dtype == torch.bfloat16:
        return np.asarray(tensor.view(torch.int16)).view(dtype_named("bfloat16"))
    return np.asarray(tensor)


def _on_gpu(array: Any, for_writing: bool) -> DeviceArray | None:
    if _offers_gpu_capsule(array):
        return _from_dlpack(array, for_writing)
    interface = getattr(array, "__cuda_array_interface__", None)
    return None if interface is None else _from_interface(array, interface)


def _offers_gpu_capsule(array: Any) -> bool:
    try:
        return (
            hasattr(array, "__dlpack_device__")
            and array.__dlpack_device__()[0] in _DLPACK_GPU_MEMORY
        )
    except (BufferError, TypeError):  # The standard's refusal, and Arrow's.
        return False


def _await_producer(interface: dict[str, Any]) -> _core.Gpu:
    """Waits for the stream that an interface names, and gives the GPU of its memory."""
    driver = cuda.required_driver()
    gpu = _core.gpu_at(driver, _core.ordinal_of_address(driver, interface["data"][0] or 0))
    if interface["version"] < 3:
        _core.wait_for_stream(gpu, _EVERY_STREAM)  # These versions do not name their stream.
    elif interface.get("stream") is not None:
        _core.wait_for_stream(gpu, interface["stream"])
    return gpu


def _declares_read_only(array: Any) -> bool:
    """JAX's capsules do not say that its arrays are immutable, but its other interface does."""
    try:
        return bool(array.__cuda_array_interface__["data"][1])
    except (AttributeError, KeyError, RuntimeError, TypeError):
        return type(array).__module__.startswith("jax")


def _from_dlpack(array: Any, for_writing: bool) -> DeviceArray:
    try:
        capsule = array.__dlpack__(stream=_LEGACY_STREAM, max_version=(1, 0))
    except TypeError:
        capsule = array.__dlpack__(stream=_LEGACY_STREAM)
    writable = for_writing and not _declares_read_only(array)
    view: DeviceArray = _core.from_dlpack(capsule, writable)
    return view


def _from_interface(array: Any, interface: dict[str, Any]) -> DeviceArray:
    if interface.get("mask") is not None:
        raise TypeError("masked CUDA arrays are not supported; pass the mask as where=")
    dtype, shape = np.dtype(interface["typestr"]), tuple(interface["shape"])
    check_dtype(dtype)
    address, read_only = interface["data"]
    gpu = _await_producer(interface)
    strides = interface.get("strides") or dense_strides(shape, dtype)
    return DeviceArray._over(address or 0, shape, strides, dtype, gpu, not read_only, array)
