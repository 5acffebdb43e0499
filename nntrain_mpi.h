/* Generated from src/ by `make pack`. Edit the sources, not this file. */
/* nntrain_mpi: every algorithm of nntrain.h, over the ranks of an MPI communicator.
 *
 * Include this in the file that defines NNTRAIN_IMPLEMENTATION, and build with `mpicc -O2 app.c -lm`.
 *
 *     nnt_error err = {0};
 *     nnt_group *group = nnt_mpi_group(MPI_COMM_WORLD, &err);
 *     nnt_data *data = rank == 0 ? nnt_data_load("concrete.csv", NULL, &err) : NULL;
 *     nnt_model *model = nnt_fit(data, NULL, &(nnt_train_options){.group = group}, &err);
 *     if (rank == 0) nnt_model_save(model, "concrete.nnt", &err);
 *
 * With a group in the options, these rules hold:
 *   - All ranks call nnt_fit, nnt_trainer_create, nnt_trainer_run and nnt_trainer_model together, never from a
 *     callback, and with the same options. Only the threads, the device's settings, the callback and the time limit
 *     may differ. Every rank gets the same model.
 *   - The rows are those of all ranks, in their order. A rank without any gives NULL. So one rank may give them all,
 *     or each its own shard. Where every rank gives the very same rows, they count once. Validation data go likewise.
 *   - An error on one rank, even one that was set before the call, is the error of all, and its message names that
 *     rank. So a rank that could not read its file must still make the call.
 *   - A callback or a time limit on one rank stops all, at most one epoch later.
 *
 * MIT licence; the text is at the end of this file. */
#include "nntrain.h"

#if NNT_VERSION_NUMBER != 20000
#error "nntrain_mpi.h and nntrain.h are of different versions; copy both from one release"
#elif defined(NNTRAIN_NO_TRAIN)
#error "nntrain_mpi.h needs the training that NNTRAIN_NO_TRAIN leaves out"
#endif

#ifndef NNTRAIN_MPI_H
#define NNTRAIN_MPI_H

#include <mpi.h>


#ifdef __cplusplus
extern "C" {
#endif

/* All ranks of the communicator make these three calls together, between MPI_Init and MPI_Finalize.
 *
 * The group works on a duplicate of the communicator, with its error handler. Ranks on one host share its processors
 * among their threads, if MPI_Init_thread gave at least MPI_THREAD_FUNNELED; otherwise each has one thread. */
NNT_API nnt_group *nnt_mpi_group(MPI_Comm communicator, nnt_error *err);

/* Gives every rank the error of the first that has one, and returns its status. */
NNT_API nnt_status nnt_mpi_agree(nnt_group *group, nnt_error *err);
NNT_API void nnt_group_free(nnt_group *group);

#ifdef __cplusplus
}
#endif

#endif

#if defined(NNTRAIN_IMPLEMENTATION) && !defined(NNTI_MPI_IMPLEMENTED)
#define NNTI_MPI_IMPLEMENTED

/* Writing and reading a data set that travels between ranks. Its values keep the machine's own byte order. */
/* A data set as bytes, for another rank of the same program. */
#ifndef NNTI_DATA_WIRE_H
#define NNTI_DATA_WIRE_H


/* Appends the columns and `count` rows from `first`. Of the dates only their direction is kept. */
NNTI_FN void nnti_data_write(nnti_buffer *out, const nnt_data *data, size_t first, size_t count, nnt_error *err);

/* Takes one data set from the wire. It may have no rows. */
NNTI_FN nnt_data *nnti_data_read(nnti_wire *wire);

#endif

/* NNTI_NONE is a value like any other. */
static size_t nnti_wire_number(nnti_wire *wire, size_t value) { return (size_t)nnti_wire_bits(wire, value, 8); }

/* An identifier's names are as many as the rows, and training has no use for them. */
static void nnti_wire_data_column(nnti_wire *wire, nnti_column *column) {
    nnti_names none = {NULL, 0, 0, NULL};
    nnti_wire_text(wire, &column->view.name);
    column->view.kind = (nnt_kind)nnti_wire_number(wire, (size_t)column->view.kind);
    column->view.role = (nnt_role)nnti_wire_number(wire, (size_t)column->view.role);
    nnti_wire_names(wire, column->view.kind == NNT_KIND_IDENTIFIER ? &none : &column->categories);
    nnti_wire_notation(wire, &column->notation);
    column->gradient = nnti_wire_number(wire, column->gradient);
    column->view.categories = column->categories.items;
    column->view.category_count = column->categories.count;
}

/* A writer gives a shallow copy, since the data set itself may be shared between threads. */
static void nnti_wire_outline(nnti_wire *wire, nnt_data *data) {
    for (size_t c = 0; c < data->info.columns; c++) {
        nnti_column column = data->columns[c];
        nnti_wire_data_column(wire, wire->out ? &column : &data->columns[c]);
    }
    data->info.inputs = nnti_wire_number(wire, data->info.inputs);
    data->info.targets = nnti_wire_number(wire, data->info.targets);
    for (size_t i = 0; i < data->info.inputs + data->info.targets; i++) {
        size_t *listed = i < data->info.inputs ? &data->inputs[i] : &data->targets[i - data->info.inputs];
        const size_t column = nnti_wire_number(wire, *listed);
        if (!wire->out) *listed = column;
    }
    data->info.task = (nnt_task)nnti_wire_number(wire, (size_t)data->info.task);
    data->weight = nnti_wire_number(wire, data->weight);
    data->sequence = nnti_wire_number(wire, data->sequence);
    data->file_columns = nnti_wire_number(wire, data->file_columns);
    data->named = nnti_wire_number(wire, data->named != 0) != 0;
    data->bound = nnti_wire_number(wire, data->bound != 0) != 0;
    data->group_column = nnti_wire_number(wire, data->group_column);
    data->gradient_count = nnti_wire_number(wire, data->gradient_count);
    data->each = nnti_wire_number(wire, data->each);
    data->grouped = nnti_wire_number(wire, data->grouped != 0) != 0;
    data->default_inputs = nnti_wire_number(wire, data->default_inputs != 0) != 0;
    data->dates_ignored = nnti_wire_number(wire, data->dates_ignored != 0) != 0;
    for (size_t i = 0; i < 2; i++) data->dating.columns[i] = nnti_wire_number(wire, data->dating.columns[i]);
    data->dating.order = nnti_wire_number(wire, data->dating.order);
    data->one_hot = nnti_wire_number(wire, data->one_hot != 0) != 0;
    nnti_wire_names(wire, &data->markers);
    if (nnti_wire_number(wire, data->refusal != NULL)) nnti_wire_text(wire, &data->refusal);
}

