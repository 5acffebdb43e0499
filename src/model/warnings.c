/* A runner's warnings, in words. */
#include "model/runner.h"

enum { NNTI_WARNINGS_OF_A_KIND = 5 };

static const char *nnti_rows_word(size_t count) { return count == 1 ? "row" : "rows"; }

/* Each submodel has its own ranges, categories and means. */
static void nnti_write_submodels_warning(nnt_runner *runner, size_t input, nnti_anomaly anomaly) {
    static const char *const texts[][2] = {
        {"has a category that its row's model did not see", "it was taken as missing"},
        {"is too low for its transform", "the least training value of its row's model stood in"},
        {"is far outside the training range of its row's model", "the prediction may be far off"},
        {"is missing", "the training mean of its row's model stood in"}};
    const nnti_input_monitor *monitor = &runner->monitors[input];
    const int chooses = input == runner->model->submodels.input,
              named = anomaly == NNTI_INPUT_UNSEEN && *monitor->unseen;
    char name[100];
    nnti_format(name, sizeof name, "%s", nnt_model_input(runner->model, input)->name);
    nnti_format(runner->warning, sizeof runner->warning, "'%s' %s%s%s%s in %zu %s; %s", name,
                chooses && anomaly == NNTI_INPUT_UNSEEN ? "has a value that training did not see" : texts[anomaly][0],
                named ? " ('" : "", named ? monitor->unseen : "", named ? "')" : "", monitor->counts[anomaly],
                nnti_rows_word(monitor->counts[anomaly]),
                chooses ? "the pooled model of all values stood in" : texts[anomaly][1]);
}

static void nnti_write_warning(nnt_runner *runner, size_t input, nnti_anomaly anomaly) {
    const nnt_column *column = nnt_model_input(runner->model, input);
    const nnti_unit *unit = &runner->model->encoding.units[runner->model->encoding.schema.columns[input].unit];
    const nnti_input_monitor *monitor = &runner->monitors[input];
    const size_t count = monitor->counts[anomaly], size = sizeof runner->warning;
    const int digits = fabs(monitor->farthest - column->min) < 1e-4 * fabs(column->min) ? 14 : 6;
    char name[100], *out = runner->warning;
    nnti_format(name, sizeof name, "%s", column->name);
    if (anomaly == NNTI_INPUT_FAR)
        nnti_format(out, size, "'%s' is far outside its training range of %.*g to %.*g in %zu %s, reaching %.*g", name,
                    digits, column->min, digits, column->max, count, nnti_rows_word(count), digits, monitor->farthest);
    else if (anomaly == NNTI_INPUT_UNSEEN)
        nnti_format(out, size, "'%s' has a category that training did not see%s%s%s in %zu %s; it was taken as missing",
                    name, monitor->unseen[0] ? " ('" : "", monitor->unseen, monitor->unseen[0] ? "')" : "", count,
                    nnti_rows_word(count));
    else if (anomaly == NNTI_INPUT_UNFIT)
        nnti_format(out, size, "'%s' is %s in %zu %s, and so has no %s; its least training value of %g stood in", name,
                    nnti_transform_of(unit->transform)->above < 0 ? "negative" : "0 or less", count,
                    nnti_rows_word(count), column->transform, unit->least);
    else if (runner->streams)
        nnti_format(out, size, "'%s' is missing in %zu %s; it kept its last value", name, count, nnti_rows_word(count));
    else if (column->kind == NNT_KIND_NUMBER && !nnti_has_figures(column))
        nnti_format(out, size,
                    "'%s' is missing in %zu %s; %g stood in, as the model has no record of its training rows", name,
                    count, nnti_rows_word(count), unit->mean);
    else if (column->kind == NNT_KIND_NUMBER)
        nnti_format(out, size, "'%s' is missing in %zu %s; its training mean%s of %g stood in", name, count,
                    nnti_rows_word(count), unit->transform ? ", taken through its transform," : "", unit->mean);
    else
        nnti_format(out, size, "'%s' is missing in %zu %s; %s stood in", name, count, nnti_rows_word(count),
                    column->transform ? "a neutral category" : "the training rows' mix of categories");
}

