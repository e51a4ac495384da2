/* Dividing a batch of float32 values by one divisor. A division has a branch, so those of a batch
 * could not overlap in the pipeline. See docs/certificates.md for why this gives the same bits. */
#ifndef GR_QUOTIENTS_CUH
#define GR_QUOTIENTS_CUH

#include "cuda/source.cuh"

GR_INLINE float gr_nearer_quotient(float quotient, float x, float divisor, float inverse)
{
    return fmaf(fmaf(-quotient, divisor, x), inverse, quotient);
}

GR_INLINE void gr_divide_batch(const gr_word *dividends, gr_word by, const bool *open,
                               gr_word *results)
{
    const float divisor = gr_f32(by), inverse = 1 / divisor, size = fabsf(divisor);
    /* Between these, no quotient or remainder overflows or underflows. */
    const float least = fmaxf(size * 0x1p-120F, 0x1p-100F), most = fminf(size * 0x1p120F, 0x1p126F);
    bool is_usual = size > 0x1p-120F && size < 0x1p120F;
    GR_EACH_OF_BATCH(j)
    {
        const float x = gr_f32(dividends[j]), rough = x * inverse;
        const float faithful = gr_nearer_quotient(rough, x, divisor, inverse);
        results[j] =
            gr_f32_bits(copysignf(gr_nearer_quotient(faithful, x, divisor, inverse), rough));
        is_usual &= ((fabsf(x) >= least) | (x == 0)) & (fabsf(x) <= most);
    }
    if (is_usual) return;
    GR_EACH_OF_BATCH(j)
    {
        if (open[j]) results[j] = gr_f32_bits(gr_f32(dividends[j]) / divisor);
    }
}

#endif
