/* The little that the device engine asks of OpenCL or CUDA. */
#ifndef NNTI_DRIVER_H
#define NNTI_DRIVER_H

#include "base/text.h"
#include "gpu/public.h"

#include "gpu/kernels/shared.h"

enum { NNTI_MOST_BUFFERS = 10, NNTI_EVENTS = 256 };

typedef struct nnti_driver nnti_driver;

/* Commands run in a queue's order. Threads may use different queues at once. */
typedef struct nnti_queue {
    nnti_driver *driver;
} nnti_queue;

typedef struct nnti_grid {
    size_t groups, items; /* a kernel may get fewer work-items than this */
    size_t local_bytes;   /* for each group */
} nnti_grid;

/* An operation does nothing when the error is set, but for those that release. Sizes and offsets are in bytes. */
typedef struct nnti_driver_ops {
    void (*close)(nnti_driver *driver);
    double (*free_memory)(nnti_driver *driver, nnt_error *err);
    void *(*build)(nnti_driver *driver, const char *source, nnt_error *err);
    void (*drop_program)(void *program);
    void *(*allocate)(nnti_driver *driver, size_t size, nnt_error *err);
    void (*release)(nnti_driver *driver, void *buffer); /* once no command needs it */

    nnti_queue *(*open_queue)(nnti_driver *driver, nnt_error *err);
    void (*close_queue)(nnti_queue *queue);

    /* A kernel serves one queue. `items` gets the most that a group of it may have. */
    void *(*find)(nnti_queue *queue, void *program, const char *name, size_t *items, nnt_error *err);
    void (*drop_kernel)(void *kernel);
    void (*launch)(nnti_queue *queue, void *kernel, nnti_grid grid, void *const *buffers, size_t count,
                   const void *arguments, size_t size, nnt_error *err);

    /* These two are done with the host's memory when they return. */
    void (*upload)(nnti_queue *queue, void *buffer, size_t offset, const void *bytes, size_t size, nnt_error *err);
    void (*download)(nnti_queue *queue, void *buffer, size_t offset, void *bytes, size_t size, nnt_error *err);
    void (*copy)(nnti_queue *queue, void *to, void *from, size_t size, nnt_error *err);
    void (*zero)(nnti_queue *queue, void *buffer, size_t offset, size_t size, nnt_error *err);
    void (*wait)(nnti_queue *queue, nnt_error *err);

    /* Records an event in the queue. After a wait, `interval` gives the seconds from one event to the next. */
    void (*record_event)(nnti_queue *queue, size_t index, nnt_error *err);
    double (*interval)(nnti_queue *queue, size_t index, nnt_error *err);

    /* The rest is NULL where the engine's own kernels and plain launches have to serve. The numbers have `size` bytes.
     */

    /* Readies the libraries for products, and for factors up to that order, so that nothing is allocated later. */
    void (*prepare)(nnti_queue *queue, size_t order, nnt_error *err);
    void (*product)(nnti_queue *queue, size_t size, const nnti_gpu_product *p, void *a, void *b, void *c,
                    nnt_error *err); /* without its finish */

    /* Turns the upper triangle into U. The int at the start of `failed` is then 0 if it was positive definite. */
    void (*factor)(nnti_queue *queue, size_t size, const nnti_gpu_triangle *t, void *u, void *failed, nnt_error *err);
    void (*substitute)(nnti_queue *queue, size_t size, const nnti_gpu_triangle *t, void *u, void *b, nnt_error *err);

    /* Where `record` returns 1, launches and products are held back until `replay`, which runs them so many times. */
    int (*record)(nnti_queue *queue, nnt_error *err);
    void (*replay)(nnti_queue *queue, size_t times, nnt_error *err);
} nnti_driver_ops;

struct nnti_driver {
    const nnti_driver_ops *ops;
    nnt_gpu_info info;
    size_t widest, usual; /* work-items in a group: the most, and the most that pay, which on a CPU is one */
    size_t local_bytes;   /* the most for a group */
    double largest;       /* bytes in one buffer */
    size_t lanes;         /* floats in a CPU's vector */
    int quick_doubles;    /* large products take no longer in double */
    int one_queue;        /* the caller's */
};

/* One kind of device. Without any, `count` returns 0 and sets the cause. */
typedef struct nnti_platform {
    const char *name;
    size_t (*count)(nnt_error *err);
    void (*describe)(size_t index, nnt_gpu_info *info, nnt_error *err);
    int (*unit_lanes)(size_t index); /* about how many multiply-adds a GPU's compute unit does at once */
    nnti_driver *(*open)(size_t index, nnt_error *err);
    nnti_driver *(*adopt)(void *queue, nnt_error *err);
} nnti_platform;

#ifdef NNTRAIN_CUDA
NNTI_FN const nnti_platform *nnti_cuda_platform(void);
#endif
#ifdef NNTRAIN_OPENCL
NNTI_FN const nnti_platform *nnti_opencl_platform(void);
#endif

/* The first line of a compiler's log that tells of an error. */
NNTI_INLINE const char *nnti_first_error(char *log) {
    char *line = strstr(log, "error");
    if (!line) return log;
    line[strcspn(line, "\n")] = 0;
    while (line > log && line[-1] != '\n') line--;
    return line;
}

#endif
