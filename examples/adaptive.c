/* Minimises a slow simulation in few runs. Each further run goes where a surrogate expects the most improvement.
 *
 * Build: cc -O2 -I. examples/adaptive.c -lm -o adaptive */
#define NNTRAIN_IMPLEMENTATION
#include "nntrain.h"

#include <math.h>
#include <stdio.h>

enum { FIRST_RUNS = 10, RUNS = 27, CANDIDATES = 3000 };

/* Branin's function on the unit square. Its least value is 0.398. */
static double simulate(const double x[2]) {
    const double pi = 3.14159265, a = 15 * x[0] - 5, b = 15 * x[1];
    return pow(b - 5.1 * pow(a / 2 / pi, 2) + 5 * a / pi - 6, 2) + (10 - 1.25 / pi) * cos(a) + 10;
}

/* Roberts's sequence, which fills the square evenly. */
static void place(int index, double x[2]) {
    x[0] = fmod(0.5 + index * 0.7548776662, 1);
    x[1] = fmod(0.5 + index * 0.5698402910, 1);
}

static double expected_improvement(double gain, double deviation) {
    const double z = gain / deviation;
    return gain * erfc(-z / sqrt(2)) / 2 + deviation * exp(-z * z / 2) / 2.50662827;
}

/* Fits the runs so far, and writes the next design after theirs. The simulation has no noise, so a tiny decay lets the
 * nets pass through every run. */
static void choose(double (*designs)[2], const double *costs, int runs, double least, nnt_error *err) {
    static double candidates[CANDIDATES][2], means[CANDIDATES], deviations[CANDIDATES];
    for (int i = 0; i < CANDIDATES; i++) place(runs * CANDIDATES + i, candidates[i]);
    nnt_data *data = nnt_data_create((size_t)runs, designs[0], 2, costs, 1, NULL, NNT_TASK_REGRESS, err);
    nnt_model *model = nnt_fit(data, NULL, &(nnt_train_options){.decay = 1e-8}, err);
    nnt_runner *runner = nnt_runner_create(model, err);
    nnt_predict(model, CANDIDATES, candidates[0], 2, means, 1, err);
    nnt_predict_intervals(runner, CANDIDATES, candidates[0], 2, &(nnt_intervals){.width = 1, .deviation = deviations},
                          err);
    double most = -1;
    for (int i = 0; i < CANDIDATES && !err->status; i++) {
        const double improvement = expected_improvement(least - means[i], deviations[i]);
        if (improvement > most) most = improvement, place(runs * CANDIDATES + i, designs[runs]);
    }
    nnt_runner_free(runner);
    nnt_model_free(model);
    nnt_data_free(data);
}

int main(void) {
    double designs[RUNS][2] = {{0}}, costs[RUNS] = {0};
    nnt_error err = {0};
    int best = 0;
    for (int run = 0; run < RUNS && !err.status; run++) {
        if (run < FIRST_RUNS) place(run, designs[run]);
        else choose(designs, costs, run, costs[best], &err);
        costs[run] = simulate(designs[run]);
        if (costs[run] < costs[best]) best = run;
    }
    if (err.status) (void)fprintf(stderr, "%s\n", err.message);
    else
        printf("Least cost %.3f in run %d, at %.3f and %.3f\n", costs[best], best + 1, designs[best][0],
               designs[best][1]);
    return err.status != NNT_OK;
}
