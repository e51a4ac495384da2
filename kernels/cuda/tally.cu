/* Adds each element to the tally of its label. A block is one team, with a table in shared memory:
 * of all the groups if GR_SHARED_TABLE, and otherwise of those that hold a slot. If GR_PERMUTED,
 * it has one bucket's positions, and a table of that bucket's groups. If GR_OWN_LABELS, the program
 * checks the labels. */
#include "cuda/buckets.cuh"
#include "cuda/slots.cuh"
#include "cuda/source.cuh"
#include "cuda/tally.h"
#include "digits.h"
#include "states/extremum.h"

#define GR_SHAPE gr_tally_shape_of(GR_TALLY, GR_X_TYPE)

/* Shared memory adds the ones of a warp together, whatever their addresses, so they need no runs.
 * Nor do they need high halves, which therefore take whatever is not to be counted. */
#define GR_COUNTS_AT_ONCE                                                                          \
    (GR_TALLY == gr_wrap_tally && GR_X_TYPE == GR_BOOL && GR_REDUCTION_COUNT == 1 &&               \
     GR_SHARED_TABLE)

/* Only the counts for a sort renumber labels or skip strays. Elsewhere a visible stray voids the
 * call, so a label's low half serves. */
#define GR_MAY_SORT (GR_TALLY == gr_wrap_tally && GR_X_TYPE == GR_I64)

/* Outer digits double a table in global memory. If the cache then cannot hold it, two sweeps take
 * half the groups each. The bit that divides them also divides both kinds of slot. */
#define GR_MAY_SWEEP_TWICE (GR_SHAPE.outer_digits && !GR_SHARED_TABLE)
enum { GR_SWEEP_BIT = GR_SPILL_SLOTS / 2 };
typedef enum { GR_FIRST_SWEEP = 0, GR_SECOND_SWEEP = GR_SWEEP_BIT, GR_ONLY_SWEEP } gr_sweep;

/* The labels come as the first reduction's y. A y that is not x comes as a second's x. */
typedef struct {
    gr_batch labelled, second;
} gr_elements;

/* A thread gathers a run of equal labels in registers. */
typedef struct {
    u32 group;
    u64 words[GR_MOST_TALLY_WORDS];
} gr_label_run;

/* A block's view of the tables. */
typedef struct {
    const gr_launch *launch;
    u64 first_entry; /* of its output or its bucket, in global memory */
    u32 groups;
    u32 entries; /* in shared memory */
    bool counts;
} gr_tables;

/* Reading */

GR_INLINE void gr_compute_elements(gr_elements *elements, const gr_reader *reader)
{
    const gr_launch *launch = reader->launch;
#if GR_REDUCTION_COUNT == 2
    bool faulted = gr_run_program(reader, &elements->labelled, &elements->second);
#else
    bool faulted = gr_run_program(reader, &elements->labelled);
    elements->second = elements->labelled;
#endif
    gr_batch *batch = &elements->labelled;
    GR_EACH_OF_BATCH(j)
    {
        if (GR_PERMUTED) {
            batch->y[j] = gr_place_in_bucket(launch, reader->cursor, j);
            continue;
        }
        faulted |= !GR_OWN_LABELS && batch->visible[j] &&
                   batch->y[j] + (batch->y_type == GR_I64) > launch->labels.last;
        batch->y[j] = GR_MAY_SORT ? gr_group_of(&launch->labels, batch->y[j])
                                  : (u32)batch->y[j] - (u32)launch->labels.first;
        batch->visible[j] &= batch->y[j] < launch->labels.count;
    }
    if (faulted) gr_report_events(launch, GR_FAULTED);
}

/* What a pair of numbers gives to each total. */
typedef struct {
    double sum;
    gr_tracked product;
} gr_terms;

