/* A device in use: its memory, and the workers on which nets train side by side.
 *
 * A worker is a queue with scratch buffers. While an operation runs, the worker holds its error, and every call below
 * does nothing once that is set. */
#ifndef NNTI_WORKER_H
#define NNTI_WORKER_H

#include "engine/engine.h"
#include "gpu/programs.h"

enum { NNTI_MOST_WORKERS = 8, NNTI_MOST_NUMBERS = 0x7f000000 /* in a buffer, so that an int can step past its end */ };

typedef struct nnti_gpu_device {
    nnt_device base;
    const nnti_platform *platform; /* NULL for "auto" without a GPU */
    size_t index;                  /* NNTI_NONE leaves it to the rank's place */
    int automatic;
    nnti_driver *driver; /* from its first use */
    void *programs[NNTI_PROGRAMS][2];
    int too_wide[NNTI_TILINGS][2]; /* once built, the kernel took fewer work-items than its tiling has */
} nnti_gpu_device;

typedef struct nnti_gpu_buffer {
    void *handle;
    size_t size;
} nnti_gpu_buffer;

typedef enum nnti_scratch {
    NNTI_VALUES,
    NNTI_DELTAS,
    NNTI_PARTIALS,
    NNTI_TALLIES, /* of each group; zero between operations */
    NNTI_LIST,
    NNTI_CHUNK, /* of samples, where they do not all fit */

    /* A Gauss-Newton system's, which outlast its trial losses. */
    NNTI_HELD_VALUES,
    NNTI_HELD_DELTAS,
    NNTI_PAIRS,
    NNTI_TOTAL,
    NNTI_FACTORS,
    NNTI_LINE,   /* numbers of the factors' precision */
    NNTI_VECTOR, /* and of the total's */
    NNTI_SCRATCHES
} nnti_scratch;

/* A replay's time is divided among the phases as that of the iteration before it was. */
typedef enum nnti_phase {
    NNTI_FORWARD,
    NNTI_BACKWARD,
    NNTI_UPDATE,
    NNTI_TRANSFER,
    NNTI_FUSED,
    NNTI_REPLAY,
    NNTI_UNTIMED
} nnti_phase;

/* The device memory that all the workers of an engine share, with the device and its tilings. */
typedef struct nnti_memory_budget {
    nnti_gpu_device *device;
    nnti_driver *driver;
    double limit, used; /* bytes */
    size_t tilings[2];  /* for large products, and for small ones */
} nnti_memory_budget;

typedef struct nnti_gpu_worker {
    nnti_memory_budget *budget;
    const nnti_driver_ops *ops;
    nnti_queue *queue;
    nnt_error *err;
    int precise, local_streams; /* which of the programs' variants launches take */
    void *kernels[NNTI_KERNELS][2];
    size_t items[NNTI_KERNELS][2];
    nnti_gpu_buffer buffers[NNTI_SCRATCHES];
    char *staging;
    size_t staging_size;

    size_t events;
    unsigned char phases[NNTI_EVENTS]; /* that start at each event */
    nnti_phase phase;
    size_t loop_start; /* the event at which the latest repetition began */
    size_t loop_starts[NNTI_EVENTS];
    int replaying;
    double seconds[NNTI_REPLAY];
} nnti_gpu_worker;

/* worker.c */
NNTI_FN void nnti_device_build(nnti_gpu_device *device, size_t program, int variant, nnt_error *err); /* if need be */
NNTI_FN void nnti_budget_open(nnti_memory_budget *budget, nnti_gpu_device *device, double megabytes, nnt_error *err);
NNTI_FN void nnti_worker_open(nnti_gpu_worker *worker, nnti_memory_budget *budget, nnt_error *err);
NNTI_FN void nnti_worker_close(nnti_gpu_worker *worker);

/* Not while workers run side by side. A buffer only grows, and then loses its contents; `what` is for the error. */
NNTI_FN void nnti_worker_need(nnti_gpu_worker *worker, size_t program, int variant);
NNTI_FN void nnti_worker_reserve(nnti_gpu_worker *worker, nnti_gpu_buffer *buffer, size_t count, size_t size,
                                 const char *what);
