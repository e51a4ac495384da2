/* A GPU's memory: the buffers that calls reuse, arrays, the pool, and the limit on
 * all of them together. */
#ifndef GR_MEMORY_H
#define GR_MEMORY_H

#include <stdatomic.h>

#include "cuda/driver.h"
#include "portable.h"

enum { GR_BLOCK_BUCKETS = 1024 };

typedef struct {
    char *data;
    size_t bytes;
} gr_buffer;

typedef struct gr_block gr_block;

/* The lists are guarded by the GPU's lock, and the rest by its turn. */
typedef struct {
    gr_block *lent[GR_BLOCK_BUCKETS]; /* by address */
    gr_block *pooled;                 /* the newest first */
    gr_block *doomed;                 /* to be freed when the current turn ends */
    gr_block *pinned;                 /* host memory that gr_gpu_borrow_pinned lends */
    atomic_llong held;                /* device bytes that the driver has given us */
    atomic_size_t pool_bytes;         /* the most to pool, once a block has been lent */
    bool is_crowded;                  /* the driver refused some, and may again */
} gr_memory;

/* The most device bytes to hold on each GPU. */
extern atomic_llong gr_memory_limit;

/* For use between gr_gpu_enter and gr_gpu_leave. */

/* Makes a buffer at least this large. Growing loses its contents. */
bool gr_gpu_reserve(gr_gpu *gpu, gr_buffer *buffer, size_t bytes, bool pinned, gr_error *error);

/* Frees the buffers, which no queued work may still need. */
void gr_gpu_free_buffers(gr_gpu *gpu);
void gr_gpu_free_doomed(gr_gpu *gpu);

/* Pinned memory that outlasts the turn, or null if there is none to be had. */
void *gr_gpu_borrow_pinned(gr_gpu *gpu, size_t bytes);

/* Before a call uses any buffer: how often to halve its pieces, so that they fit. */
int gr_gpu_make_room(gr_gpu *gpu);

/* These enter and leave by themselves, if they need to. */

/* The memory is pooled when freed, because the driver takes a tenth of a millisecond to allocate
 * and free. */
bool gr_gpu_allocate(gr_gpu *gpu, size_t bytes, void **data, gr_error *error);

/* The work queued next finds zeros in the leading `cleared` bytes, or in all. Any `data` is the
 * caller's, even on failure. */
bool gr_gpu_allocate_cleared(gr_gpu *gpu, size_t bytes, size_t cleared, void **data,
                             gr_error *error);
bool gr_gpu_allocate_zeros(gr_gpu *gpu, size_t bytes, void **data, gr_error *error);

/* Keeps an allocation from the pool. Another library may have work queued on it when it is freed,
 * and only the driver waits for that. */
void gr_gpu_share(gr_gpu *gpu, const void *data);

/* Never waits for a turn, so a finalizer may call it at any time. */
void gr_gpu_free(gr_gpu *gpu, void *data);

/* Never waits either. The memory is kept for the next borrower. */
void gr_gpu_return_pinned(gr_gpu *gpu, void *data);

/* Frees the buffers and the pool, and adds their device bytes to `freed`. */
bool gr_gpu_trim(gr_gpu *gpu, i64 *freed, gr_error *error);

/* The bytes that arrays and buffers could take, once the buffers and the pool were freed. */
bool gr_gpu_available(gr_gpu *gpu, i64 *bytes, gr_error *error);

#endif
