/* Rounding to a float format, ties to even. Results are the format's stored bits. */
#ifndef GR_ROUNDING_H
#define GR_ROUNDING_H

#include "dtype.h"

/* Rounds integer * 2^exponent, for a nonzero integer. With `sticky` the true value is larger by
 * less than one unit, and the integer must have at least 55 bits. */
GR_INLINE u64 gr_round(bool negative, u64 integer, int exponent, bool sticky, gr_dtype type)
{
    const int fraction = gr_fraction_bits(type), bias = gr_exponent_bias(type);
    const int shift = gr_leading_zeros(integer);
    const u64 significand = integer << shift | (u64)sticky;
    const u64 sign = negative ? gr_sign_bit(type) : 0, half = 1ULL << 63;
    const int biased = exponent + 63 - shift + bias;
    if (biased > 2 * bias) return sign | gr_infinity_bits(type);

    const int field = biased < 1 ? 1 : biased;
    const int dropped = 63 - fraction + field - biased;
    u64 kept = dropped < 64 ? significand >> dropped : 0;
    const u64 rest = dropped <= 64 ? significand << (64 - dropped) : 1;
    kept += rest > half || (rest == half && (kept & 1));
    /* The leading bit, and a carry out of the fraction, add themselves to the exponent field. */
    return sign | (((u64)(field - 1) << fraction) + kept);
}

/* A finite value, as (-1)^negative * integer * 2^exponent with exponent >= -1074. */
typedef struct {
    u64 integer;
    int exponent;
    bool negative;
} gr_parts;

GR_INLINE gr_parts gr_parts_of_f64(double x)
{
    const u64 bits = gr_f64_bits(x);
    const int field = (int)(bits >> 52) & 2047;
    const gr_parts parts = {(bits & ((1ULL << 52) - 1)) | (u64)(field != 0) << 52,
                            (field ? field : 1) - 1075, bits >> 63 != 0};
    return parts;
}

GR_INLINE u64 gr_narrow(double x, gr_dtype type)
{
    if (gr_is_nan(x)) return gr_nan_bits(type);
    if (type == GR_F64) return gr_f64_bits(x);
    if (type == GR_F32) return gr_f32_bits((float)x);
    const gr_parts parts = gr_parts_of_f64(x);
    if (!parts.integer) return parts.negative ? gr_sign_bit(type) : 0;
    return gr_round(parts.negative, parts.integer, parts.exponent, false, type);
}

#endif
