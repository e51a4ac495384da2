/* The softmax of slices that a team holds in registers, GR_DEPTH batches a lane, so that each is
 * read once. The largest element is known before any exponential, and one of those then serves both
 * the sum and the result. It gives the bits of normalise.cu, and lists the same kinds of slice as
 * uncertain. GR_HOLDING is a gr_holding, and GR_LANES the team's lanes in one warp. */
#include "cuda/cells.cuh"
#include "cuda/source.cuh"
#include "states/softmax.h"

enum { GR_WARP = 32, GR_SLOTS = GR_DEPTH * GR_BATCH };
/* A short slice's sum is often exact, and then often a tie for gr_coarse. Testing more slots
 * spills. */
enum { GR_OFTEN_TIES = GR_LANES <= 2 && GR_SLOTS <= 16 };

#define GR_NOTHING ((float)-GR_INFINITY)

/* NOLINTNEXTLINE(bugprone-macro-parentheses): k is a declarator. */
#define GR_EACH_SLOT(k) GR_UNROLL for (u32 k = 0; k < GR_SLOTS; k++)

typedef enum { GR_LARGEST, GR_SUM, GR_COUNT } gr_fold;

GR_INLINE u64 gr_fold_two(gr_fold fold, u64 a, u64 b)
{
    if (fold == GR_LARGEST) return gr_f32_bits(gr_max_or_nan_f32(gr_f32(a), gr_f32(b)));
    return fold == GR_SUM ? gr_f64_bits(gr_f64(a) + gr_f64(b)) : (u32)a + (u32)b;
}

GR_INLINE u64 gr_fold_lanes(gr_fold fold, u64 value, u32 lanes)
{
    GR_UNROLL
    for (u32 distance = 1; distance < GR_WARP; distance *= 2) {
        if (distance >= lanes) break;
        const u64 high = fold == GR_SUM ? gr_trade_across((u32)(value >> 32), distance) : 0;
        value = gr_fold_two(fold, value, high << 32 | gr_trade_across((u32)value, distance));
    }
    return value;
}

/* Gives every lane the team's total. A kernel may do each kind of fold once. */
GR_INLINE u64 gr_fold_team(gr_fold fold, u64 value)
{
    value = gr_fold_lanes(fold, value, GR_LANES);
    if (GR_HOLDING != GR_HELD_BY_BLOCK) return value;
    u64 *partials = gr_shared() + (int)fold * GR_WARP;
    const u32 warps = gr_block_threads() / GR_WARP;
    if (gr_thread() % GR_WARP == 0) partials[gr_thread() / GR_WARP] = value;
    gr_sync_block();
    const u32 span = 1U << (64 - gr_leading_zeros(warps - 1)), other = gr_thread() & (span - 1);
    const u64 nothing = fold == GR_LARGEST ? gr_f32_bits(GR_NOTHING) : 0;
    return gr_fold_lanes(fold, other < warps ? partials[other] : nothing, span);
}

GR_INLINE gr_team gr_holding_team(const gr_launch *launch)
{
    const bool is_block = GR_HOLDING == GR_HELD_BY_BLOCK;
    const u32 output = is_block
                           ? gr_block()
                           : gr_block() * (gr_block_threads() / GR_LANES) + gr_thread() / GR_LANES;
    gr_team team = gr_lone_team(output, is_block || output < launch->outputs.extent);
    team.lane = is_block ? gr_thread() : gr_thread() % GR_LANES;
    team.end = team.live ? launch->length : 0;
    return team;
}

/* Each warp of a team has its own stretch of the slice, in which lanes take turns. */
GR_INLINE gr_cursor gr_own_cursor(const gr_team *team)
{
    const u32 stretch = team->lane / GR_LANES * (GR_LANES * GR_SLOTS);
    const gr_cursor cursor = {stretch + team->lane % GR_LANES * GR_PACKET, GR_LANES * GR_PACKET,
                              team->end};
    return cursor;
}

/* With GR_HELD_VIA_TILE, a warp moves its slices, which lie end to end, as if they were one. Its
 * tile of shared memory hands each element to the lane that works on it, and each result back. */
typedef struct {
    u32 *along, *own; /* this thread's first word as the warp moves them, and as its team works */
    u32 held;         /* the words from `own` to the end of the slice */
    gr_cursor cursor;
    u32 first_output;
} gr_passage;

GR_INLINE gr_passage gr_passage_of(const gr_launch *launch, const gr_team *team)
{
    u32 *tile = (u32 *)gr_shared() + gr_thread() / GR_WARP * (GR_WARP * GR_SLOTS);
    const u32 thread = gr_thread() % GR_WARP, before = thread / GR_LANES;
    const u32 first = team->output - before, outputs = launch->outputs.extent;
    const u32 left = first < outputs ? outputs - first : 0, teams = GR_WARP / GR_LANES;
    const gr_passage passage = {tile + thread,
                                tile + (before * launch->length + team->lane),
                                team->end > team->lane ? team->end - team->lane : 0,
                                {thread, GR_WARP, (left < teams ? left : teams) * launch->length},
                                first < outputs ? first : 0};
    return passage;
}

