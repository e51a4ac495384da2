/* Plain double arithmetic is exact on up to 16 float32 values whose exponents span at most 25:
 * 24 bits of significand, 25 of span and 4 of growth make 53. */
#ifndef GR_SPAN_H
#define GR_SPAN_H

#include "tracked.h"

/* Magnitudes as bits, shifted left past the sign. Less one, a zero wraps and is never smallest. */
typedef struct {
    u32 largest, smallest_less_one;
} gr_span;

GR_INLINE gr_span gr_span_empty(void)
{
    const gr_span span = {0, ~0U};
    return span;
}

GR_INLINE gr_span gr_span_add(gr_span span, u32 bits)
{
    const u32 magnitude = bits << 1, less_one = magnitude - 1;
    span.largest = magnitude > span.largest ? magnitude : span.largest;
    span.smallest_less_one = less_one < span.smallest_less_one ? less_one : span.smallest_less_one;
    return span;
}

GR_INLINE int gr_span_top(gr_span span) { return (int)(span.largest >> 24); }

/* Negative if all values are zero. */
GR_INLINE int gr_span_width(gr_span span)
{
    return gr_span_top(span) - (int)(span.smallest_less_one >> 24);
}

/* Also false if any value is not finite. */
GR_INLINE bool gr_span_is_narrow(gr_span span)
{
    return (gr_span_top(span) < 255) & (gr_span_width(span) <= 25);
}

/* Likewise, whether gr_span_add_product is exact on factors of two spans. */
GR_INLINE bool gr_spans_multiply(gr_span x, gr_span y)
{
    return (gr_span_top(x) < 255) & (gr_span_top(y) < 255) &
           (gr_span_width(x) + gr_span_width(y) <= 49);
}

/* A power of two above the sum of the squares. A sum that starts from it stays in one binade. */
GR_INLINE double gr_span_square_base(gr_span span)
{
    return gr_power_of_two(2 * (gr_span_top(span) - 127) + 6);
}

/* The middle of a binade that products of either sign cannot leave. */
GR_INLINE double gr_span_product_base(gr_span x, gr_span y)
{
    return 1.5 * gr_power_of_two(gr_span_top(x) + gr_span_top(y) - 2 * 127 + 7);
}

/* `high` must start from a base, and `low` from zero. */
GR_INLINE gr_tracked gr_span_add_product(gr_tracked run, double x, double y)
{
    const double high = fma(x, y, run.high);
    return gr_tracked_of(high, run.low + fma(x, y, run.high - high), 0);
}

/* Exact for a narrow span. */
GR_INLINE gr_tracked gr_span_add_square(gr_tracked squares, double x)
{
    return gr_span_add_product(squares, x, x);
}

#endif
