/* The user's limit on device memory, and the functions that measure and free it. */
#ifndef GR_PYTHON_MEMORY_H
#define GR_PYTHON_MEMORY_H

#include "python/binding.h"

#define GR_GROUPS_ADVICE                                                                           \
    "With offsets or by, a GPU must hold every group's result and, in some calls, the whole "      \
    "input; use device='cpu', or add smaller chunks to a gpured.Accumulator"

/* Applies GPURED_MEMORY_LIMIT as it now stands. */
bool gr_read_memory_limit(void);

/* Adds a way out to a MemoryError that is set. Leaves any other exception alone. */
void gr_advise_on_memory(const char *advice);

extern PyMethodDef gr_memory_methods[];

#endif
