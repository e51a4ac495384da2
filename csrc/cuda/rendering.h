/* The parts of a program's source. Value i of element j is the word vi[j]. */
#ifndef GR_RENDERING_H
#define GR_RENDERING_H

#include "cuda/variant.h"
#include "inner.h"

/* instructions.c: the statement that sets a value for element j. */
void gr_render_instruction(const gr_program *program, int value, FILE *source);

/* instructions.c: the most words that any total hands to gr_exact_terms. */
int gr_most_terms(const gr_program *program);

/* instructions.c: what a function must declare for the statements of totals. */
void gr_render_total_variables(const gr_program *program, FILE *source);

/* inner_loops.c: what a loop needs before the function that runs it. */
void gr_render_loop_functions(const gr_variant *variant, gr_inner_loop loop, FILE *source);

/* inner_loops.c: the statements of one turn, for element j. */
void gr_render_loop_body(const gr_program *program, gr_inner_loop loop, FILE *source);

/* filters.c: if only a comparison or a bin needs a loop's result, a cheaper loop that closes the
 * elements of `pending` for which it can stand in. */
void gr_render_filter(const gr_variant *variant, gr_inner_loop loop, FILE *source);

/* inner_loops.c: the block that sets a loop's result for every open element of the batch. */
void gr_render_loop(const gr_variant *variant, gr_inner_loop loop, FILE *source);

#endif
