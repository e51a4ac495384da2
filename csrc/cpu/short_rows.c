#include "cpu/short_rows.h"

#include "cpu/cuts.h"
#include "cpu/lean.h"
#include "cpu/tracked_lanes.h"
#include "settings.h"
#include "states/extremum.h"
#include "states/moments.h"
#include "states/wrap.h"

enum {
    LONGEST = 128,
    /* Beyond these, other loops are faster: for integers and extrema, products, and columns. */
    LONGEST_SIMPLE = 47,
    LONGEST_DOT = 63,
    LONGEST_COLUMN = 15,
    /* Redoing an output by itself costs about as much as this many in a walk. */
    REDO_COST = 8,
    BYTES_AHEAD = 2048
};

typedef double lanes[GR_LANES];

/* Sixteen outputs. One that has fewer elements than `rows` repeats its last. */
typedef struct {
    i64 outputs[GR_LANES]; /* along the innermost kept axis, from the first in a line */
    i64 starts[GR_LANES], lasts[GR_LANES];
    lanes lengths; /* zero for a segment that is empty, or too long */
    int rows;
    lanes x[LONGEST], y[LONGEST];
} tile;

/* A lane's result is void unless its doubt is zero. */
typedef struct {
    u64 bits[GR_LANES];
    lanes doubts;
} results;

GR_INLINE void read_typed(lanes *restrict to, const tile *t, const char *data, i64 across, i64 step,
                          bool is_ragged, gr_dtype type)
{
    const int rows = t->rows;
    for (int k = 0; k < GR_LANES; k++) {
        const char *from = data + t->outputs[k] * across + (is_ragged ? t->starts[k] * step : 0);
        const i64 last = t->lasts[k];
        __builtin_prefetch(from + BYTES_AHEAD);
        for (i64 row = 0; row < rows; row++) {
            const i64 index = is_ragged ? gr_min(row, last) : row;
            const u64 bits = gr_load_bits(from + index * step, 0, gr_size(type));
            to[row][k] = gr_to_exact_double(gr_decode(bits, type), gr_working_type(type));
        }
    }
}

/* For sixteen outputs that are neighbours in memory. */
GR_INLINE void read_columns(lanes *restrict to, const char *data, i64 step, int rows, gr_dtype type)
{
    for (i64 row = 0; row < rows; row++) {
        const char *from = data + row * step;
        __builtin_prefetch(from + BYTES_AHEAD);
        EACH_LANE(k) {
            const u64 bits = gr_load_bits(from, k, gr_size(type));
            to[row][k] = gr_to_exact_double(gr_decode(bits, type), gr_working_type(type));
        }
    }
}

#define READ_CASE(type)                                                                            \
    case type:                                                                                     \
        read_typed(to, t, data, across, step, true, type);                                         \
        break;

/* An integer that a double cannot hold reads as NaN. */
static void read_lanes(lanes *to, const tile *t, const gr_plan *plan, char *const *pointers,
                       int index)
{
    const gr_operand *operand = &plan->operands[index];
    const char *data = pointers[index];
    const i64 across = operand->strides[plan->kept_dims - 1],
              step = operand->strides[plan->dims - 1];
    const bool is_even = plan->grouping != GR_SEGMENTS;
    const bool is_dense =
        is_even && across == gr_size(operand->type) && t->outputs[GR_LANES - 1] > t->outputs[0];
    if (is_dense && operand->type == GR_F64) {
        read_columns(to, data + t->outputs[0] * across, step, t->rows, GR_F64);
    } else if (is_dense && operand->type == GR_F32) {
        read_columns(to, data + t->outputs[0] * across, step, t->rows, GR_F32);
    } else if (is_even && operand->type == GR_F64) {
        read_typed(to, t, data, across, step, false, GR_F64);
    } else if (is_even && operand->type == GR_F32) {
        read_typed(to, t, data, across, step, false, GR_F32);
    } else {
        switch (operand->type) {
            READ_CASE(GR_BOOL)
            READ_CASE(GR_U8)
            READ_CASE(GR_I16)
            READ_CASE(GR_I32)
            READ_CASE(GR_I64)
            READ_CASE(GR_F32)
            READ_CASE(GR_F64)
        default:
            read_typed(to, t, data, across, step, true, operand->type);
        }
    }
}

