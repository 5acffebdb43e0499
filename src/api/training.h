/* ---- Nets ---- */

typedef enum nnt_net_type {
    NNT_NET_AUTO,
    NNT_NET_MLP,     /* each layer feeds the next */
    NNT_NET_CASCADE, /* each layer feeds all later ones */

    /* These are dynamic: they read rows as time steps. Without inputs, each takes the targets' past in their place. */
    NNT_NET_TDNN,        /* an MLP on the inputs and their past */
    NNT_NET_ELMAN,       /* each hidden layer also takes its own values of the step before */
    NNT_NET_JORDAN,      /* the outputs of the step before are fed back */
    NNT_NET_NARX,        /* the past of both inputs and outputs, to a hidden layer and along a linear link */
    NNT_NET_GRU,         /* an Elman net of gated recurrent units, which can keep their values for long */
    NNT_NET_STATE_SPACE, /* a latent state, which moves linearly and through a hidden layer */
    NNT_NET_STRUCTURAL,  /* for a series: the linear forecast of its level, trend and seasons */
    NNT_NET_DYNAMIC      /* whichever of NARX and those two suit the data */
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
    NNT_ACTIVATION_SOFTMAX, /* a classifier's output layer only */

    /* These complete FANN's set. They are computed one number at a time, and so are slower. */
    NNT_ACTIVATION_THRESHOLD, /* 0 below zero, else 1. It has no slope, so a net with one cannot be trained */
    NNT_ACTIVATION_STEPWISE,  /* lines between the points where tanh is 0, +-0.5, +-0.9 and +-0.99; beyond them +-1 */
    NNT_ACTIVATION_GAUSSIAN,  /* exp(-x^2) */
    NNT_ACTIVATION_ELLIOT,    /* x / (1 + |x|) */
    NNT_ACTIVATION_CLIPPED,   /* min(max(x, -1), 1) */
    NNT_ACTIVATION_SINE,      /* sin(x) */

    NNT_ACTIVATION_SILU /* x / (1 + exp(-x)), at vector speed */
} nnt_activation;

/* How the first weights are drawn. */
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
    int hidden[NNT_MAX_HIDDEN]; /* units per hidden layer, up to the first 0; {NNT_OFF} for none */
    nnt_activation activation;  /* of the hidden layers */
    nnt_activation
        output_activation; /* default: linear; for classes softmax, or logistic in a bank or under another loss */
    int bias[NNT_MAX_HIDDEN + 1]; /* one for each layer: NNT_OFF at [k] takes the biases from layer k + 1 alone */
    nnt_init init;
    double init_range[2]; /* low and high, for NNT_INIT_UNIFORM; default -0.5 and 0.5 */
    double density;       /* the share of connections kept, at random; every unit keeps a way in and out. Default 1 */
    const char *input_delays;  /* delays or ranges of them, such as "0:3,12", or "none" */
    const char *output_delays; /* likewise, from 1: the outputs that are fed back */
    int linear_link;           /* 1: the output layer also takes all that the first takes. The default for NARX */
    const nnt_graph *graph;    /* in place of the shape above */
    int embedding; /* the units of the vector that is learnt for each category, in a column of more than 64. NNT_OFF, or
                      a graph, gives each category an input unit instead, as in the other columns */
    int bins; /* the net also takes each number in up to so many bins, as a piecewise-linear encoding; default: none */
    int states;     /* of a state-space net; default: chosen from the data */
    int difference; /* a NARX or state-space net takes and predicts the targets' change over so many steps */
} nnt_net_options;

/* ---- Training ---- */

typedef enum nnt_algorithm {
    NNT_ALGORITHM_AUTO,
    NNT_ALGORITHM_BATCH, /* batch-pattern backpropagation: one step an epoch, on the summed gradient */
    NNT_ALGORITHM_SGD,   /* mini-batch descent on the mean gradient; online when `batch` is 1 */
    NNT_ALGORITHM_RPROP,
    NNT_ALGORITHM_ADAM,
    NNT_ALGORITHM_LM, /* Levenberg-Marquardt; an epoch is one accepted step, and any of L-BFGS after it */
    NNT_ALGORITHM_EKF /* the multistream extended Kalman filter */
} nnt_algorithm;

