/* Every state, as X(name, header, traits). The traits are fields of gr_state_traits, in
 * csrc/state_traits.h. */
#ifndef GR_STATE_LIST_H
#define GR_STATE_LIST_H

/* clang-format off */
#define GR_STATES(X)                                                                               \
    X(wrap,            "states/wrap.h",            .gpu_cost = 16, .is_simple = true) \
    X(sum,             "states/sum.h",             .gpu_cost = 16, .is_simple = true, .adds_doubles = true, .exported_words = 4, .fixed = GR_STATE_fixed_sum) \
    X(dot,             "states/dot.h",             .gpu_cost = 16, .exported_words = 4, .fixed = GR_STATE_fixed_dot) \
    X(weighted,        "states/dot.h",             .gpu_cost = 16, .cpu_nanoseconds = 1.5)         \
    X(moments,         "states/moments.h",         .gpu_cost = 32, .cpu_nanoseconds = 4, .is_costly = true, .squares = true, .fixed = GR_STATE_fixed_moments) \
    X(fixed_sum,       "states/fixed.h",           .gpu_cost = 4, .is_costly = true)               \
    X(fixed_dot,       "states/fixed_dot.h",       .gpu_cost = 8, .is_costly = true)               \
    X(fixed_moments,   "states/fixed_moments.h",   .gpu_cost = 8, .is_costly = true)               \
    X(extremum,        "states/extremum.h",        .gpu_cost = 16, .is_simple = true)              \
    X(expsum,          "states/expsum.h",          .gpu_cost = 32, .cpu_nanoseconds = 4.4, .is_costly = true, .exponentiates = true, .narrow = GR_STATE_narrow_expsum) \
    X(narrow_expsum,   "states/narrow_expsum.h",   .gpu_cost = 32, .is_costly = true, .exponentiates = true, .is_narrow = true, .fixed = GR_STATE_fixed_expsum) \
    X(fixed_expsum,    "states/fixed_expsum.h",    .gpu_cost = 8, .is_costly = true, .exponentiates = true, .is_narrow = true) \
    X(weighted_expsum, "states/weighted_expsum.h", .gpu_cost = 128, .cpu_nanoseconds = 24, .exports_fallback = true) \
    X(moduli,          "states/moduli.h",          .gpu_cost = 128, .cpu_nanoseconds = 24)         \
    X(exact_sum,       "states/exact.h",           .gpu_cost = 512, .folds_exactly = true, .exported_words = 12, .batch = 8, .narrow = GR_STATE_narrow_exact) \
    X(narrow_exact,    "states/narrow_exact.h",    .gpu_cost = 16, .is_costly = true, .is_narrow = true) \
    X(narrow_limbs,    "states/narrow_limbs.h",    .gpu_cost = 8, .is_costly = true, .is_narrow = true) \
    X(exact_dot,       "states/exact.h",           .gpu_cost = 512, .folds_exactly = true, .exported_words = 12) \
    X(exact_moments,   "states/exact.h",           .gpu_cost = 512, .folds_exactly = true, .exported_words = 18) \
    X(exact_expsum,    "states/exact_expsum.h",    .gpu_cost = 512, .exported_words = 34)          \
    X(exact_prefix,    "states/exact.h",           .gpu_cost = 512)                                \
    X(sighting,        "states/sighting.h",        .gpu_cost = 256)                                \
    X(range,           "states/range.h",           .gpu_cost = 16, .is_simple = true)              \
    X(wrap_product,    "states/product.h",         .gpu_cost = 16, .is_simple = true)              \
    X(product,         "states/product.h",         .gpu_cost = 16, .cpu_nanoseconds = 2, .multiplies = true, .exports_fallback = true, .fixed = GR_STATE_long_product) \
    X(long_product,    "states/product.h",         .gpu_cost = 32, .cpu_nanoseconds = 4, .multiplies = true, .exports_fallback = true) \
    X(wide_product,    "states/product.h",         .gpu_cost = 2048, .multiplies = true)           \
    X(powers,          "states/powers.h",          .gpu_cost = 128, .cpu_nanoseconds = 8, .is_costly = true, .exports_fallback = true) \
    X(exact_powers,    "states/powers.h",          .gpu_cost = 4096, .exported_words = 40)         \
    X(comoments,       "states/comoments.h",       .gpu_cost = 64, .cpu_nanoseconds = 12, .is_costly = true, .exports_fallback = true) \
    X(exact_comoments, "states/comoments.h",       .gpu_cost = 8192, .exported_words = 40) \
    X(counted_extremum, "states/counted.h",        .gpu_cost = 16, .is_simple = true)              \
    X(expanded_sum,    "states/expanded.h",        .gpu_cost = 16, .is_costly = true, .exported_words = 6) \
    X(expanded_dot,    "states/expanded.h",        .gpu_cost = 32, .is_costly = true, .exported_words = 8) \
    X(expanded_moments, "states/expanded.h",       .gpu_cost = 32, .is_costly = true, .exported_words = 12) \
    X(expanded_powers, "states/expanded.h",        .gpu_cost = 512, .exported_words = 32, .batch = 8)
/* clang-format on */

#endif
