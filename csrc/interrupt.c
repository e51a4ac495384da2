#include "interrupt.h"

#include <time.h>

#include "settings.h"

enum {
    LEAST_ELEMENTS = 32,
    /* Threads seldom touch the count that they share. */
    UNREPORTED_ELEMENTS = 1 << 20,
    NAP_NANOSECONDS = 20000000,
    SECOND = 1000000000
};

typedef struct {
    gr_interrupt *interrupt;
    bool attends;
    i64 credit, unreported;
} poller;

static _Thread_local poller this_thread;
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

void gr_interrupt_set(gr_interrupt *interrupt, bool attends)
{
    if (this_thread.interrupt) this_thread.interrupt->done += this_thread.unreported;
    this_thread = (poller){interrupt, attends && interrupt && interrupt->attend,
                           gr_settings.unpolled_elements, 0};
}

gr_interrupt *gr_interrupt_get(void) { return this_thread.interrupt; }

void gr_stop_all(void) { all_stopped = true; }

static void attend_if_due(gr_interrupt *interrupt)
{
    const i64 now = rough_nanoseconds();
    if (!interrupt->began) interrupt->began = interrupt->attended = now;
    if (now - interrupt->attended < gr_settings.attend_milliseconds * 1000000) return;
    /* Calls that are made meanwhile are not part of this one. */
    gr_interrupt_set(NULL, false);
    if (!interrupt->attend(interrupt)) interrupt->stopped = true;
    gr_interrupt_set(interrupt, true);
    interrupt->attended = rough_nanoseconds();
}

static bool look(poller *self)
{
    gr_interrupt *interrupt = self->interrupt;
    if (!interrupt) {
        *self = (poller){.credit = gr_settings.unpolled_elements};
        return true;
    }
    if (self->unreported >= UNREPORTED_ELEMENTS) {
        interrupt->done += self->unreported;
        self->unreported = 0;
    }
    if (all_stopped) interrupt->stopped = true;
    if (self->attends && !interrupt->stopped) attend_if_due(interrupt);
    self->credit = interrupt->stopped ? 0 : gr_settings.unpolled_elements;
    return self->credit != 0;
}

bool gr_proceed(i64 elements, bool counts)
{
    poller *self = &this_thread;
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
