/* Tests a net with feedback by running it free, from many starts and on disturbed inputs.
 *
 * Training sees one run over each record. A net can follow that run closely and yet lose its way from any other state,
 * or on inputs that differ slightly. Jitter is added to the inputs in one run and taken from them in a second, and the
 * two are averaged: a plant's true linear response cancels, and what is left is the net's own failure. */
#include "model/runner.h"

enum { NNTI_STARTS = 16, NNTI_SPACINGS_IN_RUN = 4 };

typedef struct nnti_run_test {
    nnti_test test;
    const nnt_model *model;
    size_t rows;        /* of all shards */
    double *deviations; /* of each target */
    double *along;      /* at each place: the weight, and the weighted squared error of the whole record's run */
    double *sums;       /* for each target: the weight, and the weighted squares and sizes of the errors */
    nnt_runner *twin;   /* for the second run, or NULL */
} nnti_run_test;

/* Returns the run's mean squared error over that of all targets' deviations, and adds to the sums. */
static double nnti_run_stretch(const nnti_run_test *t, size_t first, size_t count, double *along, nnt_error *err) {
    const size_t targets = t->model->info.targets;
    nnti_test run = t->test, twin;
    double mass = 0, squares = 0;
    run.rows += first;
    run.count = count;
    twin = run;
    twin.runner = t->twin ? t->twin : run.runner;
    for (size_t i = 0; i < count && !err->status; i++) {
        const nnt_runner *runner = run.runner;
        const double weight = nnti_row_weight(run.binding->data, run.rows[i]);
        nnti_runner_take(run.runner, &run, i, err);
        if (t->twin) nnti_runner_take(t->twin, &twin, i, err);
        if (runner->age <= runner->warmup || (run.binding->unscored && run.binding->unscored[run.rows[i]])) continue;
        nnti_binding_measured(run.binding, run.rows[i], runner->raw);
        for (size_t k = 0; k < targets; k++) {
            if (nnti_is_nan(runner->raw[k])) continue;
            const double miss =
                (runner->results[k] / 2 + twin.runner->results[k] / 2 - runner->raw[k]) / t->deviations[k];
            const double size = nnti_is_finite(miss) ? fmin(fabs(miss), 1e30) : 1e30;
            t->sums[3 * k] += weight;
            t->sums[3 * k + 1] += weight * size * size;
            t->sums[3 * k + 2] += weight * size;
            mass += weight;
            squares += weight * size * size;
            if (along) along[2 * i] += weight, along[2 * i + 1] += weight * size * size;
        }
    }
    return mass > 0 ? sqrt(squares / mass) : 0;
}

/* Of all runs since the last call, over all shards. */
static double nnti_pooled_error(const nnti_run_test *t, nnt_error *err) {
    double mass = 0, squares = 0;
    nnti_group_sum(t->test.binding->data->group, t->sums, 3 * t->model->info.targets, err);
    for (size_t k = 0; k < t->model->info.targets; k++) mass += t->sums[3 * k], squares += t->sums[3 * k + 1];
    return mass > 0 ? sqrt(squares / mass) : 0;
}

/* The starts depend on a record's length alone, so they are the same however ranks share the records. A run has failed
 * if it does far worse than the whole record's run did on the same rows. */
static void nnti_run_starts(const nnti_run_test *t, nnti_free_runs *runs, nnt_error *err) {
    const nnti_test *test = &t->test;
    memset(t->sums, 0, 3 * t->model->info.targets * sizeof *t->sums);
    for (size_t begin = 0, end = 0; begin < test->count; begin = end) {
        while (++end < test->count && !nnti_starts_record(test->binding->data, test->rows[end])) continue;
        const size_t spacing =
            nnti_max(nnti_min((end - begin) / NNTI_SPACINGS_IN_RUN, t->rows / NNTI_STARTS), test->runner->warmup + 8);
        for (size_t first = begin; first == begin || first + 2 * spacing <= end; first += spacing) {
            const size_t count = nnti_min(NNTI_SPACINGS_IN_RUN * spacing, end - first);
            const double error = nnti_run_stretch(t, first, count, NULL, err);
            double mass = DBL_MIN, squares = 0;
            for (size_t i = first; i < first + count; i++) mass += t->along[2 * i], squares += t->along[2 * i + 1];
            runs->worst = fmax(runs->worst, error);
            runs->failed |= error > 1.5 * sqrt(squares / mass) + 0.25;
        }
    }
}

