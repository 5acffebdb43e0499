/* ---- Scores ---- */

/* A regression's errors, in the data's units. */
typedef struct nnt_target_score {
    size_t count; /* values scored */
    double rmse, mae, r2;
    double rmse_one_step;               /* of a dynamic net that is fed the measured targets throughout; else NaN */
    double baseline_rmse, baseline_mae; /* of predicting the training rows' mean */
    double last_value_rmse;             /* of a series one step ahead: of repeating the value before; else NaN */
    double last_season_rmse;            /* and of repeating the value a season before */
} nnt_target_score;

/* Row weights count in every figure but `rows`, `count` and `confusion`. Figures of the other task are NaN. */
typedef struct nnt_score {
    size_t rows;          /* with a target, at least one input and a weight above zero */
    size_t skipped;       /* the others */
    nnt_target_score all; /* pooled over the targets; r2 is the mean of theirs */
    size_t target_count;  /* 0 for a classifier */
    const nnt_target_score *targets;
    double accuracy, cross_entropy;
    double baseline_accuracy; /* of predicting the training rows' commonest class */
    size_t class_count;
    const size_t *confusion; /* [true class * class_count + predicted class] */
    size_t unknown;          /* rows of a class that the model lacks: wrong, and outside `confusion` */
    size_t seen; /* from nnt_evaluate: rows that are known to repeat the inputs or the group of a training row */
    double auc;  /* of two classes: the area under the ROC curve; else NaN */
} nnt_score;

/* ---- Models ---- */

/* What a device did. Its seconds come from its own events, and add up over nets that train side by side. */
typedef struct nnt_device_report {
    char name[128];
    char note[384]; /* what was chosen, and why; may be empty */
    double forward, backward, update, transfer;
    double fused; /* in launches that do the first three at once */
} nnt_device_report;

/* How a model was trained. A model file leaves out what depends on the machine, from `device` to `restores`, so
 * that equal models are equal files. */
typedef struct nnt_report {
    const char *algorithm;
    const char *settings; /* the values used, as nnt_options_create reads them; of a stack, its leader's */
    nnt_stop stop;
    const char *stop_name;    /* one word */
    const char *stop_reason;  /* a sentence */
    size_t rows;              /* usable data rows, before the split */
    size_t skipped;           /* rows with no target, no input, or a weight of zero */
    long epochs, best_epoch;  /* done; whose weights were kept. Each is the most among the nets */
    const char *search;       /* what a search tried and chose, a line for each candidate; "" without one */
    double effective_weights; /* under NNT_DECAY_BAYESIAN, how many weights of a member the data determine; else NaN */
    long resets;              /* of the Kalman filter's P, after rounding had spoilt it */
    const nnt_score *train;
    const nnt_score *validation; /* NULL without held-out rows that are new to the model. Each is scored by the members
                                    that held it out */
    const char *device, *isa;
    int threads, ranks;
    double seconds;                         /* training alone */
    const nnt_device_report *device_report; /* NULL where no device was given */
    double seconds_communicating;           /* of those, what this rank spent in messages, or waiting for other ranks */
    nnt_spread spread;                      /* NNT_SPREAD_AUTO for one process */
    long restores;                          /* how often the ranks' weights had come to differ, and all took rank 0's */
    const char *warnings; /* where the scores may not hold for new rows, a line for each cause; mostly "" */
    const char *choices;  /* what the default fit chose and found, in plain words, a line for each; else "" */
    int custom_loss;      /* 1 where it was trained under one, whose residuals are then the scores' errors */
} nnt_report;

