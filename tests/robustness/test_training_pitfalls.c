/* Kinds of fault that trainers are known for, where no suite on one part of the library has them. */
#include "support/loading.h"
#include "support/plants.h"

#include <locale.h>

enum { FILE_SIZE = 1 << 16, ROWS = 40 };

static char bytes[FILE_SIZE];

static const char *const algorithms[] = {"auto", "lm", "ekf", "adam", "rprop", "sgd", "batch"};

static nnt_model *fit_by(const nnt_data *data, const char *algorithm, const char *more, nnt_error *err) {
    char text[200];
    CHECK(snprintf(text, sizeof text, "algorithm=%s hidden=3 threads=1 %s", algorithm, more) > 0);
    return fit(data, text, err);
}

/* Of a model's file, of its page, and of what it predicts once it has been loaded again. */
static uint64_t work_with_fractions(const nnt_data *data, nnt_error *err) {
    double y = 0;
    nnt_model *model = fit_by(data, "adam", "rate=0.015 validation=0.25 epochs=3", err);
    nnt_runner *runner = nnt_runner_create(model, err);
    const uint64_t page = digest(0, bytes, nnt_page_save_memory(runner, data, bytes, FILE_SIZE, NULL, err));
    const size_t size = nnt_model_save_memory(model, bytes, FILE_SIZE, err);
    nnt_model *loaded = nnt_model_load_memory(bytes, size, err);
    nnt_predict(loaded, 1, (const double[]){1000.5, 0.005}, 2, &y, 1, err);
    nnt_runner_free(runner);
    nnt_model_free(model);
    nnt_model_free(loaded);
    return digest(digest(page, bytes, size), &y, sizeof y);
}

static void the_locale_changes_no_model_file_or_page(void) {
    if (!setlocale(LC_ALL, "de_DE.UTF-8")) {
        skip("the locale de_DE.UTF-8 is absent");
        return;
    }
    nnt_error err = {0};
    nnt_data *data = surface_data(ROWS, 1, &err);
    const uint64_t german = work_with_fractions(data, &err);
    CHECK(setlocale(LC_ALL, "C") && work_with_fractions(data, &err) == german);
    CHECK_OK(&err);
    nnt_data_free(data);
}

static double bytes_for_lm(size_t rows) {
    static double x[40000 * 10], y[40000];
    nnt_error err = {0};
    for (size_t i = 0; i < 10 * rows; i++) y[i / 10] = x[i] = uniform();
    nnt_data *data = nnt_data_create(rows, x, 10, y, 1, NULL, NNT_TASK_REGRESS, &err);
    (void)peak_bytes();
    const size_t before = peak_bytes();
    nnt_model_free(fit(data, "algorithm=lm hidden=10 epochs=1 validation=0 threads=1", &err));
    const size_t most = peak_bytes();
    nnt_data_free(data);
    CHECK_OK(&err);
    return (double)(most - before);
}

/* A row costs its own 11 values and its number. A row of the Jacobian would cost 121. */
static void the_working_memory_of_lm_does_not_grow_with_the_rows(void) {
    const double few = bytes_for_lm(20000), many = bytes_for_lm(40000); /* both fill the sketch */
    CHECK_NEAR((many - few) / 20000, 0, 12 * sizeof(nnti_real) + sizeof(size_t));
}

