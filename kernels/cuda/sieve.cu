/* Counts one output's keys against GR_ROWS brackets, and keeps those strictly inside each.
 *
 * The loop has no branch for an element. It counts the keys below each bracket, and sets aside in
 * shared memory the few that are within any. Now and then a warp files those that it has set aside.
 * Each bracket's kept keys follow the sieve, in rule.options.count slots, and rule.options.variant
 * has the open ends. */
#include "cuda/sieve.h"
#include "cuda/slots.cuh"
#include "cuda/source.cuh"

#define GR_EACH_BRACKET(b) GR_UNROLL for (int b = 0; b < GR_ROWS; b++) /* NOLINT */

/* The loop works on coarse keys, which lack so many last bits. The sign of a difference then
 * compares them, and one value is left over for a hidden element. */
enum { GR_FINE_BITS = 2 };

/* A thread's own, in coarse keys. */
typedef struct {
    u64 low[GR_ROWS], span[GR_ROWS];
    u32 below[GR_ROWS], elements;
    u32 aside; /* where in shared memory its next key goes */
    bool has_nan;
} gr_sifter;

GR_INLINE u32 gr_key_size(void) { return (u32)gr_key_bytes(GR_X_TYPE); }

/* Those of float32. */
GR_INLINE bool gr_has_short_keys(void) { return gr_key_size() == sizeof(u32); }

GR_INLINE bool gr_is_before(u64 a, u64 b) { return gr_has_short_keys() ? (u32)a < (u32)b : a < b; }

GR_INLINE gr_block_sieve *gr_own_sieve(void) { return (gr_block_sieve *)gr_shared(); }

/* Each thread has a column of keys, and so a bank, to itself. */
GR_INLINE u32 gr_aside_offset(u32 i)
{
    return (u32)sizeof(gr_block_sieve) + (i * GR_MAX_THREADS + gr_thread()) * gr_key_size();
}

GR_INLINE u64 gr_read_key(const void *key) { return gr_load_bits(key, 0, gr_key_bytes(GR_X_TYPE)); }

GR_INLINE u64 gr_read_aside(u32 i) { return gr_read_key((char *)gr_shared() + gr_aside_offset(i)); }

GR_INLINE u64 gr_coarse_key(u64 key)
{
    return gr_has_short_keys() ? (u32)key >> GR_FINE_BITS : key >> GR_FINE_BITS;
}

/* One NaN settles every quantile, so its key does not matter. */
GR_INLINE void gr_sift(gr_sifter *own, gr_word x, bool is_visible)
{
    const u64 key = gr_number_key(x, GR_X_TYPE, false);
    const u64 coarse = is_visible ? gr_coarse_key(key) : gr_coarse_key(~0ULL) + 1;
    const bool is_nan =
        gr_has_short_keys() ? gr_f32(x) != gr_f32(x) : gr_has_nan_bits(x, GR_X_TYPE);
    bool is_within = false;
    own->elements += is_visible;
    own->has_nan |= is_visible & is_nan;
    GR_EACH_BRACKET(b)
    {
        const u64 past = coarse - own->low[b];
        own->below[b] += (u32)(gr_has_short_keys() ? past : past >> 32) >> 31;
        is_within |= !gr_is_before(own->span[b], past);
    }
    gr_store_bits((char *)gr_shared() + own->aside, 0, gr_key_bytes(GR_X_TYPE), key);
    if (is_within) own->aside += GR_MAX_THREADS * gr_key_size();
}

/* A whole warp calls this at once. Gives the first of this thread's `count` slots in a bracket. */
GR_INLINE u64 gr_take_slots(u64 *taken, u32 count)
{
    u32 *wanted = &gr_own_sieve()->wanted[gr_thread() / 32];
    u64 *first = &gr_own_sieve()->first_slots[gr_thread() / 32];
    const u32 before = gr_atomic_add(wanted, count);
    gr_sync_warp();
    if (gr_thread() % 32 == 0) {
        *first = gr_atomic_add_64(taken, *wanted);
        *wanted = 0;
    }
    gr_sync_warp();
    return *first + before;
}

/* Gives a bit for each key in a range, of the `count` that this thread has set aside. */
GR_INLINE u32 gr_find_aside(u64 low, u64 span, u32 count)
{
    enum { AT_ONCE = 4 };
    u32 found = 0;
    GR_NO_UNROLL
    for (u32 first = 0; first < count; first += AT_ONCE) {
        u32 bits = 0;
        GR_UNROLL
        for (u32 i = 0; i < AT_ONCE; i++) {
            const u64 key = first + i < count ? gr_read_aside(first + i) : 0;
            bits |= (u32)!gr_is_before(span, key - low) << i;
        }
        found |= bits << first;
    }
    return found & ((1U << count) - 1);
}

