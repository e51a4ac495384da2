#include "cuda/pairs.h"

#include "cuda/pair_values.h"
#include "cuda/tiles.h"
#include "settings.h"

/* The tunable numbers. The blocks, the waves and a batch's bytes give way to gr_settings. */
enum {
    WARP = 32,
    THREADS = 128,
    FEWEST_OUTPUTS = 32,
    FEWEST_POSITIONS = 32,
    /* Windowed loads wait for memory, so idle threads cost more where a launch has a choice. */
    FEWEST_MERGED_COLUMNS = 96,
    SHORTEST_SPLIT = 64,
    MOST_ROWS = 4,
    MOST_BATCH = 8,
    TALLY_BATCH = 4,
    /* A block takes so many pairs for each word of the table that it must clear and empty. */
    TABLE_WORD_PAIRS = 4,
    /* As if they had GR_MAX_THREADS. */
    BLOCKS = 2,
    WINDOWED_BLOCKS = 3,
    WAVES = 4,
    /* Hidden elements make the work uneven. More blocks then fill the waits, and the last wave. */
    UNEVEN_BLOCKS = 4,
    UNEVEN_WAVES = 8,
    /* What a thread's registers hold of its outputs' values and states, and of a batch. */
    ROW_BYTES = 224,
    BATCH_BYTES = 128,
    /* The most code in the innermost loop, in cheap instructions. */
    CODE = 768,
    MOST_STAGED = 64, /* the bits of GR_NARROW_SLOTS */
    NO_AXIS = -1
};

typedef struct {
    int axis; /* the reduced axis that stands in for the outputs, or NO_AXIS */
    i64 outputs, length;
    gr_motion motion;
    /* What a thread keeps for each of its outputs, and for each position of a batch. */
    i64 row_bytes, batch_bytes;
    i64 tile_bytes;
    bool has_windows, stages_terms;
} pairing;

static i64 or_setting(i64 tuned, i64 setting) { return setting ? setting : tuned; }

gr_partial gr_partial_of(const gr_variant *variant, int k, gr_kernel_kind kind)
{
    const gr_variant_reduction *now = &variant->reductions[k];
    const gr_state_traits *state = &gr_states[now->state];
    const gr_dtype x_type = gr_value_type(&variant->program, now->results.x);
    if (state->adds_doubles && x_type == GR_F32)
        return (gr_partial){"bracket", "gr_bracket_sum", 20, true};
    if (kind == GR_PAIRS_KERNEL && state->adds_doubles && x_type == GR_F64)
        return (gr_partial){"low_bracket", "gr_low_bracket_sum", 28, false};
    if (kind == GR_PAIRS_KERNEL && now->state == GR_STATE_dot && x_type == GR_F32)
        return (gr_partial){"dot_bracket", "gr_dot_bracket_total", 16, true};
    return (gr_partial){state->name, "", (i64)state->size, false};
}

static gr_motion motion_of(const gr_launch *launch, int operands, int axis)
{
    gr_motion motion = {0, 0};
    for (int i = GR_FIRST_INPUT; i < operands; i++) {
        const gr_view *view = &launch->views[i];
        for (int d = 0; axis == NO_AXIS && d < launch->kept.dims; d++)
            motion.per_output |= (view->kept[d] != 0) << i;
        for (int d = 0; d < launch->reduced.dims; d++)
            *(d == axis ? &motion.per_output : &motion.per_position) |= (view->reduced[d] != 0)
                                                                        << i;
    }
    return motion;
}

/* Returns whether the registers and half of the shared memory suffice. */
static bool measure(pairing *p, const gr_launch *launch, const gr_variant *variant, int axis,
                    gr_limits limits)
{
    const gr_program *program = &variant->program;
    const i64 outputs =
        axis == NO_AXIS ? launch->outputs.extent : launch->reduced.axes[axis].extent;
    *p = (pairing){.axis = axis,
                   .outputs = outputs,
                   .length = axis == NO_AXIS ? launch->length : launch->length / outputs,
                   .motion = motion_of(launch, variant->operand_count, axis)};
    gr_pair_role roles[GR_MOST_INSTRUCTIONS];
    gr_find_pair_roles(variant, p->motion, roles);
    int slots = 0, has_offset = 0;
    for (int i = 0; i < program->count; i++) {
        const gr_instruction *now = &program->instructions[i];
        if (roles[i] < GR_HELD) continue;
        *(roles[i] == GR_HELD ? &p->row_bytes : &p->batch_bytes) +=
            gr_value_type(program, i) == GR_F32 ? 4 : 8;
        if (roles[i] == GR_STAGED) {
            slots++;
            p->stages_terms |= gr_opcodes[now->opcode].values > 0;
        } else if (roles[i] == GR_WINDOWED) {
            slots += !(has_offset >> now->a & 1);
            has_offset |= 1 << now->a;
            p->row_bytes += (i64)sizeof(char *);
        }
    }
    p->has_windows = has_offset != 0;
    p->tile_bytes = (i64)sizeof(u64) * slots * GR_PAIRS_TILE;
    return p->outputs >= FEWEST_OUTPUTS && p->length >= FEWEST_POSITIONS && slots <= MOST_STAGED &&
           p->tile_bytes <= limits.shared_per_block / 2 && p->batch_bytes <= 2LL * BATCH_BYTES;
}

