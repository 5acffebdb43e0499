/* Intervals, derivatives, importance, cross-validation and the page. */
#include "support/plants.h"

#include <stdio.h>

static double margin_of(const nnt_model *model, double level, int one_step, nnt_error *err) {
    double margin = 0;
    nnt_runner *runner = nnt_runner_create(model, err);
    nnt_runner_set_feedback(runner, 0, one_step, err);
    nnt_margins(runner, level, &margin, 1, err);
    nnt_runner_free(runner);
    return margin;
}

/* Under uniform noise within 2, the margin for a level is twice that level. */
static void margins_are_the_quantiles_of_the_noise(void) {
    static const char *const texts[] = {"algorithm=lm hidden=4 validation=0.5",
                                        "algorithm=lm hidden=4 members=4 split=rotate validation=0.25"};
    nnt_error err = {0};
    nnt_data *data = surface_data(2000, 2, &err);
    for (size_t i = 0; i < 2; i++) {
        size_t size;
        nnt_model *model = fit(data, texts[i], &err);
        REQUIRE(CHECK_OK(&err));
        unsigned char *file = file_of(model, &size);
        nnt_model *read = nnt_model_load_memory(file, size, &err);
        CHECK(nnt_model_describe(read)->calibration_rows == (i ? 2000 : 1000));
        for (int tenths = 1; tenths < 10; tenths += 2) {
            CHECK_NEAR(margin_of(model, tenths / 10.0, 0, &err), tenths / 5.0, 0.1);
            CHECK(margin_of(read, tenths / 10.0, 0, &err) == margin_of(model, tenths / 10.0, 0, &err));
        }
        nnt_model_free(read);
        nnt_model_free(model);
        free(file);
    }
    nnt_data_free(data);
}

/* After so few epochs the members are far apart, and each is worse than their mean. */
static void a_committees_margin_is_not_that_of_its_members(void) {
    nnt_error err = {0};
    nnt_data *data = surface_data(2000, 0.5, &err), *fresh = surface_data(2000, 0.5, &err);
    nnt_model *model = fit(data, "algorithm=rprop hidden=20 epochs=25 members=10 split=rotate validation=0.1", &err);
    const double estimated = margin_of(model, 0.8, 0, &err), members = report_of(model)->validation->all.rmse;
    nnt_model_calibrate(model, fresh, 0, &err);
    const double excess = members / report_of(model)->train->all.rmse - 1;
    CHECK(CHECK_OK(&err) && excess > 0.15);
    CHECK_NEAR(estimated / margin_of(model, 0.8, 0, &err), 1, excess / 2);
    nnt_model_free(model);
    nnt_data_free(fresh);
    nnt_data_free(data);
}

static void a_margin_is_the_error_of_the_conformal_rank(void) {
    double x[9][2], y[9], weights[3];
    nnt_error err = {0};
    nnt_data *data = surface_data(50, 1, &err);
    nnt_model *model = fit(data, "algorithm=lm hidden=0 validation=0", &err);
    margin_of(model, 0.5, 0, &err);
    CHECK_ERROR(&err, NNT_ERROR_DATA, "--validation 0.15 or FILE, or --calibrate");
    for (int i = 0; i < 9; i++) {
        draw_inputs(x[i]);
        nnt_predict(model, 1, x[i], 2, &y[i], 1, &err);
        y[i] += (i % 2 ? 1 : -1) * (1 + 4 * i % 9);
    }
    nnt_data *more = nnt_data_create(9, x[0], 2, y, 1, NULL, NNT_TASK_REGRESS, &err);
    nnt_model_calibrate(model, more, 0, &err);
    CHECK_NEAR(margin_of(model, 0.9, 0, &err), 9, 1e-3);
    CHECK_NEAR(margin_of(model, 0.61, 0, &err), 7, 1e-3);
    CHECK_NEAR(margin_of(model, 1e-12, 0, &err), 1, 1e-3);
    margin_of(model, 0.95, 0, &err);
    CHECK_ERROR(&err, NNT_ERROR_DATA, "needs 19 calibration rows, and the model has 9");
    margin_of(model, 1, 0, &err);
    CHECK_ERROR(&err, NNT_ERROR_ARGUMENT, "between 0 and 1");
    nnt_model_get_weights(model, 0, 1, weights, 3, &err);
    nnt_model_set_weights(model, 0, 1, weights, 3, &err);
    CHECK(CHECK_OK(&err) && !nnt_model_describe(model)->calibration_rows);
    nnt_data_free(more);
    nnt_model_free(model);
    nnt_data_free(data);
}

