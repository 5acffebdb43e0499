/* What the test double and the kernels that it has compiled know of each other. */
#ifndef LAUNCH_H
#define LAUNCH_H

#include <stddef.h>

enum { MOST_THREADS = 1024, MOST_PARAMETERS = 16, MOST_SHARED = 227 << 10, MARGIN = 256 };

typedef struct coordinates {
    unsigned x;
} coordinates;

typedef struct launch {
    coordinates thread, threads, block, blocks;
    void (*barrier)(void);
} launch;

/* A library's table of these, `kernel_entries`, ends in one without a name. */
typedef struct kernel_entry {
    const char *name;
    void (*run)(void **parameters);
    size_t count, sizes[MOST_PARAMETERS];
    int pointers[MOST_PARAMETERS];
} kernel_entry;

#endif
