/* The interpreter's instructions. Each switch below turns a run-time type into a constant, so that
 * its loop can be vectorised. */
#include <string.h>

#include "costly_operations.h"
#include "cpu/instructions.h"
#include "cpu/totals.inc"
#include "unaligned.h"

GR_INLINE void load_row(void *restrict to, const char *from, i64 stride, int count, bool swapped,
                        gr_dtype type)
{
    for (int i = 0; i < count; i++) {
        const u64 bits = gr_load_unaligned(from + i * stride, gr_size(type), swapped);
        gr_store_bits(to, i, gr_size(gr_working_type(type)), gr_decode(bits, type));
    }
}

GR_INLINE void load_rows(char *to, const gr_rectangle *source, gr_dtype type)
{
    const gr_operand *operand = source->operand;
    const i64 stride = source->column_stride;
    const int columns = source->columns;
    for (int row = 0; row < source->rows; row++) {
        const char *from = source->data + row * source->row_stride;
        if (operand->swapped) {
            load_row(to, from, stride, columns, true, type);
        } else if (stride == gr_size(type)) {
            load_row(to, from, gr_size(type), columns, false, type);
        } else if (!stride) {
            load_row(to, from, 0, columns, false, type);
        } else {
            load_row(to, from, stride, columns, false, type);
        }
        to += (i64)columns * gr_size(gr_working_type(type));
    }
}

#define LOAD_CASE(type)                                                                            \
    case type:                                                                                     \
        load_rows(to, from, type);                                                                 \
        break;

static void load(void *to, const gr_rectangle *from)
{
    switch (from->operand->type) {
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
        load_rows(to, from, GR_U64);
    }
}

/* One instruction's work. The planes that it does not read repeat the first. */
typedef struct {
    void *to;
    gr_plane a, b, c;
    int rows, columns;
} step;

/* Sets each result, of `size` bytes, to an expression of the words x and y and the index i. */
#define EACH_ELEMENT(s, size, working, expression)                                                 \
    for (int row = 0, columns = (s)->columns; row < (s)->rows; row++) {                            \
        const void *a = gr_plane_at((s)->a, row, 0), *b = gr_plane_at((s)->b, row, 0);             \
        const u8 *c __attribute__((unused)) = gr_plane_at((s)->c, row, 0);                         \
        void *restrict to = (char *)(s)->to + (i64)row * columns * (size);                         \
        for (int i = 0; i < columns; i++) {                                                        \
            const gr_word x = gr_load_bits(a, i, gr_size(working));                                \
            const gr_word y __attribute__((unused)) = gr_load_bits(b, i, gr_size(working));        \
            gr_store_bits(to, i, size, expression);                                                \
        }                                                                                          \
    }

/* Calls loop(s, type) with the working type of a as a constant, for each of a set of types. */
#define FOR_TYPE(loop, types, constant)                                                            \
    if ((types) >> (constant)&1 && s->a.type == (constant)) loop(s, constant)
#define FOR_TYPES(loop, types)                                                                     \
    FOR_TYPE(loop, types, GR_BOOL);                                                                \
    FOR_TYPE(loop, types, GR_I64);                                                                 \
    FOR_TYPE(loop, types, GR_U64);                                                                 \
    FOR_TYPE(loop, types, GR_F32);                                                                 \
    FOR_TYPE(loop, types, GR_F64)

