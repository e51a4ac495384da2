/* Correctly rounded values, quotients and square roots of exact accumulators. */
#ifndef GR_BIGNUM_H
#define GR_BIGNUM_H

#include "limbs.h"
#include "tracked.h"

/* 0.word[0]word[1]... * 2^exponent, with the leading one at bit 30 of word[0]. Zero has no
 * words. */
typedef struct {
    u32 word[GR_PRODUCT_LIMBS + 2];
    int length, exponent;
    bool negative;
} gr_bignum;

GR_INLINE u32 gr_bignum_word(const gr_bignum *x, int i) { return i < x->length ? x->word[i] : 0; }

/* Shifts the words left by 1 to 32 bits, dropping those at the front. */
GR_INLINE void gr_bignum_shift(gr_bignum *x, int bits)
{
    GR_NO_UNROLL
    for (int i = 0; i < x->length; i++) {
        x->word[i] = (u32)(((u64)x->word[i] << 32 | gr_bignum_word(x, i + 1)) << bits >> 32);
    }
}

GR_COLD void gr_bignum_from_limbs(gr_bignum *x, i64 *limbs, int count, int unit)
{
    gr_limbs_carry(limbs, count);
    int top = count - 1, bottom = 0;
    while (top >= 0 && !limbs[top]) top--;
    x->negative = top >= 0 && limbs[top] < 0;
    x->length = x->exponent = 0;
    if (top < 0) return;
    while (!limbs[bottom]) bottom++;

    x->length = top - bottom + 2;
    x->exponent = unit + 32 * (top + 2);
    x->word[0] = 0;
    i64 carry = 0;
    GR_NO_UNROLL
    for (int i = bottom; i <= top; i++) {
        carry += x->negative ? -limbs[i] : limbs[i];
        x->word[top + 1 - i] = (u32)carry;
        carry >>= 32;
    }
    while (!(x->word[0] >> 30)) {
        const int bits = x->word[0] ? gr_leading_zeros(x->word[0]) - 33 : 31;
        gr_bignum_shift(x, bits);
        x->exponent -= bits;
    }
}

/* For a positive integer. */
GR_INLINE void gr_bignum_from_count(gr_bignum *x, i64 count)
{
    const int shift = gr_leading_zeros((u64)count) - 1;
    x->word[0] = (u32)((u64)count << shift >> 32);
    x->word[1] = (u32)((u64)count << shift);
    x->length = 2;
    x->exponent = 64 - shift;
    x->negative = false;
}

GR_INLINE bool gr_bignum_has_bits_from(const gr_bignum *x, int first_word)
{
    u32 any = 0;
    GR_NO_UNROLL
    for (int i = first_word; i < x->length; i++) any |= x->word[i];
    return any != 0;
}

/* The leading 127 bits of a sum of doubles, each word of which is a double too. */
GR_INLINE gr_tracked gr_bignum_approximate(const gr_bignum *x)
{
    gr_tracked t = gr_tracked_zero();
    GR_NO_UNROLL
    for (int i = 0; i < 4; i++) {
        t = gr_add(t, gr_scale((double)gr_bignum_word(x, i), x->exponent - 32 * (i + 1)));
    }
    if (gr_bignum_has_bits_from(x, 4)) t.lost += gr_scale(1, x->exponent - 128);
    return x->negative ? gr_tracked_negate(t) : t;
}

/* One step of long division: the next bit of rest / divisor, starting from the units. */
GR_COLD u64 gr_bignum_next_bit(gr_bignum *rest, const gr_bignum *divisor)
{
    while (rest->length < divisor->length) rest->word[rest->length++] = 0;
    int first = 0;
    while (first < rest->length - 1 && rest->word[first] == gr_bignum_word(divisor, first)) first++;
    const bool fits = rest->word[first] >= gr_bignum_word(divisor, first);
    i64 borrow = 0;
    GR_NO_UNROLL
    for (int i = divisor->length - 1; fits && i >= 0; i--) {
        borrow += (i64)rest->word[i] - divisor->word[i];
        rest->word[i] = (u32)borrow;
        borrow >>= 32;
    }
    gr_bignum_shift(rest, 1);
    return fits;
}

/* Rounds x / divisor, or its square root. Consumes x. */
GR_COLD u64 gr_bignum_round_ratio(gr_bignum *x, const gr_bignum *divisor, bool root, gr_dtype type)
{
    if (!x->length) return 0;
    const int exponent = x->exponent - divisor->exponent, steps = 58;
    u64 digits = 0, remainder = 0;
    GR_NO_UNROLL
    for (int i = 0; i < steps; i++) {
        const u64 bit = gr_bignum_next_bit(x, divisor);
        if (!root) {
            digits = 2 * digits + bit;
            continue;
        }
        /* A root takes its bits in pairs, aligned to an even exponent. */
        const bool alone = i == 0 && exponent % 2 == 0;
        remainder = 4 * remainder + (alone ? bit : 2 * bit + gr_bignum_next_bit(x, divisor));
        const bool fits = remainder > 4 * digits;
        if (fits) remainder -= 4 * digits + 1;
        digits = 2 * digits + fits;
    }
    return gr_round(x->negative != divisor->negative, digits,
                    (root ? exponent >> 1 : exponent) - (steps - 1),
                    remainder || gr_bignum_has_bits_from(x, 0), type);
}

#endif
