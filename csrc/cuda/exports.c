#include "cuda/exports.h"

#include <stdlib.h>
#include <string.h>

#include "states/exported.h"

enum {
    /* These come with the header, so that a few outputs take one copy. */
    FIRST_WORDS = 512,
    /* Pinned memory is filled several times as fast, but is slow to get, and is then kept. */
    FEWEST_PINNED_BYTES = 64 << 10,
    MOST_PINNED_BYTES = 128 << 20
};

bool gr_gpu_pool_open(gr_gpu_pool *pool, gr_error *error)
{
    void *memory = NULL;
    pool->words = gr_max(pool->words, FIRST_WORDS);
    const bool ok = gr_gpu_allocate_cleared(pool->gpu, (size_t)pool->words * sizeof(u64),
                                            FIRST_WORDS * sizeof(u64), &memory, error);
    pool->device = memory;
    return ok;
}

static bool fetch(gr_gpu_pool *pool, gr_error *error)
{
    gr_gpu *gpu = pool->gpu;
    u64 first[FIRST_WORDS];
    if (!GR_CUDA(gpu->driver, error, cuMemcpyDtoH_v2, first, pool->device, sizeof first))
        return false;
    pool->wanted = GR_POOL_HEADER + (i64)first[GR_POOL_CURSOR];
    if (pool->wanted > pool->words) return true;
    const size_t bytes = (size_t)pool->wanted * sizeof(u64);
    if (bytes >= FEWEST_PINNED_BYTES && bytes <= MOST_PINNED_BYTES)
        pool->host = gr_gpu_borrow_pinned(gpu, bytes);
    pool->is_pinned = pool->host != NULL;
    if (!pool->host) pool->host = malloc(bytes);
    if (!pool->host) return gr_fail(error, GR_OUT_OF_MEMORY, "no host memory for states");
    if (bytes > sizeof first)
        return GR_CUDA(gpu->driver, error, cuMemcpyDtoH_v2, pool->host, pool->device, bytes);
    memcpy(pool->host, first, bytes);
    return true;
}

bool gr_gpu_pool_fetch(gr_gpu_pool *pool, gr_error *error)
{
    if (!gr_gpu_enter(pool->gpu, error)) return false;
    const bool ok = fetch(pool, error);
    gr_gpu_leave(pool->gpu);
    return ok;
}

void gr_gpu_pool_close(gr_gpu_pool *pool)
{
    if (pool->is_pinned) {
        gr_gpu_return_pinned(pool->gpu, pool->host);
    } else {
        free(pool->host);
    }
    if (pool->device) gr_gpu_free(pool->gpu, pool->device);
}
