/* Elimination and eigenvectors. */
#include "base/matrix.h"

NNTI_FN void nnti_eliminate(double *a, size_t rows, size_t width, size_t k) {
    double *own = a + k * width;
    const double pivot = own[k];
    for (size_t j = 0; j < width; j++) own[j] /= pivot;
    for (double *row = a; row < a + rows * width; row += width) {
        const double factor = row[k];
        for (size_t j = row == own || factor == 0 ? width : 0; j < width; j++) row[j] -= factor * own[j];
    }
}

static void nnti_rotate(double *x, double *y, size_t n, size_t stride, double c, double s) {
    for (size_t i = 0; i < n * stride; i += stride) {
        const double old = x[i];
        x[i] = c * old - s * y[i];
        y[i] = s * old + c * y[i];
    }
}

NNTI_FN void nnti_diagonalise(double *a, double *vectors, size_t n) {
    for (size_t i = 0; i < n * n; i++) vectors[i] = i % (n + 1) == 0;
    for (size_t turn = 0; n && turn < 10 * n * n; turn++) {
        const size_t p = turn / n % n, q = turn % n;
        if (p >= q || fabs(a[p * n + q]) <= 1e-14 * sqrt(fabs(a[p * n + p] * a[q * n + q]))) continue;
        const double angle = atan(2 * a[p * n + q] / (a[q * n + q] - a[p * n + p] + DBL_MIN)) / 2;
        const double c = cos(angle), s = sin(angle);
        nnti_rotate(a + p * n, a + q * n, n, 1, c, s);
        nnti_rotate(a + p, a + q, n, n, c, s);
        nnti_rotate(vectors + p * n, vectors + q * n, n, 1, c, s);
    }
}
