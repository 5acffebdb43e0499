/* What the parts of the test double share. One lock is held from `enter` to `leave`, and guards everything. */
#ifndef INSIDE_H
#define INSIDE_H

#define _DEFAULT_SOURCE /* NOLINT(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */

#include "double.h"
#include "launch.h"

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Bytes that make a NaN; and others, so that a margin shows even a stray NaN, that make a huge number. */
enum { POISON = 0xff, FENCE = 0xfe };

/* machine.c. A call has one status, which its first fault sets. Those that return an int say whether it is clear. */
int enter(const char *call);
int enter_without_driver(const char *call);
int enter_to_release(const char *call); /* a planned failure waits for `leave` */
int fail(cudaError_t status);           /* through no fault of the caller's */
int judge(int condition, cudaError_t status, const char *breach);
cudaError_t leave(void);
cudaError_t leave_library(void); /* which has a last error of its own */
int current_device(void);

static inline int demand(int condition, cudaError_t status, const char *breach) {
    return judge(condition, status, breach) && condition;
}

typedef enum kind { MEMORY, STREAM, EVENT, GRAPH, EXECUTABLE, LIBRARY, PROGRAM, BLAS, SOLVER, KINDS } kind;

/* Every handle points to a struct that starts with this. */
typedef struct object {
    struct object *next;
    int device;
} object;

extern object *objects[KINDS];

void *zeros(size_t size);
void *create(kind of, size_t size);
int is_live(kind of, const void *handle);
int is_here(kind of, const void *handle); /* and of the current device */
void destroy(kind of, void *handle);

/* memory.c. Both demand that the bytes lie in one allocation of the current device; `reach` gives where they are. */
int on_device(const void *pointer, size_t size, size_t alignment);
void *max_delay(const void *pointer, size_t size, size_t alignment);
int on_host(const void *pointer);

/* streams.c. The data are copied. */
void submit(cudaStream_t stream, void (*run)(void *data), const void *data, size_t size);
int is_stream(cudaStream_t stream);
int is_capturing(cudaStream_t stream);
void finish_device(int device);
void forget_streams(void);

/* fibers.c. Returns 0 if only some of the threads came to a barrier. */
int run_block(launch *block, void (*kernel)(void **parameters), void **parameters, int backwards);

#endif
