/* Generated from src/ by `make pack`. Edit the sources, not this file. */
/* nntrain_mpi: every algorithm of nntrain.h, over the ranks of an MPI communicator.
 *
 * Include this in the file that defines NNTRAIN_IMPLEMENTATION, and build with `mpicc -O2 app.c -lm`.
 *
 *     nnt_error err = {0};
 *     nnt_group *group = nnt_mpi_group(MPI_COMM_WORLD, &err);
 *     nnt_data *data = rank == 0 ? nnt_data_load("concrete.csv", NULL, &err) : NULL;
 *     nnt_model *model = nnt_fit(data, NULL, &(nnt_train_options){.group = group}, &err);
 *     if (rank == 0) nnt_model_save(model, "concrete.nnt", &err);
 *
 * With a group in the options, these rules hold:
 *   - All ranks call nnt_fit, nnt_trainer_create, nnt_trainer_run and nnt_trainer_model together, never from a
 *     callback, and with the same options. Only the threads, the device's settings, the callback and the time limit
 *     may differ. Every rank gets the same model.
 *   - The rows are those of all ranks, in their order. A rank without any gives NULL. So one rank may give them all,
 *     or each its own shard. Where every rank gives the very same rows, they count once. Validation data go likewise.
 *   - An error on one rank, even one that was set before the call, is the error of all, and its message names that
 *     rank. So a rank that could not read its file must still make the call.
 *   - A callback or a time limit on one rank stops all, at most one epoch later.
 *
 * MIT licence; the text is at the end of this file. */
#include "nntrain.h"

#if NNT_VERSION_NUMBER != 10000
#error "nntrain_mpi.h and nntrain.h are of different versions; copy both from one release"
#endif

#ifndef NNTRAIN_MPI_H
#define NNTRAIN_MPI_H

#include <mpi.h>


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

#if defined(NNTRAIN_IMPLEMENTATION) && !defined(NNTI_MPI_IMPLEMENTED)
#define NNTI_MPI_IMPLEMENTED

/* Making a group of a communicator: its ranks, their hosts and their shares of the processors. */
/* A group whose messages go through MPI. */
#ifndef NNTI_MPI_TRANSPORT_H
#define NNTI_MPI_TRANSPORT_H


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

#include <limits.h>

static int nnti_mpi_is_running(void) {
    int started = 0, ended = 0;
    MPI_Initialized(&started);
    MPI_Finalized(&ended);
    return started && !ended;
}

/* These faults leave no way to tell the other ranks. */
static int nnti_mpi_can_use(MPI_Comm communicator, nnt_error *err) {
    int inter = 0;
    if (!nnti_mpi_is_running())
        nnti_fail(err, NNT_ERROR_ARGUMENT, "MPI is not running; make a group between MPI_Init and MPI_Finalize");
    else if (communicator == MPI_COMM_NULL) nnti_fail(err, NNT_ERROR_ARGUMENT, "the communicator is MPI_COMM_NULL");
    else if (MPI_Comm_test_inter(communicator, &inter) != MPI_SUCCESS || inter)
        nnti_fail(err, NNT_ERROR_ARGUMENT, "a group needs an intracommunicator; MPI_Intercomm_merge makes one");
    else return 1;
    return 0;
}

/* The least of this rank's parts of its quotas, each of which is divided among the ranks that it holds. */
static double nnti_mpi_share_quotas(const nnt_group *group, MPI_Comm host, nnt_error *err) {
    nnti_quota own[NNTI_MOST_QUOTAS];
    const size_t count = nnti_list_quotas(NNTI_PROCESSOR_TIME, own);
    double users[NNTI_MOST_QUOTAS] = {0}, share = DBL_MAX;
    for (int rank = 0; rank < group->host_size; rank++) {
        uint64_t holders[NNTI_MOST_QUOTAS] = {0};
        for (size_t i = 0; i < count; i++) holders[i] = own[i].holder;
        nnti_mpi_check(MPI_Bcast(holders, (int)sizeof holders, MPI_BYTE, rank, host), err);
        for (size_t i = 0; i < count; i++)
            for (size_t j = 0; j < NNTI_MOST_QUOTAS; j++) users[i] += holders[j] == own[i].holder;
    }
    for (size_t i = 0; i < count; i++) share = fmin(share, ceil(own[i].amount) / users[i]);
    return share;
}

/* A processor counts for each of the ranks that may run on it in equal parts. So ranks that are bound to cores of their
 * own get those, and unbound ones divide the host. */
