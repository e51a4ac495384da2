/* The states that a GPU exports sums from: exact unless they say so, and nearly as fast as the
 * certified ones. They have no finish.
 *
 * A total is an expansion: doubles whose sum it is. Each takes the rounding errors of the one
 * before, and so adds nearly 50 bits of range. If the last one rounds too, or anything overflows or
 * underflows, the total is flagged, and the exact state redoes the output. */
#ifndef GR_EXPANDED_H
#define GR_EXPANDED_H

#include "states/span.h"
#include "states/special.h"

/* Of a sum of products of so many factors. */
#define GR_EXPANSION_TERMS(factors) (2 + 3 * (factors))

/* A flag beside those of special.h, which it overrides. */
enum { GR_DROPPED_BITS = 256 };

typedef struct {
    double terms[GR_EXPANSION_TERMS(1)];
    u64 flags;
} gr_expanded_values;

typedef struct {
    double terms[GR_EXPANSION_TERMS(2)];
    u64 flags;
} gr_expanded_dot;

GR_INLINE void gr_expansion_clear(double *terms, int count)
{
    GR_UNROLL
    for (int i = 0; i < count; i++) terms[i] = 0;
}

/* Returns what the terms had no room for. */
GR_INLINE double gr_cascade(double *terms, int count, double x)
{
    GR_UNROLL
    for (int i = 0; i < count; i++) {
        const gr_tracked sum = gr_two_sum(terms[i], x);
        terms[i] = sum.high;
        x = sum.low;
    }
    return x;
}

/* Adds x, and returns any flag. With a way out after every term, the compiler would keep each in
 * two places. */
GR_INLINE u32 gr_expansion_add(double *terms, int count, double x)
{
    const int usual = count < 4 ? 2 : count / 2;
    x = gr_cascade(terms, usual, x);
    if (x == 0) return 0;
    return gr_cascade(terms + usual, count - usual, x) == 0 ? 0 : GR_DROPPED_BITS;
}

GR_INLINE u32 gr_expansion_merge(double *terms, const double *other, int count)
{
    u32 flags = 0;
    GR_NO_UNROLL
    for (int i = 0; i < count; i++) {
        if (other[i] != 0) flags |= gr_expansion_add(terms, count, other[i]);
    }
    return flags;
}

/* A thread's float32 elements leave the last terms to merges, and their registers to loads. */
#define GR_EXPAND(total, factors, x)                                                               \
    ((total)->flags |=                                                                             \
     gr_expansion_add((total)->terms,                                                              \
                      batch->x_type == GR_F32 ? 3 * (factors) : GR_EXPANSION_TERMS(factors), x))
#define GR_MERGE_EXPANDED(total, factors, other)                                                   \
    ((total)->flags |= (other)->flags | gr_expansion_merge((total)->terms, (other)->terms,         \
                                                           GR_EXPANSION_TERMS(factors)))

/* The bits that some numbers occupy: each is under 2^top, and a multiple of 2^(top - width). */
typedef struct {
    int top, width;
} gr_occupied;

/* Too wide for any use if a number is not finite, or if its square could leave the range. */
GR_INLINE gr_occupied gr_occupied_by(const gr_batch *batch, const gr_word *words, gr_dtype type)
{
    enum { FARTHEST = 480, TOO_WIDE = 1 << 16 };
    const bool is_single = type == GR_F32;
    gr_span span = gr_span_empty();
    GR_EACH_ELEMENT(j, batch) {
        const gr_word word = batch->visible[j] ? words[j] : 0;
        const u64 bits = gr_f64_bits(gr_to_exact_double(word, type));
        span = gr_span_add(span, is_single ? (u32)word : (u32)(bits >> 32) | ((u32)bits != 0));
    }
    const int shift = is_single ? 24 : 21, bias = is_single ? 127 : 1023;
    const int highest = (int)(span.largest >> shift) - bias;
    const int lowest = (int)(span.smallest_less_one >> shift) - bias;
    const bool is_usual = highest <= (is_single ? bias : FARTHEST) && lowest >= -FARTHEST;
    const int width = highest - lowest + (is_single ? 24 : 53);
    const gr_occupied occupied = {highest < -FARTHEST ? -FARTHEST : highest + 1,
                                  !is_usual   ? TOO_WIDE
                                  : width < 0 ? 0
                                              : width};
    return occupied;
}

/* A sum that starts here stays in one binade while 16 numbers of up to 2^top are deposited. */
GR_INLINE double gr_base_above(int top) { return 1.5 * gr_power_of_two(top + 5); }

/* The widths that one, two and three doubles sum exactly: see docs/certificates.md. */
enum { GR_ONE_BIN = 49, GR_TWO_BINS = 97, GR_THREE_BINS = 144 };

