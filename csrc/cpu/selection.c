/* A thread holds the keys of a slice, and finds all its quantiles among them. A slice that is too
 * long for that, or for one thread, is searched in rounds. The top entries are kept in a heap. */
#include "cpu/selection.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include "cpu/ranks.h"
#include "cpu/run.h"
#include "cpu/walk.h"
#include "interrupt.h"
#include "settings.h"
#include "states/sighting.h"
#include "threads.h"

enum {
    DIGIT_BITS = 16,
    /* A heap is slow to take rising keys, so a slice is read in runs this long, out of order. */
    RUN_LENGTH = 4096,
    /* A search reads a slice about this many times. */
    SEARCH_PASSES = 4,
    /* Short slices, and neighbouring columns, are read together. */
    BATCH_OUTPUTS = 64,
    BATCH_KEYS = 1 << 17,
    /* For one quantile of a longer slice, a sample says which keys to hold. */
    SAMPLE_STEP = 512,
    MOST_SAMPLES = 1 << 12
};

/* What a walk feeds: `keys`, `heap` or `counts`, whichever is not null. */
typedef struct {
    i64 size;
    u64 *keys;
    gr_enclosure *enclosure; /* if not null, `keys` has only those within, and `seen` the count */
    gr_entry *heap;          /* the worst first */
    i64 *counts;
    const gr_search *search;
    int shift;
    gr_sighting seen;
} sieve;

/* A walk's table has one of these for each output. */
typedef union {
    sieve *sieve;
    gr_sighting room;
} handle;

static void sink(gr_entry *heap, i64 size, gr_entry entry)
{
    i64 at = 0;
    for (i64 child = 1; child < size; at = child, child = 2 * at + 1) {
        child += child + 1 < size && gr_precedes(heap[child], heap[child + 1]);
        if (!gr_precedes(entry, heap[child])) break;
        heap[at] = heap[child];
    }
    heap[at] = entry;
}

static void offer(sieve *s, gr_entry entry, i64 most)
{
    if (s->size == most) {
        if (gr_precedes(entry, s->heap[0])) sink(s->heap, most, entry);
        return;
    }
    i64 at = s->size++;
    for (; at && gr_precedes(s->heap[(at - 1) / 2], entry); at = (at - 1) / 2)
        s->heap[at] = s->heap[(at - 1) / 2];
    s->heap[at] = entry;
}

GR_INLINE void sift_typed(sieve *stored, gr_strip strip, const gr_rule *rule, gr_dtype type)
{
    const u8 *visible = strip.visible.data;
    sieve s = *stored;
#define IS_VISIBLE(row) (!visible || visible[(row)*strip.visible.pitch])
#define WORD(row) gr_load_bits(strip.x.data, (row)*strip.x.pitch, gr_size(type))
    if (s.enclosure) {
        gr_enclosure e = *s.enclosure;
        for (int row = 0; row < strip.rows; row++) {
            if (!IS_VISIBLE(row)) continue;
            const u64 key = s.keys[s.size] = gr_order_key(WORD(row), type, false);
            if (key == gr_last_key(type)) s.seen.most = key;
            s.size += gr_encloses(&e, key);
            s.seen.count++;
        }
        *s.enclosure = e;
    }
    for (int row = 0; s.keys && !s.enclosure && row < strip.rows; row++) {
        const u64 key = s.keys[s.size] = gr_order_key(WORD(row), type, false);
        if (key == gr_last_key(type) && IS_VISIBLE(row)) s.seen.most = key;
        s.size += IS_VISIBLE(row);
    }
    for (int row = 0; s.counts && row < strip.rows; row++) {
        const u64 key = gr_order_key(WORD(row), type, false);
        if (IS_VISIBLE(row) && gr_sight(&s.seen, s.search, key, gr_last_key(type)))
            s.counts[(key - s.search->low) >> s.shift]++;
    }
    stored->size = s.size;
    stored->seen = s.seen;
    for (int row = 0; s.heap && row < strip.rows; row++) {
        const u64 position = gr_load_bits(strip.y.data, row * strip.y.pitch, sizeof position);
        const gr_entry entry = gr_entry_of(WORD(row), position, type, rule->smallest);
        const bool may_enter = stored->size < rule->options.count || entry.key <= s.heap[0].key;
        if (may_enter && IS_VISIBLE(row)) offer(stored, entry, rule->options.count);
    }
}

void gr_sift(void *state, const gr_strip *strip, const gr_rule *rule)
{
    sieve *s = ((handle *)state)->sieve;
    if (strip->x.type == GR_F32) {
        sift_typed(s, *strip, rule, GR_F32);
    } else if (strip->x.type == GR_F64) {
        sift_typed(s, *strip, rule, GR_F64);
    } else {
        sift_typed(s, *strip, rule, strip->x.type == GR_I64 ? GR_I64 : GR_U64);
    }
}

