/* Generated from src/ by `make pack`. Edit the sources, not this file. */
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
#define NNT_VERSION_NUMBER 100 /* 10000 major + 100 minor + patch */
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
    nnt_group *group;     /* default: this process alone */
    nnt_device *device;   /* default: the CPU */
    int tune;             /* 1: time the device's kernel settings on this net, and take the fastest */
    int work_items;       /* per neuron, in a device's online backpropagation; default: by the fan-in */
    double device_memory; /* the most to take there, in megabytes; default: most of what is free */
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

/* What a device did. Its seconds come from its own events, and add up over nets that train side by side. */
typedef struct nnt_device_report {
    char name[128];
    char note[384]; /* what was chosen, and why; may be empty */
    double forward, backward, update, transfer;
    double fused; /* in launches that do the first three at once */
} nnt_device_report;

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
    double seconds;                         /* training alone */
    const nnt_device_report *device_report; /* NULL where no device was given */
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

/* From now on a static model's nets run on the device, which the runner borrows, in nnt_predict_data and nnt_evaluate.
 */
NNT_API nnt_status nnt_runner_set_device(nnt_runner *runner, nnt_device *device, nnt_error *err);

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

#if defined(NNTRAIN_IMPLEMENTATION) && !defined(NNTI_IMPLEMENTED)
#define NNTI_IMPLEMENTED

#if !defined(NNTI_FN) && defined(__GNUC__)
#define NNTI_FN static __attribute__((unused))
#elif !defined(NNTI_FN)
#define NNTI_FN static
#endif

/* What every source file shares: linkage, the arithmetic type, errors and memory. */
#ifndef NNTI_BASE_H
#define NNTI_BASE_H


#include <float.h>
#include <math.h>
#include <stdarg.h>
#include <string.h>

/* Private names start with nnti_, since they share a translation unit with the user's. The packed header
 * makes NNTI_FN static; it is extern where a source file compiles alone, and in the tests. */
#ifndef NNTI_FN
#define NNTI_FN extern
#endif

#if defined(__GNUC__)
#define NNTI_INLINE static inline __attribute__((unused))
#else
#define NNTI_INLINE static inline
#endif

#if defined(__GNUC__) && defined(__MINGW32__) && !defined(__clang__)
#define NNTI_PRINTF(at) __attribute__((format(gnu_printf, at, (at) + 1)))
#elif defined(__GNUC__)
#define NNTI_PRINTF(at) __attribute__((format(printf, at, (at) + 1)))
#else
#define NNTI_PRINTF(at)
#endif

#ifdef NNTRAIN_DOUBLE
typedef double nnti_real;
#define NNTI_EPSILON DBL_EPSILON
#else
typedef float nnti_real;
#define NNTI_EPSILON FLT_EPSILON
#endif

#define NNTI_NONE ((size_t)-1)
#define NNTI_COUNT(array) (sizeof(array) / sizeof((array)[0]))

NNTI_INLINE size_t nnti_min(size_t a, size_t b) { return a < b ? a : b; }
NNTI_INLINE size_t nnti_max(size_t a, size_t b) { return a > b ? a : b; }
NNTI_INLINE size_t nnti_ceil_div(size_t a, size_t b) { return a / b + (a % b != 0); }
NNTI_INLINE size_t nnti_round_up(size_t a, size_t b) { return nnti_ceil_div(a, b) * b; }
NNTI_INLINE double nnti_clamp(double x, double low, double high) { return x < low ? low : x > high ? high : x; }

/* Sizes saturate at NNTI_NONE, which no allocation can satisfy, so one check at the end serves. */
NNTI_INLINE size_t nnti_add(size_t a, size_t b) { return a > NNTI_NONE - b ? NNTI_NONE : a + b; }
NNTI_INLINE size_t nnti_mul(size_t a, size_t b) { return b && a > NNTI_NONE / b ? NNTI_NONE : a * b; }

/* These read the bits, because -ffast-math folds isnan and isfinite to constants. */
NNTI_INLINE uint64_t nnti_bits(double x) {
    uint64_t bits;
    memcpy(&bits, &x, sizeof bits);
    return bits;
}
NNTI_INLINE double nnti_from_bits(uint64_t bits) {
    double x;
    memcpy(&x, &bits, sizeof x);
    return x;
}
NNTI_INLINE int nnti_is_nan(double x) { return nnti_bits(x) << 1 > UINT64_C(0x7ff) << 53; }
NNTI_INLINE int nnti_is_finite(double x) { return nnti_bits(x) << 1 < UINT64_C(0x7ff) << 53; }
NNTI_INLINE double nnti_nan(void) { return nnti_from_bits(UINT64_C(0x7ff8) << 48); }

/* Private functions always get an error to write to. A public one starts with
 * `nnt_error spare; err = nnti_enter(err, &spare);`. */
NNTI_INLINE nnt_error *nnti_enter(nnt_error *err, nnt_error *spare) {
    spare->status = NNT_OK;
    return err ? err : spare;
}

/* Sets the error unless one is set already, and returns the status that stands. The middle of a long %s is
 * cut, so that the cause after it survives, and control characters become spaces. */
NNTI_FN nnt_status nnti_fail(nnt_error *err, nnt_status status, const char *format, ...) NNTI_PRINTF(3);

/* Whether a public call may go on: no error so far, and `argument` is not NULL. */
NNTI_INLINE int nnti_given(const void *argument, const char *name, nnt_error *err) {
    if (!argument) nnti_fail(err, NNT_ERROR_ARGUMENT, "the argument '%s' is NULL", name);
    return argument && !err->status;
}

/* Zeroed memory on a 64-byte boundary. NULL on failure, and whenever the error is already set. */
NNTI_FN void *nnti_alloc(size_t count, size_t size, nnt_error *err);
NNTI_FN void *nnti_alloc_unset(size_t count, size_t size, nnt_error *err); /* the same, not zeroed */
NNTI_FN void *nnti_duplicate(const void *items, size_t count, size_t size, nnt_error *err);
NNTI_FN void nnti_free(const void *memory);
#define NNTI_NEW(type, count, err) ((type *)nnti_alloc(count, sizeof(type), err))

/* Returns `items`, or a larger copy with room for `needed`, the rest zeroed. On failure it returns NULL
 * and `items` stays valid. */
NNTI_FN void *nnti_grow(void *items, size_t *capacity, size_t needed, size_t size, nnt_error *err);

#endif
/* Cuts arrays out of one piece of memory, each on a 64-byte boundary. Without the memory, it only measures. */
#ifndef NNTI_CARVER_H
#define NNTI_CARVER_H


typedef struct nnti_carver {
    char *memory;
    size_t used;
} nnti_carver;

NNTI_INLINE char *nnti_carve(nnti_carver *carver, size_t count, size_t size) {
    char *piece = carver->memory ? carver->memory + carver->used : NULL;
    const size_t end = nnti_add(nnti_add(carver->used, nnti_mul(count, size)), 63);
    carver->used = end == NNTI_NONE ? end : end / 64 * 64;
    return piece;
}

#define NNTI_CARVE(carver, type, count) ((type *)(void *)nnti_carve(carver, count, sizeof(type)))

#endif
/* The names of the public enums' values, as options, reports and messages spell them. */
#ifndef NNTI_CHOICES_H
#define NNTI_CHOICES_H


/* Each list is in its enum's order. */
#define NNTI_TASKS "auto|regress|classify"
#define NNTI_NET_TYPES "auto|mlp|cascade|tdnn|elman|jordan|narx"
#define NNTI_ACTIVATIONS "auto|linear|tanh|logistic|bipolar|relu|leaky-relu|softplus|softmax"
#define NNTI_INITS "auto|nguyen-widrow|glorot|he|fan-in|uniform"
#define NNTI_ALGORITHMS "auto|batch|sgd|rprop|adam|lm|ekf"
#define NNTI_LOSSES "auto|squared|huber|cross-entropy"
#define NNTI_SCHEDULES "auto|constant|cosine|exponential"
#define NNTI_SCALES "auto|standard|range|none"
#define NNTI_SPLITS "auto|random|last|rotate"
#define NNTI_KEEPS "auto|best|last"
#define NNTI_ISAS "auto|portable|avx2|avx512|neon"
#define NNTI_STOPS "running|epochs|goal|validation|time|callback|diverged|gradient|damping"

typedef struct nnti_word {
    char text[16];
} nnti_word;

/* The name at `index` of such a list; empty where there is none. */
NNTI_INLINE nnti_word nnti_choice(const char *list, int index) {
    nnti_word word = {{0}};
    for (size_t length = 0; *list && index >= 0; list++) {
        if (*list == '|') index--;
        else if (index == 0 && length + 1 < sizeof word.text) word.text[length++] = *list;
    }
    return word;
}

#endif
/* The processes that train together. The training loop calls these between engine operations. */
#ifndef NNTI_GROUP_H
#define NNTI_GROUP_H


/* Every rank makes the same calls in the same order. Sizes are bytes per rank; the root is rank 0.
 * A NULL group is one process alone. */
struct nnt_group {
    int rank, size;
    int host_rank, host_size;
    void (*sum)(nnt_group *group, double *values, size_t count, nnt_error *err);
    void (*allgather)(nnt_group *group, const void *mine, void *all, size_t size, nnt_error *err);
    void (*scatter)(nnt_group *group, const void *all, void *mine, size_t size, nnt_error *err);
    void (*broadcast)(nnt_group *group, void *bytes, size_t size, nnt_error *err);
};

NNTI_INLINE int nnti_group_size(const nnt_group *group) { return group ? group->size : 1; }

NNTI_INLINE void nnti_group_sum(nnt_group *group, double *values, size_t count, nnt_error *err) {
    if (nnti_group_size(group) > 1) group->sum(group, values, count, err);
}

#endif
/* What the library asks of the machine: its instruction sets, processors, memory, clock and denormal mode. */
#ifndef NNTI_MACHINE_H
#define NNTI_MACHINE_H


/* tcc has no intrinsics, and MinGW's gcc spills AVX registers to misaligned addresses. */
#if defined(NNTRAIN_NO_SIMD) || defined(__TINYC__)
#elif defined(__MINGW32__) && !defined(__clang__)
#elif (defined(__GNUC__) && defined(__x86_64__)) || (defined(_MSC_VER) && defined(_M_X64) && !defined(__clang__))
#define NNTI_X86
#elif (defined(__aarch64__) && defined(__ARM_NEON) && !defined(__AARCH64EB__)) || defined(_M_ARM64)
#define NNTI_NEON
#endif

/* Whether this build has kernels for the instruction set and this CPU runs them. */
NNTI_FN int nnti_isa_usable(nnt_isa isa);

NNTI_FN size_t nnti_processors(void); /* that this process may run on */
NNTI_FN double nnti_memory(void);     /* bytes, or 0 where that is unknown */
NNTI_FN double nnti_seconds(void);

/* Saturated units breed denormals, which cost a hundred cycles each, so training flushes them to zero. */
NNTI_FN uint64_t nnti_flush_denormals(void); /* returns the mode to restore */
NNTI_FN void nnti_restore_denormals(uint64_t mode);

#endif
/* Numbers to and from text, exactly and whatever the locale. */
#ifndef NNTI_NUMBER_H
#define NNTI_NUMBER_H


NNTI_INLINE int nnti_is_digit(char c) { return c >= '0' && c <= '9'; }

/* Reads the decimal number that starts at `text`, with `point` as its decimal mark, correctly rounded.
 * Returns its end, or NULL where there is none. What is too large becomes infinity; a `point` of 0 allows
 * no fraction. */
NNTI_FN const char *nnti_parse_number(const char *text, const char *end, char point, double *value);

/* Writes x as %.*g would under the C locale, and returns the length. With 0 digits it uses the fewest
 * that read back as x, and no exponent for whole numbers below 1e15. */
enum { NNTI_NUMBER_SIZE = 32 };
NNTI_FN size_t nnti_format_number(char out[NNTI_NUMBER_SIZE], double x, int digits);

#endif
/* A pool of threads that share one piece of work at a time. */
#ifndef NNTI_POOL_H
#define NNTI_POOL_H


typedef struct nnti_pool nnti_pool;
typedef void (*nnti_task)(void *context, size_t part, size_t parts);

/* `threads` counts the caller. The others start when first needed, with denormals flushed; one that cannot
 * start leaves its parts to the caller. A NULL pool is the caller alone. */
NNTI_FN nnti_pool *nnti_pool_create(size_t threads, nnt_error *err);
NNTI_FN size_t nnti_pool_size(const nnti_pool *pool);
NNTI_FN void nnti_pool_free(nnti_pool *pool);

/* Runs every part once and waits for them all, with `parts` cut to the pool's size. Part k goes to thread k,
 * whose cache holds what part k touched last time, unless the caller is free before that thread has begun.
 * So parts must not wait for one another. */
NNTI_FN void nnti_pool_run(nnti_pool *pool, size_t parts, nnti_task task, void *context);

/* A counter or flag that the parts share. nnti_shared_add returns the value before the addition. */
typedef volatile long nnti_shared;
NNTI_FN long nnti_shared_add(nnti_shared *value, long amount);

/* Where part `part` of `count` items starts, on a multiple of `grain`. */
NNTI_INLINE size_t nnti_share(size_t count, size_t grain, size_t part, size_t parts) {
    if (part == 0 || part == parts) return part ? count : 0;
    return nnti_min(count, (size_t)((uint64_t)nnti_ceil_div(count, grain) * part / parts) * grain);
}

#endif
/* Seeded random numbers (SplitMix64), the same on every platform. */
#ifndef NNTI_RANDOM_H
#define NNTI_RANDOM_H


typedef struct nnti_random {
    uint64_t state;
} nnti_random;

NNTI_INLINE uint64_t nnti_random_bits(nnti_random *random) {
    uint64_t z = random->state += UINT64_C(0x9e3779b97f4a7c15);
    z = (z ^ z >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
    z = (z ^ z >> 27) * UINT64_C(0x94d049bb133111eb);
    return z ^ z >> 31;
}

/* Each use of a seed takes its own stream, so that no use shifts the numbers of another. */
NNTI_INLINE nnti_random nnti_random_stream(uint64_t seed, uint64_t stream) {
    nnti_random random = {seed};
    random.state = nnti_random_bits(&random) + stream;
    random.state = nnti_random_bits(&random);
    return random;
}

NNTI_INLINE double nnti_random_between(nnti_random *random, double low, double high) {
    return low + (high - low) * ((double)(nnti_random_bits(random) >> 11) / 9007199254740992.0);
}

NNTI_INLINE size_t nnti_random_below(nnti_random *random, size_t bound) {
    return (size_t)(nnti_random_bits(random) % nnti_max(bound, 1));
}

NNTI_INLINE void nnti_shuffle(nnti_random *random, size_t *items, size_t count) {
    for (size_t i = count; i > 1; i--) {
        size_t j = nnti_random_below(random, i), item = items[j];
        items[j] = items[i - 1];
        items[i - 1] = item;
    }
}

#endif
/* Formatted text, growing buffers and lists of names, without stdio or the locale. */
#ifndef NNTI_TEXT_H
#define NNTI_TEXT_H


/* As snprintf, for %s, %.*s, %c, %d, %ld, %zu, %llu, %g, %.Ng and %%. %.17g gives the shortest text that
 * reads back exactly. Text is cut at a whole character. Returns the uncut length. */
NNTI_FN size_t nnti_format(char *out, size_t size, const char *format, ...) NNTI_PRINTF(3);

/* The same, keeping at most `longest` bytes of each %s. */
NNTI_FN size_t nnti_vformat(char *out, size_t size, size_t longest, const char *format, va_list args);

NNTI_FN char *nnti_copy_text(const char *text, size_t length, nnt_error *err);

/* Bytes that grow at the end, followed by a NUL once there are any. Zeroed is empty. */
typedef struct nnti_buffer {
    char *bytes;
    size_t size, capacity;
} nnti_buffer;

NNTI_FN nnt_status nnti_buffer_add(nnti_buffer *buffer, const void *bytes, size_t size, nnt_error *err);
NNTI_FN nnt_status nnti_buffer_print(nnti_buffer *buffer, nnt_error *err, const char *format, ...) NNTI_PRINTF(3);

/* Distinct strings in order of arrival, with a hash table over them. Zeroed is empty. */
typedef struct nnti_names {
    const char **items;
    size_t count, capacity;
    size_t *table; /* index + 1, or 0 where free; twice the capacity, which is a power of two */
} nnti_names;

/* Both return the name's index, or NNTI_NONE: where it is absent, or on failure. A name holds no NUL. */
NNTI_FN size_t nnti_names_find(const nnti_names *names, const char *text, size_t length);
NNTI_FN size_t nnti_names_add(nnti_names *names, const char *text, size_t length, nnt_error *err);
NNTI_FN nnt_status nnti_names_add_all(nnti_names *names, const nnti_names *more, nnt_error *err);
NNTI_FN void nnti_names_free(nnti_names *names);

#endif

/* Instruction sets, processors, memory, the clock and the denormal mode, by platform. */

#include <time.h>

#if defined(_WIN32)
#include <windows.h>
#elif defined(__unix__) || defined(__APPLE__)
#include <sys/time.h>
#include <unistd.h>
#endif

#if defined(NNTI_X86) && defined(__GNUC__)
/* The compiler's run-time library has asked CPUID and XGETBV once already. Asking again for every model
 * would cost tens of microseconds under a hypervisor. */
static int nnti_x86_has(nnt_isa isa) {
    __builtin_cpu_init();
    int avx2 = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma");
    return isa == NNT_ISA_AVX2 ? avx2 : avx2 && __builtin_cpu_supports("avx512f");
}
#elif defined(NNTI_X86)
#include <intrin.h>

static int nnti_x86_has(nnt_isa isa) {
    int basic[4], extended[4];
    __cpuid(basic, 0);
    if (basic[0] < 7) return 0;
    __cpuid(basic, 1);
    __cpuidex(extended, 7, 0);
    int fma = basic[2] >> 12 & 1, xgetbv = basic[2] >> 27 & 1;
    if (!fma || !xgetbv || !(extended[1] >> 5 & 1)) return 0;
    uint64_t saved = _xgetbv(0); /* the registers that the operating system preserves */
    return isa == NNT_ISA_AVX2 ? (saved & 0x06) == 0x06 : (saved & 0xe6) == 0xe6 && (extended[1] >> 16 & 1);
}
#endif

NNTI_FN int nnti_isa_usable(nnt_isa isa) {
#if defined(NNTI_X86)
    if (isa == NNT_ISA_AVX2 || isa == NNT_ISA_AVX512) return nnti_x86_has(isa);
#elif defined(NNTI_NEON)
    if (isa == NNT_ISA_NEON) return 1;
#endif
    return isa == NNT_ISA_PORTABLE;
}

#if defined(__linux__) && defined(__GNUC__)
/* <sched.h> declares this only under _GNU_SOURCE, which is not a header's to define. */
extern int nnti_get_affinity(int process, size_t size, void *mask) __asm__("sched_getaffinity");
#endif

NNTI_FN size_t nnti_processors(void) {
    size_t count = 0;
#if defined(_WIN32)
    DWORD_PTR mine, all;
    if (GetProcessAffinityMask(GetCurrentProcess(), &mine, &all))
        for (; mine; mine &= mine - 1) count++;
#elif defined(__linux__) && defined(__GNUC__)
    unsigned long mask[128] = {0};
    if (nnti_get_affinity(0, sizeof mask, mask) == 0)
        for (size_t i = 0; i < NNTI_COUNT(mask); i++) count += (size_t)__builtin_popcountl(mask[i]);
#elif defined(_SC_NPROCESSORS_ONLN)
    long online = sysconf(_SC_NPROCESSORS_ONLN);
    if (online > 0) count = (size_t)online;
#endif
    return nnti_max(count, 1);
}

NNTI_FN double nnti_memory(void) {
#if defined(_WIN32)
    MEMORYSTATUSEX status;
    status.dwLength = sizeof status;
    return GlobalMemoryStatusEx(&status) ? (double)status.ullTotalPhys : 0;
#elif defined(_SC_PHYS_PAGES)
    const long pages = sysconf(_SC_PHYS_PAGES);
    return pages > 0 ? (double)pages * (double)sysconf(_SC_PAGESIZE) : 0;
#else
    return 0;
#endif
}

NNTI_FN double nnti_seconds(void) {
#if defined(_WIN32)
    LARGE_INTEGER count, frequency;
    QueryPerformanceCounter(&count);
    QueryPerformanceFrequency(&frequency);
    return (double)count.QuadPart / (double)frequency.QuadPart;
#elif (defined(__unix__) || defined(__APPLE__)) && defined(CLOCK_MONOTONIC)
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
#elif defined(__unix__) || defined(__APPLE__)
    struct timeval now; /* strict ISO modes hide the monotonic clock */
    gettimeofday(&now, NULL);
    return (double)now.tv_sec + 1e-6 * (double)now.tv_usec;
#else
    return (double)clock() / CLOCKS_PER_SEC;
#endif
}

#if (defined(__x86_64__) || defined(_M_X64)) && !defined(__TINYC__)
#include <xmmintrin.h>

NNTI_FN void nnti_restore_denormals(uint64_t mode) { _mm_setcsr((unsigned)mode); }

NNTI_FN uint64_t nnti_flush_denormals(void) {
    unsigned mode = _mm_getcsr();
    _mm_setcsr(mode | 0x8040); /* FTZ and DAZ */
    return mode;
}
#elif defined(__aarch64__) && defined(__GNUC__)
NNTI_FN void nnti_restore_denormals(uint64_t mode) { __asm__ volatile("msr fpcr, %0" : : "r"(mode) : "memory"); }

NNTI_FN uint64_t nnti_flush_denormals(void) {
    uint64_t mode;
    __asm__ volatile("mrs %0, fpcr" : "=r"(mode));
    nnti_restore_denormals(mode | 1 << 24); /* FZ */
    return mode;
}
#else
NNTI_FN void nnti_restore_denormals(uint64_t mode) { (void)mode; }
NNTI_FN uint64_t nnti_flush_denormals(void) { return 0; }
#endif
/* Aligned, checked allocation over the user's allocator. */

#ifndef NNTRAIN_MALLOC
#include <stdlib.h>
#define NNTRAIN_MALLOC(bytes) malloc(bytes)
#define NNTRAIN_FREE(pointer) free(pointer)
#endif

enum { NNTI_ALIGNMENT = 64 };

/* The byte before the aligned block holds its distance from the allocator's own pointer. */
NNTI_FN void *nnti_alloc_unset(size_t count, size_t size, nnt_error *err) {
    if (err->status) return NULL;
    size_t bytes = nnti_add(nnti_mul(count, size), NNTI_ALIGNMENT);
    unsigned char *raw = bytes > NNTI_NONE / 2 ? NULL : (unsigned char *)NNTRAIN_MALLOC(bytes);
    if (!raw) {
        nnti_fail(err, NNT_ERROR_MEMORY, "out of memory: %.15g bytes are needed", (double)count * (double)size);
        return NULL;
    }
    size_t shift = NNTI_ALIGNMENT - (size_t)((uintptr_t)raw % NNTI_ALIGNMENT);
    raw[shift - 1] = (unsigned char)shift;
    return raw + shift;
}

NNTI_FN void *nnti_alloc(size_t count, size_t size, nnt_error *err) {
    void *memory = nnti_alloc_unset(count, size, err);
    if (memory && count * size <= NNTI_NONE / 2) memset(memory, 0, count * size); /* the bound quiets gcc */
    return memory;
}

NNTI_FN void *nnti_duplicate(const void *items, size_t count, size_t size, nnt_error *err) {
    void *memory = nnti_alloc_unset(count, size, err);
    if (memory && count) memcpy(memory, items, count * size);
    return memory;
}

NNTI_FN void nnti_free(const void *memory) {
    if (!memory) return;
    unsigned char *aligned;
    memcpy(&aligned, &memory, sizeof aligned); /* drops const, which only keeps users from writing */
    NNTRAIN_FREE(aligned - aligned[-1]);
}

NNTI_FN void *nnti_grow(void *items, size_t *capacity, size_t needed, size_t size, nnt_error *err) {
    if (err->status) return NULL;
    if (items && needed <= *capacity) return items;
    size_t room = nnti_max(nnti_max(needed, 4), nnti_add(*capacity, *capacity));
    void *larger = nnti_alloc(room, size, err);
    if (!larger) return NULL;
    if (items) memcpy(larger, items, *capacity * size);
    nnti_free(items);
    *capacity = room;
    return larger;
}
/* Lists of distinct strings with constant-time look-up. */

/* The table slot that holds the name, or the free one where it belongs: FNV-1a with linear probing. */
static size_t nnti_names_slot(const nnti_names *names, const char *text, size_t length) {
    uint64_t hash = UINT64_C(0xcbf29ce484222325);
    for (size_t i = 0; i < length; i++) hash = (hash ^ (unsigned char)text[i]) * UINT64_C(0x100000001b3);
    size_t mask = 2 * names->capacity - 1, slot = (size_t)(hash ^ hash >> 32) & mask;
    for (; names->table[slot]; slot = (slot + 1) & mask) {
        const char *item = names->items[names->table[slot] - 1];
        if (strncmp(item, text, length) == 0 && strlen(item) == length) break;
    }
    return slot;
}

NNTI_FN size_t nnti_names_find(const nnti_names *names, const char *text, size_t length) {
    return names->count ? names->table[nnti_names_slot(names, text, length)] - 1 : NNTI_NONE;
}

static int nnti_names_make_room(nnti_names *names, nnt_error *err) {
    if (names->count < names->capacity) return 1;
    nnti_names larger = {NULL, 0, nnti_max(4, 2 * names->capacity), NULL};
    larger.items = NNTI_NEW(const char *, larger.capacity, err);
    larger.table = NNTI_NEW(size_t, 2 * larger.capacity, err);
    if (!larger.items || !larger.table) {
        nnti_names_free(&larger);
        return 0;
    }
    for (size_t i = 0; i < names->count; i++) {
        larger.items[i] = names->items[i];
        larger.table[nnti_names_slot(&larger, names->items[i], strlen(names->items[i]))] = ++larger.count;
    }
    nnti_free(names->items);
    nnti_free(names->table);
    *names = larger;
    return 1;
}

NNTI_FN size_t nnti_names_add(nnti_names *names, const char *text, size_t length, nnt_error *err) {
    size_t index = nnti_names_find(names, text, length);
    if (index != NNTI_NONE) return index;
    const char *copy = nnti_names_make_room(names, err) ? nnti_copy_text(text, length, err) : NULL;
    if (!copy) return NNTI_NONE;
    names->items[names->count] = copy;
    names->table[nnti_names_slot(names, text, length)] = names->count + 1;
    return names->count++;
}

NNTI_FN nnt_status nnti_names_add_all(nnti_names *names, const nnti_names *more, nnt_error *err) {
    for (size_t i = 0; i < more->count; i++) nnti_names_add(names, more->items[i], strlen(more->items[i]), err);
    return err->status;
}

NNTI_FN void nnti_names_free(nnti_names *names) {
    for (size_t i = 0; i < names->count; i++) nnti_free(names->items[i]);
    nnti_free(names->items);
    nnti_free(names->table);
    memset(names, 0, sizeof *names);
}
/* Numbers to and from text, exactly and whatever the locale. */

/* The value mantissa * 2^exponent. */
typedef struct nnti_binary {
    uint64_t mantissa;
    int exponent;
} nnti_binary;

static const uint64_t nnti_fives[28] = {1,
                                        5,
                                        25,
                                        125,
                                        625,
                                        3125,
                                        15625,
                                        78125,
                                        390625,
                                        1953125,
                                        9765625,
                                        48828125,
                                        244140625,
                                        1220703125,
                                        6103515625,
                                        30517578125,
                                        152587890625,
                                        762939453125,
                                        3814697265625,
                                        19073486328125,
                                        95367431640625,
                                        476837158203125,
                                        2384185791015625,
                                        11920928955078125,
                                        59604644775390625,
                                        298023223876953125,
                                        1490116119384765625,
                                        7450580596923828125};

/* 5^(28 k) for k from -13 to 11, rounded to 64 bits. */
static const nnti_binary nnti_great_fives[25] = {
    {UINT64_C(0xe1afa13afbd14d6e), -909}, {UINT64_C(0xe3e27a444d8d98b8), -844}, {UINT64_C(0xe61acf033d1a45df), -779},
    {UINT64_C(0xe858ad248f5c22ca), -714}, {UINT64_C(0xea9c227723ee8bcb), -649}, {UINT64_C(0xece53cec4a314ebe), -584},
    {UINT64_C(0xef340a98172aace5), -519}, {UINT64_C(0xf18899b1bc3f8ca2), -454}, {UINT64_C(0xf3e2f893dec3f126), -389},
    {UINT64_C(0xf64335bcf065d37d), -324}, {UINT64_C(0xf8a95fcf88747d94), -259}, {UINT64_C(0xfb158592be068d2f), -194},
    {UINT64_C(0xfd87b5f28300ca0e), -129}, {UINT64_C(0x8000000000000000), -63},  {UINT64_C(0x813f3978f8940984), 2},
    {UINT64_C(0x82818f1281ed44a0), 67},   {UINT64_C(0x83c7088e1aab65db), 132},  {UINT64_C(0x850fadc09923329e), 197},
    {UINT64_C(0x865b86925b9bc5c2), 262},  {UINT64_C(0x87aa9aff79042287), 327},  {UINT64_C(0x88fcf317f22241e2), 392},
    {UINT64_C(0x8a5296ffe33cc930), 457},  {UINT64_C(0x8bab8eefb6409c1a), 522},  {UINT64_C(0x8d07e33455637eb3), 587},
    {UINT64_C(0x8e679c2f5e44ff8f), 652}};

/* The value 0.d1 d2 d3 ... * 10^point. No double, and no midpoint between two, has over 768 digits. */
enum { NNTI_LIMBS = 88 };
typedef struct nnti_decimal {
    char digits[9 * NNTI_LIMBS];
    int count, point;
} nnti_decimal;

/* Writes out a nonzero value in full. As 2^-n = 5^n / 10^n, only multiplication is needed, in base 10^9. */
static void nnti_expand(nnti_binary x, nnti_decimal *out) {
    const uint32_t base = 1000000000;
    uint32_t limbs[NNTI_LIMBS];
    int used = 0;
    for (; x.exponent < 0 && !(x.mantissa & 1); x.exponent++) x.mantissa >>= 1;
    for (; x.mantissa; x.mantissa /= base) limbs[used++] = (uint32_t)(x.mantissa % base);
    for (int left = x.exponent < 0 ? -x.exponent : x.exponent; left > 0; left -= 14) {
        int step = left < 14 ? left : 14;
        uint64_t factor = x.exponent < 0 ? nnti_fives[step] : UINT64_C(1) << step, carry = 0;
        for (int i = 0; i < used; i++, carry /= base) {
            carry += limbs[i] * factor;
            limbs[i] = (uint32_t)(carry % base);
        }
        for (; carry; carry /= base) limbs[used++] = (uint32_t)(carry % base);
    }
    out->count = 0;
    while (used--) {
        char group[9];
        for (int i = 8; i >= 0; i--, limbs[used] /= 10) group[i] = (char)('0' + limbs[used] % 10);
        for (int i = 0; i < 9; i++)
            if (out->count || group[i] != '0') out->digits[out->count++] = group[i];
    }
    out->point = out->count + (x.exponent < 0 ? x.exponent : 0);
    while (out->count && out->digits[out->count - 1] == '0') out->count--;
}

static nnti_binary nnti_unpack(uint64_t bits) {
    int biased = (int)(bits >> 52 & 0x7ff);
    nnti_binary x = {bits & ((UINT64_C(1) << 52) - 1), biased ? biased - 1075 : -1074};
    if (biased) x.mantissa |= UINT64_C(1) << 52;
    return x;
}

/* ---- Reading ---- */

static nnti_binary nnti_normalise(uint64_t mantissa, int exponent) {
#if defined(__GNUC__) && !defined(__TINYC__)
    int shift = __builtin_clzll(mantissa);
#else
    int shift = 0;
    while (!(mantissa << shift >> 63)) shift++;
#endif
    nnti_binary x = {mantissa << shift, exponent - shift};
    return x;
}

/* The top of the 128-bit product, cut off rather than rounded. */
static nnti_binary nnti_binary_product(nnti_binary a, nnti_binary b) {
    uint64_t a0 = a.mantissa & 0xffffffff, a1 = a.mantissa >> 32, b0 = b.mantissa & 0xffffffff, b1 = b.mantissa >> 32;
    uint64_t middle = a1 * b0 + (a0 * b0 >> 32), other = a0 * b1 + (middle & 0xffffffff);
    return nnti_normalise(a1 * b1 + (middle >> 32) + (other >> 32), a.exponent + b.exponent + 64);
}

/* Chooses between the double `below` and the next, by holding the text's digits against their midpoint's.
 * The text starts at its first nonzero digit and stands for 0.d1 d2 ... * 10^point. */
static uint64_t nnti_round_exactly(uint64_t below, const char *text, const char *end, int point) {
    nnti_binary midpoint = nnti_unpack(below);
    midpoint.mantissa = 2 * midpoint.mantissa + 1;
    midpoint.exponent--;
    nnti_decimal exact;
    nnti_expand(midpoint, &exact);
    if (point != exact.point) return below + (point > exact.point);
    int at = 0;
    for (; text < end; text++) {
        if (!nnti_is_digit(*text)) continue;
        int digit = at < exact.count ? exact.digits[at++] : '0';
        if (*text != digit) return below + (*text > digit);
    }
    return at < exact.count ? below : below + (below & 1);
}

/* The bits of the double nearest to the digits in [text, end), read as a whole number, times 10^scale.
 * `whole` is that number if it has at most 19 digits. A 64-bit product decides all but the near ties. */
static uint64_t nnti_nearest(const char *text, const char *end, uint64_t whole, int64_t digits, int64_t scale) {
    const uint64_t infinity = UINT64_C(0x7ff) << 52;
    for (; text < end && (*text == '0' || !nnti_is_digit(*text)); text++) digits -= *text == '0';
    int64_t point = digits + scale;
    if (!digits || point < -323) return 0;
    if (point > 309) return infinity;
    uint64_t doubt = 8; /* in units of the product's last bit: two cut products and a rounded constant */
    if (digits > 19) {
        whole = 0;
        digits = 0;
        for (const char *c = text; digits < 19; c++) {
            if (!nnti_is_digit(*c)) continue;
            whole = whole * 10 + (uint64_t)(*c - '0');
            digits++;
        }
        doubt += 20; /* the digits left off: under 2^64 / 10^18 */
    }
    int power = (int)(point - digits), index = power + 13 * 28;
    nnti_binary five = nnti_binary_product(nnti_great_fives[index / 28], nnti_normalise(nnti_fives[index % 28], 0));
    nnti_binary x = nnti_binary_product(nnti_normalise(whole, power), five);

    int biased = x.exponent + 11 + 1075, spare = biased > 0 ? 11 : 12 - biased;
    if (biased >= 0x7ff) return infinity;
    if (spare > 63) return nnti_round_exactly(0, text, end, (int)point);
    uint64_t below = (x.mantissa >> spare) + (biased > 0 ? (uint64_t)(biased - 1) << 52 : 0);
    uint64_t half = UINT64_C(1) << (spare - 1), rest = x.mantissa & (2 * half - 1);
    if (rest - (half - doubt) <= 2 * doubt) return nnti_round_exactly(below, text, end, (int)point);
    return below + (rest > half);
}

/* Appends a run of digits to `whole`, which wraps around past 19 of them. */
static inline const char *nnti_take_digits(const char *c, const char *end, uint64_t *whole) {
    uint64_t sum = *whole;
    for (; c < end && nnti_is_digit(*c); c++) sum = sum * 10 + (uint64_t)(*c - '0');
    *whole = sum;
    return c;
}

static const char *nnti_take_exponent(const char *text, const char *end, int64_t *scale) {
    const char *c = text + 1;
    int negative = c < end && *c == '-';
    if (negative || (c < end && *c == '+')) c++;
    if (c == end || !nnti_is_digit(*c)) return text;
    int64_t exponent = 0;
    for (; c < end && nnti_is_digit(*c); c++)
        if (exponent < INT64_C(1) << 56) exponent = exponent * 10 + (*c - '0');
    *scale += negative ? -exponent : exponent;
    return c;
}

NNTI_FN const char *nnti_parse_number(const char *text, const char *end, char point, double *value) {
    if (text >= end) return NULL;
    uint64_t negative = *text == '-', whole = 0;
    const char *first = text + (negative | (*text == '+')), *last = nnti_take_digits(first, end, &whole);
    int64_t digits = last - first, scale = 0;
    if (last < end && *last == point && point) {
        const char *fraction = last + 1;
        last = nnti_take_digits(fraction, end, &whole);
        scale = fraction - last;
        digits -= scale;
    }
    if (!digits) return NULL;
    const char *after = last < end && (*last | 0x20) == 'e' ? nnti_take_exponent(last, end, &scale) : last;

    /* One operation on two exact doubles rounds correctly, unless the compiler widens or rewrites it. */
#if defined(FLT_EVAL_METHOD) && FLT_EVAL_METHOD == 0 && !defined(__FAST_MATH__)
    static const double tens[23] = {1e0,  1e1,  1e2,  1e3,  1e4,  1e5,  1e6,  1e7,  1e8,  1e9,  1e10, 1e11,
                                    1e12, 1e13, 1e14, 1e15, 1e16, 1e17, 1e18, 1e19, 1e20, 1e21, 1e22};
    if (digits <= 15 && scale >= -22 && scale <= 22) {
        double exact = (double)(int64_t)whole;
        *value = nnti_from_bits(nnti_bits(scale <= 0 ? exact / tens[-scale] : exact * tens[scale]) | negative << 63);
        return after;
    }
#endif
    *value = nnti_from_bits(nnti_nearest(first, last, whole, digits, scale) | negative << 63);
    return after;
}

/* ---- Writing ---- */

/* Writes `exact` as %.*g does, rounding ties to even. */
static size_t nnti_write_general(char *out, const nnti_decimal *exact, int precision) {
    char digits[NNTI_NUMBER_SIZE] = {0}, *c = out;
    int count = exact->count < precision ? exact->count : precision, point = exact->point;
    memcpy(digits, exact->digits, (size_t)count);
    if (count < exact->count) {
        char next = exact->digits[count];
        if (next > '5' || (next == '5' && (count + 1 < exact->count || (digits[count - 1] & 1)))) {
            while (count && digits[count - 1] == '9') count--;
            if (!count) {
                digits[count++] = '0';
                point++;
            }
            digits[count - 1]++;
        }
    }
    while (count > 1 && digits[count - 1] == '0') count--;

    int exponent = point - 1, scientific = exponent < -4 || exponent >= precision;
    if (scientific) point = 1;
    for (int i = point > 0 ? 0 : point - 1; i < count || i < point; i++) {
        if (i == point) *c++ = '.';
        *c++ = (char)(i >= 0 && i < count ? digits[i] : '0');
    }
    if (scientific) {
        int size = exponent < 0 ? -exponent : exponent;
        *c++ = 'e';
        *c++ = exponent < 0 ? '-' : '+';
        if (size >= 100) *c++ = (char)('0' + size / 100);
        *c++ = (char)('0' + size / 10 % 10);
        *c++ = (char)('0' + size % 10);
    }
    *c = 0;
    return (size_t)(c - out);
}

NNTI_FN size_t nnti_format_number(char out[NNTI_NUMBER_SIZE], double x, int digits) {
    uint64_t bits = nnti_bits(x) << 1 >> 1;
    size_t sign = nnti_is_nan(x) ? 0 : (size_t)(nnti_bits(x) >> 63);
    out[0] = '-';
    out += sign;
    if (!bits || !nnti_is_finite(x)) {
        const char *word = !bits ? "0" : nnti_is_nan(x) ? "nan" : "inf";
        memcpy(out, word, strlen(word) + 1);
        return sign + strlen(word);
    }
    nnti_decimal exact;
    nnti_expand(nnti_unpack(bits), &exact);
    if (digits > 0) return sign + nnti_write_general(out, &exact, digits < 24 ? digits : 24);

    /* Where fewer than 15 digits serve, rounding to 15 finds them; not so for denormals, which are coarser. */
    for (digits = bits >> 52 ? 15 : 1;; digits++) {
        size_t length = nnti_write_general(out, &exact, digits);
        double back = 0;
        if (digits == 17 || (nnti_parse_number(out, out + length, '.', &back) && nnti_bits(back) == bits))
            return sign + length;
    }
}
/* The thread pool, on POSIX and Windows threads. */

#if defined(NNTRAIN_NO_THREADS) || defined(__TINYC__)
#elif defined(_WIN32)
#define NNTI_THREADS
#include <windows.h>

typedef HANDLE nnti_thread;
typedef struct nnti_monitor {
    SRWLOCK lock;
    CONDITION_VARIABLE changed;
} nnti_monitor;

static void nnti_serve(void *worker);
static DWORD WINAPI nnti_thread_main(void *worker) {
    nnti_serve(worker);
    return 0;
}
static int nnti_thread_start(nnti_thread *thread, void *worker) {
    *thread = CreateThread(NULL, 0, nnti_thread_main, worker, 0, NULL);
    return *thread != NULL;
}
static void nnti_thread_join(nnti_thread thread) {
    WaitForSingleObject(thread, INFINITE);
    CloseHandle(thread);
}
static int nnti_monitor_open(nnti_monitor *m) {
    InitializeSRWLock(&m->lock);
    InitializeConditionVariable(&m->changed);
    return 1;
}
static void nnti_monitor_close(nnti_monitor *m) { (void)m; }
static void nnti_monitor_lock(nnti_monitor *m) { AcquireSRWLockExclusive(&m->lock); }
static void nnti_monitor_unlock(nnti_monitor *m) { ReleaseSRWLockExclusive(&m->lock); }
static void nnti_monitor_wait(nnti_monitor *m) { SleepConditionVariableSRW(&m->changed, &m->lock, INFINITE, 0); }
static void nnti_monitor_wake(nnti_monitor *m) { WakeAllConditionVariable(&m->changed); }

NNTI_FN long nnti_shared_add(nnti_shared *value, long amount) { return InterlockedExchangeAdd(value, amount); }
static long nnti_shared_get(nnti_shared *value) { return InterlockedOr(value, 0); }
static int nnti_shared_swap(nnti_shared *value, long from, long to) {
    return InterlockedCompareExchange(value, to, from) == from;
}
static void nnti_pause(void) { YieldProcessor(); }

#elif (defined(__unix__) || defined(__APPLE__)) && defined(__GNUC__)
#define NNTI_THREADS
#include <pthread.h>

typedef pthread_t nnti_thread;
typedef struct nnti_monitor {
    pthread_mutex_t lock;
    pthread_cond_t changed;
} nnti_monitor;

static void nnti_serve(void *worker);
static void *nnti_thread_main(void *worker) {
    nnti_serve(worker);
    return NULL;
}
static int nnti_thread_start(nnti_thread *thread, void *worker) {
    return pthread_create(thread, NULL, nnti_thread_main, worker) == 0;
}
static void nnti_thread_join(nnti_thread thread) { pthread_join(thread, NULL); }
static int nnti_monitor_open(nnti_monitor *m) {
    if (pthread_mutex_init(&m->lock, NULL) != 0) return 0;
    if (pthread_cond_init(&m->changed, NULL) == 0) return 1;
    pthread_mutex_destroy(&m->lock);
    return 0;
}
static void nnti_monitor_close(nnti_monitor *m) {
    pthread_cond_destroy(&m->changed);
    pthread_mutex_destroy(&m->lock);
}
static void nnti_monitor_lock(nnti_monitor *m) { pthread_mutex_lock(&m->lock); }
static void nnti_monitor_unlock(nnti_monitor *m) { pthread_mutex_unlock(&m->lock); }
static void nnti_monitor_wait(nnti_monitor *m) { pthread_cond_wait(&m->changed, &m->lock); }
static void nnti_monitor_wake(nnti_monitor *m) { pthread_cond_broadcast(&m->changed); }

NNTI_FN long nnti_shared_add(nnti_shared *value, long amount) {
    return __atomic_fetch_add(value, amount, __ATOMIC_SEQ_CST);
}
static long nnti_shared_get(nnti_shared *value) { return __atomic_load_n(value, __ATOMIC_SEQ_CST); }
static int nnti_shared_swap(nnti_shared *value, long from, long to) {
    return __atomic_compare_exchange_n(value, &from, to, 0, __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST);
}
static void nnti_pause(void) {
#if defined(__x86_64__) || defined(__i386__)
    __builtin_ia32_pause();
#elif defined(__aarch64__)
    __asm__ volatile("isb");
#endif
}
#endif

#ifdef NNTI_THREADS
enum { NNTI_IDLE, NNTI_POSTED, NNTI_BUSY, NNTI_QUIT };

/* Spinning for a few hundred microseconds bridges the serial stretches of a step; a wake-up would cost as
 * much as the step. */
enum { NNTI_SPINS = 8000 };

typedef struct nnti_worker {
    nnti_shared state, sleepers;
    nnti_task task;
    void *context;
    size_t part, parts;
    int started; /* -1 where that failed */
    nnti_thread thread;
    nnti_monitor monitor;
    char apart[64]; /* keeps the next worker's state off this one's cache lines */
} nnti_worker;

struct nnti_pool {
    size_t size;
    nnti_worker *workers; /* [0] stands for the caller and is unused */
};

/* Returns the worker's state once it is `one` or `other`. */
static long nnti_await(nnti_worker *w, long one, long other) {
    long state;
    for (int spin = 0; spin < NNTI_SPINS; spin++) {
        state = nnti_shared_get(&w->state);
        if (state == one || state == other) return state;
        nnti_pause();
    }
    nnti_monitor_lock(&w->monitor);
    nnti_shared_add(&w->sleepers, 1);
    while ((state = nnti_shared_get(&w->state)) != one && state != other) nnti_monitor_wait(&w->monitor);
    nnti_shared_add(&w->sleepers, -1);
    nnti_monitor_unlock(&w->monitor);
    return state;
}

static void nnti_announce(nnti_worker *w, long from, long to) {
    nnti_shared_swap(&w->state, from, to);
    if (!nnti_shared_get(&w->sleepers)) return;
    nnti_monitor_lock(&w->monitor);
    nnti_monitor_wake(&w->monitor);
    nnti_monitor_unlock(&w->monitor);
}

static void nnti_serve(void *worker) {
    nnti_worker *w = (nnti_worker *)worker;
    nnti_flush_denormals();
    while (nnti_await(w, NNTI_POSTED, NNTI_QUIT) == NNTI_POSTED) {
        if (!nnti_shared_swap(&w->state, NNTI_POSTED, NNTI_BUSY)) continue;
        w->task(w->context, w->part, w->parts);
        nnti_announce(w, NNTI_BUSY, NNTI_IDLE);
    }
}

static int nnti_worker_start(nnti_worker *w) {
    if (!nnti_monitor_open(&w->monitor)) return -1;
    if (nnti_thread_start(&w->thread, w)) return 1;
    nnti_monitor_close(&w->monitor);
    return -1;
}

NNTI_FN nnti_pool *nnti_pool_create(size_t threads, nnt_error *err) {
    nnti_pool *pool = threads > 1 ? NNTI_NEW(nnti_pool, 1, err) : NULL;
    if (!pool) return NULL;
    pool->size = threads;
    pool->workers = NNTI_NEW(nnti_worker, threads, err);
    if (pool->workers) return pool;
    nnti_free(pool);
    return NULL;
}

NNTI_FN size_t nnti_pool_size(const nnti_pool *pool) { return pool ? pool->size : 1; }

NNTI_FN void nnti_pool_run(nnti_pool *pool, size_t parts, nnti_task task, void *context) {
    parts = pool ? nnti_max(1, nnti_min(parts, pool->size)) : 1;
    for (size_t k = 1; k < parts; k++) {
        nnti_worker *w = &pool->workers[k];
        if (!w->started) w->started = nnti_worker_start(w);
        w->task = task;
        w->context = context;
        w->part = k;
        w->parts = parts;
        nnti_announce(w, NNTI_IDLE, NNTI_POSTED);
    }
    task(context, 0, parts);
    for (size_t k = 1; k < parts; k++)
        if (nnti_shared_swap(&pool->workers[k].state, NNTI_POSTED, NNTI_IDLE)) task(context, k, parts);
    for (size_t k = 1; k < parts; k++) nnti_await(&pool->workers[k], NNTI_IDLE, NNTI_IDLE);
}

NNTI_FN void nnti_pool_free(nnti_pool *pool) {
    if (!pool) return;
    for (size_t k = 1; k < pool->size; k++) {
        nnti_worker *w = &pool->workers[k];
        if (w->started != 1) continue;
        nnti_announce(w, NNTI_IDLE, NNTI_QUIT);
        nnti_thread_join(w->thread);
        nnti_monitor_close(&w->monitor);
    }
    nnti_free(pool->workers);
    nnti_free(pool);
}

#else
NNTI_FN nnti_pool *nnti_pool_create(size_t threads, nnt_error *err) {
    (void)threads, (void)err;
    return NULL;
}

NNTI_FN size_t nnti_pool_size(const nnti_pool *pool) {
    (void)pool;
    return 1;
}

NNTI_FN void nnti_pool_run(nnti_pool *pool, size_t parts, nnti_task task, void *context) {
    (void)pool, (void)parts;
    task(context, 0, 1);
}

NNTI_FN void nnti_pool_free(nnti_pool *pool) { (void)pool; }

NNTI_FN long nnti_shared_add(nnti_shared *value, long amount) {
    long before = *value;
    *value = before + amount;
    return before;
}
#endif
/* Formatted text, error messages and growing buffers. */

typedef struct nnti_printer {
    char *out;
    size_t size, length;
} nnti_printer;

static void nnti_put(nnti_printer *p, const char *text, size_t length) {
    if (p->length < p->size) memcpy(p->out + p->length, text, nnti_min(length, p->size - p->length));
    p->length += length;
}

static int nnti_continues_character(char c) { return ((unsigned char)c & 0xc0) == 0x80; }

static void nnti_put_shortened(nnti_printer *p, const char *text, size_t length, size_t longest) {
    if (length <= longest) {
        nnti_put(p, text, length);
        return;
    }
    size_t head = longest / 2, tail = length - longest / 2;
    while (head && nnti_continues_character(text[head])) head--;
    while (tail < length && nnti_continues_character(text[tail])) tail++;
    nnti_put(p, text, head);
    nnti_put(p, "...", 3);
    nnti_put(p, text + tail, length - tail);
}

static void nnti_put_unsigned(nnti_printer *p, unsigned long long value) {
    char digits[24];
    size_t at = sizeof digits;
    do {
        digits[--at] = (char)('0' + value % 10);
        value /= 10;
    } while (value);
    nnti_put(p, digits + at, sizeof digits - at);
}

static void nnti_put_signed(nnti_printer *p, long value) {
    if (value < 0) nnti_put(p, "-", 1);
    nnti_put_unsigned(p, value < 0 ? 0 - (unsigned long long)value : (unsigned long long)value);
}

NNTI_FN size_t nnti_vformat(char *out, size_t size, size_t longest, const char *format, va_list args) {
    nnti_printer p = {out, size, 0};
    for (const char *f = format; *f; f++) {
        if (*f != '%' || *++f == '%') {
            nnti_put(&p, f, 1);
            continue;
        }
        int precision = -1;
        if (f[0] == '.' && f[1] == '*') {
            precision = va_arg(args, int);
            f += 2;
        } else if (*f == '.') {
            for (precision = 0, f++; *f >= '0' && *f <= '9'; f++) precision = precision * 10 + (*f - '0');
        }
        char number[NNTI_NUMBER_SIZE];
        if (*f == 's') {
            const char *text = va_arg(args, const char *);
            size_t length = 0;
            while ((precision < 0 || length < (size_t)precision) && text[length]) length++;
            nnti_put_shortened(&p, text, length, longest);
        } else if (*f == 'c') {
            number[0] = (char)va_arg(args, int);
            nnti_put(&p, number, 1);
        } else if (*f == 'g') {
            int digits = precision < 0 ? 6 : precision == 17 ? 0 : precision;
            nnti_put(&p, number, nnti_format_number(number, va_arg(args, double), digits));
        } else if (*f == 'd') {
            nnti_put_signed(&p, va_arg(args, int));
        } else if (*f == 'z') {
            nnti_put_unsigned(&p, va_arg(args, size_t));
            f++;
        } else if (f[1] == 'l') {
            nnti_put_unsigned(&p, va_arg(args, unsigned long long));
            f += 2;
        } else {
            nnti_put_signed(&p, va_arg(args, long));
            f++;
        }
    }
    if (size) {
        size_t end = nnti_min(p.length, size - 1);
        while (end && end < p.length && nnti_continues_character(out[end])) end--;
        out[end] = 0;
    }
    return p.length;
}

NNTI_FN size_t nnti_format(char *out, size_t size, const char *format, ...) {
    va_list args;
    va_start(args, format);
    size_t length = nnti_vformat(out, size, NNTI_NONE, format, args);
    va_end(args);
    return length;
}

NNTI_FN nnt_status nnti_fail(nnt_error *err, nnt_status status, const char *format, ...) {
    if (err->status) return err->status;
    va_list args;
    va_start(args, format);
    nnti_vformat(err->message, sizeof err->message, 160, format, args);
    va_end(args);
    for (char *c = err->message; *c; c++)
        if ((unsigned char)*c < ' ') *c = ' ';
    err->status = status;
    return status;
}

NNTI_FN char *nnti_copy_text(const char *text, size_t length, nnt_error *err) {
    char *copy = NNTI_NEW(char, nnti_add(length, 1), err);
    if (copy && length) memcpy(copy, text, length);
    return copy;
}

/* Lengthens the buffer and returns the start of the new part, or NULL. */
static char *nnti_buffer_extend(nnti_buffer *buffer, size_t size, nnt_error *err) {
    size_t needed = nnti_add(nnti_add(buffer->size, size), 1);
    char *bytes = (char *)nnti_grow(buffer->bytes, &buffer->capacity, needed, 1, err);
    if (!bytes) return NULL;
    buffer->bytes = bytes;
    buffer->size += size;
    bytes[buffer->size] = 0;
    return bytes + buffer->size - size;
}

NNTI_FN nnt_status nnti_buffer_add(nnti_buffer *buffer, const void *bytes, size_t size, nnt_error *err) {
    char *room = nnti_buffer_extend(buffer, size, err);
    if (room && size) memcpy(room, bytes, size);
    return err->status;
}

NNTI_FN nnt_status nnti_buffer_print(nnti_buffer *buffer, nnt_error *err, const char *format, ...) {
    va_list args;
    va_start(args, format);
    size_t length = nnti_vformat(NULL, 0, NNTI_NONE, format, args);
    va_end(args);
    char *room = nnti_buffer_extend(buffer, length, err);
    if (!room) return err->status;
    va_start(args, format);
    nnti_vformat(room, length + 1, NNTI_NONE, format, args);
    va_end(args);
    return NNT_OK;
}

/* The table of vector kernels, of which there is one per instruction set.
 *
 * Matrices are row-major, and `ld` is the distance between rows. Where a kernel runs along a row, that
 * length is a multiple of `lanes`, so that no kernel has a ragged edge: callers pad. */
#ifndef NNTI_KERNELS_H
#define NNTI_KERNELS_H


enum { NNTI_MAX_LANES = 16, NNTI_TILE_ROWS = 6, NNTI_STRIP = 64 };

#define NNTI_LEAK 0.01

/* A target at or above this is missing. NaN would not survive -ffast-math. */
#define NNTI_ABSENT ((nnti_real)1e37)

/* C = start + A B, where C is m x n and B is k x n. A is read one element at a time, so either of its
 * strides may be the short one, and a transposed A costs nothing. The elements are of the table's precision.
 * Up to two vectors wide, the rows of C are stored in order. */
typedef struct nnti_product {
    size_t m, n, k;
    const void *a;
    size_t a_row, a_column;
    const void *b;
    size_t ldb;
    void *c;
    size_t ldc;
    const void *bias; /* the start of each row of C; if NULL, zero or ... */
    int accumulate;   /* ... C itself */
} nnti_product;

/* y = f(start + x' B), where B is k x n without gaps, and x and y are places in one row of values. A NULL start is y.
 * Softmax leaves the sums as they are. */
typedef struct nnti_row_step {
    size_t n, k, x, y;
    const nnti_real *b, *start;
    nnt_activation f;
} nnti_row_step;

/* For each numeric input: its scaling, and how far it may lie from the middle of its training range. */
typedef struct nnti_gates {
    double *offsets, *gains, *middles;
    uint64_t *reaches; /* as bits, so that one comparison also turns NaN away */
} nnti_gates;

NNTI_INLINE double nnti_number_at(const void *numbers, int floats, size_t i) {
    return floats ? (double)((const float *)numbers)[i] : ((const double *)numbers)[i];
}

/* An output layer and its targets, each as `outputs` rows of n patterns. */
typedef struct nnti_outputs {
    nnt_loss loss;
    nnt_activation activation;
    nnti_real huber;
    size_t outputs, n;
    nnti_real *values; /* in: the weighted sums; out: the activations */
    nnti_real *deltas; /* out: the loss's derivative by the sums */
    size_t ld;
    const nnti_real *targets;
    size_t ld_targets;
    const nnti_real *weights; /* of the patterns, or NULL */
    const double *units;      /* per output: what turns its loss into the one that users see */
} nnti_outputs;

typedef struct nnti_loss {
    double minimised; /* the sum over patterns and outputs of e^2 / 2, Huber's loss or the cross-entropy */
    double shown;     /* the same sum, in `units` */
} nnti_loss;

/* With g = gain * gradient + decay * w:
 *   descent  m = momentum m - rate g;  w += m
 *   Rprop    v, which starts at the rate, grows by 1.2 or halves as g keeps or changes its sign m;
 *            w -= v sign(g), except just after a change
 *   Adam     m += (1 - momentum)(g - m);  v += (1 - beta2)(g^2 - v);  w -= rate m / sqrt(v + epsilon^2) */
typedef enum nnti_method { NNTI_DESCENT, NNTI_RPROP, NNTI_ADAM } nnti_method;

#define NNTI_ADAM_BETA2 0.999
#define NNTI_ADAM_EPSILON 1e-8

typedef struct nnti_rule {
    nnti_method method;
    double rate, momentum, gain, decay;
} nnti_rule;

/* Parallel arrays: weights, the rule's two moments, and 0 or 1 for each weight (NULL for all ones). */
typedef struct nnti_parameters {
    nnti_real *w, *m, *v;
    const nnti_real *mask;
} nnti_parameters;

/* Dense algebra in one precision, whose numbers have `size` bytes. */
typedef struct nnti_dense {
    size_t size, lanes;
    void (*product)(const nnti_product *p);
    void (*transpose)(const void *const *rows, size_t count, size_t first, size_t width, void *out, size_t ld);

    /* out[c] = the sum over t < terms of x[t * stride ...] ys[c][t * stride ...], element by element */
    void (*pairs)(size_t count, size_t n, size_t terms, size_t stride, const nnti_real *x, const nnti_real *const *ys,
                  void *out, size_t ld);

    void (*take_products)(size_t n, const void *x, const void *y, void *out); /* out -= x y */
    void (*widen)(size_t n, const nnti_real *x, void *out);
    void (*narrow)(size_t n, double factor, const double *x, void *out); /* out = factor x, for any n */
    void (*add_to)(size_t n, const void *x, double *total);              /* for any n */

    /* Turns a tile of -U'X, with rows NNTI_STRIP apart, into X, where U is the triangle in `diagonal` and
     * `reciprocals` are those of its diagonal. Where the tile is `diagonal` itself, it finds both, and returns 0 if
     * a pivot is not positive. */
    int (*eliminate)(size_t rows, size_t n, const void *diagonal, void *tile, double *reciprocals);

    double (*dot)(size_t n, const void *x, const void *y);
} nnti_dense;

typedef struct nnti_kernels {
    nnt_isa isa;
    size_t lanes;

    void (*product)(const nnti_product *p);

    /* C += A B', where A is m x k and B is n x k. Only k is padded. */
    void (*dots)(size_t m, size_t n, size_t k, const nnti_real *a, size_t lda, const nnti_real *b, size_t ldb,
                 nnti_real *c, size_t ldc);

    /* Scales n inputs, which are floats or doubles. Returns whether all are within reach. */
    int (*admit)(const nnti_gates *gates, size_t n, const void *raw, int floats, nnti_real *x);

    void (*row_steps)(const nnti_row_step *steps, size_t count, nnti_real *values);

    /* out[c][r] = rows[r][first + c] for c < width and r < count, both padded. */
    void (*transpose)(const void *const *rows, size_t count, size_t first, size_t width, void *out, size_t ld);

    /* y = f(y), and deltas *= f', which is found from y. Neither takes softmax. */
    void (*activate)(nnt_activation f, size_t rows, size_t n, nnti_real *y, size_t ld);
    void (*derive)(nnt_activation f, size_t rows, size_t n, const nnti_real *y, nnti_real *deltas, size_t ld);

    /* Adds to `sum`. */
    void (*loss)(const nnti_outputs *o, nnti_loss *sum);

    /* After `loss`: output k's row of the Jacobian by the output layer's sums, and its residuals. */
    void (*seeds)(const nnti_outputs *o, size_t k, nnti_real *seeds, nnti_real *residuals);

    void (*update)(const nnti_rule *rule, size_t n, const nnti_real *gradient, const nnti_parameters *p);

    /* One pattern's pass over an m x n matrix without gaps: back += deltas' W unless `back` is NULL, and then a
     * step of descent on the gradient deltas x'. */
    void (*descend)(const nnti_rule *rule, size_t m, size_t n, const nnti_real *deltas, const nnti_real *x,
                    nnti_real *back, const nnti_parameters *p);

    /* y = a y + b x */
    void (*combine)(size_t n, nnti_real a, nnti_real *y, nnti_real b, const nnti_real *x);

    const nnti_dense *plain, *precise; /* in the net's own precision, and in double */
} nnti_kernels;

/* NNT_ISA_AUTO gives the best that runs here; one that does not run is an error. */
NNTI_FN const nnti_kernels *nnti_kernels_for(nnt_isa isa, nnt_error *err);

NNTI_FN const nnti_kernels *nnti_portable_kernels(void);
#if defined(NNTI_X86)
NNTI_FN const nnti_kernels *nnti_avx2_kernels(void);
NNTI_FN const nnti_kernels *nnti_avx512_kernels(void);
#elif defined(NNTI_NEON)
NNTI_FN const nnti_kernels *nnti_neon_kernels(void);
#endif

/* Register tiles must be unrolled and inlined whatever the optimiser would choose. */
#if defined(__clang__)
#define NNTI_UNROLL _Pragma("clang loop unroll(full)")
#elif defined(__GNUC__) && __GNUC__ >= 8
#define NNTI_UNROLL _Pragma("GCC unroll 16")
#else
#define NNTI_UNROLL
#endif

#if defined(__GNUC__) && defined(__OPTIMIZE__)
#define NNTI_FORCE inline __attribute__((always_inline))
#elif defined(_MSC_VER)
#define NNTI_FORCE __forceinline
#else
#define NNTI_FORCE inline
#endif

#if defined(__GNUC__)
#define NNTI_NEEDS(features) __attribute__((target(features)))
#define NNTI_PREFETCH(address) __builtin_prefetch(address, 0, 2)
#else
#define NNTI_PREFETCH(address) (void)(address)
#define NNTI_NEEDS(features)
#endif

#endif

/* The kernels on AVX2 with FMA. portable.c explains the macros. */

#ifdef NNTI_X86
#include <immintrin.h>

#define NNTI_NAME(name) nnti_avx2_##name
#define NNTI_ISA NNT_ISA_AVX2
#define NNTI_TARGET NNTI_NEEDS("avx2,fma")
#define NNTI_WIDE 2

#define NNTI_V NNTI_BY_TYPE(__m256, __m256d)
#define NNTI_LANES NNTI_BY_TYPE(8, 4)
#define NNTI_OP(name) NNTI_BY_TYPE(_mm256_##name##_ps, _mm256_##name##_pd)
#define NNTI_WIDEN(p) _mm256_cvtps_pd(_mm_loadu_ps(p))

#ifdef NNTRAIN_DOUBLE
#define NNTI_POW2(n)                                                                                                   \
    _mm256_castsi256_pd(_mm256_slli_epi64(_mm256_cvtepi32_epi64(_mm256_cvtpd_epi32(NNTI_ADD(n, NNTI_SET(1023)))), 52))
#else
#define NNTI_POW2(n) _mm256_castsi256_ps(_mm256_slli_epi32(_mm256_cvtps_epi32(NNTI_ADD(n, NNTI_SET(127))), 23))
#endif

#define NNTI_MIN(a, b) NNTI_OP(min)(a, b)
#define NNTI_MAX(a, b) NNTI_OP(max)(a, b)
#define NNTI_IF_LESS(a, b, yes, no) NNTI_OP(blendv)(no, yes, NNTI_OP(cmp)(a, b, _CMP_LT_OQ))
#define NNTI_OVER_ROOT(a, b) NNTI_DIV(a, NNTI_OP(sqrt)(b)) /* AVX2's estimate differs between makers */
#define NNTI_ROUND(a) NNTI_OP(round)(a, _MM_FROUND_TO_NEAREST_INT | _MM_FROUND_NO_EXC)
#define NNTI_ZIP_LOW(a, b) NNTI_OP(permute2f128)(NNTI_OP(unpacklo)(a, b), NNTI_OP(unpackhi)(a, b), 0x20)
#define NNTI_ZIP_HIGH(a, b) NNTI_OP(permute2f128)(NNTI_OP(unpacklo)(a, b), NNTI_OP(unpackhi)(a, b), 0x31)

/* The operations whose intrinsics differ between AVX2 and AVX-512 only in width. */
#define NNTI_LOAD(p) NNTI_OP(loadu)(p)
#define NNTI_STORE(p, a) NNTI_OP(storeu)(p, a)
#define NNTI_SET(x) NNTI_OP(set1)((NNTI_T)(x))
#define NNTI_ADD(a, b) NNTI_OP(add)(a, b)
#define NNTI_SUB(a, b) NNTI_OP(sub)(a, b)
#define NNTI_MUL(a, b) NNTI_OP(mul)(a, b)
#define NNTI_DIV(a, b) NNTI_OP(div)(a, b)
#define NNTI_FMA(a, b, c) NNTI_OP(fmadd)(a, b, c)

/* Builds one instruction set's table from the templates, then clears its macros for the next. */
#define NNTI_KERNEL static NNTI_TARGET
#define NNTI_PIECE static NNTI_FORCE NNTI_TARGET

#define NNTI_K(name) NNTI_BY_TYPE(NNTI_NAME(name##_float), NNTI_NAME(name##_double))
#define NNTI_T NNTI_BY_TYPE(float, double)
#define NNTI_BY_TYPE(for_float, for_double) for_double

/* NNTI_FETCH loads the net's own numbers, in the precision at hand. A float build has the dense algebra twice. */
#ifndef NNTRAIN_DOUBLE
#define NNTI_FETCH(p) NNTI_WIDEN(p)
/* The matrix product and the transpose, in either precision. A piece takes its tile's shape as constants, so that
 * its arrays become registers. The order of every sum depends on k alone, never on the tile that an element is in. */

NNTI_PIECE void NNTI_K(product_tile)(const nnti_product *p, size_t row, size_t column, const size_t rows,
                                     const size_t vectors) {
    NNTI_V sum[NNTI_TILE_ROWS][NNTI_WIDE];
    const size_t a_row = p->a_row, a_column = p->a_column, ldb = p->ldb, ldc = p->ldc;
    const NNTI_T *a = (const NNTI_T *)p->a + row * a_row, *b = (const NNTI_T *)p->b + column;
    NNTI_T *c = (NNTI_T *)p->c + row * ldc + column;
    NNTI_UNROLL
    for (size_t i = 0; i < rows; i++) {
        NNTI_V start = NNTI_SET(p->bias ? ((const NNTI_T *)p->bias)[row + i] : 0);
        NNTI_UNROLL
        for (size_t j = 0; j < vectors; j++) sum[i][j] = start;
    }
    if (p->accumulate) {
        NNTI_UNROLL
        for (size_t i = 0; i < rows; i++) {
            NNTI_UNROLL
            for (size_t j = 0; j < vectors; j++) sum[i][j] = NNTI_LOAD(c + i * ldc + j * NNTI_LANES);
        }
    }
    for (size_t k = p->k, at_a = 0, at_b = 0; k; k--, at_a += a_column, at_b += ldb) {
        NNTI_V right[NNTI_WIDE];
        NNTI_UNROLL
        for (size_t j = 0; j < vectors; j++) right[j] = NNTI_LOAD(b + at_b + j * NNTI_LANES);
        NNTI_UNROLL
        for (size_t i = 0; i < rows; i++) {
            NNTI_V left = NNTI_SET((a + i * a_row)[at_a]);
            NNTI_UNROLL
            for (size_t j = 0; j < vectors; j++) sum[i][j] = NNTI_FMA(left, right[j], sum[i][j]);
        }
    }
    NNTI_UNROLL
    for (size_t i = 0; i < rows; i++) {
        NNTI_UNROLL
        for (size_t j = 0; j < vectors; j++) NNTI_STORE(c + i * ldc + j * NNTI_LANES, sum[i][j]);
    }
}

/* A strip of B stays in cache while the rows of A pass. */
NNTI_PIECE void NNTI_K(product_strip)(const nnti_product *p, size_t column, const size_t vectors) {
    size_t row = 0;
    for (; row + NNTI_TILE_ROWS <= p->m; row += NNTI_TILE_ROWS)
        NNTI_K(product_tile)(p, row, column, NNTI_TILE_ROWS, vectors);
    for (; row + 2 <= p->m; row += 2) NNTI_K(product_tile)(p, row, column, 2, vectors);
    if (row < p->m) NNTI_K(product_tile)(p, row, column, 1, vectors);
}

NNTI_KERNEL void NNTI_K(product)(const nnti_product *p) {
    for (size_t done = 0, all = p->n / NNTI_LANES, vectors; done < all; done += vectors) {
        /* Five vectors go as three and two, since a strip of one cannot keep the multipliers busy. */
        vectors = all - done == 5 && NNTI_WIDE == 4 ? 3 : nnti_min(all - done, NNTI_WIDE);
        if (vectors == 1) NNTI_K(product_strip)(p, done * NNTI_LANES, 1);
        else if (vectors == 2) NNTI_K(product_strip)(p, done * NNTI_LANES, 2);
#if NNTI_WIDE == 4
        else if (vectors == 3) NNTI_K(product_strip)(p, done * NNTI_LANES, 3);
        else NNTI_K(product_strip)(p, done * NNTI_LANES, 4);
#endif
    }
}

/* Sums the lanes of each of `count` vectors, a power of two up to the lanes, destroying them. The sum of
 * v[i] lands in lane i * lanes / count. */
NNTI_PIECE NNTI_V NNTI_K(fold)(NNTI_V *v, const size_t count) {
    NNTI_UNROLL
    for (size_t stage = 1; stage <= 4; stage++) {
        if (NNTI_LANES >> stage == 0) continue;
        const size_t half = count >> stage;
        NNTI_UNROLL
        for (size_t i = 0; i < NNTI_MAX_LANES / 2; i++)
            if (i < half || i == 0) v[i] = NNTI_ADD(NNTI_ZIP_LOW(v[i], v[i + half]), NNTI_ZIP_HIGH(v[i], v[i + half]));
    }
    return v[0];
}

NNTI_PIECE double NNTI_K(total)(NNTI_V v) {
    NNTI_T lanes[NNTI_LANES];
    NNTI_STORE(lanes, NNTI_K(fold)(&v, 1));
    return (double)lanes[0];
}

/* log2(lanes) perfect shuffles transpose a square of vectors. */
NNTI_KERNEL void NNTI_K(transpose)(const void *const *rows, size_t count, size_t first, size_t width, void *out,
                                   size_t ld) {
    for (size_t r = 0; r < count; r += NNTI_LANES) {
        for (size_t c = 0; c < width; c += NNTI_LANES) {
            NNTI_V v[NNTI_LANES], zipped[NNTI_LANES];
            NNTI_UNROLL
            for (size_t i = 0; i < NNTI_LANES; i++) v[i] = NNTI_LOAD((const NNTI_T *)rows[r + i] + first + c);
            NNTI_UNROLL
            for (size_t stage = 1; stage <= 4; stage++) {
                if (NNTI_LANES >> stage == 0) continue;
                NNTI_UNROLL
                for (size_t i = 0; i < NNTI_LANES; i++)
                    zipped[i] = i % 2 ? NNTI_ZIP_HIGH(v[i / 2], v[(i + NNTI_LANES) / 2])
                                      : NNTI_ZIP_LOW(v[i / 2], v[(i + NNTI_LANES) / 2]);
                NNTI_UNROLL
                for (size_t i = 0; i < NNTI_LANES; i++) v[i] = zipped[i];
            }
            NNTI_UNROLL
            for (size_t i = 0; i < NNTI_LANES; i++) NNTI_STORE((NNTI_T *)out + (c + i) * ld + r, v[i]);
        }
    }
}

/* What Levenberg-Marquardt needs beside the product, in either precision. kernels.h says what each does. */

NNTI_KERNEL void NNTI_K(pairs)(size_t count, size_t n, size_t terms, size_t stride, const nnti_real *x,
                               const nnti_real *const *ys, void *out, size_t ld) {
    for (size_t c = 0; c < count; c++) {
        const nnti_real *y = ys[c];
        NNTI_T *row = (NNTI_T *)out + c * ld;
        for (size_t i = 0; i < n; i += NNTI_LANES) NNTI_STORE(row + i, NNTI_MUL(NNTI_FETCH(x + i), NNTI_FETCH(y + i)));
        for (size_t at = stride; at < terms * stride; at += stride)
            for (size_t i = 0; i < n; i += NNTI_LANES)
                NNTI_STORE(row + i, NNTI_FMA(NNTI_FETCH(x + at + i), NNTI_FETCH(y + at + i), NNTI_LOAD(row + i)));
    }
}

NNTI_KERNEL void NNTI_K(take_products)(size_t n, const void *x, const void *y, void *out) {
    for (size_t i = 0; i < n; i += NNTI_LANES) {
        const NNTI_V product = NNTI_MUL(NNTI_LOAD((const NNTI_T *)x + i), NNTI_LOAD((const NNTI_T *)y + i));
        NNTI_STORE((NNTI_T *)out + i, NNTI_SUB(NNTI_LOAD((NNTI_T *)out + i), product));
    }
}

NNTI_KERNEL void NNTI_K(widen)(size_t n, const nnti_real *x, void *out) {
    for (size_t i = 0; i < n; i += NNTI_LANES) NNTI_STORE((NNTI_T *)out + i, NNTI_FETCH(x + i));
}

/* Compilers turn the fixed inner loops of these two into vector conversions. */
NNTI_KERNEL void NNTI_K(narrow)(size_t n, double factor, const double *x, void *out) {
    size_t i = 0;
    for (; i + 8 <= n; i += 8) {
        NNTI_T some[8];
        for (size_t j = 0; j < 8; j++) some[j] = (NNTI_T)(factor * x[i + j]);
        memcpy((NNTI_T *)out + i, some, sizeof some);
    }
    for (; i < n; i++) ((NNTI_T *)out)[i] = (NNTI_T)(factor * x[i]);
}

NNTI_KERNEL void NNTI_K(add_to)(size_t n, const void *x, double *total) {
    size_t i = 0;
    for (; i + 8 <= n; i += 8) {
        NNTI_T some[8];
        memcpy(some, (const NNTI_T *)x + i, sizeof some);
        for (size_t j = 0; j < 8; j++) total[i + j] += (double)some[j];
    }
    for (; i < n; i++) total[i] += (double)((const NNTI_T *)x)[i];
}

/* row = factor (row + the sum over q < i of column[q] * the tile's row q) */
NNTI_PIECE void NNTI_K(eliminate_row)(const size_t vectors, size_t i, const NNTI_T *column, NNTI_T *tile,
                                      NNTI_T factor) {
    NNTI_V sum[4];
    NNTI_UNROLL
    for (size_t j = 0; j < vectors; j++) sum[j] = NNTI_LOAD(tile + i * NNTI_STRIP + j * NNTI_LANES);
    for (size_t at = 0; at < i * NNTI_STRIP; at += NNTI_STRIP) {
        NNTI_UNROLL
        for (size_t j = 0; j < vectors; j++)
            sum[j] = NNTI_FMA(NNTI_SET(column[at]), NNTI_LOAD(tile + at + j * NNTI_LANES), sum[j]);
    }
    NNTI_UNROLL
    for (size_t j = 0; j < vectors; j++)
        NNTI_STORE(tile + i * NNTI_STRIP + j * NNTI_LANES, NNTI_MUL(sum[j], NNTI_SET(factor)));
}

NNTI_KERNEL int NNTI_K(eliminate)(size_t rows, size_t n, const void *diagonal, void *entries, double *reciprocals) {
    const size_t wide = (size_t)4 * NNTI_LANES;
    const int own = diagonal == entries;
    NNTI_T *tile = (NNTI_T *)entries;
    for (size_t i = 0; i < rows; i++) {
        const NNTI_T *column = (const NNTI_T *)diagonal + i, factor = own ? 1 : (NNTI_T)-reciprocals[i];
        size_t c = own ? i / wide * wide : 0;
        for (; c + wide <= n; c += wide) NNTI_K(eliminate_row)(4, i, column, tile + c, factor);
        for (; c < n; c += NNTI_LANES) NNTI_K(eliminate_row)(1, i, column, tile + c, factor);
        if (!own) continue;
        NNTI_T *row = tile + i * NNTI_STRIP;
        if (!nnti_is_finite((double)row[i]) || row[i] > (NNTI_T)-1e-30) return 0;
        reciprocals[i] = 1 / sqrt(-(double)row[i]);
        for (c = 0; c < n; c += NNTI_LANES)
            NNTI_STORE(row + c, NNTI_MUL(NNTI_LOAD(row + c), NNTI_SET(-reciprocals[i])));
        memset(row, 0, i * sizeof *row);
    }
    return 1;
}

NNTI_KERNEL double NNTI_K(dot)(size_t n, const void *x, const void *y) {
    NNTI_V sum = NNTI_SET(0);
    for (size_t i = 0; i < n; i += NNTI_LANES)
        sum = NNTI_FMA(NNTI_LOAD((const NNTI_T *)x + i), NNTI_LOAD((const NNTI_T *)y + i), sum);
    return NNTI_K(total)(sum);
}

static const nnti_dense NNTI_K(dense) = {
    sizeof(NNTI_T), NNTI_LANES,     NNTI_K(product), NNTI_K(transpose), NNTI_K(pairs), NNTI_K(take_products),
    NNTI_K(widen),  NNTI_K(narrow), NNTI_K(add_to),  NNTI_K(eliminate), NNTI_K(dot)};

#undef NNTI_FETCH
#undef NNTI_BY_TYPE
#define NNTI_BY_TYPE(for_float, for_double) for_float
#endif

#define NNTI_FETCH(p) NNTI_LOAD(p)
/* The matrix product and the transpose, in either precision. A piece takes its tile's shape as constants, so that
 * its arrays become registers. The order of every sum depends on k alone, never on the tile that an element is in. */

NNTI_PIECE void NNTI_K(product_tile)(const nnti_product *p, size_t row, size_t column, const size_t rows,
                                     const size_t vectors) {
    NNTI_V sum[NNTI_TILE_ROWS][NNTI_WIDE];
    const size_t a_row = p->a_row, a_column = p->a_column, ldb = p->ldb, ldc = p->ldc;
    const NNTI_T *a = (const NNTI_T *)p->a + row * a_row, *b = (const NNTI_T *)p->b + column;
    NNTI_T *c = (NNTI_T *)p->c + row * ldc + column;
    NNTI_UNROLL
    for (size_t i = 0; i < rows; i++) {
        NNTI_V start = NNTI_SET(p->bias ? ((const NNTI_T *)p->bias)[row + i] : 0);
        NNTI_UNROLL
        for (size_t j = 0; j < vectors; j++) sum[i][j] = start;
    }
    if (p->accumulate) {
        NNTI_UNROLL
        for (size_t i = 0; i < rows; i++) {
            NNTI_UNROLL
            for (size_t j = 0; j < vectors; j++) sum[i][j] = NNTI_LOAD(c + i * ldc + j * NNTI_LANES);
        }
    }
    for (size_t k = p->k, at_a = 0, at_b = 0; k; k--, at_a += a_column, at_b += ldb) {
        NNTI_V right[NNTI_WIDE];
        NNTI_UNROLL
        for (size_t j = 0; j < vectors; j++) right[j] = NNTI_LOAD(b + at_b + j * NNTI_LANES);
        NNTI_UNROLL
        for (size_t i = 0; i < rows; i++) {
            NNTI_V left = NNTI_SET((a + i * a_row)[at_a]);
            NNTI_UNROLL
            for (size_t j = 0; j < vectors; j++) sum[i][j] = NNTI_FMA(left, right[j], sum[i][j]);
        }
    }
    NNTI_UNROLL
    for (size_t i = 0; i < rows; i++) {
        NNTI_UNROLL
        for (size_t j = 0; j < vectors; j++) NNTI_STORE(c + i * ldc + j * NNTI_LANES, sum[i][j]);
    }
}

/* A strip of B stays in cache while the rows of A pass. */
NNTI_PIECE void NNTI_K(product_strip)(const nnti_product *p, size_t column, const size_t vectors) {
    size_t row = 0;
    for (; row + NNTI_TILE_ROWS <= p->m; row += NNTI_TILE_ROWS)
        NNTI_K(product_tile)(p, row, column, NNTI_TILE_ROWS, vectors);
    for (; row + 2 <= p->m; row += 2) NNTI_K(product_tile)(p, row, column, 2, vectors);
    if (row < p->m) NNTI_K(product_tile)(p, row, column, 1, vectors);
}

NNTI_KERNEL void NNTI_K(product)(const nnti_product *p) {
    for (size_t done = 0, all = p->n / NNTI_LANES, vectors; done < all; done += vectors) {
        /* Five vectors go as three and two, since a strip of one cannot keep the multipliers busy. */
        vectors = all - done == 5 && NNTI_WIDE == 4 ? 3 : nnti_min(all - done, NNTI_WIDE);
        if (vectors == 1) NNTI_K(product_strip)(p, done * NNTI_LANES, 1);
        else if (vectors == 2) NNTI_K(product_strip)(p, done * NNTI_LANES, 2);
#if NNTI_WIDE == 4
        else if (vectors == 3) NNTI_K(product_strip)(p, done * NNTI_LANES, 3);
        else NNTI_K(product_strip)(p, done * NNTI_LANES, 4);
#endif
    }
}

/* Sums the lanes of each of `count` vectors, a power of two up to the lanes, destroying them. The sum of
 * v[i] lands in lane i * lanes / count. */
NNTI_PIECE NNTI_V NNTI_K(fold)(NNTI_V *v, const size_t count) {
    NNTI_UNROLL
    for (size_t stage = 1; stage <= 4; stage++) {
        if (NNTI_LANES >> stage == 0) continue;
        const size_t half = count >> stage;
        NNTI_UNROLL
        for (size_t i = 0; i < NNTI_MAX_LANES / 2; i++)
            if (i < half || i == 0) v[i] = NNTI_ADD(NNTI_ZIP_LOW(v[i], v[i + half]), NNTI_ZIP_HIGH(v[i], v[i + half]));
    }
    return v[0];
}

NNTI_PIECE double NNTI_K(total)(NNTI_V v) {
    NNTI_T lanes[NNTI_LANES];
    NNTI_STORE(lanes, NNTI_K(fold)(&v, 1));
    return (double)lanes[0];
}

/* log2(lanes) perfect shuffles transpose a square of vectors. */
NNTI_KERNEL void NNTI_K(transpose)(const void *const *rows, size_t count, size_t first, size_t width, void *out,
                                   size_t ld) {
    for (size_t r = 0; r < count; r += NNTI_LANES) {
        for (size_t c = 0; c < width; c += NNTI_LANES) {
            NNTI_V v[NNTI_LANES], zipped[NNTI_LANES];
            NNTI_UNROLL
            for (size_t i = 0; i < NNTI_LANES; i++) v[i] = NNTI_LOAD((const NNTI_T *)rows[r + i] + first + c);
            NNTI_UNROLL
            for (size_t stage = 1; stage <= 4; stage++) {
                if (NNTI_LANES >> stage == 0) continue;
                NNTI_UNROLL
                for (size_t i = 0; i < NNTI_LANES; i++)
                    zipped[i] = i % 2 ? NNTI_ZIP_HIGH(v[i / 2], v[(i + NNTI_LANES) / 2])
                                      : NNTI_ZIP_LOW(v[i / 2], v[(i + NNTI_LANES) / 2]);
                NNTI_UNROLL
                for (size_t i = 0; i < NNTI_LANES; i++) v[i] = zipped[i];
            }
            NNTI_UNROLL
            for (size_t i = 0; i < NNTI_LANES; i++) NNTI_STORE((NNTI_T *)out + (c + i) * ld + r, v[i]);
        }
    }
}

/* What Levenberg-Marquardt needs beside the product, in either precision. kernels.h says what each does. */

NNTI_KERNEL void NNTI_K(pairs)(size_t count, size_t n, size_t terms, size_t stride, const nnti_real *x,
                               const nnti_real *const *ys, void *out, size_t ld) {
    for (size_t c = 0; c < count; c++) {
        const nnti_real *y = ys[c];
        NNTI_T *row = (NNTI_T *)out + c * ld;
        for (size_t i = 0; i < n; i += NNTI_LANES) NNTI_STORE(row + i, NNTI_MUL(NNTI_FETCH(x + i), NNTI_FETCH(y + i)));
        for (size_t at = stride; at < terms * stride; at += stride)
            for (size_t i = 0; i < n; i += NNTI_LANES)
                NNTI_STORE(row + i, NNTI_FMA(NNTI_FETCH(x + at + i), NNTI_FETCH(y + at + i), NNTI_LOAD(row + i)));
    }
}

NNTI_KERNEL void NNTI_K(take_products)(size_t n, const void *x, const void *y, void *out) {
    for (size_t i = 0; i < n; i += NNTI_LANES) {
        const NNTI_V product = NNTI_MUL(NNTI_LOAD((const NNTI_T *)x + i), NNTI_LOAD((const NNTI_T *)y + i));
        NNTI_STORE((NNTI_T *)out + i, NNTI_SUB(NNTI_LOAD((NNTI_T *)out + i), product));
    }
}

NNTI_KERNEL void NNTI_K(widen)(size_t n, const nnti_real *x, void *out) {
    for (size_t i = 0; i < n; i += NNTI_LANES) NNTI_STORE((NNTI_T *)out + i, NNTI_FETCH(x + i));
}

/* Compilers turn the fixed inner loops of these two into vector conversions. */
NNTI_KERNEL void NNTI_K(narrow)(size_t n, double factor, const double *x, void *out) {
    size_t i = 0;
    for (; i + 8 <= n; i += 8) {
        NNTI_T some[8];
        for (size_t j = 0; j < 8; j++) some[j] = (NNTI_T)(factor * x[i + j]);
        memcpy((NNTI_T *)out + i, some, sizeof some);
    }
    for (; i < n; i++) ((NNTI_T *)out)[i] = (NNTI_T)(factor * x[i]);
}

NNTI_KERNEL void NNTI_K(add_to)(size_t n, const void *x, double *total) {
    size_t i = 0;
    for (; i + 8 <= n; i += 8) {
        NNTI_T some[8];
        memcpy(some, (const NNTI_T *)x + i, sizeof some);
        for (size_t j = 0; j < 8; j++) total[i + j] += (double)some[j];
    }
    for (; i < n; i++) total[i] += (double)((const NNTI_T *)x)[i];
}

/* row = factor (row + the sum over q < i of column[q] * the tile's row q) */
NNTI_PIECE void NNTI_K(eliminate_row)(const size_t vectors, size_t i, const NNTI_T *column, NNTI_T *tile,
                                      NNTI_T factor) {
    NNTI_V sum[4];
    NNTI_UNROLL
    for (size_t j = 0; j < vectors; j++) sum[j] = NNTI_LOAD(tile + i * NNTI_STRIP + j * NNTI_LANES);
    for (size_t at = 0; at < i * NNTI_STRIP; at += NNTI_STRIP) {
        NNTI_UNROLL
        for (size_t j = 0; j < vectors; j++)
            sum[j] = NNTI_FMA(NNTI_SET(column[at]), NNTI_LOAD(tile + at + j * NNTI_LANES), sum[j]);
    }
    NNTI_UNROLL
    for (size_t j = 0; j < vectors; j++)
        NNTI_STORE(tile + i * NNTI_STRIP + j * NNTI_LANES, NNTI_MUL(sum[j], NNTI_SET(factor)));
}

NNTI_KERNEL int NNTI_K(eliminate)(size_t rows, size_t n, const void *diagonal, void *entries, double *reciprocals) {
    const size_t wide = (size_t)4 * NNTI_LANES;
    const int own = diagonal == entries;
    NNTI_T *tile = (NNTI_T *)entries;
    for (size_t i = 0; i < rows; i++) {
        const NNTI_T *column = (const NNTI_T *)diagonal + i, factor = own ? 1 : (NNTI_T)-reciprocals[i];
        size_t c = own ? i / wide * wide : 0;
        for (; c + wide <= n; c += wide) NNTI_K(eliminate_row)(4, i, column, tile + c, factor);
        for (; c < n; c += NNTI_LANES) NNTI_K(eliminate_row)(1, i, column, tile + c, factor);
        if (!own) continue;
        NNTI_T *row = tile + i * NNTI_STRIP;
        if (!nnti_is_finite((double)row[i]) || row[i] > (NNTI_T)-1e-30) return 0;
        reciprocals[i] = 1 / sqrt(-(double)row[i]);
        for (c = 0; c < n; c += NNTI_LANES)
            NNTI_STORE(row + c, NNTI_MUL(NNTI_LOAD(row + c), NNTI_SET(-reciprocals[i])));
        memset(row, 0, i * sizeof *row);
    }
    return 1;
}

NNTI_KERNEL double NNTI_K(dot)(size_t n, const void *x, const void *y) {
    NNTI_V sum = NNTI_SET(0);
    for (size_t i = 0; i < n; i += NNTI_LANES)
        sum = NNTI_FMA(NNTI_LOAD((const NNTI_T *)x + i), NNTI_LOAD((const NNTI_T *)y + i), sum);
    return NNTI_K(total)(sum);
}

static const nnti_dense NNTI_K(dense) = {
    sizeof(NNTI_T), NNTI_LANES,     NNTI_K(product), NNTI_K(transpose), NNTI_K(pairs), NNTI_K(take_products),
    NNTI_K(widen),  NNTI_K(narrow), NNTI_K(add_to),  NNTI_K(eliminate), NNTI_K(dot)};

/* Dot products, for where one side of a product is narrow. */

NNTI_PIECE void NNTI_K(dots_tile)(const size_t m, const size_t n, size_t k, const nnti_real *a, size_t lda,
                                  const nnti_real *b, size_t ldb, nnti_real *c, size_t ldc) {
    NNTI_V sum[4 * NNTI_WIDE];
    NNTI_UNROLL
    for (size_t i = 0; i < m * n; i++) sum[i] = NNTI_SET(0);
    for (size_t at = 0; at < k; at += NNTI_LANES) {
        NNTI_V right[NNTI_WIDE];
        NNTI_UNROLL
        for (size_t j = 0; j < n; j++) right[j] = NNTI_LOAD(b + j * ldb + at);
        NNTI_UNROLL
        for (size_t i = 0; i < m; i++) {
            NNTI_V left = NNTI_LOAD(a + i * lda + at);
            NNTI_UNROLL
            for (size_t j = 0; j < n; j++) sum[i * n + j] = NNTI_FMA(left, right[j], sum[i * n + j]);
        }
    }
    const size_t group = m * n < NNTI_LANES ? m * n : NNTI_LANES, spacing = NNTI_LANES / group;
    nnti_real folded[4 * NNTI_WIDE + NNTI_LANES];
    NNTI_UNROLL
    for (size_t i = 0; i < m * n; i++)
        if (i % group == 0) NNTI_STORE(folded + i, NNTI_K(fold)(sum + i, group));
    NNTI_UNROLL
    for (size_t i = 0; i < m * n; i++) c[i / n * ldc + i % n] += folded[i * spacing];
}

NNTI_PIECE void NNTI_K(dots_strip)(const size_t m, size_t n, size_t k, const nnti_real *a, size_t lda,
                                   const nnti_real *b, size_t ldb, nnti_real *c, size_t ldc) {
    size_t j = 0;
    for (; j + NNTI_WIDE <= n; j += NNTI_WIDE) NNTI_K(dots_tile)(m, NNTI_WIDE, k, a, lda, b + j * ldb, ldb, c + j, ldc);
    for (; j < n; j++) NNTI_K(dots_tile)(m, 1, k, a, lda, b + j * ldb, ldb, c + j, ldc);
}

NNTI_KERNEL void NNTI_K(dots)(size_t m, size_t n, size_t k, const nnti_real *a, size_t lda, const nnti_real *b,
                              size_t ldb, nnti_real *c, size_t ldc) {
    size_t i = 0;
    for (; i + 4 <= m; i += 4) NNTI_K(dots_strip)(4, n, k, a + i * lda, lda, b, ldb, c + i * ldc, ldc);
    for (; i < m; i++) NNTI_K(dots_strip)(1, n, k, a + i * lda, lda, b, ldb, c + i * ldc, ldc);
}

/* The activations and their derivatives, over a vector exponential and logarithm. */

/* Splits e^x into 2^n (1 + q): returns q and stores 2^n. Keeping the 1 apart gives e^x - 1 without
 * cancellation. x is clamped, so that results saturate, finite and normal, and NaN becomes a number. */
NNTI_PIECE NNTI_V NNTI_K(exp_parts)(NNTI_V x, NNTI_V *power) {
#ifdef NNTRAIN_DOUBLE
    static const nnti_real series[] = {1. / 87178291200, 1. / 6227020800, 1. / 479001600, 1. / 39916800, 1. / 3628800,
                                       1. / 362880,      1. / 40320,      1. / 5040,      1. / 720,      1. / 120,
                                       1. / 24,          1. / 6,          1. / 2};
    const double limit = 700, ln2_high = 0.693147180369123816490, ln2_low = 1.90821492927058770002e-10;
#else
    /* A Chebyshev fit of (e^r - 1 - r) / r^2 on |r| <= ln(2) / 2. */
    static const nnti_real series[] = {0.00139261761F, 0.00836317307F, 0.0416665547F, 0.16666577F, 0.5F};
    const double limit = 80, ln2_high = 0.693359375, ln2_low = -2.1219444005469e-4;
#endif
    x = NNTI_MIN(NNTI_MAX(x, NNTI_SET(-limit)), NNTI_SET(limit));
    NNTI_V n = NNTI_ROUND(NNTI_MUL(x, NNTI_SET(1.4426950408889634)));

    /* In float, one fused multiply-add reduces x well enough. */
    NNTI_V r = sizeof(nnti_real) == sizeof(float) && NNTI_LANES > 1
                   ? NNTI_FMA(n, NNTI_SET(-ln2_high - ln2_low), x)
                   : NNTI_FMA(n, NNTI_SET(-ln2_low), NNTI_FMA(n, NNTI_SET(-ln2_high), x));

    /* Two terms at a time halve the chain. */
    NNTI_V q = NNTI_SET(series[0]), square = NNTI_MUL(r, r);
    NNTI_UNROLL
    for (size_t i = 1; i < NNTI_COUNT(series); i += 2)
        q = NNTI_FMA(q, square, NNTI_FMA(r, NNTI_SET(series[i]), NNTI_SET(series[i + 1])));
    *power = NNTI_POW2(n);
    return NNTI_FMA(square, q, r);
}

/* e^x + plus */
NNTI_PIECE NNTI_V NNTI_K(exp_plus)(NNTI_V x, double plus) {
    NNTI_V power, q = NNTI_K(exp_parts)(x, &power);
    return NNTI_FMA(power, q, NNTI_ADD(power, NNTI_SET(plus)));
}

/* log(1 + u) for u in [0, 1], as 2 atanh(s) with s = u / (2 + u). */
NNTI_PIECE NNTI_V NNTI_K(log1p)(NNTI_V u) {
    const int terms = sizeof(nnti_real) == sizeof(float) ? 7 : 16;
    NNTI_V s = NNTI_DIV(u, NNTI_ADD(u, NNTI_SET(2))), square = NNTI_MUL(s, s), sum = NNTI_SET(0);
    NNTI_UNROLL
    for (int i = terms - 1; i >= 0; i--) sum = NNTI_FMA(sum, square, NNTI_SET(2.0 / (2 * i + 1)));
    return NNTI_MUL(sum, s);
}

NNTI_PIECE NNTI_V NNTI_K(negate)(NNTI_V x) { return NNTI_SUB(NNTI_SET(0), x); }

NNTI_PIECE NNTI_V NNTI_K(logistic)(NNTI_V x) { return NNTI_DIV(NNTI_SET(1), NNTI_K(exp_plus)(NNTI_K(negate)(x), 1)); }

/* (e^x - 1) / (e^x + 1), which is tanh(x / 2) */
NNTI_PIECE NNTI_V NNTI_K(bipolar)(NNTI_V x) {
    NNTI_V grown = NNTI_K(exp_plus)(x, -1);
    return NNTI_DIV(grown, NNTI_ADD(grown, NNTI_SET(2)));
}

/* max(x, 0) + log(1 + e^-|x|) */
NNTI_PIECE NNTI_V NNTI_K(softplus)(NNTI_V x) {
    NNTI_V tail = NNTI_K(exp_plus)(NNTI_MIN(x, NNTI_K(negate)(x)), 0);
    return NNTI_ADD(NNTI_MAX(x, NNTI_SET(0)), NNTI_K(log1p)(tail));
}

NNTI_PIECE NNTI_V NNTI_K(apply)(nnt_activation f, NNTI_V x) {
    if (f == NNT_ACTIVATION_TANH) return NNTI_K(bipolar)(NNTI_ADD(x, x));
    if (f == NNT_ACTIVATION_LOGISTIC) return NNTI_K(logistic)(x);
    if (f == NNT_ACTIVATION_BIPOLAR) return NNTI_K(bipolar)(x);
    if (f == NNT_ACTIVATION_RELU) return NNTI_MAX(x, NNTI_SET(0));
    if (f == NNT_ACTIVATION_LEAKY_RELU) return NNTI_MAX(x, NNTI_MUL(x, NNTI_SET(NNTI_LEAK)));
    return f == NNT_ACTIVATION_SOFTPLUS ? NNTI_K(softplus)(x) : x;
}

/* Sets every vector of the matrix `out` to `result`, in which x is the vector of y at the same place. */
#define NNTI_MAP(out, result)                                                                                          \
    for (size_t row = 0; row < rows; row++)                                                                            \
        for (size_t at = row * ld, end = at + n; at < end; at += NNTI_LANES) {                                         \
            NNTI_V x = NNTI_LOAD(y + at);                                                                              \
            NNTI_STORE((out) + at, result);                                                                            \
        }                                                                                                              \
    break

NNTI_KERNEL void NNTI_K(activate)(nnt_activation f, size_t rows, size_t n, nnti_real *y, size_t ld) {
    switch (f) {
    case NNT_ACTIVATION_TANH: NNTI_MAP(y, NNTI_K(apply)(NNT_ACTIVATION_TANH, x));
    case NNT_ACTIVATION_LOGISTIC: NNTI_MAP(y, NNTI_K(apply)(NNT_ACTIVATION_LOGISTIC, x));
    case NNT_ACTIVATION_BIPOLAR: NNTI_MAP(y, NNTI_K(apply)(NNT_ACTIVATION_BIPOLAR, x));
    case NNT_ACTIVATION_RELU: NNTI_MAP(y, NNTI_K(apply)(NNT_ACTIVATION_RELU, x));
    case NNT_ACTIVATION_LEAKY_RELU: NNTI_MAP(y, NNTI_K(apply)(NNT_ACTIVATION_LEAKY_RELU, x));
    case NNT_ACTIVATION_SOFTPLUS: NNTI_MAP(y, NNTI_K(apply)(NNT_ACTIVATION_SOFTPLUS, x));
    default: break;
    }
}

#define NNTI_SLOPE(slope) NNTI_MAP(deltas, NNTI_MUL(NNTI_LOAD(deltas + at), slope))

NNTI_KERNEL void NNTI_K(derive)(nnt_activation f, size_t rows, size_t n, const nnti_real *y, nnti_real *deltas,
                                size_t ld) {
    const NNTI_V zero = NNTI_SET(0), one = NNTI_SET(1);
    switch (f) {
    case NNT_ACTIVATION_TANH: NNTI_SLOPE(NNTI_FMA(NNTI_K(negate)(x), x, one));
    case NNT_ACTIVATION_LOGISTIC: NNTI_SLOPE(NNTI_MUL(x, NNTI_SUB(one, x)));
    case NNT_ACTIVATION_BIPOLAR: NNTI_SLOPE(NNTI_FMA(NNTI_MUL(x, NNTI_SET(-0.5)), x, NNTI_SET(0.5)));
    case NNT_ACTIVATION_RELU: NNTI_SLOPE(NNTI_IF_LESS(zero, x, one, zero));
    case NNT_ACTIVATION_LEAKY_RELU: NNTI_SLOPE(NNTI_IF_LESS(zero, x, one, NNTI_SET(NNTI_LEAK)));
    case NNT_ACTIVATION_SOFTPLUS: NNTI_SLOPE(NNTI_K(negate)(NNTI_K(exp_plus)(NNTI_K(negate)(x), -1)));
    default: break;
    }
}

#undef NNTI_SLOPE
#undef NNTI_MAP

/* One row's way through a net. Its time is that of its longest chain of dependent instructions, unless there are
 * so few in all that the processor can start on the next row meanwhile. */

/* The top bit is set where the input is beyond its reach, or NaN. */
NNTI_PIECE uint64_t NNTI_K(gate)(const nnti_gates *g, size_t i, double raw, nnti_real *x) {
    *x = (nnti_real)((raw - g->offsets[i]) * g->gains[i]);
    return g->reaches[i] - (nnti_bits(raw - g->middles[i]) & UINT64_MAX >> 1);
}

/* Compilers turn the fixed inner loops into vector instructions. */
NNTI_PIECE int NNTI_K(admit_from)(const int floats, nnti_gates g, size_t n, const void *raw, nnti_real *x) {
    uint64_t beyond[4] = {0, 0, 0, 0};
    size_t i = 0;
    for (; i + 4 <= n; i += 4) {
        nnti_real some[4];
        for (size_t j = 0; j < 4; j++)
            beyond[j] |= NNTI_K(gate)(&g, i + j, nnti_number_at(raw, floats, i + j), &some[j]);
        memcpy(x + i, some, sizeof some);
    }
    uint64_t any = beyond[0] | beyond[1] | beyond[2] | beyond[3];
    for (; i < n; i++) any |= NNTI_K(gate)(&g, i, nnti_number_at(raw, floats, i), &x[i]);
    return !(any >> 63);
}

NNTI_KERNEL int NNTI_K(admit)(const nnti_gates *gates, size_t n, const void *raw, int floats, nnti_real *x) {
    return floats ? NNTI_K(admit_from)(1, *gates, n, raw, x) : NNTI_K(admit_from)(0, *gates, n, raw, x);
}

/* Four interleaved sums per vector hide the latency of the multiply-add. */
NNTI_PIECE void NNTI_K(row_tile)(const size_t vectors, const nnti_row_step *step, size_t column, nnti_real *values) {
    const nnti_real *x = values + step->x, *b = step->b + column;
    const nnti_real *start = (step->start ? step->start : values + step->y) + column;
    const size_t n = step->n;
    NNTI_V sum[4][2];
    NNTI_UNROLL
    for (size_t j = 0; j < vectors; j++) {
        sum[0][j] = NNTI_LOAD(start + j * NNTI_LANES);
        sum[1][j] = sum[2][j] = sum[3][j] = NNTI_SET(0);
    }
    for (size_t fours = step->k / 4; fours; fours--, x += 4, b += 4 * n) {
        NNTI_UNROLL
        for (size_t i = 0; i < 4; i++) {
            NNTI_UNROLL
            for (size_t j = 0; j < vectors; j++)
                sum[i][j] = NNTI_FMA(NNTI_SET(x[i]), NNTI_LOAD(b + i * n + j * NNTI_LANES), sum[i][j]);
        }
    }
    for (size_t rest = step->k % 4; rest; rest--, x++, b += n) {
        NNTI_UNROLL
        for (size_t j = 0; j < vectors; j++)
            sum[0][j] = NNTI_FMA(NNTI_SET(*x), NNTI_LOAD(b + j * NNTI_LANES), sum[0][j]);
    }
    NNTI_UNROLL
    for (size_t j = 0; j < vectors; j++) {
        const NNTI_V z = NNTI_ADD(NNTI_ADD(sum[0][j], sum[1][j]), NNTI_ADD(sum[2][j], sum[3][j]));
        NNTI_STORE(values + step->y + column + j * NNTI_LANES, NNTI_K(apply)(step->f, z));
    }
}

NNTI_KERNEL void NNTI_K(row_steps)(const nnti_row_step *step, size_t count, nnti_real *values) {
    const size_t pair = (size_t)2 * NNTI_LANES;
    for (; count; count--, step++) {
        size_t j = 0;
        for (; j + pair <= step->n; j += pair) NNTI_K(row_tile)(2, step, j, values);
        if (j < step->n) NNTI_K(row_tile)(1, step, j, values);
    }
}

/* The losses and their derivatives by the output layer's sums. */

/* Loads a vector of targets, with zero for the missing ones, and gives the weight that each counts with. */
NNTI_PIECE NNTI_V NNTI_K(load_targets)(const nnti_real *targets, const nnti_real *weights, size_t at, NNTI_V *weight) {
    NNTI_V t = NNTI_LOAD(targets + at), absent = NNTI_SET(NNTI_ABSENT), zero = NNTI_SET(0);
    *weight = NNTI_IF_LESS(t, absent, weights ? NNTI_LOAD(weights + at) : NNTI_SET(1), zero);
    return NNTI_IF_LESS(t, absent, t, zero);
}

/* Huber's loss is c (e - c / 2), where its slope c is the error e clipped to the threshold. Squared error is the
 * same with no threshold. */
NNTI_KERNEL double NNTI_K(distance)(const nnti_outputs *o, nnti_real *y, nnti_real *deltas, const nnti_real *targets) {
    const nnti_real threshold = o->loss == NNT_LOSS_HUBER ? o->huber : NNTI_ABSENT, *weights = o->weights;
    NNTI_V sum = NNTI_SET(0), weight;
    NNTI_K(activate)(o->activation, 1, o->n, y, 0);
    for (size_t at = 0, n = o->n; at < n; at += NNTI_LANES) {
        NNTI_V e = NNTI_SUB(NNTI_LOAD(y + at), NNTI_K(load_targets)(targets, weights, at, &weight));
        NNTI_V c = NNTI_MIN(NNTI_MAX(e, NNTI_SET(-threshold)), NNTI_SET(threshold)), slope = NNTI_MUL(weight, c);
        sum = NNTI_FMA(slope, NNTI_FMA(c, NNTI_SET(-0.5), e), sum);
        NNTI_STORE(deltas + at, slope);
    }
    NNTI_K(derive)(o->activation, 1, o->n, y, deltas, 0);
    return NNTI_K(total)(sum);
}

/* For a logistic output with sum z: softplus(z) - t z, whose slope is y - t. */
NNTI_KERNEL double NNTI_K(binary_entropy)(const nnti_outputs *o, nnti_real *y, nnti_real *deltas,
                                          const nnti_real *targets) {
    NNTI_V sum = NNTI_SET(0), weight;
    for (size_t at = 0; at < o->n; at += NNTI_LANES) {
        NNTI_V z = NNTI_LOAD(y + at), t = NNTI_K(load_targets)(targets, o->weights, at, &weight);
        NNTI_V p = NNTI_K(logistic)(z);
        sum = NNTI_FMA(weight, NNTI_SUB(NNTI_K(softplus)(z), NNTI_MUL(t, z)), sum);
        NNTI_STORE(y + at, p);
        NNTI_STORE(deltas + at, NNTI_MUL(weight, NNTI_SUB(p, t)));
    }
    return NNTI_K(total)(sum);
}

/* log(x) for x in [1, 2^16): halves it into [1, 2) by binary search. */
NNTI_PIECE NNTI_V NNTI_K(log)(NNTI_V x) {
    NNTI_V taken = NNTI_SET(0);
    NNTI_UNROLL
    for (int stage = 0; stage < 4; stage++) {
        const int bits = 8 >> stage;
        NNTI_V bound = NNTI_SET(1 << bits);
        taken = NNTI_IF_LESS(x, bound, taken, NNTI_ADD(taken, NNTI_SET(bits)));
        x = NNTI_IF_LESS(x, bound, x, NNTI_MUL(x, NNTI_SET(1.0 / (1 << bits))));
    }
    return NNTI_FMA(taken, NNTI_SET(0.6931471805599453), NNTI_K(log1p)(NNTI_SUB(x, NNTI_SET(1))));
}

/* With the largest sum taken from each z: log(sum of e^z) - sum of t z, whose slopes are y - t. */
NNTI_KERNEL double NNTI_K(softmax_entropy)(const nnti_outputs *o) {
    NNTI_V sum = NNTI_SET(0), weight = sum;
    for (size_t at = 0; at < o->n; at += NNTI_LANES) {
        nnti_real *y = o->values + at;
        NNTI_V top = NNTI_LOAD(y), total = NNTI_SET(0), shortfall = NNTI_SET(0);
        for (size_t k = 1; k < o->outputs; k++) top = NNTI_MAX(top, NNTI_LOAD(y + k * o->ld));
        for (size_t k = 0; k < o->outputs; k++) {
            NNTI_V below = NNTI_SUB(top, NNTI_LOAD(y + k * o->ld)), e = NNTI_K(exp_plus)(NNTI_K(negate)(below), 0);
            NNTI_V t = NNTI_K(load_targets)(o->targets + k * o->ld_targets, o->weights, at, &weight);
            shortfall = NNTI_FMA(t, below, shortfall);
            total = NNTI_ADD(total, e);
            NNTI_STORE(y + k * o->ld, e);
        }
        sum = NNTI_FMA(weight, NNTI_ADD(NNTI_K(log)(total), shortfall), sum);
        NNTI_V share = NNTI_DIV(NNTI_SET(1), total);
        for (size_t k = 0; k < o->outputs; k++) {
            NNTI_V p = NNTI_MUL(NNTI_LOAD(y + k * o->ld), share);
            NNTI_V t = NNTI_K(load_targets)(o->targets + k * o->ld_targets, o->weights, at, &weight);
            NNTI_STORE(y + k * o->ld, p);
            NNTI_STORE(o->deltas + k * o->ld + at, NNTI_MUL(weight, NNTI_SUB(p, t)));
        }
    }
    return NNTI_K(total)(sum);
}

NNTI_KERNEL void NNTI_K(loss)(const nnti_outputs *o, nnti_loss *sum) {
    const int joint = o->activation == NNT_ACTIVATION_SOFTMAX;
    for (size_t k = 0; k < (joint ? 1 : o->outputs); k++) {
        nnti_real *y = o->values + k * o->ld, *deltas = o->deltas + k * o->ld;
        const nnti_real *targets = o->targets + k * o->ld_targets;
        double loss = joint                               ? NNTI_K(softmax_entropy)(o)
                      : o->loss == NNT_LOSS_CROSS_ENTROPY ? NNTI_K(binary_entropy)(o, y, deltas, targets)
                                                          : NNTI_K(distance)(o, y, deltas, targets);
        sum->minimised += loss;
        sum->shown += loss * o->units[k];
    }
}

/* The loss's curvature by the sums z is the sum over outputs k of s_k s_k', and its slope that of s_k r_k, with
 *   a distance   s_k = sqrt(u) f' e_k,           r_k = sqrt(u) (y - t),  where Huber's u = min(1, threshold / |y - t|)
 *   logistic     s_k = sqrt(y (1 - y)) e_k,      r_k = (y - t) / sqrt(y (1 - y))
 *   softmax      s_k = sqrt(y_k) (e_k - y),      r_k = (y_k - t_k) / sqrt(y_k)
 * and the root of the row's weight in each. */
NNTI_KERNEL void NNTI_K(seeds)(const nnti_outputs *o, size_t k, nnti_real *seeds, nnti_real *residuals) {
    const NNTI_V one = NNTI_SET(1), tiny = NNTI_SET(1e-30), huber = NNTI_SET(o->huber);
    const int joint = o->activation == NNT_ACTIVATION_SOFTMAX, entropy = o->loss == NNT_LOSS_CROSS_ENTROPY;
    for (size_t at = 0; at < o->n; at += NNTI_LANES) {
        NNTI_V weight, y = NNTI_LOAD(o->values + k * o->ld + at);
        NNTI_V e = NNTI_SUB(y, NNTI_K(load_targets)(o->targets + k * o->ld_targets, o->weights, at, &weight));
        if (o->loss == NNT_LOSS_HUBER)
            weight = NNTI_MUL(weight, NNTI_DIV(huber, NNTI_MAX(huber, NNTI_MAX(e, NNTI_K(negate)(e)))));
        NNTI_V curvature = weight;
        if (entropy) curvature = NNTI_MUL(weight, NNTI_MAX(joint ? y : NNTI_MUL(y, NNTI_SUB(one, y)), NNTI_SET(1e-12)));
        const NNTI_V inverse = NNTI_OVER_ROOT(one, NNTI_ADD(curvature, tiny)), root = NNTI_MUL(curvature, inverse);
        NNTI_STORE(residuals + at, NNTI_MUL(NNTI_MUL(weight, inverse), e));
        for (size_t j = 0; j < o->outputs; j++) {
            const NNTI_V share = joint ? NNTI_LOAD(o->values + j * o->ld + at) : NNTI_SET(0);
            NNTI_STORE(seeds + j * o->ld + at, NNTI_MUL(root, NNTI_SUB(NNTI_SET(j == k), share)));
        }
    }
    if (!entropy) NNTI_K(derive)(o->activation, 1, o->n, o->values + k * o->ld, seeds + k * o->ld, 0);
}

/* The rules that move weights; kernels.h gives their equations. */

NNTI_PIECE NNTI_V NNTI_K(rprop_step)(NNTI_V g, NNTI_V first_step, nnti_real *m, nnti_real *v) {
    const NNTI_V zero = NNTI_SET(0);
    NNTI_V sign = NNTI_IF_LESS(zero, g, NNTI_SET(1), NNTI_IF_LESS(g, zero, NNTI_SET(-1), zero));
    NNTI_V agreement = NNTI_MUL(sign, NNTI_LOAD(m)), size = NNTI_LOAD(v);
    NNTI_V factor =
        NNTI_IF_LESS(zero, agreement, NNTI_SET(1.2), NNTI_IF_LESS(agreement, zero, NNTI_SET(0.5), NNTI_SET(1)));
    size = NNTI_MUL(NNTI_IF_LESS(zero, size, size, first_step), factor);
    size = NNTI_MIN(NNTI_MAX(size, NNTI_SET(1e-8)), NNTI_SET(50));
    sign = NNTI_IF_LESS(agreement, zero, zero, sign);
    NNTI_STORE(m, sign);
    NNTI_STORE(v, size);
    return NNTI_K(negate)(NNTI_MUL(sign, size));
}

/* Returns the step; without momentum, m is left alone. */
NNTI_PIECE NNTI_V NNTI_K(descent_step)(NNTI_V downhill, nnti_real momentum, nnti_real *m) {
    if (momentum <= 0) return downhill;
    NNTI_V step = NNTI_FMA(NNTI_SET(momentum), NNTI_LOAD(m), downhill);
    NNTI_STORE(m, step);
    return step;
}

NNTI_PIECE void NNTI_K(update_by)(const nnti_method method, const nnti_rule *rule, size_t n, const nnti_real *gradient,
                                  nnti_parameters p) {
    const NNTI_V gain = NNTI_SET(rule->gain), decay = NNTI_SET(rule->decay), minus_rate = NNTI_SET(-rule->rate);
    const NNTI_V fresh = NNTI_SET(1 - rule->momentum);
    const nnti_real momentum = (nnti_real)rule->momentum;
    for (size_t i = 0; i < n; i += NNTI_LANES) {
        NNTI_V w = NNTI_LOAD(p.w + i), g = NNTI_FMA(decay, w, NNTI_MUL(gain, NNTI_LOAD(gradient + i)));
        if (p.mask) g = NNTI_MUL(g, NNTI_LOAD(p.mask + i));
        if (method == NNTI_DESCENT) {
            w = NNTI_ADD(w, NNTI_K(descent_step)(NNTI_MUL(minus_rate, g), momentum, p.m + i));
        } else if (method == NNTI_RPROP) {
            w = NNTI_ADD(w, NNTI_K(rprop_step)(g, NNTI_K(negate)(minus_rate), p.m + i, p.v + i));
        } else {
            NNTI_V m = NNTI_LOAD(p.m + i), v = NNTI_LOAD(p.v + i);
            m = NNTI_FMA(fresh, NNTI_SUB(g, m), m);
            v = NNTI_FMA(NNTI_SET(1 - NNTI_ADAM_BETA2), NNTI_SUB(NNTI_MUL(g, g), v), v);
            NNTI_STORE(p.m + i, m);
            NNTI_STORE(p.v + i, v);
            w = NNTI_FMA(minus_rate, NNTI_OVER_ROOT(m, NNTI_ADD(v, NNTI_SET(NNTI_ADAM_EPSILON * NNTI_ADAM_EPSILON))),
                         w);
        }
        NNTI_STORE(p.w + i, w);
    }
}

NNTI_KERNEL void NNTI_K(update)(const nnti_rule *rule, size_t n, const nnti_real *gradient, const nnti_parameters *p) {
    if (rule->method == NNTI_DESCENT) NNTI_K(update_by)(NNTI_DESCENT, rule, n, gradient, *p);
    else if (rule->method == NNTI_RPROP) NNTI_K(update_by)(NNTI_RPROP, rule, n, gradient, *p);
    else NNTI_K(update_by)(NNTI_ADAM, rule, n, gradient, *p);
}

NNTI_KERNEL void NNTI_K(descend)(const nnti_rule *rule, size_t m, size_t n, const nnti_real *deltas, const nnti_real *x,
                                 nnti_real *back, const nnti_parameters *parameters) {
    const nnti_parameters p = *parameters;
    const NNTI_V pull = NNTI_SET(-rule->rate * rule->gain), shrink = NNTI_SET(-rule->rate * rule->decay);
    const nnti_real momentum = (nnti_real)rule->momentum;
    for (size_t row = 0, at = 0; row < m; row++) {
        const NNTI_V delta = NNTI_SET(deltas[row]), factor = NNTI_MUL(pull, delta);
        for (size_t i = 0; i < n; i += NNTI_LANES, at += NNTI_LANES) {
            NNTI_V w = NNTI_LOAD(p.w + at), downhill = NNTI_FMA(factor, NNTI_LOAD(x + i), NNTI_MUL(shrink, w));
            if (back) NNTI_STORE(back + i, NNTI_FMA(delta, w, NNTI_LOAD(back + i)));
            if (p.mask) downhill = NNTI_MUL(downhill, NNTI_LOAD(p.mask + at));
            NNTI_STORE(p.w + at, NNTI_ADD(w, NNTI_K(descent_step)(downhill, momentum, p.m + at)));
        }
    }
}

NNTI_KERNEL void NNTI_K(combine)(size_t n, nnti_real a, nnti_real *y, nnti_real b, const nnti_real *x) {
    for (size_t i = 0; i < n; i += NNTI_LANES)
        NNTI_STORE(y + i, NNTI_FMA(NNTI_SET(b), NNTI_LOAD(x + i), NNTI_MUL(NNTI_SET(a), NNTI_LOAD(y + i))));
}

NNTI_FN const nnti_kernels *NNTI_NAME(kernels)(void) {
    static const nnti_kernels table = {NNTI_ISA,        NNTI_LANES,        NNTI_K(product),   NNTI_K(dots),
                                       NNTI_K(admit),   NNTI_K(row_steps), NNTI_K(transpose), NNTI_K(activate),
                                       NNTI_K(derive),  NNTI_K(loss),      NNTI_K(seeds),     NNTI_K(update),
                                       NNTI_K(descend), NNTI_K(combine),   &NNTI_K(dense),    &NNTI_NAME(dense_double)};
    return &table;
}

#undef NNTI_KERNEL
#undef NNTI_PIECE
#undef NNTI_K
#undef NNTI_NAME
#undef NNTI_T
#undef NNTI_BY_TYPE
#undef NNTI_FETCH
#undef NNTI_WIDEN
#undef NNTI_ISA
#undef NNTI_TARGET
#undef NNTI_V
#undef NNTI_LANES
#undef NNTI_WIDE
#undef NNTI_OP
#undef NNTI_LOAD
#undef NNTI_STORE
#undef NNTI_SET
#undef NNTI_ADD
#undef NNTI_SUB
#undef NNTI_MUL
#undef NNTI_DIV
#undef NNTI_FMA
#undef NNTI_MIN
#undef NNTI_MAX
#undef NNTI_IF_LESS
#undef NNTI_OVER_ROOT
#undef NNTI_ROUND
#undef NNTI_POW2
#undef NNTI_ZIP_LOW
#undef NNTI_ZIP_HIGH
#endif
/* The kernels on AVX-512F. portable.c explains the macros. */

#ifdef NNTI_X86
#include <immintrin.h>

#define NNTI_NAME(name) nnti_avx512_##name
#define NNTI_ISA NNT_ISA_AVX512
#define NNTI_TARGET NNTI_NEEDS("avx512f,avx2,fma")
#define NNTI_WIDE 4

/* The zero-masking forms, with every lane on, compile to the plain instructions. The plain intrinsics make
 * g++ 12 warn of an uninitialised variable inside its own header. */
#define NNTI_V NNTI_BY_TYPE(__m512, __m512d)
#define NNTI_LANES NNTI_BY_TYPE(16, 8)
#define NNTI_OP(name) NNTI_BY_TYPE(_mm512_##name##_ps, _mm512_##name##_pd)
#define NNTI_WIDEN(p) _mm512_maskz_cvtps_pd(0xff, _mm256_loadu_ps(p))
#define NNTI_ZIP(a, b, low)                                                                                            \
    NNTI_OP(permutex2var)                                                                                              \
    (a,                                                                                                                \
     NNTI_BY_TYPE(_mm512_add_epi32(_mm512_set_epi32(23, 7, 22, 6, 21, 5, 20, 4, 19, 3, 18, 2, 17, 1, 16, 0),           \
                                   _mm512_set1_epi32(low)),                                                            \
                  _mm512_add_epi64(_mm512_set_epi64(11, 3, 10, 2, 9, 1, 8, 0), _mm512_set1_epi64(low))),               \
     b)
#define NNTI_ZIP_LOW(a, b) NNTI_ZIP(a, b, 0)
#define NNTI_ZIP_HIGH(a, b) NNTI_ZIP(a, b, NNTI_LANES / 2)

#ifdef NNTRAIN_DOUBLE
#define NNTI_OWN __m512d
#define NNTI_ALL(name, ...) _mm512_maskz_##name##_pd(0xff, __VA_ARGS__)
#define NNTI_IF_LESS(a, b, yes, no) _mm512_mask_blend_pd(_mm512_cmp_pd_mask(a, b, _CMP_LT_OQ), no, yes)
#define NNTI_OVER_ROOT(a, b) NNTI_DIV(a, NNTI_ALL(sqrt, b))
#else
#define NNTI_OWN __m512
#define NNTI_ALL(name, ...) _mm512_maskz_##name##_ps(0xffff, __VA_ARGS__)
#define NNTI_IF_LESS(a, b, yes, no) _mm512_mask_blend_ps(_mm512_cmp_ps_mask(a, b, _CMP_LT_OQ), no, yes)
#define NNTI_OVER_ROOT(a, b) nnti_avx512_over_root(a, b)

/* A 14-bit estimate and one Newton step take a tenth of the time of a root and a division. */
static NNTI_FORCE NNTI_TARGET __m512 nnti_avx512_over_root(__m512 a, __m512 b) {
    __m512 r = NNTI_ALL(rsqrt14, b);
    __m512 factor = _mm512_fnmadd_ps(_mm512_mul_ps(b, r), _mm512_mul_ps(r, _mm512_set1_ps(0.5F)), _mm512_set1_ps(1.5F));
    return _mm512_mul_ps(_mm512_mul_ps(a, r), factor);
}
#endif

/* Without optimisation gcc's intrinsic is a macro, which hands its own unsigned mask to a signed parameter. */
#ifdef __GNUC__
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wsign-conversion"
#endif
static NNTI_FORCE NNTI_TARGET NNTI_OWN nnti_avx512_round(NNTI_OWN a) {
    return NNTI_ALL(roundscale, a, _MM_FROUND_TO_NEAREST_INT | _MM_FROUND_NO_EXC);
}
#ifdef __GNUC__
#pragma GCC diagnostic pop
#endif

#define NNTI_MIN(a, b) NNTI_ALL(min, a, b)
#define NNTI_MAX(a, b) NNTI_ALL(max, a, b)
#define NNTI_ROUND(a) nnti_avx512_round(a)
#define NNTI_POW2(n) NNTI_ALL(scalef, NNTI_SET(1), n)

/* The operations whose intrinsics differ between AVX2 and AVX-512 only in width. */
#define NNTI_LOAD(p) NNTI_OP(loadu)(p)
#define NNTI_STORE(p, a) NNTI_OP(storeu)(p, a)
#define NNTI_SET(x) NNTI_OP(set1)((NNTI_T)(x))
#define NNTI_ADD(a, b) NNTI_OP(add)(a, b)
#define NNTI_SUB(a, b) NNTI_OP(sub)(a, b)
#define NNTI_MUL(a, b) NNTI_OP(mul)(a, b)
#define NNTI_DIV(a, b) NNTI_OP(div)(a, b)
#define NNTI_FMA(a, b, c) NNTI_OP(fmadd)(a, b, c)

/* Builds one instruction set's table from the templates, then clears its macros for the next. */
#define NNTI_KERNEL static NNTI_TARGET
#define NNTI_PIECE static NNTI_FORCE NNTI_TARGET

#define NNTI_K(name) NNTI_BY_TYPE(NNTI_NAME(name##_float), NNTI_NAME(name##_double))
#define NNTI_T NNTI_BY_TYPE(float, double)
#define NNTI_BY_TYPE(for_float, for_double) for_double

/* NNTI_FETCH loads the net's own numbers, in the precision at hand. A float build has the dense algebra twice. */
#ifndef NNTRAIN_DOUBLE
#define NNTI_FETCH(p) NNTI_WIDEN(p)
/* The matrix product and the transpose, in either precision. A piece takes its tile's shape as constants, so that
 * its arrays become registers. The order of every sum depends on k alone, never on the tile that an element is in. */

NNTI_PIECE void NNTI_K(product_tile)(const nnti_product *p, size_t row, size_t column, const size_t rows,
                                     const size_t vectors) {
    NNTI_V sum[NNTI_TILE_ROWS][NNTI_WIDE];
    const size_t a_row = p->a_row, a_column = p->a_column, ldb = p->ldb, ldc = p->ldc;
    const NNTI_T *a = (const NNTI_T *)p->a + row * a_row, *b = (const NNTI_T *)p->b + column;
    NNTI_T *c = (NNTI_T *)p->c + row * ldc + column;
    NNTI_UNROLL
    for (size_t i = 0; i < rows; i++) {
        NNTI_V start = NNTI_SET(p->bias ? ((const NNTI_T *)p->bias)[row + i] : 0);
        NNTI_UNROLL
        for (size_t j = 0; j < vectors; j++) sum[i][j] = start;
    }
    if (p->accumulate) {
        NNTI_UNROLL
        for (size_t i = 0; i < rows; i++) {
            NNTI_UNROLL
            for (size_t j = 0; j < vectors; j++) sum[i][j] = NNTI_LOAD(c + i * ldc + j * NNTI_LANES);
        }
    }
    for (size_t k = p->k, at_a = 0, at_b = 0; k; k--, at_a += a_column, at_b += ldb) {
        NNTI_V right[NNTI_WIDE];
        NNTI_UNROLL
        for (size_t j = 0; j < vectors; j++) right[j] = NNTI_LOAD(b + at_b + j * NNTI_LANES);
        NNTI_UNROLL
        for (size_t i = 0; i < rows; i++) {
            NNTI_V left = NNTI_SET((a + i * a_row)[at_a]);
            NNTI_UNROLL
            for (size_t j = 0; j < vectors; j++) sum[i][j] = NNTI_FMA(left, right[j], sum[i][j]);
        }
    }
    NNTI_UNROLL
    for (size_t i = 0; i < rows; i++) {
        NNTI_UNROLL
        for (size_t j = 0; j < vectors; j++) NNTI_STORE(c + i * ldc + j * NNTI_LANES, sum[i][j]);
    }
}

/* A strip of B stays in cache while the rows of A pass. */
NNTI_PIECE void NNTI_K(product_strip)(const nnti_product *p, size_t column, const size_t vectors) {
    size_t row = 0;
    for (; row + NNTI_TILE_ROWS <= p->m; row += NNTI_TILE_ROWS)
        NNTI_K(product_tile)(p, row, column, NNTI_TILE_ROWS, vectors);
    for (; row + 2 <= p->m; row += 2) NNTI_K(product_tile)(p, row, column, 2, vectors);
    if (row < p->m) NNTI_K(product_tile)(p, row, column, 1, vectors);
}

NNTI_KERNEL void NNTI_K(product)(const nnti_product *p) {
    for (size_t done = 0, all = p->n / NNTI_LANES, vectors; done < all; done += vectors) {
        /* Five vectors go as three and two, since a strip of one cannot keep the multipliers busy. */
        vectors = all - done == 5 && NNTI_WIDE == 4 ? 3 : nnti_min(all - done, NNTI_WIDE);
        if (vectors == 1) NNTI_K(product_strip)(p, done * NNTI_LANES, 1);
        else if (vectors == 2) NNTI_K(product_strip)(p, done * NNTI_LANES, 2);
#if NNTI_WIDE == 4
        else if (vectors == 3) NNTI_K(product_strip)(p, done * NNTI_LANES, 3);
        else NNTI_K(product_strip)(p, done * NNTI_LANES, 4);
#endif
    }
}

/* Sums the lanes of each of `count` vectors, a power of two up to the lanes, destroying them. The sum of
 * v[i] lands in lane i * lanes / count. */
NNTI_PIECE NNTI_V NNTI_K(fold)(NNTI_V *v, const size_t count) {
    NNTI_UNROLL
    for (size_t stage = 1; stage <= 4; stage++) {
        if (NNTI_LANES >> stage == 0) continue;
        const size_t half = count >> stage;
        NNTI_UNROLL
        for (size_t i = 0; i < NNTI_MAX_LANES / 2; i++)
            if (i < half || i == 0) v[i] = NNTI_ADD(NNTI_ZIP_LOW(v[i], v[i + half]), NNTI_ZIP_HIGH(v[i], v[i + half]));
    }
    return v[0];
}

NNTI_PIECE double NNTI_K(total)(NNTI_V v) {
    NNTI_T lanes[NNTI_LANES];
    NNTI_STORE(lanes, NNTI_K(fold)(&v, 1));
    return (double)lanes[0];
}

/* log2(lanes) perfect shuffles transpose a square of vectors. */
NNTI_KERNEL void NNTI_K(transpose)(const void *const *rows, size_t count, size_t first, size_t width, void *out,
                                   size_t ld) {
    for (size_t r = 0; r < count; r += NNTI_LANES) {
        for (size_t c = 0; c < width; c += NNTI_LANES) {
            NNTI_V v[NNTI_LANES], zipped[NNTI_LANES];
            NNTI_UNROLL
            for (size_t i = 0; i < NNTI_LANES; i++) v[i] = NNTI_LOAD((const NNTI_T *)rows[r + i] + first + c);
            NNTI_UNROLL
            for (size_t stage = 1; stage <= 4; stage++) {
                if (NNTI_LANES >> stage == 0) continue;
                NNTI_UNROLL
                for (size_t i = 0; i < NNTI_LANES; i++)
                    zipped[i] = i % 2 ? NNTI_ZIP_HIGH(v[i / 2], v[(i + NNTI_LANES) / 2])
                                      : NNTI_ZIP_LOW(v[i / 2], v[(i + NNTI_LANES) / 2]);
                NNTI_UNROLL
                for (size_t i = 0; i < NNTI_LANES; i++) v[i] = zipped[i];
            }
            NNTI_UNROLL
            for (size_t i = 0; i < NNTI_LANES; i++) NNTI_STORE((NNTI_T *)out + (c + i) * ld + r, v[i]);
        }
    }
}

/* What Levenberg-Marquardt needs beside the product, in either precision. kernels.h says what each does. */

NNTI_KERNEL void NNTI_K(pairs)(size_t count, size_t n, size_t terms, size_t stride, const nnti_real *x,
                               const nnti_real *const *ys, void *out, size_t ld) {
    for (size_t c = 0; c < count; c++) {
        const nnti_real *y = ys[c];
        NNTI_T *row = (NNTI_T *)out + c * ld;
        for (size_t i = 0; i < n; i += NNTI_LANES) NNTI_STORE(row + i, NNTI_MUL(NNTI_FETCH(x + i), NNTI_FETCH(y + i)));
        for (size_t at = stride; at < terms * stride; at += stride)
            for (size_t i = 0; i < n; i += NNTI_LANES)
                NNTI_STORE(row + i, NNTI_FMA(NNTI_FETCH(x + at + i), NNTI_FETCH(y + at + i), NNTI_LOAD(row + i)));
    }
}

NNTI_KERNEL void NNTI_K(take_products)(size_t n, const void *x, const void *y, void *out) {
    for (size_t i = 0; i < n; i += NNTI_LANES) {
        const NNTI_V product = NNTI_MUL(NNTI_LOAD((const NNTI_T *)x + i), NNTI_LOAD((const NNTI_T *)y + i));
        NNTI_STORE((NNTI_T *)out + i, NNTI_SUB(NNTI_LOAD((NNTI_T *)out + i), product));
    }
}

NNTI_KERNEL void NNTI_K(widen)(size_t n, const nnti_real *x, void *out) {
    for (size_t i = 0; i < n; i += NNTI_LANES) NNTI_STORE((NNTI_T *)out + i, NNTI_FETCH(x + i));
}

/* Compilers turn the fixed inner loops of these two into vector conversions. */
NNTI_KERNEL void NNTI_K(narrow)(size_t n, double factor, const double *x, void *out) {
    size_t i = 0;
    for (; i + 8 <= n; i += 8) {
        NNTI_T some[8];
        for (size_t j = 0; j < 8; j++) some[j] = (NNTI_T)(factor * x[i + j]);
        memcpy((NNTI_T *)out + i, some, sizeof some);
    }
    for (; i < n; i++) ((NNTI_T *)out)[i] = (NNTI_T)(factor * x[i]);
}

NNTI_KERNEL void NNTI_K(add_to)(size_t n, const void *x, double *total) {
    size_t i = 0;
    for (; i + 8 <= n; i += 8) {
        NNTI_T some[8];
        memcpy(some, (const NNTI_T *)x + i, sizeof some);
        for (size_t j = 0; j < 8; j++) total[i + j] += (double)some[j];
    }
    for (; i < n; i++) total[i] += (double)((const NNTI_T *)x)[i];
}

/* row = factor (row + the sum over q < i of column[q] * the tile's row q) */
NNTI_PIECE void NNTI_K(eliminate_row)(const size_t vectors, size_t i, const NNTI_T *column, NNTI_T *tile,
                                      NNTI_T factor) {
    NNTI_V sum[4];
    NNTI_UNROLL
    for (size_t j = 0; j < vectors; j++) sum[j] = NNTI_LOAD(tile + i * NNTI_STRIP + j * NNTI_LANES);
    for (size_t at = 0; at < i * NNTI_STRIP; at += NNTI_STRIP) {
        NNTI_UNROLL
        for (size_t j = 0; j < vectors; j++)
            sum[j] = NNTI_FMA(NNTI_SET(column[at]), NNTI_LOAD(tile + at + j * NNTI_LANES), sum[j]);
    }
    NNTI_UNROLL
    for (size_t j = 0; j < vectors; j++)
        NNTI_STORE(tile + i * NNTI_STRIP + j * NNTI_LANES, NNTI_MUL(sum[j], NNTI_SET(factor)));
}

NNTI_KERNEL int NNTI_K(eliminate)(size_t rows, size_t n, const void *diagonal, void *entries, double *reciprocals) {
    const size_t wide = (size_t)4 * NNTI_LANES;
    const int own = diagonal == entries;
    NNTI_T *tile = (NNTI_T *)entries;
    for (size_t i = 0; i < rows; i++) {
        const NNTI_T *column = (const NNTI_T *)diagonal + i, factor = own ? 1 : (NNTI_T)-reciprocals[i];
        size_t c = own ? i / wide * wide : 0;
        for (; c + wide <= n; c += wide) NNTI_K(eliminate_row)(4, i, column, tile + c, factor);
        for (; c < n; c += NNTI_LANES) NNTI_K(eliminate_row)(1, i, column, tile + c, factor);
        if (!own) continue;
        NNTI_T *row = tile + i * NNTI_STRIP;
        if (!nnti_is_finite((double)row[i]) || row[i] > (NNTI_T)-1e-30) return 0;
        reciprocals[i] = 1 / sqrt(-(double)row[i]);
        for (c = 0; c < n; c += NNTI_LANES)
            NNTI_STORE(row + c, NNTI_MUL(NNTI_LOAD(row + c), NNTI_SET(-reciprocals[i])));
        memset(row, 0, i * sizeof *row);
    }
    return 1;
}

NNTI_KERNEL double NNTI_K(dot)(size_t n, const void *x, const void *y) {
    NNTI_V sum = NNTI_SET(0);
    for (size_t i = 0; i < n; i += NNTI_LANES)
        sum = NNTI_FMA(NNTI_LOAD((const NNTI_T *)x + i), NNTI_LOAD((const NNTI_T *)y + i), sum);
    return NNTI_K(total)(sum);
}

static const nnti_dense NNTI_K(dense) = {
    sizeof(NNTI_T), NNTI_LANES,     NNTI_K(product), NNTI_K(transpose), NNTI_K(pairs), NNTI_K(take_products),
    NNTI_K(widen),  NNTI_K(narrow), NNTI_K(add_to),  NNTI_K(eliminate), NNTI_K(dot)};

#undef NNTI_FETCH
#undef NNTI_BY_TYPE
#define NNTI_BY_TYPE(for_float, for_double) for_float
#endif

#define NNTI_FETCH(p) NNTI_LOAD(p)
/* The matrix product and the transpose, in either precision. A piece takes its tile's shape as constants, so that
 * its arrays become registers. The order of every sum depends on k alone, never on the tile that an element is in. */

NNTI_PIECE void NNTI_K(product_tile)(const nnti_product *p, size_t row, size_t column, const size_t rows,
                                     const size_t vectors) {
    NNTI_V sum[NNTI_TILE_ROWS][NNTI_WIDE];
    const size_t a_row = p->a_row, a_column = p->a_column, ldb = p->ldb, ldc = p->ldc;
    const NNTI_T *a = (const NNTI_T *)p->a + row * a_row, *b = (const NNTI_T *)p->b + column;
    NNTI_T *c = (NNTI_T *)p->c + row * ldc + column;
    NNTI_UNROLL
    for (size_t i = 0; i < rows; i++) {
        NNTI_V start = NNTI_SET(p->bias ? ((const NNTI_T *)p->bias)[row + i] : 0);
        NNTI_UNROLL
        for (size_t j = 0; j < vectors; j++) sum[i][j] = start;
    }
    if (p->accumulate) {
        NNTI_UNROLL
        for (size_t i = 0; i < rows; i++) {
            NNTI_UNROLL
            for (size_t j = 0; j < vectors; j++) sum[i][j] = NNTI_LOAD(c + i * ldc + j * NNTI_LANES);
        }
    }
    for (size_t k = p->k, at_a = 0, at_b = 0; k; k--, at_a += a_column, at_b += ldb) {
        NNTI_V right[NNTI_WIDE];
        NNTI_UNROLL
        for (size_t j = 0; j < vectors; j++) right[j] = NNTI_LOAD(b + at_b + j * NNTI_LANES);
        NNTI_UNROLL
        for (size_t i = 0; i < rows; i++) {
            NNTI_V left = NNTI_SET((a + i * a_row)[at_a]);
            NNTI_UNROLL
            for (size_t j = 0; j < vectors; j++) sum[i][j] = NNTI_FMA(left, right[j], sum[i][j]);
        }
    }
    NNTI_UNROLL
    for (size_t i = 0; i < rows; i++) {
        NNTI_UNROLL
        for (size_t j = 0; j < vectors; j++) NNTI_STORE(c + i * ldc + j * NNTI_LANES, sum[i][j]);
    }
}

/* A strip of B stays in cache while the rows of A pass. */
NNTI_PIECE void NNTI_K(product_strip)(const nnti_product *p, size_t column, const size_t vectors) {
    size_t row = 0;
    for (; row + NNTI_TILE_ROWS <= p->m; row += NNTI_TILE_ROWS)
        NNTI_K(product_tile)(p, row, column, NNTI_TILE_ROWS, vectors);
    for (; row + 2 <= p->m; row += 2) NNTI_K(product_tile)(p, row, column, 2, vectors);
    if (row < p->m) NNTI_K(product_tile)(p, row, column, 1, vectors);
}

NNTI_KERNEL void NNTI_K(product)(const nnti_product *p) {
    for (size_t done = 0, all = p->n / NNTI_LANES, vectors; done < all; done += vectors) {
        /* Five vectors go as three and two, since a strip of one cannot keep the multipliers busy. */
        vectors = all - done == 5 && NNTI_WIDE == 4 ? 3 : nnti_min(all - done, NNTI_WIDE);
        if (vectors == 1) NNTI_K(product_strip)(p, done * NNTI_LANES, 1);
        else if (vectors == 2) NNTI_K(product_strip)(p, done * NNTI_LANES, 2);
#if NNTI_WIDE == 4
        else if (vectors == 3) NNTI_K(product_strip)(p, done * NNTI_LANES, 3);
        else NNTI_K(product_strip)(p, done * NNTI_LANES, 4);
#endif
    }
}

/* Sums the lanes of each of `count` vectors, a power of two up to the lanes, destroying them. The sum of
 * v[i] lands in lane i * lanes / count. */
NNTI_PIECE NNTI_V NNTI_K(fold)(NNTI_V *v, const size_t count) {
    NNTI_UNROLL
    for (size_t stage = 1; stage <= 4; stage++) {
        if (NNTI_LANES >> stage == 0) continue;
        const size_t half = count >> stage;
        NNTI_UNROLL
        for (size_t i = 0; i < NNTI_MAX_LANES / 2; i++)
            if (i < half || i == 0) v[i] = NNTI_ADD(NNTI_ZIP_LOW(v[i], v[i + half]), NNTI_ZIP_HIGH(v[i], v[i + half]));
    }
    return v[0];
}

NNTI_PIECE double NNTI_K(total)(NNTI_V v) {
    NNTI_T lanes[NNTI_LANES];
    NNTI_STORE(lanes, NNTI_K(fold)(&v, 1));
    return (double)lanes[0];
}

/* log2(lanes) perfect shuffles transpose a square of vectors. */
NNTI_KERNEL void NNTI_K(transpose)(const void *const *rows, size_t count, size_t first, size_t width, void *out,
                                   size_t ld) {
    for (size_t r = 0; r < count; r += NNTI_LANES) {
        for (size_t c = 0; c < width; c += NNTI_LANES) {
            NNTI_V v[NNTI_LANES], zipped[NNTI_LANES];
            NNTI_UNROLL
            for (size_t i = 0; i < NNTI_LANES; i++) v[i] = NNTI_LOAD((const NNTI_T *)rows[r + i] + first + c);
            NNTI_UNROLL
            for (size_t stage = 1; stage <= 4; stage++) {
                if (NNTI_LANES >> stage == 0) continue;
                NNTI_UNROLL
                for (size_t i = 0; i < NNTI_LANES; i++)
                    zipped[i] = i % 2 ? NNTI_ZIP_HIGH(v[i / 2], v[(i + NNTI_LANES) / 2])
                                      : NNTI_ZIP_LOW(v[i / 2], v[(i + NNTI_LANES) / 2]);
                NNTI_UNROLL
                for (size_t i = 0; i < NNTI_LANES; i++) v[i] = zipped[i];
            }
            NNTI_UNROLL
            for (size_t i = 0; i < NNTI_LANES; i++) NNTI_STORE((NNTI_T *)out + (c + i) * ld + r, v[i]);
        }
    }
}

/* What Levenberg-Marquardt needs beside the product, in either precision. kernels.h says what each does. */

NNTI_KERNEL void NNTI_K(pairs)(size_t count, size_t n, size_t terms, size_t stride, const nnti_real *x,
                               const nnti_real *const *ys, void *out, size_t ld) {
    for (size_t c = 0; c < count; c++) {
        const nnti_real *y = ys[c];
        NNTI_T *row = (NNTI_T *)out + c * ld;
        for (size_t i = 0; i < n; i += NNTI_LANES) NNTI_STORE(row + i, NNTI_MUL(NNTI_FETCH(x + i), NNTI_FETCH(y + i)));
        for (size_t at = stride; at < terms * stride; at += stride)
            for (size_t i = 0; i < n; i += NNTI_LANES)
                NNTI_STORE(row + i, NNTI_FMA(NNTI_FETCH(x + at + i), NNTI_FETCH(y + at + i), NNTI_LOAD(row + i)));
    }
}

NNTI_KERNEL void NNTI_K(take_products)(size_t n, const void *x, const void *y, void *out) {
    for (size_t i = 0; i < n; i += NNTI_LANES) {
        const NNTI_V product = NNTI_MUL(NNTI_LOAD((const NNTI_T *)x + i), NNTI_LOAD((const NNTI_T *)y + i));
        NNTI_STORE((NNTI_T *)out + i, NNTI_SUB(NNTI_LOAD((NNTI_T *)out + i), product));
    }
}

NNTI_KERNEL void NNTI_K(widen)(size_t n, const nnti_real *x, void *out) {
    for (size_t i = 0; i < n; i += NNTI_LANES) NNTI_STORE((NNTI_T *)out + i, NNTI_FETCH(x + i));
}

/* Compilers turn the fixed inner loops of these two into vector conversions. */
NNTI_KERNEL void NNTI_K(narrow)(size_t n, double factor, const double *x, void *out) {
    size_t i = 0;
    for (; i + 8 <= n; i += 8) {
        NNTI_T some[8];
        for (size_t j = 0; j < 8; j++) some[j] = (NNTI_T)(factor * x[i + j]);
        memcpy((NNTI_T *)out + i, some, sizeof some);
    }
    for (; i < n; i++) ((NNTI_T *)out)[i] = (NNTI_T)(factor * x[i]);
}

NNTI_KERNEL void NNTI_K(add_to)(size_t n, const void *x, double *total) {
    size_t i = 0;
    for (; i + 8 <= n; i += 8) {
        NNTI_T some[8];
        memcpy(some, (const NNTI_T *)x + i, sizeof some);
        for (size_t j = 0; j < 8; j++) total[i + j] += (double)some[j];
    }
    for (; i < n; i++) total[i] += (double)((const NNTI_T *)x)[i];
}

/* row = factor (row + the sum over q < i of column[q] * the tile's row q) */
NNTI_PIECE void NNTI_K(eliminate_row)(const size_t vectors, size_t i, const NNTI_T *column, NNTI_T *tile,
                                      NNTI_T factor) {
    NNTI_V sum[4];
    NNTI_UNROLL
    for (size_t j = 0; j < vectors; j++) sum[j] = NNTI_LOAD(tile + i * NNTI_STRIP + j * NNTI_LANES);
    for (size_t at = 0; at < i * NNTI_STRIP; at += NNTI_STRIP) {
        NNTI_UNROLL
        for (size_t j = 0; j < vectors; j++)
            sum[j] = NNTI_FMA(NNTI_SET(column[at]), NNTI_LOAD(tile + at + j * NNTI_LANES), sum[j]);
    }
    NNTI_UNROLL
    for (size_t j = 0; j < vectors; j++)
        NNTI_STORE(tile + i * NNTI_STRIP + j * NNTI_LANES, NNTI_MUL(sum[j], NNTI_SET(factor)));
}

NNTI_KERNEL int NNTI_K(eliminate)(size_t rows, size_t n, const void *diagonal, void *entries, double *reciprocals) {
    const size_t wide = (size_t)4 * NNTI_LANES;
    const int own = diagonal == entries;
    NNTI_T *tile = (NNTI_T *)entries;
    for (size_t i = 0; i < rows; i++) {
        const NNTI_T *column = (const NNTI_T *)diagonal + i, factor = own ? 1 : (NNTI_T)-reciprocals[i];
        size_t c = own ? i / wide * wide : 0;
        for (; c + wide <= n; c += wide) NNTI_K(eliminate_row)(4, i, column, tile + c, factor);
        for (; c < n; c += NNTI_LANES) NNTI_K(eliminate_row)(1, i, column, tile + c, factor);
        if (!own) continue;
        NNTI_T *row = tile + i * NNTI_STRIP;
        if (!nnti_is_finite((double)row[i]) || row[i] > (NNTI_T)-1e-30) return 0;
        reciprocals[i] = 1 / sqrt(-(double)row[i]);
        for (c = 0; c < n; c += NNTI_LANES)
            NNTI_STORE(row + c, NNTI_MUL(NNTI_LOAD(row + c), NNTI_SET(-reciprocals[i])));
        memset(row, 0, i * sizeof *row);
    }
    return 1;
}

NNTI_KERNEL double NNTI_K(dot)(size_t n, const void *x, const void *y) {
    NNTI_V sum = NNTI_SET(0);
    for (size_t i = 0; i < n; i += NNTI_LANES)
        sum = NNTI_FMA(NNTI_LOAD((const NNTI_T *)x + i), NNTI_LOAD((const NNTI_T *)y + i), sum);
    return NNTI_K(total)(sum);
}

static const nnti_dense NNTI_K(dense) = {
    sizeof(NNTI_T), NNTI_LANES,     NNTI_K(product), NNTI_K(transpose), NNTI_K(pairs), NNTI_K(take_products),
    NNTI_K(widen),  NNTI_K(narrow), NNTI_K(add_to),  NNTI_K(eliminate), NNTI_K(dot)};

/* Dot products, for where one side of a product is narrow. */

NNTI_PIECE void NNTI_K(dots_tile)(const size_t m, const size_t n, size_t k, const nnti_real *a, size_t lda,
                                  const nnti_real *b, size_t ldb, nnti_real *c, size_t ldc) {
    NNTI_V sum[4 * NNTI_WIDE];
    NNTI_UNROLL
    for (size_t i = 0; i < m * n; i++) sum[i] = NNTI_SET(0);
    for (size_t at = 0; at < k; at += NNTI_LANES) {
        NNTI_V right[NNTI_WIDE];
        NNTI_UNROLL
        for (size_t j = 0; j < n; j++) right[j] = NNTI_LOAD(b + j * ldb + at);
        NNTI_UNROLL
        for (size_t i = 0; i < m; i++) {
            NNTI_V left = NNTI_LOAD(a + i * lda + at);
            NNTI_UNROLL
            for (size_t j = 0; j < n; j++) sum[i * n + j] = NNTI_FMA(left, right[j], sum[i * n + j]);
        }
    }
    const size_t group = m * n < NNTI_LANES ? m * n : NNTI_LANES, spacing = NNTI_LANES / group;
    nnti_real folded[4 * NNTI_WIDE + NNTI_LANES];
    NNTI_UNROLL
    for (size_t i = 0; i < m * n; i++)
        if (i % group == 0) NNTI_STORE(folded + i, NNTI_K(fold)(sum + i, group));
    NNTI_UNROLL
    for (size_t i = 0; i < m * n; i++) c[i / n * ldc + i % n] += folded[i * spacing];
}

NNTI_PIECE void NNTI_K(dots_strip)(const size_t m, size_t n, size_t k, const nnti_real *a, size_t lda,
                                   const nnti_real *b, size_t ldb, nnti_real *c, size_t ldc) {
    size_t j = 0;
    for (; j + NNTI_WIDE <= n; j += NNTI_WIDE) NNTI_K(dots_tile)(m, NNTI_WIDE, k, a, lda, b + j * ldb, ldb, c + j, ldc);
    for (; j < n; j++) NNTI_K(dots_tile)(m, 1, k, a, lda, b + j * ldb, ldb, c + j, ldc);
}

NNTI_KERNEL void NNTI_K(dots)(size_t m, size_t n, size_t k, const nnti_real *a, size_t lda, const nnti_real *b,
                              size_t ldb, nnti_real *c, size_t ldc) {
    size_t i = 0;
    for (; i + 4 <= m; i += 4) NNTI_K(dots_strip)(4, n, k, a + i * lda, lda, b, ldb, c + i * ldc, ldc);
    for (; i < m; i++) NNTI_K(dots_strip)(1, n, k, a + i * lda, lda, b, ldb, c + i * ldc, ldc);
}

/* The activations and their derivatives, over a vector exponential and logarithm. */

/* Splits e^x into 2^n (1 + q): returns q and stores 2^n. Keeping the 1 apart gives e^x - 1 without
 * cancellation. x is clamped, so that results saturate, finite and normal, and NaN becomes a number. */
NNTI_PIECE NNTI_V NNTI_K(exp_parts)(NNTI_V x, NNTI_V *power) {
#ifdef NNTRAIN_DOUBLE
    static const nnti_real series[] = {1. / 87178291200, 1. / 6227020800, 1. / 479001600, 1. / 39916800, 1. / 3628800,
                                       1. / 362880,      1. / 40320,      1. / 5040,      1. / 720,      1. / 120,
                                       1. / 24,          1. / 6,          1. / 2};
    const double limit = 700, ln2_high = 0.693147180369123816490, ln2_low = 1.90821492927058770002e-10;
#else
    /* A Chebyshev fit of (e^r - 1 - r) / r^2 on |r| <= ln(2) / 2. */
    static const nnti_real series[] = {0.00139261761F, 0.00836317307F, 0.0416665547F, 0.16666577F, 0.5F};
    const double limit = 80, ln2_high = 0.693359375, ln2_low = -2.1219444005469e-4;
#endif
    x = NNTI_MIN(NNTI_MAX(x, NNTI_SET(-limit)), NNTI_SET(limit));
    NNTI_V n = NNTI_ROUND(NNTI_MUL(x, NNTI_SET(1.4426950408889634)));

    /* In float, one fused multiply-add reduces x well enough. */
    NNTI_V r = sizeof(nnti_real) == sizeof(float) && NNTI_LANES > 1
                   ? NNTI_FMA(n, NNTI_SET(-ln2_high - ln2_low), x)
                   : NNTI_FMA(n, NNTI_SET(-ln2_low), NNTI_FMA(n, NNTI_SET(-ln2_high), x));

    /* Two terms at a time halve the chain. */
    NNTI_V q = NNTI_SET(series[0]), square = NNTI_MUL(r, r);
    NNTI_UNROLL
    for (size_t i = 1; i < NNTI_COUNT(series); i += 2)
        q = NNTI_FMA(q, square, NNTI_FMA(r, NNTI_SET(series[i]), NNTI_SET(series[i + 1])));
    *power = NNTI_POW2(n);
    return NNTI_FMA(square, q, r);
}

/* e^x + plus */
NNTI_PIECE NNTI_V NNTI_K(exp_plus)(NNTI_V x, double plus) {
    NNTI_V power, q = NNTI_K(exp_parts)(x, &power);
    return NNTI_FMA(power, q, NNTI_ADD(power, NNTI_SET(plus)));
}

/* log(1 + u) for u in [0, 1], as 2 atanh(s) with s = u / (2 + u). */
NNTI_PIECE NNTI_V NNTI_K(log1p)(NNTI_V u) {
    const int terms = sizeof(nnti_real) == sizeof(float) ? 7 : 16;
    NNTI_V s = NNTI_DIV(u, NNTI_ADD(u, NNTI_SET(2))), square = NNTI_MUL(s, s), sum = NNTI_SET(0);
    NNTI_UNROLL
    for (int i = terms - 1; i >= 0; i--) sum = NNTI_FMA(sum, square, NNTI_SET(2.0 / (2 * i + 1)));
    return NNTI_MUL(sum, s);
}

NNTI_PIECE NNTI_V NNTI_K(negate)(NNTI_V x) { return NNTI_SUB(NNTI_SET(0), x); }

NNTI_PIECE NNTI_V NNTI_K(logistic)(NNTI_V x) { return NNTI_DIV(NNTI_SET(1), NNTI_K(exp_plus)(NNTI_K(negate)(x), 1)); }

/* (e^x - 1) / (e^x + 1), which is tanh(x / 2) */
NNTI_PIECE NNTI_V NNTI_K(bipolar)(NNTI_V x) {
    NNTI_V grown = NNTI_K(exp_plus)(x, -1);
    return NNTI_DIV(grown, NNTI_ADD(grown, NNTI_SET(2)));
}

/* max(x, 0) + log(1 + e^-|x|) */
NNTI_PIECE NNTI_V NNTI_K(softplus)(NNTI_V x) {
    NNTI_V tail = NNTI_K(exp_plus)(NNTI_MIN(x, NNTI_K(negate)(x)), 0);
    return NNTI_ADD(NNTI_MAX(x, NNTI_SET(0)), NNTI_K(log1p)(tail));
}

NNTI_PIECE NNTI_V NNTI_K(apply)(nnt_activation f, NNTI_V x) {
    if (f == NNT_ACTIVATION_TANH) return NNTI_K(bipolar)(NNTI_ADD(x, x));
    if (f == NNT_ACTIVATION_LOGISTIC) return NNTI_K(logistic)(x);
    if (f == NNT_ACTIVATION_BIPOLAR) return NNTI_K(bipolar)(x);
    if (f == NNT_ACTIVATION_RELU) return NNTI_MAX(x, NNTI_SET(0));
    if (f == NNT_ACTIVATION_LEAKY_RELU) return NNTI_MAX(x, NNTI_MUL(x, NNTI_SET(NNTI_LEAK)));
    return f == NNT_ACTIVATION_SOFTPLUS ? NNTI_K(softplus)(x) : x;
}

/* Sets every vector of the matrix `out` to `result`, in which x is the vector of y at the same place. */
#define NNTI_MAP(out, result)                                                                                          \
    for (size_t row = 0; row < rows; row++)                                                                            \
        for (size_t at = row * ld, end = at + n; at < end; at += NNTI_LANES) {                                         \
            NNTI_V x = NNTI_LOAD(y + at);                                                                              \
            NNTI_STORE((out) + at, result);                                                                            \
        }                                                                                                              \
    break

NNTI_KERNEL void NNTI_K(activate)(nnt_activation f, size_t rows, size_t n, nnti_real *y, size_t ld) {
    switch (f) {
    case NNT_ACTIVATION_TANH: NNTI_MAP(y, NNTI_K(apply)(NNT_ACTIVATION_TANH, x));
    case NNT_ACTIVATION_LOGISTIC: NNTI_MAP(y, NNTI_K(apply)(NNT_ACTIVATION_LOGISTIC, x));
    case NNT_ACTIVATION_BIPOLAR: NNTI_MAP(y, NNTI_K(apply)(NNT_ACTIVATION_BIPOLAR, x));
    case NNT_ACTIVATION_RELU: NNTI_MAP(y, NNTI_K(apply)(NNT_ACTIVATION_RELU, x));
    case NNT_ACTIVATION_LEAKY_RELU: NNTI_MAP(y, NNTI_K(apply)(NNT_ACTIVATION_LEAKY_RELU, x));
    case NNT_ACTIVATION_SOFTPLUS: NNTI_MAP(y, NNTI_K(apply)(NNT_ACTIVATION_SOFTPLUS, x));
    default: break;
    }
}

#define NNTI_SLOPE(slope) NNTI_MAP(deltas, NNTI_MUL(NNTI_LOAD(deltas + at), slope))

NNTI_KERNEL void NNTI_K(derive)(nnt_activation f, size_t rows, size_t n, const nnti_real *y, nnti_real *deltas,
                                size_t ld) {
    const NNTI_V zero = NNTI_SET(0), one = NNTI_SET(1);
    switch (f) {
    case NNT_ACTIVATION_TANH: NNTI_SLOPE(NNTI_FMA(NNTI_K(negate)(x), x, one));
    case NNT_ACTIVATION_LOGISTIC: NNTI_SLOPE(NNTI_MUL(x, NNTI_SUB(one, x)));
    case NNT_ACTIVATION_BIPOLAR: NNTI_SLOPE(NNTI_FMA(NNTI_MUL(x, NNTI_SET(-0.5)), x, NNTI_SET(0.5)));
    case NNT_ACTIVATION_RELU: NNTI_SLOPE(NNTI_IF_LESS(zero, x, one, zero));
    case NNT_ACTIVATION_LEAKY_RELU: NNTI_SLOPE(NNTI_IF_LESS(zero, x, one, NNTI_SET(NNTI_LEAK)));
    case NNT_ACTIVATION_SOFTPLUS: NNTI_SLOPE(NNTI_K(negate)(NNTI_K(exp_plus)(NNTI_K(negate)(x), -1)));
    default: break;
    }
}

#undef NNTI_SLOPE
#undef NNTI_MAP

/* One row's way through a net. Its time is that of its longest chain of dependent instructions, unless there are
 * so few in all that the processor can start on the next row meanwhile. */

/* The top bit is set where the input is beyond its reach, or NaN. */
NNTI_PIECE uint64_t NNTI_K(gate)(const nnti_gates *g, size_t i, double raw, nnti_real *x) {
    *x = (nnti_real)((raw - g->offsets[i]) * g->gains[i]);
    return g->reaches[i] - (nnti_bits(raw - g->middles[i]) & UINT64_MAX >> 1);
}

/* Compilers turn the fixed inner loops into vector instructions. */
NNTI_PIECE int NNTI_K(admit_from)(const int floats, nnti_gates g, size_t n, const void *raw, nnti_real *x) {
    uint64_t beyond[4] = {0, 0, 0, 0};
    size_t i = 0;
    for (; i + 4 <= n; i += 4) {
        nnti_real some[4];
        for (size_t j = 0; j < 4; j++)
            beyond[j] |= NNTI_K(gate)(&g, i + j, nnti_number_at(raw, floats, i + j), &some[j]);
        memcpy(x + i, some, sizeof some);
    }
    uint64_t any = beyond[0] | beyond[1] | beyond[2] | beyond[3];
    for (; i < n; i++) any |= NNTI_K(gate)(&g, i, nnti_number_at(raw, floats, i), &x[i]);
    return !(any >> 63);
}

NNTI_KERNEL int NNTI_K(admit)(const nnti_gates *gates, size_t n, const void *raw, int floats, nnti_real *x) {
    return floats ? NNTI_K(admit_from)(1, *gates, n, raw, x) : NNTI_K(admit_from)(0, *gates, n, raw, x);
}

/* Four interleaved sums per vector hide the latency of the multiply-add. */
NNTI_PIECE void NNTI_K(row_tile)(const size_t vectors, const nnti_row_step *step, size_t column, nnti_real *values) {
    const nnti_real *x = values + step->x, *b = step->b + column;
    const nnti_real *start = (step->start ? step->start : values + step->y) + column;
    const size_t n = step->n;
    NNTI_V sum[4][2];
    NNTI_UNROLL
    for (size_t j = 0; j < vectors; j++) {
        sum[0][j] = NNTI_LOAD(start + j * NNTI_LANES);
        sum[1][j] = sum[2][j] = sum[3][j] = NNTI_SET(0);
    }
    for (size_t fours = step->k / 4; fours; fours--, x += 4, b += 4 * n) {
        NNTI_UNROLL
        for (size_t i = 0; i < 4; i++) {
            NNTI_UNROLL
            for (size_t j = 0; j < vectors; j++)
                sum[i][j] = NNTI_FMA(NNTI_SET(x[i]), NNTI_LOAD(b + i * n + j * NNTI_LANES), sum[i][j]);
        }
    }
    for (size_t rest = step->k % 4; rest; rest--, x++, b += n) {
        NNTI_UNROLL
        for (size_t j = 0; j < vectors; j++)
            sum[0][j] = NNTI_FMA(NNTI_SET(*x), NNTI_LOAD(b + j * NNTI_LANES), sum[0][j]);
    }
    NNTI_UNROLL
    for (size_t j = 0; j < vectors; j++) {
        const NNTI_V z = NNTI_ADD(NNTI_ADD(sum[0][j], sum[1][j]), NNTI_ADD(sum[2][j], sum[3][j]));
        NNTI_STORE(values + step->y + column + j * NNTI_LANES, NNTI_K(apply)(step->f, z));
    }
}

NNTI_KERNEL void NNTI_K(row_steps)(const nnti_row_step *step, size_t count, nnti_real *values) {
    const size_t pair = (size_t)2 * NNTI_LANES;
    for (; count; count--, step++) {
        size_t j = 0;
        for (; j + pair <= step->n; j += pair) NNTI_K(row_tile)(2, step, j, values);
        if (j < step->n) NNTI_K(row_tile)(1, step, j, values);
    }
}

/* The losses and their derivatives by the output layer's sums. */

/* Loads a vector of targets, with zero for the missing ones, and gives the weight that each counts with. */
NNTI_PIECE NNTI_V NNTI_K(load_targets)(const nnti_real *targets, const nnti_real *weights, size_t at, NNTI_V *weight) {
    NNTI_V t = NNTI_LOAD(targets + at), absent = NNTI_SET(NNTI_ABSENT), zero = NNTI_SET(0);
    *weight = NNTI_IF_LESS(t, absent, weights ? NNTI_LOAD(weights + at) : NNTI_SET(1), zero);
    return NNTI_IF_LESS(t, absent, t, zero);
}

/* Huber's loss is c (e - c / 2), where its slope c is the error e clipped to the threshold. Squared error is the
 * same with no threshold. */
NNTI_KERNEL double NNTI_K(distance)(const nnti_outputs *o, nnti_real *y, nnti_real *deltas, const nnti_real *targets) {
    const nnti_real threshold = o->loss == NNT_LOSS_HUBER ? o->huber : NNTI_ABSENT, *weights = o->weights;
    NNTI_V sum = NNTI_SET(0), weight;
    NNTI_K(activate)(o->activation, 1, o->n, y, 0);
    for (size_t at = 0, n = o->n; at < n; at += NNTI_LANES) {
        NNTI_V e = NNTI_SUB(NNTI_LOAD(y + at), NNTI_K(load_targets)(targets, weights, at, &weight));
        NNTI_V c = NNTI_MIN(NNTI_MAX(e, NNTI_SET(-threshold)), NNTI_SET(threshold)), slope = NNTI_MUL(weight, c);
        sum = NNTI_FMA(slope, NNTI_FMA(c, NNTI_SET(-0.5), e), sum);
        NNTI_STORE(deltas + at, slope);
    }
    NNTI_K(derive)(o->activation, 1, o->n, y, deltas, 0);
    return NNTI_K(total)(sum);
}

/* For a logistic output with sum z: softplus(z) - t z, whose slope is y - t. */
NNTI_KERNEL double NNTI_K(binary_entropy)(const nnti_outputs *o, nnti_real *y, nnti_real *deltas,
                                          const nnti_real *targets) {
    NNTI_V sum = NNTI_SET(0), weight;
    for (size_t at = 0; at < o->n; at += NNTI_LANES) {
        NNTI_V z = NNTI_LOAD(y + at), t = NNTI_K(load_targets)(targets, o->weights, at, &weight);
        NNTI_V p = NNTI_K(logistic)(z);
        sum = NNTI_FMA(weight, NNTI_SUB(NNTI_K(softplus)(z), NNTI_MUL(t, z)), sum);
        NNTI_STORE(y + at, p);
        NNTI_STORE(deltas + at, NNTI_MUL(weight, NNTI_SUB(p, t)));
    }
    return NNTI_K(total)(sum);
}

/* log(x) for x in [1, 2^16): halves it into [1, 2) by binary search. */
NNTI_PIECE NNTI_V NNTI_K(log)(NNTI_V x) {
    NNTI_V taken = NNTI_SET(0);
    NNTI_UNROLL
    for (int stage = 0; stage < 4; stage++) {
        const int bits = 8 >> stage;
        NNTI_V bound = NNTI_SET(1 << bits);
        taken = NNTI_IF_LESS(x, bound, taken, NNTI_ADD(taken, NNTI_SET(bits)));
        x = NNTI_IF_LESS(x, bound, x, NNTI_MUL(x, NNTI_SET(1.0 / (1 << bits))));
    }
    return NNTI_FMA(taken, NNTI_SET(0.6931471805599453), NNTI_K(log1p)(NNTI_SUB(x, NNTI_SET(1))));
}

/* With the largest sum taken from each z: log(sum of e^z) - sum of t z, whose slopes are y - t. */
NNTI_KERNEL double NNTI_K(softmax_entropy)(const nnti_outputs *o) {
    NNTI_V sum = NNTI_SET(0), weight = sum;
    for (size_t at = 0; at < o->n; at += NNTI_LANES) {
        nnti_real *y = o->values + at;
        NNTI_V top = NNTI_LOAD(y), total = NNTI_SET(0), shortfall = NNTI_SET(0);
        for (size_t k = 1; k < o->outputs; k++) top = NNTI_MAX(top, NNTI_LOAD(y + k * o->ld));
        for (size_t k = 0; k < o->outputs; k++) {
            NNTI_V below = NNTI_SUB(top, NNTI_LOAD(y + k * o->ld)), e = NNTI_K(exp_plus)(NNTI_K(negate)(below), 0);
            NNTI_V t = NNTI_K(load_targets)(o->targets + k * o->ld_targets, o->weights, at, &weight);
            shortfall = NNTI_FMA(t, below, shortfall);
            total = NNTI_ADD(total, e);
            NNTI_STORE(y + k * o->ld, e);
        }
        sum = NNTI_FMA(weight, NNTI_ADD(NNTI_K(log)(total), shortfall), sum);
        NNTI_V share = NNTI_DIV(NNTI_SET(1), total);
        for (size_t k = 0; k < o->outputs; k++) {
            NNTI_V p = NNTI_MUL(NNTI_LOAD(y + k * o->ld), share);
            NNTI_V t = NNTI_K(load_targets)(o->targets + k * o->ld_targets, o->weights, at, &weight);
            NNTI_STORE(y + k * o->ld, p);
            NNTI_STORE(o->deltas + k * o->ld + at, NNTI_MUL(weight, NNTI_SUB(p, t)));
        }
    }
    return NNTI_K(total)(sum);
}

NNTI_KERNEL void NNTI_K(loss)(const nnti_outputs *o, nnti_loss *sum) {
    const int joint = o->activation == NNT_ACTIVATION_SOFTMAX;
    for (size_t k = 0; k < (joint ? 1 : o->outputs); k++) {
        nnti_real *y = o->values + k * o->ld, *deltas = o->deltas + k * o->ld;
        const nnti_real *targets = o->targets + k * o->ld_targets;
        double loss = joint                               ? NNTI_K(softmax_entropy)(o)
                      : o->loss == NNT_LOSS_CROSS_ENTROPY ? NNTI_K(binary_entropy)(o, y, deltas, targets)
                                                          : NNTI_K(distance)(o, y, deltas, targets);
        sum->minimised += loss;
        sum->shown += loss * o->units[k];
    }
}

/* The loss's curvature by the sums z is the sum over outputs k of s_k s_k', and its slope that of s_k r_k, with
 *   a distance   s_k = sqrt(u) f' e_k,           r_k = sqrt(u) (y - t),  where Huber's u = min(1, threshold / |y - t|)
 *   logistic     s_k = sqrt(y (1 - y)) e_k,      r_k = (y - t) / sqrt(y (1 - y))
 *   softmax      s_k = sqrt(y_k) (e_k - y),      r_k = (y_k - t_k) / sqrt(y_k)
 * and the root of the row's weight in each. */
NNTI_KERNEL void NNTI_K(seeds)(const nnti_outputs *o, size_t k, nnti_real *seeds, nnti_real *residuals) {
    const NNTI_V one = NNTI_SET(1), tiny = NNTI_SET(1e-30), huber = NNTI_SET(o->huber);
    const int joint = o->activation == NNT_ACTIVATION_SOFTMAX, entropy = o->loss == NNT_LOSS_CROSS_ENTROPY;
    for (size_t at = 0; at < o->n; at += NNTI_LANES) {
        NNTI_V weight, y = NNTI_LOAD(o->values + k * o->ld + at);
        NNTI_V e = NNTI_SUB(y, NNTI_K(load_targets)(o->targets + k * o->ld_targets, o->weights, at, &weight));
        if (o->loss == NNT_LOSS_HUBER)
            weight = NNTI_MUL(weight, NNTI_DIV(huber, NNTI_MAX(huber, NNTI_MAX(e, NNTI_K(negate)(e)))));
        NNTI_V curvature = weight;
        if (entropy) curvature = NNTI_MUL(weight, NNTI_MAX(joint ? y : NNTI_MUL(y, NNTI_SUB(one, y)), NNTI_SET(1e-12)));
        const NNTI_V inverse = NNTI_OVER_ROOT(one, NNTI_ADD(curvature, tiny)), root = NNTI_MUL(curvature, inverse);
        NNTI_STORE(residuals + at, NNTI_MUL(NNTI_MUL(weight, inverse), e));
        for (size_t j = 0; j < o->outputs; j++) {
            const NNTI_V share = joint ? NNTI_LOAD(o->values + j * o->ld + at) : NNTI_SET(0);
            NNTI_STORE(seeds + j * o->ld + at, NNTI_MUL(root, NNTI_SUB(NNTI_SET(j == k), share)));
        }
    }
    if (!entropy) NNTI_K(derive)(o->activation, 1, o->n, o->values + k * o->ld, seeds + k * o->ld, 0);
}

/* The rules that move weights; kernels.h gives their equations. */

NNTI_PIECE NNTI_V NNTI_K(rprop_step)(NNTI_V g, NNTI_V first_step, nnti_real *m, nnti_real *v) {
    const NNTI_V zero = NNTI_SET(0);
    NNTI_V sign = NNTI_IF_LESS(zero, g, NNTI_SET(1), NNTI_IF_LESS(g, zero, NNTI_SET(-1), zero));
    NNTI_V agreement = NNTI_MUL(sign, NNTI_LOAD(m)), size = NNTI_LOAD(v);
    NNTI_V factor =
        NNTI_IF_LESS(zero, agreement, NNTI_SET(1.2), NNTI_IF_LESS(agreement, zero, NNTI_SET(0.5), NNTI_SET(1)));
    size = NNTI_MUL(NNTI_IF_LESS(zero, size, size, first_step), factor);
    size = NNTI_MIN(NNTI_MAX(size, NNTI_SET(1e-8)), NNTI_SET(50));
    sign = NNTI_IF_LESS(agreement, zero, zero, sign);
    NNTI_STORE(m, sign);
    NNTI_STORE(v, size);
    return NNTI_K(negate)(NNTI_MUL(sign, size));
}

/* Returns the step; without momentum, m is left alone. */
NNTI_PIECE NNTI_V NNTI_K(descent_step)(NNTI_V downhill, nnti_real momentum, nnti_real *m) {
    if (momentum <= 0) return downhill;
    NNTI_V step = NNTI_FMA(NNTI_SET(momentum), NNTI_LOAD(m), downhill);
    NNTI_STORE(m, step);
    return step;
}

NNTI_PIECE void NNTI_K(update_by)(const nnti_method method, const nnti_rule *rule, size_t n, const nnti_real *gradient,
                                  nnti_parameters p) {
    const NNTI_V gain = NNTI_SET(rule->gain), decay = NNTI_SET(rule->decay), minus_rate = NNTI_SET(-rule->rate);
    const NNTI_V fresh = NNTI_SET(1 - rule->momentum);
    const nnti_real momentum = (nnti_real)rule->momentum;
    for (size_t i = 0; i < n; i += NNTI_LANES) {
        NNTI_V w = NNTI_LOAD(p.w + i), g = NNTI_FMA(decay, w, NNTI_MUL(gain, NNTI_LOAD(gradient + i)));
        if (p.mask) g = NNTI_MUL(g, NNTI_LOAD(p.mask + i));
        if (method == NNTI_DESCENT) {
            w = NNTI_ADD(w, NNTI_K(descent_step)(NNTI_MUL(minus_rate, g), momentum, p.m + i));
        } else if (method == NNTI_RPROP) {
            w = NNTI_ADD(w, NNTI_K(rprop_step)(g, NNTI_K(negate)(minus_rate), p.m + i, p.v + i));
        } else {
            NNTI_V m = NNTI_LOAD(p.m + i), v = NNTI_LOAD(p.v + i);
            m = NNTI_FMA(fresh, NNTI_SUB(g, m), m);
            v = NNTI_FMA(NNTI_SET(1 - NNTI_ADAM_BETA2), NNTI_SUB(NNTI_MUL(g, g), v), v);
            NNTI_STORE(p.m + i, m);
            NNTI_STORE(p.v + i, v);
            w = NNTI_FMA(minus_rate, NNTI_OVER_ROOT(m, NNTI_ADD(v, NNTI_SET(NNTI_ADAM_EPSILON * NNTI_ADAM_EPSILON))),
                         w);
        }
        NNTI_STORE(p.w + i, w);
    }
}

NNTI_KERNEL void NNTI_K(update)(const nnti_rule *rule, size_t n, const nnti_real *gradient, const nnti_parameters *p) {
    if (rule->method == NNTI_DESCENT) NNTI_K(update_by)(NNTI_DESCENT, rule, n, gradient, *p);
    else if (rule->method == NNTI_RPROP) NNTI_K(update_by)(NNTI_RPROP, rule, n, gradient, *p);
    else NNTI_K(update_by)(NNTI_ADAM, rule, n, gradient, *p);
}

NNTI_KERNEL void NNTI_K(descend)(const nnti_rule *rule, size_t m, size_t n, const nnti_real *deltas, const nnti_real *x,
                                 nnti_real *back, const nnti_parameters *parameters) {
    const nnti_parameters p = *parameters;
    const NNTI_V pull = NNTI_SET(-rule->rate * rule->gain), shrink = NNTI_SET(-rule->rate * rule->decay);
    const nnti_real momentum = (nnti_real)rule->momentum;
    for (size_t row = 0, at = 0; row < m; row++) {
        const NNTI_V delta = NNTI_SET(deltas[row]), factor = NNTI_MUL(pull, delta);
        for (size_t i = 0; i < n; i += NNTI_LANES, at += NNTI_LANES) {
            NNTI_V w = NNTI_LOAD(p.w + at), downhill = NNTI_FMA(factor, NNTI_LOAD(x + i), NNTI_MUL(shrink, w));
            if (back) NNTI_STORE(back + i, NNTI_FMA(delta, w, NNTI_LOAD(back + i)));
            if (p.mask) downhill = NNTI_MUL(downhill, NNTI_LOAD(p.mask + at));
            NNTI_STORE(p.w + at, NNTI_ADD(w, NNTI_K(descent_step)(downhill, momentum, p.m + at)));
        }
    }
}

NNTI_KERNEL void NNTI_K(combine)(size_t n, nnti_real a, nnti_real *y, nnti_real b, const nnti_real *x) {
    for (size_t i = 0; i < n; i += NNTI_LANES)
        NNTI_STORE(y + i, NNTI_FMA(NNTI_SET(b), NNTI_LOAD(x + i), NNTI_MUL(NNTI_SET(a), NNTI_LOAD(y + i))));
}

NNTI_FN const nnti_kernels *NNTI_NAME(kernels)(void) {
    static const nnti_kernels table = {NNTI_ISA,        NNTI_LANES,        NNTI_K(product),   NNTI_K(dots),
                                       NNTI_K(admit),   NNTI_K(row_steps), NNTI_K(transpose), NNTI_K(activate),
                                       NNTI_K(derive),  NNTI_K(loss),      NNTI_K(seeds),     NNTI_K(update),
                                       NNTI_K(descend), NNTI_K(combine),   &NNTI_K(dense),    &NNTI_NAME(dense_double)};
    return &table;
}

#undef NNTI_KERNEL
#undef NNTI_PIECE
#undef NNTI_K
#undef NNTI_NAME
#undef NNTI_T
#undef NNTI_BY_TYPE
#undef NNTI_FETCH
#undef NNTI_WIDEN
#undef NNTI_ISA
#undef NNTI_TARGET
#undef NNTI_V
#undef NNTI_LANES
#undef NNTI_WIDE
#undef NNTI_OP
#undef NNTI_LOAD
#undef NNTI_STORE
#undef NNTI_SET
#undef NNTI_ADD
#undef NNTI_SUB
#undef NNTI_MUL
#undef NNTI_DIV
#undef NNTI_FMA
#undef NNTI_MIN
#undef NNTI_MAX
#undef NNTI_IF_LESS
#undef NNTI_OVER_ROOT
#undef NNTI_ROUND
#undef NNTI_POW2
#undef NNTI_ZIP_LOW
#undef NNTI_ZIP_HIGH

#undef NNTI_ALL
#undef NNTI_OWN
#undef NNTI_ZIP
#endif
/* Picks the kernels for this CPU. */

NNTI_FN const nnti_kernels *nnti_kernels_for(nnt_isa isa, nnt_error *err) {
    static const nnt_isa best_first[] = {NNT_ISA_AVX512, NNT_ISA_AVX2, NNT_ISA_NEON, NNT_ISA_PORTABLE};
    for (size_t i = 0; isa == NNT_ISA_AUTO && i < NNTI_COUNT(best_first); i++)
        if (nnti_isa_usable(best_first[i])) isa = best_first[i];
    if (!nnti_isa_usable(isa)) {
        nnti_word name = nnti_choice(NNTI_ISAS, (int)isa);
        nnti_fail(err, NNT_ERROR_UNSUPPORTED, "this CPU or this build has no %s; leave --isa at auto", name.text);
        return NULL;
    }
#if defined(NNTI_X86)
    if (isa == NNT_ISA_AVX512) return nnti_avx512_kernels();
    if (isa == NNT_ISA_AVX2) return nnti_avx2_kernels();
#elif defined(NNTI_NEON)
    if (isa == NNT_ISA_NEON) return nnti_neon_kernels();
#endif
    return nnti_portable_kernels();
}
/* The kernels on AArch64 NEON. portable.c explains the macros. */

#ifdef NNTI_NEON
#include <arm_neon.h>

#define NNTI_NAME(name) nnti_neon_##name
#define NNTI_ISA NNT_ISA_NEON
#define NNTI_TARGET
#define NNTI_WIDE 4

#define NNTI_V NNTI_BY_TYPE(float32x4_t, float64x2_t)
#define NNTI_LANES NNTI_BY_TYPE(4, 2)
#define NNTI_OP(name) NNTI_BY_TYPE(name##_f32, name##_f64)
#define NNTI_WIDEN(p) vcvt_f64_f32(vld1_f32(p))

#ifdef NNTRAIN_DOUBLE
#define NNTI_POW2(n) vreinterpretq_f64_s64(vshlq_n_s64(vcvtq_s64_f64(NNTI_ADD(n, NNTI_SET(1023))), 52))
#else
#define NNTI_POW2(n) vreinterpretq_f32_s32(vshlq_n_s32(vcvtq_s32_f32(NNTI_ADD(n, NNTI_SET(127))), 23))
#endif

#define NNTI_LOAD(p) NNTI_OP(vld1q)(p)
#define NNTI_STORE(p, a) NNTI_OP(vst1q)(p, a)
#define NNTI_SET(x) NNTI_OP(vdupq_n)((NNTI_T)(x))
#define NNTI_ADD(a, b) NNTI_OP(vaddq)(a, b)
#define NNTI_SUB(a, b) NNTI_OP(vsubq)(a, b)
#define NNTI_MUL(a, b) NNTI_OP(vmulq)(a, b)
#define NNTI_DIV(a, b) NNTI_OP(vdivq)(a, b)
#define NNTI_FMA(a, b, c) NNTI_OP(vfmaq)(c, a, b)
#define NNTI_MIN(a, b) NNTI_OP(vminnmq)(a, b)
#define NNTI_MAX(a, b) NNTI_OP(vmaxnmq)(a, b)
#define NNTI_IF_LESS(a, b, yes, no) NNTI_OP(vbslq)(NNTI_OP(vcltq)(a, b), yes, no)
#define NNTI_OVER_ROOT(a, b) NNTI_DIV(a, NNTI_OP(vsqrtq)(b))
#define NNTI_ROUND(a) NNTI_OP(vrndnq)(a)
#define NNTI_ZIP_LOW(a, b) NNTI_OP(vzip1q)(a, b)
#define NNTI_ZIP_HIGH(a, b) NNTI_OP(vzip2q)(a, b)

/* Builds one instruction set's table from the templates, then clears its macros for the next. */
#define NNTI_KERNEL static NNTI_TARGET
#define NNTI_PIECE static NNTI_FORCE NNTI_TARGET

#define NNTI_K(name) NNTI_BY_TYPE(NNTI_NAME(name##_float), NNTI_NAME(name##_double))
#define NNTI_T NNTI_BY_TYPE(float, double)
#define NNTI_BY_TYPE(for_float, for_double) for_double

/* NNTI_FETCH loads the net's own numbers, in the precision at hand. A float build has the dense algebra twice. */
#ifndef NNTRAIN_DOUBLE
#define NNTI_FETCH(p) NNTI_WIDEN(p)
/* The matrix product and the transpose, in either precision. A piece takes its tile's shape as constants, so that
 * its arrays become registers. The order of every sum depends on k alone, never on the tile that an element is in. */

NNTI_PIECE void NNTI_K(product_tile)(const nnti_product *p, size_t row, size_t column, const size_t rows,
                                     const size_t vectors) {
    NNTI_V sum[NNTI_TILE_ROWS][NNTI_WIDE];
    const size_t a_row = p->a_row, a_column = p->a_column, ldb = p->ldb, ldc = p->ldc;
    const NNTI_T *a = (const NNTI_T *)p->a + row * a_row, *b = (const NNTI_T *)p->b + column;
    NNTI_T *c = (NNTI_T *)p->c + row * ldc + column;
    NNTI_UNROLL
    for (size_t i = 0; i < rows; i++) {
        NNTI_V start = NNTI_SET(p->bias ? ((const NNTI_T *)p->bias)[row + i] : 0);
        NNTI_UNROLL
        for (size_t j = 0; j < vectors; j++) sum[i][j] = start;
    }
    if (p->accumulate) {
        NNTI_UNROLL
        for (size_t i = 0; i < rows; i++) {
            NNTI_UNROLL
            for (size_t j = 0; j < vectors; j++) sum[i][j] = NNTI_LOAD(c + i * ldc + j * NNTI_LANES);
        }
    }
    for (size_t k = p->k, at_a = 0, at_b = 0; k; k--, at_a += a_column, at_b += ldb) {
        NNTI_V right[NNTI_WIDE];
        NNTI_UNROLL
        for (size_t j = 0; j < vectors; j++) right[j] = NNTI_LOAD(b + at_b + j * NNTI_LANES);
        NNTI_UNROLL
        for (size_t i = 0; i < rows; i++) {
            NNTI_V left = NNTI_SET((a + i * a_row)[at_a]);
            NNTI_UNROLL
            for (size_t j = 0; j < vectors; j++) sum[i][j] = NNTI_FMA(left, right[j], sum[i][j]);
        }
    }
    NNTI_UNROLL
    for (size_t i = 0; i < rows; i++) {
        NNTI_UNROLL
        for (size_t j = 0; j < vectors; j++) NNTI_STORE(c + i * ldc + j * NNTI_LANES, sum[i][j]);
    }
}

/* A strip of B stays in cache while the rows of A pass. */
NNTI_PIECE void NNTI_K(product_strip)(const nnti_product *p, size_t column, const size_t vectors) {
    size_t row = 0;
    for (; row + NNTI_TILE_ROWS <= p->m; row += NNTI_TILE_ROWS)
        NNTI_K(product_tile)(p, row, column, NNTI_TILE_ROWS, vectors);
    for (; row + 2 <= p->m; row += 2) NNTI_K(product_tile)(p, row, column, 2, vectors);
    if (row < p->m) NNTI_K(product_tile)(p, row, column, 1, vectors);
}

NNTI_KERNEL void NNTI_K(product)(const nnti_product *p) {
    for (size_t done = 0, all = p->n / NNTI_LANES, vectors; done < all; done += vectors) {
        /* Five vectors go as three and two, since a strip of one cannot keep the multipliers busy. */
        vectors = all - done == 5 && NNTI_WIDE == 4 ? 3 : nnti_min(all - done, NNTI_WIDE);
        if (vectors == 1) NNTI_K(product_strip)(p, done * NNTI_LANES, 1);
        else if (vectors == 2) NNTI_K(product_strip)(p, done * NNTI_LANES, 2);
#if NNTI_WIDE == 4
        else if (vectors == 3) NNTI_K(product_strip)(p, done * NNTI_LANES, 3);
        else NNTI_K(product_strip)(p, done * NNTI_LANES, 4);
#endif
    }
}

/* Sums the lanes of each of `count` vectors, a power of two up to the lanes, destroying them. The sum of
 * v[i] lands in lane i * lanes / count. */
NNTI_PIECE NNTI_V NNTI_K(fold)(NNTI_V *v, const size_t count) {
    NNTI_UNROLL
    for (size_t stage = 1; stage <= 4; stage++) {
        if (NNTI_LANES >> stage == 0) continue;
        const size_t half = count >> stage;
        NNTI_UNROLL
        for (size_t i = 0; i < NNTI_MAX_LANES / 2; i++)
            if (i < half || i == 0) v[i] = NNTI_ADD(NNTI_ZIP_LOW(v[i], v[i + half]), NNTI_ZIP_HIGH(v[i], v[i + half]));
    }
    return v[0];
}

NNTI_PIECE double NNTI_K(total)(NNTI_V v) {
    NNTI_T lanes[NNTI_LANES];
    NNTI_STORE(lanes, NNTI_K(fold)(&v, 1));
    return (double)lanes[0];
}

/* log2(lanes) perfect shuffles transpose a square of vectors. */
NNTI_KERNEL void NNTI_K(transpose)(const void *const *rows, size_t count, size_t first, size_t width, void *out,
                                   size_t ld) {
    for (size_t r = 0; r < count; r += NNTI_LANES) {
        for (size_t c = 0; c < width; c += NNTI_LANES) {
            NNTI_V v[NNTI_LANES], zipped[NNTI_LANES];
            NNTI_UNROLL
            for (size_t i = 0; i < NNTI_LANES; i++) v[i] = NNTI_LOAD((const NNTI_T *)rows[r + i] + first + c);
            NNTI_UNROLL
            for (size_t stage = 1; stage <= 4; stage++) {
                if (NNTI_LANES >> stage == 0) continue;
                NNTI_UNROLL
                for (size_t i = 0; i < NNTI_LANES; i++)
                    zipped[i] = i % 2 ? NNTI_ZIP_HIGH(v[i / 2], v[(i + NNTI_LANES) / 2])
                                      : NNTI_ZIP_LOW(v[i / 2], v[(i + NNTI_LANES) / 2]);
                NNTI_UNROLL
                for (size_t i = 0; i < NNTI_LANES; i++) v[i] = zipped[i];
            }
            NNTI_UNROLL
            for (size_t i = 0; i < NNTI_LANES; i++) NNTI_STORE((NNTI_T *)out + (c + i) * ld + r, v[i]);
        }
    }
}

/* What Levenberg-Marquardt needs beside the product, in either precision. kernels.h says what each does. */

NNTI_KERNEL void NNTI_K(pairs)(size_t count, size_t n, size_t terms, size_t stride, const nnti_real *x,
                               const nnti_real *const *ys, void *out, size_t ld) {
    for (size_t c = 0; c < count; c++) {
        const nnti_real *y = ys[c];
        NNTI_T *row = (NNTI_T *)out + c * ld;
        for (size_t i = 0; i < n; i += NNTI_LANES) NNTI_STORE(row + i, NNTI_MUL(NNTI_FETCH(x + i), NNTI_FETCH(y + i)));
        for (size_t at = stride; at < terms * stride; at += stride)
            for (size_t i = 0; i < n; i += NNTI_LANES)
                NNTI_STORE(row + i, NNTI_FMA(NNTI_FETCH(x + at + i), NNTI_FETCH(y + at + i), NNTI_LOAD(row + i)));
    }
}

NNTI_KERNEL void NNTI_K(take_products)(size_t n, const void *x, const void *y, void *out) {
    for (size_t i = 0; i < n; i += NNTI_LANES) {
        const NNTI_V product = NNTI_MUL(NNTI_LOAD((const NNTI_T *)x + i), NNTI_LOAD((const NNTI_T *)y + i));
        NNTI_STORE((NNTI_T *)out + i, NNTI_SUB(NNTI_LOAD((NNTI_T *)out + i), product));
    }
}

NNTI_KERNEL void NNTI_K(widen)(size_t n, const nnti_real *x, void *out) {
    for (size_t i = 0; i < n; i += NNTI_LANES) NNTI_STORE((NNTI_T *)out + i, NNTI_FETCH(x + i));
}

/* Compilers turn the fixed inner loops of these two into vector conversions. */
NNTI_KERNEL void NNTI_K(narrow)(size_t n, double factor, const double *x, void *out) {
    size_t i = 0;
    for (; i + 8 <= n; i += 8) {
        NNTI_T some[8];
        for (size_t j = 0; j < 8; j++) some[j] = (NNTI_T)(factor * x[i + j]);
        memcpy((NNTI_T *)out + i, some, sizeof some);
    }
    for (; i < n; i++) ((NNTI_T *)out)[i] = (NNTI_T)(factor * x[i]);
}

NNTI_KERNEL void NNTI_K(add_to)(size_t n, const void *x, double *total) {
    size_t i = 0;
    for (; i + 8 <= n; i += 8) {
        NNTI_T some[8];
        memcpy(some, (const NNTI_T *)x + i, sizeof some);
        for (size_t j = 0; j < 8; j++) total[i + j] += (double)some[j];
    }
    for (; i < n; i++) total[i] += (double)((const NNTI_T *)x)[i];
}

/* row = factor (row + the sum over q < i of column[q] * the tile's row q) */
NNTI_PIECE void NNTI_K(eliminate_row)(const size_t vectors, size_t i, const NNTI_T *column, NNTI_T *tile,
                                      NNTI_T factor) {
    NNTI_V sum[4];
    NNTI_UNROLL
    for (size_t j = 0; j < vectors; j++) sum[j] = NNTI_LOAD(tile + i * NNTI_STRIP + j * NNTI_LANES);
    for (size_t at = 0; at < i * NNTI_STRIP; at += NNTI_STRIP) {
        NNTI_UNROLL
        for (size_t j = 0; j < vectors; j++)
            sum[j] = NNTI_FMA(NNTI_SET(column[at]), NNTI_LOAD(tile + at + j * NNTI_LANES), sum[j]);
    }
    NNTI_UNROLL
    for (size_t j = 0; j < vectors; j++)
        NNTI_STORE(tile + i * NNTI_STRIP + j * NNTI_LANES, NNTI_MUL(sum[j], NNTI_SET(factor)));
}

NNTI_KERNEL int NNTI_K(eliminate)(size_t rows, size_t n, const void *diagonal, void *entries, double *reciprocals) {
    const size_t wide = (size_t)4 * NNTI_LANES;
    const int own = diagonal == entries;
    NNTI_T *tile = (NNTI_T *)entries;
    for (size_t i = 0; i < rows; i++) {
        const NNTI_T *column = (const NNTI_T *)diagonal + i, factor = own ? 1 : (NNTI_T)-reciprocals[i];
        size_t c = own ? i / wide * wide : 0;
        for (; c + wide <= n; c += wide) NNTI_K(eliminate_row)(4, i, column, tile + c, factor);
        for (; c < n; c += NNTI_LANES) NNTI_K(eliminate_row)(1, i, column, tile + c, factor);
        if (!own) continue;
        NNTI_T *row = tile + i * NNTI_STRIP;
        if (!nnti_is_finite((double)row[i]) || row[i] > (NNTI_T)-1e-30) return 0;
        reciprocals[i] = 1 / sqrt(-(double)row[i]);
        for (c = 0; c < n; c += NNTI_LANES)
            NNTI_STORE(row + c, NNTI_MUL(NNTI_LOAD(row + c), NNTI_SET(-reciprocals[i])));
        memset(row, 0, i * sizeof *row);
    }
    return 1;
}

NNTI_KERNEL double NNTI_K(dot)(size_t n, const void *x, const void *y) {
    NNTI_V sum = NNTI_SET(0);
    for (size_t i = 0; i < n; i += NNTI_LANES)
        sum = NNTI_FMA(NNTI_LOAD((const NNTI_T *)x + i), NNTI_LOAD((const NNTI_T *)y + i), sum);
    return NNTI_K(total)(sum);
}

static const nnti_dense NNTI_K(dense) = {
    sizeof(NNTI_T), NNTI_LANES,     NNTI_K(product), NNTI_K(transpose), NNTI_K(pairs), NNTI_K(take_products),
    NNTI_K(widen),  NNTI_K(narrow), NNTI_K(add_to),  NNTI_K(eliminate), NNTI_K(dot)};

#undef NNTI_FETCH
#undef NNTI_BY_TYPE
#define NNTI_BY_TYPE(for_float, for_double) for_float
#endif

#define NNTI_FETCH(p) NNTI_LOAD(p)
/* The matrix product and the transpose, in either precision. A piece takes its tile's shape as constants, so that
 * its arrays become registers. The order of every sum depends on k alone, never on the tile that an element is in. */

NNTI_PIECE void NNTI_K(product_tile)(const nnti_product *p, size_t row, size_t column, const size_t rows,
                                     const size_t vectors) {
    NNTI_V sum[NNTI_TILE_ROWS][NNTI_WIDE];
    const size_t a_row = p->a_row, a_column = p->a_column, ldb = p->ldb, ldc = p->ldc;
    const NNTI_T *a = (const NNTI_T *)p->a + row * a_row, *b = (const NNTI_T *)p->b + column;
    NNTI_T *c = (NNTI_T *)p->c + row * ldc + column;
    NNTI_UNROLL
    for (size_t i = 0; i < rows; i++) {
        NNTI_V start = NNTI_SET(p->bias ? ((const NNTI_T *)p->bias)[row + i] : 0);
        NNTI_UNROLL
        for (size_t j = 0; j < vectors; j++) sum[i][j] = start;
    }
    if (p->accumulate) {
        NNTI_UNROLL
        for (size_t i = 0; i < rows; i++) {
            NNTI_UNROLL
            for (size_t j = 0; j < vectors; j++) sum[i][j] = NNTI_LOAD(c + i * ldc + j * NNTI_LANES);
        }
    }
    for (size_t k = p->k, at_a = 0, at_b = 0; k; k--, at_a += a_column, at_b += ldb) {
        NNTI_V right[NNTI_WIDE];
        NNTI_UNROLL
        for (size_t j = 0; j < vectors; j++) right[j] = NNTI_LOAD(b + at_b + j * NNTI_LANES);
        NNTI_UNROLL
        for (size_t i = 0; i < rows; i++) {
            NNTI_V left = NNTI_SET((a + i * a_row)[at_a]);
            NNTI_UNROLL
            for (size_t j = 0; j < vectors; j++) sum[i][j] = NNTI_FMA(left, right[j], sum[i][j]);
        }
    }
    NNTI_UNROLL
    for (size_t i = 0; i < rows; i++) {
        NNTI_UNROLL
        for (size_t j = 0; j < vectors; j++) NNTI_STORE(c + i * ldc + j * NNTI_LANES, sum[i][j]);
    }
}

/* A strip of B stays in cache while the rows of A pass. */
NNTI_PIECE void NNTI_K(product_strip)(const nnti_product *p, size_t column, const size_t vectors) {
    size_t row = 0;
    for (; row + NNTI_TILE_ROWS <= p->m; row += NNTI_TILE_ROWS)
        NNTI_K(product_tile)(p, row, column, NNTI_TILE_ROWS, vectors);
    for (; row + 2 <= p->m; row += 2) NNTI_K(product_tile)(p, row, column, 2, vectors);
    if (row < p->m) NNTI_K(product_tile)(p, row, column, 1, vectors);
}

NNTI_KERNEL void NNTI_K(product)(const nnti_product *p) {
    for (size_t done = 0, all = p->n / NNTI_LANES, vectors; done < all; done += vectors) {
        /* Five vectors go as three and two, since a strip of one cannot keep the multipliers busy. */
        vectors = all - done == 5 && NNTI_WIDE == 4 ? 3 : nnti_min(all - done, NNTI_WIDE);
        if (vectors == 1) NNTI_K(product_strip)(p, done * NNTI_LANES, 1);
        else if (vectors == 2) NNTI_K(product_strip)(p, done * NNTI_LANES, 2);
#if NNTI_WIDE == 4
        else if (vectors == 3) NNTI_K(product_strip)(p, done * NNTI_LANES, 3);
        else NNTI_K(product_strip)(p, done * NNTI_LANES, 4);
#endif
    }
}

/* Sums the lanes of each of `count` vectors, a power of two up to the lanes, destroying them. The sum of
 * v[i] lands in lane i * lanes / count. */
NNTI_PIECE NNTI_V NNTI_K(fold)(NNTI_V *v, const size_t count) {
    NNTI_UNROLL
    for (size_t stage = 1; stage <= 4; stage++) {
        if (NNTI_LANES >> stage == 0) continue;
        const size_t half = count >> stage;
        NNTI_UNROLL
        for (size_t i = 0; i < NNTI_MAX_LANES / 2; i++)
            if (i < half || i == 0) v[i] = NNTI_ADD(NNTI_ZIP_LOW(v[i], v[i + half]), NNTI_ZIP_HIGH(v[i], v[i + half]));
    }
    return v[0];
}

NNTI_PIECE double NNTI_K(total)(NNTI_V v) {
    NNTI_T lanes[NNTI_LANES];
    NNTI_STORE(lanes, NNTI_K(fold)(&v, 1));
    return (double)lanes[0];
}

/* log2(lanes) perfect shuffles transpose a square of vectors. */
NNTI_KERNEL void NNTI_K(transpose)(const void *const *rows, size_t count, size_t first, size_t width, void *out,
                                   size_t ld) {
    for (size_t r = 0; r < count; r += NNTI_LANES) {
        for (size_t c = 0; c < width; c += NNTI_LANES) {
            NNTI_V v[NNTI_LANES], zipped[NNTI_LANES];
            NNTI_UNROLL
            for (size_t i = 0; i < NNTI_LANES; i++) v[i] = NNTI_LOAD((const NNTI_T *)rows[r + i] + first + c);
            NNTI_UNROLL
            for (size_t stage = 1; stage <= 4; stage++) {
                if (NNTI_LANES >> stage == 0) continue;
                NNTI_UNROLL
                for (size_t i = 0; i < NNTI_LANES; i++)
                    zipped[i] = i % 2 ? NNTI_ZIP_HIGH(v[i / 2], v[(i + NNTI_LANES) / 2])
                                      : NNTI_ZIP_LOW(v[i / 2], v[(i + NNTI_LANES) / 2]);
                NNTI_UNROLL
                for (size_t i = 0; i < NNTI_LANES; i++) v[i] = zipped[i];
            }
            NNTI_UNROLL
            for (size_t i = 0; i < NNTI_LANES; i++) NNTI_STORE((NNTI_T *)out + (c + i) * ld + r, v[i]);
        }
    }
}

/* What Levenberg-Marquardt needs beside the product, in either precision. kernels.h says what each does. */

NNTI_KERNEL void NNTI_K(pairs)(size_t count, size_t n, size_t terms, size_t stride, const nnti_real *x,
                               const nnti_real *const *ys, void *out, size_t ld) {
    for (size_t c = 0; c < count; c++) {
        const nnti_real *y = ys[c];
        NNTI_T *row = (NNTI_T *)out + c * ld;
        for (size_t i = 0; i < n; i += NNTI_LANES) NNTI_STORE(row + i, NNTI_MUL(NNTI_FETCH(x + i), NNTI_FETCH(y + i)));
        for (size_t at = stride; at < terms * stride; at += stride)
            for (size_t i = 0; i < n; i += NNTI_LANES)
                NNTI_STORE(row + i, NNTI_FMA(NNTI_FETCH(x + at + i), NNTI_FETCH(y + at + i), NNTI_LOAD(row + i)));
    }
}

NNTI_KERNEL void NNTI_K(take_products)(size_t n, const void *x, const void *y, void *out) {
    for (size_t i = 0; i < n; i += NNTI_LANES) {
        const NNTI_V product = NNTI_MUL(NNTI_LOAD((const NNTI_T *)x + i), NNTI_LOAD((const NNTI_T *)y + i));
        NNTI_STORE((NNTI_T *)out + i, NNTI_SUB(NNTI_LOAD((NNTI_T *)out + i), product));
    }
}

NNTI_KERNEL void NNTI_K(widen)(size_t n, const nnti_real *x, void *out) {
    for (size_t i = 0; i < n; i += NNTI_LANES) NNTI_STORE((NNTI_T *)out + i, NNTI_FETCH(x + i));
}

/* Compilers turn the fixed inner loops of these two into vector conversions. */
NNTI_KERNEL void NNTI_K(narrow)(size_t n, double factor, const double *x, void *out) {
    size_t i = 0;
    for (; i + 8 <= n; i += 8) {
        NNTI_T some[8];
        for (size_t j = 0; j < 8; j++) some[j] = (NNTI_T)(factor * x[i + j]);
        memcpy((NNTI_T *)out + i, some, sizeof some);
    }
    for (; i < n; i++) ((NNTI_T *)out)[i] = (NNTI_T)(factor * x[i]);
}

NNTI_KERNEL void NNTI_K(add_to)(size_t n, const void *x, double *total) {
    size_t i = 0;
    for (; i + 8 <= n; i += 8) {
        NNTI_T some[8];
        memcpy(some, (const NNTI_T *)x + i, sizeof some);
        for (size_t j = 0; j < 8; j++) total[i + j] += (double)some[j];
    }
    for (; i < n; i++) total[i] += (double)((const NNTI_T *)x)[i];
}

/* row = factor (row + the sum over q < i of column[q] * the tile's row q) */
NNTI_PIECE void NNTI_K(eliminate_row)(const size_t vectors, size_t i, const NNTI_T *column, NNTI_T *tile,
                                      NNTI_T factor) {
    NNTI_V sum[4];
    NNTI_UNROLL
    for (size_t j = 0; j < vectors; j++) sum[j] = NNTI_LOAD(tile + i * NNTI_STRIP + j * NNTI_LANES);
    for (size_t at = 0; at < i * NNTI_STRIP; at += NNTI_STRIP) {
        NNTI_UNROLL
        for (size_t j = 0; j < vectors; j++)
            sum[j] = NNTI_FMA(NNTI_SET(column[at]), NNTI_LOAD(tile + at + j * NNTI_LANES), sum[j]);
    }
    NNTI_UNROLL
    for (size_t j = 0; j < vectors; j++)
        NNTI_STORE(tile + i * NNTI_STRIP + j * NNTI_LANES, NNTI_MUL(sum[j], NNTI_SET(factor)));
}

NNTI_KERNEL int NNTI_K(eliminate)(size_t rows, size_t n, const void *diagonal, void *entries, double *reciprocals) {
    const size_t wide = (size_t)4 * NNTI_LANES;
    const int own = diagonal == entries;
    NNTI_T *tile = (NNTI_T *)entries;
    for (size_t i = 0; i < rows; i++) {
        const NNTI_T *column = (const NNTI_T *)diagonal + i, factor = own ? 1 : (NNTI_T)-reciprocals[i];
        size_t c = own ? i / wide * wide : 0;
        for (; c + wide <= n; c += wide) NNTI_K(eliminate_row)(4, i, column, tile + c, factor);
        for (; c < n; c += NNTI_LANES) NNTI_K(eliminate_row)(1, i, column, tile + c, factor);
        if (!own) continue;
        NNTI_T *row = tile + i * NNTI_STRIP;
        if (!nnti_is_finite((double)row[i]) || row[i] > (NNTI_T)-1e-30) return 0;
        reciprocals[i] = 1 / sqrt(-(double)row[i]);
        for (c = 0; c < n; c += NNTI_LANES)
            NNTI_STORE(row + c, NNTI_MUL(NNTI_LOAD(row + c), NNTI_SET(-reciprocals[i])));
        memset(row, 0, i * sizeof *row);
    }
    return 1;
}

NNTI_KERNEL double NNTI_K(dot)(size_t n, const void *x, const void *y) {
    NNTI_V sum = NNTI_SET(0);
    for (size_t i = 0; i < n; i += NNTI_LANES)
        sum = NNTI_FMA(NNTI_LOAD((const NNTI_T *)x + i), NNTI_LOAD((const NNTI_T *)y + i), sum);
    return NNTI_K(total)(sum);
}

static const nnti_dense NNTI_K(dense) = {
    sizeof(NNTI_T), NNTI_LANES,     NNTI_K(product), NNTI_K(transpose), NNTI_K(pairs), NNTI_K(take_products),
    NNTI_K(widen),  NNTI_K(narrow), NNTI_K(add_to),  NNTI_K(eliminate), NNTI_K(dot)};

/* Dot products, for where one side of a product is narrow. */

NNTI_PIECE void NNTI_K(dots_tile)(const size_t m, const size_t n, size_t k, const nnti_real *a, size_t lda,
                                  const nnti_real *b, size_t ldb, nnti_real *c, size_t ldc) {
    NNTI_V sum[4 * NNTI_WIDE];
    NNTI_UNROLL
    for (size_t i = 0; i < m * n; i++) sum[i] = NNTI_SET(0);
    for (size_t at = 0; at < k; at += NNTI_LANES) {
        NNTI_V right[NNTI_WIDE];
        NNTI_UNROLL
        for (size_t j = 0; j < n; j++) right[j] = NNTI_LOAD(b + j * ldb + at);
        NNTI_UNROLL
        for (size_t i = 0; i < m; i++) {
            NNTI_V left = NNTI_LOAD(a + i * lda + at);
            NNTI_UNROLL
            for (size_t j = 0; j < n; j++) sum[i * n + j] = NNTI_FMA(left, right[j], sum[i * n + j]);
        }
    }
    const size_t group = m * n < NNTI_LANES ? m * n : NNTI_LANES, spacing = NNTI_LANES / group;
    nnti_real folded[4 * NNTI_WIDE + NNTI_LANES];
    NNTI_UNROLL
    for (size_t i = 0; i < m * n; i++)
        if (i % group == 0) NNTI_STORE(folded + i, NNTI_K(fold)(sum + i, group));
    NNTI_UNROLL
    for (size_t i = 0; i < m * n; i++) c[i / n * ldc + i % n] += folded[i * spacing];
}

NNTI_PIECE void NNTI_K(dots_strip)(const size_t m, size_t n, size_t k, const nnti_real *a, size_t lda,
                                   const nnti_real *b, size_t ldb, nnti_real *c, size_t ldc) {
    size_t j = 0;
    for (; j + NNTI_WIDE <= n; j += NNTI_WIDE) NNTI_K(dots_tile)(m, NNTI_WIDE, k, a, lda, b + j * ldb, ldb, c + j, ldc);
    for (; j < n; j++) NNTI_K(dots_tile)(m, 1, k, a, lda, b + j * ldb, ldb, c + j, ldc);
}

NNTI_KERNEL void NNTI_K(dots)(size_t m, size_t n, size_t k, const nnti_real *a, size_t lda, const nnti_real *b,
                              size_t ldb, nnti_real *c, size_t ldc) {
    size_t i = 0;
    for (; i + 4 <= m; i += 4) NNTI_K(dots_strip)(4, n, k, a + i * lda, lda, b, ldb, c + i * ldc, ldc);
    for (; i < m; i++) NNTI_K(dots_strip)(1, n, k, a + i * lda, lda, b, ldb, c + i * ldc, ldc);
}

/* The activations and their derivatives, over a vector exponential and logarithm. */

/* Splits e^x into 2^n (1 + q): returns q and stores 2^n. Keeping the 1 apart gives e^x - 1 without
 * cancellation. x is clamped, so that results saturate, finite and normal, and NaN becomes a number. */
NNTI_PIECE NNTI_V NNTI_K(exp_parts)(NNTI_V x, NNTI_V *power) {
#ifdef NNTRAIN_DOUBLE
    static const nnti_real series[] = {1. / 87178291200, 1. / 6227020800, 1. / 479001600, 1. / 39916800, 1. / 3628800,
                                       1. / 362880,      1. / 40320,      1. / 5040,      1. / 720,      1. / 120,
                                       1. / 24,          1. / 6,          1. / 2};
    const double limit = 700, ln2_high = 0.693147180369123816490, ln2_low = 1.90821492927058770002e-10;
#else
    /* A Chebyshev fit of (e^r - 1 - r) / r^2 on |r| <= ln(2) / 2. */
    static const nnti_real series[] = {0.00139261761F, 0.00836317307F, 0.0416665547F, 0.16666577F, 0.5F};
    const double limit = 80, ln2_high = 0.693359375, ln2_low = -2.1219444005469e-4;
#endif
    x = NNTI_MIN(NNTI_MAX(x, NNTI_SET(-limit)), NNTI_SET(limit));
    NNTI_V n = NNTI_ROUND(NNTI_MUL(x, NNTI_SET(1.4426950408889634)));

    /* In float, one fused multiply-add reduces x well enough. */
    NNTI_V r = sizeof(nnti_real) == sizeof(float) && NNTI_LANES > 1
                   ? NNTI_FMA(n, NNTI_SET(-ln2_high - ln2_low), x)
                   : NNTI_FMA(n, NNTI_SET(-ln2_low), NNTI_FMA(n, NNTI_SET(-ln2_high), x));

    /* Two terms at a time halve the chain. */
    NNTI_V q = NNTI_SET(series[0]), square = NNTI_MUL(r, r);
    NNTI_UNROLL
    for (size_t i = 1; i < NNTI_COUNT(series); i += 2)
        q = NNTI_FMA(q, square, NNTI_FMA(r, NNTI_SET(series[i]), NNTI_SET(series[i + 1])));
    *power = NNTI_POW2(n);
    return NNTI_FMA(square, q, r);
}

/* e^x + plus */
NNTI_PIECE NNTI_V NNTI_K(exp_plus)(NNTI_V x, double plus) {
    NNTI_V power, q = NNTI_K(exp_parts)(x, &power);
    return NNTI_FMA(power, q, NNTI_ADD(power, NNTI_SET(plus)));
}

/* log(1 + u) for u in [0, 1], as 2 atanh(s) with s = u / (2 + u). */
NNTI_PIECE NNTI_V NNTI_K(log1p)(NNTI_V u) {
    const int terms = sizeof(nnti_real) == sizeof(float) ? 7 : 16;
    NNTI_V s = NNTI_DIV(u, NNTI_ADD(u, NNTI_SET(2))), square = NNTI_MUL(s, s), sum = NNTI_SET(0);
    NNTI_UNROLL
    for (int i = terms - 1; i >= 0; i--) sum = NNTI_FMA(sum, square, NNTI_SET(2.0 / (2 * i + 1)));
    return NNTI_MUL(sum, s);
}

NNTI_PIECE NNTI_V NNTI_K(negate)(NNTI_V x) { return NNTI_SUB(NNTI_SET(0), x); }

NNTI_PIECE NNTI_V NNTI_K(logistic)(NNTI_V x) { return NNTI_DIV(NNTI_SET(1), NNTI_K(exp_plus)(NNTI_K(negate)(x), 1)); }

/* (e^x - 1) / (e^x + 1), which is tanh(x / 2) */
NNTI_PIECE NNTI_V NNTI_K(bipolar)(NNTI_V x) {
    NNTI_V grown = NNTI_K(exp_plus)(x, -1);
    return NNTI_DIV(grown, NNTI_ADD(grown, NNTI_SET(2)));
}

/* max(x, 0) + log(1 + e^-|x|) */
NNTI_PIECE NNTI_V NNTI_K(softplus)(NNTI_V x) {
    NNTI_V tail = NNTI_K(exp_plus)(NNTI_MIN(x, NNTI_K(negate)(x)), 0);
    return NNTI_ADD(NNTI_MAX(x, NNTI_SET(0)), NNTI_K(log1p)(tail));
}

NNTI_PIECE NNTI_V NNTI_K(apply)(nnt_activation f, NNTI_V x) {
    if (f == NNT_ACTIVATION_TANH) return NNTI_K(bipolar)(NNTI_ADD(x, x));
    if (f == NNT_ACTIVATION_LOGISTIC) return NNTI_K(logistic)(x);
    if (f == NNT_ACTIVATION_BIPOLAR) return NNTI_K(bipolar)(x);
    if (f == NNT_ACTIVATION_RELU) return NNTI_MAX(x, NNTI_SET(0));
    if (f == NNT_ACTIVATION_LEAKY_RELU) return NNTI_MAX(x, NNTI_MUL(x, NNTI_SET(NNTI_LEAK)));
    return f == NNT_ACTIVATION_SOFTPLUS ? NNTI_K(softplus)(x) : x;
}

/* Sets every vector of the matrix `out` to `result`, in which x is the vector of y at the same place. */
#define NNTI_MAP(out, result)                                                                                          \
    for (size_t row = 0; row < rows; row++)                                                                            \
        for (size_t at = row * ld, end = at + n; at < end; at += NNTI_LANES) {                                         \
            NNTI_V x = NNTI_LOAD(y + at);                                                                              \
            NNTI_STORE((out) + at, result);                                                                            \
        }                                                                                                              \
    break

NNTI_KERNEL void NNTI_K(activate)(nnt_activation f, size_t rows, size_t n, nnti_real *y, size_t ld) {
    switch (f) {
    case NNT_ACTIVATION_TANH: NNTI_MAP(y, NNTI_K(apply)(NNT_ACTIVATION_TANH, x));
    case NNT_ACTIVATION_LOGISTIC: NNTI_MAP(y, NNTI_K(apply)(NNT_ACTIVATION_LOGISTIC, x));
    case NNT_ACTIVATION_BIPOLAR: NNTI_MAP(y, NNTI_K(apply)(NNT_ACTIVATION_BIPOLAR, x));
    case NNT_ACTIVATION_RELU: NNTI_MAP(y, NNTI_K(apply)(NNT_ACTIVATION_RELU, x));
    case NNT_ACTIVATION_LEAKY_RELU: NNTI_MAP(y, NNTI_K(apply)(NNT_ACTIVATION_LEAKY_RELU, x));
    case NNT_ACTIVATION_SOFTPLUS: NNTI_MAP(y, NNTI_K(apply)(NNT_ACTIVATION_SOFTPLUS, x));
    default: break;
    }
}

#define NNTI_SLOPE(slope) NNTI_MAP(deltas, NNTI_MUL(NNTI_LOAD(deltas + at), slope))

NNTI_KERNEL void NNTI_K(derive)(nnt_activation f, size_t rows, size_t n, const nnti_real *y, nnti_real *deltas,
                                size_t ld) {
    const NNTI_V zero = NNTI_SET(0), one = NNTI_SET(1);
    switch (f) {
    case NNT_ACTIVATION_TANH: NNTI_SLOPE(NNTI_FMA(NNTI_K(negate)(x), x, one));
    case NNT_ACTIVATION_LOGISTIC: NNTI_SLOPE(NNTI_MUL(x, NNTI_SUB(one, x)));
    case NNT_ACTIVATION_BIPOLAR: NNTI_SLOPE(NNTI_FMA(NNTI_MUL(x, NNTI_SET(-0.5)), x, NNTI_SET(0.5)));
    case NNT_ACTIVATION_RELU: NNTI_SLOPE(NNTI_IF_LESS(zero, x, one, zero));
    case NNT_ACTIVATION_LEAKY_RELU: NNTI_SLOPE(NNTI_IF_LESS(zero, x, one, NNTI_SET(NNTI_LEAK)));
    case NNT_ACTIVATION_SOFTPLUS: NNTI_SLOPE(NNTI_K(negate)(NNTI_K(exp_plus)(NNTI_K(negate)(x), -1)));
    default: break;
    }
}

#undef NNTI_SLOPE
#undef NNTI_MAP

/* One row's way through a net. Its time is that of its longest chain of dependent instructions, unless there are
 * so few in all that the processor can start on the next row meanwhile. */

/* The top bit is set where the input is beyond its reach, or NaN. */
NNTI_PIECE uint64_t NNTI_K(gate)(const nnti_gates *g, size_t i, double raw, nnti_real *x) {
    *x = (nnti_real)((raw - g->offsets[i]) * g->gains[i]);
    return g->reaches[i] - (nnti_bits(raw - g->middles[i]) & UINT64_MAX >> 1);
}

/* Compilers turn the fixed inner loops into vector instructions. */
NNTI_PIECE int NNTI_K(admit_from)(const int floats, nnti_gates g, size_t n, const void *raw, nnti_real *x) {
    uint64_t beyond[4] = {0, 0, 0, 0};
    size_t i = 0;
    for (; i + 4 <= n; i += 4) {
        nnti_real some[4];
        for (size_t j = 0; j < 4; j++)
            beyond[j] |= NNTI_K(gate)(&g, i + j, nnti_number_at(raw, floats, i + j), &some[j]);
        memcpy(x + i, some, sizeof some);
    }
    uint64_t any = beyond[0] | beyond[1] | beyond[2] | beyond[3];
    for (; i < n; i++) any |= NNTI_K(gate)(&g, i, nnti_number_at(raw, floats, i), &x[i]);
    return !(any >> 63);
}

NNTI_KERNEL int NNTI_K(admit)(const nnti_gates *gates, size_t n, const void *raw, int floats, nnti_real *x) {
    return floats ? NNTI_K(admit_from)(1, *gates, n, raw, x) : NNTI_K(admit_from)(0, *gates, n, raw, x);
}

/* Four interleaved sums per vector hide the latency of the multiply-add. */
NNTI_PIECE void NNTI_K(row_tile)(const size_t vectors, const nnti_row_step *step, size_t column, nnti_real *values) {
    const nnti_real *x = values + step->x, *b = step->b + column;
    const nnti_real *start = (step->start ? step->start : values + step->y) + column;
    const size_t n = step->n;
    NNTI_V sum[4][2];
    NNTI_UNROLL
    for (size_t j = 0; j < vectors; j++) {
        sum[0][j] = NNTI_LOAD(start + j * NNTI_LANES);
        sum[1][j] = sum[2][j] = sum[3][j] = NNTI_SET(0);
    }
    for (size_t fours = step->k / 4; fours; fours--, x += 4, b += 4 * n) {
        NNTI_UNROLL
        for (size_t i = 0; i < 4; i++) {
            NNTI_UNROLL
            for (size_t j = 0; j < vectors; j++)
                sum[i][j] = NNTI_FMA(NNTI_SET(x[i]), NNTI_LOAD(b + i * n + j * NNTI_LANES), sum[i][j]);
        }
    }
    for (size_t rest = step->k % 4; rest; rest--, x++, b += n) {
        NNTI_UNROLL
        for (size_t j = 0; j < vectors; j++)
            sum[0][j] = NNTI_FMA(NNTI_SET(*x), NNTI_LOAD(b + j * NNTI_LANES), sum[0][j]);
    }
    NNTI_UNROLL
    for (size_t j = 0; j < vectors; j++) {
        const NNTI_V z = NNTI_ADD(NNTI_ADD(sum[0][j], sum[1][j]), NNTI_ADD(sum[2][j], sum[3][j]));
        NNTI_STORE(values + step->y + column + j * NNTI_LANES, NNTI_K(apply)(step->f, z));
    }
}

NNTI_KERNEL void NNTI_K(row_steps)(const nnti_row_step *step, size_t count, nnti_real *values) {
    const size_t pair = (size_t)2 * NNTI_LANES;
    for (; count; count--, step++) {
        size_t j = 0;
        for (; j + pair <= step->n; j += pair) NNTI_K(row_tile)(2, step, j, values);
        if (j < step->n) NNTI_K(row_tile)(1, step, j, values);
    }
}

/* The losses and their derivatives by the output layer's sums. */

/* Loads a vector of targets, with zero for the missing ones, and gives the weight that each counts with. */
NNTI_PIECE NNTI_V NNTI_K(load_targets)(const nnti_real *targets, const nnti_real *weights, size_t at, NNTI_V *weight) {
    NNTI_V t = NNTI_LOAD(targets + at), absent = NNTI_SET(NNTI_ABSENT), zero = NNTI_SET(0);
    *weight = NNTI_IF_LESS(t, absent, weights ? NNTI_LOAD(weights + at) : NNTI_SET(1), zero);
    return NNTI_IF_LESS(t, absent, t, zero);
}

/* Huber's loss is c (e - c / 2), where its slope c is the error e clipped to the threshold. Squared error is the
 * same with no threshold. */
NNTI_KERNEL double NNTI_K(distance)(const nnti_outputs *o, nnti_real *y, nnti_real *deltas, const nnti_real *targets) {
    const nnti_real threshold = o->loss == NNT_LOSS_HUBER ? o->huber : NNTI_ABSENT, *weights = o->weights;
    NNTI_V sum = NNTI_SET(0), weight;
    NNTI_K(activate)(o->activation, 1, o->n, y, 0);
    for (size_t at = 0, n = o->n; at < n; at += NNTI_LANES) {
        NNTI_V e = NNTI_SUB(NNTI_LOAD(y + at), NNTI_K(load_targets)(targets, weights, at, &weight));
        NNTI_V c = NNTI_MIN(NNTI_MAX(e, NNTI_SET(-threshold)), NNTI_SET(threshold)), slope = NNTI_MUL(weight, c);
        sum = NNTI_FMA(slope, NNTI_FMA(c, NNTI_SET(-0.5), e), sum);
        NNTI_STORE(deltas + at, slope);
    }
    NNTI_K(derive)(o->activation, 1, o->n, y, deltas, 0);
    return NNTI_K(total)(sum);
}

/* For a logistic output with sum z: softplus(z) - t z, whose slope is y - t. */
NNTI_KERNEL double NNTI_K(binary_entropy)(const nnti_outputs *o, nnti_real *y, nnti_real *deltas,
                                          const nnti_real *targets) {
    NNTI_V sum = NNTI_SET(0), weight;
    for (size_t at = 0; at < o->n; at += NNTI_LANES) {
        NNTI_V z = NNTI_LOAD(y + at), t = NNTI_K(load_targets)(targets, o->weights, at, &weight);
        NNTI_V p = NNTI_K(logistic)(z);
        sum = NNTI_FMA(weight, NNTI_SUB(NNTI_K(softplus)(z), NNTI_MUL(t, z)), sum);
        NNTI_STORE(y + at, p);
        NNTI_STORE(deltas + at, NNTI_MUL(weight, NNTI_SUB(p, t)));
    }
    return NNTI_K(total)(sum);
}

/* log(x) for x in [1, 2^16): halves it into [1, 2) by binary search. */
NNTI_PIECE NNTI_V NNTI_K(log)(NNTI_V x) {
    NNTI_V taken = NNTI_SET(0);
    NNTI_UNROLL
    for (int stage = 0; stage < 4; stage++) {
        const int bits = 8 >> stage;
        NNTI_V bound = NNTI_SET(1 << bits);
        taken = NNTI_IF_LESS(x, bound, taken, NNTI_ADD(taken, NNTI_SET(bits)));
        x = NNTI_IF_LESS(x, bound, x, NNTI_MUL(x, NNTI_SET(1.0 / (1 << bits))));
    }
    return NNTI_FMA(taken, NNTI_SET(0.6931471805599453), NNTI_K(log1p)(NNTI_SUB(x, NNTI_SET(1))));
}

/* With the largest sum taken from each z: log(sum of e^z) - sum of t z, whose slopes are y - t. */
NNTI_KERNEL double NNTI_K(softmax_entropy)(const nnti_outputs *o) {
    NNTI_V sum = NNTI_SET(0), weight = sum;
    for (size_t at = 0; at < o->n; at += NNTI_LANES) {
        nnti_real *y = o->values + at;
        NNTI_V top = NNTI_LOAD(y), total = NNTI_SET(0), shortfall = NNTI_SET(0);
        for (size_t k = 1; k < o->outputs; k++) top = NNTI_MAX(top, NNTI_LOAD(y + k * o->ld));
        for (size_t k = 0; k < o->outputs; k++) {
            NNTI_V below = NNTI_SUB(top, NNTI_LOAD(y + k * o->ld)), e = NNTI_K(exp_plus)(NNTI_K(negate)(below), 0);
            NNTI_V t = NNTI_K(load_targets)(o->targets + k * o->ld_targets, o->weights, at, &weight);
            shortfall = NNTI_FMA(t, below, shortfall);
            total = NNTI_ADD(total, e);
            NNTI_STORE(y + k * o->ld, e);
        }
        sum = NNTI_FMA(weight, NNTI_ADD(NNTI_K(log)(total), shortfall), sum);
        NNTI_V share = NNTI_DIV(NNTI_SET(1), total);
        for (size_t k = 0; k < o->outputs; k++) {
            NNTI_V p = NNTI_MUL(NNTI_LOAD(y + k * o->ld), share);
            NNTI_V t = NNTI_K(load_targets)(o->targets + k * o->ld_targets, o->weights, at, &weight);
            NNTI_STORE(y + k * o->ld, p);
            NNTI_STORE(o->deltas + k * o->ld + at, NNTI_MUL(weight, NNTI_SUB(p, t)));
        }
    }
    return NNTI_K(total)(sum);
}

NNTI_KERNEL void NNTI_K(loss)(const nnti_outputs *o, nnti_loss *sum) {
    const int joint = o->activation == NNT_ACTIVATION_SOFTMAX;
    for (size_t k = 0; k < (joint ? 1 : o->outputs); k++) {
        nnti_real *y = o->values + k * o->ld, *deltas = o->deltas + k * o->ld;
        const nnti_real *targets = o->targets + k * o->ld_targets;
        double loss = joint                               ? NNTI_K(softmax_entropy)(o)
                      : o->loss == NNT_LOSS_CROSS_ENTROPY ? NNTI_K(binary_entropy)(o, y, deltas, targets)
                                                          : NNTI_K(distance)(o, y, deltas, targets);
        sum->minimised += loss;
        sum->shown += loss * o->units[k];
    }
}

/* The loss's curvature by the sums z is the sum over outputs k of s_k s_k', and its slope that of s_k r_k, with
 *   a distance   s_k = sqrt(u) f' e_k,           r_k = sqrt(u) (y - t),  where Huber's u = min(1, threshold / |y - t|)
 *   logistic     s_k = sqrt(y (1 - y)) e_k,      r_k = (y - t) / sqrt(y (1 - y))
 *   softmax      s_k = sqrt(y_k) (e_k - y),      r_k = (y_k - t_k) / sqrt(y_k)
 * and the root of the row's weight in each. */
NNTI_KERNEL void NNTI_K(seeds)(const nnti_outputs *o, size_t k, nnti_real *seeds, nnti_real *residuals) {
    const NNTI_V one = NNTI_SET(1), tiny = NNTI_SET(1e-30), huber = NNTI_SET(o->huber);
    const int joint = o->activation == NNT_ACTIVATION_SOFTMAX, entropy = o->loss == NNT_LOSS_CROSS_ENTROPY;
    for (size_t at = 0; at < o->n; at += NNTI_LANES) {
        NNTI_V weight, y = NNTI_LOAD(o->values + k * o->ld + at);
        NNTI_V e = NNTI_SUB(y, NNTI_K(load_targets)(o->targets + k * o->ld_targets, o->weights, at, &weight));
        if (o->loss == NNT_LOSS_HUBER)
            weight = NNTI_MUL(weight, NNTI_DIV(huber, NNTI_MAX(huber, NNTI_MAX(e, NNTI_K(negate)(e)))));
        NNTI_V curvature = weight;
        if (entropy) curvature = NNTI_MUL(weight, NNTI_MAX(joint ? y : NNTI_MUL(y, NNTI_SUB(one, y)), NNTI_SET(1e-12)));
        const NNTI_V inverse = NNTI_OVER_ROOT(one, NNTI_ADD(curvature, tiny)), root = NNTI_MUL(curvature, inverse);
        NNTI_STORE(residuals + at, NNTI_MUL(NNTI_MUL(weight, inverse), e));
        for (size_t j = 0; j < o->outputs; j++) {
            const NNTI_V share = joint ? NNTI_LOAD(o->values + j * o->ld + at) : NNTI_SET(0);
            NNTI_STORE(seeds + j * o->ld + at, NNTI_MUL(root, NNTI_SUB(NNTI_SET(j == k), share)));
        }
    }
    if (!entropy) NNTI_K(derive)(o->activation, 1, o->n, o->values + k * o->ld, seeds + k * o->ld, 0);
}

/* The rules that move weights; kernels.h gives their equations. */

NNTI_PIECE NNTI_V NNTI_K(rprop_step)(NNTI_V g, NNTI_V first_step, nnti_real *m, nnti_real *v) {
    const NNTI_V zero = NNTI_SET(0);
    NNTI_V sign = NNTI_IF_LESS(zero, g, NNTI_SET(1), NNTI_IF_LESS(g, zero, NNTI_SET(-1), zero));
    NNTI_V agreement = NNTI_MUL(sign, NNTI_LOAD(m)), size = NNTI_LOAD(v);
    NNTI_V factor =
        NNTI_IF_LESS(zero, agreement, NNTI_SET(1.2), NNTI_IF_LESS(agreement, zero, NNTI_SET(0.5), NNTI_SET(1)));
    size = NNTI_MUL(NNTI_IF_LESS(zero, size, size, first_step), factor);
    size = NNTI_MIN(NNTI_MAX(size, NNTI_SET(1e-8)), NNTI_SET(50));
    sign = NNTI_IF_LESS(agreement, zero, zero, sign);
    NNTI_STORE(m, sign);
    NNTI_STORE(v, size);
    return NNTI_K(negate)(NNTI_MUL(sign, size));
}

/* Returns the step; without momentum, m is left alone. */
NNTI_PIECE NNTI_V NNTI_K(descent_step)(NNTI_V downhill, nnti_real momentum, nnti_real *m) {
    if (momentum <= 0) return downhill;
    NNTI_V step = NNTI_FMA(NNTI_SET(momentum), NNTI_LOAD(m), downhill);
    NNTI_STORE(m, step);
    return step;
}

NNTI_PIECE void NNTI_K(update_by)(const nnti_method method, const nnti_rule *rule, size_t n, const nnti_real *gradient,
                                  nnti_parameters p) {
    const NNTI_V gain = NNTI_SET(rule->gain), decay = NNTI_SET(rule->decay), minus_rate = NNTI_SET(-rule->rate);
    const NNTI_V fresh = NNTI_SET(1 - rule->momentum);
    const nnti_real momentum = (nnti_real)rule->momentum;
    for (size_t i = 0; i < n; i += NNTI_LANES) {
        NNTI_V w = NNTI_LOAD(p.w + i), g = NNTI_FMA(decay, w, NNTI_MUL(gain, NNTI_LOAD(gradient + i)));
        if (p.mask) g = NNTI_MUL(g, NNTI_LOAD(p.mask + i));
        if (method == NNTI_DESCENT) {
            w = NNTI_ADD(w, NNTI_K(descent_step)(NNTI_MUL(minus_rate, g), momentum, p.m + i));
        } else if (method == NNTI_RPROP) {
            w = NNTI_ADD(w, NNTI_K(rprop_step)(g, NNTI_K(negate)(minus_rate), p.m + i, p.v + i));
        } else {
            NNTI_V m = NNTI_LOAD(p.m + i), v = NNTI_LOAD(p.v + i);
            m = NNTI_FMA(fresh, NNTI_SUB(g, m), m);
            v = NNTI_FMA(NNTI_SET(1 - NNTI_ADAM_BETA2), NNTI_SUB(NNTI_MUL(g, g), v), v);
            NNTI_STORE(p.m + i, m);
            NNTI_STORE(p.v + i, v);
            w = NNTI_FMA(minus_rate, NNTI_OVER_ROOT(m, NNTI_ADD(v, NNTI_SET(NNTI_ADAM_EPSILON * NNTI_ADAM_EPSILON))),
                         w);
        }
        NNTI_STORE(p.w + i, w);
    }
}

NNTI_KERNEL void NNTI_K(update)(const nnti_rule *rule, size_t n, const nnti_real *gradient, const nnti_parameters *p) {
    if (rule->method == NNTI_DESCENT) NNTI_K(update_by)(NNTI_DESCENT, rule, n, gradient, *p);
    else if (rule->method == NNTI_RPROP) NNTI_K(update_by)(NNTI_RPROP, rule, n, gradient, *p);
    else NNTI_K(update_by)(NNTI_ADAM, rule, n, gradient, *p);
}

NNTI_KERNEL void NNTI_K(descend)(const nnti_rule *rule, size_t m, size_t n, const nnti_real *deltas, const nnti_real *x,
                                 nnti_real *back, const nnti_parameters *parameters) {
    const nnti_parameters p = *parameters;
    const NNTI_V pull = NNTI_SET(-rule->rate * rule->gain), shrink = NNTI_SET(-rule->rate * rule->decay);
    const nnti_real momentum = (nnti_real)rule->momentum;
    for (size_t row = 0, at = 0; row < m; row++) {
        const NNTI_V delta = NNTI_SET(deltas[row]), factor = NNTI_MUL(pull, delta);
        for (size_t i = 0; i < n; i += NNTI_LANES, at += NNTI_LANES) {
            NNTI_V w = NNTI_LOAD(p.w + at), downhill = NNTI_FMA(factor, NNTI_LOAD(x + i), NNTI_MUL(shrink, w));
            if (back) NNTI_STORE(back + i, NNTI_FMA(delta, w, NNTI_LOAD(back + i)));
            if (p.mask) downhill = NNTI_MUL(downhill, NNTI_LOAD(p.mask + at));
            NNTI_STORE(p.w + at, NNTI_ADD(w, NNTI_K(descent_step)(downhill, momentum, p.m + at)));
        }
    }
}

NNTI_KERNEL void NNTI_K(combine)(size_t n, nnti_real a, nnti_real *y, nnti_real b, const nnti_real *x) {
    for (size_t i = 0; i < n; i += NNTI_LANES)
        NNTI_STORE(y + i, NNTI_FMA(NNTI_SET(b), NNTI_LOAD(x + i), NNTI_MUL(NNTI_SET(a), NNTI_LOAD(y + i))));
}

NNTI_FN const nnti_kernels *NNTI_NAME(kernels)(void) {
    static const nnti_kernels table = {NNTI_ISA,        NNTI_LANES,        NNTI_K(product),   NNTI_K(dots),
                                       NNTI_K(admit),   NNTI_K(row_steps), NNTI_K(transpose), NNTI_K(activate),
                                       NNTI_K(derive),  NNTI_K(loss),      NNTI_K(seeds),     NNTI_K(update),
                                       NNTI_K(descend), NNTI_K(combine),   &NNTI_K(dense),    &NNTI_NAME(dense_double)};
    return &table;
}

#undef NNTI_KERNEL
#undef NNTI_PIECE
#undef NNTI_K
#undef NNTI_NAME
#undef NNTI_T
#undef NNTI_BY_TYPE
#undef NNTI_FETCH
#undef NNTI_WIDEN
#undef NNTI_ISA
#undef NNTI_TARGET
#undef NNTI_V
#undef NNTI_LANES
#undef NNTI_WIDE
#undef NNTI_OP
#undef NNTI_LOAD
#undef NNTI_STORE
#undef NNTI_SET
#undef NNTI_ADD
#undef NNTI_SUB
#undef NNTI_MUL
#undef NNTI_DIV
#undef NNTI_FMA
#undef NNTI_MIN
#undef NNTI_MAX
#undef NNTI_IF_LESS
#undef NNTI_OVER_ROOT
#undef NNTI_ROUND
#undef NNTI_POW2
#undef NNTI_ZIP_LOW
#undef NNTI_ZIP_HIGH
#endif
/* The kernels in plain C, as vectors of one lane. This file also explains what an instruction set defines. */

#define NNTI_NAME(name) nnti_portable_##name
#define NNTI_ISA NNT_ISA_PORTABLE
#define NNTI_TARGET
#define NNTI_V NNTI_T /* NNTI_BY_TYPE picks for float or double, of which this is the one at hand */
#define NNTI_LANES 1
#define NNTI_WIDE 2 /* vectors across a register tile: 4 where there are 32 registers */

#define NNTI_LOAD(p) (*(p))
#define NNTI_STORE(p, a) (*(p) = (a))
#define NNTI_WIDEN(p) ((double)*(p)) /* loads floats as doubles */
#define NNTI_SET(x) ((NNTI_T)(x))
#define NNTI_ADD(a, b) ((a) + (b))
#define NNTI_SUB(a, b) ((a) - (b))
#define NNTI_MUL(a, b) ((a) * (b))
#define NNTI_DIV(a, b) ((a) / (b))
#define NNTI_FMA(a, b, c) ((a) * (b) + (c))
#define NNTI_MIN(a, b) nnti_portable_if_less(a, b, a, b)
#define NNTI_MAX(a, b) nnti_portable_if_less(b, a, a, b)
#define NNTI_IF_LESS(a, b, yes, no) nnti_portable_if_less(a, b, yes, no)
#define NNTI_OVER_ROOT(a, b) ((a) / (nnti_real)sqrt((double)(b))) /* a / sqrt(b) */
#define NNTI_ROUND(a) nnti_portable_round(a)                      /* within the exponent's range */
#define NNTI_POW2(n) nnti_portable_pow2(n)                        /* 2^n, for such a whole n */
#define NNTI_ZIP_LOW(a, b) (a)                                    /* a0 b0 a1 b1 ... from the low halves */
#define NNTI_ZIP_HIGH(a, b) (b)                                   /* and from the high halves */

static NNTI_FORCE nnti_real nnti_portable_if_less(nnti_real a, nnti_real b, nnti_real yes, nnti_real no) {
    return a < b ? yes : no;
}

static NNTI_FORCE nnti_real nnti_portable_round(nnti_real a) {
    return (nnti_real)((int)(a + (nnti_real)1024.5) - 1024);
}

static NNTI_FORCE nnti_real nnti_portable_pow2(nnti_real n) {
    return (nnti_real)nnti_from_bits((uint64_t)((int)n + 1023) << 52);
}

/* Builds one instruction set's table from the templates, then clears its macros for the next. */
#define NNTI_KERNEL static NNTI_TARGET
#define NNTI_PIECE static NNTI_FORCE NNTI_TARGET

#define NNTI_K(name) NNTI_BY_TYPE(NNTI_NAME(name##_float), NNTI_NAME(name##_double))
#define NNTI_T NNTI_BY_TYPE(float, double)
#define NNTI_BY_TYPE(for_float, for_double) for_double

/* NNTI_FETCH loads the net's own numbers, in the precision at hand. A float build has the dense algebra twice. */
#ifndef NNTRAIN_DOUBLE
#define NNTI_FETCH(p) NNTI_WIDEN(p)
/* The matrix product and the transpose, in either precision. A piece takes its tile's shape as constants, so that
 * its arrays become registers. The order of every sum depends on k alone, never on the tile that an element is in. */

NNTI_PIECE void NNTI_K(product_tile)(const nnti_product *p, size_t row, size_t column, const size_t rows,
                                     const size_t vectors) {
    NNTI_V sum[NNTI_TILE_ROWS][NNTI_WIDE];
    const size_t a_row = p->a_row, a_column = p->a_column, ldb = p->ldb, ldc = p->ldc;
    const NNTI_T *a = (const NNTI_T *)p->a + row * a_row, *b = (const NNTI_T *)p->b + column;
    NNTI_T *c = (NNTI_T *)p->c + row * ldc + column;
    NNTI_UNROLL
    for (size_t i = 0; i < rows; i++) {
        NNTI_V start = NNTI_SET(p->bias ? ((const NNTI_T *)p->bias)[row + i] : 0);
        NNTI_UNROLL
        for (size_t j = 0; j < vectors; j++) sum[i][j] = start;
    }
    if (p->accumulate) {
        NNTI_UNROLL
        for (size_t i = 0; i < rows; i++) {
            NNTI_UNROLL
            for (size_t j = 0; j < vectors; j++) sum[i][j] = NNTI_LOAD(c + i * ldc + j * NNTI_LANES);
        }
    }
    for (size_t k = p->k, at_a = 0, at_b = 0; k; k--, at_a += a_column, at_b += ldb) {
        NNTI_V right[NNTI_WIDE];
        NNTI_UNROLL
        for (size_t j = 0; j < vectors; j++) right[j] = NNTI_LOAD(b + at_b + j * NNTI_LANES);
        NNTI_UNROLL
        for (size_t i = 0; i < rows; i++) {
            NNTI_V left = NNTI_SET((a + i * a_row)[at_a]);
            NNTI_UNROLL
            for (size_t j = 0; j < vectors; j++) sum[i][j] = NNTI_FMA(left, right[j], sum[i][j]);
        }
    }
    NNTI_UNROLL
    for (size_t i = 0; i < rows; i++) {
        NNTI_UNROLL
        for (size_t j = 0; j < vectors; j++) NNTI_STORE(c + i * ldc + j * NNTI_LANES, sum[i][j]);
    }
}

/* A strip of B stays in cache while the rows of A pass. */
NNTI_PIECE void NNTI_K(product_strip)(const nnti_product *p, size_t column, const size_t vectors) {
    size_t row = 0;
    for (; row + NNTI_TILE_ROWS <= p->m; row += NNTI_TILE_ROWS)
        NNTI_K(product_tile)(p, row, column, NNTI_TILE_ROWS, vectors);
    for (; row + 2 <= p->m; row += 2) NNTI_K(product_tile)(p, row, column, 2, vectors);
    if (row < p->m) NNTI_K(product_tile)(p, row, column, 1, vectors);
}

NNTI_KERNEL void NNTI_K(product)(const nnti_product *p) {
    for (size_t done = 0, all = p->n / NNTI_LANES, vectors; done < all; done += vectors) {
        /* Five vectors go as three and two, since a strip of one cannot keep the multipliers busy. */
        vectors = all - done == 5 && NNTI_WIDE == 4 ? 3 : nnti_min(all - done, NNTI_WIDE);
        if (vectors == 1) NNTI_K(product_strip)(p, done * NNTI_LANES, 1);
        else if (vectors == 2) NNTI_K(product_strip)(p, done * NNTI_LANES, 2);
#if NNTI_WIDE == 4
        else if (vectors == 3) NNTI_K(product_strip)(p, done * NNTI_LANES, 3);
        else NNTI_K(product_strip)(p, done * NNTI_LANES, 4);
#endif
    }
}

/* Sums the lanes of each of `count` vectors, a power of two up to the lanes, destroying them. The sum of
 * v[i] lands in lane i * lanes / count. */
NNTI_PIECE NNTI_V NNTI_K(fold)(NNTI_V *v, const size_t count) {
    NNTI_UNROLL
    for (size_t stage = 1; stage <= 4; stage++) {
        if (NNTI_LANES >> stage == 0) continue;
        const size_t half = count >> stage;
        NNTI_UNROLL
        for (size_t i = 0; i < NNTI_MAX_LANES / 2; i++)
            if (i < half || i == 0) v[i] = NNTI_ADD(NNTI_ZIP_LOW(v[i], v[i + half]), NNTI_ZIP_HIGH(v[i], v[i + half]));
    }
    return v[0];
}

NNTI_PIECE double NNTI_K(total)(NNTI_V v) {
    NNTI_T lanes[NNTI_LANES];
    NNTI_STORE(lanes, NNTI_K(fold)(&v, 1));
    return (double)lanes[0];
}

/* log2(lanes) perfect shuffles transpose a square of vectors. */
NNTI_KERNEL void NNTI_K(transpose)(const void *const *rows, size_t count, size_t first, size_t width, void *out,
                                   size_t ld) {
    for (size_t r = 0; r < count; r += NNTI_LANES) {
        for (size_t c = 0; c < width; c += NNTI_LANES) {
            NNTI_V v[NNTI_LANES], zipped[NNTI_LANES];
            NNTI_UNROLL
            for (size_t i = 0; i < NNTI_LANES; i++) v[i] = NNTI_LOAD((const NNTI_T *)rows[r + i] + first + c);
            NNTI_UNROLL
            for (size_t stage = 1; stage <= 4; stage++) {
                if (NNTI_LANES >> stage == 0) continue;
                NNTI_UNROLL
                for (size_t i = 0; i < NNTI_LANES; i++)
                    zipped[i] = i % 2 ? NNTI_ZIP_HIGH(v[i / 2], v[(i + NNTI_LANES) / 2])
                                      : NNTI_ZIP_LOW(v[i / 2], v[(i + NNTI_LANES) / 2]);
                NNTI_UNROLL
                for (size_t i = 0; i < NNTI_LANES; i++) v[i] = zipped[i];
            }
            NNTI_UNROLL
            for (size_t i = 0; i < NNTI_LANES; i++) NNTI_STORE((NNTI_T *)out + (c + i) * ld + r, v[i]);
        }
    }
}

/* What Levenberg-Marquardt needs beside the product, in either precision. kernels.h says what each does. */

NNTI_KERNEL void NNTI_K(pairs)(size_t count, size_t n, size_t terms, size_t stride, const nnti_real *x,
                               const nnti_real *const *ys, void *out, size_t ld) {
    for (size_t c = 0; c < count; c++) {
        const nnti_real *y = ys[c];
        NNTI_T *row = (NNTI_T *)out + c * ld;
        for (size_t i = 0; i < n; i += NNTI_LANES) NNTI_STORE(row + i, NNTI_MUL(NNTI_FETCH(x + i), NNTI_FETCH(y + i)));
        for (size_t at = stride; at < terms * stride; at += stride)
            for (size_t i = 0; i < n; i += NNTI_LANES)
                NNTI_STORE(row + i, NNTI_FMA(NNTI_FETCH(x + at + i), NNTI_FETCH(y + at + i), NNTI_LOAD(row + i)));
    }
}

NNTI_KERNEL void NNTI_K(take_products)(size_t n, const void *x, const void *y, void *out) {
    for (size_t i = 0; i < n; i += NNTI_LANES) {
        const NNTI_V product = NNTI_MUL(NNTI_LOAD((const NNTI_T *)x + i), NNTI_LOAD((const NNTI_T *)y + i));
        NNTI_STORE((NNTI_T *)out + i, NNTI_SUB(NNTI_LOAD((NNTI_T *)out + i), product));
    }
}

NNTI_KERNEL void NNTI_K(widen)(size_t n, const nnti_real *x, void *out) {
    for (size_t i = 0; i < n; i += NNTI_LANES) NNTI_STORE((NNTI_T *)out + i, NNTI_FETCH(x + i));
}

/* Compilers turn the fixed inner loops of these two into vector conversions. */
NNTI_KERNEL void NNTI_K(narrow)(size_t n, double factor, const double *x, void *out) {
    size_t i = 0;
    for (; i + 8 <= n; i += 8) {
        NNTI_T some[8];
        for (size_t j = 0; j < 8; j++) some[j] = (NNTI_T)(factor * x[i + j]);
        memcpy((NNTI_T *)out + i, some, sizeof some);
    }
    for (; i < n; i++) ((NNTI_T *)out)[i] = (NNTI_T)(factor * x[i]);
}

NNTI_KERNEL void NNTI_K(add_to)(size_t n, const void *x, double *total) {
    size_t i = 0;
    for (; i + 8 <= n; i += 8) {
        NNTI_T some[8];
        memcpy(some, (const NNTI_T *)x + i, sizeof some);
        for (size_t j = 0; j < 8; j++) total[i + j] += (double)some[j];
    }
    for (; i < n; i++) total[i] += (double)((const NNTI_T *)x)[i];
}

/* row = factor (row + the sum over q < i of column[q] * the tile's row q) */
NNTI_PIECE void NNTI_K(eliminate_row)(const size_t vectors, size_t i, const NNTI_T *column, NNTI_T *tile,
                                      NNTI_T factor) {
    NNTI_V sum[4];
    NNTI_UNROLL
    for (size_t j = 0; j < vectors; j++) sum[j] = NNTI_LOAD(tile + i * NNTI_STRIP + j * NNTI_LANES);
    for (size_t at = 0; at < i * NNTI_STRIP; at += NNTI_STRIP) {
        NNTI_UNROLL
        for (size_t j = 0; j < vectors; j++)
            sum[j] = NNTI_FMA(NNTI_SET(column[at]), NNTI_LOAD(tile + at + j * NNTI_LANES), sum[j]);
    }
    NNTI_UNROLL
    for (size_t j = 0; j < vectors; j++)
        NNTI_STORE(tile + i * NNTI_STRIP + j * NNTI_LANES, NNTI_MUL(sum[j], NNTI_SET(factor)));
}

NNTI_KERNEL int NNTI_K(eliminate)(size_t rows, size_t n, const void *diagonal, void *entries, double *reciprocals) {
    const size_t wide = (size_t)4 * NNTI_LANES;
    const int own = diagonal == entries;
    NNTI_T *tile = (NNTI_T *)entries;
    for (size_t i = 0; i < rows; i++) {
        const NNTI_T *column = (const NNTI_T *)diagonal + i, factor = own ? 1 : (NNTI_T)-reciprocals[i];
        size_t c = own ? i / wide * wide : 0;
        for (; c + wide <= n; c += wide) NNTI_K(eliminate_row)(4, i, column, tile + c, factor);
        for (; c < n; c += NNTI_LANES) NNTI_K(eliminate_row)(1, i, column, tile + c, factor);
        if (!own) continue;
        NNTI_T *row = tile + i * NNTI_STRIP;
        if (!nnti_is_finite((double)row[i]) || row[i] > (NNTI_T)-1e-30) return 0;
        reciprocals[i] = 1 / sqrt(-(double)row[i]);
        for (c = 0; c < n; c += NNTI_LANES)
            NNTI_STORE(row + c, NNTI_MUL(NNTI_LOAD(row + c), NNTI_SET(-reciprocals[i])));
        memset(row, 0, i * sizeof *row);
    }
    return 1;
}

NNTI_KERNEL double NNTI_K(dot)(size_t n, const void *x, const void *y) {
    NNTI_V sum = NNTI_SET(0);
    for (size_t i = 0; i < n; i += NNTI_LANES)
        sum = NNTI_FMA(NNTI_LOAD((const NNTI_T *)x + i), NNTI_LOAD((const NNTI_T *)y + i), sum);
    return NNTI_K(total)(sum);
}

static const nnti_dense NNTI_K(dense) = {
    sizeof(NNTI_T), NNTI_LANES,     NNTI_K(product), NNTI_K(transpose), NNTI_K(pairs), NNTI_K(take_products),
    NNTI_K(widen),  NNTI_K(narrow), NNTI_K(add_to),  NNTI_K(eliminate), NNTI_K(dot)};

#undef NNTI_FETCH
#undef NNTI_BY_TYPE
#define NNTI_BY_TYPE(for_float, for_double) for_float
#endif

#define NNTI_FETCH(p) NNTI_LOAD(p)
/* The matrix product and the transpose, in either precision. A piece takes its tile's shape as constants, so that
 * its arrays become registers. The order of every sum depends on k alone, never on the tile that an element is in. */

NNTI_PIECE void NNTI_K(product_tile)(const nnti_product *p, size_t row, size_t column, const size_t rows,
                                     const size_t vectors) {
    NNTI_V sum[NNTI_TILE_ROWS][NNTI_WIDE];
    const size_t a_row = p->a_row, a_column = p->a_column, ldb = p->ldb, ldc = p->ldc;
    const NNTI_T *a = (const NNTI_T *)p->a + row * a_row, *b = (const NNTI_T *)p->b + column;
    NNTI_T *c = (NNTI_T *)p->c + row * ldc + column;
    NNTI_UNROLL
    for (size_t i = 0; i < rows; i++) {
        NNTI_V start = NNTI_SET(p->bias ? ((const NNTI_T *)p->bias)[row + i] : 0);
        NNTI_UNROLL
        for (size_t j = 0; j < vectors; j++) sum[i][j] = start;
    }
    if (p->accumulate) {
        NNTI_UNROLL
        for (size_t i = 0; i < rows; i++) {
            NNTI_UNROLL
            for (size_t j = 0; j < vectors; j++) sum[i][j] = NNTI_LOAD(c + i * ldc + j * NNTI_LANES);
        }
    }
    for (size_t k = p->k, at_a = 0, at_b = 0; k; k--, at_a += a_column, at_b += ldb) {
        NNTI_V right[NNTI_WIDE];
        NNTI_UNROLL
        for (size_t j = 0; j < vectors; j++) right[j] = NNTI_LOAD(b + at_b + j * NNTI_LANES);
        NNTI_UNROLL
        for (size_t i = 0; i < rows; i++) {
            NNTI_V left = NNTI_SET((a + i * a_row)[at_a]);
            NNTI_UNROLL
            for (size_t j = 0; j < vectors; j++) sum[i][j] = NNTI_FMA(left, right[j], sum[i][j]);
        }
    }
    NNTI_UNROLL
    for (size_t i = 0; i < rows; i++) {
        NNTI_UNROLL
        for (size_t j = 0; j < vectors; j++) NNTI_STORE(c + i * ldc + j * NNTI_LANES, sum[i][j]);
    }
}

/* A strip of B stays in cache while the rows of A pass. */
NNTI_PIECE void NNTI_K(product_strip)(const nnti_product *p, size_t column, const size_t vectors) {
    size_t row = 0;
    for (; row + NNTI_TILE_ROWS <= p->m; row += NNTI_TILE_ROWS)
        NNTI_K(product_tile)(p, row, column, NNTI_TILE_ROWS, vectors);
    for (; row + 2 <= p->m; row += 2) NNTI_K(product_tile)(p, row, column, 2, vectors);
    if (row < p->m) NNTI_K(product_tile)(p, row, column, 1, vectors);
}

NNTI_KERNEL void NNTI_K(product)(const nnti_product *p) {
    for (size_t done = 0, all = p->n / NNTI_LANES, vectors; done < all; done += vectors) {
        /* Five vectors go as three and two, since a strip of one cannot keep the multipliers busy. */
        vectors = all - done == 5 && NNTI_WIDE == 4 ? 3 : nnti_min(all - done, NNTI_WIDE);
        if (vectors == 1) NNTI_K(product_strip)(p, done * NNTI_LANES, 1);
        else if (vectors == 2) NNTI_K(product_strip)(p, done * NNTI_LANES, 2);
#if NNTI_WIDE == 4
        else if (vectors == 3) NNTI_K(product_strip)(p, done * NNTI_LANES, 3);
        else NNTI_K(product_strip)(p, done * NNTI_LANES, 4);
#endif
    }
}

/* Sums the lanes of each of `count` vectors, a power of two up to the lanes, destroying them. The sum of
 * v[i] lands in lane i * lanes / count. */
NNTI_PIECE NNTI_V NNTI_K(fold)(NNTI_V *v, const size_t count) {
    NNTI_UNROLL
    for (size_t stage = 1; stage <= 4; stage++) {
        if (NNTI_LANES >> stage == 0) continue;
        const size_t half = count >> stage;
        NNTI_UNROLL
        for (size_t i = 0; i < NNTI_MAX_LANES / 2; i++)
            if (i < half || i == 0) v[i] = NNTI_ADD(NNTI_ZIP_LOW(v[i], v[i + half]), NNTI_ZIP_HIGH(v[i], v[i + half]));
    }
    return v[0];
}

NNTI_PIECE double NNTI_K(total)(NNTI_V v) {
    NNTI_T lanes[NNTI_LANES];
    NNTI_STORE(lanes, NNTI_K(fold)(&v, 1));
    return (double)lanes[0];
}

/* log2(lanes) perfect shuffles transpose a square of vectors. */
NNTI_KERNEL void NNTI_K(transpose)(const void *const *rows, size_t count, size_t first, size_t width, void *out,
                                   size_t ld) {
    for (size_t r = 0; r < count; r += NNTI_LANES) {
        for (size_t c = 0; c < width; c += NNTI_LANES) {
            NNTI_V v[NNTI_LANES], zipped[NNTI_LANES];
            NNTI_UNROLL
            for (size_t i = 0; i < NNTI_LANES; i++) v[i] = NNTI_LOAD((const NNTI_T *)rows[r + i] + first + c);
            NNTI_UNROLL
            for (size_t stage = 1; stage <= 4; stage++) {
                if (NNTI_LANES >> stage == 0) continue;
                NNTI_UNROLL
                for (size_t i = 0; i < NNTI_LANES; i++)
                    zipped[i] = i % 2 ? NNTI_ZIP_HIGH(v[i / 2], v[(i + NNTI_LANES) / 2])
                                      : NNTI_ZIP_LOW(v[i / 2], v[(i + NNTI_LANES) / 2]);
                NNTI_UNROLL
                for (size_t i = 0; i < NNTI_LANES; i++) v[i] = zipped[i];
            }
            NNTI_UNROLL
            for (size_t i = 0; i < NNTI_LANES; i++) NNTI_STORE((NNTI_T *)out + (c + i) * ld + r, v[i]);
        }
    }
}

/* What Levenberg-Marquardt needs beside the product, in either precision. kernels.h says what each does. */

NNTI_KERNEL void NNTI_K(pairs)(size_t count, size_t n, size_t terms, size_t stride, const nnti_real *x,
                               const nnti_real *const *ys, void *out, size_t ld) {
    for (size_t c = 0; c < count; c++) {
        const nnti_real *y = ys[c];
        NNTI_T *row = (NNTI_T *)out + c * ld;
        for (size_t i = 0; i < n; i += NNTI_LANES) NNTI_STORE(row + i, NNTI_MUL(NNTI_FETCH(x + i), NNTI_FETCH(y + i)));
        for (size_t at = stride; at < terms * stride; at += stride)
            for (size_t i = 0; i < n; i += NNTI_LANES)
                NNTI_STORE(row + i, NNTI_FMA(NNTI_FETCH(x + at + i), NNTI_FETCH(y + at + i), NNTI_LOAD(row + i)));
    }
}

NNTI_KERNEL void NNTI_K(take_products)(size_t n, const void *x, const void *y, void *out) {
    for (size_t i = 0; i < n; i += NNTI_LANES) {
        const NNTI_V product = NNTI_MUL(NNTI_LOAD((const NNTI_T *)x + i), NNTI_LOAD((const NNTI_T *)y + i));
        NNTI_STORE((NNTI_T *)out + i, NNTI_SUB(NNTI_LOAD((NNTI_T *)out + i), product));
    }
}

NNTI_KERNEL void NNTI_K(widen)(size_t n, const nnti_real *x, void *out) {
    for (size_t i = 0; i < n; i += NNTI_LANES) NNTI_STORE((NNTI_T *)out + i, NNTI_FETCH(x + i));
}

/* Compilers turn the fixed inner loops of these two into vector conversions. */
NNTI_KERNEL void NNTI_K(narrow)(size_t n, double factor, const double *x, void *out) {
    size_t i = 0;
    for (; i + 8 <= n; i += 8) {
        NNTI_T some[8];
        for (size_t j = 0; j < 8; j++) some[j] = (NNTI_T)(factor * x[i + j]);
        memcpy((NNTI_T *)out + i, some, sizeof some);
    }
    for (; i < n; i++) ((NNTI_T *)out)[i] = (NNTI_T)(factor * x[i]);
}

NNTI_KERNEL void NNTI_K(add_to)(size_t n, const void *x, double *total) {
    size_t i = 0;
    for (; i + 8 <= n; i += 8) {
        NNTI_T some[8];
        memcpy(some, (const NNTI_T *)x + i, sizeof some);
        for (size_t j = 0; j < 8; j++) total[i + j] += (double)some[j];
    }
    for (; i < n; i++) total[i] += (double)((const NNTI_T *)x)[i];
}

/* row = factor (row + the sum over q < i of column[q] * the tile's row q) */
NNTI_PIECE void NNTI_K(eliminate_row)(const size_t vectors, size_t i, const NNTI_T *column, NNTI_T *tile,
                                      NNTI_T factor) {
    NNTI_V sum[4];
    NNTI_UNROLL
    for (size_t j = 0; j < vectors; j++) sum[j] = NNTI_LOAD(tile + i * NNTI_STRIP + j * NNTI_LANES);
    for (size_t at = 0; at < i * NNTI_STRIP; at += NNTI_STRIP) {
        NNTI_UNROLL
        for (size_t j = 0; j < vectors; j++)
            sum[j] = NNTI_FMA(NNTI_SET(column[at]), NNTI_LOAD(tile + at + j * NNTI_LANES), sum[j]);
    }
    NNTI_UNROLL
    for (size_t j = 0; j < vectors; j++)
        NNTI_STORE(tile + i * NNTI_STRIP + j * NNTI_LANES, NNTI_MUL(sum[j], NNTI_SET(factor)));
}

NNTI_KERNEL int NNTI_K(eliminate)(size_t rows, size_t n, const void *diagonal, void *entries, double *reciprocals) {
    const size_t wide = (size_t)4 * NNTI_LANES;
    const int own = diagonal == entries;
    NNTI_T *tile = (NNTI_T *)entries;
    for (size_t i = 0; i < rows; i++) {
        const NNTI_T *column = (const NNTI_T *)diagonal + i, factor = own ? 1 : (NNTI_T)-reciprocals[i];
        size_t c = own ? i / wide * wide : 0;
        for (; c + wide <= n; c += wide) NNTI_K(eliminate_row)(4, i, column, tile + c, factor);
        for (; c < n; c += NNTI_LANES) NNTI_K(eliminate_row)(1, i, column, tile + c, factor);
        if (!own) continue;
        NNTI_T *row = tile + i * NNTI_STRIP;
        if (!nnti_is_finite((double)row[i]) || row[i] > (NNTI_T)-1e-30) return 0;
        reciprocals[i] = 1 / sqrt(-(double)row[i]);
        for (c = 0; c < n; c += NNTI_LANES)
            NNTI_STORE(row + c, NNTI_MUL(NNTI_LOAD(row + c), NNTI_SET(-reciprocals[i])));
        memset(row, 0, i * sizeof *row);
    }
    return 1;
}

NNTI_KERNEL double NNTI_K(dot)(size_t n, const void *x, const void *y) {
    NNTI_V sum = NNTI_SET(0);
    for (size_t i = 0; i < n; i += NNTI_LANES)
        sum = NNTI_FMA(NNTI_LOAD((const NNTI_T *)x + i), NNTI_LOAD((const NNTI_T *)y + i), sum);
    return NNTI_K(total)(sum);
}

static const nnti_dense NNTI_K(dense) = {
    sizeof(NNTI_T), NNTI_LANES,     NNTI_K(product), NNTI_K(transpose), NNTI_K(pairs), NNTI_K(take_products),
    NNTI_K(widen),  NNTI_K(narrow), NNTI_K(add_to),  NNTI_K(eliminate), NNTI_K(dot)};

/* Dot products, for where one side of a product is narrow. */

NNTI_PIECE void NNTI_K(dots_tile)(const size_t m, const size_t n, size_t k, const nnti_real *a, size_t lda,
                                  const nnti_real *b, size_t ldb, nnti_real *c, size_t ldc) {
    NNTI_V sum[4 * NNTI_WIDE];
    NNTI_UNROLL
    for (size_t i = 0; i < m * n; i++) sum[i] = NNTI_SET(0);
    for (size_t at = 0; at < k; at += NNTI_LANES) {
        NNTI_V right[NNTI_WIDE];
        NNTI_UNROLL
        for (size_t j = 0; j < n; j++) right[j] = NNTI_LOAD(b + j * ldb + at);
        NNTI_UNROLL
        for (size_t i = 0; i < m; i++) {
            NNTI_V left = NNTI_LOAD(a + i * lda + at);
            NNTI_UNROLL
            for (size_t j = 0; j < n; j++) sum[i * n + j] = NNTI_FMA(left, right[j], sum[i * n + j]);
        }
    }
    const size_t group = m * n < NNTI_LANES ? m * n : NNTI_LANES, spacing = NNTI_LANES / group;
    nnti_real folded[4 * NNTI_WIDE + NNTI_LANES];
    NNTI_UNROLL
    for (size_t i = 0; i < m * n; i++)
        if (i % group == 0) NNTI_STORE(folded + i, NNTI_K(fold)(sum + i, group));
    NNTI_UNROLL
    for (size_t i = 0; i < m * n; i++) c[i / n * ldc + i % n] += folded[i * spacing];
}

NNTI_PIECE void NNTI_K(dots_strip)(const size_t m, size_t n, size_t k, const nnti_real *a, size_t lda,
                                   const nnti_real *b, size_t ldb, nnti_real *c, size_t ldc) {
    size_t j = 0;
    for (; j + NNTI_WIDE <= n; j += NNTI_WIDE) NNTI_K(dots_tile)(m, NNTI_WIDE, k, a, lda, b + j * ldb, ldb, c + j, ldc);
    for (; j < n; j++) NNTI_K(dots_tile)(m, 1, k, a, lda, b + j * ldb, ldb, c + j, ldc);
}

NNTI_KERNEL void NNTI_K(dots)(size_t m, size_t n, size_t k, const nnti_real *a, size_t lda, const nnti_real *b,
                              size_t ldb, nnti_real *c, size_t ldc) {
    size_t i = 0;
    for (; i + 4 <= m; i += 4) NNTI_K(dots_strip)(4, n, k, a + i * lda, lda, b, ldb, c + i * ldc, ldc);
    for (; i < m; i++) NNTI_K(dots_strip)(1, n, k, a + i * lda, lda, b, ldb, c + i * ldc, ldc);
}

/* The activations and their derivatives, over a vector exponential and logarithm. */

/* Splits e^x into 2^n (1 + q): returns q and stores 2^n. Keeping the 1 apart gives e^x - 1 without
 * cancellation. x is clamped, so that results saturate, finite and normal, and NaN becomes a number. */
NNTI_PIECE NNTI_V NNTI_K(exp_parts)(NNTI_V x, NNTI_V *power) {
#ifdef NNTRAIN_DOUBLE
    static const nnti_real series[] = {1. / 87178291200, 1. / 6227020800, 1. / 479001600, 1. / 39916800, 1. / 3628800,
                                       1. / 362880,      1. / 40320,      1. / 5040,      1. / 720,      1. / 120,
                                       1. / 24,          1. / 6,          1. / 2};
    const double limit = 700, ln2_high = 0.693147180369123816490, ln2_low = 1.90821492927058770002e-10;
#else
    /* A Chebyshev fit of (e^r - 1 - r) / r^2 on |r| <= ln(2) / 2. */
    static const nnti_real series[] = {0.00139261761F, 0.00836317307F, 0.0416665547F, 0.16666577F, 0.5F};
    const double limit = 80, ln2_high = 0.693359375, ln2_low = -2.1219444005469e-4;
#endif
    x = NNTI_MIN(NNTI_MAX(x, NNTI_SET(-limit)), NNTI_SET(limit));
    NNTI_V n = NNTI_ROUND(NNTI_MUL(x, NNTI_SET(1.4426950408889634)));

    /* In float, one fused multiply-add reduces x well enough. */
    NNTI_V r = sizeof(nnti_real) == sizeof(float) && NNTI_LANES > 1
                   ? NNTI_FMA(n, NNTI_SET(-ln2_high - ln2_low), x)
                   : NNTI_FMA(n, NNTI_SET(-ln2_low), NNTI_FMA(n, NNTI_SET(-ln2_high), x));

    /* Two terms at a time halve the chain. */
    NNTI_V q = NNTI_SET(series[0]), square = NNTI_MUL(r, r);
    NNTI_UNROLL
    for (size_t i = 1; i < NNTI_COUNT(series); i += 2)
        q = NNTI_FMA(q, square, NNTI_FMA(r, NNTI_SET(series[i]), NNTI_SET(series[i + 1])));
    *power = NNTI_POW2(n);
    return NNTI_FMA(square, q, r);
}

/* e^x + plus */
NNTI_PIECE NNTI_V NNTI_K(exp_plus)(NNTI_V x, double plus) {
    NNTI_V power, q = NNTI_K(exp_parts)(x, &power);
    return NNTI_FMA(power, q, NNTI_ADD(power, NNTI_SET(plus)));
}

/* log(1 + u) for u in [0, 1], as 2 atanh(s) with s = u / (2 + u). */
NNTI_PIECE NNTI_V NNTI_K(log1p)(NNTI_V u) {
    const int terms = sizeof(nnti_real) == sizeof(float) ? 7 : 16;
    NNTI_V s = NNTI_DIV(u, NNTI_ADD(u, NNTI_SET(2))), square = NNTI_MUL(s, s), sum = NNTI_SET(0);
    NNTI_UNROLL
    for (int i = terms - 1; i >= 0; i--) sum = NNTI_FMA(sum, square, NNTI_SET(2.0 / (2 * i + 1)));
    return NNTI_MUL(sum, s);
}

NNTI_PIECE NNTI_V NNTI_K(negate)(NNTI_V x) { return NNTI_SUB(NNTI_SET(0), x); }

NNTI_PIECE NNTI_V NNTI_K(logistic)(NNTI_V x) { return NNTI_DIV(NNTI_SET(1), NNTI_K(exp_plus)(NNTI_K(negate)(x), 1)); }

/* (e^x - 1) / (e^x + 1), which is tanh(x / 2) */
NNTI_PIECE NNTI_V NNTI_K(bipolar)(NNTI_V x) {
    NNTI_V grown = NNTI_K(exp_plus)(x, -1);
    return NNTI_DIV(grown, NNTI_ADD(grown, NNTI_SET(2)));
}

/* max(x, 0) + log(1 + e^-|x|) */
NNTI_PIECE NNTI_V NNTI_K(softplus)(NNTI_V x) {
    NNTI_V tail = NNTI_K(exp_plus)(NNTI_MIN(x, NNTI_K(negate)(x)), 0);
    return NNTI_ADD(NNTI_MAX(x, NNTI_SET(0)), NNTI_K(log1p)(tail));
}

NNTI_PIECE NNTI_V NNTI_K(apply)(nnt_activation f, NNTI_V x) {
    if (f == NNT_ACTIVATION_TANH) return NNTI_K(bipolar)(NNTI_ADD(x, x));
    if (f == NNT_ACTIVATION_LOGISTIC) return NNTI_K(logistic)(x);
    if (f == NNT_ACTIVATION_BIPOLAR) return NNTI_K(bipolar)(x);
    if (f == NNT_ACTIVATION_RELU) return NNTI_MAX(x, NNTI_SET(0));
    if (f == NNT_ACTIVATION_LEAKY_RELU) return NNTI_MAX(x, NNTI_MUL(x, NNTI_SET(NNTI_LEAK)));
    return f == NNT_ACTIVATION_SOFTPLUS ? NNTI_K(softplus)(x) : x;
}

/* Sets every vector of the matrix `out` to `result`, in which x is the vector of y at the same place. */
#define NNTI_MAP(out, result)                                                                                          \
    for (size_t row = 0; row < rows; row++)                                                                            \
        for (size_t at = row * ld, end = at + n; at < end; at += NNTI_LANES) {                                         \
            NNTI_V x = NNTI_LOAD(y + at);                                                                              \
            NNTI_STORE((out) + at, result);                                                                            \
        }                                                                                                              \
    break

NNTI_KERNEL void NNTI_K(activate)(nnt_activation f, size_t rows, size_t n, nnti_real *y, size_t ld) {
    switch (f) {
    case NNT_ACTIVATION_TANH: NNTI_MAP(y, NNTI_K(apply)(NNT_ACTIVATION_TANH, x));
    case NNT_ACTIVATION_LOGISTIC: NNTI_MAP(y, NNTI_K(apply)(NNT_ACTIVATION_LOGISTIC, x));
    case NNT_ACTIVATION_BIPOLAR: NNTI_MAP(y, NNTI_K(apply)(NNT_ACTIVATION_BIPOLAR, x));
    case NNT_ACTIVATION_RELU: NNTI_MAP(y, NNTI_K(apply)(NNT_ACTIVATION_RELU, x));
    case NNT_ACTIVATION_LEAKY_RELU: NNTI_MAP(y, NNTI_K(apply)(NNT_ACTIVATION_LEAKY_RELU, x));
    case NNT_ACTIVATION_SOFTPLUS: NNTI_MAP(y, NNTI_K(apply)(NNT_ACTIVATION_SOFTPLUS, x));
    default: break;
    }
}

#define NNTI_SLOPE(slope) NNTI_MAP(deltas, NNTI_MUL(NNTI_LOAD(deltas + at), slope))

NNTI_KERNEL void NNTI_K(derive)(nnt_activation f, size_t rows, size_t n, const nnti_real *y, nnti_real *deltas,
                                size_t ld) {
    const NNTI_V zero = NNTI_SET(0), one = NNTI_SET(1);
    switch (f) {
    case NNT_ACTIVATION_TANH: NNTI_SLOPE(NNTI_FMA(NNTI_K(negate)(x), x, one));
    case NNT_ACTIVATION_LOGISTIC: NNTI_SLOPE(NNTI_MUL(x, NNTI_SUB(one, x)));
    case NNT_ACTIVATION_BIPOLAR: NNTI_SLOPE(NNTI_FMA(NNTI_MUL(x, NNTI_SET(-0.5)), x, NNTI_SET(0.5)));
    case NNT_ACTIVATION_RELU: NNTI_SLOPE(NNTI_IF_LESS(zero, x, one, zero));
    case NNT_ACTIVATION_LEAKY_RELU: NNTI_SLOPE(NNTI_IF_LESS(zero, x, one, NNTI_SET(NNTI_LEAK)));
    case NNT_ACTIVATION_SOFTPLUS: NNTI_SLOPE(NNTI_K(negate)(NNTI_K(exp_plus)(NNTI_K(negate)(x), -1)));
    default: break;
    }
}

#undef NNTI_SLOPE
#undef NNTI_MAP

/* One row's way through a net. Its time is that of its longest chain of dependent instructions, unless there are
 * so few in all that the processor can start on the next row meanwhile. */

/* The top bit is set where the input is beyond its reach, or NaN. */
NNTI_PIECE uint64_t NNTI_K(gate)(const nnti_gates *g, size_t i, double raw, nnti_real *x) {
    *x = (nnti_real)((raw - g->offsets[i]) * g->gains[i]);
    return g->reaches[i] - (nnti_bits(raw - g->middles[i]) & UINT64_MAX >> 1);
}

/* Compilers turn the fixed inner loops into vector instructions. */
NNTI_PIECE int NNTI_K(admit_from)(const int floats, nnti_gates g, size_t n, const void *raw, nnti_real *x) {
    uint64_t beyond[4] = {0, 0, 0, 0};
    size_t i = 0;
    for (; i + 4 <= n; i += 4) {
        nnti_real some[4];
        for (size_t j = 0; j < 4; j++)
            beyond[j] |= NNTI_K(gate)(&g, i + j, nnti_number_at(raw, floats, i + j), &some[j]);
        memcpy(x + i, some, sizeof some);
    }
    uint64_t any = beyond[0] | beyond[1] | beyond[2] | beyond[3];
    for (; i < n; i++) any |= NNTI_K(gate)(&g, i, nnti_number_at(raw, floats, i), &x[i]);
    return !(any >> 63);
}

NNTI_KERNEL int NNTI_K(admit)(const nnti_gates *gates, size_t n, const void *raw, int floats, nnti_real *x) {
    return floats ? NNTI_K(admit_from)(1, *gates, n, raw, x) : NNTI_K(admit_from)(0, *gates, n, raw, x);
}

/* Four interleaved sums per vector hide the latency of the multiply-add. */
NNTI_PIECE void NNTI_K(row_tile)(const size_t vectors, const nnti_row_step *step, size_t column, nnti_real *values) {
    const nnti_real *x = values + step->x, *b = step->b + column;
    const nnti_real *start = (step->start ? step->start : values + step->y) + column;
    const size_t n = step->n;
    NNTI_V sum[4][2];
    NNTI_UNROLL
    for (size_t j = 0; j < vectors; j++) {
        sum[0][j] = NNTI_LOAD(start + j * NNTI_LANES);
        sum[1][j] = sum[2][j] = sum[3][j] = NNTI_SET(0);
    }
    for (size_t fours = step->k / 4; fours; fours--, x += 4, b += 4 * n) {
        NNTI_UNROLL
        for (size_t i = 0; i < 4; i++) {
            NNTI_UNROLL
            for (size_t j = 0; j < vectors; j++)
                sum[i][j] = NNTI_FMA(NNTI_SET(x[i]), NNTI_LOAD(b + i * n + j * NNTI_LANES), sum[i][j]);
        }
    }
    for (size_t rest = step->k % 4; rest; rest--, x++, b += n) {
        NNTI_UNROLL
        for (size_t j = 0; j < vectors; j++)
            sum[0][j] = NNTI_FMA(NNTI_SET(*x), NNTI_LOAD(b + j * NNTI_LANES), sum[0][j]);
    }
    NNTI_UNROLL
    for (size_t j = 0; j < vectors; j++) {
        const NNTI_V z = NNTI_ADD(NNTI_ADD(sum[0][j], sum[1][j]), NNTI_ADD(sum[2][j], sum[3][j]));
        NNTI_STORE(values + step->y + column + j * NNTI_LANES, NNTI_K(apply)(step->f, z));
    }
}

NNTI_KERNEL void NNTI_K(row_steps)(const nnti_row_step *step, size_t count, nnti_real *values) {
    const size_t pair = (size_t)2 * NNTI_LANES;
    for (; count; count--, step++) {
        size_t j = 0;
        for (; j + pair <= step->n; j += pair) NNTI_K(row_tile)(2, step, j, values);
        if (j < step->n) NNTI_K(row_tile)(1, step, j, values);
    }
}

/* The losses and their derivatives by the output layer's sums. */

/* Loads a vector of targets, with zero for the missing ones, and gives the weight that each counts with. */
NNTI_PIECE NNTI_V NNTI_K(load_targets)(const nnti_real *targets, const nnti_real *weights, size_t at, NNTI_V *weight) {
    NNTI_V t = NNTI_LOAD(targets + at), absent = NNTI_SET(NNTI_ABSENT), zero = NNTI_SET(0);
    *weight = NNTI_IF_LESS(t, absent, weights ? NNTI_LOAD(weights + at) : NNTI_SET(1), zero);
    return NNTI_IF_LESS(t, absent, t, zero);
}

/* Huber's loss is c (e - c / 2), where its slope c is the error e clipped to the threshold. Squared error is the
 * same with no threshold. */
NNTI_KERNEL double NNTI_K(distance)(const nnti_outputs *o, nnti_real *y, nnti_real *deltas, const nnti_real *targets) {
    const nnti_real threshold = o->loss == NNT_LOSS_HUBER ? o->huber : NNTI_ABSENT, *weights = o->weights;
    NNTI_V sum = NNTI_SET(0), weight;
    NNTI_K(activate)(o->activation, 1, o->n, y, 0);
    for (size_t at = 0, n = o->n; at < n; at += NNTI_LANES) {
        NNTI_V e = NNTI_SUB(NNTI_LOAD(y + at), NNTI_K(load_targets)(targets, weights, at, &weight));
        NNTI_V c = NNTI_MIN(NNTI_MAX(e, NNTI_SET(-threshold)), NNTI_SET(threshold)), slope = NNTI_MUL(weight, c);
        sum = NNTI_FMA(slope, NNTI_FMA(c, NNTI_SET(-0.5), e), sum);
        NNTI_STORE(deltas + at, slope);
    }
    NNTI_K(derive)(o->activation, 1, o->n, y, deltas, 0);
    return NNTI_K(total)(sum);
}

/* For a logistic output with sum z: softplus(z) - t z, whose slope is y - t. */
NNTI_KERNEL double NNTI_K(binary_entropy)(const nnti_outputs *o, nnti_real *y, nnti_real *deltas,
                                          const nnti_real *targets) {
    NNTI_V sum = NNTI_SET(0), weight;
    for (size_t at = 0; at < o->n; at += NNTI_LANES) {
        NNTI_V z = NNTI_LOAD(y + at), t = NNTI_K(load_targets)(targets, o->weights, at, &weight);
        NNTI_V p = NNTI_K(logistic)(z);
        sum = NNTI_FMA(weight, NNTI_SUB(NNTI_K(softplus)(z), NNTI_MUL(t, z)), sum);
        NNTI_STORE(y + at, p);
        NNTI_STORE(deltas + at, NNTI_MUL(weight, NNTI_SUB(p, t)));
    }
    return NNTI_K(total)(sum);
}

/* log(x) for x in [1, 2^16): halves it into [1, 2) by binary search. */
NNTI_PIECE NNTI_V NNTI_K(log)(NNTI_V x) {
    NNTI_V taken = NNTI_SET(0);
    NNTI_UNROLL
    for (int stage = 0; stage < 4; stage++) {
        const int bits = 8 >> stage;
        NNTI_V bound = NNTI_SET(1 << bits);
        taken = NNTI_IF_LESS(x, bound, taken, NNTI_ADD(taken, NNTI_SET(bits)));
        x = NNTI_IF_LESS(x, bound, x, NNTI_MUL(x, NNTI_SET(1.0 / (1 << bits))));
    }
    return NNTI_FMA(taken, NNTI_SET(0.6931471805599453), NNTI_K(log1p)(NNTI_SUB(x, NNTI_SET(1))));
}

/* With the largest sum taken from each z: log(sum of e^z) - sum of t z, whose slopes are y - t. */
NNTI_KERNEL double NNTI_K(softmax_entropy)(const nnti_outputs *o) {
    NNTI_V sum = NNTI_SET(0), weight = sum;
    for (size_t at = 0; at < o->n; at += NNTI_LANES) {
        nnti_real *y = o->values + at;
        NNTI_V top = NNTI_LOAD(y), total = NNTI_SET(0), shortfall = NNTI_SET(0);
        for (size_t k = 1; k < o->outputs; k++) top = NNTI_MAX(top, NNTI_LOAD(y + k * o->ld));
        for (size_t k = 0; k < o->outputs; k++) {
            NNTI_V below = NNTI_SUB(top, NNTI_LOAD(y + k * o->ld)), e = NNTI_K(exp_plus)(NNTI_K(negate)(below), 0);
            NNTI_V t = NNTI_K(load_targets)(o->targets + k * o->ld_targets, o->weights, at, &weight);
            shortfall = NNTI_FMA(t, below, shortfall);
            total = NNTI_ADD(total, e);
            NNTI_STORE(y + k * o->ld, e);
        }
        sum = NNTI_FMA(weight, NNTI_ADD(NNTI_K(log)(total), shortfall), sum);
        NNTI_V share = NNTI_DIV(NNTI_SET(1), total);
        for (size_t k = 0; k < o->outputs; k++) {
            NNTI_V p = NNTI_MUL(NNTI_LOAD(y + k * o->ld), share);
            NNTI_V t = NNTI_K(load_targets)(o->targets + k * o->ld_targets, o->weights, at, &weight);
            NNTI_STORE(y + k * o->ld, p);
            NNTI_STORE(o->deltas + k * o->ld + at, NNTI_MUL(weight, NNTI_SUB(p, t)));
        }
    }
    return NNTI_K(total)(sum);
}

NNTI_KERNEL void NNTI_K(loss)(const nnti_outputs *o, nnti_loss *sum) {
    const int joint = o->activation == NNT_ACTIVATION_SOFTMAX;
    for (size_t k = 0; k < (joint ? 1 : o->outputs); k++) {
        nnti_real *y = o->values + k * o->ld, *deltas = o->deltas + k * o->ld;
        const nnti_real *targets = o->targets + k * o->ld_targets;
        double loss = joint                               ? NNTI_K(softmax_entropy)(o)
                      : o->loss == NNT_LOSS_CROSS_ENTROPY ? NNTI_K(binary_entropy)(o, y, deltas, targets)
                                                          : NNTI_K(distance)(o, y, deltas, targets);
        sum->minimised += loss;
        sum->shown += loss * o->units[k];
    }
}

/* The loss's curvature by the sums z is the sum over outputs k of s_k s_k', and its slope that of s_k r_k, with
 *   a distance   s_k = sqrt(u) f' e_k,           r_k = sqrt(u) (y - t),  where Huber's u = min(1, threshold / |y - t|)
 *   logistic     s_k = sqrt(y (1 - y)) e_k,      r_k = (y - t) / sqrt(y (1 - y))
 *   softmax      s_k = sqrt(y_k) (e_k - y),      r_k = (y_k - t_k) / sqrt(y_k)
 * and the root of the row's weight in each. */
NNTI_KERNEL void NNTI_K(seeds)(const nnti_outputs *o, size_t k, nnti_real *seeds, nnti_real *residuals) {
    const NNTI_V one = NNTI_SET(1), tiny = NNTI_SET(1e-30), huber = NNTI_SET(o->huber);
    const int joint = o->activation == NNT_ACTIVATION_SOFTMAX, entropy = o->loss == NNT_LOSS_CROSS_ENTROPY;
    for (size_t at = 0; at < o->n; at += NNTI_LANES) {
        NNTI_V weight, y = NNTI_LOAD(o->values + k * o->ld + at);
        NNTI_V e = NNTI_SUB(y, NNTI_K(load_targets)(o->targets + k * o->ld_targets, o->weights, at, &weight));
        if (o->loss == NNT_LOSS_HUBER)
            weight = NNTI_MUL(weight, NNTI_DIV(huber, NNTI_MAX(huber, NNTI_MAX(e, NNTI_K(negate)(e)))));
        NNTI_V curvature = weight;
        if (entropy) curvature = NNTI_MUL(weight, NNTI_MAX(joint ? y : NNTI_MUL(y, NNTI_SUB(one, y)), NNTI_SET(1e-12)));
        const NNTI_V inverse = NNTI_OVER_ROOT(one, NNTI_ADD(curvature, tiny)), root = NNTI_MUL(curvature, inverse);
        NNTI_STORE(residuals + at, NNTI_MUL(NNTI_MUL(weight, inverse), e));
        for (size_t j = 0; j < o->outputs; j++) {
            const NNTI_V share = joint ? NNTI_LOAD(o->values + j * o->ld + at) : NNTI_SET(0);
            NNTI_STORE(seeds + j * o->ld + at, NNTI_MUL(root, NNTI_SUB(NNTI_SET(j == k), share)));
        }
    }
    if (!entropy) NNTI_K(derive)(o->activation, 1, o->n, o->values + k * o->ld, seeds + k * o->ld, 0);
}

/* The rules that move weights; kernels.h gives their equations. */

NNTI_PIECE NNTI_V NNTI_K(rprop_step)(NNTI_V g, NNTI_V first_step, nnti_real *m, nnti_real *v) {
    const NNTI_V zero = NNTI_SET(0);
    NNTI_V sign = NNTI_IF_LESS(zero, g, NNTI_SET(1), NNTI_IF_LESS(g, zero, NNTI_SET(-1), zero));
    NNTI_V agreement = NNTI_MUL(sign, NNTI_LOAD(m)), size = NNTI_LOAD(v);
    NNTI_V factor =
        NNTI_IF_LESS(zero, agreement, NNTI_SET(1.2), NNTI_IF_LESS(agreement, zero, NNTI_SET(0.5), NNTI_SET(1)));
    size = NNTI_MUL(NNTI_IF_LESS(zero, size, size, first_step), factor);
    size = NNTI_MIN(NNTI_MAX(size, NNTI_SET(1e-8)), NNTI_SET(50));
    sign = NNTI_IF_LESS(agreement, zero, zero, sign);
    NNTI_STORE(m, sign);
    NNTI_STORE(v, size);
    return NNTI_K(negate)(NNTI_MUL(sign, size));
}

/* Returns the step; without momentum, m is left alone. */
NNTI_PIECE NNTI_V NNTI_K(descent_step)(NNTI_V downhill, nnti_real momentum, nnti_real *m) {
    if (momentum <= 0) return downhill;
    NNTI_V step = NNTI_FMA(NNTI_SET(momentum), NNTI_LOAD(m), downhill);
    NNTI_STORE(m, step);
    return step;
}

NNTI_PIECE void NNTI_K(update_by)(const nnti_method method, const nnti_rule *rule, size_t n, const nnti_real *gradient,
                                  nnti_parameters p) {
    const NNTI_V gain = NNTI_SET(rule->gain), decay = NNTI_SET(rule->decay), minus_rate = NNTI_SET(-rule->rate);
    const NNTI_V fresh = NNTI_SET(1 - rule->momentum);
    const nnti_real momentum = (nnti_real)rule->momentum;
    for (size_t i = 0; i < n; i += NNTI_LANES) {
        NNTI_V w = NNTI_LOAD(p.w + i), g = NNTI_FMA(decay, w, NNTI_MUL(gain, NNTI_LOAD(gradient + i)));
        if (p.mask) g = NNTI_MUL(g, NNTI_LOAD(p.mask + i));
        if (method == NNTI_DESCENT) {
            w = NNTI_ADD(w, NNTI_K(descent_step)(NNTI_MUL(minus_rate, g), momentum, p.m + i));
        } else if (method == NNTI_RPROP) {
            w = NNTI_ADD(w, NNTI_K(rprop_step)(g, NNTI_K(negate)(minus_rate), p.m + i, p.v + i));
        } else {
            NNTI_V m = NNTI_LOAD(p.m + i), v = NNTI_LOAD(p.v + i);
            m = NNTI_FMA(fresh, NNTI_SUB(g, m), m);
            v = NNTI_FMA(NNTI_SET(1 - NNTI_ADAM_BETA2), NNTI_SUB(NNTI_MUL(g, g), v), v);
            NNTI_STORE(p.m + i, m);
            NNTI_STORE(p.v + i, v);
            w = NNTI_FMA(minus_rate, NNTI_OVER_ROOT(m, NNTI_ADD(v, NNTI_SET(NNTI_ADAM_EPSILON * NNTI_ADAM_EPSILON))),
                         w);
        }
        NNTI_STORE(p.w + i, w);
    }
}

NNTI_KERNEL void NNTI_K(update)(const nnti_rule *rule, size_t n, const nnti_real *gradient, const nnti_parameters *p) {
    if (rule->method == NNTI_DESCENT) NNTI_K(update_by)(NNTI_DESCENT, rule, n, gradient, *p);
    else if (rule->method == NNTI_RPROP) NNTI_K(update_by)(NNTI_RPROP, rule, n, gradient, *p);
    else NNTI_K(update_by)(NNTI_ADAM, rule, n, gradient, *p);
}

NNTI_KERNEL void NNTI_K(descend)(const nnti_rule *rule, size_t m, size_t n, const nnti_real *deltas, const nnti_real *x,
                                 nnti_real *back, const nnti_parameters *parameters) {
    const nnti_parameters p = *parameters;
    const NNTI_V pull = NNTI_SET(-rule->rate * rule->gain), shrink = NNTI_SET(-rule->rate * rule->decay);
    const nnti_real momentum = (nnti_real)rule->momentum;
    for (size_t row = 0, at = 0; row < m; row++) {
        const NNTI_V delta = NNTI_SET(deltas[row]), factor = NNTI_MUL(pull, delta);
        for (size_t i = 0; i < n; i += NNTI_LANES, at += NNTI_LANES) {
            NNTI_V w = NNTI_LOAD(p.w + at), downhill = NNTI_FMA(factor, NNTI_LOAD(x + i), NNTI_MUL(shrink, w));
            if (back) NNTI_STORE(back + i, NNTI_FMA(delta, w, NNTI_LOAD(back + i)));
            if (p.mask) downhill = NNTI_MUL(downhill, NNTI_LOAD(p.mask + at));
            NNTI_STORE(p.w + at, NNTI_ADD(w, NNTI_K(descent_step)(downhill, momentum, p.m + at)));
        }
    }
}

NNTI_KERNEL void NNTI_K(combine)(size_t n, nnti_real a, nnti_real *y, nnti_real b, const nnti_real *x) {
    for (size_t i = 0; i < n; i += NNTI_LANES)
        NNTI_STORE(y + i, NNTI_FMA(NNTI_SET(b), NNTI_LOAD(x + i), NNTI_MUL(NNTI_SET(a), NNTI_LOAD(y + i))));
}

NNTI_FN const nnti_kernels *NNTI_NAME(kernels)(void) {
    static const nnti_kernels table = {NNTI_ISA,        NNTI_LANES,        NNTI_K(product),   NNTI_K(dots),
                                       NNTI_K(admit),   NNTI_K(row_steps), NNTI_K(transpose), NNTI_K(activate),
                                       NNTI_K(derive),  NNTI_K(loss),      NNTI_K(seeds),     NNTI_K(update),
                                       NNTI_K(descend), NNTI_K(combine),   &NNTI_K(dense),    &NNTI_NAME(dense_double)};
    return &table;
}

#undef NNTI_KERNEL
#undef NNTI_PIECE
#undef NNTI_K
#undef NNTI_NAME
#undef NNTI_T
#undef NNTI_BY_TYPE
#undef NNTI_FETCH
#undef NNTI_WIDEN
#undef NNTI_ISA
#undef NNTI_TARGET
#undef NNTI_V
#undef NNTI_LANES
#undef NNTI_WIDE
#undef NNTI_OP
#undef NNTI_LOAD
#undef NNTI_STORE
#undef NNTI_SET
#undef NNTI_ADD
#undef NNTI_SUB
#undef NNTI_MUL
#undef NNTI_DIV
#undef NNTI_FMA
#undef NNTI_MIN
#undef NNTI_MAX
#undef NNTI_IF_LESS
#undef NNTI_OVER_ROOT
#undef NNTI_ROUND
#undef NNTI_POW2
#undef NNTI_ZIP_LOW
#undef NNTI_ZIP_HIGH

/* A net given unit by unit. Each unit becomes a layer, and a mask picks the inputs that it takes. */
/* A net: layers of units joined by links, and the place of each weight in one flat vector. */
#ifndef NNTI_NET_H
#define NNTI_NET_H


enum { NNTI_MAX_LAYERS = 4096, NNTI_MAX_UNITS = 1 << 24, NNTI_MAX_WEIGHTS = 1 << 30, NNTI_MAX_DELAY = 4096 };

/* Every unit of `to` takes every unit of `from`, as it was `delay` steps ago. A set of delays is a link for each. */
typedef struct nnti_link {
    size_t from, to, delay;
    size_t column; /* of its first weight, in the matrix of `to` */
} nnti_link;

/* A layer's weights are a matrix with a row per unit: its links' columns in order, then the bias if it has one. */
typedef struct nnti_layer {
    nnt_layer view;
    nnti_word activation_name;
    size_t first_link; /* of view.source_count */
    size_t offset, row_length;
    size_t reach; /* the longest delay of the links that leave it */
} nnti_layer;

/* Layer 0 is the inputs and the last layer the outputs. Links are sorted by destination, and those without
 * delay lead to a later layer, so they form no cycle. */
typedef struct nnti_net {
    size_t layer_count, link_count, weight_count;
    nnti_layer *layers;
    nnti_link *links;
    size_t *sources, *delays; /* of each link, for the layers' views */
    unsigned char *mask; /* per weight, 0 where training must leave it as it is, mostly at zero; NULL for a dense net */
    size_t reach;        /* the longest delay */
} nnti_net;

/* To build a net: reserve it, set each layer's units, activation and bias and each link's ends and delay, and
 * finish it, which checks it (NNT_ERROR_ARGUMENT) and lays out the weights. Free it whatever happens. */
NNTI_FN nnt_status nnti_net_reserve(nnti_net *net, size_t layers, size_t links, nnt_error *err);
NNTI_FN nnt_status nnti_net_finish(nnti_net *net, nnt_error *err);
NNTI_FN nnt_status nnti_net_copy(nnti_net *net, const nnti_net *original, nnt_error *err);
NNTI_FN void nnti_net_free(nnti_net *net);

/* presets.c. A net of one of the named types, from options in which nothing is left to choose. */
NNTI_FN nnt_status nnti_net_preset(nnti_net *net, const nnt_net_options *options, size_t inputs, size_t outputs,
                                   nnt_error *err);

/* graph.c. The last layer copies the output units, through weights that nnti_graph_tap sets, and applies `last`. */
NNTI_FN nnt_status nnti_net_of_graph(nnti_net *net, const nnt_graph *graph, nnt_activation last, nnt_error *err);
NNTI_FN void nnti_graph_tap(const nnti_net *net, double *weights);

/* An activation whose range every output unit of the graph can reach. */
NNTI_FN nnt_activation nnti_graph_range(const nnti_net *net);

/* stability.c. The loop is the linear link from past outputs to the outputs, beside hidden layers. Its order is 0 where
 * there is none to watch. Its spectral radius needs twice the square of that in scratch space. */
NNTI_FN size_t nnti_loop_order(const nnti_net *net);
NNTI_FN int nnti_in_loop(const nnti_net *net, size_t weight);
NNTI_FN double nnti_loop_radius(const nnti_net *net, const double *weights, double *scratch);

/* Masks all but a `density` of the connections. Every unit keeps one way in along each link, and one way out. */
NNTI_FN void nnti_net_thin(nnti_net *net, double density, nnti_random *random, nnt_error *err);

NNTI_FN void nnti_net_initialise(const nnti_net *net, const nnt_net_options *options, nnti_random *random,
                                 double *weights);

/* The weights that training may move. */
NNTI_FN size_t nnti_net_free_weights(const nnti_net *net);

NNTI_INLINE const nnti_layer *nnti_net_output(const nnti_net *net) { return &net->layers[net->layer_count - 1]; }

NNTI_INLINE size_t nnti_warmup(long option, size_t reach) { return option > 0 ? (size_t)option : option ? 0 : reach; }

NNTI_INLINE int nnti_is_dynamic(nnt_net_type type) { return type >= NNT_NET_TDNN; }

#endif

#include <stdlib.h>

static void nnti_graph_check(const nnt_graph *g, nnt_error *err) {
    const size_t all = nnti_add(g->input_count, g->unit_count);
    if (!g->input_count || !g->unit_count || !g->output_count || g->unit_count > NNTI_MAX_LAYERS - 2)
        nnti_fail(err, NNT_ERROR_ARGUMENT, "a graph needs inputs, outputs, and 1 to %d units", NNTI_MAX_LAYERS - 2);
    if (!nnti_given(g->outputs, "outputs", err) || !nnti_given(g->connections, "connections", err)) return;
    for (size_t i = 0; i < g->connection_count; i++) {
        const nnt_connection *c = &g->connections[i];
        if (c->from >= all || c->to >= all || c->to < g->input_count || c->delay > NNTI_MAX_DELAY)
            nnti_fail(err, NNT_ERROR_ARGUMENT,
                      "connections[%zu] leads from unit %zu to unit %zu with a delay of %zu; it must end in one of "
                      "units %zu to %zu, with a delay up to %d",
                      i, c->from, c->to, c->delay, g->input_count, all - 1, NNTI_MAX_DELAY);
    }
    for (size_t k = 0; k < g->output_count; k++)
        if (g->outputs[k] < g->input_count || g->outputs[k] >= all)
            nnti_fail(err, NNT_ERROR_ARGUMENT, "outputs[%zu] is unit %zu; it must be one of units %zu to %zu", k,
                      g->outputs[k], g->input_count, all - 1);
    for (size_t u = 0; g->units && u < g->unit_count; u++)
        if ((unsigned)g->units[u].activation >= NNT_ACTIVATION_SOFTMAX)
            nnti_fail(err, NNT_ERROR_ARGUMENT, "units[%zu] has no activation that a single unit can have", u);
}

/* Each unit that has no layer yet waits for another such, so following them back leads into a cycle. */
static void nnti_graph_name_cycle(const nnt_graph *g, const size_t *waits_for, size_t unit, nnt_error *err) {
    char text[200];
    size_t length = 0;
    for (size_t i = 0; i < g->unit_count; i++) unit = waits_for[unit];
    for (size_t at = unit; length + 12 < sizeof text && (!length || at != unit); at = waits_for[at]) {
        nnti_format(text + length, sizeof text - length, "%zu <- ", g->input_count + at);
        length = strlen(text);
    }
    nnti_fail(err, NNT_ERROR_ARGUMENT,
              "connections without delay form a cycle, of units %s%zu; give one of them a delay", text,
              g->input_count + unit);
}

/* Gives each unit a layer after those of its sources, keeping the caller's order where that already does. */
static void nnti_graph_order(const nnt_graph *g, size_t *layers, nnt_error *err) {
    size_t *waits_for = NNTI_NEW(size_t, g->unit_count, err);
    for (size_t l = 1; waits_for && l <= g->unit_count && !err->status; l++) {
        size_t next = NNTI_NONE, waiting = 0;
        for (size_t u = 0; u < g->unit_count; u++) waits_for[u] = NNTI_NONE;
        for (size_t i = 0; i < g->connection_count; i++) {
            const nnt_connection *c = &g->connections[i];
            if (!c->delay && c->from >= g->input_count && !layers[c->from - g->input_count])
                waits_for[c->to - g->input_count] = c->from - g->input_count;
        }
        for (size_t u = g->unit_count; u--;) {
            if (!layers[u] && waits_for[u] == NNTI_NONE) next = u;
            if (!layers[u]) waiting = u;
        }
        if (next == NNTI_NONE) nnti_graph_name_cycle(g, waits_for, waiting, err);
        else layers[next] = l;
    }
    nnti_free(waits_for);
}

/* Here a link's column is the input or output that it takes, or NNTI_NONE for none. */
static int nnti_compare_links(const void *left, const void *right) {
    const nnti_link *a = (const nnti_link *)left, *b = (const nnti_link *)right;
    const size_t x[] = {a->to, a->from, a->delay, a->column}, y[] = {b->to, b->from, b->delay, b->column};
    for (size_t i = 0; i < NNTI_COUNT(x); i++)
        if (x[i] != y[i]) return x[i] < y[i] ? -1 : 1;
    return 0;
}

static int nnti_same_link(const nnti_link *a, const nnti_link *b) {
    return a->to == b->to && a->from == b->from && a->delay == b->delay;
}

/* Sorted. Where the last layer is a plain copy, an output's past is taken from there, so that a measurement can stand
 * in for it. A unit that nothing leads to gets an empty link from the inputs. Returns their number. */
static size_t nnti_graph_wires(const nnt_graph *g, const size_t *layers, int copied, nnti_link *wires, nnt_error *err) {
    unsigned char fed[NNTI_MAX_LAYERS] = {0};
    size_t count = 0;
    for (const nnt_connection *c = g->connections; count < g->connection_count; c++) {
        const int input = c->from < g->input_count;
        nnti_link wire = {input ? 0 : layers[c->from - g->input_count], layers[c->to - g->input_count], c->delay,
                          input ? c->from : 0};
        for (size_t k = 0; copied && c->delay && k < g->output_count; k++)
            if (g->outputs[k] == c->from) wire.from = g->unit_count + 1, wire.column = k;
        wires[count++] = wire;
        fed[wire.to] = 1;
    }
    for (size_t l = 1; l <= g->unit_count; l++) {
        const nnti_link empty = {0, l, 0, NNTI_NONE};
        if (!fed[l]) wires[count++] = empty;
    }
    qsort(wires, count, sizeof *wires, nnti_compare_links);
    for (size_t i = 1, u = 0; i < count && !err->status; i++) {
        if (nnti_compare_links(&wires[i], &wires[i - 1])) continue;
        while (layers[u] != wires[i].to) u++;
        nnti_fail(err, NNT_ERROR_ARGUMENT, "unit %zu has the same connection twice", g->input_count + u);
    }
    return count;
}

static void nnti_graph_layers(nnti_net *net, const nnt_graph *g, const size_t *layers, nnt_activation last) {
    nnt_layer *output = &net->layers[g->unit_count + 1].view;
    net->layers[0].view.units = g->input_count;
    net->layers[0].view.activation = NNT_ACTIVATION_LINEAR;
    output->units = g->output_count;
    output->activation = last;
    for (size_t k = 0; k < g->output_count; k++) {
        const nnti_link tap = {layers[g->outputs[k] - g->input_count], g->unit_count + 1, 0, 0};
        net->links[net->link_count - g->output_count + k] = tap;
        net->layers[tap.from].view.activation = NNT_ACTIVATION_LINEAR;
    }
    for (size_t u = 0; u < g->unit_count; u++) {
        nnt_layer *layer = &net->layers[layers[u]].view;
        layer->units = 1;
        layer->bias = !g->units || g->units[u].bias != NNT_OFF;
        if (g->units && g->units[u].activation) layer->activation = g->units[u].activation;
        if (!layer->activation) layer->activation = NNT_ACTIVATION_TANH;
    }
}

static void nnti_graph_build(nnti_net *net, const nnt_graph *g, const size_t *layers, const nnti_link *wires,
                             size_t count, nnt_activation last, nnt_error *err) {
    size_t links = g->output_count;
    for (size_t i = 0; i < count; i++) links += !i || !nnti_same_link(&wires[i], &wires[i - 1]);
    if (nnti_net_reserve(net, g->unit_count + 2, links, err)) return;
    for (size_t i = 0, k = 0; i < count; i++)
        if (!i || !nnti_same_link(&wires[i], &wires[i - 1])) net->links[k++] = wires[i];
    nnti_graph_layers(net, g, layers, last);
    nnti_net_finish(net, err);
    net->mask = NNTI_NEW(unsigned char, net->weight_count, err);
    for (size_t i = 0, k = 0; net->mask && i < count; i++) {
        const nnti_layer *layer = &net->layers[wires[i].to];
        k += i && !nnti_same_link(&wires[i], &wires[i - 1]);
        if (wires[i].column != NNTI_NONE) net->mask[layer->offset + net->links[k].column + wires[i].column] = 1;
        if (layer->view.bias) net->mask[layer->offset + layer->view.fan_in] = 1;
    }
}

NNTI_FN nnt_status nnti_net_of_graph(nnti_net *net, const nnt_graph *graph, nnt_activation last, nnt_error *err) {
    nnti_graph_check(graph, err);
    size_t *layers = NNTI_NEW(size_t, graph->unit_count, err);
    nnti_link *wires = NNTI_NEW(nnti_link, nnti_add(graph->connection_count, graph->unit_count), err);
    if (layers && wires) nnti_graph_order(graph, layers, err);
    if (layers && wires && !err->status)
        nnti_graph_build(net, graph, layers, wires,
                         nnti_graph_wires(graph, layers, last == NNT_ACTIVATION_LINEAR, wires, err), last, err);
    nnti_free(layers);
    nnti_free(wires);
    return err->status;
}

NNTI_FN void nnti_graph_tap(const nnti_net *net, double *weights) {
    const nnti_layer *output = nnti_net_output(net);
    for (size_t k = 0; k < output->view.units; k++) weights[output->offset + k * output->row_length + k] = 1;
}

/* All reach the logistic function's. */
NNTI_FN nnt_activation nnti_graph_range(const nnti_net *net) {
    const nnt_layer *output = &nnti_net_output(net)->view;
    const nnt_activation first = net->layers[output->sources[0]].view.activation;
    for (size_t k = 1; k < output->units; k++)
        if (net->layers[output->sources[k]].view.activation != first) return NNT_ACTIVATION_LOGISTIC;
    return first;
}
/* First weights, and the connections of a sparse net. */

/* Nguyen and Widrow: weight vectors of length 0.7 units^(1 / fan-in), and biases as large, spread the active
 * regions of tanh units evenly over the inputs. */
static void nnti_spread_unit(const nnt_layer *layer, nnti_random *random, double *w) {
    double length = 0.7 * pow((double)layer->units, 1 / (double)layer->fan_in), squares = DBL_MIN;
    if (layer->activation == NNT_ACTIVATION_LOGISTIC || layer->activation == NNT_ACTIVATION_BIPOLAR)
        length *= 2; /* these are tanh(x / 2) in shape */
    for (size_t i = 0; i < layer->fan_in; i++) {
        w[i] = nnti_random_between(random, -1, 1);
        squares += w[i] * w[i];
    }
    for (size_t i = 0; i < layer->fan_in; i++) w[i] *= length / sqrt(squares);
    if (layer->bias) w[layer->fan_in] = nnti_random_between(random, -length, length);
}

static void nnti_draw_unit(const nnt_layer *layer, nnt_init init, const double range[2], nnti_random *random,
                           double *w) {
    const double fan_in = (double)layer->fan_in;
    double high = init == NNT_INIT_GLOROT    ? sqrt(6 / (fan_in + (double)layer->units))
                  : init == NNT_INIT_HE      ? sqrt(6 / fan_in)
                  : init == NNT_INIT_UNIFORM ? range[1]
                                             : 1 / sqrt(fan_in);
    double low = init == NNT_INIT_UNIFORM ? range[0] : -high;
    for (size_t i = 0; i < layer->fan_in; i++) w[i] = nnti_random_between(random, low, high);
    if (layer->bias)
        w[layer->fan_in] = init == NNT_INIT_GLOROT || init == NNT_INIT_HE ? 0 : nnti_random_between(random, low, high);
}

NNTI_FN void nnti_net_initialise(const nnti_net *net, const nnt_net_options *options, nnti_random *random,
                                 double *weights) {
    for (size_t l = 1; l < net->layer_count; l++) {
        const nnti_layer *layer = &net->layers[l];
        for (size_t j = 0; j < layer->view.units; j++) {
            double *w = weights + layer->offset + j * layer->row_length;
            if (options->init == NNT_INIT_NGUYEN_WIDROW && l + 1 < net->layer_count)
                nnti_spread_unit(&layer->view, random, w);
            else nnti_draw_unit(&layer->view, options->init, options->init_range, random, w);
        }
    }
    for (size_t i = 0; net->mask && i < net->weight_count; i++)
        if (!net->mask[i]) weights[i] = 0;
    for (size_t i = nnti_loop_order(net) ? nnti_net_output(net)->offset : NNTI_NONE; i < net->weight_count; i++)
        if (nnti_in_loop(net, i)) weights[i] = 0; /* it starts stable */
}

/* A diagonal of each link's matrix is kept, and the rest is filled by selection sampling. */
NNTI_FN void nnti_net_thin(nnti_net *net, double density, nnti_random *random, nnt_error *err) {
    net->mask = NNTI_NEW(unsigned char, net->weight_count, err);
    if (!net->mask) return;
    memset(net->mask, 1, net->weight_count);
    for (size_t k = 0; k < net->link_count; k++) {
        const nnti_layer *layer = &net->layers[net->links[k].to];
        const size_t units = layer->view.units, sources = net->layers[net->links[k].from].view.units;
        const size_t needed = nnti_max(units, sources), fewer = nnti_min(units, sources);
        size_t left = units * sources - needed;
        size_t wanted = nnti_max((size_t)(density * (double)(units * sources) + 0.5), needed) - needed;
        for (size_t j = 0; j < units; j++) {
            unsigned char *row = net->mask + layer->offset + j * layer->row_length + net->links[k].column;
            for (size_t i = 0; i < sources; i++) {
                if (i % fewer == j % fewer) continue;
                row[i] = nnti_random_below(random, left--) < wanted;
                wanted -= row[i];
            }
        }
    }
}
/* Building, checking and copying nets. */

NNTI_FN nnt_status nnti_net_reserve(nnti_net *net, size_t layers, size_t links, nnt_error *err) {
    memset(net, 0, sizeof *net);
    if (layers < 2 || layers > NNTI_MAX_LAYERS)
        return nnti_fail(err, NNT_ERROR_ARGUMENT, "a net has 2 to %d layers, not %zu", NNTI_MAX_LAYERS, layers);
    net->layers = NNTI_NEW(nnti_layer, layers, err);
    net->links = NNTI_NEW(nnti_link, links, err);
    net->sources = NNTI_NEW(size_t, links, err);
    net->delays = NNTI_NEW(size_t, links, err);
    if (err->status) return err->status;
    net->layer_count = layers;
    net->link_count = links;
    return NNT_OK;
}

static nnt_status nnti_check_layer(const nnti_net *net, size_t l, nnt_error *err) {
    const nnt_layer *layer = &net->layers[l].view;
    if ((l && layer->units < 1) || layer->units > NNTI_MAX_UNITS)
        return nnti_fail(err, NNT_ERROR_ARGUMENT, "layer %zu has %zu units; a layer has 1 to %d", l, layer->units,
                         NNTI_MAX_UNITS);
    if (l && !layer->source_count) return nnti_fail(err, NNT_ERROR_ARGUMENT, "no link leads to layer %zu", l);
    if (layer->activation == NNT_ACTIVATION_SOFTMAX && l + 1 != net->layer_count)
        return nnti_fail(err, NNT_ERROR_ARGUMENT, "softmax is for the output layer only; choose another --activation");
    return NNT_OK;
}

NNTI_FN nnt_status nnti_net_finish(nnti_net *net, nnt_error *err) {
    for (size_t k = 0; k < net->link_count && !err->status; k++) {
        nnti_link *link = &net->links[k];
        if (link->from >= net->layer_count || link->to >= net->layer_count || link->to == 0 ||
            (k && link->to < link[-1].to) || !net->layers[link->from].view.units || link->delay > NNTI_MAX_DELAY ||
            (!link->delay && link->from >= link->to))
            return nnti_fail(err, NNT_ERROR_ARGUMENT, "the link from layer %zu to layer %zu is out of order",
                             link->from, link->to);
        nnti_layer *layer = &net->layers[link->to];
        if (!layer->view.source_count++) layer->first_link = k;
        link->column = layer->view.fan_in;
        layer->view.fan_in = nnti_add(layer->view.fan_in, net->layers[link->from].view.units);
        net->sources[k] = link->from;
        net->delays[k] = link->delay;
        net->layers[link->from].reach = nnti_max(net->layers[link->from].reach, link->delay);
        net->reach = nnti_max(net->reach, link->delay);
    }
    for (size_t l = 0; l < net->layer_count && !err->status && !nnti_check_layer(net, l, err); l++) {
        nnti_layer *layer = &net->layers[l];
        layer->activation_name = nnti_choice(NNTI_ACTIVATIONS, (int)layer->view.activation);
        layer->view.activation_name = layer->activation_name.text;
        layer->view.sources = net->sources + layer->first_link;
        layer->view.delays = net->delays + layer->first_link;
        layer->view.bias = l && layer->view.bias;
        layer->offset = net->weight_count;
        layer->row_length = nnti_add(layer->view.fan_in, (size_t)layer->view.bias);
        net->weight_count = nnti_add(net->weight_count, nnti_mul(layer->view.units, layer->row_length));
        if (net->weight_count > NNTI_MAX_WEIGHTS)
            nnti_fail(err, NNT_ERROR_ARGUMENT, "layer %zu takes the net past the limit of %d weights", l,
                      NNTI_MAX_WEIGHTS);
    }
    return err->status;
}

NNTI_FN nnt_status nnti_net_copy(nnti_net *net, const nnti_net *original, nnt_error *err) {
    if (nnti_net_reserve(net, original->layer_count, original->link_count, err)) return err->status;
    for (size_t l = 0; l < net->layer_count; l++) {
        net->layers[l].view.units = original->layers[l].view.units;
        net->layers[l].view.activation = original->layers[l].view.activation;
        net->layers[l].view.bias = original->layers[l].view.bias;
    }
    for (size_t k = 0; k < net->link_count; k++) net->links[k] = original->links[k];
    if (original->mask) net->mask = (unsigned char *)nnti_duplicate(original->mask, original->weight_count, 1, err);
    return nnti_net_finish(net, err);
}

NNTI_FN void nnti_net_free(nnti_net *net) {
    nnti_free(net->layers);
    nnti_free(net->links);
    nnti_free(net->sources);
    nnti_free(net->delays);
    nnti_free(net->mask);
    memset(net, 0, sizeof *net);
}

NNTI_FN size_t nnti_net_free_weights(const nnti_net *net) {
    size_t count = net->weight_count;
    for (size_t i = 0; net->mask && i < net->weight_count; i++) count -= !net->mask[i];
    return count;
}
/* The nets that have names: MLP, cascade, time-delay, Elman, Jordan and NARX. */

/* A set of delays, as a bit for each. */
typedef struct nnti_delays {
    unsigned char bits[NNTI_MAX_DELAY / 8 + 1];
} nnti_delays;

static int nnti_take_delay(const char **at, size_t *delay) {
    const char *start = *at += strspn(*at, " ");
    for (*delay = 0; **at >= '0' && **at <= '9' && *delay <= NNTI_MAX_DELAY; ++*at)
        *delay = *delay * 10 + (size_t)(**at - '0');
    const int taken = *at != start && *delay <= NNTI_MAX_DELAY;
    *at += strspn(*at, " ");
    return taken;
}

static nnti_delays nnti_parse_delays(const char *text, size_t least, const char *option, nnt_error *err) {
    nnti_delays delays;
    memset(&delays, 0, sizeof delays);
    for (const char *at = text; text && strcmp(text, "none") != 0; at++) {
        size_t first, last;
        int good = nnti_take_delay(&at, &first);
        last = first;
        if (good && *at == ':') at++, good = nnti_take_delay(&at, &last);
        if (!good || first < least || last < first || (*at && *at != ',')) {
            nnti_fail(err, NNT_ERROR_ARGUMENT,
                      "the option '%s' takes delays from %zu to %d, such as %zu:3 or 1,2,12, or none; not '%s'", option,
                      least, NNTI_MAX_DELAY, least, text);
            break;
        }
        for (size_t d = first; d <= last; d++) delays.bits[d / 8] |= (unsigned char)(1U << d % 8);
        if (!*at) break;
    }
    return delays;
}

/* Without `links` it only counts. */
typedef struct nnti_wiring {
    nnti_link *links;
    size_t count;
} nnti_wiring;

static void nnti_wire_up(nnti_wiring *wiring, size_t from, size_t to, size_t delay) {
    const nnti_link link = {from, to, delay, 0};
    if (wiring->links) wiring->links[wiring->count] = link;
    wiring->count++;
}

/* `past` holds the delays of the inputs, and then those of the outputs. */
static void nnti_wire_preset(nnti_wiring *wiring, const nnt_net_options *options, size_t last,
                             const nnti_delays past[2]) {
    const int cascade = options->type == NNT_NET_CASCADE;
    for (size_t l = 1; l <= last; l++) {
        for (size_t side = 0; side < 2 && (l == 1 || cascade || (l == last && options->linear_link > 0)); side++)
            for (size_t d = 0; d <= NNTI_MAX_DELAY; d++)
                if (past[side].bits[d / 8] >> d % 8 & 1) nnti_wire_up(wiring, side ? last : 0, l, d);
        for (size_t from = cascade ? 1 : nnti_max(l - 1, 1); from < l; from++) nnti_wire_up(wiring, from, l, 0);
        if (options->type == NNT_NET_ELMAN && l < last) nnti_wire_up(wiring, l, l, 1);
    }
}

NNTI_FN nnt_status nnti_net_preset(nnti_net *net, const nnt_net_options *options, size_t inputs, size_t outputs,
                                   nnt_error *err) {
    const nnti_delays past[2] = {nnti_parse_delays(options->input_delays ? options->input_delays
                                                   : inputs              ? "0"
                                                                         : NULL,
                                                   0, "input-delays", err),
                                 nnti_parse_delays(options->output_delays, 1, "output-delays", err)};
    nnti_wiring wiring = {NULL, 0};
    size_t last = 1;
    while (last <= NNT_MAX_HIDDEN && options->hidden[last - 1] > 0) last++;
    nnti_wire_preset(&wiring, options, last, past);
    if (nnti_net_reserve(net, last + 1, wiring.count, err)) return err->status;
    net->layers[0].view.units = inputs;
    net->layers[0].view.activation = NNT_ACTIVATION_LINEAR;
    for (size_t l = 1; l <= last; l++) {
        nnt_layer *layer = &net->layers[l].view;
        layer->units = l < last ? (size_t)options->hidden[l - 1] : outputs;
        layer->activation = l < last ? options->activation : options->output_activation;
        layer->bias = options->bias[l - 1] != NNT_OFF;
    }
    wiring.links = net->links;
    wiring.count = 0;
    nnti_wire_preset(&wiring, options, last, past);
    return nnti_net_finish(net, err);
}
/* Whether the linear link from a net's past outputs to its outputs is stable by itself. If it is, and the hidden units
 * are bounded, no free run can blow up, wherever the inputs take it. */

enum { NNTI_LARGEST_LOOP = 128 };

NNTI_FN size_t nnti_loop_order(const nnti_net *net) {
    const nnti_layer *output = nnti_net_output(net);
    size_t delay = 0;
    for (size_t k = output->first_link; k < net->link_count; k++)
        if (net->links[k].from == net->links[k].to) delay = nnti_max(delay, net->links[k].delay);
    const int watched = net->layer_count > 2 && output->view.activation == NNT_ACTIVATION_LINEAR;
    return watched && delay * output->view.units <= NNTI_LARGEST_LOOP ? delay * output->view.units : 0;
}

NNTI_FN int nnti_in_loop(const nnti_net *net, size_t weight) {
    const nnti_layer *output = nnti_net_output(net);
    const size_t column = weight < output->offset ? NNTI_NONE : (weight - output->offset) % output->row_length;
    for (const nnti_link *link = net->links + output->first_link; link < net->links + net->link_count; link++)
        if (link->from == link->to && column >= link->column && column < link->column + output->view.units) return 1;
    return 0;
}

/* The norm of the 2^k-th power of the loop's companion matrix tends to the radius to that power. */
NNTI_FN double nnti_loop_radius(const nnti_net *net, const double *weights, double *scratch) {
    const nnti_layer *output = nnti_net_output(net);
    const size_t n = nnti_loop_order(net), units = output->view.units;
    double *a = scratch, *b = scratch + n * n, logarithm = 0;
    memset(a, 0, n * n * sizeof *a);
    for (size_t i = units; i < n; i++) a[i * n + i - units] = 1;
    for (const nnti_link *link = net->links + output->first_link; link < net->links + net->link_count; link++)
        for (size_t j = 0; link->from == link->to && j < units; j++)
            memcpy(a + j * n + (link->delay - 1) * units,
                   weights + output->offset + j * output->row_length + link->column, units * sizeof *a);
    for (int k = 0; k < 18; k++) {
        double norm = 0, *const old = a;
        for (size_t i = 0; i < n * n; i++) norm += fabs(a[i]);
        if (norm < 1e-100) return 0;
        logarithm += ldexp(log(norm), -k);
        memset(b, 0, n * n * sizeof *b);
        for (size_t i = 0; i < n; i++) {
            for (size_t c = 0; c < n; c++) {
                const double left = a[i * n + c] / (norm * norm);
                for (size_t j = 0; j < n; j++) b[i * n + j] += left * a[c * n + j];
            }
        }
        a = b;
        b = old;
    }
    return exp(logarithm);
}
/* Forward and backward steps of a stream. */
/* A net run through time, one step after another, and backpropagation through those steps.
 *
 * Each step fills a frame, which holds for every layer its gathered sources and its values. A stream is the latest
 * frames of one run, in order. Here the vector lanes run along a layer's units. */
#ifndef NNTI_STREAM_H
#define NNTI_STREAM_H


/* A layer's steps, whose x and y are places in a frame. The bias is one more source, which is always 1. */
typedef struct nnti_stage {
    nnti_row_step forward;  /* from its sources to its values; to its sums, for the output layer */
    nnti_row_step backward; /* from its deltas to those of its sources */
    size_t values;
    const size_t *taps; /* where each source lies, counted from the frame of `reach` steps ago */
} nnti_stage;

/* A net laid out for streams, with its weights. */
typedef struct nnti_course {
    const nnti_net *net;
    const nnti_kernels *kernels;
    nnti_stage *stages;
    size_t frame;       /* its size */
    size_t own, loose;  /* in a frame: the outputs before any is replaced by a measurement; 1 for each that was not */
    size_t outer;       /* the scratch space that nnti_stream_gradient needs */
    nnti_real *weights; /* of all the steps */
} nnti_course;

typedef struct nnti_stream {
    nnti_real *frames;
    size_t keep;  /* the frames that stay at hand; there is room for twice as many */
    size_t at;    /* the latest */
    size_t steps; /* since the last reset, up to `keep`, which is more than any depth */
} nnti_stream;

/* The carver's memory must be zeroed. A course that only predicts needs no `learning`, and streams of depth 1. */
NNTI_FN void nnti_course_carve(nnti_course *course, const nnti_net *net, const nnti_kernels *kernels, int learning,
                               nnti_carver *carver);
NNTI_FN void nnti_stream_carve(nnti_stream *stream, const nnti_course *course, size_t depth, nnti_carver *carver);

/* Takes weights in the net's order, as floats or doubles. */
NNTI_FN void nnti_course_set(const nnti_course *course, const void *weights, int floats);

NNTI_FN void nnti_stream_reset(nnti_stream *stream, const nnti_course *course);

/* An input of NNTI_ABSENT keeps its last value. Returns the new frame. */
NNTI_FN nnti_real *nnti_stream_step(nnti_stream *stream, const nnti_course *course, const nnti_real *inputs);

/* Takes back the step just made. */
NNTI_INLINE void nnti_stream_undo(nnti_stream *stream) {
    stream->at--;
    stream->steps--;
}

/* Puts the targets that are not NNTI_ABSENT in place of the latest outputs. */
NNTI_FN void nnti_stream_feed(const nnti_stream *stream, const nnti_course *course, const nnti_real *targets);

NNTI_INLINE nnti_real *nnti_stream_frame(const nnti_stream *stream, const nnti_course *course, size_t ago) {
    return stream->frames + (stream->at - ago) * course->frame;
}

NNTI_INLINE const nnti_stage *nnti_course_output(const nnti_course *course) {
    return &course->stages[course->net->layer_count - 1];
}

/* Deltas lie in frames too. On entry a layer's values hold derivatives by those, and the output's sums by these. This
 * turns them all into derivatives by the sums, and adds to those of the sources, in this and earlier frames. */
NNTI_FN void nnti_frame_backward(const nnti_course *course, const nnti_real *frame, nnti_real *deltas);

/* Writes the gradient of `count` frames in the net's order, and up to a vector of zeros after it. */
NNTI_FN void nnti_frames_gradient(const nnti_course *course, const nnti_real *frames, const nnti_real *deltas,
                                  size_t count, nnti_real *outer, nnti_real *gradient);

/* Scratch space for backpropagation through time, of up to `depth` steps. */
typedef struct nnti_trail {
    nnti_real *deltas, *outer;
    size_t depth; /* at present */
} nnti_trail;

NNTI_FN void nnti_trail_carve(nnti_trail *trail, const nnti_course *course, size_t depth, nnti_carver *carver);

/* Clears the trail for the stream's latest steps. The caller seeds some, and then takes the gradient. */
NNTI_FN void nnti_trail_clear(nnti_trail *trail, const nnti_stream *stream, const nnti_course *course, size_t depth);
NNTI_FN void nnti_trail_seed(const nnti_trail *trail, const nnti_course *course, size_t ago, const nnti_real *seeds,
                             size_t stride);
NNTI_FN void nnti_stream_gradient(const nnti_stream *stream, const nnti_course *course, const nnti_trail *trail,
                                  nnti_real *gradient);

#endif

/* A run that has become unstable stays finite. */
#define NNTI_RUNAWAY ((nnti_real)1e6)

static void nnti_course_taps(const nnti_course *course, size_t *taps) {
    const nnti_net *net = course->net;
    for (size_t k = 0; k < net->link_count; k++) {
        const nnti_link *link = &net->links[k];
        if (k == net->layers[link->to].first_link) course->stages[link->to].taps = taps;
        for (size_t i = 0; i < net->layers[link->from].view.units; i++)
            *taps++ = (net->reach - link->delay) * course->frame + course->stages[link->from].values + i;
    }
}

NNTI_FN void nnti_course_carve(nnti_course *course, const nnti_net *net, const nnti_kernels *kernels, int learning,
                               nnti_carver *carver) {
    size_t taps = 0, weights = 0, widest = 0, padded = 0;
    course->net = net;
    course->kernels = kernels;
    course->stages = NNTI_CARVE(carver, nnti_stage, net->layer_count);
    course->frame = nnti_round_up(net->layers[0].view.units, kernels->lanes);
    course->outer = 0;
    course->weights = NNTI_CARVE(carver, nnti_real, 0);
    for (size_t l = 1; l < net->layer_count; l++) {
        const nnti_layer *layer = &net->layers[l];
        const size_t units = layer->view.units, sources = nnti_round_up(layer->row_length, kernels->lanes);
        const size_t forward = nnti_mul(layer->row_length, padded = nnti_round_up(units, kernels->lanes));
        const size_t x = course->frame, y = x + sources, backward = learning ? nnti_mul(units, sources) : 0;
        const int last = l + 1 == net->layer_count;
        if (course->stages) {
            const nnti_stage stage = {{padded, layer->row_length, x, y, course->weights + weights, NULL,
                                       last ? NNT_ACTIVATION_LINEAR : layer->view.activation},
                                      {sources, units, y, x, learning ? course->weights + weights + forward : NULL,
                                       NULL, NNT_ACTIVATION_LINEAR},
                                      last ? y + padded : y,
                                      NULL};
            course->stages[l] = stage;
        }
        course->frame = y + padded;
        course->outer = nnti_max(course->outer, backward);
        weights = nnti_add(weights, nnti_add(forward, backward));
        widest = nnti_max(widest, nnti_max(padded, sources));
        taps = nnti_add(taps, layer->view.fan_in);
    }
    course->own = course->frame + padded;
    course->loose = course->own + padded;
    course->frame = course->loose + padded;
    nnti_carve(carver, weights, sizeof(nnti_real));
    const nnti_real *zeros = NNTI_CARVE(carver, nnti_real, widest);
    size_t *places = NNTI_CARVE(carver, size_t, taps);
    if (!course->stages) return;
    for (size_t l = 1; l < net->layer_count; l++)
        course->stages[l].forward.start = course->stages[l].backward.start = zeros;
    nnti_course_taps(course, places);
}

NNTI_FN void nnti_course_set(const nnti_course *course, const void *weights, int floats) {
    for (size_t l = 1, at = 0; l < course->net->layer_count; l++) {
        const nnti_stage *stage = &course->stages[l];
        nnti_real *forward = course->weights + (stage->forward.b - course->weights);
        nnti_real *backward = stage->backward.b ? course->weights + (stage->backward.b - course->weights) : NULL;
        for (size_t j = 0, n = stage->forward.n, length = stage->forward.k; j < stage->backward.k; j++) {
            for (size_t i = 0; i < length; i++) {
                const nnti_real w = (nnti_real)nnti_number_at(weights, floats, at++);
                forward[i * n + j] = w;
                if (backward) backward[j * stage->backward.n + i] = w;
            }
        }
    }
}

NNTI_FN void nnti_stream_carve(nnti_stream *stream, const nnti_course *course, size_t depth, nnti_carver *carver) {
    stream->keep = nnti_add(course->net->reach, nnti_add(depth, 1));
    stream->frames = NNTI_CARVE(carver, nnti_real, nnti_mul(nnti_mul(2, stream->keep), course->frame));
    stream->at = course->net->reach;
    stream->steps = 0;
}

NNTI_FN void nnti_stream_reset(nnti_stream *stream, const nnti_course *course) {
    stream->at = course->net->reach;
    stream->steps = 0;
    memset(stream->frames, 0, (stream->at + 1) * course->frame * sizeof(nnti_real));
}

static void nnti_softmax(nnti_real *y, size_t count) {
    double top = (double)y[0], total = 0;
    for (size_t k = 1; k < count; k++) top = (double)y[k] > top ? (double)y[k] : top;
    for (size_t k = 0; k < count; k++) total += (double)(y[k] = (nnti_real)exp((double)y[k] - top));
    for (size_t k = 0; k < count; k++) y[k] = (nnti_real)((double)y[k] / total);
}

static void nnti_frame_outputs(const nnti_course *course, nnti_real *frame) {
    const nnt_layer *layer = &nnti_net_output(course->net)->view;
    const nnti_stage *stage = nnti_course_output(course);
    nnti_real *own = frame + course->own;
    for (size_t k = 0; k < layer->units; k++) own[k] = frame[stage->forward.y + k];
    if (layer->activation == NNT_ACTIVATION_SOFTMAX) nnti_softmax(own, layer->units);
    else if (layer->activation != NNT_ACTIVATION_LINEAR)
        course->kernels->activate(layer->activation, 1, stage->forward.n, own, 0);
    for (size_t k = 0; k < layer->units; k++) {
        const int within = own[k] > -NNTI_RUNAWAY && own[k] < NNTI_RUNAWAY;
        frame[stage->values + k] = within ? own[k] : own[k] < 0 ? -NNTI_RUNAWAY : NNTI_RUNAWAY;
        frame[course->loose + k] = (nnti_real)within;
    }
}

NNTI_FN nnti_real *nnti_stream_step(nnti_stream *stream, const nnti_course *course, const nnti_real *inputs) {
    const nnti_net *net = course->net;
    if (++stream->at == 2 * stream->keep) {
        stream->at = stream->keep;
        memcpy(stream->frames, stream->frames + stream->keep * course->frame,
               stream->keep * course->frame * sizeof *inputs);
    }
    stream->steps += stream->steps < stream->keep;
    nnti_real *frame = nnti_stream_frame(stream, course, 0);
    const nnti_real *before = frame - course->frame, *oldest = nnti_stream_frame(stream, course, net->reach);
    for (size_t i = 0; i < net->layers[0].view.units; i++) frame[i] = inputs[i] < NNTI_ABSENT ? inputs[i] : before[i];
    for (size_t l = 1; l < net->layer_count; l++) {
        const nnti_stage *stage = &course->stages[l];
        const size_t fan_in = net->layers[l].view.fan_in;
        nnti_real *sources = frame + stage->forward.x;
        for (size_t i = 0; i < fan_in; i++) sources[i] = oldest[stage->taps[i]];
        if (net->layers[l].view.bias) sources[fan_in] = 1;
        course->kernels->row_steps(&stage->forward, 1, frame);
    }
    nnti_frame_outputs(course, frame);
    return frame;
}

NNTI_FN void nnti_stream_feed(const nnti_stream *stream, const nnti_course *course, const nnti_real *targets) {
    nnti_real *frame = nnti_stream_frame(stream, course, 0);
    for (size_t k = 0; k < nnti_net_output(course->net)->view.units; k++) {
        if (targets[k] >= NNTI_ABSENT) continue;
        frame[nnti_course_output(course)->values + k] = targets[k];
        frame[course->loose + k] = 0;
    }
}

/* What comes back to an output stops there if a measurement took its place. Softmax: dz = y (dy - y . dy). */
static void nnti_outputs_backward(const nnti_course *course, const nnti_real *frame, nnti_real *deltas) {
    const nnt_layer *layer = &nnti_net_output(course->net)->view;
    const nnti_stage *stage = nnti_course_output(course);
    const nnti_real *y = frame + course->own;
    nnti_real *dy = deltas + stage->values, mean = 0;
    for (size_t k = 0; k < layer->units; k++) {
        dy[k] = frame[course->loose + k] > 0 ? dy[k] : 0;
        mean += y[k] * dy[k];
    }
    for (size_t k = 0; layer->activation == NNT_ACTIVATION_SOFTMAX && k < layer->units; k++)
        dy[k] = y[k] * (dy[k] - mean);
    if (layer->activation != NNT_ACTIVATION_LINEAR)
        course->kernels->derive(layer->activation, 1, stage->forward.n, y, dy, 0);
    for (size_t k = 0; k < layer->units; k++) deltas[stage->forward.y + k] += dy[k];
}

NNTI_FN void nnti_frame_backward(const nnti_course *course, const nnti_real *frame, nnti_real *deltas) {
    const nnti_net *net = course->net;
    nnti_real *oldest = deltas - net->reach * course->frame;
    if (nnti_net_output(net)->reach) nnti_outputs_backward(course, frame, deltas);
    for (size_t l = net->layer_count - 1; l > 0; l--) {
        const nnti_stage *stage = &course->stages[l];
        const nnti_layer *layer = &net->layers[l];
        if (l + 1 < net->layer_count)
            course->kernels->derive(layer->view.activation, 1, stage->forward.n, frame + stage->values,
                                    deltas + stage->values, 0);
        size_t k = 0; /* links from the inputs come first, and take nothing back */
        while (k < layer->view.source_count && !layer->view.sources[k]) k++;
        if (k == layer->view.source_count) continue;
        course->kernels->row_steps(&stage->backward, 1, deltas);
        for (size_t i = net->links[layer->first_link + k].column; i < layer->view.fan_in; i++)
            oldest[stage->taps[i]] += deltas[stage->backward.y + i];
    }
}

/* A product stores the rows of a narrow result in order, so each may overwrite the padding of the one before. */
NNTI_FN void nnti_frames_gradient(const nnti_course *course, const nnti_real *frames, const nnti_real *deltas,
                                  size_t count, nnti_real *outer, nnti_real *gradient) {
    for (size_t l = 1; l < course->net->layer_count; l++) {
        const nnti_layer *layer = &course->net->layers[l];
        const nnti_row_step *step = &course->stages[l].backward;
        const int direct = step->n <= 2 * course->kernels->lanes;
        const nnti_product p = {step->k,
                                step->n,
                                count,
                                deltas + step->x,
                                1,
                                course->frame,
                                frames + step->y,
                                course->frame,
                                direct ? gradient + layer->offset : outer,
                                direct ? layer->row_length : step->n,
                                NULL,
                                0};
        course->kernels->product(&p);
        for (size_t j = 0; !direct && j < step->k; j++)
            memcpy(gradient + layer->offset + j * layer->row_length, outer + j * step->n,
                   layer->row_length * sizeof *outer);
    }
}

NNTI_FN void nnti_trail_carve(nnti_trail *trail, const nnti_course *course, size_t depth, nnti_carver *carver) {
    trail->deltas = NNTI_CARVE(carver, nnti_real, nnti_mul(nnti_add(course->net->reach, depth), course->frame));
    trail->outer = NNTI_CARVE(carver, nnti_real, course->outer);
}

/* The frames before these only catch what falls off the end. */
static nnti_real *nnti_trail_frame(const nnti_trail *trail, const nnti_course *course, size_t ago) {
    return trail->deltas + (course->net->reach + trail->depth - 1 - ago) * course->frame;
}

NNTI_FN void nnti_trail_clear(nnti_trail *trail, const nnti_stream *stream, const nnti_course *course, size_t depth) {
    trail->depth = nnti_min(depth, stream->steps);
    memset(trail->deltas + course->net->reach * course->frame, 0, trail->depth * course->frame * sizeof(nnti_real));
}

NNTI_FN void nnti_trail_seed(const nnti_trail *trail, const nnti_course *course, size_t ago, const nnti_real *seeds,
                             size_t stride) {
    nnti_real *deltas = nnti_trail_frame(trail, course, ago) + nnti_course_output(course)->forward.y;
    for (size_t k = 0; k < nnti_net_output(course->net)->view.units; k++) deltas[k] = seeds[k * stride];
}

NNTI_FN void nnti_stream_gradient(const nnti_stream *stream, const nnti_course *course, const nnti_trail *trail,
                                  nnti_real *gradient) {
    const size_t oldest = trail->depth - 1;
    for (size_t ago = 0; ago <= oldest; ago++)
        nnti_frame_backward(course, nnti_stream_frame(stream, course, ago), nnti_trail_frame(trail, course, ago));
    nnti_frames_gradient(course, nnti_stream_frame(stream, course, oldest), nnti_trail_frame(trail, course, oldest),
                         trail->depth, trail->outer, gradient);
}

/* Dates and times of day, and the step by which a series of them moves. */
#ifndef NNTI_CALENDAR_H
#define NNTI_CALENDAR_H


#define NNTI_SECOND INT64_C(1000000)
#define NNTI_DAY (86400 * NNTI_SECOND)

/* The parts of a moment that were written. Every date has a month. */
enum {
    NNTI_HAS_YEAR = 1,
    NNTI_HAS_MONTH = 2,
    NNTI_HAS_DAY = 4,
    NNTI_HAS_TIME = 8,
    NNTI_HAS_SECONDS = 16,
    NNTI_HAS_MILLIS = 32,
    NNTI_HAS_MICROS = 64,
    NNTI_HAS_ZONE = 128
};

typedef struct nnti_moment {
    int64_t time;   /* on the local clock, in microseconds from the start of year 0, or of the day if it has no date */
    int zone;       /* minutes ahead of UTC */
    unsigned parts; /* 0 where there is no moment */
} nnti_moment;

typedef struct nnti_civil {
    int64_t months; /* 12 * year + month, with January as 0 */
    int day;        /* from 1 */
} nnti_civil;

/* The Gregorian calendar, in days from the start of year 0. A day past its month's end stands for the last. */
NNTI_FN int64_t nnti_days_of(int64_t months, int day);
NNTI_FN nnti_civil nnti_civil_of(int64_t days);

/* Writes the listed parts in ISO 8601. */
NNTI_FN void nnti_write_moment(char text[32], nnti_moment moment, unsigned parts);

typedef enum nnti_step_unit { NNTI_STEP_MICROSECONDS, NNTI_STEP_WORKING_DAYS, NNTI_STEP_MONTHS } nnti_step_unit;

typedef struct nnti_step {
    nnti_step_unit unit;
    int64_t size; /* 0 where there is no step */
    int day;      /* of the month, for a step in months: 31 for its end, or 0 where it varies */
} nnti_step;

/* How the moments of a data set's rows follow one another within its records. */
typedef struct nnti_rhythm {
    int direction; /* 1, -1, or 0 for neither */
    nnti_step step;
    unsigned parts;       /* that any moment has */
    size_t repeats, gaps; /* places where a moment comes again; where one is skipped */
    size_t irregular;     /* where the next is not exactly a step away */
} nnti_rhythm;

/* `breaks` may be NULL. So may `whole`, the rhythm of the rows that these were taken from, which settles what they
 * leave open. Nothing is allocated. */
NNTI_FN nnti_rhythm nnti_find_rhythm(const nnti_moment *moments, const unsigned char *breaks, size_t rows,
                                     const nnti_rhythm *whole);

/* The moment so many steps on, or none where that leaves the years 0 to 9999. */
NNTI_FN nnti_moment nnti_moment_after(nnti_moment moment, const nnti_rhythm *rhythm, size_t steps);

#endif
/* A data set: rows of doubles under named columns, each column with a kind and a role. */
#ifndef NNTI_DATA_H
#define NNTI_DATA_H


typedef struct nnti_column {
    nnt_column view;       /* owns its name; its categories point into the list below */
    nnti_names categories; /* sorted, so that an index does not depend on the order of the rows */
} nnti_column;

struct nnt_data {
    nnt_data_info info; /* the counts of rows, columns, inputs and targets; the task is never AUTO */
    nnti_column *columns;
    size_t *inputs, *targets; /* column indices, in the order that a model takes them */
    size_t weight;            /* the column of row weights, finite and not negative; or NNTI_NONE */
    size_t sequence;          /* the column that told the records apart when they were read; or NNTI_NONE */

    /* Rows lie in blocks of 2^block_shift, so that a data set grows without being copied. A value is finite
     * or NaN in every column that has a role. To classify there is one target, of numbers or categories,
     * or several of numbers that are one-hot. */
    double **blocks;
    size_t block_capacity;
    unsigned block_shift;
    size_t *origins;       /* each row's index in the data set that it was taken from, or NULL */
    unsigned char *breaks; /* for each row, 1 where a record starts; or NULL for one record */
    nnti_moment *moments;  /* of each row, or NULL */
    nnti_rhythm rhythm;    /* of those moments */

    size_t file_columns; /* the columns of the main file, which come before those of a labels file */
    int named;           /* the names come from a header */
    int dated;           /* info.dated is 1 */
    int bound;           /* read for a model: `inputs` and `targets` are that model's, whatever their names */
    nnti_names markers;  /* the user's missing markers */
    nnti_names notes;
    const char *refusal; /* owned: why there is no default target, for a trainer to fail with; or NULL */
};

NNTI_INLINE double *nnti_row(const nnt_data *data, size_t row) {
    size_t within = row & (((size_t)1 << data->block_shift) - 1);
    return data->blocks[row >> data->block_shift] + within * data->info.columns;
}

NNTI_INLINE int nnti_starts_record(const nnt_data *data, size_t row) {
    return !row || (data->breaks && data->breaks[row]);
}

/* The number by which a message names a row. */
NNTI_INLINE size_t nnti_row_number(const nnt_data *data, size_t row) {
    return (data->origins ? data->origins[row] : row) + 1;
}

/* A data set of no rows, whose columns are numbers with no name and no role. */
NNTI_FN nnt_data *nnti_data_new(size_t columns, nnt_error *err);

/* Makes room for this many rows in all, without counting them. */
NNTI_FN nnt_status nnti_data_reserve(nnt_data *data, size_t rows, nnt_error *err);
NNTI_FN double *nnti_data_add_row(nnt_data *data, nnt_error *err); /* its values are unset */

/* Names `count` columns from `first` on as "x1", "x2" and so on. */
NNTI_FN void nnti_data_number_names(nnt_data *data, size_t first, size_t count, const char *stem, nnt_error *err);

/* Gives a column a role, after the others that have it. */
NNTI_FN void nnti_data_give_role(nnt_data *data, size_t column, nnt_role role);

/* Brings every column's `missing`, `min`, `max` and `mean` up to date. */
NNTI_FN void nnti_data_measure(nnt_data *data);

/* The same for the count of records and all that is known of the dates. `whole` is as for nnti_find_rhythm. */
NNTI_FN void nnti_data_measure_time(nnt_data *data, const nnti_rhythm *whole);

/* Gives a subset the breaks and moments of the listed rows. */
NNTI_FN void nnti_subset_time(nnt_data *subset, const nnt_data *data, const size_t *rows, nnt_error *err);

/* Writes those of `more` past the counted rows. */
NNTI_FN void nnti_stage_time(nnt_data *data, const nnt_data *more, nnt_error *err);

/* Past NNTI_MOST_NOTES, one last note says that there were more. */
enum { NNTI_MOST_NOTES = 24 };
NNTI_FN void nnti_note(nnt_data *data, nnt_error *err, const char *format, ...) NNTI_PRINTF(3);

/* How a message names a column: "column 4", with the name after it where there is a header. */
typedef struct nnti_label {
    char text[112];
} nnti_label;
NNTI_FN nnti_label nnti_column_label(const nnt_data *data, size_t column);

/* Copies into a zeroed column. After a failure the copy must still be freed. */
NNTI_FN nnt_status nnti_column_copy(nnti_column *to, const nnti_column *from, nnt_error *err);
NNTI_FN void nnti_column_free(nnti_column *column);

/* Fills the empty list `sorted` with the same names in the order of strcmp. */
NNTI_FN nnt_status nnti_names_sort(nnti_names *sorted, const nnti_names *names, nnt_error *err);

/* Replaces a column's categories with a list, which it takes over and leaves empty. */
NNTI_FN void nnti_column_take_categories(nnti_column *column, nnti_names *categories);

/* What a model remembers of the file that it was trained on, to find its columns in another. */
typedef struct nnti_schema {
    nnt_task task;
    size_t input_count, target_count; /* a one-hot classifier has a target here for each class */
    nnti_column *columns;             /* the inputs, then the targets; numbers or categories */
    size_t *positions;                /* of each in the training data, from 0 */
    size_t file_columns;
    int named;
    nnti_names markers;
    const char *sequence; /* owned: the name of the column that tells records apart, or NULL */
    size_t sequence_position;
} nnti_schema;

/* How many of the first columns a file must have: the inputs, or the targets where there are none. */
NNTI_INLINE size_t nnti_needed_columns(const nnti_schema *schema) {
    return schema->input_count ? schema->input_count : schema->target_count;
}

NNTI_FN const nnti_schema *nnti_model_schema(const nnt_model *model);

/* Finds each of the schema's columns among `columns` by name: exactly, or else overlooking letter case,
 * spaces and punctuation where that leaves one match. Writes an index or NNTI_NONE for each to `found`. */
NNTI_FN nnt_status nnti_match_names(const nnti_schema *schema, const nnti_column *columns, size_t count, size_t *found,
                                    nnt_error *err);

/* The same between any two sets of columns. */
NNTI_FN nnt_status nnti_match_columns(const nnti_column *wanted, size_t wanted_count, const nnti_column *columns,
                                      size_t count, size_t *found, nnt_error *err);

#endif
/* Which columns are inputs, targets, weights and the sequence, and what task they make. */
#ifndef NNTI_ROLES_H
#define NNTI_ROLES_H


/* Column indices, each at most once. */
typedef struct nnti_column_list {
    size_t *items;
    size_t count;
} nnti_column_list;

/* Reads the column list that the named option gave; NULL is an empty one. The caller frees `items`. */
NNTI_FN nnti_column_list nnti_parse_columns(nnt_data *data, const char *text, const char *option, nnt_error *err);

/* The only column of that name, overlooking case, spaces and punctuation; or NNTI_NONE. */
NNTI_FN size_t nnti_find_loosely(const nnt_data *data, const char *name, size_t length);

/* The first few column names with commas between, for a message. */
NNTI_FN nnti_label nnti_some_names(const nnt_data *data);

/* Gives roles by the options. Unless they say otherwise, the targets are the last `default_targets` columns;
 * where that is 0, or the column cannot serve, the data set gets a refusal instead. An identifier that the
 * options name becomes a number or a category again. */
NNTI_FN nnt_status nnti_assign_roles(nnt_data *data, const nnt_load_options *options, size_t default_targets,
                                     nnt_error *err);

/* Counts the distinct values of a column, up to `most`, which is at most NNTI_MOST_CODES. */
enum { NNTI_MOST_CODES = 64 };
NNTI_FN size_t nnti_count_distinct(const nnt_data *data, size_t column, size_t most);
NNTI_FN int nnti_holds_whole_numbers(const nnt_data *data, size_t column);

/* Checks the weights, and the targets against the task asked for; then sets the task. */
NNTI_FN nnt_status nnti_settle_task(nnt_data *data, nnt_task task, nnt_error *err);

#endif
/* Data sets made from the caller's arrays. */

/* One of the caller's arrays, of floats or doubles. */
typedef struct nnti_caller_array {
    const void *values;
    size_t width;
    nnt_role role;
    const char *stem, *plural;
} nnti_caller_array;

static void nnti_copy_caller_array(nnt_data *data, size_t first, const nnti_caller_array *array, int floats,
                                   nnt_error *err) {
    nnti_data_number_names(data, first, array->width, array->stem, err);
    for (size_t c = 0; c < array->width; c++) nnti_data_give_role(data, first + c, array->role);
    for (size_t r = 0, at = 0; r < data->info.rows && !err->status; r++) {
        double *row = nnti_row(data, r) + first;
        for (size_t c = 0; c < array->width; c++, at++) {
            row[c] = floats ? (double)((const float *)array->values)[at] : ((const double *)array->values)[at];
            if (nnti_is_nan(row[c])) row[c] = nnti_nan();
            else if (!nnti_is_finite(row[c]))
                nnti_fail(err, NNT_ERROR_DATA, "row %zu, column %zu of the %s is infinite; a missing value is NaN",
                          r + 1, c + 1, array->plural);
        }
    }
}

static nnt_data *nnti_data_from_arrays(size_t rows, const void *inputs, size_t input_width, const void *targets,
                                       size_t target_width, const void *weights, int floats, nnt_task task,
                                       nnt_error *err) {
    static const char format[] = "arrays";
    const nnti_caller_array arrays[] = {{inputs, input_width, NNT_ROLE_INPUT, "x", "inputs"},
                                        {targets, targets ? target_width : 0, NNT_ROLE_TARGET, "y", "targets"},
                                        {weights, weights ? 1U : 0U, NNT_ROLE_WEIGHT, "w", "weights"}};
    nnt_error spare;
    err = nnti_enter(err, &spare);
    const int series = !input_width && targets;
    if (!nnti_given(series ? targets : inputs, "inputs", err)) return NULL;
    size_t columns = nnti_add(nnti_add(input_width, arrays[1].width), arrays[2].width);
    if (!rows || (inputs && !input_width) || (targets && !target_width))
        nnti_fail(err, NNT_ERROR_ARGUMENT, "the argument '%s' is 0",
                  !rows                    ? "rows"
                  : inputs && !input_width ? "input_width"
                                           : "target_width");
    if (nnti_mul(nnti_mul(rows, columns), sizeof(double)) > NNTI_NONE / 2)
        nnti_fail(err, NNT_ERROR_ARGUMENT, "no array can have %zu rows of %zu values", rows, columns);

    nnt_data *data = nnti_data_new(columns, err);
    if (!data) return NULL;
    data->info.format = nnti_copy_text(format, strlen(format), err);
    if (!nnti_data_reserve(data, rows, err)) data->info.rows = rows;
    for (size_t i = 0, first = 0; i < NNTI_COUNT(arrays); first += arrays[i++].width)
        nnti_copy_caller_array(data, first, &arrays[i], floats, err);
    if (nnti_settle_task(data, task, err)) {
        nnt_data_free(data);
        return NULL;
    }
    nnti_data_measure(data);
    return data;
}

NNT_API nnt_data *nnt_data_create(size_t rows, const double *inputs, size_t input_width, const double *targets,
                                  size_t target_width, const double *weights, nnt_task task, nnt_error *err) {
    return nnti_data_from_arrays(rows, inputs, input_width, targets, target_width, weights, 0, task, err);
}

NNT_API nnt_data *nnt_data_createf(size_t rows, const float *inputs, size_t input_width, const float *targets,
                                   size_t target_width, const float *weights, nnt_task task, nnt_error *err) {
    return nnti_data_from_arrays(rows, inputs, input_width, targets, target_width, weights, 1, task, err);
}
/* The Gregorian calendar, and moments as text. */

static int64_t nnti_first_of_month(int64_t months) {
    static const int before[] = {0, 31, 59, 90, 120, 151, 181, 212, 243, 273, 304, 334};
    const int64_t year = months / 12, past = year + (months % 12 > 1); /* the years whose February is over */
    return 365 * year + (past + 3) / 4 - (past + 99) / 100 + (past + 399) / 400 + before[months % 12];
}

NNTI_FN int64_t nnti_days_of(int64_t months, int day) {
    const int64_t days = nnti_first_of_month(months) + day - 1, last = nnti_first_of_month(months + 1) - 1;
    return days < last ? days : last;
}

NNTI_FN nnti_civil nnti_civil_of(int64_t days) {
    nnti_civil civil = {days * 4800 / 146097 + 1, 0}; /* 400 years have that many months and days */
    while (nnti_first_of_month(civil.months) > days) civil.months--;
    civil.day = (int)(days - nnti_first_of_month(civil.months)) + 1;
    return civil;
}

static char *nnti_put_digits(char *out, char before, int64_t value, int digits) {
    if (before) *out++ = before;
    for (int i = digits; i--; value /= 10) out[i] = (char)('0' + value % 10);
    return out + digits;
}

NNTI_FN void nnti_write_moment(char text[32], nnti_moment moment, unsigned parts) {
    const int dated = (moment.parts & NNTI_HAS_MONTH) != 0;
    if (parts & NNTI_HAS_MICROS && moment.time >= NNTI_DAY) { /* there is no room for an offset as well */
        moment.time -= NNTI_SECOND * 60 * moment.zone;
        moment.zone = 0;
    }
    const nnti_civil civil = nnti_civil_of(moment.time > 0 ? moment.time / NNTI_DAY : 0);
    const int64_t seconds = moment.time % NNTI_DAY / NNTI_SECOND, fraction = moment.time % NNTI_SECOND;
    if (dated) {
        if (moment.parts & NNTI_HAS_YEAR) text = nnti_put_digits(text, 0, civil.months / 12, 4);
        else *text++ = '-';
        text = nnti_put_digits(text, '-', civil.months % 12 + 1, 2);
        if (parts & (NNTI_HAS_DAY | NNTI_HAS_TIME)) text = nnti_put_digits(text, '-', civil.day, 2);
    }
    if (parts & NNTI_HAS_TIME) {
        if (dated) *text++ = 'T';
        text = nnti_put_digits(text, 0, seconds / 3600, 2);
        text = nnti_put_digits(text, ':', seconds / 60 % 60, 2);
        if (parts & NNTI_HAS_SECONDS) text = nnti_put_digits(text, ':', seconds % 60, 2);
        if (parts & NNTI_HAS_MICROS) text = nnti_put_digits(text, '.', fraction, 6);
        else if (parts & NNTI_HAS_MILLIS) text = nnti_put_digits(text, '.', fraction / 1000, 3);
    }
    if (moment.zone && (!(parts & NNTI_HAS_MICROS) || !dated)) {
        const int minutes = moment.zone < 0 ? -moment.zone : moment.zone;
        text = nnti_put_digits(text, moment.zone < 0 ? '-' : '+', minutes / 60, 2);
        text = nnti_put_digits(text, ':', minutes % 60, 2);
    } else if (moment.parts & NNTI_HAS_ZONE && !moment.zone) {
        *text++ = 'Z';
    }
    *text = 0;
}
/* Reads lists of columns: names, numbers from 1 and ranges A:B, with commas between. */

NNTI_FN nnti_label nnti_some_names(const nnt_data *data) {
    nnti_label label = {{0}};
    size_t used = 0, room = sizeof label.text - sizeof ", ...";
    for (size_t c = 0; c < data->info.columns; c++) {
        const char *name = data->columns[c].view.name;
        int fits = used + strlen(name) + 2 <= room;
        used += nnti_format(label.text + used, sizeof label.text - used, "%s%s", c ? ", " : "", fits ? name : "...");
        if (!fits) break;
    }
    return label;
}

static void nnti_trim_spaces(const char **text, const char **end) {
    while (*text < *end && **text == ' ') ++*text;
    while (*text < *end && (*end)[-1] == ' ') --*end;
}

static size_t nnti_find_exactly(const nnt_data *data, const char *text, const char *end) {
    nnti_trim_spaces(&text, &end);
    size_t length = (size_t)(end - text);
    for (size_t c = 0; c < data->info.columns; c++) {
        const char *name = data->columns[c].view.name;
        if (strncmp(name, text, length) == 0 && !name[length]) return c;
    }
    return NNTI_NONE;
}

/* The column that one name or number stands for, or NNTI_NONE. */
static size_t nnti_find_column(nnt_data *data, const char *text, const char *end, nnt_error *err) {
    nnti_trim_spaces(&text, &end);
    size_t named = nnti_find_exactly(data, text, end), number = 0;
    const char *c = text;
    for (; c < end && nnti_is_digit(*c); c++) number = nnti_add(nnti_mul(number, 10), (size_t)(*c - '0'));
    if (c < end) return named != NNTI_NONE ? named : nnti_find_loosely(data, text, (size_t)(end - text));
    size_t numbered = number && number <= data->info.columns ? number - 1 : NNTI_NONE;
    if (named != NNTI_NONE && numbered != NNTI_NONE && named != numbered)
        nnti_note(data, err, "'%zu' is taken as the name of column %zu, not as a column's number", number, named + 1);
    return named != NNTI_NONE ? named : numbered;
}

/* Finds the ends of one item of a list. Names may hold colons, so each colon is tried. */
static int nnti_find_range(nnt_data *data, const char *text, const char *end, size_t range[2], nnt_error *err) {
    nnti_trim_spaces(&text, &end);
    range[0] = range[1] = nnti_find_exactly(data, text, end);
    for (const char *colon = text; colon < end && (range[0] == NNTI_NONE || range[1] == NNTI_NONE); colon++) {
        if (*colon != ':') continue;
        range[0] = colon == text ? 0 : nnti_find_column(data, text, colon, err);
        range[1] = colon + 1 == end ? data->info.columns - 1 : nnti_find_column(data, colon + 1, end, err);
    }
    if (!memchr(text, ':', (size_t)(end - text))) range[0] = range[1] = nnti_find_column(data, text, end, err);
    return range[0] != NNTI_NONE && range[1] != NNTI_NONE;
}

/* Names may hold commas too: an item runs to the end of the longest name that it starts, or else to a comma. */
static const char *nnti_item_end(const nnt_data *data, const char *text) {
    const char *end = text + strcspn(text, ",");
    while (*text == ' ') text++;
    for (size_t c = 0; c < data->info.columns; c++) {
        const char *name = data->columns[c].view.name;
        size_t length = strlen(name);
        if (strncmp(name, text, length) == 0 && text + length > end && (!text[length] || text[length] == ','))
            end = text + length;
    }
    return end;
}

static void nnti_fail_unknown_column(const nnt_data *data, const char *option, const char *text, const char *end,
                                     nnt_error *err) {
    int length = (int)nnti_min((size_t)(end - text), 100);
    if (data->named)
        nnti_fail(err, NNT_ERROR_ARGUMENT, "--%s: there is no column '%.*s'; the %zu columns are %s", option, length,
                  text, data->info.columns, nnti_some_names(data).text);
    else
        nnti_fail(err, NNT_ERROR_ARGUMENT,
                  "--%s: there is no column '%.*s'; with no header, give numbers from 1 to %zu", option, length, text,
                  data->info.columns);
}

NNTI_FN nnti_column_list nnti_parse_columns(nnt_data *data, const char *text, const char *option, nnt_error *err) {
    nnti_column_list list = {NULL, 0};
    if (!text) return list;
    if (strcmp(text, "none") == 0 && nnti_find_exactly(data, text, text + 4) == NNTI_NONE) return list;
    list.items = NNTI_NEW(size_t, data->info.columns, err);
    char *listed = NNTI_NEW(char, data->info.columns, err);
    while (list.items && listed && !err->status) {
        const char *end = nnti_item_end(data, text);
        size_t range[2];
        if (!nnti_find_range(data, text, end, range, err)) nnti_fail_unknown_column(data, option, text, end, err);
        else if (range[0] > range[1])
            nnti_fail(err, NNT_ERROR_ARGUMENT, "--%s: the range from column %zu to column %zu runs backwards", option,
                      range[0] + 1, range[1] + 1);
        for (size_t c = range[0]; c <= range[1] && !err->status; c++) {
            if (listed[c])
                nnti_fail(err, NNT_ERROR_ARGUMENT, "--%s names %s twice", option, nnti_column_label(data, c).text);
            else list.items[list.count++] = c;
            listed[c] = 1;
        }
        if (!*end) break;
        text = end + 1;
    }
    nnti_free(listed);
    if (err->status) list.count = 0;
    return list;
}
/* Data sets made of the rows of others: subsets, and one appended to another. */

static void nnti_copy_notes(nnt_data *to, const nnt_data *from, nnt_error *err) {
    for (size_t i = 0; i < from->notes.count; i++) nnti_note(to, err, "%s", from->notes.items[i]);
}

/* A data set of no rows that is like `data` in all else. */
static nnt_data *nnti_data_like(const nnt_data *data, nnt_error *err) {
    size_t columns = data->info.columns;
    nnt_data *like = nnti_data_new(columns, err);
    if (!like) return NULL;
    for (size_t c = 0; c < columns && !err->status; c++) nnti_column_copy(&like->columns[c], &data->columns[c], err);
    memcpy(like->inputs, data->inputs, data->info.inputs * sizeof(size_t));
    memcpy(like->targets, data->targets, data->info.targets * sizeof(size_t));
    like->info.inputs = data->info.inputs;
    like->info.targets = data->info.targets;
    like->info.task = data->info.task;
    like->info.format = nnti_copy_text(data->info.format, strlen(data->info.format), err);
    like->weight = data->weight;
    like->sequence = data->sequence;
    like->file_columns = data->file_columns;
    like->named = data->named;
    like->bound = data->bound;
    if (data->refusal) like->refusal = nnti_copy_text(data->refusal, strlen(data->refusal), err);
    nnti_names_add_all(&like->markers, &data->markers, err);
    nnti_copy_notes(like, data, err);
    return like;
}

NNT_API nnt_data *nnt_data_subset(const nnt_data *data, const size_t *rows, size_t count, nnt_error *err) {
    nnt_error spare;
    err = nnti_enter(err, &spare);
    if (!nnti_given(data, "data", err) || !nnti_given(rows, "rows", err)) return NULL;
    if (!count) nnti_fail(err, NNT_ERROR_ARGUMENT, "a subset needs at least one row");
    for (size_t i = 0; i < count && !err->status; i++)
        if (rows[i] >= data->info.rows)
            nnti_fail(err, NNT_ERROR_ARGUMENT, "rows[%zu] is %zu, but the data have %zu rows, counted from 0", i,
                      rows[i], data->info.rows);
    nnt_data *subset = nnti_data_like(data, err);
    if (!subset) return NULL;
    subset->origins = NNTI_NEW(size_t, count, err);
    if (!nnti_data_reserve(subset, count, err)) {
        subset->info.rows = count;
        nnti_subset_time(subset, data, rows, err);
    }
    if (!subset->origins || err->status) {
        nnt_data_free(subset);
        return NULL;
    }
    for (size_t i = 0; i < count; i++) {
        memcpy(nnti_row(subset, i), nnti_row(data, rows[i]), data->info.columns * sizeof(double));
        subset->origins[i] = nnti_row_number(data, rows[i]) - 1;
    }
    nnti_data_measure(subset);
    return subset;
}

/* ---- Appending. All that can fail comes first, so that a failure leaves the data set as it was. ---- */

/* How one column takes in the values of its counterpart. */
typedef struct nnti_merger {
    const nnti_column *source; /* NULL where the new rows get no value */
    size_t from;
    nnt_kind kind;
    nnti_names categories; /* of both, sorted */
} nnti_merger;

static void nnti_pair_columns(const nnt_data *data, const nnt_data *more, size_t *found, nnt_error *err) {
    size_t columns = data->info.columns;
    for (size_t c = 0; c < columns; c++) found[c] = c;
    if (data->bound && more->bound && data->info.inputs == more->info.inputs &&
        data->info.targets == more->info.targets && (data->weight == NNTI_NONE) == (more->weight == NNTI_NONE)) {
        for (size_t c = 0; c < columns; c++)
            found[c] = c == data->weight ? more->weight : c == data->sequence ? more->sequence : NNTI_NONE;
        for (size_t i = 0; i < data->info.inputs; i++) found[data->inputs[i]] = more->inputs[i];
        for (size_t t = 0; t < data->info.targets; t++) found[data->targets[t]] = more->targets[t];
    } else if (more->info.columns != columns) {
        nnti_fail(err, NNT_ERROR_DATA, "rows of %zu columns cannot be added to rows of %zu", more->info.columns,
                  columns);
    } else if (data->named && more->named) {
        nnti_match_columns(data->columns, columns, more->columns, columns, found, err);
        for (size_t c = 0; c < columns; c++)
            if (found[c] == NNTI_NONE)
                nnti_fail(err, NNT_ERROR_DATA, "the rows to add lack %s; their columns are %s",
                          nnti_column_label(data, c).text, nnti_some_names(more).text);
    }
}

/* A value as a category's name. A short file may hold only those categories that look like numbers. */
static const char *nnti_category_text(const nnti_column *column, double value, char number[NNTI_NUMBER_SIZE]) {
    if (column->view.kind == NNT_KIND_CATEGORY) return column->categories.items[(size_t)value];
    nnti_format_number(number, value, 0);
    return number;
}

static const char *nnti_kind_words(nnt_kind kind) {
    static const char *const words[] = {"numbers", "categories", "dates", "names or keys", "nothing"};
    return words[kind];
}

static void nnti_plan_merger(nnti_merger *merger, const nnt_data *data, size_t c, const nnt_data *more, size_t from,
                             nnt_error *err) {
    const nnti_column *column = &data->columns[c], *source = from == NNTI_NONE ? NULL : &more->columns[from];
    merger->from = from;
    merger->kind = source && column->view.kind == NNT_KIND_EMPTY ? source->view.kind : column->view.kind;
    if (source && source->view.kind != NNT_KIND_EMPTY) {
        if (source->view.kind == merger->kind ||
            (source->view.kind == NNT_KIND_NUMBER && merger->kind == NNT_KIND_CATEGORY))
            merger->source = source;
        else if (column->view.role != NNT_ROLE_IGNORED && column->view.role != NNT_ROLE_SEQUENCE)
            nnti_fail(err, NNT_ERROR_DATA,
                      "%s holds %s, but %s in the rows to add; name it with --inputs or --target, or leave it out",
                      nnti_column_label(data, c).text, nnti_kind_words(merger->kind),
                      nnti_kind_words(source->view.kind));
    }
    if (merger->kind != NNT_KIND_CATEGORY) return;
    nnti_names both = {NULL, 0, 0, NULL};
    nnti_names_add_all(&both, &column->categories, err);
    for (size_t r = 0; merger->source && r < more->info.rows && !err->status; r++) {
        char number[NNTI_NUMBER_SIZE];
        double x = nnti_row(more, r)[from];
        if (nnti_is_nan(x)) continue;
        const char *name = nnti_category_text(merger->source, x, number);
        nnti_names_add(&both, name, strlen(name), err);
    }
    nnti_names_sort(&merger->categories, &both, err);
    nnti_names_free(&both);
}

static double nnti_merged_value(const nnti_merger *merger, const nnti_column *column, double value) {
    if (merger->kind != NNT_KIND_CATEGORY || nnti_is_nan(value)) return value;
    char number[NNTI_NUMBER_SIZE];
    const char *name = nnti_category_text(column, value, number);
    return (double)nnti_names_find(&merger->categories, name, strlen(name));
}

/* Writes the new rows past the counted ones, and checks them as weights and targets. */
static void nnti_stage_rows(nnt_data *data, const nnt_data *more, const nnti_merger *mergers, nnt_error *err) {
    size_t rows = data->info.rows, added = more->info.rows;
    if (nnti_data_reserve(data, rows + added, err)) return;
    for (size_t r = 0; r < added; r++) {
        const double *from = nnti_row(more, r);
        double *to = nnti_row(data, rows + r);
        for (size_t c = 0; c < data->info.columns; c++) {
            const nnti_merger *merger = &mergers[c];
            to[c] = merger->source ? nnti_merged_value(merger, merger->source, from[merger->from]) : nnti_nan();
        }
    }
    if (data->origins) {
        size_t capacity = rows;
        size_t *origins = (size_t *)nnti_grow(data->origins, &capacity, rows + added, sizeof(size_t), err);
        if (!origins) return;
        for (size_t r = rows; r < rows + added; r++) origins[r] = r;
        data->origins = origins;
    }
    nnti_stage_time(data, more, err);
    data->info.rows += added;
    nnti_settle_task(data, data->info.task, err);
    data->info.rows = rows;
}

static void nnti_commit_rows(nnt_data *data, const nnt_data *more, nnti_merger *mergers) {
    for (size_t c = 0; c < data->info.columns; c++) {
        nnti_column *column = &data->columns[c];
        if (mergers[c].kind == NNT_KIND_CATEGORY) {
            for (size_t r = 0; r < data->info.rows; r++)
                nnti_row(data, r)[c] = nnti_merged_value(&mergers[c], column, nnti_row(data, r)[c]);
            nnti_column_take_categories(column, &mergers[c].categories);
        }
        column->view.kind = mergers[c].kind;
        column->view.missing += mergers[c].source ? mergers[c].source->view.missing : more->info.rows;
    }
    data->info.rows += more->info.rows;
    nnti_data_measure(data);
    nnti_data_measure_time(data, NULL);
}

NNT_API nnt_status nnt_data_append(nnt_data *data, const nnt_data *more, nnt_error *err) {
    nnt_error spare;
    err = nnti_enter(err, &spare);
    if (!nnti_given(data, "data", err) || !nnti_given(more, "more", err)) return err->status;
    size_t columns = data->info.columns, *found = NNTI_NEW(size_t, columns, err);
    nnti_merger *mergers = NNTI_NEW(nnti_merger, columns, err);
    if (found && mergers) {
        nnti_pair_columns(data, more, found, err);
        for (size_t c = 0; c < columns && !err->status; c++)
            nnti_plan_merger(&mergers[c], data, c, more, found[c], err);
        nnti_stage_rows(data, more, mergers, err);
        if (!err->status) nnti_names_add_all(&data->markers, &more->markers, err);
        if (data != more) nnti_copy_notes(data, more, err);
        if (!err->status) nnti_commit_rows(data, more, mergers);
        for (size_t c = 0; c < columns; c++) nnti_names_free(&mergers[c].categories);
    }
    nnti_free(found);
    nnti_free(mergers);
    return err->status;
}
/* The life of a data set: its rows, its columns' names and figures, and its notes. */

#include <stdlib.h>

enum { NNTI_BLOCK_VALUES = 1 << 15 };

NNTI_FN nnt_data *nnti_data_new(size_t columns, nnt_error *err) {
    nnt_data *data = NNTI_NEW(nnt_data, 1, err);
    if (!data) return NULL;
    data->columns = NNTI_NEW(nnti_column, columns, err);
    data->inputs = NNTI_NEW(size_t, columns, err);
    data->targets = NNTI_NEW(size_t, columns, err);
    if (!data->columns || !data->inputs || !data->targets) {
        nnt_data_free(data);
        return NULL;
    }
    data->info.columns = data->file_columns = columns;
    data->info.task = NNT_TASK_REGRESS;
    data->info.records = 1;
    data->weight = data->sequence = NNTI_NONE;
    while (nnti_max(columns, 1) << data->block_shift <= NNTI_BLOCK_VALUES / 2) data->block_shift++;
    return data;
}

NNTI_FN nnt_status nnti_data_reserve(nnt_data *data, size_t rows, nnt_error *err) {
    size_t block_rows = (size_t)1 << data->block_shift, needed = nnti_ceil_div(rows, block_rows);
    double **blocks = (double **)nnti_grow(data->blocks, &data->block_capacity, needed, sizeof(double *), err);
    if (!blocks) return err->status;
    data->blocks = blocks;
    for (size_t i = data->info.rows >> data->block_shift; i < needed && !err->status; i++)
        if (!blocks[i]) blocks[i] = (double *)nnti_alloc_unset(block_rows * data->info.columns, sizeof(double), err);
    return err->status;
}

NNTI_FN double *nnti_data_add_row(nnt_data *data, nnt_error *err) {
    size_t row = data->info.rows, block = row >> data->block_shift;
    if ((block >= data->block_capacity || !data->blocks[block]) && nnti_data_reserve(data, row + 1, err)) return NULL;
    data->info.rows++;
    return nnti_row(data, row);
}

NNTI_FN void nnti_data_number_names(nnt_data *data, size_t first, size_t count, const char *stem, nnt_error *err) {
    for (size_t i = 0; i < count && !err->status; i++) {
        char name[48];
        nnti_format(name, sizeof name, "%s%zu", stem, i + 1);
        data->columns[first + i].view.name = nnti_copy_text(name, strlen(name), err);
    }
}

NNTI_FN void nnti_data_give_role(nnt_data *data, size_t column, nnt_role role) {
    data->columns[column].view.role = role;
    if (role == NNT_ROLE_INPUT) data->inputs[data->info.inputs++] = column;
    if (role == NNT_ROLE_TARGET) data->targets[data->info.targets++] = column;
    if (role == NNT_ROLE_WEIGHT) data->weight = column;
    if (role == NNT_ROLE_SEQUENCE) data->sequence = column;
}

/* Dates and identifiers keep the count of missing values that their reader made, as their values are gone. */
static int nnti_keeps_values(const nnt_column *column) {
    return column->kind != NNT_KIND_DATE && column->kind != NNT_KIND_IDENTIFIER;
}

NNTI_FN void nnti_data_measure(nnt_data *data) {
    const double shrink = 1.0 / 4294967296.0; /* exact, and keeps a sum of huge values finite */
    size_t rows = data->info.rows, columns = data->info.columns;
    for (size_t c = 0; c < columns; c++) {
        nnt_column *column = &data->columns[c].view;
        column->missing = nnti_keeps_values(column) ? 0 : nnti_min(column->missing, rows);
        column->min = DBL_MAX;
        column->max = -DBL_MAX;
        column->mean = 0;
    }
    for (size_t r = 0; r < rows; r++) {
        const double *row = nnti_row(data, r);
        for (size_t c = 0; c < columns; c++) {
            nnt_column *column = &data->columns[c].view;
            if (nnti_is_nan(row[c])) {
                column->missing += (size_t)nnti_keeps_values(column);
                continue;
            }
            column->min = row[c] < column->min ? row[c] : column->min;
            column->max = row[c] > column->max ? row[c] : column->max;
            column->mean += row[c] * shrink;
        }
    }
    for (size_t c = 0; c < columns; c++) {
        nnt_column *column = &data->columns[c].view;
        if (column->kind != NNT_KIND_NUMBER || column->missing == rows)
            column->min = column->max = column->mean = nnti_nan();
        else
            column->mean =
                nnti_clamp(column->mean / (double)(rows - column->missing) / shrink, column->min, column->max);
    }
}

NNTI_FN void nnti_note(nnt_data *data, nnt_error *err, const char *format, ...) {
    if (err->status || data->notes.count > NNTI_MOST_NOTES) return;
    char note[sizeof err->message] = "further notes are left out";
    va_list args;
    va_start(args, format);
    if (data->notes.count < NNTI_MOST_NOTES) nnti_vformat(note, sizeof note, sizeof note, format, args);
    va_end(args);
    for (char *c = note; *c; c++)
        if ((unsigned char)*c < ' ') *c = ' ';
    nnti_names_add(&data->notes, note, strlen(note), err);
    data->info.notes = data->notes.items;
    data->info.note_count = data->notes.count;
}

NNTI_FN nnti_label nnti_column_label(const nnt_data *data, size_t column) {
    nnti_label label;
    char name[64];
    nnti_format(name, sizeof name, "%s", data->columns[column].view.name);
    if (column >= data->file_columns) nnti_format(label.text, sizeof label.text, "the labels' column '%s'", name);
    else if (data->named) nnti_format(label.text, sizeof label.text, "column %zu ('%s')", column + 1, name);
    else nnti_format(label.text, sizeof label.text, "column %zu", column + 1);
    return label;
}

NNTI_FN void nnti_column_take_categories(nnti_column *column, nnti_names *categories) {
    nnti_names_free(&column->categories);
    column->categories = *categories;
    column->view.categories = categories->items;
    column->view.category_count = categories->count;
    memset(categories, 0, sizeof *categories);
}

NNTI_FN nnt_status nnti_column_copy(nnti_column *to, const nnti_column *from, nnt_error *err) {
    nnti_names categories = {NULL, 0, 0, NULL};
    to->view = from->view;
    to->view.name = nnti_copy_text(from->view.name, strlen(from->view.name), err);
    nnti_names_add_all(&categories, &from->categories, err);
    nnti_column_take_categories(to, &categories);
    return err->status;
}

NNTI_FN void nnti_column_free(nnti_column *column) {
    nnti_free(column->view.name);
    nnti_names_free(&column->categories);
}

static int nnti_compare_names(const void *a, const void *b) {
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

NNTI_FN nnt_status nnti_names_sort(nnti_names *sorted, const nnti_names *names, nnt_error *err) {
    const char **order = (const char **)nnti_duplicate(names->items, names->count, sizeof(const char *), err);
    if (!order) return err->status;
    qsort(order, names->count, sizeof(const char *), nnti_compare_names);
    for (size_t i = 0; i < names->count && !err->status; i++) nnti_names_add(sorted, order[i], strlen(order[i]), err);
    nnti_free(order);
    return err->status;
}

NNT_API const nnt_data_info *nnt_data_describe(const nnt_data *data) { return data ? &data->info : NULL; }

NNT_API const nnt_column *nnt_data_column(const nnt_data *data, size_t column) {
    return data && column < data->info.columns ? &data->columns[column].view : NULL;
}

NNT_API const double *nnt_data_row(const nnt_data *data, size_t row) {
    return data && row < data->info.rows ? nnti_row(data, row) : NULL;
}

NNT_API double nnt_category_index(const nnt_column *column, const char *name) {
    for (size_t i = 0; column && name && i < column->category_count; i++)
        if (strcmp(column->categories[i], name) == 0) return (double)i;
    return nnti_nan();
}

NNT_API void nnt_data_free(nnt_data *data) {
    if (!data) return;
    for (size_t c = 0; c < data->info.columns; c++) nnti_column_free(&data->columns[c]);
    for (size_t i = 0; i < data->block_capacity; i++) nnti_free(data->blocks[i]);
    nnti_free(data->info.format);
    nnti_free(data->columns);
    nnti_free(data->inputs);
    nnti_free(data->targets);
    nnti_free(data->blocks);
    nnti_free(data->origins);
    nnti_free(data->breaks);
    nnti_free(data->moments);
    nnti_free(data->refusal);
    nnti_names_free(&data->markers);
    nnti_names_free(&data->notes);
    nnti_free(data);
}
/* Finds columns by name, forgiving the ways in which a header gets retyped. */

/* The next character that counts in a loose comparison, in lower case; 0 at the end. */
static char nnti_next_significant(const char **text, const char *end) {
    while (*text < end) {
        char c = *(*text)++;
        if (c >= 'A' && c <= 'Z') return (char)(c - 'A' + 'a');
        if ((c >= 'a' && c <= 'z') || (c >= '0' && c <= '9') || (unsigned char)c >= 0x80) return c;
    }
    return 0;
}

static int nnti_loosely_equal(const char *a, size_t a_length, const char *b) {
    const char *a_end = a + a_length, *b_end = b + strlen(b);
    for (int matched = 0;; matched = 1) {
        char c = nnti_next_significant(&a, a_end);
        if (c != nnti_next_significant(&b, b_end)) return 0;
        if (!c) return matched;
    }
}

/* Counts the columns that are loosely so named and not `taken`, which may be NULL; `*last` gets the last. */
static size_t nnti_count_alike(const nnti_column *columns, size_t count, const char *taken, const char *name,
                               size_t length, size_t *last) {
    size_t alike = 0;
    for (size_t c = 0; c < count; c++) {
        if ((taken && taken[c]) || !nnti_loosely_equal(name, length, columns[c].view.name)) continue;
        *last = c;
        alike++;
    }
    return alike;
}

NNTI_FN size_t nnti_find_loosely(const nnt_data *data, const char *name, size_t length) {
    size_t found = NNTI_NONE;
    return nnti_count_alike(data->columns, data->info.columns, NULL, name, length, &found) == 1 ? found : NNTI_NONE;
}

NNTI_FN nnt_status nnti_match_columns(const nnti_column *wanted, size_t wanted_count, const nnti_column *columns,
                                      size_t count, size_t *found, nnt_error *err) {
    nnti_names names = {NULL, 0, 0, NULL};
    size_t *owners = NNTI_NEW(size_t, count, err); /* the first column to bear each distinct name */
    char *taken = NNTI_NEW(char, count, err), *exact = NNTI_NEW(char, wanted_count, err);
    for (size_t i = 0; i < wanted_count; i++) found[i] = NNTI_NONE;
    if (owners && taken && exact) {
        for (size_t c = count; c--;) {
            size_t index = nnti_names_add(&names, columns[c].view.name, strlen(columns[c].view.name), err);
            if (index != NNTI_NONE) owners[index] = c;
        }
        for (size_t i = 0; i < wanted_count; i++) {
            size_t index = nnti_names_find(&names, wanted[i].view.name, strlen(wanted[i].view.name));
            if (index == NNTI_NONE || taken[owners[index]]) continue;
            found[i] = owners[index];
            taken[found[i]] = exact[i] = 1;
        }
        for (size_t i = 0; i < wanted_count; i++) {
            const char *name = wanted[i].view.name;
            size_t column = NNTI_NONE, rival;
            if (!exact[i] && nnti_count_alike(columns, count, taken, name, strlen(name), &column) == 1 &&
                nnti_count_alike(wanted, wanted_count, exact, name, strlen(name), &rival) == 1)
                found[i] = column;
        }
    }
    nnti_names_free(&names);
    nnti_free(owners);
    nnti_free(taken);
    nnti_free(exact);
    return err->status;
}

NNTI_FN nnt_status nnti_match_names(const nnti_schema *schema, const nnti_column *columns, size_t count, size_t *found,
                                    nnt_error *err) {
    return nnti_match_columns(schema->columns, schema->input_count + schema->target_count, columns, count, found, err);
}
/* Finds the direction and the step of a series of moments, and continues it. */

/* Visits each row that has a moment, with the one before it in its record. */
typedef struct nnti_moment_walk {
    const nnti_moment *moments;
    const unsigned char *breaks;
    size_t rows;
    size_t next, from, to;
} nnti_moment_walk;

static int nnti_next_moments(nnti_moment_walk *walk) {
    while (walk->next < walk->rows) {
        const size_t row = walk->next++;
        if (walk->breaks && walk->breaks[row]) walk->to = NNTI_NONE;
        if (!walk->moments[row].parts) continue;
        walk->from = walk->to;
        walk->to = row;
        if (walk->from != NNTI_NONE) return 1;
    }
    return 0;
}

/* Days go by the local clock, which summer time does not stretch. Times of day run on through midnight. */
static int64_t nnti_time_between(const nnti_moment_walk *walk) {
    const nnti_moment *from = &walk->moments[walk->from], *to = &walk->moments[walk->to];
    const int64_t local = to->time - from->time;
    const int64_t span = local && local % NNTI_DAY == 0 ? local : local - NNTI_SECOND * 60 * (to->zone - from->zone);
    return span < -NNTI_DAY / 2 && !((from->parts | to->parts) & NNTI_HAS_MONTH) ? span + NNTI_DAY : span;
}

/* Year 0 starts on a Saturday. Monday is 0. */
static int64_t nnti_weekday(int64_t days) { return (days + 5) % 7; }
static int64_t nnti_working_days(int64_t days) { return (days + 5) / 7 * 5 + nnti_weekday(days); }

static int64_t nnti_units_between(const nnti_moment_walk *walk, nnti_step_unit unit) {
    if (unit == NNTI_STEP_MICROSECONDS) return nnti_time_between(walk);
    const int64_t from = walk->moments[walk->from].time / NNTI_DAY, to = walk->moments[walk->to].time / NNTI_DAY;
    if (unit == NNTI_STEP_WORKING_DAYS) return nnti_working_days(to) - nnti_working_days(from);
    return nnti_civil_of(to).months - nnti_civil_of(from).months;
}

/* The lower median of the times from row to row, less those of zero. Each pass halves the range that holds it. */
static int64_t nnti_usual_time(const nnti_moment_walk *start, int direction) {
    int64_t low = 1, high = INT64_MAX;
    while (low < high) {
        const int64_t middle = low + (high - low) / 2;
        int64_t below = 0, least = INT64_MAX, above = INT64_MAX;
        size_t shorter = 0, longer = 0;
        for (nnti_moment_walk walk = *start; nnti_next_moments(&walk);) {
            int64_t time = direction * nnti_time_between(&walk);
            if (walk.to - walk.from > 1) time /= (int64_t)(walk.to - walk.from);
            if (time <= 0) continue;
            ++*(time <= middle ? &shorter : &longer);
            if (time < least) least = time;
            if (time <= middle && time > below) below = time;
            if (time > middle && time < above) above = time;
        }
        if (!shorter && !longer) return 0;
        if (shorter >= longer) high = below;
        else low = above;
        if (least > low) low = least;
    }
    return low;
}

/* The rhythm with this step, and with the places counted that break it. A clock may jitter by half a step. */
static nnti_rhythm nnti_try_step(const nnti_moment_walk *start, nnti_rhythm rhythm, nnti_step step) {
    rhythm.step = step;
    rhythm.gaps = rhythm.irregular = 0;
    for (nnti_moment_walk walk = *start; step.size && nnti_next_moments(&walk);) {
        const double steps = (double)(rhythm.direction * nnti_units_between(&walk, step.unit)) / (double)step.size;
        rhythm.gaps += steps > (double)(walk.to - walk.from) + 0.5;
        rhythm.irregular += steps != (double)(walk.to - walk.from);
    }
    return rhythm;
}

/* The day of the month that all moments fall on, as far as their months have it; or 0. */
static int nnti_common_day(const nnti_moment_walk *walk) {
    int earliest = 31, latest = 1;
    for (size_t r = 0; r < walk->rows; r++) {
        if (!walk->moments[r].parts) continue;
        const int64_t days = walk->moments[r].time / NNTI_DAY;
        const int day = nnti_civil_of(days).day;
        if (day > latest) latest = day;
        if (day < earliest && nnti_civil_of(days + 1).day != 1) earliest = day;
    }
    return earliest >= latest ? earliest : 0;
}

static int nnti_avoids_weekends(const nnti_moment_walk *walk) {
    for (size_t r = 0; r < walk->rows; r++)
        if (walk->moments[r].parts && nnti_weekday(walk->moments[r].time / NNTI_DAY) > 4) return 0;
    return 1;
}

static nnti_rhythm nnti_choose_step(const nnti_moment_walk *walk, nnti_rhythm rhythm) {
    const nnti_step fixed = {NNTI_STEP_MICROSECONDS, nnti_usual_time(walk, rhythm.direction), 0};
    const nnti_step working = {NNTI_STEP_WORKING_DAYS, 1, 0};
    const int64_t days = fixed.size / NNTI_DAY;
    nnti_rhythm other = rhythm = nnti_try_step(walk, rhythm, fixed);
    if (days >= 27) {
        const nnti_step monthly = {NNTI_STEP_MONTHS, (days * 4800 + 146097 / 2) / 146097, nnti_common_day(walk)};
        other = nnti_try_step(walk, rhythm, monthly);
        if (monthly.day) return other;
    } else if (fixed.size == days * NNTI_DAY && days <= 3 && nnti_avoids_weekends(walk)) {
        other = nnti_try_step(walk, rhythm, working);
    }
    return other.irregular < rhythm.irregular ? other : rhythm;
}

NNTI_FN nnti_rhythm nnti_find_rhythm(const nnti_moment *moments, const unsigned char *breaks, size_t rows,
                                     const nnti_rhythm *whole) {
    nnti_moment_walk start = {moments, breaks, rows, 0, NNTI_NONE, NNTI_NONE}, probe = start;
    nnti_rhythm rhythm;
    size_t known = 0, rises = 0, falls = 0;
    memset(&rhythm, 0, sizeof rhythm);
    rhythm.parts = whole ? whole->parts : 0;
    for (size_t r = 0; r < rows; r++) {
        rhythm.parts |= moments[r].parts;
        known += moments[r].parts != 0;
    }
    if (!nnti_next_moments(&probe)) start.breaks = NULL; /* records of one row can only be compared with each other */
    for (nnti_moment_walk walk = start; nnti_next_moments(&walk);) {
        const int64_t time = nnti_time_between(&walk);
        ++*(time > 0 ? &rises : time < 0 ? &falls : &rhythm.repeats);
    }
    if (2 * known < rows) return rhythm;
    rhythm.direction = known == 1 && whole ? whole->direction : (rises > 0) - (falls > 0);
    if (!rhythm.direction || rhythm.repeats > rises + falls) return rhythm;
    rhythm = nnti_choose_step(&start, rhythm);
    if (whole && whole->step.size) {
        const nnti_rhythm inherited = nnti_try_step(&start, rhythm, whole->step);
        if (inherited.irregular <= rhythm.irregular) rhythm = inherited;
    }
    if (start.breaks != breaks) rhythm.gaps = 0;
    return rhythm;
}

NNTI_FN nnti_moment nnti_moment_after(nnti_moment moment, const nnti_rhythm *rhythm, size_t steps) {
    const nnti_moment none = {0, 0, 0};
    const int64_t months = 120000, end = nnti_days_of(months, 1);
    const nnti_step *step = &rhythm->step;
    const int64_t most = step->unit == NNTI_STEP_MICROSECONDS ? end * NNTI_DAY : end;
    if (!step->size || (uint64_t)steps > (uint64_t)(most / step->size)) return none;
    const int64_t move = rhythm->direction * step->size * (int64_t)steps;
    int64_t days = moment.time / NNTI_DAY, time = moment.time % NNTI_DAY;
    if (step->unit == NNTI_STEP_MONTHS) {
        const nnti_civil civil = nnti_civil_of(days);
        if (civil.months + move < 0) return none;
        days = nnti_days_of(civil.months + move, step->day ? step->day : civil.day);
    } else if (step->unit == NNTI_STEP_WORKING_DAYS) {
        const int64_t working = nnti_working_days(days) + move;
        days = working / 5 * 7 + working % 5 - 5;
    } else {
        time += move;
    }
    if (days < 0 || days >= end) return none;
    moment.time = days * NNTI_DAY + time;
    if (!(moment.parts & NNTI_HAS_MONTH)) moment.time = (moment.time % NNTI_DAY + NNTI_DAY) % NNTI_DAY;
    return moment.time >= 0 && moment.time < end * NNTI_DAY ? moment : none;
}
/* Gives columns their roles, by the options or by default. */

static const char *nnti_role_words(nnt_role role) {
    static const char *const words[] = {"ignored", "an input", "a target", "the weight", "the sequence"};
    return words[role];
}

/* Why a column is not used unless asked for, or NULL. */
static const char *nnti_unfit_because(const nnt_column *column) {
    switch (column->kind) {
    case NNT_KIND_DATE: return "holds dates or times";
    case NNT_KIND_IDENTIFIER: return column->category_count ? "looks like names or keys" : "only numbers the rows";
    case NNT_KIND_EMPTY: return "is empty";
    default: return NULL;
    }
}

static void nnti_give_named_role(nnt_data *data, const char *text, const char *option, nnt_role role, nnt_error *err) {
    nnti_column_list list = nnti_parse_columns(data, text, option, err);
    if ((role == NNT_ROLE_WEIGHT || role == NNT_ROLE_SEQUENCE) && list.count > 1)
        nnti_fail(err, NNT_ERROR_ARGUMENT, "--%s takes one column, not %zu", option, list.count);
    for (size_t i = 0; i < list.count && !err->status; i++) {
        nnt_column *column = &data->columns[list.items[i]].view;
        nnti_label label = nnti_column_label(data, list.items[i]);
        if (column->kind == NNT_KIND_IDENTIFIER)
            column->kind = column->category_count ? NNT_KIND_CATEGORY : NNT_KIND_NUMBER;
        if (column->role != NNT_ROLE_IGNORED)
            nnti_fail(err, NNT_ERROR_ARGUMENT, "%s cannot be both %s and %s", label.text, nnti_role_words(column->role),
                      nnti_role_words(role));
        else if (nnti_unfit_because(column) && (role != NNT_ROLE_SEQUENCE || column->kind != NNT_KIND_DATE))
            nnti_fail(err, NNT_ERROR_DATA, "%s %s, so it cannot be %s; take it out of --%s", label.text,
                      nnti_unfit_because(column), nnti_role_words(role), option);
        else nnti_data_give_role(data, list.items[i], role);
    }
    nnti_free(list.items);
}

static void nnti_refuse(nnt_data *data, const char *refusal, nnt_error *err) {
    data->refusal = nnti_copy_text(refusal, strlen(refusal), err);
    nnti_note(data, err, "%s", refusal);
}

/* A column that is refused as the target joins the ignored ones. */
static void nnti_give_default_targets(nnt_data *data, char *ignored, size_t count, nnt_error *err) {
    if (!count) {
        nnti_refuse(data, "the file holds no targets; give them with --labels FILE, or name them with --target", err);
        return;
    }
    size_t columns = data->info.columns, last = columns;
    while (last && (ignored[last - 1] || data->columns[last - 1].view.role != NNT_ROLE_IGNORED)) last--;
    if (last <= columns - count && (!last || count > 1 || data->file_columns < columns)) {
        nnti_refuse(data, "no column is left to be the target; name one with --target", err);
        return;
    }
    size_t first = nnti_min(columns - count, last - 1);
    for (size_t c = first; c < last; c++) {
        const nnt_column *column = &data->columns[c].view;
        const char *reason = nnti_unfit_because(column);
        if (!reason && count == 1 && column->missing > data->info.rows / 2) reason = "is mostly empty";
        if (!reason || ignored[c]) continue;
        char refusal[256];
        nnti_format(refusal, sizeof refusal, "the default target, %s, %s; name the target with --target",
                    nnti_column_label(data, c).text, reason);
        nnti_refuse(data, refusal, err);
        ignored[c] = 1;
        return;
    }
    for (size_t c = first; c < last; c++)
        if (!ignored[c] && data->columns[c].view.role == NNT_ROLE_IGNORED)
            nnti_data_give_role(data, c, NNT_ROLE_TARGET);
    if (count == 1 && last < columns)
        nnti_note(data, err, "the target is %s, the last that the options leave", nnti_column_label(data, first).text);
}

/* The last `outputs` columns are a FANN file's outputs or a labels file, so they are never inputs by default. */
static void nnti_give_default_inputs(nnt_data *data, const char *ignored, size_t outputs, nnt_error *err) {
    for (size_t c = 0; c < data->info.columns - outputs; c++) {
        const nnt_column *column = &data->columns[c].view;
        if (ignored[c] || column->role != NNT_ROLE_IGNORED) continue;
        const char *reason = nnti_unfit_because(column);
        if (reason) nnti_note(data, err, "%s %s, and is left out", nnti_column_label(data, c).text, reason);
        else nnti_data_give_role(data, c, NNT_ROLE_INPUT);
    }
}

NNTI_FN nnt_status nnti_assign_roles(nnt_data *data, const nnt_load_options *options, size_t default_targets,
                                     nnt_error *err) {
    nnti_give_named_role(data, options->targets, "target", NNT_ROLE_TARGET, err);
    nnti_give_named_role(data, options->weight, "weight", NNT_ROLE_WEIGHT, err);
    nnti_give_named_role(data, options->sequence, "sequence", NNT_ROLE_SEQUENCE, err);
    nnti_give_named_role(data, options->inputs, "inputs", NNT_ROLE_INPUT, err);
    nnti_column_list ignore = nnti_parse_columns(data, options->ignore, "ignore", err);
    char *ignored = NNTI_NEW(char, data->info.columns, err);
    if (ignored) {
        size_t outputs = default_targets > 1 ? default_targets : data->info.columns - data->file_columns;
        for (size_t i = 0; i < ignore.count; i++) ignored[ignore.items[i]] = 1;
        if (!options->targets) nnti_give_default_targets(data, ignored, default_targets, err);
        if (!options->inputs) nnti_give_default_inputs(data, ignored, outputs, err);
    }
    nnti_free(ignore.items);
    nnti_free(ignored);
    return err->status;
}
/* Tells regression from classification, and checks that targets and weights can serve. */

NNTI_FN size_t nnti_count_distinct(const nnt_data *data, size_t column, size_t most) {
    double seen[NNTI_MOST_CODES];
    size_t count = 0;
    for (size_t r = 0; r < data->info.rows && count < most; r++) {
        double x = nnti_row(data, r)[column];
        if (nnti_is_nan(x)) continue;
        size_t at = 0;
        while (at < count && seen[at] != x) at++;
        if (at == count) seen[count++] = x;
    }
    return count;
}

NNTI_FN int nnti_holds_whole_numbers(const nnt_data *data, size_t column) {
    for (size_t r = 0; r < data->info.rows; r++) {
        double x = nnti_row(data, r)[column];
        if (!nnti_is_nan(x) && x != floor(x)) return 0;
    }
    return 1;
}

/* The first row whose targets are neither one-hot nor all missing, or NNTI_NONE. */
static size_t nnti_first_not_one_hot(const nnt_data *data) {
    size_t count = data->info.targets;
    for (size_t r = 0; r < data->info.rows; r++) {
        const double *row = nnti_row(data, r);
        size_t missing = 0, ones = 0, zeros = 0;
        for (size_t t = 0; t < count; t++) {
            double x = row[data->targets[t]];
            if (nnti_is_nan(x)) missing++;
            else if (x == 1) ones++;
            else if (x == 0) zeros++;
        }
        if (missing < count && (ones != 1 || zeros != count - 1)) return r;
    }
    return NNTI_NONE;
}

static void nnti_check_weights(const nnt_data *data, nnt_error *err) {
    if (data->weight == NNTI_NONE) return;
    nnti_label label = nnti_column_label(data, data->weight);
    if (data->columns[data->weight].view.kind != NNT_KIND_NUMBER)
        nnti_fail(err, NNT_ERROR_DATA, "weights must be numbers, and %s holds text", label.text);
    for (size_t r = 0; r < data->info.rows && !err->status; r++) {
        double x = nnti_row(data, r)[data->weight];
        if (!nnti_is_finite(x) || x < 0)
            nnti_fail(err, NNT_ERROR_DATA, "the weight of row %zu is %s; give a number of 0 or more",
                      nnti_row_number(data, r), nnti_is_nan(x) ? "missing" : "negative");
    }
}

static nnt_task nnti_task_of_one(const nnt_data *data, nnt_task task, nnt_error *err) {
    size_t target = data->targets[0];
    nnti_label label = nnti_column_label(data, target);
    if (data->columns[target].view.kind == NNT_KIND_CATEGORY) {
        if (task == NNT_TASK_REGRESS)
            nnti_fail(err, NNT_ERROR_DATA, "regression needs numbers, and the target, %s, holds text such as '%s'",
                      label.text,
                      data->columns[target].categories.count ? data->columns[target].categories.items[0] : "");
        return NNT_TASK_CLASSIFY;
    }
    if (task != NNT_TASK_CLASSIFY) return NNT_TASK_REGRESS;
    if (!nnti_holds_whole_numbers(data, target) &&
        nnti_count_distinct(data, target, NNTI_MOST_CODES) == NNTI_MOST_CODES)
        nnti_fail(err, NNT_ERROR_DATA, "the target, %s, holds measurements rather than class codes; use --task regress",
                  label.text);
    return NNT_TASK_CLASSIFY;
}

static nnt_task nnti_task_of_several(const nnt_data *data, nnt_task task, nnt_error *err) {
    for (size_t t = 0; t < data->info.targets; t++)
        if (data->columns[data->targets[t]].view.kind == NNT_KIND_CATEGORY)
            nnti_fail(err, NNT_ERROR_DATA, "%s holds text, and so must be the only target; train one model for each",
                      nnti_column_label(data, data->targets[t]).text);
    if (task == NNT_TASK_REGRESS) return task;
    size_t row = nnti_first_not_one_hot(data);
    if (row == NNTI_NONE) return NNT_TASK_CLASSIFY;
    if (task == NNT_TASK_CLASSIFY)
        nnti_fail(err, NNT_ERROR_DATA,
                  "to classify with several targets, each row needs one 1 among 0s, which row %zu lacks; "
                  "give one column of classes, or use --task regress",
                  nnti_row_number(data, row));
    return NNT_TASK_REGRESS;
}

NNTI_FN nnt_status nnti_settle_task(nnt_data *data, nnt_task task, nnt_error *err) {
    if (task != NNT_TASK_AUTO && task != NNT_TASK_REGRESS && task != NNT_TASK_CLASSIFY)
        nnti_fail(err, NNT_ERROR_ARGUMENT, "%d is no task; use a value of nnt_task", (int)task);
    if (err->status) return err->status;
    nnti_check_weights(data, err);
    if (data->info.targets == 1) task = nnti_task_of_one(data, task, err);
    if (data->info.targets > 1) task = nnti_task_of_several(data, task, err);
    if (!err->status) data->info.task = task == NNT_TASK_AUTO ? NNT_TASK_REGRESS : task;
    return err->status;
}
/* A data set's rows in time: its records and its dates. */

NNTI_FN void nnti_data_measure_time(nnt_data *data, const nnti_rhythm *whole) {
    data->info.records = 1;
    for (size_t r = 1; data->breaks && r < data->info.rows; r++) data->info.records += data->breaks[r];
    if (!data->moments) return;
    data->rhythm = nnti_find_rhythm(data->moments, data->breaks, data->info.rows, whole);
    data->info.dated = data->rhythm.direction;
    data->info.date_gaps = data->rhythm.gaps;
    data->dated = data->info.dated == 1;
}

NNTI_FN void nnti_subset_time(nnt_data *subset, const nnt_data *data, const size_t *rows, nnt_error *err) {
    const size_t count = subset->info.rows;
    for (size_t i = 1; i < count; i++) {
        if (rows[i] == rows[i - 1] + 1 && !nnti_starts_record(data, rows[i])) continue;
        if (!subset->breaks) subset->breaks = NNTI_NEW(unsigned char, count, err);
        if (!subset->breaks) return;
        subset->breaks[0] = subset->breaks[i] = 1;
    }
    if (data->moments) subset->moments = NNTI_NEW(nnti_moment, count, err);
    for (size_t i = 0; data->moments && subset->moments && i < count; i++) subset->moments[i] = data->moments[rows[i]];
    nnti_data_measure_time(subset, &data->rhythm);
}

NNTI_FN void nnti_stage_time(nnt_data *data, const nnt_data *more, nnt_error *err) {
    const size_t rows = data->info.rows, added = more->info.rows;
    size_t capacity = data->breaks ? rows : 0;
    unsigned char *breaks = (unsigned char *)nnti_grow(data->breaks, &capacity, rows + added, 1, err);
    if (!breaks) return;
    data->breaks = breaks;
    breaks[0] = 1;
    for (size_t r = 0; r < added; r++) breaks[rows + r] = (unsigned char)nnti_starts_record(more, r);
    if (!data->moments && !more->moments) return;
    nnti_moment *moments = NNTI_NEW(nnti_moment, rows + added, err);
    if (!moments) return;
    if (data->moments) memcpy(moments, data->moments, rows * sizeof *moments);
    if (more->moments) memcpy(moments + rows, more->moments, added * sizeof *moments);
    nnti_free(data->moments);
    data->moments = moments;
}

NNT_API int nnt_data_date(const nnt_data *data, size_t row, char text[32]) {
    if (text) *text = 0;
    if (!text || !data || !data->moments) return 0;
    size_t last = nnti_min(row, data->info.rows - 1);
    while (row >= data->info.rows && !data->moments[last].parts && !nnti_starts_record(data, last)) last--;
    nnti_moment moment = data->moments[last];
    if (moment.parts && row > last) moment = nnti_moment_after(moment, &data->rhythm, row - last);
    if (moment.parts) nnti_write_moment(text, moment, data->rhythm.parts);
    return moment.parts != 0;
}

/* Finding a model's columns and categories in a data set. */
/* A data set's rows in a model's terms: its columns, in its order, with its categories and classes. */
#ifndef NNTI_BINDING_H
#define NNTI_BINDING_H

/* How a model's columns become the units of a net, and back: scaling, categories, classes and fill values. */
#ifndef NNTI_ENCODING_H
#define NNTI_ENCODING_H


enum { NNTI_MAX_CLASSES = 2048 };

/* Scaled values are held within this, so that no sum in float overflows. */
#define NNTI_FARTHEST 1e15

/* A category or class that the model lacks. */
#define NNTI_UNSEEN (-1.0)

/* A raw value is offset + scale * the unit's. A category or a class has a unit whose raw value is 0 or 1. */
typedef struct nnti_unit {
    double offset, scale;
    double mean; /* raw, over the training rows; it stands in for a missing value */
} nnti_unit;

typedef struct nnti_encoding {
    nnti_schema schema;
    size_t input_units, output_units;
    nnti_unit *units;    /* the inputs', then the outputs' */
    nnti_column classes; /* a classifier's one target, whatever form it had in the data */
    double *codes;       /* each class's number, ascending, where the target was a column of numbers */
} nnti_encoding;

/* What the net asks of the scaling. Centring needs a bias to fold into. */
typedef struct nnti_scaling {
    nnt_scale scale;
    int centre_inputs, centre_outputs;
    nnt_activation output;
    nnt_loss loss;
} nnti_scaling;

/* Learns from the listed rows alone. Free the encoding whatever happens. */
NNTI_FN nnt_status nnti_encoding_fit(nnti_encoding *encoding, const nnt_data *data, const size_t *rows, size_t count,
                                     const nnti_scaling *scaling, nnt_error *err);
NNTI_FN nnt_status nnti_encoding_copy(nnti_encoding *encoding, const nnti_encoding *original, nnt_error *err);
NNTI_FN void nnti_encoding_free(nnti_encoding *encoding);

/* Points the columns' views at their categories, and counts the units. */
NNTI_FN void nnti_encoding_count(nnti_encoding *encoding);

NNTI_INLINE int nnti_classifies(const nnti_encoding *encoding) { return encoding->schema.task == NNT_TASK_CLASSIFY; }

NNTI_INLINE size_t nnti_column_units(const nnt_column *column) {
    return column->kind == NNT_KIND_CATEGORY ? column->category_count : 1;
}

NNTI_INLINE nnti_real nnti_unit_encode(const nnti_unit *unit, double raw) {
    return (nnti_real)nnti_clamp((raw - unit->offset) / unit->scale, -NNTI_FARTHEST, NNTI_FARTHEST);
}

/* The category that a raw value names, or NNTI_NONE. */
NNTI_INLINE size_t nnti_category_of(const nnt_column *column, double raw) {
    int listed = !nnti_is_nan(raw) && raw >= 0 && raw < (double)column->category_count && raw == floor(raw);
    return listed ? (size_t)raw : NNTI_NONE;
}

/* These write units, `stride` apart. A missing target is NNTI_ABSENT, and so is a missing input `in_time`, where it
 * keeps its last value. A classifier has one raw target: the index of its class. */
NNTI_FN void nnti_encode_inputs(const nnti_encoding *encoding, const double *raw, int in_time, nnti_real *out,
                                size_t stride);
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

typedef struct nnti_binding {
    const nnti_encoding *encoding;
    const nnt_data *data;
    size_t *columns; /* the data's column for each of the schema's */
    double **maps;   /* for each: the model's index of each of the data's categories, or NULL */
    int with_targets;
    int numbers; /* every column is a number on both sides */
} nnti_binding;

/* Both are borrowed. `own` says that the encoding was learnt from this very data set. Free it whatever happens. */
NNTI_FN nnt_status nnti_binding_open(nnti_binding *binding, const nnti_encoding *encoding, const nnt_data *data,
                                     int own, int with_targets, nnt_error *err);
NNTI_FN void nnti_binding_free(nnti_binding *binding);

/* Both write raw values, with NaN for a missing one and NNTI_UNSEEN for a category or class that the model
 * lacks, and return how many are not missing. A classifier has one target. */
NNTI_FN size_t nnti_binding_inputs(const nnti_binding *binding, size_t row, double *raw);
NNTI_FN size_t nnti_binding_targets(const nnti_binding *binding, size_t row, double *raw);

/* As a share of the largest, so that sums of weights stay finite. */
NNTI_INLINE double nnti_row_weight(const nnt_data *data, size_t row) {
    if (data->weight == NNTI_NONE) return 1;
    const double weight = nnti_row(data, row)[data->weight];
    return weight > 0 ? nnti_clamp(weight / data->columns[data->weight].view.max, DBL_MIN, 1) : 0;
}

#endif

static void nnti_binding_by_order(nnti_binding *binding, int with_targets, nnt_error *err) {
    const nnti_schema *schema = &binding->encoding->schema;
    const nnt_data *data = binding->data;
    const size_t inputs = schema->input_count, targets = schema->target_count;
    int by_places = data->info.columns == schema->file_columns && !data->bound;
    for (size_t i = 0; i < inputs + (with_targets ? targets : 0); i++)
        by_places &= schema->positions[i] < data->info.columns;
    const int by_roles = (data->info.inputs == inputs || (!inputs && !by_places && data->info.columns != targets)) &&
                         (!with_targets || data->info.targets == targets);
    const int alone = data->info.columns == nnti_needed_columns(schema) && (!inputs || !with_targets) && !data->bound;
    for (size_t i = 0; i < inputs + (with_targets ? targets : 0); i++) {
        if (by_roles) binding->columns[i] = i < inputs ? data->inputs[i] : data->targets[i - inputs];
        else if (by_places) binding->columns[i] = schema->positions[i];
        else if (alone) binding->columns[i] = i;
        else if (data->info.inputs == inputs && !data->info.targets)
            nnti_fail(err, NNT_ERROR_DATA, "the data hold no target '%s' to compare with; name it with --target",
                      schema->columns[inputs].view.name);
        else
            nnti_fail(err, NNT_ERROR_DATA, "the model has %zu inputs and %zu targets, but the data have %zu and %zu",
                      inputs, targets, data->info.inputs, data->info.targets);
    }
}

static void nnti_binding_column(nnti_binding *binding, size_t i, nnt_error *err) {
    const nnti_column *mine = &binding->encoding->schema.columns[i];
    if (binding->columns[i] == NNTI_NONE) {
        nnti_fail(err, NNT_ERROR_DATA, "the data have no column '%s', which is one of the model's %s", mine->view.name,
                  i < binding->encoding->schema.input_count ? "inputs" : "targets");
        return;
    }
    const nnti_column *theirs = &binding->data->columns[binding->columns[i]];
    const nnt_kind kind = theirs->view.kind;
    binding->numbers &= mine->view.kind == NNT_KIND_NUMBER;
    if (kind == NNT_KIND_NUMBER || kind == NNT_KIND_EMPTY) return;
    if (kind != mine->view.kind) {
        nnti_fail(err, NNT_ERROR_DATA,
                  "the model takes %s in '%s', but that column was read otherwise; load the data with the model as an "
                  "option",
                  mine->view.kind == NNT_KIND_NUMBER ? "numbers" : "categories", theirs->view.name);
        return;
    }
    double *map = binding->maps[i] = NNTI_NEW(double, theirs->categories.count, err);
    for (size_t k = 0; map && k < theirs->categories.count; k++) {
        const char *name = theirs->categories.items[k];
        const size_t index = nnti_names_find(&mine->categories, name, strlen(name));
        map[k] = index == NNTI_NONE ? NNTI_UNSEEN : (double)index;
    }
}

NNTI_FN nnt_status nnti_binding_open(nnti_binding *binding, const nnti_encoding *encoding, const nnt_data *data,
                                     int own, int with_targets, nnt_error *err) {
    const nnti_schema *schema = &encoding->schema;
    const size_t count = schema->input_count + schema->target_count;
    binding->encoding = encoding;
    binding->data = data;
    binding->with_targets = with_targets;
    binding->numbers = 1;
    binding->columns = NNTI_NEW(size_t, count, err);
    binding->maps = NNTI_NEW(double *, count, err);
    if (!binding->columns || !binding->maps) return err->status;
    if (!own && !data->bound && data->named && schema->named)
        nnti_match_names(schema, data->columns, data->info.columns, binding->columns, err);
    else nnti_binding_by_order(binding, with_targets, err);
    for (size_t i = 0; i < (with_targets ? count : schema->input_count) && !err->status; i++)
        nnti_binding_column(binding, i, err);
    return err->status;
}

NNTI_FN void nnti_binding_free(nnti_binding *binding) {
    if (binding->maps) {
        const nnti_schema *schema = &binding->encoding->schema;
        for (size_t i = 0; i < schema->input_count + schema->target_count; i++) nnti_free(binding->maps[i]);
    }
    nnti_free(binding->maps);
    nnti_free(binding->columns);
    memset(binding, 0, sizeof *binding);
}

/* A number where the model has categories is an index if it came in an array, and a name if it came under a
 * header. */
static double nnti_binding_value(const nnti_binding *binding, size_t i, const double *row) {
    const nnti_column *mine = &binding->encoding->schema.columns[i];
    const double value = row[binding->columns[i]];
    if (mine->view.kind != NNT_KIND_CATEGORY || nnti_is_nan(value)) return value;
    if (binding->maps[i]) return binding->maps[i][(size_t)value];
    char name[NNTI_NUMBER_SIZE];
    const size_t index = binding->data->named
                             ? nnti_names_find(&mine->categories, name, nnti_format_number(name, value, 0))
                             : nnti_category_of(&mine->view, value);
    return index == NNTI_NONE ? NNTI_UNSEEN : (double)index;
}

NNTI_FN size_t nnti_binding_inputs(const nnti_binding *binding, size_t row, double *raw) {
    const double *values = nnti_row(binding->data, row);
    size_t present = 0;
    for (size_t i = 0, count = binding->encoding->schema.input_count; i < count; i++) {
        raw[i] = binding->numbers ? values[binding->columns[i]] : nnti_binding_value(binding, i, values);
        present += !nnti_is_nan(raw[i]);
    }
    return present;
}

NNTI_FN size_t nnti_binding_targets(const nnti_binding *binding, size_t row, double *raw) {
    const nnti_encoding *encoding = binding->encoding;
    const size_t first = encoding->schema.input_count, count = encoding->schema.target_count;
    const double *values = nnti_row(binding->data, row);
    if (nnti_classifies(encoding) && count > 1) {
        raw[0] = nnti_class_key(values, binding->columns + first, count);
        return !nnti_is_nan(raw[0]);
    }
    size_t present = 0;
    for (size_t k = 0; k < count; k++) {
        raw[k] = nnti_binding_value(binding, first + k, values);
        present += !nnti_is_nan(raw[k]);
    }
    if (encoding->codes) raw[0] = nnti_class_of_code(encoding, raw[0]);
    return present;
}
/* Applying, copying and freeing an encoding. */

NNTI_FN void nnti_encode_inputs(const nnti_encoding *encoding, const double *raw, int in_time, nnti_real *out,
                                size_t stride) {
    const nnti_unit *unit = encoding->units;
    for (size_t i = 0; i < encoding->schema.input_count; i++) {
        const nnt_column *column = &encoding->schema.columns[i].view;
        const int held = in_time && nnti_is_nan(raw[i]);
        if (column->kind != NNT_KIND_CATEGORY) {
            *out = held ? NNTI_ABSENT : nnti_unit_encode(unit, nnti_is_nan(raw[i]) ? unit->mean : raw[i]);
            out += stride;
            unit++;
            continue;
        }
        const size_t category = nnti_category_of(column, raw[i]);
        for (size_t k = 0; k < column->category_count; k++, unit++, out += stride)
            *out = held ? NNTI_ABSENT
                        : nnti_unit_encode(unit, category == NNTI_NONE ? unit->mean : (double)(k == category));
    }
}

NNTI_FN void nnti_encode_targets(const nnti_encoding *encoding, const double *raw, nnti_real *out, size_t stride) {
    const nnti_unit *units = encoding->units + encoding->input_units;
    const int classes = nnti_classifies(encoding);
    for (size_t k = 0; k < encoding->output_units; k++, out += stride) {
        const int absent = classes ? nnti_is_nan(raw[0]) || raw[0] < 0 : !nnti_is_finite(raw[k]);
        *out = absent ? NNTI_ABSENT : nnti_unit_encode(&units[k], classes ? (double)(raw[0] == (double)k) : raw[k]);
    }
}

NNTI_FN double nnti_class_of_code(const nnti_encoding *encoding, double code) {
    if (nnti_is_nan(code)) return code;
    if (!encoding->codes) return nnti_category_of(&encoding->classes.view, code) == NNTI_NONE ? NNTI_UNSEEN : code;
    const size_t place = nnti_key_place(encoding->codes, encoding->output_units, code);
    return place < encoding->output_units && encoding->codes[place] == code ? (double)place : NNTI_UNSEEN;
}

NNTI_FN double nnti_class_key(const double *row, const size_t *targets, size_t count) {
    if (count == 1) return row[targets[0]];
    size_t hot = NNTI_NONE;
    for (size_t k = 0; k < count; k++) {
        const double value = row[targets[k]];
        if (nnti_is_nan(value) || (value != 0 && (value != 1 || hot != NNTI_NONE))) return nnti_nan();
        if (value == 1) hot = k;
    }
    return hot == NNTI_NONE ? nnti_nan() : (double)hot;
}

NNTI_FN size_t nnti_key_place(const double *keys, size_t count, double key) {
    size_t low = 0;
    while (low < count) {
        size_t middle = low + (count - low) / 2;
        if (keys[middle] < key) low = middle + 1;
        else count = middle;
    }
    return low;
}

NNTI_FN double *nnti_class_keys(const nnt_data *data, const size_t *rows, size_t count, size_t *classes,
                                nnt_error *err) {
    double *keys = NNTI_NEW(double, NNTI_MAX_CLASSES, err);
    *classes = 0;
    for (size_t i = 0; keys && i < count; i++) {
        const double key = nnti_class_key(nnti_row(data, rows[i]), data->targets, data->info.targets);
        if (nnti_is_nan(key)) continue;
        const size_t place = nnti_key_place(keys, *classes, key);
        if (place < *classes && keys[place] == key) continue;
        if (*classes == NNTI_MAX_CLASSES) {
            nnti_fail(err, NNT_ERROR_DATA,
                      "the target '%s' has more than %d classes; name another with --target, or use --task regress",
                      data->columns[data->targets[0]].view.name, NNTI_MAX_CLASSES);
            nnti_free(keys);
            return NULL;
        }
        memmove(keys + place + 1, keys + place, (*classes - place) * sizeof *keys);
        keys[place] = key;
        ++*classes;
    }
    return keys;
}

static void nnti_show_categories(nnti_column *column) {
    column->view.category_count = column->categories.count;
    column->view.categories = column->categories.items;
}

NNTI_FN void nnti_encoding_count(nnti_encoding *encoding) {
    const nnti_schema *schema = &encoding->schema;
    encoding->input_units = 0;
    for (size_t i = 0; i < schema->input_count + schema->target_count; i++) {
        nnti_show_categories(&schema->columns[i]);
        if (i < schema->input_count) encoding->input_units += nnti_column_units(&schema->columns[i].view);
    }
    nnti_show_categories(&encoding->classes);
    encoding->output_units = nnti_classifies(encoding) ? encoding->classes.categories.count : schema->target_count;
}

NNTI_FN nnt_status nnti_encoding_copy(nnti_encoding *encoding, const nnti_encoding *original, nnt_error *err) {
    const nnti_schema *from = &original->schema;
    nnti_schema *schema = &encoding->schema;
    const size_t columns = from->input_count + from->target_count;
    memset(encoding, 0, sizeof *encoding);
    schema->columns = NNTI_NEW(nnti_column, columns, err);
    if (!schema->columns) return err->status;
    schema->task = from->task;
    schema->input_count = from->input_count;
    schema->target_count = from->target_count;
    schema->file_columns = from->file_columns;
    schema->named = from->named;
    if (from->sequence) schema->sequence = nnti_copy_text(from->sequence, strlen(from->sequence), err);
    schema->sequence_position = from->sequence_position;
    schema->positions = (size_t *)nnti_duplicate(from->positions, columns, sizeof(size_t), err);
    nnti_names_add_all(&schema->markers, &from->markers, err);
    for (size_t i = 0; i < columns; i++) nnti_column_copy(&schema->columns[i], &from->columns[i], err);
    if (nnti_classifies(original)) nnti_column_copy(&encoding->classes, &original->classes, err);
    encoding->units = (nnti_unit *)nnti_duplicate(original->units, original->input_units + original->output_units,
                                                  sizeof(nnti_unit), err);
    if (original->codes)
        encoding->codes = (double *)nnti_duplicate(original->codes, original->output_units, sizeof(double), err);
    nnti_encoding_count(encoding);
    return err->status;
}

NNTI_FN void nnti_encoding_free(nnti_encoding *encoding) {
    nnti_schema *schema = &encoding->schema;
    for (size_t i = 0; schema->columns && i < schema->input_count + schema->target_count; i++)
        nnti_column_free(&schema->columns[i]);
    nnti_column_free(&encoding->classes);
    nnti_free(schema->columns);
    nnti_free(schema->positions);
    nnti_free(schema->sequence);
    nnti_names_free(&schema->markers);
    nnti_free(encoding->units);
    nnti_free(encoding->codes);
    memset(encoding, 0, sizeof *encoding);
}
/* Choosing, splitting and encoding the rows that training uses. */
/* The rows that training uses: which they are, how they are split, and their values as a net takes them. */
#ifndef NNTI_SAMPLES_H
#define NNTI_SAMPLES_H


/* A sample is its input units, its output units (NNTI_ABSENT where missing), and its weight if there are any. */
typedef struct nnti_samples {
    nnti_binding bindings[2]; /* of the data, and of separate validation data */
    size_t *rows;             /* each sample's row in its data set */
    size_t count;
    size_t own;              /* the first so many come from the first data set */
    double weight_scales[2]; /* make the mean weight 1 */
    int weighted;

    size_t *ages; /* where the samples are time steps: how far each is into its record */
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

NNTI_FN int nnti_has_target(const nnt_data *data, size_t row);

/* Lists the rows that have an input, a target and a weight above zero, and returns how many. */
NNTI_FN size_t nnti_usable_rows(const nnt_data *data, size_t *rows);

/* The same in a model's terms. A class that the model lacks counts as no target. */
NNTI_FN size_t nnti_usable_bound_rows(const nnti_binding *binding, size_t *rows, nnt_error *err);

/* Moves a `share` of the rows to the end, and returns how many: that share of each class at random, or without
 * `random` the last ones. Both parts keep their order, and every class keeps a row in the first. */
NNTI_FN size_t nnti_hold_out(const nnt_data *data, size_t *rows, size_t count, double share, nnti_random *random,
                             nnt_error *err);

/* Deals each class's rows at random over `folds`, or fewer if they do not go round, and returns how many. Fold f is
 * then from bounds[f + 1] to bounds[f]. A class's only row comes before them all. */
NNTI_FN size_t nnti_deal_folds(const nnt_data *data, size_t *rows, size_t count, size_t folds, nnti_random *random,
                               size_t *bounds, nnt_error *err);

/* Scales the targets by their median and its absolute deviations, which outliers do not move. */
NNTI_FN void nnti_scale_robustly(nnti_encoding *encoding, const nnt_data *data, const size_t *rows, size_t count,
                                 nnt_error *err);

/* Makes the samples time steps. A record also starts at sample `cut`. */
NNTI_FN void nnti_samples_age(nnti_samples *samples, size_t cut, nnt_error *err);

NNTI_INLINE int nnti_sample_warms_up(const nnti_samples *samples, size_t index, size_t warmup) {
    return samples->ages && samples->ages[index] < warmup;
}

/* Sets `weighted` and the scales, once the rest is in place. */
NNTI_FN void nnti_samples_weigh(nnti_samples *samples);

NNTI_INLINE size_t nnti_samples_width(const nnti_samples *samples) {
    const nnti_encoding *encoding = samples->bindings[0].encoding;
    return encoding->input_units + encoding->output_units + (size_t)samples->weighted;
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

#include <stdlib.h>

static int nnti_any_present(const double *row, const size_t *columns, size_t count) {
    for (size_t i = 0; i < count; i++)
        if (!nnti_is_nan(row[columns[i]])) return 1;
    return 0;
}

NNTI_FN int nnti_has_target(const nnt_data *data, size_t row) {
    if (data->info.task != NNT_TASK_CLASSIFY)
        return nnti_any_present(nnti_row(data, row), data->targets, data->info.targets);
    return !nnti_is_nan(nnti_class_key(nnti_row(data, row), data->targets, data->info.targets));
}

NNTI_FN size_t nnti_usable_rows(const nnt_data *data, size_t *rows) {
    size_t count = 0;
    for (size_t r = 0; r < data->info.rows; r++)
        if (nnti_has_target(data, r) && nnti_any_present(nnti_row(data, r), data->inputs, data->info.inputs) &&
            nnti_row_weight(data, r) > 0)
            rows[count++] = r;
    return count;
}

NNTI_FN size_t nnti_usable_bound_rows(const nnti_binding *binding, size_t *rows, nnt_error *err) {
    const nnt_data *data = binding->data;
    const nnti_schema *schema = &binding->encoding->schema;
    double *raw = NNTI_NEW(double, schema->target_count, err);
    size_t count = 0;
    for (size_t r = 0; raw && r < data->info.rows; r++) {
        if (!nnti_binding_targets(binding, r, raw) || (nnti_classifies(binding->encoding) && raw[0] < 0)) continue;
        if (nnti_any_present(nnti_row(data, r), binding->columns, schema->input_count) && nnti_row_weight(data, r) > 0)
            rows[count++] = r;
    }
    nnti_free(raw);
    return count;
}

static size_t nnti_stratum(const nnt_data *data, size_t row, const double *keys, size_t classes) {
    if (!keys) return 0;
    const double key = nnti_class_key(nnti_row(data, row), data->targets, data->info.targets);
    return nnti_is_nan(key) ? classes : nnti_key_place(keys, classes, key);
}

/* Selection sampling: a row is taken with the chance wanted / left, which takes exactly as many as are wanted. */
NNTI_FN size_t nnti_hold_out(const nnt_data *data, size_t *rows, size_t count, double share, nnti_random *random,
                             nnt_error *err) {
    if (count < 2) return 0;
    const size_t due = nnti_min(nnti_max((size_t)(share * (double)count + 0.5), 1), count - 1);
    const size_t first = random ? 0 : count - due; /* of those that may be taken */
    size_t classes = 0, held = 0, kept = first;
    double *keys = data->info.task == NNT_TASK_CLASSIFY ? nnti_class_keys(data, rows, count, &classes, err) : NULL;
    size_t *left = NNTI_NEW(size_t, classes + 1, err), *wanted = NNTI_NEW(size_t, classes + 1, err);
    size_t *taken = NNTI_NEW(size_t, due, err);
    if (left && wanted && taken) {
        for (size_t i = 0; i < (random ? count : first); i++) left[nnti_stratum(data, rows[i], keys, classes)]++;
        for (size_t k = 0, seen = 0, total = 0; random && k <= classes; total += wanted[k++]) {
            seen += left[k];
            if (left[k]) wanted[k] = nnti_min((size_t)((uint64_t)due * seen / count) - total, left[k] - 1);
        }
        for (size_t i = first; i < count; i++) {
            const size_t k = nnti_stratum(data, rows[i], keys, classes);
            const int take = random ? nnti_random_below(random, left[k]--) < wanted[k] : left[k] > 0;
            wanted[k] -= (size_t)(random && take);
            if (take) taken[held++] = rows[i];
            else rows[kept++] = rows[i];
        }
        memcpy(rows + kept, taken, held * sizeof *rows);
    }
    nnti_free(taken);
    nnti_free(wanted);
    nnti_free(left);
    nnti_free(keys);
    return held;
}

NNTI_FN size_t nnti_deal_folds(const nnt_data *data, size_t *rows, size_t count, size_t folds, nnti_random *random,
                               size_t *bounds, nnt_error *err) {
    size_t classes = 0, dealt = 0, alone = 0;
    double *keys = data->info.task == NNT_TASK_CLASSIFY ? nnti_class_keys(data, rows, count, &classes, err) : NULL;
    size_t *turns = NNTI_NEW(size_t, classes + 1, err),
           *shuffled = (size_t *)nnti_duplicate(rows, count, sizeof *rows, err);
    if (turns && shuffled) {
        nnti_shuffle(random, shuffled, count);
        for (size_t i = 0; i < count; i++) turns[nnti_stratum(data, rows[i], keys, classes)]++;
        for (size_t k = 0, size; k <= classes; k++, dealt += size > 1 ? size : 0)
            turns[k] = (size = turns[k]) > 1 ? dealt : NNTI_NONE;
        folds = nnti_min(folds, dealt);
        for (size_t f = 0; f < folds; f++) bounds[f + 1] = bounds[f] - nnti_ceil_div(dealt - f, folds);
        for (size_t i = 0; i < count; i++) {
            size_t *turn = &turns[nnti_stratum(data, shuffled[i], keys, classes)];
            if (*turn == NNTI_NONE || !folds) rows[alone++] = shuffled[i];
            else rows[bounds[*turn % folds + 1] + *turn / folds] = shuffled[i], ++*turn;
        }
    }
    nnti_free(shuffled);
    nnti_free(turns);
    nnti_free(keys);
    return err->status ? 0 : folds;
}

static int nnti_compare_doubles(const void *left, const void *right) {
    const double a = *(const double *)left, b = *(const double *)right;
    return (a > b) - (a < b);
}

static double nnti_median(double *values, size_t count) {
    qsort(values, count, sizeof *values, nnti_compare_doubles);
    return count ? values[count / 2] : 0;
}

/* The deviation of normal values is 1.4826 times their median absolute one. */
NNTI_FN void nnti_scale_robustly(nnti_encoding *encoding, const nnt_data *data, const size_t *rows, size_t count,
                                 nnt_error *err) {
    double *values = NNTI_NEW(double, count, err);
    for (size_t k = 0; values && k < encoding->output_units; k++) {
        nnti_unit *unit = &encoding->units[encoding->input_units + k];
        size_t n = 0;
        for (size_t i = 0; i < count; i++) n += !nnti_is_nan(values[n] = nnti_row(data, rows[i])[data->targets[k]]);
        const double middle = nnti_median(values, n);
        for (size_t i = 0; i < n; i++) values[i] = fabs(values[i] - middle);
        const double spread = 1.4826 * nnti_median(values, n);
        if (spread < 1e-9 * unit->scale || spread >= unit->scale) continue;
        unit->offset = middle;
        unit->scale = spread;
    }
    nnti_free(values);
}

NNTI_FN void nnti_samples_age(nnti_samples *samples, size_t cut, nnt_error *err) {
    samples->ages = NNTI_NEW(size_t, samples->count, err);
    for (size_t i = 1; samples->ages && i < samples->count; i++)
        if (i != cut && !nnti_starts_record(samples->bindings[i >= samples->own].data, samples->rows[i]))
            samples->ages[i] = samples->ages[i - 1] + 1;
}

NNTI_FN void nnti_samples_weigh(nnti_samples *samples) {
    for (size_t set = 0; set < 2 && samples->bindings[set].data; set++) {
        const nnt_data *data = samples->bindings[set].data;
        const size_t begin = set ? samples->own : 0, end = set ? samples->count : samples->own;
        double sum = 0;
        for (size_t i = begin; i < end; i++) sum += nnti_row_weight(data, samples->rows[i]);
        samples->weight_scales[set] = sum > 0 ? (double)(end - begin) / sum : 1;
        samples->weighted |= data->weight != NNTI_NONE;
    }
}

static double nnti_sample_weight(const nnti_samples *samples, size_t index) {
    const int set = index >= samples->own;
    return nnti_row_weight(samples->bindings[set].data, samples->rows[index]) * samples->weight_scales[set];
}

NNTI_FN void nnti_samples_encode(const nnti_samples *samples, size_t index, double *scratch, nnti_real *out,
                                 size_t stride) {
    const nnti_binding *binding = &samples->bindings[index >= samples->own];
    const nnti_encoding *encoding = binding->encoding;
    nnti_binding_inputs(binding, samples->rows[index], scratch);
    nnti_encode_inputs(encoding, scratch, samples->ages != NULL, out, stride);
    nnti_binding_targets(binding, samples->rows[index], scratch);
    nnti_encode_targets(encoding, scratch, out + encoding->input_units * stride, stride);
    if (samples->weighted)
        out[(encoding->input_units + encoding->output_units) * stride] = (nnti_real)nnti_sample_weight(samples, index);
}

NNTI_FN double nnti_samples_mass(const nnti_samples *samples, nnti_span span, size_t first, size_t outputs,
                                 nnt_loss loss, size_t warmup, double *scratch) {
    const int classes = nnti_classifies(samples->bindings[0].encoding);
    double mass = 0;
    for (size_t i = 0, count = nnti_span_count(span); i < count; i++) {
        const size_t index = nnti_span_at(span, i);
        if (nnti_sample_warms_up(samples, index, warmup)) continue;
        const size_t given =
            nnti_binding_targets(&samples->bindings[index >= samples->own], samples->rows[index], scratch);
        size_t present = !classes || !given || scratch[0] < 0 ? 0 : loss == NNT_LOSS_CROSS_ENTROPY ? 1 : outputs;
        for (size_t k = first; !classes && k < first + outputs; k++) present += !nnti_is_nan(scratch[k]);
        mass += (double)present * nnti_sample_weight(samples, index);
    }
    return mass;
}

NNTI_FN void nnti_samples_free(nnti_samples *samples) {
    nnti_binding_free(&samples->bindings[0]);
    nnti_binding_free(&samples->bindings[1]);
    nnti_free(samples->rows);
    nnti_free(samples->ages);
    memset(samples, 0, sizeof *samples);
}
/* Learning an encoding from the training rows. */

/* A column's figures. Its moments are taken of (x - middle) / half, which cannot overflow. */
typedef struct nnti_tally {
    size_t missing;
    double min, max, middle, half;
    double weight, sum, squares;
    double *shares; /* the weight of each of the data's categories */
} nnti_tally;

typedef struct nnti_survey {
    const nnt_data *data;
    const size_t *rows;
    size_t count;
    const nnti_scaling *scaling;
    nnti_tally *tallies;
} nnti_survey;

static void nnti_survey_ranges(const nnti_survey *s, const size_t *positions, size_t columns) {
    for (size_t i = 0; i < columns; i++) {
        s->tallies[i].min = DBL_MAX;
        s->tallies[i].max = -DBL_MAX;
    }
    for (size_t r = 0; r < s->count; r++) {
        const double *row = nnti_row(s->data, s->rows[r]);
        for (size_t i = 0; i < columns; i++) {
            nnti_tally *t = &s->tallies[i];
            const double x = row[positions[i]];
            if (nnti_is_nan(x)) {
                t->missing++;
                continue;
            }
            t->min = x < t->min ? x : t->min;
            t->max = x > t->max ? x : t->max;
        }
    }
    for (size_t i = 0; i < columns; i++) {
        nnti_tally *t = &s->tallies[i];
        if (t->missing == s->count) t->min = t->max = 0;
        t->half = t->max / 2 - t->min / 2;
        t->middle = t->min + t->half;
        if (t->half < DBL_MIN * 1e30) t->half = 0; /* too narrow to divide by */
    }
}

static void nnti_survey_moments(const nnti_survey *s, const size_t *positions, size_t columns) {
    for (size_t r = 0; r < s->count; r++) {
        const double *row = nnti_row(s->data, s->rows[r]), weight = nnti_row_weight(s->data, s->rows[r]);
        for (size_t i = 0; i < columns; i++) {
            nnti_tally *t = &s->tallies[i];
            const double x = row[positions[i]];
            if (nnti_is_nan(x)) continue;
            const double z = t->half > 0 ? (x - t->middle) / t->half : 0;
            t->weight += weight;
            t->sum += weight * z;
            t->squares += weight * z * z;
            if (t->shares) t->shares[(size_t)x] += weight;
        }
    }
}

static double nnti_tally_mean(const nnti_tally *t) {
    return t->weight > 0 ? nnti_clamp(t->middle + t->half * (t->sum / t->weight), t->min, t->max) : 0;
}

/* A column that is nearly always the same, as a picture's corner is, has so small a deviation that its rare
 * other values would come out huge. The automatic scale keeps them within 8. */
static nnti_unit nnti_scale_number(const nnti_tally *t, nnt_scale scale, int centre) {
    nnti_unit unit = {0, 1, nnti_tally_mean(t)};
    if (scale == NNT_SCALE_NONE) return unit;
    if (centre) unit.offset = scale == NNT_SCALE_RANGE ? t->middle : unit.mean;
    const double farthest = fmax(t->max / 2 - unit.offset / 2, unit.offset / 2 - t->min / 2); /* halved */
    double spread = fmin(farthest, DBL_MAX / 2) * 2;
    if (scale != NNT_SCALE_RANGE && t->weight > 0) {
        const double mean = t->sum / t->weight;
        spread = hypot(t->half * sqrt(fmax(t->squares / t->weight - mean * mean, 0)), unit.mean - unit.offset);
        if (scale == NNT_SCALE_AUTO) spread = fmax(spread, farthest / 4);
    }
    if (spread >= DBL_MIN * 1e8) unit.scale = fmin(spread, DBL_MAX);
    return unit;
}

/* Targets go where the output layer can reach them, short of where it saturates. */
static nnti_unit nnti_scale_target(const nnti_tally *t, const nnti_scaling *scaling) {
    const nnt_activation f = scaling->output;
    const nnt_scale scale = scaling->loss == NNT_LOSS_CROSS_ENTROPY ? NNT_SCALE_NONE
                            : scaling->scale == NNT_SCALE_AUTO      ? NNT_SCALE_STANDARD
                                                                    : scaling->scale;
    nnti_unit unit = nnti_scale_number(t, scale, scaling->centre_outputs || f != NNT_ACTIVATION_LINEAR);
    if (scale == NNT_SCALE_NONE || f == NNT_ACTIVATION_LINEAR) return unit;
    const double half = t->half > 0 ? fmin(t->half, DBL_MAX / 4) : 1;
    if (f == NNT_ACTIVATION_LOGISTIC) {
        unit.scale = half / 0.4;
        unit.offset = t->middle - unit.scale / 2;
    } else if (f == NNT_ACTIVATION_TANH || f == NNT_ACTIVATION_BIPOLAR) {
        unit.scale = half / 0.8;
        unit.offset = t->middle;
    } else {
        unit.offset = t->min >= 0 && t->min <= unit.scale ? 0 : t->min - unit.scale / 2;
    }
    return unit;
}

static void nnti_survey_column(nnti_column *column, const nnti_column *original, const nnti_tally *t, nnt_error *err) {
    nnt_column *view = &column->view;
    view->name = nnti_copy_text(original->view.name, strlen(original->view.name), err);
    view->kind = t->shares ? NNT_KIND_CATEGORY : NNT_KIND_NUMBER;
    view->role = original->view.role;
    view->missing = t->missing;
    view->min = t->shares ? nnti_nan() : t->min;
    view->max = t->shares ? nnti_nan() : t->max;
    view->mean = t->shares ? nnti_nan() : nnti_tally_mean(t);
    for (size_t k = 0; t->shares && k < original->categories.count; k++) {
        const char *name = original->categories.items[k];
        if (t->shares[k] > 0) nnti_names_add(&column->categories, name, strlen(name), err);
    }
}

/* Names the classes, and returns their keys. */
static double *nnti_survey_classes(nnti_encoding *encoding, const nnti_survey *s, nnt_error *err) {
    const nnti_column *targets = encoding->schema.columns + encoding->schema.input_count;
    const size_t width = encoding->schema.target_count;
    nnti_column *classes = &encoding->classes;
    const char *name = width > 1 ? "class" : targets->view.name;
    size_t count;
    double *keys = nnti_class_keys(s->data, s->rows, s->count, &count, err);
    if (!keys) return NULL;
    if (count < 2)
        nnti_fail(err, NNT_ERROR_DATA, "the training rows all have the same '%s', so there is nothing to tell apart",
                  name);
    if (width > NNTI_MAX_CLASSES) nnti_fail(err, NNT_ERROR_DATA, "there are more than %d classes", NNTI_MAX_CLASSES);
    classes->view.name = nnti_copy_text(name, strlen(name), err);
    classes->view.kind = NNT_KIND_CATEGORY;
    classes->view.role = NNT_ROLE_TARGET;
    classes->view.min = classes->view.max = classes->view.mean = nnti_nan();
    for (size_t k = 0; k < (width > 1 ? width : count) && !err->status; k++) {
        char number[NNTI_NUMBER_SIZE];
        if (width > 1) keys[k] = (double)k;
        nnti_format_number(number, keys[k] + 0.0, 0);
        name = width > 1 ? targets[k].view.name : targets->categories.count ? targets->categories.items[k] : number;
        if (nnti_names_add(&classes->categories, name, strlen(name), err) != k)
            nnti_fail(err, NNT_ERROR_DATA, "two classes are both named '%s'; rename one", name);
    }
    if (width == 1 && !targets->categories.count)
        encoding->codes = (double *)nnti_duplicate(keys, count, sizeof *keys, err);
    return keys;
}

static void nnti_scale_classes(nnti_encoding *encoding, const nnti_survey *s, const double *keys) {
    nnti_unit *units = encoding->units + encoding->input_units;
    const int signed_output = s->scaling->output == NNT_ACTIVATION_TANH || s->scaling->output == NNT_ACTIVATION_BIPOLAR;
    double total = 0;
    for (size_t r = 0; r < s->count; r++) {
        const double *row = nnti_row(s->data, s->rows[r]), weight = nnti_row_weight(s->data, s->rows[r]);
        const double key = nnti_class_key(row, s->data->targets, s->data->info.targets);
        units[nnti_key_place(keys, encoding->output_units, key)].mean += weight;
        total += weight;
    }
    for (size_t k = 0; k < encoding->output_units; k++) {
        units[k].offset = signed_output ? 0.5 : 0;
        units[k].scale = signed_output ? 0.5 : 1;
        units[k].mean /= total;
    }
}

static void nnti_scale_inputs(nnti_encoding *encoding, const nnti_survey *s) {
    const int centre = s->scaling->centre_inputs && s->scaling->scale != NNT_SCALE_NONE;
    nnti_unit *unit = encoding->units;
    for (size_t i = 0; i < encoding->schema.input_count; i++) {
        const nnti_tally *t = &s->tallies[i];
        if (!t->shares) *unit++ = nnti_scale_number(t, s->scaling->scale, centre);
        for (size_t k = 0; t->shares && k < s->data->columns[s->data->inputs[i]].categories.count; k++) {
            if (t->shares[k] <= 0) continue;
            unit->mean = t->shares[k] / t->weight;
            unit->offset = centre ? unit->mean : 0;
            unit++->scale = 1;
        }
    }
}

static void nnti_scale_targets(nnti_encoding *encoding, const nnti_survey *s, nnt_error *err) {
    for (size_t k = 0; k < encoding->output_units; k++) {
        const nnti_tally *t = &s->tallies[encoding->schema.input_count + k];
        const char *name = encoding->schema.columns[encoding->schema.input_count + k].view.name;
        if (t->missing == s->count)
            nnti_fail(err, NNT_ERROR_DATA, "the target '%s' has no value in the training rows", name);
        if (s->scaling->loss == NNT_LOSS_CROSS_ENTROPY && (t->min < 0 || t->max > 1))
            nnti_fail(err, NNT_ERROR_DATA, "cross-entropy needs targets from 0 to 1, but '%s' runs from %g to %g", name,
                      t->min, t->max);
        encoding->units[encoding->input_units + k] = nnti_scale_target(t, s->scaling);
    }
}

static void nnti_survey_run(nnti_encoding *encoding, const nnti_survey *s, nnt_error *err) {
    nnti_schema *schema = &encoding->schema;
    const nnt_data *data = s->data;
    const size_t columns = schema->input_count + schema->target_count;
    for (size_t i = 0; i < columns; i++) {
        schema->positions[i] = i < schema->input_count ? data->inputs[i] : data->targets[i - schema->input_count];
        const nnti_column *column = &data->columns[schema->positions[i]];
        if (column->view.kind == NNT_KIND_CATEGORY)
            s->tallies[i].shares = NNTI_NEW(double, column->categories.count, err);
    }
    if (err->status) return;
    nnti_survey_ranges(s, schema->positions, columns);
    nnti_survey_moments(s, schema->positions, columns);
    for (size_t i = 0; i < columns; i++)
        nnti_survey_column(&schema->columns[i], &data->columns[schema->positions[i]], &s->tallies[i], err);
    double *keys = nnti_classifies(encoding) && !err->status ? nnti_survey_classes(encoding, s, err) : NULL;
    nnti_encoding_count(encoding);
    encoding->units = NNTI_NEW(nnti_unit, encoding->input_units + encoding->output_units, err);
    if (encoding->units) {
        nnti_scale_inputs(encoding, s);
        if (keys) nnti_scale_classes(encoding, s, keys);
        else nnti_scale_targets(encoding, s, err);
    }
    nnti_free(keys);
}

NNTI_FN nnt_status nnti_encoding_fit(nnti_encoding *encoding, const nnt_data *data, const size_t *rows, size_t count,
                                     const nnti_scaling *scaling, nnt_error *err) {
    nnti_schema *schema = &encoding->schema;
    const size_t columns = data->info.inputs + data->info.targets;
    memset(encoding, 0, sizeof *encoding);
    schema->task = data->info.task;
    schema->input_count = data->info.inputs;
    schema->target_count = data->info.targets;
    schema->file_columns = data->file_columns;
    schema->named = data->named;
    if (data->sequence != NNTI_NONE) {
        const char *name = data->columns[data->sequence].view.name;
        schema->sequence = nnti_copy_text(name, strlen(name), err);
        schema->sequence_position = data->sequence;
    }
    schema->columns = NNTI_NEW(nnti_column, columns, err);
    schema->positions = NNTI_NEW(size_t, columns, err);
    nnti_names_add_all(&schema->markers, &data->markers, err);
    const nnti_survey survey = {data, rows, count, scaling, NNTI_NEW(nnti_tally, columns, err)};
    if (!survey.tallies || !schema->columns || !schema->positions) return err->status;
    nnti_survey_run(encoding, &survey, err);
    for (size_t i = 0; i < columns; i++) nnti_free(survey.tallies[i].shares);
    nnti_free(survey.tallies);
    return err->status;
}

/* Blocked, threaded Cholesky factorisation, and what follows from the factors. */
/* A symmetric system A x = b and its Cholesky factors A = U'U, in either precision.
 *
 * The upper triangle lies in strips of NNTI_STRIP columns, each reaching down to its square tile on the diagonal,
 * and b is one more column. It holds -A and -b, so that every update is a product that adds. */
#ifndef NNTI_CHOLESKY_H
#define NNTI_CHOLESKY_H


typedef struct nnti_triangle {
    const nnti_dense *dense;
    size_t n;
    char *strips;        /* nnti_triangle_size numbers */
    double *reciprocals; /* of U's diagonal: n, and room for nnti_strips more */
    char *scratch;       /* for each thread, a strip's worth and one tile more */
} nnti_triangle;

NNTI_INLINE size_t nnti_strips(size_t n) { return n / NNTI_STRIP + 1; }

NNTI_INLINE size_t nnti_triangle_size(size_t n) {
    return nnti_mul(nnti_mul(nnti_strips(n), nnti_strips(n) + 1), (size_t)NNTI_STRIP * NNTI_STRIP / 2);
}

NNTI_INLINE size_t nnti_triangle_scratch(size_t n) {
    return nnti_mul(nnti_strips(n) + 1, (size_t)NNTI_STRIP * NNTI_STRIP);
}

NNTI_INLINE char *nnti_triangle_at(const nnti_triangle *t, size_t row, size_t column) {
    const size_t s = column / NNTI_STRIP;
    return t->strips + ((s * (s + 1) / 2 * NNTI_STRIP + row) * NNTI_STRIP + column % NNTI_STRIP) * t->dense->size;
}

/* A strip's columns, with b among them, padded to whole vectors. */
NNTI_INLINE size_t nnti_strip_width(const nnti_triangle *t, size_t strip) {
    return nnti_round_up(nnti_min(NNTI_STRIP, t->n + 1 - strip * NNTI_STRIP), t->dense->lanes);
}

NNTI_INLINE size_t nnti_tile_height(const nnti_triangle *t, size_t strip) {
    return nnti_min(NNTI_STRIP, t->n - strip * NNTI_STRIP);
}

NNTI_INLINE double nnti_dense_get(const nnti_dense *dense, const void *number) {
    return dense->size == sizeof(float) ? (double)*(const float *)number : *(const double *)number;
}

NNTI_INLINE void nnti_dense_put(const nnti_dense *dense, void *number, double value) {
    if (dense->size == sizeof(float)) *(float *)number = (float)value;
    else *(double *)number = value;
}

/* Stores a row of A, with b at [n], from `values`, which has room for all the strips' columns and is overwritten
 * outside row to n. */
NNTI_FN void nnti_triangle_put(const nnti_triangle *t, size_t row, double *values);

/* Returns 0 if A is not positive definite. Threads change no result. */
NNTI_FN int nnti_cholesky(const nnti_triangle *t, nnti_pool *pool);

/* These two take the factors. */
NNTI_FN void nnti_cholesky_solve(const nnti_triangle *t, double *x);
NNTI_FN double nnti_cholesky_inverse_trace(const nnti_triangle *t, nnti_pool *pool);

#endif

NNTI_FN void nnti_triangle_put(const nnti_triangle *t, size_t row, double *values) {
    const size_t first = row / NNTI_STRIP, strips = nnti_strips(t->n);
    memset(values + first * NNTI_STRIP, 0, row % NNTI_STRIP * sizeof *values);
    memset(values + t->n + 1, 0, (strips * NNTI_STRIP - t->n - 1) * sizeof *values);
    for (size_t s = first; s < strips; s++)
        t->dense->narrow(nnti_strip_width(t, s), -1, values + s * NNTI_STRIP, nnti_triangle_at(t, row, s * NNTI_STRIP));
}

/* Adds U's strip r, transposed, times the rows of `strip` to that strip's tile r, from tile `first` down. */
static void nnti_update_tile(const nnti_triangle *t, size_t r, size_t first, char *strip, size_t width, int diagonal) {
    const size_t size = t->dense->size, line = NNTI_STRIP * size, height = nnti_tile_height(t, r);
    const size_t band = diagonal ? NNTI_STRIP / 2 : NNTI_STRIP; /* spares a quarter that lies below the diagonal */
    for (size_t q = first * NNTI_STRIP; q < r * NNTI_STRIP; q += NNTI_STRIP) {
        for (size_t i = 0; i < height; i += band) {
            const nnti_product p = {nnti_min(band, height - i),
                                    width - i,
                                    NNTI_STRIP,
                                    nnti_triangle_at(t, q, r * NNTI_STRIP + i),
                                    1,
                                    NNTI_STRIP,
                                    strip + q * line + i * size,
                                    NNTI_STRIP,
                                    strip + (r * NNTI_STRIP + i) * line + i * size,
                                    NNTI_STRIP,
                                    NULL,
                                    1};
            t->dense->product(&p);
        }
    }
}

static int nnti_finish_tile(const nnti_triangle *t, size_t r, size_t first, char *strip, size_t width) {
    char *diagonal = nnti_triangle_at(t, r * NNTI_STRIP, r * NNTI_STRIP);
    char *tile = strip + r * NNTI_STRIP * NNTI_STRIP * t->dense->size;
    nnti_update_tile(t, r, first, strip, width, tile == diagonal);
    return t->dense->eliminate(nnti_tile_height(t, r), width, diagonal, tile, t->reciprocals + r * NNTI_STRIP);
}

typedef struct nnti_factoring {
    const nnti_triangle *t;
    size_t row; /* of tiles */
    nnti_shared next;
    int sound;
} nnti_factoring;

/* Whoever finishes the first strip goes on to its diagonal tile, which the next row of tiles waits for. */
static void nnti_factor_part(void *context, size_t part, size_t parts) {
    nnti_factoring *f = (nnti_factoring *)context;
    const nnti_triangle *t = f->t;
    (void)part, (void)parts;
    for (size_t s; (s = f->row + 1 + (size_t)nnti_shared_add(&f->next, 1)) < nnti_strips(t->n);) {
        char *strip = nnti_triangle_at(t, 0, s * NNTI_STRIP);
        nnti_finish_tile(t, f->row, 0, strip, nnti_strip_width(t, s));
        if (s == f->row + 1) f->sound = nnti_finish_tile(t, s, 0, strip, nnti_strip_width(t, s));
    }
}

NNTI_FN int nnti_cholesky(const nnti_triangle *t, nnti_pool *pool) {
    nnti_factoring f = {t, 0, 0, nnti_finish_tile(t, 0, 0, t->strips, nnti_strip_width(t, 0))};
    for (; f.sound && f.row + 1 < nnti_strips(t->n); f.row++) {
        f.next = 0;
        nnti_pool_run(pool, nnti_strips(t->n) - f.row - 1, nnti_factor_part, &f);
    }
    return f.sound;
}

/* The factorisation has turned b into y = U'^-1 b. With -1 after x, U x = y says that each whole row gives zero. */
NNTI_FN void nnti_cholesky_solve(const nnti_triangle *t, double *x) {
    const nnti_dense *dense = t->dense;
    const size_t strips = nnti_strips(t->n);
    memset(t->scratch, 0, strips * NNTI_STRIP * dense->size);
    memset(x, 0, t->n * sizeof *x);
    nnti_dense_put(dense, t->scratch + t->n * dense->size, -1);
    for (size_t s = strips; s--;) {
        const size_t first = s * NNTI_STRIP, width = nnti_strip_width(t, s);
        for (size_t i = first + nnti_tile_height(t, s); i--;) {
            x[i] -= dense->dot(width, nnti_triangle_at(t, i, first), t->scratch + first * dense->size);
            if (i >= first) nnti_dense_put(dense, t->scratch + i * dense->size, x[i] *= t->reciprocals[i]);
        }
    }
}

/* The trace of A^-1 is the sum of the squares of Y, where U'Y = I. Y is found a strip at a time. */
static void nnti_invert_part(void *context, size_t part, size_t parts) {
    nnti_factoring *f = (nnti_factoring *)context;
    const nnti_triangle *t = f->t;
    const size_t size = t->dense->size, line = NNTI_STRIP * size, strips = nnti_ceil_div(t->n, NNTI_STRIP);
    char *y = t->scratch + part * nnti_triangle_scratch(t->n) * size;
    (void)parts;
    for (size_t s; (s = (size_t)nnti_shared_add(&f->next, 1)) < strips;) {
        const size_t first = s * NNTI_STRIP, columns = nnti_tile_height(t, s);
        double sum = 0;
        memset(y + first * line, 0, (t->n - first) * line);
        for (size_t i = 0; i < columns; i++) nnti_dense_put(t->dense, y + (first + i) * line + i * size, -1);
        for (size_t r = s; r < strips; r++) {
            const char *tile = y + r * NNTI_STRIP * line;
            nnti_finish_tile(t, r, s, y, nnti_round_up(columns, t->dense->lanes));
            sum += t->dense->dot(nnti_tile_height(t, r) * NNTI_STRIP, tile, tile);
        }
        t->reciprocals[t->n + s] = sum;
    }
}

NNTI_FN double nnti_cholesky_inverse_trace(const nnti_triangle *t, nnti_pool *pool) {
    const size_t strips = nnti_ceil_div(t->n, NNTI_STRIP);
    nnti_factoring f = {t, 0, 0, 1};
    double trace = 0;
    nnti_pool_run(pool, strips, nnti_invert_part, &f);
    for (size_t s = 0; s < strips; s++) trace += t->reciprocals[t->n + s];
    return trace;
}
/* The CPU engine: its table, and the nets that it holds. */
/* The CPU engine's Gauss-Newton system, in its three forms. The Jacobian is never stored.
 *
 * A layer's part of a Jacobian row is delta (x) a: its deltas times its sources' values. The primal form sums J'J
 * from products of pairs of those. The dual form, for fewer residuals than weights, solves with J J' instead. A dynamic
 * net's rows have no such structure, and are formed a few at a time. */
#ifndef NNTI_CPU_SYSTEM_H
#define NNTI_CPU_SYSTEM_H

/* The CPU engine's own structures.
 *
 * Work goes by tiles of patterns, which lie across the vector lanes: a layer's values are a row per unit and a
 * column per pattern. So a layer of any width fills the lanes, and a small net's tile stays in the L1 cache. */
#ifndef NNTI_CPU_H
#define NNTI_CPU_H

/* What training asks of an engine. An engine holds the samples once, and any number of nets with their optimiser
 * state, in its own memory. The algorithms are written over this table alone. */
#ifndef NNTI_ENGINE_H
#define NNTI_ENGINE_H


typedef struct nnti_engine nnti_engine;

/* One net inside an engine, which keeps what else it needs after this. */
typedef struct nnti_state {
    nnti_engine *engine;
} nnti_state;

/* A state's vectors, each with a value per weight. They start at zero. */
typedef enum nnti_slot {
    NNTI_WEIGHTS,
    NNTI_GRADIENT,
    NNTI_MOMENT,  /* the rule's m */
    NNTI_SQUARES, /* the rule's v */
    NNTI_BEST,
    NNTI_KEPT,
    NNTI_KEPT_BEFORE,
    NNTI_SLOTS
} nnti_slot;

/* How the samples will be visited, so that an engine can lay them out for it. */
typedef enum nnti_access {
    NNTI_IN_ORDER,
    NNTI_AT_RANDOM,
    NNTI_AT_LEISURE /* in any order, with so much work for each that encoding it afresh would not show */
} nnti_access;

/* A net and what it is to learn. The net is borrowed. */
typedef struct nnti_objective {
    const nnti_net *net;
    size_t first_output; /* among the samples' output units */
    nnt_loss loss;
    double huber;
    size_t linearised;                /* the most rows in a call of `linearise`, or 0 where there is none */
    nnt_group *group;                 /* whose ranks' rows that call sums over */
    size_t warmup;                    /* the time steps at the start of a record that only set the state */
    size_t streams, window;           /* for `unroll` and `filter` */
    const nnt_kalman_options *kalman; /* with nothing left to choose; NULL where `filter` is not called */
} nnti_objective;

/* With a list, the span's numbers are places in it. NNTI_IN_ORDER allows no list. */
typedef struct nnti_rows {
    const size_t *list;
    nnti_span span;
} nnti_rows;

typedef void (*nnti_job)(void *context, size_t index);

/* An operation does nothing when the error is set. Vectors cross as doubles, in the net's order. */
typedef struct nnti_engine_ops {
    void (*close)(nnti_engine *engine);
    void (*load)(nnti_engine *engine, const nnti_samples *samples, nnti_access access, nnt_error *err); /* borrows */

    nnti_state *(*add)(nnti_engine *engine, const nnti_objective *objective, nnt_error *err);
    void (*remove)(nnti_state *state);

    /* Runs job(context, i), which touches no state but states[i], for each i: at once where that pays. */
    void (*each)(nnti_engine *engine, nnti_state *const *states, size_t count, nnti_job job, void *context);

    void (*write)(nnti_state *state, nnti_slot slot, const double *values, nnt_error *err);
    void (*read)(nnti_state *state, nnti_slot slot, double *values, nnt_error *err);
    void (*copy)(nnti_state *state, nnti_slot to, nnti_slot from, nnt_error *err);
    double (*norm)(nnti_state *state, nnti_slot slot, nnt_error *err); /* the sum of squares */

    nnti_loss (*loss)(nnti_state *state, nnti_rows rows, nnt_error *err);
    nnti_loss (*gradient)(nnti_state *state, nnti_rows rows, nnt_error *err); /* summed, into NNTI_GRADIENT */

    /* Steps are numbered from 1, for Adam's corrections. Biases do not decay. */
    void (*step)(nnti_state *state, const nnti_rule *rule, uint64_t number, nnt_error *err);

    /* A gradient and a step for each batch of the rows, which have no gap. Returns the losses met on the way. */
    nnti_loss (*run)(nnti_state *state, nnti_rows rows, size_t batch, const nnti_rule *rule, uint64_t number,
                     nnt_error *err);

    /* Forms the Gauss-Newton system J'J and J'r, in double if `precise`. Writes J'r, which is the gradient, and
     * returns the largest diagonal entry. The system lasts until the job ends, or another state is linearised. */
    double (*linearise)(nnti_state *state, nnti_rows rows, int precise, double *gradient, nnt_error *err);

    /* Factors J'J + shift I and solves for the step against J'r + extra. Returns 0 if that is not positive definite.
     * With NULL for both it only factors. */
    int (*solve)(nnti_state *state, double shift, const double *extra, double *step, nnt_error *err);

    /* The trace of J'J (J'J + shift I)^-1, from the latest factors: the effective number of weights. */
    double (*freedom)(nnti_state *state, nnt_error *err);

    /* Where the samples are time steps, a span of them starts a record, and has no gap and no list. Between stretches
     * of measured targets the net then runs free for `horizon` steps: from 0, which is one step ahead, to NNTI_NONE. */
    void (*set_horizon)(nnti_state *state, size_t horizon);

    /* While this is on, `solve` leaves the weights of the net's loop where they are. */
    void (*hold_loop)(nnti_state *state, int on);

    /* The correlation of each residual with the one a step before, in the latest `linearise`; 0 for a static net. */
    double (*persistence)(nnti_state *state);

    /* These two read the rows in streams of equal length, the first from place `offset`, wrapping around at the end.
     * The first takes a step of the rule after each window of time steps. The second is the Kalman filter, whose Q goes
     * geometrically from q[0] to q[1]; it adds the resets of P to `resets`. Both return the losses met on the way. */
    nnti_loss (*unroll)(nnti_state *state, nnti_rows rows, size_t offset, const nnti_rule *rule, uint64_t number,
                        nnt_error *err);
    nnti_loss (*filter)(nnti_state *state, nnti_rows rows, size_t offset, const double q[2], long *resets,
                        nnt_error *err);
} nnti_engine_ops;

struct nnti_engine {
    const nnti_engine_ops *ops;
    const char *device;
    nnt_isa isa;
    int threads;
    nnt_device_report report; /* without a name where no device was given */
};

/* What a run is expected to take, over all its nets, for a device to weigh itself against the CPU. */
typedef struct nnti_workload {
    const nnt_train_options *options;
    size_t threads; /* that this process may use */
    double nets;    /* that train side by side */
    double multiply_adds, epochs;
    double steps;      /* that move the weights */
    double time_steps; /* that dynamic nets must take one after another */
} nnti_workload;

/* Runs a static model's members on rows of encoded inputs, up to their outputs, which are sums under softmax. */
typedef struct nnti_predictor nnti_predictor;
struct nnti_predictor {
    void (*take)(nnti_predictor *predictor, const nnti_real *inputs, size_t ld, size_t rows, nnt_error *err);
    void (*run)(nnti_predictor *predictor, size_t member, nnti_real *outputs, size_t ld, nnt_error *err);
    void (*close)(nnti_predictor *predictor);
};

struct nnt_device {
    nnti_engine *(*open)(nnt_device *device, const nnti_workload *workload, nnt_error *err);

    /* Returns NULL with no error where the device leaves prediction to the CPU. */
    nnti_predictor *(*predictor)(nnt_device *device, const nnt_model *model, size_t rows, nnt_error *err);
};

NNTI_FN nnti_engine *nnti_cpu_open(size_t threads, nnt_isa isa, nnt_error *err);

/* The rule of step `number`: Adam's moments start at zero, and its rate makes up for that. */
NNTI_INLINE nnti_rule nnti_rule_at(const nnti_rule *rule, uint64_t number) {
    nnti_rule at = *rule;
    if (rule->method == NNTI_ADAM)
        at.rate *= sqrt(1 - pow(NNTI_ADAM_BETA2, (double)number)) / (1 - pow(rule->momentum, (double)number));
    return at;
}

#endif

enum {
    NNTI_TILE = 256,   /* the most patterns in a tile */
    NNTI_BLOCK = 64,   /* the most source units in a block of weights */
    NNTI_SLAB = 24,    /* units whose gradient is formed and used at once */
    NNTI_CHUNKS = 64,  /* the most parts that a sum over samples is cut into */
    NNTI_DEFERRED = 32 /* patterns whose online updates reach a large first layer together */
};

/* The weights from up to NNTI_BLOCK units of one layer to all units of another: a row per receiving unit, padded
 * with zeros to whole vectors. */
typedef struct nnti_block {
    size_t from, to;
    size_t first, width; /* the source units */
    size_t offset, stride;
    size_t column;   /* of its first weight, in the net's own matrix */
    size_t next_use; /* the next block with the same source layer, or NNTI_NONE */
} nnti_block;

typedef struct nnti_place {
    size_t first_block, end_block; /* those that lead to the layer */
    size_t first_use;              /* of those that leave it */
    size_t biases;                 /* their offset among the weights */
    size_t row;                    /* of its first unit in a tile; a multiple of the lanes */
} nnti_place;

typedef enum nnti_layout { NNTI_BY_COLUMNS, NNTI_BY_ROWS, NNTI_ON_DEMAND } nnti_layout;

/* One thread's scratch space. */
typedef struct nnti_workspace {
    nnti_real *reals;
    double *raw;
    char *system; /* the Gauss-Newton system of the net that this thread trains; it lasts for that net's job */
    size_t system_size;
} nnti_workspace;

typedef struct nnti_cpu {
    nnti_engine base;
    const nnti_kernels *kernels;
    nnti_pool *pool;

    const nnti_samples *samples;
    size_t inputs, width; /* values in a sample: input units, and all */
    nnti_layout layout;
    nnti_real *store;
    size_t store_ld;
    double *units; /* per output unit: what turns e^2 / 2 into a squared error in the data's units; then as many ones */
    nnti_real *ones, *zeros; /* a tile's length of each */

    nnti_workspace *workspaces;
    size_t workspace_size;
    nnti_real *partials; /* the chunks' gradients, where threads share a sum */
    size_t partials_size;
    size_t second_order; /* how many states take Gauss-Newton steps */
    size_t system_size;  /* the most bytes that one needs on one thread */
} nnti_cpu;

typedef struct nnti_cpu_state {
    nnti_state base;
    nnti_cpu *cpu;
    nnti_objective objective;
    const nnti_net *net;
    nnti_block *blocks;
    nnti_place *places;
    size_t block_count;
    size_t size, first_bias; /* of a vector of weights, in which the biases come last */
    size_t rows;             /* of all layers but the inputs, in a tile */
    size_t tile, ld;         /* the most patterns in a tile, and the distance between its rows */
    nnti_real *slots[NNTI_SLOTS], *mask;
    struct nnti_system *system;   /* for Gauss-Newton steps, or NULL */
    struct nnti_streams *streams; /* for a dynamic net or the Kalman filter, or NULL */

    /* While nets train side by side, each has one thread's workspace and no pool. */
    nnti_pool *pool;
    size_t home;
} nnti_cpu_state;

/* A tile on its way through a net. */
typedef struct nnti_pass {
    nnti_cpu_state *state;
    size_t home;     /* the workspace that holds the arrays */
    size_t count, n; /* patterns; padded to whole vectors with patterns of weight zero */
    const nnti_real *inputs, *targets, *weights;
    size_t ld_inputs;           /* which is also that of the targets */
    nnti_real *values, *deltas; /* of all layers, by their places */
    nnti_real *gathered, *own_weights;
    size_t copies;   /* how many threads have gathered the tile, each into its own workspace */
    nnti_real *rest; /* a vector of weights, or the online pass's arrays */
} nnti_pass;

NNTI_INLINE size_t nnti_cpu_pad(const nnti_cpu *cpu, size_t count) { return nnti_round_up(count, cpu->kernels->lanes); }

/* Rows an odd number of cache lines apart spread over all the sets of a cache. */
NNTI_INLINE size_t nnti_odd_lines(size_t count) {
    const size_t line = 64 / sizeof(nnti_real);
    return (nnti_ceil_div(count, line) | 1) * line;
}

NNTI_INLINE nnti_real *nnti_pass_values(const nnti_pass *pass, size_t layer) {
    return pass->values + pass->state->places[layer].row * pass->state->ld;
}

NNTI_INLINE nnti_real *nnti_pass_deltas(const nnti_pass *pass, size_t layer) {
    return pass->deltas + pass->state->places[layer].row * pass->state->ld;
}

NNTI_INLINE nnti_real *nnti_pass_gathered(const nnti_pass *pass, size_t part) {
    const nnti_workspace *workspaces = pass->state->cpu->workspaces + pass->home;
    return workspaces[part].reals + (pass->gathered - workspaces[0].reals);
}

/* A layer's values as others read them: the inputs may lie in the store. */
NNTI_INLINE const nnti_real *nnti_pass_source(const nnti_pass *pass, size_t layer, size_t *ld) {
    *ld = layer ? pass->state->ld : pass->ld_inputs;
    return layer ? nnti_pass_values(pass, layer) : pass->inputs;
}

/* The same for a helping thread, which may have the inputs in its own cache. */
NNTI_INLINE const nnti_real *nnti_part_source(const nnti_pass *pass, size_t part, size_t layer, size_t *ld) {
    const nnti_real *shared = nnti_pass_source(pass, layer, ld);
    return !layer && part < pass->copies ? nnti_pass_gathered(pass, part) : shared;
}

NNTI_INLINE nnti_parameters nnti_cpu_parameters(const nnti_cpu_state *state, size_t offset) {
    nnti_parameters p = {state->slots[NNTI_WEIGHTS] + offset, state->slots[NNTI_MOMENT] + offset,
                         state->slots[NNTI_SQUARES] + offset, state->mask ? state->mask + offset : NULL};
    return p;
}

/* How many threads so many multiply-adds are worth. Handing work over costs about a microsecond. */
NNTI_INLINE size_t nnti_cpu_parts(const nnti_pool *pool, double work) {
    return pool ? (size_t)nnti_clamp(work / 300000, 1, (double)nnti_pool_size(pool)) : 1;
}

/* The pool, if sharing the layers' units pays for tiles of so many patterns. Each thread must then read the values
 * that the others wrote, and between a processor's chiplets that takes as long as a hundred units' multiply-adds. */
NNTI_INLINE nnti_pool *nnti_cpu_sharers(const nnti_cpu_state *state, size_t patterns) {
    const double work = (double)nnti_min(patterns, state->tile) * (double)state->size;
    return work >= 4e6 && state->size >= 128 * state->rows ? state->pool : NULL;
}

/* cpu.c. Fills a slot from `in`, or else `out` from the slot. Both are in the order of the net. */
NNTI_FN void nnti_cpu_transfer(const nnti_cpu_state *state, nnti_real *slot, const double *in, double *out);

/* Work that filled the memory would take hours a step long before it failed, so 32 GB is the most in any case. */
NNTI_FN double nnti_cpu_memory_limit(void);

/* cpu_streams.c and cpu_filter.c */
NNTI_FN void nnti_streams_open(nnti_cpu_state *state, nnt_error *err);
NNTI_FN nnti_loss nnti_streams_sweep(nnti_cpu_state *state, nnti_span span, int gradient);
NNTI_FN void nnti_cpu_set_horizon(nnti_state *state, size_t horizon);
NNTI_FN nnti_loss nnti_cpu_unroll(nnti_state *state, nnti_rows rows, size_t offset, const nnti_rule *rule,
                                  uint64_t number, nnt_error *err);
NNTI_FN nnti_loss nnti_cpu_filter(nnti_state *state, nnti_rows rows, size_t offset, const double q[2], long *resets,
                                  nnt_error *err);

/* cpu_samples.c */
NNTI_FN void nnti_cpu_load(nnti_engine *engine, const nnti_samples *samples, nnti_access access, nnt_error *err);

/* Takes up `count` of the rows, from place `first` of their span, not across its gap. */
NNTI_FN void nnti_pass_fetch(nnti_pass *pass, const size_t *list, size_t first, size_t count, nnti_pool *pool);

/* cpu_pass.c. Given a pool, these share each layer's units among its threads, which changes no result. */
NNTI_FN size_t nnti_pass_size(const nnti_cpu_state *state); /* of a workspace */
NNTI_FN nnti_pass nnti_pass_open(nnti_cpu_state *state, size_t home);
NNTI_FN void nnti_pass_sums(const nnti_pass *pass, size_t layer, nnti_pool *pool);
NNTI_FN void nnti_pass_forward(const nnti_pass *pass, nnti_pool *pool); /* up to the output layer's sums */
NNTI_FN void nnti_cpu_describe_loss(const nnti_cpu_state *state, nnti_outputs *o);
NNTI_FN nnti_outputs nnti_pass_outputs(const nnti_pass *pass);
NNTI_FN void nnti_pass_loss(const nnti_pass *pass, nnti_loss *sum);
NNTI_FN void nnti_pass_backward(const nnti_pass *pass, nnti_pool *pool);

/* Adds the gradient of layers 1 to `last` to `sum`, or with a rule takes its step at once and stores none. */
NNTI_FN void nnti_pass_gradient(const nnti_pass *pass, size_t last, nnti_real *sum, const nnti_rule *rule,
                                nnti_pool *pool);

/* cpu_batch.c */
NNTI_FN size_t nnti_cpu_chunks(const nnti_cpu_state *state, size_t count);
NNTI_FN nnti_loss nnti_cpu_loss(nnti_state *state, nnti_rows rows, nnt_error *err);
NNTI_FN nnti_loss nnti_cpu_gradient(nnti_state *state, nnti_rows rows, nnt_error *err);
NNTI_FN void nnti_cpu_step(nnti_state *state, const nnti_rule *rule, uint64_t number, nnt_error *err);
NNTI_FN nnti_loss nnti_cpu_run(nnti_state *state, nnti_rows rows, size_t batch, const nnti_rule *rule, uint64_t number,
                               nnt_error *err);

/* cpu_online.c */
NNTI_FN size_t nnti_pattern_size(const nnti_cpu_state *state);
NNTI_FN nnti_loss nnti_pattern_run(nnti_cpu_state *state, nnti_rows rows, const nnti_rule *rule);

#endif

/* Layers l <= m meet in a block of J'J. It holds the sum over rows of (a pair of their deltas) (a pair of their
 * sources). The residual counts as one last layer of one unit, which makes J'r one more column. */
typedef struct nnti_meeting {
    size_t offset, ld;
    int deltas_across; /* the pairs of deltas run along its rows, and those of sources down; or the other way */
} nnti_meeting;

typedef struct nnti_system {
    int dual, held;
    size_t order;   /* of the matrix: the free weights, or the most residuals */
    size_t threads; /* that have scratch space */
    nnti_meeting *meetings;
    size_t packed; /* numbers in all the meetings */
    double largest, shift;
    double squares, neighbours; /* dynamic: sums over the residuals, times themselves and times those a step before */

    /* The rest lies in the memory of the thread that trains the net. */
    nnti_triangle factors;
    double *total;         /* primal: the meetings */
    double *lines;         /* primal: for each thread, a row of the matrix */
    char *per_thread;      /* primal: each thread's partial sums and pairs */
    char *gram;            /* dual: -J J' as a triangle */
    char *values, *deltas; /* dual: every layer's, with a column per residual */
    char *wide;            /* dual: scratch space */
    double *residuals;     /* dual; and as many again for the multipliers */
    char *simulation;      /* dynamic: rows and sensitivities; `total` is a triangle */
} nnti_system;

/* cpu_system.c */
NNTI_FN void nnti_system_open(nnti_cpu_state *state, nnt_error *err);
NNTI_FN void nnti_system_close(nnti_cpu_state *state);
NNTI_FN double nnti_cpu_linearise(nnti_state *state, nnti_rows rows, int precise, double *gradient, nnt_error *err);
NNTI_FN int nnti_cpu_solve(nnti_state *state, double shift, const double *extra, double *step, nnt_error *err);
NNTI_FN void nnti_cpu_hold_loop(nnti_state *state, int on);
NNTI_FN double nnti_cpu_persistence(nnti_state *state);
NNTI_FN double nnti_cpu_freedom(nnti_state *state, nnt_error *err);

/* Takes up rows from place `at` of the span, up to `end` and `most` of them, and runs them forward to their loss. */
NNTI_FN void nnti_system_forward(nnti_pass *pass, nnti_rows rows, size_t at, size_t end, size_t most);

/* Fills the pass's deltas with those of output k's residuals, and writes these. */
NNTI_FN void nnti_system_backward(const nnti_pass *pass, size_t k, nnti_real *residuals);

/* cpu_primal.c, cpu_dual.c and cpu_simulation.c */
NNTI_FN void nnti_primal_open(nnti_cpu_state *state, nnt_error *err);
NNTI_FN void nnti_primal_carve(const nnti_cpu_state *state, nnti_carver *carver, size_t threads);
NNTI_FN void nnti_primal_linearise(nnti_cpu_state *state, nnti_rows rows, double *gradient, nnt_error *err);
NNTI_FN int nnti_primal_solve(const nnti_cpu_state *state, const double *extra, double *step);
NNTI_FN void nnti_dual_carve(const nnti_cpu_state *state, nnti_carver *carver);
NNTI_FN void nnti_dual_linearise(nnti_cpu_state *state, nnti_rows rows, double *gradient);
NNTI_FN int nnti_dual_solve(const nnti_cpu_state *state, const double *extra, double *step);
NNTI_FN void nnti_simulation_carve(const nnti_cpu_state *state, nnti_carver *carver);
NNTI_FN void nnti_simulation_linearise(nnti_cpu_state *state, nnti_rows rows, double *gradient, nnt_error *err);
NNTI_FN int nnti_simulation_solve(const nnti_cpu_state *state, const double *extra, double *step);

/* Solves with the factors, and spreads the result over the weights that are not masked. */
NNTI_FN int nnti_system_finish(const nnti_cpu_state *state, nnti_pool *pool, double *step);

/* The threads that the system has room for, or NULL for one. */
NNTI_INLINE nnti_pool *nnti_system_pool(const nnti_cpu_state *state) {
    return state->system->threads > 1 ? state->pool : NULL;
}

#endif

NNTI_FN double nnti_cpu_memory_limit(void) {
    const double memory = nnti_memory();
    return fmin(memory > 0 ? 0.75 * memory : 32e9, fmin(32e9, (double)NNTI_NONE / 2));
}

static void nnti_cpu_close(nnti_engine *engine) {
    nnti_cpu *cpu = (nnti_cpu *)engine;
    for (size_t t = 0; cpu->workspaces && t < nnti_pool_size(cpu->pool); t++) {
        nnti_free(cpu->workspaces[t].reals);
        nnti_free(cpu->workspaces[t].raw);
        nnti_free(cpu->workspaces[t].system);
    }
    nnti_pool_free(cpu->pool);
    nnti_free(cpu->workspaces);
    nnti_free(cpu->partials);
    nnti_free(cpu->store);
    nnti_free(cpu->units);
    nnti_free(cpu->ones);
    nnti_free(cpu->zeros);
    nnti_free(cpu);
}

static void nnti_cpu_remove(nnti_state *base) {
    nnti_cpu_state *state = (nnti_cpu_state *)base;
    for (size_t slot = 0; slot < NNTI_SLOTS; slot++) nnti_free(state->slots[slot]);
    nnti_system_close(state);
    nnti_free(state->streams);
    nnti_free(state->mask);
    nnti_free(state->blocks);
    nnti_free(state->places);
    nnti_free(state);
}

static void nnti_cpu_cut_blocks(nnti_cpu_state *state) {
    const nnti_net *net = state->net;
    size_t b = 0;
    for (size_t k = 0; k < net->link_count; k++) {
        const nnti_link *link = &net->links[k];
        const size_t sources = net->layers[link->from].view.units;
        if (k == net->layers[link->to].first_link) state->places[link->to].first_block = b;
        for (size_t first = 0; first < sources; first += NNTI_BLOCK, b++) {
            const size_t width = nnti_min(NNTI_BLOCK, sources - first), stride = nnti_cpu_pad(state->cpu, width);
            const nnti_block block = {link->from, link->to, first, width, state->size, stride, link->column + first, 0};
            state->blocks[b] = block;
            state->size = nnti_add(state->size, nnti_mul(stride, net->layers[link->to].view.units));
        }
        state->places[link->to].end_block = b;
    }
    state->first_bias = state->size;
    for (size_t l = 0; l < net->layer_count; l++) {
        const size_t padded = l ? nnti_cpu_pad(state->cpu, net->layers[l].view.units) : 0;
        state->places[l].first_use = NNTI_NONE;
        state->places[l].biases = state->size;
        state->places[l].row = state->rows;
        state->size = nnti_add(state->size, padded);
        state->rows += padded;
    }
    while (b--) {
        state->blocks[b].next_use = state->places[state->blocks[b].from].first_use;
        state->places[state->blocks[b].from].first_use = b;
    }
}

NNTI_FN void nnti_cpu_transfer(const nnti_cpu_state *state, nnti_real *slot, const double *in, double *out) {
    for (size_t l = 1; l < state->net->layer_count; l++) {
        const nnti_layer *layer = &state->net->layers[l];
        const nnti_place *place = &state->places[l];
        for (size_t j = 0; j < layer->view.units; j++) {
            size_t at = layer->offset + j * layer->row_length;
            for (size_t b = place->first_block; b < place->end_block + (size_t)layer->view.bias; b++) {
                const int bias = b == place->end_block;
                nnti_real *w =
                    slot + (bias ? place->biases + j : state->blocks[b].offset + j * state->blocks[b].stride);
                for (size_t i = 0, width = bias ? 1 : state->blocks[b].width; i < width; i++, at++) {
                    if (in) w[i] = (nnti_real)in[at];
                    else out[at] = (double)w[i];
                }
            }
        }
    }
}

static void nnti_cpu_write(nnti_state *base, nnti_slot slot, const double *values, nnt_error *err) {
    nnti_cpu_state *state = (nnti_cpu_state *)base;
    if (!err->status) nnti_cpu_transfer(state, state->slots[slot], values, NULL);
}

static void nnti_cpu_read(nnti_state *base, nnti_slot slot, double *values, nnt_error *err) {
    nnti_cpu_state *state = (nnti_cpu_state *)base;
    if (!err->status) nnti_cpu_transfer(state, state->slots[slot], NULL, values);
}

static void nnti_cpu_copy(nnti_state *base, nnti_slot to, nnti_slot from, nnt_error *err) {
    nnti_cpu_state *state = (nnti_cpu_state *)base;
    if (!err->status && to != from) memcpy(state->slots[to], state->slots[from], state->size * sizeof(nnti_real));
}

static double nnti_cpu_norm(nnti_state *base, nnti_slot slot, nnt_error *err) {
    const nnti_cpu_state *state = (nnti_cpu_state *)base;
    nnti_real sum = 0;
    if (!err->status)
        state->cpu->kernels->dots(1, 1, state->size, state->slots[slot], 0, state->slots[slot], 0, &sum, 0);
    return (double)sum;
}

static void nnti_cpu_add_mask(nnti_cpu_state *state, nnt_error *err) {
    double *values = NNTI_NEW(double, state->net->weight_count, err);
    state->mask = NNTI_NEW(nnti_real, state->size, err);
    if (values && state->mask) {
        for (size_t i = 0; i < state->net->weight_count; i++) values[i] = state->net->mask[i] != 0;
        nnti_cpu_transfer(state, state->mask, values, NULL);
    }
    nnti_free(values);
}

/* What is already there serves the other nets if this fails. */
static void nnti_cpu_enlarge(nnti_real **memory, size_t size, nnt_error *err) {
    nnti_real *larger = (nnti_real *)nnti_alloc_unset(size, sizeof(nnti_real), err);
    if (!larger) return;
    nnti_free(*memory);
    *memory = larger;
}

static void nnti_cpu_make_room(nnti_cpu *cpu, const nnti_cpu_state *state, nnt_error *err) {
    const size_t size = nnti_pass_size(state);
    const size_t partials = cpu->pool ? (nnti_cpu_chunks(state, cpu->samples->count) - 1) * state->size : 0;
    for (size_t t = 0; size > cpu->workspace_size && t < nnti_pool_size(cpu->pool); t++)
        nnti_cpu_enlarge(&cpu->workspaces[t].reals, size, err);
    if (partials > cpu->partials_size) nnti_cpu_enlarge(&cpu->partials, partials, err);
    if (err->status) return;
    cpu->workspace_size = nnti_max(cpu->workspace_size, size);
    cpu->partials_size = nnti_max(cpu->partials_size, partials);
}

static nnti_state *nnti_cpu_add(nnti_engine *engine, const nnti_objective *objective, nnt_error *err) {
    const nnti_net *net = objective->net;
    nnti_cpu_state *state = NNTI_NEW(nnti_cpu_state, 1, err);
    if (!state) return NULL;
    state->base.engine = engine;
    state->cpu = (nnti_cpu *)engine;
    state->objective = *objective;
    state->net = net;
    state->pool = state->cpu->pool;
    state->tile = NNTI_TILE;
    state->ld = nnti_odd_lines(state->tile);
    for (size_t k = 0; k < net->link_count; k++)
        state->block_count += nnti_ceil_div(net->layers[net->links[k].from].view.units, NNTI_BLOCK);
    state->blocks = NNTI_NEW(nnti_block, state->block_count, err);
    state->places = NNTI_NEW(nnti_place, net->layer_count, err);
    if (state->blocks && state->places) {
        nnti_cpu_cut_blocks(state);
        if (net->reach || objective->kalman) nnti_streams_open(state, err);
        if (objective->linearised) nnti_system_open(state, err);
        for (size_t slot = 0; slot < NNTI_SLOTS; slot++) state->slots[slot] = NNTI_NEW(nnti_real, state->size, err);
        if (net->mask) nnti_cpu_add_mask(state, err);
        if (!net->reach) nnti_cpu_make_room(state->cpu, state, err);
    }
    if (!err->status) return &state->base;
    nnti_cpu_remove(&state->base);
    return NULL;
}

typedef struct nnti_cpu_jobs {
    nnti_state *const *states;
    size_t count;
    nnti_job job;
    void *context;
    nnti_shared next;
} nnti_cpu_jobs;

static void nnti_cpu_take_jobs(void *context, size_t part, size_t parts) {
    nnti_cpu_jobs *jobs = (nnti_cpu_jobs *)context;
    (void)parts;
    for (size_t i; (i = (size_t)nnti_shared_add(&jobs->next, 1)) < jobs->count;) {
        nnti_cpu_state *state = (nnti_cpu_state *)jobs->states[i];
        state->pool = NULL;
        state->home = part;
        jobs->job(jobs->context, i);
        state->pool = state->cpu->pool;
        state->home = 0;
    }
}

/* A thread for each net wastes nothing on handing work over, but needs nets enough for the threads. */
static void nnti_cpu_each(nnti_engine *engine, nnti_state *const *states, size_t count, nnti_job job, void *context) {
    nnti_cpu *cpu = (nnti_cpu *)engine;
    nnti_cpu_jobs jobs = {states, count, job, context, 0};
    size_t threads = nnti_min(count, nnti_pool_size(cpu->pool));
    while (cpu->workspaces[threads - 1].system_size < cpu->system_size) threads--; /* memory may allow fewer */
    if (threads > 1 && 4 * threads > nnti_pool_size(cpu->pool))
        nnti_pool_run(cpu->pool, threads, nnti_cpu_take_jobs, &jobs);
    else
        for (size_t i = 0; i < count; i++) job(context, i);
}

NNTI_FN nnti_engine *nnti_cpu_open(size_t threads, nnt_isa isa, nnt_error *err) {
    static const nnti_engine_ops ops = {
        nnti_cpu_close,    nnti_cpu_load,        nnti_cpu_add,       nnti_cpu_remove,      nnti_cpu_each,
        nnti_cpu_write,    nnti_cpu_read,        nnti_cpu_copy,      nnti_cpu_norm,        nnti_cpu_loss,
        nnti_cpu_gradient, nnti_cpu_step,        nnti_cpu_run,       nnti_cpu_linearise,   nnti_cpu_solve,
        nnti_cpu_freedom,  nnti_cpu_set_horizon, nnti_cpu_hold_loop, nnti_cpu_persistence, nnti_cpu_unroll,
        nnti_cpu_filter};
    const nnti_kernels *kernels = nnti_kernels_for(isa, err);
    nnti_cpu *cpu = NNTI_NEW(nnti_cpu, 1, err);
    if (!cpu) return NULL;
    cpu->kernels = kernels;
    cpu->pool = nnti_pool_create(threads, err);
    cpu->workspaces = NNTI_NEW(nnti_workspace, nnti_pool_size(cpu->pool), err);
    cpu->ones = NNTI_NEW(nnti_real, NNTI_TILE, err);
    cpu->zeros = NNTI_NEW(nnti_real, NNTI_TILE, err);
    if (!kernels || !cpu->ones || err->status) {
        nnti_cpu_close(&cpu->base);
        return NULL;
    }
    for (size_t i = 0; i < NNTI_TILE; i++) cpu->ones[i] = 1;
    cpu->base.ops = &ops;
    cpu->base.device = "cpu";
    cpu->base.isa = kernels->isa;
    cpu->base.threads = (int)nnti_pool_size(cpu->pool);
    return &cpu->base;
}
/* Losses, gradients and steps over many samples.
 *
 * Threads share the work in one of two ways, and neither changes a bit of the result. For a small net the samples
 * are cut into chunks, whose number depends on the shape alone, and the chunks' sums are added in order. For a
 * large net, whose chunks would each need a gradient, the threads share the units of each layer. */

NNTI_FN size_t nnti_cpu_chunks(const nnti_cpu_state *state, size_t count) {
    const double work = (double)count * (double)(state->net->weight_count + 4 * state->rows);
    size_t chunks = 1;
    if (state->size > 65536) return 1;
    while (chunks < NNTI_CHUNKS && count >= chunks * (NNTI_TILE + 1) && work >= 1e6 * (double)chunks) chunks *= 2;
    return chunks;
}

typedef struct nnti_sweep {
    nnti_cpu_state *state;
    nnti_rows rows;
    int gradient;
    size_t chunks;
    nnti_loss losses[NNTI_CHUNKS];
} nnti_sweep;

static void nnti_sweep_chunk(nnti_sweep *sweep, size_t chunk, nnti_pass *pass, nnti_real *sum, nnti_pool *pool) {
    const nnti_cpu_state *state = sweep->state;
    const nnti_span span = sweep->rows.span;
    const size_t count = nnti_span_count(span), before_gap = span.gap_begin - span.begin;
    const size_t end = nnti_share(count, NNTI_MAX_LANES, chunk + 1, sweep->chunks);
    nnti_loss loss = {0, 0};
    if (sweep->gradient) memset(sum, 0, state->size * sizeof *sum);
    for (size_t at = nnti_share(count, NNTI_MAX_LANES, chunk, sweep->chunks), n; at < end; at += n) {
        const size_t left = (at < before_gap ? nnti_min(end, before_gap) : end) - at;
        n = nnti_min(left, nnti_round_up(nnti_ceil_div(left, nnti_ceil_div(left, state->tile)), 64));
        nnti_pass_fetch(pass, sweep->rows.list, nnti_span_at(span, at), n, pool);
        nnti_pass_forward(pass, pool);
        nnti_pass_loss(pass, &loss);
        if (!sweep->gradient) continue;
        nnti_pass_backward(pass, pool);
        nnti_pass_gradient(pass, state->net->layer_count - 1, sum, NULL, pool);
    }
    sweep->losses[chunk] = loss;
}

static void nnti_sweep_part(void *context, size_t part, size_t parts) {
    nnti_sweep *sweep = (nnti_sweep *)context;
    nnti_cpu_state *state = sweep->state;
    nnti_pass pass = nnti_pass_open(state, part);
    for (size_t c = nnti_share(sweep->chunks, 1, part, parts); c < nnti_share(sweep->chunks, 1, part + 1, parts); c++)
        nnti_sweep_chunk(sweep, c, &pass,
                         c ? state->cpu->partials + (c - 1) * state->size : state->slots[NNTI_GRADIENT], NULL);
}

static void nnti_add_partials(void *context, size_t part, size_t parts) {
    const nnti_sweep *sweep = (const nnti_sweep *)context;
    const nnti_cpu_state *state = sweep->state;
    const size_t first = nnti_share(state->size, NNTI_MAX_LANES, part, parts);
    const size_t n = nnti_share(state->size, NNTI_MAX_LANES, part + 1, parts) - first;
    for (size_t c = 1; c < sweep->chunks; c++)
        state->cpu->kernels->combine(n, 1, state->slots[NNTI_GRADIENT] + first, 1,
                                     state->cpu->partials + (c - 1) * state->size + first);
}

static nnti_loss nnti_sweep_rows(nnti_cpu_state *state, nnti_rows rows, int gradient) {
    if (state->net->reach) return nnti_streams_sweep(state, rows.span, gradient);
    nnti_sweep sweep;
    nnti_real *total = state->slots[NNTI_GRADIENT];
    sweep.state = state;
    sweep.rows = rows;
    sweep.gradient = gradient;
    sweep.chunks = nnti_cpu_chunks(state, nnti_span_count(rows.span));
    if (sweep.chunks > 1 && state->pool) {
        nnti_pool_run(state->pool, sweep.chunks, nnti_sweep_part, &sweep);
        if (gradient)
            nnti_pool_run(state->pool, nnti_cpu_parts(state->pool, 16 * (double)(sweep.chunks * state->size)),
                          nnti_add_partials, &sweep);
    } else {
        nnti_pass pass = nnti_pass_open(state, state->home);
        nnti_pool *pool = nnti_cpu_sharers(state, nnti_span_count(rows.span));
        for (size_t c = 0; c < sweep.chunks; c++) {
            nnti_sweep_chunk(&sweep, c, &pass, c ? pass.rest : total, pool);
            if (c && gradient) state->cpu->kernels->combine(state->size, 1, total, 1, pass.rest);
        }
    }
    nnti_loss loss = {0, 0};
    for (size_t c = 0; c < sweep.chunks; c++) {
        loss.minimised += sweep.losses[c].minimised;
        loss.shown += sweep.losses[c].shown;
    }
    return loss;
}

NNTI_FN nnti_loss nnti_cpu_loss(nnti_state *state, nnti_rows rows, nnt_error *err) {
    const nnti_loss none = {0, 0};
    return err->status ? none : nnti_sweep_rows((nnti_cpu_state *)state, rows, 0);
}

NNTI_FN nnti_loss nnti_cpu_gradient(nnti_state *state, nnti_rows rows, nnt_error *err) {
    const nnti_loss none = {0, 0};
    return err->status ? none : nnti_sweep_rows((nnti_cpu_state *)state, rows, 1);
}

typedef struct nnti_step_job {
    const nnti_cpu_state *state;
    nnti_rule rule;
} nnti_step_job;

static void nnti_step_part(void *context, size_t part, size_t parts) {
    const nnti_step_job *job = (const nnti_step_job *)context;
    const nnti_cpu_state *state = job->state;
    const size_t first = nnti_share(state->first_bias, NNTI_MAX_LANES, part, parts);
    const nnti_parameters parameters = nnti_cpu_parameters(state, first);
    state->cpu->kernels->update(&job->rule, nnti_share(state->first_bias, NNTI_MAX_LANES, part + 1, parts) - first,
                                state->slots[NNTI_GRADIENT] + first, &parameters);
}

NNTI_FN void nnti_cpu_step(nnti_state *base, const nnti_rule *rule, uint64_t number, nnt_error *err) {
    const nnti_cpu_state *state = (nnti_cpu_state *)base;
    nnti_step_job job = {state, nnti_rule_at(rule, number)};
    if (err->status) return;
    nnti_pool_run(state->pool, nnti_cpu_parts(state->pool, 16 * (double)state->size), nnti_step_part, &job);
    const nnti_parameters biases = nnti_cpu_parameters(state, state->first_bias);
    job.rule.decay = 0;
    state->cpu->kernels->update(&job.rule, state->size - state->first_bias,
                                state->slots[NNTI_GRADIENT] + state->first_bias, &biases);
}

NNTI_FN nnti_loss nnti_cpu_run(nnti_state *base, nnti_rows rows, size_t batch, const nnti_rule *rule, uint64_t number,
                               nnt_error *err) {
    nnti_cpu_state *state = (nnti_cpu_state *)base;
    nnti_loss loss = {0, 0};
    if (err->status) return loss;
    if (batch == 1 && rule->method == NNTI_DESCENT && state->cpu->layout == NNTI_BY_ROWS)
        return nnti_pattern_run(state, rows, rule);
    nnti_pass pass = nnti_pass_open(state, state->home);
    nnti_pool *pool = nnti_cpu_sharers(state, batch);
    for (size_t at = rows.span.begin, n; at < rows.span.end; at += n, number++) {
        n = nnti_min(batch, rows.span.end - at);
        if (n > state->tile) {
            const nnti_rows some = {rows.list, nnti_span_of(at, at + n)};
            const nnti_loss met = nnti_sweep_rows(state, some, 1);
            loss.minimised += met.minimised;
            loss.shown += met.shown;
            nnti_cpu_step(base, rule, number, err);
            continue;
        }
        const nnti_rule now = nnti_rule_at(rule, number);
        nnti_pass_fetch(&pass, rows.list, at, n, pool);
        nnti_pass_forward(&pass, pool);
        nnti_pass_loss(&pass, &loss);
        nnti_pass_backward(&pass, pool);
        nnti_pass_gradient(&pass, state->net->layer_count - 1, NULL, &now, pool);
    }
    return loss;
}
/* The dual form, for fewer residuals than weights.
 *
 * J J' is the sum over layers of (delta delta') * (a a'), element by element. With shift s, Woodbury's identity turns
 * the step -(J'J + s I)^-1 (J'r + extra) into -J'x - extra / s, where (J J' + s I) x = r - J extra / s. */

static size_t nnti_dual_ld(const nnti_system *system) {
    return nnti_odd_lines(nnti_add(system->order, (size_t)2 * NNTI_STRIP));
}

/* The values' rows are the inputs, the other layers by their places, and a row of ones for the biases. */
static char *nnti_dual_values(const nnti_cpu_state *state, size_t layer, size_t column) {
    const size_t row = layer == NNTI_NONE ? state->cpu->inputs + state->rows
                       : layer            ? state->cpu->inputs + state->places[layer].row
                                          : 0;
    return state->system->values + (row * nnti_dual_ld(state->system) + column) * state->system->factors.dense->size;
}

static char *nnti_dual_deltas(const nnti_cpu_state *state, size_t layer, size_t unit, size_t column) {
    const size_t row = state->places[layer].row + unit;
    return state->system->deltas + (row * nnti_dual_ld(state->system) + column) * state->system->factors.dense->size;
}

/* A layer's source number s, where the bias comes last, as NNTI_NONE. */
static size_t nnti_dual_source(const nnti_net *net, const nnt_layer *layer, size_t s, size_t *units) {
    *units = s < layer->source_count ? net->layers[layer->sources[s]].view.units : 1;
    return s < layer->source_count ? layer->sources[s] : NNTI_NONE;
}

/* The scratch space has two halves. Each holds a layer's weights, or a number for each of its units and residuals. */
static size_t nnti_dual_half(const nnti_cpu_state *state) {
    size_t most = 0;
    for (size_t l = 1; l < state->net->layer_count; l++) {
        const nnti_layer *layer = &state->net->layers[l];
        most = nnti_max(most, nnti_mul(nnti_round_up(layer->view.units, NNTI_MAX_LANES),
                                       nnti_max(layer->row_length, nnti_dual_ld(state->system))));
    }
    return most;
}

NNTI_FN void nnti_dual_carve(const nnti_cpu_state *state, nnti_carver *carver) {
    nnti_system *system = state->system;
    const size_t ld = nnti_dual_ld(system);
    system->gram = nnti_carve(carver, nnti_triangle_size(system->order), sizeof(double));
    system->values = nnti_carve(carver, nnti_mul(state->cpu->inputs + state->rows + 1, ld), sizeof(double));
    system->deltas = nnti_carve(carver, nnti_mul(state->rows, ld), sizeof(double));
    system->wide = nnti_carve(carver, nnti_dual_half(state), 2 * sizeof(double));
    system->residuals = NNTI_CARVE(carver, double, nnti_mul(2, system->order));
}

/* Stores rows in the system's precision. Their padding spills into the next columns, which come later. */
static void nnti_dual_keep(const nnti_pass *pass, const nnti_real *rows, size_t ld, size_t count, char *out) {
    const nnti_system *system = pass->state->system;
    const nnti_dense *dense = system->factors.dense;
    for (size_t i = 0; i < count; i++, rows += ld, out += nnti_dual_ld(system) * dense->size)
        dense->widen(pass->n, rows, out);
}

static void nnti_dual_collect(nnti_cpu_state *state, nnti_rows rows) {
    const nnti_net *net = state->net;
    const nnti_system *system = state->system;
    const size_t count = nnti_span_count(rows.span), row_size = nnti_dual_ld(system) * system->factors.dense->size;
    nnti_pass pass = nnti_pass_open(state, state->home);
    nnti_real residuals[NNTI_TILE];
    memset(system->values, 0, (state->cpu->inputs + state->rows + 1) * row_size);
    memset(system->deltas, 0, state->rows * row_size);
    for (size_t at = 0, column = 0; at < count; at += pass.count) {
        nnti_system_forward(&pass, rows, at, count, NNTI_TILE);
        for (size_t k = 0; k < nnti_net_output(net)->view.units; k++, column += pass.count) {
            nnti_system_backward(&pass, k, residuals);
            for (size_t p = 0; p < pass.count; p++) system->residuals[column + p] = (double)residuals[p];
            nnti_dual_keep(&pass, state->cpu->ones, 0, 1, nnti_dual_values(state, NNTI_NONE, column));
            for (size_t l = 0, ld; l < net->layer_count; l++) {
                const size_t units = net->layers[l].view.units;
                const nnti_real *values = nnti_pass_source(&pass, l, &ld);
                nnti_dual_keep(&pass, values, ld, units, nnti_dual_values(state, l, column));
                if (l)
                    nnti_dual_keep(&pass, nnti_pass_deltas(&pass, l), ld, units, nnti_dual_deltas(state, l, 0, column));
            }
        }
    }
}

/* out = or += X'Y, for tile (r, s) of `rows` rows that start at x. */
static void nnti_dual_inner(const nnti_system *system, const char *x, size_t rows, size_t r, size_t s, char *out,
                            int accumulate) {
    const nnti_triangle *t = &system->factors;
    const size_t size = t->dense->size, ld = nnti_dual_ld(system);
    for (size_t i = 0; i < rows; i += NNTI_STRIP) {
        const nnti_product p = {nnti_tile_height(t, r),
                                nnti_strip_width(t, s),
                                nnti_min(NNTI_STRIP, rows - i),
                                x + (i * ld + r * NNTI_STRIP) * size,
                                1,
                                ld,
                                x + (i * ld + s * NNTI_STRIP) * size,
                                ld,
                                out,
                                NNTI_STRIP,
                                NULL,
                                accumulate || i};
        t->dense->product(&p);
    }
}

static void nnti_dual_gram_part(void *context, size_t part, size_t parts) {
    const nnti_cpu_state *state = (const nnti_cpu_state *)context;
    const nnti_system *system = state->system;
    nnti_triangle gram = system->factors;
    const size_t line = NNTI_STRIP * gram.dense->size;
    char *deltas = gram.scratch + part * nnti_triangle_scratch(system->order) * gram.dense->size;
    char *sources = deltas + NNTI_STRIP * line;
    gram.strips = system->gram;
    for (size_t s = 0, tile = 0; s < nnti_strips(gram.n); s++) {
        for (size_t r = 0; r <= s; r++) {
            if (tile++ % parts != part) continue;
            char *out = nnti_triangle_at(&gram, r * NNTI_STRIP, s * NNTI_STRIP);
            memset(out, 0, NNTI_STRIP * line);
            for (size_t l = 1; l < state->net->layer_count; l++) {
                const nnt_layer *layer = &state->net->layers[l].view;
                nnti_dual_inner(system, nnti_dual_deltas(state, l, 0, 0), layer->units, r, s, deltas, 0);
                for (size_t k = 0, units; k < layer->source_count + (size_t)layer->bias; k++) {
                    const size_t source = nnti_dual_source(state->net, layer, k, &units);
                    nnti_dual_inner(system, nnti_dual_values(state, source, 0), units, r, s, sources, k != 0);
                }
                for (size_t at = 0; at < nnti_tile_height(&gram, r) * line; at += line)
                    gram.dense->take_products(nnti_strip_width(&gram, s), deltas + at, sources + at, out + at);
            }
        }
    }
}

/* out = J'x */
static void nnti_dual_pull(const nnti_cpu_state *state, const double *x, double *out) {
    const nnti_system *system = state->system;
    const nnti_dense *dense = system->factors.dense;
    const size_t n = system->factors.n, size = dense->size;
    char *weighted = system->wide, *sums = weighted + nnti_dual_half(state) * size;
    for (size_t l = 1; l < state->net->layer_count; l++) {
        const nnti_layer *layer = &state->net->layers[l];
        const size_t padded = nnti_round_up(layer->view.units, dense->lanes);
        memset(weighted, 0, n * padded * size);
        for (size_t j = 0; j < layer->view.units; j++) {
            const char *deltas = nnti_dual_deltas(state, l, j, 0);
            for (size_t p = 0; p < n; p++)
                nnti_dense_put(dense, weighted + (p * padded + j) * size,
                               x[p] * nnti_dense_get(dense, deltas + p * size));
        }
        for (size_t k = 0, column = 0, units; column < layer->row_length; k++, column += units) {
            const char *values = nnti_dual_values(state, nnti_dual_source(state->net, &layer->view, k, &units), 0);
            const nnti_product p = {
                units,  padded, n, values, nnti_dual_ld(system), 1, weighted, padded, sums + column * padded * size,
                padded, NULL,   0};
            dense->product(&p);
        }
        for (size_t j = 0; j < layer->view.units; j++)
            for (size_t i = 0; i < layer->row_length; i++)
                *out++ = nnti_dense_get(dense, sums + (i * padded + j) * size);
    }
}

/* x -= factor J v */
static void nnti_dual_push(const nnti_cpu_state *state, double factor, const double *v, double *x) {
    const nnti_system *system = state->system;
    const nnti_dense *dense = system->factors.dense;
    const size_t n = nnti_round_up(system->factors.n, dense->lanes), size = dense->size;
    char *weights = system->wide, *sums = weights + nnti_dual_half(state) * size, *total = system->factors.scratch;
    memset(total, 0, n * size);
    for (size_t l = 1; l < state->net->layer_count; l++) {
        const nnti_layer *layer = &state->net->layers[l];
        dense->narrow(layer->view.units * layer->row_length, factor, v + layer->offset, weights);
        for (size_t k = 0, column = 0, units; column < layer->row_length; k++, column += units) {
            const char *values = nnti_dual_values(state, nnti_dual_source(state->net, &layer->view, k, &units), 0);
            const nnti_product p = {layer->view.units,
                                    n,
                                    units,
                                    weights + column * size,
                                    layer->row_length,
                                    1,
                                    values,
                                    nnti_dual_ld(system),
                                    sums,
                                    n,
                                    NULL,
                                    k != 0};
            dense->product(&p);
        }
        for (size_t j = 0; j < layer->view.units; j++)
            dense->take_products(n, nnti_dual_deltas(state, l, j, 0), sums + j * n * size, total);
    }
    dense->add_to(system->factors.n, total, x);
}

static nnti_pool *nnti_dual_pool(const nnti_cpu_state *state) {
    return state->system->factors.n > NNTI_STRIP ? nnti_system_pool(state) : NULL;
}

NNTI_FN void nnti_dual_linearise(nnti_cpu_state *state, nnti_rows rows, double *gradient) {
    nnti_system *system = state->system;
    system->factors.n = nnti_span_count(rows.span) * nnti_net_output(state->net)->view.units;
    nnti_triangle gram = system->factors;
    gram.strips = system->gram;
    nnti_dual_collect(state, rows);
    nnti_pool_run(nnti_dual_pool(state), NNTI_NONE, nnti_dual_gram_part, state);
    for (size_t i = 0; i < gram.n; i++)
        system->largest = fmax(system->largest, -nnti_dense_get(gram.dense, nnti_triangle_at(&gram, i, i)));
    nnti_dual_pull(state, system->residuals, gradient);
}

NNTI_FN int nnti_dual_solve(const nnti_cpu_state *state, const double *extra, double *step) {
    const nnti_system *system = state->system;
    const nnti_triangle *t = &system->factors;
    double *x = system->residuals + system->order;
    memcpy(x, system->residuals, t->n * sizeof *x);
    if (extra) nnti_dual_push(state, 1 / system->shift, extra, x);
    memcpy(t->strips, system->gram, nnti_triangle_size(t->n) * t->dense->size);
    for (size_t i = 0; i < t->n; i++) {
        char *diagonal = nnti_triangle_at(t, i, i);
        nnti_dense_put(t->dense, diagonal, nnti_dense_get(t->dense, diagonal) - system->shift);
        nnti_dense_put(t->dense, nnti_triangle_at(t, i, t->n), -x[i]);
    }
    if (!nnti_cholesky(t, nnti_dual_pool(state))) return 0;
    if (!step) return 1;
    nnti_cholesky_solve(t, x);
    nnti_dual_pull(state, x, step);
    for (size_t w = 0; w < state->net->weight_count; w++) step[w] = -step[w] - (extra ? extra[w] / system->shift : 0);
    return 1;
}
/* The multistream extended Kalman filter: in each step every stream reads a row, each of its outputs gives a row of
 * the Jacobian by truncated backpropagation through time, and all of them make one joint update. */
/* The CPU engine's streams, which serve dynamic nets and the Kalman filter. */
#ifndef NNTI_CPU_STREAMS_H
#define NNTI_CPU_STREAMS_H

/* The outputs of some steps of streams, side by side with their targets, as the loss's kernels take them. */
#ifndef NNTI_SHEET_H
#define NNTI_SHEET_H

/* The Kalman filter's covariance P and its update. For m measurements with Jacobian H and innovations e:
 *     X = H P;   R + X H' = L L';   Y = L^-1 X;   w += Y' L^-1 e;   P += Q - Y'Y.
 *
 * One triangle of P is stored, in tiles. The latest updates are held back, as P = scale (q I - U'U - N), where N is
 * what the tiles hold. So a step reads the tiles once, and only now and then writes them, in the same pass. The
 * decoupled filter is the same with only the tiles of blocks along the diagonal. */
#ifndef NNTI_KALMAN_H
#define NNTI_KALMAN_H


typedef struct nnti_kalman {
    const nnti_kernels *kernels;
    size_t weights, n, ld; /* n is padded to whole vectors; ld is that of H, X and U */
    size_t block;          /* its side, in tiles */
    size_t most;           /* measurements in a step */
    size_t tiles, chunks;  /* the pass over the tiles is cut into chunks by the shape alone */
    double p0, r;

    nnti_real *h; /* the caller fills its rows, and `e` */
    double *e;

    nnti_real *stored, *u;
    size_t size; /* of what is stored */
    size_t held; /* rows of U */
    double scale, q;
    nnti_real *diagonal; /* of -U'U - N */
    uint64_t resets;

    nnti_real *x, *panels, *factors, *line, *variances;
    double *lower, *inverse;
} nnti_kalman;

/* `decouple` is the weights in a block, or 0 for all. The carver's memory must be zeroed. */
NNTI_FN void nnti_kalman_carve(nnti_kalman *k, const nnti_kernels *kernels, size_t weights, size_t decouple,
                               size_t most, nnti_carver *carver);
NNTI_FN void nnti_kalman_start(nnti_kalman *k, double p0, double r);

/* Moves the weights, which are padded to k->n. Where rounding has spoilt P, it starts again from min(P0, R) I.
 * Threads change no result. */
NNTI_FN void nnti_kalman_update(nnti_kalman *k, size_t m, nnti_real *w, nnti_pool *pool);

/* P = P / forgetting + q I */
NNTI_INLINE void nnti_kalman_age(nnti_kalman *k, double forgetting, double q) {
    k->scale /= forgetting;
    k->q += q / k->scale;
}

NNTI_INLINE double nnti_kalman_variance(const nnti_kalman *k, size_t i) {
    return k->scale * (k->q + (double)k->diagonal[i]);
}

#endif

typedef struct nnti_sheet {
    const nnti_kernels *kernels;
    nnti_outputs o; /* the caller sets `loss`, `huber` and `units` */
    nnti_real *targets, *weights;
    nnti_real *seeds, *residuals; /* for each output: a row for each output; a row */
} nnti_sheet;

NNTI_INLINE void nnti_sheet_carve(nnti_sheet *s, const nnti_course *course, size_t columns, int seeded,
                                  nnti_carver *carver) {
    const nnt_layer *layer = &nnti_net_output(course->net)->view;
    const size_t ld = nnti_round_up(columns, course->kernels->lanes), size = nnti_mul(layer->units, ld);
    s->kernels = course->kernels;
    s->o.activation = layer->activation;
    s->o.outputs = layer->units;
    s->o.ld = s->o.ld_targets = ld;
    s->o.values = NNTI_CARVE(carver, nnti_real, size);
    s->o.deltas = NNTI_CARVE(carver, nnti_real, size);
    s->o.targets = s->targets = NNTI_CARVE(carver, nnti_real, size);
    s->o.weights = s->weights = NNTI_CARVE(carver, nnti_real, ld);
    s->seeds = NNTI_CARVE(carver, nnti_real, seeded ? nnti_mul(layer->units, size) : 0);
    s->residuals = NNTI_CARVE(carver, nnti_real, size);
}

NNTI_INLINE void nnti_sheet_put(const nnti_sheet *s, size_t column, const nnti_real *sums, const nnti_real *targets,
                                nnti_real weight) {
    for (size_t k = 0; k < s->o.outputs; k++) {
        s->o.values[k * s->o.ld + column] = sums && weight > 0 ? sums[k] : 0;
        s->targets[k * s->o.ld + column] = targets ? targets[k] : 0;
    }
    s->weights[column] = weight;
}

/* Adds the loss of the first `count` columns to `sum`, and finds their deltas. */
NNTI_INLINE void nnti_sheet_loss(nnti_sheet *s, size_t count, nnti_loss *sum) {
    s->o.n = nnti_round_up(count, s->kernels->lanes);
    for (; count < s->o.n; count++) nnti_sheet_put(s, count, NULL, NULL, 0);
    s->kernels->loss(&s->o, sum);
}

/* After the loss: each output is a measurement, with a residual and a seed for each output's sum. */
NNTI_INLINE nnti_real *nnti_sheet_seeds(const nnti_sheet *s, size_t k) { return s->seeds + k * s->o.outputs * s->o.ld; }

NNTI_INLINE void nnti_sheet_measure(const nnti_sheet *s) {
    for (size_t k = 0; k < s->o.outputs; k++)
        s->kernels->seeds(&s->o, k, nnti_sheet_seeds(s, k), s->residuals + k * s->o.ld);
}

NNTI_INLINE int nnti_sheet_has(const nnti_sheet *s, size_t column, size_t k) {
    return s->weights[column] > 0 && s->targets[k * s->o.ld + column] < NNTI_ABSENT;
}

/* Makes output k of a stream's latest step, which is in `column`, the filter's measurement `row`. */
NNTI_INLINE void nnti_sheet_to_filter(const nnti_sheet *s, size_t column, size_t k, const nnti_stream *stream,
                                      const nnti_course *course, nnti_trail *trail, size_t window,
                                      const nnti_kalman *filter, size_t row) {
    nnti_real *h = filter->h + row * filter->ld;
    nnti_trail_clear(trail, stream, course, window);
    nnti_trail_seed(trail, course, 0, nnti_sheet_seeds(s, k) + column, s->o.ld);
    nnti_stream_gradient(stream, course, trail, h);
    for (size_t i = 0; course->net->mask && i < filter->weights; i++) h[i] = course->net->mask[i] ? h[i] : 0;
    filter->e[row] = -(double)s->residuals[k * s->o.ld + column];
}

#endif

enum { NNTI_STRETCH = 64 }; /* time steps whose loss is found at once */

/* It lies at the start of one allocation, with all that it points to. */
typedef struct nnti_streams {
    nnti_course course;
    nnti_sheet sheet;
    nnti_kalman kalman;
    size_t horizon;
    nnti_stream *streams;
    size_t *places;     /* of each stream's next row */
    nnti_trail *trails; /* for each thread */
    size_t *measured;   /* for each of the filter's measurements: its stream times the outputs, plus its output */
    nnti_real *w, *gradient, *sum; /* in the net's order */
    double *flat;
} nnti_streams;

/* Brings the course and `w` up to date with the state's weights. */
NNTI_FN void nnti_streams_load(const nnti_cpu_state *state);

/* Puts `count` streams at their places, each primed on the rows before as a record is by its warm-up, so that training
 * meets the starts that prediction will. Returns the rows that each has to read. */
NNTI_FN size_t nnti_streams_place(const nnti_cpu_state *state, nnti_rows rows, size_t offset, size_t count);

/* Takes stream s through its next row, and puts the result in a column of the sheet. */
NNTI_FN void nnti_streams_read(const nnti_cpu_state *state, nnti_rows rows, size_t s, size_t column);

/* The same for up to `most` rows, short of the next record, and then their loss. Returns how many. */
NNTI_FN size_t nnti_streams_stretch(const nnti_cpu_state *state, nnti_rows rows, size_t s, size_t most,
                                    nnti_loss *loss);

#endif

typedef struct nnti_jacobians {
    const nnti_cpu_state *state;
    size_t count;
} nnti_jacobians;

static void nnti_jacobians_part(void *context, size_t part, size_t parts) {
    const nnti_jacobians *job = (const nnti_jacobians *)context;
    const nnti_streams *s = job->state->streams;
    const size_t outputs = s->sheet.o.outputs;
    nnti_trail trail = s->trails[part];
    for (size_t row = nnti_share(job->count, 1, part, parts); row < nnti_share(job->count, 1, part + 1, parts); row++) {
        const size_t i = s->measured[row] / outputs;
        nnti_sheet_to_filter(&s->sheet, i, s->measured[row] % outputs, &s->streams[i], &s->course, &trail,
                             job->state->objective.window, &s->kalman, row);
    }
}

static void nnti_filter_step(const nnti_cpu_state *state, size_t streams, nnti_loss *loss) {
    nnti_streams *s = state->streams;
    const size_t outputs = s->sheet.o.outputs;
    nnti_jacobians job = {state, 0};
    nnti_sheet_loss(&s->sheet, streams, loss);
    nnti_sheet_measure(&s->sheet);
    for (size_t i = 0; i < streams * outputs; i++)
        if (nnti_sheet_has(&s->sheet, i / outputs, i % outputs)) s->measured[job.count++] = i;
    const double work =
        (double)job.count * (double)state->objective.window * (4 * (double)state->net->weight_count + 5000);
    nnti_pool_run(state->pool, nnti_min(job.count, nnti_cpu_parts(state->pool, work)), nnti_jacobians_part, &job);
    nnti_kalman_update(&s->kalman, job.count, s->w, state->pool);
    nnti_course_set(&s->course, s->w, sizeof(nnti_real) == sizeof(float));
}

NNTI_FN nnti_loss nnti_cpu_filter(nnti_state *base, nnti_rows rows, size_t offset, const double q[2], long *resets,
                                  nnt_error *err) {
    nnti_cpu_state *state = (nnti_cpu_state *)base;
    nnti_streams *s = state->streams;
    const size_t count = state->objective.streams, all = nnti_span_count(rows.span);
    nnti_loss loss = {0, 0};
    if (err->status) return loss;
    nnti_streams_load(state);
    const size_t length = nnti_streams_place(state, rows, offset, count);
    const double fall = q[0] > 0 ? pow(q[1] / q[0], 1 / (double)length) : 0;
    double noise = q[0];
    for (size_t done = 0; done < length; done++) {
        size_t i = 0;
        for (; i < count && i * length + done < all; i++) nnti_streams_read(state, rows, i, i);
        nnti_filter_step(state, i, &loss);
        nnti_kalman_age(&s->kalman, 1, noise * (double)i);
        noise *= fall;
    }
    for (size_t i = 0; i < state->net->weight_count; i++) s->flat[i] = (double)s->w[i];
    nnti_cpu_transfer(state, state->slots[NNTI_WEIGHTS], s->flat, NULL);
    *resets += (long)s->kalman.resets;
    s->kalman.resets = 0;
    return loss;
}
/* Online backpropagation: a step after every pattern. With one pattern, the lanes run along a layer's units.
 *
 * A large first layer would be bound by memory, so its steps are put off. After patterns 0 to p - 1 its weights
 * are W - rate sum(delta_q x_q'), so its sums for pattern p are W x_p - rate sum(delta_q (x_q . x_p)). That is
 * exact, and turns the passes over W into three matrix products for every NNTI_DEFERRED patterns. */

typedef struct nnti_patterns {
    nnti_pass pass;
    nnti_rule rule, bias_rule;
    size_t first_layer;                 /* of those that step at once */
    nnti_real *values, *deltas, *input; /* padded with zeros, by the layers' places */
    nnti_real *targets;                 /* a vector for each, of which the first lane counts */
    nnti_real *gram, *history;          /* -rate x_q . x_p; the first layer's deltas, a row per pattern */
    nnti_outputs outputs;
    nnti_loss loss;
} nnti_patterns;

NNTI_FN size_t nnti_pattern_size(const nnti_cpu_state *state) {
    const nnti_cpu *cpu = state->cpu;
    if (cpu->layout != NNTI_BY_ROWS) return 0;
    const size_t history = nnti_cpu_pad(cpu, state->net->layers[1].view.units) + NNTI_DEFERRED;
    return 2 * state->rows + nnti_cpu_pad(cpu, cpu->inputs) + NNTI_DEFERRED * history +
           (3 * nnti_net_output(state->net)->view.units + 1) * cpu->kernels->lanes;
}

static nnti_real *nnti_pattern_source(const nnti_patterns *o, const nnti_block *block) {
    return (block->from ? o->values + o->pass.state->places[block->from].row : o->input) + block->first;
}

static void nnti_pattern_forward(const nnti_patterns *o) {
    const nnti_cpu_state *state = o->pass.state;
    const nnti_kernels *kernels = state->cpu->kernels;
    const nnti_real *weights = state->slots[NNTI_WEIGHTS];
    for (size_t l = 1; l < state->net->layer_count; l++) {
        const nnt_layer *layer = &state->net->layers[l].view;
        const nnti_place *place = &state->places[l];
        const size_t padded = nnti_cpu_pad(state->cpu, layer->units);
        nnti_real *y = o->values + place->row;
        if (l >= o->first_layer) memcpy(y, weights + place->biases, padded * sizeof *y);
        for (size_t b = place->first_block; l >= o->first_layer && b < place->end_block; b++) {
            const nnti_block *block = &state->blocks[b];
            kernels->dots(layer->units, 1, block->stride, weights + block->offset, block->stride,
                          nnti_pattern_source(o, block), 0, y, 1);
        }
        if (l + 1 == state->net->layer_count) break;
        kernels->activate(layer->activation, 1, padded, y, 0);
        memset(y + layer->units, 0, (padded - layer->units) * sizeof *y);
    }
}

static void nnti_pattern_loss(nnti_patterns *o, const nnti_real *sample) {
    const nnti_cpu_state *state = o->pass.state;
    const nnti_cpu *cpu = state->cpu;
    const size_t row = state->places[state->net->layer_count - 1].row, lanes = cpu->kernels->lanes;
    for (size_t k = 0; k < o->outputs.outputs; k++) {
        memset(o->outputs.values + k * lanes, 0, lanes * sizeof(nnti_real));
        o->outputs.values[k * lanes] = o->values[row + k];
        o->targets[k * lanes] = sample[cpu->inputs + state->objective.first_output + k];
    }
    o->targets[o->outputs.outputs * lanes] = cpu->samples->weighted ? sample[cpu->width - 1] : 1;
    cpu->kernels->loss(&o->outputs, &o->loss);
    memset(o->deltas, 0, row * sizeof(nnti_real));
    for (size_t k = 0; k < o->outputs.outputs; k++) o->deltas[row + k] = o->outputs.deltas[k * lanes];
}

static void nnti_pattern_backward(const nnti_patterns *o) {
    const nnti_cpu_state *state = o->pass.state;
    const nnti_kernels *kernels = state->cpu->kernels;
    for (size_t l = state->net->layer_count - 1; l > 0; l--) {
        const nnt_layer *layer = &state->net->layers[l].view;
        const nnti_place *place = &state->places[l];
        const size_t padded = nnti_cpu_pad(state->cpu, layer->units);
        nnti_real *deltas = o->deltas + place->row;
        if (l + 1 < state->net->layer_count)
            kernels->derive(layer->activation, 1, padded, o->values + place->row, deltas, 0);
        if (l < o->first_layer) break;
        for (size_t b = place->first_block; b < place->end_block; b++) {
            const nnti_block *block = &state->blocks[b];
            const nnti_parameters p = nnti_cpu_parameters(state, block->offset);
            nnti_real *back = block->from ? o->deltas + state->places[block->from].row + block->first : NULL;
            kernels->descend(&o->rule, layer->units, block->stride, deltas, nnti_pattern_source(o, block), back, &p);
        }
        const nnti_parameters biases = nnti_cpu_parameters(state, place->biases);
        if (layer->bias) kernels->update(&o->bias_rule, padded, deltas, &biases);
    }
}

static void nnti_pattern_step(nnti_patterns *o, const size_t *list, size_t place) {
    const nnti_cpu *cpu = o->pass.state->cpu;
    const nnti_real *sample = cpu->store + (list ? list[place] : place) * cpu->store_ld;
    if (o->first_layer == 1) memcpy(o->input, sample, cpu->inputs * sizeof *sample);
    nnti_pattern_forward(o);
    nnti_pattern_loss(o, sample);
    nnti_pattern_backward(o);
}

static void nnti_pattern_deferred(nnti_patterns *o, const size_t *list, size_t first, size_t count) {
    nnti_pass *pass = &o->pass;
    const nnti_cpu_state *state = pass->state;
    const nnti_kernels *kernels = state->cpu->kernels;
    const nnt_layer *layer = &state->net->layers[1].view;
    const size_t padded = nnti_cpu_pad(state->cpu, layer->units);
    const nnti_real pull = (nnti_real)(-o->rule.rate * o->rule.gain);
    nnti_real *sums = nnti_pass_values(pass, 1), *deltas = nnti_pass_deltas(pass, 1);
    nnti_pool *pool = nnti_cpu_sharers(state, NNTI_DEFERRED);
    nnti_pass_fetch(pass, list, first, count, pool);
    nnti_pass_sums(pass, 1, pool);
    for (size_t i = 0; i < layer->fan_in; i += NNTI_BLOCK) {
        const nnti_real *x = pass->inputs + i * pass->ld_inputs;
        const nnti_product p = {count,
                                pass->n,
                                nnti_min(NNTI_BLOCK, layer->fan_in - i),
                                x,
                                1,
                                pass->ld_inputs,
                                x,
                                pass->ld_inputs,
                                o->gram,
                                NNTI_DEFERRED,
                                NULL,
                                i != 0};
        kernels->product(&p);
    }
    for (size_t p = 0; p < count; p++) {
        nnti_real *gram = o->gram + p * NNTI_DEFERRED;
        for (size_t q = 0; q < p; q++) gram[q] = pull * (gram[q] + (nnti_real)layer->bias);
        for (size_t j = 0; j < layer->units; j++) o->values[j] = sums[j * state->ld + p];
        const nnti_row_step step = {padded, p, (size_t)(gram - o->values), 0, o->history, NULL, NNT_ACTIVATION_LINEAR};
        kernels->row_steps(&step, 1, o->values);
        nnti_pattern_step(o, list, first + p);
        memcpy(o->history + p * padded, o->deltas, padded * sizeof *deltas);
    }
    for (size_t j = 0; j < layer->units; j++)
        for (size_t p = 0; p < pass->n; p++) deltas[j * state->ld + p] = p < count ? o->history[p * padded + j] : 0;
    nnti_pass_gradient(pass, 1, NULL, &o->rule, pool);
}

/* Momentum, decay and masks would each need their own algebra, and a small layer stays in cache anyway. */
static int nnti_pattern_defers(const nnti_cpu_state *state, const nnti_rule *rule) {
    const nnt_layer *layer = &state->net->layers[1].view;
    for (size_t b = state->places[0].first_use; b != NNTI_NONE; b = state->blocks[b].next_use)
        if (state->blocks[b].to != 1) return 0;
    return rule->momentum <= 0 && rule->decay <= 0 && !state->mask && layer->fan_in >= 48 && layer->units >= 16;
}

NNTI_FN nnti_loss nnti_pattern_run(nnti_cpu_state *state, nnti_rows rows, const nnti_rule *rule) {
    const size_t lanes = state->cpu->kernels->lanes;
    nnti_patterns o;
    memset(&o, 0, sizeof o);
    o.pass = nnti_pass_open(state, state->home);
    o.rule = o.bias_rule = *rule;
    o.bias_rule.decay = 0;
    o.first_layer = nnti_pattern_defers(state, rule) ? 2 : 1;
    o.outputs = nnti_pass_outputs(&o.pass);
    o.outputs.n = o.outputs.ld = o.outputs.ld_targets = lanes;

    memset(o.pass.rest, 0, nnti_pattern_size(state) * sizeof(nnti_real));
    o.values = o.pass.rest;
    o.deltas = o.values + state->rows;
    o.input = o.deltas + state->rows;
    o.outputs.values = o.input + nnti_cpu_pad(state->cpu, state->cpu->inputs);
    o.outputs.deltas = o.outputs.values + o.outputs.outputs * lanes;
    o.outputs.targets = o.targets = o.outputs.deltas + o.outputs.outputs * lanes;
    o.outputs.weights = o.targets + o.outputs.outputs * lanes;
    o.gram = o.targets + (o.outputs.outputs + 1) * lanes;
    o.history = o.gram + (size_t)NNTI_DEFERRED * NNTI_DEFERRED;

    for (size_t at = rows.span.begin, n; at < rows.span.end; at += n) {
        n = o.first_layer == 1 ? 1 : nnti_min(NNTI_DEFERRED, rows.span.end - at);
        if (o.first_layer == 1) nnti_pattern_step(&o, rows.list, at);
        else nnti_pattern_deferred(&o, rows.list, at, n);
    }
    return o.loss;
}
/* One tile's way through a net: forward, loss, backward and gradient. */

/* A workspace starts with a block's transposed sources and a slab of gradient, which every helping thread needs. */
enum { NNTI_PANEL_SIZE = NNTI_TILE * NNTI_BLOCK, NNTI_HELPER_SIZE = NNTI_PANEL_SIZE + NNTI_SLAB * NNTI_BLOCK };

NNTI_FN size_t nnti_pass_size(const nnti_cpu_state *state) {
    const size_t rows = nnti_add(nnti_mul(2, state->rows), nnti_cpu_pad(state->cpu, state->cpu->width) + 1);
    const size_t chunked = nnti_cpu_chunks(state, state->cpu->samples->count) > 1 ? state->size : 0;
    return nnti_add(nnti_add(NNTI_HELPER_SIZE, nnti_mul(rows, state->ld)), nnti_max(chunked, nnti_pattern_size(state)));
}

NNTI_FN nnti_pass nnti_pass_open(nnti_cpu_state *state, size_t home) {
    nnti_pass pass;
    memset(&pass, 0, sizeof pass);
    pass.state = state;
    pass.home = home;
    pass.values = state->cpu->workspaces[home].reals + NNTI_HELPER_SIZE;
    pass.deltas = pass.values + state->rows * state->ld;
    pass.own_weights = pass.deltas + state->rows * state->ld;
    pass.gathered = pass.own_weights + state->ld;
    pass.rest = pass.gathered + nnti_cpu_pad(state->cpu, state->cpu->width) * state->ld;
    return pass;
}

typedef struct nnti_layer_job {
    const nnti_pass *pass;
    size_t layer;
    int activate;
    nnti_real *sum;
    const nnti_rule *rule;
} nnti_layer_job;

/* z = b + the sum over blocks of W a */
static void nnti_forward_part(void *context, size_t part, size_t parts) {
    const nnti_layer_job *job = (const nnti_layer_job *)context;
    const nnti_pass *pass = job->pass;
    const nnti_cpu_state *state = pass->state;
    const nnt_layer *layer = &state->net->layers[job->layer].view;
    const nnti_place *place = &state->places[job->layer];
    const nnti_real *weights = state->slots[NNTI_WEIGHTS];
    const size_t first = nnti_share(layer->units, 2, part, parts);
    nnti_product p;
    p.m = nnti_share(layer->units, 2, part + 1, parts) - first;
    p.n = pass->n;
    p.a_column = 1;
    p.c = nnti_pass_values(pass, job->layer) + first * state->ld;
    p.ldc = state->ld;
    for (size_t b = place->first_block; b < place->end_block; b++) {
        const nnti_block *block = &state->blocks[b];
        p.k = block->width;
        p.a = weights + block->offset + first * block->stride;
        p.a_row = block->stride;
        const nnti_real *sources = nnti_part_source(pass, part, block->from, &p.ldb);
        p.b = sources + block->first * p.ldb;
        p.accumulate = b != place->first_block;
        p.bias = p.accumulate ? NULL : weights + place->biases + first;
        state->cpu->kernels->product(&p);
    }
    if (job->activate) state->cpu->kernels->activate(layer->activation, p.m, p.n, (nnti_real *)p.c, p.ldc);
}

static void nnti_forward_layer(const nnti_pass *pass, size_t l, int activate, nnti_pool *pool) {
    const nnt_layer *layer = &pass->state->net->layers[l].view;
    nnti_layer_job job = {pass, l, activate, NULL, NULL};
    if (!pool) nnti_forward_part(&job, 0, 1);
    else
        nnti_pool_run(pool, nnti_cpu_parts(pool, (double)pass->n * (double)(layer->units * (layer->fan_in + 12))),
                      nnti_forward_part, &job);
}

NNTI_FN void nnti_pass_sums(const nnti_pass *pass, size_t layer, nnti_pool *pool) {
    nnti_forward_layer(pass, layer, 0, pool);
}

NNTI_FN void nnti_pass_forward(const nnti_pass *pass, nnti_pool *pool) {
    const size_t layers = pass->state->net->layer_count;
    for (size_t l = 1; l < layers; l++) nnti_forward_layer(pass, l, l + 1 < layers, pool);
}

NNTI_FN void nnti_cpu_describe_loss(const nnti_cpu_state *state, nnti_outputs *o) {
    const nnti_objective *objective = &state->objective;
    const size_t all = state->cpu->samples->bindings[0].encoding->output_units;
    o->loss = objective->loss;
    o->huber = (nnti_real)fmin(objective->huber, (double)NNTI_ABSENT);
    o->units = state->cpu->units + (o->loss == NNT_LOSS_CROSS_ENTROPY ? all : objective->first_output);
}

NNTI_FN nnti_outputs nnti_pass_outputs(const nnti_pass *pass) {
    const nnti_cpu_state *state = pass->state;
    const size_t last = state->net->layer_count - 1;
    nnti_outputs o;
    nnti_cpu_describe_loss(state, &o);
    o.activation = state->net->layers[last].view.activation;
    o.outputs = state->net->layers[last].view.units;
    o.n = pass->n;
    o.values = nnti_pass_values(pass, last);
    o.deltas = nnti_pass_deltas(pass, last);
    o.ld = state->ld;
    o.targets = pass->targets;
    o.ld_targets = pass->ld_inputs;
    o.weights = pass->weights;
    return o;
}

NNTI_FN void nnti_pass_loss(const nnti_pass *pass, nnti_loss *sum) {
    const nnti_outputs outputs = nnti_pass_outputs(pass);
    pass->state->cpu->kernels->loss(&outputs, sum);
}

/* delta = f' times the sum of W' delta over the blocks that leave the layer */
static void nnti_backward_part(void *context, size_t part, size_t parts) {
    const nnti_layer_job *job = (const nnti_layer_job *)context;
    const nnti_pass *pass = job->pass;
    const nnti_cpu_state *state = pass->state;
    const nnt_layer *layer = &state->net->layers[job->layer].view;
    const size_t first = nnti_share(layer->units, 2, part, parts), end = nnti_share(layer->units, 2, part + 1, parts);
    const size_t first_use = state->places[job->layer].first_use;
    nnti_real *deltas = nnti_pass_deltas(pass, job->layer);
    nnti_product p = {0, pass->n, 0, NULL, 1, 0, NULL, state->ld, NULL, state->ld, NULL, 0};
    if (first_use == NNTI_NONE) memset(deltas + first * state->ld, 0, (end - first) * state->ld * sizeof *deltas);
    for (size_t b = first_use; b != NNTI_NONE; b = state->blocks[b].next_use) {
        const nnti_block *block = &state->blocks[b];
        const size_t low = nnti_max(first, block->first), high = nnti_min(end, block->first + block->width);
        const size_t units = state->net->layers[block->to].view.units;
        for (size_t j = 0; low < high && j < units; j += NNTI_BLOCK) {
            p.m = high - low;
            p.k = nnti_min(NNTI_BLOCK, units - j);
            p.a = state->slots[NNTI_WEIGHTS] + block->offset + j * block->stride + (low - block->first);
            p.a_column = block->stride;
            p.b = nnti_pass_deltas(pass, block->to) + j * state->ld;
            p.c = deltas + low * state->ld;
            p.accumulate = j || b - first_use != block->first / NNTI_BLOCK; /* past the first link */
            state->cpu->kernels->product(&p);
        }
    }
    state->cpu->kernels->derive(layer->activation, end - first, pass->n,
                                nnti_pass_values(pass, job->layer) + first * state->ld, deltas + first * state->ld,
                                state->ld);
}

NNTI_FN void nnti_pass_backward(const nnti_pass *pass, nnti_pool *pool) {
    const nnti_layer *layers = pass->state->net->layers;
    for (size_t l = pass->state->net->layer_count - 2; l > 0; l--) {
        nnti_layer_job job = {pass, l, 0, NULL, NULL};
        const double work = (double)pass->n * (double)(layers[l].view.units * layers[l + 1].view.units);
        if (!pool) nnti_backward_part(&job, 0, 1);
        else nnti_pool_run(pool, nnti_cpu_parts(pool, work), nnti_backward_part, &job);
    }
}

/* G += delta a'. As a product it needs the sources transposed, which a narrow block or layer does not repay;
 * those take dot products along the patterns. */
static void nnti_block_gradient(const nnti_layer_job *job, const nnti_block *block, size_t first, size_t end,
                                size_t part) {
    const nnti_pass *pass = job->pass;
    const nnti_cpu_state *state = pass->state;
    const nnti_kernels *kernels = state->cpu->kernels;
    const int as_product = state->net->layers[block->to].view.units >= 16 && 4 * block->width > 3 * block->stride;
    nnti_real *panel = state->cpu->workspaces[pass->home + part].reals, *slab = panel + NNTI_PANEL_SIZE;
    size_t ld;
    const nnti_real *sources = nnti_part_source(pass, part, block->from, &ld);
    const void *rows[NNTI_BLOCK];
    sources += block->first * ld;
    if (as_product) {
        for (size_t i = 0; i < block->stride; i++) rows[i] = i < block->width ? sources + i * ld : state->cpu->zeros;
        kernels->transpose(rows, block->stride, 0, pass->n, panel, block->stride);
    }
    for (size_t j = first, m; j < end; j += m) {
        const size_t offset = block->offset + j * block->stride;
        const nnti_real *deltas = nnti_pass_deltas(pass, block->to) + j * state->ld;
        nnti_real *g = job->rule ? slab : job->sum + offset;
        m = job->rule ? nnti_min(NNTI_SLAB, end - j) : end - j;
        if (as_product) {
            const nnti_product p = {m,     block->stride, pass->count, deltas,        state->ld, 1,
                                    panel, block->stride, g,           block->stride, NULL,      !job->rule};
            kernels->product(&p);
        } else {
            if (job->rule) memset(g, 0, m * block->stride * sizeof *g);
            kernels->dots(m, block->width, pass->n, deltas, state->ld, sources, ld, g, block->stride);
        }
        if (!job->rule) continue;
        const nnti_parameters parameters = nnti_cpu_parameters(state, offset);
        kernels->update(job->rule, m * block->stride, g, &parameters);
    }
}

static void nnti_bias_gradient(const nnti_layer_job *job, size_t l, size_t first, size_t end, nnti_real *slab) {
    const nnti_pass *pass = job->pass;
    const nnti_cpu_state *state = pass->state;
    const nnti_cpu *cpu = state->cpu;
    for (size_t j = first, m; j < end; j += m) {
        const size_t offset = state->places[l].biases + j;
        nnti_real *g = job->rule ? slab : job->sum + offset;
        m = nnti_min(NNTI_BLOCK, end - j);
        if (job->rule) memset(g, 0, NNTI_BLOCK * sizeof *g);
        cpu->kernels->dots(m, 1, pass->n, nnti_pass_deltas(pass, l) + j * state->ld, state->ld, cpu->ones, 0, g, 1);
        if (!job->rule) continue;
        const nnti_parameters parameters = nnti_cpu_parameters(state, offset);
        nnti_rule rule = *job->rule;
        rule.decay = 0;
        cpu->kernels->update(&rule, nnti_cpu_pad(cpu, m), g, &parameters);
    }
}

static void nnti_gradient_part(void *context, size_t part, size_t parts) {
    const nnti_layer_job *job = (const nnti_layer_job *)context;
    const nnti_cpu_state *state = job->pass->state;
    nnti_real *panel = state->cpu->workspaces[job->pass->home + part].reals;
    for (size_t l = 1; l <= job->layer; l++) {
        const nnt_layer *layer = &state->net->layers[l].view;
        const size_t first = nnti_share(layer->units, 2, part, parts),
                     end = nnti_share(layer->units, 2, part + 1, parts);
        for (size_t b = state->places[l].first_block; first < end && b < state->places[l].end_block; b++)
            nnti_block_gradient(job, &state->blocks[b], first, end, part);
        if (layer->bias)
            nnti_bias_gradient(job, l, nnti_share(layer->units, NNTI_MAX_LANES, part, parts),
                               nnti_share(layer->units, NNTI_MAX_LANES, part + 1, parts), panel + NNTI_PANEL_SIZE);
    }
}

NNTI_FN void nnti_pass_gradient(const nnti_pass *pass, size_t last, nnti_real *sum, const nnti_rule *rule,
                                nnti_pool *pool) {
    nnti_layer_job job = {pass, last, 0, sum, rule};
    if (!pool) nnti_gradient_part(&job, 0, 1);
    else
        nnti_pool_run(pool, nnti_cpu_parts(pool, (double)pass->n * (double)pass->state->net->weight_count),
                      nnti_gradient_part, &job);
}
/* J'J from the layers' structure.
 *
 * The entry for weight (j, i) of layer l and weight (j', i') of layer m is the sum over rows of
 *     (the sum over outputs of delta_lj delta_mj') (a_li a_mi'),
 * which is one matrix product of pairs of deltas and pairs of sources. The outputs are summed inside the small
 * factor, and where l = m both factors are symmetric, so a quarter of the block's entries are all there is to find.
 *
 * Rows are summed in segments, whose number depends on the rows alone, and the segments are added up in double,
 * in order. */

enum {
    NNTI_PAIRED_ROWS = 128, /* in a tile */
    NNTI_PAIRS_DOWN = 480,  /* held at once, beside a strip of those across */
    NNTI_PAIRS_LD = NNTI_PAIRED_ROWS + 16,
    NNTI_SEGMENT = 1024
};

/* Layers count from 1, and the residual is layer `layer_count`. */
static size_t nnti_meeting_index(size_t l, size_t m) { return m * (m - 1) / 2 + l - 1; }

/* How many deltas a layer has, or how many sources with the bias. */
static size_t nnti_factor_count(const nnti_net *net, size_t l, int deltas) {
    return l == net->layer_count ? 1 : deltas ? net->layers[l].view.units : net->layers[l].row_length;
}

static size_t nnti_pair_count(const nnti_net *net, size_t l, size_t m, int deltas) {
    const size_t x = nnti_factor_count(net, l, deltas);
    return l == m ? nnti_mul(x, x + 1) / 2 : nnti_mul(x, nnti_factor_count(net, m, deltas));
}

/* Where the pair of x, from the earlier layer, and y lies. Within a layer, y is the one that is not larger. */
NNTI_INLINE size_t nnti_pair_index(size_t x, size_t y, size_t y_count, int same) {
    return !same ? x * y_count + y : x < y ? y * (y + 1) / 2 + x : x * (x + 1) / 2 + y;
}

NNTI_FN void nnti_primal_open(nnti_cpu_state *state, nnt_error *err) {
    const nnti_net *net = state->net;
    nnti_system *system = state->system;
    system->meetings = NNTI_NEW(nnti_meeting, nnti_meeting_index(1, net->layer_count + 1), err);
    for (size_t m = 1; system->meetings && m <= net->layer_count; m++) {
        for (size_t l = 1; l <= m && l < net->layer_count; l++) {
            nnti_meeting *meeting = &system->meetings[nnti_meeting_index(l, m)];
            const size_t deltas = nnti_pair_count(net, l, m, 1), sources = nnti_pair_count(net, l, m, 0);

            /* The side that runs across is padded and transposed, which costs as much as 8 more rows would. */
            meeting->deltas_across = ceil((double)deltas / (double)NNTI_MAX_LANES) * ((double)sources + 8) <
                                     ceil((double)sources / (double)NNTI_MAX_LANES) * ((double)deltas + 8);
            meeting->ld = nnti_add(meeting->deltas_across ? deltas : sources, NNTI_MAX_LANES - 1) / NNTI_MAX_LANES *
                          NNTI_MAX_LANES;
            meeting->offset = system->packed;
            system->packed = nnti_add(system->packed, nnti_mul(meeting->ld, meeting->deltas_across ? sources : deltas));
        }
    }
}

typedef struct nnti_pairing {
    char *partial, *down, *across, *panel;
    nnti_real *deltas;      /* for each output: those of all layers, then a row of residuals */
    const nnti_real **rows; /* for each layer: its deltas' rows, then its sources' */
    size_t *starts;         /* of each layer among those */
} nnti_pairing;

static size_t nnti_term_stride(const nnti_cpu_state *state) { return (state->rows + 1) * state->ld; }

static nnti_pairing nnti_pairing_carve(const nnti_cpu_state *state, nnti_carver *carver) {
    const nnti_net *net = state->net;
    size_t rows = 0;
    nnti_pairing p;
    for (size_t l = 1; l <= net->layer_count; l++) rows += nnti_factor_count(net, l, 1) + nnti_factor_count(net, l, 0);
    p.partial = nnti_carve(carver, state->system->packed, sizeof(double));
    p.down = nnti_carve(carver, (size_t)NNTI_PAIRS_DOWN * NNTI_PAIRS_LD, sizeof(double));
    p.across = nnti_carve(carver, (size_t)NNTI_STRIP * NNTI_PAIRS_LD, sizeof(double));
    p.panel = nnti_carve(carver, (size_t)NNTI_STRIP * NNTI_PAIRED_ROWS, sizeof(double));
    p.deltas = (nnti_real *)(void *)nnti_carve(
        carver, nnti_mul(nnti_net_output(net)->view.units, nnti_term_stride(state)), sizeof(nnti_real));
    p.rows = (const nnti_real **)(void *)nnti_carve(carver, rows, sizeof(nnti_real *));
    p.starts = (size_t *)(void *)nnti_carve(carver, net->layer_count + 1, sizeof(size_t));
    return p;
}

static nnti_pairing nnti_pairing_of(const nnti_cpu_state *state, size_t thread) {
    nnti_carver carver = {NULL, 0};
    nnti_pairing_carve(state, &carver);
    carver.memory = state->system->per_thread + thread * carver.used;
    carver.used = 0;
    return nnti_pairing_carve(state, &carver);
}

static size_t nnti_segments(size_t rows) {
    size_t segments = rows / 2 >= NNTI_PAIRED_ROWS ? 2 : 1;
    while (segments * NNTI_SEGMENT < rows) segments += segments < 16 ? segments : 16;
    return segments;
}

NNTI_FN void nnti_primal_carve(const nnti_cpu_state *state, nnti_carver *carver, size_t threads) {
    nnti_carver one = {NULL, 0};
    nnti_pairing_carve(state, &one);
    state->system->total = NNTI_CARVE(carver, double, state->system->packed);
    state->system->lines =
        NNTI_CARVE(carver, double, nnti_mul(threads, state->net->weight_count + (size_t)2 * NNTI_STRIP));
    state->system->per_thread =
        nnti_carve(carver, nnti_min(threads, nnti_segments(state->objective.linearised)), one.used);
}

static void nnti_pairing_list_rows(const nnti_pairing *p, const nnti_pass *pass) {
    const nnti_cpu_state *state = pass->state;
    const nnti_net *net = state->net;
    const nnti_real **row = p->rows;
    for (size_t l = 1, ld; l < net->layer_count; l++) {
        const nnt_layer *layer = &net->layers[l].view;
        p->starts[l] = (size_t)(row - p->rows);
        for (size_t j = 0; j < layer->units; j++) *row++ = p->deltas + (state->places[l].row + j) * state->ld;
        for (size_t s = 0; s < layer->source_count; s++) {
            const nnti_real *values = nnti_pass_source(pass, layer->sources[s], &ld);
            for (size_t i = 0; i < net->layers[layer->sources[s]].view.units; i++) *row++ = values + i * ld;
        }
        if (layer->bias) *row++ = state->cpu->ones;
    }
    p->starts[net->layer_count] = (size_t)(row - p->rows);
    row[0] = p->deltas + state->rows * state->ld;
    row[1] = state->cpu->ones;
}

/* Writes `count` of a meeting's pairs of deltas or of sources, from `first` on. */
static void nnti_form_pairs(const nnti_pairing *p, const nnti_pass *pass, size_t l, size_t m, int deltas, size_t first,
                            size_t count, char *out) {
    const nnti_cpu_state *state = pass->state;
    const nnti_net *net = state->net;
    const nnti_dense *dense = state->system->factors.dense;
    const nnti_real *const *xs = p->rows + p->starts[l] + (deltas ? 0 : nnti_factor_count(net, l, 1));
    const nnti_real *const *ys = p->rows + p->starts[m] + (deltas ? 0 : nnti_factor_count(net, m, 1));
    const size_t y_count = nnti_factor_count(net, m, deltas);
    size_t x = l == m ? (size_t)((sqrt(8 * (double)first + 1) - 1) / 2) : first / y_count;
    for (size_t y = first - nnti_pair_index(x, 0, y_count, l == m), run; count; count -= run, x++, y = 0) {
        run = nnti_min(count, (l == m ? x + 1 : y_count) - y);
        dense->pairs(run, pass->n, deltas ? nnti_net_output(net)->view.units : 1, nnti_term_stride(state), xs[x],
                     ys + y, out, NNTI_PAIRS_LD);
        out += run * NNTI_PAIRS_LD * dense->size;
    }
}

static void nnti_add_meeting(const nnti_pairing *p, const nnti_pass *pass, size_t l, size_t m, int accumulate) {
    const nnti_system *system = pass->state->system;
    const nnti_dense *dense = system->factors.dense;
    const nnti_meeting *meeting = &system->meetings[nnti_meeting_index(l, m)];
    const size_t down = nnti_pair_count(pass->state->net, l, m, !meeting->deltas_across);
    const size_t across = nnti_pair_count(pass->state->net, l, m, meeting->deltas_across);
    for (size_t i = 0, height; i < down; i += height) {
        height = nnti_min(NNTI_PAIRS_DOWN, down - i);
        nnti_form_pairs(p, pass, l, m, !meeting->deltas_across, i, height, p->down);
        for (size_t j = 0; j < across; j += NNTI_STRIP) {
            const size_t width = nnti_min(NNTI_STRIP, across - j), padded = nnti_round_up(width, NNTI_MAX_LANES);
            const void *rows[NNTI_STRIP];
            nnti_form_pairs(p, pass, l, m, meeting->deltas_across, j, width, p->across);
            for (size_t c = 0; c < padded; c++)
                rows[c] = p->across + nnti_min(c, width - 1) * NNTI_PAIRS_LD * dense->size;
            dense->transpose(rows, padded, 0, pass->n, p->panel, padded);
            char *sums = p->partial + (meeting->offset + i * meeting->ld + j) * dense->size;
            const nnti_product product = {height,   padded, pass->count, p->down,     NNTI_PAIRS_LD, 1,
                                          p->panel, padded, sums,        meeting->ld, NULL,          accumulate};
            dense->product(&product);
        }
    }
}

typedef struct nnti_wave {
    nnti_cpu_state *state;
    nnti_rows rows;
    size_t segments, first, count; /* all of them; those that the threads have now */
} nnti_wave;

static void nnti_sum_segment(void *context, size_t part, size_t parts) {
    const nnti_wave *wave = (const nnti_wave *)context;
    nnti_cpu_state *state = wave->state;
    const size_t layers = state->net->layer_count, rows = nnti_span_count(wave->rows.span);
    const size_t begin = nnti_share(rows, NNTI_MAX_LANES, wave->first + part, wave->segments);
    const size_t end = nnti_share(rows, NNTI_MAX_LANES, wave->first + part + 1, wave->segments);
    const nnti_pairing p = nnti_pairing_of(state, part);
    nnti_pass pass = nnti_pass_open(state, state->home + part);
    (void)parts;
    if (begin == end) memset(p.partial, 0, state->system->packed * state->system->factors.dense->size);
    for (size_t at = begin; at < end; at += pass.count) {
        pass.deltas = p.deltas;
        nnti_system_forward(&pass, wave->rows, at, end, NNTI_PAIRED_ROWS);
        for (size_t k = 0; k < nnti_net_output(state->net)->view.units; k++) {
            pass.deltas = p.deltas + k * nnti_term_stride(state);
            nnti_system_backward(&pass, k, pass.deltas + state->rows * state->ld);
        }
        nnti_pairing_list_rows(&p, &pass);
        for (size_t m = 1; m <= layers; m++)
            for (size_t l = 1; l <= m && l < layers; l++) nnti_add_meeting(&p, &pass, l, m, at != begin);
    }
}

static void nnti_add_wave(void *context, size_t part, size_t parts) {
    const nnti_wave *wave = (const nnti_wave *)context;
    const nnti_system *system = wave->state->system;
    const nnti_dense *dense = system->factors.dense;
    const size_t first = nnti_share(system->packed, NNTI_MAX_LANES, part, parts);
    const size_t n = nnti_share(system->packed, NNTI_MAX_LANES, part + 1, parts) - first;
    if (!wave->first) memset(system->total + first, 0, n * sizeof(double));
    for (size_t s = 0; s < wave->count; s++)
        dense->add_to(n, nnti_pairing_of(wave->state, s).partial + first * dense->size, system->total + first);
}

/* Writes the entries between weight (j, i) of layer l and the weights of unit k in layer m. */
static void nnti_primal_entries(const nnti_cpu_state *state, size_t l, size_t j, size_t i, size_t m, size_t k,
                                double *out) {
    const nnti_meeting *meeting = &state->system->meetings[nnti_meeting_index(l, m)];
    const size_t count = nnti_factor_count(state->net, m, 0), step = meeting->deltas_across ? meeting->ld : 1;
    const size_t pair = nnti_pair_index(j, k, nnti_factor_count(state->net, m, 1), l == m);
    const double *sums = state->system->total + meeting->offset + (meeting->deltas_across ? pair : pair * meeting->ld);
    size_t at = nnti_pair_index(i, 0, count, l == m) * step, c = 0;
    for (const size_t straight = l == m ? i : count; c < straight; c++, at += step) out[c] = sums[at];
    for (; c < count; at += ++c * step) out[c] = sums[at];
}

NNTI_FN void nnti_primal_linearise(nnti_cpu_state *state, nnti_rows rows, double *gradient, nnt_error *err) {
    const nnti_net *net = state->net;
    nnti_system *system = state->system;
    const size_t count = nnti_span_count(rows.span);
    nnti_pool *pool =
        nnti_cpu_parts(state->pool, (double)count * (double)system->packed) > 1 ? nnti_system_pool(state) : NULL;
    nnti_wave wave = {state, rows, nnti_segments(count), 0, 0};
    for (; wave.first < wave.segments; wave.first += wave.count) {
        wave.count = nnti_min(nnti_pool_size(pool), wave.segments - wave.first);
        nnti_pool_run(pool, wave.count, nnti_sum_segment, &wave);
        nnti_pool_run(pool, nnti_cpu_parts(pool, 32 * (double)system->packed), nnti_add_wave, &wave);
    }
    nnti_group_sum(state->objective.group, system->total, system->packed, err);
    for (size_t l = 1, w = 0; l < net->layer_count; l++) {
        const nnti_meeting *own = &system->meetings[nnti_meeting_index(l, l)];
        for (size_t j = 0; j < net->layers[l].view.units; j++) {
            for (size_t i = 0; i < net->layers[l].row_length; i++, w++) {
                const size_t deltas = j * (j + 3) / 2, sources = i * (i + 3) / 2;
                const size_t at = own->deltas_across ? sources * own->ld + deltas : deltas * own->ld + sources;
                nnti_primal_entries(state, l, j, i, net->layer_count, 0, &gradient[w]);
                if (net->mask && !net->mask[w]) gradient[w] = 0;
                else if (system->total[own->offset + at] > system->largest)
                    system->largest = system->total[own->offset + at];
            }
        }
    }
}

typedef struct nnti_unpacking {
    const nnti_cpu_state *state;
    const double *extra;
} nnti_unpacking;

/* Writes row `row` of the damped matrix, which is that of weight w, from its diagonal on. */
static void nnti_unpack_row(const nnti_unpacking *u, size_t l, size_t w, size_t row, double *values) {
    const nnti_net *net = u->state->net;
    const nnti_system *system = u->state->system;
    const size_t j = (w - net->layers[l].offset) / net->layers[l].row_length;
    const size_t i = (w - net->layers[l].offset) % net->layers[l].row_length;
    for (size_t m = l; m < net->layer_count; m++)
        for (size_t k = m == l ? j : 0; k < net->layers[m].view.units; k++)
            nnti_primal_entries(u->state, l, j, i, m, k,
                                values + net->layers[m].offset + k * net->layers[m].row_length);
    for (size_t c = w, kept = row; net->mask && c < net->weight_count; c++)
        if (net->mask[c]) values[kept++] = values[c];
    nnti_primal_entries(u->state, l, j, i, net->layer_count, 0, &values[system->order]);
    values[system->order] = -(values[system->order] + (u->extra ? u->extra[w] : 0));
    values[row] += system->shift;
    nnti_triangle_put(&system->factors, row, values);
}

/* Threads take runs of rows in turn, since the rows grow shorter. */
static void nnti_unpack_part(void *context, size_t part, size_t parts) {
    const nnti_unpacking *u = (const nnti_unpacking *)context;
    const nnti_net *net = u->state->net;
    double *values = u->state->system->lines + part * (net->weight_count + (size_t)2 * NNTI_STRIP);
    for (size_t w = 0, l = 1, row = 0; w < net->weight_count; w++) {
        while (l + 1 < net->layer_count && w >= net->layers[l + 1].offset) l++;
        if (net->mask && !net->mask[w]) continue;
        if (row / 16 % parts == part) nnti_unpack_row(u, l, w, row, values);
        row++;
    }
}

NNTI_FN int nnti_primal_solve(const nnti_cpu_state *state, const double *extra, double *step) {
    const nnti_system *system = state->system;
    nnti_pool *pool = system->order > (size_t)2 * NNTI_STRIP ? nnti_system_pool(state) : NULL;
    nnti_unpacking unpacking = {state, extra};
    nnti_pool_run(pool, system->order / NNTI_STRIP, nnti_unpack_part, &unpacking);
    return nnti_system_finish(state, pool, step);
}
/* The CPU engine's copy of the samples, and tiles taken from it.
 *
 * Visited in order, the samples lie column by column, and a tile is a mere pointer into them. Visited at random,
 * they lie row by row, and a tile is gathered. Where a copy would be large and would save little, there is none,
 * and a tile is encoded when it is needed. */

static void nnti_cpu_encode_part(void *context, size_t part, size_t parts) {
    nnti_cpu *cpu = (nnti_cpu *)context;
    const size_t count = cpu->samples->count, end = nnti_share(count, 64, part + 1, parts);
    const int by_rows = cpu->layout == NNTI_BY_ROWS;
    for (size_t i = nnti_share(count, 64, part, parts); i < end; i++)
        nnti_samples_encode(cpu->samples, i, cpu->workspaces[part].raw, cpu->store + (by_rows ? i * cpu->store_ld : i),
                            by_rows ? 1 : cpu->store_ld);
}

NNTI_FN void nnti_cpu_load(nnti_engine *engine, const nnti_samples *samples, nnti_access access, nnt_error *err) {
    nnti_cpu *cpu = (nnti_cpu *)engine;
    const nnti_encoding *encoding = samples->bindings[0].encoding;
    const int by_rows = access != NNTI_IN_ORDER;
    cpu->samples = samples;
    cpu->inputs = encoding->input_units;
    cpu->width = nnti_samples_width(samples);
    cpu->layout = by_rows ? NNTI_BY_ROWS : NNTI_BY_COLUMNS;

    /* Loads of whole vectors run past the last sample, into the spare room. */
    cpu->store_ld = by_rows ? cpu->width : nnti_odd_lines(samples->count + NNTI_MAX_LANES);
    size_t size = nnti_mul(cpu->store_ld, by_rows ? samples->count : cpu->width);
    if (access == NNTI_AT_LEISURE && size > (16 << 20) / sizeof(nnti_real)) {
        cpu->layout = NNTI_ON_DEMAND;
        size = 0;
    }
    cpu->store = NNTI_NEW(nnti_real, nnti_add(size, NNTI_MAX_LANES), err);
    cpu->units = NNTI_NEW(double, 2 * encoding->output_units, err);
    for (size_t t = 0; t < nnti_pool_size(cpu->pool); t++)
        cpu->workspaces[t].raw = NNTI_NEW(double, nnti_samples_scratch(samples), err);
    if (err->status || !cpu->units) return;
    for (size_t k = 0; k < encoding->output_units; k++) {
        const double scale = encoding->units[encoding->input_units + k].scale;
        cpu->units[k] = fmin(2 * scale * scale, DBL_MAX);
        cpu->units[encoding->output_units + k] = 1;
    }
    if (size) nnti_pool_run(cpu->pool, nnti_cpu_parts(cpu->pool, 10 * (double)size), nnti_cpu_encode_part, cpu);
}

typedef struct nnti_gather {
    const nnti_pass *pass;
    const void *rows[NNTI_TILE];
} nnti_gather;

/* Reading the store again costs a thread less than reading what another has just written. */
static void nnti_gather_part(void *context, size_t part, size_t parts) {
    const nnti_gather *gather = (const nnti_gather *)context;
    const nnti_pass *pass = gather->pass;
    const nnti_cpu *cpu = pass->state->cpu;
    (void)parts;
    cpu->kernels->transpose(gather->rows, pass->n, 0, nnti_cpu_pad(cpu, cpu->width), nnti_pass_gathered(pass, part),
                            pass->state->ld);
}

NNTI_FN void nnti_pass_fetch(nnti_pass *pass, const size_t *list, size_t first, size_t count, nnti_pool *pool) {
    const nnti_cpu *cpu = pass->state->cpu;
    pass->count = count;
    pass->n = nnti_cpu_pad(cpu, count);
    pass->inputs = pass->gathered;
    pass->ld_inputs = pass->state->ld;
    if (cpu->layout == NNTI_BY_COLUMNS) {
        pass->inputs = cpu->store + first;
        pass->ld_inputs = cpu->store_ld;
    } else if (cpu->layout == NNTI_ON_DEMAND) {
        for (size_t i = 0; i < pass->n; i++) {
            const size_t place = first + nnti_min(i, count - 1);
            nnti_samples_encode(cpu->samples, list ? list[place] : place, cpu->workspaces[pass->home].raw,
                                pass->gathered + i, pass->ld_inputs);
        }
    } else {
        nnti_gather gather;
        gather.pass = pass;
        for (size_t i = 0; i < pass->n; i++) {
            const size_t place = first + nnti_min(i, count - 1);
            gather.rows[i] = cpu->store + (list ? list[place] : place) * cpu->store_ld;
        }
        pass->copies =
            nnti_cpu_parts(pool, (double)(pass->n * cpu->inputs) * (double)pass->state->net->layers[1].view.units);
        nnti_pool_run(pool, pass->copies, nnti_gather_part, &gather);
    }
    pass->targets = pass->inputs + (cpu->inputs + pass->state->objective.first_output) * pass->ld_inputs;
    pass->weights = cpu->samples->weighted ? pass->inputs + (cpu->width - 1) * pass->ld_inputs : NULL;
    if (count == pass->n) return;
    memcpy(pass->own_weights, pass->weights ? pass->weights : cpu->ones, count * sizeof(nnti_real));
    memset(pass->own_weights + count, 0, (pass->n - count) * sizeof(nnti_real));
    pass->weights = pass->own_weights;
}
/* J'J of a dynamic net, with the exact Jacobian of its simulation error.
 *
 * The state is the units that feed a later step. Each has a row of sensitivities to the weights, which moves forward in
 * time: S(t) = D(t) + C(t) S(earlier). One backward pass within step t gives a unit's D, its derivatives by the
 * weights, and C, those by the earlier state. So a step costs the same however far back the net remembers. */

enum { NNTI_ROWS_IN_FLOAT = 1024 }; /* summed before they go into the double total */

typedef struct nnti_simulation {
    const nnti_cpu_state *state;
    size_t units, depth; /* of the state; the steps for which it is remembered */
    size_t ld, n;        /* of all rows; the weights, padded */
    size_t now, count;   /* the place in the ring of the oldest step; the Jacobian's rows so far */
    nnti_real *ring;     /* `depth` steps of the state's rows */
    nnti_real *fresh;    /* this step's rows: those of the outputs' sums, then the state's */
    nnti_real *links;    /* C, in the ring's order */
    nnti_real *rows;
    char *wide, *partial;
} nnti_simulation;

static nnti_simulation nnti_simulation_at(const nnti_cpu_state *state, nnti_carver *carver) {
    const nnti_net *net = state->net;
    const size_t outputs = nnti_net_output(net)->view.units, rows = nnti_max(NNTI_STRETCH, outputs);
    nnti_simulation s;
    memset(&s, 0, sizeof s);
    s.state = state;
    for (size_t l = 1; l < net->layer_count; l++) {
        s.units += net->layers[l].reach ? net->layers[l].view.units : 0;
        s.depth = nnti_max(s.depth, net->layers[l].reach);
    }
    s.n = nnti_cpu_pad(state->cpu, net->weight_count);
    s.ld = nnti_odd_lines(net->weight_count + (size_t)2 * NNTI_MAX_LANES);
    s.ring = NNTI_CARVE(carver, nnti_real, nnti_mul(s.depth * s.units, s.ld));
    s.fresh = NNTI_CARVE(carver, nnti_real, nnti_mul(outputs + s.units, s.ld));
    s.links = NNTI_CARVE(carver, nnti_real, nnti_mul(outputs + s.units, s.depth * s.units));
    s.rows = NNTI_CARVE(carver, nnti_real, nnti_mul(rows, s.ld));
    s.wide = nnti_carve(carver, nnti_mul(rows, s.ld), sizeof(double));
    s.partial = nnti_carve(carver, nnti_triangle_size(state->system->order), sizeof(double));
    return s;
}

NNTI_FN void nnti_simulation_carve(const nnti_cpu_state *state, nnti_carver *carver) {
    state->system->total = NNTI_CARVE(carver, double, nnti_triangle_size(state->system->order));
    state->system->simulation = nnti_carve(carver, 0, 1);
    nnti_simulation_at(state, carver);
}

/* Fills a row of D and of C, for the value at `place` in the frame. The trail's earlier frames are left clear. */
static void nnti_differentiate(const nnti_simulation *s, const nnti_real *frame, size_t place, size_t row) {
    const nnti_course *course = &s->state->streams->course;
    const nnti_trail *trail = s->state->streams->trails;
    const nnti_net *net = course->net;
    nnti_real *deltas = trail->deltas + net->reach * course->frame, *links = s->links + row * s->depth * s->units;
    memset(deltas, 0, course->frame * sizeof *deltas);
    deltas[place] = 1;
    nnti_frame_backward(course, frame, deltas);
    nnti_frames_gradient(course, frame, deltas, 1, trail->outer, s->fresh + row * s->ld);
    for (size_t ago = 1, slot = s->now; ago <= s->depth; ago++) {
        slot = (slot ? slot : s->depth) - 1;
        deltas -= course->frame;
        for (size_t l = 1, u = slot * s->units; l < net->layer_count; l++) {
            nnti_real *earlier = deltas + course->stages[l].values;
            for (size_t j = 0; net->layers[l].reach && j < net->layers[l].view.units; j++) {
                links[u++] = earlier[j];
                earlier[j] = 0;
            }
        }
    }
}

/* A linear output's value is its sum, unless it was measured, so it needs no pass of its own. */
static void nnti_sensitivities(nnti_simulation *s, const nnti_real *frame) {
    const nnti_course *course = &s->state->streams->course;
    const nnti_net *net = course->net;
    const nnti_layer *output = nnti_net_output(net);
    const size_t outputs = output->view.units, earlier = s->depth * s->units;
    const int copied = output->reach && output->view.activation == NNT_ACTIVATION_LINEAR;
    size_t rows = 0;
    for (; rows < outputs; rows++) nnti_differentiate(s, frame, nnti_course_output(course)->forward.y + rows, rows);
    for (size_t l = 1; l < net->layer_count - (size_t)copied; l++)
        for (size_t j = 0; net->layers[l].reach && j < net->layers[l].view.units; j++)
            nnti_differentiate(s, frame, course->stages[l].values + j, rows++);
    if (!earlier) return;
    const nnti_product p = {rows, s->n, earlier, s->links, earlier, 1, s->ring, s->ld, s->fresh, s->ld, NULL, 1};
    nnti_real *oldest = s->ring + s->now * s->units * s->ld;
    course->kernels->product(&p);
    if (rows > outputs) memcpy(oldest, s->fresh + outputs * s->ld, (rows - outputs) * s->ld * sizeof *oldest);
    for (size_t k = 0; copied && k < outputs; k++) {
        nnti_real *row = oldest + (rows - outputs + k) * s->ld;
        if (frame[course->loose + k] > 0) memcpy(row, s->fresh + k * s->ld, s->n * sizeof *row);
        else memset(row, 0, s->n * sizeof *row);
    }
    s->now = s->now + 1 == s->depth ? 0 : s->now + 1;
}

/* Each row holds the free weights, and then the residual, which makes J'r one more column. */
static void nnti_add_rows(nnti_simulation *s, size_t column) {
    const nnti_sheet *sheet = &s->state->streams->sheet;
    const nnti_net *net = s->state->net;
    const size_t order = s->state->system->order;
    const int joint = sheet->o.activation == NNT_ACTIVATION_SOFTMAX;
    for (size_t k = 0; k < sheet->o.outputs; k++) {
        if (!nnti_sheet_has(sheet, column, k)) continue;
        nnti_real *row = s->rows + s->count++ * s->ld;
        const size_t first = joint ? 0 : k;
        const nnti_product p = {1,
                                s->n,
                                joint ? sheet->o.outputs : 1,
                                nnti_sheet_seeds(sheet, k) + first * sheet->o.ld + column,
                                0,
                                sheet->o.ld,
                                s->fresh + first * s->ld,
                                s->ld,
                                row,
                                0,
                                NULL,
                                0};
        sheet->kernels->product(&p);
        for (size_t w = 0, kept = 0; net->mask && w < net->weight_count; w++)
            if (net->mask[w]) row[kept++] = row[w];
        if (net->mask) memset(row + order, 0, (s->n - order) * sizeof *row);
        const nnti_real *residual = sheet->residuals + k * sheet->o.ld + column;
        row[order] = *residual;
        if (!column) continue;
        s->state->system->squares +=
            ((double)residual[0] * (double)residual[0] + (double)residual[-1] * (double)residual[-1]) / 2;
        s->state->system->neighbours += (double)residual[0] * (double)residual[-1];
    }
}

static void nnti_square_rows(void *context, size_t part, size_t parts) {
    const nnti_simulation *s = (const nnti_simulation *)context;
    nnti_triangle t = s->state->system->factors;
    const size_t size = t.dense->size;
    const char *rows = size == sizeof(nnti_real) ? (const char *)s->rows : s->wide;
    t.strips = s->partial;
    for (size_t strip = part; strip < nnti_strips(t.n); strip += parts) {
        const size_t first = strip * NNTI_STRIP;
        const nnti_product p = {first + nnti_tile_height(&t, strip),
                                nnti_strip_width(&t, strip),
                                s->count,
                                rows,
                                1,
                                s->ld,
                                rows + first * size,
                                s->ld,
                                nnti_triangle_at(&t, 0, first),
                                NNTI_STRIP,
                                NULL,
                                1};
        t.dense->product(&p);
    }
}

static void nnti_simulation_sum(nnti_simulation *s, nnti_rows rows) {
    const nnti_cpu_state *state = s->state;
    nnti_streams *streams = state->streams;
    const nnti_dense *dense = state->system->factors.dense;
    const size_t size = nnti_triangle_size(state->system->order),
                 most = nnti_max(NNTI_STRETCH / streams->sheet.o.outputs, 1);
    nnti_loss unused = {0, 0};
    for (size_t left = nnti_span_count(rows.span), summed = 0, n; left; s->count = 0) {
        if (!state->cpu->samples->ages[rows.span.end - left])
            memset(s->ring, 0, s->depth * s->units * s->ld * sizeof(nnti_real));
        left -= n = nnti_streams_stretch(state, rows, 0, nnti_min(left, most), &unused);
        nnti_sheet_measure(&streams->sheet);
        for (size_t t = 0; t < n; t++) {
            nnti_sensitivities(s, nnti_stream_frame(streams->streams, &streams->course, n - 1 - t));
            nnti_add_rows(s, t);
        }
        for (size_t r = 0; dense->size != sizeof(nnti_real) && r < s->count; r++)
            dense->widen(nnti_round_up(state->system->order + 1, dense->lanes), s->rows + r * s->ld,
                         s->wide + r * s->ld * dense->size);
        nnti_pool_run(nnti_system_pool(state), nnti_cpu_parts(state->pool, (double)(s->count * size) / 8),
                      nnti_square_rows, s);
        if ((summed += s->count) < NNTI_ROWS_IN_FLOAT && left) continue;
        dense->add_to(size, s->partial, state->system->total);
        memset(s->partial, 0, size * dense->size);
        summed = 0;
    }
}

static double nnti_total_at(const nnti_cpu_state *state, size_t row, size_t column) {
    const nnti_triangle t = {state->cpu->kernels->precise, state->system->order, (char *)state->system->total, NULL,
                             NULL};
    return nnti_dense_get(t.dense, nnti_triangle_at(&t, row, column));
}

NNTI_FN void nnti_simulation_linearise(nnti_cpu_state *state, nnti_rows rows, double *gradient, nnt_error *err) {
    nnti_system *system = state->system;
    const size_t size = nnti_triangle_size(system->order);
    nnti_carver carver = {system->simulation, 0};
    nnti_simulation s = nnti_simulation_at(state, &carver);
    memset(system->simulation, 0, carver.used);
    memset(system->total, 0, size * sizeof(double));
    memset(state->streams->trails->deltas, 0, state->net->reach * state->streams->course.frame * sizeof(nnti_real));
    nnti_streams_load(state);
    state->streams->places[0] = 0;
    nnti_simulation_sum(&s, rows);
    nnti_group_sum(state->objective.group, system->total, size, err);
    for (size_t w = 0, row = 0; w < state->net->weight_count; w++) {
        gradient[w] = 0;
        if (state->net->mask && !state->net->mask[w]) continue;
        gradient[w] = nnti_total_at(state, row, system->order);
        system->largest = fmax(system->largest, nnti_total_at(state, row, row));
        row++;
    }
}

NNTI_FN int nnti_simulation_solve(const nnti_cpu_state *state, const double *extra, double *step) {
    const nnti_system *system = state->system;
    const nnti_triangle *t = &system->factors;
    t->dense->narrow(nnti_triangle_size(t->n), -1, system->total, t->strips);
    for (size_t w = 0, row = 0; w < state->net->weight_count; w++) {
        if (state->net->mask && !state->net->mask[w]) continue;
        const double shift = system->held && nnti_in_loop(state->net, w) ? 1e30 : system->shift;
        nnti_dense_put(t->dense, nnti_triangle_at(t, row, row), -nnti_total_at(state, row, row) - shift);
        nnti_dense_put(t->dense, nnti_triangle_at(t, row, t->n),
                       nnti_total_at(state, row, t->n) + (extra ? extra[w] : 0));
        row++;
    }
    return nnti_system_finish(state, t->n > (size_t)2 * NNTI_STRIP ? nnti_system_pool(state) : NULL, step);
}
/* Streams on their way through the samples, and truncated backpropagation through time. */

static nnti_streams *nnti_streams_carve(const nnti_cpu_state *state, nnti_carver *carver) {
    const nnti_objective *objective = &state->objective;
    const size_t count = nnti_max(objective->streams, 1),
                 weights = state->net->weight_count + (size_t)2 * NNTI_MAX_LANES;
    const size_t threads = objective->kalman ? nnti_pool_size(state->cpu->pool) : 1;
    const size_t depth =
        objective->linearised ? (size_t)NNTI_STRETCH : nnti_mul(objective->window, objective->kalman ? 1 : 2);
    const size_t measurements = nnti_mul(count, nnti_net_output(state->net)->view.units);
    nnti_streams spare, *kept = NNTI_CARVE(carver, nnti_streams, 1), *s = kept ? kept : &spare;
    nnti_stream stream;
    nnti_trail trail;
    nnti_course_carve(&s->course, state->net, state->cpu->kernels, 1, carver);
    nnti_sheet_carve(&s->sheet, &s->course, nnti_max(NNTI_STRETCH, nnti_max(count, objective->window)),
                     objective->kalman || objective->linearised, carver);
    s->streams = NNTI_CARVE(carver, nnti_stream, count);
    s->places = NNTI_CARVE(carver, size_t, count);
    s->trails = NNTI_CARVE(carver, nnti_trail, threads);
    for (size_t i = 0; i < count; i++) nnti_stream_carve(kept ? &s->streams[i] : &stream, &s->course, depth, carver);
    for (size_t t = 0; t < threads; t++) nnti_trail_carve(kept ? &s->trails[t] : &trail, &s->course, depth, carver);
    s->w = NNTI_CARVE(carver, nnti_real, weights);
    s->gradient = NNTI_CARVE(carver, nnti_real, weights);
    s->sum = NNTI_CARVE(carver, nnti_real, weights);
    s->flat = NNTI_CARVE(carver, double, weights);
    if (!objective->kalman) return kept;
    s->measured = NNTI_CARVE(carver, size_t, measurements);
    nnti_kalman_carve(&s->kalman, state->cpu->kernels, state->net->weight_count,
                      objective->kalman->decouple > 0 ? (size_t)objective->kalman->decouple : 0, measurements, carver);
    return kept;
}

NNTI_FN void nnti_streams_open(nnti_cpu_state *state, nnt_error *err) {
    const nnti_objective *objective = &state->objective;
    nnti_carver carver = {NULL, 0};
    nnti_streams_carve(state, &carver);
    if ((double)carver.used > nnti_cpu_memory_limit())
        nnti_fail(
            err, NNT_ERROR_MEMORY,
            "%zu weights in %zu streams need %.15g bytes; use %sfewer --streams, a shorter --window or a smaller net",
            state->net->weight_count, objective->streams, (double)carver.used,
            objective->kalman ? "--decouple 1024, " : "");
    carver.memory = (char *)nnti_alloc(carver.used, 1, err);
    carver.used = 0;
    nnti_streams *s = state->streams = nnti_streams_carve(state, &carver);
    if (!s) return;
    nnti_cpu_describe_loss(state, &s->sheet.o);
    if (objective->kalman) nnti_kalman_start(&s->kalman, objective->kalman->p0, objective->kalman->r);
}

NNTI_FN void nnti_cpu_set_horizon(nnti_state *state, size_t horizon) {
    ((nnti_cpu_state *)state)->streams->horizon = horizon;
}

NNTI_FN void nnti_streams_load(const nnti_cpu_state *state) {
    const nnti_streams *s = state->streams;
    nnti_cpu_transfer(state, state->slots[NNTI_WEIGHTS], NULL, s->flat);
    state->cpu->kernels->plain->narrow(state->net->weight_count, 1, s->flat, s->w);
    nnti_course_set(&s->course, s->flat, 0);
}

static const nnti_real *nnti_stored_sample(const nnti_cpu *cpu, size_t index) {
    return cpu->store + index * cpu->store_ld;
}

NNTI_FN size_t nnti_streams_place(const nnti_cpu_state *state, nnti_rows rows, size_t offset, size_t count) {
    const nnti_streams *s = state->streams;
    const nnti_samples *samples = state->cpu->samples;
    const size_t all = nnti_span_count(rows.span), length = nnti_ceil_div(all, count);
    for (size_t i = 0; i < count; i++) {
        const size_t start = s->places[i] = (offset + i * length) % all;
        nnti_stream_reset(&s->streams[i], &s->course);
        for (size_t ago = samples->ages ? nnti_min(state->objective.warmup, samples->ages[rows.span.begin + start]) : 0;
             ago; ago--) {
            const nnti_real *sample = nnti_stored_sample(state->cpu, rows.span.begin + start - ago);
            nnti_stream_step(&s->streams[i], &s->course, sample);
            nnti_stream_feed(&s->streams[i], &s->course, sample + state->cpu->inputs);
        }
    }
    return length;
}

NNTI_FN void nnti_streams_read(const nnti_cpu_state *state, nnti_rows rows, size_t i, size_t column) {
    const nnti_cpu *cpu = state->cpu;
    const nnti_streams *s = state->streams;
    const size_t place = rows.span.begin + s->places[i], index = rows.list ? rows.list[place] : place,
                 reach = state->net->reach;
    const nnti_real *sample = nnti_stored_sample(cpu, index),
                    *targets = sample + cpu->inputs + state->objective.first_output;
    const int warming = nnti_sample_warms_up(cpu->samples, index, state->objective.warmup);
    if (reach && !cpu->samples->ages[index]) nnti_stream_reset(&s->streams[i], &s->course);
    const nnti_real *sums =
        nnti_stream_step(&s->streams[i], &s->course, sample) + nnti_course_output(&s->course)->forward.y;
    if (reach && (warming || !s->horizon ||
                  (s->horizon != NNTI_NONE && cpu->samples->ages[index] % (reach + s->horizon) < reach)))
        nnti_stream_feed(&s->streams[i], &s->course, targets);
    nnti_sheet_put(&s->sheet, column, sums, targets, warming ? 0 : cpu->samples->weighted ? sample[cpu->width - 1] : 1);
    s->places[i] = place + 1 == rows.span.end ? 0 : s->places[i] + 1;
}

NNTI_FN size_t nnti_streams_stretch(const nnti_cpu_state *state, nnti_rows rows, size_t i, size_t most,
                                    nnti_loss *loss) {
    size_t n = 0;
    do nnti_streams_read(state, rows, i, n++);
    while (n < most && state->cpu->samples->ages[rows.span.begin + state->streams->places[i]]);
    nnti_sheet_loss(&state->streams->sheet, n, loss);
    return n;
}

/* Adds the gradient of a stream's next `count` rows to `sum`. It goes by windows, and the errors of each travel back
 * through the window before as well, so that every error sees at least a window of its past. */
static void nnti_streams_backpropagate(const nnti_cpu_state *state, nnti_rows rows, size_t i, size_t count,
                                       nnti_loss *loss) {
    const nnti_streams *s = state->streams;
    const size_t window = state->objective.window;
    for (size_t n; count; count -= n) {
        n = nnti_streams_stretch(state, rows, i, nnti_min(count, window), loss);
        nnti_trail_clear(s->trails, &s->streams[i], &s->course, n + window);
        for (size_t t = 0; t < n; t++)
            nnti_trail_seed(s->trails, &s->course, n - 1 - t, s->sheet.o.deltas + t, s->sheet.o.ld);
        nnti_stream_gradient(&s->streams[i], &s->course, s->trails, s->gradient);
        state->cpu->kernels->combine(nnti_cpu_pad(state->cpu, state->net->weight_count), 1, s->sum, 1, s->gradient);
    }
}

/* Moves `sum` into the state's gradient. One that has exploded is cut down to the length `most`. */
static void nnti_streams_hand_over(const nnti_cpu_state *state, double most) {
    const nnti_streams *s = state->streams;
    const size_t n = nnti_cpu_pad(state->cpu, state->net->weight_count);
    const double length = sqrt(state->cpu->kernels->plain->dot(n, s->sum, s->sum));
    for (size_t i = 0; i < n; i++) s->flat[i] = (double)s->sum[i] * (length > most ? most / length : 1);
    nnti_cpu_transfer(state, state->slots[NNTI_GRADIENT], s->flat, NULL);
    memset(s->sum, 0, n * sizeof(nnti_real));
}

NNTI_FN nnti_loss nnti_streams_sweep(nnti_cpu_state *state, nnti_span span, int gradient) {
    const nnti_rows rows = {NULL, span};
    nnti_loss loss = {0, 0};
    size_t left = nnti_span_count(span);
    nnti_streams_load(state);
    if (left) nnti_streams_place(state, rows, 0, 1);
    if (gradient) nnti_streams_backpropagate(state, rows, 0, left, &loss);
    if (gradient) nnti_streams_hand_over(state, DBL_MAX);
    while (!gradient && left) left -= nnti_streams_stretch(state, rows, 0, nnti_min(left, NNTI_STRETCH), &loss);
    return loss;
}

NNTI_FN nnti_loss nnti_cpu_unroll(nnti_state *base, nnti_rows rows, size_t offset, const nnti_rule *rule,
                                  uint64_t number, nnt_error *err) {
    nnti_cpu_state *state = (nnti_cpu_state *)base;
    const size_t count = state->objective.streams, window = state->objective.window, all = nnti_span_count(rows.span);
    nnti_loss loss = {0, 0};
    if (err->status) return loss;
    nnti_streams_load(state);
    const size_t length = nnti_streams_place(state, rows, offset, count);
    for (size_t done = 0; done < length; done += window) {
        for (size_t i = 0; i < count && i * length + done < all; i++)
            nnti_streams_backpropagate(state, rows, i,
                                       nnti_min(nnti_min(window, length - done), all - i * length - done), &loss);
        nnti_streams_hand_over(state, 5 / rule->gain);
        nnti_cpu_step(base, rule, number++, err);
        nnti_streams_load(state);
    }
    return loss;
}
/* What the forms of the Gauss-Newton system share: the choice between them, their memory and their rows. */

/* Points the system into `memory`, and returns the bytes that it takes. There is always room for doubles. */
static size_t nnti_system_carve(const nnti_cpu_state *state, char *memory, size_t threads) {
    nnti_system *system = state->system;
    nnti_carver carver = {memory, 0};
    const size_t n = system->order;
    system->factors.strips = nnti_carve(&carver, nnti_triangle_size(n), sizeof(double));
    system->factors.reciprocals = NNTI_CARVE(&carver, double, nnti_add(n, nnti_strips(n)));
    system->factors.scratch = nnti_carve(&carver, nnti_mul(nnti_triangle_scratch(n), threads), sizeof(double));
    if (state->net->reach) nnti_simulation_carve(state, &carver);
    else if (system->dual) nnti_dual_carve(state, &carver);
    else nnti_primal_carve(state, &carver, threads);
    return carver.used;
}

static void nnti_system_provide(nnti_workspace *workspace, size_t size, nnt_error *err) {
    char *larger = size > workspace->system_size ? (char *)nnti_alloc_unset(size, 1, err) : NULL;
    if (!larger) return;
    nnti_free(workspace->system);
    workspace->system = larger;
    workspace->system_size = size;
}

NNTI_FN void nnti_system_open(nnti_cpu_state *state, nnt_error *err) {
    nnti_cpu *cpu = state->cpu;
    const size_t weights = nnti_net_free_weights(state->net), threads = nnti_pool_size(cpu->pool);
    const size_t residuals = nnti_mul(state->objective.linearised, nnti_net_output(state->net)->view.units);
    const double limit = nnti_cpu_memory_limit();
    nnti_system *system = state->system = NNTI_NEW(nnti_system, 1, err);
    if (!system) return;
    system->dual =
        residuals < weights && !state->net->mask && !state->net->reach && nnti_group_size(state->objective.group) == 1;
    system->order = system->dual ? residuals : weights;
    if (!system->dual && !state->net->reach) nnti_primal_open(state, err);
    const size_t alone = nnti_system_carve(state, NULL, 1), shared = nnti_system_carve(state, NULL, threads);
    if ((double)alone > limit)
        nnti_fail(err, NNT_ERROR_MEMORY,
                  "Levenberg-Marquardt needs %.15g bytes for %zu weights and %zu residuals, and may have %.3g; use "
                  "--algorithm adam or a smaller net%s",
                  (double)alone, weights, residuals, floor(limit),
                  state->net->mask || state->net->reach ? "" : ", or a --batch of fewer rows");
    if (err->status) return;
    system->threads = (double)shared <= limit ? threads : 1;
    nnti_system_provide(&cpu->workspaces[0], system->threads > 1 ? shared : alone, err);
    if (err->status) return;
    cpu->system_size = nnti_max(cpu->system_size, alone);
    cpu->second_order++;
    double used = (double)cpu->workspaces[0].system_size;
    for (size_t t = 1; t < nnti_min(threads, cpu->second_order) && (used += (double)cpu->system_size) <= limit; t++)
        nnti_system_provide(&cpu->workspaces[t], cpu->system_size, err);
}

NNTI_FN void nnti_system_close(nnti_cpu_state *state) {
    if (!state->system) return;
    nnti_free(state->system->meetings);
    nnti_free(state->system);
}

NNTI_FN void nnti_system_forward(nnti_pass *pass, nnti_rows rows, size_t at, size_t end, size_t most) {
    const size_t before_gap = rows.span.gap_begin - rows.span.begin;
    const size_t left = (at < before_gap ? nnti_min(end, before_gap) : end) - at;
    const size_t even = nnti_round_up(nnti_ceil_div(left, nnti_ceil_div(left, most)), NNTI_MAX_LANES);
    nnti_loss unused = {0, 0};
    nnti_pass_fetch(pass, rows.list, nnti_span_at(rows.span, at), nnti_min(left, even), NULL);
    nnti_pass_forward(pass, NULL);
    nnti_pass_loss(pass, &unused);
}

NNTI_FN void nnti_system_backward(const nnti_pass *pass, size_t k, nnti_real *residuals) {
    const nnti_outputs outputs = nnti_pass_outputs(pass);
    pass->state->cpu->kernels->seeds(&outputs, k, outputs.deltas, residuals);
    nnti_pass_backward(pass, NULL);
}

NNTI_FN double nnti_cpu_linearise(nnti_state *base, nnti_rows rows, int precise, double *gradient, nnt_error *err) {
    nnti_cpu_state *state = (nnti_cpu_state *)base;
    nnti_system *system = state->system;
    if (err->status) return 0;
    nnti_system_carve(state, state->cpu->workspaces[state->home].system, nnti_pool_size(nnti_system_pool(state)));
    system->factors.dense = precise ? state->cpu->kernels->precise : state->cpu->kernels->plain;
    system->factors.n = system->order;
    system->largest = system->squares = system->neighbours = 0;
    if (state->net->reach) nnti_simulation_linearise(state, rows, gradient, err);
    else if (system->dual) nnti_dual_linearise(state, rows, gradient);
    else nnti_primal_linearise(state, rows, gradient, err);
    return system->largest;
}

NNTI_FN int nnti_system_finish(const nnti_cpu_state *state, nnti_pool *pool, double *step) {
    const nnti_system *system = state->system;
    const unsigned char *mask = state->net->mask;
    if (!nnti_cholesky(&system->factors, pool)) return 0;
    if (!step) return 1;
    nnti_cholesky_solve(&system->factors, step);
    for (size_t w = state->net->weight_count, row = system->order; mask && w--;) step[w] = mask[w] ? step[--row] : 0;
    return 1;
}

NNTI_FN int nnti_cpu_solve(nnti_state *base, double shift, const double *extra, double *step, nnt_error *err) {
    const nnti_cpu_state *state = (nnti_cpu_state *)base;
    if (err->status) return 0;
    state->system->shift = shift;
    if (state->net->reach) return nnti_simulation_solve(state, extra, step);
    return state->system->dual ? nnti_dual_solve(state, extra, step) : nnti_primal_solve(state, extra, step);
}

NNTI_FN void nnti_cpu_hold_loop(nnti_state *state, int on) { ((nnti_cpu_state *)state)->system->held = on; }

NNTI_FN double nnti_cpu_persistence(nnti_state *base) {
    const nnti_system *system = ((nnti_cpu_state *)base)->system;
    return system->squares > 0 ? system->neighbours / system->squares : 0;
}

/* J'J and J J' have the same eigenvalues but for zeros, which add nothing here. */
NNTI_FN double nnti_cpu_freedom(nnti_state *base, nnt_error *err) {
    const nnti_cpu_state *state = (nnti_cpu_state *)base;
    const nnti_triangle *factors = &state->system->factors;
    if (err->status) return 0;
    return (double)factors->n - state->system->shift * nnti_cholesky_inverse_trace(factors, nnti_system_pool(state));
}
/* The Kalman filter's step; kalman.h has the equations. */

enum { NNTI_HELD_BACK = 16, NNTI_KALMAN_CHUNKS = 8 };

/* A tile's place: its first row and column, its shape, and its offset among the stored numbers. */
typedef struct nnti_tile {
    size_t row, column, height, width, offset;
} nnti_tile;

static nnti_tile nnti_first_tile(const nnti_kalman *k) {
    const nnti_tile tile = {0, 0, nnti_min(NNTI_STRIP, k->n), nnti_min(NNTI_STRIP, k->n), 0};
    return tile;
}

/* Tiles run down each strip of columns, from the top of its block to the diagonal. The last is followed by a width of
 * 0. */
static void nnti_next_tile(const nnti_kalman *k, nnti_tile *t) {
    t->offset = nnti_add(t->offset, t->height * t->width);
    if (t->row == t->column) {
        t->column += t->width;
        t->row = t->column / (k->block * NNTI_STRIP) * (k->block * NNTI_STRIP);
        t->width = nnti_min(NNTI_STRIP, k->n - t->column);
    } else {
        t->row += NNTI_STRIP;
    }
    t->height = t->row == t->column ? t->width : (size_t)NNTI_STRIP;
}

NNTI_FN void nnti_kalman_carve(nnti_kalman *k, const nnti_kernels *kernels, size_t weights, size_t decouple,
                               size_t most, nnti_carver *carver) {
    const size_t line = 64 / sizeof(nnti_real), n = nnti_round_up(weights, kernels->lanes),
                 strips = nnti_ceil_div(n, NNTI_STRIP);
    size_t size = 0;
    k->kernels = kernels;
    k->weights = weights;
    k->n = n;
    k->ld = (nnti_ceil_div(n + kernels->lanes, line) | 1) * line;
    k->block = nnti_min(strips, nnti_ceil_div(decouple ? decouple : n, NNTI_STRIP));
    k->most = most;
    k->tiles = 0;
    for (size_t s = 0; s < strips; s++) {
        const size_t width = nnti_min(NNTI_STRIP, n - s * NNTI_STRIP);
        k->tiles += s % k->block + 1;
        size = nnti_add(size, (s % k->block * NNTI_STRIP + width) * width);
    }
    k->chunks = 1;
    while (k->chunks < NNTI_KALMAN_CHUNKS && k->tiles >= (k->chunks > 1 ? 400 : 100) / nnti_min(most, 8) * k->chunks)
        k->chunks *= 2;
    k->size = size;
    k->stored = NNTI_CARVE(carver, nnti_real, size);
    k->h = NNTI_CARVE(carver, nnti_real, nnti_mul(most, k->ld));
    k->x = NNTI_CARVE(carver, nnti_real, nnti_mul(nnti_mul(most, k->ld), k->chunks));
    k->u = NNTI_CARVE(carver, nnti_real, nnti_mul(nnti_add(most, NNTI_HELD_BACK), k->ld));
    k->panels = NNTI_CARVE(carver, nnti_real, strips > 1 ? k->chunks * NNTI_STRIP * NNTI_STRIP : 0);
    k->factors = NNTI_CARVE(carver, nnti_real, nnti_mul(most, nnti_max(most, NNTI_HELD_BACK)));
    k->diagonal = NNTI_CARVE(carver, nnti_real, n);
    k->line = NNTI_CARVE(carver, nnti_real, n);
    k->variances = NNTI_CARVE(carver, nnti_real, n);
    k->e = NNTI_CARVE(carver, double, most);
    k->lower = NNTI_CARVE(carver, double, nnti_mul(most, most));
    k->inverse = NNTI_CARVE(carver, double, nnti_mul(most, most));
}

/* How many weights have their variances in a tile. The padding's stay at zero, where forgetting cannot inflate them. */
static size_t nnti_tile_variances(const nnti_kalman *k, const nnti_tile *t) {
    return t->row == t->column ? nnti_min(t->width, k->weights - t->row) : 0;
}

static void nnti_kalman_fill(nnti_kalman *k, double variance) {
    for (nnti_tile t = nnti_first_tile(k); t.width; nnti_next_tile(k, &t)) {
        memset(k->stored + t.offset, 0, t.height * t.width * sizeof(nnti_real));
        for (size_t i = 0; i < nnti_tile_variances(k, &t); i++)
            k->stored[t.offset + i * t.width + i] = -(k->diagonal[t.row + i] = (nnti_real)variance);
    }
    k->held = 0;
    k->scale = 1;
    k->q = 0;
}

NNTI_FN void nnti_kalman_start(nnti_kalman *k, double p0, double r) {
    k->p0 = p0;
    k->r = r;
    k->resets = 0;
    nnti_kalman_fill(k, p0);
}

/* The products would otherwise wait for each tile in turn. Part `part` of `parts` of the next one is asked for. */
static void nnti_tile_prefetch(const nnti_kalman *k, const nnti_tile *t, size_t part, size_t parts) {
    const size_t line = 64 / sizeof(nnti_real), size = (size_t)NNTI_STRIP * NNTI_STRIP;
    const size_t next = t->offset + t->height * t->width;
    for (size_t at = next + size * part / parts; at < next + size * (part + 1) / parts && at < k->size; at += line)
        NNTI_PREFETCH(k->stored + at);
}

/* N = scale (N + U'U - q I) */
static void nnti_tile_catch_up(const nnti_kalman *k, const nnti_tile *t) {
    nnti_real *tile = k->stored + t->offset;
    for (size_t i = 0; i < t->height; i += 6) {
        const nnti_product p = {nnti_min(6, t->height - i),
                                t->width,
                                k->held,
                                k->u + t->row + i,
                                1,
                                k->ld,
                                k->u + t->column,
                                k->ld,
                                tile + i * t->width,
                                t->width,
                                NULL,
                                1};
        k->kernels->product(&p);
        nnti_tile_prefetch(k, t, i / 6, 11);
    }
    for (size_t i = 0; i < nnti_tile_variances(k, t); i++) tile[i * t->width + i] -= (nnti_real)k->q;
    if (k->scale != 1) k->kernels->combine(t->height * t->width, (nnti_real)k->scale, tile, 0, tile);
    for (size_t i = 0; i < nnti_tile_variances(k, t); i++) k->diagonal[t->row + i] = -tile[i * t->width + i];
}

/* x += H N, for a tile and its mirror image. A few measurements do not repay transposing it. */
static void nnti_tile_multiply(const nnti_kalman *k, const nnti_tile *t, size_t m, nnti_real *x, size_t chunk) {
    const nnti_real *tile = k->stored + t->offset;
    const nnti_product p = {m,    t->width, t->height,     k->h + t->row, k->ld, 1,
                            tile, t->width, x + t->column, k->ld,         NULL,  1};
    k->kernels->product(&p);
    if (t->row == t->column) return;
    if (m < 4) {
        k->kernels->dots(m, t->height, t->width, k->h + t->column, k->ld, tile, t->width, x + t->row, k->ld);
        return;
    }
    const void *rows[NNTI_STRIP];
    nnti_real *panel = k->panels + chunk * NNTI_STRIP * NNTI_STRIP;
    const nnti_product mirror = {m,     t->height, t->width, k->h + t->column, k->ld, 1, panel, NNTI_STRIP, x + t->row,
                                 k->ld, NULL,      1};
    for (size_t i = 0; i < t->height; i++) rows[i] = tile + i * t->width;
    k->kernels->transpose(rows, t->height, 0, t->width, panel, NNTI_STRIP);
    k->kernels->product(&mirror);
}

typedef struct nnti_kalman_pass {
    const nnti_kalman *k;
    size_t m;
    int catch_up;
} nnti_kalman_pass;

static void nnti_kalman_pass_part(void *context, size_t part, size_t parts) {
    const nnti_kalman_pass *pass = (const nnti_kalman_pass *)context;
    const nnti_kalman *k = pass->k;
    nnti_tile t = nnti_first_tile(k);
    size_t index = 0;
    for (size_t c = nnti_share(k->chunks, 1, part, parts); c < nnti_share(k->chunks, 1, part + 1, parts); c++) {
        nnti_real *x = k->x + c * k->most * k->ld;
        memset(x, 0, pass->m * k->ld * sizeof *x);
        for (const size_t first = nnti_share(k->tiles, 1, c, k->chunks),
                          end = nnti_share(k->tiles, 1, c + 1, k->chunks);
             index < end; index++, nnti_next_tile(k, &t)) {
            if (index < first) continue;
            if (pass->catch_up) nnti_tile_catch_up(k, &t);
            nnti_tile_multiply(k, &t, pass->m, x, c);
        }
    }
}

/* x = -H P / scale */
static void nnti_kalman_multiply(nnti_kalman *k, size_t m, nnti_pool *pool) {
    const nnti_kernels *kernels = k->kernels;
    nnti_kalman_pass pass = {k, m, k->held >= NNTI_HELD_BACK};
    nnti_pool_run(pool, k->chunks, nnti_kalman_pass_part, &pass);
    for (size_t c = 1; c < k->chunks; c++) kernels->combine(m * k->ld, 1, k->x, 1, k->x + c * k->most * k->ld);
    if (pass.catch_up) {
        k->held = 0;
        k->scale = 1;
        k->q = 0;
    }
    if (k->q > 0) kernels->combine(m * k->ld, 1, k->x, (nnti_real)-k->q, k->h);
    for (size_t first = 0, side = k->block * NNTI_STRIP; k->held && first < k->n; first += side) {
        const size_t n = nnti_min(side, k->n - first);
        const nnti_product p = {m,     n,    k->held, k->factors, NNTI_HELD_BACK, 1, k->u + first, k->ld, k->x + first,
                                k->ld, NULL, 1};
        memset(k->factors, 0, m * NNTI_HELD_BACK * sizeof(nnti_real));
        kernels->dots(m, k->held, n, k->h + first, k->ld, k->u + first, k->ld, k->factors, NNTI_HELD_BACK);
        kernels->product(&p);
    }
}

/* Rounding leaves about 1e-7 of sum(h_i^2 P_ii) in H P H', so a measurement's variance is kept well above that. */
static double nnti_measurement_variance(const nnti_kalman *k, size_t i) {
    const nnti_dense *dense = k->kernels->plain;
    const nnti_real *h = k->h + i * k->ld;
    dense->pairs(1, k->n, 1, 1, h, &h, k->line, 0);
    return fmax(k->r, 1e3 * (double)NNTI_EPSILON * k->scale * dense->dot(k->n, k->line, k->variances));
}

/* Finds L and its inverse. In exact arithmetic no squared pivot is below its measurement's variance. */
static int nnti_kalman_factor(const nnti_kalman *k, size_t m) {
    memset(k->factors, 0, m * m * sizeof(nnti_real));
    for (size_t i = 0; i < m; i += 16)
        k->kernels->dots(nnti_min(16, m - i), nnti_min(i + 16, m), k->n, k->h + i * k->ld, k->ld, k->x, k->ld,
                         k->factors + i * m, m);
    for (size_t i = 0; i < k->n; i++) k->variances[i] = k->diagonal[i] + (nnti_real)k->q;
    for (size_t i = 0; i < m; i++) {
        const double r = nnti_measurement_variance(k, i);
        double *row = k->lower + i * m, *inverse = k->inverse + i * m;
        for (size_t j = 0; j <= i; j++) {
            double sum = (i == j ? r : 0) - k->scale * (double)k->factors[i * m + j];
            for (size_t c = 0; c < j; c++) sum -= row[c] * k->lower[j * m + c];
            if (i == j && (!nnti_is_finite(sum) || sum < r / 2)) return 0;
            row[j] = i == j ? sqrt(sum) : sum * k->inverse[j * m + j];
        }
        memset(inverse, 0, m * sizeof *inverse);
        inverse[i] = 1 / row[i];
        for (size_t j = 0; j < i; j++)
            for (size_t c = 0; c <= j; c++) inverse[c] -= row[j] * inverse[i] * k->inverse[j * m + c];
    }
    return 1;
}

/* Appends Y over the root of the scale to U. Returns whether P's diagonal is still positive. */
static int nnti_kalman_downdate(nnti_kalman *k, size_t m) {
    nnti_real *y = k->u + k->held * k->ld;
    const nnti_product p = {m, k->n, m, k->factors, m, 1, k->x, k->ld, y, k->ld, NULL, 0};
    int positive = 1;
    k->kernels->plain->narrow(m * m, -sqrt(k->scale), k->inverse, k->factors);
    k->kernels->product(&p);
    for (size_t i = 0; i < m; i++) k->kernels->plain->take_products(k->n, y + i * k->ld, y + i * k->ld, k->diagonal);
    for (size_t i = 0; i < k->weights; i++) positive &= k->diagonal[i] > (nnti_real)-k->q;
    k->held += m;
    return positive;
}

static int nnti_kalman_attempt(nnti_kalman *k, size_t m, nnti_real *w, nnti_pool *pool) {
    nnti_kalman_multiply(k, m, pool);
    if (!nnti_kalman_factor(k, m) || !nnti_kalman_downdate(k, m)) return 0;
    for (size_t i = 0; i < m; i++) {
        double z = 0;
        for (size_t j = 0; j <= i; j++) z += k->inverse[i * m + j] * k->e[j];
        k->factors[i] = (nnti_real)(sqrt(k->scale) * z);
    }
    const nnti_product p = {1, k->n, m, k->factors, 0, 1, k->u + (k->held - m) * k->ld, k->ld, w, 0, NULL, 1};
    k->kernels->product(&p);
    return 1;
}

/* Adding to the diagonal would not repair P. Measurements that fail even on a fresh one are dropped. */
NNTI_FN void nnti_kalman_update(nnti_kalman *k, size_t m, nnti_real *w, nnti_pool *pool) {
    for (int attempt = 0; m && attempt < 2 && !nnti_kalman_attempt(k, m, w, pool); attempt++) {
        nnti_kalman_fill(k, fmin(k->p0, k->r));
        k->resets += !attempt;
    }
}

/* Building, describing and freeing models. */
/* A model: nets whose outputs are averaged, with the encoding of their columns and a report of their training. */
#ifndef NNTI_MODEL_H
#define NNTI_MODEL_H


/* Prediction takes a step for each link, in a row of scratch space that holds every layer, the inputs first. A dynamic
 * net has a course instead. */
typedef struct nnti_member {
    nnti_net net;
    size_t first_output; /* a member may serve only some of the output units */
    double *weights;     /* what the model file holds; they act on scaled values */
    nnti_row_step *steps;
    nnti_real *prepared; /* for each layer: the biases, then a row per source unit, each padded to whole vectors */
    nnti_course course;  /* which lies in `prepared` */
} nnti_member;

struct nnt_model {
    nnt_model_info info;
    nnt_report report; /* owns its text, but for `device` and `isa`, and its scores */
    nnti_word isa, device;
    nnt_device_report device_report;
    nnti_encoding encoding;
    nnti_member *members;
    const nnti_kernels *kernels;
    nnti_gates gates;
    int gated;       /* all inputs are numbers, whose gates lead to no huge value */
    double *shares;  /* per output unit: its scale, over the number of members that serve it */
    size_t row_size; /* of a row of scratch space */
};

/* To build a model: create it, fill in the encoding, the report and each member's net, first output and weights,
 * and finish it, which checks that they fit together (NNT_ERROR_FORMAT). */
NNTI_FN nnt_model *nnti_model_create(size_t members, nnt_error *err);
NNTI_FN nnt_status nnti_model_finish(nnt_model *model, nnt_isa isa, nnt_error *err);

/* Brings `prepared` up to date with the weights. */
NNTI_FN void nnti_member_prepare(const nnti_member *member);

/* Zeroed, with its arrays in place. */
NNTI_FN nnt_score *nnti_score_create(size_t targets, size_t classes, nnt_error *err);

/* Rows for a model to score: those listed, or with no list the first `count`. */
typedef struct nnti_test {
    nnt_runner *runner;
    const nnti_binding *binding;
    const size_t *rows;
    size_t count;
    int continues; /* a dynamic model goes on from its present state */
} nnti_test;

NNTI_INLINE size_t nnti_test_row(const nnti_test *test, size_t index) { return test->rows ? test->rows[index] : index; }

/* One score over several tests, whose models have the same encoding. */
NNTI_FN nnt_score *nnti_score_tests(const nnti_test *tests, size_t count, nnt_error *err);

/* The arrays of a score are const only to its readers. */
NNTI_INLINE nnt_errors *nnti_score_targets(nnt_score *score) { return (nnt_errors *)(void *)(score + 1); }
NNTI_INLINE size_t *nnti_score_confusion(nnt_score *score) {
    return (size_t *)(void *)(nnti_score_targets(score) + score->target_count);
}

#endif

NNTI_FN nnt_model *nnti_model_create(size_t members, nnt_error *err) {
    nnt_model *model = NNTI_NEW(nnt_model, 1, err);
    if (!model) return NULL;
    model->members = NNTI_NEW(nnti_member, members, err);
    model->info.members = members;
    model->info.report = &model->report;
    model->report.device = model->device.text;
    model->report.isa = model->isa.text;
    if (model->members) return model;
    nnti_free(model);
    return NULL;
}

NNTI_FN void nnti_member_prepare(const nnti_member *member) {
    if (member->net.reach) nnti_course_set(&member->course, member->weights, 0);
    for (size_t l = 1; !member->net.reach && l < member->net.layer_count; l++) {
        const nnti_layer *layer = &member->net.layers[l];
        const nnti_row_step *step = &member->steps[layer->first_link];
        nnti_real *prepared = member->prepared + (step->start - member->prepared);
        for (size_t j = 0; j < layer->view.units; j++) {
            const double *w = member->weights + layer->offset + j * layer->row_length;
            if (layer->view.bias) prepared[j] = (nnti_real)w[layer->view.fan_in];
            for (size_t i = 0; i < layer->view.fan_in; i++) prepared[(i + 1) * step->n + j] = (nnti_real)w[i];
        }
    }
}

/* Returns the size of a row of scratch space. */
static size_t nnti_member_plan(nnti_member *member, size_t lanes, nnt_error *err) {
    const nnti_net *net = &member->net;
    size_t size = 0, values = nnti_round_up(net->layers[0].view.units, lanes);
    for (size_t l = 1; l < net->layer_count; l++)
        size =
            nnti_add(size, nnti_mul(nnti_round_up(net->layers[l].view.units, lanes), net->layers[l].view.fan_in + 1));
    member->steps = NNTI_NEW(nnti_row_step, net->link_count, err);
    member->prepared = NNTI_NEW(nnti_real, size, err);
    const nnti_real *biases = member->prepared;
    for (size_t k = 0; member->steps && biases && k < net->link_count; k++) {
        const nnti_link *link = &net->links[k];
        const nnti_layer *layer = &net->layers[link->to];
        const int last = k + 1 == layer->first_link + layer->view.source_count;
        nnti_row_step *step = &member->steps[k];
        step->n = nnti_round_up(layer->view.units, lanes);
        step->k = net->layers[link->from].view.units;
        step->x = link->from ? member->steps[net->layers[link->from].first_link].y : 0;
        step->y = values;
        step->b = biases + (1 + link->column) * step->n;
        step->start = k == layer->first_link ? biases : NULL;
        step->f = last ? layer->view.activation : NNT_ACTIVATION_LINEAR;
        if (!last) continue;
        values += step->n;
        biases += (1 + layer->view.fan_in) * step->n;
    }
    return values;
}

/* The state holds the inputs even where they have no delay, since a missing one keeps its last value. */
static void nnti_member_plan_course(nnt_model *model, nnti_member *member, nnt_error *err) {
    const nnti_net *net = &member->net;
    nnti_carver carver = {NULL, 0};
    nnti_course_carve(&member->course, net, model->kernels, 0, &carver);
    member->prepared = (nnti_real *)nnti_alloc(carver.used, 1, err);
    carver.memory = (char *)member->prepared;
    carver.used = 0;
    nnti_course_carve(&member->course, net, model->kernels, 0, &carver);
    model->row_size = net->layers[0].view.units + nnti_net_output(net)->view.units;
    model->info.longest_delay = nnti_max(model->info.longest_delay, net->reach);
    model->info.feedback |= nnti_net_output(net)->reach != 0;
    for (size_t l = 0; l < net->layer_count; l++)
        model->info.state_size += net->layers[l].view.units * nnti_max(net->layers[l].reach, !l);
}

static void nnti_member_finish(nnt_model *model, nnti_member *member, nnt_error *err) {
    const nnti_net *net = &member->net;
    const nnt_layer *output = &nnti_net_output(net)->view;
    const size_t outputs = model->encoding.output_units;
    if (!net->reach != !model->members[0].net.reach || (net->reach && output->units != outputs) ||
        net->layers[0].view.units != model->encoding.input_units || output->units > outputs ||
        member->first_output > outputs - output->units ||
        (output->activation == NNT_ACTIVATION_SOFTMAX &&
         (!nnti_classifies(&model->encoding) || output->units < outputs)))
        nnti_fail(err, NNT_ERROR_FORMAT, "a net of the model does not fit its columns");
    if (err->status) return;
    if (net->reach) nnti_member_plan_course(model, member, err);
    else model->row_size = nnti_max(model->row_size, nnti_member_plan(member, model->kernels->lanes, err));
    if (err->status) return;
    nnti_member_prepare(member);
    for (size_t k = 0; k < output->units; k++) model->shares[member->first_output + k]++;
    model->info.bank |= output->units < outputs;
    model->info.weights += nnti_net_free_weights(net);
}

/* An input is far outside its training range when it misses it by more than half the range. */
static void nnti_model_gates(nnt_model *model, nnt_error *err) {
    const size_t inputs = model->info.inputs;
    const nnti_unit *unit = model->encoding.units;
    nnti_gates *gates = &model->gates;
    gates->offsets = NNTI_NEW(double, nnti_mul(3, inputs), err);
    gates->reaches = NNTI_NEW(uint64_t, inputs, err);
    if (!gates->offsets || !gates->reaches) return;
    gates->gains = gates->offsets + inputs;
    gates->middles = gates->gains + inputs;
    model->gated = 1;
    for (size_t i = 0; i < inputs; i++) {
        const nnt_column *column = &model->encoding.schema.columns[i].view;
        if (column->kind == NNT_KIND_NUMBER) {
            const double half = column->max / 2 - column->min / 2, reach = fmin(fabs(half), DBL_MAX / 2) * 2;
            gates->offsets[i] = unit->offset;
            gates->gains[i] = 1 / unit->scale;
            gates->middles[i] = column->min + half;
            gates->reaches[i] = nnti_bits(reach);
            model->gated &= (fabs(gates->middles[i] - unit->offset) + reach) * gates->gains[i] < NNTI_FARTHEST;
        } else {
            model->gated = 0;
        }
        unit += nnti_column_units(column);
    }
}

NNTI_FN nnt_status nnti_model_finish(nnt_model *model, nnt_isa isa, nnt_error *err) {
    const nnti_encoding *encoding = &model->encoding;
    nnt_model_info *info = &model->info;
    info->task = encoding->schema.task;
    info->inputs = encoding->schema.input_count;
    info->targets = nnti_classifies(encoding) ? 1 : encoding->output_units;
    info->classes = nnti_classifies(encoding) ? encoding->output_units : 0;
    info->encoded_inputs = encoding->input_units;
    info->outputs = encoding->output_units;
    model->kernels = nnti_kernels_for(isa, err);
    nnti_model_gates(model, err);
    model->shares = NNTI_NEW(double, info->outputs, err);
    if (!model->kernels || !model->shares) return err->status;
    for (size_t m = 0; m < info->members && !err->status; m++) nnti_member_finish(model, &model->members[m], err);
    for (size_t k = 0; k < info->outputs && !err->status; k++) {
        if (model->shares[k] < 1)
            return nnti_fail(err, NNT_ERROR_FORMAT, "no net of the model gives output %zu", k + 1);
        model->shares[k] = encoding->units[encoding->input_units + k].scale / model->shares[k];
    }
    return err->status;
}

NNTI_FN const nnti_schema *nnti_model_schema(const nnt_model *model) { return &model->encoding.schema; }

NNT_API const nnt_model_info *nnt_model_describe(const nnt_model *model) { return model ? &model->info : NULL; }

NNT_API const nnt_column *nnt_model_input(const nnt_model *model, size_t input) {
    return model && input < model->info.inputs ? &model->encoding.schema.columns[input].view : NULL;
}

NNT_API const nnt_column *nnt_model_target(const nnt_model *model, size_t target) {
    if (!model || target >= model->info.targets) return NULL;
    if (model->info.classes) return &model->encoding.classes.view;
    return &model->encoding.schema.columns[model->info.inputs + target].view;
}

NNT_API const nnt_layer *nnt_model_layer(const nnt_model *model, size_t member, size_t layer) {
    if (!model || member >= model->info.members || layer >= model->members[member].net.layer_count) return NULL;
    return &model->members[member].net.layers[layer].view;
}

NNT_API void nnt_model_free(nnt_model *model) {
    if (!model) return;
    for (size_t m = 0; m < model->info.members; m++) {
        nnti_net_free(&model->members[m].net);
        nnti_free(model->members[m].weights);
        nnti_free(model->members[m].steps);
        nnti_free(model->members[m].prepared);
    }
    nnti_encoding_free(&model->encoding);
    nnti_free(model->report.algorithm);
    nnti_free(model->report.settings);
    nnti_free(model->report.search);
    nnti_free(model->report.stop_name);
    nnti_free(model->report.stop_reason);
    nnti_free(model->report.train);
    nnti_free(model->report.validation);
    nnti_free(model->members);
    nnti_free(model->gates.offsets);
    nnti_free(model->gates.reaches);
    nnti_free(model->shares);
    nnti_free(model);
}
/* Prediction, from arrays and from data sets. */
/* A caller's scratch space for prediction, and what it has met. */
#ifndef NNTI_RUNNER_H
#define NNTI_RUNNER_H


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

    /* For a dynamic model, whose capacity is one row. */
    nnti_stream *streams; /* of each member */
    size_t warmup, age;   /* rows at the start of a record; rows of the present one so far */
    size_t measured;      /* those of them whose targets were fed back */
    int one_step;
    size_t runaways;   /* steps in which a member missed the training range by twenty times its width */
    int short_history; /* a forecast had less of it than the longest delay */
    int unmeasured;    /* a run with feedback had no targets to start from */

    unsigned char *present;    /* per row: whether it has an input */
    nnti_predictor *predictor; /* on a device, or NULL */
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

/* Fills the results of the first places with those of a test's rows from `first` on, and returns how many. */
NNTI_FN size_t nnti_runner_take(nnt_runner *runner, const nnti_test *test, size_t first, nnt_error *err);

/* Fills the results of the first `rows` places. */
NNTI_FN void nnti_runner_run(nnt_runner *runner, size_t rows);

/* Outputs that were trained on squared error are only near to probabilities. */
NNTI_FN void nnti_make_probabilities(double *p, size_t count);

/* A result starts as the outputs' offsets, and each member adds its share. */
NNTI_INLINE void nnti_start_result(const nnt_model *model, double *result) {
    for (size_t k = 0; k < model->info.outputs; k++)
        result[k] = model->encoding.units[model->encoding.input_units + k].offset;
}

NNTI_FN void nnti_add_outputs(const nnt_model *model, size_t member, const nnti_course *course, const nnti_real *frame,
                              double *result);
NNTI_FN int nnti_target_width_fits(const nnt_model *model, size_t width, nnt_error *err);

/* series.c */
NNTI_FN void nnti_runner_add_streams(nnt_runner *runner, nnt_error *err);
NNTI_FN void nnti_runner_advance(nnt_runner *runner);
NNTI_FN void nnti_runner_feed(nnt_runner *runner); /* the targets in `raw` */

/* Binds a data set for prediction: with its targets, where it has them and the model can use them. */
NNTI_FN void nnti_runner_bind(nnt_runner *runner, nnti_binding *binding, const nnt_data *data, nnt_error *err);
NNTI_FN void nnti_check_time_order(const nnt_data *data, nnt_error *err);

/* predict.c */
NNTI_FN int nnti_output_width_fits(const nnt_model *model, size_t width, nnt_error *err);
NNTI_FN void nnti_emit(const nnt_model *model, const double *result, double *outputs, size_t width);

NNTI_INLINE size_t nnti_largest(const double *values, size_t count) {
    size_t best = 0;
    for (size_t k = 1; k < count; k++)
        if (values[k] > values[best]) best = k;
    return best;
}

#endif

NNTI_FN int nnti_output_width_fits(const nnt_model *model, size_t width, nnt_error *err) {
    const nnt_model_info *info = &model->info;
    if (width == info->targets || (info->classes && width == 1 + info->classes)) return 1;
    if (info->classes)
        nnti_fail(err, NNT_ERROR_ARGUMENT, "the output width is %zu; it is 1 for the class, or %zu with probabilities",
                  width, 1 + info->classes);
    else
        nnti_fail(err, NNT_ERROR_ARGUMENT, "the output width is %zu, but the model has %zu targets", width,
                  info->targets);
    return 0;
}

NNTI_INLINE int nnti_arrays_fit(const nnt_model *model, const void *inputs, size_t input_width, const void *outputs,
                                size_t output_width, nnt_error *err) {
    if (input_width != model->info.inputs)
        nnti_fail(err, NNT_ERROR_ARGUMENT, "the input width is %zu, but the model has %zu inputs", input_width,
                  model->info.inputs);
    return (output_width == model->info.targets || nnti_output_width_fits(model, output_width, err)) &&
           (!input_width || nnti_given(inputs, "inputs", err)) && nnti_given(outputs, "outputs", err);
}

NNTI_INLINE void nnti_put_number(void *numbers, int floats, size_t i, double value) {
    if (floats) ((float *)numbers)[i] = (float)value;
    else ((double *)numbers)[i] = value;
}

/* Writes a result as row `row` of the outputs. */
NNTI_INLINE void nnti_emit_row(const nnt_model *model, const double *result, void *outputs, int floats, size_t row,
                               size_t width) {
    size_t at = row * width;
    if (model->info.classes) {
        const size_t best = nnti_largest(result, model->info.classes);
        const double code = model->encoding.codes ? model->encoding.codes[best] : (double)best;
        nnti_put_number(outputs, floats, at++, nnti_is_nan(*result) ? *result : code);
    }
    for (; at < (row + 1) * width; at++) nnti_put_number(outputs, floats, at, *result++);
}

NNTI_FN void nnti_emit(const nnt_model *model, const double *result, double *outputs, size_t width) {
    nnti_emit_row(model, result, outputs, 0, 0, width);
}

static NNTI_FORCE void nnti_predict_rows(nnt_runner *runner, const size_t rows, const void *inputs, void *outputs,
                                         const int floats, size_t width, nnt_error *err) {
    const size_t row_size = runner->model->info.inputs * (floats ? sizeof(float) : sizeof(double));
    for (size_t first = 0, n; first < rows; first += n) {
        n = rows == 1 ? 1 : nnti_min(runner->capacity, rows - first);
        for (size_t r = 0; r < n; r++)
            nnti_runner_admit(runner, r, row_size ? (const char *)inputs + (first + r) * row_size : NULL, floats,
                              first + r + 1, err);
        if (err->status) return;
        nnti_runner_run(runner, n);
        for (size_t r = 0; r < n; r++)
            nnti_emit_row(runner->model, runner->results + r * runner->model->info.outputs, outputs, floats, first + r,
                          width);
    }
}

NNT_API nnt_status nnt_step(nnt_runner *runner, const double *inputs, size_t input_width, double *outputs,
                            size_t output_width, nnt_error *err) {
    nnt_error spare;
    err = nnti_enter(err, &spare);
    if (nnti_given(runner, "runner", err) &&
        nnti_arrays_fit(runner->model, inputs, input_width, outputs, output_width, err))
        nnti_predict_rows(runner, 1, inputs, outputs, 0, output_width, err);
    return err->status;
}

NNT_API nnt_status nnt_stepf(nnt_runner *runner, const float *inputs, size_t input_width, float *outputs,
                             size_t output_width, nnt_error *err) {
    nnt_error spare;
    err = nnti_enter(err, &spare);
    if (nnti_given(runner, "runner", err) &&
        nnti_arrays_fit(runner->model, inputs, input_width, outputs, output_width, err))
        nnti_predict_rows(runner, 1, inputs, outputs, 1, output_width, err);
    return err->status;
}

NNT_API nnt_status nnt_predict(const nnt_model *model, size_t rows, const double *inputs, size_t input_width,
                               double *outputs, size_t output_width, nnt_error *err) {
    nnt_error spare;
    err = nnti_enter(err, &spare);
    nnt_runner *runner = nnti_runner_open(model, rows, err);
    if (runner && rows && nnti_arrays_fit(model, inputs, input_width, outputs, output_width, err))
        nnti_predict_rows(runner, rows, inputs, outputs, 0, output_width, err);
    nnt_runner_free(runner);
    return err->status;
}

NNT_API nnt_status nnt_predictf(const nnt_model *model, size_t rows, const float *inputs, size_t input_width,
                                float *outputs, size_t output_width, nnt_error *err) {
    nnt_error spare;
    err = nnti_enter(err, &spare);
    nnt_runner *runner = nnti_runner_open(model, rows, err);
    if (runner && rows && nnti_arrays_fit(model, inputs, input_width, outputs, output_width, err))
        nnti_predict_rows(runner, rows, inputs, outputs, 1, output_width, err);
    nnt_runner_free(runner);
    return err->status;
}

/* Without `outputs` the rows only set the state. */
static void nnti_predict_test(const nnti_test *test, double *outputs, size_t width, nnt_error *err) {
    const nnt_runner *runner = test->runner;
    for (size_t first = 0, n; first < test->count && !err->status; first += n) {
        n = nnti_runner_take(test->runner, test, first, err);
        for (size_t r = 0; outputs && r < n; r++)
            nnti_emit_row(runner->model, runner->results + r * runner->model->info.outputs, outputs, 0, first + r,
                          width);
    }
}

NNT_API nnt_status nnt_predict_data(nnt_runner *runner, const nnt_data *data, double *outputs, size_t output_width,
                                    nnt_error *err) {
    nnt_error spare;
    err = nnti_enter(err, &spare);
    if (!nnti_given(runner, "runner", err) || !nnti_given(data, "data", err) || !nnti_given(outputs, "outputs", err) ||
        !nnti_output_width_fits(runner->model, output_width, err))
        return err->status;
    nnti_binding binding;
    const nnti_test test = {runner, &binding, NULL, data->info.rows, 0};
    nnti_runner_bind(runner, &binding, data, err);
    nnti_predict_test(&test, outputs, output_width, err);
    nnti_binding_free(&binding);
    return err->status;
}

static void nnti_check_forecast(const nnt_model *model, const nnt_data *future, size_t steps, nnt_error *err) {
    if (!model->info.longest_delay)
        nnti_fail(err, NNT_ERROR_ARGUMENT,
                  "a forecast needs a dynamic model; train one with --net narx, or use predict");
    if (model->info.inputs && !future)
        nnti_fail(err, NNT_ERROR_ARGUMENT,
                  "the model has inputs, such as '%s'; give their coming values with --future FILE",
                  nnt_model_input(model, 0)->name);
    if (model->info.inputs && future && future->info.rows < steps)
        nnti_fail(err, NNT_ERROR_DATA, "a forecast of %zu steps needs as many rows of future inputs, but there are %zu",
                  steps, future->info.rows);
}

NNT_API nnt_status nnt_forecast(nnt_runner *runner, const nnt_data *history, const nnt_data *future, size_t steps,
                                double *outputs, size_t output_width, nnt_error *err) {
    nnt_error spare;
    err = nnti_enter(err, &spare);
    if (!nnti_given(runner, "runner", err) || !nnti_given(history, "history", err) ||
        !nnti_given(outputs, "outputs", err) || !nnti_output_width_fits(runner->model, output_width, err))
        return err->status;
    nnti_binding binding;
    const nnti_test past = {runner, &binding, NULL, history->info.rows, 0}, coming = {runner, &binding, NULL, steps, 1};
    const int one_step = runner->one_step;
    nnti_check_forecast(runner->model, future, steps, err);
    runner->one_step = 1;
    nnti_runner_bind(runner, &binding, history, err);
    nnti_predict_test(&past, NULL, 0, err);
    nnti_binding_free(&binding);
    runner->one_step = one_step;
    runner->short_history |=
        (runner->model->info.feedback ? runner->measured : runner->age) < runner->model->info.longest_delay;
    if (err->status) return err->status;
    if (!runner->model->info.inputs) {
        nnti_predict_rows(runner, steps, NULL, outputs, 0, output_width, err);
        return err->status;
    }
    nnti_binding_open(&binding, &runner->model->encoding, future, 0, 0, err);
    nnti_predict_test(&coming, outputs, output_width, err);
    nnti_binding_free(&binding);
    return err->status;
}
/* Running a model's nets on rows. Here the vector lanes run along a layer's units, which suits a single row. */

/* A failure leaves the runner with the room that it had. */
static void nnti_runner_make_room(nnt_runner *runner, size_t rows, nnt_error *err) {
    const nnt_model *model = runner->model;
    const size_t values = nnti_round_up(nnti_mul(rows, model->row_size), 16),
                 results = nnti_mul(rows, model->info.outputs);
    char *memory = NNTI_NEW(
        char, nnti_add(nnti_add(nnti_mul(values, sizeof(nnti_real)), nnti_mul(results, sizeof(double))), rows), err);
    if (!memory) return;
    nnti_free(runner->values);
    runner->capacity = rows;
    runner->values = (nnti_real *)(void *)memory;
    runner->results = (double *)(void *)(runner->values + values);
    runner->present = (unsigned char *)(runner->results + results);
}

NNTI_FN nnt_runner *nnti_runner_open(const nnt_model *model, size_t rows, nnt_error *err) {
    nnt_runner *runner = nnti_given(model, "model", err) ? NNTI_NEW(nnt_runner, 1, err) : NULL;
    if (!runner) return NULL;
    runner->model = model;
    nnti_runner_make_room(runner, model->info.longest_delay ? 1 : nnti_max(1, nnti_min(rows, NNTI_RUNNER_ROWS)), err);
    runner->raw = NNTI_NEW(double, nnti_max(model->info.inputs, model->info.outputs + 1), err);
    runner->watches = NNTI_NEW(nnti_watch, model->info.inputs, err);
    if (model->info.longest_delay) nnti_runner_add_streams(runner, err);
    if (!err->status) return runner;
    nnt_runner_free(runner);
    return NULL;
}

NNT_API nnt_runner *nnt_runner_create(const nnt_model *model, nnt_error *err) {
    nnt_error spare;
    return nnti_runner_open(model, NNTI_RUNNER_ROWS, nnti_enter(err, &spare));
}

NNT_API nnt_status nnt_runner_set_device(nnt_runner *runner, nnt_device *device, nnt_error *err) {
    nnt_error spare;
    err = nnti_enter(err, &spare);
    if (!nnti_given(runner, "runner", err) || !nnti_given(device, "device", err)) return err->status;
    const size_t rows = nnti_max(runner->capacity, nnti_min(16384, ((size_t)1 << 23) / runner->model->row_size));
    nnti_predictor *predictor = device->predictor(device, runner->model, rows, err);
    if (predictor) nnti_runner_make_room(runner, rows, err);
    nnti_predictor *unused = err->status ? predictor : runner->predictor;
    if (unused) unused->close(unused);
    if (!err->status) runner->predictor = predictor;
    return err->status;
}

NNT_API void nnt_runner_free(nnt_runner *runner) {
    if (!runner) return;
    if (runner->predictor) runner->predictor->close(runner->predictor);
    nnti_free(runner->values);
    nnti_free(runner->raw);
    nnti_free(runner->watches);
    nnti_free(runner->streams);
    nnti_free(runner);
}

/* Counts what is odd about a row, and returns whether it gets a prediction. */
static int nnti_runner_watch(nnt_runner *runner, const double *raw, size_t number, nnt_error *err) {
    const nnt_model *model = runner->model;
    size_t present = model->info.longest_delay;
    for (size_t i = 0; i < model->info.inputs; i++) {
        present += !nnti_is_nan(raw[i]);
        if (!nnti_is_nan(raw[i]) && !nnti_is_finite(raw[i]))
            nnti_fail(err, NNT_ERROR_DATA, "row %zu, column %zu ('%s') is infinite; use NaN for a missing value",
                      number, i + 1, nnt_model_input(model, i)->name);
    }
    runner->empty_rows += !present;
    for (size_t i = 0; present && !err->status && i < model->info.inputs; i++) {
        const double middle = model->gates.middles[i];
        nnti_watch *watch = &runner->watches[i];
        if (nnti_is_nan(raw[i])) {
            watch->counts[NNTI_ODD_MISSING]++;
        } else if (nnt_model_input(model, i)->kind != NNT_KIND_NUMBER) {
            watch->counts[NNTI_ODD_UNSEEN] += nnti_category_of(nnt_model_input(model, i), raw[i]) == NNTI_NONE;
        } else if (nnti_bits(fabs(raw[i] - middle)) > model->gates.reaches[i]) {
            if (!watch->counts[NNTI_ODD_FAR]++ || fabs(raw[i] - middle) > fabs(watch->farthest - middle))
                watch->farthest = raw[i];
        }
    }
    return present != 0;
}

NNTI_FN void nnti_runner_admit_any(nnt_runner *runner, size_t slot, const void *raw, int floats, size_t number,
                                   nnt_error *err) {
    const nnt_model *model = runner->model;
    for (size_t i = 0; i < model->info.inputs; i++) runner->raw[i] = nnti_number_at(raw, floats, i);
    runner->present[slot] = (unsigned char)nnti_runner_watch(runner, runner->raw, number, err);
    nnti_encode_inputs(&model->encoding, runner->raw, model->info.longest_delay != 0,
                       runner->values + slot * model->row_size, 1);
}

static void nnti_runner_admit_row(nnt_runner *runner, size_t slot, const nnti_binding *binding, size_t row,
                                  nnt_error *err) {
    const nnt_data *data = binding->data;
    nnti_binding_inputs(binding, row, runner->raw);
    for (size_t i = 0; !binding->numbers && i < runner->model->info.inputs; i++) {
        nnti_watch *watch = &runner->watches[i];
        if (!binding->maps[i] || watch->unseen[0] || nnti_is_nan(runner->raw[i]) || runner->raw[i] >= 0) continue;
        const size_t column = binding->columns[i];
        nnti_format(watch->unseen, sizeof watch->unseen, "%s",
                    data->columns[column].categories.items[(size_t)nnti_row(data, row)[column]]);
    }
    nnti_runner_admit(runner, slot, runner->raw, 0, nnti_row_number(data, row), err);
}

static void nnti_step_for_rows(const nnt_runner *runner, const nnti_row_step *step, size_t rows) {
    const nnti_kernels *kernels = runner->model->kernels;
    const size_t ld = runner->model->row_size, n = step->n;
    nnti_real *y = runner->values + step->y;
    for (size_t r = 0; step->start && r < rows; r++) memcpy(y + r * ld, step->start, n * sizeof *y);
    for (size_t i = 0; i < step->k; i += 64) {
        const nnti_real *x = runner->values + step->x + i;
        const nnti_product p = {rows, n, nnti_min(64, step->k - i), x, ld, 1, step->b + i * n, n, y, ld, NULL, 1};
        kernels->product(&p);
    }
    kernels->activate(step->f, rows, n, y, ld);
}

/* Returns the first row's output units: their sums, under softmax. */
NNTI_INLINE const nnti_real *nnti_member_run(const nnt_runner *runner, size_t m, size_t rows, nnt_error *on_device) {
    const nnti_member *member = &runner->model->members[m];
    const size_t count = member->net.link_count;
    nnti_real *outputs = runner->values + member->steps[count - 1].y;
    if (on_device) {
        runner->predictor->run(runner->predictor, m, outputs, runner->model->row_size, on_device);
        return outputs;
    }
    if (rows == 1) runner->model->kernels->row_steps(member->steps, count, runner->values);
    for (size_t k = 0; rows > 1 && k < count; k++) nnti_step_for_rows(runner, &member->steps[k], rows);
    return outputs;
}

static void nnti_add_softmax(const nnti_real *sums, size_t count, double *scratch, double *result) {
    double top = (double)sums[0], total = 0;
    for (size_t k = 1; k < count; k++) top = fmax(top, (double)sums[k]);
    for (size_t k = 0; k < count; k++) total += scratch[k] = exp((double)sums[k] - top);
    for (size_t k = 0; k < count; k++) result[k] += scratch[k] / total;
}

NNTI_FN void nnti_make_probabilities(double *p, size_t count) {
    const size_t best = nnti_largest(p, count);
    double total = 0;
    for (size_t k = 0; k < count; k++) total += p[k] = p[k] > 0 ? p[k] : k == best ? DBL_MIN : 0;
    for (size_t k = 0; k < count; k++) p[k] /= total;
}

static NNTI_FORCE void nnti_run_rows(nnt_runner *runner, const size_t rows, nnt_error *on_device) {
    const nnt_model *model = runner->model;
    const size_t outputs = model->info.outputs;
    double *results = runner->results;
    for (size_t r = 0; r < rows; r++) nnti_start_result(model, results + r * outputs);
    for (size_t m = 0; m < model->info.members; m++) {
        const nnti_member *member = &model->members[m];
        const nnt_layer *output = &nnti_net_output(&member->net)->view;
        const nnti_real *y = nnti_member_run(runner, m, rows, on_device);
        const double *shares = model->shares + member->first_output;
        for (size_t r = 0; r < rows; r++, y += model->row_size) {
            double *result = results + r * outputs + member->first_output;
            if (output->activation == NNT_ACTIVATION_SOFTMAX) nnti_add_softmax(y, outputs, runner->raw, result);
            else
                for (size_t k = 0; k < output->units; k++) result[k] += shares[k] * (double)y[k];
        }
    }
    for (size_t r = 0; r < rows; r++, results += outputs) {
        if (model->info.classes) nnti_make_probabilities(results, outputs);
        for (size_t k = 0; !runner->present[r] && k < outputs; k++) results[k] = nnti_nan();
    }
}

NNTI_FN void nnti_runner_run(nnt_runner *runner, size_t rows) {
    if (runner->streams) nnti_runner_advance(runner);
    else if (rows == 1) nnti_run_rows(runner, 1, NULL);
    else nnti_run_rows(runner, rows, NULL);
}

NNTI_FN size_t nnti_runner_take(nnt_runner *runner, const nnti_test *test, size_t first, nnt_error *err) {
    const size_t n = nnti_min(runner->capacity, test->count - first), row = nnti_test_row(test, first);
    if (runner->streams && !test->continues && (!first || nnti_starts_record(test->binding->data, row)))
        nnt_runner_reset(runner);
    for (size_t r = 0; r < n; r++) nnti_runner_admit_row(runner, r, test->binding, nnti_test_row(test, first + r), err);
    if (runner->predictor) {
        runner->predictor->take(runner->predictor, runner->values, runner->model->row_size, n, err);
        nnti_run_rows(runner, n, err);
    } else if (!err->status) {
        nnti_runner_run(runner, n);
    }
    if (!runner->streams || !test->binding->with_targets || (!runner->one_step && runner->age > runner->warmup))
        return n;
    runner->measured += nnti_binding_targets(test->binding, row, runner->raw) != 0;
    nnti_runner_feed(runner);
    return n;
}
/* Scoring a model against known targets. */

NNTI_FN nnt_score *nnti_score_create(size_t targets, size_t classes, nnt_error *err) {
    const size_t arrays =
        nnti_add(nnti_mul(targets, sizeof(nnt_errors)), nnti_mul(nnti_mul(classes, classes), sizeof(size_t)));
    nnt_score *score = (nnt_score *)nnti_alloc(1, nnti_add(sizeof *score, arrays), err);
    if (!score) return NULL;
    score->target_count = targets;
    score->class_count = classes;
    score->targets = targets ? nnti_score_targets(score) : NULL;
    score->confusion = classes ? nnti_score_confusion(score) : NULL;
    return score;
}

NNT_API void nnt_score_free(nnt_score *score) { nnti_free(score); }

/* Weighted sums for one target, in units of its training range, so that no square overflows. */
typedef struct nnti_sums {
    double unit, weight;
    double squares, sizes;                   /* of the errors */
    double baseline_squares, baseline_sizes; /* of the training mean's errors */
    double mean, spread;                     /* Welford's, of the targets */
} nnti_sums;

static void nnti_sums_add(nnti_sums *s, double weight, double target, double prediction, double baseline) {
    const double error = (prediction - target) / s->unit, miss = (baseline - target) / s->unit, step = miss - s->mean;
    s->weight += weight;
    s->squares += weight * error * error;
    s->sizes += weight * fabs(error);
    s->baseline_squares += weight * miss * miss;
    s->baseline_sizes += weight * fabs(miss);
    s->mean += step * (weight / s->weight);
    s->spread += weight * step * (miss - s->mean);
}

static void nnti_errors_from(nnt_errors *errors, const nnti_sums *s) {
    const double weight = s->weight > 0 ? s->weight : nnti_nan();
    errors->rmse = s->unit * sqrt(s->squares / weight);
    errors->mae = s->unit * (s->sizes / weight);
    errors->baseline_rmse = s->unit * sqrt(s->baseline_squares / weight);
    errors->baseline_mae = s->unit * (s->baseline_sizes / weight);
    errors->r2 = s->spread > 0 ? 1 - s->squares / s->spread : nnti_nan();
}

static void nnti_score_errors(nnt_score *score, const nnti_sums *sums) {
    nnti_sums all;
    double r2 = 0, with_r2 = 0;
    memset(&all, 0, sizeof all);
    for (size_t k = 0; k < score->target_count; k++) all.unit = fmax(all.unit, sums[k].unit);
    for (size_t k = 0; k < score->target_count; k++) {
        nnt_errors *errors = &nnti_score_targets(score)[k];
        const double ratio = sums[k].unit / all.unit;
        nnti_errors_from(errors, &sums[k]);
        score->all.count += errors->count;
        all.weight += sums[k].weight;
        all.squares += sums[k].squares * ratio * ratio;
        all.sizes += sums[k].sizes * ratio;
        all.baseline_squares += sums[k].baseline_squares * ratio * ratio;
        all.baseline_sizes += sums[k].baseline_sizes * ratio;
        r2 += sums[k].spread > 0 ? errors->r2 : 0;
        with_r2 += sums[k].spread > 0;
    }
    nnti_errors_from(&score->all, &all);
    if (with_r2 > 0) score->all.r2 = r2 / with_r2;
}

typedef struct nnti_scoring {
    const nnt_model *model;
    nnt_score *score;
    nnti_sums *sums;
    size_t commonest;
    double weight, known_weight; /* of all rows, and of those whose class the model has */
} nnti_scoring;

static void nnti_score_row(nnti_scoring *s, double weight, const double *targets, const double *result) {
    const nnti_unit *units = s->model->encoding.units + s->model->encoding.input_units;
    nnt_score *score = s->score;
    score->rows++;
    s->weight += weight;
    for (size_t k = 0; k < score->target_count; k++) {
        if (nnti_is_nan(targets[k])) continue;
        nnti_score_targets(score)[k].count++;
        nnti_sums_add(&s->sums[k], weight, targets[k], result[k], units[k].mean);
    }
    if (!score->class_count) return;
    if (targets[0] < 0) {
        score->unknown++;
        return;
    }
    const size_t truth = (size_t)targets[0], answer = nnti_largest(result, score->class_count);
    nnti_score_confusion(score)[truth * score->class_count + answer]++;
    s->known_weight += weight;
    score->accuracy += truth == answer ? weight : 0;
    score->baseline_accuracy += truth == s->commonest ? weight : 0;
    score->cross_entropy -= weight * log(fmax(result[truth], DBL_MIN));
}

static void nnti_score_test(nnti_scoring *s, const nnti_test *test, nnt_error *err) {
    nnt_runner *runner = test->runner;
    for (size_t first = 0, n; first < test->count && !err->status; first += n) {
        n = nnti_runner_take(runner, test, first, err);
        if (runner->streams && runner->age <= runner->warmup) continue;
        for (size_t r = 0; r < n; r++) {
            const size_t row = nnti_test_row(test, first + r);
            const double weight = nnti_row_weight(test->binding->data, row);
            if (runner->present[r] && weight > 0 && nnti_binding_targets(test->binding, row, runner->raw))
                nnti_score_row(s, weight, runner->raw, runner->results + r * s->model->info.outputs);
            else s->score->skipped++;
        }
    }
}

static nnt_score *nnti_score_once(const nnti_test *tests, size_t count, nnt_error *err) {
    if (err->status || !tests->runner) return NULL;
    const nnt_model *model = tests->runner->model;
    const nnti_unit *units = model->encoding.units + model->encoding.input_units;
    const size_t classes = model->info.classes, targets = classes ? 0 : model->info.targets;
    nnt_score *score = nnti_score_create(targets, classes, err);
    nnti_scoring s = {model, score, NNTI_NEW(nnti_sums, targets, err), 0, 0, 0};
    if (score && s.sums) {
        for (size_t k = 0; k < classes; k++)
            if (units[k].mean > units[s.commonest].mean) s.commonest = k;
        for (size_t k = 0; k < targets; k++) {
            const nnt_column *column = nnt_model_target(model, k);
            s.sums[k].unit = column->max / 2 > column->min / 2 ? column->max / 2 - column->min / 2 : 1;
        }
        for (size_t i = 0; i < count; i++) nnti_score_test(&s, &tests[i], err);
        nnti_score_errors(score, s.sums);
        score->accuracy = classes && s.weight > 0 ? score->accuracy / s.weight : nnti_nan();
        score->baseline_accuracy = classes && s.weight > 0 ? score->baseline_accuracy / s.weight : nnti_nan();
        score->cross_entropy = s.known_weight > 0 ? score->cross_entropy / s.known_weight : nnti_nan();
        if (!score->rows && tests->runner->streams)
            nnti_fail(err, NNT_ERROR_DATA, "no row with a target is left to score, after %zu of warm-up in each record",
                      tests->runner->warmup);
        if (!score->rows)
            nnti_fail(err, NNT_ERROR_DATA, "no row has both an input and a target, so none can be scored");
    }
    nnti_free(s.sums);
    if (!err->status) return score;
    nnti_free(score);
    return NULL;
}

/* A dynamic model has one test. */
NNTI_FN nnt_score *nnti_score_tests(const nnti_test *tests, size_t count, nnt_error *err) {
    nnt_runner *runner = tests->runner;
    nnt_score *score = nnti_score_once(tests, count, err), *fed = score;
    if (!score) return NULL;
    if (runner->model->info.feedback && !runner->one_step && score->target_count) {
        nnti_test again = *tests; /* on a runner of its own, so that no warning counts twice */
        again.runner = nnti_runner_open(runner->model, 1, err);
        nnt_runner_set_feedback(again.runner, runner->warmup ? (long)runner->warmup : NNT_OFF, 1, err);
        fed = nnti_score_once(&again, 1, err);
        nnt_runner_free(again.runner);
    }
    score->all.rmse_one_step = fed && runner->streams ? fed->all.rmse : nnti_nan();
    for (size_t k = 0; k < score->target_count; k++)
        nnti_score_targets(score)[k].rmse_one_step = fed && runner->streams ? fed->targets[k].rmse : nnti_nan();
    if (fed != score) nnti_free(fed);
    if (fed) return score;
    nnti_free(score);
    return NULL;
}

NNT_API nnt_score *nnt_evaluate(nnt_runner *runner, const nnt_data *data, nnt_error *err) {
    nnt_error spare;
    err = nnti_enter(err, &spare);
    if (!nnti_given(runner, "runner", err) || !nnti_given(data, "data", err)) return NULL;
    nnti_binding binding;
    nnti_binding_open(&binding, &runner->model->encoding, data, 0, 1, err);
    if (runner->streams) nnti_check_time_order(data, err);
    const nnti_test test = {runner, &binding, NULL, data->info.rows, 0};
    nnt_score *score = nnti_score_tests(&test, 1, err);
    nnti_binding_free(&binding);
    return score;
}
/* A runner of a dynamic model: its streams, their state, and the measurements that it is fed. Each member of a
 * committee runs on its own outputs. */

static void nnti_runner_carve(nnt_runner *runner, nnti_carver *carver) {
    const nnt_model *model = runner->model;
    nnti_stream spare;
    runner->streams = NNTI_CARVE(carver, nnti_stream, model->info.members);
    for (size_t m = 0; m < model->info.members; m++)
        nnti_stream_carve(runner->streams ? &runner->streams[m] : &spare, &model->members[m].course, 1, carver);
}

NNTI_FN void nnti_runner_add_streams(nnt_runner *runner, nnt_error *err) {
    nnti_carver carver = {NULL, 0};
    nnti_runner_carve(runner, &carver);
    carver.memory = (char *)nnti_alloc(carver.used, 1, err);
    carver.used = 0;
    nnti_runner_carve(runner, &carver);
    nnt_runner_set_feedback(runner, 0, 0, err);
}

NNT_API nnt_status nnt_runner_set_feedback(nnt_runner *runner, long warmup, int one_step, nnt_error *err) {
    nnt_error spare;
    err = nnti_enter(err, &spare);
    if (!nnti_given(runner, "runner", err)) return err->status;
    const nnt_model_info *info = &runner->model->info;
    if (warmup < NNT_OFF) nnti_fail(err, NNT_ERROR_ARGUMENT, "the warm-up is %ld rows; give NNT_OFF for none", warmup);
    if (!info->longest_delay && (warmup > 0 || one_step > 0))
        nnti_fail(err, NNT_ERROR_ARGUMENT, "--warmup and --one-step are for dynamic nets, such as --net narx");
    if (err->status) return err->status;
    runner->warmup = nnti_warmup(warmup, info->longest_delay);
    runner->one_step = one_step ? one_step > 0 : !info->inputs;
    return NNT_OK;
}

NNT_API void nnt_runner_reset(nnt_runner *runner) {
    if (!runner || !runner->streams) return;
    for (size_t m = 0; m < runner->model->info.members; m++)
        nnti_stream_reset(&runner->streams[m], &runner->model->members[m].course);
    runner->age = runner->measured = 0;
}

NNTI_FN void nnti_add_outputs(const nnt_model *model, size_t member, const nnti_course *course, const nnti_real *frame,
                              double *result) {
    const nnti_real *y = frame + nnti_course_output(course)->values;
    const size_t first = model->members[member].first_output;
    for (size_t k = 0; k < nnti_net_output(course->net)->view.units; k++)
        result[first + k] += model->shares[first + k] * (double)y[k];
}

NNTI_FN int nnti_target_width_fits(const nnt_model *model, size_t width, nnt_error *err) {
    if (width != model->info.targets)
        nnti_fail(err, NNT_ERROR_ARGUMENT, "the target width is %zu, but the model has %zu targets", width,
                  model->info.targets);
    return !err->status;
}

NNTI_FN void nnti_runner_advance(nnt_runner *runner) {
    const nnt_model *model = runner->model;
    int runaway = 0;
    nnti_start_result(model, runner->results);
    for (size_t m = 0; m < model->info.members; m++) {
        const nnti_course *course = &model->members[m].course;
        const nnti_real *frame = nnti_stream_step(&runner->streams[m], course, runner->values);
        nnti_add_outputs(model, m, course, frame, runner->results);
        for (size_t k = 0; k < model->info.targets; k++) {
            const nnt_column *target = nnt_model_target(model, k);
            const nnti_unit *unit = &model->encoding.units[model->encoding.input_units + k];
            const double y = unit->offset + unit->scale * (double)frame[nnti_course_output(course)->values + k];
            runaway |= !model->info.classes && fabs(y - target->mean) > 20 * (target->max - target->min) &&
                       target->max > target->min;
        }
    }
    runner->runaways += (size_t)runaway;
    if (model->info.classes) nnti_make_probabilities(runner->results, model->info.outputs);
    runner->age += runner->age != NNTI_NONE;
}

NNTI_FN void nnti_runner_feed(nnt_runner *runner) {
    const nnt_model *model = runner->model;
    nnti_encode_targets(&model->encoding, runner->raw, runner->values, 1);
    for (size_t m = 0; m < model->info.members; m++)
        nnti_stream_feed(&runner->streams[m], &model->members[m].course, runner->values);
}

NNT_API nnt_status nnt_runner_measure(nnt_runner *runner, const double *targets, size_t target_width, nnt_error *err) {
    nnt_error spare;
    err = nnti_enter(err, &spare);
    if (!nnti_given(runner, "runner", err) || !nnti_given(targets, "targets", err)) return err->status;
    const nnt_model *model = runner->model;
    if (!nnti_target_width_fits(model, target_width, err)) return err->status;
    for (size_t k = 0; k < target_width; k++) {
        if (!nnti_is_nan(targets[k]) && !nnti_is_finite(targets[k]))
            return nnti_fail(err, NNT_ERROR_DATA, "target %zu is infinite; use NaN for a missing value", k + 1);
        runner->raw[k] = model->info.classes ? nnti_class_of_code(&model->encoding, targets[k]) : targets[k];
    }
    if (runner->streams) nnti_runner_feed(runner);
    return NNT_OK;
}

/* Fills the state from `in`, or else `out` from the state: by member, then by layer, from the latest step back. */
static nnt_status nnti_runner_transfer(const nnt_runner *runner, const double *in, double *out, size_t count,
                                       nnt_error *err) {
    nnt_error spare;
    err = nnti_enter(err, &spare);
    if (!nnti_given(runner, "runner", err) || (count && !nnti_given(in ? in : out, "state", err))) return err->status;
    const nnt_model *model = runner->model;
    if (count != model->info.state_size)
        nnti_fail(err, NNT_ERROR_ARGUMENT, "the model's state has %zu values, not %zu", model->info.state_size, count);
    for (size_t i = 0; in && i < count && !err->status; i++)
        if (!nnti_is_finite(in[i]) || fabs(in[i]) > NNTI_FARTHEST)
            nnti_fail(err, NNT_ERROR_DATA, "value %zu of the state is too large, or not a number", i + 1);
    for (size_t m = 0, at = 0; count && m < model->info.members && !err->status; m++) {
        const nnti_course *course = &model->members[m].course;
        for (size_t l = 0; l < course->net->layer_count; l++) {
            const nnti_layer *layer = &course->net->layers[l];
            for (size_t ago = 0; ago < nnti_max(layer->reach, !l); ago++) {
                nnti_real *values = nnti_stream_frame(&runner->streams[m], course, ago) + course->stages[l].values;
                for (size_t j = 0; j < layer->view.units; j++, at++) {
                    if (in) values[j] = (nnti_real)in[at];
                    else if (out) out[at] = (double)values[j];
                }
            }
        }
    }
    return err->status;
}

NNT_API nnt_status nnt_runner_get_state(const nnt_runner *runner, double *state, size_t count, nnt_error *err) {
    return nnti_runner_transfer(runner, NULL, state, count, err);
}

NNT_API nnt_status nnt_runner_set_state(nnt_runner *runner, const double *state, size_t count, nnt_error *err) {
    return nnti_runner_transfer(runner, state, NULL, count, err);
}

NNTI_FN void nnti_check_time_order(const nnt_data *data, nnt_error *err) {
    if (data->info.dated < 0)
        nnti_fail(err, NNT_ERROR_DATA,
                  "the dates descend, but a dynamic net reads rows as time steps; sort them, oldest first");
}

NNTI_FN void nnti_runner_bind(nnt_runner *runner, nnti_binding *binding, const nnt_data *data, nnt_error *err) {
    const nnt_model *model = runner->model;
    nnt_error cause;
    cause.status = err->status;
    if (runner->streams) nnti_check_time_order(data, &cause);
    const int optional = !cause.status && model->info.inputs && !runner->one_step;
    nnti_binding_open(binding, &model->encoding, data, 0, model->info.feedback, &cause);
    if (!model->info.feedback || cause.status != NNT_ERROR_DATA || !optional) {
        if (cause.status && !err->status) *err = cause;
        return;
    }
    nnti_binding_free(binding);
    nnti_binding_open(binding, &model->encoding, data, 0, 0, err);
    runner->unmeasured = runner->warmup != 0;
}
/* A runner's warnings, in words. */

enum { NNTI_WARNINGS_OF_A_KIND = 5 };

static const char *nnti_rows_word(size_t count) { return count == 1 ? "row" : "rows"; }

static void nnti_word_oddity(nnt_runner *runner, size_t input, nnti_oddity oddity) {
    const nnt_column *column = nnt_model_input(runner->model, input);
    const nnti_watch *watch = &runner->watches[input];
    const size_t count = watch->counts[oddity], size = sizeof runner->warning;
    char name[100], *out = runner->warning;
    nnti_format(name, sizeof name, "%s", column->name);
    if (oddity == NNTI_ODD_FAR)
        nnti_format(out, size, "'%s' is far outside its training range of %g to %g in %zu %s, reaching %g", name,
                    column->min, column->max, count, nnti_rows_word(count), watch->farthest);
    else if (oddity == NNTI_ODD_UNSEEN)
        nnti_format(out, size, "'%s' has a category that training did not see%s%s%s in %zu %s; it was taken as missing",
                    name, watch->unseen[0] ? " ('" : "", watch->unseen, watch->unseen[0] ? "')" : "", count,
                    nnti_rows_word(count));
    else if (runner->streams)
        nnti_format(out, size, "'%s' is missing in %zu %s; it kept its last value", name, count, nnti_rows_word(count));
    else if (column->kind == NNT_KIND_NUMBER)
        nnti_format(out, size, "'%s' is missing in %zu %s; its training mean of %g stood in", name, count,
                    nnti_rows_word(count), column->mean);
    else
        nnti_format(out, size, "'%s' is missing in %zu %s; the training rows' mix of categories stood in", name, count,
                    nnti_rows_word(count));
}

NNT_API const char *nnt_runner_warning(nnt_runner *runner, size_t index) {
    static const char *const kinds[] = {"had unseen categories", "went far outside their training range",
                                        "had missing values"};
    for (int oddity = 0; runner && oddity < NNTI_ODDITIES; oddity++) {
        size_t found = 0;
        for (size_t i = 0; i < runner->model->info.inputs; i++) {
            if (!runner->watches[i].counts[oddity] || ++found > NNTI_WARNINGS_OF_A_KIND || index--) continue;
            nnti_word_oddity(runner, i, (nnti_oddity)oddity);
            return runner->warning;
        }
        if (found <= NNTI_WARNINGS_OF_A_KIND || index--) continue;
        nnti_format(runner->warning, sizeof runner->warning, "%zu inputs in all %s", found, kinds[oddity]);
        return runner->warning;
    }
    if (runner && runner->runaways && !index--)
        return "the outputs ran far outside their training range, so the run may have become unstable";
    if (runner && runner->short_history && !index--)
        return "the history has fewer measured rows than the longest delay, so the forecast starts from a guess";
    if (runner && runner->unmeasured && !index--)
        return "there are no measured targets to start from, so the run starts from their training mean";
    if (!runner || !runner->empty_rows || index) return NULL;
    nnti_format(runner->warning, sizeof runner->warning, "%zu %s had no input at all, and got no prediction",
                runner->empty_rows, nnti_rows_word(runner->empty_rows));
    return runner->warning;
}
/* Reading and writing a layer's weights, with the scaling folded in. */

static const nnti_layer *nnti_weights_layer(const nnt_model *model, size_t member, size_t l, const double *weights,
                                            size_t count, nnt_error *err) {
    if (!nnti_given(model, "model", err) || !nnti_given(weights, "weights", err)) return NULL;
    const nnt_layer *layer = nnt_model_layer(model, member, l);
    if (!layer || l == 0) {
        nnti_fail(err, NNT_ERROR_ARGUMENT, "the model has no weights in layer %zu of member %zu; layer 0 is the inputs",
                  l, member);
        return NULL;
    }
    if (count == layer->units * (layer->fan_in + 1)) return &model->members[member].net.layers[l];
    nnti_fail(err, NNT_ERROR_ARGUMENT, "layer %zu has %zu rows of %zu weights and a bias, which is %zu values, not %zu",
              l, layer->units, layer->fan_in, layer->units * (layer->fan_in + 1), count);
    return NULL;
}

/* The scaling that unit j's weights can take in. */
static nnti_unit nnti_folded_output(const nnt_model *model, const nnti_member *member, const nnti_layer *layer,
                                    size_t j) {
    const nnti_unit none = {0, 1, 0};
    if (layer != nnti_net_output(&member->net) || layer->view.activation != NNT_ACTIVATION_LINEAR) return none;
    return model->encoding.units[model->encoding.input_units + member->first_output + j];
}

/* The scaling that a weight's source carries: that of an input, or of a linear output that is fed back. */
static nnti_unit nnti_folded_source(const nnt_model *model, const nnti_member *member, const nnti_layer *layer,
                                    size_t column) {
    const nnti_link *link = &member->net.links[layer->first_link + layer->view.source_count - 1];
    while (link->column > column) link--;
    if (!link->from) return model->encoding.units[column - link->column];
    return nnti_folded_output(model, member, &member->net.layers[link->from], column - link->column);
}

NNT_API nnt_status nnt_model_get_weights(const nnt_model *model, size_t member, size_t layer, double *weights,
                                         size_t count, nnt_error *err) {
    nnt_error spare;
    err = nnti_enter(err, &spare);
    const nnti_layer *found = nnti_weights_layer(model, member, layer, weights, count, err);
    if (!found) return err->status;
    const nnti_member *owner = &model->members[member];
    const size_t fan_in = found->view.fan_in;
    for (size_t j = 0; j < found->view.units; j++, weights += fan_in + 1) {
        const double *w = owner->weights + found->offset + j * found->row_length;
        const nnti_unit out = nnti_folded_output(model, owner, found, j);
        double bias = found->view.bias ? w[fan_in] * out.scale + out.offset : 0;
        for (size_t i = 0; i < fan_in; i++) {
            const nnti_unit in = nnti_folded_source(model, owner, found, i);
            weights[i] = w[i] * out.scale / in.scale;
            bias -= weights[i] * in.offset;
        }
        weights[fan_in] = bias;
    }
    return NNT_OK;
}

NNT_API nnt_status nnt_model_set_weights(nnt_model *model, size_t member, size_t layer, const double *weights,
                                         size_t count, nnt_error *err) {
    nnt_error spare;
    err = nnti_enter(err, &spare);
    const nnti_layer *found = nnti_weights_layer(model, member, layer, weights, count, err);
    const size_t size = found ? found->view.units * found->row_length : 0;
    double *scaled = NNTI_NEW(double, size + 1, err);
    if (!found || !scaled) return err->status;
    const nnti_member *owner = &model->members[member];
    const size_t fan_in = found->view.fan_in;
    for (size_t j = 0; j < found->view.units; j++, weights += fan_in + 1) {
        double *w = scaled + j * found->row_length, bias = weights[fan_in];
        const nnti_unit out = nnti_folded_output(model, owner, found, j);
        for (size_t i = 0; i < fan_in; i++) {
            const nnti_unit in = nnti_folded_source(model, owner, found, i);
            w[i] = weights[i] / out.scale * in.scale;
            bias += weights[i] * in.offset;
        }
        if (found->view.bias) w[fan_in] = (bias - out.offset) / out.scale;
        else if (!(fabs(bias - out.offset) <= 1e-9 * (fabs(weights[fan_in]) + fabs(out.offset))))
            nnti_fail(err, NNT_ERROR_ARGUMENT, "layer %zu has no biases, so row %zu must end in %.17g", layer, j + 1,
                      out.offset - (bias - weights[fan_in]));
    }
    for (size_t i = 0; i < size && !err->status; i++) {
        const int cut = owner->net.mask && !owner->net.mask[found->offset + i];
        const double before = owner->weights[found->offset + i];
        if (!nnti_is_finite(scaled[i]) || fabs(scaled[i]) > FLT_MAX ||
            (cut && fabs(scaled[i] - before) > 1e-9 * fabs(before)))
            nnti_fail(err, NNT_ERROR_ARGUMENT, "weight %zu of unit %zu %s", i % found->row_length + 1,
                      i / found->row_length + 1,
                      cut ? "is masked, and cannot change" : "is too large, or not a number");
    }
    if (!err->status) {
        memcpy(owner->weights + found->offset, scaled, size * sizeof *scaled);
        nnti_member_prepare(owner);
    }
    nnti_free(scaled);
    return err->status;
}

NNT_API nnt_status nnt_model_output_scale(const nnt_model *model, size_t output, double *offset, double *scale,
                                          nnt_error *err) {
    nnt_error spare;
    err = nnti_enter(err, &spare);
    if (!nnti_given(model, "model", err) || !nnti_given(offset, "offset", err) || !nnti_given(scale, "scale", err))
        return err->status;
    if (output >= model->info.outputs)
        return nnti_fail(err, NNT_ERROR_ARGUMENT, "the model has %zu outputs, numbered from 0, and no output %zu",
                         model->info.outputs, output);
    const nnti_unit *unit = &model->encoding.units[model->encoding.input_units + output];
    const int folded = nnti_net_output(&model->members[0].net)->view.activation == NNT_ACTIVATION_LINEAR;
    *offset = folded ? 0 : unit->offset;
    *scale = folded ? 1 : unit->scale;
    return NNT_OK;
}

/* Opening and safely replacing files, by UTF-8 path. */
#ifndef NNTI_FILE_H
#define NNTI_FILE_H


#ifndef NNTRAIN_NO_STDIO
#include <stdio.h>

/* Opens for binary reading; "-" is standard input, which nnti_file_close leaves open. */
NNTI_FN FILE *nnti_file_open(const char *path, nnt_error *err);
NNTI_FN void nnti_file_close(FILE *file);

/* Returns the bytes read: fewer than `size` at the end of the file, or on an error. */
NNTI_FN size_t nnti_file_read(FILE *file, const char *path, void *bytes, size_t size, nnt_error *err);

/* Gives `path` these contents, or leaves it as it was. */
NNTI_FN nnt_status nnti_file_replace(const char *path, const void *bytes, size_t size, nnt_error *err);
#endif

#endif
/* Opening and safely replacing files, on POSIX, Windows and plain C. */

#ifndef NNTRAIN_NO_STDIO
#include <errno.h>

#if defined(_WIN32)
#include <fcntl.h>
#include <io.h>
#include <windows.h>

enum { NNTI_PATH_SIZE = 4096 };

static int nnti_widen(const char *text, wchar_t wide[NNTI_PATH_SIZE]) {
    if (MultiByteToWideChar(CP_UTF8, MB_ERR_INVALID_CHARS, text, -1, wide, NNTI_PATH_SIZE)) return 1;
    errno = EINVAL;
    return MultiByteToWideChar(CP_ACP, 0, text, -1, wide, NNTI_PATH_SIZE) != 0; /* as main() gets its arguments */
}

static FILE *nnti_fopen(const char *path, const char *mode) {
    wchar_t wide[NNTI_PATH_SIZE];
    return nnti_widen(path, wide) ? _wfopen(wide, *mode == 'r' ? L"rb" : L"wb") : NULL;
}

static int nnti_replace_whole(const char *path, const char *draft, const void *bytes, size_t size) {
    wchar_t from[NNTI_PATH_SIZE], to[NNTI_PATH_SIZE];
    FILE *file = nnti_widen(draft, from) && nnti_widen(path, to) ? _wfopen(from, L"wb") : NULL;
    if (!file) return 0;
    int ok = fwrite(bytes, 1, size, file) == size && fflush(file) == 0 && _commit(_fileno(file)) == 0;
    ok = fclose(file) == 0 && ok;
    if (ok && MoveFileExW(from, to, MOVEFILE_REPLACE_EXISTING | MOVEFILE_WRITE_THROUGH)) return 1;
    int cause = ok ? EACCES : errno;
    DeleteFileW(from);
    errno = cause;
    return 0;
}

static long nnti_process_id(void) { return (long)GetCurrentProcessId(); }

#elif defined(__unix__) || defined(__APPLE__)
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

static FILE *nnti_fopen(const char *path, const char *mode) { return fopen(path, mode); }

/* Writes everything and closes the descriptor. */
static int nnti_write_out(int file, const void *bytes, size_t size, int to_disk) {
    size_t done = 0;
    while (done < size) {
        ssize_t written = write(file, (const char *)bytes + done, nnti_min(size - done, (size_t)1 << 30));
        if (written > 0) done += (size_t)written;
        else if (errno != EINTR) break;
    }
    int ok = done == size && (!to_disk || fsync(file) == 0 || errno == EINVAL), cause = errno;
    if (close(file) != 0) return 0;
    errno = cause;
    return ok;
}

static int nnti_replace_whole(const char *path, const char *draft, const void *bytes, size_t size) {
    struct stat old;
    int exists = stat(path, &old) == 0;
    if (exists && !S_ISREG(old.st_mode)) { /* a device or a pipe is written to, never renamed over */
        int file = open(path, O_WRONLY);
        return file >= 0 && nnti_write_out(file, bytes, size, 0);
    }
    if (exists && access(path, W_OK) != 0) return 0;
    (void)unlink(draft); /* left by a killed process that had this one's number */
    int file = open(draft, O_WRONLY | O_CREAT | O_EXCL, exists ? old.st_mode & 0777 : 0666);
    if (file < 0) return 0;
    if (exists) (void)chmod(draft, old.st_mode & 0777);
    if (nnti_write_out(file, bytes, size, 1) && rename(draft, path) == 0) return 1;
    int cause = errno;
    (void)unlink(draft);
    errno = cause;
    return 0;
}

static long nnti_process_id(void) { return (long)getpid(); }

#else
static FILE *nnti_fopen(const char *path, const char *mode) { return fopen(path, mode); }

static int nnti_replace_whole(const char *path, const char *draft, const void *bytes, size_t size) {
    FILE *file = fopen(draft, "wb");
    if (!file) return 0;
    int ok = fwrite(bytes, 1, size, file) == size;
    if (fclose(file) == 0 && ok && rename(draft, path) == 0) return 1;
    int cause = errno;
    (void)remove(draft);
    errno = cause;
    return 0;
}

static long nnti_process_id(void) { return 0; }
#endif

NNTI_FN FILE *nnti_file_open(const char *path, nnt_error *err) {
    if (err->status) return NULL;
    if (strcmp(path, "-") == 0) {
#ifdef _WIN32
        _setmode(_fileno(stdin), _O_BINARY);
#endif
        return stdin;
    }
    FILE *file = nnti_fopen(path, "rb");
    if (!file) nnti_fail(err, NNT_ERROR_FILE, "cannot open %s: %s", path, strerror(errno));
    return file;
}

NNTI_FN void nnti_file_close(FILE *file) {
    if (file && file != stdin) (void)fclose(file);
}

NNTI_FN size_t nnti_file_read(FILE *file, const char *path, void *bytes, size_t size, nnt_error *err) {
    size_t got = fread(bytes, 1, size, file);
    if (got < size && ferror(file)) nnti_fail(err, NNT_ERROR_FILE, "cannot read %s: %s", path, strerror(errno));
    return got;
}

/* The bytes go to a draft beside the file, which is then renamed. The process number and the bytes' address
 * keep the drafts of simultaneous writers apart. */
NNTI_FN nnt_status nnti_file_replace(const char *path, const void *bytes, size_t size, nnt_error *err) {
    size_t folder = strlen(path);
    while (folder && path[folder - 1] != '/' && path[folder - 1] != '\\') folder--;
    nnti_buffer draft = {NULL, 0, 0};
    nnti_buffer_add(&draft, path, folder, err);
    nnti_buffer_print(&draft, err, "nntrain-%ld-%zu.tmp", nnti_process_id(), (size_t)(uintptr_t)bytes);
    if (!err->status && !nnti_replace_whole(path, draft.bytes, bytes, size))
        nnti_fail(err, NNT_ERROR_FILE, "cannot write %s: %s", path, strerror(errno));
    nnti_free(draft.bytes);
    return err->status;
}
#endif

/* Looks over a data set for what its owner would want to know: row indices, codes for "missing", misspellings. */
/* What the readers of data files share: one file on its way to becoming a data set. */
#ifndef NNTI_LOAD_H
#define NNTI_LOAD_H

/* What the text of one cell stands for: a number, a date, a missing value or a word. */
#ifndef NNTI_CELLS_H
#define NNTI_CELLS_H

/* Splits delimited text into records and fields. */
#ifndef NNTI_RECORDS_H
#define NNTI_RECORDS_H

/* A window that slides over the bytes of a file or of memory. */
#ifndef NNTI_SOURCE_H
#define NNTI_SOURCE_H


typedef enum nnti_charset { NNTI_BYTES, NNTI_UTF16_LITTLE, NNTI_UTF16_BIG } nnti_charset;

/* To start one, set `name`, and `file` or `memory` and `memory_left`, in a zeroed struct. */
typedef struct nnti_source {
    const char *name; /* for messages */
    void *file;       /* a FILE, or NULL */
    const char *memory;
    size_t memory_left;

    nnti_buffer window; /* the bytes from `at` on are unread */
    size_t at;
    int ended;   /* the window holds all that is left */
    size_t line; /* the lines before `at`, as a reader of text counts them */
    nnti_charset charset;
    nnti_buffer undecoded; /* UTF-16 on its way to the window */
} nnti_source;

NNTI_INLINE const char *nnti_source_next(const nnti_source *source) { return source->window.bytes + source->at; }
NNTI_INLINE const char *nnti_source_end(const nnti_source *source) {
    return source->window.bytes + source->window.size;
}
NNTI_INLINE size_t nnti_source_held(const nnti_source *source) { return source->window.size - source->at; }

/* Whether `wanted` unread bytes could be brought into the window, which may move. It grows only as bytes
 * arrive, so a size that a damaged file claims is safe to ask for. */
NNTI_FN int nnti_source_fill(nnti_source *source, size_t wanted, nnt_error *err);

/* Passes over a byte-order mark, and from here on turns UTF-16 into UTF-8. */
NNTI_FN void nnti_source_start_text(nnti_source *source, nnt_error *err);
NNTI_FN void nnti_source_free(nnti_source *source);

/* Writes a character, and returns its length. */
NNTI_FN size_t nnti_put_utf8(char out[4], uint32_t code);

#endif

/* Two separators stand for more than themselves: runs of spaces and tabs, and none at all. */
#define NNTI_WHITE_SPACE ' '
#define NNTI_ONE_COLUMN '\n'

typedef struct nnti_slice {
    const char *text;
    size_t length;
} nnti_slice;

/* A field as it lies in the file, less the spaces or quotes around it. */
typedef struct nnti_field {
    const char *text;
    size_t length;
    int quoted;
    int type; /* for the caller to set */
} nnti_field;

typedef struct nnti_fields {
    nnti_field *items;
    size_t count, capacity;
} nnti_fields;

/* A blank line and a comment have no fields. */
typedef struct nnti_record {
    nnti_slice raw;      /* without its line end */
    size_t first, count; /* its fields in the list */
    size_t filled;       /* the fields up to the last that is not empty */
    size_t line, lines;  /* its first line, from 1, and how many it takes */
    int comment;
    int broken; /* a quote opens, and does not close as it should */
} nnti_record;

NNTI_INLINE int nnti_is_line_end(char c) { return c == '\n' || c == '\r'; }

NNTI_INLINE int nnti_slice_is(nnti_slice slice, const char *text) {
    return strlen(text) == slice.length && memcmp(slice.text, text, slice.length) == 0;
}

/* Such a first field may start a comment, or be a value like #ff0000. */
NNTI_INLINE int nnti_has_comment_mark(const nnti_field *field) {
    return field->length && !field->quoted && (*field->text == '#' || *field->text == '%');
}

/* Adds the fields of the record at `text` to the list, sets all of `record` but `line`, and returns where the next
 * starts. Unless the text is `final`, a record that may go on past `end` gives NULL, as does a failure. */
NNTI_FN const char *nnti_split_record(const char *text, const char *end, int final, char separator, nnti_fields *fields,
                                      nnti_record *record, nnt_error *err);

/* Takes the next record from a source, in place of the list's fields. Returns 0 at the end and on failure. */
NNTI_FN int nnti_next_record(nnti_source *source, char separator, nnti_fields *fields, nnti_record *record,
                             nnt_error *err);
NNTI_FN void nnti_skip_lines(nnti_source *source, size_t lines, nnt_error *err);

/* A field's text in UTF-8, with doubled quotes made single and NULs dropped. What is not UTF-8 is taken for
 * Windows-1252. The result lies in the file or in `scratch`. */
NNTI_FN nnti_slice nnti_field_text(const nnti_field *field, nnti_buffer *scratch, nnt_error *err);

#endif

/* A field's text without the white space around it, no-break spaces included. */
NNTI_FN nnti_slice nnti_cell_text(const nnti_field *field, nnti_buffer *scratch, nnt_error *err);

/* Whether the text is in a list such as "na|null", which is in lower case, overlooking the text's case. */
NNTI_FN int nnti_is_one_of(nnti_slice text, const char *list);

/* Some spellings mean "missing" in any column. Others, such as "None" and "-", do so only among numbers. */
NNTI_FN int nnti_spells_missing(nnti_slice text, const nnti_names *markers);
NNTI_FN int nnti_may_spell_missing(nnti_slice text);

/* Reads a finite number with this decimal mark, as a spreadsheet may have dressed it. A plain space marks
 * thousands only where `spaced`. Returns 0 for anything else, or NNTI_NUMERAL with the flags that apply. */
enum { NNTI_NUMERAL = 1, NNTI_GROUPED = 2, NNTI_PERCENT = 4 };
NNTI_FN int nnti_read_numeral(nnti_slice text, char mark, int spaced, double *value);

/* Spaces could also stand between numbers, unless quotes or semicolons rule that out. */
NNTI_INLINE int nnti_may_be_spaced(const nnti_field *field, char separator) {
    return field->quoted || separator == ';';
}

/* Reads a date, a time of day or both: first as if days come before months, and then as if after. A moment has no
 * parts where its order gives none. The second order also takes 18.00.00 for a time, and Jan-24 for a day. */
NNTI_FN int nnti_read_date(nnti_slice text, nnti_moment moments[2]);

typedef enum nnti_cell_type {
    NNTI_CELL_EMPTY,
    NNTI_CELL_MISSING,
    NNTI_CELL_WORD,
    NNTI_CELL_DATE,
    NNTI_CELL_WHOLE,        /* the same number under either decimal mark */
    NNTI_CELL_POINT,        /* a number only under a decimal point */
    NNTI_CELL_COMMA,        /* only under a decimal comma */
    NNTI_CELL_POINT_UNSURE, /* 1.234 */
    NNTI_CELL_COMMA_UNSURE, /* 1,234 */
    NNTI_CELL_TYPES
} nnti_cell_type;

NNTI_INLINE int nnti_is_number_type(int type) { return type >= NNTI_CELL_WHOLE; }
NNTI_FN nnti_cell_type nnti_type_of(nnti_slice text, int spaced, const nnti_names *markers);

#endif

/* Only the first few columns of dates are kept, to choose the rows' own time from. */
enum { NNTI_MOST_DATE_COLUMNS = 8 };

typedef struct nnti_date_column {
    size_t column;
    nnti_moment *moments; /* two for each row, as nnti_read_date gives them. Rows past the capacity have none */
    size_t capacity;
} nnti_date_column;

typedef struct nnti_reading {
    nnti_source source;
    nnt_load_options options;
    char separator, decimal;   /* as the options give them, or 0 */
    const nnti_schema *schema; /* of the model that the file is read for, or NULL */
    const nnti_names *markers; /* the user's and the model's */
    const nnt_data *labels;    /* whose columns follow the file's own; or NULL */

    int as_labels; /* this is itself a labels file */

    nnt_data *data;
    size_t default_targets;     /* how many of the last columns are targets unless the options name others */
    int single_precision;       /* the file holds floats, so a marker is compared as one */
    const nnti_column **wanted; /* for each column, the model's that it stands for, or NULL */
    const char **faults;        /* for each column, why it cannot be given a role, or NULL */
    nnti_date_column dates[NNTI_MOST_DATE_COLUMNS];
    size_t date_count;
    size_t blank_lines; /* between the rows */
} nnti_reading;

/* A reader calls these in turn, naming the file's columns between the two. It then adds the rows, filling only
 * the file's own columns, with finite values or NaN, and sets the format. */
NNTI_FN nnt_data *nnti_reading_start(nnti_reading *reading, size_t columns, nnt_error *err);
NNTI_FN nnt_status nnti_reading_bind(nnti_reading *reading, nnt_error *err);

NNTI_FN void nnti_set_format(nnt_data *data, nnt_error *err, const char *format, ...) NNTI_PRINTF(3);
NNTI_FN int nnti_is_marker(const nnti_names *markers, double value);

/* Each of the first three returns 0, having taken nothing from the source, where the file is of another kind. */
NNTI_FN int nnti_read_idx(nnti_reading *reading, nnt_error *err);
NNTI_FN int nnti_read_npy(nnti_reading *reading, nnt_error *err);
NNTI_FN int nnti_read_fann_data(nnti_reading *reading, nnt_error *err);
NNTI_FN void nnti_read_table(nnti_reading *reading, nnt_error *err);

/* Makes a column of numbers one of categories, each named by its shortest text. */
NNTI_FN void nnti_numbers_to_categories(nnt_data *data, size_t column, nnt_error *err);

/* Sorts a list of names, which a column's values index, and makes it the column's categories. */
NNTI_FN void nnti_adopt_categories(nnt_data *data, size_t column, const nnti_names *names, nnt_error *err);

/* Gives the columns that are bound to a model the kinds that it expects. */
NNTI_FN void nnti_conform_to_model(nnti_reading *reading, nnt_error *err);

/* Finds the records and each row's moment, once the columns have their roles. */
NNTI_FN void nnti_place_in_time(const nnti_reading *reading, nnt_error *err);

/* These look over a measured data set. The first marks identifiers, before there are roles;
 * the second writes notes on what looks suspect, afterwards. */
NNTI_FN void nnti_mark_row_indices(nnt_data *data);
NNTI_FN void nnti_advise(nnt_data *data, nnt_task asked, nnt_error *err);

#endif

/* An index with no name, or with the one that pandas or R gave it on reading. Excel's Column1 is a name. */
static int nnti_is_unnamed_index(const nnt_data *data, size_t column) {
    const char *name = data->columns[column].view.name;
    if (!data->named || data->info.columns < 2) return 0;
    if (strncmp(name, "Unnamed: 0", 10) == 0 || strcmp(name, "...1") == 0) return 1;
    return !column && strcmp(name, "column1") == 0;
}

static int nnti_is_named_as_key(const char *name, size_t column) {
    nnti_slice text = {name, strlen(name)};
    if (!column && nnti_is_one_of(text, "#|no|no.|nr|nr.|row|rownames|obs")) return 1;
    if (nnti_is_one_of(text, "id|index|idx")) return 1;
    if (text.length < 3) return 0;
    nnti_slice tail = {name + text.length - 3, 3};
    int camel = tail.text[0] >= 'a' && tail.text[0] <= 'z' && tail.text[1] == 'I' && (tail.text[2] | 0x20) == 'd';
    return camel || nnti_is_one_of(tail, "_id| id|.id|-id");
}

/* Whole numbers, of which the first few dozen all differ. */
static int nnti_could_be_keys(const nnt_data *data, size_t column) {
    size_t rows = nnti_min(data->info.rows, NNTI_MOST_CODES);
    for (size_t r = 0; r < rows; r++) {
        double x = nnti_row(data, r)[column];
        for (size_t above = 0; above < r && !nnti_is_nan(x); above++)
            if (nnti_bits(nnti_row(data, above)[column]) == nnti_bits(x)) return 0;
    }
    return nnti_holds_whole_numbers(data, column);
}

/* Tables that were joined keep their own row numbers, so the count starts again now and then. */
static int nnti_counts_in_runs(const nnt_data *data, size_t column) {
    size_t steps = 0;
    if (!nnti_holds_whole_numbers(data, column) || data->columns[column].view.missing) return 0;
    for (size_t r = 1; r < data->info.rows; r++)
        steps += nnti_row(data, r)[column] == nnti_row(data, r - 1)[column] + 1;
    return 2 * steps > data->info.rows;
}

NNTI_FN void nnti_mark_row_indices(nnt_data *data) {
    for (size_t c = 0; data->named && data->info.columns > 1 && c < data->info.columns; c++) {
        nnt_column *column = &data->columns[c].view;
        if (column->kind != NNT_KIND_NUMBER || column->role != NNT_ROLE_IGNORED || c >= data->file_columns) continue;
        int unnamed = nnti_is_unnamed_index(data, c);
        if (((unnamed || nnti_is_named_as_key(column->name, c)) && nnti_could_be_keys(data, c)) ||
            (unnamed && nnti_counts_in_runs(data, c)))
            column->kind = NNT_KIND_IDENTIFIER;
    }
}

static int nnti_counts_rows(const nnt_data *data, size_t column) {
    const nnt_column *view = &data->columns[column].view;
    if (view->missing || data->info.rows < 10 || (view->min != 0 && view->min != 1)) return 0;
    for (size_t r = 0; r < data->info.rows; r++)
        if (nnti_row(data, r)[column] != view->min + (double)r) return 0;
    return 1;
}

/* Whether every number reads as a date such as 20240131. */
static int nnti_holds_compact_dates(const nnt_data *data, size_t column) {
    const nnt_column *view = &data->columns[column].view;
    if (view->min < 19000101 || view->max > 21001231 || !nnti_holds_whole_numbers(data, column)) return 0;
    for (size_t r = 0; r < data->info.rows; r++) {
        double x = nnti_row(data, r)[column];
        if (nnti_is_nan(x)) continue;
        long month = (long)x / 100 % 100, day = (long)x % 100;
        if (month < 1 || month > 12 || day < 1 || day > 31) return 0;
    }
    return 1;
}

static void nnti_advise_on_inputs(nnt_data *data, nnt_error *err) {
    for (size_t i = 0; i < data->info.inputs; i++) {
        size_t c = data->inputs[i];
        const nnt_column *column = &data->columns[c].view;
        nnti_slice name = {column->name, strlen(column->name)};
        const char *doubt = NULL;
        if (column->missing > data->info.rows / 2) doubt = "is mostly empty";
        else if (column->kind != NNT_KIND_NUMBER) continue;
        else if (nnti_is_one_of(name, "date|datum|datetime|timestamp")) doubt = "may hold dates as serial numbers";
        else if (nnti_is_one_of(name, "time|t|ts|epoch") && column->min > 9e8) doubt = "may hold Unix times";
        else if (data->info.inputs > 1 && nnti_counts_rows(data, c)) doubt = "only counts the rows";
        else if (nnti_holds_compact_dates(data, c)) doubt = "may hold dates, written as in 20240131";
        else if (nnti_is_unnamed_index(data, c)) doubt = "has no name, and may be an index";
        if (doubt)
            nnti_note(data, err, "%s %s, but is used as an input; --ignore %zu leaves it out",
                      nnti_column_label(data, c).text, doubt, c + 1);
    }
}

/* A column's lowest and highest values: how often each occurs, and the range of what is left without it. */
typedef struct nnti_extremes {
    double low, high, above_low, below_high;
    size_t lows, highs;
} nnti_extremes;

static void nnti_find_extremes(const nnt_data *data, nnti_extremes *all) {
    size_t columns = data->info.columns;
    for (size_t c = 0; c < columns; c++) {
        all[c].low = all[c].below_high = data->columns[c].view.min;
        all[c].high = all[c].above_low = data->columns[c].view.max;
    }
    for (size_t r = 0; r < data->info.rows; r++) {
        const double *row = nnti_row(data, r);
        for (size_t c = 0; c < columns; c++) {
            nnti_extremes *e = &all[c];
            double x = row[c];
            if (nnti_is_nan(x) || (x >= e->above_low && x <= e->below_high && x != e->low && x != e->high)) continue;
            if (x == e->low) e->lows++;
            else if (x < e->above_low) e->above_low = x;
            if (x == e->high) e->highs++;
            else if (x > e->below_high) e->below_high = x;
        }
    }
}

/* A value that recurs further from all others than they spread, or the one negative value; else NaN. */
static double nnti_far_off_value(const nnti_extremes *e) {
    int lone_negative = e->low <= -1 && e->low == floor(e->low) && e->above_low >= 0;
    if (e->lows > 1 && e->low != 0 && (lone_negative || e->above_low - e->low > e->high - e->above_low)) return e->low;
    if (e->highs > 1 && e->high != 0 && e->high - e->below_high > 2 * (e->below_high - e->low)) return e->high;
    return nnti_nan();
}

static void nnti_advise_on_far_values(nnt_data *data, nnt_error *err) {
    nnti_extremes *all = NNTI_NEW(nnti_extremes, data->info.columns, err);
    if (!all) return;
    nnti_find_extremes(data, all);
    double told[4];
    size_t told_count = 0;
    for (size_t c = 0; c < data->info.columns && told_count < NNTI_COUNT(told); c++) {
        const nnt_column *column = &data->columns[c].view;
        if (column->kind != NNT_KIND_NUMBER || column->role == NNT_ROLE_IGNORED || c == data->sequence ||
            column->missing == data->info.rows)
            continue;
        double value = nnti_far_off_value(&all[c]);
        size_t at = 0, sharing = 0;
        while (at < told_count && told[at] != value) at++;
        if (nnti_is_nan(value) || at < told_count || nnti_count_distinct(data, c, 12) < 12) continue;
        told[told_count++] = value;
        for (size_t other = 0; other < data->info.columns; other++)
            sharing +=
                other != c && !nnti_is_nan(all[other].low) && (all[other].low == value || all[other].high == value);
        char others[64] = "";
        if (sharing) nnti_format(others, sizeof others, ", and in %zu more column%s", sharing, sharing > 1 ? "s" : "");
        nnti_note(data, err,
                  "%.17g lies apart from the other values, %zu times in %s%s; if it means that there is no value, give "
                  "--missing %.17g",
                  value, value == all[c].low ? all[c].lows : all[c].highs, nnti_column_label(data, c).text, others,
                  value);
    }
    nnti_free(all);
}

static void nnti_advise_on_class_codes(nnt_data *data, nnt_error *err) {
    size_t target = data->targets[0], codes = nnti_count_distinct(data, target, 11);
    if (codes >= 2 && codes <= 10 && data->info.rows >= 4 * codes && nnti_holds_whole_numbers(data, target))
        nnti_note(data, err,
                  "the target, %s, has only %zu values, all whole; if they stand for classes, give --task classify",
                  nnti_column_label(data, target).text, codes);
}

/* Takes the next character of a category, and folds it: full-width forms to ASCII, capitals to small letters, and any
 * accented Latin letter to '?', whether its accent is a character of its own or not. */
static char nnti_take_folded(const unsigned char **text) {
    const unsigned char *c = *text;
    int letter = *c++;
    if (letter == 0xef && (c[0] == 0xbc || c[0] == 0xbd) && c[1]) {
        letter = ((c[0] & 1) << 6 | (c[1] & 0x3f)) + ' ';
        c += 2;
    } else if (letter >= 0xc3 && letter <= 0xc5 && *c) {
        letter = '?';
        c++;
    }
    for (; c[0] == 0xcc && c[1]; c += 2) letter = '?';
    *text = c;
    return (char)(letter >= 'A' && letter <= 'Z' ? letter - 'A' + 'a' : letter);
}

/* Notes the first two categories of a column that are probably one, typed in two ways. */
static void nnti_advise_on_spellings(nnt_data *data, size_t column, nnt_error *err) {
    const nnti_names *categories = &data->columns[column].categories;
    nnti_names keys = {NULL, 0, 0, NULL};
    nnti_buffer key = {NULL, 0, 0};
    for (size_t k = 0; k < categories->count && !err->status; k++) {
        key.size = 0;
        for (const unsigned char *c = (const unsigned char *)categories->items[k]; *c;) {
            char folded = nnti_take_folded(&c);
            nnti_buffer_add(&key, &folded, folded != ' ' && folded != '_' && (folded != '.' || *c), err);
        }
        size_t twin = err->status ? k : nnti_names_add(&keys, key.bytes, key.size, err);
        if (twin >= k) continue;
        nnti_note(data, err, "'%s' and '%s' in %s are read as two categories; if they are one, spell them alike",
                  categories->items[twin], categories->items[k], nnti_column_label(data, column).text);
        break;
    }
    nnti_names_free(&keys);
    nnti_free(key.bytes);
}

NNTI_FN void nnti_advise(nnt_data *data, nnt_task asked, nnt_error *err) {
    nnti_advise_on_far_values(data, err);
    if (data->bound) return;
    if (asked == NNT_TASK_AUTO && data->info.task == NNT_TASK_REGRESS && data->info.targets == 1)
        nnti_advise_on_class_codes(data, err);
    nnti_advise_on_inputs(data, err);
    for (size_t c = 0; c < data->info.columns; c++)
        if (data->columns[c].view.role != NNT_ROLE_IGNORED && c != data->sequence)
            nnti_advise_on_spellings(data, c, err);
}
/* Reads arrays of binary numbers: IDX, as MNIST comes, and NumPy's NPY. The first dimension counts the rows. */

enum { NNTI_MOST_DIMENSIONS = 32 };

typedef struct nnti_array_file {
    const char *format;
    char type; /* 'u', 'i' or 'f', as NumPy has it */
    size_t size;
    int big_endian, fortran;
    size_t shape[NNTI_MOST_DIMENSIONS], dimensions;
} nnti_array_file;

static uint64_t nnti_unsigned_at(const char *bytes, size_t size, int big_endian) {
    uint64_t bits = 0;
    for (size_t i = 0; i < size; i++) bits = bits << 8 | (unsigned char)bytes[big_endian ? i : size - 1 - i];
    return bits;
}

static double nnti_from_half(uint64_t bits) {
    int exponent = (int)(bits >> 10 & 31);
    double fraction = (double)(bits & 1023);
    if (exponent == 31) return nnti_from_bits(UINT64_C(0x7ff) << 52 | (bits & 1023));
    return (bits >> 15 ? -1 : 1) * (exponent ? ldexp(1024 + fraction, exponent - 25) : ldexp(fraction, -24));
}

static double nnti_array_value(const nnti_array_file *file, const char *bytes) {
    uint64_t bits = nnti_unsigned_at(bytes, file->size, file->big_endian);
    if (file->type == 'f' && file->size == 4) {
        uint32_t narrow = (uint32_t)bits;
        float x;
        memcpy(&x, &narrow, sizeof x);
        return (double)x;
    }
    if (file->type == 'f') return file->size == 8 ? nnti_from_bits(bits) : nnti_from_half(bits);
    uint64_t sign = UINT64_C(1) << (8 * file->size - 1);
    return file->type == 'i' && bits & sign ? -(double)((~bits & (sign - 1)) + 1) : (double)bits;
}

/* Where a column, counted in C's order over the trailing dimensions, lies in Fortran's order. */
static size_t nnti_fortran_column(const nnti_array_file *file, size_t column) {
    size_t place = 0;
    for (size_t d = file->dimensions - 1; d; column /= file->shape[d--])
        place = place * file->shape[d] + column % file->shape[d];
    return place;
}

static void nnti_fail_cut_array(const nnti_reading *reading, const nnti_array_file *file, size_t width,
                                nnt_error *err) {
    nnti_fail(err, NNT_ERROR_FORMAT, "%s is cut short: its %s header promises %zu rows of %zu values",
              reading->source.name, file->format, file->shape[0], width);
}

static void nnti_read_array_row(nnti_reading *reading, const nnti_array_file *file, size_t r, nnt_error *err) {
    const char *bytes = nnti_source_next(&reading->source);
    size_t width = reading->data->file_columns;
    double *row = nnti_data_add_row(reading->data, err);
    if (!row) return;
    if (!file->fortran) reading->source.at += width * file->size;
    if (file->type == 'u' && file->size == 1 && !file->fortran) {
        for (size_t c = 0; c < width; c++) row[c] = (unsigned char)bytes[c];
        return;
    }
    for (size_t c = 0; c < width; c++) {
        size_t place = file->fortran ? nnti_fortran_column(file, c) * file->shape[0] + r : c;
        row[c] = nnti_array_value(file, bytes + place * file->size);
        if (nnti_is_nan(row[c])) row[c] = nnti_nan();
        else if (!nnti_is_finite(row[c]))
            nnti_fail(err, NNT_ERROR_DATA, "%s, row %zu, column %zu is infinite; a missing value is NaN",
                      reading->source.name, r + 1, c + 1);
    }
}

static void nnti_describe_array(nnt_data *data, const nnti_array_file *file, nnt_error *err) {
    nnti_buffer shape = {NULL, 0, 0};
    for (size_t d = 0; d < file->dimensions; d++)
        nnti_buffer_print(&shape, err, "%s%zu", d ? " x " : "", file->shape[d]);
    const char *type = file->type == 'f' ? "float" : file->type == 'i' ? "int" : "uint";
    if (!err->status) nnti_set_format(data, err, "%s, %s of %s%zu", file->format, shape.bytes, type, 8 * file->size);
    nnti_free(shape.bytes);
}

/* Rows are added as their bytes arrive, so memory follows what the file holds rather than what it claims. */
static void nnti_read_array(nnti_reading *reading, const nnti_array_file *file, nnt_error *err) {
    nnti_source *source = &reading->source;
    size_t rows = file->dimensions ? file->shape[0] : 0, width = 1;
    for (size_t d = 1; d < file->dimensions; d++) width = nnti_mul(width, file->shape[d]);
    if (!rows || !width) nnti_fail(err, NNT_ERROR_DATA, "%s holds no rows of data", source->name);
    if (reading->options.skip)
        nnti_fail(err, NNT_ERROR_ARGUMENT, "--skip passes over lines of text, and %s is an %s file", source->name,
                  file->format);
    size_t needed = nnti_mul(nnti_mul(width, file->size), file->fortran ? rows : 1);
    if (!nnti_source_fill(source, needed, err)) nnti_fail_cut_array(reading, file, width, err);
    nnt_data *data = nnti_reading_start(reading, width, err);
    if (!data) return;
    nnti_data_number_names(data, 0, width, "column", err);
    nnti_describe_array(data, file, err);
    if (file->dimensions > 2) reading->default_targets = 0; /* an image's last pixel is no target */
    reading->single_precision = file->type == 'f' && file->size == 4;
    nnti_reading_bind(reading, err);
    for (size_t r = 0; r < rows && !err->status; r++) {
        if (nnti_source_fill(source, needed, err)) nnti_read_array_row(reading, file, r, err);
        else nnti_fail_cut_array(reading, file, width, err);
    }
    if (nnti_source_fill(source, file->fortran ? needed + 1 : 1, err))
        nnti_fail(err, NNT_ERROR_FORMAT, "%s goes on past the %zu rows of %zu values that its %s header promises",
                  source->name, rows, width, file->format);
}

NNTI_FN int nnti_read_idx(nnti_reading *reading, nnt_error *err) {
    static const char types[] = {'u', 'i', 0, 'i', 'i', 'f', 'f'}; /* by code, from 8 */
    static const size_t sizes[] = {1, 1, 0, 2, 4, 4, 8};
    nnti_source *source = &reading->source;
    if (!nnti_source_fill(source, 4, err)) return 0;
    const unsigned char *magic = (const unsigned char *)nnti_source_next(source);
    if (magic[0] || magic[1] || magic[2] < 8 || magic[2] > 14 || !types[magic[2] - 8] || !magic[3] ||
        magic[3] > NNTI_MOST_DIMENSIONS)
        return 0;
    nnti_array_file file = {"IDX", types[magic[2] - 8], sizes[magic[2] - 8], 1, 0, {0}, magic[3]};
    if (!nnti_source_fill(source, 4 + 4 * file.dimensions, err)) {
        nnti_fail(err, NNT_ERROR_FORMAT, "%s is cut short within its IDX header", source->name);
        return 1;
    }
    for (size_t d = 0; d < file.dimensions; d++)
        file.shape[d] = (size_t)nnti_unsigned_at(nnti_source_next(source) + 4 + 4 * d, 4, 1);
    source->at += 4 + 4 * file.dimensions;
    nnti_read_array(reading, &file, err);
    return 1;
}

/* The value of a key in the Python dictionary that heads an NPY file; "" where it is absent. */
static const char *nnti_npy_entry(const char *header, const char *key) {
    const char *at = strstr(header, key);
    if (!at) return "";
    at += strlen(key);
    at += *at == '\'' || *at == '"';
    return at + strspn(at, " :");
}

static int nnti_parse_npy_shape(const char *c, nnti_array_file *file) {
    if (*c++ != '(') return 0;
    for (c += strspn(c, " "); nnti_is_digit(*c) && file->dimensions < NNTI_MOST_DIMENSIONS; c += strspn(c, "L, ")) {
        size_t *length = &file->shape[file->dimensions++];
        for (; nnti_is_digit(*c); c++) *length = nnti_add(nnti_mul(*length, 10), (size_t)(*c - '0'));
    }
    return *c == ')';
}

static int nnti_parse_npy_type(const char *c, nnti_array_file *file) {
    if ((*c != '\'' && *c != '"') || strlen(c) < 5 || !strchr("<>|=", c[1]) || !strchr("buif", c[2]) ||
        !strchr(c[2] == 'f' ? "248" : "1248", c[3]) || c[4] != c[0])
        return 0;
    file->big_endian = c[1] == '>';
    file->type = (char)(c[2] == 'b' ? 'u' : c[2]);
    file->size = (size_t)(c[3] - '0');
    return 1;
}

static void nnti_parse_npy_header(const char *header, const char *name, nnti_array_file *file, nnt_error *err) {
    const char *type = nnti_npy_entry(header, "descr"), *order = nnti_npy_entry(header, "fortran_order");
    file->fortran = strncmp(order, "True", 4) == 0;
    if (!*type || (!file->fortran && strncmp(order, "False", 5) != 0) ||
        !nnti_parse_npy_shape(nnti_npy_entry(header, "shape"), file))
        nnti_fail(err, NNT_ERROR_FORMAT, "%s has a damaged NPY header", name);
    else if (!nnti_parse_npy_type(type, file))
        nnti_fail(
            err, NNT_ERROR_UNSUPPORTED,
            "%s holds NumPy values that are not plain real numbers; save array.astype(float), or write text as CSV",
            name);
}

NNTI_FN int nnti_read_npy(nnti_reading *reading, nnt_error *err) {
    nnti_source *source = &reading->source;
    if (!nnti_source_fill(source, 6, err) || memcmp(nnti_source_next(source), "\x93NUMPY", 6) != 0) return 0;
    size_t start = 12, length = 0;
    if (nnti_source_fill(source, start, err)) {
        int version = (unsigned char)nnti_source_next(source)[6];
        if (version < 1 || version > 3)
            nnti_fail(err, NNT_ERROR_UNSUPPORTED, "%s is of NPY version %d; versions 1 to 3 can be read", source->name,
                      version);
        if (version == 1) start = 10;
        length = (size_t)nnti_unsigned_at(nnti_source_next(source) + 8, start - 8, 0);
    }
    if (!nnti_source_fill(source, nnti_add(start, length), err))
        nnti_fail(err, NNT_ERROR_FORMAT, "%s is cut short within its NPY header", source->name);
    char *header = err->status ? NULL : nnti_copy_text(nnti_source_next(source) + start, length, err);
    if (!header) return 1;
    nnti_array_file file = {"NPY", 'u', 1, 0, 0, {0}, 0};
    nnti_parse_npy_header(header, source->name, &file, err);
    nnti_free(header);
    source->at += start + length;
    if (!err->status) nnti_read_array(reading, &file, err);
    return 1;
}
/* Numbers and missing values, as people and spreadsheets write them. */

#define NNTI_NO_BREAK_SPACES "\xc2\xa0|\xe2\x80\xaf|\xe2\x80\x89"
#define NNTI_BLANKS " |\t|\r|\n|\xef\xbb\xbf|" NNTI_NO_BREAK_SPACES
#define NNTI_MINUS_SIGNS "-|\xe2\x88\x92|\xe2\x80\x93"
#define NNTI_CURRENCIES "$|\xe2\x82\xac|\xc2\xa3|\xc2\xa5|\xe2\x82\xb9"

/* Takes one of the list's items off the start of the text, or off its end. */
static int nnti_strip(nnti_slice *text, const char *list, int from_end) {
    for (const char *item = list; *item; item += *item == '|') {
        size_t length = 0;
        while (item[length] && item[length] != '|') length++;
        if (length <= text->length && memcmp(text->text + (from_end ? text->length - length : 0), item, length) == 0) {
            text->text += from_end ? 0 : length;
            text->length -= length;
            return 1;
        }
        item += length;
    }
    return 0;
}

static int nnti_is_visible_ascii(char c) { return c > ' ' && (unsigned char)c < 0x80; }

static void nnti_strip_blanks(nnti_slice *text) {
    while (text->length && !nnti_is_visible_ascii(text->text[0]) && nnti_strip(text, NNTI_BLANKS, 0)) continue;
    while (text->length && !nnti_is_visible_ascii(text->text[text->length - 1]) && nnti_strip(text, NNTI_BLANKS, 1))
        continue;
}

NNTI_FN nnti_slice nnti_cell_text(const nnti_field *field, nnti_buffer *scratch, nnt_error *err) {
    nnti_slice text = nnti_field_text(field, scratch, err);
    nnti_strip_blanks(&text);
    return text;
}

NNTI_FN int nnti_is_one_of(nnti_slice text, const char *list) {
    for (const char *item = list; *item; item += *item == '|') {
        size_t at = 0;
        for (; at < text.length && *item && *item != '|'; at++, item++) {
            char c = text.text[at];
            if ((c >= 'A' && c <= 'Z' ? c - 'A' + 'a' : c) != *item) break;
        }
        if (at == text.length && (!*item || *item == '|')) return 1;
        while (*item && *item != '|') item++;
    }
    return 0;
}

NNTI_FN int nnti_spells_missing(nnti_slice text, const nnti_names *markers) {
    return !text.length || nnti_slice_is(text, "NA") || nnti_is_one_of(text, "?|n/a|nan|-nan|null|#n/a|<na>|\\n") ||
           nnti_names_find(markers, text.text, text.length) != NNTI_NONE;
}

NNTI_FN int nnti_may_spell_missing(nnti_slice text) {
    return nnti_is_one_of(text, "na|n.a.|n.a|none|nil|nat|missing|unknown|undefined|-|--|---|.|..|...|*|??|"
                                "\xe2\x80\x93|\xe2\x80\x94|nan(ind)|-nan(ind)|1.#qnan|-1.#ind|"
                                "#na|#nv|#div/0!|#value!|#num!|#ref!|#null!|#name?");
}

/* Takes signs, brackets, a currency and a percent sign off a number. */
static int nnti_undress(nnti_slice *text, int *negative) {
    int signs = 0;
    if (text->length > 2 && text->text[0] == '(' && text->text[text->length - 1] == ')') {
        text->text++;
        text->length -= 2;
        signs++;
    }
    signs += nnti_strip(text, NNTI_MINUS_SIGNS, 0);
    int flags = nnti_strip(text, "%", 1) ? NNTI_NUMERAL | NNTI_PERCENT : NNTI_NUMERAL;
    if (flags & NNTI_PERCENT || nnti_strip(text, NNTI_CURRENCIES, 0) || nnti_strip(text, NNTI_CURRENCIES, 1)) {
        nnti_strip_blanks(text);
        signs += nnti_strip(text, NNTI_MINUS_SIGNS, 0);
    }
    signs += nnti_strip(text, "-", 1);
    if (!signs) nnti_strip(text, "+", 0);
    *negative = signs;
    return signs > 1 ? 0 : flags;
}

/* Copies the digits before the decimal mark, without thousands marks. Groups have three digits, or in the
 * Indian way two before the last. Returns the count of groups, or 0 where they are wrong. */
static size_t nnti_copy_groups(nnti_slice *text, char mark, int spaced, char *out, size_t *used) {
    const char *marks = mark == '.' ? ",|'|\xe2\x80\x99|" NNTI_NO_BREAK_SPACES : ".|'|" NNTI_NO_BREAK_SPACES;
    for (size_t groups = 1;; groups++) {
        size_t digits = 0;
        for (; text->length && nnti_is_digit(*text->text); text->length--, digits++) out[(*used)++] = *text->text++;
        if (!nnti_strip(text, marks, 0) && !(spaced && nnti_strip(text, " ", 0)))
            return groups == 1 || digits == 3 ? groups : 0;
        if (digits > 3 || digits < (groups == 1 ? 1U : mark == '.' ? 2U : 3U) || out[0] == '0') return 0;
    }
}

NNTI_FN int nnti_read_numeral(nnti_slice text, char mark, int spaced, double *value) {
    const char *end = text.text + text.length;
    if (text.length && nnti_parse_number(text.text, end, mark, value) == end)
        return nnti_is_finite(*value) ? NNTI_NUMERAL : 0;
    char plain[64];
    if (!text.length || text.length > sizeof plain || (*text.text >= 'A' && *text.text <= 'z')) return 0;
    int negative, flags = nnti_undress(&text, &negative);
    if (!flags || !text.length || !(nnti_is_digit(*text.text) || *text.text == mark)) return 0;
    size_t used = 0, groups = nnti_copy_groups(&text, mark, spaced, plain, &used);
    for (size_t i = 0; i < text.length; i++) { /* Fortran writes 1.5D+03 */
        int exponent = (text.text[i] | 0x20) == 'd' && text.text[0] == mark;
        plain[used++] = (char)(exponent ? 'e' : text.text[i]);
    }
    if (!groups || nnti_parse_number(plain, plain + used, mark, value) != plain + used || !nnti_is_finite(*value))
        return 0;
    if (negative) *value = -*value;
    return groups > 1 ? flags | NNTI_GROUPED : flags;
}

NNTI_FN nnti_cell_type nnti_type_of(nnti_slice text, int spaced, const nnti_names *markers) {
    if (!text.length) return NNTI_CELL_EMPTY;
    double with_point = 0, with_comma = 0;
    nnti_moment moments[2];
    int point = nnti_read_numeral(text, '.', spaced, &with_point);
    int comma = nnti_read_numeral(text, ',', spaced, &with_comma);
    if (point && comma && with_point == with_comma) return NNTI_CELL_WHOLE;
    if (point && comma) return comma & NNTI_GROUPED ? NNTI_CELL_POINT_UNSURE : NNTI_CELL_COMMA_UNSURE;
    if (point || comma) return point ? NNTI_CELL_POINT : NNTI_CELL_COMMA;
    if (nnti_spells_missing(text, markers) || nnti_may_spell_missing(text)) return NNTI_CELL_MISSING;
    return nnti_read_date(text, moments) ? NNTI_CELL_DATE : NNTI_CELL_WORD;
}
/* Reads dates and times of day, as people and programs write them. */

/* The pieces of a date as they were written. */
typedef struct nnti_date {
    int numbers[3], digits[3], count;
    int month;  /* from a name or a quarter; 0 for none */
    char joint; /* after the first number */
    int timed;
    double seconds;
    int zone;
    unsigned parts; /* of the time */
} nnti_date;

static int nnti_is_letter(char c) { return (c | 0x20) >= 'a' && (c | 0x20) <= 'z'; }

/* Returns how many digits there are; the value is of the first nine. */
static int nnti_take_whole(const char **c, const char *end, int *value) {
    int digits = 0;
    for (*value = 0; *c < end && nnti_is_digit(**c); ++*c)
        if (digits++ < 9) *value = *value * 10 + (**c - '0');
    return digits;
}

/* Reads on from the colon after the hour: minutes, seconds, their fraction and a zone's offset. */
static int nnti_take_time(const char **c, const char *end, int hour, nnti_date *date) {
    int value = 0;
    date->seconds = hour * 3600.0;
    date->parts = NNTI_HAS_TIME;
    for (int unit = 60; unit && *c < end && **c == ':'; unit /= 60) {
        ++*c;
        if (nnti_take_whole(c, end, &value) != 2 || value > 60) return 0;
        date->seconds += value * unit;
        if (unit == 1) date->parts |= NNTI_HAS_SECONDS;
    }
    double fraction = 0;
    const char *after = *c < end && (**c == '.' || **c == ',') ? nnti_parse_number(*c, end, **c, &fraction) : NULL;
    if (after) *c = after;
    if (!(fraction < 1)) return 0;
    date->seconds += fraction;
    const char *sign = *c + (*c < end && **c == ' ');
    if (sign < end && (*sign == '+' || *sign == '-') && date->count) {
        *c = sign + 1;
        int digits = nnti_take_whole(c, end, &value), minutes = digits == 4 ? value / 100 * 60 + value % 100 : 0;
        if (digits != 2 && digits != 4) return 0;
        if (digits == 2) minutes = value * 60;
        if (digits == 2 && *c < end && **c == ':') {
            ++*c;
            if (nnti_take_whole(c, end, &value) != 2) return 0;
            minutes += value;
        }
        date->zone = *sign == '-' ? -minutes : minutes;
        date->parts |= NNTI_HAS_ZONE;
    }
    return hour <= 24 && !date->timed++;
}

static int nnti_take_date_word(const char **c, const char *end, nnti_date *date) {
    static const char *const months[] = {
        "jan|january", "feb|february", "mar|march",          "apr|april",   "may",          "jun|june",
        "jul|july",    "aug|august",   "sep|sept|september", "oct|october", "nov|november", "dec|december"};
    nnti_slice word = {*c, 0};
    for (; *c < end && nnti_is_letter(**c); ++*c) word.length++;
    if (nnti_slice_is(word, "Q") && *c < end && **c >= '1' && **c <= '4' &&
        (*c + 1 == end || !nnti_is_digit((*c)[1]))) {
        date->month = 3 * (*(*c)++ - '0') - 2;
        return date->digits[0] == 4 || end - *c == 5;
    }
    if (date->timed && nnti_is_one_of(word, "am|pm")) {
        date->seconds = fmod(date->seconds, 43200) + ((*word.text | 0x20) == 'p' ? 43200 : 0);
        return 1;
    }
    if (date->timed && nnti_is_one_of(word, "z|utc")) {
        date->parts |= NNTI_HAS_ZONE;
        return 1;
    }
    if (date->timed && word.length <= 4 && word.text[word.length - 1] == 'T') return 1;
    if (date->count && nnti_is_one_of(word, "t|st|nd|rd|th")) return 1;
    for (int m = 0; m < 12 && !date->month && word.length >= 3; m++) {
        if (!nnti_is_one_of(word, months[m])) continue;
        date->month = m + 1;
        return 1;
    }
    return nnti_is_one_of(word, "mon|tue|wed|thu|fri|sat|sun|monday|tuesday|wednesday|thursday|friday|saturday|sunday");
}

static int nnti_take_date_pieces(nnti_slice text, nnti_date *date) {
    for (const char *c = text.text, *end = c + text.length; c < end;) {
        if (nnti_is_letter(*c)) {
            if (!nnti_take_date_word(&c, end, date)) return 0;
        } else if (nnti_is_digit(*c)) {
            int value, digits = nnti_take_whole(&c, end, &value);
            if (c < end && *c == ':' && digits <= 2) {
                if (!nnti_take_time(&c, end, value, date)) return 0;
                continue;
            }
            if (date->count == 3 || digits == 3 || digits > 4) return 0;
            if (!date->count && c < end) date->joint = *c;
            if (date->count == 1 && !date->month && c < end && *c != date->joint && !date->timed && *c != ' ') return 0;
            date->digits[date->count] = digits;
            date->numbers[date->count++] = value;
        } else if (c == text.text || !*c || !strchr("-/., ", *c++)) {
            return 0;
        }
    }
    return 1;
}

static nnti_moment nnti_time_of_day(const nnti_date *date) {
    nnti_moment moment = {(int64_t)(date->seconds * 1e6 + 0.5), date->zone, date->parts};
    if (moment.time % NNTI_SECOND) moment.parts |= NNTI_HAS_SECONDS | NNTI_HAS_MILLIS;
    if (moment.time % 1000) moment.parts |= NNTI_HAS_MICROS;
    return moment;
}

/* A year or a day of -1 was not written. */
static nnti_moment nnti_moment_on(int year, int month, int day, const nnti_date *date) {
    const nnti_moment none = {0, 0, 0};
    if (month < 1 || month > 12 || !day || day > 31) return none;
    nnti_moment moment = nnti_time_of_day(date);
    moment.parts |= NNTI_HAS_MONTH;
    if (year >= 0) moment.parts |= NNTI_HAS_YEAR;
    if (day > 0) moment.parts |= NNTI_HAS_DAY;
    if (year < 100) year = year < 0 ? 2000 : year + (year < 69 ? 2000 : 1900);
    moment.time += nnti_days_of(12 * year + month - 1, day > 0 ? day : 1) * NNTI_DAY;
    return moment;
}

/* With a month's name, "Jan-24" is a year or a day, and "24-Jan-13" has its year last or first. */
static void nnti_moments_with_month(const nnti_date *date, nnti_moment moments[2]) {
    const int *n = date->numbers;
    if (date->count == 1) {
        moments[0] = nnti_moment_on(n[0], date->month, -1, date);
        moments[1] = nnti_moment_on(-1, date->month, n[0], date);
    } else if (date->count == 2) {
        moments[0] = nnti_moment_on(n[1], date->month, n[0], date);
        moments[1] = nnti_moment_on(n[0], date->month, n[1], date);
    }
}

static void nnti_moments_of_numbers(const nnti_date *date, nnti_moment moments[2]) {
    const int *n = date->numbers, *digits = date->digits;
    if (date->joint != '-' && date->joint != '/' && date->joint != '.') return;
    if (date->count == 2 && date->joint != '.') {
        int year = digits[1] == 4;
        if (n[year] >= 1500 && n[year] <= 2200) moments[0] = moments[1] = nnti_moment_on(n[year], n[!year], -1, date);
    } else if (date->count == 3 && digits[0] == 4) {
        moments[0] = moments[1] = nnti_moment_on(n[0], n[1], n[2], date);
    } else if (date->count == 3 && digits[2] > 1) {
        moments[0] = nnti_moment_on(n[2], n[1], n[0], date);
        moments[1] = nnti_moment_on(n[2], n[0], n[1], date);
        if (date->joint != '.' || digits[1] != 2 || digits[2] != 2 || n[0] > 24 || n[1] >= 60 || n[2] >= 60) return;
        const nnti_moment clock = {NNTI_SECOND * ((n[0] * 60 + n[1]) * 60 + n[2]), 0, NNTI_HAS_TIME | NNTI_HAS_SECONDS};
        moments[1] = clock; /* 18.00.00; months never come first with dots */
    }
}

NNTI_FN int nnti_read_date(nnti_slice text, nnti_moment moments[2]) {
    nnti_date date;
    memset(&date, 0, sizeof date);
    memset(moments, 0, 2 * sizeof *moments);
    if (text.length > 64 || !nnti_take_date_pieces(text, &date)) return 0;
    if (date.month) nnti_moments_with_month(&date, moments);
    else if (date.count) nnti_moments_of_numbers(&date, moments);
    else if (date.timed) moments[0] = moments[1] = nnti_time_of_day(&date);
    return moments[0].parts || moments[1].parts;
}
/* Reads FANN's training files: a line "pairs inputs outputs", then each pair's inputs and outputs. */

typedef struct nnti_fann_file {
    nnti_reading *reading;
    nnti_fields fields;
    size_t pairs, inputs, outputs;
} nnti_fann_file;

static int nnti_field_as_count(const nnti_field *field, size_t *count) {
    *count = 0;
    for (size_t i = 0; i < field->length; i++) {
        if (!nnti_is_digit(field->text[i])) return 0;
        *count = nnti_add(nnti_mul(*count, 10), (size_t)(field->text[i] - '0'));
    }
    return field->length && !field->quoted;
}

/* A table may start with three whole numbers too. But then its other lines have three fields as well, and they
 * do not add up to what the first line promises. */
static int nnti_looks_like_fann(nnti_fann_file *file, nnt_error *err) {
    nnti_source *source = &file->reading->source;
    nnti_source_fill(source, (size_t)1 << 16, err);
    const char *text = nnti_source_next(source), *end = nnti_source_end(source);
    size_t lines = 0, triples = 0;
    while (text && text < end && !err->status) {
        nnti_record record;
        file->fields.count = 0;
        text = nnti_split_record(text, end, source->ended, NNTI_WHITE_SPACE, &file->fields, &record, err);
        const nnti_field *fields = file->fields.items;
        if (!record.count || (!text && lines != 1)) continue;
        if (!lines++ &&
            !(record.count == 3 && nnti_field_as_count(&fields[0], &file->pairs) &&
              nnti_field_as_count(&fields[1], &file->inputs) && nnti_field_as_count(&fields[2], &file->outputs)))
            return 0;
        triples += record.count == 3;
    }
    if (lines < 2 || err->status) return 0;
    size_t width = nnti_add(file->inputs, file->outputs), promised = nnti_mul(file->pairs, width);
    if (4 * triples <= 3 * lines) return 1;
    int three_a_line = width == 3 ? file->inputs && file->outputs : file->inputs == 3 && file->outputs == 3;
    return three_a_line && (source->ended ? promised == 3 * (lines - 1) : promised >= 3 * lines);
}

static double nnti_fann_value(const nnti_fann_file *file, const nnti_record *record, size_t index, nnt_error *err) {
    const nnti_field *field = &file->fields.items[index];
    const char *end = field->text + field->length;
    double value; /* FANN writes by the locale, so the decimal mark may be a comma */
    if ((nnti_parse_number(field->text, end, '.', &value) == end ||
         nnti_parse_number(field->text, end, ',', &value) == end) &&
        nnti_is_finite(value))
        return value;
    nnti_buffer scratch = {NULL, 0, 0};
    nnti_slice text = nnti_cell_text(field, &scratch, err);
    if (!nnti_spells_missing(text, file->reading->markers))
        nnti_fail(err, NNT_ERROR_DATA, "%s, line %zu, column %zu: '%.*s' is not a finite number",
                  file->reading->source.name, record->line, index + 1, (int)nnti_min(text.length, 60), text.text);
    nnti_free(scratch.bytes);
    return nnti_nan();
}

/* FANN itself pays no heed to lines. Where the first pair keeps to them, all must, so that a lost value is found. */
static void nnti_read_fann_pairs(nnti_fann_file *file, nnt_error *err) {
    nnti_source *source = &file->reading->source;
    nnt_data *data = file->reading->data;
    size_t width = file->inputs + file->outputs, at = width;
    int by_lines = 0;
    double *row = NULL;
    nnti_record record;
    while (nnti_next_record(source, NNTI_WHITE_SPACE, &file->fields, &record, err)) {
        if (!record.count) continue;
        if (!row) by_lines = record.count == file->inputs || record.count == width;
        size_t due = at == width ? file->inputs : file->outputs;
        if (by_lines && record.count != due && (at != width || record.count != width))
            nnti_fail(err, NNT_ERROR_FORMAT, "%s, line %zu has %zu values where a FANN file's %zu %s are due",
                      source->name, record.line, record.count, due, at == width ? "inputs" : "outputs");
        for (size_t i = 0; i < record.count && !err->status; i++) {
            if (at == width && data->info.rows == file->pairs) {
                nnti_fail(err, NNT_ERROR_FORMAT,
                          "%s, line %zu: values go on past the %zu pairs that this FANN file's first line promises; "
                          "correct the count",
                          source->name, record.line, file->pairs);
                return;
            }
            if (at == width) row = nnti_data_add_row(data, err);
            if (!row) return;
            at %= width;
            row[at++] = nnti_fann_value(file, &record, i, err);
        }
    }
    if (at < width || data->info.rows < file->pairs)
        nnti_fail(err, NNT_ERROR_FORMAT,
                  "%s ends after %zu of the %zu pairs that its first line, as a FANN file's, promises", source->name,
                  data->info.rows - (at < width), file->pairs);
}

static void nnti_read_fann_file(nnti_fann_file *file, nnt_error *err) {
    nnti_reading *reading = file->reading;
    nnti_record record;
    while (nnti_next_record(&reading->source, NNTI_WHITE_SPACE, &file->fields, &record, err) && !record.count) continue;
    size_t width = nnti_add(file->inputs, file->outputs);
    if (!file->pairs || !file->inputs || !nnti_source_fill(&reading->source, nnti_mul(width, 2) - 1, err))
        nnti_fail(err, NNT_ERROR_FORMAT,
                  "%s starts like a FANN file, but does not hold %zu pairs of %zu inputs and %zu outputs",
                  reading->source.name, file->pairs, file->inputs, file->outputs);
    nnt_data *data = nnti_reading_start(reading, width, err);
    if (!data) return;
    nnti_data_number_names(data, 0, file->inputs, "x", err);
    nnti_data_number_names(data, file->inputs, file->outputs, "y", err);
    nnti_set_format(data, err, "FANN training data");
    reading->default_targets = file->outputs;
    if (!nnti_reading_bind(reading, err)) nnti_read_fann_pairs(file, err);
}

NNTI_FN int nnti_read_fann_data(nnti_reading *reading, nnt_error *err) {
    nnti_fann_file file = {reading, {NULL, 0, 0}, 0, 0, 0};
    int fann = !reading->separator && !reading->options.header && nnti_looks_like_fann(&file, err);
    if (fann) nnti_read_fann_file(&file, err);
    nnti_free(file.fields.items);
    return fann;
}
/* Finds where a table starts among titles and comments, and whether it has a header and a row of units. */
/* How a table is laid out, judged from a sample of its first records. */
#ifndef NNTI_LAYOUT_H
#define NNTI_LAYOUT_H


/* The start of a file split by one separator, each field with its nnti_cell_type. It points into the source's
 * window, so it lasts until that moves. */
typedef struct nnti_sample {
    char separator;
    nnti_fields fields;
    nnti_record *records;
    size_t count, capacity;
    size_t usual; /* the commonest number of fields */
    nnti_buffer scratch;
} nnti_sample;

NNTI_INLINE const nnti_field *nnti_sample_field(const nnti_sample *sample, const nnti_record *record, size_t column) {
    return &sample->fields.items[record->first + column];
}

/* Chooses the separator, and fills a zeroed sample by it. */
NNTI_FN nnt_status nnti_take_sample(nnti_reading *reading, nnti_sample *sample, nnt_error *err);
NNTI_FN void nnti_type_fields(nnti_sample *sample, const nnti_record *record, const nnti_names *markers,
                              nnt_error *err);
NNTI_FN void nnti_sample_free(nnti_sample *sample);

/* Counts the cells of each type in one column, over the records from `first` on that have the usual length. */
NNTI_FN void nnti_count_types(const nnti_sample *sample, size_t first, size_t column, size_t counts[NNTI_CELL_TYPES]);
NNTI_FN size_t nnti_count_numbers(const size_t counts[NNTI_CELL_TYPES]);

typedef struct nnti_table_layout {
    size_t width;       /* the columns, less empty ones at the end */
    nnti_record header; /* with no fields where there is none */
    size_t unnamed;     /* 1 where the header has no field for a first column of row names, as R writes it */
    size_t top, body;   /* the sample's first record of the table, and its first row of data */
    size_t units_line;  /* or 0 */
    const char *doubt;  /* a note on the choice of header, or NULL */
} nnti_table_layout;

NNTI_FN nnt_status nnti_find_layout(const nnti_reading *reading, nnti_sample *sample, nnti_table_layout *layout,
                                    nnt_error *err);

#endif

/* The columns that hold numbers or dates are "typed". A word in one of them is what gives a header away. */
typedef struct nnti_overview {
    const nnti_reading *reading;
    nnti_sample *sample;
    char *typed;
    size_t typed_count;
    size_t width; /* the fields that rows fill */
    nnt_error *err;
} nnti_overview;

typedef struct nnti_census {
    size_t cells, values, words; /* those that are not empty; those that are numbers or dates; words */
    size_t fitting, misfits;     /* in typed columns: values, and words */
    size_t first_misfit;
} nnti_census;

static nnti_slice nnti_sample_text(const nnti_overview *s, const nnti_record *record, size_t column) {
    return nnti_cell_text(nnti_sample_field(s->sample, record, column), &s->sample->scratch, s->err);
}

static nnti_census nnti_take_census(const nnti_overview *s, const nnti_record *record) {
    nnti_census census = {0, 0, 0, 0, 0, 0};
    for (size_t c = 0; c < record->count; c++) {
        int type = nnti_sample_field(s->sample, record, c)->type, typed = c < s->sample->usual && s->typed[c];
        census.cells += type != NNTI_CELL_EMPTY;
        census.values += type >= NNTI_CELL_DATE;
        census.words += type == NNTI_CELL_WORD;
        census.fitting += typed && type >= NNTI_CELL_DATE;
        if (typed && type == NNTI_CELL_WORD && !census.misfits++) census.first_misfit = c;
    }
    return census;
}

/* The later half of the usual records stands for the data. */
static void nnti_find_typed_columns(nnti_overview *s) {
    const nnti_sample *sample = s->sample;
    size_t usual = 0, first = sample->count;
    for (size_t r = 0; r < sample->count; r++)
        usual += sample->records[r].count == sample->usual && sample->records[r].filled;
    for (size_t seen = 0; seen < (usual + 1) / 2;) {
        const nnti_record *record = &sample->records[--first];
        if (record->count != sample->usual || !record->filled) continue;
        s->width = nnti_max(s->width, record->filled);
        seen++;
    }
    for (size_t c = 0; c < sample->usual; c++) {
        size_t counts[NNTI_CELL_TYPES];
        nnti_count_types(sample, first, c, counts);
        size_t values = nnti_count_numbers(counts) + counts[NNTI_CELL_DATE];
        s->typed[c] = (char)(values && values >= counts[NNTI_CELL_WORD]);
        s->typed_count += (size_t)s->typed[c];
    }
}

static int nnti_spans_table(const nnti_overview *s, const nnti_record *record) {
    return record->filled && record->count >= s->width && record->filled <= s->sample->usual;
}

/* A title that a spreadsheet has padded with separators spans the table too, but fills little of it. */
static int nnti_fills_table(const nnti_overview *s, const nnti_record *record) {
    size_t cells = nnti_take_census(s, record).cells;
    return nnti_spans_table(s, record) && (record->filled == s->width || (cells > 1 && 2 * cells >= s->width));
}

static int nnti_is_surely_data(const nnti_overview *s, const nnti_record *record) {
    nnti_census census = nnti_take_census(s, record);
    return nnti_spans_table(s, record) && census.fitting && !census.misfits &&
           (census.cells > 2 || 2 * census.fitting > s->typed_count);
}

/* Whether a word of the record comes again in its column, in a row of data below. */
static int nnti_word_recurs(const nnti_overview *s, const nnti_record *record) {
    const nnti_sample *sample = s->sample;
    for (const nnti_record *below = record + 1; below < sample->records + sample->count; below++) {
        if (s->typed_count && !nnti_is_surely_data(s, below)) continue;
        for (size_t c = 0; c < nnti_min(record->count, below->count); c++) {
            const nnti_field *a = nnti_sample_field(sample, record, c), *b = nnti_sample_field(sample, below, c);
            if (a->type == NNTI_CELL_WORD && a->length == b->length && memcmp(a->text, b->text, a->length) == 0)
                return 1;
        }
    }
    return 0;
}

/* How the numbers of a record run from left to right. */
typedef struct nnti_series {
    size_t count;
    double first, last, largest, step;
    int rising, falling, even, consecutive;
} nnti_series;

static nnti_series nnti_series_of(const nnti_overview *s, const nnti_record *record) {
    nnti_series series = {0, 0, 0, 0, 0, 1, 1, 1, 1};
    for (size_t c = 0; c < record->count; c++) {
        int type = nnti_sample_field(s->sample, record, c)->type;
        double x;
        if (!nnti_is_number_type(type) ||
            !nnti_read_numeral(nnti_sample_text(s, record, c), type == NNTI_CELL_COMMA ? ',' : '.', 1, &x))
            continue;
        if (!series.count++) series.first = x;
        if (series.count == 2) series.step = x - series.last;
        if (fabs(x) > series.largest) series.largest = fabs(x);
        series.rising &= series.count == 1 || x > series.last;
        series.falling &= series.count == 1 || x < series.last;
        series.even &= series.count == 1 || fabs(x - series.last - series.step) <= 0.1 * fabs(series.step);
        series.consecutive &= type == NNTI_CELL_WHOLE && (series.count == 1 || x == series.last + 1);
        series.last = x;
    }
    return series;
}

/* Whether the rows from `first` on each open with a key of their own: a whole number, a date or a word. */
static int nnti_rows_open_with_keys(const nnti_overview *s, const nnti_record *first) {
    nnti_names seen = {NULL, 0, 0, NULL};
    size_t rows = 0;
    for (const nnti_record *record = first; record < s->sample->records + s->sample->count; record++) {
        if (!record->filled) continue;
        const nnti_field *field = nnti_sample_field(s->sample, record, 0);
        nnti_slice text = nnti_sample_text(s, record, 0);
        if (field->type >= NNTI_CELL_WORD && (field->type <= NNTI_CELL_WHOLE || field->quoted))
            nnti_names_add(&seen, text.text, text.length, s->err);
        rows++;
    }
    int distinct = rows > 1 && seen.count == rows;
    nnti_names_free(&seen);
    return distinct;
}

static size_t nnti_count_fractions(const nnti_overview *s, const nnti_record *record) {
    size_t fractions = 0;
    for (size_t c = 0; c < record->count; c++)
        fractions += nnti_sample_field(s->sample, record, c)->type > NNTI_CELL_WHOLE;
    return fractions;
}

/* Numbers that name columns: years, pandas' 0, 1, 2, or a scale such as wavelengths that the next row is unlike. */
static int nnti_numbers_are_names(const nnti_overview *s, const nnti_record *record, const nnti_census *census) {
    nnti_series series = nnti_series_of(s, record);
    int from_zero = series.consecutive && series.first == 0;
    if (!series.count || !(series.rising || series.falling)) return 0;
    if (census->misfits)
        return series.count >= 8 || (series.count >= 2 && (from_zero || (series.consecutive && series.first > 1800)));
    const nnti_record *next = record + 1;
    if (next == s->sample->records + s->sample->count) return 0;
    if (from_zero && series.count + 1 == record->filled && !nnti_sample_field(s->sample, record, 0)->length &&
        nnti_rows_open_with_keys(s, next))
        return 1;
    nnti_series below = nnti_series_of(s, next);
    int unlike = series.even && !below.rising && !below.falling;
    if (series.count >= 8 && below.count && (unlike || fmin(series.first, series.last) > 2 * below.largest)) return 1;
    if (series.count < 2 || !series.consecutive) return 0;
    if (series.first > 1800 && series.last < 2200) return below.count && fabs(below.first - series.first) > 200;
    return from_zero && series.count >= 3 && !census->words &&
           (2 * nnti_count_fractions(s, next) > series.count || (series.count >= 5 && unlike));
}

/* A short 0, 1 is as likely to be a first measurement as pandas' names, and so is 1, 2, 3 above fractions. */
static int nnti_numbers_may_be_names(const nnti_overview *s, const nnti_record *record) {
    nnti_series series = nnti_series_of(s, record);
    if (series.count < 2 || !series.consecutive || record + 1 == s->sample->records + s->sample->count) return 0;
    int above_fractions = nnti_count_fractions(s, record + 1) == series.count;
    if (series.first == 0) return above_fractions || (series.count > 2 && series.count == record->filled);
    return series.first == 1 && above_fractions && series.count > 2;
}

static size_t nnti_count_units(const nnti_overview *s, const nnti_record *record) {
    static const char units[] =
        "-|%|s|ms|us|ns|sec|seconds|min|h|hr|days|years|m|mm|cm|km|um|nm|meters|metres|in|ft|g|kg|mg|lb|l|ml|m2|m3|n|"
        "kn|"
        "pa|hpa|kpa|mpa|bar|mbar|psi|k|degc|degf|deg|rad|v|mv|kv|volt|volts|ma|ohm|w|kw|mw|j|kj|kwh|hz|khz|rpm|db|ppm|"
        "ppb|mol|usd|eur|unit|units";
    size_t count = 0;
    for (size_t c = 0; c < record->count; c++) {
        nnti_slice text = nnti_sample_text(s, record, c);
        if (!text.length) continue;
        char first = text.text[0], last = text.text[text.length - 1];
        int word = nnti_sample_field(s->sample, record, c)->type == NNTI_CELL_WORD;
        int enclosed = (first == '[' && last == ']') || (first == '(' && last == ')');
        int ruled = first == last && (first == '-' || first == '=');
        int symbolic = text.length <= 8 && (memchr(text.text, '/', text.length) || first == '\xc2'); /* degree, micro */
        count += ruled || (word && (enclosed || symbolic)) || nnti_is_one_of(text, units);
    }
    return count;
}

/* Twice the distinct words, less the units: names beat the group titles above them and the units below. */
static size_t nnti_header_merit(const nnti_overview *s, const nnti_record *record) {
    nnti_names distinct = {NULL, 0, 0, NULL};
    for (size_t c = 0; c < record->count; c++) {
        nnti_slice text = nnti_sample_text(s, record, c);
        if (text.length) nnti_names_add(&distinct, text.text, text.length, s->err);
    }
    size_t merit = 2 * distinct.count + 1;
    nnti_names_free(&distinct);
    return merit - nnti_min(merit - 1, nnti_count_units(s, record));
}

/* How many of the columns that a model needs the record names. */
static size_t nnti_count_model_names(const nnti_overview *s, const nnti_record *record) {
    const nnti_schema *schema = s->reading->schema;
    if (!schema || !schema->named) return 0;
    nnti_names cells = {NULL, 0, 0, NULL};
    for (size_t c = 0; c < record->count; c++) {
        nnti_slice text = nnti_sample_text(s, record, c);
        nnti_names_add(&cells, text.text, text.length, s->err);
    }
    size_t count = 0;
    for (size_t i = 0; i < nnti_needed_columns(schema); i++) {
        const char *name = schema->columns[i].view.name;
        count += nnti_names_find(&cells, name, strlen(name)) != NNTI_NONE;
    }
    nnti_names_free(&cells);
    return count;
}

/* A short history of symbols may hold its first one only once, but the model knows it. */
static int nnti_opens_with_symbol(const nnti_overview *s, const nnti_record *record) {
    const nnti_schema *schema = s->reading->schema;
    if (!schema || schema->input_count || record->filled != 1) return 0;
    nnti_slice text = nnti_sample_text(s, record, 0);
    return nnti_names_find(&schema->columns[0].categories, text.text, text.length) != NNTI_NONE;
}

/* One word among the numbers may be a stray in the first row of data, so a tie goes to the line above it. In a single
 * column that line may instead be a title, which has several words. */
static int nnti_may_be_stray(const nnti_overview *s, const nnti_record *record) {
    nnti_slice above = record[-1].raw;
    int digits = 0;
    for (size_t i = 0; i < record->raw.length; i++) digits |= nnti_is_digit(record->raw.text[i]);
    return s->width > 1 || digits || !memchr(above.text, ' ', above.length);
}

/* The record, before the first that is surely data, that serves best as a header; or NNTI_NONE. */
static size_t nnti_best_header(const nnti_overview *s) {
    size_t best = NNTI_NONE, best_merit = 0;
    for (size_t r = 0; r < s->sample->count && !nnti_is_surely_data(s, &s->sample->records[r]); r++) {
        const nnti_record *record = &s->sample->records[r];
        nnti_census census = nnti_take_census(s, record);
        if (!census.misfits || !nnti_fills_table(s, record)) continue;
        if (census.misfits <= census.fitting && !nnti_numbers_are_names(s, record, &census)) continue;

        int lone = census.misfits == 1;
        if (lone && nnti_word_recurs(s, record)) continue;
        size_t merit = nnti_header_merit(s, record);
        if (merit < best_merit + (size_t)(lone && r && best == r - 1 && nnti_may_be_stray(s, record))) continue;
        best = r;
        best_merit = merit;
    }
    return best;
}

/* The first record that is no title: one that fills the table, or that is mostly numbers. */
static size_t nnti_first_of_table(const nnti_overview *s) {
    size_t fallback = NNTI_NONE;
    for (size_t r = 0; r < s->sample->count; r++) {
        const nnti_record *record = &s->sample->records[r];
        nnti_census census = nnti_take_census(s, record);
        int spans = nnti_spans_table(s, record), marked = record->filled && record->raw.text[0] == '#';
        if (spans && fallback == NNTI_NONE) fallback = r;
        if (marked && (!spans || (s->typed[0] && census.misfits))) continue;
        if (nnti_fills_table(s, record) || census.values > census.words || (spans && !census.words)) return r;
    }
    return fallback == NNTI_NONE ? 0 : fallback;
}

/* Whether the table's first record is a header although no word in a typed column says so. */
static int nnti_opens_with_header(const nnti_overview *s, size_t top, nnti_table_layout *layout) {
    const nnti_record *record = &s->sample->records[top];
    nnti_census census = nnti_take_census(s, record);
    const nnti_schema *schema = s->reading->schema;
    size_t known = nnti_count_model_names(s, record);
    if (known && (known == nnti_needed_columns(schema) || !census.values)) return 1;
    if (!s->typed_count) {
        int alone = top + 1 == s->sample->count;
        if (census.values || !census.words || nnti_word_recurs(s, record) || (alone && schema)) return 0;
        if (nnti_opens_with_symbol(s, record)) return 0;
        layout->doubt = "the first row is taken for names, since none of its words comes again; if it is data, "
                        "give --header no";
        return 1;
    }
    if (nnti_spans_table(s, record) && nnti_numbers_are_names(s, record, &census)) {
        layout->doubt = "the first row's numbers are taken for names; if they are data, give --header no";
        return 1;
    }
    if (nnti_numbers_may_be_names(s, record))
        layout->doubt = "the first row, whose numbers count up, is read as data; if it holds names, give --header yes";
    return 0;
}

static int nnti_is_units_row(const nnti_overview *s, const nnti_record *record) {
    nnti_census census = nnti_take_census(s, record);
    size_t units = nnti_count_units(s, record);
    if (!census.cells || !s->typed_count) return 0;
    if (census.fitting) return units > census.fitting && census.misfits > census.fitting;
    if (!census.misfits) return units == census.cells;
    return census.misfits > 1 || 2 * units > census.cells;
}

static int nnti_continues_name(const nnti_field *name, const nnti_field *word, int any) {
    const char *gap = name->text + name->length;
    return !name->quoted && !word->quoted && gap + 1 == word->text && *gap == ' ' &&
           (any || *word->text == '(' || *word->text == '[');
}

/* Between white space, a name may have several words: "time (s)", or any with one space between them where wider
 * gaps part the columns. Joins a record's fields in the first of these ways that makes as many as there are columns. */
static void nnti_join_words_of_names(const nnti_overview *s, nnti_record *names) {
    nnti_field *fields = s->sample->fields.items + names->first;
    for (int any = 0; any < 2 && names->count > s->width && s->sample->separator == NNTI_WHITE_SPACE; any++) {
        size_t joins = 0;
        for (size_t c = 1; c < names->count; c++) joins += (size_t)nnti_continues_name(&fields[c - 1], &fields[c], any);
        if (names->count - joins != s->width) continue;
        for (size_t c = 1, last = 0; c < names->count; c++) {
            if (nnti_continues_name(&fields[last], &fields[c], any)) fields[last].length += 1 + fields[c].length;
            else fields[++last] = fields[c];
        }
        names->count = names->filled = s->width;
    }
}

/* NumPy and gnuplot put the names in a comment. */
static void nnti_try_comment_as_header(const nnti_overview *s, size_t r, nnti_table_layout *layout) {
    const nnti_record *comment = &s->sample->records[r];
    const char *text = comment->raw.text, *end = text + comment->raw.length;
    while (text < end && (*text == '#' || *text == '%' || *text == '/' || *text == ' ')) text++;
    nnti_record names;
    if (!nnti_split_record(text, end, 1, s->sample->separator, &s->sample->fields, &names, s->err)) return;
    nnti_type_fields(s->sample, &names, s->reading->markers, s->err);
    nnti_join_words_of_names(s, &names);
    if (s->width < 2 || names.filled != s->width || names.broken || nnti_take_census(s, &names).values) return;
    for (size_t c = 0; c < names.filled; c++) {
        const nnti_field *name = nnti_sample_field(s->sample, &names, c);
        if (name->length && name->text[name->length - 1] == ':') return;
    }
    layout->header = names;
    layout->header.line = comment->line;
    layout->top = r;
    layout->doubt = "the names come from the comment above the first row; to do without them, give --header no";
}

/* Looks at the line above a table that has no header of its own length. Unquoted row names count only between tabs:
 * a title's words or a decimal comma would explain a field too many between spaces or commas. */
static void nnti_judge_line_above(const nnti_overview *s, nnti_table_layout *layout) {
    const nnti_sample *sample = s->sample;
    nnti_record *above = &sample->records[layout->top - 1];
    const nnti_record *first = above + 1;
    const char *name = s->reading->source.name;
    nnti_census census = nnti_take_census(s, above);
    int quoted = nnti_sample_field(sample, first, 0)->quoted;
    double value;
    if (!census.values) nnti_join_words_of_names(s, above);
    if (above->comment) {
        nnti_try_comment_as_header(s, layout->top - 1, layout);
    } else if (above->count == 1 && sample->separator == ',' && !s->reading->separator &&
               nnti_read_numeral(first->raw, ',', 0, &value)) {
        nnti_fail(s->err, NNT_ERROR_FORMAT,
                  "%s, line %zu: '%.*s' is one number with a decimal comma, or two columns under a title; "
                  "give --decimal , or --separator comma",
                  name, first->line, (int)first->raw.length, first->raw.text);
    } else if (census.words < 2 || census.values || above->raw.text[0] == '#') {
        return;
    } else if (above->count == first->count) {
        layout->header = *above;
        layout->top--;
    } else if (above->count + 1 == s->width && (quoted || sample->separator == '\t') &&
               nnti_rows_open_with_keys(s, first)) {
        layout->header = *above;
        layout->unnamed = 1;
        if (!quoted)
            layout->doubt =
                "the header is one name short, so the first column is taken for row names, as R writes them";
        layout->top--;
    } else if (sample->separator != NNTI_WHITE_SPACE && 2 * census.words >= s->width) {
        nnti_fail(s->err, NNT_ERROR_FORMAT,
                  "%s: line %zu has %zu names, but line %zu has %zu fields; mend it, or pass over it with --skip %zu",
                  name, above->line, above->filled, first->line, first->count, first->line - 1);
    }
}

/* LabVIEW ends its header with a column of comments, for which rows without one have no field. */
static void nnti_drop_comment_name(const nnti_overview *s) {
    for (size_t r = 0; r < s->sample->count; r++) {
        nnti_record *record = &s->sample->records[r];
        if (record->filled != s->sample->usual + 1 || !nnti_slice_is(nnti_sample_text(s, record, 0), "X_Value") ||
            !nnti_slice_is(nnti_sample_text(s, record, record->filled - 1), "Comment"))
            continue;
        record->count = record->filled = s->sample->usual;
    }
}

static void nnti_place_header(const nnti_overview *s, nnti_table_layout *layout) {
    const nnti_sample *sample = s->sample;
    int asked = s->reading->options.header;
    size_t header = asked < 0 ? NNTI_NONE : nnti_best_header(s);
    layout->top = layout->body = nnti_first_of_table(s);
    if (header == NNTI_NONE && (asked > 0 || (!asked && nnti_opens_with_header(s, layout->top, layout))))
        header = layout->top;
    if (header == NNTI_NONE) {
        if (layout->top && !asked) nnti_judge_line_above(s, layout);
        return;
    }
    layout->header = sample->records[header];
    if (!asked && !layout->doubt && !s->reading->schema && nnti_count_fractions(s, &layout->header))
        layout->doubt = "the header has fractions among its names; if it is a row of data, give --header no";
    layout->top = header;
    layout->body = header + 1;
    for (size_t r = header + 1; r < nnti_min(sample->count, header + 4); r++) {
        if (!sample->records[r].count) continue;
        if (!nnti_is_units_row(s, &sample->records[r])) break;
        if (!layout->units_line) layout->units_line = sample->records[r].line;
        layout->body = r + 1;
    }
}

NNTI_FN nnt_status nnti_find_layout(const nnti_reading *reading, nnti_sample *sample, nnti_table_layout *layout,
                                    nnt_error *err) {
    memset(layout, 0, sizeof *layout);
    for (size_t r = 0; r < sample->count && !sample->usual; r++)
        if (sample->records[r].broken)
            nnti_fail(err, NNT_ERROR_FORMAT, "%s, line %zu: a quote opens and is not closed", reading->source.name,
                      sample->records[r].line);
    if (!sample->usual)
        return nnti_fail(err, NNT_ERROR_DATA, "%s holds no rows of data%s", reading->source.name,
                         reading->options.skip ? " after the lines that --skip passes over" : "");
    nnti_overview overview = {reading, sample, NNTI_NEW(char, sample->usual, err), 0, 0, err};
    if (!overview.typed) return err->status;
    nnti_find_typed_columns(&overview);
    nnti_drop_comment_name(&overview);
    nnti_place_header(&overview, layout);
    if (layout->header.broken) { /* the reader of rows reports it */
        memset(&layout->header, 0, sizeof layout->header);
        layout->body = layout->top;
    }
    layout->width = nnti_max(overview.width, layout->header.filled + layout->unnamed);
    for (size_t r = layout->body; r < sample->count; r++)
        if (sample->records[r].count == sample->usual)
            layout->width = nnti_max(layout->width, sample->records[r].filled);
    nnti_free(overview.typed);
    return err->status;
}
/* Loads a data set: hands the file to the reader of its kind, joins the labels, and settles roles and task. */

NNTI_FN void nnti_set_format(nnt_data *data, nnt_error *err, const char *format, ...) {
    char text[160];
    va_list args;
    va_start(args, format);
    nnti_vformat(text, sizeof text, sizeof text, format, args);
    va_end(args);
    data->info.format = nnti_copy_text(text, strlen(text), err);
}

NNTI_FN nnt_data *nnti_reading_start(nnti_reading *reading, size_t columns, nnt_error *err) {
    const nnt_data *labels = reading->labels;
    size_t all = nnti_add(columns, labels ? labels->info.columns : 0);
    nnt_data *data = reading->data = nnti_data_new(all, err);
    reading->wanted = NNTI_NEW(const nnti_column *, all, err);
    reading->faults = NNTI_NEW(const char *, all, err);
    reading->default_targets = 1;
    if (!data) return NULL;
    data->file_columns = columns;
    for (size_t c = columns; labels && c < all; c++)
        nnti_column_copy(&data->columns[c], &labels->columns[c - columns], err);
    return err->status ? NULL : data;
}

NNTI_FN void nnti_adopt_categories(nnt_data *data, size_t column, const nnti_names *names, nnt_error *err) {
    nnti_names sorted = {NULL, 0, 0, NULL};
    double *ranks = NNTI_NEW(double, names->count, err);
    if (ranks && !nnti_names_sort(&sorted, names, err)) {
        for (size_t i = 0; i < names->count; i++)
            ranks[i] = (double)nnti_names_find(&sorted, names->items[i], strlen(names->items[i]));
        for (size_t r = 0; r < data->info.rows; r++) {
            double *cell = &nnti_row(data, r)[column];
            if (!nnti_is_nan(*cell)) *cell = ranks[(size_t)*cell];
        }
    }
    nnti_column_take_categories(&data->columns[column], &sorted);
    data->columns[column].view.kind = NNT_KIND_CATEGORY;
    nnti_free(ranks);
}

NNTI_FN void nnti_numbers_to_categories(nnt_data *data, size_t column, nnt_error *err) {
    nnti_names names = {NULL, 0, 0, NULL};
    for (size_t r = 0; r < data->info.rows && !err->status; r++) {
        char number[NNTI_NUMBER_SIZE];
        double *cell = &nnti_row(data, r)[column];
        if (!nnti_is_nan(*cell))
            *cell = (double)nnti_names_add(&names, number, nnti_format_number(number, *cell, 0), err);
    }
    nnti_adopt_categories(data, column, &names, err);
    nnti_names_free(&names);
}

/* ---- Missing markers ---- */

static int nnti_marker_value(const char *marker, double *value) {
    const char *end = marker + strlen(marker);
    return nnti_parse_number(marker, end, '.', value) == end || nnti_parse_number(marker, end, ',', value) == end;
}

NNTI_FN int nnti_is_marker(const nnti_names *markers, double value) {
    double marker;
    for (size_t i = 0; i < markers->count; i++)
        if (nnti_marker_value(markers->items[i], &marker) && marker == value) return 1;
    return 0;
}

static void nnti_gather_markers(nnti_names *markers, const char *text, const nnti_schema *schema, nnt_error *err) {
    if (schema) nnti_names_add_all(markers, &schema->markers, err);
    while (text && *text) {
        text += strspn(text, " \r\n");
        size_t length = strcspn(text, "\r\n"), kept = length;
        while (kept && text[kept - 1] == ' ') kept--;
        if (kept) nnti_names_add(markers, text, kept, err);
        text += length;
    }
}

static void nnti_blank_markers(const nnti_reading *reading) {
    const nnti_names *markers = reading->markers;
    nnt_data *data = reading->data;
    for (size_t i = 0; i < markers->count; i++) {
        double marker;
        if (!nnti_marker_value(markers->items[i], &marker)) continue;
        if (reading->single_precision && fabs(marker) <= FLT_MAX) marker = (double)(float)marker;
        for (size_t r = 0; r < data->info.rows; r++) {
            double *row = nnti_row(data, r);
            for (size_t c = 0; c < data->file_columns; c++)
                if (!nnti_is_nan(row[c]) && row[c] == marker && data->columns[c].view.kind == NNT_KIND_NUMBER)
                    row[c] = nnti_nan();
        }
    }
}

/* ---- Telling the kinds of file apart ---- */

static void nnti_refuse_other_formats(const nnti_source *source, nnt_error *err) {
    static const char *const known[][2] = {
        {"\x1f\x8b", "is compressed with gzip; unpack it first"},
        {"PK\x03\x04", "is a zip archive, as .xlsx and .npz files are; unzip it, or save the sheet as CSV"},
        {"\xfd\x37zXZ", "is compressed with xz; unpack it first"},
        {"\x28\xb5\x2f\xfd", "is compressed with zstd; unpack it first"},
        {"BZh91AY", "is compressed with bzip2; unpack it first"},
        {"\xd0\xcf\x11\xe0", "is an Excel workbook; save the sheet as CSV"},
        {"PAR1\x15", "is a Parquet file; export it as CSV or NPY"},
        {"\x89HDF", "is an HDF5 file; export it as CSV or NPY"},
        {"MATLAB 5.0 MAT", "is a MATLAB file; export it as CSV"},
        {"\x89NNT", "is a model file, not data"},
        {"FANN_F", "is a saved FANN network, not its training data"},
        {"<?xml", "is XML; export the table as CSV"},
        {"<!DOCTYPE", "is a web page, not the table on it; download the raw file"},
        {"<!doctype", "is a web page, not the table on it; download the raw file"},
        {"<html", "is a web page, not the table on it; download the raw file"},
        {"version https://git-lfs", "is a Git LFS pointer; fetch the file itself"}};
    const char *text = nnti_source_next(source);
    size_t size = nnti_min(nnti_source_held(source), 4096), controls = 0;
    const char *first = text + strspn(text, " \t\r\n"); /* the window ends in a NUL */
    for (size_t i = 0; i < NNTI_COUNT(known); i++)
        if (strncmp(first, known[i][0], strlen(known[i][0])) == 0)
            nnti_fail(err, NNT_ERROR_FORMAT, "%s %s", source->name, known[i][1]);
    if (*first == '{' || *first == '[') {
        char second = first[1 + strspn(first + 1, " \t\r\n")];
        if (second == '"' || second == '{' || second == '[')
            nnti_fail(err, NNT_ERROR_FORMAT, "%s is JSON; export the table as CSV", source->name);
    }
    for (size_t i = 0; i < size; i++) controls += (unsigned char)text[i] < '\t';
    if (controls > 2 && 16 * controls > size)
        nnti_fail(err, NNT_ERROR_FORMAT, "%s is a binary file, but neither IDX nor NPY", source->name);
}

static void nnti_read_any(nnti_reading *reading, nnt_error *err) {
    nnti_source *source = &reading->source;
    if (!nnti_source_fill(source, 1, err)) nnti_fail(err, NNT_ERROR_DATA, "%s is empty", source->name);
    if (!err->status && !nnti_read_idx(reading, err) && !nnti_read_npy(reading, err)) {
        nnti_source_start_text(source, err);
        nnti_skip_lines(source, reading->options.skip, err);
        if (nnti_source_fill(source, 1, err)) nnti_refuse_other_formats(source, err);
        if (!err->status && !nnti_read_fann_data(reading, err)) nnti_read_table(reading, err);
    }
    if (!err->status) nnti_blank_markers(reading);
}

/* Frees all but the data set, which it returns unless there was an error. */
static nnt_data *nnti_reading_end(nnti_reading *reading, const nnt_error *err) {
    for (size_t c = 0; reading->faults && c < reading->data->info.columns; c++) nnti_free(reading->faults[c]);
    for (size_t i = 0; i < reading->date_count; i++) nnti_free(reading->dates[i].moments);
    nnti_free(reading->faults);
    nnti_free(reading->wanted);
    nnti_source_free(&reading->source);
    if (!err->status) return reading->data;
    nnt_data_free(reading->data);
    return NULL;
}

/* ---- Labels ---- */

#ifndef NNTRAIN_NO_STDIO
static void nnti_open_source(nnti_source *source, const char *path, nnt_error *err) {
    source->name = strcmp(path, "-") == 0 ? "standard input" : path;
    source->file = nnti_file_open(path, err);
}

static nnt_data *nnti_load_labels(const nnti_reading *main_file, nnt_error *err) {
    nnti_reading reading;
    memset(&reading, 0, sizeof reading);
    reading.markers = main_file->markers;
    reading.decimal = main_file->decimal;
    reading.as_labels = 1;
    nnti_open_source(&reading.source, main_file->options.labels, err);
    nnti_read_any(&reading, err);
    nnti_file_close((FILE *)reading.source.file);
    nnt_data *labels = reading.data;
    for (size_t c = 0; !err->status && c < labels->info.columns; c++) {
        if (reading.faults[c]) nnti_fail(err, NNT_ERROR_DATA, "%s, %s", reading.source.name, reading.faults[c]);
        if (labels->info.columns == 1 && labels->columns[c].view.kind == NNT_KIND_IDENTIFIER)
            labels->columns[c].view.kind = NNT_KIND_CATEGORY;
        if (labels->named) continue;
        nnti_free(labels->columns[c].view.name);
        labels->columns[c].view.name = NULL;
    }
    if (!err->status && !labels->named) {
        if (labels->info.columns == 1) labels->columns[0].view.name = nnti_copy_text("label", 5, err);
        else nnti_data_number_names(labels, 0, labels->info.columns, "label", err);
    }
    return nnti_reading_end(&reading, err);
}
#else
static nnt_data *nnti_load_labels(const nnti_reading *main_file, nnt_error *err) {
    nnti_fail(err, NNT_ERROR_UNSUPPORTED, "the labels in %s cannot be read in a build with NNTRAIN_NO_STDIO",
              main_file->options.labels);
    return NULL;
}
#endif

static void nnti_join_labels(nnti_reading *reading, nnt_error *err) {
    nnt_data *data = reading->data;
    const nnt_data *labels = reading->labels;
    if (labels->info.rows != data->info.rows) {
        nnti_fail(err, NNT_ERROR_DATA, "%s has %zu rows, but %s has %zu labels (%s)", reading->source.name,
                  data->info.rows, reading->options.labels, labels->info.rows, labels->info.format);
        return;
    }
    for (size_t r = 0; r < data->info.rows; r++)
        memcpy(nnti_row(data, r) + data->file_columns, nnti_row(labels, r), labels->info.columns * sizeof(double));
    for (size_t i = 0; i < labels->notes.count; i++) nnti_note(data, err, "in the labels, %s", labels->notes.items[i]);
    reading->default_targets = labels->info.columns;
}

/* ---- Roles and task ---- */

/* A stray word matters only in a column that is used. */
static void nnti_raise_faults(const nnti_reading *reading, nnt_error *err) {
    for (size_t c = 0; c < reading->data->info.columns; c++) {
        if (!reading->faults[c]) continue;
        if (reading->data->columns[c].view.role != NNT_ROLE_IGNORED)
            nnti_fail(err, NNT_ERROR_DATA, "%s, %s", reading->source.name, reading->faults[c]);
        else if (!reading->schema)
            nnti_note(reading->data, err, "in a column that is not used: %s", reading->faults[c]);
    }
}

static void nnti_clear_unused_values(nnt_data *data) {
    for (size_t c = 0; c < data->info.columns; c++) {
        nnti_column *column = &data->columns[c];
        if (column->view.kind != NNT_KIND_DATE && column->view.kind != NNT_KIND_IDENTIFIER) continue;
        nnti_names none = {NULL, 0, 0, NULL};
        nnti_column_take_categories(column, &none);
        column->view.min = column->view.max = column->view.mean = nnti_nan();
        for (size_t r = 0; r < data->info.rows; r++) nnti_row(data, r)[c] = nnti_nan();
    }
}

/* A row of bare separators has no weight, and needs none. */
static void nnti_weigh_empty_rows(nnt_data *data) {
    if (data->weight == NNTI_NONE || !data->columns[data->weight].view.missing) return;
    for (size_t r = 0; r < data->info.rows; r++) {
        double *row = nnti_row(data, r);
        size_t c = 0;
        while (c < data->info.columns && nnti_is_nan(row[c])) c++;
        if (c == data->info.columns) row[data->weight] = 0;
    }
}

/* Whole numbers in a labels file are classes, unless they are nearly all different, as prices or counts are. */
static nnt_task nnti_task_to_ask(const nnti_reading *reading) {
    const nnt_data *data = reading->data;
    if (reading->schema) return reading->schema->task;
    if (reading->options.task != NNT_TASK_AUTO || data->info.targets != 1 || data->targets[0] < data->file_columns)
        return reading->options.task;
    const nnt_column *label = &data->columns[data->targets[0]].view;
    if (label->kind != NNT_KIND_NUMBER || !nnti_holds_whole_numbers(data, data->targets[0])) return NNT_TASK_AUTO;
    int scattered = label->max - label->min > (double)data->info.rows &&
                    nnti_count_distinct(data, data->targets[0], NNTI_MOST_CODES) == NNTI_MOST_CODES;
    return scattered ? NNT_TASK_REGRESS : NNT_TASK_CLASSIFY;
}

static void nnti_settle_data(nnti_reading *reading, nnt_error *err) {
    nnt_data *data = reading->data;
    if (reading->labels) nnti_join_labels(reading, err);
    nnti_conform_to_model(reading, err);
    if (err->status) return;
    nnti_data_measure(data);
    for (size_t c = 0; c < data->info.columns; c++) {
        nnt_column *column = &data->columns[c].view;
        if (column->missing == data->info.rows && column->role == NNT_ROLE_IGNORED && !reading->faults[c])
            column->kind = NNT_KIND_EMPTY;
    }
    nnti_mark_row_indices(data);
    if (!reading->schema) nnti_assign_roles(data, &reading->options, reading->default_targets, err);
    nnti_raise_faults(reading, err);
    if (err->status) return;
    nnti_place_in_time(reading, err);
    nnti_clear_unused_values(data);
    nnti_weigh_empty_rows(data);
    nnti_settle_task(data, nnti_task_to_ask(reading), err);
    nnti_advise(data, reading->options.task, err);
    nnti_names_add_all(&data->markers, reading->markers, err);
}

static void nnti_read_marks(nnti_reading *reading, nnt_error *err) {
    static const char *const names[][2] = {
        {"comma", ","}, {"semicolon", ";"}, {"tab", "\t"}, {"\\t", "\t"}, {"space", " "}};
    const char *separator = reading->options.separator, *decimal = reading->options.decimal;
    for (size_t i = 0; separator && i < NNTI_COUNT(names); i++)
        if (strcmp(separator, names[i][0]) == 0) separator = names[i][1];
    if (separator && (strlen(separator) != 1 || strchr("\"\r\n0123456789", *separator)))
        nnti_fail(err, NNT_ERROR_ARGUMENT,
                  "'%s' cannot be the separator; give one character, or comma, semicolon, tab or space", separator);
    if (decimal && strcmp(decimal, ".") != 0 && strcmp(decimal, ",") != 0)
        nnti_fail(err, NNT_ERROR_ARGUMENT, "'%s' cannot be the decimal mark; give '.' or ','", decimal);
    if (separator) reading->separator = *separator;
    if (decimal) reading->decimal = *decimal;
}

static nnt_data *nnti_load_data(const nnti_source *source, const nnt_load_options *options, nnt_error *err) {
    nnti_reading reading;
    nnti_names markers = {NULL, 0, 0, NULL};
    memset(&reading, 0, sizeof reading);
    reading.source = *source;
    reading.markers = &markers;
    if (options) reading.options = *options;
    if (reading.options.model) reading.schema = nnti_model_schema(reading.options.model);
    nnti_read_marks(&reading, err);
    nnti_gather_markers(&markers, reading.options.missing, reading.schema, err);
    nnt_data *labels = reading.options.labels ? nnti_load_labels(&reading, err) : NULL;
    reading.labels = labels;
    nnti_read_any(&reading, err);
    if (!err->status) nnti_settle_data(&reading, err);
    nnt_data_free(labels);
    nnti_names_free(&markers);
    return nnti_reading_end(&reading, err);
}

#ifndef NNTRAIN_NO_STDIO
NNT_API nnt_data *nnt_data_load(const char *path, const nnt_load_options *options, nnt_error *err) {
    nnt_error spare;
    err = nnti_enter(err, &spare);
    if (!nnti_given(path, "path", err)) return NULL;
    nnti_source source;
    memset(&source, 0, sizeof source);
    nnti_open_source(&source, path, err);
    nnt_data *data = source.file ? nnti_load_data(&source, options, err) : NULL;
    nnti_file_close((FILE *)source.file);
    return data;
}
#endif

NNT_API nnt_data *nnt_data_load_memory(const void *bytes, size_t size, const nnt_load_options *options,
                                       nnt_error *err) {
    nnt_error spare;
    err = nnti_enter(err, &spare);
    if (!nnti_given(bytes, "bytes", err)) return NULL;
    nnti_source source;
    memset(&source, 0, sizeof source);
    source.name = "the data";
    source.memory = (const char *)bytes;
    source.memory_left = size;
    return nnti_load_data(&source, options, err);
}
/* Finds a model's columns in a file that is read for it. */

/* Takes the columns that an option lists in place of `count` of the model's. */
static void nnti_rebind(nnt_data *data, const char *text, const char *option, size_t *found, size_t count,
                        nnt_error *err) {
    if (!text) return;
    nnti_column_list list = nnti_parse_columns(data, text, option, err);
    if (list.count != count)
        nnti_fail(err, NNT_ERROR_ARGUMENT, "--%s lists %zu columns, but the model has %zu", option, list.count, count);
    for (size_t i = 0; i < count && !err->status; i++) found[i] = list.items[i];
    nnti_free(list.items);
}

static void nnti_find_by_position(const nnti_reading *reading, size_t *found, nnt_error *err) {
    const nnti_schema *schema = reading->schema;
    size_t width = reading->data->file_columns, needed = nnti_needed_columns(schema);
    for (size_t i = 0; i < schema->input_count + schema->target_count; i++) {
        if (width == schema->file_columns) found[i] = schema->positions[i] < width ? schema->positions[i] : NNTI_NONE;
        else found[i] = width == needed && i < width ? i : NNTI_NONE;
    }
    const char *role = schema->input_count ? "inputs" : "targets";
    const int listed =
        schema->input_count ? reading->options.inputs != NULL : reading->options.targets || reading->labels;
    if (width != schema->file_columns && width != needed && !listed)
        nnti_fail(err, NNT_ERROR_DATA,
                  "%s has %zu columns; without names on both sides, the model needs its %zu %s alone, or all %zu "
                  "columns of its training file; or list the %s with --%s",
                  reading->source.name, width, needed, role, schema->file_columns, role,
                  schema->input_count ? "inputs" : "target");
}

/* A labels file holds exactly the targets, or has them where the model's own labels file did. */
static void nnti_find_in_labels(const nnti_reading *reading, size_t *targets) {
    const nnti_schema *schema = reading->schema;
    size_t count = reading->labels->info.columns, first = reading->data->file_columns;
    for (size_t t = 0; t < schema->target_count; t++) {
        size_t position = schema->positions[schema->input_count + t];
        if (targets[t] != NNTI_NONE && targets[t] >= first) continue;
        if (count == schema->target_count) targets[t] = first + t;
        else if (position >= schema->file_columns && position - schema->file_columns < count)
            targets[t] = first + position - schema->file_columns;
    }
}

/* With "none", whatever stands in the targets' columns is no obstacle to prediction. */
static int nnti_wants_targets(const nnti_reading *reading) {
    return !reading->options.targets || strcmp(reading->options.targets, "none") != 0;
}

static void nnti_find_model_columns(const nnti_reading *reading, size_t *found, nnt_error *err) {
    const nnti_schema *schema = reading->schema;
    nnt_data *data = reading->data;
    size_t *targets = found + schema->input_count;
    if (schema->named && data->named) nnti_match_names(schema, data->columns, data->info.columns, found, err);
    else nnti_find_by_position(reading, found, err);
    if (reading->labels) nnti_find_in_labels(reading, targets);
    nnti_rebind(data, reading->options.inputs, "inputs", found, schema->input_count, err);
    if (nnti_wants_targets(reading))
        nnti_rebind(data, reading->options.targets, "target", targets, schema->target_count, err);
    for (size_t i = 0; i < (nnti_wants_targets(reading) ? nnti_needed_columns(schema) : schema->input_count); i++)
        if (found[i] == NNTI_NONE)
            nnti_fail(err, NNT_ERROR_DATA,
                      "%s lacks the model's %s '%s'; its columns are %s. To use others, list them with --%s",
                      reading->source.name, schema->input_count ? "input" : "target", schema->columns[i].view.name,
                      nnti_some_names(data).text, schema->input_count ? "inputs" : "target");
}

static void nnti_bind_column(nnti_reading *reading, size_t column, nnt_role role, const nnti_column *wanted,
                             nnt_error *err) {
    nnt_data *data = reading->data;
    if (data->columns[column].view.role != NNT_ROLE_IGNORED)
        nnti_fail(err, NNT_ERROR_ARGUMENT, "%s is given two roles; check --inputs, --target, --weight and --sequence",
                  nnti_column_label(data, column).text);
    if (err->status) return;
    nnti_data_give_role(data, column, role);
    reading->wanted[column] = wanted;
}

/* The targets are bound all together, or not at all. */
static void nnti_bind_targets(nnti_reading *reading, const size_t *targets, nnt_error *err) {
    const nnti_schema *schema = reading->schema;
    const nnti_column *wanted = schema->columns + schema->input_count;
    size_t absent = 0, last_absent = 0;
    for (size_t t = 0; t < schema->target_count; t++) {
        if (targets[t] != NNTI_NONE &&
            (reading->options.targets || reading->data->columns[targets[t]].view.role == NNT_ROLE_IGNORED))
            continue;
        absent++;
        last_absent = t;
    }
    if (absent && reading->labels)
        nnti_fail(err, NNT_ERROR_DATA, "the labels have %zu columns, but the model has %zu targets",
                  reading->labels->info.columns, schema->target_count);
    if (absent && absent < schema->target_count)
        nnti_note(reading->data, err, "the model's target '%s' is absent, so none of its targets is read",
                  wanted[last_absent].view.name);
    for (size_t t = 0; t < schema->target_count && !absent; t++)
        nnti_bind_column(reading, targets[t], NNT_ROLE_TARGET, &wanted[t], err);
}

static void nnti_bind_listed(nnti_reading *reading, const char *text, const char *option, nnt_role role,
                             nnt_error *err) {
    nnti_column_list list = nnti_parse_columns(reading->data, text, option, err);
    if (list.count > 1) nnti_fail(err, NNT_ERROR_ARGUMENT, "--%s takes one column, not %zu", option, list.count);
    if (list.count) nnti_bind_column(reading, list.items[0], role, NULL, err);
    nnti_free(list.items);
}

/* A file without the model's sequence column is one record. */
static void nnti_bind_model_sequence(nnti_reading *reading, nnt_error *err) {
    const nnti_schema *schema = reading->schema;
    nnt_data *data = reading->data;
    size_t column = data->file_columns == schema->file_columns ? schema->sequence_position : NNTI_NONE;
    if (schema->named && data->named) {
        nnti_column wanted;
        memset(&wanted, 0, sizeof wanted);
        wanted.view.name = schema->sequence;
        nnti_match_columns(&wanted, 1, data->columns, data->info.columns, &column, err);
    }
    if (column < data->info.columns && data->columns[column].view.role == NNT_ROLE_IGNORED)
        nnti_bind_column(reading, column, NNT_ROLE_SEQUENCE, NULL, err);
}

NNTI_FN nnt_status nnti_reading_bind(nnti_reading *reading, nnt_error *err) {
    const nnti_schema *schema = reading->schema;
    size_t *found = schema ? NNTI_NEW(size_t, schema->input_count + schema->target_count, err) : NULL;
    if (!found) return err->status;
    nnti_find_model_columns(reading, found, err);
    for (size_t i = 0; i < schema->input_count && !err->status; i++)
        nnti_bind_column(reading, found[i], NNT_ROLE_INPUT, &schema->columns[i], err);
    if (!err->status && nnti_wants_targets(reading)) nnti_bind_targets(reading, found + schema->input_count, err);
    nnti_bind_listed(reading, reading->options.weight, "weight", NNT_ROLE_WEIGHT, err);
    nnti_bind_listed(reading, reading->options.sequence, "sequence", NNT_ROLE_SEQUENCE, err);
    if (schema->sequence && !reading->options.sequence && !err->status) nnti_bind_model_sequence(reading, err);
    reading->data->bound = 1;
    nnti_free(found);
    return err->status;
}

NNTI_FN void nnti_conform_to_model(nnti_reading *reading, nnt_error *err) {
    nnt_data *data = reading->data;
    for (size_t c = 0; c < data->info.columns && !err->status; c++) {
        if (!reading->wanted[c]) continue;
        nnt_column *column = &data->columns[c].view;
        nnt_kind kind = reading->wanted[c]->view.kind;
        if (column->kind == NNT_KIND_IDENTIFIER) column->kind = NNT_KIND_CATEGORY;
        if (column->kind == NNT_KIND_NUMBER && kind == NNT_KIND_CATEGORY) nnti_numbers_to_categories(data, c, err);
        if (column->kind != kind)
            nnti_fail(err, NNT_ERROR_DATA, "%s holds text or dates, but the model's '%s' is a number",
                      nnti_column_label(data, c).text, reading->wanted[c]->view.name);
    }
}
/* Splits delimited text into records and fields, by RFC 4180 and what writers do beside it. */

/* Padding is spaces and tabs, and the NULs and Ctrl-Z that old exporters leave. */
static int nnti_is_padding(char c, char separator) {
    return (c == ' ' || c == '\t' || c == 0 || c == 0x1a) && (c != separator || separator == NNTI_WHITE_SPACE);
}

static const char *nnti_pass_padding(const char *c, const char *end, char separator) {
    while (c < end && nnti_is_padding(*c, separator)) c++;
    return c;
}

static const char *nnti_find_line_end(const char *c, const char *end) {
    while (c < end && !nnti_is_line_end(*c)) c++;
    return c;
}

static const char *nnti_find_field_end(const char *c, const char *end, char separator) {
    int other = separator == NNTI_WHITE_SPACE ? '\t' : separator;
    while (c < end && *c != separator && *c != other && !nnti_is_line_end(*c)) c++;
    return c;
}

/* Where the next line starts, given the end of this one; NULL where the text so far cannot tell. */
static const char *nnti_pass_line_end(const char *c, const char *end, int final) {
    if (c == end || (*c == '\r' && c + 1 == end)) return final ? end : NULL;
    return c + 1 + (c[0] == '\r' && c[1] == '\n');
}

/* Only what no value starts with: "#1" and "#N/A" are left for the reader of the table to judge. */
static int nnti_starts_comment(const char *c, const char *end) {
    if (c == end) return 0;
    char next = (char)(c + 1 < end ? c[1] : '\n');
    if (*c == '/' || *c == '`') return next == *c;
    return (*c == '#' || *c == '%') && (next == ' ' || nnti_is_line_end(next) || next == '-' || next == '=' ||
                                        (next == *c && (end - c < 4 || c[2] != '#' || c[3] != '#')));
}

/* Reads a field from its opening quote. One such as "5" wide, whose quotes do not enclose it, is plain text. */
static const char *nnti_take_quoted(const char *open, const char *end, char separator, nnti_field *field,
                                    nnti_record *record) {
    const char *c = open + 1;
    size_t breaks = 0;
    for (; c < end && (*c != '"' || (c + 1 < end && c[1] == '"')); c += 1 + (*c == '"'))
        breaks += *c == '\r' || (*c == '\n' && c[-1] != '\r');
    record->lines += breaks;
    if (c == end) {
        record->broken = 1;
        return end;
    }
    const char *after = separator == NNTI_WHITE_SPACE ? c + 1 : nnti_pass_padding(c + 1, end, separator);
    const char *stop = nnti_find_field_end(after, end, separator);
    field->quoted = stop == after;
    field->text = open + field->quoted;
    field->length = (size_t)((field->quoted ? c : stop) - field->text);
    if (!field->quoted && breaks) record->broken = 1;
    return stop;
}

static const char *nnti_take_field(const char *c, const char *end, char separator, nnti_field *field,
                                   nnti_record *record) {
    memset(field, 0, sizeof *field);
    field->text = c;
    if (c < end && *c == '"') return nnti_take_quoted(c, end, separator, field, record);
    const char *stop = nnti_find_field_end(c, end, separator), *last = stop;
    while (last > c && nnti_is_padding(last[-1], separator)) last--;
    field->length = (size_t)(last - c);
    return stop;
}

NNTI_FN const char *nnti_split_record(const char *text, const char *end, int final, char separator, nnti_fields *fields,
                                      nnti_record *record, nnt_error *err) {
    memset(record, 0, sizeof *record);
    record->first = fields->count;
    record->lines = 1;
    const char *c = nnti_pass_padding(text, end, separator);
    record->comment = nnti_starts_comment(c, end);
    for (int more = !record->comment && c < end && !nnti_is_line_end(*c); more;) {
        if (fields->count == fields->capacity) {
            void *items = nnti_grow(fields->items, &fields->capacity, fields->count + 1, sizeof(nnti_field), err);
            if (!items) return NULL;
            fields->items = (nnti_field *)items;
        }
        nnti_field *field = &fields->items[fields->count++];
        c = nnti_take_field(c, end, separator, field, record);
        record->count++;
        if (field->length) record->filled = record->count;
        more = c < end && !nnti_is_line_end(*c);
        if (more) c = nnti_pass_padding(c + 1, end, separator);
        if (more && separator == NNTI_WHITE_SPACE)
            more = c < end && !nnti_is_line_end(*c) && !(*c == '#' && end - c > 1 && c[1] == ' ' && record->count > 1);
    }
    c = nnti_find_line_end(c, end);
    record->raw.text = text;
    record->raw.length = (size_t)(c - text);
    return nnti_pass_line_end(c, end, final);
}

NNTI_FN int nnti_next_record(nnti_source *source, char separator, nnti_fields *fields, nnti_record *record,
                             nnt_error *err) {
    /* A record that outruns the window is split again in one twice as long, which keeps the work linear. */
    for (size_t wanted = 1;; wanted = 2 * nnti_source_held(source)) {
        nnti_source_fill(source, wanted, err);
        if (err->status || !nnti_source_held(source)) return 0;
        fields->count = 0;
        const char *text = nnti_source_next(source);
        const char *next =
            nnti_split_record(text, nnti_source_end(source), source->ended, separator, fields, record, err);
        if (!next) continue;
        record->line = source->line + 1;
        source->line += record->lines;
        source->at += (size_t)(next - text);
        if (record->broken)
            nnti_fail(err, NNT_ERROR_FORMAT,
                      "%s, line %zu: a quote opens and is not closed; close it, or remove it if it is stray",
                      source->name, record->line);
        return !err->status;
    }
}

NNTI_FN void nnti_skip_lines(nnti_source *source, size_t lines, nnt_error *err) {
    for (size_t wanted = 1; lines;) {
        nnti_source_fill(source, wanted, err);
        if (err->status || !nnti_source_held(source)) return;
        const char *text = nnti_source_next(source), *end = nnti_source_end(source);
        const char *next = nnti_pass_line_end(nnti_find_line_end(text, end), end, source->ended);
        wanted = next ? 1 : 2 * nnti_source_held(source);
        if (!next) continue;
        source->at += (size_t)(next - text);
        source->line++;
        lines--;
    }
}

static int nnti_is_utf8(const unsigned char *c, const unsigned char *end) {
    while (c < end) {
        unsigned lead = *c++;
        if (lead < 0x80) continue;
        int rest = lead < 0xe0 ? 1 : lead < 0xf0 ? 2 : 3;
        unsigned low = lead == 0xe0 ? 0xa0 : lead == 0xf0 ? 0x90 : 0x80;
        unsigned high = lead == 0xed ? 0x9f : lead == 0xf4 ? 0x8f : 0xbf;
        if (lead < 0xc2 || lead > 0xf4 || end - c < rest || *c < low || *c > high) return 0;
        while (rest--)
            if (*c++ >> 6 != 2) return 0;
    }
    return 1;
}

static uint32_t nnti_from_windows_1252(unsigned char byte) {
    static const uint16_t from_0x80[32] = {0x20ac, 0x81,   0x201a, 0x192,  0x201e, 0x2026, 0x2020, 0x2021,
                                           0x2c6,  0x2030, 0x160,  0x2039, 0x152,  0x8d,   0x17d,  0x8f,
                                           0x90,   0x2018, 0x2019, 0x201c, 0x201d, 0x2022, 0x2013, 0x2014,
                                           0x2dc,  0x2122, 0x161,  0x203a, 0x153,  0x9d,   0x17e,  0x178};
    return byte >> 5 == 4 ? from_0x80[byte - 0x80] : byte;
}

NNTI_FN nnti_slice nnti_field_text(const nnti_field *field, nnti_buffer *scratch, nnt_error *err) {
    const unsigned char *text = (const unsigned char *)field->text, *end = text + field->length;
    nnti_slice slice = {field->text, field->length};
    int utf8 = nnti_is_utf8(text, end), plain = utf8;
    for (const unsigned char *c = text; c < end; c++) plain &= *c && *c != '"';
    if (plain) return slice;
    scratch->size = 0;
    for (const unsigned char *c = text; c < end; c += 1 + (*c == '"' && field->quoted)) {
        char character[4] = {(char)*c};
        size_t length = utf8 ? 1 : nnti_put_utf8(character, nnti_from_windows_1252(*c));
        nnti_buffer_add(scratch, character, *c ? length : 0, err);
    }
    slice.text = err->status ? "" : scratch->bytes;
    slice.length = err->status ? 0 : scratch->size;
    return slice;
}
/* Samples the start of a table, and chooses the separator that explains it best. */

enum { NNTI_SAMPLE_BYTES = 1 << 17, NNTI_SAMPLE_RECORDS = 1000, NNTI_SAMPLE_LEAST = 16 };

NNTI_FN void nnti_sample_free(nnti_sample *sample) {
    nnti_free(sample->fields.items);
    nnti_free(sample->records);
    nnti_free(sample->scratch.bytes);
}

NNTI_FN void nnti_type_fields(nnti_sample *sample, const nnti_record *record, const nnti_names *markers,
                              nnt_error *err) {
    for (size_t c = 0; c < record->count; c++) {
        nnti_field *field = &sample->fields.items[record->first + c];
        nnti_slice text = nnti_cell_text(field, &sample->scratch, err);
        field->type = (int)nnti_type_of(text, nnti_may_be_spaced(field, sample->separator), markers);
    }
}

NNTI_FN void nnti_count_types(const nnti_sample *sample, size_t first, size_t column, size_t counts[NNTI_CELL_TYPES]) {
    size_t marked = 0;
    memset(counts, 0, NNTI_CELL_TYPES * sizeof(size_t));
    for (const nnti_record *record = sample->records + first; record < sample->records + sample->count; record++) {
        if (column >= record->count || record->count != sample->usual) continue;
        const nnti_field *field = nnti_sample_field(sample, record, column);
        counts[field->type]++;
        marked += !column && field->type == NNTI_CELL_WORD && nnti_has_comment_mark(field);
    }
    if (nnti_count_numbers(counts) || counts[NNTI_CELL_DATE]) counts[NNTI_CELL_WORD] -= marked; /* rows commented out */
}

NNTI_FN size_t nnti_count_numbers(const size_t counts[NNTI_CELL_TYPES]) {
    size_t numbers = 0;
    for (int type = NNTI_CELL_WHOLE; type < NNTI_CELL_TYPES; type++) numbers += counts[type];
    return numbers;
}

/* Splits the window into records, and returns how many of them hold anything. */
static size_t nnti_split_sample(const nnti_reading *reading, nnti_sample *sample, char separator, nnt_error *err) {
    const nnti_source *source = &reading->source;
    const char *text = nnti_source_next(source), *end = nnti_source_end(source);
    size_t line = source->line + 1, filled = 0;
    sample->separator = separator;
    sample->count = sample->fields.count = 0;
    while (text < end && filled < NNTI_SAMPLE_RECORDS) {
        void *records = nnti_grow(sample->records, &sample->capacity, sample->count + 1, sizeof(nnti_record), err);
        if (!records) break;
        sample->records = (nnti_record *)records;
        nnti_record *record = &sample->records[sample->count];
        text = nnti_split_record(text, end, source->ended, separator, &sample->fields, record, err);
        if (!text) break;
        record->line = line;
        line += record->lines;
        nnti_type_fields(sample, record, reading->markers, err);
        filled += record->filled > 0;
        sample->count++;
    }
    return filled;
}

/* Records that are mostly numbers outvote the prose above and below a table. */
static size_t nnti_record_votes(const nnti_sample *sample, const nnti_record *record) {
    size_t values = 0;
    for (size_t c = 0; c < record->filled; c++) values += nnti_sample_field(sample, record, c)->type >= NNTI_CELL_DATE;
    return !record->filled ? 0 : 2 * values > record->filled ? 8 : values ? 2 : 1;
}

/* Sets the usual length; of two that are as common, the one that ends later. */
static void nnti_find_usual_length(nnti_sample *sample, nnt_error *err) {
    size_t longest = 0;
    for (size_t r = 0; r < sample->count; r++) longest = nnti_max(longest, sample->records[r].count);
    size_t *votes = NNTI_NEW(size_t, longest + 1, err);
    sample->usual = 0;
    for (size_t r = 0; votes && r < sample->count; r++) {
        const nnti_record *record = &sample->records[r];
        votes[record->count] += nnti_record_votes(sample, record);
        if (record->filled && votes[record->count] >= votes[sample->usual]) sample->usual = record->count;
    }
    nnti_free(votes);
}

/* Whether a word is really several fields, which another separator would have split: "1.5 2.5", or "a,1". */
static int nnti_hides_fields(const nnti_field *field) {
    if (field->type != NNTI_CELL_WORD) return 0;
    size_t numbers = 0, pieces = 0;
    int punctuated = 0;
    for (const char *c = field->text, *end = c + field->length; c < end; c++) {
        const char *piece = c;
        while (c < end && !(*c && strchr(",;|\t ", *c))) c++;
        double value;
        numbers += nnti_parse_number(piece, c, '.', &value) == c;
        pieces += c > piece;
        if (c == end) break;
        punctuated |= *c != ' ';
    }
    return (numbers && punctuated) || (numbers >= 2 && 2 * numbers > pieces);
}

/* Lines with digits say more about the separator than prose does, and lines of numbers alone say most. */
static double nnti_line_weight(nnti_slice line) {
    int digits = 0, letters = 0;
    for (size_t i = 0; i < line.length; i++) {
        int lower = line.text[i] | 0x20;
        digits |= nnti_is_digit(line.text[i]);
        letters |= lower >= 'a' && lower <= 'z' && lower != 'e';
    }
    return !digits ? 1 : letters ? 4 : 16;
}

/* The share of the records that have the usual length, those that hide fields counting for less. A single column of
 * words explains any file, so it counts for less too. */
static double nnti_sample_merit(const nnti_sample *sample) {
    double merit = 0, total = 0;
    if (sample->usual < 2 && sample->separator != NNTI_ONE_COLUMN) return 0;
    for (size_t r = 0; r < sample->count; r++) {
        const nnti_record *record = &sample->records[r];
        if (!record->filled) continue;
        const nnti_field *fields = nnti_sample_field(sample, record, 0);
        double weight = nnti_line_weight(record->raw), worth = record->count == sample->usual && !record->broken;
        int hides = 0, words = 1;
        for (size_t c = 0; c < record->count && worth > 0; c++) {
            hides |= !fields[c].quoted && nnti_hides_fields(&fields[c]);
            words &= fields[c].type == NNTI_CELL_WORD;
        }
        if (hides) worth *= sample->separator == NNTI_ONE_COLUMN ? 0.1 : 0.6;
        else if (words && (sample->separator == NNTI_ONE_COLUMN || sample->separator == NNTI_WHITE_SPACE)) worth *= 0.4;
        merit += weight * worth;
        total += weight;
    }
    return total > 0 ? merit / total : 0;
}

/* Excel's first line "sep=;". */
static char nnti_take_separator_line(nnti_source *source, nnt_error *err) {
    if (!nnti_source_fill(source, 6, err)) return 0;
    const char *text = nnti_source_next(source);
    char separator = text[4];
    if (memcmp(text, "sep=", 4) != 0 || !nnti_is_line_end(text[5]) || !separator || !strchr(",;|:\t ", separator))
        return 0;
    nnti_skip_lines(source, 1, err);
    return separator;
}

/* Whether the usual records are like 12,5: two columns, or one with a decimal comma. */
static int nnti_may_be_one_column(const nnti_sample *sample) {
    for (size_t r = 0; r < sample->count; r++) {
        const nnti_record *record = &sample->records[r];
        double value;
        if (record->count == 2 && !nnti_read_numeral(record->raw, ',', 0, &value)) return 0;
    }
    return sample->separator == ',' && sample->usual == 2;
}

static char nnti_choose_separator(const nnti_reading *reading, nnti_sample *sample, nnt_error *err) {
    /* The less likely a character is within a value, the earlier it stands; a later one must do clearly better. */
    static const char candidates[] = {'\t', ';', '|', ',', NNTI_ONE_COLUMN, NNTI_WHITE_SPACE};
    const nnti_source *source = &reading->source;
    char best = NNTI_ONE_COLUMN;
    double best_merit = 0;
    for (size_t i = 0; i < sizeof candidates && best_merit < 0.95; i++) {
        int literal = candidates[i] != NNTI_ONE_COLUMN && candidates[i] != NNTI_WHITE_SPACE;
        if (literal && !memchr(nnti_source_next(source), candidates[i], nnti_source_held(source))) continue;
        nnti_split_sample(reading, sample, candidates[i], err);
        nnti_find_usual_length(sample, err);
        if (reading->decimal == ',' && nnti_may_be_one_column(sample)) continue;
        double merit = nnti_sample_merit(sample);

        /* Where most lines are like 12,5, one like 12 is a row cut short, not proof of a decimal comma. */
        if (candidates[i] == NNTI_ONE_COLUMN && best == ',' && best_merit > 0.5) continue;
        if (merit <= best_merit * 1.05) continue;
        best = candidates[i];
        best_merit = merit;
    }
    return best;
}

/* A spreadsheet that opened a table as one column saves each line in quotes, or with its own separator after it. */
static void nnti_refuse_wrapped_lines(const nnti_reading *reading, const nnti_sample *sample, nnt_error *err) {
    const nnti_record *first = NULL;
    size_t filled = 0, wrapped = 0;
    if (reading->separator || reading->as_labels || (reading->schema && nnti_needed_columns(reading->schema) == 1))
        return;
    for (const nnti_record *record = sample->records; record < sample->records + sample->count; record++) {
        filled += record->filled > 0;
        if (record->filled != 1) continue;
        const nnti_field *field = nnti_sample_field(sample, record, 0);
        if ((field->quoted || record->count > 1) && nnti_hides_fields(field) && !wrapped++) first = record;
    }
    if (!first || 2 * wrapped <= filled) return;
    nnti_fail(err, NNT_ERROR_FORMAT, "%s, line %zu: all its values are in one field; remove the %s each line",
              reading->source.name, first->line,
              nnti_sample_field(sample, first, 0)->quoted ? "quotes around" : "separator at the end of");
}

NNTI_FN nnt_status nnti_take_sample(nnti_reading *reading, nnti_sample *sample, nnt_error *err) {
    nnti_source *source = &reading->source;
    char separator = nnti_take_separator_line(source, err);
    if (reading->separator) separator = reading->separator;
    nnti_source_fill(source, NNTI_SAMPLE_BYTES, err);
    while (!err->status && !source->ended &&
           nnti_split_sample(reading, sample, NNTI_ONE_COLUMN, err) < NNTI_SAMPLE_LEAST)
        nnti_source_fill(source, 2 * nnti_source_held(source), err);
    if (err->status) return err->status;
    if (!separator) separator = nnti_choose_separator(reading, sample, err);
    while (nnti_split_sample(reading, sample, separator, err) < NNTI_SAMPLE_LEAST && !source->ended && !err->status)
        nnti_source_fill(source, 2 * nnti_source_held(source), err);
    nnti_find_usual_length(sample, err);
    if (!err->status) nnti_refuse_wrapped_lines(reading, sample, err);
    return err->status;
}
/* A window that slides over the bytes of a file or of memory, decoding UTF-16 on the way. */

enum { NNTI_READ_SIZE = 1 << 16 };

NNTI_FN size_t nnti_put_utf8(char out[4], uint32_t code) {
    size_t length = code < 0x80 ? 1 : code < 0x800 ? 2 : code < 0x10000 ? 3 : 4;
    for (size_t i = length - 1; i; i--, code >>= 6) out[i] = (char)(0x80 | (code & 0x3f));
    out[0] = (char)(length == 1 ? code : (0xf00U >> length & 0xff) | code);
    return length;
}

/* Adds the next stretch of the input to a buffer. */
static void nnti_source_read(nnti_source *source, nnti_buffer *buffer, nnt_error *err) {
    size_t size = source->file ? (size_t)NNTI_READ_SIZE : nnti_min(source->memory_left, NNTI_READ_SIZE), got = size;
    char *bytes = (char *)nnti_grow(buffer->bytes, &buffer->capacity, buffer->size + size + 1, 1, err);
    if (!bytes) return;
    buffer->bytes = bytes;
#ifndef NNTRAIN_NO_STDIO
    if (source->file) got = nnti_file_read((FILE *)source->file, source->name, bytes + buffer->size, size, err);
#endif
    if (!source->file && size) {
        memcpy(bytes + buffer->size, source->memory, size);
        source->memory += size;
        source->memory_left -= size;
    }
    buffer->size += got;
    bytes[buffer->size] = 0;
    source->ended = got < NNTI_READ_SIZE;
}

static uint32_t nnti_utf16_unit(const nnti_source *source, size_t at) {
    const unsigned char *bytes = (const unsigned char *)source->undecoded.bytes + at;
    int big = source->charset == NNTI_UTF16_BIG;
    return (uint32_t)bytes[!big] << 8 | bytes[big];
}

static void nnti_source_decode(nnti_source *source, nnt_error *err) {
    nnti_buffer *raw = &source->undecoded;
    size_t at = 0;
    while (at + 2 <= raw->size && !err->status) {
        uint32_t code = nnti_utf16_unit(source, at);
        if (code >> 10 == 0x36 && at + 4 > raw->size) break; /* the first half of a surrogate pair */
        at += 2;
        if (code >> 10 == 0x36 && nnti_utf16_unit(source, at) >> 10 == 0x37) {
            code = 0x10000 + ((code & 0x3ff) << 10 | (nnti_utf16_unit(source, at) & 0x3ff));
            at += 2;
        }
        char character[4];
        nnti_buffer_add(&source->window, character, nnti_put_utf8(character, code >> 11 == 0x1b ? 0xfffd : code), err);
    }
    raw->size -= at;
    if (at) memmove(raw->bytes, raw->bytes + at, raw->size);
    if (source->ended && raw->size)
        nnti_fail(err, NNT_ERROR_FORMAT, "%s ends in the middle of a UTF-16 character; it was cut short", source->name);
}

NNTI_FN int nnti_source_fill(nnti_source *source, size_t wanted, nnt_error *err) {
    while (nnti_source_held(source) < wanted && !source->ended && !err->status) {
        if (source->at) memmove(source->window.bytes, nnti_source_next(source), nnti_source_held(source));
        source->window.size -= source->at;
        source->at = 0;
        nnti_source_read(source, source->charset == NNTI_BYTES ? &source->window : &source->undecoded, err);
        if (source->charset != NNTI_BYTES) nnti_source_decode(source, err);
    }
    return nnti_source_held(source) >= wanted && !err->status;
}

NNTI_FN void nnti_source_start_text(nnti_source *source, nnt_error *err) {
    if (!nnti_source_fill(source, 4, err) && (err->status || nnti_source_held(source) < 2)) return;
    const unsigned char *b = (const unsigned char *)nnti_source_next(source);
    int four = nnti_source_held(source) >= 4; /* without a mark, two ASCII characters show the byte order */
    if ((b[0] == 0xff && b[1] == 0xfe) || (four && b[0] && !b[1] && b[2] && !b[3])) source->charset = NNTI_UTF16_LITTLE;
    if ((b[0] == 0xfe && b[1] == 0xff) || (four && !b[0] && b[1] && !b[2] && b[3])) source->charset = NNTI_UTF16_BIG;
    if (source->charset != NNTI_BYTES) {
        nnti_buffer_add(&source->undecoded, b, nnti_source_held(source), err);
        source->window.size = source->at = 0;
        nnti_source_decode(source, err);
    }
    while (nnti_source_fill(source, 3, err) && memcmp(nnti_source_next(source), "\xef\xbb\xbf", 3) == 0)
        source->at += 3;
}

NNTI_FN void nnti_source_free(nnti_source *source) {
    nnti_free(source->window.bytes);
    nnti_free(source->undecoded.bytes);
}
/* Reads delimited text: names the columns, sets what each is expected to hold, and reports what was assumed. */
/* A table of delimited text while it is read. A column's kind is settled only at the end, when all of it has been
 * seen; until then a word lies in the rows as a NaN that carries its index in the column's list. */
#ifndef NNTI_TABLE_H
#define NNTI_TABLE_H


/* With more distinct words, a column is used only where the options name it. */
enum { NNTI_MOST_CATEGORIES = 1000 };

typedef struct nnti_table_column {
    nnt_kind expected; /* numbers, categories or dates: what to try first. A category keeps a number's spelling */
    char mark;         /* the decimal mark, or 0 while no cell has shown it */
    int flags;         /* of nnti_read_numeral, over all its numbers */
    int optional;      /* text that no option names, so words past NNTI_MOST_CATEGORIES need not be told apart */
    nnti_names words;
    size_t *lines, line_capacity; /* where each word first stands */
    int sequence;                 /* it tells records apart, so any mix of numbers and words will do */
    nnti_date_column *dates;      /* where its dates are kept, or NULL */
} nnti_table_column;

typedef struct nnti_table {
    nnti_reading *reading;
    char separator;
    char mark; /* the first decimal mark that any column of numbers has shown, or 0 */
    size_t width;
    nnti_table_column *columns;
    nnti_buffer header_line; /* to know it again where files were joined */
    size_t first_line;       /* of the rows */
} nnti_table;

NNTI_INLINE double nnti_word_value(size_t index) { return nnti_from_bits(nnti_bits(nnti_nan()) + index + 1); }

/* NNTI_NONE for a number or a missing value. */
NNTI_INLINE size_t nnti_word_index(double value) {
    return nnti_is_nan(value) ? (size_t)(nnti_bits(value) - nnti_bits(nnti_nan())) - 1 : NNTI_NONE;
}

NNTI_FN int nnti_labels_totals(nnti_slice text);

/* Adds all the rows that the source has left to the data set. */
NNTI_FN void nnti_read_rows(nnti_table *table, nnt_error *err);

/* Settles a column's kind, and turns its words into categories, numbers, missing values or a fault. */
NNTI_FN void nnti_settle_column(nnti_table *table, size_t column, nnt_error *err);

#endif

/* Copies a name with each run of white space, line breaks and no-break spaces as one space. */
static void nnti_tidy_name(nnti_slice text, nnti_buffer *name, nnt_error *err) {
    name->size = 0;
    for (size_t i = 0; i < text.length; i++) {
        int no_break = text.text[i] == '\xc2' && i + 1 < text.length && text.text[i + 1] == '\xa0';
        if (!no_break && (unsigned char)text.text[i] > ' ') nnti_buffer_add(name, &text.text[i], 1, err);
        else if (name->size && name->bytes[name->size - 1] != ' ') nnti_buffer_add(name, " ", 1, err);
        i += (size_t)no_break;
    }
}

static void nnti_name_columns(nnt_data *data, nnti_sample *sample, const nnti_table_layout *layout, nnt_error *err) {
    nnti_names taken = {NULL, 0, 0, NULL};
    nnti_buffer name = {NULL, 0, 0};
    for (size_t c = 0; c < data->file_columns && !err->status; c++) {
        nnti_slice text = {"", 0};
        if (c >= layout->unnamed && c - layout->unnamed < layout->header.count)
            text =
                nnti_cell_text(nnti_sample_field(sample, &layout->header, c - layout->unnamed), &sample->scratch, err);
        if (!c && text.length > 1 && text.text[0] == '#') {
            text.text++;
            text.length--;
        }
        nnti_tidy_name(text, &name, err);
        if (!name.size) nnti_buffer_print(&name, err, "column%zu", c + 1);
        size_t length = name.size;
        while (!err->status && nnti_names_find(&taken, name.bytes, name.size) != NNTI_NONE)
            nnti_buffer_print(&name, err, "_%zu", c + 1);
        if (err->status) break;
        if (name.size > length)
            nnti_note(data, err, "column %zu has the name of an earlier one, and is called '%s'", c + 1, name.bytes);
        nnti_names_add(&taken, name.bytes, name.size, err);
        data->columns[c].view.name = nnti_copy_text(name.bytes, name.size, err);
    }
    data->named = layout->header.count > 0;
    nnti_names_free(&taken);
    nnti_free(name.bytes);
}

/* Without a header, empty fields at the end of every row may be a model's columns with no values. */
static size_t nnti_width_for_model(const nnti_schema *schema, const nnti_sample *sample,
                                   const nnti_table_layout *layout) {
    if (!schema || layout->header.count) return layout->width;
    if (layout->width <= schema->file_columns && schema->file_columns <= sample->usual) return schema->file_columns;
    const size_t needed = nnti_needed_columns(schema);
    return layout->width <= needed && needed <= sample->usual ? needed : layout->width;
}

/* A column goes by the decimal mark that its own cells prove, or else by the one that the file's do. */
static void nnti_expect_columns(nnti_table *table, const nnti_sample *sample, size_t body, nnt_error *err) {
    nnti_reading *reading = table->reading;
    size_t points = 0, commas = 0, unsure_points = 0;
    for (size_t c = 0; c < table->width; c++) {
        nnti_table_column *state = &table->columns[c];
        size_t counts[NNTI_CELL_TYPES];
        nnti_count_types(sample, body, c, counts);
        size_t numbers = nnti_count_numbers(counts), words = counts[NNTI_CELL_WORD], dates = counts[NNTI_CELL_DATE];
        if (reading->wanted[c]) state->expected = reading->wanted[c]->view.kind;
        else if (dates > numbers + words) state->expected = NNT_KIND_DATE;
        else state->expected = 20 * (words + dates) > numbers ? NNT_KIND_CATEGORY : NNT_KIND_NUMBER;
        state->optional = !reading->wanted[c] && !reading->as_labels && !numbers && words > NNTI_MOST_CATEGORIES / 10;
        if (state->expected == NNT_KIND_DATE && reading->date_count < NNTI_MOST_DATE_COLUMNS) {
            state->dates = &reading->dates[reading->date_count++];
            state->dates->column = c;
        }
        if (numbers < words + dates) continue;
        if (counts[NNTI_CELL_POINT] || counts[NNTI_CELL_COMMA])
            state->mark = counts[NNTI_CELL_COMMA] > counts[NNTI_CELL_POINT] ? ',' : '.';
        points += counts[NNTI_CELL_POINT];
        commas += counts[NNTI_CELL_COMMA];
        unsure_points += counts[NNTI_CELL_POINT_UNSURE];
    }
    char mark = reading->decimal;
    if (!mark && commas > points) mark = ',';
    if (!mark && (points || unsure_points || table->separator == ',')) mark = '.';
    for (size_t c = 0; c < table->width; c++)
        if (reading->decimal || !table->columns[c].mark) table->columns[c].mark = mark;
    if (unsure_points && !points && !commas && !reading->decimal && table->separator == ';')
        nnti_note(reading->data, err,
                  "points as in 1.234 are taken for decimal marks; if they mark thousands, give --decimal ,");
}

static void nnti_keep_listed_whole(nnti_table *table, const char *text, const char *option, nnt_error *err) {
    nnti_column_list list = nnti_parse_columns(table->reading->data, text, option, err);
    for (size_t i = 0; i < list.count; i++)
        if (list.items[i] < table->width) table->columns[list.items[i]].optional = 0;
    nnti_free(list.items);
}

/* Only a file that is read for a model has its roles yet. */
static void nnti_expect_sequence(nnti_table *table, nnt_error *err) {
    const nnti_reading *reading = table->reading;
    nnti_column_list list =
        nnti_parse_columns(reading->data, reading->schema ? NULL : reading->options.sequence, "sequence", err);
    const size_t column = list.count ? list.items[0] : reading->data->sequence;
    if (column < table->width) {
        table->columns[column].sequence = 1;
        table->columns[column].optional = 0;
    }
    nnti_free(list.items);
}

static void nnti_note_layout(nnt_data *data, const nnti_sample *sample, const nnti_table_layout *layout,
                             nnt_error *err) {
    const nnti_record *title = NULL;
    size_t titles = 0;
    for (size_t r = 0; r < layout->top; r++) {
        if (!sample->records[r].filled && !sample->records[r].comment) continue;
        if (!titles++) title = &sample->records[r];
    }
    if (titles == 1) nnti_note(data, err, "line %zu, above the table, is passed over", title->line);
    if (titles > 1)
        nnti_note(data, err, "lines %zu to %zu, above the table, are passed over", title->line,
                  sample->records[layout->top].line - 1);
    if (layout->units_line)
        nnti_note(data, err, "line %zu, below the header, is taken for units and passed over", layout->units_line);
    if (layout->doubt) nnti_note(data, err, "%s", layout->doubt);
}

/* Makes the data set's columns from a sample, and leaves the source at the first row. */
static void nnti_open_table(nnti_table *table, nnti_sample *sample, nnt_error *err) {
    nnti_reading *reading = table->reading;
    nnti_table_layout layout;
    if (nnti_take_sample(reading, sample, err) || nnti_find_layout(reading, sample, &layout, err)) return;
    size_t width = nnti_width_for_model(reading->schema, sample, &layout);
    nnt_data *data = nnti_reading_start(reading, width, err);
    table->columns = NNTI_NEW(nnti_table_column, width, err);
    if (!data || !table->columns) return;
    table->width = width;
    table->separator = sample->separator;
    nnti_note_layout(data, sample, &layout, err);
    nnti_name_columns(data, sample, &layout, err);
    if (nnti_reading_bind(reading, err)) return;
    nnti_expect_columns(table, sample, layout.body, err);
    nnti_keep_listed_whole(table, reading->options.inputs, "inputs", err);
    nnti_keep_listed_whole(table, reading->options.targets, "target", err);
    nnti_expect_sequence(table, err);
    if (data->named) nnti_buffer_add(&table->header_line, layout.header.raw.text, layout.header.raw.length, err);

    size_t lines = 0;
    for (size_t r = 0; r < layout.body; r++) lines += sample->records[r].lines;
    nnti_skip_lines(&reading->source, lines, err);
    table->first_line = reading->source.line + 1;
}

static void nnti_describe_table(const nnti_table *table, nnt_error *err) {
    nnt_data *data = table->reading->data;
    size_t grouped = NNTI_NONE, percent = NNTI_NONE;
    int decimal_comma = 0;
    for (size_t c = table->width; c--;) {
        if (data->columns[c].view.kind != NNT_KIND_NUMBER) continue;
        decimal_comma |= table->columns[c].mark == ',';
        if (table->columns[c].flags & NNTI_GROUPED) grouped = c;
        if (table->columns[c].flags & NNTI_PERCENT) percent = c;
    }
    if (grouped != NNTI_NONE)
        nnti_note(data, err, "numbers have thousands marks, first in %s; the decimal mark is taken to be '%c'",
                  nnti_column_label(data, grouped).text, table->columns[grouped].mark == ',' ? ',' : '.');
    if (percent != NNTI_NONE)
        nnti_note(data, err, "percentages are read as written, 12%% as 12, first in %s",
                  nnti_column_label(data, percent).text);

    const char quoted[] = {'\'', table->separator, '\'', 0};
    const char *separator = table->separator == ','    ? "commas"
                            : table->separator == ';'  ? "semicolons"
                            : table->separator == '\t' ? "tabs"
                            : table->separator == ' '  ? "white space"
                                                       : quoted;
    int single = table->separator == NNTI_ONE_COLUMN;
    nnti_set_format(data, err, "%stext %s%s%s, %s", table->reading->source.charset == NNTI_BYTES ? "" : "UTF-16 ",
                    single ? "in one column" : "separated by ", single ? "" : separator,
                    decimal_comma ? ", decimal commas" : "", data->named ? "with a header" : "no header");
}

NNTI_FN void nnti_read_table(nnti_reading *reading, nnt_error *err) {
    nnti_table table;
    nnti_sample sample;
    memset(&table, 0, sizeof table);
    memset(&sample, 0, sizeof sample);
    table.reading = reading;
    nnti_open_table(&table, &sample, err);
    nnti_sample_free(&sample);
    if (!err->status) nnti_read_rows(&table, err);
    if (!err->status && !reading->data->info.rows)
        nnti_fail(err, NNT_ERROR_DATA, "%s holds %sno rows of data", reading->source.name,
                  reading->data->named ? "a header, but " : "");
    for (size_t c = 0; c < table.width && !table.mark; c++)
        if (table.columns[c].expected == NNT_KIND_NUMBER) table.mark = table.columns[c].mark;
    for (size_t c = 0; c < table.width; c++) {
        if (!err->status) nnti_settle_column(&table, c, err);
        nnti_names_free(&table.columns[c].words);
        nnti_free(table.columns[c].lines);
    }
    if (!err->status) nnti_describe_table(&table, err);
    nnti_free(table.columns);
    nnti_free(table.header_line.bytes);
}
/* Settles what kind each column of a table is, once all its cells have been seen. */

/* How many distinct numbers may be codes among words, as in 2, 3, 4 and "5 or more". */
enum { NNTI_MOST_MIXED_CODES = 12 };

typedef enum nnti_sense { NNTI_SENSE_WORD, NNTI_SENSE_NUMBER, NNTI_SENSE_GAP, NNTI_SENSE_MARKER } nnti_sense;

/* One distinct word of a column. A gap is missing among numbers, but a category among words. */
typedef struct nnti_entry {
    size_t count;
    nnti_sense sense;
    double value;
} nnti_entry;

typedef struct nnti_verdict {
    nnti_table *table;
    nnt_data *data;
    size_t column;
    nnti_table_column *state;
    nnti_entry *entries;
    size_t numbers, words, gaps; /* cells */
    size_t distinct_words, first_word;
    size_t distinct_numbers; /* up to one more than NNTI_MOST_MIXED_CODES */
    double codes[NNTI_MOST_MIXED_CODES + 1];
    int fractions;
} nnti_verdict;

static nnti_slice nnti_word_text(const nnti_verdict *v, size_t index) {
    nnti_slice text = {v->state->words.items[index], strlen(v->state->words.items[index])};
    return text;
}

static void nnti_count_number(nnti_verdict *v, double x, size_t cells) {
    v->numbers += cells;
    if (v->distinct_numbers > NNTI_MOST_MIXED_CODES) return;
    v->fractions |= x != floor(x);
    size_t at = 0;
    while (at < v->distinct_numbers && v->codes[at] != x) at++;
    if (at == v->distinct_numbers) v->codes[v->distinct_numbers++] = x;
}

/* A column that has not shown its decimal mark goes by its words, or by another column. */
static void nnti_settle_mark(const nnti_verdict *v) {
    for (size_t i = 0; i < v->state->words.count && !v->state->mark; i++) {
        nnti_cell_type type = nnti_type_of(nnti_word_text(v, i), 0, v->table->reading->markers);
        if (type > NNTI_CELL_WHOLE && type != NNTI_CELL_COMMA_UNSURE)
            v->state->mark = type == NNTI_CELL_COMMA ? ',' : '.';
    }
    if (!v->state->mark) v->state->mark = v->table->mark;
}

static nnti_sense nnti_sense_of(const nnti_verdict *v, nnti_slice text, double *value) {
    const nnti_names *markers = v->table->reading->markers;
    char mark = v->state->mark;
    int flags = 0;
    if (mark || nnti_type_of(text, 1, markers) == NNTI_CELL_WHOLE)
        flags = nnti_read_numeral(text, (char)(mark ? mark : '.'), v->table->separator == ';', value);
    v->state->flags |= flags;
    if (flags) return nnti_is_marker(markers, *value) ? NNTI_SENSE_MARKER : NNTI_SENSE_NUMBER;
    return nnti_may_spell_missing(text) ? NNTI_SENSE_GAP : NNTI_SENSE_WORD;
}

static void nnti_count_cells(nnti_verdict *v) {
    for (size_t r = 0; r < v->data->info.rows; r++) {
        double x = nnti_row(v->data, r)[v->column];
        if (!nnti_is_nan(x)) nnti_count_number(v, x, 1);
        else if (nnti_word_index(x) != NNTI_NONE) v->entries[nnti_word_index(x)].count++;
    }
    for (size_t i = 0; i < v->state->words.count; i++) {
        nnti_entry *entry = &v->entries[i];
        if (!entry->count) continue; /* it stood below the table */
        entry->sense = nnti_sense_of(v, nnti_word_text(v, i), &entry->value);
        if (entry->sense == NNTI_SENSE_NUMBER) nnti_count_number(v, entry->value, entry->count);
        if (entry->sense == NNTI_SENSE_GAP) v->gaps += entry->count;
        if (entry->sense != NNTI_SENSE_WORD) continue;
        v->words += entry->count;
        if (!v->distinct_words++) v->first_word = i;
    }
}

/* Whether many words are all numbers with the same unit after them, such as "12 kg". */
static int nnti_words_share_unit(const nnti_verdict *v) {
    const char *unit = NULL;
    for (size_t i = 0; i < v->state->words.count; i++) {
        if (!v->entries[i].count || v->entries[i].sense != NNTI_SENSE_WORD) continue;
        const char *word = v->state->words.items[i], *rest = word + strspn(word, "+-0123456789.,");
        if (rest == word || !*rest || (unit && strcmp(unit, rest) != 0)) return 0;
        unit = rest;
    }
    return v->distinct_words > NNTI_MOST_MIXED_CODES;
}

/* Whether all words are what instruments and programs write where they have no number. */
static int nnti_words_tell_of_faults(const nnti_verdict *v) {
    for (size_t i = 0; i < v->state->words.count; i++)
        if (v->entries[i].count && v->entries[i].sense == NNTI_SENSE_WORD &&
            !nnti_is_one_of(nnti_word_text(v, i), "inf|+inf|-inf|infinity|+infinity|-infinity|err|error|fault|invalid|"
                                                  "ovf|overflow|overload|timeout|n.d.|nd|tbd"))
            return 0;
    return 1;
}

static int nnti_first_word_type(const nnti_verdict *v) {
    return (int)nnti_type_of(nnti_word_text(v, v->first_word), 0, v->table->reading->markers);
}

/* Whether a column with words in it is one of numbers, so that the words are strays. */
static int nnti_words_are_strays(const nnti_verdict *v) {
    int measured = v->fractions || v->distinct_numbers > NNTI_MOST_MIXED_CODES;
    if (nnti_words_share_unit(v)) return 1;
    if (nnti_is_number_type(nnti_first_word_type(v)) && (v->numbers >= v->words || !v->state->mark)) return 1;
    if (v->numbers < v->words) return measured && v->distinct_words <= 3 && v->distinct_numbers > v->distinct_words;
    if (v->words == 1 || 20 * v->words < v->numbers || nnti_words_tell_of_faults(v)) return 1;
    int keys =
        v->distinct_words >= 10 && 2 * v->distinct_words > v->words && !v->fractions; /* such as ticket numbers */
    return measured && !keys;
}

static void nnti_record_fault(const nnti_verdict *v, nnt_error *err) {
    nnti_reading *reading = v->table->reading;
    size_t line = v->state->lines[v->first_word];
    char word[64], others[64] = "", cure[160], fault[sizeof err->message];
    const char *what = "is not a number";
    nnti_format(word, sizeof word, "%s", v->state->words.items[v->first_word]);
    nnti_format(cure, sizeof cure, "correct it, or give --missing '%s' if it means that there is none", word);
    if (v->words > 1) nnti_format(others, sizeof others, " (the first of %zu such cells)", v->words);
    if (nnti_is_number_type(nnti_first_word_type(v))) {
        what = v->state->mark ? "does not go with the decimal mark of the other numbers"
                              : "may have a decimal comma or a thousands mark";
        nnti_format(cure, sizeof cure, "%s",
                    v->state->mark ? "correct it, or give --decimal" : "give --decimal , or --decimal .");
    } else if (nnti_is_one_of(nnti_word_text(v, v->first_word), "inf|+inf|-inf|infinity|+infinity|-infinity")) {
        what = "is not a finite number";
    } else if (nnti_words_share_unit(v)) {
        nnti_format(cure, sizeof cure, "take the unit out of the cells, or leave the column out with --ignore");
    } else if (line == v->table->first_line && !v->data->named && !reading->options.header) {
        nnti_format(cure, sizeof cure, "correct it, or give --header yes if this line holds names");
    }
    nnti_format(fault, sizeof fault, "line %zu, %s: '%s' %s%s; %s", line, nnti_column_label(v->data, v->column).text,
                word, what, others, cure);
    reading->faults[v->column] = nnti_copy_text(fault, strlen(fault), err);
}

static void nnti_settle_as_numbers(const nnti_verdict *v, nnt_error *err) {
    for (size_t r = 0; r < v->data->info.rows; r++) {
        double *cell = &nnti_row(v->data, r)[v->column];
        size_t index = nnti_word_index(*cell);
        if (index != NNTI_NONE)
            *cell = v->entries[index].sense == NNTI_SENSE_NUMBER ? v->entries[index].value : nnti_nan();
    }
    for (size_t i = 0; i < v->state->words.count; i++)
        if (v->entries[i].sense == NNTI_SENSE_GAP)
            nnti_note(v->data, err, "'%s' among numbers is read as a missing value", v->state->words.items[i]);
    if (v->words) nnti_record_fault(v, err);
}

/* A category's name: the word itself, unless it is a number that the model knows by its shortest text. */
static const char *nnti_category_name(const nnti_verdict *v, size_t index, char number[NNTI_NUMBER_SIZE]) {
    const nnti_column *wanted = v->table->reading->wanted[v->column];
    nnti_slice word = nnti_word_text(v, index);
    if (!wanted || v->entries[index].sense != NNTI_SENSE_NUMBER ||
        nnti_names_find(&wanted->categories, word.text, word.length) != NNTI_NONE)
        return word.text;
    size_t length = nnti_format_number(number, v->entries[index].value, 0);
    return nnti_names_find(&wanted->categories, number, length) == NNTI_NONE ? word.text : number;
}

static void nnti_settle_as_categories(const nnti_verdict *v, nnt_error *err) {
    nnti_names names = {NULL, 0, 0, NULL};
    char number[NNTI_NUMBER_SIZE];
    size_t present = 0;
    for (size_t i = 0; i < v->state->words.count && !err->status; i++) {
        nnti_entry *entry = &v->entries[i];
        const char *name = entry->count && entry->sense != NNTI_SENSE_MARKER ? nnti_category_name(v, i, number) : NULL;
        entry->value = name ? (double)nnti_names_add(&names, name, strlen(name), err) : nnti_nan();
    }
    for (size_t r = 0; r < v->data->info.rows && !err->status; r++) {
        double *cell = &nnti_row(v->data, r)[v->column];
        if (nnti_word_index(*cell) != NNTI_NONE) *cell = v->entries[nnti_word_index(*cell)].value;
        else if (nnti_is_nan(*cell) || nnti_is_marker(v->table->reading->markers, *cell)) *cell = nnti_nan();
        else *cell = (double)nnti_names_add(&names, number, nnti_format_number(number, *cell, 0), err);
        present += !nnti_is_nan(*cell);
    }
    nnti_adopt_categories(v->data, v->column, &names, err);
    nnt_column *view = &v->data->columns[v->column].view;
    view->missing = v->data->info.rows - present;
    if (!v->table->reading->wanted[v->column] && !v->state->sequence) {
        if (names.count > NNTI_MOST_CATEGORIES || (names.count >= 10 && 2 * names.count > present))
            view->kind = NNT_KIND_IDENTIFIER;
        else if (v->numbers >= v->words)
            nnti_note(v->data, err,
                      "%s mixes numbers with words such as '%s', and is read as categories; "
                      "if the words mean that there is no value, give --missing",
                      nnti_column_label(v->data, v->column).text, v->state->words.items[v->first_word]);
    }
    nnti_names_free(&names);
}

static void nnti_settle_as_dates(const nnti_verdict *v) {
    nnt_column *view = &v->data->columns[v->column].view;
    view->kind = NNT_KIND_DATE;
    view->missing = v->data->info.rows - v->numbers - v->words;
}

static void nnti_note_subtotals(const nnti_verdict *v, nnt_error *err) {
    for (size_t i = 0; i < v->state->words.count; i++)
        if (v->entries[i].count && nnti_labels_totals(nnti_word_text(v, i)))
            nnti_note(v->data, err,
                      "line %zu has '%s' in %s, and is read as a row like the others; delete it if it holds totals",
                      v->state->lines[i], v->state->words.items[i], nnti_column_label(v->data, v->column).text);
}

NNTI_FN void nnti_settle_column(nnti_table *table, size_t column, nnt_error *err) {
    nnti_verdict v;
    memset(&v, 0, sizeof v);
    v.table = table;
    v.data = table->reading->data;
    v.column = column;
    v.state = &table->columns[column];
    if (v.state->expected == NNT_KIND_NUMBER && !v.state->words.count) return;
    v.entries = NNTI_NEW(nnti_entry, v.state->words.count, err);
    if (!v.entries) return;
    nnti_settle_mark(&v);
    nnti_count_cells(&v);
    const nnti_column *wanted = table->reading->wanted[column];
    int numeric =
        wanted ? wanted->view.kind == NNT_KIND_NUMBER : !v.words || (!v.state->sequence && nnti_words_are_strays(&v));
    if (v.state->expected == NNT_KIND_DATE) nnti_settle_as_dates(&v);
    else if (numeric) nnti_settle_as_numbers(&v, err);
    else nnti_settle_as_categories(&v, err);
    if (!column && !wanted && v.data->columns[0].view.kind != NNT_KIND_NUMBER) nnti_note_subtotals(&v, err);
    nnti_free(v.entries);
}
/* Reads the rows of a table, telling them from the comments, totals and remarks among and below them. */

typedef struct nnti_row_reader {
    nnti_table *table;
    nnti_fields fields;
    nnti_record record;
    nnti_buffer scratch, word;

    /* What follows the last sure row belongs to the table only if another sure row comes. */
    size_t sure_rows;
    size_t empty_rows, blank_lines; /* since then, and not yet added */
    size_t remark_line;             /* the first total or remark since then, or 0 */
    size_t signs;                   /* that the table has ended: gaps and remarks, a plain remark counting twice */
    nnt_error misfit;               /* the first of those that cannot be a row */

    size_t comments, first_comment, headers, gaps;
} nnti_row_reader;

NNTI_FN int nnti_labels_totals(nnti_slice text) {
    if (text.length && text.text[text.length - 1] == ':') text.length--;
    return nnti_is_one_of(text, "total|totals|grand total|subtotal|sum|summe|gesamt|totale|totaal|somme");
}

static int nnti_is_spacing(char c, char separator) { return c == ' ' || (c == '\t' && separator != '\t'); }

/* Reads a plain number, a category met before, or nothing after the first cell. Returns its end, or NULL. */
static const char *nnti_read_plain_cell(const nnti_table *table, size_t column, const char *c, const char *end,
                                        double *value) {
    const nnti_table_column *state = &table->columns[column];
    char separator = table->separator;
    if (state->expected == NNT_KIND_NUMBER) {
        const char *after = nnti_parse_number(c, end, state->mark, value);
        if (after) return nnti_is_finite(*value) ? after : NULL;
        *value = nnti_nan();
        return column && separator != NNTI_WHITE_SPACE ? c : NULL;
    }
    const char *after = c;
    while (*after && *after != separator && *after != '"' && *after != '\t' && !nnti_is_line_end(*after)) after++;
    size_t index = nnti_names_find(&state->words, c, (size_t)(after - c));
    *value = nnti_word_value(index);
    return index == NNTI_NONE ? NULL : after;
}

/* The common case in one pass: a whole line of plain cells. Returns the next line, or NULL for anything else. */
static const char *nnti_read_plain_line(const nnti_table *table, const char *c, const char *end, double *row) {
    char separator = table->separator;
    for (size_t column = 0;;) {
        while (nnti_is_spacing(*c, separator)) c++; /* the window ends in a NUL */
        c = nnti_read_plain_cell(table, column, c, end, &row[column]);
        if (!c) return NULL;
        if (++column == table->width) break;
        if (*c == separator) {
            c++;
            continue;
        }
        if (!nnti_is_spacing(*c, separator)) return NULL;
        while (nnti_is_spacing(*c, separator)) c++;
        if (separator != NNTI_WHITE_SPACE && *c++ != separator) return NULL;
    }
    while (!nnti_is_line_end(*c) && (nnti_is_spacing(*c, separator) || *c == separator)) c++;
    if (end - c < 2 || !nnti_is_line_end(*c)) return NULL;
    return c + 1 + (c[0] == '\r' && c[1] == '\n');
}

static void nnti_read_plain_lines(nnti_table *table, nnt_error *err) {
    nnti_source *source = &table->reading->source;
    nnt_data *data = table->reading->data;
    const char *text = nnti_source_next(source), *end = nnti_source_end(source);
    for (double *row; (row = nnti_data_add_row(data, err)) != NULL; source->line++) {
        const char *next = nnti_read_plain_line(table, text, end, row);
        if (!next) {
            data->info.rows--;
            break;
        }
        text = next;
    }
    source->at = (size_t)(text - source->window.bytes);
}

static double nnti_keep_word(nnti_row_reader *reader, nnti_table_column *state, nnti_slice text, nnt_error *err) {
    if (state->optional && state->words.count > NNTI_MOST_CATEGORIES) return nnti_word_value(0);
    if (memchr(text.text, '\xa0', text.length)) { /* a no-break space makes no new category */
        reader->word.size = 0;
        for (size_t i = 0; i < text.length; i++) {
            int no_break = text.text[i] == '\xc2' && i + 1 < text.length && text.text[i + 1] == '\xa0';
            nnti_buffer_add(&reader->word, no_break ? " " : &text.text[i], 1, err);
            i += (size_t)no_break;
        }
        if (err->status) return nnti_nan();
        text.text = reader->word.bytes;
        text.length = reader->word.size;
    }
    size_t known = state->words.count, index = nnti_names_add(&state->words, text.text, text.length, err);
    if (index == known) {
        size_t *lines = (size_t *)nnti_grow(state->lines, &state->line_capacity, known + 1, sizeof(size_t), err);
        if (!lines) return nnti_nan();
        state->lines = lines;
        lines[index] = reader->record.line;
    }
    return nnti_word_value(index);
}

/* The cell's value matters only where it tells records apart. */
static double nnti_keep_date(const nnti_table_column *state, size_t row, const nnti_moment moments[2], nnt_error *err) {
    nnti_date_column *dates = state->dates;
    void *kept = dates ? nnti_grow(dates->moments, &dates->capacity, 2 * row + 2, sizeof *moments, err) : NULL;
    if (kept) {
        dates->moments = (nnti_moment *)kept;
        memcpy(dates->moments + 2 * row, moments, 2 * sizeof *moments);
    }
    if (!state->sequence) return 0;
    return moments[0].parts ? (double)moments[0].time : -1 - (double)moments[1].time;
}

/* While the decimal mark is unknown, the first cell to show it settles it. 1,234 shows nothing, and waits as a word. */
static int nnti_read_cell_number(nnti_row_reader *reader, nnti_table_column *state, const nnti_field *field,
                                 nnti_slice text, double *value) {
    int spaced = nnti_may_be_spaced(field, reader->table->separator);
    if (!state->mark) {
        nnti_cell_type type = nnti_type_of(text, spaced, reader->table->reading->markers);
        if (type == NNTI_CELL_COMMA_UNSURE) return 0;
        if (type > NNTI_CELL_WHOLE) state->mark = type == NNTI_CELL_COMMA ? ',' : '.';
    }
    int flags = nnti_read_numeral(text, (char)(state->mark ? state->mark : '.'), spaced, value);
    state->flags |= flags;
    return flags;
}

static double nnti_read_cell(nnti_row_reader *reader, size_t column, nnt_error *err) {
    nnti_table_column *state = &reader->table->columns[column];
    const nnti_field *field = &reader->fields.items[column];
    const char *end = field->text + field->length;
    double value;
    nnti_moment moments[2];
    if (!field->length) return nnti_nan();
    if (state->expected == NNT_KIND_NUMBER && nnti_parse_number(field->text, end, state->mark, &value) == end &&
        nnti_is_finite(value))
        return value;
    nnti_slice text = nnti_cell_text(field, &reader->scratch, err);
    size_t known = nnti_names_find(&state->words, text.text, text.length);
    if (known != NNTI_NONE) return nnti_word_value(known);
    if (state->expected == NNT_KIND_DATE && nnti_read_date(text, moments))
        return nnti_keep_date(state, reader->table->reading->data->info.rows - 1, moments, err);
    if (nnti_spells_missing(text, reader->table->reading->markers)) return nnti_nan();
    if (state->expected == NNT_KIND_NUMBER && nnti_read_cell_number(reader, state, field, text, &value)) return value;
    return nnti_keep_word(reader, state, text, err);
}

static int nnti_record_fits(const nnti_row_reader *reader) {
    return reader->record.count >= reader->table->width && reader->record.filled <= reader->table->width;
}

static void nnti_fail_misfit(const nnti_row_reader *reader, nnt_error *err) {
    const nnti_table *table = reader->table;
    const nnti_record *record = &reader->record;
    int few = record->count < table->width;
    size_t count = few ? record->count : record->filled;
    const char *cure = "put quotes around text that holds the separator, or give --separator";
    if (few)
        cure = table->separator == NNTI_WHITE_SPACE ? "write NA for a missing value"
                                                    : "a missing value needs its separator too";

    nnti_fail(err, NNT_ERROR_FORMAT, "%s, line %zu has %zu field%s where the table has %zu; %s%s",
              table->reading->source.name, record->line, count, count == 1 ? "" : "s", table->width, cure,
              reader->sure_rows < 3 ? ". If the table starts further down, give --skip" : "");
}

/* "#1,2,3" is a row that was commented out, unless the first column holds text; "#N/A,2,3" is a row. */
static int nnti_is_commented_out(nnti_row_reader *reader, nnt_error *err) {
    const nnti_field *first = reader->fields.items;
    if (!reader->record.count || !nnti_has_comment_mark(first)) return 0;
    if (!nnti_record_fits(reader)) return 1;
    nnti_slice text = nnti_cell_text(first, &reader->scratch, err);
    return reader->table->columns[0].expected != NNT_KIND_CATEGORY && first->text[first->length - 1] != '#' &&
           nnti_type_of(text, 0, reader->table->reading->markers) == NNTI_CELL_WORD;
}

static int nnti_labels_statistic(nnti_slice text) {
    if (text.length && text.text[text.length - 1] == ':') text.length--;
    return nnti_is_one_of(text, "average|mean|avg|median|min|max|minimum|maximum|count|variance|sd|std|stdev|stddev|"
                                "std dev|std. dev.|standard deviation|mittelwert");
}

/* How far a record that opens with a new word looks like totals or like a remark such as "Source: ...": 0 for not at
 * all, 2 for plainly, and 1 for a label such as "max", which may as well be a category. */
static size_t nnti_remark_signs(nnti_row_reader *reader, nnt_error *err) {
    const nnti_table *table = reader->table;
    const nnti_field *fields = reader->fields.items;
    size_t c = 0;
    while (!fields[c].length) c++;
    if (nnti_is_digit(*fields[c].text) && nnti_record_fits(reader)) return 0;
    nnti_slice text = nnti_cell_text(&fields[c], &reader->scratch, err);
    if (c < table->width && nnti_names_find(&table->columns[c].words, text.text, text.length) != NNTI_NONE &&
        nnti_record_fits(reader))
        return 0;
    const nnti_column *wanted = c < table->width ? table->reading->wanted[c] : NULL;
    int plainly = nnti_labels_totals(text) || nnti_is_one_of(text, "average|mean");
    if (plainly || (reader->sure_rows >= 3 && nnti_labels_statistic(text))) {
        if (wanted && nnti_names_find(&wanted->categories, text.text, text.length) != NNTI_NONE) return 0;
        return plainly || !nnti_record_fits(reader) ? 2 : 1;
    }
    if (nnti_record_fits(reader) && (c || reader->record.filled > 1 || table->width == 1)) return 0;
    for (size_t i = c; i < reader->record.filled; i++) {
        nnti_slice cell = nnti_cell_text(&fields[i], &reader->scratch, err);
        int prose = i > c && table->separator == NNTI_WHITE_SPACE && table->columns[0].expected != NNT_KIND_CATEGORY;
        if (cell.length && !prose && nnti_type_of(cell, 0, table->reading->markers) != NNTI_CELL_WORD) return 0;
    }
    if (!nnti_record_fits(reader) || table->columns[0].expected != NNT_KIND_CATEGORY) return 2;
    return memchr(fields[0].text, ':', fields[0].length) ? 2 : 0;
}

static void nnti_add_record(nnti_row_reader *reader, nnt_error *err) {
    nnt_data *data = reader->table->reading->data;
    for (size_t rows = reader->empty_rows + 1; rows--;) {
        double *row = nnti_data_add_row(data, err);
        for (size_t c = 0; row && c < reader->table->width; c++)
            row[c] = rows ? nnti_nan() : nnti_read_cell(reader, c, err);
    }
    reader->empty_rows = 0;
}

static int nnti_repeats_header(const nnti_row_reader *reader) {
    const nnti_buffer *header = &reader->table->header_line;
    nnti_slice line = reader->record.raw;
    size_t mark = line.length > 3 && memcmp(line.text, "\xef\xbb\xbf", 3) == 0 ? 3 : 0;
    return header->size && header->size == line.length - mark &&
           memcmp(header->bytes, line.text + mark, header->size) == 0;
}

static void nnti_take_record(nnti_row_reader *reader, nnt_error *err) {
    const nnti_record *record = &reader->record;
    size_t signs;
    if (record->comment || nnti_is_commented_out(reader, err)) {
        if (!reader->comments++) reader->first_comment = record->line;
    } else if (!record->filled) {
        if (record->count >= reader->table->width) reader->empty_rows++;
        else reader->blank_lines++;
    } else if (nnti_repeats_header(reader)) {
        reader->headers++;
    } else if ((signs = nnti_remark_signs(reader, err)) != 0) {
        reader->signs += signs + reader->empty_rows + reader->blank_lines;
        if (!reader->remark_line) reader->remark_line = record->line;
        if (nnti_record_fits(reader)) nnti_add_record(reader, err);
        else nnti_fail_misfit(reader, &reader->misfit);
    } else if (reader->misfit.status) {
        if (!err->status) *err = reader->misfit;
    } else if (!nnti_record_fits(reader)) {
        nnti_fail_misfit(reader, err);
    } else {
        nnti_add_record(reader, err);
        if (reader->sure_rows) reader->gaps += reader->blank_lines;
        reader->sure_rows = reader->table->reading->data->info.rows;
        reader->remark_line = reader->blank_lines = reader->signs = 0;
    }
}

/* Whether the last row holds the sums of the rows above. Two sums that exceed their terms rule out chance. */
static int nnti_ends_in_sums(const nnti_table *table) {
    const nnt_data *data = table->reading->data;
    size_t last = data->info.rows - 1, telling = 0;
    for (size_t c = 0; c < table->width; c++) {
        double total = nnti_row(data, last)[c], sum = 0, largest = 0;
        if (nnti_is_nan(total)) continue;
        for (size_t r = 0; r < last; r++) {
            double x = nnti_row(data, r)[c];
            if (nnti_is_nan(x)) continue;
            sum += x;
            if (fabs(x) > largest) largest = fabs(x);
        }
        if (!nnti_is_finite(sum) || fabs(sum - total) > 1e-6 * (fabs(total) + largest)) return 0;
        telling += fabs(total) > 2 * largest;
    }
    return telling >= 2;
}

static void nnti_finish_rows(const nnti_row_reader *reader, nnt_error *err) {
    nnt_data *data = reader->table->reading->data;
    if (!reader->sure_rows && reader->misfit.status) *err = reader->misfit;
    if (reader->signs != 1) data->info.rows = reader->sure_rows;
    if (reader->signs > 1)
        nnti_note(data, err, "from line %zu on, totals or remarks below the table are left out", reader->remark_line);
    if (data->info.rows > 4 && nnti_ends_in_sums(reader->table)) {
        data->info.rows--;
        nnti_note(data, err, "the last row holds the sums of the others, and is left out");
    }
    if (reader->comments)
        nnti_note(data, err, "comments are passed over: %zu, from line %zu on", reader->comments,
                  reader->first_comment);
    if (reader->headers) nnti_note(data, err, "repeats of the header are passed over: %zu", reader->headers);
    reader->table->reading->blank_lines = reader->gaps;
    if (reader->gaps && reader->table->width == 1)
        nnti_note(data, err, "blank lines between the rows are passed over: %zu; write NA for a missing value",
                  reader->gaps);
}

NNTI_FN void nnti_read_rows(nnti_table *table, nnt_error *err) {
    nnti_row_reader reader;
    memset(&reader, 0, sizeof reader);
    reader.table = table;
    int plain = 1;
    for (size_t c = 0; c < table->width; c++)
        plain &= table->columns[c].expected != NNT_KIND_DATE && table->columns[c].mark != table->separator;
    while (nnti_next_record(&table->reading->source, table->separator, &reader.fields, &reader.record, err)) {
        nnti_take_record(&reader, err);
        if (!plain || err->status || reader.remark_line || reader.empty_rows || reader.blank_lines) continue;
        nnti_read_plain_lines(table, err);
        reader.sure_rows = table->reading->data->info.rows;
    }
    if (!err->status) nnti_finish_rows(&reader, err);
    nnti_free(reader.fields.items);
    nnti_free(reader.scratch.bytes);
    nnti_free(reader.word.bytes);
}
/* Places a file's rows in time: where its records start, and which of its columns tell when each row was taken. */

#include <stdlib.h>

static int nnti_compare_ids(const void *left, const void *right) {
    const double a = *(const double *)left, b = *(const double *)right;
    return (a > b) - (a < b);
}

/* A row with no value in the column goes on with the record above it, as where only the first row is labelled. */
static void nnti_find_breaks(nnt_data *data, nnt_error *err) {
    double *ids = NULL;
    size_t count = 0, capacity = 0, recurring = 0;
    data->breaks = NNTI_NEW(unsigned char, data->info.rows, err);
    if (!data->breaks) return;
    data->breaks[0] = 1;
    for (size_t r = 0; r < data->info.rows; r++) {
        const double id = nnti_row(data, r)[data->sequence];
        if (nnti_is_nan(id) || (count && id == ids[count - 1])) continue;
        double *more = (double *)nnti_grow(ids, &capacity, count + 1, sizeof *ids, err);
        if (!more) break;
        ids = more;
        ids[count++] = id;
        data->breaks[r] = 1;
    }
    if (count) qsort(ids, count, sizeof *ids, nnti_compare_ids);
    for (size_t i = 1; i < count; i++) recurring += ids[i] == ids[i - 1];
    if (recurring)
        nnti_note(data, err,
                  "values of %s come again after others, so its %zu values make %zu records; "
                  "if the records are interleaved, sort the rows by that column and then by time",
                  nnti_column_label(data, data->sequence).text, count - recurring, count);
    nnti_free(ids);
}

/* One way to take moments from the columns. */
typedef struct nnti_dating {
    size_t column, order;
    size_t clock; /* a second column, with the time of day; or NNTI_NONE */
    nnti_rhythm rhythm;
} nnti_dating;

static nnti_moment nnti_written_moment(const nnti_reading *reading, size_t column, size_t order, size_t row) {
    const nnti_moment none = {0, 0, 0};
    const nnti_date_column *dates = &reading->dates[column];
    return 2 * row + order < dates->capacity ? dates->moments[2 * row + order] : none;
}

/* The parts that a column's cells have when they are read in this order; none if the other order reads more. */
static unsigned nnti_written_parts(const nnti_reading *reading, size_t column, size_t order) {
    size_t these = 0, others = 0;
    unsigned parts = 0;
    for (size_t r = 0; r < reading->data->info.rows; r++) {
        parts |= nnti_written_moment(reading, column, order, r).parts;
        these += nnti_written_moment(reading, column, order, r).parts != 0;
        others += nnti_written_moment(reading, column, 1 - order, r).parts != 0;
    }
    return these < others ? 0 : parts;
}

static int nnti_orders_differ(const nnti_reading *reading, size_t column) {
    for (size_t r = 0; r < reading->data->info.rows; r++) {
        const nnti_moment a = nnti_written_moment(reading, column, 0, r),
                          b = nnti_written_moment(reading, column, 1, r);
        if (a.time != b.time || a.parts != b.parts) return 1;
    }
    return 0;
}

static void nnti_fill_moments(const nnti_reading *reading, const nnti_dating *dating) {
    for (size_t r = 0; r < reading->data->info.rows; r++) {
        nnti_moment *moment = &reading->data->moments[r];
        *moment = nnti_written_moment(reading, dating->column, dating->order, r);
        if (dating->clock == NNTI_NONE) continue;
        const nnti_moment clock = nnti_written_moment(reading, dating->clock, 1, r);
        moment->time += clock.time;
        moment->zone = clock.zone;
        moment->parts = moment->parts && clock.parts ? moment->parts | clock.parts : 0;
    }
}

/* Above 0 where `a` is likelier to be the rows' own time: in order, with a date, ascending, distinct and regular. */
static int nnti_compare_rhythms(const nnti_rhythm *a, const nnti_rhythm *b) {
    if (!a->direction != !b->direction) return a->direction ? 1 : -1;
    if ((a->parts ^ b->parts) & NNTI_HAS_MONTH) return a->parts & NNTI_HAS_MONTH ? 1 : -1;
    if (a->direction != b->direction) return a->direction;
    if (a->repeats != b->repeats) return a->repeats < b->repeats ? 1 : -1;
    return (a->irregular < b->irregular) - (a->irregular > b->irregular);
}

/* Keeps the better in `best`. `tied` says that its column, read in the other order, does as well. */
static void nnti_try_dating(const nnti_reading *reading, nnti_dating dating, nnti_dating *best, int *tied) {
    const nnt_data *data = reading->data;
    nnti_fill_moments(reading, &dating);
    dating.rhythm = nnti_find_rhythm(data->moments, data->breaks, data->info.rows, NULL);
    const int verdict = best->column == NNTI_NONE ? 1 : nnti_compare_rhythms(&dating.rhythm, &best->rhythm);
    if (verdict > 0) *best = dating;
    *tied = verdict > 0 ? 0 : *tied || (!verdict && dating.column == best->column && dating.order != best->order);
}

static void nnti_find_moments(const nnti_reading *reading, nnt_error *err) {
    nnt_data *data = reading->data;
    unsigned parts[NNTI_MOST_DATE_COLUMNS][2];
    nnti_dating best, dating;
    int tied = 0;
    memset(&dating, 0, sizeof dating);
    best = dating;
    best.column = NNTI_NONE;
    data->moments = NNTI_NEW(nnti_moment, data->info.rows, err);
    if (!data->moments) return;
    for (size_t c = 0; c < reading->date_count; c++)
        for (size_t order = 0; order < 2; order++) parts[c][order] = nnti_written_parts(reading, c, order);
    for (dating.column = 0; dating.column < reading->date_count; dating.column++) {
        const size_t orders = nnti_orders_differ(reading, dating.column) ? 2 : 1;
        for (dating.order = 0; dating.order < orders; dating.order++) {
            const unsigned own = parts[dating.column][dating.order];
            const int whole_days = (own & (NNTI_HAS_DAY | NNTI_HAS_TIME)) == NNTI_HAS_DAY;
            for (dating.clock = 0; whole_days && dating.clock < reading->date_count; dating.clock++)
                if (dating.clock != dating.column &&
                    (parts[dating.clock][1] & (NNTI_HAS_MONTH | NNTI_HAS_TIME)) == NNTI_HAS_TIME)
                    nnti_try_dating(reading, dating, &best, &tied);
            dating.clock = NNTI_NONE;
            if (own) nnti_try_dating(reading, dating, &best, &tied);
        }
    }
    if (best.column == NNTI_NONE) return;
    nnti_fill_moments(reading, &best);
    if (!tied || !best.rhythm.direction) return;
    char example[32] = "";
    for (size_t r = data->info.rows; r-- && !*example;)
        if (data->moments[r].parts) nnti_write_moment(example, data->moments[r], best.rhythm.parts);
    nnti_note(data, err, "the dates in %s can be read in two ways, and the last is taken for %s; 2024-01-31 is plain",
              nnti_column_label(data, reading->dates[best.column].column).text, example);
}

/* A blank line in a table means nothing, but in a series it may stand for a step that was not measured. Rows
 * with inputs may be either, so there a few draw a note, and double spacing does not. */
static void nnti_note_blank_lines(const nnti_reading *reading, nnt_error *err) {
    nnt_data *data = reading->data;
    const nnt_model_info *model = reading->options.model ? nnt_model_describe(reading->options.model) : NULL;
    const int series =
        model ? model->longest_delay > 0 : !data->info.inputs || 4 * reading->blank_lines < data->info.rows;
    if (reading->blank_lines && data->file_columns > 1 && (series || data->sequence != NNTI_NONE))
        nnti_note(data, err, "blank lines between the rows are passed over: %zu; write NA for a missing value",
                  reading->blank_lines);
}

NNTI_FN void nnti_place_in_time(const nnti_reading *reading, nnt_error *err) {
    nnt_data *data = reading->data;
    if (data->sequence != NNTI_NONE) nnti_find_breaks(data, err);
    if (reading->date_count) nnti_find_moments(reading, err);
    nnti_note_blank_lines(reading, err);
    nnti_data_measure_time(data, NULL);
}

/* The model file: a header, tagged sections and a checksum. docs/model-file.md gives the layout. */
/* The sections of a model file; docs/model-file.md gives their layout. Each call writes or reads, as the wire
 * says. Writing changes nothing in the model. */
#ifndef NNTI_MODEL_SECTIONS_H
#define NNTI_MODEL_SECTIONS_H

/* Little-endian values in a stream of bytes. One call serves both directions, so a format is described once. */
#ifndef NNTI_WIRE_H
#define NNTI_WIRE_H


/* Writing appends to `out`; reading, where that is NULL, takes from `at`. After an error nothing is written, and
 * whatever is read is zero. */
typedef struct nnti_wire {
    nnti_buffer *out;
    const unsigned char *at, *end;
    nnt_error *err;
} nnti_wire;

/* Fails a reader, naming `what`, unless `sound`. Returns whether all is still well. */
NNTI_FN int nnti_wire_expect(nnti_wire *wire, int sound, const char *what);

/* Each takes the value to write, and returns the value read or written. */
NNTI_FN uint64_t nnti_wire_bits(nnti_wire *wire, uint64_t value, size_t bytes);
NNTI_FN size_t nnti_wire_size(nnti_wire *wire, size_t value, size_t most, const char *what);
NNTI_FN double nnti_wire_double(nnti_wire *wire, double value);
NNTI_FN double nnti_wire_float(nnti_wire *wire, double value);

/* A count of things that follow, each of `least` bytes or more. So no file can ask for much more memory than its
 * own size. */
NNTI_FN size_t nnti_wire_count(nnti_wire *wire, size_t value, size_t least, const char *what);

/* Reading allocates the text, or fills the empty list. */
NNTI_FN void nnti_wire_text(nnti_wire *wire, const char **text);
NNTI_FN void nnti_wire_names(nnti_wire *wire, nnti_names *names);

/* CRC-32, as in zip and PNG. */
NNTI_FN uint32_t nnti_checksum(const unsigned char *bytes, size_t size);

#endif

NNTI_FN void nnti_wire_encoding(nnti_wire *wire, nnti_encoding *encoding);
NNTI_FN void nnti_wire_member(nnti_wire *wire, nnti_member *member);
NNTI_FN void nnti_wire_report(nnti_wire *wire, nnt_report *report, const nnti_encoding *encoding);

#endif

#define NNTI_MAGIC "\x89NNT\r\n\x1a\n"
enum { NNTI_FORMAT = 1, NNTI_MAGIC_SIZE = 8, NNTI_HEADER_SIZE = 20, NNTI_CHECKSUM_SIZE = 4 };

static void nnti_patch_size(nnti_buffer *file, size_t at, size_t size) {
    for (size_t i = 0; i < 8; i++) ((unsigned char *)file->bytes)[at + i] = (unsigned char)((uint64_t)size >> 8 * i);
}

static void nnti_model_write(const nnt_model *constant, nnti_buffer *file, nnt_error *err) {
    nnti_wire wire = {file, NULL, NULL, err};
    nnt_model *model;
    if (!nnti_given(constant, "model", err)) return;
    memcpy(&model, &constant, sizeof(nnt_model *)); /* the sections' code also reads, so it takes no const */
    nnti_buffer_add(file, NNTI_MAGIC, NNTI_MAGIC_SIZE, err);
    nnti_wire_bits(&wire, NNTI_FORMAT, 4);
    nnti_wire_bits(&wire, 0, 8);
    for (size_t s = 0, members = model->info.members; s < members + 2; s++) {
        nnti_buffer_add(file, s == 0 ? "COLS" : s <= members ? "NETW" : "REPT", 4, err);
        nnti_wire_bits(&wire, 0, 8);
        const size_t start = file->size;
        if (s == 0) nnti_wire_encoding(&wire, &model->encoding);
        else if (s <= members) nnti_wire_member(&wire, &model->members[s - 1]);
        else nnti_wire_report(&wire, &model->report, &model->encoding);
        if (err->status) return;
        nnti_patch_size(file, start - 8, file->size - start);
    }
    nnti_patch_size(file, NNTI_HEADER_SIZE - 8, file->size + NNTI_CHECKSUM_SIZE);
    nnti_wire_bits(&wire, nnti_checksum((const unsigned char *)file->bytes, file->size), NNTI_CHECKSUM_SIZE);
}

NNT_API size_t nnt_model_save_memory(const nnt_model *model, void *buffer, size_t capacity, nnt_error *err) {
    nnt_error spare;
    nnti_buffer file = {NULL, 0, 0};
    err = nnti_enter(err, &spare);
    nnti_model_write(model, &file, err);
    if (buffer && capacity < file.size)
        nnti_fail(err, NNT_ERROR_ARGUMENT, "the model needs %zu bytes, but the buffer has %zu", file.size, capacity);
    if (buffer && file.bytes && !err->status) memcpy(buffer, file.bytes, file.size);
    nnti_free(file.bytes);
    return err->status ? 0 : file.size;
}

static int nnti_has_magic(const void *bytes, size_t size) {
    return size && memcmp(bytes, NNTI_MAGIC, nnti_min(size, NNTI_MAGIC_SIZE)) == 0;
}

/* Checks all that surrounds the sections, and returns a wire over them. */
static nnti_wire nnti_model_open(const unsigned char *bytes, size_t size, const char *name, nnt_error *err) {
    nnti_wire wire = {NULL, bytes, bytes, err};
    if (!size) nnti_fail(err, NNT_ERROR_FORMAT, "%s is empty", name);
    if (!nnti_has_magic(bytes, size))
        nnti_fail(err, NNT_ERROR_FORMAT, "%s is not a model file, or was copied as text", name);
    if (size < NNTI_HEADER_SIZE + NNTI_CHECKSUM_SIZE) nnti_fail(err, NNT_ERROR_FORMAT, "%s is cut short", name);
    if (err->status) return wire;
    wire.at = bytes + NNTI_MAGIC_SIZE;
    wire.end = bytes + size;
    const unsigned long long format = nnti_wire_bits(&wire, 0, 4), stated = nnti_wire_bits(&wire, 0, 8);
    if (format > NNTI_FORMAT)
        nnti_fail(err, NNT_ERROR_UNSUPPORTED, "%s is in format %llu, but nntrain %s reads up to format %d; upgrade it",
                  name, format, NNT_VERSION, NNTI_FORMAT);
    if (stated != size)
        nnti_fail(err, NNT_ERROR_FORMAT, "%s %s: it has %zu bytes, where its header says %llu", name,
                  stated > size ? "is cut short" : "is too long", size, stated);
    nnti_wire tail = {NULL, wire.end - NNTI_CHECKSUM_SIZE, wire.end, err};
    wire.end = tail.at;
    if (nnti_wire_bits(&tail, 0, NNTI_CHECKSUM_SIZE) != nnti_checksum(bytes, size - NNTI_CHECKSUM_SIZE) || !format)
        nnti_fail(err, NNT_ERROR_FORMAT, "%s is damaged: its checksum does not match", name);
    return wire;
}

/* Takes the next section off the file's wire. Returns its tag, or NULL after the last. */
static const char *nnti_next_section(nnti_wire *file, nnti_wire *section) {
    const char *tag = (const char *)file->at;
    if (file->at == file->end) return NULL;
    nnti_wire_bits(file, 0, 4);
    const size_t size = nnti_wire_count(file, 0, 1, "section length");
    *section = *file;
    section->end = file->at += size;
    return file->err->status ? NULL : tag;
}

static nnt_model *nnti_model_sections(nnti_wire file) {
    nnti_wire section, ahead = file;
    size_t members = 0, columns = 0, reports = 0, m = 0;
    for (const char *tag; (tag = nnti_next_section(&ahead, &section)) != NULL;)
        members += memcmp(tag, "NETW", 4) == 0 && nnti_wire_expect(&file, section.end - section.at >= 96, "net");
    nnt_model *model = nnti_model_create(members, file.err);
    for (const char *tag; model && (tag = nnti_next_section(&file, &section)) != NULL;) {
        if (memcmp(tag, "NETW", 4) == 0) {
            nnti_wire_member(&section, &model->members[m++]);
        } else if (memcmp(tag, "COLS", 4) == 0) {
            if (nnti_wire_expect(&file, !columns++, "list of sections")) nnti_wire_encoding(&section, &model->encoding);
        } else if (memcmp(tag, "REPT", 4) == 0) {
            if (nnti_wire_expect(&file, columns && !reports++, "list of sections"))
                nnti_wire_report(&section, &model->report, &model->encoding);
        } else if (tag[0] < 'a' || tag[0] > 'z') {
            nnti_fail(file.err, NNT_ERROR_UNSUPPORTED,
                      "it has a section '%.*s' that nntrain %s does not know; upgrade it", 4, tag, NNT_VERSION);
        }
    }
    if (model && nnti_wire_expect(&file, members && reports, "list of sections"))
        nnti_model_finish(model, NNT_ISA_AUTO, file.err);
    return model;
}

static nnt_model *nnti_model_read(const void *bytes, size_t size, const char *name, nnt_error *err) {
    nnt_error cause;
    nnti_wire file = nnti_model_open((const unsigned char *)bytes, size, name, err);
    if (err->status) return NULL;
    file.err = nnti_enter(NULL, &cause);
    nnt_model *model = nnti_model_sections(file);
    if (!cause.status) return model;
    nnti_fail(err, cause.status == NNT_ERROR_ARGUMENT ? NNT_ERROR_FORMAT : cause.status, "%s cannot be read: %s", name,
              cause.message);
    nnt_model_free(model);
    return NULL;
}

NNT_API nnt_model *nnt_model_load_memory(const void *bytes, size_t size, nnt_error *err) {
    nnt_error spare;
    err = nnti_enter(err, &spare);
    return nnti_given(bytes, "bytes", err) ? nnti_model_read(bytes, size, "the buffer", err) : NULL;
}

#ifndef NNTRAIN_NO_STDIO
NNT_API nnt_status nnt_model_save(const nnt_model *model, const char *path, nnt_error *err) {
    nnt_error spare;
    nnti_buffer file = {NULL, 0, 0};
    err = nnti_enter(err, &spare);
    if (nnti_given(path, "path", err)) nnti_model_write(model, &file, err);
    if (!err->status) nnti_file_replace(path, file.bytes, file.size, err);
    nnti_free(file.bytes);
    return err->status;
}

NNT_API nnt_model *nnt_model_load(const char *path, nnt_error *err) {
    nnt_error spare;
    nnti_buffer bytes = {NULL, 0, 0}, name = {NULL, 0, 0};
    char piece[4096];
    err = nnti_enter(err, &spare);
    FILE *file = nnti_given(path, "path", err) ? nnti_file_open(path, err) : NULL;
    if (!file) return NULL;
    size_t got;
    do {
        got = nnti_file_read(file, path, piece, sizeof piece, err);
    } while (!nnti_buffer_add(&bytes, piece, got, err) && got == sizeof piece &&
             nnti_has_magic(bytes.bytes, bytes.size));
    nnti_file_close(file);
    nnti_buffer_print(&name, err, "'%s'", path);
    nnt_model *model = err->status ? NULL : nnti_model_read(bytes.bytes, bytes.size, name.bytes, err);
    nnti_free(bytes.bytes);
    nnti_free(name.bytes);
    return model;
}
#endif
/* The contents of a model file's sections. */

/* Threads may save one model at once, so writing must not even store a field's own value in it. */
#define NNTI_FIELD(field, value)                                                                                       \
    do {                                                                                                               \
        if (wire->out) (void)(value);                                                                                  \
        else (field) = (value);                                                                                        \
    } while (0)
#define NNTI_SIZE(field, most, what) NNTI_FIELD(field, nnti_wire_size(wire, field, most, what))
#define NNTI_SMALL(field, type, most, what) NNTI_FIELD(field, (type)nnti_wire_size(wire, (size_t)(field), most, what))
#define NNTI_DOUBLE(field) NNTI_FIELD(field, nnti_wire_double(wire, field))

static void nnti_wire_column(nnti_wire *wire, nnti_column *column, nnt_role role) {
    nnt_column *view = &column->view;
    if (!wire->out) view->role = role;
    nnti_wire_text(wire, &view->name);
    NNTI_SMALL(view->kind, nnt_kind, NNT_KIND_CATEGORY, "kind of column");
    NNTI_SIZE(view->missing, NNTI_NONE, "count");
    NNTI_DOUBLE(view->min);
    NNTI_DOUBLE(view->max);
    NNTI_DOUBLE(view->mean);
    nnti_wire_names(wire, &column->categories);
    if (view->kind == NNT_KIND_NUMBER)
        nnti_wire_expect(wire, nnti_is_finite(view->min) && nnti_is_finite(view->max) && !column->categories.count,
                         "numeric column");
}

static void nnti_wire_schema(nnti_wire *wire, nnti_schema *schema) {
    NNTI_SMALL(schema->task, nnt_task, NNT_TASK_CLASSIFY, "task");
    NNTI_SMALL(schema->named, int, 1, "flag");
    NNTI_SIZE(schema->file_columns, NNTI_NONE, "count");
    nnti_wire_names(wire, &schema->markers);
    if (nnti_wire_size(wire, schema->sequence != NULL, 1, "flag")) {
        nnti_wire_text(wire, &schema->sequence);
        NNTI_SIZE(schema->sequence_position, NNTI_NONE - 1, "place of a column");
    }
    const size_t inputs = nnti_wire_count(wire, schema->input_count, 64, "number of inputs");
    const size_t targets = nnti_wire_count(wire, schema->target_count, 64, "number of targets");
    if (!nnti_wire_expect(wire, targets && schema->task != NNT_TASK_AUTO, "list of columns")) return;
    if (!wire->out) {
        schema->positions = NNTI_NEW(size_t, inputs + targets, wire->err);
        schema->columns = NNTI_NEW(nnti_column, inputs + targets, wire->err);
        if (!schema->positions || !schema->columns) return;
        schema->input_count = inputs;
        schema->target_count = targets;
    }
    for (size_t i = 0; i < inputs + targets; i++) {
        NNTI_SIZE(schema->positions[i], NNTI_NONE - 1, "place of a column");
        nnti_wire_column(wire, &schema->columns[i], i < inputs ? NNT_ROLE_INPUT : NNT_ROLE_TARGET);
        if (i >= inputs && (targets > 1 || schema->task == NNT_TASK_REGRESS))
            nnti_wire_expect(wire, schema->columns[i].view.kind == NNT_KIND_NUMBER, "kind of target");
    }
}

static void nnti_wire_classes(nnti_wire *wire, nnti_encoding *encoding) {
    const nnti_schema *schema = &encoding->schema;
    const nnti_column *target = &schema->columns[schema->input_count];
    nnti_wire_column(wire, &encoding->classes, NNT_ROLE_TARGET);
    const size_t count = encoding->classes.categories.count;
    const int coded = schema->target_count == 1 && target->view.kind == NNT_KIND_NUMBER;
    const size_t expected = coded ? count : schema->target_count > 1 ? schema->target_count : target->categories.count;
    if (!nnti_wire_expect(wire, count >= 2 && count <= NNTI_MAX_CLASSES && count == expected, "number of classes"))
        return;
    if (coded && !wire->out) encoding->codes = NNTI_NEW(double, count, wire->err);
    for (size_t k = 0; encoding->codes && k < count; k++) NNTI_DOUBLE(encoding->codes[k]);
}

NNTI_FN void nnti_wire_encoding(nnti_wire *wire, nnti_encoding *encoding) {
    nnti_wire_schema(wire, &encoding->schema);
    if (!wire->err->status && nnti_classifies(encoding)) nnti_wire_classes(wire, encoding);
    if (wire->err->status) return;
    if (!wire->out) nnti_encoding_count(encoding);
    const size_t count = encoding->input_units + encoding->output_units;
    if (!wire->out) encoding->units = NNTI_NEW(nnti_unit, count, wire->err);
    for (size_t i = 0; i < count && !wire->err->status; i++) {
        nnti_unit *unit = &encoding->units[i];
        NNTI_DOUBLE(unit->offset);
        NNTI_DOUBLE(unit->scale);
        NNTI_DOUBLE(unit->mean);
        nnti_wire_expect(wire,
                         nnti_is_finite(unit->offset) && nnti_is_finite(unit->mean) && nnti_is_finite(unit->scale) &&
                             unit->scale >= DBL_MIN,
                         "scale");
    }
}

static void nnti_wire_net(nnti_wire *wire, nnti_net *net) {
    const size_t layers = nnti_wire_count(wire, net->layer_count, 24, "number of layers");
    const size_t links = nnti_wire_count(wire, net->link_count, 24, "number of links");
    if (wire->err->status || (!wire->out && nnti_net_reserve(net, layers, links, wire->err))) return;
    for (size_t l = 0; l < layers; l++) {
        nnt_layer *layer = &net->layers[l].view;
        NNTI_SIZE(layer->units, NNTI_MAX_UNITS, "layer size");
        NNTI_SMALL(layer->activation, nnt_activation, NNT_ACTIVATION_SOFTMAX, "activation");
        NNTI_SMALL(layer->bias, int, 1, "flag");
        nnti_wire_expect(wire, layer->activation != NNT_ACTIVATION_AUTO, "activation");
    }
    for (size_t k = 0; k < links; k++) {
        NNTI_SIZE(net->links[k].from, NNTI_MAX_LAYERS, "link");
        NNTI_SIZE(net->links[k].to, NNTI_MAX_LAYERS, "link");
        NNTI_SIZE(net->links[k].delay, NNTI_MAX_DELAY, "delay");
    }
    if (!wire->out) nnti_net_finish(net, wire->err);
}

NNTI_FN void nnti_wire_member(nnti_wire *wire, nnti_member *member) {
    nnti_net *net = &member->net;
    NNTI_SIZE(member->first_output, NNTI_MAX_UNITS, "first output");
    nnti_wire_net(wire, net);
    size_t bytes = 4;
    for (size_t i = 0; wire->out && i < net->weight_count; i++)
        if ((double)(float)member->weights[i] != member->weights[i]) bytes = 8;
    bytes = nnti_wire_size(wire, bytes, 8, "size of a weight");
    const size_t masked = nnti_wire_size(wire, net->mask != NULL, 1, "flag");
    if (!nnti_wire_expect(wire, bytes == 4 || bytes == 8, "size of a weight")) return;
    const size_t count = nnti_wire_count(wire, net->weight_count, bytes + masked, "number of weights");
    if (!nnti_wire_expect(wire, count == net->weight_count, "number of weights")) return;
    if (!wire->out) member->weights = NNTI_NEW(double, count, wire->err);
    if (!wire->out && masked) net->mask = NNTI_NEW(unsigned char, count, wire->err);
    for (size_t i = 0; i < count && !wire->err->status; i++) {
        double *w = &member->weights[i];
        NNTI_FIELD(*w, bytes == 4 ? nnti_wire_float(wire, *w) : nnti_wire_double(wire, *w));
        nnti_wire_expect(wire, nnti_is_finite(*w) && fabs(*w) <= FLT_MAX, "weight");
    }
    for (size_t i = 0; net->mask && i < count; i++)
        NNTI_FIELD(net->mask[i], (unsigned char)nnti_wire_bits(wire, net->mask[i], 1));
}

static void nnti_wire_errors(nnti_wire *wire, nnt_errors *errors) {
    NNTI_SIZE(errors->count, NNTI_NONE, "count");
    NNTI_DOUBLE(errors->rmse);
    NNTI_DOUBLE(errors->mae);
    NNTI_DOUBLE(errors->r2);
    NNTI_DOUBLE(errors->rmse_one_step);
    NNTI_DOUBLE(errors->baseline_rmse);
    NNTI_DOUBLE(errors->baseline_mae);
}

/* Only the cells of the confusion matrix that are not zero are stored. */
static void nnti_wire_score(nnti_wire *wire, const nnt_score **stored, const nnti_encoding *encoding) {
    const size_t classes = nnti_classifies(encoding) ? encoding->output_units : 0;
    if (!nnti_wire_size(wire, *stored != NULL, 1, "flag")) return;
    if (!wire->out) *stored = nnti_score_create(classes ? 0 : encoding->output_units, classes, wire->err);
    nnt_score *score;
    memcpy(&score, stored, sizeof(nnt_score *));
    if (!score) return;
    NNTI_SIZE(score->rows, NNTI_NONE, "count");
    NNTI_SIZE(score->skipped, NNTI_NONE, "count");
    NNTI_SIZE(score->unknown, NNTI_NONE, "count");
    NNTI_DOUBLE(score->accuracy);
    NNTI_DOUBLE(score->cross_entropy);
    NNTI_DOUBLE(score->baseline_accuracy);
    nnti_wire_errors(wire, &score->all);
    for (size_t k = 0; k < score->target_count; k++) nnti_wire_errors(wire, &nnti_score_targets(score)[k]);
    size_t *confusion = nnti_score_confusion(score), cells = 0;
    for (size_t i = 0; i < classes * classes; i++) cells += confusion[i] != 0;
    cells = nnti_wire_size(wire, cells, classes * classes, "confusion matrix");
    for (size_t at = 0; cells-- && !wire->err->status; at++) {
        while (wire->out && !confusion[at]) at++;
        at = nnti_wire_size(wire, at, classes * classes - 1, "confusion matrix");
        NNTI_SIZE(confusion[at], NNTI_NONE, "count");
    }
}

NNTI_FN void nnti_wire_report(nnti_wire *wire, nnt_report *report, const nnti_encoding *encoding) {
    nnti_wire_text(wire, &report->algorithm);
    nnti_wire_text(wire, &report->settings);
    nnti_wire_text(wire, &report->stop_name);
    nnti_wire_text(wire, &report->stop_reason);
    NNTI_SIZE(report->rows, NNTI_NONE, "count");
    NNTI_SIZE(report->skipped, NNTI_NONE, "count");
    NNTI_SMALL(report->epochs, long, INT32_MAX, "epoch");
    NNTI_SMALL(report->best_epoch, long, INT32_MAX, "epoch");
    nnti_wire_text(wire, &report->search);
    NNTI_DOUBLE(report->effective_weights);
    NNTI_SMALL(report->resets, long, INT32_MAX, "count");
    nnti_wire_score(wire, &report->train, encoding);
    nnti_wire_score(wire, &report->validation, encoding);
    if (wire->out || wire->err->status) return;
    for (int stop = 0; nnti_choice(NNTI_STOPS, stop).text[0]; stop++) {
        const nnti_word name = nnti_choice(NNTI_STOPS, stop);
        if (strcmp(name.text, report->stop_name) == 0) report->stop = (nnt_stop)stop;
    }
}

#undef NNTI_FIELD
#undef NNTI_SIZE
#undef NNTI_SMALL
#undef NNTI_DOUBLE
/* Values to and from little-endian bytes. */

NNTI_FN int nnti_wire_expect(nnti_wire *wire, int sound, const char *what) {
    if (!sound && !wire->out) nnti_fail(wire->err, NNT_ERROR_FORMAT, "it has a wrong %s", what);
    return !wire->err->status;
}

NNTI_FN uint64_t nnti_wire_bits(nnti_wire *wire, uint64_t value, size_t bytes) {
    if (wire->out) {
        unsigned char little[8];
        for (size_t i = 0; i < bytes; i++) little[i] = (unsigned char)(value >> 8 * i);
        nnti_buffer_add(wire->out, little, bytes, wire->err);
        return value;
    }
    if (!nnti_wire_expect(wire, (size_t)(wire->end - wire->at) >= bytes, "section length")) return 0;
    value = 0;
    for (size_t i = 0; i < bytes; i++) value |= (uint64_t)*wire->at++ << 8 * i;
    return value;
}

NNTI_FN size_t nnti_wire_size(nnti_wire *wire, size_t value, size_t most, const char *what) {
    const uint64_t bits = nnti_wire_bits(wire, value, 8);
    return nnti_wire_expect(wire, bits <= most, what) || wire->out ? (size_t)bits : 0;
}

NNTI_FN size_t nnti_wire_count(nnti_wire *wire, size_t value, size_t least, const char *what) {
    const size_t count = nnti_wire_size(wire, value, NNTI_NONE, what);
    if (wire->out) return count;
    return nnti_wire_expect(wire, count <= (size_t)(wire->end - wire->at) / least, what) ? count : 0;
}

/* Every NaN is written alike, since processors differ in the one that they make. */
NNTI_FN double nnti_wire_double(nnti_wire *wire, double value) {
    return nnti_from_bits(nnti_wire_bits(wire, nnti_bits(nnti_is_nan(value) ? nnti_nan() : value), 8));
}

NNTI_FN double nnti_wire_float(nnti_wire *wire, double value) {
    float narrow = (float)value;
    uint32_t bits;
    memcpy(&bits, &narrow, sizeof bits);
    bits = (uint32_t)nnti_wire_bits(wire, bits, 4);
    memcpy(&narrow, &bits, sizeof bits);
    return (double)narrow;
}

/* Returns the text's bytes where they lie, or NULL. */
static const char *nnti_wire_bytes(nnti_wire *wire, const char *text, size_t *length) {
    *length = nnti_wire_count(wire, wire->out ? strlen(text) : 0, 1, "length of text");
    if (wire->out) nnti_buffer_add(wire->out, text, *length, wire->err);
    if (wire->out || !nnti_wire_expect(wire, !memchr(wire->at, 0, *length), "character in a name")) return NULL;
    wire->at += *length;
    return (const char *)wire->at - *length;
}

NNTI_FN void nnti_wire_text(nnti_wire *wire, const char **text) {
    size_t length;
    const char *bytes = nnti_wire_bytes(wire, *text, &length);
    if (bytes) *text = nnti_copy_text(bytes, length, wire->err);
}

NNTI_FN void nnti_wire_names(nnti_wire *wire, nnti_names *names) {
    const size_t count = nnti_wire_count(wire, names->count, 8, "number of names");
    for (size_t i = 0, length; i < count && !wire->err->status; i++) {
        const char *bytes = nnti_wire_bytes(wire, wire->out ? names->items[i] : "", &length);
        if (bytes) nnti_wire_expect(wire, nnti_names_add(names, bytes, length, wire->err) == i, "list of names");
    }
}

NNTI_FN uint32_t nnti_checksum(const unsigned char *bytes, size_t size) {
    uint32_t table[256], sum = UINT32_MAX;
    for (uint32_t i = 0; i < 256; i++) {
        table[i] = i;
        for (int bit = 0; bit < 8; bit++) table[i] = table[i] >> 1 ^ (table[i] & 1 ? UINT32_C(0xedb88320) : 0);
    }
    for (size_t i = 0; i < size; i++) sum = sum >> 8 ^ table[(sum ^ bytes[i]) & 0xff];
    return ~sum;
}

/* The table of options, by the command line's names. */
#ifndef NNTI_OPTIONS_H
#define NNTI_OPTIONS_H


/* Refuses a value that no option of that name can have: out of range, not finite, or no such choice. */
NNTI_FN nnt_status nnti_options_check(const nnt_net_options *net, const nnt_train_options *train, nnt_error *err);

/* Appends the settings that are not "choose for me", as nnt_options_create reads them. Those that cannot
 * change a model's meaning, the threads and the instruction set, are left out. */
NNTI_FN nnt_status nnti_options_write(nnti_buffer *text, const nnt_net_options *net, const nnt_train_options *train,
                                      nnt_error *err);

#endif
/* The rows of the option table, and access to the fields that they describe. */
#ifndef NNTI_OPTIONS_TABLE_H
#define NNTI_OPTIONS_TABLE_H


struct nnt_options {
    nnt_load_options load;
    nnt_net_options net;
    nnt_train_options train;
    nnti_names texts; /* owns the strings that `load` points to */
};

typedef enum nnti_option_type {
    NNTI_OPTION_TEXT,    /* taken as it is: a column may be called "auto" */
    NNTI_OPTION_MARK,    /* text, or "auto" */
    NNTI_OPTION_LINES,   /* text; each value adds a line */
    NNTI_OPTION_CHOICE,  /* an enum, whose names are the value hint */
    NNTI_OPTION_YES_NO,  /* 1 or NNT_OFF */
    NNTI_OPTION_WHOLE,   /* an integer of any width, from `low` to `high` */
    NNTI_OPTION_REAL,    /* a double, strictly between `low` and `high` */
    NNTI_OPTION_SEED,    /* all 64 bits */
    NNTI_OPTION_LAYERS,  /* ints from `low` to `high`, up to the first 0 */
    NNTI_OPTION_BIASES,  /* an int per layer, 0 or NNT_OFF */
    NNTI_OPTION_INTERVAL /* two doubles in rising order */
} nnti_option_type;

/* Without one of the first two flags, a 0 given as text is refused: in the struct it would mean "auto". */
enum {
    NNTI_ZERO_OFF = 1,      /* a 0 becomes NNT_OFF */
    NNTI_ZERO_PLAIN = 2,    /* a 0 is the default */
    NNTI_OF_MACHINE = 4,    /* cannot change a model's meaning */
    NNTI_AUTO_BAYESIAN = 8, /* "auto" is NNT_BAYESIAN */
    NNTI_UP_TO_HIGH = 16    /* a real may be `high` itself */
};

typedef struct nnti_option {
    nnt_option view;
    size_t offset, size; /* of the field in nnt_options */
    nnti_option_type type;
    int flags;
    double low, high;
} nnti_option;

NNTI_FN const nnti_option *nnti_option_row(size_t index); /* NULL past the last */

/* A field of one number, whatever its type and width. */
NNTI_FN double nnti_option_get(const nnt_options *options, const nnti_option *option);
NNTI_FN void nnti_option_put(nnt_options *options, const nnti_option *option, double value);

NNTI_FN int nnti_option_in_range(const nnti_option *option, double value);

/* Fails with a message that says what the option takes. */
NNTI_FN nnt_status nnti_option_refuse(const nnti_option *option, const char *value, nnt_error *err);

#endif
/* Checks filled option structs against the table, and writes them as text. */

static void nnti_options_gather(nnt_options *all, const nnt_net_options *net, const nnt_train_options *train) {
    memset(all, 0, sizeof *all);
    if (net) all->net = *net;
    if (train) all->train = *train;
}

static void nnti_option_check_number(const nnti_option *option, double value, nnt_error *err) {
    if (nnti_is_finite(value) && (value == 0 || (value == NNT_OFF && option->flags & NNTI_ZERO_OFF))) return;
    if (nnti_option_in_range(option, value) || (option->flags & NNTI_AUTO_BAYESIAN && value == NNT_BAYESIAN)) return;
    char text[32];
    nnti_format(text, sizeof text, "%.17g", value);
    nnti_option_refuse(option, text, err);
}

static void nnti_option_check(const nnt_options *all, const nnti_option *option, nnt_error *err) {
    const nnt_net_options *net = &all->net;
    const double *range = net->init_range;
    char text[72];
    switch (option->type) {
    case NNTI_OPTION_CHOICE:
    case NNTI_OPTION_WHOLE:
    case NNTI_OPTION_REAL: nnti_option_check_number(option, nnti_option_get(all, option), err); break;
    case NNTI_OPTION_LAYERS:
        for (size_t k = 0; k < NNT_MAX_HIDDEN && net->hidden[k]; k++) {
            if (net->hidden[k] > 0 || (net->hidden[k] == NNT_OFF && k == 0 && !net->hidden[1])) continue;
            nnti_format(text, sizeof text, "%d", net->hidden[k]);
            nnti_option_refuse(option, text, err);
        }
        break;
    case NNTI_OPTION_BIASES:
        for (size_t k = 0; k < NNTI_COUNT(net->bias); k++) {
            if (net->bias[k] >= NNT_OFF && net->bias[k] <= 1) continue;
            nnti_format(text, sizeof text, "%d", net->bias[k]);
            nnti_option_refuse(option, text, err);
        }
        break;
    case NNTI_OPTION_INTERVAL:
        if (nnti_is_finite(range[1] - range[0]) && (range[0] < range[1] || (range[0] == 0 && range[1] == 0))) break;
        nnti_format(text, sizeof text, "%.17g,%.17g", range[0], range[1]);
        nnti_option_refuse(option, text, err);
        break;
    default: break;
    }
}

NNTI_FN nnt_status nnti_options_check(const nnt_net_options *net, const nnt_train_options *train, nnt_error *err) {
    nnt_options all;
    nnti_options_gather(&all, net, train);
    for (size_t i = 0; nnti_option_row(i); i++) nnti_option_check(&all, nnti_option_row(i), err);
    return err->status;
}

static void nnti_option_write_biases(nnti_buffer *text, const nnt_net_options *net, nnt_error *err) {
    size_t off = 0, count = 0;
    for (size_t k = 0; k < NNTI_COUNT(net->bias); k++) {
        if (net->bias[k] != NNT_OFF) continue;
        off++;
        count = k + 1;
    }
    /* One word stands for every layer, so a list has at least two. */
    if (off == NNTI_COUNT(net->bias)) count = 1;
    else if (count == 1) count = 2;
    for (size_t k = 0; k < count; k++)
        nnti_buffer_print(text, err, "%s%s", k ? "," : "", net->bias[k] == NNT_OFF ? "no" : "yes");
}

/* Writes nothing for "choose for me". */
static void nnti_option_write(nnti_buffer *text, const nnt_options *all, const nnti_option *option, nnt_error *err) {
    const nnt_net_options *net = &all->net;
    const char *mark;
    double value;
    switch (option->type) {
    case NNTI_OPTION_CHOICE:
        value = nnti_option_get(all, option);
        if (value != 0) nnti_buffer_print(text, err, "%s", nnti_choice(option->view.value, (int)value).text);
        break;
    case NNTI_OPTION_WHOLE:
    case NNTI_OPTION_REAL:
        value = nnti_option_get(all, option);
        if (value == NNT_BAYESIAN) nnti_buffer_print(text, err, "auto");
        else if (value != 0) nnti_buffer_print(text, err, "%.17g", value == NNT_OFF ? 0 : value);
        break;
    case NNTI_OPTION_YES_NO:
        value = nnti_option_get(all, option);
        if (value != 0) nnti_buffer_print(text, err, "%s", value > 0 ? "yes" : "no");
        break;
    case NNTI_OPTION_MARK:
        memcpy(&mark, (const char *)all + option->offset, sizeof mark);
        for (; mark && *mark; mark++) nnti_buffer_add(text, mark, *mark != ' ', err);
        break;
    case NNTI_OPTION_SEED:
        if (all->train.seed) nnti_buffer_print(text, err, "%llu", (unsigned long long)all->train.seed);
        break;
    case NNTI_OPTION_LAYERS:
        for (size_t k = 0; k < NNT_MAX_HIDDEN && net->hidden[k]; k++)
            nnti_buffer_print(text, err, "%s%d", k ? "," : "", net->hidden[k] == NNT_OFF ? 0 : net->hidden[k]);
        break;
    case NNTI_OPTION_BIASES: nnti_option_write_biases(text, net, err); break;
    case NNTI_OPTION_INTERVAL:
        if (net->init_range[0] != 0 || net->init_range[1] != 0)
            nnti_buffer_print(text, err, "%.17g,%.17g", net->init_range[0], net->init_range[1]);
        break;
    default: break;
    }
}

NNTI_FN nnt_status nnti_options_write(nnti_buffer *text, const nnt_net_options *net, const nnt_train_options *train,
                                      nnt_error *err) {
    nnt_options all;
    nnti_options_gather(&all, net, train);
    nnti_buffer value = {NULL, 0, 0};
    nnti_buffer_add(text, "", 0, err); /* a string even where there is nothing to say */
    for (size_t i = 0; nnti_option_row(i); i++) {
        const nnti_option *option = nnti_option_row(i);
        value.size = 0;
        if (!(option->flags & NNTI_OF_MACHINE)) nnti_option_write(&value, &all, option, err);
        if (value.size) nnti_buffer_print(text, err, "%s%s=%s", text->size ? " " : "", option->view.name, value.bytes);
    }
    nnti_free(value.bytes);
    return err->status;
}
/* Fills the option structs from text, by the table. */

static int nnti_option_is_blank(char c) { return c == ' ' || (c >= '\t' && c <= '\r'); }

/* Whether the text from `at` to `end` is one of the words, which have | between them. */
static int nnti_option_among(const char *at, const char *end, const char *words) {
    for (int i = 0;; i++) {
        nnti_word word = nnti_choice(words, i);
        if (!word.text[0]) return 0;
        if (strlen(word.text) == (size_t)(end - at) && memcmp(word.text, at, (size_t)(end - at)) == 0) return 1;
    }
}

static int nnti_option_is(const char *value, const char *words) {
    return nnti_option_among(value, value + strlen(value), words);
}

/* The next item of a comma list, less the blanks around it. `*list` becomes NULL after the last. */
static const char *nnti_option_item(const char **list, const char **end) {
    const char *at = *list;
    *end = at + strcspn(at, ",");
    *list = **end ? *end + 1 : NULL;
    while (at < *end && nnti_option_is_blank(*at)) at++;
    while (at < *end && nnti_option_is_blank((*end)[-1])) --*end;
    return at;
}

static int nnti_option_next_number(const char **list, double *value) {
    const char *end, *at = nnti_option_item(list, &end);
    return nnti_parse_number(at, end, '.', value) == end && nnti_is_finite(*value);
}

/* 1, NNT_OFF, or 0 for neither. */
static int nnti_option_next_answer(const char **list) {
    const char *end, *at = nnti_option_item(list, &end);
    if (nnti_option_among(at, end, "yes|true|on|1")) return 1;
    return nnti_option_among(at, end, "no|false|off|none|0") ? NNT_OFF : 0;
}

/* Each of these readers returns whether the value is good, and changes nothing if it is not. */

static int nnti_option_read_number(nnt_options *options, const nnti_option *option, const char *text) {
    double value = 0;
    if (!nnti_option_is(text, "none|off") && (!nnti_option_next_number(&text, &value) || text)) return 0;
    if (value == 0 && option->flags & NNTI_ZERO_OFF) value = NNT_OFF;
    else if (!(value == 0 && option->flags & NNTI_ZERO_PLAIN) && !nnti_option_in_range(option, value)) return 0;
    nnti_option_put(options, option, value);
    return 1;
}

static int nnti_option_read_choice(nnt_options *options, const nnti_option *option, const char *text) {
    for (int i = 0; nnti_option_in_range(option, i); i++) {
        if (strcmp(nnti_choice(option->view.value, i).text, text) != 0) continue;
        nnti_option_put(options, option, i);
        return 1;
    }
    return 0;
}

static int nnti_option_read_yes_no(nnt_options *options, const nnti_option *option, const char *text) {
    int answer = nnti_option_next_answer(&text);
    if (!answer || text) return 0;
    nnti_option_put(options, option, answer);
    return 1;
}

static int nnti_option_read_seed(nnt_train_options *train, const char *text) {
    uint64_t seed = 0;
    for (; *text; text++) {
        uint64_t digit = (uint64_t)(*text - '0');
        if (digit > 9 || seed > (UINT64_MAX - digit) / 10) return 0;
        seed = seed * 10 + digit;
    }
    train->seed = seed;
    return 1;
}

static int nnti_option_read_layers(nnt_net_options *net, const nnti_option *option, const char *text) {
    int hidden[NNT_MAX_HIDDEN] = {NNT_OFF};
    if (nnti_option_is(text, "0|none|off")) text = NULL;
    for (size_t k = 0; text; k++) {
        double units;
        if (k == NNT_MAX_HIDDEN || !nnti_option_next_number(&text, &units)) return 0;
        if (!nnti_option_in_range(option, units)) return 0;
        hidden[k] = (int)units;
    }
    memcpy(net->hidden, hidden, sizeof hidden);
    return 1;
}

static int nnti_option_read_biases(nnt_net_options *net, const char *text) {
    int bias[NNT_MAX_HIDDEN + 1] = {0};
    size_t count = 0;
    while (text) {
        int answer = nnti_option_next_answer(&text);
        if (!answer || count == NNTI_COUNT(bias)) return 0;
        bias[count++] = answer == NNT_OFF ? NNT_OFF : 0;
    }
    for (size_t k = 0; k < NNTI_COUNT(bias); k++) net->bias[k] = bias[count == 1 ? 0 : k];
    return 1;
}

static int nnti_option_read_interval(nnt_net_options *net, const char *text) {
    double low, high;
    if (!nnti_option_next_number(&text, &low) || !text || !nnti_option_next_number(&text, &high)) return 0;
    if (text || low >= high) return 0;
    net->init_range[0] = low;
    net->init_range[1] = high;
    return 1;
}

static int nnti_option_read(nnt_options *options, const nnti_option *option, const char *text) {
    switch (option->type) {
    case NNTI_OPTION_CHOICE: return nnti_option_read_choice(options, option, text);
    case NNTI_OPTION_YES_NO: return nnti_option_read_yes_no(options, option, text);
    case NNTI_OPTION_SEED: return nnti_option_read_seed(&options->train, text);
    case NNTI_OPTION_LAYERS: return nnti_option_read_layers(&options->net, option, text);
    case NNTI_OPTION_BIASES: return nnti_option_read_biases(&options->net, text);
    case NNTI_OPTION_INTERVAL: return nnti_option_read_interval(&options->net, text);
    default: return nnti_option_read_number(options, option, text);
    }
}

static nnt_status nnti_option_keep_text(nnt_options *options, const nnti_option *option, const char *text,
                                        nnt_error *err) {
    const char **field = (const char **)(void *)((char *)options + option->offset);
    nnti_buffer whole = {NULL, 0, 0};
    if (option->type == NNTI_OPTION_LINES && *field) nnti_buffer_print(&whole, err, "%s\n", *field);
    if (nnti_buffer_add(&whole, text, strlen(text), err) == NNT_OK) {
        size_t index = nnti_names_add(&options->texts, whole.bytes, whole.size, err);
        if (index != NNTI_NONE) *field = options->texts.items[index];
    }
    nnti_free(whole.bytes);
    return err->status;
}

/* Levenshtein's distance, overlooking letter case. `name` is one of the table's, so it is short. */
static size_t nnti_option_distance(const char *typed, const char *name) {
    size_t row[32], length = nnti_min(strlen(name), NNTI_COUNT(row) - 1);
    for (size_t j = 0; j < NNTI_COUNT(row); j++) row[j] = j;
    for (; *typed; typed++) {
        size_t diagonal = row[0]++;
        for (size_t j = 1; j <= length; j++) {
            size_t replaced = diagonal + ((*typed | ' ') != name[j - 1]);
            diagonal = row[j];
            row[j] = nnti_min(replaced, nnti_min(row[j], row[j - 1]) + 1);
        }
    }
    return row[length];
}

static nnt_status nnti_option_unknown(const char *name, nnt_error *err) {
    const char *nearest = NULL;
    size_t least = strlen(name) < 5 ? 2 : 3;
    for (size_t i = 0; nnt_option_at(i); i++) {
        size_t distance = nnti_option_distance(name, nnt_option_at(i)->name);
        if (distance >= least) continue;
        least = distance;
        nearest = nnt_option_at(i)->name;
    }
    if (nearest)
        return nnti_fail(err, NNT_ERROR_ARGUMENT, "there is no option '%s'; did you mean '%s'?", name, nearest);
    return nnti_fail(err, NNT_ERROR_ARGUMENT,
                     "there is no option '%s'; nnt_option_at and `nntrain train --help` list them", name);
}

NNT_API nnt_status nnt_options_set(nnt_options *options, const char *name, const char *value, nnt_error *err) {
    nnt_error spare;
    err = nnti_enter(err, &spare);
    if (!nnti_given(options, "options", err) || !nnti_given(name, "name", err)) return err->status;
    size_t index = 0;
    while (nnt_option_at(index) && strcmp(nnt_option_at(index)->name, name) != 0) index++;
    const nnti_option *option = nnti_option_row(index);
    if (!option) return nnti_option_unknown(name, err);
    if (!option->view.value && (!value || !*value)) value = "yes";
    if (!value || (!*value && option->type != NNTI_OPTION_LINES))
        return nnti_fail(err, NNT_ERROR_ARGUMENT, "the option '%s' needs a value: %s", name, option->view.value);

    int literal = option->type == NNTI_OPTION_TEXT || option->type == NNTI_OPTION_LINES;
    if (option->flags & NNTI_AUTO_BAYESIAN && strcmp(value, "auto") == 0)
        nnti_option_put(options, option, NNT_BAYESIAN);
    else if (!literal && strcmp(value, "auto") == 0) memset((char *)options + option->offset, 0, option->size);
    else if (literal || option->type == NNTI_OPTION_MARK) nnti_option_keep_text(options, option, value, err);
    else if (!nnti_option_read(options, option, value)) nnti_option_refuse(option, value, err);
    return err->status;
}

/* Ends the value that starts at `at` with a NUL, in place, and returns what follows it. A value that opens
 * with a quote runs to the next lone one; a doubled quote stands for itself. */
static char *nnti_options_cut_value(char *at, const char *name, nnt_error *err) {
    char *out = at, quote = *at;
    if (quote == '\'' || quote == '"') {
        for (at++; *at && (*at != quote || at[1] == quote); at += *at == quote ? 2 : 1) *out++ = *at;
        if (!*at) nnti_fail(err, NNT_ERROR_ARGUMENT, "the value of the option '%s' has no closing quote", name);
        else if (*++at && !nnti_option_is_blank(*at))
            nnti_fail(err, NNT_ERROR_ARGUMENT, "the value of the option '%s' goes on after its closing quote", name);
    } else {
        while (*at && !nnti_option_is_blank(*at)) out = ++at;
    }
    if (*at) at++;
    *out = 0;
    return at;
}

static void nnti_options_parse(nnt_options *options, char *at, nnt_error *err) {
    while (!err->status) {
        while (nnti_option_is_blank(*at)) at++;
        if (!*at) return;
        char *name = at;
        while (*at && *at != '=' && !nnti_option_is_blank(*at)) at++;
        int has_value = *at == '=';
        *at = 0;
        if (!has_value) {
            nnti_fail(err, NNT_ERROR_ARGUMENT,
                      "'%s' is not of the form name=value; a value with spaces in it goes in quotes", name);
            return;
        }
        char *value = at + 1;
        at = nnti_options_cut_value(value, name, err);
        nnt_options_set(options, name, value, err);
    }
}

NNT_API nnt_options *nnt_options_create(const char *text, nnt_error *err) {
    nnt_error spare;
    err = nnti_enter(err, &spare);
    nnt_options *options = NNTI_NEW(nnt_options, 1, err);
    char *copy = text ? nnti_copy_text(text, strlen(text), err) : NULL;
    if (copy) nnti_options_parse(options, copy, err);
    nnti_free(copy);
    if (!err->status) return options;
    nnt_options_free(options);
    return NULL;
}

NNT_API nnt_load_options *nnt_options_load(nnt_options *options) { return options ? &options->load : NULL; }
NNT_API nnt_net_options *nnt_options_net(nnt_options *options) { return options ? &options->net : NULL; }
NNT_API nnt_train_options *nnt_options_train(nnt_options *options) { return options ? &options->train : NULL; }

NNT_API void nnt_options_free(nnt_options *options) {
    if (options) nnti_names_free(&options->texts);
    nnti_free(options);
}
/* The one table of options, which drives the parser, the checks, the report and --help. */

#define NNTI_OPTION(section, name, value, field, type, flags, low, high, help)                                         \
    {                                                                                                                  \
        {name, value, section, help}, offsetof(nnt_options, field), sizeof(((nnt_options *)0)->field),                 \
            NNTI_OPTION_##type, flags, low, high                                                                       \
    }

#define NNTI_MOST 2147483647.0 /* what a long holds on every platform */

static const nnti_option nnti_option_table[] = {
    NNTI_OPTION("data", "target", "COLUMNS", load.targets, TEXT, 0, 0, 0,
                "What to predict: names, column numbers from 1 or ranges A:B, with commas between. "
                "Default: the last column, or a FANN file's outputs"),
    NNTI_OPTION("data", "inputs", "COLUMNS", load.inputs, TEXT, 0, 0, 0,
                "What to predict it from. Default: all other columns, less dates and identifiers; "
                "none forecasts from the targets' past"),
    NNTI_OPTION("data", "ignore", "COLUMNS", load.ignore, TEXT, 0, 0, 0, "Columns to leave out of the default inputs"),
    NNTI_OPTION("data", "weight", "COLUMN", load.weight, TEXT, 0, 0, 0,
                "The column of row weights. Default: all rows count the same"),
    NNTI_OPTION("data", "sequence", "COLUMN", load.sequence, TEXT, 0, 0, 0,
                "The column that tells separate records apart: one starts wherever it changes. "
                "Default: the model's, or one record for each file"),
    NNTI_OPTION("data", "labels", "FILE", load.labels, TEXT, 0, 0, 0,
                "A second file that holds the targets, as with IDX and NPY"),
    NNTI_OPTION("data", "missing", "VALUE", load.missing, LINES, 0, 0, 0,
                "One more value that means missing, beside an empty field, NA and the like. May repeat"),
    NNTI_OPTION("data", "skip", "N", load.skip, WHOLE, NNTI_ZERO_PLAIN, 0, NNTI_MOST,
                "Lines to pass over first. Default: 0"),
    NNTI_OPTION("data", "task", NNTI_TASKS, load.task, CHOICE, 0, 0, 0,
                "Default: text, one-hot targets and integer labels classify; other numbers regress"),
    NNTI_OPTION("data", "separator", "CHARACTER", load.separator, MARK, 0, 0, 0,
                "Between fields: one character, or comma, semicolon, tab or space. Default: detected"),
    NNTI_OPTION("data", "decimal", "MARK", load.decimal, MARK, 0, 0, 0,
                "The decimal mark, '.' or ','. Default: detected"),
    NNTI_OPTION("data", "header", "auto|yes|no", load.header, YES_NO, 0, 0, 0,
                "Whether the first row holds names. Default: detected"),

    NNTI_OPTION("net", "net", NNTI_NET_TYPES, net.type, CHOICE, 0, 0, 0,
                "In an mlp each layer feeds the next; in a cascade, all later ones. The others read rows as time "
                "steps. Default: mlp, or narx without inputs"),
    NNTI_OPTION("net", "hidden", "N,N,...", net.hidden, LAYERS, NNTI_ZERO_OFF, 1, NNTI_MOST,
                "Units in each hidden layer; 0 for no such layer. Default: chosen from the data"),
    NNTI_OPTION("net", "activation", NNTI_ACTIVATIONS, net.activation, CHOICE, 0, 0, 0,
                "Of the hidden layers, where softmax cannot serve. Default: chosen with the algorithm"),
    NNTI_OPTION("net", "output-activation", NNTI_ACTIVATIONS, net.output_activation, CHOICE, 0, 0, 0,
                "Default: linear, or softmax for classes"),
    NNTI_OPTION("net", "bias", "yes|no", net.bias, BIASES, 0, 0, 0,
                "Whether units have biases. A list such as yes,no goes by layer, the outputs last. Default: yes"),
    NNTI_OPTION("net", "init", NNTI_INITS, net.init, CHOICE, 0, 0, 0,
                "How the first weights are drawn. Default: to suit the activation"),
    NNTI_OPTION("net", "init-range", "LOW,HIGH", net.init_range, INTERVAL, 0, 0, 0,
                "The range of the uniform initialiser. Default: -0.5,0.5"),
    NNTI_OPTION("net", "density", "SHARE", net.density, REAL, NNTI_UP_TO_HIGH, 0, 1,
                "The share of connections kept, at random. Default: 1"),
    NNTI_OPTION("net", "input-delays", "A:B", net.input_delays, MARK, 0, 0, 0,
                "The inputs' past that a dynamic net takes, such as 0:3 or 0,2,24. Default: to suit the net"),
    NNTI_OPTION("net", "output-delays", "A:B", net.output_delays, MARK, 0, 0, 0,
                "The outputs' past that is fed back, such as 1:4, or none. Default: to suit the net"),
    NNTI_OPTION("net", "linear-link", "auto|yes|no", net.linear_link, YES_NO, 0, 0, 0,
                "Whether the outputs also take all that the first layer takes. Default: yes for narx"),

    NNTI_OPTION("training", "algorithm", NNTI_ALGORITHMS, train.algorithm, CHOICE, 0, 0, 0,
                "batch is batch-pattern backpropagation; sgd with a batch of 1 is online; lm is Levenberg-Marquardt; "
                "ekf is the Kalman filter. "
                "Default: a search, which ends in a committee"),
    NNTI_OPTION("training", "loss", NNTI_LOSSES, train.loss, CHOICE, 0, 0, 0,
                "Default: squared, or cross-entropy for softmax outputs"),
    NNTI_OPTION("training", "huber", "X", train.huber, REAL, 0, 0, DBL_MAX,
                "Where Huber's loss turns linear, in scaled units. Default: 1"),
    NNTI_OPTION("training", "epochs", "N", train.epochs, WHOLE, 0, 1, NNTI_MOST,
                "The most passes over the rows, or accepted steps of lm. Default: chosen from the data"),
    NNTI_OPTION("training", "batch", "N", train.batch, WHOLE, 0, 1, NNTI_MOST,
                "Rows per step of sgd and adam, by default chosen from the data. For lm, rows that its matrix is taken "
                "from: semi-batch, where the default is all"),
    NNTI_OPTION("training", "rate", "X", train.rate, REAL, 0, 0, DBL_MAX,
                "The learning rate: per pattern for batch, the first step size for rprop. "
                "Default: to suit the algorithm"),
    NNTI_OPTION("training", "momentum", "X", train.momentum, REAL, NNTI_ZERO_OFF, 0, 1,
                "Default: 0.9 for mini-batch sgd and as adam's first beta; else 0"),
    NNTI_OPTION("training", "schedule", NNTI_SCHEDULES, train.schedule, CHOICE, 0, 0, 0,
                "How the rate falls over the epochs. Default: cosine for adam, else constant"),
    NNTI_OPTION("training", "decay", "auto|X", train.decay, REAL, NNTI_ZERO_OFF | NNTI_AUTO_BAYESIAN, 0, DBL_MAX,
                "Adds X / 2 times the squared weights to the mean loss. auto is Bayesian regularisation, for lm. "
                "Default: 0, or a search's choice"),
    NNTI_OPTION("training", "damping", "X", train.damping, REAL, 0, 0, DBL_MAX,
                "What lm first adds to the diagonal of J'J. Default: scaled to that diagonal"),
    NNTI_OPTION("training", "damping-up", "X", train.damping_up, REAL, 0, 1, DBL_MAX,
                "The damping's factor after a failed step. Default: Nielsen's rule, or 10 with --damping-down"),
    NNTI_OPTION("training", "damping-down", "X", train.damping_down, REAL, 0, 0, 1,
                "The damping's factor after a good step. Default: Nielsen's rule, or 0.1 with --damping-up"),
    NNTI_OPTION("training", "damping-max", "X", train.damping_max, REAL, 0, 0, DBL_MAX,
                "lm stops when the damping passes this. Default: 1e10, or more for large values of J'J"),
    NNTI_OPTION("training", "min-gradient", "X", train.min_gradient, REAL, NNTI_ZERO_OFF, 0, DBL_MAX,
                "lm stops when the mean loss's gradient is shorter than this. Default: 1e-10"),
    NNTI_OPTION("training", "noise-decay", "X", train.noise_decay, REAL, NNTI_ZERO_OFF, 0, DBL_MAX,
                "For lm, a weight decay of X times the present mean squared error. Default: 0, or 10 for a dynamic "
                "net"),
    NNTI_OPTION("training", "p0", "X", train.kalman.p0, REAL, 0, 0, 1e20,
                "For ekf, the variance of the first weights. Default: 1, or 0.05 under cross-entropy"),
    NNTI_OPTION("training", "r", "X", train.kalman.r, REAL, 0, 0, 1e20,
                "For ekf, the variance of a measurement. Default: 1"),
    NNTI_OPTION("training", "q", "X", train.kalman.q, REAL, NNTI_ZERO_OFF, 0, 1e20,
                "For ekf, the variance added to each weight for each row. Default: p0 / 1000"),
    NNTI_OPTION("training", "q-end", "X", train.kalman.q_end, REAL, 0, 0, 1e20,
                "What q falls to by the last epoch. Default: q / 1000"),
    NNTI_OPTION("training", "decouple", "N", train.kalman.decouple, WHOLE, NNTI_ZERO_OFF, 1, NNTI_MOST,
                "For ekf, keeps covariances only within blocks of N weights, rounded up to 64s; 0 keeps all. Default: "
                "0, or 1024 above "
                "8192 weights"),
    NNTI_OPTION("training", "streams", "N", train.streams, WHOLE, 0, 1, 4096,
                "Places in the rows that are read at once: by ekf, or by sgd and adam on a dynamic net. Default: "
                "chosen from the data"),
    NNTI_OPTION("training", "window", "N", train.window, WHOLE, 0, 1, 100000,
                "Steps of backpropagation through time. Default: 10"),
    NNTI_OPTION("training", "members", "N", train.members, WHOLE, 0, 1, 10000,
                "The nets of a committee, whose outputs are averaged. Default: 1 with a named algorithm; else chosen "
                "from the data"),
    NNTI_OPTION("training", "bank", NULL, train.bank, YES_NO, 0, 0, 0,
                "Trains a net for each target or class, side by side"),
    NNTI_OPTION(
        "training", "validation", "FRACTION", train.validation, REAL, NNTI_ZERO_OFF, 0, 1,
        "The share of rows held out to find the best epoch; 0 trains on every row. Default: 0.15, or 0.1 in rotation"),
    NNTI_OPTION("training", "split", NNTI_SPLITS, train.split, CHOICE, 0, 0, 0,
                "Which rows are held out; under rotate each member holds out others. Random rows are stratified for "
                "classes. Default: last for dated rows; else rotate in a search, and random otherwise"),
    NNTI_OPTION("training", "patience", "N", train.patience, WHOLE, NNTI_ZERO_OFF, 1, NNTI_MOST,
                "Epochs to wait for a better validation loss; 0 never stops early. Default: to suit the algorithm"),
    NNTI_OPTION("training", "keep", NNTI_KEEPS, train.keep, CHOICE, 0, 0, 0,
                "The weights of the epoch that validated best, or of the last. Default: best, or a search's choice"),
    NNTI_OPTION("training", "goal", "X", train.goal, REAL, NNTI_ZERO_PLAIN, 0, DBL_MAX,
                "Stop at this training loss: the mean squared error in the data's units, or the mean cross-entropy. "
                "Default: none"),
    NNTI_OPTION("training", "time-limit", "SECONDS", train.time_limit, REAL, NNTI_ZERO_PLAIN, 0, DBL_MAX,
                "Stop after this long. Default: none"),
    NNTI_OPTION("training", "scale", NNTI_SCALES, train.scale, CHOICE, 0, 0, 0,
                "standard goes by mean and deviation, range by least and greatest. Default: chosen from the data"),
    NNTI_OPTION("training", "seed", "N", train.seed, SEED, NNTI_ZERO_PLAIN, 0, 0,
                "For the split, the first weights and the order of the rows. Default: 0, so a run repeats"),
    NNTI_OPTION("training", "threads", "N", train.threads, WHOLE, NNTI_OF_MACHINE, 1, 4096,
                "The result is the same with any number. Default: the processors that this process may use"),
    NNTI_OPTION("training", "isa", NNTI_ISAS, train.isa, CHOICE, NNTI_OF_MACHINE, 0, 0,
                "Forces an instruction set. Default: the best that the CPU has"),
    NNTI_OPTION("training", "tune", NULL, train.tune, YES_NO, NNTI_OF_MACHINE, 0, 0,
                "Times a device's kernel settings on this net, and takes the fastest"),
    NNTI_OPTION("training", "work-items", "N", train.work_items, WHOLE, NNTI_OF_MACHINE, 1, 1024,
                "Per neuron, in a device's online backpropagation. Default: by the fan-in"),
    NNTI_OPTION("training", "device-memory", "MB", train.device_memory, REAL, NNTI_OF_MACHINE, 0, 1e12,
                "The most memory to take on a device. Default: most of what is free"),

    NNTI_OPTION("run", "warmup", "N", train.warmup, WHOLE, NNTI_ZERO_OFF, 1, NNTI_MOST,
                "Rows at the start of each record whose measured targets set a dynamic net's state, and are not "
                "scored. Default: the longest delay"),
    NNTI_OPTION(
        "run", "one-step", NULL, train.one_step, YES_NO, 0, 0, 0,
        "Feeds a dynamic net the measured targets throughout, in place of a free run. The default without inputs"),
};

NNTI_FN const nnti_option *nnti_option_row(size_t index) {
    return index < NNTI_COUNT(nnti_option_table) ? &nnti_option_table[index] : NULL;
}

NNT_API const nnt_option *nnt_option_at(size_t index) {
    const nnti_option *option = nnti_option_row(index);
    return option ? &option->view : NULL;
}

/* Fields go through this by their size, because the widths of enums, long and size_t vary. */
typedef union nnti_option_field {
    double real;
    int64_t wide;
    int32_t narrow;
    uint8_t short_enum;
} nnti_option_field;

NNTI_FN double nnti_option_get(const nnt_options *options, const nnti_option *option) {
    nnti_option_field field = {0};
    memcpy(&field, (const char *)options + option->offset, option->size);
    if (option->type == NNTI_OPTION_REAL) return field.real;
    if (option->size == sizeof field.wide) return (double)field.wide;
    return option->size == sizeof field.narrow ? field.narrow : field.short_enum;
}

NNTI_FN void nnti_option_put(nnt_options *options, const nnti_option *option, double value) {
    nnti_option_field field = {0};
    if (option->type == NNTI_OPTION_REAL) field.real = value;
    else if (option->size == sizeof field.wide) field.wide = (int64_t)value;
    else if (option->size == sizeof field.narrow) field.narrow = (int32_t)value;
    else field.short_enum = (uint8_t)value;
    memcpy((char *)options + option->offset, &field, option->size);
}

NNTI_FN int nnti_option_in_range(const nnti_option *option, double value) {
    if (!nnti_is_finite(value)) return 0;
    if (option->type == NNTI_OPTION_REAL)
        return value > option->low &&
               (value < option->high || (option->flags & NNTI_UP_TO_HIGH && value == option->high));
    if (value < 0 || value > NNTI_MOST || value != floor(value)) return 0;
    if (option->type == NNTI_OPTION_CHOICE) return nnti_choice(option->view.value, (int)value).text[0] != 0;
    return value >= option->low && value <= option->high;
}

NNTI_FN nnt_status nnti_option_refuse(const nnti_option *option, const char *value, nnt_error *err) {
    char range[128];
    const char *takes = range;
    int may_be_none = option->flags & NNTI_ZERO_OFF || (option->flags & NNTI_ZERO_PLAIN && option->high == DBL_MAX);
    switch (option->type) {
    case NNTI_OPTION_WHOLE:
        nnti_format(range, sizeof range, "a whole number from %.17g to %.17g", option->low, option->high);
        break;
    case NNTI_OPTION_REAL:
        if (option->high == DBL_MAX) nnti_format(range, sizeof range, "a number above %g", option->low);
        else
            nnti_format(range, sizeof range, "a number above %g and %s %g", option->low,
                        option->flags & NNTI_UP_TO_HIGH ? "up to" : "below", option->high);
        break;
    case NNTI_OPTION_LAYERS:
        nnti_format(range, sizeof range, "the sizes of up to %d layers, such as 20,10", NNT_MAX_HIDDEN);
        break;
    case NNTI_OPTION_SEED: takes = "a whole number from 0 to 18446744073709551615"; break;
    case NNTI_OPTION_BIASES: takes = "yes, no, or a list of them by layer"; break;
    case NNTI_OPTION_INTERVAL: takes = "a lower and a higher number, such as -0.5,0.5"; break;
    default: takes = option->view.value ? option->view.value : "yes or no";
    }
    return nnti_fail(err, NNT_ERROR_ARGUMENT, "the option '%s' takes %s%s, not '%s'", option->view.name, takes,
                     may_be_none ? ", or 0 for none" : "", value);
}

/* The candidates where the net is a given: by name, by a model or a graph, or as a dynamic net's default. */
/* Making the list of candidates. It goes by the data's shape and by operation counts alone, and the user's options
 * override it. */
#ifndef NNTI_CANDIDATES_H
#define NNTI_CANDIDATES_H

/* The settings that users leave to the library. They go by sizes and operation counts, never by the clock. */
#ifndef NNTI_DEFAULTS_H
#define NNTI_DEFAULTS_H


/* purpose.c. First the kind of net and the loss, and then the split. `rows` are the usable ones. */
NNTI_FN void nnti_choose_task(nnt_net_options *net, nnt_train_options *train, const nnt_data *data, nnt_error *err);
NNTI_FN void nnti_choose_split(nnt_train_options *train, const nnt_data *data, size_t rows, int dynamic,
                               nnt_error *err);

/* Then the net, for a given algorithm. `rows` are the training rows. */
NNTI_FN void nnti_choose_net(nnt_net_options *net, const nnt_train_options *train, const nnti_encoding *encoding,
                             size_t rows, nnt_error *err);

/* Last, the algorithm's settings. One that it has no use for is an error. */
NNTI_FN void nnti_choose_training(nnt_train_options *train, const nnti_net *net, size_t rows, nnt_error *err);

/* An epoch's multiply-adds. Work other than large products counts for more, as it runs further from the peak. */
NNTI_FN double nnti_epoch_cost(const nnti_net *net, const nnt_train_options *train, size_t rows);

NNTI_INLINE int nnti_has_damping(const nnt_train_options *train) {
    return train->damping > 0 || train->damping_up > 0 || train->damping_down > 0 || train->damping_max > 0;
}

/* Which algorithm's own settings are given. */
NNTI_INLINE int nnti_asks_for_lm(const nnt_train_options *train) {
    return train->decay == NNT_BAYESIAN || nnti_has_damping(train) || train->min_gradient > 0 || train->noise_decay > 0;
}

NNTI_INLINE int nnti_asks_for_descent(const nnt_train_options *train) {
    return train->rate > 0 || train->momentum != 0 || train->schedule;
}

NNTI_INLINE int nnti_asks_for_kalman(const nnt_train_options *train) {
    const nnt_kalman_options *k = &train->kalman;
    return k->p0 > 0 || k->r > 0 || k->q != 0 || k->q_end > 0 || k->decouple;
}

#endif
/* Training in progress: the samples, the engine, and the nets that learn from them.
 *
 * The nets belong to candidates, each a committee with its own settings. Training goes in rounds, in which the
 * candidates that are left train some more members. Outside a search there is one candidate and one round. */
#ifndef NNTI_TRAINER_H
#define NNTI_TRAINER_H

/* One net in training: its epochs, its best weights and its reasons to stop. */
#ifndef NNTI_LEARNER_H
#define NNTI_LEARNER_H


/* Levenberg-Marquardt works on the host's copy of the weights. */
typedef struct nnti_lm {
    double *w, *trial, *step, *gradient, *extra; /* a value per weight */
    nnti_loss loss;                              /* at w */
    double damping, growth;                      /* mu; Nielsen's factor after the next failure */
    double decay;                                /* lambda, against the summed loss */
    double freedom;                              /* gamma, the effective number of weights */
    double largest;                              /* on the diagonal of the latest J'J */
    long precise_epochs;                         /* that needed double */
    size_t taken;                                /* of the shuffled rows, by semi-batches */
} nnti_lm;

typedef struct nnti_learner {
    /* Set before nnti_learner_start. Nothing in the options is left to choose. */
    const nnt_train_options *options;
    nnti_net net;
    size_t first_output;
    nnti_span train, validation;
    nnti_random random;

    const nnti_engine_ops *ops;
    nnti_state *state;
    double train_mass, validation_mass; /* what the sums of losses are divided by, over the whole group */
    double train_rows;                  /* likewise */
    size_t *order;                      /* the training samples, for algorithms that shuffle */
    double *vector;                     /* a value per weight, where there is a group */
    uint64_t steps;
    nnti_lm lm;
    long resets; /* of the Kalman filter */

    /* A net with feedback is trained on ever longer runs, and judged only on the last kind. */
    size_t horizon, last_horizon;
    nnti_loss one_step; /* met in the latest epoch that ran one step ahead */
    long stage_end;     /* the epoch */

    long epoch;
    double first_loss;                  /* the mean of the loss that is minimised, before any step */
    double train_loss, validation_loss; /* the latest, as users see them */
    double record;                      /* the lowest mean of the minimised loss in validation */
    long record_epoch;

    /* The epoch whose weights the model would get: their slot, their validation loss in both forms, and gamma. */
    long best_epoch;
    nnti_slot best;
    double best_loss, best_shown, best_freedom;

    double rate;
    nnt_stop stop;
    nnt_error err; /* its own, since learners run side by side */
} nnti_learner;

/* Free the learner whatever happens. */
NNTI_FN void nnti_learner_start(nnti_learner *learner, nnti_engine *engine, const nnti_samples *samples,
                                const double *weights, nnt_error *err);
NNTI_FN void nnti_learner_epoch(nnti_learner *learner);
NNTI_FN void nnti_learner_free(nnti_learner *learner);

/* Makes sure that the latest weights are sound, where they are the best. They have met no row yet. */
NNTI_FN void nnti_learner_settle(nnti_learner *learner);

/* The loss on a span, summed over the group. */
NNTI_FN nnti_loss nnti_learner_loss(nnti_learner *learner, nnti_span span);

NNTI_INLINE nnti_loss nnti_loss_of_group(nnti_learner *learner, nnti_loss loss) {
    double values[2] = {loss.minimised, loss.shown};
    nnti_group_sum(learner->options->group, values, 2, &learner->err);
    loss.minimised = values[0];
    loss.shown = values[1];
    return loss;
}

/* The gradient on some rows, summed over the group, into NNTI_GRADIENT. The loss is this rank's alone. */
NNTI_FN nnti_loss nnti_learner_gradient(nnti_learner *learner, nnti_rows rows);

NNTI_INLINE int nnti_shuffles(nnt_algorithm algorithm) {
    return algorithm == NNT_ALGORITHM_SGD || algorithm == NNT_ALGORITHM_ADAM;
}

/* An algorithm's epoch returns the training loss that it met, summed over the group. It sets `stop` where it could
 * take no step. */
NNTI_FN nnti_loss nnti_descent_epoch(nnti_learner *learner);
NNTI_FN nnti_loss nnti_lm_epoch(nnti_learner *learner);
NNTI_FN nnti_loss nnti_ekf_epoch(nnti_learner *learner);

NNTI_FN size_t nnti_lm_rows(const nnti_learner *learner); /* that J'J is formed from */
NNTI_FN void nnti_lm_start(nnti_learner *learner, nnt_error *err);
NNTI_FN void nnti_lm_restart(nnti_learner *learner, nnti_loss loss); /* on a new loss, with this value */

/* Several streams start elsewhere in each epoch, so that no rows always come last. */
NNTI_INLINE size_t nnti_learner_offset(nnti_learner *learner) {
    return learner->options->streams > 1 ? nnti_random_below(&learner->random, nnti_span_count(learner->train)) : 0;
}

#endif

/* The uses of the seed. Each net of a committee has two more streams, from NNTI_STREAM_LEARNERS on. */
enum { NNTI_STREAM_SPLIT, NNTI_STREAM_LEARNERS };

/* The multiply-adds that a search means to spend: about three seconds on two recent cores. */
#define NNTI_BUDGET 4e11

typedef struct nnti_committee {
    nnt_net_options net;
    nnt_train_options train; /* nothing is left to choose; `members` is the most that there will be */
    nnti_learner *learners;  /* those of a bank's member lie together */
    size_t count, finished;  /* learners that have started; those of them from earlier rounds */
    double epoch_cost;       /* of one net, in multiply-adds */
    double handicap;         /* the factor on its loss in a race */
    int dropped;
    double behind; /* its loss over the leader's, when it was dropped */
} nnti_committee;

struct nnt_trainer {
    nnt_net_options net;
    nnt_train_options train; /* as given, with what all candidates share settled */
    nnti_net shape;          /* the net of a graph; without layers where there is none */
    int dynamic;             /* the rows are time steps */
    nnti_encoding encoding;
    nnti_samples samples;

    /* Fold f is the samples from bounds[f + 1] to bounds[f], and member m validates on fold m % folds. */
    size_t folds, *bounds;
    size_t bank;   /* the nets of a member */
    int continued; /* the nets come from a model */
    nnti_engine *engine;

    nnti_committee *candidates;
    size_t candidate_count;

    nnti_learner **running; /* this round's learners, of which those that have not stopped come first */
    nnti_state **states;    /* of those */
    size_t running_count;

    long round, epoch;
    nnt_stop stop;
    nnt_error failure; /* of a run, after which it cannot go on; the finished rounds still give a model */
    double seconds;
};

/* The samples that some member trains on, which come first. */
NNTI_INLINE size_t nnti_trainer_train_count(const nnt_trainer *t) { return t->bounds[t->folds > 1 ? 0 : 1]; }

/* rows.c. The split is chosen between the two. */
NNTI_FN void nnti_trainer_list_rows(nnt_trainer *t, const nnt_data *data, nnt_error *err);
NNTI_FN void nnti_trainer_take_rows(nnt_trainer *t, const nnt_data *data, nnt_error *err);

/* The net that a new member gets. */
NNTI_INLINE nnt_status nnti_trainer_net(const nnt_trainer *t, const nnt_net_options *options, nnti_net *net,
                                        nnt_error *err) {
    if (t->shape.layer_count) return nnti_net_copy(net, &t->shape, err);
    return nnti_net_preset(net, options, t->encoding.input_units, t->encoding.output_units / t->bank, err);
}

/* committee.c. Starts learners until the committee has so many members. */
NNTI_FN void nnti_committee_grow(nnt_trainer *t, nnti_committee *committee, size_t members, nnt_error *err);
NNTI_FN void nnti_committee_free(nnti_committee *committee);

/* The learners that would make its model now: those of the present round count only in the first. */
NNTI_INLINE size_t nnti_committee_ready(const nnti_committee *c) { return c->finished ? c->finished : c->count; }

NNTI_FN nnt_stop nnti_committee_stop(const nnti_committee *committee);

/* candidates.c. Fills the trainer's list. */
NNTI_FN void nnti_list_candidates(nnt_trainer *t, nnt_error *err);

/* search.c. Ends a round, if one has run, and starts the next. Returns 0 where there is none. */
NNTI_FN int nnti_next_round(nnt_trainer *t, nnt_error *err);
NNTI_FN nnti_committee *nnti_leader(const nnt_trainer *t);
NNTI_FN const nnti_committee *nnti_partner(const nnt_trainer *t); /* gives the odd members; mostly the leader itself */
NNTI_FN void nnti_search_describe(const nnt_trainer *t, nnti_buffer *text, nnt_error *err);

/* loop.c. Moves a learner's error to the caller's. */
NNTI_FN nnt_status nnti_trainer_collect_errors(const nnt_trainer *trainer, nnt_error *err);

#endif

/* The most that one member should cost, and the members of a full committee. */
#define NNTI_ALLOWANCE (NNTI_BUDGET / 12)
enum { NNTI_FULL_COMMITTEE = 10 };

/* The next place in the list, with the user's options. It counts once the list's count is raised. */
NNTI_FN nnti_committee *nnti_candidate_draft(const nnt_trainer *t, nnt_algorithm algorithm, int members);

/* Chooses all that is still open, and finds the cost of an epoch. */
NNTI_FN void nnti_candidate_settle(const nnt_trainer *t, nnti_committee *c, nnt_error *err);

/* recipes.c. The list has room for every recipe, for Adam, and for a draft. */
enum { NNTI_MOST_CANDIDATES = 10 };
NNTI_FN void nnti_list_for_table(nnt_trainer *t, nnt_error *err);

#endif

NNTI_FN void nnti_candidate_settle(const nnt_trainer *t, nnti_committee *c, nnt_error *err) {
    nnti_net own;
    const nnti_net *net = c->train.from ? &c->train.from->members[0].net : &own;
    memset(&own, 0, sizeof own);
    nnti_choose_net(&c->net, &c->train, &t->encoding, t->bounds[1], err);
    if (!c->train.from) nnti_trainer_net(t, &c->net, &own, err);
    if (t->dynamic && !net->reach)
        nnti_fail(err, NNT_ERROR_ARGUMENT, "a dynamic net needs a delay above 0; without one, use --net mlp");
    if (!err->status) nnti_choose_training(&c->train, net, t->bounds[1], err);
    if (!err->status) c->epoch_cost = nnti_epoch_cost(net, &c->train, t->bounds[1]);
    nnti_net_free(&own);
}

NNTI_FN nnti_committee *nnti_candidate_draft(const nnt_trainer *t, nnt_algorithm algorithm, int members) {
    nnti_committee *c = &t->candidates[t->candidate_count];
    c->net = t->net;
    c->train = t->train;
    c->train.algorithm = algorithm;
    c->handicap = 1;
    if (!c->train.members) c->train.members = members;

    /* On so few rows, the best epoch would only be where the net happens to pass them. */
    const size_t held = t->bounds[0] - t->bounds[1];
    if (!t->train.algorithm && !t->train.keep && held && held < 5) c->train.keep = NNT_KEEP_LAST;
    return c;
}

/* The multiply-adds that a member of a dynamic net's default committee may take. */
#define NNTI_DYNAMIC_ALLOWANCE 3e11

static int nnti_has_hidden_state(const nnti_net *net) {
    for (size_t l = 1; l + 1 < net->layer_count; l++)
        if (net->layers[l].reach) return 1;
    return 0;
}

/* Where the net is a given, the algorithm goes by the settings, or else is the first that is affordable: LM, unless a
 * hidden state makes its exact derivatives dear; the Kalman filter, for a dynamic net; Adam. */
static nnt_algorithm nnti_choose_algorithm(const nnt_trainer *t, const nnti_net *net) {
    const double allowance = t->dynamic ? NNTI_DYNAMIC_ALLOWANCE : NNTI_ALLOWANCE;
    nnt_train_options train = t->train;
    if (nnti_asks_for_lm(&train)) return NNT_ALGORITHM_LM;
    if (nnti_asks_for_kalman(&train)) return NNT_ALGORITHM_EKF;
    if (nnti_asks_for_descent(&train) || train.batch) return NNT_ALGORITHM_ADAM;
    train.algorithm = NNT_ALGORITHM_LM;
    if (!train.streams && !train.window && !nnti_has_hidden_state(net) &&
        30 * nnti_epoch_cost(net, &train, t->bounds[1]) <= allowance)
        return train.algorithm;
    train.algorithm = NNT_ALGORITHM_EKF;
    if ((t->dynamic || train.streams) && train.decay <= 0 && nnti_epoch_cost(net, &train, t->bounds[1]) <= allowance)
        return train.algorithm;
    return NNT_ALGORITHM_ADAM;
}

typedef enum nnti_variant { NNTI_STANDARD, NNTI_LONGER_PAST, NNTI_WEAKER_DECAY } nnti_variant;

/* A variant has more room to overfit. It needs three scored targets a weight, and some in any validation rows. */
static int nnti_data_carry(const nnt_trainer *t, const nnti_net *net, nnt_error *err) {
    const size_t warmup = nnti_warmup(t->train.warmup, net->reach), outputs = t->encoding.output_units;
    const nnti_span spans[] = {nnti_span_of(0, t->bounds[1]), nnti_span_of(t->bounds[1], t->bounds[0])};
    double *scratch = NNTI_NEW(double, nnti_samples_scratch(&t->samples), err), targets[] = {0, 0};
    for (size_t i = 0; scratch && i < 2; i++)
        targets[i] = nnti_samples_mass(&t->samples, spans[i], 0, outputs, t->train.loss, warmup, scratch);
    nnti_free(scratch);
    return targets[0] >= 3 * (double)net->weight_count && (targets[1] >= 30 || !nnti_span_count(spans[1]));
}

/* For a model that goes on, a graph or a dynamic net. A variant must win clearly. */
static void nnti_add_given(nnt_trainer *t, nnti_variant variant, nnt_error *err) {
    const int longer = variant == NNTI_LONGER_PAST;
    const nnt_model *from = t->train.from;
    nnti_committee *c = nnti_candidate_draft(t, NNT_ALGORITHM_LM, from ? (int)(from->info.members / t->bank) : 0);
    nnti_net own;
    memset(&own, 0, sizeof own);
    if (longer && t->encoding.input_units) c->net.input_delays = c->net.type == NNT_NET_NARX ? "0:11" : "0:29";
    if (longer && !t->encoding.input_units) c->net.output_delays = "1:25";
    c->handicap = !variant ? 1 : t->bounds[1] < t->bounds[0] ? 1.1 : 2;
    nnti_choose_net(&c->net, &c->train, &t->encoding, t->bounds[1], err);
    if (from || !nnti_trainer_net(t, &c->net, &own, err))
        c->train.algorithm =
            t->train.algorithm ? t->train.algorithm : nnti_choose_algorithm(t, from ? &from->members[0].net : &own);
    const int wanted = !variant || (c->train.algorithm == NNT_ALGORITHM_LM && nnti_data_carry(t, &own, err));
    nnti_net_free(&own);
    if (!wanted) return;
    if (variant == NNTI_WEAKER_DECAY) c->train.noise_decay = 2;
    if (!from && c->train.algorithm == NNT_ALGORITHM_LM && c->train.decay == 0 && c->train.noise_decay == 0 &&
        (!t->dynamic || c->train.loss == NNT_LOSS_CROSS_ENTROPY))
        c->train.decay = NNT_BAYESIAN;
    nnti_candidate_settle(t, c, err);
    if (!c->train.members)
        c->train.members = variant                                                    ? t->candidates->train.members
                           : c->train.algorithm != NNT_ALGORITHM_LM                   ? 2
                           : c->epoch_cost * (double)c->train.epochs < NNTI_ALLOWANCE ? NNTI_FULL_COMMITTEE
                                                                                      : 6;
    t->candidate_count++;
}

/* A plant may have a dead time or a slow mode beyond the default delays, so a longer past gets a try. On a short and
 * noisy record the decay may flatten a true curve, so a weaker one does. */
static void nnti_list_given(nnt_trainer *t, nnt_error *err) {
    const int tapped = t->net.type == NNT_NET_NARX || t->net.type == NNT_NET_TDNN;
    nnti_add_given(t, NNTI_STANDARD, err);
    if (!err->status && !t->continued && t->candidates->train.noise_decay > 0) {
        if (t->train.noise_decay == 0 && t->bounds[1] < 5000) nnti_add_given(t, NNTI_WEAKER_DECAY, err);
        if (tapped && !t->net.input_delays && !t->net.output_delays) nnti_add_given(t, NNTI_LONGER_PAST, err);
    }
    t->train.members = t->candidates->train.members;
}

NNTI_FN void nnti_list_candidates(nnt_trainer *t, nnt_error *err) {
    const nnt_train_options *train = &t->train;
    t->candidates = NNTI_NEW(nnti_committee, train->algorithm ? 1 : NNTI_MOST_CANDIDATES, err);
    if (!t->candidates) return;
    if (train->algorithm && !train->from) {
        nnti_candidate_settle(t, nnti_candidate_draft(t, train->algorithm, 1), err);
        t->candidate_count++;
    } else if (train->from || t->net.graph || t->dynamic || nnti_asks_for_kalman(train) || train->streams) {
        nnti_list_given(t, err);
    } else {
        nnti_list_for_table(t, err);
    }
}

#undef NNTI_DYNAMIC_ALLOWANCE
/* The nets of one committee: their shapes, rows and first weights. */

/* Multiplies the weights from an input unit by `gain`, as if `middle` were first taken from its value. */
static void nnti_rescale_input(const nnti_net *net, size_t unit, double middle, double gain, double *weights) {
    for (size_t k = 0; k < net->link_count; k++) {
        const nnti_layer *layer = &net->layers[net->links[k].to];
        for (size_t j = 0; net->links[k].from == 0 && j < layer->view.units; j++) {
            double *row = weights + layer->offset + j * layer->row_length, *w = row + net->links[k].column + unit;
            *w *= gain;
            if (layer->view.bias) row[layer->view.fan_in] -= *w * middle;
        }
    }
}

/* Nguyen and Widrow spread the units over inputs from -1 to 1, so their weights are fitted to the true range, less the
 * tails of a standardised input. An input that never varies teaches nothing, so its weights would keep their random
 * start, and act when it changes later. */
static void nnti_suit_inputs(const nnt_trainer *t, const nnti_net *net, nnt_init init, double *weights) {
    const nnti_encoding *encoding = &t->encoding;
    const double tail = t->train.scale == NNT_SCALE_NONE ? NNTI_FARTHEST : 2;
    for (size_t i = 0, unit = 0; i < encoding->schema.input_count; i++) {
        const nnt_column *column = &encoding->schema.columns[i].view;
        const int number = column->kind == NNT_KIND_NUMBER;
        if (number ? column->min == column->max : column->category_count == 1) {
            nnti_rescale_input(net, unit, 0, 0, weights);
        } else if (number && init == NNT_INIT_NGUYEN_WIDROW) {
            const double low = fmax((double)nnti_unit_encode(&encoding->units[unit], column->min), -tail);
            const double high = fmin((double)nnti_unit_encode(&encoding->units[unit], column->max), tail);
            if (high - low > 1e-20) nnti_rescale_input(net, unit, (low + high) / 2, 2 / (high - low), weights);
        }
        unit += nnti_column_units(column);
    }
}

static void nnti_learner_draw(nnt_trainer *t, const nnt_net_options *options, nnti_learner *learner, size_t index,
                              nnt_error *err) {
    nnti_random random = nnti_random_stream(t->train.seed, NNTI_STREAM_LEARNERS + 2 * index + 1);
    learner->first_output = index % t->bank;
    nnti_trainer_net(t, options, &learner->net, err);
    if (options->density > 0 && options->density < 1) nnti_net_thin(&learner->net, options->density, &random, err);
    double *weights = NNTI_NEW(double, learner->net.weight_count, err);
    if (!weights) return;
    nnti_net_initialise(&learner->net, options, &random, weights);
    nnti_suit_inputs(t, &learner->net, options->init, weights);
    if (t->shape.layer_count) nnti_graph_tap(&learner->net, weights);
    nnti_learner_start(learner, t->engine, &t->samples, weights, err);
    nnti_free(weights);
}

NNTI_FN void nnti_committee_grow(nnt_trainer *t, nnti_committee *committee, size_t members, nnt_error *err) {
    if (!committee->learners)
        committee->learners = NNTI_NEW(nnti_learner, nnti_mul((size_t)committee->train.members, t->bank), err);
    while (committee->learners && !err->status && committee->count < members * t->bank) {
        const size_t index = committee->count++, *fold = t->bounds + index / t->bank % t->folds;
        const nnti_span rest = {0, fold[1], fold[0], t->bounds[0]};
        nnti_learner *learner = &committee->learners[index];
        learner->options = &committee->train;
        learner->train = rest;
        learner->validation = nnti_span_of(fold[1], fold[0]);
        learner->random = nnti_random_stream(t->train.seed, NNTI_STREAM_LEARNERS + 2 * index);
        if (!t->train.from) {
            nnti_learner_draw(t, &committee->net, learner, index, err);
            continue;
        }
        const nnti_member *member = &t->train.from->members[index];
        learner->first_output = member->first_output;
        if (!nnti_net_copy(&learner->net, &member->net, err))
            nnti_learner_start(learner, t->engine, &t->samples, member->weights, err);
        if (committee->train.decay == NNT_BAYESIAN)
            learner->best_freedom = t->train.from->report.effective_weights / (double)t->bank;
    }
}

/* One diverged net spoils the model. Otherwise the net that trained longest speaks for all. */
NNTI_FN nnt_stop nnti_committee_stop(const nnti_committee *committee) {
    const nnti_learner *longest = committee->learners;
    for (size_t i = 0; i < nnti_committee_ready(committee); i++) {
        const nnti_learner *learner = &committee->learners[i];
        if (learner->stop == NNT_STOP_DIVERGED) return NNT_STOP_DIVERGED;
        if (learner->epoch > longest->epoch) longest = learner;
    }
    return longest->stop;
}

NNTI_FN void nnti_committee_free(nnti_committee *committee) {
    for (size_t i = 0; i < committee->count; i++) nnti_learner_free(&committee->learners[i]);
    nnti_free(committee->learners);
}
/* Choosing the settings that users leave open. */

static int nnti_is_smooth(nnt_activation f) {
    return f == NNT_ACTIVATION_TANH || f == NNT_ACTIVATION_LOGISTIC || f == NNT_ACTIVATION_BIPOLAR ||
           f == NNT_ACTIVATION_SOFTPLUS;
}

/* Without inputs, every kind of net takes the targets' past. A symbol has a unit for each value, so fewer of those. */
static void nnti_choose_delays(nnt_net_options *net, const nnti_encoding *encoding, size_t rows, nnt_error *err) {
    const int narx = net->type == NNT_NET_NARX, tapped = narx || net->type == NNT_NET_TDNN;
    if (!encoding->input_units && net->input_delays && strcmp(net->input_delays, "none") != 0)
        nnti_fail(err, NNT_ERROR_ARGUMENT,
                  "the data have no inputs to delay; give the targets' past as --output-delays");
    if (encoding->input_units && !net->input_delays) net->input_delays = narx ? "0:3" : tapped ? "0:9" : "0";
    if (!net->output_delays && !encoding->input_units && tapped)
        net->output_delays = nnti_classifies(encoding) || rows < 100 ? "1:3" : "1:12";
    if (!net->output_delays && (narx || net->type == NNT_NET_JORDAN || !encoding->input_units))
        net->output_delays = narx ? "1:4" : "1";
    if (!net->linear_link && narx) net->linear_link = 1;
    if (!net->hidden[0]) net->hidden[0] = net->type == NNT_NET_ELMAN ? 16 : 10;
    if (!net->activation) net->activation = NNT_ACTIVATION_TANH;
}

NNTI_FN void nnti_choose_net(nnt_net_options *net, const nnt_train_options *train, const nnti_encoding *encoding,
                             size_t rows, nnt_error *err) {
    if (train->from) return;
    const int adam = train->algorithm == NNT_ALGORITHM_ADAM,
              ranged = net->init_range[0] != 0 || net->init_range[1] != 0;
    if (!net->init && ranged) net->init = NNT_INIT_UNIFORM;
    if (net->init == NNT_INIT_UNIFORM && !ranged) {
        net->init_range[0] = -0.5;
        net->init_range[1] = 0.5;
    }
    if (!net->init && (net->graph || nnti_is_dynamic(net->type))) net->init = NNT_INIT_FAN_IN;
    if (net->graph) return;
    if (nnti_is_dynamic(net->type)) nnti_choose_delays(net, encoding, rows, err);
    if (!net->hidden[0] && adam) {
        net->hidden[0] = rows < 500 ? 32 : rows < 10000 ? 64 : encoding->input_units < 256 ? 128 : 256;
        net->hidden[1] = rows < 10000 ? net->hidden[0] : net->hidden[0] / 2;
    } else if (!net->hidden[0]) {
        net->hidden[0] = (int)nnti_clamp(sqrt((double)rows), 6, 32);
    }
    if (!net->activation) net->activation = adam ? NNT_ACTIVATION_RELU : NNT_ACTIVATION_TANH;
    const int deep = net->hidden[0] > 0 && net->hidden[1] && net->hidden[2] && net->hidden[3];
    const int spread = train->algorithm == NNT_ALGORITHM_RPROP || train->algorithm == NNT_ALGORITHM_LM;
    if (!net->init && nnti_is_smooth(net->activation) && spread) net->init = NNT_INIT_NGUYEN_WIDROW;
    if (!net->init && nnti_is_smooth(net->activation) && net->activation != NNT_ACTIVATION_SOFTPLUS)
        net->init = NNT_INIT_GLOROT;
    if (!net->init) net->init = deep && net->activation != NNT_ACTIVATION_LINEAR ? NNT_INIT_HE : NNT_INIT_GLOROT;
}

static void nnti_refuse_setting(int given, const char *name, const nnt_train_options *train, nnt_error *err) {
    const nnti_word algorithm = nnti_choice(NNTI_ALGORITHMS, (int)train->algorithm);
    if (given) nnti_fail(err, NNT_ERROR_ARGUMENT, "the algorithm %s has no use for --%s", algorithm.text, name);
}

/* Plain descent is stable below 2 over the loss's curvature, which grows with the fan-in. */
static double nnti_choose_rate(const nnt_train_options *train, const nnti_net *net, size_t rows) {
    double fan_in = 0;
    for (size_t l = 1; l < net->layer_count; l++) fan_in = fmax(fan_in, (double)net->layers[l].view.fan_in + 1);
    switch (train->algorithm) {
    case NNT_ALGORITHM_BATCH: return fmin(0.25, 1.5 / fan_in) / (double)rows;
    case NNT_ALGORITHM_SGD: return train->batch < 16 && !net->reach ? fmin(0.01, 0.3 / fan_in) : fmin(0.02, 4 / fan_in);
    case NNT_ALGORITHM_RPROP: return 0.01;
    default: return net->weight_count > 100000 ? 0.001 : net->reach ? 0.01 : 0.003;
    }
}

static double nnti_dynamic_cost(const nnti_net *net, const nnt_train_options *train, double rows) {
    const double weights = (double)net->weight_count, outputs = (double)nnti_net_output(net)->view.units;
    double state = 0, depth = 0;
    for (size_t l = 1; l < net->layer_count; l++) {
        state += net->layers[l].reach ? (double)net->layers[l].view.units : 0;
        depth = fmax(depth, (double)net->layers[l].reach);
    }
    if (train->algorithm != NNT_ALGORITHM_LM) return rows * (30 * weights + 15000);
    return rows * (outputs * weights * weights + (outputs + state) * ((state * depth + 20) * weights + 5000) + 10000) +
           weights * weights * weights / 2;
}

NNTI_FN double nnti_epoch_cost(const nnti_net *net, const nnt_train_options *train, size_t samples) {
    const double rows = (double)samples, weights = (double)net->weight_count;
    const double outputs = (double)nnti_net_output(net)->view.units, residuals = rows * outputs;
    if (train->algorithm == NNT_ALGORITHM_EKF) {
        const double side = train->kalman.decouple > 0 ? fmin((double)train->kalman.decouple, weights) : weights;
        return residuals * (weights * (2 * side + 200) + 50000);
    }
    if (net->reach) return nnti_dynamic_cost(net, train, rows);
    double units = 0, sources = 0, pairs = weights * weights / 2;
    for (size_t l = 1; l < net->layer_count; l++) {
        const double own = (double)(net->layers[l].view.units * net->layers[l].row_length);
        units += (double)net->layers[l].view.units;
        sources += (double)net->layers[l].row_length;
        pairs -= own * own / 4;
    }
    if (train->algorithm != NNT_ALGORITHM_LM) return rows * (5 * weights + 40 * units);
    const double passes = rows * ((4 + outputs) * weights + 100 * units) + 1000 * weights;
    if (residuals < weights && !net->mask)
        return passes + residuals * residuals * ((units + sources) / 2 + residuals / 3 + 100);
    return passes + rows * (pairs + 3 * (outputs * units * units + sources * sources)) +
           weights * weights * (weights / 3 + 100);
}

static void nnti_choose_lm(nnt_train_options *train, const nnti_net *net, size_t rows, nnt_error *err) {
    const double ceiling = train->damping_max > 0 ? train->damping_max : 1e10;
    const size_t least = nnti_ceil_div(3 * net->weight_count, nnti_net_output(net)->view.units);
    nnti_refuse_setting(train->streams, "streams", train, err);
    nnti_refuse_setting(train->window, "window, since its derivatives are exact", train, err);
    if (train->damping > ceiling)
        nnti_fail(err, NNT_ERROR_ARGUMENT, "--damping %g is above its ceiling of %g; raise --damping-max",
                  train->damping, ceiling);
    if (train->noise_decay > 0 && train->decay != NNT_OFF)
        nnti_fail(err, NNT_ERROR_ARGUMENT, "give --decay or --noise-decay, not both");
    if (train->decay == NNT_BAYESIAN && train->batch && (size_t)train->batch < nnti_min(least, rows))
        nnti_fail(err, NNT_ERROR_ARGUMENT,
                  "--decay auto cannot weigh %zu weights on a --batch of %ld rows; give at least %zu",
                  net->weight_count, train->batch, least);

    /* A free run that nothing validates overfits late in training. */
    const int unwatched = net->layers[0].view.units && train->validation <= 0 && !train->validation_data;
    const double most = train->noise_decay <= 0 ? 300 : unwatched ? 90 : 120;
    if (!train->epochs && net->reach)
        train->epochs = (long)nnti_clamp(2.5e11 / nnti_epoch_cost(net, train, rows), 30, most);
    if (train->damping_down > 0 && train->damping_up <= 0) train->damping_up = 10;
    if (train->damping_up > 0 && train->damping_down <= 0) train->damping_down = 0.1;
    if (train->min_gradient == 0) train->min_gradient = 1e-10;
    if (!train->epochs) train->epochs = 1000;
    if (!train->patience && (train->validation > 0 || train->validation_data))
        train->patience = train->decay == NNT_BAYESIAN || net->reach ? 50 : 20;
}

static void nnti_choose_descent(nnt_train_options *train, const nnti_net *net, size_t rows, nnt_error *err) {
    const int adam = train->algorithm == NNT_ALGORITHM_ADAM, shuffles = adam || train->algorithm == NNT_ALGORITHM_SGD;
    const int rprop = train->algorithm == NNT_ALGORITHM_RPROP;
    nnti_refuse_setting(train->streams && !(shuffles && net->reach), "streams here", train, err);
    nnti_refuse_setting(!shuffles && train->batch, "batch", train, err);
    nnti_refuse_setting(rprop && train->momentum > 0, "momentum", train, err);
    nnti_refuse_setting(rprop && train->schedule > NNT_SCHEDULE_CONSTANT, "schedule", train, err);
    if (shuffles && net->reach && !train->streams)
        train->streams = (int)nnti_clamp((double)rows / (20.0 * train->window), 1, 8);
    if (shuffles && !net->reach && !train->batch) train->batch = rows < 2000 ? 32 : rows < 20000 ? 64 : 128;
    if (train->rate <= 0) train->rate = nnti_choose_rate(train, net, rows);
    if (train->momentum == 0 && !rprop) train->momentum = adam || train->batch >= 16 || train->streams ? 0.9 : NNT_OFF;
    if (!train->schedule && !rprop) train->schedule = adam ? NNT_SCHEDULE_COSINE : NNT_SCHEDULE_CONSTANT;
    if (!train->epochs) {
        const double affordable = 1e11 / ((double)rows * (double)net->weight_count);
        const double wanted = shuffles ? 1500000 / (double)rows : rprop ? 3000 : 10000;
        train->epochs = (long)nnti_clamp(fmin(wanted, affordable), shuffles ? 15 : 100, shuffles ? 1000 : 10000);
    }

    /* A falling rate gains most near its end, so it is given longer. */
    const long share = train->epochs / (train->schedule > NNT_SCHEDULE_CONSTANT ? 3 : 10);
    if (!train->patience && (train->validation > 0 || train->validation_data))
        train->patience = share > 10 ? share : 10;
}

/* Sixteen measurements a step make full use of a pass over P. A stream should be long beside its priming. Each epoch
 * counts the rows as new evidence, so a net with few rows for its weights gets few. */
static void nnti_choose_kalman(nnt_train_options *train, const nnti_net *net, size_t rows, nnt_error *err) {
    nnt_kalman_options *k = &train->kalman;
    const double outputs = (double)nnti_net_output(net)->view.units;
    nnti_refuse_setting(train->decay > 0, "decay", train, err);
    nnti_refuse_setting(train->batch != 0, "batch; it has --streams", train, err);
    if (k->p0 <= 0)
        k->p0 = train->loss == NNT_LOSS_CROSS_ENTROPY ? 0.05 : 1; /* sure mistakes have no curvature to check a step */
    if (k->r <= 0) k->r = 1;
    if (k->q == 0) k->q = fmax(1e-3 * k->p0, k->q_end);
    if (k->q > 0 && k->q_end <= 0) k->q_end = k->q / 1000;
    if (k->q < 0 && k->q_end > 0) nnti_fail(err, NNT_ERROR_ARGUMENT, "--q-end needs a --q above 0");
    if (!k->decouple) k->decouple = net->weight_count > 8192 ? 1024 : NNT_OFF;
    if (k->decouple > 0 && k->decouple < 1 << 30) k->decouple = (k->decouple + 63) / 64 * 64;
    if (!train->streams)
        train->streams = (int)nnti_clamp(fmin(16 / outputs, (double)rows / (net->reach ? 500 : 20)), 1, 16);
    if (!train->epochs)
        train->epochs =
            (long)nnti_clamp(fmin(2e11 / nnti_epoch_cost(net, train, rows),
                                  fmin(100000 / (double)rows + 10, 5 + 3 * (double)rows / (double)net->weight_count)),
                             3, 100);
    if (!train->patience && (train->validation > 0 || train->validation_data))
        train->patience = NNT_OFF; /* Q is still falling */
}

NNTI_FN void nnti_choose_training(nnt_train_options *train, const nnti_net *net, size_t rows, nnt_error *err) {
    const int lm = train->algorithm == NNT_ALGORITHM_LM, ekf = train->algorithm == NNT_ALGORITHM_EKF;
    nnti_refuse_setting(!lm && train->decay == NNT_BAYESIAN, "decay auto", train, err);
    nnti_refuse_setting(!lm && nnti_asks_for_lm(train), "damping, --min-gradient or --noise-decay", train, err);
    nnti_refuse_setting((lm || ekf) && nnti_asks_for_descent(train), "rate, --momentum or --schedule", train, err);
    nnti_refuse_setting(!ekf && nnti_asks_for_kalman(train), "p0, --r, --q or --decouple", train, err);
    if (!net->reach && (train->window || train->warmup > 0 || train->one_step > 0))
        nnti_fail(err, NNT_ERROR_ARGUMENT,
                  "--window, --warmup and --one-step are for dynamic nets, such as --net narx");
    if (net->reach && train->batch)
        nnti_fail(err, NNT_ERROR_ARGUMENT,
                  "a dynamic net has no use for --batch; it reads --streams, a --window at a time");
    if (nnti_group_size(train->group) > 1 && (ekf || (net->reach && !lm)))
        nnti_fail(err, NNT_ERROR_UNSUPPORTED, "streams do not spread over a group");
    if (net->reach && !lm && !train->window) train->window = 10;

    /* A free run can be fitted closely by a net that is all but unstable, so LM is never left unregularised on one. */
    if (lm && net->reach && train->loss != NNT_LOSS_CROSS_ENTROPY && train->decay == 0 && train->noise_decay == 0)
        train->noise_decay = 10;
    if (train->decay == 0) train->decay = NNT_OFF;
    if (!train->patience && train->keep == NNT_KEEP_LAST) train->patience = NNT_OFF;
    if (lm) nnti_choose_lm(train, net, rows, err);
    else if (ekf) nnti_choose_kalman(train, net, rows, err);
    else nnti_choose_descent(train, net, rows, err);
}
/* The algorithms that follow the gradient: batch-pattern backpropagation, SGD, Rprop and Adam. */

static double nnti_scheduled_rate(const nnt_train_options *options, long epoch) {
    const double done = (double)epoch / (double)options->epochs;
    if (options->schedule == NNT_SCHEDULE_COSINE) return options->rate * (1 + cos(3.141592653589793 * done)) / 2;
    if (options->schedule == NNT_SCHEDULE_EXPONENTIAL) return options->rate * pow(0.01, done);
    return options->rate;
}

/* Every rank takes the same step, on the gradient summed over all of them. */
static nnti_loss nnti_descent_step(nnti_learner *learner, nnti_rows rows, const nnti_rule *rule) {
    const nnti_loss loss = nnti_learner_gradient(learner, rows);
    learner->ops->step(learner->state, rule, ++learner->steps, &learner->err);
    return loss;
}

/* A short last batch keeps the others' gain, so that its rows count no more than theirs. */
static nnti_loss nnti_descent_in_batches(nnti_learner *learner, nnti_rule *rule) {
    const size_t count = nnti_span_count(learner->train);
    const size_t batch = (size_t)fmin((double)learner->options->batch, learner->train_rows);
    const size_t steps = nnti_ceil_div((size_t)learner->train_rows, batch);
    nnti_rows rows = {learner->order, nnti_span_of(0, count)};
    nnti_loss loss = {0, 0};
    rule->gain = 1 / (double)batch;
    nnti_shuffle(&learner->random, learner->order, count);
    if (!learner->vector) {
        loss = learner->ops->run(learner->state, rows, batch, rule, learner->steps + 1, &learner->err);
        learner->steps += steps;
    }
    for (size_t s = 0; learner->vector && s < steps; s++) {
        rows.span = nnti_span_of(nnti_share(count, 1, s, steps), nnti_share(count, 1, s + 1, steps));
        const nnti_loss met = nnti_descent_step(learner, rows, rule);
        loss.minimised += met.minimised;
        loss.shown += met.shown;
    }
    return loss;
}

/* Truncated backpropagation through time: a batch is a window of each stream. */
static nnti_loss nnti_descent_in_time(nnti_learner *learner, nnti_rule *rule) {
    const size_t batch = (size_t)learner->options->streams * (size_t)learner->options->window,
                 count = nnti_span_count(learner->train);
    const nnti_rows rows = {NULL, learner->train};
    const uint64_t first = learner->steps + 1;
    rule->gain = 1 / (double)nnti_min(batch, count);
    learner->steps += nnti_ceil_div(count, batch);
    return learner->ops->unroll(learner->state, rows, nnti_learner_offset(learner), rule, first, &learner->err);
}

NNTI_FN nnti_loss nnti_descent_epoch(nnti_learner *learner) {
    const nnt_train_options *options = learner->options;
    const nnt_algorithm algorithm = options->algorithm;
    const nnti_rows all = {NULL, learner->train};
    nnti_rule rule;
    rule.method = algorithm == NNT_ALGORITHM_ADAM    ? NNTI_ADAM
                  : algorithm == NNT_ALGORITHM_RPROP ? NNTI_RPROP
                                                     : NNTI_DESCENT;
    rule.rate = learner->rate = nnti_scheduled_rate(options, learner->epoch);
    rule.momentum = fmax(options->momentum, 0);
    rule.decay = fmax(options->decay, 0);
    if (options->streams) return nnti_descent_in_time(learner, &rule);
    if (nnti_shuffles(algorithm)) return nnti_loss_of_group(learner, nnti_descent_in_batches(learner, &rule));

    /* w(t + 1) = w(t) - rate * the sum over patterns of each one's gradient */
    rule.gain = 1;
    rule.decay *= learner->train_rows;
    return nnti_loss_of_group(learner, nnti_descent_step(learner, all, &rule));
}
/* The multistream extended Kalman filter. The engine runs its steps; this anneals Q. */

static double nnti_annealed_q(const nnt_train_options *options, long epoch) {
    const nnt_kalman_options *k = &options->kalman;
    return k->q > 0 ? k->q * pow(k->q_end / k->q, (double)epoch / (double)options->epochs) : 0;
}

NNTI_FN nnti_loss nnti_ekf_epoch(nnti_learner *learner) {
    const double q[2] = {nnti_annealed_q(learner->options, learner->epoch),
                         nnti_annealed_q(learner->options, learner->epoch + 1)};
    const size_t count = nnti_span_count(learner->train);
    const nnti_rows rows = {learner->order, learner->order ? nnti_span_of(0, count) : learner->train};
    if (learner->order) nnti_shuffle(&learner->random, learner->order, count);
    learner->rate = q[1];
    return learner->ops->filter(learner->state, rows, nnti_learner_offset(learner), q, &learner->resets, &learner->err);
}
/* What every algorithm's epoch has around it: the watch for divergence, validation, and the reasons to stop. */

NNTI_FN nnti_loss nnti_learner_loss(nnti_learner *learner, nnti_span span) {
    const nnti_rows rows = {NULL, span};
    return nnti_loss_of_group(learner, learner->ops->loss(learner->state, rows, &learner->err));
}

NNTI_FN nnti_loss nnti_learner_gradient(nnti_learner *learner, nnti_rows rows) {
    const nnti_loss loss = learner->ops->gradient(learner->state, rows, &learner->err);
    if (!learner->vector) return loss;
    learner->ops->read(learner->state, NNTI_GRADIENT, learner->vector, &learner->err);
    nnti_group_sum(learner->options->group, learner->vector, learner->net.weight_count, &learner->err);
    learner->ops->write(learner->state, NNTI_GRADIENT, learner->vector, &learner->err);
    return loss;
}

static void nnti_learner_weigh(nnti_learner *learner, const nnti_samples *samples, nnt_error *err) {
    const size_t first = learner->first_output, outputs = nnti_net_output(&learner->net)->view.units;
    const nnt_loss loss = learner->options->loss;
    const size_t warmup = nnti_warmup(learner->options->warmup, learner->net.reach);
    double *scratch = NNTI_NEW(double, nnti_samples_scratch(samples), err);
    if (!scratch) return;
    double sums[3] = {nnti_samples_mass(samples, learner->train, first, outputs, loss, warmup, scratch),
                      nnti_samples_mass(samples, learner->validation, first, outputs, loss, warmup, scratch),
                      (double)nnti_span_count(learner->train)};
    nnti_group_sum(learner->options->group, sums, 3, err);
    learner->train_mass = fmax(sums[0], DBL_MIN);
    learner->validation_mass = sums[1];
    learner->train_rows = sums[2];
    nnti_free(scratch);
    if (samples->ages && (sums[0] <= 0 || (sums[1] <= 0 && nnti_span_count(learner->validation))))
        nnti_fail(err, NNT_ERROR_DATA,
                  "no %s row with a target is left after %zu of warm-up in each record; use shorter delays or "
                  "--warmup, or longer records",
                  sums[0] <= 0 ? "training" : "validation", warmup);
}

/* Moves on to runs of another length, for so many epochs. */
static void nnti_learner_stage(nnti_learner *learner, size_t horizon, long epochs) {
    learner->horizon = horizon;
    learner->stage_end = learner->epoch + epochs;
    if (learner->net.reach) learner->ops->set_horizon(learner->state, horizon);
    const nnti_loss loss = nnti_learner_loss(learner, learner->train);
    learner->first_loss = loss.minimised / learner->train_mass;
    nnti_lm_restart(learner, loss);
}

/* A net that was fitted one step ahead may drift or blow up in a free run, and from there no step would find the way
 * back. So it goes to the free run only once that is near the targets, and until then by runs four times as long. */
static void nnti_learner_lengthen(nnti_learner *learner) {
    const long epochs = learner->options->epochs, each = epochs / 15;
    const size_t longer = nnti_max(4 * learner->horizon, 8);
    nnti_learner_stage(learner, NNTI_NONE, 0);
    if (learner->first_loss > 0.05 && each && learner->epoch + 4 * each < epochs &&
        longer < nnti_span_count(learner->train) / 2)
        nnti_learner_stage(learner, longer, each);
}

/* Returns the mean of the loss that is minimised, or DBL_MAX where that has no value. */
static double nnti_learner_validate(nnti_learner *learner) {
    if (learner->validation_mass <= 0) return DBL_MAX;
    const nnti_loss loss = nnti_learner_loss(learner, learner->validation);
    learner->validation_loss = loss.shown / learner->validation_mass;
    return nnti_is_finite(loss.minimised) ? loss.minimised / learner->validation_mass : DBL_MAX;
}

NNTI_FN void nnti_learner_start(nnti_learner *learner, nnti_engine *engine, const nnti_samples *samples,
                                const double *weights, nnt_error *err) {
    const nnt_train_options *options = learner->options;
    const int lm = options->algorithm == NNT_ALGORITHM_LM;
    const int ekf = options->algorithm == NNT_ALGORITHM_EKF;
    const int free_run = nnti_net_output(&learner->net)->reach &&
                         (options->one_step ? options->one_step < 0 : learner->net.layers[0].view.units > 0);
    const nnti_objective objective = {&learner->net,
                                      learner->first_output,
                                      options->loss,
                                      options->huber,
                                      lm ? nnti_lm_rows(learner) : 0,
                                      options->group,
                                      nnti_warmup(options->warmup, learner->net.reach),
                                      (size_t)options->streams,
                                      nnti_max((size_t)options->window, 1),
                                      ekf ? &options->kalman : NULL};
    const size_t count = nnti_span_count(learner->train);
    learner->ops = engine->ops;
    learner->state = engine->ops->add(engine, &objective, err);
    if (options->batch || (ekf && !learner->net.reach)) learner->order = NNTI_NEW(size_t, count, err);
    if (nnti_group_size(options->group) > 1) learner->vector = NNTI_NEW(double, learner->net.weight_count, err);
    nnti_learner_weigh(learner, samples, err);
    if (err->status) return;
    for (size_t i = 0; learner->order && i < count; i++) learner->order[i] = nnti_span_at(learner->train, i);
    engine->ops->write(learner->state, NNTI_WEIGHTS, weights, err);
    engine->ops->copy(learner->state, NNTI_BEST, NNTI_WEIGHTS, err);
    learner->best = NNTI_BEST;
    learner->train_loss = learner->validation_loss = nnti_nan();
    learner->best_shown = learner->best_freedom = learner->lm.freedom = nnti_nan();
    if (lm) nnti_lm_start(learner, err);
    learner->last_horizon = free_run ? NNTI_NONE : 0;
    nnti_learner_stage(learner, options->from || options->epochs < 3 ? learner->last_horizon : 0, options->epochs / 3);

    /* Weights that come from a model must be beaten. Random ones are not worth keeping. */
    learner->record = learner->best_loss = options->from ? nnti_learner_validate(learner) : DBL_MAX;
    if (learner->err.status) nnti_fail(err, learner->err.status, "%s", learner->err.message);
}

/* Saturating units can keep the loss finite while the weights run away, so both are watched. */
static int nnti_learner_sound(nnti_learner *learner, nnti_loss loss) {
    const double mean = loss.minimised / learner->train_mass;
    return nnti_is_finite(mean) && mean <= 1e6 * fmax(learner->first_loss, 1) &&
           nnti_is_finite(learner->ops->norm(learner->state, NNTI_WEIGHTS, &learner->err));
}

/* The weights that an epoch starts from are kept for two epochs, since a step's harm shows only in the next. */
static nnti_slot nnti_kept_at_start_of(long epoch) { return epoch % 2 ? NNTI_KEPT : NNTI_KEPT_BEFORE; }

static void nnti_learner_fall_back(nnti_learner *learner, long sound_epoch) {
    learner->stop = NNT_STOP_DIVERGED;
    if (learner->best != NNTI_WEIGHTS) return;
    learner->best = nnti_kept_at_start_of(sound_epoch + 1);
    learner->best_epoch = sound_epoch;
}

NNTI_FN void nnti_learner_settle(nnti_learner *learner) {
    if (learner->best == NNTI_WEIGHTS && !nnti_learner_sound(learner, nnti_learner_loss(learner, learner->train)))
        nnti_learner_fall_back(learner, learner->epoch - 1);
}

/* The loss met during an epoch belongs to earlier weights, so the goal is checked again on the present ones. */
static int nnti_learner_at_goal(nnti_learner *learner) {
    const double goal = learner->options->goal;
    if (goal <= 0 || learner->train_loss > goal) return 0;
    const double loss = nnti_learner_loss(learner, learner->train).shown / learner->train_mass;
    return nnti_is_finite(loss) && loss <= goal;
}

static void nnti_learner_keep(nnti_learner *learner, nnti_slot slot, double validation) {
    learner->ops->copy(learner->state, slot, NNTI_WEIGHTS, &learner->err);
    learner->best = slot;
    learner->best_epoch = learner->epoch;
    learner->best_loss = validation;
    learner->best_shown = learner->validation_loss;
    learner->best_freedom = learner->lm.freedom;
}

static void nnti_learner_judge(nnti_learner *learner) {
    const nnt_train_options *options = learner->options;
    const double validation = nnti_learner_validate(learner);
    if (validation < learner->record) {
        learner->record = validation;
        learner->record_epoch = learner->epoch;
    }
    if (nnti_learner_at_goal(learner)) learner->stop = NNT_STOP_GOAL;
    if (learner->stop || learner->validation_mass <= 0 || options->keep == NNT_KEEP_LAST)
        nnti_learner_keep(learner, NNTI_WEIGHTS, validation);
    else if (learner->record_epoch == learner->epoch) nnti_learner_keep(learner, NNTI_BEST, validation);
    if (!learner->stop && learner->validation_mass > 0 && options->patience != NNT_OFF &&
        learner->epoch - learner->record_epoch >= options->patience)
        learner->stop = NNT_STOP_VALIDATION;
}

NNTI_FN void nnti_learner_epoch(nnti_learner *learner) {
    learner->ops->copy(learner->state, nnti_kept_at_start_of(learner->epoch + 1), NNTI_WEIGHTS, &learner->err);
    const int preparing = learner->horizon != learner->last_horizon;
    const nnti_loss met = learner->lm.w                                      ? nnti_lm_epoch(learner)
                          : learner->options->algorithm == NNT_ALGORITHM_EKF ? nnti_ekf_epoch(learner)
                                                                             : nnti_descent_epoch(learner);
    learner->train_loss = met.shown / learner->train_mass;
    if (!learner->horizon) learner->one_step = met;
    if (preparing && learner->stop && learner->stop != NNT_STOP_DIVERGED) {
        learner->stop = NNT_STOP_RUNNING;
        nnti_learner_lengthen(learner);
        return;
    }
    if (learner->stop) return;
    learner->epoch++;
    if (!nnti_learner_sound(learner, met)) {
        nnti_learner_fall_back(learner, learner->epoch - 2);
        return;
    }
    if (preparing) nnti_learner_keep(learner, NNTI_WEIGHTS, DBL_MAX);
    else nnti_learner_judge(learner);
    if (preparing) learner->record_epoch = learner->epoch;
    if (preparing && learner->epoch >= learner->stage_end) nnti_learner_lengthen(learner);
    if (learner->stop || learner->epoch < learner->options->epochs) return;
    learner->stop = NNT_STOP_EPOCHS;
    nnti_learner_settle(learner);
}

NNTI_FN void nnti_learner_free(nnti_learner *learner) {
    if (learner->state) learner->ops->remove(learner->state);
    nnti_net_free(&learner->net);
    nnti_free(learner->order);
    nnti_free(learner->vector);
    nnti_free(learner->lm.w);
    memset(learner, 0, sizeof *learner);
}
/* Levenberg-Marquardt, with weight decay or MacKay's Bayesian regularisation.
 *
 * It minimises F = L + lambda / 2 |w|^2, where L is the summed loss, by steps d that solve
 *     (J'J + (mu + lambda) I) d = -g,  with g the gradient of F.
 * A semi-batch takes J'J from some of the rows, scaled up. Its gradient and its test of a step use all of them, so it
 * has the same minima. */

/* A batch counts rows over the whole group. */
NNTI_FN size_t nnti_lm_rows(const nnti_learner *learner) {
    const size_t batch =
        nnti_ceil_div((size_t)learner->options->batch, (size_t)nnti_group_size(learner->options->group));
    return nnti_min(nnti_span_count(learner->train), batch ? batch : NNTI_NONE);
}

static int nnti_lm_bayesian(const nnti_learner *learner) { return learner->options->decay == NNT_BAYESIAN; }

NNTI_FN void nnti_lm_restart(nnti_learner *learner, nnti_loss loss) {
    learner->lm.loss = loss;
    learner->lm.damping = learner->options->damping;
    learner->lm.growth = 2;
}

NNTI_FN void nnti_lm_start(nnti_learner *learner, nnt_error *err) {
    const size_t n = learner->net.weight_count, loop = nnti_loop_order(&learner->net);
    nnti_lm *lm = &learner->lm;
    lm->w = NNTI_NEW(double, nnti_add(nnti_mul(5, n), 2 * loop * loop), err);
    if (!lm->w) return;
    lm->trial = lm->w + n;
    lm->step = lm->trial + n;
    lm->gradient = lm->step + n;
    lm->extra = lm->gradient + n;
    lm->decay = nnti_lm_bayesian(learner) ? 0.01 : fmax(learner->options->decay, 0) * learner->train_rows;
    lm->taken = nnti_span_count(learner->train);
    learner->ops->read(learner->state, NNTI_WEIGHTS, lm->w, err);
}

/* Returns the sum of x^2 over the weights that decay, and adds `factor` times x to those of `out`, if given. Biases
 * decay only under the evidence, which counts them as weights like any other. */
static double nnti_lm_decayed(const nnti_learner *learner, const double *x, double factor, double *out) {
    double sum = 0;
    for (size_t l = 1; l < learner->net.layer_count; l++) {
        const nnti_layer *layer = &learner->net.layers[l];
        const size_t count = nnti_lm_bayesian(learner) ? layer->row_length : layer->view.fan_in;
        for (size_t j = 0, at = layer->offset; j < layer->view.units; j++, at += layer->row_length) {
            for (size_t i = at; i < at + count; i++) {
                if (learner->net.mask && !learner->net.mask[i]) continue;
                sum += x[i] * x[i];
                if (out) out[i] += factor * x[i];
            }
        }
    }
    return sum;
}

static double nnti_lm_squares(const nnti_learner *learner, const double *x) {
    return nnti_lm_decayed(learner, x, 0, NULL);
}

static double nnti_dot(const double *x, const double *y, size_t n) {
    double sum = 0;
    for (size_t i = 0; i < n; i++) sum += x[i] * y[i];
    return sum;
}

/* The linear model of one epoch. J'J and J'r, which is in `extra`, are those of the rows. */
typedef struct nnti_linear {
    nnti_rows rows;
    double share; /* of all rows */
    int precise;
} nnti_linear;

static nnti_linear nnti_lm_choose_rows(nnti_learner *learner) {
    const size_t all = nnti_span_count(learner->train), count = nnti_lm_rows(learner);
    nnti_lm *lm = &learner->lm;
    nnti_linear linear = {{NULL, learner->train}, 1, 0};
    if (!learner->order) return linear;
    if (lm->taken + count > all) {
        nnti_shuffle(&learner->random, learner->order, all);
        lm->taken = 0;
    }
    linear.rows.list = learner->order;
    linear.rows.span = nnti_span_of(lm->taken, lm->taken + count);
    lm->taken += count;
    linear.share = (double)count;
    nnti_group_sum(learner->options->group, &linear.share, 1, &learner->err);
    linear.share /= learner->train_rows;
    return linear;
}

/* Below this shift, rounding in a float J'J would steer the step. */
static double nnti_lm_float_limit(const nnti_lm *lm) { return 10 * (double)NNTI_EPSILON * lm->largest; }

static int nnti_lm_needs_double(const nnti_lm *lm, const nnti_linear *linear) {
    return sizeof(nnti_real) < sizeof(double) && (lm->damping + lm->decay) * linear->share < nnti_lm_float_limit(lm);
}

/* As a share of the largest diagonal entry. Short first steps pass through smooth nets, which is what early stopping
 * and the evidence need; a plain fit has no use for them. */
static double nnti_lm_first_damping(const nnti_learner *learner) {
    return learner->validation_mass > 0 || nnti_lm_bayesian(learner) ? 0.1 : 0.001;
}

static void nnti_lm_linearise(nnti_learner *learner, nnti_linear *linear) {
    nnti_lm *lm = &learner->lm;
    const nnti_engine_ops *ops = learner->ops;
    linear->precise = nnti_lm_needs_double(lm, linear);
    lm->largest = ops->linearise(learner->state, linear->rows, linear->precise, lm->extra, &learner->err);
    if (lm->damping <= 0) lm->damping = fmax(nnti_lm_first_damping(learner) * lm->largest / linear->share, DBL_EPSILON);
    if (!linear->precise && nnti_lm_needs_double(lm, linear)) {
        linear->precise = 1;
        lm->largest = ops->linearise(learner->state, linear->rows, 1, lm->extra, &learner->err);
    }
    lm->precise_epochs += linear->precise;
    if (!learner->order) {
        memcpy(lm->gradient, lm->extra, learner->net.weight_count * sizeof(double));
        return;
    }
    const nnti_rows all = {NULL, learner->train};
    nnti_learner_gradient(learner, all);
    ops->read(learner->state, NNTI_GRADIENT, lm->gradient, &learner->err);
    for (size_t i = 0; learner->net.mask && i < learner->net.weight_count; i++)
        lm->gradient[i] *= learner->net.mask[i] != 0;
}

/* The residuals' variance. Huber's loss grows with its outliers, which are no measure of that, so there it has a cap.
 * Where each residual repeats a share rho of the one before, (1 + rho) / (1 - rho) of them count as one. */
static double nnti_lm_noise(const nnti_learner *learner, double freedom) {
    const double huber = learner->options->huber,
                 noise = 2 * learner->lm.loss.minimised / fmax(learner->train_mass - freedom, 1);
    const double rho = nnti_clamp(learner->ops->persistence(learner->state), 0, 0.95);
    return (huber > 0 ? fmin(noise, huber * huber / 10) : noise) * (1 + rho) / (1 - rho);
}

/* MacKay: gamma = trace(J'J (J'J + lambda I)^-1), and lambda = the noise's variance over that of the weights, which
 * is 2 L / (N - gamma) over |w|^2 / gamma. Cross-entropy has no noise to estimate. The estimate holds only near a
 * minimum, so lambda moves towards it by a bounded factor, and gamma is renewed only now and then. */
static void nnti_lm_weigh_evidence(nnti_learner *learner, const nnti_linear *linear) {
    nnti_lm *lm = &learner->lm;
    const double least = nnti_lm_float_limit(lm) * (linear->precise ? DBL_EPSILON / (double)NNTI_EPSILON : 1);
    if (learner->epoch % 4 == 0 &&
        learner->ops->solve(learner->state, fmax(lm->decay * linear->share, least), NULL, NULL, &learner->err))
        lm->freedom = fmax(learner->ops->freedom(learner->state, &learner->err), 0);
    if (!nnti_is_finite(lm->freedom)) return;
    const double noise = learner->options->loss == NNT_LOSS_CROSS_ENTROPY ? 1 : nnti_lm_noise(learner, lm->freedom);
    const double wanted = noise * lm->freedom / fmax(nnti_lm_squares(learner, lm->w), DBL_MIN);
    lm->decay = nnti_clamp(wanted, fmax(lm->decay / 2, 1e-20), lm->decay * 1.5);
}

static int nnti_lm_solve(nnti_learner *learner, double shift, const double *extra) {
    const nnti_lm *lm = &learner->lm;
    if (!learner->ops->solve(learner->state, shift, extra, lm->step, &learner->err)) return 0;
    for (size_t i = 0; i < learner->net.weight_count; i++) lm->trial[i] = lm->w[i] + lm->step[i];
    return 1;
}

/* A step that would make the net's loop unstable is found again with the loop held. The hidden units could keep such a
 * loop in check only where they have been trained. A series without inputs may grow slowly, as a trend does. */
static int nnti_lm_propose(nnti_learner *learner, double shift, const double *extra) {
    const nnti_net *net = &learner->net;
    const nnti_lm *lm = &learner->lm;
    double *scratch = lm->extra + net->weight_count;
    if (!nnti_lm_solve(learner, shift, extra)) return 0;
    const double radius = nnti_loop_order(net) ? nnti_loop_radius(net, lm->trial, scratch) : 0;
    if (radius <= (net->layers[0].view.units ? 1 : 1.01) || radius < nnti_loop_radius(net, lm->w, scratch)) return 1;
    learner->ops->hold_loop(learner->state, 1);
    const int solved = nnti_lm_solve(learner, shift, extra);
    learner->ops->hold_loop(learner->state, 0);
    return solved;
}

/* Tries the step of the present damping. Returns the fall in F over the fall that was predicted, or 0 for a failure. */
static double nnti_lm_try(nnti_learner *learner, const nnti_linear *linear, const double *extra) {
    const size_t n = learner->net.weight_count;
    nnti_lm *lm = &learner->lm;
    const double shift = lm->damping + lm->decay;
    if (!nnti_lm_propose(learner, shift * linear->share, extra)) return 0;
    const double length = nnti_dot(lm->trial, lm->trial, n);
    if (!nnti_is_finite(length) || length > 1e30) return 0;
    learner->ops->write(learner->state, NNTI_WEIGHTS, lm->trial, &learner->err);
    const nnti_loss loss = nnti_learner_loss(learner, learner->train);
    const double fall = lm->loss.minimised - loss.minimised +
                        lm->decay / 2 * (nnti_lm_squares(learner, lm->w) - nnti_lm_squares(learner, lm->trial));
    const double predicted = (shift * nnti_dot(lm->step, lm->step, n) - lm->decay * nnti_lm_squares(learner, lm->step) -
                              nnti_dot(lm->step, lm->gradient, n)) /
                             2;
    if (!nnti_is_finite(fall) || fall <= 0) return 0;
    memcpy(lm->w, lm->trial, n * sizeof *lm->w);
    lm->loss = loss;
    return predicted > fall ? fall / predicted : 1;
}

/* By the given factors, or by Nielsen's rule. A factor that has failed thirty times in a row is too timid. */
static void nnti_lm_adapt(nnti_lm *lm, const nnt_train_options *options, double gain) {
    const double odds = 2 * gain - 1;
    if (options->damping_up > 0)
        lm->damping *= gain > 0 ? options->damping_down : fmax(options->damping_up, lm->growth > 1e9 ? 10 : 1);
    else lm->damping *= gain > 0 ? fmax(1.0 / 3, 1 - odds * odds * odds) : lm->growth;
    lm->damping = fmax(lm->damping, 1e-30);
    lm->growth = gain > 0 ? 2 : 2 * lm->growth;
}

NNTI_FN nnti_loss nnti_lm_epoch(nnti_learner *learner) {
    const nnt_train_options *options = learner->options;
    const size_t n = learner->net.weight_count;
    nnti_lm *lm = &learner->lm;
    nnti_linear linear = nnti_lm_choose_rows(learner);
    nnti_lm_linearise(learner, &linear);
    if (options->noise_decay > 0) lm->decay = options->noise_decay * fmin(nnti_lm_noise(learner, 0), 1);
    if (nnti_lm_bayesian(learner)) nnti_lm_weigh_evidence(learner, &linear);
    nnti_lm_decayed(learner, lm->w, lm->decay, lm->gradient);
    for (size_t i = 0; i < n; i++) lm->extra[i] = linear.share * lm->gradient[i] - lm->extra[i];

    const double slope = sqrt(nnti_dot(lm->gradient, lm->gradient, n)) / learner->train_mass;
    const double ceiling = options->damping_max > 0 ? options->damping_max : fmax(1e10, 1e6 * lm->largest);
    if (!nnti_is_finite(slope + lm->loss.minimised + ceiling)) learner->stop = NNT_STOP_DIVERGED;
    else if (slope < options->min_gradient) learner->stop = NNT_STOP_GRADIENT;
    for (double gain = 0; gain <= 0 && !learner->stop && !learner->err.status;) {
        gain = nnti_lm_try(learner, &linear, lm->decay > 0 || learner->order ? lm->extra : NULL);
        nnti_lm_adapt(lm, options, gain);
        if (gain <= 0 && lm->damping > ceiling) learner->stop = NNT_STOP_DAMPING;
    }
    if (learner->stop) learner->ops->write(learner->state, NNTI_WEIGHTS, lm->w, &learner->err);
    learner->rate = lm->damping;
    return lm->loss;
}
/* The training loop of every algorithm. An epoch of the trainer is an epoch of each net that has not stopped. */

NNTI_FN nnt_status nnti_trainer_collect_errors(const nnt_trainer *trainer, nnt_error *err) {
    for (size_t i = 0; i < trainer->running_count && !err->status; i++)
        if (trainer->running[i]->err.status) *err = trainer->running[i]->err;
    return err->status;
}

static void nnti_epoch_job(void *context, size_t index) { nnti_learner_epoch(((nnti_learner **)context)[index]); }

/* Moves the learners that have not stopped to the front, in their order, and counts them. */
static size_t nnti_trainer_muster(nnt_trainer *t) {
    size_t count = 0;
    for (size_t i = 0; i < t->running_count; i++) {
        nnti_learner *learner = t->running[i];
        if (learner->stop) continue;
        t->running[i] = t->running[count];
        t->running[count] = learner;
        t->states[count++] = learner->state;
    }
    return count;
}

/* Returns whether any net took a step. */
static int nnti_trainer_epoch(nnt_trainer *t) {
    const size_t count = nnti_trainer_muster(t);
    const long before = t->epoch;

    /* A group's calls must come in one order on every rank. */
    if (nnti_group_size(t->train.group) == 1)
        t->engine->ops->each(t->engine, t->states, count, nnti_epoch_job, t->running);
    else
        for (size_t i = 0; i < count; i++) nnti_learner_epoch(t->running[i]);
    for (size_t i = 0; i < count; i++) {
        if (t->running[i]->epoch > t->epoch) t->epoch = t->running[i]->epoch;
        if (t->running[i]->stop == NNT_STOP_DIVERGED && t->candidate_count == 1) t->stop = NNT_STOP_DIVERGED;
    }
    return t->epoch > before;
}

static int nnti_trainer_call_back(const nnt_trainer *t, double seconds, uint64_t mode) {
    const nnti_committee *leader = nnti_leader(t);
    const double count = (double)(leader->count - leader->finished);
    nnt_progress progress;
    memset(&progress, 0, sizeof progress);
    progress.round = t->round;
    progress.nets = t->running_count;
    progress.epoch = t->epoch;
    progress.seconds = seconds;
    for (size_t i = 0; i < t->running_count; i++)
        if (t->running[i]->options->epochs > progress.epochs) progress.epochs = t->running[i]->options->epochs;
    for (size_t i = leader->finished; i < leader->count; i++) {
        progress.train_loss += leader->learners[i].train_loss / count;
        progress.validation_loss += leader->learners[i].validation_loss / count;
        progress.rate += leader->learners[i].rate / count;
    }
    nnti_restore_denormals(mode);
    const int stop = t->train.callback(&progress, t->train.user);
    nnti_flush_denormals();
    return stop;
}

/* The ranks vote, so that all stop together. */
static nnt_stop nnti_trainer_ask(const nnt_trainer *t, double start, uint64_t mode, nnt_error *err) {
    const nnt_train_options *train = &t->train;
    if (!train->callback && train->time_limit <= 0) return NNT_STOP_RUNNING;
    const double seconds = nnti_seconds() - start;
    double votes[2] = {(double)(train->time_limit > 0 && seconds >= train->time_limit),
                       (double)(train->callback && nnti_trainer_call_back(t, seconds, mode))};
    nnti_group_sum(train->group, votes, 2, err);
    return votes[0] > 0 ? NNT_STOP_TIME : votes[1] > 0 ? NNT_STOP_CALLBACK : NNT_STOP_RUNNING;
}

NNT_API nnt_stop nnt_trainer_run(nnt_trainer *trainer, long epochs, nnt_error *err) {
    nnt_error spare;
    err = nnti_enter(err, &spare);
    if (epochs < 0) nnti_fail(err, NNT_ERROR_ARGUMENT, "the number of epochs to run is %ld; give 0 for all", epochs);
    if (!nnti_given(trainer, "trainer", err)) return NNT_STOP_RUNNING;
    const double start = nnti_seconds() - trainer->seconds;
    const uint64_t mode = nnti_flush_denormals();
    if (trainer->stop == NNT_STOP_CALLBACK) trainer->stop = NNT_STOP_RUNNING;
    if (trainer->failure.status) *err = trainer->failure;
    for (long done = 0; !trainer->stop && !err->status && (!epochs || done < epochs);) {
        const int stepped = nnti_trainer_epoch(trainer);
        if (nnti_trainer_collect_errors(trainer, err)) break;
        const nnt_stop asked = stepped ? nnti_trainer_ask(trainer, start, mode, err) : NNT_STOP_RUNNING;
        if (!trainer->stop && !nnti_trainer_muster(trainer) && !nnti_next_round(trainer, err))
            trainer->stop = nnti_committee_stop(nnti_leader(trainer));
        if (!trainer->stop) trainer->stop = asked;
        done += stepped;
    }
    if (err->status) trainer->failure = *err;
    nnti_restore_denormals(mode);
    trainer->seconds = nnti_seconds() - start;
    return trainer->stop;
}

NNT_API nnt_model *nnt_fit(const nnt_data *data, const nnt_net_options *net, const nnt_train_options *train,
                           nnt_error *err) {
    nnt_error spare;
    err = nnti_enter(err, &spare);
    nnt_trainer *trainer = nnt_trainer_create(data, net, train, err);
    nnt_trainer_run(trainer, 0, err);
    nnt_model *model = nnt_trainer_model(trainer, err);
    nnt_trainer_free(trainer);
    if (!model || model->report.stop != NNT_STOP_DIVERGED) return model;
    nnti_fail(err, NNT_ERROR_DIVERGED, "%s", model->report.stop_reason);
    nnt_model_free(model);
    return NULL;
}
/* Online learning: a Kalman filter for each of a model's nets, fed one sample at a time, all in one piece of memory.
 *
 * Forgetting makes P grow without limit in the directions that the samples do not excite, and a net always has some.
 * Halting it at a bound would halt the tracking too. So a weight whose variance passes P0 is instead measured, to be
 * where it is with a variance of P0, which moves nothing and at least halves that variance. */

enum { NNTI_MOST_ANCHORS = 16 };

typedef struct nnti_tracker {
    nnti_course course;
    nnti_stream stream;
    nnti_trail trail;
    nnti_sheet sheet;
    nnti_kalman kalman;
    nnti_real *w;
} nnti_tracker;

struct nnt_online {
    nnt_online_info info;
    nnt_online_options options;
    const nnt_model *model;
    void *allocation;
    nnti_tracker *trackers;
    nnti_real *sample; /* encoded: the inputs, then the targets */
    double *raw, *result, *units;
    size_t age; /* samples of this record, up to the longest delay */
};

static nnt_online_options nnti_online_settle(const nnt_online_options *given, nnt_error *err) {
    nnt_online_options o;
    memset(&o, 0, sizeof o);
    if (given) o = *given;
    nnt_kalman_options *k = &o.kalman;
    if (k->q == NNT_OFF) k->q = 0;
    if (!nnti_is_finite(k->p0 + k->r + k->q) || fmin(k->p0, fmin(k->r, k->q)) < 0 || k->p0 + k->r + k->q > 1e20 ||
        k->decouple < NNT_OFF || o.window < 0)
        nnti_fail(err, NNT_ERROR_ARGUMENT, "p0, r, q, decouple and window take numbers from 0 to 1e20");
    if (k->q_end != 0) nnti_fail(err, NNT_ERROR_ARGUMENT, "online learning has no last epoch, and no use for q_end");
    if (!nnti_is_finite(o.forgetting) || (o.forgetting != 0 && (o.forgetting < 0.5 || o.forgetting > 1)))
        nnti_fail(err, NNT_ERROR_ARGUMENT, "the forgetting factor is %g; give one from 0.5 to 1, such as 0.995",
                  o.forgetting);
    if (k->p0 == 0) k->p0 = 0.1;
    if (k->r == 0) k->r = 1;
    if (o.forgetting == 0) o.forgetting = 1;
    if (!o.window) o.window = 10;
    return o;
}

/* Enough anchors to undo a step's growth in every variance, each taking half off one. */
static size_t nnti_anchors(const nnt_online_options *o, size_t weights) {
    const double growth = o->kalman.q / o->kalman.p0 - log(o->forgetting);
    return growth > 0 ? (size_t)fmin(1.5 * growth * (double)weights + 1, NNTI_MOST_ANCHORS) : 0;
}

static void nnti_tracker_carve(nnti_tracker *t, const nnti_net *net, const nnti_kernels *kernels,
                               const nnt_online_options *o, nnti_carver *carver) {
    const size_t weights = net->weight_count, depth = net->reach ? (size_t)o->window : 1;
    const size_t decouple = o->kalman.decouple > 0                  ? (size_t)o->kalman.decouple
                            : !o->kalman.decouple && weights > 2048 ? 256
                                                                    : 0;
    nnti_course_carve(&t->course, net, kernels, 1, carver);
    nnti_stream_carve(&t->stream, &t->course, depth, carver);
    nnti_trail_carve(&t->trail, &t->course, depth, carver);
    nnti_sheet_carve(&t->sheet, &t->course, 1, 1, carver);
    nnti_kalman_carve(&t->kalman, kernels, weights, decouple,
                      nnti_net_output(net)->view.units + nnti_anchors(o, weights), carver);
    t->w = NNTI_CARVE(carver, nnti_real, t->kalman.n);
}

static nnt_online *nnti_online_carve(const nnt_model *model, const nnt_online_options *options, nnti_carver *carver) {
    const nnt_model_info *info = &model->info;
    nnt_online spare, *kept = NNTI_CARVE(carver, nnt_online, 1), *o = kept ? kept : &spare;
    nnti_tracker tracker;
    o->trackers = NNTI_CARVE(carver, nnti_tracker, info->members);
    o->sample = NNTI_CARVE(carver, nnti_real, info->encoded_inputs + info->outputs);
    o->raw = NNTI_CARVE(carver, double, nnti_max(info->inputs, info->targets));
    o->result = NNTI_CARVE(carver, double, info->outputs);
    o->units = NNTI_CARVE(carver, double, info->outputs);
    for (size_t m = 0; m < info->members; m++)
        nnti_tracker_carve(kept ? &o->trackers[m] : &tracker, &model->members[m].net, model->kernels, options, carver);
    return kept;
}

NNT_API size_t nnt_online_size(const nnt_model *model, const nnt_online_options *options, nnt_error *err) {
    nnt_error spare;
    err = nnti_enter(err, &spare);
    const nnt_online_options settled = nnti_online_settle(options, err);
    nnti_carver carver = {NULL, 0};
    if (!nnti_given(model, "model", err)) return 0;
    nnti_online_carve(model, &settled, &carver);
    return nnti_add(carver.used, 63);
}

static void nnti_tracker_start(nnti_tracker *t, const nnt_online *o, const nnti_member *member) {
    const nnt_activation f = nnti_net_output(&member->net)->view.activation;
    const int entropy = f == NNT_ACTIVATION_SOFTMAX || (o->model->info.classes && f == NNT_ACTIVATION_LOGISTIC);
    t->sheet.o.loss = entropy ? NNT_LOSS_CROSS_ENTROPY : NNT_LOSS_SQUARED;
    t->sheet.o.units = o->units;
    t->course.kernels->plain->narrow(member->net.weight_count, 1, member->weights, t->w);
    nnti_course_set(&t->course, member->weights, 0);
    nnti_kalman_start(&t->kalman, o->options.kalman.p0, o->options.kalman.r);
}

NNT_API nnt_online *nnt_online_create(const nnt_model *model, const nnt_online_options *options, void *memory,
                                      size_t size, nnt_error *err) {
    nnt_error spare;
    err = nnti_enter(err, &spare);
    const size_t needed = nnt_online_size(model, options, err);
    if (memory && size < needed)
        nnti_fail(err, NNT_ERROR_MEMORY, "online learning needs %zu bytes for this model, but has %zu", needed, size);
    void *allocation = memory ? NULL : nnti_alloc_unset(needed, 1, err);
    char *start = (char *)(memory ? memory : allocation);
    if (err->status || !start) return NULL;
    memset(start, 0, needed);
    const nnt_online_options settled = nnti_online_settle(options, err);
    nnti_carver carver = {start + (64 - (uintptr_t)start % 64) % 64, 0};
    nnt_online *o = nnti_online_carve(model, &settled, &carver);
    if (!o) return NULL;
    o->model = model;
    o->options = settled;
    o->allocation = allocation;
    o->info.largest_variance = settled.kalman.p0;
    for (size_t m = 0; m < model->info.members; m++) nnti_tracker_start(&o->trackers[m], o, &model->members[m]);
    return o;
}

/* One wild value, such as a sensor's -9999, would undo thousands of samples. */
static int nnti_is_wild(const nnt_column *column, double value, double expected) {
    return !nnti_is_finite(value) || (column->kind == NNT_KIND_NUMBER && column->max > column->min &&
                                      fabs(value - expected) / 5 > column->max - column->min);
}

/* Encodes the inputs, with any wild one as missing. Returns whether all are there. */
static int nnti_online_admit(const nnt_online *o, const double *inputs, size_t width, nnt_error *err) {
    const nnt_model *model = o->model;
    int whole = 1;
    if (width != model->info.inputs)
        nnti_fail(err, NNT_ERROR_ARGUMENT, "the input width is %zu, but the model has %zu inputs", width,
                  model->info.inputs);
    if (err->status || (width && !nnti_given(inputs, "inputs", err))) return 0;
    for (size_t i = 0; i < width; i++) {
        const nnt_column *column = nnt_model_input(model, i);
        const int wild = nnti_is_wild(column, inputs[i], column->mean);
        whole &= !wild;
        o->raw[i] = wild ? nnti_nan() : inputs[i];
    }
    nnti_encode_inputs(&model->encoding, o->raw, model->info.longest_delay != 0, o->sample, 1);
    return whole;
}

static void nnti_online_step(const nnt_online *o) {
    nnti_start_result(o->model, o->result);
    for (size_t m = 0; m < o->model->info.members; m++) {
        nnti_tracker *t = &o->trackers[m];
        nnti_add_outputs(o->model, m, &t->course, nnti_stream_step(&t->stream, &t->course, o->sample), o->result);
    }
}

NNT_API nnt_status nnt_online_predict(nnt_online *online, const double *inputs, size_t input_width, double *outputs,
                                      size_t output_width, nnt_error *err) {
    nnt_error spare;
    err = nnti_enter(err, &spare);
    if (!nnti_given(online, "online", err) || !nnti_given(outputs, "outputs", err) ||
        !nnti_output_width_fits(online->model, output_width, err))
        return err->status;
    const nnt_model *model = online->model;
    nnti_online_admit(online, inputs, input_width, err);
    if (err->status) return err->status;
    nnti_online_step(online);
    for (size_t m = 0; m < model->info.members; m++) nnti_stream_undo(&online->trackers[m].stream);
    if (model->info.classes) nnti_make_probabilities(online->result, model->info.outputs);
    nnti_emit(model, online->result, outputs, output_width);
    return NNT_OK;
}

/* Adds anchors for the largest variances above P0, from `row` on. Returns the rows in all. */
static size_t nnti_tracker_anchor(const nnti_kalman *k, size_t row) {
    for (const size_t first = row; row < k->most; row++) {
        size_t largest = NNTI_NONE;
        nnti_real top = (nnti_real)(k->p0 / k->scale - k->q);
        for (size_t i = 0; i < k->weights; i++) {
            if (k->diagonal[i] <= top) continue;
            size_t taken = first;
            while (taken < row && k->h[taken * k->ld + i] == 0) taken++;
            if (taken == row) top = k->diagonal[largest = i];
        }
        if (largest == NNTI_NONE) break;
        memset(k->h + row * k->ld, 0, k->n * sizeof(nnti_real));
        k->h[row * k->ld + largest] = (nnti_real)sqrt(k->r / k->p0);
        k->e[row] = 0;
    }
    return row;
}

static void nnti_tracker_learn(nnti_tracker *t, nnt_online *o, const nnti_real *sums, const nnti_real *targets) {
    nnti_kalman *k = &t->kalman;
    nnti_loss unused = {0, 0};
    size_t rows = 0;
    double largest = 0;
    nnti_sheet_put(&t->sheet, 0, sums, targets, 1);
    nnti_sheet_loss(&t->sheet, 1, &unused);
    nnti_sheet_measure(&t->sheet);
    for (size_t j = 0; j < t->sheet.o.outputs; j++)
        if (nnti_sheet_has(&t->sheet, 0, j))
            nnti_sheet_to_filter(&t->sheet, 0, j, &t->stream, &t->course, &t->trail,
                                 t->course.net->reach ? (size_t)o->options.window : 1, k, rows++);
    if (!rows) return;
    nnti_kalman_update(k, nnti_anchors(&o->options, k->weights) ? nnti_tracker_anchor(k, rows) : rows, t->w, NULL);
    nnti_course_set(&t->course, t->w, sizeof(nnti_real) == sizeof(float));
    for (size_t i = 0; i < k->weights; i++)
        largest = nnti_kalman_variance(k, i) > largest ? nnti_kalman_variance(k, i) : largest;
    if (largest < 4 * k->p0) nnti_kalman_age(k, o->options.forgetting, o->options.kalman.q); /* the anchors may lag */
    o->info.largest_variance = fmax(o->info.largest_variance, largest);
}

NNT_API nnt_status nnt_online_learn(nnt_online *online, const double *inputs, size_t input_width, const double *targets,
                                    size_t target_width, nnt_error *err) {
    nnt_error spare;
    err = nnti_enter(err, &spare);
    if (!nnti_given(online, "online", err) || !nnti_given(targets, "targets", err) ||
        !nnti_target_width_fits(online->model, target_width, err))
        return err->status;
    const nnt_model *model = online->model;
    nnti_real *encoded = online->sample + model->info.encoded_inputs;
    int usable = nnti_online_admit(online, inputs, input_width, err), measured = 0;
    if (err->status) return err->status;
    nnti_online_step(online);
    for (size_t k = 0; k < target_width; k++)
        online->raw[k] = model->info.classes ? nnti_class_of_code(&model->encoding, targets[k])
                         : nnti_is_wild(nnt_model_target(model, k), targets[k], online->result[k]) ? nnti_nan()
                                                                                                   : targets[k];
    nnti_encode_targets(&model->encoding, online->raw, encoded, 1);
    for (size_t k = 0; k < model->info.outputs; k++) measured |= encoded[k] < NNTI_ABSENT;
    online->info.samples++;
    online->info.skipped += !usable || !measured;
    usable &= measured && online->age >= model->info.longest_delay;
    online->age += online->age < model->info.longest_delay;

    const uint64_t mode = nnti_flush_denormals();
    if (usable) online->info.largest_variance = 0;
    online->info.resets = 0;
    for (size_t m = 0; m < model->info.members; m++) {
        nnti_tracker *t = &online->trackers[m];
        const nnti_real *frame = nnti_stream_frame(&t->stream, &t->course, 0),
                        *own = encoded + model->members[m].first_output;
        if (usable) nnti_tracker_learn(t, online, frame + nnti_course_output(&t->course)->forward.y, own);
        nnti_stream_feed(&t->stream, &t->course, own);
        online->info.resets += t->kalman.resets;
    }
    nnti_restore_denormals(mode);
    return NNT_OK;
}

NNT_API void nnt_online_reset(nnt_online *online) {
    if (!online) return;
    for (size_t m = 0; m < online->model->info.members; m++)
        nnti_stream_reset(&online->trackers[m].stream, &online->trackers[m].course);
    online->age = 0;
}

NNT_API const nnt_online_info *nnt_online_describe(const nnt_online *online) { return online ? &online->info : NULL; }

/* The file is written from a shallow copy of the model, with other weights and no scores, which were the old ones'. */
NNT_API size_t nnt_online_save_memory(const nnt_online *online, void *buffer, size_t capacity, nnt_error *err) {
    nnt_error spare;
    err = nnti_enter(err, &spare);
    if (!nnti_given(online, "online", err)) return 0;
    nnt_model copy = *online->model;
    copy.members = NNTI_NEW(nnti_member, copy.info.members, err);
    for (size_t m = 0; copy.members && m < copy.info.members; m++) {
        copy.members[m] = online->model->members[m];
        double *weights = copy.members[m].weights = NNTI_NEW(double, copy.members[m].net.weight_count, err);
        for (size_t i = 0; weights && i < copy.members[m].net.weight_count; i++)
            weights[i] = (double)online->trackers[m].w[i];
    }
    if (online->info.samples > online->info.skipped) copy.report.train = copy.report.validation = NULL;
    const size_t size = nnt_model_save_memory(&copy, buffer, capacity, err);
    for (size_t m = 0; copy.members && m < copy.info.members; m++) nnti_free(copy.members[m].weights);
    nnti_free(copy.members);
    return size;
}

NNT_API void nnt_online_free(nnt_online *online) {
    if (online) nnti_free(online->allocation);
}
/* The settings that come before the rows are split: the kind of net, the loss, and the split itself. */

/* With fewer rows, the few held out would say more about chance than about the fit. A stretch of a short record is
 * too unlike the rest to choose by, and too much to give up. */
enum { NNTI_FEWEST_TO_SPLIT = 30, NNTI_FEWEST_TO_ROTATE = 10, NNTI_FEWEST_STEPS_TO_SPLIT = 1500 };

static int nnti_has_shape(const nnt_net_options *net, const nnt_train_options *train) {
    int shaped = net->type || net->hidden[0] || net->activation || net->density != 0 || net->input_delays ||
                 net->output_delays || net->linear_link || train->bank;
    for (size_t k = 0; k < NNTI_COUNT(net->bias); k++) shaped |= net->bias[k] != 0;
    return shaped;
}

/* A model goes on with its own loss, regularisation and split, so that on the same rows it validates on the same. */
static void nnti_inherit(const nnt_net_options *net, nnt_train_options *train, nnt_error *err) {
    if (nnti_has_shape(net, train) || net->graph || net->output_activation || net->init || net->init_range[0] != 0 ||
        net->init_range[1] != 0 || train->scale || train->members)
        nnti_fail(err, NNT_ERROR_ARGUMENT,
                  "--from goes on with that model's nets and scaling; leave out --hidden, --scale and the like");
    nnt_error cause = *err;
    nnt_options *options = nnt_options_create(train->from->report.settings, &cause);
    if (cause.status == NNT_ERROR_MEMORY) *err = cause;
    if (!options) return;
    const nnt_train_options *before = nnt_options_train(options);
    const int lm = train->algorithm ? train->algorithm == NNT_ALGORITHM_LM
                                    : !nnti_asks_for_descent(train) && !nnti_asks_for_kalman(train);
    if (!train->loss) train->loss = before->loss;
    if (train->loss == NNT_LOSS_HUBER && train->huber == 0) train->huber = before->huber;
    if (train->decay == 0 && train->noise_decay == 0 && train->algorithm != NNT_ALGORITHM_EKF &&
        (before->algorithm == NNT_ALGORITHM_LM || before->decay > 0)) {
        train->decay = lm || before->decay != NNT_BAYESIAN ? before->decay : 0;
        train->noise_decay = lm ? before->noise_decay : 0;
    }
    if (!train->validation_data && train->validation == 0 && before->validation > 0) {
        train->validation = before->validation;
        if (!train->split) train->split = before->split;
    }
    if (!train->seed) train->seed = before->seed;
    nnt_options_free(options);
}

static void nnti_choose_type(nnt_net_options *net, const nnt_train_options *train, const nnt_data *data,
                             nnt_error *err) {
    if (net->graph && nnti_has_shape(net, train))
        nnti_fail(err, NNT_ERROR_ARGUMENT,
                  "a graph is the whole shape of a net; leave out the type, the hidden layers and the like");
    if (net->graph) return;
    if (!net->type)
        net->type = net->output_delays || !data->info.inputs ? NNT_NET_NARX
                    : net->input_delays                      ? NNT_NET_TDNN
                                                             : NNT_NET_MLP;
    if (!nnti_is_dynamic(net->type) && (net->input_delays || net->output_delays))
        nnti_fail(err, NNT_ERROR_ARGUMENT, "delays need a dynamic --net: tdnn, elman, jordan or narx");
    if (nnti_is_dynamic(net->type) && train->bank > 0)
        nnti_fail(err, NNT_ERROR_ARGUMENT, "the outputs of a dynamic net share their past, so it cannot be a --bank");
}

NNTI_FN void nnti_choose_task(nnt_net_options *net, nnt_train_options *train, const nnt_data *data, nnt_error *err) {
    if (train->from) nnti_inherit(net, train, err);
    else nnti_choose_type(net, train, data, err);
    const int classes = (train->from ? train->from->info.task : data->info.task) == NNT_TASK_CLASSIFY;
    const int entropy = train->loss == NNT_LOSS_CROSS_ENTROPY;
    const int bank = train->from ? train->from->info.bank : train->bank > 0;
    nnt_activation output = net->output_activation;
    if (train->from) {
        output = nnti_net_output(&train->from->members[0].net)->view.activation;
    } else if (!output) {
        output = classes && (entropy || !train->loss) && !bank ? NNT_ACTIVATION_SOFTMAX
                 : classes || entropy                          ? NNT_ACTIVATION_LOGISTIC
                                                               : NNT_ACTIVATION_LINEAR;
    }
    if (!train->from) net->output_activation = output;
    if (!train->loss)
        train->loss = output == NNT_ACTIVATION_SOFTMAX || (classes && bank && output == NNT_ACTIVATION_LOGISTIC)
                          ? NNT_LOSS_CROSS_ENTROPY
                          : NNT_LOSS_SQUARED;
    if (output == NNT_ACTIVATION_SOFTMAX && bank)
        nnti_fail(err, NNT_ERROR_ARGUMENT,
                  "the nets of a --bank cannot share a softmax; leave out --output-activation");
    if (output == NNT_ACTIVATION_SOFTMAX && (!classes || train->loss != NNT_LOSS_CROSS_ENTROPY))
        nnti_fail(err, NNT_ERROR_ARGUMENT, "softmax outputs need --task classify and --loss cross-entropy");
    if (entropy && output != NNT_ACTIVATION_SOFTMAX && output != NNT_ACTIVATION_LOGISTIC)
        nnti_fail(err, NNT_ERROR_ARGUMENT, "cross-entropy needs an --output-activation of softmax or logistic");
    if (train->huber > 0 && train->loss != NNT_LOSS_HUBER)
        nnti_fail(err, NNT_ERROR_ARGUMENT, "--huber has no use without --loss huber");
    if (train->loss == NNT_LOSS_HUBER && train->huber <= 0) train->huber = 1;
}

/* Settings that steer validation lapse where there is none. */
NNTI_FN void nnti_choose_split(nnt_train_options *train, const nnt_data *data, size_t rows, int dynamic,
                               nnt_error *err) {
    const int search = !train->algorithm && !train->from && train->members != 1 && train->validation == 0;
    if (dynamic && train->split && train->split != NNT_SPLIT_LAST)
        nnti_fail(err, NNT_ERROR_ARGUMENT,
                  "a dynamic net validates on a stretch of rows in their order; leave out --split");
    if (train->validation_data && train->validation != 0)
        nnti_fail(err, NNT_ERROR_ARGUMENT, "give validation rows or a share to hold out, not both");
    if (!train->split)
        train->split = data->dated || dynamic ? NNT_SPLIT_LAST : search ? NNT_SPLIT_ROTATE : NNT_SPLIT_RANDOM;
    const int rotate = train->split == NNT_SPLIT_ROTATE;
    const int asked = train->patience > 0 || train->keep == NNT_KEEP_BEST;
    const size_t fewest = dynamic && !asked ? NNTI_FEWEST_STEPS_TO_SPLIT
                          : rotate          ? NNTI_FEWEST_TO_ROTATE
                                            : NNTI_FEWEST_TO_SPLIT;
    if (!train->validation_data && train->validation == 0)
        train->validation = rows < fewest ? NNT_OFF : rotate ? 0.1 : 0.15;
    if (train->validation > 0) return;
    train->split = NNT_SPLIT_AUTO;
    if (train->validation_data) return;
    train->keep = NNT_KEEP_AUTO;
    train->patience = 0;
}
/* What a search tries on a table. */

/* A net that is stopped early suits noisy data; one that is run to the end suits clean data. */
typedef struct nnti_recipe {
    int layers, units; /* hidden; halved at most, where the cost demands it */
    nnt_activation activation;
    nnt_keep keep;
    double decay;
    long epochs, fewest_epochs;
    size_t fewest_rows;
} nnti_recipe;

/* Earlier ones have first call on the budget. The first two stand for LM: where neither is affordable, the problem is
 * large. */
static const nnti_recipe nnti_recipes[] = {{2, 14, NNT_ACTIVATION_TANH, NNT_KEEP_BEST, NNT_BAYESIAN, 300, 60, 0},
                                           {1, 20, NNT_ACTIVATION_TANH, NNT_KEEP_BEST, NNT_BAYESIAN, 300, 50, 0},
                                           {0, 0, NNT_ACTIVATION_TANH, NNT_KEEP_LAST, NNT_BAYESIAN, 40, 15, 0},
                                           {1, 6, NNT_ACTIVATION_SOFTPLUS, NNT_KEEP_LAST, NNT_BAYESIAN, 200, 60, 0},
                                           {1, 24, NNT_ACTIVATION_TANH, NNT_KEEP_LAST, NNT_BAYESIAN, 400, 150, 0},
                                           {3, 12, NNT_ACTIVATION_TANH, NNT_KEEP_BEST, NNT_OFF, 300, 60, 1000},
                                           {2, 12, NNT_ACTIVATION_SOFTPLUS, NNT_KEEP_LAST, NNT_BAYESIAN, 400, 150, 0},
                                           {2, 14, NNT_ACTIVATION_TANH, NNT_KEEP_LAST, 1e-5, 200, 150, 100}};
enum { NNTI_LINEAR_RECIPE = 2 };

static double nnti_affordable_epochs(const nnt_trainer *t, const nnti_committee *c) {
    return NNTI_ALLOWANCE / (c->epoch_cost * (double)t->bank);
}

/* Returns whether the recipe is affordable. */
static int nnti_candidate_cook(const nnt_trainer *t, const nnti_recipe *recipe, nnt_error *err) {
    const int validated = t->bounds[1] < t->bounds[0];
    const long fewest =
        t->train.epochs && t->train.epochs < recipe->fewest_epochs ? t->train.epochs : recipe->fewest_epochs;
    for (int units = recipe->units;; units -= (units + 5) / 6) {
        nnti_committee *c = nnti_candidate_draft(t, NNT_ALGORITHM_LM, NNTI_FULL_COMMITTEE);
        for (int l = 0; !t->net.hidden[0] && l < recipe->layers; l++) c->net.hidden[l] = units;
        if (!c->net.hidden[0]) c->net.hidden[0] = NNT_OFF;
        if (!c->net.activation) c->net.activation = c->net.hidden[0] > 0 ? recipe->activation : NNT_ACTIVATION_TANH;
        if (c->train.decay == 0 && c->train.noise_decay <= 0) c->train.decay = recipe->decay;
        if (!c->train.keep && validated) c->train.keep = recipe->keep;
        if (!c->train.patience && c->train.keep == NNT_KEEP_BEST) c->train.patience = 20;
        nnti_candidate_settle(t, c, err);
        if (err->status) return 0;
        const double affordable = nnti_affordable_epochs(t, c);
        if (!t->train.epochs) c->train.epochs = (long)nnti_clamp(affordable, (double)fewest, (double)recipe->epochs);
        if (affordable >= (double)fewest) return 1;
        if (2 * units <= recipe->units || t->net.hidden[0]) return 0;
    }
}

/* The user's options can make two recipes the same. */
static int nnti_candidate_is_new(const nnt_trainer *t, nnt_error *err) {
    nnti_buffer own = {NULL, 0, 0}, other = {NULL, 0, 0};
    int same = 0;
    for (size_t i = t->candidate_count + 1; i-- && !same;) {
        nnt_train_options train = t->candidates[i].train;
        nnti_buffer *text = i == t->candidate_count ? &own : &other;
        train.epochs = 0;
        text->size = 0;
        if (nnti_options_write(text, &t->candidates[i].net, &train, err)) break;
        same = text == &other && own.bytes && other.bytes && strcmp(own.bytes, other.bytes) == 0;
    }
    nnti_free(own.bytes);
    nnti_free(other.bytes);
    return !same && !err->status;
}

/* What the first round would spend on it. Early stopping mostly comes by epoch 100. */
static double nnti_opening_cost(const nnt_trainer *t, const nnti_committee *c) {
    const int early = c->train.algorithm == NNT_ALGORITHM_LM && c->train.keep == NNT_KEEP_BEST;
    return 2 * c->epoch_cost * (double)t->bank * fmin((double)c->train.epochs, early ? 100 : DBL_MAX);
}

/* Beside LM's candidates, Adam keeps to their allowance. */
static void nnti_add_adam(nnt_trainer *t, int rivals, nnt_error *err) {
    nnti_committee *c = nnti_candidate_draft(t, NNT_ALGORITHM_ADAM, NNTI_FULL_COMMITTEE);
    nnti_candidate_settle(t, c, err);
    if (rivals && !err->status && !t->train.epochs && nnti_affordable_epochs(t, c) < (double)c->train.epochs) {
        const long epochs = (long)fmax(nnti_affordable_epochs(t, c), 15);
        nnti_candidate_draft(t, NNT_ALGORITHM_ADAM, NNTI_FULL_COMMITTEE)->train.epochs = epochs;
        nnti_candidate_settle(t, c, err);
    }
    t->candidate_count++;
}

static void nnti_list_rivals(nnt_trainer *t, int adam, nnt_error *err) {
    double cost = 0;
    for (size_t r = 0; r < NNTI_COUNT(nnti_recipes); r++) {
        if (r == NNTI_LINEAR_RECIPE) {
            const int large = !t->candidate_count;
            if (adam) nnti_add_adam(t, !large, err);
            if (adam) cost += nnti_opening_cost(t, &t->candidates[t->candidate_count - 1]);
            if (large && adam && t->bounds[1] < 20 * t->encoding.input_units) /* wide data may well be linear */
                t->candidate_count += (size_t)nnti_candidate_cook(t, &nnti_recipes[r], err);
            if (large) return;
        }
        if (t->bounds[1] < nnti_recipes[r].fewest_rows || !nnti_candidate_cook(t, &nnti_recipes[r], err)) continue;
        const double more = nnti_opening_cost(t, &t->candidates[t->candidate_count]);
        if ((t->candidate_count && cost + more > 0.6 * NNTI_BUDGET) || !nnti_candidate_is_new(t, err)) continue;
        cost += more;
        t->candidate_count++;
    }
}

/* With nothing to validate on, the evidence regularises one net of modest size. A handful of rows would tell it that
 * all is noise. */
static void nnti_list_alone(nnt_trainer *t, int adam, nnt_error *err) {
    const size_t rows = t->bounds[1], per_unit = t->encoding.input_units + t->encoding.output_units + 1;
    const int units = (int)nnti_clamp((double)rows / (double)(3 * per_unit), 6, 24);
    const double decay = rows < 10 ? 1e-4 : NNT_BAYESIAN;
    const nnti_recipe recipe = {1, units, NNT_ACTIVATION_TANH, NNT_KEEP_AUTO, decay, 300, 50, 0};
    if (nnti_candidate_cook(t, &recipe, err) || !adam) t->candidate_count++;
    else nnti_add_adam(t, 0, err);
}

NNTI_FN void nnti_list_for_table(nnt_trainer *t, nnt_error *err) {
    const int adam = !nnti_asks_for_lm(&t->train);
    if (adam && (nnti_asks_for_descent(&t->train) || t->train.batch)) nnti_add_adam(t, 0, err);
    else if (t->bounds[1] < t->bounds[0]) nnti_list_rivals(t, adam, err);
    if (!t->candidate_count) nnti_list_alone(t, adam, err);
}
/* A trainer's result: a model of the best weights so far, with its report. */

static void nnti_explain_stop(const nnt_train_options *train, nnt_stop stop, long epoch, char *text, size_t size) {
    switch (stop) {
    case NNT_STOP_RUNNING: nnti_format(text, size, "training had not ended at epoch %ld", epoch); break;
    case NNT_STOP_EPOCHS: nnti_format(text, size, "all %ld epochs were run", epoch); break;
    case NNT_STOP_GOAL: nnti_format(text, size, "the training loss reached the goal of %g", train->goal); break;
    case NNT_STOP_VALIDATION:
        nnti_format(text, size, "the validation loss had not improved for %ld epochs", train->patience);
        break;
    case NNT_STOP_TIME: nnti_format(text, size, "the time limit of %g s was reached", train->time_limit); break;
    case NNT_STOP_CALLBACK: nnti_format(text, size, "training was asked to stop after epoch %ld", epoch); break;
    case NNT_STOP_GRADIENT: nnti_format(text, size, "the gradient fell below %g", train->min_gradient); break;
    case NNT_STOP_DAMPING: nnti_format(text, size, "no step lowered the loss, up to the damping's ceiling"); break;
    case NNT_STOP_DIVERGED:
        if (train->algorithm == NNT_ALGORITHM_EKF)
            nnti_format(text, size, "training diverged in epoch %ld; try a smaller --p0 and --q", epoch);
        else if (train->rate <= 0) nnti_format(text, size, "the loss or its derivatives overflowed; scale the data");
        else
            nnti_format(text, size, "training diverged in epoch %ld; try a --rate below %g%s", epoch, train->rate / 10,
                        train->scale == NNT_SCALE_NONE ? ", or leave the scaling on" : "");
        break;
    }
}

static const char *nnti_report_text(const char *text, nnt_error *err) {
    return nnti_copy_text(text, strlen(text), err);
}

static const nnti_learner *nnti_chosen_learner(const nnt_trainer *t, const nnti_committee *leader, size_t index) {
    return &(index / t->bank % 2 && t->candidate_count > 1 ? nnti_partner(t) : leader)->learners[index];
}

static void nnti_report_training(const nnt_trainer *t, const nnti_committee *c, nnt_model *model, nnt_error *err) {
    nnt_report *report = &model->report;
    nnt_train_options used = c->train;
    const nnti_word algorithm = nnti_choice(NNTI_ALGORITHMS, (int)used.algorithm);
    const nnti_word stop = nnti_choice(NNTI_STOPS, (int)t->stop);
    const size_t members = model->info.members / t->bank;
    nnti_buffer settings = {NULL, 0, 0}, search = {NULL, 0, 0};
    char reason[200];
    for (size_t i = 0; i < model->info.members; i++) {
        const nnti_learner *learner = nnti_chosen_learner(t, c, i);
        if (learner->epoch > report->epochs) report->epochs = learner->epoch;
        if (learner->best_epoch > report->best_epoch) report->best_epoch = learner->best_epoch;
        report->resets += learner->resets;
        report->effective_weights += learner->best_freedom / (double)members;
    }
    used.members = members > 1 && !t->continued ? (int)members : 0;
    nnti_explain_stop(&used, t->stop, report->epochs, reason, sizeof reason);
    nnti_options_write(&settings, &c->net, &used, err);
    nnti_search_describe(t, &search, err);
    report->settings = settings.bytes;
    report->search = search.bytes;
    report->algorithm = nnti_report_text(algorithm.text, err);
    report->stop = t->stop;
    report->stop_name = nnti_report_text(stop.text, err);
    report->stop_reason = nnti_report_text(reason, err);
    report->rows = t->samples.own;
    report->skipped = t->samples.bindings[0].data->info.rows - t->samples.own;
    model->device = nnti_choice(t->engine->device, 0);
    model->isa = nnti_choice(NNTI_ISAS, (int)t->engine->isa);
    report->threads = t->engine->threads;
    report->ranks = nnti_group_size(t->train.group);
    report->seconds = t->seconds;
    model->device_report = t->engine->report;
    report->device_report = *model->device_report.name ? &model->device_report : NULL;
}

/* A model, without a report, of members `first`, first + step and so on. */
static nnt_model *nnti_committee_model(const nnt_trainer *t, const nnti_committee *c, size_t first, size_t step,
                                       nnt_error *err) {
    const size_t members = nnti_ceil_div(nnti_committee_ready(c) / t->bank - first, step);
    nnt_model *model = nnti_model_create(members * t->bank, err);
    if (!model) return NULL;
    nnti_encoding_copy(&model->encoding, &t->encoding, err);
    for (size_t i = 0; i < model->info.members && !err->status; i++) {
        const nnti_learner *learner = nnti_chosen_learner(t, c, (first + i / t->bank * step) * t->bank + i % t->bank);
        nnti_member *member = &model->members[i];
        member->first_output = learner->first_output;
        nnti_net_copy(&member->net, &learner->net, err);
        member->weights = NNTI_NEW(double, learner->net.weight_count, err);
        learner->ops->read(learner->state, learner->best, member->weights, err);
    }
    if (!err->status) nnti_model_finish(model, t->train.isa, err);
    return model;
}

/* A net that was trained one step ahead is still scored on its free run, which would otherwise go unseen. */
static nnt_runner *nnti_trainer_runner(const nnt_trainer *t, const nnt_model *model, size_t rows, nnt_error *err) {
    nnt_runner *runner = nnti_runner_open(model, rows, err);
    nnt_runner_set_feedback(runner, t->train.warmup, t->train.one_step < 0 ? NNT_OFF : 0, err);
    return runner;
}

static nnti_test nnti_fold_test(const nnt_trainer *t, size_t fold, const nnt_model *model, nnt_error *err) {
    const nnti_samples *samples = &t->samples;
    const size_t begin = t->bounds[fold + 1], count = t->bounds[fold] - begin;
    nnti_test test = {nnti_trainer_runner(t, model, count, err), &samples->bindings[0], samples->rows + begin, count,
                      0};
    if (samples->count == samples->own) return test;
    test.binding = &samples->bindings[1];
    test.rows = NULL;
    test.count = test.binding->data->info.rows;
    return test;
}

/* Each fold is scored by the members that held it out. */
static void nnti_report_validation(const nnt_trainer *t, const nnti_committee *c, nnt_model *model, nnt_error *err) {
    const size_t folds = nnti_min(t->folds, model->info.members / t->bank);
    if (t->bounds[folds] == t->bounds[0]) return;
    nnti_test *tests = NNTI_NEW(nnti_test, folds, err);
    nnt_model **parts = NNTI_NEW(nnt_model *, folds, err);
    for (size_t f = 0; tests && parts && f < folds; f++) {
        if (folds > 1) parts[f] = nnti_committee_model(t, c, f, t->folds, err);
        tests[f] = nnti_fold_test(t, f, folds > 1 ? parts[f] : model, err);
    }
    if (tests) model->report.validation = nnti_score_tests(tests, folds, err);
    for (size_t f = 0; tests && parts && f < folds; f++) {
        nnt_runner_free(tests[f].runner);
        nnt_model_free(parts[f]);
    }
    nnti_free(tests);
    nnti_free(parts);
}

static void nnti_report_fit(const nnt_trainer *t, nnt_model *model, nnt_error *err) {
    const size_t count = model->info.members > t->bank ? nnti_trainer_train_count(t) : t->bounds[1];
    const nnti_test test = {nnti_trainer_runner(t, model, count, err), &t->samples.bindings[0], t->samples.rows, count,
                            0};
    model->report.train = nnti_score_tests(&test, 1, err);
    nnt_runner_free(test.runner);
}

NNT_API nnt_model *nnt_trainer_model(nnt_trainer *trainer, nnt_error *err) {
    nnt_error spare;
    err = nnti_enter(err, &spare);
    if (!nnti_given(trainer, "trainer", err)) return NULL;
    const nnti_committee *leader = nnti_leader(trainer);
    const uint64_t mode = nnti_flush_denormals();
    for (size_t i = 0; i < nnti_committee_ready(leader); i++)
        if (!leader->learners[i].stop) nnti_learner_settle(&leader->learners[i]);
    nnti_restore_denormals(mode);
    if (nnti_committee_stop(leader) == NNT_STOP_DIVERGED) trainer->stop = NNT_STOP_DIVERGED;
    nnti_trainer_collect_errors(trainer, err);

    nnt_model *model = nnti_committee_model(trainer, leader, 0, 1, err);
    if (!model) return NULL;
    nnti_report_training(trainer, leader, model, err);
    nnti_report_fit(trainer, model, err);
    nnti_report_validation(trainer, leader, model, err);
    if (!err->status) return model;
    nnt_model_free(model);
    return NULL;
}
/* A trainer's rows: which are used, which are held out, and their encoding. */

static nnti_scaling nnti_scaling_for(const nnt_net_options *net, const nnt_train_options *train) {
    nnti_scaling scaling = {train->scale, 1, 1, net->output_activation, train->loss};
    size_t layers = 0;
    for (size_t u = 0; net->graph && net->graph->units && u < net->graph->unit_count; u++)
        if (net->graph->units[u].bias == NNT_OFF) scaling.centre_inputs = scaling.centre_outputs = 0;
    while (layers < NNT_MAX_HIDDEN && net->hidden[layers] > 0) layers++;

    /* While the hidden layers are still open, the output layer may come to be any of the first three. */
    const size_t last = net->hidden[0] ? layers : 2;
    for (size_t k = 0; k <= last; k++) {
        if (net->bias[k] != NNT_OFF) continue;
        if (k == 0 || net->type == NNT_NET_CASCADE) scaling.centre_inputs = 0;
        if (k == last || !net->hidden[0]) scaling.centre_outputs = 0;
    }
    return scaling;
}

/* A model that is trained further cannot take on a class. */
static void nnti_check_classes(const nnti_binding *binding, nnt_error *err) {
    double target;
    for (size_t r = 0; nnti_classifies(binding->encoding) && r < binding->data->info.rows && !err->status; r++)
        if (nnti_binding_targets(binding, r, &target) && target < 0)
            nnti_fail(err, NNT_ERROR_DATA,
                      "row %zu has a class that the model lacks; train a new model, without --from",
                      nnti_row_number(binding->data, r));
}

/* Time steps are all kept, since even an empty one takes time. */
static size_t nnti_list_rows(const nnt_trainer *t, const nnt_data *data, const nnti_binding *binding, size_t *rows,
                             nnt_error *err) {
    if (!t->dynamic) return binding ? nnti_usable_bound_rows(binding, rows, err) : nnti_usable_rows(data, rows);
    nnti_check_time_order(data, err);
    for (size_t r = 0; r < data->info.rows; r++) rows[r] = r;
    return data->info.rows;
}

NNTI_FN void nnti_trainer_list_rows(nnt_trainer *t, const nnt_data *data, nnt_error *err) {
    const nnt_data *more = t->train.validation_data;
    nnti_samples *samples = &t->samples;
    samples->rows = NNTI_NEW(size_t, nnti_add(data->info.rows, more ? more->info.rows : 0), err);
    if (!samples->rows) return;
    if (!t->train.from) {
        samples->own = nnti_list_rows(t, data, NULL, samples->rows, err);
    } else if (!nnti_encoding_copy(&t->encoding, &t->train.from->encoding, err) &&
               !nnti_binding_open(&samples->bindings[0], &t->encoding, data, 0, 1, err)) {
        nnti_check_classes(&samples->bindings[0], err);
        samples->own = nnti_list_rows(t, data, &samples->bindings[0], samples->rows, err);
    }
    samples->count = samples->own;
    if (!samples->own)
        nnti_fail(err, NNT_ERROR_DATA, "none of the %zu rows has an input, a target and a weight above zero",
                  data->info.rows);
}

/* Time steps are cut where a record starts, if one does near the place. */
static size_t nnti_cut_in_time(const nnt_data *data, double share) {
    const size_t count = data->info.rows,
                 held = nnti_min(nnti_max((size_t)(share * (double)count + 0.5), 1), count - 1), cut = count - held;
    for (size_t off = 0; off <= held / 2 && off < cut; off++) {
        if (cut + off < count && nnti_starts_record(data, cut + off)) return cut + off;
        if (nnti_starts_record(data, cut - off)) return cut - off;
    }
    return cut;
}

static void nnti_trainer_split(nnt_trainer *t, const nnt_data *data, nnt_error *err) {
    const nnt_train_options *train = &t->train;
    const size_t count = t->samples.own;
    const int rotate = train->validation > 0 && train->split == NNT_SPLIT_ROTATE;
    nnti_random random = nnti_random_stream(train->seed, NNTI_STREAM_SPLIT);
    t->folds = rotate ? (size_t)nnti_clamp(1 / train->validation + 0.5, 2, 1000) : 1;
    t->bounds = NNTI_NEW(size_t, t->folds + 1, err);
    if (!t->bounds) return;
    t->bounds[0] = t->bounds[1] = count;
    if (rotate)
        t->folds = nnti_max(nnti_deal_folds(data, t->samples.rows, count, t->folds, &random, t->bounds, err), 1);
    else if (train->validation > 0 && t->dynamic) t->bounds[1] = nnti_cut_in_time(data, train->validation);
    else if (train->validation > 0)
        t->bounds[1] -= nnti_hold_out(data, t->samples.rows, count, train->validation,
                                      train->split == NNT_SPLIT_LAST ? NULL : &random, err);
}

/* Of time steps, only those with a target count. */
static void nnti_trainer_encode(nnt_trainer *t, const nnt_data *data, nnt_error *err) {
    nnti_scaling scaling = nnti_scaling_for(&t->net, &t->train);
    size_t count = nnti_trainer_train_count(t), *own = t->dynamic ? NNTI_NEW(size_t, count, err) : NULL, kept = 0;
    for (size_t r = 0; own && r < count; r++)
        if (nnti_has_target(data, r) && nnti_row_weight(data, r) > 0) own[kept++] = r;
    if (own && !kept)
        nnti_fail(err, NNT_ERROR_DATA, "none of the %zu training rows has a target and a weight above zero", count);
    if (t->net.graph && scaling.output == NNT_ACTIVATION_LINEAR) scaling.output = nnti_graph_range(&t->shape);
    const size_t *rows = own ? own : t->samples.rows;
    count = own ? kept : count;
    if (!err->status && !nnti_encoding_fit(&t->encoding, data, rows, count, &scaling, err))
        nnti_binding_open(&t->samples.bindings[0], &t->encoding, data, 1, 1, err);
    if (scaling.loss == NNT_LOSS_HUBER && !scaling.scale && scaling.centre_outputs &&
        scaling.output == NNT_ACTIVATION_LINEAR && !nnti_classifies(&t->encoding))
        nnti_scale_robustly(&t->encoding, data, rows, count, err);
    nnti_free(own);
}

NNTI_FN void nnti_trainer_take_rows(nnt_trainer *t, const nnt_data *data, nnt_error *err) {
    nnti_samples *samples = &t->samples;
    const nnt_data *more = t->train.validation_data;
    nnti_trainer_split(t, data, err);
    if (err->status) return;
    if (!t->train.from) nnti_trainer_encode(t, data, err);
    if (more && !err->status && !nnti_binding_open(&samples->bindings[1], &t->encoding, more, 0, 1, err)) {
        t->bounds[0] = samples->count +=
            nnti_list_rows(t, more, &samples->bindings[1], samples->rows + samples->own, err);
        if (samples->count == samples->own)
            nnti_fail(err, NNT_ERROR_DATA, "no validation row has both an input and a known target");
    }
    if (err->status) return;
    nnti_samples_weigh(samples);
    if (t->dynamic) nnti_samples_age(samples, t->bounds[1], err);
}
/* The search: a race among the candidates. In each round those that are left train two more members, on the same
 * rows as one another. One that falls clearly behind in validation, or that the budget cannot carry, drops out, and
 * the last one left completes its committee. */

typedef struct nnti_standing {
    double loss, shown; /* in validation: the loss that is minimised, and as users see it */
    double mass;        /* of the distinct rows behind them */
} nnti_standing;

/* A net's best epoch is partly luck with its few validation rows, so that loss gets a handicap. With no such
 * rows, only dynamic nets race, by their training loss one step ahead: that of a free run also falls by learning a
 * drift. */
static nnti_standing nnti_standing_of(const nnt_trainer *t, const nnti_committee *c) {
    nnti_standing s = {0, 0, 0};
    double total = 0;
    const int validated = t->bounds[1] < t->bounds[0];
    int sound = 1;
    for (size_t i = 0; i < nnti_committee_ready(c); i++) {
        const nnti_learner *learner = &c->learners[i];
        const double mass = validated ? learner->validation_mass : learner->train_mass,
                     luck = c->train.keep == NNT_KEEP_LAST ? 0 : 4;
        const double loss = validated ? learner->best_loss : learner->one_step.minimised / mass;
        sound &= learner->stop != NNT_STOP_DIVERGED && (mass <= 0 || loss < DBL_MAX);
        if (!sound || mass <= 0) continue;
        s.loss += (mass + luck) * loss * c->handicap;
        s.shown += mass * (validated ? learner->best_shown : learner->one_step.shown / mass);
        s.mass += i / t->bank < t->folds ? mass : 0;
        total += mass;
    }
    s.loss = sound && total > 0 ? s.loss / total : DBL_MAX;
    s.shown = sound && total > 0 ? s.shown / total : nnti_nan();
    return s;
}

/* The best candidate that is still in the race, less those marked in `passed`; NULL if there is none. */
static nnti_committee *nnti_best_candidate(const nnt_trainer *t, unsigned passed) {
    nnti_committee *best = NULL;
    for (size_t i = 0; i < t->candidate_count; i++) {
        nnti_committee *c = &t->candidates[i];
        if (c->dropped || passed >> i & 1) continue;
        if (!best || nnti_standing_of(t, c).loss < nnti_standing_of(t, best).loss) best = c;
    }
    return best;
}

NNTI_FN nnti_committee *nnti_leader(const nnt_trainer *t) { return nnti_best_candidate(t, 0); }

/* Validation cannot tell a close second from the winner, and unlike nets gain most from being averaged. */
NNTI_FN const nnti_committee *nnti_partner(const nnt_trainer *t) {
    const nnti_committee *leader = nnti_leader(t), *partner = leader;
    double nearest = 1 + 3 / sqrt(fmax(nnti_standing_of(t, leader).mass, 100));
    for (const nnti_committee *c = t->candidates; c < t->candidates + t->candidate_count; c++) {
        if (t->dynamic || !c->dropped || c->behind >= nearest || c->train.algorithm != leader->train.algorithm)
            continue;
        if (c->count != leader->count || c->count < 2 * t->bank) continue;
        partner = c;
        nearest = c->behind;
    }
    return partner;
}

/* The multiply-adds of its members so far. An epoch in double counts twice. */
static double nnti_spent_on(const nnti_committee *c) {
    double epochs = 0;
    for (size_t i = 0; i < c->count; i++)
        epochs += (double)(c->learners[i].epoch + c->learners[i].lm.precise_epochs + 1);
    return epochs * c->epoch_cost;
}

/* Drops candidates, and returns how many members those that stay are to have. */
static size_t nnti_search_judge(nnt_trainer *t) {
    nnti_committee *leader = nnti_leader(t);
    const size_t have = leader->count / t->bank, most = (size_t)leader->train.members;
    const nnti_standing lead = nnti_standing_of(t, leader);
    const double reach = lead.mass < 20 ? 1e9 : exp(7 / sqrt(lead.mass)),
                 member_cost = nnti_spent_on(leader) / (double)have;
    double left = NNTI_BUDGET;
    for (size_t i = 0; i < t->candidate_count; i++) left -= nnti_spent_on(&t->candidates[i]);

    /* The rivals share what the leader's next round and half of its later ones leave. */
    double spare = left - member_cost * (1 + (double)(most - have) / 2);
    unsigned passed = 1U << (leader - t->candidates);
    int rivals = 0;
    for (nnti_committee *c; (c = nnti_best_candidate(t, passed)) != NULL; passed |= 1U << (c - t->candidates)) {
        const double cost = 2 * nnti_spent_on(c) / (double)have;
        c->dropped = have == most || cost > spare || nnti_standing_of(t, c).loss / reach >= lead.loss;
        c->behind = nnti_standing_of(t, c).loss / fmax(lead.loss, DBL_MIN);
        spare -= c->dropped ? 0 : cost;
        rivals += !c->dropped;
    }
    if (nnti_committee_stop(leader) == NNT_STOP_DIVERGED) return have;
    if (rivals) return nnti_min(have + 2, most);
    if (t->train.members) return most;
    return nnti_min(have + 2 * (size_t)nnti_clamp(left / (2 * member_cost) + 0.25, 0, (double)most), most);
}

NNTI_FN int nnti_next_round(nnt_trainer *t, nnt_error *err) {
    if (err->status || !t->candidates) return 0;
    size_t members = (size_t)t->candidates->train.members;
    for (size_t i = 0; i < t->candidate_count; i++) t->candidates[i].finished = t->candidates[i].count;
    if (t->round) members = nnti_search_judge(t);
    else if (t->candidate_count > 1 || (!t->train.algorithm && !t->train.members)) members = nnti_min(members, 2);
    if (t->round && members * t->bank == nnti_leader(t)->count) return 0;
    t->round++;
    t->epoch = 0;
    t->running_count = 0;
    for (size_t i = 0; i < t->candidate_count; i++) {
        nnti_committee *c = &t->candidates[i];
        if (!c->dropped) nnti_committee_grow(t, c, members, err);
        for (size_t k = c->finished; k < c->count; k++) t->running[t->running_count++] = &c->learners[k];
    }
    return 1;
}

static void nnti_candidate_describe(const nnt_trainer *t, const nnti_committee *c, nnti_buffer *text, nnt_error *err) {
    const nnti_word algorithm = nnti_choice(NNTI_ALGORITHMS, (int)c->train.algorithm);
    const nnti_net *net = &c->learners->net;
    const double shown = nnti_standing_of(t, c).shown;
    const size_t members = nnti_committee_ready(c) / t->bank;
    const char *whose = t->bounds[1] < t->bounds[0] ? "" : "one-step training ";
    nnti_buffer_print(text, err, "%s", algorithm.text);
    for (size_t l = 0; l < net->layer_count; l++)
        nnti_buffer_print(text, err, "%c%zu", l ? '-' : ' ', net->layers[l].view.units);
    if (t->dynamic) nnti_buffer_print(text, err, " (delays up to %zu)", net->reach);
    if (net->layer_count > 2) nnti_buffer_print(text, err, " %s", net->layers[1].view.activation_name);
    if (c->train.decay == NNT_BAYESIAN) nnti_buffer_print(text, err, ", Bayesian");
    if (c->train.noise_decay > 0) nnti_buffer_print(text, err, ", noise decay %g", c->train.noise_decay);
    if (c->train.decay > 0) nnti_buffer_print(text, err, ", decay %g", c->train.decay);
    if (c->train.keep != NNT_KEEP_LAST && t->bounds[1] < t->bounds[0]) nnti_buffer_print(text, err, ", best epoch");
    if (!nnti_is_finite(shown)) nnti_buffer_print(text, err, ": no result");
    else if (c->train.loss == NNT_LOSS_SQUARED) nnti_buffer_print(text, err, ": %sRMSE %.4g", whose, sqrt(shown));
    else nnti_buffer_print(text, err, ": %sloss %.4g", whose, shown);
    nnti_buffer_print(text, err, " over %zu member%s", members, members == 1 ? "" : "s");
    if (c->dropped && c == nnti_partner(t)) nnti_buffer_print(text, err, ", chosen for every second member");
    else if (c->dropped && c->behind < 1e9) nnti_buffer_print(text, err, ", handicapped loss %.3gx", c->behind);
}

NNTI_FN void nnti_search_describe(const nnt_trainer *t, nnti_buffer *text, nnt_error *err) {
    const nnti_committee *leader = nnti_leader(t);
    nnti_buffer_add(text, "", 0, err);
    if (t->candidate_count < 2) return;
    nnti_candidate_describe(t, leader, text, err);
    nnti_buffer_print(text, err, ", chosen");
    for (size_t i = 0; i < t->candidate_count; i++) {
        if (&t->candidates[i] == leader) continue;
        nnti_buffer_print(text, err, "\n");
        nnti_candidate_describe(t, &t->candidates[i], text, err);
    }
}
/* Making a trainer: its own copy of the options, its candidates and its engine. */

static void nnti_check_data(const nnt_trainer *t, const nnt_data *data, nnt_error *err) {
    if (data->refusal) nnti_fail(err, NNT_ERROR_DATA, "%s", data->refusal);
    if (!data->info.targets) nnti_fail(err, NNT_ERROR_DATA, "the data have no target; name one with --target");
    if (!data->info.inputs && !nnti_is_dynamic(t->net.type))
        nnti_fail(
            err, NNT_ERROR_DATA,
            "the data have no input; name some with --inputs, or predict the targets from their past with --net narx");
}

static const char *nnti_own_text(const char *text, nnt_error *err) {
    return text ? nnti_copy_text(text, strlen(text), err) : NULL;
}

static void nnti_trainer_adopt(nnt_trainer *t, const nnt_data *data, nnt_error *err) {
    const nnt_model *from = t->train.from;
    t->net.input_delays = nnti_own_text(t->net.input_delays, err);
    t->net.output_delays = nnti_own_text(t->net.output_delays, err);
    if (nnti_options_check(&t->net, &t->train, err)) return;
    nnti_choose_task(&t->net, &t->train, data, err);
    if (!from) nnti_check_data(t, data, err);
    if (t->net.graph && !err->status) nnti_net_of_graph(&t->shape, t->net.graph, t->net.output_activation, err);
    t->dynamic = from ? from->info.longest_delay > 0 : nnti_is_dynamic(t->net.type) || t->shape.reach;
    nnti_trainer_list_rows(t, data, err);
    nnti_choose_split(&t->train, data, t->samples.own, t->dynamic, err);
    nnti_trainer_take_rows(t, data, err);
    if (!t->net.graph || err->status) return;
    if (t->net.graph->input_count != t->encoding.input_units || t->net.graph->output_count != t->encoding.output_units)
        nnti_fail(err, NNT_ERROR_ARGUMENT, "the graph has %zu inputs and %zu outputs, but the data need %zu and %zu",
                  t->net.graph->input_count, t->net.graph->output_count, t->encoding.input_units,
                  t->encoding.output_units);
}

/* A run that validation may stop is taken to last a few times its patience. */
static void nnti_add_workload(const nnt_trainer *t, const nnti_committee *c, nnti_workload *work) {
    const nnt_train_options *train = &c->train;
    const double nets = (double)train->members * (double)t->bank, rows = (double)nnti_trainer_train_count(t);
    const double epochs =
        nets * fmin((double)train->epochs, train->patience > 0 ? 5.0 * (double)train->patience : 1e18);
    const double streams = fmax(train->streams, 1);
    const double batch = train->algorithm == NNT_ALGORITHM_EKF ? streams
                         : !nnti_shuffles(train->algorithm)    ? rows
                         : t->dynamic                          ? streams * train->window
                                                               : (double)train->batch;
    work->nets = fmax(work->nets, nets);
    work->multiply_adds += epochs * c->epoch_cost;
    work->epochs += epochs;
    work->steps += epochs * ceil(rows / batch);
    work->time_steps += t->dynamic ? epochs * rows / streams : 0;
}

static nnti_engine *nnti_trainer_engine(const nnt_trainer *t, nnt_error *err) {
    const nnt_train_options *train = &t->train;
    nnti_workload work = {train, train->threads ? (size_t)train->threads : nnti_processors(), 0, 0, 0, 0, 0};
    for (size_t c = 0; c < t->candidate_count; c++) nnti_add_workload(t, &t->candidates[c], &work);
    if (train->device) return train->device->open(train->device, &work, err);
    if (train->tune > 0 || train->work_items || train->device_memory > 0)
        nnti_fail(err, NNT_ERROR_ARGUMENT,
                  "--tune, --work-items and --device-memory need a --device other than the CPU");
    return nnti_cpu_open(work.threads, train->isa, err);
}

static void nnti_trainer_build(nnt_trainer *t, nnt_error *err) {
    const nnt_model *from = t->train.from;
    nnti_access access = NNTI_IN_ORDER;
    size_t learners = 0;
    t->bank = (from ? from->info.bank : t->train.bank > 0) ? t->encoding.output_units : 1;
    t->continued = from != NULL;
    nnti_list_candidates(t, err);
    for (size_t c = 0; c < t->candidate_count; c++) {
        const nnt_train_options *train = &t->candidates[c].train;
        learners = nnti_add(learners, nnti_mul((size_t)train->members, t->bank));
        if (nnti_shuffles(train->algorithm) || train->algorithm == NNT_ALGORITHM_EKF || t->dynamic)
            access = NNTI_AT_RANDOM;
        else if (train->algorithm == NNT_ALGORITHM_LM && access == NNTI_IN_ORDER) access = NNTI_AT_LEISURE;
    }
    t->running = NNTI_NEW(nnti_learner *, learners, err);
    t->states = NNTI_NEW(nnti_state *, learners, err);
    if (err->status) return;
    t->engine = nnti_trainer_engine(t, err);
    if (!t->engine) return;
    t->engine->ops->load(t->engine, &t->samples, access, err);
    nnti_next_round(t, err);
}

NNT_API nnt_trainer *nnt_trainer_create(const nnt_data *data, const nnt_net_options *net,
                                        const nnt_train_options *train, nnt_error *err) {
    nnt_error spare;
    err = nnti_enter(err, &spare);
    nnt_trainer *t = nnti_given(data, "data", err) ? NNTI_NEW(nnt_trainer, 1, err) : NULL;
    if (!t) return NULL;
    const double start = nnti_seconds();
    if (net) t->net = *net;
    if (train) t->train = *train;
    nnti_trainer_adopt(t, data, err);
    const uint64_t mode = nnti_flush_denormals();
    if (!err->status) nnti_trainer_build(t, err);
    nnti_restore_denormals(mode);
    t->train.from = NULL; /* these are not borrowed */
    t->net.graph = NULL;
    t->seconds = nnti_seconds() - start;
    if (!err->status) return t;
    nnt_trainer_free(t);
    return NULL;
}

NNT_API void nnt_trainer_free(nnt_trainer *trainer) {
    if (!trainer) return;
    for (size_t c = 0; c < trainer->candidate_count; c++) nnti_committee_free(&trainer->candidates[c]);
    if (trainer->engine) trainer->engine->ops->close(trainer->engine);
    nnti_samples_free(&trainer->samples);
    nnti_encoding_free(&trainer->encoding);
    nnti_net_free(&trainer->shape);
    nnti_free(trainer->net.input_delays);
    nnti_free(trainer->net.output_delays);
    nnti_free(trainer->bounds);
    nnti_free(trainer->candidates);
    nnti_free(trainer->running);
    nnti_free(trainer->states);
    nnti_free(trainer);
}

#endif

/*
MIT License

Copyright (c) 2026 The nntrain authors

Permission is hereby granted, free of charge, to any person obtaining a copy
of this software and associated documentation files (the "Software"), to deal
in the Software without restriction, including without limitation the rights
to use, copy, modify, merge, publish, distribute, sublicense, and/or sell
copies of the Software, and to permit persons to whom the Software is
furnished to do so, subject to the following conditions:

The above copyright notice and this permission notice shall be included in all
copies or substantial portions of the Software.

THE SOFTWARE IS PROVIDED "AS IS", WITHOUT WARRANTY OF ANY KIND, EXPRESS OR
IMPLIED, INCLUDING BUT NOT LIMITED TO THE WARRANTIES OF MERCHANTABILITY,
FITNESS FOR A PARTICULAR PURPOSE AND NONINFRINGEMENT. IN NO EVENT SHALL THE
AUTHORS OR COPYRIGHT HOLDERS BE LIABLE FOR ANY CLAIM, DAMAGES OR OTHER
LIABILITY, WHETHER IN AN ACTION OF CONTRACT, TORT OR OTHERWISE, ARISING FROM,
OUT OF OR IN CONNECTION WITH THE SOFTWARE OR THE USE OR OTHER DEALINGS IN THE
SOFTWARE.
*/
