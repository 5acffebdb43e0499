/* Each row's interval and deviation, or its set of classes. */
#include "model/uncertainty.h"

/* The plain errors give the shape of the tail. */
static double nnti_tail_factor(const nnti_error_quantiles *plain, double level, const char *name, nnt_error *err) {
    const double margin = nnti_quantiles_read(plain, level, name, err);
    return margin > 0 ? NNTI_NINETY * margin / fmax(nnti_quantiles_read(plain, 0.9, name, err), margin / 1e6) : 0;
}

NNTI_FN double nnti_deviations_for(const nnt_model *model, size_t k, double level, nnt_error *err) {
    const nnti_error_quantiles *own = &model->uncertainty->quantiles[k], *plain = &model->quantiles[k];
    const char *name = nnt_model_target(model, k)->name;
    return nnti_quantiles_reach(own, level) ? nnti_quantiles_read(own, level, name, err)
                                            : nnti_tail_factor(plain, level, name, err);
}

/* The least probability with which class k is in the set. A class with too few rows for the level needs no more than
 * the least that any of them had, or than all rows suggest. */
static double nnti_least_probability(const nnt_model *model, size_t k, double level, nnt_error *err) {
    const nnti_error_quantiles *own = model->uncertainty && k != NNTI_NONE ? &model->uncertainty->quantiles[k] : NULL;
    const double pooled = -nnti_quantiles_read(model->quantiles, level, nnt_model_target(model, 0)->name, err);
    if (!own || !own->count) return pooled;
    if (nnti_quantiles_reach(own, level)) return -nnti_quantiles_read(own, level, "", err);
    return fmin(pooled, -own->pairs[2 * own->count - 1]);
}

static void nnti_put_bounds(const nnt_intervals *out, size_t at, double low, double high, double deviation) {
    if (out->low) out->low[at] = low;
    if (out->high) out->high[at] = high;
    if (out->deviation) out->deviation[at] = deviation;
}

/* `own` is the model that served the row. */
static void nnti_put_classes(const nnt_runner *runner, const nnt_model *own, const nnt_intervals *out, size_t at,
                             nnt_error *err) {
    const size_t classes = runner->model->info.classes, best = nnti_largest(runner->results, classes);
    size_t count = 0;
    for (size_t k = 0; k < classes; k++) {
        const double p = runner->results[k];
        const size_t index = own == runner->model ? k : nnti_owners_class(own, runner->model, k);
        const int in =
            k == best || ((out->low || out->high) && p >= nnti_least_probability(own, index, out->level, err));
        count += (size_t)in;
        nnti_put_bounds(out, at + k, 0, in, sqrt(fmax(p * (1 - p), 0)));
    }
    if (out->low) out->low[at + best] = count == 1;
}

/* Without variances or bands there is one margin for all rows. */
static void nnti_put_margins(const nnt_runner *runner, const nnt_model *own, const nnt_intervals *out, size_t at,
                             nnt_error *err) {
    for (size_t k = 0; k < own->info.targets; k++) {
        const nnti_error_quantiles *q =
            &own->quantiles[(own->info.feedback && runner->one_step) * own->info.targets + k];
        const char *name = nnt_model_target(own, k)->name;
        const double y = runner->results[k],
                     margin = out->low || out->high ? nnti_quantiles_read(q, out->level, name, err) : 0;
        nnti_put_bounds(out, at + k, nnti_saturate(y - margin), nnti_saturate(y + margin),
                        out->deviation ? nnti_quantiles_read(q, 0.9, name, err) / NNTI_NINETY : 0);
    }
}

/* From a scaled mean, deviation and margin, through the target's transform. */
static void nnti_put_scaled(const nnti_unit *unit, double mean, double deviation, double margin,
                            const nnt_intervals *out, size_t at) {
    double ends[4] = {-margin, margin, -deviation, deviation};
    for (size_t i = 0; i < 4; i++)
        ends[i] = nnti_untransformed(unit, nnti_saturate(unit->offset + unit->scale * (mean + ends[i])));
    nnti_put_bounds(out, at, ends[0], ends[1],
                    unit->transform ? ends[3] / 2 - ends[2] / 2 : nnti_saturate(unit->scale * deviation));
}

static void nnti_put_bands(const nnt_runner *runner, const nnt_intervals *out, size_t at, nnt_error *err) {
    const nnt_model *model = runner->model;
    for (size_t k = 0; k < model->info.targets; k++) {
        const nnti_unit *unit = &model->encoding.units[model->encoding.input_units + k];
        const nnti_error_quantiles *plain = &model->quantiles[(model->info.inputs ? 0 : model->info.targets) + k];
        const double deviation = nnti_band_deviation(runner, k);
        const double factor =
            out->low || out->high ? nnti_tail_factor(plain, out->level, nnt_model_target(model, k)->name, err) : 0;
        nnti_put_scaled(unit, nnti_scaled(unit, runner->results[k]), deviation, deviation * factor, out, at + k);
    }
}

