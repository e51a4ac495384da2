/* Sums of floats, of their products and of complex moduli. docs/certificates.md has the bounds.
 *
 * The sums start from a base far above the terms, so that each keeps only their upper bits and
 * the rest comes out exactly. The base is a guess, which the sums check as they go. */

/* More sums than these would not fit in registers. */
enum {
    VECTORS = GR_LANES / GR_WIDTH,
    FEW_VECTORS = VECTORS / 2,
    SAMPLE = 32,
    CHECKED_TERMS = 256,
    WIDE_ROWS = 2,
    NARROW_ROWS = 8
};

/* NOLINTNEXTLINE(bugprone-macro-parentheses): v is a declarator. */
#define EACH_VECTOR(v) _Pragma("GCC unroll 8") for (int v = 0; v < VECTORS; v++)

/* What one pass makes of a stretch. */
typedef struct {
    double upper, lower;
    bool strayed;      /* a sum went too far from the base, so all is void */
    bool has_leavings; /* of values: the lower sum left some. Of products: the upper one did. */
    i64 skipped;
} anchored;

typedef struct {
    gr_doubles upper[VECTORS], lower[FEW_VECTORS];
    gr_masks moves, leavings, skipped;
} anchored_lanes;

/* NUMBERS skips NaN. CROSSED multiplies each x by the other y of its pair. */
typedef enum { VALUES, NUMBERS, PRODUCTS, SQUARES, CROSSED } term_kind;

/* The operands of some terms, and where those of the next stretch are coming from. */
typedef struct {
    const void *x, *y;
    gr_run x_next, y_next;
    int count;
    gr_dtype type;
    term_kind kind;
    bool negates[2]; /* the even terms, and the odd ones */
} terms;

GR_INLINE void add_row(anchored_lanes *l, const void *x, const void *y, i64 first, gr_doubles base,
                       gr_dtype type, term_kind kind)
{
    const bool multiplies = kind >= PRODUCTS;
    EACH_VECTOR(v) {
        gr_doubles term = gr_load_doubles(x, first + (i64)v * GR_WIDTH, type);
        gr_doubles *upper = &l->upper[multiplies ? v : v % FEW_VECTORS];
        gr_doubles *lower = &l->lower[v % FEW_VECTORS];
        const gr_doubles before = *upper, below = *lower;
        if (kind == NUMBERS) {
            /* NOLINTNEXTLINE(misc-redundant-expression): only NaN differs from itself. */
            const gr_masks is_nan = (gr_masks)(term != term);
            term = (gr_doubles)((gr_masks)term & ~is_nan);
            l->skipped -= is_nan;
        }
        if (multiplies) {
            gr_doubles factor =
                kind == SQUARES ? term : gr_load_doubles(y, first + (i64)v * GR_WIDTH, type);
            if (kind == CROSSED) factor = gr_swap_pairs(factor);
            *upper = gr_fma_doubles(term, factor, before);
            term = gr_fma_doubles(term, factor, before - *upper);
            *lower += term;
        } else {
            *upper += term;
            term = gr_difference(term, *upper - before);
            *lower += term;
            term = gr_difference(term, *lower - below);
        }
        l->moves |= (gr_masks)*upper ^ (gr_masks)base;
        l->leavings |= (gr_masks)term;
        GR_SETTLE(l->moves);
        GR_SETTLE(l->leavings);
    }
}

GR_INLINE void fetch_row(gr_run next, i64 first, gr_dtype type)
{
    const int line = LINE_BYTES / gr_size(type);
    for (int i = 0; i < GR_LANES; i += line)
        __builtin_prefetch(next.data + (first + i) * next.step);
    for (int i = line / 2; next.step > gr_size(type) && i < GR_LANES; i += line)
        __builtin_prefetch(next.data + (first + i) * next.step);
}

