/* Training in progress: the samples, the engine, and the nets that learn from them.
 *
 * The nets belong to candidates, each a committee with its own settings. Training goes in rounds, in which the
 * candidates that are left train some more members. Outside a search there is one candidate and one round. */
#ifndef NNTI_TRAINER_H
#define NNTI_TRAINER_H

#include "base/text.h"
#include "io/wire.h"
#include "model/model.h"
#include "optim/learner.h"
#include "train/linear.h"

/* The uses of the seed. Each net of a committee has two more streams, from NNTI_STREAM_LEARNERS on. */
enum { NNTI_STREAM_SPLIT, NNTI_STREAM_LEARNERS };

/* The multiply-adds that a search means to spend on a table of middling size: about three seconds on two recent cores.
 */
#define NNTI_BUDGET 4e11

/* The first is the format's limit, and not that of this release's search. The race keeps a bit for each. */
enum { NNTI_MOST_STORED_CANDIDATES = 32, NNTI_MOST_FOLDS = 100000 };

typedef struct nnti_candidate {
    nnt_net_options net;
    nnt_train_options train; /* nothing is left to choose; `members` is the most that there will be */
    nnti_learner *learners;  /* those of a bank's member lie together */
    size_t count, finished;  /* learners that have started; those of them from earlier rounds */
    size_t due;              /* those that a checkpoint has */

    double epoch_cost;              /* of one net, in multiply-adds */
    double lbfgs_cost;              /* the factor of that which is due to L-BFGS */
    double lm_weights, lm_products; /* as in a workload */
    size_t stretch;                 /* as in an objective */
    int wide;                       /* it is LM on a static net with more weights than residuals */
    double handicap;                /* the factor on its loss in a race */
    double weight;                  /* in the latest stack */
    int dropped;

    char delays[2][64]; /* the text of those that were found for it */

    double behind; /* its loss over the leader's, when it was dropped */

    /* What a checkpoint gave: the text of the settings; a preset's net; the masks of the nets that are due, if any. */
    nnt_options *stored;
    nnti_net shape;
    unsigned char *masks;
} nnti_candidate;

/* Whether undated rows look like time steps: each target follows the one before, and some input wanders. */
typedef struct nnti_drift {
    int in_targets, in_inputs;
    double neighbour_score; /* the R2 or the accuracy of taking the row before for each one's prediction */
} nnti_drift;

/* A cross-validation so far. */
typedef struct nnti_fold_progress {
    size_t folds, done;
    nnt_score **scores;
    nnti_buffer stopped; /* a checkpoint of the next fold's trainer, or nothing */
    long epochs;         /* these two were asked for; with others it starts again */
    double time_limit;
} nnti_fold_progress;

/* Which ranks hold a data set's rows. */
typedef struct nnti_shards {
    const nnt_data *given; /* on this rank, or NULL */
    size_t rows;           /* distinct, over the group */
    int holders, first;    /* how many ranks have some; the first of them */
    int everywhere;        /* all ranks have the same */
    nnt_data *own;         /* the first holder's columns without rows; later the rows too, where `given` cannot serve */
} nnti_shards;

/* Where there is to be a model for each value of a column, the trainer has no nets, and hands its calls on to this. */
typedef struct nnti_each_calls {
    void (*advance)(nnt_trainer *t, nnt_progress *progress, nnt_error *err);
    nnt_model *(*result)(nnt_trainer *t, nnt_error *err);
    void (*write)(nnt_trainer *t, nnti_wire *checkpoint);
    void (*close)(nnt_trainer *t);
} nnti_each_calls;

struct nnt_trainer {
    nnt_net_options net;
    nnt_train_options train; /* as given, with what all candidates share settled */
    nnti_buffer fingerprint; /* what was given that decides the result, short of the epochs: words between spaces */
    nnti_net shape;          /* the net of a graph; without layers where there is none */
    int dynamic;             /* the rows are time steps */
    int identifies;          /* it searches for a dynamic net's structure */
    int refits;              /* and its last nets also train on the held-out rows */
    size_t season;           /* of a structural model, or 0 until it is chosen */
    nnti_linear_estimate estimates[2]; /* of the targets, and of their differences; each once it is needed */
    nnti_encoding encoding;
    nnti_samples samples;
    nnt_data *copies[6]; /* of the data and the validation data, with other roles or as time steps */
    size_t copy_count;
    nnti_clock clock;
    int as_stored; /* it resumes a run that took the rows and the columns as they stood */

