/* Order-independent sums of terms whose exponents have no bound.
 *
 * Terms are cut at fixed multiples of 48 bits, and the three digit positions from the largest
 * term down are summed apart. No carry crosses positions, so a position's total is the same
 * whenever it became one of the three. At least 94 bits below the largest term survive. */
#ifndef GR_DIGITS_H
#define GR_DIGITS_H

#include "exp_log.h"

enum { GR_DIGIT_BITS = 48, GR_DIGITS = 3 };

/* A multiple of 48 below any exponent of gr_exp. */
#define GR_NO_UNIT (-(3LL << 61))

typedef struct {
    i64 unit; /* digit i counts units of 2^(unit - 48 i) */
    u64 low[GR_DIGITS];
    i64 high[GR_DIGITS];
} gr_digits;

/* The digits of up to 2^15 terms. */
typedef struct {
    i64 first, second, third;
} gr_digit_sums;

GR_INLINE void gr_digits_init(gr_digits *digits)
{
    digits->unit = GR_NO_UNIT;
    GR_UNROLL
    for (int i = 0; i < GR_DIGITS; i++) {
        digits->low[i] = 0;
        digits->high[i] = 0;
    }
}

/* Moves the positions up to `unit`, dropping those that fall off the end. */
GR_INLINE void gr_digits_raise(gr_digits *digits, i64 unit)
{
    GR_NO_UNROLL
    for (int step = 0; step < GR_DIGITS && digits->unit < unit; step++) {
        GR_UNROLL
        for (int i = GR_DIGITS - 1; i > 0; i--) {
            digits->low[i] = digits->low[i - 1];
            digits->high[i] = digits->high[i - 1];
        }
        digits->low[0] = 0;
        digits->high[0] = 0;
        digits->unit += GR_DIGIT_BITS;
    }
    digits->unit = gr_max(digits->unit, unit);
}

/* Makes room for terms below 2^(exponent + 1). */
GR_INLINE void gr_digits_admit(gr_digits *digits, i64 exponent)
{
    const i64 top = exponent + 2;
    if (top < digits->unit + GR_DIGIT_BITS) return;
    gr_digits_raise(digits, top - (i64)(((u64)top - (u64)GR_NO_UNIT) % GR_DIGIT_BITS));
}

/* Rounds `rest` to a multiple of `unit`, which it returns in those units and takes from `rest`. */
GR_INLINE i64 gr_take_digit(double *rest, double unit)
{
    const double rounder = GR_ROUNDER * unit, shifted = *rest + rounder;
    *rest -= shifted - rounder;
    return (i64)(gr_f64_bits(shifted) - gr_f64_bits(rounder));
}

/* mantissa * 2^shift, for a result that is normal. */
GR_INLINE double gr_shifted(double mantissa, i64 shift)
{
    return gr_f64(gr_f64_bits(mantissa) + ((u64)shift << 52));
}

/* Cuts a number of units, below 2^47, into digits. */
GR_INLINE gr_digit_sums gr_digit_sums_add(gr_digit_sums sums, double rest)
{
    sums.first += gr_take_digit(&rest, 1);
    sums.second += gr_take_digit(&rest, 0x1p-48);
    sums.third += gr_take_digit(&rest, 0x1p-96);
    return sums;
}

GR_INLINE void gr_digits_add_at(gr_digits *digits, int i, u64 low, i64 high)
{
    gr_add_128(&digits->low[i], &digits->high[i], low, high);
}

GR_INLINE void gr_digits_deposit(gr_digits *digits, gr_digit_sums sums)
{
    const i64 totals[GR_DIGITS] = {sums.first, sums.second, sums.third};
    GR_UNROLL
    for (int i = 0; i < GR_DIGITS; i++)
        gr_digits_add_at(digits, i, (u64)totals[i], totals[i] >> 63);
}

/* Adds mantissa * 2^exponent, for 1/4 < |mantissa| < 2. */
GR_INLINE void gr_digits_add(gr_digits *digits, double mantissa, i64 exponent)
{
    const gr_digit_sums none = {0, 0, 0};
    gr_digits_admit(digits, exponent);
    if (exponent < digits->unit - 200) return;
    gr_digits_deposit(digits,
                      gr_digit_sums_add(none, gr_shifted(mantissa, exponent - digits->unit)));
}

GR_INLINE void gr_digits_merge(gr_digits *digits, gr_digits other)
{
    gr_digits_raise(digits, other.unit);
    gr_digits_raise(&other, digits->unit);
    GR_UNROLL
    for (int i = 0; i < GR_DIGITS; i++) gr_digits_add_at(digits, i, other.low[i], other.high[i]);
}

/* The sum of positive terms to about 50 bits, in units of 2^unit. */
GR_INLINE double gr_digits_total_roughly(const gr_digits *digits)
{
    double total = 0;
    GR_UNROLL
    for (int i = GR_DIGITS - 1; i >= 0; i--) {
        const i64 low = (i64)digits->low[i], high = digits->high[i] + (low < 0);
        total = fma(total, gr_power_of_two(-GR_DIGIT_BITS), (double)low);
        if (high) total += (double)high * 0x1p64;
    }
    return total;
}

/* The sum as a normalised pair, in units of 2^unit. */
GR_INLINE gr_tracked gr_digits_total(const gr_digits *digits)
{
    gr_tracked total = gr_tracked_zero();
    GR_UNROLL
    for (int i = 0; i < GR_DIGITS; i++) {
        const double unit = gr_power_of_two(-GR_DIGIT_BITS * i);
        const i64 low = (i64)digits->low[i], high = digits->high[i] + (low < 0);
        if (high) total = gr_add(total, (double)high * (0x1p64 * unit));
        total = gr_add(total, (double)(i32)(low >> 32) * (0x1p32 * unit));
        total = gr_add(total, (double)(u32)low * unit);
    }
    return gr_normalised(total);
}

#endif
