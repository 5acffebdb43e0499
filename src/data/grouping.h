/* The one rule for which rows may be parted, when some are held out from the others.
 *
 * Rows form a group, which is held out whole or not at all, if they have the same inputs, the same group in the user's
 * column, or the same record of a sequence column. Where rows have dates, the newest groups are held out. */
#ifndef NNTI_GROUPING_H
#define NNTI_GROUPING_H

#include "base/random.h"
#include "data/binding.h"

/* Of the listed rows of all shards, in the order of the ranks. Each rank has all of it. */
typedef struct nnti_grouping {
    const nnt_data *data;
    const nnti_binding *binding; /* or NULL, for the data's own columns */
    const size_t *listed;        /* this shard's rows */
    size_t first, own;           /* where those start among all; how many they are */
    size_t rows, count;          /* in all; the groups */
    size_t *group_of;            /* groups are numbered in the order of their first rows */
    size_t *settings;            /* for each row, the first that has its inputs */
    size_t setting_count;
    uint64_t *keys;        /* what tells a row from those of other groups; 0 where nothing does */
    uint64_t *ids;         /* of the user's groups or records; or NULL */
    unsigned char *breaks; /* 1 where a record starts */
    int64_t *times;        /* NULL unless the split is to go by dates */
    size_t *classes;       /* NULL for regression */
    size_t class_count;
    int one_group; /* the user's groups are a single one, and were passed over */
} nnti_grouping;

/* A call of the data's group. Time steps are grouped by the user's column alone. Free it whatever happens. */
NNTI_FN void nnti_grouping_open(nnti_grouping *grouping, const nnt_data *data, const nnti_binding *binding,
                                const size_t *rows, size_t count, int dynamic, nnt_split split, nnt_error *err);

/* The same only as far as the counts of rows and the user's groups. */
NNTI_FN void nnti_grouping_list(nnti_grouping *grouping, const nnt_data *data, const nnti_binding *binding,
                                const size_t *rows, size_t count, nnt_error *err);
NNTI_FN void nnti_grouping_free(nnti_grouping *grouping);

/* The key of a time step is that of the last few, since single ones recur by chance. */
NNTI_FN uint64_t nnti_step_key(const nnt_data *data, const nnti_binding *binding, size_t row);

/* A new array of every row's key as a time step, or else its hash. */
NNTI_FN uint64_t *nnti_gather_hashes(const nnti_grouping *grouping, int dynamic, int with_targets, nnt_error *err);

/* Replaces an array that has an item for each of this shard's rows by one for those of all shards. */
NNTI_FN void *nnti_gather_rows(const nnti_grouping *grouping, void *items, size_t size, nnt_error *err);

/* ---- split.c ----
 *
 * `folds` has an entry for each group: a fold that it must be in, or one of these two. A split sets the open ones. */
#define NNTI_OPEN NNTI_NONE
#define NNTI_FITTED (NNTI_NONE - 1) /* no fold holds it out */

/* A split lists the rows in `order`. Fold f is then from bounds[f + 1] to bounds[f], and the fitted rows come first. */
typedef struct nnti_split {
    size_t *folds, *order, *bounds;
} nnti_split;

/* Deals each class's groups at random over `count` folds, or fewer if they do not go round, and returns how many. */
NNTI_FN size_t nnti_deal_folds(const nnti_grouping *grouping, nnti_split split, size_t count, nnti_random *random,
                               nnt_error *err);

/* Makes one fold of a `share` of each class's open groups at random, or without `random` of the newest ones. Every
 * class keeps a row among the fitted. */
NNTI_FN void nnti_hold_out(const nnti_grouping *grouping, nnti_split split, double share, nnti_random *random,
                           nnt_error *err);

/* Cuts the open groups into count + 1 stretches of time, of which fold 0 is the last. Returns whether none is empty. */
NNTI_FN int nnti_cut_stretches(const nnti_grouping *grouping, nnti_split split, size_t count, nnt_error *err);

/* Where time steps are cut, near a place: between two of the user's groups, or else where a record starts within
 * `slack` rows, or else there. */
NNTI_FN size_t nnti_cut_steps(const nnti_grouping *grouping, size_t place, size_t slack);

#endif
