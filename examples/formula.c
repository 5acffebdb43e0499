/* Fits a net inside a known formula. A pipe's pressure drop is f (L / D) rho v^2 / 2, by Darcy and Weisbach. The drop
 * is measured, and the net learns the friction factor f, which is not, from the Reynolds number.
 *
 * Build: cc -O2 -I. examples/formula.c -lm -o formula */
#define NNTRAIN_IMPLEMENTATION
#include "nntrain.h"

#include <math.h>
#include <stdio.h>

enum { ROWS = 200 };
enum { LOG_REYNOLDS, SPEED, DIAMETER, DROP }; /* the columns */

/* For a metre of pipe, and water. */
static double drop(double friction, const double *row) {
    return friction / row[DIAMETER] * 500 * row[SPEED] * row[SPEED];
}

/* The net's output is the logarithm of f / 0.02, so it starts near the truth. The residual is the relative error. */
static void residuals(const double *row, const double *outputs, double *residual, double *jacobian, void *user) {
    (void)user;
    *jacobian = drop(0.02 * exp(*outputs), row) / row[DROP];
    *residual = *jacobian - 1;
}

int main(void) {
    static char table[ROWS * 80];
    char *end = table;
    for (int r = 0; r < ROWS; r++) { /* Blasius's law, measured to 2% */
        const double speed = 0.3 + 3 * fmod(r * 0.7549, 1), diameter = 0.02 + 0.02 * fmod(r * 0.5698, 1);
        const double reynolds = 1e6 * speed * diameter, row[] = {log(reynolds), speed, diameter};
        end += sprintf(end, "%g,%g,%g,%g\n", row[0], speed, diameter,
                       drop(0.316 / pow(reynolds, 0.25), row) * (1 + 0.02 * sin(r * r)));
    }
    const nnt_train_options options = {.algorithm = NNT_ALGORITHM_LM,
                                       .decay = NNT_DECAY_BAYESIAN,
                                       .custom_loss = {.residuals = residuals, .latent = 1}};
    const double log_reynolds = log(40000);
    double output = 0;
    nnt_error err = {0};
    nnt_data *data = nnt_data_load_memory(table, (size_t)(end - table), &(nnt_load_options){.inputs = "1"}, &err);
    nnt_model *model = nnt_fit(data, &(nnt_net_options){.hidden = {4}}, &options, &err);
    nnt_predict(model, 1, &log_reynolds, 1, &output, 1, &err);
    if (err.status) (void)fprintf(stderr, "%s\n", err.message);
    else printf("At a Reynolds number of 40000 the friction factor is %.5f; Blasius has 0.02234\n", 0.02 * exp(output));
    nnt_model_free(model);
    nnt_data_free(data);
    return err.status != NNT_OK;
}
