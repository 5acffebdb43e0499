/* The Kalman filter's P on its way between an engine and a checkpoint. */
#include "engine/covariance.h"

NNTI_FN nnt_status nnti_covariance_open(nnti_covariance *c, nnt_error *err) {
    c->p = NNTI_NEW(nnti_real, nnti_mul(c->weights, nnti_add(nnti_add(c->side, c->held), 1)), err);
    if (!c->p) return err->status;
    c->u = c->p + c->weights * c->side;
    c->variances = c->u + c->weights * c->held;
    return NNT_OK;
}

NNTI_FN void nnti_covariance_settle(nnti_covariance *c) {
    for (size_t i = 0; i < c->weights; i++) {
        for (size_t j = i, end = nnti_covariance_end(c, i); j < end; j++) {
            double sum = (double)*nnti_covariance_at(c, i, j) + (i == j ? c->q : 0);
            for (const nnti_real *u = c->u; u < c->variances; u += c->weights) sum -= (double)u[i] * (double)u[j];
            if (c->fresh > 0) sum = i == j ? c->fresh : 0;
            *nnti_covariance_at(c, i, j) = *nnti_covariance_at(c, j, i) = (nnti_real)sum;
        }
        c->variances[i] = *nnti_covariance_at(c, i, i);
    }
    c->held = 0;
    c->q = c->fresh = 0;
}
