/* A model for each value of a column. */
#include "support/fits.h"
#include "support/loading.h"

#include <stdio.h>

enum { MOST = 4000 };

static const char *const quick = "algorithm=lm hidden=3 epochs=25 decay=auto";

/* The sensors differ a millionfold in scale. Their ids are 100, 110 and so on, in the second input. */
static double reading(size_t sensor, double x) {
    return pow(10, (double)(sensor % 7)) * (3 + tanh(x + (double)sensor / 40));
}

static nnt_data *sensors(size_t count, size_t rows, double noise) {
    static double x[MOST][2], y[MOST];
    for (size_t r = 0; r < count * rows; r++) {
        x[r][0] = 2 * uniform();
        x[r][1] = (double)(100 + 10 * (r % count));
        y[r] = reading(r % count, x[r][0]) + noise * pow(10, (double)(r % count % 7)) * (uniform() + uniform());
    }
    nnt_data *data = nnt_data_create(count * rows, x[0], 2, y, 1, NULL, NNT_TASK_REGRESS, NULL);
    nnt_data_set_each(data, 1, NULL);
    return data;
}

static void a_submodel_is_the_fit_of_its_rows_alone(void) {
    nnt_error err = {0};
    nnt_data *data = sensors(3, 40, 0.01);
    double x[40], y[40], row[2] = {0.3, 110}, got[2], slopes[2][2];
    for (size_t r = 0; r < 40; r++) x[r] = nnt_data_row(data, 3 * r + 1)[0], y[r] = nnt_data_row(data, 3 * r + 1)[2];
    nnt_data *own = nnt_data_create(40, x, 1, y, 1, NULL, NNT_TASK_REGRESS, &err);
    nnt_model *all = fit(data, quick, &err), *alone = fit(own, quick, &err);
    nnt_runner *runners[2] = {nnt_runner_create(all, &err), nnt_runner_create(alone, &err)};
    const size_t before = allocations();
    nnt_step(runners[0], row, 2, &got[0], 1, &err);
    CHECK(allocations() == before);
    nnt_step(runners[1], row, 1, &got[1], 1, &err);
    for (size_t i = 0; i < 2; i++) nnt_jacobian(runners[i], 1, row, 2 - i, NULL, 0, slopes[i], 2 - i, &err);
    REQUIRE(CHECK_OK(&err));
    CHECK(got[0] == got[1] && slopes[0][0] == slopes[1][0] && slopes[0][1] == 0 && !nnt_runner_warning(runners[0], 0));
    CHECK_TEXT(nnt_model_submodel(all, 1)->value, "110");
    CHECK(nnt_model_submodel(all, 1)->rows == 40 && !nnt_model_submodel(all, 3)->value && !nnt_model_submodel(all, 4));
    CHECK(!nnt_model_submodel(alone, 0) && !nnt_model_describe(alone)->each);
    for (size_t i = 0; i < 2; i++) nnt_runner_free(runners[i]);
    nnt_model_free(all);
    nnt_model_free(alone);
    nnt_data_free(own);
    nnt_data_free(data);
}

