/* The accuracy of dynamic nets, on public records and a generated grammar. Usage: series FOLDER */
#include "fits.h"
#include "grammar.h"

enum { SEEDS = 10, SLOW_SEEDS = 2 };

static void put_fits(const char *work, const char *trained, const double *errors, const double *seconds, size_t seeds) {
    begin_row("%s", work);
    put_text("Trained as", trained);
    put_figure("Seeds", "", (double)seeds);
    put_figures("Test error", "", errors, seeds);
    if (seconds) put_figures("Training", "s", seconds, seeds);
}

static void laser_one_step(const char *folder, size_t seeds) {
    double errors[SEEDS], seconds[SEEDS];
    fit_laser(folder, "", seeds, errors, seconds);
    put_fits("Laser, one step ahead, after 8000 values: NMSE", "Elman 1-16-1, EKF, 5 epochs, one thread", errors,
             seconds, seeds);
}

static void laser_forecast(const char *folder, size_t seeds) {
    nnt_data *train = load_rows(folder, "series/laser.txt", NULL, 0, 1000),
             *test = load_rows(folder, "series/laser.txt", NULL, 1000, 1100);
    double errors[SEEDS], seconds[SEEDS], forecast[100];
    nnt_error err = {0};
    for (size_t seed = 0; seed < seeds; seed++) {
        nnt_model *model = fit(NULL, train, "", seed, 2);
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
    put_fits("Laser, 100 steps forecast from 1000 values: NMSE", "No options", errors, seconds, seeds);
    nnt_data_free(train);
    nnt_data_free(test);
}

static void grammar(void) {
    double entropy, errors[SLOW_SEEDS], seconds[SLOW_SEEDS];
    nnt_data *train = tell_story(10000, &entropy), *test = tell_story(50000, &entropy);
    for (size_t seed = 0; seed < SLOW_SEEDS; seed++) {
        nnt_model *model = fit(NULL, train, "net=elman hidden=16 algorithm=ekf", seed, 2);
        errors[seed] = 100 * (score_of(model, test, 0).cross_entropy / entropy - 1);
        seconds[seed] = seconds_of(model);
        nnt_model_free(model);
    }
    put_fits("A grammar of 24 words, after 10,000: loss in % above the entropy", "Elman 24-16-24, EKF", errors, seconds,
             SLOW_SEEDS);
    nnt_data_free(train);
    nnt_data_free(test);
}

/* A quick run leaves out the slow ones. */
int main(int argc, char **argv) {
    if (argc < 2) return 2;
    const size_t seeds = (size_t)full_or_quick(SEEDS, 2);
    begin_table("errors", "Record");

    laser_one_step(argv[1], seeds);
    if (!full_or_quick(1, 0)) return 0;
    laser_forecast(argv[1], seeds);

    grammar();
    return 0;
}
