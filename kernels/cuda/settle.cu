/* Finishes each group's tally. */
#include "cuda/tally.h"
#include "cuda/team.cuh"

GR_KERNEL gr_settle(GR_ARGUMENT gr_launch launch)
{
    const u32 group = gr_block() * gr_block_threads() + gr_thread();
    if (group >= launch.labels.count) return;
    const gr_view *out = &launch.views[GR_OUT];
    gr_tally tally;
    GR_UNROLL
    for (int i = 0; i < GR_TALLY_WORDS; i++)
        tally.words[i] = *gr_tally_word(&launch, launch.rule.x_type, group, i);
    const gr_outcome outcome = gr_tally_finish(&tally, &launch.labels.scale, &launch.rule);
    gr_store_bits(out->data + group * out->kept[0], 0, gr_size(launch.rule.result_type),
                  outcome.bits);
    gr_report_events(&launch, outcome.events);
}
