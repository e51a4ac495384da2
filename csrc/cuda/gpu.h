/* One GPU: its limits, its context, and whose turn it is.
 *
 * All work goes on the legacy default stream, which orders it after what other libraries have
 * queued on that or any blocking stream. Calls take turns, and leave no work in flight.
 *
 * A gr_gpu serves one context. If another library resets that, the gr_gpu is lost for good: it can
 * no longer be entered, so nothing touches its kernels, buffers or arrays. New calls get its
 * successor. */
#ifndef GR_GPU_H
#define GR_GPU_H

#include <pthread.h>

#include "cuda/memory.h"

#define GR_STREAM NULL

enum {
    /* One being filled, one in transit, and one being read. */
    GR_STAGING_SLOTS = 3,
    GR_DEVICE_BUFFERS = 5 + GR_STAGING_SLOTS,
    GR_BUFFERS = GR_DEVICE_BUFFERS + 2 + GR_STAGING_SLOTS
};

typedef struct {
    int multiprocessors, shared_per_block, shared_per_multiprocessor;
    int double_slowdown; /* of float64 arithmetic, against float32 */
} gr_limits;

typedef struct {
    gr_buffer pinned, device;
    void *copied; /* the event after which `pinned` may be filled again */
} gr_slot;

struct gr_gpu {
    gr_driver *driver;
    int ordinal, device, architecture;
    char name[128];
    gr_limits limits;
    atomic_bool is_used; /* it has a context */
    void *context;       /* set before is_used, as is the next */
    unsigned long long context_id;
    atomic_bool is_lost;
    gr_gpu *_Atomic successor;
    gr_memory memory;

    pthread_mutex_t lock; /* held only briefly; guards these */
    pthread_cond_t vacated;
    bool is_taken;
    int pauses;
    pthread_t pauser;
    i64 paused_at;

    /* The rest belong to whoever has the turn. gr_gpu_buffer must list every buffer. */
    struct gr_kernel *kernels;
    gr_buffer states, uncertain, deferred[2], report; /* on the device */
    gr_buffer alarm, results;                         /* pinned, and written by kernels */
    gr_slot slots[GR_STAGING_SLOTS];
    void *finished, *throttled; /* events */
};

/* Reads the device's properties, without creating a context. */
bool gr_gpu_describe(gr_gpu *gpu, gr_driver *driver, int ordinal, gr_error *error);

/* Fails in a forked child. */
bool gr_gpu_check_process(const gr_gpu *gpu, gr_error *error);

/* Fails there too, and if the GPU is lost. */
bool gr_gpu_check_context(gr_gpu *gpu, gr_error *error);

/* The GPU's last successor, or a new one if that is lost. Null on failure. */
gr_gpu *gr_gpu_renewed(gr_gpu *gpu, gr_error *error);

/* Takes the GPU's turn and makes its primary context current. If this succeeds, leave must follow.
 * The wait for the turn can be stopped (interrupt.h). */
bool gr_gpu_enter(gr_gpu *gpu, gr_error *error);
bool gr_gpu_try_enter(gr_gpu *gpu);
void gr_gpu_leave(gr_gpu *gpu);

typedef struct {
    gr_gpu *gpu;
    gr_buffer buffers[GR_BUFFERS];
} gr_pause;

/* If this thread has a turn, gives it up and sets its buffers aside, so that the thread can run
 * code that may call us, or wait for another thread that does. */
void gr_gpu_pause(gr_pause *pause);
void gr_gpu_resume(const gr_pause *pause);

/* Takes the turn of the GPU's last successor for good, if it comes by the deadline. */
void gr_gpu_close(gr_gpu *gpu, i64 deadline);

/* Those on the device come first. */
gr_buffer *gr_gpu_buffer(gr_gpu *gpu, int index);

/* Between enter and leave: creates an event unless it exists. */
bool gr_gpu_create_event(gr_gpu *gpu, void **event, gr_error *error);

/* Enters, and waits for a stream, or for the whole context if that is null. */
bool gr_gpu_wait(gr_gpu *gpu, void *stream, gr_error *error);

#endif
