/* A first try at a short dot product, for a third of an estimate's arithmetic. It tracks nothing
 * that it drops, and so leaves ties and zeros to totals/estimate.h. `type` is GR_F32 or GR_F64. */
#ifndef GR_SKETCH_CUH
#define GR_SKETCH_CUH

#include "totals/estimate.h"

/* `base` is four times the sum of the products' magnitudes. `high` starts from it, and so stays
 * within a factor of two of all its other values. */
typedef struct {
    gr_word base, high, low;
} gr_sketch;

GR_INLINE gr_word gr_fused(gr_dtype type, gr_word a, gr_word b, gr_word c)
{
    return gr_excess(type, a, b, gr_op_negative(type, c, 0));
}

/* Every product is measured before any is added. The first term keeps underflow out of the bound.
 */
GR_INLINE void gr_sketch_measure(gr_dtype type, gr_sketch *sketch, int earlier, gr_word x,
                                 gr_word y)
{
    const gr_word least = type == GR_F32 ? gr_f32_bits(0x1p-90F) : gr_f64_bits(0x1p-950);
    sketch->base = gr_fused(type, gr_float_size(type, x), gr_float_size(type, y),
                            earlier ? sketch->base : least);
}

GR_INLINE void gr_sketch_add(gr_dtype type, gr_sketch *sketch, int earlier, gr_word x, gr_word y)
{
    if (earlier == 0)
        sketch->high = sketch->base = gr_op_multiply(type, sketch->base, gr_literal(4, type));
    const gr_word high = gr_fused(type, x, y, sketch->high);
    const gr_word dropped = gr_fused(type, x, y, gr_op_subtract(type, sketch->high, high));
    sketch->low = earlier ? gr_op_add(type, sketch->low, dropped) : dropped;
    sketch->high = high;
}

/* Returns whether it can vouch for the total of n products: see docs/certificates.md. */
GR_INLINE bool gr_sketch_round(gr_dtype type, gr_sketch sketch, int n, gr_word *total)
{
    const int roundings = n * (n + 5);
    const gr_word share = type == GR_F32 ? gr_f32_bits((float)roundings * 0x1p-48F)
                                         : gr_f64_bits(roundings * 0x1p-106);
    const gr_word high = gr_op_subtract(type, sketch.high, sketch.base);
    const gr_word below =
        gr_op_subtract(type, high, gr_excess(type, sketch.base, share, sketch.low));
    *total = gr_op_add(type, high, gr_fused(type, sketch.base, share, sketch.low));
    /* Any overflow leaves a NaN. */
    return gr_op_equal(type, *total, below) != 0;
}

#endif
