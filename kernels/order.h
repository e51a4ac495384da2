/* Order statistics: keys that sort as their values do, NumPy's ranks, and exact interpolation. */
#ifndef GR_ORDER_H
#define GR_ORDER_H

#include "limbs.h"
#include "states/special.h"

/* The variants of GR_QUANTILE, as gpured/_api/order.py lists them. The first five pick an
 * element, and the rest interpolate. */
typedef enum {
    GR_INVERTED_CDF,
    GR_CLOSEST_OBSERVATION,
    GR_LOWER,
    GR_HIGHER,
    GR_NEAREST,
    GR_LINEAR,
    GR_MIDPOINT,
    GR_AVERAGED_INVERTED_CDF,
    GR_INTERPOLATED_INVERTED_CDF,
    GR_HAZEN,
    GR_WEIBULL,
    GR_MEDIAN_UNBIASED,
    GR_NORMAL_UNBIASED,
    GR_METHODS
} gr_method;

/* The variants of GR_TOP. The last gives the positions and then the working values, as int64. */
enum { GR_TOP_VALUES, GR_TOP_POSITIONS, GR_TOP_ENTRIES };

GR_INLINE i64 gr_results_each(const gr_rule *rule)
{
    return rule->options.count << (rule->finish == GR_TOP &&
                                   rule->options.variant == GR_TOP_ENTRIES);
}

/* For floats, this is NaN's key. */
GR_INLINE u64 gr_last_key(gr_dtype working) { return working == GR_F32 ? 0xffffffffULL : ~0ULL; }

GR_INLINE bool gr_has_nan_bits(gr_word word, gr_dtype working)
{
    if (working == GR_F32) return (u32)word << 1 > 0xffU << 24;
    return working == GR_F64 && word << 1 > 0x7ffULL << 53;
}

/* Keys rise with the values, from -0 to +0 too, or fall if `reversed`. */
GR_INLINE u64 gr_number_key(gr_word word, gr_dtype working, bool reversed)
{
    const u64 flip = reversed ? ~0ULL : 0;
    if (working == GR_F32) return (u32)word ^ ((u32)((i32)word >> 31) | 1U << 31) ^ (u32)flip;
    if (working != GR_F64) return word ^ (working == GR_I64 ? 1ULL << 63 : 0) ^ flip;
    return word ^ ((u64)((i64)word >> 63) | 1ULL << 63) ^ flip;
}

/* The same for any value. NaN comes last. */
GR_INLINE u64 gr_order_key(gr_word word, gr_dtype working, bool reversed)
{
    const u64 key = gr_number_key(word, working, reversed);
    if (working == GR_F32) return gr_has_nan_bits(word, working) ? ~0U : (u32)key;
    return gr_has_nan_bits(word, working) ? ~0ULL : key;
}

GR_INLINE gr_word gr_order_value(u64 key, gr_dtype working, bool reversed)
{
    const u64 all = gr_last_key(working), sign = all - all / 2;
    if (gr_is_float(working) && key == all) return gr_nan_bits(working);
    if (reversed) key ^= all;
    if (!gr_is_float(working)) return key ^ (working == GR_I64 ? sign : 0);
    return key ^ (key & sign ? sign : all);
}

/* The stored bits of an element, as a result. */
GR_INLINE u64 gr_element_bits(gr_word word, const gr_rule *rule)
{
    const gr_dtype type = rule->result_type;
    return gr_encode(gr_cast(word, rule->x_type, type), type);
}

/* A quantile lies this fraction of the way from the element of this rank to the next. */
typedef struct {
    i64 rank;
    double fraction;
} gr_place;

/* Hyndman and Fan's index, in NumPy's order of operations. */
GR_INLINE double gr_plotted_index(double count, double q, double alpha, double beta)
{
    return count * q + (alpha + q * (1 - alpha - beta)) - 1;
}

GR_INLINE double gr_quantile_index(double count, double q, int method)
{
    const double linear = (count - 1) * q, step = count * q - 1, half = step - 0.5;
    switch (method) {
    case GR_INVERTED_CDF:
        return ceil(step);
    case GR_CLOSEST_OBSERVATION:
        return floor(half) + (half != floor(half) || !((i64)half & 1));
    case GR_LOWER:
        return floor(linear);
    case GR_HIGHER:
        return ceil(linear);
    case GR_NEAREST:
        return rint(linear);
    case GR_MIDPOINT:
        return 0.5 * (floor(linear) + ceil(linear));
    case GR_AVERAGED_INVERTED_CDF:
        return floor(step) + (step == floor(step) ? 0.5 : 1);
    case GR_INTERPOLATED_INVERTED_CDF:
        return gr_plotted_index(count, q, 0, 1);
    case GR_HAZEN:
        return gr_plotted_index(count, q, 0.5, 0.5);
    case GR_WEIBULL:
        return gr_plotted_index(count, q, 0, 0);
    case GR_MEDIAN_UNBIASED:
        return gr_plotted_index(count, q, 1 / 3.0, 1 / 3.0);
    case GR_NORMAL_UNBIASED:
        return gr_plotted_index(count, q, 0.375, 0.375);
    default:
        return linear;
    }
}

/* For a positive count. The fraction is below 1, and zero at the last rank. */
GR_INLINE gr_place gr_quantile_place(i64 count, double q, int method)
{
    const double index = gr_max_f64(gr_quantile_index((double)count, q, method), 0);
    const bool is_last = index >= (double)(count - 1);
    const gr_place place = {is_last ? count - 1 : (i64)index, is_last ? 0 : index - floor(index)};
    return place;
}

