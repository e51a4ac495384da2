/* Reading batches of elements, and writing a result for each.
 *
 * A batch is GR_BATCH / GR_PACKET packets of consecutive positions. The generated source defines
 * gr_operand_type, gr_run_program and these:
 *
 *     GR_PACKED    a bit for each operand that moves a packet in one access. The host has checked
 *                  its strides and alignment, and that packets divide the innermost axis,
 *                  unless GR_RAGGED: see ragged.cuh
 *     GR_INVARIANT     a bit for each operand of a formula that does not move along the innermost
 *                  reduced axis, and GR_INVARIANT_BEYOND for each that does not along any other
 *     GR_AXES      how many reduced axes there are
 *     GR_KEPT_AXES how many kept axes, or zero if only the launch says
 *     GR_FIXES_RULE whether GR_REDUCTIONS gives the finish and the direction
 *     GR_WIDE      whether any stride along them needs more than 32 bits
 *     GR_PERMUTED  whether positions go through launch->ranges.order
 *     GR_PADDED    whether the indices are lengths
 *     GR_FORMULA   whether the program reads for itself all but the packed operands
 *     GR_READS_ONCE whether packets should leave the cache first, which something else needs
 *     GR_PAIRWISE  whether it is a formula over pairs, whose time goes on arithmetic
 */
#ifndef GR_SOURCE_CUH
#define GR_SOURCE_CUH

#include "cuda/team.cuh"
#include "halves.h"
#include "opcodes.h"
#include "operations.h"

enum { GR_PACKETS = GR_BATCH / GR_PACKET };

typedef struct {
    char *base[GR_OPERANDS];
} gr_source;

/* A batch's packets start at `first` and lie `hop` apart. Those from `end` on do not exist. */
typedef struct {
    u32 first, hop, end;
} gr_cursor;

/* What a program needs to compute a batch. */
typedef struct {
    const gr_launch *launch;
    const gr_source *source;
    gr_cursor cursor;
    bool exists[GR_PACKETS];
    u32 positions[GR_PACKETS];
    u64 loaded[GR_BATCH][GR_FORMULA && !GR_PACKED ? 1 : GR_OPERANDS];
    /* In pairs.cu, the values of all the loads: each output's own, and each position's. */
    const gr_word *held, *staged;
} gr_reader;

/* NOLINTNEXTLINE(bugprone-macro-parentheses): j is a declarator. */
#define GR_EACH_OF_BATCH(j) GR_UNROLL for (int j = 0; j < GR_BATCH; j++)

GR_INLINE void gr_source_step(gr_source *source, const gr_launch *launch, u32 *index, int d,
                              int dims)
{
    const u32 step = gr_take_step(index, &launch->kept, d, dims);
    GR_UNROLL
    for (int i = 0; i < GR_OPERANDS; i++) {
        if (gr_operand_type(i)) source->base[i] += step * launch->views[i].kept[d];
    }
}

GR_INLINE gr_source gr_source_at(const gr_launch *launch, u32 index)
{
    gr_source source;
    GR_UNROLL
    for (int i = 0; i < GR_OPERANDS; i++) source.base[i] = launch->views[i].data;
    GR_UNROLL
    for (int d = 0; d < GR_KEPT_AXES; d++) gr_source_step(&source, launch, &index, d, GR_KEPT_AXES);
    GR_NO_UNROLL
    for (int d = 0; !GR_KEPT_AXES && d < launch->kept.dims; d++)
        gr_source_step(&source, launch, &index, d, launch->kept.dims);
    return source;
}

GR_INLINE gr_source gr_source_of(const gr_launch *launch, const gr_team *team)
{
    return gr_source_at(launch, team->output);
}

#define GR_FIX_RULE(k, name, x_type, y_type, fixed_finish, is_smallest, ...)                       \
    rule.finish = fixed_finish;                                                                    \
    rule.smallest = is_smallest;

/* The rule, with all that the compiler can know. */
GR_INLINE gr_rule gr_rule_of(const gr_launch *launch)
{
    gr_rule rule = launch->rule;
    rule.x_type = GR_X_TYPE;
    if (GR_FIXES_RULE) {
        GR_REDUCTIONS(GR_FIX_RULE)
    }
    if (gr_operand_type(GR_OUT)) rule.result_type = gr_operand_type(GR_OUT);
    return rule;
}

/* Lanes take turns packet by packet, so that a warp's accesses are contiguous. */
GR_INLINE gr_cursor gr_interleaved(const gr_team *team)
{
    const gr_cursor cursor = {team->begin + team->lane * GR_PACKET, team->lanes * GR_PACKET,
                              team->end};
    return cursor;
}

/* The same, without whole packets of padding, which the program would hide. */
GR_INLINE gr_cursor gr_visible_part(const gr_launch *launch, const gr_team *team,
                                    const gr_source *source)
{
    gr_cursor cursor = gr_interleaved(team);
    if (!GR_PADDED || GR_AXES > 1) return cursor;
    const gr_dtype type = gr_operand_type(GR_INDICES);
    const u64 length = gr_decode(gr_load_bits(source->base[GR_INDICES], 0, gr_size(type)), type);
    cursor.end = (u32)gr_max(0, gr_min((i64)length - launch->origin, cursor.end));
    return cursor;
}

