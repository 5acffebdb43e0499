/* Making a trainer: the rows, their split and encoding, the candidates and the engine. */
#include "train/defaults.h"
#include "train/options.h"
#include "train/trainer.h"

static void nnti_check_data(const nnt_data *data, nnt_error *err) {
    if (data->refusal) nnti_fail(err, NNT_ERROR_DATA, "%s", data->refusal);
    if (!data->info.targets) nnti_fail(err, NNT_ERROR_DATA, "the data have no target; name one with --target");
    if (!data->info.inputs) nnti_fail(err, NNT_ERROR_DATA, "the data have no input; name some with --inputs");
}

static nnti_scaling nnti_scaling_for(const nnt_net_options *net, const nnt_train_options *train) {
    nnti_scaling scaling = {train->scale, 1, 1, net->output_activation, train->loss};
    size_t layers = 0;
    while (layers < NNT_MAX_HIDDEN && net->hidden[layers] > 0) layers++;

    /* While the hidden layers are still open, the output layer may come to be any of the first three. */
    const size_t last = net->hidden[0] ? layers : 2;
    for (size_t k = 0; k <= last; k++) {
        if (net->bias[k] != NNT_OFF) continue;
        if (k == 0 || net->type == NNT_NET_CASCADE) scaling.centre_inputs = 0;
        if (k == last || !net->hidden[0]) scaling.centre_outputs = 0;
    }
    return scaling;
}

/* A model that is trained further cannot take on a class. */
static void nnti_check_classes(const nnti_binding *binding, nnt_error *err) {
    double target;
    for (size_t r = 0; nnti_classifies(binding->encoding) && r < binding->data->info.rows && !err->status; r++)
        if (nnti_binding_targets(binding, r, &target) && target < 0)
            nnti_fail(err, NNT_ERROR_DATA,
                      "row %zu has a class that the model lacks; train a new model, without --from",
                      nnti_row_number(binding->data, r));
}

static void nnti_trainer_list_rows(nnt_trainer *t, const nnt_data *data, nnt_error *err) {
    const nnt_data *more = t->train.validation_data;
    nnti_samples *samples = &t->samples;
    if (!t->train.from) nnti_check_data(data, err);
    samples->rows = NNTI_NEW(size_t, nnti_add(data->info.rows, more ? more->info.rows : 0), err);
    if (!samples->rows) return;
    if (!t->train.from) {
        samples->own = nnti_usable_rows(data, samples->rows);
    } else if (!nnti_encoding_copy(&t->encoding, &t->train.from->encoding, err) &&
               !nnti_binding_open(&samples->bindings[0], &t->encoding, data, 0, 1, err)) {
        nnti_check_classes(&samples->bindings[0], err);
        samples->own = nnti_usable_bound_rows(&samples->bindings[0], samples->rows, err);
    }
    samples->count = samples->own;
    if (!samples->own)
        nnti_fail(err, NNT_ERROR_DATA, "none of the %zu rows has an input, a target and a weight above zero",
                  data->info.rows);
}

/* Moves the rows of each fold in turn to the end of those that are left. */
static void nnti_trainer_split(nnt_trainer *t, const nnt_data *data, nnt_error *err) {
    const nnt_train_options *train = &t->train;
    const size_t count = t->samples.own;
    nnti_random random = nnti_random_stream(train->seed, NNTI_STREAM_SPLIT);
    t->folds = 1;
    if (train->validation > 0 && train->split == NNT_SPLIT_ROTATE && count > 1)
        t->folds = (size_t)nnti_clamp(1 / train->validation + 0.5, 2, (double)nnti_min(count, 1000));
    t->bounds = NNTI_NEW(size_t, t->folds + 1, err);
    if (!t->bounds) return;
    t->bounds[0] = t->bounds[1] = count;
    for (size_t f = 0; train->validation > 0 && f < nnti_max(t->folds - 1, 1); f++)
        t->bounds[f + 1] = t->bounds[f] - nnti_hold_out(data, t->samples.rows, t->bounds[f],
                                                        t->folds > 1 ? 1 / (double)(t->folds - f) : train->validation,
                                                        train->split == NNT_SPLIT_LAST ? NULL : &random, err);
}

