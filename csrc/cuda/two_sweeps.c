/* Running reductions of rows, and the map that reads their results, as one kernel. */
#include <string.h>

#include "cuda/gpu_scope.h"
#include "cuda/run.h"
#include "settings.h"

/* The tunable numbers. The blocks give way to gr_settings. */
enum {
    WARP = 32,
    /* Shorter rows do not repay a team's finish, and longer ones would leave the cache. */
    SHORTEST_ROW = 256,
    MOST_ROW_BYTES = 64 << 10,
    /* Rows that share a warp also share the time that it takes to merge and finish them. */
    LANE_ELEMENTS = 64,
    BATCH_BYTES = 64,
    BATCH_CODE = 1536,
    SMALL_TEAMS_THREADS = 128,
    RESIDENT_BLOCKS = 3
};

/* The operand through which the map reads a reduction's result for its own row, or GR_NO_VALUE. */
static int operand_of_result(const gr_plan *map, const gr_plan *reduction)
{
    const gr_operand *out = &reduction->operands[GR_OUT];
    for (int i = GR_X; i < map->operand_count; i++) {
        const gr_operand *operand = &map->operands[i];
        if (operand->data == out->data && operand->type == out->type && !operand->swapped &&
            gr_operand_is_invariant(map, i) &&
            !memcmp(operand->strides, out->strides, (size_t)map->kept_dims * sizeof(i64)))
            return i;
    }
    return GR_NO_VALUE;
}

/* A narrow state fails too often, since one uncertain row voids the pass. */
static gr_state_kind state_of(const gr_plan *reduction)
{
    return gr_states[reduction->state].is_narrow ? reduction->fallback : reduction->state;
}

static bool suits(const gr_plan *plan, const gr_gpu *gpu)
{
    const int count = plan->joined_count - 1;
    bool ok = !plan->grouping && !gr_plan_has_columns(plan) && plan->length >= SHORTEST_ROW &&
              plan->length * gr_size(plan->rule.result_type) <= MOST_ROW_BYTES &&
              plan->outputs >= gr_settings.many_rows &&
              plan->scalar_count + count <= GR_MOST_SCALARS;
    for (int i = 0; i < plan->operand_count; i++)
        ok &= !plan->operands[i].type || plan->operands[i].gpu == gpu;
    for (int k = 0; ok && k < count; k++) {
        const gr_plan *one = plan->joined[k];
        ok = !one->grouping && !one->rule.has_initial && !one->rule.has_fill &&
             !gr_is_large_state((i64)gr_state_size(state_of(one))) &&
             one->rule.finish <= GR_LOG_TOTAL && operand_of_result(plan, one) != GR_NO_VALUE;
    }
    return ok;
}

/* Turns the launch of a map into that of both sweeps. Returns whether the GPU has room for it. */
static bool adapt(gr_launcher *launcher, const gr_plan *plan, gr_limits limits)
{
    gr_variant *variant = &launcher->variant;
    const gr_footprint one = gr_footprint_of(plan);
    const int count = plan->joined_count - 1;
    size_t largest = 0;
    for (int k = count - 1; k >= 0; k--) {
        const gr_plan *reduction = plan->joined[k];
        variant->reductions[k].state = (int)state_of(reduction);
        variant->reductions[k].operand = operand_of_result(plan, reduction);
        launcher->launch.scalars[variant->scalar_count++] = gr_f64_bits(reduction->rule.ddof);
        largest = (size_t)gr_max((i64)largest, (i64)gr_state_size(state_of(reduction)));
    }
    const i64 size = gr_size(gr_value_type(&plan->program, plan->program.results.x));
    const i64 batch =
        gr_min(gr_min(BATCH_BYTES / gr_max(size, 4), BATCH_CODE / one.code), GR_BATCH);
    variant->kind = GR_TWO_SWEEPS_KERNEL;
    variant->ahead = (int)gr_settings.batches_ahead / 2;
    variant->batch = (int)gr_max(gr_power_below(batch), variant->packet);
    variant->min_blocks =
        gr_settings.resident_blocks ? (int)gr_settings.resident_blocks : RESIDENT_BLOCKS;

    const i64 lanes = gr_min(gr_power_below(plan->length / LANE_ELEMENTS), GR_MAX_THREADS);
    const i64 threads = lanes <= WARP ? SMALL_TEAMS_THREADS : lanes, teams = threads / lanes;
    const i64 words = threads * gr_cell_words(largest) + teams * count;
    launcher->geometry = (gr_geometry){.blocks = (u32)gr_divide_up(launcher->box.outputs, teams),
                                       .threads = (u32)threads,
                                       .shared_bytes = (u32)words * (u32)sizeof(u64),
                                       .splits = 1,
                                       .chunk = (u32)plan->length,
                                       .lane_bits = 63 - gr_leading_zeros((u64)lanes)};
    return launcher->geometry.shared_bytes <= (u32)limits.shared_per_block;
}

static bool run_bands(gr_gpu_scope *scope, u32 *events)
{
    const gr_tiling *tiling = &scope->stager.tiling;
    if (tiling->steps > 1) *events |= GR_UNCERTAIN;
    for (i64 band = 0; !*events && band < tiling->bands; band++) {
        gr_launcher *launcher = gr_begin_launcher(scope, GR_NO_STATE, NULL, 0);
        if (!gr_launcher_open(launcher, band, GR_MAP_KERNEL, scope->error)) return false;
        if (!adapt(launcher, scope->plan, gr_capped_limits(scope->gpu->limits))) {
            *events |= GR_UNCERTAIN;
        } else if (!gr_queue_kernel(scope->gpu, &launcher->variant, launcher->geometry,
                                    &launcher->launch, scope->error) ||
                   !gr_complete(scope)) {
            return false;
        }
        *events |= scope->report.events;
    }
    return true;
}

bool gr_cuda_sweep_twice(const gr_plan *plan, gr_gpu *gpu, u32 *events, gr_error *error)
{
    if (!suits(plan, gpu)) {
        *events |= GR_UNCERTAIN;
        return true;
    }
    gr_gpu_scope scope;
    return gr_gpu_scope_begin(&scope, plan, gpu, error) &&
           gr_gpu_scope_end(&scope, run_bands(&scope, events));
}
