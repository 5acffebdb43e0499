/* The rows that training uses: which they are, how they are split, and their values as a net takes them. */
#ifndef NNTI_SAMPLES_H
#define NNTI_SAMPLES_H

#include "base/random.h"
#include "data/binding.h"

/* A derivative that the data give: of an output by an input, in a column of either data set, or NNTI_NONE. */
typedef struct nnti_slope {
    size_t input, output, columns[2];
} nnti_slope;

/* A sample is its input units, its output units and slopes (NNTI_ABSENT where missing), and its weight if there are
 * any. Under a custom loss, each output unit holds the sample's index instead. */
typedef struct nnti_samples {
    nnti_binding bindings[2]; /* of the data, and of separate validation data */
    size_t *rows;             /* each sample's row in its data set */
    size_t count;
    size_t own;              /* the first so many come from the first data set */
    double weight_scales[2]; /* make the mean weight 1 */
    size_t fitted;           /* the first so many are trained on */
    int weighted;
    double *class_weights; /* that rows of each class count by, or NULL */
    double *components; /* or NULL: a row of loadings for each principal component, whose scores replace the targets */
    size_t component_count;
    nnti_slope *slopes;
    size_t slope_count;
    double residual_scale; /* of a custom loss */

    size_t *ages;                      /* where the samples are time steps: how far each is into its record */
    size_t *constants, constant_count; /* the inputs that never vary */
} nnti_samples;

/* Samples begin to end, less those from gap_begin to gap_end, which lie within them. */
typedef struct nnti_span {
    size_t begin, gap_begin, gap_end, end;
} nnti_span;

NNTI_INLINE nnti_span nnti_span_of(size_t begin, size_t end) {
    nnti_span span = {begin, end, end, end};
    return span;
}

NNTI_INLINE size_t nnti_span_count(nnti_span span) { return span.end - span.begin - (span.gap_end - span.gap_begin); }

NNTI_INLINE size_t nnti_span_at(nnti_span span, size_t index) {
    index += span.begin;
    return index < span.gap_begin ? index : index + (span.gap_end - span.gap_begin);
}

NNTI_FN int nnti_any_present(const double *row, const size_t *columns, size_t count);
NNTI_FN int nnti_has_target(const nnt_data *data, size_t row);

/* Lists the rows that have an input, a target and a weight above zero, and returns how many. */
NNTI_FN size_t nnti_usable_rows(const nnt_data *data, size_t *rows);

/* The same in a model's terms. A class that the model lacks counts as no target. */
NNTI_FN size_t nnti_usable_bound_rows(const nnti_binding *binding, size_t *rows, nnt_error *err);

/* Scales the targets by their median and its absolute deviations, which outliers do not move. */
NNTI_FN void nnti_scale_robustly(nnti_encoding *encoding, const nnt_data *data, const size_t *rows, size_t count,
                                 nnt_error *err);

/* Makes the samples time steps. A record also starts at sample `cut`. */
NNTI_FN void nnti_samples_age(nnti_samples *samples, size_t cut, nnt_error *err);

NNTI_INLINE int nnti_sample_warms_up(const nnti_samples *samples, size_t index, size_t warmup) {
    return samples->ages && samples->ages[index] < warmup;
}

/* Makes such inputs exactly constant, since Adam and Rprop would follow the sign of their rounding errors. */
NNTI_FN void nnti_samples_find_constants(nnti_samples *samples, nnt_error *err);

/* Sets `weighted` and the scales, once the rest is in place. */
NNTI_FN void nnti_samples_weigh(nnti_samples *samples);
NNTI_FN void nnti_samples_balance(nnti_samples *samples, nnt_error *err); /* so that each class weighs the same */

NNTI_INLINE size_t nnti_samples_width(const nnti_samples *samples) {
    const nnti_encoding *encoding = samples->bindings[0].encoding;
    return encoding->input_units + encoding->output_units + samples->slope_count + (size_t)samples->weighted;
}

/* The doubles of scratch space that the calls below need. */
NNTI_INLINE size_t nnti_samples_scratch(const nnti_samples *samples) {
    const nnti_schema *schema = &samples->bindings[0].encoding->schema;
    return nnti_max(schema->input_count, schema->target_count);
}

/* Writes one sample's values, `stride` apart. */
NNTI_FN void nnti_samples_encode(const nnti_samples *samples, size_t index, double *scratch, nnti_real *out,
                                 size_t stride);

/* What a sum of losses is divided by: the weight of the targets present among `outputs` from `first`. A class
 * counts as one target under cross-entropy. */
NNTI_FN double nnti_samples_mass(const nnti_samples *samples, nnti_span span, size_t first, size_t outputs,
                                 nnt_loss loss, size_t warmup, double *scratch);

NNTI_FN void nnti_samples_free(nnti_samples *samples);

#endif