/* As gr_expand, in a few operations an element, if the batch is narrow enough. */
GR_INLINE bool gr_expand_narrow(gr_expanded_values *sum, gr_expanded_dot *products,
                                const gr_batch *batch)
{
    const gr_occupied xs = gr_occupied_by(batch, batch->x, batch->x_type);
    const gr_occupied ys = gr_occupied_by(batch, batch->y, batch->y_type);
    const bool is_single = batch->x_type == GR_F32;
    if (sum && ys.width > (is_single ? GR_ONE_BIN : GR_TWO_BINS)) return false;
    if (products && xs.width + ys.width > (is_single ? GR_TWO_BINS : GR_THREE_BINS)) return false;
    const double sum_base = is_single ? 0 : gr_base_above(ys.top);
    const double high_base = gr_base_above(products ? xs.top + ys.top : 0);
    const double middle_base = is_single ? 0 : high_base * 0x1p-47;
    double sum_high = sum_base, sum_low = -0.0, high = high_base, middle = middle_base, low = -0.0;
    GR_EACH_ELEMENT(j, batch) {
        const double x = gr_to_double(gr_batch_x(batch, j), batch->x_type);
        const double y = gr_to_double(gr_batch_y(batch, j), batch->y_type), product = x * y;
        sum_low += is_single ? y : gr_deposit(&sum_high, y);
        middle += gr_deposit(&high, product);
        if (!is_single) low += gr_deposit(&middle, fma(x, y, -product));
    }
    if (sum) {
        if (!is_single) GR_EXPAND(sum, 1, sum_high - sum_base);
        GR_EXPAND(sum, 1, sum_low);
    }
    if (products) {
        GR_EXPAND(products, 2, high - high_base);
        GR_EXPAND(products, 2, middle - middle_base);
        if (!is_single) GR_EXPAND(products, 2, low);
    }
    return true;
}

/* Adds a batch's y to `sum`, and its x y to `products`. Either may be null. Both factors have the
 * same working type, or else neither is float32. */
GR_INLINE void gr_expand(gr_expanded_values *sum, gr_expanded_dot *products, const gr_batch *batch)
{
    if (gr_expand_narrow(sum, products, batch)) return;
    /* Nothing can change such an outcome. */
    if ((sum ? sum->flags : products->flags) & (GR_DROPPED_BITS | GR_SAW_NAN)) return;
    GR_NO_UNROLL
    for (int j = 0; j < batch->count; j++) {
        const double x = gr_to_exact_double(gr_pick_visible(batch, batch->x, j), batch->x_type);
        const double y = gr_to_exact_double(gr_pick_visible(batch, batch->y, j), batch->y_type);
        if (sum) sum->flags |= gr_is_float(batch->y_type) ? gr_classify(y) : 0;
        if (sum && (gr_is_finite(y) || !gr_is_float(batch->y_type))) GR_EXPAND(sum, 1, y);
        if (!products) continue;
        const bool is_rounded = (gr_is_nan(x) && !gr_is_float(batch->x_type)) ||
                                (gr_is_nan(y) && !gr_is_float(batch->y_type));
        const u32 flags = is_rounded ? (u32)GR_DROPPED_BITS : gr_classify_product(x, y);
        const double product = x * y;
        products->flags |= flags;
        if (flags) continue;
        GR_EXPAND(products, 2, product);
        if (batch->x_type == GR_F32) continue;
        GR_EXPAND(products, 2, fma(x, y, -product));
        if (fabs(product) < 0x1p-960 && x != 0 && y != 0) products->flags |= GR_DROPPED_BITS;
    }
}

/* The batch with its x as y too, unless it has a y. */
GR_INLINE gr_batch gr_paired(const gr_batch *batch, bool has_y)
{
    gr_batch paired = *batch;
    if (has_y) return paired;
    paired.y_type = batch->x_type;
    GR_EACH_ELEMENT(j, batch) paired.y[j] = batch->x[j];
    return paired;
}

typedef struct {
    gr_expanded_values total;
    i64 count;
} gr_expanded_sum;

GR_INLINE void gr_expanded_sum_init(gr_expanded_sum *state)
{
    gr_expansion_clear(state->total.terms, GR_EXPANSION_TERMS(1));
    state->total.flags = 0;
    state->count = 0;
}

GR_INLINE void gr_expanded_sum_add(gr_expanded_sum *state, const gr_batch *batch,
                                   const gr_rule *rule)
{
    const gr_batch paired = gr_paired(batch, false);
    state->count += gr_batch_visible(batch);
    gr_expand(&state->total, (gr_expanded_dot *)0, &paired);
}

