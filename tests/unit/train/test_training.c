/* The training loop: what each algorithm learns, when it stops, and what it keeps. */
#include "support/fits.h"
#include "support/reference.h"

#include "base/group.h"
#include "base/text.h"

#include <stdio.h>

static void every_algorithm_fits_a_surface_at_its_default_rate(void) {
    static const char *const settings[] = {"algorithm=batch hidden=8 epochs=1500 momentum=0.9",
                                           "algorithm=sgd hidden=8 epochs=150",
                                           "algorithm=sgd hidden=8 epochs=60 batch=1 schedule=exponential",
                                           "algorithm=rprop hidden=8 epochs=200",
                                           "algorithm=adam hidden=16,8 epochs=100",
                                           "algorithm=adam net=cascade hidden=4,4 activation=softplus",
                                           "algorithm=rprop hidden=8 epochs=300 output-activation=logistic scale=range",
                                           "algorithm=rprop hidden=8 epochs=300 output-activation=softplus init=he"};
    nnt_error err = {0};
    nnt_data *data = surface_data(200, 0, &err);
    for (size_t i = 0; i < NNTI_COUNT(settings); i++) {
        nnt_model *model = fit(data, settings[i], &err);
        if (!CHECK_OK(&err) || !CHECK_NEAR(surface_error(model), 0, 0.8)) printf("  with %s\n", settings[i]);
        nnt_model_free(model);
    }
    nnt_data_free(data);
}

/* So many inputs would hold the rate down, were it not for the units' gentle slope. */
static void online_descent_learns_behind_logistic_units_from_many_inputs(void) {
    enum { ROWS = 150, INPUTS = 400 };
    static double x[ROWS][INPUTS], y[ROWS];
    nnti_random random = nnti_random_stream(1, 0);
    nnt_error err = {0};
    for (size_t r = 0; r < ROWS; r++) {
        for (size_t i = 0; i < INPUTS; i++) x[r][i] = nnti_random_between(&random, -1, 1);
        y[r] = x[r][0] - x[r][1];
    }
    nnt_data *data = nnt_data_create(ROWS, x[0], INPUTS, y, 1, NULL, NNT_TASK_REGRESS, &err);
    nnt_model *model = fit(data, "algorithm=sgd batch=1 hidden=8 activation=logistic epochs=10 validation=0", &err);
    if (CHECK_OK(&err)) CHECK_NEAR(report_of(model)->train->all.r2, 1, 0.1);
    nnt_model_free(model);
    nnt_data_free(data);
}

/* The help text of MATLAB's traingdm.m gives dX = mc dXprev + lr (1 - mc) dperf/dX, for the mean squared error. */
static void the_manuals_rate_gives_the_steps_of_traingdm(void) {
    enum { N = 4, K = 2, EPOCHS = 20 };
    static const double x[N] = {-1, 0, 0.5, 2}, t[N][K] = {{3, 1}, {1, 0}, {0, 2}, {-2, 1}}, lr = 0.1, mc = 0.9;
    double w[2][K][2], change[K][2] = {{0}};
    char text[200];
    nnt_error err = {0};
    nnti_format(text, sizeof text, "algorithm=batch hidden=0 scale=none validation=0 momentum=%g rate=%g", mc,
                2 * lr * (1 - mc) / (N * K));
    nnt_data *data = nnt_data_create(N, x, 1, t[0], K, NULL, NNT_TASK_REGRESS, &err);
    nnt_trainer *trainer = start(data, text, &err);
    for (int after = 0; after < 2; after++) {
        if (after) nnt_trainer_run(trainer, EPOCHS, &err);
        nnt_model *model = nnt_trainer_model(trainer, &err);
        nnt_model_get_weights(model, 0, 1, w[after][0], sizeof *w / sizeof ***w, &err);
        nnt_model_free(model);
    }
    nnt_trainer_free(trainer);
    nnt_data_free(data);
    REQUIRE(CHECK_OK(&err));
    for (int k = 0; k < K; k++) {
        for (int epoch = 0; epoch < EPOCHS; epoch++) {
            double downhill[2] = {0, 0};
            for (int i = 0; i < 2 * N; i++)
                downhill[i % 2] += 2 * (t[i / 2][k] - w[0][k][0] * x[i / 2] - w[0][k][1]) * (i % 2 ? 1 : x[i / 2]);
            for (int j = 0; j < 2; j++)
                w[0][k][j] += change[k][j] = mc * change[k][j] + lr * (1 - mc) * downhill[j] / (N * K);
        }
        CHECK_NEAR(largest_difference(w[0][k], w[1][k], 2), 0, 1e-5);
    }
}

