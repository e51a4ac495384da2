/* Records as bytes: version 1 of docs/state-format.md. Nothing here may ever change meaning. */
#ifndef GR_FORMAT_H
#define GR_FORMAT_H

#include "stored/record.h"

enum { GR_RECORD_BYTES = 2 * GR_TOTAL_BYTES + 32 };

/* Writes at most GR_RECORD_BYTES, and returns their end. Equal data gives equal bytes. */
u8 *gr_record_write(const gr_record *record, gr_layout layout, u8 *bytes);

/* Returns the record's end, or null unless [bytes, end) starts with one that fits. Any bytes are
 * safe to read. The record may point into them. */
const u8 *gr_record_read(gr_record *record, gr_layout layout, const u8 *bytes, const u8 *end);

#endif
