#include "cuda/gpu.h"

#include <stdlib.h>

#include "interrupt.h"

/* Other threads leave a paused turn alone for this long, since each needs its own buffers. */
enum { GRACE_NANOSECONDS = 250000000 };

static _Thread_local gr_gpu *entered;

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
    pthread_cond_init(&gpu->vacated, NULL);
    const bool ok =
        GR_CUDA(driver, error, cuDeviceGet, &gpu->device, ordinal) &&
        GR_CUDA(driver, error, cuDeviceGetName, gpu->name, (int)sizeof gpu->name - 1,
                gpu->device) &&
        attribute(gpu, CU_ATTRIBUTE_MAJOR, &major, error) &&
        attribute(gpu, CU_ATTRIBUTE_MINOR, &minor, error) &&
        attribute(gpu, CU_ATTRIBUTE_MULTIPROCESSORS, &limits->multiprocessors, error) &&
        attribute(gpu, CU_ATTRIBUTE_DOUBLE_SLOWDOWN, &limits->double_slowdown, error) &&
        attribute(gpu, CU_ATTRIBUTE_SHARED_PER_BLOCK, &limits->shared_per_block, error) &&
        attribute(gpu, CU_ATTRIBUTE_SHARED_PER_MULTIPROCESSOR, &limits->shared_per_multiprocessor,
                  error);
    gpu->architecture = 10 * major + minor;
    return ok;
}

bool gr_gpu_check_process(const gr_gpu *gpu, gr_error *error)
{
    return !gpu->driver->is_inherited || gr_fail(error, GR_CUDA_FAILED, GR_FORK_MESSAGE);
}

/* A reset leaves the primary context inactive until someone retains it again. It then has its old
 * handle, but a new ID. Other failures are left to the calls that follow. */
static bool was_reset(const gr_gpu *gpu)
{
    unsigned flags = 0;
    int is_active = 0;
    if (gpu->driver->cuDevicePrimaryCtxGetState(gpu->device, &flags, &is_active)) return false;
    if (!is_active) return true;
    unsigned long long id = 0;
    const int status = gpu->driver->cuCtxGetId(gpu->context, &id);
    return status ? status == CU_CONTEXT_IS_DESTROYED || status == CU_INVALID_CONTEXT
                  : id != gpu->context_id;
}

static bool is_lost(gr_gpu *gpu)
{
    if (gpu->is_used && !gpu->is_lost && was_reset(gpu)) gpu->is_lost = true;
    return gpu->is_lost;
}

static bool check_not_lost(gr_gpu *gpu, gr_error *error)
{
    return !is_lost(gpu) ||
           gr_fail(error, GR_CUDA_FAILED,
                   "an array on cuda:%d was lost when another library reset the CUDA context, as "
                   "numba.cuda.close() does; send the data again with to_device",
                   gpu->ordinal);
}

bool gr_gpu_check_context(gr_gpu *gpu, gr_error *error)
{
    return gr_gpu_check_process(gpu, error) && check_not_lost(gpu, error);
}

static gr_gpu *last_successor(gr_gpu *gpu)
{
    while (gpu->successor) gpu = gpu->successor;
    return gpu;
}

/* A lost GPU is never freed, since arrays and other threads may still point to it. */
gr_gpu *gr_gpu_renewed(gr_gpu *gpu, gr_error *error)
{
    gpu = last_successor(gpu);
    if (!is_lost(gpu)) return gpu;
    gr_gpu *successor = calloc(1, sizeof *successor);
    if (!successor) gr_fail(error, GR_OUT_OF_MEMORY, "no host memory to record a GPU");
    if (!successor || !gr_gpu_describe(successor, gpu->driver, gpu->ordinal, error)) {
        free(successor);
        return NULL;
    }
    gr_gpu *earlier = NULL; /* another thread's */
    if (atomic_compare_exchange_strong(&gpu->successor, &earlier, successor)) return successor;
    free(successor);
    return earlier;
}

static bool is_vacant(const gr_gpu *gpu)
{
    return !gpu->is_taken && (!gpu->pauses || pthread_equal(gpu->pauser, pthread_self()) ||
                              gr_nanoseconds() - gpu->paused_at > GRACE_NANOSECONDS);
}

/* If `waits`, naps once before giving up. */
static bool take_turn(gr_gpu *gpu, bool waits)
{
    pthread_mutex_lock(&gpu->lock);
    if (waits && !is_vacant(gpu)) gr_nap(&gpu->vacated, &gpu->lock);
    const bool taken = is_vacant(gpu);
    gpu->is_taken |= taken;
    pthread_mutex_unlock(&gpu->lock);
    return taken;
}