/* The papers' set-up: logistic units throughout, no scaling, and a step on the gradient summed over the patterns. */
static void batch_pattern_backpropagation_takes_the_papers_step(void) {
    static const double x[4][2] = {{0, 0}, {0, 1}, {1, 0}, {1, 1}}, t[4] = {0.1, 0.9, 0.9, 0.1};
    double w1[2][2][3], w2[2][3];
    nnt_error err = {0};
    nnt_data *data = nnt_data_create(4, x[0], 2, t, 1, NULL, NNT_TASK_REGRESS, &err);
    nnt_trainer *trainer = start(data,
                                 "algorithm=batch hidden=2 activation=logistic output-activation=logistic scale=none "
                                 "init-range=-0.5,0.5 rate=0.7 validation=0",
                                 &err);
    for (int epoch = 0; epoch < 2; epoch++) {
        nnt_model *model = nnt_trainer_model(trainer, &err);
        nnt_model_get_weights(model, 0, 1, w1[epoch][0], 6, &err);
        nnt_model_get_weights(model, 0, 2, w2[epoch], 3, &err);
        nnt_trainer_run(trainer, 1, &err);
        nnt_model_free(model);
    }
    nnt_trainer_free(trainer);
    nnt_data_free(data);
    REQUIRE(CHECK_OK(&err));
    for (int p = 0; p < 4; p++) {
        double h[3] = {0, 0, 1};
        for (int j = 0; j < 2; j++) h[j] = 1 / (1 + exp(-w1[0][j][0] * x[p][0] - w1[0][j][1] * x[p][1] - w1[0][j][2]));
        const double y = 1 / (1 + exp(-w2[0][0] * h[0] - w2[0][1] * h[1] - w2[0][2])), delta = (y - t[p]) * y * (1 - y);
        for (int j = 0; j < 3; j++) w2[1][j] += 0.7 * delta * h[j];
        for (int k = 0; k < 6; k++)
            w1[1][k / 3][k % 3] +=
                0.7 * delta * w2[0][k / 3] * h[k / 3] * (1 - h[k / 3]) * (k % 3 < 2 ? x[p][k % 3] : 1);
    }
    CHECK_NEAR(largest_difference(w1[0][0], w1[1][0], 6), 0, 1e-6);
    CHECK_NEAR(largest_difference(w2[0], w2[1], 3), 0, 1e-6);
}

static void initialisers_draw_within_their_ranges(void) {
    static const struct {
        const char *setting;
        double bound;
    } cases[] = {{"init=glorot", 0.2425},
                 {"init=he", 1.7321},
                 {"init=fan-in", 0.7072},
                 {"init-range=-3,3", 3},
                 {"init=nguyen-widrow", 7}};
    double w[300];
    char text[100];
    nnt_error err = {0};
    nnt_data *data =
        nnt_data_create(2, (const double[]){-1, 1, 1, -1}, 2, (const double[]){0, 1}, 1, NULL, NNT_TASK_REGRESS, &err);
    for (size_t i = 0; i < NNTI_COUNT(cases); i++) {
        CHECK(snprintf(text, sizeof text, "algorithm=adam hidden=100 activation=tanh scale=none %s", cases[i].setting) >
              0);
        nnt_trainer *trainer = start(data, text, &err);
        nnt_model *model = nnt_trainer_model(trainer, &err);
        if (!nnt_model_get_weights(model, 0, 1, w, 300, &err))
            CHECK_NEAR(largest_size(w, 300) / cases[i].bound, 0.97, 0.031);
        nnt_model_free(model);
        nnt_trainer_free(trainer);
    }
    CHECK_OK(&err);
    nnt_data_free(data);
}