NNTI_FN void nnti_data_write(nnti_buffer *out, const nnt_data *data, size_t first, size_t count, nnt_error *err) {
    nnti_wire wire = {out, NULL, NULL, err};
    nnt_data copy = *data;
    nnti_wire_number(&wire, data->info.columns);
    nnti_wire_outline(&wire, &copy);
    nnti_wire_number(&wire, count);
    for (size_t r = first; r < first + count && !err->status; r++) {
        nnti_wire_number(&wire, 2 * (nnti_row_number(data, r) - 1) + (size_t)nnti_starts_record(data, r));
        nnti_buffer_add(out, nnti_row(data, r), data->info.columns * sizeof(double), err);
    }
    if (count && nnti_wire_number(&wire, data->moments != NULL))
        nnti_buffer_add(out, data->moments + first, count * sizeof *data->moments, err);
    if (count && nnti_wire_number(&wire, data->group_ids != NULL))
        nnti_buffer_add(out, data->group_ids + first, count * sizeof *data->group_ids, err);
}

static void *nnti_take_array(nnti_wire *wire, size_t count, size_t size) {
    if (!nnti_wire_number(wire, 0)) return NULL;
    wire->at += count * size;
    return nnti_duplicate(wire->at - count * size, count, size, wire->err);
}

static void nnti_take_rows(nnti_wire *wire, nnt_data *data) {
    const size_t size = data->info.columns * sizeof(double),
                 rows = nnti_wire_count(wire, 0, size + 8, "number of rows");
    if (!rows) return;
    data->origins = NNTI_NEW(size_t, rows, wire->err);
    data->breaks = NNTI_NEW(unsigned char, rows, wire->err);
    if (nnti_data_reserve(data, rows, wire->err) || !data->origins || !data->breaks) return;
    for (size_t r = 0; r < rows; r++, wire->at += size) {
        const size_t place = nnti_wire_number(wire, 0);
        data->origins[r] = place / 2;
        data->breaks[r] = (unsigned char)(place % 2);
        memcpy(nnti_row(data, r), wire->at, size);
    }
    data->moments = (nnti_moment *)nnti_take_array(wire, rows, sizeof *data->moments);
    data->group_ids = (uint64_t *)nnti_take_array(wire, rows, sizeof *data->group_ids);
    data->info.rows = rows;
    nnti_data_measure(data);
    nnti_data_measure_time(data, NULL);
}

NNTI_FN nnt_data *nnti_data_read(nnti_wire *wire) {
    nnt_data *data = nnti_data_new(nnti_wire_count(wire, 0, 8, "number of columns"), wire->err);
    if (!data) return NULL;
    nnti_wire_outline(wire, data);
    nnti_take_rows(wire, data);
    if (!wire->err->status) return data;
    nnt_data_free(data);
    return NULL;
}
/* The table through which a trainer divides its work, and the epoch of ranks that divide the rows. */
/* Training over the ranks of a group. The serial trainer reaches all of this through the one table. */
#ifndef NNTI_DIST_H
#define NNTI_DIST_H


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
/* Descent over a group, with one message for each step: the batch-pattern algorithm of Turchenko and others.
 *
 * The message sums the gradient. After it each rank has a few places of its own, where the others put zeros, for its
 * losses, its flags and a checksum of its weights. Adding zeros is exact in any order, so all ranks read the same bits
 * there, and take the same decisions, even under an MPI whose sums differ by rank.
 *
 * An epoch ends with the first gradient of the next. That message belongs to the epoch's last weights, so their
 * validation loss rides in it, and is judged no later than in one process.
 *
 * No status exchange comes before this message. So from one to the next, nothing may steer a rank that the others lack:
 * one that has failed goes through the motions, and raises its flag. */

typedef struct nnti_tag {
    nnti_loss train, validation;
    double word; /* a whole number: the flags, the request to stop above them, and the checksum above that */
} nnti_tag;

enum { NNTI_FAILED = 1, NNTI_OVERFLOWED = 2, NNTI_STOP_SHIFT = 2, NNTI_HASH_SHIFT = 8 };

static size_t nnti_message_length(const nnti_learner *learner) {
    return learner->net.weight_count + (size_t)learner->group->size * (sizeof(nnti_tag) / sizeof(double));
}

NNTI_FN void nnti_allreduce_start(nnti_learner *learner, nnt_error *err) {
    learner->ahead.message = NNTI_NEW(double, nnti_message_length(learner), err);
}

