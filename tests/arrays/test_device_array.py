"""DeviceArray, on a GPU and held on the host."""

import gc
import pickle

import numpy as np
import pytest
from checks import assert_same_bits

import gpured as gr

on_a_gpu = pytest.mark.parametrize("device", ["sim", "cuda"], indirect=True)
VALUES = np.arange(12, dtype=np.float32).reshape(3, 4)


class ThroughDLPack:
    def __init__(self, array):
        self.__dlpack__, self.__dlpack_device__ = array.__dlpack__, array.__dlpack_device__


class ThroughOldDLPack:
    def __init__(self, array):
        self.__dlpack__ = lambda stream: array.__dlpack__(stream=stream)
        self.__dlpack_device__ = array.__dlpack_device__


class ThroughInterface:
    def __init__(self, array):
        self.owner, self.__cuda_array_interface__ = array, array.__cuda_array_interface__


def test_it_describes_itself(device):
    array, place = gr.to_device(VALUES), "cpu" if device == "cpu" else "cuda:0"
    assert (array.shape, array.dtype, array.device) == ((3, 4), np.float32, place)
    assert (array.ndim, array.size, array.nbytes, len(array)) == (2, 12, 48, 3)
    assert repr(gr.to_device(VALUES[0])) == (
        f"DeviceArray([0., 1., 2., 3.], dtype=float32, device='{place}')"
    )


@pytest.mark.parametrize("shape", [(), (0, 3), (3, 4), (5000,), (7, 300), (9, 1, 8, 20), (2,) * 11])
def test_it_prints_as_numpy_does(device, shape):
    values = np.random.default_rng(0).normal(size=shape)
    array = gr.to_device(values)
    assert str(array) == str(values)
    with np.printoptions(threshold=5, edgeitems=1, precision=2):
        assert str(array) == str(values)
        assert np.array2string(values, separator=", ", prefix="DeviceArray(") in repr(array)


def test_its_pickle_names_only_the_package(device):
    data = pickle.dumps(gr.to_device(VALUES))
    assert b"gpured._" not in data + pickle.dumps(gr.sum)
    loaded = pickle.loads(data)
    assert loaded.device == gr.to_device(VALUES).device
    assert_same_bits(np.asarray(loaded), VALUES)


def test_it_is_a_snapshot(device):
    source = VALUES.copy()
    array = gr.to_device(source)
    source[:] = 0
    np.asarray(array)[:] = 0
    assert_same_bits(np.asarray(array), VALUES)


@pytest.mark.parametrize(
    "values", [VALUES.T[::-1], VALUES.astype(">f4"), VALUES[:0], VALUES[1, 1, ...], VALUES * 1j]
)
def test_any_layout_comes_back_native_and_in_c_order(device, values):
    returned = np.asarray(gr.to_device(values))
    assert returned.flags.c_contiguous
    assert_same_bits(returned, values.astype(values.dtype.newbyteorder("=")))


def test_a_mask_is_not_dropped():
    with pytest.raises(TypeError, match="lose the mask"):
        gr.to_device(np.ma.array([1.0], mask=[True]))


def test_a_host_array_exports_as_host_memory():
    array = gr.to_device(VALUES, "cpu")
    assert_same_bits(np.from_dlpack(array), VALUES)
    assert_same_bits(np.from_dlpack(gr.to_device(VALUES[:0], "cpu")), VALUES[:0])
    assert not hasattr(array, "__cuda_array_interface__")


@on_a_gpu
@pytest.mark.parametrize("protocol", [ThroughDLPack, ThroughOldDLPack, ThroughInterface])
def test_exports_share_its_memory(device, protocol):
    totals = gr.to_device(np.zeros(3, np.float32))
    gr.sum(protocol(gr.to_device(VALUES)), axis=1, out=protocol(totals))
    assert_same_bits(np.asarray(totals), VALUES.sum(axis=1))


@on_a_gpu
def test_the_host_only_gets_copies(device):
    array = gr.to_device(VALUES)
    with pytest.raises(ValueError, match="without a copy"):
        np.asarray(array, copy=False)
    with pytest.raises(BufferError):
        array.__dlpack__(dl_device=(1, 0), copy=False)


@pytest.mark.parametrize("device", ["sim"], indirect=True)
def test_memory_lasts_as_long_as_the_last_export(device, simulator):
    in_use = simulator.variable("device_bytes")
    gc.collect()
    gr.free_memory()  # or a larger block, left by an earlier test, may be reused
    capsule = gr.to_device(VALUES).__dlpack__(max_version=(1, 0))
    gc.collect()
    held = in_use.value
    del capsule
    assert held - in_use.value == 512  # the smallest block
