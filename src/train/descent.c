/* The algorithms that follow the gradient: batch-pattern backpropagation, SGD, Rprop and Adam. */
#include "base/pool.h"
#include "train/learner.h"

static double nnti_scheduled_rate(const nnt_train_options *options, long epoch) {
    const double done = (double)epoch / (double)options->epochs;
    if (options->schedule == NNT_SCHEDULE_COSINE) return options->rate * (1 + cos(3.141592653589793 * done)) / 2;
    if (options->schedule == NNT_SCHEDULE_EXPONENTIAL) return options->rate * pow(0.01, done);
    return options->rate;
}

/* Every rank takes the same step, on the gradient summed over all of them. */
static nnti_loss nnti_descent_step(nnti_learner *learner, nnti_rows rows, const nnti_rule *rule) {
    const nnti_loss loss = nnti_learner_gradient(learner, rows);
    learner->ops->step(learner->state, rule, ++learner->steps, &learner->err);
    return loss;
}

/* A short last batch keeps the others' gain, so that its rows count no more than theirs. */
static nnti_loss nnti_descent_in_batches(nnti_learner *learner, nnti_rule *rule) {
    const size_t count = nnti_span_count(learner->train);
    const size_t batch = (size_t)fmin((double)learner->options->batch, learner->train_rows);
    const size_t steps = nnti_ceil_div((size_t)learner->train_rows, batch);
    nnti_rows rows = {learner->order, nnti_span_of(0, count)};
    nnti_loss loss = {0, 0};
    rule->gain = 1 / (double)batch;
    nnti_shuffle(&learner->random, learner->order, count);
    if (!learner->vector) {
        loss = learner->ops->run(learner->state, rows, batch, rule, learner->steps + 1, &learner->err);
        learner->steps += steps;
    }
    for (size_t s = 0; learner->vector && s < steps; s++) {
        rows.span = nnti_span_of(nnti_share(count, 1, s, steps), nnti_share(count, 1, s + 1, steps));
        const nnti_loss met = nnti_descent_step(learner, rows, rule);
        loss.minimised += met.minimised;
        loss.shown += met.shown;
    }
    return loss;
}

/* Truncated backpropagation through time: a batch is a window of each stream. */
static nnti_loss nnti_descent_in_time(nnti_learner *learner, nnti_rule *rule) {
    const size_t batch = (size_t)learner->options->streams * (size_t)learner->options->window,
                 count = nnti_span_count(learner->train);
    const nnti_rows rows = {NULL, learner->train};
    const uint64_t first = learner->steps + 1;
    rule->gain = 1 / (double)nnti_min(batch, count);
    learner->steps += nnti_ceil_div(count, batch);
    return learner->ops->unroll(learner->state, rows, nnti_learner_offset(learner), rule, first, &learner->err);
}

NNTI_FN nnti_loss nnti_descent_epoch(nnti_learner *learner) {
    const nnt_train_options *options = learner->options;
    const nnt_algorithm algorithm = options->algorithm;
    const nnti_rows all = {NULL, learner->train};
    nnti_rule rule;
    rule.method = algorithm == NNT_ALGORITHM_ADAM    ? NNTI_ADAM
                  : algorithm == NNT_ALGORITHM_RPROP ? NNTI_RPROP
                                                     : NNTI_DESCENT;
    rule.rate = learner->rate = nnti_scheduled_rate(options, learner->epoch);
    rule.momentum = fmax(options->momentum, 0);
    rule.decay = fmax(options->decay, 0);
    if (options->streams) return nnti_descent_in_time(learner, &rule);
    if (nnti_shuffles(algorithm)) return nnti_loss_of_group(learner, nnti_descent_in_batches(learner, &rule));

    /* w(t + 1) = w(t) - rate * the sum over patterns of each one's gradient */
    rule.gain = 1;
    rule.decay *= learner->train_rows;
    return nnti_loss_of_group(learner, nnti_descent_step(learner, all, &rule));
}
