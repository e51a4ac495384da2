#include "reductions.h"

#include "order.h"
#include "settings.h"

static gr_dtype type_of(const gr_plan *plan, int value)
{
    return (gr_dtype)plan->program.instructions[value].type;
}

static int load(gr_plan *plan, int operand, const gr_types *types)
{
    const gr_given *given = types->given;
    const gr_dtype type = plan->operands[operand].type;
    if (!given || operand == GR_INDICES)
        return gr_program_append(&plan->program, GR_OP_load, type, operand, GR_NO_VALUE, 0);
    const int value = operand == GR_X ? given->x : operand == GR_Y ? given->y : given->where;
    if (type_of(plan, value) == type) return value;
    return gr_program_append(&plan->program, GR_OP_cast, type, value, 0, 0);
}

static int unary(gr_plan *plan, gr_opcode opcode, int value)
{
    return gr_program_apply(&plan->program, opcode, value, 0);
}

static int cast(gr_plan *plan, int value, gr_dtype type)
{
    return gr_program_cast(&plan->program, value, type);
}

static void hide_nan(gr_plan *plan, int operand, const gr_types *types)
{
    int shown = unary(plan, GR_OP_is_number, load(plan, operand, types));
    /* A bad index reads some other element, and must not hide behind its NaN. */
    if (types->given && types->given->fault != GR_NO_VALUE)
        shown = gr_program_apply(&plan->program, GR_OP_bitwise_or, shown, types->given->fault);
    gr_program_require(&plan->program, shown);
}

/* An operand's elements, cast to any requested type. */
static int element(gr_plan *plan, int operand, const gr_types *types)
{
    const int value = load(plan, operand, types);
    return types->requested ? cast(plan, value, types->requested) : value;
}

/* For the states that sum real numbers. 64-bit integers stay as they are, to enter exactly. */
static int as_number(gr_plan *plan, int value)
{
    const gr_dtype type = type_of(plan, value);
    return gr_is_float(type) || gr_size(type) == 8 ? value : cast(plan, value, GR_F64);
}

static int as_integer(gr_plan *plan, int value)
{
    return type_of(plan, value) == GR_BOOL ? cast(plan, value, GR_I64) : value;
}

static int position(gr_plan *plan)
{
    return gr_program_append(&plan->program, GR_OP_position, GR_I64, 0, 0, 0);
}

static int absolute(gr_plan *plan, int value)
{
    const gr_dtype type = type_of(plan, value);
    if (!gr_is_float(type) && !gr_is_signed(type)) return value;
    const gr_dtype result = gr_is_float(type) ? type : (gr_dtype)(type + GR_U8 - GR_I8);
    return gr_program_append(&plan->program, GR_OP_absolute, result, value, 0, 0);
}

static void use(gr_plan *plan, gr_state_kind state, gr_state_kind fallback, int x, int y)
{
    plan->state = state;
    plan->fallback = fallback;
    plan->program.results.x = x;
    plan->program.results.y = y;
}

static void sum_of(gr_plan *plan, int x)
{
    if (gr_is_float(plan->rule.result_type)) {
        const gr_state_kind exact =
            plan->mode == GR_SCAN ? GR_STATE_exact_prefix : GR_STATE_exact_sum;
        use(plan, GR_STATE_sum, exact, as_number(plan, x), GR_NO_VALUE);
    } else {
        use(plan, GR_STATE_wrap, GR_NO_STATE, as_integer(plan, x), GR_NO_VALUE);
    }
}

/* Float32 factors come only in pairs, whose products are exact in a double. */
static void products_of(gr_plan *plan, gr_state_kind state, gr_state_kind fallback, int x, int y)
{
    x = as_number(plan, x);
    y = as_number(plan, y);
    const bool narrow_x = gr_value_type(&plan->program, x) == GR_F32;
    const bool narrow_y = gr_value_type(&plan->program, y) == GR_F32;
    if (narrow_x && !narrow_y) x = cast(plan, x, GR_F64);
    if (narrow_y && !narrow_x) y = cast(plan, y, GR_F64);
    use(plan, state, fallback, x, y);
}

static void build_sum(gr_plan *plan, const gr_types *types)
{
    sum_of(plan, element(plan, GR_X, types));
}

static void build_weight_sum(gr_plan *plan, const gr_types *types)
{
    sum_of(plan, element(plan, GR_Y, types));
}

