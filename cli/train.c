/* The train command. */
#include "cli.h"

#include <stdlib.h>

typedef struct training {
    nnt_model *from, *model;
    nnt_data *data, *validation, *test;
    nnt_score *test_score;
    findings found;
    const char *saved; /* where the model is */
    char *rescue;
    size_t records, gaps; /* on all ranks */
    int stopped_by_user;
    nnt_data *led; /* a series' test rows, after the rows that lead up to them */
} training;

static void load_rows(cli_call *call, training *t, nnt_error *err) {
    if (call->flags[FLAG_FROM] && own_rank() == 0) t->from = nnt_model_load(call->flags[FLAG_FROM], err);
    t->from = share_model(t->from, err);
    nnt_load_options options = *nnt_options_for_load(call->options);
    options.model = t->from;
    nnt_data *all = load_all_data(call, &options, err);
    if (all && call->test_rows.first && !call->flags[FLAG_TEST]) {
        check_rows(all, call->rows, FLAG_ROWS, err);
        check_rows(all, call->test_rows, FLAG_TEST_ROWS, err);
        t->test = copy_rows(all, call->test_rows, (row_range){0, 0}, err);
        t->data = copy_rows(all, call->rows, call->test_rows, err);
        const nnt_data_info *info = nnt_data_describe(all);
        if (!info->inputs && info->records == 1 && !count_gaps(all) && !nnt_options_for_train(call->options)->warmup)
            t->led = copy_rows(all, (row_range){1, call->test_rows.last}, (row_range){0, 0}, err);
        nnt_data_free(all);
    } else if (all) {
        t->data = keep_rows(all, call->rows, FLAG_ROWS, err);
    }
    options.labels = call->flags[FLAG_VALIDATION_LABELS];
    if (call->flags[FLAG_VALIDATION] && own_rank() == 0)
        t->validation = load_data(call, call->flags[FLAG_VALIDATION], &options, err);
    t->records = sum_over_ranks(t->data ? nnt_data_describe(t->data)->records : 0);
    gather_notes(call);
    ranks_agree(err);
    if (!t->records) fail(err, NNT_ERROR_DATA, "none of the files holds a row of data");
}

/* The model finds its own columns in the test file. Only under --from do the options that name columns speak of it. */
static void load_test_file(cli_call *call, training *t, nnt_error *err) {
    nnt_load_options options = *nnt_options_for_load(call->options);
    options.model = t->model;
    options.labels = call->flags[FLAG_TEST_LABELS];
    options.ignore = options.each = options.gradients = NULL;
    if (!t->from) options.inputs = options.targets = options.sequence = NULL;
    t->test = keep_rows(load_data(call, call->flags[FLAG_TEST], &options, err), call->test_rows, FLAG_TEST_ROWS, err);
}

/* The path was tried before the training, but a disk can fill up since. */
static void save_model(const char *path, training *t, nnt_error *err) {
    nnt_error cause = {0};
    if (!path) return;
    nnt_model_save(t->model, path, &cause);
    if (!cause.status) {
        t->saved = path;
        return;
    }
    t->rescue = create_temporary();
    if (t->rescue && nnt_model_save(t->model, t->rescue, NULL) == NNT_OK) t->saved = t->rescue;
    else if (t->rescue) remove_file(t->rescue);
    if (t->saved) fail(err, cause.status, "%s; the model is in %s instead", cause.message, t->saved);
    else *err = cause;
}

