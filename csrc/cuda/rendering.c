/* A program as CUDA source. It runs in three stages, each over the whole batch, so that a thread's
 * reads overlap: what decides which elements are visible, the other reads, and the rest. The last
 * two skip hidden elements where that saves time. */
#include <string.h>

#include "cuda/pair_values.h"
#include "cuda/rendering.h"
#include "cuda/tiled.h"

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

/* Whether a value tests for padding, which this kernel never reaches: see gr_visible_part. */
static bool always_holds(const gr_variant *variant, int value)
{
    const gr_instruction *instructions = variant->program.instructions,
                         *test = &instructions[value];
    const bool stops_early = variant->kind == GR_REDUCE_KERNEL || variant->kind == GR_JOINT_KERNEL;
    return stops_early && variant->formula && variant->axes == 1 && test->opcode == GR_OP_less &&
           instructions[test->a].opcode == GR_OP_position;
}

static void assign_stages(const gr_variant *variant, int gate, stage *stages)
{
    const gr_program *program = &variant->program;
    bool marked[UNUSED][GR_MOST_INSTRUCTIONS] = {{false}};
    for (int k = 0; k < variant->reduction_count; k++)
        gr_mark_results(&variant->reductions[k].results, marked[ARITHMETIC]);
    gr_mark_sources(program, marked[ARITHMETIC]);
    for (int i = 0; variant->formula && i < program->count; i++) {
        if (program->instructions[i].opcode == GR_OP_loop) i = gr_inner_opened_at(program, i).last;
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

static void render_results(const gr_results *results, int k, FILE *source)
{
    /* The kernels that read labels have no other use for y. */
    const int y = results->label == GR_NO_VALUE ? results->y : results->label;
    GR_WRITE("        batch_%d->x[j] = v%d[j];\n", k, results->x);
    if (y != GR_NO_VALUE) GR_WRITE("        batch_%d->y[j] = v%d[j];\n", k, y);
    GR_WRITE("        batch_%d->visible[j] = open[j]", k);
    if (results->visible != GR_NO_VALUE) GR_WRITE(" & (v%d[j] != 0)", results->visible);
    GR_WRITE(";\n");
    if (results->fault != GR_NO_VALUE)
        GR_WRITE("        faulted |= open[j] & (v%d[j] != 0);\n", results->fault);
}

/* The reduction whose state serves the k-th: a variance has the sum of its own elements. */
static int holder_of(const gr_variant *variant, int k)
{
    const gr_variant_reduction *own = &variant->reductions[k];
    for (int other = 0; other < variant->reduction_count - 1; other++) {
        const gr_variant_reduction *now = &variant->reductions[other];
        if (own->state == GR_STATE_sum && now->state == GR_STATE_moments &&
            own->results.x == now->results.x && own->results.visible == now->results.visible)
            return other;
    }
    return k;
}

static void list_row_reductions(const gr_variant *variant, FILE *source)
{
    const int count = variant->reduction_count - 1;
    GR_WRITE("#define GR_MAP_BATCH batch_%d\n#define GR_ROW_STATES(X)", count);
    for (int k = 0; k < count; k++) {
        if (holder_of(variant, k) == k)
            GR_WRITE(" X(%d, %s)", k, gr_states[variant->reductions[k].state].name);
    }
    GR_WRITE("\n#define GR_ROW_REDUCTIONS(X)");
    for (int k = 0; k < count; k++) {
        const gr_variant_reduction *now = &variant->reductions[k];
        const int holder = holder_of(variant, k);
        GR_WRITE(" X(%d, %s, (gr_dtype)%d, (gr_finish)%d, %d, %d, state_%d%s)", k,
                 gr_states[now->state].name, gr_value_type(&variant->program, now->results.x),
                 now->finish, now->smallest, now->operand, holder, holder == k ? "" : ".sum");
    }
    GR_WRITE("\n");
}

/* A bit for each operand that is read as it moves along the innermost axis. */
static int streams_of(const gr_variant *variant)
{
    int streams = 0;
    for (int i = 0; i < variant->program.count; i++) {
        const gr_instruction *now = &variant->program.instructions[i];
        if (now->opcode == GR_OP_load) streams |= 1 << now->a;
    }
    return streams & ~variant->invariant;
}

/* What each tiled kernel's file asks of the generated source. */
static void render_tile_definitions(const gr_variant *variant, FILE *source)
{
    const gr_instruction *all = variant->program.instructions;
    gr_distance distance;
    bool hides = false;
    for (int k = 0; k < variant->reduction_count; k++)
        hides |= variant->reductions[k].results.visible != GR_NO_VALUE;
    GR_WRITE("#define GR_HIDES %d\n#define GR_AHEAD %d\n#define GR_STREAMS %d\n", hides,
             variant->ahead, streams_of(variant));
    if (variant->kind == GR_TWO_SWEEPS_KERNEL) {
        list_row_reductions(variant, source);
    } else if (variant->kind == GR_CONTRACT_KERNEL) {
        GR_WRITE("#define GR_COLUMNS %d\n#define GR_Y_IS_INNER %d\n", variant->columns,
                 variant->y_is_inner);
        GR_WRITE("#define GR_SYMMETRIC %d\n#define GR_PRECISE %d\n#define GR_MARGINS %d\n",
                 variant->symmetric, variant->precise, variant->state == GR_STATE_comoments);
    } else if (variant->kind == GR_NEAREST_KERNEL && gr_find_distance(variant, &distance)) {
        const gr_instruction *own = &all[distance.output_load],
                             *other = &all[distance.position_load];
        GR_WRITE("#define GR_OUTPUT_LOAD %d, %d, %d\n#define GR_POSITION_LOAD %d, %d, %d\n", own->a,
                 own->b, own->c, other->a, other->b, other->c);
        GR_WRITE("#define GR_TURNS %d\n#define GR_SQUARES %d\n#define GR_NARROW_TERMS %d\n",
                 all[distance.loop].a, distance.squares,
                 gr_value_type(&variant->program, distance.output_load) == GR_F32);
    }
}

static bool has_costly(const gr_program *program, const stage *stages, int first, int end)
{
    bool is_costly = false;
    for (int i = first; i < end; i++)
        is_costly |= stages[i] == ARITHMETIC && program->instructions[i].opcode >= GR_FIRST_COSTLY;
    return is_costly;
}

static bool is_conditional(const gr_variant *variant)
{
    const int gate = gate_of(variant);
    return gate != GR_NO_VALUE && !always_holds(variant, gate);
}

/* How many neighbours in a batch have the same value: all, those of a packet, or just one. */
static int sharers_of(const gr_variant *variant, int value)
{
    const gr_program *program = &variant->program;
    bool marked[GR_MOST_INSTRUCTIONS] = {false};
    int sharers = variant->batch;
    marked[value] = true;
    gr_mark_sources(program, marked);
    for (int i = 0; i <= value; i++) {
        const gr_instruction *now = &program->instructions[i];
        const bool walks = now->opcode == GR_OP_load || now->opcode == GR_OP_coordinate;
        if (!marked[i]) continue;
        if (now->opcode == GR_OP_position || now->opcode == GR_OP_loop ||
            (walks && !(variant->invariant >> now->a & 1)))
            return 1;
        if (walks && !(variant->invariant_beyond >> now->a & 1)) sharers = variant->packet;
    }
    return sharers;
}

/* The compiler shares cheap terms among a batch's elements by itself, but none that has branches.
 * Without a condition, an element's predecessor has always been computed. */
static void render_shared(const gr_variant *variant, int value, FILE *source)
{
    const bool may_share = variant->formula && !is_conditional(variant) &&
                           gr_is_costly(variant->program.instructions[value].opcode);
    const int sharers = may_share ? sharers_of(variant, value) : 1;
    if (sharers > 1)
        GR_WRITE("        if (j %% %d) v%d[j] = v%d[j ? j - 1 : 0]; else {\n", sharers, value,
                 value);
    gr_render_instruction(&variant->program, value, source);
    if (sharers > 1) GR_WRITE("        }\n");
}

/* Those of the instructions in [first, end) that are of a stage, for element j. */
static void render_run(const gr_variant *variant, const stage *stages, stage now, int first,
                       int end, FILE *source)
{
    const gr_program *program = &variant->program;
    /* Among pairs, every element of a batch exists. */
    const bool may_gain = !gr_takes_pairs(variant) || is_conditional(variant);
    const char *skip = now == ARITHMETIC && may_gain && has_costly(program, stages, first, end)
                           ? "        if (!open[j]) continue;\n"
                           : "";
    GR_WRITE("%s", skip);
    for (int i = first; i < end; i++) {
        if (program->instructions[i].opcode == GR_OP_loop) {
            const gr_inner_loop loop = gr_inner_opened_at(program, i);
            i = loop.last;
            if (stages[i] != now) continue;
            GR_WRITE("    }\n");
            gr_render_loop(variant, loop, source);
            GR_WRITE("    GR_EACH_OF_BATCH(j) {\n%s", skip);
        } else if (stages[i] == now && always_holds(variant, i)) {
            GR_WRITE("        v%d[j] = 1;\n", i);
        } else if (stages[i] == now && gr_takes_pairs(variant) &&
                   program->instructions[i].opcode == GR_OP_load) {
            gr_render_pair_load(variant, i, source);
        } else if (stages[i] == now) {
            render_shared(variant, i, source);
        }
    }
}

static void render_reads(const gr_variant *variant, const stage *stages, int gate, FILE *source)
{
    GR_WRITE("    GR_EACH_OF_BATCH(j) {\n        open[j] = true;\n");
    render_run(variant, stages, GATE, 0, variant->program.count, source);
    if (gate != GR_NO_VALUE) GR_WRITE("        open[j] = v%d[j] != 0;\n", gate);
    GR_WRITE("    }\n    GR_EACH_OF_BATCH(j) {\n");
    render_run(variant, stages, READS, 0, variant->program.count, source);
    GR_WRITE("        open[j] &= reader->exists[j / GR_PACKET];\n    }\n");
    for (int i = 0; gr_takes_pairs(variant) && i < variant->program.count; i++) {
        if (stages[i] == READS && gr_reads_memory(&variant->program.instructions[i]))
            GR_WRITE("    GR_EACH_OF_BATCH(j) v%d[j] = gr_pinned(v%d[j], (gr_dtype)%d);\n", i, i,
                     gr_value_type(&variant->program, i));
    }
}

/* In float32, the usual case has no branch before it anyway. */
static bool is_wide_turn(const gr_instruction *now)
{
    return (now->opcode == GR_OP_sin || now->opcode == GR_OP_cos) && now->type == GR_F64;
}

static bool takes_batches(const gr_variant *variant, int value)
{
    const gr_instruction *now = &variant->program.instructions[value];
    if (now->opcode == GR_OP_divide)
        return now->type == GR_F32 && variant->formula && variant->batch >= 4 &&
               sharers_of(variant, now->b) == variant->batch && sharers_of(variant, value) == 1;
    return gr_has_usual_case(now->opcode) || (is_wide_turn(now) && sharers_of(variant, value) == 1);
}

static void render_for_batch(const gr_program *program, int value, FILE *source)
{
    const gr_instruction *now = &program->instructions[value];
    const char *name = gr_opcodes[now->opcode].name;
    if (now->opcode == GR_OP_divide) {
        GR_WRITE("    gr_divide_batch(v%d, v%d[0], ", now->a, now->b);
    } else if (is_wide_turn(now)) {
        GR_WRITE("    gr_turn_batch(GR_OP_%s, v%d, ", name, now->a);
    } else {
        GR_WRITE("    gr_apply_to_batch(GR_OP_%s, (gr_dtype)%d, v%d, ", name, now->type, now->a);
    }
    GR_WRITE("open, v%d);\n", value);
}

/* One loop over the batch, broken at each operation that takes the batch as a whole. Under a
 * condition none does, since skipping hidden elements then gains more. */
static void render_arithmetic(const gr_variant *variant, const stage *stages, FILE *source)
{
    const gr_program *program = &variant->program;
    int first = 0;
    GR_WRITE("    GR_EACH_OF_BATCH(j) {\n");
    for (int i = 0; !is_conditional(variant) && i < program->count; i++) {
        if (program->instructions[i].opcode == GR_OP_loop) i = gr_inner_opened_at(program, i).last;
        if (stages[i] != ARITHMETIC || !takes_batches(variant, i)) continue;
        render_run(variant, stages, ARITHMETIC, first, i, source);
        GR_WRITE("    }\n");
        render_for_batch(program, i, source);
        GR_WRITE("    GR_EACH_OF_BATCH(j) {\n");
        first = i + 1;
    }
    render_run(variant, stages, ARITHMETIC, first, program->count, source);
    if (has_costly(program, stages, first, program->count))
        GR_WRITE("    }\n    GR_EACH_OF_BATCH(j) {\n");
    for (int k = 0; k < variant->reduction_count; k++)
        render_results(&variant->reductions[k].results, k, source);
    GR_WRITE("    }\n");
}

/* The compiler shares the test with the program that follows it, unless it has branches. */
static void render_test(const gr_variant *variant, const stage *stages, int gate, FILE *source)
{
    const gr_program *program = &variant->program;
    bool tests = gate != GR_NO_VALUE;
    for (int i = 0; i < program->count; i++) {
        const int opcode = program->instructions[i].opcode;
        tests &= stages[i] != GATE || !gr_is_costly(opcode) || opcode == GR_OP_divide ||
                 opcode == GR_OP_sqrt;
    }
    GR_WRITE("GR_INLINE bool gr_may_show(const gr_reader *reader)\n{\n");
    GR_WRITE("    bool shows = %d, open[GR_BATCH];\n", !tests);
    if (tests) {
        for (int i = 0; i < program->count; i++) {
            if (stages[i] == GATE) GR_WRITE("    gr_word v%d[GR_BATCH];\n", i);
        }
        GR_WRITE("    GR_EACH_OF_BATCH(j) {\n        open[j] = true;\n");
        render_run(variant, stages, GATE, 0, program->count, source);
        GR_WRITE("        shows |= v%d[j] != 0;\n    }\n", gate);
    }
    GR_WRITE("    return shows;\n}\n");
}

static void render_includes(const gr_program *program, FILE *source)
{
    bool is_costly = false;
    for (int i = 0; i < program->count; i++)
        is_costly |= program->instructions[i].opcode >= GR_FIRST_COSTLY;
    if (is_costly) GR_WRITE("#include \"cuda/quotients.cuh\"\n#include \"cuda/usual.cuh\"\n");
    if (gr_most_terms(program))
        GR_WRITE("#include \"cuda/sketch.cuh\"\n#include \"totals/descent.h\"\n");
}

static void render_function(const gr_variant *variant, FILE *source)
{
    const gr_program *program = &variant->program;
    const int gate = gate_of(variant);
    stage stages[GR_MOST_INSTRUCTIONS];
    assign_stages(variant, gate, stages);
    bool has_loops = false;
    for (int i = 0; i < program->count; i++) {
        if (program->instructions[i].opcode != GR_OP_close || stages[i] == UNUSED) continue;
        gr_render_loop_functions(variant, gr_inner_closed_at(program, i), source);
        has_loops = true;
    }

    if (gr_takes_pairs(variant)) render_test(variant, stages, gate, source);
    GR_WRITE("GR_INLINE bool gr_run_program(const gr_reader *reader "
             "GR_REDUCTIONS(GR_BATCH_PARAMETER))\n");
    GR_WRITE("{\n    bool faulted = false, open[GR_BATCH];\n    GR_REDUCTIONS(GR_OPEN_BATCH)\n");
    if (has_loops) GR_WRITE("    u32 pending = 0;\n");
    gr_render_total_variables(program, source);
    for (int i = 0; i < program->count; i++) {
        if (stages[i] != UNUSED) GR_WRITE("    gr_word v%d[GR_BATCH] = {0};\n", i);
    }
    render_reads(variant, stages, gate, source);
    render_arithmetic(variant, stages, source);
    GR_WRITE("    return faulted;\n}\n");
}

void gr_render_program(const gr_variant *variant, FILE *source)
{
    gr_variant own;
    memcpy(&own, variant, gr_variant_bytes(variant));
    render_includes(&own.program, source);
    render_tile_definitions(&own, source);
    if (gr_takes_pairs(&own)) gr_render_pair_values(&own, source);
    render_function(&own, source);
}