typedef struct {
    const gr_plan *plan;
    i64 bundle;  /* outputs in a task */
    i64 longest; /* that a task takes; all the threads share a longer slice */
    int threads;
    atomic_uint events;
    atomic_bool has_long_slices, out_of_memory;
} call;

static gr_piece slice_of(const gr_plan *plan, i64 output)
{
    gr_piece slice = {output, 1, 0, 0};
    gr_cpu_find_positions(plan, output, &slice.first, &slice.length);
    return slice;
}

static void feed(call *c, sieve *s, gr_piece piece)
{
    handle handles[BATCH_OUTPUTS];
    for (i64 i = 0; i < piece.outputs; i++) handles[i].sieve = s + i;
    const u32 events =
        gr_cpu_accumulate(c->plan, GR_STATE_sighting, piece, (char *[]){(char *)handles});
    if (events) c->events |= events;
}

static void feed_heap(call *c, sieve *s, gr_piece piece)
{
    const int bits = gr_bit_length((u64)(piece.length / RUN_LENGTH));
    for (u64 turn = 0; !(turn >> bits) && gr_proceed(0, false); turn++) {
        /* An odd multiplier permutes the runs, and the golden ratio spreads them evenly. */
        const u64 run = turn * (0x9e3779b97f4a7c15ULL >> 1 >> (63 - bits) | 1) % (1ULL << bits);
        const i64 skipped = (i64)run * RUN_LENGTH;
        if (skipped >= piece.length) continue;
        feed(c, s,
             (gr_piece){piece.first_output, 1, piece.first + skipped,
                        gr_min(RUN_LENGTH, piece.length - skipped)});
    }
}

static char *results_of(const gr_plan *plan, i64 output)
{
    char *pointers[GR_MOST_OPERANDS];
    gr_plan_locate(plan, 0, plan->kept_dims, output, pointers);
    return pointers[GR_OUT];
}

static void store(call *c, char *results, i64 index, gr_outcome outcome)
{
    const gr_rule *rule = &c->plan->rule;
    gr_store_bits(results + index * rule->options.stride, 0, gr_size(rule->result_type),
                  outcome.bits);
    if (outcome.events) c->events |= outcome.events;
}

static void store_heap(call *c, sieve *s, i64 output)
{
    const gr_rule *rule = &c->plan->rule;
    char *results = results_of(c->plan, output);
    for (i64 i = s->size; i < rule->options.count; i++)
        gr_store_entry(results, i, (gr_entry){0, 0}, false, rule);
    for (i64 i = s->size - 1; i >= 0 && (i % RUN_LENGTH || gr_proceed(RUN_LENGTH, false)); i--) {
        gr_store_entry(results, i, s->heap[0], true, rule);
        sink(s->heap, i, s->heap[i]);
    }
}

static int by_rank(const void *a, const void *b)
{
    const i64 first = ((const gr_ranked *)a)->rank, second = ((const gr_ranked *)b)->rank;
    return (first > second) - (first < second);
}

/* The places of a plan's quantiles among so many elements, and the ranks that they need. */
typedef struct {
    i64 elements, wanted_count;
    gr_ranked *wanted;
    struct {
        gr_place place;
        const gr_ranked *low;
    } * quantiles;
} ranking;

static void rank_quantiles(ranking *r, const gr_plan *plan, i64 elements)
{
    const gr_options *options = &plan->rule.options;
    i64 count = 0;
    for (i64 i = 0; i < options->count; i++) {
        const gr_place place = gr_quantile_place(elements, plan->fractions[i], options->variant);
        r->quantiles[i].place = place;
        r->wanted[count++].rank = place.rank;
        if (place.fraction != 0) r->wanted[count++].rank = place.rank + 1;
    }
    if (options->count > 1) qsort(r->wanted, (size_t)count, sizeof *r->wanted, by_rank);
    r->elements = elements;
    r->wanted_count = 1;
    for (i64 i = 1; i < count; i++) {
        if (r->wanted[i].rank != r->wanted[i - 1].rank) r->wanted[r->wanted_count++] = r->wanted[i];
    }
    for (i64 i = 0; i < options->count; i++) {
        const gr_ranked low = {r->quantiles[i].place.rank, 0};
        r->quantiles[i].low =
            bsearch(&low, r->wanted, (size_t)r->wanted_count, sizeof low, by_rank);
    }
}

