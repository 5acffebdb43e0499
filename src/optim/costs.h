/* What the algorithms' work costs, by a count that is the same on every machine. */
#ifndef NNTI_COSTS_H
#define NNTI_COSTS_H

#include "net/net.h"

/* An epoch's multiply-adds. Work other than large products counts for more, as it runs further from the peak. */
NNTI_FN double nnti_epoch_cost(const nnti_net *net, const nnt_train_options *train, size_t rows);

NNTI_INLINE int nnti_has_damping(const nnt_train_options *train) {
    return train->damping > 0 || train->damping_up > 0 || train->damping_down > 0 || train->damping_max > 0;
}

/* Whether it is LM on all the rows of a static net without embeddings, as in a population. */
NNTI_INLINE int nnti_is_plain_lm(const nnti_net *net, const nnt_train_options *train) {
    return train->algorithm == NNT_ALGORITHM_LM && !train->batch && !net->max_delay && !net->embeddings;
}

/* In one triangle of J'J, from the Jacobian itself. */
NNTI_INLINE double nnti_gram_products(const nnti_net *net, size_t rows) {
    return (double)rows * (double)nnti_last_op(net)->units * (double)net->weight_count * (double)net->weight_count / 2;
}

/* LM trains a state-space net on stretches of this many steps. It is 0 where records stay whole. */
NNTI_FN size_t nnti_stretch_length(const nnti_net *net, const nnt_train_options *train, size_t rows);

/* A row touches little of an embedding, which counts by its share of a step's pass over it. */
NNTI_FN double nnti_weights_per_row(const nnti_net *net, const nnt_train_options *train);

enum { NNTI_LBFGS_STEPS = 32 };

/* The L-BFGS steps after each of LM's: the most, and the share of its fall in the loss that one must gain. */
typedef struct nnti_lbfgs_plan {
    size_t steps;
    double worth;
    double cost; /* of an epoch with them, over one without: about half of them are taken */
} nnti_lbfgs_plan;

NNTI_FN nnti_lbfgs_plan nnti_plan_lbfgs(const nnti_net *net, const nnt_train_options *train, size_t rows);

#endif