static void build_absolute_sum(gr_plan *plan, const gr_types *types)
{
    sum_of(plan, absolute(plan, element(plan, GR_X, types)));
}

static void build_count(gr_plan *plan, const gr_types *types)
{
    sum_of(plan, gr_program_append(&plan->program, GR_OP_literal, GR_BOOL, 1, 0, 0));
}

static void build_truth(gr_plan *plan, const gr_types *types)
{
    const int truth = cast(plan, element(plan, GR_X, types), GR_BOOL);
    sum_of(plan, plan->rule.finish == GR_NONE ? unary(plan, GR_OP_invert, truth) : truth);
}

static void build_falls(gr_plan *plan, const gr_types *types)
{
    const int x = element(plan, GR_X, types);
    sum_of(plan, gr_program_apply(&plan->program, GR_OP_less, element(plan, GR_Y, types), x));
}

static void build_dot(gr_plan *plan, const gr_types *types)
{
    int x = element(plan, GR_X, types);
    const int y = element(plan, GR_Y, types);
    if (!gr_is_float(plan->rule.result_type)) {
        x = as_integer(plan, x);
        use(plan, GR_STATE_wrap, GR_NO_STATE, x, as_integer(plan, y));
        return;
    }
    if (plan->operands[GR_X_SIGN].type) {
        const int negated = unary(plan, GR_OP_negative, x), sign = load(plan, GR_X_SIGN, types);
        x = gr_program_append(&plan->program, GR_OP_select, type_of(plan, x), negated, x, sign);
    }
    products_of(plan, GR_STATE_dot, GR_STATE_exact_dot, x, y);
}

static void build_squares(gr_plan *plan, const gr_types *types)
{
    const int x = as_number(plan, element(plan, GR_X, types));
    use(plan, GR_STATE_dot, GR_STATE_exact_dot, x, x);
}

static void build_average(gr_plan *plan, const gr_types *types)
{
    const int x = element(plan, GR_X, types);
    products_of(plan, GR_STATE_weighted, GR_STATE_exact_moments, x, element(plan, GR_Y, types));
}

static void build_variance(gr_plan *plan, const gr_types *types)
{
    const int x = as_number(plan, element(plan, GR_X, types));
    use(plan, GR_STATE_moments, GR_STATE_exact_moments, x, x);
}

/* Rounding is monotonic, so casting each element gives the extreme's own rounding. */
static void extreme_of(gr_plan *plan, int x)
{
    if (plan->rule.finish == GR_EXTREME) x = cast(plan, x, plan->rule.result_type);
    x = as_integer(plan, x);
    const bool shuffled = plan->rule.finish == GR_POSITION && plan->grouping == GR_LABELS;
    use(plan, GR_STATE_extremum, GR_NO_STATE, x, shuffled ? position(plan) : GR_NO_VALUE);
}

static void build_extreme(gr_plan *plan, const gr_types *types)
{
    extreme_of(plan, element(plan, GR_X, types));
}

static void build_absolute_extreme(gr_plan *plan, const gr_types *types)
{
    extreme_of(plan, absolute(plan, element(plan, GR_X, types)));
}

/* One pass checks both ends of the labels: whatever is below -1 becomes huge. */
static void build_groups_needed(gr_plan *plan, const gr_types *types)
{
    const int one = gr_program_append(&plan->program, GR_OP_literal, GR_U64, 1, 0, 0);
    const int label = cast(plan, element(plan, GR_X, types), GR_U64);
    extreme_of(plan, gr_program_apply(&plan->program, GR_OP_add, label, one));
}

static void build_moduli(gr_plan *plan, const gr_types *types)
{
    const int x = element(plan, GR_X, types);
    use(plan, GR_STATE_moduli, GR_NO_STATE, x, element(plan, GR_Y, types));
}

static void build_exponential(gr_plan *plan, const gr_types *types)
{
    const bool precise = types->result == GR_F64 || plan->rule.result_type == GR_F64;
    const gr_dtype working = precise ? GR_F64 : GR_F32;
    const int x = cast(plan, element(plan, GR_X, types), working);
    if (plan->operands[GR_Y].type) {
        use(plan, GR_STATE_weighted_expsum, GR_STATE_exact_expsum, x,
            cast(plan, element(plan, GR_Y, types), working));
    } else {
        use(plan, GR_STATE_expsum, GR_NO_STATE, x, GR_NO_VALUE);
    }
}

