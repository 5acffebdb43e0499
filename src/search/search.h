/* The candidates, and the race among them. Their list goes by the data's shape and by operation counts alone, and the
 * user's options override it. */
#ifndef NNTI_SEARCH_H
#define NNTI_SEARCH_H

#include "train/defaults.h"
#include "train/trainer.h"

enum { NNTI_FULL_COMMITTEE = 10 };

/* The multiply-adds that a search is to spend. On a table they grow with the rows, by a little less than their root. */
NNTI_INLINE double nnti_budget(const nnt_trainer *t) {
    const double effort = t->train.effort == NNT_EFFORT_QUICK ? 0.1 : t->train.effort == NNT_EFFORT_BEST ? 6 : 1;
    return NNTI_BUDGET * effort * (t->dynamic ? 1 : pow(fmax((double)t->rows, 700) / 2200, 0.45));
}

/* The most that one member should cost. */
NNTI_INLINE double nnti_allowance(const nnt_trainer *t) { return nnti_budget(t) / 12; }

NNTI_INLINE int nnti_searches_table(const nnt_trainer *t) {
    return !t->train.algorithm && !t->continued && !t->dynamic && !t->shape.layer_count &&
           !nnti_asks_for_kalman(&t->train) && !t->train.streams;
}

NNTI_INLINE int nnti_stacks(const nnt_trainer *t) { return nnti_searches_table(t) && t->bounds[1] < t->bounds[0]; }

/* A net's best epoch is partly luck with its few validation rows, or groups of them, so that loss gets this factor. */
NNTI_INLINE double nnti_luck_of(const nnt_trainer *t, const nnti_candidate *c) {
    return c->train.keep == NNT_KEEP_LAST ? 1
                                          : 1 + 4 / (t->independent * (double)nnti_max(t->bounds[0] - t->bounds[1], 1));
}

/* stack.c. Gives each candidate its weight. If it is to `calibrate`, it returns the temperature for softmax outputs;
 * else 0. */
NNTI_FN double nnti_stack_candidates(const nnt_trainer *t, int calibrate, nnt_error *err);

/* recipes.c. The list has room for every recipe, and for a draft. */
enum { NNTI_MOST_CANDIDATES = 20 };
NNTI_FN void nnti_list_for_table(nnt_trainer *t, nnt_error *err);

/* underfit.c. Whether the net explains less than half of the targets' variance, and leaves a pattern in its errors. */
NNTI_FN int nnti_misses_pattern(const nnt_trainer *t, nnti_learner *learner, nnt_error *err);

/* stability.c. The first runs those of a candidate's first `count` nets free that have changed since their last run.
 * The second says whether so many have failed that the settings are at fault, and the third whether a net is fit for
 * the model. */
NNTI_FN void nnti_test_free_runs(const nnt_trainer *t, nnti_candidate *c, size_t count, nnt_error *err);
NNTI_FN int nnti_is_unstable(const nnt_trainer *t, const nnti_candidate *c);
NNTI_FN int nnti_is_fit_member(const nnti_candidate *c, const nnti_learner *learner);
NNTI_FN size_t nnti_count_failed(const nnti_candidate *c, size_t count);

enum { NNTI_MOST_REFITS = 2 }; /* with a stronger decay, of a leader that is unstable */

/* recipes.c. Where no rows validate and the evidence rule has missed a pattern, puts a net with a small decay in its
 * place, and returns 1. */
NNTI_FN int nnti_replace_underfit(nnt_trainer *t, nnt_error *err);

/* structures.c. The first comes before the rows are split, and sets `identifies` and `refits`. */
NNTI_FN void nnti_plan_identification(nnt_trainer *t, const nnt_data *data);
NNTI_FN void nnti_list_structures(nnt_trainer *t, nnt_error *err);
NNTI_FN int nnti_data_carry(const nnt_trainer *t, const nnti_net *net, nnt_error *err);

/* trials.c. The errors are those of a model, of a member as the race sees it, and of a candidate's best member. */
NNTI_FN double nnti_held_out_error(const nnt_trainer *t, const nnt_model *model, nnt_error *err);
NNTI_FN double nnti_judged_error(const nnt_trainer *t, const nnti_candidate *c, size_t index);
NNTI_FN double nnti_structure_error(const nnt_trainer *t, const nnti_candidate *c);
NNTI_FN int nnti_next_structure_round(nnt_trainer *t, const nnti_candidate *leader, nnt_error *err);
NNTI_FN nnti_selection nnti_select_members(const nnt_trainer *t, const nnti_candidate *leader, int scoring,
                                           nnt_error *err);

/* candidates.c. Fills the trainer's list; given a recipe, which is a candidate's settings as text, with that alone. */
NNTI_FN void nnti_list_candidates(nnt_trainer *t, const char *recipe, nnt_error *err);

/* search.c. The first lists this rank's learners of the present round. The second ends a round, if one has run, and
 * starts the next; it returns 0 where there is none. */
NNTI_FN void nnti_list_running(nnt_trainer *t);
NNTI_FN int nnti_next_round(nnt_trainer *t, nnt_error *err);
NNTI_FN nnti_candidate *nnti_leader(const nnt_trainer *t);
NNTI_FN double nnti_spent_on(const nnti_candidate *c); /* the multiply-adds of its members so far */
NNTI_FN double nnti_candidate_loss(const nnt_trainer *t, const nnti_candidate *c); /* for ratios; DBL_MAX without one */
NNTI_FN void nnti_search_describe(const nnt_trainer *t, const nnti_candidate *leader, nnti_buffer *text,
                                  nnt_error *err);

#endif
