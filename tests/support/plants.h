/* Generated plants, for dynamic nets to identify. */
#ifndef PLANTS_H
#define PLANTS_H

#include "fits.h"

typedef struct record {
    double u[MOST_ROWS], y[MOST_ROWS];
} record;

/* A damped oscillator behind a saturating valve, far from zero. Its deviation is about 1.5. */
static inline void run_plant(record *r, size_t rows, double noise) {
    double y[2] = {0, 0}, u = 0;
    for (size_t t = 0; t < rows; t++) {
        const double next = 1.2 * y[0] - 0.5 * y[1] + 0.6 * tanh(2 * u);
        if (t % 4 == 0) u = uniform();
        y[1] = y[0];
        y[0] = next;
        r->u[t] = 50 + 10 * u;
        r->y[t] = 20 + next + noise * uniform();
    }
}

static inline nnt_data *record_data(const record *r, size_t rows, nnt_error *err) {
    return nnt_data_create(rows, r->u, 1, r->y, 1, NULL, NNT_TASK_REGRESS, err);
}

static inline nnt_data *plant_data(size_t rows, double noise, nnt_error *err) {
    static record r;
    run_plant(&r, rows, noise);
    return record_data(&r, rows, err);
}

/* On a fresh record without noise. */
static inline nnt_target_score plant_errors(const nnt_model *model) {
    nnt_error err = {0};
    nnt_target_score errors = {.rmse = HUGE_VAL, .rmse_one_step = HUGE_VAL};
    nnt_data *data = plant_data(300, 0, &err);
    nnt_runner *runner = nnt_runner_create(model, &err);
    nnt_runner_set_feedback(runner, 20, 0, &err);
    nnt_score *score = nnt_evaluate(runner, data, &err);
    if (score) errors = score->all;
    nnt_score_free(score);
    nnt_runner_free(runner);
    nnt_data_free(data);
    return errors;
}

#endif
