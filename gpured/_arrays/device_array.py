"""Arrays that stay on a device between calls."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any

import numpy as np

from .. import _core
from .._runtime.hooks import hooks
from .dtypes import dlpack_code
from .operators import Operators

if TYPE_CHECKING:
    from numpy.typing import DTypeLike, NDArray

_DLPACK_CPU, _DLPACK_CUDA = 1, 2


def dense_strides(shape: tuple[int, ...], dtype: np.dtype[Any]) -> tuple[int, ...]:
    """Those of a C-contiguous array, in bytes."""
    return tuple(dtype.itemsize * math.prod(shape[axis + 1 :]) for axis in range(len(shape)))


class DeviceArray(_core.Strided, Operators):
    """An array held on a GPU or, where there is none, on the host. `to_device` makes one.

    Every reduction takes it as an input or as `out`. Operators, indexing and NumPy functions on it
    give lazy values. `np.asarray` copies it back. Other libraries can use its memory through DLPack
    or the CUDA array interface.

    >>> x = gr.to_device([1.0, 2.0, 3.0])
    >>> gr.evaluate(x[1:] * x[:-1])
    array([2., 6.])
    >>> np.asarray(gr.cumsum(x, out=x))
    array([1., 3., 6.])
    """

    __slots__ = ()
    __module__ = "gpured"

    @property
    def nbytes(self) -> int:
        return self.size * self.dtype.itemsize

    @property
    def device(self) -> str:
        """Either "cpu" or "cuda:N"."""
        return "cpu" if self._gpu is None else f"cuda:{self.__dlpack_device__()[1]}"

    def _printed(self, **options: Any) -> str:
        """As NumPy prints it, from only the elements that are shown."""
        settings = np.get_printoptions()
        if self._gpu is None or self.size <= settings["threshold"]:
            return np.array2string(self.__array__(copy=None if self._gpu else False), **options)
        # One more from each end, so that NumPy leaves something out.
        edge = settings["edgeitems"] + 1
        shape: list[int] = []
        strides: list[int] = []
        for extent, step in zip(self.shape, self._strides, strict=True):
            shape += [2, edge] if extent > 2 * edge else [extent] * (extent > 1)
            strides += (
                [(extent - edge) * step, step] if extent > 2 * edge else [step] * (extent > 1)
            )
        ends = self._over(self._address, shape, strides, self.dtype, self._gpu, False, self)
        values = np.asarray(ends).reshape([min(extent, 2 * edge) for extent in self.shape])
        return np.array2string(values, threshold=0, **options)

    def __str__(self) -> str:
        return self._printed() if self.shape else str(self._value())

    def __repr__(self) -> str:
        values = self._printed(separator=", ", prefix="DeviceArray(")
        is_plain = 0 < self.size <= np.get_printoptions()["threshold"]
        shape = "" if is_plain else f", shape={self.shape}"
        return f"DeviceArray({values}{shape}, dtype={self.dtype}, device={self.device!r})"

    def copy(self) -> DeviceArray:
        """An independent, C-ordered array on the same device.

        >>> x = gr.to_device([1.0, 2.0])
        >>> before = x.copy()
        >>> np.asarray(gr.cumsum(x, out=x) - before)
        array([0., 1.])
        """
        if self._gpu is None:
            return held_on_host(np.array(self._owner, order="C"))
        return copied_to(self._gpu, self)

    __copy__ = copy

    def __deepcopy__(self, memo: object) -> DeviceArray:
        return self.copy()

    def __reduce__(self) -> tuple[Any, ...]:
        """It loads onto the default device of the process that reads it."""
        return hooks.to_device, (np.asarray(self),)

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        if self._gpu is None:
            return np.array(self._owner, dtype, copy=copy is not False)
        if copy is False:
            raise ValueError(f"an array on {self.device} cannot reach NumPy without a copy")
        values = np.empty(self.shape, self.dtype)
        _core.copy(values, self)
        return np.asarray(values, dtype)

    @property
    def __cuda_array_interface__(self) -> dict[str, Any]:
        if self._gpu is None or self.dtype.name == "bfloat16":
            raise AttributeError("the CUDA array interface needs a GPU array of a NumPy dtype")
        self._share()
        is_dense = self._strides == dense_strides(self.shape, self.dtype)
        return {
            "version": 3,
            "shape": self.shape,
            "typestr": self.dtype.str,
            "data": (self._address if self.size else 0, False),
            "strides": None if is_dense else self._strides,
            "stream": None,  # Calls leave no work in flight.
        }

    def __dlpack_device__(self) -> tuple[int, int]:
        if self._gpu is None:
            return _DLPACK_CPU, 0
        return _DLPACK_CUDA, _core.describe_gpu(self._gpu)[0]

    def __dlpack__(
        self,
        *,
        stream: Any = None,
        max_version: tuple[int, int] | None = None,
        dl_device: tuple[int, int] | None = None,
        copy: bool | None = None,
    ) -> Any:
        target = self.__dlpack_device__() if dl_device is None else tuple(dl_device)
        versioned = max_version is not None and max_version[0] >= 1
        if target == self.__dlpack_device__():
            array = self.copy() if copy else self
        elif target == (_DLPACK_CPU, 0) and copy is not False:
            array = held_on_host(self.__array__())
        else:
            raise BufferError(f"cannot export an array on {self.device} to DLPack device {target}")
        return _core.to_dlpack(array, dlpack_code(self.dtype), versioned, array is not self)


def copied_to(gpu: _core.Gpu, values: NDArray[Any] | _core.Strided) -> DeviceArray:
    """A C-ordered copy of an ndarray, or of an array on the same GPU."""
    array = DeviceArray._empty(values.shape, values.dtype.newbyteorder("="), gpu)
    _core.copy(array, values)
    return array


def held_on_host(values: NDArray[Any]) -> DeviceArray:
    """Takes over an aligned, native-endian ndarray."""
    address = values.__array_interface__["data"][0]
    return DeviceArray._over(
        address, values.shape, values.strides, values.dtype, None, True, values
    )
