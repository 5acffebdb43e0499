/* A trainer's result: a model of the best weights so far, with its report. */
#include "fit/fit.h"
#include "model/runner.h"
#include "options/options.h"

static void nnti_explain_stop(const nnt_train_options *train, nnt_stop stop, long epoch, char *text, size_t size) {
    switch (stop) {
    case NNT_STOP_ERROR:
    case NNT_STOP_RUNNING: nnti_format(text, size, "training had not ended at epoch %ld", epoch); break;
    case NNT_STOP_EPOCHS: nnti_format(text, size, "all %ld epochs were run", epoch); break;
    case NNT_STOP_GOAL: nnti_format(text, size, "the training loss reached the goal of %g", train->goal); break;
    case NNT_STOP_VALIDATION:
        nnti_format(text, size, "the validation loss had not improved for %ld epochs", train->patience);
        break;
    case NNT_STOP_TIME: nnti_format(text, size, "the time limit of %g s was reached", train->time_limit); break;
    case NNT_STOP_CALLBACK: nnti_format(text, size, "training was asked to stop after epoch %ld", epoch); break;
    case NNT_STOP_GRADIENT: nnti_format(text, size, "the gradient fell below %g", train->min_gradient); break;
    case NNT_STOP_DAMPING: nnti_format(text, size, "no step lowered the loss, up to the damping's ceiling"); break;
    case NNT_STOP_DIVERGED:
        if (train->algorithm == NNT_ALGORITHM_EKF)
            nnti_format(text, size, "training diverged in epoch %ld; try a smaller --p0 and --q", epoch);
        else if (train->rate <= 0) nnti_format(text, size, "the loss or its derivatives overflowed; scale the data");
        else
            nnti_format(text, size, "training diverged in epoch %ld; try a --rate below %g%s", epoch, train->rate / 10,
                        train->scale == NNT_SCALE_NONE ? ", or leave the scaling on" : "");
        break;
    }
}

/* A net is stuck in a poor minimum if it fits its own rows far worse than most of its siblings fit those that they held
 * out, and ten times worse than they fit their own. */
static int nnti_is_stuck(const nnt_trainer *t, const nnti_candidate *c, const nnti_learner *learner) {
    const size_t count = nnti_candidate_ready(c);
    size_t better = 0;
    for (const nnti_learner *other = c->learners; other < c->learners + count; other++)
        better += learner->train_loss > 2 * other->best_shown && learner->train_loss > 10 * other->train_loss;
    return t->bank == 1 && !t->train.members && c->train.keep == NNT_KEEP_LAST && 2 * better > count;
}

/* The candidates of a stack come in the order of their weights. */
static nnti_selection nnti_select_nets(nnt_trainer *t, const nnti_candidate *leader, nnt_error *err) {
    const int stacks = nnti_stacks(t) && t->stop != NNT_STOP_DIVERGED;
    const size_t each = nnti_candidate_ready(leader);
    nnti_selection s = {leader, NNTI_NEW(nnti_learner *, each * t->candidate_count, err), 0,
                        stacks ? nnti_stack_candidates(t, 1, err) : 0, 0};
    for (size_t i = 0; !stacks && s.learners && i < each; i++)
        if (!t->dynamic || nnti_is_fit_member(leader, &leader->learners[i]))
            s.learners[s.count++] = &leader->learners[i];
    for (unsigned taken = 0; stacks && s.learners;) {
        const nnti_candidate *c = NULL;
        for (size_t k = 0; k < t->candidate_count; k++)
            if (!(taken >> k & 1) && t->candidates[k].weight > (c ? c->weight : 0)) c = &t->candidates[k];
        if (!c) break;
        if (!taken) s.leader = c;
        taken |= 1U << (c - t->candidates);
        for (size_t i = 0; i < nnti_min(nnti_candidate_ready(c), each); i++) {
            if (nnti_is_stuck(t, c, &c->learners[i])) continue;
            s.learners[s.count] = &c->learners[i];
            s.learners[s.count++]->share = c->weight < 1 ? c->weight : 0;
        }
    }
    return s;
}

/* Turns a stack's selection into the one that scores it. */
static void nnti_select_for_scoring(const nnt_trainer *t, nnti_selection *s) {
    const size_t each = nnti_candidate_ready(nnti_leader(t));
    s->count = 0;
    for (const nnti_candidate *c = t->candidates; c < t->candidates + t->candidate_count; c++)
        for (nnti_learner *learner = c->learners; learner < c->learners + nnti_min(nnti_candidate_ready(c), each);
             learner++)
            if (learner->scoring_share > 0 && !nnti_is_stuck(t, c, learner))
                (s->learners[s->count++] = learner)->share = learner->scoring_share;
}

NNTI_FN void nnti_report_run(const nnt_trainer *t, const nnt_train_options *used, nnt_model *model, nnt_error *err) {
    nnt_report *report = &model->report;
    const nnti_word stop = nnti_choice(NNTI_STOPS, (int)t->stop);
    char reason[200];
    nnti_explain_stop(used, t->stop, report->epochs, reason, sizeof reason);
    if (!t->each && nnti_leader(t)->net.type == NNT_NET_STRUCTURAL && t->stop == NNT_STOP_GRADIENT)
        nnti_format(reason, sizeof reason, "its fit by likelihood needs no epochs");
    if (t->each && t->stop == NNT_STOP_EPOCHS) nnti_format(reason, sizeof reason, "all the models were trained");
    if (t->group && (t->stop == NNT_STOP_TIME || t->stop == NNT_STOP_CALLBACK))
        nnti_format(reason + strlen(reason), sizeof reason - strlen(reason), ", on rank %d",
                    t->stop == NNT_STOP_TIME ? t->time_limit_rank : t->stop_rank);
    report->stop = t->stop;
    report->stop_name = nnti_copy_string(stop.text, err);
    report->stop_reason = nnti_copy_string(reason, err);
    report->rows = t->rows - t->fillers;
    report->skipped = t->skipped;
    report->custom_loss = t->train.custom_loss.residuals != NULL;
    model->device = nnti_choice(t->engine->device, 0);
    model->isa = nnti_choice(NNTI_ISAS, (int)t->engine->isa);
    report->threads = t->engine->threads;
    report->ranks = nnti_group_size(t->train.group);
    report->seconds = t->earlier_seconds + t->seconds;
    report->seconds_communicating = t->communicating;
    if (t->group) report->spread = t->by_nets ? NNT_SPREAD_NETS : NNT_SPREAD_ROWS;
    model->device_report = t->engine->report;
    report->device_report = *model->device_report.name ? &model->device_report : NULL;
    model->sketch = t->sketch;
    model->sketch.entries = (uint64_t *)nnti_duplicate(t->sketch.entries, t->sketch.count, sizeof(uint64_t), err);
}

static void nnti_report_training(const nnt_trainer *t, const nnti_selection *s, nnt_model *model, nnt_error *err) {
    const nnti_candidate *c = s->leader;
    nnt_report *report = &model->report;
    nnt_train_options used = c->train;
    const nnti_word algorithm = nnti_choice(NNTI_ALGORITHMS, (int)used.algorithm);
    size_t own = 0;
    for (size_t i = 0; i < s->count; i++) own += s->learners[i]->options == &c->train;
    nnti_buffer settings = {NULL, 0, 0}, search = {NULL, 0, 0};
    for (size_t i = 0; i < s->count; i++) {
        const nnti_learner *learner = s->learners[i];
        if (learner->options != &c->train) continue;

        if (learner->epoch > report->epochs) report->epochs = learner->epoch;
        if (learner->best_epoch > report->best_epoch) report->best_epoch = learner->best_epoch;
        report->resets += learner->resets;
        report->restores += learner->restores;
        report->effective_weights += learner->best_effective_params * (double)t->bank / (double)own;
    }
    used.members = (int)(nnti_candidate_ready(c) / t->bank);
    if (t->identifies) used.members = (int)own;
    if (used.members == 1 || t->continued) used.members = 0;
    nnti_options_write(&settings, &c->net, &used, err);
    nnti_search_describe(t, c, &search, err);
    report->settings = settings.bytes;
    report->search = search.bytes;
    report->algorithm = nnti_copy_string(algorithm.text, err);
    nnti_report_run(t, &used, model, err);
}

