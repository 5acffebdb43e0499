/* A group whose messages go through MPI. */
#ifndef NNTI_MPI_TRANSPORT_H
#define NNTI_MPI_TRANSPORT_H

#include "base/group.h"
#include "mpi/api.h"

typedef struct nnti_mpi {
    nnt_group base;
    MPI_Comm comm;
    size_t most;          /* bytes in one call of MPI, whose counts are ints; more go in several */
    int *counts, *starts; /* for each rank, in a gather */
} nnti_mpi;

NNTI_FN const nnti_transport *nnti_mpi_transport(void);

/* Only an error handler that returns lets a call of MPI fail. Returns whether all is well. */
NNTI_FN int nnti_mpi_check(int code, nnt_error *err);

#endif
