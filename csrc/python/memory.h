/* The user's limit on device memory, and the functions that measure and free it. */
#ifndef GR_PYTHON_MEMORY_H
#define GR_PYTHON_MEMORY_H

#include "python/binding.h"

/* Applies GPURED_MEMORY_LIMIT as it now stands. */
bool gr_read_memory_limit(void);

extern PyMethodDef gr_memory_methods[];

#endif
