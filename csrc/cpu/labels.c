/* A counting sort of positions by label. */
#include <stdlib.h>

#include "cpu/run.h"
#include "unaligned.h"

/* Advances the cursor of each position's group, first filing the position there if `order` is
 * given. */
static void visit_labels(const gr_plan *plan, i64 *cursors, u32 *order)
{
    const gr_operand *labels = &plan->operands[GR_INDICES];
    const i64 extent = plan->extents[plan->dims - 1], stride = labels->strides[plan->dims - 1];
    const int size = gr_size(labels->type);
    for (i64 first = 0; first < plan->length; first += extent) {
        char *pointers[GR_OPERANDS];
        for (int i = 0; i < GR_OPERANDS; i++) pointers[i] = plan->operands[i].data;
        gr_plan_advance(plan, plan->kept_dims, plan->dims, first, pointers);
        for (i64 i = 0; i < extent; i++) {
            const u64 bits =
                gr_load_unaligned(pointers[GR_INDICES] + i * stride, size, labels->swapped);
            const u64 label = gr_decode(bits, labels->type);
            if (label >= (u64)plan->groups) continue;
            const i64 place = cursors[label]++;
            if (order && place < plan->length) order[place] = (u32)(first + i);
        }
    }
}

bool gr_cpu_run_labels(const gr_plan *plan, u32 *events, gr_error *error)
{
    i64 *offsets = calloc((size_t)plan->groups + 2, sizeof *offsets);
    u32 *order = calloc((size_t)plan->length + 1, sizeof *order);
    bool ok = offsets && order;
    if (ok) {
        /* Counted two entries on and summed, entry g + 1 is where group g starts. Filing the
         * group moves it to the group's end. */
        visit_labels(plan, offsets + 2, NULL);
        for (i64 g = 0; g < plan->groups; g++) offsets[g + 2] += offsets[g + 1];
        visit_labels(plan, offsets + 1, order);
        gr_plan sorted = *plan;
        gr_plan_use_sorted(&sorted, offsets, order, NULL);
        ok = gr_cpu_run(&sorted, events, error);
    } else {
        gr_fail(error, GR_OUT_OF_MEMORY, "no host memory to sort %lld elements into %lld groups",
                plan->length, plan->groups);
    }
    free(order);
    free(offsets);
    return ok;
}
