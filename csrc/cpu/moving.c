/* Moves a window along some runs. This is compiled once for each instruction set. */
#include "cpu/moving.h"

#include <string.h>

#include "interrupt.h"
#include "windows/exact_totals.h"
#include "windows/extreme.h"
#include "windows/median.h"

enum { POLLED_STEPS = 4096, TILE_STEPS = 64, PAUSED_TILES = 3 };

#define MOVE(name, result)                                                                         \
    gr_moving_##name window;                                                                       \
    gr_moving_##name##_init(&window, room, &rule);                                                 \
    for (i64 position = start; position < end;) {                                                  \
        const i64 stop = gr_min(position + POLLED_STEPS, end);                                     \
        if (!gr_proceed(stop - position, true)) return;                                            \
        for (; position < stop; position++) {                                                      \
            const i64 gone = position - rule.options.count;                                        \
            gr_moving_##name##_step(&window, gr_element_at(&line, position, true),                 \
                                    gr_element_at(&line, gone, gone >= start), &rule);             \
            if (position < first) continue;                                                        \
            gr_store_bits(line.out + position * line.out_stride, 0, gr_size(rule.result_type),     \
                          result);                                                                 \
        }                                                                                          \
    }

/* With a `type`, the line and the results are of that one, and nothing is hidden but NaN. */
GR_INLINE void move_in_order(gr_line_run run, u64 *words, gr_rule rule, gr_dtype type)
{
    const gr_room room = {words, 1};
    const i64 first = run.first, end = run.end, start = gr_max(first + 1 - rule.options.count, 0);
    gr_line line = run.line;
    if (type) {
        line.visible = NULL;
        line.type = rule.x_type = rule.result_type = type;
    }
    if (rule.finish == GR_QUANTILE) {
        MOVE(median, gr_moving_median_result(&window, &rule).bits)
    } else {
        MOVE(extreme, gr_moving_extreme_result(&window, &rule).bits)
    }
}

static void move_carefully(gr_line line, i64 first, i64 end, gr_rule rule)
{
    const gr_room room = {NULL, 0};
    const i64 start = gr_max(first + 1 - rule.options.count, 0);
    gr_exact_totals exact;
    gr_exact_totals_init(&exact, (gr_tree){NULL}, (gr_tree){NULL});
    MOVE(totals, gr_sure_total(&window, &exact, &line, position, &rule))
}

/* A row for each step, and a column for each run. */
typedef double tile[TILE_STEPS][GR_RUN_LANES];

enum { TOTALS_WORDS = sizeof(gr_moving_totals) / sizeof(double) };

typedef struct {
    double words[TOTALS_WORDS][GR_RUN_LANES]; /* of each run's gr_moving_totals */
    double doubts[GR_RUN_LANES];
    int pause; /* tiles to go before the usual way is tried again */
    tile entering, leaving, results;
} lanes;

/* Fills a column from a position on. Those outside [start, end) are not shown. */
GR_INLINE void fill_typed(tile terms, int lane, gr_line line, i64 position, i64 start, i64 end,
                          gr_dtype type)
{
    const int low = (int)gr_max(0, gr_min(start - position, TILE_STEPS));
    const int high = (int)gr_max(low, gr_min(end - position, TILE_STEPS));
    for (int j = 0; j < low; j++) terms[j][lane] = GR_NAN;
    for (int j = low; j < high; j++) {
        const char *address = line.x + (position + j) * line.x_stride;
        terms[j][lane] = type ? gr_to_double(gr_load_bits(address, 0, gr_size(type)), type)
                              : gr_term_of_element(gr_element_at(&line, position + j, true),
                                                   gr_working_type(line.type));
    }
    for (int j = high; j < TILE_STEPS; j++) terms[j][lane] = GR_NAN;
}