static void nguyen_widrow_spreads_the_units_over_the_inputs_range(void) {
    static const double x[] = {100, 120, 140, 160, 180};
    double w[50][2], low = HUGE_VAL, high = -HUGE_VAL;
    nnt_error err = {0};
    nnt_data *data = nnt_data_create(5, x, 1, x, 1, NULL, NNT_TASK_REGRESS, &err);
    nnt_trainer *trainer = start(data, "algorithm=rprop hidden=50 init=nguyen-widrow", &err);
    nnt_model *model = nnt_trainer_model(trainer, &err);
    nnt_model_get_weights(model, 0, 1, w[0], 100, &err);
    for (size_t j = 0; !err.status && j < 50; j++) {
        low = fmin(low, -w[j][1] / w[j][0]);
        high = fmax(high, -w[j][1] / w[j][0]);
    }
    CHECK_NEAR(low, 103, 3.01);
    CHECK_NEAR(high, 177, 3.01);
    nnt_model_free(model);
    nnt_trainer_free(trainer);
    nnt_data_free(data);
}

static void single_epochs_add_up_to_one_run(void) {
    static const char *const settings[] = {"algorithm=adam hidden=5 epochs=20",
                                           "algorithm=rprop epochs=20 validation=0",
                                           "algorithm=sgd batch=1 momentum=0.5 epochs=20"};
    nnt_error err = {0};
    nnt_data *data = surface_data(100, 1, &err);
    for (size_t i = 0; i < NNTI_COUNT(settings); i++) {
        nnt_model *whole = fit(data, settings[i], &err), *stepped = NULL;
        nnt_trainer *trainer = start(data, settings[i], &err);
        for (int epoch = 1; epoch <= 20; epoch++) {
            CHECK(nnt_trainer_run(trainer, 1, &err) == (epoch < 20 ? NNT_STOP_RUNNING : NNT_STOP_EPOCHS));
            nnt_model_free(stepped);
            stepped = nnt_trainer_model(trainer, &err);
        }
        CHECK(same_file(whole, stepped));
        nnt_model_free(whole);
        nnt_model_free(stepped);
        nnt_trainer_free(trainer);
    }
    nnt_data_free(data);
}

static void the_seed_alone_decides_the_model(void) {
    nnt_error err = {0};
    nnt_data *data = surface_data(2000, 1, &err);
    nnt_model *one = fit(data, "algorithm=rprop hidden=60 epochs=3 threads=1", &err);
    nnt_model *three = fit(data, "algorithm=rprop hidden=60 epochs=3 threads=3", &err);
    nnt_model *other = fit(data, "algorithm=rprop hidden=60 epochs=3 seed=1", &err);
    CHECK(same_file(one, three));
    CHECK(one && other && report_of(one)->train->all.rmse != report_of(other)->train->all.rmse);
    nnt_model *again = fit(data, one ? report_of(one)->settings : "", &err);
    CHECK(same_file(one, again));
    nnt_model_free(again);
    nnt_model_free(one);
    nnt_model_free(three);
    nnt_model_free(other);
    nnt_data_free(data);
}

typedef struct history {
    long calls, stop_at, best_epoch;
    double best, last_rate;
    int denormals_lost;
} history;

static int record(const nnt_progress *progress, void *user) {
    history *h = user;
    volatile float tiny = FLT_MIN;
    tiny /= 4;
    h->denormals_lost |= !(tiny * 8 > FLT_MIN);
    h->last_rate = progress->rate;
    if (!h->calls++ || progress->validation_loss < h->best) {
        h->best = progress->validation_loss;
        h->best_epoch = progress->epoch;
    }
    return progress->epoch == h->stop_at;
}

static void early_stopping_restores_the_best_weights(void) {
    history h = {0};
    const nnt_net_options net = {.hidden = {40}};
    const nnt_train_options train = {
        .algorithm = NNT_ALGORITHM_RPROP, .validation = 0.5, .patience = 25, .callback = record, .user = &h};
    nnt_error err = {0};
    nnt_data *data = surface_data(60, 6, &err);
    nnt_model *model = nnt_fit(data, &net, &train, &err);
    nnt_data_free(data);
    REQUIRE(model);
    const nnt_report *report = report_of(model);
    CHECK(report->stop == NNT_STOP_VALIDATION && report->best_epoch == h.best_epoch);
    CHECK(report->epochs == h.best_epoch + 25 && report->epochs == h.calls && !h.denormals_lost);
    CHECK(report->rows == 60 && report->validation->rows == 30 && report->train->rows == 30);
    CHECK_NEAR(report->validation->all.rmse, sqrt(h.best), 1e-3);
    CHECK_TEXT(report->stop_reason, "25 epochs");
    nnt_model_free(model);
}

