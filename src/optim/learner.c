/* What every algorithm's epoch has around it: the watch for divergence, validation, and the reasons to stop. */
#include "optim/learner.h"

static void nnti_learner_weigh(nnti_learner *learner, const nnti_samples *samples, nnt_error *err) {
    const size_t first = learner->first_output, outputs = nnti_net_output(&learner->net)->view.units;
    const nnt_loss loss = learner->options->loss;
    const size_t warmup = nnti_warmup(learner->options->warmup, learner->net.warmup);
    double *scratch = NNTI_NEW(double, nnti_samples_scratch(samples), err);
    if (!scratch) return;
    double sums[2] = {nnti_samples_mass(samples, learner->own_train, first, outputs, loss, warmup, scratch),
                      nnti_samples_mass(samples, learner->own_validation, first, outputs, loss, warmup, scratch)};
    nnti_group_sum(learner->group, sums, 2, err);
    learner->train_mass = fmax(sums[0], DBL_MIN);
    learner->validation_mass = sums[1];
    learner->train_rows = (double)nnti_span_count(learner->train);
    nnti_free(scratch);
    if (samples->ages && (sums[0] <= 0 || (sums[1] <= 0 && nnti_span_count(learner->validation))))
        nnti_fail(err, NNT_ERROR_DATA,
                  "no %s row with a target is left after %zu of warm-up in each record; use shorter delays or "
                  "--warmup, or longer records",
                  sums[0] <= 0 ? "training" : "validation", warmup);
}

/* The columns that leave the state after a cut unknown: an input that comes in none of the first quarter of the priming
 * steps, and so has lost the value that it holds, or a target that under a quarter of them measure. */
static size_t nnti_count_unprimed(const nnti_samples *samples, size_t cut, size_t steps, double *scratch,
                                  nnti_real *sample) {
    const nnti_encoding *encoding = samples->bindings->encoding;
    const size_t inputs = encoding->input_units, width = inputs + encoding->output_units;
    double *present = scratch + nnti_samples_scratch(samples);
    size_t count = 0;
    memset(present, 0, width * sizeof *present);
    for (size_t t = 0; t < steps; t++) {
        nnti_samples_encode(samples, cut - steps + t, scratch, sample, 1);
        for (size_t i = 4 * t < steps ? 0 : inputs; i < width; i++) present[i] += sample[i] < NNTI_ABSENT;
    }
    for (size_t i = 0; i < width; i++) count += present[i] < (i < inputs ? 1 : (double)steps / 4);
    return count;
}

/* Records stay whole unless every stretch can be primed. */
static void nnti_learner_cut(const nnti_learner *learner, nnti_objective *objective, nnt_error *err) {
    const nnti_samples *samples = learner->samples;
    objective->stretch = nnti_stretch_length(&learner->net, learner->options, nnti_span_count(learner->train));
    if (!objective->stretch) return;
    double *scratch = NNTI_NEW(double, nnti_samples_scratch(samples) + nnti_samples_width(samples), err), unprimed = 0;
    nnti_real *sample = NNTI_NEW(nnti_real, nnti_samples_width(samples), err);
    nnti_span parts[2];
    parts[0] = learner->own_train;
    parts[1] = learner->own_validation;
    for (nnti_span *left = parts; scratch && sample && left < parts + 2; left++) {
        while (left->begin < left->end) {
            const nnti_span span = nnti_take_stretch(samples, objective, left);
            const size_t steps = nnti_stretch_priming(samples, objective, span);
            if (steps) unprimed += (double)nnti_count_unprimed(samples, span.begin, steps, scratch, sample);
        }
    }
    nnti_group_sum(learner->group, &unprimed, 1, err);
    if (unprimed > 0) objective->stretch = 0;
    nnti_free(scratch);
    nnti_free(sample);
}

/* Moves on to runs of another length, for so many epochs. */
static void nnti_learner_stage(nnti_learner *learner, size_t horizon, long epochs) {
    learner->horizon = horizon;
    learner->stage_end = learner->epoch + epochs;
    if (learner->net.max_delay) learner->ops->set_horizon(learner->state, horizon);
    learner->ahead.ready = 0;
    const nnti_loss loss = nnti_learner_loss(learner);
    learner->first_loss = loss.minimised / learner->train_mass;
    if (learner->optimiser->restart) learner->optimiser->restart(learner, loss);
}

/* A net that was fitted one step ahead may drift or blow up in a free run, and from there no step would find the way
 * back. So it goes to the free run only once that is near the targets, and until then by runs four times as long. */
