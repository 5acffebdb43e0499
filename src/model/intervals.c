/* Prediction intervals by split conformal prediction. Among n errors of rows that the nets did not fit, that of rank
 * (n + 1) level is not exceeded by a share `level` of new rows, whatever their distribution.
 *
 * Where the members of a committee held out different rows, each error is that of one member. Its square exceeds the
 * committee's by the members' variance (Krogh and Vedelsby), which is taken off as if it were normal. */
#include "model/runner.h"

#include <stdlib.h>

typedef struct nnti_residuals {
    const nnt_model *model;
    nnti_buffer *lists; /* of doubles, for each target */
    size_t rows;
    nnt_error *err;
} nnti_residuals;

static void nnti_note_residuals(void *context, double weight, const double *targets, const double *result) {
    nnti_residuals *m = (nnti_residuals *)context;
    (void)weight;
    m->rows++;
    for (size_t k = 0; k < m->model->info.targets; k++) {
        if (nnti_is_nan(targets[k])) continue;
        const double residual = !m->model->info.classes ? fabs(targets[k] - result[k])
                                : targets[k] < 0        ? 0
                                                        : -result[(size_t)targets[k]];
        const double kept = nnti_is_finite(residual) ? residual : DBL_MAX;
        nnti_buffer_add(&m->lists[k], &kept, sizeof kept, m->err);
    }
}

/* For each row of a fold: the variance among the other folds' members, times 1 - 1 / folds, in squares of the scale. */
static void nnti_note_variances(const nnti_residuals *m, const nnti_test *tests, size_t count) {
    const size_t targets = m->model->info.targets;
    const nnti_unit *units = m->model->encoding.units + m->model->encoding.input_units;
    double *means = NNTI_NEW(double, 2 * targets, m->err);
    for (size_t f = 0; means && f < count; f++) {
        nnti_test one = tests[f];
        for (one.count = 1; one.count <= tests[f].count && !m->err->status; one.count++) {
            double n = 0, *spreads = means + targets;
            memset(means, 0, 2 * targets * sizeof *means);
            for (size_t g = 0; g < count; g++) {
                if (g == f) continue;
                one.runner = tests[g].runner;
                nnti_runner_take(one.runner, &one, one.count - 1, m->err);
                n++;
                for (size_t k = 0; k < targets; k++) {
                    const double y = one.runner->results[k] / nnti_raw_scale(&units[k]), step = y - means[k];
                    means[k] += step / n;
                    spreads[k] += step * (y - means[k]);
                }
            }
            for (size_t k = 0; k < targets; k++) {
                const double variance = nnti_is_finite(spreads[k]) ? spreads[k] / (n - 1) * n / (n + 1) : 0;
                nnti_buffer_add(&m->lists[k], &variance, sizeof variance, m->err);
            }
        }
    }
    nnti_free(means);
}

/* Those of all shards, in a new array. The list is left empty. */
static double *nnti_sorted_list(nnti_buffer *list, size_t *count, nnt_group *group, nnt_error *err) {
    *count = list->size / sizeof(double);
    double *values = (double *)nnti_group_collect(group, list->bytes, count, sizeof(double), err);
    if (values) qsort(values, *count, sizeof *values, nnti_compare_doubles);
    list->size = 0;
    return values;
}

/* The z for which a normal value lies within z deviations with that chance. */
static double nnti_normal_quantile(double level) {
    double z = 0;
    for (int bit = 3; bit > -40; bit--)
        if (erf((z + ldexp(1, bit)) / sqrt(2.0)) < level) z += ldexp(1, bit);
    return z;
}

