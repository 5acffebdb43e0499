/* Training on what the user knows: derivatives, monotone inputs, a quantile, and a loss of their own. */
#include "base/base.h"
#include "support/fits.h"
#include "support/loading.h"

#include <stdio.h>

enum { LONGEST = 1000 };
static double xs[4 * LONGEST], ys[2 * LONGEST];
static char text[400];
static const char *const algorithms[] = {"lm",
                                         "ekf epochs=60",
                                         "adam epochs=1000 rate=0.02",
                                         "rprop",
                                         "sgd batch=1 epochs=1000 momentum=0.9",
                                         "batch epochs=10000 momentum=0.9"};

static double wave(const double *x) { return exp(sin(x[0] / 5) + 50 * x[1]); }

/* A third of the second derivative's values are missing. */
static nnt_data *sloped_data(size_t rows, int with_slopes, nnt_error *err) {
    const size_t width = with_slopes ? 4 : 2;
    for (size_t r = 0; r < rows; r++) {
        double *x = xs + width * r;
        x[0] = 20 * fmod(0.5 + 0.7549 * (double)r, 1) - 10;
        x[1] = 0.02 * fmod(0.5 + 0.5698 * (double)r, 1) - 0.01;
        ys[r] = wave(x);
        if (with_slopes) x[2] = ys[r] * cos(x[0] / 5) / 5, x[3] = r % 3 ? 50 * ys[r] : nnti_nan();
    }
    nnt_data *data = nnt_data_create(rows, xs, width, ys, 1, NULL, NNT_TASK_REGRESS, err);
    if (with_slopes) nnt_data_set_gradients(data, 2, 2, err);
    return data;
}

static double wave_error(size_t rows, int with_slopes, const char *settings) {
    nnt_error err = {0};
    nnt_data *data = sloped_data(rows, with_slopes, &err);
    nnt_model *model = fit(data, settings, &err);
    double squares = 0, y = 0;
    for (int r = 0; r < 200; r++) {
        const double x[2] = {8 * uniform(), 0.008 * uniform()};
        nnt_predict(model, 1, x, 2, &y, 1, &err);
        squares += pow(y - wave(x), 2) / 200;
    }
    CHECK_OK(&err);
    nnt_model_free(model);
    nnt_data_free(data);
    return sqrt(squares);
}

static void every_algorithm_gains_from_derivatives(void) {
    for (size_t i = 0; i < NNTI_COUNT(algorithms); i++) {
        (void)snprintf(text, sizeof text, "hidden=6 members=3 algorithm=%s", algorithms[i]);
        const double with = wave_error(8, 1, text), without = wave_error(8, 0, text);
        CHECK_NEAR(with, 0, 0.7 * without);
    }
}

static void derivatives_go_through_transforms_masks_and_the_default_fit(void) {
    CHECK_NEAR(wave_error(12, 1, "algorithm=lm hidden=4 transform=log members=3 epochs=300"), 0, 0.004);
    CHECK_NEAR(wave_error(20, 1, "algorithm=lm hidden=10 density=0.8 batch=12 members=3 epochs=300"), 0, 0.02);
    CHECK_NEAR(wave_error(14, 1, "effort=quick"), 0, 0.02);
}

static void a_monotone_model_is_so_everywhere(void) {
    static const char *const more[] = {"", "algorithm=lm hidden=5,5 decay=auto relevance=yes",
                                       "algorithm=adam bins=4 epochs=200",
                                       "algorithm=lm net=cascade hidden=2,2 activation=elliot"};
    for (size_t i = 0; i < NNTI_COUNT(algorithms) + NNTI_COUNT(more); i++) {
        nnt_error err = {0};
        for (size_t r = 0; r < 120; r++) {
            double *x = xs + 3 * r;
            for (int k = 0; k < 3; k++) x[k] = uniform();
            ys[r] = tanh(5 * x[0]) - fmax(x[1], 0) - x[2] * x[2] + 0.1 * uniform();
        }
        (void)snprintf(text, sizeof text, "increasing=x1 decreasing=2 %s%s",
                       i < NNTI_COUNT(more) ? more[i] : "algorithm=",
                       !i                     ? "effort=quick"
                       : i < NNTI_COUNT(more) ? ""
                                              : algorithms[i - NNTI_COUNT(more)]);
        nnt_data *data = nnt_data_create(120, xs, 3, ys, 1, NULL, NNT_TASK_REGRESS, &err);
        nnt_model *first = fit(data, text, &err);
        nnt_model *model = nnt_fit(
            data, NULL,
            &(nnt_train_options){.from = first, .algorithm = NNT_ALGORITHM_LM, .epochs = 3, .keep = NNT_KEEP_LAST},
            &err);
        REQUIRE(CHECK_OK(&err));
        CHECK_NEAR(report_of(first)->train->all.rmse, 0, 0.25);
        CHECK(nnt_model_input(model, 0)->direction == 1 && nnt_model_input(model, 1)->direction == -1);
        for (int turn = 0; turn < 2; turn++) {
            nnt_runner *runner = nnt_runner_create(turn ? model : first, &err);
            size_t wrong = 0;
            for (int r = 0; r < 200; r++) {
                double slopes[3] = {0, 0, 0};
                nnt_jacobian(runner, 1, (double[]){3 * uniform(), 3 * uniform(), 3 * uniform()}, 3, NULL, 0, slopes, 3,
                             &err);
                wrong += slopes[0] < 0 || slopes[1] > 0;
            }
            CHECK(CHECK_OK(&err) && !wrong);
            nnt_runner_free(runner);
        }
        nnt_model_free(first);
        nnt_model_free(model);
        nnt_data_free(data);
    }
}

