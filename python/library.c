/* The library's implementation, for the Python package and its command line. */
#define NNTRAIN_IMPLEMENTATION
#include "nntrain.h"

#include "library.h"

#include <stdio.h>
#include <string.h>

#ifdef WITH_MPI
#include "nntrain_mpi.h"
#endif

#if defined(NNTRAIN_OPENCL) || defined(NNTRAIN_CUDA)
#define WITH_DEVICES
#include "nntrain_gpu.h"
#endif

int binding_callback(const nnt_progress *progress, void *watch) {
    ((binding_watch *)watch)->progress = *progress;
    return ((volatile binding_watch *)watch)->stop;
}

#if !defined(WITH_DEVICES) || !defined(WITH_MPI)
static void *refuse(const char *what, const char *option, nnt_error *err) {
    err->status = NNT_ERROR_UNSUPPORTED;
    (void)snprintf(err->message, sizeof err->message, "this build has no %s; install it with -C cmake.define.%s=ON",
                   what, option);
    return NULL;
}
#endif

nnt_device *binding_open_device(const char *name, nnt_error *err) {
#ifdef WITH_DEVICES
    return nnt_gpu_open(name, err);
#else
    return strcmp(name, "auto") == 0 ? NULL
                                     : refuse("devices", strstr(name, "cuda") ? "NNTRAIN_CUDA" : "NNTRAIN_OPENCL", err);
#endif
}

nnt_group *binding_open_group(int communicator, nnt_error *err) {
#ifdef WITH_MPI
    return nnt_mpi_group(MPI_Comm_f2c(communicator), err);
#else
    (void)communicator;
    return refuse("MPI", "NNTRAIN_MPI", err);
#endif
}

void binding_close(nnt_device *device, nnt_group *group) {
    (void)device, (void)group;
#ifdef WITH_DEVICES
    nnt_device_free(device);
#endif
#ifdef WITH_MPI
    nnt_group_free(group);
#endif
}