/* Whether a long pass has one output over several axes, and no use for its elements' positions. */
static bool can_lend_an_axis(const gr_plan *plan, const gr_launch *launch)
{
    bool can = plan->scalars && launch->outputs.extent == 1 && launch->reduced.dims > 1 &&
               launch->length / gr_settings.many_rows >= gr_settings.many_rows;
    for (int k = 0; can && k < gr_reduction_count(plan); k++) {
        const gr_finish finish = gr_reduction_at(plan, k)->rule.finish;
        can = finish <= GR_LOG_TOTAL && finish != GR_POSITION;
    }
    for (int i = 0; can && i < plan->program.count; i++)
        can = plan->program.instructions[i].opcode != GR_OP_position;
    return can && !gr_footprint_of(plan).loops;
}

/* The longest axis with which no load is windowed. */
static bool find_pure_pairs(pairing *p, const gr_launch *launch, const gr_variant *variant,
                            gr_limits limits)
{
    p->outputs = 0;
    for (int axis = 0; axis < launch->reduced.dims; axis++) {
        pairing tried;
        if (measure(&tried, launch, variant, axis, limits) && !tried.has_windows &&
            tried.outputs > p->outputs)
            *p = tried;
    }
    return p->outputs > 0;
}

static void lend_axis(const pairing *p, gr_launch *launch, int operands)
{
    gr_axes *reduced = &launch->reduced;
    launch->kept.dims = 1;
    launch->kept.axes[0] = reduced->axes[p->axis];
    launch->length = (u32)p->length;
    reduced->dims--;
    for (int d = p->axis; d < reduced->dims; d++) reduced->axes[d] = reduced->axes[d + 1];
    for (int i = GR_FIRST_INPUT; i < operands; i++) {
        gr_view *view = &launch->views[i];
        view->kept[0] = view->reduced[p->axis];
        for (int d = p->axis; d < reduced->dims; d++) view->reduced[d] = view->reduced[d + 1];
    }
}

static void adopt(const pairing *p, gr_launch *launch, gr_variant *variant)
{
    if (p->axis != NO_AXIS) lend_axis(p, launch, variant->operand_count);
    variant->merges_rows = p->axis != NO_AXIS;
    variant->per_output = p->motion.per_output;
    variant->invariant = variant->invariant_beyond =
        ~p->motion.per_position & ((1 << variant->operand_count) - (1 << GR_FIRST_INPUT));
    variant->axes = launch->reduced.dims;
    variant->pairwise = variant->packet = 1;
    variant->packed = 0;
}

/* Cuts the positions into at most so many splits, for each of which a band of outputs has a block.
 */
static void divide(const pairing *p, i64 bands, i64 most_splits, gr_geometry *geometry)
{
    const i64 even = gr_divide_up(p->length, gr_max(most_splits, 1) * GR_BATCH) * GR_BATCH;
    const i64 chunk = gr_max(even, SHORTEST_SPLIT), splits = gr_divide_up(p->length, chunk);
    geometry->blocks = (u32)(bands * splits);
    geometry->splits = p->axis == NO_AXIS ? (u32)splits : geometry->blocks;
    geometry->chunk = (u32)chunk;
}

/* Packets serve other loads that move along both axes, unless a costly term is then computed for
 * each element in place of each position. */
static bool find_pairing(pairing *p, const gr_plan *plan, const gr_launch *launch, gr_work work,
                         gr_limits limits, const gr_variant *variant)
{
    if (can_lend_an_axis(plan, launch)) {
        return find_pure_pairs(p, launch, variant, limits) ||
               (measure(p, launch, variant, 0, limits) && p->outputs >= FEWEST_MERGED_COLUMNS &&
                (!variant->packed || p->stages_terms));
    }
    if (work.outputs < FEWEST_OUTPUTS || !measure(p, launch, variant, NO_AXIS, limits))
        return false;
    if (p->has_windows && p->stages_terms && work.adjacent_outputs >= FEWEST_OUTPUTS) return true;
    return (!p->has_windows || work.tuning.pairwise) && p->outputs >= gr_settings.many_rows / 8;
}

