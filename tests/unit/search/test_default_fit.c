/* What the default fit decides by itself, and the options that it decides by. */
#include "data/calendar.h"
#include "support/fits.h"
#include "support/loading.h"
#include "support/reference.h"

#include <stdio.h>

enum { LONGEST = 700, WIDEST = 24 };
static double xs[LONGEST * WIDEST], ys[LONGEST * WIDEST];
static char text[1 << 16];

static nnt_model *fit_arrays(size_t rows, size_t inputs, size_t targets, const char *settings, nnt_error *err) {
    nnt_data *data = nnt_data_create(rows, xs, inputs, ys, targets, NULL, NNT_TASK_REGRESS, err);
    nnt_model *model = fit(data, settings, err);
    nnt_data_free(data);
    return model;
}

static double predict_one(const nnt_model *model, const double *x, size_t width) {
    double y = nnti_nan();
    CHECK(!nnt_predict(model, 1, x, width, &y, 1, NULL));
    return y;
}

static void relevance_finds_the_inputs_that_matter(void) {
    nnt_error err = {0};
    double worst[2] = {0, 0}, x[12];
    for (size_t r = 0; r < 60; r++) {
        for (size_t i = 0; i < 12; i++) xs[12 * r + i] = uniform();
        ys[r] = sin(2 * xs[12 * r]) * xs[12 * r + 1];
    }
    for (int on = 0; on < 2; on++) {
        (void)snprintf(text, sizeof text, "algorithm=lm hidden=8 decay=auto epochs=300 validation=0 relevance=%s",
                       on ? "yes" : "no");
        nnt_model *model = fit_arrays(60, 12, 1, text, &err);
        for (size_t r = 0; CHECK_OK(&err) && r < 50; r++) {
            for (size_t i = 0; i < 12; i++) x[i] = 0.8 * uniform();
            worst[on] = fmax(worst[on], fabs(predict_one(model, x, 12) - sin(2 * x[0]) * x[1]));
        }
        nnt_model_free(model);
    }
    CHECK(worst[1] < 0.02 && worst[0] > 5 * worst[1]);
}

static void a_target_that_spans_decades_gets_a_small_relative_error(void) {
    nnt_error err = {0};
    for (size_t r = 0; r < 80; r++) ys[r] = exp(7 * (xs[r] = uniform()) + 0.01 * uniform());
    nnt_model *model = fit_arrays(80, 1, 1, "effort=quick", &err),
              *plain = fit_arrays(80, 1, 1, "epochs=3 transform=none", &err);
    REQUIRE(CHECK_OK(&err));
    CHECK_TEXT(report_of(model)->choices, "fitted as logarithms: y1");
    for (int i = -9; i <= 9; i += 3) CHECK_NEAR(predict_one(model, &(double){i / 10.0}, 1) / exp(0.7 * i), 1, 0.03);
    CHECK(!nnt_model_target(plain, 0)->transform);
    nnt_model_free(model);
    nnt_model_free(plain);
}

static void a_few_wild_targets_have_little_say(void) {
    nnt_error err = {0};
    for (size_t r = 0; r < 200; r++) ys[r] = sin(2 * (xs[r] = uniform())) + 0.01 * uniform() + (r % 25 ? 0 : 40);
    nnt_model *model = fit_arrays(200, 1, 1, "effort=quick epochs=60", &err),
              *plain = fit_arrays(200, 1, 1, "epochs=3 loss=squared", &err);
    REQUIRE(CHECK_OK(&err));
    CHECK_TEXT(report_of(model)->choices, "Huber");
    CHECK_TEXT(report_of(plain)->settings, "loss=squared");
    for (int i = -9; i <= 9; i += 3) CHECK_NEAR(predict_one(model, &(double){i / 10.0}, 1), sin(i / 5.0), 0.03);
    nnt_model_free(model);
    nnt_model_free(plain);
}

static void rare_claims_are_no_outliers(void) {
    nnt_error err = {0};
    for (size_t r = 0; r < 600; r++) xs[r] = uniform(), ys[r] = r % 25 ? 0 : 100;
    nnt_model *model = fit_arrays(600, 1, 1, "effort=quick epochs=10", &err);
    double mean = 0;
    for (size_t r = 0; model && r < 600; r++) mean += predict_one(model, &xs[r], 1) / 600;
    if (CHECK_OK(&err)) CHECK_NEAR(mean, 4, 0.5);
    nnt_model_free(model);
}

