#include "stored/record.h"

#include <string.h>

bool gr_layout_of(const gr_plan *plan, gr_layout *layout)
{
    /* One more than each kind, so that zero stands for none. */
    static const int kinds[GR_STATE_KINDS] = {
        [GR_STATE_wrap] = 1 + GR_WRAPPED_RECORD,
        [GR_STATE_sum] = 1 + GR_SUM_RECORD,
        [GR_STATE_dot] = 1 + GR_DOT_RECORD,
        [GR_STATE_weighted] = 1 + GR_WEIGHTED_RECORD,
        [GR_STATE_moments] = 1 + GR_MOMENTS_RECORD,
        [GR_STATE_extremum] = 1 + GR_EXTREME_RECORD,
        [GR_STATE_expsum] = 1 + GR_EXPSUM_RECORD,
        [GR_STATE_weighted_expsum] = 1 + GR_WEIGHTED_EXPSUM_RECORD,
        [GR_STATE_range] = 1 + GR_RANGE_RECORD,
        [GR_STATE_wrap_product] = 1 + GR_WRAPPED_PRODUCT_RECORD,
        [GR_STATE_product] = 1 + GR_PRODUCT_RECORD,
        [GR_STATE_powers] = 1 + GR_POWERS_RECORD,
        [GR_STATE_comoments] = 1 + GR_COMOMENTS_RECORD,
        [GR_STATE_exact_comoments] = 1 + GR_COMOMENTS_RECORD};
    if (plan->mode != GR_REDUCE || !kinds[plan->state]) return false;
    const gr_rule *rule = &plan->rule;
    *layout = (gr_layout){(gr_record_kind)(kinds[plan->state] - 1), rule->x_type, rule->smallest};
    if (layout->kind == GR_EXTREME_RECORD) {
        const bool locates = rule->finish == GR_POSITION;
        layout->kind = locates ? GR_POSITION_RECORD : GR_EXTREME_RECORD;
        layout->type = locates ? plan->operands[GR_X].type : rule->result_type;
    }
    return true;
}

static bool is_extremum(gr_layout layout)
{
    return layout.kind == GR_EXTREME_RECORD || layout.kind == GR_POSITION_RECORD;
}

void gr_record_clear(gr_record *record, gr_layout layout)
{
    record->count = 0;
    record->seen = false;
    if (layout.kind == GR_WRAPPED_RECORD) {
        gr_wrap_init(&record->wrap);
    } else if (is_extremum(layout)) {
        gr_extremum_init(&record->extremum);
    } else if (layout.kind == GR_EXPSUM_RECORD) {
        gr_expsum_init(&record->expsum);
    } else if (layout.kind == GR_WEIGHTED_EXPSUM_RECORD) {
        gr_exact_expsum_init(&record->weighted);
    } else if (layout.kind == GR_RANGE_RECORD) {
        gr_range_init(&record->range);
    } else if (layout.kind == GR_WRAPPED_PRODUCT_RECORD) {
        record->wrap.total = 1;
    } else if (layout.kind == GR_PRODUCT_RECORD) {
        gr_wide_product_init(&record->product);
    } else if (gr_factors_of(layout.kind)) {
        memset(record->totals, 0, sizeof record->totals);
    } else {
        record->totals[GR_OF_VALUES] = record->totals[GR_OF_PRODUCTS] = (gr_total){0};
    }
}

void gr_record_import(gr_record *record, gr_layout layout, const u64 *words)
{
    if (is_extremum(layout)) {
        memcpy(&record->extremum, words, sizeof record->extremum);
    } else if (layout.kind == GR_EXPSUM_RECORD) {
        memcpy(&record->expsum, words, sizeof record->expsum);
    } else if (layout.kind == GR_WEIGHTED_EXPSUM_RECORD) {
        const u32 count = gr_exact_expsum_words((const gr_exact_expsum *)words);
        memcpy(&record->weighted, words, count * sizeof *words);
    } else if (layout.kind == GR_RANGE_RECORD) {
        memcpy(&record->range, words, sizeof record->range);
    } else if (layout.kind == GR_WRAPPED_PRODUCT_RECORD) {
        record->wrap.total = *words;
    } else if (layout.kind == GR_PRODUCT_RECORD) {
        memcpy(&record->product, words, sizeof record->product);
    } else if (gr_factors_of(layout.kind)) {
        record->count = (i64)*words++;
        for (u32 left = gr_factors_of(layout.kind), k = 0; left; left >>= 4, k++)
            words = gr_total_import(&record->totals[k], words, (left & 15) - 1, record->room[k]);
    } else {
        record->count = (i64)*words++;
        for (gr_terms terms = GR_OF_VALUES; terms <= GR_OF_PRODUCTS; terms++) {
            if (gr_has_total(layout.kind, terms))
                words = gr_total_import(&record->totals[terms], words, terms, record->room[terms]);
        }
    }
}

