/* Dynamic nets as users meet them: what they learn, how they run, and what they refuse. */
#include "support/plants.h"
#include "support/reference.h"

#include <stdio.h>

static record r;

static void every_net_and_algorithm_identifies_a_plant_in_free_run(void) {
    static const char *const settings[] = {
        "net=narx hidden=4 algorithm=lm epochs=40",
        "net=narx hidden=4 algorithm=ekf epochs=12",
        "net=narx hidden=4 algorithm=adam epochs=150",
        "net=narx hidden=4 algorithm=rprop epochs=300",
        "net=elman hidden=6 algorithm=ekf epochs=20 streams=3 warmup=10",
        "net=elman hidden=5 algorithm=lm epochs=40",
        "net=elman hidden=8 algorithm=sgd epochs=150 streams=1",
        "net=gru hidden=3 algorithm=lm epochs=40",
        "net=gru hidden=4 algorithm=ekf epochs=20 streams=3 warmup=10",
        "net=jordan hidden=4 output-delays=1:2 input-delays=1 algorithm=lm epochs=40",
        "net=tdnn hidden=6 input-delays=1:9 algorithm=lm epochs=30 noise-decay=10"};
    nnt_error err = {0};
    nnt_data *data = plant_data(500, 0.05, &err);
    for (size_t i = 0; i < NNTI_COUNT(settings); i++) {
        nnt_model *model = fit(data, settings[i], &err);
        if (!CHECK_OK(&err) || !CHECK_NEAR(plant_errors(model).rmse, 0, 0.35)) printf("  with %s\n", settings[i]);
        nnt_model_free(model);
    }
    nnt_data_free(data);
}

/* Noise on the fed-back measurements biases a one-step fit, and the free run removes that. */
static void the_default_trains_for_the_free_run_and_reports_both_errors(void) {
    nnt_error err = {0};
    nnt_data *data = plant_data(290, 0.7, &err);
    nnt_model *free_run = fit(data, "net=narx members=2 output-delays=1:2", &err),
              *one_step = fit(data, "net=narx members=2 output-delays=1:2 one-step=yes", &err);
    if (CHECK_OK(&err)) {
        const nnt_target_score *e = &report_of(free_run)->train->all;
        CHECK(plant_errors(free_run).rmse < 0.8 * plant_errors(one_step).rmse && plant_errors(free_run).rmse < 0.25);
        CHECK(e->rmse > 0.3 && e->rmse_one_step > 0.3 && e->rmse != e->rmse_one_step &&
              !report_of(free_run)->validation);
        CHECK(report_of(one_step)->train->all.rmse > report_of(one_step)->train->all.rmse_one_step);
    }
    nnt_model_free(free_run);
    nnt_model_free(one_step);
    nnt_data_free(data);
}

static void a_dead_time_wins_the_longer_past(void) {
    for (size_t t = 0; t < 300; t++)
        r.u[t] = uniform(), r.y[t] = t < 7 ? 0 : 0.5 * r.y[t - 1] + r.u[t - 7] + 0.01 * uniform();
    nnt_error err = {0};
    nnt_data *data = record_data(&r, 300, &err);
    nnt_model *model = fit(data, "net=narx hidden=2 members=2 epochs=15 validation=0", &err);
    if (CHECK_OK(&err))
        CHECK(nnt_model_describe(model)->longest_delay == 11 && report_of(model)->train->all.rmse < 0.02);
    nnt_model_free(model);
    nnt_data_free(data);
}

/* The level is the sum of all earlier inputs, nearly, so a short window misses most of its derivative. */
static void the_default_gru_keeps_a_long_memory(void) {
    for (size_t t = 0; t < 400; t++) r.u[t] = uniform(), r.y[t] = t ? 0.99 * r.y[t - 1] + r.u[t] : 0;
    nnt_error err = {0};
    nnt_data *data = record_data(&r, 400, &err);
    nnt_model *model = fit(data, "net=gru hidden=2", &err);
    if (CHECK_OK(&err)) CHECK(report_of(model)->train->all.r2 > 0.99);
    nnt_model_free(model);
    nnt_data_free(data);
}

