/* Doubles a product's words until its rounding is certain, which it is once nothing is cut. */
#include "cpu/widening.h"

#include <stdlib.h>

#include "interrupt.h"
#include "states/product.h"

enum { FIRST_WORDS = 4 };

static u32 multiply(const gr_plan *plan, gr_piece piece)
{
    gr_wide_product state;
    gr_wide_product_init(&state);
    plan->rule.options.words[0] = state.words[0];
    if (plan->mode == GR_SCAN) return gr_cpu_emit(plan, plan->fallback, piece, (char *)&state);
    const u32 events = gr_cpu_accumulate(plan, plan->fallback, piece, (char *[]){(char *)&state});
    const gr_outcome outcome = gr_wide_product_finish(&state, &plan->rule);
    char *pointers[GR_MOST_OPERANDS];
    gr_plan_locate(plan, 0, plan->kept_dims, piece.first_output, pointers);
    gr_store_bits(pointers[GR_OUT], 0, gr_size(plan->rule.result_type), outcome.bits);
    return events | outcome.events;
}

bool gr_cpu_widen_product(const gr_plan *plan, gr_piece piece, u32 *events)
{
    gr_plan wider = *plan;
    gr_options *options = &wider.rule.options;
    u32 met = GR_UNSETTLED;
    for (options->count = FIRST_WORDS; met & GR_UNSETTLED && gr_proceed(0, false);
         options->count *= 2) {
        options->words = malloc((size_t)options->count * sizeof(u64));
        if (!options->words) return false;
        met = multiply(&wider, piece);
        free(options->words);
    }
    *events |= met;
    return true;
}