static void build_product(gr_plan *plan, const gr_types *types)
{
    const int x = element(plan, GR_X, types);
    if (gr_is_float(plan->rule.result_type)) {
        const int factor = as_number(plan, x);
        const bool pairs = plan->mode == GR_REDUCE && gr_is_float(type_of(plan, factor));
        use(plan, pairs ? GR_STATE_product : GR_STATE_long_product, GR_STATE_wide_product, factor,
            GR_NO_VALUE);
    } else {
        use(plan, GR_STATE_wrap_product, GR_NO_STATE, as_integer(plan, x), GR_NO_VALUE);
    }
}

static void build_range(gr_plan *plan, const gr_types *types)
{
    use(plan, GR_STATE_range, GR_NO_STATE, as_integer(plan, element(plan, GR_X, types)),
        GR_NO_VALUE);
}

static void build_powers(gr_plan *plan, const gr_types *types)
{
    const int x = as_number(plan, element(plan, GR_X, types));
    const bool weighs = plan->operands[GR_Y].type;
    use(plan, GR_STATE_powers, GR_STATE_exact_powers, x,
        weighs ? as_number(plan, element(plan, GR_Y, types)) : GR_NO_VALUE);
}

static void build_comoments(gr_plan *plan, const gr_types *types)
{
    const int x = load(plan, GR_X, types);
    products_of(plan, types->has_table ? GR_STATE_exact_comoments : GR_STATE_comoments,
                GR_STATE_exact_comoments, x, load(plan, GR_Y, types));
}

static void build_selection(gr_plan *plan, const gr_types *types)
{
    const int x = as_integer(plan, element(plan, GR_X, types));
    const int y = plan->rule.finish == GR_TOP        ? position(plan)
                  : plan->rule.finish == GR_QUANTILE ? GR_NO_VALUE
                                                     : as_number(plan, load(plan, GR_Y, types));
    use(plan, GR_STATE_sighting, GR_NO_STATE, x, y);
}

static void build_window(gr_plan *plan, const gr_types *types)
{
    use(plan, GR_NO_STATE, GR_NO_STATE, as_integer(plan, load(plan, GR_X, types)), GR_NO_VALUE);
}

static void build_map(gr_plan *plan, const gr_types *types)
{
    int x = cast(plan, element(plan, GR_X, types), plan->rule.result_type);
    if (gr_is_float(plan->rule.result_type)) x = unary(plan, GR_OP_canonical, x);
    use(plan, GR_NO_STATE, GR_NO_STATE, x, GR_NO_VALUE);
}

enum {
    DTYPE = GR_TAKES_DTYPE,
    TIMES = GR_TAKES_TIMES,
    NANS = GR_SKIPS_NAN,
    MOMENT = DTYPE | GR_STRICT_AXIS,
    OF_PARTS = GR_NEEDS_Y | GR_STRICT_AXIS | GR_PRIVATE, /* of x + iy */
    ARG = GR_ONE_AXIS | GR_MAY_RAISE_LATE | GR_COUNTS | TIMES,
    NORM = GR_STRICT_AXIS | GR_VECTOR_NORM,
    LEAST_NORM = NORM | GR_SMALLEST | GR_MAY_RAISE_LATE,
    RANK = GR_STRICT_AXIS | GR_MAY_RAISE_LATE | TIMES,
    TOP = GR_STRICT_AXIS | GR_ONE_AXIS | TIMES,
    WINDOW = GR_STRICT_AXIS | GR_ONE_AXIS,
    INNER = GR_PRIVATE | GR_ARRAYS_ONLY
};

#define OF_NORM .unit = GR_UNIT_total, .function = "norm"
#define OF_TOP_K .mode = GR_SELECT, .function = "top_k"
#define WEIGHTED(name, rule) .alignment = GR_WEIGHTS, .unit = GR_UNIT_##rule, .function = #name
#define OF_LOGSUMEXP .function = "logsumexp", .state_row = "logsumexp"

