#include "cuda/memory.h"

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

#include "cuda/gpu.h"

enum {
    SMALLEST_BUFFER = 1 << 16,
    SMALLEST_BLOCK = 512,
    MEBIBYTE = 1 << 20,
    /* The pool may hold this part of the GPU's memory, or at least so many bytes. */
    POOLED_PART = 32,
    FEWEST_POOL_BYTES = 256 << 20,
    MOST_POOLED_BLOCKS = 128,
    /* The most that the buffers take, with the default settings. */
    BUFFER_BYTES = 192 << 20,
    MOST_HALVINGS = 8
};

struct gr_block {
    gr_block *next;
    void *data;
    size_t bytes;
    bool is_shared;
};

atomic_llong gr_memory_limit = GR_I64_MAX;

static size_t round_up(size_t bytes, size_t step) { return (bytes + step - 1) / step * step; }

/* Giving memory back */

static void give_back(gr_gpu *gpu, void *data, size_t bytes, bool pinned)
{
    (void)(pinned ? gpu->driver->cuMemFreeHost : gpu->driver->cuMemFree_v2)(data);
    if (!pinned) gpu->memory.held -= (i64)bytes;
}

static void free_list(gr_gpu *gpu, gr_block **list)
{
    pthread_mutex_lock(&gpu->lock);
    gr_block *block = *list;
    *list = NULL;
    pthread_mutex_unlock(&gpu->lock);
    while (block) {
        gr_block *next = block->next;
        give_back(gpu, block->data, block->bytes, list == &gpu->memory.pinned);
        free(block);
        block = next;
    }
}

void gr_gpu_free_doomed(gr_gpu *gpu) { free_list(gpu, &gpu->memory.doomed); }

static void free_pool(gr_gpu *gpu)
{
    gr_gpu_free_doomed(gpu);
    free_list(gpu, &gpu->memory.pooled);
}

void gr_gpu_free_buffers(gr_gpu *gpu)
{
    for (int i = 0; i < GR_BUFFERS; i++) {
        gr_buffer *buffer = gr_gpu_buffer(gpu, i);
        if (buffer->data) give_back(gpu, buffer->data, buffer->bytes, i >= GR_DEVICE_BUFFERS);
        *buffer = (gr_buffer){NULL, 0};
    }
}

/* Measuring */

static i64 list_bytes(const gr_block *block)
{
    i64 bytes = 0;
    for (; block; block = block->next) bytes += (i64)block->bytes;
    return bytes;
}

static i64 idle_bytes(gr_gpu *gpu)
{
    pthread_mutex_lock(&gpu->lock);
    i64 bytes = list_bytes(gpu->memory.pooled) + list_bytes(gpu->memory.doomed);
    pthread_mutex_unlock(&gpu->lock);
    for (int i = 0; i < GR_DEVICE_BUFFERS; i++) bytes += (i64)gr_gpu_buffer(gpu, i)->bytes;
    return bytes;
}

/* Zero if the driver cannot say. */
static i64 unused_bytes(const gr_gpu *gpu)
{
    size_t unused = 0, total = 0;
    return gpu->driver->cuMemGetInfo_v2(&unused, &total) ? 0 : (i64)unused;
}

int gr_gpu_make_room(gr_gpu *gpu)
{
    gr_memory *memory = &gpu->memory;
    const i64 limit = gr_memory_limit;
    if (!memory->is_crowded && limit - memory->held >= BUFFER_BYTES) return 0;
    if (memory->held > limit) {
        free_pool(gpu);
        gr_gpu_free_buffers(gpu);
    }
    const i64 idle = idle_bytes(gpu);
    i64 room = limit - (memory->held - idle);
    if (memory->is_crowded) {
        /* The driver rounds sizes up, and kernels need memory too. */
        const i64 usable = (unused_bytes(gpu) + idle) / 2;
        memory->is_crowded = usable < BUFFER_BYTES;
        room = gr_min(room, usable);
    }
    int halvings = 0;
    while (halvings < MOST_HALVINGS && BUFFER_BYTES >> halvings > room) halvings++;
    return halvings;
}

