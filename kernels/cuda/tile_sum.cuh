/* A tile's sum of products, in few registers and with no test of what it drops. docs/filters.md
 * derives the bounds. Each factor has a size, which follows from its squares so far, those of the
 * products in hand included. */
#ifndef GR_TILE_SUM_CUH
#define GR_TILE_SUM_CUH

#include "cuda/tiles.h"
#include "tracked.h"

#if GR_PRECISE

/* While a tile is added, `high` is lifted by the product of the sizes. That keeps it within a
 * factor of two, so that each change in it is exact. */
typedef struct {
    double high, low;
} gr_tile_sum;

/* A power of two, and at least twice the norm. Its floor makes underflow negligible. */
GR_INLINE double gr_size_of_factor(double squares)
{
    const int field = (int)(gr_f64_bits(squares) >> 52) & 2047;
    if (field == 2047) return GR_INFINITY;
    return gr_power_of_two(((field < 63 ? 63 : field) + 1) / 2 - 510);
}

GR_INLINE void gr_tile_sum_open(gr_tile_sum *sum, double x_size, double y_size)
{
    const double lifted = fma(x_size, y_size, sum->high + sum->low);
    sum->low += sum->high - fma(-x_size, y_size, lifted);
    sum->high = lifted;
}

GR_INLINE void gr_tile_sum_add(gr_tile_sum *sum, double x, double y)
{
    const double before = sum->high;
    sum->high = fma(x, y, before);
    sum->low += fma(x, y, before - sum->high);
}

GR_INLINE void gr_tile_sum_close(gr_tile_sum *sum, double x_size, double y_size)
{
    sum->high = fma(-x_size, y_size, sum->high);
}

GR_INLINE gr_tracked gr_tile_sum_total(gr_tile_sum sum, double sizes, u32 count)
{
    return gr_tracked_of(sum.high, sum.low, (count + GR_TILE_DEPTH) * 0x1p-102 * sizes);
}

#else

/* Float32 products are exact, so plain fused operations serve. The value is the sum of the two
 * fields, and `leading` is the upper half of a double. */
typedef struct {
    double rest;
    u32 leading;
} gr_tile_sum;

GR_INLINE double gr_leading_of(gr_tile_sum sum) { return gr_f64((u64)sum.leading << 32); }

GR_INLINE double gr_size_of_factor(double squares) { return sqrt(squares); }

GR_INLINE void gr_tile_sum_open(gr_tile_sum *sum, double x_size, double y_size) {}

GR_INLINE void gr_tile_sum_add(gr_tile_sum *sum, double x, double y)
{
    sum->rest = fma(x, y, sum->rest);
}

/* Keeps `rest` small, and so the roundings of what is added to it. */
GR_INLINE void gr_tile_sum_close(gr_tile_sum *sum, double x_size, double y_size)
{
    const double before = gr_leading_of(*sum);
    sum->leading = (u32)(gr_f64_bits(before + sum->rest) >> 32);
    sum->rest += before - gr_leading_of(*sum);
}

GR_INLINE gr_tracked gr_tile_sum_total(gr_tile_sum sum, double sizes, u32 count)
{
    const double roundings = GR_CONTRACT_RUN + 2 + count * 0x1p-19;
    return gr_tracked_of(gr_leading_of(sum), sum.rest, roundings * 0x1p-53 * sizes);
}

#endif

#endif
