/* One net in training: its epochs, its best weights and its reasons to stop. */
#ifndef NNTI_LEARNER_H
#define NNTI_LEARNER_H

#include "base/group.h"
#include "engine/engine.h"
#include "model/model.h"
#include "optim/costs.h"

/* The scalars of Levenberg-Marquardt. Its vectors are the engine's wide slots. */
typedef struct nnti_lm {
    nnti_loss loss;          /* at the origin */
    double damping, growth;  /* mu; Nielsen's factor after the next failure */
    double decay;            /* lambda, against the summed loss */
    double effective_params; /* gamma, the effective number of weights */
    double largest;          /* on the diagonal of the latest J'J */
    long precise_epochs;     /* that needed double */
    size_t taken;            /* of the shuffled rows, by semi-batches */
    nnti_lbfgs_plan plan;
} nnti_lm;

/* How the evidence may move lambda: to `caution` times its estimate, down by `fall` in an epoch at most, and for the
 * first `held` epochs not above the ceiling times the rows. */
typedef struct nnti_annealing {
    double caution, fall, ceiling;
    long held;
} nnti_annealing;

/* A net that already passes through its few rows would have no cause to give up an input, so under relevance lambda
 * falls by twenty decades over the whole run. One that takes all for noise at first would never recover. */
NNTI_INLINE nnti_annealing nnti_annealing_of(const nnt_train_options *options) {
    const nnti_annealing plain = {1, 2, 0, 0};
    const nnti_annealing slow = {1.5, fmin(pow(10, 20 / (double)options->epochs), 2), 3e-5,
                                 options->keep == NNT_KEEP_LAST ? options->epochs / 7 : 0};
    return options->relevance > 0 ? slow : plain;
}

/* The ranks' requests to stop. One takes effect only after a message has carried it to all. */
typedef struct nnti_stop_request {
    nnt_stop wanted; /* this rank's */
    nnt_stop result; /* the first that was carried */
    int rank;        /* whose that was */
} nnti_stop_request;

NNTI_INLINE void nnti_stop_request_add(nnti_stop_request *stop_request, nnt_stop wanted, int sender) {
    if (!wanted || stop_request->result) return;
    stop_request->result = wanted;
    stop_request->rank = sender;
}

/* Descent over a group: the latest message, and what it told. */
typedef struct nnti_ahead {
    double *message; /* it starts with the summed gradient */
    nnti_loss train, validation;
    int finite; /* the weights are */
    int ready;  /* it is the first of an epoch, on the present weights and horizon */
    int dealt;  /* that epoch has its order, or its streams' offset. One process may find this in a checkpoint */
    nnti_rows streams;
    size_t offset;
} nnti_ahead;

typedef struct nnti_learner nnti_learner;

/* An algorithm, as a learner sees it. */
typedef struct nnti_optimiser {
    void (*prepare)(const nnti_learner *learner, const nnti_samples *samples, nnti_objective *objective); /* or NULL */
    void (*start)(nnti_learner *learner, nnt_error *err);   /* its own state, once the engine has the weights */
    void (*restart)(nnti_learner *learner, nnti_loss loss); /* on a new loss, with this value; or NULL */

    /* Returns the training loss that it met, summed over the group. It sets `stop` where it could take no step. */
    nnti_loss (*epoch)(nnti_learner *learner);

    nnti_method method; /* the rule of one that follows the gradient */
    int shuffles;       /* it steps on the mean gradient of each mini-batch */
    nnti_access access;
    int keeps_origin, keeps_covariance; /* what a checkpoint needs beside the narrow slots */
} nnti_optimiser;

NNTI_FN const nnti_optimiser *nnti_optimiser_of(nnt_algorithm algorithm);

/* What a learner asks of dist/ where ranks divide its rows. */
typedef struct nnti_data_parallel {
    /* This rank's part: of a span of its own samples; of places in `order`; of the streams from `offset`. */
    nnti_span (*own_span)(const nnt_group *group, const nnti_samples *samples, nnti_span span);
    nnti_rows (*own_batch)(const nnti_learner *learner, size_t first, size_t count);
    nnti_rows (*own_streams)(const nnti_learner *learner, size_t offset);

    /* Gradient descent, with one allreduce for each step. */
    void (*start_descent)(nnti_learner *learner, nnt_error *err);
    nnti_loss (*descent_epoch)(nnti_learner *learner, const nnti_rule *rule, size_t steps);
} nnti_data_parallel;

struct nnti_learner {
    /* Set before nnti_learner_start. Nothing in the options is left to choose. */
    const nnt_train_options *options;
    const nnti_optimiser *optimiser;
    nnti_net net;
    size_t first_output;
    size_t fold;                 /* that it validates on */
    double share, scoring_share; /* its weight in a stack, or else 0; that with which its fold is scored */

    nnti_span train, validation; /* among the samples of all shards */
    nnti_random random;
    int trained; /* its first weights are those of a trial */
    int owner;   /* where ranks train whole nets, the rank that has this one; elsewhere it is never started */

    /* Also set before. Without a group, the own spans are the two above. */
    nnt_group *group; /* whose ranks share the rows */
    const nnti_data_parallel *parallel;
    nnti_stop_request *stop_request;
    nnti_span own_train, own_validation; /* the samples that this rank sums over */
    const size_t *places;                /* the trainer's */

