/* Levenberg-Marquardt as users meet it: what it reaches, how it stops, and what it refuses. */
#include "support/fits.h"
#include "support/reference.h"

#include <stdio.h>

static void a_noise_free_function_is_fitted_to_a_ten_thousandth_of_its_spread(void) {
    nnt_error err = {0};
    nnt_data *data = surface_data(300, 0, &err);
    nnt_model *model = fit(data, "algorithm=lm hidden=10 validation=0 epochs=300", &err);
    nnt_data_free(data);
    REQUIRE(model);
    CHECK_NEAR(surface_error(model) / report_of(model)->train->all.baseline_rmse, 0, 1e-4);
    nnt_model_free(model);
}

static void every_form_fits_a_surface(void) {
    static const char *const settings[] = {"hidden=6,5,4",
                                           "net=cascade hidden=3,3",
                                           "hidden=12 density=0.6",
                                           "hidden=8 loss=huber huber=0.05",
                                           "hidden=8 damping=0.001 damping-up=10 damping-down=0.1",
                                           "hidden=8 batch=50",
                                           "hidden=8 damping=1e-9 damping-up=1.00001 epochs=300",
                                           "hidden=16 batch=30 epochs=500",
                                           "hidden=16 batch=80 density=0.7 decay=1e-7",
                                           "hidden=8 batch=100 decay=auto",
                                           "hidden=80",
                                           "hidden=8 activation=softplus bias=yes,no"};
    nnt_error err = {0};
    char text[200];
    nnt_data *data = surface_data(300, 0, &err);
    for (size_t i = 0; i < NNTI_COUNT(settings); i++) {
        CHECK(snprintf(text, sizeof text, "algorithm=lm epochs=100 %s", settings[i]) > 0);
        nnt_model *model = fit(data, text, &err);
        if (!CHECK_OK(&err) || !CHECK_NEAR(surface_error(model), 0, 0.1)) printf("  with %s\n", settings[i]);
        nnt_model_free(model);
    }
    nnt_data_free(data);
}

static void a_sparse_net_keeps_its_gaps(void) {
    double w[12 * 13];
    size_t gaps = 0;
    nnt_error err = {0};
    nnt_data *data = surface_data(100, 0, &err);
    nnt_model *model = fit(data, "algorithm=lm hidden=12,12 density=0.25 epochs=5", &err);
    nnt_model_get_weights(model, 0, 2, w, NNTI_COUNT(w), &err);
    for (size_t i = 0; !err.status && i < NNTI_COUNT(w); i++) gaps += w[i] == 0;
    CHECK(CHECK_OK(&err) && gaps == 108 && nnt_model_describe(model)->weights == 12 + 36 + 12 + 25);
    nnt_model_free(model);
    nnt_data_free(data);
}

static void classes_are_learnt_by_one_net_and_by_a_bank(void) {
    nnt_error err = {0};
    nnt_data *data = cloud_data(200, &err);
    for (int bank = 0; bank < 2; bank++) {
        const nnt_train_options train = {.algorithm = NNT_ALGORITHM_LM, .epochs = 30, .bank = bank};
        nnt_model *model = nnt_fit(data, &(nnt_net_options){.hidden = {3}}, &train, &err);
        if (!CHECK_OK(&err)) break;
        CHECK(nnt_model_describe(model)->nets == (bank ? 3U : 1U) && nnt_model_describe(model)->bank == bank);
        CHECK(nnt_model_describe(model)->members == 1);
        CHECK(report_of(model)->validation->accuracy == 1 && report_of(model)->train->cross_entropy < 0.01);
        nnt_model_free(model);
    }
    nnt_data_free(data);
}

