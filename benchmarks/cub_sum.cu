// CUB's sum of a whole array, for benchmarks/cub.py. REPRODUCIBLE picks the mode that gives the
// same bits on every GPU.
#include <cuda/std/version>

#if REPRODUCIBLE && CCCL_VERSION < 3001000
#error the gpu_to_gpu mode needs CCCL 3.1, which came with CUDA 13.1
#endif

#include <cstdint>
#include <cub/device/device_reduce.cuh>

#if REPRODUCIBLE
#include <cuda/__execution/determinism.h>
#include <cuda/__execution/require.h>

// CUB takes its scratch from the default pool, which would give it back at every synchronisation.
static cudaError_t keep_scratch()
{
    cudaMemPool_t pool;
    std::uint64_t threshold = UINT64_MAX;
    if (const cudaError_t status = cudaDeviceGetDefaultMemPool(&pool, 0)) return status;
    return cudaMemPoolSetAttribute(pool, cudaMemPoolAttrReleaseThreshold, &threshold);
}

template <class T> static cudaError_t launch(T *values, int count, T *total)
{
    static const cudaError_t status = keep_scratch();
    if (status) return status;
    const auto mode = cuda::execution::require(cuda::execution::determinism::gpu_to_gpu);
    return cub::DeviceReduce::Sum(values, total, count, mode);
}
#else
template <class T> static cudaError_t launch(T *values, int count, T *total)
{
    std::size_t bytes = 1 << 20; // CUB fails cleanly if it needs more
    static void *scratch;
    static const cudaError_t status = cudaMalloc(&scratch, bytes);
    return status ? status : cub::DeviceReduce::Sum(scratch, bytes, values, total, count);
}
#endif

// Returns when the total is on the device, with null or the reason for a failure.
template <class T> static const char *sum(T *values, std::int64_t count, T *total)
{
    if (count > INT32_MAX) return "too many elements";
    cudaError_t status = launch(values, static_cast<int>(count), total);
    if (!status) status = cudaStreamSynchronize(nullptr);
    return status ? cudaGetErrorString(status) : nullptr;
}

extern "C" const char *sum_float32(float *values, std::int64_t count, float *total)
{
    return sum(values, count, total);
}

extern "C" const char *sum_float64(double *values, std::int64_t count, double *total)
{
    return sum(values, count, total);
}

extern "C" int cccl_version() { return CCCL_VERSION; }
