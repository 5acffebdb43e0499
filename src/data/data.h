/* A data set: rows of doubles under named columns, each column with a kind and a role. */
#ifndef NNTI_DATA_H
#define NNTI_DATA_H

#include "base/text.h"

typedef struct nnti_column {
    nnt_column view;       /* owns its name; its categories point into the list below */
    nnti_names categories; /* sorted, so that an index does not depend on the order of the rows */
} nnti_column;

struct nnt_data {
    nnt_data_info info; /* the counts of rows, columns, inputs and targets; the task is never AUTO */
    nnti_column *columns;
    size_t *inputs, *targets; /* column indices, in the order that a model takes them */
    size_t weight;            /* the column of row weights, finite and not negative; or NNTI_NONE */

    /* Rows lie in blocks of 2^block_shift, so that a data set grows without being copied. A value is finite
     * or NaN in every column that has a role. To classify there is one target, of numbers or categories,
     * or several of numbers that are one-hot. */
    double **blocks;
    size_t block_capacity;
    unsigned block_shift;
    size_t *origins; /* each row's index in the data set that it was taken from, or NULL */

    size_t file_columns; /* the columns of the main file, which come before those of a labels file */
    int named;           /* the names come from a header */
    int dated;           /* the rows carry dates, in ascending order */
    int bound;           /* read for a model: `inputs` and `targets` are that model's, whatever their names */
    nnti_names markers;  /* the user's missing markers */
    nnti_names notes;
};

NNTI_INLINE double *nnti_row(const nnt_data *data, size_t row) {
    size_t within = row & (((size_t)1 << data->block_shift) - 1);
    return data->blocks[row >> data->block_shift] + within * data->info.columns;
}

/* The number by which a message names a row. */
NNTI_INLINE size_t nnti_row_number(const nnt_data *data, size_t row) {
    return (data->origins ? data->origins[row] : row) + 1;
}

/* What a model remembers of the file that it was trained on, to find its columns in another. */
typedef struct nnti_schema {
    nnt_task task;
    size_t input_count, target_count; /* a one-hot classifier has a target here for each class */
    nnti_column *columns;             /* the inputs, then the targets; numbers or categories */
    size_t *positions;                /* of each in the training data, from 0 */
    size_t file_columns;
    int named;
    nnti_names markers;
} nnti_schema;

NNTI_FN const nnti_schema *nnti_model_schema(const nnt_model *model);

/* Finds each of the schema's columns among `columns` by name: exactly, or else overlooking letter case,
 * spaces and punctuation where that leaves one match. Writes an index or NNTI_NONE for each to `found`. */
NNTI_FN nnt_status nnti_match_names(const nnti_schema *schema, const nnti_column *columns, size_t count, size_t *found,
                                    nnt_error *err);

#endif