static int nnti_run_test_open(nnti_run_test *t, const nnti_test *test, nnt_error *err) {
    if (err->status || !test->runner) return 0;
    const nnt_model *model = t->model = test->runner->model;
    const size_t targets = model->info.targets;
    const nnti_unit *units = model->encoding.units + model->encoding.input_units;
    t->test = *test;
    t->twin = NULL;
    t->rows = nnti_group_count(test->binding->data->group, test->count, err);
    t->deviations = NNTI_NEW(double, 4 * targets + 2 * test->count, err);
    if (!t->deviations) return 0;
    t->sums = t->deviations + targets;
    t->along = t->sums + 3 * targets;
    for (size_t i = 0; i < test->count; i++) {
        nnti_binding_measured(test->binding, test->rows[i], test->runner->raw);
        for (size_t k = 0; k < targets; k++) {
            if (nnti_is_nan(test->runner->raw[k])) continue;
            const double z =
                nnti_scaled_raw(&units[k], test->runner->raw[k]) - nnti_scaled_raw(&units[k], units[k].mean);
            t->sums[3 * k]++;
            t->sums[3 * k + 1] += z * z;
        }
    }
    nnti_pooled_error(t, err);
    for (size_t k = 0; k < targets; k++)
        t->deviations[k] = nnti_raw_scale(&units[k]) *
                           (t->sums[3 * k + 1] > 0 ? fmax(sqrt(t->sums[3 * k + 1] / t->sums[3 * k]), 1e-3) : 1);
    memset(t->sums, 0, 3 * targets * sizeof *t->sums);
    return 1;
}

/* A twentieth of each number's range, but no more than half the largest step that it has been seen to take. Then come
 * the same with the other sign. */
static double *nnti_choose_jitter(const nnti_test *test, nnt_error *err) {
    const nnt_model *model = test->runner->model;
    const nnt_data *data = test->binding->data;
    const size_t inputs = model->info.inputs;
    double *sizes = NNTI_NEW(double, 2 * inputs, err);
    for (size_t i = 0; sizes && i < inputs; i++) {
        const nnt_column *column = nnt_model_input(model, i);
        const size_t c = test->binding->columns[i];
        for (size_t r = 1; column->kind == NNT_KIND_NUMBER && r < test->count; r++) {
            const double step = fabs(nnti_row(data, test->rows[r])[c] - nnti_row(data, test->rows[r - 1])[c]);
            if (nnti_is_finite(step) && !nnti_starts_record(data, test->rows[r]))
                sizes[i] = fmax(sizes[i], fmin(step / 2, (column->max - column->min) / 20));
        }
    }
    nnti_group_max(data->group, sizes, inputs, err);
    for (size_t i = 0; sizes && i < inputs; i++) sizes[inputs + i] = -sizes[i];
    return sizes;
}

/* A record may hold only a few settings of the inputs, and hold each for long. No output should leave its range by much
 * on milder inputs, nor on noise within their range. Nor should it run away once inputs of twice the swing, either way
 * up, have taken it past that range. The last three count a quarter, since a true plant may leave its range on them. */
NNTI_FN double nnti_stray_between(const nnti_test *test, nnt_error *err) {
    static const double dampings[] = {0.5, 0.85, 1, -1, 3};
    if (err->status || !test->runner) return 0;
    nnt_runner *runner = test->runner;
    double farthest = 0, *sizes = NNTI_NEW(double, runner->model->info.inputs, err);
    for (size_t i = 0; sizes && i < runner->model->info.inputs; i++) {
        const nnt_column *input = nnt_model_input(runner->model, i);
        if (input->kind == NNT_KIND_NUMBER) sizes[i] = fmin(input->max - input->mean, input->mean - input->min);
    }
    for (size_t turn = 0; turn < NNTI_COUNT(dampings) && !err->status; turn++) {
        runner->damping = dampings[turn];
        runner->jitter = turn == 2 ? sizes : NULL;
        for (size_t i = 0; i < test->count; i++) {
            nnti_runner_take(runner, test, i, err);
            for (size_t k = 0; runner->age > runner->warmup && k < runner->model->info.targets; k++) {
                const nnt_column *target = nnt_model_target(runner->model, k);
                const double half = target->max / 2 - target->min / 2,
                             beyond = fabs(runner->results[k] / 2 - (target->min + half) / 2);
                if (half > 0) farthest = fmax(farthest, fmin(beyond / half - 0.5, 1e6) / (turn >= 2 ? 4 : 1));
            }
        }
    }
    runner->damping = 0;
    runner->jitter = NULL;
    nnti_free(sizes);
    nnti_group_max(test->binding->data->group, &farthest, 1, err);
    return farthest;
}

