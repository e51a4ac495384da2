/* Written by scripts/coefficients.py. Polynomials start with the constant term. */
#ifndef GR_ELEMENTARY_COEFFICIENTS_H
#define GR_ELEMENTARY_COEFFICIENTS_H

#include "elementary/tables.h"

/* clang-format off */

GR_UNIFORM double gr_log2_e = 0x1.71547652b82fep+0;

#define GR_LN2_SHORT 0x1.62e43p-1

GR_UNIFORM double gr_ln2_rest = -0x1.05c610ca86c39p-29;

/* exp(r) = 1 + r + r^2 P(r), for |r| <= ln(2) / 2. */
GR_UNIFORM double gr_exp_series[10] = {
    0x1.000000000000cp-1, 0x1.5555555555515p-3, 0x1.555555554fe35p-5,
    0x1.11111111211a7p-7, 0x1.6c16c185fb3e8p-10, 0x1.a01a014dba786p-13,
    0x1.a01995d717e69p-16, 0x1.71ded71995d62p-19, 0x1.28b0e29c32f38p-22,
    0x1.adfa6c5016e11p-26,
};

/* The same for float32. */
GR_TABLE float gr_exp_series_f32[5] = {
    0x1.fffff8p-2F, 0x1.55548ep-3F, 0x1.555b9ap-5F,
    0x1.123bf8p-7F, 0x1.685028p-10F,
};

/* exp(r) = 1 + r + r^2 / 2 + r^3 P(r), for |r| <= ln(2) / 32. */
GR_UNIFORM double gr_exp_pair_series[7] = {
    0x1.5555555555555p-3, 0x1.5555555555556p-5, 0x1.111111111f49ap-7,
    0x1.6c16c16bcd571p-10, 0x1.a019d3bf6866p-13, 0x1.a01b1067497a2p-16,
    0x1.a0003c076685dp-19,
};

/* 2^(j / 16). */
GR_TABLE struct { double high[16], low[16]; } gr_exp_table = {{
    0x1p+0, 0x1.0b5586cf9890fp+0, 0x1.172b83c7d517bp+0,
    0x1.2387a6e756238p+0, 0x1.306fe0a31b715p+0, 0x1.3dea64c123422p+0,
    0x1.4bfdad5362a27p+0, 0x1.5ab07dd485429p+0, 0x1.6a09e667f3bcdp+0,
    0x1.7a11473eb0187p+0, 0x1.8ace5422aa0dbp+0, 0x1.9c49182a3f09p+0,
    0x1.ae89f995ad3adp+0, 0x1.c199bdd85529cp+0, 0x1.d5818dcfba487p+0,
    0x1.ea4afa2a490dap+0,
}, {
    0x0p+0, 0x1.8a62e4adc610bp-54, -0x1.19041b9d78a76p-55,
    0x1.9b07eb6c70573p-54, 0x1.6f46ad23182e4p-55, 0x1.ada0911f09ebcp-55,
    0x1.d4397afec42e2p-56, 0x1.6324c054647adp-54, -0x1.bdd3413b26456p-54,
    -0x1.41577ee04992fp-55, 0x1.6e9f156864b27p-54, 0x1.c7c46b071f2bep-56,
    0x1.7a1cd345dcc81p-54, 0x1.11065895048ddp-55, 0x1.2ed02d75b3707p-55,
    -0x1.e9c23179c2893p-54,
}};

#define GR_THIRD_HIGH 0x1.5555555555555p-2
#define GR_THIRD_LOW 0x1.5555555555555p-56

GR_UNIFORM double gr_ln2_coarse = 0x1.62e42fefa38p-1;
GR_UNIFORM double gr_ln2_fine = 0x1.ef35793c7673p-45;