/* clang-format off */
const gr_reduction gr_reductions[] = {
    {"sum",             build_sum,              GR_TOTAL,         GR_WIDENED, GR_EMPTY_IS_FINE, DTYPE | TIMES | GR_BY_PARTS,
     .unit = GR_UNIT_total, .ufunc = "add"},
    {"nansum",          build_sum,              GR_TOTAL,         GR_WIDENED, GR_EMPTY_IS_FINE, DTYPE | TIMES | NANS,
     .unit = GR_UNIT_total},
    {"cumsum",          build_sum,              GR_TOTAL,         GR_WIDENED, GR_EMPTY_IS_FINE, DTYPE | TIMES | GR_ONE_AXIS,
     .mode = GR_SCAN, .unit = GR_UNIT_total},
    {"nancumsum",       build_sum,              GR_TOTAL,         GR_WIDENED, GR_EMPTY_IS_FINE, DTYPE | TIMES | GR_ONE_AXIS | NANS,
     .mode = GR_SCAN, .unit = GR_UNIT_total},
    {"mean",            build_sum,              GR_MEAN,          GR_INEXACT, GR_EMPTY_WARNS, MOMENT | TIMES | GR_BY_PARTS,
     .unit = GR_UNIT_x, .ufunc = "add"},
    {"nanmean",         build_sum,              GR_MEAN,          GR_INEXACT, GR_EMPTY_WARNS, MOMENT | TIMES | NANS,
     .unit = GR_UNIT_x},
    {"var",             build_variance,         GR_VARIANCE,      GR_INEXACT, GR_EMPTY_WARNS, MOMENT,
     .unit = GR_UNIT_squared_spread},
    {"nanvar",          build_variance,         GR_VARIANCE,      GR_INEXACT, GR_EMPTY_WARNS, MOMENT | NANS,
     .unit = GR_UNIT_squared_spread},
    {"std",             build_variance,         GR_DEVIATION,     GR_INEXACT, GR_EMPTY_WARNS, MOMENT,
     .unit = GR_UNIT_spread},
    {"nanstd",          build_variance,         GR_DEVIATION,     GR_INEXACT, GR_EMPTY_WARNS, MOMENT | NANS,
     .unit = GR_UNIT_spread},
    {"average",         build_average,          GR_MEAN,          GR_WEIGHED, GR_EMPTY_IS_FINE, GR_STRICT_AXIS | GR_MAY_RAISE_LATE,
     .alignment = GR_WEIGHTS, .unit = GR_UNIT_weighted, .unweighted_row = "mean", .weight_row = "weight_sum"},
    {"weight_sum",      build_weight_sum,       GR_TOTAL,         GR_WEIGHED, GR_EMPTY_IS_FINE, GR_STRICT_AXIS,
     .alignment = GR_WEIGHTS, .unit = GR_UNIT_y, .function = "average", .state_row = "average"},
    {"unit_weight_sum", build_count,            GR_TOTAL,         GR_INEXACT, GR_EMPTY_IS_FINE, GR_STRICT_AXIS | GR_COUNTS | TIMES,
     .unit = GR_UNIT_none, .function = "average"},
    {"dot",             build_dot,              GR_TOTAL,         GR_SAME,    GR_EMPTY_IS_FINE, GR_BY_PARTS,
     .alignment = GR_VECTORS, .unit = GR_UNIT_product},
    {"vecdot",          build_dot,              GR_TOTAL,         GR_SAME,    GR_EMPTY_IS_FINE, DTYPE | GR_ONE_AXIS | GR_BY_PARTS | GR_CONJUGATES,
     .alignment = GR_CORE_AXIS, .unit = GR_UNIT_product},
    {"sum_of_products", build_dot,              GR_TOTAL,         GR_SAME,    GR_EMPTY_IS_FINE, GR_NEEDS_Y | GR_PRIVATE},

    {"norm",            build_squares,          GR_ROOT,          GR_INEXACT, GR_EMPTY_IS_FINE, NORM | GR_MATRIX_NORM | GR_AS_PAIRS,
     OF_NORM},
    {"norm_fro",        build_squares,          GR_ROOT,          GR_INEXACT, GR_EMPTY_IS_FINE, GR_STRICT_AXIS | GR_MATRIX_NORM | GR_AS_PAIRS,
     OF_NORM},
    {"norm_2",          build_squares,          GR_ROOT,          GR_INEXACT, GR_EMPTY_IS_FINE, NORM | GR_AS_PAIRS,
     OF_NORM},
    {"norm_1",          build_absolute_sum,     GR_TOTAL,         GR_INEXACT, GR_EMPTY_IS_FINE, NORM,
     OF_NORM, .moduli_row = "moduli_1"},
    {"norm_max",        build_absolute_extreme, GR_EXTREME,       GR_INEXACT, GR_EMPTY_IS_FINE, NORM,
     OF_NORM, .moduli_row = "moduli_max"},
    {"norm_min",        build_absolute_extreme, GR_EXTREME,       GR_INEXACT, GR_EMPTY_RAISES, LEAST_NORM,
     OF_NORM, .moduli_row = "moduli_min"},
    {"moduli_1",        build_moduli,           GR_TOTAL,         GR_INEXACT, GR_EMPTY_IS_FINE, NORM | INNER},
    {"moduli_max",      build_moduli,           GR_EXTREME,       GR_INEXACT, GR_EMPTY_IS_FINE, NORM | INNER},
    {"moduli_min",      build_moduli,           GR_EXTREME,       GR_INEXACT, GR_EMPTY_RAISES, LEAST_NORM | INNER},

    {"max",             build_extreme,          GR_EXTREME,       GR_SAME,    GR_EMPTY_NEEDS_INITIAL, TIMES | GR_MAY_RAISE_LATE,
     .unit = GR_UNIT_x, .ufunc = "maximum"},
    {"min",             build_extreme,          GR_EXTREME,       GR_SAME,    GR_EMPTY_NEEDS_INITIAL, TIMES | GR_MAY_RAISE_LATE | GR_SMALLEST,
     .unit = GR_UNIT_x, .ufunc = "minimum"},
    {"nanmax",          build_extreme,          GR_EXTREME,       GR_SAME,    GR_EMPTY_NEEDS_INITIAL, TIMES | NANS,
     .unit = GR_UNIT_x},
    {"nanmin",          build_extreme,          GR_EXTREME,       GR_SAME,    GR_EMPTY_NEEDS_INITIAL, TIMES | NANS | GR_SMALLEST,
     .unit = GR_UNIT_x},
    {"argmax",          build_extreme,          GR_POSITION,      GR_INDEX,   GR_EMPTY_RAISES, ARG,
     .unit = GR_UNIT_none},
    {"argmin",          build_extreme,          GR_POSITION,      GR_INDEX,   GR_EMPTY_RAISES, ARG | GR_SMALLEST,
     .unit = GR_UNIT_none},
    {"nanargmax",       build_extreme,          GR_POSITION,      GR_INDEX,   GR_EMPTY_RAISES, ARG | NANS,
     .unit = GR_UNIT_none},
    {"nanargmin",       build_extreme,          GR_POSITION,      GR_INDEX,   GR_EMPTY_RAISES, ARG | NANS | GR_SMALLEST,
     .unit = GR_UNIT_none},

    {"any",             build_truth,            GR_TOTAL,         GR_TRUTH,   GR_EMPTY_IS_FINE, 0,
     .unit = GR_UNIT_truth, .ufunc = "logical_or"},
    {"all",             build_truth,            GR_NONE,          GR_TRUTH,   GR_EMPTY_IS_FINE, 0,
     .unit = GR_UNIT_truth, .ufunc = "logical_and"},
    {"count_nonzero",   build_truth,            GR_TOTAL,         GR_INDEX,   GR_EMPTY_IS_FINE, GR_COUNTS,
     .unit = GR_UNIT_truth},
    {"count",           build_count,            GR_TOTAL,         GR_INDEX,   GR_EMPTY_IS_FINE, GR_COUNTS | TIMES,
     .unit = GR_UNIT_none},
    {"count_weights",   build_count,            GR_TOTAL,         GR_INDEX,   GR_EMPTY_IS_FINE, GR_COUNTS | GR_PRIVATE,
     .alignment = GR_WEIGHTS},
    {"count_dot",       build_count,            GR_TOTAL,         GR_INDEX,   GR_EMPTY_IS_FINE, GR_COUNTS | GR_PRIVATE,
     .alignment = GR_VECTORS},
    {"count_vecdot",    build_count,            GR_TOTAL,         GR_INDEX,   GR_EMPTY_IS_FINE, GR_COUNTS | GR_PRIVATE,
     .alignment = GR_CORE_AXIS},
    {"falls",           build_falls,            GR_TOTAL,         GR_TRUTH,   GR_EMPTY_IS_FINE, INNER},
    {"groups_needed",   build_groups_needed,    GR_EXTREME,       GR_SAME,    GR_EMPTY_NEEDS_INITIAL, GR_PRIVATE},

    {"logsumexp",       build_exponential,      GR_LOG_TOTAL,     GR_INEXACT, GR_EMPTY_IS_FINE, GR_AT_LEAST_1D | GR_MAY_TAKE_Y},
    {"logabssumexp",    build_exponential,      GR_LOG_MAGNITUDE, GR_INEXACT, GR_EMPTY_IS_FINE, GR_AT_LEAST_1D | GR_MAY_TAKE_Y,
     OF_LOGSUMEXP},
    {"signsumexp",      build_exponential,      GR_SIGN,          GR_INEXACT, GR_EMPTY_IS_FINE, GR_AT_LEAST_1D | GR_MAY_TAKE_Y,
     OF_LOGSUMEXP},
    {"softmax",         build_exponential,      GR_SOFTMAX,       GR_INEXACT, GR_EMPTY_RAISES, 0,
     .mode = GR_NORMALISE},
    {"log_softmax",     build_exponential,      GR_LOG_SOFTMAX,   GR_INEXACT, GR_EMPTY_RAISES, 0,
     .mode = GR_NORMALISE},

    {"prod",            build_product,          GR_TOTAL,         GR_WIDENED, GR_EMPTY_IS_FINE, DTYPE},
    {"nanprod",         build_product,          GR_TOTAL,         GR_WIDENED, GR_EMPTY_IS_FINE, DTYPE | NANS},
    {"cumprod",         build_product,          GR_TOTAL,         GR_WIDENED, GR_EMPTY_IS_FINE, DTYPE | GR_ONE_AXIS,
     .mode = GR_SCAN},
    {"nancumprod",      build_product,          GR_TOTAL,         GR_WIDENED, GR_EMPTY_IS_FINE, DTYPE | GR_ONE_AXIS | NANS,
     .mode = GR_SCAN},
    {"ptp",             build_range,            GR_RANGE,         GR_SAME,    GR_EMPTY_NEEDS_INITIAL, TIMES | GR_MAY_RAISE_LATE,
     .unit = GR_UNIT_spread},
    {"skew",            build_powers,           GR_SKEWNESS,      GR_INEXACT, GR_EMPTY_WARNS, 0,
     .unit = GR_UNIT_none},
    {"kurtosis",        build_powers,           GR_KURTOSIS,      GR_INEXACT, GR_EMPTY_WARNS, 0,
     .unit = GR_UNIT_none},
    {"weighted_nanmean", build_average,         GR_MEAN,          GR_WEIGHED, GR_EMPTY_WARNS, MOMENT | NANS,
     WEIGHTED(nanmean, weighted)},
    {"weighted_var",    build_powers,           GR_VARIANCE,      GR_WEIGHED, GR_EMPTY_WARNS, MOMENT,
     WEIGHTED(var, squared_spread)},
    {"weighted_nanvar", build_powers,           GR_VARIANCE,      GR_WEIGHED, GR_EMPTY_WARNS, MOMENT | NANS,
     WEIGHTED(nanvar, squared_spread)},
    {"weighted_std",    build_powers,           GR_DEVIATION,     GR_WEIGHED, GR_EMPTY_WARNS, MOMENT,
     WEIGHTED(std, spread)},
    {"weighted_nanstd", build_powers,           GR_DEVIATION,     GR_WEIGHED, GR_EMPTY_WARNS, MOMENT | NANS,
     WEIGHTED(nanstd, spread)},
    {"cov",             build_comoments,        GR_COVARIANCE,    GR_DOUBLE,  GR_EMPTY_WARNS, GR_NEEDS_Y | GR_PRIVATE},
    {"corrcoef",        build_comoments,        GR_CORRELATION,   GR_DOUBLE,  GR_EMPTY_WARNS, GR_NEEDS_Y | GR_PRIVATE},
    {"complex_var",     build_comoments,        GR_VARIANCE,      GR_INEXACT, GR_EMPTY_WARNS, OF_PARTS},
    {"complex_std",     build_comoments,        GR_DEVIATION,     GR_INEXACT, GR_EMPTY_WARNS, OF_PARTS},
    {"nancomplex_var",  build_comoments,        GR_VARIANCE,      GR_INEXACT, GR_EMPTY_WARNS, OF_PARTS | NANS},
    {"nancomplex_std",  build_comoments,        GR_DEVIATION,     GR_INEXACT, GR_EMPTY_WARNS, OF_PARTS | NANS},

    {"median",          build_selection,        GR_QUANTILE,      GR_RANKED,  GR_EMPTY_WARNS, RANK,
     .mode = GR_SELECT, .unit = GR_UNIT_x},
    {"nanmedian",       build_selection,        GR_QUANTILE,      GR_RANKED,  GR_EMPTY_WARNS, RANK | NANS,
     .mode = GR_SELECT, .unit = GR_UNIT_x},
    {"quantile",        build_selection,        GR_QUANTILE,      GR_RANKED,  GR_EMPTY_WARNS, RANK,
     .mode = GR_SELECT, .unit = GR_UNIT_x},
    {"nanquantile",     build_selection,        GR_QUANTILE,      GR_RANKED,  GR_EMPTY_WARNS, RANK | NANS,
     .mode = GR_SELECT, .unit = GR_UNIT_x},
    {"weighted_quantile", build_selection,      GR_WEIGHTED_QUANTILE, GR_RANKED, GR_EMPTY_WARNS, RANK,
     .mode = GR_SELECT, WEIGHTED(quantile, weighted)},
    {"weighted_nanquantile", build_selection,   GR_WEIGHTED_QUANTILE, GR_RANKED, GR_EMPTY_WARNS, RANK | NANS,
     .mode = GR_SELECT, WEIGHTED(nanquantile, weighted)},
    {"top_k",           build_selection,        GR_TOP,           GR_SAME,    GR_EMPTY_IS_FINE, TOP,
     OF_TOP_K, .unit = GR_UNIT_x},
    {"top_k_indices",   build_selection,        GR_TOP,           GR_INDEX,   GR_EMPTY_IS_FINE, TOP | GR_COUNTS,
     OF_TOP_K, .unit = GR_UNIT_none, .state_row = "top_k"},
    {"top_k_entries",   build_selection,        GR_TOP,           GR_INDEX,   GR_EMPTY_IS_FINE, TOP | GR_COUNTS | GR_PRIVATE,
     OF_TOP_K},

    {"move_sum",        build_window,           GR_TOTAL,         GR_INEXACT, GR_EMPTY_IS_FINE, WINDOW,
     .mode = GR_MOVE, .unit = GR_UNIT_total},
    {"move_mean",       build_window,           GR_MEAN,          GR_INEXACT, GR_EMPTY_IS_FINE, WINDOW,
     .mode = GR_MOVE, .unit = GR_UNIT_x},
    {"move_var",        build_window,           GR_VARIANCE,      GR_INEXACT, GR_EMPTY_IS_FINE, WINDOW,
     .mode = GR_MOVE, .unit = GR_UNIT_squared_spread},
    {"move_std",        build_window,           GR_DEVIATION,     GR_INEXACT, GR_EMPTY_IS_FINE, WINDOW,
     .mode = GR_MOVE, .unit = GR_UNIT_spread},
    {"move_min",        build_window,           GR_EXTREME,       GR_INEXACT, GR_EMPTY_IS_FINE, WINDOW | GR_SMALLEST,
     .mode = GR_MOVE, .unit = GR_UNIT_x},
    {"move_max",        build_window,           GR_EXTREME,       GR_INEXACT, GR_EMPTY_IS_FINE, WINDOW,
     .mode = GR_MOVE, .unit = GR_UNIT_x},
    {"move_median",     build_window,           GR_QUANTILE,      GR_INEXACT, GR_EMPTY_IS_FINE, WINDOW,
     .mode = GR_MOVE, .unit = GR_UNIT_x},

    {"map",             build_map,              GR_TOTAL,         GR_SAME,    GR_EMPTY_IS_FINE, GR_PRIVATE,
     .mode = GR_MAP},
    {NULL},
};
/* clang-format on */

