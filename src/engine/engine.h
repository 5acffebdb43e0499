/* What training asks of an engine. An engine holds the samples once, and any number of nets with their optimiser
 * state, in its own memory. The algorithms are written over this table alone. */
#ifndef NNTI_ENGINE_H
#define NNTI_ENGINE_H

#include "base/group.h"
#include "data/samples.h"
#include "engine/covariance.h"
#include "engine/device.h"
#include "kernels/kernels.h"
#include "net/net.h"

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
    NNTI_SLOTS,

    /* A net that is linearised has these too, in the widest precision that the engine has. */
    NNTI_ORIGIN = NNTI_SLOTS, /* the weights that steps start from */
    NNTI_TRIAL,
    NNTI_STEP,
    NNTI_SLOPE,
    NNTI_EXTRA,
    NNTI_ALL_SLOTS,
    NNTI_ZEROS = NNTI_ALL_SLOTS
} nnti_slot;

typedef enum nnti_part { NNTI_ALL_WEIGHTS, NNTI_FREE_WEIGHTS, NNTI_FREE_LESS_BIASES } nnti_part;

/* Sums over the wide slots: w is the origin, t the trial, d the step and g the slope. */
typedef struct nnti_measures {
    double tt, dd, gg, dg;            /* over all weights */
    double part_ww, part_tt, part_dd; /* over a part of them */
} nnti_measures;

/* What `solve` finds a step against. */
typedef enum nnti_side { NNTI_NO_STEP, NNTI_PLAIN_STEP, NNTI_EXTRA_STEP, NNTI_NEXT_STEP } nnti_side;

/* Of J'J. An engine that has no reduced precision takes its usual one. */
typedef enum nnti_precision { NNTI_REDUCED = -1, NNTI_USUAL, NNTI_IN_DOUBLE } nnti_precision;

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
    nnt_group *group;                 /* the ranks that share the net's rows, or NULL; see the operations */
    size_t warmup;                    /* the time steps at the start of a record that only set the state */
    size_t streams, window;           /* for `unroll`, `window` and `filter` */
    const nnt_kalman_options *kalman; /* with nothing left to choose; NULL where `filter` is not called */
    double quantile;
    size_t stretch; /* unless 0, `loss` and `linearise` cut each record every so many steps; `gradient` is not called */
} nnti_objective;

/* After a cut the net starts from rest, and is primed on the steps before as a record is by its warm-up. So stretches
 * can run side by side. This takes the next off `left`, with any whole records that follow it and fit its length.
 * Cuts go by the steps' ages alone, so they are the same however ranks divide the records. */
NNTI_INLINE nnti_span nnti_take_stretch(const nnti_samples *samples, const nnti_objective *objective, nnti_span *left) {
    const size_t begin = left->begin, end = begin + objective->stretch;
    left->begin = end < left->end ? end - samples->ages[end] % objective->stretch : left->end;
    return nnti_span_of(begin, left->begin);
}

NNTI_INLINE size_t nnti_priming(const nnti_net *net, size_t warmup) { return nnti_max(net->warmup, warmup); }

/* A record's first stretch has none. */
NNTI_INLINE size_t nnti_stretch_priming(const nnti_samples *samples, const nnti_objective *objective, nnti_span span) {
    return span.begin < span.end ? nnti_min(nnti_priming(objective->net, objective->warmup), samples->ages[span.begin])
                                 : 0;
}

/* With a list, the span's numbers are places in it. NNTI_IN_ORDER allows no list. */
typedef struct nnti_rows {
    const size_t *list;
    nnti_span span;
} nnti_rows;

NNTI_INLINE size_t nnti_row_at(nnti_rows rows, size_t index) {
    return rows.list ? rows.list[nnti_span_at(rows.span, index)] : nnti_span_at(rows.span, index);
}

typedef void (*nnti_job)(void *context, size_t index);