GR_INLINE gr_terms gr_terms_of(gr_word x_word, gr_word y_word, gr_dtype y_type)
{
    const double x = gr_to_exact_double(x_word, GR_X_TYPE), y = gr_to_exact_double(y_word, y_type);
    gr_terms terms = {y, gr_tracked_of(x * y, 0, 0)};
    if (gr_size(GR_X_TYPE) == 4) return terms;
    terms.product.low = fma(x, y, -terms.product.high);
    if (fabs(terms.product.high) < 0x1p-960 && x != 0 && y != 0)
        terms.product.lost = GR_UNDERFLOW_LOSS;
    return terms;
}

/* The scale */

/* Stretches of a warp each, from all along the output. Every block of the output reads the same. */
GR_INLINE gr_cursor gr_sample_cursor(const gr_launch *launch)
{
    const u32 warps = gr_block_threads() / 32, stretch = 32 * GR_PACKET;
    const u32 step = (u32)gr_max(launch->length / (warps * GR_PACKETS * stretch), 1) * stretch;
    const gr_cursor cursor = {gr_thread() / 32 * step + gr_thread() % 32 * GR_PACKET, warps * step,
                              launch->length};
    return cursor;
}

/* The sum of some exponents, and how many they are. */
typedef struct {
    u32 total, count;
} gr_exponents;

GR_INLINE void gr_note_exponent(gr_exponents *exponents, double x, bool visible)
{
    const u32 exponent = (u32)(gr_f64_bits(x) >> 52) & 2047;
    if (!visible || !exponent || exponent == 2047) return;
    exponents->total += exponent;
    exponents->count++;
}

/* Every thread calls this at once. `shared` starts as zeros. */
GR_INLINE double gr_agree_on_unit(gr_exponents own, u32 *shared, int digits, int headroom)
{
    if (!digits) return 0;
    gr_atomic_add(&shared[0], own.total);
    gr_atomic_add(&shared[1], own.count);
    gr_sync_block();
    const int typical = shared[1] ? (int)(shared[0] / shared[1]) - 1023 : 0;
    const int top = (int)gr_max(-800, gr_min(typical + headroom + 1, 800));
    return gr_power_of_two(top + 1 - GR_TALLY_DIGIT_BITS * digits);
}

GR_INLINE u32 *gr_sample_totals(void)
{
    return (u32 *)gr_shared() + (gr_leading_halves(GR_SHAPE) - GR_SAMPLE_HALVES);
}

GR_INLINE gr_units gr_choose_units(const gr_elements *sample)
{
    u32 *shared = gr_sample_totals();
    gr_exponents sums = {0, 0}, products = {0, 0};
    GR_EACH_OF_BATCH(j)
    {
        const gr_terms terms =
            gr_terms_of(sample->labelled.x[j], sample->second.x[j], sample->second.x_type);
        gr_note_exponent(&sums, terms.sum, sample->labelled.visible[j]);
        gr_note_exponent(&products, terms.product.high, sample->labelled.visible[j]);
    }
    gr_units units;
    units.sum = gr_agree_on_unit(sums, shared, GR_SHAPE.sum_digits, GR_TALLY_HEADROOM);
    units.products =
        gr_agree_on_unit(products, shared + 2, GR_SHAPE.product_digits, 2 * GR_TALLY_HEADROOM);
    return units;
}

/* Returns whether the digits are exactly high + low. Only four digits have a `low`. */
GR_INLINE bool gr_cut_term(u64 *words, int digits, double last_unit, double high, double low)
{
    const double limit = gr_digit_unit(last_unit, digits, -1) / 2;
    const bool is_within = fabs(high) < limit;
    GR_UNROLL
    for (int i = 0; i < digits; i++) {
        const double unit = gr_digit_unit(last_unit, digits, i);
        words[i] = (u64)gr_take_digit(&high, unit);
        if (digits > 2 && i) words[i] += (u64)gr_take_digit(&low, unit);
    }
    return !digits || (is_within && high == 0 && low == 0);
}

/* Sets a sum's two digits to what they can hold of x, and returns the rest. A double is too short
 * to pass them at both ends. */
