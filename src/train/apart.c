/* Nets that train apart, each on one rank. The ranks tell one another of them between rounds, and at the end. */
#include "train/trainer.h"

/* What a search and a report need to know of a net. */
static void nnti_learner_take_news(nnti_learner *learner, const nnti_learner *news) {
    learner->train_mass = news->train_mass;
    learner->validation_mass = news->validation_mass;
    learner->one_step = news->one_step;
    learner->epoch = news->epoch;
    learner->best_epoch = news->best_epoch;
    learner->best_loss = news->best_loss;
    learner->best_shown = news->best_shown;
    learner->best_freedom = news->best_freedom;
    learner->lm.precise_epochs = news->lm.precise_epochs;
    learner->resets = news->resets;
    learner->curve = news->curve;
    learner->stop = news->stop;
}

NNTI_FN void nnti_share_news(nnt_trainer *t, nnt_error *err) {
    nnti_buffer own = {NULL, 0, 0};
    for (const nnti_committee *c = t->candidates; c < t->candidates + t->candidate_count; c++)
        for (size_t i = 0; i < c->count; i++)
            if (c->learners[i].owner == t->group->rank)
                nnti_buffer_add(&own, &c->learners[i], sizeof(nnti_learner), err);
    char *all = (char *)nnti_group_collect(t->group, own.bytes, &own.size, 1, err);
    size_t *next = (size_t *)nnti_duplicate(t->group->offsets, (size_t)t->group->size, sizeof(size_t), err);
    for (const nnti_committee *c = t->candidates; next && c < t->candidates + t->candidate_count; c++) {
        for (size_t i = 0; i < c->count; i++) {
            nnti_learner news, *learner = &c->learners[i];
            memcpy(&news, all + next[learner->owner], sizeof news);
            next[learner->owner] += sizeof news;
            nnti_learner_take_news(learner, &news);
            if (i >= c->finished && news.epoch > t->epoch) t->epoch = news.epoch;
            if (news.stop == NNT_STOP_DIVERGED && t->candidate_count == 1) t->stop = NNT_STOP_DIVERGED;
        }
    }
    nnti_free(next);
    nnti_free(all);
    nnti_free(own.bytes);
    nnti_group_meet(t->group, 0, err);
}

/* A rank that wants to end the run signals the others, which look for that after each epoch. */
NNTI_FN long nnti_come_together(nnt_trainer *t, long done, nnt_error *err) {
    nnt_group *group = t->group;
    const nnt_stop wish = t->stop ? t->stop : t->ballot.wish;
    double most = (double)done;
    if (group->failure.status) return done;
    if (wish || err->status) group->transport->signal(group);
    nnti_group_meet(group, (uint64_t)wish, err);
    for (int r = 0; r < group->size; r++) {
        if (r != group->rank && (group->cards[r].status || group->cards[r].own))
            group->transport->take_signal(group, r);
        if (!err->status) nnti_ballot_count(&t->ballot, (nnt_stop)group->cards[r].own, r);
    }
    nnti_group_max(group, &most, 1, err);
    nnti_share_news(t, err);
    return (long)most;
}
