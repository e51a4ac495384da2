/* Exact fixed-point accumulators. Limb i counts units of 2^(32 i); its spare 32 bits absorb
 * carries, so additions touch three limbs and commute. */
#ifndef GR_LIMBS_H
#define GR_LIMBS_H

#include "rounding.h"

enum {
    /* Holds 2^63 doubles, in units of the smallest subnormal. */
    GR_SUM_LIMBS = 68,
    GR_SUM_UNIT = -1074,
    /* Holds 2^63 products of doubles, times their count. */
    GR_PRODUCT_LIMBS = 138,
    GR_PRODUCT_UNIT = -2148,
    /* A carry pass every 2^28 elements keeps limbs far from overflow. */
    GR_CARRY_PERIOD_BITS = 28
};

GR_INLINE void gr_limbs_clear(i64 *limbs, int count)
{
    GR_NO_UNROLL
    for (int i = 0; i < count; i++) limbs[i] = 0;
}

/* Adds or subtracts magnitude * 2^position. */
GR_INLINE void gr_limbs_add(i64 *limbs, int position, u64 magnitude, bool negative)
{
    const int shift = position & 31;
    const u64 low = magnitude << shift, high = magnitude >> 32 >> (32 - shift);
    const i64 sign = negative ? -1 : 1;
    limbs += position >> 5;
    limbs[0] += sign * (i64)(u32)low;
    limbs[1] += sign * (i64)(low >> 32);
    limbs[2] += sign * (i64)high;
}

GR_INLINE void gr_limbs_add_wide(i64 *limbs, int position, u64 a, u64 b, bool negative)
{
    gr_limbs_add(limbs, position, a * b, negative);
    gr_limbs_add(limbs, position + 64, gr_high_product(a, b), negative);
}

GR_INLINE void gr_limbs_add_value(i64 *sum, gr_parts x)
{
    gr_limbs_add(sum, x.exponent - GR_SUM_UNIT, x.integer, x.negative);
}

GR_INLINE void gr_limbs_add_product(i64 *products, gr_parts x, gr_parts y)
{
    gr_limbs_add_wide(products, x.exponent + y.exponent - GR_PRODUCT_UNIT, x.integer, y.integer,
                      x.negative != y.negative);
}

/* Brings every limb into [-2^31, 2^31). That form is unique, and sparse for either sign. */
GR_COLD void gr_limbs_carry(i64 *limbs, int count)
{
    i64 carry = 0;
    GR_NO_UNROLL
    for (int i = 0; i < count; i++) {
        const i64 total = limbs[i] + carry;
        limbs[i] = (i32)(u32)total;
        carry = (total - limbs[i]) >> 32;
    }
}

/* Carries are only due if the two hold enough terms between them. */
GR_COLD void gr_limbs_merge(i64 *limbs, const i64 *other, int count, i64 terms)
{
    for (int i = 0; i < count; i++) limbs[i] += other[i];
    if (terms >> GR_CARRY_PERIOD_BITS) gr_limbs_carry(limbs, count);
}

GR_INLINE u64 gr_magnitude(i64 x) { return x < 0 ? 0 - (u64)x : (u64)x; }

/* Rounds the total, with limb 0 counting units of 2^unit. Few limbs are usually in use, and it
 * carries only among those. */
GR_INLINE u64 gr_limbs_round(i64 *limbs, int count, int unit, gr_dtype type)
{
    int bottom = count, top = -1;
    GR_UNROLL
    for (int i = 0; i < count; i++) {
        if (limbs[i]) top = i;
        if (limbs[count - 1 - i]) bottom = count - 1 - i;
    }
    if (top < 0) return 0;
    top = (int)gr_min(top + 1, count - 1);
    gr_limbs_carry(limbs + bottom, top + 1 - bottom);
    while (top >= bottom && !limbs[top]) top--;
    if (top < bottom) return 0;

    /* All that lies below a limb is less than one of its units, with the sign of its first term. */
    int next = top - 3;
    while (next >= bottom && !limbs[next]) next--;
    const i64 sign = limbs[top] < 0 ? -1 : 1, tail = next < bottom ? 0 : sign * limbs[next];
    const i64 second = top >= 1 ? sign * limbs[top - 1] : 0;
    const i64 third = (top >= 2 ? sign * limbs[top - 2] : 0) - (tail < 0);
    const u64 high = ((u64)(sign * limbs[top]) << 32) + (u64)second + (u64)(third >> 32);
    const int shift = (int)gr_min(gr_leading_zeros(high), 32);
    const u64 low = (u64)(u32)third << shift;
    return gr_round(sign < 0, high << shift | low >> 32, unit + 32 * (top - 1) - shift,
                    tail || (u32)low, type);
}

/* products = count * products - sum^2 */
GR_COLD void gr_limbs_centre(i64 *products, i64 *sum, i64 count)
{
    gr_limbs_carry(products, GR_PRODUCT_LIMBS);
    gr_limbs_carry(sum, GR_SUM_LIMBS);
    GR_NO_UNROLL
    for (int i = GR_PRODUCT_LIMBS - 1; i >= 0; i--) {
        const i64 digit = products[i];
        products[i] = 0;
        if (digit) gr_limbs_add_wide(products, 32 * i, gr_magnitude(digit), (u64)count, digit < 0);
    }
    GR_NO_UNROLL
    for (int i = 0; i < GR_SUM_LIMBS; i++) {
        GR_NO_UNROLL
        for (int j = 0; sum[i] && j < GR_SUM_LIMBS; j++) {
            const i64 term = sum[i] * sum[j];
            if (term) gr_limbs_add(products, 32 * (i + j), gr_magnitude(term), term > 0);
        }
    }
}

#endif
