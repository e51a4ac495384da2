/* Lays a stretch's elements side by side if they are not, and chooses among the loops. */
#include "cpu/stretches.h"

#include <stdlib.h>
#include <string.h>

#include "cpu/cuts.h"
#include "cpu/isa.h"
#include "cpu/lean.h"
#include "cpu/vectors.h"
#include "states/dot.h"
#include "states/moduli.h"
#include "states/moments.h"
#include "states/range.h"
#include "states/wrap.h"

enum {
    LINE_BYTES = 64,
    LINE_VECTORS = LINE_BYTES / sizeof(gr_doubles),
    BYTES_AHEAD = 4096,
    ROWS_AHEAD = 8,
    PART_BYTES = 256
};

/* NOLINTNEXTLINE(bugprone-macro-parentheses): k is a declarator. */
#define EACH_OF(k, first, end) _Pragma("omp simd") for (i64 k = first; k < (end); k++)
/* A short loop that is unrolled first may never be vectorised. */
#define GR_ROLLED _Pragma("GCC unroll 1")

typedef struct {
    _Alignas(LINE_BYTES) u64 words[GR_STRETCH_BYTES / 8];
} buffer;

GR_INLINE void fetch_ahead(const void *address)
{
    __builtin_prefetch((const char *)address + BYTES_AHEAD);
}

/* Runs over a stretch's columns a few cache lines at a time: [first, end). */
/* NOLINTBEGIN(bugprone-macro-parentheses): first and end are declarators. */
#define EACH_PART(first, end, columns, size)                                                       \
    for (i64 first = 0, end = 0; end = gr_min(first + PART_BYTES / (size), columns), first < end;  \
         first = end)
/* NOLINTEND(bugprone-macro-parentheses) */

/* Rows are too short for the hardware's prefetcher, so each part asks for one of a later row. With
 * no such row, it asks for later columns. */
GR_INLINE void fetch_part(const char *part, const gr_stretch *s)
{
    const i64 ahead = s->count > ROWS_AHEAD ? ROWS_AHEAD * s->x.step : BYTES_AHEAD;
    for (int byte = 0; byte < PART_BYTES; byte += LINE_BYTES)
        __builtin_prefetch(part + ahead + byte);
}

GR_INLINE void copy_words(void *restrict to, const char *from, i64 step, int count, int size)
{
    for (i64 i = 0; i < count; i++)
        gr_store_bits(to, i, size, gr_load_bits(from + i * step, 0, size));
}

GR_INLINE void copy_pairs(void *restrict to, const char *from, i64 step, i64 partner, int count,
                          const u64 *signs, int size)
{
    const u64 first = signs[0], second = signs[1];
    for (i64 i = 0; i < count / 2; i++) {
        gr_store_bits(to, 2 * i, size, gr_load_bits(from + i * step, 0, size) ^ first);
        gr_store_bits(to, 2 * i + 1, size,
                      gr_load_bits(from + i * step + partner, 0, size) ^ second);
    }
}

/* One part of complex numbers has a loop of its own, which vectorises. */
GR_INLINE void copy_run(void *to, const gr_stretch *s, gr_run run, const u64 *signs, int size)
{
    if (size >= 4 && s->pairs) {
        copy_pairs(to, run.data, run.step, run.partner, s->count, signs, size);
    } else if (size >= 4 && run.step == 2 * (i64)size) {
        copy_words(to, run.data, 2 * (i64)size, s->count, size);
    } else {
        copy_words(to, run.data, run.step, s->count, size);
    }
}

static const void *together_with_signs(buffer *room, const gr_stretch *s, gr_run run,
                                       const u64 *signs)
{
    const int size = gr_size(s->plain->type);
    const bool is_dense =
        s->pairs ? run.step == 2 * (i64)size && run.partner == size : run.step == size;
    if (is_dense && !signs[0] && !signs[1]) return run.data;
    if (size == 8) copy_run(room, s, run, signs, 8);
    if (size == 4) copy_run(room, s, run, signs, 4);
    if (size == 2) copy_run(room, s, run, signs, 2);
    if (size == 1) copy_run(room, s, run, signs, 1);
    return room;
}

/* A run's elements side by side: in place, or else in `room`. */
static const void *together(buffer *room, const gr_stretch *s, gr_run run)
{
    return together_with_signs(room, s, run, (const u64[]){0, 0});
}

static const void *signed_together(buffer *room, const gr_stretch *s)
{
    const u64 sign = gr_sign_bit(s->plain->type);
    return together_with_signs(room, s, s->x,
                               (const u64[]){s->negates[0] * sign, s->negates[1] * sign});
}

#include "cpu/float_stretches.inc"
#include "cpu/scattered_stretches.inc"
#include "cpu/word_stretches.inc"

static bool is_c_float(gr_dtype type) { return type == GR_F32 || type == GR_F64; }

/* Whether each element counts as an integer that a double holds, with room for a stretch's sum. */
static bool is_small_integer(const gr_plain *plain)
{
    return plain->reading != GR_ITSELF || (!gr_is_float(plain->type) && gr_size(plain->type) < 8);
}

