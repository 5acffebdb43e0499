/* L-BFGS steps after a step of Levenberg-Marquardt, with its factors as the first guess at the inverse Hessian.
 *
 * Forming and factoring J'J costs many times a gradient. These steps use it again, and learn the curvature that it
 * leaves out: that of large residuals, and its own change along the way. With M = (J'J + (mu + lambda) I)^-1 each takes
 * one gradient g and one M g, since M y is the difference of two of those. The history ends with the epoch. */
#include "optim/learner.h"

/* The host's vectors, of a number for each weight. A pair has a step s, the gradient's change y over it, and M y. */
enum { NNTI_AT, NNTI_NEXT, NNTI_G, NNTI_MG, NNTI_BASE, NNTI_WORK, NNTI_PAIRS_FROM };

typedef struct nnti_lbfgs {
    nnti_learner *learner;
    double *vectors;
    size_t n, pairs;
    double value;                        /* F, at the point reached */
    double curvatures[NNTI_LBFGS_STEPS]; /* s'y */
} nnti_lbfgs;

/* Each has two numbers more, which go with it in a message. */
static double *nnti_lbfgs_vector(const nnti_lbfgs *b, size_t index) { return b->vectors + index * (b->n + 2); }

static double *nnti_lbfgs_pair(const nnti_lbfgs *b, size_t pair, size_t part) {
    return nnti_lbfgs_vector(b, NNTI_PAIRS_FROM + 3 * pair + part);
}

/* Compilers turn the fixed inner loops of these two into vector instructions. */
static double nnti_inner(size_t n, const double *x, const double *y) {
    double sums[8] = {0};
    size_t i = 0;
    for (; i + 8 <= n; i += 8) {
        NNTI_UNROLL
        for (size_t j = 0; j < 8; j++) sums[j] += x[i + j] * y[i + j];
    }
    for (; i < n; i++) sums[0] += x[i] * y[i];
    return sums[0] + sums[1] + sums[2] + sums[3] + sums[4] + sums[5] + sums[6] + sums[7];
}

/* out = x + factor y */
static void nnti_add_scaled(size_t n, const double *x, double factor, const double *y, double *out) {
    size_t i = 0;
    for (; i + 2 <= n; i += 2) {
        const double two[2] = {x[i] + factor * y[i], x[i + 1] + factor * y[i + 1]};
        memcpy(out + i, two, sizeof two);
    }
    if (i < n) out[i] = x[i] + factor * y[i];
}

/* Adds the decay's gradient to g, and returns its part of F. */
static double nnti_lbfgs_decay(const nnti_learner *learner, const double *w, double *g) {
    const nnti_net *net = &learner->net;
    const int biases = learner->options->decay == NNT_DECAY_BAYESIAN;
    const double decay = learner->lm.decay;
    double squares = 0;
    for (const nnti_op *op = net->ops; decay > 0 && op < net->ops + net->op_count; op++) {
        for (size_t i = op->offset, column = 0; i < op->offset + op->weights; i++) {
            const int bias = op->bias && column++ == op->fan_in;
            if (bias) column = 0;
            if ((bias && !biases) || (net->mask && !net->mask[i])) continue;
            g[i] += decay * w[i];
            squares += w[i] * w[i];
        }
    }
    for (size_t i = 0; net->mask && i < net->weight_count; i++) g[i] = net->mask[i] ? g[i] : 0;
    return decay / 2 * squares;
}

/* Returns F at w, where the ranks agree on both, and leaves its gradient in the work vector. */
static double nnti_lbfgs_evaluate(const nnti_lbfgs *b, double *w, nnti_loss *loss) {
    nnti_learner *learner = b->learner;
    const nnti_rows all = {NULL, learner->own_train};
    double *g = nnti_lbfgs_vector(b, NNTI_WORK);
    learner->restores += nnti_group_reconcile(learner->group, w, b->n * sizeof *w, &learner->err);
    if (!(nnti_inner(b->n, w, w) < 1e30)) return DBL_MAX;
    learner->ops->write(learner->state, NNTI_WEIGHTS, w, &learner->err);
    *loss = learner->ops->gradient(learner->state, all, &learner->err);
    learner->ops->read(learner->state, NNTI_GRADIENT, g, &learner->err);
    g[b->n] = loss->minimised;
    g[b->n + 1] = loss->shown;
    nnti_group_sum(learner->group, g, b->n + 2, &learner->err);
    loss->minimised = g[b->n];
    loss->shown = g[b->n + 1];
    double value = loss->minimised + nnti_lbfgs_decay(learner, w, g);
    if (learner->lm.decay > 0) nnti_group_reconcile(learner->group, &value, sizeof value, &learner->err);

    return nnti_is_finite(value) && !learner->err.status ? value : DBL_MAX;
}

