/* One output's stored state, while the host works on it. docs/state-format.md gives its bytes. */
#ifndef GR_RECORD_H
#define GR_RECORD_H

#include "plan.h"
#include "states/all.h"
#include "stored/total.h"

typedef enum {
    GR_WRAPPED_RECORD,
    GR_SUM_RECORD,
    GR_DOT_RECORD,
    GR_WEIGHTED_RECORD,
    GR_MOMENTS_RECORD,
    GR_EXTREME_RECORD,
    GR_POSITION_RECORD,
    GR_EXPSUM_RECORD,
    GR_WEIGHTED_EXPSUM_RECORD,
    GR_RANGE_RECORD,
    GR_WRAPPED_PRODUCT_RECORD,
    GR_PRODUCT_RECORD,
    GR_POWERS_RECORD,
    GR_COMOMENTS_RECORD,
    GR_RECORD_KINDS
} gr_record_kind;

/* All that reading, writing and merging need to know of a reduction. */
typedef struct {
    gr_record_kind kind;
    gr_dtype type; /* of an extremum's value, or of an exponential's argument */
    bool smallest;
} gr_layout;

#define GR_MOST_ELEMENTS (GR_I64_MAX - 1)

/* A product's exponent and cuts stay within this, so that two of them add. */
#define GR_MOST_SCALE (1LL << 60)

enum { GR_MOST_TOTALS = 5 };

typedef struct {
    i64 count; /* if zero, the state is its kind's empty one */
    bool seen; /* an element was visible, if only a NaN that was skipped */
    union {
        gr_wrap wrap;                    /* or a wrapped product */
        gr_total totals[GR_MOST_TOTALS]; /* indexed by gr_terms, or as gr_factors_of says */
        gr_range range;
        gr_wide_product product;
        gr_extremum extremum;
        gr_expsum expsum;
        gr_exact_expsum weighted;
    };
    u8 room[GR_MOST_TOTALS][GR_TOTAL_BYTES];
} gr_record;

/* Moves positions within a chunk to the whole: they are C-order indices into `extents`, and
 * become `start` plus the offset under `strides`. With no axes, only `start` is added. */
typedef struct {
    i64 start;
    int dims;
    i64 extents[GR_MAX_DIMS], strides[GR_MAX_DIMS];
} gr_position_map;

/* Returns false if the plan's state has no stored form. */
bool gr_layout_of(const gr_plan *plan, gr_layout *layout);

static inline bool gr_has_total(gr_record_kind kind, gr_terms terms)
{
    return kind == GR_WEIGHTED_RECORD || kind == GR_MOMENTS_RECORD ||
           kind == (terms == GR_OF_VALUES ? GR_SUM_RECORD : GR_DOT_RECORD);
}

/* For a record of monomials.h's sums, their factors. Otherwise zero. */
static inline u32 gr_factors_of(gr_record_kind kind)
{
    return kind == GR_POWERS_RECORD      ? GR_POWER_FACTORS
           : kind == GR_COMOMENTS_RECORD ? GR_COMOMENT_FACTORS
                                         : 0;
}

/* The rule under which a layout's extremum keys are made and its exponentials merged. */
GR_INLINE gr_rule gr_layout_rule(gr_layout layout)
{
    return (gr_rule){.finish = layout.kind == GR_POSITION_RECORD ? GR_POSITION : GR_EXTREME,
                     .x_type = layout.type == GR_BOOL ? GR_I64 : gr_working_type(layout.type),
                     .smallest = layout.smallest};
}

void gr_record_clear(gr_record *record, gr_layout layout);

/* Takes the state, and the count if it has one, from the words that a back end exported. */
void gr_record_import(gr_record *record, gr_layout layout, const u64 *words);

/* Whether the state lies within the format's limits, which merging and finishing rely on. */
bool gr_record_fits(const gr_record *record, gr_layout layout);

/* These return false if the result does not fit. A record is the target of one merge at most. */
bool gr_record_place(gr_record *record, const gr_position_map *map);
bool gr_record_merge(gr_record *record, const gr_record *other, gr_layout layout);

/* The plan's state must be the layout's, or else be `sum`, for the weights of an average. */
gr_outcome gr_record_finish(const gr_record *record, const gr_plan *plan);

#endif
