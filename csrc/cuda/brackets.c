/* A sample's quantiles bracket each wanted one. One pass counts what lies below each bracket and
 * keeps what lies inside, and the search goes on among those. Chance changes only the time. */
#include "cuda/brackets.h"

#include "cuda/gpu_scope.h"
#include "cuda/run.h"
#include "cuda/sieve.h"
#include "settings.h"
#include "subplans.h"

/* A bracket reaches this many standard deviations of a sample's rank either way, and this many
 * ranks more. It has slots for half as many keys again as that should hold, and some ranks more. */
enum { DEVIATIONS = 4, SPARE_RANKS = 16 };
enum { MOST_SLOTS = 1 << 28, SIEVE_WORDS = sizeof(gr_sieve) / sizeof(u64) };

/* With more than this in its brackets' low ends, a thread needs more registers. */
enum { FEW_KEY_BYTES = 32 };

typedef struct {
    const gr_plan *plan;
    gr_gpu *gpu;
    gr_plan sample;
    const double *fractions;
    int wanted, open;
    double ends[2 * GR_MOST_BRACKETS]; /* as fractions */
    i64 room;                          /* the slots of each bracket */
    char *memory;                      /* the sieve, the slots, and `sought` */
    char *sought;                      /* the fractions of the searches in hand */
    gr_sieve found;
    u32 events;
    gr_error *error;
} bracketing;

/* Takes elements at even steps along the longest axis, and a step with no small factor. */
static bool plan_sample(gr_plan *sample, const gr_plan *plan)
{
    int axis = plan->kept_dims;
    for (int d = axis; d < plan->dims; d++)
        axis = plan->extents[d] > plan->extents[axis] ? d : axis;
    const i64 wanted =
        gr_max(gr_settings.sampled_keys, gr_min(plan->length >> 10, 4 * gr_settings.sampled_keys));
    i64 step = gr_max(plan->length / wanted, 1);
    while (step % 2 == 0 || step % 3 == 0 || step % 5 == 0 || step % 7 == 0) step++;
    if (plan->extents[axis] < step) return false;
    *sample = *plan;
    gr_narrow_plan(sample, axis, step / 2, (plan->extents[axis] - 1 - step / 2) / step + 1);
    for (int i = 0; i < plan->operand_count; i++) {
        if (plan->operands[i].type) sample->operands[i].strides[axis] *= step;
    }
    sample->rule.result_type = plan->rule.x_type;
    sample->rule.options.variant = GR_LOWER;
    sample->rule.options.stride = sizeof(u64);
    return true;
}

/* Returns the share of the elements that the widest covers. */
static double choose_brackets(bracketing *b)
{
    const double samples = (double)b->sample.length;
    double widest = 0;
    b->open = 0;
    for (int i = 0; i < 2 * b->wanted; i++) {
        const double q = b->fractions[i / 2];
        const double margin = DEVIATIONS * (sqrt(q * (1 - q) * samples) + 1) / samples;
        b->ends[i] = i % 2 ? gr_min_f64(q + margin, 1) : gr_max_f64(q - margin, 0);
        b->open |= (b->ends[i] == i % 2) << i;
        widest = gr_max_f64(widest, 2 * margin);
    }
    return gr_min_f64(widest, 1);
}

/* Rounds a number of slots up, so that the search can read them in packets. */
static i64 whole_packets(i64 slots)
{
    return gr_divide_up(slots, GR_PACKET_BYTES) * GR_PACKET_BYTES;
}

static i64 bytes_of(const bracketing *b)
{
    return (i64)sizeof(gr_sieve) + b->wanted * b->room * gr_key_bytes(b->plan->rule.x_type);
}

static gr_operand words_at(const void *data, gr_gpu *gpu, gr_dtype type)
{
    return (gr_operand){(char *)data, gpu, type, false, {sizeof(u64)}};
}

static bool copy_words(const bracketing *b, gr_operand target, gr_operand source, i64 count)
{
    const gr_plan line = {.dims = 1, .kept_dims = 1, .extents = {count}};
    return gr_copy_operand(&line, 1, &target, &source, b->error);
}

static bool read_words(const bracketing *b, void *to, const void *from, i64 count)
{
    return copy_words(b, words_at(to, NULL, GR_U64), words_at(from, b->gpu, GR_U64), count);
}

/* The results replace the sieve's ends, two for each bracket. Each is an output of its own, so that
 * they share launches. */
