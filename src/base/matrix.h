/* Small dense matrices of doubles, by rows. */
#ifndef NNTI_MATRIX_H
#define NNTI_MATRIX_H

#include "base/base.h"

/* One step of Gauss-Jordan elimination: row k is divided by its entry in column k, and takes that column out of the
 * other rows. In a matrix of covariances that regresses all variables on the kth: after steps for some of them, their
 * rows hold the coefficients, and the other rows the residuals' covariances. */
NNTI_FN void nnti_eliminate(double *a, size_t rows, size_t width, size_t k);

/* Jacobi's method. The symmetric matrix becomes diagonal, and the rows of `vectors` its eigenvectors. */
NNTI_FN void nnti_diagonalise(double *a, double *vectors, size_t n);

#endif
