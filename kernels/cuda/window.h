/* What the host and the kernels for moving windows agree on. */
#ifndef GR_WINDOW_H
#define GR_WINDOW_H

#include "dtype.h"
#include "windows/tree.h"

/* A row of the tile has so many entering elements, which become results, and as many leaving. Its
 * odd length keeps the rows in different banks. */
enum { GR_TILE_STEPS = 16, GR_TILE_PITCH = 2 * GR_TILE_STEPS + 1 };

/* A thread's run. Step 0 gives its first result, and it reads nothing before step `start`. */
typedef struct {
    const char *x;
    char *out;
    i32 start, end;
} gr_run;

GR_INLINE int gr_tile_cell_bytes(gr_dtype x_type, gr_dtype result_type)
{
    return gr_size(gr_working_type(x_type)) == 8 || gr_size(result_type) == 8 ? 8 : 4;
}

/* The best key of some elements, which is the least, and how many are shown. */
typedef struct {
    u64 key;
    i64 count;
} gr_best;

/* A launch's scalars. Each line has `splits` workers, and the launch takes `length` of them all,
 * from `origin` on. */
typedef struct {
    gr_tree tree, exact_tree;
    int early; /* the steps before step 0, which only fill the windows */
    int level; /* of the tree that is being made */
} gr_window_job;

#endif
