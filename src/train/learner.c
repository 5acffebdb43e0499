/* What every algorithm's epoch has around it: the watch for divergence, validation, and the reasons to stop. */
#include "train/learner.h"

NNTI_FN nnti_loss nnti_learner_loss(nnti_learner *learner, nnti_span span) {
    const nnti_rows rows = {NULL, span};
    return nnti_loss_of_group(learner, learner->ops->loss(learner->state, rows, &learner->err));
}

static void nnti_learner_weigh(nnti_learner *learner, const nnti_samples *samples, nnt_error *err) {
    const size_t first = learner->first_output, outputs = nnti_net_output(&learner->net)->view.units;
    const nnt_loss loss = learner->options->loss;
    double *scratch = NNTI_NEW(double, nnti_samples_scratch(samples), err);
    if (!scratch) return;
    double sums[3] = {nnti_samples_mass(samples, learner->train, first, outputs, loss, scratch),
                      nnti_samples_mass(samples, learner->validation, first, outputs, loss, scratch),
                      (double)nnti_span_count(learner->train)};
    nnti_group_sum(learner->options->group, sums, 3, err);
    learner->train_mass = fmax(sums[0], DBL_MIN);
    learner->validation_mass = sums[1];
    learner->train_rows = sums[2];
    nnti_free(scratch);
}

NNTI_FN void nnti_learner_start(nnti_learner *learner, nnti_engine *engine, const nnti_samples *samples,
                                const double *weights, nnt_error *err) {
    const nnt_train_options *options = learner->options;
    const nnti_objective objective = {&learner->net, learner->first_output, options->loss, options->huber, 0,
                                      options->group};
    const size_t count = nnti_span_count(learner->train);
    learner->ops = engine->ops;
    learner->state = engine->ops->add(engine, &objective, err);
    if (nnti_shuffles(options->algorithm)) learner->order = NNTI_NEW(size_t, count, err);
    if (nnti_group_size(options->group) > 1) learner->vector = NNTI_NEW(double, learner->net.weight_count, err);
    nnti_learner_weigh(learner, samples, err);
    if (err->status) return;
    for (size_t i = 0; learner->order && i < count; i++) learner->order[i] = nnti_span_at(learner->train, i);
    engine->ops->write(learner->state, NNTI_WEIGHTS, weights, err);
    engine->ops->copy(learner->state, NNTI_BEST, NNTI_WEIGHTS, err);
    learner->best = NNTI_BEST;
    learner->train_loss = learner->validation_loss = nnti_nan();
    learner->first_loss = nnti_learner_loss(learner, learner->train).minimised / learner->train_mass;

    /* Weights that come from a model must be beaten. Random ones are not worth keeping. */
    learner->best_loss = DBL_MAX;
    if (options->from && learner->validation_mass > 0)
        learner->best_loss = nnti_learner_loss(learner, learner->validation).minimised / learner->validation_mass;
    if (learner->err.status) nnti_fail(err, learner->err.status, "%s", learner->err.message);
}

/* Saturating units can keep the loss finite while the weights run away, so both are watched. */
static int nnti_learner_sound(nnti_learner *learner, nnti_loss loss) {
    const double mean = loss.minimised / learner->train_mass;
    return nnti_is_finite(mean) && mean <= 1e6 * fmax(learner->first_loss, 1) &&
           nnti_is_finite(learner->ops->norm(learner->state, NNTI_WEIGHTS, &learner->err));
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
    if (learner->best == NNTI_WEIGHTS && !nnti_learner_sound(learner, nnti_learner_loss(learner, learner->train)))
        nnti_learner_fall_back(learner, learner->epoch - 1);
}

static void nnti_learner_validate(nnti_learner *learner) {
    const nnti_loss loss = nnti_learner_loss(learner, learner->validation);
    const double mean = loss.minimised / learner->validation_mass;
    const long patience = learner->options->patience;
    learner->validation_loss = loss.shown / learner->validation_mass;
    if (nnti_is_finite(mean) && mean < learner->best_loss) {
        learner->best_loss = mean;
        learner->best_epoch = learner->epoch;
        learner->ops->copy(learner->state, NNTI_BEST, NNTI_WEIGHTS, &learner->err);
    }
    if (patience != NNT_OFF && learner->epoch - learner->best_epoch >= patience) learner->stop = NNT_STOP_VALIDATION;
}

/* The loss met during an epoch belongs to earlier weights, so the goal is checked again on the present ones. */
static int nnti_learner_at_goal(nnti_learner *learner) {
    const double goal = learner->options->goal;
    if (goal <= 0 || learner->train_loss > goal) return 0;
    const double loss = nnti_learner_loss(learner, learner->train).shown / learner->train_mass;
    return nnti_is_finite(loss) && loss <= goal;
}

NNTI_FN void nnti_learner_epoch(nnti_learner *learner) {
    learner->ops->copy(learner->state, nnti_kept_at_start_of(learner->epoch + 1), NNTI_WEIGHTS, &learner->err);
    const nnti_loss met = nnti_descent_epoch(learner);
    learner->epoch++;
    learner->train_loss = met.shown / learner->train_mass;
    if (!nnti_learner_sound(learner, met)) {
        nnti_learner_fall_back(learner, learner->epoch - 2);
        return;
    }
    if (learner->validation_mass > 0) nnti_learner_validate(learner);
    if (nnti_learner_at_goal(learner)) learner->stop = NNT_STOP_GOAL;
    if (learner->validation_mass <= 0 || learner->stop == NNT_STOP_GOAL) {
        learner->best = NNTI_WEIGHTS;
        learner->best_epoch = learner->epoch;
    }
    if (learner->stop || learner->epoch < learner->options->epochs) return;
    learner->stop = NNT_STOP_EPOCHS;
    nnti_learner_settle(learner);
}

NNTI_FN void nnti_learner_free(nnti_learner *learner) {
    if (learner->state) learner->ops->remove(learner->state);
    nnti_net_free(&learner->net);
    nnti_free(learner->order);
    nnti_free(learner->vector);
    memset(learner, 0, sizeof *learner);
}
