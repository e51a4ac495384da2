#include "stored/total.h"

#include <string.h>

#include "limbs.h"
#include "states/special.h"

/* 2^63 terms stay below 2^(8 * highest_byte - 1). */
static const struct {
    int unit, highest_byte;
} ranges[] = {[GR_OF_VALUES] = {GR_SUM_UNIT, 136},
              [GR_OF_PRODUCTS] = {GR_PRODUCT_UNIT, 264},
              [GR_OF_TRIPLES] = {3 * GR_SUM_UNIT, 392},
              [GR_OF_QUADRUPLES] = {4 * GR_SUM_UNIT, 520}};

u32 gr_special_of(u64 flags)
{
    if (flags & GR_SAW_NAN) return GR_SAW_NAN;
    const bool one_sided = !flags || flags == GR_SAW_PLUS_INF || flags == GR_SAW_MINUS_INF;
    return one_sided ? (u32)flags : GR_SAW_INVALID;
}

static __int128_t shifted(__int128_t value, int bytes)
{
    return (__int128_t)((__uint128_t)value << 8 * bytes);
}

GR_INLINE gr_total from_integer(__int128_t value, int exponent)
{
    if (!value) return (gr_total){0};
    const int zeros =
        (u64)value ? __builtin_ctzll((u64)value) / 8 : 8 + __builtin_ctzll((u64)(value >> 64)) / 8;
    value >>= 8 * zeros;
    const int spare_bits = value == (i64)value ? 64 + __builtin_clrsbll((i64)value)
                                               : __builtin_clrsbll((i64)(value >> 64));
    return (gr_total){value, NULL, (short)(exponent + zeros),
                      (short)(GR_SHORT_BYTES - spare_bits / 8)};
}

static u8 sign_extension(u8 digit) { return digit & 0x80 ? 0xff : 0; }

void gr_total_from_bytes(gr_total *total, const u8 *bytes, int length, int exponent, const u8 *end)
{
    for (; length > GR_SHORT_BYTES && !bytes[0]; length--, exponent++) bytes++;
    while (length > GR_SHORT_BYTES && bytes[length - 1] == sign_extension(bytes[length - 2]))
        length--;
    if (length > GR_SHORT_BYTES) {
        *total = (gr_total){0, bytes, (short)exponent, (short)length};
        return;
    }
    __int128_t value = 0;
    if (end - bytes >= GR_SHORT_BYTES) {
        memcpy(&value, bytes, GR_SHORT_BYTES);
    } else {
        memcpy(&value, bytes, (size_t)length);
    }
    const int spare = GR_SHORT_BYTES - length;
    *total = from_integer(shifted(value, spare) >> 8 * spare, exponent);
}

bool gr_total_fits(const gr_total *total, gr_terms terms)
{
    return !total->length ||
           (8 * total->exponent + __builtin_ctz(gr_total_bytes(total)[0]) >= ranges[terms].unit &&
            total->exponent + total->length <= ranges[terms].highest_byte);
}

/* The eight bytes from the one that counts 256^place, in a total that is not zero. */
GR_INLINE u64 word_at(const gr_total *total, int place)
{
    const int i = place - total->exponent, last = (int)gr_max(total->length, GR_SHORT_BYTES) - 8;
    const int within = (int)gr_max(0, gr_min(i, last));
    u64 word = 0;
    memcpy(&word, gr_total_bytes(total) + within, 8);
    if (i < 0) return i <= -8 ? 0 : word << -8 * i;
    return (u64)((i64)word >> gr_min(8LL * (i - within), 63));
}

void gr_total_add(gr_total *total, const gr_total *other, u8 *room)
{
    if (total->special || other->special) {
        *total = (gr_total){.special = gr_special_of(total->special | other->special)};
        return;
    }
    if (!total->length || !other->length) {
        if (other->length) *total = *other;
        return;
    }
    const int lowest = (int)gr_min(total->exponent, other->exponent);
    const int length =
        (int)gr_max(total->exponent + total->length, other->exponent + other->length) + 1 - lowest;
    if (length <= GR_SHORT_BYTES) {
        *total = from_integer(shifted(total->value, total->exponent - lowest) +
                                  shifted(other->value, other->exponent - lowest),
                              lowest);
        return;
    }
    __uint128_t carry = 0;
    for (int i = 0; i < length; i += 8, carry >>= 64) {
        carry += (__uint128_t)word_at(total, lowest + i) + word_at(other, lowest + i);
        memcpy(room + i, &carry, 8);
    }
    gr_total_from_bytes(total, room, length, lowest, room + length);
}

static void from_limbs(gr_total *total, const u64 *limbs, int count, int unit, u8 *room)
{
    __int128_t carry = 0;
    u8 *next = room;
    for (int i = 0; i < count; i++, next += 4) {
        carry += (__int128_t)(i64)limbs[i] * (1 << (unit & 7));
        memcpy(next, &carry, 4);
        carry >>= 32;
    }
    memcpy(next, &carry, 8);
    gr_total_from_bytes(total, room, 4 * count + 8, unit >> 3, next + 8);
}

const u64 *gr_total_import(gr_total *total, const u64 *words, gr_terms terms, u8 *room)
{
    const gr_exported_total head = gr_exported_total_of(*words++);
    if (!head.terms) {
        *total = (gr_total){.special = gr_special_of(head.flags)};
    } else if (head.has_limbs) {
        from_limbs(total, words, head.terms, ranges[terms].unit + 32 * head.place, room);
    } else if (head.terms <= 2) {
        const i64 high = head.terms == 2 ? (i64)words[1] : (i64)words[0] >> 63;
        *total = from_integer(shifted(high, 8) | words[0], head.place);
    } else {
        gr_total_from_bytes(total, (const u8 *)words, 8 * head.terms, head.place,
                            (const u8 *)(words + head.terms));
    }
    return words + head.terms;
}

gr_tracked gr_total_approximate(const gr_total *total)
{
    enum { DOUBLE_BYTES = 6, FARTHEST_BYTE = 110 };
    if (!total->length) return gr_tracked_zero();
    /* The bytes below a short total's worth count for less than one unit of it. */
    const int dropped = (int)gr_max(0, total->length - GR_SHORT_BYTES);
    const int exponent = total->exponent + dropped;
    if (exponent < -FARTHEST_BYTE || exponent > FARTHEST_BYTE)
        return gr_tracked_of(0, 0, GR_INFINITY);
    const double unit = gr_power_of_two(8 * exponent);
    if (total->length <= DOUBLE_BYTES) return gr_tracked_of((double)(i64)total->value * unit, 0, 0);
    __int128_t value = 0;
    memcpy(&value, gr_total_bytes(total) + dropped, GR_SHORT_BYTES);
    const i64 mask = (1LL << 48) - 1;
    gr_tracked sum =
        gr_tracked_of((double)(i64)(value >> 96) * 0x1p96 * unit, 0, dropped ? unit : 0);
    sum = gr_add(sum, (double)((i64)(value >> 48) & mask) * 0x1p48 * unit);
    return gr_add(sum, (double)((i64)value & mask) * unit);
}

void gr_total_deposit(const gr_total *total, gr_terms terms, i64 *limbs)
{
    const u8 *bytes = gr_total_bytes(total);
    for (int i = 0; i < total->length; i++) {
        const int position = 8 * (total->exponent + i) - ranges[terms].unit;
        const i64 digit = bytes[i] - (i == total->length - 1 && bytes[i] & 0x80 ? 256 : 0);
        if (position < 0) {
            limbs[0] += digit / (1LL << -position);
        } else {
            limbs[position >> 5] += digit * (1LL << (position & 31));
        }
    }
}
