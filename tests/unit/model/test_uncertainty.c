/* Each row's interval and deviation, and each class's threshold. */
#include "base/base.h"
#include "support/fits.h"

enum { FRESH = 2000 };
static double xs[FRESH][2], ys[FRESH], lows[2 * FRESH], highs[2 * FRESH], deviations[2 * FRESH];

static double normal(void) { return sqrt(-2 * log((1.000001 - uniform()) / 2.000002)) * cos(3.14159265 * uniform()); }

/* The noise grows tenfold along the second input, which rises with the rows and does nothing else. */
static double noise_at(size_t row, size_t rows) { return 0.03 * pow(10, (double)row / (double)rows); }

static nnt_data *uneven_data(size_t rows, double shift, int decades, nnt_error *err) {
    for (size_t r = 0; r < rows; r++) {
        xs[r][0] = uniform() + shift;
        xs[r][1] = (double)r / (double)rows;
        ys[r] = sin(3 * xs[r][0]) + noise_at(r, rows) * normal();
        if (decades) ys[r] = exp(4 * ys[r]);
    }
    return nnt_data_create(rows, xs[0], 2, ys, 1, NULL, NNT_TASK_REGRESS, err);
}

static void find_intervals(const nnt_model *model, size_t rows, double level, nnt_error *err) {
    const nnt_intervals out = {level, model ? nnt_model_describe(model)->outputs : 1, lows, highs, deviations};
    nnt_runner *runner = nnt_runner_create(model, err);
    nnt_predict_intervals(runner, rows, xs[0], 2, &out, err);
    nnt_runner_free(runner);
}

static double coverage(size_t first, size_t count) {
    double inside = 0;
    for (size_t r = first; r < first + count; r++) inside += lows[r] <= ys[r] && ys[r] <= highs[r];
    return inside / (double)count;
}

static void intervals_follow_the_noise(void) {
    static const char *const texts[] = {"effort=quick", "algorithm=lm hidden=6 validation=0.5"};
    for (size_t i = 0; i < 2; i++) {
        nnt_error err = {0};
        nnt_data *data = uneven_data(2000, 0, 0, &err);
        nnt_model *model = fit(data, texts[i], &err);
        nnt_data_free(uneven_data(FRESH, 0, 0, &err));
        find_intervals(model, FRESH, 0.9, &err);
        for (size_t fifth = 0; CHECK_OK(&err) && fifth < 5; fifth++) {
            CHECK_NEAR(coverage(400 * fifth, 400), 0.9, 0.07);
            CHECK_NEAR(deviations[400 * fifth + 200] / noise_at(400 * fifth + 200, FRESH), 1, 0.3);
        }
        find_intervals(model, FRESH, 0.5, &err);
        CHECK_NEAR(coverage(0, FRESH), 0.5, 0.05);
        nnt_model_free(model);
        nnt_data_free(data);
    }
}

static void they_widen_beyond_the_data_and_without_an_input(void) {
    nnt_error err = {0};
    nnt_data *data = uneven_data(400, 0, 0, &err);
    nnt_model *model = fit(data, "effort=quick", &err);
    nnt_data_free(uneven_data(FRESH, 1, 0, &err));
    find_intervals(model, FRESH, 0.9, &err);
    CHECK(CHECK_OK(&err) && coverage(0, FRESH) > 0.75);
    nnt_data_free(uneven_data(FRESH, 0, 0, &err));
    for (size_t r = 0; r < FRESH; r++) xs[r][0] = nnti_nan();
    xs[0][1] = nnti_nan();
    find_intervals(model, FRESH, 0.9, &err);
    CHECK(CHECK_OK(&err) && coverage(0, FRESH) > 0.85);
    CHECK(nnti_is_nan(lows[0]) && nnti_is_nan(highs[0]) && nnti_is_nan(deviations[0]));
    nnt_model_free(model);
    nnt_data_free(data);
}

static void a_positive_quantity_gets_positive_bounds(void) {
    nnt_error err = {0};
    nnt_data *data = uneven_data(1000, 0, 1, &err);
    nnt_model *model = fit(data, "algorithm=lm hidden=6 transform=log validation=0.4", &err);
    nnt_data_free(uneven_data(FRESH, 0, 1, &err));
    find_intervals(model, FRESH, 0.95, &err);
    size_t positive = 0;
    for (size_t r = 0; r < FRESH; r++) positive += lows[r] > 0;
    CHECK(CHECK_OK(&err) && positive == FRESH);
    CHECK_NEAR(coverage(0, FRESH), 0.95, 0.035);
    nnt_model_free(model);
    nnt_data_free(data);
}

