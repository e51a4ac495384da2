/* Failures below the binding. A function that can fail returns false and fills a gr_error. */
#ifndef GR_ERROR_H
#define GR_ERROR_H

#include <stdbool.h>

typedef enum {
    GR_NO_ERROR,
    GR_OUT_OF_MEMORY,
    GR_OUT_OF_DEVICE_MEMORY,
    GR_BAD_VALUE,
    GR_CUDA_FAILED,
    GR_STOPPED
} gr_error_kind;

/* Only `kind` needs initialising. */
typedef struct {
    gr_error_kind kind;
    char message[2048];
} gr_error;

static inline bool gr_is_out_of_memory(const gr_error *error)
{
    return error->kind == GR_OUT_OF_MEMORY || error->kind == GR_OUT_OF_DEVICE_MEMORY;
}

/* Keeps the first error, and always returns false. */
__attribute__((format(printf, 3, 4))) bool gr_fail(gr_error *error, gr_error_kind kind,
                                                   const char *format, ...);

#endif
