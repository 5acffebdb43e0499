/* What the ranks of a group settle before they train: that they want the same, and how the work is spread. */
#include "dist/dist.h"

/* Values of a data set. Up to so many, a search's nets spread over the ranks; or a committee's, from one rank's data.
 */
#define NNTI_FEW_VALUES 1e6
#define NNTI_SENDABLE_VALUES 3e7

static void nnti_compare_fingerprints(const nnt_trainer *t, nnt_error *err) {
    nnti_buffer own = {NULL, 0, 0};
    nnti_buffer_print(&own, err, " version=%s precision=%s spread=%s", NNT_VERSION,
                      sizeof(nnti_real) == sizeof(float) ? "float" : "double",
                      nnti_choice(NNTI_SPREADS, (int)t->train.spread).text);
    if (t->train.epochs) nnti_buffer_print(&own, err, " epochs=%ld", t->train.epochs);
    nnti_buffer_add(&own, t->fingerprint.bytes, t->fingerprint.size, err);
    size_t size = t->group->rank ? 0 : own.size + 1;
    char *first = (char *)nnti_group_collect(t->group, own.bytes, &size, 1, err);
    const char *added = first ? nnti_first_difference(own.bytes, first) : NULL;
    const char *odd = first && !added ? nnti_first_difference(first, own.bytes) : added;
    if (odd)
        nnti_fail(err, NNT_ERROR_ARGUMENT, "%s %.*s, unlike rank 0; all ranks need the same options and build",
                  added ? "it has" : "it lacks", (int)strcspn(odd, " "), odd);
    nnti_free(first);
    nnti_free(own.bytes);
}

/* Kernels of different instruction sets round differently, so all take one that all have. */
static void nnti_agree_on_isa(nnt_trainer *t, nnt_error *err) {
    const nnti_kernels *kernels = nnti_kernels_for(t->train.isa, err);
    if (!nnti_group_sync(t->group, kernels ? (uint64_t)kernels->isa : 0, err) || !nnti_group_first_different(t->group))
        return;
    t->train.isa = NNT_ISA_AVX2;
    for (int r = 0; r < t->group->size; r++)
        if (t->group->statuses[r].own != NNT_ISA_AVX2 && t->group->statuses[r].own != NNT_ISA_AVX512)
            t->train.isa = NNT_ISA_PORTABLE;
}

/* The shortest holds for all, since a rank that waits for the others cannot look at its clock. */
static void nnti_agree_on_time_limit(nnt_trainer *t, nnt_error *err) {
    if (!nnti_group_sync(t->group, nnti_bits(t->train.time_limit), err)) return;
    t->train.time_limit = 0;
    for (int r = 0; r < t->group->size; r++) {
        const double limit = nnti_from_bits(t->group->statuses[r].own);
        if (limit <= 0 || (t->train.time_limit > 0 && limit >= t->train.time_limit)) continue;
        t->train.time_limit = limit;
        t->time_limit_rank = r;
    }
}

NNTI_FN const nnt_data *nnti_trainer_handshake(nnt_trainer *t, const nnt_data *data, nnt_error *err) {
    nnti_compare_fingerprints(t, err);
    nnti_agree_on_isa(t, err);
    nnti_agree_on_time_limit(t, err);
    nnti_shards_find(&t->shards[0], t->group, data, err);
    nnti_shards_find(&t->shards[1], t->group, t->train.validation_data, err);
    if (!t->shards[0].holders) nnti_fail(err, NNT_ERROR_ARGUMENT, "the argument 'data' is NULL on every rank");
    t->train.validation_data = t->shards[1].own; /* all ranks must know whether there are any */
    return t->shards[0].own;
}

/* Whole nets need no traffic, so they are what is spread, if there are enough and all the rows are at hand. */
static int nnti_spreads_nets(const nnt_trainer *t) {
    const nnti_shards *h = &t->shards[0];
    const nnt_train_options *train = &t->train;
    const double values = (double)h->rows * (double)h->own->info.columns;
    if (h->own->each != NNTI_NONE) return 1;
    if (train->spread) return train->spread == NNT_SPREAD_NETS;
    if (!h->everywhere && (h->holders > 1 || values > NNTI_SENDABLE_VALUES)) return 0;
    if (train->from) return train->from->info.nets >= (size_t)t->group->size;
    if (!train->algorithm && !train->members) return values <= NNTI_FEW_VALUES;
    const size_t outputs = nnti_max(h->own->info.targets, h->own->columns[h->own->targets[0]].categories.count);
    return nnti_max((size_t)train->members, 1) * (train->bank > 0 ? outputs : 1) >= (size_t)t->group->size;
}

/* Streams can start anywhere in a record, so one rank's time steps go to all. */
NNTI_FN const nnt_data *nnti_trainer_spread(nnt_trainer *t, nnt_error *err) {
    nnti_shards *h = t->shards;
    if (err->status) return NULL;
    t->by_nets = nnti_spreads_nets(t);
    const int whole = t->by_nets || h->everywhere || (t->dynamic && h->holders == 1);
    t->train.validation_data =
        whole ? nnti_shards_gather(&h[1], t->group, err) : nnti_shards_own(&h[1], t->group, t->dynamic, err);
    return whole ? nnti_shards_gather(h, t->group, err) : nnti_shards_own(h, t->group, t->dynamic, err);
}

/* Engines lay out and round their sums each in its own way. */
NNTI_FN void nnti_trainer_compare_engines(const nnt_trainer *t, nnt_error *err) {
    const nnti_word own = nnti_choice(t->engine->device, 0);
    nnti_word first = own;
    if (t->by_nets) return;
    nnti_group_broadcast(t->group, &first, sizeof first, 0, err);
    if (strncmp(own.text, first.text, strcspn(own.text, ":")) != 0)
        nnti_fail(err, NNT_ERROR_ARGUMENT, "it trains on %s, and rank 0 on %s; name one kind of --device for all",
                  own.text, first.text);
}

#undef NNTI_FEW_VALUES
#undef NNTI_SENDABLE_VALUES
