/* A weighted quantile is the least value whose share of the weight, with all below it, reaches the
 * fraction. That share is an average of ones and zeros, so every output bisects its range of keys,
 * with one average of the whole plan for each bit. */
#include "weighted_ranks.h"

#include <stdlib.h>

#include "order.h"
#include "subplans.h"

typedef struct {
    const gr_plan *plan;
    gr_plan shares; /* its last operand has each output's limit */
    int is_within;  /* the value that compares x with the limit, which no NaN spoils */
    gr_gpu *gpu;
    gr_operand limits, found, results; /* on the host */
    struct {
        u64 low, high;
    } * ranges;
    gr_error *error;
} bisection;

static void plan_shares(bisection *b, int slot)
{
    gr_plan *shares = &b->shares;
    gr_program *program = &shares->program;
    gr_results *results = &program->results;
    const gr_dtype type = shares->rule.x_type, y_type = gr_value_type(program, results->y);
    const gr_dtype factor_type = y_type == GR_F32 ? GR_F32 : GR_F64;
    const int x = results->x;
    const int limit = gr_program_append(program, GR_OP_load, type, slot, GR_NO_VALUE, 0);
    results->x = gr_program_cast(program, gr_program_apply(program, GR_OP_less_equal, x, limit),
                                 factor_type);
    b->is_within = results->x;
    if (gr_is_float(type)) { /* NaN spoils the share, and so the result. */
        results->x = gr_program_append(program, GR_OP_select, factor_type, results->x,
                                       gr_program_cast(program, x, factor_type),
                                       gr_program_apply(program, GR_OP_is_number, x, 0));
    }
    shares->operand_count = slot + 1;
    shares->mode = GR_REDUCE;
    shares->state = GR_STATE_weighted;
    shares->fallback = GR_STATE_exact_moments;
    shares->rule = (gr_rule){.finish = GR_MEAN,
                             .x_type = factor_type,
                             .result_type = shares->share_type,
                             .distrustful = shares->rule.distrustful};
}

/* Makes a weight that is negative or not finite a fault. */
static void check_weights(gr_program *program)
{
    const int weight = gr_program_cast(program, program->results.y, GR_F64);
    const int zero = gr_program_cast(
        program, gr_program_append(program, GR_OP_literal, GR_I64, 0, 0, 0), GR_F64);
    const int good = gr_program_apply(program, GR_OP_bitwise_and,
                                      gr_program_apply(program, GR_OP_less_equal, zero, weight),
                                      gr_program_apply(program, GR_OP_isfinite, weight, 0));
    const int bad = gr_program_apply(program, GR_OP_invert, good, 0);
    const int visible = program->results.visible;
    program->results.fault =
        visible == GR_NO_VALUE ? bad : gr_program_apply(program, GR_OP_bitwise_and, bad, visible);
}

static bool find_shares(bisection *b, u32 *events)
{
    const gr_plan *plan = b->plan;
    const gr_operand *operands = b->shares.operands;
    return gr_copy_operand(plan, plan->kept_dims, &operands[b->shares.operand_count - 1],
                           &b->limits, b->error) &&
           gr_run_plan(&b->shares, b->gpu, events, b->error) &&
           gr_copy_operand(plan, plan->kept_dims, &b->found, &operands[GR_OUT], b->error);
}

static double share_of(const bisection *b, i64 output)
{
    const gr_dtype type = b->found.type;
    const u64 bits = gr_load_bits(b->found.data, output, gr_size(type));
    return gr_to_double(gr_decode(bits, type), gr_working_type(type));
}

static u64 middle_of(const bisection *b, i64 output)
{
    return b->ranges[output].low + (b->ranges[output].high - b->ranges[output].low) / 2;
}

/* A share that is NaN even so has no weight behind it. */
static bool fill_weightless(bisection *b, u32 *events)
{
    const gr_rule *rule = &b->plan->rule;
    const int spoilable = b->shares.program.results.x;
    b->shares.program.results.x = b->is_within;
    const bool ok = find_shares(b, events);
    b->shares.program.results.x = spoilable;
    for (i64 i = 0; ok && i < b->plan->outputs; i++) {
        if (gr_is_nan(share_of(b, i)))
            gr_store_bits(b->results.data, i, gr_size(rule->result_type), rule->fill);
    }
    return ok;
}

