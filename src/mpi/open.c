/* Making a group of a communicator: its ranks, their hosts and their shares of the processors. */
#include "base/machine.h"
#include "dist/dist.h"
#include "mpi/transport.h"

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

/* Does the work of nnti_group_sync, before there is a group. */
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
    mpi->base.dist = nnti_dist_table();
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
