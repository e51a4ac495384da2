/* The certified sum of products in fixed point, for two float32 or two float64 factors. The unit
 * follows the largest product, since a large x may meet a small y. */
#ifndef GR_FIXED_DOT_H
#define GR_FIXED_DOT_H

#include "states/dot.h"
#include "states/fixed.h"

typedef gr_fixed_sum gr_fixed_dot;

#define gr_fixed_dot_init gr_fixed_sum_init
#define gr_fixed_dot_merge gr_fixed_sum_merge
#define gr_fixed_dot_finish gr_fixed_total

/* The significand has the type's width, and its top bit is the one before the point. A subnormal
 * number has the exponent field of the least normal one. */
typedef struct {
    u64 significand;
    int field;
    bool is_zero;
} gr_multiplicand;

GR_INLINE gr_multiplicand gr_multiplicand_of(gr_word x, gr_dtype type)
{
    const bool is_wide = type == GR_F64;
    const int field = is_wide ? gr_field_f64(x) : (int)((u32)x << 1 >> 24);
    const u64 shifted = is_wide ? x << 11 : (u32)x << 8;
    /* A zero field leaves the top bit clear. */
    const gr_multiplicand factor = {shifted | (field ? gr_sign_bit(type) : 0),
                                    field > 1 ? field : 1,
                                    is_wide ? !((u32)(x >> 32) << 1 | (u32)x) : !((u32)x << 1)};
    return factor;
}

/* The sum of the two fields, or zero for a product that is. */
GR_INLINE int gr_product_field(gr_multiplicand x, gr_multiplicand y)
{
    return (x.is_zero | y.is_zero) ? 0 : x.field + y.field;
}

/* A product takes one and a half times the bits of its two significands. */
GR_INLINE int gr_product_bias(gr_dtype type)
{
    const int width = 8 * gr_size(type);
    return 2 * (gr_exponent_bias(type) + width - 1) + width;
}

GR_INLINE void gr_fixed_dot_admit(gr_fixed_dot *state, const gr_batch *batch)
{
    const gr_dtype type = batch->x_type;
    int top = 0, largest = 0;
    GR_EACH_ELEMENT(j, batch) {
        const gr_multiplicand x = gr_multiplicand_of(gr_batch_x(batch, j), type);
        const gr_multiplicand y = gr_multiplicand_of(gr_batch_y(batch, j), type);
        const int field = gr_product_field(x, y), larger = x.field > y.field ? x.field : y.field;
        top = field > top ? field : top;
        largest = larger > largest ? larger : largest;
    }
    if (largest > 2 * gr_exponent_bias(type) && !(state->flags & GR_SAW_NAN))
        state->flags |= gr_classify_batch_products(batch, false);
    gr_fixed_raise(state, (gr_int256 *)0, (top | GR_FIXED_HEADROOM) - gr_product_bias(type));
}

/* floor(x * y * 2^(64 - shift)), for a shift that is not negative. */
GR_INLINE gr_int256 gr_shifted_product(u64 x, u64 y, int shift)
{
    const u64 high = gr_high_product(x, y), low = x * y;
    return gr_int256_of_words(gr_shift_by(high, 128 - shift) | gr_shift_by(low, 64 - shift),
                              gr_shift_by(high, 64 - shift) | gr_shift_right(low, shift),
                              gr_shift_right(high, shift), 0);
}

GR_INLINE void gr_fixed_dot_add(gr_fixed_dot *state, const gr_batch *batch, const gr_rule *rule)
{
    const gr_dtype type = batch->x_type;
    const int width = 8 * gr_size(type), spare_bits = 3 * width - 2 * (gr_fraction_bits(type) + 1);
    gr_fixed_dot_admit(state, batch);
    gr_unit_sum terms = {0, 0, 0};
    bool drops = false;
    GR_EACH_ELEMENT(j, batch) {
        const gr_word first = gr_batch_x(batch, j), second = gr_batch_y(batch, j);
        const gr_multiplicand x = gr_multiplicand_of(first, type),
                              y = gr_multiplicand_of(second, type);
        const u32 sign = (u32)((i32)((first ^ second) >> (width - 32)) >> 31);
        const int field = gr_product_field(x, y);
        const int shift = state->unit + gr_product_bias(type) - field;
        drops |= (shift > spare_bits) & (field != 0);
        if (type == GR_F32) {
            gr_unit_sum_add(&terms, gr_unit_count_of(x.significand * y.significand, shift, sign));
        } else {
            const gr_int256 product = gr_shifted_product(x.significand, y.significand, shift);
            state->total =
                gr_int256_add(state->total, gr_int256_flip(product, (u64)sign << 32 | sign));
            terms.negatives += sign;
        }
    }
    if (drops) state->lost += GR_BATCH;
    gr_unit_sum_deposit(terms, &state->total);
}

#endif