GR_INLINE anchored add_typed_terms(const terms *given, double base, gr_dtype type, term_kind kind)
{
    const terms t = *given;
    const gr_doubles zero = {0}, upper = zero + base,
                     lower = kind >= PRODUCTS ? zero : upper * 0x1p-43;
    const int whole = t.count / GR_LANES * GR_LANES, size = gr_size(type);
    anchored_lanes l;
    l.moves = l.leavings = l.skipped = (gr_masks){0};
    EACH_VECTOR(v) l.upper[v] = upper;
    EACH_VECTOR(v) l.lower[v % FEW_VECTORS] = lower;
    if (whole < t.count) {
        u64 x[GR_LANES] = {0}, y[GR_LANES] = {0};
        const size_t skipped = (size_t)whole * size, bytes = (size_t)(t.count - whole) * size;
        memcpy(x, (const char *)t.x + skipped, bytes);
        if (kind >= PRODUCTS) memcpy(y, (const char *)t.y + skipped, bytes);
        add_row(&l, x, y, 0, upper, type, kind);
    }
    for (i64 i = 0, end = kind < PRODUCTS ? SAMPLE + GR_LANES : whole; i < whole;
         end += CHECKED_TERMS) {
        for (end = gr_min(end, whole); i < end; i += GR_LANES) {
            fetch_row(t.x_next, i, type);
            if (kind == PRODUCTS || kind == CROSSED) fetch_row(t.y_next, i, type);
            add_row(&l, t.x, t.y, i, upper, type, kind);
        }
        /* Values that span too many binades soon show it, and the rest would be wasted. */
        if (i < whole && gr_or_across(l.leavings) << 1) break;
    }
    gr_doubles uppers = zero, lowers = zero;
    EACH_VECTOR(v) uppers += l.upper[v] - upper;
    EACH_VECTOR(v) lowers += v < FEW_VECTORS ? l.lower[v % FEW_VECTORS] - lower : zero;
    if (kind >= PRODUCTS && (t.negates[0] || t.negates[1])) {
        gr_doubles signs = zero;
        for (int k = 0; k < GR_WIDTH; k++) signs[k] = given->negates[k % 2] ? -1 : 1;
        uppers *= signs;
        lowers *= signs;
    }
    return (anchored){gr_sum_across(uppers), gr_sum_across(lowers),
                      gr_or_across(l.moves) >> 50 != 0, gr_or_across(l.leavings) << 1 != 0,
                      gr_count_across(l.skipped)};
}

#define ADD_TERMS(kind)                                                                            \
    (t->type == GR_F32 ? add_typed_terms(t, base, GR_F32, kind)                                    \
                       : add_typed_terms(t, base, GR_F64, kind))

static anchored add_terms(const terms *t, double base)
{
    if (t->kind == VALUES) return ADD_TERMS(VALUES);
    if (t->kind == NUMBERS) return ADD_TERMS(NUMBERS);
    if (t->kind == CROSSED) return ADD_TERMS(CROSSED);
    return t->x == t->y ? ADD_TERMS(SQUARES) : ADD_TERMS(PRODUCTS);
}

GR_INLINE double float_at(const void *array, i64 i, gr_dtype type)
{
    return type == GR_F32 ? (double)((const float *)array)[i] : ((const double *)array)[i];
}

/* The largest magnitude of any term, but for NaN. The last row overlaps the one before. */
GR_INLINE double top_of(const terms *t, gr_dtype type, bool multiplies, int swaps)
{
    double lanes[GR_LANES] = {0}, top = 0;
    for (int row = 0; row < t->count; row += GR_LANES) {
        const i64 i = gr_min(row, t->count - GR_LANES);
        EACH_LANE(k) {
            const double factor = multiplies ? float_at(t->y, i + (k ^ swaps), type) : 1;
            lanes[k] = gr_max_f64(fabs(float_at(t->x, i + k, type) * factor), lanes[k]);
        }
    }
    for (int k = 0; k < GR_LANES; k++) top = gr_max_f64(lanes[k], top);
    return top;
}

#define TOP_OF(multiplies)                                                                         \
    (t->type == GR_F32 ? top_of(t, GR_F32, multiplies, 0) : top_of(t, GR_F64, multiplies, 0))

