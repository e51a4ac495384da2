"""Device arrays pass to and from CuPy, PyTorch, JAX and Numba without copies or races."""

import contextlib
import gc
import os

import numpy as np
import pytest
from checks import assert_same_bits, bfloat16

import gpured as gr
from gpured import oracle

pytestmark = [
    pytest.mark.parametrize("device", ["cuda", "auto"], indirect=True),
    pytest.mark.usefixtures("device"),
    # The libraries warn about their own affairs; gpured's warnings are tested elsewhere.
    pytest.mark.filterwarnings("ignore"),
]

# A slow producer counts to STEPS in each of WIDTH elements, which takes about a tenth of a second.
STEPS = 20_000_000
WIDTH = 32


class CuPy:
    def __init__(self):
        self.cupy = pytest.importorskip("cupy")
        self.upload = self.from_interface = self.cupy.asarray
        self.download = self.cupy.asnumpy
        self.from_dlpack = self.cupy.from_dlpack
        self.broadcast_to = self.cupy.broadcast_to

    def memory_size(self):
        return self.cupy.cuda.runtime.memGetInfo()[1]

    @contextlib.contextmanager
    def slow_producer(self, own_stream):
        cuda = self.cupy.cuda
        source = """extern "C" __global__ void count(double *x, int steps) {
            double value = x[threadIdx.x];
            for (int i = 0; i < steps; i++) value += 1;
            x[threadIdx.x] = value;
        }"""
        kernel = self.cupy.RawKernel(source, "count")
        array = self.upload(np.zeros(WIDTH))
        kernel((1,), (WIDTH,), (array, np.int32(0)))
        cuda.runtime.deviceSynchronize()
        with cuda.Stream(non_blocking=True) if own_stream else cuda.Stream.null as stream:
            kernel((1,), (WIDTH,), (array, np.int32(STEPS)))
            assert not stream.done
            yield array
        cuda.runtime.deviceSynchronize()


class PyTorch:
    def __init__(self):
        self.torch = pytest.importorskip("torch")
        if not self.torch.cuda.is_available():
            pytest.skip("this PyTorch has no CUDA")
        self.from_dlpack = self.torch.from_dlpack
        self.broadcast_to = self.torch.broadcast_to

    def upload(self, values):
        if values.dtype == bfloat16:
            return self.upload(values.astype(np.float32)).bfloat16()
        return self.torch.from_numpy(values).cuda()

    def download(self, tensor):
        return tensor.cpu().numpy()

    def from_interface(self, exporter):
        return self.torch.as_tensor(exporter, device="cuda")

    def memory_size(self):
        return self.torch.cuda.mem_get_info()[1]

    @contextlib.contextmanager
    def slow_producer(self, own_stream):
        cuda = self.torch.cuda
        tensor = self.upload(np.zeros(WIDTH))
        tensor.add_(0)  # Loading a kernel for its first launch may wait for the device.
        cuda.synchronize()
        stream = cuda.Stream() if own_stream else cuda.default_stream()
        with cuda.stream(stream):
            cuda._sleep(8 * STEPS)
            tensor.add_(STEPS)
            assert not stream.query()
            yield tensor
        cuda.synchronize()


class Jax:
    def __init__(self):
        os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
        self.jax = pytest.importorskip("jax")
        if self.jax.default_backend() != "gpu":
            pytest.skip("this JAX has no CUDA")
        self.upload = self.jax.device_put
        self.download = np.asarray
        self.from_dlpack = self.jax.numpy.from_dlpack


class Numba:
    def __init__(self):
        if not hasattr(np, "row_stack"):
            np.row_stack = np.vstack  # numba-cuda still looks for this alias.
        self.cuda = pytest.importorskip("numba.cuda")
        if not self.cuda.is_available():
            pytest.skip("this Numba has no CUDA")
        self.upload = self.cuda.to_device
        self.from_interface = self.cuda.as_cuda_array

    def download(self, array):
        return array.copy_to_host()

    @contextlib.contextmanager
    def slow_producer(self, own_stream, allocator="device_array", dtype=np.float64):
        cuda = self.cuda

        @cuda.jit
        def count(x, steps):
            value = x[cuda.threadIdx.x] + 0.0  # A loop over integers would be optimised away.
            for _ in range(steps):
                value += 1
            x[cuda.threadIdx.x] = value

        stream = cuda.stream() if own_stream else 0
        array = getattr(cuda, allocator)(WIDTH, dtype, stream=stream)
        if isinstance(array, np.ndarray):
            array[:] = 0
        else:
            array.copy_to_device(np.zeros(WIDTH, dtype), stream=stream)
        count[1, WIDTH, stream](array, 0)
        cuda.synchronize()
        count[1, WIDTH, stream](array, STEPS)
        yield array
        cuda.synchronize()


