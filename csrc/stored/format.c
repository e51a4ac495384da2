#include "stored/format.h"

#include <string.h>

#include "stored/numbers.h"

typedef __uint128_t u128;

/* The flag that each code stands for. */
static const u32 specials[] = {0, GR_SAW_PLUS_INF, GR_SAW_MINUS_INF, GR_SAW_INVALID, GR_SAW_NAN};

static u8 *put_fixed(u8 *bytes, u64 bits, int size)
{
    for (int i = 0; i < size; i++) *bytes++ = (u8)(bits >> 8 * i);
    return bytes;
}

static u8 *put_special(u8 *bytes, u32 special)
{
    u32 code = 0;
    while (specials[code] != special) code++;
    return gr_put_unsigned(bytes, code);
}

static u8 *put_total(u8 *bytes, const gr_total *total)
{
    if (!total->length) return put_special(bytes, total->special);
    bytes = gr_put_unsigned(bytes, (u32)total->length + GR_LAST_SPECIAL);
    bytes = gr_put_unsigned(bytes, (u32)gr_zigzag(total->exponent));
    if (total->length <= GR_SHORT_BYTES) {
        memcpy(bytes, &total->value, GR_SHORT_BYTES);
    } else {
        memcpy(bytes, total->digits, (size_t)total->length);
    }
    return bytes + total->length;
}

static u8 *put_extremum(u8 *bytes, const gr_extremum *state, gr_layout layout)
{
    const gr_rule rule = gr_layout_rule(layout);
    u64 bits = gr_key_value(state->key, rule.x_type, gr_key_flip(&rule));
    if (gr_is_float(layout.type)) bits = gr_narrow(gr_to_double(bits, rule.x_type), layout.type);
    bytes = put_fixed(bytes, bits, gr_size(layout.type));
    return layout.kind == GR_POSITION_RECORD ? gr_put_unsigned(bytes, state->position) : bytes;
}

static u8 *put_largest(u8 *bytes, double largest)
{
    return put_fixed(bytes, gr_narrow(largest + 0.0, GR_F64), 8);
}

static u8 *put_digit(u8 *bytes, u64 low, i64 high)
{
    return gr_put_unsigned(bytes, gr_zigzag((__int128_t)((u128)high << 64 | low)));
}

static u8 *put_digits(u8 *bytes, const gr_digits *digits)
{
    if (digits->unit == GR_NO_UNIT) return gr_put_unsigned(bytes, 0);
    bytes = gr_put_unsigned(bytes, gr_zigzag(digits->unit / GR_DIGIT_BITS) + 1);
    for (int i = 0; i < GR_DIGITS; i++) bytes = put_digit(bytes, digits->low[i], digits->high[i]);
    return bytes;
}

static u8 *put_expsum(u8 *bytes, const gr_expsum *state)
{
    bytes = put_largest(bytes, state->largest);
    if (!gr_is_finite(state->largest)) return bytes;
    return gr_is_beyond_exp(state->largest) ? gr_put_unsigned(bytes, (u64)state->ties)
                                            : put_digits(bytes, &state->rest);
}

static u8 *put_weighted_expsum(u8 *bytes, const gr_exact_expsum *state)
{
    bytes = put_special(bytes, gr_special_of(state->flags));
    if (state->flags) return bytes;
    bytes = gr_put_unsigned(bytes, (u64)state->total.count);
    for (i64 i = 0; i < state->total.count; i++) {
        const gr_sparse_digit *digit = &state->total.digits[i];
        bytes = gr_put_unsigned(bytes, 2 * gr_zigzag(digit->place) + (digit->base != 0));
        if (digit->base != 0) bytes = put_fixed(bytes, gr_f64_bits(digit->base), 8);
        bytes = put_digit(bytes, digit->low, digit->high);
    }
    return bytes;
}

static u8 *put_range(u8 *bytes, const gr_range *state, gr_dtype type)
{
    const u64 last = gr_last_key(type), least = state->not_least ^ last;
    const bool has_nan = gr_is_float(type) && state->most == last;
    bytes = put_fixed(bytes, gr_order_value(has_nan ? last : least, type, false), gr_size(type));
    return put_fixed(bytes, gr_order_value(state->most, type, false), gr_size(type));
}

static u8 *put_product(u8 *bytes, const gr_wide_product *state)
{
    const gr_scale_of_product *scale = &state->scale;
    if (scale->flags & GR_SAW_NAN) return gr_put_unsigned(bytes, GR_SAW_NAN << 1);
    bytes = gr_put_unsigned(bytes, 2ULL * scale->flags + scale->negative);
    if (scale->flags) return bytes;
    bytes = gr_put_unsigned(gr_put_unsigned(bytes, gr_zigzag(scale->exponent)), scale->cuts);
    bytes = gr_put_unsigned(bytes, (u64)state->length);
    for (i64 i = 0; i < state->length; i++) bytes = put_fixed(bytes, state->words[i], 8);
    return bytes;
}

