/* Walking a formula over pairs of an output and a position. A thread holds in registers what
 * belongs to its outputs. Its block stages in shared memory what belongs to a tile of positions,
 * costly terms included, which it so computes once. A load that moves along both, as in a window,
 * adds a staged offset to a held address. So no pair needs any other index arithmetic.
 *
 * The generated source defines gr_find_held and gr_find_staged, which give GR_HELD and GR_STAGED
 * words, and GR_NARROW_SLOTS, with a bit for each staged word that needs only 32 bits. Its
 * gr_may_show is false if a condition hides the whole of a batch, as a cutoff mostly does. */
#ifndef GR_PAIR_TILES_CUH
#define GR_PAIR_TILES_CUH

#include "cuda/source.cuh"
#include "cuda/tiles.h"

typedef struct {
    gr_source source;
    gr_word held[GR_HELD + 1];
} gr_row;

typedef struct {
    gr_word words[GR_STAGED * GR_BATCH + 1];
} gr_staged_batch;

/* A block takes a band of outputs, and the positions of one split. */
typedef struct {
    u32 first_output; /* the thread's own */
    u32 split, begin, end;
} gr_share;

/* Warps take turns at each place, since a condition may leave some places with most of the work. */
GR_INLINE gr_share gr_share_of(const gr_launch *launch, u32 outputs, u32 rows)
{
    const u32 each = rows * gr_block_threads(), bands = (outputs + each - 1) / each;
    gr_share share;
    share.split = gr_block() / bands;
    share.first_output =
        gr_block() % bands * each + ((gr_thread() + 32 * share.split) & (gr_block_threads() - 1));
    share.begin = share.split * launch->chunk;
    share.end =
        launch->length - share.begin > launch->chunk ? share.begin + launch->chunk : launch->length;
    return share;
}

GR_INLINE void gr_hold_row(gr_row *row, const gr_launch *launch, u32 output)
{
    row->source = gr_source_at(launch, output);
    const gr_reader reader = {launch, &row->source};
    gr_find_held(&reader, row->held);
}

GR_INLINE int gr_staged_size(int slot) { return GR_NARROW_SLOTS >> slot & 1 ? 4 : 8; }

GR_INLINE char *gr_staged_at(u64 *tile, int slot, u32 k)
{
    return (char *)(tile + slot * GR_PAIRS_TILE) + k * gr_staged_size(slot);
}

/* Every thread calls this at once. Returns how many positions from `first` on the tile then has.
 * The last is repeated to fill its batch. */
GR_INLINE u32 gr_stage_tile(u64 *tile, const gr_launch *launch, u32 first, u32 end)
{
    const u32 count = end - first > GR_PAIRS_TILE ? GR_PAIRS_TILE : end - first;
    gr_source source;
    GR_UNROLL
    for (int i = 0; i < GR_OPERANDS; i++) source.base[i] = launch->views[i].data;
    gr_sync_block();
    GR_NO_UNROLL
    for (u32 k = gr_thread(); k / GR_BATCH * GR_BATCH < count; k += gr_block_threads()) {
        gr_reader reader = {launch, &source};
        gr_word words[GR_STAGED + 1];
        reader.positions[0] = k < count ? first + k : end - 1;
        gr_find_staged(&reader, words);
        GR_UNROLL
        for (int slot = 0; slot < GR_STAGED; slot++)
            gr_store_bits(gr_staged_at(tile, slot, k), 0, gr_staged_size(slot), words[slot]);
    }
    gr_sync_block();
    return count;
}

GR_INLINE void gr_unstage_batch(gr_staged_batch *staged, u64 *tile, u32 k)
{
    GR_UNROLL
    for (int slot = 0; slot < GR_STAGED; slot++) {
        gr_read_staged(gr_staged_at(tile, slot, k), GR_BATCH, gr_staged_size(slot),
                       staged->words + slot * GR_BATCH);
    }
}

/* The program takes the repeated positions too, and gr_keep_first then hides them. */
GR_INLINE void gr_open_pairs(gr_reader *reader, const gr_row *row, const gr_staged_batch *staged)
{
    reader->held = row->held;
    reader->staged = staged->words;
    gr_reader_open(reader, true);
}

/* Keeps a read where it is, beside the batch's others. The compiler would move each down to its
 * use, and with branches between those, they would wait for memory one after another. */
GR_INLINE gr_word gr_pinned(gr_word word, gr_dtype type)
{
#ifdef __CUDACC_RTC__
    if (type == GR_F32) return (u32)gr_opaque((int)word);
    asm volatile("" : "+l"(word));
#endif
    return word;
}

/* A tile's positions from `at` on. They are compared with several constants: see gr_opaque. */
GR_INLINE u32 gr_positions_left(u32 count, u32 at)
{
#ifdef __CUDACC_RTC__
    return (u32)gr_opaque((int)(count - at));
#else
    return count - at;
#endif
}

GR_INLINE void gr_keep_first(gr_batch *batch, u32 count)
{
    GR_EACH_OF_BATCH(j) batch->visible[j] &= !j || (u32)j < count;
}

#endif