GR_INLINE double gr_cut_what_fits(u64 *words, double last_unit, double x)
{
    const double unit_above = gr_outer_unit(last_unit, true);
    const double within = fabs(x) < gr_digit_unit(last_unit, 2, -2) / 2 ? x : 0;
    double rest = within;
    (void)gr_take_digit(&rest, unit_above);
    const double above = x - rest;
    words[0] = (u64)gr_take_digit(&rest, gr_digit_unit(last_unit, 2, 0));
    words[1] = (u64)gr_take_digit(&rest, last_unit);
    return above + rest;
}

/* Whether over a quarter of the sample would need outer digits, at scattered labels. Every thread
 * calls this at once, after gr_choose_units, which has counted the sample. */
GR_INLINE bool gr_needs_outer_digits(const gr_batch *sample, double last_unit)
{
    u32 *shared = gr_sample_totals();
    gr_exponents outer = {0, 0};
    GR_EACH_OF_BATCH(j)
    {
        const double x = gr_to_exact_double(sample->x[j], GR_X_TYPE);
        const bool is_alone = sample->y[j] != sample->y[(j ^ 1) % GR_BATCH];
        u64 words[2];
        gr_note_exponent(&outer, x,
                         sample->visible[j] && is_alone && !gr_cut_term(words, 2, last_unit, x, 0));
    }
    gr_atomic_add(&shared[2], outer.count);
    gr_sync_block();
    return 4 * shared[2] > shared[1];
}

/* Spills */

/* An atomic addition returns what it added to, so its rounding error can be found. */
GR_INLINE double gr_add_and_find_error(double *sum, double x)
{
    return x == 0 ? 0 : gr_two_sum(gr_atomic_add_f64(sum, x), x).low;
}

GR_INLINE void gr_add_to_spill(gr_spill spill, gr_tracked term)
{
    double *low = spill.first + spill.step;
    const gr_tracked rest = gr_two_sum(gr_add_and_find_error(spill.first, term.high), term.low);
    const double lost = term.lost + fabs(rest.low) + fabs(gr_add_and_find_error(low, rest.high));
    if (lost != 0) (void)gr_atomic_add_f64(low + spill.step, lost);
}

GR_INLINE u32 *gr_spill_tag(u32 slot)
{
    return (u32 *)(gr_shared() + GR_SHAPE.spill_words * GR_SPILL_SLOTS) + slot;
}

/* A few groups have several slots each, since an atomic addition of doubles in shared memory starts
 * again whenever another gets there first. */
GR_INLINE u32 gr_spill_slot_of(u32 group, u32 groups)
{
    const u32 last_copy = (GR_SPILL_SLOTS - 1ULL) >> (63 - gr_leading_zeros(2ULL * groups - 1));
    return (group + groups * (gr_thread() % 32 & last_copy)) % GR_SPILL_SLOTS;
}

GR_INLINE gr_spill gr_slot_spill(u32 slot, bool products)
{
    return gr_spill_at((double *)gr_shared() + slot, GR_SPILL_SLOTS, GR_SHAPE, products);
}

GR_INLINE u32 gr_flags_of(gr_word x_word, gr_word y_word, gr_dtype y_type)
{
    const double x = gr_to_double(x_word, GR_X_TYPE);
    if (GR_TALLY == gr_weighted_tally) return gr_classify_weighted(x, gr_to_double(y_word, y_type));
    if (GR_TALLY == gr_dot_tally) return gr_classify_product(x, gr_to_double(y_word, y_type));
    return gr_classify(x);
}

/* One atomic that returns nothing, where a spill takes two or three in turn. Returns false, having
 * done nothing, unless the part is exactly one digit. */
GR_INLINE bool gr_add_outer_digit(const gr_launch *launch, u64 entry, double last_unit, double part)
{
    const bool is_above = fabs(part) > last_unit;
    u64 digit = 0;
    if (!gr_cut_term(&digit, 1, gr_outer_unit(last_unit, is_above), part, 0)) return false;
    gr_atomic_add_64(gr_outer_digit(launch, GR_SHAPE, entry, is_above), digit);
    return true;
}