GR_COLD u64 gr_interpolate_exactly(gr_word low, gr_word high, double fraction, gr_dtype working,
                                   gr_dtype type)
{
    i64 limbs[GR_PRODUCT_LIMBS];
    gr_limbs_clear(limbs, GR_PRODUCT_LIMBS);
    gr_limbs_add_product(limbs, gr_parts_of(low, working), gr_parts_of_f64(1));
    gr_limbs_add_product(limbs, gr_parts_of(low, working), gr_parts_of_f64(-fraction));
    gr_limbs_add_product(limbs, gr_parts_of(high, working), gr_parts_of_f64(fraction));
    return gr_limbs_round(limbs, GR_PRODUCT_LIMBS, GR_PRODUCT_UNIT, type);
}

/* Between ticks of time: the exact value, cut towards zero. */
GR_INLINE u64 gr_interpolate_ticks(i64 low, i64 high, double fraction)
{
    const gr_parts share = gr_parts_of_f64(fraction);
    const u64 gap = (u64)high - (u64)low;
    const u64 upper = gr_high_product(gap, share.integer), lower = gap * share.integer;
    const int shift = (int)gr_min(-share.exponent, 127); /* at least 53 */
    const u64 steps = shift < 64 ? upper << (64 - shift) | lower >> shift : upper >> (shift - 64);
    const bool is_cut =
        shift < 64 ? lower << (64 - shift) != 0 : lower || steps << (shift - 64) != upper;
    const i64 floored = (i64)((u64)low + steps);
    return (u64)(floored + (floored < 0 && is_cut));
}

/* low + fraction * (high - low), rounded once, from the keys of the two. */
GR_INLINE gr_outcome gr_interpolate(u64 low_key, u64 high_key, double fraction, const gr_rule *rule)
{
    const gr_dtype working = rule->x_type, type = rule->result_type;
    const gr_word low = gr_order_value(low_key, working, false);
    const gr_word high = gr_order_value(high_key, working, false);
    if (fraction == 0 || low_key == high_key) return gr_outcome_of(gr_element_bits(low, rule), 0);
    if (!gr_is_float(type))
        return gr_outcome_of(gr_interpolate_ticks((i64)low, (i64)high, fraction), 0);
    const u32 flags =
        gr_classify(gr_to_double(low, working)) | gr_classify(gr_to_double(high, working));
    if (flags) return gr_special_total(flags, false, rule);
    const double start = gr_to_exact_double(low, working), end = gr_to_exact_double(high, working);
    const bool halves_exactly = fabs(start) > 0x1p-1000 && fabs(end) > 0x1p-1000;
    if (fraction == 0.5 && halves_exactly && !rule->distrustful)
        return gr_rounded(gr_round_pair(0.5 * start, 0.5 * end, type), rule);
    const gr_outcome outcome = gr_certified(
        gr_add_multiple(gr_tracked_of(start, 0, 0), gr_two_sum(end, -start), fraction), rule);
    if (!(outcome.events & GR_UNCERTAIN)) return outcome;
    return gr_rounded(gr_interpolate_exactly(low, high, fraction, working, type), rule);
}

/* A result that has no element behind it. */
GR_INLINE gr_outcome gr_missing_statistic(const gr_rule *rule)
{
    if (rule->has_fill) return gr_outcome_of(rule->fill, 0);
    return gr_outcome_of(gr_is_float(rule->result_type) ? gr_nan_bits(rule->result_type) : 0,
                         rule->finish == GR_TOP ? 0 : GR_EMPTY);
}

/* An element that competes for the top. The zeros tie, so the tag keeps a zero's sign, below the
 * position. */
typedef struct {
    u64 key, tag;
} gr_entry;

GR_INLINE gr_entry gr_entry_of(gr_word word, u64 position, gr_dtype working, bool smallest)
{
    const bool is_minus_zero = gr_is_float(working) && word == gr_sign_bit(working);
    const gr_entry entry = {gr_order_key(is_minus_zero ? 0 : word, working, !smallest),
                            2 * position + is_minus_zero};
    return entry;
}

GR_INLINE bool gr_precedes(gr_entry a, gr_entry b)
{
    return a.key < b.key || (a.key == b.key && a.tag < b.tag);
}

/* Writes an output's result of some rank, or else the padding of a slice that is too short. */
GR_INLINE void gr_store_entry(char *out, i64 rank, gr_entry entry, bool exists, const gr_rule *rule)
{
    const gr_options *options = &rule->options;
    const gr_dtype working = rule->x_type;
    const gr_word word =
        entry.tag & 1 ? gr_sign_bit(working) : gr_order_value(entry.key, working, !rule->smallest);
    out += rank * options->stride;
    if (options->variant == GR_TOP_VALUES) {
        gr_store_bits(out, 0, gr_size(rule->result_type),
                      exists ? gr_element_bits(word, rule) : gr_missing_statistic(rule).bits);
        return;
    }
    *(u64 *)out = exists ? entry.tag / 2 : ~0ULL;
    if (options->variant == GR_TOP_POSITIONS) return;
    const gr_word padding = gr_is_float(working) ? gr_nan_bits(working) : 0;
    *(u64 *)(out + options->count * options->stride) = exists ? word : padding;
}

#endif