/* With the lock, which it gives up. */
static void vacate(gr_gpu *gpu)
{
    gpu->is_taken = false;
    pthread_cond_signal(&gpu->vacated);
    pthread_mutex_unlock(&gpu->lock);
}

static void pop_context(const gr_gpu *gpu)
{
    void *popped = NULL;
    (void)gpu->driver->cuCtxPopCurrent_v2(&popped);
    entered = NULL;
}

/* With the turn, which a failure gives up. */
static bool push_context(gr_gpu *gpu, gr_error *error)
{
    const gr_driver *driver = gpu->driver;
    if (!gpu->is_used) {
        gpu->is_used =
            GR_CUDA(driver, error, cuDevicePrimaryCtxRetain, &gpu->context, gpu->device) &&
            GR_CUDA(driver, error, cuCtxGetId, gpu->context, &gpu->context_id);
    }
    if (gpu->is_used && check_not_lost(gpu, error) &&
        GR_CUDA(driver, error, cuCtxPushCurrent_v2, gpu->context)) {
        entered = gpu;
        return true;
    }
    pthread_mutex_lock(&gpu->lock);
    vacate(gpu);
    return false;
}

bool gr_gpu_enter(gr_gpu *gpu, gr_error *error)
{
    if (!gr_gpu_check_process(gpu, error)) return false;
    while (!take_turn(gpu, true)) {
        if (!gr_proceed_or_fail(0, error)) return false;
    }
    return push_context(gpu, error);
}

bool gr_gpu_try_enter(gr_gpu *gpu)
{
    gr_error ignored;
    ignored.kind = GR_NO_ERROR;
    return !entered && take_turn(gpu, false) && push_context(gpu, &ignored);
}

void gr_gpu_leave(gr_gpu *gpu)
{
    pthread_mutex_lock(&gpu->lock);
    while (gpu->memory.doomed) {
        pthread_mutex_unlock(&gpu->lock);
        gr_gpu_free_doomed(gpu);
        pthread_mutex_lock(&gpu->lock);
    }
    pop_context(gpu);
    vacate(gpu);
}

/* Events need no setting aside: recorded again on the same stream, they only come later. */
void gr_gpu_pause(gr_pause *pause)
{
    gr_gpu *gpu = pause->gpu = entered;
    if (!gpu) return;
    for (int i = 0; i < GR_BUFFERS; i++) {
        pause->buffers[i] = *gr_gpu_buffer(gpu, i);
        *gr_gpu_buffer(gpu, i) = (gr_buffer){NULL, 0};
    }
    pop_context(gpu);
    pthread_mutex_lock(&gpu->lock);
    gpu->pauses++;
    gpu->pauser = pthread_self();
    gpu->paused_at = gr_nanoseconds();
    vacate(gpu);
}

void gr_gpu_resume(const gr_pause *pause)
{
    gr_gpu *gpu = pause->gpu;
    if (!gpu) return;
    while (!take_turn(gpu, true)) continue;
    pthread_mutex_lock(&gpu->lock);
    gpu->pauses--;
    pthread_mutex_unlock(&gpu->lock);
    /* Should this fail, so does the next call that needs the context. */
    (void)gpu->driver->cuCtxPushCurrent_v2(gpu->context);
    entered = gpu;
    gr_gpu_free_buffers(gpu);
    for (int i = 0; i < GR_BUFFERS; i++) *gr_gpu_buffer(gpu, i) = pause->buffers[i];
}

void gr_gpu_close(gr_gpu *gpu, i64 deadline)
{
    gpu = last_successor(gpu);
    while (!take_turn(gpu, true) && gr_nanoseconds() < deadline) continue;
}

gr_buffer *gr_gpu_buffer(gr_gpu *gpu, int index)
{
    gr_slot *slots = gpu->slots;
    gr_buffer *const buffers[] = {
        &gpu->states,     &gpu->uncertain,  &gpu->deferred[0], &gpu->deferred[1], &gpu->report,
        &slots[0].device, &slots[1].device, &slots[2].device,  &gpu->alarm,       &gpu->results,
        &slots[0].pinned, &slots[1].pinned, &slots[2].pinned};
    _Static_assert(sizeof buffers == GR_BUFFERS * sizeof(gr_buffer *), "every buffer is listed");
    return buffers[index];
}

bool gr_gpu_create_event(gr_gpu *gpu, void **event, gr_error *error)
{
    return *event || GR_CUDA(gpu->driver, error, cuEventCreate, event, CU_EVENT_DISABLE_TIMING);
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
