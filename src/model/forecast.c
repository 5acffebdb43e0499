/* Forecasts: a dynamic model follows a history, and then runs free. */
#include "model/runner.h"

static void nnti_check_forecast(const nnt_model *model, const nnt_data *future, size_t steps, nnt_error *err) {
    if (!model->info.longest_delay)
        nnti_fail(err, NNT_ERROR_ARGUMENT,
                  "a forecast needs a dynamic model; train one with --net narx, or use predict");
    if (model->info.inputs && !future)
        nnti_fail(err, NNT_ERROR_ARGUMENT,
                  "the model has inputs, such as '%s'; give their coming values with --future FILE",
                  nnt_model_input(model, 0)->name);
    if (model->info.inputs && future && future->info.rows < steps)
        nnti_fail(err, NNT_ERROR_DATA, "a forecast of %zu steps needs as many rows of future inputs, but there are %zu",
                  steps, future->info.rows);
}

NNTI_FN void nnti_follow_history(nnt_runner *runner, const nnt_data *history, nnt_error *err) {
    const nnt_model_info *info = &runner->model->info;
    const int one_step = runner->one_step;
    nnti_binding binding;
    runner->one_step = runner->backcasts = 1;
    const nnti_test past = {runner, &binding, NULL, nnti_runner_bind(runner, &binding, history, err), 0};
    for (size_t r = 0; r < past.count && !err->status; r++) nnti_runner_take(runner, &past, r, err);
    nnti_binding_free(&binding);
    runner->one_step = one_step;
    runner->backcasts = 0;
    runner->short_history |= (info->feedback ? runner->measured : runner->age) < info->warmup;
}

/* It fills either the outputs or the intervals. */
static void nnti_forecast(nnt_runner *runner, const nnt_data *history, const nnt_data *future, size_t steps,
                          double *outputs, size_t width, const nnt_intervals *intervals, nnt_error *err) {
    const nnt_model *model = runner->model;
    nnti_binding binding;
    nnti_check_forecast(model, future, steps, err);
    if (nnti_given(history, "history", err)) nnti_follow_history(runner, history, err);
    if (err->status) return;
    const nnti_test coming = {runner, &binding, NULL,
                              model->info.inputs ? nnti_model_bind(model, &binding, future, 0, err) : NNTI_NONE, 1};
    for (size_t r = 0, written = 0; r < coming.count && written < steps && !err->status; r++) {
        if (model->info.inputs) nnti_runner_admit_row(runner, 0, &coming, r, err);
        else nnti_runner_admit_any(runner, 0, NULL, 0, r + 1, err);
        if (!err->status) nnti_runner_run(runner, 1);
        if (model->info.inputs && nnti_given_row(&binding, r) == NNTI_NONE) continue;
        if (intervals) nnti_put_intervals(runner, intervals, written++, err);
        else nnti_emit(model, runner->results, outputs + width * written++, width);
    }
    if (model->info.inputs) nnti_binding_free(&binding);
}

NNT_API nnt_status nnt_forecast(nnt_runner *runner, const nnt_data *history, const nnt_data *future, size_t steps,
                                double *outputs, size_t output_width, nnt_error *err) {
    nnt_error spare;
    err = nnti_enter(err, &spare);
    if (nnti_given(runner, "runner", err) && nnti_given(history, "history", err) &&
        nnti_given(outputs, "outputs", err) && nnti_output_width_fits(runner->model, output_width, err))
        nnti_forecast(runner, history, future, steps, outputs, output_width, NULL, err);
    return err->status;
}

NNT_API nnt_status nnt_forecast_intervals(nnt_runner *runner, const nnt_data *history, const nnt_data *future,
                                          size_t steps, const nnt_intervals *intervals, nnt_error *err) {
    nnt_error spare;
    err = nnti_enter(err, &spare);
    if (!nnti_intervals_fit(runner, intervals, err)) return err->status;
    if (runner->model->info.feedback && !runner->model->bands && steps > 1)
        return nnti_fail(err, NNT_ERROR_UNSUPPORTED, "the model has no bands for a forecast; %s",
                         runner->model->info.classes ? "it gives each symbol's probability instead"
                                                     : "train it again, or --calibrate it");
    nnti_forecast(runner, history, future, steps, NULL, 0, intervals, err);
    return err->status;
}
