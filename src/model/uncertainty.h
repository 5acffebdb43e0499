/* A static model's uncertainty at a row. In the units of the nets, the variance of output k is
 *     scale_k hypot(exp(noise_k) (1 + growth |R f|^2), spread_k growth s_k^2) + gaps,
 * where s_k^2 is the variance among the members, f is what the first net's last layer takes, with a 1 after it, and
 * R'R is a multiple of the inverse of that layer's Gauss-Newton matrix. The noise, the growth beyond the training range
 * and the variance that a missing input adds are sums of ramps. The two terms overlap, since the noise is learnt from
 * errors that hold the members' own, so the larger all but decides. */
#ifndef NNTI_UNCERTAINTY_H
#define NNTI_UNCERTAINTY_H

#include "model/runner.h"

/* It adds weight * min(max((source - start) * gain, 0), 1) to a sum. */
typedef struct nnti_variance_ramp {
    size_t sum;    /* each output's noise, then the growth, which starts at 1, and then the gaps */
    size_t source; /* the input units, then the outputs, and then for each input and for the date 1 if it is missing */
    double start, gain, weight;
} nnti_variance_ramp;

/* A classifier's has only the quantiles. */
struct nnti_uncertainty {
    nnti_error_quantiles
        *quantiles;           /* for each output: of its errors over their deviations, or of its class's errors */
    double *scales, *spreads; /* for each output, in one array */
    nnti_variance_ramp *ramps;
    size_t ramp_count;
    double *factor; /* R, a lower triangle by rows */
    size_t order;   /* of R, or 0 */
};

/* The standard deviations that hold 90% of normal errors. A deviation is so calibrated that as many hold 90% of the
 * model's. */
#define NNTI_NINETY 1.6448536269514722

NNTI_INLINE size_t nnti_source_count(const nnt_model *model) {
    return model->info.encoded_inputs + model->info.outputs + model->info.inputs + 1;
}

/* What a row's variances are made of. */
typedef struct nnti_variance_parts {
    double *sources, *means; /* the latter are the outputs among the former */
    double *spreads, *sums, *features;
    double leverage; /* |R f|^2 */
} nnti_variance_parts;

/* uncertainty.c. The first gives a model an empty one. */
NNTI_FN nnti_uncertainty *nnti_uncertainty_add(nnt_model *model, nnt_error *err);

/* Finds the parts for the test's row `place`, or without a test for the one just admitted, whose inputs are in the
 * runner's `raw`. They lie in the runner's tape. Returns 0 where the row has no prediction. */
NNTI_FN int nnti_take_variance_parts(nnt_runner *runner, const nnti_test *test, size_t place,
                                     nnti_variance_parts *parts, nnt_error *err);
NNTI_FN double nnti_variance_of(const nnt_model *model, const nnti_variance_parts *parts, size_t k);

/* Makes the quantiles of output k from a list of errors over their present deviations, which it empties, and scales the
 * deviations to suit. */
NNTI_FN void nnti_calibrate_deviations(nnt_model *model, size_t k, nnti_buffer *list, nnt_group *group, nnt_error *err);

/* intervals.c. How many deviations hold a share `level` of the errors of output k. */
NNTI_FN double nnti_deviations_for(const nnt_model *model, size_t k, double level, nnt_error *err);

/* A target in the units of the nets, beyond any bounds. */
NNTI_INLINE double nnti_unbounded_target(const nnt_model *model, size_t k, double raw) {
    const nnti_unit *unit = &model->encoding.units[model->encoding.input_units + k];
    return nnti_clamp((nnti_transformed(unit, raw) - unit->offset) / unit->scale, -NNTI_FARTHEST, NNTI_FARTHEST);
}

#endif
