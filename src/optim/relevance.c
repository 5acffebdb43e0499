/* Automatic relevance determination. A net takes each input unit times a gain, so that one decay of all weights is
 * another for each input. The gains follow the lengths of the weights that leave the inputs: an input that does little
 * gets a small gain, and then does less. */
#include "optim/learner.h"

/* Multiplies each input's weights by its factor, and adds up their squares. Either array may be NULL. Returns how many
 * weights leave an input. */
static size_t nnti_visit_input_weights(const nnti_net *net, double *weights, const double *factors, double *squares) {
    size_t fan_out = 0;
    for (const nnti_op *op = net->ops; op < net->ops + net->op_count; op++) {
        const nnti_operand *x = op->operands;
        if (op->kind != NNTI_OP_DENSE || x->op) continue;
        fan_out += op->units;
        for (size_t j = 0; j < op->units; j++) {
            double *w = weights + op->offset + j * op->row_length;
            for (size_t i = 0; factors && i < x->units; i++) w[i] *= factors[x->first + i];
            for (size_t i = 0; squares && i < x->units; i++) squares[x->first + i] += w[i] * w[i];
        }
    }
    return fan_out;
}

NNTI_FN void nnti_learner_best_weights(const nnti_learner *learner, double *weights, nnt_error *err) {
    learner->ops->read(learner->state, learner->best, weights, err);
    if (learner->gains && !err->status) nnti_visit_input_weights(&learner->net, weights, learner->gains, NULL);
}

/* Under LM a gain is as large as its weights, and these come out as large as those of the later layers, which is the
 * fixed point of the evidence. Under descent that would starve an input before it has been learnt, so the gains follow
 * more loosely; and they grow, as the rate falls. */
static void nnti_wanted_gains(const nnti_learner *learner, double *weights, double *gains) {
    const nnti_net *net = &learner->net;
    const size_t first = net->skipped, end = net->ops->units - net->embeddings;
    const int lm = learner->options->algorithm == NNT_ALGORITHM_LM;
    const double fan_out = (double)nnti_visit_input_weights(net, weights, NULL, gains), count = (double)(end - first);
    double own = 0, all = 0, raw = 0, mean = DBL_MIN;
    for (size_t i = 0; i < net->weight_count; i++) all += weights[i] * weights[i];
    for (size_t u = first; u < end; u++) {
        own += gains[u];
        raw += gains[u] *= learner->gains[u] * learner->gains[u];
        mean += (gains[u] = pow(gains[u], lm ? 1 : 0.6)) / count;
    }
    const double others = (all - own) / fmax((double)net->weight_count - fan_out * count, 1);
    double level = lm ? 1 : 1 + 3 * (double)learner->epoch / (double)learner->options->epochs;
    if (lm && others > 0) level = nnti_clamp(0.8 * sqrt(raw / fan_out / count / others), 0.05, 4);
    for (size_t u = first; u < end; u++) {
        const double wanted = level * fmax(sqrt(gains[u] / mean), lm ? 1e-3 : 0.02);
        gains[u] = nnti_clamp(wanted, learner->gains[u] / 3, learner->gains[u] * 3);
    }
}

static long nnti_reweighing_period(const nnt_train_options *options) {
    return options->algorithm == NNT_ALGORITHM_LM ? 4 : 1 + options->epochs / 40;
}

NNTI_FN long nnti_epochs_to_reweigh(const nnti_learner *learner) {
    return nnti_reweighing_period(learner->options) - learner->epoch % nnti_reweighing_period(learner->options);
}

NNTI_FN void nnti_reweigh_inputs(nnti_learner *learner) {
    static const nnti_slot slots[] = {NNTI_WEIGHTS, NNTI_BEST, NNTI_KEPT, NNTI_KEPT_BEFORE, NNTI_ORIGIN};
    const nnti_net *net = &learner->net;
    const size_t units = net->ops->units;
    nnt_error *err = &learner->err;
    if (!learner->epoch || learner->epoch % nnti_reweighing_period(learner->options)) return;
    double *weights = NNTI_NEW(double, net->weight_count + units, err),
           *factors = weights ? weights + net->weight_count : NULL;
    if (weights) learner->ops->read(learner->state, NNTI_WEIGHTS, weights, err);
    if (weights) nnti_wanted_gains(learner, weights, factors);
    nnti_group_reconcile(learner->group, factors, units * sizeof *factors, err);
    for (size_t u = net->skipped; factors && !err->status && u < units - net->embeddings; u++) {
        const double gain = nnti_is_finite(factors[u]) ? (double)(float)factors[u] : learner->gains[u];
        factors[u] = learner->gains[u] / gain;
        learner->gains[u] = gain;
    }
    for (size_t i = 0; !err->status && i < NNTI_COUNT(slots) - !learner->optimiser->keeps_origin; i++) {
        learner->ops->read(learner->state, slots[i], weights, err);
        nnti_visit_input_weights(net, weights, factors, NULL);
        learner->ops->write(learner->state, slots[i], weights, err);
    }
    learner->ops->set_gains(learner->state, learner->gains, err);
    learner->ahead.ready = 0;
    nnti_free(weights);
}
