/* A program as CUDA source. It runs in three stages, each over the whole batch, so that a thread's
 * reads overlap: what decides which elements are visible, the other reads, and the rest. The last
 * two skip hidden elements where that saves time. */
#include <string.h>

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

/* A load's number among those of pairs.cu that are held, or else among those that are staged. */
static int slot_of(const gr_variant *variant, const stage *stages, int value, bool is_held)
{
    int slot = 0;
    for (int i = 0; i < value; i++) {
        const gr_instruction *now = &variant->program.instructions[i];
        slot +=
            stages[i] != UNUSED && now->opcode == GR_OP_load && gr_is_held(variant, now) == is_held;
    }
    return slot;
}

static void render_pair_load(const gr_variant *variant, const stage *stages, int value,
                             FILE *source)
{
    const bool is_held = gr_is_held(variant, &variant->program.instructions[value]);
    const int slot = slot_of(variant, stages, value, is_held);
    if (is_held) {
        GR_WRITE("        v%d[j] = reader->held[%d];\n", value, slot);
    } else {
        GR_WRITE("        v%d[j] = reader->staged[%d * GR_BATCH + j];\n", value, slot);
    }
}

static void list_pair_loads(const gr_variant *variant, const stage *stages, bool is_held,
                            FILE *source)
{
    const gr_program *program = &variant->program;
    const char *name = is_held ? "HELD" : "STAGED";
    GR_WRITE("#define GR_%s %d\n#define GR_%s_LOADS(X)", name,
             slot_of(variant, stages, program->count, is_held), name);
    for (int i = 0, slot = 0; i < program->count; i++) {
        const gr_instruction *now = &program->instructions[i];
        if (stages[i] != UNUSED && now->opcode == GR_OP_load && gr_is_held(variant, now) == is_held)
            GR_WRITE(" X(%d, %d, %d)", slot++, now->a, now->b);
    }
    GR_WRITE("\n");
}

static void list_row_reductions(const gr_variant *variant, FILE *source)
{
    const int count = variant->reduction_count - 1;
    GR_WRITE("#define GR_MAP_BATCH batch_%d\n#define GR_ROW_REDUCTIONS(X)", count);
    for (int k = 0; k < count; k++) {
        const gr_variant_reduction *now = &variant->reductions[k];
        GR_WRITE(" X(%d, %s, (gr_dtype)%d, (gr_finish)%d, %d, %d)", k, gr_states[now->state].name,
                 gr_value_type(&variant->program, now->results.x), now->finish, now->smallest,
                 now->operand);
    }
    GR_WRITE("\n");
}

/* What each tiled kernel's file asks of the generated source. */
static void render_tile_definitions(const gr_variant *variant, const stage *stages, FILE *source)
{
    const gr_instruction *all = variant->program.instructions;
    gr_distance distance;
    if (variant->kind == GR_PAIRS_KERNEL) {
        list_pair_loads(variant, stages, true, source);
        list_pair_loads(variant, stages, false, source);
    } else if (variant->kind == GR_TWO_SWEEPS_KERNEL) {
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
    for (int i = 0; i < value; i++) {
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
    /* In pairs.cu, only a split's last batch has elements that do not exist. */
    const bool may_gain = variant->kind != GR_PAIRS_KERNEL || is_conditional(variant);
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
        } else if (stages[i] == now && variant->kind == GR_PAIRS_KERNEL &&
                   program->instructions[i].opcode == GR_OP_load) {
            render_pair_load(variant, stages, i, source);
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
}

/* In float32, the usual case has no branch before it anyway. */
static bool is_wide_turn(const gr_instruction *now)
{
    return (now->opcode == GR_OP_sin || now->opcode == GR_OP_cos) && now->type == GR_F64;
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
        const gr_instruction *now = &program->instructions[i];
        const bool turns = is_wide_turn(now) && sharers_of(variant, i) == 1;
        if (stages[i] != ARITHMETIC || !(turns || gr_has_usual_case(now->opcode))) continue;
        render_run(variant, stages, ARITHMETIC, first, i, source);
        GR_WRITE("    }\n    gr_%s_batch(GR_OP_%s, ", turns ? "turn" : "apply_to",
                 gr_opcodes[now->opcode].name);
        if (!turns) GR_WRITE("(gr_dtype)%d, ", now->type);
        GR_WRITE("v%d, open, v%d);\n", now->a, i);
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

void gr_render_program(const gr_variant *variant, FILE *source)
{
    const gr_program *program = &variant->program;
    const int gate = gate_of(variant);
    stage stages[GR_MOST_INSTRUCTIONS];
    assign_stages(variant, gate, stages);
    bool is_costly = false;
    for (int i = 0; i < program->count; i++)
        is_costly |= program->instructions[i].opcode >= GR_FIRST_COSTLY;
    if (is_costly) GR_WRITE("#include \"cuda/usual.cuh\"\n");
    const int terms = gr_most_terms(program);
    if (terms) GR_WRITE("#include \"cuda/sketch.cuh\"\n#include \"totals/descent.h\"\n");
    render_tile_definitions(variant, stages, source);
    bool has_loops = false;
    for (int i = 0; i < program->count; i++) {
        if (program->instructions[i].opcode != GR_OP_close || stages[i] == UNUSED) continue;
        gr_render_loop_functions(gr_inner_closed_at(program, i), source);
        has_loops = true;
    }

    GR_WRITE("GR_INLINE bool gr_run_program(const gr_reader *reader "
             "GR_REDUCTIONS(GR_BATCH_PARAMETER))\n");
    GR_WRITE("{\n    bool faulted = false, open[GR_BATCH];\n    GR_REDUCTIONS(GR_OPEN_BATCH)\n");
    if (has_loops) GR_WRITE("    u32 pending = 0;\n");
    if (terms)
        GR_WRITE("    gr_sketch sketch;\n    gr_estimate estimate;\n    gr_word terms[%d];\n",
                 terms);
    for (int i = 0; i < program->count; i++) {
        if (stages[i] != UNUSED) GR_WRITE("    gr_word v%d[GR_BATCH] = {0};\n", i);
    }
    render_reads(variant, stages, gate, source);
    render_arithmetic(variant, stages, source);
    GR_WRITE("    return faulted;\n}\n");
}
