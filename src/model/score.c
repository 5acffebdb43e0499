/* Scoring a model against known targets. */
#include "model/runner.h"

#include <stdlib.h>

NNTI_FN nnt_score *nnti_score_create(size_t targets, size_t classes, nnt_error *err) {
    const size_t arrays =
        nnti_add(nnti_mul(targets, sizeof(nnt_target_score)), nnti_mul(nnti_mul(classes, classes), sizeof(size_t)));
    nnt_score *score = (nnt_score *)nnti_alloc(1, nnti_add(sizeof *score, arrays), err);
    if (!score) return NULL;
    score->target_count = targets;
    score->class_count = classes;
    score->auc = nnti_nan();
    for (size_t k = 0; k <= targets; k++) {
        nnt_target_score *errors = k < targets ? &nnti_score_targets(score)[k] : &score->all;
        errors->last_value_rmse = errors->last_season_rmse = nnti_nan();
    }
    score->targets = targets ? nnti_score_targets(score) : NULL;
    score->confusion = classes ? nnti_score_confusion(score) : NULL;
    return score;
}

NNT_API void nnt_score_free(nnt_score *score) { nnti_free(score); }

/* Weighted sums for one target, in units of its training range, so that no square overflows or vanishes. The unit grows
 * for a value that is immensely far outside that range, as any other is for a constant. */
typedef struct nnti_sums {
    double unit, weight;
    double squares, sizes;                   /* of the errors */
    double baseline_squares, baseline_sizes; /* of the training mean's errors */
    double mean, spread;                     /* Welford's, of the targets */
} nnti_sums;

static void nnti_sums_convert(nnti_sums *s, double unit) {
    const double ratio = s->unit / unit;
    s->unit = unit;
    s->squares = s->squares * ratio * ratio;
    s->sizes *= ratio;
    s->baseline_squares = s->baseline_squares * ratio * ratio;
    s->baseline_sizes *= ratio;
    s->mean *= ratio;
    s->spread = s->spread * ratio * ratio;
}

static void nnti_sums_add(nnti_sums *s, double weight, double target, double prediction, double baseline) {
    double error = nnti_saturate(prediction - target), miss = nnti_saturate(baseline - target);
    if (fabs(error) > 1e100 * s->unit) nnti_sums_convert(s, fabs(error));
    if (fabs(miss) > 1e100 * s->unit) nnti_sums_convert(s, fabs(miss));
    error /= s->unit;
    miss /= s->unit;
    const double step = miss - s->mean;
    s->weight += weight;
    s->squares += weight * error * error;
    s->sizes += weight * fabs(error);
    s->baseline_squares += weight * miss * miss;
    s->baseline_sizes += weight * fabs(miss);
    s->mean += step * (weight / s->weight);
    s->spread += weight * step * (miss - s->mean);
}

static void nnti_errors_from(nnt_target_score *errors, const nnti_sums *s) {
    const double weight = s->weight > 0 ? s->weight : nnti_nan();
    errors->rmse = nnti_saturate(s->unit * sqrt(s->squares / weight));
    errors->mae = nnti_saturate(s->unit * (s->sizes / weight));
    errors->baseline_rmse = nnti_saturate(s->unit * sqrt(s->baseline_squares / weight));
    errors->baseline_mae = nnti_saturate(s->unit * (s->baseline_sizes / weight));
    errors->r2 = s->spread > 0 ? nnti_saturate(1 - s->squares / s->spread) : nnti_nan();
}

static void nnti_score_errors(nnt_score *score, const nnti_sums *sums) {
    nnti_sums all;
    double r2 = 0, with_r2 = 0;
    memset(&all, 0, sizeof all);
    all.unit = DBL_MIN;
    for (size_t k = 0; k < score->target_count; k++)
        if (sums[k].sizes > 0 || sums[k].baseline_sizes > 0) all.unit = fmax(all.unit, sums[k].unit);
    for (size_t k = 0; k < score->target_count; k++) {
        nnt_target_score *errors = &nnti_score_targets(score)[k];
        nnti_sums part = sums[k];
        if (part.unit < all.unit) nnti_sums_convert(&part, all.unit);
        nnti_errors_from(errors, &sums[k]);
        score->all.count += errors->count;
        all.weight += part.weight;
        all.squares += part.squares;
        all.sizes += part.sizes;
        all.baseline_squares += part.baseline_squares;
        all.baseline_sizes += part.baseline_sizes;
        if (sums[k].spread > 0) r2 = nnti_saturate(r2 + errors->r2);
        with_r2 += sums[k].spread > 0;
    }
    nnti_errors_from(&score->all, &all);
    if (with_r2 > 0) score->all.r2 = r2 / with_r2;
}

