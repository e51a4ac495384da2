/* The environment variables that every call may read. */
#ifndef GR_ENVIRONMENT_H
#define GR_ENVIRONMENT_H

#include "python/binding.h"

typedef enum { GPURED_DEVICE, GPURED_MEMORY_LIMIT, GPURED_NUM_THREADS, GR_VARIABLES } gr_variable;

/* Empty if the variable is not set. No valid value comes near this length. */
typedef struct {
    char text[64];
} gr_variable_value;

/* Not for work that has released the GIL. */
gr_variable_value gr_read_variable(gr_variable variable);

/* Once, when the package loads. */
bool gr_prepare_environment(void);

#endif
