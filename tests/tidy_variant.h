/* One variant of what csrc/cuda/variant.c generates, so that clang-tidy can read the .cu files. */
#include "simulator/intrinsics.cuh"

#include "instruction.h"
#include "operands.h"
#include "states/expsum.h"

typedef gr_expsum gr_state;
#define GR_STATE(f) gr_expsum_##f
#define GR_MIN_BLOCKS 4
#define GR_PACKET 4
#define GR_PACKED 1
#define GR_NESTED 1
#define GR_PERMUTED 0
#define GR_SHARED_TABLE 1
#define GR_X_TYPE GR_F32
#define GR_Y_TYPE GR_NO_TYPE

GR_INLINE gr_dtype gr_operand_type(int i) { return i == GR_X || i == GR_OUT ? GR_F32 : GR_NO_TYPE; }

GR_INLINE void gr_run_program(const u64 *loaded, i64 position, gr_batch *batch, int j)
{
    batch->x[j] = gr_decode(loaded[0], GR_F32);
    batch->y[j] = 0;
    batch->visible[j] = true;
}
