/* The pool of worker threads, which the CPU back end and GPU staging share. */
#ifndef GR_THREADS_H
#define GR_THREADS_H

#include "error.h"
#include "portable.h"

typedef void gr_task(void *context, i64 index);

/* Applies a value of GPURED_NUM_THREADS, which may be empty. */
bool gr_set_thread_count(const char *text, gr_error *error);

/* What that last set, or else the cores that the process may use, which takes a system call. */
int gr_thread_count(void);

/* Starts a detached thread that receives no signals. */
bool gr_start_thread(void *(*run)(void *), void *argument);

/* Runs tasks 0 to count - 1 on up to `threads` threads, the caller's among them, and returns when
 * all are done. If the pool is busy or cannot grow, fewer threads do the work. Once the call is
 * stopped (interrupt.h), tasks are left out. */
void gr_parallel_for(gr_task *task, void *context, i64 count, int threads);

#endif