/* Taking memory */

typedef struct {
    char text[32];
} size_text;

static size_text spelled(i64 bytes)
{
    static const char *const units[] = {"bytes", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
    const int unit = (63 - gr_leading_zeros((u64)bytes | 1)) / 10;
    size_text size;
    (void)snprintf(size.text, sizeof size.text, "%.4g %s",
                   (double)bytes / (double)(1LL << 10 * unit), units[unit]);
    return size;
}

static bool exceeds_limit(const gr_gpu *gpu, size_t bytes)
{
    return (i64)bytes > gr_memory_limit - gpu->memory.held;
}

/* Returns the driver's status. */
static int take(gr_gpu *gpu, size_t bytes, void **data)
{
    if (exceeds_limit(gpu, bytes)) return CU_OUT_OF_MEMORY;
    const int status = gpu->driver->cuMemAlloc_v2(data, bytes);
    if (!status) gpu->memory.held += (i64)bytes;
    if (status == CU_OUT_OF_MEMORY) gpu->memory.is_crowded = true;
    return status;
}

static bool take_device_memory(gr_gpu *gpu, size_t bytes, bool buffers_are_idle, void **data,
                               gr_error *error)
{
    int status = take(gpu, bytes, data);
    if (status == CU_OUT_OF_MEMORY) {
        free_pool(gpu);
        status = take(gpu, bytes, data);
    }
    if (status == CU_OUT_OF_MEMORY && buffers_are_idle) {
        gr_gpu_free_buffers(gpu);
        status = take(gpu, bytes, data);
    }
    if (status != CU_OUT_OF_MEMORY) return gr_cuda_check(gpu->driver, status, "cuMemAlloc", error);
    const bool limited = exceeds_limit(gpu, bytes);
    return gr_fail(error, GR_OUT_OF_DEVICE_MEMORY,
                   "cannot allocate %s of device memory for cuda:%d: gpured holds %s, and %s %s",
                   spelled((i64)bytes).text, gpu->ordinal, spelled(gpu->memory.held).text,
                   limited ? "GPURED_MEMORY_LIMIT is" : "the GPU's free memory is",
                   spelled(limited ? gr_memory_limit : unused_bytes(gpu)).text);
}

static bool take_pinned_memory(const gr_gpu *gpu, size_t bytes, void **data, gr_error *error)
{
    const int status = gpu->driver->cuMemHostAlloc(data, bytes, CU_HOST_PORTABLE_AND_MAPPED);
    if (status != CU_OUT_OF_MEMORY)
        return gr_cuda_check(gpu->driver, status, "cuMemHostAlloc", error);
    return gr_fail(error, GR_OUT_OF_MEMORY, "cannot allocate %s of pinned host memory for cuda:%d",
                   spelled((i64)bytes).text, gpu->ordinal);
}

bool gr_gpu_reserve(gr_gpu *gpu, gr_buffer *buffer, size_t bytes, bool pinned, gr_error *error)
{
    if (bytes <= buffer->bytes) return true;
    if (buffer->data) {
        if (!GR_CUDA(gpu->driver, error, cuStreamSynchronize, GR_STREAM)) return false;
        give_back(gpu, buffer->data, buffer->bytes, pinned);
        *buffer = (gr_buffer){NULL, 0};
    }
    bytes = round_up(bytes, bytes > MEBIBYTE ? MEBIBYTE : SMALLEST_BUFFER);
    void *data = NULL;
    const bool ok = pinned ? take_pinned_memory(gpu, bytes, &data, error)
                           : take_device_memory(gpu, bytes, false, &data, error);
    if (ok) *buffer = (gr_buffer){data, bytes};
    return ok;
}

/* Arrays and temporaries */

static gr_block **bucket_of(gr_gpu *gpu, const void *data)
{
    return &gpu->memory.lent[((uintptr_t)data * 0x9e3779b97f4a7c15ULL >> 40) % GR_BLOCK_BUCKETS];
}

static void move_block(gr_block **link, gr_block **list)
{
    gr_block *block = *link;
    *link = block->next;
    block->next = *list;
    *list = block;
}

static size_t pool_bytes(const gr_memory *memory)
{
    return (size_t)gr_max((i64)memory->pool_bytes, FEWEST_POOL_BYTES);
}

/* With the lock. Points at null if there is no such block. */
static gr_block **link_to(gr_gpu *gpu, const void *data)
{
    gr_block **link = bucket_of(gpu, data);
    while (*link && (*link)->data != data) link = &(*link)->next;
    return link;
}

static void record_as_lent(gr_gpu *gpu, gr_block *block, void *data, size_t bytes)
{
    pthread_mutex_lock(&gpu->lock);
    *block = (gr_block){NULL, data, bytes, false};
    move_block(&block, bucket_of(gpu, data));
    pthread_mutex_unlock(&gpu->lock);
}

static bool lend_new(gr_gpu *gpu, size_t bytes, void **data, gr_error *error)
{
    if (!gr_gpu_enter(gpu, error)) return false;
    size_t unused = 0, total = 0;
    if (!gpu->memory.pool_bytes && !gpu->driver->cuMemGetInfo_v2(&unused, &total))
        gpu->memory.pool_bytes = total / POOLED_PART;
    gr_block *block = malloc(sizeof *block);
    const bool ok = block && take_device_memory(gpu, bytes, true, data, error);
    if (ok) {
        record_as_lent(gpu, block, *data, bytes);
    } else {
        gr_fail(error, GR_OUT_OF_MEMORY, "no host memory to record a device array");
        free(block);
    }
    gr_gpu_leave(gpu);
    return ok;
}

/* Lends the smallest pooled block that is large enough, unless that would waste much of it. */
static bool lend_pooled(gr_gpu *gpu, size_t bytes, void **data)
{
    pthread_mutex_lock(&gpu->lock);
    gr_block **best = NULL;
    for (gr_block **link = &gpu->memory.pooled; *link; link = &(*link)->next) {
        const size_t own = (*link)->bytes;
        if (own >= bytes && own <= bytes + gr_min((i64)bytes, 16LL * MEBIBYTE) &&
            (!best || own < (*best)->bytes))
            best = link;
    }
    if (best) {
        *data = (*best)->data;
        move_block(best, bucket_of(gpu, *data));
    }
    pthread_mutex_unlock(&gpu->lock);
    return best != NULL;
}

bool gr_gpu_allocate(gr_gpu *gpu, size_t bytes, void **data, gr_error *error)
{
    if (!gr_gpu_check_process(gpu, error)) return false;
    /* Sixteen sizes to each doubling let small requests that vary a little share blocks. */
    const i64 step = gr_min((1LL << (63 - gr_leading_zeros(bytes | 1))) / 16, MEBIBYTE);
    bytes = round_up(bytes ? bytes : 1, (size_t)gr_max(step, SMALLEST_BLOCK));
    /* A pooled block may date from before the limit was lowered. */
    return (gpu->memory.held <= gr_memory_limit && lend_pooled(gpu, bytes, data)) ||
           lend_new(gpu, bytes, data, error);
}

bool gr_gpu_allocate_cleared(gr_gpu *gpu, size_t bytes, size_t cleared, void **data,
                             gr_error *error)
{
    if (!gr_gpu_allocate(gpu, bytes, data, error) || !gr_gpu_enter(gpu, error)) return false;
    const bool ok = GR_CUDA(gpu->driver, error, cuMemsetD8Async, *data, 0, cleared, GR_STREAM);
    gr_gpu_leave(gpu);
    return ok;
}

bool gr_gpu_allocate_zeros(gr_gpu *gpu, size_t bytes, void **data, gr_error *error)
{
    return gr_gpu_allocate_cleared(gpu, bytes, bytes, data, error);
}

void gr_gpu_share(gr_gpu *gpu, const void *data)
{
    gr_error ignored;
    ignored.kind = GR_NO_ERROR;
    if (!gr_gpu_check_process(gpu, &ignored)) return;
    pthread_mutex_lock(&gpu->lock);
    gr_block *block = *link_to(gpu, data);
    if (block) block->is_shared = true;
    pthread_mutex_unlock(&gpu->lock);
}

static void doom_oldest(gr_memory *memory)
{
    size_t bytes = 0, blocks = 0;
    gr_block **link = &memory->pooled;
    for (; *link; link = &(*link)->next) {
        bytes += (*link)->bytes;
        if (bytes > pool_bytes(memory) || ++blocks > MOST_POOLED_BLOCKS) break;
    }
    while (*link) move_block(link, &memory->doomed);
}

/* In a forked child, or once the driver has shut down, the memory is left to the process's end.
 * That of a lost GPU has gone already. */
void gr_gpu_free(gr_gpu *gpu, void *data)
{
    gr_memory *memory = &gpu->memory;
    gr_error ignored;
    ignored.kind = GR_NO_ERROR;
    if (!gr_gpu_check_process(gpu, &ignored)) return;
    pthread_mutex_lock(&gpu->lock);
    gr_block **link = link_to(gpu, data);
    const bool pools = *link && !(*link)->is_shared && (*link)->bytes <= pool_bytes(memory);
    if (*link) move_block(link, pools ? &memory->pooled : &memory->doomed);
    doom_oldest(memory);
    const bool has_doomed = memory->doomed != NULL;
    pthread_mutex_unlock(&gpu->lock);
    if (has_doomed && gr_gpu_try_enter(gpu)) gr_gpu_leave(gpu);
}

/* Pinned memory for the host to read */

void *gr_gpu_borrow_pinned(gr_gpu *gpu, size_t bytes)
{
    gr_block **link = &gpu->memory.pinned;
    pthread_mutex_lock(&gpu->lock);
    while (*link && (*link)->bytes < bytes) link = &(*link)->next;
    void *data = *link ? (*link)->data : NULL;
    if (data) move_block(link, bucket_of(gpu, data));
    pthread_mutex_unlock(&gpu->lock);
    if (data) return data;
    free_list(gpu, &gpu->memory.pinned);
    /* Chunks of one shape need a little more or less. */
    bytes = round_up(bytes + bytes / 4, MEBIBYTE);
    gr_error ignored;
    ignored.kind = GR_NO_ERROR;
    gr_block *block = malloc(sizeof *block);
    if (block && take_pinned_memory(gpu, bytes, &data, &ignored)) {
        record_as_lent(gpu, block, data, bytes);
        return data;
    }
    free(block);
    return NULL;
}

void gr_gpu_return_pinned(gr_gpu *gpu, void *data)
{
    gr_error ignored;
    ignored.kind = GR_NO_ERROR;
    if (!gr_gpu_check_process(gpu, &ignored)) return;
    pthread_mutex_lock(&gpu->lock);
    gr_block **link = link_to(gpu, data);
    if (*link) move_block(link, &gpu->memory.pinned);
    pthread_mutex_unlock(&gpu->lock);
}

bool gr_gpu_trim(gr_gpu *gpu, i64 *freed, gr_error *error)
{
    if (!gpu->is_used) return true;
    if (!gr_gpu_enter(gpu, error)) return false;
    const i64 before = gpu->memory.held;
    free_pool(gpu);
    free_list(gpu, &gpu->memory.pinned);
    gr_gpu_free_buffers(gpu);
    *freed += before - gpu->memory.held;
    gr_gpu_leave(gpu);
    return true;
}

bool gr_gpu_available(gr_gpu *gpu, i64 *bytes, gr_error *error)
{
    if (!gr_gpu_enter(gpu, error)) return false;
    size_t unused = 0, total = 0;
    const bool ok = GR_CUDA(gpu->driver, error, cuMemGetInfo_v2, &unused, &total);
    *bytes = gr_max(0, gr_min((i64)unused, gr_memory_limit - gpu->memory.held) + idle_bytes(gpu));
    gr_gpu_leave(gpu);
    return ok;
}
