#include "cuda/tiled.h"

#include "cuda/pairs.h"
#include "cuda/symmetry.h"
#include "cuda/tiles.h"
#include "inner.h"
#include "settings.h"

/* The tunable numbers. A kernel's resident blocks and waves give way to gr_settings. */
enum {
    FEWEST_OUTPUTS = 32,
    FEWEST_POSITIONS = 32,

    NEAREST_FEWEST_POSITIONS = 8,
    NEAREST_BLOCKS = 2,
    NEAREST_WAVES = 2,

    CONTRACT_FEWEST_EACH_WAY = 8,
    CONTRACT_CODE = 64,
    /* A thread's outputs along each axis, and the registers that their sums may take: in all, and
     * where two blocks are to fit. */
    CONTRACT_MOST_EACH = 7,
    CONTRACT_REGISTERS = 147,
    CONTRACT_FEW_REGISTERS = 48
};

typedef struct {
    const gr_plan *plan;
    const gr_launch *launch;
    gr_work work;
    gr_limits limits;
    gr_variant *variant;
    gr_geometry *geometry;
} choice;

static int or_setting(int tuned, i64 setting) { return setting ? (int)setting : tuned; }

/* Gives each of so many tiles of outputs enough splits to fill `slots` on each multiprocessor. */
static void divide(const choice *c, i64 tiles, i64 slots, i64 step, i64 threads, i64 shared_bytes)
{
    const i64 wanted = gr_min(c->limits.multiprocessors * slots / tiles, c->work.most_splits);
    const i64 chunk = gr_divide_up(c->work.length, gr_max(wanted, 1) * step) * step;
    const i64 splits = gr_divide_up(c->work.length, chunk);
    *c->geometry = (gr_geometry){.blocks = (u32)(tiles * splits),
                                 .threads = (u32)threads,
                                 .shared_bytes = (u32)shared_bytes,
                                 .splits = (u32)splits,
                                 .chunk = (u32)chunk};
}

static bool is_operation(const gr_program *program, int value, gr_opcode opcode)
{
    return program->instructions[value].opcode == opcode;
}

bool gr_find_distance(const gr_variant *variant, gr_distance *distance)
{
    const gr_program *program = &variant->program;
    const gr_instruction *all = program->instructions;
    int x = program->results.x;
    const bool has_root = is_operation(program, x, GR_OP_sqrt);
    if (has_root) x = all[x].a;
    if (!is_operation(program, x, GR_OP_close)) return false;
    const gr_inner_loop loop = gr_inner_closed_at(program, x);
    const int gap = gr_inner_sized_value(program, loop, &distance->squares);
    if (gap == GR_NO_VALUE || !is_operation(program, gap, GR_OP_subtract) ||
        (has_root && loop.kind->finish == GR_ROOT) ||
        !is_operation(program, all[gap].a, GR_OP_load_turn) ||
        !is_operation(program, all[gap].b, GR_OP_load_turn))
        return false;
    const bool is_first = gr_is_held(variant, &all[all[gap].a]);
    distance->loop = loop.first;
    distance->output_load = is_first ? all[gap].a : all[gap].b;
    distance->position_load = is_first ? all[gap].b : all[gap].a;
    return gr_is_held(variant, &all[distance->output_load]);
}

/* A bit for each of the launch's kept axes that an operand moves along. */
static unsigned kept_axes_of(const gr_launch *launch, int operand)
{
    unsigned axes = 0;
    for (int d = 0; d < launch->kept.dims; d++) axes |= (launch->views[operand].kept[d] != 0) << d;
    return axes;
}

static bool shows_all(const gr_plan *plan)
{
    const gr_results *results = &plan->program.results;
    return !plan->joined_count && results->visible == GR_NO_VALUE && results->fault == GR_NO_VALUE;
}

static bool choose_nearest(const choice *c)
{
    gr_variant *variant = c->variant;
    gr_distance distance;
    if (variant->state != GR_STATE_extremum || !c->plan->rule.smallest || !shows_all(c->plan) ||
        c->launch->kept.dims != 1 || c->launch->reduced.dims != 1 ||
        c->work.length < NEAREST_FEWEST_POSITIONS ||
        c->limits.shared_per_block < GR_NEAREST_SHARED_BYTES ||
        !gr_find_distance(variant, &distance) ||
        kept_axes_of(c->launch, variant->program.instructions[distance.position_load].a))
        return false;
    variant->kind = GR_NEAREST_KERNEL;
    variant->batch = variant->kept_axes = 1;
    variant->pairwise = 0;
    variant->min_blocks = or_setting(NEAREST_BLOCKS, gr_settings.resident_blocks);
    const i64 each = GR_SIDE_THREADS * GR_NEAREST_ROW_BYTES / gr_size(c->plan->rule.x_type);
    divide(c, gr_divide_up(c->work.outputs, each),
           (i64)variant->min_blocks * or_setting(NEAREST_WAVES, gr_settings.waves),
           GR_NEAREST_POSITIONS, GR_SQUARE_THREADS, GR_NEAREST_SHARED_BYTES);
    return true;
}

