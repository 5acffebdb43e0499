/* One net in training: its epochs, its best weights and its reasons to stop. */
#ifndef NNTI_LEARNER_H
#define NNTI_LEARNER_H

#include "base/group.h"
#include "engine/engine.h"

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
