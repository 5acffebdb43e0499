/* Online learning: a Kalman filter for each of a model's nets, fed one sample at a time, all in one piece of memory.
 *
 * Forgetting makes P grow without limit in the directions that the samples do not excite, and a net always has some.
 * Halting it at a bound would halt the tracking too. So a weight whose variance passes P0 is instead measured, to be
 * where it is with a variance of P0, which moves nothing and at least halves that variance. */
#include "engine/output_batch.h"
#include "model/runner.h"

enum { NNTI_MOST_ANCHORS = 16 };

typedef struct nnti_tracker {
    nnti_interpreter interpreter;
    nnti_stream stream;
    nnti_bptt_buffer bptt;
    nnti_output_batch output_batch;
    nnti_kalman kalman;
    nnti_real *w;
} nnti_tracker;

struct nnt_online {
    nnt_online_info info;
    nnt_online_options options;
    const nnt_model *model;
    void *allocation;
    nnti_tracker *trackers;
    nnti_real *sample; /* encoded: the inputs, then the targets */
    double *raw, *result, *units;
    size_t age; /* samples of this record, up to the longest delay */
};

static nnt_online_options nnti_online_settle(const nnt_online_options *given, nnt_error *err) {
    nnt_online_options o;
    memset(&o, 0, sizeof o);
    if (given) o = *given;
    nnt_kalman_options *k = &o.kalman;
    if (k->q == NNT_OFF) k->q = 0;
    if (!nnti_is_finite(k->p0 + k->r + k->q) || fmin(k->p0, fmin(k->r, k->q)) < 0 || k->p0 + k->r + k->q > 1e20 ||
        k->decouple < NNT_OFF || o.window < 0)
        nnti_fail(err, NNT_ERROR_ARGUMENT, "p0, r, q, decouple and window take numbers from 0 to 1e20");
    if (k->q_end != 0) nnti_fail(err, NNT_ERROR_ARGUMENT, "online learning has no last epoch, and no use for q_end");
    if (!nnti_is_finite(o.forgetting) || (o.forgetting != 0 && (o.forgetting < 0.5 || o.forgetting > 1)))
        nnti_fail(err, NNT_ERROR_ARGUMENT, "the forgetting factor is %g; give one from 0.5 to 1, such as 0.995",
                  o.forgetting);
    if (k->p0 == 0) k->p0 = 0.1;
    if (k->r == 0) k->r = 1;
    if (o.forgetting == 0) o.forgetting = 1;
    if (!o.window) o.window = 10;
    return o;
}

/* Enough anchors to undo a step's growth in every variance, each taking half off one. */
static size_t nnti_anchors(const nnt_online_options *o, size_t weights) {
    const double growth = o->kalman.q / o->kalman.p0 - log(o->forgetting);
    return growth > 0 ? (size_t)fmin(1.5 * growth * (double)weights + 1, NNTI_MOST_ANCHORS) : 0;
}

static void nnti_tracker_carve(nnti_tracker *t, const nnti_net *net, const nnti_kernels *kernels,
                               const nnt_online_options *o, nnti_carver *carver) {
    const size_t weights = net->weight_count, depth = net->max_delay ? (size_t)o->window : 1;
    const size_t decouple = o->kalman.decouple > 0                  ? (size_t)o->kalman.decouple
                            : !o->kalman.decouple && weights > 2048 ? 256
                                                                    : 0;
    nnti_interpreter_carve(&t->interpreter, net, kernels, 1, carver);
    nnti_stream_carve(&t->stream, &t->interpreter, depth, carver);
    nnti_bptt_carve(&t->bptt, &t->interpreter, depth, carver);
    nnti_output_batch_carve(&t->output_batch, &t->interpreter, 1, 1, carver);
    nnti_kalman_carve(&t->kalman, kernels, weights, decouple,
                      nnti_net_output(net)->view.units + nnti_anchors(o, weights), carver);
    t->w = NNTI_CARVE(carver, nnti_real, t->kalman.n);
}

