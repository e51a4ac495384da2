#include "cuda/kernel.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "cuda/cache.h"
#include "cuda/compile.h"
#include "cuda/embedded.h"
#include "settings.h"

struct gr_kernel {
    struct gr_kernel *next;
    void *module, *function;
    size_t bytes;
    char variant[];
};

/* Returns the source, to be freed by the caller, or null. With its first line, it says all that
 * the binary depends on, and so is its key in the cache. */
static char *source_of(const gr_gpu *gpu, int target, const gr_variant *variant)
{
    char *text = NULL;
    size_t bytes = 0;
    FILE *source = open_memstream(&text, &bytes);
    if (!source) return NULL;
    GR_WRITE("/* kernels %s, NVRTC %d.%d, sm_%d, %s %s */\n", gr_embedded_digest,
             gpu->driver->nvrtc_major, gpu->driver->nvrtc_minor, target, GR_NO_CONTRACTION,
             GR_STANDARD);
    gr_variant_render(variant, source);
    const bool failed = ferror(source);
    if (!fclose(source) && !failed) return text;
    free(text);
    return NULL;
}

static char *cached_or_compiled(const gr_gpu *gpu, const gr_variant *variant, gr_error *error)
{
    const int target = gr_driver_target(gpu->driver, gpu, error);
    if (!target) return NULL;
    char *source = source_of(gpu, target, variant);
    if (!source) {
        gr_fail(error, GR_OUT_OF_MEMORY, "no host memory for a kernel's source");
        return NULL;
    }
    char *binary = NULL;
    if (gr_await_compilation(gpu->driver, source, error)) {
        binary = gr_cache_read(gpu->driver->cache_folder, source);
        if (!binary) binary = gr_compile(gpu->driver, target, source, error);
    }
    free(source);
    return binary;
}

static bool load(const gr_gpu *gpu, const gr_variant *variant, struct gr_kernel *kernel,
                 gr_error *error)
{
    const gr_driver *driver = gpu->driver;
    char *binary = cached_or_compiled(gpu, variant, error);
    if (!binary) return false;
    const bool loaded = GR_CUDA(driver, error, cuModuleLoadData, &kernel->module, binary);
    const bool ok = loaded &&
                    GR_CUDA(driver, error, cuModuleGetFunction, &kernel->function, kernel->module,
                            gr_variant_entry(variant)) &&
                    GR_CUDA(driver, error, cuFuncSetAttribute, kernel->function,
                            CU_FUNCTION_MAX_DYNAMIC_SHARED, gpu->limits.shared_per_block);
    if (loaded && !ok) (void)driver->cuModuleUnload(kernel->module);
    free(binary);
    return ok;
}

/* Unloads the least recently used kernels, to leave room for one more. */
static bool make_way(gr_gpu *gpu, gr_error *error)
{
    struct gr_kernel **link = &gpu->kernels;
    for (i64 kept = 1; *link && kept < gr_settings.loaded_kernels; kept++) link = &(*link)->next;
    /* They may still be queued. */
    if (*link && !GR_CUDA(gpu->driver, error, cuStreamSynchronize, GR_STREAM)) return false;
    while (*link) {
        struct gr_kernel *kernel = *link;
        *link = kernel->next;
        (void)gpu->driver->cuModuleUnload(kernel->module);
        free(kernel);
    }
    return true;
}

static struct gr_kernel *new_kernel(gr_gpu *gpu, const gr_variant *variant, gr_error *error)
{
    const size_t bytes = gr_variant_bytes(variant);
    struct gr_kernel *kernel = malloc(sizeof *kernel + bytes);
    if (!kernel) gr_fail(error, GR_OUT_OF_MEMORY, "no host memory to record a kernel");
    if (!kernel || !make_way(gpu, error) || !load(gpu, variant, kernel, error)) {
        free(kernel);
        return NULL;
    }
    kernel->bytes = bytes;
    memcpy(kernel->variant, variant, bytes);
    return kernel;
}

static struct gr_kernel **link_to(gr_gpu *gpu, const gr_variant *variant)
{
    struct gr_kernel **link = &gpu->kernels;
    const size_t bytes = gr_variant_bytes(variant);
    while (*link && ((*link)->bytes != bytes || memcmp((*link)->variant, variant, bytes) != 0))
        link = &(*link)->next;
    return link;
}

bool gr_kernel_foresee(gr_gpu *gpu, const gr_variant *variant, gr_error *error)
{
    if (*link_to(gpu, variant)) return true;
    const int target = gr_driver_target(gpu->driver, gpu, error);
    char *source = target ? source_of(gpu, target, variant) : NULL;
    char *binary = source ? gr_cache_read(gpu->driver->cache_folder, source) : NULL;
    if (source && !binary) gr_compile_ahead(gpu->driver, target, source);
    free(binary);
    free(source);
    return target != 0;
}

bool gr_kernel_get(gr_gpu *gpu, const gr_variant *variant, void **function, gr_error *error)
{
    struct gr_kernel **link = link_to(gpu, variant);
    struct gr_kernel *kernel = *link;
    if (kernel) {
        *link = kernel->next;
    } else {
        kernel = new_kernel(gpu, variant, error);
        if (!kernel) return false;
    }
    /* The most recent first, so that a loop finds its kernels at once. */
    kernel->next = gpu->kernels;
    gpu->kernels = kernel;
    *function = kernel->function;
    return true;
}
