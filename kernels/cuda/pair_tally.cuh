/* The loop of tally.cu, for a formula over pairs: see pair_tiles.cuh. The launch has one output,
 * and its kept axis is really one of the reduced ones. */
#ifndef GR_PAIR_TALLY_CUH
#define GR_PAIR_TALLY_CUH

#include "cuda/pair_tiles.cuh"

/* Threads from all along the rows take one batch. It is the same in every block. */
GR_INLINE gr_share gr_sample_share(const gr_launch *launch, u32 rows)
{
    const u32 begin = (launch->length - GR_BATCH) / 2;
    const gr_share share = {gr_thread() * (rows / gr_block_threads()), 0, begin, begin + GR_BATCH};
    return share;
}

/* Every thread calls this at once, and takes every turn. Returns the units. */
GR_INLINE gr_units gr_add_pairs(const gr_tables *tables, gr_label_run *run, u64 *tile)
{
    const gr_launch *launch = tables->launch;
    const u32 rows = launch->kept.axes[0].extent;
    gr_units units = {0, 0};
    GR_NO_UNROLL
    for (int samples = GR_SHAPE.digits != 0; samples >= 0; samples--) {
        const gr_share share =
            samples ? gr_sample_share(launch, rows) : gr_share_of(launch, rows, 1);
        const bool is_live = share.first_output < rows;
        gr_row row;
        gr_hold_row(&row, launch, is_live ? share.first_output : rows - 1);
        GR_NO_UNROLL
        for (u32 first = share.begin; first < share.end; first += GR_PAIRS_TILE) {
            const u32 count = gr_stage_tile(tile, launch, first, share.end);
            GR_NO_UNROLL
            for (u32 at = 0; at < count; at += GR_BATCH) {
                gr_reader reader = {launch, &row.source, {first + at, 1, share.end}};
                gr_staged_batch staged;
                gr_elements elements;
                gr_unstage_batch(&staged, tile, at);
                gr_open_pairs(&reader, &row, &staged);
                gr_compute_elements(&elements, &reader);
                const u32 left = is_live ? gr_positions_left(count, at) : 0;
                GR_EACH_OF_BATCH(j) elements.labelled.visible[j] &= (u32)j < left;
                if (samples) {
                    units = gr_choose_units(&elements);
                } else {
                    gr_add_elements(tables, run, &elements, units);
                }
            }
        }
    }
    return units;
}

#endif