/* A disturbance inside the plant builds up in a free run, and is seen one step ahead. */
static void a_free_run_has_wider_margins_than_one_step(void) {
    static record r;
    nnt_error err = {0};
    for (size_t t = 1; t < MOST_ROWS; t++) r.y[t] = 0.9 * r.y[t - 1] + (r.u[t] = uniform()) + 0.1 * uniform();
    nnt_data *data = record_data(&r, MOST_ROWS, &err);
    nnt_model *model = fit(data, "net=narx algorithm=lm hidden=0 input-delays=0 output-delays=1 validation=0.5", &err);
    CHECK_NEAR(margin_of(model, 0.9, 1, &err), 0.09, 0.01);
    CHECK_NEAR(margin_of(model, 0.9, 0, &err), 1.645 * 0.1 / sqrt(3 * (1 - 0.81)), 0.04);
    CHECK_OK(&err);
    nnt_model_free(model);
    nnt_data_free(data);
}

enum { MOST_STEPS = 4, MOST_ENTRIES = 12 };

/* The values are held against prediction, and the derivatives against central differences of those values. */
static void check_jacobian(nnt_runner *runner, const nnt_model *model, size_t steps, double *x) {
    const nnt_model_info *info = nnt_model_describe(model);
    const size_t rows = steps * info->outputs, columns = steps * info->inputs, first = info->classes != 0;
    const size_t width = first + info->outputs;
    double y[3][MOST_STEPS + MOST_ENTRIES], jacobian[2][MOST_ENTRIES * MOST_ENTRIES], stepped[MOST_ENTRIES],
        largest = 0;
    nnt_error err = {0};
    nnt_jacobian(runner, steps, x, info->inputs, y[0], width, jacobian[0], rows * columns, &err);
    for (size_t c = 0; c < columns && !err.status; c++) {
        const nnt_column *input = nnt_model_input(model, c % info->inputs);
        const double at = x[c], h = input->kind == NNT_KIND_NUMBER ? 1e-6 * (input->max - input->min) : 0;
        for (int side = 1; side < 3; side++) {
            x[c] = side == 1 ? at + h : at - h;
            nnt_jacobian(runner, steps, x, info->inputs, y[side], width, jacobian[1], rows * columns, &err);
        }
        x[c] = at;
        for (size_t r = 0; r < rows; r++) {
            const size_t at_y = r / info->outputs * width + first + r % info->outputs;
            const double change = y[1][at_y] - y[2][at_y];
            CHECK_NEAR(jacobian[0][r * columns + c] * 2 * h, change, 1e-11 + 1e-6 * fabs(change));
            if (h == 0) CHECK(jacobian[0][r * columns + c] == 0);
            largest = fmax(largest, fabs(change));
        }
    }
    if (!CHECK(largest > 1e-8)) printf("  %g with %s\n", largest, report_of(model)->settings);
    for (size_t t = 0; t < steps && !err.status; t++) {
        nnt_step(runner, x + t * info->inputs, info->inputs, stepped, first + info->outputs, &err);
        for (size_t k = 0; k < width; k++) CHECK_NEAR(y[0][t * width + k], stepped[k], 1e-4);
    }
    CHECK_OK(&err);
}

