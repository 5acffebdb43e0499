/* Making a trainer: its own copy of the options, its candidates and its engine. */
#include "fit/checkpoint.h"
#include "options/options.h"
#include "train/defaults.h"

static void nnti_check_data(const nnt_trainer *t, const nnt_data *data, nnt_error *err) {
    if (data->refusal) nnti_fail(err, NNT_ERROR_DATA, "%s", data->refusal);
    if (!data->info.targets) nnti_fail(err, NNT_ERROR_DATA, "the data have no target; name one with --target");
    if (!data->info.inputs && !nnti_is_dynamic(t->net.type))
        nnti_fail(
            err, NNT_ERROR_DATA,
            "the data have no input; name some with --inputs, or predict the targets from their past with --net narx");
}

static void nnti_trainer_split(nnt_trainer *t, const nnt_data *data, nnti_wire *checkpoint, nnt_error *err) {
    nnti_grouping grouping;
    memset(&grouping, 0, sizeof grouping);
    nnti_trainer_list_rows(t, data, &grouping, err);
    if (t->dynamic && !err->status) nnti_plan_identification(t, data);
    nnti_choose_split(&t->train, grouping.times != NULL, t->rows, t->dynamic, err);
    if (checkpoint) nnti_checkpoint_split(t, checkpoint);
    nnti_trainer_take_rows(t, data, &grouping, err);
    nnti_grouping_free(&grouping);
}

/* Each value's own trainer splits its rows. */
static void nnti_take_rows_for_each(nnt_trainer *t, const nnt_data *data, nnti_wire *checkpoint, nnt_error *err) {
    const nnt_train_options given = t->train;
    t->train.validation = NNT_OFF;
    t->train.validation_data = NULL;
    nnti_trainer_split(t, data, checkpoint, err);
    t->train = given;
    if (given.validation_data && !err->status)
        nnti_binding_open(&t->samples.bindings[1], &t->encoding, given.validation_data, 0, 1, err);
}

static void nnti_check_each(const nnt_trainer *t, const nnt_data *data, nnt_error *err) {
    const char *other = t->train.from                        ? "--from"
                        : t->net.graph                       ? "a graph"
                        : t->train.spread == NNT_SPREAD_ROWS ? "--spread rows"
                                                             : NULL;
    if (other) nnti_fail(err, NNT_ERROR_ARGUMENT, "--each does not go with %s; leave one out", other);
    if (t->dynamic || data->info.inputs < 2)
        nnti_fail(err, NNT_ERROR_ARGUMENT,
                  "--each is for static nets, on tables with further inputs; tell the records of a plant or a series "
                  "apart with --sequence");
}

static void nnti_trainer_adopt(nnt_trainer *t, const nnt_data *data, nnti_wire *checkpoint, nnt_error *err) {
    const nnt_model *from = t->train.from;
    t->net.input_delays = nnti_copy_string(t->net.input_delays, err);
    t->net.output_delays = nnti_copy_string(t->net.output_delays, err);
    t->train.transform_columns = nnti_copy_string(t->train.transform_columns, err);
    t->train.increasing = nnti_copy_string(t->train.increasing, err);
    t->train.decreasing = nnti_copy_string(t->train.decreasing, err);
    if (nnti_options_check(&t->net, &t->train, err)) return;
    if (t->train.effort && (t->train.algorithm || from))
        nnti_fail(err, NNT_ERROR_ARGUMENT, "--effort is for a search; with --%s, give --epochs",
                  from ? "from" : "algorithm");
    if (from && !nnti_has_nets(from, "--from", err)) return;
    nnti_trainer_fingerprint(t, err);
    if (checkpoint && !err->status) data = nnti_checkpoint_columns(t, data, *checkpoint);
    for (size_t i = 0; i < 2 && !t->as_stored; i++)
        if (i ? t->train.validation_data : data)
            nnti_check_markers(i ? t->train.validation_data : data, from ? &from->encoding.schema : NULL, err);
    if (!t->as_stored) nnti_check_validation_options(&t->train, err);
    if (t->group) data = t->group->dist->handshake(t, data, err);
    if (!data || err->status) return;
    if (checkpoint) nnti_checkpoint_options(t, data, checkpoint);
    nnti_choose_task(&t->net, &t->train, data, err);
    if (!from) nnti_check_data(t, data, err);
    if (t->net.graph && !err->status) nnti_net_of_graph(&t->shape, t->net.graph, t->net.output_activation, err);
    t->dynamic = from ? from->info.longest_delay > 0 : nnti_is_dynamic(t->net.type) || t->shape.max_delay;
    t->has_each = data->each != NNTI_NONE;
    if (t->has_each) nnti_check_each(t, data, err);
    if (t->dynamic && !t->as_stored && !err->status) data = nnti_trainer_time_steps(t, data, err);
    if (t->group) data = t->group->dist->spread(t, err);
    if (!data || err->status) return;
    (t->has_each ? nnti_take_rows_for_each : nnti_trainer_split)(t, data, checkpoint, err);
    if (!t->net.graph || err->status) return;
    if (t->net.graph->input_count != t->encoding.input_units || t->net.graph->output_count != t->encoding.output_units)
        nnti_fail(err, NNT_ERROR_ARGUMENT, "the graph has %zu inputs and %zu outputs, but the data need %zu and %zu",
                  t->net.graph->input_count, t->net.graph->output_count, t->encoding.input_units,
                  t->encoding.output_units);
}

