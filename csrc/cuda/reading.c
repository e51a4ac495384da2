#include "cuda/reading.h"

#include <stdint.h>
#include <stdlib.h>

#include "settings.h"

enum {
    FEWEST_FORMULA_ELEMENTS = 1 << 16,
    /* In a shorter row, the edges cost more than packets save. */
    FEWEST_RAGGED_BYTES = 512,
    BYTES_IN_FLIGHT = 64, /* for each thread */
    MOST_LOADS_IN_FLIGHT = 32
};

/* A formula's coordinates are operands with no memory. */
static bool is_coordinate(const gr_variant *variant, int operand)
{
    bool found = false;
    for (int i = 0; i < variant->program.count; i++) {
        const gr_instruction *now = &variant->program.instructions[i];
        found |= now->opcode == GR_OP_coordinate && now->a == operand;
    }
    return found;
}

static i64 size_of(const gr_variant *variant, int operand)
{
    return gr_size((gr_dtype)variant->types[operand]);
}

static bool moves(const gr_variant *variant, const gr_launch *launch, int operand)
{
    return variant->types[operand] && launch->views[operand].reduced[0] &&
           !is_coordinate(variant, operand);
}

/* Whether an operand is contiguous, and its packets are aligned wherever those of `like` are. */
static bool packs(const gr_launch *launch, int operand, i64 size, i64 packet, const gr_view *like,
                  i64 like_size)
{
    const gr_view *view = &launch->views[operand];
    u64 offsets = (uintptr_t)view->data - (uintptr_t)like->data / (u64)like_size * (u64)size;
    for (int d = 0; d < launch->kept.dims; d++) {
        if (launch->kept.axes[d].extent > 1)
            offsets |= (u64)(view->kept[d] - like->kept[d] / like_size * size);
    }
    for (int d = 1; d < launch->reduced.dims; d++) offsets |= (u64)view->reduced[d];
    return view->reduced[0] == size && offsets % (u64)(size * packet) == 0;
}

/* Packets of an unpacked input would only scatter a warp's reads. */
static int aligned_operands(const gr_variant *variant, const gr_launch *launch, int packet)
{
    static const gr_view aligned;
    int packed = 0;
    if (launch->reduced.axes[0].extent % (u32)packet) return 0;
    for (int i = 0; i < variant->operand_count; i++) {
        if (moves(variant, launch, i) && packs(launch, i, size_of(variant, i), packet, &aligned, 1))
            packed |= 1 << i;
    }
    return packed & (variant->types[GR_X] ? 1 << GR_X : 1 << GR_INDICES) ? packed : 0;
}

/* All that move, if they suit kernels/cuda/ragged.cuh, and otherwise none. */
static int ragged_operands(const gr_variant *variant, const gr_launch *launch, int packet)
{
    const bool trims = variant->kind == GR_REDUCE_KERNEL ||
                       (variant->kind == GR_NORMALISE_KERNEL && variant->state != GR_NO_STATE);
    const i64 length = launch->length;
    if (!trims || variant->formula || launch->reduced.dims > 1 || !moves(variant, launch, GR_X) ||
        length * size_of(variant, GR_X) < FEWEST_RAGGED_BYTES ||
        length * launch->outputs.extent < gr_settings.ragged_elements ||
        gr_is_large_state((i64)gr_state_size((gr_state_kind)variant->state)))
        return 0;
    int packed = 0;
    for (int i = 0; i < variant->operand_count; i++) {
        if (!moves(variant, launch, i)) continue;
        if (!packs(launch, i, size_of(variant, i), packet, &launch->views[GR_X],
                   size_of(variant, GR_X)))
            return 0;
        packed |= 1 << i;
    }
    return packed;
}

/* An index or an extent can change a formula's alignment, so only a long pass is worth a second
 * kernel. Under a condition, it gains more by not reading what is hidden. */