    /* Fold f is the samples from bounds[f + 1] to bounds[f], and member m validates on fold m % folds. */
    size_t folds, *bounds;
    size_t rows, skipped; /* usable, and not */
    size_t *deal;         /* which of the usable rows each sample is; NULL where they keep their order */

    size_t fillers;     /* among those rows */
    double independent; /* the groups for each row */
    nnti_sketch sketch;
    nnti_drift drift;
    nnti_buffer warnings; /* a line for each, of those that the rows alone give cause for */
    nnti_buffer choices;  /* likewise, of what was chosen for the columns and the loss */

    nnti_fold_progress cross_validation;

    /* The bounds count the samples of all shards, as one process would have them. These count this rank's. */
    size_t *own_bounds;
    size_t *places; /* with shards: where each of the samples is on this rank, or NNTI_NONE */

    nnt_group *group;      /* NULL for one process */
    nnti_shards shards[2]; /* of the data, and of separate validation data */
    int by_nets;
    nnti_stop_request stop_request;
    int stop_rank, time_limit_rank; /* the ranks that asked for the stop, and for the time limit */

    int has_each; /* the data ask for a model for each value */
    const nnti_each_calls *each_calls;
    struct nnti_each *each;

    size_t bank;   /* the nets of a member */
    int bins;      /* the most that a number has */
    int continued; /* the nets come from a model */
    nnti_engine *engine;

    nnti_candidate *candidates;
    size_t candidate_count;

    nnti_learner **running; /* this round's learners, of which those that have not stopped come first */
    nnti_state **states;    /* of those */
    size_t running_count;   /* where ranks train whole nets, these are this rank's alone */
    size_t round_nets;      /* on all ranks */

    long round, epoch;
    nnt_stop stop;
    nnt_error failure; /* of a run, after which it cannot go on; one process's finished rounds still give a model */
    double seconds, communicating;
    double earlier_seconds; /* before the checkpoint that it resumed from */
};

/* What a trainer asks of dist/. It finds this in its group, so a serial run never enters that folder, and a program
 * without MPI does not compile it. All ranks make each call together. */
struct nnti_dist {
    nnti_data_parallel rows;

    /* The first checks that all ranks want the same, and returns the data's columns. The second chooses between
     * dividing the rows and the nets, and returns the data that this rank trains on. */
    const nnt_data *(*handshake)(nnt_trainer *t, const nnt_data *data, nnt_error *err);
    const nnt_data *(*spread)(nnt_trainer *t, nnt_error *err);
    void (*compare_engines)(const nnt_trainer *t, nnt_error *err);

    /* Returns the rows of all ranks. Free the shards' `own` whatever happens. */
    const nnt_data *(*gather_data)(nnti_shards *shards, nnt_group *group, const nnt_data *data, nnt_error *err);

    /* Where the rows are divided: an epoch of the first `count` running nets. */
    void (*data_parallel_epoch)(nnt_trainer *t, size_t count, nnt_error *err);
    void (*sync_stop_requests)(nnt_trainer *t, nnt_error *err);

    /* Where the nets are: up to so many epochs of this rank's own, or all for 0, which returns the most that any rank
     * ran; and telling every rank how all nets stand. */
    long (*net_parallel_epochs)(nnt_trainer *t, long epochs, double start, uint64_t mode, nnt_error *err);
    void (*gather_learner_status)(nnt_trainer *t, nnt_error *err);
};

/* This rank's samples that some member trains on, which come first. */
NNTI_INLINE size_t nnti_trainer_train_count(const nnt_trainer *t) {
    return t->own_bounds[t->folds > 1 || t->refits ? 0 : 1];
}