/* The second class is in truth likelier in the middle. */
static void the_second_class_follows_a_monotone_input(void) {
    for (int bank = 0; bank < 2; bank++) {
        nnt_error err = {0};
        double out[41][3];
        for (size_t r = 0; r < 300; r++) xs[r] = uniform(), ys[r] = xs[r] > -0.2 && xs[r] < 0.8;
        nnt_data *data = nnt_data_create(300, xs, 1, ys, 1, NULL, NNT_TASK_CLASSIFY, &err);
        nnt_model *model = fit(data, bank ? "algorithm=lm increasing=1 bank=yes" : "algorithm=lm increasing=1", &err);
        for (int r = 0; r <= 40; r++) xs[r] = r / 20.0 - 1;
        nnt_predict(model, 41, xs, 1, out[0], 3, &err);
        REQUIRE(CHECK_OK(&err));
        for (int r = 1; r <= 40; r++) CHECK(out[r][2] >= out[r - 1][2] - 1e-6);
        CHECK(out[0][2] < 0.1 && out[40][2] > 0.7);
        nnt_model_free(model);
        nnt_data_free(data);
    }
}

/* Under uniform noise within 1 + x, the quantile 0.8 is 0.6 of that above the mean. */
static void every_algorithm_finds_a_quantile(void) {
    static const char *const texts[] = {"algorithm=lm", "algorithm=ekf", "algorithm=adam epochs=100", "algorithm=rprop",
                                        "effort=quick"};
    nnt_error err = {0};
    for (size_t r = 0; r < LONGEST; r++) xs[r] = uniform(), ys[r] = 5 * xs[r] + (1 + xs[r]) * uniform();
    nnt_data *data = nnt_data_create(LONGEST, xs, 1, ys, 1, NULL, NNT_TASK_REGRESS, &err);
    for (size_t i = 0; i < NNTI_COUNT(texts); i++) {
        double y = 0;
        (void)snprintf(text, sizeof text, "loss=quantile quantile=0.8 hidden=2 %s", texts[i]);
        nnt_model *model = fit(data, text, &err);
        nnt_predict(model, 1, &(double){0.5}, 1, &y, 1, &err);
        CHECK_OK(&err);
        CHECK_NEAR(y, 2.5 + 0.6 * 1.5, 0.2);
        nnt_model_free(model);
    }
    nnt_data_free(data);
}

/* The targets are 1000 times the sum of the outputs, and of the first's excess over twice the second. */
static void mixed_residuals(const double *row, const double *outputs, double *residuals, double *jacobian, void *user) {
    const double gain = *(const double *)user, slopes[] = {gain, gain, gain, -2 * gain};
    for (size_t j = 0; j < 2; j++)
        residuals[j] = slopes[2 * j] * outputs[0] + slopes[2 * j + 1] * outputs[1] - row[1 + j];
    memcpy(jacobian, slopes, sizeof slopes);
}

static void a_custom_loss_stays_with_its_model(void) {
    nnt_error err = {0};
    double gain = 1000;
    for (size_t r = 0; r < 100; r++) ys[2 * r] = ys[2 * r + 1] = gain * (xs[r] = uniform());
    nnt_data *data = nnt_data_create(100, xs, 1, ys, 2, NULL, NNT_TASK_REGRESS, &err);
    nnt_train_options train = {.algorithm = NNT_ALGORITHM_LM, .custom_loss = {mixed_residuals, &gain, 1}};
    nnt_model *model = nnt_fit(data, NULL, &train, &err);
    nnt_folds *folds = nnt_cross_validate(data, NULL, &train, 2, &err);
    REQUIRE(CHECK_OK(&err));
    CHECK(folds->mean.rmse < 20 && isnan(report_of(model)->validation->all.r2));
    CHECK(nnt_model_calibrate(model, data, 0, NULL) == NNT_ERROR_UNSUPPORTED);
    CHECK(!nnt_fit(data, NULL, &(nnt_train_options){.from = model}, &err) && strstr(err.message, "custom loss"));
    nnt_folds_free(folds);
    nnt_model_free(model);
    nnt_data_free(data);
}

