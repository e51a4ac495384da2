#include "cuda/driver.h"

#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "cuda/gpu.h"
#include "interrupt.h"

#define CLOSING_NANOSECONDS 5000000000LL

static gr_driver *_Atomic newest;

typedef struct {
    const char *name;
    size_t offset;
} symbol;

#define SYMBOL(name, parameters) {#name, offsetof(gr_driver, name)},
static const symbol driver_symbols[] = {GR_DRIVER_FUNCTIONS(SYMBOL){NULL, 0}};
static const symbol nvrtc_symbols[] = {GR_NVRTC_FUNCTIONS(SYMBOL){NULL, 0}};

static bool bind_symbols(gr_driver *driver, void *library, const char *path, const symbol *symbols,
                         gr_error *error)
{
    for (; symbols->name; symbols++) {
        void *address = dlsym(library, symbols->name);
        if (!address) {
            return gr_fail(error, GR_CUDA_FAILED, "%s has no %s; gpured needs CUDA 12 or newer",
                           path, symbols->name);
        }
        memcpy((char *)driver + symbols->offset, &address, sizeof address);
    }
    return true;
}

bool gr_cuda_check(const gr_driver *driver, int status, const char *call, gr_error *error)
{
    if (!status) return true;
    const char *name = NULL;
    (void)driver->cuGetErrorName(status, &name);
    return gr_fail(error, status == CU_OUT_OF_MEMORY ? GR_OUT_OF_MEMORY : GR_CUDA_FAILED,
                   "%s failed with %s (%d)", call, name ? name : "an unknown error", status);
}

/* Leaves gpu_count at zero if there is no GPU. */
static bool find_gpus(gr_driver *driver, gr_error *error)
{
    const int status = driver->cuInit(0);
    if (status == CU_NO_DEVICE || status == CU_STUB_LIBRARY) return true;
    if (status == CU_NOT_INITIALISED) {
        return gr_fail(error, GR_CUDA_FAILED,
                       "cuInit failed with CUDA_ERROR_NOT_INITIALIZED (if the parent process used "
                       "CUDA, start workers with the 'spawn' method)");
    }
    if (!gr_cuda_check(driver, status, "cuInit", error) ||
        !GR_CUDA(driver, error, cuDriverGetVersion, &driver->version) ||
        !GR_CUDA(driver, error, cuDeviceGetCount, &driver->gpu_count)) {
        return false;
    }
    if (!driver->gpu_count) return true;
    driver->gpus = calloc((size_t)driver->gpu_count, sizeof(gr_gpu));
    if (!driver->gpus) return gr_fail(error, GR_OUT_OF_MEMORY, "no host memory to list the GPUs");
    for (int i = 0; i < driver->gpu_count; i++) {
        if (!gr_gpu_describe(&driver->gpus[i], driver, i, error)) return false;
    }
    return true;
}

static void disown_drivers(void)
{
    for (gr_driver *driver = newest; driver; driver = driver->older) driver->is_inherited = true;
}

static void prepare_for_forks(void) { pthread_atfork(NULL, NULL, disown_drivers); }

bool gr_driver_open(const char *path, gr_driver **driver, gr_error *error)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, prepare_for_forks);
    *driver = NULL;
    void *library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    if (!library) return true;
    gr_driver *opened = calloc(1, sizeof *opened);
    if (!opened) return gr_fail(error, GR_OUT_OF_MEMORY, "no host memory to open the driver");
    const bool ok =
        bind_symbols(opened, library, path, driver_symbols, error) && find_gpus(opened, error);
    if (ok && opened->gpu_count) {
        *driver = opened;
        opened->older = atomic_exchange(&newest, opened);
    } else {
        free(opened->gpus);
        free(opened);
    }
    return ok;
}

void gr_driver_close_all(void)
{
    gr_stop_all();
    const i64 deadline = gr_nanoseconds() + CLOSING_NANOSECONDS;
    for (gr_driver *driver = newest; driver; driver = driver->older) {
        if (driver->is_inherited) continue;
        for (int i = 0; i < driver->gpu_count; i++) gr_gpu_close(&driver->gpus[i], deadline);
        while (driver->compilations && gr_nanoseconds() < deadline) (void)usleep(1000);
    }
}

int gr_driver_target(const gr_driver *driver, const gr_gpu *gpu, gr_error *error)
{
    int architectures[256], count = 0, target = 0;
    if (driver->nvrtcGetNumSupportedArchs(&count) || count > 256 ||
        driver->nvrtcGetSupportedArchs(architectures)) {
        count = 0;
    }
    for (int i = 0; i < count; i++) {
        const int known = architectures[i];
        if (known / 10 == gpu->architecture / 10 && known <= gpu->architecture && known > target)
            target = known;
    }
    if (!target) {
        gr_fail(error, GR_CUDA_FAILED, "NVRTC %d.%d cannot compile for the %s (sm_%d)",
                driver->nvrtc_major, driver->nvrtc_minor, gpu->name, gpu->architecture);
    }
    return target;
}

static bool open_compiler(gr_driver *driver, const char *path, gr_error *error)
{
    void *library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    if (!library) return gr_fail(error, GR_CUDA_FAILED, "NVRTC cannot be loaded: %s", dlerror());
    if (!bind_symbols(driver, library, path, nvrtc_symbols, error)) return false;
    (void)driver->nvrtcVersion(&driver->nvrtc_major, &driver->nvrtc_minor);
    return driver->nvrtc_major <= driver->version / 1000 ||
           gr_fail(error, GR_CUDA_FAILED, "NVRTC %d.%d (%s) is newer than the driver's CUDA %d",
                   driver->nvrtc_major, driver->nvrtc_minor, path, driver->version / 1000);
}

int gr_driver_add_compiler(gr_driver *driver, const char *path, const char *cache_folder,
                           gr_error *error)
{
    if (!open_compiler(driver, path, error)) return 0;
    int suited = 0;
    for (int i = 0; i < driver->gpu_count; i++)
        suited += gr_driver_target(driver, &driver->gpus[i], error) != 0;
    free(driver->cache_folder);
    driver->cache_folder = cache_folder ? strdup(cache_folder) : NULL;
    return suited;
}
