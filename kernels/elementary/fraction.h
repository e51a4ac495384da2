/* Numbers modulo 1, in 192 bits, for the rare arguments whose leading bits cancel. */
#ifndef GR_ELEMENTARY_FRACTION_H
#define GR_ELEMENTARY_FRACTION_H

#include "elementary/pairs.h"

typedef struct {
    u64 high, middle, low;
} gr_fraction;

GR_INLINE gr_fraction gr_fraction_of(u64 high, u64 middle, u64 low)
{
    const gr_fraction f = {high, middle, low};
    return f;
}

GR_INLINE gr_fraction gr_fraction_at(const u64 *words)
{
    return gr_fraction_of(words[0], words[1], words[2]);
}

GR_INLINE gr_fraction gr_fraction_add(gr_fraction a, gr_fraction b)
{
    const u64 low = a.low + b.low, partial = a.middle + b.middle, middle = partial + (low < a.low);
    return gr_fraction_of(a.high + b.high + (partial < a.middle || middle < partial), middle, low);
}

/* a - b is the complement of (the complement of a) + b. */
GR_INLINE gr_fraction gr_fraction_subtract(gr_fraction a, gr_fraction b)
{
    const gr_fraction sum = gr_fraction_add(gr_fraction_of(~a.high, ~a.middle, ~a.low), b);
    return gr_fraction_of(~sum.high, ~sum.middle, ~sum.low);
}

GR_INLINE gr_fraction gr_fraction_multiple(gr_fraction a, u64 n)
{
    return gr_fraction_add(
        gr_fraction_of(a.high * n, a.middle * n, a.low * n),
        gr_fraction_of(gr_high_product(a.middle, n), gr_high_product(a.low, n), 0));
}

/* a * word / 2^64, rounded down. */
GR_INLINE gr_fraction gr_fraction_times_word(gr_fraction a, u64 word)
{
    return gr_fraction_add(gr_fraction_of(gr_high_product(a.high, word),
                                          gr_high_product(a.middle, word),
                                          gr_high_product(a.low, word)),
                           gr_fraction_of(0, a.high * word, a.middle * word));
}

/* Short of a * b by less than 6 in the last place. */
GR_INLINE gr_fraction gr_fraction_times(gr_fraction a, gr_fraction b)
{
    const gr_fraction second =
        gr_fraction_times_word(gr_fraction_of(0, a.high, a.middle), b.middle);
    const gr_fraction third = gr_fraction_of(0, 0, gr_high_product(a.high, b.low));
    return gr_fraction_add(gr_fraction_times_word(a, b.high), gr_fraction_add(second, third));
}

GR_INLINE u64 gr_integer_mantissa(double x)
{
    return (gr_f64_bits(x) & 0xfffffffffffffULL) | 1ULL << 52;
}

/* For a normal x, |x| = gr_integer_mantissa(x) * 2^gr_last_place(x). */
GR_INLINE int gr_last_place(double x) { return (int)(gr_high_word(x) >> 20 & 2047) - 1075; }

/* The low 64 bits of word * 2^shift, rounded down. */
GR_INLINE u64 gr_shifted_word(u64 word, int shift)
{
    if (shift <= -64 || shift >= 64) return 0;
    return shift < 0 ? word >> -shift : word << shift;
}

/* |x|, rounded down. */
GR_INLINE gr_fraction gr_fraction_from(double x)
{
    const u64 mantissa = gr_integer_mantissa(x);
    const int place = gr_last_place(x);
    return gr_fraction_of(gr_shifted_word(mantissa, place + 64),
                          gr_shifted_word(mantissa, place + 128),
                          gr_shifted_word(mantissa, place + 192));
}

/* The value in [-1/2, 1/2), normalised. Sums are exact for as long as their terms cancel. */
GR_INLINE gr_tracked gr_fraction_signed(gr_fraction f)
{
    double unit = 0x1p-32;
    gr_tracked sum = gr_pair(f.high >> 63 ? -1 : 0, 0);
    GR_NO_UNROLL
    for (int i = 0; i < 6; i++) {
        sum = gr_add(sum, (u32)(f.high >> 32) * unit);
        f = gr_fraction_of(f.high << 32 | f.middle >> 32, f.middle << 32 | f.low >> 32,
                           f.low << 32);
        unit *= 0x1p-32;
    }
    return gr_normalised(sum);
}

#endif
