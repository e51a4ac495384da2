#include "program.h"

#include <stdlib.h>
#include <string.h>

void gr_program_init(gr_program *program)
{
    /* Programs are compared and hashed as bytes. */
    memset(program, 0, sizeof *program);
    program->x = program->y = program->visible = program->label = GR_NO_VALUE;
}

int gr_program_append(gr_program *program, gr_opcode opcode, gr_dtype type, int a, int b)
{
    if (program->count == GR_MAX_INSTRUCTIONS) abort(); /* no row of the table needs as many */
    program->instructions[program->count] = (gr_instruction){(u8)opcode, (u8)type, (u8)a, (u8)b};
    return program->count++;
}

int gr_program_cast(gr_program *program, int value, gr_dtype type)
{
    const gr_dtype from = (gr_dtype)program->instructions[value].type;
    const bool widens =
        gr_working_type(from) == gr_working_type(type) && gr_size(from) < gr_size(type);
    return from == type || widens ? value : gr_program_append(program, GR_CAST, type, value, value);
}

void gr_program_require(gr_program *program, int condition)
{
    program->visible =
        program->visible == GR_NO_VALUE
            ? condition
            : gr_program_append(program, GR_AND, GR_BOOL, program->visible, condition);
}
