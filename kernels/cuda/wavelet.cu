/* The medians of wide windows, by the levels of a wavelet matrix, none of which is kept.
 *
 * From the keys' highest bit down, a stable partition puts those with a zero first. The keys of a
 * range stay together on each side, so every search follows its rank into one of the two. After the
 * last bit, its range has only the key that it wants. */
#include "cuda/wavelet.h"
#include "cuda/window.cuh"
#include "order.h"

#define GR_KEY_BYTES gr_size(gr_working_type(gr_operand_type(GR_X)))
#define GR_NO_RANK (~0U)

GR_INLINE void gr_write_key(const gr_launch *launch, const gr_wavelet *wavelet, u32 index,
                            const gr_rule *rule)
{
    const u32 output = gr_quotient(index, wavelet->positions);
    const bool exists = output < launch->outputs.extent;
    const gr_line line = gr_line_at(launch, exists ? output : 0);
    const gr_element element =
        gr_element_at(&line, index - output * wavelet->positions.extent, exists);
    gr_store_bits(wavelet->spare_keys, index, GR_KEY_BYTES,
                  element.shown ? gr_order_key(element.word, rule->x_type, false) : ~0ULL);
    gr_store_bits(wavelet->keys, index, GR_KEY_BYTES, !element.shown);
}

/* The sum over the block's threads before this one. */
GR_INLINE u32 gr_sum_before(u32 own)
{
    u32 *sums = (u32 *)gr_shared(), sum = sums[gr_thread()] = own;
    GR_UNROLL
    for (u32 half = 1; half < GR_MAX_THREADS; half *= 2) {
        gr_sync_block();
        if (gr_thread() & half) sums[gr_thread()] = sum += sums[(gr_thread() & ~(half - 1)) - 1];
    }
    return sum - own;
}

GR_INLINE void gr_mark_zeros(const gr_wavelet *wavelet, u32 mark, bool live)
{
    const int each = GR_PACKET_BYTES / GR_KEY_BYTES;
    u32 zeros = 0;
    GR_UNROLL
    for (int first = 0; first < GR_MARK_KEYS; first += each) {
        const char *packet = wavelet->keys + ((u64)mark * GR_MARK_KEYS + first) * GR_KEY_BYTES;
        u64 words[2] = {~0ULL, ~0ULL};
        if (live) gr_read(packet, GR_PACKET_BYTES, words);
        GR_UNROLL
        for (int k = 0; k < each; k++) {
            const int byte = k * GR_KEY_BYTES;
            zeros |= (u32)(~words[byte / 8] >> byte % 8 * 8 >> wavelet->bit & 1) << (first + k);
        }
    }
    const gr_mark own = {zeros, gr_sum_before(gr_count_ones(zeros))};
    if (live) wavelet->marks[mark] = own;
    if (gr_thread() == GR_MAX_THREADS - 1)
        wavelet->sheets[gr_block()] = own.before + gr_count_ones(zeros);
}

GR_INLINE void gr_add_sheets(const gr_wavelet *wavelet)
{
    const u32 count = wavelet->sheet_count, share = (count + GR_MAX_THREADS - 1) / GR_MAX_THREADS;
    const u32 first = gr_thread() * share, end = first + share < count ? first + share : count;
    u32 zeros = 0;
    for (u32 i = first; i < end; i++) zeros += wavelet->sheets[i];
    zeros = gr_sum_before(zeros);
    for (u32 i = first; i < end; i++) {
        const u32 own = wavelet->sheets[i];
        wavelet->sheets[i] = zeros;
        zeros += own;
    }
    if (gr_thread() == GR_MAX_THREADS - 1) wavelet->sheets[count] = zeros;
}

GR_INLINE u32 gr_zeros_before(const gr_wavelet *wavelet, u32 index)
{
    const gr_mark mark = wavelet->marks[index / GR_MARK_KEYS];
    return wavelet->sheets[index / GR_SHEET_KEYS] + mark.before +
           gr_count_ones(mark.zeros & ((1U << index % GR_MARK_KEYS) - 1));
}

