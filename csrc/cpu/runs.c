/* Divides the lines of a moving window into runs, and those among threads. */
#include <stdatomic.h>
#include <stdlib.h>

#include "cpu/isa.h"
#include "interrupt.h"
#include "settings.h"
#include "threads.h"

enum {
    /* A run first fills its window, so is several times as long. */
    RUN_WINDOWS = 16,
    /* Neighbouring columns take turns over runs that stay in the cache. */
    COLUMN_RUN = 256,
    /* Not a power of two, which would put every lane in one set of the cache. */
    ROW_RUN = 4288
};

typedef struct {
    const gr_plan *plan;
    i64 chunk, splits, bundle;
    atomic_bool out_of_memory;
} division;

static void bundle_task(void *context, i64 index)
{
    division *d = context;
    const gr_plan *plan = d->plan;
    const gr_operand *operands = plan->operands;
    const gr_options *options = &plan->rule.options;
    const int axis = plan->dims - 1;
    const i64 end = gr_min((index + 1) * d->bundle, d->splits * plan->outputs);
    gr_mover *const move = gr_cpu_isa()->move_runs;
    u64 *room =
        malloc((size_t)(gr_room_words(plan->rule.finish, options->count) + 1) * sizeof *room);
    if (!room) d->out_of_memory = true;
    gr_line_run runs[GR_RUN_LANES];
    int count = 0;
    for (i64 run = index * d->bundle; room && run < end; run++) {
        char *data[GR_MOST_OPERANDS];
        gr_plan_locate(plan, 0, plan->kept_dims, run % plan->outputs, data);
        const gr_line line = {data[GR_X],
                              operands[GR_Y].type ? data[GR_Y] : NULL,
                              data[GR_OUT],
                              operands[GR_X].strides[axis],
                              operands[GR_Y].strides[axis],
                              operands[GR_OUT].strides[axis],
                              operands[GR_X].type};
        const i64 first = options->skipped + run / plan->outputs * d->chunk;
        runs[count++] = (gr_line_run){line, first, gr_min(first + d->chunk, plan->length)};
        if (count < GR_RUN_LANES && run < end - 1) continue;
        move(runs, count, room, &plan->rule);
        count = 0;
    }
    free(room);
}

bool gr_cpu_move(const gr_plan *plan, gr_error *error)
{
    const i64 length = plan->length - plan->rule.options.skipped, task = gr_settings.task_elements;
    const i64 window = plan->rule.options.count;
    const i64 usual = gr_min(gr_plan_has_columns(plan) ? COLUMN_RUN : ROW_RUN, task);
    const i64 filling = gr_divide_up(length, gr_divide_up(GR_RUN_LANES, plan->outputs));
    division d = {.plan = plan};
    d.chunk = gr_min(gr_max(usual, RUN_WINDOWS * window), gr_max(filling, window));
    d.splits = gr_divide_up(length, d.chunk);
    d.bundle = GR_RUN_LANES * gr_max(1, task / (GR_RUN_LANES * d.chunk));
    const i64 tasks = gr_divide_up(d.splits * plan->outputs, d.bundle);
    gr_parallel_for(bundle_task, &d, tasks, tasks > 1 ? (int)gr_min(gr_thread_count(), tasks) : 1);
    return !d.out_of_memory || gr_fail(error, GR_OUT_OF_MEMORY, "no host memory for a window");
}
