/* The table of optimisers. */
#include "optim/learner.h"

/* In the order of nnt_algorithm, from the batch-pattern one on. */
NNTI_FN const nnti_optimiser *nnti_optimiser_of(nnt_algorithm algorithm) {
    static const nnti_optimiser table[] = {
        {NULL, nnti_descent_start, NULL, nnti_descent_epoch, NNTI_DESCENT, 0, NNTI_IN_ORDER, 0, 0},
        {NULL, nnti_descent_start, NULL, nnti_descent_epoch, NNTI_DESCENT, 1, NNTI_AT_RANDOM, 0, 0},
        {NULL, nnti_descent_start, NULL, nnti_descent_epoch, NNTI_RPROP, 0, NNTI_IN_ORDER, 0, 0},
        {NULL, nnti_descent_start, NULL, nnti_descent_epoch, NNTI_ADAM, 1, NNTI_AT_RANDOM, 0, 0},
        {nnti_lm_prepare, nnti_lm_start, nnti_lm_restart, nnti_lm_epoch, NNTI_DESCENT, 0, NNTI_AT_LEISURE, 1, 0},
        {nnti_ekf_prepare, nnti_ekf_start, NULL, nnti_ekf_epoch, NNTI_DESCENT, 0, NNTI_AT_RANDOM, 0, 1}};
    return &table[algorithm - NNT_ALGORITHM_BATCH];
}
