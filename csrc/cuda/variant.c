#include "cuda/variant.h"

#include <string.h>

#include "cuda/pairs.h"

static const struct {
    const char *file, *entry;
} kernels[] = {
    [GR_REDUCE_KERNEL] = {"cuda/reduce.cu", "gr_reduce"},
    [GR_JOINT_KERNEL] = {"cuda/joint.cu", "gr_reduce_jointly"},
    [GR_ROWS_KERNEL] = {"cuda/rows.cu", "gr_reduce_rows"},
    [GR_PAIRS_KERNEL] = {"cuda/pairs.cu", "gr_reduce_pairs"},
    [GR_NEAREST_KERNEL] = {"cuda/nearest.cu", "gr_find_nearest"},
    [GR_CONTRACT_KERNEL] = {"cuda/contract.cu", "gr_contract"},
    [GR_TWO_SWEEPS_KERNEL] = {"cuda/two_sweeps.cu", "gr_sweep_rows_twice"},
    [GR_MERGE_KERNEL] = {"cuda/merge.cu", "gr_merge"},
    [GR_PREFIX_KERNEL] = {"cuda/prefix.cu", "gr_prefix"},
    [GR_TALLY_KERNEL] = {"cuda/tally.cu", "gr_tally_labels"},
    [GR_SETTLE_KERNEL] = {"cuda/settle.cu", "gr_settle"},
    [GR_SCATTER_KERNEL] = {"cuda/scatter.cu", "gr_scatter_labels"},
    [GR_SCAN_KERNEL] = {"cuda/scan.cu", "gr_scan"},
    [GR_TILE_SCAN_KERNEL] = {"cuda/tile_scan.cu", "gr_scan_tiles"},
    [GR_NORMALISE_KERNEL] = {"cuda/normalise.cu", "gr_normalise_slices"},
    [GR_HELD_SOFTMAX_KERNEL] = {"cuda/held_softmax.cu", "gr_normalise_held_slices"},
    [GR_SHARES_KERNEL] = {"cuda/shares.cu", "gr_write_shares"},
    [GR_SELECT_KERNEL] = {"cuda/select.cu", "gr_select"},
    [GR_WINDOW_KERNEL] = {"cuda/window.cu", "gr_move_window"},
    [GR_WINDOW_TREE_KERNEL] = {"cuda/window_tree.cu", "gr_summarise"},
    [GR_EXACT_WINDOW_KERNEL] = {"cuda/window_exact.cu", "gr_move_exactly"},
    [GR_WAVELET_KERNEL] = {"cuda/wavelet.cu", "gr_find_medians"},
    [GR_SIEVE_KERNEL] = {"cuda/sieve.cu", "gr_sieve_keys"},
    [GR_MAP_KERNEL] = {"cuda/map.cu", "gr_map"},
};

const char *gr_variant_entry(const gr_variant *variant) { return kernels[variant->kind].entry; }

void gr_variant_init(gr_variant *variant, gr_kernel_kind kind, gr_state_kind state)
{
    memset(variant, 0, offsetof(gr_variant, program));
    gr_program_init(&variant->program, NULL);
    variant->kind = (int)kind;
    variant->state = (int)state;
    variant->min_blocks = variant->depth = 1;
    variant->operand_count = GR_FIRST_INPUT;
}

static void render_reductions(const gr_variant *variant, FILE *source)
{
    size_t largest = 0;
    for (int k = 0; k < variant->reduction_count; k++) {
        const gr_state_kind state = (gr_state_kind)variant->reductions[k].state;
        if (gr_state_size(state) > largest) largest = gr_state_size(state);
        GR_WRITE("#include \"%s\"\n", gr_states[state].header);
    }
    GR_WRITE("#define GR_LARGEST_STATE %zu\n", largest);
    GR_WRITE("#define GR_REDUCTIONS(X)");
    for (int k = 0; k < variant->reduction_count; k++) {
        const gr_variant_reduction *now = &variant->reductions[k];
        const gr_dtype x_type = gr_value_type(&variant->program, now->results.x);
        const char *name = gr_states[now->state].name;
        GR_WRITE(" X(%d, %s, (gr_dtype)%d, (gr_dtype)%d, (gr_finish)%d, %d, ", k, name, x_type,
                 gr_value_type(&variant->program, now->results.y), now->finish, now->smallest);
        const gr_partial partial = gr_partial_of(variant, k, (gr_kernel_kind)variant->kind);
        GR_WRITE("%s, %s)", partial.name, partial.whole);
    }
    GR_WRITE("\n#define GR_X_TYPE ((gr_dtype)%d)\n",
             gr_value_type(&variant->program, variant->program.results.x));
}