static void a_callback_stops_training_but_not_for_good(void) {
    history h = {.stop_at = 3};
    const nnt_train_options train = {
        .algorithm = NNT_ALGORITHM_ADAM, .epochs = 4, .rate = 0.1, .callback = record, .user = &h};
    nnt_error err = {0};
    nnt_data *data = surface_data(50, 0, &err);
    nnt_trainer *trainer = nnt_trainer_create(data, NULL, &train, &err);
    CHECK(nnt_trainer_run(trainer, 0, &err) == NNT_STOP_CALLBACK && h.calls == 3);
    CHECK_NEAR(h.last_rate, 0.05, 1e-12);
    CHECK(nnt_trainer_run(trainer, 0, &err) == NNT_STOP_EPOCHS && h.calls == 4);
    CHECK(nnt_trainer_run(trainer, 0, &err) == NNT_STOP_EPOCHS && h.calls == 4);
    nnt_trainer_free(trainer);
    nnt_data_free(data);
}

static void the_goal_is_in_the_datas_units_and_time_runs_out(void) {
    nnt_error err = {0};
    nnt_data *data = surface_data(100, 0, &err);
    nnt_model *reached = fit(data, "algorithm=rprop goal=4", &err);
    nnt_model *timed = fit(data, "algorithm=batch epochs=2000000000 validation=0 time-limit=0.01", &err);
    if (CHECK_OK(&err)) {
        CHECK(report_of(reached)->stop == NNT_STOP_GOAL);
        CHECK_NEAR(report_of(reached)->train->all.rmse, 1.5, 0.5);
        CHECK(report_of(timed)->stop == NNT_STOP_TIME && report_of(timed)->seconds >= 0.01);
    }
    nnt_model_free(reached);
    nnt_model_free(timed);
    nnt_data_free(data);
}

static void divergence_is_reported_and_sound_weights_are_kept(void) {
    static const char *const settings[] = {"algorithm=batch rate=0.1 validation=0", "algorithm=sgd rate=1e30",
                                           "algorithm=batch rate=1e6 validation=0 epochs=1",
                                           "algorithm=batch rate=1e300 output-activation=logistic validation=0"};
    nnt_error err = {0};
    nnt_data *data = surface_data(100, 0, &err);
    for (size_t i = 0; i < NNTI_COUNT(settings); i++) {
        CHECK(!fit(data, settings[i], &err));
        CHECK_ERROR(&err, NNT_ERROR_DIVERGED, "--rate");
        nnt_trainer *trainer = start(data, settings[i], &err);
        CHECK(nnt_trainer_run(trainer, 0, &err) == NNT_STOP_DIVERGED);
        nnt_model *model = nnt_trainer_model(trainer, &err);
        CHECK(model && report_of(model)->stop == NNT_STOP_DIVERGED && surface_error(model) < 2e4);
        nnt_model_free(model);
        nnt_trainer_free(trainer);
    }
    nnt_data_free(data);
}

static void training_goes_on_from_a_model(void) {
    nnt_error err = {0};
    nnt_data *data = surface_data(200, 0, &err), *checks = surface_data(40, 0, &err);
    nnt_model *first = fit(data, "algorithm=rprop hidden=7 epochs=15", &err);
    nnt_train_options train = {
        .algorithm = NNT_ALGORITHM_RPROP, .epochs = 200, .from = first, .validation_data = checks};
    nnt_trainer *trainer = nnt_trainer_create(data, NULL, &train, &err);
    nnt_model *same = nnt_trainer_model(trainer, &err), *better = nnt_fit(data, NULL, &train, &err);
    double x[2] = {990, 0.001}, before = 0, after = 1;
    nnt_predict(first, 1, x, 2, &before, 1, &err);
    nnt_predict(same, 1, x, 2, &after, 1, &err);
    if (CHECK_OK(&err)) {
        CHECK_NEAR(after, before, 0);
        CHECK(surface_error(better) < surface_error(first) / 2 && nnt_model_layer(better, 0, 1)->units == 7);
        CHECK(report_of(better)->train->rows == 200 && report_of(better)->validation->rows == 40);
    }
    CHECK(!nnt_fit(data, &(nnt_net_options){.hidden = {3}}, &train, &err));
    CHECK_ERROR(&err, NNT_ERROR_ARGUMENT, "--from");
    nnt_trainer_free(trainer);
    nnt_model_free(first);
    nnt_model_free(same);
    nnt_model_free(better);
    nnt_data_free(data);
    nnt_data_free(checks);
}