bool gr_multiplies(const gr_reduction *reduction) { return reduction->build == build_product; }

static gr_dtype numpy_result(const gr_reduction *reduction, const gr_types *types, gr_dtype x)
{
    const gr_dtype common = types->common;
    if (types->requested) return types->requested;
    switch (reduction->result) {
    case GR_WIDENED:
        return gr_is_float(common) ? common : common >= GR_U8 ? GR_U64 : GR_I64;
    case GR_RANKED:
        return types->ranked ? types->ranked : gr_is_float(x) ? x : GR_F64;
    case GR_DOUBLE:
        return GR_F64;
    case GR_INEXACT:
        return gr_is_float(common) ? common : GR_F64;
    case GR_WEIGHED:
        return gr_is_float(x) ? common : GR_F64;
    case GR_INDEX:
        return GR_I64;
    case GR_TRUTH:
        return GR_BOOL;
    default:
        return common;
    }
}

/* A float `out` is rounded to directly, as is the exact total of integers. */
static gr_dtype written_type(const gr_reduction *reduction, const gr_types *types)
{
    const bool adds_products = reduction->build == build_dot && types->result != GR_BOOL;
    const bool totals = (reduction->result == GR_WIDENED || adds_products) && !types->requested;
    if (gr_is_float(types->out) && (gr_is_float(types->result) || totals)) return types->out;
    return reduction->result == GR_INEXACT && !gr_is_float(types->result) ? GR_F64 : types->result;
}

