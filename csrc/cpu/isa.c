/* One instruction set's table. */
#include "cpu/isa.h"

#define FOLD(name) [GR_STATE_##name] = GR_ISA(gr_fold_##name)

const gr_isa GR_ISA(gr_isa) = {
    .name = GR_VECTOR_BITS == 512   ? "AVX-512"
            : GR_VECTOR_BITS == 256 ? "AVX2"
                                    : "portable",
#if GR_VECTOR_BITS > 128
    .states = gr_state_loops_avx2,
#else
    .states = gr_state_loops_portable,
#endif
    .folds = {FOLD(wrap), FOLD(sum), FOLD(dot), FOLD(weighted), FOLD(moments), FOLD(extremum),
              FOLD(expsum), FOLD(range), FOLD(product), FOLD(powers), FOLD(comoments)},
    .fold_exact = GR_ISA(gr_fold_exact),
    .evaluate = GR_ISA(gr_evaluate),
    .choose_stretch_loop = GR_ISA(gr_choose_stretch_loop),
    .finish_short_rows = GR_ISA(gr_finish_short_rows),
    .move_runs = GR_ISA(gr_move_runs),
};
