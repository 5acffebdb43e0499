/* What the host and the kernels both know: the tables of a net, and the kernels' arguments. It is C, OpenCL C and CUDA
 * C at once. Counts are ints, so no buffer holds 2^31 numbers.
 *
 * Every unit has a place: first those of the plan's operations from 1 up, then the inputs. Each operation is followed
 * by one more place, whose value is 1, so a bias is one more column of a dense operation's last link. */
#ifndef NNTI_GPU_SHARED_H
#define NNTI_GPU_SHARED_H

/* As in net/plan.h. */
typedef struct nnti_gpu_op {
    int kind, units, place, activation, function;
    int offset, length, bias; /* of its weights; of a unit's row of them; whether that ends in a bias */
    int categories;
    int first_link, end_link; /* to its operands */
    int first_use, end_use;   /* to the operations that take it */
} nnti_gpu_op;

/* The place and units are those of the far end. `weight` is the link's first, and `length` that of its matrix's rows.
 * For a use by an elementwise operation the length is 0, and `weight` is twice that one's number, plus 1 for its second
 * operand. */
typedef struct nnti_gpu_link {
    int place, units, delay, weight, length;
} nnti_gpu_link;

enum { NNTI_TAP_BIAS = 1, NNTI_TAP_MASKED = 2 };

/* One for each weight, whose derivative is its owner's delta times its source's value. A last one stands for the
 * residual, which lies in the place after the outputs. */
typedef struct nnti_gpu_tap {
    int owner, source;
    int row;   /* in J'J */
    int index; /* in a gather's table, where that value counts as 1 if it is this, and else as 0; otherwise 0 */
    short delay, flags;
} nnti_gpu_tap;

typedef struct nnti_gpu_net {
    nnti_real huber;
    int loss, activation; /* of the outputs */
    int ops, weights, masked, max_delay;
    int inputs, outputs;
    int inner, last, places;  /* the place of the inputs; of the outputs; their number */
    int links, taps, factors; /* where these lie in the table, in ints. A factor turns a loss into the one shown */
    int gains, gained;        /* likewise for the gains of the inputs; whether there are any */
} nnti_gpu_net;

/* A sample is its inputs, all targets, its weight and, for time steps, its age over and modulo NNTI_AGE_BASE. */
enum { NNTI_AGE_BASE = 4096 };

typedef struct nnti_gpu_rows {
    int width, target, weight; /* of a sample; the columns of the net's first target, or -1, and of the weight */
    int begin, gap_begin, gap, listed;
    int count;
    int per_step; /* the rows that each of the control's steps moves on by */
} nnti_gpu_rows;

typedef struct nnti_gpu_rule {
    nnti_real rate, momentum, gain, decay;
    nnti_real number;  /* of the first step */
    nnti_real longest; /* a gradient is cut down to this length, unless it is 0 */
    int method;
} nnti_gpu_rule;

enum { NNTI_STREAM_ITEMS = 256 }; /* the most in a group */

/* At time t, stream i is in row (offset + i stride + t) % wrap, and counts while i length + t < all. It is primed from
 * time `first` to 0. Its frames lie in a ring of `keep`, a power of two. */
typedef struct nnti_gpu_time {
    int now, first, offset, stride, wrap, length, all;
    int warmup, horizon, window; /* the horizon is -1 for a free run */
    int keep, ring;              /* a group works on the latest `ring` of them */
    int frame, bptt;             /* their sizes */
    int staged; /* the host has put the priming rows in place. Otherwise they are the samples before the first */
    int looped; /* the outputs are fed back */
    int fed;    /* the measured steps between two runs */
} nnti_gpu_time;

/* A row of H is followed by its innovation, its variance, and the parts of that which each slice of its weights gives.
 */
enum { NNTI_P_STRIP = 64, NNTI_SLICES = 10, NNTI_H_TAIL = 2 + NNTI_SLICES };

/* P is blocks of `side` squared, n weights in all. A row of the system holds S, from column `x` on X, and then e. */
typedef struct nnti_gpu_kalman {
    nnti_real r, restart, q, fall; /* Q is q e^(fall t) for each stream */
    int m, n, side, x, ld;
    int streams, slices;
} nnti_gpu_kalman;

typedef struct nnti_gpu_call {
    nnti_gpu_net net;
    nnti_gpu_rows rows;
    nnti_gpu_rule rule;
    nnti_gpu_time time;
    nnti_gpu_kalman kalman;
    int n; /* a tile has a row for each place, of so many patterns; those past the count weigh nothing */
    int op, link, team, parts; /* team: the work-items of a neuron */
    int steps, task;
    int ld;                  /* of a matrix that the kernel writes */
    int accumulate, advance; /* whether to add to the result; and to count a step in the control */
} nnti_gpu_call;

