/* Committees, and the search that makes the default fit. */
#include "support/fits.h"
#include "support/reference.h"

#include <stdio.h>

static size_t lines_of(const char *text) {
    size_t lines = *text != 0;
    for (; *text; text++) lines += *text == '\n';
    return lines;
}

static void the_default_fit_is_a_committee_that_says_what_it_chose(void) {
    nnt_error err = {0};
    nnt_data *data = surface_data(40, 0, &err);
    nnt_model *model = fit(data, "members=10", &err);
    nnt_model *again = fit(data, model ? report_of(model)->settings : "", &err);
    if (CHECK_OK(&err)) {
        const nnt_report *report = report_of(model);
        CHECK(strcmp(report->algorithm, "lm") == 0 && nnt_model_describe(model)->nets == 10);
        CHECK(lines_of(report->search) >= 5 && strstr(report->search, "chosen") < strchr(report->search, '\n'));
        CHECK(report->train->rows == 40 && report->validation->rows == 40 && surface_error(model) < 0.1);
        CHECK(!*report_of(again)->search && report_of(again)->train->all.rmse == report->train->all.rmse);
    }
    nnt_model_free(model);
    nnt_model_free(again);
    nnt_data_free(data);
}

static void the_search_is_the_same_in_steps_and_on_any_threads(void) {
    nnt_error err = {0};
    nnt_data *data = surface_data(60, 2, &err);
    nnt_model *whole = fit(data, "epochs=8 threads=1", &err);
    nnt_trainer *trainer = start(data, "epochs=8 threads=3", &err);
    while (!nnt_trainer_run(trainer, 3, &err) && !err.status) nnt_model_free(nnt_trainer_model(trainer, &err));
    nnt_model *stepped = nnt_trainer_model(trainer, &err);
    CHECK(CHECK_OK(&err) && same_file(whole, stepped) && report_of(whole)->epochs <= 8);
    nnt_trainer_free(trainer);
    nnt_model_free(whole);
    nnt_model_free(stepped);
    nnt_data_free(data);
}

/* Nets that learn pure noise by heart would score well on any row that they had seen. */
static void rotated_rows_are_scored_by_nets_that_never_saw_them(void) {
    double x[30][8], y[30];
    for (int i = 0; i < 30 * 8; i++) x[i / 8][i % 8] = uniform(), y[i / 8] = uniform();
    nnt_error err = {0};
    nnt_data *data = nnt_data_create(30, x[0], 8, y, 1, NULL, NNT_TASK_REGRESS, &err);
    nnt_model *all = fit(data, "algorithm=lm hidden=9 epochs=30 keep=last split=rotate validation=0.2 members=7", &err);
    nnt_model *some = fit(data, "algorithm=lm hidden=9 epochs=3 split=rotate validation=0.2 members=2", &err);
    if (CHECK_OK(&err)) {
        CHECK(report_of(all)->validation->rows == 30 && report_of(some)->validation->rows == 12);
        CHECK(report_of(all)->validation->all.r2 < 0.2 && report_of(all)->train->all.r2 > 0.8);
    }
    nnt_model_free(all);
    nnt_model_free(some);
    nnt_data_free(data);
}

static void a_committee_predicts_the_mean_of_its_members(void) {
    double w[3], x[2] = {1010, 0.002}, mean = 0, y = 0;
    nnt_error err = {0};
    nnt_data *data = surface_data(50, 0, &err);
    nnt_model *model = fit(data, "algorithm=adam hidden=0 epochs=1 members=3", &err);
    for (size_t m = 0; m < 3 && !nnt_model_get_weights(model, m, 1, w, 3, &err); m++) {
        CHECK(m == 0 || w[0] * x[0] + w[1] * x[1] + w[2] != y);
        y = w[0] * x[0] + w[1] * x[1] + w[2];
        mean += y / 3;
    }
    nnt_predict(model, 1, x, 2, &y, 1, &err);
    if (CHECK_OK(&err)) CHECK_NEAR(y, mean, 1e-4);
    nnt_model_free(model);
    nnt_data_free(data);
}