/* Spares the loop below. With a whole table in shared memory, that slows the usual elements. */
GR_INLINE bool gr_add_rest_at_once(const gr_tables *tables, u32 group, double last_unit,
                                   double rest)
{
    if (GR_SHARED_TABLE) return false;
    const gr_launch *launch = tables->launch;
    return !gr_claim_slot(gr_spill_tag(gr_spill_slot_of(group, launch->labels.count)), group) &&
           gr_add_outer_digit(launch, tables->first_entry + group, last_unit, rest);
}

/* Takes the elements whose bits are set. */
GR_INLINE void gr_spill_elements(const gr_tables *tables, const gr_elements *elements, u32 spilt,
                                 gr_units units)
{
    const gr_dtype y_type = elements->second.x_type;
    GR_NO_UNROLL
    while (spilt) {
        const int j = 63 - gr_leading_zeros(spilt);
        spilt ^= 1U << j;
        const gr_word x = gr_pick(elements->labelled.x, j), y = gr_pick(elements->second.x, j);
        const u32 group = (u32)gr_pick(elements->labelled.y, j);
        const u32 slot = gr_spill_slot_of(group, tables->launch->labels.count);
        const u64 entry = tables->first_entry + group;
        const u64 flags = (u64)gr_flags_of(x, y, y_type) << GR_TALLY_FLAG_SHIFT;
        u64 *count = gr_tally_word(tables->launch, GR_SHAPE, entry, GR_SHAPE.digits);
        if (flags && flags & ~gr_relaxed_load_64(count)) gr_atomic_or_64(count, flags);
        /* The sign of an infinite average depends on the weights' total. */
        if (flags && GR_TALLY != gr_weighted_tally) continue;
        gr_terms terms = gr_terms_of(x, y, y_type);
        const bool in_slot = gr_claim_slot(gr_spill_tag(slot), group);
        if (GR_SHAPE.outer_digits) {
            u64 held[2];
            terms.sum = gr_cut_what_fits(held, units.sum, terms.sum);
            if (GR_SHARED_TABLE && !in_slot &&
                gr_add_outer_digit(tables->launch, entry, units.sum, terms.sum))
                continue;
        }
        GR_UNROLL
        for (int products = !GR_SHAPE.sum_digits; products <= !!GR_SHAPE.product_digits;
             products++) {
            const gr_tracked term = products ? terms.product : gr_tracked_of(terms.sum, 0, 0);
            if (in_slot) {
                gr_add_to_spill(gr_slot_spill(slot, products), term);
            } else {
                gr_add_to_spill(gr_table_spill(tables->launch, GR_SHAPE, entry, products), term);
            }
        }
    }
}

GR_INLINE void gr_empty_spill_slots(const gr_tables *tables)
{
    const u32 slot = gr_thread(), tag = slot < GR_SPILL_SLOTS ? *gr_spill_tag(slot) : 0;
    if (!tag) return;
    GR_NO_UNROLL
    for (int products = !GR_SHAPE.sum_digits; products <= !!GR_SHAPE.product_digits; products++) {
        gr_add_to_spill(
            gr_table_spill(tables->launch, GR_SHAPE, tables->first_entry + tag - 1, products),
            gr_read_spill(gr_slot_spill(slot, products)));
    }
}

/* Words */

GR_INLINE u64 gr_combined(u64 a, u64 b)
{
    return GR_TALLY != gr_extremum_tally ? a + b : a > b ? a : b;
}

GR_INLINE void gr_add_to_table(const gr_tables *tables, u32 group, int i, u64 word)
{
    if (!word) return;
    u64 *total = gr_tally_word(tables->launch, GR_SHAPE, tables->first_entry + group, i);
    if (GR_TALLY == gr_extremum_tally) {
        gr_atomic_max_64(total, word);
    } else {
        gr_atomic_add_64(total, word);
    }
}

/* Shared memory has only 32-bit atomics in hardware, so sums are kept there as two halves. Keys
 * stay whole, and are seldom written. */
