/* Turns the CUDA runtime's failures into errors, and makes a device current before a call. */
#include "gpu/cuda_driver.h"

/* A failure is also kept as the thread's last error, where the caller's own checks would find it. */
NNTI_FN int nnti_cuda_check(cudaError_t status, const char *call, nnt_error *err) {
    if (status == cudaSuccess) return !err->status;
    (void)cudaGetLastError();
    if (status == cudaErrorMemoryAllocation)
        nnti_fail(err, NNT_ERROR_MEMORY,
                  "the GPU ran out of memory in %s; set a lower --device-memory, or use a smaller net", call);
    else nnti_fail(err, NNT_ERROR_DEVICE, "%s failed: %s", call, cudaGetErrorString(status));
    return 0;
}

NNTI_FN int nnti_cuda_enter(const nnti_driver *driver, nnt_error *err) {
    const int ordinal = ((const nnti_cuda *)driver)->ordinal;
    int current = -1;
    return NNTI_CUDA(cudaGetDevice, (&current)) && (current == ordinal || NNTI_CUDA(cudaSetDevice, (ordinal)));
}
