/* Writes a softmax by labels, or its logarithm, in the order of the positions. The labels come as
 * y, and launch.states has each group's normaliser. */
#include "cuda/source.cuh"
#include "states/softmax.h"

/* Each access to a scattered address takes a turn of its own, so these are as wide as can be. */
GR_INLINE gr_normaliser gr_read_normaliser(const gr_launch *launch, u64 group)
{
    const char *entry = (const char *)launch->states + group * sizeof(gr_normaliser);
    u64 words[4];
    gr_read(entry, 16, words);
    gr_read(entry + 16, 16, words + 2);
    const gr_normaliser normaliser = {gr_f64(words[0]), gr_f64(words[1]), gr_f64(words[2]),
                                      (i64)words[3]};
    return normaliser;
}

/* Sets the result for element j. Returns the events. */
GR_INLINE u32 gr_normalised_share(const gr_batch *batch, int j, gr_normaliser normaliser,
                                  const gr_rule *rule, u64 *result)
{
    gr_batch one = *batch;
    u64 results[GR_BATCH] = {0};
    one.count = 1;
    one.x[0] = batch->x[j];
    one.visible[0] = true;
    const u32 events = gr_normalise(&one, normaliser, rule, results);
    *result = results[0];
    return events;
}

GR_KERNEL gr_write_shares(GR_ARGUMENT gr_launch launch)
{
    const gr_team team = gr_team_of(&launch);
    const gr_source source = gr_source_of(&launch, &team);
    const gr_rule rule = gr_rule_of(&launch);
    const u64 hidden =
        gr_narrow(rule.finish == GR_LOG_SOFTMAX ? -GR_INFINITY : 0, rule.result_type);
    u32 events = 0;
    gr_cursor cursor = gr_interleaved(&team);
    GR_NO_UNROLL
    for (; cursor.first < cursor.end; cursor.first += GR_PACKETS * cursor.hop) {
        gr_batch batch;
        gr_normaliser normalisers[GR_BATCH];
        u64 results[GR_BATCH];
        gr_fetch(&batch, &launch, &source, cursor, false);
        /* All reads come first, so that they overlap. */
        GR_EACH_OF_BATCH(j)
        {
            batch.visible[j] &= batch.y[j] < launch.labels.count;
            normalisers[j] = gr_read_normaliser(&launch, batch.visible[j] ? batch.y[j] : 0);
        }
        GR_EACH_OF_BATCH(j)
        {
            results[j] = hidden;
            if (batch.visible[j])
                events |= gr_normalised_share(&batch, j, normalisers[j], &rule, &results[j]);
        }
        gr_emit(results, &launch, &source, cursor);
    }
    gr_report_events(&launch, events);
}