static void nnti_learner_lengthen(nnti_learner *learner) {
    const long epochs = learner->options->epochs, each = epochs / 15;
    const size_t longer = nnti_max(4 * learner->horizon, 8);
    nnti_learner_stage(learner, learner->last_horizon, 0);
    if (learner->first_loss > 0.05 && each && learner->epoch + 4 * each < epochs &&
        longer < nnti_min(learner->last_horizon, nnti_span_count(learner->train) / 2))
        nnti_learner_stage(learner, longer, each);
}

/* Returns the mean of the loss that is minimised, or DBL_MAX where that has no value. */
static double nnti_learner_validate(nnti_learner *learner) {
    if (learner->validation_mass <= 0) return DBL_MAX;
    const nnti_loss loss =
        learner->ahead.ready ? learner->ahead.validation : nnti_learner_loss_on(learner, learner->own_validation);
    learner->validation_loss = loss.shown / learner->validation_mass;
    return nnti_is_finite(loss.minimised) ? loss.minimised / learner->validation_mass : DBL_MAX;
}

NNTI_FN void nnti_learner_start(nnti_learner *learner, nnti_engine *engine, const nnti_samples *samples,
                                const double *weights, nnt_error *err) {
    const nnt_train_options *options = learner->options;
    const int free_run = nnti_net_output(&learner->net)->max_delay &&
                         (options->one_step ? options->one_step < 0 : learner->net.layers[0].view.units > 0);
    nnti_objective objective = {&learner->net,
                                learner->first_output,
                                options->loss,
                                options->huber,
                                0,
                                learner->group,
                                nnti_warmup(options->warmup, learner->net.warmup),
                                (size_t)options->streams,
                                nnti_max((size_t)options->window, 1),
                                NULL,
                                options->quantile,
                                0};
    const size_t count = nnti_span_count(learner->train);
    const int latent = nnti_layer_of_type(&learner->net, NNT_LAYER_STATE) != 0;
    learner->ops = engine->ops;
    learner->samples = samples;
    nnti_learner_cut(learner, &objective, err);
    if (learner->optimiser->prepare) learner->optimiser->prepare(learner, samples, &objective);
    learner->state = engine->ops->add(engine, &objective, err);
    if (options->batch || (options->streams && !learner->net.max_delay)) learner->order = NNTI_NEW(size_t, count, err);
    if (learner->group)
        learner->picked = NNTI_NEW(size_t, options->streams ? count : nnti_min((size_t)options->batch, count), err);
    if (options->relevance > 0) learner->gains = NNTI_NEW(double, learner->net.ops->units, err);
    nnti_learner_weigh(learner, samples, err);
    if (err->status) return;
    for (size_t u = 0; learner->gains && u < learner->net.ops->units; u++) learner->gains[u] = 1;
    for (size_t i = 0; learner->order && i < count; i++) learner->order[i] = nnti_span_at(learner->train, i);
    engine->ops->write(learner->state, NNTI_WEIGHTS, weights, err);
    engine->ops->copy(learner->state, NNTI_BEST, NNTI_WEIGHTS, err);
    learner->best = NNTI_BEST;
    learner->train_loss = learner->validation_loss = nnti_nan();
    learner->best_shown = learner->best_effective_params = learner->lm.effective_params = nnti_nan();
    learner->optimiser->start(learner, err);
    if (err->status) return;

    /* A latent state has to learn from measurements too, so its runs stay finite. */
    const size_t longest = objective.stretch ? objective.stretch - learner->net.warmup : nnti_min(count / 2 + 1, 1000);
    learner->last_horizon = !free_run ? 0 : latent ? longest : NNTI_NONE;
    nnti_learner_stage(learner, options->from || learner->trained || options->epochs < 3 ? learner->last_horizon : 0,
                       options->epochs / (latent ? 8 : 3));

    /* Weights that come from a model must be beaten. Random ones are not worth keeping. */
    learner->record = learner->best_loss = options->from || learner->trained ? nnti_learner_validate(learner) : DBL_MAX;
    if (learner->err.status) nnti_fail(err, learner->err.status, "%s", learner->err.message);
}

/* Saturating units can keep the loss finite while the weights run away, so both are watched. */
static int nnti_learner_sound(nnti_learner *learner, nnti_loss loss) {
    const double mean = loss.minimised / learner->train_mass;
    if (!nnti_is_finite(mean) || mean > 1e6 * fmax(learner->first_loss, 1)) return 0;
    return learner->ahead.message ? learner->ahead.finite
                                  : nnti_is_finite(learner->ops->norm(learner->state, NNTI_WEIGHTS, &learner->err));
}

