/* nntrain: trains small and medium neural networks, from one header, with C99 and libm.
 *
 * Define NNTRAIN_IMPLEMENTATION in one file, and build with `cc -O2 app.c -lm`. The vector
 * instructions are chosen when the program runs.
 *
 *     nnt_error err = {0};
 *     nnt_data *data = nnt_data_load("concrete.csv", &(nnt_load_options){.targets = "strength"}, &err);
 *     nnt_model *model = nnt_fit(data, NULL, NULL, &err);
 *     nnt_predict(model, 1, mix, 8, &strength, 1, &err);
 *     if (err.status) fprintf(stderr, "%s\n", err.message);
 *     nnt_model_free(model);
 *     nnt_data_free(data);
 *
 * These rules hold for every call:
 *   - A call that can fail takes an nnt_error last, which may be NULL. Entered with an error already
 *     set, it does nothing and fails, so one check can follow a whole sequence. Frees accept NULL.
 *   - In an options struct zero means "choose for me", and NNT_OFF turns off what is on by default.
 *     A NULL struct is all zeros. Options are copied.
 *   - Arrays hold one sample per row, in the data's own units. A category is its index, from 0, and
 *     NaN is a missing value. Arguments count from 0; column lists and messages count from 1.
 *   - Text is UTF-8, paths included. A pointer that a handle returns lives as long as the handle.
 *   - Nothing prints, exits or keeps global state. Threads may share whatever they pass as const.
 *
 * Switches, for the file that holds the implementation:
 *   NNTRAIN_STATIC       every function is private to that file
 *   NNTRAIN_DOUBLE       arithmetic in double; the interface and the model file stay the same
 *   NNTRAIN_NO_THREADS   never start a thread
 *   NNTRAIN_NO_STDIO     leave out the calls that take a path
 *   NNTRAIN_NO_SIMD      portable kernels only
 *   NNTRAIN_MALLOC(bytes), NNTRAIN_FREE(pointer)   your allocator; threads may call it at once
 *
 * MIT licence; the text is at the end of this file. */
#ifndef NNTRAIN_H
#define NNTRAIN_H

#include <stddef.h>
#include <stdint.h>

#define NNT_VERSION "0.1.0"
#define NNT_OFF (-1)
#define NNT_BAYESIAN (-2) /* as the weight decay: find it from the evidence */

#if defined(NNTRAIN_STATIC) && defined(__GNUC__)
#define NNT_API static __attribute__((unused))
#elif defined(NNTRAIN_STATIC)
#define NNT_API static
#else
#define NNT_API extern
#endif