typedef struct nnt_model_info {
    nnt_task task;
    size_t inputs;                  /* the width of an input row */
    size_t targets;                 /* the width of a prediction: 1 for a classifier */
    size_t classes;                 /* 0 for regression */
    size_t encoded_inputs, outputs; /* units of the first and last layer */
    size_t weights;                 /* in all nets */
    size_t members;                 /* of the committee: an output is the mean of so many nets, which a stack weights */
    size_t nets;                    /* the members, times the outputs in a bank */
    int bank;                       /* 1 where each net gives one of several outputs: net m gives output m % outputs */
    size_t longest_delay;           /* above 0 for a dynamic model */
    int feedback;                   /* 1 where past outputs, or measured targets, reach later steps */
    size_t state_size;              /* the values of a runner's state */
    const nnt_report *report;
    size_t calibration_rows; /* that its intervals rest on; 0 where it has none */
    double time_step;        /* of a dynamic model: in seconds, or in the units of its time column; 0 if unknown */
    const char *time_column; /* the column of numbers that gave it; NULL where dates did */
    size_t season;           /* the steps after which its training targets repeat; 0 where they do not */
    const char *each;        /* the input for each of whose values it has a submodel, in place of nets; or NULL */
    int dated; /* 1 where it uses a row's date, if there is one. An array's row may then end in one more input: the days
                  from the start of 1970, or NaN */
    size_t warmup; /* the rows of measured targets that a dynamic model needs to find its state */
} nnt_model_info;

typedef enum nnt_layer_type {
    NNT_LAYER_DENSE,
    NNT_LAYER_EMBEDDING, /* a learnt vector for each category of one column */
    NNT_LAYER_GRU,       /* gated recurrent units; its last source is itself, a step ago */
    NNT_LAYER_STATE,     /* a dense layer that holds a latent state */
    NNT_LAYER_DIFFERENCE /* its first source less its second, times a gain; 0 until the record has both. The third is
                            what the net predicted for that */
} nnt_layer_type;

/* A layer is a source once for each delay. Layer 0 has a unit for each number and for each category of a column. An
 * embedded column has just one, which comes after the others and which only its embedding takes. Any features come
 * first. */
typedef struct nnt_layer {
    size_t units;
    size_t fan_in; /* the units of all its sources */
    size_t source_count;
    const size_t *sources, *delays;
    nnt_activation activation;
    const char *activation_name;
    int bias;
    nnt_layer_type type;
    const char *type_name;
    size_t categories; /* of an embedding; else 0 */
} nnt_layer;

/* What a model holds. Its inputs and targets are columns, in the order in which arrays have them. */
NNT_API const nnt_model_info *nnt_model_describe(const nnt_model *model);
NNT_API const nnt_column *nnt_model_input(const nnt_model *model, size_t input);            /* NULL past the last */
NNT_API const nnt_column *nnt_model_target(const nnt_model *model, size_t target);          /* NULL past the last */
NNT_API const nnt_layer *nnt_model_layer(const nnt_model *model, size_t net, size_t layer); /* likewise */

/* A submodel is a whole model, of all inputs but the one that chooses it. It lasts as long as its owner. */
typedef struct nnt_submodel {
    const char *value;      /* NULL for the last: the pooled model, which serves the values that have none */
    size_t rows;            /* usable, with that value */
    const nnt_model *model; /* NULL where the pooled one serves */
} nnt_submodel;

NNT_API const nnt_submodel *nnt_model_submodel(const nnt_model *model, size_t index); /* NULL past the last */

/* The name of the class that a classifier predicted; NULL for NaN, or any other number that is no class. */
NNT_API const char *nnt_model_class_name(const nnt_model *model, double prediction);

/* A layer's weights: `units` rows of fan_in + 1 values, the bias last. The scaling is folded in, so they
 * act on raw inputs and give raw outputs. Setting them needs the model to itself, with no runner, and takes its
 * intervals away. A GRU's layer, and a model with an embedding or a transform, give NNT_ERROR_UNSUPPORTED. */
NNT_API nnt_status nnt_model_get_weights(const nnt_model *model, size_t net, size_t layer, double *weights,
                                         size_t count, nnt_error *err);
