/* Input units that are derived from a row's own: the bins of a piecewise-linear encoding (Gorishniy and others, 2022),
 * flags for missing numbers, and the phases of the row's date. Each is a ramp from 0 to 1, less its mean. */
#ifndef NNTI_FEATURES_H
#define NNTI_FEATURES_H

#include "data/data.h"

typedef enum nnti_feature_kind {
    NNTI_OF_VALUE,   /* the scaled value of a number's own unit */
    NNTI_OF_MISSING, /* 1 where that number is missing, else 0 */
    NNTI_OF_DATE     /* the part of its period that has passed. Without a date the feature is 0 */
} nnti_feature_kind;

typedef struct nnti_feature {
    nnti_feature_kind kind;
    size_t input;
    double period; /* in days */
    double start, gain, mean;
} nnti_feature;

NNTI_INLINE double nnti_ramp(const nnti_feature *feature, double x) {
    return nnti_clamp((x - feature->start) * feature->gain, 0, 1) - feature->mean;
}

NNTI_INLINE double nnti_phase_of(double period, double day) { return day / period - floor(day / period); }

/* From the raw and the scaled value of its input, and the row's day. */
NNTI_INLINE double nnti_feature_value(const nnti_feature *feature, double raw, double scaled, double day) {
    if (feature->kind != NNTI_OF_DATE) return nnti_ramp(feature, feature->kind ? nnti_is_nan(raw) : scaled);
    return nnti_is_finite(day) ? nnti_ramp(feature, nnti_phase_of(feature->period, day)) : 0;
}

/* A row's date, in days from the start of 1970 on its own clock; NaN without one. */
NNTI_INLINE double nnti_row_day(const nnt_data *data, size_t row) {
    if (!data->moments || !data->moments[row].parts) return nnti_nan();
    return (double)data->moments[row].time / (double)NNTI_DAY - 719528;
}

#endif
