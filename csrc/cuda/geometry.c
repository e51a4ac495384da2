#include "cuda/geometry.h"

#include "cuda/launch.h"
#include "settings.h"

enum {
    WARP = 32,
    /* Shared memory limits blocks of large states, and small blocks pack it best. */
    LARGE_STATE_THREADS = 64,
    /* With this many waves of blocks, a last one that is part empty costs little. */
    ENOUGH_WAVES = 4,
    /* A launch takes ranges up to this many times the mean, so each defers under a quarter. */
    RANGE_SPREAD = 4,
    /* Nor is a range worth deferring if a team is through it in so few turns. */
    QUICK_TURNS = 32,
    SHORT_ROW_BYTES = 48
};

static bool is_large(i64 state_bytes) { return state_bytes > GR_REGISTER_STATE_BYTES; }
static i64 power_below(i64 n) { return 1LL << (63 - gr_leading_zeros((u64)gr_max(n, 1))); }
static i64 power_above(i64 n) { return power_below(2 * n - 1); }

static int or_setting(int tuned, i64 setting) { return setting ? (int)setting : tuned; }

/* What one element of a formula takes: bytes in flight, and code, in cheap instructions. */
typedef struct {
    i64 bytes, code;
} footprint;

static footprint footprint_of(const gr_plan *plan)
{
    enum { COSTLY_CODE = 24, STATE_CODE = 8 };
    bool needed[GR_MOST_INSTRUCTIONS];
    gr_plan_find_needed(plan, needed);
    footprint total = {0, (i64)STATE_CODE * gr_reduction_count(plan)};
    for (int i = 0; i < plan->program.count; i++) {
        const gr_instruction *now = &plan->program.instructions[i];
        if (!needed[i] || now->opcode == GR_OP_scalar || now->opcode == GR_OP_literal) continue;
        if (now->opcode == GR_OP_load && gr_operand_is_still(plan, now->a)) continue;
        if (now->opcode == GR_OP_load || now->opcode == GR_OP_gather)
            total.bytes += gr_max(gr_size((gr_dtype)now->type), 4);
        total.code += now->opcode >= GR_FIRST_COSTLY ? COSTLY_CODE : 1;
    }
    return total;
}

static bool is_pairwise(const gr_plan *plan)
{
    const int kept = plan->kept_dims - 1, reduced = plan->dims - 1;
    for (int i = GR_FIRST_INPUT; i < plan->operand_count; i++) {
        const gr_operand *operand = &plan->operands[i];
        if (operand->type && operand->strides[kept] && operand->strides[reduced]) return false;
    }
    return plan->mode == GR_REDUCE && !plan->grouping && plan->extents[kept] > WARP / 4;
}

/* Batches shrink as a formula grows, to fit the registers and to compile quickly. In a pairwise
 * job, a warp takes many outputs at one position, and so reads one address. */
static gr_tuning formula_tuning(const gr_plan *plan, gr_state_kind state)
{
    enum { BATCH_BYTES = 128, BATCH_CODE = 768, ROOMY_STATE_BYTES = 160, WAVES = 4 };
    const footprint one = footprint_of(plan);
    const bool pairwise = is_pairwise(plan);
    const i64 by_bytes =
        or_setting(BATCH_BYTES << pairwise, gr_settings.batch_bytes) / gr_max(one.bytes, 1);
    const i64 batch =
        power_below(gr_min(gr_min(by_bytes, GR_BATCH / (pairwise && !plan->joined_count ? 1 : 2)),
                           BATCH_CODE / one.code));
    const bool roomy = one.bytes > BATCH_BYTES ||
                       gr_states_size(plan, state, gr_reduction_count(plan)) > ROOMY_STATE_BYTES;

    return (gr_tuning){.batch = (int)batch,
                       .resident_blocks =
                           or_setting(roomy || pairwise ? 2 : 3, gr_settings.resident_blocks),
                       .waves = or_setting(pairwise ? WAVES : 2, gr_settings.waves),

                       .pairwise = pairwise};
}