NNT_API nnt_status nnt_model_set_weights(nnt_model *model, size_t net, size_t layer, const double *weights,
                                         size_t count, nnt_error *err);

/* Scaling cannot be folded through a nonlinear output layer: its unit's value y stands for
 * offset + scale * y. In every other case these are 0 and 1. */
NNT_API nnt_status nnt_model_output_scale(const nnt_model *model, size_t output, double *offset, double *scale,
                                          nnt_error *err);

/* A save follows a symbolic link, and replaces only a model or an empty file. If it fails, that file stays as it was.
 * Loading also reads FANN's .net files. */
#ifndef NNTRAIN_NO_STDIO
NNT_API nnt_status nnt_model_save(const nnt_model *model, const char *path, nnt_error *err);
NNT_API nnt_model *nnt_model_load(const char *path, nnt_error *err);
#endif

/* Returns the file's size, or 0 on failure. With a NULL buffer it only measures. */
NNT_API size_t nnt_model_save_memory(const nnt_model *model, void *buffer, size_t capacity, nnt_error *err);
NNT_API nnt_model *nnt_model_load_memory(const void *bytes, size_t size, nnt_error *err);
NNT_API void nnt_model_free(nnt_model *model);

/* ---- Prediction ---- */

/* A prediction has one value per target. A classifier gives the class: its code where the target was a
 * column of numbers, and else its index. With an output width of 1 + classes, each class's probability
 * follows. A row with no input at all gives NaN.
 *
 * To a dynamic model the rows are time steps of one free run from rest, and a missing input keeps its last value. */
NNT_API nnt_status nnt_predict(const nnt_model *model, size_t rows, const double *inputs, size_t input_width,
                               double *outputs, size_t output_width, nnt_error *err);
NNT_API nnt_status nnt_predictf(const nnt_model *model, size_t rows, const float *inputs, size_t input_width,
                                float *outputs, size_t output_width, nnt_error *err);

/* A runner borrows its model and serves one thread. */
NNT_API nnt_runner *nnt_runner_create(const nnt_model *model, nnt_error *err);

/* Predicts one row, with no allocation. A dynamic model moves on by one time step. */
NNT_API nnt_status nnt_step(nnt_runner *runner, const double *inputs, size_t input_width, double *outputs,
                            size_t output_width, nnt_error *err);
NNT_API nnt_status nnt_stepf(nnt_runner *runner, const float *inputs, size_t input_width, float *outputs,
                             size_t output_width, nnt_error *err);

/* Feeds the measured targets of the latest step back in place of its outputs. NaN leaves an output as it is. */
NNT_API nnt_status nnt_runner_measure(nnt_runner *runner, const double *targets, size_t target_width, nnt_error *err);

/* A dynamic model's memory of earlier steps: `state_size` scaled values, which are all zero at rest. */
NNT_API void nnt_runner_reset(nnt_runner *runner);
NNT_API nnt_status nnt_runner_get_state(const nnt_runner *runner, double *state, size_t count, nnt_error *err);
NNT_API nnt_status nnt_runner_set_state(nnt_runner *runner, const double *state, size_t count, nnt_error *err);

/* How a dynamic model runs over a data set. Each record starts from rest. The measured targets of its
 * first `warmup` rows are fed back and are not scored; the default is the model's own. The rest is a free run, unless
 * `one_step` is 1, which is the default for a model with no inputs; NNT_OFF turns either off. No row's prediction uses
 * that row's targets. */
NNT_API nnt_status nnt_runner_set_feedback(nnt_runner *runner, long warmup, int one_step, nnt_error *err);

/* From now on a static model's nets run on the device, which the runner borrows, in nnt_predict_data and nnt_evaluate.
 * NULL is the CPU. */
NNT_API nnt_status nnt_runner_set_device(nnt_runner *runner, nnt_device *device, nnt_error *err);