NNTI_INLINE nnt_group *nnti_group_of(const nnt_train_options *train) {
    return train && nnti_group_size(train->group) > 1 ? train->group : NULL;
}

/* fingerprint.c. The second returns the first word of one fingerprint that the others lack, or NULL. The third is a
 * call of the group, and gives the same for the same rows however they are spread. */
NNTI_FN void nnti_trainer_fingerprint(nnt_trainer *t, nnt_error *err);
NNTI_FN const char *nnti_first_difference(const char *fingerprint, const char *others);
NNTI_FN uint64_t nnti_rows_hash(const nnt_trainer *t, const nnti_binding *binding, nnt_error *err);

NNTI_INLINE int nnti_trains_here(const nnt_trainer *t, const nnti_learner *learner) {
    return !t->by_nets || learner->owner == nnti_group_rank(t->group);
}

NNTI_INLINE double nnti_group_seconds(const nnt_trainer *t) { return t->group ? t->group->seconds : 0; }

/* columns.c. The first gives the stored inputs and targets their roles again. The second makes time steps of this
 * rank's data and validation data, of which `outline` has the columns. Both return the data to go on with. */
NNTI_FN const nnt_data *nnti_trainer_recast(nnt_trainer *t, const nnt_data *data, const nnti_schema *stored,
                                            nnt_error *err);
NNTI_FN const nnt_data *nnti_trainer_time_steps(nnt_trainer *t, const nnt_data *outline, nnt_error *err);

/* rows.c. The split is chosen between the two. The second makes it, unless a checkpoint has given the bounds. */
NNTI_FN void nnti_trainer_list_rows(nnt_trainer *t, const nnt_data *data, nnti_grouping *grouping, nnt_error *err);
NNTI_FN void nnti_trainer_take_rows(nnt_trainer *t, const nnt_data *data, const nnti_grouping *grouping,
                                    nnt_error *err);

/* Fits the encoding again, before it has features, with these transforms for the data's columns. */
NNTI_FN void nnti_trainer_refit_encoding(nnt_trainer *t, const nnt_transform *transforms, nnt_error *err);

/* sample.c. The rows come in random order, and those with the same inputs or group have one group id. */
NNTI_FN nnt_data *nnti_trainer_sample(const nnt_trainer *t, nnt_error *err);

/* What a pilot fit missed each row of the sample by, for each output; NaN where it had no prediction. */
typedef struct nnti_pilot_errors {
    double *values; /* or NULL */
    size_t width;
} nnti_pilot_errors;

/* features.c. Gives each number up to so many bins. */
NNTI_FN void nnti_choose_features(nnt_trainer *t, const nnt_data *sample, const nnti_pilot_errors *errors, size_t bins,
                                  nnt_error *err);

/* components.c. The second makes one net of those of a bank's member. */
NNTI_FN void nnti_choose_components(nnt_trainer *t, const nnt_data *sample, nnt_error *err);
NNTI_FN void nnti_join_components(const nnt_trainer *t, const nnti_member *parts, nnti_member *joined, nnt_error *err);

/* transformed.c. The first returns a new array of each column's transform, or NULL where none has one. Both fail unless
 * the listed rows hold only values that their transforms take. */
NNTI_FN nnt_transform *nnti_choose_transforms(const nnt_train_options *train, const nnt_data *data, const size_t *rows,
                                              size_t count, nnt_error *err);
NNTI_FN void nnti_check_transforms(const nnti_binding *binding, const size_t *rows, size_t count, nnt_error *err);

/* knowledge.c. The first marks the monotone inputs in a new encoding. The second comes once the rows are taken. */
NNTI_FN void nnti_set_directions(nnt_trainer *t, const nnt_data *data, nnt_error *err);
NNTI_FN void nnti_adopt_knowledge(nnt_trainer *t, nnt_error *err);

/* held_out.c. Each marks the rows that no score may count: of the split, where `recalled` is what the earlier model's
 * sketch says of the groups; and of separate validation data, whose new number of listed rows it returns. */
