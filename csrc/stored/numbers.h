/* The basic types of docs/state-format.md, for writing. */
#ifndef GR_NUMBERS_H
#define GR_NUMBERS_H

#include "portable.h"

/* A total's code counts its bytes from the last of the special ones. */
enum { GR_LAST_SPECIAL = 4 };

GR_INLINE u8 *gr_put_unsigned(u8 *bytes, __uint128_t value)
{
    for (; value >= 0x80; value >>= 7) *bytes++ = (u8)(value | 0x80);
    *bytes++ = (u8)value;
    return bytes;
}

GR_INLINE __uint128_t gr_zigzag(__int128_t value)
{
    return (__uint128_t)value << 1 ^ (__uint128_t)(value >> 127);
}

GR_INLINE __int128_t gr_unzigzag(__uint128_t code)
{
    return (__int128_t)(code >> 1) ^ -(__int128_t)(code & 1);
}

#endif