#define DEFINE_OPERATION(name, values, types, gives_bool, ...)                                     \
    GR_INLINE void typed_##name(const step *s, gr_dtype type)                                      \
    {                                                                                              \
        EACH_ELEMENT(s, (gives_bool) ? 1 : gr_size(type), type, gr_op_##name(type, x, y))          \
    }                                                                                              \
    static void run_##name(const step *s) { FOR_TYPES(typed_##name, types); }

GR_OPERATIONS(DEFINE_OPERATION)

#define OPERATION_ENTRY(name, ...) [GR_OP_##name] = run_##name,
static void (*const operations[GR_OPCODES])(const step *) = {GR_OPERATIONS(OPERATION_ENTRY)};

/* This loop has no branches, so it vectorises. Only a window with a rare argument needs another. */
GR_INLINE void typed_usually(const step *s, gr_opcode opcode, gr_dtype type)
{
    u32 rare = 0;
    EACH_ELEMENT(s, gr_size(type), type,
                 (rare |= !gr_is_usual(opcode, type, x), gr_usual_result(opcode, type, x)))
    if (rare) operations[opcode](s);
}

#define DEFINE_USUAL(name)                                                                         \
    GR_INLINE void usual_##name(const step *s, gr_dtype type)                                      \
    {                                                                                              \
        typed_usually(s, GR_OP_##name, type);                                                      \
    }                                                                                              \
    static void run_usual_##name(const step *s) { FOR_TYPES(usual_##name, GR_FLOATS); }

GR_USUAL_OPERATIONS(DEFINE_USUAL)

#define USUAL_ENTRY(name) [GR_OP_##name] = run_usual_##name,
static void (*const usual_operations[GR_OPCODES])(const step *) = {
    GR_USUAL_OPERATIONS(USUAL_ENTRY)};

GR_INLINE void typed_select(const step *s,
                            gr_dtype type){EACH_ELEMENT(s, gr_size(type), type, c[i] ? x : y)}

GR_INLINE void typed_cast(const step *s, gr_dtype working, gr_dtype type){
    EACH_ELEMENT(s, gr_size(gr_working_type(type)), working, gr_cast(x, working, type))}

#define CAST_CASE(constant)                                                                        \
    case constant:                                                                                 \
        typed_cast(s, working, constant);                                                          \
        break;

GR_INLINE void cast_from(const step *s, gr_dtype working, gr_dtype type)
{
    switch (type) {
        CAST_CASE(GR_BOOL)
        CAST_CASE(GR_I32)
        CAST_CASE(GR_I64)
        CAST_CASE(GR_F32)
        CAST_CASE(GR_F64)
    default:
        typed_cast(s, working, type);
    }
}

#define CAST_FROM(s, working) cast_from(s, working, type)

GR_INLINE void typed_gather(const step *s, const u64 *table, gr_dtype type)
{
    const u64 bounds[2] = {table[0], table[1]};
    EACH_ELEMENT(s, gr_size(gr_working_type(type)), GR_I64,
                 gr_decode(gr_load_bits(gr_table_entry(bounds, x, type), 0, gr_size(type)), type))
}

static void apply(const step *s, const gr_instruction *now, const u64 *scalars)
{
    const gr_dtype type = (gr_dtype)now->type;
    if (usual_operations[now->opcode]) {
        usual_operations[now->opcode](s);
    } else if (now->opcode >= GR_FIRST_OPERATION) {
        operations[now->opcode](s);
    } else if (now->opcode == GR_OP_select) {
        FOR_TYPES(typed_select, GR_NUMBERS | GR_BITS);
    } else if (now->opcode == GR_OP_cast || now->opcode == GR_OP_label) {
        FOR_TYPES(CAST_FROM, GR_NUMBERS | GR_BITS);
    } else if (type == GR_F64) {
        typed_gather(s, scalars + now->b, GR_F64);
    } else if (type == GR_F32) {
        typed_gather(s, scalars + now->b, GR_F32);
    } else {
        typed_gather(s, scalars + now->b, type);
    }
}

static void compute(void *to, const gr_plan *plan, const gr_instruction *now,
                    const gr_plane *values, int rows, int columns)
{
    if (gr_is_total(now->opcode)) {
        run_total(to, &plan->program, now, values, rows, columns);
        return;
    }
    const int count = gr_opcodes[now->opcode].values;
    step s = {to,
              values[now->a],
              values[count > 1 ? now->b : now->a],
              values[count > 2 ? now->c : now->a],
              rows,
              columns};
    if (s.a.pitch == columns && s.b.pitch == columns && s.c.pitch == columns) {
        s.columns *= s.rows;
        s.rows = 1;
    }
    apply(&s, now, plan->scalars);
}

/* Backwards, so that nothing is overwritten before it is read. */
GR_INLINE void spread_words(char *to, gr_plane from, bool has_columns, int rows, int columns,
                            int size)
{
    for (int row = rows - 1; row >= 0; row--) {
        char *copy = to + (i64)row * columns * size;
        const char *source = (const char *)from.data + row * from.pitch * size;
        if (!has_columns) {
            const gr_word word = gr_load_bits(source, 0, size);
            for (int i = 0; i < columns; i++) gr_store_bits(copy, i, size, word);
        } else if (copy != source) {
            memcpy(copy, source, (size_t)columns * (size_t)size);
        }
    }
}

static void spread(void *to, gr_plane from, bool has_columns, int rows, int columns)
{
    if (!has_columns && !from.pitch) {
        columns *= rows;
        rows = 1;
    }
    if (from.type == GR_BOOL) {
        spread_words(to, from, has_columns, rows, columns, 1);
    } else if (from.type == GR_F32) {
        spread_words(to, from, has_columns, rows, columns, 4);
    } else {
        spread_words(to, from, has_columns, rows, columns, 8);
    }
}

void GR_ISA(gr_evaluate)(const gr_plan *plan, const gr_window *window, gr_machine *machine)
{
    static const gr_instruction_set set = {load, compute, spread, &GR_ISA(gr_isa)};
    gr_evaluate_with(&set, plan, window, machine);
}