static void the_users_options_bind_the_search(void) {
    static const char *const cases[][3] = {{"hidden=5 members=3", "hidden=5 ", "members=3"},
                                           {"rate=0.01", "algorithm=adam", "rate=0.01"},
                                           {"decay=auto", "algorithm=lm", "decay=auto"},
                                           {"validation=0", "algorithm=lm", "validation=0"},
                                           {"validation=0.25", "split=random", "validation=0.25"},
                                           {"activation=logistic keep=last", "activation=logistic", "keep=last"}};
    nnt_error err = {0};
    char text[100];
    nnt_data *data = surface_data(40, 1, &err);
    for (size_t i = 0; i < NNTI_COUNT(cases); i++) {
        CHECK(snprintf(text, sizeof text, "epochs=4 %s", cases[i][0]) > 0);
        nnt_model *model = fit(data, text, &err);
        if (!CHECK_OK(&err)) break;
        CHECK_TEXT(report_of(model)->settings, cases[i][1]);
        CHECK_TEXT(report_of(model)->settings, cases[i][2]);
        nnt_model_free(model);
    }
    nnt_data_free(data);
}

static int stop_in_the_second_round(const nnt_progress *progress, void *user) {
    (void)user;
    return progress->round == 2;
}

static void a_search_that_is_stopped_keeps_only_finished_members(void) {
    nnt_error err = {0};
    nnt_data *data = surface_data(50, 0, &err);
    nnt_model *model =
        nnt_fit(data, NULL, &(nnt_train_options){.epochs = 25, .callback = stop_in_the_second_round}, &err);
    if (CHECK_OK(&err))
        CHECK(report_of(model)->stop == NNT_STOP_CALLBACK && strstr(report_of(model)->search, "over 2 members") &&
              report_of(model)->validation->rows == 10 && surface_error(model) < 0.5);
    nnt_model_free(model);
    nnt_data_free(data);
}

static void a_handful_of_rows_is_fitted(void) {
    static const double x[4][2] = {{0, 0}, {0, 1}, {1, 0}, {1, 1}}, t[4] = {0, 1, 1, 0};
    nnt_error err = {0};
    for (size_t rows = 1; rows <= 4; rows++) {
        for (int task = NNT_TASK_REGRESS; task <= (rows > 1 ? NNT_TASK_CLASSIFY : NNT_TASK_REGRESS); task++) {
            double y[4] = {0};
            nnt_data *data = nnt_data_create(rows, x[0], 2, t, 1, NULL, (nnt_task)task, &err);
            nnt_model *model = nnt_fit(data, NULL, NULL, &err);
            nnt_predict(model, rows, x[0], 2, y, 1, &err);
            if (CHECK_OK(&err)) CHECK_NEAR(largest_difference(y, t, rows), 0, 0.01);
            nnt_model_free(model);
            nnt_data_free(data);
        }
    }
}

static void a_large_problem_goes_to_adam(void) {
    enum { ROWS = 30000, INPUTS = 80 };
    double *x = new_doubles((size_t)ROWS * INPUTS);
    for (size_t i = 0; i < (size_t)ROWS * INPUTS; i++) x[i] = (double)(i % 97);
    nnt_error err = {0};
    nnt_data *data = nnt_data_create(ROWS, x, INPUTS, x, 1, NULL, NNT_TASK_REGRESS, &err);
    nnt_trainer *trainer = start(data, "hidden=12", &err);
    nnt_model *model = nnt_trainer_model(trainer, &err);
    CHECK(CHECK_OK(&err) && strcmp(report_of(model)->algorithm, "adam") == 0 &&
          !strstr(report_of(model)->search, "lm "));
    nnt_model_free(model);
    nnt_trainer_free(trainer);
    nnt_data_free(data);
    free(x);
}

static void a_committee_of_banks_is_one_file_and_trains_on(void) {
    size_t size;
    nnt_error err = {0};
    nnt_data *data = cloud_data(60, &err);
    nnt_model *model = fit(data, "algorithm=lm hidden=2 bank=yes members=2 decay=auto epochs=5", &err);
    REQUIRE(model);
    unsigned char *file = file_of(model, &size);
    nnt_model *loaded = nnt_model_load_memory(file, size, &err);
    nnt_model *further = nnt_fit(data, NULL, &(nnt_train_options){.from = loaded, .epochs = 5}, &err);
    if (CHECK_OK(&err)) {
        CHECK(same_file(model, loaded) && report_of(loaded)->effective_weights == report_of(model)->effective_weights);
        CHECK(nnt_model_describe(further)->nets == 6 && nnt_model_describe(further)->bank);
        CHECK(report_of(further)->train->cross_entropy < report_of(model)->train->cross_entropy);
    }
    free(file);
    nnt_model_free(model);
    nnt_model_free(loaded);
    nnt_model_free(further);
    nnt_data_free(data);
}

