/* The accuracy of dynamic nets, on public records and a generated grammar. Usage: series FOLDER */
#include "grammar.h"

enum { SEEDS = 10 };

static nnt_data *load_rows(const char *folder, const char *name, const nnt_load_options *options, size_t first,
                           size_t end) {
    char path[1000];
    nnt_error err = {0};
    size_t *rows = allocate(end - first, sizeof *rows);
    for (size_t r = first; r < end; r++) rows[r - first] = r;
    (void)snprintf(path, sizeof path, "%s/%s", folder, name);
    nnt_data *all = nnt_data_load(path, options, &err), *some = nnt_data_subset(all, rows, end - first, &err);
    must(&err);
    nnt_data_free(all);
    free(rows);
    return some;
}

static nnt_model *fit(const nnt_data *data, const char *settings, int seed, int threads) {
    char text[200];
    nnt_error err = {0};
    (void)snprintf(text, sizeof text, "%s seed=%d", settings, seed);
    nnt_trainer *trainer = start_trainer(data, text, threads);
    nnt_trainer_run(trainer, 0, &err);
    nnt_model *model = nnt_trainer_model(trainer, &err);
    must(&err);
    nnt_trainer_free(trainer);
    return model;
}

static nnt_score score_of(const nnt_model *model, const nnt_data *data, long warmup) {
    nnt_error err = {0};
    nnt_runner *runner = nnt_runner_create(model, &err);
    nnt_runner_set_feedback(runner, warmup, 0, &err);
    nnt_score *score = nnt_evaluate(runner, data, &err);
    must(&err);
    const nnt_score figures = *score;
    nnt_score_free(score);
    nnt_runner_free(runner);
    return figures;
}

static double seconds_of(const nnt_model *model) { return nnt_model_describe(model)->report->seconds; }

static void print_spread(const char *work, double *figures, double *seconds, const char *target) {
    const double middle = median(figures, SEEDS);
    printf("%s: median %.3g of %d seeds (%.3g to %.3g), in %.2f s%s\n", work, middle, SEEDS, figures[0],
           figures[SEEDS - 1], median(seconds, SEEDS), target);
    (void)fflush(stdout);
}

/* The last 50 training values set the state for the first test value. */
static void laser_one_step(const char *folder) {
    nnt_data *train = load_rows(folder, "series/laser.txt", NULL, 0, 8000),
             *test = load_rows(folder, "series/laser.txt", NULL, 7950, 10093);
    double errors[SEEDS], seconds[SEEDS];
    for (int seed = 0; seed < SEEDS; seed++) {
        nnt_model *model = fit(train, "net=elman hidden=16 algorithm=ekf epochs=5 validation=0", seed, 1);
        errors[seed] = 1 - score_of(model, test, 50).all.r2;
        seconds[seed] = seconds_of(model);
        nnt_model_free(model);
    }
    print_spread("Laser, Elman 1-16-1 by EKF, one-step NMSE", errors, seconds, " (target 0.003)");
    nnt_data_free(train);
    nnt_data_free(test);
}

static void laser_forecast(const char *folder) {
    nnt_data *train = load_rows(folder, "series/laser.txt", NULL, 0, 1000),
             *test = load_rows(folder, "series/laser.txt", NULL, 1000, 1100);
    double errors[SEEDS], seconds[SEEDS], forecast[100];
    nnt_error err = {0};
    for (int seed = 0; seed < SEEDS; seed++) {
        nnt_model *model = fit(train, "", seed, 2);
        nnt_runner *runner = nnt_runner_create(model, &err);
        double squares = 0, spread = 0;
        nnt_forecast(runner, train, NULL, 100, forecast, 1, &err);
        must(&err);
        for (size_t t = 0; t < 100; t++) {
            squares += pow(forecast[t] - *nnt_data_row(test, t), 2);
            spread += pow(nnt_data_column(test, 0)->mean - *nnt_data_row(test, t), 2);
        }
        errors[seed] = squares / spread;
        seconds[seed] = seconds_of(model);
        nnt_runner_free(runner);
        nnt_model_free(model);
    }
    print_spread("Laser, defaults, NMSE of a 100-step forecast", errors, seconds, "");
    nnt_data_free(train);
    nnt_data_free(test);
}

static void tanks(const char *folder) {
    static const char name[] = "sysid/cascaded_tanks/dataBenchmark.csv";
    nnt_data *train = load_rows(folder, name, &(nnt_load_options){.inputs = "uEst", .targets = "yEst"}, 0, 1024);
    double errors[SEEDS], seconds[SEEDS];
    for (int seed = 0; seed < SEEDS; seed++) {
        nnt_model *model = fit(train, "net=narx", seed, 2);
        nnt_data *test =
            load_rows(folder, name, &(nnt_load_options){.inputs = "uVal", .targets = "yVal", .model = model}, 0, 1024);
        errors[seed] = score_of(model, test, 50).all.rmse;
        seconds[seed] = seconds_of(model);
        nnt_data_free(test);
        nnt_model_free(model);
    }
    print_spread("Cascaded Tanks, narx, free-run RMSE in V", errors, seconds, " (target 0.33, in 5 s)");
    nnt_data_free(train);
}

static void silverbox(const char *folder) {
    static const char name[] = "sysid/silverbox/SNLS80mV.csv";
    nnt_data *train = load_rows(folder, name, NULL, 40650, 105712),
             *multisine = load_rows(folder, name, NULL, 105712, 127400),
             *arrow = load_rows(folder, name, NULL, 100, 40575);
    nnt_model *model = fit(train, "net=narx", 0, 2);
    printf("Silverbox, narx, free-run RMSE: multisine %.3f mV, full arrow %.3f mV, in %.1f s (targets 0.25 and 0.50, "
           "in 30 s)\n",
           1000 * score_of(model, multisine, 50).all.rmse, 1000 * score_of(model, arrow, 50).all.rmse,
           seconds_of(model));
    nnt_model_free(model);
    nnt_data_free(train);
    nnt_data_free(multisine);
    nnt_data_free(arrow);
}

static void grammar(void) {
    double entropy;
    nnt_data *train = tell_story(10000, &entropy), *test = tell_story(50000, &entropy);
    nnt_model *model = fit(train, "net=elman hidden=16 algorithm=ekf", 0, 2);
    const double loss = score_of(model, test, 0).cross_entropy;
    printf(
        "Grammar, Elman 24-16-24 by EKF on 10,000 words: loss %.4f, %.1f%% above the entropy, in %.1f s (target 5%%)\n",
        loss, 100 * (loss / entropy - 1), seconds_of(model));
    nnt_model_free(model);
    nnt_data_free(train);
    nnt_data_free(test);
}

int main(int argc, char **argv) {
    if (argc < 2) return 2;
    grammar();
    tanks(argv[1]);
    silverbox(argv[1]);
    laser_forecast(argv[1]);
    laser_one_step(argv[1]);
    return 0;
}
