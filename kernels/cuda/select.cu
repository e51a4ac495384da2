/* Finds one quantile of each output, or its top entries, by the rounds of states/sighting.h. Every
 * thread of a team keeps its own copy of the search. Teams share barriers, so one that is done
 * may have to go through the motions. */
#include "cuda/cells.cuh"
#include "cuda/select.h"
#include "cuda/source.cuh"

enum { GR_FEW_ENTRIES = 96 };

typedef struct {
    u32 *counts;          /* lane 0's row */
    gr_digit_place *note; /* the team's */
    gr_ledger *ledger;
    u64 *totals; /* this lane's digits in the ledger */
    gr_sighting *sightings;
    gr_entry *not_bests, *entries;
    gr_entry bound;
} gr_places;

GR_INLINE gr_entry gr_complement(gr_entry entry)
{
    const gr_entry complement = {~entry.key, ~entry.tag};
    return complement;
}

GR_INLINE gr_places gr_places_of(const gr_launch *launch, const gr_team *team, const gr_rule *rule)
{
    const u32 first = gr_thread() - team->lane * team->lane_step, threads = gr_block_threads();
    const bool at_once = rule->options.step == GR_SELECT_AT_ONCE;
    const u64 bytes = gr_ledger_bytes(at_once, team->lanes, (u32)launch->table_states, rule);
    gr_digit_place *notes =
        (gr_digit_place *)(gr_shared() + threads * gr_cell_words(sizeof(gr_state)));
    char *start = (char *)launch->states + team->entry * bytes;
    u64 *totals = (u64 *)(start + sizeof(gr_ledger));
    gr_sighting *sightings = (gr_sighting *)(totals + GR_LANE_DIGITS * team->lanes);
    gr_entry *not_bests = (gr_entry *)(sightings + launch->table_states);
    const gr_entry none = {0, 0};
    const bool has_bound = rule->finish == GR_TOP && !at_once && team->live;
    const gr_places places = {(u32 *)(notes + threads) + first * GR_DIGIT_ROW,
                              notes + first,
                              (gr_ledger *)start,
                              totals + GR_LANE_DIGITS * team->lane,
                              sightings,
                              not_bests,
                              at_once ? (gr_entry *)start : not_bests + launch->table_states,
                              gr_complement(has_bound ? ((gr_ledger *)start)->not_bound : none)};
    return places;
}

GR_INLINE u32 *gr_count_of(const gr_places *places, const gr_team *team, u32 digit)
{
    return places->counts + digit / GR_LANE_DIGITS * team->lane_step * GR_DIGIT_ROW +
           digit % GR_LANE_DIGITS;
}

/* Adds the team's positions to the counts, and this lane's to its sighting. */
GR_INLINE void gr_count_digits(gr_sighting *seen, const gr_search *search, int shift,
                               const gr_places *places, const gr_launch *launch,
                               const gr_team *team, const gr_source *source, const gr_rule *rule)
{
    const bool is_top = rule->finish == GR_TOP, by_tag = is_top && search->stage == GR_SEARCH_TAGS;
    const u64 last = gr_last_key(GR_X_TYPE);
    gr_cursor cursor = gr_visible_part(launch, team, source);
    GR_NO_UNROLL
    for (; cursor.first < cursor.end; cursor.first += GR_PACKETS * cursor.hop) {
        gr_batch batch;
        gr_fetch(&batch, launch, source, cursor, false);
        GR_EACH_OF_BATCH(j)
        {
            const gr_entry entry = gr_entry_of(batch.x[j], batch.y[j], GR_X_TYPE, rule->smallest);
            const u64 key = is_top ? entry.key : gr_order_key(batch.x[j], GR_X_TYPE, false);
            if (!batch.visible[j] || (is_top && gr_precedes(places->bound, entry))) continue;
            if (!by_tag && gr_sight(seen, search, key, last)) {
                const u32 digit = (u32)(((key - search->low) & last) >> shift);
                gr_atomic_add(gr_count_of(places, team, digit), 1);
            }
            if (by_tag && key == search->key && gr_sight(seen, search, entry.tag, ~0ULL))
                gr_atomic_add(gr_count_of(places, team, (u32)((entry.tag - search->low) >> shift)),
                              1);
        }
    }
}