static void fill(tile terms, int lane, const gr_line *line, i64 position, i64 start, i64 end)
{
    if (line->type == GR_F32 && !line->visible) {
        fill_typed(terms, lane, *line, position, start, end, GR_F32);
    } else if (line->type == GR_F64 && !line->visible) {
        fill_typed(terms, lane, *line, position, start, end, GR_F64);
    } else {
        fill_typed(terms, lane, *line, position, start, end, GR_NO_TYPE);
    }
}

GR_INLINE void store_typed(const lanes *all, int lane, char *out, i64 stride, i64 steps,
                           gr_dtype type)
{
    for (i64 j = 0; j < steps; j++) {
        const double value = all->results[j][lane];
        gr_store_bits(out + j * stride, 0, gr_size(type),
                      type == GR_F32 ? gr_f32_bits((float)value) : gr_f64_bits(value));
    }
}

static void store(const lanes *all, int lane, char *out, i64 stride, i64 steps, gr_dtype type)
{
    if (type == GR_F32) {
        store_typed(all, lane, out, stride, steps, GR_F32);
    } else {
        store_typed(all, lane, out, stride, steps, GR_F64);
    }
}

/* For lanes that all have a whole tile of plain elements before them, and a whole window behind. */
GR_INLINE void fill_whole(lanes *restrict all, const gr_line_run *runs, i64 done, i64 length,
                          gr_dtype type)
{
    const i64 stride = runs->line.x_stride;
    const char *x[GR_RUN_LANES];
    for (int lane = 0; lane < GR_RUN_LANES; lane++)
        x[lane] = runs[lane].line.x + (runs[lane].first + done) * stride;
    for (i64 j = 0; j < TILE_STEPS; j++) {
        for (int lane = 0; lane < GR_RUN_LANES; lane++) {
            all->entering[j][lane] =
                gr_to_double(gr_load_bits(x[lane] + j * stride, 0, gr_size(type)), type);
            all->leaving[j][lane] =
                gr_to_double(gr_load_bits(x[lane] + (j - length) * stride, 0, gr_size(type)), type);
        }
    }
}

static void fill_tile(lanes *all, const gr_line_run *runs, int count, i64 done, i64 length)
{
    bool is_whole = count == GR_RUN_LANES && done > 0 && !runs->line.visible;
    for (int lane = 0; is_whole && lane < count; lane++)
        is_whole = runs[lane].first + done >= length &&
                   runs[lane].first + done + TILE_STEPS <= runs[lane].end;
    if (is_whole && runs->line.type == GR_F32) {
        fill_whole(all, runs, done, length, GR_F32);
    } else if (is_whole && runs->line.type == GR_F64) {
        fill_whole(all, runs, done, length, GR_F64);
    } else {
        for (int lane = 0; lane < count; lane++) {
            const gr_line_run *run = &runs[lane];
            const i64 start = gr_max(run->first + 1 - length, 0), position = run->first + done;
            fill(all->entering, lane, &run->line, position, start, run->end);
            fill(all->leaving, lane, &run->line, position - length, start, run->end - length);
        }
    }
}

#define EACH_WORD(X)                                                                               \
    X(0, sum.high)                                                                                 \
    X(1, sum.low)                                                                                  \
    X(2, sum.lost)                                                                                 \
    X(3, squares.high)                                                                             \
    X(4, squares.low) X(5, squares.lost) X(6, count) X(7, pivot) X(8, latest) X(9, repeats)
#define GET_WORD(i, field) window.field = words[i][at];
#define SET_WORD(i, field) words[i][at] = window.field;

GR_INLINE gr_moving_totals window_of(double words[][GR_RUN_LANES], int at)
{
    gr_moving_totals window;
    EACH_WORD(GET_WORD)
    return window;
}

GR_INLINE void set_window(double words[][GR_RUN_LANES], int at,
                          gr_moving_totals window){EACH_WORD(SET_WORD)}

GR_INLINE void move_lane(lanes *all, int j, int lane, const gr_rule *rule)
{
    gr_moving_totals window = window_of(all->words, lane);
    window = gr_moved_totals(window, all->entering[j][lane], all->leaving[j][lane], rule);
    set_window(all->words, lane, window);
}