static bool suits_packets(const gr_plan *plan)
{
    if (!plan->scalars) return plan->grouping != GR_SEGMENTS;
    return !plan->grouping && plan->outputs * plan->length >= FEWEST_FORMULA_ELEMENTS &&
           plan->program.results.visible == GR_NO_VALUE;
}

/* In packets, any other load that moves from element to element would scatter a warp's reads. */
static bool packs_every_load(const gr_variant *variant, int packed)
{
    bool packs_all = true;
    for (int i = 0; i < variant->program.count; i++) {
        const gr_instruction *now = &variant->program.instructions[i];
        packs_all &= now->opcode != GR_OP_loop && now->opcode != GR_OP_gather;
        if (now->opcode == GR_OP_load && !(variant->invariant >> now->a & 1))
            packs_all &= packed >> now->a & 1 && now->b == GR_NO_VALUE;
    }
    return packs_all;
}

static int longest_packet(const gr_variant *variant, const gr_launch *launch)
{
    i64 widest = 1;
    for (int i = 0; i < variant->operand_count; i++) {
        if (moves(variant, launch, i)) widest = gr_max(widest, size_of(variant, i));
    }
    return (int)gr_min(GR_PACKET_BYTES / widest, variant->batch);
}

static bool take_packets(gr_variant *variant, int packed, int packet)
{
    if (!packed || (variant->formula && !packs_every_load(variant, packed))) return false;
    variant->packed = packed;
    variant->packet = packet;
    return true;
}

void gr_take_short_packets(gr_variant *variant, const gr_launch *launch)
{
    for (int packet = longest_packet(variant, launch) / 2; packet > 1; packet /= 2) {
        if (take_packets(variant, aligned_operands(variant, launch, packet), packet)) return;
    }
}

static void choose_packets(gr_variant *variant, const gr_launch *launch)
{
    const int packet = longest_packet(variant, launch);
    if (take_packets(variant, aligned_operands(variant, launch, packet), packet)) return;
    variant->ragged = take_packets(variant, ragged_operands(variant, launch, packet), packet);
    if (variant->formula || variant->kind == GR_SCAN_KERNEL) gr_take_short_packets(variant, launch);
}

void gr_read_evenly(gr_variant *variant)
{
    if (!variant->ragged) return;
    variant->ragged = variant->packed = 0;
    variant->packet = 1;
}

int gr_contiguous_operands(const gr_variant *variant, const gr_launch *launch)
{
    int found = 0;
    for (int i = 0; !variant->formula && variant->axes == 1 && i < variant->operand_count; i++) {
        if (variant->types[i] && launch->views[i].reduced[0] == size_of(variant, i))
            found |= 1 << i;
    }
    return found;
}

/* Broadcast axes count as farthest. */
static u64 spacing_of(const gr_launch *launch, int d)
{
    const bool is_still = launch->reduced.axes[d].extent == 1;
    return is_still ? UINT64_MAX : (u64)llabs(launch->views[GR_X].reduced[d]) - 1;
}

static void swap_with_inner_axis(gr_launch *launch, int operands, int d)
{
    const gr_divisor axis = launch->reduced.axes[d];
    launch->reduced.axes[d] = launch->reduced.axes[d - 1];
    launch->reduced.axes[d - 1] = axis;
    for (int i = 0; i < operands; i++) {
        i64 *strides = launch->views[i].reduced;
        const i64 stride = strides[d];
        strides[d] = strides[d - 1];
        strides[d - 1] = stride;
    }
}

/* The plan of an argmax keeps its positions in C order, which may cut across memory. */
static void walk_by_memory(gr_variant *variant, gr_launch *launch)
{
    i64 weight = 1;
    for (int d = 0; d < launch->reduced.dims; d++) {
        launch->views[GR_OFFSETS].reduced[d] = weight;
        weight *= launch->reduced.axes[d].extent;
    }
    for (int next = 1; next < launch->reduced.dims; next++) {
        for (int d = next; d && spacing_of(launch, d) < spacing_of(launch, d - 1); d--) {
            swap_with_inner_axis(launch, variant->operand_count, d);
            variant->reordered = true;
        }
    }
}

