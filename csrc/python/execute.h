/* Running plans, and the copies between arrays that are plans themselves. */
#ifndef GR_EXECUTE_H
#define GR_EXECUTE_H

#include "python/array.h"

/* Runs an arranged plan on a GPU, or on the CPU if that is null. Adds to `events`. */
bool gr_execute(const gr_plan *plan, gr_gpu *gpu, u32 *events);

/* Starts any compiling that gr_execute will need, where that is simple to tell. */
bool gr_foresee(const gr_plan *plan, gr_gpu *gpu);

/* Copies between arrays of one shape, casting to `via` on the way. With
 * GR_NO_TYPE the dtypes must agree, and bits are copied. A host target must be aligned and native.
 */
bool gr_copy(const gr_array *to, const gr_array *from, gr_dtype via);

/* A copy on a GPU, or an ndarray if that is null. */
PyObject *gr_moved(const gr_array *array, gr_gpu *gpu);

/* Sets every element to the same stored bits. */
bool gr_fill(const gr_array *array, u64 bits);

#endif