/* Zero if no base serves. */
static double base_for(const terms *t)
{
    if (t->count < GR_LANES) return 0;
    const double top = t->kind == CROSSED    ? top_of(t, t->type, true, 1)
                       : t->kind >= PRODUCTS ? TOP_OF(true)
                                             : TOP_OF(false);
    const double power = top == 0 ? 0x1p-700 : gr_f64(gr_f64_bits(top) & gr_infinity_bits(GR_F64));
    return power < 0x1p-700 || power > 0x1p900 ? 0 : 0x1.ap12 * power;
}

static bool succeeds(anchored *sums, const terms *t, double base)
{
    *sums = base != 0 ? add_terms(t, base) : (anchored){.strayed = true};
    return !sums->strayed && (t->kind >= PRODUCTS || !sums->has_leavings);
}

/* Tries the last base, or one that suits the first terms, and then one that suits them all. */
static bool anchor(anchored *sums, const terms *t, double *base)
{
    const bool is_first = *base == 0;
    if (is_first) {
        terms sample = *t;
        sample.count = (int)gr_min(t->count, SAMPLE);
        *base = base_for(&sample);
    }
    if (succeeds(sums, t, *base)) return true;
    if (is_first && !sums->strayed) return false; /* A higher base would leave more. */
    *base = base_for(t);
    return succeeds(sums, t, *base);
}

/* The next stretch, for prefetching. Pairs count as evenly spaced. */
static gr_run following(const gr_stretch *s, gr_run run, bool is_copy)
{
    const i64 step = is_copy ? 0 : s->pairs ? run.step / 2 : run.step;
    return (gr_run){run.data + s->count * step, step};
}

static bool float_sum_along(void *state, gr_stretch *s)
{
    gr_sum *sum = state;
    buffer room;
    const terms t = {.x = together(&room, s, s->x),
                     .x_next = following(s, s->x, s->x_is_copy),
                     .count = s->count,
                     .type = s->plain->type,
                     .kind = s->plain->skips_nan ? NUMBERS : VALUES};
    anchored sums;
    if (!anchor(&sums, &t, &s->base)) return false;
    sum->total = gr_add(gr_add(sum->total, sums.upper), sums.lower);
    sum->count += s->count - sums.skipped;
    return true;
}

/* Whether underflow could hide what a product leaves. */
static bool has_tiny_factor(const terms *t)
{
    const double *x = t->x, *y = t->y;
    u64 found = 0;
    for (int i = 0, count = t->type == GR_F64 ? t->count : 0; i < count; i++) {
        found |= gr_f64_bits(fabs(x[i]) < 0x1p-480 ? fabs(x[i]) : 0);
        found |= gr_f64_bits(fabs(y[i]) < 0x1p-480 ? fabs(y[i]) : 0);
    }
    return found;
}

/* Complex numbers that lie side by side are read in place. */
static terms factors_of(buffer *x_room, buffer *y_room, const gr_stretch *s)
{
    const i64 size = gr_size(s->plain->type);
    terms t = {.x_next = following(s, s->x, s->x_is_copy),
               .y_next = following(s, s->y, s->y_is_copy),
               .count = s->count,
               .type = s->plain->type,
               .kind = PRODUCTS};
    if (s->pairs && s->x.step == 2 * size && s->y.step == 2 * size && s->x.partner == size &&
        llabs(s->y.partner) == size) {
        t.kind = s->y.partner < 0 ? CROSSED : PRODUCTS;
        t.x = s->x.data;
        t.y = s->y.data + gr_min(s->y.partner, 0);
        memcpy(t.negates, s->negates, sizeof t.negates);
    } else {
        t.x = signed_together(x_room, s);
        t.y = s->plain->y == s->plain->x && !s->pairs ? t.x : together(y_room, s, s->y);
    }
    return t;
}

static bool dot_along(void *state, gr_stretch *s)
{
    gr_dot *dot = state;
    buffer x_room, y_room;
    const terms t = factors_of(&x_room, &y_room, s);
    anchored sums;
    if (!anchor(&sums, &t, &s->base) || (!sums.has_leavings && has_tiny_factor(&t))) return false;
    const double lost = sums.has_leavings ? s->base * 0x1p-89 : 0;
    dot->total = gr_add_tracked(dot->total, gr_tracked_of(sums.upper, sums.lower, lost));
    return true;
}