typedef struct nnti_scoring {
    const nnt_model *model;
    nnt_runner *runner; /* of the present test */
    nnt_score *score;
    nnti_sums *sums;
    size_t commonest;
    double weight, known_weight; /* of all rows, and of those whose class the model has */
    nnti_buffer ranked;          /* of two classes: each row's odds of the second, its weight, and its class */
    nnt_error *err;
} nnti_scoring;

static void nnti_score_row(void *context, double weight, const double *targets, const double *result) {
    nnti_scoring *s = (nnti_scoring *)context;
    const nnti_unit *units = s->model->encoding.units + s->model->encoding.input_units;
    nnt_score *score = s->score;
    score->rows++;
    s->weight += weight;
    for (size_t k = 0; k < score->target_count; k++) {
        if (nnti_is_nan(targets[k])) continue;
        nnti_score_targets(score)[k].count++;
        nnti_sums_add(&s->sums[k], weight, targets[k], result[k], units[k].mean);
    }
    if (!score->class_count) return;
    if (targets[0] < 0) {
        score->unknown++;
        return;
    }
    const size_t truth = (size_t)targets[0], answer = nnti_largest(result, score->class_count);
    nnti_score_confusion(score)[truth * score->class_count + answer]++;
    s->known_weight += weight;
    const double ranked[3] = {result[1] / fmax(result[0], DBL_MIN), weight, (double)truth};
    if (score->class_count == 2) nnti_buffer_add(&s->ranked, ranked, sizeof ranked, s->err);
    score->accuracy += truth == answer ? weight : 0;
    score->baseline_accuracy += truth == s->commonest ? weight : 0;
    score->cross_entropy -=
        weight * nnti_log_probability(s->runner, (size_t)(result - s->runner->results) / score->class_count, truth);
}

static void nnti_miss_by_residuals(const nnti_binding *binding, size_t row, const double *targets, double *result) {
    double residuals[NNT_MAX_RESIDUALS], jacobian[NNT_MAX_RESIDUALS * NNT_MAX_RESIDUALS];
    nnti_custom_residuals(binding, row, result, residuals, jacobian);
    for (size_t k = 0; k < binding->encoding->output_units; k++) result[k] = targets[k] + residuals[k];
}

NNTI_FN size_t nnti_visit_test(const nnti_test *test, nnti_visitor visit, void *context, nnt_error *err) {
    size_t skipped = 0;
    nnt_runner *runner = test->runner;
    for (size_t first = 0, n; first < test->count && !err->status; first += n) {
        n = nnti_runner_take(runner, test, first, err);
        if (runner->streams && runner->age <= runner->warmup) continue;
        for (size_t r = 0; r < n; r++) {
            const size_t row = nnti_test_row(test, first + r);
            const double weight = nnti_row_weight(test->binding->data, row);
            if (nnti_is_filler(test->binding->data, row) || (test->binding->unscored && test->binding->unscored[row]))
                continue;
            double *result = runner->results + r * runner->model->info.outputs;
            if (!runner->present[r] || weight <= 0 || !nnti_binding_targets(test->binding, row, runner->raw)) {
                skipped++;
                continue;
            }
            if (test->binding->custom) nnti_miss_by_residuals(test->binding, row, runner->raw, result);
            visit(context, weight, runner->raw, result);
        }
    }
    return skipped;
}

