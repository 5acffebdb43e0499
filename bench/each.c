/* A model for each of many sensors, against a default fit for each. The default fits take a sample of the sensors. */
#include "bench.h"

#include <math.h>

enum { ROWS = 100, MOST_INPUTS = 5 };

typedef struct family {
    const char *name;
    size_t inputs;
    double (*value)(const double *x, const double *own);
    double noise;
} family;

static double calibration(const double *x, const double *own) {
    return (1 + 0.3 * own[0]) * tanh((2 + 0.7 * own[1]) * x[0]) + 0.5 * own[2] + 0.3 * own[3] * x[1] * x[1];
}

static double oscillation(const double *x, const double *own) {
    return sin((7 + 2 * own[0]) * x[0] + 5 * own[1]) * (1 + 0.3 * own[2]);
}

static double friedman(const double *x, const double *own) {
    return (10 + 3 * own[0]) * sin(3.14159265 * x[0] * x[1]) + 20 * pow(x[2] - 0.5 + 0.2 * own[1], 2) +
           (10 + 3 * own[2]) * x[3] + 5 * x[4];
}

/* Each sensor has ROWS rows to train on, and then as many to test on. The first input is its number. */
static void simulate(const family *f, size_t sensors, double *x, double *y) {
    for (size_t s = 0; s < sensors; s++) {
        const double own[4] = {draw(), draw(), draw(), draw()};
        for (size_t i = 0; i < (size_t)2 * ROWS; i++) {
            const size_t row = (i / ROWS * sensors + s) * ROWS + i % ROWS;
            double *inputs = x + row * (f->inputs + 1);
            inputs[0] = (double)s;
            for (size_t k = 1; k <= f->inputs; k++) inputs[k] = (draw() + 1) / 2;
            y[row] = f->value(inputs + 1, own) + f->noise * (draw() + draw() + draw());
        }
    }
}

/* Fits some sensors together, and adds the squared test errors of the first few. Returns the seconds. */
static double fit(const family *f, const double *x, const double *y, size_t sensors, size_t tests_at, size_t tested,
                  double *squares) {
    nnt_error err = {0};
    const size_t width = f->inputs + 1;
    double *predictions = allocate(tested * ROWS, sizeof(double));
    nnt_data *data = nnt_data_create(sensors * ROWS, x, width, y, 1, NULL, NNT_TASK_REGRESS, &err);
    if (sensors > 1) nnt_data_set_each(data, 0, &err);
    const double start = now();
    nnt_model *model = nnt_fit(data, NULL, &(nnt_train_options){.threads = 1}, &err);
    const double seconds = now() - start;
    nnt_predict(model, tested * ROWS, x + tests_at * width, width, predictions, 1, &err);
    must(&err);
    for (size_t r = 0; r < tested * ROWS; r++) *squares += pow(predictions[r] - y[tests_at + r], 2);
    free(predictions);
    nnt_model_free(model);
    nnt_data_free(data);
    return seconds;
}

int main(void) {
    static const family families[] = {{"A calibration, 2 inputs", 2, calibration, 0.02},
                                      {"An oscillation, 1 input", 1, oscillation, 0.1},
                                      {"Friedman's function, 5 inputs", 5, friedman, 1}};
    const size_t sensors = (size_t)full_or_quick(1000, 20), sample = (size_t)full_or_quick(24, 1);
    double *x = allocate(2 * sensors * ROWS, (MOST_INPUTS + 1) * sizeof(double));
    double *y = allocate(2 * sensors * ROWS, sizeof(double));
    begin_table("each", "1000 sensors of 100 rows");
    for (const family *f = families; f < families + full_or_quick(3, 1); f++) {
        double ours = 0, theirs = 0, apart = 0;
        simulate(f, sensors, x, y);
        const double together = fit(f, x, y, sensors, sensors * ROWS, sample, &ours);
        for (size_t s = 0; s < sample; s++)
            apart += fit(f, x + s * ROWS * (f->inputs + 1), y + s * ROWS, 1, sensors * ROWS, 1, &theirs);
        apart *= (double)sensors / (double)sample;
        begin_row("%s", f->name);
        put_figure("`--each`", "s", together);
        put_figure("A default fit for each", "s", apart);
        put_figure("Speed-up", "x", apart / together);
        put_figure("Test RMSE over theirs", "x", sqrt(ours / theirs));
    }
    free(x);
    free(y);
    return 0;
}
