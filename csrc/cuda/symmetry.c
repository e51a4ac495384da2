#include "cuda/symmetry.h"

#include <string.h>

static bool are_transposes(const gr_plan *plan, const gr_launch *launch, int first, int second)
{
    const gr_view *a = &launch->views[first], *b = &launch->views[second];
    return plan->operands[first].type == plan->operands[second].type && a->data == b->data &&
           a->kept[0] == b->kept[1] && a->kept[1] == b->kept[0] &&
           !memcmp(a->reduced, b->reduced, (size_t)launch->reduced.dims * sizeof(i64));
}

static u64 scalar_or_zero(const gr_launch *launch, int scalar)
{
    return scalar == GR_NO_VALUE ? 0 : launch->scalars[scalar];
}

/* Whether two instructions mirror each other, if the values that they take do. */
static bool act_alike(const gr_plan *plan, const gr_launch *launch, const gr_instruction *a,
                      const gr_instruction *b)
{
    if (a->opcode != b->opcode || a->type != b->type) return false;
    switch (a->opcode) {
    case GR_OP_load:
        return are_transposes(plan, launch, a->a, b->a) &&
               scalar_or_zero(launch, a->b) == scalar_or_zero(launch, b->b);
    case GR_OP_scalar:
        return launch->scalars[a->a] == launch->scalars[b->a];
    case GR_OP_literal:
        return a->a == b->a;
    default:
        return a->opcode == GR_OP_cast || a->opcode == GR_OP_select ||
               a->opcode >= GR_FIRST_OPERATION;
    }
}

bool gr_is_symmetric(const gr_plan *plan, const gr_launch *launch)
{
    const gr_program *program = &plan->program;
    const int x = program->results.x;
    int twins[GR_MOST_INSTRUCTIONS];
    for (int i = 0; i < x; i++) twins[i] = GR_NO_VALUE;
    twins[x] = program->results.y;
    for (int i = x; i >= 0; i--) {
        if (twins[i] == GR_NO_VALUE) continue;
        const gr_instruction *a = &program->instructions[i], *b = &program->instructions[twins[i]];
        if (!act_alike(plan, launch, a, b)) return false;
        for (int k = 0; k < gr_opcodes[a->opcode].values; k++) {
            int *twin = &twins[gr_argument(a, k)];
            if (*twin != GR_NO_VALUE && *twin != gr_argument(b, k)) return false;
            *twin = gr_argument(b, k);
        }
    }
    return launch->kept.axes[0].extent == launch->kept.axes[1].extent;
}
