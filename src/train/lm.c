/* Levenberg-Marquardt, with weight decay or MacKay's Bayesian regularisation.
 *
 * It minimises F = L + lambda / 2 |w|^2, where L is the summed loss, by steps d that solve
 *     (J'J + (mu + lambda) I) d = -g,  with g the gradient of F.
 * A semi-batch takes J'J from some of the rows, scaled up. Its gradient and its test of a step use all of them, so it
 * has the same minima.
 *
 * Under a group every rank solves the summed system. Their results are compared before any decision rests on them. */
#include "train/learner.h"

NNTI_FN size_t nnti_lm_rows(const nnti_learner *learner) {
    const size_t batch = (size_t)learner->options->batch;
    return nnti_min(nnti_span_count(learner->train), batch ? batch : NNTI_NONE);
}

static int nnti_lm_bayesian(const nnti_learner *learner) { return learner->options->decay == NNT_BAYESIAN; }

NNTI_FN void nnti_lm_restart(nnti_learner *learner, nnti_loss loss) {
    learner->lm.loss = loss;
    learner->lm.damping = learner->options->damping;
    learner->lm.growth = 2;
}

NNTI_FN void nnti_lm_start(nnti_learner *learner, nnt_error *err) {
    const size_t n = learner->net.weight_count, loop = nnti_loop_order(&learner->net);
    nnti_lm *lm = &learner->lm;
    lm->w = NNTI_NEW(double, nnti_add(nnti_mul(5, n), 2 * loop * loop), err);
    if (!lm->w) return;
    lm->trial = lm->w + n;
    lm->step = lm->trial + n;
    lm->gradient = lm->step + n;
    lm->extra = lm->gradient + n;
    lm->decay = nnti_lm_bayesian(learner) ? 0.01 : fmax(learner->options->decay, 0) * learner->train_rows;
    lm->taken = nnti_span_count(learner->train);
    learner->ops->read(learner->state, NNTI_WEIGHTS, lm->w, err);
}

/* Returns the sum of x^2 over the weights that decay, and adds `factor` times x to those of `out`, if given. Biases
 * decay only under the evidence, which counts them as weights like any other. */
static double nnti_lm_decayed(const nnti_learner *learner, const double *x, double factor, double *out) {
    double sum = 0;
    for (size_t l = 1; l < learner->net.layer_count; l++) {
        const nnti_layer *layer = &learner->net.layers[l];
        const size_t count = nnti_lm_bayesian(learner) ? layer->row_length : layer->view.fan_in;
        for (size_t j = 0, at = layer->offset; j < layer->view.units; j++, at += layer->row_length) {
            for (size_t i = at; i < at + count; i++) {
                if (learner->net.mask && !learner->net.mask[i]) continue;
                sum += x[i] * x[i];
                if (out) out[i] += factor * x[i];
            }
        }
    }
    return sum;
}

static double nnti_lm_squares(const nnti_learner *learner, const double *x) {
    return nnti_lm_decayed(learner, x, 0, NULL);
}

static double nnti_dot(const double *x, const double *y, size_t n) {
    double sum = 0;
    for (size_t i = 0; i < n; i++) sum += x[i] * y[i];
    return sum;
}

/* The linear model of one epoch. J'J and J'r, which is in `extra`, are those of the rows. */
typedef struct nnti_linear {
    nnti_rows rows;
    double share; /* of all rows */
    int precise;
} nnti_linear;

static nnti_linear nnti_lm_choose_rows(nnti_learner *learner) {
    const size_t all = nnti_span_count(learner->train), count = nnti_lm_rows(learner);
    nnti_lm *lm = &learner->lm;
    nnti_linear linear = {{NULL, learner->own_train}, 1, 0};
    if (!learner->order) return linear;
    if (lm->taken + count > all) {
        nnti_shuffle(&learner->random, learner->order, all);
        lm->taken = 0;
    }
    linear.rows = nnti_own_batch(learner, lm->taken, count);
    lm->taken += count;
    linear.share = (double)count / learner->train_rows;
    return linear;
}

/* Below this shift, rounding in a float J'J would steer the step. */
static double nnti_lm_float_limit(const nnti_lm *lm) { return 10 * (double)NNTI_EPSILON * lm->largest; }