static bool reads_truth(const gr_plain *plain)
{
    return plain->reading == GR_IF_NONZERO || plain->reading == GR_IF_ZERO;
}

static void take_truth(tile *t, gr_reading reading)
{
    const double zero = reading == GR_IF_ZERO, other = 1 - zero;
    for (int row = 0; row < t->rows; row++)
        EACH_LANE(k) t->x[row][k] = t->x[row][k] == 0 ? zero : other;
}

/* Zero beyond the lane's length. */
GR_INLINE double shown(const tile *t, int row, int k, double x)
{
    return row < t->lengths[k] ? x : 0;
}

/* A `rough` sum only bounds what one double drops, in two thirds of the operations. */
GR_INLINE gr_tracked add(gr_tracked total, double x, bool rough)
{
    const gr_tracked sum = gr_two_sum(total.high, x);
    return rough ? gr_tracked_of(sum.high, 0, total.lost + fabs(sum.low)) : gr_add(total, x);
}

GR_INLINE void add_values(tracked_lanes *restrict totals, const tile *restrict t, bool rough)
{
    EACH_LANE(k) put(totals, k, gr_tracked_of(shown(t, 0, k, t->x[0][k]), 0, 0));
    for (int row = 1; row < t->rows; row++)
        EACH_LANE(k) put(totals, k, add(get(totals, k), shown(t, row, k, t->x[row][k]), rough));
}

/* Only a product that a double holds may be `rough`. */
GR_INLINE gr_tracked add_product(gr_tracked total, double x, double y, bool rough)
{
    return rough ? add(total, x * y, true) : gr_add_product(total, x, y);
}

GR_INLINE void add_products(tracked_lanes *restrict totals, const tile *restrict t, const lanes *y,
                            bool rough)
{
    EACH_LANE(k)
        put(totals, k, add_product(gr_tracked_zero(), shown(t, 0, k, t->x[0][k]), y[0][k], rough));
    for (int row = 1; row < t->rows; row++) {
        EACH_LANE(k) {
            const double x = shown(t, row, k, t->x[row][k]);
            put(totals, k, add_product(get(totals, k), x, y[row][k], rough));
        }
    }
}

static void add_terms(tracked_lanes *totals, const tile *t, const gr_short_rows *rows)
{
    const gr_plan *plan = rows->plan;
    const gr_plain *plain = &rows->plain;
    const lanes *y = plain->y == plain->x ? t->x : t->y;
    /* A float32 result has bits to spare, and these integers' sums drop none. */
    const bool is_rough = plan->rule.result_type == GR_F32 || plan->state == GR_STATE_wrap ||
                          (!gr_is_float(plain->type) && gr_size(plain->type) < 8);
    if (plain->y == GR_NO_VALUE || plan->state == GR_STATE_moments) {
        is_rough ? add_values(totals, t, true) : add_values(totals, t, false);
    } else if (is_rough && (gr_size(plain->type) < 4 || plain->type == GR_F32)) {
        add_products(totals, t, y, true);
    } else {
        add_products(totals, t, y, false);
    }
}

/* The sum of the squares of x - pivot, where the pivot is the first element. */
static void add_squares(tracked_lanes *restrict squares, const tile *restrict t)
{
    EACH_LANE(k) put(squares, k, gr_tracked_zero());
    for (int begin = 1; begin < t->rows; begin += GR_BATCH) {
        tracked_lanes run = {{0}, {0}, {0}};
        for (int row = begin; row < gr_min(begin + GR_BATCH, t->rows); row++) {
            EACH_LANE(k) {
                const double x = shown(t, row, k, t->x[row][k]),
                             pivot = shown(t, row, k, t->x[0][k]);
                put(&run, k, gr_add_deviation(get(&run, k), x, pivot));
            }
        }
        EACH_LANE(k) put(squares, k, gr_close_squares(get(squares, k), get(&run, k)));
    }
}

