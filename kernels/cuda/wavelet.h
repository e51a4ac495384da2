/* What the host and wavelet.cu agree on. */
#ifndef GR_WAVELET_H
#define GR_WAVELET_H

#include "cuda/launch.h"

typedef enum {
    GR_WRITE_KEYS, /* as the spare ones. The others get a zero for each element that is shown. */
    GR_MARK_ZEROS, /* a thread for each mark */
    GR_ADD_SHEETS, /* one block */
    GR_OPEN_RANKS, /* from the marks of what is shown */
    GR_FOLLOW_BIT, /* which partitions the keys into the spare ones */
    GR_WRITE_MEDIANS
} gr_wavelet_step;

/* A mark covers some keys, and a sheet the marks of one block. */
enum { GR_MARK_KEYS = 32, GR_SHEET_KEYS = GR_MARK_KEYS * GR_MAX_THREADS };

typedef struct {
    u32 zeros;  /* a bit for each key in which the bit in hand is zero */
    u32 before; /* such keys in the sheet's earlier marks */
} gr_mark;

/* Each element has two searches, for the ranks that its median lies between. One wants the key of
 * some rank among those from `first` to `end`. */
typedef struct {
    u32 *rank, *first, *end;
} gr_searches;

/* A launch's scalars. The launch's `length` counts the keys: every line's, and then at least one
 * that is not shown, to fill the last mark. */
typedef struct {
    char *keys, *spare_keys;
    gr_mark *marks;
    u32 *sheets; /* the zeros before each, and then in all */
    gr_searches searches[2];
    gr_divisor positions;
    u32 sheet_count;
    int step, bit;
} gr_wavelet;

#endif
