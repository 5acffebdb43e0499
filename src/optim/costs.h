/* What the algorithms' work costs, by a count that is the same on every machine. */
#ifndef NNTI_COSTS_H
#define NNTI_COSTS_H

#include "net/net.h"

/* An epoch's multiply-adds. Work other than large products counts for more, as it runs further from the peak. */
NNTI_FN double nnti_epoch_cost(const nnti_net *net, const nnt_train_options *train, size_t rows);

NNTI_INLINE int nnti_has_damping(const nnt_train_options *train) {
    return train->damping > 0 || train->damping_up > 0 || train->damping_down > 0 || train->damping_max > 0;
}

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
