/* Loops that take elements as integers of one width. Define BITS, WORD (unsigned), KEY (signed),
 * PARTIAL (which holds the sum of a lane's words) and NAME(name) first. */

enum { NAME(LINE) = LINE_BYTES * 8 / BITS };

typedef WORD NAME(words) __attribute__((vector_size(sizeof(gr_doubles)), aligned(1)));
typedef PARTIAL NAME(partials) __attribute__((vector_size(sizeof(gr_doubles))));

/* The sum of the words, each with `flip` flipped, or else the number that have any bits of
 * `mask`. Even and odd words share a partial sum, which takes at most 256 bytes. */
GR_INLINE u64 NAME(add_up)(const WORD *x, int count, WORD flip, WORD mask, bool counts)
{
    NAME(partials) sums[LINE_VECTORS] = {{0}};
    u64 total = 0;
    i64 i = 0;
    for (; i + NAME(LINE) <= count; i += NAME(LINE)) {
        fetch_ahead(x + i);
        _Pragma("GCC unroll 4") for (int v = 0; v < LINE_VECTORS; v++)
        {
            const NAME(words) words = ((const NAME(words) *)(x + i))[v];
            const NAME(partials) both =
                (NAME(partials))(counts ? (NAME(words))((words & mask) == 0) + 1 : words ^ flip);
            sums[v] += BITS == 64 ? both : (both & (WORD)-1) + (both >> BITS % 64);
        }
    }
    PARTIAL lanes[LINE_BYTES / sizeof(PARTIAL)];
    for (int v = 0; v < LINE_VECTORS; v++)
        memcpy((char *)lanes + v * sizeof *sums, &sums[v], sizeof *sums);
    for (size_t k = 0; k < sizeof lanes / sizeof *lanes; k++) total += lanes[k];
    for (; i < count; i++) total += counts ? (x[i] & mask) != 0 : (WORD)(x[i] ^ flip);
    return total;
}

static u64 NAME(count_nonzero)(const WORD *x, int count, WORD mask)
{
    return NAME(add_up)(x, count, 0, mask, true);
}

/* `sign` is the top bit if the words are signed. Flipping it adds as much to each. */
static u64 NAME(total)(const WORD *x, int count, WORD sign)
{
    return NAME(add_up)(x, count, sign, 0, false) - (u64)count * sign;
}

/* Adds to each column's total, as add_up would. */
GR_INLINE void NAME(add_up_columns)(u64 *restrict totals, const gr_stretch *s, WORD flip, WORD mask,
                                    bool counts)
{
    const int columns = s->columns;
    const u64 excess = (u64)s->count * flip;
    PARTIAL sums[GR_STRETCH_COLUMNS] = {0};
    for (int row = 0; row < s->count; row++) {
        const WORD *x = (const WORD *)(s->x.data + row * s->x.step);
        EACH_PART(first, end, columns, BITS / 8) {
            fetch_part((const char *)(x + first), s);
            EACH_OF(k, first, end)
                sums[k] += counts ? (WORD)(x[k] & mask) != 0 : (WORD)(x[k] ^ flip);
        }
    }
    for (int k = 0; k < columns; k++) totals[k] += sums[k] - excess;
}

static void NAME(count_columns)(u64 *totals, const gr_stretch *s, WORD mask)
{
    NAME(add_up_columns)(totals, s, 0, mask, true);
}

static void NAME(total_columns)(u64 *totals, const gr_stretch *s, WORD sign)
{
    NAME(add_up_columns)(totals, s, sign, 0, false);
}

/* Ordered as gr_key, but no wider than the element. */
GR_INLINE KEY NAME(key)(WORD word, ordering order, key_kind kind)
{
    if (kind == TRUTH_KEYS) return (KEY)((word != 0) ^ (WORD)order.flip);
    if (kind == INTEGER_KEYS)
        return (KEY)((WORD)(word + (BITS == 64 ? order.addend : 0)) ^ (WORD)order.flip);
    const KEY magnitude = (KEY)(word & (WORD)((WORD)-1 >> 1)), sign = (KEY) - ((KEY)word < 0);
    const KEY key = (KEY)((KEY)(magnitude ^ sign) - (KEY)(sign & (KEY)order.equal_zeros));
    return (KEY)(magnitude > (KEY)order.infinity ? (KEY)order.nan : (KEY)(key ^ (KEY)order.flip));
}