/* By the median variance, since a few rows have a far larger one. No margin is more than halved. */
static void nnti_quantiles_narrow(const nnti_error_quantiles *quantiles, nnti_buffer *variances, double scale,
                                  nnt_group *group, nnt_error *err) {
    size_t n;
    double *sorted = nnti_sorted_list(variances, &n, group, err), least = 0;
    for (size_t i = 0; sorted && n && i < quantiles->count; i++) {
        double *pair = quantiles->pairs + 2 * i;
        const double z = nnti_normal_quantile(*pair / (quantiles->pairs[2 * quantiles->count - 2] + 1));
        const double share = pair[1] > 0 ? fmin(z * sqrt(sorted[n / 2]) * scale / pair[1], 1) : 0;
        least = pair[1] = fmax(pair[1] * sqrt(fmax(1 - share * share, 0.25)), least);
    }
    nnti_free(sorted);
}

/* The gap between stored ranks is a fifth of their distance from the largest, and at most n / 20. */
static size_t nnti_rank_below(size_t rank, size_t n) {
    const size_t step = nnti_max(nnti_min((n - rank) / 5, n / 20), 1);
    return rank > step ? rank - step : rank > 1;
}

NNTI_FN void nnti_quantiles_build(nnti_error_quantiles *quantiles, nnti_buffer *list, nnt_group *group,
                                  nnt_error *err) {
    size_t n, count = 0;
    double *residuals = nnti_sorted_list(list, &n, group, err);
    if (!residuals) return;
    for (size_t rank = n; rank; rank = nnti_rank_below(rank, n)) count++;
    quantiles->pairs = NNTI_NEW(double, 2 * count, err);
    quantiles->count = count;
    for (size_t rank = n; rank && quantiles->pairs; rank = nnti_rank_below(rank, n)) {
        quantiles->pairs[2 * --count] = (double)rank;
        quantiles->pairs[2 * count + 1] = residuals[rank - 1];
    }
    nnti_free(residuals);
}

NNTI_FN void nnti_calibrate(nnt_model *model, const nnti_test *tests, size_t count, nnt_error *err) {
    const size_t targets = model->info.targets;
    nnt_group *group = err->status ? NULL : tests->binding->data->group;
    nnti_error_quantiles *quantiles = NNTI_NEW(nnti_error_quantiles, nnti_quantile_sets(model), err);
    nnti_residuals m = {model, NNTI_NEW(nnti_buffer, targets, err), 0, err};
    for (size_t first = 0; quantiles && m.lists && first < nnti_quantile_sets(model); first += targets) {
        m.rows = 0;
        for (size_t i = 0; i < count; i++) {
            tests[i].runner->one_step = first > 0;
            nnti_visit_test(&tests[i], nnti_note_residuals, &m, err);
        }
        for (size_t k = 0; k < targets; k++) nnti_quantiles_build(&quantiles[first + k], &m.lists[k], group, err);
    }
    if (count > 2 && !model->info.classes && quantiles && m.lists) {
        nnti_note_variances(&m, tests, count);
        for (size_t k = 0; k < targets; k++)
            nnti_quantiles_narrow(&quantiles[k], &m.lists[k],
                                  nnti_raw_scale(&model->encoding.units[model->encoding.input_units + k]), group, err);
    }
    for (size_t k = 0; m.lists && k < targets; k++) nnti_free(m.lists[k].bytes);
    nnti_free(m.lists);
    m.rows = nnti_group_count(group, m.rows, err);
    if (!m.rows) nnti_fail(err, NNT_ERROR_DATA, "no row that has an input and a target is left to calibrate on");
    if (err->status) nnti_quantiles_free(model, quantiles);
    else nnti_model_set_quantiles(model, quantiles, m.rows);
}