/* This rank's part of step `index`. The rows are dealt once for each epoch, however often it is begun. */
static nnti_loss nnti_own_gradient(nnti_learner *learner, size_t index) {
    const size_t count = nnti_span_count(learner->train), batch = (size_t)learner->options->batch;
    nnti_ahead *ahead = &learner->ahead;
    nnti_rows rows = {NULL, learner->own_train};
    nnti_learner_deal(learner);
    if (learner->options->streams && !ahead->streams.list) ahead->streams = nnti_own_streams(learner, ahead->offset);
    if (learner->options->streams)
        return learner->ops->window(learner->state, ahead->streams, ahead->offset, index, &learner->err);
    if (batch) rows = nnti_own_batch(learner, index * batch, nnti_min(batch, count - index * batch));
    return learner->ops->gradient(learner->state, rows, &learner->err);
}

/* The norm is at hand, and shows any difference beyond rounding. To read the weights for the rest would cost a small
 * net a fifth as much as its message, so that is done only now and then. */
static uint64_t nnti_weights_hash(nnti_learner *learner, double norm) {
    if (learner->epoch % 16) return nnti_bits(norm) * UINT64_C(0x9e3779b97f4a7c15);
    learner->ops->read(learner->state, NNTI_WEIGHTS, learner->ahead.message, &learner->err);
    return nnti_hash_bytes(0, learner->ahead.message, learner->net.weight_count * sizeof(double));
}

static void nnti_write_message(nnti_learner *learner, size_t index) {
    const size_t n = learner->net.weight_count;
    double *message = learner->ahead.message;
    nnti_tag tag = {{0, 0}, {0, 0}, 0};
    uint64_t word = (uint64_t)learner->stop_request->wanted << NNTI_STOP_SHIFT;
    if (!index) {
        const nnti_rows validation = {NULL, learner->own_validation};
        if (nnti_span_count(validation.span))
            tag.validation = learner->ops->loss(learner->state, validation, &learner->err);
        const double norm = learner->ops->norm(learner->state, NNTI_WEIGHTS, &learner->err);
        if (!nnti_is_finite(norm)) word |= NNTI_OVERFLOWED;
        word |= nnti_weights_hash(learner, norm) >> 20 << NNTI_HASH_SHIFT;
    }
    tag.train = nnti_own_gradient(learner, index);
    learner->ops->read(learner->state, NNTI_GRADIENT, message, &learner->err);
    tag.word = (double)(int64_t)(learner->err.status ? word | NNTI_FAILED : word);
    memset(message + n, 0, (size_t)learner->group->size * sizeof tag);
    memcpy((char *)(message + n) + (size_t)learner->group->rank * sizeof tag, &tag, sizeof tag);
}

/* Returns whether all ranks have the same weights. */
static int nnti_read_message(nnti_learner *learner) {
    nnti_ahead *ahead = &learner->ahead;
    const nnti_loss none = {0, 0};
    uint64_t flags = 0, first = 0, differences = 0;
    ahead->train = ahead->validation = none;
    for (int r = 0; r < learner->group->size; r++) {
        nnti_tag tag;
        memcpy(&tag, (char *)(ahead->message + learner->net.weight_count) + (size_t)r * sizeof tag, sizeof tag);
        const uint64_t word = (uint64_t)(int64_t)tag.word;
        nnti_loss_add(&ahead->train, tag.train);
        nnti_loss_add(&ahead->validation, tag.validation);
        nnti_stop_request_add(learner->stop_request, (nnt_stop)(word % (1U << NNTI_HASH_SHIFT) >> NNTI_STOP_SHIFT), r);
        first = r ? first : word;
        flags |= word;
        differences |= word ^ first;
    }
    ahead->finite = !(flags & NNTI_OVERFLOWED);
    if (flags & NNTI_FAILED) nnti_group_sync(learner->group, 0, &learner->err);
    return !(differences >> NNTI_HASH_SHIFT);
}

static void nnti_restore(nnti_learner *learner) {
    static const nnti_slot slots[] = {NNTI_WEIGHTS, NNTI_MOMENT, NNTI_SQUARES};
    double *scratch = learner->ahead.message;
    for (size_t i = 0; i < NNTI_COUNT(slots); i++) {
        learner->ops->read(learner->state, slots[i], scratch, &learner->err);
        nnti_group_broadcast(learner->group, scratch, learner->net.weight_count * sizeof *scratch, 0, &learner->err);
        learner->ops->write(learner->state, slots[i], scratch, &learner->err);
    }
    learner->restores++;
}

/* A gradient from weights that have drifted apart is found again. */
static void nnti_allreduce_gradient(nnti_learner *learner, size_t index) {
    nnt_group *group = learner->group;
    for (int attempt = 0; attempt < 2 && !group->failure.status; attempt++) {
        nnti_write_message(learner, index);
        group->transport->reduce(group, learner->ahead.message, nnti_message_length(learner), 0);
        if (group->failure.status || nnti_read_message(learner) || attempt) break;
        nnti_restore(learner);
    }
    learner->ahead.ready = !index;
}

static void nnti_cut_gradient(double *gradient, size_t n, double most) {
    double squares = 0;
    for (size_t i = 0; i < n; i++) squares += gradient[i] * gradient[i];
    const double length = sqrt(squares);
    for (size_t i = 0; length > most && i < n; i++) gradient[i] *= most / length;
}

NNTI_FN nnti_loss nnti_allreduce_epoch(nnti_learner *learner, const nnti_rule *rule, size_t steps) {
    nnti_ahead *ahead = &learner->ahead;
    nnti_loss met = {0, 0};
    if (!ahead->ready) nnti_allreduce_gradient(learner, 0);
    for (size_t s = 1; s <= steps && !learner->group->failure.status; s++) {
        nnti_loss_add(&met, ahead->train);
        if (learner->options->streams)
            nnti_cut_gradient(ahead->message, learner->net.weight_count, nnti_longest_gradient(rule));
        learner->ops->write(learner->state, NNTI_GRADIENT, ahead->message, &learner->err);
        learner->ops->step(learner->state, rule, ++learner->steps, &learner->err);
        ahead->dealt = s < steps;
        nnti_allreduce_gradient(learner, s < steps ? s : 0);
    }
    return met;
}
/* What the ranks of a group settle before they train: that they want the same, and how the work is spread. */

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
/* Each rank trains whole nets. The ranks synchronise only between rounds of the search, and at the end. */

