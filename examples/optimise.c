/* Finds the best design of a can on a surrogate of its cost, which stands for a simulation too slow to call often.
 *
 * Build: cc -O2 -I. examples/optimise.c -lm -o optimise */
#define NNTRAIN_IMPLEMENTATION
#include "nntrain.h"

#include <math.h>
#include <stdio.h>

enum { SIDE = 12, RUNS = SIDE * SIDE };

/* The radius in mm, and the wall's thickness in mm. */
static const double lowest[2] = {20, 0.1}, highest[2] = {60, 0.5};

/* Metal for 330 ml, and the losses from thin walls. */
static double simulate(const double x[2]) {
    return (2 * 3.14159265 * x[0] * x[0] + 660000 / x[0]) * x[1] / 1000 + 1.5 / x[1];
}

/* Projected gradient descent, in shares of the ranges. A step that fails is halved, and one that works grows. */
static double descend(nnt_runner *runner, double x[2], nnt_error *err) {
    double cost = 0, slope[2] = {0, 0};
    nnt_jacobian(runner, 1, x, 2, &cost, 1, slope, 2, err);
    for (double rate = 0.01; rate > 1e-12 && !err->status;) {
        double trial[2], trial_cost = 0, trial_slope[2] = {0, 0};
        for (int i = 0; i < 2; i++)
            trial[i] = fmin(fmax(x[i] - rate * slope[i] * pow(highest[i] - lowest[i], 2), lowest[i]), highest[i]);
        nnt_jacobian(runner, 1, trial, 2, &trial_cost, 1, trial_slope, 2, err);
        rate *= trial_cost < cost ? 1.5 : 0.5;
        for (int i = 0; trial_cost < cost && i < 2; i++) {
            x[i] = trial[i];
            slope[i] = trial_slope[i];
        }
        cost = fmin(cost, trial_cost);
    }
    return cost;
}

int main(void) {
    static double designs[RUNS][2], costs[RUNS];
    for (int run = 0; run < RUNS; run++) {
        const int place[2] = {run / SIDE, run % SIDE};
        for (int i = 0; i < 2; i++) designs[run][i] = lowest[i] + (highest[i] - lowest[i]) * place[i] / (SIDE - 1);
        costs[run] = simulate(designs[run]);
    }
    double x[2] = {55, 0.45}, margin = 0;
    nnt_error err = {0};
    nnt_data *data = nnt_data_create(RUNS, designs[0], 2, costs, 1, NULL, NNT_TASK_REGRESS, &err);
    nnt_model *model =
        nnt_fit(data, NULL, &(nnt_train_options){.algorithm = NNT_ALGORITHM_LM, .members = 3, .epochs = 300}, &err);
    nnt_runner *runner = nnt_runner_create(model, &err);
    const double cost = descend(runner, x, &err);
    nnt_margins(runner, 0.9, &margin, 1, &err);
    if (err.status) (void)fprintf(stderr, "%s\n", err.message);
    else
        printf("Best radius %.2f mm, wall %.4f mm: cost %.4f +- %.4f; simulated %.4f\n", x[0], x[1], cost, margin,
               simulate(x));
    nnt_runner_free(runner);
    nnt_model_free(model);
    nnt_data_free(data);
    return err.status != NNT_OK;
}