static void score_test(cli_call *call, training *t, nnt_error *err) {
    nnt_error cause = {0};
    if (call->flags[FLAG_TEST]) load_test_file(call, t, &cause);
    warn_of_gaps(call, t->model, count_gaps(t->test), "test");
    nnt_train_options *train = nnt_options_for_train(call->options);
    const int led = t->led && call->test_rows.first > nnt_model_describe(t->model)->warmup;
    if (led) train->warmup = (long)call->test_rows.first - 1;
    if (t->test) t->test_score = score_data(call, t->model, led ? t->led : t->test, &cause);
    if (led) train->warmup = 0;
    /* Some stretches of a series recur, as a plant's rest does. */
    if (t->test_score && !led && t->test_score->seen > (is_dynamic(t->model) ? t->test_score->rows / 2 : 0))
        warn_user(call,
                  "at least %zu of the test rows are trained on too, or repeat the inputs or the group of a training "
                  "row, which flatters the model%s",
                  t->test_score->seen,
                  call->flags[FLAG_TEST] && same_regular_file(call->flags[FLAG_TEST], call->files[0])
                      ? "; --test-rows without --test keeps them out"
                      : "");
    if (cause.status) fail(err, cause.status, "the test rows were not scored: %s", cause.message);
}

static void warn_of_resets(cli_call *call, const nnt_report *report) {
    if (report->resets > 0)
        warn_user(call,
                  "rounding spoilt the Kalman filter's covariance, which was reset %ld time%s; a smaller --p0 or a "
                  "larger --r avoids that",
                  report->resets, plural((size_t)report->resets));
}

static void print_summary(const cli_call *call, const training *t, const named_score *scores, size_t count) {
    const nnt_report *report = nnt_model_describe(t->model)->report;
    char more[48] = "", skipped[96] = "";
    size_t others = call->file_count - 1;
    if (others) (void)snprintf(more, sizeof more, " and %zu more file%s", others, plural(others));
    if (report->skipped)
        (void)snprintf(skipped, sizeof skipped, ", and %zu skipped for want of a target, an input or a weight",
                       report->skipped);
    print_field("Data", "%s%s: %zu row%s used%s", file_name(call->files[0]), more, report->rows, plural(report->rows),
                skipped);
    print_records(t->records);
    if (t->data) print_field("Read as", "%s", nnt_data_describe(t->data)->format); /* rank 0 may have no rows */
    print_model(t->model, t->stopped_by_user);
    if (t->saved) print_field("Saved", "%s", t->saved);
    else print_field("Saved", "nothing%s", call->flags[FLAG_OUTPUT] ? "" : ": -o MODEL would keep the model");
    print_scores(t->model, scores, count);
    print_findings(t->model, &t->found);
}

static void print_json(const cli_call *call, const training *t) {
    json j = {.out = stdout};
    json_open(&j, NULL, '{');
    json_text(&j, "model", t->saved);
    json_count(&j, "records", t->records);
    json_model(&j, t->model, t->test_score, t->stopped_by_user);
    json_findings(&j, t->model, &t->found);
    json_messages(&j, call);
    json_close(&j, '}');
}

static int stop_at_once(const nnt_progress *progress, void *user) {
    (void)progress, (void)user;
    return 1;
}

/* An epoch of the first fold shows whether the rows allow so many, before the main training has taken its time. */
static void try_folds(cli_call *call, const training *t, nnt_train_options options, nnt_error *err) {
    options.callback = stop_at_once;
    nnt_folds_free(nnt_cross_validate(t->data, nnt_options_for_net(call->options), &options, call->folds, err));
}

static void cross_validate(cli_call *call, training *t, nnt_trainer *trainer, const nnt_train_options *options,
                           watcher *w, nnt_error *err) {
    nnt_error cause = {0};
    t->found.folds = run_folds(call, trainer, t->data, options, w, &cause);
    const size_t done = t->found.folds ? t->found.folds->count : 0;
    if (cause.status) fail(err, cause.status, "the cross-validation failed: %s", cause.message);
    else if (done < call->folds && own_rank() == 0)
        warn_user(call, "the cross-validation was stopped after %zu of %zu folds", done, call->folds);
}