/* The kept axes that a value depends on. */
static unsigned axes_of_value(const choice *c, int value)
{
    const gr_program *program = &c->plan->program;
    bool marked[GR_MOST_INSTRUCTIONS] = {false};
    unsigned axes = 0;
    marked[value] = true;
    gr_mark_sources(program, marked);
    for (int i = 0; i < program->count; i++) {
        const int opcode = marked[i] ? program->instructions[i].opcode : GR_OP_literal;
        if (opcode == GR_OP_load || opcode == GR_OP_coordinate)
            axes |= kept_axes_of(c->launch, program->instructions[i].a);
    }
    return axes;
}

/* The outputs that a thread takes along an axis, so that equal tiles cover it with least to spare.
 */
static int each_along(i64 extent, i64 most, i64 *tiles)
{
    *tiles = gr_divide_up(extent, GR_SIDE_THREADS * most);
    return (int)gr_divide_up(extent, GR_SIDE_THREADS * *tiles);
}

/* A precise sum has four registers, and its steps need more besides. */
static i64 sum_registers(i64 rows, i64 columns, bool symmetric, bool precise)
{
    return (symmetric ? rows * (rows + 1) / 2 : rows * columns) * (precise ? 5 : 3);
}

static bool choose_contraction(const choice *c, gr_footprint one)
{
    const gr_plan *plan = c->plan;
    const gr_results *results = &plan->program.results;
    const gr_axes *kept = &c->launch->kept;
    gr_variant *variant = c->variant;
    const bool is_dot = variant->state == GR_STATE_dot && plan->rule.finish == GR_TOTAL;
    if (!(is_dot || variant->state == GR_STATE_comoments) || !shows_all(plan) || kept->dims != 2 ||
        gr_value_type(&plan->program, results->y) != plan->rule.x_type ||
        gr_min(kept->axes[0].extent, kept->axes[1].extent) < CONTRACT_FEWEST_EACH_WAY ||
        one.code > CONTRACT_CODE)
        return false;
    const unsigned x_axes = axes_of_value(c, results->x), y_axes = axes_of_value(c, results->y);
    if (x_axes * y_axes != 2) return false;
    const bool symmetric = gr_is_symmetric(plan, c->launch);
    const bool precise = !is_dot || plan->rule.x_type != GR_F32 || plan->rule.result_type == GR_F64;
    i64 most = CONTRACT_MOST_EACH, across = 0, down = 0;
    while (sum_registers(most, most, symmetric, precise) > CONTRACT_REGISTERS) most--;
    const int columns = each_along(kept->axes[0].extent, most, &across);
    const int rows = each_along(kept->axes[1].extent, most, &down);
    const i64 bytes =
        2 * (i64)sizeof(double) * GR_CONTRACT_LINES * GR_SIDE_THREADS * (rows + columns);
    if (bytes > c->limits.shared_per_block) return false;
    variant->kind = GR_CONTRACT_KERNEL;
    variant->batch = GR_TILE_DEPTH;
    variant->kept_axes = 2;
    variant->rows = rows;
    variant->columns = columns;
    variant->y_is_inner = y_axes == 1;
    variant->symmetric = symmetric;
    variant->precise = precise;
    const bool is_small =
        sum_registers(rows, columns, symmetric, precise) <= CONTRACT_FEW_REGISTERS;
    variant->min_blocks = or_setting(is_small ? 2 : 1, gr_settings.resident_blocks);
    divide(c, across * down, (i64)variant->min_blocks * or_setting(1, gr_settings.waves),
           GR_CONTRACT_RUN, GR_SQUARE_THREADS, bytes);
    return true;
}

void gr_choose_tiles(const gr_plan *plan, gr_launch *launch, gr_work work, gr_limits limits,
                     gr_variant *variant, gr_geometry *geometry)
{
    if (work.kind != GR_REDUCE_KERNEL || plan->mode != GR_REDUCE || plan->grouping ||
        launch->selection || plan->rule.pool)
        return;
    const choice c = {plan, launch, work, gr_capped_limits(limits), variant, geometry};
    const gr_footprint one = gr_footprint_of(plan);
    const bool has_many = work.outputs >= FEWEST_OUTPUTS;
    if (one.loops) {
        if (has_many) (void)choose_nearest(&c);
    } else if (work.length >= FEWEST_POSITIONS && !(has_many && choose_contraction(&c, one))) {
        gr_choose_pairs(plan, launch, work, c.limits, variant, geometry);
    }
    if (plan->joined_count && variant->kind == GR_REDUCE_KERNEL && !variant->packed &&
        !geometry->columns && !one.gathers && geometry->lane_bits >= 5)
        variant->ahead = (int)gr_settings.batches_ahead;
}