static void static_derivatives_agree_with_differences(void) {
    static const char *const texts[] = {"hidden=5,4", "net=cascade hidden=3,3 activation=softplus members=3",
                                        "hidden=6 density=0.7 activation=gaussian", "hidden=4 bank=yes members=2",
                                        "hidden=4 activation=leaky-relu loss=squared output-activation=linear"};
    nnt_data *sets[] = {surface_data(100, 1, NULL), cloud_data(100, NULL)};
    for (size_t i = 0; i < 2 * sizeof texts / sizeof *texts; i++) {
        nnt_error err = {0};
        char text[120];
        double x[4] = {1.4, 1.2, 0.5, 2};
        (void)snprintf(text, sizeof text, "algorithm=rprop epochs=3 %s", texts[i / 2]);
        for (size_t r = 0; r < 2 && i % 2 == 0; r++) draw_inputs(x + 2 * r);
        nnt_model *model = fit(sets[i % 2], text, &err);
        nnt_runner *runner = nnt_runner_create(model, &err);
        if (CHECK_OK(&err)) check_jacobian(runner, model, 1 + i % 3 / 2, x);
        nnt_runner_free(runner);
        nnt_model_free(model);
    }
    nnt_data_free(sets[0]);
    nnt_data_free(sets[1]);
}

static void categories_and_missing_inputs_have_no_derivative(void) {
    static const char table[] = "k,a,b,y\nred,1,5,2\nblue,2,3,7\ngreen,3,4,1\nred,4,1,5\nblue,6,2,3\ngreen,2,2,2\n";
    double x[] = {1, 2.5, NAN}, jacobian[3];
    nnt_error err = {0};
    nnt_data *data = nnt_data_load_memory(table, strlen(table), NULL, &err);
    nnt_model *model = fit(data, "algorithm=lm hidden=3 epochs=3", &err);
    nnt_runner *runner = nnt_runner_create(model, &err);
    REQUIRE(CHECK_OK(&err));
    check_jacobian(runner, model, 1, x);
    const size_t before = allocations();
    nnt_jacobian(runner, 1, x, 3, NULL, 0, jacobian, 3, &err);
    CHECK(allocations() == before && jacobian[0] == 0 && jacobian[1] != 0 && jacobian[2] == 0);
    nnt_jacobian(runner, 1, x, 3, NULL, 0, jacobian, 2, &err);
    CHECK_ERROR(&err, NNT_ERROR_ARGUMENT, "1 rows of 3 entries");
    nnt_runner_free(runner);
    nnt_model_free(model);
    nnt_data_free(data);
}

static void derivatives_through_time_agree_with_differences(void) {
    static const char *const texts[] = {"net=narx members=2", "net=elman hidden=4,3", "net=gru hidden=3", "net=jordan",
                                        "net=tdnn input-delays=0:2"};
    nnt_data *data = plant_data(100, 0.01, NULL);
    for (size_t i = 0; i < sizeof texts / sizeof *texts; i++) {
        nnt_error err = {0};
        char text[100];
        double x[MOST_STEPS] = {55, 43, NAN, 51}, y, each[100], first;
        (void)snprintf(text, sizeof text, "algorithm=rprop epochs=10 %s", texts[i]);
        nnt_model *model = fit(data, text, &err);
        nnt_runner *runner = nnt_runner_create(model, &err);
        nnt_jacobian(runner, 1, nnt_data_row(data, 0), 1, NULL, 0, &first, 1, &err);
        nnt_jacobian_data(runner, data, each, 1, &err);
        nnt_step(runner, x, 1, &y, 1, &err);
        nnt_runner_measure(runner, &(double){21}, 1, &err);
        if (CHECK_OK(&err) && CHECK(each[0] == first && each[50] != first))
            check_jacobian(runner, model, MOST_STEPS, x);
        nnt_runner_free(runner);
        nnt_model_free(model);
    }
    nnt_data_free(data);
}

