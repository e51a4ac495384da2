#include "plan.h"

#include <stdlib.h>
#include <string.h>

#include "states/all.h"

i64 gr_plan_spacing(const gr_plan *plan, int axis)
{
    if (plan->extents[axis] == 1) return GR_I64_MAX;
    for (int i = 0; i < GR_INPUTS; i++) {
        const gr_operand *operand = &plan->operands[i];
        if (operand->type && operand->strides[axis]) return llabs(operand->strides[axis]);
    }
    return GR_I64_MAX;
}

bool gr_plan_has_columns(const gr_plan *plan)
{
    return gr_plan_spacing(plan, plan->kept_dims - 1) < gr_plan_spacing(plan, plan->dims - 1);
}

static void reverse_axis(gr_plan *plan, int axis)
{
    for (int i = 0; i < GR_OPERANDS; i++) {
        gr_operand *operand = &plan->operands[i];
        if (!operand->type) continue;
        operand->data += operand->strides[axis] * (plan->extents[axis] - 1);
        operand->strides[axis] = -operand->strides[axis];
    }
}

static bool axes_fuse(const gr_plan *plan, int outer, int inner)
{
    for (int i = 0; i < GR_OPERANDS; i++) {
        const i64 *strides = plan->operands[i].strides;
        if (plan->operands[i].type && strides[outer] != strides[inner] * plan->extents[inner]) {
            return false;
        }
    }
    return true;
}

/* The arranged axes: for each, its extent and the original axis whose strides it has. */
typedef struct {
    int count;
    int origins[GR_MAX_DIMS];
    i64 extents[GR_MAX_DIMS];
} axis_list;

enum { PLACEHOLDER = -1 };

/* Appends the kept or the reduced axes to the list. Returns the product of their extents. */
static i64 arrange_group(gr_plan *plan, const bool *reduced, bool group, bool ordered,
                         axis_list *list)
{
    int order[GR_MAX_DIMS], count = 0;
    i64 size = 1;
    for (int axis = 0; axis < plan->dims; axis++) {
        if (reduced[axis] != group) continue;
        size *= plan->extents[axis];
        if (plan->extents[axis] <= 1) continue;
        const gr_operand *x = &plan->operands[GR_X];
        if (!ordered && x->type && x->strides[axis] < 0) reverse_axis(plan, axis);
        int at = count++;
        for (; !ordered && at && gr_plan_spacing(plan, order[at - 1]) < gr_plan_spacing(plan, axis);
             at--) {
            order[at] = order[at - 1];
        }
        order[at] = axis;
    }
    if (size <= 1) {
        list->origins[list->count] = PLACEHOLDER;
        list->extents[list->count++] = size;
        return size;
    }
    for (int k = 0; k < count; k++) {
        if (!k || !axes_fuse(plan, order[k - 1], order[k])) list->extents[list->count++] = 1;
        list->origins[list->count - 1] = order[k];
        list->extents[list->count - 1] *= plan->extents[order[k]];
    }
    return size;
}

void gr_plan_arrange(gr_plan *plan, const bool *reduced, bool ordered)
{
    axis_list list;
    list.count = 0;
    plan->outputs = arrange_group(plan, reduced, false, false, &list);
    plan->kept_dims = list.count;
    plan->length = arrange_group(plan, reduced, true, ordered, &list);
    plan->dims = list.count;
    const size_t bytes = (size_t)list.count * sizeof(i64);
    memcpy(plan->extents, list.extents, bytes);
    for (int i = 0; i < GR_OPERANDS; i++) {
        gr_operand *operand = &plan->operands[i];
        if (!operand->type) continue;
        i64 strides[GR_MAX_DIMS];
        for (int d = 0; d < list.count; d++) {
            strides[d] = list.origins[d] == PLACEHOLDER ? 0 : operand->strides[list.origins[d]];
        }
        memcpy(operand->strides, strides, bytes);
    }
}

void gr_plan_advance(const gr_plan *plan, int first, int last, i64 index, char **pointers)
{
    for (int axis = last - 1; index; axis--) {
        const i64 outer = axis == first ? 0 : index / plan->extents[axis];
        const i64 steps = index - outer * plan->extents[axis];
        for (int i = 0; i < GR_OPERANDS; i++) {
            if (plan->operands[i].type) pointers[i] += steps * plan->operands[i].strides[axis];
        }
        index = outer;
    }
}

void gr_plan_over_positions(gr_plan *plan, const gr_plan *grouped)
{
    *plan = *grouped;
    plan->grouping = GR_UNGROUPED;
    plan->mode = GR_REDUCE;
    plan->outputs = 1;
    for (int d = 0; d < plan->kept_dims; d++) plan->extents[d] = 1;
    plan->operands[GR_OUT].type = plan->operands[GR_OFFSETS].type = GR_NO_TYPE;
}

void gr_plan_read_labels(gr_plan *plan)
{
    plan->program.label =
        gr_program_append(&plan->program, GR_LOAD, plan->operands[GR_INDICES].type, GR_INDICES, 0);
}

void gr_plan_use_sorted(gr_plan *plan, i64 *offsets, u32 *order, gr_gpu *gpu)
{
    plan->grouping = GR_SEGMENTS;
    plan->order = order;
    plan->operands[GR_OFFSETS].data = (char *)offsets;
    plan->operands[GR_OFFSETS].gpu = gpu;
    plan->operands[GR_INDICES].type = GR_NO_TYPE;
}

size_t gr_state_size(gr_state_kind kind)
{
#define STATE_SIZE(name, header) sizeof(gr_##name),
    static const size_t sizes[GR_STATE_KINDS] = {0, GR_STATES(STATE_SIZE)};
    return sizes[kind];
}
