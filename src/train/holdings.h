/* Who holds a data set's rows, and bringing them to where a group's training needs them. */
#ifndef NNTI_HOLDINGS_H
#define NNTI_HOLDINGS_H

#include "data/data.h"

typedef struct nnti_holding {
    const nnt_data *given; /* on this rank, or NULL */
    size_t rows;           /* distinct, over the group */
    int holders, first;    /* how many ranks have some; the first of them */
    int everywhere;        /* all ranks have the same */
    nnt_data *own;         /* the first holder's columns without rows; later the rows too, where `given` cannot serve */
} nnti_holding;

/* All three are calls of the group. Free `own` whatever happens; it stays NULL where no rank has data. */
NNTI_FN void nnti_holding_find(nnti_holding *holding, nnt_group *group, const nnt_data *data, nnt_error *err);

/* Returns all the rows. */
NNTI_FN const nnt_data *nnti_holding_whole(nnti_holding *holding, nnt_group *group, nnt_error *err);

/* Returns this rank's shard, with the same columns and categories as all the others. Where one rank could give all the
 * rows, they are dealt out evenly, unless they are time steps. */
NNTI_FN const nnt_data *nnti_holding_shard(nnti_holding *holding, nnt_group *group, int in_time, nnt_error *err);

#endif