static void a_root_does_not_widen_the_bound_on_predictions(void) {
    nnt_error err = {0};
    for (size_t r = 0; r < 200; r++) ys[r] = pow(1 + (xs[r] = (double)r / 99.5 - 1), 2);
    nnt_model *model = fit_arrays(200, 1, 1, "effort=quick hidden=0 transform=sqrt", &err);
    if (CHECK_OK(&err)) CHECK_NEAR(predict_one(model, &(double){50}, 1), 8, 1e-3);
    nnt_model_free(model);
}

static void a_trend_goes_on_for_half_the_range_and_no_further(void) {
    nnt_error err = {0};

    for (size_t r = 0; r < 40; r++)
        xs[2 * r + 1] = uniform(), ys[r] = 3 * (xs[2 * r] = (double)r / 39) + 0.001 * uniform();
    nnt_model *model = fit_arrays(40, 2, 1, "effort=quick", &err);
    nnt_runner *runner = nnt_runner_create(model, &err);
    double slopes[2] = {1, 1};
    nnt_jacobian(runner, 1, (double[]){9999, 0}, 2, NULL, 0, slopes, 2, &err);
    REQUIRE(CHECK_OK(&err));
    CHECK_NEAR(predict_one(model, (double[]){1.4, 0}, 2), 4.2, 0.05);
    CHECK_NEAR(predict_one(model, (double[]){9999, 0}, 2), 4.5, 0.1);
    CHECK(slopes[0] == 0);
    CHECK_TEXT(report_of(model)->choices,
               "inputs that proved inert: x2\na linear model of the prepared columns has an RMSE of 0.000");
    nnt_runner_free(runner);
    nnt_model_free(model);
}

static void gaps_and_codes_get_features(void) {
    nnt_error err = {0};
    for (size_t r = 0; r < 600; r++) {
        xs[2 * r] = r % 7 ? uniform() : nnti_nan();
        xs[2 * r + 1] = (double)(r % 24);
        ys[r] = (r % 7 ? xs[2 * r] : 3) + (double)(r % 24 * 7 % 5) + 0.05 * uniform();
    }
    nnt_model *model = fit_arrays(600, 2, 1, "effort=quick epochs=20", &err);
    REQUIRE(CHECK_OK(&err));
    CHECK_TEXT(report_of(model)->choices, "taken as categories: x2\ninputs that have a flag for being missing: x1");
    CHECK_NEAR(predict_one(model, (double[]){nnti_nan(), 2}, 2), 7, 0.1);
    CHECK_NEAR(predict_one(model, (double[]){0, 3}, 2), 1, 0.1);
    CHECK(nnt_model_get_weights(model, 0, 1, ys, 1, NULL) == NNT_ERROR_UNSUPPORTED);
    nnt_model_free(model);
}

/* 2024-01-06, which is day 19728, was a Saturday. */
static void the_weekday_and_the_season_come_from_the_date(void) {
    nnt_error err = {0};
    char *at = text + sprintf(text, "date,x,y\n");
    for (int day = 19723; day < 19723 + 2 * LONGEST; day += 2) {
        const nnti_civil civil = nnti_civil_of(day + 719528);
        const double x = uniform();
        at += sprintf(at, "%d-%02d-%02d,%.3f,%.3f\n", (int)(civil.months / 12), (int)(civil.months % 12) + 1, civil.day,
                      x, x + 2 * (day % 7 == 19728 % 7) + cos(6.2832 * day / 365.2425));
    }
    nnt_data *data = load_text(text, "");
    nnt_model *model = fit(data, "effort=quick epochs=20", &err);
    REQUIRE(CHECK_OK(&err) && nnt_model_describe(model)->dated && nnt_model_describe(model)->inputs == 1);
    CHECK_TEXT(report_of(model)->choices, "the weekday matters, and is taken from the date\nthe season matters");
    CHECK(report_of(model)->validation->all.rmse < 0.15);
    CHECK_NEAR(predict_one(model, (double[]){0, 19728}, 2), 3, 0.2);
    CHECK_NEAR(predict_one(model, (double[]){0, 19728 + 183}, 2), -1, 0.2);
    CHECK_NEAR(predict_one(model, &(double){0.5}, 1), 0.5 + 2.0 / 7, 0.4);
    nnt_model_free(model);
    nnt_data_free(data);
}

static double predict_text(const nnt_model *model, const char *rows, int warns) {
    nnt_error err = {0};
    double y = nnti_nan();
    nnt_data *data = nnt_data_load_memory(rows, strlen(rows), &(nnt_load_options){.model = model}, &err);
    nnt_runner *runner = nnt_runner_create(model, &err);
    nnt_predict_data(runner, data, &y, 1, &err);
    CHECK(CHECK_OK(&err) && !nnt_runner_warning(runner, 0) == !warns);
    nnt_runner_free(runner);
    nnt_data_free(data);
    return y;
}

