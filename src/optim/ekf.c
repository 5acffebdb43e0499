/* The multistream extended Kalman filter. Its state is the weights w, with covariance P. A step takes a row from each
 * stream, with their errors e and the outputs' Jacobian H:
 *     K = P H' (R + H P H')^-1;   w += K e;   P += Q - K H P.
 * The engine runs an epoch of such steps (engine/kalman.h). This file orders the rows, and lowers Q. */
#include "optim/learner.h"

NNTI_FN void nnti_ekf_prepare(const nnti_learner *learner, const nnti_samples *samples, nnti_objective *objective) {
    (void)samples;
    objective->kalman = &learner->options->kalman;
}

NNTI_FN void nnti_ekf_start(nnti_learner *learner, nnt_error *err) {
    if (learner->group) learner->vector = NNTI_NEW(double, learner->net.weight_count, err);
}

/* q (q_end / q)^(epoch / epochs) */
static double nnti_annealed_q(const nnt_train_options *options, long epoch) {
    const nnt_kalman_options *k = &options->kalman;
    return k->q > 0 ? k->q * pow(k->q_end / k->q, (double)epoch / (double)options->epochs) : 0;
}

/* All ranks make the same updates, but unlike machines may round them differently. */
static void nnti_ekf_reconcile(nnti_learner *learner) {
    learner->ops->read(learner->state, NNTI_WEIGHTS, learner->vector, &learner->err);
    if (!nnti_group_reconcile(learner->group, learner->vector, learner->net.weight_count * sizeof(double),
                              &learner->err))
        return;
    learner->ops->write(learner->state, NNTI_WEIGHTS, learner->vector, &learner->err);
    nnti_group_broadcast(learner->group, &learner->resets, sizeof learner->resets, 0, &learner->err);
    learner->restores++;
}

NNTI_FN nnti_loss nnti_ekf_epoch(nnti_learner *learner) {
    const double q[2] = {nnti_annealed_q(learner->options, learner->epoch),
                         nnti_annealed_q(learner->options, learner->epoch + 1)};
    const size_t count = nnti_span_count(learner->train);
    nnti_rows rows = {learner->order, learner->order ? nnti_span_of(0, count) : learner->train};
    if (learner->order) nnti_shuffle(&learner->random, learner->order, count);
    learner->rate = q[1];
    const size_t offset = nnti_learner_offset(learner);
    if (learner->group) rows = learner->parallel->own_streams(learner, offset);
    const nnti_loss loss = learner->ops->filter(learner->state, rows, offset, q, &learner->resets, &learner->err);
    if (learner->group) nnti_ekf_reconcile(learner);
    return nnti_loss_of_group(learner, loss);
}
