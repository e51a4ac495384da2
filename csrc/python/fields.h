/* The arguments of _core.reduce, which are the fields of gpured._calls.call.Call. */
#ifndef GR_FIELDS_H
#define GR_FIELDS_H

#include "python/binding.h"

/* FIELD(constant, keyword, default) */
#define GR_FIELDS(FIELD)                                                                           \
    FIELD(NAME, "name", NONE)                                                                      \
    FIELD(X, "x", NONE)                                                                            \
    FIELD(Y, "y", NONE)                                                                            \
    FIELD(AXIS, "axis", NONE)                                                                      \
    FIELD(DTYPE, "dtype", NONE)                                                                    \
    FIELD(OUT, "out", NONE)                                                                        \
    FIELD(KEEPDIMS, "keepdims", FALSE)                                                             \
    FIELD(WHERE, "where", TRUE)                                                                    \
    FIELD(INITIAL, "initial", NO_VALUE)                                                            \
    FIELD(DDOF, "ddof", ZERO)                                                                      \
    FIELD(DEVICE, "device", NONE)                                                                  \
    FIELD(LENGTHS, "lengths", NONE)                                                                \
    FIELD(OFFSETS, "offsets", NONE)                                                                \
    FIELD(BY, "by", NONE)                                                                          \
    FIELD(NUM_GROUPS, "num_groups", NONE)                                                          \
    FIELD(FILL_VALUE, "fill_value", NO_VALUE)                                                      \
    FIELD(LAZY, "lazy", FALSE)                                                                     \
    FIELD(X_MASK, "x_mask", NONE)                                                                  \
    FIELD(Y_MASK, "y_mask", NONE)                                                                  \
    FIELD(X_SIGN, "x_sign", NONE)                                                                  \
    FIELD(PAIRS, "pairs", FALSE)                                                                   \
    FIELD(MASKED, "masked", FALSE)                                                                 \
    FIELD(GAPS, "gaps", FALSE)                                                                     \
    FIELD(QUIET, "quiet", FALSE)                                                                   \
    FIELD(X_NAN, "x_nan", FALSE)                                                                   \
    FIELD(Y_NAN, "y_nan", FALSE)                                                                   \
    FIELD(TABLE, "table", NONE)                                                                    \
    FIELD(VARIANT, "variant", ZERO)                                                                \
    FIELD(SIZE, "size", ZERO)                                                                      \
    FIELD(MIN_COUNT, "min_count", ZERO)

#define GR_FIELD_CONSTANT(constant, ...) constant,
enum { GR_FIELDS(GR_FIELD_CONSTANT) FIELD_COUNT };

/* Sets every field, to a borrowed argument or to its default. */
bool gr_read_fields(PyObject *const *args, Py_ssize_t count, PyObject *keywords, PyObject **fields);

enum { GR_ARRAY_FIELDS = 6 };

/* The fields that may hold a node, in the order of a reduction's operands. */
extern const int gr_array_fields[GR_ARRAY_FIELDS];

/* Whether a field differs from its default. */
bool gr_is_given(PyObject *const *fields, int field);

/* Equal for two calls only if they have the same options, and arrays in the same fields. */
PyObject *gr_form_of_fields(PyObject *const *fields);

/* The fields as a gpured._calls.call.Call. */
PyObject *gr_call_of_fields(PyObject *const *fields);

/* Once the hooks are set. */
bool gr_prepare_fields(void);

#endif
