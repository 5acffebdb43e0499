/* Making a trainer: the rows, their split and encoding, the engine and the first weights. */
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
    samples->count = t->train_count = samples->own;
    if (!samples->own)
        nnti_fail(err, NNT_ERROR_DATA, "none of the %zu rows has an input, a target and a weight above zero",
                  data->info.rows);
}

static void nnti_trainer_take_rows(nnt_trainer *t, const nnt_data *data, nnt_error *err) {
    nnti_samples *samples = &t->samples;
    nnti_trainer_list_rows(t, data, err);
    nnti_choose_task(&t->net, &t->train, data, samples->own, err);
    if (err->status) return;
    if (t->train.validation > 0) {
        nnti_random random = nnti_random_stream(t->train.seed, NNTI_STREAM_SPLIT);
        t->train_count -= nnti_hold_out(data, samples->rows, samples->own, t->train.validation,
                                        t->train.split == NNT_SPLIT_RANDOM ? &random : NULL, err);
    }
    const nnti_scaling scaling = nnti_scaling_for(&t->net, &t->train);
    if (!t->train.from && !nnti_encoding_fit(&t->encoding, data, samples->rows, t->train_count, &scaling, err))
        nnti_binding_open(&samples->bindings[0], &t->encoding, data, 1, 1, err);
    if (t->train.validation_data && !err->status &&
        !nnti_binding_open(&samples->bindings[1], &t->encoding, t->train.validation_data, 0, 1, err)) {
        samples->count += nnti_usable_bound_rows(&samples->bindings[1], samples->rows + samples->own, err);
        if (samples->count == samples->own)
            nnti_fail(err, NNT_ERROR_DATA, "no validation row has both an input and a known target");
    }
    if (!err->status) nnti_samples_weigh(samples);
}

/* An input that never varies teaches nothing, so its weights would keep their random start, and act on it when it
 * changes later. */
static void nnti_silence_constants(const nnti_encoding *encoding, const nnti_net *net, double *weights) {
    for (size_t i = 0, unit = 0; i < encoding->schema.input_count; i++) {
        const nnt_column *column = &encoding->schema.columns[i].view;
        const int constant = column->kind == NNT_KIND_NUMBER ? column->min == column->max : column->category_count == 1;
        for (size_t k = 0; constant && k < net->link_count; k++) {
            const nnti_layer *layer = &net->layers[net->links[k].to];
            for (size_t j = 0; net->links[k].from == 0 && j < layer->view.units; j++)
                weights[layer->offset + j * layer->row_length + net->links[k].column + unit] = 0;
        }
        unit += nnti_column_units(column);
    }
}

static void nnti_trainer_shape(nnt_trainer *t, size_t index, nnt_error *err) {
    nnti_learner *learner = &t->learners[index];
    learner->options = &t->train;
    learner->train = nnti_span_of(0, t->train_count);
    learner->validation = nnti_span_of(t->train_count, t->samples.count);
    learner->random = nnti_random_stream(t->train.seed, NNTI_STREAM_LEARNERS + 2 * index);
    if (t->train.from) {
        learner->first_output = t->train.from->members[index].first_output;
        nnti_net_copy(&learner->net, &t->train.from->members[index].net, err);
    } else {
        nnti_net_preset(&learner->net, &t->net, t->encoding.input_units, t->encoding.output_units, err);
    }
}

static void nnti_trainer_start(nnt_trainer *t, size_t index, nnt_error *err) {
    nnti_learner *learner = &t->learners[index];
    if (t->train.from) {
        nnti_learner_start(learner, t->engine, &t->samples, t->train.from->members[index].weights, err);
        return;
    }
    nnti_random random = nnti_random_stream(t->train.seed, NNTI_STREAM_LEARNERS + 2 * index + 1);
    double *weights = NNTI_NEW(double, learner->net.weight_count, err);
    if (!weights) return;
    nnti_net_initialise(&learner->net, &t->net, &random, weights);
    nnti_silence_constants(&t->encoding, &learner->net, weights);
    nnti_learner_start(learner, t->engine, &t->samples, weights, err);
    nnti_free(weights);
}

static void nnti_trainer_build(nnt_trainer *t, nnt_error *err) {
    const size_t count = t->train.from ? t->train.from->info.members : 1;
    nnti_choose_net(&t->net, &t->train, &t->encoding, t->train_count);
    t->learners = NNTI_NEW(nnti_learner, count, err);
    t->running = NNTI_NEW(nnti_learner *, count, err);
    t->states = NNTI_NEW(nnti_state *, count, err);
    if (!t->learners) return;
    t->learner_count = count;
    for (size_t i = 0; i < count && !err->status; i++) nnti_trainer_shape(t, i, err);
    if (!err->status) nnti_choose_training(&t->train, &t->learners[0].net, t->train_count, err);
    if (err->status) return;
    t->engine = t->train.device
                    ? t->train.device->open(t->train.device, err)
                    : nnti_cpu_open(t->train.threads ? (size_t)t->train.threads : nnti_processors(), t->train.isa, err);
    if (!t->engine) return;
    t->engine->ops->load(t->engine, &t->samples, nnti_shuffles(t->train.algorithm) ? NNTI_AT_RANDOM : NNTI_IN_ORDER,
                         err);
    for (size_t i = 0; i < count && !err->status; i++) nnti_trainer_start(t, i, err);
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
    for (size_t i = 0; i < trainer->learner_count; i++) nnti_learner_free(&trainer->learners[i]);
    if (trainer->engine) trainer->engine->ops->close(trainer->engine);
    nnti_samples_free(&trainer->samples);
    nnti_encoding_free(&trainer->encoding);
    nnti_free(trainer->learners);
    nnti_free(trainer->running);
    nnti_free(trainer->states);
    nnti_free(trainer);
}