GR_INLINE void gr_expanded_sum_merge(gr_expanded_sum *state, const gr_expanded_sum *other,
                                     const gr_rule *rule)
{
    GR_MERGE_EXPANDED(&state->total, 1, &other->total);
    state->count += other->count;
}

GR_INLINE void gr_expanded_dot_init(gr_expanded_dot *state)
{
    gr_expansion_clear(state->terms, GR_EXPANSION_TERMS(2));
    state->flags = 0;
}

GR_INLINE void gr_expanded_dot_add(gr_expanded_dot *state, const gr_batch *batch,
                                   const gr_rule *rule)
{
    gr_expand((gr_expanded_values *)0, state, batch);
}

GR_INLINE void gr_expanded_dot_merge(gr_expanded_dot *state, const gr_expanded_dot *other,
                                     const gr_rule *rule)
{
    GR_MERGE_EXPANDED(state, 2, other);
}

/* The sums of y and of x y, as in gr_exact_moments. */
typedef struct {
    gr_expanded_sum sum;
    gr_expanded_dot products;
} gr_expanded_moments;

GR_INLINE void gr_expanded_moments_init(gr_expanded_moments *state)
{
    gr_expanded_sum_init(&state->sum);
    gr_expanded_dot_init(&state->products);
}

GR_INLINE void gr_expanded_moments_add(gr_expanded_moments *state, const gr_batch *batch,
                                       const gr_rule *rule)
{
    state->sum.count += gr_batch_visible(batch);
    gr_expand(&state->sum.total, &state->products, batch);
}

GR_INLINE void gr_expanded_moments_merge(gr_expanded_moments *state,
                                         const gr_expanded_moments *other, const gr_rule *rule)
{
    gr_expanded_sum_merge(&state->sum, &other->sum, rule);
    gr_expanded_dot_merge(&state->products, &other->products, rule);
}

/* The sums of gr_exact_powers, without weights. Only a kurtosis has the fourth. */
typedef struct {
    gr_expanded_moments lower;
    struct {
        double terms[GR_EXPANSION_TERMS(3)];
        u64 flags;
    } cubes;
    struct {
        double terms[GR_EXPANSION_TERMS(4)];
        u64 flags;
    } fourths;
} gr_expanded_powers;

GR_INLINE void gr_expanded_powers_init(gr_expanded_powers *state)
{
    gr_expanded_moments_init(&state->lower);
    gr_expansion_clear(state->cubes.terms, GR_EXPANSION_TERMS(3));
    gr_expansion_clear(state->fourths.terms, GR_EXPANSION_TERMS(4));
    state->cubes.flags = state->fourths.flags = 0;
}

/* a b, as two doubles. The caller rules out underflow. */
GR_INLINE double gr_part_of_product(double a, double b, int part)
{
    return part ? fma(a, b, -(a * b)) : a * b;
}

GR_INLINE void gr_expanded_powers_add(gr_expanded_powers *state, const gr_batch *batch,
                                      const gr_rule *rule)
{
    const gr_batch paired = gr_paired(batch, false);
    const int square_parts = batch->x_type == GR_F32 ? 1 : 2;
    gr_expanded_moments_add(&state->lower, &paired, rule);
    if (state->lower.sum.total.flags | state->cubes.flags) return;
    GR_NO_UNROLL
    for (int j = 0; j < batch->count; j++) {
        const double x = gr_pick_x(batch, j);
        if (x != 0 && fabs(x) < 0x1p-200) state->cubes.flags |= GR_DROPPED_BITS;
        GR_NO_UNROLL
        for (int i = 0; i < 2 * square_parts; i++)
            GR_EXPAND(&state->cubes, 3,
                      gr_part_of_product(gr_part_of_product(x, x, i >> 1), x, i & 1));
        if (rule->finish != GR_KURTOSIS) continue;
        /* For a square of h + l, the products h h, 2 h l and l l. */
        const double high = x * x, low = gr_part_of_product(x, x, 1);
        GR_NO_UNROLL
        for (int i = 0; i < 4 * square_parts - 2; i++) {
            const double a = i & 4 ? low : i & 2 ? 2 * high : high, b = i & 6 ? low : high;
            GR_EXPAND(&state->fourths, 4, gr_part_of_product(a, b, i & 1));
        }
    }
}

GR_INLINE void gr_expanded_powers_merge(gr_expanded_powers *state, const gr_expanded_powers *other,
                                        const gr_rule *rule)
{
    gr_expanded_moments_merge(&state->lower, &other->lower, rule);
    GR_MERGE_EXPANDED(&state->cubes, 3, &other->cubes);
    GR_MERGE_EXPANDED(&state->fourths, 4, &other->fourths);
}

#endif
