/* What schedules need to know of each state in kernels/states/list.h. */
#ifndef GR_STATE_TRAITS_H
#define GR_STATE_TRAITS_H

#include <stddef.h>

#include "portable.h"
#include "states/list.h"

#define GR_STATE_CONSTANT(name, ...) GR_STATE_##name,
typedef enum { GR_NO_STATE, GR_STATES(GR_STATE_CONSTANT) GR_STATE_KINDS } gr_state_kind;

typedef struct {
    const char *name, *header;
    size_t size;
    double cpu_nanoseconds; /* an element, where that is well above reading it */
    int gpu_cost;           /* float64 operations an element, roughly */
    int exported_words;     /* in a pool, typically, if that is fewer than its size */
    int batch;              /* of a state too large for registers, if not 4 */
    gr_state_kind narrow;   /* what a GPU uses instead for float32 */
    gr_state_kind fixed;    /* and where float64 is slow: see cuda/weak_fp64.h */
    bool is_narrow;
    bool is_simple; /* a GPU's thread can work on several at once */
    bool is_costly; /* it takes most of a thread's registers */
    bool adds_doubles, squares, exponentiates, multiplies;
    bool folds_exactly;    /* the CPU has a vector loop for this exact state */
    bool exports_fallback; /* only that has a stored form */
} gr_state_traits;

extern const gr_state_traits gr_states[GR_STATE_KINDS];

static inline size_t gr_state_size(gr_state_kind kind) { return gr_states[kind].size; }

#endif