static int nnti_lm_needs_double(const nnti_lm *lm, const nnti_linear *linear) {
    return sizeof(nnti_real) < sizeof(double) && (lm->damping + lm->decay) * linear->share < nnti_lm_float_limit(lm);
}

/* As a share of the largest diagonal entry. Short first steps pass through smooth nets, which is what early stopping
 * and the evidence need; a plain fit has no use for them. */
static double nnti_lm_first_damping(const nnti_learner *learner) {
    return learner->validation_mass > 0 || nnti_lm_bayesian(learner) ? 0.1 : 0.001;
}

static void nnti_lm_linearise(nnti_learner *learner, nnti_linear *linear) {
    nnti_lm *lm = &learner->lm;
    const nnti_engine_ops *ops = learner->ops;
    linear->precise = nnti_lm_needs_double(lm, linear);
    lm->largest = ops->linearise(learner->state, linear->rows, linear->precise, lm->extra, &learner->err);
    if (lm->damping <= 0) lm->damping = fmax(nnti_lm_first_damping(learner) * lm->largest / linear->share, DBL_EPSILON);
    if (!linear->precise && nnti_lm_needs_double(lm, linear)) {
        linear->precise = 1;
        lm->largest = ops->linearise(learner->state, linear->rows, 1, lm->extra, &learner->err);
    }
    lm->precise_epochs += linear->precise;
    if (!learner->order) {
        memcpy(lm->gradient, lm->extra, learner->net.weight_count * sizeof(double));
        return;
    }
    const nnti_rows all = {NULL, learner->own_train};
    ops->gradient(learner->state, all, &learner->err);
    ops->read(learner->state, NNTI_GRADIENT, lm->gradient, &learner->err);
    nnti_group_sum(learner->group, lm->gradient, learner->net.weight_count, &learner->err);
    for (size_t i = 0; learner->net.mask && i < learner->net.weight_count; i++)
        lm->gradient[i] *= learner->net.mask[i] != 0;
}

/* The residuals' variance. Huber's loss grows with its outliers, which are no measure of that, so there it has a cap.
 * Where each residual repeats a share rho of the one before, (1 + rho) / (1 - rho) of them count as one. */
static double nnti_lm_noise(const nnti_learner *learner, double freedom) {
    const double huber = learner->options->huber,
                 noise = 2 * learner->lm.loss.minimised / fmax(learner->train_mass - freedom, 1);
    const double rho = nnti_clamp(learner->ops->persistence(learner->state), 0, 0.95);
    return (huber > 0 ? fmin(noise, huber * huber / 10) : noise) * (1 + rho) / (1 - rho);
}

/* MacKay: gamma = trace(J'J (J'J + lambda I)^-1), and lambda = the noise's variance over that of the weights, which
 * is 2 L / (N - gamma) over |w|^2 / gamma. Cross-entropy has no noise to estimate. The estimate holds only near a
 * minimum, so lambda moves towards it by a bounded factor, and gamma is renewed only now and then. */
static void nnti_lm_weigh_evidence(nnti_learner *learner, const nnti_linear *linear) {
    nnti_lm *lm = &learner->lm;
    const double least = nnti_lm_float_limit(lm) * (linear->precise ? DBL_EPSILON / (double)NNTI_EPSILON : 1);
    if (learner->epoch % 4 == 0 &&
        learner->ops->solve(learner->state, fmax(lm->decay * linear->share, least), NULL, NULL, &learner->err))
        lm->freedom = fmax(learner->ops->freedom(learner->state, &learner->err), 0);
    if (learner->epoch % 4 == 0) nnti_group_concur(learner->group, &lm->freedom, sizeof lm->freedom, &learner->err);
    if (!nnti_is_finite(lm->freedom)) return;
    const double noise = learner->options->loss == NNT_LOSS_CROSS_ENTROPY ? 1 : nnti_lm_noise(learner, lm->freedom);
    const double wanted = noise * lm->freedom / fmax(nnti_lm_squares(learner, lm->w), DBL_MIN);
    lm->decay = nnti_clamp(wanted, fmax(lm->decay / 2, 1e-20), lm->decay * 1.5);
}

static int nnti_lm_solve(nnti_learner *learner, double shift, const double *extra) {
    const nnti_lm *lm = &learner->lm;
    if (!learner->ops->solve(learner->state, shift, extra, lm->step, &learner->err)) return 0;
    for (size_t i = 0; i < learner->net.weight_count; i++) lm->trial[i] = lm->w[i] + lm->step[i];
    return 1;
}