/* Ends a round whose counts are in this lane's `row`, or else in the ledger. */
GR_INLINE void gr_narrow_search(gr_search *search, gr_sighting *seen, int shift, const u32 *row,
                                const gr_places *places, const gr_team *team, const gr_rule *rule)
{
    const bool is_open = search->stage != GR_SEARCH_DONE;
    GR_NO_UNROLL
    for (int i = 0; is_open && row && i < GR_LANE_DIGITS; i++) seen->count += row[i];
    if (is_open && !row) {
        GR_UNROLL /* so that the reads overlap */
            for (int i = 0; i < GR_LANE_DIGITS; i++) seen->count += (i64)places->totals[i];
    }
    const i64 own = seen->count;
    gr_team_scan((gr_state *)seen, team, rule);
    const gr_sighting all = *(gr_sighting *)gr_cell(team, (int)(team->lanes - 1 - team->lane));
    gr_search_aim(search, &all, rule);
    gr_digit_place place = {GR_LANE_DIGITS * (i64)team->lane, seen->count - own, 0};
    if (search->stage != GR_SEARCH_DONE && place.before <= search->rank &&
        search->rank < seen->count) {
        GR_NO_UNROLL
        for (int i = 0; i < GR_LANE_DIGITS; i++, place.digit++) {
            place.inside = (i64)(row ? row[i] : places->totals[i]);
            if (search->rank < place.before + place.inside) break;
            place.before += place.inside;
        }
        *places->note = place;
    }
    gr_team_sync(team);
    if (search->stage != GR_SEARCH_DONE) gr_search_narrow(search, &all, *places->note, shift, rule);
}

/* Adds a split's round to the ledger. */
GR_INLINE void gr_post_counts(gr_sighting *seen, const u32 *row, bool is_open,
                              const gr_places *places, const gr_team *team, const gr_rule *rule)
{
    GR_NO_UNROLL
    for (int i = 0; is_open && i < GR_LANE_DIGITS; i++) {
        if (row[i]) gr_atomic_add_64(&places->totals[i], row[i]);
    }
    gr_team_merge((gr_state *)seen, team, rule);
    if (is_open && !team->lane) gr_sighting_merge(&places->sightings[team->split], seen, rule);
}

/* Ends a round that splits have posted, and clears the ledger for the next. */
GR_INLINE void gr_settle_ledger(gr_search *search, int shift, const gr_places *places,
                                const gr_launch *launch, const gr_team *team, const gr_rule *rule)
{
    const bool is_open = search->stage != GR_SEARCH_DONE;
    gr_sighting seen;
    gr_sighting_init(&seen);
    GR_NO_UNROLL
    for (u32 split = team->lane; is_open && split < launch->table_states; split += team->lanes) {
        gr_sighting_merge(&seen, &places->sightings[split], rule);
        gr_sighting_init(&places->sightings[split]);
    }
    gr_narrow_search(search, &seen, shift, (const u32 *)0, places, team, rule);
    if (!is_open) return;
    for (int i = 0; i < GR_LANE_DIGITS; i++) places->totals[i] = 0;
    if (team->lane) return;
    places->ledger->search = *search;
    if (search->stage != GR_SEARCH_DONE && launch->starts) gr_report_events(launch, GR_UNSETTLED);
}

/* Appends the entries that a finished search admits, in no order. */
GR_INLINE void gr_gather_top(u64 *gathered, const gr_search *search, const gr_places *places,
                             const gr_launch *launch, const gr_team *team, const gr_source *source,
                             const gr_rule *rule)
{
    const gr_entry found = {search->key, search->next};
    const gr_entry worst = gr_precedes(found, places->bound) ? found : places->bound;
    gr_cursor cursor = gr_visible_part(launch, team, source);
    GR_NO_UNROLL
    for (; cursor.first < cursor.end; cursor.first += GR_PACKETS * cursor.hop) {
        gr_batch batch;
        gr_fetch(&batch, launch, source, cursor, false);
        GR_EACH_OF_BATCH(j)
        {
            const gr_entry entry = gr_entry_of(batch.x[j], batch.y[j], GR_X_TYPE, rule->smallest);
            if (!batch.visible[j] || gr_precedes(worst, entry)) continue;
            const u64 slot = gr_atomic_add_64(gathered, 1);
            if (slot < (u64)gr_entry_room(rule)) places->entries[slot] = entry;
        }
    }
}