/* What a search and a report need to know of a net. */
static void nnti_learner_take_status(nnti_learner *learner, const nnti_learner *status) {
    learner->train_mass = status->train_mass;
    learner->validation_mass = status->validation_mass;
    learner->one_step = status->one_step;
    learner->train_loss = status->train_loss;
    learner->epoch = status->epoch;
    learner->best_epoch = status->best_epoch;
    learner->best_loss = status->best_loss;
    learner->best_shown = status->best_shown;
    learner->best_effective_params = status->best_effective_params;
    learner->lm.precise_epochs = status->lm.precise_epochs;
    learner->resets = status->resets;
    learner->curve = status->curve;
    learner->stop = status->stop;
}

NNTI_FN void nnti_gather_learner_status(nnt_trainer *t, nnt_error *err) {
    nnti_buffer own = {NULL, 0, 0};
    for (const nnti_candidate *c = t->candidates; c < t->candidates + t->candidate_count; c++)
        for (size_t i = 0; i < c->count; i++)
            if (c->learners[i].owner == t->group->rank)
                nnti_buffer_add(&own, &c->learners[i], sizeof(nnti_learner), err);
    char *all = (char *)nnti_group_collect(t->group, own.bytes, &own.size, 1, err);
    size_t *next = (size_t *)nnti_duplicate(t->group->offsets, (size_t)t->group->size, sizeof(size_t), err);
    for (const nnti_candidate *c = t->candidates; next && c < t->candidates + t->candidate_count; c++) {
        for (size_t i = 0; i < c->count; i++) {
            nnti_learner status, *learner = &c->learners[i];
            memcpy(&status, all + next[learner->owner], sizeof status);
            next[learner->owner] += sizeof status;
            nnti_learner_take_status(learner, &status);
            if (i >= c->finished && status.epoch > t->epoch) t->epoch = status.epoch;
            if (status.stop == NNT_STOP_DIVERGED && t->candidate_count == 1) t->stop = NNT_STOP_DIVERGED;
        }
    }
    nnti_free(next);
    nnti_free(all);
    nnti_free(own.bytes);
    nnti_group_sync(t->group, 0, err);
}

/* A rank that wants to end the run signals the others, which look for that after each epoch. */
static long nnti_net_parallel_sync(nnt_trainer *t, long done, nnt_error *err) {
    nnt_group *group = t->group;
    const nnt_stop wanted = t->stop ? t->stop : t->stop_request.wanted;
    double most = (double)done;
    if (group->failure.status) return done;
    if (wanted || err->status) group->transport->signal(group);
    nnti_group_sync(group, (uint64_t)wanted, err);
    for (int r = 0; r < group->size; r++) {
        if (r != group->rank && (group->statuses[r].status || group->statuses[r].own))
            group->transport->take_signal(group, r);
        if (!err->status) nnti_stop_request_add(&t->stop_request, (nnt_stop)group->statuses[r].own, r);
    }
    nnti_group_max(group, &most, 1, err);
    nnti_gather_learner_status(t, err);
    return (long)most;
}

/* Up to `epochs` of this rank's own nets, or all if that is 0, with no message until they end. They may be behind other
 * ranks' nets. As in one process, no stop comes before an epoch. */
NNTI_FN long nnti_net_parallel_advance(nnt_trainer *t, long epochs, double start, uint64_t mode, nnt_error *err) {
    long done = 0;
    for (size_t i = 0, count = nnti_trainer_list_active(t); i < count; i++)
        if (!i || t->running[i]->epoch > t->epoch) t->epoch = t->running[i]->epoch;
    while (!t->stop && !t->stop_request.wanted && !err->status && (!epochs || done < epochs) &&
           nnti_trainer_list_active(t) && (!done || !t->group->transport->signalled(t->group)))
        done += nnti_trainer_advance(t, epochs ? epochs - done : 0, start, mode, err);
    return nnti_net_parallel_sync(t, done, err);
}
/* Which of a net's rows this rank reads. The split, the shuffles and the streams are those of one process that holds
 * all the rows, so the number of ranks changes only the order of the sums. */

/* Places `first` to `end` of a span. */
static nnti_span nnti_span_part(nnti_span span, size_t first, size_t end) {
    if (first == end) return nnti_span_of(0, 0);
    const nnti_span part = {nnti_span_at(span, first), span.gap_begin, span.gap_end, nnti_span_at(span, end - 1) + 1};
    return part.begin < part.gap_begin && part.gap_end < part.end ? part : nnti_span_of(part.begin, part.end);
}

static size_t nnti_rank_start(const nnt_group *group, int rank, size_t count) {
    return nnti_share(count, 1, (size_t)rank, (size_t)group->size);
}

/* A record stays in one piece, so time steps are cut at the nearest start of one. */
static size_t nnti_rank_cut(const nnt_group *group, int rank, const nnti_samples *samples, nnti_span span) {
    const size_t count = nnti_span_count(span), even = nnti_rank_start(group, rank, count);
    if (!samples->ages || even == count) return even;
    const size_t age = samples->ages[span.begin + even];
    size_t next = even;
    while (next < count && samples->ages[span.begin + next]) next++;
    return age <= next - even ? even - age : next;
}