/* A whole warp calls this at once. The loop has taken keys from `coarse_low` on as not below. */
GR_INLINE void gr_file_keys(const gr_launch *launch, int b, u32 count)
{
    gr_sieve *sieve = (gr_sieve *)launch->states;
    gr_block_sieve *own = gr_own_sieve();
    const u64 low = gr_read_key(&own->ends[b][0]), high = gr_read_key(&own->ends[b][1]);
    const u64 room = (u64)launch->rule.options.count, coarse_low = gr_coarse_key(low)
                                                                   << GR_FINE_BITS;
    const u32 near = gr_find_aside(coarse_low, high - coarse_low, count);
    if (!gr_any_in_warp(near)) return;
    u32 below = 0, at_low = 0, inside = 0;
    GR_NO_UNROLL
    for (u32 left = near; left; left &= left - 1) {
        const u32 bit = left & (0 - left);
        const u64 key = gr_read_aside(gr_count_ones(bit - 1));
        below += gr_is_before(key, low);
        at_low += key == low;
        inside |= (gr_is_before(low, key) & gr_is_before(key, high)) ? bit : 0;
    }
    gr_atomic_add(&own->counts[b][GR_BELOW], below);
    gr_atomic_add(&own->counts[b][GR_AT_LOW], at_low);
    gr_atomic_add(&own->counts[b][GR_WITHIN], gr_count_ones(near) - below);
    if (!gr_any_in_warp(inside)) return;
    u64 slot = gr_take_slots(&sieve->counts[b][GR_INSIDE], gr_count_ones(inside));
    GR_NO_UNROLL
    for (; inside && slot < room; slot++) {
        const u32 i = gr_count_ones(inside ^ (inside - 1)) - 1;
        inside &= inside - 1;
        gr_store_bits(sieve + 1, (i64)(b * room + slot), gr_key_bytes(GR_X_TYPE), gr_read_aside(i));
    }
}

/* Every thread calls this at once. */
GR_INLINE void gr_open_sifter(gr_sifter *own, const gr_launch *launch)
{
    const gr_sieve *sieve = (const gr_sieve *)launch->states;
    gr_block_sieve *block = gr_own_sieve();
    const int i = (int)gr_thread();
    gr_clear_shared(sizeof(gr_block_sieve) / sizeof(u32));
    if (i < 2 * GR_ROWS)
        block->ends[i / 2][i % 2] =
            gr_bracket_end(sieve, i, launch->rule.options.variant, GR_X_TYPE);
    gr_sync_block();
    own->aside = gr_aside_offset(0);
    GR_EACH_BRACKET(b)
    {
        own->low[b] = gr_coarse_key(gr_read_key(&block->ends[b][0]));
        own->span[b] = gr_coarse_key(gr_read_key(&block->ends[b][1])) - own->low[b];
    }
}

GR_INLINE void gr_post_totals(const gr_sifter *own, gr_sieve *sieve)
{
    gr_block_sieve *block = gr_own_sieve();
    gr_atomic_add(&block->elements, own->elements);
    GR_EACH_BRACKET(b) gr_atomic_add(&block->counts[b][GR_BELOW], own->below[b]);
    if (own->has_nan) gr_atomic_or(&block->has_nan, 1);
    gr_sync_block();
    for (u32 i = gr_thread(); i < GR_ROWS * GR_BRACKET_COUNTS; i += gr_block_threads()) {
        const u32 b = i / GR_BRACKET_COUNTS, count = block->counts[b][i % GR_BRACKET_COUNTS];
        if (count) gr_atomic_add_64(&sieve->counts[b][i % GR_BRACKET_COUNTS], count);
    }
    if (gr_thread()) return;
    gr_atomic_add_64(&sieve->elements, block->elements);
    if (block->has_nan) gr_atomic_or_64(&sieve->has_nan, 1);
}

GR_KERNEL gr_sieve_keys(GR_ARGUMENT gr_launch launch)
{
    const gr_team team = gr_team_of(&launch);
    const gr_source source = gr_source_of(&launch, &team);
    gr_sifter own = {{0}};
    gr_open_sifter(&own, &launch);
    GR_NO_UNROLL
    for (gr_cursor cursor = gr_interleaved(&team);; cursor = gr_batches_on(cursor, 1)) {
        gr_batch batch;
        gr_fetch(&batch, &launch, &source, cursor, false);
        /* This branch keeps the compiler from putting some of those reads off. */
        const bool is_done = !gr_any_in_warp(cursor.first < cursor.end);
        const u32 count = (own.aside - gr_aside_offset(0)) / (GR_MAX_THREADS * gr_key_size());
        if (is_done || gr_any_in_warp(count * gr_key_size() > GR_WAITING_BYTES)) {
            GR_NO_UNROLL
            for (int b = 0; b < GR_ROWS; b++) gr_file_keys(&launch, b, count);
            own.aside = gr_aside_offset(0);
        }
        if (is_done) break;
        GR_EACH_OF_BATCH(j) gr_sift(&own, batch.x[j], batch.visible[j]);
    }
    gr_post_totals(&own, (gr_sieve *)launch.states);
}