/* Turns totals into n times the sum of squared deviations from the mean. */
static void find_spreads(tracked_lanes *restrict totals, const tile *restrict t)
{
    tracked_lanes squares;
    add_squares(&squares, t);
    EACH_LANE(k) {
        const double n = t->lengths[k];
        put(totals, k, gr_normalised(gr_add_product(get(totals, k), -n, t->x[0][k])));
    }
    EACH_LANE(k) {
        const gr_tracked d = get(totals, k), q = gr_normalised(get(&squares, k));
        const double n = t->lengths[k], scaled = n * q.high, square = d.high * d.high;
        gr_tracked spread = gr_two_sum(scaled, -square);
        spread.low += (fma(n, q.high, -scaled) - fma(d.high, d.high, -square)) +
                      (n * q.low - 2 * d.high * d.low);
        const double sizes = q.high + q.lost + fabs(d.high) + d.lost;
        spread.lost = n * q.lost + 3 * d.lost * (fabs(d.high) + d.lost) +
                      (scaled + square) * 0x1p-100 + (sizes != 0 ? GR_UNDERFLOW_LOSS : 0);
        put(totals, k, spread);
    }
}

/* A count of zero leaves NaN, which no certificate accepts. */
static void divide(tracked_lanes *restrict values, const double *restrict counts)
{
    EACH_LANE(k) put(values, k, gr_divide_by_count(get(values, k), counts[k]));
}

static void find_values(tracked_lanes *values, const tile *t, const gr_short_rows *rows)
{
    const gr_rule *rule = &rows->plan->rule;
    add_terms(values, t, rows);
    if (rule->finish == GR_MEAN) divide(values, t->lengths);
    if (rows->plan->state == GR_STATE_moments) {
        lanes divisors;
        EACH_LANE(k) divisors[k] = t->lengths[k] * gr_max_f64(t->lengths[k] - rule->ddof, 0);
        find_spreads(values, t);
        divide(values, divisors);
    }
    if (rule->finish == GR_ROOT || rule->finish == GR_DEVIATION)
        EACH_LANE(k) put(values, k, gr_loose_root(get(values, k)));
}

/* As gr_certify, but it doubts whatever is near a float32's tie without being a double, and all
 * that overflows, or underflows to zero. */
GR_INLINE void certify(results *restrict r, const tracked_lanes *restrict values, gr_dtype type)
{
    EACH_LANE(k) {
        const gr_tracked t = gr_normalised(get(values, k));
        const double size = fabs(t.low) + t.lost;
        const double bound = type == GR_F32
                                 ? 2 * size + (size != 0 ? 0x1p-51 * fabs(t.high) : 0)
                                 : (t.lost != 0 ? 2 * t.lost + 0x1p-51 * fabs(t.low) : 0);
        const double above = type == GR_F32 ? (float)(t.high + bound) : t.high + (t.low + bound);
        const double below = type == GR_F32 ? (float)(t.high - bound) : t.high + (t.low - bound);
        r->bits[k] = type == GR_F32 ? gr_f32_bits((float)above + 0.0F) : gr_f64_bits(above + 0.0);
        r->doubts[k] = fabs(above - below) + (above == 0 ? fabs(t.high) + size : 0);
    }
}

/* Sums of integers are exact in doubles, while they are small enough. */
static void take_integers(results *restrict r, const tracked_lanes *restrict totals, gr_rule rule)
{
    EACH_LANE(k) {
        const double total = totals->high[k];
        const gr_wrap state = {gr_f64_bits(total + 0x1.8p52) - gr_f64_bits(0x1.8p52)};
        r->bits[k] = gr_wrap_finish(&state, &rule).bits;
        r->doubts[k] = fabs(totals->low[k]) + totals->lost[k] + (fabs(total) < 0x1p51 ? 0 : 1);
    }
}