static void nnti_trainer_take_rows(nnt_trainer *t, const nnt_data *data, nnt_error *err) {
    nnti_samples *samples = &t->samples;
    nnti_trainer_list_rows(t, data, err);
    nnti_choose_task(&t->net, &t->train, data, samples->own, err);
    nnti_trainer_split(t, data, err);
    if (err->status) return;
    const nnti_scaling scaling = nnti_scaling_for(&t->net, &t->train);
    if (!t->train.from &&
        !nnti_encoding_fit(&t->encoding, data, samples->rows, nnti_trainer_train_count(t), &scaling, err))
        nnti_binding_open(&samples->bindings[0], &t->encoding, data, 1, 1, err);
    if (t->train.validation_data && !err->status &&
        !nnti_binding_open(&samples->bindings[1], &t->encoding, t->train.validation_data, 0, 1, err)) {
        samples->count += nnti_usable_bound_rows(&samples->bindings[1], samples->rows + samples->own, err);
        t->bounds[0] = samples->count;
        if (samples->count == samples->own)
            nnti_fail(err, NNT_ERROR_DATA, "no validation row has both an input and a known target");
    }
    if (!err->status) nnti_samples_weigh(samples);
}

static void nnti_trainer_build(nnt_trainer *t, nnt_error *err) {
    const nnt_model *from = t->train.from;
    nnti_access access = NNTI_IN_ORDER;
    size_t learners = 0;
    t->bank = (from ? from->info.bank : t->train.bank > 0) ? t->encoding.output_units : 1;
    t->continued = from != NULL;
    nnti_list_candidates(t, err);
    for (size_t c = 0; c < t->candidate_count; c++) {
        const nnt_train_options *train = &t->candidates[c].train;
        learners = nnti_add(learners, nnti_mul((size_t)train->members, t->bank));
        if (nnti_shuffles(train->algorithm)) access = NNTI_AT_RANDOM;
        else if (train->algorithm == NNT_ALGORITHM_LM && access == NNTI_IN_ORDER) access = NNTI_AT_LEISURE;
    }
    t->running = NNTI_NEW(nnti_learner *, learners, err);
    t->states = NNTI_NEW(nnti_state *, learners, err);
    if (err->status) return;
    t->engine = t->train.device
                    ? t->train.device->open(t->train.device, err)
                    : nnti_cpu_open(t->train.threads ? (size_t)t->train.threads : nnti_processors(), t->train.isa, err);
    if (!t->engine) return;
    t->engine->ops->load(t->engine, &t->samples, access, err);
    nnti_next_round(t, err);
}

NNT_API nnt_trainer *nnt_trainer_create(const nnt_data *data, const nnt_net_options *net,
                                        const nnt_train_options *train, nnt_error *err) {
    nnt_error spare;
    err = nnti_enter(err, &spare);
    nnt_trainer *t = nnti_given(data, "data", err) ? NNTI_NEW(nnt_trainer, 1, err) : NULL;
    if (!t) return NULL;
    const double start = nnti_seconds();
    if (net) t->net = *net;
    if (train) t->train = *train;
    if (!nnti_options_check(&t->net, &t->train, err)) nnti_trainer_take_rows(t, data, err);
    const uint64_t mode = nnti_flush_denormals();
    if (!err->status) nnti_trainer_build(t, err);
    nnti_restore_denormals(mode);
    t->train.from = NULL; /* it is not borrowed */
    t->seconds = nnti_seconds() - start;
    if (!err->status) return t;
    nnt_trainer_free(t);
    return NULL;
}

NNT_API void nnt_trainer_free(nnt_trainer *trainer) {
    if (!trainer) return;
    for (size_t c = 0; c < trainer->candidate_count; c++) nnti_committee_free(&trainer->candidates[c]);
    if (trainer->engine) trainer->engine->ops->close(trainer->engine);
    nnti_samples_free(&trainer->samples);
    nnti_encoding_free(&trainer->encoding);
    nnti_free(trainer->bounds);
    nnti_free(trainer->candidates);
    nnti_free(trainer->running);
    nnti_free(trainer->states);
    nnti_free(trainer);
}
