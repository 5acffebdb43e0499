/* What a model remembers of the rows that it was trained on, so that none of them is ever scored as new.
 *
 * It is a bottom-k sketch: the smallest hashes of the rows' keys, each with the fold that held the row out. A row whose
 * hash is below the limit is either there or new. Of the others nothing is known, and they are never taken for new. */
#ifndef NNTI_SKETCH_H
#define NNTI_SKETCH_H

#include "data/grouping.h"

enum { NNTI_SKETCH_SIZE = 8192, NNTI_SKETCH_IN_FIRMWARE = 128, NNTI_NO_FOLD = 0xffff };

typedef struct nnti_sketch {
    uint64_t *entries; /* ascending: 32 bits of hash above 16 of the fold */
    size_t count;
    uint64_t limit; /* 2^32 where every row is there; 0 where the model has no record of its rows */
    size_t folds;
} nnti_sketch;

/* Of the rows of a training, where `fold_of` has each one's fold, and of those of `earlier` ones, which may be NULL. */
NNTI_FN void nnti_sketch_build(nnti_sketch *sketch, const nnti_sketch *earlier, const nnti_grouping *grouping,
                               const size_t *fold_of, size_t folds, int dynamic, nnt_error *err);

/* A new array with an entry for each group: NNTI_OPEN where it is new, the one of `folds` that held it out before, or
 * else NNTI_FITTED. Time steps are told one by one. A call of the data's group. */
NNTI_FN size_t *nnti_sketch_recall(const nnti_sketch *sketch, const nnti_grouping *grouping, size_t folds, int dynamic,
                                   nnt_error *err);

/* For rows that the user gives as new: marks those as unscored that are not, and returns how many were found. Once some
 * are, so are those of which nothing is known. */
NNTI_FN size_t nnti_sketch_sift(const nnti_sketch *sketch, nnti_binding *binding, int dynamic, nnt_error *err);

#endif