/* An operation does nothing when the error is set. Vectors cross as doubles, in the net's order.
 *
 * Under a group, the samples and any rows may be empty: their loss, gradient and system are then zero. Only
 * `linearise`, `solve` and `filter` call the group; `run` and `unroll` are not used. An operation that fails may return
 * at once, leaving out its remaining calls of the group, and the training loop tells the other ranks. A call of the
 * group sets the error when another rank has failed. */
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
    double (*norm)(nnti_state *state, nnti_slot slot, nnt_error *err); /* the sum of squares, of a narrow slot */

    /* For the wide slots. The first makes to = x + factor y, where y counts only in `part`, and x may be NNTI_ZEROS.
     * The last reads the values of a span of weights into their places. */
    void (*combine)(nnti_state *state, nnti_slot to, nnti_slot x, double factor, nnti_slot y, nnti_part part,
                    nnt_error *err);
    nnti_measures (*measure)(nnti_state *state, nnti_part part, nnt_error *err);
    void (*peek)(nnti_state *state, nnti_slot slot, size_t first, size_t count, double *values, nnt_error *err);

    nnti_loss (*loss)(nnti_state *state, nnti_rows rows, nnt_error *err);
    nnti_loss (*gradient)(nnti_state *state, nnti_rows rows, nnt_error *err); /* summed, into NNTI_GRADIENT */

    /* Steps are numbered from 1, for Adam's corrections. Biases do not decay. */
    void (*step)(nnti_state *state, const nnti_rule *rule, uint64_t number, nnt_error *err);

    /* A gradient and a step for each batch of the rows, which have no gap. Returns the losses met on the way. */
    nnti_loss (*run)(nnti_state *state, nnti_rows rows, size_t batch, const nnti_rule *rule, uint64_t number,
                     nnt_error *err);

    /* Forms the Gauss-Newton system J'J and J'r; the second is never reduced. Puts J'r, the gradient, in NNTI_SLOPE,
     * and returns the largest diagonal entry. The system lasts until the job ends, or another state is linearised.
     * Under a group it is that of all ranks' rows, by nnti_group_sum in any layout that the net alone decides; so there
     * is no dual form. The sums behind `persistence` are the group's too. */
    double (*linearise)(nnti_state *state, nnti_rows rows, nnti_precision precision, nnt_error *err);

    /* Factors J'J + shift I, and returns 0 if that is not positive definite. NNTI_STEP becomes the step against J'r, or
     * against J'r + NNTI_EXTRA. NNTI_NEXT_STEP is the latter from the latest factors, whatever `shift` is. */
    int (*solve)(nnti_state *state, double shift, nnti_side side, nnt_error *err);

    /* The trace of J'J (J'J + shift I)^-1, from the latest factors: the effective number of weights. */
    double (*effective_params)(nnti_state *state, nnt_error *err);

    /* Where the samples are time steps, a span of them starts a record, and has no gap and no list. Between warm-ups
     * on measured targets the net then runs free for `horizon` steps: from 0, which is one step ahead, to NNTI_NONE. */
    void (*set_horizon)(nnti_state *state, size_t horizon);

    /* While this is on, `solve` leaves the weights of the net's loop where they are. */
    void (*hold_loop)(nnti_state *state, int on);

    /* The correlation of each residual with the one a step before, in the latest `linearise`; 0 for a static net. */
    double (*persistence)(nnti_state *state);

    /* These two read the rows in streams of equal length, the first from place `offset`, wrapping around at the end.
     * The first takes a step of the rule after each window of time steps. The second is the Kalman filter, whose Q goes
     * geometrically from q[0] to q[1]; it adds the resets of P to `resets`. Both return the losses met on the way.
     *
     * Under a group every rank has all the streams, and the rows are a list with a place for each row of any rank. A
     * stream passes over a place that holds NNTI_NONE, which another rank reads, and is not primed if it starts at one.
     * Time steps come back to a rank only where a record starts, and the rows that prime a stream are the samples just
     * before its first. In each step `filter` gives nnti_group_gather its own measurements, perhaps none, and updates
     * with all of them. The losses are this rank's alone. */
    nnti_loss (*unroll)(nnti_state *state, nnti_rows rows, size_t offset, const nnti_rule *rule, uint64_t number,
                        nnt_error *err);
    nnti_loss (*filter)(nnti_state *state, nnti_rows rows, size_t offset, const double q[2], long *resets,
                        nnt_error *err);

    /* What `unroll` does for window `index`, short of the step: the gradient, summed and not yet cut to a length, goes
     * into NNTI_GRADIENT. Window 0 places the streams. The others follow in order, with the weights as they are then,
     * and with no `loss` or `gradient` between. Only a group needs this, and the rows are then a list as above. */
    nnti_loss (*window)(nnti_state *state, nnti_rows rows, size_t offset, size_t index, nnt_error *err);

    /* The filter's P, after an epoch. `c` comes with its weights and side; the first call opens it. */
    void (*give_covariance)(nnti_state *state, nnti_covariance *c, nnt_error *err);
    void (*take_covariance)(nnti_state *state, nnti_covariance *c, nnt_error *err);

    /* From now on a static net takes each input unit times its gain. LM's nets with embeddings do not. */
    void (*set_gains)(nnti_state *state, const double *gains, nnt_error *err);
} nnti_engine_ops;

