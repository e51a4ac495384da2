/* Double-double arithmetic that tracks what it drops, and the certificate that its rounding is
 * the exact value's. Overflow leaves a NaN or an infinity, which no certificate accepts. */
#ifndef GR_TRACKED_H
#define GR_TRACKED_H

#include "rounding.h"

/* The true value lies within `lost` of high + low; zero means exact. `lost` is itself rounded,
 * which the certificate covers by doubling it. */
typedef struct {
    double high, low, lost;
} gr_tracked;

/* More than any one operation loses to underflow. */
#define GR_UNDERFLOW_LOSS 0x1p-1060

GR_INLINE gr_tracked gr_tracked_of(double high, double low, double lost)
{
    const gr_tracked t = {high, low, lost};
    return t;
}

GR_INLINE gr_tracked gr_tracked_zero(void) { return gr_tracked_of(0, 0, 0); }

GR_INLINE gr_tracked gr_tracked_negate(gr_tracked t)
{
    return gr_tracked_of(-t.high, -t.low, t.lost);
}

/* Knuth's two-sum: a + b, exactly. */
GR_INLINE gr_tracked gr_two_sum(double a, double b)
{
    const double sum = a + b, share = sum - a;
    return gr_tracked_of(sum, (a - (sum - share)) + (b - share), 0);
}

/* Adds x to a sum that stays in one binade, and returns the part that it had no room for. */
GR_INLINE double gr_deposit(double *sum, double x)
{
    const double before = *sum;
    *sum += x;
    return x - (*sum - before);
}

/* The same value, with low at most half an ulp of high. */
GR_INLINE gr_tracked gr_normalised(gr_tracked t)
{
    const gr_tracked sum = gr_two_sum(t.high, t.low);
    return gr_tracked_of(sum.high, sum.low, t.lost);
}

GR_INLINE gr_tracked gr_add_low(gr_tracked t, double x)
{
    const gr_tracked sum = gr_two_sum(t.low, x);
    return gr_tracked_of(t.high, sum.high, t.lost + fabs(sum.low));
}

GR_INLINE gr_tracked gr_add(gr_tracked t, double x)
{
    const gr_tracked sum = gr_two_sum(t.high, x);
    return gr_add_low(gr_tracked_of(sum.high, t.low, t.lost), sum.low);
}

GR_INLINE gr_tracked gr_add_tracked(gr_tracked t, gr_tracked other)
{
    t.lost += other.lost;
    return gr_add_low(gr_add(t, other.high), other.low);
}

GR_INLINE gr_tracked gr_add_product(gr_tracked t, double a, double b)
{
    const double product = a * b;
    const double unless_zero = gr_min_f64(fabs(a), fabs(b)) != 0 ? GR_UNDERFLOW_LOSS : 0;
    const double lost = fabs(product) < 0x1p-960 ? unless_zero : 0;
    return gr_add_tracked(t, gr_tracked_of(product, fma(a, b, -product), lost));
}

/* |a * b| for use in a bound, which underflow must not turn into a claim of exactness. */
GR_INLINE double gr_product_bound(double a, double b)
{
    return a != 0 && b != 0 ? fabs(a * b) + GR_UNDERFLOW_LOSS : 0;
}

GR_INLINE gr_tracked gr_add_multiple(gr_tracked t, gr_tracked a, double factor)
{
    t = gr_add_product(t, a.high, factor);
    if (a.low != 0) t = gr_add_product(t, a.low, factor);
    t.lost += gr_product_bound(a.lost, factor);
    return t;
}

GR_INLINE gr_tracked gr_add_tracked_product(gr_tracked t, gr_tracked a, gr_tracked b)
{
    a = gr_normalised(a);
    b = gr_normalised(b);
    t = gr_add_multiple(t, a, b.high);
    if (b.low != 0) t = gr_add_product(t, a.high, b.low);
    t.lost += gr_product_bound(fabs(a.low) + a.lost, b.low) +
              gr_product_bound(fabs(a.high) + fabs(a.low) + a.lost, b.lost);
    return t;
}