/* Leaves a one in `leaving` if the result is uncertain. */
GR_INLINE void judge_lane(lanes *all, int j, int lane, const gr_rule *rule)
{
    gr_moving_totals window = window_of(all->words, lane);
    const gr_verdict verdict = gr_moving_verdict(window, rule);
    all->results[j][lane] = verdict.value;
    all->doubts[lane] += all->leaving[j][lane] = verdict.certain ? 0 : 1;
}

GR_INLINE void move_usual_lane(lanes *all, double words[][GR_RUN_LANES], double *doubts, int j,
                               int lane, const gr_rule *rule)
{
    gr_moving_totals window = window_of(words, lane);
    window = gr_moved_sums(window, all->entering[j][lane], true, all->leaving[j][lane], true, rule);
    all->results[j][lane] = gr_usual_window_result(window, &doubts[lane], rule);
    set_window(words, lane, window);
}

GR_INLINE void count_repeats(lanes *all, int steps, int lane)
{
    gr_moving_totals window = window_of(all->words, lane);
    const double latest = all->entering[steps - 1][lane];
    int repeats = 1;
    while (repeats < steps && all->entering[steps - 1 - repeats][lane] == latest) repeats++;
    window.repeats = repeats + (repeats == steps && latest == window.latest ? window.repeats : 0);
    window.latest = latest;
    set_window(all->words, lane, window);
}

/* In the usual tile, every step lets an element in and one out, and gr_usual_window_result has no
 * doubts. NaN leaves some. Returns false for any other, with the windows as they were. */
GR_INLINE bool move_usual_tile(lanes *restrict all, int steps, const gr_rule *rule)
{
    double words[TOTALS_WORDS][GR_RUN_LANES], doubts[GR_RUN_LANES] = {0};
    memcpy(words, all->words, sizeof words);
    for (int lane = 0; lane < GR_RUN_LANES; lane++) {
        gr_moving_totals window = window_of(all->words, lane);
        if (window.count < (double)rule->options.least || window.count <= rule->ddof ||
            window.count >= 0x1p28)
            return false;
    }
    for (int j = 0; j < steps; j++) {
#pragma omp simd
        for (int lane = 0; lane < GR_RUN_LANES; lane++)
            move_usual_lane(all, words, doubts, j, lane, rule);
    }
    for (int lane = 0; lane < GR_RUN_LANES; lane++) {
        if (doubts[lane] == 0) continue;
        all->pause = PAUSED_TILES;
        return false;
    }
    memcpy(all->words, words, sizeof words);
    for (int lane = 0; gr_is_spread(rule) && lane < GR_RUN_LANES; lane++)
        count_repeats(all, steps, lane);
    return true;
}

GR_INLINE void move_tile_fixed(lanes *all, int steps, bool judges, gr_rule rule, gr_finish finish)
{
    rule.finish = finish;
    for (int lane = 0; lane < GR_RUN_LANES; lane++) all->doubts[lane] = 0;
    if (all->pause) {
        all->pause--;
    } else if (judges && move_usual_tile(all, steps, &rule)) {
        return;
    }
    for (int j = 0; j < steps; j++) {
#pragma omp simd
        for (int lane = 0; lane < GR_RUN_LANES; lane++) move_lane(all, j, lane, &rule);
        if (!judges) continue;
#pragma omp simd
        for (int lane = 0; lane < GR_RUN_LANES; lane++) judge_lane(all, j, lane, &rule);
    }
}

GR_INLINE void move_tile_typed(lanes *all, int steps, bool judges, gr_rule rule, gr_dtype type)
{
    rule.x_type = rule.result_type = type;
    rule.distrustful = false;
    if (rule.finish == GR_TOTAL) {
        move_tile_fixed(all, steps, judges, rule, GR_TOTAL);
    } else if (rule.finish == GR_MEAN) {
        move_tile_fixed(all, steps, judges, rule, GR_MEAN);
    } else if (rule.finish == GR_VARIANCE) {
        move_tile_fixed(all, steps, judges, rule, GR_VARIANCE);
    } else {
        move_tile_fixed(all, steps, judges, rule, GR_DEVIATION);
    }
}

