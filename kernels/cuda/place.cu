/* The last step of a counting sort: files each position x under its label y. launch.states holds
 * each group's next free place in launch.ranges.order. The order within a group varies between
 * runs, which no state minds. */
#include "cuda/source.cuh"

GR_KERNEL gr_place_labels(GR_ARGUMENT gr_launch launch)
{
    const gr_team team = gr_team_of(&launch);
    const gr_source source = gr_source_of(&launch, &team);
    u64 *cursors = (u64 *)launch.states;
    gr_place place = gr_interleaved(&team);
    GR_NO_UNROLL
    for (; place.first < place.end; place.first += GR_PACKETS * place.hop) {
        gr_batch batch;
        u64 places[GR_BATCH];
        gr_fetch(&batch, &launch, &source, place, false);
        /* A batch of one label takes its places at once, so a crowded group costs few atomics. */
        bool uniform = batch.y[0] < launch.labels.count;
        GR_UNROLL
        for (int j = 0; j < GR_BATCH; j++) uniform &= batch.visible[j] && batch.y[j] == batch.y[0];
        const u64 start = uniform ? gr_atomic_add_64(&cursors[batch.y[0]], GR_BATCH) : 0;
        GR_UNROLL
        for (int j = 0; j < GR_BATCH; j++) {
            const bool grouped = batch.visible[j] && batch.y[j] < launch.labels.count;
            places[j] = uniform   ? start + j
                        : grouped ? gr_atomic_add_64(&cursors[batch.y[j]], 1)
                                  : ~0ULL;
        }
        GR_UNROLL
        for (int j = 0; j < GR_BATCH; j++) {
            if (places[j] < launch.ranges.positions)
                launch.ranges.order[places[j]] = (u32)batch.x[j];
        }
    }
}