/* A bitonic network whose exchanges all go one way, so that it can skip absent entries. */
GR_INLINE void gr_sort_entries(gr_entry *entries, i64 count, i64 most, const gr_team *team)
{
    GR_NO_UNROLL
    for (i64 run = 1; run < most; run *= 2) {
        GR_NO_UNROLL
        for (i64 gap = run; gap; gap /= 2) {
            GR_NO_UNROLL
            for (i64 pair = team->lane;; pair += team->lanes) {
                const i64 i = 2 * pair - (pair & (gap - 1)),
                          j = i ^ (gap == run ? 2 * gap - 1 : gap);
                if (i >= count) break;
                if (j >= count) continue;
                const gr_entry earlier = entries[i], later = entries[j];
                if (!gr_precedes(later, earlier)) continue;
                entries[i] = later;
                entries[j] = earlier;
            }
            gr_team_sync(team);
        }
    }
}

/* A few entries are ranked by counting, which needs no barriers. */
GR_INLINE void gr_emit_top(char *out, i64 gathered, const gr_places *places, const gr_team *team,
                           const gr_rule *rule)
{
    const i64 wanted = rule->options.count, room = gr_entry_room(rule),
              count = gr_min(gathered, room);
    const bool are_few = room <= GR_FEW_ENTRIES;
    if (!are_few) gr_sort_entries(places->entries, count, room, team);
    GR_NO_UNROLL
    for (i64 i = team->lane; team->live && i < gr_max(count, wanted); i += team->lanes) {
        const gr_entry none = {0, 0}, entry = i < count ? places->entries[i] : none;
        int earlier = 0;
        for (int j = 0; are_few && j < (int)count; j++)
            earlier += gr_precedes(places->entries[j], entry);
        const i64 rank = are_few && i < count ? earlier : i;
        if (rank < wanted) gr_store_entry(out, rank, entry, i < count, rule);
    }
}

/* For the two steps that find a bound, whose team is a block. Gives how many lanes' entries
 * precede this one's. */
GR_INLINE u32 gr_rank_among_lanes(gr_entry entry, const gr_team *team)
{
    gr_entry *all = (gr_entry *)gr_shared();
    all[team->lane] = entry;
    gr_sync_block();
    u32 earlier = 0;
    for (u32 lane = 0; lane < team->lanes; lane++) earlier += gr_precedes(all[lane], entry);
    return earlier;
}

GR_INLINE void gr_find_best(const gr_places *places, const gr_launch *launch, const gr_team *team,
                            const gr_source *source, const gr_rule *rule)
{
    const u64 last = gr_last_key(GR_X_TYPE);
    gr_entry best = {last, ~0ULL}, *all = (gr_entry *)gr_shared();
    gr_cursor cursor = gr_visible_part(launch, team, source);
    GR_NO_UNROLL
    for (; cursor.first < cursor.end; cursor.first += GR_PACKETS * cursor.hop) {
        gr_batch batch;
        gr_fetch(&batch, launch, source, cursor, false);
        GR_EACH_OF_BATCH(j)
        { /* Positions rise, so only a better key wins. */
            const gr_entry entry = gr_entry_of(batch.x[j], batch.y[j], GR_X_TYPE, rule->smallest);
            if (batch.visible[j] && entry.key < (best.key & last)) best = entry;
        }
    }
    all[team->lane] = best;
    GR_NO_UNROLL
    for (u32 half = team->lanes / 2; half; half /= 2) {
        gr_sync_block();
        if (team->lane < half && gr_precedes(all[team->lane + half], all[team->lane]))
            all[team->lane] = all[team->lane + half];
    }
    gr_entry *stored = &places->not_bests[team->split];
    if (!team->lane && gr_precedes(*all, gr_complement(*stored))) *stored = gr_complement(*all);
}

/* If so many splits each have an entry up to the bound, none beyond it is wanted. An entry with the
 * last key is never a split's best, so it is no bound either. */
