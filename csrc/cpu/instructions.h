/* One instruction over some rows and columns. interpreter.c has these for each instruction set,
 * and evaluation.c runs a program with them. */
#ifndef GR_INSTRUCTIONS_H
#define GR_INSTRUCTIONS_H

#include "cpu/isa.h"

/* Elements of an operand. Strides are in bytes. */
typedef struct {
    const gr_operand *operand;
    const char *data;
    i64 row_stride, column_stride;
    int rows, columns;
} gr_rectangle;

/* Each writes its rows to `to`, one after another. */
typedef struct {
    void (*load)(void *to, const gr_rectangle *from);
    /* For any instruction that only reads values and tables. */
    void (*compute)(void *to, const gr_plan *plan, const gr_instruction *now,
                    const gr_plane *values, int rows, int columns);
    /* Repeats a plane that has a single row, or a single column, or both. It may begin at `to`. */
    void (*spread)(void *to, gr_plane from, bool has_columns, int rows, int columns);
    const gr_isa *isa;
} gr_instruction_set;

/* As gr_evaluator. */
void gr_evaluate_with(const gr_instruction_set *set, const gr_plan *plan, const gr_window *window,
                      gr_machine *machine);

#endif
