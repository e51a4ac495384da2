/* Sums of products over two kept axes, where each factor moves along only one of them, as in a
 * matrix product or a covariance. Register tiles add them under a bound from the factors' norms.
 *
 * A thread takes GR_ROWS outputs of the outer axis by GR_COLUMNS of the inner one.
 *
 *     GR_Y_IS_INNER  which factor moves along the latter
 *     GR_SYMMETRIC   whether the factors are the same. Each thread then takes one triangle, and
 *                    also concludes the mirror images.
 *     GR_PRECISE     whether a sum needs two doubles: see tile_sum.cuh
 *     GR_MARGINS     whether the state is gr_comoments, which also has each factor's own sums
 */
#include "cuda/cells.cuh"
#include "cuda/source.cuh"
#include "cuda/tile_sum.cuh"

enum {
    GR_ROW_FACTORS = GR_SIDE_THREADS * GR_ROWS,
    GR_COLUMN_FACTORS = GR_SIDE_THREADS * GR_COLUMNS,
    GR_FACTORS = GR_ROW_FACTORS + GR_COLUMN_FACTORS
};

/* NOLINTBEGIN(bugprone-macro-parentheses): r and c are declarators. */
#define GR_EACH_OUTPUT(r, c)                                                                       \
    GR_UNROLL for (int r = 0; r < GR_ROWS; r++)                                                    \
        GR_UNROLL for (int c = 0; c < GR_COLUMNS; c++) if (!GR_SYMMETRIC || r <= c)
/* NOLINTEND(bugprone-macro-parentheses) */

/* A thread of the block's first half stages one factor of the rows, and of the second, one of the
 * columns. Shared memory has two tiles, each of GR_TILE_DEPTH lines of GR_FACTORS and a line of
 * their sizes. They take turns, so that a warp can stage one while others still add from the
 * other. */
typedef struct {
    gr_source source;
    bool is_live, takes_y;
    u32 slot;
    gr_word words[GR_TILE_DEPTH];
    double squares;
    gr_tile_sum margins[2]; /* of the factor, and of its square */
} gr_stagehand;

/* What replaces the tiles at the end, for each factor. */
typedef struct {
    double size;
    gr_tracked margins[2];
} gr_factor_summary;

/* The tile of the positions from `first` on. */
GR_INLINE double *gr_staged_tile(u32 first)
{
    return (double *)gr_shared() + first / GR_TILE_DEPTH % 2 * GR_CONTRACT_LINES * GR_FACTORS;
}

/* The columns count from the last thread, which spreads a small tile over the warp schedulers. */
GR_INLINE gr_stagehand gr_stagehand_of(const gr_launch *launch, u32 first_row, u32 first_column)
{
    const u32 columns = launch->kept.axes[0].extent, rows = launch->kept.axes[1].extent;
    const bool is_column = gr_thread() >= GR_SQUARE_THREADS / 2;
    const u32 k = is_column ? GR_SQUARE_THREADS - 1 - gr_thread() : gr_thread();
    const u32 row = (u32)gr_min(first_row + k, rows - 1);
    const u32 column = (u32)gr_min(first_column + k, columns - 1);
    gr_stagehand hand = {gr_source_at(launch, is_column ? column : row * columns)};
    hand.is_live = k < (is_column ? (u32)GR_COLUMN_FACTORS : (u32)GR_ROW_FACTORS);
    hand.takes_y = is_column == (GR_Y_IS_INNER != 0);
    hand.slot = is_column ? GR_ROW_FACTORS + k : k;
    return hand;
}

/* The compiler leaves out whatever only the other factor needs. */
GR_INLINE void gr_fetch_factors(gr_stagehand *hand, const gr_launch *launch, u32 first, u32 end)
{
    const gr_cursor cursor = {first, GR_PACKET, end};
    const u64 mask = GR_X_TYPE == GR_F32 ? ~0U : ~0ULL;
    gr_batch batch;
    if (!hand->is_live || first >= end) return;
    if (hand->takes_y) {
        gr_fetch(&batch, launch, &hand->source, cursor, false);
        GR_EACH_OF_BATCH(j) hand->words[j] = batch.y[j] & mask;
    } else {
        gr_fetch(&batch, launch, &hand->source, cursor, false);
        GR_EACH_OF_BATCH(j) hand->words[j] = batch.x[j] & mask;
    }
}

/* A factor's own sum is that of its products with ones, which have as many squares as positions. */
GR_INLINE void gr_stage_factors(gr_stagehand *hand, u32 first, u32 begin, u32 end)
{
    double factors[GR_TILE_DEPTH], *slot = gr_staged_tile(first) + hand->slot;
    GR_EACH_OF_BATCH(j)
    {
        factors[j] = gr_to_exact_double(first + j < end ? hand->words[j] : 0, GR_X_TYPE);
        slot[j * GR_FACTORS] = factors[j];
        hand->squares = fma(factors[j], factors[j], hand->squares);
    }
    if (!GR_PRECISE) return;
    const double size = slot[GR_TILE_DEPTH * GR_FACTORS] = gr_size_of_factor(hand->squares);
    GR_UNROLL
    for (int k = 0; GR_MARGINS && k < 2; k++) {
        const double other_size = k ? size : gr_size_of_factor(end - begin);
        gr_tile_sum_open(&hand->margins[k], size, other_size);
        GR_EACH_OF_BATCH(j) gr_tile_sum_add(&hand->margins[k], factors[j], k ? factors[j] : 1);
        gr_tile_sum_close(&hand->margins[k], size, other_size);
    }
}

