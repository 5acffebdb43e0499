/* A group's calls, over its transport. */
#include "base/group.h"
#include "base/random.h"

enum { NNTI_TO_SYNC, NNTI_TO_SUM, NNTI_TO_MAX, NNTI_TO_GATHER, NNTI_TO_BROADCAST, NNTI_TO_PASS, NNTI_TO_RECONCILE };

static uint64_t nnti_stir(uint64_t state, uint64_t value) {
    nnti_random random = {state ^ value};
    return nnti_random_bits(&random);
}

/* Fletcher's two sums over 16 bytes at a time, which compilers keep in vector registers. Each word is folded first,
 * since a sum would let two changes of sign cancel. */
NNTI_FN uint64_t nnti_hash_bytes(uint64_t seed, const void *bytes, size_t size) {
    const unsigned char *at = (const unsigned char *)bytes;
    uint64_t sums[2] = {0, 0}, moments[2] = {0, 0}, last[2] = {0, 0};
    size_t left = size;
    for (; left >= sizeof last; left -= sizeof last, at += sizeof last) {
        uint64_t words[2];
        memcpy(words, at, sizeof words);
        sums[0] += words[0] ^ words[0] >> 32;
        sums[1] += words[1] ^ words[1] >> 32;
        moments[0] += sums[0];
        moments[1] += sums[1];
    }
    if (left) memcpy(last, at, left);
    return nnti_stir(nnti_stir(seed + size, sums[0]) + moments[0], last[0]) ^
           nnti_stir(nnti_stir(~seed, sums[1]) + moments[1], last[1]);
}

/* All take the error of the first rank that has one. It names that rank, unless all have the same. */
static void nnti_group_share_failure(nnt_group *group, int first, const nnt_error *err) {
    nnt_error cause = *err;
    int alike = 1;
    for (int r = 0; r < group->size; r++)
        alike &= group->statuses[r].status == group->statuses[first].status &&
                 group->statuses[r].own == group->statuses[first].own;
    group->transport->broadcast(group, &cause, sizeof cause, first);
    if (alike) group->failure = cause;
    else nnti_fail(&group->failure, cause.status, "rank %d: %s", first, cause.message);
}

/* The caller has filled in the values of its status, if they have a use. */
static int nnti_group_open(nnt_group *group, uint32_t collective, size_t count, uint64_t own, nnt_error *err) {
    nnti_rank_status *status = &group->statuses[group->rank];
    status->status = (uint32_t)err->status;
    status->collective = collective;
    status->count = count;
    status->own = err->status ? nnti_hash_bytes(0, err->message, strlen(err->message)) : own;
    if (!group->failure.status) group->transport->gather_statuses(group);
    for (int r = 0; r < group->size && !group->failure.status; r++)
        if (group->statuses[r].status) nnti_group_share_failure(group, r, err);
    for (int r = 1; r < group->size; r++)
        if (group->statuses[r].collective != group->statuses->collective ||
            group->statuses[r].count != group->statuses->count)
            nnti_fail(&group->failure, NNT_ERROR_ARGUMENT,
                      "rank %d is out of step with rank 0; all ranks must make the same calls in the same order", r);
    if (group->failure.status) *err = group->failure;
    return !err->status;
}

NNTI_FN int nnti_group_sync(nnt_group *group, uint64_t own, nnt_error *err) {
    return group ? nnti_group_open(group, NNTI_TO_SYNC, 0, own, err) : !err->status;
}

NNTI_FN nnt_status nnti_group_leave(nnt_group *group, nnt_error *err) {
    nnti_group_sync(group, 0, err);
    if (group) group->failure.status = NNT_OK;
    return err->status;
}