/* A linear net's optimum has a closed form: sum(r x y) / (sum(r x x) + decay * sum(r)), with row weights r. */
static void decay_and_row_weights_give_the_ridge_solution(void) {
    static const double x[] = {1, 2, -1, 3}, y[] = {2, 3, -2, 100}, weights[] = {1, 3, 4, 0};
    double w[2] = {0, 1};
    nnt_error err = {0};
    nnt_data *data = nnt_data_create(4, x, 1, y, 1, weights, NNT_TASK_REGRESS, &err);
    for (int sgd = 0; sgd < 2; sgd++) {
        nnt_model *model = fit(data,
                               sgd ? "algorithm=sgd batch=3 rate=0.1 hidden=0 bias=no scale=none decay=0.5 epochs=200"
                                   : "algorithm=batch hidden=0 bias=no scale=none decay=0.5 epochs=200",
                               &err);
        nnt_model_get_weights(model, 0, 1, w, 2, &err);
        CHECK_NEAR(w[0], 28.0 / (17 + 0.5 * 8), 1e-5);
        CHECK(w[1] == 0 && model && report_of(model)->rows == 3 && report_of(model)->skipped == 1);
        nnt_model_free(model);
    }
    nnt_data_free(data);
}

static void a_setting_with_no_use_is_refused(void) {
    static const char *const cases[][2] = {{"algorithm=rprop batch=8", "--batch"},
                                           {"algorithm=rprop momentum=0.5", "--momentum"},
                                           {"huber=2", "--loss huber"},
                                           {"output-activation=softmax", "--task classify"},
                                           {"activation=softmax", "output layer only"},
                                           {"loss=cross-entropy output-activation=tanh", "softmax or logistic"},
                                           {"hidden=60000,60000", "limit"}};
    nnt_error err = {0};
    nnt_data *data = surface_data(10, 0, &err);
    for (size_t i = 0; i < NNTI_COUNT(cases); i++) {
        CHECK(!fit(data, cases[i][0], &err));
        CHECK_ERROR(&err, NNT_ERROR_ARGUMENT, cases[i][1]);
    }
    CHECK(!fit(data, "loss=cross-entropy", &err));
    CHECK_ERROR(&err, NNT_ERROR_DATA, "from 0 to 1");
    nnt_data_free(data);
}

/* NOLINTBEGIN(cert-msc30-c,cert-msc32-c,cert-msc50-cpp,cert-msc51-cpp): the host's generator is the subject */
static void the_hosts_random_numbers_are_untouched(void) {
    nnt_error err = {0};
    nnt_data *data = surface_data(40, 0, &err);
    srand(5);
    const int expected = rand();
    srand(5);
    nnt_model_free(fit(data, "epochs=2", &err));
    CHECK(rand() == expected);
    CHECK_OK(&err);
    nnt_data_free(data);
}
/* NOLINTEND(cert-msc30-c,cert-msc32-c,cert-msc50-cpp,cert-msc51-cpp) */

int main(void) {
    RUN(every_algorithm_fits_a_surface_at_its_default_rate);
    RUN(online_descent_learns_behind_logistic_units_from_many_inputs);
    RUN(batch_pattern_backpropagation_takes_the_papers_step);
    RUN(the_manuals_rate_gives_the_steps_of_traingdm);
    RUN(initialisers_draw_within_their_ranges);
    RUN(nguyen_widrow_spreads_the_units_over_the_inputs_range);
    RUN(single_epochs_add_up_to_one_run);
    RUN(the_seed_alone_decides_the_model);
    RUN(early_stopping_restores_the_best_weights);
    RUN(a_callback_stops_training_but_not_for_good);
    RUN(the_goal_is_in_the_datas_units_and_time_runs_out);
    RUN(divergence_is_reported_and_sound_weights_are_kept);
    RUN(training_goes_on_from_a_model);
    RUN(decay_and_row_weights_give_the_ridge_solution);
    RUN(a_setting_with_no_use_is_refused);
    RUN(the_hosts_random_numbers_are_untouched);
    return finish();
}