NNTI_FN nnti_span nnti_own_span(const nnt_group *group, const nnti_samples *samples, nnti_span span) {
    if (samples->bindings[0].data->group) return nnti_span_part(span, 0, nnti_span_count(span));
    return nnti_span_part(span, nnti_rank_cut(group, group->rank, samples, span),
                          nnti_rank_cut(group, group->rank + 1, samples, span));
}

NNTI_FN nnti_rows nnti_own_batch(const nnti_learner *learner, size_t first, size_t count) {
    const nnt_group *group = learner->group;
    nnti_rows rows = {learner->order, nnti_span_of(0, 0)};
    if (!learner->places) {
        rows.span = nnti_span_of(first + nnti_rank_start(group, group->rank, count),
                                 first + nnti_rank_start(group, group->rank + 1, count));
        return rows;
    }
    size_t own = 0;
    for (size_t i = first; i < first + count; i++)
        own += (learner->picked[own] = learner->places[learner->order[i]]) != NNTI_NONE;
    rows.list = learner->picked;
    rows.span = nnti_span_of(0, own);
    return rows;
}

/* With shards a row is read where it lies. Otherwise each rank has some of the streams. */
NNTI_FN nnti_rows nnti_own_streams(const nnti_learner *learner, size_t offset) {
    const nnt_group *group = learner->group;
    const size_t count = nnti_span_count(learner->train), streams = (size_t)learner->options->streams;
    const size_t length = nnti_ceil_div(count, streams), first = length * nnti_rank_start(group, group->rank, streams),
                 end = length * nnti_rank_start(group, group->rank + 1, streams);
    for (size_t i = 0, place = offset; i < count; i++, place = place + 1 < count ? place + 1 : 0) {
        const size_t sample = learner->order ? learner->order[place] : nnti_span_at(learner->train, place);
        learner->picked[place] = learner->places ? learner->places[sample] : i >= first && i < end ? sample : NNTI_NONE;
    }
    const nnti_rows rows = {learner->picked, nnti_span_of(0, count)};
    return rows;
}
/* Moving data sets between ranks. Shards join as nnt_data_append would join them, in the order of the ranks. */

/* The first `rows` of the data of every rank that gives some, one after another. The caller frees `bytes`. */
static nnti_wire nnti_collect_data(nnt_group *group, const nnt_data *data, size_t rows, void **bytes, nnt_error *err) {
    nnti_buffer own = {NULL, 0, 0};
    if (data) nnti_data_write(&own, data, 0, rows, err);
    *bytes = nnti_group_collect(group, own.bytes, &own.size, 1, err);
    nnti_free(own.bytes);
    return nnti_wire_over(*bytes, own.size, err);
}

static uint64_t nnti_outline_hash(const nnt_data *data, nnt_error *err) {
    nnti_buffer bytes = {NULL, 0, 0};
    nnti_data_write(&bytes, data, 0, 0, err);
    const uint64_t hash = nnti_hash_bytes(0, bytes.bytes, bytes.size);
    nnti_free(bytes.bytes);
    return hash;
}

static uint64_t nnti_data_hash(const nnt_data *data, nnt_error *err) {
    const size_t rows = data->info.rows, block = (size_t)1 << data->block_shift;
    uint64_t hash = nnti_outline_hash(data, err);
    for (size_t r = 0; r < rows; r += block)
        hash =
            nnti_hash_bytes(hash, nnti_row(data, r), nnti_min(block, rows - r) * data->info.columns * sizeof(double));
    for (size_t r = 1; r < rows; r++)
        if (nnti_starts_record(data, r)) hash = nnti_hash_bytes(hash, &r, sizeof r);
    return hash;
}

NNTI_FN void nnti_shards_find(nnti_shards *h, nnt_group *group, const nnt_data *data, nnt_error *err) {
    void *bytes;
    h->given = data;
    if (!nnti_group_sync(group, data ? data->info.rows : 0, err)) return;
    for (int r = group->size; r--;) {
        h->rows += (size_t)group->statuses[r].own;
        h->holders += group->statuses[r].own > 0;
        if (group->statuses[r].own) h->first = r;
    }
    if (!h->holders) return;
    h->everywhere = data && h->holders == group->size && nnti_group_sync(group, nnti_data_hash(data, err), err) &&
                    !nnti_group_first_different(group);
    if (h->everywhere) h->rows /= (size_t)group->size;
    nnti_wire wire = nnti_collect_data(group, group->rank == h->first ? data : NULL, 0, &bytes, err);
    if (bytes) h->own = nnti_data_read(&wire);
    nnti_free(bytes);
}

static void nnti_shards_add(const nnti_shards *h, const nnt_data *more, const char *whose, nnt_error *err) {
    nnt_error cause = *err;
    if (nnt_data_append(h->own, more, &cause))
        nnti_fail(err, cause.status, "the data%s cannot follow those of rank %d: %s", whose, h->first, cause.message);
}

NNTI_FN const nnt_data *nnti_shards_gather(nnti_shards *h, nnt_group *group, nnt_error *err) {
    void *bytes;
    if (h->everywhere || !h->own) return h->given;
    const int has_all = h->given && h->holders == 1;
    nnti_wire wire = nnti_collect_data(group, h->given, h->given ? h->given->info.rows : 0, &bytes, err);
    if (bytes && !has_all) {
        nnt_data_free(h->own);
        h->own = nnti_data_read(&wire);
    }
    for (int r = h->first; !has_all && !err->status && wire.at < wire.end;) {
        char whose[32];
        while ((const unsigned char *)bytes + group->offsets[r + 1] <= wire.at) r++;
        nnti_format(whose, sizeof whose, " of rank %d", r);
        nnt_data *more = nnti_data_read(&wire);
        nnti_shards_add(h, more, whose, err);
        nnt_data_free(more);
    }
    nnti_free(bytes);
    return has_all ? h->given : h->own;
}

static void nnti_shards_scatter(nnti_shards *h, nnt_group *group, nnt_error *err) {
    for (int r = 0; r < group->size && !err->status; r++) {
        const int from = h->everywhere ? r : h->first;
        const size_t first = nnti_share(h->rows, 1, (size_t)r, (size_t)group->size);
        const size_t end = nnti_share(h->rows, 1, (size_t)r + 1, (size_t)group->size);
        nnti_buffer part = {NULL, 0, 0};
        if (group->rank == from) nnti_data_write(&part, h->given, first, end - first, err);
        void *passed = from == r ? NULL : nnti_group_pass(group, part.bytes, &part.size, from, r, err);
        if (group->rank == r && !err->status) {
            nnti_wire wire = nnti_wire_over(passed ? passed : part.bytes, part.size, err);
            nnt_data_free(h->own);
            h->own = nnti_data_read(&wire);
        }
        nnti_free(passed);
        nnti_free(part.bytes);
    }
}

/* Adds the categories that `other` has in the column, and renumbers the rows. */
static void nnti_widen_categories(nnt_data *data, size_t c, const nnt_data *other, nnt_error *err) {
    nnti_column *column = &data->columns[c];
    nnti_names both = {NULL, 0, 0, NULL}, sorted = {NULL, 0, 0, NULL};
    nnti_names_add_all(&both, &column->categories, err);
    nnti_names_add_all(&both, &other->columns[c].categories, err);
    if (both.count > column->categories.count && !nnti_names_sort(&sorted, &both, err)) {
        for (size_t r = 0; r < data->info.rows; r++) {
            double *value = nnti_row(data, r) + c;
            if (nnti_is_nan(*value)) continue;
            const char *name = column->categories.items[(size_t)*value];
            *value = (double)nnti_names_find(&sorted, name, strlen(name));
        }
        nnti_column_take_categories(column, &sorted);
    }
    nnti_names_free(&sorted);
    nnti_names_free(&both);
}

/* Rows whose columns are already the same on all ranks stay where they are. */
static void nnti_shards_align(const nnti_shards *h, nnt_group *group, nnt_error *err) {
    const nnt_data *given = h->everywhere && group->rank ? NULL : h->given;
    void *bytes;
    if (!nnti_group_count(group, given && nnti_outline_hash(given, err) != nnti_outline_hash(h->own, err), err)) {
        if (given) nnti_data_borrow_rows(h->own, given);
        return;
    }
    if (given) nnti_shards_add(h, given, "", err);
    for (nnti_wire wire = nnti_collect_data(group, h->own, 0, &bytes, err); !err->status && wire.at < wire.end;) {
        nnt_data *other = nnti_data_read(&wire);
        for (size_t c = 0; other && c < other->info.columns; c++)
            if (h->own->columns[c].view.kind == NNT_KIND_CATEGORY) nnti_widen_categories(h->own, c, other, err);
        nnt_data_free(other);
    }
    nnti_free(bytes);
}

NNTI_FN const nnt_data *nnti_shards_own(nnti_shards *h, nnt_group *group, int in_time, nnt_error *err) {
    if (!h->own) return NULL;
    if (!in_time && (h->everywhere || h->holders == 1)) nnti_shards_scatter(h, group, err);
    else nnti_shards_align(h, group, err);
    if (err->status) return NULL;
    nnt_data *shard = h->own;
    shard->group = group;
    if (shard->weight != NNTI_NONE) nnti_group_max(group, &shard->columns[shard->weight].view.max, 1, err);
    return shard;
}

/* Making a group of a communicator: its ranks, their hosts and their shares of the processors. */
/* A group whose messages go through MPI. */
#ifndef NNTI_MPI_TRANSPORT_H
#define NNTI_MPI_TRANSPORT_H


typedef struct nnti_mpi {
    nnt_group base;
    MPI_Comm comm;
    size_t most;          /* bytes in one call of MPI, whose counts are ints; more go in several */
    int *counts, *starts; /* for each rank, in a gather */
} nnti_mpi;

NNTI_FN const nnti_transport *nnti_mpi_transport(void);

/* Only an error handler that returns lets a call of MPI fail. Returns whether all is well. */
NNTI_FN int nnti_mpi_check(int code, nnt_error *err);

#endif

#include <limits.h>

static int nnti_mpi_is_running(void) {
    int started = 0, ended = 0;
    MPI_Initialized(&started);
    MPI_Finalized(&ended);
    return started && !ended;
}

/* These faults leave no way to tell the other ranks. */
static int nnti_mpi_can_use(MPI_Comm communicator, nnt_error *err) {
    int inter = 0;
    if (!nnti_mpi_is_running())
        nnti_fail(err, NNT_ERROR_ARGUMENT, "MPI is not running; make a group between MPI_Init and MPI_Finalize");
    else if (communicator == MPI_COMM_NULL) nnti_fail(err, NNT_ERROR_ARGUMENT, "the communicator is MPI_COMM_NULL");
    else if (MPI_Comm_test_inter(communicator, &inter) != MPI_SUCCESS || inter)
        nnti_fail(err, NNT_ERROR_ARGUMENT, "a group needs an intracommunicator; MPI_Intercomm_merge makes one");
    else return 1;
    return 0;
}