static void find_extremes(results *restrict r, const tile *restrict t, const gr_rule *rule)
{
    const u64 flip = rule->smallest ? gr_sign_bit(GR_F64) : 0;
    lanes best, places = {0};
    EACH_LANE(k) best[k] = -GR_INFINITY;
    EACH_LANE(k) r->doubts[k] = t->lengths[k] == 0 ? 1 : 0;
    for (int row = 0; row < t->rows; row++) {
        EACH_LANE(k) {
            const double x = gr_f64(gr_f64_bits(t->x[row][k]) ^ flip);
            /* Of two zeros, this keeps the positive one. */
            const u64 tie = gr_f64_bits(x) | (x == best[k] ? 0 : ~0ULL);
            places[k] = x > best[k] ? row : places[k];
            best[k] = gr_f64(gr_f64_bits(gr_max_f64(x, best[k])) & tie);
            r->doubts[k] = gr_is_nan(x) ? x : r->doubts[k];
        }
    }
    const double *values = rule->finish == GR_POSITION ? places : best;
    if (rule->finish == GR_EXTREME)
        EACH_LANE(k) best[k] = gr_f64(gr_f64_bits(best[k]) ^ flip);
    if (rule->result_type == GR_F64) {
        EACH_LANE(k) r->bits[k] = gr_f64_bits(values[k]);
    } else if (rule->result_type == GR_F32) {
        EACH_LANE(k) r->bits[k] = gr_f32_bits((float)values[k]);
    } else {
        for (int k = 0; k < GR_LANES; k++) r->bits[k] = r->doubts[k] == 0 ? (u64)(i64)values[k] : 0;
    }
}

static void find_results(results *r, const tile *t, const gr_short_rows *rows)
{
    const gr_plan *plan = rows->plan;
    if (plan->state == GR_STATE_extremum) {
        find_extremes(r, t, &plan->rule);
        if (plan->rule.finish == GR_POSITION)
            EACH_LANE(k) r->bits[k] += (u64)t->starts[k];
        return;
    }
    tracked_lanes values;
    find_values(&values, t, rows);
    if (plan->state == GR_STATE_wrap) {
        take_integers(r, &values, plan->rule);
    } else if (plan->rule.result_type == GR_F32) {
        certify(r, &values, GR_F32);
    } else {
        certify(r, &values, GR_F64);
    }
}

static i64 longest_for(const gr_plan *plan, const gr_plain *plain)
{
    if (gr_plan_has_columns(plan)) return LONGEST_COLUMN;
    if (plan->state == GR_STATE_extremum || plan->state == GR_STATE_wrap ||
        !gr_is_float(plain->type))
        return LONGEST_SIMPLE;
    return plan->state == GR_STATE_dot && !plan->grouping ? LONGEST_DOT : LONGEST;
}

static bool has_loop(const gr_plan *plan, const gr_plain *plain)
{
    const gr_rule *rule = &plan->rule;
    if (rule->pool || rule->has_initial || rule->distrustful || plain->skips_nan ||
        plain->sign != GR_NO_VALUE || !plan->length || plan->dims != plan->kept_dims + 1 ||
        plan->extents[plan->kept_dims - 1] < GR_LANES / 2)
        return false;
    const bool is_sparse = gr_has_group_axis(plan) && plan->groups / 2 > plan->length;
    if (gr_typical_length(plan) > longest_for(plan, plain) || is_sparse) return false;
    const bool is_alone = plain->y == GR_NO_VALUE, wraps = plan->state == GR_STATE_wrap;
    if (plain->reading != GR_ITSELF) return wraps && is_alone && reads_truth(plain);
    if (wraps) return true;
    const bool gives_c_float = rule->result_type == GR_F32 || rule->result_type == GR_F64;
    if (plan->state == GR_STATE_extremum)
        return is_alone && (gives_c_float || !gr_is_float(rule->result_type));
    if (plan->state == GR_STATE_moments)
        return gives_c_float && (rule->ddof == 0 || rule->ddof == 1);
    return gives_c_float && (plan->state == GR_STATE_sum || plan->state == GR_STATE_dot);
}

/* Offsets are clamped in case they have since changed. False if a segment is so long that threads
 * should share it. */
