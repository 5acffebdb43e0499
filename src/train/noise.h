/* Fitting the noise in a model's uncertainty. Each array of squared errors is overwritten, and has as much room again
 * after it. */
#ifndef NNTI_NOISE_H
#define NNTI_NOISE_H

#include "model/uncertainty.h"

typedef struct nnti_noise_rows {
    const double *values; /* the sources of each row */
    size_t count, stride;
    const size_t *sources; /* those that the noise may depend on */
    size_t source_count;
    double independent; /* the groups for each row */
} nnti_noise_rows;

/* The negative log likelihood, under the one variance that suits them best. */
NNTI_FN double nnti_student_loss(double *squares, size_t n);

/* Adds the ramps of one output's log variance to a list. Their sum is right up to a constant. */
NNTI_FN void nnti_fit_noise(const nnti_noise_rows *rows, double *squares, size_t output, nnti_buffer *ramps,
                            nnt_error *err);

#endif
