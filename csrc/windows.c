#include "windows.h"

#include <stdint.h>

#include "cpu/moving.h"
#include "cuda/launch.h"
#include "cuda/memory.h"
#include "cuda/moving.h"
#include "settings.h"
#include "subplans.h"

/* A GPU's runs count their steps in 32 bits. */
enum { LONGEST_WINDOW = 1 << 29, ELEMENT_BYTES = 2 * sizeof(u64) + 1 };

static bool is_at_hand(const gr_plan *plan, const gr_operand *operand, const gr_gpu *gpu)
{
    u64 offsets = (uintptr_t)operand->data;
    for (int d = 0; d < plan->dims; d++) offsets |= (u64)operand->strides[d];
    return operand->gpu == gpu && !operand->swapped && offsets % (u64)gr_size(operand->type) == 0;
}

static bool reads_in_place(const gr_plan *plan, const gr_gpu *gpu)
{
    const gr_instruction *x = &plan->program.instructions[plan->program.results.x];
    return !plan->scalars && x->opcode == GR_OP_load &&
           is_at_hand(plan, &plan->operands[GR_X], gpu);
}

/* Stores one of the program's values. */
static bool store(gr_operand *operand, const gr_plan *plan, int value, gr_gpu *gpu, u32 *events,
                  gr_error *error)
{
    const gr_dtype type = gr_value_type(&plan->program, value);
    if (!gr_new_operand(operand, plan, plan->dims, type, gpu, error)) return false;
    gr_plan map = *plan;
    map.mode = GR_MAP;
    map.operands[GR_OUT] = *operand;
    map.program.results.x = value;
    map.program.results.visible = GR_NO_VALUE;
    map.rule = (gr_rule){.x_type = type, .result_type = type};
    bool reduced[GR_MAX_DIMS];
    for (int d = 0; d < map.dims; d++) reduced[d] = true;
    gr_plan_arrange(&map, reduced, false);
    return gr_run_plan(&map, gpu, events, error);
}

static bool run_whole(const gr_plan *plan, gr_gpu *gpu, u32 *events, gr_error *error)
{
    const gr_results *results = &plan->program.results;
    const i64 skipped = plan->rule.options.skipped;
    gr_operand x = {NULL}, visible = {NULL}, out = {NULL};
    bool ok = (reads_in_place(plan, gpu) || store(&x, plan, results->x, gpu, events, error)) &&
              (results->visible == GR_NO_VALUE ||
               store(&visible, plan, results->visible, gpu, events, error)) &&
              (plan->operands[GR_OUT].gpu == gpu ||
               gr_new_operand(&out, plan, plan->dims, plan->rule.result_type, gpu, error));
    gr_plan lines = *plan;
    gr_plan_init(&lines, GR_MOVE, GR_Y + 1);
    lines.rule.options.positions = plan->length;
    lines.operands[GR_Y] = visible;
    if (x.type) lines.operands[GR_X] = x;
    if (out.type) lines.operands[GR_OUT] = out;
    ok = ok && (gpu ? gr_cuda_move(&lines, gpu, error) : gr_cpu_move(&lines, error));
    if (ok && out.type) {
        lines.operands[GR_X] = plan->operands[GR_OUT];
        gr_narrow_plan(&lines, lines.dims - 1, skipped, lines.length - skipped);
        ok = gr_copy_operand(&lines, lines.dims, &lines.operands[GR_X], &lines.operands[GR_OUT],
                             error);
    }
    gr_free_operand(&x);
    gr_free_operand(&visible);
    gr_free_operand(&out);
    return ok;
}

static i64 most_elements(const gr_plan *plan, const gr_gpu *gpu)
{
    const bool is_in_place = reads_in_place(plan, gpu) &&
                             plan->program.results.visible == GR_NO_VALUE &&
                             plan->operands[GR_OUT].gpu == gpu;
    const i64 each = gr_max(is_in_place ? 0 : ELEMENT_BYTES, gpu ? gr_cuda_window_bytes(plan) : 0);
    const i64 bytes =
        gpu ? gr_min(gr_settings.window_bytes, gr_memory_limit / 4) : gr_settings.state_bytes;
    return each ? gr_max(1, bytes / each) : GR_I64_MAX;
}

/* NOLINTNEXTLINE(misc-no-recursion): one level for each kept axis */
bool gr_run_windows(const gr_plan *plan, gr_gpu *gpu, u32 *events, gr_error *error)
{
    const i64 most = most_elements(plan, gpu), window = plan->rule.options.count;
    const i64 most_outputs = gr_max(1, gr_min(most / plan->length, gr_settings.piece_outputs));
    const int axis = gr_outermost_kept_axis(plan);
    if (gpu && window > LONGEST_WINDOW)
        return gr_fail(error, GR_BAD_VALUE, "on a GPU, a window has at most 2**29 elements");
    const bool is_deep = gpu && axis >= 0 && plan->kept_dims - axis > GR_PIECE_DIMS;
    gr_plan part;
    if (is_deep || plan->outputs > most_outputs) {
        const i64 extent = plan->extents[axis];
        const i64 step = is_deep ? 1 : gr_max(1, most_outputs / (plan->outputs / extent));
        for (i64 start = 0; start < extent; start += step) {
            part = *plan;
            gr_narrow_plan(&part, axis, start, gr_min(step, extent - start));
            if (!gr_run_windows(&part, gpu, events, error)) return false;
        }
        return true;
    }
    const i64 step = gr_min(gr_max(most - window, window), plan->length);
    for (i64 first = 0; first < plan->length; first += step) {
        const i64 skipped = gr_min(first, window - 1);
        part = *plan;
        part.rule.options.skipped = skipped;
        gr_narrow_plan(&part, plan->dims - 1, first - skipped,
                       skipped + gr_min(step, plan->length - first));
        if (!run_whole(&part, gpu, events, error)) return false;
    }
    return true;
}
