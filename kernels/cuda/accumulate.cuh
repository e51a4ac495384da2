/* The loop that reads memory. The generated source defines these, besides those of source.cuh:
 *
 *     GR_DEPTH     the batches that a thread reads at once, since one of narrow elements is small
 *     GR_SMALL     see small_integers.cuh, or zero
 *     GR_RAGGED, GR_ROUGH and GR_REORDERED  whether the files of those names serve
 */
#ifndef GR_ACCUMULATE_CUH
#define GR_ACCUMULATE_CUH

#include "cuda/cells.cuh"
#include "cuda/ragged.cuh"

#if GR_SMALL
#include "cuda/small_integers.cuh"
#define GR_ADD_BATCH(state, batch, launch, rule) GR_STATE(add_small)(state, batch, rule)
#elif GR_ROUGH
#include "cuda/rough.cuh"
#define GR_ADD_BATCH(state, batch, launch, rule) GR_STATE(add_roughly)(state, batch, rule)
#elif GR_REORDERED
#include "cuda/reordered.cuh"
#define GR_ADD_BATCH gr_extremum_add_reordered
#else
#define GR_ADD_BATCH(state, batch, launch, rule) GR_STATE(add)(state, batch, rule)
#endif

/* Adds GR_DEPTH batches, all of whose packets exist. */
GR_INLINE void gr_add_whole_batches(gr_state *state, const gr_launch *launch,
                                    const gr_source *source, gr_cursor cursor, const gr_rule *rule)
{
    gr_reader readers[GR_DEPTH];
    GR_UNROLL
    for (int b = 0; b < GR_DEPTH; b++) {
        const gr_reader reader = {launch, source, gr_batches_on(cursor, b)};
        readers[b] = reader;
        gr_reader_open(&readers[b], true);
    }
    GR_UNROLL
    for (int b = 0; b < GR_DEPTH; b++) {
        gr_batch batch;
        gr_compute(&batch, &readers[b]);
        GR_ADD_BATCH(state, &batch, launch, rule);
    }
}

/* Leaves the state of the team's positions in lane 0. */
GR_INLINE void gr_accumulate(gr_state *state, const gr_launch *launch, const gr_team *team,
                             const gr_source *source, const gr_rule *rule)
{
    gr_batch batch;
    gr_cursor cursor = gr_visible_part(launch, team, source);
    const gr_edges edges = gr_trim(&cursor, team, source);
    /* A formula is compiled once, where a plain read has a second copy for the last batches. */
    GR_NO_UNROLL
    while (!GR_FORMULA && gr_is_whole(gr_batches_on(cursor, GR_DEPTH - 1))) {
        gr_add_whole_batches(state, launch, source, cursor, rule);
        cursor = gr_batches_on(cursor, GR_DEPTH);
    }
    GR_NO_UNROLL
    while (cursor.first < cursor.end) {
        gr_fetch(&batch, launch, source, cursor, false);
        GR_ADD_BATCH(state, &batch, launch, rule);
        if (!GR_FORMULA && GR_DEPTH == 1) break;
        cursor = gr_batches_on(cursor, 1);
    }
#if GR_RAGGED
    GR_NO_UNROLL
    for (u32 k = team->lane; k < edges.count; k += team->lanes) {
        gr_fetch_edge(&batch, launch, source, gr_edge_position(edges, k));
        GR_ADD_BATCH(state, &batch, launch, rule);
    }
#endif
    gr_team_merge(state, team, rule);
}

/* As gr_conclude does with a finish's outcome, if that is certain. */
GR_INLINE void gr_deliver(const gr_launch *launch, gr_outcome outcome, char *out,
                          const gr_rule *rule)
{
    gr_store_bits(out, 0, gr_size(rule->result_type), outcome.bits);
    gr_report_events(launch, outcome.events);
}

#endif
