/* Loops over the elements of a plain program, as they lie in memory. Each may decline what is
 * unusual, and then changes no state. */
#ifndef GR_STRETCHES_H
#define GR_STRETCHES_H

#include "cpu/loops.h"
#include "cpu/plain.h"

enum {
    /* The most in a stretch. Sums of floats take GR_TILE elements at most. */
    GR_STRETCH_BYTES = 8192,
    GR_STRETCH_COLUMNS = 512,
    GR_STRETCH_ROWS = 256
};

/* Elements `step` bytes apart. With `pairs`, every second one instead lies `partner` bytes from the
 * one before. */
typedef struct {
    const char *data;
    i64 step, partner;
} gr_run;

/* Consecutive positions: of one output, or of so many columns, which are neighbours in memory. */
typedef struct {
    const gr_plain *plain;
    const gr_rule *rule;
    gr_run x, y, labels;
    gr_dtype label_type;
    bool pairs, negates[2];
    bool x_is_copy, y_is_copy; /* so that nothing follows it to prefetch */
    int count, columns;
    i64 first, groups;
    double base, weight_base; /* zero at an output's start, and then for the loop to keep */
    u32 events;               /* of the results that a loop wrote */
} gr_stretch;

typedef bool gr_stretch_loop(void *states, gr_stretch *stretch);

typedef enum {
    GR_ALONG,     /* one output */
    GR_ACROSS,    /* columns */
    GR_SCATTERED, /* into a table of groups */
    GR_TO_RESULTS /* across whole columns, with dense results in place of states. None declines. */
} gr_direction;

/* Null if there is no such loop. */
typedef gr_stretch_loop *gr_stretch_chooser(const gr_plain *plain, gr_state_kind kind,
                                            const gr_rule *rule, gr_direction direction);

gr_stretch_chooser GR_ISA(gr_choose_stretch_loop);

/* For a fold: if a strip is all one output's, tries it as a stretch, which goes to the first state.
 * Returns whether that served. */
bool GR_ISA(gr_fold_as_stretch)(gr_state_kind kind, void *states, const gr_strip *strip,
                                const gr_rule *rule);

#endif
