/* The table through which a trainer divides its work, and the epoch of ranks that divide the rows. */
#include "dist/dist.h"

static void nnti_sync_stop_requests(nnt_trainer *t, nnt_error *err) {
    if (!nnti_group_sync(t->group, (uint64_t)t->stop_request.wanted, err)) return;
    for (int r = 0; r < t->group->size; r++)
        nnti_stop_request_add(&t->stop_request, (nnt_stop)t->group->statuses[r].own, r);
}

/* Ranks that share the rows take the nets in turn, so that their messages come in one order. An error on one rank rides
 * in the next message, whichever net sends that. Only descent has room there for the requests to stop. */
static void nnti_data_parallel_epoch(nnt_trainer *t, size_t count, nnt_error *err) {
    for (size_t i = 0; i < count && !t->group->failure.status; i++) {
        nnti_learner *learner = t->running[i];
        if (err->status) learner->err = *err;
        nnti_learner_epoch(learner);
        if (!learner->ahead.message) nnti_sync_stop_requests(t, &learner->err);
        if (learner->err.status) *err = learner->err;
    }
}

static const nnt_data *nnti_gather_data(nnti_shards *shards, nnt_group *group, const nnt_data *data, nnt_error *err) {
    nnti_shards_find(shards, group, data, err);
    return nnti_shards_gather(shards, group, err);
}

NNTI_FN const struct nnti_dist *nnti_dist_table(void) {
    static const struct nnti_dist table = {
        {nnti_own_span, nnti_own_batch, nnti_own_streams, nnti_allreduce_start, nnti_allreduce_epoch},
        nnti_trainer_handshake,
        nnti_trainer_spread,
        nnti_trainer_compare_engines,
        nnti_gather_data,
        nnti_data_parallel_epoch,
        nnti_sync_stop_requests,
        nnti_net_parallel_advance,
        nnti_gather_learner_status};
    return &table;
}
