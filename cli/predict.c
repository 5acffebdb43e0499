/* The predict command. */
#include "cli.h"

#include <stdlib.h>

nnt_runner *start_runner(const cli_call *call, const nnt_model *model, nnt_error *err) {
    const nnt_train_options *train = nnt_options_for_train(call->options);
    nnt_runner *runner = nnt_runner_create(model, err);
    const int one_step = call->command->id == TRAIN ? 0 : train->one_step; /* a summary always shows the free run */
    if (train->warmup || one_step) nnt_runner_set_feedback(runner, train->warmup, one_step, err);
    if (call->command->id != TRAIN) nnt_runner_set_device(runner, call->device, err);
    return runner;
}

static void add_intervals(const cli_call *call, predictions *p, const nnt_data *data, nnt_error *err) {
    double *values = resize(NULL, p->rows, 3 * nnt_model_describe(p->model)->outputs * sizeof *values);
    const nnt_intervals out = intervals_in(call, p->model, values, p->rows, 0);
    nnt_runner *runner = start_runner(call, p->model, err);
    nnt_runner_set_device(runner, NULL, err);
    if (!nnt_predict_intervals_data(runner, data, &out, err)) add_interval_columns(p, &out);
    nnt_runner_free(runner);
    free(values);
}

static void add_derivatives(const cli_call *call, predictions *p, const nnt_data *data, nnt_error *err) {
    const nnt_model_info *info = nnt_model_describe(p->model);
    const size_t width = info->outputs * info->inputs;
    double *jacobians = resize(NULL, p->rows, width * sizeof *jacobians);
    nnt_runner *runner = start_runner(call, p->model, err);
    nnt_jacobian_data(runner, data, jacobians, width, err);
    for (size_t i = 0; i < width && !err->status; i++) {
        const nnt_column *input = nnt_model_input(p->model, i % info->inputs);
        const size_t k = i / info->inputs;
        if (input->kind != NNT_KIND_NUMBER) continue;
        add_column_of(p,
                      new_text("d(%s%s)/d(%s)", p->classes ? "p_" : "",
                               p->classes ? p->classes[k] : nnt_model_target(p->model, k)->name, input->name),
                      jacobians + i, width);
    }
    nnt_runner_free(runner);
    free(jacobians);
}

static void predict_and_write(cli_call *call, const nnt_model *model, const nnt_data *data, nnt_error *err) {
    predictions p = new_predictions(model, nnt_data_describe(data)->rows);
    if (call->flags[FLAG_DEVIATION] && p.classes)
        fail(err, NNT_ERROR_ARGUMENT,
             "--deviation is for numbers; a classifier has probabilities, and sets with --interval");
    nnt_runner *runner = start_runner(call, model, err);
    if (call->flags[FLAG_INTERVAL] || call->flags[FLAG_DEVIATION]) add_intervals(call, &p, data, err);
    nnt_predict_data(runner, data, p.values, p.width, err);
    take_warnings(call, runner);
    nnt_runner_free(runner);
    if (call->flags[FLAG_DERIVATIVES]) add_derivatives(call, &p, data, err);
    write_predictions(call, &p, err);
    free_predictions(&p);
}

static void calibrate(cli_call *call, nnt_model *model, nnt_error *err) {
    nnt_load_options options = *nnt_options_for_load(call->options);
    nnt_error cause = *err;
    options.model = model;
    options.inputs = options.targets = options.sequence = NULL; /* these speak of DATA */
    nnt_data *data = load_data(call, call->flags[FLAG_CALIBRATE], &options, &cause);
    if (nnt_model_calibrate(model, data, nnt_options_for_train(call->options)->warmup, &cause))
        fail(err, cause.status, "cannot calibrate on %s: %s", file_name(call->flags[FLAG_CALIBRATE]), cause.message);
    nnt_data_free(data);
}

nnt_model *load_calibrated(cli_call *call, nnt_error *err) {
    nnt_model *model = nnt_model_load(call->files[0], err);
    check_output_is_no_data(call, model, err);
    if (call->flags[FLAG_CALIBRATE]) calibrate(call, model, err);
    return model;
}

void run_predict(cli_call *call, nnt_error *err) {
    nnt_model *model = load_calibrated(call, err);
    nnt_data *data = load_for_model(call, model, err);
    if (!err->status) predict_and_write(call, model, data, err);
    nnt_data_free(data);
    nnt_model_free(model);
}