/* 2024-03-02 was a Saturday, and so was 2024-02-03. 2024-03-09 was one too, but not 2024-09-03. */
static void a_model_remembers_which_dates_it_takes_and_how(void) {
    nnt_error err = {0};
    char *at = text + sprintf(text, "date,x,y\n");
    for (int day = 19723; day < 19723 + 200; day++) {
        const nnti_civil civil = nnti_civil_of(day + 719528);
        const double x = uniform();
        at += sprintf(at, "%02d/%02d/2024,%.3f,%.3f\n", (int)(civil.months % 12) + 1, civil.day, x,
                      x + 2 * (day % 7 == 19728 % 7));
    }
    nnt_data *data = load_text(text, ""), *ignoring = load_text(text, "ignore=date");
    nnt_model *model = fit(data, "effort=quick epochs=20", &err), *plain = fit(ignoring, "effort=quick epochs=3", &err);
    REQUIRE(CHECK_OK(&err));
    CHECK(!nnt_model_describe(plain)->dated);
    CHECK_NEAR(predict_text(model, "date,x\n03/09/2024,0\n", 0), 2, 0.2);
    CHECK_NEAR(predict_text(model, "exported,date,x\n2024-07-03,2024-03-09,0\n", 0), 2, 0.2);
    CHECK_NEAR(predict_text(model, "exported,x\n2024-03-09,0\n", 1), 0.3, 0.4);
    nnt_model_free(model);
    nnt_model_free(plain);
    nnt_data_free(data);
    nnt_data_free(ignoring);
}

/* The target is the small difference of two inputs, so one of them at its bound would give ten times its range. */
static void a_prediction_stays_within_a_range_of_its_range(void) {
    nnt_error err = {0};
    for (size_t r = 0; r < 100; r++) xs[2 * r + 1] = (xs[2 * r] = 10 * uniform()) + (ys[r] = uniform());
    nnt_model *model = fit_arrays(100, 2, 1, "effort=quick hidden=0", &err);
    REQUIRE(CHECK_OK(&err));
    CHECK_NEAR(predict_one(model, (double[]){0, 9999}, 2), 3, 0.2);
    CHECK_NEAR(predict_one(model, (double[]){0, -2}, 2), -2, 0.1);
    nnt_model_free(model);
}

static void decades_get_their_log_on_rows_too_few_for_pilots(void) {
    nnt_error err = {0};
    for (size_t r = 0; r < 20; r++) ys[r] = exp(7 * (xs[r] = uniform()));
    nnt_model *model = fit_arrays(20, 1, 1, "effort=quick epochs=5", &err);
    REQUIRE(CHECK_OK(&err));
    CHECK_TEXT(report_of(model)->choices, "fitted as logarithms: y1");
    nnt_model_free(model);
}

static double field_at(double a, double b, size_t k) {
    return sin(2 * a) * (double)k / 10 + a * b * cos((double)k) + 5;
}

static void a_field_is_fitted_as_its_components_and_resumes(void) {
    nnt_error err = {0};
    double y[WIDEST];
    for (size_t i = 0; i < (size_t)2 * 60; i++) xs[i] = uniform();
    for (size_t i = 0; i < (size_t)60 * WIDEST; i++)
        ys[i] = field_at(xs[i / WIDEST * 2], xs[i / WIDEST * 2 + 1], i % WIDEST);
    nnt_data *data = nnt_data_create(60, xs, 2, ys, WIDEST, NULL, NNT_TASK_REGRESS, &err);
    const nnt_train_options train = {.effort = NNT_EFFORT_QUICK, .epochs = 60};
    nnt_trainer *first = nnt_trainer_create(data, NULL, &train, &err);
    nnt_trainer_run(first, 70, &err);
    const size_t size = nnt_trainer_save_memory(first, NULL, 0, &err);
    char *bytes = malloc(size + 1);
    nnt_trainer *second =
        nnt_trainer_resume_memory(bytes, nnt_trainer_save_memory(first, bytes, size, &err), data, NULL, &train, &err);
    nnt_trainer_run(second, 0, &err);
    nnt_model *model = nnt_trainer_model(second, &err), *whole = nnt_fit(data, NULL, &train, &err);
    nnt_predict(model, 1, (double[]){0.3, -0.4}, 2, y, WIDEST, &err);
    if (CHECK_OK(&err)) {
        CHECK_TEXT(report_of(model)->choices, "24 targets are fitted as 2 principal components");
        CHECK(same_file(model, whole) && !nnt_model_describe(model)->bank);
        for (size_t k = 0; k < WIDEST; k++) CHECK_NEAR(y[k], field_at(0.3, -0.4, k), 0.01);
    }
    free(bytes);
    nnt_trainer_free(first);
    nnt_trainer_free(second);
    nnt_model_free(model);
    nnt_model_free(whole);
    nnt_data_free(data);
}

