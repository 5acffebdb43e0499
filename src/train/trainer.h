/* Training in progress: the samples, the engine, and the nets that learn from them.
 *
 * The nets belong to candidates, each a committee with its own settings. Training goes in rounds, in which the
 * candidates that are left train some more members. Outside a search there is one candidate and one round. */
#ifndef NNTI_TRAINER_H
#define NNTI_TRAINER_H

#include "base/text.h"
#include "io/wire.h"
#include "model/model.h"
#include "train/holdings.h"
#include "train/learner.h"

/* The uses of the seed. Each net of a committee has two more streams, from NNTI_STREAM_LEARNERS on. */
enum { NNTI_STREAM_SPLIT, NNTI_STREAM_LEARNERS };

/* The multiply-adds that a search means to spend: about three seconds on two recent cores. */
#define NNTI_BUDGET 4e11

typedef struct nnti_committee {
    nnt_net_options net;
    nnt_train_options train; /* nothing is left to choose; `members` is the most that there will be */
    nnti_learner *learners;  /* those of a bank's member lie together */
    size_t count, finished;  /* learners that have started; those of them from earlier rounds */
    size_t due;              /* those that a checkpoint has */
    double epoch_cost;       /* of one net, in multiply-adds */
    int wide;                /* it is LM on a static net with more weights than residuals */
    double handicap;         /* the factor on its loss in a race */
    int dropped;
    double behind; /* its loss over the leader's, when it was dropped */

    /* What a checkpoint gave: the text of the settings; a preset's net; the masks of the nets that are due, if any. */
    nnt_options *stored;
    nnti_net shape;
    unsigned char *masks;
} nnti_committee;

struct nnt_trainer {
    nnt_net_options net;
    nnt_train_options train; /* as given, with what all candidates share settled */
    nnti_buffer terms;       /* what was given that decides the result, short of the epochs: words between spaces */
    nnti_net shape;          /* the net of a graph; without layers where there is none */
    int dynamic;             /* the rows are time steps */
    nnti_encoding encoding;
    nnti_samples samples;

    /* Fold f is the samples from bounds[f + 1] to bounds[f], and member m validates on fold m % folds. */
    size_t folds, *bounds;
    size_t rows, skipped; /* usable, and not */
    size_t *deal;         /* which of the usable rows each sample is; NULL where they keep their order */

    /* Those count the samples of all shards, as one process would have them. These count this rank's. */
    size_t *own_bounds;
    size_t *places; /* with shards: where each of the samples is on this rank, or NNTI_NONE */

    nnt_group *group;         /* NULL for one process */
    nnti_holding holdings[2]; /* of the data, and of separate validation data */
    int by_nets;
    nnti_ballot ballot;
    int asker, timekeeper; /* the ranks that asked for the stop, and for the time limit */

    size_t bank;   /* the nets of a member */
    int continued; /* the nets come from a model */
    nnti_engine *engine;

    nnti_committee *candidates;
    size_t candidate_count;

    nnti_learner **running; /* this round's learners, of which those that have not stopped come first */
    nnti_state **states;    /* of those */
    size_t running_count;   /* where nets train apart, these are this rank's alone */
    size_t round_nets;      /* on all ranks */

    long round, epoch;
    nnt_stop stop;
    nnt_error failure; /* of a run, after which it cannot go on; one process's finished rounds still give a model */
    double seconds, communicating;
    double earlier_seconds; /* before the checkpoint that it resumed from */
};

/* This rank's samples that some member trains on, which come first. */
NNTI_INLINE size_t nnti_trainer_train_count(const nnt_trainer *t) { return t->own_bounds[t->folds > 1 ? 0 : 1]; }

/* setup.c. `checkpoint` is a wire over its sections, or NULL. */
NNTI_FN nnt_trainer *nnti_trainer_open(const nnt_data *data, const nnt_net_options *net, const nnt_train_options *train,
                                       const nnti_wire *checkpoint, nnt_error *err);

NNTI_INLINE nnt_group *nnti_group_of(const nnt_train_options *train) {
    return train && nnti_group_size(train->group) > 1 ? train->group : NULL;
}

