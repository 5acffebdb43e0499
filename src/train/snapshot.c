/* Makes a model of the weights that some learners have now. */
#include "train/trainer.h"

/* A model file could not hold others. They come of a checkpoint whose fall-back weights were unsound already. */
static void nnti_check_kept_weights(const nnti_member *member, nnt_error *err) {
    for (size_t i = 0; i < member->net.weight_count && !err->status; i++)
        if (!nnti_is_finite(member->weights[i]) || fabs(member->weights[i]) > FLT_MAX)
            nnti_fail(err, NNT_ERROR_DIVERGED, "training diverged, and left no sound weights; start it afresh");
}

NNTI_FN nnt_model *nnti_model_of(const nnt_trainer *t, nnti_learner *const *learners, size_t count, size_t step,
                                 int at_start, nnt_error *err) {
    nnt_model *model = nnti_model_create(nnti_ceil_div(count / t->bank, step) * t->bank, err);
    if (!model) return NULL;
    nnti_encoding_copy(&model->encoding, &t->encoding, err);
    for (size_t i = 0; i < model->info.nets && !err->status; i++) {
        const nnti_learner *learner = learners[i / t->bank * step * t->bank + i % t->bank];
        nnti_member *member = &model->members[i];
        member->first_output = learner->first_output;
        nnti_net_copy(&member->net, &learner->net, err);
        const size_t size = learner->net.weight_count * sizeof(double);
        member->weights =
            (double *)(at_start ? nnti_duplicate(learner->start, size, 1, err) : nnti_alloc(size, 1, err));
        if (at_start) continue;
        if (nnti_trains_here(t, learner)) learner->ops->read(learner->state, learner->best, member->weights, err);
        if (t->by_nets) nnti_group_broadcast(t->group, member->weights, size, learner->owner, err);
        else nnti_group_reconcile(t->group, member->weights, size, err);
        nnti_check_kept_weights(member, err);
    }
    if (!err->status) nnti_model_finish(model, t->train.isa, err);
    return model;
}
