#include "cuda/driver.h"

#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "cuda/gpu.h"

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
    if (!gr_cuda_check(driver, status, "cuInit", error) ||
        !GR_CUDA(driver, error, cuDriverGetVersion, &driver->version) ||
        !GR_CUDA(driver, error, cuDeviceGetCount, &driver->gpu_count)) {
        return false;
    }
    if (!driver->gpu_count) return true;
    driver->gpus = calloc((size_t)driver->gpu_count, sizeof(gr_gpu));
    if (!driver->gpus) return gr_fail(error, GR_OUT_OF_MEMORY, "no memory to list the GPUs");
    for (int i = 0; i < driver->gpu_count; i++) {
        if (!gr_gpu_describe(&driver->gpus[i], driver, i, error)) return false;
    }
    return true;
}

bool gr_driver_open(const char *path, gr_driver **driver, gr_error *error)
{
    *driver = NULL;
    void *library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    if (!library) return true;
    gr_driver *opened = calloc(1, sizeof *opened);
    if (!opened) return gr_fail(error, GR_OUT_OF_MEMORY, "no memory to open the driver");
    opened->process = getpid();
    const bool ok =
        bind_symbols(opened, library, path, driver_symbols, error) && find_gpus(opened, error);
    if (ok && opened->gpu_count) {
        *driver = opened;
    } else {
        free(opened->gpus);
        free(opened);
    }
    return ok;
}

static bool compiler_suits_a_gpu(const gr_driver *driver)
{
    int architectures[256], count = 0;
    if (driver->nvrtcGetNumSupportedArchs(&count) || count > 256 ||
        driver->nvrtcGetSupportedArchs(architectures)) {
        return false;
    }
    for (int i = 0; i < count; i++) {
        for (int k = 0; k < driver->gpu_count; k++) {
            if (architectures[i] == driver->gpus[k].architecture) return true;
        }
    }
    return false;
}

bool gr_driver_add_compiler(gr_driver *driver, const char *path, const char *cache_folder,
                            gr_error *error)
{
    void *library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    if (!library) return gr_fail(error, GR_CUDA_FAILED, "NVRTC cannot be loaded: %s", dlerror());
    if (!bind_symbols(driver, library, path, nvrtc_symbols, error)) return false;
    (void)driver->nvrtcVersion(&driver->nvrtc_major, &driver->nvrtc_minor);
    if (driver->nvrtc_major > driver->version / 1000) {
        return gr_fail(error, GR_CUDA_FAILED, "NVRTC %d.%d (%s) is newer than the driver's CUDA %d",
                       driver->nvrtc_major, driver->nvrtc_minor, path, driver->version / 1000);
    }
    if (!compiler_suits_a_gpu(driver)) {
        return gr_fail(error, GR_CUDA_FAILED, "NVRTC %d.%d (%s) cannot compile for the %s (sm_%d)",
                       driver->nvrtc_major, driver->nvrtc_minor, path, driver->gpus[0].name,
                       driver->gpus[0].architecture);
    }
    driver->cache_folder = cache_folder ? strdup(cache_folder) : NULL;
    return true;
}
