/* The Kalman filter's P outside any engine, with the updates that an engine was holding back:
 *     P = p - u'u + q I,  or  fresh I  where that is above zero. */
#ifndef NNTI_COVARIANCE_H
#define NNTI_COVARIANCE_H

#include "base/base.h"

typedef struct nnti_covariance {
    size_t weights;
    size_t side;   /* of the blocks along the diagonal */
    size_t held;   /* rows of u */
    int of_device; /* its variances include q, and the CPU's do not */
    double q, fresh;
    nnti_real *p; /* a row for each weight, with the columns of its block. The other two follow it */
    nnti_real *u, *variances;
} nnti_covariance;

/* Allocates for the sizes that are set. Free `p` whatever happens. */
NNTI_FN nnt_status nnti_covariance_open(nnti_covariance *c, nnt_error *err);

/* Leaves all of P in p. That changes its last bits, so an engine does this only with what another one wrote. */
NNTI_FN void nnti_covariance_settle(nnti_covariance *c);

NNTI_INLINE size_t nnti_covariance_side(size_t weights, long decouple) {
    return decouple > 0 ? nnti_min(nnti_round_up((size_t)decouple, 64), weights) : weights;
}

NNTI_INLINE nnti_real *nnti_covariance_at(const nnti_covariance *c, size_t row, size_t column) {
    return c->p + row * c->side + column % c->side;
}

/* The end of the block that a weight is in. */
NNTI_INLINE size_t nnti_covariance_end(const nnti_covariance *c, size_t row) {
    return nnti_min((row / c->side + 1) * c->side, c->weights);
}

#endif
