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

static nnti_selection nnti_select_nets(const nnt_trainer *t, const nnti_candidate *leader, nnt_error *err) {
    const nnti_candidate *partner = t->candidate_count > 1 ? nnti_partner(t) : leader;
    nnti_selection s = {leader, NNTI_NEW(nnti_learner *, nnti_candidate_ready(leader), err), 0};
    for (size_t i = 0; s.learners && i < nnti_candidate_ready(leader); i++) {
        nnti_learner *learner = &(i / t->bank % 2 ? partner : leader)->learners[i];
        if (!t->dynamic || nnti_is_fit_member(leader, learner)) s.learners[s.count++] = learner;
    }
    return s;
}

NNTI_FN void nnti_report_run(const nnt_trainer *t, const nnt_train_options *used, nnt_model *model, nnt_error *err) {
    nnt_report *report = &model->report;
    const nnti_word stop = nnti_choice(NNTI_STOPS, (int)t->stop);
    char reason[200];
    nnti_explain_stop(used, t->stop, report->epochs, reason, sizeof reason);
    if (t->each && t->stop == NNT_STOP_EPOCHS) nnti_format(reason, sizeof reason, "all the models were trained");
    if (t->group && (t->stop == NNT_STOP_TIME || t->stop == NNT_STOP_CALLBACK))
        nnti_format(reason + strlen(reason), sizeof reason - strlen(reason), ", on rank %d",
                    t->stop == NNT_STOP_TIME ? t->time_limit_rank : t->stop_rank);
    report->stop = t->stop;
    report->stop_name = nnti_copy_string(stop.text, err);
    report->stop_reason = nnti_copy_string(reason, err);
    report->rows = t->rows - t->fillers;
    report->skipped = t->skipped;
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
    const size_t members = model->info.nets / t->bank;
    nnti_buffer settings = {NULL, 0, 0}, search = {NULL, 0, 0};
    for (size_t i = 0; i < model->info.nets; i++) {
        const nnti_learner *learner = s->learners[i];
        if (learner->epoch > report->epochs) report->epochs = learner->epoch;
        if (learner->best_epoch > report->best_epoch) report->best_epoch = learner->best_epoch;
        report->resets += learner->resets;
        report->restores += learner->restores;
        report->effective_weights += learner->best_effective_params / (double)members;
    }
    used.members = (int)(nnti_candidate_ready(c) / t->bank);
    if (used.members == 1 || t->continued) used.members = 0;
    nnti_options_write(&settings, &c->net, &used, err);
    nnti_search_describe(t, &search, err);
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
 * Huber's loss no score can tell. */
static int nnti_start_is_better(const nnt_trainer *t, const nnti_selection *s, nnt_error *err) {
    if (!t->continued || s->leader->train.keep != NNT_KEEP_BEST || t->stop == NNT_STOP_GOAL ||
        nnti_loss_kind_of(t->train.loss).robust)
        return 0;
    double losses[2] = {0, 0};
    for (int at_start = 0; at_start < 2; at_start++) losses[at_start] = nnti_steering_loss(t, s, at_start, err);
    int back = losses[1] < losses[0];
    nnti_group_reconcile(t->group, &back, sizeof back, err);
    return back;
}

static nnt_model *nnti_trainer_result(nnt_trainer *t, nnt_error *err) {
    nnti_candidate *leader = nnti_leader(t);
    const uint64_t mode = nnti_flush_denormals();
    for (size_t i = 0; i < nnti_candidate_ready(leader); i++)
        if (!leader->learners[i].stop && nnti_trains_here(t, &leader->learners[i]))
            nnti_learner_settle(&leader->learners[i]);
    nnti_trainer_collect_errors(t, err);
    if (t->group && t->by_nets) t->group->dist->gather_learner_status(t, err);
    nnti_test_free_runs(t, leader, nnti_candidate_ready(leader), err);
    nnti_restore_denormals(mode);
    if (nnti_candidate_stop(leader) == NNT_STOP_DIVERGED) t->stop = NNT_STOP_DIVERGED;

    const nnti_selection s = nnti_select_nets(t, leader, err);
    const int at_start = s.learners && nnti_start_is_better(t, &s, err);
    nnt_model *model = s.learners ? nnti_model_of(t, s.learners, s.count, 1, at_start, err) : NULL;
    if (model) {
        nnti_report_training(t, &s, model, err);
        nnti_report_curves(&s, model, err);
        nnti_report_scores(t, &s, at_start, model, err);
        if (at_start) model->report.best_epoch = 0;
        if (at_start) model->report.effective_weights = nnti_nan();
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