GR_INLINE gr_cursor gr_batches_on(gr_cursor cursor, int batches)
{
    cursor.first += (u32)batches * GR_PACKETS * cursor.hop;
    return cursor;
}

/* Whether every packet of a batch exists. */
GR_INLINE bool gr_is_whole(gr_cursor cursor)
{
    return cursor.first + (GR_PACKETS - 1) * cursor.hop < cursor.end;
}

GR_INLINE bool gr_is_invariant_along(int operand, int d)
{
    return ((d ? GR_INVARIANT_BEYOND : GR_INVARIANT) >> operand & 1) != 0;
}

GR_INLINE bool gr_is_invariant(int operand)
{
    return gr_is_invariant_along(operand, 0) && gr_is_invariant_along(operand, 1);
}

GR_INLINE bool gr_is_packed(int operand) { return (GR_PACKED >> operand & 1) != 0; }

/* For a thread whose packets may not exist. Moves its source on to the cursor, if nothing reads
 * positions, so that each address is one that it has at hand plus a constant. */
GR_INLINE void gr_anchor(gr_source *source, gr_cursor *cursor, const gr_launch *launch)
{
    if (GR_FORMULA || GR_PADDED || GR_AXES > 1) return;
    GR_UNROLL
    for (int i = 0; i < GR_OPERANDS; i++) {
        if (!gr_operand_type(i)) continue;
        const i64 stride =
            gr_is_packed(i) ? gr_size(gr_operand_type(i)) : launch->views[i].reduced[0];
        source->base[i] = gr_computed_once(source->base[i] + cursor->first * stride);
    }
    cursor->end = cursor->end > cursor->first ? cursor->end - cursor->first : 0;
    cursor->first = 0;
}

GR_INLINE u32 gr_true_position(const gr_launch *launch, u32 position)
{
    u64 words[2] = {position, 0};
    if (GR_PERMUTED) gr_read((const char *)(launch->ranges.order + words[0]), 4, words);
    return (u32)words[0];
}

GR_INLINE char *gr_move_to(char *address, const gr_launch *launch, int operand, u32 position)
{
    GR_UNROLL
    for (int d = 0; d < GR_AXES; d++) {
        const i64 stride = launch->views[operand].reduced[d];
        const i32 steps = (i32)gr_take_step(&position, &launch->reduced, d, GR_AXES);
        if (gr_is_invariant_along(operand, d)) continue;
        address = GR_WIDE ? address + steps * stride : gr_stride(address, steps, (i32)stride);
    }
    return address;
}

GR_INLINE char *gr_packet_address(const gr_launch *launch, const gr_source *source, int operand,
                                  gr_cursor cursor, int packet, u32 position)
{
    char *base = source->base[operand];
    if (GR_AXES > 1 || GR_PERMUTED || GR_FORMULA)
        return gr_move_to(base, launch, operand, position);
    const i64 stride = gr_is_packed(operand) ? gr_size(gr_operand_type(operand))
                                             : launch->views[operand].reduced[0];
    return base + cursor.first * stride + packet * (cursor.hop * stride);
}

GR_INLINE const char *gr_reader_address(const gr_reader *reader, int operand, int packet)
{
    return gr_packet_address(reader->launch, reader->source, operand, reader->cursor, packet,
                             reader->positions[packet]);
}

GR_INLINE void gr_read_packet(gr_reader *reader, int operand, int packet)
{
    const char *address = gr_reader_address(reader, operand, packet);
    const i64 stride = reader->launch->views[operand].reduced[0];
    const int size = gr_size(gr_operand_type(operand));
    u64 words[2] = {0, 0};
    if (GR_READS_ONCE && gr_is_packed(operand) && size * GR_PACKET == GR_PACKET_BYTES) {
        gr_read_once(address, words);
    } else if (gr_is_packed(operand)) {
        gr_read(address, size * GR_PACKET, words);
    }
    GR_UNROLL
    for (int k = 0; k < GR_PACKET; k++) {
        const int byte = gr_is_packed(operand) ? k * size : 0;
        if (!gr_is_packed(operand)) gr_read(address + k * stride, size, words);
        reader->loaded[packet * GR_PACKET + k][operand] = words[byte / 8] >> (byte % 8 * 8);
    }
}

