/* Rows that do not begin and end on a packet's boundary. With GR_RAGGED, a team reads the aligned
 * packets within its range, and then the few elements at either edge one by one. The host has
 * checked that there is one reduced axis, along which every operand that moves is packed, and
 * aligned alike. */
#ifndef GR_RAGGED_CUH
#define GR_RAGGED_CUH

#include "cuda/source.cuh"

/* The first `head` of the `count` edge elements are from `begin` on. The rest follow `body`. */
typedef struct {
    u32 begin, head, body, count;
} gr_edges;

/* Narrows a lane's interleaved cursor to whole packets. */
GR_INLINE gr_edges gr_trim(gr_cursor *cursor, const gr_team *team, const gr_source *source)
{
    gr_edges edges = {team->begin, 0, 0, 0};
    if (!GR_RAGGED || cursor->end <= team->begin) return edges;
    const u32 length = cursor->end - team->begin;
    const u32 start = (u32)(u64)source->base[GR_X] / (u32)gr_size(gr_operand_type(GR_X));
    const u32 lead = (0 - start - team->begin) % GR_PACKET;
    edges.head = lead < length ? lead : length;
    edges.body = (length - edges.head) / GR_PACKET * GR_PACKET;
    edges.count = length - edges.body;
    cursor->first += edges.head;
    cursor->end = team->begin + edges.head + edges.body;
    return edges;
}

GR_INLINE u32 gr_edge_position(gr_edges edges, u32 k)
{
    return edges.begin + k + (k < edges.head ? 0 : edges.body);
}

GR_INLINE char *gr_edge_address(const gr_source *source, int operand, u32 position)
{
    return source->base[operand] + (u64)position * (u32)gr_size(gr_operand_type(operand));
}

/* A batch of one element. */
GR_INLINE void gr_fetch_edge(gr_batch *batch, const gr_launch *launch, const gr_source *source,
                             u32 position)
{
    gr_reader reader = {launch, source, {position, 0, position + 1}, {true}, {position}};
    GR_UNROLL
    for (int i = GR_FIRST_INPUT; i < GR_OPERANDS; i++) {
        if (!gr_operand_type(i)) continue;
        u64 words[2] = {0, 0};
        const char *address =
            gr_is_packed(i) ? gr_edge_address(source, i, position) : source->base[i];
        gr_read(address, gr_size(gr_operand_type(i)), words);
        reader.loaded[0][i] = words[0];
    }
    gr_compute(batch, &reader);
    batch->count = 1;
}

#endif