GR_INLINE void gr_find_bound(const gr_places *places, const gr_launch *launch, const gr_team *team,
                             const gr_rule *rule)
{
    gr_entry best = {~0ULL, ~0ULL};
    GR_NO_UNROLL
    for (u32 split = team->lane; split < launch->table_states; split += team->lanes) {
        const gr_entry own = gr_complement(places->not_bests[split]);
        if (gr_precedes(own, best)) best = own;
    }
    if (gr_rank_among_lanes(best, team) == rule->options.count - 1 && ~best.tag)
        places->ledger->not_bound = gr_complement(best);
}

GR_KERNEL gr_select(GR_ARGUMENT gr_launch launch)
{
    const gr_team team = gr_team_of(&launch);
    const gr_source source = gr_source_of(&launch, &team);
    gr_rule rule = gr_rule_of(&launch);
    char *out = gr_team_base(&launch, &team, GR_OUT);
    if (rule.finish == GR_QUANTILE && rule.options.fraction_offset && team.live)
        rule.options.fraction = *(const double *)(out + rule.options.fraction_offset);
    const gr_places places = gr_places_of(&launch, &team, &rule);
    const int step = rule.options.step, bits = launch.lane_bits + GR_LANE_DIGIT_BITS;
    const bool at_once = step == GR_SELECT_AT_ONCE;
    if (rule.finish == GR_TOP && !at_once) {
        if (step == GR_SELECT_BEST) gr_find_best(&places, &launch, &team, &source, &rule);
        if (step == GR_SELECT_BOUND) gr_find_bound(&places, &launch, &team, &rule);
        const bool reads = step == GR_SELECT_COUNT || step == GR_SELECT_GATHER;
        const bool has_lost =
            reads && ~places.bound.tag &&
            gr_precedes(places.bound, gr_complement(places.not_bests[team.split]));
        if (step < GR_SELECT_COUNT || has_lost) return;
    }
    const bool has_own_barriers =
        team.lanes == gr_block_threads() || (team.within_warp && team.lanes == 32);
    gr_search search = {(u64)(team.live ? GR_SEARCH_NEW : GR_SEARCH_DONE)};
    if (team.live && !at_once) search = places.ledger->search;

    u32 *row = gr_count_of(&places, &team, GR_LANE_DIGITS * team.lane);
    const int rounds = at_once ? gr_most_rounds(bits, &rule) : step == GR_SELECT_COUNT;
    GR_NO_UNROLL
    for (int round = 0; round < rounds; round++) {
        const bool is_open = search.stage != GR_SEARCH_DONE;
        if (!is_open && has_own_barriers) break;
        const int shift = gr_search_open(&search, bits, &rule);
        gr_sighting seen;
        gr_sighting_init(&seen);
        for (int i = 0; is_open && i < GR_LANE_DIGITS; i++) row[i] = 0;
        gr_team_sync(&team);
        if (is_open)
            gr_count_digits(&seen, &search, shift, &places, &launch, &team, &source, &rule);
        gr_team_sync(&team);
        if (at_once) {
            gr_narrow_search(&search, &seen, shift, row, &places, &team, &rule);
        } else {
            gr_post_counts(&seen, row, is_open, &places, &team, &rule);
        }
    }
    if (step == GR_SELECT_NARROW) {
        const int shift = gr_search_open(&search, bits, &rule);
        gr_settle_ledger(&search, shift, &places, &launch, &team, &rule);
    }

    if (rule.finish == GR_QUANTILE) {
        if (!(at_once || step == GR_SELECT_EMIT) || !team.live || team.lane) return;
        const gr_outcome outcome = gr_search_quantile(&search, &rule);
        gr_store_bits(out, 0, gr_size(rule.result_type), outcome.bits);
        gr_report_events(&launch, outcome.events);
        return;
    }
    u64 *gathered = at_once ? (u64 *)places.note : &places.ledger->gathered;
    gr_team_sync(&team);
    if (at_once && !team.lane) *gathered = 0;
    gr_team_sync(&team);
    if (at_once || step == GR_SELECT_GATHER)
        gr_gather_top(gathered, &search, &places, &launch, &team, &source, &rule);
    gr_team_sync(&team);
    if (at_once || step == GR_SELECT_EMIT)
        gr_emit_top(out, team.live ? (i64)*gathered : 0, &places, &team, &rule);
}