static bool weighted_along(void *state, gr_stretch *s)
{
    gr_weighted *weighted = state;
    gr_sum weights = {weighted->weight, 0, 0};
    gr_stretch second = *s;
    second.x = s->y;
    second.x_is_copy = s->y_is_copy;
    second.base = s->weight_base;
    if (!float_sum_along(&weights, &second) || !dot_along(&weighted->products, s)) return false;
    s->weight_base = second.base;
    weighted->weight = weights.total;
    return true;
}

/* Columns */

typedef struct {
    double high[GR_STRETCH_COLUMNS], low[GR_STRETCH_COLUMNS], lost[GR_STRETCH_COLUMNS];
} tracked_columns;

GR_INLINE gr_tracked column_of(const tracked_columns *c, i64 k)
{
    return gr_tracked_of(c->high[k], c->low[k], c->lost[k]);
}

GR_INLINE void set_column(tracked_columns *c, i64 k, gr_tracked t)
{
    c->high[k] = t.high;
    c->low[k] = t.low;
    c->lost[k] = t.lost;
}

GR_INLINE void add_rows(tracked_columns *restrict totals, const char *data, i64 step, int rows,
                        i64 first, i64 end, gr_dtype type)
{
    EACH_OF(k, first, end) {
        gr_tracked total = column_of(totals, k);
        _Pragma("GCC unroll 8") for (int row = 0; row < rows; row++) total =
            gr_add(total, float_at(data + row * step, k, type));
        set_column(totals, k, total);
    }
}

/* Sums NARROW_ROWS of float32 in plain doubles. False unless that is exact in every column. */
GR_INLINE bool sum_narrow_rows(double *restrict sums, const char *data, i64 step, i64 first,
                               i64 end)
{
    int wide = 0;
    for (i64 k = first; k < end; k++) {
        gr_span span = gr_span_empty();
        double total = -0.0;
        _Pragma("GCC unroll 8") for (int row = 0; row < NARROW_ROWS; row++)
        {
            span = gr_span_add(span, ((const u32 *)(data + row * step))[k]);
            total += float_at(data + row * step, k, GR_F32);
        }
        sums[k] = total;
        wide |= !gr_span_is_narrow(span);
    }
    return !wide;
}

/* Of NARROW_ROWS or WIDE_ROWS, or of fewer at the end. */
GR_INLINE void add_some_rows(tracked_columns *totals, const gr_stretch *s, int row, int most,
                             gr_dtype type)
{
    const i64 step = s->x.step;
    const char *data = s->x.data + row * step;
    const int rows = (int)gr_min(s->count - row, most);
    double sums[GR_STRETCH_COLUMNS];
    EACH_PART(first, end, s->columns, gr_size(type)) {
        for (int i = 0; i < rows; i++) fetch_part(data + i * step + first * gr_size(type), s);
        if (rows == most && type == GR_F64) {
            add_rows(totals, data, step, most, first, end, type);
        } else if (rows == most && sum_narrow_rows(sums, data, step, first, end)) {
            add_rows(totals, (const char *)sums, 0, 1, first, end, GR_F64);
        } else {
            for (int i = 0; i < rows; i++)
                add_rows(totals, data + i * step, 0, 1, first, end, type);
        }
    }
}

static bool float_sum_across(void *states, gr_stretch *s)
{
    tracked_columns totals;
    for (int k = 0; k < s->columns; k++) set_column(&totals, k, gr_tracked_zero());
    if (s->plain->type == GR_F32) {
        for (int row = 0; row < s->count; row += NARROW_ROWS)
            add_some_rows(&totals, s, row, NARROW_ROWS, GR_F32);
    } else {
        for (int row = 0; row < s->count; row += WIDE_ROWS)
            add_some_rows(&totals, s, row, WIDE_ROWS, GR_F64);
    }
    for (int k = 0; k < s->columns; k++) {
        if (!gr_is_finite(totals.high[k])) return false;
    }
    for (int k = 0; k < s->columns; k++) {
        const gr_sum part = {column_of(&totals, k), s->count, 0};
        gr_sum_merge((gr_sum *)states + k, &part, s->rule);
    }
    return true;
}

/* Moduli */

typedef struct {
    double x[GR_TILE], y[GR_TILE];
} complex_tile;

