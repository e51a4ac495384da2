/* The CUDA driver and NVRTC, opened at run time. The prototypes and constants are those of cuda.h
 * and nvrtc.h, with device addresses as pointers, so that the build needs neither header. */
#ifndef GR_DRIVER_H
#define GR_DRIVER_H

#include <stdatomic.h>
#include <stddef.h>
#include <sys/types.h>

#include "error.h"

enum {
    CU_OUT_OF_MEMORY = 2,
    CU_NOT_INITIALISED = 3,
    CU_STUB_LIBRARY = 34,
    CU_NO_DEVICE = 100,
    CU_INVALID_CONTEXT = 201,
    CU_CONTEXT_IS_DESTROYED = 709,

    CU_ATTRIBUTE_MULTIPROCESSORS = 16,
    CU_ATTRIBUTE_MAJOR = 75,
    CU_ATTRIBUTE_MINOR = 76,
    CU_ATTRIBUTE_SHARED_PER_MULTIPROCESSOR = 81,
    CU_ATTRIBUTE_DOUBLE_SLOWDOWN = 87,
    CU_ATTRIBUTE_SHARED_PER_BLOCK = 97,

    CU_FUNCTION_MAX_DYNAMIC_SHARED = 8,
    CU_POINTER_DEVICE_ORDINAL = 9,
    CU_HOST_PORTABLE_AND_MAPPED = 3,
    CU_EVENT_DISABLE_TIMING = 2
};

#define GR_FORK_MESSAGE                                                                            \
    "CUDA cannot be used in a forked process; start workers with the 'spawn' method"

/* X(name, parameters). Without `_v2`, several names would give the 32-bit legacy functions. */
#define GR_DRIVER_FUNCTIONS(X)                                                                     \
    X(cuInit, (unsigned))                                                                          \
    X(cuGetErrorName, (int, const char **))                                                        \
    X(cuDriverGetVersion, (int *))                                                                 \
    X(cuDeviceGetCount, (int *))                                                                   \
    X(cuDeviceGet, (int *, int))                                                                   \
    X(cuDeviceGetName, (char *, int, int))                                                         \
    X(cuDeviceGetAttribute, (int *, int, int))                                                     \
    X(cuDevicePrimaryCtxRetain, (void **, int))                                                    \
    X(cuDevicePrimaryCtxGetState, (int, unsigned *, int *))                                        \
    X(cuCtxGetId, (void *, unsigned long long *))                                                  \
    X(cuCtxPushCurrent_v2, (void *))                                                               \
    X(cuCtxPopCurrent_v2, (void **))                                                               \
    X(cuCtxSynchronize, (void))                                                                    \
    X(cuPointerGetAttribute, (void *, int, const void *))                                          \
    X(cuMemGetInfo_v2, (size_t *, size_t *))                                                       \
    X(cuMemAlloc_v2, (void **, size_t))                                                            \
    X(cuMemFree_v2, (void *))                                                                      \
    X(cuMemHostAlloc, (void **, size_t, unsigned))                                                 \
    X(cuMemFreeHost, (void *))                                                                     \
    X(cuMemcpyHtoDAsync_v2, (void *, const void *, size_t, void *))                                \
    X(cuMemcpyDtoDAsync_v2, (void *, const void *, size_t, void *))                                \
    X(cuMemcpyDtoH_v2, (void *, const void *, size_t))                                             \
    X(cuMemsetD8Async, (void *, unsigned char, size_t, void *))                                    \
    X(cuStreamSynchronize, (void *))                                                               \
    X(cuEventCreate, (void **, unsigned))                                                          \
    X(cuEventRecord, (void *, void *))                                                             \
    X(cuEventSynchronize, (void *))                                                                \
    X(cuModuleLoadData, (void **, const void *))                                                   \
    X(cuModuleUnload, (void *))                                                                    \
    X(cuModuleGetFunction, (void **, void *, const char *))                                        \
    X(cuFuncSetAttribute, (void *, int, int))                                                      \
    X(cuLaunchKernel, (void *, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned,         \
                       unsigned, void *, void **, void **))

#define GR_NVRTC_FUNCTIONS(X)                                                                      \
    X(nvrtcVersion, (int *, int *))                                                                \
    X(nvrtcGetNumSupportedArchs, (int *))                                                          \
    X(nvrtcGetSupportedArchs, (int *))                                                             \
    X(nvrtcCreateProgram,                                                                          \
      (void **, const char *, const char *, int, const char *const *, const char *const *))        \
    X(nvrtcCompileProgram, (void *, int, const char *const *))                                     \
    X(nvrtcGetProgramLogSize, (void *, size_t *))                                                  \
    X(nvrtcGetProgramLog, (void *, char *))                                                        \
    X(nvrtcGetCUBINSize, (void *, size_t *))                                                       \
    X(nvrtcGetCUBIN, (void *, char *))                                                             \
    X(nvrtcDestroyProgram, (void **))

/* NOLINTNEXTLINE(bugprone-macro-parentheses): these are declarators. */
#define GR_FUNCTION_FIELD(name, parameters) int(*name) parameters;

typedef struct gr_gpu gr_gpu;

/* Lives until the process ends. */
typedef struct gr_driver {
    GR_DRIVER_FUNCTIONS(GR_FUNCTION_FIELD)
    GR_NVRTC_FUNCTIONS(GR_FUNCTION_FIELD)
    int version, nvrtc_major, nvrtc_minor;
    bool is_inherited;       /* by a fork, which CUDA does not survive */
    char *cache_folder;      /* null for no disk cache */
    atomic_int compilations; /* under way */
    int gpu_count;
    gr_gpu *gpus;            /* as first found; see gr_gpu_renewed */
    struct gr_driver *older; /* tests open several */
} gr_driver;

/* Succeeds with a null driver if the machine has no driver or no GPU. */
bool gr_driver_open(const char *path, gr_driver **driver, gr_error *error);

/* Opens NVRTC, in place of any other, before the GPUs are used. It must suit the driver and at
 * least one GPU. Returns how many it suits, or zero on failure. */
int gr_driver_add_compiler(gr_driver *driver, const char *path, const char *cache_folder,
                           gr_error *error);

/* The architecture to compile for: the GPU's own, or else the nearest below it with the same major
 * version, whose binaries it also runs. Fails with zero if NVRTC has neither. */
int gr_driver_target(const gr_driver *driver, const gr_gpu *gpu, gr_error *error);

/* Stops the calls that other threads still have running, and waits briefly for them. The driver
 * and NVRTC may crash if the process exits while they are at work. */
void gr_driver_close_all(void);

bool gr_cuda_check(const gr_driver *driver, int status, const char *call, gr_error *error);

/* Calls a driver function, and is true if it succeeded. */
#define GR_CUDA(driver, error, name, ...)                                                          \
    gr_cuda_check(driver, (driver)->name(__VA_ARGS__), #name, error)

#endif
