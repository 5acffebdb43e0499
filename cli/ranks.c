/* The program's place among MPI ranks. Built without CLI_MPI, it is rank 0 of 1. */
#include "cli.h"

#include <stdlib.h>
#include <string.h>

#ifdef CLI_MPI
#include "nntrain_mpi.h"

enum { PIECE = 1 << 30 }; /* bytes in one message */

static nnt_group *group;
static int rank, size;

static long number_in(const char *variable) {
    const char *text = getenv(variable);
    return text ? strtol(text, NULL, 10) : 0;
}

/* Under another MPI's launcher each process is a world of its own, and all would train and write the same files.
 *
 * Slurm's count is the step's, since a job's own script runs once whatever its tasks. Even that does not count the
 * copies of this program where an mpirun came between, or where a user typed the command into the shell of `srun
 * --pty`. */
static void check_launcher(nnt_error *err) {
    const long open_mpi = number_in("OMPI_COMM_WORLD_SIZE"), pmi = number_in("PMI_SIZE");
    const long by_mpirun = open_mpi > pmi ? open_mpi : pmi;
    const long started =
        by_mpirun || terminal_width(stdin) || terminal_width(stderr) ? by_mpirun : number_in("SLURM_STEP_NUM_TASKS");
    if (size == 1 && started > 1)
        fail(err, NNT_ERROR_UNSUPPORTED,
             "%ld processes were started, but they cannot see one another; %suse the mpirun of the MPI whose mpicc "
             "built this program",
             started,
             getenv("SLURM_STEP_NUM_TASKS") ? "give srun --mpi=pmix for Open MPI or --mpi=pmi2 for MPICH, or " : "");
}

void ranks_start(int *argc, char ***argv, nnt_error *err) {
    int level;
    MPI_Init_thread(argc, argv, MPI_THREAD_FUNNELED, &level);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    group = nnt_mpi_group(MPI_COMM_WORLD, err);
    check_launcher(err);
}

void ranks_end(void) {
    nnt_group_free(group);
    MPI_Finalize();
}

int own_rank(void) { return rank; }
int rank_count(void) { return size; }
int is_launched(void) { return size > 1 || getenv("OMPI_COMM_WORLD_SIZE") || getenv("PMI_SIZE"); }
nnt_group *ranks_group(void) { return group; }
void ranks_agree(nnt_error *err) { nnt_mpi_agree(group, err); }

size_t sum_over_ranks(size_t own) {
    uint64_t sum = own;
    MPI_Allreduce(MPI_IN_PLACE, &sum, 1, MPI_UINT64_T, MPI_SUM, MPI_COMM_WORLD);
    return (size_t)sum;
}

char *bytes_of_rank(int root, const char *bytes, size_t *count) {
    *count = sum_over_ranks(rank == root ? *count : 0);
    char *copy = resize(NULL, *count + 1, 1);
    if (rank == root && *count) memcpy(copy, bytes, *count);
    for (size_t at = 0; at < *count; at += PIECE)
        MPI_Bcast(copy + at, *count - at < PIECE ? (int)(*count - at) : PIECE, MPI_BYTE, root, MPI_COMM_WORLD);
    copy[*count] = 0;
    return copy;
}

#else

void ranks_start(int *argc, char ***argv, nnt_error *err) { (void)argc, (void)argv, (void)err; }
void ranks_end(void) {}
int own_rank(void) { return 0; }
int rank_count(void) { return 1; }
int is_launched(void) { return 0; }
nnt_group *ranks_group(void) { return NULL; }
void ranks_agree(nnt_error *err) { (void)err; }
size_t sum_over_ranks(size_t own) { return own; }

char *bytes_of_rank(int root, const char *bytes, size_t *count) {
    char *copy = resize(NULL, *count + 1, 1);
    (void)root;
    if (*count) memcpy(copy, bytes, *count);
    copy[*count] = 0;
    return copy;
}

#endif

/* Row numbers count through all the files, and only rank 0 has a standard input. */
static int deals_files(const cli_call *call) {
    for (size_t i = 0; i < call->file_count; i++)
        if (strcmp(call->files[i], "-") == 0) return 0;
    return call->command->id == TRAIN && !call->rows.first && (!call->test_rows.first || call->flags[FLAG_TEST]);
}

/* Each rank takes a run of files, so that the rows keep their order. */
int reads_file(const cli_call *call, size_t index) {
    const size_t reader = deals_files(call) ? index * (size_t)rank_count() / call->file_count : 0;
    return reader == (size_t)own_rank();
}

void gather_notes(cli_call *call) {
    const size_t own = call->notes.count;
    for (int r = 1; r < rank_count(); r++) {
        for (size_t i = 0, count = sum_over_ranks(r == own_rank() ? own : 0); i < count; i++) {
            const char *text = r == own_rank() ? call->notes.items[i] : "";
            size_t length = strlen(text);
            char *copy = bytes_of_rank(r, text, &length);
            if (own_rank() == 0) note(call, "%s", copy);
            free(copy);
        }
    }
}

nnt_model *share_model(nnt_model *model, nnt_error *err) {
    if (rank_count() == 1) return model;
    size_t count = model ? nnt_model_save_memory(model, NULL, 0, err) : 0;
    char *file = resize(NULL, count + 1, 1);
    if (count) count = nnt_model_save_memory(model, file, count, err);
    char *copy = bytes_of_rank(0, file, &count);
    if (!model && count) model = nnt_model_load_memory(copy, count, err);
    free(copy);
    free(file);
    return model;
}
