/* A formula's total, by way of an estimate that nearly always proves its own rounding. It takes one
 * term at a time and keeps none. Unlike gr_tracked, it computes in the total's own working type, so
 * float32 needs no doubles. */
#ifndef GR_ESTIMATE_H
#define GR_ESTIMATE_H

#include "operations.h"

/* The true value lies within `lost` of high + low; zero means exact. `lost` adds the magnitudes of
 * all that was dropped, and `drift` the same with their signs. Overflow leaves a NaN or an
 * infinity, which is never vouched for. */
typedef struct {
    gr_word high, low, lost, drift;
} gr_estimate;

/* In every function here, `type` is GR_F32 or GR_F64. */
#define GR_PLUS(a, b) gr_op_add(type, a, b)
#define GR_MINUS(a, b) gr_op_subtract(type, a, b)
#define GR_TIMES(a, b) gr_op_multiply(type, a, b)
#define GR_ABS(a) gr_float_size(type, a)
#define GR_IS_LESS(a, b) gr_op_less(type, a, b)
#define GR_EQUAL(a, b) gr_op_equal(type, a, b)
#define GR_CONSTANT(narrow, wide) (type == GR_F32 ? gr_f32_bits(narrow) : gr_f64_bits(wide))

GR_INLINE gr_word gr_float_ratio(gr_dtype type, gr_word a, gr_word b)
{
    return GR_FLOAT_OPERATOR(/);
}

/* Unlike a mask on the bits, this costs a GPU no instruction. */
GR_INLINE gr_word gr_float_size(gr_dtype type, gr_word a) { return GR_FLOAT_FUNCTION(fabsf, fabs); }

/* a * b - c, rounded once. */
GR_INLINE gr_word gr_excess(gr_dtype type, gr_word a, gr_word b, gr_word c)
{
    if (type == GR_F32) return gr_f32_bits(fmaf(gr_f32(a), gr_f32(b), -gr_f32(c)));
    return gr_f64_bits(fma(gr_f64(a), gr_f64(b), -gr_f64(c)));
}

/* Knuth's two-sum: adds x to a sum, and returns exactly what the rounding dropped. */
GR_INLINE gr_word gr_absorb(gr_dtype type, gr_word *sum, gr_word x)
{
    const gr_word before = *sum, after = GR_PLUS(before, x), share = GR_MINUS(after, before);
    *sum = after;
    return GR_PLUS(GR_MINUS(before, GR_MINUS(after, share)), GR_MINUS(x, share));
}

GR_INLINE void gr_estimate_drop(gr_dtype type, gr_estimate *e, gr_word x)
{
    e->lost = GR_PLUS(e->lost, GR_ABS(x));
    e->drift = GR_PLUS(e->drift, x);
}

GR_INLINE void gr_estimate_add_low(gr_dtype type, gr_estimate *e, gr_word x)
{
    gr_estimate_drop(type, e, gr_absorb(type, &e->low, x));
}

/* `earlier` counts the terms so far, and the first two take less work. */
GR_INLINE void gr_estimate_add(gr_dtype type, gr_estimate *e, int earlier, gr_word x)
{
    if (earlier == 0) {
        e->high = x;
        e->low = e->lost = e->drift = 0;
    } else if (earlier == 1) {
        e->low = gr_absorb(type, &e->high, x);
    } else {
        gr_estimate_add_low(type, e, gr_absorb(type, &e->high, x));
    }
}

GR_INLINE void gr_estimate_add_product(gr_dtype type, gr_estimate *e, int earlier, gr_word x,
                                       gr_word y)
{
    const gr_word product = GR_TIMES(x, y), error = gr_excess(type, x, y, product);
    if (earlier == 0) {
        gr_estimate_add(type, e, 0, product);
        e->low = error;
    } else {
        gr_estimate_add(type, e, 2, product);
        gr_estimate_add_low(type, e, error);
    }
    /* A tiny product's error may itself be rounded, by less than the smallest subnormal. */
    const bool underflows = GR_IS_LESS(GR_ABS(product), GR_CONSTANT(0x1p-100F, 0x1p-967)) &
                            !GR_EQUAL(x, 0) & !GR_EQUAL(y, 0);
    e->lost = underflows ? GR_PLUS(e->lost, GR_CONSTANT(0x1p-149F, 0x1p-1074)) : e->lost;
}