/* log(1 + r) = r + r^2 P(r), for r in [-0.0342, 0.0312]. */
GR_UNIFORM double gr_log_series[9] = {
    -0x1p-1, 0x1.55555555554c4p-2, -0x1.fffffffffde68p-3,
    0x1.9999999c171b3p-3, -0x1.555555843fe36p-3, 0x1.24922d967f5d3p-3,
    -0x1.fffd874176a3bp-4, 0x1.c80f62710c4b7p-4, -0x1.9f091e6926789p-4,
};

/* The same for float32 and |r| <= 1/3. */
GR_TABLE float gr_log_series_f32[9] = {
    -0x1p-1F, 0x1.5555p-2F, -0x1.ffff6ap-3F,
    0x1.99d26cp-3F, -0x1.558852p-3F, 0x1.1eb866p-3F,
    -0x1.f56198p-4F, 0x1.1ee9bep-3F, -0x1.030698p-3F,
};

/* log(1 + r) = r - r^2 / 2 + r^3 / 3 + r^4 P(r), for r in [-0.0342, 0.0312]. */
GR_UNIFORM double gr_log_pair_series[10] = {
    -0x1p-2, 0x1.99999999999a1p-3, -0x1.555555555533ep-3,
    0x1.2492492484627p-3, -0x1.000000033df96p-3, 0x1.c71c72e50cf98p-4,
    -0x1.99996079352fep-4, 0x1.745848c7b827bp-4, -0x1.562bf970b806p-4,
    0x1.42ba3e6a1ee6cp-4,
};

/* For 16 intervals of z: a v near 1 / z such that z v - 1 is exact, and -log(v), whose
 * high part is a multiple of 2^-42. */
GR_TABLE struct { double inverse[16], high[16], low[16]; } gr_log_table = {{
    0x1.6p+0, 0x1.58p+0, 0x1.48p+0,
    0x1.38p+0, 0x1.3p+0, 0x1.28p+0,
    0x1.18p+0, 0x1.1p+0, 0x1.08p+0,
    0x1p+0, 0x1.ep-1, 0x1.c8p-1,
    0x1.bp-1, 0x1.98p-1, 0x1.88p-1,
    0x1.7p-1,
}, {
    -0x1.4618bc21c6p-2, -0x1.2e8e2bae12p-2, -0x1.fb9186d5e4p-3,
    -0x1.9525a9cf46p-3, -0x1.5ff3070a7ap-3, -0x1.29552f82p-3,
    -0x1.6f0d28ae58p-4, -0x1.f0a30c0118p-5, -0x1.f829b0e78p-6,
    0x0p+0, 0x1.08598b59e4p-4, 0x1.da72763844p-4,
    0x1.5bf406b544p-3, 0x1.d1037f2656p-3, 0x1.1178e8227ep-2,
    0x1.522ae0738ap-2,
}, {
    0x1.3d82f484c84ccp-46, 0x1.67b1e99b72bd8p-45, 0x1.d572aab993c87p-47,
    0x1.297137d9f158fp-44, 0x1.8586f183bebf2p-44, 0x1.5b967f4471dfcp-44,
    0x1.4b4641b664613p-44, 0x1.d599e83368e91p-45, -0x1.980267c7e09e4p-45,
    0x0p+0, -0x1.7e5dd7009902cp-46, 0x1.a89401fa71733p-46,
    -0x1.27023eb68981cp-46, -0x1.84a7e75b6f6e4p-47, 0x1.1ef78ce2d07f2p-44,
    0x1.ebe708164c759p-45,
}};

/* tanh(x) = x + x^3 P(x^2), for |x| <= 1. */
GR_TABLE float gr_tanh_near_series_f32[8] = {
    -0x1.555552p-2F, 0x1.111046p-3F, -0x1.b9f916p-5F,
    0x1.64d81p-6F, -0x1.19576ep-7F, 0x1.922daap-9F,
    -0x1.b5e2fcp-11F, 0x1.f79016p-14F,
};