/* Nothing follows a sum that is not finite, and only NaN itself is told from the rest. */
static u8 *put_monomials(u8 *bytes, const gr_total *total, u32 factors)
{
    if (total->special)
        return put_special(bytes, total->special == GR_SAW_NAN ? GR_SAW_NAN : GR_SAW_INVALID);
    for (; factors; factors >>= 4) bytes = put_total(bytes, total++);
    return bytes;
}

/* The squares of values that are not all finite can never matter. */
static bool stores_total(const gr_record *record, gr_record_kind kind, gr_terms terms)
{
    return gr_has_total(kind, terms) && !(kind == GR_MOMENTS_RECORD && terms == GR_OF_PRODUCTS &&
                                          record->totals[GR_OF_VALUES].special);
}

u8 *gr_record_write(const gr_record *record, gr_layout layout, u8 *bytes)
{
    bytes = gr_put_unsigned(bytes, record->count ? (u64)record->count + 1 : record->seen);
    if (!record->count) return bytes;
    switch (layout.kind) {
    case GR_RANGE_RECORD:
        return put_range(bytes, &record->range, layout.type);
    case GR_PRODUCT_RECORD:
        return put_product(bytes, &record->product);
    case GR_POWERS_RECORD:
    case GR_COMOMENTS_RECORD:
        return put_monomials(bytes, record->totals, gr_factors_of(layout.kind));
    case GR_WRAPPED_PRODUCT_RECORD:
    case GR_WRAPPED_RECORD:
        return gr_put_unsigned(bytes, gr_zigzag((i64)record->wrap.total));
    case GR_EXTREME_RECORD:
    case GR_POSITION_RECORD:
        return put_extremum(bytes, &record->extremum, layout);
    case GR_EXPSUM_RECORD:
        return put_expsum(bytes, &record->expsum);
    case GR_WEIGHTED_EXPSUM_RECORD:
        return put_weighted_expsum(bytes, &record->weighted);
    default:
        for (gr_terms terms = GR_OF_VALUES; terms <= GR_OF_PRODUCTS; terms++) {
            if (stores_total(record, layout.kind, terms))
                bytes = put_total(bytes, &record->totals[terms]);
        }
        return bytes;
    }
}

/* Once it has failed, whatever else is read is void but in range. */
typedef struct {
    const u8 *next, *end;
    bool failed;
} reader;

static u128 fail(reader *r)
{
    r->failed = true;
    return 0;
}

static u128 get_long_unsigned(reader *r, u128 most)
{
    enum { MOST_BITS = 119 };
    u128 value = 0;
    for (int shift = 0; shift < MOST_BITS && r->next < r->end; shift += 7) {
        const u8 byte = *r->next++;
        value |= (u128)(byte & 0x7f) << shift;
        if (byte < 0x80) return value <= most ? value : fail(r);
    }
    return fail(r);
}

/* `most` is at least 127. */
GR_INLINE u128 get_unsigned(reader *r, u128 most)
{
    return r->next < r->end && *r->next < 0x80 ? *r->next++ : get_long_unsigned(r, most);
}

static u64 get_fixed(reader *r, int size)
{
    if (r->end - r->next < size) return (u64)fail(r);
    u64 bits = 0;
    for (int i = 0; i < size; i++) bits |= (u64)*r->next++ << 8 * i;
    return bits;
}

GR_INLINE void get_total(reader *r, gr_total *total)
{
    const int code = (int)get_unsigned(r, GR_TOTAL_BYTES), length = code - GR_LAST_SPECIAL;
    if (length <= 0) {
        total->special = specials[code];
        return;
    }
    const int exponent = (int)gr_unzigzag(get_unsigned(r, GR_TOTAL_BYTES));
    if (r->end - r->next < length) {
        (void)fail(r);
        return;
    }
    gr_total_from_bytes(total, r->next, length, exponent, r->end);
    r->next += length;
}

static void get_extremum(reader *r, gr_extremum *state, gr_layout layout)
{
    const gr_rule rule = gr_layout_rule(layout);
    const gr_word word = gr_decode(get_fixed(r, gr_size(layout.type)), layout.type);
    state->key = gr_key(word, rule.x_type, gr_key_zero(&rule), gr_key_flip(&rule));
    state->position = layout.kind == GR_POSITION_RECORD ? (u64)get_unsigned(r, GR_I64_MAX) : 0;
}

static void get_digit(reader *r, u64 *low, i64 *high)
{
    const __int128_t digit = gr_unzigzag(get_unsigned(r, ~(u128)0));
    *low = (u64)digit;
    *high = (i64)(digit >> 64);
}

