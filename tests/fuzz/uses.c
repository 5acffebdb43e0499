/* Uses whatever a reader has accepted, and holds the library to its promises on the way. */
#include "base/base.h"
#include "fuzz.h"

#include <stdlib.h>

/* A short file can describe a model that is slow to run. That is no fault, but it would stall the fuzzer. */
enum { MOST_UNITS = 200, MOST_STATE = 2000, ROWS = 6 };

int went_well(nnt_error *err) {
    if (!err->status) return 1;
    EXPECT(err->message[0] && memchr(err->message, 0, sizeof err->message) && !strpbrk(err->message, "\r\n"));
    err->status = NNT_OK;
    return 0;
}

static double *numbers(size_t count) {
    double *values = calloc(count ? count : 1, sizeof *values);
    EXPECT(values);
    return values;
}

void save_twice(const nnt_model *model) {
    nnt_error err = {0};
    const size_t size = nnt_model_save_memory(model, NULL, 0, &err);
    double *first = numbers(size / sizeof(double) + 1), *second = numbers(size / sizeof(double) + 1);
    nnt_model_save_memory(model, first, size, &err);
    nnt_model *again = nnt_model_load_memory(first, size, &err);
    nnt_model_save_memory(again, second, size, &err);
    if (err.status && err.status != NNT_ERROR_MEMORY) broken(err.message, __FILE__, __LINE__);
    EXPECT(err.status || memcmp((char *)first, (char *)second, size) == 0);
    nnt_model_free(again);
    free(first);
    free(second);
}

static void check_data(const nnt_data *data) {
    const nnt_data_info *info = nnt_data_describe(data);
    char date[32];
    EXPECT(info->rows && info->format[0] && info->inputs + info->targets <= info->columns);
    for (size_t i = 0; i < info->note_count; i++) EXPECT(info->notes[i][0]);
    for (size_t c = 0; c < info->columns; c++) {
        const nnt_column *column = nnt_data_column(data, c);
        EXPECT(column->name[0] && column->missing <= info->rows);
        for (size_t r = 0; r < info->rows; r++) {
            const double x = nnt_data_row(data, r)[c];
            if (nnti_is_nan(x)) continue;
            if (column->kind == NNT_KIND_CATEGORY) EXPECT(x >= 0 && x < (double)column->category_count);
            else EXPECT(nnti_is_finite(x) && x >= column->min && x <= column->max);
        }
    }
    for (size_t r = info->rows - 1; r < info->rows + 2; r++) EXPECT(nnt_data_date(data, r, date) == (date[0] != 0));
}

static void predict_data(nnt_runner *runner, const nnt_model *model, const nnt_data *data) {
    const nnt_model_info *info = nnt_model_describe(model);
    const size_t width = info->targets + info->classes;
    double *outputs = numbers(nnt_data_describe(data)->rows * width);
    nnt_error err = {0};
    nnt_predict_data(runner, data, outputs, width, &err);
    went_well(&err);
    nnt_score_free(nnt_evaluate(runner, data, &err));
    went_well(&err);
    nnt_forecast(runner, data, info->inputs ? data : NULL, 1, outputs, width, &err);
    went_well(&err);
    for (size_t i = 0; nnt_runner_warning(runner, i); i++) EXPECT(nnt_runner_warning(runner, i)[0]);
    free(outputs);
}

/* Trains for an epoch, afresh or from a model. What comes of it must be a sound model file. */
static void train_briefly(const nnt_data *data, const nnt_model *from) {
    nnt_net_options net = {.hidden = {1}};
    nnt_train_options train = {.algorithm = NNT_ALGORITHM_ADAM, .epochs = 1, .from = from, .members = !from};
    nnt_error err = {0};
    nnt_model *model = nnt_fit(data, from ? NULL : &net, &train, &err);
    if (went_well(&err)) save_twice(model);
    nnt_model_free(model);
}

