/* Joins the values' models into one, with scores, intervals and warnings over all of them. */
#include "fit/each.h"
#include "model/uncertainty.h"

enum { NNTI_ENOUGH_ERRORS = 200 }; /* for a submodel's intervals to rest on its own alone */

/* The best so far, or NULL where its fit has not begun. */
static nnt_model *nnti_subset_model(const nnt_trainer *t, size_t k, nnt_error *err) {
    const nnti_subset *subset = &t->each->subsets[k];
    if (subset->state == NNTI_TRAINED) return nnt_model_load_memory(subset->bytes.bytes, subset->bytes.size, err);
    if (!subset->bytes.size && k < t->each->count) return NULL;
    nnti_fit_job job = nnti_final_job(t, k);
    nnti_fit_slot slot;
    memset(&slot, 0, sizeof slot);
    nnti_fit_slot_open(t, &slot, &job, 0);
    nnt_model *model = nnt_trainer_model(slot.trainer, &slot.err);
    nnti_blame_subset(t, &slot, err);
    nnti_fit_slot_close(&slot);
    return model;
}

/* Moves a mean, or a root mean square, towards a figure that has this share of the weight so far. */
static void nnti_blend(double *mean, double figure, double share, int squared) {
    *mean = squared ? hypot(sqrt(1 - share) * *mean, sqrt(share) * figure) : (1 - share) * *mean + share * figure;
}

static void nnti_blend_score(nnt_score *score, const nnt_score *own, double share) {
    nnti_blend(&score->accuracy, own->accuracy, share, 0);
    nnti_blend(&score->cross_entropy, own->cross_entropy, share, 0);
    for (size_t k = 0; k < score->target_count; k++) {
        nnt_target_score *errors = &nnti_score_targets(score)[k];
        if (own->targets[k].count) nnti_blend(&errors->rmse, own->targets[k].rmse, share, 1);
        if (own->targets[k].count) nnti_blend(&errors->mae, own->targets[k].mae, share, 0);
    }
}

static void nnti_add_counts(nnt_score *score, const nnt_model *model, const nnt_model *submodel, const nnt_score *own) {
    score->rows += own->rows;
    for (size_t k = 0; k < score->target_count; k++) nnti_score_targets(score)[k].count += own->targets[k].count;
    for (size_t i = 0, n = own->class_count; i < n * n; i++)
        nnti_score_confusion(score)[nnti_owners_class(model, submodel, i / n) * score->class_count +
                                    nnti_owners_class(model, submodel, i % n)] += own->confusion[i];
}

/* The baselines and the variances are those of all rows, as in `whole`. */
static void nnti_set_beside_baselines(nnt_score *score, const nnt_score *whole) {
    double with_r2 = 0, r2 = 0;
    score->baseline_accuracy = whole->baseline_accuracy;
    score->all = whole->all;
    score->all.count = 0;
    for (size_t k = 0; k < score->target_count; k++) {
        nnt_target_score *errors = &nnti_score_targets(score)[k], joined = whole->targets[k];
        joined.count = errors->count;
        joined.rmse = errors->rmse;
        joined.mae = errors->mae;
        if (!nnti_is_nan(joined.r2))
            r2 += joined.r2 = nnti_saturate(1 - pow(joined.rmse / joined.baseline_rmse, 2)), with_r2++;
        *errors = joined;
        score->all.count += joined.count;
        const double share = (double)joined.count / (double)nnti_max(score->all.count, 1);
        nnti_blend(&score->all.rmse, joined.rmse, share, 1);
        nnti_blend(&score->all.mae, joined.mae, share, 0);
    }
    if (with_r2 > 0) score->all.r2 = r2 / with_r2;
}

/* The score on the rows that the pooled model serves, or NULL without any. Their values may be unlike those that it was
 * validated on, and its margins then grow with the error. */
