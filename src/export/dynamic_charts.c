/* The page's charts of a dynamic model: its step responses, its errors by horizon, and its residuals' correlations. */
#include "export/chart.h"
#include "model/runner.h"

enum { NNTI_RESPONSE_STEPS = 200, NNTI_SHOWN_LAGS = 30, NNTI_SHOWN_INPUTS = 3 };

/* The caption is its start and a column's name. Its lines at 0 or at both `limits` are dashed. */
static void nnti_plot(nnti_export *e, const char *caption, const char *name, const char *across, int powers,
                      const double *x, const double *y, size_t count, double limits) {
    nnti_chart chart = nnti_chart_of(e, NNTI_CHART_WIDTH);
    nnti_export title = *e;
    memset(&title.out, 0, sizeof title.out);
    nnti_write(&title, "%s ", caption);
    nnti_write_html(&title, name);
    chart.x.powers = powers;
    for (size_t i = 0; i < count; i++) nnti_axis_take(&chart.x, x[i]), nnti_axis_take(&chart.y, y[i]);
    nnti_axis_take(&chart.y, limits);
    nnti_axis_take(&chart.y, -limits);
    if (count > 1 && !e->err->status) {
        nnti_chart_open(&chart, title.out.bytes, across, "");
        nnti_chart_line(&chart, "a", x, y, count);
        for (int side = -1; side < (limits > 0 ? 2 : 0); side += 2) {
            const double ends[] = {x[0], x[count - 1]}, level[] = {side * limits, side * limits};
            nnti_chart_line(&chart, "k", ends, level, 2);
        }
        nnti_chart_close(&chart);
    }
    nnti_free(title.out.bytes);
}

/* Two runs go on from the end of the rows. One holds the last inputs, and in the other an input steps by a tenth of its
 * range, towards its mean. The chart ends soon after they have settled. */
static void nnti_step_response(nnti_export *e, nnt_runner *runner, size_t input, size_t k, const double *state,
                               double *row) {
    const nnt_model_info *info = &e->model->info;
    const nnt_column *column = nnt_model_input(e->model, input);
    const double held = row[input], step = copysign(column->max / 10 - column->min / 10, column->mean - held);
    double x[NNTI_RESPONSE_STEPS], y[NNTI_RESPONSE_STEPS] = {0}, largest = 0;
    if (column->kind != NNT_KIND_NUMBER || !nnti_is_finite(held + step) || step == 0) return;
    for (int side = -1; side < 2; side += 2) {
        nnt_runner_set_state(runner, state, info->state_size, NULL);
        row[input] = side < 0 ? held : held + step;
        for (size_t t = 0; t < NNTI_RESPONSE_STEPS; t++) {
            nnt_step(runner, row, info->inputs, row + info->inputs, info->targets, NULL);
            x[t] = (double)t;
            y[t] += side * row[info->inputs + k] / step;
        }
    }
    row[input] = held;
    size_t end = NNTI_RESPONSE_STEPS - 1;
    for (size_t t = 0; t <= end; t++) largest = fmax(largest, fabs(y[t]));
    while (end > 10 && fabs(y[end] - y[NNTI_RESPONSE_STEPS - 1]) <= largest / 100) end--;
    nnti_plot(e, "Response to a unit step of", column->name, "steps", 0, x, y,
              nnti_min(3 * end / 2, NNTI_RESPONSE_STEPS), 0);
}

static void nnti_error_by_horizon(nnti_export *e, size_t k, const double *sums) {
    const nnti_unit *unit = &e->model->encoding.units[e->model->encoding.input_units + k];
    const double *one_step = sums + (size_t)2 * NNTI_HORIZONS;
    const double scale = nnti_raw_scale(unit) * (e->model->info.inputs ? 1 : sqrt(one_step[1] / fmax(*one_step, 1)));
    double x[NNTI_HORIZONS], y[NNTI_HORIZONS];
    size_t b = 0;
    for (; b < NNTI_HORIZONS && sums[2 * b] > 0; b++) {
        x[b] = log10(ldexp(1.5, (int)b) - 0.5);
        y[b] = scale * sqrt(sums[2 * b + 1] / sums[2 * b]);
    }
    nnti_plot(e, "RMSE by horizon, of", nnt_model_target(e->model, k)->name, "steps ahead", 1, x, y, b, 0);
}

