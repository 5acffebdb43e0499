/* What the two halves of the CUDA driver share. It uses the runtime alone, so a program starts without libcuda. */
#ifndef NNTI_CUDA_DRIVER_H
#define NNTI_CUDA_DRIVER_H

#include "gpu/driver.h"

#include <cublas_v2.h>
#include <cuda_runtime_api.h>
#include <cusolverDn.h>
#include <nvrtc.h>

#if CUDART_VERSION < 12080
#error "NNTRAIN_CUDA needs the CUDA Toolkit 12.8 or later"
#endif

typedef struct nnti_cuda {
    nnti_driver base;
    int ordinal, architecture; /* such as 90 */
    cudaStream_t adopted;
} nnti_cuda;

typedef struct nnti_cuda_queue {
    nnti_queue base;
    cudaStream_t stream;
    cudaEvent_t events[NNTI_EVENTS];
    cublasHandle_t blas;
    cusolverDnHandle_t solver;
    void *blas_space, *solver_space;
    size_t solver_size; /* bytes */
} nnti_cuda_queue;

/* Both return whether all is well. */
NNTI_FN int nnti_cuda_check(cudaError_t status, const char *call, nnt_error *err);
NNTI_FN int nnti_cuda_enter(const nnti_driver *driver, nnt_error *err); /* makes the device this thread's */

#define NNTI_CUDA(call, arguments) (!err->status && nnti_cuda_check(call arguments, #call, err))

/* For a call that releases something. Its failure has no cure, and is not left for the caller to find. */
NNTI_INLINE void nnti_cuda_ignore_error(cudaError_t status) {
    if (status != cudaSuccess) (void)cudaGetLastError();
}

/* Returns the kernels' machine code for the architecture, or their PTX if NVRTC is older than that. Needs no GPU. */
NNTI_FN char *nnti_cuda_compile(const char *source, int architecture, size_t *size, nnt_error *err);

/* cuda_algebra.c */
NNTI_FN void nnti_cuda_prepare(nnti_queue *queue, size_t order, nnt_error *err);
NNTI_FN void nnti_cuda_unprepare(nnti_cuda_queue *queue);
NNTI_FN void nnti_cuda_product(nnti_queue *queue, size_t size, const nnti_gpu_product *p, void *a, void *b, void *c,
                               nnt_error *err);
NNTI_FN void nnti_cuda_factor(nnti_queue *queue, size_t size, const nnti_gpu_triangle *t, void *u, void *failed,
                              nnt_error *err);
NNTI_FN void nnti_cuda_substitute(nnti_queue *queue, size_t size, const nnti_gpu_triangle *t, void *u, void *b,
                                  nnt_error *err);

#endif
