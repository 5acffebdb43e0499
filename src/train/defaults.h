/* The settings that users leave to the library. They go by sizes and operation counts, never by the clock. */
#ifndef NNTI_DEFAULTS_H
#define NNTI_DEFAULTS_H

#include "data/encoding.h"
#include "optim/costs.h"

/* With fewer rows, the few held out would say more about chance than about the fit. A stretch of a short record is
 * too unlike the rest to choose by, and too much to give up. */
enum { NNTI_FEWEST_TO_SPLIT = 30, NNTI_FEWEST_TO_ROTATE = 10, NNTI_FEWEST_STEPS_TO_SPLIT = 1500 };

/* task_defaults.c. First the kind of net and the loss, and then the split. `rows` are the usable ones. */
NNTI_FN void nnti_choose_task(nnt_net_options *net, nnt_train_options *train, const nnt_data *data, nnt_error *err);
NNTI_FN void nnti_check_validation_options(const nnt_train_options *train, nnt_error *err);
NNTI_FN void nnti_choose_split(nnt_train_options *train, int dated, size_t rows, int dynamic, nnt_error *err);

/* Then the net, for a given algorithm. `rows` are the training rows. */
NNTI_FN void nnti_choose_net(nnt_net_options *net, const nnt_train_options *train, const nnti_encoding *encoding,
                             size_t rows, nnt_error *err);

/* Last, the algorithm's settings. One that it has no use for is an error. */
NNTI_FN void nnti_choose_training(nnt_train_options *train, const nnti_net *net, size_t rows, nnt_error *err);

NNTI_FN long nnti_descent_patience(const nnt_train_options *train);

/* Which algorithm's own settings are given. */
NNTI_INLINE int nnti_asks_for_lm(const nnt_train_options *train) {
    return train->decay == NNT_DECAY_BAYESIAN || nnti_has_damping(train) || train->min_gradient > 0 ||
           train->noise_decay > 0;
}

NNTI_INLINE int nnti_asks_for_descent(const nnt_train_options *train) {
    return train->rate > 0 || train->momentum != 0 || train->schedule || train->weight_decay > 0;
}

NNTI_INLINE int nnti_can_weigh_inputs(const nnti_net *net, const nnt_train_options *train) {
    return !net->max_delay && !net->mask && !(net->embeddings && train->algorithm == NNT_ALGORITHM_LM);
}

NNTI_INLINE int nnti_asks_for_kalman(const nnt_train_options *train) {
    const nnt_kalman_options *k = &train->kalman;
    return k->p0 > 0 || k->r > 0 || k->q != 0 || k->q_end > 0 || k->decouple;
}

#endif
