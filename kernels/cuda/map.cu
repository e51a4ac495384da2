/* Writes each element as the program computes it. */
#include "cuda/source.cuh"

GR_KERNEL gr_map(GR_ARGUMENT gr_launch launch)
{
    const gr_team team = gr_team_of(&launch);
    const gr_source source = gr_source_of(&launch, &team);
    gr_place place = gr_interleaved(&team);
    GR_NO_UNROLL
    for (; place.first < place.end; place.first += GR_PACKETS * place.hop) {
        gr_batch batch;
        u64 results[GR_BATCH];
        gr_fetch(&batch, &launch, &source, place, false);
        GR_UNROLL
        for (int j = 0; j < GR_BATCH; j++)
            results[j] = gr_encode(batch.x[j], gr_operand_type(GR_OUT));
        gr_emit(results, &launch, &source, place);
    }
}
