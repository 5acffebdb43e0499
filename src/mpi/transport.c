/* The messages of a group, as calls of MPI. */
#include "mpi/transport.h"
#include "base/machine.h"

enum { NNTI_TAG_DATA, NNTI_TAG_SIGNAL };

NNTI_FN int nnti_mpi_check(int code, nnt_error *err) {
    if (code == MPI_SUCCESS) return !err->status;
    char text[MPI_MAX_ERROR_STRING] = "";
    int length = 0;
    MPI_Error_string(code, text, &length);
    nnti_fail(err, NNT_ERROR_UNSUPPORTED, "MPI failed: %s", text);
    return 0;
}

static MPI_Comm nnti_comm(const nnt_group *group) { return ((const nnti_mpi *)group)->comm; }

/* How many of `left` items go in the next call; none after a failure. */
static int nnti_mpi_piece(const nnt_group *group, size_t left, size_t size) {
    return group->failure.status ? 0 : (int)nnti_min(left, ((const nnti_mpi *)group)->most / size);
}

static void nnti_mpi_reduce(nnt_group *group, double *values, size_t count, int largest) {
    const double start = nnti_seconds();
    for (int n; (n = nnti_mpi_piece(group, count, sizeof *values)) > 0; values += n, count -= (size_t)n)
        nnti_mpi_check(
            MPI_Allreduce(MPI_IN_PLACE, values, n, MPI_DOUBLE, largest ? MPI_MAX : MPI_SUM, nnti_comm(group)),
            &group->failure);
    group->seconds += nnti_seconds() - start;
}

static void nnti_mpi_gather_statuses(nnt_group *group) {
    const double start = nnti_seconds();
    nnti_mpi_check(MPI_Allgather(MPI_IN_PLACE, 0, MPI_BYTE, group->statuses, (int)sizeof(nnti_rank_status), MPI_BYTE,
                                 nnti_comm(group)),
                   &group->failure);
    group->seconds += nnti_seconds() - start;
}

static void nnti_mpi_broadcast(nnt_group *group, void *bytes, size_t size, int root) {
    const double start = nnti_seconds();
    char *at = (char *)bytes;
    for (int n; (n = nnti_mpi_piece(group, size, 1)) > 0; at += n, size -= (size_t)n)
        nnti_mpi_check(MPI_Bcast(at, n, MPI_BYTE, root, nnti_comm(group)), &group->failure);
    group->seconds += nnti_seconds() - start;
}

/* Where one rank has it all, or the offsets would not fit an int, each rank broadcasts its part. */
static void nnti_mpi_gather(nnt_group *group, void *bytes) {
    const nnti_mpi *mpi = (const nnti_mpi *)group;
    const size_t *offsets = group->offsets, total = offsets[group->size];
    int in_turn = total > mpi->most;
    for (int r = 0; r < group->size && !in_turn; r++) {
        mpi->starts[r] = (int)offsets[r];
        mpi->counts[r] = (int)(offsets[r + 1] - offsets[r]);
        in_turn = offsets[r + 1] - offsets[r] == total;
    }
    for (int r = 0; r < group->size && in_turn; r++)
        nnti_mpi_broadcast(group, (char *)bytes + offsets[r], offsets[r + 1] - offsets[r], r);
    if (in_turn) return;
    const double start = nnti_seconds();
    nnti_mpi_check(MPI_Allgatherv(MPI_IN_PLACE, 0, MPI_BYTE, bytes, mpi->counts, mpi->starts, MPI_BYTE, mpi->comm),
                   &group->failure);
    group->seconds += nnti_seconds() - start;
}

static void nnti_mpi_pass(nnt_group *group, void *bytes, size_t size, int from, int to) {
    const double start = nnti_seconds();
    char *at = (char *)bytes;
    for (int n; (n = nnti_mpi_piece(group, size, 1)) > 0; at += n, size -= (size_t)n)
        nnti_mpi_check(group->rank == from
                           ? MPI_Send(at, n, MPI_BYTE, to, NNTI_TAG_DATA, nnti_comm(group))
                           : MPI_Recv(at, n, MPI_BYTE, from, NNTI_TAG_DATA, nnti_comm(group), MPI_STATUS_IGNORE),
                       &group->failure);
    group->seconds += nnti_seconds() - start;
}

/* A signal is an empty message, so nothing has to outlive its request. */
/* NOLINTBEGIN(clang-analyzer-optin.mpi.MPI-Checker): it does not know MPI_Request_free */
static void nnti_mpi_signal(nnt_group *group) {
    for (int r = 0; r < group->size; r++) {
        MPI_Request request;
        if (r != group->rank &&
            nnti_mpi_check(MPI_Isend(NULL, 0, MPI_BYTE, r, NNTI_TAG_SIGNAL, nnti_comm(group), &request),
                           &group->failure))
            MPI_Request_free(&request);
    }
}

/* NOLINTEND(clang-analyzer-optin.mpi.MPI-Checker) */

static int nnti_mpi_signalled(nnt_group *group) {
    int waiting = 0;
    return !nnti_mpi_check(MPI_Iprobe(MPI_ANY_SOURCE, NNTI_TAG_SIGNAL, nnti_comm(group), &waiting, MPI_STATUS_IGNORE),
                           &group->failure) ||
           waiting;
}

static void nnti_mpi_take_signal(nnt_group *group, int from) {
    nnti_mpi_check(MPI_Recv(NULL, 0, MPI_BYTE, from, NNTI_TAG_SIGNAL, nnti_comm(group), MPI_STATUS_IGNORE),
                   &group->failure);
}

NNTI_FN const nnti_transport *nnti_mpi_transport(void) {
    static const nnti_transport transport = {
        nnti_mpi_reduce, nnti_mpi_gather_statuses, nnti_mpi_gather,    nnti_mpi_broadcast,
        nnti_mpi_pass,   nnti_mpi_signal,          nnti_mpi_signalled, nnti_mpi_take_signal};
    return &transport;
}