/* The element that a key stands for. */
GR_INLINE WORD NAME(word_of_kind)(KEY key, ordering order, key_kind kind)
{
    const KEY bits = (KEY)(key ^ (KEY)order.flip);
    if (kind != FLOAT_KEYS) return (WORD)bits;
    const WORD negative = (WORD)((WORD)~bits - (WORD)order.equal_zeros) | (WORD)1 << (BITS - 1);
    return key == (KEY)order.nan ? (WORD)order.nan_word : bits < 0 ? negative : (WORD)bits;
}

GR_INLINE KEY NAME(larger)(KEY a, KEY b) { return (KEY)(a > b ? a : b); }

/* NOLINTBEGIN(clang-analyzer-core.CallAndMessage): it cannot tell that `count` words were copied.
 */
GR_INLINE i64 NAME(best_of_kind)(const WORD *x, int count, ordering order, key_kind kind)
{
    KEY lanes[NAME(LINE)], best = (KEY)((WORD)1 << (BITS - 1));
    EACH_OF(k, 0, NAME(LINE)) lanes[k] = best;
    /* The last line overlaps the one before. */
    for (i64 i = 0; i < count; i += NAME(LINE)) {
        const WORD *line = x + gr_min(i, count - NAME(LINE));
        fetch_ahead(line);
        EACH_OF(k, 0, NAME(LINE))
            lanes[k] = NAME(larger)(lanes[k], NAME(key)(line[k], order, kind));
    }
    for (int k = 0; k < NAME(LINE); k++) best = NAME(larger)(best, lanes[k]);
    return best;
}

GR_INLINE i64 NAME(find_of_kind)(const WORD *x, int count, KEY key, ordering order, key_kind kind)
{
    i64 i = 0;
    for (; i + NAME(LINE) < count; i += NAME(LINE)) {
        WORD found = 0;
        GR_ROLLED
        for (int k = 0; k < NAME(LINE); k++) found |= NAME(key)(x[i + k], order, kind) == key;
        if (found) break;
    }
    while (i < count - 1 && NAME(key)(x[i], order, kind) != key) i++;
    return i;
}
/* NOLINTEND(clang-analyzer-core.CallAndMessage) */

GR_INLINE bool NAME(best_columns_of_kind)(WORD *restrict words, const gr_stretch *s, ordering order,
                                          key_kind kind)
{
    const int columns = s->columns;
    KEY best[GR_STRETCH_COLUMNS];
    WORD has_nan = 0;
    for (int k = 0; k < columns; k++) best[k] = (KEY)((WORD)1 << (BITS - 1));
    for (int row = 0; row < s->count; row++) {
        const WORD *x = (const WORD *)(s->x.data + row * s->x.step);
        EACH_PART(first, end, columns, BITS / 8) {
            fetch_part((const char *)(x + first), s);
            EACH_OF(k, first, end) best[k] = NAME(larger)(best[k], NAME(key)(x[k], order, kind));
        }
    }
    for (int k = 0; k < columns; k++) {
        words[k] = NAME(word_of_kind)(best[k], order, kind);
        has_nan |= kind == FLOAT_KEYS && best[k] == (KEY)order.nan;
    }
    return has_nan;
}

/* Bytes that are not integers are booleans, and wider words that are not are floats. */
#define BY_KIND(loop, ...)                                                                         \
    (order->is_integer ? NAME(loop)(__VA_ARGS__, *order, INTEGER_KEYS)                             \
                       : NAME(loop)(__VA_ARGS__, *order, BITS == 8 ? TRUTH_KEYS : FLOAT_KEYS))

/* For a line of elements at least. */
static i64 NAME(best)(const WORD *x, int count, const ordering *order)
{
    return BY_KIND(best_of_kind, x, count);
}

static i64 NAME(find)(const WORD *x, int count, i64 key, const ordering *order)
{
    return BY_KIND(find_of_kind, x, count, (KEY)key);
}

static u64 NAME(word_of)(i64 key, const ordering *order) { return BY_KIND(word_of_kind, (KEY)key); }

/* Writes each column's best element. Returns whether any is NaN. */
static bool NAME(best_columns)(void *words, const gr_stretch *s, const ordering *order)
{
    return BY_KIND(best_columns_of_kind, words, s);
}

static void NAME(subtract)(WORD *restrict from, const WORD *words, int count)
{
    for (int k = 0; k < count; k++) from[k] -= words[k];
}

#undef BY_KIND
#undef BITS
#undef WORD
#undef KEY
#undef PARTIAL
#undef NAME
