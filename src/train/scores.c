/* The scores of a trained model's report, its intervals, and the warnings that go with them. */
#include "model/runner.h"
#include "train/trainer.h"

/* A net that was trained one step ahead is still scored on its free run, which would otherwise go unseen. */
static nnt_runner *nnti_trainer_runner(const nnt_trainer *t, const nnt_model *model, size_t rows, nnt_error *err) {
    nnt_runner *runner = nnti_runner_open(model, rows, err);
    nnt_runner_set_feedback(runner, t->train.warmup, t->train.one_step < 0 ? NNT_OFF : 0, err);
    return runner;
}

/* A plant's score is no better than its runs from many starts. That of a single net stays the one that `eval`
 * gives, unless those are far worse. */
static void nnti_allow_for_starts(const nnt_trainer *t, const nnti_test *test, nnt_score *score, nnt_model *calibrated,
                                  nnt_error *err) {
    const nnt_model_info *info = score && test->runner ? &test->runner->model->info : NULL;
    if (info && info->feedback && info->inputs && !info->classes)
        nnti_score_starts(test, score, t->train.members > 1 ? 1 : 2, calibrated, err);
}

/* The few series that were held out may be small or quiet ones. So the last quarters of all are scored instead, where
 * that is worse. */
static nnt_score *nnti_score_ends(const nnti_test *test, unsigned char *past, nnt_score *held, nnt_error *err) {
    unsigned char *before = (unsigned char *)nnti_duplicate(past, test->count, 1, err);
    for (size_t end = test->count, first = end; end; end = first) {
        while (!nnti_starts_record(test->binding->data, --first)) continue;
        for (size_t r = first; r < end; r++) past[r] = 4 * (end - r) > end - first;
    }
    nnt_error cause = *err;
    nnt_score *ends = nnti_score_tests(test, 1, &cause);
    const int worse = ends && ends->all.rmse > held->all.rmse;
    if (cause.status != NNT_ERROR_DATA) *err = cause;
    if (before && !worse) memcpy(past, before, test->count);
    nnti_free(worse ? held : ends);
    nnti_free(before);
    return worse ? ends : held;
}

NNTI_FN nnt_score *nnti_score_folds(const nnt_trainer *t, const nnti_selection *s, nnt_model *model, nnt_error *err) {
    const nnti_samples *samples = &t->samples;
    const size_t separate = samples->bindings[1].data != NULL;
    nnti_binding binding = samples->bindings[separate];
    if (!model) binding.unscored = NULL;
    if (t->bounds[1] == t->bounds[0]) return NULL;

    /* A series goes on from its training rows, as a forecast would, and a short record warms up on the last of them. */
    const size_t first = t->dynamic && !separate ? t->own_bounds[1] : 0;
    unsigned char *past =
        (t->identifies || s->leader->net.type == NNT_NET_STRUCTURAL) && !t->encoding.input_units && first
            ? NNTI_NEW(unsigned char, samples->own, err)
            : NULL;
    if (past) binding.unscored = (unsigned char *)memset(past, 1, first);
    nnti_test *tests = NNTI_NEW(nnti_test, t->folds, err);
    nnt_model **parts = NNTI_NEW(nnt_model *, t->folds, err);
    size_t folds = 0;
    for (size_t f = 0; tests && parts && f < t->folds; f++) {
        size_t begin = past ? 0 : t->own_bounds[f + 1];
        size_t members = 0;
        for (size_t i = 0; i < s->count; i++) members += s->learners[i]->fold == f;
        if (!members) continue;
        if (members < s->count || !model) parts[folds] = nnti_model_of(t, s, f, err);
        nnti_test *test = &tests[folds];
        test->runner = nnti_trainer_runner(t, parts[folds] ? parts[folds] : model,
                                           separate ? binding.data->info.rows : t->own_bounds[f] - begin, err);
        for (size_t i = 0;
             t->refits && test->runner && i < test->runner->warmup && !nnti_starts_record(binding.data, begin); i++)
            begin--;
        test->binding = &binding;
        test->rows = separate && !t->dynamic ? NULL : samples->rows + begin;
        test->count = separate ? binding.data->info.rows : t->own_bounds[f] - begin;

        folds++;
    }
    nnt_error cause = *err;
    nnt_score *score = folds ? nnti_score_tests(tests, folds, &cause) : NULL;
    if (score && past && !binding.data->group && binding.data->sequence != NNTI_NONE)
        score = nnti_score_ends(tests, past, score, &cause);
    if (cause.status != NNT_ERROR_DATA || !binding.unscored) *err = cause;
    if (score && model && !binding.custom) {
        const int one_step = tests->runner->one_step;
        nnti_calibrate(model, tests, folds, err);
        if (!t->dynamic && !model->info.classes && !err->status)
            nnti_learn_uncertainty(t, model, tests, folds, score, err);
        tests->runner->one_step = one_step;
        nnti_allow_for_starts(t, tests, score, model, err);
        nnti_test whole = *tests;
        if (!separate) whole.rows = samples->rows, whole.count = samples->own;
        nnti_learn_bands(model, &whole, first, err);
    }
    for (size_t f = 0; tests && parts && f < folds; f++) {
        nnt_runner_free(tests[f].runner);
        nnt_model_free(parts[f]);
    }
    nnti_free(tests);
    nnti_free(parts);
    nnti_free(past);
    return score;
}

