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

/* Also false if any value is not finite. */
GR_INLINE bool gr_span_is_narrow(gr_span span)
{
    const int top = (int)(span.largest >> 24), bottom = (int)(span.smallest_less_one >> 24);
    return (top < 255) & (top - bottom <= 25);
}

/* A power of two above the sum of the squares. A sum that starts from it stays in one binade. */
GR_INLINE double gr_span_square_base(gr_span span)
{
    return gr_power_of_two(2 * ((int)(span.largest >> 24) - 127) + 6);
}

/* Exact for a narrow span, when `high` starts from the square base and `low` from zero. */
GR_INLINE gr_tracked gr_span_add_square(gr_tracked squares, double x)
{
    const double high = fma(x, x, squares.high);
    return gr_tracked_of(high, squares.low + fma(x, x, squares.high - high), 0);
}

#endif
