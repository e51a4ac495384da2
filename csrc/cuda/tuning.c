#include "cuda/tuning.h"

#include "settings.h"

static i64 or_setting(i64 tuned, i64 setting) { return setting ? setting : tuned; }

/* The elements that make up some bytes, or else gr_settings.batch_bytes. */
static int batch_of(i64 bytes, i64 element_bytes, i64 most)
{
    const i64 elements = or_setting(bytes, gr_settings.batch_bytes) / gr_max(element_bytes, 1);
    return (int)gr_power_below(gr_min(elements, most));
}

gr_footprint gr_footprint_of(const gr_plan *plan)
{
    enum { COSTLY_CODE = 24, TERM_CODE = 12, STATE_CODE = 8 };
    bool needed[GR_MOST_INSTRUCTIONS];
    gr_plan_find_needed(plan, needed);
    gr_footprint total = {0, (i64)STATE_CODE * gr_reduction_count(plan)};
    for (int i = 0; i < plan->program.count; i++) {
        const gr_instruction *now = &plan->program.instructions[i];
        if (!needed[i] || now->opcode == GR_OP_scalar || now->opcode == GR_OP_literal) continue;
        if (now->opcode == GR_OP_load && gr_operand_is_invariant(plan, now->a)) continue;
        if (now->opcode == GR_OP_load || now->opcode == GR_OP_gather)
            total.bytes += gr_max(gr_size((gr_dtype)now->type), 4);
        total.totals |= gr_is_total(now->opcode);
        total.loops |= now->opcode == GR_OP_close;
        total.gathers |= now->opcode == GR_OP_gather;
        total.code += gr_is_costly(now->opcode)   ? COSTLY_CODE
                      : now->opcode == GR_OP_link ? TERM_CODE
                                                  : 1;
    }
    return total;
}

static bool is_pairwise(const gr_plan *plan)
{
    enum { FEWEST_COLUMNS = 8 };
    const int kept = plan->kept_dims - 1, reduced = plan->dims - 1;
    for (int i = GR_FIRST_INPUT; i < plan->operand_count; i++) {
        const gr_operand *operand = &plan->operands[i];
        const i64 along = operand->strides[reduced], across = operand->strides[kept];
        /* Neighbouring windows read nearly the same elements, much as pairs do. */
        if (operand->type && along && across && along != across) return false;
    }
    return plan->mode == GR_REDUCE && !plan->grouping && plan->extents[kept] > FEWEST_COLUMNS;
}

/* Whether a joined pass needs so few registers that more blocks would fit than a formula's waves
 * count on. Its last wave would then be nearly empty. */
static bool is_light(const gr_plan *plan, gr_footprint one)
{
    enum { LIGHT_CODE = 20 };
    bool light = plan->mode == GR_REDUCE && plan->joined_count && one.code <= LIGHT_CODE &&
                 one.bytes <= 8 && !one.gathers && !one.totals && !one.loops;
    int moments = 0;
    for (int k = 0; light && k < plan->joined_count; k++) {
        const gr_state_traits *state = &gr_states[plan->joined[k]->state];
        moments += state->squares;
        light = state->is_simple || (state->squares && plan->joined[k]->rule.x_type == GR_F32);
    }
    return light && (!moments || (moments == 1 && plan->joined_count == 2));
}

/* Batches shrink as a formula grows, to fit the registers and to compile quickly. In a pairwise
 * job, a warp takes many outputs at one position, and so reads one address. */
static gr_tuning formula_tuning(const gr_plan *plan, gr_state_kind state)
{
    enum { BATCH_BYTES = 128, BATCH_CODE = 768, ROOMY_STATE_BYTES = 160, LOOP_BATCH = 4 };
    const gr_footprint one = gr_footprint_of(plan);
    const bool pairwise = is_pairwise(plan);
    /* One narrow stream needs a whole batch in flight to keep memory busy. */
    const bool is_whole = pairwise ? !plan->joined_count : one.bytes == 4;
    /* A loop's body is written out for as many turns as the batch has elements. */
    const i64 most = one.loops ? gr_min(LOOP_BATCH, BATCH_CODE / (2 * one.code))
                               : gr_min(is_whole ? GR_BATCH : GR_BATCH / 2, BATCH_CODE / one.code);
    /* With registers to spare, a thread has all its gathers in flight at once, and a total's
     * exact fallback spills nothing. */
    const bool roomy = pairwise || one.totals || one.loops ||
                       one.bytes > (one.gathers ? BATCH_BYTES / 2 : BATCH_BYTES) ||
                       gr_states_size(plan, state, gr_reduction_count(plan)) > ROOMY_STATE_BYTES;
    const bool light = !roomy && is_light(plan, one);
    return (gr_tuning){.batch = batch_of(pairwise ? 2 * BATCH_BYTES : BATCH_BYTES, one.bytes, most),
                       .resident_blocks = roomy   ? 2
                                          : light ? 4
                                                  : 3,
                       .waves = pairwise ? 4
                                : light  ? 1
                                         : 2,
                       .merge_cost = plan->joined_count ? GR_MERGES_DEARLY * plan->joined_count
                                                        : 2 * GR_MERGES_FAIRLY,
                       .pairwise = pairwise};
}