/* Each digit is a sum of up to 2^63 terms below 2^48. */
static bool digit_fits(i64 high) { return high >= -(1LL << 47) && high < 1LL << 47; }

static bool digits_fit(const gr_digits *digits)
{
    for (int i = 0; i < GR_DIGITS; i++) {
        if (!digit_fits(digits->high[i])) return false;
    }
    return true;
}

static bool sparse_sum_fits(const gr_sparse_sum *sum)
{
    for (const gr_sparse_digit *digit = sum->digits; digit < sum->digits + sum->count; digit++) {
        const double base = digit->base;
        if (!digit_fits(digit->high) || !gr_is_finite(base) ||
            (base != 0 && !gr_is_beyond_exp(base)))
            return false;
        if (digit > sum->digits && !gr_digit_is_above(digit - 1, digit)) return false;
    }
    return true;
}

static bool expsum_fits(const gr_record *record)
{
    const gr_expsum *state = &record->expsum;
    if (!gr_is_finite(state->largest)) return true;
    if (gr_is_beyond_exp(state->largest)) return state->ties < record->count;
    /* No term is larger than the largest element's, so the digits cannot lie a place above it. */
    const i64 top = gr_exp(state->largest, true).exponent;
    return digits_fit(&state->rest) && state->rest.unit < top + GR_DIGIT_BITS;
}

static bool product_fits(const gr_wide_product *product)
{
    const gr_scale_of_product *scale = &product->scale;
    return product->words[0] >> 63 && scale->cuts <= GR_MOST_SCALE &&
           gr_magnitude(scale->exponent) <= GR_MOST_SCALE;
}

static bool monomials_fit(const gr_record *record, u32 factors)
{
    for (const gr_total *total = record->totals; factors; factors >>= 4, total++) {
        if (!gr_total_fits(total, (factors & 15) - 1)) return false;
    }
    return true;
}

bool gr_record_fits(const gr_record *record, gr_layout layout)
{
    if (layout.kind == GR_WRAPPED_RECORD || layout.kind == GR_WRAPPED_PRODUCT_RECORD ||
        is_extremum(layout))
        return true;
    if (layout.kind == GR_RANGE_RECORD)
        return (record->range.not_least ^ gr_last_key(layout.type)) <= record->range.most;
    if (layout.kind == GR_PRODUCT_RECORD) return product_fits(&record->product);
    if (gr_factors_of(layout.kind)) return monomials_fit(record, gr_factors_of(layout.kind));
    if (layout.kind == GR_EXPSUM_RECORD) return expsum_fits(record);
    if (layout.kind == GR_WEIGHTED_EXPSUM_RECORD) return sparse_sum_fits(&record->weighted.total);
    return gr_total_fits(&record->totals[GR_OF_VALUES], GR_OF_VALUES) &&
           gr_total_fits(&record->totals[GR_OF_PRODUCTS], GR_OF_PRODUCTS);
}

bool gr_record_place(gr_record *record, const gr_position_map *map)
{
    if (!record->count) return true;
    i64 index = (i64)record->extremum.position, position = map->start;
    for (int d = map->dims - 1; d >= 0 && index; d--) {
        i64 offset = 0;
        if (__builtin_mul_overflow(index % map->extents[d], map->strides[d], &offset) ||
            __builtin_add_overflow(position, offset, &position))
            return false;
        index /= map->extents[d];
    }
    if (__builtin_add_overflow(position, index, &position)) return false;
    record->extremum.position = (u64)position;
    return true;
}

bool gr_record_merge(gr_record *record, const gr_record *other, gr_layout layout)
{
    record->seen |= other->seen;
    if (!other->count) return true;
    if (record->count > GR_MOST_ELEMENTS - other->count) return false;
    record->count += other->count;
    const gr_rule rule = gr_layout_rule(layout);
    if (layout.kind == GR_WRAPPED_RECORD) {
        gr_wrap_merge(&record->wrap, &other->wrap, &rule);
    } else if (is_extremum(layout)) {
        gr_extremum_merge(&record->extremum, &other->extremum, &rule);
    } else if (layout.kind == GR_EXPSUM_RECORD) {
        gr_expsum_merge(&record->expsum, &other->expsum, &rule);
    } else if (layout.kind == GR_WEIGHTED_EXPSUM_RECORD) {
        gr_exact_expsum_merge(&record->weighted, &other->weighted, &rule);
    } else if (layout.kind == GR_RANGE_RECORD) {
        gr_range_merge(&record->range, &other->range, &rule);
    } else if (layout.kind == GR_WRAPPED_PRODUCT_RECORD) {
        record->wrap.total *= other->wrap.total;
    } else if (layout.kind == GR_PRODUCT_RECORD) {
        gr_wide_product_merge(&record->product, &other->product, &rule);
    } else {
        for (int i = 0; i < (gr_factors_of(layout.kind) ? GR_MOST_TOTALS : 2); i++)
            gr_total_add(&record->totals[i], &other->totals[i], record->room[i]);
    }
    return gr_record_fits(record, layout);
}

