/* The training loop of every algorithm. An epoch of the trainer is an epoch of each net that has not stopped. */
#include "train/trainer.h"

NNTI_FN nnt_status nnti_trainer_collect_errors(const nnt_trainer *trainer, nnt_error *err) {
    for (size_t i = 0; i < trainer->running_count && !err->status; i++)
        if (trainer->running[i]->err.status) *err = trainer->running[i]->err;
    return err->status;
}

static void nnti_epoch_job(void *context, size_t index) { nnti_learner_epoch(((nnti_learner **)context)[index]); }

/* Moves the learners that have not stopped to the front, in their order, and counts them. */
static size_t nnti_trainer_muster(nnt_trainer *t) {
    size_t count = 0;
    for (size_t i = 0; i < t->running_count; i++) {
        nnti_learner *learner = t->running[i];
        if (learner->stop) continue;
        t->running[i] = t->running[count];
        t->running[count] = learner;
        t->states[count++] = learner->state;
    }
    return count;
}

/* Returns whether any net took a step. */
static int nnti_trainer_epoch(nnt_trainer *t) {
    const size_t count = nnti_trainer_muster(t);
    const long before = t->epoch;

    /* A group's calls must come in one order on every rank. */
    if (nnti_group_size(t->train.group) == 1)
        t->engine->ops->each(t->engine, t->states, count, nnti_epoch_job, t->running);
    else
        for (size_t i = 0; i < count; i++) nnti_learner_epoch(t->running[i]);
    for (size_t i = 0; i < count; i++) {
        if (t->running[i]->epoch > t->epoch) t->epoch = t->running[i]->epoch;
        if (t->running[i]->stop == NNT_STOP_DIVERGED && t->candidate_count == 1) t->stop = NNT_STOP_DIVERGED;
    }
    return t->epoch > before;
}

static int nnti_trainer_call_back(const nnt_trainer *t, double seconds, uint64_t mode) {
    const nnti_committee *leader = nnti_leader(t);
    const double count = (double)(leader->count - leader->finished);
    nnt_progress progress;
    memset(&progress, 0, sizeof progress);
    progress.round = t->round;
    progress.nets = t->running_count;
    progress.epoch = t->epoch;
    progress.seconds = seconds;
    for (size_t i = 0; i < t->running_count; i++)
        if (t->running[i]->options->epochs > progress.epochs) progress.epochs = t->running[i]->options->epochs;
    for (size_t i = leader->finished; i < leader->count; i++) {
        progress.train_loss += leader->learners[i].train_loss / count;
        progress.validation_loss += leader->learners[i].validation_loss / count;
        progress.rate += leader->learners[i].rate / count;
    }
    nnti_restore_denormals(mode);
    const int stop = t->train.callback(&progress, t->train.user);
    nnti_flush_denormals();
    return stop;
}

/* The ranks vote, so that all stop together. */
static nnt_stop nnti_trainer_ask(const nnt_trainer *t, double start, uint64_t mode, nnt_error *err) {
    const nnt_train_options *train = &t->train;
    if (!train->callback && train->time_limit <= 0) return NNT_STOP_RUNNING;
    const double seconds = nnti_seconds() - start;
    double votes[2] = {(double)(train->time_limit > 0 && seconds >= train->time_limit),
                       (double)(train->callback && nnti_trainer_call_back(t, seconds, mode))};
    nnti_group_sum(train->group, votes, 2, err);
    return votes[0] > 0 ? NNT_STOP_TIME : votes[1] > 0 ? NNT_STOP_CALLBACK : NNT_STOP_RUNNING;
}

NNT_API nnt_stop nnt_trainer_run(nnt_trainer *trainer, long epochs, nnt_error *err) {
    nnt_error spare;
    err = nnti_enter(err, &spare);
    if (epochs < 0) nnti_fail(err, NNT_ERROR_ARGUMENT, "the number of epochs to run is %ld; give 0 for all", epochs);
    if (!nnti_given(trainer, "trainer", err)) return NNT_STOP_RUNNING;
    const double start = nnti_seconds() - trainer->seconds;
    const uint64_t mode = nnti_flush_denormals();
    if (trainer->stop == NNT_STOP_CALLBACK) trainer->stop = NNT_STOP_RUNNING;
    if (trainer->failure.status) *err = trainer->failure;
    for (long done = 0; !trainer->stop && !err->status && (!epochs || done < epochs);) {
        const int stepped = nnti_trainer_epoch(trainer);
        if (nnti_trainer_collect_errors(trainer, err)) break;
        const nnt_stop asked = stepped ? nnti_trainer_ask(trainer, start, mode, err) : NNT_STOP_RUNNING;
        if (!trainer->stop && !nnti_trainer_muster(trainer) && !nnti_next_round(trainer, err))
            trainer->stop = nnti_committee_stop(nnti_leader(trainer));
        if (!trainer->stop) trainer->stop = asked;
        done += stepped;
    }
    if (err->status) trainer->failure = *err;
    nnti_restore_denormals(mode);
    trainer->seconds = nnti_seconds() - start;
    return trainer->stop;
}

NNT_API nnt_model *nnt_fit(const nnt_data *data, const nnt_net_options *net, const nnt_train_options *train,
                           nnt_error *err) {
    nnt_error spare;
    err = nnti_enter(err, &spare);
    nnt_trainer *trainer = nnt_trainer_create(data, net, train, err);
    nnt_trainer_run(trainer, 0, err);
    nnt_model *model = nnt_trainer_model(trainer, err);
    nnt_trainer_free(trainer);
    if (!model || model->report.stop != NNT_STOP_DIVERGED) return model;
    nnti_fail(err, NNT_ERROR_DIVERGED, "%s", model->report.stop_reason);
    nnt_model_free(model);
    return NULL;
}