static void the_settings_of_a_races_winner_give_the_same_model(void) {
    nnt_error err = {0};
    nnt_data *data = plant_data(300, 0.05, &err);
    nnt_model *model = fit(data, "net=narx hidden=2 members=2 epochs=15 validation=0", &err),
              *again = fit(data, model ? report_of(model)->settings : "", &err);
    if (CHECK_OK(&err)) {
        CHECK(strstr(report_of(model)->search, "up to 11") && nnt_model_describe(model)->longest_delay == 4);
        CHECK(report_of(again)->train->all.rmse == report_of(model)->train->all.rmse);
    }
    nnt_model_free(model);
    nnt_model_free(again);
    nnt_data_free(data);
}

static void validation_is_the_last_stretch(void) {
    nnt_error err = {0};
    run_plant(&r, 2000, 0.1);
    nnt_data *data = record_data(&r, 2000, &err);
    nnt_data *last = nnt_data_create(300, r.u + 1700, 1, r.y + 1700, 1, NULL, NNT_TASK_REGRESS, &err);
    nnt_model *model = fit(data, "net=narx algorithm=lm hidden=2 epochs=6", &err);
    nnt_runner *runner = nnt_runner_create(model, &err);
    nnt_score *score = nnt_evaluate(runner, last, &err);
    if (CHECK_OK(&err)) CHECK(score->rows == 296 && score->all.rmse == report_of(model)->validation->all.rmse);
    nnt_score_free(score);
    nnt_runner_free(runner);
    nnt_model_free(model);
    nnt_data_free(data);
    nnt_data_free(last);
}

static void predict_record(const nnt_model *model, int one_step, double *out, nnt_error *err) {
    nnt_data *data = record_data(&r, 60, err);
    nnt_runner *runner = nnt_runner_create(model, err);
    nnt_runner_set_feedback(runner, 10, one_step, err);
    nnt_predict_data(runner, data, out, 1, err);
    nnt_runner_free(runner);
    nnt_data_free(data);
}

static void no_target_reaches_its_own_row_nor_a_free_run(void) {
    double before[2][60] = {{0}}, after[2][60] = {{0}};
    nnt_error err = {0};
    run_plant(&r, 60, 0);
    nnt_data *data = record_data(&r, 60, &err);
    nnt_model *model = fit(data, "net=narx algorithm=lm hidden=2 epochs=6 members=2", &err);
    for (int one_step = 0; one_step < 2; one_step++) predict_record(model, one_step, before[one_step], &err);
    r.y[10] += 1;
    for (int one_step = 0; one_step < 2; one_step++) predict_record(model, one_step, after[one_step], &err);
    CHECK(largest_difference(before[0], after[0], 60) == 0);
    CHECK(largest_difference(before[1], after[1], 11) == 0 && before[1][11] != after[1][11]);
    r.y[9] += 1;
    predict_record(model, 0, after[0], &err);
    CHECK(CHECK_OK(&err) && before[0][9] == after[0][9] && before[0][10] != after[0][10]);
    nnt_model_free(model);
    nnt_data_free(data);
}