#ifdef __cplusplus
extern "C" {
#endif

typedef struct nnt_data nnt_data;       /* rows of named columns, each with a role */
typedef struct nnt_model nnt_model;     /* trained nets, with their columns and scaling */
typedef struct nnt_runner nnt_runner;   /* one caller's scratch space for prediction */
typedef struct nnt_trainer nnt_trainer; /* training in progress */
typedef struct nnt_online nnt_online;   /* a model that learns a sample at a time */
typedef struct nnt_options nnt_options; /* the three options structs, filled from text */
typedef struct nnt_group nnt_group;     /* processes that train together */
typedef struct nnt_device nnt_device;   /* an engine other than the CPU's */

/* ---- Errors ---- */

typedef enum nnt_status {
    NNT_OK,
    NNT_ERROR_ARGUMENT,    /* a wrong call: a bad option, width or column name */
    NNT_ERROR_MEMORY,      /* the message gives the bytes needed */
    NNT_ERROR_FILE,        /* a file could not be opened, read or written */
    NNT_ERROR_FORMAT,      /* a file's contents are damaged, ambiguous or of an unknown kind */
    NNT_ERROR_DATA,        /* the values cannot serve for what was asked */
    NNT_ERROR_UNSUPPORTED, /* not in this build, this version or this machine */
    NNT_ERROR_DIVERGED     /* training blew up */
} nnt_status;

typedef struct nnt_error {
    nnt_status status;
    char message[508]; /* the cause and the cure, on one line */
} nnt_error;

/* ---- Data ---- */

typedef enum nnt_task { NNT_TASK_AUTO, NNT_TASK_REGRESS, NNT_TASK_CLASSIFY } nnt_task;

typedef enum nnt_kind {
    NNT_KIND_NUMBER,
    NNT_KIND_CATEGORY,
    NNT_KIND_DATE,       /* dates or times of day */
    NNT_KIND_IDENTIFIER, /* names, keys, or a row index */
    NNT_KIND_EMPTY
} nnt_kind;

typedef enum nnt_role {
    NNT_ROLE_IGNORED,
    NNT_ROLE_INPUT,
    NNT_ROLE_TARGET,
    NNT_ROLE_WEIGHT,
    NNT_ROLE_SEQUENCE
} nnt_role;

/* A column of a data set, or of a model, where its figures are those of the training rows. */
typedef struct nnt_column {
    const char *name; /* from the header, or else made up */
    nnt_kind kind;
    nnt_role role;
    size_t missing;        /* rows with no value */
    double min, max, mean; /* of a number; a model fills a missing input with the mean */
    size_t category_count;
    const char *const *categories;
} nnt_column;

/* A column list holds names, column numbers from 1, or ranges A:B, with commas between. */
typedef struct nnt_load_options {
    const char *targets;    /* column list; default: the last column, or a FANN file's outputs */
    const char *inputs;     /* column list; default: all others, less dates and identifiers; "none" for a series */
    const char *ignore;     /* column list, left out of the default inputs */
    const char *weight;     /* the column of row weights */
    const char *sequence;   /* the column that tells separate records apart: one starts wherever it changes */
    const char *labels;     /* path of a second file that holds the targets */
    const char *missing;    /* more values that mean "missing", with line feeds between */
    size_t skip;            /* lines to pass over first */
    nnt_task task;          /* default: text, one-hot targets and integer labels classify */
    const char *separator;  /* one character, or "comma", "semicolon", "tab", "space"; default: detected */
    const char *decimal;    /* "." or ","; default: detected */
    int header;             /* 1: the first row holds names; NNT_OFF: it does not; default: detected */
    const nnt_model *model; /* read the file for this model: its columns, their kinds, its missing markers
                               and its sequence column. Targets may be absent if it has inputs; `inputs` and
                               `targets` rebind, in order */
} nnt_load_options;

typedef struct nnt_data_info {
    const char *format; /* how it was read, in words */
    size_t rows, columns, inputs, targets;
    nnt_task task;
    size_t note_count; /* what the reader left out, assumed or found suspect */
    const char *const *notes;
    size_t records;   /* runs of rows that follow one another in time */
    int dated;        /* 1 where the rows have dates or times that ascend within each record; -1 where they descend */
    size_t date_gaps; /* places within a record where the dates skip a step */
} nnt_data_info;

/* Reads delimited text, a FANN training file, IDX or NPY, told apart by content. "-" is standard input. */
#ifndef NNTRAIN_NO_STDIO
NNT_API nnt_data *nnt_data_load(const char *path, const nnt_load_options *options, nnt_error *err);
#endif
NNT_API nnt_data *nnt_data_load_memory(const void *bytes, size_t size, const nnt_load_options *options, nnt_error *err);

/* Copies the caller's arrays. `weights` has one value per row and may be NULL; so may `targets`, for
 * prediction, or `inputs`, with a width of 0, for a series. To classify, give one column of class codes and
 * NNT_TASK_CLASSIFY, or one-hot rows. */
NNT_API nnt_data *nnt_data_create(size_t rows, const double *inputs, size_t input_width, const double *targets,
                                  size_t target_width, const double *weights, nnt_task task, nnt_error *err);
NNT_API nnt_data *nnt_data_createf(size_t rows, const float *inputs, size_t input_width, const float *targets,
                                   size_t target_width, const float *weights, nnt_task task, nnt_error *err);

/* A new data set of the listed rows, in that order. A record starts wherever the list jumps. */
NNT_API nnt_data *nnt_data_subset(const nnt_data *data, const size_t *rows, size_t count, nnt_error *err);

/* Adds the rows of `more`, which has the same columns; where both have a header, in any order. They start a new
 * record. */
NNT_API nnt_status nnt_data_append(nnt_data *data, const nnt_data *more, nnt_error *err);

NNT_API const nnt_data_info *nnt_data_describe(const nnt_data *data);
NNT_API const nnt_column *nnt_data_column(const nnt_data *data, size_t column); /* NULL past the last */

/* One value per column, NaN for dates and identifiers; NULL past the last row. */
NNT_API const double *nnt_data_row(const nnt_data *data, size_t row);

/* Writes a row's date or time in ISO 8601, or else "", and returns whether there is one. Rows past the last continue
 * the series by its usual step, where the dates are in order. */
NNT_API int nnt_data_date(const nnt_data *data, size_t row, char text[32]);

NNT_API void nnt_data_free(nnt_data *data);

/* The index of a column's category, or NaN where it has none of that name. */
NNT_API double nnt_category_index(const nnt_column *column, const char *name);

/* ---- Nets ---- */

typedef enum nnt_net_type {
    NNT_NET_AUTO,
    NNT_NET_MLP,     /* each layer feeds the next */
    NNT_NET_CASCADE, /* each layer feeds all later ones */

    /* These are dynamic: they read rows as time steps. Without inputs, each takes the targets' past in their place. */
    NNT_NET_TDNN,   /* an MLP on the inputs and their past */
    NNT_NET_ELMAN,  /* each hidden layer also takes its own values of the step before */
    NNT_NET_JORDAN, /* the outputs of the step before are fed back */
    NNT_NET_NARX    /* the past of both inputs and outputs, to a hidden layer and along a linear link */
} nnt_net_type;

typedef enum nnt_activation {
    NNT_ACTIVATION_AUTO,
    NNT_ACTIVATION_LINEAR,
    NNT_ACTIVATION_TANH,
    NNT_ACTIVATION_LOGISTIC, /* 1 / (1 + exp(-x)) */
    NNT_ACTIVATION_BIPOLAR,  /* 2 / (1 + exp(-x)) - 1 */
    NNT_ACTIVATION_RELU,
    NNT_ACTIVATION_LEAKY_RELU, /* slope 0.01 below zero */
    NNT_ACTIVATION_SOFTPLUS,
    NNT_ACTIVATION_SOFTMAX /* a classifier's output layer only */
} nnt_activation;

typedef enum nnt_init {
    NNT_INIT_AUTO,
    NNT_INIT_NGUYEN_WIDROW,
    NNT_INIT_GLOROT,
    NNT_INIT_HE,
    NNT_INIT_FAN_IN, /* uniform within 1 / sqrt(fan-in) of zero */
    NNT_INIT_UNIFORM /* uniform over init_range */
} nnt_init;

/* A net given unit by unit. The encoded inputs are units 0 to input_count - 1, and `units` follow them. */
typedef struct nnt_unit {
    nnt_activation activation; /* default: tanh, or linear for an output */
    int bias;                  /* NNT_OFF for none */
} nnt_unit;

typedef struct nnt_connection {
    size_t from, to;
    size_t delay; /* in time steps. Connections without delay must form no cycle */
} nnt_connection;

/* In the model each unit is a layer, in an order that lets it follow its sources, and one more layer copies the
 * outputs. In regression, a delayed connection from an output is feedback, which a measured target can stand in for. */
typedef struct nnt_graph {
    size_t input_count;
    size_t unit_count;
    const nnt_unit *units;
    size_t connection_count;
    const nnt_connection *connections;
    size_t output_count;
    const size_t *outputs; /* the unit for each target, or for each class */
} nnt_graph;

#define NNT_MAX_HIDDEN 256

/* Layer 0 is the inputs, layer 1 the first hidden one, and the last the outputs. */
typedef struct nnt_net_options {
    nnt_net_type type;
    int hidden[NNT_MAX_HIDDEN];       /* units per hidden layer, up to the first 0; {NNT_OFF} for none */
    nnt_activation activation;        /* of the hidden layers */
    nnt_activation output_activation; /* default: linear, or softmax for classes */
    int bias[NNT_MAX_HIDDEN + 1];     /* NNT_OFF at [k] takes the biases from layer k + 1 */
    nnt_init init;
    double init_range[2]; /* low and high, for NNT_INIT_UNIFORM; default -0.5 and 0.5 */
    double density;       /* the share of connections kept, at random; every unit keeps a way in and out. Default 1 */
    const char *input_delays;  /* delays or ranges of them, such as "0:3,12", or "none" */
    const char *output_delays; /* likewise, from 1: the outputs that are fed back */
    int linear_link;           /* 1: the output layer also takes all that the first takes. The default for NARX */
    const nnt_graph *graph;    /* in place of the shape above */
} nnt_net_options;

/* ---- Training ---- */

typedef enum nnt_algorithm {
    NNT_ALGORITHM_AUTO,
    NNT_ALGORITHM_BATCH, /* batch-pattern backpropagation: one step an epoch, on the summed gradient */
    NNT_ALGORITHM_SGD,   /* mini-batch descent on the mean gradient; online when `batch` is 1 */
    NNT_ALGORITHM_RPROP,
    NNT_ALGORITHM_ADAM,
    NNT_ALGORITHM_LM, /* Levenberg-Marquardt; an epoch is one accepted step */
    NNT_ALGORITHM_EKF /* the multistream extended Kalman filter */
} nnt_algorithm;

typedef enum nnt_loss { NNT_LOSS_AUTO, NNT_LOSS_SQUARED, NNT_LOSS_HUBER, NNT_LOSS_CROSS_ENTROPY } nnt_loss;

typedef enum nnt_schedule {
    NNT_SCHEDULE_AUTO,
    NNT_SCHEDULE_CONSTANT,
    NNT_SCHEDULE_COSINE,     /* half a cosine, from the rate down to zero over `epochs` */
    NNT_SCHEDULE_EXPONENTIAL /* down to a hundredth of the rate over `epochs` */
} nnt_schedule;

typedef enum nnt_scale { NNT_SCALE_AUTO, NNT_SCALE_STANDARD, NNT_SCALE_RANGE, NNT_SCALE_NONE } nnt_scale;

typedef enum nnt_split {
    NNT_SPLIT_AUTO,
    NNT_SPLIT_RANDOM,
    NNT_SPLIT_LAST,
    NNT_SPLIT_ROTATE /* each member of a committee holds out other random rows, so together they learn from all */
} nnt_split;

typedef enum nnt_keep { NNT_KEEP_AUTO, NNT_KEEP_BEST, NNT_KEEP_LAST } nnt_keep;
typedef enum nnt_isa { NNT_ISA_AUTO, NNT_ISA_PORTABLE, NNT_ISA_AVX2, NNT_ISA_AVX512, NNT_ISA_NEON } nnt_isa;

typedef enum nnt_stop {
    NNT_STOP_RUNNING,
    NNT_STOP_EPOCHS,
    NNT_STOP_GOAL,
    NNT_STOP_VALIDATION,
    NNT_STOP_TIME,
    NNT_STOP_CALLBACK,
    NNT_STOP_DIVERGED,
    NNT_STOP_GRADIENT,
    NNT_STOP_DAMPING
} nnt_stop;

/* A loss here is the mean squared error in the data's units (Huber's counterpart of it under that
 * loss), or the mean cross-entropy. Nets train side by side, and the figures are the means of the best committee's. */
typedef struct nnt_progress {
    long round;             /* from 1; a search takes several, and counts epochs anew in each */
    size_t nets;            /* that began this round */
    long epoch, epochs;     /* done, and the most that there will be */
    double train_loss;      /* as met during the epoch */
    double validation_loss; /* after it; NaN without validation rows */
    double rate;            /* or the damping of Levenberg-Marquardt */
    double seconds;
} nnt_progress;

/* Called after each epoch, on the caller's thread. Return nonzero to stop with the best model so far. */
typedef int (*nnt_callback)(const nnt_progress *progress, void *user);

/* The Kalman filter's variances, in scaled units. Only their ratios matter. */
typedef struct nnt_kalman_options {
    double p0;     /* of the first weights; default 1; 0.05 under cross-entropy; 0.1 online */
    double r;      /* of a measurement; default 1 */
    double q;      /* added to each weight's at each step, for each stream; default p0 / 1000, or none online */
    double q_end;  /* what q falls to, geometrically, by the last epoch; default q / 1000 */
    long decouple; /* keep covariances only within blocks of so many weights, rounded up to 64s; default: where P would
                      be too large */
} nnt_kalman_options;

/* With no algorithm named, training searches: it tries several nets, algorithms and regularisations, within what
 * the other options allow, and makes a committee of the one that validates best. */
typedef struct nnt_train_options {
    nnt_algorithm algorithm;
    nnt_loss loss;         /* default: squared error, or cross-entropy for softmax outputs */
    double huber;          /* where Huber's loss turns linear, in scaled units; default 1 */
    long epochs;           /* the most to run */
    long batch;            /* rows per step of SGD and Adam; rows in LM's matrix, by default all */
    double rate;           /* per pattern for NNT_ALGORITHM_BATCH; the first step size for Rprop */
    double momentum;       /* default 0.9 for mini-batch SGD, and as Adam's first beta; else none */
    nnt_schedule schedule; /* default: cosine for Adam, else constant */
    double decay; /* adds decay / 2 times the squared weights, less biases, to the mean loss; NNT_BAYESIAN lets LM find
                     it */
    double damping;                  /* LM's first addition to the diagonal of J'J; default: scaled to that diagonal */
    double damping_up, damping_down; /* its factors after a failed and a good step; without either, Nielsen's rule */
    double damping_max;              /* LM stops above this */
    double min_gradient;             /* LM stops once the mean loss's gradient is shorter; default 1e-10 */
    double noise_decay; /* LM: a weight decay of this times the present mean squared error, against the summed one */
    nnt_kalman_options kalman;
    int streams;       /* places in the rows that the Kalman filter, or SGD or Adam on a dynamic net, reads at once */
    int window;        /* steps of backpropagation through time; default 10 */
    long warmup;       /* as for nnt_runner_set_feedback */
    int one_step;      /* 1: train on measured targets throughout, and never on the free run */
    int members;       /* nets whose outputs are averaged; default 1, or a search's choice */
    int bank;          /* 1: each member is a net per output, which stops on its own */
    double validation; /* share of the rows held out; default 0.15; NNT_OFF trains on all */
    const nnt_data *validation_data; /* validate on these rows instead */
    nnt_split split;                 /* default: last for dated rows; else rotate in a search, and random otherwise */
    long patience;                   /* epochs to wait for a better validation loss; NNT_OFF never stops */
    nnt_keep keep;                   /* the weights of the epoch that validated best, by default, or of the last */
    double goal;                     /* stop at this training loss */
    double time_limit;               /* seconds */
    nnt_scale scale;
    uint64_t seed;         /* 0 is a seed like any other */
    int threads;           /* default: the processors that this process may use */
    nnt_isa isa;           /* force an instruction set; default: the best that the CPU has */
    const nnt_model *from; /* go on from this model's nets, weights and scaling */
    nnt_callback callback;
    void *user;
    nnt_group *group;   /* default: this process alone */
    nnt_device *device; /* default: the CPU */
} nnt_train_options;

/* Trains to the end. Diverged training is an error; a trainer would keep the last sound weights. */
NNT_API nnt_model *nnt_fit(const nnt_data *data, const nnt_net_options *net, const nnt_train_options *train,
                           nnt_error *err);

/* A trainer borrows its data sets, device and group. */
NNT_API nnt_trainer *nnt_trainer_create(const nnt_data *data, const nnt_net_options *net,
                                        const nnt_train_options *train, nnt_error *err);

/* Runs `epochs` more, or to the end when that is 0, and returns why it stopped: NNT_STOP_RUNNING if it
 * has not. How a run is cut into calls does not change its result. A stop by the callback is not final. */
NNT_API nnt_stop nnt_trainer_run(nnt_trainer *trainer, long epochs, nnt_error *err);

/* A new model with the best weights so far: by validation loss, or else the latest sound ones. */
NNT_API nnt_model *nnt_trainer_model(nnt_trainer *trainer, nnt_error *err);
NNT_API void nnt_trainer_free(nnt_trainer *trainer);

/* ---- Options as text ---- */

typedef struct nnt_option {
    const char *name;    /* "time-limit" */
    const char *value;   /* "SECONDS", or the choices with | between; NULL for a switch */
    const char *section; /* "data", "net", "training", or "run" for what prediction shares */
    const char *help;
} nnt_option;

NNT_API const nnt_option *nnt_option_at(size_t index); /* NULL past the last */

/* Parses "algorithm=adam hidden=20,10 target='flow rate'". NULL or "" gives the defaults. A 0 turns a
 * setting off, as NNT_OFF does. */
NNT_API nnt_options *nnt_options_create(const char *text, nnt_error *err);
NNT_API nnt_status nnt_options_set(nnt_options *options, const char *name, const char *value, nnt_error *err);
NNT_API nnt_load_options *nnt_options_load(nnt_options *options);
NNT_API nnt_net_options *nnt_options_net(nnt_options *options);
NNT_API nnt_train_options *nnt_options_train(nnt_options *options);
NNT_API void nnt_options_free(nnt_options *options);

/* ---- Scores ---- */

typedef struct nnt_errors {
    size_t count; /* values scored */
    double rmse, mae, r2;
    double rmse_one_step;               /* of a dynamic net that is fed the measured targets throughout; else NaN */
    double baseline_rmse, baseline_mae; /* of predicting the training rows' mean */
} nnt_errors;

/* Row weights count in every figure but `rows`, `count` and `confusion`. Figures of the other task are NaN. */
typedef struct nnt_score {
    size_t rows;    /* with a target and at least one input */
    size_t skipped; /* without */
    nnt_errors all; /* pooled over the targets; r2 is the mean of theirs */
    size_t target_count;
    const nnt_errors *targets;
    double accuracy, cross_entropy;
    double baseline_accuracy; /* of predicting the training rows' commonest class */
    size_t class_count;
    const size_t *confusion; /* [true class * class_count + predicted class] */
    size_t unknown;          /* rows of a class that the model lacks: wrong, and outside `confusion` */
} nnt_score;

/* ---- Models ---- */

/* How a model was trained. A model file leaves out what depends on the machine, from `device` on, so
 * that equal models are equal files. */
typedef struct nnt_report {
    const char *algorithm;
    const char *settings; /* the values used, as nnt_options_create reads them */
    nnt_stop stop;
    const char *stop_name;    /* one word */
    const char *stop_reason;  /* a sentence */
    size_t rows;              /* usable data rows, before the split */
    size_t skipped;           /* rows with no target, no input, or a weight of zero */
    long epochs, best_epoch;  /* done; whose weights were kept. Each is the most among the nets */
    const char *search;       /* what a search tried and chose, a line for each candidate; "" without one */
    double effective_weights; /* under NNT_BAYESIAN, how many weights of a member the data determine; else NaN */
    long resets;              /* of the Kalman filter's P, after rounding had spoilt it */
    const nnt_score *train;
    const nnt_score
        *validation; /* NULL without validation rows. Rotated rows are scored by the members that held them out */
    const char *device, *isa;
    int threads, ranks;
    double seconds; /* training alone */
} nnt_report;

typedef struct nnt_model_info {
    nnt_task task;
    size_t inputs;                  /* the width of an input row */
    size_t targets;                 /* the width of a prediction: 1 for a classifier */
    size_t classes;                 /* 0 for regression */
    size_t encoded_inputs, outputs; /* units of the first and last layer */
    size_t weights;                 /* in all members */
    size_t members;                 /* nets; an output is the mean of those that give it */
    int bank;                       /* 1 where each net gives one of several outputs: net m gives output m % outputs */
    size_t longest_delay;           /* above 0 for a dynamic model */
    int feedback;                   /* 1 where past outputs, or measured targets, reach later steps */
    size_t state_size;              /* the values of a runner's state */
    const nnt_report *report;
} nnt_model_info;

/* A layer is a source once for each delay. Layer 0 has a unit for each number and for each category of a column. */
typedef struct nnt_layer {
    size_t units;
    size_t fan_in; /* the units of all its sources */
    size_t source_count;
    const size_t *sources, *delays;
    nnt_activation activation;
    const char *activation_name;
    int bias;
} nnt_layer;

NNT_API const nnt_model_info *nnt_model_describe(const nnt_model *model);
NNT_API const nnt_column *nnt_model_input(const nnt_model *model, size_t input);               /* NULL past the last */
NNT_API const nnt_column *nnt_model_target(const nnt_model *model, size_t target);             /* NULL past the last */
NNT_API const nnt_layer *nnt_model_layer(const nnt_model *model, size_t member, size_t layer); /* likewise */

/* A layer's weights: `units` rows of fan_in + 1 values, the bias last. The scaling is folded in, so they
 * act on raw inputs and give raw outputs. Setting them needs the model to itself, with no runner. */
NNT_API nnt_status nnt_model_get_weights(const nnt_model *model, size_t member, size_t layer, double *weights,
                                         size_t count, nnt_error *err);
NNT_API nnt_status nnt_model_set_weights(nnt_model *model, size_t member, size_t layer, const double *weights,
                                         size_t count, nnt_error *err);

/* Scaling cannot be folded through a nonlinear output layer: its unit's value y stands for
 * offset + scale * y. In every other case these are 0 and 1. */
NNT_API nnt_status nnt_model_output_scale(const nnt_model *model, size_t output, double *offset, double *scale,
                                          nnt_error *err);

/* A failed save leaves an existing file as it was. */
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

/* How the calls below run a dynamic model over a data set. Each record starts from rest. The measured targets of its
 * first `warmup` rows are fed back and are not scored; the default is the longest delay. The rest is a free run, unless
 * `one_step` is 1, which is the default for a model with no inputs. No row's prediction uses that row's targets. */
NNT_API nnt_status nnt_runner_set_feedback(nnt_runner *runner, long warmup, int one_step, nnt_error *err);

/* Follows `history` to its end on its measured targets, and then runs free for `steps`. A model with inputs takes them
 * from the first rows of `future`; for others it is NULL. */
NNT_API nnt_status nnt_forecast(nnt_runner *runner, const nnt_data *history, const nnt_data *future, size_t steps,
                                double *outputs, size_t output_width, nnt_error *err);

/* Predicts every row of a data set. Columns are matched by name where both sides have a header, and
 * else in order; categories by name. */
NNT_API nnt_status nnt_predict_data(nnt_runner *runner, const nnt_data *data, double *outputs, size_t output_width,
                                    nnt_error *err);
NNT_API nnt_score *nnt_evaluate(nnt_runner *runner, const nnt_data *data, nnt_error *err);
NNT_API void nnt_score_free(nnt_score *score);

/* What the runner has met so far: unseen categories, inputs far outside the training range, missing
 * inputs. NULL past the last. The text lasts until the next call on the runner. */
NNT_API const char *nnt_runner_warning(nnt_runner *runner, size_t index);
NNT_API void nnt_runner_free(nnt_runner *runner);

/* ---- Online learning ---- */

typedef struct nnt_online_options {
    nnt_kalman_options kalman; /* q_end has no use here */
    double forgetting; /* each sample's weight falls by this factor at each later one, such as 0.995; default 1 */
    int window;        /* steps of backpropagation through time; default 10 */
} nnt_online_options;

typedef struct nnt_online_info {
    uint64_t samples, skipped; /* given; of those, not learnt from for a missing or wild value */
    uint64_t resets;           /* of P, after rounding had spoilt it */
    double largest_variance;   /* on P's diagonal. Neither q nor forgetting takes it far past 4 p0 */
} nnt_online_info;

/* A Kalman filter goes on from a model's weights, with its scaling. It borrows the model, and leaves it unchanged.
 * Given `memory` of nnt_online_size bytes, in any alignment, it lives there and allocates nothing; given NULL it
 * allocates once. */
NNT_API size_t nnt_online_size(const nnt_model *model, const nnt_online_options *options, nnt_error *err);
NNT_API nnt_online *nnt_online_create(const nnt_model *model, const nnt_online_options *options, void *memory,
                                      size_t size, nnt_error *err);

/* Predicts with the present weights, as nnt_step does, but a dynamic model stays at its time step. */
NNT_API nnt_status nnt_online_predict(nnt_online *online, const double *inputs, size_t input_width, double *outputs,
                                      size_t output_width, nnt_error *err);

/* Learns from one sample, by squared error or cross-entropy. A dynamic model moves on by one time step, and is fed the
 * targets. A wild value counts as missing: one that is infinite, or five times its training range from the mean, for an
 * input, or from the prediction, for a target. */
NNT_API nnt_status nnt_online_learn(nnt_online *online, const double *inputs, size_t input_width, const double *targets,
                                    size_t target_width, nnt_error *err);

/* Starts a new record: a dynamic model comes to rest. The weights and P stay. */
NNT_API void nnt_online_reset(nnt_online *online);
NNT_API const nnt_online_info *nnt_online_describe(const nnt_online *online);

/* Writes a model file of the present weights, as nnt_model_save_memory does. This call does allocate. */
NNT_API size_t nnt_online_save_memory(const nnt_online *online, void *buffer, size_t capacity, nnt_error *err);
NNT_API void nnt_online_free(nnt_online *online);

#ifdef __cplusplus
}
#endif

#endif
