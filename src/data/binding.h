/* A data set's rows in a model's terms: its columns, in its order, with its categories and classes. */
#ifndef NNTI_BINDING_H
#define NNTI_BINDING_H

#include "data/encoding.h"

typedef struct nnti_binding {
    const nnti_encoding *encoding;
    const nnt_data *data;
    size_t *columns; /* the data's column for each of the schema's */
    double **maps;   /* for each: the model's index of each of the data's categories, or NULL */
    int with_targets;
    int numbers;                   /* every column is a number on both sides */
    nnt_data *steps;               /* owned: `data`, where that is a copy of the caller's rows as time steps; or NULL */
    unsigned char *unscored;       /* owned: for each row, 1 where no score may count it; or NULL */
    const nnt_custom_loss *custom; /* in training under one, whose residuals then stand for the errors; or NULL */
} nnti_binding;

/* Both are borrowed. `own` says that the encoding was learnt from this very data set. Free it whatever happens. */
NNTI_FN nnt_status nnti_binding_open(nnti_binding *binding, const nnti_encoding *encoding, const nnt_data *data,
                                     int own, int with_targets, nnt_error *err);
NNTI_FN void nnti_binding_free(nnti_binding *binding);

/* markers.c. Fails where a target holds what looks like a marker for missing values, unless the user has said that it
 * is none, or it is within the range that the `model`, which may be NULL, was trained on. */
NNTI_FN void nnti_check_markers(const nnt_data *data, const nnti_schema *model, nnt_error *err);

/* Of a row's inputs, or of its inputs and targets; never 0. Equal values give the same hash in any data set, also where
 * they differ by rounding. Without a `binding`, the columns are the data's own. */
NNTI_FN uint64_t nnti_row_hash(const nnt_data *data, const nnti_binding *binding, size_t row, int with_targets);
NNTI_FN uint64_t nnti_cell_hash(const nnt_data *data, const nnti_binding *binding, size_t row, size_t input);

/* For a model that goes on: widens the ranges of the bound encoding's numbers to take in the listed rows, and those
 * that the other shards list. A column with no figures gets them all, and its fill value. The scaling stays, but
 * the targets' means and the classes' shares, which scores are set beside, become those of these rows. */
NNTI_FN nnt_status nnti_encoding_widen(nnti_encoding *encoding, const nnti_binding *binding, const size_t *rows,
                                       size_t count, nnt_error *err);

/* Both write raw values, with NaN for a missing one and NNTI_UNSEEN for a category or class that the model
 * lacks, and return how many are not missing. A classifier has one target. */
NNTI_FN size_t nnti_binding_inputs(const nnti_binding *binding, size_t row, double *raw);
NNTI_FN size_t nnti_binding_targets(const nnti_binding *binding, size_t row, double *raw);
NNTI_FN size_t nnti_binding_measured(const nnti_binding *binding, size_t row, double *raw); /* none at a weight of 0 */

NNTI_INLINE void nnti_custom_residuals(const nnti_binding *binding, size_t row, const double *outputs,
                                       double *residuals, double *jacobian) {
    const size_t n = binding->encoding->output_units;
    memset(residuals, 0, n * sizeof *residuals);
    memset(jacobian, 0, n * n * sizeof *jacobian);
    binding->custom->residuals(nnti_row(binding->data, row), outputs, residuals, jacobian, binding->custom->user);
}

/* As a share of the largest, so that sums of weights stay finite. The floor keeps a row from vanishing in float, where
 * a fold of such rows would have no loss at all. */
NNTI_INLINE double nnti_row_weight(const nnt_data *data, size_t row) {
    if (data->weight == NNTI_NONE) return 1;
    const double weight = nnti_row(data, row)[data->weight];
    return weight > 0 ? nnti_clamp(weight / data->columns[data->weight].view.max, 1e-20, 1) : 0;
}

#endif