/* What training minimises. */
typedef enum nnt_loss {
    NNT_LOSS_AUTO,
    NNT_LOSS_SQUARED,
    NNT_LOSS_HUBER,
    NNT_LOSS_CROSS_ENTROPY,
    NNT_LOSS_QUANTILE
} nnt_loss;

#define NNT_MAX_RESIDUALS 16

/* Is given a row, as nnt_data_row has it, and the net's outputs there. It writes the residuals, and in
 * jacobian[j * targets + k] the derivative of residual j by output k; both start as zeros. Threads call it at once. */
typedef void (*nnt_residual_function)(const double *row, const double *outputs, double *residuals, double *jacobian,
                                      void *user);

/* A loss of your own, which is half the sum of the squared residuals. There is an output and a residual for each
 * target. */
typedef struct nnt_custom_loss {
    nnt_residual_function residuals;
    void *user;
    int latent; /* 1: the outputs are no estimates of the targets, and so are not scaled as those. They start near 0 */
} nnt_custom_loss;

/* How the rate changes from epoch to epoch. */
typedef enum nnt_schedule {
    NNT_SCHEDULE_AUTO,
    NNT_SCHEDULE_CONSTANT,
    NNT_SCHEDULE_COSINE,     /* half a cosine, from the rate down to zero over `epochs` */
    NNT_SCHEDULE_EXPONENTIAL /* down to a hundredth of the rate over `epochs` */
} nnt_schedule;

/* How columns of numbers are scaled inside a model. */
typedef enum nnt_scale {
    NNT_SCALE_AUTO,
    NNT_SCALE_STANDARD, /* to a mean of 0 and a standard deviation of 1 */
    NNT_SCALE_RANGE,    /* to the range from -1 to 1 */
    NNT_SCALE_NONE
} nnt_scale;

/* What is done to a number before it is scaled. A model undoes it in its predictions. */
typedef enum nnt_transform {
    NNT_TRANSFORM_AUTO,
    NNT_TRANSFORM_NONE,
    NNT_TRANSFORM_LOG,
    NNT_TRANSFORM_SQRT
} nnt_transform;

/* How much work a search spends. The default is normal. */
typedef enum nnt_effort { NNT_EFFORT_AUTO, NNT_EFFORT_QUICK, NNT_EFFORT_NORMAL, NNT_EFFORT_BEST } nnt_effort;

/* What a classifier's rows count for in training: the same, by default, or so that each class does. */
typedef enum nnt_class_weight {
    NNT_CLASS_WEIGHT_AUTO,
    NNT_CLASS_WEIGHT_NONE,
    NNT_CLASS_WEIGHT_BALANCED
} nnt_class_weight;

/* Which rows are held out for validation. */
typedef enum nnt_split {
    NNT_SPLIT_AUTO,
    NNT_SPLIT_RANDOM,
    NNT_SPLIT_LAST,
    NNT_SPLIT_ROTATE /* each member of a committee holds out other random rows, so together they learn from all */
} nnt_split;

/* Which epoch's weights a model gets. */
typedef enum nnt_keep { NNT_KEEP_AUTO, NNT_KEEP_BEST, NNT_KEEP_LAST } nnt_keep;

/* What a group's ranks divide among them: each net's rows, or whole nets, for which each rank takes all the rows. */
typedef enum nnt_spread { NNT_SPREAD_AUTO, NNT_SPREAD_ROWS, NNT_SPREAD_NETS } nnt_spread;

/* The CPU's vector instructions. */
typedef enum nnt_isa { NNT_ISA_AUTO, NNT_ISA_PORTABLE, NNT_ISA_AVX2, NNT_ISA_AVX512, NNT_ISA_NEON } nnt_isa;

/* Why training stopped. */
typedef enum nnt_stop {
    NNT_STOP_RUNNING,    /* it has not stopped */
    NNT_STOP_EPOCHS,     /* all were done */
    NNT_STOP_GOAL,       /* the training loss reached it */
    NNT_STOP_VALIDATION, /* the patience ran out */
    NNT_STOP_TIME,       /* the time limit passed */
    NNT_STOP_CALLBACK,   /* the callback asked */
    NNT_STOP_DIVERGED,   /* the loss or the weights blew up */
    NNT_STOP_GRADIENT,   /* LM: below min_gradient */
    NNT_STOP_DAMPING,    /* LM: above damping_max */
    NNT_STOP_ERROR       /* nnt_trainer_run failed */
} nnt_stop;