/* Of a with b so many rows before. Chance stays within the dashed lines 19 times in 20. */
static void nnti_correlations(nnti_export *e, const char *caption, const char *name, const double *a, const double *b,
                              size_t n) {
    double x[NNTI_SHOWN_LAGS], y[NNTI_SHOWN_LAGS], pairs = 1;
    for (size_t i = 0, lag = a == b; i < NNTI_SHOWN_LAGS; i++, lag++) {
        double s[6] = {0};
        for (size_t r = lag; r < n; r++) {
            const double p = a[r], q = b[r - lag];
            if (!nnti_is_nan(p + q)) s[0]++, s[1] += p, s[2] += q, s[3] += p * p, s[4] += q * q, s[5] += p * q;
        }
        pairs = fmax(pairs, s[0]);
        x[i] = (double)lag;
        y[i] = (s[0] * s[5] - s[1] * s[2]) /
               sqrt(fmax((s[0] * s[3] - s[1] * s[1]) * (s[0] * s[4] - s[2] * s[2]), DBL_MIN));
    }
    nnti_plot(e, caption, name, "lag", 0, x, y, NNTI_SHOWN_LAGS, 2 / sqrt(pairs));
}

NNTI_FN void nnti_dynamic_charts(nnti_export *e, const nnti_test *given, size_t targets) {
    const nnt_model *model = e->model;
    const nnti_unit *units = model->encoding.units;
    const size_t n = given->count, inputs = nnti_min(model->info.inputs, NNTI_SHOWN_INPUTS),
                 states = model->info.state_size;
    nnti_test test = *given;
    test.runner = nnti_runner_like(given->runner, e->err);
    double *sums = nnti_roll(&test, 0, e->err);
    double *signals =
        NNTI_NEW(double, nnti_mul(inputs + targets, n) + states + model->info.inputs + model->info.targets, e->err);
    if (sums && signals) {
        double *state = signals + (inputs + targets) * n, *row = state + states;
        test.runner->one_step = 1;
        for (size_t r = 0; r < n; r++) {
            nnti_runner_take(test.runner, &test, r, e->err);
            nnti_binding_inputs(test.binding, r, row);
            nnti_binding_measured(test.binding, r, row + model->info.inputs);
            for (size_t i = 0; i < inputs; i++)
                signals[i * n + r] =
                    nnti_is_nan(row[i]) ? row[i] : nnti_scaled(&units[model->encoding.schema.columns[i].unit], row[i]);
            for (size_t k = 0; k < targets; k++)
                signals[(inputs + k) * n + r] = test.runner->age <= test.runner->warmup
                                                    ? nnti_nan()
                                                    : (row[model->info.inputs + k] - test.runner->results[k]) /
                                                          nnti_raw_scale(&units[model->encoding.input_units + k]);
        }
        nnt_runner_get_state(test.runner, state, states, e->err);
        for (size_t k = 0; k < targets; k++) {
            const double *residuals = signals + (inputs + k) * n;
            nnti_write(e, "<h2>The dynamics of ");
            nnti_write_html(e, nnt_model_target(model, k)->name);
            nnti_write(e, "</h2>\n");
            for (size_t i = 0; i < inputs; i++) nnti_step_response(e, test.runner, i, k, state, row);
            if (model->info.feedback) nnti_error_by_horizon(e, k, sums + 2 * k * NNTI_BAND_SIZE);
            nnti_correlations(e, "Autocorrelation of the one-step", "residuals", residuals, residuals, n);
            for (size_t i = 0; i < inputs; i++)
                if (nnt_model_input(model, i)->kind == NNT_KIND_NUMBER)
                    nnti_correlations(e, "Their correlation with", nnt_model_input(model, i)->name, residuals,
                                      signals + i * n, n);
        }
    }
    nnti_free(signals);
    nnti_free(sums);
    nnt_runner_free(test.runner);
}
