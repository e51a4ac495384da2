/* Vector loops: sixteen states at once, one a lane, with their fields in separate arrays. The
 * arithmetic is the states' own. Whatever is unusual about a lane, such as NaN, is left to that
 * state's ordinary `add`, which redoes the lane's column. */
#include "cpu/cuts.h"
#include "cpu/isa.h"
#include "cpu/tracked_lanes.h"
#include "states/all.h"

/* Calls loop(states, strip, rule, type, masked) with the last two as constants. */
#define SPECIALISE(loop, type)                                                                     \
    (strip->visible.data ? loop(states, strip, rule, type, true)                                   \
                         : loop(states, strip, rule, type, false))

enum { PREFETCH_ROWS = 32 };

/* One row of a strip. `shown` is all ones for a visible element, and zero for a hidden one. */
typedef struct {
    const void *x, *y;
    i32 shown[GR_LANES];
} row;

GR_INLINE void open_row(row *r, const gr_strip *strip, int index, gr_dtype type, bool masked)
{
    r->x = (const char *)strip->x.data + index * strip->x.pitch * gr_size(type);
    r->y =
        strip->y.data ? (const char *)strip->y.data + index * strip->y.pitch * gr_size(type) : r->x;
    /* The arithmetic between reads is long enough to starve the hardware's prefetcher. */
    const i64 ahead = gr_bytes_ahead(strip->x, PREFETCH_ROWS);
    for (int byte = 0; byte < GR_LANES * gr_size(type); byte += 64)
        __builtin_prefetch((const char *)r->x + ahead + byte);
    const u8 *visible =
        masked ? (const u8 *)strip->visible.data + index * strip->visible.pitch : NULL;
    for (int k = 0; k < GR_LANES; k++) r->shown[k] = masked ? -(i32)visible[k] : -1;
}

GR_INLINE u32 bits_32(const void *values, const row *r, int k)
{
    return ((const u32 *)values)[k] & (u32)r->shown[k];
}

GR_INLINE u64 bits_64(const void *values, const row *r, int k)
{
    return ((const u64 *)values)[k] & (u64)(i64)r->shown[k];
}

/* Zero if hidden. */
GR_INLINE double value(const void *values, const row *r, int k, gr_dtype type)
{
    if (type == GR_F32) return (double)gr_f32(bits_32(values, r, k));
    return gr_f64(bits_64(values, r, k));
}

static void add_column(gr_state_kind kind, void *state, const gr_strip *strip, int k,
                       const gr_rule *rule)
{
    const gr_strip column = gr_strip_from(strip, 0, k, strip->rows);
    GR_ISA(gr_isa).states[kind].add(state, &column, rule);
}

static void add_columns(gr_state_kind kind, char *states, const gr_strip *strip,
                        const gr_rule *rule)
{
    const size_t size = gr_state_size(kind);
    for (int k = 0; k < GR_LANES; k++) add_column(kind, states + k * size, strip, k, rule);
}

/* A strip whose integers have become float64. */
typedef struct {
    gr_strip strip;
    _Alignas(64) double x[GR_TILE], y[GR_TILE];
} float_strip;

/* False unless every integer is under 2^51, which lets one addition convert it. */
GR_INLINE bool convert_typed(double *restrict to, gr_plane from, int rows, gr_dtype type)
{
    const double origin = type == GR_I64 ? 0x1.8p52 : 0x1p52;
    const i64 ahead = gr_bytes_ahead(from, PREFETCH_ROWS);
    u64 strays = 0;
    for (i64 index = 0; index < rows; index++) {
        const char *words = (const char *)from.data + index * from.pitch * gr_size(type);
        __builtin_prefetch(words + ahead);
        __builtin_prefetch(words + ahead + 64);
        EACH_LANE(k) {
            const u64 bits = gr_f64_bits(origin) + gr_load_bits(words, k, gr_size(type));
            to[index * GR_LANES + k] = gr_f64(bits) - origin;
            strays |= bits ^ gr_f64_bits(origin);
        }
    }
    return !(strays >> 52);
}