class InterfaceOnly:
    """Offers an array through the CUDA array interface alone."""

    def __init__(self, array):
        self.array = array
        self.__cuda_array_interface__ = array.__cuda_array_interface__


def libraries(*classes):
    return pytest.mark.parametrize("library", classes, indirect=True)


@pytest.fixture
def library(request, device):
    return request.param()


@pytest.fixture
def table():
    return np.random.default_rng(0).standard_normal((130, 70), np.float32)


def address(array):
    return array.__cuda_array_interface__["data"][0]


@libraries(CuPy, PyTorch, Jax, Numba)
def test_device_arrays_give_numpy_results(library, table):
    array = library.upload(table)
    totals = gr.sum(array, axis=1)
    assert type(totals) is np.ndarray
    assert_same_bits(totals, oracle.sum(table, axis=1))
    assert_same_bits(gr.sum(array, device="auto"), oracle.sum(table))
    assert_same_bits(gr.sum(InterfaceOnly(array)), oracle.sum(table))
    assert_same_bits(library.download(array), table)


@libraries(CuPy, PyTorch, Jax, Numba)
def test_masks_and_second_operands_may_be_on_either_side(library, table):
    array, visible = library.upload(table), table > 0
    expected = oracle.sum(table, axis=1, where=visible)
    assert_same_bits(gr.sum(array, axis=1, where=library.upload(visible)), expected)
    assert_same_bits(gr.sum(array, axis=1, where=visible), expected)
    assert_same_bits(gr.vecdot(array, table), oracle.vecdot(table, table))


@libraries(CuPy, PyTorch, Numba)
def test_strided_views(library, table):
    array = library.upload(table)
    for index in np.s_[1:, 1:], np.s_[3::2, 1::3], np.s_[:, 5]:
        assert_same_bits(gr.sum(array[index], axis=0), oracle.sum(table[index], axis=0))


@libraries(CuPy, PyTorch)
def test_transposed_and_empty_views(library, table):
    array = library.upload(table)
    assert_same_bits(gr.argmax(array.T), np.argmax(table.T))
    assert_same_bits(gr.sum(array[:0], axis=0), np.zeros(70, np.float32))


@libraries(CuPy)
def test_negative_strides(library, table):
    view = library.upload(table)[::-1, ::-2]
    assert_same_bits(gr.argmax(view), np.argmax(table[::-1, ::-2]))


@libraries(CuPy, PyTorch)
def test_a_view_too_large_to_copy(library):
    row = np.arange(4096.0)
    repeats = library.memory_size() // row.nbytes + 1
    view = library.broadcast_to(library.upload(row), (repeats, row.size))
    assert_same_bits(gr.sum(view), row.sum() * repeats)


@libraries(PyTorch, Jax)
def test_bfloat16(library, table):
    values = table.astype(bfloat16)
    assert_same_bits(gr.sum(library.upload(values), axis=1), oracle.sum(values, axis=1))


@libraries(CuPy, PyTorch, Numba)
def test_device_arrays_as_out(library, table):
    expected = oracle.sum(table, axis=1)
    for source in table, library.upload(table):
        out = library.upload(np.zeros_like(expected))
        assert gr.sum(source, axis=1, out=out) is out
        assert_same_bits(library.download(out), expected)


@libraries(CuPy, PyTorch, Numba)
def test_a_strided_out_leaves_its_neighbours_alone(library, table):
    expected = np.full((len(table), 3), 7, np.float32)
    out = library.upload(expected)
    gr.sum(library.upload(table), axis=1, out=out[:, 1])
    expected[:, 1] = oracle.sum(table, axis=1)
    assert_same_bits(library.download(out), expected)


@libraries(CuPy, PyTorch)
def test_out_may_overlap_an_input_on_the_device(library, table):
    values = table.ravel()
    array = library.upload(values)
    gr.cumsum(array[:-1], out=array[1:])
    assert_same_bits(library.download(array)[1:], oracle.cumsum(values[:-1]))


@libraries(Jax)
def test_immutable_arrays_are_refused_as_out(library, table):
    zeros = np.zeros(len(table), np.float32)
    out = library.upload(zeros)
    with pytest.raises(ValueError, match=r"read-only|writ|immutable"):
        gr.sum(table, axis=1, out=out)
    assert_same_bits(library.download(out), zeros)


@libraries(CuPy, PyTorch, Numba)
def test_to_device_takes_a_snapshot(library, table):
    array = library.upload(table)
    snapshot = gr.to_device(array)
    gr.cumsum(table, axis=1, out=array)
    assert_same_bits(np.asarray(snapshot), table)


def check_export(library, convert, table):
    source = gr.to_device(table)
    shared = convert(source)
    assert address(shared) == address(source)
    # The borrower must keep the memory alive, or the next array would reuse it.
    del source
    gc.collect()
    successor = gr.to_device(np.zeros_like(table))
    assert address(successor) != address(shared)
    assert_same_bits(library.download(shared), table)


