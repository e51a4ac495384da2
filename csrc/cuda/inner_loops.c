/* A program's inner loops as CUDA source: see kernels/cuda/inner.cuh. */
#include "cuda/rendering.h"

void gr_render_loop_functions(const gr_variant *variant, gr_inner_loop loop, FILE *source)
{
    const gr_inner_kind *kind = loop.kind;
    GR_WRITE("#include \"cuda/inner.cuh\"\n#include \"%s\"\n", gr_states[kind->state].header);
    GR_WRITE("GR_INNER_LOOP(%d, %s, (gr_finish)%d, (gr_dtype)%d, (gr_dtype)%d, %d)\n", loop.last,
             gr_states[kind->state].name, kind->finish, loop.x_type, loop.result_type,
             kind->smallest);
    if (!kind->fallback || variant->trusts_loops) return;
    GR_WRITE("#include \"%s\"\n", gr_states[kind->fallback].header);
    GR_WRITE("GR_INNER_FALLBACK(%d, %s, (gr_dtype)%d, (gr_dtype)%d)\n", loop.last,
             gr_states[kind->fallback].name, loop.x_type, loop.y_type);
}

void gr_render_loop_body(const gr_program *program, gr_inner_loop loop, FILE *source)
{
    bool needed[GR_MOST_INSTRUCTIONS] = {false};
    needed[loop.last] = true;
    gr_mark_sources(program, needed);
    for (int i = loop.first; i < loop.last; i++) {
        if (needed[i]) gr_render_instruction(program, i, source);
    }
}

/* One uncertain element at a time. Running the body for the whole batch keeps it in registers. */
static void render_redo(const gr_program *program, gr_inner_loop loop, FILE *source)
{
    const gr_instruction *close = &program->instructions[loop.last];
    const char *name = gr_states[loop.kind->fallback].name;
    GR_WRITE("    GR_NO_UNROLL while (uncertain) {\n"
             "        const int chosen = 63 - gr_leading_zeros(uncertain);\n"
             "        uncertain ^= 1U << chosen;\n"
             "        gr_%s exact;\n        gr_%s_init(&exact);\n"
             "        GR_NO_UNROLL for (u32 turn = 0; turn < turns; turn++) {\n"
             "        GR_EACH_OF_BATCH(j) {\n",
             name, name);
    gr_render_loop_body(program, loop, source);
    GR_WRITE("        }\n"
             "        gr_redo_term_%d(&exact, gr_pick(v%d, chosen), gr_pick(v%d, chosen));\n"
             "        }\n        const u64 bits = gr_redo_finish_%d(&exact, ddof);\n",
             loop.last, close->a, close->b, loop.last);
    GR_WRITE(
        "        GR_EACH_OF_BATCH(j) if (j == chosen) v%d[j] = gr_decode(bits, (gr_dtype)%d);\n"
        "    }\n",
        loop.last, loop.result_type);
}

void gr_render_loop(const gr_variant *variant, gr_inner_loop loop, FILE *source)
{
    const gr_program *program = &variant->program;
    const gr_instruction *opening = &program->instructions[loop.first];
    const gr_instruction *close = &program->instructions[loop.last];
    const char *name = gr_states[loop.kind->state].name;
    GR_WRITE("    pending = 0;\n    GR_EACH_OF_BATCH(j) pending |= (u32)open[j] << j;\n");
    gr_render_filter(variant, loop, source);
    GR_WRITE("    if (pending) {\n"
             "    const u32 turns = (u32)reader->launch->scalars[%d];\n"
             "    const double ddof = gr_f64(reader->launch->scalars[%d]);\n"
             "    const gr_rule rule = gr_rule_%d(ddof, false);\n"
             "    gr_%s states[GR_BATCH];\n    GR_EACH_OF_BATCH(j) gr_%s_init(&states[j]);\n",
             opening->a, opening->b, loop.last, name, name);
    GR_WRITE("    GR_NO_UNROLL for (u32 first = 0; first < turns; first += GR_BATCH) {\n"
             "        gr_batch terms_of[GR_BATCH];\n"
             "        GR_EACH_OF_BATCH(j) GR_EACH_OF_BATCH(t) {\n"
             "        const gr_word turn = gr_turn(first + t, turns);\n");
    gr_render_loop_body(program, loop, source);
    GR_WRITE("        terms_of[j].x[t] = v%d[j];\n        terms_of[j].y[t] = v%d[j];\n        }\n"
             "        GR_EACH_OF_BATCH(j) {\n"
             "        gr_terms_open(&terms_of[j], first, turns, (gr_dtype)%d, (gr_dtype)%d);\n"
             "        gr_%s_add(&states[j], &terms_of[j], &rule);\n        }\n    }\n",
             close->a, close->b, loop.x_type, loop.y_type, name);
    GR_WRITE("    u32 uncertain = 0;\n    GR_EACH_OF_BATCH(j) {\n"
             "        const gr_outcome outcome =\n"
             "            gr_finish_%d(states[j], ddof, reader->launch->rule.distrustful);\n"
             "        v%d[j] = gr_decode(outcome.bits, (gr_dtype)%d);\n"
             "        if (open[j] && outcome.events & GR_UNCERTAIN) uncertain |= 1U << j;\n    }\n",
             loop.last, loop.last, loop.result_type);
    if (variant->trusts_loops) {
        GR_WRITE("    if (uncertain) gr_report_events(reader->launch, GR_UNSETTLED);\n");
    } else if (loop.kind->fallback) {
        render_redo(program, loop, source);
    }
    GR_WRITE("    }\n");
}
