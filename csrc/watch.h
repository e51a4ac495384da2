/* Stopping a long call. Every loop that can run for long asks gr_proceed as it goes, and gives up
 * once that is false. Whoever set the watch then discards the call's results. */
#ifndef GR_WATCH_H
#define GR_WATCH_H

#include <pthread.h>
#include <stdatomic.h>

#include "error.h"
#include "portable.h"

/* Starts as zeros, apart from `attend`. */
typedef struct gr_watch {
    /* If not null, runs on the calling thread ten times a second. False stops the call. */
    bool (*attend)(struct gr_watch *watch);
    atomic_bool stopped;
    atomic_llong done;   /* elements, roughly */
    i64 began, attended; /* by gr_nanoseconds */
} gr_watch;

/* Puts this thread's work under a watch, or under none. Only the call's own thread `attends`. */
void gr_watch_set(gr_watch *watch, bool attends);
gr_watch *gr_watch_get(void);

/* For inner loops, after so many elements: looks at the watch every so often. A call stands for a
 * few dozen elements at least. `counts` adds them to those that are done. */
bool gr_proceed(i64 elements, bool counts);

/* For steps that may each take a while: looks at the watch at once. */
bool gr_proceed_now(i64 elements);

/* The same, as a failure. */
bool gr_proceed_or_fail(i64 elements, gr_error *error);

/* Stops every watched call, for good. */
void gr_stop_all(void);

i64 gr_nanoseconds(void);

/* Waits for a condition, but only for as long as a watch can be left alone. */
void gr_nap(pthread_cond_t *condition, pthread_mutex_t *lock);

#endif