static gr_stretch_loop *loop_for_two(const gr_plain *plain, gr_state_kind kind, const gr_rule *rule)
{
    /* Their bounds are seldom zero, so could not be exported. */
    if (!is_c_float(plain->type) || plain->reading != GR_ITSELF || plain->skips_nan || rule->pool)
        return NULL;
    if (kind == GR_STATE_dot) return dot_along;
    if (plain->sign != GR_NO_VALUE) return NULL;
    return kind == GR_STATE_weighted ? weighted_along
           : kind == GR_STATE_moduli ? moduli_along
                                     : NULL;
}

static gr_stretch_loop *loop_along(const gr_plain *plain, gr_state_kind kind)
{
    const bool succeeds = plain->reading == GR_SUCCESSOR, is_itself = plain->reading == GR_ITSELF;
    if (kind == GR_STATE_extremum) return is_itself || succeeds ? extremum_along : NULL;
    if (kind == GR_STATE_sum && is_itself && is_c_float(plain->type)) return float_sum_along;
    if (succeeds || plain->skips_nan) return NULL;
    if (kind == GR_STATE_range) return is_itself ? range_along : NULL;
    if (kind == GR_STATE_wrap) return wrap_along;
    return kind == GR_STATE_sum && is_small_integer(plain) ? integer_sum_along : NULL;
}

static gr_stretch_loop *loop_across(const gr_plain *plain, gr_state_kind kind, const gr_rule *rule)
{
    const bool is_itself = plain->reading == GR_ITSELF;
    if (kind == GR_STATE_extremum)
        return is_itself && rule->finish == GR_EXTREME ? extremum_across : NULL;
    if (plain->skips_nan || plain->reading == GR_SUCCESSOR) return NULL;
    if (kind == GR_STATE_range) return is_itself ? range_across : NULL;
    if (kind == GR_STATE_wrap) return wrap_across;
    if (kind != GR_STATE_sum) return NULL;
    if (is_small_integer(plain)) return integer_sum_across;
    return is_c_float(plain->type) ? float_sum_across : NULL;
}

static gr_stretch_loop *loop_to_results(const gr_plain *plain, gr_state_kind kind,
                                        const gr_rule *rule)
{
    if (rule->pool || !loop_across(plain, kind, rule)) return NULL;
    if (kind == GR_STATE_wrap) return wrap_results;
    if (rule->result_type != plain->type || rule->has_initial) return NULL;
    if (kind == GR_STATE_extremum) return extremum_results;
    return kind == GR_STATE_range && !gr_is_float(plain->type) ? range_results : NULL;
}

static gr_stretch_loop *loop_scattered(const gr_plain *plain, gr_state_kind kind,
                                       const gr_rule *rule)
{
    if (kind == GR_STATE_wrap && plain->reading == GR_ONE) return scatter_ones;
    if (plain->reading != GR_ITSELF) return NULL;
    if (kind == GR_STATE_wrap) return gr_size(plain->type) == 8 ? scatter_words : NULL;
    if (!is_c_float(plain->type)) return NULL;
    const bool narrow = plain->type == GR_F32;
    if (kind == GR_STATE_sum) return narrow ? scatter_sums_32 : scatter_sums_64;
    if (rule->x_type != plain->type) return NULL;
    if (kind == GR_STATE_moments) return narrow ? scatter_moments_32 : scatter_moments_64;
    if (kind != GR_STATE_extremum) return NULL;
    return narrow ? scatter_extrema_32 : scatter_extrema_64;
}

gr_stretch_loop *GR_ISA(gr_choose_stretch_loop)(const gr_plain *plain, gr_state_kind kind,
                                                const gr_rule *rule, gr_direction direction)
{
#if GR_VECTOR_BITS == 512
    /* These loops are scalar, and GCC would spill their registers into masks, which is slower. */
    if (direction == GR_SCATTERED)
        return gr_isa_avx2.choose_stretch_loop(plain, kind, rule, direction);
#endif
    if (plain->y != GR_NO_VALUE)
        return direction == GR_ALONG ? loop_for_two(plain, kind, rule) : NULL;
    if (plain->sign != GR_NO_VALUE) return NULL;
    if (direction == GR_ALONG) return loop_along(plain, kind);
    if (direction == GR_TO_RESULTS) return loop_to_results(plain, kind, rule);
    return direction == GR_ACROSS ? loop_across(plain, kind, rule)
                                  : loop_scattered(plain, kind, rule);
}

bool GR_ISA(gr_fold_as_stretch)(gr_state_kind kind, void *states, const gr_strip *strip,
                                const gr_rule *rule)
{
    const gr_plane x = strip->x, y = strip->y;
    if (!strip->lane_hop || strip->visible.data || (y.data && y.type != x.type)) return false;
    const gr_plain plain = {GR_X, y.data ? GR_Y : GR_NO_VALUE, GR_NO_VALUE, GR_NO_VALUE, x.type};
    gr_stretch_loop *loop = GR_ISA(gr_choose_stretch_loop)(&plain, kind, rule, GR_ALONG);
    gr_stretch stretch = {.plain = &plain,
                          .rule = rule,
                          .x = {x.data, gr_size(x.type)},
                          .y = {y.data, gr_size(x.type)},
                          .x_is_copy = !x.in_place,
                          .y_is_copy = !y.in_place,
                          .count = strip->rows * GR_LANES};
    return loop && loop(states, &stretch);
}
