/* Making a trainer: its own copy of the options, its candidates and its engine. */
#include "train/defaults.h"
#include "train/options.h"
#include "train/trainer.h"

static void nnti_check_data(const nnt_trainer *t, const nnt_data *data, nnt_error *err) {
    if (data->refusal) nnti_fail(err, NNT_ERROR_DATA, "%s", data->refusal);
    if (!data->info.targets) nnti_fail(err, NNT_ERROR_DATA, "the data have no target; name one with --target");
    if (!data->info.inputs && !nnti_is_dynamic(t->net.type))
        nnti_fail(
            err, NNT_ERROR_DATA,
            "the data have no input; name some with --inputs, or predict the targets from their past with --net narx");
}

static const char *nnti_own_text(const char *text, nnt_error *err) {
    return text ? nnti_copy_text(text, strlen(text), err) : NULL;
}

static void nnti_trainer_adopt(nnt_trainer *t, const nnt_data *data, nnt_error *err) {
    const nnt_model *from = t->train.from;
    t->net.input_delays = nnti_own_text(t->net.input_delays, err);
    t->net.output_delays = nnti_own_text(t->net.output_delays, err);
    if (nnti_options_check(&t->net, &t->train, err)) return;
    nnti_choose_task(&t->net, &t->train, data, err);
    if (!from) nnti_check_data(t, data, err);
    if (t->net.graph && !err->status) nnti_net_of_graph(&t->shape, t->net.graph, t->net.output_activation, err);
    t->dynamic = from ? from->info.longest_delay > 0 : nnti_is_dynamic(t->net.type) || t->shape.reach;
    nnti_trainer_list_rows(t, data, err);
    nnti_choose_split(&t->train, data, t->samples.own, t->dynamic, err);
    nnti_trainer_take_rows(t, data, err);
    if (!t->net.graph || err->status) return;
    if (t->net.graph->input_count != t->encoding.input_units || t->net.graph->output_count != t->encoding.output_units)
        nnti_fail(err, NNT_ERROR_ARGUMENT, "the graph has %zu inputs and %zu outputs, but the data need %zu and %zu",
                  t->net.graph->input_count, t->net.graph->output_count, t->encoding.input_units,
                  t->encoding.output_units);
}

/* A run that validation may stop is taken to last a few times its patience. */
static void nnti_add_workload(const nnt_trainer *t, const nnti_committee *c, nnti_workload *work) {
    const nnt_train_options *train = &c->train;
    const double nets = (double)train->members * (double)t->bank, rows = (double)nnti_trainer_train_count(t);
    const double epochs =
        nets * fmin((double)train->epochs, train->patience > 0 ? 5.0 * (double)train->patience : 1e18);
    const double streams = fmax(train->streams, 1);
    const double batch = train->algorithm == NNT_ALGORITHM_EKF ? streams
                         : !nnti_shuffles(train->algorithm)    ? rows
                         : t->dynamic                          ? streams * train->window
                                                               : (double)train->batch;
    work->nets = fmax(work->nets, nets);
    work->multiply_adds += epochs * c->epoch_cost;
    work->epochs += epochs;
    work->steps += epochs * ceil(rows / batch);
    work->time_steps += t->dynamic ? epochs * rows / streams : 0;
}

static nnti_engine *nnti_trainer_engine(const nnt_trainer *t, nnt_error *err) {
    const nnt_train_options *train = &t->train;
    nnti_workload work = {train, train->threads ? (size_t)train->threads : nnti_processors(), 0, 0, 0, 0, 0};
    for (size_t c = 0; c < t->candidate_count; c++) nnti_add_workload(t, &t->candidates[c], &work);
    if (train->device) return train->device->open(train->device, &work, err);
    if (train->tune > 0 || train->work_items || train->device_memory > 0)
        nnti_fail(err, NNT_ERROR_ARGUMENT,
                  "--tune, --work-items and --device-memory need a --device other than the CPU");
    return nnti_cpu_open(work.threads, train->isa, err);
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
        if (nnti_shuffles(train->algorithm) || train->algorithm == NNT_ALGORITHM_EKF || t->dynamic)
            access = NNTI_AT_RANDOM;
        else if (train->algorithm == NNT_ALGORITHM_LM && access == NNTI_IN_ORDER) access = NNTI_AT_LEISURE;
    }
    t->running = NNTI_NEW(nnti_learner *, learners, err);
    t->states = NNTI_NEW(nnti_state *, learners, err);
    if (err->status) return;
    t->engine = nnti_trainer_engine(t, err);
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
    nnti_trainer_adopt(t, data, err);
    const uint64_t mode = nnti_flush_denormals();
    if (!err->status) nnti_trainer_build(t, err);
    nnti_restore_denormals(mode);
    t->train.from = NULL; /* these are not borrowed */
    t->net.graph = NULL;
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
    nnti_net_free(&trainer->shape);
    nnti_free(trainer->net.input_delays);
    nnti_free(trainer->net.output_delays);
    nnti_free(trainer->bounds);
    nnti_free(trainer->candidates);
    nnti_free(trainer->running);
    nnti_free(trainer->states);
    nnti_free(trainer);
}