static nnt_score *nnti_score_fallback(const nnt_trainer *t, nnti_test test, nnt_error *err) {
    const nnti_each *e = t->each;
    const nnt_model *model = test.runner->model, *pooled = model->submodels.list[e->count].model;
    size_t *rows = NNTI_NEW(size_t, t->rows, err);
    test.rows = rows;
    test.count = 0;
    for (size_t k = 0, at = 0; rows && k <= e->count; k++)
        for (const size_t end = k < e->count ? at + e->subsets[k].count[0] : t->rows; at < end; at++)
            if (k == e->count || !model->submodels.list[k].model) rows[test.count++] = e->rows[0][at];
    nnt_error cause = *err;
    nnt_score *served = test.count ? nnti_score_tests(&test, 1, &cause) : NULL;
    if (cause.status != NNT_ERROR_DATA) *err = cause; /* none of them may have a further input */
    for (size_t k = 0; served && pooled->quantiles && pooled->report.validation && k < served->target_count; k++) {
        const double factor = served->targets[k].rmse / fmax(pooled->report.validation->targets[k].rmse, DBL_MIN);
        double *pairs = pooled->quantiles[k].pairs;
        if (served->targets[k].count && factor > 1 && pooled->uncertainty)
            pooled->uncertainty->scales[k] = fmin(pooled->uncertainty->scales[k] * factor * factor, 1e30);
        for (size_t i = 0; served->targets[k].count && factor > 1 && i < pooled->quantiles[k].count; i++)
            pairs[2 * i + 1] = nnti_saturate(pairs[2 * i + 1] * nnti_saturate(factor));
    }
    nnti_free(rows);
    return served;
}

/* Each submodel's validation score counts by the weight of all the rows that it serves. The pooled one may have trained
 * on those, so it counts by the worse of its two scores. */
static nnt_score *nnti_join_validation(const nnti_each *e, const nnt_model *model, const nnt_score *served,
                                       nnt_error *err) {
    const nnt_score *whole = model->report.train;
    nnt_score *score = nnti_score_create(whole->target_count, whole->class_count, err);
    double total = 0, pooled = e->subsets[e->count].weight;
    for (size_t k = 0; score && k <= e->count; k++) {
        const nnt_model *submodel = model->submodels.list[k].model;
        const nnt_score *own = submodel ? submodel->report.validation : NULL;
        const double weight = k < e->count ? e->subsets[k].weight : pooled;
        if (submodel) pooled -= weight;
        if (!own || weight <= 0 || (k == e->count && !served)) continue;
        const int worse = k == e->count && (own->class_count ? served->cross_entropy > own->cross_entropy
                                                             : served->all.rmse > own->all.rmse);
        total += weight;
        nnti_blend_score(score, worse ? served : own, weight / total);
        nnti_add_counts(score, model, k < e->count ? submodel : model, k < e->count ? own : served);
    }
    if (score && total > 0) nnti_set_beside_baselines(score, whole);
    if (total > 0) return score;
    nnti_free(score);
    return NULL;
}

/* How many errors a pair of the quantiles stands for. */
static size_t nnti_pair_weight(const nnti_error_quantiles *q, size_t i) {
    return (size_t)(q->pairs[2 * i] - (i ? q->pairs[2 * i - 2] : 0));
}

/* Returns the mean error. Each is listed as it is, and over the mean of the others where they have one. */
static double nnti_list_submodel_errors(const nnti_error_quantiles *q, size_t most, nnti_buffer *lists,
                                        nnt_error *err) {
    const double n = q->count ? q->pairs[2 * q->count - 2] : 0;
    double mean = 0;
    if (n < 1 || n > (double)most) return 0;
    for (size_t i = 0; i < q->count; i++) mean += (double)nnti_pair_weight(q, i) / n * q->pairs[2 * i + 1];
    for (size_t i = 0; i < q->count; i++) {
        const double error = q->pairs[2 * i + 1], others = n > 1 ? (mean - error / n) * n / (n - 1) : 0;
        const double ratio = others > 0 ? nnti_saturate(error / others) : 0;
        for (size_t k = nnti_pair_weight(q, i); k; k--) {
            nnti_buffer_add(&lists[0], &error, sizeof error, err);
            if (others > 0) nnti_buffer_add(&lists[1], &ratio, sizeof ratio, err);
        }
    }
    return n > 1 ? mean : 0;
}

/* A few errors tell the size of a submodel's, but not their tail. So it takes the quantiles of all submodels' relative
 * errors, times its own mean. One with no mean to go by, or of classes, takes those of the plain errors. */
