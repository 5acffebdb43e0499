/* The training loop of every algorithm. An epoch of the trainer is an epoch of each net that has not stopped. */
#include "train/trainer.h"

NNTI_FN nnt_status nnti_trainer_collect_errors(const nnt_trainer *trainer, nnt_error *err) {
    for (size_t i = 0; i < trainer->learner_count && !err->status; i++)
        if (trainer->learners[i].err.status) *err = trainer->learners[i].err;
    return err->status;
}

/* One diverged net spoils the model. Otherwise the net that trained longest speaks for all. */
NNTI_FN nnt_stop nnti_trainer_reason(const nnt_trainer *trainer) {
    const nnti_learner *longest = trainer->learners;
    int running = 0;
    for (size_t i = 0; i < trainer->learner_count; i++) {
        const nnti_learner *learner = &trainer->learners[i];
        if (learner->stop == NNT_STOP_DIVERGED) return NNT_STOP_DIVERGED;
        if (learner->epoch > longest->epoch) longest = learner;
        running |= !learner->stop;
    }
    return running ? NNT_STOP_RUNNING : longest->stop;
}

static void nnti_epoch_job(void *context, size_t index) { nnti_learner_epoch(((nnti_learner **)context)[index]); }

static void nnti_trainer_epoch(nnt_trainer *t) {
    size_t count = 0;
    for (size_t i = 0; i < t->learner_count; i++) {
        if (t->learners[i].stop) continue;
        t->running[count] = &t->learners[i];
        t->states[count++] = t->learners[i].state;
    }

    /* A group's calls must come in one order on every rank. */
    if (nnti_group_size(t->train.group) == 1)
        t->engine->ops->each(t->engine, t->states, count, nnti_epoch_job, t->running);
    else
        for (size_t i = 0; i < count; i++) nnti_learner_epoch(t->running[i]);
    t->epoch++;
    t->stop = nnti_trainer_reason(t);
}

static int nnti_trainer_call_back(const nnt_trainer *t, double seconds, uint64_t mode) {
    nnt_progress progress;
    memset(&progress, 0, sizeof progress);
    progress.epoch = t->epoch;
    progress.epochs = t->train.epochs;
    progress.seconds = seconds;
    progress.members = t->learner_count;
    for (size_t i = 0; i < t->learner_count; i++) {
        const nnti_learner *learner = &t->learners[i];
        progress.train_loss += learner->train_loss / (double)t->learner_count;
        progress.validation_loss += learner->validation_loss / (double)t->learner_count;
        progress.rate += learner->rate / (double)t->learner_count;
    }
    nnti_restore_denormals(mode);
    const int stop = t->train.callback(&progress, t->train.user);
    nnti_flush_denormals();
    return stop;
}

NNT_API nnt_stop nnt_trainer_run(nnt_trainer *trainer, long epochs, nnt_error *err) {
    nnt_error spare;
    err = nnti_enter(err, &spare);
    if (epochs < 0) nnti_fail(err, NNT_ERROR_ARGUMENT, "the number of epochs to run is %ld; give 0 for all", epochs);
    if (!nnti_given(trainer, "trainer", err)) return NNT_STOP_RUNNING;
    const nnt_train_options *train = &trainer->train;
    const double start = nnti_seconds() - trainer->seconds;
    const uint64_t mode = nnti_flush_denormals();
    if (trainer->stop == NNT_STOP_CALLBACK) trainer->stop = NNT_STOP_RUNNING;
    for (long done = 0; !trainer->stop && (!epochs || done < epochs); done++) {
        nnti_trainer_epoch(trainer);
        if (nnti_trainer_collect_errors(trainer, err)) break;
        if (!train->callback && train->time_limit <= 0) continue;

        /* The ranks vote, so that all stop together. */
        const double seconds = nnti_seconds() - start;
        double votes[2] = {(double)(train->time_limit > 0 && seconds >= train->time_limit),
                           (double)(train->callback && nnti_trainer_call_back(trainer, seconds, mode))};
        nnti_group_sum(train->group, votes, 2, err);
        if (!trainer->stop)
            trainer->stop = votes[0] > 0 ? NNT_STOP_TIME : votes[1] > 0 ? NNT_STOP_CALLBACK : NNT_STOP_RUNNING;
    }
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
