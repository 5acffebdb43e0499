/* Levenberg-Marquardt, with weight decay or MacKay's Bayesian regularisation.
 *
 * It minimises F = L + lambda / 2 |w|^2, where L is the summed loss, by steps d that solve
 *     (J'J + (mu + lambda) I) d = -g,  with g the gradient of F.
 * A semi-batch takes J'J from some of the rows, scaled up. Its gradient and its test of a step use all of them, so it
 * has the same minima.
 *
 * Its own vectors stay in the engine, which hands back only their sums. Under a group every rank solves the summed
 * system. Their results are compared before any decision rests on them. */
#include "optim/learner.h"

/* That J'J is formed from, over all ranks. */
static size_t nnti_lm_rows(const nnti_learner *learner) {
    const size_t batch = (size_t)learner->options->batch;
    return nnti_min(nnti_span_count(learner->train), batch ? batch : NNTI_NONE);
}

static int nnti_lm_bayesian(const nnti_learner *learner) { return learner->options->decay == NNT_DECAY_BAYESIAN; }

NNTI_FN void nnti_lm_prepare(const nnti_learner *learner, const nnti_samples *samples, nnti_objective *objective) {
    objective->linearised = nnti_max(nnti_min(nnti_lm_rows(learner), samples->count), 1);
}

NNTI_FN void nnti_lm_restart(nnti_learner *learner, nnti_loss loss) {
    learner->lm.loss = loss;
    learner->lm.damping = learner->options->damping;
    learner->lm.growth = 2;
}

NNTI_FN void nnti_lm_start(nnti_learner *learner, nnt_error *err) {
    const size_t n = learner->net.weight_count, loop = nnti_loop_order(&learner->net);
    nnti_lm *lm = &learner->lm;
    if (loop || learner->group)
        learner->vector = NNTI_NEW(double, n + 2 * loop * loop + sizeof(nnti_measures) / sizeof(double), err);
    lm->decay = nnti_lm_bayesian(learner) ? 0.01 : fmax(learner->options->decay, 0) * learner->train_rows;
    lm->taken = nnti_span_count(learner->train);
    lm->plan = nnti_plan_lbfgs(&learner->net, learner->options, nnti_span_count(learner->train));
    if (nnti_is_monotone(learner->samples->bindings->encoding)) lm->plan.steps = 0; /* they would not keep the signs */

    learner->ops->copy(learner->state, NNTI_ORIGIN, NNTI_WEIGHTS, err);
}

/* Biases decay only under the evidence, which counts them as weights like any other. */
static nnti_part nnti_lm_decaying(const nnti_learner *learner) {
    return nnti_lm_bayesian(learner) ? NNTI_FREE_WEIGHTS : NNTI_FREE_LESS_BIASES;
}

/* to = x + factor y */
static void nnti_lm_combine(nnti_learner *learner, nnti_slot to, nnti_slot x, double factor, nnti_slot y) {
    learner->ops->combine(learner->state, to, x, factor, y, NNTI_ALL_WEIGHTS, &learner->err);
}

/* Unlike devices may add in another order. */
static nnti_measures nnti_lm_measure(nnti_learner *learner) {
    nnti_measures m = learner->ops->measure(learner->state, nnti_lm_decaying(learner), &learner->err);
    nnti_group_reconcile(learner->group, &m, sizeof m, &learner->err);
    return m;
}

/* The linear model of one epoch. J'J and J'r are those of the rows. */
typedef struct nnti_linear {
    nnti_rows rows;
    double share; /* of all rows */
    nnti_precision precision;
} nnti_linear;

static nnti_linear nnti_lm_choose_rows(nnti_learner *learner) {
    const size_t all = nnti_span_count(learner->train), count = nnti_lm_rows(learner);
    nnti_lm *lm = &learner->lm;
    nnti_linear linear = {{NULL, learner->own_train}, 1, NNTI_USUAL};
    if (!learner->order) return linear;
    if (lm->taken + count > all) {
        nnti_shuffle(&learner->random, learner->order, all);
        lm->taken = 0;
    }
    const nnti_rows batch = {learner->order, nnti_span_of(lm->taken, lm->taken + count)};
    linear.rows = learner->group ? learner->parallel->own_batch(learner, lm->taken, count) : batch;
    lm->taken += count;
    linear.share = (double)count / learner->train_rows;
    return linear;
}

