/* Evaluating lazy values: finding the executable for their form, and binding it to their arrays
 * and scalars. Python plans only what has not been seen before. */
#ifndef GR_EVALUATION_H
#define GR_EVALUATION_H

#include "python/binding.h"

/* A call with a node among its fields, or that asks for one. Null, with no exception, if it is for
 * the dispatch hook. */
PyObject *gr_reduce_nodes(PyObject *const *given);

/* Once, when the package loads. */
bool gr_prepare_evaluations(void);

extern PyMethodDef gr_evaluation_methods[];

#endif