/* The linear output meets the goal at once, and its net must stop there while the other goes on. */
static void the_nets_of_a_bank_stop_on_their_own(void) {
    double x[100], y[100][2], w[2][9];
    for (int i = 0; i < 100; i++) x[i] = uniform(), y[i][0] = 0.01 * x[i], y[i][1] = i % 7 ? sin(4 * x[i]) : nnti_nan();
    nnt_error err = {0};
    nnt_data *data = nnt_data_create(100, x, 1, y[0], 2, NULL, NNT_TASK_REGRESS, &err);
    nnt_trainer *trainer = start(data, "algorithm=lm hidden=8 bank=yes goal=1e-5 validation=0", &err);
    for (int late = 0; late < 2; late++) {
        CHECK(nnt_trainer_run(trainer, late ? 0 : 3, &err) == (late ? NNT_STOP_GOAL : NNT_STOP_RUNNING));
        nnt_model *model = nnt_trainer_model(trainer, &err);
        nnt_model_get_weights(model, 0, 2, w[late], 9, &err);
        if (late && model) CHECK_NEAR(report_of(model)->train->targets[1].rmse, 0, sqrt(1e-5));
        nnt_model_free(model);
    }
    if (CHECK_OK(&err)) CHECK_NEAR(largest_difference(w[0], w[1], 9), 0, 0);
    nnt_trainer_free(trainer);
    nnt_data_free(data);
}

static int keep_damping(const nnt_progress *progress, void *user) {
    ((double *)user)[progress->epoch - 1] = progress->rate;
    return 0;
}

/* For y = w x from w0, the step is sum(x (y - w0 x)) / (sum(x x) + mu). */
static void the_papers_step_and_damping_follow_their_equations(void) {
    static const double x[] = {1, 2, -1}, y[] = {2, 3, -2};
    double w[2][2] = {{0}}, dampings[3] = {0};
    const nnt_net_options net = {.hidden = {NNT_OFF}, .bias = {NNT_OFF}};
    const nnt_train_options train = {.algorithm = NNT_ALGORITHM_LM,
                                     .scale = NNT_SCALE_NONE,
                                     .epochs = 3,
                                     .damping = 40,
                                     .damping_down = 0.25,
                                     .callback = keep_damping,
                                     .user = dampings};
    nnt_error err = {0};
    nnt_data *data = nnt_data_create(3, x, 1, y, 1, NULL, NNT_TASK_REGRESS, &err);
    nnt_trainer *trainer = nnt_trainer_create(data, &net, &train, &err);
    for (int epoch = 0; epoch < 2; epoch++) {
        nnt_model *model = nnt_trainer_model(trainer, &err);
        nnt_model_get_weights(model, 0, 1, w[epoch], 2, &err);
        nnt_trainer_run(trainer, 1 + epoch, &err);
        nnt_model_free(model);
    }
    CHECK_NEAR(w[1][0], w[0][0] + (10 - 6 * w[0][0]) / 46, 1e-6);
    CHECK(CHECK_OK(&err) && dampings[0] == 10 && dampings[1] == 2.5 && dampings[2] == 0.625);
    nnt_trainer_free(trainer);
    nnt_data_free(data);
}

static void it_stops_at_a_flat_gradient_or_at_the_dampings_ceiling(void) {
    nnt_error err = {0};
    nnt_data *data = surface_data(50, 1, &err);
    nnt_model *flat = fit(data, "algorithm=lm hidden=0 validation=0 min-gradient=1e-3", &err);
    nnt_model *stuck = fit(data, "algorithm=lm hidden=0 validation=0 min-gradient=0 damping-max=1000", &err);
    if (CHECK_OK(&err)) {
        CHECK(report_of(flat)->stop == NNT_STOP_GRADIENT && report_of(stuck)->stop == NNT_STOP_DAMPING);
        CHECK(report_of(stuck)->epochs < 20 && report_of(stuck)->best_epoch == report_of(stuck)->epochs);
        CHECK_NEAR(report_of(flat)->train->all.rmse, report_of(stuck)->train->all.rmse, 1e-3);
    }
    nnt_model_free(flat);
    nnt_model_free(stuck);
    nnt_data_free(data);
}