/* Below this shift, rounding in a float J'J would steer the step. */
static double nnti_lm_float_limit(const nnti_lm *lm) { return 10 * (double)NNTI_EPSILON * lm->largest; }

/* The same rule leads from TF32 to float. Its rounding is of each row's own products, and so averages out. */
static nnti_precision nnti_lm_precision(const nnti_learner *learner, const nnti_linear *linear) {
    const nnti_lm *lm = &learner->lm;
    const double shift = (lm->damping + lm->decay) * linear->share, rows = learner->train_rows * linear->share;
    if (sizeof(nnti_real) == sizeof(double)) return NNTI_USUAL;
    if (shift < nnti_lm_float_limit(lm)) return NNTI_IN_DOUBLE;
    return learner->options->tf32 > 0 && shift >= 10 * lm->largest / 1024 / sqrt(rows) ? NNTI_REDUCED : NNTI_USUAL;
}

/* Short first steps pass through smooth nets, which is what early stopping and the evidence need; a plain fit has no
 * use for them. */
static int nnti_lm_starts_gently(const nnti_learner *learner) {
    return learner->validation_mass > 0 || nnti_lm_bayesian(learner);
}

/* As a share of the largest diagonal entry. */
static double nnti_lm_first_damping(const nnti_learner *learner) {
    return nnti_lm_starts_gently(learner) ? 0.1 : 0.001;
}

/* By L-BFGS, which would only overfit faster where the validation loss has stopped falling. */
static int nnti_lm_goes_further(const nnti_learner *learner) {
    if (!learner->lm.plan.steps || (nnti_lm_starts_gently(learner) && learner->epoch < 10)) return 0;
    return learner->validation_mass <= 0 || learner->options->keep == NNT_KEEP_LAST ||
           learner->epoch - learner->record_epoch < 3;
}

/* Leaves the gradient of L in the slope, and -J'r in the extra. */
static void nnti_lm_linearise(nnti_learner *learner, nnti_linear *linear) {
    nnti_lm *lm = &learner->lm;
    const nnti_engine_ops *ops = learner->ops;
    linear->precision = nnti_lm_precision(learner, linear);
    lm->largest = ops->linearise(learner->state, linear->rows, linear->precision, &learner->err);
    if (lm->damping <= 0) lm->damping = fmax(nnti_lm_first_damping(learner) * lm->largest / linear->share, DBL_EPSILON);
    if (nnti_lm_precision(learner, linear) > linear->precision) {
        linear->precision = nnti_lm_precision(learner, linear);
        lm->largest = ops->linearise(learner->state, linear->rows, linear->precision, &learner->err);
    }
    lm->precise_epochs += linear->precision == NNTI_IN_DOUBLE;
    nnti_lm_combine(learner, NNTI_EXTRA, NNTI_ZEROS, -1, NNTI_SLOPE);
    if (!learner->order) return;
    const nnti_rows all = {NULL, learner->own_train};
    ops->gradient(learner->state, all, &learner->err);
    ops->copy(learner->state, NNTI_SLOPE, NNTI_GRADIENT, &learner->err);
    if (learner->group) {
        ops->read(learner->state, NNTI_SLOPE, learner->vector, &learner->err);
        nnti_group_sum(learner->group, learner->vector, learner->net.weight_count, &learner->err);
        ops->write(learner->state, NNTI_SLOPE, learner->vector, &learner->err);
    }
    if (learner->net.mask)
        ops->combine(learner->state, NNTI_SLOPE, NNTI_ZEROS, 1, NNTI_SLOPE, NNTI_FREE_WEIGHTS, &learner->err);
}

/* The residuals' variance. Huber's loss grows with its outliers, which are no measure of that, so there it has a cap.
 * Where each residual repeats a share rho of the one before, (1 + rho) / (1 - rho) of them count as one. */
static double nnti_lm_noise(const nnti_learner *learner, double effective_params) {
    const double huber = learner->options->huber,
                 noise = 2 * learner->lm.loss.minimised / fmax(learner->train_mass - effective_params, 1);
    const double rho = nnti_clamp(learner->ops->persistence(learner->state), 0, 0.95);
    return (huber > 0 ? fmin(noise, huber * huber / 10) : noise) * (1 + rho) / (1 - rho);
}