/* Adds the states to the row's bytes. Returns the largest, or zero if any does not suit. */
static i64 measure_states(pairing *p, const gr_plan *plan, const gr_variant *variant)
{
    i64 largest = 0;
    for (int k = 0; k < variant->reduction_count; k++) {
        const gr_partial partial = gr_partial_of(variant, k, GR_PAIRS_KERNEL);
        if (partial.is_narrow && gr_reduction_at(plan, k)->rule.result_type == GR_F64) return 0;
        largest = gr_max(largest, (i64)gr_states[variant->reductions[k].state].size);
        p->row_bytes += partial.bytes;
    }
    return gr_is_large_state(largest) || p->row_bytes > 2LL * ROW_BYTES ? 0 : largest;
}

void gr_choose_pairs(const gr_plan *plan, gr_launch *launch, gr_work work, gr_limits limits,
                     gr_variant *variant, gr_geometry *geometry)
{
    pairing p;
    if (!variant->formula || variant->state != (int)plan->state ||
        !find_pairing(&p, plan, launch, work, limits, variant))
        return;
    const i64 largest = measure_states(&p, plan, variant);
    if (!largest) return;
    const i64 elements =
        gr_power_below(or_setting(CODE, gr_settings.pair_code) / gr_footprint_of(plan).code);
    const i64 most_rows = p.has_windows ? 1 : or_setting(MOST_ROWS, gr_settings.pair_rows);
    const i64 rows = gr_min(
        gr_min(gr_power_below(or_setting(ROW_BYTES, gr_settings.pair_row_bytes) / p.row_bytes),
               most_rows),
        gr_divide_up(elements, 4));
    const i64 wanted = gr_power_above(gr_divide_up(p.outputs, rows));
    const i64 threads = gr_min(gr_max(wanted, WARP), THREADS);
    const i64 bands = gr_divide_up(p.outputs, threads * rows);
    /* A block that merges its rows has a row of stored states to itself. */
    const i64 most_splits =
        p.axis == NO_AXIS ? gr_max(work.most_splits, 1) : work.most_splits / bands;
    const i64 cell_bytes = p.axis == NO_AXIS ? 0 : threads * 8 * gr_cell_words((u64)largest);
    if (most_splits < 1 || cell_bytes > limits.shared_per_block) return;

    adopt(&p, launch, variant);
    const i64 fitting = or_setting(BATCH_BYTES, gr_settings.batch_bytes) / gr_max(p.batch_bytes, 1);
    const bool is_light = p.has_windows && p.row_bytes <= ROW_BYTES / 2;
    const bool is_uneven = is_light && plan->program.results.visible != GR_NO_VALUE;
    const i64 blocks = is_uneven ? UNEVEN_BLOCKS : is_light ? WINDOWED_BLOCKS : BLOCKS;
    variant->kind = GR_PAIRS_KERNEL;
    variant->rows = (int)rows;
    variant->batch = (int)gr_min(gr_min(elements / rows, gr_power_below(fitting)),
                                 p.has_windows ? GR_BATCH : MOST_BATCH);
    variant->min_blocks = (int)or_setting(blocks, gr_settings.resident_blocks);
    const i64 waves = or_setting(is_uneven ? UNEVEN_WAVES : WAVES, gr_settings.waves);
    const i64 slots =
        waves * limits.multiprocessors * variant->min_blocks * (GR_MAX_THREADS / threads);
    *geometry = (gr_geometry){.threads = (u32)threads,
                              .shared_bytes = (u32)gr_max(p.tile_bytes, cell_bytes)};
    divide(&p, bands, gr_min(slots / bands, most_splits), geometry);
}

void gr_tally_by_pairs(const gr_plan *plan, gr_launch *launch, gr_limits limits,
                       gr_variant *variant, gr_geometry *geometry)
{
    pairing p;
    limits = gr_capped_limits(limits);
    if (!can_lend_an_axis(plan, launch) || !find_pure_pairs(&p, launch, variant, limits)) return;
    const i64 table_words = geometry->shared_bytes / 4, threads = geometry->threads;
    const i64 bytes = gr_tile_after((u32)table_words) * (i64)sizeof(u64) + p.tile_bytes;
    const i64 most_splits = p.length * threads / (TABLE_WORD_PAIRS * gr_max(table_words, 1));
    if (bytes > limits.shared_per_block || p.outputs < threads || most_splits < 1 ||
        p.row_bytes > ROW_BYTES / 2)
        return;
    adopt(&p, launch, variant);
    const i64 fitting = or_setting(BATCH_BYTES, gr_settings.batch_bytes) / gr_max(p.batch_bytes, 1);
    const i64 elements = CODE / gr_footprint_of(plan).code;
    variant->batch = (int)gr_power_below(gr_min(gr_min(fitting, elements), TALLY_BATCH));
    const i64 bands = gr_divide_up(p.outputs, threads);
    const i64 resident = gr_max((i64)variant->min_blocks * GR_MAX_THREADS / threads, 1);
    const i64 slots = or_setting(WAVES, gr_settings.waves) * limits.multiprocessors * resident;
    geometry->shared_bytes = (u32)bytes;
    divide(&p, bands, gr_min(slots / bands, most_splits), geometry);
}
