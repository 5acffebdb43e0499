/* What the parts of the public trainer share. */
#ifndef NNTI_FIT_H
#define NNTI_FIT_H

#include "search/search.h"

/* setup.c. `checkpoint` is a wire over its sections, or NULL. */
NNTI_FN nnt_trainer *nnti_trainer_open(const nnt_data *data, const nnt_net_options *net, const nnt_train_options *train,
                                       const nnti_wire *checkpoint, nnt_error *err);
NNTI_FN void nnti_fold_progress_free(nnti_fold_progress *progress);

/* loop.c. The first moves the learners that have not stopped to the front, in their order, and counts them. The second
 * runs an epoch, records whether this process wants to stop, and returns whether any net took a step. */
NNTI_FN size_t nnti_trainer_list_active(nnt_trainer *t);
NNTI_FN int nnti_trainer_advance(nnt_trainer *t, double start, uint64_t mode, nnt_error *err);

#endif