/* MacKay: gamma = trace(J'J (J'J + lambda I)^-1), and lambda = the noise's variance over that of the weights, which
 * is 2 L / (N - gamma) over |w|^2 / gamma. Cross-entropy has no noise to estimate. The estimate holds only near a
 * minimum, so lambda moves towards it by a bounded factor, and gamma is renewed only now and then. */
static void nnti_lm_weigh_evidence(nnti_learner *learner, const nnti_linear *linear) {
    nnti_lm *lm = &learner->lm;
    const double least =
        nnti_lm_float_limit(lm) * (linear->precision == NNTI_IN_DOUBLE ? DBL_EPSILON / (double)NNTI_EPSILON : 1);
    if (learner->epoch % 4 == 0 &&
        learner->ops->solve(learner->state, fmax(lm->decay * linear->share, least), NNTI_NO_STEP, &learner->err))
        lm->effective_params = fmax(learner->ops->effective_params(learner->state, &learner->err), 0);
    if (learner->epoch % 4 == 0)
        nnti_group_reconcile(learner->group, &lm->effective_params, sizeof lm->effective_params, &learner->err);
    if (!nnti_is_finite(lm->effective_params)) return;
    const double noise =
        nnti_loss_kind_of(learner->options->loss).probabilities ? 1 : nnti_lm_noise(learner, lm->effective_params);
    const double wanted = noise * lm->effective_params / fmax(nnti_lm_measure(learner).part_ww, DBL_MIN);
    const nnti_annealing annealing = nnti_annealing_of(learner->options);
    lm->decay = nnti_clamp(annealing.caution * wanted, fmax(lm->decay / annealing.fall, 1e-20), lm->decay * 1.5);
    if (learner->epoch < annealing.held) lm->decay = fmin(lm->decay, annealing.ceiling * learner->train_rows);
}

/* Renews lambda, and makes the slope g = grad L + lambda w. The engine solves against J'r plus the extra, so that
 * becomes share g - J'r. */
static void nnti_lm_regularise(nnti_learner *learner, const nnti_linear *linear) {
    const double noise_decay = learner->options->noise_decay;
    nnti_lm *lm = &learner->lm;
    if (noise_decay > 0) lm->decay = noise_decay * fmin(nnti_lm_noise(learner, 0), 1);
    if (nnti_lm_bayesian(learner)) nnti_lm_weigh_evidence(learner, linear);
    if (lm->decay > 0)
        learner->ops->combine(learner->state, NNTI_SLOPE, NNTI_SLOPE, lm->decay, NNTI_ORIGIN, nnti_lm_decaying(learner),
                              &learner->err);
    nnti_lm_combine(learner, NNTI_EXTRA, NNTI_EXTRA, linear->share, NNTI_SLOPE);
}

/* The trial is w + d, where (J'J + shift I) d = -share g. */
static int nnti_lm_solve(nnti_learner *learner, double shift) {
    const nnti_side side = learner->lm.decay > 0 || learner->order ? NNTI_EXTRA_STEP : NNTI_PLAIN_STEP;
    if (!learner->ops->solve(learner->state, shift, side, &learner->err)) return 0;
    nnti_lm_combine(learner, NNTI_TRIAL, NNTI_ORIGIN, 1, NNTI_STEP);
    return 1;
}

static double nnti_lm_radius(nnti_learner *learner, nnti_slot slot) {
    const nnti_net *net = &learner->net;
    size_t first = net->layers[nnti_loop_layer(net)].offset, end = net->weight_count;
    while (!nnti_in_loop(net, first)) first++;
    while (!nnti_in_loop(net, end - 1)) end--;
    learner->ops->peek(learner->state, slot, first, end - first, learner->vector, &learner->err);
    return nnti_loop_radius(net, learner->vector, learner->vector + net->weight_count);
}

/* A step that would make the net's loop unstable is found again with the loop held. The hidden units could keep such a
 * loop in check only where they have been trained. A series without inputs may grow slowly, as a trend does. A latent
 * state's errors must fade within a warm-up or so. */
static int nnti_lm_propose(nnti_learner *learner, double shift) {
    const nnti_net *net = &learner->net;
    if (!nnti_lm_solve(learner, shift)) return 0;
    const double radius = nnti_loop_order(net) ? nnti_lm_radius(learner, NNTI_TRIAL) : 0;
    if (radius <= (net->layers[0].view.units ? 1 : 1.01) || radius < nnti_lm_radius(learner, NNTI_ORIGIN)) return 1;
    learner->ops->hold_loop(learner->state, 1);
    const int solved = nnti_lm_solve(learner, shift);
    learner->ops->hold_loop(learner->state, 0);
    return solved;
}