static void every_algorithm_trains_on_a_custom_loss(void) {
    nnt_error err = {0};
    double gain = 1000;
    for (size_t r = 0; r < 100; r++) {
        const double x = xs[r] = uniform();
        ys[2 * r] = gain * (x * x + sin(x));
        ys[2 * r + 1] = gain * (x * x - 2 * sin(x));
    }
    nnt_data *data = nnt_data_create(100, xs, 1, ys, 2, NULL, NNT_TASK_REGRESS, &err);
    for (size_t i = 0; i < NNTI_COUNT(algorithms) + 2; i++) {
        double y[2] = {0, 0};
        (void)snprintf(text, sizeof text, "algorithm=%s",
                       i < NNTI_COUNT(algorithms) ? algorithms[i]
                       : i % 2                    ? "lm hidden=60"
                                                  : "auto effort=quick");
        nnt_options *options = nnt_options_create(text, &err);
        REQUIRE(CHECK_OK(&err));
        nnt_options_for_train(options)->custom_loss = (nnt_custom_loss){mixed_residuals, &gain, 1};
        nnt_model *model = nnt_fit(data, nnt_options_for_net(options), nnt_options_for_train(options), &err);
        nnt_predict(model, 1, &(double){0.5}, 1, y, 2, &err);
        REQUIRE(CHECK_OK(&err));
        CHECK_NEAR(y[0], 0.25, 0.05);
        CHECK_NEAR(y[1], sin(0.5), 0.05);
        CHECK(report_of(model)->validation->all.rmse < 60 && !nnt_model_describe(model)->calibration_rows);
        nnt_model_free(model);
        nnt_options_free(options);
    }
    gain = nnti_nan();
    CHECK(!nnt_fit(data, NULL, &(nnt_train_options){.custom_loss = {mixed_residuals, &gain, 1}}, &err));
    CHECK_ERROR(&err, NNT_ERROR_DATA, "the custom loss is not finite in row");
    CHECK(!nnt_fit(data, NULL, &(nnt_train_options){.custom_loss = {mixed_residuals, &gain, 1}, .bank = 1}, &err));
    CHECK_ERROR(&err, NNT_ERROR_ARGUMENT, "a custom loss does not go with a bank");
    nnt_data_free(data);
}

static void requests_that_cannot_be_met_are_refused_by_name(void) {
    static const char table[] = "a,b,kind,y,dy/da,dy/db,none\n1,5,x,2,1,0,\n2,3,y,4,,1,\n3,4,z,1,2,2,\n4,1,x,7,0,3,\n";
    static const char *const cases[][3] = {
        {"inputs=a,kind", "increasing=kind", "'kind' holds categories, which have no order"},
        {"inputs=a", "decreasing=b", "'b' is no input of the nets"},
        {"inputs=a", "increasing=a decreasing=a", "'a' is --increasing already"},
        {"inputs=a", "increasing=a activation=sine", "never fall, and sine does"},
        {"inputs=a", "increasing=a net=narx", "for static nets"},
        {"inputs=a task=classify", "increasing=a", "there are 4 classes"},
        {"inputs=a,b,kind gradients=5", "",
         "lists 1 columns, but the derivatives of 1 target by 2 numeric inputs take 2"},
        {"inputs=a,b gradients=6,5", "", "'dy/da' in the place of the derivative by 'b'"},
        {"inputs=a gradients=kind", "", "'kind' holds text"},
        {"inputs=a gradients=5", "loss=huber", "--gradients does not go with another loss"},
        {"inputs=a gradients=5", "bins=3", "--gradients does not go with bins"},
        {"inputs=a", "quantile=0.9", "--quantile has no use without --loss quantile"},
        {"inputs=a task=classify", "loss=quantile", "--loss quantile is for numbers"},
        {"inputs=a,b,kind gradients=5,none", "algorithm=lm epochs=2", NULL}};
    for (size_t i = 0; i < NNTI_COUNT(cases); i++) {
        nnt_error err = {0};
        (void)snprintf(text, sizeof text, "target=y %s", cases[i][0]);
        nnt_data *data = load_text(table, text);
        nnt_model *model = fit(data, cases[i][1], &err);
        CHECK(!model == !!cases[i][2]);
        CHECK_TEXT(err.message, cases[i][2] ? cases[i][2] : "");
        nnt_model_free(model);
        nnt_data_free(data);
    }
}

int main(void) {
    RUN(every_algorithm_gains_from_derivatives);
    RUN(derivatives_go_through_transforms_masks_and_the_default_fit);
    RUN(a_monotone_model_is_so_everywhere);
    RUN(the_second_class_follows_a_monotone_input);
    RUN(every_algorithm_finds_a_quantile);
    RUN(every_algorithm_trains_on_a_custom_loss);
    RUN(a_custom_loss_stays_with_its_model);
    RUN(requests_that_cannot_be_met_are_refused_by_name);
    return finish();
}
