/* The pool that a GPU exports states to. The cursor runs on past the end, so that the host learns
 * how large a pool would have sufficed. An address is an offset in bytes. */
#ifndef GR_POOL_CUH
#define GR_POOL_CUH

#include "cuda/intrinsics.cuh"
#include "states/exported.h"
#include "states/state.h"

GR_INLINE u64 *gr_pool_take(const gr_rule *rule, u32 words, u64 *address)
{
    u64 *pool = (u64 *)rule->pool;
    const u64 first = GR_POOL_HEADER + gr_atomic_add_64(pool + GR_POOL_CURSOR, words);
    *address = first * 8;
    return first + words <= rule->pool_words ? pool + first : (u64 *)0;
}

#include "states/export.h"

#endif