GR_INLINE gr_factor_summary gr_summary_of(const gr_stagehand *hand, u32 count)
{
    const double size = gr_size_of_factor(hand->squares);
    const gr_factor_summary summary = {
        size,
        {gr_tile_sum_total(hand->margins[0], size * gr_size_of_factor(count), count),
         gr_tile_sum_total(hand->margins[1], size * size, count)}};
    return summary;
}

/* A thread shares its rows with one of its neighbours and its columns with another. A warp then
 * reads either from shared memory in one turn. */
GR_INLINE u32 gr_own_row(int r)
{
    return gr_thread() / 32 * 2 + gr_thread() / 2 % 2 + r * GR_SIDE_THREADS;
}

GR_INLINE u32 gr_own_column(int c)
{
    return gr_thread() % 32 / 4 * 2 + gr_thread() % 2 + c * GR_SIDE_THREADS;
}

#define GR_FACTORS_OF(line, r, c) (line)[gr_own_row(r)], (line)[GR_ROW_FACTORS + gr_own_column(c)]

GR_INLINE void gr_add_staged(gr_tile_sum sums[GR_ROWS][GR_COLUMNS], const double *tile, bool closes)
{
    enum { STEP = GR_PRECISE ? 2 : 4 };
    const double *sizes = tile + GR_TILE_DEPTH * GR_FACTORS;
    GR_EACH_OUTPUT(r, c) gr_tile_sum_open(&sums[r][c], GR_FACTORS_OF(sizes, r, c));
    GR_NO_UNROLL
    for (const double *lines = tile; lines != sizes; lines += STEP * GR_FACTORS) {
        GR_UNROLL
        for (int k = 0; k < STEP; k++) {
            const double *line = lines + k * GR_FACTORS;
            GR_EACH_OUTPUT(r, c) gr_tile_sum_add(&sums[r][c], GR_FACTORS_OF(line, r, c));
        }
    }
    if (!closes) return;
    GR_EACH_OUTPUT(r, c) gr_tile_sum_close(&sums[r][c], GR_FACTORS_OF(sizes, r, c));
}

/* The launch is passed by address, which costs no copy of a kernel's constant argument. */
GR_COLD void gr_conclude_output(const gr_launch *launch, u32 output, u32 split, u32 count,
                                gr_tile_sum sum, const gr_factor_summary *row,
                                const gr_factor_summary *column)
{
    const gr_team team = gr_lone_team(output, true);
    const gr_rule rule = gr_rule_of(launch);
    const gr_tracked total = gr_tile_sum_total(sum, row->size * column->size, count);
#if GR_MARGINS
    const gr_tracked *x = (GR_Y_IS_INNER ? row : column)->margins;
    const gr_tracked *y = (GR_Y_IS_INNER ? column : row)->margins;
    gr_state state = {x[0], y[0], total, x[1], y[1], count};
#else
    gr_state state = {total, 0};
#endif
    gr_conclude(launch, &team, &state, split + 1, gr_team_base(launch, &team, GR_OUT), &rule);
}

GR_KERNEL gr_contract(GR_ARGUMENT gr_launch launch)
{
    const u32 columns = launch.kept.axes[0].extent, rows = launch.kept.axes[1].extent;
    const u32 across = (columns + GR_COLUMN_FACTORS - 1) / GR_COLUMN_FACTORS;
    const u32 tiles = across * ((rows + GR_ROW_FACTORS - 1) / GR_ROW_FACTORS);
    const u32 split = gr_block() / tiles, tile = gr_block() % tiles;
    const u32 first_row = tile / across * GR_ROW_FACTORS;
    const u32 first_column = tile % across * GR_COLUMN_FACTORS;
    const u32 begin = split * launch.chunk;
    const u32 end = launch.length - begin > launch.chunk ? begin + launch.chunk : launch.length;

    gr_stagehand hand = gr_stagehand_of(&launch, first_row, first_column);
    gr_tile_sum sums[GR_ROWS][GR_COLUMNS] = {{{0, 0}}};
    /* Each turn but the first adds what the one before it fetched. */
    GR_NO_UNROLL
    for (u32 next = begin; next < end + GR_TILE_DEPTH; next += GR_TILE_DEPTH) {
        if (next != begin && hand.is_live)
            gr_stage_factors(&hand, next - GR_TILE_DEPTH, begin, end);
        gr_fetch_factors(&hand, &launch, next, end);
        if (next == begin) continue;
        gr_sync_block();
        gr_add_staged(sums, gr_staged_tile(next - GR_TILE_DEPTH),
                      GR_PRECISE || (next - begin) % GR_CONTRACT_RUN == 0);
    }

    gr_factor_summary *summaries = (gr_factor_summary *)gr_shared();
    gr_sync_block();
    if (hand.is_live) summaries[hand.slot] = gr_summary_of(&hand, end - begin);
    gr_sync_block();
    GR_EACH_OUTPUT(r, c)
    {
        const u32 row = first_row + gr_own_row(r), column = first_column + gr_own_column(c);
        const gr_factor_summary *of_row = summaries + gr_own_row(r);
        const gr_factor_summary *of_column = summaries + GR_ROW_FACTORS + gr_own_column(c);
        if (row >= rows || column >= columns) continue;
        gr_conclude_output(&launch, row * columns + column, split, end - begin, sums[r][c], of_row,
                           of_column);
        if (GR_SYMMETRIC && r < c) {
            gr_conclude_output(&launch, column * columns + row, split, end - begin, sums[r][c],
                               of_column, of_row);
        }
    }
}
