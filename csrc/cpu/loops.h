/* The CPU's inner loops. The files that define them are compiled once for each width of vector, and
 * GR_ISA(name) keeps the copies apart. */
#ifndef GR_LOOPS_H
#define GR_LOOPS_H

#include "cpu/machine.h"

#if GR_VECTOR_BITS == 512
#define GR_ISA(name) name##_avx512
#elif GR_VECTOR_BITS == 256
#define GR_ISA(name) name##_avx2
#else
#define GR_ISA(name) name##_portable
#endif

/* A rectangle of at most a tile's elements in every operand. Strides are in bytes. */
typedef struct {
    char *data[GR_MOST_OPERANDS];
    int row_axis, column_axis;
    int rows, columns;
    bool dense; /* all are one output's positions, so the rows must follow each other in the result
                 */
    i64 first;  /* the position of the first element */
    const u32 *order; /* if not null, each row's true position, which `data` does not yet include */
} gr_window;

/* The program's results. Column 0 of row r is at position first + r * hop; each further column
 * is `lane_hop` positions on. */
typedef struct {
    gr_plane x, y, visible;
    const u64 *labels; /* dense; null unless the program reads them */
    int rows;
    i64 first, hop, lane_hop;
} gr_strip;

/* Adds the first GR_LANES columns of a strip to as many states. */
typedef void gr_fold(void *states, const gr_strip *strip, const gr_rule *rule);

/* Likewise for exact_sum, exact_dot and exact_moments. The states are `step` bytes apart, so
 * with zero all the columns go to one. */
typedef void gr_exact_fold(gr_state_kind kind, char *states, size_t step, const gr_strip *strip,
                           const gr_rule *rule);

/* Writes a result for each row of a strip's first column. Returns the events. */
typedef u32 gr_emitter(void *state, const gr_strip *strip, const gr_rule *rule, char *out,
                       i64 stride);

typedef struct {
    void (*init)(void *states, i64 count);
    void (*add)(void *state, const gr_strip *strip, const gr_rule *rule); /* the first column */
    /* Adds each element of the first column to the state of its label, if that is below `groups`.
     */
    void (*scatter)(void *states, u64 groups, const gr_strip *strip, const gr_rule *rule);
    void (*merge)(void *state, const void *other, const gr_rule *rule);
    gr_outcome (*finish)(void *state, const gr_rule *rule);
    gr_emitter *emit; /* null unless the state serves a mode other than GR_REDUCE */
} gr_state_loops;

/* Sets the machine's values for a window. */
typedef void gr_evaluator(const gr_plan *plan, const gr_window *window, gr_machine *machine);

/* There are none for AVX-512, under which they are no faster, and softmax is slower. */
extern const gr_state_loops gr_state_loops_portable[GR_STATE_KINDS],
    gr_state_loops_avx2[GR_STATE_KINDS];

gr_evaluator GR_ISA(gr_evaluate);
gr_exact_fold GR_ISA(gr_fold_exact);
gr_fold GR_ISA(gr_fold_wrap), GR_ISA(gr_fold_sum), GR_ISA(gr_fold_dot), GR_ISA(gr_fold_weighted),
    GR_ISA(gr_fold_moments), GR_ISA(gr_fold_extremum), GR_ISA(gr_fold_expsum),
    GR_ISA(gr_fold_range), GR_ISA(gr_fold_product), GR_ISA(gr_fold_powers),
    GR_ISA(gr_fold_comoments);

/* The bytes from a window's `data` to one of its rows. */
static inline i64 gr_row_offset(const gr_plan *plan, const gr_window *window,
                                const gr_operand *operand, int row)
{
    if (!window->order) return row * operand->strides[window->row_axis];
    i64 offset = 0, position = window->order[row];
    for (int axis = plan->dims - 1; axis > plan->kept_dims; axis--) {
        offset += position % plan->extents[axis] * operand->strides[axis];
        position /= plan->extents[axis];
    }
    return offset + position * operand->strides[plan->kept_dims];
}

static inline const void *gr_plane_at(gr_plane plane, i64 row, i64 column)
{
    if (!plane.data) return NULL;
    return (const char *)plane.data + (row * plane.pitch + column) * gr_size(plane.type);
}

/* The part of a strip from a row and a column on. */
static inline gr_strip gr_strip_from(const gr_strip *strip, int row, int column, int rows)
{
    gr_strip part = *strip;
    part.x.data = gr_plane_at(strip->x, row, column);
    part.y.data = gr_plane_at(strip->y, row, column);
    part.visible.data = gr_plane_at(strip->visible, row, column);
    part.first += row * strip->hop + column * strip->lane_hop;
    part.rows = rows;
    return part;
}

#endif
