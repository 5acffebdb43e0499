/* The multistream extended Kalman filter. The engine runs its steps; this anneals Q. */
#include "train/learner.h"

static double nnti_annealed_q(const nnt_train_options *options, long epoch) {
    const nnt_kalman_options *k = &options->kalman;
    return k->q > 0 ? k->q * pow(k->q_end / k->q, (double)epoch / (double)options->epochs) : 0;
}

NNTI_FN nnti_loss nnti_ekf_epoch(nnti_learner *learner) {
    const double q[2] = {nnti_annealed_q(learner->options, learner->epoch),
                         nnti_annealed_q(learner->options, learner->epoch + 1)};
    const size_t count = nnti_span_count(learner->train);
    const nnti_rows rows = {learner->order, learner->order ? nnti_span_of(0, count) : learner->train};
    if (learner->order) nnti_shuffle(&learner->random, learner->order, count);
    learner->rate = q[1];
    return learner->ops->filter(learner->state, rows, nnti_learner_offset(learner), q, &learner->resets, &learner->err);
}
