/* One variant of what csrc/cuda/variant.c generates, so that clang-tidy can read the .cu files. */
#define GR_MIN_BLOCKS 4
#define GR_PACKET 4
#define GR_PACKED 8
#define GR_RAGGED 1
#define GR_DEPTH 2
#define GR_SMALL 0
#define GR_ROUGH 0
#define GR_REORDERED 0
#define GR_HOLDING 1
#define GR_LANES 4
#define GR_INVARIANT 0
#define GR_INVARIANT_BEYOND 8
#define GR_AXES 2
#define GR_WIDE 0
#define GR_ROWS 2
#define GR_FIXES_RULE 1
#define GR_KEPT_AXES 2
#define GR_PERMUTED 0
#define GR_PADDED 1
#define GR_PAIRWISE 0
#define GR_REDUCTION_COUNT 1
#define GR_SHARED_TABLE 1
#define GR_OWN_LABELS 0
#define GR_READS_ONCE 1
/* As a macro, it would make `GR_PERMUTED || GR_FORMULA` look redundant. */
enum { GR_FORMULA };

#include "simulator/intrinsics.cuh"

#include "operands.h"
#include "states/comoments.h"
#include "states/expsum.h"

#ifdef TIDY_PRODUCTS
typedef gr_comoments gr_state;
#define GR_STATE(f) gr_comoments_##f
#define GR_REDUCTIONS(X) X(0, comoments, GR_F32, GR_F32, GR_TOTAL, 0, comoments, )
#else
typedef gr_expsum gr_state;
#define GR_STATE(f) gr_expsum_##f
#define GR_REDUCTIONS(X) X(0, expsum, GR_F32, GR_NO_TYPE, GR_LOG_TOTAL, 0, expsum, )
#endif
#define gr_expsum_tally gr_moments_tally
#define GR_LARGEST_STATE sizeof(gr_state)
#define GR_X_TYPE gr_operand_type(GR_X)

#define GR_HELD 1
#define GR_STAGED 1
#define GR_NARROW_SLOTS 1ULL
#define GR_MERGES_ROWS 1
#define GR_HIDES 0
#define GR_AHEAD 2
#define GR_STREAMS 8
#define GR_OUTPUT_LOAD GR_X, -1, 1
#define GR_POSITION_LOAD GR_X, 0, 1
#define GR_TURNS 2
#define GR_SQUARES 1
#define GR_NARROW_TERMS 1
#define GR_COLUMNS 3
#define GR_Y_IS_INNER 1
#define GR_SYMMETRIC 0
#define GR_PRECISE 1
#define GR_MARGINS 1
#define GR_WINDOW_KIND 0
#define GR_WINDOW_FINISH GR_MEAN
#define GR_SMALLEST 0
#define GR_MAP_BATCH batch_0
#define GR_ROW_REDUCTIONS(X) X(0, expsum, GR_F32, GR_LOG_TOTAL, 0, GR_X, state_0)
#define GR_ROW_STATES(X) X(0, expsum)

GR_INLINE gr_dtype gr_operand_type(int i) { return i == GR_X || i == GR_OUT ? GR_F32 : GR_NO_TYPE; }

#include "cuda/reordered.cuh"
#include "cuda/rough.cuh"
#include "cuda/small_integers.cuh"
#include "cuda/source.cuh"

GR_INLINE void gr_find_held(const gr_reader *reader, gr_word *words) { words[0] = 0; }
GR_INLINE void gr_find_staged(const gr_reader *reader, gr_word *words) { words[0] = 0; }

GR_INLINE bool gr_may_show(const gr_reader *reader) { return true; }

GR_INLINE bool gr_run_program(const gr_reader *reader, gr_batch *batch_0)
{
    GR_REDUCTIONS(GR_OPEN_BATCH)
    GR_EACH_OF_BATCH(j) batch_0->x[j] = gr_load(reader, j, GR_X, -1, true);
    return false;
}
