/* Counts the library's calls of MPI, and spoils sums on request. */
#include "ranks.h"

traffic seen;
long sums_to_skew;
double skew;

static void see(long *calls, size_t bytes) {
    ++*calls;
    if (bytes > seen.largest) seen.largest = bytes;
}

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): each MPI has its own names */
int MPI_Allreduce(const void *in, void *out, int count, MPI_Datatype type, MPI_Op op, MPI_Comm comm) {
    const int code = PMPI_Allreduce(in, out, count, type, op, comm);
    see(&seen.allreduces, (size_t)count * sizeof(double));
    seen.last_count = count;
    if (type != MPI_DOUBLE || op != MPI_SUM || !sums_to_skew) return code;
    sums_to_skew--;
    *(double *)out *= skew;
    return code;
}

int MPI_Allgather(const void *in, int sent, MPI_Datatype in_type, void *out, int count, MPI_Datatype type,
                  MPI_Comm comm) {
    see(&seen.others, (size_t)count);
    return PMPI_Allgather(in, sent, in_type, out, count, type, comm);
}

int MPI_Allgatherv(const void *in, int sent, MPI_Datatype in_type, void *out, const int counts[], const int starts[],
                   MPI_Datatype type, MPI_Comm comm) {
    int size = 1;
    MPI_Comm_size(comm, &size);
    see(&seen.others, (size_t)starts[size - 1] + (size_t)counts[size - 1]);
    return PMPI_Allgatherv(in, sent, in_type, out, counts, starts, type, comm);
}

int MPI_Bcast(void *bytes, int count, MPI_Datatype type, int root, MPI_Comm comm) {
    see(&seen.others, (size_t)count);
    return PMPI_Bcast(bytes, count, type, root, comm);
}

int MPI_Send(const void *bytes, int count, MPI_Datatype type, int to, int tag, MPI_Comm comm) {
    see(&seen.others, (size_t)count);
    return PMPI_Send(bytes, count, type, to, tag, comm);
}

int MPI_Isend(const void *bytes, int count, MPI_Datatype type, int to, int tag, MPI_Comm comm, MPI_Request *request) {
    see(&seen.others, (size_t)count);
    return PMPI_Isend(bytes, count, type, to, tag, comm, request);
}
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */
