/* Makes a model of the weights that some learners have now. */
#include "train/trainer.h"

/* A model file could not hold others. They come of a checkpoint whose fall-back weights were unsound already. */
static void nnti_check_kept_weights(const nnti_member *member, nnt_error *err) {
    for (size_t i = 0; i < member->net.weight_count && !err->status; i++)
        if (!nnti_is_finite(member->weights[i]) || fabs(member->weights[i]) > FLT_MAX)
            nnti_fail(err, NNT_ERROR_DIVERGED, "training diverged, and left no sound weights; start it afresh");
}

/* Without the first `dropped` input units, which it does not take. */
static void nnti_copy_narrower(nnti_net *net, const nnti_net *original, size_t dropped, nnt_error *err) {
    nnti_net narrower = *original;
    narrower.layers = (nnti_layer *)nnti_duplicate(original->layers, original->layer_count, sizeof(nnti_layer), err);
    if (!narrower.layers) return;
    narrower.layers->view.units -= dropped;
    narrower.skipped -= dropped;
    nnti_net_copy(net, &narrower, err);
    nnti_free(narrower.layers);
}

static void nnti_take_weights(const nnt_trainer *t, const nnti_selection *s, const nnti_learner *learner,
                              nnti_member *member, nnt_error *err) {
    const size_t count = learner->net.weight_count, size = count * sizeof(double);
    member->first_output = learner->first_output;
    member->weights = (double *)(s->at_start ? nnti_duplicate(learner->start, size, 1, err) : nnti_alloc(size, 1, err));
    if (s->at_start) return;
    if (nnti_trains_here(t, learner)) nnti_learner_best_weights(learner, member->weights, err);
    if (t->by_nets) nnti_group_broadcast(t->group, member->weights, size, learner->owner, err);
    else nnti_group_reconcile(t->group, member->weights, size, err);
    nnti_check_kept_weights(member, err);
    for (size_t i = 0; !err->status && i < count && (learner->options->relevance > 0 || s->temperature > 0); i++) {
        const double cooled = member->weights[i] /
                              (s->temperature > 0 && i >= nnti_net_output(&learner->net)->offset ? s->temperature : 1);
        member->weights[i] = (double)(nnti_real)nnti_clamp(cooled, -FLT_MAX, FLT_MAX);
    }
}

NNTI_FN nnt_model *nnti_model_of(const nnt_trainer *t, const nnti_selection *s, size_t fold, nnt_error *err) {
    const size_t joined = t->samples.components ? t->bank : 1;
    size_t count = 0, dropped = t->encoding.bins;
    for (size_t i = 0; i < s->count; i++) {
        count += fold == NNTI_NONE || s->learners[i]->fold == fold;
        dropped = nnti_min(dropped, s->learners[i]->net.skipped);
    }
    nnt_model *model = nnti_model_create(count / joined, err),
              *parts = joined > 1 ? nnti_model_create(count, err) : model;
    if (!model) return NULL;
    if (!nnti_encoding_copy(&model->encoding, &t->encoding, err) && dropped)
        nnti_encoding_set_features(&model->encoding, t->encoding.features + dropped,
                                   t->encoding.feature_count - dropped, 0, err);
    for (size_t i = 0, m = 0; i < s->count && !err->status; i++) {
        const nnti_learner *learner = s->learners[i];
        if (fold != NNTI_NONE && learner->fold != fold) continue;
        nnti_member *member = &model->members[m / joined];
        nnti_copy_narrower(&parts->members[m].net, &learner->net, dropped, err);
        nnti_take_weights(t, s, learner, &parts->members[m++], err);
        if (learner->share > 0) member->share = learner->share;
        if (learner->share > 0 || (fold == NNTI_NONE && s->leader && learner->fold != (i / t->bank) % t->folds))
            member->fold = learner->fold;
        if (joined > 1 && m % joined == 0 && !err->status)
            nnti_join_components(t, parts->members + m - joined, member, err);
    }
    if (parts != model) nnt_model_free(parts);
    if (!err->status) nnti_model_finish(model, t->train.isa, err);
    return model;
}

NNTI_FN nnt_model *nnti_model_of_one(const nnt_trainer *t, nnti_learner *learner, nnt_error *err) {
    const nnti_selection s = {NULL, &learner, 1, 0, 0};
    return nnti_model_of(t, &s, NNTI_NONE, err);
}