GR_INLINE void gr_pass_inwards(float *x, gr_passage passage)
{
    GR_EACH_SLOT(k) passage.along[k * GR_WARP] = gr_f32_bits(x[k]);
    gr_sync_warp();
    GR_EACH_SLOT(k)
    {
        x[k] = k * GR_LANES < passage.held ? gr_f32(passage.own[k * GR_LANES]) : GR_NOTHING;
    }
}

GR_INLINE void gr_pass_outwards(u64 *results, gr_passage passage)
{
    GR_EACH_SLOT(k)
    {
        if (k * GR_LANES < passage.held) passage.own[k * GR_LANES] = (u32)results[k];
    }
    gr_sync_warp();
    GR_EACH_SLOT(k) results[k] = passage.along[k * GR_WARP];
}

/* Whether the team's terms add up exactly in any order: see docs/certificates.md. */
GR_INLINE bool gr_adds_exactly(const gr_exponential_f32 *terms, double sum)
{
    const float least = (float)sum * 0x1p39F;
    bool may_round = false;
    GR_EACH_SLOT(k)
    {
        const float excess = terms[k].excess != 0 ? fabsf(terms[k].excess) : 1;
        const float scale = gr_f32((u32)(terms[k].exponent + 64 + 127) << 23);
        may_round |= (excess * scale < least) & (terms[k].exponent > -140);
    }
    return !gr_fold_team(GR_COUNT, may_round);
}

/* Sums go by turns into two doubles, so that neither takes over 16 terms. Each of these two returns
 * whether it vouches for its results, which count only if the largest element is finite. */
GR_INLINE bool gr_held_softmax(const float *x, float largest, const gr_rule *rule, u64 *results)
{
    const float floor = largest - (float)gr_softmax_reach(false);
    const float unit = gr_narrow_expsum_unit(largest);
    gr_exponential_f32 terms[GR_SLOTS];
    double sums[2] = {-0.0, -0.0};
    GR_EACH_SLOT(k)
    {
        terms[k] = gr_exp_over_f32(gr_max_f32(x[k], floor), unit);
        sums[k % 2] += gr_shift_exponent(1.0 + terms[k].excess, (u64)terms[k].exponent);
    }
    const double sum = gr_f64(gr_fold_team(GR_SUM, gr_f64_bits(sums[0] + sums[1])));
    const bool is_exact = GR_OFTEN_TIES && gr_adds_exactly(terms, sum);
    gr_normaliser n = {largest, 0, 0, 0};
    gr_normaliser_divide_by(&n, gr_tracked_of(gr_coarse(sum), 0, 0));
    GR_EACH_SLOT(k)
    results[k] = gr_narrow_number_f32(gr_softmax_of_f32(terms[k], n), rule->result_type);
    return (is_exact || gr_coarse_is_certain(sum)) && gr_normaliser_is_near(n) &&
           !rule->distrustful;
}

GR_INLINE bool gr_held_log_softmax(const float *x, float largest, const gr_rule *rule, u64 *results)
{
    double sums[2] = {-0.0, -0.0};
    u32 copies = 0;
    GR_EACH_SLOT(k)
    {
        const double term = gr_narrow_expsum_term(x[k], largest);
        copies += x[k] == largest;
        if (x[k] != largest) sums[k % 2] += term;
    }
    gr_narrow_expsum state;
    gr_narrow_expsum_init(&state);
    state.largest = largest;
    state.high = gr_f64(gr_fold_team(GR_SUM, gr_f64_bits(sums[0] + sums[1])));
    copies = (u32)gr_fold_team(GR_COUNT, copies);
    state.low = (copies - 1) * gr_narrow_expsum_term(largest, largest);
    gr_normaliser n;
    const bool certain = gr_narrow_expsum_normaliser(&state, rule, &n);
    /* A certain excess is above zero, so no result is a zero that needs its sign. */
    GR_EACH_SLOT(k)
    results[k] = gr_narrow_number(((double)x[k] - n.largest) - n.high, rule->result_type);
    return certain;
}

GR_INLINE bool gr_any_overflowed(const float *x, const u64 *results, gr_dtype type)
{
    bool overflowed = false;
    GR_EACH_SLOT(k) overflowed |= results[k] == gr_narrow(-GR_INFINITY, type) && x[k] > GR_NOTHING;
    return overflowed;
}