/* A run that validation may stop is taken to last a few times its patience. */
static void nnti_add_workload(const nnt_trainer *t, const nnti_candidate *c, nnti_workload *work) {
    const nnt_train_options *train = &c->train;
    const double nets = (double)train->members * (double)t->bank, rows = (double)t->bounds[t->folds > 1 ? 0 : 1];
    const double epochs =
        nets * fmin((double)train->epochs, train->patience > 0 ? 5.0 * (double)train->patience : 1e18);
    const double streams = fmax(train->streams, 1);
    const double batch = train->algorithm == NNT_ALGORITHM_EKF            ? streams
                         : !nnti_optimiser_of(train->algorithm)->shuffles ? rows
                         : t->dynamic                                     ? streams * train->window
                                                                          : (double)train->batch;
    work->nets = fmax(work->nets, nets);
    work->lm_weights = fmax(work->lm_weights, c->lm_weights);
    work->lm_products = fmax(work->lm_products, c->lm_products);
    work->multiply_adds += epochs * c->epoch_cost;
    work->epochs += epochs;
    work->steps += epochs * ceil(rows / batch);
    work->time_steps += t->dynamic ? epochs * (c->stretch ? (double)c->stretch : rows / streams) : 0;
}

/* Ranks that share the rows all take every step. */
static void nnti_divide_workload(const nnt_trainer *t, nnti_workload *work) {
    const double ranks = t->group->size, divisor = t->by_nets ? ranks : 1;
    work->multiply_adds /= ranks;
    work->nets = t->by_nets ? ceil(work->nets / ranks) : 1;
    if (!t->by_nets) work->lm_weights = 0;
    work->epochs /= divisor;
    work->steps /= divisor;
    work->time_steps /= divisor;
}

NNTI_FN nnti_workload nnti_trainer_workload(const nnt_trainer *t) {
    const nnt_train_options *train = &t->train;
    const size_t threads = train->threads ? (size_t)train->threads
                           : train->group ? train->group->threads
                                          : nnti_processors();
    nnti_workload work = {train, threads, 0, 0, 0, 0, 0, 0, 0, NULL};
    work.cpu_only = t->samples.bindings->data->gradient_count ? "--gradients"
                    : nnti_is_monotone(&t->encoding)          ? "a monotone net"
                    : train->quantile > 0                     ? "--loss quantile"
                    : train->custom_loss.residuals            ? "a custom loss"
                                                              : NULL;
    for (size_t c = 0; c < t->candidate_count; c++) nnti_add_workload(t, &t->candidates[c], &work);
    if (t->group) nnti_divide_workload(t, &work);
    return work;
}

NNTI_FN nnti_engine *nnti_open_engine(const nnti_workload *work, nnt_error *err) {
    const nnt_train_options *train = work->options;
    if (train->device) return train->device->open(train->device, work, err);
    if (train->tune > 0 || train->work_items || train->device_memory > 0 || train->tf32 > 0)
        nnti_fail(err, NNT_ERROR_ARGUMENT,
                  "--tf32, --tune, --work-items and --device-memory need a --device other than the CPU");
    return nnti_cpu_open(work->threads, train->isa, err);
}

static void nnti_trainer_build(nnt_trainer *t, nnti_wire *checkpoint, nnt_error *err) {
    nnti_access access = NNTI_IN_ORDER;
    size_t learners = 0;
    int lists_rows = nnti_stacks(t); /* its report takes a sample */
    for (size_t c = 0; c < t->candidate_count; c++) {
        const nnt_train_options *train = &t->candidates[c].train;
        learners = nnti_add(learners, nnti_mul((size_t)train->members, t->bank));
        lists_rows |= train->batch || train->streams;
        const nnti_access own = t->dynamic || train->relevance > 0 || t->samples.slope_count
                                    ? NNTI_AT_RANDOM
                                    : nnti_optimiser_of(train->algorithm)->access;
        if (own != NNTI_IN_ORDER && access != NNTI_AT_RANDOM) access = own;
    }
    if (!lists_rows) {
        nnti_free(t->places);
        t->places = NULL;
    }
    learners = nnti_add(learners, NNTI_MOST_REFITS * (size_t)t->candidates->train.members);
    t->running = NNTI_NEW(nnti_learner *, learners, err);
    t->states = NNTI_NEW(nnti_state *, learners, err);
    if (err->status) return;
    const nnti_workload work = nnti_trainer_workload(t);
    t->engine = nnti_open_engine(&work, err);
    if (!t->engine) return;
    if (t->group) t->group->dist->compare_engines(t, err);
    t->engine->ops->load(t->engine, &t->samples, access, err);
    if (checkpoint) nnti_checkpoint_restore(t, checkpoint);
    else nnti_next_round(t, err);
}

