#include "kept_sorts.h"

#include <pthread.h>
#include <stdlib.h>

#include "cuda/memory.h"

struct gr_kept_sort {
    gr_kept_sort *next;
    const void *labels;
    i64 length, groups;
    gr_gpu *gpu;
    int users; /* the list, and calls that have borrowed it */
    gr_sorted sorts[GR_SORT_KINDS];
};

/* Guards the list and its entries. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static gr_kept_sort *entries;

static void take_lock(void) { pthread_mutex_lock(&lock); }
static void drop_lock(void) { pthread_mutex_unlock(&lock); }
static void prepare_for_forks(void) { pthread_atfork(take_lock, drop_lock, drop_lock); }

static void enter(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, prepare_for_forks);
    take_lock();
}

static void free_sorted(const gr_sorted *sorted, gr_gpu *gpu)
{
    if (gpu) {
        if (sorted->memory) gr_gpu_free(gpu, sorted->memory);
        return;
    }
    free(sorted->offsets);
    free(sorted->order);
}

/* Drops the lock, and one use of the entry. */
static void leave(gr_kept_sort *kept)
{
    const bool is_last = !--kept->users;
    drop_lock();
    if (!is_last) return;
    for (int i = 0; i < GR_SORT_KINDS; i++) free_sorted(&kept->sorts[i], kept->gpu);
    free(kept);
}

gr_kept_sort *gr_keep_sort(const void *labels, i64 length, i64 groups, gr_gpu *gpu)
{
    gr_kept_sort *kept = malloc(sizeof *kept);
    if (!kept) return NULL;
    enter();
    *kept = (gr_kept_sort){entries, labels, length, groups, gpu, 1, {{NULL}}};
    entries = kept;
    drop_lock();
    return kept;
}

void gr_forget_sort(gr_kept_sort *kept)
{
    enter();
    gr_kept_sort **link = &entries;
    while (*link != kept) link = &(*link)->next;
    *link = kept->next;
    leave(kept);
}

static bool walks_densely(const gr_plan *plan, const gr_operand *labels)
{
    bool is_dense = labels->type == GR_I32 && !labels->swapped && !gr_own_labels(&plan->program);
    i64 stride = sizeof(i32);
    for (int d = plan->dims - 1; is_dense && d >= plan->kept_dims; stride *= plan->extents[d--])
        is_dense = labels->strides[d] == stride;
    return is_dense;
}

gr_kept_sort *gr_borrow_sort(const gr_plan *grouped, gr_sort_kind kind, gr_sorted *sorted)
{
    const gr_operand *labels = &grouped->operands[GR_INDICES];
    *sorted = (gr_sorted){NULL};
    if (!walks_densely(grouped, labels)) return NULL;
    enter();
    gr_kept_sort *kept = entries;
    while (kept && (kept->labels != labels->data || kept->gpu != labels->gpu ||
                    kept->length != grouped->length || kept->groups != grouped->groups))
        kept = kept->next;
    if (kept) {
        kept->users++;
        *sorted = kept->sorts[kind];
        kept->sorts[kind].earlier_uses++;
    }
    drop_lock();
    sorted->kind = kind;
    return kept;
}

void gr_return_sort(gr_kept_sort *kept, const gr_sorted *sorted, bool is_whole, gr_gpu *gpu)
{
    bool is_kept = false;
    if (kept) {
        enter();
        gr_sorted *own = &kept->sorts[sorted->kind];
        if (is_whole && !own->order) *own = *sorted;
        is_kept = own->order && own->order == sorted->order;
        leave(kept);
    }
    if (!is_kept) free_sorted(sorted, gpu);
}
