/* A learner's state, to and from a checkpoint. */
#include "fit/checkpoint.h"

static const nnti_slot nnti_saved_slots[] = {NNTI_WEIGHTS, NNTI_BEST,    NNTI_KEPT,  NNTI_KEPT_BEFORE,
                                             NNTI_MOMENT,  NNTI_SQUARES, NNTI_ORIGIN};

/* Stored checkpoints have curves of up to 200 points. */
typedef char nnti_curve_has_room[NNTI_CURVE_POINTS >= 200 ? 1 : -1];

static void nnti_wire_epoch(nnti_wire *wire, long *epoch) {
    const size_t read = nnti_wire_size(wire, (size_t)(*epoch > 0 ? *epoch : 0), INT32_MAX - 1, "epoch");
    if (!wire->out) *epoch = (long)read;
}

static void nnti_wire_scalars(nnti_wire *wire, nnti_learner *l) {
    nnti_lm *lm = &l->lm;
    double *const reals[] = {&l->train_mass,
                             &l->validation_mass,
                             &l->one_step.minimised,
                             &l->one_step.shown,
                             &l->first_loss,
                             &l->train_loss,
                             &l->validation_loss,
                             &l->record,
                             &l->best_loss,
                             &l->best_shown,
                             &l->best_effective_params,
                             &l->rate,
                             &lm->loss.minimised,
                             &lm->loss.shown,
                             &lm->damping,
                             &lm->growth,
                             &lm->decay,
                             &lm->effective_params,
                             &lm->largest};
    long *const counts[] = {&l->epoch,  &l->record_epoch, &l->best_epoch,     &l->stage_end,
                            &l->resets, &l->restores,     &lm->precise_epochs};
    const size_t rows = nnti_span_count(l->train);
    size_t best = 0, horizon = l->horizon + 1; /* 0 for a free run */
    while (best < 3 && nnti_saved_slots[best] != l->best) best++;
    for (size_t i = 0; i < NNTI_COUNT(reals); i++) NNTI_DOUBLE(*reals[i]);
    for (size_t i = 0; i < NNTI_COUNT(counts); i++) nnti_wire_epoch(wire, counts[i]);
    NNTI_FIELD(l->random.state, nnti_wire_bits(wire, l->random.state, 8));
    NNTI_FIELD(l->steps, nnti_wire_bits(wire, l->steps, 8));
    NNTI_SMALL(l->stop, nnt_stop, NNT_STOP_DAMPING, "reason to stop");
    NNTI_SIZE(best, 3, "slot");
    NNTI_SIZE(horizon, l->net.max_delay ? rows + 1 : 1, "horizon");
    NNTI_SIZE(lm->taken, rows, "place in the rows");
    NNTI_SMALL(l->ahead.dealt, int, 1, "flag");
    NNTI_SIZE(l->ahead.offset, rows - 1, "place in the rows");
    NNTI_SIZE(l->curve.count, NNTI_CURVE_POINTS, "curve");
    for (size_t i = 0; i < l->curve.count; i++) {
        nnti_wire_epoch(wire, &l->curve.points[i].epoch);
        NNTI_DOUBLE(l->curve.points[i].train);
        NNTI_DOUBLE(l->curve.points[i].validation);
    }
    if (l->optimiser->keeps_origin && (!l->stop || l->stop == NNT_STOP_EPOCHS))
        nnti_wire_expect(wire, lm->growth >= 2 && lm->damping >= 0, "damping");
    /* A net that is to end one step ahead would lengthen its runs for ever. */
    nnti_wire_expect(wire, !l->state || l->last_horizon || horizon == 1, "horizon");
    l->best = nnti_saved_slots[best];
    l->horizon = horizon - 1;
}

static double nnti_wire_real(nnti_wire *wire, double value, size_t bytes) {
    return bytes == 4 ? nnti_wire_float(wire, value) : bytes ? nnti_wire_double(wire, value) : 0;
}

static size_t nnti_wire_width(nnti_wire *wire, size_t bytes) {
    bytes = nnti_wire_size(wire, bytes, 8, "size of a number");
    return nnti_wire_expect(wire, bytes % 4 == 0, "size of a number") ? bytes : 0;
}

/* In 4 bytes a number where that loses nothing, and in none where all are zero, unless they are the best weights. */
static void nnti_wire_slot(nnti_wire *wire, nnti_learner *l, nnti_slot slot, double *values) {
    const size_t n = l->net.weight_count;
    size_t bytes = slot == l->best ? 4 : 0;
    if (wire->out) l->ops->read(l->state, slot, values, wire->err);
    for (size_t i = 0; wire->out && i < n && bytes < 8; i++)
        if (nnti_bits(values[i])) bytes = fabs(values[i]) <= FLT_MAX && (double)(float)values[i] == values[i] ? 4 : 8;
    bytes = nnti_wire_width(wire, bytes);
    for (size_t i = 0; i < n && !wire->err->status; i++) {
        values[i] = nnti_wire_real(wire, values[i], bytes);
        if (slot == l->best && l->stop != NNT_STOP_DIVERGED)
            nnti_wire_expect(wire, nnti_is_finite(values[i]) && fabs(values[i]) <= FLT_MAX, "weight");
    }
    if (!wire->out) l->ops->write(l->state, slot, values, wire->err);
}