GR_INLINE u32 *gr_shared_half(const gr_tables *tables, u32 half, u32 entry)
{
    return (u32 *)gr_shared() + (gr_leading_halves(GR_SHAPE) + half * tables->entries + entry);
}

GR_INLINE u64 *gr_shared_key(const gr_tables *tables, u32 i, u32 entry)
{
    return gr_shared() + (i * tables->entries + entry);
}

GR_INLINE u32 *gr_slot_tag(const gr_tables *tables, u32 slot)
{
    return gr_shared_half(tables, gr_entry_halves(GR_SHAPE, tables->counts), slot);
}

GR_INLINE u32 gr_shared_entry(const gr_tables *tables, u32 group)
{
    const u32 copies = tables->launch->labels.copies;
    return GR_SHARED_TABLE ? group * copies + (gr_thread() & (copies - 1)) : gr_slot_of(group);
}

GR_INLINE bool gr_is_count(int i) { return i && i == GR_SHAPE.digits; }

GR_INLINE void gr_add_to_shared(const gr_tables *tables, u32 entry, int i, u64 word)
{
    if (!word) return;
    if (GR_TALLY == gr_extremum_tally) {
        u64 *key = gr_shared_key(tables, (u32)i, entry);
        if (word > gr_relaxed_load_64(key)) gr_atomic_max_64(key, word);
        return;
    }
    const u32 low = (u32)word, before = gr_atomic_add(gr_shared_half(tables, 2U * i, entry), low);
    const u32 high = (u32)(word >> 32) + (before + low < low);
    if (!gr_is_count(i) && high) gr_atomic_add(gr_shared_half(tables, 2U * i + 1, entry), high);
}

GR_INLINE u64 gr_read_shared(const gr_tables *tables, u32 entry, int i)
{
    if (GR_TALLY == gr_extremum_tally) return *gr_shared_key(tables, (u32)i, entry);
    if (GR_COUNTS_AT_ONCE) return *gr_shared_half(tables, 0, entry);
    if (gr_is_count(i)) return tables->counts ? *gr_shared_half(tables, 2U * i, entry) : 0;
    return (u64)*gr_shared_half(tables, 2U * i + 1, entry) << 32 |
           *gr_shared_half(tables, 2U * i, entry);
}

/* Every thread calls this at once, whether or not its own run `ends`.
 *
 * Atomics on neighbouring words cost as one if they come from one instruction. So two threads add
 * a pair of digits of one's run together, and then the other's. */
GR_INLINE void gr_end_run(const gr_tables *tables, gr_label_run *run, bool ends)
{
    const u32 group = run->group, entry = gr_shared_entry(tables, group);
    const bool is_shared =
        ends && (GR_SHARED_TABLE || gr_claim_slot(gr_slot_tag(tables, entry), group));
    const bool is_global = ends && !is_shared;
    const int paired = GR_SHARED_TABLE || gr_size(GR_X_TYPE) == 4 ? 0 : GR_SHAPE.digits;
    const int odd = (int)(gr_thread() & 1);
    const u32 their_group = paired ? (u32)gr_trade(group) : 0;
    GR_UNROLL
    for (int i = 0; i < paired; i += 2) {
        const u64 first = is_global ? run->words[i] : 0, second = is_global ? run->words[i + 1] : 0;
        const u64 theirs = gr_trade(odd ? first : second);
        gr_add_to_table(tables, odd ? their_group : group, i + odd, odd ? theirs : first);
        gr_add_to_table(tables, odd ? group : their_group, i + odd, odd ? second : theirs);
    }
    GR_UNROLL
    for (int i = 0; i < GR_SHAPE.words; i++) {
        if (is_shared) gr_add_to_shared(tables, entry, i, run->words[i]);
        if (is_global && i >= paired) gr_add_to_table(tables, group, i, run->words[i]);
        if (ends) run->words[i] = 0;
    }
}

