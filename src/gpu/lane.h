/* A device in use: its memory, and the lanes on which nets train side by side.
 *
 * A lane is a queue with scratch space. While an operation runs, the lane holds its error, and every call below does
 * nothing once that is set. */
#ifndef NNTI_LANE_H
#define NNTI_LANE_H

#include "engine/engine.h"
#include "gpu/programs.h"

enum { NNTI_LANES_MOST = 8, NNTI_MOST_NUMBERS = 0x7f000000 /* in a buffer, so that an int can step past its end */ };

typedef struct nnti_gpu_device {
    nnt_device base;
    const nnti_platform *platform; /* NULL for "auto" without a GPU */
    size_t index;                  /* NNTI_NONE leaves it to the rank's place */
    int automatic;
    nnti_driver *driver; /* from its first use */
    void *programs[NNTI_PROGRAMS][2];
    int too_wide[NNTI_TILINGS][2]; /* once built, the kernel took fewer work-items than its tiling has */
} nnti_gpu_device;

typedef struct nnti_room {
    void *buffer;
    size_t size;
} nnti_room;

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

/* A replay's time is shared out as that of the turn before it was. */
typedef enum nnti_phase {
    NNTI_FORWARD,
    NNTI_BACKWARD,
    NNTI_UPDATE,
    NNTI_TRANSFER,
    NNTI_FUSED,
    NNTI_REPLAY,
    NNTI_UNTIMED
} nnti_phase;

/* What all the lanes of an engine share. */
typedef struct nnti_lease {
    nnti_gpu_device *device;
    nnti_driver *driver;
    double budget, used; /* bytes */
    size_t tilings[2];   /* for large products, and for small ones */
} nnti_lease;

typedef struct nnti_lane {
    nnti_lease *lease;
    const nnti_driver_ops *ops;
    nnti_queue *queue;
    nnt_error *err;
    int precise, near_streams; /* which of the programs' variants launches take */
    void *kernels[NNTI_KERNELS][2];
    size_t items[NNTI_KERNELS][2];
    nnti_room rooms[NNTI_SCRATCHES];
    char *staging;
    size_t staging_size;

    size_t marks;
    unsigned char phases[NNTI_MARKS]; /* that start at each mark */
    nnti_phase phase;
    size_t turn; /* the mark at which the latest turn of a repetition began */
    size_t turns[NNTI_MARKS];
    int replaying;
    double seconds[NNTI_REPLAY];
} nnti_lane;

/* lane.c */
NNTI_FN void nnti_device_build(nnti_gpu_device *device, size_t program, int variant, nnt_error *err); /* if need be */
NNTI_FN void nnti_lease_open(nnti_lease *lease, nnti_gpu_device *device, double megabytes, nnt_error *err);
NNTI_FN void nnti_lane_open(nnti_lane *lane, nnti_lease *lease, nnt_error *err);
NNTI_FN void nnti_lane_close(nnti_lane *lane);

/* Not while lanes run side by side. A room only grows, and then loses its contents; `what` is for the error. */
NNTI_FN void nnti_lane_need(nnti_lane *lane, size_t program, int variant);
NNTI_FN void nnti_lane_reserve(nnti_lane *lane, nnti_room *room, size_t count, size_t size, const char *what);
NNTI_FN void nnti_lane_reserve_zeros(nnti_lane *lane, nnti_room *room, size_t count, size_t size, const char *what);
NNTI_FN void nnti_lease_release(nnti_lease *lease, nnti_room *room);

/* The numbers that scratch space may take: so many, if that is no more than a share of the budget and fits a buffer. */
NNTI_FN size_t nnti_lease_allow(const nnti_lease *lease, size_t count, size_t size, double share);

/* One of the lease's two tilings, or the next that fits where it is too wide. */
NNTI_FN size_t nnti_lease_tiling(const nnti_lease *lease, int small_one, int precise);

/* Readies a kernel of a built program, and returns the most work-items that its group may have. */
NNTI_FN size_t nnti_lane_find(nnti_lane *lane, size_t kernel, int variant);

/* The kernel's buffers follow. */
NNTI_FN void nnti_launch(nnti_lane *lane, size_t kernel, nnti_grid grid, const void *arguments, ...);
NNTI_FN nnti_grid nnti_groups(const nnti_lane *lane, size_t groups, size_t items, size_t room);
NNTI_FN nnti_grid nnti_over(const nnti_lane *lane, size_t count); /* for a kernel that does so many small things */

NNTI_FN void *nnti_lane_stage(nnti_lane *lane, size_t count, size_t size); /* host memory, until the next call */
NNTI_FN void nnti_lane_upload(nnti_lane *lane, void *buffer, size_t offset, const void *bytes, size_t size);
NNTI_FN void nnti_lane_download(nnti_lane *lane, void *buffer, size_t offset, void *bytes, size_t size);

/* The same for doubles, which on the device have `size` bytes. */
NNTI_FN void nnti_lane_put(nnti_lane *lane, void *buffer, const double *values, size_t count, size_t size);
NNTI_FN void nnti_lane_get(nnti_lane *lane, void *buffer, size_t first, double *values, size_t count, size_t size);

/* Runs a turn of launches so many times. It must queue the very same ones each time. */
NNTI_FN void nnti_lane_repeat(nnti_lane *lane, size_t times, void (*turn)(void *context), void *context);

NNTI_FN void nnti_lane_phase(nnti_lane *lane, nnti_phase phase);
NNTI_FN void nnti_lane_settle(nnti_lane *lane); /* waits, and brings `seconds` up to date */

/* algebra.c. All is in the lane's precision, and in the terms of the driver's table. */
NNTI_FN void nnti_algebra_need(nnti_lane *lane, size_t order, int precise);
NNTI_FN nnti_gpu_product nnti_product_of(size_t m, size_t n, size_t k);
NNTI_FN void nnti_lane_product(nnti_lane *lane, const nnti_gpu_product *p, void *a, void *b, void *c, void *y);
NNTI_FN void nnti_lane_factor(nnti_lane *lane, nnti_gpu_triangle t, void *u, void *failed);
NNTI_FN void nnti_lane_substitute(nnti_lane *lane, nnti_gpu_triangle t, void *u, void *b);

NNTI_INLINE void *nnti_scratch_of(const nnti_lane *lane, nnti_scratch scratch) { return lane->rooms[scratch].buffer; }
NNTI_INLINE size_t nnti_units(const nnti_lane *lane) { return (size_t)lane->lease->driver->info.units; }

NNTI_INLINE void nnti_lane_zero(nnti_lane *lane, void *buffer, size_t offset, size_t size) {
    if (size) lane->ops->zero(lane->queue, buffer, offset, size, lane->err);
}

#endif
