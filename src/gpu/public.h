/* nntrain_gpu.h: trains and predicts on a CUDA or OpenCL device. It goes with nntrain.h of the same version.
 *
 * In the file that defines NNTRAIN_IMPLEMENTATION, also define one or both of these, and include this header:
 *   NNTRAIN_OPENCL   OpenCL 1.2:         cc -O2 app.c -lOpenCL -lm
 *   NNTRAIN_CUDA     CUDA 12.8 or later: cc -O2 app.c -I$CUDA/include -L$CUDA/lib64
 *                                           -lcudart -lcublas -lcusolver -lnvrtc -lm
 *
 * The kernels are compiled when the program runs. It starts, and trains on the CPU, where there is no device or driver.
 *
 *     nnt_device *gpu = nnt_gpu_open("cuda", &err);
 *     nnt_model *model = nnt_fit(data, NULL, &(nnt_train_options){.device = gpu}, &err);
 *     nnt_device_free(gpu);
 *
 * A device serves one thread at a time, and must outlive the trainers and runners that borrow it. A model owes it
 * nothing. Using a CUDA device makes it the current one of the calling thread. */
#ifndef NNTRAIN_GPU_H
#define NNTRAIN_GPU_H

#include "api.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct nnt_gpu_info {
    char id[16]; /* for nnt_gpu_open, such as "cuda:0" */
    char name[128], platform[128];
    int is_gpu;    /* and not a CPU or an accelerator behind OpenCL */
    int doubles;   /* it has double precision */
    int units;     /* compute units, or multiprocessors */
    double memory; /* bytes */
} nnt_gpu_info;

/* Describes up to `capacity` devices, CUDA's first, and returns how many there are. */
NNT_API size_t nnt_gpu_list(nnt_gpu_info *infos, size_t capacity);

/* The name is "cuda" or "opencl", with ":N" for a device of that kind, from 0. Without a number a rank takes the GPU at
 * its place on its host, and one process the first. Such a device never falls back on the CPU: what it cannot do is an
 * error. "auto" takes, for each run, whichever of the CPU and the first GPU should be faster, and the report says
 * which. */
NNT_API nnt_device *nnt_gpu_open(const char *name, nnt_error *err);

/* These put all work on the caller's in-order cl_command_queue, in its context, or on a cudaStream_t of the current
 * device. A queue without CL_QUEUE_PROFILING_ENABLE gives no timings. The stream is borrowed, and the queue retained.
 */
NNT_API nnt_device *nnt_gpu_from_opencl(void *queue, nnt_error *err);
NNT_API nnt_device *nnt_gpu_from_cuda(void *stream, nnt_error *err);

/* After the trainers and runners that borrow it. */
NNT_API void nnt_device_free(nnt_device *device);

#ifdef __cplusplus
}
#endif

#endif
