/* What the host and tile_scan.cu agree on. */
#ifndef GR_TILE_SCAN_H
#define GR_TILE_SCAN_H

#include "dtype.h"

enum {
    GR_LANE_BATCHES = 2, /* in a tile */
    /* A group has a warp's worth of tiles, and a chapter as many groups. */
    GR_GROUP_BITS = 5,
    GR_CHAPTER_BITS = 2 * GR_GROUP_BITS,
    /* So many notices take turns word by word, for a warp to read them together. */
    GR_WOVEN_NOTICES = 32
};

/* Holds an element, and then its result. */
GR_INLINE int gr_scanned_bytes(gr_dtype working, gr_dtype result_type)
{
    return gr_size(working) == 8 || gr_size(result_type) == 8 ? 8 : 4;
}

/* Where the notices of tiles, 0, of groups, 1, and of chapters, 2, start on the board. The last
 * ones end at level 3. */
GR_INLINE u32 gr_first_notice(u32 tiles, int level)
{
    return (level > 0 ? tiles : 0) + (level > 1 ? tiles >> GR_GROUP_BITS : 0) +
           (level > 2 ? tiles >> GR_CHAPTER_BITS : 0) + (u32)level;
}

#endif
