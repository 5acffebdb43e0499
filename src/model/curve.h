/* A net's losses over its epochs, in a fixed room: the points lie ever further apart. */
#ifndef NNTI_CURVE_H
#define NNTI_CURVE_H

#include "base/base.h"

enum { NNTI_CURVE_POINTS = 200 };

typedef struct nnti_curve {
    size_t count;
    struct {
        long epoch;
        double train, validation;
    } points[NNTI_CURVE_POINTS];
} nnti_curve;

/* The latest point gives way to the next, unless it is 6% further on than the one before it. */
NNTI_INLINE void nnti_curve_add(nnti_curve *curve, long epoch, double train, double validation) {
    const size_t n = curve->count;
    if (n < 2 ||
        (n < NNTI_CURVE_POINTS && (double)curve->points[n - 1].epoch >= 1.06 * (double)curve->points[n - 2].epoch))
        curve->count++;
    curve->points[curve->count - 1].epoch = epoch;
    curve->points[curve->count - 1].train = train;
    curve->points[curve->count - 1].validation = validation;
}

#endif