static void nnti_join_intervals(nnt_model *model, size_t target, nnt_error *err) {
    const size_t count = model->submodels.count;
    nnti_buffer lists[2] = {{NULL, 0, 0}, {NULL, 0, 0}};
    nnti_error_quantiles relative = {0, NULL}, *plain = &model->quantiles[target];
    double *means = NNTI_NEW(double, count, err);
    for (size_t k = 0; means && k < count; k++) {
        const nnt_model *submodel = model->submodels.list[k].model;
        if (submodel && submodel->quantiles)
            means[k] =
                nnti_list_submodel_errors(&submodel->quantiles[target], model->report.validation->rows, lists, err);
    }
    nnti_quantiles_build(plain, &lists[0], NULL, err);
    nnti_quantiles_build(&relative, &lists[1], NULL, err);
    for (size_t k = 0; k < count && !err->status; k++) {
        nnt_model *submodel = nnti_owned_submodel(model, k);
        if (!submodel || submodel->info.calibration_rows >= NNTI_ENOUGH_ERRORS) continue;
        if (model->info.classes || !submodel->quantiles || !nnti_quantiles_reach(&submodel->quantiles[target], 0.9))
            nnti_uncertainty_free(submodel);
        const double own = submodel->uncertainty ? nnti_quantiles_read(&submodel->quantiles[target], 0.9, "", err) : 0;
        if (!submodel->quantiles)
            nnti_model_set_quantiles(submodel, NNTI_NEW(nnti_error_quantiles, model->info.targets, err), 0);
        const nnti_error_quantiles *shared = means[k] > 0 ? &relative : plain;
        double *pairs = (double *)nnti_duplicate(shared->pairs, 2 * shared->count, sizeof *pairs, err);
        if (!pairs) break;
        for (size_t i = 0; means[k] > 0 && i < shared->count; i++)
            pairs[2 * i + 1] = nnti_saturate(pairs[2 * i + 1] * means[k]);
        nnti_free(submodel->quantiles[target].pairs);
        submodel->quantiles[target].pairs = pairs;
        submodel->quantiles[target].count = shared->count;
        if (own <= 0 || submodel->info.calibration_rows >= 30) continue;

        /* So few errors give the deviations their shape, and those of all values their size. */
        const double factor = nnti_quantiles_read(&submodel->quantiles[target], 0.9, "", err) / own;
        submodel->uncertainty->scales[target] =
            nnti_clamp(submodel->uncertainty->scales[target] * factor * factor, 1e-30, 1e30);
        submodel->uncertainty->quantiles[target].count = 0;
    }
    nnti_free(relative.pairs);
    nnti_free(means);
    for (size_t i = 0; i < 2; i++) nnti_free(lists[i].bytes);
}

static const char *nnti_warn_of_subsets(const nnt_trainer *t, const nnt_model *model, nnt_error *err) {
    static const char *const causes[] = {"too few rows", "too few values of a target",
                                         "no fit before training stopped"};
    const nnti_each *e = t->each;
    nnti_buffer text = {NULL, 0, 0};
    size_t counts[NNTI_TRAINED + 1] = {0}, firsts[NNTI_TRAINED + 1] = {0};
    nnti_buffer_add(&text, "", 0, err);
    for (size_t k = e->count; k--;) {
        const nnt_model *submodel = model->submodels.list[k].model;
        const size_t cause = submodel ? NNTI_TRAINED : e->subsets[k].state;
        if (!submodel || *submodel->report.warnings) counts[cause]++, firsts[cause] = k;
    }
    for (size_t cause = 0; cause < NNTI_TRAINED; cause++)
        if (counts[cause])
            NNTI_WARN(&text, err, "values that had %s, and get the pooled model of all values: %zu, such as %s",
                      causes[cause], counts[cause], nnti_name_subset(t, firsts[cause]).text);
    const size_t unnamed = t->encoding.schema.columns[model->submodels.input].view.missing;
    if (unnamed)
        NNTI_WARN(&text, err, "rows that have no value of '%s', and get the pooled model: %zu", model->info.each,
                  unnamed);
    size_t unmet = 0, unused = e->subsets[e->count].count[1];
    for (size_t i = 0; e->columns[1] && i < e->trainable; i++) {
        unmet += !e->subsets[e->order[i]].count[1];
        unused -= e->subsets[e->order[i]].count[1];
    }
    if (unmet)
        NNTI_WARN(&text, err, "values that the validation data lack, and that hold out rows of their own: %zu", unmet);
    if (unused)
        NNTI_WARN(&text, err, "validation rows that are left out, since their values have no model: %zu", unused);
    if (!counts[NNTI_TRAINED]) return text.bytes;
    const char *first = model->submodels.list[firsts[NNTI_TRAINED]].model->report.warnings;
    NNTI_WARN(&text, err, "values whose models have warnings: %zu, such as %s: %.*s", counts[NNTI_TRAINED],
              nnti_name_subset(t, firsts[NNTI_TRAINED]).text, (int)strcspn(first, "\n"), first);
    return text.bytes;
}