static void scores_and_intervals_hold_for_every_scale(void) {
    static double lows[MOST], highs[MOST], predictions[MOST];
    nnt_error err = {0};
    nnt_data *data = sensors(42, 60, 0.02), *fresh = sensors(42, 90, 0.02);
    nnt_model *model = fit(data, "", &err);
    nnt_runner *runner = nnt_runner_create(model, &err);
    nnt_score *score = nnt_evaluate(runner, fresh, &err);
    nnt_predict_data(runner, fresh, predictions, 1, &err);
    nnt_predict_intervals_data(runner, fresh, &(nnt_intervals){0.9, 1, lows, highs, NULL}, &err);
    REQUIRE(CHECK_OK(&err));
    CHECK_NEAR(report_of(model)->validation->all.rmse / score->all.rmse, 1, 0.2);
    CHECK_TEXT(report_of(model)->search, "for 42 values");
    for (size_t scale = 0; scale < 7; scale++) {
        double covered = 0, squares = 0;
        for (size_t r = scale; r < (size_t)42 * 90; r += 7) {
            const double error = predictions[r] - nnt_data_row(fresh, r)[2];
            covered += lows[r] <= nnt_data_row(fresh, r)[2] && nnt_data_row(fresh, r)[2] <= highs[r];
            squares += pow(error / pow(10, (double)scale), 2);
        }
        CHECK_NEAR(covered / 540, 0.9, 0.07);
        CHECK(sqrt(squares / 540) < 1.2 * 0.02 * sqrt(2.0 / 3));
    }
    CHECK(nnt_predict_intervals_data(runner, fresh, &(nnt_intervals){0.999, 1, lows, highs, NULL}, &err) == NNT_OK);
    nnt_score_free(score);
    nnt_runner_free(runner);
    nnt_model_free(model);
    nnt_data_free(fresh);
    nnt_data_free(data);
}

static nnt_data *machines(const char *options) {
    static char text[20000];
    size_t size = (size_t)snprintf(text, sizeof text, "machine,x,oil,wear,state\n");
    for (int r = 0; r < 125; r++) {
        const int m = r < 120 ? r % 3 : 3;
        const double x = uniform();
        size += (size_t)snprintf(text + size, sizeof text - size, "%c,%g,%s,%g,%s\n", 'a' + m, x,
                                 r % 2 ? "thin"
                                 : m   ? "waxy"
                                       : "dry",
                                 x + 10 * m + r % 2,
                                 m == 2 || x < 0 ? "fine"
                                 : m             ? "worn"
                                                 : "hot");
    }
    return load_text(text, options);
}

static void other_values_get_the_pooled_model_and_a_warning(void) {
    nnt_error err = {0};
    nnt_data *data = machines("each=machine inputs=x,oil target=wear");
    nnt_model *model = fit(data, quick, &err);
    nnt_runner *runner = nnt_runner_create(model, &err);
    REQUIRE(CHECK_OK(&err));
    const double thin = nnt_category_index(nnt_model_input(model, 1), "thin"),
                 dry = nnt_category_index(nnt_model_input(model, 1), "dry");
    const double rows[][3] = {{0.5, thin, 3}, {0.5, thin, -1}, {0.5, thin, NAN},
                              {0.5, thin, 1}, {0.5, dry, 1},   {NAN, NAN, 1}};
    double got[6], pooled;
    for (size_t r = 0; r < 6; r++) nnt_step(runner, rows[r], 3, &got[r], 1, &err);
    nnt_predict(nnt_model_submodel(model, 4)->model, 1, rows[0], 2, &pooled, 1, &err);
    CHECK(CHECK_OK(&err) && got[0] == pooled && got[1] == pooled && got[2] == pooled && isnan(got[5]));
    CHECK_NEAR(got[3], 11.5, 0.05);
    CHECK(!nnt_model_submodel(model, 3)->model && nnt_model_submodel(model, 3)->rows == 5);
    CHECK_TEXT(report_of(model)->warnings,
               "too few rows, and get the pooled model of all values: 1, such as machine 'd'");
    CHECK_TEXT(nnt_runner_warning(runner, 0), "'oil' has a category that its row's model did not see in 1 row");
    CHECK_TEXT(nnt_runner_warning(runner, 1), "'machine' has a value that training did not see in 1 row; the pooled");
    CHECK_TEXT(nnt_runner_warning(runner, 2), "'machine' is missing in 1 row; the pooled");
    CHECK_TEXT(nnt_runner_warning(runner, 3), "has no model of its own in 1 row");
    nnt_runner_free(runner);
    nnt_model_free(model);
    nnt_data_free(data);
}