/* The weights that an epoch starts from are kept for two epochs, since a step's harm shows only in the next. */
static nnti_slot nnti_kept_at_start_of(long epoch) { return epoch % 2 ? NNTI_KEPT : NNTI_KEPT_BEFORE; }

static void nnti_learner_fall_back(nnti_learner *learner, long sound_epoch) {
    learner->stop = NNT_STOP_DIVERGED;
    if (learner->best != NNTI_WEIGHTS) return;
    learner->best = nnti_kept_at_start_of(sound_epoch + 1);
    learner->best_epoch = sound_epoch;
}

NNTI_FN void nnti_learner_settle(nnti_learner *learner) {
    if (learner->best == NNTI_WEIGHTS && !nnti_learner_sound(learner, nnti_learner_loss(learner)))
        nnti_learner_fall_back(learner, learner->epoch - 1);
}

/* The loss met during an epoch belongs to earlier weights, so the goal is checked again on the present ones. */
static int nnti_learner_at_goal(nnti_learner *learner) {
    const double goal = learner->options->goal;
    if (goal <= 0 || learner->train_loss > goal) return 0;
    const double loss = nnti_learner_loss(learner).shown / learner->train_mass;
    return nnti_is_finite(loss) && loss <= goal;
}

static void nnti_learner_keep(nnti_learner *learner, nnti_slot slot, double validation) {
    learner->ops->copy(learner->state, slot, NNTI_WEIGHTS, &learner->err);
    learner->best = slot;
    learner->best_epoch = learner->epoch;
    learner->best_loss = validation;
    learner->best_shown = learner->validation_loss;
    learner->best_effective_params = learner->lm.effective_params;
}

static void nnti_learner_judge(nnti_learner *learner) {
    const nnt_train_options *options = learner->options;
    const double validation = nnti_learner_validate(learner);
    if (validation < learner->record) {
        learner->record = validation;
        learner->record_epoch = learner->epoch;
    }
    if (nnti_learner_at_goal(learner)) learner->stop = NNT_STOP_GOAL;
    if (learner->stop || learner->validation_mass <= 0 || options->keep == NNT_KEEP_LAST)
        nnti_learner_keep(learner, NNTI_WEIGHTS, validation);
    else if (learner->record_epoch == learner->epoch) nnti_learner_keep(learner, NNTI_BEST, validation);
    if (!learner->stop && learner->validation_mass > 0 && options->patience != NNT_OFF &&
        learner->epoch - learner->record_epoch >= options->patience)
        learner->stop = NNT_STOP_VALIDATION;
}

NNTI_FN void nnti_learner_epoch(nnti_learner *learner) {
    if (learner->gains) nnti_reweigh_inputs(learner);
    learner->ops->copy(learner->state, nnti_kept_at_start_of(learner->epoch + 1), NNTI_WEIGHTS, &learner->err);
    const int preparing = learner->horizon != learner->last_horizon;
    const nnti_loss met = learner->optimiser->epoch(learner);
    learner->train_loss = met.shown / learner->train_mass;
    if (!learner->horizon || learner->options->epochs < 3) learner->one_step = met;
    if (preparing && learner->stop && learner->stop != NNT_STOP_DIVERGED) {
        learner->stop = NNT_STOP_RUNNING;
        nnti_learner_lengthen(learner);
        return;
    }
    if (learner->stop) return;
    learner->epoch++;
    if (!nnti_learner_sound(learner, met)) {
        nnti_learner_fall_back(learner, learner->epoch - 2);
        return;
    }
    if (preparing) nnti_learner_keep(learner, NNTI_WEIGHTS, DBL_MAX);
    else nnti_learner_judge(learner);
    nnti_curve_add(&learner->curve, learner->epoch, learner->train_loss, learner->validation_loss);
    if (preparing) learner->record_epoch = learner->epoch;
    if (preparing && learner->epoch >= learner->stage_end) nnti_learner_lengthen(learner);
    if (learner->stop || learner->epoch < learner->options->epochs) return;
    learner->stop = NNT_STOP_EPOCHS;
    nnti_learner_settle(learner);
}

NNTI_FN void nnti_learner_free(nnti_learner *learner) {
    if (learner->state) learner->ops->remove(learner->state);
    nnti_net_free(&learner->net);
    nnti_free(learner->order);
    nnti_free(learner->picked);
    nnti_free(learner->vector);
    nnti_free(learner->start);
    nnti_free(learner->gains);
    nnti_free(learner->ahead.message);

    memset(learner, 0, sizeof *learner);
}
