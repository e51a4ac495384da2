#include "cuda/wavelets.h"

#include <string.h>

#include "cuda/wavelet.h"
#include "interrupt.h"

/* The keys that may be partitioned between two turns for an interrupt. */
enum { BRIEF_KEYS = 1 << 29 };

typedef struct {
    gr_gpu_scope *scope;
    const gr_variant *variant;
    gr_launch *launch;
    gr_wavelet wavelet;
} matrix;

static bool queue(matrix *m, gr_wavelet_step step, i64 threads)
{
    const gr_geometry geometry = {.blocks = (u32)gr_divide_up(threads, GR_MAX_THREADS),
                                  .threads = GR_MAX_THREADS,
                                  .shared_bytes = GR_MAX_THREADS * sizeof(u32)};
    m->wavelet.step = (int)step;
    memcpy(m->launch->scalars, &m->wavelet, sizeof m->wavelet);
    return gr_queue_kernel(m->scope->gpu, m->variant, geometry, m->launch, m->scope->error);
}

/* Marks the keys, takes a step that reads the marks, and goes over to the spare keys. */
static bool queue_level(matrix *m, int bit, gr_wavelet_step step)
{
    gr_wavelet *wavelet = &m->wavelet;
    wavelet->bit = bit;
    const bool ok = queue(m, GR_MARK_ZEROS, m->launch->length / GR_MARK_KEYS) &&
                    queue(m, GR_ADD_SHEETS, 1) && queue(m, step, m->launch->length);
    char *keys = wavelet->keys;
    wavelet->keys = wavelet->spare_keys;
    wavelet->spare_keys = keys;
    return ok;
}

static bool make_room(matrix *m, i64 keys, i64 key_bytes)
{
    gr_gpu *gpu = m->scope->gpu;
    gr_wavelet *wavelet = &m->wavelet;
    const i64 marks = keys / GR_MARK_KEYS, sheets = gr_divide_up(keys, GR_SHEET_KEYS);
    const size_t bytes = (size_t)(2 * keys * key_bytes) + (size_t)marks * sizeof(gr_mark) +
                         (size_t)(6 * keys + sheets + 1) * sizeof(u32);
    if (!gr_gpu_reserve(gpu, &gpu->states, bytes, false, m->scope->error)) return false;
    wavelet->keys = gpu->states.data;
    wavelet->spare_keys = wavelet->keys + keys * key_bytes;
    u32 *words = (u32 *)(wavelet->spare_keys + keys * key_bytes);
    for (int k = 0; k < 2; k++, words += 3 * keys)
        wavelet->searches[k] = (gr_searches){words, words + keys, words + 2 * keys};
    wavelet->marks = (gr_mark *)words;
    wavelet->sheets = (u32 *)(wavelet->marks + marks);
    wavelet->sheet_count = (u32)sheets;
    return true;
}

bool gr_find_wide_medians(gr_gpu_scope *scope, gr_variant *variant, gr_launch *launch)
{
    const gr_plan *plan = scope->plan;
    const i64 keys = (plan->outputs * plan->length / GR_MARK_KEYS + 1) * GR_MARK_KEYS;
    const int key_bytes = gr_size(gr_working_type(plan->operands[GR_X].type));
    matrix m = {scope, variant, launch, {.positions = gr_divisor_of(plan->length)}};
    variant->kind = GR_WAVELET_KERNEL;
    variant->min_blocks = scope->gpu->architecture < 80 ? 4 : 6; /* a T4 holds only four */
    variant->scalar_count = sizeof(gr_wavelet) / sizeof(u64);
    launch->length = (u32)keys;
    if (!make_room(&m, keys, key_bytes) || !queue(&m, GR_WRITE_KEYS, keys) ||
        !queue_level(&m, 0, GR_OPEN_RANKS))
        return false;
    for (int bit = 8 * key_bytes - 1; bit >= 0; bit--) {
        if (!queue_level(&m, bit, GR_FOLLOW_BIT)) return false;
        if (bit && bit % gr_divide_up(BRIEF_KEYS, keys) == 0 &&
            !(gr_complete(scope) && gr_proceed_or_fail(0, scope->error)))
            return false;
    }
    return queue(&m, GR_WRITE_MEDIANS, keys) && gr_complete(scope) &&
           gr_proceed_or_fail(plan->outputs * (plan->length - plan->rule.options.skipped),
                              scope->error);
}