NNTI_FN void nnti_screen_split(nnt_trainer *t, const nnti_grouping *grouping, const size_t *recalled, nnt_error *err);
NNTI_FN size_t nnti_screen_validation(nnt_trainer *t, const nnti_grouping *training, size_t *rows, size_t count,
                                      nnt_error *err);
#define NNTI_WARN(text, err, ...)                                                                                      \
    ((text)->size ? nnti_buffer_add(text, "\n", 1, err) : NNT_OK, nnti_buffer_print(text, err, __VA_ARGS__))

/* Names for a line of the report, of which the first few are written out. Telling them frees the list. */
typedef struct nnti_name_list {
    nnti_buffer text;
    size_t count;
} nnti_name_list;

NNTI_INLINE void nnti_list_name(nnti_name_list *list, const char *name, nnt_error *err) {
    if (list->count++ < 12)
        nnti_buffer_print(&list->text, err, "%s%.*s", list->count > 1 ? ", " : "",
                          (int)nnti_min(strcspn(name, "\r\n"), 200), name);
}

NNTI_INLINE void nnti_tell_names(nnti_buffer *lines, const char *what, nnti_name_list *list, nnt_error *err) {
    if (list->count && !err->status) NNTI_WARN(lines, err, "%s: %s", what, list->text.bytes);
    if (list->count > 12) nnti_buffer_print(lines, err, " and %zu more", list->count - 12);
    nnti_free(list->text.bytes);
}

/* structural.c. For target k of the first `count` samples, in a unit's scale, adds the coefficients that forecast a
 * step from the `order` before it, and returns the log-likelihood. */
NNTI_FN double nnti_fit_structural(const nnt_trainer *t, size_t count, size_t k, const nnti_unit *unit, size_t season,
                                   size_t order, double *coefficients, nnt_error *err);

/* identification.c. Each is a call of the shards. The delays are each dead time and `inputs` more, and 1 to `outputs`.
 */
NNTI_FN int nnti_can_start_linear(const nnt_trainer *t);
NNTI_FN const nnti_linear_estimate *nnti_linear_estimate_of(nnt_trainer *t, int difference, nnt_error *err);
NNTI_FN void nnti_choose_series_transforms(nnt_trainer *t, nnt_error *err);
NNTI_FN void nnti_set_delays(nnti_candidate *c, const nnti_linear_estimate *e, size_t inputs, size_t outputs);
NNTI_FN void nnti_choose_structure(nnt_trainer *t, nnti_candidate *c, nnt_error *err);
NNTI_FN void nnti_start_dynamic(nnt_trainer *t, const nnti_candidate *c, const nnti_learner *learner, double *weights,
                                nnt_error *err);

/* In the search for a structure, a candidate's first members are trials, which hold the last rows out. Each later one
 * goes on from a trial: from the best, the second best, and so on. */
NNTI_INLINE size_t nnti_trials(const nnti_candidate *c) {
    return c->net.hidden[0] < 0 ? 1 : (size_t)c->train.members / 2;
}

/* A trial on a plant's long record takes only its start, unless it integrates, and so has to learn not to drift. */
NNTI_INLINE size_t nnti_trial_rows(const nnt_trainer *t, const nnti_candidate *c) {
    const int whole = !t->encoding.input_units || c->net.difference > 0 || t->samples.bindings->data->group;
    return whole ? t->bounds[1] : nnti_min(t->bounds[1], nnti_max(6000, t->bounds[1] / 10));
}

/* A later member runs the last so many epochs. */
NNTI_INLINE long nnti_final_epochs(const nnt_trainer *t, const nnti_candidate *c) {
    const double all = (double)c->train.epochs,
                 affordable = t->train.epochs || t->train.effort == NNT_EFFORT_BEST ? all : NNTI_BUDGET / c->epoch_cost;
    return (long)ceil(nnti_clamp(t->refits ? 0 : affordable, all / 3, all));
}

NNTI_INLINE nnti_learner *nnti_trial_of(const nnti_candidate *c, size_t index) {
    for (nnti_learner *own = c->learners; own < c->learners + nnti_trials(c); own++) {
        size_t place = nnti_trials(c);
        for (const nnti_learner *other = c->learners; other < c->learners + nnti_trials(c); other++)
            place += other->runs.held_out < own->runs.held_out ||
                     (other->runs.held_out == own->runs.held_out && other < own);
        if (place == index) return own;
    }
    return c->learners;
}

