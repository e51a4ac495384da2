/* The loop that reads memory. */
#ifndef GR_ACCUMULATE_CUH
#define GR_ACCUMULATE_CUH

#include "cuda/cells.cuh"
#include "cuda/source.cuh"

/* Leaves the state of the team's positions in lane 0. */
GR_INLINE void gr_accumulate(gr_state *state, const gr_launch *launch, const gr_team *team,
                             const gr_source *source, const gr_rule *rule)
{
    gr_batch batch;
    gr_place place = gr_interleaved(team);
    const gr_dtype lengths = gr_operand_type(GR_INDICES);
    if (lengths &&
        !GR_NESTED) { /* The program hides padding; whole packets of it need not even be read. */
        const u64 length =
            gr_decode(gr_load_bits(source->base[GR_INDICES], 0, gr_size(lengths)), lengths);
        place.end = (u32)gr_max(0, gr_min((i64)length - launch->origin, place.end));
    }
    GR_NO_UNROLL
    while (place.first + (GR_PACKETS - 1) * place.hop < place.end) {
        gr_fetch(&batch, launch, source, place, true);
        GR_STATE(add)(state, &batch, rule);
        place.first += GR_PACKETS * place.hop;
    }
    if (place.first < place.end) {
        gr_fetch(&batch, launch, source, place, false);
        GR_STATE(add)(state, &batch, rule);
    }
    gr_team_merge(state, team, rule);
}

#endif
