/* Training that can be stopped, and taken up again. */
#include "cli.h"

#include <stdlib.h>
#include <string.h>

int resumes(const cli_call *call) {
    return call->flags[FLAG_RESUME] && path_type(call->flags[FLAG_RESUME]) != TYPE_ABSENT;
}

void check_checkpoints(const cli_call *call, nnt_error *err) {
    const char *from = call->flags[FLAG_RESUME], *to = call->flags[FLAG_CHECKPOINT];
    size_t size;
    if (from && strcmp(from, "-") == 0) fail(err, NNT_ERROR_ARGUMENT, "--resume needs a file, not the standard input");
    if (err->status || !to || path_type(to) != TYPE_REGULAR) return;
    char *start = read_bytes(to, 0, &size, err);
    if (size && strncmp(start, "\x89NNC", 4) != 0)
        fail(err, NNT_ERROR_ARGUMENT, "--checkpoint would replace %s, which is not a checkpoint; choose another name",
             to);
    else if (size && from && !resumes(call))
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

static void save_checkpoint(cli_call *call, nnt_trainer *trainer, nnt_error *unsaved) {
    const int failed_before = unsaved->status != NNT_OK;
    char *real = follow_links(call->flags[FLAG_CHECKPOINT]);
    unsaved->status = NNT_OK;
    if (nnt_trainer_save(trainer, real, unsaved) && !failed_before && own_rank() == 0)
        warn_user(call, "a checkpoint was not saved: %s", unsaved->message);
    free(real);
}

nnt_model *train_with_checkpoints(cli_call *call, const nnt_data *data, const nnt_train_options *options,
                                  nnt_error *unsaved, nnt_error *err) {
    const nnt_net_options *net = nnt_options_for_net(call->options);
    const char *from = call->flags[FLAG_RESUME];
    nnt_trainer *trainer =
        from ? nnt_trainer_resume(from, data, net, options, err) : nnt_trainer_create(data, net, options, err);
    if (trainer && own_rank() == 0) announce(call);
    for (nnt_stop stop = NNT_STOP_CALLBACK; trainer && stop == NNT_STOP_CALLBACK;) {
        stop = nnt_trainer_run(trainer, 0, err);
        if (err->status || stop == NNT_STOP_DIVERGED) break;
        if (call->flags[FLAG_CHECKPOINT]) save_checkpoint(call, trainer, unsaved);
        if (sum_over_ranks((size_t)interrupted())) break;
    }
    nnt_model *model = nnt_trainer_model(trainer, err);
    nnt_trainer_free(trainer);
    const nnt_report *report = model ? nnt_model_describe(model)->report : NULL;
    if (!report || report->stop != NNT_STOP_DIVERGED) return model;
    fail(err, NNT_ERROR_DIVERGED, "%s", report->stop_reason);
    nnt_model_free(model);
    return NULL;
}
