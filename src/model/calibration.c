/* Calibration by split conformal prediction. Among n errors of rows that the nets did not fit, that of rank
 * (n + 1) level is not exceeded by a share `level` of new rows, whatever their distribution. */
#include "model/uncertainty.h"

#include <stdlib.h>

typedef struct nnti_residuals {
    const nnt_model *model;
    nnti_buffer *lists; /* of doubles, for each target, and then for each class */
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
        if (m->model->info.classes && targets[k] >= 0)
            nnti_buffer_add(&m->lists[1 + (size_t)targets[k]], &kept, sizeof kept, m->err);
    }
}

/* Those of all shards, in a new array. The list is left empty. */
static double *nnti_sorted_list(nnti_buffer *list, size_t *count, nnt_group *group, nnt_error *err) {
    *count = list->size / sizeof(double);
    double *values = (double *)nnti_group_collect(group, list->bytes, count, sizeof(double), err);
    if (values) qsort(values, *count, sizeof *values, nnti_compare_doubles);
    list->size = 0;
    return values;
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

/* Drops every other pair below the largest, until no more than `most` are left. */
static void nnti_thin_quantiles(nnti_error_quantiles *q, size_t most) {
    for (; q->pairs && q->count > most; q->count -= q->count / 2)
        for (size_t from = 1 - q->count % 2, to = 0; from < q->count; from += 2, to++)
            memmove(q->pairs + 2 * to, q->pairs + 2 * from, 2 * sizeof *q->pairs);
}

NNTI_FN void nnti_calibrate(nnt_model *model, const nnti_test *tests, size_t count, nnt_error *err) {
    const size_t targets = model->info.targets;
    nnt_group *group = err->status ? NULL : tests->binding->data->group;
    nnti_error_quantiles *quantiles = NNTI_NEW(nnti_error_quantiles, nnti_quantile_sets(model), err);
    nnti_residuals m = {model, NNTI_NEW(nnti_buffer, targets + model->info.classes, err), 0, err};
    for (size_t first = 0; quantiles && m.lists && first < nnti_quantile_sets(model); first += targets) {
        m.rows = 0;
        for (size_t i = 0; i < count; i++) {
            tests[i].runner->one_step = first > 0;
            nnti_visit_test(&tests[i], nnti_note_residuals, &m, err);
        }
        for (size_t k = 0; k < targets; k++) nnti_quantiles_build(&quantiles[first + k], &m.lists[k], group, err);
    }
    const nnti_uncertainty *u =
        model->info.classes && !model->info.longest_delay ? nnti_uncertainty_add(model, err) : NULL;
    for (size_t k = 0; u && m.lists && k < model->info.classes; k++) {
        nnti_quantiles_build(&u->quantiles[k], &m.lists[1 + k], group, err);
        nnti_thin_quantiles(&u->quantiles[k], nnti_max(model->info.weights / 4 / model->info.classes, 12));
    }
    for (size_t k = 0; m.lists && k < targets + model->info.classes; k++) nnti_free(m.lists[k].bytes);
    nnti_free(m.lists);
    m.rows = nnti_group_count(group, m.rows, err);
    if (!m.rows) nnti_fail(err, NNT_ERROR_DATA, "no row that has an input and a target is left to calibrate on");
    if (err->status) nnti_quantiles_free(model, quantiles);
    else nnti_model_set_quantiles(model, quantiles, m.rows);
}

NNTI_FN void nnti_calibrate_deviations(nnt_model *model, size_t k, nnti_buffer *list, nnt_group *group,
                                       nnt_error *err) {
    nnti_error_quantiles *q = &model->uncertainty->quantiles[k], fresh = {0, NULL};
    nnti_quantiles_build(&fresh, list, group, err);
    if (err->status) nnti_free(fresh.pairs);
    if (err->status) return;
    nnti_free(q->pairs);
    *q = fresh;
    if (!nnti_quantiles_reach(q, 0.9)) return;
    const double factor = fmax(nnti_quantiles_read(q, 0.9, "", err) / NNTI_NINETY, 1e-15);
    for (size_t i = 0; i < q->count; i++) q->pairs[2 * i + 1] /= factor;
    model->uncertainty->scales[k] = nnti_clamp(model->uncertainty->scales[k] * factor * factor, 1e-30, 1e30);
}

/* The deviations keep their shape, and get the size that the test's rows show. */
static void nnti_recalibrate(nnt_model *model, const nnti_test *test, nnt_error *err) {
    const size_t outputs = model->info.outputs;
    nnti_buffer *lists = NNTI_NEW(nnti_buffer, outputs, err);
    nnti_variance_parts parts;
    for (size_t r = 0; lists && r < test->count; r++) {
        if (!nnti_is_scored(test->binding, r) || !nnti_take_variance_parts(test->runner, test, r, &parts, err))
            continue;
        double *targets = test->runner->raw;
        for (size_t k = nnti_binding_targets(test->binding, r, targets) ? outputs : 0; k--;) {
            if (nnti_is_nan(targets[k])) continue;
            const double z = fabs(nnti_unbounded_target(model, k, targets[k]) - parts.means[k]) /
                             sqrt(nnti_variance_of(model, &parts, k) + 1e-200);
            nnti_buffer_add(&lists[k], &z, sizeof z, err);
        }
    }
    for (size_t k = 0; lists && k < outputs; k++) {
        nnti_calibrate_deviations(model, k, &lists[k], NULL, err);
        nnti_free(lists[k].bytes);
    }
    nnti_free(lists);
}

NNT_API nnt_status nnt_model_calibrate(nnt_model *model, const nnt_data *data, long warmup, nnt_error *err) {
    nnt_error spare;
    err = nnti_enter(err, &spare);
    if (!nnti_given(model, "model", err) || !nnti_given(data, "data", err) || !nnti_has_nets(model, "calibration", err))
        return err->status;
    if (model->report.custom_loss)
        return nnti_fail(err, NNT_ERROR_UNSUPPORTED,
                         "the model was trained under a custom loss, so it can have no intervals");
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
    if (!err->status) nnti_learn_bands(model, &test, 0, err);
    if (!err->status && !model->info.classes && !nnti_quantiles_reach(model->quantiles, 0.9))
        nnti_uncertainty_free(model);
    if (!err->status && model->uncertainty && !model->info.classes) nnti_recalibrate(model, &test, err);
    nnti_binding_free(&binding);
    nnt_runner_free(test.runner);
    return err->status;
}

NNTI_FN double nnti_quantiles_read(const nnti_error_quantiles *quantiles, double level, const char *target,
                                   nnt_error *err) {
    const double n = quantiles->count ? quantiles->pairs[2 * quantiles->count - 2] : 0,
                 rank = ceil((n + 1) * level - 1e-9);
    const double *pair = quantiles->pairs;
    if (!nnti_quantiles_reach(quantiles, level)) {
        nnti_fail(err, NNT_ERROR_DATA,
                  "%sa level of %g needs %.15g calibration rows, and the model has %.15g for '%s'; train or "
                  "--calibrate on more rows, or ask for a lower level",
                  level == 0.9 ? "a deviation or " : "", level, ceil(level / (1 - level) * (1 - 1e-9)), n, target);
        return 0;
    }
    while (*pair < rank) pair += 2;
    if (pair == quantiles->pairs) return pair[1];
    return pair[1] - (pair[1] - pair[-1]) * ((*pair - rank) / (*pair - pair[-2]));
}

NNTI_FN void nnti_check_level(double level, nnt_error *err) {
    if (!nnti_is_finite(level) || level <= 0 || level >= 1)
        nnti_fail(err, NNT_ERROR_ARGUMENT, "an interval's level lies between 0 and 1, such as 0.9; %g does not", level);
}

NNTI_FN int nnti_is_calibrated(const nnt_model *model, nnt_error *err) {
    if (!model->quantiles)
        nnti_fail(err, NNT_ERROR_DATA,
                  "the model has no intervals, for want of rows that no training saw; train it "
                  "with --validation 0.15 or FILE, or --calibrate on other rows");
    return model->quantiles && !err->status;
}

NNT_API nnt_status nnt_margins(const nnt_runner *runner, double level, double *margins, size_t count, nnt_error *err) {
    nnt_error spare;
    err = nnti_enter(err, &spare);
    if (!nnti_given(runner, "runner", err) || !nnti_given(margins, "margins", err)) return err->status;
    const nnt_model *model = runner->model;
    nnti_check_level(level, err);
    if (!nnti_target_width_fits(model, count, err) || !nnti_is_calibrated(model, err)) return err->status;
    for (size_t k = 0, first = model->info.feedback && runner->one_step ? count : 0; k < count; k++)
        margins[k] =
            fabs(nnti_quantiles_read(&model->quantiles[first + k], level, nnt_model_target(model, k)->name, err));
    return err->status;
}