static void apply_masks(gr_plan *plan, const gr_types *types)
{
    for (int i = GR_WHERE; i <= GR_Y_MASK; i++) {
        if (!plan->operands[i].type) continue;
        const int mask = load(plan, i, types);
        gr_program_require(&plan->program, i == GR_WHERE ? mask : unary(plan, GR_OP_invert, mask));
        plan->rule.has_mask = true;
    }
    if (plan->grouping) plan->rule.has_mask = true;
    if (plan->grouping != GR_LENGTHS) return;
    const int length = cast(plan, load(plan, GR_INDICES, types), GR_I64);
    gr_program_require(&plan->program,
                       gr_program_apply(&plan->program, GR_OP_less, position(plan), length));
}

static void take_fault(gr_program *program, int fault)
{
    const int visible = program->results.visible;
    const bool is_masked = fault != GR_NO_VALUE && visible != GR_NO_VALUE;
    program->results.fault =
        is_masked ? gr_program_apply(program, GR_OP_bitwise_and, fault, visible) : fault;
}

static void drop_unread_inputs(gr_plan *plan)
{
    unsigned read = 0;
    for (int i = 0; i < plan->program.count; i++) {
        const gr_instruction *now = &plan->program.instructions[i];
        if (now->opcode == GR_OP_load) read |= 1U << now->a;
    }
    plan->operand_count = GR_X;
    for (int i = GR_X; i < GR_CALL_OPERANDS; i++) {
        if (read >> i & 1) {
            plan->operand_count = i + 1;
        } else {
            plan->operands[i].type = GR_NO_TYPE;
        }
    }
}

