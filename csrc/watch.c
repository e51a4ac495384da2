#include "watch.h"

#include <time.h>

#include "settings.h"

enum {
    /* Even a long formula is through this many elements in a tenth of a second. */
    UNWATCHED_ELEMENTS = 1 << 13,
    LEAST_ELEMENTS = 32,
    /* Threads seldom touch the count that they share. */
    UNREPORTED_ELEMENTS = 1 << 20,
    NAP_NANOSECONDS = 20000000,
    SECOND = 1000000000
};

typedef struct {
    gr_watch *watch;
    bool attends;
    i64 credit, unreported;
} watcher;

static _Thread_local watcher this_thread;
static atomic_bool all_stopped;

static i64 read_clock(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return (i64)now.tv_sec * SECOND + now.tv_nsec;
}

i64 gr_nanoseconds(void) { return read_clock(CLOCK_MONOTONIC); }

/* It lags by a few milliseconds, and is far quicker to read. */
static i64 rough_nanoseconds(void)
{
#ifdef CLOCK_MONOTONIC_COARSE
    return read_clock(CLOCK_MONOTONIC_COARSE);
#else
    return gr_nanoseconds();
#endif
}

void gr_nap(pthread_cond_t *condition, pthread_mutex_t *lock)
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    const long nanoseconds = now.tv_nsec + NAP_NANOSECONDS;
    const struct timespec until = {now.tv_sec + nanoseconds / SECOND, nanoseconds % SECOND};
    (void)pthread_cond_timedwait(condition, lock, &until);
}

void gr_watch_set(gr_watch *watch, bool attends)
{
    if (this_thread.watch) this_thread.watch->done += this_thread.unreported;
    this_thread = (watcher){watch, attends && watch && watch->attend, UNWATCHED_ELEMENTS, 0};
}

gr_watch *gr_watch_get(void) { return this_thread.watch; }

void gr_stop_all(void) { all_stopped = true; }

static void attend_if_due(gr_watch *watch)
{
    const i64 now = rough_nanoseconds();
    if (!watch->began) watch->began = watch->attended = now;
    if (now - watch->attended < gr_settings.attend_milliseconds * 1000000) return;
    /* Calls that are made meanwhile are not part of this one. */
    gr_watch_set(NULL, false);
    if (!watch->attend(watch)) watch->stopped = true;
    gr_watch_set(watch, true);
    watch->attended = rough_nanoseconds();
}

static bool look(watcher *self)
{
    gr_watch *watch = self->watch;
    if (!watch) {
        *self = (watcher){.credit = UNWATCHED_ELEMENTS};
        return true;
    }
    if (self->unreported >= UNREPORTED_ELEMENTS) {
        watch->done += self->unreported;
        self->unreported = 0;
    }
    if (all_stopped) watch->stopped = true;
    if (self->attends && !watch->stopped) attend_if_due(watch);
    self->credit = watch->stopped ? 0 : UNWATCHED_ELEMENTS;
    return self->credit != 0;
}

bool gr_proceed(i64 elements, bool counts)
{
    watcher *self = &this_thread;
    self->unreported += counts ? elements : 0;
    self->credit -= elements + LEAST_ELEMENTS;
    return self->credit > 0 || look(self);
}

bool gr_proceed_now(i64 elements)
{
    this_thread.unreported += elements;
    return look(&this_thread);
}

bool gr_proceed_or_fail(i64 elements, gr_error *error)
{
    return gr_proceed_now(elements) || gr_fail(error, GR_STOPPED, "the call was stopped");
}