static void use_data(nnt_data *data, const nnt_model *model) {
    const nnt_data_info *info = nnt_data_describe(data);
    const size_t ends[] = {info->rows - 1, 0};
    nnt_error err = {0};
    check_data(data);
    if (model) {
        nnt_runner *runner = nnt_runner_create(model, &err);
        predict_data(runner, model, data);
        nnt_runner_free(runner);
    } else if (info->rows * info->columns <= MOST_UNITS) {
        train_briefly(data, NULL);
    }
    nnt_data *subset = nnt_data_subset(data, ends, NNTI_COUNT(ends), &err);
    nnt_data_append(data, subset, &err);
    if (went_well(&err)) check_data(data);
    nnt_data_free(subset);
}

void try_data(const unsigned char *bytes, size_t size, const char *settings, const nnt_model *model) {
    nnt_error err = {0};
    nnt_options *options = nnt_options_create(settings, &err);
    if (!went_well(&err)) options = nnt_options_create("", &err);
    nnt_options_for_load(options)->model = model;
    nnt_data *data = nnt_data_load_memory(bytes, size, nnt_options_for_load(options), &err);
    EXPECT(err.status != NNT_ERROR_MEMORY); /* no short file holds that much */
    EXPECT(went_well(&err) == (data != NULL));
    if (data) use_data(data, model);
    nnt_data_free(data);
    nnt_options_free(options);
}

static void read_weights(const nnt_model *model) {
    const nnt_layer *layer;
    nnt_error err = {0};
    for (size_t l = 1; (layer = nnt_model_layer(model, 0, l)) != NULL; l++) {
        const size_t count = layer->units * (layer->fan_in + 1);
        double *weights = numbers(count);
        nnt_model_get_weights(model, 0, l, weights, count, &err);
        went_well(&err);
        free(weights);
    }
}

static void run_model(const nnt_model *model, nnt_runner *runner) {
    const nnt_model_info *info = nnt_model_describe(model);
    const size_t width = info->targets + info->classes, slopes = info->outputs * info->inputs;
    double *inputs = numbers(ROWS * info->inputs), *targets = numbers(ROWS * info->targets);
    double *outputs = numbers(ROWS * width), *jacobian = numbers(slopes);
    nnt_error err = {0};
    for (size_t i = 0; i < ROWS * info->inputs; i++) inputs[i] = i == 3 ? nnti_nan() : (double)(i % 3);
    nnt_predict(model, ROWS, inputs, info->inputs, outputs, width, &err);
    went_well(&err);
    nnt_margins(runner, 0.5, targets, info->targets, &err);
    went_well(&err);
    nnt_predict_intervals(runner, ROWS, inputs, info->inputs,
                          &(nnt_intervals){0.5, info->outputs, outputs, outputs, outputs}, &err);
    went_well(&err);
    nnt_jacobian(runner, 1, inputs, info->inputs, NULL, 0, jacobian, slopes, &err);
    went_well(&err);
    for (size_t i = 0; i < ROWS * info->targets; i++) targets[i] = (double)(i % 2);
    nnt_data *data = nnt_data_create(ROWS, info->inputs ? inputs : NULL, info->inputs, targets, info->targets, NULL,
                                     info->task, &err);
    if (went_well(&err)) {
        predict_data(runner, model, data);
        train_briefly(data, model);
    }
    nnt_data_free(data);
    free(inputs);
    free(targets);
    free(outputs);
    free(jacobian);
}

static void use_model(const nnt_model *model) {
    const nnt_model_info *info = nnt_model_describe(model);
    nnt_error err = {0};
    save_twice(model);
    if (info->encoded_inputs + info->outputs > MOST_UNITS || info->state_size > MOST_STATE) return;
    read_weights(model);
    nnt_runner *runner = nnt_runner_create(model, &err);
    if (went_well(&err)) run_model(model, runner);
    nnt_runner_free(runner);
    for (int format = NNT_FORMAT_C; format <= NNT_FORMAT_JSON; format++) {
        const nnt_export_options options = {.format = (nnt_format)format, .floats = (int)(info->weights % 2)};
        const size_t size = nnt_model_export_memory(model, NULL, 0, &options, &err);
        EXPECT(went_well(&err) == (size > 0));
    }
}

void try_model(const unsigned char *bytes, size_t size) {
    nnt_error err = {0};
    nnt_model *model = nnt_model_load_memory(bytes, size, &err);
    EXPECT(went_well(&err) == (model != NULL));
    if (model) use_model(model);
    nnt_model_free(model);
}