/* A step that would make the net's loop unstable is found again with the loop held. The hidden units could keep such a
 * loop in check only where they have been trained. A series without inputs may grow slowly, as a trend does. */
static int nnti_lm_propose(nnti_learner *learner, double shift, const double *extra) {
    const nnti_net *net = &learner->net;
    const nnti_lm *lm = &learner->lm;
    double *scratch = lm->extra + net->weight_count;
    if (!nnti_lm_solve(learner, shift, extra)) return 0;
    const double radius = nnti_loop_order(net) ? nnti_loop_radius(net, lm->trial, scratch) : 0;
    if (radius <= (net->layers[0].view.units ? 1 : 1.01) || radius < nnti_loop_radius(net, lm->w, scratch)) return 1;
    learner->ops->hold_loop(learner->state, 1);
    const int solved = nnti_lm_solve(learner, shift, extra);
    learner->ops->hold_loop(learner->state, 0);
    return solved;
}

/* Tries the step of the present damping. Returns the fall in F over the fall that was predicted, or 0 for a failure. */
static double nnti_lm_try(nnti_learner *learner, const nnti_linear *linear, const double *extra) {
    const size_t n = learner->net.weight_count;
    nnti_lm *lm = &learner->lm;
    const double shift = lm->damping + lm->decay;
    if (!nnti_lm_propose(learner, shift * linear->share, extra))
        for (size_t i = 0; i < n; i++) lm->trial[i] = lm->step[i] = nnti_nan();
    learner->restores += nnti_group_concur(learner->group, lm->trial, 2 * n * sizeof(double), &learner->err);
    const double length = nnti_dot(lm->trial, lm->trial, n);
    if (!nnti_is_finite(length) || length > 1e30) return 0;
    learner->ops->write(learner->state, NNTI_WEIGHTS, lm->trial, &learner->err);
    const nnti_loss loss = nnti_learner_loss(learner);
    const double fall = lm->loss.minimised - loss.minimised +
                        lm->decay / 2 * (nnti_lm_squares(learner, lm->w) - nnti_lm_squares(learner, lm->trial));
    const double predicted = (shift * nnti_dot(lm->step, lm->step, n) - lm->decay * nnti_lm_squares(learner, lm->step) -
                              nnti_dot(lm->step, lm->gradient, n)) /
                             2;
    if (!nnti_is_finite(fall) || fall <= 0) return 0;
    memcpy(lm->w, lm->trial, n * sizeof *lm->w);
    lm->loss = loss;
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
    const size_t n = learner->net.weight_count;
    nnti_lm *lm = &learner->lm;
    nnti_linear linear = nnti_lm_choose_rows(learner);
    nnti_lm_linearise(learner, &linear);
    if (options->noise_decay > 0) lm->decay = options->noise_decay * fmin(nnti_lm_noise(learner, 0), 1);
    if (nnti_lm_bayesian(learner)) nnti_lm_weigh_evidence(learner, &linear);
    nnti_lm_decayed(learner, lm->w, lm->decay, lm->gradient);
    for (size_t i = 0; i < n; i++) lm->extra[i] = linear.share * lm->gradient[i] - lm->extra[i];

    const double slope = sqrt(nnti_dot(lm->gradient, lm->gradient, n)) / learner->train_mass;
    const double ceiling = options->damping_max > 0 ? options->damping_max : fmax(1e10, 1e6 * lm->largest);
    if (!nnti_is_finite(slope + lm->loss.minimised + ceiling)) learner->stop = NNT_STOP_DIVERGED;
    else if (slope < options->min_gradient) learner->stop = NNT_STOP_GRADIENT;
    for (double gain = 0; gain <= 0 && !learner->stop && !learner->err.status;) {
        gain = nnti_lm_try(learner, &linear, lm->decay > 0 || learner->order ? lm->extra : NULL);
        nnti_lm_adapt(lm, options, gain);
        if (gain <= 0 && lm->damping > ceiling) learner->stop = NNT_STOP_DAMPING;
    }
    if (learner->stop) learner->ops->write(learner->state, NNTI_WEIGHTS, lm->w, &learner->err);
    learner->rate = lm->damping;
    return lm->loss;
}