/* The bins of all numbers together should cost no more than a hidden layer, and their samples should fit the memory. */
static size_t nnti_default_bins(const nnt_trainer *t) {
    double numbers = 0;
    for (size_t i = 0; i < t->encoding.schema.input_count; i++)
        numbers += t->encoding.schema.columns[i].view.kind == NNT_KIND_NUMBER;
    const double bins = fmin(t->rows < 1000 ? 8 : 16, fmin(256, 5e7 / (double)t->rows) / fmax(numbers, 1));
    return bins < 2 ? 0 : (size_t)bins;
}

static int nnti_has_every_target(const nnt_trainer *t, nnt_error *err) {
    size_t missing = 0;
    for (const nnti_binding *b = t->samples.bindings; b <= t->samples.bindings + (t->samples.bindings[1].data != NULL);
         b++)
        for (size_t k = 0; k < t->encoding.schema.target_count; k++)
            missing += b->data->columns[b->columns[t->encoding.schema.input_count + k]].view.missing;
    return !nnti_group_count(t->samples.bindings->data->group, missing, err);
}

/* What a search on a table does to the columns, beyond scaling them. A shape that the user gave is left as it is. */
static void nnti_trainer_prepare(nnt_trainer *t, nnti_origin origin, nnt_error *err) {
    const int chooses = nnti_searches_table(t) && !t->train.scale && !t->samples.bindings->custom;
    const int open = chooses && t->net.type == NNT_NET_MLP && !t->net.hidden[0] && !t->net.bias[0] &&
                     t->net.density == 0 && !t->samples.slope_count;
    const int binned = origin.recipe ? strstr(origin.recipe, "bins=") != NULL : open && !nnti_asks_for_lm(&t->train);
    const size_t bins = t->net.bins ? (size_t)fmax(t->net.bins, 0) : binned ? nnti_default_bins(t) : 0;
    if (bins && (t->dynamic || t->net.graph))
        nnti_fail(err, NNT_ERROR_ARGUMENT, "--bins is for static nets that are no graphs");
    t->bins = (int)bins;
    if (origin.transforms) nnti_trainer_refit_encoding(t, origin.transforms, err);
    if ((t->identifies || t->net.type == NNT_NET_STRUCTURAL) && !t->encoding.input_units && !t->train.transform &&
        !t->train.scale && nnti_can_start_linear(t))
        nnti_choose_series_transforms(t, err);
    nnt_data *sample = chooses || bins ? nnti_trainer_sample(t, err) : NULL;
    nnti_pilot_errors errors = {NULL, 0};
    if (!sample) return;
    if (chooses && origin.run_pilots) errors = origin.run_pilots(t, sample, err);
    if (chooses && !err->status) nnti_encoding_bound(&t->encoding);
    if (!err->status) nnti_choose_features(t, sample, &errors, bins, err);
    if (open && origin.run_pilots && !nnti_is_monotone(&t->encoding) && !t->train.bank && !t->encoding.embedded &&
        t->train.loss == NNT_LOSS_SQUARED && t->net.output_activation == NNT_ACTIVATION_LINEAR &&
        !nnti_classifies(&t->encoding) && !t->net.bias[1] && !t->net.bias[2] && !err->status &&
        nnti_has_every_target(t, err))
        nnti_choose_components(t, sample, err);
    nnti_free(errors.values);
    nnt_data_free(sample);
}

