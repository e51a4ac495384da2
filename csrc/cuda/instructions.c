/* Single instructions as CUDA source. */
#include "cuda/rendering.h"

static void render_expression(const gr_program *program, const gr_instruction *now, FILE *source)
{
    const gr_opcode_info *info = &gr_opcodes[now->opcode];
    switch (now->opcode) {
    case GR_OP_load:
        GR_WRITE("gr_load(reader, j, %d, %d, open[j])", now->a, now->b);
        break;
    case GR_OP_load_turn:
        GR_WRITE("gr_load_turn(reader, j, %d, %d, %d, turn)", now->a, now->b, now->c);
        break;
    case GR_OP_loop:
        GR_WRITE("turn");
        break;
    case GR_OP_coordinate:
        GR_WRITE("gr_coordinate(reader, j, %d)", now->a);
        break;
    case GR_OP_position:
        GR_WRITE("gr_position(reader, j)");
        break;
    case GR_OP_scalar:
        GR_WRITE("gr_decode(reader->launch->scalars[%d], (gr_dtype)%d)", now->a, now->type);
        break;
    case GR_OP_literal:
        GR_WRITE("gr_literal(%d, (gr_dtype)%d)", now->a, now->type);
        break;
    case GR_OP_gather:
        GR_WRITE("gr_gather(reader, v%d[j], %d, (gr_dtype)%d, open[j])", now->a, now->b, now->type);
        break;
    case GR_OP_label:
    case GR_OP_cast:
        GR_WRITE("gr_cast(v%d[j], (gr_dtype)%d, (gr_dtype)%d)", now->a,
                 gr_value_type(program, now->a), now->type);
        break;
    case GR_OP_select:
        GR_WRITE("v%d[j] ? v%d[j] : v%d[j]", now->c, now->a, now->b);
        break;
    case GR_OP_link:
        GR_WRITE("v%d[j]", now->b);
        break;
    default:
        GR_WRITE("gr_op_%s((gr_dtype)%d, v%d[j], v%d[j])", info->name,
                 gr_value_type(program, now->a), now->a, info->values > 1 ? now->b : now->a);
    }
}

/* Straight-line code keeps the terms in registers. They go to memory only if the estimate fails. */
static void render_total(const gr_program *program, int value, FILE *source)
{
    const gr_instruction *now = &program->instructions[value];
    const bool is_dot = now->opcode == GR_OP_dot, is_mean = now->opcode == GR_OP_mean;
    const gr_dtype type = gr_value_type(program, value), x_type = gr_value_type(program, now->a);
    const gr_dtype y_type = is_dot ? gr_value_type(program, now->b) : GR_NO_TYPE;
    short x[GR_MOST_TERMS], y[GR_MOST_TERMS];
    const int length = gr_list_terms(program, now->a, x);
    gr_list_terms(program, is_dot ? now->b : now->a, y);
    const bool sketches = is_dot && now->type == type && x_type == type && y_type == type;
    for (int step = 0; sketches && step < 2; step++) {
        for (int k = 0; k < length; k++)
            GR_WRITE("        gr_sketch_%s((gr_dtype)%d, &sketch, %d, v%d[j], v%d[j]);\n",
                     step ? "add" : "measure", type, k, x[k], y[k]);
    }
    if (sketches)
        GR_WRITE("        if (!gr_sketch_round((gr_dtype)%d, sketch, %d, &v%d[j])) {\n", type,
                 length, value);
    for (int k = 0; k < length; k++) {
        GR_WRITE("        gr_estimate_add%s((gr_dtype)%d, &estimate, %d", is_dot ? "_product" : "",
                 type, k);
        GR_WRITE(", gr_estimate_term(v%d[j], (gr_dtype)%d)", x[k], x_type);
        if (is_dot) GR_WRITE(", gr_estimate_term(v%d[j], (gr_dtype)%d)", y[k], y_type);
        GR_WRITE(");\n");
    }
    if (is_mean)
        GR_WRITE("        gr_estimate_divide((gr_dtype)%d, &estimate, v%d[j]);\n", type, now->b);
    GR_WRITE("        if (!gr_estimate_round((gr_dtype)%d, estimate, (gr_dtype)%d, &v%d[j]) &&\n",
             type, now->type, value);
    GR_WRITE(
        "            !gr_estimate_break_tie((gr_dtype)%d, estimate, (gr_dtype)%d, &v%d[j])) {\n",
        type, now->type, value);
    for (int k = 0; k < length; k++) {
        GR_WRITE("            terms[%d] = v%d[j];\n", k, x[k]);
        if (is_dot) GR_WRITE("            terms[%d] = v%d[j];\n", length + k, y[k]);
    }
    GR_WRITE("            v%d[j] = gr_exact_terms(terms, %d, (gr_dtype)%d, (gr_dtype)%d, ", value,
             length, x_type, y_type);
    if (is_mean) {
        GR_WRITE("v%d[j]", now->b);
    } else {
        GR_WRITE("gr_literal(1, (gr_dtype)%d)", type);
    }
    GR_WRITE(", (gr_dtype)%d);\n        }\n", now->type);
    if (sketches) GR_WRITE("        }\n");
}

void gr_render_instruction(const gr_program *program, int value, FILE *source)
{
    if (gr_is_total(program->instructions[value].opcode)) {
        render_total(program, value, source);
        return;
    }
    GR_WRITE("        v%d[j] = ", value);
    render_expression(program, &program->instructions[value], source);
    GR_WRITE(";\n");
}

int gr_most_terms(const gr_program *program)
{
    int most = 0;
    for (int i = 0; i < program->count; i++) {
        const gr_instruction *now = &program->instructions[i];
        if (!gr_is_total(now->opcode)) continue;
        const int words = gr_list_terms(program, now->a, NULL) * (now->opcode == GR_OP_dot ? 2 : 1);
        if (words > most) most = words;
    }
    return most;
}

void gr_render_total_variables(const gr_program *program, FILE *source)
{
    const int terms = gr_most_terms(program);
    if (terms)
        GR_WRITE("    gr_sketch sketch;\n    gr_estimate estimate;\n    gr_word terms[%d];\n",
                 terms);
}
