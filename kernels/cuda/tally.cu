/* Adds each element x to the tally of its label y. A block is one team. */
#include "cuda/source.cuh"
#include "cuda/tally.h"

/* A thread gathers a run of equal labels in registers, so a crowded group costs few atomics. */
typedef struct {
    u32 group;
    gr_tally tally;
} gr_run;

GR_INLINE int gr_words_in_use(void) { return gr_is_float(GR_X_TYPE) ? GR_TALLY_WORDS : 1; }

/* Shared memory has only 32-bit atomics in hardware, so words are kept there as two halves. */
GR_INLINE u32 *gr_shared_half(const gr_labels *labels, int half, u32 slot)
{
    return (u32 *)gr_shared() + (half * labels->count * labels->copies + slot);
}

GR_INLINE void gr_add_to_table(const gr_launch *launch, u32 group, int i, u64 word)
{
    if (word) gr_atomic_add_64(&((gr_tally *)launch->states)[group].words[i], word);
}

GR_INLINE void gr_end_run(const gr_launch *launch, gr_run *run)
{
    const gr_labels *labels = &launch->labels;
    const u32 slot = run->group * labels->copies + (gr_thread() & (labels->copies - 1));
    GR_UNROLL
    for (int i = 0; i < gr_words_in_use(); i++) {
        const u64 word = run->tally.words[i];
        run->tally.words[i] = 0;
        if (!word) continue;
        if (!GR_SHARED_TABLE) {
            gr_add_to_table(launch, run->group, i, word);
            continue;
        }
        const u32 low = (u32)word, before = gr_atomic_add(gr_shared_half(labels, 2 * i, slot), low);
        const u32 high = (u32)(word >> 32) + (before + low < low);
        if (high) gr_atomic_add(gr_shared_half(labels, 2 * i + 1, slot), high);
    }
}

GR_INLINE void gr_empty_shared_table(const gr_launch *launch)
{
    const gr_labels *labels = &launch->labels;
    for (u32 group = gr_thread(); group < labels->count; group += gr_block_threads()) {
        GR_NO_UNROLL
        for (int i = 0; i < gr_words_in_use(); i++) {
            u64 word = 0;
            for (u32 slot = group * labels->copies; slot < (group + 1) * labels->copies; slot++) {
                word += (u64)*gr_shared_half(labels, 2 * i + 1, slot) << 32 |
                        *gr_shared_half(labels, 2 * i, slot);
            }
            gr_add_to_table(launch, group, i, word);
        }
    }
}

GR_KERNEL gr_tally_labels(GR_ARGUMENT gr_launch launch)
{
    const gr_team team = gr_team_of(&launch);
    const gr_source source = gr_source_of(&launch, &team);
    const gr_labels *labels = &launch.labels;
    const u32 shared_words = labels->count * labels->copies * GR_TALLY_WORDS;
    for (u32 i = gr_thread(); i < shared_words; i += gr_block_threads()) gr_shared()[i] = 0;
    gr_sync_block();

    gr_run run = {0, {{0}}};
    gr_place place = gr_interleaved(&team);
    GR_NO_UNROLL
    for (; place.first < place.end; place.first += GR_PACKETS * place.hop) {
        gr_batch batch;
        gr_fetch(&batch, &launch, &source, place, false);
        GR_UNROLL
        for (int j = 0; j < GR_BATCH; j++) {
            const u64 group = batch.y[j] - labels->first;
            if (!batch.visible[j] || group >= labels->count) continue;
            if (group != run.group) gr_end_run(&launch, &run);
            run.group = (u32)group;
            gr_tally_add(&run.tally, batch.x[j], GR_X_TYPE, &labels->scale,
                         launch.rule.finish == GR_MEAN);
        }
    }
    gr_end_run(&launch, &run);
    gr_sync_block();
    if (GR_SHARED_TABLE) gr_empty_shared_table(&launch);
}