static gr_outcome finish_certified(const gr_record *record, const gr_plan *plan)
{
    const gr_total *values = &record->totals[GR_OF_VALUES],
                   *products = &record->totals[GR_OF_PRODUCTS];
    const gr_sum sum = {gr_total_approximate(values), record->count, values->special};
    const gr_dot product = {gr_total_approximate(products), products->special};
    /* The certified states hold their count as a double, and flag bad weights their own way. */
    if (record->count >> 53) return gr_uncertain();
    if (plan->state == GR_STATE_sum) return gr_sum_finish(&sum, &plan->rule);
    if (plan->state == GR_STATE_dot) return gr_dot_finish(&product, &plan->rule);
    if (plan->state == GR_STATE_moments)
        return gr_moments_finish(&(gr_moments){sum, product.total, 0}, &plan->rule);
    if (values->special) return gr_uncertain();
    return gr_weighted_finish(&(gr_weighted){product, sum.total}, &plan->rule);
}

static gr_outcome finish_exact(const gr_record *record, const gr_plan *plan)
{
    const gr_total *values = &record->totals[GR_OF_VALUES],
                   *products = &record->totals[GR_OF_PRODUCTS];
    gr_exact_moments state = {{{0}, record->count, products->special},
                              {{0}, record->count, values->special}};
    gr_total_deposit(values, GR_OF_VALUES, state.sum.limbs);
    gr_total_deposit(products, GR_OF_PRODUCTS, state.products.limbs);
    if (plan->state == GR_STATE_sum) return gr_exact_sum_finish(&state.sum, &plan->rule);
    if (plan->state == GR_STATE_dot) return gr_exact_dot_finish(&state.products, &plan->rule);
    return gr_exact_moments_finish(&state, &plan->rule);
}

static gr_outcome finish_monomials(const gr_record *record, const gr_plan *plan)
{
    gr_exact_powers powers = {.count = record->count, .flags = record->totals[0].special};
    gr_exact_comoments comoments = {.count = powers.count, .flags = powers.flags};
    const bool are_powers = plan->state == GR_STATE_powers;
    i64 *limbs = are_powers ? powers.limbs : (i64 *)&comoments;
    const gr_total *total = record->totals;
    for (u32 left = are_powers ? GR_POWER_FACTORS : GR_COMOMENT_FACTORS; left; left >>= 4) {
        gr_total_deposit(total++, (left & 15) - 1, limbs);
        limbs += GR_MONOMIAL_LIMBS(left & 15);
    }
    return are_powers ? gr_exact_powers_finish(&powers, &plan->rule)
                      : gr_exact_comoments_finish(&comoments, &plan->rule);
}

gr_outcome gr_record_finish(const gr_record *record, const gr_plan *plan)
{
    const gr_rule *rule = &plan->rule;
    if (plan->state == GR_STATE_wrap) return gr_wrap_finish(&record->wrap, rule);
    if (plan->state == GR_STATE_extremum) return gr_extremum_finish(&record->extremum, rule);
    if (plan->state == GR_STATE_expsum) return gr_expsum_finish(&record->expsum, rule);
    if (plan->state == GR_STATE_weighted_expsum)
        return gr_exact_expsum_finish(&record->weighted, rule);
    if (plan->state == GR_STATE_range) return gr_range_finish(&record->range, rule);
    if (plan->state == GR_STATE_wrap_product)
        return gr_wrap_product_finish(&(gr_wrap_product){record->wrap.total}, rule);
    if (plan->state == GR_STATE_product) {
        gr_wide_product product = record->product;
        return gr_wide_product_finish(&product, rule);
    }
    gr_layout layout;
    if (gr_layout_of(plan, &layout) && gr_factors_of(layout.kind))
        return finish_monomials(record, plan);
    const gr_outcome outcome = finish_certified(record, plan);
    return outcome.events & GR_UNCERTAIN ? finish_exact(record, plan) : outcome;
}
