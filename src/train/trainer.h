/* Training in progress: the samples, the engine, and the nets that learn from them. */
#ifndef NNTI_TRAINER_H
#define NNTI_TRAINER_H

#include "model/model.h"
#include "train/learner.h"

/* The uses of the seed. Each learner has two more streams, from NNTI_STREAM_LEARNERS on. */
enum { NNTI_STREAM_SPLIT, NNTI_STREAM_LEARNERS };

struct nnt_trainer {
    nnt_net_options net;
    nnt_train_options train;
    nnti_encoding encoding;
    nnti_samples samples;
    size_t train_count; /* the samples that come first; the rest validate */
    nnti_engine *engine;

    nnti_learner *learners;
    size_t learner_count;
    nnti_learner **running; /* those that have not stopped, and their states */
    nnti_state **states;

    long epoch;
    nnt_stop stop;
    double seconds;
};

/* Why the learners stopped, as one reason. */
NNTI_FN nnt_stop nnti_trainer_reason(const nnt_trainer *trainer);

/* Moves a learner's error to the caller's. */
NNTI_FN nnt_status nnti_trainer_collect_errors(const nnt_trainer *trainer, nnt_error *err);

#endif