NNTI_FN void nnti_worker_reserve_zeros(nnti_gpu_worker *worker, nnti_gpu_buffer *buffer, size_t count, size_t size,
                                       const char *what);
NNTI_FN void nnti_budget_release(nnti_memory_budget *budget, nnti_gpu_buffer *buffer);

/* The numbers that scratch space may take: so many, if that is no more than a share of the budget and fits a buffer. */
NNTI_FN size_t nnti_budget_allow(const nnti_memory_budget *budget, size_t count, size_t size, double share);

/* One of the two `tilings`, or the next that fits where it is too wide. */
NNTI_FN size_t nnti_budget_tiling(const nnti_memory_budget *budget, int small_one, int precise);

/* Readies a kernel of a built program, and returns the most work-items that its group may have. */
NNTI_FN size_t nnti_worker_find(nnti_gpu_worker *worker, size_t kernel, int variant);

/* The kernel's buffers follow. */
NNTI_FN void nnti_launch(nnti_gpu_worker *worker, size_t kernel, nnti_grid grid, const void *arguments, ...);
NNTI_FN nnti_grid nnti_groups(const nnti_gpu_worker *worker, size_t groups, size_t items, size_t local_bytes);
NNTI_FN nnti_grid nnti_over(const nnti_gpu_worker *worker, size_t count); /* for so many small jobs */

NNTI_FN void *nnti_worker_stage(nnti_gpu_worker *worker, size_t count, size_t size); /* on the host; reused each call */
NNTI_FN void nnti_worker_upload(nnti_gpu_worker *worker, void *buffer, size_t offset, const void *bytes, size_t size);
NNTI_FN void nnti_worker_download(nnti_gpu_worker *worker, void *buffer, size_t offset, void *bytes, size_t size);

/* The same for doubles, which on the device have `size` bytes. */
NNTI_FN void nnti_worker_put(nnti_gpu_worker *worker, void *buffer, const double *values, size_t count, size_t size);
NNTI_FN void nnti_worker_get(nnti_gpu_worker *worker, void *buffer, size_t first, double *values, size_t count,
                             size_t size);

/* Calls `body` so many times. It must queue the very same launches each time. */
NNTI_FN void nnti_worker_repeat(nnti_gpu_worker *worker, size_t times, void (*body)(void *context), void *context);

NNTI_FN void nnti_worker_phase(nnti_gpu_worker *worker, nnti_phase phase);
NNTI_FN void nnti_worker_synchronise(nnti_gpu_worker *worker); /* waits, and brings `seconds` up to date */

/* algebra.c. All is in the worker's precision, and in the terms of the driver's table. */
NNTI_FN void nnti_algebra_need(nnti_gpu_worker *worker, size_t order, int precise);
NNTI_FN nnti_gpu_product nnti_product_of(size_t m, size_t n, size_t k);
NNTI_FN void nnti_worker_product(nnti_gpu_worker *worker, const nnti_gpu_product *p, void *a, void *b, void *c,
                                 void *y);
NNTI_FN void nnti_worker_factor(nnti_gpu_worker *worker, nnti_gpu_triangle t, void *u, void *failed);
NNTI_FN void nnti_worker_substitute(nnti_gpu_worker *worker, nnti_gpu_triangle t, void *u, void *b);

NNTI_INLINE void *nnti_scratch_of(const nnti_gpu_worker *worker, nnti_scratch scratch) {
    return worker->buffers[scratch].handle;
}
NNTI_INLINE size_t nnti_units(const nnti_gpu_worker *worker) { return (size_t)worker->budget->driver->info.units; }

NNTI_INLINE void nnti_worker_zero(nnti_gpu_worker *worker, void *buffer, size_t offset, size_t size) {
    if (size) worker->ops->zero(worker->queue, buffer, offset, size, worker->err);
}

#endif