/* A few values travel with the statuses, and every rank combines them in the same order. */
static void nnti_group_reduce(nnt_group *group, double *values, size_t count, int largest, nnt_error *err) {
    if (!group) return;
    const int few = count <= NNTI_STATUS_VALUES;
    for (size_t i = 0; few && !err->status && i < count; i++) group->statuses[group->rank].values[i] = values[i];
    if (!nnti_group_open(group, largest ? NNTI_TO_MAX : NNTI_TO_SUM, count, 0, err)) return;
    if (!few) {
        group->transport->reduce(group, values, count, largest);
        nnti_group_reconcile(group, values, count * sizeof *values, err);
        return;
    }
    for (size_t i = 0; i < count; i++) {
        values[i] = group->statuses->values[i];
        for (int r = 1; r < group->size; r++)
            values[i] =
                largest ? fmax(values[i], group->statuses[r].values[i]) : values[i] + group->statuses[r].values[i];
    }
}

NNTI_FN void nnti_group_sum(nnt_group *group, double *values, size_t count, nnt_error *err) {
    nnti_group_reduce(group, values, count, 0, err);
}

NNTI_FN void nnti_group_max(nnt_group *group, double *values, size_t count, nnt_error *err) {
    nnti_group_reduce(group, values, count, 1, err);
}

/* Finds the offsets, and returns the items of all ranks. */
static size_t nnti_group_line_up(nnt_group *group, size_t count, size_t size, nnt_error *err) {
    if (!nnti_group_open(group, NNTI_TO_GATHER, size, count, err)) return 0;
    for (int r = 0; r < group->size; r++)
        group->offsets[r + 1] = group->offsets[r] + (size_t)group->statuses[r].own * size;
    return group->offsets[group->size] / size;
}

NNTI_FN size_t nnti_group_gather(nnt_group *group, void *items, size_t count, size_t size, nnt_error *err) {
    if (!group) return err->status ? 0 : count;
    const size_t all = nnti_group_line_up(group, count, size, err);
    if (!all) return 0;
    memmove((char *)items + group->offsets[group->rank], items, count * size);
    group->transport->gather(group, items);
    if (group->failure.status) *err = group->failure;
    return err->status ? 0 : all;
}

NNTI_FN void *nnti_group_collect(nnt_group *group, const void *items, size_t *count, size_t size, nnt_error *err) {
    void *all = nnti_alloc_unset(group ? nnti_group_line_up(group, *count, size, err) : *count, size, err);
    if (all && *count) memcpy(all, items, *count * size);
    if (!all) nnti_group_sync(group, 0, err);
    *count = all ? nnti_group_gather(group, all, *count, size, err) : 0;
    if (!err->status) return all;
    nnti_free(all);
    return NULL;
}

NNTI_FN void nnti_group_broadcast(nnt_group *group, void *bytes, size_t size, int root, nnt_error *err) {
    if (!group || !nnti_group_open(group, NNTI_TO_BROADCAST, size, 0, err)) return;
    group->transport->broadcast(group, bytes, size, root);
    if (group->failure.status) *err = group->failure;
}

NNTI_FN void *nnti_group_pass(nnt_group *group, void *bytes, size_t *size, int from, int to, nnt_error *err) {
    if (!nnti_group_open(group, NNTI_TO_PASS, (size_t)to, *size, err)) return NULL;
    const size_t sent = (size_t)group->statuses[from].own;
    void *copy = group->rank == to ? nnti_alloc_unset(sent, 1, err) : NULL;
    if (nnti_group_sync(group, 0, err) && (group->rank == from || group->rank == to))
        group->transport->pass(group, copy ? copy : bytes, sent, from, to);
    if (group->failure.status) *err = group->failure;
    if (copy) *size = sent;
    if (!err->status) return copy;
    nnti_free(copy);
    return NULL;
}

NNTI_FN int nnti_group_reconcile(nnt_group *group, void *bytes, size_t size, nnt_error *err) {
    if (!group) return 0;
    const uint64_t hash = err->status ? 0 : nnti_hash_bytes(0, bytes, size);
    if (!nnti_group_open(group, NNTI_TO_RECONCILE, size, hash, err) || !nnti_group_first_different(group)) return 0;
    nnti_group_broadcast(group, bytes, size, 0, err);
    return 1;
}