/* A line for each band of values, by the first of them. */
static const char *nnti_describe_recipes(const nnti_each *e, const nnt_model *model, nnt_error *err) {
    nnti_buffer text = {NULL, 0, 0};
    nnti_buffer_add(&text, "", 0, err);
    for (size_t first = 0, end = 0; first < e->trainable; first = end) {
        const nnti_subset *largest = &e->subsets[e->order[first]];
        const nnt_model *submodel = model->submodels.list[e->order[first]].model;
        while (end < e->trainable && e->subsets[e->order[end]].recipe == largest->recipe) end++;
        if (submodel && largest->recipe != NNTI_NONE)
            NNTI_WARN(&text, err, "for %zu value%s of up to %zu rows, chosen on a sample: %s", end - first,
                      end - first == 1 ? "" : "s", largest->count[0], submodel->report.settings);
    }
    return text.bytes;
}

static void nnti_report_submodels(const nnt_trainer *t, nnt_model *model, nnt_error *err) {
    const nnti_each *e = t->each;
    size_t middle = e->trainable / 2;
    while (middle && !model->submodels.list[e->order[middle]].model) middle--;
    const nnt_model *typical = nnti_serving_model(&model->submodels, e->order[middle]);
    const nnti_test test = {nnt_runner_create(model, err), t->samples.bindings, t->samples.rows, t->rows, 0};
    nnt_report *report = &model->report;
    for (size_t k = 0; k < e->count; k++) {
        const nnt_report *own = &nnti_serving_model(&model->submodels, k)->report;
        if (own->epochs > report->epochs) report->epochs = own->epochs;
        if (own->best_epoch > report->best_epoch) report->best_epoch = own->best_epoch;
        if (model->submodels.list[k].model) report->resets += own->resets;
    }
    report->effective_weights = nnti_nan();
    report->algorithm = nnti_copy_string(typical->report.algorithm, err);
    report->settings = nnti_copy_string(typical->report.settings, err);
    report->search = nnti_describe_recipes(e, model, err);
    report->warnings = nnti_warn_of_subsets(t, model, err);
    nnti_report_run(t, &t->train, model, err);
    report->train = nnti_score_tests(&test, 1, err);
    nnt_score *served = report->train ? nnti_score_fallback(t, test, err) : NULL;
    if (report->train) report->validation = nnti_join_validation(e, model, served, err);
    nnti_free(served);
    nnt_runner_free(test.runner);
    if (!report->validation) return;
    nnti_model_set_quantiles(model, NNTI_NEW(nnti_error_quantiles, model->info.targets, err), report->validation->rows);
    for (size_t k = 0; k < model->info.targets && !err->status; k++) nnti_join_intervals(model, k, err);
}

NNTI_FN nnt_model *nnti_each_result(nnt_trainer *t, nnt_error *err) {
    const nnti_each *e = t->each;
    nnti_each_save_slots(t, err);
    nnt_model *model = nnti_model_create(0, err);
    if (!model) return NULL;
    nnti_encoding_copy(&model->encoding, &t->encoding, err);
    nnti_model_reserve_submodels(model, nnti_each_input(t->samples.bindings->data), e->count, err);
    for (size_t k = 0; k <= e->count && !err->status; k++) {
        if (k < e->count) model->submodels.keys[k] = e->keys[k];
        model->submodels.list[k].rows = e->subsets[k].count[0];
        model->submodels.list[k].model = nnti_subset_model(t, k, err);
    }
    if (!err->status && !nnti_model_finish(model, t->train.isa, err)) nnti_report_submodels(t, model, err);
    return model;
}