static void render_operands(const gr_variant *variant, FILE *source)
{
    GR_WRITE("GR_INLINE gr_dtype gr_operand_type(int i)\n{\n    return (gr_dtype)(");
    for (int i = 0; i < variant->operand_count; i++)
        GR_WRITE("i == %d ? %d : ", i, variant->types[i]);
    GR_WRITE("0);\n}\n");
}

#define DEFINE(name, value) GR_WRITE("#define " #name " %d\n", value)

static void render_window(const gr_variant *variant, FILE *source)
{
    const int finish = variant->reductions[0].finish;
    DEFINE(GR_WINDOW_FINISH, finish);
    DEFINE(GR_WINDOW_KIND, finish == GR_QUANTILE ? 2 : finish == GR_EXTREME);
    DEFINE(GR_SMALLEST, variant->reductions[0].smallest);
    render_operands(variant, source);
}

void gr_variant_render(const gr_variant *variant, FILE *source)
{
    DEFINE(GR_MIN_BLOCKS, variant->min_blocks);
    if (variant->exports) DEFINE(GR_EXPORTS, 1);
    DEFINE(GR_OPERANDS, variant->operand_count);
    DEFINE(GR_SCALARS, (int)gr_max(variant->scalar_count, 1));
    if (variant->batch) {
        DEFINE(GR_BATCH, variant->batch);
        DEFINE(GR_PACKET, variant->packet);
        DEFINE(GR_PACKED, variant->packed);
        DEFINE(GR_RAGGED, variant->ragged);
        DEFINE(GR_DEPTH, variant->depth);
        DEFINE(GR_SMALL, variant->small);
        DEFINE(GR_ROUGH, variant->rough);
        DEFINE(GR_REORDERED, variant->reordered);
        DEFINE(GR_HOLDING, variant->holding);
        DEFINE(GR_LANES, variant->lanes);
        DEFINE(GR_INVARIANT, variant->invariant);
        DEFINE(GR_INVARIANT_BEYOND, variant->invariant_beyond);
        DEFINE(GR_AXES, variant->axes);
        DEFINE(GR_WIDE, variant->wide);
        DEFINE(GR_PERMUTED, variant->permuted);
        DEFINE(GR_PADDED, variant->padded);
        DEFINE(GR_FORMULA, variant->formula);
        DEFINE(GR_REDUCTION_COUNT, variant->reduction_count);
        DEFINE(GR_READS_ONCE, variant->reads_once);
        DEFINE(GR_PAIRWISE, variant->pairwise);
        DEFINE(GR_FIXES_RULE, variant->fixes_rule);
        DEFINE(GR_KEPT_AXES, variant->kept_axes);
        DEFINE(GR_ROWS, variant->rows);
        DEFINE(GR_SHARED_TABLE, variant->shared_table);
        DEFINE(GR_OWN_LABELS, variant->own_labels);
    }
    const char *name = gr_states[variant->state].name;
    GR_WRITE("#include \"%s\"\n", gr_states[variant->state].header);
    if (variant->state)
        GR_WRITE("typedef gr_%s gr_state;\n#define GR_STATE(f) gr_%s_##f\n", name, name);
    if (variant->batch) {
        render_reductions(variant, source);
        render_operands(variant, source);
        GR_WRITE("#include \"cuda/source.cuh\"\n");
        gr_render_program(variant, source);
    }
    if (variant->kind >= GR_WINDOW_KERNEL && variant->kind <= GR_WAVELET_KERNEL)
        render_window(variant, source);
    GR_WRITE("#include \"%s\"\n", kernels[variant->kind].file);
}