/* Returns false if an enclosure has missed. */
static bool store_quantiles(call *c, const sieve *s, u64 *spare, ranking *r, i64 output)
{
    const gr_rule *rule = &c->plan->rule;
    const i64 elements = s->enclosure ? s->seen.count : s->size;
    char *results = results_of(c->plan, output);
    for (i64 i = 0; !elements && i < rule->options.count; i++)
        store(c, results, i, gr_missing_statistic(rule));
    if (!elements) return true;
    if (r->elements != elements) rank_quantiles(r, c->plan, elements);
    const bool has_nan = gr_is_float(rule->x_type) && s->seen.most;
    if (!has_nan && !s->enclosure)
        gr_find_ranks(s->keys, spare, s->size, r->wanted, r->wanted_count);
    if (!has_nan && s->enclosure &&
        !gr_find_enclosed(s->enclosure, s->keys, spare, s->size, r->wanted, r->wanted_count))
        return false;
    for (i64 i = 0; i < rule->options.count; i++) {
        const gr_ranked *low = r->quantiles[i].low;
        const double fraction = r->quantiles[i].place.fraction;
        store(c, results, i,
              has_nan ? gr_nan_outcome(rule, 0)
                      : gr_interpolate(low->key, low[fraction != 0].key, fraction, rule));
    }
    return true;
}

/* Holding few keys spares the time that fresh memory takes. Returns whether that was enough. */
static bool store_by_sampling(call *c, gr_piece slice, u64 *keys, u64 *spare, ranking *r)
{
    if (slice.length <= BATCH_KEYS || c->plan->rule.options.count != 1) return false;
    const i64 samples = gr_min(slice.length / SAMPLE_STEP, MOST_SAMPLES);
    sieve s = {.keys = keys};
    for (i64 i = 0; i < samples; i++) {
        const i64 position = slice.first + gr_sampled_position(i, samples, slice.length);
        feed(c, &s, (gr_piece){slice.first_output, 1, position, 1});
    }
    gr_enclosure enclosure = gr_enclose(keys, spare, s.size, *c->plan->fractions);
    s = (sieve){.keys = keys, .enclosure = &enclosure};
    feed(c, &s, slice);
    return store_quantiles(c, &s, spare, r, slice.first_output);
}

static void bundle_task(void *context, i64 index)
{
    call *c = context;
    const gr_plan *plan = c->plan;
    const i64 first = index * c->bundle, end = gr_min(first + c->bundle, plan->outputs);
    const bool is_top = plan->rule.finish == GR_TOP;
    const size_t results = (size_t)plan->rule.options.count;
    i64 longest = 1;
    for (i64 output = first; output < (plan->grouping ? end : first + 1); output++) {
        const i64 length = slice_of(plan, output).length;
        if (length > c->longest) c->has_long_slices = true;
        if (length <= c->longest) longest = gr_max(longest, length);
    }
    const bool are_alike = !is_top && !gr_has_group_axis(plan);
    const i64 batch =
        are_alike ? gr_max(1, gr_min(gr_min(BATCH_KEYS / longest, BATCH_OUTPUTS), end - first)) : 1;
    /* A heap, or the keys of a batch and those of one more slice as spare. */
    u64 *room = malloc(sizeof(u64) * (size_t)((batch + 1) * (longest + 1)));
    ranking r = {0, 0, is_top ? NULL : malloc(2 * results * sizeof *r.wanted),
                 is_top ? NULL : malloc(results * sizeof *r.quantiles)};
    const bool has_memory = room && (is_top || (r.wanted && r.quantiles));
    if (!has_memory) c->out_of_memory = true;
    for (i64 output = first; has_memory && output < end && gr_proceed(64, false); output += batch) {
        gr_piece slices = slice_of(plan, output);
        if (slices.length > longest) continue;
        slices.outputs = gr_min(batch, end - output);
        sieve sieves[BATCH_OUTPUTS];
        if (is_top) {
            *sieves = (sieve){.heap = (gr_entry *)room};
            feed_heap(c, sieves, slices);
            store_heap(c, sieves, output);
            continue;
        }
        if (store_by_sampling(c, slices, room + longest + 1, room, &r)) continue;
        for (i64 i = 0; i < slices.outputs; i++)
            sieves[i] = (sieve){.keys = room + (i + 1) * (longest + 1)};
        feed(c, sieves, slices);
        for (i64 i = 0; i < slices.outputs; i++)
            (void)store_quantiles(c, &sieves[i], room, &r, output + i);
    }
    free(r.quantiles);
    free(r.wanted);
    free(room);
}

/* One slice, with a share and a sieve for each thread. */
typedef struct {
    call *call;
    gr_piece slice;
    i64 share;
    sieve *sieves;
} shared_slice;

static void share_task(void *context, i64 index)
{
    const shared_slice *s = context;
    const i64 skipped = gr_min(index * s->share, s->slice.length);
    const gr_piece piece = {s->slice.first_output, 1, s->slice.first + skipped,
                            gr_min(s->share, s->slice.length - skipped)};
    (s->sieves[index].heap ? feed_heap : feed)(s->call, &s->sieves[index], piece);
}