/* Where the ranks' trials or their measures differ, all take rank 0's. */
static void nnti_lm_reconcile(nnti_learner *learner, nnti_measures *m) {
    const size_t n = learner->net.weight_count;
    learner->ops->read(learner->state, NNTI_TRIAL, learner->vector, &learner->err);
    memcpy(learner->vector + n, m, sizeof *m);
    if (!nnti_group_reconcile(learner->group, learner->vector, n * sizeof(double) + sizeof *m, &learner->err)) return;
    learner->ops->write(learner->state, NNTI_TRIAL, learner->vector, &learner->err);
    memcpy(m, learner->vector + n, sizeof *m);
    learner->restores++;
}

/* Tries the step of the present damping. Returns 0 for a failure, or else the gain, capped at 1:
 *     (F(w) - F(w + d)) / (the fall that the linear model predicts, which is (mu d'd - d'g) / 2 where all weights
 * decay). */
static double nnti_lm_try(nnti_learner *learner, const nnti_linear *linear) {
    nnti_lm *lm = &learner->lm;
    const double shift = lm->damping + lm->decay;
    nnti_measures m = {DBL_MAX, 0, 0, 0, 0, 0, 0};
    if (nnti_lm_propose(learner, shift * linear->share))
        m = learner->ops->measure(learner->state, nnti_lm_decaying(learner), &learner->err);
    if (learner->group) nnti_lm_reconcile(learner, &m);
    if (!nnti_is_finite(m.tt) || m.tt > 1e30) return 0;
    learner->ops->copy(learner->state, NNTI_WEIGHTS, NNTI_TRIAL, &learner->err);
    const nnti_loss loss = nnti_learner_loss(learner);
    const double fall = lm->loss.minimised - loss.minimised + lm->decay / 2 * (m.part_ww - m.part_tt);
    const double predicted = (shift * m.dd - lm->decay * m.part_dd - m.dg) / 2;
    if (!nnti_is_finite(fall) || fall <= 0) return 0;
    learner->ops->copy(learner->state, NNTI_ORIGIN, NNTI_TRIAL, &learner->err);
    lm->loss = loss;
    if (nnti_lm_goes_further(learner)) nnti_lbfgs_run(learner, linear->share, fall);
    return predicted > fall ? fall / predicted : 1;
}

/* By the given factors, or by Nielsen's rule. A factor that has failed thirty times in a row is too timid. */
static void nnti_lm_adapt(nnti_lm *lm, const nnt_train_options *options, double gain) {
    const double odds = 2 * gain - 1;
    if (options->damping_up > 0)
        lm->damping *= gain > 0 ? options->damping_down : fmax(options->damping_up, lm->growth > 1e9 ? 10 : 1);
    else lm->damping *= gain > 0 ? fmax(1.0 / 3, 1 - odds * odds * odds) : lm->growth;
    lm->damping = fmax(lm->damping, 1e-30);
    lm->growth = gain > 0 ? 2 : 2 * lm->growth;
}

NNTI_FN nnti_loss nnti_lm_epoch(nnti_learner *learner) {
    const nnt_train_options *options = learner->options;
    nnti_lm *lm = &learner->lm;
    nnti_linear linear = nnti_lm_choose_rows(learner);
    nnti_lm_linearise(learner, &linear);
    nnti_lm_regularise(learner, &linear);

    const double slope = sqrt(nnti_lm_measure(learner).gg) / learner->train_mass;
    const double ceiling = options->damping_max > 0 ? options->damping_max : fmax(1e10, 1e6 * lm->largest);
    if (!nnti_is_finite(slope + lm->loss.minimised + ceiling)) learner->stop = NNT_STOP_DIVERGED;
    else if (slope < options->min_gradient) learner->stop = NNT_STOP_GRADIENT;
    for (double gain = 0; gain <= 0 && !learner->stop && !learner->err.status;) {
        gain = nnti_lm_try(learner, &linear);
        nnti_lm_adapt(lm, options, gain);
        if (gain <= 0 && lm->damping > ceiling) learner->stop = NNT_STOP_DAMPING;
    }
    if (learner->stop) learner->ops->copy(learner->state, NNTI_WEIGHTS, NNTI_ORIGIN, &learner->err);
    learner->rate = lm->damping;
    return lm->loss;
}
