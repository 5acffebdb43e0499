/* A symmetric system A x = b and its Cholesky factors A = U'U, in either precision.
 *
 * The upper triangle lies in strips of NNTI_STRIP columns, each reaching down to its square tile on the diagonal,
 * and b is one more column. It holds -A and -b, so that every update is a product that adds. */
#ifndef NNTI_CHOLESKY_H
#define NNTI_CHOLESKY_H

#include "base/group.h"
#include "base/pool.h"
#include "kernels/kernels.h"

typedef struct nnti_triangle {
    const nnti_dense *dense;
    size_t n;
    char *strips;        /* nnti_triangle_size numbers */
    double *reciprocals; /* of U's diagonal: n, and room for nnti_strips more */
    char *scratch;       /* for each thread, a strip's worth and one tile more */
} nnti_triangle;

NNTI_INLINE size_t nnti_strips(size_t n) { return n / NNTI_STRIP + 1; }

NNTI_INLINE size_t nnti_triangle_size(size_t n) {
    return nnti_mul(nnti_mul(nnti_strips(n), nnti_strips(n) + 1), (size_t)NNTI_STRIP * NNTI_STRIP / 2);
}

NNTI_INLINE size_t nnti_triangle_scratch(size_t n) {
    return nnti_mul(nnti_strips(n) + 1, (size_t)NNTI_STRIP * NNTI_STRIP);
}

NNTI_INLINE char *nnti_triangle_at(const nnti_triangle *t, size_t row, size_t column) {
    const size_t s = column / NNTI_STRIP;
    return t->strips + ((s * (s + 1) / 2 * NNTI_STRIP + row) * NNTI_STRIP + column % NNTI_STRIP) * t->dense->size;
}

/* A strip's columns, with b among them, padded to whole vectors. */
NNTI_INLINE size_t nnti_strip_width(const nnti_triangle *t, size_t strip) {
    return nnti_round_up(nnti_min(NNTI_STRIP, t->n + 1 - strip * NNTI_STRIP), t->dense->lanes);
}

NNTI_INLINE size_t nnti_tile_height(const nnti_triangle *t, size_t strip) {
    return nnti_min(NNTI_STRIP, t->n - strip * NNTI_STRIP);
}

NNTI_INLINE double nnti_dense_get(const nnti_dense *dense, const void *number) {
    return dense->size == sizeof(float) ? (double)*(const float *)number : *(const double *)number;
}

NNTI_INLINE void nnti_dense_put(const nnti_dense *dense, void *number, double value) {
    if (dense->size == sizeof(float)) *(float *)number = (float)value;
    else *(double *)number = value;
}

/* Stores a row of A, with b at [n], from `values`, which has room for all the strips' columns and is overwritten
 * outside row to n. */
NNTI_FN void nnti_triangle_put(const nnti_triangle *t, size_t row, double *values);

/* Returns 0 if A is not positive definite. Threads change no result, and nor does a group, whose ranks all have A,
 * share the work, and all get the factors. */
NNTI_FN int nnti_cholesky(const nnti_triangle *t, nnti_pool *pool, nnt_group *group, nnt_error *err);

/* These three take the factors. The first puts another b in place of the one that they came with. */
NNTI_FN void nnti_cholesky_renew(const nnti_triangle *t, const double *b);
NNTI_FN void nnti_cholesky_solve(const nnti_triangle *t, double *x);
NNTI_FN double nnti_cholesky_inverse_trace(const nnti_triangle *t, nnti_pool *pool);

#endif
