/* The interpreter: runs a program over a window, one instruction at a time. Each switch below
 * turns a run-time type into a constant, so that its loop can be vectorised. */
#include <stdint.h>
#include <string.h>

#include "cpu/loops.h"
#include "unaligned.h"

GR_INLINE void load_row(void *restrict to, const char *from, i64 stride, int count, bool swapped,
                        gr_dtype type)
{
    for (int i = 0; i < count; i++) {
        const u64 bits = gr_load_unaligned(from + i * stride, gr_size(type), swapped);
        gr_store_bits(to, i, gr_size(gr_working_type(type)), gr_decode(bits, type));
    }
}

GR_INLINE void load_rows(char *to, const char *data, const gr_plan *plan, const gr_operand *operand,
                         const gr_window *window, gr_dtype type)
{
    const i64 stride = operand->strides[window->column_axis];
    const int columns = window->columns;
    for (int row = 0; row < window->rows; row++) {
        const char *from = data + gr_row_offset(plan, window, operand, row);
        if (operand->swapped) {
            load_row(to, from, stride, columns, true, type);
        } else if (stride == gr_size(type)) {
            load_row(to, from, gr_size(type), columns, false, type);
        } else {
            load_row(to, from, stride, columns, false, type);
        }
        to += (i64)columns * gr_size(gr_working_type(type));
    }
}

#define LOAD_CASE(type)                                                                            \
    case type:                                                                                     \
        load_rows(to, from, plan, operand, window, type);                                          \
        break;

static gr_plane load(void *to, const char *from, const gr_plan *plan, const gr_operand *operand,
                     const gr_window *window)
{
    const gr_dtype working = gr_working_type(operand->type);
    const i64 size = gr_size(working), row_stride = operand->strides[window->row_axis];
    /* Booleans are copied, because any nonzero byte is true. */
    const bool in_place = operand->type == working && working != GR_BOOL && !operand->swapped &&
                          operand->strides[window->column_axis] == size &&
                          !(((uintptr_t)from | (u64)row_stride) & (u64)(size - 1)) &&
                          (window->rows == 1 || !window->dense) && !window->order;
    if (in_place) return (gr_plane){from, row_stride >> (size == 8 ? 3 : 2), working};
    switch (operand->type) {
        LOAD_CASE(GR_BOOL)
        LOAD_CASE(GR_I8)
        LOAD_CASE(GR_I16)
        LOAD_CASE(GR_I32)
        LOAD_CASE(GR_U8)
        LOAD_CASE(GR_U16)
        LOAD_CASE(GR_U32)
        LOAD_CASE(GR_F16)
        LOAD_CASE(GR_BF16)
        LOAD_CASE(GR_F32)
    default:
        load_rows(to, from, plan, operand, window, GR_U64);
    }
    return (gr_plane){to, window->columns, working};
}

typedef struct {
    void *to;
    gr_plane a, b;
    int rows, columns;
} step;

GR_INLINE void apply_rows(const step *s, gr_opcode opcode, gr_dtype type, gr_dtype working)
{
    const int columns = s->columns, size = gr_size(gr_working_type(type));
    const int b_size = opcode == GR_LESS ? 8 : opcode == GR_AND || opcode == GR_NEGATE_IF;
    for (int row = 0; row < s->rows; row++) {
        const void *a = gr_plane_at(s->a, row, 0);
        const void *b = gr_plane_at(s->b, row, 0);
        void *restrict to = (char *)s->to + (i64)row * columns * size;
        for (int i = 0; i < columns; i++) {
            const gr_word word = gr_load_bits(a, i, gr_size(working));
            gr_store_bits(
                to, i, size,
                gr_apply(opcode, type, working, word, b_size ? gr_load_bits(b, i, b_size) : 0));
        }
    }
}

GR_INLINE void cast_from(const step *s, gr_dtype type, gr_dtype working)
{
    switch (type) {
    case GR_BOOL:
        apply_rows(s, GR_CAST, GR_BOOL, working);
        break;
    case GR_I64:
        apply_rows(s, GR_CAST, GR_I64, working);
        break;
    case GR_F32:
        apply_rows(s, GR_CAST, GR_F32, working);
        break;
    case GR_F64:
        apply_rows(s, GR_CAST, GR_F64, working);
        break;
    default:
        apply_rows(s, GR_CAST, type, working);
    }
}

GR_INLINE void apply_to(const step *s, gr_opcode opcode, gr_dtype type, gr_dtype working)
{
    if (opcode == GR_CAST) {
        cast_from(s, type, working);
    } else if (opcode == GR_ABS) {
        apply_rows(s, GR_ABS, working, working);
    } else if (working == GR_I64) {
        apply_rows(s, GR_LESS, GR_BOOL, GR_I64);
    } else if (gr_is_float(working) && opcode == GR_NEGATE_IF) {
        apply_rows(s, GR_NEGATE_IF, working, working);
    } else if (gr_is_float(working)) {
        apply_rows(s, GR_IS_NUMBER, GR_BOOL, working);
    } else if (working == GR_BOOL && opcode == GR_NOT) {
        apply_rows(s, GR_NOT, GR_BOOL, GR_BOOL);
    } else if (working == GR_BOOL) {
        apply_rows(s, GR_AND, GR_BOOL, GR_BOOL);
    }
}

static void apply(const step *s, gr_opcode opcode, gr_dtype type)
{
    switch (s->a.type) {
    case GR_BOOL:
        apply_to(s, opcode, type, GR_BOOL);
        break;
    case GR_I64:
        apply_to(s, opcode, type, GR_I64);
        break;
    case GR_U64:
        apply_to(s, opcode, type, GR_U64);
        break;
    case GR_F32:
        apply_to(s, opcode, type, GR_F32);
        break;
    default:
        apply_to(s, opcode, type, GR_F64);
    }
}

static void write_positions(i64 *to, const gr_window *window)
{
    const int columns = window->columns, step = window->dense;
    for (int row = 0; row < window->rows; row++) {
        const i64 first =
            window->order ? window->order[row] : window->first + (step ? row * columns : row);
        for (int i = 0; i < columns; i++) *to++ = first + (step ? i : 0);
    }
}

void GR_ISA(gr_evaluate)(const gr_plan *plan, const gr_window *window, gr_registers *registers,
                         gr_strip *strip)
{
    const gr_program *program = &plan->program;
    const gr_plane absent = {NULL, 0, GR_NO_TYPE};
    gr_plane values[GR_MAX_INSTRUCTIONS];
    strip->x = strip->y = strip->visible = absent;
    for (int i = 0; i < program->count; i++) {
        const gr_instruction *now = &program->instructions[i];
        void *to = registers->values[i];
        values[i] = (gr_plane){to, window->columns, gr_value_type(program, i)};
        if (now->opcode == GR_LOAD) {
            values[i] = load(to, window->data[now->a], plan, &plan->operands[now->a], window);
        } else if (now->opcode == GR_PLACE) {
            write_positions(to, window);
        } else if (now->opcode == GR_TRUE) {
            memset(to, 1, (size_t)window->rows * (size_t)window->columns);
        } else {
            const step s = {to, values[now->a], values[now->b], window->rows, window->columns};
            apply(&s, (gr_opcode)now->opcode, (gr_dtype)now->type);
        }
        if (i == program->x) strip->x = values[i];
        if (i == program->y) strip->y = values[i];
        if (i == program->visible) strip->visible = values[i];
        if (i == program->label) strip->labels = values[i].data;
    }
}
