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
#include "dist/dist.h"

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
