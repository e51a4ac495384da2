#include "cuda/variant.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

static const struct {
    const char *file, *entry;
} kernels[] = {
    [GR_REDUCE_KERNEL] = {"cuda/reduce.cu", "gr_reduce"},
    [GR_MERGE_KERNEL] = {"cuda/merge.cu", "gr_merge"},
    [GR_PREFIX_KERNEL] = {"cuda/prefix.cu", "gr_prefix"},
    [GR_TALLY_KERNEL] = {"cuda/tally.cu", "gr_tally_labels"},
    [GR_SETTLE_KERNEL] = {"cuda/settle.cu", "gr_settle"},
    [GR_PLACE_KERNEL] = {"cuda/place.cu", "gr_place_labels"},
    [GR_SCAN_KERNEL] = {"cuda/scan.cu", "gr_scan"},
    [GR_NORMALISE_KERNEL] = {"cuda/normalise.cu", "gr_normalise_slices"},
    [GR_MAP_KERNEL] = {"cuda/map.cu", "gr_map"},
};

#define STATE_SOURCE(name, header) {#name, header},
static const struct {
    const char *name, *header;
} states[GR_STATE_KINDS] = {{NULL, NULL}, GR_STATES(STATE_SOURCE)};

const char *gr_variant_entry(const gr_variant *variant) { return kernels[variant->kind].entry; }

__attribute__((format(printf, 2, 3))) static void append(char *source, const char *format, ...)
{
    const size_t used = strlen(source);
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(source + used, GR_SOURCE_BYTES - used, format, arguments);
    va_end(arguments);
}

static void render_field(char *source, const char *field, int value, int absent)
{
    if (value == GR_NO_VALUE) {
        append(source, "    batch->%s[j] = %d;\n", field, absent);
    } else {
        append(source, "    batch->%s[j] = v%d;\n", field, value);
    }
}

static void render_program(const gr_program *program, char *source)
{
    append(source, "GR_INLINE void gr_run_program(const u64 *loaded, i64 position, gr_batch "
                   "*batch, int j)\n{\n");
    for (int i = 0; i < program->count; i++) {
        const gr_instruction *now = &program->instructions[i];
        append(source, "    const gr_word v%d = ", i);
        if (now->opcode == GR_LOAD) {
            append(source, "gr_decode(loaded[%d], (gr_dtype)%d);\n", now->a, now->type);
        } else if (now->opcode == GR_PLACE) {
            append(source, "(u64)position;\n");
        } else if (now->opcode == GR_TRUE) {
            append(source, "1;\n");
        } else {
            append(source, "gr_apply((gr_opcode)%d, (gr_dtype)%d, (gr_dtype)%d, v%d, v%d);\n",
                   now->opcode, now->type, gr_value_type(program, now->a), now->a, now->b);
        }
    }
    render_field(source, "x", program->x, 0);
    /* The kernels that read labels have no other use for y. */
    render_field(source, "y", program->label == GR_NO_VALUE ? program->y : program->label, 0);
    render_field(source, "visible", program->visible, 1);
    append(source, "}\n");
}

static void render_operands(const gr_variant *variant, char *source)
{
    const gr_program *program = &variant->program;
    append(source, "#define GR_PACKET %d\n#define GR_PACKED %d\n#define GR_NESTED %d\n",
           variant->packet, variant->packed, variant->nested);
    append(source, "#define GR_PERMUTED %d\n#define GR_SHARED_TABLE %d\n", variant->permuted,
           variant->shared_table);
    append(source, "#define GR_X_TYPE ((gr_dtype)%d)\n#define GR_Y_TYPE ((gr_dtype)%d)\n",
           gr_value_type(program, program->x), gr_value_type(program, program->y));
    append(source, "GR_INLINE gr_dtype gr_operand_type(int i)\n{\n    return (gr_dtype)(");
    for (int i = 0; i < GR_OPERANDS; i++) append(source, "i == %d ? %d : ", i, variant->types[i]);
    append(source, "0);\n}\n");
    render_program(program, source);
}

void gr_variant_render(const gr_variant *variant, char *source)
{
    append(source, "#define GR_MIN_BLOCKS %d\n", variant->min_blocks);
    if (variant->batch) append(source, "#define GR_BATCH %d\n", variant->batch);
    append(source, "#include \"instruction.h\"\n#include \"states/state.h\"\n");
    if (variant->state) {
        const char *name = states[variant->state].name;
        append(source, "#include \"%s\"\n", states[variant->state].header);
        append(source, "typedef gr_%s gr_state;\n#define GR_STATE(f) gr_%s_##f\n", name, name);
    }
    if (variant->batch) render_operands(variant, source);
    append(source, "#include \"%s\"\n", kernels[variant->kind].file);
}
