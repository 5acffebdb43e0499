/* How a model's columns become the units of a net, and back: scaling, categories, classes and fill values. */
#ifndef NNTI_ENCODING_H
#define NNTI_ENCODING_H

#include "data/features.h"
#include "data/transforms.h"
#include "kernels/kernels.h"

enum { NNTI_MAX_CLASSES = 2048, NNTI_MOST_ONE_HOT = 64 };

/* Scaled values are held within this, so that no sum in float overflows. */
#define NNTI_FARTHEST 1e15

/* What would overflow a double stays at the largest, so that a sum of such terms is never NaN. */
NNTI_INLINE double nnti_saturate(double x) { return nnti_clamp(x, -DBL_MAX, DBL_MAX); }

/* Whether a value is a constant, as far as a float can tell. */
NNTI_INLINE int nnti_nearly(double x, double constant) {
    return fabs(x - constant) <= 2 * (double)FLT_EPSILON * fabs(constant);
}

/* A category or class that the model lacks. */
#define NNTI_UNSEEN (-1.0)

/* A raw value, after any transform, is offset + scale * the unit's. A category or a class has a unit whose raw value is
 * 0 or 1. An embedded column has one unit, after those of all other inputs, whose raw value is the index, or -1. */
typedef struct nnti_unit {
    double offset, scale;
    double mean; /* raw. An input's stands in for a missing value, and is averaged through any transform */
    nnt_transform transform;
    double least;     /* of the training rows, which stands in for a value that the transform cannot take */
    double low, high; /* that a scaled value is held between, unless both are 0 */
} nnti_unit;

#define NNTI_UNIT(offset, scale, mean)                                                                                 \
    { offset, scale, mean, NNT_TRANSFORM_AUTO, 0, 0, 0 }

typedef struct nnti_encoding {
    nnti_schema schema;
    size_t input_units, output_units;
    size_t embedded, *categories; /* the embedded columns, and how many categories each has */
    nnti_unit *units;             /* the inputs', then the outputs' */
    nnti_column classes;          /* a classifier's one target, whatever form it had in the data */
    double *codes;                /* each class's number, ascending, where the target was a column of numbers */

    /* The first input units are features. Of those the first are bins, which a net may pass over. */
    nnti_feature *features;
    size_t feature_count, bins;
    int dated;   /* a feature takes the date */
    int bounded; /* an input is held within half its range of that range, and a prediction within its whole range */
} nnti_encoding;

/* What the net asks of the scaling. Centring needs a bias to fold into. */
typedef struct nnti_scaling {
    nnt_scale scale;
    int centre_inputs, centre_outputs;
    nnt_activation output;
    nnt_loss loss;
    int embeds;                      /* a column of more than NNTI_MOST_ONE_HOT categories */
    const nnt_transform *transforms; /* for each column of the data, or NULL */
} nnti_scaling;

/* Learns from the listed rows alone, and those that the other shards list. Free the encoding whatever happens. */
NNTI_FN nnt_status nnti_encoding_fit(nnti_encoding *encoding, const nnt_data *data, const size_t *rows, size_t count,
                                     const nnti_scaling *scaling, nnt_error *err);

/* The same for time steps. The inputs are learnt from all `steps`, since a net also reads those that have no target. */
NNTI_FN nnt_status nnti_encoding_fit_steps(nnti_encoding *encoding, const nnt_data *data, const size_t *rows,
                                           size_t count, const size_t *steps, size_t step_count,
                                           const nnti_scaling *scaling, nnt_error *err);
NNTI_FN nnt_status nnti_encoding_copy(nnti_encoding *encoding, const nnti_encoding *original, nnt_error *err);
NNTI_FN void nnti_encoding_free(nnti_encoding *encoding);

/* Completes the columns' views, gives each column its place among the units, and allocates those. */
NNTI_FN void nnti_encoding_lay_out(nnti_encoding *encoding, nnt_error *err);

/* The first copies features in place of those that there are, and moves the other units. The second makes the encoding
 * bounded, by the columns' present ranges. */
NNTI_FN void nnti_encoding_set_features(nnti_encoding *encoding, const nnti_feature *features, size_t count,
                                        size_t bins, nnt_error *err);
NNTI_FN void nnti_encoding_bound(nnti_encoding *encoding);

NNTI_INLINE int nnti_classifies(const nnti_encoding *encoding) { return encoding->schema.task == NNT_TASK_CLASSIFY; }

NNTI_INLINE int nnti_is_monotone(const nnti_encoding *encoding) {
    int monotone = 0;
    for (size_t i = 0; i < encoding->schema.input_count; i++) monotone |= encoding->schema.columns[i].view.direction;
    return monotone != 0;
}