static bool select_into_ends(const bracketing *b, gr_plan *plan, const double *fractions)
{
    u32 events = 0;
    char *ends = b->memory + offsetof(gr_sieve, ends);
    plan->outputs = 2LL * b->wanted;
    plan->operands[GR_OUT] = words_at(ends, b->gpu, plan->rule.result_type);
    plan->operands[GR_OUT].strides[0] *= plan->outputs / plan->extents[0];
    plan->operands[GR_OUT].strides[plan->kept_dims - 1] = sizeof(u64);
    plan->fractions = fractions;
    plan->rule.options.count = 1;
    plan->rule.options.fraction_offset = b->sought - ends;
    return copy_words(b, words_at(b->sought, b->gpu, GR_U64), words_at(fractions, NULL, GR_U64),
                      plan->outputs) &&
           gr_cuda_run(plan, b->gpu, &events, b->error);
}

static bool search_sample(bracketing *b)
{
    b->sample.extents[0] = 2LL * b->wanted;
    for (int i = 0; i < b->sample.operand_count; i++) b->sample.operands[i].strides[0] = 0;
    return select_into_ends(b, &b->sample, b->ends);
}

static bool queue_sieves(bracketing *b, gr_gpu_scope *scope)
{
    const gr_dtype working = b->plan->rule.x_type;
    const bool is_roomy = b->wanted * gr_key_bytes(working) > FEW_KEY_BYTES;
    gr_launcher *launcher = gr_begin_launcher(scope, b->plan->state, NULL, 0);
    for (i64 step = 0; step < scope->stager.tiling.steps; step++) {
        if (!gr_launcher_open(launcher, step, GR_SIEVE_KERNEL, b->error)) return false;
        gr_launch *launch = &launcher->launch;
        launch->states = b->memory;
        launch->rule.options.count = b->room;
        launch->rule.options.variant = b->open;
        launcher->variant.rows = b->wanted;
        launcher->variant.types[GR_OUT] = GR_NO_TYPE;
        if (is_roomy && !gr_settings.resident_blocks) launcher->variant.min_blocks = 2;
        /* Warps vote, so they must be whole. Any teams that this adds get no positions. */
        gr_geometry geometry = launcher->geometry;
        geometry.threads = GR_MAX_THREADS;
        geometry.shared_bytes = gr_sieve_shared_bytes(launcher->variant.batch, working);
        if (!gr_queue_kernel(b->gpu, &launcher->variant, geometry, launch, b->error)) return false;
    }
    const bool ok = gr_complete(scope);
    b->events |= scope->report.events;
    return ok;
}

/* Finds a rank in bracket k. That is either one of its ends, and `fraction` stays as it is, or else
 * that quantile of the kept keys. Returns false for neither. */
static bool locate(const bracketing *b, int k, i64 rank, u64 *key, double *fraction)
{
    const i64 *counts = (const i64 *)b->found.counts[k];
    rank -= counts[GR_BELOW];
    if (rank < 0 || rank >= counts[GR_WITHIN]) return false;
    rank -= counts[GR_AT_LOW];
    *key = gr_bracket_end(&b->found, 2 * k + (rank >= 0), b->open, b->plan->rule.x_type);
    if (rank < 0 || rank >= counts[GR_INSIDE]) return true;
    *fraction = gr_min_f64(((double)rank + 0.5) / (double)gr_max(counts[GR_INSIDE] - 1, 1), 1);
    return counts[GR_INSIDE] <= b->room;
}

/* A kept key is above its bracket's low end, so a zero is a slot that was not filled. */
static bool search_kept(const bracketing *b, const double *fractions, u64 *keys)
{
    const gr_dtype type = gr_unsigned_type(gr_key_bytes(b->plan->rule.x_type));
    const i64 size = gr_size(type);
    i64 slots = 0;
    for (int k = 0; k < b->wanted; k++)
        slots = gr_max(slots, gr_min(whole_packets((i64)b->found.counts[k][GR_INSIDE]), b->room));
    gr_plan plan = {.dims = 3,
                    .kept_dims = 2,
                    .extents = {b->wanted, 2, slots},
                    .length = slots,
                    .state = b->plan->state};
    gr_plan_init(&plan, GR_SELECT, GR_X + 1);
    plan.operands[GR_X] =
        (gr_operand){b->memory + sizeof(gr_sieve), b->gpu, type, false, {b->room * size, 0, size}};
    gr_program *program = &plan.program;
    program->results.x = gr_program_append(program, GR_OP_load, type, GR_X, GR_NO_VALUE, 0);
    gr_program_require(program, gr_program_cast(program, program->results.x, GR_BOOL));
    plan.rule = (gr_rule){.finish = GR_QUANTILE,
                          .x_type = GR_U64,
                          .result_type = GR_U64,
                          .options = {.stride = sizeof(u64), .variant = GR_LOWER}};
    return select_into_ends(b, &plan, fractions) &&
           read_words(b, keys, b->memory + offsetof(gr_sieve, ends), plan.outputs);
}

