/* The scalar loops, which serve every state and type. */
#include "cpu/loops.h"

#include <string.h>

#include "cpu/selection.h"
#include "states/all.h"
#include "states/softmax.h"

GR_INLINE gr_word word_at(gr_plane plane, int row, gr_dtype type)
{
    return gr_load_bits(plane.data, row * plane.pitch, gr_size(type));
}

GR_INLINE bool is_visible(const gr_strip *strip, int row)
{
    return !strip->visible.data || word_at(strip->visible, row, GR_BOOL);
}

/* The next elements of the first column, from `row` on. */
GR_INLINE void read_batch(gr_batch *batch, const gr_strip *strip, int row, int most,
                          gr_dtype x_type, gr_dtype y_type)
{
    batch->count = most == 1 ? 1 : (int)gr_min(most, strip->rows - row);
    batch->x_type = x_type;
    batch->y_type = y_type;
    batch->packet = 1;
    batch->first = strip->first + row * strip->hop;
    batch->hop = strip->hop;
    for (int j = 0; j < batch->count; j++) {
        batch->x[j] = word_at(strip->x, row + j, x_type);
        batch->y[j] = strip->y.data ? word_at(strip->y, row + j, y_type) : 0;
        batch->visible[j] = is_visible(strip, row + j);
    }
}

#define STATE(suffix) gr_wrap##suffix
#define STATE_SCANS
#include "cpu/state_loops.inc"
#define STATE(suffix) gr_sum##suffix
#define STATE_SCANS
#include "cpu/state_loops.inc"
#define STATE(suffix) gr_dot##suffix
#include "cpu/state_loops.inc"
#define STATE(suffix) gr_weighted##suffix
#include "cpu/state_loops.inc"
#define STATE(suffix) gr_moments##suffix
#include "cpu/state_loops.inc"
#define STATE(suffix) gr_extremum##suffix
#include "cpu/state_loops.inc"
#define STATE(suffix) gr_expsum##suffix
#include "cpu/state_loops.inc"
#define STATE(suffix) gr_weighted_expsum##suffix
#include "cpu/state_loops.inc"
#define STATE(suffix) gr_moduli##suffix
#include "cpu/state_loops.inc"
#define STATE(suffix) gr_exact_sum##suffix
#include "cpu/state_loops.inc"
#define STATE(suffix) gr_exact_dot##suffix
#include "cpu/state_loops.inc"
#define STATE(suffix) gr_exact_moments##suffix
#include "cpu/state_loops.inc"
#define STATE(suffix) gr_exact_expsum##suffix
#include "cpu/state_loops.inc"
#define STATE(suffix) gr_exact_prefix##suffix
#define STATE_SCANS
#include "cpu/state_loops.inc"
#define STATE(suffix) gr_range##suffix
#include "cpu/state_loops.inc"
#define STATE(suffix) gr_wrap_product##suffix
#define STATE_SCANS
#include "cpu/state_loops.inc"
#define STATE(suffix) gr_product##suffix
#include "cpu/state_loops.inc"
#define STATE(suffix) gr_long_product##suffix
#define STATE_SCANS
#include "cpu/state_loops.inc"
#define STATE(suffix) gr_wide_product##suffix
#define STATE_SCANS
#include "cpu/state_loops.inc"
#define STATE(suffix) gr_powers##suffix
#include "cpu/state_loops.inc"
#define STATE(suffix) gr_exact_powers##suffix
#include "cpu/state_loops.inc"
#define STATE(suffix) gr_comoments##suffix
#include "cpu/state_loops.inc"
#define STATE(suffix) gr_exact_comoments##suffix
#include "cpu/state_loops.inc"

GR_INLINE u32 normalise_typed(gr_normaliser normaliser, const gr_strip *strip, gr_rule rule,
                              char *out, i64 stride, gr_dtype type, gr_dtype result_type)
{
    u32 events = 0;
    rule.result_type = result_type;
    for (int row = 0; row < strip->rows; row += GR_BATCH) {
        gr_batch batch;
        u64 results[GR_BATCH];
        read_batch(&batch, strip, row, GR_BATCH, type, type);
        events |= gr_normalise(&batch, normaliser, &rule, results);
        for (int j = 0; j < batch.count; j++) {
            gr_store_bits(out + (row + j) * stride, 0, gr_size(result_type), results[j]);
        }
    }
    return events;
}

static u32 normalise(void *state, const gr_strip *strip, const gr_rule *rule, char *out, i64 stride)
{
    gr_normaliser normaliser;
    (void)gr_expsum_normaliser(state, rule, &normaliser);
    const gr_dtype type = strip->x.type;
    if (type == GR_F32 && rule->result_type == GR_F32) {
        return normalise_typed(normaliser, strip, *rule, out, stride, GR_F32, GR_F32);
    }
    if (type == GR_F64 && rule->result_type == GR_F64) {
        return normalise_typed(normaliser, strip, *rule, out, stride, GR_F64, GR_F64);
    }
    return normalise_typed(normaliser, strip, *rule, out, stride, type, rule->result_type);
}

static u32 map(void *state, const gr_strip *strip, const gr_rule *rule, char *out, i64 stride)
{
    const gr_plane x = strip->x;
    const gr_dtype type = rule->result_type;
    if (type == x.type && x.pitch == 1 && stride == gr_size(type)) {
        memcpy(out, x.data, (size_t)(strip->rows * stride));
        return 0;
    }
    for (int row = 0, rows = strip->rows; row < rows; row++) {
        gr_store_bits(out + row * stride, 0, gr_size(type),
                      gr_encode(word_at(x, row, x.type), type));
    }
    return 0;
}

#define LOOPS(name, emit)                                                                          \
    [GR_STATE_##name] = {gr_##name##_init_all,  gr_##name##_add_column, gr_##name##_scatter,       \
                         gr_##name##_merge_any, gr_##name##_finish_any, emit}

const gr_state_loops GR_ISA(gr_state_loops)[GR_STATE_KINDS] = {
    [GR_NO_STATE] = {.emit = map},
    LOOPS(wrap, gr_wrap_scan),
    LOOPS(sum, gr_sum_scan),
    LOOPS(dot, NULL),
    LOOPS(weighted, NULL),
    LOOPS(moments, NULL),
    LOOPS(extremum, NULL),
    LOOPS(expsum, normalise),
    LOOPS(weighted_expsum, NULL),
    LOOPS(moduli, NULL),
    LOOPS(exact_sum, NULL),
    LOOPS(exact_dot, NULL),
    LOOPS(exact_moments, NULL),
    LOOPS(exact_expsum, NULL),
    LOOPS(exact_prefix, gr_exact_prefix_scan),
    [GR_STATE_sighting] = {.add = gr_sift},
    LOOPS(range, NULL),
    LOOPS(wrap_product, gr_wrap_product_scan),
    LOOPS(product, NULL),
    LOOPS(long_product, gr_long_product_scan),
    LOOPS(wide_product, gr_wide_product_scan),
    LOOPS(powers, NULL),
    LOOPS(exact_powers, NULL),
    LOOPS(comoments, NULL),
    LOOPS(exact_comoments, NULL),
};
