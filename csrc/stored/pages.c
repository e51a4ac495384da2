#include "stored/pages.h"

#include <stdlib.h>
#include <string.h>

#include "stored/usual_sums.h"

static bool grow(gr_page *page)
{
    const size_t capacity = 2 * page->capacity + GR_RECORD_BYTES;
    u8 *grown = realloc(page->grown, capacity);
    if (!grown) return false;
    if (!page->grown && page->size) memcpy(grown, page->written, page->size);
    page->written = page->grown = grown;
    page->capacity = capacity;
    return true;
}

/* Where the next record goes, or null if there is no memory for it. */
static u8 *room_in(gr_page *page)
{
    const bool has_room = page->capacity - page->size >= GR_RECORD_BYTES || grow(page);
    return has_room ? page->written + page->size : NULL;
}

static bool take(gr_page_source *source, gr_record *record, gr_layout layout)
{
    source->next = gr_record_read(record, layout, source->next, source->end);
    return source->next != NULL;
}

/* `words` is null if the output exported nothing. */
static u8 *import_record(u8 *bytes, gr_layout layout, const gr_exported *from, i64 i,
                         const u64 *words)
{
    gr_record record;
    gr_record_clear(&record, layout);
    if (layout.kind == GR_WRAPPED_RECORD) record.wrap.total = from->addresses[i];
    if (words && from->count_leads) record.count = (i64)*words++;
    if (words) gr_record_import(&record, layout, words);
    if (from->counted.data) record.count = from->counted.data[i * from->counted.step];
    record.seen = from->visible.data && from->visible.data[i * from->visible.step];
    return gr_record_write(&record, layout, bytes);
}

gr_page_status gr_page_import(gr_page *page, gr_layout layout, const void *context)
{
    /* A GPU's states are in no cache, and in runs too short for the processor to see ahead. */
    enum { AHEAD = 16 };
    const gr_exported *from = context;
    const int totals = gr_totals_in(layout.kind);
    for (i64 i = page->first, end = i + page->records; i < end; i++) {
        u8 *bytes = room_in(page), *next = NULL;
        if (!bytes) return GR_PAGE_NO_MEMORY;
        const u64 address = layout.kind == GR_WRAPPED_RECORD ? 0 : from->addresses[i];
        if (address >= from->bytes) return GR_PAGE_CORRUPT;
        /* NOLINTBEGIN(performance-no-int-to-ptr): on the CPU, the base is zero. */
        const u64 *words = address ? (const u64 *)(from->base + address) : NULL;
        if (words && i + AHEAD < end)
            __builtin_prefetch((const void *)(from->base + from->addresses[i + AHEAD]));
        /* NOLINTEND(performance-no-int-to-ptr) */
        if (words && totals) {
            const gr_counts counted = from->counted;
            const i64 count = counted.data ? counted.data[i * counted.step] : (i64)words[0];
            if (count > 0) next = gr_import_usual_sums(bytes, count, words + 1, totals);
        }
        page->size +=
            (size_t)((next ? next : import_record(bytes, layout, from, i, words)) - bytes);
    }
    return GR_PAGE_DONE;
}

gr_page_status gr_page_merge(gr_page *page, gr_layout layout, const void *context)
{
    const int totals = gr_totals_in(layout.kind);
    gr_record record, other;
    for (i64 i = 0; i < page->records; i++) {
        u8 *bytes = room_in(page);
        if (!bytes) return GR_PAGE_NO_MEMORY;
        const u8 *next = totals ? gr_merge_usual_sums(bytes, page->sources, totals) : NULL;
        if (!next) {
            if (!take(&page->sources[0], &record, layout) ||
                !take(&page->sources[1], &other, layout))
                return GR_PAGE_CORRUPT;
            if ((layout.kind == GR_POSITION_RECORD && !gr_record_place(&other, context)) ||
                !gr_record_merge(&record, &other, layout))
                return GR_PAGE_OVERFLOWED;
            next = gr_record_write(&record, layout, bytes);
        }
        page->size += (size_t)(next - bytes);
    }
    return GR_PAGE_DONE;
}

gr_page_status gr_page_finish(gr_page *page, gr_layout layout, const void *context)
{
    const gr_finishing *to = context;
    const int size = to->plan ? gr_size(to->plan->rule.result_type) : 8;
    gr_record record;
    u32 events = 0;
    for (i64 i = page->first; i < page->first + page->records; i++) {
        if (!take(&page->sources[0], &record, layout)) return GR_PAGE_CORRUPT;
        const gr_outcome outcome = to->plan ? gr_record_finish(&record, to->plan)
                                            : gr_outcome_of((u64)(record.count - !record.seen), 0);
        gr_store_bits(to->results, i, size, outcome.bits);
        events |= outcome.events;
    }
    page->events = events;
    return GR_PAGE_DONE;
}

gr_page_status gr_page_check(gr_page *page, gr_layout layout, const void *context)
{
    gr_page_source *source = &page->sources[0];
    gr_record record;
    u8 canonical[GR_RECORD_BYTES];
    for (i64 i = 0; i < page->records; i++) {
        const u8 *start = source->next;
        if (!take(source, &record, layout)) return GR_PAGE_CORRUPT;
        const size_t size = (size_t)(gr_record_write(&record, layout, canonical) - canonical);
        if (size != (size_t)(source->next - start) || memcmp(start, canonical, size) != 0)
            return GR_PAGE_CORRUPT;
    }
    return GR_PAGE_DONE;
}
