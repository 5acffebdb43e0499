/* A test double for the CUDA runtime, cuBLAS, cuSOLVER and NVRTC. It is linked in their place, and computes on the CPU.
 *
 * It holds its caller to NVIDIA's documented contracts, and takes every freedom that they leave: a stream's work runs
 * only when the host waits for it, fresh memory is NaN, and the host cannot follow a device pointer. It says nothing of
 * speed, warps or the machine code. A program that ends with a live object or an unclaimed misuse exits with 1. */
#ifndef DOUBLE_H
#define DOUBLE_H

#include <cuda_runtime_api.h>

enum { DOUBLE_DEVICES = 2, DOUBLE_NAMES = 64 };

/* A test may change these two between calls. */
typedef struct double_machine {
    int driver; /* its version, or 0 for none */
    int devices, architecture;
    int threads;   /* the most in a block of any kernel, which registers keep below the device's 1024 */
    size_t memory; /* bytes on each device */
    size_t taken;  /* of those, by another process just after each cudaMemGetInfo */
    long failing;  /* the call that fails, as `calls` counts them. One that releases something still does */
    int lasting;   /* all later ones fail too, as when a device is lost */
} double_machine;

typedef struct double_counts {
    long calls, waits, graph_launches;
    long commands[DOUBLE_DEVICES];    /* that have run */
    long streams;                     /* that have been given work */
    long products, reduced_products;  /* the second in a mode that allows TF32 */
    const char *failed[DOUBLE_NAMES]; /* the functions that were made to fail, up to a NULL */
} double_counts;

extern double_machine played;
extern double_counts seen;

void double_reset(void); /* to one sound device, and no counts */
long double_live_objects(void);
long double_open_captures(void);
long double_commands_given(cudaStream_t stream);

/* The first breach of a contract since the last claim, or "". */
const char *double_claim_misuse(void);

#endif
