/* Training over the ranks of a group. The serial trainer reaches all of this through the one table. */
#ifndef NNTI_DIST_H
#define NNTI_DIST_H

#include "fit/fit.h"

NNTI_FN const struct nnti_dist *nnti_dist_table(void);

/* shards.c. All three are calls of the group. Free `own` whatever happens; it stays NULL where no rank has data. */
NNTI_FN void nnti_shards_find(nnti_shards *shards, nnt_group *group, const nnt_data *data, nnt_error *err);

/* Returns all the rows. */
NNTI_FN const nnt_data *nnti_shards_gather(nnti_shards *shards, nnt_group *group, nnt_error *err);

/* Returns this rank's shard, with the same columns and categories as all the others. Where one rank could give all the
 * rows, they are dealt out evenly, unless they are time steps. */
NNTI_FN const nnt_data *nnti_shards_own(nnti_shards *shards, nnt_group *group, int in_time, nnt_error *err);

/* The table's entries, which train/trainer.h and optim/learner.h describe. */
NNTI_FN nnti_span nnti_own_span(const nnt_group *group, const nnti_samples *samples, nnti_span span);
NNTI_FN nnti_rows nnti_own_batch(const nnti_learner *learner, size_t first, size_t count);
NNTI_FN nnti_rows nnti_own_streams(const nnti_learner *learner, size_t offset);
NNTI_FN void nnti_allreduce_start(nnti_learner *learner, nnt_error *err);
NNTI_FN nnti_loss nnti_allreduce_epoch(nnti_learner *learner, const nnti_rule *rule, size_t steps);
NNTI_FN const nnt_data *nnti_trainer_handshake(nnt_trainer *t, const nnt_data *data, nnt_error *err);
NNTI_FN const nnt_data *nnti_trainer_spread(nnt_trainer *t, nnt_error *err);
NNTI_FN void nnti_trainer_compare_engines(const nnt_trainer *t, nnt_error *err);
NNTI_FN long nnti_net_parallel_advance(nnt_trainer *t, long epochs, double start, uint64_t mode, nnt_error *err);
NNTI_FN void nnti_gather_learner_status(nnt_trainer *t, nnt_error *err);

#endif