    const nnti_engine_ops *ops;
    const nnti_samples *samples;
    nnti_state *state;
    double train_mass, validation_mass; /* what the sums of losses are divided by, over the whole group */
    double train_rows;                  /* likewise */
    size_t *order;                      /* the training samples, for algorithms that shuffle */
    size_t *picked;                     /* this rank's part of them */
    double *start;                      /* the weights of the model that it goes on from, or NULL */
    double *vector;                     /* room on the host, for what a group compares and for a net's loop */
    double *gains;                      /* of the input units, under automatic relevance determination; or NULL */
    nnti_ahead ahead;

    uint64_t steps;
    nnti_lm lm;
    long resets;   /* of the Kalman filter */
    long restores; /* of rank 0's weights on the others */

    /* A net with feedback is trained on ever longer runs, and judged only on the last kind. */
    size_t horizon, last_horizon;
    nnti_loss one_step; /* met in the latest epoch that ran one step ahead, or in any if there are too few for that */
    long stage_end;     /* the epoch */

    long epoch;
    double first_loss;                  /* the mean of the loss that is minimised, before any step */
    double train_loss, validation_loss; /* the latest, as users see them */
    double record;                      /* the lowest mean of the minimised loss in validation */
    long record_epoch;

    /* The epoch whose weights the model would get: their slot, their validation loss in both forms, and gamma. */
    long best_epoch;
    nnti_slot best;
    double best_loss, best_shown, best_effective_params;

    nnti_free_runs runs;
    long runs_epoch; /* one more than the epoch after which those were made; 0 before any */

    double rate;
    nnti_curve curve;
    nnt_stop stop;
    nnt_error err; /* its own, since learners run side by side */
};

/* Free the learner whatever happens. */
NNTI_FN void nnti_learner_start(nnti_learner *learner, nnti_engine *engine, const nnti_samples *samples,
                                const double *weights, nnt_error *err);
NNTI_FN void nnti_learner_epoch(nnti_learner *learner);
NNTI_FN void nnti_learner_free(nnti_learner *learner);

/* Makes sure that the latest weights are sound, where they are the best. They have met no row yet. */
NNTI_FN void nnti_learner_settle(nnti_learner *learner);

NNTI_INLINE void nnti_loss_add(nnti_loss *sum, nnti_loss loss) {
    sum->minimised += loss.minimised;
    sum->shown += loss.shown;
}

NNTI_INLINE nnti_loss nnti_loss_of_group(nnti_learner *learner, nnti_loss loss) {
    double values[2] = {loss.minimised, loss.shown};
    nnti_group_sum(learner->group, values, 2, &learner->err);
    loss.minimised = values[0];
    loss.shown = values[1];
    return loss;
}

NNTI_INLINE nnti_loss nnti_learner_loss_on(nnti_learner *learner, nnti_span own) {
    const nnti_rows rows = {NULL, own};
    if (learner->options->streams) learner->ahead.ready = 0; /* this moves them */
    return nnti_loss_of_group(learner, learner->ops->loss(learner->state, rows, &learner->err));
}

/* On the training rows of all ranks. */
NNTI_INLINE nnti_loss nnti_learner_loss(nnti_learner *learner) {
    if (learner->ahead.ready && !learner->optimiser->shuffles) return learner->ahead.train;
    return nnti_learner_loss_on(learner, learner->own_train);
}

/* The rows of the table in optimisers.c. */
NNTI_FN void nnti_descent_start(nnti_learner *learner, nnt_error *err);
NNTI_FN nnti_loss nnti_descent_epoch(nnti_learner *learner);
NNTI_FN void nnti_lm_prepare(const nnti_learner *learner, const nnti_samples *samples, nnti_objective *objective);
NNTI_FN void nnti_lm_start(nnti_learner *learner, nnt_error *err);
NNTI_FN void nnti_lm_restart(nnti_learner *learner, nnti_loss loss);
NNTI_FN nnti_loss nnti_lm_epoch(nnti_learner *learner);
NNTI_FN void nnti_ekf_prepare(const nnti_learner *learner, const nnti_samples *samples, nnti_objective *objective);
NNTI_FN void nnti_ekf_start(nnti_learner *learner, nnt_error *err);
NNTI_FN nnti_loss nnti_ekf_epoch(nnti_learner *learner);

/* relevance.c. The first renews the gains, if the coming epoch is one for that, and the second counts the epochs to the
 * next. The third reads the best weights as a model has them, with any gains in them. */
NNTI_FN void nnti_reweigh_inputs(nnti_learner *learner);
NNTI_FN long nnti_epochs_to_reweigh(const nnti_learner *learner);
NNTI_FN void nnti_learner_best_weights(const nnti_learner *learner, double *weights, nnt_error *err);

/* lbfgs.c. It follows an accepted step of LM, whose J'J is that of a `share` of the rows. */
NNTI_FN void nnti_lbfgs_run(nnti_learner *learner, double share, double lm_fall);

/* Several streams start elsewhere in each epoch, so that no rows always come last. */
NNTI_INLINE size_t nnti_learner_offset(nnti_learner *learner) {
    return learner->options->streams > 1 ? nnti_random_below(&learner->random, nnti_span_count(learner->train)) : 0;
}

/* Gives the coming epoch of descent its order, or its streams, unless it has them. */
NNTI_INLINE void nnti_learner_deal(nnti_learner *learner) {
    if (learner->ahead.dealt) return;
    if (learner->order) nnti_shuffle(&learner->random, learner->order, nnti_span_count(learner->train));
    learner->ahead.offset = nnti_learner_offset(learner);
    learner->ahead.streams.list = NULL;
    learner->ahead.dealt = 1;
}

#endif
