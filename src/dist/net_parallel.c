/* Each rank trains whole nets. The ranks synchronise only between rounds of the search, and at the end. */
#include "dist/dist.h"

/* What a search and a report need to know of a net. */
static void nnti_learner_take_status(nnti_learner *learner, const nnti_learner *status) {
    learner->train_mass = status->train_mass;
    learner->validation_mass = status->validation_mass;
    learner->one_step = status->one_step;
    learner->train_loss = status->train_loss;
    learner->epoch = status->epoch;
    learner->best_epoch = status->best_epoch;
    learner->best_loss = status->best_loss;
    learner->best_shown = status->best_shown;
    learner->best_effective_params = status->best_effective_params;
    learner->lm.precise_epochs = status->lm.precise_epochs;
    learner->resets = status->resets;
    learner->curve = status->curve;
    learner->stop = status->stop;
}

NNTI_FN void nnti_gather_learner_status(nnt_trainer *t, nnt_error *err) {
    nnti_buffer own = {NULL, 0, 0};
    for (const nnti_candidate *c = t->candidates; c < t->candidates + t->candidate_count; c++)
        for (size_t i = 0; i < c->count; i++)
            if (c->learners[i].owner == t->group->rank)
                nnti_buffer_add(&own, &c->learners[i], sizeof(nnti_learner), err);
    char *all = (char *)nnti_group_collect(t->group, own.bytes, &own.size, 1, err);
    size_t *next = (size_t *)nnti_duplicate(t->group->offsets, (size_t)t->group->size, sizeof(size_t), err);
    for (const nnti_candidate *c = t->candidates; next && c < t->candidates + t->candidate_count; c++) {
        for (size_t i = 0; i < c->count; i++) {
            nnti_learner status, *learner = &c->learners[i];
            memcpy(&status, all + next[learner->owner], sizeof status);
            next[learner->owner] += sizeof status;
            nnti_learner_take_status(learner, &status);
            if (i >= c->finished && status.epoch > t->epoch) t->epoch = status.epoch;
            if (status.stop == NNT_STOP_DIVERGED && t->candidate_count == 1) t->stop = NNT_STOP_DIVERGED;
        }
    }
    nnti_free(next);
    nnti_free(all);
    nnti_free(own.bytes);
    nnti_group_sync(t->group, 0, err);
}

/* A rank that wants to end the run signals the others, which look for that after each epoch. */
static long nnti_net_parallel_sync(nnt_trainer *t, long done, nnt_error *err) {
    nnt_group *group = t->group;
    const nnt_stop wanted = t->stop ? t->stop : t->stop_request.wanted;
    double most = (double)done;
    if (group->failure.status) return done;
    if (wanted || err->status) group->transport->signal(group);
    nnti_group_sync(group, (uint64_t)wanted, err);
    for (int r = 0; r < group->size; r++) {
        if (r != group->rank && (group->statuses[r].status || group->statuses[r].own))
            group->transport->take_signal(group, r);
        if (!err->status) nnti_stop_request_add(&t->stop_request, (nnt_stop)group->statuses[r].own, r);
    }
    nnti_group_max(group, &most, 1, err);
    nnti_gather_learner_status(t, err);
    return (long)most;
}

/* Up to `epochs` of this rank's own nets, or all if that is 0, with no message until they end. They may be behind other
 * ranks' nets. As in one process, no stop comes before an epoch. */
NNTI_FN long nnti_net_parallel_advance(nnt_trainer *t, long epochs, double start, uint64_t mode, nnt_error *err) {
    long done = 0;
    for (size_t i = 0, count = nnti_trainer_list_active(t); i < count; i++)
        if (!i || t->running[i]->epoch > t->epoch) t->epoch = t->running[i]->epoch;
    while (!t->stop && !t->stop_request.wanted && !err->status && (!epochs || done < epochs) &&
           nnti_trainer_list_active(t) && (!done || !t->group->transport->signalled(t->group)))
        done += nnti_trainer_advance(t, epochs ? epochs - done : 0, start, mode, err);
    return nnti_net_parallel_sync(t, done, err);
}