static void stepping_allocates_nothing_and_its_state_can_be_moved(void) {
    double whole[60] = {0}, stepped[60] = {0}, state[2 * 11];
    nnt_error err = {0};
    run_plant(&r, 60, 0);
    r.u[20] = r.u[30] = r.y[5] = nnti_nan();
    nnt_data *data = record_data(&r, 60, &err);
    nnt_model *model =
        fit(data, "net=elman output-delays=1:4 input-delays=0:2 algorithm=ekf hidden=5 epochs=3 members=2", &err);
    predict_record(model, 0, whole, &err);
    nnt_runner *first = nnt_runner_create(model, &err), *second = nnt_runner_create(model, &err);
    const size_t before = allocations();
    nnt_step(first, r.u, 1, stepped, 1, &err);
    nnt_runner_reset(first);
    for (size_t t = 0; t < 60; t++) {
        if (t == 30) nnt_runner_get_state(first, state, NNTI_COUNT(state), &err);
        if (t == 30) nnt_runner_set_state(second, state, NNTI_COUNT(state), &err);
        nnt_step(t < 30 ? first : second, &r.u[t == 20 ? 19 : t], 1, &stepped[t], 1, &err);
        if (t < 10) nnt_runner_measure(first, &r.y[t], 1, &err);
    }
    CHECK(CHECK_OK(&err) && allocations() == before);
    CHECK_NEAR(largest_difference(whole, stepped, 60), 0, 1e-4);
    nnt_runner_set_state(second, state, 3, &err);
    CHECK_ERROR(&err, NNT_ERROR_ARGUMENT, "22 values");
    nnt_runner_free(first);
    nnt_runner_free(second);
    nnt_model_free(model);
    nnt_data_free(data);
}

static void records_and_gaps_do_not_spoil_the_fit(void) {
    nnt_error err = {0};
    nnt_data *data = plant_data(60, 0, &err);
    for (int i = 0; i < 5; i++) {
        run_plant(&r, 60, 0);
        for (size_t t = 7; t < 60; t++) r.y[t] = t % 3 ? r.y[t] : nnti_nan();
        nnt_data *more = record_data(&r, 60, &err);
        nnt_data_append(data, more, &err);
        nnt_data_free(more);
    }
    nnt_model *model = fit(data, "net=narx hidden=4 members=1 epochs=60", &err);
    if (CHECK_OK(&err)) CHECK(plant_errors(model).rmse < 0.05 && report_of(model)->train->rows == 6 * 56 - 5 * 17);
    nnt_model_free(model);
    nnt_data_free(data);
}

static void a_series_is_forecast_from_its_own_past(void) {
    double forecast[40] = {0};
    for (size_t t = 0; t < 190; t++) r.y[t] = 100 + 0.1 * (double)t + 5 * sin(0.5 * (double)t);
    nnt_error err = {0};
    nnt_data *data = nnt_data_create(150, NULL, 0, r.y, 1, NULL, NNT_TASK_REGRESS, &err);
    nnt_model *model = fit(data, "members=2", &err);
    nnt_runner *runner = nnt_runner_create(model, &err);
    nnt_forecast(runner, data, NULL, 40, forecast, 1, &err);
    if (CHECK_OK(&err)) CHECK_TEXT(report_of(model)->settings, "net=narx");
    CHECK_NEAR(largest_difference(forecast, r.y + 150, 40), 0, 0.1);
    CHECK(!nnt_runner_warning(runner, 0));
    for (size_t t = 3; t < 150; t++) r.y[t] = nnti_nan();
    nnt_data *unmeasured = nnt_data_create(150, NULL, 0, r.y, 1, NULL, NNT_TASK_REGRESS, &err);
    nnt_forecast(runner, unmeasured, NULL, 1, forecast, 1, &err);
    if (CHECK_OK(&err)) CHECK_TEXT(nnt_runner_warning(runner, 0), "fewer measured rows");
    nnt_data_free(unmeasured);
    nnt_runner_free(runner);
    nnt_model_free(model);
    nnt_data_free(data);
}

/* After b comes what came before the a, so the net must remember. */
static void symbols_from_a_text_column_are_predicted(void) {
    char text[2 * 600 + 8] = "symbol\n";
    for (size_t i = 0, at = 7; i < 150; i++, at += 8)
        memcpy(text + at, uniform() > 0 ? "x\na\nb\nx\n" : "y\na\nb\ny\n", 9);
    nnt_error err = {0};
    nnt_data *data = nnt_data_load_memory(text, strlen(text), &(nnt_load_options){.header = 1}, &err);
    nnt_model *model = fit(data, "net=elman hidden=8 algorithm=ekf epochs=25", &err);
    if (CHECK_OK(&err)) CHECK_NEAR(report_of(model)->train->cross_entropy, log(2) / 4, 0.03);
    nnt_model_free(model);
    nnt_data_free(data);
}