static void nnti_wire_order(nnti_wire *wire, nnti_learner *l) {
    const nnti_span span = l->train;
    for (size_t i = 0, count = nnti_span_count(span); i < count && !wire->err->status; i++) {
        const uint64_t at = nnti_wire_place(wire, l->order[i], span.end);
        if (nnti_wire_expect(wire, at < span.end && (at < span.gap_begin || at >= span.gap_end), "order of rows"))
            l->order[i] = (size_t)at;
    }
}

static int nnti_is_symmetric(const nnti_covariance *c) {
    for (size_t i = 0; i < c->weights; i++)
        for (size_t j = i + 1, end = nnti_covariance_end(c, i); j < end; j++)
            if (*nnti_covariance_at(c, i, j) != *nnti_covariance_at(c, j, i)) return 0;
    return 1;
}

/* One triangle of P serves, unless a library's products have rounded the two differently. */
static void nnti_wire_covariance(nnti_wire *wire, nnti_learner *l) {
    nnti_covariance c;
    memset(&c, 0, sizeof c);
    c.weights = l->net.weight_count;
    c.side = nnti_covariance_side(c.weights, l->options->kalman.decouple);
    if (wire->out) l->ops->give_covariance(l->state, &c, wire->err);
    const size_t bytes = nnti_wire_width(wire, sizeof(nnti_real));
    const size_t mirrored = nnti_wire_size(wire, c.p && nnti_is_symmetric(&c), 1, "flag");
    NNTI_SMALL(c.of_device, int, 1, "flag");
    NNTI_FIELD(c.held, nnti_wire_count(wire, c.held, nnti_mul(4, c.weights), "number of updates"));
    NNTI_DOUBLE(c.q);
    NNTI_DOUBLE(c.fresh);
    if (!wire->out && nnti_wire_expect(wire, bytes != 0, "size of a number")) nnti_covariance_open(&c, wire->err);
    for (size_t i = 0; c.p && i < c.weights && !wire->err->status; i++) {
        for (size_t j = mirrored ? i : i / c.side * c.side, end = nnti_covariance_end(&c, i); j < end; j++) {
            nnti_real *entry = nnti_covariance_at(&c, i, j);
            *entry = (nnti_real)nnti_wire_real(wire, (double)*entry, bytes);
            if (mirrored && !wire->out) *nnti_covariance_at(&c, j, i) = *entry;
        }
    }
    for (size_t i = 0; c.p && i < (c.held + 1) * c.weights; i++)
        c.u[i] = (nnti_real)nnti_wire_real(wire, (double)c.u[i], bytes);
    if (!wire->out) l->ops->take_covariance(l->state, &c, wire->err);
    nnti_free(c.p);
}

/* A net that has stopped for good keeps only its best weights. One that ran out of epochs may be given more. */
NNTI_FN void nnti_wire_learner(nnti_wire *wire, nnti_learner *learner) {
    nnti_wire_scalars(wire, learner);
    double *values = learner->state ? NNTI_NEW(double, learner->net.weight_count, wire->err) : NULL;
    if (!values) return;
    const int live = !learner->stop || learner->stop == NNT_STOP_EPOCHS;
    for (size_t i = 0; i < NNTI_COUNT(nnti_saved_slots) - !learner->optimiser->keeps_origin; i++)
        if (live || nnti_saved_slots[i] == learner->best) nnti_wire_slot(wire, learner, nnti_saved_slots[i], values);
    nnti_free(values);
    if (live && learner->order) nnti_wire_order(wire, learner);
    if (live && learner->epoch && learner->optimiser->keeps_covariance) nnti_wire_covariance(wire, learner);
    for (size_t u = 0; learner->gains && u < learner->net.ops->units; u++) {
        NNTI_DOUBLE(learner->gains[u]);
        nnti_wire_expect(wire, nnti_is_finite(learner->gains[u]) && learner->gains[u] > 1e-9 && learner->gains[u] < 1e9,
                         "gain");
    }
    if (wire->out) return;
    if (learner->gains) learner->ops->set_gains(learner->state, learner->gains, wire->err);
    if (learner->net.max_delay) learner->ops->set_horizon(learner->state, learner->horizon);
    learner->ahead.finite = 1;
}