/* A term as an estimate takes it: NaN for an integer that it might round. */
GR_INLINE gr_word gr_estimate_term(gr_word x, gr_dtype working)
{
    return gr_is_float(working) ? x : gr_f64_bits(gr_to_exact_double(x, working));
}

/* For a small whole count, each remainder is exact, even of a subnormal. What is lost stays
 * undivided, which overstates it and keeps its sign. */
GR_INLINE void gr_estimate_divide(gr_dtype type, gr_estimate *e, gr_word count)
{
    e->low = gr_absorb(type, &e->high, e->low);
    const gr_word quotient = gr_float_ratio(type, e->high, count);
    gr_estimate_add_low(type, e, GR_MINUS(0, gr_excess(type, quotient, count, e->high)));
    const gr_word correction = gr_float_ratio(type, e->low, count);
    gr_estimate_drop(type, e, GR_MINUS(0, gr_excess(type, correction, count, e->low)));
    e->high = quotient;
    e->low = correction;
}

/* high + low. Rounded to odd, it can be rounded again to a narrower format. */
GR_INLINE gr_word gr_pair_rounded(gr_dtype type, gr_word high, gr_word low, bool to_odd)
{
    const gr_word rest = gr_absorb(type, &high, low);
    if (!to_odd || GR_EQUAL(rest, 0)) return high;
    if (!gr_op_isfinite(type, rest, 0)) return rest;
    return (high - (GR_IS_LESS(high, 0) != GR_IS_LESS(rest, 0))) | 1;
}

/* Rounds the total to a format of this working type. Returns whether it can vouch for that. */
GR_INLINE bool gr_estimate_round(gr_dtype type, gr_estimate e, gr_dtype format, gr_word *total)
{
    /* Doubling covers the rounding of lost, and the margin that of low + bound. */
    const gr_word margin = GR_TIMES(GR_ABS(e.low), GR_CONSTANT(0x1p-22F, 0x1p-51));
    const gr_word bound = GR_EQUAL(e.lost, 0) ? 0 : GR_PLUS(GR_PLUS(e.lost, e.lost), margin);
    const gr_word above = gr_pair_rounded(type, e.high, GR_PLUS(e.low, bound), format != type);
    const gr_word below = gr_pair_rounded(type, e.high, GR_MINUS(e.low, bound), format != type);
    /* Of the two, `above` is +0 for an exact zero. Only finite values differ by zero. */
    *total = gr_cast(above, type, format);
    return GR_EQUAL(GR_MINUS(above, below), 0);
}

/* A second try. Two terms often tie, and far smaller ones then decide by their sign alone. A
 * narrower format's ties are no trouble to the first. */
GR_INLINE bool gr_estimate_break_tie(gr_dtype type, gr_estimate e, gr_dtype format, gr_word *total)
{
    const gr_word half = gr_absorb(type, &e.high, e.low), step = GR_PLUS(half, half);
    const gr_word beyond = GR_PLUS(e.high, step);
    const bool is_tie = GR_EQUAL(GR_MINUS(beyond, e.high), step) &
                        GR_IS_LESS(GR_PLUS(e.lost, e.lost), GR_ABS(half));
    const bool has_sign = GR_IS_LESS(GR_TIMES(e.lost, GR_CONSTANT(0.75F, 0.75)), GR_ABS(e.drift));
    *total = GR_IS_LESS(half, 0) == GR_IS_LESS(e.drift, 0) ? beyond : e.high;
    return is_tie & has_sign & (format == type);
}

#undef GR_PLUS
#undef GR_MINUS
#undef GR_TIMES
#undef GR_ABS
#undef GR_IS_LESS
#undef GR_EQUAL
#undef GR_CONSTANT

#endif
