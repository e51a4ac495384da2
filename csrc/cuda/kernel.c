#include "cuda/kernel.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "cuda/cache.h"
#include "cuda/embedded.h"

struct gr_kernel {
    struct gr_kernel *next;
    void *function;
    size_t bytes;
    char variant[];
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

/* Returns the source, to be freed by the caller, or null. With its first line, it says all that
 * the binary depends on, and so is its key in the cache. */
static char *source_of(const gr_gpu *gpu, const gr_variant *variant)
{
    char *text = NULL;
    size_t bytes = 0;
    FILE *source = open_memstream(&text, &bytes);
    if (!source) return NULL;
    GR_WRITE("/* kernels %s, NVRTC %d.%d, sm_%d, %s %s */\n", gr_embedded_digest,
             gpu->driver->nvrtc_major, gpu->driver->nvrtc_minor, gpu->architecture, NO_CONTRACTION,
             STANDARD);
    gr_variant_render(variant, source);
    const bool failed = ferror(source);
    if (!fclose(source) && !failed) return text;
    free(text);
    return NULL;
}

static char *cached_or_compiled(const gr_gpu *gpu, const gr_variant *variant, gr_error *error)
{
    const char *folder = gpu->driver->cache_folder;
    char *source = source_of(gpu, variant);
    if (!source) {
        gr_fail(error, GR_OUT_OF_MEMORY, "no host memory for a kernel's source");
        return NULL;
    }
    char *binary = gr_cache_read(folder, source);
    if (!binary) {
        size_t bytes = 0;
        binary = compile(gpu, source, &bytes, error);
        if (binary) gr_cache_write(folder, source, binary, bytes);
    }
    free(source);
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
    const size_t bytes = gr_variant_bytes(variant);
    while (*link && ((*link)->bytes != bytes || memcmp((*link)->variant, variant, bytes) != 0))
        link = &(*link)->next;
    struct gr_kernel *kernel = *link;
    if (kernel) {
        *link = kernel->next;
    } else {
        if (!load(gpu, variant, function, error)) return false;
        kernel = malloc(sizeof *kernel + bytes);
        if (!kernel) return true;
        *kernel = (struct gr_kernel){NULL, *function, bytes};
        memcpy(kernel->variant, variant, bytes);
    }
    /* The most recent first, so that a loop finds its kernels at once. */
    kernel->next = gpu->kernels;
    gpu->kernels = kernel;
    *function = kernel->function;
    return true;
}