bool gr_is_rough(const gr_plan *plan, gr_state_kind state)
{
    const gr_rule *rule = &plan->rule;
    return (state == GR_STATE_moments || (state == GR_STATE_dot && rule->finish == GR_ROOT)) &&
           rule->x_type == GR_F32 && rule->result_type != GR_F64 && !rule->pool;
}

/* With many outputs of one batch each, a thread takes enough of them to keep memory busy. */
static void take_whole_rows(gr_tuning *tuning, bool is_simple, i64 length, i64 element_bytes)
{
    enum { SHORT_ROW_BYTES = 48 };
    tuning->batch = (int)gr_power_above(gr_max(length, 2));
    tuning->resident_blocks = (int)gr_max(tuning->resident_blocks, 3);
    tuning->rows = tuning->batch * element_bytes > 32 ? 2 : 4;
    if (!is_simple || length * element_bytes > SHORT_ROW_BYTES) tuning->rows = 1;
}

/* A light state fits four blocks' registers. Masks and the costly states spill there, but for
 * float32 exponentials, and on float64 the latter do best with two blocks. */
static gr_tuning array_tuning(const gr_plan *plan, gr_state_kind state, i64 length)
{
    const gr_results *results = &plan->program.results;
    const i64 x_bytes = gr_size(gr_value_type(&plan->program, results->x));
    const bool has_y = results->y != GR_NO_VALUE && results->y != results->x;
    const i64 element_bytes = has_y || results->label != GR_NO_VALUE ? 2 * x_bytes : x_bytes;
    const gr_state_traits *traits = &gr_states[state];
    const bool reduces = plan->mode == GR_REDUCE, costly = traits->is_costly;
    const bool is_exact = traits->is_narrow && !traits->exponentiates;
    const bool is_logsumexp = reduces && traits->exponentiates && !traits->is_narrow;
    const bool is_narrow = traits->exponentiates && traits->is_narrow;
    const bool light = !costly && results->visible == GR_NO_VALUE;
    const bool roomy = costly && reduces && x_bytes == 8;

    gr_tuning tuning = {
        .batch =
            length <= 4 ? 4 : (int)gr_max(4, batch_of(roomy ? 128 : 64, element_bytes, GR_BATCH)),
        .resident_blocks = roomy                                ? 2
                           : light || is_narrow || is_logsumexp ? 4
                                                                : 3,
        .waves = light || (plan->rule.pool && !roomy) ? 1 : 2,
        .merge_cost = costly || has_y ? GR_MERGES_FAIRLY : GR_MERGES_CHEAPLY};
    if (is_exact || (is_logsumexp && !plan->grouping)) tuning.merge_cost = GR_MERGES_DEARLY;
    if (reduces && plan->outputs >= gr_settings.many_rows && length <= tuning.batch)
        take_whole_rows(&tuning, traits->is_simple || gr_is_rough(plan, state), length,
                        element_bytes);
    return tuning;
}

gr_tuning gr_tuning_of(const gr_plan *plan, gr_state_kind state, i64 length)
{
    if (gr_is_large_state((i64)gr_state_size(state))) {
        const int batch = plan->scalars ? 1 : (int)gr_max(gr_states[state].batch, 4);
        return (gr_tuning){batch, 1, 1, .merge_cost = GR_MERGES_DEARLY};
    }
    gr_tuning tuning =
        plan->scalars ? formula_tuning(plan, state) : array_tuning(plan, state, length);
    tuning.resident_blocks = (int)or_setting(tuning.resident_blocks, gr_settings.resident_blocks);
    tuning.waves = (int)or_setting(tuning.waves, gr_settings.waves);
    return tuning;
}
