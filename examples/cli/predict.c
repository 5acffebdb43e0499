/* The predict command. */
#include "cli.h"

#include <stdlib.h>

nnt_runner *start_runner(const cli_call *call, const nnt_model *model, nnt_error *err) {
    const nnt_train_options *train = nnt_options_train(call->options);
    nnt_runner *runner = nnt_runner_create(model, err);
    const int one_step = call->command->id == TRAIN ? 0 : train->one_step; /* a summary always shows the free run */
    if (train->warmup || one_step) nnt_runner_set_feedback(runner, train->warmup, one_step, err);
    if (call->device && call->command->id != TRAIN) nnt_runner_set_device(runner, call->device, err);
    return runner;
}

static void predict_and_write(cli_call *call, const nnt_model *model, const nnt_data *data, nnt_error *err) {
    predictions p = new_predictions(model, nnt_data_describe(data)->rows);
    nnt_runner *runner = start_runner(call, model, err);
    nnt_predict_data(runner, data, p.values, p.width, err);
    take_warnings(call, runner);
    nnt_runner_free(runner);
    write_predictions(call, &p, err);
    free(p.values);
}

void run_predict(cli_call *call, nnt_error *err) {
    nnt_model *model = nnt_model_load(call->files[0], err);
    nnt_data *data = load_for_model(call, model, err);
    if (!err->status) predict_and_write(call, model, data, err);
    nnt_data_free(data);
    nnt_model_free(model);
}