static void weights_read_out_run_on_raw_values(void) {
    double w[4] = {0}, out[60] = {0}, worst = 0;
    nnt_error err = {0};
    run_plant(&r, 60, 0);
    nnt_data *data = record_data(&r, 60, &err);
    nnt_model *model = fit(data, "net=narx hidden=0 input-delays=1 output-delays=1:2 algorithm=lm", &err);
    nnt_model_get_weights(model, 0, 1, w, 4, &err);
    nnt_model_set_weights(model, 0, 1, w, 4, &err);
    predict_record(model, 1, out, &err);
    for (size_t t = 2; t < 60; t++)
        worst = fmax(worst, fabs(w[0] * r.u[t - 1] + w[1] * r.y[t - 1] + w[2] * r.y[t - 2] + w[3] - out[t]));
    if (CHECK_OK(&err))
        CHECK(nnt_model_layer(model, 0, 1)->delays[2] == 2 && nnt_model_layer(model, 0, 1)->sources[2] == 1);
    CHECK_NEAR(worst, 0, 1e-4);
    nnt_model_free(model);
    nnt_data_free(data);
}

/* The output comes first, feeds itself, and is fed by the later unit. */
static void a_graph_is_trained_and_a_cycle_is_named(void) {
    nnt_connection connections[] = {{0, 2, 1}, {2, 1, 0}, {1, 1, 1}, {1, 1, 2}, {1, 3, 0}, {3, 2, 1}};
    const nnt_graph graph = {1, 3, NULL, 6, connections, 1, (const size_t[]){1}};
    const nnt_net_options net = {.graph = &graph};
    const nnt_train_options train = {.algorithm = NNT_ALGORITHM_LM, .warmup = 20};
    nnt_error err = {0};
    nnt_data *data = plant_data(200, 0, &err);
    nnt_model *model = nnt_fit(data, &net, &train, &err);
    if (CHECK_OK(&err))
        CHECK(plant_errors(model).rmse < 0.01 && nnt_model_describe(model)->weights == 9 &&
              nnt_model_describe(model)->feedback);
    connections[5].delay = 0;
    CHECK(!nnt_fit(data, &net, &train, &err));
    CHECK_ERROR(&err, NNT_ERROR_ARGUMENT, "cycle, of units 1 <- 2 <- 3 <- 1");
    connections[5] = connections[0];
    CHECK(!nnt_fit(data, &net, &train, &err));
    CHECK_ERROR(&err, NNT_ERROR_ARGUMENT, "unit 2 has the same connection twice");
    connections[5].to = 0;
    CHECK(!nnt_fit(data, &net, &train, &err));
    CHECK_ERROR(&err, NNT_ERROR_ARGUMENT, "connections[5]");
    nnt_model_free(model);
    nnt_data_free(data);
}

static void steps_threads_files_and_settings_give_the_same_model(void) {
    static const char *const settings[] = {"net=elman hidden=20 algorithm=ekf streams=12 epochs=3",
                                           "net=narx hidden=3 epochs=6 members=2 output-delays=1:3 noise-decay=10",
                                           "net=jordan algorithm=adam epochs=4"};
    char text[100];
    nnt_error err = {0};
    nnt_data *data = plant_data(200, 0.1, &err);
    for (size_t i = 0; i < NNTI_COUNT(settings); i++) {
        size_t size;
        CHECK(snprintf(text, sizeof text, "%s threads=3", settings[i]) > 0);
        nnt_trainer *trainer = start(data, text, &err);
        while (!nnt_trainer_run(trainer, 1, &err) && !err.status) nnt_model_free(nnt_trainer_model(trainer, &err));
        nnt_model *stepped = nnt_trainer_model(trainer, &err);
        nnt_trainer_free(trainer);
        if (!CHECK_OK(&err)) break;
        unsigned char *file = file_of(stepped, &size);
        char again[500];
        CHECK(snprintf(again, sizeof again, "%s threads=1", report_of(stepped)->settings) > 0);
        nnt_model *whole = fit(data, again, &err), *loaded = nnt_model_load_memory(file, size, &err);
        CHECK(same_file(whole, stepped) && same_file(loaded, stepped));
        free(file);
        nnt_model_free(whole);
        nnt_model_free(stepped);
        nnt_model_free(loaded);
    }
    nnt_data_free(data);
}