static nnt_online *nnti_online_carve(const nnt_model *model, const nnt_online_options *options, nnti_carver *carver) {
    const nnt_model_info *info = &model->info;
    nnt_online spare, *kept = NNTI_CARVE(carver, nnt_online, 1), *o = kept ? kept : &spare;
    nnti_tracker tracker;
    o->trackers = NNTI_CARVE(carver, nnti_tracker, info->nets);
    o->sample = NNTI_CARVE(carver, nnti_real, info->encoded_inputs + info->outputs);
    o->raw = NNTI_CARVE(carver, double, nnti_max(info->inputs, info->targets));
    o->result = NNTI_CARVE(carver, double, info->outputs);
    o->units = NNTI_CARVE(carver, double, info->outputs);
    for (size_t m = 0; m < info->nets; m++)
        nnti_tracker_carve(kept ? &o->trackers[m] : &tracker, &model->members[m].net, model->kernels, options, carver);
    return kept;
}

NNT_API size_t nnt_online_size(const nnt_model *model, const nnt_online_options *options, nnt_error *err) {
    nnt_error spare;
    err = nnti_enter(err, &spare);
    const nnt_online_options settled = nnti_online_settle(options, err);
    nnti_carver carver = {NULL, 0};
    if (!nnti_given(model, "model", err) || !nnti_has_nets(model, "online learning", err)) return 0;
    if (nnti_is_monotone(&model->encoding)) {
        nnti_fail(err, NNT_ERROR_UNSUPPORTED,
                  "online learning would not keep the model monotone; train it without --increasing and --decreasing");
        return 0;
    }
    for (size_t m = 0; m < model->info.nets; m++)
        if (nnti_net_check_slopes(&model->members[m].net, err)) return 0;
    nnti_online_carve(model, &settled, &carver);
    return nnti_add(carver.used, 63);
}

static void nnti_tracker_start(nnti_tracker *t, const nnt_online *o, const nnti_member *member) {
    const nnt_activation f = nnti_net_output(&member->net)->view.activation;
    const int entropy = f == NNT_ACTIVATION_SOFTMAX || (o->model->info.classes && f == NNT_ACTIVATION_LOGISTIC);
    t->output_batch.o.loss = entropy ? NNT_LOSS_CROSS_ENTROPY : NNT_LOSS_SQUARED;
    t->output_batch.o.units = o->units;
    t->interpreter.kernels->plain->narrow(member->net.weight_count, 1, member->weights, t->w);
    nnti_interpreter_set_weights(&t->interpreter, member->weights, 0);
    nnti_kalman_start(&t->kalman, o->options.kalman.p0, o->options.kalman.r);
}

NNT_API nnt_online *nnt_online_create(const nnt_model *model, const nnt_online_options *options, void *memory,
                                      size_t size, nnt_error *err) {
    nnt_error spare;
    err = nnti_enter(err, &spare);
    const size_t needed = nnt_online_size(model, options, err);
    if (memory && size < needed)
        nnti_fail(err, NNT_ERROR_MEMORY, "online learning needs %zu bytes for this model, but has %zu", needed, size);
    void *allocation = memory ? NULL : nnti_alloc_unset(needed, 1, err);
    char *start = (char *)(memory ? memory : allocation);
    if (err->status || !start) return NULL;
    memset(start, 0, needed);
    const nnt_online_options settled = nnti_online_settle(options, err);
    nnti_carver carver = {start + (64 - (uintptr_t)start % 64) % 64, 0};
    nnt_online *o = nnti_online_carve(model, &settled, &carver);
    if (!o) return NULL;
    o->model = model;
    o->options = settled;
    o->allocation = allocation;
    o->info.largest_variance = settled.kalman.p0;
    for (size_t m = 0; m < model->info.nets; m++) nnti_tracker_start(&o->trackers[m], o, &model->members[m]);
    return o;
}

/* One wild value, such as a sensor's -9999, would undo thousands of samples. */
static int nnti_is_wild(const nnt_column *column, double value, double expected) {
    return !nnti_is_finite(value) ||
           (column->kind == NNT_KIND_NUMBER && nnti_has_figures(column) && column->max > column->min &&
            fabs(value - expected) / 5 > column->max - column->min);
}

/* Encodes the inputs, with any wild one as missing. Returns whether all are there. */
static int nnti_online_admit(const nnt_online *o, const double *inputs, size_t width, nnt_error *err) {
    const nnt_model *model = o->model;
    int whole = 1;
    const int dated = model->info.dated && width == model->info.inputs + 1;
    if (width != model->info.inputs && !dated)
        nnti_fail(err, NNT_ERROR_ARGUMENT, "the input width is %zu, but the model has %zu inputs", width,
                  model->info.inputs);
    if (err->status || (width && !nnti_given(inputs, "inputs", err))) return 0;
    for (size_t i = 0; i < model->info.inputs; i++) {
        const nnt_column *column = nnt_model_input(model, i);
        const int wild = nnti_is_wild(column, inputs[i], column->mean);
        whole &= !wild;
        o->raw[i] = wild ? nnti_nan() : inputs[i];
    }
    nnti_encode_inputs(&model->encoding, o->raw, dated ? inputs[width - 1] : nnti_nan(), model->info.longest_delay != 0,
                       o->sample, 1);
    return whole;
}

static void nnti_online_step(const nnt_online *o) {
    nnti_start_result(o->model, o->result);
    for (size_t m = 0; m < o->model->info.nets; m++) {
        nnti_tracker *t = &o->trackers[m];
        nnti_add_outputs(o->model, m, &t->interpreter, nnti_stream_step(&t->stream, &t->interpreter, o->sample),
                         o->result);
    }
    nnti_finish_result(o->model, o->result);
}

NNT_API nnt_status nnt_online_predict(nnt_online *online, const double *inputs, size_t input_width, double *outputs,
                                      size_t output_width, nnt_error *err) {
    nnt_error spare;
    err = nnti_enter(err, &spare);
    if (!nnti_given(online, "online", err) || !nnti_given(outputs, "outputs", err) ||
        !nnti_output_width_fits(online->model, output_width, err))
        return err->status;
    const nnt_model *model = online->model;
    nnti_online_admit(online, inputs, input_width, err);
    if (err->status) return err->status;
    nnti_online_step(online);
    for (size_t m = 0; m < model->info.nets; m++) nnti_stream_undo(&online->trackers[m].stream);

    nnti_emit(model, online->result, outputs, output_width);
    return NNT_OK;
}

/* Adds anchors for the largest variances above P0, from `row` on. Returns the rows in all. */
static size_t nnti_tracker_anchor(const nnti_kalman *k, size_t row) {
    for (const size_t first = row; row < k->most; row++) {
        size_t largest = NNTI_NONE;
        nnti_real top = (nnti_real)(k->p0 / k->scale - k->q);
        for (size_t i = 0; i < k->weights; i++) {
            if (k->diagonal[i] <= top) continue;
            size_t taken = first;
            while (taken < row && k->h[taken * k->ld + i] == 0) taken++;
            if (taken == row) top = k->diagonal[largest = i];
        }
        if (largest == NNTI_NONE) break;
        memset(k->h + row * k->ld, 0, k->n * sizeof(nnti_real));
        k->h[row * k->ld + largest] = (nnti_real)sqrt(k->r / k->p0);
        k->e[row] = 0;
    }
    return row;
}

static void nnti_tracker_learn(nnti_tracker *t, nnt_online *o, const nnti_real *sums, const nnti_real *targets) {
    nnti_kalman *k = &t->kalman;
    nnti_loss unused = {0, 0};
    size_t rows = 0;
    double largest = 0;
    nnti_output_batch_put(&t->output_batch, 0, sums, targets, 1);
    nnti_output_batch_loss(&t->output_batch, 1, &unused);
    nnti_output_batch_measure(&t->output_batch);
    for (size_t j = 0; j < t->output_batch.o.outputs; j++)
        if (nnti_output_batch_has(&t->output_batch, 0, j))
            nnti_output_batch_to_filter(&t->output_batch, 0, j, &t->stream, &t->interpreter, &t->bptt,
                                        t->interpreter.net->max_delay ? (size_t)o->options.window : 1, k, rows++);
    if (!rows) return;
    nnti_kalman_update(k, nnti_anchors(&o->options, k->weights) ? nnti_tracker_anchor(k, rows) : rows, t->w, NULL);
    nnti_interpreter_set_weights(&t->interpreter, t->w, sizeof(nnti_real) == sizeof(float));
    for (size_t i = 0; i < k->weights; i++)
        largest = nnti_kalman_variance(k, i) > largest ? nnti_kalman_variance(k, i) : largest;
    if (largest < 4 * k->p0) nnti_kalman_age(k, o->options.forgetting, o->options.kalman.q); /* the anchors may lag */
    o->info.largest_variance = fmax(o->info.largest_variance, largest);
}

