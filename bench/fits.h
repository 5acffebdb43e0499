/* Whole fits and their scores, for the benchmarks of accuracy. */
#ifndef FITS_H
#define FITS_H

#include "bench.h"

static inline nnt_data *some_rows(const nnt_data *all, size_t first, size_t end) {
    nnt_error err = {0};
    size_t *rows = allocate(end - first, sizeof *rows);
    for (size_t r = first; r < end; r++) rows[r - first] = r;
    nnt_data *some = nnt_data_subset(all, rows, end - first, &err);
    must(&err);
    free(rows);
    return some;
}

static inline nnt_data *load_rows(const char *folder, const char *name, const nnt_load_options *options, size_t first,
                                  size_t end) {
    char path[1000];
    nnt_error err = {0};
    (void)snprintf(path, sizeof path, "%s/%s", folder, name);
    nnt_data *all = nnt_data_load(path, options, &err);
    must(&err);
    nnt_data *some = some_rows(all, first, end);
    nnt_data_free(all);
    return some;
}

static inline nnt_model *model_of(nnt_trainer *trainer) {
    nnt_error err = {0};
    nnt_model *model = nnt_trainer_model(trainer, &err);
    must(&err);
    return model;
}

static inline nnt_model *fit(nnt_device *device, const nnt_data *data, const char *settings, size_t seed, int threads) {
    char text[400];
    nnt_error err = {0};
    (void)snprintf(text, sizeof text, "%s seed=%zu", settings, seed);
    nnt_trainer *trainer = start_trainer_on(device, data, text, threads);
    nnt_trainer_run(trainer, 0, &err);
    must(&err);
    nnt_model *model = model_of(trainer);
    nnt_trainer_free(trainer);
    return model;
}

/* Without its arrays. A dynamic net takes a warm-up of so many rows. */
static inline nnt_score score_of(const nnt_model *model, const nnt_data *data, long warmup) {
    nnt_error err = {0};
    nnt_runner *runner = nnt_runner_create(model, &err);
    if (warmup) nnt_runner_set_feedback(runner, warmup, 0, &err);
    nnt_score *score = nnt_evaluate(runner, data, &err);
    must(&err);
    const nnt_score figures = *score;
    nnt_score_free(score);
    nnt_runner_free(runner);
    return figures;
}

static inline double seconds_of(const nnt_model *model) { return nnt_model_describe(model)->report->seconds; }

/* The one-step NMSE on the laser's last 2093 values, after five epochs of Elman 1-16-1 on the 8000 before. The last 50
 * of those set the state. */
static inline void fit_laser(const char *folder, const char *more_settings, size_t seeds, double *errors,
                             double *seconds) {
    char settings[200];
    nnt_data *train = load_rows(folder, "series/laser.txt", NULL, 0, 8000),
             *test = load_rows(folder, "series/laser.txt", NULL, 7950, 10093);
    (void)snprintf(settings, sizeof settings, "net=elman hidden=16 algorithm=ekf epochs=5 validation=0 %s",
                   more_settings);
    for (size_t seed = 0; seed < seeds; seed++) {
        nnt_model *model = fit(NULL, train, settings, seed, 1);
        errors[seed] = 1 - score_of(model, test, 50).all.r2;
        seconds[seed] = seconds_of(model);
        nnt_model_free(model);
    }
    nnt_data_free(train);
    nnt_data_free(test);
}

#endif
