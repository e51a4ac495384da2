/* Many states leave a thread room for few reads in flight. So its team asks the cache for the batch
 * that lies GR_AHEAD further on, in each operand that has a bit in GR_STREAMS. */
#ifndef GR_AHEAD_CUH
#define GR_AHEAD_CUH

#include "cuda/source.cuh"

/* For an interleaved cursor. Each lane asks for one element, and so for its neighbours too. */
GR_INLINE void gr_look_ahead(const gr_launch *launch, const gr_team *team, const gr_source *source,
                             gr_cursor cursor)
{
    const u32 position =
        cursor.first + GR_AHEAD * GR_PACKETS * cursor.hop + team->lane * (GR_BATCH - GR_PACKET);
    GR_UNROLL
    for (int i = GR_FIRST_INPUT; i < GR_OPERANDS; i++) {
        if (GR_AHEAD && GR_STREAMS >> i & 1 && position < cursor.end)
            gr_prefetch(gr_move_to(source->base[i], launch, i, position));
    }
}

#endif
