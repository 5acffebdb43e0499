#ifndef NNTRAIN_MPI_H
#define NNTRAIN_MPI_H

#include <mpi.h>

#include "api.h"

#ifdef __cplusplus
extern "C" {
#endif

/* All ranks of the communicator make these three calls together, between MPI_Init and MPI_Finalize.
 *
 * The group works on a duplicate of the communicator, with its error handler. Ranks on one host share its processors
 * among their threads, if MPI_Init_thread gave at least MPI_THREAD_FUNNELED; otherwise each has one thread. */
NNT_API nnt_group *nnt_mpi_group(MPI_Comm communicator, nnt_error *err);

/* Gives every rank the error of the first that has one, and returns its status. */
NNT_API nnt_status nnt_mpi_agree(nnt_group *group, nnt_error *err);
NNT_API void nnt_group_free(nnt_group *group);

#ifdef __cplusplus
}
#endif

#endif