/* Returns a trainer to free, whatever happens, if there was memory for one. */
static nnt_trainer *nnti_trainer_plan(const nnt_data *data, const nnt_net_options *net, const nnt_train_options *train,
                                      nnti_wire *checkpoint, nnti_origin origin, nnt_error *err) {
    nnt_group *group = nnti_group_of(train);
    nnt_trainer *t = group || nnti_given(data, "data", err) ? NNTI_NEW(nnt_trainer, 1, err) : NULL;
    if (!t) return NULL;
    const nnt_model *from = train->from;
    if (net) t->net = *net;
    t->train = *train;
    t->group = group;
    nnti_trainer_adopt(t, data, checkpoint, err);
    t->continued = from != NULL;
    if (!err->status) nnti_adopt_knowledge(t, err);
    if (!err->status && !checkpoint && !t->has_each) nnti_trainer_prepare(t, origin, err);
    if (!err->status && t->train.class_weight == NNT_CLASS_WEIGHT_BALANCED) nnti_samples_balance(&t->samples, err);
    if (err->status) return t;
    t->bank = (from ? from->info.bank : t->train.bank > 0) ? t->encoding.output_units
                                                           : nnti_max(t->samples.component_count, 1);
    if (checkpoint) nnti_checkpoint_plan(t, checkpoint);
    else if (!t->has_each) nnti_list_candidates(t, origin.recipe, err);
    return t;
}

/* A wide net's system is solved in its dual form, which is far smaller, but needs all the rows in one place. */
static int nnti_rows_are_too_few_to_spread(const nnt_trainer *t) {
    int wide = 0;
    for (size_t c = 0; c < t->candidate_count; c++) wide |= t->candidates[c].wide;
    return wide && t->group && !t->by_nets && !t->train.spread;
}

NNTI_FN nnt_trainer *nnti_trainer_open(const nnt_data *data, const nnt_net_options *net, const nnt_train_options *train,
                                       nnti_origin origin, nnt_error *err) {
    const nnti_wire *checkpoint = origin.checkpoint;
    nnt_train_options options;
    nnti_wire copy, *rest = checkpoint ? &copy : NULL;
    nnt_group *group = nnti_group_of(train);
    memset(&options, 0, sizeof options);
    if (train) options = *train;
    if (checkpoint) copy = *checkpoint;
    nnti_group_sync(group, 0, err); /* the clocks start together */
    const double start = nnti_seconds(), waited = group ? group->seconds : 0;
    nnt_trainer *t = nnti_trainer_plan(data, net, &options, rest, origin, err);
    if (t && !err->status && nnti_rows_are_too_few_to_spread(t)) {
        nnt_trainer_free(t);
        options.spread = NNT_SPREAD_NETS;
        if (checkpoint) copy = *checkpoint;
        t = nnti_trainer_plan(data, net, &options, rest, origin, err);
    }
    const uint64_t mode = nnti_flush_denormals();
    if (t && !err->status && !t->has_each) nnti_trainer_build(t, rest, err);
    nnti_restore_denormals(mode);
    if (nnti_group_leave(group, err) || !t) {
        nnt_trainer_free(t);
        return NULL;
    }
    t->train.from = NULL; /* these are not borrowed */
    t->net.graph = NULL;
    t->communicating = nnti_group_seconds(t) - waited;
    t->seconds = nnti_seconds() - start;
    return t;
}

NNTI_FN void nnti_fold_progress_free(nnti_fold_progress *p) {
    while (p->done) nnti_free(p->scores[--p->done]);
    nnti_free(p->scores);
    nnti_free(p->stopped.bytes);
    memset(p, 0, sizeof *p);
}

NNT_API void nnt_trainer_free(nnt_trainer *trainer) {
    if (!trainer) return;
    if (trainer->each) trainer->each_calls->close(trainer);
    for (size_t c = 0; c < trainer->candidate_count; c++) nnti_candidate_free(&trainer->candidates[c]);
    if (trainer->engine) trainer->engine->ops->close(trainer->engine);
    nnti_samples_free(&trainer->samples);
    nnti_encoding_free(&trainer->encoding);
    nnti_net_free(&trainer->shape);
    for (size_t i = 0; i < NNTI_COUNT(trainer->estimates); i++) nnti_free(trainer->estimates[i].covariances);
    nnti_free(trainer->net.input_delays);
    nnti_free(trainer->net.output_delays);
    nnti_free(trainer->train.transform_columns);
    nnti_free(trainer->train.increasing);
    nnti_free(trainer->train.decreasing);
    for (size_t i = 0; i < NNTI_COUNT(trainer->shards); i++) nnt_data_free(trainer->shards[i].own);
    while (trainer->copy_count) nnt_data_free(trainer->copies[--trainer->copy_count]);
    nnti_fold_progress_free(&trainer->cross_validation);
    nnti_free(trainer->sketch.entries);
    nnti_free(trainer->warnings.bytes);
    nnti_free(trainer->choices.bytes);
    nnti_free(trainer->fingerprint.bytes);
    nnti_free(trainer->bounds);
    nnti_free(trainer->deal);
    nnti_free(trainer->places);
    nnti_free(trainer->candidates);
    nnti_free(trainer->running);
    nnti_free(trainer->states);
    nnti_free(trainer);
}