GR_INLINE void gr_empty_shared_table(const gr_tables *tables)
{
    const u32 copies = GR_SHARED_TABLE ? tables->launch->labels.copies : 1;
    GR_NO_UNROLL
    for (u32 place = gr_thread(); place * copies < tables->entries; place += gr_block_threads()) {
        u64 words[GR_MOST_TALLY_WORDS] = {0};
        GR_NO_UNROLL
        for (u32 copy = 0; copy < copies; copy++) {
            /* Neighbours start at different copies, and so in different banks. */
            const u32 entry = place * copies + ((place + copy) & (copies - 1));
            GR_UNROLL
            for (int i = 0; i < GR_SHAPE.words; i++)
                words[i] = gr_combined(words[i], gr_read_shared(tables, entry, i));
        }
        const u32 group = GR_SHARED_TABLE ? place : *gr_slot_tag(tables, place) - 1;
        GR_UNROLL
        for (int i = 0; i < GR_SHAPE.words; i++) gr_add_to_table(tables, group, i, words[i]);
    }
}

/* Elements */

/* The first word is the key, which is zero for the least integer, so the second tells that from
 * nothing. Positions take another round, where it is the complement of a winner's position. */
GR_INLINE void gr_extremum_words(u64 *words, const gr_tables *tables, const gr_batch *batch, int j)
{
    const gr_launch *launch = tables->launch;
    const gr_rule *rule = &launch->rule;
    const u64 key =
        (u64)(gr_key(batch->x[j], GR_X_TYPE, gr_key_zero(rule), gr_key_flip(rule)) ^ GR_I64_MIN);
    if (launch->starts) {
        words[0] = key;
        words[1] = !key;
    } else if (key == *gr_tally_word(launch, GR_SHAPE, tables->first_entry + batch->y[j], 0)) {
        words[1] = ~(u64)(batch->first + j / GR_PACKET * batch->hop + j % GR_PACKET);
    }
}

/* Sets words that start as zeros. Returns false if the element, or part of it, must be spilt. */
GR_INLINE bool gr_element_words(u64 *words, const gr_tables *tables, const gr_elements *elements,
                                int j, gr_units units)
{
    const gr_word x = elements->labelled.x[j], y = elements->second.x[j];
    if (GR_TALLY == gr_wrap_tally) words[0] = GR_REDUCTION_COUNT == 2 ? x * y : x;
    if (GR_TALLY == gr_extremum_tally) gr_extremum_words(words, tables, &elements->labelled, j);
    if (!GR_SHAPE.digits) return true;
    const gr_terms terms = gr_terms_of(x, y, elements->second.x_type);
    bool fits = gr_cut_term(words, GR_SHAPE.sum_digits, units.sum, terms.sum, 0);
    fits &= gr_cut_term(words + GR_SHAPE.sum_digits, GR_SHAPE.product_digits, units.products,
                        terms.product.high, terms.product.low);
    fits &= !GR_SHAPE.product_digits || terms.product.lost == 0;
    GR_UNROLL
    for (int i = 0; i < GR_SHAPE.digits; i++) words[i] = fits ? words[i] : 0;
    if (GR_SHAPE.outer_digits && !fits) {
        const double rest = gr_cut_what_fits(words, units.sum, terms.sum);
        fits = gr_add_rest_at_once(tables, (u32)elements->labelled.y[j], units.sum, rest);
    }
    words[GR_SHAPE.digits] = tables->counts;
    return fits;
}

GR_INLINE void gr_add_elements(const gr_tables *tables, gr_label_run *run,
                               const gr_elements *elements, gr_units units)
{
    const gr_batch *batch = &elements->labelled;
    u32 spilt = 0;
    GR_EACH_OF_BATCH(j)
    {
        if (GR_COUNTS_AT_ONCE) {
            const u32 group = batch->visible[j] && batch->x[j] ? (u32)batch->y[j] : tables->groups;
            gr_atomic_add(gr_shared_half(tables, 0, gr_shared_entry(tables, group)), 1);
            continue;
        }
        gr_end_run(tables, run, batch->visible[j] && (u32)batch->y[j] != run->group);
        if (!batch->visible[j]) continue;
        u64 words[GR_MOST_TALLY_WORDS] = {0};
        spilt |= (u32)!gr_element_words(words, tables, elements, j, units) << j;
        run->group = (u32)batch->y[j];
        GR_UNROLL
        for (int i = 0; i < GR_SHAPE.words; i++)
            run->words[i] = gr_combined(run->words[i], words[i]);
    }
    if (GR_SHAPE.digits) gr_spill_elements(tables, elements, spilt, units);
}