/* Steps suit the binned nets, and the wave suits the smooth ones. */
static nnt_data *stairs_data(size_t rows, nnt_error *err) {
    for (size_t r = 0; r < rows; r++) {
        for (size_t i = 0; i < 3; i++) xs[3 * r + i] = uniform();
        ys[r] = fmod(floor(4 * xs[3 * r] + 4), 2) + 2 * sin(3 * xs[3 * r + 1] * xs[3 * r + 2]) + 0.2 * uniform();
    }
    return nnt_data_create(rows, xs, 3, ys, 1, NULL, NNT_TASK_REGRESS, err);
}

static void a_stack_has_both_families_and_all_calls_agree_on_it(void) {
    nnt_error err = {0};
    nnt_data *data = stairs_data(500, &err);
    nnt_model *model = fit(data, "effort=quick epochs=40", &err);
    REQUIRE(CHECK_OK(&err));
    CHECK_TEXT(report_of(model)->choices, "% from large nets on binned inputs");
    CHECK_TEXT(report_of(model)->choices, "% from small smooth nets");
    size_t size;
    unsigned char *file = file_of(model, &size);
    nnt_model *loaded = nnt_model_load_memory(file, size, &err);
    nnt_model *further = nnt_fit(data, NULL, &(nnt_train_options){.from = loaded, .epochs = 1}, &err);
    nnt_runner *runner = nnt_runner_create(loaded, &err);
    nnt_online *online = nnt_online_create(loaded, NULL, NULL, 0, &err);
    double x[3] = {0.271, 0.3, -0.4}, y[2] = {0, 0}, slopes[3] = {0, 0, 0};
    nnt_jacobian(runner, 1, x, 3, y, 1, slopes, 3, &err);
    nnt_online_predict(online, x, 3, y + 1, 1, &err);
    if (CHECK_OK(&err)) {
        CHECK(same_file(model, loaded) &&
              report_of(further)->train->all.rmse < 1.05 * report_of(model)->train->all.rmse);
        CHECK_NEAR(y[0], predict_one(model, x, 3), 1e-4);
        CHECK_NEAR(y[1], y[0], 1e-4);
        x[0] += 1e-3;
        CHECK_NEAR((predict_one(model, x, 3) - y[0]) / 1e-3, slopes[0], 0.1 + fabs(slopes[0]) / 20);
    }
    free(file);
    nnt_online_free(online);
    nnt_runner_free(runner);
    nnt_model_free(further);
    nnt_model_free(loaded);
    nnt_model_free(model);
    nnt_data_free(data);
}

static void a_run_with_gains_resumes_to_the_same_bits(void) {
    static const char *const settings[] = {"algorithm=adam hidden=5 bins=4 relevance=yes weight-decay=1 epochs=9",
                                           "algorithm=lm hidden=3 relevance=yes decay=auto epochs=12"};
    nnt_error err = {0};
    nnt_data *data = stairs_data(90, &err);
    for (size_t i = 0; i < NNTI_COUNT(settings); i++) {
        nnt_options *options = nnt_options_create(settings[i], &err);
        nnt_trainer *first = start(data, settings[i], &err);
        nnt_trainer_run(first, 6, &err);
        nnt_trainer *second =
            nnt_trainer_resume_memory(text, nnt_trainer_save_memory(first, text, sizeof text, &err), data,
                                      nnt_options_for_net(options), nnt_options_for_train(options), &err);
        nnt_trainer_run(second, 0, &err);
        nnt_model *model = nnt_trainer_model(second, &err), *whole = fit(data, settings[i], &err);
        CHECK(CHECK_OK(&err) && same_file(model, whole));
        nnt_model_free(model);
        nnt_model_free(whole);
        nnt_trainer_free(first);
        nnt_trainer_free(second);
        nnt_options_free(options);
    }
    nnt_data_free(data);
}