static void wrong_settings_are_refused_by_name(void) {
    static const char *const cases[][2] = {{"net=narx output-delays=0:2", "from 1 to"},
                                           {"net=narx input-delays=3:1", "input-delays"},
                                           {"net=tdnn input-delays=0", "delay above 0"},
                                           {"net=mlp input-delays=0:2", "dynamic --net"},
                                           {"net=narx split=random", "--split"},
                                           {"net=narx bank=yes", "--bank"},
                                           {"net=narx algorithm=adam batch=8", "--streams"},
                                           {"net=narx algorithm=lm window=5", "--window"},
                                           {"algorithm=adam warmup=5", "dynamic nets"},
                                           {"algorithm=adam q=0.1", "--q"}};
    nnt_error err = {0};
    nnt_data *data = plant_data(20, 0, &err);
    for (size_t i = 0; i < NNTI_COUNT(cases); i++) {
        CHECK(!fit(data, cases[i][0], &err));
        CHECK_ERROR(&err, NNT_ERROR_ARGUMENT, cases[i][1]);
    }
    CHECK(!fit(data, "net=narx warmup=20", &err));
    CHECK_ERROR(&err, NNT_ERROR_DATA, "warm-up");
    nnt_data_free(data);
}

static void no_stream_runs_into_the_validation_rows(void) {
    static const char *const settings[] = {"net=elman algorithm=adam epochs=3 streams=4 validation=0.25 keep=last",
                                           "net=elman algorithm=ekf epochs=2 streams=4 validation=0.25 keep=last"};
    nnt_error err = {0};
    run_plant(&r, 200, 0.05);
    nnt_data *data = record_data(&r, 200, &err);
    for (size_t t = 150; t < 200; t++) r.y[t] = 40 - r.y[t];
    nnt_data *other = record_data(&r, 200, &err);
    for (size_t i = 0; i < 2; i++) {
        nnt_model *a = fit(data, settings[i], &err), *b = fit(other, settings[i], &err);
        if (CHECK_OK(&err)) CHECK(report_of(a)->train->all.rmse == report_of(b)->train->all.rmse);
        nnt_model_free(a);
        nnt_model_free(b);
    }
    nnt_data_free(other);
    nnt_data_free(data);
}

int main(void) {
    RUN(every_net_and_algorithm_identifies_a_plant_in_free_run);
    RUN(the_default_trains_for_the_free_run_and_reports_both_errors);
    RUN(a_dead_time_wins_the_longer_past);
    RUN(the_default_gru_keeps_a_long_memory);
    RUN(the_settings_of_a_races_winner_give_the_same_model);
    RUN(validation_is_the_last_stretch);
    RUN(no_stream_runs_into_the_validation_rows);
    RUN(no_target_reaches_its_own_row_nor_a_free_run);
    RUN(stepping_allocates_nothing_and_its_state_can_be_moved);
    RUN(records_and_gaps_do_not_spoil_the_fit);
    RUN(a_series_is_forecast_from_its_own_past);
    RUN(symbols_from_a_text_column_are_predicted);
    RUN(weights_read_out_run_on_raw_values);
    RUN(a_graph_is_trained_and_a_cycle_is_named);
    RUN(steps_threads_files_and_settings_give_the_same_model);
    RUN(wrong_settings_are_refused_by_name);
    return finish();
}
