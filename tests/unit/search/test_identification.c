/* Plants and series with no lag to choose: their structure, their bands and their linearization. */
#include "support/fits.h"

#include "model/runner.h"
#include "train/trainer.h"

#include <stdio.h>

enum { STEPS = 1600, TRAINED = 1000, SEASON = 12 };
static double u[STEPS], y[STEPS], out[STEPS], low[STEPS], high[STEPS];

static nnt_data *rows_of(size_t first, size_t count, int inputs, nnt_error *err) {
    return nnt_data_create(count, inputs ? u + first : NULL, (size_t)inputs, y + first, 1, NULL, NNT_TASK_REGRESS, err);
}

/* A second-order lag with a gain of 2, after a dead time. */
static void run_lag(size_t dead_time, double noise) {
    double a = 0, b = 0;
    for (size_t t = 0; t < STEPS; t++) {
        u[t] = t % 4 ? u[t - 1] : 5 + uniform();
        a += 0.3 * ((t < dead_time ? 0 : u[t - dead_time] - 5) - a);
        b += 0.2 * (2 * a - b);
        y[t] = 100 + b + noise * uniform();
    }
}

/* On the rows that training never saw. The bands are left in `low` and `high`. */
static double later_error(const nnt_model *model, nnt_error *err) {
    nnt_data *later = rows_of(TRAINED, STEPS - TRAINED, 1, err);
    nnt_runner *runner = nnt_runner_create(model, err);
    nnt_runner_set_feedback(runner, 50, 0, err);
    nnt_score *score = nnt_evaluate(runner, later, err);
    nnt_predict_intervals_data(runner, later, &(nnt_intervals){0.9, 1, low + TRAINED, high + TRAINED, NULL}, err);
    const double rmse = score ? score->all.rmse : HUGE_VAL;
    nnt_score_free(score);
    nnt_runner_free(runner);
    nnt_data_free(later);
    return rmse;
}

static void a_long_dead_time_is_found(void) {
    nnt_error err = {0};
    run_lag(40, 0.03);
    nnt_data *data = rows_of(0, TRAINED, 1, &err);
    nnt_model *model = fit(data, "net=narx effort=quick", &err);
    CHECK_NEAR(later_error(model, &err), 0.0173, 0.003);
    REQUIRE(CHECK_OK(&err));
    size_t inside = 0;
    for (size_t t = TRAINED + 50; t < STEPS; t++) inside += y[t] >= low[t] && y[t] <= high[t];
    CHECK(inside > 470 && high[STEPS - 1] - low[STEPS - 1] < 0.1);
    CHECK(strstr(report_of(model)->choices, "dead time") && strstr(report_of(model)->choices, "best linear model"));
    nnt_model_free(model);
    nnt_data_free(data);
}

static void a_plant_that_integrates_is_followed_in_a_widening_band(void) {
    nnt_error err = {0};
    double speed = 0;
    for (size_t t = 0; t < STEPS; t++) {
        u[t] = t % 25 ? u[t - 1] : uniform();
        speed += 0.1 * (tanh(2 * u[t]) + 0.02 * uniform() - speed);
        y[t] = t ? y[t - 1] + speed : 0;
    }
    nnt_data *data = rows_of(0, TRAINED, 1, &err);
    nnt_model *model = fit(data, "net=narx effort=quick", &err);
    CHECK(later_error(model, &err) < 2);
    REQUIRE(CHECK_OK(&err));
    CHECK(strstr(report_of(model)->search, "differences"));
    CHECK(high[STEPS - 1] - low[STEPS - 1] > 10 * (high[TRAINED + 51] - low[TRAINED + 51]));
    nnt_model_free(model);
    nnt_data_free(data);
}

/* Two barely damped modes, under slow inputs. Noise would drive the true plant far out of the record's range too. */
static void a_resonant_plant_is_not_taken_for_one_that_strays(void) {
    nnt_error err = {0};
    double lags[6] = {0}, modes[2][2] = {{0}}, squares = 0;
    for (size_t t = 0; t < STEPS; t++) {
        u[t] = 10 * uniform();
        for (size_t i = 0; i < 6; i++) u[t] = lags[i] += 0.15 * (u[t] - lags[i]);
        y[t] = u[t] + 0.02 * uniform();
        for (size_t i = 0; i < 2; i++) {
            const double next = u[t] + 1.98 * cos(i ? 0.45 : 0.2) * modes[i][0] - 0.98 * modes[i][1];
            y[t] += next - 2 * modes[i][0] + modes[i][1];
            modes[i][1] = modes[i][0];
            modes[i][0] = next;
        }
        squares += y[t] * y[t];
    }
    nnt_data *data = rows_of(0, TRAINED, 1, &err);
    nnt_model *model = fit(data, "net=narx effort=quick", &err);
    CHECK(later_error(model, &err) < 0.06 * sqrt(squares / STEPS));
    CHECK_OK(&err);
    nnt_model_free(model);
    nnt_data_free(data);
}

