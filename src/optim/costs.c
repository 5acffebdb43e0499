/* The counts of work, and what follows from them alone. */
#include "optim/costs.h"

#include "engine/engine.h"

static double nnti_dynamic_cost(const nnti_net *net, const nnt_train_options *train, double rows) {
    const double weights = (double)net->weight_count, outputs = (double)nnti_net_output(net)->view.units;
    double state = 0, depth = 0;
    for (const nnti_op *op = net->ops + 1; op < net->ops + net->op_count; op++) {
        state += op->max_delay ? (double)op->units : 0;
        depth = fmax(depth, (double)op->max_delay);
    }
    if (train->algorithm != NNT_ALGORITHM_LM) return rows * (30 * weights + 15000);
    const double step = nnti_stretch_length(net, train, (size_t)rows) && nnti_suits_lanes(net)
                            ? state * (state * depth + 5) * weights + 7000
                            : (outputs + state) * ((state * depth + 20) * weights + 5000) + 10000;
    return rows * (outputs * weights * weights + step) + weights * weights * weights / 2;
}

/* Shorter stretches would hide a slow plant's drift, and fewer than four gain nothing. Their number fills the widest
 * vectors where it can, but depends on no instruction set or device, so that all fit the same. Only measurements
 * can set a state after a cut, so a net without feedback has none. */
NNTI_FN size_t nnti_stretch_length(const nnti_net *net, const nnt_train_options *train, size_t rows) {
    const size_t shortest = nnti_max(512, 4 * nnti_priming(net, nnti_warmup(train->warmup, net->warmup))),
                 longest = 1000;
    if (train->algorithm != NNT_ALGORITHM_LM || !nnti_layer_of_type(net, NNT_LAYER_STATE) ||
        !nnti_last_op(net)->max_delay || rows < 4 * shortest)
        return 0;
    return nnti_max(nnti_ceil_div(rows, nnti_round_up(nnti_ceil_div(rows, longest), NNTI_MAX_LANES)), shortest);
}

NNTI_FN double nnti_weights_per_row(const nnti_net *net, const nnt_train_options *train) {
    double weights = 0;
    for (const nnti_op *op = net->ops; op < net->ops + net->op_count; op++)
        weights += (double)op->weights * (op->kind != NNTI_OP_GATHER ? 1 : train->batch ? 3 / (double)train->batch : 0);
    return weights;
}

static double nnti_algorithm_cost(const nnti_net *net, const nnt_train_options *train, size_t samples) {
    const double rows = (double)samples, weights = (double)net->weight_count;
    const double outputs = (double)nnti_net_output(net)->view.units, residuals = rows * outputs;
    if (train->algorithm == NNT_ALGORITHM_EKF) {
        const double side = train->kalman.decouple > 0 ? fmin((double)train->kalman.decouple, weights) : weights;
        return residuals * (weights * (2 * side + 200) + 50000);
    }
    if (net->max_delay) return nnti_dynamic_cost(net, train, rows);
    double units = 0, sources = 0, pairs = weights * weights / 2;
    for (const nnti_op *op = net->ops + 1; op < net->ops + net->op_count; op++) {
        units += (double)op->units;
        sources += (double)op->row_length;
        pairs -= (double)op->weights * (double)op->weights / 4;
    }
    if (net->embeddings) pairs = outputs * (weights * (weights / 2 + 100) + 5000);
    if (train->algorithm != NNT_ALGORITHM_LM) return rows * (5 * nnti_weights_per_row(net, train) + 40 * units);
    const double passes = rows * ((4 + outputs) * nnti_weights_per_row(net, train) + 100 * units) + 1000 * weights;
    if (residuals < weights && !net->mask)
        return passes + residuals * residuals * ((units + sources) / 2 + residuals / 3 + 100);
    return passes + rows * (pairs + 3 * (outputs * units * units + sources * sources)) +
           weights * weights * (weights / 3 + 100);
}

/* A step is a gradient, a pass through the factors and some sums of vectors. One that gains less for its cost than half
 * of what LM's did is the last. */
NNTI_FN nnti_lbfgs_plan nnti_plan_lbfgs(const nnti_net *net, const nnt_train_options *train, size_t rows) {
    const nnti_lbfgs_plan none = {0, 0, 1};
    if (train->algorithm != NNT_ALGORITHM_LM || net->max_delay || nnti_has_damping(train) || train->increasing ||
        train->decreasing)
        return none;

    /* The evidence needs its epochs, and nothing else would keep classes that separate from becoming certain. */
    const int keeps_best = (train->validation > 0 || train->validation_data) && train->keep != NNT_KEEP_LAST;
    const int unchecked = nnti_loss_kind_of(train->loss).probabilities && train->decay <= 0;
    if (!keeps_best && (train->decay == NNT_DECAY_BAYESIAN || unchecked)) return none;
    nnt_train_options descent = *train;
    descent.algorithm = NNT_ALGORITHM_BATCH;
    descent.batch = 0;
    const size_t linearised = train->batch ? nnti_min((size_t)train->batch, rows) : rows;
    const double weights = (double)net->weight_count;
    const double order = fmin(weights, (double)linearised * (double)nnti_net_output(net)->view.units);
    const double step = nnti_algorithm_cost(net, &descent, rows) + 10 * order * order + 1000 * weights;
    const double ratio = nnti_algorithm_cost(net, train, linearised) / step, steps = fmin(3 * ratio, NNTI_LBFGS_STEPS);
    const nnti_lbfgs_plan plan = {(size_t)steps, 0.5 / ratio, 1 + steps / ratio / 2};
    return ratio < 3 ? none : plan;
}

NNTI_FN double nnti_epoch_cost(const nnti_net *net, const nnt_train_options *train, size_t rows) {
    return nnti_algorithm_cost(net, train, rows) * nnti_plan_lbfgs(net, train, rows).cost;
}
