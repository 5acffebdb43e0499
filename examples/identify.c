/* Identifies a plant from one noisy record, and then simulates it from the inputs alone, a step at a time.
 *
 * Build: cc -O2 -I. examples/identify.c -lm -o identify */
#define NNTRAIN_IMPLEMENTATION
#include "nntrain.h"

#include <math.h>
#include <stdio.h>

enum { STEPS = 1000, WARMUP = 20 };

/* From -1 to 1, and the same on every machine. */
static double uniform(void) {
    static uint32_t state = 1;
    state = state * 1664525u + 1013904223u;
    return state / 2147483648.0 - 1;
}

/* A pump fills a tank that drains through a hole. The gauge is off by up to 2 cm. */
static void run_tank(double *pump, double *gauge) {
    double level = 1;
    for (int t = 0; t < STEPS; t++) {
        pump[t] = t % 15 ? pump[t - 1] : 50 + 40 * uniform();
        gauge[t] = level + 0.02 * uniform();
        level += 0.004 * pump[t] - 0.2 * sqrt(level);
    }
}

int main(void) {
    double pump[STEPS], gauge[STEPS], squares = 0;
    nnt_error err = {0};
    run_tank(pump, gauge);
    nnt_data *data = nnt_data_create(STEPS, pump, 1, gauge, 1, NULL, NNT_TASK_REGRESS, &err);
    nnt_model *model = nnt_fit(data, &(nnt_net_options){.type = NNT_NET_NARX}, NULL, &err);

    /* A new record. The first measurements set the model's state; after them it is on its own. */
    run_tank(pump, gauge);
    nnt_runner *runner = nnt_runner_create(model, &err);
    for (int t = 0; t < STEPS; t++) {
        double level;
        if (nnt_step(runner, &pump[t], 1, &level, 1, &err)) break;
        if (t < WARMUP) nnt_runner_measure(runner, &gauge[t], 1, &err);
        else squares += (level - gauge[t]) * (level - gauge[t]);
    }

    if (err.status) (void)fprintf(stderr, "identify: %s\n", err.message);
    else
        printf("Free-run RMSE: %.4f m, of which the gauge's noise is %.4f\n", sqrt(squares / (STEPS - WARMUP)),
               0.02 / sqrt(3));
    nnt_runner_free(runner);
    nnt_model_free(model);
    nnt_data_free(data);
    return err.status != NNT_OK;
}
