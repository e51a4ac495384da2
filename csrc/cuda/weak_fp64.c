#include "cuda/weak_fp64.h"

#include "cuda/gpu.h"
#include "settings.h"

/* Of float64 against float32. GPUs have 2 or 3, or else 24 and more. */
enum { LEAST_WEAK_SLOWDOWN = 8 };

bool gr_has_weak_fp64(const gr_gpu *gpu)
{
    if (gr_settings.weak_fp64) return gr_settings.weak_fp64 > 0;
    return gpu->limits.double_slowdown >= LEAST_WEAK_SLOWDOWN;
}

/* The usual states already add such arrays as integers. */
static bool has_small_integers(const gr_plan *plan)
{
    const gr_results *results = &plan->program.results;
    const gr_dtype type = plan->operands[GR_X].type;
    return !plan->scalars && !gr_is_float(type) && plan->rule.x_type == GR_F64 &&
           (results->y == GR_NO_VALUE ? gr_size(type) <= 4
                                      : gr_size(type) <= 2 && results->y == results->x);
}

static bool serves(const gr_plan *plan)
{
    const gr_rule *rule = &plan->rule;
    const int y = plan->program.results.y;
    if (plan->mode != GR_REDUCE || plan->grouping == GR_LABELS || rule->pool ||
        has_small_integers(plan))
        return false;
    if (plan->state == GR_STATE_dot && rule->finish != GR_ROOT)
        return gr_is_float(rule->x_type) && gr_value_type(&plan->program, y) == rule->x_type;
    return fabs(rule->ddof) < 0x1p53 && rule->ddof == rint(rule->ddof);
}

void gr_suit_weak_fp64(gr_plan *plan, const gr_gpu *gpu)
{
    const gr_state_kind fixed = gr_states[plan->state].fixed;
    if (!fixed || !gr_has_weak_fp64(gpu) || !serves(plan)) return;
    plan->state = plan->rule.finish == GR_ROOT ? GR_STATE_fixed_moments : fixed;
    if (plan->fallback == GR_STATE_narrow_exact) plan->fallback = GR_STATE_narrow_limbs;
}
