/* Sums by label, as integers that any number of threads may add to at once.
 *
 * Floats are cut into digits on one scale, set by the largest magnitude of all. What falls below
 * the last digit is counted, and so feeds the sum's certificate. */
#ifndef GR_TALLY_H
#define GR_TALLY_H

#include "cuda/launch.h"
#include "cuda/pool.cuh"
#include "digits.h"
#include "states/sum.h"
#include "states/wrap.h"

/* The last word counts elements in its low half, and those that lost bits in its high half. An
 * integer sum has the first word alone. */
typedef struct {
    u64 words[GR_TALLY_WORDS];
} gr_tally;

/* The table keeps each word of all groups together: the cache then holds only those in use. Nearly
 * every float64 has two digits, so there the words are kept in pairs. */
GR_INLINE u64 *gr_tally_word(const gr_launch *launch, gr_dtype working, u32 group, int i)
{
    const int pairs = working == GR_F64;
    const u64 entry = (u64)(i >> pairs) * launch->labels.count + group;
    return (u64 *)launch->states + ((entry << pairs) + (u64)(i & pairs));
}

GR_INLINE void gr_tally_add(gr_tally *tally, gr_word x, gr_dtype working,
                            const gr_tally_scale *scale, bool counts)
{
    if (!gr_is_float(working)) {
        tally->words[0] += x;
        return;
    }
    double rest = gr_to_double(x, working);
    GR_UNROLL
    for (int i = 0; i < GR_TALLY_DIGITS; i++)
        tally->words[i] += (u64)gr_take_digit(&rest, scale->units[i]);
    tally->words[GR_TALLY_DIGITS] += (u64)(rest != 0) << 32 | (u64)counts;
}

GR_INLINE gr_outcome gr_tally_finish(const gr_tally *tally, const gr_tally_scale *scale,
                                     const gr_rule *rule)
{
    if (!gr_is_float(rule->x_type)) {
        const gr_wrap total = {tally->words[0]};
        return gr_wrap_finish(&total, rule);
    }
    const u64 counts = tally->words[GR_TALLY_DIGITS];
    const double lost = (double)(counts >> 32) * scale->units[GR_TALLY_DIGITS - 1];
    gr_sum sum = {gr_tracked_of(0, 0, lost), (i64)(u32)counts, 0};
    GR_UNROLL
    for (int i = 0; i < GR_TALLY_DIGITS; i++) {
        const u64 word = tally->words[i];
        sum.total = gr_add(sum.total, (double)(i32)(word >> 32) * 0x1p32 * scale->units[i]);
        sum.total = gr_add(sum.total, (double)(u32)word * scale->units[i]);
    }
    return rule->pool ? gr_sum_export(&sum, rule) : gr_sum_finish(&sum, rule);
}

#endif
