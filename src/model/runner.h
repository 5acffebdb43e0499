/* A caller's scratch space for prediction, and what it has met. */
#ifndef NNTI_RUNNER_H
#define NNTI_RUNNER_H

#include "engine/device.h"
#include "model/outputs.h"

enum { NNTI_RUNNER_ROWS = 48 };

typedef enum nnti_anomaly {
    NNTI_INPUT_UNSEEN,
    NNTI_INPUT_UNFIT /* for its transform */,
    NNTI_INPUT_FAR,
    NNTI_INPUT_MISSING,
    NNTI_ANOMALIES
} nnti_anomaly;

typedef struct nnti_input_monitor {
    size_t counts[NNTI_ANOMALIES];
    double farthest;
    char unseen[40]; /* the first unseen category's name, where it is known */
} nnti_input_monitor;

/* How a series' own errors one step ahead have been. The latest counts from the next step on. */
typedef struct nnti_volatility {
    double count, mean_square, latest;
} nnti_volatility;

struct nnt_runner {
    const nnt_model *model;
    size_t capacity;   /* rows at once */
    nnti_real *values; /* per row: the units of every layer */
    double *results;   /* per row: each output in the data's units, or each class's probability; NaN without input */
    double *raw;       /* one row of inputs or of targets */
    double day;        /* of the row that is admitted next, or NaN */
    nnti_input_monitor *monitors;

    size_t empty_rows, undated_rows;

    /* For a dynamic model, whose capacity is one row. */
    nnti_stream *streams;          /* of each member */
    size_t warmup, age;            /* rows at the start of a record; rows of the present one so far */
    size_t measured;               /* those of them whose targets were fed back */
    size_t horizon, next_horizon;  /* the steps since a measurement, at the latest step and at the coming one */
    nnti_volatility *volatilities; /* of each target */
    int one_step;
    int backcasts;      /* it may look ahead, to give a series a past */
    size_t divergences; /* steps in which a member missed the training range by twenty times its width */
    size_t unfit;       /* measured targets that their transform could not take */
    int short_history;  /* a forecast had less of it than the warm-up */
    int unmeasured;     /* a run with feedback had no targets to start from */

    /* While importance is measured, one input takes these values, by the row's place in its test. */
    const double *replacements;
    size_t replaced;

    /* While a free run is tested, each input has noise of up to its size here; the sign turns the noise over. */
    const double *jitter;
    double
        damping; /* before that, each number comes this share of the way to its mean, which may be below 0 or over 1 */

    double *tape; /* for derivatives and variances */
    size_t tape_size;

    nnt_runner *inner;  /* runs the submodels, a row at a time; or NULL */
    size_t pooled_rows; /* whose value was seen, and has no submodel */

    unsigned char *present;    /* per row: whether it has an input */
    nnti_predictor *predictor; /* on a device, or NULL */
    char warning[400];
};

NNTI_FN nnt_runner *nnti_runner_open(const nnt_model *model, size_t rows, nnt_error *err);

/* A new one on the CPU, with the same model and feedback. */
NNTI_FN nnt_runner *nnti_runner_like(const nnt_runner *original, nnt_error *err);

/* Encodes a row of floats or doubles into place `slot`, whatever it holds. An error names it by `number`. */
NNTI_FN void nnti_runner_admit_any(nnt_runner *runner, size_t slot, const void *raw, int floats, size_t number,
                                   nnt_error *err);

/* The same, by a fast path where every input is within its bounds. */
NNTI_INLINE void nnti_runner_admit(nnt_runner *runner, size_t slot, const void *raw, int floats, size_t number,
                                   nnt_error *err) {
    const nnt_model *model = runner->model;
    nnti_real *x = runner->values + slot * model->row_size;
    if (model->bounds_suffice && model->kernels->admit(&model->input_bounds, model->info.inputs, raw, floats, x))
        runner->present[slot] = 1;
    else nnti_runner_admit_any(runner, slot, raw, floats, number, err);
}

/* The same for a row of a test, whose raw inputs it leaves in `raw`. */
NNTI_FN void nnti_runner_admit_row(nnt_runner *runner, size_t slot, const nnti_test *test, size_t place,
                                   nnt_error *err);

/* Fills the results of the first places with those of a test's rows from `first` on, and returns how many. */
NNTI_FN size_t nnti_runner_take(nnt_runner *runner, const nnti_test *test, size_t first, nnt_error *err);

/* Brings a dynamic model to rest if place `first` of the test starts a record. */
NNTI_FN void nnti_runner_begin(const nnti_test *test, size_t first);

/* Fills the results of the first `rows` places. */
NNTI_FN void nnti_runner_run(nnt_runner *runner, size_t rows);

/* The logarithm of a class's probability, for the row in place `slot`. It is exact where that probability underflows.
 */
NNTI_FN double nnti_log_probability(nnt_runner *runner, size_t slot, size_t k);

/* Points the inner runner at the submodel for a row of raw inputs, and gives it the row in that one's terms. Returns
 * the index of the row's value. */
NNTI_FN size_t nnti_runner_route(const nnt_runner *runner, const double *raw);

/* Writes a submodel's result as its owner's. Returns
 * the factor that the probabilities were given, to leave the classes that it lacks a share. */
NNTI_FN double nnti_adopt_result(const nnt_runner *runner, const double *own, double *result);

/* series.c */
NNTI_FN void nnti_runner_add_streams(nnt_runner *runner, nnt_error *err);
NNTI_FN void nnti_runner_advance(nnt_runner *runner);
NNTI_FN void nnti_runner_feed(nnt_runner *runner); /* the targets in `raw` */

/* Binds a data set to a model, for which it may first have to be copied as time steps, and returns the rows that the
 * binding has: 0 after an error. The second is for prediction, and takes the targets if it can and may use them. */
NNTI_FN size_t nnti_model_bind(const nnt_model *model, nnti_binding *binding, const nnt_data *data, int with_targets,
                               nnt_error *err);
NNTI_FN size_t nnti_runner_bind(nnt_runner *runner, nnti_binding *binding, const nnt_data *data, nnt_error *err);

/* The caller's row for one of the binding's, or NNTI_NONE. */
NNTI_INLINE size_t nnti_given_row(const nnti_binding *binding, size_t row) {
    return binding->steps ? binding->steps->sources[row] : row;
}

/* bands.c. The standard deviation of the latest step's scaled output k. */
NNTI_FN double nnti_band_deviation(const nnt_runner *runner, size_t k);

/* intervals.c. For the row that has just been admitted, and has its result unless its model has variances. */
NNTI_FN int nnti_intervals_fit(const nnt_runner *runner, const nnt_intervals *out, nnt_error *err);
NNTI_FN void nnti_put_intervals(nnt_runner *runner, const nnt_intervals *out, size_t row, nnt_error *err);

/* forecast.c. Takes a dynamic model to the end of the history, on its measured targets. */
NNTI_FN void nnti_follow_history(nnt_runner *runner, const nnt_data *history, nnt_error *err);

/* derivatives.c. For one step of a member, whose inputs keep their last values. It has a row for each value of its next
 * state and then for each scaled output, and a column for each value of its state and then for each input unit. One
 * more column has those values. The matrix is zeroed. */
NNTI_FN void nnti_member_linearize(nnt_runner *runner, size_t m, double *matrix, size_t states, nnt_error *err);

/* predict.c */
NNTI_FN void nnti_emit(const nnt_model *model, const double *result, double *outputs, size_t width);

#endif
