/* Element types and their formats. */
#ifndef GR_DTYPE_H
#define GR_DTYPE_H

#include "portable.h"

typedef enum {
    GR_NO_TYPE,
    GR_BOOL,
    GR_I8,
    GR_I16,
    GR_I32,
    GR_I64,
    GR_U8,
    GR_U16,
    GR_U32,
    GR_U64,
    GR_F16,
    GR_BF16,
    GR_F32,
    GR_F64
} gr_dtype;

/* A value in its working type (see gr_working_type), as zero-extended bits. */
typedef u64 gr_word;

GR_INLINE bool gr_is_float(gr_dtype type) { return type >= GR_F16; }
GR_INLINE bool gr_is_signed(gr_dtype type) { return type >= GR_I8 && type <= GR_I64; }

GR_INLINE int gr_size(gr_dtype type)
{
    if (type == GR_I64 || type == GR_U64 || type == GR_F64) return 8;
    if (type == GR_I32 || type == GR_U32 || type == GR_F32) return 4;
    if (type == GR_BOOL || type == GR_I8 || type == GR_U8) return 1;
    return 2;
}

/* Arithmetic sees five types only. Each holds every value of the types that it stands for. */
GR_INLINE gr_dtype gr_working_type(gr_dtype type)
{
    if (gr_is_float(type)) return type == GR_F64 ? GR_F64 : GR_F32;
    if (gr_is_signed(type)) return GR_I64;
    return type <= GR_BOOL ? type : GR_U64;
}

GR_INLINE int gr_fraction_bits(gr_dtype type)
{
    return type == GR_F64 ? 52 : type == GR_F32 ? 23 : type == GR_F16 ? 10 : 7;
}

GR_INLINE int gr_exponent_bias(gr_dtype type)
{
    return type == GR_F64 ? 1023 : type == GR_F16 ? 15 : 127;
}

GR_INLINE u64 gr_sign_bit(gr_dtype type) { return 1ULL << (8 * gr_size(type) - 1); }

GR_INLINE u64 gr_infinity_bits(gr_dtype type)
{
    return (u64)(2 * gr_exponent_bias(type) + 1) << gr_fraction_bits(type);
}

/* The bits of np.nan. */
GR_INLINE u64 gr_nan_bits(gr_dtype type)
{
    return gr_infinity_bits(type) | 1ULL << (gr_fraction_bits(type) - 1);
}

/* Element i of an aligned, native-endian array. */
GR_INLINE u64 gr_load_bits(const void *array, i64 i, int size)
{
    if (size == 8) return ((const u64 *)array)[i];
    if (size == 4) return ((const u32 *)array)[i];
    if (size == 2) return ((const u16 *)array)[i];
    return ((const u8 *)array)[i];
}

GR_INLINE void gr_store_bits(void *array, i64 i, int size, u64 bits)
{
    if (size == 8) {
        ((u64 *)array)[i] = bits;
    } else if (size == 4) {
        ((u32 *)array)[i] = (u32)bits;
    } else if (size == 2) {
        ((u16 *)array)[i] = (u16)bits;
    } else {
        ((u8 *)array)[i] = (u8)bits;
    }
}

#endif
