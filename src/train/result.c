/* A trainer's result: a model of the best weights so far, with its report. */
#include "model/runner.h"
#include "train/options.h"
#include "train/trainer.h"

static void nnti_explain_stop(const nnt_trainer *t, char *text, size_t size) {
    const nnt_train_options *train = &t->train;
    switch (t->stop) {
    case NNT_STOP_RUNNING: nnti_format(text, size, "training had not ended at epoch %ld", t->epoch); break;
    case NNT_STOP_EPOCHS: nnti_format(text, size, "all %ld epochs were run", t->epoch); break;
    case NNT_STOP_GOAL: nnti_format(text, size, "the training loss reached the goal of %g", train->goal); break;
    case NNT_STOP_VALIDATION:
        nnti_format(text, size, "the validation loss had not improved for %ld epochs", train->patience);
        break;
    case NNT_STOP_TIME: nnti_format(text, size, "the time limit of %g s was reached", train->time_limit); break;
    case NNT_STOP_CALLBACK: nnti_format(text, size, "training was asked to stop after epoch %ld", t->epoch); break;
    case NNT_STOP_DIVERGED:
        nnti_format(text, size, "training diverged in epoch %ld; try a --rate below %g%s", t->epoch, train->rate / 10,
                    train->scale == NNT_SCALE_NONE ? ", or leave the scaling on" : "");
        break;
    }
}

static const char *nnti_report_text(const char *text, nnt_error *err) {
    return nnti_copy_text(text, strlen(text), err);
}

static void nnti_report_training(const nnt_trainer *t, nnt_model *model, nnt_error *err) {
    nnt_report *report = &model->report;
    const nnti_word algorithm = nnti_choice(NNTI_ALGORITHMS, (int)t->train.algorithm);
    const nnti_word stop = nnti_choice(NNTI_STOPS, (int)t->stop);
    nnti_buffer settings = {NULL, 0, 0};
    char reason[200];
    nnti_explain_stop(t, reason, sizeof reason);
    nnti_options_write(&settings, &t->net, &t->train, err);
    report->settings = settings.bytes;
    report->algorithm = nnti_report_text(algorithm.text, err);
    report->stop = t->stop;
    report->stop_name = nnti_report_text(stop.text, err);
    report->stop_reason = nnti_report_text(reason, err);
    report->rows = t->samples.own;
    report->skipped = t->samples.bindings[0].data->info.rows - t->samples.own;
    report->epochs = t->epoch;
    for (size_t i = 0; i < t->learner_count; i++)
        if (t->learners[i].best_epoch > report->best_epoch) report->best_epoch = t->learners[i].best_epoch;
    model->device = nnti_choice(t->engine->device, 0);
    model->isa = nnti_choice(NNTI_ISAS, (int)t->engine->isa);
    report->threads = t->engine->threads;
    report->ranks = nnti_group_size(t->train.group);
    report->seconds = t->seconds;
}

static void nnti_report_scores(const nnt_trainer *t, nnt_model *model, nnt_error *err) {
    const nnti_samples *samples = &t->samples;
    nnt_runner *runner = nnti_runner_open(model, samples->count, err);
    if (!runner) return;
    model->report.train = nnti_score_rows(runner, &samples->bindings[0], samples->rows, t->train_count, err);
    if (samples->count > samples->own)
        model->report.validation =
            nnti_score_rows(runner, &samples->bindings[1], NULL, samples->bindings[1].data->info.rows, err);
    else if (samples->count > t->train_count)
        model->report.validation = nnti_score_rows(runner, &samples->bindings[0], samples->rows + t->train_count,
                                                   samples->count - t->train_count, err);
    nnt_runner_free(runner);
}

NNT_API nnt_model *nnt_trainer_model(nnt_trainer *trainer, nnt_error *err) {
    nnt_error spare;
    err = nnti_enter(err, &spare);
    if (!nnti_given(trainer, "trainer", err)) return NULL;
    const uint64_t mode = nnti_flush_denormals();
    for (size_t i = 0; i < trainer->learner_count; i++)
        if (!trainer->learners[i].stop) nnti_learner_settle(&trainer->learners[i]);
    nnti_restore_denormals(mode);
    if (nnti_trainer_reason(trainer) == NNT_STOP_DIVERGED) trainer->stop = NNT_STOP_DIVERGED;
    nnti_trainer_collect_errors(trainer, err);

    nnt_model *model = nnti_model_create(trainer->learner_count, err);
    if (!model) return NULL;
    nnti_encoding_copy(&model->encoding, &trainer->encoding, err);
    for (size_t i = 0; i < trainer->learner_count && !err->status; i++) {
        const nnti_learner *learner = &trainer->learners[i];
        nnti_member *member = &model->members[i];
        member->first_output = learner->first_output;
        nnti_net_copy(&member->net, &learner->net, err);
        member->weights = NNTI_NEW(double, learner->net.weight_count, err);
        learner->ops->read(learner->state, learner->best, member->weights, err);
    }
    if (!err->status) nnti_model_finish(model, trainer->train.isa, err);
    nnti_report_training(trainer, model, err);
    nnti_report_scores(trainer, model, err);
    if (!err->status) return model;
    nnt_model_free(model);
    return NULL;
}
