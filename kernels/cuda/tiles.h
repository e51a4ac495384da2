/* The shapes of the tiles that pairs.cu, nearest.cu and contract.cu stage in shared memory. */
#ifndef GR_TILES_H
#define GR_TILES_H

#include "portable.h"

enum {
    /* pair_tiles.cuh: the positions in a tile, each with a word for every staged value. */
    GR_PAIRS_TILE = 256,

    /* The other two have a square of threads, and stage so many turns or positions at a time. */
    GR_SIDE_THREADS = 16,
    GR_SQUARE_THREADS = GR_SIDE_THREADS * GR_SIDE_THREADS,
    GR_TILE_DEPTH = 16,

    /* nearest.cu: what a thread takes. Its outputs' sums fill so many bytes at each position. */
    GR_NEAREST_ROW_BYTES = 32,
    GR_NEAREST_COLUMNS = 4,
    GR_NEAREST_POSITIONS = GR_SIDE_THREADS * GR_NEAREST_COLUMNS,
    GR_NEAREST_SHARED_BYTES = 27 << 10,

    /* contract.cu: a tile's lines, and the float32 products that a thread adds before it sets
     * their leading bits aside. */
    GR_CONTRACT_LINES = GR_TILE_DEPTH + 1,
    GR_CONTRACT_RUN = 2 * GR_TILE_DEPTH
};

/* The first word of a tile that follows so many 32-bit halves of words. */
GR_INLINE u32 gr_tile_after(u32 halves) { return (halves + 3) / 4 * 2; }

/* One access to shared memory. */
typedef union __attribute__((aligned(16))) {
    u32 narrow[4];
    u64 wide[2];
} gr_shared_packet;

/* Reads so many values of 4 or 8 bytes, which are aligned to their total size or to 16 bytes. */
GR_INLINE void gr_read_staged(const void *from, int count, int size, u64 *words)
{
    const int each = (int)sizeof(gr_shared_packet) / size;
    GR_UNROLL
    for (int k = 0; k < count; k++) {
        if (count < each) {
            words[k] = size == 4 ? ((const u32 *)from)[k] : ((const u64 *)from)[k];
        } else {
            const gr_shared_packet packet = ((const gr_shared_packet *)from)[k / each];
            words[k] = size == 4 ? packet.narrow[k % 4] : packet.wide[k % 2];
        }
    }
}

#endif