void gr_reduction_plan(const gr_reduction *reduction, gr_types *types, gr_plan *plan)
{
    const gr_dtype x = plan->operands[GR_X].type;
    /* A window skips NaN by itself. */
    const bool skips_nan =
        reduction->flags & GR_SKIPS_NAN || (types->skips_nan[0] && reduction->mode != GR_MOVE);
    types->result = numpy_result(reduction, types, x);
    plan->mode = reduction->mode;
    plan->rule = (gr_rule){.finish = reduction->finish,
                           .result_type = written_type(reduction, types),
                           .smallest = reduction->flags & GR_SMALLEST,
                           .skips_nan = skips_nan && gr_is_float(x),
                           .distrustful = gr_settings.force_fallback};
    if (reduction->finish == GR_TOP) {
        plan->rule.options.variant = reduction->flags & GR_PRIVATE  ? GR_TOP_ENTRIES
                                     : reduction->flags & GR_COUNTS ? GR_TOP_POSITIONS
                                                                    : GR_TOP_VALUES;
    }
    if (types->given) gr_program_init(&plan->program, types->given->program);
    if (plan->rule.skips_nan) hide_nan(plan, GR_X, types);
    if (types->skips_nan[1] && gr_is_float(plan->operands[GR_Y].type)) hide_nan(plan, GR_Y, types);
    reduction->build(plan, types);
    apply_masks(plan, types);
    if (types->given) {
        take_fault(&plan->program, types->given->fault);
        plan->operand_count = GR_X;
    } else {
        drop_unread_inputs(plan);
    }
    plan->rule.x_type = gr_value_type(&plan->program, plan->program.results.x);
    /* The largest magnitude among no elements is zero. */
    plan->rule.has_initial = reduction->build == build_absolute_extreme && !plan->rule.smallest;
}

void gr_copy_plan(gr_plan *plan, gr_dtype via, gr_dtype to)
{
    const gr_types types = {.given = NULL};
    gr_plan_init(plan, GR_MAP, GR_X + 1);
    plan->rule = (gr_rule){.result_type = to};
    const int x = cast(plan, cast(plan, load(plan, GR_X, &types), via), to);
    use(plan, GR_NO_STATE, GR_NO_STATE, x, GR_NO_VALUE);
}
