/* The library's implementation, compiled once for the whole program. */
#define NNTRAIN_IMPLEMENTATION
#include "nntrain.h"

#ifdef CLI_MPI
#include "nntrain_mpi.h"
#endif

#if defined(NNTRAIN_OPENCL) || defined(NNTRAIN_CUDA)
#include "nntrain_gpu.h"
#endif
