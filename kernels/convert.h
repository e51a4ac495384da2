/* Conversions between stored bits, working values and other types. */
#ifndef GR_CONVERT_H
#define GR_CONVERT_H

#include "rounding.h"

GR_INLINE gr_word gr_decode_f16(u32 bits)
{
    const u32 magnitude = (bits & 0x7fff) << 13;
    const u32 finite = gr_f32_bits(gr_f32(magnitude) * 0x1p112F);
    return (bits & 0x8000) << 16 | (magnitude >= 0x7c00U << 13 ? magnitude | 0x7f800000 : finite);
}

/* The working value of stored bits. Bits beyond the type's size are ignored. */
GR_INLINE gr_word gr_decode(u64 bits, gr_dtype type)
{
    const int spare = 64 - 8 * gr_size(type);
    if (type == GR_BOOL) return (u8)bits != 0;
    if (type == GR_F16) return gr_decode_f16((u16)bits);
    if (type == GR_BF16) return (u32)bits << 16;
    if (gr_is_signed(type)) return (u64)((i64)(bits << spare) >> spare);
    return bits << spare >> spare;
}

/* The stored bits of a working value that the type holds. */
GR_INLINE u64 gr_encode(gr_word word, gr_dtype type)
{
    return type == GR_F16 || type == GR_BF16 ? gr_narrow((double)gr_f32(word), type) : word;
}

GR_INLINE double gr_to_double(gr_word word, gr_dtype working)
{
    if (working == GR_F64) return gr_f64(word);
    if (working == GR_F32) return (double)gr_f32(word);
    return working == GR_I64 ? (double)(i64)word : (double)word;
}

/* NaN for an integer that a double might round, which fails every certificate. */
GR_INLINE double gr_to_exact_double(gr_word word, gr_dtype working)
{
    const double x = gr_to_double(word, working);
    return gr_is_float(working) || fabs(x) < 0x1p53 ? x : GR_NAN;
}

GR_INLINE gr_parts gr_parts_of(gr_word word, gr_dtype working)
{
    if (gr_is_float(working)) return gr_parts_of_f64(gr_to_double(word, working));
    const bool negative = working == GR_I64 && (i64)word < 0;
    const gr_parts parts = {negative ? 0 - word : word, 0, negative};
    return parts;
}

/* C leaves NaN and out-of-range values undefined; they give INT64_MIN on both devices. */
GR_INLINE u64 gr_truncate(double x, gr_dtype type)
{
    if (fabs(x) < 0x1p63) return (u64)(i64)x;
    return type == GR_U64 && x > 0 && x < 0x1p64 ? (u64)x : 1ULL << 63;
}

/* As ndarray.astype. */
GR_INLINE gr_word gr_cast(gr_word word, gr_dtype working, gr_dtype type)
{
    if (type == working) return word;
    if (!gr_is_float(working)) {
        if (type == GR_BOOL) return word != 0;
        if (!gr_is_float(type)) return gr_decode(word, type);
        if (type == GR_F32) return gr_f32_bits(working == GR_I64 ? (float)(i64)word : (float)word);
    }
    const double x = gr_to_double(word, working);
    if (type == GR_BOOL) return x != 0;
    if (type == GR_F64) return gr_f64_bits(x);
    return gr_decode(gr_is_float(type) ? gr_narrow(x, type) : gr_truncate(x, type), type);
}

#endif