/* terms.c. The second returns the first word of the terms that the others lack, or NULL. The third is a call of the
 * group, and gives the same for the same rows however they are spread. */
NNTI_FN void nnti_trainer_state_terms(nnt_trainer *t, nnt_error *err);
NNTI_FN const char *nnti_odd_term(const char *terms, const char *others);
NNTI_FN uint64_t nnti_rows_print(const nnt_trainer *t, const nnti_binding *binding, nnt_error *err);

/* accord.c, for a group. The first returns the data's columns, and the second the data that this rank trains on. */
NNTI_FN const nnt_data *nnti_trainer_accord(nnt_trainer *t, const nnt_data *data, nnt_error *err);
NNTI_FN const nnt_data *nnti_trainer_spread(nnt_trainer *t, nnt_error *err);
NNTI_FN void nnti_trainer_compare_engines(const nnt_trainer *t, nnt_error *err);

/* apart.c. The second ends a stretch of `done` epochs on this rank, and returns the most on any. */
NNTI_FN void nnti_share_news(nnt_trainer *t, nnt_error *err);
NNTI_FN long nnti_come_together(nnt_trainer *t, long done, nnt_error *err);

NNTI_INLINE int nnti_trains_here(const nnt_trainer *t, const nnti_learner *learner) {
    return !t->by_nets || learner->owner == nnti_group_rank(t->group);
}

NNTI_INLINE double nnti_group_seconds(const nnt_trainer *t) { return t->group ? t->group->seconds : 0; }

/* rows.c. The split is chosen between the two. The second makes it, unless a checkpoint has given the bounds. */
NNTI_FN void nnti_trainer_list_rows(nnt_trainer *t, const nnt_data *data, nnt_error *err);
NNTI_FN void nnti_trainer_take_rows(nnt_trainer *t, const nnt_data *data, nnt_error *err);

/* The net that a new member gets. */
NNTI_INLINE nnt_status nnti_trainer_net(const nnt_trainer *t, const nnt_net_options *options, nnti_net *net,
                                        nnt_error *err) {
    if (t->shape.layer_count) return nnti_net_copy(net, &t->shape, err);
    return nnti_net_preset(net, options, t->encoding.input_units, t->encoding.output_units / t->bank, err);
}

NNTI_INLINE nnt_status nnti_member_net(const nnt_trainer *t, const nnti_committee *c, nnti_net *net, nnt_error *err) {
    return c->shape.layer_count ? nnti_net_copy(net, &c->shape, err) : nnti_trainer_net(t, &c->net, net, err);
}

/* committee.c. Starts learners until the committee has so many members. */
NNTI_FN void nnti_committee_grow(nnt_trainer *t, nnti_committee *committee, size_t members, nnt_error *err);
NNTI_FN void nnti_committee_free(nnti_committee *committee);

/* The learners that would make its model now: those of the present round count only in the first. */
NNTI_INLINE size_t nnti_committee_ready(const nnti_committee *c) { return c->finished ? c->finished : c->count; }

NNTI_FN nnt_stop nnti_committee_stop(const nnti_committee *committee);

/* candidates.c. Fills the trainer's list. */
NNTI_FN void nnti_list_candidates(nnt_trainer *t, nnt_error *err);

/* search.c. The first lists this rank's learners of the present round. The second ends a round, if one has run, and
 * starts the next; it returns 0 where there is none. */
NNTI_FN void nnti_list_running(nnt_trainer *t);
NNTI_FN int nnti_next_round(nnt_trainer *t, nnt_error *err);
NNTI_FN nnti_committee *nnti_leader(const nnt_trainer *t);
NNTI_FN const nnti_committee *nnti_partner(const nnt_trainer *t); /* gives the odd members; mostly the leader itself */
NNTI_FN void nnti_search_describe(const nnt_trainer *t, nnti_buffer *text, nnt_error *err);

/* loop.c. Moves a learner's error to the caller's. */
NNTI_FN nnt_status nnti_trainer_collect_errors(const nnt_trainer *trainer, nnt_error *err);

#endif
