/* What the host and the kernels that read labels agree on. tally.h explains the tallies. */
#ifndef GR_CUDA_LABELS_H
#define GR_CUDA_LABELS_H

#include "dtype.h"

enum {
    GR_LABEL_SLOTS = 1024, /* see slots.cuh */
    GR_SPILL_SLOTS = 128,
    GR_SAMPLE_HALVES = 4,
    GR_MOST_TALLY_WORDS = 7,
    GR_SPILL_WORDS = 3,        /* a gr_tracked */
    GR_BUCKET_HALVES = 3 + 32, /* see buckets.cuh */
    GR_BUCKET_STEPS = 1024,
    GR_TALLY_DIGIT_BITS = 37,
    /* How far a digit reaches above a typical element's exponent, and twice that for a product. */
    GR_TALLY_HEADROOM = 10
};

/* The groups from `first` on. */
typedef struct {
    u64 first;
    u64 last; /* the greatest label, counted from -1 if they are signed; a greater is a fault */
    u32 count;
    u32 copies;  /* of the whole table in each block's shared memory; zero if it does not fit */
    bool counts; /* a tally of real numbers counts them */
    bool may_sweep_twice; /* see tally.cu */
    bool despite_faults;  /* results are written even after a fault */
    i64 stride;           /* of the results, from group to group */

    /* Uncertain groups get new numbers, from 1 on, and are redone under those. */
    u32 *marks;                  /* if not null, where settling numbers them */
    const u32 *numbers;          /* if not null, only such groups are read */
    const char *redone;          /* if not null, their results, which settling only puts in place */
    u32 numbered, redone_groups; /* how many `numbers` and `redone` have */

    /* A stable sort's pass files by label / width, modulo `digits`. A tally may read what one such
     * pass has filed, as buckets of `width` groups: see buckets.cuh. */
    u32 width, digits;
    u32 *filed;
    u16 *places;       /* if not null, each filed position's label, modulo `width` */
    const i64 *bounds; /* of each bucket among the filed positions, from that of `first` on */
    u32 lead;          /* the steps that a bucket may run ahead of the mean, or zero for any */
} gr_labels;

/* The states that can be tallied, named so that GR_STATE(tally) finds them. */
typedef enum {
    GR_NO_TALLY,
    gr_wrap_tally,
    gr_extremum_tally,
    gr_sum_tally,
    gr_dot_tally,
    gr_weighted_tally,
    gr_moments_tally
} gr_tally_kind;

/* A tally of real numbers has the digits of a sum, those of a sum of products, and a count. In
 * global memory, a spill for each of its totals follows, and then any outer digits. */
typedef struct {
    int sum_digits, product_digits, digits;
    int words, spill_words, outer_digits;
} gr_tally_shape;

GR_INLINE gr_tally_shape gr_tally_shape_of(gr_tally_kind kind, gr_dtype working)
{
    gr_tally_shape shape = {0, 0, 0, 0, 0, kind == gr_sum_tally ? 2 : 0};
    if (kind >= gr_sum_tally && kind != gr_dot_tally) shape.sum_digits = 2;
    if (kind > gr_sum_tally) shape.product_digits = working == GR_F32 ? 2 : 4;
    shape.digits = shape.sum_digits + shape.product_digits;
    shape.words = shape.digits + (kind == gr_extremum_tally ? 2 : 1);
    shape.spill_words = GR_SPILL_WORDS * ((shape.sum_digits != 0) + (shape.product_digits != 0));
    return shape;
}

/* The most elements whose digits a word holds. A digit may reach 2^36, or twice that if a product's
 * low half adds to it. */
GR_INLINE i64 gr_tally_capacity(gr_tally_shape shape)
{
    return shape.digits ? (1 << (shape.product_digits > 2 ? 26 : 27)) - 256 : GR_I64_MAX;
}

/* Shared memory is counted in 32-bit halves of words, one of which holds a block's count. */
GR_INLINE u32 gr_entry_halves(gr_tally_shape shape, bool counts)
{
    return (u32)(shape.digits ? 2 * shape.digits + counts : 2 * shape.words);
}

/* What comes before a block's table: the spills' slots, their tags, and the sample's totals. */
GR_INLINE u32 gr_leading_halves(gr_tally_shape shape)
{
    return shape.digits ? (u32)(GR_SPILL_SLOTS * (2 * shape.spill_words + 1) + GR_SAMPLE_HALVES)
                        : 0;
}

#endif