/* The net is the plant, but for one unit that switches on beyond the record's range and then holds itself on. */
static void a_net_that_runs_away_on_either_side_of_its_range_strays(void) {
    nnt_error err = {0};
    for (size_t t = 0; t < 200; t++) {
        u[t] = t / 40 == 2 ? 1 : -0.25;
        y[t] = 0.2 * u[t] + (t ? 0.8 * y[t - 1] : 0);
    }
    nnt_data *data = rows_of(0, 200, 1, &err);
    nnt_trainer *t =
        start(data, "algorithm=lm hidden=1 input-delays=0 output-delays=1 linear-link=yes scale=none", &err);
    nnt_trainer_run(t, 1, &err);
    nnt_model *model = nnt_trainer_model(t, &err);
    for (int side = -1; side <= 1 && CHECK_OK(&err); side++) {
        nnt_model_set_weights(model, 0, 1, (const double[]){0, 20 * side, -26}, 3, &err);
        nnt_model_set_weights(model, 0, 2, (const double[]){0.2, 0.8, 5 * side, 5 * side}, 4, &err);
        const nnti_test test = {nnt_runner_create(model, &err), t->samples.bindings, t->samples.rows, 200, 0};
        nnt_runner_set_feedback(test.runner, 1, NNT_OFF, &err);
        const double stray = nnti_stray_between(&test, &err);
        CHECK(side ? stray > 5 : stray < 0.4);
        nnt_runner_free(test.runner);
    }
    nnt_model_free(model);
    nnt_trainer_free(t);
    nnt_data_free(data);
}

/* Its output flattens, so its past does not tell its state. */
static void a_state_space_net_sees_through_a_saturating_sensor(void) {
    nnt_error err = {0};
    run_lag(0, 0);
    for (size_t t = 0; t < STEPS; t++) y[t] = tanh(2 * (y[t] - 100)) + 0.01 * uniform();
    nnt_data *data = rows_of(0, TRAINED, 1, &err);
    nnt_model *model = fit(data, "net=state-space states=2", &err);
    CHECK(later_error(model, &err) < 0.012);
    REQUIRE(CHECK_OK(&err));
    CHECK(nnt_model_layer(model, 0, 2)->type == NNT_LAYER_STATE && nnt_model_describe(model)->warmup == 20);
    nnt_model_free(model);
    nnt_data_free(data);
}

/* Returns the largest miss of its response to a small step, over the size of that step. */
static double miss_of_matrices(nnt_runner *runner, const nnt_linearization *l, nnt_error *err) {
    static double state[400], x[400], next[400];
    double responses[2][40], largest = 0;
    nnt_runner_get_state(runner, state, l->states, err);
    for (int side = 0; side < 2; side++) {
        nnt_runner_set_state(runner, state, l->states, err);
        for (size_t t = 0; t < 40; t++)
            nnt_step(runner, &(double){*l->input + 0.02 * side}, 1, &responses[side][t], 1, err);
    }
    CHECK_NEAR(responses[0][0], *l->output, 1e-4);
    memset(x, 0, sizeof x);
    for (size_t t = 0; t < 40; t++) {
        double change = *l->d;
        for (size_t i = 0; i < l->states; i++) {
            change += l->c[i] * x[i];
            next[i] = l->b[i];
            for (size_t j = 0; j < l->states; j++) next[i] += l->a[i * l->states + j] * x[j];
        }
        memcpy(x, next, sizeof x);
        largest = fmax(largest, fabs((responses[1][t] - responses[0][t]) / 0.02 - change));
    }
    return largest;
}

static void the_matrices_respond_as_the_model_does(void) {
    static const char *const settings[] = {"net=dynamic effort=quick", "net=narx hidden=0 algorithm=lm transform=log",
                                           "net=state-space hidden=0 difference=1 algorithm=lm"};
    nnt_error err = {0};
    run_lag(0, 0.001);
    nnt_data *data = rows_of(0, 400, 1, &err);
    for (size_t i = 0; i < sizeof settings / sizeof *settings; i++) {
        nnt_model *model = fit(data, settings[i], &err);
        nnt_runner *runner = nnt_runner_create(model, &err);
        nnt_linearization *l = nnt_linearize(runner, data, &err);
        REQUIRE(CHECK_OK(&err) && l->states <= 400);
        CHECK_NEAR(*l->input, u[399], 1e-5);
        CHECK(i == 2 ? isnan(*l->gain) : fabs(*l->gain - 2) < 0.05);
        CHECK_NEAR(miss_of_matrices(runner, l, &err), 0, 0.05);
        nnt_linearization_free(l);
        nnt_runner_free(runner);
        nnt_model_free(model);
    }
    nnt_data_free(data);
}

