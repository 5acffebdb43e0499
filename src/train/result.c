/* A trainer's result: a model of the best weights so far, with its report. */
#include "model/runner.h"
#include "train/options.h"
#include "train/trainer.h"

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

static const nnti_learner *nnti_chosen_learner(const nnt_trainer *t, const nnti_committee *leader, size_t index) {
    return &(index / t->bank % 2 && t->candidate_count > 1 ? nnti_partner(t) : leader)->learners[index];
}

static void nnti_report_training(const nnt_trainer *t, const nnti_committee *c, nnt_model *model, nnt_error *err) {
    nnt_report *report = &model->report;
    nnt_train_options used = c->train;
    const nnti_word algorithm = nnti_choice(NNTI_ALGORITHMS, (int)used.algorithm);
    const nnti_word stop = nnti_choice(NNTI_STOPS, (int)t->stop);
    const size_t members = model->info.nets / t->bank;
    nnti_buffer settings = {NULL, 0, 0}, search = {NULL, 0, 0};
    char reason[200];
    for (size_t i = 0; i < model->info.nets; i++) {
        const nnti_learner *learner = nnti_chosen_learner(t, c, i);
        if (learner->epoch > report->epochs) report->epochs = learner->epoch;
        if (learner->best_epoch > report->best_epoch) report->best_epoch = learner->best_epoch;
        report->resets += learner->resets;
        report->restores += learner->restores;
        report->effective_weights += learner->best_freedom / (double)members;
    }
    used.members = members > 1 && !t->continued ? (int)members : 0;
    nnti_explain_stop(&used, t->stop, report->epochs, reason, sizeof reason);
    if (t->group && (t->stop == NNT_STOP_TIME || t->stop == NNT_STOP_CALLBACK))
        nnti_format(reason + strlen(reason), sizeof reason - strlen(reason), ", on rank %d",
                    t->stop == NNT_STOP_TIME ? t->timekeeper : t->asker);
    nnti_options_write(&settings, &c->net, &used, err);
    nnti_search_describe(t, &search, err);
    report->settings = settings.bytes;
    report->search = search.bytes;
    report->algorithm = nnti_copy_string(algorithm.text, err);
    report->stop = t->stop;
    report->stop_name = nnti_copy_string(stop.text, err);
    report->stop_reason = nnti_copy_string(reason, err);
    report->rows = t->rows;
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
}

/* A model file could not hold others. They come of a checkpoint whose fall-back weights were unsound already. */
static void nnti_check_kept_weights(const nnti_member *member, nnt_error *err) {
    for (size_t i = 0; i < member->net.weight_count && !err->status; i++)
        if (!nnti_is_finite(member->weights[i]) || fabs(member->weights[i]) > FLT_MAX)
            nnti_fail(err, NNT_ERROR_DIVERGED, "training diverged, and left no sound weights; start it afresh");
}

/* A model, without a report, of members `first`, first + step and so on: at their best, or as they started. */
static nnt_model *nnti_committee_model(const nnt_trainer *t, const nnti_committee *c, size_t first, size_t step,
                                       int at_start, nnt_error *err) {
    const size_t members = nnti_ceil_div(nnti_committee_ready(c) / t->bank - first, step);
    nnt_model *model = nnti_model_create(members * t->bank, err);
    if (!model) return NULL;
    nnti_encoding_copy(&model->encoding, &t->encoding, err);
    for (size_t i = 0; i < model->info.nets && !err->status; i++) {
        const nnti_learner *learner = nnti_chosen_learner(t, c, (first + i / t->bank * step) * t->bank + i % t->bank);
        nnti_member *member = &model->members[i];
        member->first_output = learner->first_output;
        nnti_net_copy(&member->net, &learner->net, err);
        const size_t count = learner->net.weight_count, size = count * sizeof(double);
        member->weights = at_start ? (double *)nnti_duplicate(learner->start, count, sizeof(double), err)
                                   : NNTI_NEW(double, count, err);
        if (at_start) continue;
        if (nnti_trains_here(t, learner)) learner->ops->read(learner->state, learner->best, member->weights, err);
        if (t->by_nets) nnti_group_broadcast(t->group, member->weights, size, learner->owner, err);
        else nnti_group_concur(t->group, member->weights, size, err);
        nnti_check_kept_weights(member, err);
    }
    if (!err->status) nnti_model_finish(model, t->train.isa, err);
    return model;
}

/* A net that was trained one step ahead is still scored on its free run, which would otherwise go unseen. */
static nnt_runner *nnti_trainer_runner(const nnt_trainer *t, const nnt_model *model, size_t rows, nnt_error *err) {
    nnt_runner *runner = nnti_runner_open(model, rows, err);
    nnt_runner_set_feedback(runner, t->train.warmup, t->train.one_step < 0 ? NNT_OFF : 0, err);
    return runner;
}

static nnti_test nnti_fold_test(const nnt_trainer *t, size_t fold, const nnt_model *model, nnt_error *err) {
    const nnti_samples *samples = &t->samples;
    const size_t begin = t->own_bounds[fold + 1], count = t->own_bounds[fold] - begin;
    nnti_test test = {nnti_trainer_runner(t, model, count, err), &samples->bindings[0], samples->rows + begin, count,
                      0};
    if (!samples->bindings[1].data) return test;
    test.binding = &samples->bindings[1];
    test.rows = NULL;
    test.count = test.binding->data->info.rows;
    return test;
}

