#include "cuda/pair_values.h"

#include "cuda/rendering.h"

/* What a value depends on. */
enum { ON_OUTPUT = 1, ON_POSITION = 2, ON_COSTLY = 4 };

static bool walks(const gr_instruction *now)
{
    return now->opcode == GR_OP_load || now->opcode == GR_OP_coordinate;
}

static int dependence_of(const gr_instruction *now, gr_motion motion, const u8 *earlier)
{
    if (walks(now))
        return (motion.per_output >> now->a & 1) * ON_OUTPUT |
               (motion.per_position >> now->a & 1) * ON_POSITION;
    int on = now->opcode == GR_OP_position                              ? ON_POSITION
             : gr_is_costly(now->opcode) || now->opcode == GR_OP_gather ? ON_COSTLY
                                                                        : 0;
    for (int k = 0; k < gr_opcodes[now->opcode].values; k++) on |= earlier[gr_argument(now, k)];
    return on;
}

/* A total reads the terms of a list, and not its last link. */
static gr_pair_role role_of(const gr_instruction *now, int on)
{
    if (on == (ON_POSITION | ON_COSTLY) && now->opcode != GR_OP_link) return GR_STAGED;
    if (on == ON_POSITION && walks(now)) return GR_STAGED;
    if (now->opcode != GR_OP_load) return GR_COMPUTED;
    return on & ON_POSITION ? GR_WINDOWED : GR_HELD;
}

void gr_find_pair_roles(const gr_variant *variant, gr_motion motion, gr_pair_role *roles)
{
    const gr_program *program = &variant->program;
    u8 on[GR_MOST_INSTRUCTIONS] = {0};
    bool used[GR_MOST_INSTRUCTIONS] = {false};
    for (int i = 0; i < program->count; i++)
        on[i] = (u8)dependence_of(&program->instructions[i], motion, on);
    for (int k = 0; k < variant->reduction_count; k++)
        gr_mark_results(&variant->reductions[k].results, used);
    for (int i = program->count - 1; i >= 0; i--) {
        const gr_instruction *now = &program->instructions[i];
        roles[i] = used[i] ? role_of(now, on[i]) : GR_NEEDLESS;
        for (int k = 0; roles[i] == GR_COMPUTED && k < gr_opcodes[now->opcode].values; k++)
            used[gr_argument(now, k)] = true;
    }
}

/* Opens a function that computes the values of one role, for element 0 of its reader. */
static void render_values(const gr_program *program, const gr_pair_role *roles, gr_pair_role role,
                          FILE *source)
{
    bool needed[GR_MOST_INSTRUCTIONS] = {false};
    for (int i = 0; i < program->count; i++) needed[i] = roles[i] == role;
    gr_mark_sources(program, needed);
    GR_WRITE("GR_INLINE void gr_find_%s(const gr_reader *reader, gr_word *words)\n{\n"
             "    const int j = 0;\n    const bool open[1] = {true};\n",
             role == GR_HELD ? "held" : "staged");
    gr_render_total_variables(program, source);
    for (int i = 0; i < program->count; i++) {
        if (!needed[i]) continue;
        GR_WRITE("    gr_word v%d[1];\n", i);
        gr_render_instruction(program, i, source);
    }
}

/* The slots of the held words go to `slots`. A windowed load holds its first address. */
static void render_held(const gr_program *program, const gr_pair_role *roles, short *slots,
                        FILE *source)
{
    short count = 0;
    render_values(program, roles, GR_HELD, source);
    for (int i = 0; i < program->count; i++) {
        const gr_instruction *now = &program->instructions[i];
        if (roles[i] == GR_HELD) GR_WRITE("    words[%d] = v%d[0];\n", count, i);
        if (roles[i] == GR_WINDOWED)
            GR_WRITE("    words[%d] = (u64)gr_element_address(reader, 0, %d, %d);\n", count, now->a,
                     now->b);
        if (roles[i] == GR_HELD || roles[i] == GR_WINDOWED) slots[i] = count++;
    }
    GR_WRITE("}\n#define GR_HELD %d\n", count);
}

/* Likewise. The windowed loads of an operand share one staged offset, whose slot is in `offsets`.
 */
static void render_staged(const gr_program *program, const gr_pair_role *roles, short *slots,
                          short *offsets, FILE *source)
{
    short count = 0;
    u64 narrow = 0;
    int has_offset = 0;
    render_values(program, roles, GR_STAGED, source);
    for (int i = 0; i < program->count; i++) {
        const int operand = program->instructions[i].a;
        if (roles[i] == GR_STAGED) {
            GR_WRITE("    words[%d] = v%d[0];\n", count, i);
            narrow |= (u64)(gr_value_type(program, i) == GR_F32) << count;
            slots[i] = count++;
        } else if (roles[i] == GR_WINDOWED && !(has_offset >> operand & 1)) {
            GR_WRITE("    words[%d] = (u64)gr_element_address(reader, 0, %d, -1) - "
                     "(u64)reader->source->base[%d];\n",
                     count, operand, operand);
            has_offset |= 1 << operand;
            offsets[operand] = count++;
        }
    }
    GR_WRITE("}\n#define GR_STAGED %d\n#define GR_NARROW_SLOTS %lluULL\n", count, narrow);
}

/* A rewritten load has its slot in c. Its operand is GR_OUT if it is staged, and b is the slot of
 * its offset if it is windowed. */
void gr_render_pair_values(gr_variant *variant, FILE *source)
{
    gr_program *program = &variant->program;
    const gr_motion motion = {variant->per_output,
                              ~(variant->invariant & variant->invariant_beyond)};
    gr_pair_role roles[GR_MOST_INSTRUCTIONS];
    short slots[GR_MOST_INSTRUCTIONS] = {0}, offsets[GR_MOST_OPERANDS] = {0};
    gr_find_pair_roles(variant, motion, roles);
    render_held(program, roles, slots, source);
    render_staged(program, roles, slots, offsets, source);
    GR_WRITE("#define GR_MERGES_ROWS %d\n#include \"cuda/pair_tiles.cuh\"\n", variant->merges_rows);
    for (int i = 0; i < program->count; i++) {
        gr_instruction *now = &program->instructions[i];
        if (roles[i] < GR_HELD) continue;
        now->opcode = GR_OP_load;
        now->a = (short)(roles[i] == GR_STAGED ? GR_OUT : now->a);
        now->b = (short)(roles[i] == GR_WINDOWED ? offsets[now->a] : GR_NO_VALUE);
        now->c = slots[i];
    }
}

void gr_render_pair_load(const gr_variant *variant, int value, FILE *source)
{
    const gr_instruction *load = &variant->program.instructions[value];
    GR_WRITE("        v%d[j] = ", value);
    if (load->a == GR_OUT) {
        GR_WRITE("reader->staged[%d * GR_BATCH + j];\n", load->c);
    } else if (load->b == GR_NO_VALUE) {
        GR_WRITE("reader->held[%d];\n", load->c);
    } else {
        GR_WRITE("gr_read_value((const char *)(reader->held[%d] + reader->staged[%d * GR_BATCH + "
                 "j]), (gr_dtype)%d, open[j]);\n",
                 load->c, load->b, variant->types[load->a]);
    }
}
