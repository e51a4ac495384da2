/* Shortcuts for the usual records of sums, whose totals are finite and of moderate size. They write
 * the bytes that a gr_record would, in a quarter of the time, and return their end. For any other
 * record they return null. */
#ifndef GR_USUAL_SUMS_H
#define GR_USUAL_SUMS_H

#include "stored/pages.h"

/* The totals that make up a record of this kind, or zero if it has anything else. */
int gr_totals_in(gr_record_kind kind);

/* For a positive count, and the exported words that follow a state's own. */
u8 *gr_import_usual_sums(u8 *bytes, i64 count, const u64 *words, int totals);

/* Advances both sources if it succeeds. */
u8 *gr_merge_usual_sums(u8 *bytes, gr_page_source sources[2], int totals);

#endif