static void submodels_may_know_different_classes(void) {
    nnt_error err = {0};
    nnt_data *data = machines("each=machine inputs=x target=state");
    nnt_model *model = fit(data, quick, &err);
    const double rows[][2] = {{0.8, 0}, {0.8, 1}, {-0.8, 1}};
    double got[3][4];
    nnt_predict(model, 3, rows[0], 2, got[0], 4, &err);
    REQUIRE(CHECK_OK(&err));
    CHECK_TEXT(nnt_model_class_name(model, got[0][0]), "hot");
    CHECK_TEXT(nnt_model_class_name(model, got[1][0]), "worn");
    CHECK_TEXT(nnt_model_class_name(model, got[2][0]), "fine");
    CHECK(got[1][2] > 0 && got[1][2] < 0.02);
    CHECK_NEAR(got[1][1] + got[1][2] + got[1][3], 1, 1e-12);
    CHECK(nnt_model_submodel(model, 2)->model != NULL); /* of one class */
    nnt_model_free(model);
    nnt_data_free(data);
}

static int stop_always(const nnt_progress *progress, void *user) {
    (void)progress, (void)user;
    return 1;
}

/* Every stop gives a whole model, and a checkpoint to go on from. */
static nnt_model *fit_in_legs(const nnt_data *data, const char *text, int *legs, nnt_error *err) {
    static char checkpoint[1 << 20];
    nnt_options *options = nnt_options_create(text, err);
    nnt_model *model = NULL;
    size_t size = 0;
    nnt_options_for_train(options)->callback = stop_always;
    for (nnt_stop stop = NNT_STOP_CALLBACK; stop == NNT_STOP_CALLBACK && *legs < 100; ++*legs) {
        nnt_trainer *trainer = nnt_trainer_resume_memory(
            size ? checkpoint : NULL, size, data, nnt_options_for_net(options), nnt_options_for_train(options), err);
        stop = nnt_trainer_run(trainer, 0, err);
        size = nnt_trainer_save_memory(trainer, checkpoint, sizeof checkpoint, err);
        nnt_model_free(model);
        model = nnt_trainer_model(trainer, err);
        nnt_trainer_free(trainer);
    }
    nnt_options_free(options);
    return model;
}

static void threads_files_and_checkpoints_change_no_bit(void) {
    nnt_error err = {0};
    nnt_data *data = sensors(4, 500, 0.05);
    size_t size;
    int legs = 0;
    nnt_model *one = fit(data, "algorithm=adam hidden=32,32 epochs=150 patience=0 threads=1", &err);
    nnt_model *three = fit(data, "algorithm=adam hidden=32,32 epochs=150 patience=0 threads=3", &err);
    nnt_model *cut = fit_in_legs(data, "algorithm=adam hidden=32,32 epochs=150 patience=0 threads=1", &legs, &err);
    REQUIRE(CHECK_OK(&err));
    unsigned char *file = file_of(one, &size);
    nnt_model *loaded = nnt_model_load_memory(file, size, &err);
    CHECK(same_file(one, three) && same_file(one, cut) && same_file(one, loaded) && legs > 2);
    free(file);
    nnt_model_free(one);
    nnt_model_free(three);
    nnt_model_free(cut);
    nnt_model_free(loaded);
    nnt_data_free(data);
}

static void a_search_resumes_to_the_same_bits(void) {
    nnt_error err = {0};
    nnt_data *data = sensors(5, 30, 0.05);
    int legs = 0;
    nnt_model *whole = fit(data, "epochs=8 threads=2", &err),
              *cut = fit_in_legs(data, "epochs=8 threads=1", &legs, &err);
    CHECK(CHECK_OK(&err) && same_file(whole, cut) && legs > 2);
    nnt_model_free(whole);
    nnt_model_free(cut);
    nnt_data_free(data);
}