static void the_file_keeps_them_and_new_rows_resize_them(void) {
    nnt_error err = {0};
    size_t size;
    nnt_data *data = uneven_data(600, 0, 0, &err);
    nnt_model *model = fit(data, "algorithm=lm hidden=6 members=3 split=rotate validation=0.33", &err);
    REQUIRE(CHECK_OK(&err));
    unsigned char *file = file_of(model, &size);
    nnt_model *read = nnt_model_load_memory(file, size, &err);
    nnt_data_free(uneven_data(FRESH, 0, 0, &err));
    find_intervals(model, 1, 0.9, &err);
    const double before = deviations[0], low = lows[0];
    find_intervals(read, 1, 0.9, &err);
    CHECK(CHECK_OK(&err) && deviations[0] == before && lows[0] == low);
    for (size_t r = 0; r < FRESH; r++) ys[r] += 2 * (ys[r] - sin(3 * xs[r][0]));
    nnt_data *noisier = nnt_data_create(FRESH, xs[0], 2, ys, 1, NULL, NNT_TASK_REGRESS, &err);
    nnt_model_calibrate(read, noisier, 0, &err);
    find_intervals(read, FRESH, 0.9, &err);
    CHECK_NEAR(deviations[0] / before, 3, 0.4);
    CHECK_NEAR(coverage(0, FRESH), 0.9, 0.005);
    nnt_model_free(read);
    nnt_model_free(model);
    nnt_data_free(noisier);
    nnt_data_free(data);
    free(file);
}

static nnt_data *rare_class_data(nnt_error *err) {
    for (size_t r = 0; r < FRESH; r++) xs[r][0] = normal() + (ys[r] = r % 20 == 0), xs[r][1] = normal();
    return nnt_data_create(FRESH, xs[0], 2, ys, 1, NULL, NNT_TASK_CLASSIFY, err);
}

static void a_rare_class_is_in_its_set(void) {
    nnt_error err = {0};
    double held[2] = {0, 0}, alone = 0;
    nnt_data *data = rare_class_data(&err);
    nnt_model *model = fit(data, "algorithm=lm hidden=2 members=5 split=rotate validation=0.2", &err);
    for (int turn = 0; turn < 5; turn++) {
        nnt_data_free(rare_class_data(&err));
        find_intervals(model, FRESH, 0.9, &err);
        for (size_t r = 0; r < FRESH; r++) held[r % 20 == 0] += highs[2 * r + (r % 20 == 0)], alone += lows[2 * r];
    }
    CHECK(CHECK_OK(&err) && held[0] > 0.88 * 9500 && held[1] > 0.82 * 500 && alone > 2000);
    nnt_model_free(model);
    nnt_data_free(data);
}

static void wrong_requests_are_named(void) {
    nnt_error err = {0};
    nnt_data *data = uneven_data(100, 0, 0, &err);
    nnt_model *model = fit(data, "algorithm=lm epochs=3", &err),
              *blind = fit(data, "algorithm=lm epochs=3 validation=0", &err);
    nnt_runner *runner = nnt_runner_create(model, &err);
    find_intervals(blind, 1, 0.9, &err);
    CHECK_ERROR(&err, NNT_ERROR_DATA, "the model has no intervals");
    find_intervals(model, 1, 0.99, &err);
    CHECK_ERROR(&err, NNT_ERROR_DATA, "needs 99 calibration rows");
    find_intervals(model, 1, 90, &err);
    CHECK_ERROR(&err, NNT_ERROR_ARGUMENT, "between 0 and 1");
    nnt_predict_intervals_data(runner, data, &(nnt_intervals){0.9, 2, lows, highs, NULL}, &err);
    CHECK_ERROR(&err, NNT_ERROR_ARGUMENT, "width is 2, but the model has 1");
    nnt_model_export_memory(model, NULL, 0, &(nnt_export_options){.format = NNT_FORMAT_JSON, .deviation = 1}, &err);
    CHECK_ERROR(&err, NNT_ERROR_ARGUMENT, "for C and ONNX");
    nnt_runner_free(runner);
    nnt_model_free(model);
    nnt_model_free(blind);
    nnt_data_free(data);
}

int main(void) {
    RUN(intervals_follow_the_noise);
    RUN(they_widen_beyond_the_data_and_without_an_input);
    RUN(a_positive_quantity_gets_positive_bounds);
    RUN(the_file_keeps_them_and_new_rows_resize_them);
    RUN(a_rare_class_is_in_its_set);
    RUN(wrong_requests_are_named);
    return finish();
}