/* The least of this rank's parts of its quotas, each of which is divided among the ranks that it holds. */
static double nnti_mpi_share_quotas(const nnt_group *group, MPI_Comm host, nnt_error *err) {
    nnti_quota own[NNTI_MOST_QUOTAS];
    const size_t count = nnti_list_quotas(NNTI_PROCESSOR_TIME, own);
    double users[NNTI_MOST_QUOTAS] = {0}, share = DBL_MAX;
    for (int rank = 0; rank < group->host_size; rank++) {
        uint64_t holders[NNTI_MOST_QUOTAS] = {0};
        for (size_t i = 0; i < count; i++) holders[i] = own[i].holder;
        nnti_mpi_check(MPI_Bcast(holders, (int)sizeof holders, MPI_BYTE, rank, host), err);
        for (size_t i = 0; i < count; i++)
            for (size_t j = 0; j < NNTI_MOST_QUOTAS; j++) users[i] += holders[j] == own[i].holder;
    }
    for (size_t i = 0; i < count; i++) share = fmin(share, ceil(own[i].amount) / users[i]);
    return share;
}

/* A processor counts for each of the ranks that may run on it in equal parts. So ranks that are bound to cores of their
 * own get those, and unbound ones divide the host. */
static void nnti_mpi_survey_host(nnti_mpi *mpi, int *usable, nnt_error *err) {
    nnt_group *group = &mpi->base;
    int *users = usable + NNTI_MOST_PROCESSORS, level = MPI_THREAD_SINGLE;
    double share = 0;
    MPI_Comm host;
    if (!nnti_mpi_check(MPI_Comm_split_type(mpi->comm, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &host), err)) return;
    MPI_Comm_rank(host, &group->host_rank);
    MPI_Comm_size(host, &group->host_size);
    nnti_list_processors(usable);
    nnti_mpi_check(MPI_Allreduce(usable, users, NNTI_MOST_PROCESSORS, MPI_INT, MPI_SUM, host), err);
    const double quota = nnti_mpi_share_quotas(group, host, err);
    MPI_Comm_free(&host);
    for (size_t i = 0; i < NNTI_MOST_PROCESSORS && !err->status; i++) share += usable[i] ? 1.0 / users[i] : 0;
    MPI_Query_thread(&level);
    group->threads = level == MPI_THREAD_SINGLE ? 1 : nnti_max((size_t)(fmin(share, quota) + 1e-6), 1);
}

/* Does the work of nnti_group_sync, before there is a group. */
static int nnti_mpi_all_are_well(MPI_Comm comm, int rank, int size, nnt_error *err) {
    int own = err->status ? rank : size, first = size;
    if (MPI_Allreduce(&own, &first, 1, MPI_INT, MPI_MIN, comm) != MPI_SUCCESS) first = rank;
    if (first == size) return 1;
    nnt_error cause = *err;
    MPI_Bcast(&cause, (int)sizeof cause, MPI_BYTE, first, comm);
    err->status = NNT_OK;
    nnti_fail(err, cause.status ? cause.status : NNT_ERROR_UNSUPPORTED, "rank %d: %s", first,
              cause.status ? cause.message : "MPI failed");
    return 0;
}

static void nnti_mpi_release(nnti_mpi *mpi) {
    if (!mpi) return;
    nnti_free(mpi->base.statuses);
    nnti_free(mpi->base.offsets);
    nnti_free(mpi->counts);
    nnti_free(mpi);
}

static nnti_mpi *nnti_mpi_new(MPI_Comm comm, int rank, int size, nnt_error *err) {
    nnti_mpi *mpi = NNTI_NEW(nnti_mpi, 1, err);
    if (!mpi) return NULL;
    mpi->base.transport = nnti_mpi_transport();
    mpi->base.dist = nnti_dist_table();
    mpi->base.rank = rank;
    mpi->base.size = size;
    mpi->base.statuses = NNTI_NEW(nnti_rank_status, (size_t)size, err);
    mpi->base.offsets = NNTI_NEW(size_t, (size_t)size + 1, err);
    mpi->comm = comm;
    mpi->most = INT_MAX / 2; /* some MPIs count bytes in an int too */
    mpi->counts = NNTI_NEW(int, 2 * (size_t)size, err);
    mpi->starts = mpi->counts ? mpi->counts + size : NULL;
    return mpi;
}

NNT_API nnt_group *nnt_mpi_group(MPI_Comm communicator, nnt_error *err) {
    nnt_error spare, unshared = {NNT_OK, ""};
    err = nnti_enter(err, &spare);
    MPI_Comm comm;
    int rank = 0, size = 1;
    if (!nnti_mpi_can_use(communicator, err)) return NULL;
    if (!nnti_mpi_check(MPI_Comm_dup(communicator, &comm), &unshared)) {
        nnti_fail(err, unshared.status, "%s", unshared.message);
        return NULL;
    }
    MPI_Comm_rank(comm, &rank);
    MPI_Comm_size(comm, &size);
    nnti_mpi *mpi = nnti_mpi_new(comm, rank, size, err);
    int *processors = NNTI_NEW(int, (size_t)2 * NNTI_MOST_PROCESSORS, err);
    if (nnti_mpi_all_are_well(comm, rank, size, err) && processors) {
        nnti_mpi_survey_host(mpi, processors, err);
        nnti_group_leave(&mpi->base, err);
    }
    nnti_free(processors);
    if (!err->status) return &mpi->base;
    nnti_mpi_release(mpi);
    MPI_Comm_free(&comm);
    return NULL;
}

NNT_API nnt_status nnt_mpi_agree(nnt_group *group, nnt_error *err) {
    nnt_error spare;
    return nnti_group_leave(group, nnti_enter(err, &spare));
}

NNT_API void nnt_group_free(nnt_group *group) {
    nnti_mpi *mpi = (nnti_mpi *)group;
    if (mpi && nnti_mpi_is_running()) MPI_Comm_free(&mpi->comm);
    nnti_mpi_release(mpi);
}
/* The messages of a group, as calls of MPI. */

enum { NNTI_TAG_DATA, NNTI_TAG_SIGNAL };