/* `whole` promises that every packet exists. All reads come first, so that they overlap. */
GR_INLINE void gr_reader_open(gr_reader *reader, bool whole)
{
    GR_UNROLL
    for (int p = 0; p < GR_PACKETS; p++) {
        const gr_cursor cursor = reader->cursor;
        reader->exists[p] = whole || cursor.first + p * cursor.hop < cursor.end;
        if (GR_FORMULA) { /* Reading the last element again is cheaper than not reading. */
            const u32 wanted = cursor.first + p * cursor.hop,
                      last = cursor.end ? (cursor.end - 1) / GR_PACKET * GR_PACKET : 0;
            reader->positions[p] = gr_true_position(reader->launch, wanted < last ? wanted : last);
        } else if (reader->exists[p]) {
            reader->positions[p] = gr_true_position(reader->launch, cursor.first + p * cursor.hop);
        } else {
            continue;
        }
        GR_UNROLL
        for (int i = GR_FIRST_INPUT; i < GR_OPERANDS; i++) {
            if (GR_FORMULA ? gr_is_packed(i) : gr_operand_type(i) != 0)
                gr_read_packet(reader, i, p);
        }
    }
}

GR_INLINE gr_word gr_read_value(const char *address, gr_dtype type, bool wanted)
{
    u64 words[2] = {0, 0};
    if (wanted) gr_read(address, gr_size(type), words);
    return gr_decode_number(words[0], type);
}

GR_INLINE const char *gr_element_address(const gr_reader *reader, int j, int operand, int scalar)
{
    const i64 displacement = scalar < 0 ? 0 : (i64)reader->launch->scalars[scalar];
    const char *packet = gr_move_to(reader->source->base[operand] + displacement, reader->launch,
                                    operand, reader->positions[j / GR_PACKET]);
    if (gr_is_invariant_along(operand, 0)) return packet;
    return packet + j % GR_PACKET * reader->launch->views[operand].reduced[0];
}

/* The instructions that read, for element j of a batch. */

GR_INLINE gr_word gr_load(const gr_reader *reader, int j, int operand, int scalar, bool wanted)
{
    const gr_dtype type = gr_operand_type(operand);
    if (!GR_FORMULA || gr_is_packed(operand))
        return gr_decode_number(reader->loaded[j][operand], type);
    const char *address = gr_element_address(reader, j, operand, scalar);
    /* The compiler can take a plain, unconditional read out of the loop. */
    if (gr_is_invariant(operand)) return gr_decode(gr_load_bits(address, 0, gr_size(type)), type);
    return gr_read_value(address, type, wanted);
}

GR_INLINE gr_word gr_gather(const gr_reader *reader, gr_word offset, int scalar, gr_dtype type,
                            bool wanted)
{
    return gr_read_value(gr_table_entry(reader->launch->scalars + scalar, offset, type), type,
                         wanted);
}

GR_INLINE gr_word gr_coordinate(const gr_reader *reader, int j, int operand)
{
    return (u64)gr_element_address(reader, j, operand, -1) - GR_COORDINATE_ORIGIN;
}

GR_INLINE gr_word gr_position(const gr_reader *reader, int j)
{
    return (u64)(reader->launch->origin + reader->positions[j / GR_PACKET] + j % GR_PACKET);
}

/* Readies a batch for the program, which leaves elements that it skips hidden. */
GR_INLINE void gr_batch_open(gr_batch *batch, const gr_reader *reader, gr_dtype x_type,
                             gr_dtype y_type)
{
    GR_EACH_OF_BATCH(j)
    {
        batch->x[j] = batch->y[j] = 0;
        batch->visible[j] = false;
    }
    batch->x_type = x_type;
    batch->y_type = y_type;
    batch->count = GR_BATCH;
    batch->packet = GR_PACKET;
    batch->first = reader->launch->origin + reader->cursor.first;
    batch->hop = reader->cursor.hop;
}

/* GR_REDUCTIONS lists X(number, state, x's type, y's type, finish, smallest, and for joint.cu,
 * the state that a thread adds to and the function that turns that into the first). */
#define GR_OPEN_BATCH(k, name, x_type, y_type, ...)                                                \
    gr_batch_open(batch_##k, reader, x_type, y_type);
#define GR_BATCH_PARAMETER(k, ...) , gr_batch *batch_##k

/* Fills a batch for each reduction. Returns whether any element had a fault. */
GR_INLINE bool gr_run_program(const gr_reader *reader GR_REDUCTIONS(GR_BATCH_PARAMETER));

#if GR_REDUCTION_COUNT == 1
GR_INLINE void gr_compute(gr_batch *batch, const gr_reader *reader)
{
    if (gr_run_program(reader, batch)) gr_report_events(reader->launch, GR_FAULTED);
}

GR_INLINE void gr_fetch(gr_batch *batch, const gr_launch *launch, const gr_source *source,
                        gr_cursor cursor, bool whole)
{
    gr_reader reader = {launch, source, cursor};
    gr_reader_open(&reader, whole);
    gr_compute(batch, &reader);
}
#endif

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
                       gr_cursor cursor)
{
    GR_UNROLL
    for (int p = 0; p < GR_PACKETS; p++) {
        if (cursor.first + p * cursor.hop >= cursor.end) continue;
        const u32 position = gr_true_position(launch, cursor.first + p * cursor.hop);
        gr_write_packet(gr_packet_address(launch, source, GR_OUT, cursor, p, position),
                        launch->views[GR_OUT].reduced[0], results + p * GR_PACKET);
    }
}

#endif
