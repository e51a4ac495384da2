/* Conversions to and from float16 and bfloat16, by one instruction where a GPU has it. */
#ifndef GR_HALVES_H
#define GR_HALVES_H

#include "convert.h"

/* As gr_decode, but a NaN may lose its sign and payload. */
GR_INLINE gr_word gr_decode_number(u64 bits, gr_dtype type)
{
#ifdef __CUDACC_RTC__
    if (type == GR_F16) {
        float x;
        asm("cvt.f32.f16 %0, %1;" : "=f"(x) : "h"((u16)bits));
        return gr_f32_bits(x);
    }
#endif
    return gr_decode(bits, type);
}

/* As gr_narrow, for anything but NaN. */
GR_INLINE u64 gr_narrow_number(double x, gr_dtype type)
{
#ifdef __CUDACC_RTC__
    u16 bits;
    if (type == GR_F16) {
        asm("cvt.rn.f16.f64 %0, %1;" : "=h"(bits) : "d"(x));
        return bits;
    }
#if __CUDA_ARCH__ >= 900
    if (type == GR_BF16) {
        asm("cvt.rn.bf16.f64 %0, %1;" : "=h"(bits) : "d"(x));
        return bits;
    }
#endif
#endif
    if (type == GR_F32) return gr_f32_bits((float)x);
    return type == GR_F64 ? gr_f64_bits(x) : gr_narrow(x, type);
}

GR_INLINE u64 gr_narrow_number_f32(float x, gr_dtype type)
{
    const u32 bits = gr_f32_bits(x);
#ifdef __CUDACC_RTC__
    u16 half;
    if (type == GR_F16) {
        asm("cvt.rn.f16.f32 %0, %1;" : "=h"(half) : "f"(x));
        return half;
    }
#if __CUDA_ARCH__ >= 800
    if (type == GR_BF16) {
        asm("cvt.rn.bf16.f32 %0, %1;" : "=h"(half) : "f"(x));
        return half;
    }
#endif
#endif
    if (type == GR_BF16) return (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
    return type == GR_F32 ? bits : gr_narrow_number(x, type);
}

/* As gr_encode. */
GR_INLINE u64 gr_encode_quickly(gr_word word, gr_dtype type)
{
    if (type != GR_F16 && type != GR_BF16) return word;
    const float x = gr_f32(word);
    return x == x ? gr_narrow_number_f32(x, type) : gr_nan_bits(type);
}

#endif
