/* A radix sort from the leading digit that drops every bucket with no wanted rank. Each level takes
 * some bits off the span of the keys, so no order of them can make it slow. */
#include "cpu/ranks.h"

#include <string.h>

#include "interrupt.h"
#include "states/sighting.h"

enum { FEW_KEYS = 12, SAMPLED_KEYS = 1 << 13, MOST_DIGIT_BITS = 11, POLLED_KEYS = 1 << 14 };

/* Ranks each key by counting, which has no branch to mispredict. */
static void sort_few(const u64 *keys, u64 *sorted, i64 count)
{
    for (i64 i = 0; i < count; i++) {
        i64 rank = 0;
        for (i64 j = 0; j < i; j++) rank += keys[j] <= keys[i];
        for (i64 j = i + 1; j < count; j++) rank += keys[j] < keys[i];
        sorted[rank] = keys[i];
    }
}

typedef struct {
    u64 least;
    int shift;
} digits;

/* Moves the keys of the wanted buckets to `spare`, in order of bucket, and keeps each bucket's
 * first rank in the `key` of its first wanted one, above its size. Counts fit 32 bits. */
static __attribute__((noinline)) void partition(const u64 *keys, u64 *spare, i64 count, digits by,
                                                int bits, gr_ranked *wanted, i64 wanted_count,
                                                i64 base)
{
    u32 sizes[1 << MOST_DIGIT_BITS], cursors[1 << MOST_DIGIT_BITS];
    memset(sizes, 0, sizeof *sizes << bits);
    memset(cursors, 0, sizeof *cursors << bits);
    for (i64 i = 0; i < count; i++) sizes[(keys[i] - by.least) >> by.shift]++;
    /* A cursor counts from 1, and stays 0 for a bucket that is dropped. */
    i64 before = base, kept = 0;
    for (i64 digit = 0, next = 0; next < wanted_count; before += sizes[digit++]) {
        if (wanted[next].rank >= before + sizes[digit]) continue;
        wanted[next].key = (u64)before << 32 | sizes[digit];
        cursors[digit] = (u32)kept + 1;
        kept += sizes[digit];
        while (next < wanted_count && wanted[next].rank < before + sizes[digit]) next++;
    }
    for (i64 i = 0; i < count; i++) {
        u32 *cursor = &cursors[(keys[i] - by.least) >> by.shift];
        if (*cursor) spare[(*cursor)++ - 1] = keys[i];
    }
}

/* NOLINTNEXTLINE(misc-no-recursion): at most 16 deep, as a level takes 4 bits or more. */
static void find(u64 *keys, u64 *spare, i64 count, gr_ranked *wanted, i64 wanted_count, i64 base)
{
    if (count <= FEW_KEYS) {
        sort_few(keys, spare, count);
        for (i64 i = 0; i < wanted_count; i++) wanted[i].key = spare[wanted[i].rank - base];
        return;
    }
    u64 least = ~0ULL, most = 0;
    for (i64 i = 0; i < count; i++) {
        least = keys[i] < least ? keys[i] : least;
        most = gr_later_key(most, keys[i]);
    }
    if (least == most || (count > POLLED_KEYS && !gr_proceed(count, false))) {
        for (i64 i = 0; i < wanted_count; i++) wanted[i].key = least;
        return;
    }
    const int bits = (int)gr_min(gr_bit_length((u64)count), MOST_DIGIT_BITS);
    const digits by = {least, (int)gr_max(gr_bit_length(most - least) - bits, 0)};
    partition(keys, spare, count, by, bits, wanted, wanted_count, base);
    for (i64 next = 0, start = 0; next < wanted_count;) {
        const i64 first = next, before = (i64)(wanted[first].key >> 32);
        const i64 size = (u32)wanted[first].key;
        while (next < wanted_count && wanted[next].rank < before + size) next++;
        find(spare + start, keys + start, size, wanted + first, next - first, before);
        start += size;
    }
}

gr_enclosure gr_enclose(u64 *sample, u64 *spare, i64 samples, double share)
{
    const i64 middle = (i64)(share * (double)samples), margin = (i64)(2 * sqrt((double)samples));
    gr_ranked ends[2] = {{gr_max(middle - margin, 0)}, {gr_min(middle + margin, samples - 1)}};
    if (samples) find(sample, spare, samples, ends, 2, 0);
    return (gr_enclosure){middle <= margin ? 0 : ends[0].key,
                          middle + margin >= samples ? ~0ULL : ends[1].key};
}

bool gr_find_enclosed(const gr_enclosure *e, u64 *kept, u64 *spare, i64 count, gr_ranked *wanted,
                      i64 wanted_count)
{
    if (wanted[0].rank < e->below || wanted[wanted_count - 1].rank >= e->up_to_high) return false;
    for (; wanted_count && wanted->rank < e->up_to_low; wanted_count--) wanted++->key = e->low;
    while (wanted_count && wanted[wanted_count - 1].rank >= e->up_to_low + count)
        wanted[--wanted_count].key = e->high;
    if (wanted_count) find(kept, spare, count, wanted, wanted_count, e->up_to_low);
    return true;
}

/* Returns false, with `keys` intact, if the enclosure misses. */
static bool find_between_samples(u64 *keys, u64 *spare, i64 count, gr_ranked *wanted,
                                 i64 wanted_count)
{
    const i64 samples = 1LL << (gr_bit_length((u64)count) + 2) / 3 * 2;
    for (i64 i = 0; i < samples; i++) spare[i] = keys[gr_sampled_position(i, samples, count)];
    gr_enclosure e =
        gr_enclose(spare, spare + samples, samples, (double)wanted->rank / (double)count);
    i64 kept = 0;
    for (i64 i = 0; i < count; i++) {
        spare[kept] = keys[i];
        kept += gr_encloses(&e, keys[i]);
    }
    return gr_find_enclosed(&e, spare, keys, kept, wanted, wanted_count);
}

void gr_find_ranks(u64 *keys, u64 *spare, i64 count, gr_ranked *wanted, i64 wanted_count)
{
    const bool are_neighbours = wanted[wanted_count - 1].rank - wanted->rank <= 1;
    if (count < SAMPLED_KEYS || !are_neighbours ||
        !find_between_samples(keys, spare, count, wanted, wanted_count))
        find(keys, spare, count, wanted, wanted_count, 0);
}