/* Counts cross as doubles, which hold them exactly. */
static void nnti_sum_counts(nnt_group *group, size_t *counts, size_t count, nnt_error *err) {
    double *values = NNTI_NEW(double, count, err);
    for (size_t i = 0; values && i < count; i++) values[i] = (double)counts[i];
    nnti_group_sum(group, values, count, err);
    for (size_t i = 0; values && i < count; i++) counts[i] = (size_t)values[i];
    nnti_free(values);
}

/* Each shard's spread is about its own mean, and grows by that mean's distance from the mean of all. */
static void nnti_join_sums(nnt_group *group, nnti_sums *s, size_t *count, nnt_error *err) {
    double unit = s->unit;
    nnti_group_max(group, &unit, 1, err);
    if (unit > s->unit) nnti_sums_convert(s, unit);
    double first[] = {(double)*count, s->weight, s->weight * s->mean, s->squares};
    nnti_group_sum(group, first, NNTI_COUNT(first), err);
    const double mean = first[1] > 0 ? first[2] / first[1] : 0, off = s->mean - mean;
    const double shift = fabs(off) > 4 * DBL_EPSILON * fabs(mean) ? s->weight * off * off : 0;
    double rest[] = {s->sizes, s->baseline_squares, s->baseline_sizes, s->spread + shift};
    nnti_group_sum(group, rest, NNTI_COUNT(rest), err);
    const nnti_sums all = {s->unit, first[1], first[3], rest[0], rest[1], rest[2], mean, rest[3]};
    *s = all;
    *count = (size_t)first[0];
}

static void nnti_join_scores(nnt_group *group, nnti_scoring *s, nnt_error *err) {
    nnt_score *score = s->score;
    double sums[] = {s->weight, s->known_weight, score->accuracy, score->baseline_accuracy, score->cross_entropy};
    nnti_group_sum(group, sums, NNTI_COUNT(sums), err);
    s->weight = sums[0];
    s->known_weight = sums[1];
    score->accuracy = sums[2];
    score->baseline_accuracy = sums[3];
    score->cross_entropy = sums[4];
    score->rows = nnti_group_count(group, score->rows, err);
    score->skipped = nnti_group_count(group, score->skipped, err);
    score->unknown = nnti_group_count(group, score->unknown, err);
    nnti_sum_counts(group, nnti_score_confusion(score), score->class_count * score->class_count, err);
    for (size_t k = 0; k < score->target_count; k++)
        nnti_join_sums(group, &s->sums[k], &nnti_score_targets(score)[k].count, err);
}

/* The chance that a row of the second class has the higher odds than one of the first, with half for a tie. */
static double nnti_area_under_roc(const nnti_scoring *s, nnt_group *group, nnt_error *err) {
    size_t count = s->ranked.size / (3 * sizeof(double));
    double *rows = (double *)nnti_group_collect(group, s->ranked.bytes, &count, 3 * sizeof(double), err),
           below[2] = {0, 0}, area = 0;
    if (rows) qsort(rows, count, 3 * sizeof(double), nnti_compare_doubles);
    for (size_t first = 0, end = 0; rows && first < count; first = end) {
        double tied[2] = {0, 0};
        for (; end < count && (end == first || rows[3 * end] == rows[3 * first]); end++)
            tied[rows[3 * end + 2] > 0] += rows[3 * end + 1];
        area += tied[1] * (below[0] + tied[0] / 2);
        below[0] += tied[0];
        below[1] += tied[1];
    }
    nnti_free(rows);
    return below[0] > 0 && below[1] > 0 ? area / below[0] / below[1] : nnti_nan();
}

