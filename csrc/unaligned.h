/* Reading host memory that may be unaligned or byte-swapped. */
#ifndef GR_UNALIGNED_H
#define GR_UNALIGNED_H

#include <string.h>

#include "portable.h"

GR_INLINE u64 gr_load_unaligned(const char *address, int size, bool swapped)
{
    if (size == 1) return (u8)*address;
    if (size == 2) {
        u16 bits = 0;
        memcpy(&bits, address, sizeof bits);
        return swapped ? __builtin_bswap16(bits) : bits;
    }
    if (size == 4) {
        u32 bits = 0;
        memcpy(&bits, address, sizeof bits);
        return swapped ? __builtin_bswap32(bits) : bits;
    }
    u64 bits = 0;
    memcpy(&bits, address, sizeof bits);
    return swapped ? __builtin_bswap64(bits) : bits;
}

#endif