static double sales(size_t t) {
    return 100 * exp(0.01 * (double)t + 0.3 * sin(6.2831853 * (double)t / (double)SEASON));
}

/* The largest relative miss of two seasons after row `end`, from the history since row `first`. */
static double forecast_miss(const nnt_model *model, size_t first, size_t end, double scale, nnt_error *err) {
    nnt_data *history = rows_of(first, end - first, 0, err);
    nnt_runner *runner = nnt_runner_create(model, err);
    double largest = 0;
    nnt_forecast(runner, history, NULL, 24, out, 1, err);
    nnt_forecast_intervals(runner, history, NULL, 24, &(nnt_intervals){0.9, 1, low, high, NULL}, err);
    for (size_t h = 0; h < 24; h++) largest = fmax(largest, fabs(out[h] / scale / sales(end + h) - 1));
    nnt_runner_free(runner);
    nnt_data_free(history);
    return largest;
}

static void a_short_series_keeps_its_trend_and_its_growing_season(void) {
    nnt_error err = {0};
    for (size_t t = 0; t < 200; t++) y[t] = sales(t) * (1 + 0.03 * uniform());
    nnt_data *data = rows_of(0, 84, 0, &err);
    nnt_model *model = fit(data, "", &err);
    CHECK(forecast_miss(model, 0, 84, 1, &err) < 0.06);
    REQUIRE(CHECK_OK(&err));
    CHECK(low[0] < out[0] && out[0] < high[0] && high[23] / low[23] > high[0] / low[0] && high[0] / low[0] < 1.15);
    CHECK(nnt_model_describe(model)->season == SEASON && nnt_model_describe(model)->warmup == SEASON + 1);
    CHECK(forecast_miss(model, 41, 150, 1, &err) < 0.06); /* from another phase, and further on */
    nnt_model_free(model);
    nnt_data_free(data);
}

static void series_of_any_scale_share_a_model(void) {
    nnt_error err = {0};
    nnt_data *data = NULL;
    for (int k = 0; k < 4; k++) {
        for (size_t t = 0; t < 72; t++) y[t] = pow(100, k) * (sales(t) - 150 + 3 * uniform());
        nnt_data *own = rows_of(0, 72, 0, &err);
        if (data) nnt_data_append(data, own, &err), nnt_data_free(own);
        else data = own;
    }
    nnt_model *model = fit(data, "net=structural", &err);
    double widths[2];
    for (int k = 0; k < 2; k++) {
        for (size_t t = 0; t < 72; t++) y[t] = pow(1000, k + 1) * (sales(t) + 3 * uniform());
        CHECK(forecast_miss(model, 0, 72, pow(1000, k + 1), &err) < 0.25);
        widths[k] = high[0] - low[0];
    }
    CHECK(CHECK_OK(&err) && widths[1] > 500 * widths[0] && widths[1] < 2000 * widths[0]);
    nnt_model_free(model);
    nnt_data_free(data);
}

static void a_chaotic_series_gets_a_net(void) {
    nnt_error err = {0};
    for (size_t t = 0; t < 400; t++) y[t] = t < 2 ? 0.1 : 1 - 1.4 * y[t - 1] * y[t - 1] + 0.3 * y[t - 2];
    nnt_data *data = rows_of(0, 400, 0, &err);
    nnt_model *model = fit(data, "", &err);
    CHECK(CHECK_OK(&err) && report_of(model)->validation->all.rmse < 0.01);
    nnt_model_free(model);
    nnt_data_free(data);
}