/* Past 16 MB the rows themselves are not copied either. The fit is linear, and so is exact. */
static void lm_reads_very_many_rows_where_they_are(void) {
    enum { WIDTH = 15 };
    const size_t rows = ((size_t)17 << 20) / sizeof(nnti_real) / (WIDTH + 1);
    float *x = malloc(rows * (WIDTH + 1) * sizeof *x), *y = x ? x + rows * WIDTH : NULL;
    nnt_error err = {0};
    REQUIRE(x);
    for (size_t i = 0; i < rows * WIDTH; i++) x[i] = i < 10007 ? (float)uniform() : x[i - 10007];
    for (size_t r = 0; r < rows; r++) y[r] = x[r * WIDTH] - 2 * x[r * WIDTH + WIDTH - 1];
    nnt_data *data = nnt_data_createf(rows, x, WIDTH, y, 1, NULL, NNT_TASK_REGRESS, &err);
    (void)peak_bytes();
    const size_t before = peak_bytes();
    nnt_model *model = fit(data, "algorithm=lm hidden=0 damping=1e-3 epochs=1 validation=0 threads=1", &err);
    CHECK(CHECK_OK(&err) && report_of(model)->train->all.rmse < 1e-3);
    CHECK(peak_bytes() - before < rows * sizeof(size_t) + (2 << 20));
    nnt_model_free(model);
    nnt_data_free(data);
    free(x);
}

static void a_constant_target_is_predicted_exactly(void) {
    static const double constants[] = {0, 5, 1e-300, -1e300};
    for (size_t i = 0; i < NNTI_COUNT(algorithms) * NNTI_COUNT(constants); i++) {
        double x[12], y[12], got[12] = {0};
        nnt_error err = {0};
        for (size_t r = 0; r < 12; r++) {
            x[r] = uniform();
            y[r] = constants[i % NNTI_COUNT(constants)];
        }
        nnt_data *data = nnt_data_create(12, x, 1, y, 1, NULL, NNT_TASK_REGRESS, &err);
        nnt_model *model =
            fit_by(data, algorithms[i / NNTI_COUNT(constants)], i % 3 ? "epochs=3" : "epochs=3 net=narx", &err);
        nnt_predict(model, 12, x, 1, got, 1, &err);
        CHECK(CHECK_OK(&err) && got[11] == y[11] && report_of(model)->train->all.rmse == 0);
        nnt_model_free(model);
        nnt_data_free(data);
    }
}

static void a_column_that_no_arithmetic_can_hold_is_refused_by_name(void) {
    static const char *const tables[][2] = {{"x,y\n1e-320,1.5\n0,2.5\n", "'x' runs from 0 to"},
                                            {"x,y\n1.5,1e-310\n2.5,2e-310\n", "too narrow to compute with; multiply"},
                                            {"x,y\n1.5,1.7e308\n2.5,1.5\n", "'y' runs from 1.5 to 1.7e+308"},
                                            {"x,y\n-1e308,1.5\n1e308,2.5\n", "too wide to compute with; divide"}};
    for (size_t i = 0; i < NNTI_COUNT(tables); i++) {
        nnt_error err = {0};
        nnt_data *data = load_text(tables[i][0], "inputs=x task=regress");
        CHECK(!fit(data, "", &err));
        CHECK_ERROR(&err, NNT_ERROR_DATA, tables[i][1]);
        nnt_data_free(data);
    }
}

/* The model itself works in scaled units, where nothing overflows. */
static void slopes_beyond_a_double_are_refused(void) {
    nnt_error err = {0};
    double y = 0, slopes[2];
    nnt_data *data = load_text("x,y\n1e-300,1e300\n2e-300,3e300\n3e-300,5e300\n", "inputs=x task=regress");
    nnt_model *model = fit(data, "algorithm=lm hidden=0", &err);
    nnt_runner *runner = nnt_runner_create(model, &err);
    nnt_step(runner, (const double[]){2.5e-300}, 1, &y, 1, &err);
    CHECK_NEAR(y / 4e300, 1, 1e-5);
    nnt_step(runner, (const double[]){-1}, 1, &y, 1, &err);
    CHECK(CHECK_OK(&err) && y == -DBL_MAX);
    nnt_jacobian(runner, 1, (const double[]){2e-300}, 1, NULL, 0, slopes, 1, &err);
    CHECK_ERROR(&err, NNT_ERROR_DATA, "a derivative by 'x' is too large");
    nnt_model_get_weights(model, 0, 1, slopes, 2, &err);
    CHECK_ERROR(&err, NNT_ERROR_DATA, "weights of layer 1 are too large");
    nnt_runner_free(runner);
    nnt_model_free(model);
    nnt_data_free(data);
}

