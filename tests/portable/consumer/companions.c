/* It links only if the targets of the companion headers bring their flags and libraries. */
#define NNTRAIN_IMPLEMENTATION
#include "nntrain_gpu.h"
#include "nntrain_mpi.h"

#ifndef NNTRAIN_OPENCL
#error "nntrain::opencl should define NNTRAIN_OPENCL"
#endif

int main(void) { return 0; }
