/* Checkpoints and cross-validation in a group. */
#include "ranks.h"

#include <stdio.h>

static char checkpoint[1 << 18];

static int stop_on_last_rank(const nnt_progress *progress, void *user) {
    (void)user;
    return rank == ranks - 1 && progress->epoch == 2;
}

/* One leg of a run: from the checkpoint, if it has a size, for some epochs or to the end, and into the checkpoint. */
static nnt_model *leg(const nnt_data *data, const char *settings, nnt_group *group, long epochs, size_t *size,
                      nnt_error *err) {
    nnt_options *options = nnt_options_create(settings, err);
    if (!options) return NULL;
    nnt_train_options *train = nnt_options_for_train(options);
    train->group = group;
    train->threads = 1;
    train->callback = epochs < 0 ? stop_on_last_rank : NULL;
    nnt_trainer *trainer = nnt_trainer_resume_memory(*size && !(group && rank) ? checkpoint : NULL, *size, data,
                                                     nnt_options_for_net(options), train, err);
    nnt_trainer_run(trainer, epochs < 0 ? 0 : epochs, err);
    *size = nnt_trainer_save_memory(trainer, checkpoint, sizeof checkpoint, err);
    nnt_model *model = epochs ? NULL : nnt_trainer_model(trainer, err);
    nnt_trainer_free(trainer);
    nnt_options_free(options);
    return model;
}

/* The same ranks give the same bits. A run that passes through one process, and other holdings, is the same to
 * rounding. */
static void check_resuming(const nnt_data *all, size_t grain, const char *settings) {
    nnt_error err = {0};
    size_t size = 0;
    nnt_data *shard = part_of(all, IN_SHARDS, grain, &err);
    nnt_model *whole = fit_with(shard, settings, (nnt_train_options){.group = world}, &err);
    leg(shard, settings, world, -1, &size, &err);
    leg(shard, settings, world, 1, &size, &err);
    nnt_model *same = leg(shard, settings, world, 0, &size, &err);
    size = 0;
    leg(shard, settings, world, -1, &size, &err);
    leg(all, settings, NULL, 1, &size, &err);
    leg(rank ? NULL : all, settings, world, 1, &size, &err);
    nnt_model *alike = leg(all, settings, NULL, 0, &size, &err);
    if (CHECK_OK(&err)) {
        if (!CHECK(same_file(whole, same))) printf("  with %s\n", settings);
        check_alike(alike, whole, all, settings);
    }
    nnt_model_free(alike);
    nnt_model_free(same);
    nnt_model_free(whole);
    nnt_data_free(shard);
}

static void a_run_resumes_on_the_same_ranks_or_on_others(void) {
    static const char *const tables[] = {"algorithm=rprop hidden=4 epochs=7",
                                         "algorithm=adam hidden=4 epochs=7 batch=40",
                                         "algorithm=lm hidden=3 epochs=7 batch=50",
                                         "algorithm=ekf hidden=3 epochs=6 streams=7",
                                         "algorithm=sgd hidden=3 epochs=7 members=5 spread=nets",
                                         "epochs=3 members=4 spread=nets"};
    static const char *const series[] = {"net=elman hidden=3 algorithm=adam epochs=7 streams=3",
                                         "net=narx hidden=2 algorithm=lm epochs=7"};
    nnt_data *rows = surface_data(100, 4, NULL), *records = records_data(4, 30, NULL);
    for (size_t i = 0; i < NNTI_COUNT(tables); i++) check_resuming(rows, 1, tables[i]);
    for (size_t i = 0; i < NNTI_COUNT(series); i++) check_resuming(records, 30, series[i]);
    nnt_data_free(records);
    nnt_data_free(rows);
}

static void all_ranks_refuse_another_runs_checkpoint(void) {
    nnt_error err = {0};
    size_t size = 0;
    nnt_data *all = surface_data(50, 4, &err), *other = surface_data(50, 4, &err);
    nnt_data *shard = part_of(rank == ranks - 1 ? other : all, IN_SHARDS, 1, &err);
    leg(all, "algorithm=rprop", world, 2, &size, &err);
    CHECK_OK(&err);
    CHECK(!leg(shard, "algorithm=rprop", world, 0, &size, &err));
    CHECK_ERROR(&err, NNT_ERROR_DATA, "other values");
    nnt_data_free(shard);
    nnt_data_free(other);
    nnt_data_free(all);
}

static void folds_and_intervals_of_shards_are_the_serial_ones(void) {
    nnt_train_options train = {.algorithm = NNT_ALGORITHM_LM, .epochs = 4, .threads = 1, .validation = 0.4};
    double margins[2] = {0, 1}, errors[2] = {0, 1};
    nnt_error err = {0};
    nnt_data *all = surface_data(100, 4, &err), *shard = part_of(all, IN_SHARDS, 1, &err);
    for (int together = 0; together < 2; together++) {
        train.group = together ? world : NULL;
        nnt_folds *folds = nnt_cross_validate(together ? shard : all, NULL, &train, 3, &err);
        nnt_model *model = nnt_fit(together ? shard : all, NULL, &train, &err);
        nnt_runner *runner = nnt_runner_create(model, &err);
        nnt_margins(runner, 0.8, &margins[together], 1, &err);
        if (folds) errors[together] = folds->mean.rmse;
        nnt_runner_free(runner);
        nnt_model_free(model);
        nnt_folds_free(folds);
    }
    CHECK_OK(&err);
    CHECK_NEAR(margins[1], margins[0], 1e-7);
    CHECK_NEAR(errors[1], errors[0], 1e-7);
    nnt_data_free(shard);
    nnt_data_free(all);
}

void test_resuming(void) {
    RUN(a_run_resumes_on_the_same_ranks_or_on_others);
    RUN(all_ranks_refuse_another_runs_checkpoint);
    RUN(folds_and_intervals_of_shards_are_the_serial_ones);
}
