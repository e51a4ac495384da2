/* What every state shares. A state `s` is a pointer-free struct gr_s, of 8-byte words, with
 *
 *     void       gr_s_init(gr_s *)
 *     void       gr_s_add(gr_s *, const gr_batch *, const gr_rule *)
 *     void       gr_s_merge(gr_s *, const gr_s *, const gr_rule *)
 *     gr_outcome gr_s_finish(gr_s *, const gr_rule *)
 *
 * No order of additions and merges can change a result that `finish` vouches for. */
#ifndef GR_STATE_H
#define GR_STATE_H

#include "convert.h"

/* Elements in a full batch: at most 16, on which the float32 states' exactness rests. */
#ifndef GR_BATCH
#define GR_BATCH 16
#elif GR_BATCH > 16
#error "the bounds of docs/certificates.md assume batches of at most 16"
#endif

/* What a kernel's source says of its work: see cuda/source.cuh. */
#ifndef GR_PAIRWISE
#define GR_PAIRWISE 0
#define GR_FIXES_RULE 0
#endif

/* A few elements of one output. Element j has position first + j / packet * hop + j % packet
 * along the reduced axes, and positions rise from batch to batch. */
typedef struct {
    gr_word x[GR_BATCH], y[GR_BATCH];
    bool visible[GR_BATCH];
    gr_dtype x_type, y_type;
    int count, packet;
    i64 first, hop;
} gr_batch;

/* On a GPU a batch only stays in registers if its loops have constant bounds from the start. */
/* NOLINTBEGIN(bugprone-macro-parentheses): j is a declarator. */
#ifdef __CUDACC_RTC__
#define GR_EACH_ELEMENT(j, batch)                                                                  \
    GR_UNROLL for (int j = 0; j < GR_BATCH; j++) if (j < (batch)->count)
#define GR_EACH_ELEMENT_BACKWARDS(j, batch)                                                        \
    GR_UNROLL for (int j = GR_BATCH - 1; j >= 0; j--) if (j < (batch)->count)
#else
#define GR_EACH_ELEMENT(j, batch) for (int j = 0; j < (batch)->count; j++)
#define GR_EACH_ELEMENT_BACKWARDS(j, batch) for (int j = (batch)->count - 1; j >= 0; j--)
#endif
/* NOLINTEND(bugprone-macro-parentheses) */

typedef enum {
    GR_TOTAL,
    GR_MEAN,
    GR_ROOT,
    GR_VARIANCE,
    GR_DEVIATION,
    GR_NONE,
    GR_EXTREME,
    GR_POSITION,
    GR_LOG_TOTAL,
    GR_LOG_MAGNITUDE,
    GR_SIGN,
    GR_SOFTMAX,
    GR_LOG_SOFTMAX,
    /* These read gr_options. */
    GR_QUANTILE,
    GR_WEIGHTED_QUANTILE,
    GR_TOP,
    GR_RANGE,
    GR_SKEWNESS,
    GR_KURTOSIS,
    GR_COVARIANCE,
    GR_CORRELATION
} gr_finish;

/* The parameters that only some reductions have. */
typedef struct {
    i64 count;             /* quantiles, top entries, or a window's length */
    i64 least;             /* a window with fewer elements gives NaN */
    i64 skipped;           /* the first positions only fill a window, and have no result */
    i64 stride;            /* in bytes, between an output's results */
    i64 fraction_offset;   /* unless 0, the bytes from each result on a GPU to its own `fraction` */
    i64 positions;         /* of an output, in all */
    double fraction;       /* the quantile in hand */
    const double *weights; /* if not null, two for each position, where the kernels run */
    u64 *words;            /* if not null, `count` of them: the digits of one wide product */
    int variant;           /* of the finish: see its state */
    int step;              /* of a kernel that has several */
} gr_options;

