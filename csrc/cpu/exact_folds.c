/* Vector loops for the exact states. The two sums of each lane's cut terms go into the limbs. A
 * lane with bits below the second cut, or with NaN, is left to the state's ordinary `add`. */
#include "cpu/cuts.h"
#include "cpu/isa.h"
#include "states/exact.h"

enum { ROWS = GR_TILE / GR_LANES };

typedef double lanes[GR_LANES];

/* What a strip adds to each lane. `lost` is zero where the sums are exact. */
typedef struct {
    gr_cut_sums values, products, errors;
    lanes lost;
    i32 counts[GR_LANES];
} strip_sums;

/* Hidden elements read as zero. */
GR_INLINE void read_typed(lanes *values, const gr_strip *strip, gr_plane plane, gr_dtype type)
{
    for (int row = 0; row < strip->rows; row++) {
        const char *from = (const char *)plane.data + row * plane.pitch * gr_size(type);
        const u8 *visible = gr_plane_at(strip->visible, row, 0);
        __builtin_prefetch(from + gr_bytes_ahead(plane, ROWS));
        __builtin_prefetch(from + gr_bytes_ahead(plane, ROWS) + 64);
        EACH_LANE(k)
            values[row][k] = gr_to_exact_double(gr_load_bits(from, k, gr_size(type)), type);
        if (!visible) continue;
        EACH_LANE(k) values[row][k] = gr_f64(gr_f64_bits(values[row][k]) & (0 - (u64)visible[k]));
    }
}

static void read_plane(lanes *values, const gr_strip *strip, gr_plane plane)
{
    if (plane.type == GR_F32) {
        read_typed(values, strip, plane, GR_F32);
    } else if (plane.type == GR_F64) {
        read_typed(values, strip, plane, GR_F64);
    } else {
        read_typed(values, strip, plane, plane.type);
    }
}

static void cut(gr_cut_sums *sums, double *lost, lanes *terms, int rows)
{
    gr_cut(sums, lost, (gr_plane){terms, GR_LANES, GR_F64}, rows);
}

static void cut_products(strip_sums *sums, lanes *x, lanes *y, int rows, bool narrow)
{
    lanes products[ROWS], errors[ROWS];
    for (int row = 0; row < rows; row++) {
        EACH_LANE(k) products[row][k] = x[row][k] * y[row][k];
        if (narrow) continue;
        EACH_LANE(k) {
            errors[row][k] = fma(x[row][k], y[row][k], -products[row][k]);
            const double smaller = gr_min_f64(fabs(x[row][k]), fabs(y[row][k]));
            sums->lost[k] += products[row][k] == 0 ? smaller : 0;
        }
    }
    cut(&sums->products, sums->lost, products, rows);
    if (!narrow) cut(&sums->errors, sums->lost, errors, rows);
}

static void sum_strip(strip_sums *sums, gr_state_kind kind, const gr_strip *strip)
{
    lanes x[ROWS], other[ROWS], *y = x;
    read_plane(x, strip, strip->x);
    const bool same = strip->y.data == strip->x.data && strip->y.pitch == strip->x.pitch &&
                      strip->y.type == strip->x.type;
    if (kind != GR_STATE_exact_sum && !same) read_plane(y = other, strip, strip->y);
    if (kind != GR_STATE_exact_dot) cut(&sums->values, sums->lost, y, strip->rows);
    if (kind != GR_STATE_exact_sum) cut_products(sums, x, y, strip->rows, strip->x.type == GR_F32);
    EACH_LANE(k) sums->counts[k] = strip->visible.data ? 0 : strip->rows;
    for (int row = 0; strip->visible.data && row < strip->rows; row++) {
        const u8 *visible = gr_plane_at(strip->visible, row, 0);
        EACH_LANE(k) sums->counts[k] += visible[k];
    }
}

GR_INLINE void deposit(i64 *limbs, int unit, const gr_cut_sums *sums, int k)
{
    for (int i = 0; i < 2; i++) {
        const gr_parts parts = gr_parts_of_f64(i ? sums->lower[k] : sums->upper[k]);
        if (parts.integer)
            gr_limbs_add(limbs, parts.exponent - unit, parts.integer, parts.negative);
    }
}

GR_INLINE void count(i64 *total, i64 more, i64 *limbs, int limb_count)
{
    if ((*total ^ (*total + more)) >> GR_CARRY_PERIOD_BITS) gr_limbs_carry(limbs, limb_count);
    *total += more;
}

static void deposit_values(gr_exact_sum *state, const strip_sums *sums, int k)
{
    deposit(state->limbs, GR_SUM_UNIT, &sums->values, k);
    count(&state->count, sums->counts[k], state->limbs, GR_SUM_LIMBS);
}

static void deposit_products(gr_exact_dot *state, const strip_sums *sums, int k)
{
    deposit(state->limbs, GR_PRODUCT_UNIT, &sums->products, k);
    deposit(state->limbs, GR_PRODUCT_UNIT, &sums->errors, k);
    count(&state->count, sums->counts[k], state->limbs, GR_PRODUCT_LIMBS);
}

void GR_ISA(gr_fold_exact)(gr_state_kind kind, char *states, size_t step, const gr_strip *strip,
                           const gr_rule *rule)
{
    strip_sums sums = {0};
    sum_strip(&sums, kind, strip);
    for (int k = 0; k < GR_LANES; k++) {
        void *state = states + k * step;
        if (sums.lost[k] != 0) {
            const gr_strip column = gr_strip_from(strip, 0, k, strip->rows);
            GR_ISA(gr_isa).states[kind].add(state, &column, rule);
        } else if (kind == GR_STATE_exact_sum) {
            deposit_values(state, &sums, k);
        } else if (kind == GR_STATE_exact_dot) {
            deposit_products(state, &sums, k);
        } else {
            deposit_values(&((gr_exact_moments *)state)->sum, &sums, k);
            deposit_products(&((gr_exact_moments *)state)->products, &sums, k);
        }
    }
}