/* Rounding may leave one pivot of a singular matrix positive, but hardly all those of so many twins. */
static void twin_units_and_no_damping_raise_the_damping(void) {
    enum { UNITS = 8, WEIGHTS = 3 * UNITS };
    static const double unit[] = {0.02, 30, -20};
    double twins[WEIGHTS], outputs[UNITS + 1], dampings[30] = {0};
    for (size_t i = 0; i < WEIGHTS; i++) twins[i] = unit[i % 3];
    for (size_t j = 0; j <= UNITS; j++) outputs[j] = j < UNITS ? 2.0 / UNITS : 300;
    nnt_error err = {0};
    nnt_data *data = surface_data(100, 0, &err);
    nnt_model *from = fit(data, "algorithm=lm hidden=8 epochs=1", &err);
    nnt_model_set_weights(from, 0, 1, twins, WEIGHTS, &err);
    nnt_model_set_weights(from, 0, 2, outputs, UNITS + 1, &err);
    const double before = surface_error(from);
    const nnt_train_options train = {.algorithm = NNT_ALGORITHM_LM,
                                     .from = from,
                                     .epochs = 30,
                                     .validation = NNT_OFF,
                                     .damping = 1e-20,
                                     .callback = keep_damping,
                                     .user = dampings};
    nnt_model *model = nnt_fit(data, NULL, &train, &err);
    CHECK(CHECK_OK(&err) && dampings[0] > 1e-15 && surface_error(model) < before / 2);
    nnt_model_free(model);
    nnt_model_free(from);
    nnt_data_free(data);
}

static void decay_gives_the_ridge_solution_and_spares_the_bias(void) {
    static const double x[] = {1, 2, -1, -2}, y[] = {12, 13, 8, 7};
    double w[2] = {0, 0};
    nnt_error err = {0};
    nnt_data *data = nnt_data_create(4, x, 1, y, 1, NULL, NNT_TASK_REGRESS, &err);
    nnt_model *model = fit(data, "algorithm=lm hidden=0 scale=none decay=0.5", &err);
    nnt_model_get_weights(model, 0, 1, w, 2, &err);
    CHECK_NEAR(w[0], 16.0 / (10 + 0.5 * 4), 1e-3);
    CHECK_NEAR(w[1], 10, 1e-3);
    CHECK(CHECK_OK(&err) && nnti_is_nan(report_of(model)->effective_weights));
    nnt_model_free(model);
    nnt_data_free(data);
}

/* For y = w x with s = sum(x x), the evidence peaks where gamma = s / (s + lambda), w = gamma times the plain fit and
 * lambda = gamma / w^2 times the squared errors over N - gamma. */
static void the_evidence_finds_mackays_fixed_point(void) {
    double x[40], y[40], w[2] = {0, 0}, xx = 0, xy = 0, yy = 0, gamma = 1;
    for (int i = 0; i < 40; i++) {
        x[i] = i % 2 ? 1 : -1;
        y[i] = 0.3 * x[i] + (i % 4 < 2 ? 1 : -1);
        xx += x[i] * x[i], xy += x[i] * y[i], yy += y[i] * y[i];
    }
    for (int turn = 0; turn < 200; turn++) {
        const double v = gamma * xy / xx, errors = yy - 2 * v * xy + v * v * xx;
        gamma = xx / (xx + gamma / (v * v) * errors / (40 - gamma));
    }
    nnt_error err = {0};
    nnt_data *data = nnt_data_create(40, x, 1, y, 1, NULL, NNT_TASK_REGRESS, &err);
    nnt_model *model = fit(data, "algorithm=lm hidden=0 bias=no scale=none decay=auto validation=0", &err);
    nnt_model_get_weights(model, 0, 1, w, 2, &err);
    if (CHECK_OK(&err)) CHECK_NEAR(report_of(model)->effective_weights, gamma, 0.01);
    CHECK_NEAR(w[0], 0.3 * gamma, 0.003);
    nnt_model_free(model);
    nnt_data_free(data);
}

