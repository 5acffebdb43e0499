/* Each rank makes its own shard of a noisy surface, and all of them train one net on it.
 *
 * Build: mpicc -O2 -I. examples/mpi/shards.c -lm -o shards
 * Run:   mpirun -n 2 ./shards */
#define NNTRAIN_IMPLEMENTATION
#include "nntrain_mpi.h"

#include <math.h>
#include <stdio.h>

enum { ROWS = 2000 }; /* on each rank */

static double draw(uint64_t *state) {
    *state = *state * 6364136223846793005U + 1442695040888963407U;
    return ldexp((double)(*state >> 11), -52) - 1;
}

static nnt_data *make_shard(int rank, nnt_error *err) {
    static double x[ROWS][2], y[ROWS];
    uint64_t state = 1 + (uint64_t)rank;
    for (size_t i = 0; i < ROWS; i++) {
        x[i][0] = draw(&state);
        x[i][1] = draw(&state);
        y[i] = sin(3 * x[i][0]) * x[i][1] + 0.05 * draw(&state);
    }
    return nnt_data_create(ROWS, x[0], 2, y, 1, NULL, NNT_TASK_REGRESS, err);
}

int main(int argc, char **argv) {
    int level, rank;
    MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &level);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);

    /* A rank goes on to nnt_fit even after an error: that is how the others learn of it. */
    nnt_error err = {0};
    nnt_group *group = nnt_mpi_group(MPI_COMM_WORLD, &err);
    nnt_data *shard = make_shard(rank, &err);
    const nnt_net_options net = {.hidden = {10}};
    const nnt_train_options train = {.algorithm = NNT_ALGORITHM_LM, .epochs = 40, .group = group};
    nnt_model *model = nnt_fit(shard, &net, &train, &err);

    if (rank == 0 && nnt_model_save(model, "shards.nnt", &err) == NNT_OK) {
        const nnt_report *report = nnt_model_describe(model)->report;
        printf("%zu rows on %d ranks: validation RMSE %.4f, where the noise is 0.029\n", report->rows, report->ranks,
               report->validation->all.rmse);
        printf("%.3f s computing, %.3f s communicating\n", report->seconds - report->seconds_communicating,
               report->seconds_communicating);
    }
    if (rank == 0 && err.status) (void)fprintf(stderr, "%s\n", err.message);

    nnt_model_free(model);
    nnt_data_free(shard);
    nnt_group_free(group);
    MPI_Finalize();
    return err.status != NNT_OK;
}