/* Each fold is scored by the members that held it out. */
static void nnti_report_validation(const nnt_trainer *t, const nnti_committee *c, int at_start, nnt_model *model,
                                   nnt_error *err) {
    const size_t folds = nnti_min(t->folds, model->info.nets / t->bank);
    if (t->bounds[folds] == t->bounds[0]) return;
    nnti_test *tests = NNTI_NEW(nnti_test, folds, err);
    nnt_model **parts = NNTI_NEW(nnt_model *, folds, err);
    for (size_t f = 0; tests && parts && f < folds; f++) {
        if (folds > 1) parts[f] = nnti_committee_model(t, c, f, t->folds, at_start, err);
        tests[f] = nnti_fold_test(t, f, folds > 1 ? parts[f] : model, err);
    }
    if (tests) model->report.validation = nnti_score_tests(tests, folds, err);
    if (model->report.validation) nnti_calibrate(model, tests, folds, err);
    for (size_t f = 0; tests && parts && f < folds; f++) {
        nnt_runner_free(tests[f].runner);
        nnt_model_free(parts[f]);
    }
    nnti_free(tests);
    nnti_free(parts);
}

static void nnti_report_fit(const nnt_trainer *t, nnt_model *model, nnt_error *err) {
    const size_t count = model->info.nets > t->bank ? nnti_trainer_train_count(t) : t->own_bounds[1];
    const nnti_test test = {nnti_trainer_runner(t, model, count, err), &t->samples.bindings[0], t->samples.rows, count,
                            0};
    model->report.train = nnti_score_tests(&test, 1, err);
    nnt_runner_free(test.runner);
}

static void nnti_report_curves(const nnt_trainer *t, const nnti_committee *c, nnt_model *model, nnt_error *err) {
    const size_t count = nnti_min(model->info.nets, NNTI_MOST_CURVES);
    model->curves = NNTI_NEW(nnti_curve, count, err);
    while (model->curves && model->curve_count < count) {
        model->curves[model->curve_count] = nnti_chosen_learner(t, c, model->curve_count)->curve;
        model->curve_count++;
    }
}

static nnt_model *nnti_reported_model(const nnt_trainer *t, const nnti_committee *c, int at_start, nnt_error *err) {
    nnt_model *model = nnti_committee_model(t, c, 0, 1, at_start, err);
    if (!model) return NULL;
    nnti_report_training(t, c, model, err);
    nnti_report_curves(t, c, model, err);
    nnti_report_fit(t, model, err);
    nnti_report_validation(t, c, at_start, model, err);
    return model;
}

/* Each net has beaten its own start, or kept it. But their mean, in the data's units, may still validate worse. Under
 * Huber's loss no score of the report can tell. */
static nnt_model *nnti_unless_start_is_better(const nnt_trainer *t, const nnti_committee *c, nnt_model *model,
                                              nnt_error *err) {
    if (!model || err->status || c->train.loss == NNT_LOSS_HUBER) return model;
    nnt_model *start = nnti_reported_model(t, c, 1, err);
    const nnt_score *now = model->report.validation, *before = start ? start->report.validation : NULL;
    int back = now && before &&
               (model->info.classes ? before->cross_entropy < now->cross_entropy : before->all.rmse < now->all.rmse);
    nnti_group_concur(t->group, &back, sizeof back, err);
    if (!back || !start) {
        nnt_model_free(start);
        return model;
    }
    start->report.best_epoch = 0;
    start->report.effective_weights = nnti_nan();
    nnt_model_free(model);
    return start;
}

static nnt_model *nnti_trainer_result(nnt_trainer *t, nnt_error *err) {
    const nnti_committee *leader = nnti_leader(t);
    const uint64_t mode = nnti_flush_denormals();
    for (size_t i = 0; i < nnti_committee_ready(leader); i++)
        if (!leader->learners[i].stop && nnti_trains_here(t, &leader->learners[i]))
            nnti_learner_settle(&leader->learners[i]);
    nnti_restore_denormals(mode);
    nnti_trainer_collect_errors(t, err);
    if (t->by_nets) nnti_share_news(t, err);
    if (nnti_committee_stop(leader) == NNT_STOP_DIVERGED) t->stop = NNT_STOP_DIVERGED;

    nnt_model *model = nnti_reported_model(t, leader, 0, err);
    const int must_win = t->continued && leader->train.keep == NNT_KEEP_BEST && t->stop != NNT_STOP_GOAL;
    return must_win ? nnti_unless_start_is_better(t, leader, model, err) : model;
}

NNT_API nnt_model *nnt_trainer_model(nnt_trainer *trainer, nnt_error *err) {
    nnt_error spare;
    err = nnti_enter(err, &spare);
    nnti_given(trainer, "trainer", err);
    if (!trainer) return NULL;
    if (trainer->group && !err->status) *err = trainer->failure; /* which may have left the ranks' nets unlike */
    const int begun = nnti_group_meet(trainer->group, 0, err);
    nnt_model *model = begun ? nnti_trainer_result(trainer, err) : NULL;
    if (!nnti_group_leave(trainer->group, err)) return model;
    if (begun && trainer->group) trainer->failure = *err;
    nnt_model_free(model);
    return NULL;
}