static void nnti_put_row_intervals(nnt_runner *own, const nnt_intervals *out, size_t at, nnt_error *err) {
    const nnt_model *model = own->model;
    nnti_variance_parts parts;
    for (size_t k = nnti_take_variance_parts(own, NULL, 0, &parts, err) ? model->info.outputs : 0; k--;) {
        const nnti_unit *unit = &model->encoding.units[model->encoding.input_units + k];
        const double deviation = sqrt(nnti_variance_of(model, &parts, k));
        const double margin = out->low || out->high ? deviation * nnti_deviations_for(model, k, out->level, err) : 0;
        nnti_put_scaled(unit, parts.means[k], deviation, margin, out, at + k);
    }
}

static int nnti_has_variances(const nnt_model *model) { return model->uncertainty && !model->info.classes; }

NNTI_FN void nnti_put_intervals(nnt_runner *runner, const nnt_intervals *out, size_t row, nnt_error *err) {
    nnt_runner *own = runner->inner ? runner->inner : runner;
    const size_t outputs = runner->model->info.outputs, at = row * outputs;
    for (size_t k = 0; k < outputs; k++) nnti_put_bounds(out, at + k, nnti_nan(), nnti_nan(), nnti_nan());
    if (err->status || !*runner->present || !nnti_is_calibrated(own->model, err)) return;
    if (nnti_has_variances(own->model)) nnti_put_row_intervals(own, out, at, err);
    else if (own->model->bands && !(runner->one_step && runner->model->info.inputs && runner->horizon == 1))
        nnti_put_bands(runner, out, at, err);
    else (runner->model->info.classes ? nnti_put_classes : nnti_put_margins)(runner, own->model, out, at, err);
}

NNTI_FN int nnti_intervals_fit(const nnt_runner *runner, const nnt_intervals *out, nnt_error *err) {
    if (!nnti_given(runner, "runner", err) || !nnti_given(out, "intervals", err)) return 0;
    if (out->low || out->high) nnti_check_level(out->level, err);
    if (out->width != runner->model->info.outputs)
        nnti_fail(err, NNT_ERROR_ARGUMENT, "the intervals' width is %zu, but the model has %zu %s", out->width,
                  runner->model->info.outputs, runner->model->info.classes ? "classes" : "targets");
    return nnti_is_calibrated(runner->model, err);
}

NNT_API nnt_status nnt_predict_intervals(nnt_runner *runner, size_t rows, const double *inputs, size_t input_width,
                                         const nnt_intervals *intervals, nnt_error *err) {
    nnt_error spare;
    err = nnti_enter(err, &spare);
    if (!nnti_intervals_fit(runner, intervals, err)) return err->status;
    const nnt_model *model = runner->model;
    nnti_arrays_fit(model, inputs, input_width, intervals, model->info.targets, err);
    for (size_t r = 0; r < rows && !err->status; r++) {
        const double *row = input_width ? inputs + r * input_width : NULL;
        runner->day = row && input_width > model->info.inputs ? row[input_width - 1] : nnti_nan();
        nnti_runner_admit_any(runner, 0, row, 0, r + 1, err);
        if (!err->status && !nnti_has_variances(model)) nnti_runner_run(runner, 1);
        nnti_put_intervals(runner, intervals, r, err);
    }
    return err->status;
}

NNT_API nnt_status nnt_predict_intervals_data(nnt_runner *runner, const nnt_data *data, const nnt_intervals *intervals,
                                              nnt_error *err) {
    nnt_error spare;
    err = nnti_enter(err, &spare);
    if (!nnti_given(data, "data", err) || !nnti_intervals_fit(runner, intervals, err)) return err->status;
    nnti_binding binding;
    nnti_test test = {runner, &binding, NULL, 0, 0};
    for (const size_t rows = nnti_runner_bind(runner, &binding, data, err); test.count < rows && !err->status;) {
        const size_t place = test.count++, row = nnti_given_row(&binding, place);
        if (nnti_has_variances(runner->model)) nnti_runner_admit_row(runner, 0, &test, place, err);
        else nnti_runner_take(runner, &test, place, err);
        if (row != NNTI_NONE) nnti_put_intervals(runner, intervals, row, err);
    }
    nnti_binding_free(&binding);
    return err->status;
}