/* For y = 3 a + b + 0 c the indices are 0.9, 0.1 and 0, in whatever units, and through whatever lag. */
static void importance_is_the_share_of_the_variance(void) {
    static double x[MOST_ROWS][3], y[2][MOST_ROWS];
    for (size_t t = 0; t < MOST_ROWS; t++) {
        for (size_t i = 0; i < 3; i++) x[t][i] = uniform() * (i == 1 ? 1000 : 1);
        y[0][t] = 3 * x[t][0] + x[t][1] / 1000;
        y[1][t] = t ? 0.5 * y[1][t - 1] + y[0][t - 1] : 0;
    }
    for (size_t dynamic = 0; dynamic < 2; dynamic++) {
        nnt_error err = {0};
        double importance[3] = {0};
        nnt_data *data = nnt_data_create(MOST_ROWS, x[0], 3, y[dynamic], 1, NULL, NNT_TASK_REGRESS, &err);
        nnt_model *model =
            fit(data, dynamic ? "algorithm=lm hidden=0 net=narx epochs=9" : "algorithm=lm hidden=0", &err);
        nnt_runner *runner = nnt_runner_create(model, &err);
        nnt_importance(runner, data, importance, 3, &err);
        CHECK_OK(&err);
        CHECK_NEAR(importance[0], 0.9, 0.07);
        CHECK_NEAR(importance[1], 0.1, 0.02);
        CHECK_NEAR(importance[2], 0, 1e-4);
        nnt_runner_free(runner);
        nnt_model_free(model);
        nnt_data_free(data);
    }
}

static nnt_folds *cross_validate(const nnt_data *data, const char *text, size_t folds, nnt_error *err) {
    nnt_options *options = nnt_options_create(text, err);
    nnt_folds *result =
        nnt_cross_validate(data, nnt_options_for_net(options), nnt_options_for_train(options), folds, err);
    nnt_options_free(options);
    return result;
}

/* A net that learns pure noise by heart is found out. */
static void folds_score_rows_that_were_not_fitted(void) {
    nnt_error err = {0};
    nnt_data *data = surface_data(41, 1000, &err);
    nnt_folds *folds = cross_validate(data, "algorithm=lm hidden=30 validation=0 epochs=60", 4, &err);
    REQUIRE(CHECK_OK(&err) && folds->count == 4 && !folds->in_time);
    double rows = 0, sum = 0, squares = 0;
    for (size_t k = 0; k < 4; k++) {
        rows += (double)folds->scores[k]->rows;
        sum += folds->scores[k]->all.rmse;
        squares += pow(folds->scores[k]->all.rmse - folds->mean.rmse, 2);
    }
    CHECK(rows == 41 && folds->mean.rmse > 500 && isnan(folds->mean.accuracy));
    CHECK_NEAR(folds->mean.rmse, sum / 4, 1e-8);
    CHECK_NEAR(folds->deviation.rmse, sqrt(squares / 3), 1e-8);
    CHECK(!cross_validate(data, "", 42, &err));
    CHECK_ERROR(&err, NNT_ERROR_DATA, "41 usable rows do not make 42 folds");
    CHECK(!cross_validate(data, "", 1, &err));
    CHECK_ERROR(&err, NNT_ERROR_ARGUMENT, "2 to 100000 folds");
    nnt_folds_free(folds);
    nnt_data_free(data);
}

static void folds_share_each_class_evenly(void) {
    nnt_error err = {0};
    nnt_data *data = cloud_data(100, &err);
    nnt_folds *folds = cross_validate(data, "algorithm=lm hidden=0 epochs=9", 5, &err);
    REQUIRE(CHECK_OK(&err) && folds->mean.accuracy == 1);
    for (size_t k = 0; k < 5; k++)
        CHECK(folds->scores[k]->confusion[0] == 12 && folds->scores[k]->confusion[4] == 6 &&
              folds->scores[k]->confusion[8] == 2);
    nnt_folds_free(folds);
    nnt_data_free(data);
}

/* On a ramp, a fold's distance from the training mean tells which rows were trained on. */
static void folds_of_a_series_go_forward_in_time(void) {
    static record r;
    nnt_error err = {0};
    for (size_t t = 0; t < 400; t++) r.u[t] = r.y[t] = (double)t;
    nnt_data *data = record_data(&r, 400, &err);
    for (size_t dynamic = 0; dynamic < 2; dynamic++) {
        nnt_folds *folds = cross_validate(data,
                                          dynamic ? "algorithm=lm hidden=0 validation=0 net=tdnn warmup=0"
                                                  : "algorithm=lm hidden=0 validation=0 split=last",
                                          3, &err);
        REQUIRE(CHECK_OK(&err) && folds->in_time);
        for (size_t k = 0; k < 3; k++) CHECK_NEAR(folds->scores[k]->all.baseline_mae, 100 + 50 * (double)k, 1e-9);
        nnt_folds_free(folds);
    }
    nnt_data_free(data);
}