/* A structural model forecasts each row from those before it, with few parameters, so those errors can calibrate it. */
static nnt_score *nnti_score_fit(const nnt_trainer *t, const nnti_selection *s, nnt_model *model, nnt_error *err) {
    const size_t count = model->info.members > 1 || t->refits ? nnti_trainer_train_count(t) : t->own_bounds[1];
    nnti_binding binding = t->samples.bindings[0];
    binding.unscored = NULL;
    const nnti_test test = {nnti_trainer_runner(t, model, count, err), &binding, t->samples.rows, count, 0};
    if (test.runner) test.runner->backcasts = s->leader->net.type == NNT_NET_STRUCTURAL;
    nnt_score *score = nnti_score_tests(&test, 1, err);
    nnti_allow_for_starts(t, &test, score, NULL, err);
    if (score && s->leader->net.type == NNT_NET_STRUCTURAL && t->bounds[1] == t->bounds[0]) {
        nnti_calibrate(model, &test, 1, err);
        nnti_learn_bands(model, &test, 0, err);
    }
    nnt_runner_free(test.runner);
    return score;
}

/* A record may end at rest, or in an easy stretch. A plant's bands then go by its training rows. */
static void nnti_allow_for_calm(nnt_model *model, nnti_buffer *text, nnt_error *err) {
    for (size_t k = 0; k < model->info.targets; k++) {
        const double held = model->report.validation->targets[k].rmse,
                     ratio = model->report.train->targets[k].rmse / held;
        for (size_t b = 0; held > 0 && ratio > 1 && b < NNTI_HORIZONS; b++)
            model->bands[k * NNTI_BAND_SIZE + b] *= ratio;
        if (ratio > 3)
            NNTI_WARN(text, err,
                      "the held-out rows of '%s' are far easier than the others, so expect the training error",
                      nnt_model_target(model, k)->name);
    }
}

NNTI_FN void nnti_report_scores(const nnt_trainer *t, const nnti_selection *s, nnt_model *model, nnt_error *err) {
    nnt_report *report = &model->report;
    const size_t trained = nnti_candidate_ready(s->leader);
    nnti_buffer text = {NULL, 0, 0};
    report->train = nnti_score_fit(t, s, model, err);
    report->validation = nnti_score_folds(t, s, model, err);
    nnti_buffer_add(&text, t->warnings.bytes, t->warnings.size, err);
    if (t->dynamic && model->info.inputs && model->bands && report->validation && report->train)
        nnti_allow_for_calm(model, &text, err);
    if (!report->validation && t->bounds[1] < t->bounds[0])
        NNTI_WARN(&text, err,
                  "there is no validation score and no interval, since %s; give new rows with --validation FILE",
                  !t->continued     ? "every held-out row repeats a training row"
                  : t->sketch.limit ? "no held-out row is new to the model that this one goes on from"
                                    : "the model that this one goes on from has no record of its rows");
    if (nnti_drift_flatters(&t->drift, report->validation))
        NNTI_WARN(&text, err,
                  "neighbouring rows are alike, as if they were time steps, so rows held out at random may flatter the "
                  "model; "
                  "give --split last if they are, --group if they come in batches, or --split %s if neither",
                  nnti_choice(NNTI_SPLITS, (int)t->train.split).text);
    if (s->learners[0]->runs.failed)
        NNTI_WARN(&text, err,
                  "every net failed in a free run from another start or on slightly other inputs; try a larger "
                  "--noise-decay, or other delays");
    else if (t->dynamic && !t->identifies && s->count < trained && t->candidate_count == 1)
        NNTI_WARN(&text, err, "%zu of the %zu nets failed in free runs, and are left out", trained - s->count, trained);
    report->warnings = text.bytes;
}
