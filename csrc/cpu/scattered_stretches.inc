/* Adding each element to the state of its label. */

enum { CACHED_TABLE_BYTES = 1 << 19, STATES_AHEAD = 48 };

GR_INLINE void widen_labels(u64 *restrict to, gr_run from, int count, gr_dtype type)
{
    for (int i = 0; i < count; i++)
        to[i] = gr_decode(gr_load_bits(from.data + i * from.step, 0, gr_size(type)), type);
}

/* Null unless every label is a group's, or a signed -1. */
static const u64 *checked_labels(buffer *room, const gr_stretch *s)
{
    const gr_dtype type = s->label_type;
    const u64 *labels = room->words;
    if (gr_size(type) == 8 && s->labels.step == 8) {
        labels = (const u64 *)s->labels.data;
    } else if (type == GR_I32) {
        widen_labels(room->words, s->labels, s->count, GR_I32);
    } else {
        widen_labels(room->words, s->labels, s->count, type);
    }
    const u64 below = gr_is_signed(type), last = (u64)s->groups - 1 + below;
    u64 signs = 0;
    for (int i = 0, count = s->count; i < count; i++)
        signs |= (labels[i] + below) | (last - (labels[i] + below));
    return signs >> 63 ? NULL : labels;
}

GR_INLINE void fetch_state(const char *table, u64 label, u64 size)
{
    __builtin_prefetch(table + (i64)(label * size));
    __builtin_prefetch(table + (i64)(label * size + size - 1));
}

GR_INLINE void scatter(char *table, const gr_stretch *given, const u64 *labels, const void *x,
                       gr_state_kind kind, gr_dtype type)
{
    const gr_stretch s = *given;
    const u64 size = kind == GR_STATE_wrap      ? sizeof(gr_wrap)
                     : kind == GR_STATE_sum     ? sizeof(gr_sum)
                     : kind == GR_STATE_moments ? sizeof(gr_moments)
                                                : sizeof(gr_extremum);
    const int fetched = (u64)s.groups * size > CACHED_TABLE_BYTES ? s.count : 0;
    const bool skips_nan = s.plain->skips_nan;
    const double zero = gr_key_zero(s.rule);
    const i32 flip = gr_key_flip(s.rule);
    for (i64 i = 0; i < gr_min(fetched, STATES_AHEAD); i++) fetch_state(table, labels[i], size);
    for (i64 i = 0; i < s.count; i++) {
        if (i % 8 == 0) { /* The next stretch, which would otherwise be waited for. */
            __builtin_prefetch(s.labels.data + (i + s.count) * s.labels.step);
            if (type) __builtin_prefetch(s.x.data + (i + s.count) * s.x.step);
        }
        if (i + STATES_AHEAD < fetched) fetch_state(table, labels[i + STATES_AHEAD], size);
        if (labels[i] >= (u64)s.groups) continue;
        void *state = table + labels[i] * size;
        const gr_word word = type ? gr_load_bits(x, i, gr_size(type)) : 1;
        if (kind == GR_STATE_wrap) {
            ((gr_wrap *)state)->total += word;
        } else if (kind == GR_STATE_sum) {
            gr_sum_add_one(state, gr_to_double(word, type), skips_nan);
        } else if (kind == GR_STATE_moments) {
            gr_moments_add_one(state, gr_to_double(word, type), skips_nan, type);
        } else if (!skips_nan || !gr_is_nan(gr_to_double(word, type))) {
            gr_extremum_offer(state, gr_key(word, type, zero, flip), (u64)(s.first + i));
        }
    }
}

#define DEFINE_SCATTER(name, kind, type)                                                           \
    static bool name(void *table, gr_stretch *s)                                                   \
    {                                                                                              \
        buffer label_room, room;                                                                   \
        const u64 *labels = checked_labels(&label_room, s);                                        \
        if (labels)                                                                                \
            scatter(table, s, labels, (type) ? together(&room, s, s->x) : NULL, kind, type);       \
        return labels != NULL;                                                                     \
    }

DEFINE_SCATTER(scatter_ones, GR_STATE_wrap, GR_NO_TYPE)
DEFINE_SCATTER(scatter_words, GR_STATE_wrap, GR_U64)
DEFINE_SCATTER(scatter_sums_32, GR_STATE_sum, GR_F32)
DEFINE_SCATTER(scatter_sums_64, GR_STATE_sum, GR_F64)
DEFINE_SCATTER(scatter_moments_32, GR_STATE_moments, GR_F32)
DEFINE_SCATTER(scatter_moments_64, GR_STATE_moments, GR_F64)
DEFINE_SCATTER(scatter_extrema_32, GR_STATE_extremum, GR_F32)
DEFINE_SCATTER(scatter_extrema_64, GR_STATE_extremum, GR_F64)
