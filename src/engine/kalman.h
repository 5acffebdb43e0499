/* The Kalman filter's covariance P and its update. For m measurements with Jacobian H and innovations e:
 *     X = H P;   R + X H' = L L';   Y = L^-1 X;   w += Y' L^-1 e;   P += Q - Y'Y.
 *
 * One triangle of P is stored, in tiles. The latest updates are held back, as P = scale (q I - U'U - N), where N is
 * what the tiles hold. So a step reads the tiles once, and only now and then writes them, in the same pass. The
 * decoupled filter is the same with only the tiles of blocks along the diagonal. */
#ifndef NNTI_KALMAN_H
#define NNTI_KALMAN_H

#include "base/carver.h"
#include "base/pool.h"
#include "engine/covariance.h"
#include "kernels/kernels.h"

typedef struct nnti_kalman {
    const nnti_kernels *kernels;
    size_t weights, n, ld; /* n is padded to whole vectors; ld is that of H, X and U */
    size_t block;          /* its side, in tiles */
    size_t most;           /* measurements in a step */
    size_t tiles, chunks;  /* the pass over the tiles is cut into chunks by the shape alone */
    double p0, r;

    nnti_real *h; /* the caller fills its rows, and `e` */
    double *e;

    nnti_real *stored, *u;
    size_t size; /* of what is stored */
    size_t held; /* rows of U */
    double scale, q;
    nnti_real *diagonal; /* of -U'U - N */
    uint64_t resets;

    nnti_real *x, *panels, *factors, *line, *variances;
    double *lower, *inverse;
} nnti_kalman;

/* `decouple` is the weights in a block, or 0 for all. The carver's memory must be zeroed. */
NNTI_FN void nnti_kalman_carve(nnti_kalman *k, const nnti_kernels *kernels, size_t weights, size_t decouple,
                               size_t most, nnti_carver *carver);
NNTI_FN void nnti_kalman_start(nnti_kalman *k, double p0, double r);

/* Moves the weights, which are padded to k->n. Where rounding has spoilt P, it starts again from min(P0, R) I.
 * Threads change no result. */
NNTI_FN void nnti_kalman_update(nnti_kalman *k, size_t m, nnti_real *w, nnti_pool *pool);

/* For a filter that forgets nothing. `c` has its weights and side. */
NNTI_FN void nnti_kalman_give(const nnti_kalman *k, nnti_covariance *c, nnt_error *err);
NNTI_FN void nnti_kalman_take(nnti_kalman *k, nnti_covariance *c);

/* P = P / forgetting + q I */
NNTI_INLINE void nnti_kalman_age(nnti_kalman *k, double forgetting, double q) {
    k->scale /= forgetting;
    k->q += q / k->scale;
}

NNTI_INLINE double nnti_kalman_variance(const nnti_kalman *k, size_t i) {
    return k->scale * (k->q + (double)k->diagonal[i]);
}

#endif
