#include "cuda/compile.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "cuda/cache.h"
#include "cuda/embedded.h"
#include "interrupt.h"
#include "threads.h"

enum { MOST_AHEAD = 8 };

typedef struct job {
    struct job *next; /* among `ahead` */
    gr_driver *driver;
    int target; /* the architecture */
    char *binary;
    gr_error error;
    bool is_done, is_abandoned; /* whoever comes second frees the job */
    char source[];
} job;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t finished = PTHREAD_COND_INITIALIZER;
static job *ahead; /* those under way that only fill the cache */

static bool fail_with_log(const gr_driver *driver, void *program, int status, gr_error *error)
{
    size_t bytes = 0;
    char *log = driver->nvrtcGetProgramLogSize(program, &bytes) ? NULL : calloc(bytes + 1, 1);
    if (log) (void)driver->nvrtcGetProgramLog(program, log);
    gr_fail(error, GR_CUDA_FAILED, "NVRTC could not compile a kernel (error %d): %s", status,
            log ? log : "");
    free(log);
    return false;
}

static char *compile(const gr_driver *driver, int target, const char *source, size_t *bytes,
                     gr_error *error)
{
    char architecture[48];
    (void)snprintf(architecture, sizeof architecture, "--gpu-architecture=sm_%d", target);
    const char *const options[] = {architecture, GR_NO_CONTRACTION, GR_STANDARD};
    void *program = NULL;
    int status = driver->nvrtcCreateProgram(&program, source, "gpured.cu", gr_embedded_count,
                                            gr_embedded_texts, gr_embedded_names);
    if (status) {
        gr_fail(error, GR_CUDA_FAILED, "nvrtcCreateProgram failed with error %d", status);
        return NULL;
    }
    status = driver->nvrtcCompileProgram(program, sizeof options / sizeof *options, options);
    if (!status) status = driver->nvrtcGetCUBINSize(program, bytes);
    char *binary = status ? NULL : malloc(*bytes);
    if (binary) status = driver->nvrtcGetCUBIN(program, binary);
    if (status) {
        fail_with_log(driver, program, status, error);
        free(binary);
        binary = NULL;
    } else if (!binary) {
        gr_fail(error, GR_OUT_OF_MEMORY, "no host memory for a compiled kernel");
    }
    (void)driver->nvrtcDestroyProgram(&program);
    return binary;
}

static void build(job *work)
{
    gr_driver *driver = work->driver;
    size_t bytes = 0;
    work->binary = compile(driver, work->target, work->source, &bytes, &work->error);
    if (work->binary) gr_cache_write(driver->cache_folder, work->source, work->binary, bytes);
    driver->compilations--;
}

static void *run_job(void *context)
{
    job *work = context;
    build(work);
    pthread_mutex_lock(&lock);
    work->is_done = true;
    job **link = &ahead;
    while (*link && *link != work) link = &(*link)->next;
    if (*link) *link = work->next;
    if (work->is_abandoned) {
        free(work->binary);
        free(work);
    }
    pthread_cond_broadcast(&finished);
    pthread_mutex_unlock(&lock);
    return NULL;
}

/* Has the lock, but for a while. Returns whether the call goes on. */
static bool nap(void)
{
    gr_nap(&finished, &lock);
    pthread_mutex_unlock(&lock);
    const bool proceeds = gr_proceed_now(0);
    pthread_mutex_lock(&lock);
    return proceeds;
}

/* If this fails, the job is no longer the caller's. */
static bool await_job(job *work)
{
    pthread_mutex_lock(&lock);
    for (bool proceeds = true; proceeds && !work->is_done;) proceeds = nap();
    const bool is_done = work->is_done;
    work->is_abandoned = !is_done;
    pthread_mutex_unlock(&lock);
    return is_done;
}

static job *new_job(gr_driver *driver, int target, const char *source)
{
    const size_t source_bytes = strlen(source) + 1;
    job *work = malloc(sizeof *work + source_bytes);
    if (!work) return NULL;
    *work = (job){.driver = driver, .target = target};
    memcpy(work->source, source, source_bytes);
    return work;
}

static bool is_ahead(const gr_driver *driver, const char *source)
{
    const job *work = ahead;
    while (work && (work->driver != driver || strcmp(work->source, source) != 0)) work = work->next;
    return work != NULL;
}

void gr_compile_ahead(gr_driver *driver, int target, const char *source)
{
    if (!driver->cache_folder || driver->compilations >= gr_min(gr_thread_count(), MOST_AHEAD))
        return;
    pthread_mutex_lock(&lock);
    job *work = is_ahead(driver, source) ? NULL : new_job(driver, target, source);
    if (work) {
        work->is_abandoned = true;
        work->next = ahead;
        driver->compilations++;
        if (gr_start_thread(run_job, work)) {
            ahead = work;
        } else {
            driver->compilations--;
            free(work);
        }
    }
    pthread_mutex_unlock(&lock);
}

bool gr_await_compilation(const gr_driver *driver, const char *source, gr_error *error)
{
    bool proceeds = true;
    pthread_mutex_lock(&lock);
    while (proceeds && is_ahead(driver, source)) proceeds = nap();
    pthread_mutex_unlock(&lock);
    return proceeds || gr_proceed_or_fail(0, error);
}

char *gr_compile(gr_driver *driver, int target, const char *source, gr_error *error)
{
    job *work = new_job(driver, target, source);
    if (!work) {
        gr_fail(error, GR_OUT_OF_MEMORY, "no host memory to compile a kernel");
        return NULL;
    }
    driver->compilations++;
    if (!gr_start_thread(run_job, work)) {
        build(work);
    } else if (!await_job(work)) {
        (void)gr_proceed_or_fail(0, error);
        return NULL;
    }
    char *binary = work->binary;
    if (!binary) gr_fail(error, work->error.kind, "%s", work->error.message);
    free(work);
    return binary;
}
