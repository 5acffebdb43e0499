/* LM with its L-BFGS steps, to the error that the classic method reaches in 100 steps. Usage: lbfgs TABLE NAME */
#include "bench.h"

enum { STARTS = 7 };

/* Returns the seconds that it took, and gives the mean squared error. */
static double fit(const nnt_data *data, int seed, const char *method, double *error) {
    char settings[200];
    nnt_error err = {0};
    (void)snprintf(settings, sizeof settings, "algorithm=lm hidden=20 validation=0 seed=%d %s", seed, method);
    const double start = now();
    nnt_trainer *trainer = start_trainer(data, settings, 1);
    nnt_trainer_run(trainer, 0, &err);
    const double seconds = now() - start;
    nnt_model *model = nnt_trainer_model(trainer, &err);
    must(&err);
    const double rmse = nnt_model_describe(model)->report->train->all.rmse;
    *error = rmse * rmse;
    nnt_model_free(model);
    nnt_trainer_free(trainer);
    return seconds;
}

int main(int argc, char **argv) {
    nnt_error err = {0};
    if (argc != 3) return 2;
    nnt_data *data = nnt_data_load(argv[1], &(nnt_load_options){.task = NNT_TASK_REGRESS}, &err);
    must(&err);
    const size_t starts = (size_t)full_or_quick(STARTS, 1);
    double classic[STARTS], ours[STARTS], gains[STARTS], reached = 0;
    for (size_t i = 0; i < starts; i++) {
        char method[100];
        double goal, error;
        classic[i] = fit(data, (int)i + 1, "epochs=100" CLASSIC, &goal);
        (void)snprintf(method, sizeof method, "epochs=100 goal=%.17g", goal);
        ours[i] = fit(data, (int)i + 1, method, &error);
        reached += error <= 1.001 * goal;
        gains[i] = error <= 1.001 * goal ? classic[i] / ours[i] : 0;
    }
    begin_table("lbfgs", "To the same training error");
    begin_row("%s", argv[2]);
    put_figure("Classic", "s", median(classic, starts));
    put_figure("With L-BFGS", "s", median(ours, starts));
    put_figure("Median speed-up", "x", median(gains, starts));
    put_figure("Starts that got there", "%", 100 * reached / (double)starts);
    nnt_data_free(data);
    return 0;
}
