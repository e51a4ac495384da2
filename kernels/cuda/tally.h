/* States by label, in forms that any number of threads may add to at once.
 *
 * Integer sums need only atomic additions, and extrema atomic maxima of their keys. Real numbers
 * are cut into a few integer digits, on a scale that suits a sample of them. An element that the
 * digits cannot hold exactly goes to its group's spill instead: a tracked sum, whose atomic
 * additions tell what they dropped. A plain sum spills only the part that it must, and has an outer
 * digit on either side for most such parts. NaN and infinities set flags of their group. So the
 * scale only affects speed, and each group has a certificate of its own. */
#ifndef GR_TALLY_H
#define GR_TALLY_H

#include "cuda/team.cuh"
#include "states/special.h"

#define GR_TALLY ((gr_tally_kind)GR_STATE(tally))

/* The flags lie above the count, in its word. */
enum { GR_TALLY_FLAG_SHIFT = 58 };

/* The last digit of each total counts these units. Each digit before it has 2^37 times more. */
typedef struct {
    double sum, products;
} gr_units;

GR_INLINE double gr_digit_unit(double last_unit, int digits, int i)
{
    return last_unit * gr_power_of_two(GR_TALLY_DIGIT_BITS * (digits - 1 - i));
}

/* The table has an entry for each group of each output. */
GR_INLINE u64 gr_tally_entries(const gr_launch *launch)
{
    return (u64)launch->outputs.extent * launch->labels.count;
}

/* Each word of all entries is kept together, so the cache holds only those in use. Digits go in
 * pairs, since an element seldom has only one. */
GR_INLINE u64 *gr_tally_word(const gr_launch *launch, gr_tally_shape shape, u64 entry, int i)
{
    const int pairs = i < shape.digits;
    const u64 place = (u64)(i >> pairs) * gr_tally_entries(launch) + entry;
    return (u64 *)launch->states + ((place << pairs) + (u64)(i & pairs));
}

/* The three words of each spill lie `step` apart. That of the products comes last. */
typedef struct {
    double *first;
    u64 step;
} gr_spill;

GR_INLINE gr_spill gr_spill_at(double *first, u64 step, gr_tally_shape shape, bool products)
{
    const gr_spill spill = {first + (products && shape.sum_digits ? GR_SPILL_WORDS * step : 0),
                            step};
    return spill;
}

GR_INLINE gr_spill gr_table_spill(const gr_launch *launch, gr_tally_shape shape, u64 entry,
                                  bool products)
{
    return gr_spill_at((double *)gr_tally_word(launch, shape, entry, shape.words),
                       gr_tally_entries(launch), shape, products);
}

GR_INLINE gr_tracked gr_read_spill(gr_spill spill)
{
    return gr_tracked_of(spill.first[0], spill.first[spill.step], spill.first[2 * spill.step]);
}

/* The digit above all the others, or the one below them. */
GR_INLINE u64 *gr_outer_digit(const gr_launch *launch, gr_tally_shape shape, u64 entry,
                              bool is_above)
{
    return gr_tally_word(launch, shape, entry, shape.words + shape.spill_words) +
           (is_above ? gr_tally_entries(launch) : 0);
}

GR_INLINE double gr_outer_unit(double last_unit, bool is_above)
{
    return gr_digit_unit(last_unit, 2, is_above ? -1 : 2);
}

/* Each output's units follow the table. A word for buckets.cuh comes last. */
GR_INLINE gr_units *gr_output_units(const gr_launch *launch, gr_tally_shape shape, u32 output)
{
    const int words = shape.words + shape.spill_words + shape.outer_digits;
    return (gr_units *)gr_tally_word(launch, shape, 0, words) + output;
}

#endif
