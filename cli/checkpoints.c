/* Training that can be stopped, and taken up again. */
#include "cli.h"

#include <stdlib.h>
#include <string.h>
#include <time.h>

int resumes(const cli_call *call) {
    return call->flags[FLAG_RESUME] && path_type(call->flags[FLAG_RESUME]) != TYPE_ABSENT;
}

void check_checkpoints(const cli_call *call, nnt_error *err) {
    const char *from = call->flags[FLAG_RESUME], *to = call->flags[FLAG_CHECKPOINT];
    size_t size;
    if (from && strcmp(from, "-") == 0) fail(err, NNT_ERROR_ARGUMENT, "--resume needs a file, not the standard input");
    if (err->status || !to || path_type(to) != TYPE_REGULAR) return;
    char *start = read_bytes(to, 0, &size, err);
    if (size && from && !resumes(call))
        fail(err, NNT_ERROR_ARGUMENT, "there is no %s to resume, and starting afresh would replace the checkpoint %s",
             from, to);
    free(start);
}

static void announce(cli_call *call) {
    const char *from = call->flags[FLAG_RESUME], *to = call->flags[FLAG_CHECKPOINT];
    if (resumes(call)) note(call, "training goes on from the checkpoint %s", from);
    else if (from) note(call, "there is no checkpoint %s, so training starts afresh", from);
    else if (to && path_type(to) == TYPE_REGULAR)
        warn_user(call, "training starts afresh, and will replace %s; --resume would go on from it", to);
}

/* The slices of one run share a name, since each has got further than the last. */
char *new_unfinished_name(const cli_call *call) {
    const char *path = call->flags[FLAG_OUTPUT];
    if (!path || path_type(path) != TYPE_REGULAR) return path ? new_text("%s", path) : NULL;
    const char *extension = extension_of(path);
    const int stem = (int)(extension - path);
    char *name = new_text("%.*s.unfinished%s", stem, path, extension);
    nnt_model *earlier = resumes(call) ? nnt_model_load(name, NULL) : NULL;
    for (int n = 2; !earlier && path_type(name) != TYPE_ABSENT; n++) {
        free(name);
        name = new_text("%.*s.unfinished-%d%s", stem, path, n, extension);
    }
    nnt_model_free(earlier);
    return name;
}

static void save_checkpoint(cli_call *call, nnt_trainer *trainer, watcher *w) {
    const int failed_before = w->unsaved.status != NNT_OK;
    if (!call->flags[FLAG_CHECKPOINT]) return;
    flush_log(w);
    w->unsaved.status = NNT_OK;
    w->checkpoint_due = 0;
    if (nnt_trainer_save(trainer, call->flags[FLAG_CHECKPOINT], &w->unsaved) && !failed_before && own_rank() == 0)
        warn_user(call, "a checkpoint was not saved: %s", w->unsaved.message);
}

/* Puts the model so far by, for a termination in the middle of an epoch. That gets a twentieth of the time at most. */
static void prepare_rescue(nnt_trainer *trainer, watcher *w, nnt_error *err) {
    const clock_t start = clock();
    nnt_model *model = nnt_trainer_model(trainer, err);
    const size_t size = model && w->rescue_at >= 0 ? nnt_model_save_memory(model, NULL, 0, NULL) : 0;
    if (size) {
        char *bytes = resize(NULL, size, 1), *name = new_visible_text(w->unfinished);
        char *message = new_text("nntrain: a signal asks training to stop; the best model so far is in %s", name);
        keep_for_termination(w->unfinished, bytes, nnt_model_save_memory(model, bytes, size, NULL), message);
        w->rescue_at = w->elapsed + 20 * (double)(clock() - start) / CLOCKS_PER_SEC;
        free(message);
        free(name);
    }
    w->rescue_due = 0;
    nnt_model_free(model);
}

nnt_trainer *open_trainer(cli_call *call, const nnt_data *data, const nnt_train_options *options, nnt_error *err) {
    const nnt_net_options *net = nnt_options_for_net(call->options);
    const char *from = call->flags[FLAG_RESUME];
    nnt_trainer *trainer =
        from ? nnt_trainer_resume(from, data, net, options, err) : nnt_trainer_create(data, net, options, err);
    if (trainer && own_rank() == 0) announce(call);
    return trainer;
}

nnt_model *run_trainer(cli_call *call, nnt_trainer *trainer, watcher *w, nnt_error *err) {
    w->rescue_due = w->rescue_at >= 0 && is_launched();
    for (nnt_stop stop = NNT_STOP_CALLBACK; trainer && stop == NNT_STOP_CALLBACK;) {
        if (sum_over_ranks((size_t)w->rescue_due)) prepare_rescue(trainer, w, err);
        stop = nnt_trainer_run(trainer, 0, err);
        if (err->status || stop == NNT_STOP_DIVERGED) break;
        const int ends = sum_over_ranks((size_t)interrupted()) || stop != NNT_STOP_CALLBACK;
        if (sum_over_ranks((size_t)w->checkpoint_due) || ends) save_checkpoint(call, trainer, w);
        if (ends) break;
    }
    nnt_model *model = nnt_trainer_model(trainer, err);
    keep_for_termination(NULL, NULL, 0, NULL);
    w->rescue_at = -1;
    const nnt_report *report = model ? nnt_model_describe(model)->report : NULL;
    if (!report || report->stop != NNT_STOP_DIVERGED) return model;
    fail(err, NNT_ERROR_DIVERGED, "%s", report->stop_reason);
    nnt_model_free(model);
    return NULL;
}

nnt_folds *run_folds(cli_call *call, nnt_trainer *trainer, const nnt_data *data, const nnt_train_options *options,
                     watcher *w, nnt_error *err) {
    nnt_folds *folds = NULL;
    while ((!folds || folds->count < call->folds) && !sum_over_ranks((size_t)interrupted()) && !err->status) {
        const nnt_net_options *net = nnt_options_for_net(call->options);
        nnt_folds_free(folds);
        folds = trainer ? nnt_trainer_cross_validate(trainer, data, net, options, call->folds, err)
                        : nnt_cross_validate(data, net, options, call->folds, err);
        if (trainer) save_checkpoint(call, trainer, w);
    }
    return folds;
}
