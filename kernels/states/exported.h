/* The words that states/export.h leaves in a pool. They never outlive the call.
 *
 * A state of sums is its count, then each total: the plain sum before the sum of products. A total
 * is one word of description and its terms, which are doubles or else consecutive limbs. */
#ifndef GR_EXPORTED_H
#define GR_EXPORTED_H

#include "portable.h"

/* A GPU's pool starts with the words asked for so far, these two included, and its size. */
enum { GR_POOL_CURSOR, GR_POOL_SIZE, GR_POOL_HEADER };

typedef struct {
    u16 flags, has_limbs, first_limb, terms;
} gr_exported_total;

GR_INLINE u64 gr_exported_word(gr_exported_total total)
{
    return total.flags | (u64)total.has_limbs << 16 | (u64)total.first_limb << 32 |
           (u64)total.terms << 48;
}

GR_INLINE gr_exported_total gr_exported_total_of(u64 word)
{
    const gr_exported_total total = {(u16)word, (u16)(word >> 16), (u16)(word >> 32),
                                     (u16)(word >> 48)};
    return total;
}

#endif
