#include "cuda/moving.h"

#include <string.h>

#include "cuda/wavelets.h"
#include "cuda/window.h"
#include "interrupt.h"
#include "settings.h"
#include "windows/exact_totals.h"

/* The tunable numbers. gr_settings has more. */
enum {
    THREADS = 128,
    SHORTEST_RUN = 64,
    LONGEST_RUN = 8192,
    /* The widest windows that need no tree. */
    WIDEST_TOTAL = 128,
    WIDEST_COLUMN_TOTAL = 1024,
    WIDEST_EXTREME = 64,
    EXACT_LEAF = 1024,
    /* What a launch gives each thread that the GPU can hold, at most. */
    BRIEF_STEPS = 2 * LONGEST_RUN,
    /* Two keys, two searches and a share of a mark. */
    WAVELET_BYTES = 41
};

typedef struct {
    gr_gpu_scope *scope;
    gr_variant variant;
    gr_launch launch;
    gr_window_job job;
    i64 threads; /* that fill the GPU */
    i64 room;    /* in bytes, for each buffer */
    i64 chunk, splits;
} mover;

static void describe_lines(gr_launch *launch, const gr_plan *plan)
{
    int dims = 0;
    for (int axis = plan->kept_dims - 1; axis >= 0; axis--) {
        if (plan->extents[axis] == 1 && (dims || axis)) continue;
        for (int i = 0; i <= GR_Y; i++)
            launch->views[i].kept[dims] = plan->operands[i].strides[axis];
        launch->kept.axes[dims++] = gr_divisor_of(plan->extents[axis]);
    }
    for (int i = 0; i <= GR_Y; i++) {
        launch->views[i].data = plan->operands[i].data;
        launch->views[i].reduced[0] = plan->operands[i].strides[plan->dims - 1];
    }
    launch->kept.dims = dims;
    launch->outputs = gr_divisor_of(plan->outputs);
    launch->rule = plan->rule;
}

static bool has_wide_medians(const gr_plan *plan)
{
    return plan->rule.finish == GR_QUANTILE && plan->rule.options.count > gr_settings.heap_window;
}

i64 gr_cuda_window_bytes(const gr_plan *plan) { return has_wide_medians(plan) ? WAVELET_BYTES : 0; }

static bool takes_columns(const gr_plan *plan)
{
    return gr_plan_has_columns(plan) ||
           plan->length - plan->rule.options.skipped < GR_TILE_STEPS / 4;
}

/* Queues `count` workers from the launch's origin on, of which each line has `splits`. */
static bool queue(mover *m, gr_kernel_kind kind, i64 splits, i64 count)
{
    const gr_plan *plan = m->scope->plan;
    const int cell = gr_tile_cell_bytes(plan->operands[GR_X].type, plan->rule.result_type);
    const size_t row =
        kind == GR_EXACT_WINDOW_KERNEL ? 0 : sizeof(gr_run) + (size_t)GR_TILE_PITCH * cell;
    const gr_geometry geometry = {.blocks = (u32)gr_divide_up(count, THREADS),
                                  .threads = THREADS,
                                  .shared_bytes = THREADS * (u32)row,
                                  .splits = (u32)splits,
                                  .chunk = (u32)m->chunk,
                                  .columns = takes_columns(plan)};
    const bool is_heavy = kind == GR_EXACT_WINDOW_KERNEL || gr_is_spread(&plan->rule) ||
                          plan->rule.finish == GR_QUANTILE || cell == 8;
    const int usual = is_heavy ? 2 : 3;
    m->variant.kind = (int)kind;
    m->variant.min_blocks = gr_settings.resident_blocks ? (int)gr_settings.resident_blocks : usual;
    m->launch.length = (u32)count;
    memcpy(m->launch.scalars, &m->job, sizeof m->job);
    return gr_queue_kernel(m->scope->gpu, &m->variant, geometry, &m->launch, m->scope->error);
}

/* Waits, and counts some elements as done. */
static bool complete(mover *m, i64 elements)
{
    return gr_complete(m->scope) && gr_proceed_or_fail(elements, m->scope->error);
}

/* The tree with leaves of at least some size that fits the room. One that `has_fronts` suits runs
 * of a leaf's length. */