/* Steps that only fill the windows are not judged. */
static __attribute__((noinline)) void move_tile(lanes *all, int steps, bool judges,
                                                const gr_rule *rule)
{
    if (rule->result_type == GR_F32) {
        move_tile_typed(all, steps, judges, *rule, GR_F32);
    } else {
        move_tile_typed(all, steps, judges, *rule, GR_F64);
    }
}

/* Writes a run's results from a tile. Returns the position of the first that is uncertain, or else
 * the run's end. */
static i64 empty_tile(const lanes *all, int lane, const gr_line_run *run, i64 done, gr_dtype type)
{
    const i64 position = run->first + done, steps = gr_min(run->end - position, TILE_STEPS);
    store(all, lane, run->line.out + position * run->line.out_stride, run->line.out_stride, steps,
          type);
    for (i64 j = 0; all->doubts[lane] != 0 && j < steps; j++) {
        if (all->leaving[j][lane] != 0) return position + j;
    }
    return run->end;
}

/* Each run has a lane until it is first uncertain, and from there goes on by itself. */
static void move_in_lanes(const gr_line_run *runs, int count, const gr_rule *rule)
{
    const i64 length = rule->options.count;
    lanes storage, *all = &storage;
    all->pause = 0;
    i64 doubted[GR_RUN_LANES], early = 0, longest = 0;
    for (int lane = 0; lane < GR_RUN_LANES; lane++) {
        set_window(all->words, lane, gr_no_totals());
        for (int j = 0; lane >= count && j < TILE_STEPS; j++)
            all->entering[j][lane] = all->leaving[j][lane] = 0;
        if (lane >= count) continue;
        doubted[lane] = runs[lane].end;
        early = gr_max(early, gr_min(runs[lane].first, length - 1));
        longest = gr_max(longest, runs[lane].end - runs[lane].first);
    }
    for (i64 done = -early, steps = 0; done < longest; done += steps) {
        steps = gr_min((done < 0 ? 0 : longest) - done, TILE_STEPS);
        if (!gr_proceed(count * steps, done >= 0)) return;
        fill_tile(all, runs, count, done, length);
        move_tile(all, (int)steps, done >= 0, rule);
        for (int lane = 0; done >= 0 && lane < count; lane++)
            doubted[lane] =
                gr_min(doubted[lane], empty_tile(all, lane, &runs[lane], done, rule->result_type));
    }
    for (int lane = 0; lane < count; lane++) {
        if (doubted[lane] < runs[lane].end)
            move_carefully(runs[lane].line, doubted[lane], runs[lane].end, *rule);
    }
}

void GR_ISA(gr_move_runs)(const gr_line_run *runs, int count, u64 *room, const gr_rule *rule)
{
    const gr_dtype type = rule->result_type;
    const bool has_room = gr_room_words(rule->finish, rule->options.count) > 0;
    if (!has_room && !rule->distrustful &&
        (type == GR_F64 || (type == GR_F32 && rule->x_type == type))) {
        move_in_lanes(runs, count, rule);
        return;
    }
    for (const gr_line_run *run = runs; run < runs + count; run++) {
        const bool is_plain = !run->line.visible && run->line.type == type;
        if (!has_room) {
            move_carefully(run->line, run->first, run->end, *rule);
        } else if (is_plain && type == GR_F32) {
            move_in_order(*run, room, *rule, GR_F32);
        } else if (is_plain && type == GR_F64) {
            move_in_order(*run, room, *rule, GR_F64);
        } else {
            move_in_order(*run, room, *rule, GR_NO_TYPE);
        }
    }
}
