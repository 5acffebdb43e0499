/* Finds the members of a dynamic committee that fail in free runs, which are then left out of the model. */
#include "model/runner.h"
#include "search/search.h"

static int nnti_needs_free_runs(const nnt_trainer *t, const nnti_candidate *c) {
    return t->dynamic && !nnti_classifies(&t->encoding) && nnti_net_output(&c->learners->net)->max_delay &&
           c->net.type != NNT_NET_STRUCTURAL && t->train.one_step <= 0 && (!t->train.algorithm || c->train.members > 1);
}

NNTI_FN void nnti_test_free_runs(const nnt_trainer *t, nnti_candidate *c, size_t count, nnt_error *err) {
    nnti_binding binding = t->samples.bindings[0];
    binding.unscored = NULL;
    for (size_t i = 0; i < count && !err->status && (t->identifies || nnti_needs_free_runs(t, c)); i++) {
        nnti_learner *learner = &c->learners[i];
        if ((learner->stop && learner->runs_epoch == learner->epoch + 1) || learner->stop == NNT_STOP_DIVERGED)
            continue;
        nnt_model *model = nnti_model_of_one(t, learner, err);
        const nnti_test test = {nnt_runner_create(model, err), &binding, t->samples.rows, t->samples.own, 0};
        nnt_runner_set_feedback(test.runner, t->train.warmup, NNT_OFF, err);
        if (nnti_needs_free_runs(t, c) && (!t->identifies || t->refits || i >= nnti_trials(c)))
            learner->runs = nnti_run_free(&test, err);
        if (t->refits && t->encoding.input_units && c->net.difference <= 0)
            learner->runs.stray = nnti_stray_between(&test, err);
        if (t->identifies && !learner->fold && t->bounds[1] < t->bounds[0])
            learner->runs.held_out = nnti_held_out_error(t, model, err);
        learner->runs_epoch = learner->stop ? learner->epoch + 1 : 0;
        nnt_runner_free(test.runner);
        nnt_model_free(model);
    }
}

NNTI_FN size_t nnti_count_failed(const nnti_candidate *c, size_t count) {
    size_t failed = 0;
    for (size_t i = 0; i < count; i++) failed += (size_t)c->learners[i].runs.failed;
    return failed;
}

/* Where all have failed, the least bad stay. */
NNTI_FN int nnti_is_fit_member(const nnti_candidate *c, const nnti_learner *learner) {
    const size_t count = nnti_candidate_ready(c);
    const int all_failed = nnti_count_failed(c, count) == count;
    double least = DBL_MAX;
    for (size_t i = 0; i < count; i++)
        if (all_failed || !c->learners[i].runs.failed) least = fmin(least, c->learners[i].runs.worst);
    if (all_failed) return learner->runs.worst <= 1.5 * least;
    return !learner->runs.failed && (!learner->net.layers[0].view.units || learner->runs.whole <= 2 * least + 0.25);
}

/* Where one has failed, the others' runs should at least be alike. */
NNTI_FN int nnti_is_unstable(const nnt_trainer *t, const nnti_candidate *c) {
    const size_t failed = nnti_count_failed(c, c->finished);
    size_t unfit = 0;
    for (size_t i = 0; failed && i < c->finished; i++) unfit += !nnti_is_fit_member(c, &c->learners[i]);
    return t->encoding.input_units && (3 * failed > c->finished || 3 * unfit > c->finished);
}
