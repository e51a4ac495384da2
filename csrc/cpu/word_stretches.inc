/* Counts, sums of integers and extrema, in the elements' own width. */

typedef enum { TRUTH_KEYS, INTEGER_KEYS, FLOAT_KEYS } key_kind;

/* How elements become keys. Only as many bits count as an element has. */
typedef struct {
    bool is_integer;
    u64 addend, flip, equal_zeros, infinity;
    u64 nan, nan_word; /* NaN's key, and what that turns back into */
} ordering;

#define BITS 8
#define WORD u8
#define KEY signed char
#define PARTIAL u16
#define NAME(name) name##_8
#include "cpu/word_loops.inc"
#define BITS 16
#define WORD u16
#define KEY short
#define PARTIAL u32
#define NAME(name) name##_16
#include "cpu/word_loops.inc"
#define BITS 32
#define WORD u32
#define KEY i32
#define PARTIAL u64
#define NAME(name) name##_32
#include "cpu/word_loops.inc"
#define BITS 64
#define WORD u64
#define KEY i64
#define PARTIAL u64
#define NAME(name) name##_64
#include "cpu/word_loops.inc"

#define BY_WIDTH(type, loop, ...)                                                                  \
    (gr_size(type) == 1   ? loop##_8(__VA_ARGS__)                                                  \
     : gr_size(type) == 2 ? loop##_16(__VA_ARGS__)                                                 \
     : gr_size(type) == 4 ? loop##_32(__VA_ARGS__)                                                 \
                          : loop##_64(__VA_ARGS__))

static u64 sign_of(gr_dtype type) { return gr_is_signed(type) ? gr_sign_bit(type) : 0; }

static bool counts_elements(const gr_plain *plain)
{
    return plain->reading != GR_ITSELF || plain->type == GR_BOOL;
}

/* The bits that make an element true. */
static u64 truth_mask(gr_dtype type) { return gr_is_float(type) ? ~gr_sign_bit(type) : ~0ULL; }

static u64 integer_total(const gr_stretch *s)
{
    const gr_dtype type = s->plain->type;
    if (s->plain->reading == GR_ONE) return (u64)s->count;
    buffer room;
    const void *x = together(&room, s, s->x);
    if (!counts_elements(s->plain)) return BY_WIDTH(type, total, x, s->count, sign_of(type));
    const u64 nonzero = BY_WIDTH(type, count_nonzero, x, s->count, truth_mask(type));
    return s->plain->reading == GR_IF_ZERO ? (u64)s->count - nonzero : nonzero;
}

static bool wrap_along(void *state, gr_stretch *s)
{
    ((gr_wrap *)state)->total += integer_total(s);
    return true;
}

/* Of integers up to 32 bits, so a double holds the total. */
static void add_integer_total(gr_sum *state, u64 total, int count)
{
    state->total = gr_add(state->total, (double)(i64)total);
    state->count += count;
}

static bool integer_sum_along(void *state, gr_stretch *s)
{
    add_integer_total(state, integer_total(s), s->count);
    return true;
}

static bool wrap_across(void *states, gr_stretch *s)
{
    const gr_dtype type = s->plain->type;
    const u64 rows = (u64)s->count;
    u64 *totals = states;
    /* The complement of a total falls by what is added to it. */
    const int complemented = s->plain->reading == GR_IF_ZERO ? s->columns : 0;
    for (int k = 0; k < complemented; k++) totals[k] = ~(totals[k] + rows);
    if (counts_elements(s->plain)) {
        BY_WIDTH(type, count_columns, totals, s, truth_mask(type));
    } else {
        BY_WIDTH(type, total_columns, totals, s, sign_of(type));
    }
    for (int k = 0; k < complemented; k++) totals[k] = ~totals[k];
    return true;
}

GR_INLINE void finish_totals(void *restrict out, const gr_wrap *totals, const gr_stretch *s,
                             gr_dtype type)
{
    gr_rule rule = *s->rule;
    rule.result_type = type;
    for (int k = 0, columns = s->columns; k < columns; k++)
        gr_store_bits(out, k, gr_size(type), gr_wrap_finish(&totals[k], &rule).bits);
}

static bool wrap_results(void *out, gr_stretch *s)
{
    gr_wrap totals[GR_STRETCH_COLUMNS] = {{0}};
    const gr_dtype type = s->rule->result_type;
    (void)wrap_across(totals, s);
    if (type == GR_BOOL) {
        finish_totals(out, totals, s, GR_BOOL);
    } else if (gr_size(type) == 8) {
        finish_totals(out, totals, s, GR_U64);
    } else {
        finish_totals(out, totals, s, type);
    }
    return true;
}

static bool integer_sum_across(void *states, gr_stretch *s)
{
    u64 totals[GR_STRETCH_COLUMNS] = {0};
    (void)wrap_across(totals, s);
    for (int k = 0; k < s->columns; k++)
        add_integer_total((gr_sum *)states + k, totals[k], s->count);
    return true;
}

static ordering ordering_of(const gr_stretch *s, bool smallest)
{
    const gr_dtype type = s->plain->type;
    const bool succeeds = s->plain->reading == GR_SUCCESSOR;
    ordering order = {.is_integer = type != GR_BOOL && !gr_is_float(type),
                      .addend = succeeds,
                      .flip = smallest ? ~0ULL : 0};
    if (order.is_integer && (succeeds || !gr_is_signed(type))) order.flip ^= gr_sign_bit(type);
    if (!gr_is_float(type)) return order;
    order.equal_zeros = s->rule->finish == GR_POSITION ? ~0ULL : 0;
    order.infinity = gr_infinity_bits(type);
    order.nan = s->plain->skips_nan ? 0 - gr_sign_bit(type) : gr_sign_bit(type) - 1;
    order.nan_word = gr_nan_bits(type);
    return order;
}

/* An element as the state takes it. */
static gr_word working_value(u64 bits, const gr_stretch *s)
{
    const gr_dtype type = s->plain->reading == GR_SUCCESSOR ? GR_U64 : s->plain->type;
    return gr_cast(gr_decode(bits, type), gr_working_type(type), s->rule->x_type);
}

/* The state's key for an element. False if that is a skipped NaN. */
static bool find_key(i64 *key, u64 bits, const gr_stretch *s)
{
    const gr_rule *rule = s->rule;
    if (s->plain->skips_nan && bits == gr_nan_bits(s->plain->type)) return false;
    *key = gr_key(working_value(bits, s), rule->x_type, gr_key_zero(rule), gr_key_flip(rule));
    return true;
}

/* Whether every float64 is worse than the best so far. That takes a third of the work of keys. */
static bool is_unchallenged(const gr_extremum *state, const double *x, const gr_stretch *s)
{
    const double best = gr_f64(gr_key_value(state->key, GR_F64, gr_key_flip(s->rule)));
    const gr_masks none = {0}, sign = none + (s->rule->smallest ? GR_I64_MIN : 0);
    const gr_doubles bar = (gr_doubles)((none + (i64)gr_f64_bits(best)) ^ sign);
    gr_masks reached = none, short_of = ~none;
    for (i64 i = 0, count = s->count; i < count; i += LINE_64) {
        const double *line = x + gr_min(i, count - LINE_64);
        fetch_ahead(line);
        for (i64 v = 0; v < LINE_VECTORS; v++) {
            const gr_doubles values =
                (gr_doubles)((gr_masks)gr_load_doubles(line, v * GR_WIDTH, GR_F64) ^ sign);
            reached |= (gr_masks)(values >= bar);
            short_of &= (gr_masks)(values < bar);
        }
    }
    return !gr_or_across(s->plain->skips_nan ? reached : ~short_of);
}

/* Where only the value is wanted, the stretch's first position stands for the winner's. */
static bool extremum_along(void *state, gr_stretch *s)
{
    gr_extremum *extremum = state;
    const gr_dtype type = s->plain->type;
    if (s->count * gr_size(type) < LINE_BYTES) return false;
    buffer room;
    const void *x = together(&room, s, s->x);
    if (type == GR_F64 && extremum->position != GR_NOWHERE && is_unchallenged(extremum, x, s))
        return true;
    const ordering order = ordering_of(s, s->rule->smallest);
    const i64 best = BY_WIDTH(type, best, x, s->count, &order);
    i64 key = 0;
    if (!find_key(&key, BY_WIDTH(type, word_of, best, &order), s) || key < extremum->key ||
        (key == extremum->key && extremum->position < (u64)s->first))
        return true;
    const i64 index =
        s->rule->finish == GR_POSITION ? BY_WIDTH(type, find, x, s->count, best, &order) : 0;
    gr_extremum_offer(extremum, key, (u64)(s->first + index));
    return true;
}

static bool extremum_across(void *states, gr_stretch *s)
{
    const ordering order = ordering_of(s, s->rule->smallest);
    buffer best;
    (void)BY_WIDTH(s->plain->type, best_columns, &best, s, &order);
    for (int k = 0; k < s->columns; k++) {
        i64 key = 0;
        if (find_key(&key, gr_load_bits(&best, k, gr_size(s->plain->type)), s))
            gr_extremum_offer((gr_extremum *)states + k, key, (u64)s->first);
    }
    return true;
}

/* A column of nothing but skipped NaN has the outcome of an empty state. */
static bool extremum_results(void *out, gr_stretch *s)
{
    ordering order = ordering_of(s, s->rule->smallest);
    gr_extremum empty;
    gr_extremum_init(&empty);
    const gr_outcome outcome = s->plain->skips_nan ? gr_extremum_finish(&empty, s->rule)
                                                   : gr_outcome_of(order.nan_word, 0);
    order.nan_word = outcome.bits;
    if (BY_WIDTH(s->plain->type, best_columns, out, s, &order)) s->events |= outcome.events;
    return true;
}

static void widen_range(gr_range *state, u64 bits, const gr_stretch *s)
{
    gr_batch single;
    gr_batch_single(&single, working_value(bits, s), s->rule->x_type, true);
    gr_range_add(state, &single, s->rule);
}

/* NaN would hide the least element, which the state keeps all the same. */
static bool range_along(void *state, gr_stretch *s)
{
    const gr_dtype type = s->plain->type;
    if (s->count * gr_size(type) < LINE_BYTES) return false;
    buffer room;
    const void *x = together(&room, s, s->x);
    for (int smallest = 0; smallest < 2; smallest++) {
        const ordering order = ordering_of(s, smallest);
        const u64 bits = BY_WIDTH(type, word_of, BY_WIDTH(type, best, x, s->count, &order), &order);
        if (gr_is_float(type) && bits == order.nan_word) return false;
        widen_range(state, bits, s);
    }
    return true;
}

/* Returns whether any is NaN. */
static bool find_column_ends(void *most, void *least, const gr_stretch *s)
{
    const ordering rising = ordering_of(s, false), falling = ordering_of(s, true);
    return BY_WIDTH(s->plain->type, best_columns, most, s, &rising) ||
           BY_WIDTH(s->plain->type, best_columns, least, s, &falling);
}

static bool range_across(void *states, gr_stretch *s)
{
    const int size = gr_size(s->plain->type);
    buffer most, least;
    if (find_column_ends(&most, &least, s)) return false;
    for (int k = 0; k < s->columns; k++) {
        widen_range((gr_range *)states + k, gr_load_bits(&most, k, size), s);
        widen_range((gr_range *)states + k, gr_load_bits(&least, k, size), s);
    }
    return true;
}

/* Of integers, which wrap. */
static bool range_results(void *out, gr_stretch *s)
{
    buffer least;
    (void)find_column_ends(out, &least, s);
    BY_WIDTH(s->plain->type, subtract, out, (const void *)&least, s->columns);
    return true;
}