NNT_API nnt_status nnt_online_learn(nnt_online *online, const double *inputs, size_t input_width, const double *targets,
                                    size_t target_width, nnt_error *err) {
    nnt_error spare;
    err = nnti_enter(err, &spare);
    if (!nnti_given(online, "online", err) || !nnti_given(targets, "targets", err) ||
        !nnti_target_width_fits(online->model, target_width, err))
        return err->status;
    const nnt_model *model = online->model;
    nnti_real *encoded = online->sample + model->info.encoded_inputs;
    int usable = nnti_online_admit(online, inputs, input_width, err), measured = 0;
    if (err->status) return err->status;
    nnti_online_step(online);
    for (size_t k = 0; k < target_width; k++)
        online->raw[k] = model->info.classes ? nnti_class_of_code(&model->encoding, targets[k])
                         : nnti_is_wild(nnt_model_target(model, k), targets[k], online->result[k]) ? nnti_nan()
                                                                                                   : targets[k];
    nnti_encode_targets(&model->encoding, online->raw, encoded, 1);
    for (size_t k = 0; k < model->info.outputs; k++) measured |= encoded[k] < NNTI_ABSENT;
    online->info.samples++;
    online->info.skipped += !usable || !measured;
    usable &= measured && online->age >= model->info.warmup;
    online->age += online->age < model->info.warmup;

    const uint64_t mode = nnti_flush_denormals();
    if (usable) online->info.largest_variance = 0;
    online->info.resets = 0;
    for (size_t m = 0; m < model->info.nets; m++) {
        nnti_tracker *t = &online->trackers[m];
        const nnti_real *frame = nnti_stream_frame(&t->stream, &t->interpreter, 0),
                        *own = encoded + model->members[m].first_output;
        if (usable) nnti_tracker_learn(t, online, frame + t->interpreter.outputs, own);
        nnti_stream_feed(&t->stream, &t->interpreter, own);
        online->info.resets += t->kalman.resets;
    }
    nnti_restore_denormals(mode);
    return NNT_OK;
}

NNT_API void nnt_online_reset(nnt_online *online) {
    if (!online) return;
    for (size_t m = 0; m < online->model->info.nets; m++)
        nnti_stream_reset(&online->trackers[m].stream, &online->trackers[m].interpreter);
    online->age = 0;
}

NNT_API const nnt_online_info *nnt_online_describe(const nnt_online *online) { return online ? &online->info : NULL; }

/* It is read from the file of a shallow copy, with other weights and no scores, which were the old ones'. */
NNT_API nnt_model *nnt_online_model(const nnt_online *online, nnt_error *err) {
    nnt_error spare;
    err = nnti_enter(err, &spare);
    if (!nnti_given(online, "online", err)) return NULL;
    nnt_model copy = *online->model;
    copy.members = NNTI_NEW(nnti_member, copy.info.nets, err);
    for (size_t m = 0; copy.members && m < copy.info.nets; m++) {
        copy.members[m] = online->model->members[m];
        double *weights = copy.members[m].weights = NNTI_NEW(double, copy.members[m].net.weight_count, err);
        for (size_t i = 0; weights && i < copy.members[m].net.weight_count; i++)
            weights[i] = (double)online->trackers[m].w[i];
    }
    if (online->info.samples > online->info.skipped) {
        copy.report.train = copy.report.validation = NULL;
        copy.report.warnings = copy.report.choices = "";
        copy.quantiles = NULL;
        copy.uncertainty = NULL;
        copy.bands = NULL;
        copy.sketch.limit = 0;
    }
    const size_t size = nnt_model_save_memory(&copy, NULL, 0, err);
    char *file = NNTI_NEW(char, size, err);
    nnt_model *model = nnt_model_load_memory(file, nnt_model_save_memory(&copy, file, size, err), err);
    nnti_free(file);
    for (size_t m = 0; copy.members && m < copy.info.nets; m++) nnti_free(copy.members[m].weights);
    nnti_free(copy.members);
    return model;
}

NNT_API void nnt_online_free(nnt_online *online) {
    if (online) nnti_free(online->allocation);
}
