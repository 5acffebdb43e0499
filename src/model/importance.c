/* The importance of inputs, by Jansen's estimate of the total Sobol index: half the mean squared change in a prediction
 * when one input is taken from another row, over the predictions' variance. A dynamic model's input is shifted in time
 * instead, which keeps its spectrum, and by several lengths. */
#include "model/runner.h"

/* The multiply-adds to spend, within so many rows. */
#define NNTI_IMPORTANCE_BUDGET 1e10
enum { NNTI_FEWEST_PROBES = 32, NNTI_MOST_PROBES = 8192 };

/* Rows that warm up, or have no input, get NaN. */
static void nnti_probe_rows(const nnti_test *test, double *results, nnt_error *err) {
    const nnt_runner *runner = test->runner;
    const size_t outputs = runner->model->info.outputs;
    for (size_t first = 0, n; first < test->count && !err->status; first += n) {
        n = nnti_runner_take(test->runner, test, first, err);
        memcpy(results + first * outputs, runner->results, n * outputs * sizeof *results);
        if (runner->streams && runner->age <= runner->warmup) results[first * outputs] = nnti_nan();
    }
}

/* The variance is that of both sets of predictions. The targets count alike. A classifier's probabilities count
 * together. */
static double nnti_share_of_variance(const nnt_model *model, const double *before, const double *after, size_t rows) {
    const size_t outputs = model->info.outputs;
    double shares = 0, counted = 0;
    for (size_t k = 0; k < outputs; k++) {
        const double scale = nnti_raw_scale(&model->encoding.units[model->encoding.input_units + k]);
        double n = 0, mean = 0, spread = 0, change = 0;
        for (size_t at = 0; at < rows * outputs; at += outputs) {
            if (nnti_is_nan(before[at]) || nnti_is_nan(after[at])) continue;
            const double y[2] = {before[at + k] / scale, after[at + k] / scale};
            for (size_t i = 0; i < 2; i++) {
                const double step = y[i] - mean;
                mean += step / ++n;
                spread += step * (y[i] - mean);
            }
            change += (y[1] - y[0]) * (y[1] - y[0]);
        }
        shares += model->info.classes ? change : spread > 0 ? change / spread : 0;
        counted += model->info.classes ? spread : spread > 0;
    }
    return counted > 0 ? shares / counted : 0;
}

NNTI_FN void nnti_weigh_inputs(nnti_test *test, double budget, double *importance, nnt_error *err) {
    const nnt_model *model = test->runner->model;
    const size_t inputs = model->info.inputs, all = test->count, dynamic = model->info.longest_delay != 0;
    const double affordable = budget / ((double)inputs * ((double)model->info.weights + 50.0 * (double)inputs));
    const size_t wanted =
        (size_t)nnti_clamp(affordable, dynamic ? 16 * NNTI_FEWEST_PROBES : NNTI_FEWEST_PROBES, NNTI_MOST_PROBES);
    const size_t n = dynamic ? nnti_min(nnti_add(wanted, test->runner->warmup), all) : nnti_min(wanted, 16 * all);
    const size_t turns = dynamic ? (size_t)nnti_clamp(affordable / (double)n, 1, 12) : 1;
    size_t *rows = NNTI_NEW(size_t, nnti_max(all, n), err);
    double *donors = NNTI_NEW(double, nnti_mul(n, inputs + 1), err),
           *before = NNTI_NEW(double, nnti_mul(2 * n, model->info.outputs), err);
    nnti_random random = nnti_random_stream(0, 0);
    if (rows && donors && before) {
        double *replacements = donors + n * inputs, *after = before + n * model->info.outputs;
        for (size_t r = 0; r < nnti_max(all, n); r++) rows[r] = r % all;
        if (!dynamic) nnti_shuffle(&random, rows, nnti_max(all, n));
        test->rows = rows;
        test->count = n;
        nnti_probe_rows(test, before, err);
        test->runner->replacements = replacements;
        memset(importance, 0, inputs * sizeof *importance);
        for (size_t turn = 1; turn <= turns; turn++) {
            for (size_t r = 0, shift = all / (turns + 1) * turn; r < n; r++)
                nnti_binding_inputs(test->binding,
                                    dynamic ? (r + shift) % nnti_max(all, 1) : nnti_random_below(&random, all),
                                    donors + r * inputs);
            for (size_t i = 0; i < inputs; i++) {
                for (size_t r = 0; r < n; r++) replacements[r] = donors[r * inputs + i];
                test->runner->replaced = i;
                nnti_probe_rows(test, after, err);
                importance[i] += nnti_share_of_variance(model, before, after, n) / (double)turns;
            }
        }
    }
    nnti_free(before);
    nnti_free(donors);
    nnti_free(rows);
}

NNT_API nnt_status nnt_importance(const nnt_runner *runner, const nnt_data *data, double *importance, size_t count,
                                  nnt_error *err) {
    nnt_error spare;
    err = nnti_enter(err, &spare);
    if (!nnti_given(runner, "runner", err) || !nnti_given(data, "data", err)) return err->status;
    if (count != runner->model->info.inputs)
        nnti_fail(err, NNT_ERROR_ARGUMENT, "the model has %zu inputs, not %zu", runner->model->info.inputs, count);
    if (!count || !nnti_given(importance, "importance", err)) return err->status;
    nnti_binding binding;
    nnti_test test = {nnti_runner_like(runner, err), &binding, NULL, data->info.rows, 0};
    if (!test.runner) return err->status;
    if (test.runner->streams) test.runner->one_step = 0; /* measured targets would hide what the inputs do */
    test.count = nnti_runner_bind(test.runner, &binding, data, err);
    if (!err->status) nnti_weigh_inputs(&test, NNTI_IMPORTANCE_BUDGET, importance, err);
    nnti_binding_free(&binding);
    nnt_runner_free(test.runner);
    return err->status;
}

#undef NNTI_IMPORTANCE_BUDGET
