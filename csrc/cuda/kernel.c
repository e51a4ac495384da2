#include "cuda/kernel.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "cuda/cache.h"
#include "cuda/embedded.h"

struct gr_kernel {
    struct gr_kernel *next;
    gr_variant variant;
    void *function;
};

/* Contraction would change the arithmetic. Hexadecimal floats need C++17. */
#define NO_CONTRACTION "--fmad=false"
#define STANDARD "--std=c++17"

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

/* Returns the cubin, to be freed by the caller, or null. */
static char *compile(const gr_gpu *gpu, const char *source, size_t *bytes, gr_error *error)
{
    const gr_driver *driver = gpu->driver;
    char architecture[48];
    (void)snprintf(architecture, sizeof architecture, "--gpu-architecture=sm_%d",
                   gpu->architecture);
    const char *const options[] = {architecture, NO_CONTRACTION, STANDARD};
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

static char *cached_or_compiled(const gr_gpu *gpu, const gr_variant *variant, gr_error *error)
{
    const gr_driver *driver = gpu->driver;
    /* With this first line, the source says all that the binary depends on, and is its key. */
    char source[GR_SOURCE_BYTES];
    (void)snprintf(source, sizeof source, "/* kernels %s, NVRTC %d.%d, sm_%d, %s %s */\n",
                   gr_embedded_digest, driver->nvrtc_major, driver->nvrtc_minor, gpu->architecture,
                   NO_CONTRACTION, STANDARD);
    gr_variant_render(variant, source);
    char *binary = gr_cache_read(driver->cache_folder, source);
    if (binary) return binary;
    size_t bytes = 0;
    binary = compile(gpu, source, &bytes, error);
    if (binary) gr_cache_write(driver->cache_folder, source, binary, bytes);
    return binary;
}

static bool load(const gr_gpu *gpu, const gr_variant *variant, void **function, gr_error *error)
{
    const gr_driver *driver = gpu->driver;
    char *binary = cached_or_compiled(gpu, variant, error);
    if (!binary) return false;
    void *module = NULL;
    const bool loaded = GR_CUDA(driver, error, cuModuleLoadData, &module, binary);
    const bool ok =
        loaded &&
        GR_CUDA(driver, error, cuModuleGetFunction, function, module, gr_variant_entry(variant)) &&
        GR_CUDA(driver, error, cuFuncSetAttribute, *function, CU_FUNCTION_MAX_DYNAMIC_SHARED,
                gpu->limits.shared_per_block);
    if (loaded && !ok) (void)driver->cuModuleUnload(module);
    free(binary);
    return ok;
}

bool gr_kernel_get(gr_gpu *gpu, const gr_variant *variant, void **function, gr_error *error)
{
    struct gr_kernel **link = &gpu->kernels;
    while (*link && memcmp(&(*link)->variant, variant, sizeof *variant) != 0) link = &(*link)->next;
    struct gr_kernel *kernel = *link;
    if (kernel) {
        *link = kernel->next;
    } else {
        if (!load(gpu, variant, function, error)) return false;
        kernel = malloc(sizeof *kernel);
        if (!kernel) return true;
        *kernel = (struct gr_kernel){NULL, *variant, *function};
    }
    /* The most recent first, so that a loop finds its kernels at once. */
    kernel->next = gpu->kernels;
    gpu->kernels = kernel;
    *function = kernel->function;
    return true;
}
