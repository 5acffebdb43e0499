/* Making the list of candidates. It goes by the data's shape and by operation counts alone, and the user's options
 * override it. */
#ifndef NNTI_CANDIDATES_H
#define NNTI_CANDIDATES_H

#include "train/defaults.h"
#include "train/trainer.h"

/* The most that one member should cost, and the members of a full committee. */
#define NNTI_ALLOWANCE (NNTI_BUDGET / 12)
enum { NNTI_FULL_COMMITTEE = 10 };

/* The next place in the list, with the user's options. It counts once the list's count is raised. */
NNTI_FN nnti_candidate *nnti_candidate_draft(const nnt_trainer *t, nnt_algorithm algorithm, int members);

/* Chooses all that is still open, and finds the cost of an epoch. */
NNTI_FN void nnti_candidate_settle(const nnt_trainer *t, nnti_candidate *c, nnt_error *err);

/* recipes.c. The list has room for every recipe, for Adam, and for a draft. */
enum { NNTI_MOST_CANDIDATES = 10 };
NNTI_FN void nnti_list_for_table(nnt_trainer *t, nnt_error *err);

/* underfit.c. Whether the net explains less than half of the targets' variance, and leaves a pattern in its errors. */
NNTI_FN int nnti_misses_pattern(const nnt_trainer *t, nnti_learner *learner, nnt_error *err);

#endif
