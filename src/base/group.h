/* The processes that train together. The training loop calls these between engine operations. */
#ifndef NNTI_GROUP_H
#define NNTI_GROUP_H

#include "base/base.h"

/* Every rank makes the same calls in the same order. Sizes are bytes per rank; the root is rank 0.
 * A NULL group is one process alone. */
struct nnt_group {
    int rank, size;
    int host_rank, host_size;
    void (*sum)(nnt_group *group, double *values, size_t count, nnt_error *err);
    void (*allgather)(nnt_group *group, const void *mine, void *all, size_t size, nnt_error *err);
    void (*scatter)(nnt_group *group, const void *all, void *mine, size_t size, nnt_error *err);
    void (*broadcast)(nnt_group *group, void *bytes, size_t size, nnt_error *err);
};

NNTI_INLINE int nnti_group_size(const nnt_group *group) { return group ? group->size : 1; }

NNTI_INLINE void nnti_group_sum(nnt_group *group, double *values, size_t count, nnt_error *err) {
    if (nnti_group_size(group) > 1) group->sum(group, values, count, err);
}

#endif