NNTI_FN int nnti_mpi_check(int code, nnt_error *err) {
    if (code == MPI_SUCCESS) return !err->status;
    char text[MPI_MAX_ERROR_STRING] = "";
    int length = 0;
    MPI_Error_string(code, text, &length);
    nnti_fail(err, NNT_ERROR_UNSUPPORTED, "MPI failed: %s", text);
    return 0;
}

static MPI_Comm nnti_comm(const nnt_group *group) { return ((const nnti_mpi *)group)->comm; }

/* How many of `left` items go in the next call; none after a failure. */
static int nnti_mpi_piece(const nnt_group *group, size_t left, size_t size) {
    return group->failure.status ? 0 : (int)nnti_min(left, ((const nnti_mpi *)group)->most / size);
}

static void nnti_mpi_reduce(nnt_group *group, double *values, size_t count, int largest) {
    const double start = nnti_seconds();
    for (int n; (n = nnti_mpi_piece(group, count, sizeof *values)) > 0; values += n, count -= (size_t)n)
        nnti_mpi_check(
            MPI_Allreduce(MPI_IN_PLACE, values, n, MPI_DOUBLE, largest ? MPI_MAX : MPI_SUM, nnti_comm(group)),
            &group->failure);
    group->seconds += nnti_seconds() - start;
}

static void nnti_mpi_gather_statuses(nnt_group *group) {
    const double start = nnti_seconds();
    nnti_mpi_check(MPI_Allgather(MPI_IN_PLACE, 0, MPI_BYTE, group->statuses, (int)sizeof(nnti_rank_status), MPI_BYTE,
                                 nnti_comm(group)),
                   &group->failure);
    group->seconds += nnti_seconds() - start;
}

static void nnti_mpi_broadcast(nnt_group *group, void *bytes, size_t size, int root) {
    const double start = nnti_seconds();
    char *at = (char *)bytes;
    for (int n; (n = nnti_mpi_piece(group, size, 1)) > 0; at += n, size -= (size_t)n)
        nnti_mpi_check(MPI_Bcast(at, n, MPI_BYTE, root, nnti_comm(group)), &group->failure);
    group->seconds += nnti_seconds() - start;
}

/* Where one rank has it all, or the offsets would not fit an int, each rank broadcasts its part. */
static void nnti_mpi_gather(nnt_group *group, void *bytes) {
    const nnti_mpi *mpi = (const nnti_mpi *)group;
    const size_t *offsets = group->offsets, total = offsets[group->size];
    int in_turn = total > mpi->most;
    for (int r = 0; r < group->size && !in_turn; r++) {
        mpi->starts[r] = (int)offsets[r];
        mpi->counts[r] = (int)(offsets[r + 1] - offsets[r]);
        in_turn = offsets[r + 1] - offsets[r] == total;
    }
    for (int r = 0; r < group->size && in_turn; r++)
        nnti_mpi_broadcast(group, (char *)bytes + offsets[r], offsets[r + 1] - offsets[r], r);
    if (in_turn) return;
    const double start = nnti_seconds();
    nnti_mpi_check(MPI_Allgatherv(MPI_IN_PLACE, 0, MPI_BYTE, bytes, mpi->counts, mpi->starts, MPI_BYTE, mpi->comm),
                   &group->failure);
    group->seconds += nnti_seconds() - start;
}

static void nnti_mpi_pass(nnt_group *group, void *bytes, size_t size, int from, int to) {
    const double start = nnti_seconds();
    char *at = (char *)bytes;
    for (int n; (n = nnti_mpi_piece(group, size, 1)) > 0; at += n, size -= (size_t)n)
        nnti_mpi_check(group->rank == from
                           ? MPI_Send(at, n, MPI_BYTE, to, NNTI_TAG_DATA, nnti_comm(group))
                           : MPI_Recv(at, n, MPI_BYTE, from, NNTI_TAG_DATA, nnti_comm(group), MPI_STATUS_IGNORE),
                       &group->failure);
    group->seconds += nnti_seconds() - start;
}

/* A signal is an empty message, so nothing has to outlive its request. */
/* NOLINTBEGIN(clang-analyzer-optin.mpi.MPI-Checker): it does not know MPI_Request_free */
static void nnti_mpi_signal(nnt_group *group) {
    for (int r = 0; r < group->size; r++) {
        MPI_Request request;
        if (r != group->rank &&
            nnti_mpi_check(MPI_Isend(NULL, 0, MPI_BYTE, r, NNTI_TAG_SIGNAL, nnti_comm(group), &request),
                           &group->failure))
            MPI_Request_free(&request);
    }
}

/* NOLINTEND(clang-analyzer-optin.mpi.MPI-Checker) */

static int nnti_mpi_signalled(nnt_group *group) {
    int waiting = 0;
    return !nnti_mpi_check(MPI_Iprobe(MPI_ANY_SOURCE, NNTI_TAG_SIGNAL, nnti_comm(group), &waiting, MPI_STATUS_IGNORE),
                           &group->failure) ||
           waiting;
}

static void nnti_mpi_take_signal(nnt_group *group, int from) {
    nnti_mpi_check(MPI_Recv(NULL, 0, MPI_BYTE, from, NNTI_TAG_SIGNAL, nnti_comm(group), MPI_STATUS_IGNORE),
                   &group->failure);
}

NNTI_FN const nnti_transport *nnti_mpi_transport(void) {
    static const nnti_transport transport = {
        nnti_mpi_reduce, nnti_mpi_gather_statuses, nnti_mpi_gather,    nnti_mpi_broadcast,
        nnti_mpi_pass,   nnti_mpi_signal,          nnti_mpi_signalled, nnti_mpi_take_signal};
    return &transport;
}

#endif

/*
*/