GR_INLINE bool gr_is_exact_zero(gr_tracked t) { return t.high + t.low == 0 && t.lost == 0; }

/* Readies an operand of a quotient or a root, whose error terms must not underflow: |high| in
 * [smallest, largest], and low and lost zero or above 2^-200 of it. Otherwise lost is infinite. */
GR_INLINE gr_tracked gr_within_range(gr_tracked t, double smallest, double largest)
{
    t = gr_normalised(t);
    const double size = fabs(t.high), tiny = size * 0x1p-200;
    if (fabs(t.low) < tiny) t = gr_tracked_of(t.high, 0, t.lost + fabs(t.low));
    if (t.lost != 0) t.lost += tiny;
    if (!(size >= smallest && size <= largest && t.lost < size / 4)) t.lost = GR_INFINITY;
    return t;
}

/* The divisor must be known not to be zero. */
GR_INLINE gr_tracked gr_divide(gr_tracked a, gr_tracked b)
{
    if (gr_is_exact_zero(a)) return gr_tracked_zero();
    a = gr_within_range(a, 0x1p-500, 0x1p500);
    b = gr_within_range(b, 0x1p-100, 0x1p100);
    const double quotient = a.high / b.high;
    gr_tracked rest = gr_two_sum(fma(-quotient, b.high, a.high), a.low);
    if (b.low != 0) rest = gr_normalised(gr_add_product(rest, -quotient, b.low));
    const double correction = rest.high / b.high;
    const double lost = a.lost + rest.lost + fabs(rest.low) +
                        fabs(fma(-correction, b.high, rest.high)) + fabs(correction * b.low) +
                        (fabs(quotient) + fabs(correction)) * b.lost;
    /* b.lost is under a quarter of b, and this power of two under |b| by up to a half. */
    const int exponent = (int)(gr_f64_bits(b.high) >> 52 & 2047) - 1023;
    const double inverse_bound = gr_power_of_two((int)gr_max(-1000, gr_min(1 - exponent, 1000)));
    return gr_tracked_of(quotient, correction, lost * inverse_bound);
}

/* The true value must not be negative. */
GR_INLINE gr_tracked gr_root(gr_tracked a)
{
    if (gr_is_exact_zero(a)) return gr_tracked_zero();
    a = gr_within_range(a, 0x1p-700, 0x1p700);
    const double root = sqrt(a.high);
    const gr_tracked rest = gr_two_sum(fma(-root, root, a.high), a.low);
    const double correction = rest.high / (2 * root), inverse = 1 / root;
    const double lost = a.lost + fabs(rest.low) + fabs(fma(-correction, 2 * root, rest.high));
    return gr_tracked_of(root, correction, lost * inverse + correction * (correction * inverse));
}

/* high + low, rounded once. A narrow format gets it by way of a double rounded to odd. */
GR_INLINE u64 gr_round_pair(double high, double low, gr_dtype type)
{
    const gr_tracked sum = gr_two_sum(high, low);
    u64 bits = gr_f64_bits(sum.high + 0.0);
    if (type == GR_F64) return bits;
    if (sum.low != 0) bits = (bits - ((bits ^ gr_f64_bits(sum.low)) >> 63)) | 1;
    return gr_narrow(gr_f64(bits), type);
}

/* Rounds t. Returns whether every value that it could stand for rounds to the same bits. */
GR_INLINE bool gr_certify(gr_tracked t, gr_dtype type, u64 *bits)
{
    if (t.lost == 0) {
        *bits = gr_round_pair(t.high, t.low, type);
        return gr_is_finite(t.high + t.low);
    }
    t = gr_normalised(t);
    /* The second term covers the rounding of low + bound, as in 1 + 2^-53 + 2^-200. */
    const double bound = 2 * t.lost + 0x1p-51 * fabs(t.low);
    *bits = gr_round_pair(t.high, t.low + bound, type);
    return gr_is_finite(fabs(t.high) + fabs(t.low) + bound) &&
           *bits == gr_round_pair(t.high, t.low - bound, type);
}

#endif