static gr_tree tree_of(const mover *m, i64 leaf, i64 node_bytes, bool has_fronts)
{
    const gr_plan *plan = m->scope->plan;
    const gr_options *options = &plan->rule.options;
    gr_tree tree;
    for (i64 bytes = GR_I64_MAX; bytes > m->room; leaf *= 2) {
        tree =
            (gr_tree){.leaves = plan->length / leaf, .leaf_bits = 63 - gr_leading_zeros((u64)leaf)};
        if (leaf > options->count) break;
        if (has_fronts) {
            tree.front = options->count % leaf;
            tree.shift = (options->count - options->skipped) % leaf;
            tree.leaves = gr_divide_up(plan->length + tree.shift, leaf);
        }
        while (options->count / leaf >> GR_BRANCH_BITS * tree.levels) tree.levels++;
        const i64 nodes = gr_nodes_below(&tree, tree.levels);
        tree.node_stride = node_bytes * (takes_columns(plan) ? plan->outputs : 1);
        tree.line_stride = node_bytes * (takes_columns(plan) ? 1 : nodes);
        bytes = node_bytes * nodes * plan->outputs;
    }
    return tree;
}

static bool grow(mover *m, gr_tree *tree, gr_buffer *buffer, gr_kernel_kind kind, i64 brief_steps)
{
    if (!tree->levels) return true;
    const i64 lines = m->scope->plan->outputs, origin = m->launch.origin;
    const i64 bytes =
        gr_max(gr_nodes_below(tree, tree->levels) * tree->node_stride, lines * tree->line_stride);
    if (!gr_gpu_reserve(m->scope->gpu, buffer, (size_t)bytes, false, m->scope->error)) return false;
    tree->nodes = buffer->data;
    const i64 most = m->threads * gr_max(1, brief_steps >> tree->leaf_bits);
    for (m->job.level = 0; m->job.level < tree->levels; m->job.level++) {
        const i64 nodes = tree->leaves >> GR_BRANCH_BITS * m->job.level;
        for (i64 done = 0; done < lines * nodes; done += most) {
            m->launch.origin = done;
            if ((done && !complete(m, 0)) ||
                !queue(m, kind, nodes, gr_min(most, lines * nodes - done)))
                return false;
        }
    }
    m->launch.origin = origin;
    return true;
}

/* Without a tree, a run must first fill its window, and so is the longer the better, for as long as
 * the runs fill the GPU. */
static void cut_runs(mover *m)
{
    const gr_plan *plan = m->scope->plan;
    const gr_rule *rule = &plan->rule;
    const i64 window = rule->options.count, length = plan->length - rule->options.skipped;
    const i64 share = gr_min(gr_divide_up(plan->outputs * length, m->threads), LONGEST_RUN);
    i64 chunk = gr_max(gr_max(share, window), SHORTEST_RUN);
    if (rule->finish == GR_EXTREME) {
        if (window > WIDEST_EXTREME) m->job.tree = tree_of(m, GR_TILE_STEPS, sizeof(gr_best), true);
        chunk = gr_settings.extreme_run;
    } else if (rule->finish != GR_QUANTILE) {
        const bool fills_cheaply = takes_columns(plan) && share >= gr_min(4 * window, length);
        const size_t node_bytes =
            gr_is_spread(rule) ? sizeof(gr_moving_totals) : sizeof(gr_sum_node);
        if (window > (fills_cheaply ? WIDEST_COLUMN_TOTAL : WIDEST_TOTAL))
            m->job.tree = tree_of(m, gr_settings.window_leaf, (i64)node_bytes, true);
        chunk = gr_min(chunk, gr_max(gr_settings.run_windows * window, SHORTEST_RUN));
        if (m->job.tree.levels) chunk = 1LL << m->job.tree.leaf_bits;
    }
    if (!m->job.tree.levels) chunk = gr_divide_up(length, gr_max(1, length / chunk));
    m->chunk = gr_divide_up(chunk, GR_TILE_STEPS) * GR_TILE_STEPS;
    m->splits = gr_divide_up(length, m->chunk);
    const i64 early = m->splits > 1 ? window : rule->options.skipped;
    if (rule->finish != GR_EXTREME && !m->job.tree.levels)
        m->job.early = (int)(gr_divide_up(early, GR_TILE_STEPS) * GR_TILE_STEPS);
}

