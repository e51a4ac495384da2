/* The part of folds.c for ranges, products, powers and comoments. */

GR_INLINE void fold_range(gr_range *states, const gr_strip *strip, const gr_rule *rule,
                          gr_dtype type, bool masked)
{
    u32 narrow[2][GR_LANES] = {{0}};
    u64 wide[2][GR_LANES] = {{0}};
    for (int index = 0; index < strip->rows; index++) {
        row r;
        open_row(&r, strip, index, type, masked);
        if (type == GR_F32) {
            EACH_LANE(k) {
                const u32 key = (u32)gr_order_key(((const u32 *)r.x)[k], type, false);
                const u32 down = ~key & (u32)r.shown[k], up = key & (u32)r.shown[k];
                narrow[0][k] = down > narrow[0][k] ? down : narrow[0][k];
                narrow[1][k] = up > narrow[1][k] ? up : narrow[1][k];
            }
        } else {
            EACH_LANE(k) {
                const u64 key = gr_order_key(((const u64 *)r.x)[k], type, false);
                wide[0][k] = gr_later_key(wide[0][k], ~key & (u64)(i64)r.shown[k]);
                wide[1][k] = gr_later_key(wide[1][k], key & (u64)(i64)r.shown[k]);
            }
        }
    }
    for (int k = 0; k < GR_LANES; k++) {
        const gr_range part = {narrow[0][k] | wide[0][k], narrow[1][k] | wide[1][k]};
        gr_range_merge(&states[k], &part, rule);
    }
}

FOR_KEYS(range)

/* A lane that meets anything but normal numbers is redone. */
GR_INLINE void fold_product(gr_product *states, const gr_strip *strip, const gr_rule *rule,
                            gr_dtype type, bool masked)
{
    for (int begin = 0; begin < strip->rows; begin += GR_BATCH) {
        const gr_strip part =
            gr_strip_from(strip, begin, 0, (int)gr_min(GR_BATCH, strip->rows - begin));
        double high[GR_LANES], low[GR_LANES];
        i64 fields[GR_LANES] = {0}, roundings[GR_LANES] = {0}, signs[GR_LANES] = {0};
        for (int k = 0; k < GR_LANES; k++) {
            high[k] = states[k].high;
            low[k] = states[k].low;
        }
        for (int index = 0; index < part.rows; index++) {
            row r;
            open_row(&r, &part, index, type, masked);
            EACH_LANE(k) {
                const double x = value(r.x, &r, k, type) + (masked ? 1 + r.shown[k] : -0.0);
                const i64 field = (i64)(gr_f64_bits(x) << 1 >> 53);
                const gr_tracked digits = gr_times_digits(gr_tracked_of(high[k], low[k], 0), x);
                fields[k] += field;
                signs[k] |= (field - 1) | (2046 - field);
                roundings[k] += low[k] != 0 ? 1 : 0;
                high[k] = digits.high;
                low[k] = digits.low;
            }
        }
        for (int k = 0; k < GR_LANES; k++) {
            if (signs[k] < 0) {
                add_column(GR_STATE_product, &states[k], &part, k, rule);
                continue;
            }
            gr_product_keep(&states[k], high[k], low[k], fields[k] - 1023LL * part.rows,
                            (u64)roundings[k]);
        }
    }
}

FOR_FLOATS(product, true)

/* Loads or stores the first sums of states that start with theirs, and are `size` bytes apart. */
GR_INLINE void exchange_sums(tracked_lanes *lanes, void *states, size_t size, int sums, bool stores)
{
    for (int k = 0; k < GR_LANES; k++) {
        gr_tracked *own = (gr_tracked *)((char *)states + k * size);
        for (int i = 0; i < sums; i++) {
            if (stores) own[i] = get(&lanes[i], k);
            if (!stores) put(&lanes[i], k, own[i]);
        }
    }
}

GR_INLINE void fold_powers(gr_powers *states, const gr_strip *strip, const gr_rule *rule,
                           gr_dtype type, bool masked)
{
    const int count = rule->finish == GR_KURTOSIS ? 4 : 3;
    tracked_lanes sums[GR_MOST_FACTORS], terms;
    double x[GR_LANES];
    i32 counts[GR_LANES];
    exchange_sums(sums, states, sizeof *states, count, false);
    for (int index = 0; index < strip->rows; index++) {
        row r;
        open_row(&r, strip, index, type, masked);
        EACH_LANE(k) {
            x[k] = value(r.x, &r, k, type);
            put(&terms, k, gr_tracked_of(value(r.y, &r, k, type), 0, 0));
            put(sums, k, gr_add(get(sums, k), terms.high[k]));
        }
        for (int i = 1; i < count; i++) {
            EACH_LANE(k) {
                put(&terms, k, gr_next_power(get(&terms, k), x[k]));
                put(&sums[i], k, gr_add_tracked(get(&sums[i], k), get(&terms, k)));
            }
        }
    }
    exchange_sums(sums, states, sizeof *states, count, true);
    count_visible(counts, strip, masked);
    for (int k = 0; k < GR_LANES; k++) states[k].count += counts[k];
}

FOR_FLOATS(powers, !strip->y.data || !rule->options.variant)

GR_INLINE void fold_comoments(gr_comoments *states, const gr_strip *strip, const gr_rule *rule,
                              gr_dtype type, bool masked)
{
    enum { X, Y, XY, XX, YY, SUMS };
    const int count = rule->finish == GR_COVARIANCE ? XX : SUMS;
    tracked_lanes sums[SUMS];
    i32 counts[GR_LANES];
    exchange_sums(sums, states, sizeof *states, count, false);
    for (int i = X; i < count; i++) {
        gr_strip own = *strip;
        if (i == Y || i == YY) own.x = strip->y;
        if (i == XX) own.y = strip->x;
        if (i < XY) add_values(&sums[i], NULL, &own, type, masked, true);
        if (i >= XY) add_products(&sums[i], &own, type, masked);
    }
    exchange_sums(sums, states, sizeof *states, count, true);
    count_visible(counts, strip, masked);
    for (int k = 0; k < GR_LANES; k++) states[k].count += counts[k];
}

FOR_FLOATS(comoments, true)