/* A tenth of the rows are of the second class, and the input tells nothing. */
static void balanced_classes_count_alike(void) {
    nnt_error err = {0};
    for (size_t r = 0; r < 200; r++) xs[r] = uniform(), ys[r] = r % 10 == 0;
    nnt_data *data = nnt_data_create(200, xs, 1, ys, 1, NULL, NNT_TASK_CLASSIFY, &err);
    for (int balanced = 0; balanced < 2; balanced++) {
        double p[3] = {0, 0, 0};
        nnt_model *model =
            fit(data, balanced ? "hidden=0 epochs=30 class-weight=balanced" : "hidden=0 epochs=30", &err);
        nnt_predict(model, 1, &(double){0}, 1, p, 3, &err);
        if (CHECK_OK(&err)) CHECK_NEAR(p[2], balanced ? 0.5 : 0.1, 0.06);
        nnt_model_free(model);
    }
    nnt_data_free(data);
}

/* Of the nine pairs, seven are in order, one is tied and one is not. */
static void the_auc_counts_pairs_in_order(void) {
    static const double x[] = {1, 2, 4, 3, 4, 5}, y[] = {0, 0, 0, 1, 1, 1};
    nnt_error err = {0};
    nnt_data *data = nnt_data_create(6, x, 1, y, 1, NULL, NNT_TASK_CLASSIFY, &err);
    nnt_model *model = fit(data, "algorithm=lm hidden=0 epochs=9", &err);
    if (CHECK_OK(&err)) CHECK_NEAR(report_of(model)->train->auc, 7.5 / 9, 1e-12);
    nnt_model_free(model);
    nnt_data_free(data);
}

/* Nets that are run to the end on few noisy rows are far too sure of themselves. */
static void probabilities_are_calibrated(void) {
    nnt_error err = {0};
    for (size_t r = 0; r < 150; r++) {
        for (size_t i = 0; i < 5; i++) xs[5 * r + i] = uniform();
        ys[r] = xs[5 * r] + uniform() > 0;
    }
    nnt_data *data = nnt_data_create(150, xs, 5, ys, 1, NULL, NNT_TASK_CLASSIFY, &err);
    nnt_model *model = fit(data, "hidden=6 activation=tanh decay=1e-4 keep=last damping=1 epochs=20 members=10", &err);
    nnt_model *named = fit(data, model ? report_of(model)->settings : "", &err);
    if (CHECK_OK(&err))
        CHECK(report_of(model)->validation->cross_entropy < 0.7 * report_of(named)->validation->cross_entropy);
    nnt_model_free(model);
    nnt_model_free(named);
    nnt_data_free(data);
}

static void options_that_cannot_be_met_are_refused(void) {
    static const char *const cases[][2] = {{"algorithm=lm effort=best", "--effort is for a search"},
                                           {"class-weight=balanced", "--class-weight is for a classifier"},
                                           {"algorithm=rprop relevance=yes", "no use for --relevance"},
                                           {"algorithm=lm weight-decay=1", "no use for --weight-decay"},
                                           {"algorithm=adam weight-decay=1 decay=1", "not both"},
                                           {"net=narx algorithm=lm relevance=yes", "--relevance is for static nets"},
                                           {"net=narx bins=4", "--bins is for static nets"}};
    nnt_data *data = surface_data(40, 0, NULL);
    for (size_t i = 0; i < NNTI_COUNT(cases); i++) {
        nnt_error err = {0};
        CHECK(!fit(data, cases[i][0], &err) && err.status == NNT_ERROR_ARGUMENT);
        CHECK_TEXT(err.message, cases[i][1]);
    }
    nnt_data_free(data);
}

int main(void) {
    RUN(relevance_finds_the_inputs_that_matter);
    RUN(a_target_that_spans_decades_gets_a_small_relative_error);
    RUN(a_few_wild_targets_have_little_say);
    RUN(rare_claims_are_no_outliers);
    RUN(a_root_does_not_widen_the_bound_on_predictions);
    RUN(a_trend_goes_on_for_half_the_range_and_no_further);
    RUN(gaps_and_codes_get_features);
    RUN(the_weekday_and_the_season_come_from_the_date);
    RUN(a_model_remembers_which_dates_it_takes_and_how);
    RUN(a_prediction_stays_within_a_range_of_its_range);
    RUN(decades_get_their_log_on_rows_too_few_for_pilots);
    RUN(a_field_is_fitted_as_its_components_and_resumes);
    RUN(a_stack_has_both_families_and_all_calls_agree_on_it);
    RUN(a_run_with_gains_resumes_to_the_same_bits);
    RUN(balanced_classes_count_alike);
    RUN(the_auc_counts_pairs_in_order);
    RUN(probabilities_are_calibrated);
    RUN(options_that_cannot_be_met_are_refused);
    return finish();
}
