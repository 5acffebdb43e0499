/* The processes that train together, and the calls that they all make.
 *
 * Each call below opens with a sync: one small message of a fixed size, in which every rank gives its status. So a
 * rank that has failed may leave out any number of calls. Whichever it makes next, its sync matches the others', and
 * from then on all hold the same error and make no more calls until nnti_group_leave. A NULL group is one process
 * alone. */
#ifndef NNTI_GROUP_H
#define NNTI_GROUP_H

#include "base/base.h"

enum { NNTI_STATUS_VALUES = 4 };

/* What a rank sends in a sync. */
typedef struct nnti_rank_status {
    uint32_t status, collective;
    uint64_t count; /* the same on all ranks */
    uint64_t own;
    double values[NNTI_STATUS_VALUES];
} nnti_rank_status;

/* The bare messages, of any size. One that fails sets the group's `failure`. */
typedef struct nnti_transport {
    void (*reduce)(nnt_group *group, double *values, size_t count, int largest); /* last bits may differ by rank */
    void (*gather_statuses)(nnt_group *group);                                   /* each rank's, to all */
    void (*gather)(nnt_group *group, void *bytes); /* rank r's lie from offsets[r] to offsets[r + 1] */
    void (*broadcast)(nnt_group *group, void *bytes, size_t size, int root);
    void (*pass)(nnt_group *group, void *bytes, size_t size, int from, int to); /* those two ranks call it */

    /* A rank may signal all the others without waiting. Each of them must take that signal later. */
    void (*signal)(nnt_group *group);
    int (*signalled)(nnt_group *group);
    void (*take_signal)(nnt_group *group, int from);
} nnti_transport;

struct nnt_group {
    const nnti_transport *transport;
    const struct nnti_dist *dist; /* how training is divided among the ranks */
    int rank, size;
    int host_rank, host_size;
    size_t threads;             /* this rank's share of its host's processors */
    nnti_rank_status *statuses; /* one for each rank, from the latest sync */
    size_t *offsets;            /* one more than the ranks */
    nnt_error failure;
    double seconds; /* in messages, waiting included; the transport counts them */
};

NNTI_INLINE int nnti_group_size(const nnt_group *group) { return group ? group->size : 1; }
NNTI_INLINE int nnti_group_rank(const nnt_group *group) { return group ? group->rank : 0; }

/* A sync in which a rank sends one number, for all to find in the statuses' `own`. Returns whether all is well. */
NNTI_FN int nnti_group_sync(nnt_group *group, uint64_t own, nnt_error *err);

/* After a sync: the first rank whose number is not that of rank 0, or else 0. */
NNTI_INLINE int nnti_group_first_different(const nnt_group *group) {
    for (int r = 1; r < group->size; r++)
        if (group->statuses[r].own != group->statuses->own) return r;
    return 0;
}

/* Ends a public call with the same status on all ranks. */
NNTI_FN nnt_status nnti_group_leave(nnt_group *group, nnt_error *err);

/* Both give every rank the same bits. */
NNTI_FN void nnti_group_sum(nnt_group *group, double *values, size_t count, nnt_error *err);
NNTI_FN void nnti_group_max(nnt_group *group, double *values, size_t count, nnt_error *err);

NNTI_INLINE size_t nnti_group_count(nnt_group *group, size_t count, nnt_error *err) {
    double total = (double)count;
    nnti_group_sum(group, &total, 1, err);
    return (size_t)total;
}

/* Replaces this rank's `count` items with those of all ranks, in their order, and returns how many there are: 0 after
 * an error. The array must have room for them. */
NNTI_FN size_t nnti_group_gather(nnt_group *group, void *items, size_t count, size_t size, nnt_error *err);

/* The same into a new array. Rank r's bytes start at the group's offsets[r], until its next call. */
NNTI_FN void *nnti_group_collect(nnt_group *group, const void *items, size_t *count, size_t size, nnt_error *err);

NNTI_FN void nnti_group_broadcast(nnt_group *group, void *bytes, size_t size, int root, nnt_error *err);

/* Gives rank `to` a new copy of the bytes of rank `from`, and sets `size` there. The others get NULL. */
NNTI_FN void *nnti_group_pass(nnt_group *group, void *bytes, size_t *size, int from, int to, nnt_error *err);

/* Compares the bytes by their checksums. If any rank's differ, all take rank 0's, and the result is 1. */
NNTI_FN int nnti_group_reconcile(nnt_group *group, void *bytes, size_t size, nnt_error *err);

/* Quick enough for every epoch. One hash is the seed of the next. */
NNTI_FN uint64_t nnti_hash_bytes(uint64_t seed, const void *bytes, size_t size);

#endif
