/* Integers of 256 bits in a GPU's registers, and their correctly rounded quotients and roots.
 * Nothing here takes a float64 instruction. */
#ifndef GR_INT256_H
#define GR_INT256_H

#include "rounding.h"

enum { GR_INT256_WORDS = 4, GR_INT256_BITS = 64 * GR_INT256_WORDS };

/* In two's complement, least word first. Arithmetic wraps. */
typedef struct {
    u64 word[GR_INT256_WORDS];
} gr_int256;

/* NOLINTNEXTLINE(bugprone-macro-parentheses): i is a declarator. */
#define GR_EACH_WORD(i) GR_UNROLL for (int i = 0; i < GR_INT256_WORDS; i++)

/* Both shifts give zero unless 0 <= bits < 64, as a GPU's own do. */
GR_INLINE u64 gr_shift_left(u64 x, int bits)
{
#ifdef __CUDACC_RTC__
    asm("shl.b64 %0, %0, %1;" : "+l"(x) : "r"(bits));
    return x;
#else
    return (u32)bits < 64 ? x << bits : 0;
#endif
}

GR_INLINE u64 gr_shift_right(u64 x, int bits)
{
#ifdef __CUDACC_RTC__
    asm("shr.u64 %0, %0, %1;" : "+l"(x) : "r"(bits));
    return x;
#else
    return (u32)bits < 64 ? x >> bits : 0;
#endif
}

/* The low word of floor(x * 2^exponent). */
GR_INLINE u64 gr_shift_by(u64 x, int exponent)
{
    return gr_shift_left(x, exponent) | gr_shift_right(x, -exponent);
}

GR_INLINE gr_int256 gr_int256_of_words(u64 first, u64 second, u64 third, u64 fourth)
{
    const gr_int256 x = {{first, second, third, fourth}};
    return x;
}

GR_INLINE gr_int256 gr_int256_of_pair(u64 low, i64 high)
{
    return gr_int256_of_words(low, (u64)high, (u64)(high >> 63), (u64)(high >> 63));
}

GR_INLINE gr_int256 gr_int256_of(i64 x) { return gr_int256_of_pair((u64)x, x >> 63); }

GR_INLINE bool gr_int256_is_negative(gr_int256 x) { return (i64)x.word[GR_INT256_WORDS - 1] < 0; }

GR_INLINE bool gr_int256_equals(gr_int256 a, gr_int256 b)
{
    u64 differences = 0;
    GR_EACH_WORD(i) differences |= a.word[i] ^ b.word[i];
    return !differences;
}

GR_INLINE gr_int256 gr_int256_add(gr_int256 a, gr_int256 b)
{
#ifdef __CUDACC_RTC__
    asm("{ .reg .u64 s<3>; add.cc.u64 s0, %0, %4; addc.cc.u64 s1, %1, %5; addc.cc.u64 s2, %2, %6;"
        "addc.u64 %3, %3, %7; mov.u64 %0, s0; mov.u64 %1, s1; mov.u64 %2, s2; }"
        : "+l"(a.word[0]), "+l"(a.word[1]), "+l"(a.word[2]), "+l"(a.word[3])
        : "l"(b.word[0]), "l"(b.word[1]), "l"(b.word[2]), "l"(b.word[3]));
#else
    __uint128_t carry = 0;
    GR_EACH_WORD(i)
    {
        carry += (__uint128_t)a.word[i] + b.word[i];
        a.word[i] = (u64)carry;
        carry >>= 64;
    }
#endif
    return a;
}

/* For a mask of all ones this is -x - 1, and for zero, x. */
GR_INLINE gr_int256 gr_int256_flip(gr_int256 x, u64 mask)
{
    GR_EACH_WORD(i) x.word[i] ^= mask;
    return x;
}

GR_INLINE gr_int256 gr_int256_negate_if(gr_int256 x, bool negates)
{
    return gr_int256_add(gr_int256_flip(x, 0 - (u64)negates), gr_int256_of(negates));
}

GR_INLINE gr_int256 gr_int256_magnitude(gr_int256 x)
{
    return gr_int256_negate_if(x, gr_int256_is_negative(x));
}

/* Both shifts take 0 to 255 bits. They never index a word at run time, which on a GPU would move
 * it from registers to memory. */
GR_INLINE gr_int256 gr_int256_left(gr_int256 x, int bits)
{
    if (bits & 128) x = gr_int256_of_words(0, 0, x.word[0], x.word[1]);
    if (bits & 64) x = gr_int256_of_words(0, x.word[0], x.word[1], x.word[2]);
    const int n = bits & 63;
    gr_int256 moved;
    GR_EACH_WORD(i) moved.word[i] = x.word[i] << n | (i ? x.word[i - 1] >> 1 >> (63 - n) : 0);
    return moved;
}

/* Rounds down. */
GR_INLINE gr_int256 gr_int256_right(gr_int256 x, int bits)
{
    const u64 sign = 0 - (u64)gr_int256_is_negative(x);
    if (bits & 128) x = gr_int256_of_words(x.word[2], x.word[3], sign, sign);
    if (bits & 64) x = gr_int256_of_words(x.word[1], x.word[2], x.word[3], sign);
    const int n = bits & 63;
    gr_int256 moved;
    GR_EACH_WORD(i)
    moved.word[i] = x.word[i] >> n | (i + 1 < GR_INT256_WORDS ? x.word[i + 1] : sign)
                                         << 1 << (63 - n);
    return moved;
}

GR_INLINE gr_int256 gr_int256_times(gr_int256 x, u64 factor)
{
    gr_int256 low, high;
    GR_EACH_WORD(i)
    {
        low.word[i] = x.word[i] * factor;
        high.word[i] = i ? gr_high_product(x.word[i - 1], factor) : 0;
    }
    return gr_int256_add(low, high);
}

