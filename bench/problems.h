/* Generated data that several benchmarks train on. */
#ifndef PROBLEMS_H
#define PROBLEMS_H

#include "bench.h"

#include <math.h>

/* A smooth function of all inputs, with noise that no net can fit away. */
static inline nnt_data *wavy_table(size_t rows, size_t inputs, size_t outputs) {
    float *x = allocate(rows * inputs, sizeof *x), *y = allocate(rows * outputs, sizeof *y);
    nnt_error err = {0};
    for (size_t r = 0; r < rows; r++) {
        double sum = 0;
        for (size_t i = 0; i < inputs; i++) sum += x[r * inputs + i] = (float)draw();
        for (size_t k = 0; k < outputs; k++)
            y[r * outputs + k] =
                (float)(0.5 + 0.3 * sin(2 * sum / sqrt((double)inputs) + 3 * x[r * inputs + k % inputs]) +
                        0.1 * draw());
    }
    nnt_data *data = nnt_data_createf(rows, x, inputs, y, outputs, NULL, NNT_TASK_REGRESS, &err);
    must(&err);
    free(x);
    free(y);
    return data;
}

/* Two waves that beat, with noise. */
static inline nnt_data *wavy_series(size_t rows) {
    double *series = allocate(rows, sizeof *series);
    nnt_error err = {0};
    for (size_t t = 0; t < rows; t++) series[t] = sin(0.3 * (double)t) * sin(0.021 * (double)t) + 0.05 * draw();
    nnt_data *data = nnt_data_create(rows, NULL, 0, series, 1, NULL, NNT_TASK_REGRESS, &err);
    must(&err);
    free(series);
    return data;
}

#endif