/* Nothing steers a series without inputs, so it soon leaves the measured path. It fails only by running away. */
NNTI_FN nnti_free_runs nnti_run_free(const nnti_test *test, nnt_error *err) {
    nnti_free_runs runs = {0, 0, 0, 0, 0, 0};
    nnti_run_test t;
    if (!nnti_run_test_open(&t, test, err)) return runs;
    const size_t inputs = t.model->info.inputs;
    if (inputs) nnti_run_stretch(&t, 0, test->count, t.along, err);
    runs.worst = runs.whole = nnti_pooled_error(&t, err);
    nnti_run_starts(&t, &runs, err);
    runs.starts = nnti_pooled_error(&t, err);
    double *jitter = inputs ? nnti_choose_jitter(test, err) : NULL;
    t.twin = jitter ? nnti_runner_like(test->runner, err) : NULL;
    if (t.twin) {
        test->runner->jitter = jitter;
        t.twin->jitter = jitter + inputs;
        nnti_run_starts(&t, &runs, err);
        test->runner->jitter = NULL;
    }
    double most[2] = {runs.worst, (double)runs.failed};
    nnti_group_max(test->binding->data->group, most, 2, err);
    runs.worst = most[0];
    runs.failed = inputs ? most[1] > 0 || runs.whole > 1.5 : runs.worst > 5;
    nnt_runner_free(t.twin);
    nnti_free(jitter);
    nnti_free(t.deviations);
    return runs;
}

NNTI_FN void nnti_score_starts(const nnti_test *test, nnt_score *score, double factor, nnt_model *calibrated,
                               nnt_error *err) {
    nnti_free_runs unused = {0, 0, 0, 0, 0, 0};
    nnti_run_test t;
    if (!score || !nnti_run_test_open(&t, test, err)) return;
    nnti_run_starts(&t, &unused, err);
    nnti_pooled_error(&t, err);
    for (size_t k = 0; k < score->target_count && !err->status; k++) {
        nnt_target_score *own = &nnti_score_targets(score)[k], *all = &score->all;
        const double *sums = t.sums + 3 * k, share = (double)own->count / (double)all->count;
        const double rmse = sums[0] > 0 ? nnti_saturate(t.deviations[k] * sqrt(sums[1] / sums[0])) : 0;
        if (rmse <= factor * own->rmse || own->rmse <= 0 || !own->count) continue;
        const double ratio = rmse / own->rmse, mae = nnti_saturate(t.deviations[k] * sums[2] / sums[0]);
        const double r2 = nnti_is_nan(own->r2) ? own->r2 : nnti_saturate(1 - (1 - own->r2) * ratio * ratio);
        all->rmse = nnti_saturate(hypot(all->rmse, rmse * sqrt(share * (1 - 1 / (ratio * ratio)))));
        all->mae += share * (mae - own->mae);
        if (!nnti_is_nan(r2)) all->r2 = nnti_saturate(all->r2 + (r2 - own->r2) / (double)score->target_count);
        own->rmse = rmse;
        own->mae = mae;
        own->r2 = r2;
        for (size_t i = 0; calibrated && calibrated->quantiles && i < calibrated->quantiles[k].count; i++)
            calibrated->quantiles[k].pairs[2 * i + 1] =
                nnti_saturate(calibrated->quantiles[k].pairs[2 * i + 1] * ratio);
    }
    nnti_free(t.deviations);
}