static bool convert(gr_plane *plane, double *room, int rows)
{
    const gr_plane from = *plane;
    if (!from.data || gr_is_float(from.type)) return true;
    *plane = (gr_plane){room, GR_LANES, GR_F64};
    return from.type == GR_I64 ? convert_typed(room, from, rows, GR_I64)
                               : convert_typed(room, from, rows, GR_U64);
}

/* For the states that take an integer as they take an equal float64. */
static const gr_strip *as_floats(float_strip *room, const gr_strip *given)
{
    gr_strip *strip = &room->strip;
    *strip = *given;
    const bool is_square = given->y.data == given->x.data && given->y.pitch == given->x.pitch &&
                           given->y.type == given->x.type;
    if (!convert(&strip->x, room->x, strip->rows)) return given;
    if (is_square) strip->y = strip->x;
    return convert(&strip->y, room->y, strip->rows) ? strip : given;
}

static bool holds_only(const gr_strip *strip, gr_dtype type)
{
    return strip->x.type == type && (!strip->y.data || strip->y.type == type);
}

/* Defines a state's fold, given fold_<name> for floats, and whether that loop `serves`. */
#define FOR_FLOATS(name, serves)                                                                   \
    void GR_ISA(gr_fold_##name)(void *states, const gr_strip *given, const gr_rule *rule)          \
    {                                                                                              \
        float_strip room;                                                                          \
        const gr_strip *strip = as_floats(&room, given);                                           \
        if (GR_ISA(gr_fold_as_stretch)(GR_STATE_##name, states, strip, rule)) return;              \
        if ((serves) && holds_only(strip, GR_F32)) {                                               \
            SPECIALISE(fold_##name, GR_F32);                                                       \
        } else if ((serves) && holds_only(strip, GR_F64)) {                                        \
            SPECIALISE(fold_##name, GR_F64);                                                       \
        } else {                                                                                   \
            add_columns(GR_STATE_##name, states, given, rule);                                     \
        }                                                                                          \
    }

/* The same for a loop that takes every working type. */
#define FOR_KEYS(name)                                                                             \
    void GR_ISA(gr_fold_##name)(void *states, const gr_strip *strip, const gr_rule *rule)          \
    {                                                                                              \
        if (strip->y.data) {                                                                       \
            add_columns(GR_STATE_##name, states, strip, rule);                                     \
        } else if (strip->x.type == GR_F32) {                                                      \
            SPECIALISE(fold_##name, GR_F32);                                                       \
        } else if (strip->x.type == GR_F64) {                                                      \
            SPECIALISE(fold_##name, GR_F64);                                                       \
        } else if (strip->x.type == GR_I64) {                                                      \
            SPECIALISE(fold_##name, GR_I64);                                                       \
        } else {                                                                                   \
            SPECIALISE(fold_##name, GR_U64);                                                       \
        }                                                                                          \
    }

GR_INLINE void count_visible(i32 *counts, const gr_strip *strip, bool masked)
{
    EACH_LANE(k) counts[k] = masked ? 0 : strip->rows;
    for (int index = 0; masked && index < strip->rows; index++) {
        const u8 *visible = (const u8 *)strip->visible.data + index * strip->visible.pitch;
        EACH_LANE(k) counts[k] += visible[k];
    }
}

GR_INLINE void fold_wrap(gr_wrap *states, const gr_strip *strip, const gr_rule *rule, gr_dtype type,
                         bool masked)
{
    u64 totals[GR_LANES] = {0};
    for (int index = 0; index < strip->rows; index++) {
        row r;
        open_row(&r, strip, index, type, masked);
        if (strip->y.data) {
            EACH_LANE(k) totals[k] += bits_64(r.x, &r, k) * ((const u64 *)r.y)[k];
        } else {
            EACH_LANE(k) totals[k] += bits_64(r.x, &r, k);
        }
    }
    EACH_LANE(k) states[k].total += totals[k];
}

void GR_ISA(gr_fold_wrap)(void *states, const gr_strip *strip, const gr_rule *rule)
{
    SPECIALISE(fold_wrap, GR_U64);
}

/* Adds up to 16 rows of float32 values, and their squares if wanted, in plain doubles. Does
 * nothing, and returns false, unless that is exact in every lane. */
GR_INLINE bool add_narrow_rows(tracked_lanes *totals, tracked_lanes *squares, const gr_strip *strip,
                               int begin, int end, bool masked)
{
    u32 largest[GR_LANES], smallest[GR_LANES];
    double sums[GR_LANES] = {0};
    row r;
    EACH_LANE(k) largest[k] = gr_span_empty().largest;
    EACH_LANE(k) smallest[k] = gr_span_empty().smallest_less_one;
    for (int index = begin; index < end; index++) {
        open_row(&r, strip, index, GR_F32, masked);
        EACH_LANE(k) {
            const gr_span span =
                gr_span_add((gr_span){largest[k], smallest[k]}, bits_32(r.x, &r, k));
            largest[k] = span.largest;
            smallest[k] = span.smallest_less_one;
            sums[k] += value(r.x, &r, k, GR_F32);
        }
    }
    int narrow = 0;
    for (int k = 0; k < GR_LANES; k++)
        narrow += gr_span_is_narrow((gr_span){largest[k], smallest[k]});
    if (narrow < GR_LANES) return false;
    EACH_LANE(k) put(totals, k, gr_add(get(totals, k), sums[k]));
    if (!squares) return true;

    double bases[GR_LANES];
    tracked_lanes run;
    EACH_LANE(k) bases[k] = gr_span_square_base((gr_span){largest[k], smallest[k]});
    EACH_LANE(k) put(&run, k, gr_tracked_of(bases[k], 0, 0));
    for (int index = begin; index < end; index++) {
        open_row(&r, strip, index, GR_F32, masked);
        EACH_LANE(k) put(&run, k, gr_span_add_square(get(&run, k), value(r.x, &r, k, GR_F32)));
    }
    EACH_LANE(k)
        put(squares, k, gr_add_low(gr_add(get(squares, k), run.high[k] - bases[k]), run.low[k]));
    return true;
}

/* Adds a strip of float64 values by cuts. Does nothing, and returns false, unless that is exact. */
static bool sum_by_cuts(tracked_lanes *totals, const gr_strip *strip)
{
    gr_cut_sums sums;
    double lost[GR_LANES] = {0};
    gr_cut(&sums, lost, strip->x, strip->rows);
    for (int k = 0; k < GR_LANES; k++) {
        if (lost[k] != 0) return false;
    }
    EACH_LANE(k) put(totals, k, gr_add(gr_add(get(totals, k), sums.upper[k]), sums.lower[k]));
    return true;
}

/* Adds a strip's values and, for float32 only, their squares if wanted. */
GR_INLINE void add_values(tracked_lanes *totals, tracked_lanes *squares, const gr_strip *strip,
                          gr_dtype type, bool masked, bool may_be_narrow)
{
    if (may_be_narrow && type == GR_F64 && !masked && strip->rows >= GR_LANES &&
        sum_by_cuts(totals, strip))
        return;
    for (int begin = 0; begin < strip->rows; begin += GR_BATCH) {
        const int end = (int)gr_min(begin + GR_BATCH, strip->rows);
        if (may_be_narrow && type == GR_F32 &&
            add_narrow_rows(totals, squares, strip, begin, end, masked))
            continue;
        for (int index = begin; index < end; index++) {
            row r;
            open_row(&r, strip, index, type, masked);
            EACH_LANE(k) {
                const double x = value(r.x, &r, k, type);
                put(totals, k, gr_add(get(totals, k), x));
                if (squares) put(squares, k, gr_add(get(squares, k), x * x));
            }
        }
    }
}

GR_INLINE void fold_sum(gr_sum *states, const gr_strip *strip, const gr_rule *rule, gr_dtype type,
                        bool masked)
{
    tracked_lanes totals = {{0}, {0}, {0}};
    i32 counts[GR_LANES];
    /* The other short cuts would fail where a stretch just has. */
    add_values(&totals, NULL, strip, type, masked, masked || !strip->lane_hop);
    count_visible(counts, strip, masked);
    for (int k = 0; k < GR_LANES; k++) {
        const gr_sum part = {get(&totals, k), counts[k], 0};
        if (gr_is_finite(part.total.high)) {
            gr_sum_merge(&states[k], &part, rule);
        } else {
            add_column(GR_STATE_sum, &states[k], strip, k, rule);
        }
    }
}

FOR_FLOATS(sum, true)

GR_INLINE void add_products(tracked_lanes *totals, const gr_strip *strip, gr_dtype type,
                            bool masked)
{
    for (int index = 0; index < strip->rows; index++) {
        row r;
        open_row(&r, strip, index, type, masked);
        EACH_LANE(k) {
            const double x = value(r.x, &r, k, type), y = value(r.y, &r, k, type);
            put(totals, k, gr_add_factors(get(totals, k), x, y, type));
        }
    }
}

GR_INLINE void fold_dot(gr_dot *states, const gr_strip *strip, const gr_rule *rule, gr_dtype type,
                        bool masked)
{
    tracked_lanes totals = {{0}, {0}, {0}};
    add_products(&totals, strip, type, masked);
    for (int k = 0; k < GR_LANES; k++) {
        const gr_dot part = {get(&totals, k), 0};
        if (gr_is_finite(part.total.high)) {
            gr_dot_merge(&states[k], &part, rule);
        } else {
            add_column(GR_STATE_dot, &states[k], strip, k, rule);
        }
    }
}

FOR_FLOATS(dot, true)

GR_INLINE void fold_weighted(gr_weighted *states, const gr_strip *strip, const gr_rule *rule,
                             gr_dtype type, bool masked)
{
    tracked_lanes totals = {{0}, {0}, {0}}, weights = totals;
    gr_strip second = *strip;
    second.x = strip->y;
    add_products(&totals, strip, type, masked);
    add_values(&weights, NULL, &second, type, masked, true);
    for (int k = 0; k < GR_LANES; k++) {
        const gr_weighted part = {{get(&totals, k), 0}, get(&weights, k)};
        if (gr_is_finite(totals.high[k])) {
            gr_weighted_merge(&states[k], &part, rule);
        } else {
            add_column(GR_STATE_weighted, &states[k], strip, k, rule);
        }
    }
}

FOR_FLOATS(weighted, true)

/* The pivot of an empty state is the first visible element in its column. */
static double pivot_of(const gr_moments *state, const gr_strip *strip, int k)
{
    for (int index = 0; !state->sum.count && index < strip->rows; index++) {
        const u8 *visible = gr_plane_at(strip->visible, index, k);
        if (!visible || *visible)
            return ((const double *)strip->x.data)[index * strip->x.pitch + k];
    }
    return state->pivot;
}

GR_INLINE void add_deviations(tracked_lanes *squares, const double *pivots, const gr_strip *strip,
                              bool masked)
{
    for (int begin = 0; begin < strip->rows; begin += GR_BATCH) {
        tracked_lanes run = {{0}, {0}, {0}};
        for (int index = begin; index < gr_min(begin + GR_BATCH, strip->rows); index++) {
            row r;
            open_row(&r, strip, index, GR_F64, masked);
            EACH_LANE(k) {
                const double x = value(r.x, &r, k, GR_F64), pivot = value(pivots, &r, k, GR_F64);
                put(&run, k, gr_add_deviation(get(&run, k), x, pivot));
            }
        }
        EACH_LANE(k) put(squares, k, gr_close_squares(get(squares, k), get(&run, k)));
    }
}

GR_INLINE void fold_moments(gr_moments *states, const gr_strip *strip, const gr_rule *rule,
                            gr_dtype type, bool masked)
{
    tracked_lanes totals = {{0}, {0}, {0}}, squares = totals;
    double pivots[GR_LANES] = {0};
    i32 counts[GR_LANES];
    count_visible(counts, strip, masked);
    add_values(&totals, type == GR_F32 ? &squares : NULL, strip, type, masked, true);
    if (type == GR_F64) {
        for (int k = 0; k < GR_LANES; k++) pivots[k] = pivot_of(&states[k], strip, k);
        add_deviations(&squares, pivots, strip, masked);
    }
    for (int k = 0; k < GR_LANES; k++) {
        const gr_moments part = {{get(&totals, k), counts[k], 0}, get(&squares, k), pivots[k]};
        if (gr_is_finite(totals.high[k])) {
            gr_moments_merge(&states[k], &part, rule);
        } else {
            add_column(GR_STATE_moments, &states[k], strip, k, rule);
        }
    }
}

FOR_FLOATS(moments, true)

/* Whether every float is worse than the best of its lane. Far along a row, that is nearly always
 * so. */
GR_INLINE bool is_unchallenged(const gr_extremum *states, const gr_strip *strip,
                               const gr_rule *rule, gr_dtype type)
{
    const gr_word sign = rule->smallest ? gr_sign_bit(type) : 0;
    u64 bars[GR_LANES], challenged[GR_LANES] = {0}, any = 0;
    u32 narrow_bars[GR_LANES], narrow_challenged[GR_LANES] = {0};
    for (int k = 0; k < GR_LANES; k++) {
        if (states[k].position == GR_NOWHERE) return false;
        bars[k] = gr_key_value(states[k].key, type, gr_key_flip(rule)) ^ sign;
        narrow_bars[k] = (u32)bars[k];
    }
    for (int index = 0; index < strip->rows; index++) {
        row r;
        open_row(&r, strip, index, type, false);
        EACH_LANE(k) {
            if (type == GR_F32) {
                narrow_challenged[k] |=
                    gr_f32(bits_32(r.x, &r, k) ^ (u32)sign) < gr_f32(narrow_bars[k]) ? 0 : ~0U;
            } else {
                challenged[k] |= gr_f64(bits_64(r.x, &r, k) ^ sign) < gr_f64(bars[k]) ? 0 : ~0ULL;
            }
        }
    }
    for (int k = 0; k < GR_LANES; k++) any |= challenged[k] | narrow_challenged[k];
    return !any;
}

GR_INLINE void fold_extremum(gr_extremum *states, const gr_strip *strip, const gr_rule *rule,
                             gr_dtype type, bool masked)
{
    if (gr_is_float(type) && !masked && strip->lane_hop &&
        is_unchallenged(states, strip, rule, type))
        return;
    const double zero = gr_key_zero(rule);
    const i32 flip = gr_key_flip(rule);
    /* A lane's first visible element wins whatever its key. */
    i64 best[GR_LANES] = {0}, winners[GR_LANES];
    i32 narrow_best[GR_LANES] = {0}, narrow_winners[GR_LANES];
    EACH_LANE(k) winners[k] = narrow_winners[k] = -1;
    for (int index = 0; index < strip->rows; index++) {
        row r;
        open_row(&r, strip, index, type, masked);
        EACH_LANE(k) {
            if (type == GR_F32) {
                const i32 key = gr_key_f32(((const float *)r.x)[k], (float)zero, flip);
                const i32 wins =
                    r.shown[k] & -(i32)((key > narrow_best[k]) | (narrow_winners[k] < 0));
                narrow_best[k] ^= (narrow_best[k] ^ key) & wins;
                narrow_winners[k] ^= (narrow_winners[k] ^ index) & wins;
            } else {
                const i64 key = gr_key(((const u64 *)r.x)[k], type, zero, flip);
                const i64 wins = r.shown[k] & -(i64)((key > best[k]) | (winners[k] < 0));
                best[k] ^= (best[k] ^ key) & wins;
                winners[k] ^= (winners[k] ^ index) & wins;
            }
        }
    }
    for (int k = 0; k < GR_LANES; k++) {
        const i64 winner = type == GR_F32 ? narrow_winners[k] : winners[k];
        const i64 position = strip->first + winner * strip->hop + k * strip->lane_hop;
        const i64 key = type == GR_F32 ? narrow_best[k] : best[k];
        if (winner >= 0) gr_extremum_offer(&states[k], key, (u64)position);
    }
}

FOR_KEYS(extremum)

GR_INLINE void fold_expsum(gr_expsum *states, const gr_strip *strip, const gr_rule *rule,
                           gr_dtype type, bool masked)
{
    double others[GR_TILE / GR_LANES][GR_LANES], held[GR_LANES], top[GR_LANES], nan[GR_LANES];
    for (int k = 0; k < GR_LANES; k++) {
        nan[k] = held[k] = states[k].largest;
        top[k] = -GR_INFINITY;
    }
    for (int index = 0; index < strip->rows; index++) {
        row r;
        open_row(&r, strip, index, type, masked);
        EACH_LANE(k) {
            const u64 hidden = gr_f64_bits(-GR_INFINITY) & ~(u64)(i64)r.shown[k];
            const double x = gr_f64(gr_f64_bits(value(r.x, &r, k, type)) | hidden);
            nan[k] = gr_is_nan(x) ? x : nan[k];
            others[index][k] = gr_min_f64(x, held[k]);
            held[k] = gr_max_f64(x, held[k]);
            top[k] = gr_max_f64(others[index][k], top[k]);
        }
    }
    double floors[GR_LANES];
    i64 units[GR_LANES], first[GR_LANES] = {0}, second[GR_LANES] = {0}, third[GR_LANES] = {0};
    bool ordinary[GR_LANES];
    for (int k = 0; k < GR_LANES; k++) {
        gr_digits *rest = &states[k].rest;
        ordinary[k] = !gr_is_nan(nan[k]) && !gr_is_beyond_exp(held[k]) &&
                      gr_expsum_admit_near(rest, top[k], type == GR_F64);
        floors[k] = gr_expsum_floor(rest);
        units[k] = ordinary[k] ? rest->unit : 0;
        for (int index = 0; !ordinary[k] && index < strip->rows; index++) others[index][k] = 0;
        if (!ordinary[k]) floors[k] = 0;
    }
    for (int index = 0; index < strip->rows; index++) {
        EACH_LANE(k) {
            const gr_digit_sums sums =
                gr_add_near_term((gr_digit_sums){first[k], second[k], third[k]},
                                 gr_max_f64(others[index][k], floors[k]), units[k], type == GR_F64);
            first[k] = sums.first;
            second[k] = sums.second;
            third[k] = sums.third;
        }
    }
    for (int k = 0; k < GR_LANES; k++) {
        if (ordinary[k]) {
            states[k].largest = held[k];
            states[k].ties = 0;
            gr_digits_deposit(&states[k].rest, (gr_digit_sums){first[k], second[k], third[k]});
        } else {
            add_column(GR_STATE_expsum, &states[k], strip, k, rule);
        }
    }
}

void GR_ISA(gr_fold_expsum)(void *states, const gr_strip *strip, const gr_rule *rule)
{
    if (strip->x.type == GR_F32) {
        SPECIALISE(fold_expsum, GR_F32);
    } else {
        SPECIALISE(fold_expsum, GR_F64);
    }
}

#include "cpu/statistic_folds.inc"