/* Writes over the results of a slice whose largest element is not finite. Returns the events. */
GR_INLINE u32 gr_mend_slice(const gr_launch *launch, const gr_team *team, float largest,
                            const gr_rule *rule)
{
    const gr_dtype type = rule->result_type;
    const bool is_log = rule->finish == GR_LOG_SOFTMAX;
    const gr_normaliser n = {largest, 0, 0, 0};
    const gr_source source = gr_source_of(launch, team);
    gr_cursor cursor = gr_own_cursor(team);
    bool shows_any = false;
    GR_NO_UNROLL
    for (int p = 0; p < GR_DEPTH * GR_PACKETS && cursor.first < team->end; p++) {
        const gr_cursor packet = {cursor.first, GR_PACKET, cursor.first + GR_PACKET};
        gr_batch batch;
        u64 results[GR_BATCH];
        gr_fetch(&batch, launch, &source, packet, false);
        GR_EACH_OF_BATCH(j)
        {
            const double x = (double)gr_f32(batch.x[j]);
            const double shown = is_log ? gr_log_softmax(x, n) : GR_NAN;
            results[j] = gr_narrow(batch.visible[j] ? shown : is_log ? -GR_INFINITY : 0, type);
        }
        shows_any |= gr_batch_visible(&batch) != 0;
        gr_emit(results, launch, &source, packet);
        cursor.first += cursor.hop;
    }
    return shows_any && largest == largest ? GR_INVALID : 0;
}

/* Plain floats that are read one by one are read over -inf, which then shows beyond the slice.
 * Choosing afterwards would make the compiler wait for each read before it starts the next. */
GR_INLINE void gr_fetch_padded(gr_batch *batch, const gr_launch *launch, const gr_source *source,
                               gr_cursor cursor)
{
    const gr_dtype type = gr_operand_type(GR_X);
    const bool pads = gr_is_float(type) && GR_PACKET == 1 && !GR_FORMULA && !GR_HIDES;
    gr_reader reader = {launch, source, cursor};
    GR_UNROLL
    for (int j = 0; pads && j < GR_BATCH; j++)
        reader.loaded[j][GR_FORMULA ? 0 : GR_X] = gr_sign_bit(type) | gr_infinity_bits(type);
    gr_reader_open(&reader, false);
    GR_UNROLL
    for (int p = 0; pads && p < GR_PACKETS; p++) reader.exists[p] = true;
    gr_compute(batch, &reader);
}

GR_WIDE_KERNEL gr_normalise_held_slices(GR_ARGUMENT gr_launch launch)
{
    const bool passes = GR_HOLDING == GR_HELD_VIA_TILE;
    const gr_rule rule = gr_rule_of(&launch);
    const gr_team team = gr_holding_team(&launch);
    const gr_passage passage = gr_passage_of(&launch, &team);
    gr_source source = gr_source_at(&launch, passes      ? passage.first_output
                                             : team.live ? team.output
                                                         : 0);
    gr_cursor cursor = passes ? passage.cursor : gr_own_cursor(&team);
    gr_anchor(&source, &cursor, &launch);
    gr_batch batches[GR_DEPTH];
    GR_UNROLL
    for (int b = 0; b < GR_DEPTH; b++)
        gr_fetch_padded(&batches[b], &launch, &source, gr_batches_on(cursor, b));
    float x[GR_SLOTS], largest = GR_NOTHING;
    GR_EACH_SLOT(k)
    {
        const gr_batch *batch = &batches[k / GR_BATCH];
        x[k] = passes || batch->visible[k % GR_BATCH] ? gr_f32(batch->x[k % GR_BATCH]) : GR_NOTHING;
    }
    if (passes) gr_pass_inwards(x, passage);
    GR_EACH_SLOT(k) largest = gr_max_or_nan_f32(largest, x[k]);
    largest = gr_f32(gr_fold_team(GR_LARGEST, gr_f32_bits(largest)));

    const bool is_log = rule.finish == GR_LOG_SOFTMAX;
    u64 results[GR_SLOTS];
    const bool certain = is_log ? gr_held_log_softmax(x, largest, &rule, results)
                                : gr_held_softmax(x, largest, &rule, results);
    /* With the largest element in range, only a narrower format can overflow. */
    const bool overflowed =
        is_log && rule.result_type != GR_F32 && gr_any_overflowed(x, results, rule.result_type);
    if (passes) gr_pass_outwards(results, passage);
    GR_UNROLL
    for (int b = 0; b < GR_DEPTH; b++)
        gr_emit(results + b * GR_BATCH, &launch, &source, gr_batches_on(cursor, b));
    if (passes) gr_sync_warp();

    if (!team.live) return;
    if (!(fabsf(largest) < (float)GR_INFINITY)) {
        gr_report_events(&launch, gr_mend_slice(&launch, &team, largest, &rule));
    } else if (certain) {
        gr_report_events(&launch, overflowed ? GR_OVERFLOWED : 0);
    } else if (!team.lane && gr_list_as_uncertain(&launch, &team)) {
        gr_report_events(&launch, GR_UNCERTAIN);
    }
}