static void memory_is_linear_in_the_values(void) {
    size_t peaks[2];
    for (size_t i = 0; i < 2; i++) {
        nnt_data *data = sensors(i ? 400 : 100, 10, 0.05);
        peak_bytes();
        nnt_model_free(fit(data, "algorithm=lm hidden=2 epochs=2 threads=1", NULL));
        peaks[i] = peak_bytes();
        nnt_data_free(data);
    }
    CHECK(peaks[1] > peaks[0] && peaks[1] < peaks[0] + (size_t)300 * 10000);
}

static void what_needs_one_model_is_refused(void) {
    nnt_error err = {0};
    nnt_data *data = sensors(2, 20, 0.1), *thin = sensors(30, 9, 0.1);
    nnt_model *model = fit(data, quick, &err);
    double weights[3];
    REQUIRE(CHECK_OK(&err));
    nnt_model_get_weights(model, 0, 1, weights, 3, &err);
    CHECK_ERROR(&err, NNT_ERROR_UNSUPPORTED, "this has one for each 'x2'");
    nnt_online_size(model, NULL, &err);
    CHECK_ERROR(&err, NNT_ERROR_UNSUPPORTED, "online learning takes one model");
    nnt_fit(data, NULL, &(nnt_train_options){.from = model}, &err);
    CHECK_ERROR(&err, NNT_ERROR_UNSUPPORTED, "--from takes one model");
    fit(data, "net=narx", &err);
    CHECK_ERROR(&err, NNT_ERROR_ARGUMENT, "--each is for static nets");
    fit(thin, "", &err);
    CHECK_ERROR(&err, NNT_ERROR_DATA, "none of the 30 values");
    fit(data, "algorithm=sgd rate=1e6 activation=relu", &err);
    CHECK_ERROR(&err, NNT_ERROR_DIVERGED, "for the pooled model: training diverged");
    nnt_data_set_each(data, 2, &err);
    CHECK_ERROR(&err, NNT_ERROR_ARGUMENT, "is no input");
    nnt_model_free(model);
    nnt_data_free(thin);
    nnt_data_free(data);
}

static uint64_t fitting_and_loading(const void *context, nnt_error *err) {
    static char bytes[1 << 16];
    const nnt_net_options net = {.hidden = {NNT_OFF}};
    const nnt_train_options train = {
        .epochs = 1, .members = 1, .validation = 0.3, .keep = NNT_KEEP_LAST, .decay = 0.01, .threads = 1};
    nnt_trainer *trainer = nnt_trainer_create(context, &net, &train, err);
    nnt_trainer_run(trainer, 1, err);
    size_t size = nnt_trainer_save_memory(trainer, bytes, sizeof bytes, err);
    nnt_trainer_free(trainer);
    trainer = nnt_trainer_resume_memory(bytes, size, context, &net, &train, err);
    nnt_trainer_run(trainer, 0, err);
    nnt_model *model = nnt_trainer_model(trainer, err);
    size = nnt_model_save_memory(model, bytes, sizeof bytes, err);
    nnt_model_free(nnt_model_load_memory(bytes, size, err));
    nnt_model_free(model);
    nnt_trainer_free(trainer);
    return digest(0, bytes, size);
}

static void any_allocation_may_fail(void) {
    nnt_data *data = sensors(2, 10, 0.1);
    CHECK_SURVIVES(NO_MEMORY, fitting_and_loading, data);
    nnt_data_free(data);
}

int main(void) {
    RUN(a_submodel_is_the_fit_of_its_rows_alone);
    RUN(scores_and_intervals_hold_for_every_scale);
    RUN(other_values_get_the_pooled_model_and_a_warning);
    RUN(submodels_may_know_different_classes);
    RUN(threads_files_and_checkpoints_change_no_bit);
    RUN(a_search_resumes_to_the_same_bits);
    RUN(memory_is_linear_in_the_values);
    RUN(what_needs_one_model_is_refused);
    RUN(any_allocation_may_fail);
    return finish();
}