static void get_digits(reader *r, gr_digits *digits)
{
    const u128 code = get_unsigned(r, gr_zigzag(GR_NO_UNIT / GR_DIGIT_BITS));
    if (!code) return;
    digits->unit = (i64)gr_unzigzag(code - 1) * GR_DIGIT_BITS;
    for (int i = 0; i < GR_DIGITS; i++) get_digit(r, &digits->low[i], &digits->high[i]);
}

static void get_expsum(reader *r, gr_expsum *state)
{
    state->largest = gr_f64(get_fixed(r, 8));
    if (!gr_is_finite(state->largest)) return;
    if (gr_is_beyond_exp(state->largest)) {
        state->ties = (i64)get_unsigned(r, GR_MOST_ELEMENTS);
    } else {
        get_digits(r, &state->rest);
    }
}

static void get_weighted_expsum(reader *r, gr_exact_expsum *state)
{
    state->flags = specials[get_long_unsigned(r, GR_LAST_SPECIAL)];
    if (state->flags) return;
    state->total.count = (i64)get_long_unsigned(r, GR_SPARSE_DIGITS);
    for (i64 i = 0; i < state->total.count; i++) {
        gr_sparse_digit *digit = &state->total.digits[i];
        const u128 code = get_unsigned(r, 2 * gr_zigzag(GR_NO_UNIT / GR_DIGIT_BITS) + 1);
        digit->place = (i64)gr_unzigzag(code >> 1);
        digit->base = code & 1 ? gr_f64(get_fixed(r, 8)) : 0;
        get_digit(r, &digit->low, &digit->high);
    }
}

static u64 get_key(reader *r, gr_dtype type)
{
    return gr_order_key(get_fixed(r, gr_size(type)), type, false);
}

static void get_product(reader *r, gr_wide_product *state)
{
    const u32 code = (u32)get_long_unsigned(r, 2 * (GR_SAW_ZERO | GR_SAW_PLUS_INF) + 1);
    state->scale.negative = code & 1;
    state->scale.flags = code >> 1;
    if (state->scale.flags) return;
    state->scale.exponent = (i64)gr_unzigzag(get_unsigned(r, GR_MOST_SCALE << 1));
    state->scale.cuts = (u64)get_unsigned(r, GR_MOST_SCALE);
    state->length = gr_max((i64)get_long_unsigned(r, GR_WIDE_WORDS), 1);
    for (i64 i = 0; i < state->length; i++) state->words[i] = get_fixed(r, 8);
}

static void get_monomials(reader *r, gr_total *totals, u32 factors)
{
    for (gr_total *total = totals; factors && !totals->special; factors >>= 4, total++) {
        get_total(r, total);
        if (total->special && total != totals) (void)fail(r);
    }
}

static void get_state(reader *r, gr_record *record, gr_layout layout)
{
    switch (layout.kind) {
    case GR_RANGE_RECORD:
        record->range.not_least = get_key(r, layout.type) ^ gr_last_key(layout.type);
        record->range.most = get_key(r, layout.type);
        break;
    case GR_PRODUCT_RECORD:
        get_product(r, &record->product);
        break;
    case GR_POWERS_RECORD:
    case GR_COMOMENTS_RECORD:
        get_monomials(r, record->totals, gr_factors_of(layout.kind));
        break;
    case GR_WRAPPED_PRODUCT_RECORD:
    case GR_WRAPPED_RECORD:
        record->wrap.total = (u64)gr_unzigzag(get_unsigned(r, ~0ULL));
        break;
    case GR_EXTREME_RECORD:
    case GR_POSITION_RECORD:
        get_extremum(r, &record->extremum, layout);
        break;
    case GR_EXPSUM_RECORD:
        get_expsum(r, &record->expsum);
        break;
    case GR_WEIGHTED_EXPSUM_RECORD:
        get_weighted_expsum(r, &record->weighted);
        break;
    default:
        for (gr_terms terms = GR_OF_VALUES; terms <= GR_OF_PRODUCTS; terms++) {
            if (stores_total(record, layout.kind, terms)) get_total(r, &record->totals[terms]);
        }
    }
}

const u8 *gr_record_read(gr_record *record, gr_layout layout, const u8 *bytes, const u8 *end)
{
    reader r = {bytes, end, false};
    const i64 head = (i64)get_unsigned(&r, GR_MOST_ELEMENTS + 1);
    gr_record_clear(record, layout);
    record->seen = head != 0;
    if (head > 1) {
        record->count = head - 1;
        get_state(&r, record, layout);
        if (!r.failed && !gr_record_fits(record, layout)) return NULL;
    }
    return r.failed ? NULL : r.next;
}