/* Sixty rows hold twenty classes of two rows, and twenty of one. */
static void a_class_of_one_row_is_never_held_out(void) {
    double x[60], y[60];
    for (int i = 0; i < 60; i++) y[i] = i < 40 ? i % 20 : i, x[i] = y[i] + i / 100.0;
    nnt_error err = {0};
    nnt_data *mixed = nnt_data_create(60, x, 1, y, 1, NULL, NNT_TASK_CLASSIFY, &err),
             *single = nnt_data_create(12, x, 1, y, 1, NULL, NNT_TASK_CLASSIFY, &err);
    nnt_model *model = fit(mixed, "algorithm=adam hidden=2 epochs=1 split=rotate members=10", &err),
              *alone = fit(single, "epochs=2", &err);
    CHECK(CHECK_OK(&err) && report_of(model)->validation->rows == 40 && !report_of(alone)->validation);
    nnt_model_free(model);
    nnt_model_free(alone);
    nnt_data_free(mixed);
    nnt_data_free(single);
}

static void a_model_goes_on_with_its_own_split_and_loss(void) {
    nnt_error err = {0};
    nnt_data *data = surface_data(60, 3, &err);
    nnt_model *model =
        fit(data, "algorithm=lm hidden=6 loss=huber huber=0.5 decay=auto split=rotate members=10 seed=4", &err);
    nnt_model *further = nnt_fit(data, NULL, &(nnt_train_options){.from = model, .epochs = 10}, &err);
    if (CHECK_OK(&err)) {
        CHECK_NEAR(report_of(further)->train->all.rmse / report_of(model)->train->all.rmse, 1, 0.03);
        CHECK_TEXT(report_of(further)->settings, "loss=huber huber=0.5 epochs=10 decay=auto");
        CHECK(strstr(report_of(further)->settings, "split=rotate") && !report_of(further)->validation &&
              report_of(further)->effective_weights > 1);
    }
    nnt_model_free(model);
    nnt_model_free(further);
    nnt_data_free(data);
}

static void hubers_loss_ignores_wild_targets(void) {
    double x[200][2], y[200];
    for (int i = 0; i < 200; i++) draw_inputs(x[i]), y[i] = i % 25 ? surface(x[i]) : 99999;
    nnt_error err = {0};
    nnt_data *data = nnt_data_create(200, x[0], 2, y, 1, NULL, NNT_TASK_REGRESS, &err);
    nnt_model *model = fit(data, "loss=huber algorithm=lm hidden=6 decay=auto validation=0 epochs=100", &err);
    if (CHECK_OK(&err)) CHECK_NEAR(surface_error(model), 0, 1.5);
    nnt_model_free(model);
    nnt_data_free(data);
}

static void folds_of_a_row_or_two_pick_no_best_epoch(void) {
    nnt_error err = {0};
    nnt_data *data = surface_data(14, 0, &err);
    nnt_model *model = fit(data, "epochs=20", &err);
    CHECK(CHECK_OK(&err) && *report_of(model)->search && !strstr(report_of(model)->search, "best epoch"));
    nnt_model_free(model);
    nnt_data_free(data);
}

int main(void) {
    RUN(the_default_fit_is_a_committee_that_says_what_it_chose);
    RUN(the_search_is_the_same_in_steps_and_on_any_threads);
    RUN(rotated_rows_are_scored_by_nets_that_never_saw_them);
    RUN(a_committee_predicts_the_mean_of_its_members);
    RUN(the_users_options_bind_the_search);
    RUN(a_search_that_is_stopped_keeps_only_finished_members);

    RUN(a_handful_of_rows_is_fitted);
    RUN(a_large_problem_goes_to_adam);
    RUN(a_committee_of_banks_is_one_file_and_trains_on);
    RUN(a_class_of_one_row_is_never_held_out);
    RUN(a_model_goes_on_with_its_own_split_and_loss);
    RUN(hubers_loss_ignores_wild_targets);
    RUN(folds_of_a_row_or_two_pick_no_best_epoch);
    return finish();
}