/* A loss here is the mean squared error in the data's units, after any transform (Huber's counterpart of it under that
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

/* Called on the caller's thread after each epoch, or each launch of a population on a device. Return nonzero to stop
 * with the best model so far. */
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
 * the other options allow, and makes a weighted committee of those that validate best together. */
typedef struct nnt_train_options {
    nnt_algorithm algorithm;
    nnt_loss loss;         /* default: squared error, or cross-entropy for softmax outputs */
    double huber;          /* where Huber's loss turns linear, in scaled units; default 1 */
    long epochs;           /* the most to run */
    long batch;            /* rows per step of SGD and Adam; rows in LM's matrix, by default all */
    double rate;           /* per pattern for NNT_ALGORITHM_BATCH; the first step size for Rprop */
    double momentum;       /* default 0.9 for mini-batch SGD, and as Adam's first beta; else none */
    nnt_schedule schedule; /* default: cosine for Adam, else constant */
    double decay; /* adds decay / 2 times the squared weights, less biases, to the mean loss; NNT_DECAY_BAYESIAN lets LM
                     find it */
    double damping;                  /* LM's first addition to the diagonal of J'J; default: scaled to that diagonal */
    double damping_up, damping_down; /* its factors after a failed and a good step; without either, Nielsen's rule */
    double damping_max;              /* LM stops above this. Any of these four leaves out the L-BFGS steps */
    double min_gradient;             /* LM stops once the mean loss's gradient is shorter; default 1e-10 */
    double noise_decay; /* LM: a weight decay of this times the present mean squared error, against the summed one;
                           default 10 on a dynamic net without `decay`, else none */
    nnt_kalman_options kalman;
    int streams;       /* places in the rows that the Kalman filter, or SGD or Adam on a dynamic net, reads at once */
    int window;        /* steps of backpropagation through time, which LM has no use for; default 10 */
    long warmup;       /* as for nnt_runner_set_feedback */
    int one_step;      /* 1: train on measured targets throughout, and never on the free run */
    int members;       /* nets whose outputs are averaged; default 1, or a search's choice */
    int bank;          /* 1: each member is a net per output, which stops on its own */
    double validation; /* share of the rows held out; NNT_OFF trains on all. Default 0.15; 0.1 in rotation; none of very
                          few rows, or of a short record */
    const nnt_data *validation_data; /* validate on these rows instead */
    nnt_split split;   /* default: last for time steps and dated rows; else rotate in a search, and random otherwise */
    long patience;     /* epochs to wait for a better validation loss; NNT_OFF never stops */
    nnt_keep keep;     /* the weights of the epoch that validated best, by default, or of the last */
    double goal;       /* stop at this training loss */
    double time_limit; /* seconds */
    nnt_scale scale;
    uint64_t seed;         /* default 0, or that of `from` */
    int threads;           /* default: the processors that this process may use, less other ranks' shares */
    nnt_isa isa;           /* force an instruction set; default: the best that the CPU has */
    const nnt_model *from; /* go on from this model's nets, weights and scaling. Its loss, decay, split and seed become
                              the defaults */
    nnt_callback callback;
    void *user;                    /* handed to the callback */
    nnt_group *group;              /* from nntrain_mpi.h, which has its rules; default: this process alone */
    nnt_device *device;            /* default: the CPU */
    int tune;                      /* 1: time the device's kernel settings on this net, and take the fastest */
    int work_items;                /* per neuron, in a device's online backpropagation; default: by the fan-in */
    double device_memory;          /* the most to take there, in megabytes; default: most of what is free */
    nnt_spread spread;             /* default: nets, where there are enough of them and one rank has all the rows */
    nnt_transform transform;       /* default: none, or a search's choice */
    const char *transform_columns; /* a column list, of the inputs and targets that get it; default: the targets */
    int tf32; /* 1: under CUDA, LM forms J'J on the tensor cores, with 10 bits, for as long as its damping allows */
    nnt_effort effort;
    nnt_class_weight class_weight;
    int relevance;       /* 1: under LM or Adam, each input's weights find a decay of their own */
    double weight_decay; /* Adam shrinks the weights by this times the rate at each step, which makes it AdamW */
    double quantile; /* for NNT_LOSS_QUANTILE: the share of the targets that are to lie below the prediction; default
                        0.5 */
    const char *increasing, *decreasing; /* column lists, of the inputs with which no output may fall, or rise */
    nnt_custom_loss custom_loss;
} nnt_train_options;

