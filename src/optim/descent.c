/* The algorithms that follow the gradient: batch-pattern backpropagation, SGD, Rprop and Adam.
 *
 * A step takes g = gain * (the gradient summed over its rows) + decay * w, and then:
 *     batch, SGD   m = momentum m - rate g;   w += m
 *     Rprop        each weight's step grows while g keeps its sign, and shrinks when it turns;   w -= step sign(g)
 *     Adam         m and v follow g and g^2;   w -= rate m / sqrt(v), with both corrected for their start at zero
 *     AdamW        the same, but the decay stays out of g;   w -= rate decay w
 * The kernels apply those rules (kernels/kernels.h). This file gives each step its rows and its coefficients. */
#include "optim/learner.h"

NNTI_FN void nnti_descent_start(nnti_learner *learner, nnt_error *err) {
    if (learner->group) learner->parallel->start_descent(learner, err);
}

static double nnti_scheduled_rate(const nnt_train_options *options, long epoch) {
    const double done = (double)epoch / (double)options->epochs;
    if (options->schedule == NNT_SCHEDULE_COSINE) return options->rate * (1 + cos(3.141592653589793 * done)) / 2;
    if (options->schedule == NNT_SCHEDULE_EXPONENTIAL) return options->rate * pow(0.01, done);
    return options->rate;
}

/* The rows of a step. A dynamic net's are a window of each stream, for truncated backpropagation through time. */
static size_t nnti_descent_batch(const nnt_train_options *options, size_t rows) {
    const size_t batch = options->streams ? (size_t)options->streams * (size_t)options->window : (size_t)options->batch;
    return batch ? nnti_min(batch, rows) : rows;
}

static nnti_loss nnti_descent_alone(nnti_learner *learner, const nnti_rule *rule, size_t batch, size_t steps) {
    const size_t count = nnti_span_count(learner->train);
    const nnti_rows all = {NULL, learner->train}, shuffled = {learner->order, nnti_span_of(0, count)};
    const uint64_t first = learner->steps + 1;
    learner->steps += steps;
    nnti_learner_deal(learner);
    learner->ahead.dealt = 0;
    if (learner->options->streams)
        return learner->ops->unroll(learner->state, all, learner->ahead.offset, rule, first, &learner->err);
    if (learner->order) return learner->ops->run(learner->state, shuffled, batch, rule, first, &learner->err);
    const nnti_loss loss = learner->ops->gradient(learner->state, all, &learner->err);
    learner->ops->step(learner->state, rule, first, &learner->err);
    return loss;
}

NNTI_FN nnti_loss nnti_descent_epoch(nnti_learner *learner) {
    const nnt_train_options *options = learner->options;

    const size_t rows = nnti_span_count(learner->train), batch = nnti_descent_batch(options, rows),
                 steps = nnti_ceil_div(rows, batch);
    nnti_rule rule;
    rule.method = learner->optimiser->method;
    rule.rate = learner->rate = nnti_scheduled_rate(options, learner->epoch);
    rule.momentum = fmax(options->momentum, 0);
    rule.decay = fmax(options->decay, 0);
    if (options->weight_decay > 0) rule.method = NNTI_ADAMW, rule.decay = options->weight_decay;

    /* The batch-pattern step is w(t + 1) = w(t) - rate * the sum over patterns of each one's gradient. The others take
     * the mean, and a short last batch keeps their gain, so that its rows count no more than the rest. */
    rule.gain = learner->optimiser->shuffles ? 1 / (double)batch : 1;
    if (!learner->optimiser->shuffles) rule.decay *= learner->train_rows;
    return learner->group ? learner->parallel->descent_epoch(learner, &rule, steps)
                          : nnti_descent_alone(learner, &rule, batch, steps);
}
