/* The words that states/export.h leaves in a pool. They never outlive the call.
 *
 * A state of sums is its count, then each total: the plain sum before the sum of products. A total
 * is one word of description and its terms: consecutive limbs, or else the words of a two's
 * complement integer, lowest first. */
#ifndef GR_EXPORTED_H
#define GR_EXPORTED_H

#include "portable.h"

/* A GPU's pool starts with the number of words asked for so far. */
enum { GR_POOL_CURSOR, GR_POOL_HEADER };

typedef struct {
    u16 flags, has_limbs;
    short place; /* of the first term: the limb's number, or the integer's power of 256 */
    u16 terms;
} gr_exported_total;

GR_INLINE u64 gr_exported_word(gr_exported_total total)
{
    return total.flags | (u64)total.has_limbs << 16 | (u64)(u16)total.place << 32 |
           (u64)total.terms << 48;
}

GR_INLINE gr_exported_total gr_exported_total_of(u64 word)
{
    const gr_exported_total total = {(u16)word, (u16)(word >> 16), (short)(word >> 32),
                                     (u16)(word >> 48)};
    return total;
}

#endif