NNT_API const char *nnt_runner_warning(nnt_runner *runner, size_t index) {
    static const char *const kinds[] = {"had unseen categories", "had values that their transform cannot take",
                                        "went far outside their training range", "had missing values"};
    for (int anomaly = 0; runner && anomaly < NNTI_ANOMALIES; anomaly++) {
        size_t found = 0;
        for (size_t i = 0; i < runner->model->info.inputs; i++) {
            if (anomaly == NNTI_INPUT_FAR && !nnti_has_figures(nnt_model_input(runner->model, i))) continue;
            if (!runner->monitors[i].counts[anomaly] || ++found > NNTI_WARNINGS_OF_A_KIND || index--) continue;
            (runner->inner ? nnti_write_submodels_warning : nnti_write_warning)(runner, i, (nnti_anomaly)anomaly);
            return runner->warning;
        }
        if (found <= NNTI_WARNINGS_OF_A_KIND || index--) continue;
        nnti_format(runner->warning, sizeof runner->warning, "%zu inputs in all %s", found, kinds[anomaly]);
        return runner->warning;
    }
    if (runner && runner->pooled_rows && !index--) {
        nnti_format(runner->warning, sizeof runner->warning,
                    "the value of '%.99s' has no model of its own in %zu %s; the pooled model of all values stood in",
                    runner->model->info.each, runner->pooled_rows, nnti_rows_word(runner->pooled_rows));
        return runner->warning;
    }
    if (runner && runner->undated_rows && !index--) {
        const char *name = runner->model->encoding.schema.dates[0];
        nnti_format(runner->warning, sizeof runner->warning,
                    "the model uses the date in '%.99s', which is missing in %zu %s; the mean over all dates stood in",
                    name ? name : "date", runner->undated_rows, nnti_rows_word(runner->undated_rows));
        return runner->warning;
    }
    if (runner && runner->divergences && !index--)
        return "the outputs ran far outside their training range, so the run may have become unstable";
    if (runner && runner->unfit && !index--)
        return "a measured target was too low for its transform, so its least training value was fed back instead";
    if (runner && runner->short_history && !index--)
        return "the history has fewer measured rows than the warm-up, so the forecast starts from a guess";
    if (runner && runner->unmeasured && !index--)
        return "there are no measured targets to start from, so the run starts from their training mean";
    if (!runner || !runner->empty_rows || index) return NULL;
    nnti_format(runner->warning, sizeof runner->warning, "%zu %s had no input at all, and got no prediction",
                runner->empty_rows, nnti_rows_word(runner->empty_rows));
    return runner->warning;
}

/* A gain below one percent is none: early stopping alone finds that much in pure noise. Many targets are judged
 * together. */
NNT_API int nnt_score_warning(const nnt_model *model, const nnt_score *s, size_t index, char text[400]) {
    static const char *const names[] = {"predicting the mean", "repeating the last value", "repeating the last season"};
    if (!model || !s || !text) return 0;
    const int pooled = s->target_count > 12;
    if (s->class_count && !index && s->accuracy <= s->baseline_accuracy && s->accuracy < 1 &&
        !strstr(model->report.settings, "class-weight=balanced")) {
        const int own = (int)(1000 * s->accuracy + 0.5), theirs = (int)(1000 * s->baseline_accuracy + 0.5);
        nnti_format(text, 400, "the model is no better than naming the commonest class: %d.%d%% against %d.%d%%",
                    own / 10, own % 10, theirs / 10, theirs % 10);
        return 1;
    }
    for (size_t k = 0; k < (pooled ? 1 : nnti_min(s->target_count, model->info.targets)); k++) {
        const nnt_target_score *e = pooled ? &s->all : &s->targets[k];
        const double baselines[] = {e->baseline_rmse, e->last_value_rmse, e->last_season_rmse};
        size_t best = 0;
        for (size_t b = 1; b < 3; b++)
            if (!nnti_is_nan(baselines[b]) && baselines[b] < baselines[best]) best = b;
        if (nnti_is_nan(baselines[best]) ||
            !(baselines[best] > 0 ? e->rmse >= 0.99 * baselines[best] : best && e->rmse > 1e-3 * e->baseline_rmse) ||
            index--)
            continue;
        nnti_format(text, 400, "the model is no better than %s of %s: RMSE %.4g against %.4g", names[best],
                    pooled ? "each target" : nnt_model_target(model, k)->name, e->rmse, baselines[best]);
        return 1;
    }
    return 0;
}
