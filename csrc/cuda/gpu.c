#include "cuda/gpu.h"

#include <unistd.h>

enum { SMALLEST_BUFFER = 1 << 16, MEBIBYTE = 1 << 20, LARGEST_SPARE = 16 << 20 };

static bool attribute(const gr_gpu *gpu, int which, int *value, gr_error *error)
{
    return GR_CUDA(gpu->driver, error, cuDeviceGetAttribute, value, which, gpu->device);
}

bool gr_gpu_describe(gr_gpu *gpu, gr_driver *driver, int ordinal, gr_error *error)
{
    gr_limits *limits = &gpu->limits;
    int major = 0, minor = 0;
    gpu->driver = driver;
    gpu->ordinal = ordinal;
    pthread_mutex_init(&gpu->lock, NULL);
    const bool ok =
        GR_CUDA(driver, error, cuDeviceGet, &gpu->device, ordinal) &&
        GR_CUDA(driver, error, cuDeviceGetName, gpu->name, (int)sizeof gpu->name - 1,
                gpu->device) &&
        attribute(gpu, CU_ATTRIBUTE_MAJOR, &major, error) &&
        attribute(gpu, CU_ATTRIBUTE_MINOR, &minor, error) &&
        attribute(gpu, CU_ATTRIBUTE_MULTIPROCESSORS, &limits->multiprocessors, error) &&
        attribute(gpu, CU_ATTRIBUTE_SHARED_PER_BLOCK, &limits->shared_per_block, error) &&
        attribute(gpu, CU_ATTRIBUTE_SHARED_PER_MULTIPROCESSOR, &limits->shared_per_multiprocessor,
                  error);
    gpu->architecture = 10 * major + minor;
    return ok;
}

bool gr_gpu_enter(gr_gpu *gpu, gr_error *error)
{
    const gr_driver *driver = gpu->driver;
    if (getpid() != driver->process) {
        return gr_fail(
            error, GR_CUDA_FAILED,
            "CUDA cannot be used in a forked process; start workers with the 'spawn' method");
    }
    pthread_mutex_lock(&gpu->lock);
    const bool ok = (gpu->context || GR_CUDA(driver, error, cuDevicePrimaryCtxRetain, &gpu->context,
                                             gpu->device)) &&
                    GR_CUDA(driver, error, cuCtxPushCurrent_v2, gpu->context);
    if (!ok) pthread_mutex_unlock(&gpu->lock);
    return ok;
}

void gr_gpu_leave(gr_gpu *gpu)
{
    void *popped = NULL;
    (void)gpu->driver->cuCtxPopCurrent_v2(&popped);
    pthread_mutex_unlock(&gpu->lock);
}

static bool allocate(const gr_gpu *gpu, size_t bytes, bool pinned, void **data, gr_error *error)
{
    const gr_driver *driver = gpu->driver;
    const int status = pinned ? driver->cuMemHostAlloc(data, bytes, CU_HOST_PORTABLE_AND_MAPPED)
                              : driver->cuMemAlloc_v2(data, bytes);
    if (status == CU_OUT_OF_MEMORY) {
        return gr_fail(error, GR_OUT_OF_MEMORY,
                       "cannot allocate %zu bytes of %s memory for cuda:%d", bytes,
                       pinned ? "pinned host" : "device", gpu->ordinal);
    }
    return gr_cuda_check(driver, status, pinned ? "cuMemHostAlloc" : "cuMemAlloc", error);
}

bool gr_gpu_reserve(gr_gpu *gpu, gr_buffer *buffer, size_t bytes, bool pinned, gr_error *error)
{
    if (bytes <= buffer->bytes) return true;
    const gr_driver *driver = gpu->driver;
    if (buffer->data) {
        if (!GR_CUDA(driver, error, cuStreamSynchronize, GR_STREAM)) return false;
        (void)(pinned ? driver->cuMemFreeHost : driver->cuMemFree_v2)(buffer->data);
        *buffer = (gr_buffer){NULL, 0};
    }
    const size_t step = bytes > MEBIBYTE ? MEBIBYTE : SMALLEST_BUFFER;
    bytes = (bytes + step - 1) / step * step;
    void *data = NULL;
    if (!allocate(gpu, bytes, pinned, &data, error)) return false;
    *buffer = (gr_buffer){data, bytes};
    return true;
}

bool gr_gpu_create_event(gr_gpu *gpu, void **event, gr_error *error)
{
    return *event || GR_CUDA(gpu->driver, error, cuEventCreate, event, CU_EVENT_DISABLE_TIMING);
}

bool gr_gpu_allocate(gr_gpu *gpu, size_t bytes, void **data, gr_error *error)
{
    if (!gr_gpu_enter(gpu, error)) return false;
    const bool ok = allocate(gpu, bytes ? bytes : 1, false, data, error);
    gr_gpu_leave(gpu);
    return ok;
}

bool gr_gpu_allocate_temporary(gr_gpu *gpu, size_t bytes, void **data, gr_error *error)
{
    if (!gr_gpu_enter(gpu, error)) return false;
    const bool lends = !gpu->spare_is_lent && bytes && bytes <= LARGEST_SPARE;
    const bool lent = lends && gr_gpu_reserve(gpu, &gpu->spare, bytes, false, error);
    if (lent) *data = gpu->spare.data;
    gpu->spare_is_lent |= lent;
    gr_gpu_leave(gpu);
    return lends ? lent : gr_gpu_allocate(gpu, bytes, data, error);
}

/* In a forked child, or once the driver has shut down, the memory is left to the process's end. */
void gr_gpu_free(gr_gpu *gpu, void *data)
{
    gr_error ignored;
    ignored.kind = GR_NO_ERROR;
    if (!gr_gpu_enter(gpu, &ignored)) return;
    if (data == gpu->spare.data) {
        gpu->spare_is_lent = false;
    } else {
        (void)gpu->driver->cuMemFree_v2(data);
    }
    gr_gpu_leave(gpu);
}

bool gr_gpu_wait(gr_gpu *gpu, void *stream, gr_error *error)
{
    if (!gr_gpu_enter(gpu, error)) return false;
    const gr_driver *driver = gpu->driver;
    const bool ok =
        stream ? GR_CUDA(driver, error, cuStreamSynchronize, stream)
               : gr_cuda_check(driver, driver->cuCtxSynchronize(), "cuCtxSynchronize", error);
    gr_gpu_leave(gpu);
    return ok;
}