static void the_evidence_keeps_a_large_net_from_learning_the_noise(void) {
    nnt_error err = {0};
    nnt_data *data = surface_data(80, 3, &err);
    nnt_model *plain = fit(data, "algorithm=lm hidden=30 validation=0 epochs=150", &err);
    nnt_model *bayesian = fit(data, "algorithm=lm hidden=30 validation=0 epochs=150 decay=auto", &err);
    if (CHECK_OK(&err)) {
        CHECK(surface_error(bayesian) < 1.2 && surface_error(plain) > 3);
        CHECK_NEAR(report_of(bayesian)->effective_weights, 15, 10);
    }
    nnt_model_free(plain);
    nnt_model_free(bayesian);
    nnt_data_free(data);
}

static nnt_data *wide_data(size_t rows, size_t inputs, nnt_error *err) {
    double *x = new_doubles(rows * inputs), *y = new_doubles(rows);
    for (size_t i = 0; i < rows * inputs; i++) y[i / inputs] = x[i] = uniform();
    nnt_data *data = nnt_data_create(rows, x, inputs, y, 1, NULL, NNT_TASK_REGRESS, err);
    free(x);
    free(y);
    return data;
}

static void a_large_net_takes_the_dual_form_or_is_refused_at_once(void) {
    nnt_error err = {0};
    nnt_data *few = wide_data(10, 1000, &err), *many = wide_data(100000, 10, &err);
    nnt_model *model = fit(few, "algorithm=lm hidden=100 goal=1e-8", &err);
    CHECK(CHECK_OK(&err) && report_of(model)->stop == NNT_STOP_GOAL);
    CHECK(!start(many, "algorithm=lm hidden=320,320 validation=0", &err));
    CHECK_TEXT(err.message, " GB for 106561 weights");
    CHECK_ERROR(&err, NNT_ERROR_MEMORY, "adam");
    nnt_model_free(model);
    nnt_data_free(few);
    nnt_data_free(many);
}

/* The geometric mean over three seeds. */
static double error_after(const nnt_data *data, const char *settings, const char *more) {
    char text[200];
    nnt_error err = {0};
    double product = 1;
    for (int seed = 0; seed < 3; seed++) {
        CHECK(snprintf(text, sizeof text, "algorithm=lm validation=0 seed=%d %s %s", seed, settings, more) > 0);
        nnt_model *model = fit(data, text, &err);
        product *= CHECK_OK(&err) ? report_of(model)->train->all.rmse : 0;
        nnt_model_free(model);
    }
    return cbrt(product);
}

static void lbfgs_gets_further_in_an_epoch_in_each_form(void) {
    static const char *const settings[] = {"hidden=14,14", "hidden=20,20 density=0.6", "hidden=20,20 batch=700",
                                           "hidden=40,40", "hidden=14,14 loss=huber"};
    nnt_data *data = surface_data(800, 0, NULL);
    for (size_t i = 0; i < NNTI_COUNT(settings); i++)
        if (!CHECK(error_after(data, settings[i], "epochs=4") <
                   0.5 * error_after(data, settings[i], "epochs=4 damping-max=1e10")))
            printf("  with %s\n", settings[i]);
    nnt_data_free(data);
}

static void classes_that_nothing_checks_get_the_classic_method(void) {
    nnt_error err = {0};
    nnt_data *data = cloud_data(600, &err);
    nnt_model *plain = fit(data, "algorithm=lm hidden=20 epochs=3 validation=0", &err),
              *classic = fit(data, "algorithm=lm hidden=20 epochs=3 validation=0 damping-max=1e10", &err);
    if (CHECK_OK(&err)) CHECK(report_of(plain)->train->cross_entropy == report_of(classic)->train->cross_entropy);
    nnt_model_free(plain);
    nnt_model_free(classic);
    nnt_data_free(data);
}

