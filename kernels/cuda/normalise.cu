/* Writes a softmax or its logarithm. A team that has a whole slice first sums it, and then finds
 * it in the cache; otherwise the slice's state is in row 0. An output of bare words gets only each
 * slice's normaliser, for shares.cu. */
#include "cuda/accumulate.cuh"
#include "states/softmax.h"

GR_KERNEL gr_normalise_slices(GR_ARGUMENT gr_launch launch)
{
    const gr_team team = gr_team_of(&launch);
    const gr_source source = gr_source_of(&launch, &team);
    const bool keeps = gr_operand_type(GR_OUT) == GR_U64;
    gr_rule rule = gr_rule_of(&launch);
    if (keeps) rule.result_type = launch.rule.result_type;
    gr_state state;
    GR_STATE(init)(&state);
    if (launch.starts) {
        gr_accumulate(&state, &launch, &team, &source, &rule);
    } else if (team.live) {
        state = *gr_stored_state(&launch, &team, 0);
    }
    gr_normaliser *shared = (gr_normaliser *)gr_cell(&team, -(int)team.lane);
    if (!team.lane) {
        gr_normaliser own;
        if (!GR_STATE(normaliser)(&state, &rule, &own)) {
            own.largest = GR_NAN; /* which gives no events */
            if (team.live && !team.split && !launch.origin) {
                gr_list_as_uncertain(&launch, &team);
                gr_report_events(&launch, GR_UNCERTAIN);
            }
        }
        *shared = own;
        if (keeps && team.live && !team.split) *(gr_normaliser *)source.base[GR_OUT] = own;
    }
    if (keeps) return;
    gr_team_sync(&team);
    const gr_normaliser normaliser = *shared;

    u32 events = 0;
    gr_cursor cursor = gr_interleaved(&team);
    const gr_edges edges = gr_trim(&cursor, &team, &source);
#if GR_RAGGED
    GR_NO_UNROLL
    for (u32 k = team.lane; k < edges.count; k += team.lanes) {
        const u32 position = gr_edge_position(edges, k);
        gr_batch batch;
        u64 results[GR_BATCH] = {0};
        gr_fetch_edge(&batch, &launch, &source, position);
        events |= gr_normalise(&batch, normaliser, &rule, results);
        gr_store_bits(gr_edge_address(&source, GR_OUT, position), 0,
                      gr_size(gr_operand_type(GR_OUT)), results[0]);
    }
#endif
    /* Backwards, because the cache is likeliest to hold what was read last. */
    const u32 turn = GR_PACKETS * cursor.hop;
    u32 turns = cursor.first < cursor.end ? (cursor.end - cursor.first + turn - 1) / turn : 0;
    cursor.first += turns * turn;
    GR_NO_UNROLL
    while (turns--) {
        cursor.first -= turn;
        gr_batch batch;
        u64 results[GR_BATCH] = {0};
        gr_fetch(&batch, &launch, &source, cursor, false);
        events |= gr_normalise(&batch, normaliser, &rule, results);
        gr_emit(results, &launch, &source, cursor);
    }
    gr_report_events(&launch, events);
}
