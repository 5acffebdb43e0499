/* Keeps a sensor's calibration up to date while the sensor ages, a sample at a time and in a fixed block of memory.
 *
 * Build: cc -O2 -I. examples/adapt.c -lm -o adapt */
#define NNTRAIN_IMPLEMENTATION
#include "nntrain.h"

#include <math.h>
#include <stdio.h>

enum { ROWS = 200, SAMPLES = 20000 };

/* From 0 to 1, and the same on every machine. */
static double uniform(void) {
    static uint32_t state = 1;
    state = state * 1664525u + 1013904223u;
    return state / 4294967296.0;
}

/* Writes the sensor's voltage and its temperature, and returns the true pressure. Its gain fades with age. */
static double measure(double age, double reading[2]) {
    const double pressure = 100 * uniform();
    reading[1] = 10 + 30 * uniform();
    reading[0] = (5 - age) * tanh(pressure / 80) * (1 + 0.004 * reading[1]) + 0.002 * uniform();
    return pressure;
}

int main(void) {
    static char memory[40000];
    double readings[ROWS][2], pressures[ROWS], fixed_squares = 0, online_squares = 0;
    nnt_error err = {0};
    for (int i = 0; i < ROWS; i++) pressures[i] = measure(0, readings[i]);
    nnt_data *data = nnt_data_create(ROWS, readings[0], 2, pressures, 1, NULL, NNT_TASK_REGRESS, &err);
    nnt_model *model =
        nnt_fit(data, &(nnt_net_options){.hidden = {5}}, &(nnt_train_options){.algorithm = NNT_ALGORITHM_LM}, &err);
    nnt_runner *fixed = nnt_runner_create(model, &err);

    /* nnt_online_size says how much of the memory this takes. Nothing in the loop allocates. */
    nnt_online *online =
        nnt_online_create(model, &(nnt_online_options){.forgetting = 0.995}, memory, sizeof memory, &err);
    for (int i = 0; i < SAMPLES; i++) {
        double reading[2], stale = 0, fresh = 0;
        const double pressure = measure((double)i / SAMPLES, reading);
        nnt_step(fixed, reading, 2, &stale, 1, &err);
        nnt_online_predict(online, reading, 2, &fresh, 1, &err);
        if (nnt_online_learn(online, reading, 2, &pressure, 1, &err)) break;
        fixed_squares += (stale - pressure) * (stale - pressure);
        online_squares += (fresh - pressure) * (fresh - pressure);
    }

    if (err.status) (void)fprintf(stderr, "adapt: %s\n", err.message);
    else
        printf("RMSE of the first calibration: %.2f kPa; adapted: %.2f kPa\n", sqrt(fixed_squares / SAMPLES),
               sqrt(online_squares / SAMPLES));
    nnt_online_free(online);
    nnt_runner_free(fixed);
    nnt_model_free(model);
    nnt_data_free(data);
    return err.status != NNT_OK;
}