/* The model predicts 1e-200, so the errors are the targets. */
static void errors_far_outside_the_training_range_are_scored(void) {
    nnt_error err = {0};
    nnt_data *small = load_text("x,y\n1.5,1e-200\n2.5,1e-200\n", "task=regress");
    nnt_data *large = load_text("x,y\n1.5,0\n2.5,3e200\n3.5,-4e200\n4.5,0\n", "inputs=x task=regress");
    nnt_model *model = fit(small, "", &err);
    nnt_runner *runner = nnt_runner_create(model, &err);
    nnt_score *score = nnt_evaluate(runner, large, &err);
    REQUIRE(CHECK_OK(&err) && score);
    CHECK_NEAR(score->all.rmse / 1e200, 2.5, 1e-12);
    CHECK_NEAR(score->all.mae / 1e200, 1.75, 1e-12);
    CHECK_NEAR(score->all.r2, 1 - 25 / 24.75, 1e-12);
    nnt_score_free(score);
    nnt_runner_free(runner);
    nnt_model_free(model);
    nnt_data_free(small);
    nnt_data_free(large);
}

static void the_deviation_over_folds_takes_any_scale(void) {
    for (int power = -300; power <= 300; power += 300) {
        const double scale = pow(10, power);
        const nnt_train_options train = {.algorithm = NNT_ALGORITHM_LM, .epochs = 2, .threads = 1};
        double x[12], y[12];
        nnt_error err = {0};
        for (size_t r = 0; r < 12; r++) y[r] = scale * ((x[r] = uniform()) + uniform());
        nnt_data *data = nnt_data_create(12, x, 1, y, 1, NULL, NNT_TASK_REGRESS, &err);
        nnt_folds *folds = nnt_cross_validate(data, NULL, &train, 2, &err);
        REQUIRE(CHECK_OK(&err) && folds);
        CHECK_NEAR(folds->deviation.rmse / fabs(folds->scores[0]->all.rmse - folds->scores[1]->all.rmse), sqrt(0.5),
                   1e-9);
        nnt_folds_free(folds);
        nnt_data_free(data);
    }
}

/* The target is measured only while the input rests, and is the input of the step before. */
static void inputs_of_steps_without_a_target_are_scaled_too(void) {
    double u[ROWS], y[ROWS];
    nnt_error err = {0};
    for (size_t t = 0; t < ROWS; t++) {
        u[t] = t % 2 ? 0 : 1e20 * uniform();
        y[t] = t % 2 ? u[t - 1] / 1e20 : nnti_nan();
    }
    nnt_data *data = nnt_data_create(ROWS, u, 1, y, 1, NULL, NNT_TASK_REGRESS, &err);
    nnt_model *model = fit_by(data, "lm", "input-delays=0:1 epochs=30", &err);
    CHECK(CHECK_OK(&err) && report_of(model)->train->all.r2 > 0.99);
    nnt_model_free(model);
    nnt_data_free(data);
}

/* The first rows outweigh those that validate by far more than a float can tell. */
static void light_rows_still_validate(void) {
    double x[ROWS], y[ROWS], w[ROWS];
    nnt_error err = {0};
    for (size_t r = 0; r < ROWS; r++) {
        y[r] = 3 * (x[r] = uniform());
        w[r] = r < 20 ? 1 : 1e-100;
    }
    nnt_data *data = nnt_data_create(ROWS, x, 1, y, 1, w, NNT_TASK_REGRESS, &err);
    nnt_model *model = fit_by(data, "lm", "split=last validation=0.25 epochs=30", &err);
    CHECK(CHECK_OK(&err) && report_of(model)->best_epoch > 3 && report_of(model)->validation->all.r2 > 0.999);
    nnt_model_free(model);
    nnt_data_free(data);
}