/* What a device may offer beside an engine: whole epochs of many nets at once, with each one's damping, tests and
 * reasons to stop kept beside it. The nets may be of any engine on the host. */
struct nnti_learner;
typedef struct nnti_population nnti_population;
struct nnti_population {
    int (*takes)(const nnti_population *population, const struct nnti_learner *learner);

    /* Runs up to `most` epochs of nets that it takes and that have not stopped, and returns how many it allowed. */
    long (*advance)(nnti_population *population, struct nnti_learner *const *learners, size_t count, long most,
                    nnt_error *err);
    void (*close)(nnti_population *population);
};

struct nnti_engine {
    const nnti_engine_ops *ops;
    const char *device;
    nnt_isa isa;
    int threads;
    nnt_device_report report;    /* without a name where no device was given */
    nnti_population *population; /* owned, or NULL */
};

/* What a run is expected to take, over all its nets, for a device to weigh itself against the CPU. */
typedef struct nnti_workload {
    const nnt_train_options *options;
    size_t threads; /* that this process may use */
    double nets;    /* that train side by side */
    double multiply_adds, epochs;
    double steps;      /* that move the weights */
    double time_steps; /* that dynamic nets must take one after another */

    /* Where all is plain LM, but for a search's other candidates: the most weights, and products in a J'J. Else 0. */
    double lm_weights, lm_products;
    const char *cpu_only; /* what the run has that no device takes, or NULL */
} nnti_workload;

NNTI_FN nnti_engine *nnti_cpu_open(size_t threads, nnt_isa isa, nnt_error *err);

/* cpu_stretches.c. Whether the CPU can run the net's stretches side by side. */
NNTI_FN int nnti_suits_lanes(const nnti_net *net);

/* monotone.c. For each weight, 1 where it may not be negative, -1 where not positive, or 0: in a new array, or NULL
 * where no input is monotone. The CPU engine keeps the weights so. */
NNTI_FN double *nnti_monotone_signs(const nnti_net *net, const nnti_encoding *encoding, size_t first_output,
                                    nnt_error *err);

/* A window's gradient that has exploded is cut down to this length. */
NNTI_INLINE double nnti_longest_gradient(const nnti_rule *rule) { return 5 / rule->gain; }

/* The rule of step `number`: Adam's moments start at zero, and its rate makes up for that. */
NNTI_INLINE nnti_rule nnti_rule_at(const nnti_rule *rule, uint64_t number) {
    nnti_rule at = *rule;
    if (rule->method < NNTI_ADAM) return at;
    const double factor = sqrt(1 - pow(NNTI_ADAM_BETA2, (double)number)) / (1 - pow(rule->momentum, (double)number));
    at.rate *= factor;
    if (rule->method == NNTI_ADAMW) at.decay /= factor;
    return at;
}

#endif