NNT_API nnt_status nnt_model_calibrate(nnt_model *model, const nnt_data *data, long warmup, nnt_error *err) {
    nnt_error spare;
    err = nnti_enter(err, &spare);
    if (!nnti_given(model, "model", err) || !nnti_given(data, "data", err) || !nnti_has_nets(model, "calibration", err))
        return err->status;
    nnti_binding binding;
    nnti_check_markers(data, &model->encoding.schema, err);
    const size_t rows = nnti_model_bind(model, &binding, data, 1, err);
    const nnti_test test = {nnt_runner_create(model, err), &binding, NULL, rows, 0};
    nnt_runner_set_feedback(test.runner, warmup, 0, err);
    nnti_sketch_sift(&model->sketch, &binding, model->info.longest_delay != 0, err);
    if (!err->status && !memchr(binding.unscored, 0, rows))
        nnti_fail(err, NNT_ERROR_DATA,
                  "the model was trained on these rows, so its errors there are too small; give new ones");
    if (!err->status) nnti_calibrate(model, &test, 1, err);
    nnti_binding_free(&binding);
    nnt_runner_free(test.runner);
    return err->status;
}

static double nnti_quantiles_read(const nnti_error_quantiles *quantiles, double level, const char *target,
                                  nnt_error *err) {
    const double n = quantiles->count ? quantiles->pairs[2 * quantiles->count - 2] : 0,
                 rank = ceil((n + 1) * level - 1e-9);
    const double *pair = quantiles->pairs;
    if (rank > n || !quantiles->count) {
        nnti_fail(err, NNT_ERROR_DATA,
                  "a level of %g needs %.15g calibration rows, and the model has %.15g for '%s'; ask for less, or "
                  "--calibrate on more rows",
                  level, ceil(level / (1 - level) * (1 - 1e-9)), n, target);
        return 0;
    }
    while (*pair < rank) pair += 2;
    if (pair == quantiles->pairs) return pair[1];
    return pair[1] - (pair[1] - pair[-1]) * ((*pair - rank) / (*pair - pair[-2]));
}

static void nnti_model_margins(const nnt_model *model, int one_step, double level, double *margins, size_t count,
                               nnt_error *err) {
    if (!nnti_is_finite(level) || level <= 0 || level >= 1)
        nnti_fail(err, NNT_ERROR_ARGUMENT, "an interval's level lies between 0 and 1, such as 0.9; %g does not", level);
    if (!nnti_target_width_fits(model, count, err)) return;
    if (!model->quantiles)
        nnti_fail(err, NNT_ERROR_DATA,
                  "the model has no intervals, for want of rows that no training saw; train it "
                  "with --validation 0.15 or FILE, or --calibrate on other rows");
    for (size_t k = 0, first = model->info.feedback && one_step ? count : 0; model->quantiles && k < count; k++)
        margins[k] =
            fabs(nnti_quantiles_read(&model->quantiles[first + k], level, nnt_model_target(model, k)->name, err));
}

NNT_API nnt_status nnt_margins(const nnt_runner *runner, double level, double *margins, size_t count, nnt_error *err) {
    nnt_error spare;
    err = nnti_enter(err, &spare);
    if (nnti_given(runner, "runner", err) && nnti_given(margins, "margins", err))
        nnti_model_margins(runner->model, runner->one_step, level, margins, count, err);
    return err->status;
}

NNT_API nnt_status nnt_margins_data(const nnt_runner *runner, const nnt_data *data, double level, double *margins,
                                    size_t width, nnt_error *err) {
    nnt_error spare;
    err = nnti_enter(err, &spare);
    if (!nnti_given(data, "data", err) || nnt_margins(runner, level, margins, width, err)) return err->status;
    const nnti_submodels *s = &runner->model->submodels;
    if (!s->count) {
        for (size_t i = width; i < data->info.rows * width; i++) margins[i] = margins[i - width];
        return NNT_OK;
    }
    nnti_binding binding;
    const size_t rows = nnti_model_bind(runner->model, &binding, data, 0, err);
    double *raw = NNTI_NEW(double, runner->model->info.inputs, err);
    for (size_t r = 0; r < rows && !err->status; r++) {
        nnti_binding_inputs(&binding, r, raw);
        nnti_model_margins(nnti_serving_model(s, nnti_submodel_index(s, raw[s->input])), 0, level, margins + r * width,
                           width, err);
    }
    nnti_free(raw);
    nnti_binding_free(&binding);
    return err->status;
}