static bool finish(bracketing *b, gr_operand out, bool *is_done)
{
    const gr_rule *rule = &b->plan->rule;
    const i64 elements = (i64)b->found.elements;
    const bool is_missing = !elements || b->found.has_nan;
    gr_place places[GR_MOST_BRACKETS] = {{0}};
    u64 keys[2 * GR_MOST_BRACKETS] = {0}, kept_keys[2 * GR_MOST_BRACKETS] = {0},
                 results[GR_MOST_BRACKETS];
    double fractions[2 * GR_MOST_BRACKETS] = {0};
    bool needs_kept = false;
    for (int i = 0; !is_missing && i < 2 * b->wanted; i++) {
        const gr_place place = places[i / 2] =
            gr_quantile_place(elements, b->fractions[i / 2], rule->options.variant);
        if (i % 2 && place.fraction == 0) continue;
        if (!locate(b, i / 2, place.rank + i % 2, &keys[i], &fractions[i])) return true;
        needs_kept |= fractions[i] > 0;
    }
    if (needs_kept && !search_kept(b, fractions, kept_keys)) return false;
    for (int i = 0; i < 2 * b->wanted; i++) keys[i] = fractions[i] > 0 ? kept_keys[i] : keys[i];
    for (i64 k = 0; k < b->wanted; k++) {
        const gr_outcome outcome =
            !elements    ? gr_missing_statistic(rule)
            : is_missing ? gr_nan_outcome(rule, 0)
                         : gr_interpolate(keys[2 * k], keys[2 * k + 1], places[k].fraction, rule);
        gr_store_bits(&results[k], 0, gr_size(out.type), outcome.bits);
        b->events |= outcome.events;
    }
    *is_done = true;
    out.strides[0] = rule->options.stride;
    return copy_words(b, out, words_at(results, NULL, out.type), b->wanted);
}

static bool find_some(bracketing *b, gr_operand out, bool *is_done)
{
    const double share = 1.5 * choose_brackets(b) + SPARE_RANKS / (double)b->sample.length;
    const i64 slots = (i64)(gr_min_f64(share, 1) * (double)b->plan->length);
    b->room = whole_packets(gr_min(slots, MOST_SLOTS));
    const size_t bytes = (size_t)bytes_of(b);
    if ((i64)bytes > gr_memory_limit / 2) return true;
    void *memory = NULL;
    /* The ends are cleared too: narrow results and few brackets leave them partly unwritten. */
    const bool is_clear =
        gr_gpu_allocate_cleared(b->gpu, bytes + sizeof b->ends, bytes, &memory, b->error);
    if (!memory) return false;
    b->memory = memory;
    b->sought = b->memory + bytes;
    gr_gpu_scope scope;
    const bool ok = is_clear && search_sample(b) &&
                    gr_gpu_scope_begin(&scope, b->plan, b->gpu, b->error) &&
                    gr_gpu_scope_end(&scope, queue_sieves(b, &scope)) &&
                    read_words(b, &b->found, memory, SIEVE_WORDS) && finish(b, out, is_done);
    gr_gpu_free(b->gpu, memory);
    return ok;
}

bool gr_cuda_bracket(const gr_plan *plan, gr_gpu *gpu, bool *is_done, u32 *events, gr_error *error)
{
    const gr_options *options = &plan->rule.options;
    /* Its own searches have no `positions`, and are not bracketed again. */
    if (plan->rule.finish != GR_QUANTILE || plan->outputs != 1 || plan->grouping ||
        options->positions < gr_settings.bracketed_length)
        return true;
    bracketing b = {.plan = plan, .gpu = gpu, .error = error};
    if (!plan_sample(&b.sample, plan)) return true;
    b.sample.rule.options.positions = 0;
    gr_operand out = plan->operands[GR_OUT];
    for (i64 first = 0; first < options->count; first += GR_MOST_BRACKETS) {
        b.fractions = plan->fractions + first;
        b.wanted = (int)gr_min(options->count - first, GR_MOST_BRACKETS);
        *is_done = false;
        if (!find_some(&b, out, is_done)) {
            if (error->kind != GR_OUT_OF_DEVICE_MEMORY) return false;
            error->kind = GR_NO_ERROR;
            *is_done = false;
        }
        if (!*is_done) return true;
        out.data += GR_MOST_BRACKETS * options->stride;
    }
    *events |= b.events;
    return true;
}
