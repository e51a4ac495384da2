/* Reduces each row, and then writes a formula of its elements and of those results, as a layer norm
 * does. A team has a whole row, which its second sweep finds in the cache.
 *
 * The program serves both sweeps, and the compiler leaves out of each what only the other needs.
 * The last of GR_REDUCTIONS is the map, whose batch is GR_MAP_BATCH. GR_ROW_REDUCTIONS lists the
 * others as X(number, state, x's type, finish, smallest, the operand that is their result, their
 * state's variable). Their ddof are the last scalars, backwards. Some find their state within
 * another's, and GR_ROW_STATES lists the rest as X(number, state). */
#include "cuda/ahead.cuh"
#include "cuda/lanes.cuh"
#include "cuda/source.cuh"

enum { GR_ROW_RESULTS = GR_REDUCTION_COUNT - 1 };

/* After the cells, each team has a word for each result. */
GR_INLINE char *gr_row_result(const gr_launch *launch, int k)
{
    const u32 cells = gr_block_threads() * gr_cell_words(GR_LARGEST_STATE);
    return (char *)(gr_shared() + cells + (gr_thread() >> launch->lane_bits) * GR_ROW_RESULTS + k);
}

#define GR_DECLARE_BATCH(k, ...) gr_batch batch_##k;
#define GR_BATCH_ARGUMENT(k, ...) , &batch_##k

#define GR_RULE(k, name, x_type, fixed_finish, is_smallest, operand, state)                        \
    gr_rule rule_##k = {fixed_finish, x_type, gr_operand_type(operand)};                           \
    rule_##k.smallest = is_smallest;                                                               \
    rule_##k.distrustful = launch.rule.distrustful;                                                \
    rule_##k.ddof = gr_f64(launch.scalars[GR_SCALARS - 1 - (k)]);

#define GR_START(k, name)                                                                          \
    gr_##name state_##k;                                                                           \
    gr_##name##_init(&state_##k);

#define GR_ADD(k, name) gr_##name##_add(&state_##k, &batch_##k, &rule_##k);
#define GR_SHOW_ALL(k, name) GR_EACH_OF_BATCH(j) batch_##k.visible[j] = true;
#define GR_MERGE(k, name) GR_MERGE_LANES(name, state_##k, team, rule_##k)

#define GR_FINISH(k, name, x_type, fixed_finish, is_smallest, operand, state)                      \
    outcome = gr_##name##_finish(&(state), &rule_##k);                                             \
    events |= outcome.events;                                                                      \
    gr_store_bits(source.base[operand], 0, gr_size(gr_operand_type(operand)), outcome.bits);       \
    gr_store_bits(gr_row_result(&launch, k), 0, gr_size(gr_operand_type(operand)), outcome.bits);

#define GR_REDIRECT(k, name, x_type, fixed_finish, is_smallest, operand, state)                    \
    source.base[operand] = gr_row_result(&launch, k);

GR_KERNEL gr_sweep_rows_twice(GR_ARGUMENT gr_launch launch)
{
    const gr_team team = gr_team_of(&launch);
    gr_source source = gr_source_of(&launch, &team);
    gr_cursor cursor = gr_interleaved(&team);
    const u32 start = cursor.first, turn = GR_PACKETS * cursor.hop;
    u32 events = 0;
    GR_REDUCTIONS(GR_DECLARE_BATCH)
    GR_ROW_REDUCTIONS(GR_RULE)
    GR_ROW_STATES(GR_START)
    GR_NO_UNROLL
    for (; cursor.first < cursor.end; cursor.first += turn) {
        gr_reader reader = {&launch, &source, cursor};
        gr_look_ahead(&launch, &team, &source, cursor);
        gr_reader_open(&reader, false);
        (void)gr_run_program(&reader GR_REDUCTIONS(GR_BATCH_ARGUMENT));
        if (!GR_HIDES && gr_is_whole(cursor)) { /* This copy needs no masks. */
            GR_ROW_STATES(GR_SHOW_ALL)
            GR_ROW_STATES(GR_ADD)
        } else {
            GR_ROW_STATES(GR_ADD)
        }
    }
    GR_ROW_STATES(GR_MERGE)
    if (team.live && !team.lane) {
        gr_outcome outcome;
        GR_ROW_REDUCTIONS(GR_FINISH)
    }
    gr_team_sync(&team);

    /* Backwards, because the cache is likeliest to hold what was read last. */
    GR_ROW_REDUCTIONS(GR_REDIRECT)
    GR_NO_UNROLL
    while (cursor.first != start) {
        cursor.first -= turn;
        gr_reader reader = {&launch, &source, cursor};
        u64 results[GR_BATCH];
        gr_reader_open(&reader, false);
        if (gr_run_program(&reader GR_REDUCTIONS(GR_BATCH_ARGUMENT))) events |= GR_FAULTED;
        GR_EACH_OF_BATCH(j) results[j] = gr_encode(GR_MAP_BATCH.x[j], gr_operand_type(GR_OUT));
        gr_emit(results, &launch, &source, cursor);
    }
    gr_report_events(&launch, events);
}
