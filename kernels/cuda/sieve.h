/* What the host and sieve.cu agree on. */
#ifndef GR_SIEVE_H
#define GR_SIEVE_H

#include "cuda/launch.h"
#include "order.h"

/* A warp files its keys once a thread has set aside more than GR_WAITING_BYTES of them. */
enum { GR_MOST_BRACKETS = 8, GR_WAITING_BYTES = 32 };

/* The keys below a bracket, at its low end, strictly inside it, and within it, ends included. */
enum { GR_BELOW, GR_AT_LOW, GR_INSIDE, GR_WITHIN, GR_BRACKET_COUNTS };

/* In launch.states. It starts as zeros. */
typedef struct {
    u64 ends[2 * GR_MOST_BRACKETS]; /* the stored bits of working values, each low and then high */
    u64 elements, has_nan;
    u64 counts[GR_MOST_BRACKETS][GR_BRACKET_COUNTS];
} gr_sieve;

/* In shared memory. The keys that threads have set aside follow. */
typedef struct {
    u64 ends[GR_MOST_BRACKETS][2]; /* as keys */
    u32 elements, has_nan;
    u32 counts[GR_MOST_BRACKETS][GR_BRACKET_COUNTS];
    /* For each warp, the slots that it is about to take, and the first that it got. */
    u32 wanted[GR_MAX_THREADS / 32];
    u64 first_slots[GR_MAX_THREADS / 32];
} gr_block_sieve;

/* Bit i of `open` says that end i is the end of all keys. */
GR_INLINE u64 gr_bracket_end(const gr_sieve *sieve, int i, int open, gr_dtype working)
{
    if (open >> i & 1) return i & 1 ? gr_last_key(working) : 0;
    return gr_order_key(gr_load_bits(&sieve->ends[i], 0, gr_size(working)), working, false);
}

GR_INLINE int gr_key_bytes(gr_dtype working) { return working == GR_F32 ? 4 : 8; }

GR_INLINE u32 gr_sieve_shared_bytes(int batch, gr_dtype working)
{
    return (u32)sizeof(gr_block_sieve) +
           GR_MAX_THREADS * (u32)(GR_WAITING_BYTES + batch * gr_key_bytes(working));
}

#endif
