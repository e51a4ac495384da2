/* NaN and infinity in sums, which travel as flags, and the outcomes that need no arithmetic.
 * The certified and the exact states share these, so they cannot disagree. */
#ifndef GR_SPECIAL_H
#define GR_SPECIAL_H

#include "states/state.h"
#include "tracked.h"

enum { GR_SAW_NAN = 1, GR_SAW_PLUS_INF = 2, GR_SAW_MINUS_INF = 4, GR_SAW_INVALID = 8 };

/* Zero for a finite value. */
GR_INLINE u32 gr_classify(double x)
{
    if (gr_is_finite(x)) return 0;
    return gr_is_nan(x) ? GR_SAW_NAN : x > 0 ? GR_SAW_PLUS_INF : GR_SAW_MINUS_INF;
}

GR_INLINE u32 gr_classify_batch(const gr_batch *batch)
{
    u32 flags = 0;
    GR_NO_UNROLL
    for (int j = 0; j < batch->count; j++) flags |= gr_classify(gr_pick_x(batch, j));
    return flags;
}

GR_INLINE u32 gr_classify_product(double x, double y)
{
    if (gr_is_finite(x) && gr_is_finite(y)) return 0;
    if (gr_is_nan(x) || gr_is_nan(y)) return GR_SAW_NAN;
    return x == 0 || y == 0 ? (u32)GR_SAW_INVALID : gr_classify(x * y);
}

/* An average with a weight that is not finite is NaN; this flag says its weights have no sum. */
enum { GR_SAW_BAD_WEIGHT = 16 };

GR_INLINE u32 gr_classify_weighted(double x, double weight)
{
    return gr_classify_product(x, weight) |
           (gr_is_finite(weight) ? 0 : GR_SAW_BAD_WEIGHT | GR_SAW_INVALID);
}

/* For nonzero flags. */
GR_INLINE gr_outcome gr_special_total(u64 flags, bool negated, const gr_rule *rule)
{
    if (flags & GR_SAW_NAN) return gr_nan_outcome(rule, 0);
    if (flags != GR_SAW_PLUS_INF && flags != GR_SAW_MINUS_INF) {
        return gr_nan_outcome(rule, GR_INVALID);
    }
    const bool negative = (flags == GR_SAW_MINUS_INF) != negated;
    const gr_dtype type = rule->result_type;
    return gr_outcome_of(gr_infinity_bits(type) | (negative ? gr_sign_bit(type) : 0), 0);
}

GR_INLINE gr_outcome gr_empty_mean(const gr_rule *rule)
{
    return gr_nan_outcome(rule, GR_EMPTY | (rule->skips_nan ? 0 : GR_INVALID));
}

/* Whether a variance is a number to be computed. If not, gr_special_variance gives it. */
GR_INLINE bool gr_variance_is_ordinary(u64 flags, i64 count, const gr_rule *rule)
{
    return !flags && count > 0 && (double)count > rule->ddof;
}

/* `spread` says whether the elements differ, which matters only to finite elements in a plain
 * variance. */
GR_INLINE gr_outcome gr_special_variance(u64 flags, i64 count, bool spread, const gr_rule *rule)
{
    const u32 freedom = (double)count > rule->ddof ? 0 : GR_NO_FREEDOM;
    if (flags) return gr_nan_outcome(rule, freedom | (flags & GR_SAW_NAN ? 0 : GR_INVALID));
    if (!freedom) return gr_outcome_of(0, 0); /* nothing, over a negative ddof */
    if (rule->skips_nan) return gr_nan_outcome(rule, freedom);
    if (!spread) return gr_nan_outcome(rule, freedom | GR_INVALID);
    return gr_outcome_of(gr_infinity_bits(rule->result_type), freedom | GR_DIVIDED_BY_ZERO);
}

/* The outcome of rounding a finite value. */
GR_INLINE gr_outcome gr_rounded(u64 bits, const gr_rule *rule)
{
    const gr_dtype type = rule->result_type;
    const bool overflowed = (bits & ~gr_sign_bit(type)) == gr_infinity_bits(type);
    return gr_outcome_of(bits, overflowed ? GR_OVERFLOWED : 0);
}

GR_INLINE gr_outcome gr_uncertain(void) { return gr_outcome_of(0, GR_UNCERTAIN); }

GR_INLINE gr_outcome gr_certified(gr_tracked value, const gr_rule *rule)
{
    u64 bits = 0;
    const bool certain = gr_certify(value, rule->result_type, &bits);
    return certain && !rule->distrustful ? gr_rounded(bits, rule) : gr_uncertain();
}

#endif