/* Takes the gradient in the work vector, and completes the pair whose step led there, unless F bends the wrong way. */
static void nnti_lbfgs_learn(nnti_lbfgs *b, double share) {
    nnti_learner *learner = b->learner;
    const size_t n = b->n;
    double *g = nnti_lbfgs_vector(b, NNTI_G), *mg = nnti_lbfgs_vector(b, NNTI_MG);
    double *work = nnti_lbfgs_vector(b, NNTI_WORK);
    double *s = nnti_lbfgs_pair(b, b->pairs, 0), *y = nnti_lbfgs_pair(b, b->pairs, 1);
    nnti_add_scaled(n, work, -1, g, y);
    memcpy(g, work, n * sizeof *g);
    nnti_add_scaled(n, nnti_lbfgs_vector(b, NNTI_BASE), share, g, work);
    learner->ops->write(learner->state, NNTI_EXTRA, work, &learner->err);
    learner->ops->solve(learner->state, 0, NNTI_NEXT_STEP, &learner->err);
    learner->ops->read(learner->state, NNTI_STEP, work, &learner->err);
    nnti_add_scaled(n, mg, -1, work, nnti_lbfgs_pair(b, b->pairs, 2));
    memcpy(mg, work, n * sizeof *g);
    b->curvatures[b->pairs] = nnti_inner(n, s, y);
    b->pairs += b->curvatures[b->pairs] > 1e-10 * sqrt(nnti_inner(n, s, s) * nnti_inner(n, y, y));
}

/* Nocedal's two loops. The engine gives steps, so that vector holds -M g. M is scaled down where the latest pair says
 * that it is too bold. */
static void nnti_lbfgs_direction(const nnti_lbfgs *b, double *d) {
    const size_t n = b->n;
    double *q = nnti_lbfgs_vector(b, NNTI_WORK), shares[NNTI_LBFGS_STEPS], scale = 1;
    memcpy(q, nnti_lbfgs_vector(b, NNTI_G), n * sizeof *q);
    memcpy(d, nnti_lbfgs_vector(b, NNTI_MG), n * sizeof *d);
    for (size_t k = b->pairs; k--;) {
        const double *y = nnti_lbfgs_pair(b, k, 1), *my = nnti_lbfgs_pair(b, k, 2);
        shares[k] = nnti_inner(n, nnti_lbfgs_pair(b, k, 0), q) / b->curvatures[k];
        nnti_add_scaled(n, q, -shares[k], y, q);
        nnti_add_scaled(n, d, shares[k], my, d);
        if (k + 1 == b->pairs) scale = b->curvatures[k] / fmax(nnti_inner(n, y, my), b->curvatures[k]);
    }
    for (size_t i = 0; i < n; i++) d[i] *= scale;
    for (size_t k = 0; k < b->pairs; k++)
        nnti_add_scaled(n, d, -shares[k] - nnti_inner(n, nnti_lbfgs_pair(b, k, 1), d) / b->curvatures[k],
                        nnti_lbfgs_pair(b, k, 0), d);
}

/* Tries the whole step, and then the minimum of a parabola along it. Returns the fall in F, or 0. */
static double nnti_lbfgs_step(nnti_lbfgs *b) {
    double *w = nnti_lbfgs_vector(b, NNTI_AT), *next = nnti_lbfgs_vector(b, NNTI_NEXT);
    double *d = nnti_lbfgs_pair(b, b->pairs, 0), length = 1;
    nnti_lbfgs_direction(b, d);
    for (int turn = 0; turn < 2; turn++) {
        nnti_loss loss = {0, 0};
        nnti_add_scaled(b->n, w, length, d, next);
        const double fall = b->value - nnti_lbfgs_evaluate(b, next, &loss);
        if (fall > 0) {
            nnti_add_scaled(b->n, next, -1, w, d);
            memcpy(w, next, b->n * sizeof *w);
            b->value -= fall;
            b->learner->lm.loss = loss;
            return fall;
        }
        const double slope = fmax(-nnti_inner(b->n, nnti_lbfgs_vector(b, NNTI_G), d), DBL_MIN);
        length = fmax(slope / (slope - fall) / 2, 0.1);
    }
    return 0;
}

NNTI_FN void nnti_lbfgs_run(nnti_learner *learner, double share, double lm_fall) {
    const nnti_engine_ops *ops = learner->ops;
    const size_t vectors = NNTI_PAIRS_FROM + 3 * learner->lm.plan.steps;
    nnti_lbfgs b = {learner, NULL, learner->net.weight_count, 0, 0, {0}};
    b.vectors = (double *)nnti_alloc_unset(nnti_mul(vectors, b.n + 2), sizeof(double), &learner->err);
    if (!b.vectors) return;

    double *w = nnti_lbfgs_vector(&b, NNTI_AT), *g = nnti_lbfgs_vector(&b, NNTI_G);
    double *base = nnti_lbfgs_vector(&b, NNTI_BASE), *mg = nnti_lbfgs_vector(&b, NNTI_MG);
    nnti_loss loss;
    ops->read(learner->state, NNTI_ORIGIN, w, &learner->err);
    ops->read(learner->state, NNTI_SLOPE, g, &learner->err);
    ops->read(learner->state, NNTI_EXTRA, base, &learner->err);
    ops->read(learner->state, NNTI_STEP, mg, &learner->err);
    nnti_add_scaled(b.n, base, -share, g, base);
    memcpy(nnti_lbfgs_pair(&b, 0, 0), mg, b.n * sizeof *mg);
    b.value = nnti_lbfgs_evaluate(&b, w, &loss);
    for (size_t step = 0; step + 1 < learner->lm.plan.steps && b.value < DBL_MAX; step++) {
        if (learner->lm.loss.shown <= learner->options->goal * learner->train_mass) break;
        nnti_lbfgs_learn(&b, share);
        if (nnti_lbfgs_step(&b) <= learner->lm.plan.worth * lm_fall) break;
    }
    ops->write(learner->state, NNTI_ORIGIN, w, &learner->err);
    ops->copy(learner->state, NNTI_WEIGHTS, NNTI_ORIGIN, &learner->err);
    nnti_free(b.vectors);
}
