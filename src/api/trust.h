/* ---- How far to trust a model ---- */

/* Where intervals go. Each array has a row of `width` values for each row of inputs, or is NULL. A row without a
 * prediction gets NaN. A classifier's `high` is 1 for each class in the row's set and else 0, and its `low` is 1 for a
 * class that is alone there. */
typedef struct nnt_intervals {
    double level;       /* the share of new rows that are to lie between their bounds, such as 0.9 */
    size_t width;       /* the model's outputs: its targets, or its classes */
    double *low, *high; /* in the data's units */
    double *deviation;  /* the standard deviation of the prediction's error, noise included */
} nnt_intervals;

/* Each row's own interval, which is wider where the data are noisy or few. Training calibrates a model on its
 * validation rows. A dynamic model steps through the rows as in nnt_step and nnt_predict_data, and its band widens with
 * the steps since the last measurement. */
NNT_API nnt_status nnt_predict_intervals(nnt_runner *runner, size_t rows, const double *inputs, size_t input_width,
                                         const nnt_intervals *intervals, nnt_error *err);
NNT_API nnt_status nnt_predict_intervals_data(nnt_runner *runner, const nnt_data *data, const nnt_intervals *intervals,
                                              nnt_error *err);

/* The bands of what nnt_forecast gives. */
NNT_API nnt_status nnt_forecast_intervals(nnt_runner *runner, const nnt_data *history, const nnt_data *future,
                                          size_t steps, const nnt_intervals *intervals, nnt_error *err);

/* Writes one margin for each target, for all rows: a share `level` of new rows lies within it of the prediction, if
 * they are like the rows that the model was calibrated on. A classifier has one number, the least probability that a
 * class needs to be among the answers. A dynamic model has margins for a free run and for one step ahead, and the
 * runner's feedback says which. */
NNT_API nnt_status nnt_margins(const nnt_runner *runner, double level, double *margins, size_t count, nnt_error *err);

/* Calibrates the intervals anew, on those of the rows that training did not see. It needs the model to itself. `warmup`
 * is as for nnt_runner_set_feedback. */
NNT_API nnt_status nnt_model_calibrate(nnt_model *model, const nnt_data *data, long warmup, nnt_error *err);

/* Exact derivatives in the data's units, found in double: a row for each output, which for a classifier is a class's
 * probability, and a column for each input. The column of a category, or of a missing input, holds zeros. `outputs`
 * gets a row for each step, as from nnt_step, and may be NULL. Most callers give one step.
 *
 * A dynamic model runs free for so many steps from the runner's state, which stays as it is. The Jacobian then has a
 * row for each output of each step, and a column for each input of each step. `count` is the number of its entries.
 * Only the first call, or one with more steps than before, allocates. */
NNT_API nnt_status nnt_jacobian(nnt_runner *runner, size_t steps, const double *inputs, size_t input_width,
                                double *outputs, size_t output_width, double *jacobian, size_t count, nnt_error *err);

/* The Jacobian of one step for every row of a data set, each of `width` entries, as nnt_predict_data goes through it.
 */
NNT_API nnt_status nnt_jacobian_data(nnt_runner *runner, const nnt_data *data, double *jacobians, size_t width,
                                     nnt_error *err);

/* A plant near an operating point, where x, u and y are the changes of its state, inputs and outputs:
 *     x(t + 1) = A x(t) + B u(t),  y(t) = C x(t) + D u(t).
 * The matrices go by rows. The inputs and outputs are in the data's units, and the state is a runner's. */
typedef struct nnt_linearization {
    size_t states, inputs, outputs;
    const double *a, *b, *c, *d;
    const double *gain;           /* the steady one, like D in shape; NaN where the plant integrates */
    const double *input, *output; /* at the operating point */
} nnt_linearization;

/* Follows `history` to its end, on its measured targets where it has them, and holds its last inputs. With NULL it
 * takes the runner as it stands. */
NNT_API nnt_linearization *nnt_linearize(nnt_runner *runner, const nnt_data *history, nnt_error *err);
NNT_API void nnt_linearization_free(nnt_linearization *linearization);

/* For each input, the share of the predictions' variance over the data that depends on it, alone or with others: an
 * estimate of its total Sobol index. It needs no targets. */
NNT_API nnt_status nnt_importance(const nnt_runner *runner, const nnt_data *data, double *importance, size_t count,
                                  nnt_error *err);

/* Figures that do not apply are NaN. */
typedef struct nnt_figures {
    double rmse, mae, r2, rmse_one_step, accuracy, cross_entropy;
} nnt_figures;

/* The result of a cross-validation. */
typedef struct nnt_folds {
    size_t count; /* fewer than were asked for, if the callback stopped one */
    int in_time;  /* 1 where each fold was trained on the rows before it alone */
    const nnt_score *const *scores;
    nnt_figures mean, deviation; /* over the folds */
} nnt_folds;

#ifndef NNTRAIN_NO_TRAIN
/* Trains as nnt_fit does, once for each fold, and scores each model on the rows that it never saw. Repeats, groups and
 * records stay whole, and classes are spread evenly. Series, dated rows and NNT_SPLIT_LAST are cut into folds + 1
 * stretches, and go forward in time. With `from`, only rows that are new to that model are in a fold. */
NNT_API nnt_folds *nnt_cross_validate(const nnt_data *data, const nnt_net_options *net, const nnt_train_options *train,
                                      size_t folds, nnt_error *err);

/* The same for the data and options that a trainer was made with. The trainer keeps the finished folds, and the one
 * that the callback stopped, so its checkpoint holds them too, and a later call goes on from there. */
NNT_API nnt_folds *nnt_trainer_cross_validate(nnt_trainer *trainer, const nnt_data *data, const nnt_net_options *net,
                                              const nnt_train_options *train, size_t folds, nnt_error *err);
NNT_API void nnt_folds_free(nnt_folds *folds);
#endif

/* Each may be NULL. */
typedef struct nnt_page_options {
    const char *title;
    const char *rows_label; /* what the data are, such as "test rows" */
    const char *command;    /* that repeats the run */
    const nnt_folds *folds; /* to show as well */
} nnt_page_options;

#ifndef NNTRAIN_NO_EXPORT
/* One self-contained HTML page on how the runner's model does on the data. It has learning curves where the model comes
 * straight from training. The second call is like nnt_model_save_memory. */
#ifndef NNTRAIN_NO_STDIO
NNT_API nnt_status nnt_page_save(const nnt_runner *runner, const nnt_data *data, const char *path,
                                 const nnt_page_options *options, nnt_error *err);
#endif
NNT_API size_t nnt_page_save_memory(const nnt_runner *runner, const nnt_data *data, void *buffer, size_t capacity,
                                    const nnt_page_options *options, nnt_error *err);
#endif
