/* A program as CUDA source. It runs in three stages, each over the whole batch, so that a thread's
 * reads overlap: what decides which elements are visible, the other reads, and the rest. The last
 * two skip hidden elements. */
#include <string.h>

#include "cuda/variant.h"

typedef enum { GATE, READS, ARITHMETIC, UNUSED } stage;

/* The value that hides elements from all of a formula's reductions, if there is one. */
static int gate_of(const gr_variant *variant)
{
    const int gate = variant->reductions[0].results.visible;
    for (int k = 1; k < variant->reduction_count; k++) {
        if (variant->reductions[k].results.visible != gate) return GR_NO_VALUE;
    }
    return variant->formula ? gate : GR_NO_VALUE;
}

static void assign_stages(const gr_variant *variant, int gate, stage *stages)
{
    const gr_program *program = &variant->program;
    bool marked[UNUSED][GR_MOST_INSTRUCTIONS] = {{false}};
    for (int k = 0; k < variant->reduction_count; k++) {
        const gr_results *results = &variant->reductions[k].results;
        for (int i = 0; i < GR_RESULT_COUNT; i++) {
            if (results->all[i] != GR_NO_VALUE) marked[ARITHMETIC][results->all[i]] = true;
        }
    }
    gr_mark_sources(program, marked[ARITHMETIC]);
    for (int i = 0; variant->formula && i < program->count; i++) {
        const int opcode = program->instructions[i].opcode;
        marked[READS][i] =
            marked[ARITHMETIC][i] && (opcode == GR_OP_load || opcode == GR_OP_gather);
        marked[GATE][i] = i == gate;
    }
    gr_mark_sources(program, marked[READS]);
    gr_mark_sources(program, marked[GATE]);
    for (int i = 0; i < program->count; i++) {
        stages[i] = marked[GATE][i]         ? GATE
                    : marked[READS][i]      ? READS
                    : marked[ARITHMETIC][i] ? ARITHMETIC
                                            : UNUSED;
    }
}

static void render_instruction(const gr_program *program, const gr_instruction *now, FILE *source)
{
    const gr_opcode_info *info = &gr_opcodes[now->opcode];
    switch (now->opcode) {
    case GR_OP_load:
        GR_WRITE("gr_load(reader, j, %d, %d, open)", now->a, now->b);
        break;
    case GR_OP_coordinate:
        GR_WRITE("gr_coordinate(reader, j, %d)", now->a);
        break;
    case GR_OP_place:
        GR_WRITE("gr_position(reader, j)");
        break;
    case GR_OP_scalar:
        GR_WRITE("gr_decode(reader->launch->scalars[%d], (gr_dtype)%d)", now->a, now->type);
        break;
    case GR_OP_literal:
        GR_WRITE("gr_literal(%d, (gr_dtype)%d)", now->a, now->type);
        break;
    case GR_OP_gather:
        GR_WRITE("gr_gather(reader, v%d[j], %d, (gr_dtype)%d, open)", now->a, now->b, now->type);
        break;
    case GR_OP_cast:
        GR_WRITE("gr_cast(v%d[j], (gr_dtype)%d, (gr_dtype)%d)", now->a,
                 gr_value_type(program, now->a), now->type);
        break;
    case GR_OP_select:
        GR_WRITE("v%d[j] ? v%d[j] : v%d[j]", now->c, now->a, now->b);
        break;
    default:
        GR_WRITE("gr_op_%s((gr_dtype)%d, v%d[j], v%d[j])", info->name,
                 gr_value_type(program, now->a), now->a, info->values > 1 ? now->b : now->a);
    }
}

static void render_results(const gr_results *results, int k, FILE *source)
{
    /* The kernels that read labels have no other use for y. */
    const int y = results->label == GR_NO_VALUE ? results->y : results->label;
    GR_WRITE("        batch_%d->x[j] = v%d[j];\n", k, results->x);
    if (y != GR_NO_VALUE) GR_WRITE("        batch_%d->y[j] = v%d[j];\n", k, y);
    GR_WRITE("        batch_%d->visible[j] = open", k);
    if (results->visible != GR_NO_VALUE) GR_WRITE(" & (v%d[j] != 0)", results->visible);
    GR_WRITE(";\n");
    if (results->fault != GR_NO_VALUE)
        GR_WRITE("        faulted |= open & (v%d[j] != 0);\n", results->fault);
}

static void render_stage(const gr_variant *variant, const stage *stages, stage now, int gate,
                         FILE *source)
{
    const gr_program *program = &variant->program;
    bool is_costly = false;
    for (int i = 0; i < program->count; i++)
        is_costly |= stages[i] == now && program->instructions[i].opcode >= GR_FIRST_COSTLY;
    GR_WRITE("    GR_EACH_OF_BATCH(j) {\n        const bool open = %s",
             now == ARITHMETIC ? "reader->exists[j / GR_PACKET]" : "true");
    if (now != GATE && gate != GR_NO_VALUE) GR_WRITE(" & (v%d[j] != 0)", gate);
    GR_WRITE(";\n");
    if (now == ARITHMETIC && is_costly) GR_WRITE("        if (!open) continue;\n");
    for (int i = 0; i < program->count; i++) {
        if (stages[i] != now) continue;
        GR_WRITE("        v%d[j] = ", i);
        render_instruction(program, &program->instructions[i], source);
        GR_WRITE(";\n");
    }
    for (int k = 0; now == ARITHMETIC && k < variant->reduction_count; k++)
        render_results(&variant->reductions[k].results, k, source);
    GR_WRITE("    }\n");
}

void gr_render_program(const gr_variant *variant, FILE *source)
{
    const gr_program *program = &variant->program;
    const int gate = gate_of(variant);
    stage stages[GR_MOST_INSTRUCTIONS];
    assign_stages(variant, gate, stages);
    bool is_costly = false;
    for (int i = 0; i < program->count; i++)
        is_costly |= program->instructions[i].opcode >= GR_FIRST_COSTLY;
    if (is_costly) GR_WRITE("#include \"costly_operations.h\"\n");

    GR_WRITE("GR_INLINE bool gr_run_program(const gr_reader *reader "
             "GR_REDUCTIONS(GR_BATCH_PARAMETER))\n");
    GR_WRITE("{\n    bool faulted = false;\n    GR_REDUCTIONS(GR_OPEN_BATCH)\n");
    for (int i = 0; i < program->count; i++) {
        if (stages[i] != UNUSED) GR_WRITE("    gr_word v%d[GR_BATCH];\n", i);
    }
    for (stage now = variant->formula ? GATE : ARITHMETIC; now < UNUSED; now++)
        render_stage(variant, stages, now, gate, source);
    GR_WRITE("    return faulted;\n}\n");
}