/* drift.c */
NNTI_FN nnti_drift nnti_find_drift(const nnti_grouping *grouping, const nnti_binding *binding, nnt_error *err);
NNTI_FN int nnti_drift_flatters(const nnti_drift *drift, const nnt_score *validation);

/* The nets of a model, and the candidate that counts most in it. */
typedef struct nnti_selection {
    const nnti_candidate *leader;
    nnti_learner **learners;
    size_t count;
    double temperature; /* that the sums of softmax outputs are divided by, or 0 */
    int at_start;       /* they are to be as they started, and not at their best */
} nnti_selection;

/* snapshot.c. A model, without a report, of those that held out one fold, or for NNTI_NONE of all. */
NNTI_FN nnt_model *nnti_model_of(const nnt_trainer *t, const nnti_selection *s, size_t fold, nnt_error *err);

NNTI_FN nnt_model *nnti_model_of_one(const nnt_trainer *t, nnti_learner *learner, nnt_error *err);

/* scores.c. The first gives the report its scores and warnings, and the model its intervals. The second scores each
 * fold by the members that held it out. Without a model to calibrate, every row counts, new or not. It is NULL where no
 * row is left. */
NNTI_FN void nnti_report_scores(const nnt_trainer *t, const nnti_selection *s, nnt_model *model, nnt_error *err);
NNTI_FN nnt_score *nnti_score_folds(const nnt_trainer *t, const nnti_selection *s, nnt_model *model, nnt_error *err);

/* variances.c. The tests are those of the folds, each with a runner of the members that held it out. */
NNTI_FN void nnti_learn_uncertainty(const nnt_trainer *t, nnt_model *model, const nnti_test *tests, size_t count,
                                    const nnt_score *score, nnt_error *err);

/* The net that a new member gets. */
NNTI_INLINE nnt_status nnti_trainer_net(const nnt_trainer *t, const nnt_net_options *options, nnti_net *net,
                                        nnt_error *err) {
    if (t->shape.layer_count) return nnti_net_copy(net, &t->shape, err);
    const nnti_ports ports = {t->encoding.input_units, t->bank > 1 ? 1 : t->encoding.output_units, t->encoding.embedded,
                              t->encoding.categories, t->encoding.bins};
    return nnti_net_preset(net, options, ports, err);
}

NNTI_INLINE nnt_status nnti_member_net(const nnt_trainer *t, const nnti_candidate *c, nnti_net *net, nnt_error *err) {
    return c->shape.layer_count ? nnti_net_copy(net, &c->shape, err) : nnti_trainer_net(t, &c->net, net, err);
}

/* candidate.c */

/* The next place in the list, with the user's options. It counts once the list's count is raised. */
NNTI_FN nnti_candidate *nnti_candidate_draft(const nnt_trainer *t, nnt_algorithm algorithm, int members);

/* Chooses all that is still open, and finds the cost of an epoch. */
NNTI_FN void nnti_candidate_settle(const nnt_trainer *t, nnti_candidate *c, nnt_error *err);

/* Starts learners until the candidate has so many members. */
NNTI_FN void nnti_candidate_grow(nnt_trainer *t, nnti_candidate *candidate, size_t members, nnt_error *err);
NNTI_FN void nnti_candidate_free(nnti_candidate *candidate);

/* The learners that would make its model now: those of the present round count only in the first. */
NNTI_INLINE size_t nnti_candidate_ready(const nnti_candidate *c) { return c->finished ? c->finished : c->count; }

NNTI_FN nnti_selection nnti_select_candidate(const nnti_candidate *c, nnt_error *err); /* those; free its list */
NNTI_FN nnt_stop nnti_candidate_stop(const nnti_candidate *candidate);

/* Moves a learner's error to the caller's. */
NNTI_FN nnt_status nnti_trainer_collect_errors(const nnt_trainer *trainer, nnt_error *err);

#endif
