/* What a search chose and found, in plain words. */
#include "fit/fit.h"
#include "model/runner.h"

static const char *nnti_family_of(const nnti_candidate *c) {
    return c->net.hidden[0] < 0                     ? "linear models"
           : c->train.algorithm == NNT_ALGORITHM_LM ? "small smooth nets"
           : c->net.bins > 0                        ? "large nets on binned inputs"
                                                    : "large nets";
}

static void nnti_tell_stack(const nnt_trainer *t, nnti_buffer *text, nnt_error *err) {
    const nnti_candidate *const end = t->candidates + t->candidate_count;
    size_t told = 0;
    for (const nnti_candidate *c = t->candidates; c < end; c++) {
        double weight = 0;
        int first = 1;
        for (const nnti_candidate *other = t->candidates; other < end; other++)
            if (strcmp(nnti_family_of(other), nnti_family_of(c)) == 0) weight += other->weight, first &= other >= c;
        if (!first || weight <= 0) continue;
        if (!told++) NNTI_WARN(text, err, "a prediction comes");
        nnti_buffer_print(text, err, "%s %d%% from %s", told > 1 ? "," : "", (int)(100 * weight + 0.5),
                          nnti_family_of(c));
    }
}

/* An input is inert where it has under a thousandth of the predictions' variance, and under a hundredth of what the
 * model leaves unexplained. Too few probes would not tell. */
static void nnti_tell_inert_inputs(const nnt_trainer *t, const nnt_model *model, nnti_buffer *text, nnt_error *err) {
    const nnt_score *score = model->report.validation;
    const double unexplained = score->class_count              ? 1 - score->accuracy
                               : nnti_is_finite(score->all.r2) ? 1 - score->all.r2
                                                               : 0;
    const double budget = nnti_budget(t) / 60, inputs = (double)model->info.inputs;
    if (inputs * ((double)model->info.weights + 50 * inputs) * 100 > budget) return;
    nnt_data *sample = nnti_trainer_sample(t, err);
    nnti_binding binding;
    nnti_binding_open(&binding, &t->encoding, t->samples.bindings->data, 1, 0, err);
    binding.data = sample;
    nnti_test test = {nnt_runner_create(model, err), &binding, NULL, sample ? sample->info.rows : 0, 0};
    double *shares = NNTI_NEW(double, model->info.inputs, err);
    nnti_name_list list = {{NULL, 0, 0}, 0};
    if (shares)
        nnti_weigh_inputs(&test, fmin(budget, 1000 * inputs * ((double)model->info.weights + 50 * inputs)), shares,
                          err);
    for (size_t i = 0; shares && i < model->info.inputs; i++)
        if (shares[i] < nnti_clamp(unexplained / 100, 1e-7, 1e-3))
            nnti_list_name(&list, nnt_model_input(model, i)->name, err);
    nnti_tell_names(text, "inputs that proved inert", &list, err);
    nnti_free(shares);
    nnt_runner_free(test.runner);
    nnti_binding_free(&binding);
    nnt_data_free(sample);
}

static void nnti_tell_linear_score(const nnt_trainer *t, const nnti_candidate *c, nnti_buffer *text, nnt_error *err) {
    const nnti_selection s = nnti_select_candidate(c, err);
    nnt_score *score = s.learners ? nnti_score_folds(t, &s, NULL, err) : NULL;
    if (score && score->class_count)
        NNTI_WARN(text, err,
                  "a linear model of the prepared columns has an accuracy of %.3g%% and a cross-entropy of %.4g, on "
                  "%zu held-out rows",
                  100 * score->accuracy, score->cross_entropy, score->rows);
    else if (score)
        NNTI_WARN(text, err, "a linear model of the prepared columns has an RMSE of %.4g, on %zu held-out rows",
                  score->all.rmse, score->rows);
    nnti_free(score);
    nnti_free(s.learners);
}

/* The best linear trial is the score to beat. */
static void nnti_tell_structure(const nnt_trainer *t, const nnt_model *model, nnti_buffer *text, nnt_error *err) {
    const nnti_candidate *best = t->candidates;
    if (!model->info.inputs && best->net.difference > 1 && nnti_leader(t) == best)
        NNTI_WARN(text, err, "the model has a season of %d steps", best->net.difference);
    if (model->info.inputs && *best->net.input_delays != '0')
        NNTI_WARN(text, err, "after their dead times, the inputs act from %s steps back", best->net.input_delays);
    for (const nnti_candidate *c = best; c < t->candidates + t->candidate_count; c++)
        if (c->net.hidden[0] < 0 && c->learners->runs.held_out < best->learners->runs.held_out) best = c;
    nnti_learner *trial = best->learners;
    const nnti_selection s = {best, &trial, 1, 0, 0};
    nnt_score *score = trial->stop == NNT_STOP_DIVERGED ? NULL : nnti_score_folds(t, &s, NULL, err);
    if (score)
        NNTI_WARN(text, err, "the best linear model has an RMSE of %.4g %s, on %zu held-out rows", score->all.rmse,
                  model->info.inputs ? "in a free run" : "one step ahead", score->rows);
    nnti_free(score);
}

NNTI_FN void nnti_report_choices(const nnt_trainer *t, nnt_model *model, nnt_error *err) {
    nnti_buffer text = {NULL, 0, 0};
    nnti_buffer_add(&text, t->choices.bytes, t->choices.size, err);
    if (nnti_stacks(t) && t->candidate_count > 1 && t->stop != NNT_STOP_DIVERGED && model->report.validation) {
        nnti_tell_stack(t, &text, err);
        nnti_tell_inert_inputs(t, model, &text, err);
        for (const nnti_candidate *c = t->candidates; c < t->candidates + t->candidate_count; c++) {
            if (c->net.hidden[0] > 0 || t->train.quantile > 0 || nnti_candidate_stop(c) == NNT_STOP_DIVERGED) continue;
            nnti_tell_linear_score(t, c, &text, err);
            break;
        }
    }
    if (t->identifies) nnti_tell_structure(t, model, &text, err);
    nnti_free(model->report.choices);
    model->report.choices = text.bytes;
}