/* Repeats the runs that the last launch listed. */
static bool redo_uncertain_runs(mover *m)
{
    gr_gpu_scope *scope = m->scope;
    gr_gpu *gpu = scope->gpu;
    const i64 count = scope->report.uncertain[0];
    const i64 most = gr_max(1, gr_min(m->room / 4 / (i64)sizeof(gr_exact_totals), count));
    scope->report.uncertain[0] = 0;
    if (!count) return true;
    if (!m->job.exact_tree.levels && scope->plan->rule.options.count > 2LL * EXACT_LEAF) {
        m->job.exact_tree = tree_of(m, EXACT_LEAF, sizeof(gr_exact_node), false);
        if (!grow(m, &m->job.exact_tree, &gpu->deferred[1], GR_EXACT_WINDOW_KERNEL, EXACT_LEAF))
            return false;
    }
    if (!gr_gpu_reserve(gpu, &gpu->states, (size_t)most * sizeof(gr_exact_totals), false,
                        scope->error))
        return false;
    m->launch.states = gpu->states.data;
    for (i64 done = 0; done < count; done += most) {
        m->launch.selection = m->launch.uncertain + done;
        if (!queue(m, GR_EXACT_WINDOW_KERNEL, m->splits, gr_min(most, count - done)) ||
            !complete(m, 0))
            return false;
    }
    m->launch.selection = NULL;
    return true;
}

static bool move_runs(mover *m)
{
    gr_gpu_scope *scope = m->scope;
    gr_gpu *gpu = scope->gpu;
    const gr_rule *rule = &scope->plan->rule;
    cut_runs(m);
    if (!grow(m, &m->job.tree, &gpu->deferred[0], GR_WINDOW_TREE_KERNEL, BRIEF_STEPS)) return false;
    /* A median's worker has its heaps, and a total's a place in the list of uncertain runs. */
    const bool has_heaps = rule->finish == GR_QUANTILE;
    const i64 each = has_heaps ? gr_room_words(GR_QUANTILE, rule->options.count) * (i64)sizeof(u64)
                               : (i64)sizeof(u32);
    const i64 runs = scope->plan->outputs * m->splits;
    const i64 most =
        gr_max(1, gr_min(gr_min(runs, m->threads * BRIEF_STEPS / m->chunk), m->room / each));
    if (rule->finish != GR_EXTREME &&
        !gr_gpu_reserve(gpu, has_heaps ? &gpu->states : &gpu->uncertain, (size_t)(most * each),
                        false, scope->error))
        return false;
    m->launch.uncertain = (u32 *)gpu->uncertain.data;
    m->launch.states = gpu->states.data;
    for (; m->launch.origin < runs; m->launch.origin += most) {
        const i64 count = gr_min(most, runs - m->launch.origin);
        if (!queue(m, GR_WINDOW_KERNEL, m->splits, count) || !complete(m, count * m->chunk) ||
            !redo_uncertain_runs(m))
            return false;
    }
    return true;
}

static bool move_lines(gr_gpu_scope *scope)
{
    const gr_plan *plan = scope->plan;
    const gr_gpu *gpu = scope->gpu;
    mover m = {.scope = scope,
               .launch = {.ends = true,
                          .report = (gr_report *)gpu->report.data,
                          .alarm = (u32 *)gpu->alarm.data},
               .threads = gr_settings.window_threads * gpu->limits.multiprocessors,
               .room = gr_min(gr_allowance(&scope->stager.tiling, gr_settings.window_bytes),
                              gr_memory_limit / 4)};
    gr_variant *variant = &m.variant;
    gr_variant_init(variant, GR_WINDOW_KERNEL, GR_NO_STATE);
    variant->operand_count = GR_Y + 1;
    variant->scalar_count = sizeof(gr_window_job) / sizeof(u64);
    variant->reductions[0].finish = (int)plan->rule.finish;
    variant->reductions[0].smallest = plan->rule.smallest;
    for (int i = 0; i <= GR_Y; i++) variant->types[i] = (int)plan->operands[i].type;
    describe_lines(&m.launch, plan);
    scope->launcher.box.number = 0;
    return has_wide_medians(plan) ? gr_find_wide_medians(scope, variant, &m.launch) : move_runs(&m);
}

bool gr_cuda_move(const gr_plan *plan, gr_gpu *gpu, gr_error *error)
{
    gr_gpu_scope scope;
    return gr_gpu_scope_begin(&scope, plan, gpu, error) &&
           gr_gpu_scope_end(&scope, move_lines(&scope));
}
