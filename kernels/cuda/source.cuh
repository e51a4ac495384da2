/* Reading batches of elements, and writing a result for each.
 *
 * A batch is GR_BATCH / GR_PACKET packets of consecutive positions. An operand whose bit is set in
 * GR_PACKED moves a packet in one access; the host has checked its strides and alignment, and that
 * packets divide the innermost axis. GR_NESTED says that there are several reduced axes, and
 * GR_PERMUTED that positions go through launch->ranges.order. The generated source defines these,
 * gr_operand_type and gr_run_program. */
#ifndef GR_SOURCE_CUH
#define GR_SOURCE_CUH

#include "cuda/team.cuh"

enum { GR_PACKETS = GR_BATCH / GR_PACKET };

typedef struct {
    char *base[GR_OPERANDS];
} gr_source;

/* A batch's packets start at `first` and lie `hop` apart. Those from `end` on do not exist. */
typedef struct {
    u32 first, hop, end;
} gr_place;

GR_INLINE gr_source gr_source_of(const gr_launch *launch, const gr_team *team)
{
    gr_source source;
    GR_UNROLL
    for (int i = 0; i < GR_OPERANDS; i++) {
        source.base[i] = gr_operand_type(i) ? gr_team_base(launch, team, i) : 0;
    }
    return source;
}

/* The rule, with the types that the compiler can know. */
GR_INLINE gr_rule gr_rule_of(const gr_launch *launch)
{
    gr_rule rule = launch->rule;
    rule.x_type = GR_X_TYPE;
    if (gr_operand_type(GR_OUT)) rule.result_type = gr_operand_type(GR_OUT);
    return rule;
}

/* Lanes take turns packet by packet, so that a warp's accesses are contiguous. */
GR_INLINE gr_place gr_interleaved(const gr_team *team)
{
    const gr_place place = {team->begin + team->lane * GR_PACKET, team->lanes * GR_PACKET,
                            team->end};
    return place;
}

GR_INLINE bool gr_is_packed(int operand) { return (GR_PACKED >> operand & 1) != 0; }

/* The true position of a packet that exists. */
GR_INLINE u32 gr_packet_position(const gr_launch *launch, gr_place place, int packet)
{
    u64 words[2] = {place.first + packet * place.hop, 0};
    if (GR_PERMUTED) gr_read((const char *)(launch->ranges.order + words[0]), 4, words);
    return (u32)words[0];
}

GR_INLINE char *gr_packet_address(const gr_launch *launch, const gr_source *source, int operand,
                                  gr_place place, int packet)
{
    const i64 *strides = launch->views[operand].reduced;
    if (GR_NESTED || GR_PERMUTED) {
        const u32 position = gr_packet_position(launch, place, packet);
        return source->base[operand] +
               (GR_NESTED ? gr_offset(&launch->reduced, strides, position) : position * strides[0]);
    }
    const i64 stride = gr_is_packed(operand) ? gr_size(gr_operand_type(operand)) : strides[0];
    return source->base[operand] + place.first * stride + packet * (place.hop * stride);
}

GR_INLINE void gr_read_packet(const char *address, i64 stride, int operand, u64 loaded[][GR_INPUTS])
{
    const int size = gr_size(gr_operand_type(operand));
    u64 words[2] = {0, 0};
    if (gr_is_packed(operand)) gr_read(address, size * GR_PACKET, words);
    GR_UNROLL
    for (int k = 0; k < GR_PACKET; k++) {
        const int byte = gr_is_packed(operand) ? k * size : 0;
        if (!gr_is_packed(operand)) gr_read(address + k * stride, size, words);
        loaded[k][operand] = words[byte / 8] >> (byte % 8 * 8);
    }
}

/* `whole` promises that every packet exists. All reads come first, so that they overlap. */
GR_INLINE void gr_fetch(gr_batch *batch, const gr_launch *launch, const gr_source *source,
                        gr_place place, bool whole)
{
    u64 loaded[GR_BATCH][GR_INPUTS] = {{0}};
    u32 positions[GR_PACKETS] = {0};
    GR_UNROLL
    for (int p = 0; p < GR_PACKETS; p++) {
        if (!whole && place.first + p * place.hop >= place.end) continue;
        positions[p] = gr_packet_position(launch, place, p);
        GR_UNROLL
        for (int i = 0; i < GR_INPUTS; i++) {
            if (!gr_operand_type(i)) continue;
            gr_read_packet(gr_packet_address(launch, source, i, place, p),
                           launch->views[i].reduced[0], i, loaded + p * GR_PACKET);
        }
    }
    GR_UNROLL
    for (int j = 0; j < GR_BATCH; j++) {
        gr_run_program(loaded[j], launch->origin + positions[j / GR_PACKET] + j % GR_PACKET, batch,
                       j);
        batch->visible[j] &= whole || place.first + j / GR_PACKET * place.hop < place.end;
    }
    batch->x_type = GR_X_TYPE;
    batch->y_type = GR_Y_TYPE;
    batch->count = GR_BATCH;
    batch->packet = GR_PACKET;
    batch->first = launch->origin + place.first;
    batch->hop = place.hop;
}

GR_INLINE void gr_write_packet(char *address, i64 stride, const u64 *results)
{
    const int size = gr_size(gr_operand_type(GR_OUT));
    u64 words[2] = {0, 0};
    GR_UNROLL
    for (int k = 0; k < GR_PACKET; k++) {
        if (gr_is_packed(GR_OUT)) {
            words[k * size / 8] |= (results[k] & ~0ULL >> (64 - 8 * size)) << (k * size % 8 * 8);
        } else {
            gr_store_bits(address + k * stride, 0, size, results[k]);
        }
    }
    if (!gr_is_packed(GR_OUT)) return;
    if (size * GR_PACKET == 16) {
        gr_write_16(address, words);
    } else {
        gr_store_bits(address, 0, size * GR_PACKET, words[0]);
    }
}

GR_INLINE void gr_emit(const u64 *results, const gr_launch *launch, const gr_source *source,
                       gr_place place)
{
    GR_UNROLL
    for (int p = 0; p < GR_PACKETS; p++) {
        if (place.first + p * place.hop >= place.end) continue;
        gr_write_packet(gr_packet_address(launch, source, GR_OUT, place, p),
                        launch->views[GR_OUT].reduced[0], results + p * GR_PACKET);
    }
}

#endif
