/* What the host and sieve.cu agree on. */
#ifndef GR_SIEVE_H
#define GR_SIEVE_H

#include "order.h"

enum { GR_MOST_BRACKETS = 8, GR_SIEVE_PAGE = 8 };

/* The keys below a bracket, at its low end, strictly inside it, and within it, ends included. */
enum { GR_BELOW, GR_AT_LOW, GR_INSIDE, GR_WITHIN, GR_BRACKET_COUNTS };

/* In launch.states. All after the ends starts as zeros. */
typedef struct {
    u64 ends[2 * GR_MOST_BRACKETS]; /* the stored bits of working values, each low and then high */
    u64 elements, nans;
    u64 counts[GR_MOST_BRACKETS][GR_BRACKET_COUNTS];
    u32 slots[GR_MOST_BRACKETS]; /* handed out after the first pages, maybe more than there are */
} gr_sieve;

/* Bit i of `open` says that end i is the end of all keys. */
GR_INLINE u64 gr_bracket_end(const gr_sieve *sieve, int i, int open, gr_dtype working)
{
    if (open >> i & 1) return i & 1 ? gr_last_key(working) : 0;
    return gr_order_key(gr_load_bits(&sieve->ends[i], 0, gr_size(working)), working, false);
}

GR_INLINE int gr_key_bytes(gr_dtype working) { return working == GR_F32 ? 4 : 8; }

#endif
