/* Writes each element as the program computes it. */
#include "cuda/source.cuh"

GR_KERNEL gr_map(GR_ARGUMENT gr_launch launch)
{
    const gr_team team = gr_team_of(&launch);
    const gr_source source = gr_source_of(&launch, &team);
    gr_cursor cursor = gr_interleaved(&team);
    GR_NO_UNROLL
    for (; cursor.first < cursor.end; cursor.first += GR_PACKETS * cursor.hop) {
        gr_batch batch;
        u64 results[GR_BATCH];
        gr_fetch(&batch, &launch, &source, cursor, false);
        GR_UNROLL
        for (int j = 0; j < GR_BATCH; j++)
            results[j] = gr_encode_quickly(batch.x[j], gr_operand_type(GR_OUT));
        gr_emit(results, &launch, &source, cursor);
    }
}
