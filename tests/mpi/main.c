/* Runs the tests of groups: `mpirun -n 3 ranks [results|messages|failures]`. A failure on any rank fails the run. */
#include "ranks.h"

#include <stdio.h>

int rank, ranks;
nnt_group *world;

void shard_bounds(size_t rows, size_t grain, size_t *first, size_t *end) {
    static const size_t tenths[4][5] = {{0, 10}, {0, 3, 10}, {0, 6, 6, 10}, {0, 1, 1, 7, 10}};
    *first = rows / grain * tenths[ranks - 1][rank] / 10 * grain;
    *end = rank == ranks - 1 ? rows : rows / grain * tenths[ranks - 1][rank + 1] / 10 * grain;
}

nnt_data *part_of(const nnt_data *all, holding how, size_t grain, nnt_error *err) {
    static size_t rows[MOST_ROWS];
    size_t first = 0, end = nnt_data_describe(all)->rows;
    if ((how == ON_FIRST && rank != 0) || (how == ON_LAST && rank != ranks - 1)) return NULL;
    if (how == IN_SHARDS) shard_bounds(end, grain, &first, &end);
    for (size_t r = first; r < end; r++) rows[r - first] = r;
    return first < end ? nnt_data_subset(all, rows, end - first, err) : NULL;
}

static nnt_options *options_with(const char *settings, nnt_train_options extra) {
    nnt_error err = {0};
    nnt_options *options = nnt_options_create(settings, &err);
    if (!CHECK_OK(&err)) abort();
    nnt_train_options *train = nnt_options_for_train(options);
    train->group = extra.group;
    train->device = extra.device;
    train->from = extra.from;
    train->validation_data = extra.validation_data;
    train->callback = extra.callback;
    train->user = extra.user;
    if (!train->threads) train->threads = extra.threads ? 0 : 1;
    return options;
}

nnt_model *fit_with(const nnt_data *data, const char *settings, nnt_train_options extra, nnt_error *err) {
    nnt_options *options = options_with(settings, extra);
    nnt_model *model = nnt_fit(data, nnt_options_for_net(options), nnt_options_for_train(options), err);
    nnt_options_free(options);
    return model;
}

nnt_trainer *start_with(const nnt_data *data, const char *settings, nnt_train_options extra, nnt_error *err) {
    nnt_options *options = options_with(settings, extra);
    nnt_trainer *trainer = nnt_trainer_create(data, nnt_options_for_net(options), nnt_options_for_train(options), err);
    nnt_options_free(options);
    return trainer;
}

int same_on_all_ranks(const void *bytes, size_t size) {
    int first_size = (int)size;
    PMPI_Bcast(&first_size, 1, MPI_INT, 0, MPI_COMM_WORLD);
    char *first = calloc((size_t)first_size + size + 1, 1);
    if (!first) abort();
    memcpy(first, bytes, size);
    PMPI_Bcast(first, first_size, MPI_BYTE, 0, MPI_COMM_WORLD);
    const int same = (size_t)first_size == size && memcmp(first, bytes, size) == 0;
    free(first);
    return same;
}

int same_model_on_all_ranks(const nnt_model *model) {
    size_t size;
    unsigned char *file = file_of(model, &size);
    const int same = same_on_all_ranks(file, size);
    free(file);
    return same;
}

static int close_to(double got, double want) {
    return (isnan(got) && isnan(want)) || fabs(got - want) <= 1e-7 * (1e-3 + fabs(want));
}

static int scores_alike(const nnt_score *a, const nnt_score *b) {
    if (!a || !b) return a == b;
    int alike = a->rows == b->rows && a->skipped == b->skipped && a->all.count == b->all.count &&
                a->class_count == b->class_count && a->unknown == b->unknown;
    for (size_t i = 0; alike && i < a->class_count * a->class_count; i++) alike = a->confusion[i] == b->confusion[i];
    return alike && close_to(a->all.rmse, b->all.rmse) && close_to(a->all.mae, b->all.mae) &&
           close_to(a->all.r2, b->all.r2) && close_to(a->all.rmse_one_step, b->all.rmse_one_step) &&
           close_to(a->all.baseline_rmse, b->all.baseline_rmse) && close_to(a->accuracy, b->accuracy) &&
           close_to(a->baseline_accuracy, b->baseline_accuracy) && close_to(a->cross_entropy, b->cross_entropy);
}

static int predictions_alike(const nnt_model *a, const nnt_model *b, const nnt_data *data) {
    static double outputs[2][4 * MOST_ROWS];
    const nnt_model_info *info = nnt_model_describe(b);
    const size_t width = info->targets + info->classes;
    nnt_error err = {0};
    for (int i = 0; i < 2; i++) {
        nnt_runner *runner = nnt_runner_create(i ? b : a, &err);
        nnt_predict_data(runner, data, outputs[i], width, &err);
        nnt_runner_free(runner);
    }
    int alike = !err.status;
    for (size_t i = 0; i < nnt_data_describe(data)->rows * width; i++) alike &= close_to(outputs[0][i], outputs[1][i]);
    return alike;
}

void check_alike(const nnt_model *together, const nnt_model *alone, const nnt_data *data, const char *settings) {
    REQUIRE(together && alone);
    const nnt_report *a = report_of(together), *b = report_of(alone);
    const int alike = CHECK(a->stop == b->stop && a->epochs == b->epochs && a->best_epoch == b->best_epoch) &&
                      CHECK(a->rows == b->rows && a->skipped == b->skipped && strcmp(a->settings, b->settings) == 0) &&
                      CHECK(scores_alike(a->train, b->train) && scores_alike(a->validation, b->validation)) &&
                      CHECK(predictions_alike(together, alone, data));
    if (!alike) printf("  on rank %d of %d, with %s\n", rank, ranks, settings);
}

nnt_data *records_data(size_t records, size_t length, nnt_error *err) {
    nnt_data *all = plant_data(length, 0.05, err);
    for (size_t r = 1; r < records; r++) {
        nnt_data *more = plant_data(length, 0.05, err);
        nnt_data_append(all, more, err);
        nnt_data_free(more);
    }
    return all;
}

int main(int argc, char **argv) {
    const char *part = argc > 1 ? argv[1] : "results messages failures";
    nnt_error early = {0}, err = {0};
    int level;
    nnt_mpi_group(MPI_COMM_WORLD, &early);
    MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &level);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    world = nnt_mpi_group(MPI_COMM_WORLD, &err);
    if (!world || ranks > 4 || !strstr(early.message, "MPI is not running")) MPI_Abort(MPI_COMM_WORLD, 1);
    if (strstr(part, "results")) test_results();
    if (strstr(part, "results")) test_resuming();
    if (strstr(part, "messages")) test_messages();
    if (strstr(part, "failures")) test_failures();
    const int failed = finish();
    nnt_group_free(world);
    MPI_Finalize();
    return failed;
}