static bool bisect(bisection *b, double fraction, u32 *events)
{
    const gr_rule *rule = &b->plan->rule;
    const gr_dtype type = rule->x_type;
    const i64 outputs = b->plan->outputs;
    const u64 top = gr_is_float(type) ? gr_order_key(gr_infinity_bits(type), type, false) : ~0ULL;
    for (i64 i = 0; i < outputs; i++) {
        b->ranges[i].low = gr_last_key(type) - top;
        b->ranges[i].high = top;
    }
    for (int bit = 0; bit < 8 * gr_size(type); bit++) {
        for (i64 i = 0; i < outputs; i++) {
            gr_store_bits(b->limits.data, i, gr_size(type),
                          gr_order_value(middle_of(b, i), type, false));
        }
        if (!find_shares(b, events)) return false;
        for (i64 i = 0; i < outputs; i++) {
            const u64 middle = middle_of(b, i);
            const double share = share_of(b, i);
            if (share >= fraction && share > 0) {
                b->ranges[i].high = middle;
            } else if (middle < b->ranges[i].high) {
                b->ranges[i].low = middle + 1;
            }
        }
    }
    const u64 missing = gr_is_float(rule->result_type) ? gr_nan_bits(rule->result_type) : 0;
    bool misses = false;
    for (i64 i = 0; i < outputs; i++) {
        const bool is_missing = gr_is_nan(share_of(b, i));
        const gr_word word = gr_order_value(b->ranges[i].high, type, false);
        const bool is_zero = gr_is_float(type) && word == gr_sign_bit(type);
        gr_store_bits(b->results.data, i, gr_size(rule->result_type),
                      is_missing ? missing : gr_element_bits(is_zero ? 0 : word, rule));
        misses |= is_missing;
    }
    return !(misses && rule->has_fill) || fill_weightless(b, events);
}

static bool bisect_each(bisection *b, u32 *events)
{
    const gr_plan *plan = b->plan;
    const int fault = b->shares.program.results.fault;
    u32 met = 0;
    for (i64 i = 0; i < plan->outputs; i++)
        gr_store_bits(b->limits.data, i, gr_size(b->limits.type), 0);
    check_weights(&b->shares.program);
    if (!find_shares(b, &met)) return false;
    if (met & GR_FAULTED)
        return gr_fail(b->error, GR_BAD_VALUE,
                       "Weights included NaN, inf or were all zero, or one was negative. "
                       "Weights must be non-negative.");
    b->shares.program.results.fault = fault;
    gr_operand out = plan->operands[GR_OUT];
    for (i64 k = 0; k < plan->rule.options.count; k++, out.data += plan->rule.options.stride) {
        if (!bisect(b, plan->fractions[k], &met) ||
            !gr_copy_operand(plan, plan->kept_dims, &out, &b->results, b->error))
            return false;
    }
    *events |= met & (plan->rule.has_fill ? GR_FAULTED : GR_FAULTED | GR_ZERO_WEIGHT);
    return true;
}

bool gr_find_weighted_ranks(const gr_plan *plan, gr_gpu *gpu, u32 *events, gr_error *error)
{
    const int slot = plan->operand_count, dims = plan->kept_dims;
    if (slot == GR_MOST_OPERANDS)
        return gr_fail(error, GR_BAD_VALUE, "the formula has too many arrays; evaluate it first");
    bisection b = {.plan = plan, .shares = *plan, .gpu = gpu, .error = error};
    gr_operand *limits = &b.shares.operands[slot], *shares = &b.shares.operands[GR_OUT];
    *limits = *shares = (gr_operand){NULL};
    plan_shares(&b, slot);
    b.ranges = calloc((size_t)plan->outputs, sizeof *b.ranges);
    const bool ok = (b.ranges || gr_fail(error, GR_OUT_OF_MEMORY, "no host memory to select in")) &&
                    gr_new_operand(limits, plan, dims, plan->rule.x_type, gpu, error) &&
                    gr_new_operand(shares, plan, dims, plan->share_type, gpu, error) &&
                    gr_new_operand(&b.limits, plan, dims, plan->rule.x_type, NULL, error) &&
                    gr_new_operand(&b.found, plan, dims, plan->share_type, NULL, error) &&
                    gr_new_operand(&b.results, plan, dims, plan->rule.result_type, NULL, error) &&
                    b.ranges && bisect_each(&b, events);
    gr_operand *const owned[] = {limits, shares, &b.limits, &b.found, &b.results};
    for (size_t i = 0; i < sizeof owned / sizeof(gr_operand *); i++) gr_free_operand(owned[i]);
    free(b.ranges);
    return ok;
}
