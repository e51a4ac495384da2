/* What each instruction of an element program computes. */
#ifndef GR_INSTRUCTION_H
#define GR_INSTRUCTION_H

#include "convert.h"

typedef enum {
    GR_LOAD,      /* operand number a */
    GR_CAST,      /* a, in the instruction's type */
    GR_ABS,       /* |a|; the result for int64 is uint64 */
    GR_NEGATE_IF, /* b ? -a : a, for floats */
    GR_IS_NUMBER, /* a is not NaN */
    GR_NOT,       /* !a */
    GR_AND,       /* a && b */
    GR_LESS,      /* a < b, for int64 */
    GR_TRUE,
    GR_PLACE /* the element's position, as int64 */
} gr_opcode;

/* Applies any instruction but GR_LOAD and GR_PLACE. `working` is the working type of a. */
GR_INLINE gr_word gr_apply(gr_opcode opcode, gr_dtype type, gr_dtype working, gr_word a, gr_word b)
{
    switch (opcode) {
    case GR_CAST:
        return gr_cast(a, working, type);
    case GR_ABS:
        if (gr_is_float(working)) return a & ~gr_sign_bit(working);
        return gr_parts_of(a, working).integer;
    case GR_NEGATE_IF:
        return b ? a ^ gr_sign_bit(working) : a;
    case GR_IS_NUMBER:
        return (a & ~gr_sign_bit(working)) <= gr_infinity_bits(working);
    case GR_NOT:
        return a ^ 1;
    case GR_AND:
        return a & b;
    case GR_LESS:
        return (i64)a < (i64)b;
    default:
        return 1;
    }
}

#endif
