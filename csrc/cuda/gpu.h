/* One GPU: its limits, its context and the memory that calls reuse.
 *
 * All work goes on the legacy default stream, which orders it after what other libraries have
 * queued on that or any blocking stream. Calls take turns, and leave no work in flight. */
#ifndef GR_GPU_H
#define GR_GPU_H

#include <pthread.h>

#include "cuda/driver.h"
#include "portable.h"

#define GR_STREAM NULL

/* One being filled, one in transit, and one being read. */
enum { GR_STAGING_SLOTS = 3 };

typedef struct {
    int multiprocessors, shared_per_block, shared_per_multiprocessor;
} gr_limits;

typedef struct {
    char *data;
    size_t bytes;
} gr_buffer;

typedef struct {
    gr_buffer pinned, device;
    void *copied; /* the event after which `pinned` may be filled again */
} gr_slot;

struct gr_gpu {
    gr_driver *driver;
    int ordinal, device, architecture;
    char name[128];
    gr_limits limits;

    pthread_mutex_t lock; /* guards the rest */
    void *context;
    struct gr_kernel *kernels;
    gr_buffer states, uncertain, deferred[2], report; /* on the device */
    gr_buffer alarm, results;                         /* pinned, and written by kernels */
    gr_buffer spare;                                  /* on the device, lent for temporary arrays */
    bool spare_is_lent;
    gr_slot slots[GR_STAGING_SLOTS];
    void *finished; /* an event */
};

/* Reads the device's properties, without creating a context. */
bool gr_gpu_describe(gr_gpu *gpu, gr_driver *driver, int ordinal, gr_error *error);

/* Takes the GPU's turn and makes its primary context current. If this succeeds, leave must follow.
 */
bool gr_gpu_enter(gr_gpu *gpu, gr_error *error);
void gr_gpu_leave(gr_gpu *gpu);

/* Between enter and leave: makes a buffer at least this large. Growing loses its contents. */
bool gr_gpu_reserve(gr_gpu *gpu, gr_buffer *buffer, size_t bytes, bool pinned, gr_error *error);

/* Between enter and leave: creates an event unless it exists. */
bool gr_gpu_create_event(gr_gpu *gpu, void **event, gr_error *error);

/* These enter and leave by themselves. */
bool gr_gpu_allocate(gr_gpu *gpu, size_t bytes, void **data, gr_error *error);
/* For memory that no other library will see. Small requests reuse one buffer, because the driver
 * takes a tenth of a millisecond to allocate and free. */
bool gr_gpu_allocate_temporary(gr_gpu *gpu, size_t bytes, void **data, gr_error *error);
void gr_gpu_free(gr_gpu *gpu, void *data);
/* Waits for a stream, or for the whole context if it is null. */
bool gr_gpu_wait(gr_gpu *gpu, void *stream, gr_error *error);

#endif