/* `heaps` has room for a heap of each share, after one for the whole. */
static void find_top(shared_slice *s, gr_entry *heaps, i64 heap_size)
{
    call *c = s->call;
    const i64 most = c->plan->rule.options.count;
    sieve whole = {.heap = heaps};
    for (int i = 0; i < c->threads; i++)
        s->sieves[i] = (sieve){.heap = heaps + gr_min(most, s->slice.length) + i * heap_size};
    gr_parallel_for(share_task, s, c->threads, c->threads);
    for (int i = 0; i < c->threads && gr_proceed(heap_size, false); i++) {
        for (i64 j = 0; j < s->sieves[i].size; j++) offer(&whole, s->sieves[i].heap[j], most);
    }
    store_heap(c, &whole, s->slice.first_output);
}

static gr_outcome search_quantile(shared_slice *s, i64 *counts, double fraction)
{
    const int threads = s->call->threads;
    const i64 digits = 1 << DIGIT_BITS;
    gr_rule rule = s->call->plan->rule;
    rule.options.fraction = fraction;
    gr_search search = {GR_SEARCH_NEW};
    for (int left = gr_most_rounds(DIGIT_BITS, &rule); left && search.stage != GR_SEARCH_DONE;
         left--) {
        const int shift = gr_search_open(&search, DIGIT_BITS, &rule);
        memset(counts, 0, (size_t)(threads * digits) * sizeof *counts);
        for (int i = 0; i < threads; i++)
            s->sieves[i] =
                (sieve){.counts = counts + i * digits, .search = &search, .shift = shift};
        gr_parallel_for(share_task, s, threads, threads);
        gr_sighting *seen = &s->sieves[0].seen;
        for (int i = 1; i < threads; i++) gr_sighting_merge(seen, &s->sieves[i].seen, &rule);
        for (i64 i = digits; i < threads * digits; i++) counts[i % digits] += counts[i];
        for (i64 i = 0; i < digits; i++) seen->count += counts[i];
        gr_search_aim(&search, seen, &rule);
        if (search.stage == GR_SEARCH_DONE) break;
        gr_digit_place place = {0, 0, counts[0]};
        while (place.digit < digits - 1 && place.before + place.inside <= search.rank) {
            place.before += place.inside;
            place.inside = counts[++place.digit];
        }
        gr_search_narrow(&search, seen, place, shift, &rule);
    }
    return gr_search_quantile(&search, &rule);
}

static void select_together(call *c, gr_piece slice)
{
    const gr_plan *plan = c->plan;
    const bool is_top = plan->rule.finish == GR_TOP;
    const i64 results = plan->rule.options.count;
    shared_slice s = {c, slice, gr_divide_up(slice.length, c->threads),
                      malloc((size_t)c->threads * sizeof(sieve))};
    const i64 heap_size = gr_min(results, s.share);
    void *room = calloc((size_t)c->threads, is_top ? sizeof(gr_entry) * (size_t)(2 * heap_size)
                                                   : sizeof(i64) << DIGIT_BITS);
    if (!room || !s.sieves) {
        c->out_of_memory = true;
    } else if (is_top) {
        find_top(&s, room, heap_size);
    } else {
        char *out = results_of(plan, slice.first_output);
        for (i64 i = 0; i < results && gr_proceed(0, false); i++)
            store(c, out, i, search_quantile(&s, room, plan->fractions[i]));
    }
    free(room);
    free(s.sieves);
}

bool gr_cpu_select(const gr_plan *plan, u32 *events, gr_error *error)
{
    const i64 length = gr_max(gr_typical_length(plan), 1), task = gr_settings.task_elements;
    const i64 elements = plan->outputs * length;
    call c = {.plan = plan, .bundle = gr_max(1, task / (length + 16)), .threads = 1};
    if (elements >= 2 * task) c.threads = (int)gr_min(gr_thread_count(), elements / task);
    const bool is_top = plan->rule.finish == GR_TOP;
    const i64 passes = is_top ? 1 : SEARCH_PASSES * plan->rule.options.count;
    c.longest = gr_min(gr_settings.held_keys, GR_I32_MAX);
    if (passes < c.threads)
        c.longest = gr_min(c.longest, gr_max(elements / c.threads * passes, 16 * task));
    gr_parallel_for(bundle_task, &c, gr_divide_up(plan->outputs, c.bundle), c.threads);
    for (i64 output = 0; c.has_long_slices && output < plan->outputs && gr_proceed(64, false);
         output++) {
        const gr_piece slice = slice_of(plan, output);
        if (slice.length > c.longest) select_together(&c, slice);
    }
    *events |= c.events;
    return !c.out_of_memory || gr_fail(error, GR_OUT_OF_MEMORY, "no host memory to select in");
}