/* A linear net on many inputs has one minimum, and J'J is dear enough for L-BFGS. The targets' mean is the biases'. */
static void lbfgs_leads_to_the_classic_minimum(void) {
    enum { ROWS = 600, INPUTS = 150 };
    static const char *const settings[] = {"hidden=0 scale=none decay=0.3", "hidden=0 loss=huber huber=0.2 decay=0.01"};
    static double x[ROWS * INPUTS], y[ROWS];
    for (size_t i = 0; i < NNTI_COUNT(x); i++) y[i / INPUTS] += 0.05 + (x[i] = uniform()) + uniform();
    nnt_data *data = nnt_data_create(ROWS, x, INPUTS, y, 1, NULL, NNT_TASK_REGRESS, NULL);
    for (size_t i = 0; i < NNTI_COUNT(settings); i++) {
        const double classic = error_after(data, settings[i], "epochs=60 damping-max=1e10");
        CHECK_NEAR(error_after(data, settings[i], "epochs=60") / classic, 1, 1e-3);
    }
    CHECK(error_after(data, settings[1], "epochs=1") != error_after(data, settings[1], "epochs=1 damping-max=1e10"));
    nnt_data_free(data);
}

static void steps_and_threads_change_nothing(void) {
    nnt_error err = {0};
    nnt_data *data = surface_data(1000, 1, &err);
    nnt_model *whole = fit(data, "algorithm=lm hidden=60 decay=auto batch=750 epochs=13 threads=1", &err);
    nnt_trainer *trainer = start(data, "algorithm=lm hidden=60 decay=auto batch=750 epochs=13 threads=3", &err);
    for (int epoch = 0; epoch < 13; epoch++) nnt_trainer_run(trainer, 1, &err);
    nnt_model *stepped = nnt_trainer_model(trainer, &err);
    CHECK(CHECK_OK(&err) && same_file(whole, stepped));
    nnt_trainer_free(trainer);
    nnt_model_free(whole);
    nnt_model_free(stepped);
    nnt_data_free(data);
}

static void settings_of_other_algorithms_are_refused(void) {
    static const char *const cases[][2] = {{"algorithm=lm rate=0.1", "--rate"},
                                           {"algorithm=adam decay=auto", "--decay auto"},
                                           {"algorithm=sgd damping-up=5", "--damping"},
                                           {"algorithm=lm damping-down=2", "below 1"},
                                           {"algorithm=lm damping=1e20", "--damping-max"},
                                           {"algorithm=lm decay=auto batch=5", "give at least"},
                                           {"rate=0.1 damping=1", "--rate"}};
    nnt_error err = {0};
    nnt_data *data = surface_data(10, 0, &err);
    for (size_t i = 0; i < NNTI_COUNT(cases); i++) {
        CHECK(!fit(data, cases[i][0], &err));
        CHECK_ERROR(&err, NNT_ERROR_ARGUMENT, cases[i][1]);
    }
    nnt_data_free(data);
}

int main(void) {
    RUN(a_noise_free_function_is_fitted_to_a_ten_thousandth_of_its_spread);
    RUN(every_form_fits_a_surface);
    RUN(a_sparse_net_keeps_its_gaps);
    RUN(classes_are_learnt_by_one_net_and_by_a_bank);
    RUN(the_nets_of_a_bank_stop_on_their_own);
    RUN(the_papers_step_and_damping_follow_their_equations);
    RUN(it_stops_at_a_flat_gradient_or_at_the_dampings_ceiling);
    RUN(twin_units_and_no_damping_raise_the_damping);
    RUN(decay_gives_the_ridge_solution_and_spares_the_bias);
    RUN(the_evidence_finds_mackays_fixed_point);
    RUN(the_evidence_keeps_a_large_net_from_learning_the_noise);
    RUN(a_large_net_takes_the_dual_form_or_is_refused_at_once);
    RUN(lbfgs_gets_further_in_an_epoch_in_each_form);
    RUN(classes_that_nothing_checks_get_the_classic_method);
    RUN(lbfgs_leads_to_the_classic_minimum);
    RUN(steps_and_threads_change_nothing);
    RUN(settings_of_other_algorithms_are_refused);
    return finish();
}
