/* The typed program that turns operands into a reduction's elements. The CPU interprets it a tile
 * at a time, and the GPU compiles it. */
#ifndef GR_PROGRAM_H
#define GR_PROGRAM_H

#include "instruction.h"

enum { GR_MAX_INSTRUCTIONS = 24, GR_NO_VALUE = -1 };

/* Instruction i defines value i, from earlier values a and b. */
typedef struct {
    u8 opcode, type, a, b;
} gr_instruction;

typedef struct {
    gr_instruction instructions[GR_MAX_INSTRUCTIONS];
    int count;
    int x, y, visible; /* the values that the state receives; y and visible may be absent */
    int label;         /* the element's group, for a plan that reads labels as it goes */
} gr_program;

void gr_program_init(gr_program *program);

/* The working type of a value, or GR_NO_TYPE for GR_NO_VALUE. */
static inline gr_dtype gr_value_type(const gr_program *program, int value)
{
    if (value == GR_NO_VALUE) return GR_NO_TYPE;
    return gr_working_type((gr_dtype)program->instructions[value].type);
}

/* Appends an instruction and returns its value. */
int gr_program_append(gr_program *program, gr_opcode opcode, gr_dtype type, int a, int b);

/* Casts only where that changes the value or its working type. */
int gr_program_cast(gr_program *program, int value, gr_dtype type);

/* Hides the elements for which a boolean value is false. */
void gr_program_require(gr_program *program, int condition);

#endif