@libraries(CuPy, PyTorch, Jax)
def test_export_through_dlpack(library, table):
    check_export(library, library.from_dlpack, table)
    assert library.from_dlpack(gr.to_device(table[:0])).shape == (0, 70)


@libraries(CuPy, PyTorch, Numba)
def test_export_through_the_cuda_array_interface(library, table):
    check_export(library, lambda source: library.from_interface(InterfaceOnly(source)), table)


@libraries(CuPy, PyTorch, Numba)
@pytest.mark.parametrize("own_stream", [False, True], ids=["default stream", "own stream"])
class TestProducerStillRunning:
    """Each test calls gpured once beforehand, so that compiling cannot hide a race."""

    @pytest.mark.parametrize("offer", [lambda array: array, InterfaceOnly], ids=["as is", "CAI"])
    def test_input_is_read_after_it_is_written(self, library, own_stream, offer):
        gr.sum(library.upload(np.zeros(WIDTH)))
        with library.slow_producer(own_stream) as array:
            total = gr.sum(offer(array))
        assert total == WIDTH * STEPS

    def test_out_is_written_after_earlier_writes(self, library, own_stream):
        ones = gr.to_device(np.ones((WIDTH, 4)))
        gr.sum(ones, axis=1, out=library.upload(np.zeros(WIDTH)))
        with library.slow_producer(own_stream) as out:
            gr.sum(ones, axis=1, out=out)
        assert_same_bits(library.download(out), np.full(WIDTH, 4.0))


@libraries(Numba)
@pytest.mark.parametrize("own_stream", [False, True], ids=["default stream", "own stream"])
@pytest.mark.parametrize("allocator", ["mapped_array", "managed_array"])
class TestNumbaStillWritingHostMemory:
    """The calls run on the CPU, where no compiling can hide a race."""

    def test_input(self, library, own_stream, allocator):
        with library.slow_producer(own_stream, allocator) as array:
            assert gr.sum(array, device="cpu") == WIDTH * STEPS

    def test_slice_in_a_formula(self, library, own_stream, allocator):
        with library.slow_producer(own_stream, allocator) as array:
            assert gr.sum(gr.lazy(array[2:]) * 2, device="cpu") == 2 * (WIDTH - 2) * STEPS

    def test_lengths(self, library, own_stream, allocator):
        ones = np.broadcast_to(np.int8(1), (1, STEPS))
        with library.slow_producer(own_stream, allocator, np.int64) as array:
            assert gr.sum(ones, axis=1, lengths=array[:1], device="cpu").tolist() == [STEPS]

    def test_out(self, library, own_stream, allocator):
        with library.slow_producer(own_stream, allocator) as out:
            assert gr.sum(np.ones((WIDTH, 4)), axis=1, out=out, device="cpu") is out
        assert_same_bits(np.array(out), np.full(WIDTH, 4.0))


@libraries(PyTorch)
def test_negative_and_conjugate_views_are_read_but_never_written(library):
    values = np.array([1 + 2j, 3 + 4j])
    tensor = library.upload(values)
    conjugate = tensor.conj()
    assert gr.sum(conjugate) == 4 - 6j
    assert gr.sum(conjugate.imag) == -6
    with pytest.raises(ValueError, match="conjugate bit"):
        gr.sum(np.ones((2, 3), complex), axis=1, out=conjugate)
    with pytest.raises(ValueError, match="negative bit"):
        gr.sum(np.ones((2, 3)), axis=1, out=conjugate.imag)
    assert_same_bits(library.download(tensor), values)


@libraries(PyTorch)
def test_tensors_that_need_gradients_or_are_pinned(library, table):
    tensor = library.upload(table)
    assert_same_bits(gr.sum(tensor.cpu().pin_memory()), oracle.sum(table))
    assert_same_bits(gr.sum(tensor.requires_grad_()), oracle.sum(table))


@libraries(PyTorch)
def test_a_tensor_on_each_gpu_leaves_the_current_one_alone(library, table):
    for number in range(library.torch.cuda.device_count()):
        tensor = library.upload(table).to(f"cuda:{number}")
        assert_same_bits(gr.sum(tensor), oracle.sum(table))
        assert library.torch.cuda.current_device() == 0


@libraries(Jax)
def test_jax_computation_still_running(library):
    jax, size, steps = library.jax, 2**25, 300
    count = jax.jit(lambda x: jax.lax.fori_loop(0, steps, lambda _, value: value + 1, x))
    # The first round compiles. Each starts from a new value, so stale memory cannot pass.
    for start in range(3):
        array = count(jax.numpy.full(size, start, np.float32))
        assert gr.sum(array) == size * (start + steps)
