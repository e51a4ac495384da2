#include "stored/usual_sums.h"

#include <string.h>

#include "stored/numbers.h"

enum {
    /* With an exponent of one byte too, two such totals and their sum are sure to fit. */
    MOST_BYTES = 56,
    MOST_WORDS = (128 + MOST_BYTES) / 8 + 1,
    /* The most that a total takes of a source, and the rest of a word. */
    TOTAL_REACH = 2 + MOST_BYTES + 8,
    COUNT_BYTES = 8
};

int gr_totals_in(gr_record_kind kind)
{
    int totals = gr_has_total(kind, GR_OF_VALUES) + gr_has_total(kind, GR_OF_PRODUCTS);
    for (u32 left = gr_factors_of(kind); left; left >>= 4) totals++;
    return totals;
}

/* Writes a two's complement integer times 256^exponent, as a total. It may have no words. */
GR_INLINE u8 *put_words(u8 *bytes, const u64 *words, int count, int exponent)
{
    for (; count && !*words; count--, exponent += 8) words++;
    if (!count) return gr_put_unsigned(bytes, 0);
    while (count > 1 && words[count - 1] == (u64)((i64)words[count - 2] >> 63)) count--;
    const int zeros = __builtin_ctzll(*words) / 8;
    const int length = 8 * count - __builtin_clrsbll((i64)words[count - 1]) / 8 - zeros;
    bytes = gr_put_unsigned(bytes, (u32)length + GR_LAST_SPECIAL);
    bytes = gr_put_unsigned(bytes, (u32)gr_zigzag(exponent + zeros));
    const u64 first = *words >> 8 * zeros;
    memcpy(bytes, &first, 8);
    GR_NO_UNROLL
    for (int i = 1; i < count; i++) memcpy(bytes + 8L * i - zeros, words + i, 8);
    return bytes + length;
}

u8 *gr_import_usual_sums(u8 *bytes, i64 count, const u64 *words, int totals)
{
    bytes = gr_put_unsigned(bytes, (u64)count + 1);
    for (int k = 0; k < totals; k++) {
        const gr_exported_total head = gr_exported_total_of(*words++);
        if (head.flags || head.has_limbs) return NULL;
        bytes = put_words(bytes, words, head.terms, head.place);
        words += head.terms;
    }
    return bytes;
}

/* Reads one more than the count, or gives zero if that is large. */
GR_INLINE u64 get_head(const u8 **next)
{
    u64 head = 0;
    for (int shift = 0; shift < 7 * COUNT_BYTES; shift += 7) {
        const u8 byte = *(*next)++;
        head |= (u64)(byte & 0x7f) << shift;
        if (byte < 0x80) return head;
    }
    return 0;
}

typedef struct {
    const u8 *bytes;
    int length, exponent;
} stored_total;

GR_INLINE bool get_total(const u8 **next, stored_total *total)
{
    static const u8 zero[8];
    const u8 *bytes = *next;
    if (!bytes[0]) {
        *total = (stored_total){zero, 1, 0};
        *next += 1;
        return true;
    }
    *total = (stored_total){bytes + 2, bytes[0] - GR_LAST_SPECIAL, (int)gr_unzigzag(bytes[1])};
    if (total->length <= 0 || total->length > MOST_BYTES || bytes[1] >= 0x80) return false;
    *next += 2 + total->length;
    return true;
}

/* Adds the total to an integer whose lowest byte counts 256^lowest. */
GR_INLINE void add_total(u64 *words, int count, int lowest, stored_total total)
{
    __uint128_t carry = 0;
    for (int i = 0, at = lowest - total.exponent; i < count; i++, at += 8, carry >>= 64) {
        const int within = (int)gr_max(0, gr_min(at, total.length - 1));
        const int spare = 8 * (int)gr_max(0, within + 8 - total.length);
        u64 word = 0;
        memcpy(&word, total.bytes + within, 8);
        word = (u64)((i64)(word << spare) >> (at >= total.length ? 63 : spare));
        const int raised = 4 * (int)gr_max(0, gr_min(-at, 8));
        carry += (__uint128_t)words[i] + (word << raised << raised);
        words[i] = (u64)carry;
    }
}

u8 *gr_merge_usual_sums(u8 *bytes, gr_page_source sources[2], int totals)
{
    const u8 *first = sources[0].next, *second = sources[1].next;
    const i64 reach = COUNT_BYTES + (i64)totals * TOTAL_REACH;
    if (sources[0].end - first < reach || sources[1].end - second < reach) return NULL;
    const u64 head = get_head(&first), other_head = get_head(&second);
    if (head < 2 || other_head < 2) return NULL;
    bytes = gr_put_unsigned(bytes, head + other_head - 1);
    for (int k = 0; k < totals; k++) {
        stored_total a, b;
        if (!get_total(&first, &a) || !get_total(&second, &b)) return NULL;
        const int lowest = (int)gr_min(a.exponent, b.exponent);
        const int end = (int)gr_max(a.exponent + a.length, b.exponent + b.length);
        /* Two words serve most totals, and a constant count saves mispredicted branches. */
        const int count = (end - lowest) / 8 + 1;
        u64 words[MOST_WORDS];
        words[0] = words[1] = words[2] = words[3] = 0;
        if (count <= 2) {
            add_total(words, 2, lowest, a);
            add_total(words, 2, lowest, b);
        } else {
            if (count > 4) memset(words, 0, sizeof words);
            add_total(words, count, lowest, a);
            add_total(words, count, lowest, b);
        }
        bytes = put_words(bytes, words, (int)gr_max(count, 2), lowest);
    }
    sources[0].next = first;
    sources[1].next = second;
    return bytes;
}
