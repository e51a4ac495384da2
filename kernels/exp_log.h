/* exp and log from additions, multiplications and divisions, so that both devices agree.
 * Pairs are gr_tracked values whose `lost` is not kept up. */
#ifndef GR_EXP_LOG_H
#define GR_EXP_LOG_H

#include "tracked.h"

#define GR_LOG2_E 0x1.71547652b82fep+0
#define GR_LN2_HIGH 0x1.62e42fefa39efp-1
#define GR_LN2_LOW 0x1.abc9e3b39803fp-56
#define GR_LN2_LOWEST 0x1.7b57a079a1934p-111

/* Adding this rounds a double below 2^51 to an integer, which is then the sum's low bits. */
#define GR_ROUNDER 0x1.8p52

/* The ranges of gr_exp_near and gr_exp. Beyond the second, doubles are 1,024 or more apart, so
 * the exponential of one is nothing beside that of the next. */
#define GR_EXP_NEAR 0x1p20
#define GR_EXP_RANGE 0x1p62

/* (head + tail) * 2^exponent, with head + tail in [0.70, 1.42]. */
typedef struct {
    double head, tail;
    i64 exponent;
} gr_exponential;

/* exp(r + small) by its Taylor series, for |r| <= ln(2) / 2. The relative error is below 2^-55
 * when precise, and otherwise below 2^-27, which serves float32. */
GR_INLINE gr_exponential gr_exp_reduced(double r, double small, i64 exponent, bool precise)
{
    const double s = precise ? r + small : r;
    double series = 1.0 / 5040;
    if (precise) {
        series = fma(1.0 / 6227020800, s, 1.0 / 479001600);
        series = fma(series, s, 1.0 / 39916800);
        series = fma(series, s, 1.0 / 3628800);
        series = fma(series, s, 1.0 / 362880);
        series = fma(series, s, 1.0 / 40320);
        series = fma(series, s, 1.0 / 5040);
    }
    series = fma(series, s, 1.0 / 720);
    series = fma(series, s, 1.0 / 120);
    series = fma(series, s, 1.0 / 24);
    series = fma(series, s, 1.0 / 6);
    series = fma(series, s, 0.5);
    const double head = precise ? 1 + r : fma(fma(series, s, 1.0), s, 1.0);
    /* Adding -0.0 changes nothing, so the compiler drops the unused tail. */
    const double tail = precise ? ((1 - head) + r) + fma(s * s, series, small) : -0.0;
    const gr_exponential result = {head, tail, exponent};
    return result;
}

/* The exponent of gr_exp_near(x). */
GR_INLINE i64 gr_exp_exponent(double x)
{
    return (i64)(gr_f64_bits(fma(x, GR_LOG2_E, GR_ROUNDER)) - gr_f64_bits(GR_ROUNDER));
}

GR_INLINE gr_exponential gr_exp_near(double x, bool precise)
{
    const double k = fma(x, GR_LOG2_E, GR_ROUNDER) - GR_ROUNDER;
    return gr_exp_reduced(fma(-k, GR_LN2_HIGH, x), -k * GR_LN2_LOW, gr_exp_exponent(x), precise);
}

/* The first reduction leaves up to 2^11, because x log2(e) has only 53 bits. */
GR_COLD gr_exponential gr_exp_far(double x)
{
    const double first = rint(x * GR_LOG2_E);
    gr_tracked rest = gr_normalised(gr_add_product(gr_tracked_of(x, 0, 0), -first, GR_LN2_HIGH));
    rest = gr_normalised(gr_add_product(rest, -first, GR_LN2_LOW));
    const double second = rint(rest.high * GR_LOG2_E);
    const double small = fma(-second, GR_LN2_LOW, fma(-first, GR_LN2_LOWEST, rest.low));
    return gr_exp_reduced(fma(-second, GR_LN2_HIGH, rest.high), small, (i64)first + (i64)second,
                          true);
}

GR_INLINE gr_exponential gr_exp(double x, bool precise)
{
    return fabs(x) <= GR_EXP_NEAR ? gr_exp_near(x, precise) : gr_exp_far(x);
}

GR_INLINE gr_tracked gr_pair_divide(gr_tracked a, gr_tracked b)
{
    a = gr_normalised(a);
    b = gr_normalised(b);
    const double inverse = 1 / b.high, quotient = a.high * inverse;
    const double rest = fma(-quotient, b.low, fma(-quotient, b.high, a.high) + a.low);
    return gr_two_sum(quotient, rest * inverse);
}

/* log((1 + x) * 2^exponent) to 57 bits, for 1 + x in [0.70, 1.42], as 2 atanh(x / (2 + x)). */
GR_INLINE gr_tracked gr_log_reduced(gr_tracked x, double exponent)
{
    const gr_tracked z = gr_pair_divide(x, gr_add(x, 2));
    const double square = z.high * z.high;
    double series = 2.0 / 23;
    GR_UNROLL
    for (int n = 21; n >= 3; n -= 2) series = fma(series, square, 2.0 / n);
    const double small = fma(z.high * square, series, fma(exponent, GR_LN2_LOW, 2 * z.low));
    return gr_add_product(gr_two_sum(2 * z.high, small), exponent, GR_LN2_HIGH);
}

/* log(x * 2^exponent), for 2^-1000 < x < 2^1000. */
GR_INLINE gr_tracked gr_log(gr_tracked x, i64 exponent)
{
    x = gr_normalised(x);
    const int power = (int)(gr_f64_bits(x.high * 1.4142) >> 52) - 1023;
    const double factor = gr_power_of_two(-power);
    return gr_log_reduced(gr_two_sum(x.high * factor - 1, x.low * factor),
                          (double)(exponent + power));
}

/* log(1 + x), for 0 <= x < 2^1000. */
GR_INLINE gr_tracked gr_log1p(gr_tracked x)
{
    if (x.high < 0x1p-60) return x;
    return x.high < 0.41 ? gr_log_reduced(x, 0) : gr_log(gr_add(x, 1), 0);
}

#endif
