/* A caller's scratch space for prediction, and what it has met. */
#ifndef NNTI_RUNNER_H
#define NNTI_RUNNER_H

#include "model/model.h"

enum { NNTI_RUNNER_ROWS = 48 };

typedef enum nnti_oddity { NNTI_ODD_UNSEEN, NNTI_ODD_FAR, NNTI_ODD_MISSING, NNTI_ODDITIES } nnti_oddity;

typedef struct nnti_watch {
    size_t counts[NNTI_ODDITIES];
    double farthest;
    char unseen[40]; /* the first unseen category's name, where it is known */
} nnti_watch;

struct nnt_runner {
    const nnt_model *model;
    size_t capacity;   /* rows at once */
    nnti_real *values; /* per row: the units of every layer */
    double *results;   /* per row: each output in the data's units, or each class's probability; NaN without input */
    double *raw;       /* one row of inputs or of targets */
    nnti_watch *watches;
    size_t empty_rows;
    unsigned char present[NNTI_RUNNER_ROWS];
    char warning[400];
};

NNTI_FN nnt_runner *nnti_runner_open(const nnt_model *model, size_t rows, nnt_error *err);

/* Encodes a row of floats or doubles into place `slot`, whatever it holds. An error names it by `number`. */
NNTI_FN void nnti_runner_admit_any(nnt_runner *runner, size_t slot, const void *raw, int floats, size_t number,
                                   nnt_error *err);

/* The same, by the short way where nothing about the row is odd. */
NNTI_INLINE void nnti_runner_admit(nnt_runner *runner, size_t slot, const void *raw, int floats, size_t number,
                                   nnt_error *err) {
    const nnt_model *model = runner->model;
    nnti_real *x = runner->values + slot * model->row_size;
    if (model->gated && model->kernels->admit(&model->gates, model->info.inputs, raw, floats, x))
        runner->present[slot] = 1;
    else nnti_runner_admit_any(runner, slot, raw, floats, number, err);
}

/* The same for a row of a data set. */
NNTI_FN void nnti_runner_admit_row(nnt_runner *runner, size_t slot, const nnti_binding *binding, size_t row,
                                   nnt_error *err);

/* Fills the results of the first `rows` places. */
NNTI_FN void nnti_runner_run(nnt_runner *runner, size_t rows);

NNTI_INLINE size_t nnti_largest(const double *values, size_t count) {
    size_t best = 0;
    for (size_t k = 1; k < count; k++)
        if (values[k] > values[best]) best = k;
    return best;
}

#endif
