/* exp and log over a whole batch. With no branch between them, the elements overlap in the pipeline
 * and share the loads of the coefficients. */
#ifndef GR_USUAL_CUH
#define GR_USUAL_CUH

#include "costly_operations.h"
#include "cuda/source.cuh"

GR_INLINE void gr_apply_to_batch(gr_opcode opcode, gr_dtype type, const gr_word *x,
                                 const bool *open, gr_word *results)
{
    bool is_usual = true;
    GR_EACH_OF_BATCH(j)
    {
        results[j] = gr_usual_result(opcode, type, x[j]);
        is_usual &= gr_is_usual(opcode, type, x[j]) | !open[j];
    }
    if (is_usual) return;
    GR_EACH_OF_BATCH(j)
    {
        if (open[j]) results[j] = gr_any_result(opcode, type, x[j]);
    }
}

#endif