#if GR_PAIRWISE
#include "cuda/pair_tally.cuh"
#endif

GR_WIDE_KERNEL gr_tally_labels(GR_ARGUMENT gr_launch launch)
{
    const gr_team team = gr_team_of(&launch);
    const gr_source source = gr_source_of(&launch, &team);
    const gr_labels *labels = &launch.labels;
    const u32 groups = GR_PERMUTED ? labels->width : labels->count;
    const gr_tables tables = {
        &launch, (u64)(GR_PERMUTED ? team.split : team.output) * groups, groups,
        GR_SHARED_TABLE ? groups * labels->copies : (u32)GR_LABEL_SLOTS, labels->counts};
    const u32 halves =
        gr_leading_halves(GR_SHAPE) +
        tables.entries * (gr_entry_halves(GR_SHAPE, tables.counts) + !GR_SHARED_TABLE);
    gr_clear_shared(halves + (GR_PERMUTED ? GR_BUCKET_HALVES : 0));
    const gr_bucket bucket = gr_bucket_of(&launch, (u32 *)gr_output_units(&launch, GR_SHAPE, 1),
                                          (u32 *)gr_shared() + halves);

    gr_label_run run = {0, {0}};
    gr_units units = {0, 0};
#if GR_PAIRWISE
    units = gr_add_pairs(&tables, &run, gr_shared() + gr_tile_after(halves));
#else
    /* The sample shares the loop, so that a formula is compiled once. Threads leave it together. */
    bool samples = GR_SHAPE.digits != 0;
    gr_sweep sweep = GR_ONLY_SWEEP;
    gr_cursor cursor = samples ? gr_sample_cursor(&launch) : gr_interleaved(&team);
    GR_NO_UNROLL
    while (samples || (GR_PERMUTED ? gr_take_tile(&cursor, &launch, &bucket)
                                   : cursor.first - team.lane * GR_PACKET < cursor.end)) {
        gr_elements elements;
        gr_reader reader = {&launch, &source, cursor};
        gr_reader_open(&reader, false);
        gr_compute_elements(&elements, &reader);
        if (samples) {
            units = gr_choose_units(&elements);
            if (GR_MAY_SWEEP_TWICE && labels->may_sweep_twice &&
                gr_needs_outer_digits(&elements.labelled, units.sum))
                sweep = GR_FIRST_SWEEP;
            cursor = gr_interleaved(&team);
            samples = false;
            continue;
        }
        GR_EACH_OF_BATCH(j)
        {
            const u32 half = (u32)elements.labelled.y[j] & GR_SWEEP_BIT;
            elements.labelled.visible[j] &= (sweep == GR_ONLY_SWEEP) | (half == (u32)sweep);
        }
        gr_add_elements(&tables, &run, &elements, units);
        cursor.first += GR_PACKETS * cursor.hop;
        if (sweep == GR_FIRST_SWEEP && cursor.first - team.lane * GR_PACKET >= cursor.end) {
            sweep = GR_SECOND_SWEEP;
            cursor = gr_interleaved(&team);
        }
        /* Otherwise the threads that a spill has held up may never rejoin their warp. */
        if (GR_SHAPE.digits) gr_sync_warp();
    }
#endif
    gr_end_run(&tables, &run, true);
    gr_sync_block();
    gr_empty_shared_table(&tables);
    if (!GR_SHAPE.digits) return;
    gr_empty_spill_slots(&tables);
    if (!team.split && !team.lane) *gr_output_units(&launch, GR_SHAPE, team.output) = units;
}