#ifndef NNTRAIN_NO_TRAIN
/* Trains to the end. Diverged training is an error; a trainer would keep the last sound weights. */
NNT_API nnt_model *nnt_fit(const nnt_data *data, const nnt_net_options *net, const nnt_train_options *train,
                           nnt_error *err);

/* A trainer borrows its data sets, device and group. */
NNT_API nnt_trainer *nnt_trainer_create(const nnt_data *data, const nnt_net_options *net,
                                        const nnt_train_options *train, nnt_error *err);

/* Runs `epochs` more, or to the end when that is 0, and returns why it stopped: NNT_STOP_RUNNING if it
 * has not, and NNT_STOP_ERROR on failure. How a run is cut into calls does not change its result. A stop by the
 * callback is not final. */
NNT_API nnt_stop nnt_trainer_run(nnt_trainer *trainer, long epochs, nnt_error *err);

/* A new model with the weights so far that `keep` asks for; without validation rows, the latest sound ones. */
NNT_API nnt_model *nnt_trainer_model(nnt_trainer *trainer, nnt_error *err);
NNT_API void nnt_trainer_free(nnt_trainer *trainer);

/* A checkpoint holds all of a trainer's state. It replaces only a checkpoint or an empty file, which a failed or
 * interrupted save leaves as it was.
 *
 * Resuming takes the place of nnt_trainer_create, and leads to the same bits as a run that never stopped. The data and
 * options must be those of that run, apart from the epochs, the time limit, which counts anew, and what concerns only
 * the machine. Where the file does not exist, or `bytes` is NULL, training starts afresh.
 *
 * In a group all ranks make these calls. Rank 0's file or bytes are the ones written and read. */
#ifndef NNTRAIN_NO_STDIO
NNT_API nnt_status nnt_trainer_save(nnt_trainer *trainer, const char *path, nnt_error *err);
NNT_API nnt_trainer *nnt_trainer_resume(const char *path, const nnt_data *data, const nnt_net_options *net,
                                        const nnt_train_options *train, nnt_error *err);
#endif
NNT_API size_t nnt_trainer_save_memory(nnt_trainer *trainer, void *buffer, size_t capacity, nnt_error *err);
NNT_API nnt_trainer *nnt_trainer_resume_memory(const void *bytes, size_t size, const nnt_data *data,
                                               const nnt_net_options *net, const nnt_train_options *train,
                                               nnt_error *err);

/* ---- Options as text ---- */

/* An option, under the name that the command line gives it. */
typedef struct nnt_option {
    const char *name;    /* "time-limit" */
    const char *value;   /* "SECONDS", or the choices with | between; NULL for a switch, which takes yes or no */
    const char *section; /* "data", "net", "training", or "run" for what prediction shares */
    const char *help;
} nnt_option;

NNT_API const nnt_option *nnt_option_at(size_t index); /* NULL past the last */

/* All of them, as a JSON list of objects with those members. It returns the size, and with a NULL buffer only measures.
 */
NNT_API size_t nnt_options_json(void *buffer, size_t capacity, nnt_error *err);

/* Parses "algorithm=adam hidden=20,10 target='flow rate'". NULL or "" gives the defaults. Where a setting can
 * be turned off, 0 does what NNT_OFF does. "auto" restores a default, but as the decay it is NNT_DECAY_BAYESIAN. */
NNT_API nnt_options *nnt_options_create(const char *text, nnt_error *err);

/* Sets one option, whose value needs no quotes. A later value replaces an earlier one; "missing" adds to them. */
NNT_API nnt_status nnt_options_set(nnt_options *options, const char *name, const char *value, nnt_error *err);

/* The structs inside, to pass on or to change. */
NNT_API nnt_load_options *nnt_options_for_load(nnt_options *options);
NNT_API nnt_net_options *nnt_options_for_net(nnt_options *options);
NNT_API nnt_train_options *nnt_options_for_train(nnt_options *options);
NNT_API void nnt_options_free(nnt_options *options);
#endif