/* Takes x from before any cast that widens it, if kernels/cuda/small_integers.cuh serves that. */
static void find_small_integers(gr_variant *variant)
{
    gr_results *results = &variant->reductions[0].results;
    const int state = variant->state;
    const bool sums = state == GR_STATE_wrap || state == GR_STATE_sum;
    const bool squares = state == GR_STATE_dot || state == GR_STATE_moments;
    if (!(sums || squares || state == GR_STATE_extremum) ||
        results->y != (squares ? results->x : GR_NO_VALUE))
        return;
    const gr_instruction *all = variant->program.instructions, *x = &all[results->x];
    const bool takes_doubles = state != GR_STATE_extremum;
    if (x->opcode == GR_OP_cast && (x->type == GR_I64 || (x->type == GR_F64 && takes_doubles)))
        x = &all[x->a];
    const int size = gr_size((gr_dtype)x->type);
    /* Arithmetic may leave a value beyond its type's range. */
    const bool fits = x->type == GR_BOOL || x->opcode == GR_OP_load || x->opcode == GR_OP_cast ||
                      x->opcode == GR_OP_absolute;
    if (!fits || gr_is_float((gr_dtype)x->type) || size > (state == GR_STATE_sum ? 4 : 2)) return;
    variant->small = size;
    results->x = (int)(x - all);
}

/* Only where adding an element is cheap can a thread wait on too few bytes. */
static int depth_of(const gr_variant *variant, const gr_launch *launch)
{
    const gr_state_traits *traits = &gr_states[variant->state];
    const bool is_f32 = gr_value_type(&variant->program, variant->program.results.x) == GR_F32;
    const bool is_cheap = variant->small || (is_f32 && traits->gpu_cost <= 32);
    i64 bytes = 0, loads = 0;
    for (int i = GR_FIRST_INPUT; i < variant->operand_count; i++) {
        if (!moves(variant, launch, i)) continue;
        bytes += variant->batch * size_of(variant, i);
        loads += variant->packed >> i & 1 ? 1 : variant->batch;
    }
    if (!is_cheap || !bytes || variant->batch < GR_BATCH || variant->permuted) return 1;
    const i64 wanted = gr_settings.batch_bytes ? gr_settings.batch_bytes : BYTES_IN_FLIGHT;
    return (int)gr_power_below(gr_min(wanted / bytes, MOST_LOADS_IN_FLIGHT / loads));
}

void gr_choose_reading(const gr_plan *plan, gr_launch *launch, gr_variant *variant,
                       gr_tuning *tuning)
{
    const bool adds = variant->kind == GR_REDUCE_KERNEL || variant->kind == GR_ROWS_KERNEL;
    const bool is_plain = adds && !variant->formula;
    if (is_plain && plan->rule.finish == GR_POSITION && !plan->grouping)
        walk_by_memory(variant, launch);
    if (is_plain && !variant->reordered) find_small_integers(variant);
    variant->rough = is_plain && gr_is_rough(plan, (gr_state_kind)variant->state);
    /* The tuning went by the working type, which is far wider. */
    if (variant->small && variant->kind == GR_REDUCE_KERNEL && plan->length > tuning->batch) {
        tuning->batch = GR_BATCH;
        tuning->resident_blocks = (int)gr_max(tuning->resident_blocks, 3);
    }
    variant->batch = tuning->batch;
    variant->min_blocks = tuning->resident_blocks;
    variant->packet = 1;
    if (suits_packets(plan)) choose_packets(variant, launch);
    if (variant->kind == GR_ROWS_KERNEL && !variant->packed && suits_packets(plan))
        variant->packed = gr_contiguous_operands(variant, launch);
    if (is_plain && variant->kind == GR_REDUCE_KERNEL && !variant->reordered)
        variant->depth = depth_of(variant, launch);
    /* Narrow elements leave fewer instructions to spare for merging. */
    tuning->batch *= variant->depth;
    if (variant->depth > 1) tuning->merge_cost *= 2;
}