static nnt_score *nnti_score_once(const nnti_test *tests, size_t count, nnt_error *err) {
    if (err->status || !tests->runner) return NULL;
    const nnt_model *model = tests->runner->model;
    const nnti_unit *units = model->encoding.units + model->encoding.input_units;
    const size_t classes = model->info.classes, targets = classes ? 0 : model->info.targets;
    nnt_score *score = nnti_score_create(targets, classes, err);
    nnti_scoring s = {model, NULL, score, NNTI_NEW(nnti_sums, targets, err), 0, 0, 0, {NULL, 0, 0}, err};
    if (score && s.sums) {
        for (size_t k = 0; k < classes; k++)
            if (units[k].mean > units[s.commonest].mean) s.commonest = k;
        for (size_t k = 0; k < targets; k++) {
            const nnt_column *column = nnt_model_target(model, k);
            s.sums[k].unit = nnti_has_figures(column) ? fmax(column->max / 2 - column->min / 2, DBL_MIN) : 1;
        }
        for (size_t i = 0; i < count; i++) {
            s.runner = tests[i].runner;
            score->skipped += nnti_visit_test(&tests[i], nnti_score_row, &s, err);
        }
        if (tests->binding->data->group) nnti_join_scores(tests->binding->data->group, &s, err);
        for (size_t k = 0; k < targets; k++)
            if (tests->binding->custom || !nnti_has_figures(nnt_model_target(model, k)))
                s.sums[k].baseline_squares = s.sums[k].baseline_sizes = nnti_nan();

        nnti_score_errors(score, s.sums);
        for (size_t k = 0; tests->binding->custom && k < targets; k++)
            score->all.r2 = nnti_score_targets(score)[k].r2 = nnti_nan();
        if (classes == 2) score->auc = nnti_area_under_roc(&s, tests->binding->data->group, err);
        score->accuracy = classes && s.weight > 0 ? score->accuracy / s.weight : nnti_nan();
        score->baseline_accuracy = classes && s.weight > 0 ? score->baseline_accuracy / s.weight : nnti_nan();
        score->cross_entropy = s.known_weight > 0 ? score->cross_entropy / s.known_weight : nnti_nan();
        if (!score->rows && tests->runner->streams)
            nnti_fail(err, NNT_ERROR_DATA, "no row with a target is left to score, after %zu of warm-up in each record",
                      tests->runner->warmup);
        if (!score->rows)
            nnti_fail(err, NNT_ERROR_DATA, "no row has both an input and a target, so none can be scored");
    }
    nnti_free(s.sums);
    nnti_free(s.ranked.bytes);
    if (!err->status) return score;
    nnti_free(score);
    return NULL;
}

/* A dynamic model has one test. */
NNTI_FN nnt_score *nnti_score_tests(const nnti_test *tests, size_t count, nnt_error *err) {
    nnt_runner *runner = tests->runner;
    nnt_score *score = nnti_score_once(tests, count, err), *fed = score;
    if (!score) return NULL;
    if (runner->model->info.feedback && !runner->one_step && score->target_count) {
        nnti_test again = *tests; /* on a runner of its own, so that no warning counts twice */
        again.runner = nnti_runner_like(runner, err);
        if (again.runner) again.runner->one_step = 1;
        fed = nnti_score_once(&again, 1, err);
        nnt_runner_free(again.runner);
    }
    score->all.rmse_one_step = fed && runner->streams ? fed->all.rmse : nnti_nan();
    for (size_t k = 0; k < score->target_count; k++)
        nnti_score_targets(score)[k].rmse_one_step = fed && runner->streams ? fed->targets[k].rmse : nnti_nan();
    if (runner->streams && runner->one_step && runner->model->info.feedback) nnti_score_naive(tests, score, err);
    if (fed != score) nnti_free(fed);
    if (!err->status) return score;
    nnti_free(score);
    return NULL;
}

NNT_API nnt_score *nnt_evaluate(nnt_runner *runner, const nnt_data *data, nnt_error *err) {
    nnt_error spare;
    err = nnti_enter(err, &spare);
    if (!nnti_given(runner, "runner", err) || !nnti_given(data, "data", err)) return NULL;
    nnti_binding binding;
    const nnt_model *model = runner->model;
    nnti_check_markers(data, &model->encoding.schema, err);
    const nnti_test test = {runner, &binding, NULL, nnti_model_bind(model, &binding, data, 1, err), 0};
    nnt_score *score = nnti_score_tests(&test, 1, err);
    if (score && model->sketch.limit)
        score->seen = nnti_sketch_sift(&model->sketch, &binding, runner->streams != NULL, err);
    nnti_binding_free(&binding);
    if (!err->status) return score;
    nnti_free(score);
    return NULL;
}