GR_INLINE void read_typed_parts(complex_tile *restrict to, const gr_stretch *s, gr_dtype type)
{
    const gr_run x = s->x, y = s->y;
    const int count = s->count;
    const i64 size = gr_size(type);
    if (x.step == 2 * size && y.step == x.step && y.data == x.data + size) {
        for (int i = 0; i < count; i++) {
            to->x[i] = float_at(x.data, 2 * (i64)i, type);
            to->y[i] = float_at(x.data, 2 * (i64)i + 1, type);
        }
        return;
    }
    for (int i = 0; i < count; i++) {
        to->x[i] = float_at(x.data + i * x.step, 0, type);
        to->y[i] = float_at(y.data + i * y.step, 0, type);
    }
}

/* Roots that are all exact may sum to a tie, which only the state's own arithmetic can certify. */
static bool add_moduli(gr_moduli *state, complex_tile *z, int count)
{
    tracked_columns totals;
    double corrections[GR_LANES] = {0}, any = 0;
    EACH_LANE(k) set_column(&totals, k, gr_tracked_zero());
    for (int i = count; i % GR_LANES; i++) z->x[i] = z->y[i] = 0;
    for (i64 i = 0; i < count; i += GR_LANES) {
        EACH_LANE(k) {
            const double x = z->x[i + k], y = z->y[i + k], xx = x * x, yy = y * y;
            gr_tracked square = gr_two_sum(xx, yy);
            square.low += fma(x, x, -xx) + fma(y, y, -yy);
            square.lost = square.high * 0x1p-102 + (fabs(x) + fabs(y) != 0 ? 0x1p-1000 : 0);
            const gr_tracked root = gr_loose_root(square);
            corrections[k] += fabs(root.low);
            set_column(&totals, k, gr_add_tracked(column_of(&totals, k), root));
        }
    }
    gr_tracked total = gr_tracked_zero();
    for (int k = 0; k < GR_LANES; k++) total = gr_add_tracked(total, column_of(&totals, k));
    for (int k = 0; k < GR_LANES; k++) any += corrections[k];
    if (!gr_is_finite(total.high + total.lost) || (any == 0 && total.high != 0)) return false;
    state->sum.total = gr_add_tracked(state->sum.total, total);
    return true;
}

/* Only the elements whose rough squares come near the best need their roots taken. */
static bool offer_moduli(gr_moduli *state, const complex_tile *z, gr_stretch *s)
{
    const double sign = s->rule->smallest ? -1 : 1;
    double squares[GR_TILE], lanes[GR_LANES], poison[GR_LANES] = {0}, best = -GR_INFINITY;
    const int count = s->count;
    for (int i = 0; i < count; i++) squares[i] = sign * (z->x[i] * z->x[i] + z->y[i] * z->y[i]);
    if (count <= 0) return true;
    for (int i = count; i % GR_LANES; i++) squares[i] = squares[0];
    EACH_LANE(k) lanes[k] = best;
    for (i64 i = 0; i < count; i += GR_LANES) {
        EACH_LANE(k) lanes[k] = gr_max_f64(squares[i + k], lanes[k]);
        EACH_LANE(k) poison[k] += squares[i + k];
    }
    for (int k = 0; k < GR_LANES; k++) {
        if (!gr_is_finite(poison[k])) return false;
        best = gr_max_f64(lanes[k], best);
    }
    if (fabs(best) < 0x1p-700) return false;
    if (s->base == 0 || best > s->base) s->base = best;
    const double bar = s->base - 0x1p-48 * fabs(s->base);
    for (int i = 0; best >= bar && i < count; i++) {
        if (squares[i] >= bar) gr_moduli_add_one(state, z->x[i], z->y[i], s->rule);
    }
    return true;
}

static bool moduli_along(void *state, gr_stretch *s)
{
    complex_tile z;
    if (s->plain->type == GR_F32) {
        read_typed_parts(&z, s, GR_F32);
    } else {
        read_typed_parts(&z, s, GR_F64);
    }
    if (s->rule->finish == GR_TOTAL) return add_moduli(state, &z, s->count);
    return offer_moduli(state, &z, s);
}
