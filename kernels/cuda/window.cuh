/* What the kernels for moving windows share: the rule, and a worker's line.
 *
 * The generated source gives GR_WINDOW_FINISH, GR_SMALLEST, and GR_WINDOW_KIND: whether the finish
 * is an extreme, 1, or a median, 2. */
#ifndef GR_WINDOW_CUH
#define GR_WINDOW_CUH

/* A run that is uncertain costs a GPU a further launch, and among millions some always would be. */
#define GR_SUMS_NARROWLY 0

#include "cuda/team.cuh"
#include "cuda/window.h"
#include "windows/line.h"

GR_INLINE gr_rule gr_window_rule(const gr_launch *launch)
{
    gr_rule rule = launch->rule;
    rule.finish = (gr_finish)GR_WINDOW_FINISH;
    rule.smallest = GR_SMALLEST;
    rule.x_type = gr_working_type(gr_operand_type(GR_X));
    rule.result_type = gr_operand_type(GR_OUT);
    return rule;
}

GR_INLINE gr_line gr_line_at(const gr_launch *launch, u32 output)
{
    gr_team team;
    team.output = output;
    const gr_line line = {gr_team_base(launch, &team, GR_X),
                          gr_operand_type(GR_Y) ? gr_team_base(launch, &team, GR_Y) : (char *)0,
                          gr_team_base(launch, &team, GR_OUT),
                          launch->views[GR_X].reduced[0],
                          launch->views[GR_Y].reduced[0],
                          launch->views[GR_OUT].reduced[0],
                          gr_operand_type(GR_X)};
    return line;
}

GR_INLINE u32 gr_grid_thread(void) { return gr_block() * gr_block_threads() + gr_thread(); }

/* One past the launch's last is not live, and stands in for its first. */
typedef struct {
    bool live;
    i64 split;
    gr_line line;
    gr_window_job job; /* with the trees of its own line */
} gr_worker;

GR_INLINE gr_worker gr_worker_of(const gr_launch *launch, u32 thread, bool live)
{
    const u64 number = (u64)launch->origin + (live ? thread : 0);
    const u64 divisor = launch->columns ? launch->outputs.extent : launch->splits;
    const u64 outer = number / divisor, inner = number - outer * divisor;
    const u32 output = (u32)(launch->columns ? inner : outer);
    gr_worker worker = {live, (i64)(launch->columns ? outer : inner), gr_line_at(launch, output),
                        *(const gr_window_job *)launch->scalars};
    gr_tree *tree = &worker.job.tree, *exact_tree = &worker.job.exact_tree;
    if (tree->levels) tree->nodes += output * tree->line_stride;
    if (exact_tree->levels) exact_tree->nodes += output * exact_tree->line_stride;
    return worker;
}

#endif
