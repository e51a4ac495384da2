/* Plans over labels. Sums, moments and extrema are tallied. Anything else, and the groups that a
 * tally cannot certify, have their positions sorted by label, and are reduced as segments. */
#include "labels.h"

#include "cuda/gpu.h"
#include "cuda/run.h"
#include "cuda/sharing.h"
#include "cuda/sorting.h"

/* Runs all the groups, or else those of `only`, whose results go to `redone`. */
static bool run_sorted(const gr_plan *plan, const gr_uncertain_groups *only, char *redone,
                       gr_gpu *gpu, u32 *events, gr_error *error)
{
    gr_sorted sorted = {NULL};
    gr_kept_sort *kept = only ? NULL : gr_borrow_sort(plan, GR_BY_GROUP, &sorted);
    u32 met = 0;
    bool ok = sorted.order ||
              gr_cuda_sort(plan, only, kept || plan->mode == GR_SCAN, &sorted, gpu, &met, error);
    const bool is_whole = ok && !(met & GR_FAULTED);
    if (is_whole) {
        gr_plan segments = *plan;
        if (only) gr_plan_redo_groups(&segments, only->count, redone, gpu);
        gr_plan_use_sorted(&segments, sorted.offsets, sorted.order, gpu);
        ok = gr_can_share(plan) ? gr_cuda_share(plan, &segments, gpu, &met, error)
                                : gr_cuda_run(&segments, gpu, &met, error);
    }
    gr_return_sort(kept, &sorted, is_whole, gpu);
    *events |= met;
    return ok;
}

static bool redo_groups(const gr_plan *plan, const gr_uncertain_groups *uncertain, gr_gpu *gpu,
                        u32 *events, gr_error *error)
{
    const i64 results = plan->outputs / plan->groups * uncertain->count;
    void *redone = NULL;
    if (!gr_gpu_allocate(gpu, (size_t)(results * gr_size(plan->rule.result_type)), &redone, error))
        return false;
    const bool ok = run_sorted(plan, uncertain, redone, gpu, events, error) &&
                    gr_cuda_mend_tally(plan, uncertain, redone, gpu, error);
    gr_gpu_free(gpu, redone);
    return ok;
}

/* Labels that are tallied a second time will probably be again, so that call partitions them. It
 * does without if memory is short. */
static bool tally(const gr_plan *plan, gr_uncertain_groups *uncertain, gr_gpu *gpu, u32 *events,
                  gr_error *error)
{
    gr_sorted buckets = {NULL};
    gr_sort_kind kind = GR_BY_WIDE_BUCKET;
    const i64 width = gr_bucket_width(plan, gpu, &kind);
    gr_kept_sort *kept = width ? gr_borrow_sort(plan, kind, &buckets) : NULL;
    bool ok = true;
    if (buckets.earlier_uses == 1 && !buckets.order)
        ok = gr_cuda_partition(plan, width, &buckets, gpu, error);
    const bool is_whole = ok && buckets.width == width && buckets.order;
    if (!ok && gr_is_out_of_memory(error)) {
        error->kind = GR_NO_ERROR;
        ok = true;
    }
    ok = ok && gr_cuda_tally(plan, is_whole ? &buckets : NULL, uncertain, gpu, events, error);
    gr_return_sort(kept, &buckets, is_whole, gpu);
    return ok;
}

bool gr_cuda_run_labels(const gr_plan *plan, gr_gpu *gpu, u32 *events, gr_error *error)
{
    if (!gr_can_tally(plan, gpu)) return run_sorted(plan, NULL, NULL, gpu, events, error);
    /* A small call is spared the marks, and redoes all its groups if it must. */
    const bool marks =
        plan->fallback && plan->operands[GR_OUT].gpu &&
        !gr_is_small_by_labels(plan->outputs / plan->groups, plan->length, plan->groups);
    void *memory = NULL;
    bool ok =
        !marks || gr_gpu_allocate_zeros(gpu, (size_t)plan->groups * sizeof(u32), &memory, error);
    gr_uncertain_groups uncertain = {memory, 0};
    u32 met = 0;
    ok = ok && tally(plan, &uncertain, gpu, &met, error);
    if (ok && met & GR_UNCERTAIN && !(met & GR_FAULTED)) {
        ok = marks ? redo_groups(plan, &uncertain, gpu, &met, error)
                   : run_sorted(plan, NULL, NULL, gpu, &met, error);
    }
    if (memory) gr_gpu_free(gpu, memory);
    *events |= met & ~(u32)GR_UNCERTAIN;
    return ok;
}