/* tanh(x) = 1 + u P(u), for u = exp(-2 x) and x >= 1. */
GR_TABLE float gr_tanh_far_series_f32[6] = {
    -0x1.fffffep+0F, 0x1.ffff16p+0F, -0x1.ffd94ep+0F,
    0x1.fce73ep+0F, -0x1.de73e6p+0F, 0x1.41275cp+0F,
};

#define GR_TWO_OVER_PI 0x1.45f306dc9c883p-1

#define GR_HALF_PI_HIGH 0x1.921fb54442d18p+0
#define GR_HALF_PI_LOW 0x1.1a62633145c07p-54
#define GR_HALF_PI_LOWEST (-0x1.f1976b7ed8fbcp-110)

/* sin(r) = r + r^3 P(r^2), for |r| <= pi / 4. */
GR_UNIFORM double gr_sin_series[6] = {
    -0x1.5555555555548p-3, 0x1.111111110f77cp-7, -0x1.a01a019bf7b91p-13,
    0x1.71de3564945b5p-19, -0x1.ae5e591111ef6p-26, 0x1.5d8f94b7016a8p-33,
};

/* cos(r) = 1 - r^2 / 2 + r^4 P(r^2), for |r| <= pi / 4. */
GR_UNIFORM double gr_cos_series[6] = {
    0x1.555555555554bp-5, -0x1.6c16c16c1504ap-10, 0x1.a01a019c974c2p-16,
    -0x1.27e4f7f8c131ap-22, 0x1.1ee9e13d0b8f2p-29, -0x1.8fa980da25145p-37,
};

/* The bits of 2 / pi, after 64 zeros. */
GR_TABLE u64 gr_two_over_pi_words[20] = {
    0x0000000000000000ULL, 0xa2f9836e4e441529ULL, 0xfc2757d1f534ddc0ULL,
    0xdb6295993c439041ULL, 0xfe5163abdebbc561ULL, 0xb7246e3a424dd2e0ULL,
    0x06492eea09d1921cULL, 0xfe1deb1cb129a73eULL, 0xe88235f52ebb4484ULL,
    0xe99c7026b45f7e41ULL, 0x3991d639835339f4ULL, 0x9c845f8bbdf9283bULL,
    0x1ff897ffde05980fULL, 0xef2f118b5a0a6d1fULL, 0x6d367ecf27cb09b7ULL,
    0x4f463f669e5fea2dULL, 0x7527bac7ebe5f17bULL, 0x3d0739f78a5292eaULL,
    0x6bfb5fb11f8d5d08ULL, 0x56033046fc7b6babULL,
};

/* ln(2) to 192 bits. */
GR_TABLE u64 gr_ln2_words[3] = {
    0xb17217f7d1cf79abULL, 0xc9e3b39803f2f6afULL, 0x40f343267298b62dULL,
};