static void study(cli_call *call, training *t, nnt_error *err) {
    nnt_error cause = {0};
    const nnt_data *data = t->test_score ? (t->led ? t->led : t->test) : t->validation ? t->validation : t->data;
    const char *rows = t->test_score                              ? (t->led ? "training and test rows" : "test rows")
                       : t->validation                            ? "validation rows"
                       : rank_count() > 1 && call->file_count > 1 ? "first rank's training and validation rows"
                                                                  : "training and validation rows";
    rank_inputs(call, t->model, t->data ? t->data : data, &t->found, &cause);
    write_page(call, t->model, data, rows, &t->found, &cause);
    if (cause.status) fail(err, cause.status, "%s", cause.message);
}

/* The model is reported whatever has failed. */
static void conclude(cli_call *call, training *t, nnt_error *err) {
    named_score scores[3];
    warn_of_report(call, t->model);
    warn_of_gaps(call, t->model, t->gaps, "training");
    warn_of_gaps(call, t->model, count_gaps(t->validation), "validation");
    warn_of_resets(call, nnt_model_describe(t->model)->report);
    score_test(call, t, err);
    study(call, t, err);
    size_t count = list_scores(scores, t->model, t->test_score);
    if (count) warn_if_useless(call, t->model, scores[count - 1]);
    if (!call->flags[FLAG_JSON]) {
        print_summary(call, t, scores, count);
        return;
    }
    if (!call->flags[FLAG_OUTPUT]) note(call, "nothing was saved: -o MODEL would keep the model");
    print_json(call, t);
}

void run_train(cli_call *call, nnt_error *err) {
    training t = {0};
    watcher w;
    load_rows(call, &t, err);

    nnt_train_options options = *nnt_options_for_train(call->options);
    options.group = ranks_group();
    options.device = call->device;
    options.from = t.from;
    options.validation_data = t.validation;
    if (options.split && !call->folds && (options.validation == NNT_OFF || t.validation) && !call->flags[FLAG_RESUME])
        fail(err, NNT_ERROR_ARGUMENT, "--split has no use where no rows are held out of the data; leave it out");
    if (call->folds && !sum_over_ranks(own_rank() == 0 && resumes(call))) try_folds(call, &t, options, err);
    start_watching(&w, call, &options, err);
    nnt_trainer *trainer = open_trainer(call, t.data, &options, err);
    t.model = run_trainer(call, trainer, &w, err);
    if (!call->flags[FLAG_CHECKPOINT] || !call->folds) nnt_trainer_free(trainer), trainer = NULL;
    clear_progress(&w);
    t.stopped_by_user = t.model && nnt_model_describe(t.model)->report->stop == NNT_STOP_CALLBACK;
    const int cut_short = sum_over_ranks((size_t)terminated()) && t.stopped_by_user;
    if (t.model && own_rank() == 0) save_model(cut_short ? w.unfinished : call->flags[FLAG_OUTPUT], &t, err);
    if (cut_short && t.saved) say(stderr, "nntrain: training was terminated; the best model so far is in %s", t.saved);
    close_log(&w, err);
    if (t.model && call->folds) cross_validate(call, &t, trainer, &options, &w, err);
    if (w.unsaved.status) fail(err, w.unsaved.status, "the last checkpoint was not saved: %s", w.unsaved.message);
    nnt_trainer_free(trainer);
    clear_progress(&w);
    const int unfinished = cut_short || (call->folds && (!t.found.folds || t.found.folds->count < call->folds));
    const int ended = sum_over_ranks((size_t)terminated()) && unfinished;
    t.gaps = sum_over_ranks(t.model && is_dynamic(t.model) ? count_gaps(t.data) : 0);
    if (t.model && own_rank() == 0) conclude(call, &t, err);
    if (ended)
        fail(err, NNT_ERROR_FILE, "%s",
             cut_short && t.saved ? ""
             : cut_short          ? "training was terminated"
                                  : "the cross-validation was terminated");

    free(w.unfinished);
    free_findings(&t.found);
    free(t.rescue);
    nnt_score_free(t.test_score);
    nnt_data_free(t.test);
    nnt_data_free(t.led);
    nnt_data_free(t.validation);
    nnt_data_free(t.data);
    nnt_model_free(t.model);
    nnt_model_free(t.from);
}
