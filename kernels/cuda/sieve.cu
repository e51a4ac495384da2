/* Counts one output's keys against GR_ROWS brackets, and keeps those strictly inside each.
 *
 * Each bracket's kept keys follow the sieve, in rule.options.count slots. A thread starts with a
 * page of those, and takes another whenever it fills one. From launch to launch, launch.uncertain
 * has its next slots. launch.table_states counts the slots in the first pages, and
 * rule.options.variant has the open ends. */
#include "cuda/sieve.h"
#include "cuda/source.cuh"

typedef struct {
    u64 low, high;
    u32 counts[GR_BRACKET_COUNTS], slot;
} gr_own_bracket;

GR_INLINE bool gr_is_before(u64 a, u64 b) { return GR_X_TYPE == GR_F32 ? (u32)a < (u32)b : a < b; }

/* Out of line, since the loop has a copy of its caller for every element and bracket. */
GR_COLD u32 gr_take_page(u32 *slots) { return gr_atomic_add(slots, GR_SIEVE_PAGE); }

GR_INLINE void gr_sift_key(gr_own_bracket *own, int b, u64 key, const gr_launch *launch)
{
    const u32 room = (u32)launch->rule.options.count;
    const bool is_below = gr_is_before(key, own->low);
    own->counts[GR_BELOW] += is_below;
    if (is_below | gr_is_before(own->high, key)) return;
    const bool is_past_low = gr_is_before(own->low, key);
    const bool is_inside = is_past_low & gr_is_before(key, own->high);
    own->counts[GR_WITHIN]++;
    own->counts[GR_AT_LOW] += !is_past_low;
    own->counts[GR_INSIDE] += is_inside;
    if (!is_inside | (own->slot >= room)) return;
    gr_sieve *sieve = (gr_sieve *)launch->states;
    gr_store_bits(sieve + 1, b * room + own->slot++, gr_key_bytes(GR_X_TYPE), key);
    if (own->slot % GR_SIEVE_PAGE) return;
    own->slot = gr_take_page(&sieve->slots[b]) + (u32)launch->table_states;
}

#define GR_EACH_BRACKET(b) GR_UNROLL for (int b = 0; b < GR_ROWS; b++) /* NOLINT */

GR_INLINE void gr_add_to_block(int total, u32 count)
{
    if (count) gr_atomic_add((u32 *)gr_shared() + total, count);
}

GR_KERNEL gr_sieve_keys(GR_ARGUMENT gr_launch launch)
{
    enum { TOTALS = 2 + GR_ROWS * GR_BRACKET_COUNTS };
    const gr_team team = gr_team_of(&launch);
    const gr_source source = gr_source_of(&launch, &team);
    const u64 last = gr_last_key(GR_X_TYPE);
    const u32 thread = gr_block() * gr_block_threads() + gr_thread();
    gr_sieve *sieve = (gr_sieve *)launch.states;
    u32 elements = 0, nans = 0, *shared = (u32 *)gr_shared();
    gr_own_bracket own[GR_ROWS] = {{0}};
    GR_EACH_BRACKET(b)
    {
        own[b].low = gr_bracket_end(sieve, 2 * b, launch.rule.options.variant, GR_X_TYPE);
        own[b].high = gr_bracket_end(sieve, 2 * b + 1, launch.rule.options.variant, GR_X_TYPE);
        own[b].slot =
            launch.starts ? thread * GR_SIEVE_PAGE : launch.uncertain[thread * GR_ROWS + b];
    }
    for (u32 i = gr_thread(); i < TOTALS; i += gr_block_threads()) shared[i] = 0;
    gr_sync_block();

    gr_cursor cursor = gr_interleaved(&team);
    GR_NO_UNROLL
    for (; cursor.first < cursor.end; cursor.first += GR_PACKETS * cursor.hop) {
        gr_batch batch;
        gr_fetch(&batch, &launch, &source, cursor, false);
        GR_EACH_OF_BATCH(j)
        {
            if (!batch.visible[j]) continue;
            const u64 key = gr_order_key(batch.x[j], GR_X_TYPE, false);
            elements++;
            nans += gr_is_float(GR_X_TYPE) && key == last;
            GR_EACH_BRACKET(b) gr_sift_key(&own[b], b, key, &launch);
        }
    }
    gr_add_to_block(0, elements);
    gr_add_to_block(1, nans);
    GR_EACH_BRACKET(b)
    {
        if (!launch.ends) launch.uncertain[thread * GR_ROWS + b] = own[b].slot;
        GR_UNROLL
        for (int i = 0; i < GR_BRACKET_COUNTS; i++)
            gr_add_to_block(2 + b * GR_BRACKET_COUNTS + i, own[b].counts[i]);
    }
    gr_sync_block();
    for (u32 i = gr_thread(); i < TOTALS; i += gr_block_threads())
        gr_atomic_add_64((u64 *)sieve + 2 * GR_MOST_BRACKETS + i, shared[i]);
}
