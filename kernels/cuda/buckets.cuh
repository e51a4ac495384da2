/* Walking one bucket of a partition: the rising positions of some neighbouring groups, few enough
 * for a table in shared memory. Each block has a bucket and a multiprocessor to itself.
 *
 * A bucket's elements lie far apart, and share their sectors with other buckets'. So all the warps
 * must pass through the input together, for the cache to fetch each sector once. Those of a block
 * take its tiles in order, and a block that is far ahead of the mean waits. That affects only
 * speed, so a block whose wait is in vain goes on alone. */
#ifndef GR_BUCKETS_CUH
#define GR_BUCKETS_CUH

#include "cuda/source.cuh"

enum { GR_BUCKET_TILE = 32 * GR_BATCH, GR_BUCKET_POLLS = 256 };

/* The words in shared memory, which start as zeros. */
enum { GR_NEXT_TILE, GR_ALLOWED_STEP, GR_IS_POLLING, GR_TILES_OF_WARPS };

/* A step is an equal share of every bucket. */
typedef struct {
    u32 begin, end;
    float tile_steps;
    u32 *steps; /* in global memory: those that all the blocks have taken */
    u32 *shared;
} gr_bucket;

GR_INLINE gr_bucket gr_bucket_of(const gr_launch *launch, u32 *steps, u32 *shared)
{
    gr_bucket bucket = {0, 0, 0, steps, shared};
    if (!GR_PERMUTED) return bucket;
    bucket.begin = (u32)launch->labels.bounds[gr_block()];
    bucket.end = (u32)launch->labels.bounds[gr_block() + 1];
    bucket.tile_steps =
        (float)(GR_BUCKET_STEPS * GR_BUCKET_TILE) / (float)(bucket.end - bucket.begin + 1);
    return bucket;
}

GR_INLINE u32 gr_step_of(const gr_bucket *bucket, u32 tile)
{
    const float step = (float)tile * bucket->tile_steps;
    return step < GR_BUCKET_STEPS ? (u32)step : GR_BUCKET_STEPS;
}

/* Only one thread of a block polls at a time, and publishes what it learns. */
GR_INLINE void gr_await_step(const gr_launch *launch, const gr_bucket *bucket, u32 step)
{
    u32 *allowed = bucket->shared + GR_ALLOWED_STEP, *polling = bucket->shared + GR_IS_POLLING;
    GR_NO_UNROLL
    while (step > gr_relaxed_load(allowed)) {
        if (gr_atomic_claim(polling, 1)) continue;
        GR_NO_UNROLL
        for (u32 polls = 0; step > gr_relaxed_load(allowed); polls++) {
            const u32 mean = gr_relaxed_load(bucket->steps) / launch->splits;
            gr_atomic_set(allowed,
                          polls < GR_BUCKET_POLLS ? mean + launch->labels.lead : GR_BUCKET_STEPS);
        }
        gr_atomic_set(polling, 0);
    }
}

/* All the blocks add to one word, so each reports a tile for all its warps at once, in advance. */
GR_INLINE void gr_keep_pace(const gr_launch *launch, const gr_bucket *bucket, u32 tile)
{
    const u32 step = gr_step_of(bucket, tile), warps = gr_block_threads() / 32;
    if (!(tile & (warps - 1)))
        gr_atomic_add(bucket->steps, gr_step_of(bucket, tile + warps) - step);
    gr_await_step(launch, bucket, step);
}

/* A whole warp calls this at once, and learns whether a tile was left. Each thread takes
 * consecutive positions, which makes runs of labels that are sorted. */
GR_INLINE bool gr_take_tile(gr_cursor *cursor, const gr_launch *launch, const gr_bucket *bucket)
{
    const u32 lane = gr_thread() % 32;
    u32 *own = bucket->shared + GR_TILES_OF_WARPS + gr_thread() / 32;
    if (!lane) {
        *own = gr_atomic_add(bucket->shared + GR_NEXT_TILE, 1);
        if (launch->labels.lead) gr_keep_pace(launch, bucket, *own);
    }
    gr_sync_warp();
    const u32 first = bucket->begin + *own * GR_BUCKET_TILE;
    gr_sync_warp();
    cursor->first = first + lane * GR_BATCH;
    cursor->hop = 1;
    cursor->end = bucket->end;
    return first < bucket->end;
}

/* The group of a batch's element, counted from its bucket's first. */
GR_INLINE u64 gr_place_in_bucket(const gr_launch *launch, gr_cursor cursor, int j)
{
    const u32 index = cursor.first + (u32)j * cursor.hop;
    return gr_read_value((const char *)(launch->labels.places + index), GR_U16, index < cursor.end);
}

#endif
