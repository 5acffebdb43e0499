/* A pool of threads that share one piece of work at a time. */
#ifndef NNTI_POOL_H
#define NNTI_POOL_H

#include "base/base.h"

typedef struct nnti_pool nnti_pool;
typedef void (*nnti_task)(void *context, size_t part, size_t parts);

/* `threads` counts the caller. The others start when first needed, with denormals flushed; one that cannot
 * start leaves its parts to the caller. A NULL pool is the caller alone. */
NNTI_FN nnti_pool *nnti_pool_create(size_t threads, nnt_error *err);
NNTI_FN size_t nnti_pool_size(const nnti_pool *pool);
NNTI_FN void nnti_pool_free(nnti_pool *pool);

/* Runs every part once and waits for them all, with `parts` cut to the pool's size. Part k goes to thread k,
 * whose cache holds what part k touched last time, unless the caller is free before that thread has begun.
 * So parts must not wait for one another. */
NNTI_FN void nnti_pool_run(nnti_pool *pool, size_t parts, nnti_task task, void *context);

/* A counter or flag that the parts share. nnti_shared_add returns the value before the addition. */
typedef volatile long nnti_shared;
NNTI_FN long nnti_shared_add(nnti_shared *value, long amount);

/* Where part `part` of `count` items starts, on a multiple of `grain`. */
NNTI_INLINE size_t nnti_share(size_t count, size_t grain, size_t part, size_t parts) {
    if (part == 0 || part == parts) return part ? count : 0;
    return nnti_min(count, (size_t)((uint64_t)nnti_ceil_div(count, grain) * part / parts) * grain);
}

#endif
