/* Small tables, and short ways to train on them. */
#ifndef FITS_H
#define FITS_H

#include "harness.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_ROWS = 2000 };

/* The inputs lie far from zero and on different scales, as real ones do. */
static inline void draw_inputs(double x[2]) {
    x[0] = 1000 + 50 * uniform();
    x[1] = 0.01 * uniform();
}

/* Its standard deviation is about 8. */
static inline double surface(const double x[2]) { return 300 + 10 * sin((x[0] - 1000) / 25) + 500 * x[1]; }

static inline nnt_data *surface_data(size_t rows, double noise, nnt_error *err) {
    static double x[MOST_ROWS][2], y[MOST_ROWS];
    for (size_t i = 0; i < rows; i++) {
        draw_inputs(x[i]);
        y[i] = surface(x[i]) + noise * uniform();
    }
    return nnt_data_create(rows, x[0], 2, y, 1, NULL, NNT_TASK_REGRESS, err);
}

/* Three separate clouds in the order of their codes 10, 20 and 35; the last has a tenth of the rows. */
static inline nnt_data *cloud_data(size_t rows, nnt_error *err) {
    static double x[MOST_ROWS][2], y[MOST_ROWS];
    for (size_t i = 0; i < rows; i++) {
        y[i] = 10 * i < 6 * rows ? 10 : 10 * i < 9 * rows ? 20 : 35;
        x[i][0] = (y[i] == 20 ? 3 : 0) + uniform();
        x[i][1] = (y[i] == 35 ? 3 : 0) + uniform();
    }
    return nnt_data_create(rows, x[0], 2, y, 1, NULL, NNT_TASK_CLASSIFY, err);
}

static inline nnt_model *fit(const nnt_data *data, const char *text, nnt_error *err) {
    nnt_options *options = nnt_options_create(text, err);
    nnt_model *model = nnt_fit(data, nnt_options_for_net(options), nnt_options_for_train(options), err);
    nnt_options_free(options);
    return model;
}

static inline nnt_trainer *start(const nnt_data *data, const char *text, nnt_error *err) {
    nnt_options *options = nnt_options_create(text, err);
    nnt_trainer *trainer = nnt_trainer_create(data, nnt_options_for_net(options), nnt_options_for_train(options), err);
    nnt_options_free(options);
    return trainer;
}

static inline const nnt_report *report_of(const nnt_model *model) { return nnt_model_describe(model)->report; }

/* The root mean square error against the surface itself, on fresh rows. */
static inline double surface_error(const nnt_model *model) {
    double squares = 0, x[2], y = 0;
    for (int i = 0; i < 200; i++) {
        draw_inputs(x);
        if (nnt_predict(model, 1, x, 2, &y, 1, NULL)) return HUGE_VAL;
        squares += (y - surface(x)) * (y - surface(x));
    }
    return sqrt(squares / 200);
}

/* The model's file, in memory that the caller frees. */
static inline unsigned char *file_of(const nnt_model *model, size_t *size) {
    *size = nnt_model_save_memory(model, NULL, 0, NULL);
    unsigned char *bytes = calloc(*size + 64, 1);
    if (!bytes || !*size || nnt_model_save_memory(model, bytes, *size, NULL) != *size) abort();
    return bytes;
}

static inline int same_file(const nnt_model *a, const nnt_model *b) {
    size_t size_a, size_b;
    if (!a || !b) return 0;
    unsigned char *file_a = file_of(a, &size_a), *file_b = file_of(b, &size_b);
    const int same = size_a == size_b && memcmp(file_a, file_b, size_a) == 0;
    free(file_a);
    free(file_b);
    return same;
}

#endif