static void the_search_resumes_to_the_same_bits(void) {
    nnt_error err = {0};
    run_lag(0, 0.03);
    for (int inputs = 0; inputs < 2; inputs++) {
        nnt_data *data = rows_of(0, 240, inputs, &err);
        nnt_options *options = nnt_options_create("net=dynamic epochs=9", &err);
        const nnt_net_options *net = nnt_options_for_net(options);
        const nnt_train_options *train = nnt_options_for_train(options);
        nnt_model *whole = nnt_fit(data, net, train, &err);
        nnt_trainer *trainer = nnt_trainer_create(data, net, train, &err);
        while (nnt_trainer_run(trainer, 2, &err) == NNT_STOP_RUNNING) {
            static char bytes[1 << 21];
            const size_t size = nnt_trainer_save_memory(trainer, bytes, sizeof bytes, &err);
            nnt_model_free(nnt_trainer_model(trainer, &err));
            nnt_trainer_free(trainer);
            trainer = nnt_trainer_resume_memory(bytes, size, data, net, train, &err);
        }
        nnt_model *resumed = nnt_trainer_model(trainer, &err);
        CHECK(CHECK_OK(&err) && same_file(whole, resumed));
        nnt_model_free(resumed);
        nnt_model_free(whole);
        nnt_trainer_free(trainer);
        nnt_options_free(options);
        nnt_data_free(data);
    }
}

static void a_straight_line_has_no_season_and_keeps_its_slope_from_a_short_history(void) {
    nnt_error err = {0};
    for (size_t t = 0; t < 48; t++) y[t] = 1000 + 20 * (double)t + 3 * uniform();
    nnt_data *data = rows_of(0, 48, 0, &err), *start = rows_of(0, 14, 0, &err);
    nnt_model *model = fit(data, "", &err);
    nnt_runner *runner = nnt_runner_create(model, &err);
    nnt_forecast(runner, start, NULL, SEASON, out, 1, &err);
    REQUIRE(CHECK_OK(&err));
    CHECK(report_of(model)->train->all.rmse < 4);
    CHECK_NEAR(out[SEASON - 1], y[13 + SEASON], 40);
    nnt_runner_free(runner);
    nnt_model_free(model);
    nnt_data_free(start);
    nnt_data_free(data);
}

/* The trend hides this season from the autocorrelation. */
static void the_stated_season_is_that_of_the_model_and_outlasts_a_checkpoint(void) {
    static char bytes[1 << 18];
    nnt_error err = {0};
    for (size_t t = 0; t < 90; t++) y[t] = 0.5 * uniform() + 0.2 * (double)t + 2.0 * (t % SEASON == 3);
    nnt_data *data = rows_of(0, 90, 0, &err);
    const nnt_net_options nets[] = {{0}, {.type = NNT_NET_STRUCTURAL, .difference = 5}};
    for (size_t i = 0; i < 2; i++) {
        nnt_trainer *trainer = nnt_trainer_create(data, &nets[i], NULL, &err);
        nnt_trainer_run(trainer, 0, &err);
        const size_t size = nnt_trainer_save_memory(trainer, bytes, sizeof bytes, &err);
        nnt_trainer *again = nnt_trainer_resume_memory(bytes, size, data, &nets[i], NULL, &err);
        nnt_model *model = nnt_trainer_model(trainer, &err), *resumed = nnt_trainer_model(again, &err);
        REQUIRE(CHECK_OK(&err));
        CHECK(nnt_model_describe(model)->season == (i ? 5 : SEASON) && same_file(model, resumed));
        nnt_model_free(model);
        nnt_model_free(resumed);
        nnt_trainer_free(trainer);
        nnt_trainer_free(again);
    }
    nnt_data_free(data);
}

static void a_series_that_wanders_seldom_passes_for_seasonal(void) {
    nnt_error err = {0};
    int seasonal = 0;
    for (int turn = 0; turn < 12; turn++) {
        for (size_t t = 0; t < 100; t++) y[t] = uniform() + (t ? 0.8 * y[t - 1] : 0);
        nnt_data *data = rows_of(0, 100, 0, &err);
        nnt_model *model = fit(data, "", &err);
        REQUIRE(CHECK_OK(&err));
        seasonal += report_of(model)->train->all.last_season_rmse > 0;
        nnt_model_free(model);
        nnt_data_free(data);
    }
    CHECK(seasonal <= 3);
}

/* The model of six series, of which one is constant, starting with the given one. */
static double forecast_from_order(int first, nnt_error *err) {
    static char text[1 << 14];
    size_t size = (size_t)snprintf(text, sizeof text, "id,y\n");
    for (int i = 0; i < 6 * 48; i++) {
        const int id = (first + i / 48) % 6, t = i % 48;
        size += (size_t)snprintf(text + size, sizeof text - size, "s%d,%d\n", id,
                                 id * (100 + t + 9 * (t % 4) + (t * t * t + id * 37) * 7919 % 101 % 9));
    }
    nnt_data *data = nnt_data_load_memory(text, size, &(nnt_load_options){.sequence = "id"}, err);
    nnt_model *model = fit(data, "effort=quick", err);
    const double rmse = model ? report_of(model)->validation->all.rmse : 0;
    CHECK(model && rmse > 0.7 * report_of(model)->train->all.rmse);
    nnt_model_free(model);
    nnt_data_free(data);
    return rmse;
}

