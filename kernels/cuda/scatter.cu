/* The last step of a counting sort: files each position x, by its label y, in labels.filed. */
#include "cuda/slots.cuh"
#include "cuda/source.cuh"

#define GR_NOT_FILED (~0U)

GR_INLINE void gr_file(const gr_launch *launch, u32 target, gr_word position)
{
    if (target < launch->ranges.positions) launch->labels.filed[target] = (u32)position;
}

/* launch.states holds each group's next free target, and the order within a group varies between
 * runs. A block files one batch a thread at a time. Elements with a slot are ranked within it, and
 * each slot then takes all their targets at once. */
GR_INLINE void gr_scatter_batch(const gr_launch *launch, const gr_batch *batch)
{
    u64 *cursors = (u64 *)launch->states;
    u32 *tags = (u32 *)gr_shared(), *counts = tags + GR_LABEL_SLOTS;
    u32 targets[GR_BATCH], slots[GR_BATCH];
    gr_clear_shared(2 * GR_LABEL_SLOTS);
    GR_EACH_OF_BATCH(j)
    {
        const u64 group = batch->visible[j] ? gr_group_of(&launch->labels, batch->y[j]) : ~0ULL;
        const u32 slot = gr_slot_of((u32)group);
        const bool grouped = group < launch->labels.count;
        const bool in_slot = grouped && gr_claim_slot(&tags[slot], (u32)group);
        slots[j] = in_slot ? slot : GR_NOT_FILED;
        targets[j] = in_slot   ? gr_atomic_add(&counts[slot], 1)
                     : grouped ? (u32)gr_atomic_add_64(&cursors[group], 1)
                               : GR_NOT_FILED;
    }
    gr_sync_block();
    for (u32 slot = gr_thread(); slot < GR_LABEL_SLOTS; slot += gr_block_threads()) {
        if (tags[slot])
            counts[slot] = (u32)gr_atomic_add_64(&cursors[tags[slot] - 1], counts[slot]);
    }
    gr_sync_block();
    GR_EACH_OF_BATCH(j)
    {
        gr_file(launch, targets[j] + (slots[j] == GR_NOT_FILED ? 0 : counts[slots[j]]),
                batch->x[j]);
    }
    gr_sync_block();
}

/* Returns the element's target: its digit's cursor, plus the lower lanes that have the same digit.
 * `peers` is all zeros before and after. */
GR_INLINE u32 gr_rank_in_warp(u32 *cursors, u32 *peers, u32 digit, bool exists, u32 lane)
{
    if (exists) gr_atomic_or(&peers[digit], 1U << lane);
    gr_sync_warp();
    const u32 all = peers[digit], lower = all & ((1U << lane) - 1), first = cursors[digit];
    gr_sync_warp();
    if (exists && !lower) {
        cursors[digit] = first + gr_count_ones(all);
        peers[digit] = 0;
    }
    gr_sync_warp();
    return exists ? first + gr_count_ones(lower) : GR_NOT_FILED;
}

/* One pass of a stable radix sort, where positions in no group come last. A team is a warp, and
 * launch.states has a row for each digit, with an entry for each split. A launch that `starts`
 * writes counts there. The next finds there the sum of all the counts before each. */
GR_INLINE void gr_sort_split(const gr_launch *launch, const gr_team *team, const gr_source *source)
{
    const gr_labels *labels = &launch->labels;
    u32 *cursors = (u32 *)gr_shared() + gr_thread() / 32 * 2 * labels->digits;
    u32 *peers = cursors + labels->digits;
    u64 *column = (u64 *)launch->states + team->split;
    if (!team->live) return;
    for (u32 digit = team->lane; digit < labels->digits; digit += 32) {
        cursors[digit] = launch->starts ? 0 : (u32)column[(u64)digit * launch->splits];
        peers[digit] = 0;
    }
    gr_sync_warp();
    GR_NO_UNROLL
    for (gr_cursor walk = gr_interleaved(team); walk.first - team->lane < walk.end;
         walk.first += GR_BATCH * walk.hop) {
        gr_batch batch;
        gr_fetch(&batch, launch, source, walk, false);
        GR_EACH_OF_BATCH(j)
        {
            const u32 group = batch.y[j] < labels->count ? (u32)batch.y[j] : labels->count;
            const u32 digit = group / labels->width & (labels->digits - 1);
            if (!launch->starts) {
                const u32 target =
                    gr_rank_in_warp(cursors, peers, digit, batch.visible[j], team->lane);
                gr_file(launch, target, batch.x[j]);
                if (labels->places && target < launch->ranges.positions)
                    labels->places[target] = (u16)(group % labels->width);
            } else if (batch.visible[j]) {
                gr_atomic_add(&cursors[digit], 1);
            }
        }
    }
    gr_sync_warp();
    for (u32 digit = team->lane; launch->starts && digit < labels->digits; digit += 32)
        column[(u64)digit * launch->splits] = cursors[digit];
}

GR_KERNEL gr_scatter_labels(GR_ARGUMENT gr_launch launch)
{
    const gr_team team = gr_team_of(&launch);
    const gr_source source = gr_source_of(&launch, &team);
    if (GR_SHARED_TABLE) {
        gr_sort_split(&launch, &team, &source);
        return;
    }
    gr_cursor walk = gr_interleaved(&team);
    GR_NO_UNROLL
    for (u32 first = team.begin; first < team.end; first += GR_PACKETS * walk.hop) {
        gr_batch batch;
        gr_fetch(&batch, &launch, &source, walk, false);
        gr_scatter_batch(&launch, &batch);
        walk.first += GR_PACKETS * walk.hop;
    }
}