/* For |x| < 2^128. */
GR_INLINE gr_int256 gr_int256_square(gr_int256 x)
{
    x = gr_int256_magnitude(x);
    x.word[2] = x.word[3] = 0;
    return gr_int256_add(gr_int256_times(x, x.word[0]),
                         gr_int256_left(gr_int256_times(x, x.word[1]), 64));
}

/* A positive number: digits * 2^exponent, and with `sticky`, less than one unit more. */
typedef struct {
    gr_int256 digits; /* unsigned */
    int exponent;
    bool sticky;
} gr_long_float;

/* Brings the leading one to the top. */
GR_INLINE gr_long_float gr_long_float_normalised(gr_long_float x)
{
    u64 top = 1;
    int zeros = 0;
    GR_EACH_WORD(i)
    {
        if (!x.digits.word[i]) continue;
        top = x.digits.word[i];
        zeros = 64 * (GR_INT256_WORDS - 1 - i);
    }
    zeros += gr_leading_zeros(top);
    x.digits = gr_int256_left(x.digits, zeros);
    x.exponent -= zeros;
    return x;
}

/* floor((2^128 - 1) / d) - 2^64, for d >= 2^63. This and the next are algorithms 2 and 4 of
 * Moller and Granlund, "Improved division by invariant integers" (2011). */
GR_INLINE u64 gr_reciprocal_word(u64 d)
{
    const u64 top = (d >> 24) + 1, odd = d & 1;
    const u64 seed = 0x7fd00U / (u32)(d >> 55);
    const u64 rough = (seed << 11) - (seed * seed * top >> 40) - 1;
    const u64 fair = (rough << 13) + (rough * ((1ULL << 60) - rough * top) >> 47);
    const u64 error = (odd ? fair >> 1 : 0) - fair * ((d >> 1) + odd);
    const u64 close = (fair << 31) + (gr_high_product(fair, error) >> 1);
    return close - d - gr_high_product(close, d) - (close * d + d < d);
}

/* Divides rest * 2^64 + word by d, which exceeds `rest`, and leaves the remainder there. */
GR_INLINE u64 gr_divide_word(u64 *rest, u64 word, u64 d, u64 reciprocal)
{
    const u64 fraction = reciprocal * *rest + word;
    u64 quotient = gr_high_product(reciprocal, *rest) + *rest + (fraction < word) + 1;
    u64 remainder = word - quotient * d;
    if (remainder > fraction) {
        quotient--;
        remainder += d;
    }
    *rest = remainder >= d ? remainder - d : remainder;
    return quotient + (remainder >= d);
}

/* The digits lose up to 64 bits of their length. */
GR_INLINE gr_long_float gr_long_float_divide(gr_long_float x, u64 divisor)
{
    const int zeros = gr_leading_zeros(divisor);
    const u64 d = divisor << zeros, reciprocal = gr_reciprocal_word(d);
    u64 rest = 0;
    GR_UNROLL
    for (int i = GR_INT256_WORDS - 1; i >= 0; i--)
        x.digits.word[i] = gr_divide_word(&rest, x.digits.word[i], d, reciprocal);
    x.exponent += zeros;
    x.sticky |= rest != 0;
    return x;
}

/* The root of a normalised x, to two bits more than the type has, one bit at a time. */
GR_INLINE gr_long_float gr_long_float_root(gr_long_float x, gr_dtype type)
{
    const int steps = gr_fraction_bits(type) + 3, odd = x.exponent & 1;
    u64 high = x.digits.word[3] >> odd, root = 0, rest = 0;
    u64 low = x.digits.word[2] >> odd | (odd ? x.digits.word[3] << 63 : 0);
    x.sticky |= (x.digits.word[0] | x.digits.word[1] | (x.digits.word[2] & (u64)odd)) != 0;
    GR_NO_UNROLL
    for (int i = 0; i < steps; i++) {
        rest = rest << 2 | high >> 62;
        high = high << 2 | low >> 62;
        low <<= 2;
        const bool fits = rest > 4 * root;
        if (fits) rest -= 4 * root + 1;
        root = 2 * root + fits;
    }
    x.digits = gr_int256_of_words(0, 0, 0, root << (64 - steps));
    x.exponent = (x.exponent + odd - GR_INT256_BITS) / 2;
    x.sticky |= (rest | high | low) != 0;
    return x;
}

/* What becomes of a total: it is divided by two positive numbers, and then perhaps its root is
 * taken. */
typedef struct {
    u64 divisor, second_divisor;
    bool takes_root;
} gr_ending;

/* Rounds what becomes of x * 2^exponent. */
GR_INLINE u64 gr_int256_round(gr_int256 x, int exponent, gr_ending ending, gr_dtype type)
{
    if (gr_int256_equals(x, gr_int256_of(0))) return 0;
    gr_long_float y = {gr_int256_magnitude(x), exponent, false};
    y = gr_long_float_normalised(y);
    u64 divisor = ending.divisor, next = ending.second_divisor;
    if (!gr_high_product(divisor, next)) {
        divisor *= next;
        next = 1;
    }
    if (divisor > 1) {
        GR_NO_UNROLL
        for (; divisor > 1; divisor = next, next = 1) y = gr_long_float_divide(y, divisor);
        y = gr_long_float_normalised(y);
    }
    if (ending.takes_root) y = gr_long_float_root(y, type);
    const u64 *words = y.digits.word;
    return gr_round(gr_int256_is_negative(x), words[3], y.exponent + GR_INT256_BITS - 64,
                    y.sticky || (words[0] | words[1] | words[2]), type);
}

#endif