/* A reduction's run-time parameters. */
typedef struct {
    gr_finish finish;
    gr_dtype x_type, result_type;
    bool has_initial, has_fill;
    bool smallest;    /* an extremum seeks the minimum */
    bool skips_nan;   /* a nan* form, where NumPy's rules differ by more than hiding NaN */
    bool has_mask;    /* something other than NaN hides elements */
    bool distrustful; /* tests: certify nothing */
    gr_word initial;  /* of x_type for extrema and wrapping sums, otherwise a double */
    u64 fill;         /* stored bits of the result of an extremum that has no elements */
    double ddof;
    gr_options options;
    void *pool;     /* if not null, states go here unfinished: see states/export.h */
    u64 pool_words; /* the size of a GPU's */
} gr_rule;

/* What a finish met, for the caller to warn of or raise. */
enum {
    GR_UNCERTAIN = 1, /* the bits are void: redo this output with the exact state */
    GR_OVERFLOWED = 2,
    GR_INVALID = 4,
    GR_DIVIDED_BY_ZERO = 8,
    GR_EMPTY = 16,
    GR_NO_FREEDOM = 32,
    GR_ZERO_WEIGHT = 64,
    GR_FAULTED = 128,  /* not a finish, but a formula: see gr_results */
    GR_UNSETTLED = 256 /* nor this: a search needs another round */
};

typedef struct {
    u64 bits; /* stored bits of rule->result_type */
    u32 events;
} gr_outcome;

GR_INLINE gr_outcome gr_outcome_of(u64 bits, u32 events)
{
    const gr_outcome outcome = {bits, events};
    return outcome;
}

GR_INLINE gr_outcome gr_nan_outcome(const gr_rule *rule, u32 events)
{
    return gr_outcome_of(gr_nan_bits(rule->result_type), events);
}

/* Hidden elements read as zero. */
GR_INLINE gr_word gr_batch_x(const gr_batch *batch, int j)
{
    return batch->visible[j] ? batch->x[j] : 0;
}

GR_INLINE gr_word gr_batch_y(const gr_batch *batch, int j)
{
    return batch->visible[j] ? batch->y[j] : 0;
}

GR_INLINE int gr_batch_visible(const gr_batch *batch)
{
    int count = 0;
    GR_EACH_ELEMENT(j, batch) count += batch->visible[j];
    return count;
}

#ifdef __CUDACC_RTC__
/* Hides where a number came from. Given a loop counter that is compared with several constants,
 * NVRTC 13.0 and 13.5 can shift it below zero but keep an unsigned exit test, ending the loop
 * early. */
GR_INLINE int gr_opaque(int n)
{
    asm volatile("" : "+r"(n));
    return n;
}
#endif

/* words[j], for loops that are not unrolled: on a GPU, indexing at run time would move the array
 * from registers to memory. */
GR_INLINE gr_word gr_pick(const gr_word *words, int j)
{
#ifdef __CUDACC_RTC__
    gr_word word = words[0];
    j = gr_opaque(j);
    GR_UNROLL
    for (int i = 1; i < GR_BATCH; i++) word = i == j ? words[i] : word;
    return word;
#else
    return words[j];
#endif
}

/* Likewise for x or y of a batch, with a hidden element reading as zero. */
GR_INLINE gr_word gr_pick_visible(const gr_batch *batch, const gr_word *words, int j)
{
#ifdef __CUDACC_RTC__
    gr_word word = 0;
    j = gr_opaque(j);
    GR_EACH_ELEMENT(i, batch) word = i == j && batch->visible[i] ? words[i] : word;
    return word;
#else
    return batch->visible[j] ? words[j] : 0;
#endif
}

GR_INLINE double gr_pick_x(const gr_batch *batch, int j)
{
    return gr_to_double(gr_pick_visible(batch, batch->x, j), batch->x_type);
}

GR_INLINE double gr_pick_y(const gr_batch *batch, int j)
{
    return gr_to_double(gr_pick_visible(batch, batch->y, j), batch->y_type);
}

/* A batch of one element. */
GR_INLINE void gr_batch_single(gr_batch *batch, gr_word x, gr_dtype type, bool visible)
{
    batch->x[0] = batch->y[0] = x;
    batch->visible[0] = visible;
    batch->x_type = type;
    batch->y_type = GR_NO_TYPE;
    batch->count = batch->packet = 1;
    batch->first = batch->hop = 0;
}

#endif