static bool find_segments(tile *t, const gr_plan *plan, const char *offsets, bool *is_long)
{
    const i64 across = plan->operands[GR_OFFSETS].strides[plan->kept_dims - 1];
    i64 rows = 1, longest = 0;
    for (int k = 0; k < GR_LANES; k++) {
        const i64 *ends = (const i64 *)(offsets + t->outputs[k] * across);
        const i64 start = gr_max(0, gr_min(ends[0], plan->length));
        const i64 length = gr_max(start, gr_min(ends[1], plan->length)) - start;
        const i64 taken = length > LONGEST ? 0 : length;
        is_long[k] = length > LONGEST;
        t->starts[k] = gr_min(start, plan->length - 1);
        t->lasts[k] = gr_max(taken - 1, 0);
        t->lengths[k] = (double)taken;
        rows = gr_max(rows, taken);
        longest = gr_max(longest, length);
    }
    t->rows = (int)rows;
    return longest <= gr_settings.task_elements;
}

GR_INLINE void store_typed(char *out, i64 stride, const results *r, int count, int size)
{
    for (int k = 0; k < count; k++) gr_store_bits(out + k * stride, 0, size, r->bits[k]);
}

static void store(char *out, i64 stride, const results *r, int count, int size)
{
    if (size == 8) {
        store_typed(out, stride, r, count, 8);
    } else if (size == 4) {
        store_typed(out, stride, r, count, 4);
    } else {
        store_typed(out, stride, r, count, size);
    }
}

/* Outputs along the innermost kept axis. */
static bool finish_line(gr_short_rows *rows, tile *t, int first, int count)
{
    const gr_plan *plan = rows->plan;
    const gr_plain *plain = &rows->plain;
    const i64 stride = plan->operands[GR_OUT].strides[plan->kept_dims - 1];
    char *pointers[GR_MOST_OPERANDS];
    bool is_long[GR_LANES] = {false};
    gr_plan_locate(plan, 0, plan->kept_dims, rows->first + first, pointers);
    for (int done = 0; done < count; done += GR_LANES) {
        const int outputs = (int)gr_min(GR_LANES, count - done);
        EACH_LANE(k) t->outputs[k] = done + (k < outputs ? k : 0);
        if (plan->grouping == GR_SEGMENTS && !find_segments(t, plan, pointers[GR_OFFSETS], is_long))
            return false;
        read_lanes(t->x, t, plan, pointers, plain->x);
        if (plain->y != GR_NO_VALUE && plain->y != plain->x)
            read_lanes(t->y, t, plan, pointers, plain->y);
        if (reads_truth(plain)) take_truth(t, plain->reading);
        results r;
        find_results(&r, t, rows);
        store(pointers[GR_OUT] + done * stride, stride, &r, outputs,
              gr_size(plan->rule.result_type));
        u64 doubts = 0;
        for (int k = 0; k < GR_LANES; k++) doubts |= gr_f64_bits(r.doubts[k]) | is_long[k];
        for (int k = 0; doubts && k < outputs; k++) {
            if (r.doubts[k] != 0 || is_long[k])
                rows->unusual[rows->unusual_count++] = (short)(first + done + k);
        }
        rows->elements += (i64)outputs * t->rows;
        /* Segments are redone one by one in any case, unless they are empty. */
        const int share = plan->grouping == GR_SEGMENTS ? 2 : REDO_COST;
        if (rows->unusual_count * share > rows->count) return false;
    }
    return true;
}

bool GR_ISA(gr_finish_short_rows)(gr_short_rows *rows)
{
    const gr_plan *plan = rows->plan;
    const int inner = plan->kept_dims - 1;
    if (!has_loop(plan, &rows->plain) ||
        (plan->grouping == GR_SEGMENTS && !plan->operands[GR_OFFSETS].strides[inner]))
        return false;
    tile t;
    t.rows = (int)gr_min(plan->length, LONGEST);
    for (int k = 0; k < GR_LANES; k++) {
        t.starts[k] = 0;
        t.lasts[k] = t.rows - 1;
        t.lengths[k] = t.rows;
    }
    rows->elements = rows->unusual_count = 0;
    for (int done = 0, count = 0; done < rows->count; done += count) {
        const i64 left = plan->extents[inner] - (rows->first + done) % plan->extents[inner];
        count = (int)gr_min(rows->count - done, left);
        if (!finish_line(rows, &t, done, count)) return false;
    }
    return true;
}