enum { NNTI_FIND_LOSS, NNTI_FIND_GRADIENT, NNTI_TAKE_STEPS };
enum { NNTI_APPLY_UPDATE = 1, NNTI_PROPAGATE = 2 };
enum { NNTI_AS_IT_IS, NNTI_ACTIVATE, NNTI_DERIVE };

/* A sum with what rounding took from it. */
typedef struct nnti_gpu_sum {
    nnti_real high, low;
} nnti_gpu_sum;

typedef struct nnti_gpu_loss {
    nnti_gpu_sum minimised, shown;
} nnti_gpu_loss;

/* The scalars of a net. Since the step is counted here, a launch can be repeated with the same arguments. */
typedef struct nnti_gpu_control {
    int failed; /* a factorisation has */
    int resets;
    nnti_real restart, fresh; /* the variance that P is to start again from, or 0; that which it did in this step */
    nnti_real q;              /* still to be added to P */

    /* These start from zero in each operation. */
    int step, unused;
    nnti_real squares;
    nnti_gpu_loss loss;
} nnti_gpu_control;

/* Row-major C = finish(C + sign A B), or without C on the right, for each of a batch. The derivative is found from the
 * values in Y, which has the shape of one C. */
typedef struct nnti_gpu_product {
    int m, n, k;
    int a, lda, a_transposed;
    int b, ldb, b_transposed;
    int c, ldc, y;
    int batch, a_step, b_step, c_step;
    int sign, accumulate, finish, activation;
    int upper;   /* what lies below the diagonal does not matter */
    int reduced; /* A and B may be rounded to TF32 */
} nnti_gpu_product;

enum { NNTI_COLUMNS = 32 }; /* of B that one group substitutes */

/* A triangle U of order n, and for substitution `columns` right-hand sides B. */
typedef struct nnti_gpu_triangle {
    int n, u, ld;
    int columns, b, ldb;
    int backward; /* B = U^-1 B, and otherwise U'^-1 B */
} nnti_gpu_triangle;

/* For the kernels of vectors.cl, which say what their option is. */
typedef struct nnti_gpu_vectors {
    nnti_gpu_net net;
    nnti_gpu_sum factor;
    int outside;         /* the flags of the weights that do not count */
    int order, ld, dual; /* of the system */
    int loop, held;      /* the place where the net's loop starts; whether it is held */
    int option;
} nnti_gpu_vectors;

/* A run of weights as a layer's matrix, or as plain weights where the length is 1. */
typedef struct nnti_gpu_side {
    int first, units, length;
} nnti_gpu_side;

enum { NNTI_PAIRED_RUN = 512 }; /* of patterns that a group pairs */

/* A block of J'J, between the weights x and the weights y. */
typedef struct nnti_gpu_block {
    nnti_gpu_net net;
    nnti_gpu_side x, y;
    int deltas, sources; /* their pairs */
    int n, parts, ld;    /* patterns; partial sums; the total's rows */
    int packed;          /* where its sums lie among those of all blocks */
    int square;          /* its partial sums are a whole square, of which the upper triangle counts */
} nnti_gpu_block;

#if !defined(NNTI_DOUBLES) || NNTI_DOUBLES
/* What an epoch changes in a net of a population, as optim/learner.h has it. */
typedef struct nnti_gpu_progress {
    double loss, shown, damping, growth, decay, effective_params, largest;
    int epoch, record_epoch, precise_epochs, stop;
} nnti_gpu_progress;

/* Its offsets count the numbers of their buffers. */
typedef struct nnti_gpu_learner {
    nnti_gpu_progress progress;
    double validation_loss, record, best_loss, best_shown, best_effective_params;
    double train_mass, validation_mass, shown_factor;
    double goal, min_gradient, damping_up, damping_down, damping_max, noise_decay, huber, lbfgs_worth;
    double caution, fall, ceiling, held; /* of the evidence */
    nnti_gpu_net net;
    nnti_gpu_rows train, validation;
    int best_epoch, best_is_latest;
    int epochs, patience, keep_last, bayesian, lbfgs_steps; /* the patience is 0 for none */
    int table, store,
        vectors;     /* the last are its weights, its best ones, and two losses for each epoch of the launch */
    int tile, panel; /* patterns, and rows of the factors, that local memory holds */
} nnti_gpu_learner;
#endif

/* A group's local memory starts with doubles: for its sums, and for the pairs of NNTI_LBFGS_STEPS. */
enum { NNTI_POPULATION_ITEMS = 256, NNTI_MOST_PAIRS = 32, NNTI_LM_VECTORS = 7 };
enum { NNTI_GROUP_DOUBLES = NNTI_POPULATION_ITEMS + 4 + 2 * NNTI_MOST_PAIRS };

typedef struct nnti_gpu_population {
    int count, epochs;
    int scratch; /* for each group */
} nnti_gpu_population;

#endif
