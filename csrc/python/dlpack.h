/* DLPack capsules, in and out. */
#ifndef GR_DLPACK_H
#define GR_DLPACK_H

#include "python/binding.h"

/* A view of a real array on a GPU, through its type's C exchange table, ordered after the work that
 * produces it. Null, with no exception, if Python must look at it instead. */
PyObject *gr_exchanged(PyObject *object, bool for_writing);

/* Once, when the package loads. */
bool gr_prepare_dlpack(void);

extern PyMethodDef gr_dlpack_methods[];

#endif
