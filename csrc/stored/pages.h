/* Runs of records. A state is held as pages, which threads work on side by side. Each function
 * here takes the page of one index, and its context as a gr_task does. */
#ifndef GR_PAGES_H
#define GR_PAGES_H

#include <stdint.h>

#include "stored/format.h"

enum { GR_PAGE_RECORDS = 4096 };

typedef enum {
    GR_PAGE_DONE,
    GR_PAGE_CORRUPT,
    GR_PAGE_OVERFLOWED,
    GR_PAGE_NO_MEMORY
} gr_page_status;

typedef struct {
    const u8 *next, *end;
} gr_page_source;

/* The work on one page. */
typedef struct {
    i64 first, records;
    gr_page_source sources[2];
    u8 *written; /* the caller's room, or else `grown` */
    u8 *grown;   /* from malloc, once that room has run out */
    size_t size, capacity;
    u32 events;
} gr_page;

/* A value for each output, or with a step of zero, one for all. `data` is null if absent. */
typedef struct {
    const i64 *data;
    i64 step;
} gr_counts;

typedef gr_page_status gr_page_job(gr_page *page, gr_layout layout, const void *context);

/* What a back end exported. A wrapping sum's address is the sum itself. */
typedef struct {
    const u64 *addresses;
    uintptr_t base;
    u64 bytes;         /* that lie there: every address is less */
    bool count_leads;  /* a word of it comes before a state that has no count */
    gr_counts counted; /* elements that entered, unless the state counts them */
    gr_counts visible; /* those and the skipped NaNs, if there can be any */
} gr_exported;

typedef struct {
    const gr_plan *plan; /* if null, the results are int64: the count, or -1 if nothing was seen */
    void *results;
} gr_finishing;

/* Writes records for a gr_exported. */
gr_page_job gr_page_import;

/* Writes the merger of two sources. The context is the second's gr_position_map. */
gr_page_job gr_page_merge;

/* Fills in the results of a gr_finishing from one source, and sets `events`. */
gr_page_job gr_page_finish;

/* Advances the first source past the page's records, which must be just as we would write them. */
gr_page_job gr_page_check;

#endif
