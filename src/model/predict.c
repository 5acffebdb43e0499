/* Prediction, from arrays and from data sets. */
#include "model/runner.h"

NNTI_INLINE void nnti_put_number(void *numbers, int floats, size_t i, double value) {
    if (floats) ((float *)numbers)[i] = (float)value;
    else ((double *)numbers)[i] = value;
}

/* Writes a result as row `row` of the outputs. */
NNTI_INLINE void nnti_emit_row(const nnt_model *model, const double *result, void *outputs, int floats, size_t row,
                               size_t width) {
    size_t at = row * width;
    if (model->info.classes) {
        const size_t best = nnti_largest(result, model->info.classes);
        const double code = model->encoding.codes ? model->encoding.codes[best] : (double)best;
        nnti_put_number(outputs, floats, at++, nnti_is_nan(*result) ? *result : code);
    }
    for (; at < (row + 1) * width; at++) nnti_put_number(outputs, floats, at, *result++);
}

NNTI_FN void nnti_emit(const nnt_model *model, const double *result, double *outputs, size_t width) {
    nnti_emit_row(model, result, outputs, 0, 0, width);
}

static NNTI_FORCE void nnti_predict_rows(nnt_runner *runner, const size_t rows, const void *inputs, size_t input_width,
                                         void *outputs, const int floats, size_t width, nnt_error *err) {
    const size_t row_size = input_width * (floats ? sizeof(float) : sizeof(double));
    for (size_t first = 0, n; first < rows; first += n) {
        n = rows == 1 ? 1 : nnti_min(runner->capacity, rows - first);
        for (size_t r = 0; r < n; r++) {
            const char *row = row_size ? (const char *)inputs + (first + r) * row_size : NULL;
            if (runner->model->info.dated)
                runner->day = row && input_width > runner->model->info.inputs
                                  ? nnti_number_at(row, floats, input_width - 1)
                                  : nnti_nan();
            nnti_runner_admit(runner, r, row, floats, first + r + 1, err);
        }
        if (err->status) return;
        nnti_runner_run(runner, n);
        for (size_t r = 0; r < n; r++)
            nnti_emit_row(runner->model, runner->results + r * runner->model->info.outputs, outputs, floats, first + r,
                          width);
    }
}

NNTI_INLINE nnt_status nnti_step_array(nnt_runner *runner, const void *inputs, size_t input_width, void *outputs,
                                       size_t output_width, int floats, nnt_error *err) {
    nnt_error spare;
    err = nnti_enter(err, &spare);
    if (nnti_given(runner, "runner", err) &&
        nnti_arrays_fit(runner->model, inputs, input_width, outputs, output_width, err))
        nnti_predict_rows(runner, 1, inputs, input_width, outputs, floats, output_width, err);
    return err->status;
}

NNT_API nnt_status nnt_step(nnt_runner *runner, const double *inputs, size_t input_width, double *outputs,
                            size_t output_width, nnt_error *err) {
    return nnti_step_array(runner, inputs, input_width, outputs, output_width, 0, err);
}

NNT_API nnt_status nnt_stepf(nnt_runner *runner, const float *inputs, size_t input_width, float *outputs,
                             size_t output_width, nnt_error *err) {
    return nnti_step_array(runner, inputs, input_width, outputs, output_width, 1, err);
}

NNTI_INLINE nnt_status nnti_predict_array(const nnt_model *model, size_t rows, const void *inputs, size_t input_width,
                                          void *outputs, size_t output_width, int floats, nnt_error *err) {
    nnt_error spare;
    err = nnti_enter(err, &spare);
    nnt_runner *runner = nnti_runner_open(model, rows, err);
    if (runner && rows && nnti_arrays_fit(model, inputs, input_width, outputs, output_width, err))
        nnti_predict_rows(runner, rows, inputs, input_width, outputs, floats, output_width, err);
    nnt_runner_free(runner);
    return err->status;
}

NNT_API nnt_status nnt_predict(const nnt_model *model, size_t rows, const double *inputs, size_t input_width,
                               double *outputs, size_t output_width, nnt_error *err) {
    return nnti_predict_array(model, rows, inputs, input_width, outputs, output_width, 0, err);
}

NNT_API nnt_status nnt_predictf(const nnt_model *model, size_t rows, const float *inputs, size_t input_width,
                                float *outputs, size_t output_width, nnt_error *err) {
    return nnti_predict_array(model, rows, inputs, input_width, outputs, output_width, 1, err);
}

NNT_API nnt_status nnt_predict_data(nnt_runner *runner, const nnt_data *data, double *outputs, size_t output_width,
                                    nnt_error *err) {
    nnt_error spare;
    err = nnti_enter(err, &spare);
    if (!nnti_given(runner, "runner", err) || !nnti_given(data, "data", err) || !nnti_given(outputs, "outputs", err) ||
        !nnti_output_width_fits(runner->model, output_width, err))
        return err->status;
    nnti_binding binding;
    const nnti_test test = {runner, &binding, NULL, nnti_runner_bind(runner, &binding, data, err), 0};
    for (size_t first = 0, n; first < test.count && !err->status; first += n) {
        n = nnti_runner_take(runner, &test, first, err);
        for (size_t r = 0; r < n; r++) {
            const size_t row = nnti_given_row(&binding, first + r);
            if (row != NNTI_NONE)
                nnti_emit_row(runner->model, runner->results + r * runner->model->info.outputs, outputs, 0, row,
                              output_width);
        }
    }
    nnti_binding_free(&binding);
    return err->status;
}