/* An imported model has no record of its training rows, so the least, greatest and mean of its numbers are NaN. */
NNTI_INLINE int nnti_has_figures(const nnt_column *column) { return !nnti_is_nan(column->mean); }

NNTI_INLINE size_t nnti_column_units(const nnti_column *column) {
    return column->view.kind == NNT_KIND_CATEGORY && !column->embedded ? column->view.category_count : 1;
}

NNTI_INLINE int nnti_transform_takes(const nnti_unit *unit, double raw) {
    return !unit->transform || raw > nnti_transform_of(unit->transform)->above;
}

NNTI_INLINE double nnti_transformed(const nnti_unit *unit, double raw) {
    if (!unit->transform) return raw;
    return nnti_transform_of(unit->transform)->apply(nnti_transform_takes(unit, raw) ? raw : unit->least);
}

NNTI_INLINE double nnti_untransformed(const nnti_unit *unit, double y) {
    return unit->transform ? nnti_saturate(nnti_transform_of(unit->transform)->invert(y)) : y;
}

NNTI_INLINE double nnti_transform_slope(const nnti_unit *unit, double raw) {
    return !unit->transform ? 1 : nnti_transform_takes(unit, raw) ? nnti_transform_of(unit->transform)->slope(raw) : 0;
}

/* What a step of 1 in the unit's value is in raw values, about their mean. */
NNTI_INLINE double nnti_raw_scale(const nnti_unit *unit) {
    return unit->scale / nnti_transform_slope(unit, unit->mean);
}

NNTI_INLINE double nnti_scaled(const nnti_unit *unit, double raw) {
    const double x = (nnti_transformed(unit, raw) - unit->offset) / unit->scale;
    return unit->high > unit->low ? nnti_clamp(x, unit->low, unit->high) : nnti_clamp(x, -NNTI_FARTHEST, NNTI_FARTHEST);
}

NNTI_INLINE int nnti_is_held(const nnti_unit *unit, double scaled) {
    return unit->high > unit->low && (scaled <= unit->low || scaled >= unit->high);
}

/* For errors in the data's units: a raw value in steps of the raw scale, with no transform. */
NNTI_INLINE double nnti_scaled_raw(const nnti_unit *unit, double raw) {
    return nnti_clamp((raw - (unit->transform ? unit->mean : unit->offset)) / nnti_raw_scale(unit), -NNTI_FARTHEST,
                      NNTI_FARTHEST);
}

NNTI_INLINE nnti_real nnti_unit_encode(const nnti_unit *unit, double raw) { return (nnti_real)nnti_scaled(unit, raw); }

/* The category that a raw value names, or NNTI_NONE. */
NNTI_INLINE size_t nnti_category_of(const nnt_column *column, double raw) {
    int listed = !nnti_is_nan(raw) && raw >= 0 && raw < (double)column->category_count && raw == floor(raw);
    return listed ? (size_t)raw : NNTI_NONE;
}

/* The raw value of an input's kth unit. */
NNTI_INLINE double nnti_unit_raw(const nnti_column *column, const nnti_unit *unit, size_t k, double input) {
    if (column->view.kind != NNT_KIND_CATEGORY) return nnti_is_nan(input) ? unit->mean : input;
    if (nnti_category_of(&column->view, input) == NNTI_NONE) return unit->mean;
    return column->embedded ? input : (double)(input == (double)k);
}

/* These write units, `stride` apart. A missing target is NNTI_ABSENT, and so is a missing input `in_time`, where it
 * keeps its last value. A classifier has one raw target: the index of its class. */
NNTI_FN void nnti_encode_inputs(const nnti_encoding *encoding, const double *raw, double day, int in_time,
                                nnti_real *out, size_t stride);
NNTI_FN void nnti_encode_targets(const nnti_encoding *encoding, const double *raw, nnti_real *out, size_t stride);

/* The index of a class that is given as predictions give it: NaN if it is missing, or NNTI_UNSEEN. */
NNTI_FN double nnti_class_of_code(const nnti_encoding *encoding, double code);

/* What tells a row's class from others: the value of its one target, or the place of the 1 among several. NaN
 * where it has none. */
NNTI_FN double nnti_class_key(const double *row, const size_t *targets, size_t count);

/* The distinct keys of the listed rows, ascending, in a new array. */
NNTI_FN double *nnti_class_keys(const nnt_data *data, const size_t *rows, size_t count, size_t *classes,
                                nnt_error *err);

/* The place of the first of the ascending keys that is not below `key`. */
NNTI_FN size_t nnti_key_place(const double *keys, size_t count, double key);

#endif