static void nnti_report_curves(const nnti_selection *s, nnt_model *model, nnt_error *err) {
    const size_t count = nnti_min(s->count, NNTI_MOST_CURVES);
    model->curves = NNTI_NEW(nnti_curve, count, err);
    for (; model->curves && model->curve_count < count; model->curve_count++)
        model->curves[model->curve_count] = s->learners[model->curve_count]->curve;
}

/* Each net has beaten its own start, or kept it. But their mean, in the data's units, may still validate worse. Under
 * Huber's loss or a quantile's no score can tell. */
static int nnti_start_is_better(const nnt_trainer *t, nnti_selection s, nnt_error *err) {
    if (!t->continued || s.leader->train.keep != NNT_KEEP_BEST || t->stop == NNT_STOP_GOAL ||
        nnti_loss_kind_of(t->train.loss).robust || t->train.quantile > 0)
        return 0;
    double losses[2] = {0, 0};
    for (s.at_start = 0; s.at_start < 2; s.at_start++) {
        nnt_score *score = nnti_score_folds(t, &s, NULL, err);
        if (score) losses[s.at_start] = score->class_count ? score->cross_entropy : score->all.rmse;
        nnti_free(score);
    }
    int back = losses[1] < losses[0];
    nnti_group_reconcile(t->group, &back, sizeof back, err);
    return back;
}

static nnt_model *nnti_trainer_result(nnt_trainer *t, nnt_error *err) {
    nnti_candidate *leader = nnti_leader(t);
    const uint64_t mode = nnti_flush_denormals();
    for (const nnti_candidate *c = t->candidates; c < t->candidates + t->candidate_count; c++)
        for (size_t i = 0; i < nnti_candidate_ready(c); i++)
            if (!c->learners[i].stop && nnti_trains_here(t, &c->learners[i])) nnti_learner_settle(&c->learners[i]);
    nnti_trainer_collect_errors(t, err);
    if (t->group && t->by_nets) t->group->dist->gather_learner_status(t, err);
    for (nnti_candidate *c = t->candidates; c < t->candidates + t->candidate_count; c++)
        if (c == leader || t->identifies) nnti_test_free_runs(t, c, nnti_candidate_ready(c), err);
    if (t->identifies) leader = nnti_leader(t);
    nnti_restore_denormals(mode);
    if (nnti_candidate_stop(leader) == NNT_STOP_DIVERGED && !t->identifies) t->stop = NNT_STOP_DIVERGED;

    nnti_selection s = t->identifies ? nnti_select_members(t, leader, 0, err) : nnti_select_nets(t, leader, err);
    s.at_start = !err->status && nnti_start_is_better(t, s, err);
    nnt_model *model = err->status ? NULL : nnti_model_of(t, &s, NNTI_NONE, err);
    if (model) {
        nnti_report_training(t, &s, model, err);
        nnti_report_curves(&s, model, err);
        if (nnti_stacks(t) && t->stop != NNT_STOP_DIVERGED && t->folds > 1) nnti_select_for_scoring(t, &s);
        if (t->refits) nnti_free(s.learners);
        if (t->refits) s = nnti_select_members(t, leader, 1, err);
        if (!err->status) nnti_report_scores(t, &s, model, err);
        if (!err->status) nnti_report_choices(t, model, err);
        if (s.at_start) model->report.best_epoch = 0;
        if (s.at_start) model->report.effective_weights = nnti_nan();
    }
    nnti_free(s.learners);
    return model;
}

NNT_API nnt_model *nnt_trainer_model(nnt_trainer *trainer, nnt_error *err) {
    nnt_error spare;
    err = nnti_enter(err, &spare);
    nnti_given(trainer, "trainer", err);
    if (!trainer) return NULL;
    if (trainer->group && !err->status) *err = trainer->failure; /* which may have left the ranks' nets unlike */
    const int begun = nnti_group_sync(trainer->group, 0, err);
    nnt_model *model = begun ? (trainer->each ? trainer->each_calls->result : nnti_trainer_result)(trainer, err) : NULL;
    if (!nnti_group_leave(trainer->group, err)) return model;
    if (begun && trainer->group) trainer->failure = *err;
    nnt_model_free(model);
    return NULL;
}