/* Measured on an H100 with benchmarks/tune.py. A light state fits four blocks' registers. Masks
 * and the costly states spill there, and on float64 the latter do best with two blocks. */
gr_tuning gr_tuning_of(const gr_plan *plan, gr_state_kind state, i64 length)
{
    if (is_large((i64)gr_state_size(state))) {
        const int batch = plan->scalars ? 1
                          : state == GR_STATE_exact_sum
                              ? or_setting(64, gr_settings.batch_bytes) / 8
                              : 4;
        return (gr_tuning){.batch = batch, .resident_blocks = 1, .waves = 1, .merges_dearly = true};
    }
    if (plan->scalars) return formula_tuning(plan, state);
    const gr_program *program = &plan->program;
    const bool costly =
        state == GR_STATE_moments || state == GR_STATE_expsum || state == GR_STATE_narrow_exact;
    const bool light = !costly && program->results.visible == GR_NO_VALUE;
    i64 element_bytes = gr_size(gr_value_type(program, program->results.x));
    const bool roomy = costly && element_bytes == 8 && plan->mode == GR_REDUCE;
    const bool has_y =
        program->results.y != GR_NO_VALUE && program->results.y != program->results.x;
    if (has_y || program->results.label != GR_NO_VALUE) element_bytes *= 2;

    const i64 batch =
        power_below(or_setting(roomy ? 128 : 64, gr_settings.batch_bytes) / element_bytes);
    const bool slim = state == GR_STATE_expsum && element_bytes == 4 && plan->mode == GR_REDUCE;
    const int blocks = light || slim ? 4 : roomy ? 2 : 3;
    gr_tuning tuning = {(int)gr_max(4, gr_min(batch, GR_BATCH)),
                        or_setting(blocks, gr_settings.resident_blocks),
                        or_setting(light ? 1 : 2, gr_settings.waves), !costly};
    tuning.merges_dearly = state == GR_STATE_narrow_exact ||
                           (state == GR_STATE_expsum && plan->mode == GR_REDUCE && !plan->grouping);
    if (length <= 4) tuning.batch = 4;
    const bool has_rows = plan->mode == GR_REDUCE && plan->outputs >= gr_settings.many_rows;
    if (has_rows && length <= tuning.batch) {
        const bool is_simple =
            state == GR_STATE_sum || state == GR_STATE_wrap || state == GR_STATE_extremum;
        tuning.batch = (int)power_above(gr_max(length, 2));
        if (roomy) tuning.resident_blocks = or_setting(3, gr_settings.resident_blocks);
        tuning.rows = !is_simple || length * element_bytes > SHORT_ROW_BYTES ? 1
                      : tuning.batch * element_bytes > 32                    ? 2
                                                                             : 4;
    }
    return tuning;
}

static gr_limits capped(gr_limits limits)
{
    if (gr_settings.multiprocessors) limits.multiprocessors = (int)gr_settings.multiprocessors;
    if (gr_settings.shared_bytes) {
        limits.shared_per_block = (int)gr_min(limits.shared_per_block, gr_settings.shared_bytes);
        limits.shared_per_multiprocessor = limits.shared_per_block;
    }
    return limits;
}

/* Neighbouring threads take neighbouring outputs; the rest of the block shares their positions. */
static i64 column_lanes(gr_work work, i64 threads)
{
    const i64 teams = gr_min(power_above(work.adjacent_outputs), gr_settings.column_teams);
    return gr_max(1, gr_min(threads / teams, power_below(work.length / (2LL * work.tuning.batch))));
}

/* Merging lanes costs as much as a batch or two, so each lane gets several if it can. Unpacked
 * reads only coalesce across lanes, so they get one, unless a formula makes reading the lesser
 * cost. */