static char *page_of(const nnt_data *data, const char *text, const nnt_page_options *options) {
    nnt_error err = {0};
    nnt_model *model = fit(data, text, &err);
    nnt_runner *runner = nnt_runner_create(model, &err);
    char *page = calloc(300000, 1);
    if (!page) abort();
    nnt_page_save_memory(runner, data, page, 299999, options, &err);
    CHECK_OK(&err);
    CHECK(!strstr(page, "nan ") && !strstr(page, ">nan") && !strstr(page, "inf<") && !strstr(page, "http") &&
          !strstr(page, "<script"));
    nnt_runner_free(runner);
    nnt_model_free(model);
    return page;
}

static void the_page_keeps_names_as_text(void) {
    static const char table[] = "<script>a,$@~%s,</h2>&\n1,2,<b>\n2,1,x'y\n3,7,<b>\n5,0,x'y\n";
    const nnt_page_options options = {"</title>", "<i>K\xf6ln K\xc3\xb6ln\xc3", "</pre>\x1b", NULL};
    nnt_data *data = nnt_data_load_memory(table, strlen(table), NULL, NULL);
    char *page = page_of(data, "algorithm=lm epochs=3", &options);
    CHECK_TEXT(page, "<td>&#60;script&#62;a</td>");
    CHECK_TEXT(page, "<td>$@~%s</td>");
    CHECK_TEXT(page, "<th>x&#39;y</th>");
    CHECK_TEXT(page, "K&#246;ln K\xc3\xb6ln&#195;</td>");
    CHECK_TEXT(page, "<pre>&#60;/pre&#62;&#9243;</pre>");
    CHECK(!strstr(page, "<b>") && !strstr(page, "<i>") && strstr(page, "Confusion matrix") &&
          strstr(page, "Learning curves"));
    free(page);
    nnt_data_free(data);
}

static void the_page_stays_small_and_takes_any_scale(void) {
    static const double scales[] = {1, 0, 1e-300, 1e300};
    enum { ROWS = 40000 };
    static double u[ROWS], y[ROWS];
    for (size_t i = 0; i < sizeof scales / sizeof *scales; i++) {
        const size_t rows = i ? 50 : ROWS;
        for (size_t t = 0; t < rows; t++) y[t] = scales[i] * ((u[t] = uniform()) + uniform());
        nnt_data *data = nnt_data_create(rows, u, 1, y, 1, NULL, NNT_TASK_REGRESS, NULL);
        char *page = page_of(data, "algorithm=rprop net=jordan hidden=1 epochs=1", NULL);
        CHECK(strlen(page) < 150000 && strstr(page, "free run") && strstr(page, "Residuals") &&
              strstr(page, "</html>"));
        free(page);
        nnt_data_free(data);
    }
}

int main(void) {
    RUN(margins_are_the_quantiles_of_the_noise);
    RUN(a_committees_margin_is_not_that_of_its_members);
    RUN(a_margin_is_the_error_of_the_conformal_rank);
    RUN(a_free_run_has_wider_margins_than_one_step);
    RUN(static_derivatives_agree_with_differences);
    RUN(categories_and_missing_inputs_have_no_derivative);
    RUN(derivatives_through_time_agree_with_differences);
    RUN(importance_is_the_share_of_the_variance);
    RUN(folds_score_rows_that_were_not_fitted);
    RUN(folds_share_each_class_evenly);
    RUN(folds_of_a_series_go_forward_in_time);
    RUN(the_page_keeps_names_as_text);
    RUN(the_page_stays_small_and_takes_any_scale);
    return finish();
}