/* A window with too few elements has no search, and one with an odd number only the first. */
GR_INLINE void gr_open_ranks(const gr_launch *launch, const gr_wavelet *wavelet, u32 index,
                             const gr_rule *rule)
{
    const u32 output = gr_quotient(index, wavelet->positions);
    const u32 position = index - output * wavelet->positions.extent;
    const bool has_result = output < launch->outputs.extent && position >= rule->options.skipped;
    const u32 first = index - (u32)gr_min(position, rule->options.count - 1), end = index + 1;
    const u32 count =
        has_result ? gr_zeros_before(wavelet, end) - gr_zeros_before(wavelet, first) : 0;
    GR_UNROLL
    for (int k = 0; k < 2; k++) {
        const bool is_wanted = count >= rule->options.least && !(k && count % 2);
        wavelet->searches[k].rank[index] = is_wanted ? (count - 1) / 2 + k : GR_NO_RANK;
        wavelet->searches[k].first[index] = first;
        wavelet->searches[k].end[index] = end;
    }
}

GR_INLINE void gr_follow_bit(const gr_wavelet *wavelet, u32 index)
{
    const u32 zeros = wavelet->sheets[wavelet->sheet_count];
    const u32 before = gr_zeros_before(wavelet, index);
    const u64 key = gr_load_bits(wavelet->keys, index, GR_KEY_BYTES);
    gr_store_bits(wavelet->spare_keys, key >> wavelet->bit & 1 ? zeros + index - before : before,
                  GR_KEY_BYTES, key);
    GR_UNROLL
    for (int k = 0; k < 2; k++) {
        const gr_searches *searches = &wavelet->searches[k];
        const u32 rank = searches->rank[index];
        if (rank == GR_NO_RANK) continue;
        const u32 first = searches->first[index], end = searches->end[index];
        const u32 low = gr_zeros_before(wavelet, first), high = gr_zeros_before(wavelet, end);
        const bool is_one = rank >= high - low;
        searches->rank[index] = is_one ? rank - (high - low) : rank;
        searches->first[index] = is_one ? zeros + first - low : low;
        searches->end[index] = is_one ? zeros + end - high : high;
    }
}

GR_INLINE void gr_write_median(const gr_launch *launch, const gr_wavelet *wavelet, u32 index,
                               const gr_rule *rule)
{
    const u32 output = gr_quotient(index, wavelet->positions);
    const u32 position = index - output * wavelet->positions.extent;
    if (output >= launch->outputs.extent || position < rule->options.skipped) return;
    u64 bits = gr_nan_bits(rule->result_type);
    if (wavelet->searches[0].rank[index] != GR_NO_RANK) {
        const u32 low = wavelet->searches[0].first[index];
        const u32 high = wavelet->searches[1].rank[index] == GR_NO_RANK
                             ? low
                             : wavelet->searches[1].first[index];
        bits = gr_interpolate(gr_load_bits(wavelet->keys, low, GR_KEY_BYTES),
                              gr_load_bits(wavelet->keys, high, GR_KEY_BYTES), 0.5, rule)
                   .bits;
    }
    const gr_line line = gr_line_at(launch, output);
    gr_store_bits(line.out + position * line.out_stride, 0, gr_size(rule->result_type), bits);
}

GR_KERNEL gr_find_medians(GR_ARGUMENT gr_launch launch)
{
    const gr_rule rule = gr_window_rule(&launch);
    const gr_wavelet *wavelet = (const gr_wavelet *)launch.scalars;
    const u32 index = gr_grid_thread();
    if (wavelet->step == GR_MARK_ZEROS) {
        gr_mark_zeros(wavelet, index, index < launch.length / GR_MARK_KEYS);
    } else if (wavelet->step == GR_ADD_SHEETS) {
        gr_add_sheets(wavelet);
    } else if (index >= launch.length) {
        return;
    } else if (wavelet->step == GR_FOLLOW_BIT) {
        gr_follow_bit(wavelet, index);
    } else if (wavelet->step == GR_WRITE_KEYS) {
        gr_write_key(&launch, wavelet, index, &rule);
    } else if (wavelet->step == GR_OPEN_RANKS) {
        gr_open_ranks(&launch, wavelet, index, &rule);
    } else {
        gr_write_median(&launch, wavelet, index, &rule);
    }
}