static void the_order_of_series_decides_nothing(void) {
    nnt_error err = {0};
    const double rmse = forecast_from_order(0, &err);
    CHECK(rmse > 1);
    CHECK_NEAR(forecast_from_order(1, &err), rmse, 1e-6);
    CHECK_OK(&err);
}

static void a_working_week_has_five_days(void) {
    static char text[1 << 12] = "day,y\n";
    nnt_error err = {0};
    for (int day = 0; day < 88; day++)
        if (day % 7 < 5)
            (void)snprintf(text + strlen(text), 40, "2018-%02d-%02d,%d\n", 1 + (day > 30) + (day > 58),
                           1 + day - 31 * (day > 30) - 28 * (day > 58),
                           (int)(500 + 100 * (day % 7 == 4) + 10 * uniform()));
    nnt_data *data = nnt_data_load_memory(text, strlen(text), NULL, &err);
    nnt_model *model = fit(data, "", &err);
    REQUIRE(CHECK_OK(&err));
    CHECK(strstr(report_of(model)->choices, "season of 5 steps") && report_of(model)->train->all.rmse < 10);
    nnt_model_free(model);
    nnt_data_free(data);
}

static void a_record_may_end_at_rest_or_unmeasured(void) {
    for (int unmeasured = 0; unmeasured < 2; unmeasured++) {
        nnt_error err = {0};
        run_lag(1, 0.1);
        for (size_t t = 280; t < 400; t++) u[t] = 5, y[t] = unmeasured ? (double)NAN : t < 300 ? y[t] : 100;
        nnt_data *data = rows_of(0, 400, 1, &err);
        nnt_model *model = fit(data, "net=dynamic effort=quick", &err);
        later_error(model, &err);
        REQUIRE(CHECK_OK(&err));
        size_t inside = 0;
        for (size_t t = TRAINED + 50; t < STEPS; t++) inside += y[t] >= low[t] && y[t] <= high[t];
        CHECK(inside > 440);
        nnt_model_free(model);
        nnt_data_free(data);
    }
}

static void a_row_of_weight_zero_is_as_one_not_measured(void) {
    static double weights[400];
    double errors[2];
    run_lag(1, 0.03);
    for (int missing = 0; missing < 2; missing++) {
        nnt_error err = {0};
        for (size_t t = 0; t < 400; t++)
            weights[t] = t % 50 != 1, y[t] = t % 50 != 1 ? y[t] : missing ? (double)NAN : 500;
        nnt_data *data = nnt_data_create(400, u, 1, y, 1, weights, NNT_TASK_REGRESS, &err);
        nnt_model *model = fit(data, "net=narx difference=1 output-delays=1:3 members=1", &err);
        REQUIRE(CHECK_OK(&err));
        CHECK(strcmp(report_of(model)->algorithm, "lm") == 0);
        errors[missing] = report_of(model)->train->all.rmse;
        nnt_model_free(model);
        nnt_data_free(data);
    }
    CHECK_NEAR(errors[0], errors[1], 0.01 * errors[1]);
}

int main(void) {
    RUN(a_straight_line_has_no_season_and_keeps_its_slope_from_a_short_history);
    RUN(the_stated_season_is_that_of_the_model_and_outlasts_a_checkpoint);
    RUN(a_series_that_wanders_seldom_passes_for_seasonal);
    RUN(the_order_of_series_decides_nothing);
    RUN(a_working_week_has_five_days);
    RUN(a_record_may_end_at_rest_or_unmeasured);
    RUN(a_row_of_weight_zero_is_as_one_not_measured);
    RUN(a_long_dead_time_is_found);
    RUN(a_plant_that_integrates_is_followed_in_a_widening_band);
    RUN(a_resonant_plant_is_not_taken_for_one_that_strays);
    RUN(a_net_that_runs_away_on_either_side_of_its_range_strays);
    RUN(a_state_space_net_sees_through_a_saturating_sensor);
    RUN(the_matrices_respond_as_the_model_does);
    RUN(a_short_series_keeps_its_trend_and_its_growing_season);
    RUN(series_of_any_scale_share_a_model);
    RUN(a_chaotic_series_gets_a_net);
    RUN(the_search_resumes_to_the_same_bits);
    return finish();
}