static void nnti_mpi_survey_host(nnti_mpi *mpi, int *usable, nnt_error *err) {
    nnt_group *group = &mpi->base;
    int *users = usable + NNTI_MOST_PROCESSORS, level = MPI_THREAD_SINGLE;
    double share = 0;
    MPI_Comm host;
    if (!nnti_mpi_check(MPI_Comm_split_type(mpi->comm, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &host), err)) return;
    MPI_Comm_rank(host, &group->host_rank);
    MPI_Comm_size(host, &group->host_size);
    nnti_list_processors(usable);
    nnti_mpi_check(MPI_Allreduce(usable, users, NNTI_MOST_PROCESSORS, MPI_INT, MPI_SUM, host), err);
    const double quota = nnti_mpi_share_quotas(group, host, err);
    MPI_Comm_free(&host);
    for (size_t i = 0; i < NNTI_MOST_PROCESSORS && !err->status; i++) share += usable[i] ? 1.0 / users[i] : 0;
    MPI_Query_thread(&level);
    group->threads = level == MPI_THREAD_SINGLE ? 1 : nnti_max((size_t)(fmin(share, quota) + 1e-6), 1);
}

/* Before a group has its cards, this does the work of a meeting. */
static int nnti_mpi_all_are_well(MPI_Comm comm, int rank, int size, nnt_error *err) {
    int own = err->status ? rank : size, first = size;
    if (MPI_Allreduce(&own, &first, 1, MPI_INT, MPI_MIN, comm) != MPI_SUCCESS) first = rank;
    if (first == size) return 1;
    nnt_error cause = *err;
    MPI_Bcast(&cause, (int)sizeof cause, MPI_BYTE, first, comm);
    err->status = NNT_OK;
    nnti_fail(err, cause.status ? cause.status : NNT_ERROR_UNSUPPORTED, "rank %d: %s", first,
              cause.status ? cause.message : "MPI failed");
    return 0;
}

static void nnti_mpi_release(nnti_mpi *mpi) {
    if (!mpi) return;
    nnti_free(mpi->base.statuses);
    nnti_free(mpi->base.offsets);
    nnti_free(mpi->counts);
    nnti_free(mpi);
}

static nnti_mpi *nnti_mpi_new(MPI_Comm comm, int rank, int size, nnt_error *err) {
    nnti_mpi *mpi = NNTI_NEW(nnti_mpi, 1, err);
    if (!mpi) return NULL;
    mpi->base.transport = nnti_mpi_transport();
    mpi->base.rank = rank;
    mpi->base.size = size;
    mpi->base.statuses = NNTI_NEW(nnti_rank_status, (size_t)size, err);
    mpi->base.offsets = NNTI_NEW(size_t, (size_t)size + 1, err);
    mpi->comm = comm;
    mpi->most = INT_MAX / 2; /* some MPIs count bytes in an int too */
    mpi->counts = NNTI_NEW(int, 2 * (size_t)size, err);
    mpi->starts = mpi->counts ? mpi->counts + size : NULL;
    return mpi;
}

NNT_API nnt_group *nnt_mpi_group(MPI_Comm communicator, nnt_error *err) {
    nnt_error spare, unshared = {NNT_OK, ""};
    err = nnti_enter(err, &spare);
    MPI_Comm comm;
    int rank = 0, size = 1;
    if (!nnti_mpi_can_use(communicator, err)) return NULL;
    if (!nnti_mpi_check(MPI_Comm_dup(communicator, &comm), &unshared)) {
        nnti_fail(err, unshared.status, "%s", unshared.message);
        return NULL;
    }
    MPI_Comm_rank(comm, &rank);
    MPI_Comm_size(comm, &size);
    nnti_mpi *mpi = nnti_mpi_new(comm, rank, size, err);
    int *processors = NNTI_NEW(int, (size_t)2 * NNTI_MOST_PROCESSORS, err);
    if (nnti_mpi_all_are_well(comm, rank, size, err) && processors) {
        nnti_mpi_survey_host(mpi, processors, err);
        nnti_group_leave(&mpi->base, err);
    }
    nnti_free(processors);
    if (!err->status) return &mpi->base;
    nnti_mpi_release(mpi);
    MPI_Comm_free(&comm);
    return NULL;
}

NNT_API nnt_status nnt_mpi_agree(nnt_group *group, nnt_error *err) {
    nnt_error spare;
    return nnti_group_leave(group, nnti_enter(err, &spare));
}

NNT_API void nnt_group_free(nnt_group *group) {
    nnti_mpi *mpi = (nnti_mpi *)group;
    if (mpi && nnti_mpi_is_running()) MPI_Comm_free(&mpi->comm);
    nnti_mpi_release(mpi);
}
/* The messages of a group, as calls of MPI. */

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

#endif

/*
*/
