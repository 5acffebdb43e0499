/* The training loop of every algorithm. An epoch of the trainer is an epoch of each net that has not stopped. */
#include "fit/fit.h"

typedef struct nnti_epochs {
    nnti_learner **learners;
    long count;
} nnti_epochs;

static void nnti_epochs_job(void *context, size_t index) {
    const nnti_epochs *epochs = (const nnti_epochs *)context;
    nnti_learner *learner = epochs->learners[index];
    for (long e = 0; e < epochs->count && !learner->stop && !learner->err.status; e++) nnti_learner_epoch(learner);
}

NNTI_FN size_t nnti_trainer_list_active(nnt_trainer *t) {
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

NNTI_FN size_t nnti_trainer_list_taken(nnt_trainer *t, size_t count, const nnti_population *population) {
    size_t taken = 0;
    for (size_t i = 0; population && i < count; i++) {
        nnti_learner *learner = t->running[i];
        if (!population->takes(population, learner)) continue;
        t->running[i] = t->running[taken];
        t->states[i] = t->states[taken];
        t->running[taken] = learner;
        t->states[taken++] = learner->state;
    }
    return taken;
}

/* A population goes on for some epochs at once, and the other nets keep up with it. */
static void nnti_advance_nets(nnt_trainer *t, size_t count, long most, nnt_error *err) {
    nnti_population *population = t->engine->population;
    const size_t taken = nnti_trainer_list_taken(t, count, population);
    nnti_epochs epochs = {t->running + taken,
                          taken ? population->advance(population, t->running, taken, most, err) : 1};
    if (taken < count) t->engine->ops->each(t->engine, t->states + taken, count - taken, nnti_epochs_job, &epochs);
}

/* Returns the most epochs that a net took. */
static long nnti_trainer_epochs(nnt_trainer *t, long most, nnt_error *err) {
    const size_t count = nnti_trainer_list_active(t);
    const long before = t->epoch;
    if (t->group && !t->by_nets) t->group->dist->data_parallel_epoch(t, count, err);
    else nnti_advance_nets(t, count, most, err);
    for (size_t i = 0; i < count; i++) {
        if (t->running[i]->epoch > t->epoch) t->epoch = t->running[i]->epoch;
        if (t->running[i]->stop == NNT_STOP_DIVERGED && t->candidate_count == 1) t->stop = NNT_STOP_DIVERGED;
    }
    nnti_trainer_collect_errors(t, err);
    return t->epoch - before;
}

static void nnti_progress_add(nnt_progress *progress, const nnti_learner *learner, double count) {
    progress->train_loss += learner->train_loss / count;
    progress->validation_loss += learner->validation_loss / count;
    progress->rate += learner->rate / count;
}

/* A rank that has none of the leader's nets tells of one of its own. */
static nnt_progress nnti_trainer_progress(const nnt_trainer *t) {
    const nnti_candidate *leader = nnti_leader(t);
    double count = 0;
    nnt_progress progress;
    memset(&progress, 0, sizeof progress);
    progress.round = t->round;
    progress.nets = t->round_nets;
    progress.epoch = t->epoch;

    for (size_t i = 0; i < t->running_count; i++)
        if (t->running[i]->options->epochs > progress.epochs) progress.epochs = t->running[i]->options->epochs;
    for (size_t i = leader->finished; i < leader->count; i++) count += nnti_trains_here(t, &leader->learners[i]);
    for (size_t i = leader->finished; i < leader->count; i++)
        if (nnti_trains_here(t, &leader->learners[i])) nnti_progress_add(&progress, &leader->learners[i], count);
    if (count == 0) nnti_progress_add(&progress, t->running[0], 1);
    return progress;
}

static void nnti_trainer_watch(nnt_trainer *t, nnt_progress progress, double start, uint64_t mode) {
    const nnt_train_options *train = &t->train;
    const double seconds = nnti_seconds() - start;
    progress.seconds = t->earlier_seconds + seconds;
    nnti_restore_denormals(mode);
    if (train->callback && train->callback(&progress, train->user)) t->stop_request.wanted = NNT_STOP_CALLBACK;
    nnti_flush_denormals();
    if (train->time_limit > 0 && seconds >= train->time_limit) t->stop_request.wanted = NNT_STOP_TIME;
    if (!t->group) t->stop_request.result = t->stop_request.wanted;
}

NNTI_FN long nnti_trainer_advance(nnt_trainer *t, long most, double start, uint64_t mode, nnt_error *err) {
    const long stepped = nnti_trainer_epochs(t, most ? most : INT32_MAX, err);
    if (stepped && !err->status && (t->train.callback || t->train.time_limit > 0))
        nnti_trainer_watch(t, nnti_trainer_progress(t), start, mode);
    return stepped;
}

static int nnti_advance_submodels(nnt_trainer *t, double start, uint64_t mode, nnt_error *err) {
    nnt_progress progress;
    memset(&progress, 0, sizeof progress);
    t->each_calls->advance(t, &progress, err);
    if (!err->status) nnti_trainer_watch(t, progress, start, mode);
    if (t->group) t->group->dist->sync_stop_requests(t, err);
    return 1;
}

static int nnti_round_is_over(const nnt_trainer *t) {
    for (const nnti_candidate *c = t->candidates; c < t->candidates + t->candidate_count; c++)
        for (size_t i = c->finished; i < c->count; i++)
            if (!c->learners[i].stop) return 0;
    return 1;
}

static void nnti_trainer_apply_stop(nnt_trainer *t) {
    if (t->stop || !t->stop_request.result) return;
    t->stop = t->stop_request.result;
    t->stop_rank = t->stop_request.rank;
}

/* In a group, an error ends the loop only once all ranks have it. */
static void nnti_trainer_loop(nnt_trainer *t, long epochs, double start, nnt_error *err) {
    const uint64_t mode = nnti_flush_denormals();
    const nnt_error *common = t->group ? &t->group->failure : err;
    memset(&t->stop_request, 0, sizeof t->stop_request);
    for (long done = 0; !t->stop && !common->status && (!epochs || done < epochs);) {
        done += t->each      ? nnti_advance_submodels(t, start, mode, err)
                : t->by_nets ? t->group->dist->net_parallel_epochs(t, epochs ? epochs - done : 0, start, mode, err)
                             : nnti_trainer_advance(t, epochs ? epochs - done : 0, start, mode, err);
        if (common->status) break;
        if (!t->stop && !t->each && nnti_round_is_over(t) && !nnti_next_round(t, err))
            t->stop = nnti_candidate_stop(nnti_leader(t));
        nnti_trainer_apply_stop(t);
    }
    if (t->group) t->group->dist->sync_stop_requests(t, err);
    nnti_trainer_apply_stop(t);
    nnti_restore_denormals(mode);
}

NNT_API nnt_stop nnt_trainer_run(nnt_trainer *trainer, long epochs, nnt_error *err) {
    nnt_error spare;
    err = nnti_enter(err, &spare);
    if (epochs < 0) nnti_fail(err, NNT_ERROR_ARGUMENT, "the number of epochs to run is %ld; give 0 for all", epochs);
    nnti_given(trainer, "trainer", err);
    if (!trainer) return NNT_STOP_ERROR;
    nnt_group *group = trainer->group;
    if (nnti_group_sync(group, (uint64_t)epochs, err) && group && nnti_group_first_different(group))
        nnti_fail(err, NNT_ERROR_ARGUMENT, "rank %d is to run another number of epochs than rank 0",
                  nnti_group_first_different(group));
    if (err->status) {
        nnti_group_leave(group, err);
        return NNT_STOP_ERROR;
    }
    const double start = nnti_seconds() - trainer->seconds, waited = nnti_group_seconds(trainer);
    if (trainer->stop == NNT_STOP_CALLBACK) trainer->stop = NNT_STOP_RUNNING;
    if (trainer->failure.status) *err = trainer->failure;
    else nnti_trainer_loop(trainer, epochs, start, err);
    if (nnti_group_leave(group, err)) trainer->failure = *err;
    trainer->communicating += nnti_group_seconds(trainer) - waited;
    trainer->seconds = nnti_seconds() - start;
    return err->status ? NNT_STOP_ERROR : trainer->stop;
}