/* Follows the last record of `history` to its end on its measured targets, and then runs free for `steps`. A model with
 * inputs takes them from the earliest rows of `future`; for others it is NULL. */
NNT_API nnt_status nnt_forecast(nnt_runner *runner, const nnt_data *history, const nnt_data *future, size_t steps,
                                double *outputs, size_t output_width, nnt_error *err);

/* Predicts every row of a data set. Columns are matched by name where both sides have a header, and
 * else in order; categories by name. A dynamic model takes the rows in the order of their dates, bridges steps that are
 * absent, and refuses another time step than its own; the outputs are in the data's order all the same. */
NNT_API nnt_status nnt_predict_data(nnt_runner *runner, const nnt_data *data, double *outputs, size_t output_width,
                                    nnt_error *err);

/* Scores those predictions against the data's targets. The score is the caller's to free. */
NNT_API nnt_score *nnt_evaluate(nnt_runner *runner, const nnt_data *data, nnt_error *err);
NNT_API void nnt_score_free(nnt_score *score);

/* Where a score is no better than a baseline, writes a sentence on that and returns 1; there may be one for each
 * target. */
NNT_API int nnt_score_warning(const nnt_model *model, const nnt_score *score, size_t index, char text[400]);

/* What the runner has met so far: unseen categories, inputs far outside the training range, missing
 * inputs. NULL past the last. The text lasts until the next call on the runner. */
NNT_API const char *nnt_runner_warning(nnt_runner *runner, size_t index);
NNT_API void nnt_runner_free(nnt_runner *runner);

/* ---- Online learning ---- */

typedef struct nnt_online_options {
    nnt_kalman_options kalman; /* q_end must be 0 */
    double forgetting; /* each sample's weight falls by this factor at each later one, from 0.5 to the default of 1 */
    int window;        /* steps of backpropagation through time; default 10 */
} nnt_online_options;

typedef struct nnt_online_info {
    uint64_t samples, skipped; /* given; of those, not learnt from for a missing or wild value */
    uint64_t resets;           /* of P, after rounding had spoilt it */
    double largest_variance;   /* on P's diagonal. Neither q nor forgetting takes it far past 4 p0 */
} nnt_online_info;

#ifndef NNTRAIN_NO_TRAIN
/* A Kalman filter goes on from a model's weights, with its scaling. It borrows the model, and leaves it unchanged.
 * Given `memory` of nnt_online_size bytes, in any alignment, it lives there and allocates nothing; given NULL it
 * allocates once. */
NNT_API size_t nnt_online_size(const nnt_model *model, const nnt_online_options *options, nnt_error *err);
NNT_API nnt_online *nnt_online_create(const nnt_model *model, const nnt_online_options *options, void *memory,
                                      size_t size, nnt_error *err);

/* Predicts one row with the present weights, in nnt_step's layout. A wild input, as below, counts as missing, and a
 * dynamic model stays at its time step. */
NNT_API nnt_status nnt_online_predict(nnt_online *online, const double *inputs, size_t input_width, double *outputs,
                                      size_t output_width, nnt_error *err);

/* Learns from one sample, by squared error or cross-entropy. A dynamic model moves on by one time step, and is fed the
 * targets. A wild value counts as missing: one that is infinite, or five times its training range from the mean, for an
 * input, or from the prediction, for a target. */
NNT_API nnt_status nnt_online_learn(nnt_online *online, const double *inputs, size_t input_width, const double *targets,
                                    size_t target_width, nnt_error *err);

/* Starts a new record: a dynamic model comes to rest. The weights and P stay. */
NNT_API void nnt_online_reset(nnt_online *online);

/* The counts so far. */
NNT_API const nnt_online_info *nnt_online_describe(const nnt_online *online);

/* A new model with the present weights. This call does allocate. */
NNT_API nnt_model *nnt_online_model(const nnt_online *online, nnt_error *err);
NNT_API void nnt_online_free(nnt_online *online);
#endif
