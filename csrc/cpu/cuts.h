/* Exact sums of a tile's columns in plain additions: each lane's terms are cut at two fixed places
 * below the largest. That takes half the operations of gr_add. */
#ifndef GR_CUTS_H
#define GR_CUTS_H

#include "cpu/machine.h"
#include "tracked.h"

/* NOLINTNEXTLINE(bugprone-macro-parentheses): k is a declarator. */
#define EACH_LANE(k) _Pragma("omp simd") for (int k = 0; k < GR_LANES; k++)

_Static_assert(GR_TILE / GR_LANES <= 64, "a cut leaves room for 64 terms");

typedef struct {
    double upper[GR_LANES], lower[GR_LANES];
} gr_cut_sums;

/* Sums rows of float64. A lane's `lost` stays as it is if its sums are exact, and is
 * otherwise not zero. The range of `top` keeps bases finite, and the errors of products that have
 * no bits below the second cut clear of underflow. */
GR_INLINE void gr_cut(gr_cut_sums *restrict sums, double *restrict lost, gr_plane plane, int rows)
{
    const double *restrict terms = plane.data;
    const i64 pitch = plane.pitch, ahead = gr_bytes_ahead(plane, rows);
    double top[GR_LANES] = {0}, base[GR_LANES], upper[GR_LANES], lower[GR_LANES];
    u64 dropped[GR_LANES] = {0};
    for (int row = 0; row < rows; row++)
        EACH_LANE(k) top[k] = gr_max_f64(fabs(terms[row * pitch + k]), top[k]);
    EACH_LANE(k) {
        upper[k] = base[k] = gr_f64(gr_f64_bits(top[k]) & gr_infinity_bits(GR_F64)) * 0x1.8p9;
        lower[k] = base[k] * 0x1p-45;
    }
    for (int row = 0; row < rows; row++) {
        /* The next tile, which the search above would otherwise wait for. */
        __builtin_prefetch((const char *)(terms + row * pitch) + ahead);
        __builtin_prefetch((const char *)(terms + row * pitch) + ahead + 64);
        EACH_LANE(k)
            dropped[k] |=
                gr_f64_bits(gr_deposit(&lower[k], gr_deposit(&upper[k], terms[row * pitch + k])));
    }
    EACH_LANE(k) {
        const bool out_of_range = (top[k] > 0x1p900) | ((top[k] < 0x1p-800) & (top[k] != 0));
        sums->upper[k] = upper[k] - base[k];
        sums->lower[k] = lower[k] - base[k] * 0x1p-45;
        lost[k] = (out_of_range | (dropped[k] << 1 != 0)) ? 1 : lost[k];
    }
}

#endif
