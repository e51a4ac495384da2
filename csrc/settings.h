/* The numbers that shape a call's schedule. None changes a result. Tests override them to reach
 * every edge with small arrays, and benchmarks to tune them. */
#ifndef GR_SETTINGS_H
#define GR_SETTINGS_H

#include "portable.h"

/* X(name, default) */
#define GR_SETTINGS(X)                                                                             \
    /* Treat every certified result as uncertain. */                                               \
    X(force_fallback, 0)                                                                           \
    /* 1 takes a GPU's float64 arithmetic as slow, and -1 as fast: see cuda/weak_fp64.h. */        \
    X(weak_fp64, 0)                                                                                \
    /* The widest of the CPU's vectors that may be used. */                                        \
    X(vector_bits, 512)                                                                            \
    /* The least work that repays waking a CPU thread. */                                          \
    X(task_elements, 1 << 16)                                                                      \
    X(copy_bytes, 1 << 18)                                                                         \
    /* The longest slice whose keys a CPU thread holds, to select among them. */                   \
    X(held_keys, 1 << 25)                                                                          \
    /* Caps on the GPU's own limits, if not zero. */                                               \
    X(multiprocessors, 0)                                                                          \
    X(shared_bytes, 0)                                                                             \
    /* The most that a piece holds. Kernels index it with 32 bits. */                              \
    X(piece_length, 1 << 30)                                                                       \
    X(piece_outputs, 1 << 24)                                                                      \
    X(staging_bytes, 16 << 20)                                                                     \
    X(state_bytes, 64 << 20)                                                                       \
    /* On a GPU: the least slice whose quantiles are first bracketed by a sample, that sample, */  \
    X(bracketed_length, 1 << 23)                                                                   \
    X(sampled_keys, 1 << 18)                                                                       \
    /* and the cuts in each usual split, when the best of each bound the top entries. */           \
    X(top_cuts, 8)                                                                                 \
    /* For moving windows on a GPU: each buffer, and the threads that fill a multiprocessor. */    \
    X(window_bytes, 1 << 30)                                                                       \
    X(window_threads, 1024)                                                                        \
    /* A leaf of totals, the windows in a run that has no tree, and a run of extremes. */          \
    X(window_leaf, 64)                                                                             \
    X(run_windows, 8)                                                                              \
    X(extreme_run, 32)                                                                             \
    /* The widest window whose median comes from heaps. */                                         \
    X(heap_window, 256)                                                                            \
    /* On a GPU: the shortest row that is scanned in tiles, and a block for that: 128 or 256. */   \
    X(tiled_row, 128)                                                                              \
    X(scan_threads, 256)                                                                           \
    /* How many elements a tally's block may run ahead of the others: see cuda/buckets.cuh. */     \
    X(bucket_lead, 1 << 19)                                                                        \
    /* The most that atomics can keep in a GPU's cache: see cuda/tally.cu. */                      \
    X(cached_table_bytes, 25 << 20)                                                                \
    /* Room for exported states on a GPU, beyond the estimate. */                                  \
    X(spare_pool_words, 1 << 16)                                                                   \
    /* A piece's work for each multiprocessor, in operations: see cuda/throttle.c. */              \
    X(piece_work, 1LL << 32)                                                                       \
    /* Between turns for signal handlers, each of which may wait 5 ms for the interpreter. */      \
    X(attend_milliseconds, 100)                                                                    \
    X(progress_milliseconds, 2000)                                                                 \
    /* Between looks at the clock. Even a long formula is through them in a tenth of a second. */  \
    X(unpolled_elements, 1 << 13)                                                                  \
    /* The most that is kept of compiled kernels: on disk, and loaded on each GPU. */              \
    X(cache_bytes, 256 << 20)                                                                      \
    X(loaded_kernels, 512)                                                                         \
    /* Launch geometry: see cuda/tuning.c and geometry.c. Zero leaves the first three to it. */    \
    X(batch_bytes, 0)                                                                              \
    X(resident_blocks, 0)                                                                          \
    X(waves, 0)                                                                                    \
    X(pair_rows, 0)                                                                                \
    X(pair_code, 0)                                                                                \
    X(pair_row_bytes, 0)                                                                           \
    X(batches_ahead, 2)                                                                            \
    /* The least pass worth a kernel for unaligned rows, and a lane's part of a softmax. */        \
    X(ragged_elements, 1 << 20)                                                                    \
    X(held_elements, 16)                                                                           \
    X(many_rows, 1024)                                                                             \
    X(lane_batches, 4)                                                                             \
    X(sector_lanes, 4)                                                                             \
    X(row_lanes, 32)                                                                               \
    X(column_teams, 64)

#define GR_SETTING_FIELD(name, value) i64 name;
typedef struct {
    GR_SETTINGS(GR_SETTING_FIELD)
} gr_settings_table;

extern gr_settings_table gr_settings;

/* Null for an unknown name. */
i64 *gr_setting_named(const char *name);

#endif