/* 1 / n! to 192 bits, from n = 2. */
GR_TABLE u64 gr_factorial_words[126] = {
    0x8000000000000000ULL, 0x0000000000000000ULL, 0x0000000000000000ULL,
    0x2aaaaaaaaaaaaaaaULL, 0xaaaaaaaaaaaaaaaaULL, 0xaaaaaaaaaaaaaaaaULL,
    0x0aaaaaaaaaaaaaaaULL, 0xaaaaaaaaaaaaaaaaULL, 0xaaaaaaaaaaaaaaaaULL,
    0x0222222222222222ULL, 0x2222222222222222ULL, 0x2222222222222222ULL,
    0x005b05b05b05b05bULL, 0x05b05b05b05b05b0ULL, 0x5b05b05b05b05b05ULL,
    0x000d00d00d00d00dULL, 0x00d00d00d00d00d0ULL, 0x0d00d00d00d00d00ULL,
    0x0001a01a01a01a01ULL, 0xa01a01a01a01a01aULL, 0x01a01a01a01a01a0ULL,
    0x00002e3bc74aad8eULL, 0x671f5583911ca002ULL, 0xe3bc74aad8e671f5ULL,
    0x0000049f93edde27ULL, 0xd71cbbc05b4fa999ULL, 0xe392d8777c170b65ULL,
    0x0000006b99159fd5ULL, 0x138e3f9d1f92e0dfULL, 0x71c7880adcbc46daULL,
    0x00000008f76c77fcULL, 0x6c4bdaa26d4c3d67ULL, 0xf425f600e7ba5b3cULL,
    0x00000000b092309dULL, 0x43684be51c198e91ULL, 0xd7b4269d9babdfa2ULL,
    0x000000000c9cba54ULL, 0x603e4e905d6f8a2eULL, 0xfd1f2754668c46d4ULL,
    0x0000000000d73f9fULL, 0x399dc0f88ec32b58ULL, 0x774657f48f5eaf63ULL,
    0x00000000000d73f9ULL, 0xf399dc0f88ec32b5ULL, 0x8774657f48f5eaf6ULL,
    0x000000000000ca96ULL, 0x3b81856a53593028ULL, 0xcbbb8d7ff53ba468ULL,
    0x0000000000000b41ULL, 0x3c31dcbecbbdd802ULL, 0x4435161554bc33ccULL,
    0x0000000000000097ULL, 0xa4da340a0ab92650ULL, 0xf61dbdcb3a5abf5bULL,
    0x0000000000000007ULL, 0x950ae900808941eaULL, 0x72b4afe3c2eaeff7ULL,
    0x0000000000000000ULL, 0x5c6e3bdb73d5c62fULL, 0xbc51bf3b9b914861ULL,
    0x0000000000000000ULL, 0x04338e5b6dfe14a5ULL, 0x143242dfcce3b1d5ULL,
    0x0000000000000000ULL, 0x002ec368262c7033ULL, 0xb2f70e09bafec4f3ULL,
    0x0000000000000000ULL, 0x0001f2cf01972f57ULL, 0x7cca4b4067ca9d8aULL,
    0x0000000000000000ULL, 0x000013f3ccdd165fULL, 0xa8d4e44a419776f1ULL,
    0x0000000000000000ULL, 0x000000c4742fe352ULL, 0x72cd1c790285d358ULL,
    0x0000000000000000ULL, 0x0000000746ac70b7ULL, 0x33a8c82a6863c575ULL,
    0x0000000000000000ULL, 0x0000000042862898ULL, 0xd42174dcf171470dULL,
    0x0000000000000000ULL, 0x00000000024b3f31ULL, 0x686b15af57c61ceeULL,
    0x0000000000000000ULL, 0x000000000013932cULL, 0x5047d60e60caded4ULL,
    0x0000000000000000ULL, 0x000000000000a1a6ULL, 0x973c1fade2170f72ULL,
    0x0000000000000000ULL, 0x000000000000050dULL, 0x34b9e0fd6f10b87bULL,
    0x0000000000000000ULL, 0x0000000000000027ULL, 0x3024a9ba1aa36a70ULL,
    0x0000000000000000ULL, 0x0000000000000001ULL, 0x2710231c0fd7a13fULL,
    0x0000000000000000ULL, 0x0000000000000000ULL, 0x086e2ce38b6c8f94ULL,
    0x0000000000000000ULL, 0x0000000000000000ULL, 0x003bf30652185952ULL,
    0x0000000000000000ULL, 0x0000000000000000ULL, 0x00019ec8d1c94e85ULL,
    0x0000000000000000ULL, 0x0000000000000000ULL, 0x00000aea565ce061ULL,
    0x0000000000000000ULL, 0x0000000000000000ULL, 0x00000047a6512692ULL,
    0x0000000000000000ULL, 0x0000000000000000ULL, 0x00000001ca8ed42aULL,
    0x0000000000000000ULL, 0x0000000000000000ULL, 0x000000000b2f30e1ULL,
    0x0000000000000000ULL, 0x0000000000000000ULL, 0x0000000000442bd4ULL,
    0x0000000000000000ULL, 0x0000000000000000ULL, 0x00000000000195dbULL,
};

/* clang-format on */

#endif
