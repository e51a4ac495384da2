/* Wraps one state for the table of loops. Define STATE(suffix) as gr_<state>##suffix first. */

static void STATE(_init_all)(void *states, i64 count)
{
    for (i64 i = 0; i < count; i++) STATE(_init)((STATE() *)states + i);
}

GR_INLINE void STATE(_add_typed)(void *state, const gr_strip *strip, const gr_rule *rule,
                                 gr_dtype x_type, gr_dtype y_type)
{
    for (int row = 0; row < strip->rows; row += GR_BATCH) {
        gr_batch batch;
        read_batch(&batch, strip, row, GR_BATCH, x_type, y_type);
        STATE(_add)(state, &batch, rule);
    }
}

static void STATE(_add_column)(void *state, const gr_strip *strip, const gr_rule *rule)
{
    const gr_dtype type = strip->x.type;
    const bool uniform = strip->y.type == type;
    if (type == GR_F32 && (uniform || !strip->y.type)) {
        STATE(_add_typed)(state, strip, rule, GR_F32, uniform ? GR_F32 : GR_NO_TYPE);
    } else if (type == GR_F64 && (uniform || !strip->y.type)) {
        STATE(_add_typed)(state, strip, rule, GR_F64, uniform ? GR_F64 : GR_NO_TYPE);
    } else {
        STATE(_add_typed)(state, strip, rule, type, strip->y.type);
    }
}

GR_INLINE void STATE(_scatter_typed)(STATE() * states, u64 groups, gr_strip strip,
                                     const gr_rule *rule, gr_dtype x_type, gr_dtype y_type)
{
    for (int row = 0; row < strip.rows; row++) {
        gr_batch single;
        read_batch(&single, &strip, row, 1, x_type, y_type);
        if (strip.labels[row] < groups) STATE(_add)(&states[strip.labels[row]], &single, rule);
    }
}

static void STATE(_scatter)(void *states, u64 groups, const gr_strip *strip, const gr_rule *rule)
{
    if (strip->x.type == GR_F64 && !strip->y.type) {
        STATE(_scatter_typed)(states, groups, *strip, rule, GR_F64, GR_NO_TYPE);
    } else {
        STATE(_scatter_typed)(states, groups, *strip, rule, strip->x.type, strip->y.type);
    }
}

static void STATE(_merge_any)(void *state, const void *other, const gr_rule *rule)
{
    STATE(_merge)(state, other, rule);
}

static gr_outcome STATE(_finish_any)(void *state, const gr_rule *rule)
{
    return STATE(_finish)(state, rule);
}

#ifdef STATE_SCANS
GR_INLINE u32 STATE(_scan_typed)(STATE() * stored, const gr_strip *strip, gr_rule rule, char *out,
                                 i64 stride, gr_dtype type, gr_dtype result_type)
{
    const gr_strip column = *strip;
    STATE() state = *stored;
    u32 events = 0;
    rule.finish = GR_TOTAL;
    rule.has_initial = false;
    rule.result_type = result_type;
    for (int row = 0; row < column.rows; row++) {
        gr_batch single;
        gr_batch_single(&single, word_at(column.x, row, type), type, is_visible(&column, row));
        STATE(_add)(&state, &single, &rule);
        const gr_outcome outcome = STATE(_finish)(&state, &rule);
        gr_store_bits(out + row * stride, 0, gr_size(result_type), outcome.bits);
        events |= outcome.events;
    }
    *stored = state;
    return events;
}

static u32 STATE(_scan)(void *state, const gr_strip *strip, const gr_rule *rule, char *out,
                        i64 stride)
{
    const gr_dtype type = strip->x.type;
    if (type == GR_F32 && rule->result_type == GR_F32) {
        return STATE(_scan_typed)(state, strip, *rule, out, stride, GR_F32, GR_F32);
    }
    if (type == GR_F64 && rule->result_type == GR_F64) {
        return STATE(_scan_typed)(state, strip, *rule, out, stride, GR_F64, GR_F64);
    }
    return STATE(_scan_typed)(state, strip, *rule, out, stride, type, rule->result_type);
}
#endif

#undef STATE
#undef STATE_SCANS
