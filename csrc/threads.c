#include "threads.h"

#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <unistd.h>

#include "float_mode.h"
#include "interrupt.h"

enum {
    MAX_THREADS = 1024,
    /* As much as a main thread usually has, whatever the C library would give. */
    STACK_BYTES = 8 << 20,
    /* Staging starts a job every few hundred microseconds, and a sleeping thread wakes slowly. */
    SPIN_NANOSECONDS = 300000
};

typedef struct {
    gr_task *task;
    void *context;
    i64 count;
    atomic_llong next;
    int seats; /* workers that may still join */
    gr_interrupt *interrupt;
} job;

static struct {
    pthread_mutex_t owner; /* held by the caller whose job is running */
    pthread_mutex_t lock;  /* guards the rest */
    pthread_cond_t posted, left;
    job *current;
    atomic_uint generation, busy;
    int workers;
} pool = {PTHREAD_MUTEX_INITIALIZER,
          PTHREAD_MUTEX_INITIALIZER,
          PTHREAD_COND_INITIALIZER,
          PTHREAD_COND_INITIALIZER,
          NULL,
          0,
          0,
          0};

static atomic_int wanted_threads; /* zero if the environment does not say */

bool gr_set_thread_count(const char *text, gr_error *error)
{
    char *end = NULL;
    const long wanted = *text ? strtol(text, &end, 10) : 0;
    if (end && (*end || wanted < 1 || wanted > MAX_THREADS)) {
        return gr_fail(error, GR_BAD_VALUE,
                       "GPURED_NUM_THREADS must be a whole number from 1 to %d, not '%.40s'",
                       MAX_THREADS, text);
    }
    if (wanted_threads != wanted) wanted_threads = (int)wanted;
    return true;
}

int gr_thread_count(void)
{
    const int wanted = wanted_threads;
    if (wanted) return wanted;
#ifdef CPU_COUNT
    cpu_set_t cores;
    if (!sched_getaffinity(0, sizeof cores, &cores)) return CPU_COUNT(&cores);
#endif
    return (int)gr_max(1, gr_min(sysconf(_SC_NPROCESSORS_ONLN), MAX_THREADS));
}

/* Waits briefly, without sleeping, until the counter's equality to `value` is as wanted. */
static void spin_until(atomic_uint *counter, unsigned value, bool equal)
{
    const i64 deadline = gr_nanoseconds() + SPIN_NANOSECONDS;
    while ((atomic_load(counter) == value) != equal && gr_nanoseconds() < deadline) sched_yield();
}

static void run_tasks(job *work)
{
    for (i64 index = work->next++; index < work->count; index = work->next++) {
        work->task(work->context, index);
        if (!gr_proceed(0, false)) return;
    }
}

static void *worker(void *unused)
{
    (void)gr_float_mode_enter();
    for (unsigned seen = 0;;) {
        spin_until(&pool.generation, seen, false);
        pthread_mutex_lock(&pool.lock);
        while (pool.generation == seen) pthread_cond_wait(&pool.posted, &pool.lock);
        seen = pool.generation;
        job *work = pool.current && pool.current->seats-- > 0 ? pool.current : NULL;
        if (work) pool.busy++;
        pthread_mutex_unlock(&pool.lock);
        if (!work) continue;

        gr_interrupt_set(work->interrupt, false);
        run_tasks(work);
        gr_interrupt_set(NULL, false);
        pthread_mutex_lock(&pool.lock);
        if (!--pool.busy) pthread_cond_signal(&pool.left);
        pthread_mutex_unlock(&pool.lock);
    }
    return NULL;
}

/* A forked child has none of the workers, and must not inherit their locks. */
static void forget_workers(void)
{
    pthread_mutex_init(&pool.owner, NULL);
    pthread_mutex_init(&pool.lock, NULL);
    pthread_cond_init(&pool.posted, NULL);
    pthread_cond_init(&pool.left, NULL);
    pool.current = NULL;
    pool.busy = 0;
    pool.workers = 0;
}

static void prepare_for_forks(void) { pthread_atfork(NULL, NULL, forget_workers); }

bool gr_start_thread(void *(*run)(void *), void *argument)
{
    pthread_attr_t attributes;
    if (pthread_attr_init(&attributes)) return false;
    (void)pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
    (void)pthread_attr_setstacksize(&attributes, STACK_BYTES);
    /* Signals are for Python's threads. */
    sigset_t all, saved;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &saved);
    pthread_t thread;
    const bool started = !pthread_create(&thread, &attributes, run, argument);
    pthread_sigmask(SIG_SETMASK, &saved, NULL);
    (void)pthread_attr_destroy(&attributes);
    return started;
}

void gr_parallel_for(gr_task *task, void *context, i64 count, int threads)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    job work = {task, context, count, 0, (int)gr_min(count, threads) - 1, NULL};
    if (work.seats > 0) pthread_once(&once, prepare_for_forks);
    if (work.seats <= 0 || pthread_mutex_trylock(&pool.owner)) {
        for (i64 index = 0; index < count && (!index || gr_proceed(0, false)); index++)
            task(context, index);
        return;
    }
    work.interrupt = gr_interrupt_get();
    while (pool.workers < work.seats && gr_start_thread(worker, NULL)) pool.workers++;
    pthread_mutex_lock(&pool.lock);
    pool.current = &work;
    pool.generation++;
    pthread_mutex_unlock(&pool.lock);
    pthread_cond_broadcast(&pool.posted);

    run_tasks(&work);
    spin_until(&pool.busy, 0, true);
    pthread_mutex_lock(&pool.lock);
    pool.current = NULL;
    while (pool.busy) {
        gr_nap(&pool.left, &pool.lock);
        pthread_mutex_unlock(&pool.lock);
        (void)gr_proceed_now(0);
        pthread_mutex_lock(&pool.lock);
    }
    pthread_mutex_unlock(&pool.lock);
    pthread_mutex_unlock(&pool.owner);
}