static i64 row_lanes(gr_work work, i64 threads, i64 resident_threads)
{
    const i64 batches = work.length / work.tuning.batch;
    const bool takes_several =
        work.packet > 1 || work.ranged || work.is_formula || is_large(work.state_bytes);
    const i64 each =
        takes_several ? gr_settings.lane_batches << (2 * work.tuning.merges_dearly) : 1;
    i64 lanes = gr_min(power_below(batches / each), gr_min(gr_settings.row_lanes, threads));
    /* A few lanes read whole sectors between them. Uneven ranges leave more of them idle. */
    const i64 sharing = work.tuning.merges_cheaply ? gr_settings.sector_lanes >> work.ranged : 1;
    lanes = gr_max(lanes, gr_min(power_below(batches), sharing));
    while (lanes < threads) {
        const i64 busy = work.outputs * lanes;
        const bool starved = busy < resident_threads && 2 * lanes <= batches;
        const bool few_waves =
            busy < ENOUGH_WAVES * resident_threads && 2 * lanes * each <= batches;
        if (!starved && !few_waves) break;
        lanes *= 2;
    }
    return lanes;
}

static i64 lanes_of(gr_work work, i64 threads, i64 resident_threads)
{
    const bool columns = work.adjacent_outputs > 1;
    if (work.kind == GR_TALLY_KERNEL || work.kind == GR_PLACE_KERNEL) return threads;
    if (work.kind == GR_SCAN_KERNEL) {
        if (columns || is_large(work.state_bytes)) return 1;
        /* Teams of unequal work cannot share a warp's barriers. */
        if (work.ranged)
            return threads >= WARP && work.length >= WARP * work.tuning.batch / 4 ? WARP : 1;
        return gr_min(power_above(gr_divide_up(work.length, work.tuning.batch)),
                      gr_min(WARP, threads));
    }
    return columns ? column_lanes(work, threads) : row_lanes(work, threads, resident_threads);
}

gr_geometry gr_geometry_of(gr_work work, gr_limits limits)
{
    limits = capped(limits);
    const i64 cell_bytes = work.state_bytes ? 8 * (i64)gr_cell_words((u64)work.state_bytes) : 0;
    i64 threads = is_large(work.state_bytes) ? LARGE_STATE_THREADS : GR_MAX_THREADS;
    while (threads > 1 && threads * cell_bytes > limits.shared_per_block) threads /= 2;
    i64 blocks_each = limits.shared_per_multiprocessor / gr_max(threads * cell_bytes, 1);
    if (!is_large(work.state_bytes)) blocks_each = gr_min(blocks_each, work.tuning.resident_blocks);
    const i64 resident_threads = limits.multiprocessors * gr_max(blocks_each, 1) * threads;

    if (work.kind == GR_ROWS_KERNEL) {
        const i64 blocks = gr_divide_up(work.outputs, threads * work.tuning.rows);
        return (gr_geometry){.blocks = (u32)blocks, .threads = (u32)threads, .splits = 1};
    }

    const i64 lanes = lanes_of(work, threads, resident_threads), turn = lanes * work.tuning.batch;
    /* Whole waves of equal splits leave no multiprocessor idle at the end. */
    i64 splits = work.tuning.waves * resident_threads / (lanes * work.outputs);
    splits = gr_min(splits, work.length / (turn * gr_settings.lane_batches));
    splits = gr_max(1, gr_min(splits, work.most_splits));
    i64 chunk = gr_max(1, gr_divide_up(work.length, splits * turn)) * turn;
    splits = gr_max(1, gr_divide_up(work.length, chunk));
    if (work.ranged) {
        const i64 longest = gr_min(RANGE_SPREAD * splits * chunk, GR_MOST_GROUPED_POSITIONS);
        if (splits > 1) splits = gr_min(gr_divide_up(longest, chunk), work.most_splits);
        chunk = gr_max(gr_divide_up(longest, splits), splits == 1 ? QUICK_TURNS * turn : 1);
    }
    return (gr_geometry){.blocks = (u32)gr_divide_up(work.outputs * splits * lanes, threads),
                         .threads = (u32)threads,
                         .shared_bytes = (u32)(threads * cell_bytes),
                         .splits = (u32)splits,
                         .chunk = (u32)chunk,
                         .lane_bits = 63 - gr_leading_zeros((u64)lanes),
                         .columns = work.adjacent_outputs > 1};
}