static void a_record_of_one_step_has_nothing_to_hold_out(void) {
    nnt_error err = {0};
    nnt_data *data = load_text("run,u,y\n1,2.5,3.5\n", "sequence=run inputs=u task=regress");
    nnt_model *model = fit_by(data, "lm", "net=narx validation=0.5 warmup=0", &err);
    CHECK(CHECK_OK(&err) && report_of(model)->train->rows == 1 && !report_of(model)->validation);
    CHECK(!fit_by(data, "lm", "net=narx validation=0.5", &err));
    CHECK_ERROR(&err, NNT_ERROR_DATA, "use shorter delays");
    nnt_model_free(model);
    nnt_data_free(data);
}

/* Whether or not such settings make it diverge, a trainer's weights are finite, and its model can be kept. */
static void wild_settings_leave_a_finite_model(void) {
    static const char *const settings[] = {"adam rate=1e300",
                                           "rprop rate=1e300",
                                           "sgd rate=1e38 batch=1",
                                           "batch rate=1e20",
                                           "sgd decay=1e300",
                                           "adam decay=1e300",
                                           "lm decay=1e300",
                                           "lm damping=1e-300",
                                           "ekf p0=1e19 r=1e-300",
                                           "ekf p0=1e-300",
                                           "ekf q=1e19",
                                           "lm init-range=-1e6,1e6",
                                           "auto rate=1e30",
                                           "lm loss=huber huber=1e-300",
                                           "adam loss=huber huber=1e300",
                                           "lm noise-decay=1e300",
                                           "sgd init-range=-1e6,1e6"};
    static const char *const nets[] = {"", "members=2 validation=0 activation=relu", "net=narx validation=0.4"};
    nnt_data *data = plant_data(ROWS, 0.1, NULL);
    for (size_t i = 0; i < NNTI_COUNT(settings) * NNTI_COUNT(nets); i++) {
        const char *setting = settings[i / NNTI_COUNT(nets)];
        char text[200];
        nnt_error err = {0};
        if (strstr(setting, "batch=") && strstr(nets[i % NNTI_COUNT(nets)], "narx")) continue;
        CHECK(snprintf(text, sizeof text, "hidden=3 epochs=6 threads=1 algorithm=%s %s", setting,
                       nets[i % NNTI_COUNT(nets)]) > 0);
        nnt_trainer *trainer = start(data, text, &err);
        nnt_trainer_run(trainer, 0, &err);
        nnt_model *model = nnt_trainer_model(trainer, &err);
        nnt_model *loaded = nnt_model_load_memory(bytes, nnt_model_save_memory(model, bytes, FILE_SIZE, &err), &err);
        if (!CHECK_OK(&err) || !CHECK(nnti_is_finite(report_of(loaded)->train->all.rmse)))
            printf("    with %s\n", text);
        nnt_model_free(loaded);
        nnt_model_free(model);
        nnt_trainer_free(trainer);
    }
    nnt_error err = {0};
    CHECK(!fit(data, "algorithm=sgd init-range=-1e300,0", &err));
    CHECK_ERROR(&err, NNT_ERROR_ARGUMENT, "--init-range");
    nnt_data_free(data);
}

int main(void) {
    RUN(the_locale_changes_no_model_file_or_page);
    RUN(the_working_memory_of_lm_does_not_grow_with_the_rows);
    RUN(lm_reads_very_many_rows_where_they_are);
    RUN(a_constant_target_is_predicted_exactly);
    RUN(a_column_that_no_arithmetic_can_hold_is_refused_by_name);
    RUN(slopes_beyond_a_double_are_refused);
    RUN(errors_far_outside_the_training_range_are_scored);
    RUN(the_deviation_over_folds_takes_any_scale);
    RUN(inputs_of_steps_without_a_target_are_scaled_too);
    RUN(light_rows_still_validate);
    RUN(a_record_of_one_step_has_nothing_to_hold_out);
    RUN(wild_settings_leave_a_finite_model);
    return finish();
}
