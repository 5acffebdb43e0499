/* Who holds a data set's rows, and bringing them to where a group's training needs them. */
#ifndef NNTI_SHARDS_H
#define NNTI_SHARDS_H

#include "data/data.h"

typedef struct nnti_shards {
    const nnt_data *given; /* on this rank, or NULL */
    size_t rows;           /* distinct, over the group */
    int holders, first;    /* how many ranks have some; the first of them */
    int everywhere;        /* all ranks have the same */
    nnt_data *own;         /* the first holder's columns without rows; later the rows too, where `given` cannot serve */
} nnti_shards;

/* All three are calls of the group. Free `own` whatever happens; it stays NULL where no rank has data. */
NNTI_FN void nnti_shards_find(nnti_shards *shards, nnt_group *group, const nnt_data *data, nnt_error *err);

/* Returns all the rows. */
NNTI_FN const nnt_data *nnti_shards_gather(nnti_shards *shards, nnt_group *group, nnt_error *err);

/* Returns this rank's shard, with the same columns and categories as all the others. Where one rank could give all the
 * rows, they are dealt out evenly, unless they are time steps. */
NNTI_FN const nnt_data *nnti_shards_own(nnti_shards *shards, nnt_group *group, int in_time, nnt_error *err);

#endif
